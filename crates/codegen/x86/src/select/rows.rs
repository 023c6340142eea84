//! Making instructions. A row of the instruction table says which operands are read and written, which
//! may be memory and which are tied; the allocator's constraints all follow from that, here.

use quillon_ir::Type;
use quillon_machine::{Constraint, MInst, Operand, PReg, RegClass, Role, VReg};
use quillon_selectiondag::Value;
use quillon_x86_asm::{self as asm, Access, Base, Embedded, Form, Inst, Mem, Opcode};
use smallvec::SmallVec;

use super::Selection;
use super::address::Address;
use super::values::storage;
use crate::code::{Anchor, Instr, Kind, NO_TEMPLATE, template};
use crate::regs::xmm;

pub(super) type Operands = SmallVec<[Operand; 8]>;

/// What an instruction reads, or the memory that it writes.
#[derive(Clone, Copy, Debug)]
pub(super) enum Source {
    Reg(VReg),
    Mem(Address),
    /// A source whose value does not matter, such as the upper lanes of a scalar conversion.
    Unused,
}

impl From<VReg> for Source {
    fn from(vreg: VReg) -> Self {
        Self::Reg(vreg)
    }
}

impl From<Address> for Source {
    fn from(address: Address) -> Self {
        Self::Mem(address)
    }
}

/// Gives a template an address, whose registers become further operands.
#[inline]
pub(super) fn add_address(inst: &mut Inst, operands: &mut Operands, address: &Address, role: Role) -> Anchor {
    address_with(inst, address, |vreg| {
        operands.push(Operand { vreg, role, constraint: Constraint::Register });
        operands.len() as u8 - 1
    })
}

/// The same, where `position` adds an operand and says which it is.
#[inline(always)]
fn address_with(inst: &mut Inst, address: &Address, mut position: impl FnMut(VReg) -> u8) -> Anchor {
    let base = address.base.map_or(Base::None, |base| Base::Reg(position(base)));
    let index = address.index.map(|(index, _)| position(index));
    let scale = address.index.map_or(1, |(_, scale)| scale);
    inst.mem = Some(Mem { base, index, scale, disp: address.disp, segment: address.segment });
    address.anchor
}

/// Whether memory does as well as a register for a source. A rounding mode excludes it, and an expansion
/// from memory is another, slower operation.
#[inline]
fn takes_any_source(inst: &Inst, facts: &asm::Facts) -> bool {
    inst.embedded == Embedded::None && !facts.packs_lanes()
}

impl Selection<'_, '_> {
    #[inline(never)]
    pub(super) fn push(&mut self, kind: Kind, template: Inst, anchor: Anchor, operands: &[Operand]) -> MInst {
        self.push_inline(kind, template, anchor, operands)
    }

    /// [`Selection::push`] expanded in place, so that a template goes straight to where it is kept.
    #[inline(always)]
    pub(super) fn push_inline(
        &mut self,
        kind: Kind,
        template: Inst,
        anchor: Anchor,
        operands: &[Operand],
    ) -> MInst {
        self.out.instrs.push(Instr { kind, template, anchor, loc: self.loc });
        self.out.function.push_inst(operands)
    }

    /// An instruction that has no template.
    #[inline]
    pub(super) fn pseudo(&mut self, kind: Kind, operands: &[Operand]) -> MInst {
        self.push(kind, NO_TEMPLATE, Anchor::None, operands)
    }

    /// A row whose only operands are implicit.
    pub(super) fn bare(&mut self, opcode: Opcode, operands: &[Operand]) -> MInst {
        self.push(Kind::Plain, template(opcode, Form::Plain), Anchor::None, operands)
    }

    /// An integer row that writes a register from memory alone, or from its address.
    #[inline(never)]
    pub(super) fn load_row(&mut self, opcode: Opcode, form: Form, dst: VReg, address: &Address) {
        self.memory_row(template(opcode, form).with_regs([0]), Some(Operand::def(dst)), address);
    }

    /// An integer row whose first operand is memory and whose second, if any, is a register or its immediate.
    #[inline(never)]
    pub(super) fn store_row(&mut self, mut inst: Inst, address: &Address, source: Option<VReg>) {
        if source.is_some() {
            inst.regs[1] = 0;
        }
        self.memory_row(inst, source.map(Operand::read), address);
    }

    /// An integer row with an address, and perhaps one register, which its template has as operand 0.
    #[inline(always)]
    pub(super) fn memory_row(&mut self, mut template: Inst, register: Option<Operand>, address: &Address) {
        let function = &mut self.out.function;
        let first = function.operand_count();
        register.into_iter().for_each(|register| function.push_operand(register));
        let anchor = address_with(&mut template, address, |vreg| {
            function.push_operand(Operand::read(vreg));
            (function.operand_count() - first - 1) as u8
        });
        function.finish_inst(first);
        self.out.instrs.push(Instr { kind: Kind::Plain, template, anchor, loc: self.loc });
    }

    /// Any row: see [`Selection::row_with`].
    #[inline]
    pub(super) fn row(&mut self, opcode: Opcode, form: Form, dst: Option<VReg>, sources: &[Source]) -> MInst {
        self.row_with(template(opcode, form), dst, sources, &[])
    }

    /// Any row with an immediate.
    #[inline]
    pub(super) fn row_imm(
        &mut self,
        opcode: Opcode,
        form: Form,
        dst: Option<VReg>,
        sources: &[Source],
        imm: i64,
    ) -> MInst {
        self.row_with(template(opcode, form).with_imm(imm), dst, sources, &[])
    }

    /// Any row. `dst` is its first operand, if that is a register which it writes. `sources` are the others
    /// in order, after the old value of a first operand that is read too. `implicit` is added as it is;
    /// if the template has a mask, that comes first in it.
    pub(super) fn row_with(
        &mut self,
        mut inst: Inst,
        dst: Option<VReg>,
        sources: &[Source],
        implicit: &[Operand],
    ) -> MInst {
        let facts = inst.facts();
        if !self.subtarget.has(facts.features) {
            self.unavailable.get_or_insert(facts);
        }
        let shapes = facts.operands();
        let in_place = dst.is_some() && (shapes[0].access == Access::ReadWrite || inst.merges());
        let has_address = sources.iter().any(|source| matches!(source, Source::Mem(_)));
        let kind = match sources {
            [Source::Unused, ..] => Kind::Merging,
            _ if dst.is_none() || !(in_place || facts.is_tied()) => Kind::Plain,
            [_, Source::Reg(_)] if facts.is_commutative() || inst.opcode == Opcode::CMOV_R_RM => {
                Kind::Commuting
            }
            _ => Kind::Tied,
        };
        // The copy in front of a two-address instruction writes the destination before the others are read.
        let role = if kind == Kind::Tied { Role::LateRead } else { Role::Read };
        let mut operands = Operands::new();
        if let Some(dst) = dst {
            inst.regs[0] = 0;
            operands.push(Operand::def(dst).with(match kind {
                Kind::Tied | Kind::Merging => Constraint::Prefer(1),
                Kind::Commuting => Constraint::PreferEither(1, 2),
                _ => Constraint::Register,
            }));
        }
        let memory = facts
            .memory_operand()
            .filter(|(at, access)| shapes[*at].access == Access::Read && !access.address_only)
            .filter(|_| takes_any_source(&inst, facts));
        let mut address = None;
        for (position, (index, source)) in
            (usize::from(dst.is_some() && !in_place)..).zip(sources.iter().enumerate())
        {
            let vreg = match source {
                Source::Reg(vreg) => *vreg,
                Source::Mem(memory) => {
                    address = Some(memory);
                    continue;
                }
                Source::Unused => {
                    inst.regs[position] = 0;
                    continue;
                }
            };
            // A vector that is combined with itself is in the destination already, and need not outlive it.
            if kind == Kind::Tied
                && index > 0
                && shapes[position].class == Some(asm::RegClass::Vector)
                && shapes[position].fixed.is_none()
                && matches!(sources[0], Source::Reg(first) if first == vreg)
            {
                inst.regs[position] = 0;
                continue;
            }
            let is_copied = index == 0 && matches!(kind, Kind::Tied | Kind::Commuting);
            let bytes = u16::from(self.out.function.vreg(vreg).slot_bytes());
            let fits_slot =
                |(_, access): (usize, asm::MemAccess)| access.bytes <= bytes && facts.alignment <= 16;
            let may_be_slot = match kind {
                Kind::Commuting => memory.is_some_and(fits_slot),
                _ => {
                    is_copied
                        || !has_address
                            && memory.is_some_and(|memory| memory.0 == position && fits_slot(memory))
                }
            };
            let constraint = match shapes[position].fixed {
                Some(number) if shapes[position].class == Some(asm::RegClass::Vector) => {
                    Constraint::Fixed(xmm(number))
                }
                Some(number) => Constraint::Fixed(PReg::new(number)),
                None if may_be_slot => Constraint::RegisterOrSlot,
                None => Constraint::Register,
            };
            inst.regs[position] = if is_copied { 0 } else { operands.len() as u8 };
            operands.push(Operand { vreg, role: if is_copied { Role::Read } else { role }, constraint });
        }
        let anchor =
            address.map_or(Anchor::None, |address| add_address(&mut inst, &mut operands, address, role));
        if kind == Kind::Merging
            && operands
                .get(1)
                .is_none_or(|source| has_address || !self.same_class(source.vreg, operands[0].vreg))
        {
            operands[0].constraint = Constraint::Register;
        }
        if inst.mask != 0 {
            inst.mask = operands.len() as u8;
        }
        implicit.iter().for_each(|&operand| operands.push(operand));
        self.push_inline(kind, inst, anchor, &operands)
    }

    fn same_class(&self, a: VReg, b: VReg) -> bool {
        self.out.function.vreg(a).class == self.out.function.vreg(b).class
    }

    /// The instruction that was made last.
    pub(super) fn last_instr(&mut self) -> &mut Instr {
        self.out.instrs.last_mut().expect("an instruction was made")
    }

    /// The encoding for an operation on a float or a vector of this type.
    #[inline]
    pub(super) fn vector_form(&self, ty: Type) -> Form {
        self.subtarget.vector_form(storage(ty).1.into())
    }

    /// Copies between registers of one class, which costs nothing if the allocator gives them the same one.
    pub(super) fn copy(&mut self, dst: VReg, source: VReg) {
        let operands = [Operand::def(dst).with(Constraint::Prefer(1)), Operand::read(source).or_slot()];
        self.pseudo(Kind::Copy, &operands);
    }

    /// A row whose sources are these values in order, with a load or a constant folded where it allows.
    pub(super) fn row_of_values(&mut self, inst: Inst, dst: Option<VReg>, values: &[Value]) -> MInst {
        self.row_of_values_with(inst, dst, values, &[])
    }

    /// The same, with `implicit` added as it is.
    pub(super) fn row_of_values_with(
        &mut self,
        mut inst: Inst,
        dst: Option<VReg>,
        values: &[Value],
        implicit: &[Operand],
    ) -> MInst {
        let facts = inst.facts();
        let first =
            usize::from(dst.is_some() && facts.operands()[0].access != Access::ReadWrite && !inst.merges());
        let mut values = SmallVec::<[Value; 4]>::from_slice(values);
        let mut sources = SmallVec::<[Source; 4]>::new();
        let memory = facts.memory_operand().filter(|&(at, _)| {
            let shape = facts.operands()[at];
            at >= first
                && shape.class.is_some()
                && shape.access != Access::Write
                && takes_any_source(&inst, facts)
        });
        let fits = |this: &Self, value: Value| {
            let bytes = memory.map_or(u32::MAX, |(_, access)| access.bytes.into());
            this.foldable_load(value).is_some_and(|(load, memory)| {
                bytes <= this.dag.ty(load).bits() / 8 && memory.access.align.bytes() >= facts.alignment.into()
            })
        };
        if facts.is_commutative()
            && values.len() == 2
            && !fits(self, values[1])
            && (fits(self, values[0]) || values[0].as_const().is_some())
        {
            values.swap(0, 1);
        }
        for (position, &value) in (first..).zip(&values) {
            let (shape, ty) = (facts.operands()[position], self.dag.type_of(value));
            let is_poolable = || !ty.is_int() && !self.dag.is_zero(value) && !self.options.share_constants;
            sources.push(match value.as_const() {
                _ if shape.class.is_none() || ty.is_int() && shape.class == Some(asm::RegClass::Vector) => {
                    self.address(value, Default::default()).into()
                }
                _ if position == 1
                    && facts.operands().len() > 2
                    && !ty.is_int()
                    && !inst.merges()
                    && dst.is_some_and(|dst| self.out.function.vreg(dst).class != RegClass::Mask)
                    && self.dag.is_undefined(value) =>
                {
                    Source::Unused
                }
                _ if memory.is_none_or(|(at, _)| at != position) => self.reg(value).into(),
                _ if facts.broadcast_bytes != 0
                    && let Some(lane) = self.repeated_load(value, facts.broadcast_bytes) =>
                {
                    inst.embedded = Embedded::Broadcast;
                    self.reg_or_mem(lane)
                }
                Some(constant) if is_poolable() => {
                    let read = memory.map_or(0, |(_, access)| access.bytes as u8);
                    self.pooled_address(constant, read.max((ty.bits().next_power_of_two() / 8) as u8)).into()
                }
                _ if fits(self, value) => self.reg_or_mem(value),
                _ => self.reg(value).into(),
            });
        }
        self.row_with(inst, dst, &sources, implicit)
    }
}
