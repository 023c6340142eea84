//! The instruction table: what the build script makes of `table/*.txt`, and the types it is made of.

use std::fmt;

use crate::encode::{Core, Encoding, Fixed, Layout, Shortcut, Slot, Vex};
use crate::reg::Register;
use crate::{Features, Form, RegClass};

include!(concat!(env!("OUT_DIR"), "/table.rs"));

/// The start and length of a piece of `NAMES`.
#[derive(Clone, Copy, Debug)]
struct Name(u16, u8);

impl Name {
    fn text(self) -> &'static str {
        &NAMES[usize::from(self.0)..][..usize::from(self.1)]
    }
}

/// A row of the table: one operation with one list of operands, in all its [`Form`]s.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Opcode(u16);

impl Opcode {
    /// The row's position, below [`Opcode::COUNT`].
    pub const fn index(self) -> usize {
        self.0 as usize
    }

    /// The row at that position.
    pub const fn from_index(index: usize) -> Option<Opcode> {
        if index < Opcode::COUNT { Some(Opcode(index as u16)) } else { None }
    }

    /// Every row.
    pub fn all() -> impl Iterator<Item = Opcode> {
        (0..Opcode::COUNT as u16).map(Opcode)
    }

    /// The name of the row's constant, such as `ADD_R_RM`.
    pub fn name(self) -> &'static str {
        ROW_NAMES[self.index()].text()
    }

    /// The row whose constant has this name, in either case. Searches the whole table.
    pub fn from_name(name: &str) -> Option<Opcode> {
        Opcode::all().find(|opcode| opcode.name().eq_ignore_ascii_case(name))
    }

    /// The forms that the row has.
    pub fn forms(self) -> impl Iterator<Item = Form> {
        Form::ALL.into_iter().filter(move |&form| self.facts(form).is_some())
    }

    /// What is known about the row in `form`, or `None` if it has no such form.
    #[inline]
    pub fn facts(self, form: Form) -> Option<&'static Facts> {
        FACTS.get(usize::from(BY_FORM[self.index()][form as usize]))
    }

    #[inline]
    pub(crate) fn encoding(self, form: Form) -> Option<&'static Encoding> {
        ENCODINGS.get(usize::from(BY_FORM[self.index()][form as usize]))
    }
}

impl fmt::Debug for Opcode {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.name())
    }
}

/// What an instruction does with an operand. A write that may not happen, as in `cmov`, also reads.
#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub enum Access {
    /// Only read.
    Read,
    /// Only written. An 8- or 16-bit write keeps the rest of the register.
    Write,
    /// Read and written.
    ReadWrite,
}

impl Access {
    /// Whether the old value is used.
    pub const fn reads(self) -> bool {
        !matches!(self, Access::Write)
    }

    /// Whether the value may change.
    pub const fn writes(self) -> bool {
        !matches!(self, Access::Read)
    }
}

/// How an operand uses memory.
#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub struct MemAccess {
    /// How many bytes are accessed (by each element of a gather); 0 if none or not fixed.
    pub bytes: u16,
    /// The width of a gather's vector index; otherwise 0.
    pub index_bytes: u8,
    /// Whether only the address is used, as by `lea` and prefetches.
    pub address_only: bool,
}

/// What an immediate field means.
#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub enum ImmKind {
    /// Its bits are the value, so signed and unsigned numbers of its width fit.
    Exact,
    /// It is sign-extended to 64 bits.
    SignExtended,
    /// A signed distance from the end of the instruction.
    Branch,
    /// `enter`'s frame size in the low 16 bits and its nesting level in the next 8.
    Frame,
}

/// An immediate operand.
#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub struct Imm {
    /// Its meaning.
    pub kind: ImmKind,
    /// Its full width; the encoder may find a narrower encoding.
    pub bytes: u8,
}

impl Imm {
    /// Whether the field can hold `value`.
    pub fn fits(self, value: i64) -> bool {
        let half = 1i128 << (8 * self.bytes - 1);
        let signed = matches!(self.kind, ImmKind::SignExtended | ImmKind::Branch);
        (-half..if signed { half } else { 2 * half }).contains(&value.into())
    }
}

/// The field that holds an operand's register number.
#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub(crate) enum Place {
    Implicit,
    Reg,
    Rm,
    Vvvv,
    Is4,
    Opcode,
}

/// What one operand of a row may be, in one form.
#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub struct Operand {
    /// Whether it is read or written.
    pub access: Access,
    /// Its class, if it may be a register.
    pub class: Option<RegClass>,
    /// That register's width.
    pub reg_bytes: u8,
    /// The register's number, if only one will do: `cl` in a shift, `xmm0` in a legacy variable blend.
    pub fixed: Option<u8>,
    /// Its access, if it may be memory.
    pub memory: Option<MemAccess>,
    /// Its field, if it is an immediate or a branch target.
    pub imm: Option<Imm>,
    pub(crate) place: Place,
}

impl Operand {
    const ABSENT: Operand = Operand {
        access: Access::Read,
        class: None,
        reg_bytes: 0,
        fixed: None,
        memory: None,
        imm: None,
        place: Place::Implicit,
    };

    /// The register that the operand is when its entry in `Inst::regs` is `number`.
    pub fn register(&self, number: u8) -> Option<Register> {
        Some(Register { class: self.class?, bytes: self.reg_bytes, number: self.fixed.unwrap_or(number) })
    }
}

bitflags::bitflags! {
    #[derive(Clone, Copy, Debug)]
    struct Traits: u16 {
        const READS_FLAGS = 1;
        const WRITES_FLAGS = 2;
        const COMMUTATIVE = 4;
        const LOCKABLE = 8;
        const CONDITIONAL = 16;
        const INDIRECT = 32;
        const TIED = 64;
        const ROUNDS = 128;
        const SUPPRESSES = 256;
        const BLENDS = 512;
        const PACKS = 1024;
        const LATE_VEX = 2048;
    }
}

/// What is known about one row in one form.
#[derive(Debug)]
pub struct Facts {
    /// The row.
    pub opcode: Opcode,
    /// The form.
    pub form: Form,
    /// The processor must have all of these.
    pub features: Features,
    /// The alignment that the memory operand needs, in bytes.
    pub alignment: u8,
    /// General registers that are read without being operands, as a bit per number.
    pub implicit_reads: u16,
    /// General registers that are written without being operands. A `rep` prefix adds `rcx` to both.
    pub implicit_writes: u16,
    /// The bytes of the result that one bit of a mask governs; 0 if it takes no mask.
    pub lane_bytes: u8,
    /// The bytes of the one element that may stand for a vector in memory; 0 if none may.
    pub broadcast_bytes: u8,
    shape: u16,
    operand_count: u8,
    traits: Traits,
    intel: Name,
    att: Name,
    suffix: Name,
}

impl Facts {
    /// Every row in every form, in the table's order.
    pub fn all() -> &'static [Facts] {
        &FACTS
    }

    /// The operands, destination first.
    #[inline]
    pub fn operands(&self) -> &'static [Operand] {
        &SHAPES[usize::from(self.shape)][..usize::from(self.operand_count)]
    }

    /// The position and access of the operand that may be memory.
    pub fn memory_operand(&self) -> Option<(usize, MemAccess)> {
        self.operands().iter().enumerate().find_map(|(at, operand)| Some((at, operand.memory?)))
    }

    /// The immediate operand or branch target.
    pub fn immediate(&self) -> Option<Imm> {
        self.operands().iter().find_map(|operand| operand.imm)
    }

    /// Whether operands 0 and 1 must be the same register, as in most legacy SSE forms.
    pub fn is_tied(&self) -> bool {
        self.traits.contains(Traits::TIED)
    }

    /// Whether the two sources may be exchanged. For floats this disregards which NaN's payload survives,
    /// and for scalar floats the upper elements.
    pub fn is_commutative(&self) -> bool {
        self.traits.contains(Traits::COMMUTATIVE)
    }

    /// Whether the result depends on an arithmetic flag.
    pub fn reads_flags(&self) -> bool {
        self.traits.contains(Traits::READS_FLAGS)
    }

    /// Whether any arithmetic flag may change; `inc` or a shift by zero leaves some or all as they were.
    pub fn writes_flags(&self) -> bool {
        self.traits.contains(Traits::WRITES_FLAGS)
    }

    /// Whether `lock` is allowed with a memory operand.
    pub fn is_lockable(&self) -> bool {
        self.traits.contains(Traits::LOCKABLE)
    }

    /// Whether `Inst::cond` is part of the instruction.
    pub fn is_conditional(&self) -> bool {
        self.traits.contains(Traits::CONDITIONAL)
    }

    /// Whether this is a jump or call through a register or memory.
    pub fn is_indirect_branch(&self) -> bool {
        self.traits.contains(Traits::INDIRECT)
    }

    /// Whether it takes a rounding mode of its own, when no operand is memory.
    pub fn takes_rounding(&self) -> bool {
        self.traits.contains(Traits::ROUNDS)
    }

    /// Whether it takes [`Embedded::Quiet`](crate::Embedded), when no operand is memory.
    pub fn can_be_quiet(&self) -> bool {
        self.traits.contains(Traits::SUPPRESSES)
    }

    /// Whether a lane that the mask leaves out comes from the first source, not from the destination.
    pub fn blends(&self) -> bool {
        self.traits.contains(Traits::BLENDS)
    }

    /// Whether it takes a vector of addresses, as gathers and scatters do.
    pub fn is_scattered(&self) -> bool {
        self.memory_operand().is_some_and(|(_, access)| access.index_bytes != 0)
    }

    /// Whether the lanes that the mask chooses lie next to one another in the source or the result.
    #[inline]
    pub fn packs_lanes(&self) -> bool {
        self.traits.contains(Traits::PACKS)
    }

    /// Whether this is a VEX form that came after the EVEX one, so that text must ask for it with `{vex}`.
    pub(crate) fn is_late_vex(&self) -> bool {
        self.traits.contains(Traits::LATE_VEX)
    }

    /// The Intel mnemonic, without any condition.
    pub fn mnemonic(&self) -> &'static str {
        self.intel.text()
    }

    /// The AT&T mnemonic, without any condition, and its size suffix.
    pub fn att_mnemonic(&self) -> (&'static str, &'static str) {
        (self.att.text(), self.suffix.text())
    }

    /// The operands that assembly text spells out, with their positions: a tied pair is written once.
    pub(crate) fn written_operands(&self) -> impl DoubleEndedIterator<Item = (usize, &'static Operand)> {
        let tied = self.is_tied();
        self.operands().iter().enumerate().filter(move |&(at, _)| !tied || at != 1)
    }
}
