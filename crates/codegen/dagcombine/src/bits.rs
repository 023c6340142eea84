//! What is known of a value's bits, and dropping work on bits that nothing reads.

use quillon_arith::{IntCast, KnownBits};
use quillon_ir::{BinaryOp, CastOp, Const, IntPredicate, Intrinsic};
use quillon_rules::bits::{self, low_bits};
use quillon_selectiondag::{Hint, Node, Opcode, Value};

use crate::Combine;

const MAX_DEPTH: u32 = 4;
/// How many operations are rebuilt to drop work on bits that nothing reads.
const DEMAND_DEPTH: u32 = 2;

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
            _ if let Hint::LeadingZeros(count) = self.dag.hint(node) => {
                KnownBits::unknown(width - u32::from(count)).zext(width)
            }
            _ if depth >= MAX_DEPTH || !self.has_ir_meaning(node) => unknown,
            Opcode::Frame(slot) => KnownBits::aligned(width, self.dag.frame[slot].align.log2()),
            Opcode::Binary(op) => op.int_op().map_or(unknown, |op| operand(0).binary(op, operand(1), flags)),
            Opcode::Cast(CastOp::ZExt) => operand(0).cast(IntCast::ZExt, width, flags),
            Opcode::Cast(CastOp::SExt) => operand(0).cast(IntCast::SExt, width, flags),
            Opcode::Cast(CastOp::Trunc) => operand(0).cast(IntCast::Trunc, width, flags),
            Opcode::Select => operand(1).either(operand(2)),
            Opcode::Splat => operand(0),
            Opcode::Intrinsic(Intrinsic::Ctpop | Intrinsic::Ctlz | Intrinsic::Cttz)
                if width <= KnownBits::MAX_WIDTH =>
            {
                KnownBits::between(width, 0, width.into())
            }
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
                Opcode::Splat => of(0),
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

    /// Drops a mask that clears nothing, or work that affects only bits which the node then discards.
    pub(crate) fn drop_undemanded(&mut self, node: Node) -> Option<Value> {
        let ([source], bits) = (self.args(node), self.dag.ty(node).bits());
        let all = low_bits(Some(bits).filter(|&bits| bits <= KnownBits::MAX_WIDTH)?);
        let demanded = bits::demanded_of_operand(self, node.into(), 0, all)?;
        if self.dag.opcode(node) == Opcode::Binary(BinaryOp::And) {
            if demanded == all {
                return None;
            } else if demanded | self.known_bits(source, 0).zeros() == all {
                return Some(source);
            }
        }
        let simpler = self.with_same_bits(source, demanded, DEMAND_DEPTH)?;
        Some(self.rebuild(node, self.dag.opcode(node), 0, simpler))
    }

    /// A node's operands with one replaced, under an operation that makes no promise.
    fn rebuild(&mut self, node: Node, opcode: Opcode, index: usize, operand: Value) -> Value {
        let mut operands = smallvec::SmallVec::<[Value; 2]>::from_slice(self.dag.operands(node));
        operands[index] = operand;
        self.dag.node(opcode, self.dag.ty(node), &operands)
    }

    /// A cheaper value that agrees with `value` in the `demanded` bits.
    pub(crate) fn with_same_bits(&mut self, value: Value, demanded: u128, depth: u32) -> Option<Value> {
        let node = value
            .as_node()
            .filter(|&node| matches!(self.dag.opcode(node), Opcode::Binary(_) | Opcode::Cast(_)))?;
        if let Some(part) = bits::equivalent_in_bits(self, value, demanded) {
            return Some(part);
        } else if depth == 0 || !self.is_local_temporary(value) {
            return None;
        }
        if let Some(weaker) = bits::weaker_operation(self, value, demanded) {
            return Some(self.rebuild(node, Opcode::from_ir(weaker.to_ir()?)?, 0, self.dag.operand(node, 0)));
        }
        (0..self.dag.operands(node).len()).find_map(|index| {
            let demanded = bits::demanded_of_operand(self, value, index, demanded)?;
            let operand = self.dag.resolve(self.dag.operand(node, index));
            let simpler = self.with_same_bits(operand, demanded, depth - 1)?;
            Some(self.rebuild(node, self.dag.opcode(node), index, simpler))
        })
    }

    /// A count of zeros needs no answer for zero if that cannot come.
    pub(crate) fn count_nonzero(&mut self, node: Node) -> Option<Value> {
        let [value, zero_is_poison] = self.args(node);
        (self.dag.is_zero(zero_is_poison) && self.known_bits(value, 0).is_non_zero())
            .then(|| self.rebuild(node, self.dag.opcode(node), 1, Const::TRUE.into()))
    }

    /// Whether there is at most one bit, or just one, without counting them.
    pub(crate) fn test_one_bit(&mut self, node: Node, predicate: IntPredicate) -> Option<Value> {
        use IntPredicate::*;
        let ([count, bound], ctpop) = (self.args(node), Opcode::Intrinsic(Intrinsic::Ctpop));
        let ([x], ty) = (self.matches_once(count, ctpop)?, self.dag.type_of(count));
        let (op, test) = match (predicate, self.dag.as_u64(bound)?) {
            _ if self.target.is_fast(ctpop, ty) => return None,
            (Ult, 2) => (BinaryOp::And, Eq),
            (Ugt, 1) => (BinaryOp::And, Ne),
            (Eq, 1) => (BinaryOp::Xor, Ugt),
            (Ne, 1) => (BinaryOp::Xor, Ule),
            _ => return None,
        };
        let below = self.dag.binary_imm(BinaryOp::Add, x, -1);
        let joined = self.dag.binary(op, x, below);
        Some(self.dag.icmp(test, joined, if op == BinaryOp::And { self.dag.zero(ty) } else { below }))
    }

    /// `(x & m) | (y & !m)` in three operations.
    pub(crate) fn merge_under_mask(&mut self, node: Node) -> Option<Value> {
        let and = Opcode::Binary(BinaryOp::And);
        let [a, b] = self.args(node);
        let ([a, b], [c, d]) = (self.matches_once(a, and)?, self.matches_once(b, and)?);
        let orders = [[a, b, c, d], [b, a, c, d], [a, b, d, c], [b, a, d, c]];
        let is_complement = |&[_, mask, _, other]: &[Value; 4]| {
            self.matches_once(other, Opcode::Binary(BinaryOp::Xor))
                .is_some_and(|[inner, ones]| inner == mask && self.dag.as_i64(ones) == Some(-1))
        };
        let [x, mask, y, _] =
            orders.into_iter().flat_map(|[a, b, c, d]| [[a, b, c, d], [c, d, a, b]]).find(is_complement)?;
        let different = self.dag.binary(BinaryOp::Xor, x, y);
        let chosen = self.dag.binary(BinaryOp::And, different, mask);
        Some(self.dag.binary(BinaryOp::Xor, chosen, y))
    }
}
