//! Filling the operands into the text of inline assembly.

use std::fmt::Write;

use quillon_machine::{PReg, Symbol};
use quillon_selectiondag::{CodegenError, Result};
use quillon_x86_asm::reg::{AH, Register};
use quillon_x86_asm::{Base, Mem, RegClass, Segment};

use crate::regs::{class, number};

/// An operand, with its real registers.
#[derive(Clone, Copy, Debug)]
pub(crate) enum Filled {
    Register(PReg, u8),
    Stack(u8),
    Memory(Mem),
    Number(i64),
    Address(Symbol, i64),
    Flag,
}

/// Text with its symbols left out, as in a listing.
#[derive(Debug, Default)]
pub(crate) struct Text {
    pub(crate) text: String,
    /// Where each symbol goes.
    pub(crate) symbols: Vec<(usize, Symbol)>,
    intel: bool,
}

impl Text {
    /// `unique` is what `${:uid}` becomes.
    pub(crate) fn fill(template: &[u8], intel: bool, operands: &[Filled], unique: &str) -> Result<Self> {
        let template = str::from_utf8(template)
            .map_err(|_| CodegenError::unsupported("inline assembly that is not UTF-8"))?;
        let (mut this, mut rest) = (Self { intel, ..Self::default() }, template);
        // Within `$( att $| intel $)`, which of the two is being read.
        let mut variant = None;
        loop {
            let wanted = variant.is_none_or(|variant| variant == usize::from(intel));
            let (literal, after) = rest.split_once('$').unwrap_or((rest, ""));
            if wanted {
                this.text += literal;
            }
            if literal.len() == rest.len() {
                return Ok(this);
            }
            let len = match after.chars().next() {
                Some('{') => after.find('}').map_or(0, |end| end + 1),
                Some('$' | '(' | '|' | ')') => 1,
                _ => after.bytes().take_while(u8::is_ascii_digit).count(),
            };
            let escape;
            (escape, rest) = after.split_at(len);
            let inner = escape.trim_matches(['{', '}']);
            match (inner, variant) {
                ("(", None) => variant = Some(0),
                ("|", Some(current)) => variant = Some(current + 1),
                (")", Some(_)) => variant = None,
                _ if !wanted => {}
                ("$", _) => this.text += if intel { "" } else { "$" },
                ("|", _) => this.text += "|",
                (")", _) => this.text += "}",
                (":uid", _) => this.text += unique,
                (":comment", _) => this.text += "#",
                (":private", _) => this.text += ".L",
                _ => {
                    let (index, modifier) = inner.split_once(':').unwrap_or((inner, ""));
                    let operand = index.parse().ok().and_then(|index: usize| operands.get(index));
                    let written = operand.and_then(|&operand| this.operand(operand, modifier));
                    written.ok_or_else(|| {
                        CodegenError::new(format_args!("invalid operand `${escape}` in inline assembly"))
                    })?;
                }
            }
        }
    }

    fn register(&mut self, class: RegClass, bytes: u8, number: u8) -> Option<()> {
        let prefix = if self.intel { "" } else { "%" };
        write!(self.text, "{prefix}{}", Register { class, bytes, number }.name()?).ok()
    }

    fn operand(&mut self, operand: Filled, modifier: &str) -> Option<()> {
        let bare = self.intel || matches!(modifier, "c" | "n" | "P" | "p" | "l" | "a");
        match (operand, modifier) {
            (Filled::Register(register, _), "a") => self.memory(Mem::base(number(register), 0)),
            (Filled::Register(..), "A") => {
                self.text += if self.intel { "" } else { "*" };
                self.operand(operand, "q")
            }
            (Filled::Register(..), "V") => {
                let intel = std::mem::replace(&mut self.intel, true);
                let written = self.operand(operand, "");
                self.intel = intel;
                written
            }
            (Filled::Register(register, bytes), _) => {
                let class = [RegClass::Gpr, RegClass::Vector, RegClass::Mask][class(register) as usize];
                let number = number(register);
                match modifier {
                    "" | "P" => self.register(class, bytes, number),
                    "h" if number < 4 => self.register(class, 1, AH + number),
                    "b" | "w" | "k" | "q" | "x" | "t" | "g" => {
                        self.register(class, 1 << "bwkqxtg".find(modifier)?, number)
                    }
                    _ => None,
                }
            }
            (Filled::Stack(depth), _) => self.register(RegClass::X87, 10, depth),
            (Filled::Memory(mem), "H") => self.memory(Mem { disp: mem.disp.checked_add(8)?, ..mem }),
            (Filled::Memory(mem), _) => self.memory(mem),
            (Filled::Number(value), _) => {
                let value = if modifier == "n" { value.wrapping_neg() } else { value };
                write!(self.text, "{}{value}", if bare { "" } else { "$" }).ok()
            }
            (Filled::Address(symbol, offset), _) => {
                self.text += match () {
                    () if self.intel && modifier.is_empty() && !matches!(symbol, Symbol::Code(_)) => {
                        "offset "
                    }
                    () if bare || matches!(symbol, Symbol::Code(_)) => "",
                    () => "$",
                };
                self.symbols.push((self.text.len(), symbol));
                if offset != 0 {
                    write!(self.text, "{offset:+}").ok()?;
                }
                self.text += if modifier == "a" && !self.intel { "(%rip)" } else { "" };
                Some(())
            }
            (Filled::Flag, _) => None,
        }
    }

    fn memory(&mut self, mem: Mem) -> Option<()> {
        if let Some(segment) = mem.segment {
            self.register(
                RegClass::Segment,
                2,
                Segment::ALL.iter().position(|&other| other == segment)? as u8,
            )?;
            self.text += ":";
        }
        let Base::Reg(base) = mem.base else { return None };
        // An empty displacement lets the text put one of its own in front, as in `8%0`.
        match (self.intel, mem.disp) {
            (true, _) => self.text += "[",
            (false, 0) => self.text += "(",
            (false, disp) => write!(self.text, "{disp}(").ok()?,
        }
        self.register(RegClass::Gpr, 8, base)?;
        if let Some(index) = mem.index {
            self.text += if self.intel { "+" } else { "," };
            self.register(RegClass::Gpr, 8, index)?;
            write!(self.text, "{}{}", if self.intel { "*" } else { "," }, mem.scale).ok()?;
        }
        if self.intel { write!(self.text, "{:+}]", mem.disp) } else { write!(self.text, ")") }.ok()
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::regs::RCX;

    #[test]
    fn each_dialect_takes_its_own_variant_and_spelling() {
        let operands = [Filled::Register(RCX, 4), Filled::Number(-3), Filled::Memory(Mem::base(5, -8))];
        let fill = |intel| {
            Text::fill(b"$(addl $1, $0$|add $0, $1$); incb ${0:h}; not $2 # ${1:n}", intel, &operands, "")
                .unwrap()
                .text
        };
        assert_eq!(fill(false), "addl $-3, %ecx; incb %ch; not -8(%rbp) # 3");
        assert_eq!(fill(true), "add ecx, -3; incb ch; not [rbp-8] # 3");
    }

    #[test]
    fn an_operand_that_does_not_exist_is_named() {
        assert_eq!(
            Text::fill(b"inc $7", false, &[], "").unwrap_err().message,
            "invalid operand `$7` in inline assembly"
        );
    }
}
