//! The allocator's names for the registers: 0 to 15 are the general ones, 16 to 47 the vector ones, and 48 to 55
//! the masks.

use quillon_machine::{DwarfReg, PReg, RegClass, RegSet};
use quillon_x86_asm::reg;

macro_rules! general {
    ($($name:ident)*) => { $(pub(crate) const $name: PReg = PReg::new(reg::$name);)* };
}

general!(RAX RCX RDX RBX RSP RBP RSI RDI R8 R9 R10 R11 R12 R13 R14 R15);

pub(crate) const GENERAL: RegSet = RegSet(0xffff).without(RSP);
pub(crate) const VECTOR: RegSet = RegSet(0xffff << 16);
/// The vector registers that only EVEX can name.
pub(crate) const UPPER_VECTOR: RegSet = RegSet(0xffff << 32);
/// All but `k0`, which cannot mask an operation.
pub(crate) const MASK: RegSet = RegSet(0xfe << 48);

pub(crate) const fn xmm(number: u8) -> PReg {
    PReg::new(16 + number)
}

pub(crate) const fn k(number: u8) -> PReg {
    PReg::new(48 + number)
}

#[inline]
pub(crate) const fn class(register: PReg) -> RegClass {
    match register.index() {
        ..16 => RegClass::Int,
        16..48 => RegClass::Vector,
        _ => RegClass::Mask,
    }
}

#[inline]
pub(crate) const fn is_vector(register: PReg) -> bool {
    matches!(class(register), RegClass::Vector)
}

/// The register's number in an instruction.
#[inline]
pub(crate) const fn number(register: PReg) -> u8 {
    const NUMBERS: [u8; PReg::COUNT] = {
        let (mut numbers, mut index) = ([0; PReg::COUNT], 0);
        while index < PReg::COUNT {
            numbers[index] = index as u8 % 16 + if index / 16 == 2 { 16 } else { 0 };
            index += 1;
        }
        numbers
    };
    NUMBERS[register.index()]
}

pub(crate) const fn dwarf(register: PReg) -> DwarfReg {
    DwarfReg(match register.index() {
        index @ 0..8 => [0, 2, 1, 3, 7, 6, 4, 5][index],
        index @ 8..16 => index as u8,
        index @ 16..32 => index as u8 + 1,
        index @ 32..48 => index as u8 - 32 + 67,
        index => index as u8 - 48 + 118,
    })
}
