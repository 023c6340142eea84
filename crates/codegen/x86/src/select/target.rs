//! The nodes that lowering made for one row each: see [`Row`].

use quillon_ir::Type;
use quillon_machine::{Operand, PReg, Role};
use quillon_selectiondag::{Node, Result, TargetOp};
use quillon_x86_asm::{Inst, Opcode};

use super::Selection;
use super::address::Address;
use super::rows::{Operands, add_address};
use crate::code::{Kind, Test, template};
use crate::lower::Row;
use crate::regs::{VECTOR, xmm};

fn general_registers(set: u16) -> impl DoubleEndedIterator<Item = PReg> {
    (0..16).filter(move |number| set >> number & 1 != 0).map(PReg::new)
}

impl Selection<'_, '_> {
    pub(super) fn target_node(&mut self, node: Node, op: TargetOp) -> Result<()> {
        let row = Row::decode(op).ok_or_else(|| self.cannot_select(node))?;
        let inst = template(row.opcode, row.form).with_imm(row.imm.into());
        let facts = inst.facts();
        if facts.memory_operand().is_some_and(|(_, access)| access.index_bytes != 0) {
            self.gather(node, inst);
            return Ok(());
        }
        let operands = self.dag.operands(node);
        let (explicit, reads) =
            operands.split_at(operands.len() - facts.implicit_reads.count_ones() as usize);
        let mut implicit = Operands::new();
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

    /// `[others, base, indices, mask]`, with the scale as the immediate. A gather changes two of its
    /// vectors in place, and faults unless all three are in different registers.
    fn gather(&mut self, node: Node, mut inst: Inst) {
        let [others, base, indices, mask] = self.dag.args(node);
        let spent_mask = self.temp(Type::vector(Type::I8, inst.form.bytes().into()));
        let mut operands = Operands::from_slice(&[
            Operand::def(self.def(node)).fixed(xmm(0)),
            Operand::def(spent_mask).fixed(xmm(1)),
            Operand::read(self.reg(others)).fixed(xmm(0)),
            Operand::read(self.reg(mask)).fixed(xmm(1)),
        ]);
        let address = Address {
            base: (!self.dag.is_zero(base)).then(|| self.reg(base)),
            index: Some((self.reg(indices), std::mem::take(&mut inst.imm) as u8)),
            ..Address::default()
        };
        (inst.regs[0], inst.regs[2]) = (0, 1);
        let anchor = add_address(&mut inst, &mut operands, &address, Role::LateRead);
        self.push(Kind::Plain, inst, anchor, &operands);
    }
}
