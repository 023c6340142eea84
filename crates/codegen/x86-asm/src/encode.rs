//! Instructions to bytes.
//!
//! The output grows by a fixed window, bytes go straight into it, and the unused end is cut off again.
//! Optional bytes are always stored and only counted if wanted, which saves unpredictable branches.

use crate::{Base, Form, Inst, Mem, Prefixes, reg};

bitflags::bitflags! {
    #[derive(Clone, Copy)]
    pub(crate) struct Bits: u8 {
        /// REX.W or VEX.W.
        const W = 1;
        /// The operand-size prefix.
        const WORD = 2;
        const VEX = 4;
        /// VEX.L.
        const L = 8;
        /// The register in ModRM.reg or ModRM.rm is a byte, so numbers 4 to 7 need a REX prefix.
        const BYTE_REG = 16;
        const BYTE_RM = 32;
        /// The condition is added to the opcode.
        const CONDITION = 64;
        /// The fourth register is in the high half of an immediate byte.
        const IS4 = 128;
    }
}

/// What follows the opcode byte.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Layout {
    Bare,
    /// Nothing, and the r/m register is in the opcode's low bits.
    InOpcode,
    FixedModRm,
    ModRm,
}

/// A shorter encoding that some operands allow, with its opcode bytes.
#[derive(Clone, Copy)]
pub(crate) enum Shortcut {
    None,
    Imm8(u8),
    Accumulator(u8),
    Imm8OrAccumulator(u8, u8),
    ByOne(u8),
    InOpcode(u8),
    /// A VEX register move in the other direction, which may allow the two-byte prefix.
    Swap {
        prefix: u8,
        opcode: u8,
    },
    MoveImmediate,
    Exchange,
}

/// How one row is encoded in one form.
#[derive(Clone, Copy)]
pub(crate) struct Encoding {
    /// The mandatory prefix and the opcode map, numbered as VEX does.
    pub prefix: u8,
    pub map: u8,
    pub opcode: u8,
    /// The bits of the ModRM byte that the row fixes.
    pub modrm: u8,
    pub layout: Layout,
    pub bits: Bits,
    /// Which operand each field holds; 4 for none.
    pub reg: u8,
    pub rm: u8,
    pub vvvv: u8,
    pub imm_bytes: u8,
    pub shortcut: Shortcut,
}

/// A little-endian field inside an encoded instruction.
#[derive(Clone, Copy, PartialEq, Eq, Debug, Default)]
pub struct Field {
    /// Its distance from the instruction's first byte.
    pub offset: u8,
    /// Its width; 0 if the instruction has no such field.
    pub bytes: u8,
}

/// Where the parts of an encoded instruction lie.
#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub struct Encoded {
    /// The instruction's length.
    pub len: u8,
    /// The displacement: four bytes with [`Prefixes::WIDE_DISP`] or without a base register.
    pub disp: Field,
    /// The immediate or branch distance: the row's full width with [`Prefixes::WIDE_IMM`].
    pub imm: Field,
    /// Whether there is a REX prefix, which decides between `R_X86_64_GOTPCRELX` and its `REX_` variant.
    pub has_rex: bool,
}

impl Encoded {
    /// What to add to the addend of a PC-relative relocation of `field`, since the processor counts from
    /// the end of the instruction: -4 if the field is last.
    pub fn pc_bias(&self, field: Field) -> i64 {
        i64::from(field.offset) - i64::from(self.len)
    }
}

const WINDOW: usize = 32;

struct Window<'a> {
    bytes: &'a mut [u8; WINDOW + 8],
    len: usize,
}

impl Window<'_> {
    #[inline(always)]
    fn byte_if(&mut self, wanted: bool, byte: u8) {
        self.bytes[self.len % WINDOW] = byte;
        self.len += usize::from(wanted);
    }

    #[inline(always)]
    fn byte(&mut self, byte: u8) {
        self.byte_if(true, byte);
    }

    #[inline(always)]
    fn field(&mut self, value: i64, bytes: u8) -> Field {
        let offset = self.len % WINDOW;
        self.bytes[offset..offset + 8].copy_from_slice(&value.to_le_bytes());
        self.len += usize::from(bytes);
        Field { offset: offset as u8, bytes }
    }

    #[inline(always)]
    fn optional_prefixes(&mut self, prefixes: Prefixes) {
        self.byte_if(prefixes.contains(Prefixes::NOTRACK), 0x3E);
        self.byte_if(prefixes.contains(Prefixes::ADDR32), 0x67);
        self.byte_if(prefixes.contains(Prefixes::LOCK), 0xF0);
        self.byte_if(prefixes.contains(Prefixes::REPNE), 0xF2);
        self.byte_if(prefixes.contains(Prefixes::REP), 0xF3);
    }

    /// `rxb` holds the high bits of the register numbers as REX does.
    #[inline(always)]
    fn vex(&mut self, encoding: &Encoding, rxb: u8, vvvv: u8) {
        let wide = encoding.bits.contains(Bits::W);
        let last = (!vvvv & 15) << 3 | u8::from(encoding.bits.contains(Bits::L)) << 2 | encoding.prefix;
        if rxb & 3 == 0 && encoding.map == 1 && !wide {
            self.byte(0xC5);
            self.byte((!rxb & 4) << 5 | last);
        } else {
            self.byte(0xC4);
            self.byte(!rxb << 5 | encoding.map);
            self.byte(u8::from(wide) << 7 | last);
        }
    }

    /// Writes the ModRM byte, the SIB byte if needed, and the displacement.
    #[inline(always)]
    fn address(&mut self, modrm: u8, mem: &Mem, wide: bool) -> Field {
        const SIB: u8 = 4;
        const NO_INDEX: u8 = 4;
        const NO_BASE: u8 = 5;
        let (mode, bytes, base, has_sib) = match mem.base {
            Base::Rip => (0, 4, NO_BASE, false),
            Base::None => (0, 4, NO_BASE, true),
            Base::Reg(base) => {
                let far = wide | i8::try_from(mem.disp).is_err();
                let any = far | (mem.disp != 0) | (base & 7 == NO_BASE);
                let (far, any) = (u8::from(far), u8::from(any));
                (any + far, any + 3 * far, base & 7, mem.index.is_some() | (base & 7 == SIB))
            }
        };
        self.byte(mode << 6 | modrm | if has_sib { SIB } else { base });
        let scaled = |index: u8| (mem.scale.trailing_zeros() as u8) << 6 | (index & 7) << 3;
        self.byte_if(has_sib, mem.index.map_or(NO_INDEX << 3, scaled) | base);
        self.field(mem.disp.into(), bytes)
    }
}

impl Encoding {
    #[inline(always)]
    fn without_modrm(&mut self, opcode: u8, layout: Layout) {
        (self.opcode, self.layout) = (opcode, layout);
    }

    /// Switches to a shorter encoding if the operands allow one.
    #[inline(always)]
    fn shorten(&mut self, inst: &Inst, reg: &mut u8, rm: &mut u8) {
        let any_width = !inst.prefixes.contains(Prefixes::WIDE_IMM);
        let direct = inst.mem.is_none();
        let small = |imm_bytes: u8| {
            let unused = 64 - 8 * u32::from(imm_bytes);
            any_width && i8::try_from(inst.imm << unused >> unused).is_ok()
        };
        match self.shortcut {
            Shortcut::Imm8(opcode) | Shortcut::Imm8OrAccumulator(opcode, _) if small(self.imm_bytes) => {
                (self.opcode, self.imm_bytes) = (opcode, 1);
            }
            Shortcut::Accumulator(opcode) | Shortcut::Imm8OrAccumulator(_, opcode) if direct && *rm == 0 => {
                self.without_modrm(opcode, Layout::Bare);
            }
            Shortcut::ByOne(opcode) if any_width && inst.imm == 1 => {
                (self.opcode, self.imm_bytes) = (opcode, 0)
            }
            Shortcut::InOpcode(opcode) if direct => self.without_modrm(opcode, Layout::InOpcode),
            Shortcut::Swap { prefix, opcode } if direct && *rm >= 8 && *reg < 8 => {
                (self.prefix, self.opcode) = (prefix, opcode);
                std::mem::swap(reg, rm);
            }
            Shortcut::MoveImmediate if direct => match inst.form {
                Form::B8 => self.without_modrm(0xB0, Layout::InOpcode),
                Form::B64 if any_width && u32::try_from(inst.imm).is_ok() => {
                    self.without_modrm(0xB8, Layout::InOpcode);
                    self.bits.remove(Bits::W);
                }
                Form::B64 if i32::try_from(inst.imm).is_ok() => {}
                form => {
                    self.without_modrm(0xB8, Layout::InOpcode);
                    self.imm_bytes = form.bytes();
                }
            },
            // With the accumulator twice, the short form would be `nop`, which does not clear the upper half.
            Shortcut::Exchange if direct && (*reg == reg::RAX) != (*rm == reg::RAX) => {
                self.without_modrm(0x90, Layout::InOpcode);
                (*reg, *rm) = (0, *reg | *rm);
            }
            _ => {}
        }
    }
}

/// Appends the shortest encoding of `inst` that its row offers, and says where its fields lie.
///
/// # Panics
/// If the row lacks the form; in debug builds, whenever [`Inst::check`] fails.
#[inline]
pub fn encode(inst: &Inst, out: &mut Vec<u8>) -> Encoded {
    debug_assert_eq!(inst.check(), Ok(()), "{inst:?}");
    let start = out.len();
    out.extend_from_slice(&[0; WINDOW + 8]);
    let bytes = out.last_chunk_mut().expect("the window was just added");
    let encoded = encode_into(inst, bytes);
    out.truncate(start + usize::from(encoded.len));
    encoded
}

fn encode_into(inst: &Inst, bytes: &mut [u8; WINDOW + 8]) -> Encoded {
    let mut out = Window { bytes, len: 0 };
    let mut encoding = *inst.opcode.encoding(inst.form).unwrap_or_else(|| inst.lacks_form());
    let regs = u64::from(u32::from_le_bytes(inst.regs));
    let number = |operand: u8| (regs >> (8 * operand)) as u8;
    let (mut reg, mut rm) = (number(encoding.reg), number(encoding.rm));
    if !matches!(encoding.shortcut, Shortcut::None) {
        encoding.shorten(inst, &mut reg, &mut rm);
    }
    let bits = encoding.bits;

    let needs_rex_as_byte = |number: u8| number & !3 == 4;
    let mut has_rex = bits.contains(Bits::BYTE_REG) & needs_rex_as_byte(reg);
    let mut rxb = (reg & 8) >> 1;
    if let Some(mem) = &inst.mem {
        if let Some(segment) = mem.segment {
            out.byte(segment.prefix());
        }
        rxb |= (mem.index.unwrap_or(0) & 8) >> 2 | u8::from(matches!(mem.base, Base::Reg(8..)));
    } else {
        rxb |= (rm & 8) >> 3;
        has_rex |= bits.contains(Bits::BYTE_RM) & needs_rex_as_byte(rm);
    }
    if !inst.prefixes.difference(Prefixes::WIDE_DISP | Prefixes::WIDE_IMM).is_empty() {
        out.optional_prefixes(inst.prefixes);
    }
    if bits.contains(Bits::VEX) {
        out.vex(&encoding, rxb, number(encoding.vvvv));
    } else {
        let wrxb = u8::from(bits.contains(Bits::W)) << 3 | rxb;
        has_rex |= wrxb != 0;
        out.byte_if(bits.contains(Bits::WORD), 0x66);
        out.byte_if(encoding.prefix != 0, [0, 0x66, 0xF3, 0xF2][usize::from(encoding.prefix & 3)]);
        out.byte_if(has_rex, 0x40 | wrxb);
        out.byte_if(encoding.map != 0, 0x0F);
        out.byte_if(encoding.map > 1, 0x34 + 2 * encoding.map);
    }

    let condition = if bits.contains(Bits::CONDITION) { inst.cond as u8 } else { 0 };
    out.byte(encoding.opcode | condition | if encoding.layout == Layout::InOpcode { rm & 7 } else { 0 });
    let modrm = encoding.modrm | (reg & 7) << 3;
    let mut disp = Field::default();
    match &inst.mem {
        Some(mem) => disp = out.address(modrm, mem, inst.prefixes.contains(Prefixes::WIDE_DISP)),
        None => {
            out.byte_if(matches!(encoding.layout, Layout::ModRm | Layout::FixedModRm), 0xC0 | modrm | rm & 7)
        }
    }
    out.byte_if(bits.contains(Bits::IS4), inst.regs[3] << 4);
    let imm = out.field(inst.imm, encoding.imm_bytes);
    Encoded { len: out.len as u8, disp, imm, has_rex }
}

/// Appends `count` bytes of as few no-operation instructions as every processor decodes at full speed.
pub fn pad_with_nops(out: &mut Vec<u8>, mut count: usize) {
    const NOPS: [&[u8]; 10] = [
        &[0x90],
        &[0x66, 0x90],
        &[0x0F, 0x1F, 0x00],
        &[0x0F, 0x1F, 0x40, 0x00],
        &[0x0F, 0x1F, 0x44, 0x00, 0x00],
        &[0x66, 0x0F, 0x1F, 0x44, 0x00, 0x00],
        &[0x0F, 0x1F, 0x80, 0x00, 0x00, 0x00, 0x00],
        &[0x0F, 0x1F, 0x84, 0x00, 0x00, 0x00, 0x00, 0x00],
        &[0x66, 0x0F, 0x1F, 0x84, 0x00, 0x00, 0x00, 0x00, 0x00],
        &[0x66, 0x2E, 0x0F, 0x1F, 0x84, 0x00, 0x00, 0x00, 0x00, 0x00],
    ];
    while count > 0 {
        let nop = NOPS[count.min(NOPS.len()) - 1];
        out.extend_from_slice(nop);
        count -= nop.len();
    }
}
