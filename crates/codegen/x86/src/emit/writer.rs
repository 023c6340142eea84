//! Writing real instructions, as machine code or as the lines of a listing.

use std::io::Write;

use quillon_ir::Align;
use quillon_machine::{Branch, CodeBuffer, Label, Reloc, RelocKind, Symbol};
use quillon_x86_asm::{
    Cond, Form, Inst, Mem, Opcode, Prefixes, Symbols, encode, encode_jump, encode_plain, pad_with_nops,
};

/// A jump, conditional or not.
#[derive(Clone, Copy)]
pub(super) struct Jump(Option<Cond>);

impl Branch for Jump {
    const SHORT_LEN: u32 = 2;
    const SHORT_REACH: i64 = 128;

    #[inline]
    fn long_len(self) -> u32 {
        5 + u32::from(self.0.is_some())
    }

    #[inline]
    fn encode(self, short: bool, distance: i32, out: &mut Vec<u8>) {
        encode_jump(self.0, short, distance, out);
    }

    fn pad(count: usize, out: &mut Vec<u8>) {
        pad_with_nops(out, count);
    }
}

#[derive(Default)]
pub(super) struct Writer {
    pub(super) buffer: CodeBuffer<Jump>,
    pub(super) listing: bool,
    /// Where each instruction starts.
    pub(super) starts: Vec<u32>,
}

impl Writer {
    #[inline]
    pub(super) fn inst(&mut self, inst: &Inst) {
        debug_assert_eq!(inst.check(), Ok(()), "{inst:?}");
        self.starts.push(self.buffer.offset());
        if self.listing {
            self.line(format_args!("{inst}"))
        } else {
            _ = encode(inst, &mut self.buffer.bytes)
        }
    }

    /// Writes machine code for an instruction, if [`encode_plain`] takes it.
    #[inline(always)]
    pub(super) fn plain(&mut self, inst: &Inst) -> Option<()> {
        let start = Some(self.buffer.offset()).filter(|_| !self.listing)?;
        encode_plain(inst, &mut self.buffer.bytes)?;
        self.starts.push(start);
        Some(())
    }

    #[cold]
    fn line(&mut self, text: std::fmt::Arguments) {
        writeln!(self.buffer.bytes, "\t{text}").expect("a vector takes all that is written");
    }

    /// An instruction whose address, or else whose immediate, is relative to a symbol.
    pub(super) fn symbolic(&mut self, mut inst: Inst, kind: RelocKind, symbol: Symbol) {
        let addend = match &mut inst.mem {
            Some(mem) => std::mem::take(&mut mem.disp).into(),
            None => std::mem::take(&mut inst.imm),
        };
        let start = self.buffer.offset();
        self.starts.push(start);
        let (offset, addend) = if self.listing {
            let hole: Option<&dyn std::fmt::Display> = Some(&'\0');
            let symbols = if inst.mem.is_some() {
                Symbols { disp: hole, imm: None }
            } else {
                Symbols { disp: None, imm: hole }
            };
            self.line(format_args!("{}", inst.att(symbols)));
            let at = self.buffer.bytes.iter().rposition(|&byte| byte == 0).expect("the symbol was printed");
            self.buffer.bytes.remove(at);
            (at as u32, addend)
        } else {
            let wide = if inst.mem.is_some() { Prefixes::WIDE_DISP } else { Prefixes::WIDE_IMM };
            let encoded = encode(&inst.with_prefixes(wide), &mut self.buffer.bytes);
            let field = if inst.mem.is_some() { encoded.disp } else { encoded.imm };
            (
                start + u32::from(field.offset),
                addend + if is_relative(kind) { encoded.pc_bias(field) } else { 0 },
            )
        };
        self.buffer.relocs.push(Reloc { offset, kind, symbol, addend });
    }

    #[inline(always)]
    pub(super) fn jump(&mut self, cond: Option<Cond>, target: Label) {
        if self.listing {
            self.symbolic(Inst::jump(cond, false, 0), RelocKind::Relative32, Symbol::Code(target.as_u32()));
            self.buffer.end_run();
        } else {
            self.buffer.branch(Jump(cond), target);
        }
    }

    pub(super) fn align(&mut self, align: Align) {
        if self.listing {
            self.line(format_args!(".p2align {}", align.log2()))
        } else {
            self.buffer.align(align)
        }
    }

    pub(super) fn raw(&mut self, bytes: &[u8]) {
        if self.listing {
            bytes.iter().for_each(|byte| self.line(format_args!(".byte {byte:#04x}")));
        } else {
            self.buffer.bytes.extend_from_slice(bytes);
        }
        self.buffer.end_run();
    }

    /// A 64-bit row with two registers.
    pub(super) fn reg_reg(&mut self, opcode: Opcode, first: u8, second: u8) {
        self.inst(&Inst::new(opcode, Form::B64).with_regs([first, second]));
    }

    /// A 64-bit row with a register and an immediate.
    pub(super) fn reg_imm(&mut self, opcode: Opcode, register: u8, imm: i64) {
        self.inst(&Inst::new(opcode, Form::B64).with_regs([register]).with_imm(imm));
    }

    /// A row with one register, which may be either of its first two operands, and an address.
    pub(super) fn reg_mem(&mut self, opcode: Opcode, form: Form, register: u8, mem: Mem) {
        self.inst(&Inst::new(opcode, form).with_regs([register, register]).with_mem(mem));
    }
}

/// Whether a field holds a distance from the end of its instruction.
pub(super) fn is_relative(kind: RelocKind) -> bool {
    use RelocKind::*;
    !matches!(kind, Absolute64 | Absolute32 | Absolute32Signed | TlsModuleOffset | TlsLocalExec)
}
