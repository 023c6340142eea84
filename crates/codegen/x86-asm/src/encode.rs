//! Instructions to bytes.
//!
//! The output grows by a fixed window, bytes go straight into it, and the unused end is cut off again.
//! Optional bytes are always stored and only counted if wanted, which saves unpredictable branches.

use crate::{Base, Cond, Embedded, Form, Inst, Mem, Prefixes, reg};

/// What follows the opcode byte.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Layout {
    Bare,
    /// Nothing, and the r/m register is in the opcode's low bits.
    InOpcode,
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

/// Which operand's register a field holds.
#[derive(Clone, Copy)]
pub(crate) struct Slot {
    pub operand: u8,
    /// Clears the number if the field holds no operand.
    pub mask: u8,
    /// Where the register's half of `REX_BITS` starts: 32 for a byte register, else 0.
    pub rex_row: u8,
}

impl Slot {
    #[inline(always)]
    fn number(self, inst: &Inst) -> u8 {
        // A shift, since an index would force the instruction into memory.
        (u32::from_le_bytes(inst.regs) >> (8 * (self.operand & 3))) as u8 & self.mask
    }

    /// The REX prefix that register `number` calls for, with all of R, X and B standing for its high bit.
    #[inline(always)]
    fn rex(self, number: u8) -> u8 {
        static REX_BITS: [u8; 256] = {
            let mut bits = [0; 256];
            let mut at = 0;
            while at < bits.len() {
                bits[at] = match at {
                    8..16 | 40..48 => REX | 7,
                    // spl, bpl, sil and dil.
                    36..40 => REX,
                    _ => 0,
                };
                at += 1;
            }
            bits
        };
        REX_BITS[usize::from(self.rex_row | number)]
    }
}

const REX: u8 = 0x40;
const REX_R: u8 = REX | 4;
const REX_X: u8 = REX | 2;
const REX_B: u8 = REX | 1;

/// Up to two bytes that a row always has.
#[derive(Clone, Copy)]
pub(crate) struct Fixed(pub [u8; 2], pub u8);

/// The fields of a VEX or EVEX prefix that the row fixes.
#[derive(Clone, Copy)]
pub(crate) struct Vex {
    pub map: u8,
    /// L and the mandatory prefix, as in the last byte.
    pub length_and_prefix: u8,
    pub vvvv: Slot,
    /// The operand, if any, whose register is in the high half of an immediate byte.
    pub is4: Option<u8>,
}

/// The part of an encoding that a shortcut may replace.
#[derive(Clone, Copy)]
pub(crate) struct Core {
    pub opcode: u8,
    pub layout: Layout,
    pub imm_bytes: u8,
    /// A REX prefix with W, or 0.
    pub rex: u8,
}

/// How one row is encoded in one form.
pub(crate) struct Encoding {
    pub core: Core,
    /// The operand-size and mandatory prefixes, and the opcode map's escape bytes; unused with VEX.
    pub prefixes: Fixed,
    pub escape: Fixed,
    pub vex: Option<Vex>,
    /// The bits of the ModRM byte that the row fixes.
    pub modrm: u8,
    /// 15 if the condition is added to the opcode, else 0.
    pub condition_mask: u8,
    pub reg: Slot,
    pub rm: Slot,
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
    fn fixed(&mut self, Fixed(bytes, len): Fixed) {
        self.bytes[self.len % WINDOW..][..2].copy_from_slice(&bytes);
        self.len += usize::from(len & 3);
    }

    #[inline(always)]
    fn optional_prefixes(&mut self, inst: &Inst) {
        if let Some(segment) = inst.mem.and_then(|mem| mem.segment) {
            self.byte(segment.prefix());
        }
        self.byte_if(inst.prefixes.contains(Prefixes::NOTRACK), 0x3E);
        self.byte_if(inst.prefixes.contains(Prefixes::ADDR32), 0x67);
        self.byte_if(inst.prefixes.contains(Prefixes::LOCK), 0xF0);
        self.byte_if(inst.prefixes.contains(Prefixes::REPNE), 0xF2);
        self.byte_if(inst.prefixes.contains(Prefixes::REP), 0xF3);
    }

    /// `rex` holds W and the high bits of the register numbers as a REX prefix would.
    #[inline(always)]
    fn vex(&mut self, vex: Vex, rex: u8, vvvv: u8) {
        let last = (!vvvv & 15) << 3 | vex.length_and_prefix;
        if rex & !REX_R == 0 && vex.map == 1 {
            self.byte(0xC5);
            self.byte((!rex & 4) << 5 | last);
        } else {
            self.byte(0xC4);
            self.byte(!rex << 5 | vex.map);
            self.byte((rex & 8) << 4 | last);
        }
    }

    /// Writes the ModRM byte, the SIB byte if needed, and the displacement, which counts in units of
    /// `1 << unit` bytes if it takes one byte.
    #[inline(always)]
    fn address(&mut self, modrm: u8, mem: &Mem, wide: bool, unit: u32) -> Field {
        const SIB: u8 = 4;
        const NO_INDEX: u8 = 4;
        const NO_BASE: u8 = 5;
        let (mode, bytes, base, has_sib) = match mem.base {
            Base::Rip => (0, 4, NO_BASE, false),
            Base::None => (0, 4, NO_BASE, true),
            Base::Reg(base) => {
                let far =
                    wide | i8::try_from(mem.disp >> unit).is_err() | (mem.disp & ((1 << unit) - 1) != 0);
                let any = far | (mem.disp != 0) | (base & 7 == NO_BASE);
                let (far, any) = (u8::from(far), u8::from(any));
                (any + far, any + 3 * far, base & 7, mem.index.is_some() | (base & 7 == SIB))
            }
        };
        self.byte(mode << 6 | modrm | if has_sib { SIB } else { base });
        let scaled = |index: u8| (mem.scale.trailing_zeros() as u8) << 6 | (index & 7) << 3;
        self.byte_if(has_sib, mem.index.map_or(NO_INDEX << 3, scaled) | base);
        self.field((mem.disp >> if bytes == 1 { unit } else { 0 }).into(), bytes)
    }
}

impl Core {
    #[inline(always)]
    fn without_modrm(self, opcode: u8, layout: Layout) -> Core {
        Core { opcode, layout, ..self }
    }

    /// A shorter encoding, if the operands allow one. It may move the registers.
    #[inline(always)]
    fn shortened(self, shortcut: Shortcut, inst: &Inst, reg: &mut u8, rm: &mut u8) -> Core {
        let any_width = !inst.prefixes.contains(Prefixes::WIDE_IMM);
        let direct = inst.mem.is_none();
        let small = || {
            let unused = 64 - 8 * u32::from(self.imm_bytes);
            any_width && i8::try_from(inst.imm << unused >> unused).is_ok()
        };
        match shortcut {
            Shortcut::Imm8(opcode) | Shortcut::Imm8OrAccumulator(opcode, _) if small() => {
                Core { opcode, imm_bytes: 1, ..self }
            }
            Shortcut::Accumulator(opcode) | Shortcut::Imm8OrAccumulator(_, opcode) if direct && *rm == 0 => {
                self.without_modrm(opcode, Layout::Bare)
            }
            Shortcut::ByOne(opcode) if any_width && inst.imm == 1 => Core { opcode, imm_bytes: 0, ..self },
            Shortcut::InOpcode(opcode) if direct => self.without_modrm(opcode, Layout::InOpcode),
            Shortcut::MoveImmediate if direct => match inst.form {
                Form::B8 => self.without_modrm(0xB0, Layout::InOpcode),
                Form::B64 if any_width && u32::try_from(inst.imm).is_ok() => {
                    Core { rex: 0, ..self.without_modrm(0xB8, Layout::InOpcode) }
                }
                Form::B64 if i32::try_from(inst.imm).is_ok() => self,
                Form::B64 => Core { imm_bytes: 8, ..self.without_modrm(0xB8, Layout::InOpcode) },
                _ => self.without_modrm(0xB8, Layout::InOpcode),
            },
            // With the accumulator twice, the short form would be `nop`, which does not clear the upper half.
            Shortcut::Exchange if direct && (*reg == reg::RAX) != (*rm == reg::RAX) => {
                (*reg, *rm) = (0, *reg | *rm);
                self.without_modrm(0x90, Layout::InOpcode)
            }
            _ => self,
        }
    }
}

/// Appends the shortest encoding of `inst` that its row offers, and says where its fields lie.
///
/// # Panics
/// If the row lacks the form; in debug builds, whenever [`Inst::check`] fails.
pub fn encode(inst: &Inst, out: &mut Vec<u8>) -> Encoded {
    encode_plain(inst, out).unwrap_or_else(|| encode_any(inst, out))
}

/// [`encode`] expanded in place, if the instruction has no VEX, EVEX or optional prefix.
///
/// An instruction that is put together for this alone stays in registers.
#[inline(always)]
pub fn encode_plain(inst: &Inst, out: &mut Vec<u8>) -> Option<Encoded> {
    let encoding = inst.opcode.encoding(inst.form).filter(|encoding| encoding.vex.is_none())?;
    if !inst.prefixes.difference(Prefixes::WIDE_DISP | Prefixes::WIDE_IMM).is_empty() {
        return None;
    }
    debug_assert_eq!(inst.check(), Ok(()), "{inst:?}");
    let start = out.len();
    let encoded = match inst.mem {
        None => encode_case::<true, false>(inst, encoding, open_window(out)),
        Some(Mem { segment: None, .. }) => encode_case::<true, true>(inst, encoding, open_window(out)),
        Some(_) => return None,
    };
    out.truncate(start + usize::from(encoded.len));
    Some(encoded)
}

#[inline(never)]
fn encode_any(inst: &Inst, out: &mut Vec<u8>) -> Encoded {
    debug_assert_eq!(inst.check(), Ok(()), "{inst:?}");
    let encoding = inst.opcode.encoding(inst.form).unwrap_or_else(|| inst.lacks_form());
    let (start, bytes) = (out.len(), open_window(out));
    let encoded = match inst.mem {
        _ if inst.form.is_evex() => encode_evex(inst, encoding, bytes),
        None => encode_case::<false, false>(inst, encoding, bytes),
        Some(_) => encode_case::<false, true>(inst, encoding, bytes),
    };
    out.truncate(start + usize::from(encoded.len));
    encoded
}

#[inline(always)]
fn open_window(out: &mut Vec<u8>) -> &mut [u8; WINDOW + 8] {
    out.extend_from_slice(&[0; WINDOW + 8]);
    out.last_chunk_mut().expect("the window was just added")
}

/// Appends [`Inst::jump`], which a code buffer writes too often to look it up.
#[inline]
pub fn encode_jump(cond: Option<Cond>, short: bool, distance: i32, out: &mut Vec<u8>) {
    let [a, b, c, d] = distance.to_le_bytes();
    match (cond, short) {
        (_, true) => out.extend_from_slice(&[cond.map_or(0xEB, |cond| 0x70 | cond as u8), a]),
        (None, false) => out.extend_from_slice(&[0xE9, a, b, c, d]),
        (Some(cond), false) => out.extend_from_slice(&[0x0F, 0x80 | cond as u8, a, b, c, d]),
    }
}

/// The encoder, compiled once for each case so that each copy keeps few values alive. `PLAIN` promises no
/// VEX and no optional prefix; `MEMORY` says whether there is a memory operand.
#[inline(always)]
fn encode_case<const PLAIN: bool, const MEMORY: bool>(
    inst: &Inst,
    encoding: &Encoding,
    bytes: &mut [u8; WINDOW + 8],
) -> Encoded {
    assert!(inst.mem.is_some() == MEMORY);
    let mut out = Window { bytes, len: 0 };
    if !PLAIN {
        out.optional_prefixes(inst);
    }
    let (mut reg, mut rm) = (encoding.reg.number(inst), encoding.rm.number(inst));
    let mut core = encoding.core;
    if !matches!(encoding.shortcut, Shortcut::None) {
        core = core.shortened(encoding.shortcut, inst, &mut reg, &mut rm);
    }
    let mut vex = encoding.vex.filter(|_| !PLAIN);
    if let (Some(vex), Shortcut::Swap { prefix, opcode }) = (&mut vex, encoding.shortcut)
        && !MEMORY
        && rm >= 8
        && reg < 8
    {
        (core.opcode, reg, rm) = (opcode, rm, reg);
        vex.length_and_prefix = vex.length_and_prefix & !3 | prefix;
    }

    let extension = |number: u8, bit: u8| if number >= 8 { bit } else { 0 };
    let rex = core.rex
        | encoding.reg.rex(reg) & REX_R
        | match &inst.mem {
            None => encoding.rm.rex(rm) & REX_B,
            Some(mem) => {
                let base = if let Base::Reg(base) = mem.base { base } else { 0 };
                extension(base, REX_B) | extension(mem.index.unwrap_or(0), REX_X)
            }
        };
    if let Some(vex) = vex {
        out.vex(vex, rex, vex.vvvv.number(inst));
    } else {
        out.fixed(encoding.prefixes);
        out.byte_if(rex != 0, rex);
        out.fixed(encoding.escape);
    }

    let opcode = core.opcode | inst.cond as u8 & encoding.condition_mask;
    let modrm = encoding.modrm | (reg & 7) << 3;
    let mut disp = Field::default();
    if let Some(mem) = &inst.mem {
        out.byte(opcode);
        disp = out.address(modrm, mem, inst.prefixes.contains(Prefixes::WIDE_DISP), 0);
    } else {
        out.byte(opcode | if core.layout == Layout::InOpcode { rm & 7 } else { 0 });
        out.byte_if(core.layout == Layout::ModRm, 0xC0 | modrm | rm & 7);
    }
    if let Some(operand) = vex.and_then(|vex| vex.is4) {
        out.byte(inst.regs[usize::from(operand)] << 4);
    }
    let imm = out.field(inst.imm, core.imm_bytes);
    Encoded { len: out.len as u8, disp, imm, has_rex: rex != 0 && vex.is_none() }
}

#[inline(never)]
fn encode_evex(inst: &Inst, encoding: &Encoding, bytes: &mut [u8; WINDOW + 8]) -> Encoded {
    let (facts, vex) = (inst.facts(), encoding.vex.expect("an EVEX form has the fields of VEX"));
    let [reg, rm, vvvv] = [encoding.reg, encoding.rm, vex.vvvv].map(|slot| slot.number(inst));
    let bit = |number: u8, at: u8| number >> at & 1;
    // X is the fifth bit of a register in r/m, and V' that of a vector index.
    let (x, b, v) = match &inst.mem {
        None => (bit(rm, 4), bit(rm, 3), bit(vvvv, 4)),
        Some(mem) => {
            let (base, index) =
                (if let Base::Reg(base) = mem.base { base } else { 0 }, mem.index.unwrap_or(0));
            (bit(index, 3), bit(base, 3), bit(vvvv | index, 4))
        }
    };
    let length = match inst.embedded {
        Embedded::Quiet => 0,
        embedded => embedded.rounding().unwrap_or(inst.form.bytes() / 32),
    };
    let is_embedded = u8::from(inst.embedded != Embedded::None);
    let mut out = Window { bytes, len: 0 };
    out.optional_prefixes(inst);
    out.byte(0x62);
    out.byte(!(bit(reg, 3) << 3 | x << 2 | b << 1 | bit(reg, 4)) << 4 | vex.map);
    out.byte((encoding.core.rex & 8) << 4 | (!vvvv & 15) << 3 | 4 | vex.length_and_prefix & 3);
    out.byte(u8::from(inst.zeroing) << 7 | length << 5 | is_embedded << 4 | (v ^ 1) << 3 | inst.mask);
    out.byte(encoding.core.opcode);
    let (modrm, mut disp) = (encoding.modrm | (reg & 7) << 3, Field::default());
    match inst.mem.as_ref().zip(facts.memory_operand()) {
        Some((mem, (_, access))) => {
            let unit = match inst.embedded {
                Embedded::Broadcast => facts.broadcast_bytes.into(),
                _ if facts.packs_lanes() => facts.lane_bytes.into(),
                _ => access.bytes,
            };
            disp = out.address(modrm, mem, inst.prefixes.contains(Prefixes::WIDE_DISP), unit.ilog2());
        }
        None => out.byte(0xC0 | modrm | rm & 7),
    }
    let imm = out.field(inst.imm, encoding.core.imm_bytes);
    Encoded { len: out.len as u8, disp, imm, has_rex: false }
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

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn jumps_agree_with_the_table() {
        for cond in Cond::ALL.map(Some).into_iter().chain([None]) {
            for (short, distance) in [(true, -128), (true, 127), (false, 5), (false, -0x1234_5678)] {
                let (mut quick, mut general) = (Vec::new(), Vec::new());
                encode_jump(cond, short, distance, &mut quick);
                encode(&Inst::jump(cond, short, distance), &mut general);
                assert_eq!(quick, general);
            }
        }
    }
}
