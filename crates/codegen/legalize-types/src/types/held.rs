//! Values that are held in one integer value of the same shape: softened floats, and masks.

use quillon_ir::Type;
use quillon_selectiondag::{Node, Opcode, Representation, Result, Value};

use crate::{Rewriter, Values};

impl Rewriter<'_, '_> {
    /// The holder of a softened float, or that of a mask at any width.
    pub(crate) fn held_as(&mut self, value: Value, holder: Type) -> Value {
        match value.as_const() {
            Some(constant) if self.dag.cx().is_poison(constant) => self.dag.poison(holder),
            Some(constant) => self.constant_holder(constant, holder).into(),
            None if self.target.has_mask_registers()
                && self.is_mask(self.ty(value))
                && self.ty(self.part(value, 0)) != holder =>
            {
                let bits = self.mask_to_bits(value);
                self.bits_to_mask(bits, holder)
            }
            None => self.extend(true, self.part(value, 0), holder),
        }
    }

    /// The lane type that holds the result of a node: that of its first operand which has a choice made.
    pub(super) fn holder_lane(&self, node: Node, ty: Type) -> Type {
        let alike = |operand: &&Value| {
            let other = self.ty(**operand);
            operand.as_node().is_some()
                && other.scalar() == ty.scalar()
                && matches!(self.representation(other), Representation::Mask(_))
        };
        let chosen = self.dag.operands(node).iter().find(alike);
        chosen.map_or(self.step(ty).0, |&operand| self.ty(self.part(operand, 0))).scalar()
    }

    /// Does an operation that only moves lanes, or is bitwise, on the holders of its operands.
    pub(super) fn on_holders(&mut self, node: Node) -> Result<()> {
        let ty = self.dag.ty(node);
        let lane = self.holder_lane(node, ty);
        let is_select = self.dag.opcode(node) == Opcode::Select;
        let mut operands = Values::new();
        for (index, operand) in self.operands(node).into_iter().enumerate() {
            let own = self.ty(operand);
            operands.push(match self.representation(own) {
                _ if own.scalar() != ty.scalar() || is_select && index == 0 => operand,
                Representation::Bits(_) | Representation::Mask(_) => {
                    self.held_as(operand, own.with_scalar(lane))
                }
                _ if own.scalar().is_float() => self.bits_of(operand),
                _ => self.extend(true, operand, own.with_scalar(lane)),
            });
        }
        let held = self.dag.node(self.dag.opcode(node), ty.with_scalar(lane), &operands);
        self.define(node, &[held])
    }
}
