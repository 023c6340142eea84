//! An instruction as a value.

use crate::{Facts, Opcode, RegClass};

/// The operand size of an integer row, or the encoding and width of a vector row.
#[derive(Clone, Copy, PartialEq, Eq, Hash, Debug)]
#[repr(u8)]
pub enum Form {
    /// The only form of a row without a size, such as `ret`, `jmp rel32` and all x87 rows.
    Plain,
    /// 8-bit operands.
    B8,
    /// 16-bit operands.
    B16,
    /// 32-bit operands.
    B32,
    /// 64-bit operands.
    B64,
    /// Legacy SSE: the first source is the destination's register.
    Sse,
    /// VEX with 128-bit vectors; also the VEX form of scalar rows.
    Vex128,
    /// VEX with 256-bit vectors.
    Vex256,
    /// EVEX with 128-bit vectors; also the EVEX form of scalar rows.
    Evex128,
    /// EVEX with 256-bit vectors.
    Evex256,
    /// EVEX with 512-bit vectors.
    Evex512,
}

impl Form {
    /// Every form.
    pub const ALL: [Form; 11] = {
        use Form::*;
        [Plain, B8, B16, B32, B64, Sse, Vex128, Vex256, Evex128, Evex256, Evex512]
    };

    /// The size of an operand or vector in bytes; 0 for [`Form::Plain`].
    pub const fn bytes(self) -> u8 {
        [0, 1, 2, 4, 8, 16, 16, 32, 16, 32, 64][self as usize]
    }

    /// Whether this is one of the forms with masks and 32 vector registers.
    #[inline]
    pub const fn is_evex(self) -> bool {
        self as u8 >= Form::Evex128 as u8
    }

    /// The EVEX form for vectors of that many bytes, or for scalars.
    pub const fn evex(bytes: u32) -> Form {
        match bytes {
            64 => Form::Evex512,
            32 => Form::Evex256,
            _ => Form::Evex128,
        }
    }

    /// The integer form for operands of that many bytes.
    pub const fn integer(bytes: u32) -> Option<Form> {
        match bytes {
            1 => Some(Form::B8),
            2 => Some(Form::B16),
            4 => Some(Form::B32),
            8 => Some(Form::B64),
            _ => None,
        }
    }
}

/// A condition code, numbered as the hardware does.
#[derive(Clone, Copy, PartialEq, Eq, Hash, Debug)]
#[repr(u8)]
pub enum Cond {
    /// Overflow.
    O,
    /// No overflow.
    No,
    /// Unsigned below; carry.
    B,
    /// Unsigned above or equal; no carry.
    Ae,
    /// Equal; zero.
    E,
    /// Not equal.
    Ne,
    /// Unsigned below or equal.
    Be,
    /// Unsigned above.
    A,
    /// Sign.
    S,
    /// No sign.
    Ns,
    /// Parity; unordered after a float comparison.
    P,
    /// No parity.
    Np,
    /// Signed less.
    L,
    /// Signed greater or equal.
    Ge,
    /// Signed less or equal.
    Le,
    /// Signed greater.
    G,
}

impl Cond {
    /// Every condition, indexed by its number.
    pub const ALL: [Cond; 16] = {
        use Cond::*;
        [O, No, B, Ae, E, Ne, Be, A, S, Ns, P, Np, L, Ge, Le, G]
    };

    /// The condition that holds exactly when this one does not.
    pub const fn negated(self) -> Cond {
        Cond::ALL[self as usize ^ 1]
    }

    /// The condition that means the same once a comparison's operands are exchanged, if there is one.
    pub const fn swapped(self) -> Option<Cond> {
        use Cond::*;
        Some(match self {
            E | Ne => self,
            B => A,
            A => B,
            Ae => Be,
            Be => Ae,
            L => G,
            G => L,
            Ge => Le,
            Le => Ge,
            O | No | S | Ns | P | Np => return None,
        })
    }

    /// The ending of the mnemonic: `ne` in `jne`.
    pub const fn name(self) -> &'static str {
        ["o", "no", "b", "ae", "e", "ne", "be", "a", "s", "ns", "p", "np", "l", "ge", "le", "g"]
            [self as usize]
    }

    /// The condition with this ending, under any of its names (`e`, `z`).
    pub fn from_name(name: &str) -> Option<Cond> {
        let positive = |name| match name {
            "c" => Some(Cond::B),
            "z" => Some(Cond::E),
            _ => Cond::ALL.into_iter().find(|cond| cond.name() == name && !name.starts_with('n')),
        };
        match name {
            "pe" => Some(Cond::P),
            "po" => Some(Cond::Np),
            _ => name.strip_prefix('n').map_or(positive(name), |rest| positive(rest).map(Cond::negated)),
        }
    }
}

/// A segment override, numbered as the segment registers are.
#[derive(Clone, Copy, PartialEq, Eq, Hash, Debug)]
#[repr(u8)]
pub enum Segment {
    /// `es`.
    Es,
    /// `cs`.
    Cs,
    /// `ss`.
    Ss,
    /// `ds`.
    Ds,
    /// `fs`, the thread pointer on Linux.
    Fs,
    /// `gs`.
    Gs,
}

impl Segment {
    /// Every segment, indexed by its register number.
    pub const ALL: [Segment; 6] =
        [Segment::Es, Segment::Cs, Segment::Ss, Segment::Ds, Segment::Fs, Segment::Gs];

    pub(crate) const fn prefix(self) -> u8 {
        [0x26, 0x2E, 0x36, 0x3E, 0x64, 0x65][self as usize]
    }
}

/// What an address starts from.
#[derive(Clone, Copy, PartialEq, Eq, Hash, Debug)]
pub enum Base {
    /// Zero.
    None,
    /// A general register.
    Reg(u8),
    /// The end of the instruction. Such an address has no index.
    Rip,
}

/// The address `segment:[base + index * scale + disp]`.
#[derive(Clone, Copy, PartialEq, Eq, Hash, Debug)]
pub struct Mem {
    /// The base.
    pub base: Base,
    /// A general register other than `rsp`; in a gather, a vector register.
    pub index: Option<u8>,
    /// 1, 2, 4 or 8.
    pub scale: u8,
    /// The displacement.
    pub disp: i32,
    /// The segment override.
    pub segment: Option<Segment>,
}

impl Mem {
    /// `[disp]`.
    pub const fn absolute(disp: i32) -> Mem {
        Mem { base: Base::None, index: None, scale: 1, disp, segment: None }
    }

    /// `[base + disp]`.
    pub const fn base(base: u8, disp: i32) -> Mem {
        Mem { base: Base::Reg(base), ..Mem::absolute(disp) }
    }

    /// `[rip + disp]`.
    pub const fn rip(disp: i32) -> Mem {
        Mem { base: Base::Rip, ..Mem::absolute(disp) }
    }

    /// This address plus `index * scale`.
    pub const fn with_index(self, index: u8, scale: u8) -> Mem {
        Mem { index: Some(index), scale, ..self }
    }

    /// This address within `segment`.
    pub const fn with_segment(self, segment: Segment) -> Mem {
        Mem { segment: Some(segment), ..self }
    }
}

bitflags::bitflags! {
    /// An instruction's optional prefixes, and requests for fields wide enough for a relocation.
    #[derive(Clone, Copy, PartialEq, Eq, Hash, Debug, Default)]
    pub struct Prefixes: u8 {
        /// `lock`.
        const LOCK = 1;
        /// `rep`, `repe`.
        const REP = 2;
        /// `repne`.
        const REPNE = 4;
        /// `notrack`, on an indirect jump or call.
        const NOTRACK = 8;
        /// The address is computed in 32 bits.
        const ADDR32 = 16;
        /// The displacement takes four bytes whatever its value.
        const WIDE_DISP = 32;
        /// The immediate takes the row's full width whatever its value.
        const WIDE_IMM = 64;
    }
}

/// What an EVEX form may add to its operation.
#[derive(Clone, Copy, PartialEq, Eq, Hash, Debug, Default)]
#[repr(u8)]
pub enum Embedded {
    /// Nothing.
    #[default]
    None,
    /// The memory operand is one element, which goes to all lanes.
    Broadcast,
    /// No exception is raised or flagged. The rounding modes imply this.
    Quiet,
    /// Rounding to nearest.
    Nearest,
    /// Rounding down.
    Down,
    /// Rounding up.
    Up,
    /// Rounding towards zero.
    TowardZero,
}

impl Embedded {
    /// Every choice, indexed by its number.
    pub const ALL: [Embedded; 7] = {
        use Embedded::*;
        [None, Broadcast, Quiet, Nearest, Down, Up, TowardZero]
    };

    /// The hardware's number for the rounding mode, if this is one.
    pub const fn rounding(self) -> Option<u8> {
        (self as u8).checked_sub(Embedded::Nearest as u8)
    }

    /// What stands between the braces in text, for those that suppress exceptions.
    pub const fn name(self) -> Option<&'static str> {
        [None, None, Some("sae"), Some("rn-sae"), Some("rd-sae"), Some("ru-sae"), Some("rz-sae")]
            [self as usize]
    }
}

/// One instruction. [`Inst::check`] says whether its parts agree with its row.
#[derive(Clone, Copy, PartialEq, Eq, Hash, Debug)]
pub struct Inst {
    /// The row of the table.
    pub opcode: Opcode,
    /// One of the row's forms.
    pub form: Form,
    /// The condition of `jcc`, `setcc` and `cmov`; other rows ignore it.
    pub cond: Cond,
    /// Prefixes and field widths.
    pub prefixes: Prefixes,
    /// `regs[i]` is the register of operand `i`, destination first. It is ignored where that operand is
    /// memory, an immediate or a fixed register, so `mov [m], r` keeps its register in `regs[1]`.
    pub regs: [u8; 4],
    /// If present, the one operand that may be memory is this address.
    pub mem: Option<Mem>,
    /// The immediate, signed or unsigned at its width; for a branch, the distance from its end.
    pub imm: i64,
    /// In an EVEX form, the mask register that chooses the lanes to write; 0 for all lanes.
    pub mask: u8,
    /// Whether the other lanes are cleared. If not, they are kept.
    pub zeroing: bool,
    /// In an EVEX form, a broadcast or a rounding mode.
    pub embedded: Embedded,
}

impl Inst {
    /// An instruction whose operands are all zero.
    pub const fn new(opcode: Opcode, form: Form) -> Inst {
        let (cond, prefixes, embedded) = (Cond::O, Prefixes::empty(), Embedded::None);
        Inst {
            opcode,
            form,
            cond,
            prefixes,
            regs: [0; 4],
            mem: None,
            imm: 0,
            mask: 0,
            zeroing: false,
            embedded,
        }
    }

    /// A jump, conditional or not, over `distance` bytes from its end: 2 bytes if `short`, else 5 or 6.
    pub const fn jump(cond: Option<Cond>, short: bool, distance: i32) -> Inst {
        let (opcode, cond) = match (cond, short) {
            (None, true) => (Opcode::JMP_SHORT, Cond::O),
            (None, false) => (Opcode::JMP_REL, Cond::O),
            (Some(cond), true) => (Opcode::JCC_SHORT, cond),
            (Some(cond), false) => (Opcode::JCC_REL, cond),
        };
        Inst::new(opcode, Form::Plain).with_cond(cond).with_imm(distance as i64)
    }

    /// Sets the registers of the first `N` operands.
    pub fn with_regs<const N: usize>(mut self, regs: [u8; N]) -> Inst {
        self.regs[..N].copy_from_slice(&regs);
        self
    }

    /// Sets the memory operand.
    pub const fn with_mem(self, mem: Mem) -> Inst {
        Inst { mem: Some(mem), ..self }
    }

    /// Sets the immediate.
    pub const fn with_imm(self, imm: i64) -> Inst {
        Inst { imm, ..self }
    }

    /// Sets the condition.
    pub const fn with_cond(self, cond: Cond) -> Inst {
        Inst { cond, ..self }
    }

    /// Adds prefixes.
    pub const fn with_prefixes(self, prefixes: Prefixes) -> Inst {
        Inst { prefixes: self.prefixes.union(prefixes), ..self }
    }

    /// Whether a register, a mask or anything else in it is beyond what VEX can encode.
    pub fn needs_evex(&self) -> bool {
        let facts = self.facts();
        let is_upper = |(operand, &number): (&crate::Operand, &u8)| match (operand.memory, self.mem) {
            (Some(_), Some(mem)) => mem.index >= Some(16),
            _ => operand.class == Some(RegClass::Vector) && number >= 16,
        };
        self.form == Form::Evex512
            || self.mask != 0
            || self.zeroing
            || self.embedded != Embedded::None
            || facts.operands().iter().zip(&self.regs).any(is_upper)
    }

    /// Whether the lanes that the mask leaves out keep what a vector destination held.
    #[inline]
    pub fn merges(&self) -> bool {
        self.mask != 0
            && !self.zeroing
            && !self.facts().blends()
            && self.facts().operands()[0].class == Some(RegClass::Vector)
    }

    /// The facts of this row in this form.
    ///
    /// # Panics
    /// If the row lacks the form.
    #[inline]
    pub fn facts(&self) -> &'static Facts {
        self.opcode.facts(self.form).unwrap_or_else(|| self.lacks_form())
    }

    #[cold]
    pub(crate) fn lacks_form(&self) -> ! {
        panic!("{:?} has no form {:?}", self.opcode, self.form)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_instruction_takes_32_bytes() {
        assert_eq!(size_of::<Inst>(), 32);
    }

    #[test]
    fn conditions_answer_to_every_name() {
        assert!(Cond::ALL.into_iter().all(|cond| Cond::from_name(cond.name()) == Some(cond)));
        let names = ["nae", "nc", "nz", "nle", "po", "nne", ""].map(Cond::from_name);
        assert_eq!(names[..5], [Cond::B, Cond::Ae, Cond::Ne, Cond::G, Cond::Np].map(Some));
        assert_eq!(names[5..], [None, None]);
    }
}
