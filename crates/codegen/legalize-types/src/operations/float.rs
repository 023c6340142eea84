//! Float operations that need no library: signs, classes, minima and maxima, and saturation.

use quillon_arith::{ApFloat, ApInt, FloatClasses, FloatFormat};
use quillon_ir::FloatPredicate::{self, *};
use quillon_ir::{BinaryOp, CastOp, Flags, IntPredicate, Intrinsic, Type};
use quillon_selectiondag::{Node, Opcode, Value};

use crate::Rewriter;
use crate::emit::Operand;

pub(super) fn format_of(ty: Type) -> FloatFormat {
    ty.float_format().expect("a float type")
}

/// Two to a power; infinity if that is too large.
pub(super) fn power_of_two(ty: Type, exponent: u32) -> ApFloat {
    ApFloat::one(format_of(ty)).ldexp(exponent as i32)
}

impl Rewriter<'_, '_> {
    pub(super) fn expand_float(&mut self, node: Node) -> Option<Value> {
        use Intrinsic::*;
        let (ty, flags, operands) = (self.dag.ty(node), self.dag.flags(node), self.operands(node));
        let (a, sign) = (operands[0], ApInt::signed_min(self.width(operands[0])));
        let bits = match self.dag.opcode(node) {
            Opcode::FNeg => {
                let bits = self.bits_of(a);
                self.xor(bits, sign)
            }
            Opcode::Intrinsic(FAbs) => self.magnitude_bits(a),
            Opcode::Intrinsic(CopySign) => {
                let (magnitude, other) = (self.magnitude_bits(a), self.bits_of(operands[1]));
                let sign = self.and(other, sign);
                self.or(magnitude, sign)
            }
            Opcode::Intrinsic(Canonicalize) => {
                self.dag.binary(BinaryOp::FMul, a, power_of_two(ty, 0).of_type(self.dag, ty))
            }
            Opcode::Intrinsic(FMulAdd) => {
                let product = self.dag.node_with(Opcode::Binary(BinaryOp::FMul), flags, ty, &operands[..2]);
                self.dag.node_with(Opcode::Binary(BinaryOp::FAdd), flags, ty, &[product, operands[2]])
            }
            Opcode::Intrinsic(op @ (MinNum | MaxNum | Minimum | Maximum | MinimumNum | MaximumNum)) => {
                self.extremum(op, flags, a, operands[1])
            }
            Opcode::Intrinsic(IsFpClass) => {
                self.is_in_classes(a, FloatClasses::from_bits_truncate(self.dag.as_u64(operands[1])? as u16))
            }
            Opcode::Intrinsic(op @ (FpToSiSat | FpToUiSat)) => self.saturate_to_int(op == FpToSiSat, a, ty),
            _ => return None,
        };
        Some(self.dag.bitcast(bits, ty))
    }

    pub(super) fn fcmp(&mut self, predicate: FloatPredicate, a: Value, b: impl Operand) -> Value {
        self.dag.fcmp(predicate, a, b.of_type(self.dag, self.ty(a)))
    }

    pub(super) fn magnitude_bits(&mut self, a: Value) -> Value {
        let bits = self.bits_of(a);
        self.and(bits, ApInt::signed_max(self.width(a)))
    }

    fn extremum(&mut self, op: Intrinsic, flags: Flags, a: Value, b: Value) -> Value {
        use Intrinsic::*;
        let is_minimum = matches!(op, MinNum | Minimum | MinimumNum);
        let takes_first = self.fcmp(if is_minimum { Olt } else { Ogt }, a, b);
        let mut result = self.select(takes_first, a, b);
        if !flags.contains(Flags::NNAN) {
            // That took `b` if either is a NaN, which is wrong in just one of the two cases.
            let deciding = if matches!(op, Minimum | Maximum) { a } else { b };
            let is_nan = self.fcmp(Uno, deciding, deciding);
            result = self.select(is_nan, a, result);
        }
        let is_not_zero = |value: Value| {
            let lane = value.as_const().and_then(|constant| self.dag.cx().splat_lane(constant));
            lane.and_then(|lane| self.dag.cx().as_float(lane)).is_some_and(|float| !float.is_zero())
        };
        if !flags.contains(Flags::NSZ) && !is_not_zero(a) && !is_not_zero(b) {
            // Equal numbers differ at most in the sign of a zero.
            let (are_equal, a_bits, b_bits) = (self.fcmp(Oeq, a, b), self.bits_of(a), self.bits_of(b));
            let merged = if is_minimum { self.or(a_bits, b_bits) } else { self.and(a_bits, b_bits) };
            let merged = self.dag.bitcast(merged, self.ty(a));
            result = self.select(are_equal, merged, result);
        }
        result
    }

    /// Each class is a range of encodings, and so is each run of neighbouring classes.
    fn is_in_classes(&mut self, a: Value, classes: FloatClasses) -> Value {
        use FloatClasses as C;
        let (format, width) = (format_of(self.ty(a)), self.width(a));
        let (infinity, sign) = (ApFloat::infinity(format).to_int_bits(), ApInt::signed_min(width));
        let positive = [
            (C::POS_ZERO, ApInt::zero(width)),
            (C::POS_SUBNORMAL, ApInt::one(width)),
            (C::POS_NORMAL, ApFloat::smallest_normal(format).to_int_bits()),
            (C::POS_INF, infinity.clone()),
            (C::SIGNALING_NAN, infinity.plus(1)),
            (C::QUIET_NAN, ApFloat::nan(format).abs().to_int_bits()),
        ];
        let mut starts = positive.to_vec();
        let (bits, end) = if classes.negated() == classes {
            (self.magnitude_bits(a), sign)
        } else {
            starts.extend(positive.iter().map(|(class, start)| (class.negated(), start | &sign)));
            (self.bits_of(a), ApInt::zero(width))
        };
        let (mut result, mut next) = (self.dag.zero(self.ty(a).with_scalar(Type::I1)), 0);
        for run in starts.chunk_by(|a, b| classes.contains(a.0) == classes.contains(b.0)) {
            next += run.len();
            if classes.contains(run[0].0) {
                let last = (starts.get(next).map_or(&end, |after| &after.1) - &run[0].1).plus(-1);
                let offset = self.sub(bits, run[0].1.clone());
                let is_within = self.icmp(
                    if last.is_zero() { IntPredicate::Eq } else { IntPredicate::Ule },
                    offset,
                    last,
                );
                result = self.or(result, is_within);
            }
        }
        result
    }

    fn saturate_to_int(&mut self, signed: bool, a: Value, to: Type) -> Value {
        let (width, limit) =
            (to.scalar_bits(), power_of_two(self.ty(a), to.scalar_bits() - u32::from(signed)));
        let converted = self.dag.cast(if signed { CastOp::FpToSi } else { CastOp::FpToUi }, a, to);
        let is_high = self.fcmp(Oge, a, limit);
        if !signed {
            let (capped, is_low) =
                (self.select(is_high, -1, converted), self.fcmp(Ule, a, self.dag.zero(self.ty(a))));
            return self.select(is_low, 0, capped);
        }
        let (capped, is_low) =
            (self.select(is_high, ApInt::signed_max(width), converted), self.fcmp(Ole, a, -limit));
        let (clamped, is_nan) = (self.select(is_low, ApInt::signed_min(width), capped), self.fcmp(Uno, a, a));
        self.select(is_nan, 0, clamped)
    }
}
