//! Register numbers, as the hardware counts them, and register names.
//!
//! A number means something only with its operand's class: vector register 3 is `xmm3` or `ymm3`, and x87
//! register 3 is `st(3)`.

use std::collections::HashMap;
use std::sync::LazyLock;

macro_rules! numbers {
    ($($name:ident = $number:literal),*) => {
        $(#[doc = concat!("The number of ", stringify!($name), ".")] pub const $name: u8 = $number;)*
    };
}

numbers!(RAX = 0, RCX = 1, RDX = 2, RBX = 3, RSP = 4, RBP = 5, RSI = 6, RDI = 7);
numbers!(R8 = 8, R9 = 9, R10 = 10, R11 = 11, R12 = 12, R13 = 13, R14 = 14, R15 = 15);
// The low four bits are the encoding; the fifth tells these from spl, bpl, sil and dil.
numbers!(AH = 20, CH = 21, DH = 22, BH = 23);

/// A register file.
#[derive(Clone, Copy, PartialEq, Eq, Hash, Debug)]
pub enum RegClass {
    /// General registers.
    Gpr,
    /// `xmm`, `ymm` and `zmm` registers.
    Vector,
    /// AVX-512's mask registers.
    Mask,
    /// The x87 stack, counted from its top.
    X87,
    /// Segment registers.
    Segment,
}

macro_rules! numbered {
    ($before:literal, $after:literal, $($number:literal)*) => { [$(concat!($before, $number, $after)),*] };
}

const LOW_GPRS: [[&str; 8]; 4] = [
    ["al", "cl", "dl", "bl", "spl", "bpl", "sil", "dil"],
    ["ax", "cx", "dx", "bx", "sp", "bp", "si", "di"],
    ["eax", "ecx", "edx", "ebx", "esp", "ebp", "esi", "edi"],
    ["rax", "rcx", "rdx", "rbx", "rsp", "rbp", "rsi", "rdi"],
];
const HIGH_GPRS: [[&str; 8]; 4] = [
    numbered!("r", "b", 8 9 10 11 12 13 14 15),
    numbered!("r", "w", 8 9 10 11 12 13 14 15),
    numbered!("r", "d", 8 9 10 11 12 13 14 15),
    numbered!("r", "", 8 9 10 11 12 13 14 15),
];
macro_rules! vectors {
    ($($stem:literal)*) => {
        [$(numbered!($stem, "", 0 1 2 3 4 5 6 7 8 9 10 11 12 13 14 15 16 17 18 19 20 21 22 23 24 25 26 27 28 29 30 31)),*]
    };
}

const VECTORS: [[&str; 32]; 3] = vectors!("xmm" "ymm" "zmm");
const MASKS: [&str; 8] = numbered!("k", "", 0 1 2 3 4 5 6 7);
const ST: [&str; 8] = numbered!("st(", ")", 0 1 2 3 4 5 6 7);

/// A register at one width.
#[derive(Clone, Copy, PartialEq, Eq, Hash, Debug)]
pub struct Register {
    /// Its file.
    pub class: RegClass,
    /// Its width in bytes.
    pub bytes: u8,
    /// Its number in the file.
    pub number: u8,
}

impl Register {
    /// The name without a `%`, or `None` if there is no such register.
    pub fn name(self) -> Option<&'static str> {
        let (names, first): (&[&str], u8) = match (self.class, self.bytes, self.number) {
            (RegClass::Gpr, 1, AH..) => (&["ah", "ch", "dh", "bh"], AH),
            (RegClass::Gpr, 1 | 2 | 4 | 8, ..8) => (&LOW_GPRS[self.bytes.ilog2() as usize], 0),
            (RegClass::Gpr, 1 | 2 | 4 | 8, _) => (&HIGH_GPRS[self.bytes.ilog2() as usize], 8),
            (RegClass::Vector, 16 | 32 | 64, _) => (&VECTORS[usize::from(self.bytes / 32)], 0),
            (RegClass::Mask, 8, _) => (&MASKS, 0),
            (RegClass::X87, 10, _) => (&ST, 0),
            (RegClass::Segment, 2, _) => (&["es", "cs", "ss", "ds", "fs", "gs"], 0),
            _ => return None,
        };
        names.get(usize::from(self.number - first)).copied()
    }

    /// The register with this name, in either case and without a `%`. `st` is `st(0)`.
    pub fn from_name(name: &str) -> Option<Register> {
        static BY_NAME: LazyLock<HashMap<&str, Register>> = LazyLock::new(|| {
            use RegClass::{Gpr, Mask, Segment, Vector, X87};
            let general = [(Gpr, 8), (Gpr, 4), (Gpr, 2), (Gpr, 1)];
            let others = [(Vector, 16), (Vector, 32), (Vector, 64), (Mask, 8), (X87, 10), (Segment, 2)];
            let all = (general.into_iter().chain(others))
                .flat_map(|(class, bytes)| (0..32).map(move |number| Register { class, bytes, number }));
            all.filter_map(|register| Some((register.name()?, register))).collect()
        });
        let name = name.to_ascii_lowercase();
        BY_NAME.get(if name == "st" { ST[0] } else { &name }).copied()
    }
}
