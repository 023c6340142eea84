//! Doing an operation in a wider type.

use quillon_arith::ApInt;
use quillon_ir::{BinaryOp, CastOp, FloatPredicate, IntPredicate, Intrinsic, Type};
use quillon_selectiondag::{Node, Opcode, Result, Value};

use crate::emit::with_width;
use crate::{Rewriter, Types, Values};

impl Rewriter<'_, '_> {
    /// What has no form in a wider type is expanded.
    pub(crate) fn promote(&mut self, node: Node, wide: Type) -> Result<()> {
        let promoted = match self.dag.opcode(node) {
            Opcode::Cast(op) => Some(Values::from_elem(
                self.cast_by_way_of(op, self.dag.operand(node, 0), wide, self.dag.ty(node)),
                1,
            )),
            _ if wide.scalar().is_float() => Some(self.promote_float(node, wide)),
            _ => self.promote_integer(node, wide).map(|result| Values::from_elem(result, 1)),
        };
        match promoted {
            Some(results) => self.replace(node, &results),
            None => self.expand(node),
        }
    }

    fn promote_integer(&mut self, node: Node, wide: Type) -> Option<Value> {
        use Intrinsic::*;
        let (ty, operands) = (self.dag.ty(node), self.operands(node));
        let spare = wide.scalar_bits().saturating_sub(ty.scalar_bits());
        let result = match (self.dag.opcode(node), &operands[..]) {
            (Opcode::Binary(op), &[a, b]) => {
                let signed = matches!(op, BinaryOp::SDiv | BinaryOp::SRem | BinaryOp::AShr);
                let (a, b) = (self.extend(signed, a, wide), self.extend(signed && !op.is_shift(), b, wide));
                self.binary(op, a, b)
            }
            (Opcode::ICmp(predicate), &[a, b]) => {
                let [a, b] = [a, b].map(|operand| self.extend(predicate.is_signed(), operand, wide));
                let holds = self.icmp(predicate, a, b);
                return Some(self.extend(true, holds, ty));
            }
            (Opcode::Select, &[condition, a, b]) if !self.ty(condition).is_vector() => {
                let [a, b] = [a, b].map(|operand| self.resize(operand, wide));
                self.select(condition, a, b)
            }
            (Opcode::Intrinsic(op @ (SMin | SMax | UMin | UMax)), &[a, b]) => {
                let [a, b] = [a, b].map(|operand| self.extend(matches!(op, SMin | SMax), operand, wide));
                self.intrinsic(op, a, b)
            }
            (Opcode::Intrinsic(op @ (Ctpop | Bswap | BitReverse)), &[a]) => {
                let a = self.resize(a, wide);
                let result = self.dag.intrinsic(op, &[a]);
                self.lshr(result, if op == Ctpop { 0 } else { spare })
            }
            (Opcode::Intrinsic(op @ (Ctlz | Cttz)), &[a, _]) => {
                // A bit just past the far end stops the count at the old width.
                let a = self.resize(a, wide);
                let (a, stop) =
                    if op == Ctlz { (self.shl(a, spare), spare - 1) } else { (a, ty.scalar_bits()) };
                let stopped = self.or(a, ApInt::single_bit(wide.scalar_bits(), stop));
                self.dag.intrinsic(op, &[stopped, self.dag.int(Type::I1, 1)])
            }
            _ => return None,
        };
        Some(self.resize(result, ty))
    }

    /// The wider type has more than twice the precision, so rounding twice changes no basic operation.
    pub(super) fn promote_float(&mut self, node: Node, wide: Type) -> Values {
        let widen = |this: &mut Self, operand: Value| match this.ty(operand).scalar().is_float() {
            true => this.dag.cast(CastOp::FpExt, operand, wide),
            false => operand,
        };
        let operands: Values = self.operands(node).into_iter().map(|operand| widen(self, operand)).collect();
        let (opcode, types) = (self.dag.opcode(node), self.result_types(node));
        let is_compare = matches!(opcode, Opcode::FCmp(_) | Opcode::FCmpSignaling(_));
        let widened = |&ty: &Type| match () {
            () if is_compare => with_width(ty, 1),
            () if ty.scalar().is_float() => wide,
            () => ty,
        };
        let results = match operands[..] {
            [a, b, c] if opcode == Opcode::Intrinsic(Intrinsic::Fma) => {
                Values::from_elem(self.fma_to_odd(a, b, c), 1)
            }
            _ => self.emit_like(node, &types.iter().map(widened).collect::<Types>(), &operands),
        };
        let narrow = |(result, ty): (Value, Type)| match ty.scalar().is_float() {
            true => self.dag.cast(CastOp::FpTrunc, result, ty),
            false => self.extend(true, result, ty),
        };
        results.into_iter().zip(types).map(narrow).collect()
    }

    /// `a * b + c` where the product is exact, rounded to odd so that it may be rounded again.
    fn fma_to_odd(&mut self, a: Value, b: Value, c: Value) -> Value {
        use BinaryOp::{FAdd, FMul, FSub};
        let product = self.dag.binary(FMul, a, b);
        let sum = self.dag.binary(FAdd, product, c);
        // Knuth's two-sum gives the error exactly. It is a NaN if the sum is not finite.
        let from_addend = self.dag.binary(FSub, sum, product);
        let from_product = self.dag.binary(FSub, sum, from_addend);
        let errors = (self.dag.binary(FSub, product, from_product), self.dag.binary(FSub, c, from_addend));
        let error = self.dag.binary(FAdd, errors.0, errors.1);
        let is_inexact = self.dag.fcmp(FloatPredicate::One, error, self.dag.zero(self.ty(a)));
        let (bits, error) = (self.bits_of(sum), self.bits_of(error));
        let signs = self.xor(bits, error);
        let is_too_far = self.icmp(IntPredicate::Slt, signs, 0);
        let odd = self.round_to_odd(bits, is_inexact, is_too_far);
        self.dag.bitcast(odd, self.ty(a))
    }

    /// Of the two floats around an inexact result, the one whose last bit is set. `is_too_far` says
    /// whether `bits` is the one further from zero.
    pub(super) fn round_to_odd(&mut self, bits: Value, is_inexact: Value, is_too_far: Value) -> Value {
        let excess = self.resize(is_too_far, self.ty(bits));
        let truncated = self.sub(bits, excess);
        let odd = self.or(truncated, 1);
        self.select(is_inexact, odd, bits)
    }
}
