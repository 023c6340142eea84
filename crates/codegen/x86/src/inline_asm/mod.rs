//! Inline assembly, apart from selection and emission: what its constraints say and how its text is filled in.

pub(crate) mod constraints;
pub(crate) mod convert;
pub(crate) mod text;

use quillon_ir::{Const, Inst};
use quillon_machine::Symbol;
use quillon_x86_asm::Mem;

use crate::code::Anchor;

/// What `$N` stands for. As in a template, register numbers are positions among the instruction's operands.
#[derive(Clone, Copy, Debug)]
pub(crate) enum Argument {
    /// A register, and the width at which it is written unless a modifier says otherwise.
    Register {
        operand: u8,
        bytes: u8,
    },
    StackPointer,
    /// This far down the x87 stack.
    Stack(u8),
    Memory(Mem, Anchor),
    Number(i64),
    Address(Symbol, i64),
    /// The target of this edge of an `asm goto`.
    Label(usize),
    /// A flag output, which the text cannot name.
    Flag,
}

/// One statement of inline assembly, once its operands are selected.
#[derive(Clone, Debug)]
pub(crate) struct Statement {
    pub(crate) call: Inst,
    /// The assembly itself.
    pub(crate) callee: Const,
    pub(crate) arguments: Vec<Argument>,
    /// Each output operand that must first be given the value of an input operand.
    pub(crate) copies: Vec<(u8, u8)>,
}
