//! Scalar evolution: what integers and pointers are as functions of loop iterations, and how often loops run.
//!
//! ```
//! use quillon_cfg::Dominators;
//! use quillon_loops::Loops;
//! use quillon_scev::{Cache, Evolution};
//!
//! let module = quillon_text::parse(
//!     "define void @f(i32 %n) {
//!      entry:
//!        br label %loop
//!      loop:
//!        %i = phi i32 [0, %entry], [%next, %loop]
//!        %next = add i32 %i, 1
//!        %more = icmp ult i32 %next, %n
//!        br i1 %more, label %loop, label %done
//!      done:
//!        ret void
//!      }",
//! )
//! .unwrap();
//! let function = module.body(module.find_global(b"f").unwrap()).unwrap();
//! let dominators = Dominators::of(function);
//! let (loops, mut cache) = (Loops::of(&dominators), Cache::default());
//! let mut scev = Evolution::new(&module, function, &dominators, &loops, &mut cache);
//!
//! let only = loops.loops().next().unwrap();
//! let counter = scev.of(function.first_inst(loops.header(only)).unwrap().into());
//! let count = scev.backedge_count(only).exact.unwrap();
//! let name = |value| format!("%{}", String::from_utf8_lossy(function.name(value)));
//! assert_eq!(scev.display(counter, &name), "{0,+,1}<nuw><%loop>");
//! assert_eq!(scev.display(count, &name), "(-1 + (1 umax %n))");
//! ```
//!
//! # What is claimed
//!
//! - A value equals its expression **unless the value is poison**. So an expression may replace a value, but
//!   a value may stand for its expression only if it is known not to be poison.
//! - Expressions wrap, and carry no promises. `nsw` and its kin are read from the instructions where they
//!   matter: in extensions, comparisons and exit tests.
//! - Outside its loop, a recurrence means its value in the latest iteration.
//! - A count is true of every run that has no undefined behaviour.
//!
//! Depth, size and proof effort are bounded. Past a bound the answer is vaguer, never wrong.

mod build;
mod casts;
mod counts;
mod evaluate;
mod exits;
mod expr;
mod facts;
mod fold;
mod iterate;
mod linear;
mod print;
mod prove;
mod range;

pub use counts::{Count, ExitCount};
use cranelift_entity::SecondaryMap;
pub use exits::{loop_hint, must_progress};
pub use expr::{Affine, Expr, Extremum, Kind, Operands};
use quillon_cfg::Dominators;
use quillon_ir::{Block, Function, Inst, Module};
use quillon_loops::{Loop, Loops};

/// How deeply the analyses of values, counts and conditions may wait on each other.
const MAX_DEPTH: u32 = 40;

/// What has been learnt about one function. A worker keeps one, and clears it for each function.
///
/// It stays true while instructions are added or lose flags. Clear it after any other edit.
#[derive(Default)]
pub struct Cache {
    nodes: expr::Nodes,
    values: SecondaryMap<Inst, build::Known>,
    ranges: range::Ranges,
    counts: SecondaryMap<Loop, counts::Progress>,
    /// For a loop, a constant that the count of one of its exits does not exceed.
    ceilings: SecondaryMap<Loop, Option<u64>>,
    facts: facts::Facts,
    /// How many counts are being worked out. Meanwhile the ranges of recurrences are provisional.
    open_counts: u32,
    depth: u32,
    /// The steps that the proof at hand may still take; `None` between proofs.
    fuel: Option<u32>,
    /// The steps that all proofs have taken.
    spent: usize,
}

impl Cache {
    /// Forgets everything, all expressions included.
    pub fn clear(&mut self) {
        self.nodes.clear();
        self.values.clear();
        self.ranges.clear();
        self.counts.clear();
        self.ceilings.clear();
        self.facts.clear();
        self.spent = 0;
    }
}

/// Answers questions about one function. Making one costs nothing, so make another after each edit.
pub struct Evolution<'a> {
    /// The module.
    pub module: &'a Module,
    /// The function.
    pub function: &'a Function,
    /// Its dominator tree.
    pub dominators: &'a Dominators,
    /// Its loops.
    pub loops: &'a Loops,
    cache: &'a mut Cache,
}

impl<'a> Evolution<'a> {
    /// Queries that remember their work in `cache`, which is clear or has seen only this function.
    pub fn new(
        module: &'a Module,
        function: &'a Function,
        dominators: &'a Dominators,
        loops: &'a Loops,
        cache: &'a mut Cache,
    ) -> Self {
        Self { module, function, dominators, loops, cache }
    }

    /// Does work whose result is kept, and so has its own budget for proofs; `None` if that is too deep.
    fn descend<T>(&mut self, work: impl FnOnce(&mut Self) -> Option<T>) -> Option<T> {
        if self.cache.depth >= MAX_DEPTH {
            return None;
        }
        self.cache.depth += 1;
        let fuel = self.cache.fuel.take();
        let result = work(self);
        self.cache.fuel = fuel;
        self.cache.depth -= 1;
        result
    }

    /// A number that is greater for a block than for those that dominate it, and is never zero.
    fn rank_of(&self, block: Block) -> u32 {
        self.loops.position(block).map_or(u32::MAX, |position| position as u32 + 1)
    }
}
