//! Instructions to AT&T syntax, as GNU `as` reads it.

use std::fmt::{self, Display, Formatter, Write};

use crate::reg::Register;
use crate::{Base, Embedded, Form, Imm, ImmKind, Inst, Mem, Opcode, Prefixes, RegClass};

/// Text that stands for the numbers that only the linker knows.
#[derive(Clone, Copy, Default)]
pub struct Symbols<'a> {
    /// The symbol in the address, such as `x@GOTPCREL`. A non-zero `Mem::disp` is added to it.
    pub disp: Option<&'a dyn Display>,
    /// The symbol in the immediate, or the branch target. A non-zero `Inst::imm` is added to it.
    pub imm: Option<&'a dyn Display>,
}

/// Displays an instruction in AT&T syntax, without indentation or a newline.
#[derive(Clone, Copy)]
pub struct Att<'a> {
    inst: Inst,
    symbols: Symbols<'a>,
}

impl Inst {
    /// The instruction as AT&T text, with `symbols` in its fields. Without symbols, `Inst` displays itself.
    pub fn att<'a>(&self, symbols: Symbols<'a>) -> Att<'a> {
        let mut inst = *self;
        // `as` keeps the size that is written, so write the one that the encoder picks.
        if inst.form == Form::B64 && inst.moves_any_constant() && symbols.imm.is_none() {
            if u32::try_from(inst.imm).is_ok() {
                inst.form = Form::B32;
            } else if i32::try_from(inst.imm).is_err() {
                inst.opcode = Opcode::MOVABS_R_I;
            }
        }
        Att { inst, symbols }
    }
}

impl Display for Inst {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        self.att(Symbols::default()).fmt(f)
    }
}

impl Display for Register {
    /// Writes `%rax`, or `%?` for a number that its class lacks.
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        f.write_char('%')?;
        f.write_str(self.name().unwrap_or("?"))
    }
}

fn write_sum(f: &mut Formatter<'_>, symbol: Option<&dyn Display>, number: i64) -> fmt::Result {
    match symbol {
        Some(symbol) if number == 0 => write!(f, "{symbol}"),
        Some(symbol) => write!(f, "{symbol}{number:+}"),
        None => write!(f, "{number}"),
    }
}

impl Att<'_> {
    /// Whether an assembler would pick a VEX form for the text of this EVEX one.
    fn reads_as_vex(&self) -> bool {
        let inst = &self.inst;
        let vex = inst.opcode.facts(if inst.form == Form::Evex128 { Form::Vex128 } else { Form::Vex256 });
        !inst.needs_evex()
            && vex.is_some_and(|vex| vex.mnemonic() == inst.facts().mnemonic() && !vex.is_late_vex())
    }

    fn address(&self, f: &mut Formatter<'_>, mem: &Mem, index_bytes: u8) -> fmt::Result {
        let narrow = self.inst.prefixes.contains(Prefixes::ADDR32);
        let general = |number| Register { class: RegClass::Gpr, bytes: if narrow { 4 } else { 8 }, number };
        if let Some(segment) = mem.segment {
            write!(f, "{}:", Register { class: RegClass::Segment, bytes: 2, number: segment as u8 })?;
        }
        let absolute = mem.base == Base::None && mem.index.is_none();
        if mem.disp != 0 || self.symbols.disp.is_some() || absolute {
            write_sum(f, self.symbols.disp, mem.disp.into())?;
        }
        match mem.base {
            Base::None if absolute => return Ok(()),
            Base::None => f.write_char('(')?,
            Base::Reg(base) => write!(f, "({}", general(base))?,
            Base::Rip => f.write_str(if narrow { "(%eip" } else { "(%rip" })?,
        }
        if let Some(number) = mem.index {
            let vector = Register { class: RegClass::Vector, bytes: index_bytes, number };
            write!(f, ",{},{}", if index_bytes == 0 { general(number) } else { vector }, mem.scale)?;
        }
        f.write_char(')')
    }

    fn immediate(&self, f: &mut Formatter<'_>, imm: Imm) -> fmt::Result {
        let value = self.inst.imm;
        match (imm.kind, self.symbols.imm) {
            (ImmKind::Frame, _) => write!(f, "${}, ${}", value as u16, (value >> 16) as u8),
            (ImmKind::Branch, None) => {
                let len = crate::encode(&self.inst, &mut Vec::new()).len;
                write!(f, ".{:+}", value + i64::from(len))
            }
            (ImmKind::Branch, symbol) => write_sum(f, symbol, value),
            // `as` takes a count or a selector only as an unsigned number.
            (_, None) if imm.bytes == 1 => write!(f, "${}", value as u8),
            (_, symbol) => f.write_char('$').and_then(|()| write_sum(f, symbol, value)),
        }
    }
}

impl Display for Att<'_> {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        let inst = &self.inst;
        let facts = inst.facts();
        let register_in_address = inst.mem.is_some_and(|mem| mem.base != Base::None || mem.index.is_some());
        for (prefix, text) in [
            (Prefixes::NOTRACK, "notrack "),
            (Prefixes::ADDR32, if register_in_address { "" } else { "addr32 " }),
            (Prefixes::LOCK, "lock "),
            (Prefixes::REPNE, "repne "),
            (Prefixes::REP, "rep "),
        ] {
            if inst.prefixes.contains(prefix) {
                f.write_str(text)?;
            }
        }
        if facts.is_late_vex() {
            f.write_str("{vex} ")?;
        } else if inst.form.is_evex() && self.reads_as_vex() {
            f.write_str("{evex} ")?;
        }
        let (stem, suffix) = facts.att_mnemonic();
        write!(f, "{stem}{}{suffix}", if facts.is_conditional() { inst.cond.name() } else { "" })?;
        let mut separator = if facts.is_indirect_branch() { " *" } else { " " };
        let mut rounding = inst.embedded.name();
        for (at, operand) in facts.written_operands().rev() {
            f.write_str(std::mem::replace(&mut separator, ", "))?;
            if let Some(name) = rounding.take_if(|_| operand.class == Some(RegClass::Vector)) {
                write!(f, "{{{name}}}, ")?;
            }
            if let (Some(access), Some(mem)) = (operand.memory, &inst.mem) {
                self.address(f, mem, access.index_bytes)?;
                if inst.embedded == Embedded::Broadcast {
                    write!(f, "{{1to{}}}", access.bytes / u16::from(facts.broadcast_bytes))?;
                }
            } else if let Some(imm) = operand.imm {
                self.immediate(f, imm)?;
            } else if let Some(register) = operand.register(inst.regs[at]) {
                register.fmt(f)?;
            }
        }
        if inst.mask != 0 {
            write!(f, "{{%k{}}}{}", inst.mask, if inst.zeroing { "{z}" } else { "" })?;
        }
        Ok(())
    }
}
