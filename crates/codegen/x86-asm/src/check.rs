//! Whether an instruction's parts agree with its row.

use std::fmt;

use crate::table::Place;
use crate::{Base, Embedded, Facts, Form, Inst, Mem, Opcode, Prefixes, RegClass, reg};

/// Why an [`Inst`] cannot be encoded.
#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub enum InvalidInst {
    /// The row lacks the form.
    Form,
    /// A register number is outside its class.
    Register,
    /// A legacy SSE form's first source is not its destination.
    Untied,
    /// Memory is given where the row has none, or is missing where the row needs it.
    Memory,
    /// The base, index or scale is not possible.
    Address,
    /// The immediate does not fit its field.
    Immediate,
    /// `ah`, `bh`, `ch` or `dh` is in an instruction that needs a REX prefix.
    HighByte,
    /// `lock` is on an instruction that does not take it.
    Lock,
    /// A gather's destination, index and mask are not all different.
    GatherOverlap,
    /// A mask or zeroing is given where the row takes none, or a gather or scatter has no mask.
    Mask,
    /// A broadcast or a rounding mode is given where the row or its operands allow none.
    Embedded,
}

impl fmt::Display for InvalidInst {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            InvalidInst::Form => "the instruction does not come in this size",
            InvalidInst::Register => "the register does not exist or cannot be used here",
            InvalidInst::Untied => "the first source must be the destination",
            InvalidInst::Memory => "the memory operand is missing or not allowed",
            InvalidInst::Address => "invalid base, index or scale",
            InvalidInst::Immediate => "the immediate is out of range",
            InvalidInst::HighByte => "ah, bh, ch and dh cannot be used where a REX prefix is needed",
            InvalidInst::Lock => "the instruction cannot be locked",
            InvalidInst::GatherOverlap => "the destination, index and mask must be different registers",
            InvalidInst::Mask => "the mask or the zeroing is missing or not allowed",
            InvalidInst::Embedded => "the broadcast or the rounding mode is not allowed",
        })
    }
}

impl std::error::Error for InvalidInst {}

fn require(holds: bool, otherwise: InvalidInst) -> Result<(), InvalidInst> {
    if holds { Ok(()) } else { Err(otherwise) }
}

impl Inst {
    /// Checks that the instruction can be encoded. [`encode`](crate::encode) asserts this in debug builds.
    pub fn check(&self) -> Result<(), InvalidInst> {
        let facts = self.opcode.facts(self.form).ok_or(InvalidInst::Form)?;
        require(!facts.is_tied() || self.regs[0] == self.regs[1], InvalidInst::Untied)?;
        let lockable = facts.is_lockable() && self.mem.is_some();
        require(lockable || !self.prefixes.contains(Prefixes::LOCK), InvalidInst::Lock)?;
        let fits = facts.immediate().is_none_or(|imm| imm.fits(self.imm));
        require(fits || (self.form == Form::B64 && self.moves_any_constant()), InvalidInst::Immediate)?;
        if let Some(mem) = &self.mem {
            self.check_address(mem, facts)?;
        }
        self.check_additions(facts)?;
        require(self.form.is_evex() || !self.needs_evex(), InvalidInst::Register)?;
        self.check_registers(facts)
    }

    fn check_additions(&self, facts: &Facts) -> Result<(), InvalidInst> {
        let takes_mask = if self.mask == 0 {
            !(self.form.is_evex() && facts.is_scattered())
        } else {
            self.mask < 8 && facts.lane_bytes != 0
        };
        let can_clear = || {
            let first = facts.operands()[0];
            let is_stored = first.memory.is_some() && self.mem.is_some();
            first.class == Some(RegClass::Vector) && !is_stored && !facts.is_scattered()
        };
        require(takes_mask && (!self.zeroing || self.mask != 0 && can_clear()), InvalidInst::Mask)?;
        let allowed = match self.embedded {
            Embedded::None => true,
            Embedded::Broadcast => facts.broadcast_bytes != 0 && self.mem.is_some(),
            Embedded::Quiet => facts.can_be_quiet() && self.mem.is_none(),
            _ => facts.takes_rounding() && self.mem.is_none(),
        };
        require(allowed, InvalidInst::Embedded)
    }

    /// Whether the encoder is free to choose among the three encodings of `mov r64, imm`.
    pub(crate) fn moves_any_constant(&self) -> bool {
        self.opcode == Opcode::MOV_RM_I && self.mem.is_none() && !self.prefixes.contains(Prefixes::WIDE_IMM)
    }

    fn check_address(&self, mem: &Mem, facts: &Facts) -> Result<(), InvalidInst> {
        let (_, access) = facts.memory_operand().ok_or(InvalidInst::Memory)?;
        let gather = access.index_bytes != 0;
        let base_fits = match mem.base {
            Base::None => true,
            Base::Reg(base) => base < 16,
            Base::Rip => mem.index.is_none(),
        };
        let index_fits = mem.index.map_or(!gather, |index| {
            (if gather { index < 32 } else { index < 16 && index != reg::RSP })
                && matches!(mem.scale, 1 | 2 | 4 | 8)
        });
        require(base_fits && index_fits, InvalidInst::Address)?;
        let [destination, _, mask, _] = self.regs;
        let distinct = match facts.operands().len() {
            3 => destination != mask && mem.index != Some(destination) && mem.index != Some(mask),
            _ => facts.operands()[0].class.is_none() || mem.index != Some(destination),
        };
        require(!gather || distinct, InvalidInst::GatherOverlap)
    }

    fn check_registers(&self, facts: &Facts) -> Result<(), InvalidInst> {
        let mut high_byte = false;
        let mut rex = self.opcode.encoding(self.form).is_some_and(|encoding| encoding.core.rex != 0);
        for (operand, &number) in facts.operands().iter().zip(&self.regs) {
            if let (Place::Rm, Some(mem)) = (operand.place, self.mem) {
                rex |= matches!(mem.base, Base::Reg(8..)) || matches!(mem.index, Some(8..));
            } else if let Some(register) = operand.register(number) {
                require(register.name().is_some(), InvalidInst::Register)?;
                if register.class == RegClass::Gpr {
                    high_byte |= register.number >= reg::AH;
                    rex |= (if register.bytes == 1 { 4 } else { 8 }..16).contains(&register.number);
                }
            } else {
                require(operand.memory.is_none(), InvalidInst::Memory)?;
            }
        }
        require(!(high_byte && rex), InvalidInst::HighByte)
    }
}
