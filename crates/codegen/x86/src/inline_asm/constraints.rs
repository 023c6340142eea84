//! LLVM's constraint strings, such as `=&r,0,*m,~{memory}`.

use quillon_machine::{PReg, RegSet};
use quillon_selectiondag::{CodegenError, Result};
use quillon_x86_asm::reg::Register;
use quillon_x86_asm::{Cond, RegClass};

use crate::regs::{RAX, RBX, RCX, RDI, RDX, RSI, RSP, k, xmm};

/// One way to pass an operand.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Code {
    General,
    /// One of the four registers that have a high byte.
    Legacy,
    Vector,
    /// One of the first 16 vector registers.
    LowVector,
    Mask,
    Fixed(PReg),
    /// `rdx:rax` for an `i128`, otherwise `rax`.
    Pair,
    /// The stack pointer, which is never allocated.
    StackPointer,
    /// This far down the x87 stack, or anywhere in it.
    X87(Option<u8>),
    Flag(Cond),
    Memory,
    /// A register that is written as the address it holds.
    Address,
    /// An integer in this range.
    Number(i64, i64),
    /// A symbol, with or without an offset.
    Symbol,
    /// Wherever this output is.
    Tied(usize),
}

/// Which way an operand goes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Direction {
    Input,
    Output { early: bool },
    Label,
}

/// The constraint of one operand.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct OperandConstraint {
    pub(crate) direction: Direction,
    /// Whether the call passes the operand's address.
    pub(crate) indirect: bool,
    pub(crate) codes: Vec<Code>,
}

/// A whole constraint string.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub(crate) struct Constraints {
    pub(crate) operands: Vec<OperandConstraint>,
    pub(crate) clobbers: RegSet,
    /// The clobbered x87 registers, a bit each. An input among them is popped by the assembly.
    pub(crate) x87_clobbers: u8,
}

fn named(name: &str) -> Option<Code> {
    if let Some(cond) = name.strip_prefix("@cc") {
        return Cond::from_name(cond).map(Code::Flag);
    }
    let register = Register::from_name(name)?;
    Some(match register.class {
        RegClass::Gpr if PReg::new(register.number & 15) == RSP && register.number < 16 => Code::StackPointer,
        RegClass::Gpr if register.number >= 16 => return None,
        RegClass::Gpr => Code::Fixed(PReg::new(register.number)),
        RegClass::Vector => Code::Fixed(xmm(register.number)),
        RegClass::Mask => Code::Fixed(k(register.number)),
        RegClass::X87 => Code::X87(Some(register.number)),
        RegClass::Segment => return None,
    })
}

fn lettered(letter: &str) -> &'static [Code] {
    const ANY_NUMBER: Code = Code::Number(i64::MIN, i64::MAX);
    const SIGNED_32: Code = Code::Number(i32::MIN as i64, i32::MAX as i64);
    match letter {
        "r" | "q" | "l" | "jr" => &[Code::General],
        "Q" | "R" => &[Code::Legacy],
        "a" => &[Code::Fixed(RAX)],
        "b" => &[Code::Fixed(RBX)],
        "c" => &[Code::Fixed(RCX)],
        "d" => &[Code::Fixed(RDX)],
        "S" => &[Code::Fixed(RSI)],
        "D" => &[Code::Fixed(RDI)],
        "A" => &[Code::Pair],
        "v" => &[Code::Vector],
        "x" | "Yi" | "Yt" | "Y2" => &[Code::LowVector],
        "k" | "Yk" => &[Code::Mask],
        "Yz" => const { &[Code::Fixed(xmm(0))] },
        "t" => &[Code::X87(Some(0))],
        "u" => &[Code::X87(Some(1))],
        "f" => &[Code::X87(None)],
        "m" | "o" | "V" | "<" | ">" => &[Code::Memory],
        "p" => &[Code::Address],
        "n" => &[ANY_NUMBER],
        "i" => &[ANY_NUMBER, Code::Symbol],
        "s" | "Ws" => &[Code::Symbol],
        "e" => &[SIGNED_32],
        "g" => &[SIGNED_32, Code::General, Code::Memory],
        "X" => &[ANY_NUMBER, Code::Symbol, Code::General, Code::LowVector, Code::Memory],
        "I" => &[Code::Number(0, 31)],
        "J" => &[Code::Number(0, 63)],
        "K" => &[Code::Number(-128, 127)],
        "L" => {
            &[Code::Number(0xff, 0xff), Code::Number(0xffff, 0xffff), Code::Number(0xffff_ffff, 0xffff_ffff)]
        }
        "M" => &[Code::Number(0, 3)],
        "N" => &[Code::Number(0, 255)],
        "O" => &[Code::Number(0, 127)],
        "Z" => &[Code::Number(0, 0xffff_ffff)],
        _ => &[],
    }
}

/// The codes of an operand's first alternative. Unknown ones are left out, in case another will do.
fn codes(mut text: &str) -> Vec<Code> {
    let mut codes = Vec::new();
    while let Some(first) = text.chars().next().filter(|&first| first != '|') {
        let len = match first {
            '{' => text.find('}').map_or(text.len(), |end| end + 1),
            '^' => 3,
            '0'..='9' => text.bytes().take_while(u8::is_ascii_digit).count(),
            _ => first.len_utf8(),
        };
        let code;
        (code, text) = text.split_at_checked(len).unwrap_or((text, ""));
        match first {
            '{' => codes.extend(named(code.trim_matches(['{', '}']))),
            '0'..='9' => codes.extend(code.parse().ok().map(Code::Tied)),
            _ => codes.extend(lettered(code.trim_start_matches('^'))),
        }
    }
    codes
}

impl Constraints {
    pub(crate) fn parse(text: &[u8]) -> Result<Self> {
        let mut this = Self::default();
        for whole in String::from_utf8_lossy(text).split(',').filter(|part| !part.is_empty()) {
            let body = whole.trim_start_matches(['=', '~', '!', '*', '&', '%']);
            let markers = &whole[..whole.len() - body.len()];
            let codes = codes(body);
            let direction = match markers.chars().next() {
                Some('~') => {
                    this.add_clobber(body.trim_matches(['{', '}']), codes.first());
                    continue;
                }
                Some('=') => Direction::Output { early: markers.contains('&') },
                Some('!') => Direction::Label,
                _ => Direction::Input,
            };
            if codes.is_empty() {
                return Err(CodegenError::unsupported(format_args!(
                    "the inline assembly constraint `{whole}`"
                )));
            }
            this.operands.push(OperandConstraint { direction, indirect: markers.contains('*'), codes });
        }
        Ok(this)
    }

    /// Memory and the flags are always taken as clobbered, and the other names are of registers that no code uses.
    fn add_clobber(&mut self, name: &str, code: Option<&Code>) {
        match (code, name) {
            (Some(&Code::Fixed(register)), _) => self.clobbers = self.clobbers.with(register),
            (Some(&Code::X87(Some(depth))), _) => self.x87_clobbers |= 1 << depth,
            (_, "ah" | "bh" | "ch" | "dh") => self.add_clobber("", named(&name.replace('h', "x")).as_ref()),
            _ => {}
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn markers_codes_and_clobbers_are_told_apart() {
        let parsed = Constraints::parse(b"=&{ax},=*m,0,Ir|m,~{rbx},~{dh},~{st(1)},~{memory}").unwrap();
        let summary: Vec<_> = parsed
            .operands
            .iter()
            .map(|operand| (operand.direction, operand.indirect, &operand.codes[..]))
            .collect();
        assert_eq!(
            summary,
            [
                (Direction::Output { early: true }, false, &[Code::Fixed(RAX)][..]),
                (Direction::Output { early: false }, true, &[Code::Memory]),
                (Direction::Input, false, &[Code::Tied(0)]),
                (Direction::Input, false, &[Code::Number(0, 31), Code::General]),
            ]
        );
        assert_eq!((parsed.clobbers, parsed.x87_clobbers), (RegSet::of(&[RBX, RDX]), 2));
    }
}
