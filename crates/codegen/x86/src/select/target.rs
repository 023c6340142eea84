//! The nodes that lowering made for one row each: see [`Row`].

use quillon_ir::{CastOp, Type};
use quillon_machine::{Constraint, Operand, PReg, Role};
use quillon_selectiondag::{Node, Opcode as DagOp, Result, TargetOp, Value};
use quillon_x86_asm::{Inst, Opcode};

use super::Selection;
use super::address::Address;
use super::rows::{Operands, add_address};
use crate::code::{Kind, Test, template};
use crate::lower::{Masking, Row};
use crate::regs::{VECTOR, k, xmm};

fn general_registers(set: u16) -> impl DoubleEndedIterator<Item = PReg> {
    (0..16).filter(move |number| set >> number & 1 != 0).map(PReg::new)
}

impl Selection<'_, '_> {
    pub(super) fn target_node(&mut self, node: Node, op: TargetOp) -> Result<()> {
        let row = Row::decode(op).ok_or_else(|| self.cannot_select(node))?;
        let inst = Inst {
            mask: (row.masking != Masking::None).into(),
            zeroing: row.masking == Masking::Zero,
            embedded: row.embedded,
            ..template(row.opcode, row.form).with_imm(row.imm.into())
        };
        let facts = inst.facts();
        if facts.is_scattered() {
            self.scattered(node, inst);
            return Ok(());
        }
        let (mut operands, mut implicit) = (self.dag.operands(node), Operands::new());
        if let (1.., [others @ .., mask]) = (inst.mask, operands) {
            operands = others;
            implicit.push(Operand::read(self.reg(*mask)));
        }
        let (explicit, reads) =
            operands.split_at(operands.len() - facts.implicit_reads.count_ones() as usize);
        for (&value, register) in reads.iter().zip(general_registers(facts.implicit_reads)) {
            implicit.push(Operand::read(self.reg(value)).fixed(register));
        }
        let mut results = self.dag.results(node);
        let has_dst =
            facts.operands().first().is_some_and(|first| first.access.writes() && first.class.is_some());
        let dst = has_dst.then(|| results.next()).flatten().map(|result| self.def(result));
        // The string compares that give a mask are the only rows to write a vector register implicitly.
        let gives_mask = matches!(row.opcode, Opcode::PCMPESTRM | Opcode::PCMPISTRM);
        for (register, result) in
            general_registers(facts.implicit_writes).chain(gives_mask.then(|| xmm(0))).zip(&mut results)
        {
            implicit.push(Operand::def(self.def(result)).fixed(register));
        }
        let made = self.row_of_values_with(inst, dst, explicit, &implicit);
        if matches!(row.opcode, Opcode::VZEROUPPER | Opcode::VZEROALL) {
            self.out.function.set_clobbers(made, VECTOR);
        }
        if let Some(flag) = results.next().filter(|&flag| self.is_demanded(flag)) {
            let dst = self.def(flag);
            self.set_condition(dst, Test::Is(row.flag));
        }
        Ok(())
    }

    /// The load of one lane of this size, if a value only repeats that and both can be folded into their user.
    pub(super) fn repeated_load(&self, value: Value, bytes: u8) -> Option<Value> {
        let mut node = value.as_node().filter(|&node| self.dag.use_count(node) == 1)?;
        if self.dag.opcode(node) == DagOp::Cast(CastOp::Bitcast) {
            node = self.dag.operand(node, 0).as_node().filter(|&node| self.dag.use_count(node) == 1)?;
        }
        let DagOp::Target(op) = self.dag.opcode(node) else { return None };
        let wanted = if bytes == 4 { Opcode::VPBROADCASTD } else { Opcode::VPBROADCASTQ };
        Row::decode(op).filter(|row| row.opcode == wanted && row.masking == Masking::None)?;
        let lane = self.dag.operand(node, 0);
        self.foldable_load(lane).map(|_| lane)
    }

    /// `[data, base, indices, mask]`, with the scale as the immediate. The data is what a scatter stores, or
    /// what a gather leaves in the lanes that are off. Both clear their mask, and a gather faults unless its
    /// vectors are all in different registers.
    fn scattered(&mut self, node: Node, mut inst: Inst) {
        let [data, base, indices, mask] = self.dag.args(node);
        let (mut kind, data, is_evex) = (Kind::Plain, Operand::read(self.reg(data)), inst.form.is_evex());
        let mut operands = Operands::new();
        if self.dag.ty(node) == Type::VOID {
            inst.regs[1] = 0;
            operands.push(data);
        } else if is_evex {
            (kind, inst.regs[0]) = (Kind::Tied, 0);
            operands.extend([Operand::def(self.def(node)).with(Constraint::Prefer(1)), data.or_slot()]);
        } else {
            inst.regs[0] = 0;
            operands.extend([Operand::def(self.def(node)).fixed(xmm(0)), data.fixed(xmm(0))]);
        }
        let (register, slot) = if is_evex { (k(1), &mut inst.mask) } else { (xmm(1), &mut inst.regs[2]) };
        *slot = operands.len() as u8;
        let spent = self.temp(if is_evex {
            self.dag.type_of(mask)
        } else {
            Type::vector(Type::I8, inst.form.bytes().into())
        });
        operands.extend([Operand::def(spent).fixed(register), Operand::read(self.reg(mask)).fixed(register)]);
        let address = Address {
            base: (!self.dag.is_zero(base)).then(|| self.reg(base)),
            index: Some((self.reg(indices), std::mem::take(&mut inst.imm) as u8)),
            ..Address::default()
        };
        let anchor = add_address(&mut inst, &mut operands, &address, Role::LateRead);
        self.push(kind, inst, anchor, &operands);
    }
}
