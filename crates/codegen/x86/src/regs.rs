//! The allocator's names for the registers: 0 to 15 are the general ones, 16 to 31 the vector ones.

use quillon_machine::{DwarfReg, PReg, RegSet};
use quillon_x86_asm::reg;

macro_rules! general {
    ($($name:ident)*) => { $(pub(crate) const $name: PReg = PReg::new(reg::$name);)* };
}

general!(RAX RCX RDX RBX RSP RBP RSI RDI R8 R9 R10 R11 R12 R13 R14 R15);

pub(crate) const GENERAL: RegSet = RegSet(0xffff).without(RSP);
pub(crate) const VECTOR: RegSet = RegSet(0xffff << 16);

pub(crate) const fn xmm(number: u8) -> PReg {
    PReg::new(16 + number)
}

#[inline]
pub(crate) const fn is_vector(register: PReg) -> bool {
    register.index() >= 16
}

/// The register's number in an instruction.
#[inline]
pub(crate) const fn number(register: PReg) -> u8 {
    register.index() as u8 & 15
}

pub(crate) const fn dwarf(register: PReg) -> DwarfReg {
    DwarfReg(match register.index() {
        index @ 0..8 => [0, 2, 1, 3, 7, 6, 4, 5][index],
        index @ 8..16 => index as u8,
        index => index as u8 + 1,
    })
}
