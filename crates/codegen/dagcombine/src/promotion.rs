//! Computing in a wider type, where the operands are cheaper to extend than the result.

use quillon_ir::{BinaryOp, CastOp, Flags};
use quillon_selectiondag::{Node, Opcode, Value};

use crate::Combine;

/// How many operations deep an extension moves at once.
const MAX_DEPTH: u32 = 3;

impl Combine<'_, '_> {
    /// Moves a scalar extension to the operands of what it extends.
    pub(crate) fn promote(&mut self, node: Node, extension: CastOp) -> Option<Value> {
        let ([narrow], ty) = (self.args(node), self.dag.ty(node));
        let (operation, first) = self.commuting_operation(narrow, extension).filter(|_| self.is_legal(ty))?;
        let operands = self.dag.operands(operation);
        // A constant that comes out from under the extension of an index becomes part of the address.
        let is_offset = extension == CastOp::SExt
            && ty == self.dag.pointer_type()
            && self.dag.opcode(operation) == Opcode::Binary(BinaryOp::Add)
            && operands[1].as_const().is_some();
        let is_disliked = self.target.dislikes(self.dag.ty(operation));
        (is_offset || is_disliked && self.extends_freely(narrow, extension, MAX_DEPTH)).then_some(())?;
        let mut operands = smallvec::SmallVec::<[Value; 3]>::from_slice(operands);
        operands[first..].iter_mut().for_each(|operand| *operand = self.dag.cast(extension, *operand, ty));
        let flags = self.dag.flags(operation) & (Flags::DISJOINT | Flags::EXACT);
        Some(self.dag.node_with(self.dag.opcode(operation), flags, ty, &operands))
    }

    /// An operation that gives its extended result from extended operands, and the first of those.
    fn commuting_operation(&self, value: Value, extension: CastOp) -> Option<(Node, usize)> {
        use BinaryOp::*;
        let node = value.as_node().filter(|_| self.is_local_temporary(value))?;
        let (shift, promise) =
            if extension == CastOp::ZExt { (LShr, Flags::NUW) } else { (AShr, Flags::NSW) };
        match self.dag.opcode(node) {
            Opcode::Select => Some((node, 1)),
            Opcode::Binary(And | Or | Xor) => Some((node, 0)),
            Opcode::Binary(Add | Sub | Mul | Shl) if self.dag.flags(node).contains(promise) => {
                Some((node, 0))
            }
            Opcode::Binary(op) if op == shift => Some((node, 0)),
            _ => None,
        }
    }

    fn extends_freely(&self, value: Value, extension: CastOp, depth: u32) -> bool {
        let Some(node) = value.as_node() else { return true };
        match self.dag.opcode(node) {
            Opcode::Load(_) => extension == CastOp::ZExt || self.has_one_use(value),
            Opcode::Cast(CastOp::Trunc) => {
                self.dag.flags(node).contains(if extension == CastOp::ZExt { Flags::NUW } else { Flags::NSW })
            }
            Opcode::Cast(op) => (op == extension || op == CastOp::ZExt) && self.has_one_use(value),
            _ => self.commuting_operation(value, extension).is_some_and(|(_, first)| {
                let mut operands = self.dag.operands(node)[first..].iter();
                depth > 0
                    && operands
                        .all(|&operand| self.extends_freely(self.dag.resolve(operand), extension, depth - 1))
            }),
        }
    }
}
