//! Facts about values: known bits, ranges, float classes, poison, implied conditions, safe speculation.
//!
//! A fact about a value holds in each of its lanes, and only where that lane is not poison. Pointers count
//! as integers of their size. Every search stops at a fixed depth, so a query takes bounded time.
//!
//! ```
//! use quillon_ir::{BinaryOp, Builder, Function, Global, IntPredicate, Module, Type};
//! use quillon_values::Values;
//!
//! let mut module = Module::new();
//! let signature = module.cx.function_type(Type::VOID, &[Type::I8], false);
//! let id = module.add_global(Global::function(b"f", signature)).unwrap();
//! let mut function = Function::new(&module, id);
//! let (entry, x, ten) = (function.append_block(), function.arg(0), module.cx.int(Type::I8, 10));
//! let digit = Builder::at_end(&module, &mut function, entry).binary(BinaryOp::URem, x, ten);
//!
//! let values = Values::new(&module, &function);
//! assert_eq!(values.known_bits(digit).min_leading_zeros(), 4);
//! assert_eq!(values.compare(IntPredicate::Ult, digit, ten.into()), Some(true));
//! ```

mod bits;
mod conditions;
mod floats;
mod implication;
mod poison;
mod properties;
mod ranges;
mod shapes;
mod speculation;

use std::cell::Cell;

use quillon_arith::{ApInt, KnownBits};
use quillon_ir::graph::DominatorTree;
use quillon_ir::{Block, Context, Function, Inst, Module, Type, Value};

pub use implication::Comparison;

/// How many instructions deep a search goes.
const MAX_DEPTH: u8 = 6;
/// How many entries a phi may have and still be looked through.
const MAX_INCOMING: usize = 8;
const CACHE_SLOTS: usize = 256;

/// Answers questions about the values of one function. Making one costs nothing, so make another after
/// each edit.
#[derive(Clone, Copy)]
pub struct Values<'a> {
    module: &'a Module,
    function: &'a Function,
    cache: Option<&'a Cache>,
    dominators: Option<&'a DominatorTree<Block>>,
    at: Option<Inst>,
    depth: u8,
    max_depth: u8,
}

/// Room to remember known bits in, which a worker reuses. It cannot go stale: it is emptied when lent, and
/// the function cannot change during the loan.
pub struct Cache {
    generation: u64,
    slots: Box<[Cell<Option<CacheEntry>>]>,
}

#[derive(Clone, Copy)]
struct CacheEntry {
    key: (u64, Inst, Option<Inst>),
    depth: u8,
    known: KnownBits,
}

impl Default for Cache {
    fn default() -> Self {
        Self { generation: 0, slots: vec![Cell::new(None); CACHE_SLOTS].into() }
    }
}

impl<'a> Values<'a> {
    /// Facts that hold wherever a value is available.
    #[inline]
    pub fn new(module: &'a Module, function: &'a Function) -> Self {
        Self { module, function, cache: None, dominators: None, at: None, depth: 0, max_depth: MAX_DEPTH }
    }

    /// Looks at most `levels` instructions deep, for a caller that asks about nearly every instruction.
    #[inline]
    pub fn shallow(self, levels: u8) -> Self {
        Self { max_depth: levels.min(MAX_DEPTH), ..self }
    }

    /// Remembers answers for as long as this value and its copies live.
    #[inline]
    pub fn with_cache(self, cache: &'a mut Cache) -> Self {
        cache.generation += 1;
        Self { cache: Some(cache), ..self }
    }

    /// Facts that hold just before `inst`, from the branches and assumptions that lead there. This needs the
    /// function's index of users; without it nothing is added.
    #[inline]
    pub fn at(self, inst: Inst) -> Self {
        Self { at: Some(inst), ..self }
    }

    /// Lets [`Values::at`] see every dominating branch, rather than only those reached through blocks with
    /// one predecessor.
    #[inline]
    pub fn with_dominators(self, dominators: &'a DominatorTree<Block>) -> Self {
        Self { dominators: Some(dominators), ..self }
    }

    #[inline]
    fn cx(self) -> &'a Context {
        &self.module.cx
    }

    #[inline]
    fn type_of(self, value: Value) -> Type {
        self.function.type_of(self.cx(), value)
    }

    /// The width of a lane of an integer or pointer.
    #[inline]
    fn width(self, value: Value) -> u32 {
        let ty = self.type_of(value);
        ty.int_bits().unwrap_or_else(|| self.cx().bits_of(ty.scalar()).max(1))
    }

    /// The value of an integer constant, a splat of one, or null.
    #[inline]
    fn int(self, value: Value) -> Option<ApInt> {
        let lane = self.cx().splat_lane(value.as_const()?)?;
        self.cx().as_int(lane).or_else(|| self.cx().is_zero(lane).then(|| ApInt::zero(self.width(value))))
    }

    #[inline]
    fn deeper(self) -> Option<Self> {
        (self.depth < self.max_depth).then_some(Self { depth: self.depth + 1, ..self })
    }

    /// For searches that fan out: leaves at most `levels` more levels.
    #[inline]
    fn limited(self, levels: u8) -> Self {
        Self { depth: self.depth.max(self.max_depth.saturating_sub(levels)), ..self }
    }

    #[inline]
    fn anywhere(self) -> Self {
        Self { at: None, ..self }
    }

    #[inline]
    fn cached(self, inst: Inst, compute: impl FnOnce() -> KnownBits) -> KnownBits {
        let Some(cache) = self.cache else { return compute() };
        let (slot, key) =
            (&cache.slots[inst.as_u32() as usize % CACHE_SLOTS], (cache.generation, inst, self.at));
        if let Some(entry) = slot.get().filter(|entry| entry.key == key && entry.depth <= self.depth) {
            return entry.known;
        }
        let known = compute();
        slot.set(Some(CacheEntry { key, depth: self.depth, known }));
        known
    }
}
