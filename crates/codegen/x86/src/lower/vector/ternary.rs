//! `vpternlog`: any logic of up to three vectors in one instruction.

use quillon_ir::BinaryOp;
use quillon_selectiondag::{Node, Opcode as DagOp, Value};
use quillon_x86_asm::Opcode;
use smallvec::SmallVec;

use super::Vectors;

/// The truth tables of the three operands themselves.
const OPERANDS: [u8; 3] = [0xf0, 0xcc, 0xaa];

type Leaves = SmallVec<[Value; 3]>;

impl Vectors<'_, '_> {
    /// A logical operation together with those that only it uses, if that saves an instruction.
    pub(super) fn ternary_logic(&mut self, node: Node) -> Option<Value> {
        let ty = self.dag.ty(node);
        let row = if ty.scalar_bits() == 32 { Opcode::VPTERNLOGD } else { Opcode::VPTERNLOGQ };
        self.supports(row, ty).then_some(())?;
        // Each choice says how deep to look under the two operands.
        let (table, mut leaves, operations) =
            [[2, 2], [1, 1], [1, 0], [0, 1]].into_iter().find_map(|depths| {
                let (mut leaves, mut operations) = (Leaves::new(), 0);
                let table = self.truth_table(node, depths, &mut leaves, &mut operations)?;
                Some((table, leaves, operations))
            })?;
        let is_and_not = leaves.len() == 2 && [0x30, 0x0c].contains(&table);
        if operations < 2 || is_and_not {
            return None;
        }
        leaves.resize(3, *leaves.last()?);
        Some(self.row_imm(row, ty, &leaves, table))
    }

    fn truth_table(
        &self,
        node: Node,
        depths: [u32; 2],
        leaves: &mut Leaves,
        operations: &mut u32,
    ) -> Option<u8> {
        let DagOp::Binary(op) = self.dag.opcode(node) else { return None };
        let operands: [Value; 2] = self.defined_args(node);
        let [a, b] = [0, 1].map(|side| self.operand_table(operands[side], depths[side], leaves, operations));
        *operations += 1;
        Some(match op {
            BinaryOp::And => a? & b?,
            BinaryOp::Or => a? | b?,
            _ => a? ^ b?,
        })
    }

    fn operand_table(
        &self,
        operand: Value,
        depth: u32,
        leaves: &mut Leaves,
        operations: &mut u32,
    ) -> Option<u8> {
        let value = self.peel(operand);
        let is_logic = matches!(
            self.dag.opcode_of(value),
            Some(DagOp::Binary(BinaryOp::And | BinaryOp::Or | BinaryOp::Xor))
        );
        if self.is_all_ones(value) {
            return Some(0xff);
        } else if depth > 0
            && is_logic
            && self.has_one_use(operand)
            && self.has_one_use(value)
            && self.is_in_this_block(value)
        {
            return self.truth_table(value.as_node()?, [depth - 1; 2], leaves, operations);
        } else if !leaves.contains(&value) {
            leaves.push(value);
        }
        OPERANDS.get(leaves.iter().position(|&leaf| leaf == value)?).copied()
    }
}
