//! What is known of a value's bits, and dropping work on bits that nothing reads.

use quillon_arith::{IntCast, KnownBits};
use quillon_ir::{ApInt, BinaryOp, CastOp, Type};
use quillon_selectiondag::{Node, Opcode, Value};

use crate::Combine;

const MAX_DEPTH: u32 = 4;

impl Combine<'_, '_> {
    /// The bits that every lane of an integer has, unless it is poison.
    pub(crate) fn known_bits(&self, value: Value, depth: u32) -> KnownBits {
        let width = self.dag.type_of(value).scalar_bits();
        let unknown = KnownBits::unknown(width);
        let Some(node) = value.as_node() else {
            return self.dag.as_splat_int(value).map_or(unknown, |constant| KnownBits::constant(&constant));
        };
        let operand = |index| self.known_bits(self.dag.resolve(self.dag.operand(node, index)), depth + 1);
        let flags = self.dag.flags(node).int_flags();
        match self.dag.opcode(node) {
            _ if depth >= MAX_DEPTH || !self.has_ir_meaning(node) => unknown,
            Opcode::Frame(slot) => KnownBits::aligned(width, self.dag.frame[slot].align.log2()),
            Opcode::Binary(op) => op.int_op().map_or(unknown, |op| operand(0).binary(op, operand(1), flags)),
            Opcode::Cast(CastOp::ZExt) => operand(0).cast(IntCast::ZExt, width, flags),
            Opcode::Cast(CastOp::SExt) => operand(0).cast(IntCast::SExt, width, flags),
            Opcode::Cast(CastOp::Trunc) => operand(0).cast(IntCast::Trunc, width, flags),
            Opcode::Select => operand(1).either(operand(2)),
            Opcode::SignBits => {
                KnownBits::unknown(self.dag.type_of(self.dag.operand(node, 0)).lanes().min(width)).zext(width)
            }
            _ => unknown,
        }
    }

    /// How many top bits of every lane equal its sign.
    pub(crate) fn sign_bits(&self, value: Value, depth: u32) -> u32 {
        let width = self.dag.type_of(value).scalar_bits();
        let structural = value.as_node().filter(|_| depth < MAX_DEPTH).and_then(|node| {
            let operand = |index| self.dag.resolve(self.dag.operand(node, index));
            let of = |index| self.sign_bits(operand(index), depth + 1);
            Some(match self.dag.opcode(node) {
                Opcode::Cast(CastOp::SExt) => of(0) + width - self.dag.type_of(operand(0)).scalar_bits(),
                Opcode::Binary(op) => {
                    op.int_op()?.sign_bits(width, of(0), of(1), self.dag.as_splat_int(operand(1)).as_ref())
                }
                Opcode::ICmp(_) | Opcode::FCmp(_) => width,
                Opcode::Select => of(1).min(of(2)),
                _ => return None,
            })
        });
        structural.unwrap_or(1).max(self.known_bits(value, depth).min_sign_bits())
    }

    /// Whether a value is neither undef nor poison.
    pub(crate) fn is_defined(&self, value: Value) -> bool {
        match value.as_node() {
            Some(node) => matches!(self.dag.opcode(node), Opcode::Freeze | Opcode::Frame(_)),
            None => self.dag.as_splat_int(value).is_some(),
        }
    }

    /// Bypasses a mask, or an extension's kind, that affects only bits which the node then discards.
    pub(crate) fn drop_undemanded(&mut self, node: Node) -> Option<Value> {
        let ([source], ty) = (self.args(node), self.dag.ty(node));
        let width = self.dag.type_of(source).bits();
        let right = self.dag.operands(node).get(1).and_then(|&right| self.dag.as_splat_int(right));
        let demanded = match self.dag.opcode(node) {
            Opcode::Cast(_) => ApInt::low_bits(width, ty.bits()),
            Opcode::Binary(BinaryOp::And) => right?,
            _ => ApInt::high_bits(width, width - right?.clamp_to_u32(width - 1)),
        };
        let simpler = self.with_same_bits(source, &demanded)?;
        let mut operands = smallvec::SmallVec::<[Value; 2]>::from_slice(self.dag.operands(node));
        operands[0] = simpler;
        Some(self.dag.node(self.dag.opcode(node), ty, &operands))
    }

    /// A cheaper value that agrees with `value` in the `demanded` bits.
    fn with_same_bits(&mut self, value: Value, demanded: &ApInt) -> Option<Value> {
        let node = value.as_node()?;
        match self.dag.opcode(node) {
            Opcode::Binary(op @ (BinaryOp::And | BinaryOp::Or | BinaryOp::Xor)) => {
                let [a, b] = self.args(node);
                let is_neutral = |side| {
                    let known = self.known_bits(side, 1);
                    demanded.is_subset_of(&if op == BinaryOp::And {
                        known.one_bits()
                    } else {
                        known.zero_bits()
                    })
                };
                if is_neutral(b) { Some(a) } else { is_neutral(a).then_some(b) }
            }
            Opcode::Cast(CastOp::SExt) if self.has_one_use(value) => {
                let [narrow] = self.args(node);
                let from: Type = self.dag.type_of(narrow);
                (demanded.active_bits() <= from.bits())
                    .then(|| self.dag.cast(CastOp::ZExt, narrow, self.dag.ty(node)))
            }
            _ => None,
        }
    }
}
