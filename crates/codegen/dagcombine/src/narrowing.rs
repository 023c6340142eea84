//! Vector arithmetic of which only some lanes, or the high half of each, is used.

use quillon_ir::{BinaryOp, CastOp, Type};
use quillon_selectiondag::{Node, Opcode, Value};

use crate::Combine;
use crate::lanes::Values;

impl Combine<'_, '_> {
    /// The lanewise operation that gives a vector, if nothing else uses it and it could run here instead.
    fn sole_operation(&self, vector: Value) -> Option<Node> {
        vector.as_node().filter(|&node| {
            let divides = matches!(self.dag.opcode(node), Opcode::Binary(op) if op.is_division());
            (divides || self.is_lanewise(node)) && self.is_local_temporary(vector)
        })
    }

    /// Does an operation on the parts that `take` cuts from its operands, if `is_free` holds for one of them.
    pub(crate) fn operate_on_part(
        &mut self,
        vector: Value,
        ty: Type,
        is_free: impl Fn(&Self, Value) -> bool,
        take: impl Fn(&mut Self, Value) -> Value,
    ) -> Option<Value> {
        let operation = self.sole_operation(vector).filter(|_| self.is_legal(ty))?;
        let operands = self.operands(operation);
        let is_vector = |this: &Self, operand| this.dag.type_of(operand).is_vector();
        // Each other operand costs a cut, where the result cost one.
        let costly = operands.iter().filter(|&&operand| is_vector(self, operand) && !is_free(self, operand));
        let vectors = operands.iter().filter(|&&operand| is_vector(self, operand)).count();
        (costly.count() < vectors.min(2)).then(|| {
            let parts: Values =
                operands.iter().map(|&it| if is_vector(self, it) { take(self, it) } else { it }).collect();
            self.dag.node_with(self.dag.opcode(operation), self.dag.flags(operation), ty, &parts)
        })
    }

    /// A truncation that keeps the high half of a product of extended lanes.
    pub(crate) fn multiply_high(&mut self, node: Node) -> Option<Value> {
        let ([shifted], ty) = (self.args(node), self.dag.ty(node));
        let (bits, wide_bits) = (ty.scalar_bits(), self.dag.type_of(shifted).scalar_bits());
        let [product, amount] = [BinaryOp::LShr, BinaryOp::AShr]
            .into_iter()
            .find_map(|shift| self.matches_once(shifted, Opcode::Binary(shift)))?;
        let factors: [Value; 2] = self.matches_once(product, Opcode::Binary(BinaryOp::Mul))?;
        if !matches!(bits, 16 | 32)
            || wide_bits < 2 * bits
            || self.dag.as_splat_int(amount)?.clamp_to_u32(wide_bits) != bits
        {
            return None;
        }
        let spare = wide_bits - bits;
        let opcode =
            if factors.iter().all(|&factor| self.known_bits(factor, 1).zero_bits().leading_ones() >= spare) {
                Opcode::UMulWide
            } else if factors.iter().all(|&factor| self.sign_bits(factor, 1) > spare) {
                Opcode::SMulWide
            } else {
                return None;
            };
        let factors = factors.map(|factor| self.dag.cast(CastOp::Trunc, factor, ty));
        Some(self.dag.node_pair(opcode, [ty, ty], &factors).1)
    }
}
