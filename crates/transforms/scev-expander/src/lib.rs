//! Turns the expressions of scalar evolution back into instructions.
//!
//! ```
//! use quillon_cfg::Dominators;
//! use quillon_loops::Loops;
//! use quillon_scev::Cache;
//! use quillon_scev_expander::Expander;
//!
//! let mut module = quillon_text::parse("define void @f(i32 %a, i32 %b) {\n ret void\n}").unwrap();
//! let mut function = module.take_body(module.find_global(b"f").unwrap()).unwrap();
//! function.index_users();
//! let (a, b, end) = (function.arg(0), function.arg(1), function.terminator(function.entry()));
//! let dominators = Dominators::of(&function);
//! let (loops, mut cache) = (Loops::of(&dominators), Cache::default());
//!
//! let mut expander = Expander::new(&module, &mut function, &dominators, &loops, &mut cache);
//! let mut scev = expander.scev();
//! let (a, b) = (scev.of(a), scev.of(b));
//! let difference = scev.sub(a, b);
//! assert_eq!(expander.cost(difference, end), Some(1));
//! let value = expander.expand(difference, end);
//! assert_eq!(expander.function.op(value.as_inst().unwrap()).name(), "sub");
//! expander.undo_unused();
//! assert_eq!(function.all_insts().count(), 1);
//! ```
//!
//! An expansion has no effects and no undefined behaviour, and is poison only where a leaf of its expression
//! is. Each part goes to the outermost preheader at which it is invariant. No block or edge changes.

mod operations;
mod recurrences;

use cranelift_entity::SecondaryMap;
use quillon_cfg::Dominators;
use quillon_ir::{Block, Function, Inst, Module, Op, Value};
use quillon_loops::{Loop, Loops};
use quillon_scev::{Cache, Evolution, Expr, Kind, Operands};
use smallvec::SmallVec;

/// The prices of a division by a constant that is no power of two, and by anything else.
const CONSTANT_DIVISION: u32 = 4;
const DIVISION: u32 = 20;

/// How affine recurrences are computed. Higher ones are always closed forms of the canonical variable.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Style {
    /// Each by a phi of its own, or as an offset from one.
    #[default]
    OwnPhi,
    /// From the canonical induction variable `{0,+,1}`.
    Canonical,
}

/// Expands expressions in one function, which needs its index of users.
pub struct Expander<'a> {
    /// The module.
    pub module: &'a Module,
    /// The function. Edits must leave the cache of expressions true.
    pub function: &'a mut Function,
    /// How affine recurrences are computed.
    pub style: Style,
    dominators: &'a Dominators,
    loops: &'a Loops,
    cache: &'a mut Cache,
    /// The latest expansion of each expression.
    expanded: SecondaryMap<Expr, Option<Value>>,
    inserted: Vec<Inst>,
}

impl<'a> Expander<'a> {
    /// An expander for the expressions in `cache`.
    pub fn new(
        module: &'a Module,
        function: &'a mut Function,
        dominators: &'a Dominators,
        loops: &'a Loops,
        cache: &'a mut Cache,
    ) -> Self {
        let (style, expanded, inserted) = Default::default();
        Self { module, function, style, dominators, loops, cache, expanded, inserted }
    }

    /// Scalar evolution of the function as it is now.
    pub fn scev(&mut self) -> Evolution<'_> {
        Evolution::new(self.module, self.function, self.dominators, self.loops, self.cache)
    }

    /// About how many simple instructions an expansion before `at` would add; `None` if there can be none:
    /// a leaf is not available there, or a recurrence's loop lacks a preheader or a single latch.
    pub fn cost(&mut self, expr: Expr, at: Inst) -> Option<u32> {
        self.cost_of_new(expr, at, &mut SmallVec::new())
    }

    fn cost_of_new(&mut self, expr: Expr, at: Inst, seen: &mut SmallVec<[Expr; 16]>) -> Option<u32> {
        if seen.contains(&expr) || self.remembered(expr, at).is_some() {
            return Some(0);
        }
        seen.push(expr);
        let mut operands = Operands::from_slice(self.cache.operands(expr));
        let joins = operands.len().saturating_sub(1) as u32;
        let own = match self.cache.kind(expr) {
            Kind::Unknown(value) => self.dominators.available_at(self.function, value, at).then_some(0)?,
            Kind::Constant(_) | Kind::Truncate | Kind::PtrToInt => 0,
            Kind::Extend(_) => 1,
            Kind::Add => {
                operands.iter_mut().for_each(|term| *term = self.negated(*term).unwrap_or(*term));
                joins
            }
            Kind::Mul => joins,
            Kind::UDiv => match self.scev().as_constant(operands[1]) {
                Some(divisor) if divisor.is_power_of_two() => 1,
                Some(_) => CONSTANT_DIVISION,
                None => DIVISION,
            },
            Kind::Extremum(_) | Kind::SequentialMin => 2 * joins,
            Kind::Recurrence(of) => {
                self.ends(of)?;
                self.dominators
                    .dominates(self.loops.header(of), self.function.block_of(at)?)
                    .then_some(2 * joins * joins)?
            }
        };
        operands.iter().try_fold(own, |sum, &operand| Some(sum + self.cost_of_new(operand, at, seen)?))
    }

    /// A value that equals an expression just before `at`, which is no phi or pad.
    ///
    /// Panics where [`Expander::cost`] gives `None`.
    pub fn expand(&mut self, expr: Expr, at: Inst) -> Value {
        if let Some(value) = self.remembered(expr, at) {
            return value;
        }
        let at = self.outermost_place(expr, at);
        let value = self.compute(expr, at);
        self.expanded[expr] = Some(value);
        value
    }

    /// Expands an expression if that is possible for at most `budget`.
    pub fn expand_within(&mut self, expr: Expr, at: Inst, budget: u32) -> Option<Value> {
        (self.cost(expr, at)? <= budget).then(|| self.expand(expr, at))
    }

    /// Erases what was inserted and has found no other user.
    pub fn undo_unused(&mut self) {
        let mut inserted = std::mem::take(&mut self.inserted);
        inserted.retain(|&inst| !self.function.is_erased(inst));
        let is_own = |inst: &Inst| inserted.binary_search(inst).is_ok();
        let mut is_needed = SecondaryMap::<Inst, bool>::new();
        let mut pending: Vec<_> = inserted
            .iter()
            .copied()
            .filter(|&inst| !self.function.users(inst).all(|user| is_own(&user)))
            .collect();
        while let Some(inst) = pending.pop() {
            if !std::mem::replace(&mut is_needed[inst], true) {
                pending.extend(
                    self.function.operands(inst).iter().filter_map(|value| value.as_inst()).filter(is_own),
                );
            }
        }
        inserted.iter().rev().filter(|&&inst| !is_needed[inst]).for_each(|&inst| self.function.erase(inst));
    }

    fn remembered(&self, expr: Expr, at: Inst) -> Option<Value> {
        self.expanded[expr].filter(|&value| {
            value.as_inst().is_none_or(|inst| !self.function.is_erased(inst))
                && self.dominators.available_at(self.function, value, at)
        })
    }

    fn preheader(&self, of: Loop) -> Option<Block> {
        let preheader = self.loops.preheader(&*self.function, of)?;
        (self.function.op(self.function.terminator(preheader)) == Op::Jump).then_some(preheader)
    }

    /// A loop's preheader and latch, if its header has just one edge from each.
    fn ends(&self, of: Loop) -> Option<(Block, Block)> {
        let ends = (self.preheader(of)?, self.loops.latch(of)?);
        (self.function.predecessors(self.loops.header(of)).count() == 2).then_some(ends)
    }

    fn outermost_place(&mut self, expr: Expr, mut at: Inst) -> Inst {
        while let Some(of) = self.function.block_of(at).and_then(|block| self.loops.loop_of(block))
            && self.scev().is_invariant(expr, of)
            && let Some(preheader) = self.preheader(of)
        {
            at = self.function.terminator(preheader);
        }
        at
    }
}
