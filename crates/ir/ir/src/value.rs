//! The handles that operands are made of.

use std::fmt;

use cranelift_entity::entity_impl;

use crate::Type;

/// An instruction or an argument of one function.
#[derive(Clone, Copy, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Inst(u32);
entity_impl!(Inst, "v");

/// A basic block of one function.
#[derive(Clone, Copy, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Block(u32);
entity_impl!(Block, "b");

/// A function, variable, alias or ifunc of a module.
#[derive(Clone, Copy, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct GlobalId(u32);
entity_impl!(GlobalId, "g");

/// An operand: an instruction's result, an argument, a block or a constant.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct Value(u32);

/// A constant. Constants are canonical: two are the same exactly when their handles are equal.
///
/// Small integers and the addresses of globals are packed in the handle; the rest are interned.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct Const(u32);

/// What a [`Value`] refers to.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ValueKind {
    /// An instruction or an argument.
    Inst(Inst),
    /// A successor, or a phi's incoming block.
    Block(Block),
    /// A constant.
    Const(Const),
}

// The top bits are 00 for an instruction, 01 for a block, 100 for a pooled constant, 101 for a
// global, and 11 for an integer: seven bits of width, then a signed value.
const BLOCK: u32 = 0b01 << 30;
const POOLED: u32 = 0b100 << 29;
const GLOBAL: u32 = 0b101 << 29;
const SMALL: u32 = 0b11 << 30;
const SMALL_VALUE_BITS: u32 = 23;

impl Value {
    /// What the value refers to.
    #[inline]
    pub fn kind(self) -> ValueKind {
        match self.0 {
            ..BLOCK => ValueKind::Inst(Inst(self.0)),
            BLOCK..POOLED => ValueKind::Block(Block(self.0 - BLOCK)),
            _ => ValueKind::Const(Const(self.0)),
        }
    }

    /// The handle as a number, for hashing. Its order means nothing.
    #[inline]
    pub fn bits(self) -> u32 {
        self.0
    }

    /// The instruction or argument, if it is one.
    #[inline]
    pub fn as_inst(self) -> Option<Inst> {
        (self.0 < BLOCK).then_some(Inst(self.0))
    }

    /// The block, if it is one.
    #[inline]
    pub fn as_block(self) -> Option<Block> {
        (BLOCK..POOLED).contains(&self.0).then_some(Block(self.0.wrapping_sub(BLOCK)))
    }

    /// The constant, if it is one.
    #[inline]
    pub fn as_const(self) -> Option<Const> {
        (self.0 >= POOLED).then_some(Const(self.0))
    }

    /// The global, if this is the address of one in address space 0.
    #[inline]
    pub fn as_global(self) -> Option<GlobalId> {
        Const(self.0).as_global()
    }
}

impl Const {
    /// `ptr null`
    pub const NULL: Self = Self(POOLED);
    /// `i1 false`
    pub const FALSE: Self = Self::small(1, 0).unwrap();
    /// `i1 true`
    pub const TRUE: Self = Self::small(1, -1).unwrap();

    /// `i1 true` or `i1 false`.
    pub const fn bool(value: bool) -> Self {
        if value { Self::TRUE } else { Self::FALSE }
    }

    /// The address of a global in address space 0. See [`Module::address_of`](crate::Module::address_of).
    #[inline]
    pub const fn global(id: GlobalId) -> Self {
        Self(GLOBAL | id.0)
    }

    /// The global, if this is the address of one in address space 0.
    #[inline]
    pub fn as_global(self) -> Option<GlobalId> {
        (GLOBAL..SMALL).contains(&self.0).then_some(GlobalId(self.0.wrapping_sub(GLOBAL)))
    }

    /// Packs an integer whose `value` is already sign-extended from `bits`, if it fits.
    #[inline]
    pub(crate) const fn small(bits: u32, value: i64) -> Option<Self> {
        let limit = 1 << (SMALL_VALUE_BITS - 1);
        if bits > 128 || value < -limit || value >= limit {
            return None;
        }
        Some(Self(SMALL | (bits - 1) << SMALL_VALUE_BITS | value as u32 & ((1 << SMALL_VALUE_BITS) - 1)))
    }

    /// The type and sign-extended value of an integer that is packed in the handle.
    #[inline]
    pub(crate) fn as_small(self) -> Option<(Type, i64)> {
        let spare = 32 - SMALL_VALUE_BITS;
        (self.0 >= SMALL).then(|| {
            (Type::int((self.0 >> SMALL_VALUE_BITS & 127) + 1), ((self.0 << spare) as i32 >> spare).into())
        })
    }

    /// The handle as a number, whose order means nothing.
    pub(crate) fn bits(self) -> u32 {
        self.0
    }

    pub(crate) fn pooled(index: u32) -> Self {
        Self(POOLED | index)
    }

    #[inline]
    pub(crate) fn pool_index(self) -> Option<u32> {
        (self.0 < GLOBAL).then_some(self.0 - POOLED)
    }
}

impl From<Inst> for Value {
    #[inline]
    fn from(inst: Inst) -> Self {
        Self(inst.0)
    }
}

impl From<Block> for Value {
    #[inline]
    fn from(block: Block) -> Self {
        Self(BLOCK | block.0)
    }
}

impl From<Const> for Value {
    #[inline]
    fn from(constant: Const) -> Self {
        Self(constant.0)
    }
}

impl fmt::Debug for Const {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match (self.as_small(), self.as_global()) {
            (Some((ty, value)), _) => write!(f, "{ty:?} {value}"),
            (_, Some(global)) => global.fmt(f),
            _ => write!(f, "c{}", self.0 - POOLED),
        }
    }
}

impl fmt::Debug for Value {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.kind() {
            ValueKind::Inst(inst) => inst.fmt(f),
            ValueKind::Block(block) => block.fmt(f),
            ValueKind::Const(constant) => constant.fmt(f),
        }
    }
}
