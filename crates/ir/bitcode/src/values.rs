//! The numbering of values: the module's globals and constants, then those of one function.

use quillon_ir::upgrade::DebugIntrinsic;
use quillon_ir::{Const, Intrinsic, Type, Value};

use crate::error::{Error, Result, no_such};

/// What a value needs done where it is used.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Role {
    Plain,
    Intrinsic(Intrinsic),
    DebugIntrinsic(DebugIntrinsic),
    /// A constant with an expression in it that must become an instruction.
    OldExpression,
}

#[derive(Clone, Copy)]
pub(crate) struct Slot {
    pub(crate) value: Value,
    pub(crate) ty: Type,
    /// How deeply a constant's operands nest.
    pub(crate) depth: u16,
    pub(crate) role: Role,
}

impl Slot {
    #[inline(always)]
    pub(crate) fn new(value: impl Into<Value>, ty: Type) -> Self {
        Self { value: value.into(), ty, depth: 0, role: Role::Plain }
    }

    pub(crate) fn constant(self) -> Result<Const> {
        self.value.as_const().ok_or_else(|| Error::malformed("an argument or a result stands for a constant"))
    }

    /// The constant, for a place where no instruction can compute it.
    pub(crate) fn static_constant(self) -> Result<Const> {
        match self.role {
            Role::OldExpression => Err(Error::unsupported(
                "outside a function, a constant expression that LLVM 22 no longer has",
            )),
            _ => self.constant(),
        }
    }
}

#[derive(Default)]
pub(crate) struct Values<'s> {
    pub(crate) shared: &'s [Slot],
    /// Numbered on from `shared`.
    pub(crate) own: Vec<Slot>,
}

impl<'s> Values<'s> {
    pub(crate) fn after(shared: &'s [Slot]) -> Self {
        Self { shared, own: Vec::new() }
    }

    #[inline(always)]
    pub(crate) fn len(&self) -> usize {
        self.shared.len() + self.own.len()
    }

    #[inline(always)]
    pub(crate) fn find(&self, id: usize) -> Option<&Slot> {
        // Choosing the table first compiles without a branch, which would often be mispredicted.
        let is_own = id >= self.shared.len();
        let (table, first) = if is_own { (&self.own[..], self.shared.len()) } else { (self.shared, 0) };
        table.get(id - first)
    }

    #[inline]
    pub(crate) fn get(&self, id: u64) -> Result<Slot> {
        usize::try_from(id).ok().and_then(|id| self.find(id)).copied().ok_or_else(|| no_such("value", id))
    }
}
