//! Conversions between floats and integers, and of `bfloat`, that neither the target nor libgcc has.

use quillon_arith::{ApFloat, ApInt, FloatFormat};
use quillon_ir::CastOp::{self, *};
use quillon_ir::IntPredicate::{Eq, Ne, Ugt, Ult};
use quillon_ir::{BinaryOp, FloatPredicate, Intrinsic, Type};
use quillon_selectiondag::{Node, Opcode, Value};

use super::float::{format_of, power_of_two};
use crate::Rewriter;
use crate::emit::{Operand, bits_type, with_width};

impl Rewriter<'_, '_> {
    /// `None` leaves the conversion to the library, or a vector's to its lanes.
    pub(super) fn expand_cast(&mut self, node: Node, op: CastOp) -> Option<Value> {
        let (a, to) = (self.dag.operand(node, 0), self.dag.ty(node));
        let (signed_op, from) = (if op == UiToFp { SiToFp } else { FpToSi }, self.ty(a));
        match op {
            UiToFp | FpToUi if self.supports(Opcode::Cast(signed_op), &[to], &[a]) => {
                Some(if op == UiToFp { self.unsigned_to_float(a, to) } else { self.float_to_unsigned(a, to) })
            }
            _ if from.is_vector() => None,
            _ => self.cast_without_library(op, a, to),
        }
    }

    /// Does, or reduces to one that the library has, a scalar conversion that it lacks.
    pub(super) fn cast_without_library(&mut self, op: CastOp, a: Value, to: Type) -> Option<Value> {
        let from = self.ty(a);
        let (int, float) = if from.is_int() { (from, to) } else { (to, from) };
        let standard = Type::int(int.bits().next_power_of_two().max(32));
        Some(match op {
            FpExt if from.bits() == 16 && to != Type::F32 => self.cast_by_way_of(op, a, Type::F32, to),
            FpExt if from == Type::BF16 => {
                let bits = self.bits_of(a);
                let bits = self.join(self.dag.zero(Type::I16), bits);
                self.dag.bitcast(bits, to)
            }
            FpTrunc if to == Type::BF16 => self.round_to_bfloat(a),
            SiToFp | UiToFp | FpToSi | FpToUi => match () {
                () if float.bits() == 16 => self.cast_by_way_of(op, a, Type::F32, to),
                () if int.bits() > 2 * self.word.bits() && from.is_int() => {
                    self.encode_float(op == SiToFp, a, to)
                }
                () if int.bits() > 2 * self.word.bits() => self.decode_float(a, to),
                () if int != standard => self.cast_by_way_of(op, a, standard, to),
                () => return None,
            },
            _ => return None,
        })
    }

    /// A conversion in two steps, through a type that is wider than the side of its own kind.
    pub(crate) fn cast_by_way_of(&mut self, op: CastOp, a: Value, wide: Type, to: Type) -> Value {
        let (first, second) = match (op, wide.scalar().is_int()) {
            // Rounding twice is harmless only for `half`, which has overflowed before `float` is inexact.
            (SiToFp | UiToFp, false) if to == Type::BF16 && self.width(a) > format_of(wide).precision() => {
                return self.encode_float(op == SiToFp, a, to);
            }
            (SiToFp | UiToFp, false) => (op, FpTrunc),
            (FpToSi | FpToUi, false) => (FpExt, op),
            (SiToFp, true) => (SExt, op),
            (UiToFp, true) => (ZExt, SiToFp),
            (FpToSi | FpToUi, true) => (FpToSi, Trunc),
            _ => (op, op),
        };
        let between = self.dag.cast(first, a, wide);
        self.dag.cast(second, between, to)
    }

    fn unsigned_to_float(&mut self, a: Value, to: Type) -> Value {
        let (width, is_large) = (self.width(a), self.is_negative(a));
        if format_of(to).precision() >= width {
            let (wrapped, zero) = (self.dag.cast(SiToFp, a, to), self.dag.zero(to));
            let lost = self.select(is_large, power_of_two(to, width), zero);
            return self.dag.binary(BinaryOp::FAdd, wrapped, lost);
        }
        // The bit that halving drops is kept as a sticky one, so that the rounding is the same.
        let (half, sticky) = (self.lshr(a, 1), self.and(a, 1));
        let half = self.or(half, sticky);
        let source = self.select(is_large, half, a);
        let converted = self.dag.cast(SiToFp, source, to);
        let doubled = self.dag.binary(BinaryOp::FAdd, converted, converted);
        self.select(is_large, doubled, converted)
    }

    /// Subtracts before converting, and only exactly, so that no exception is raised in vain.
    fn float_to_unsigned(&mut self, a: Value, to: Type) -> Value {
        let (ty, width) = (self.ty(a), to.scalar_bits());
        let limit = power_of_two(ty, width - 1);
        let is_large = self.fcmp(FloatPredicate::Oge, a, limit);
        let excess = self.select(is_large, limit, self.dag.zero(ty));
        let reduced = self.dag.binary(BinaryOp::FSub, a, excess);
        let (converted, top) = (self.dag.cast(FpToSi, reduced, to), self.resize(is_large, to));
        let top = self.shl(top, width - 1);
        self.xor(converted, top)
    }

    fn round_to_bfloat(&mut self, a: Value) -> Value {
        let from = self.ty(a);
        let single = if from == Type::F32 { a } else { self.dag.cast(FpTrunc, a, Type::F32) };
        let mut bits = self.bits_of(single);
        if from != Type::F32 {
            let restored = self.dag.cast(FpExt, single, from);
            let [restored, exact] = [restored, a].map(|value| self.magnitude_bits(value));
            let (is_inexact, is_too_far) = (self.icmp(Ne, restored, exact), self.icmp(Ugt, restored, exact));
            bits = self.round_to_odd(bits, is_inexact, is_too_far);
        }
        let upper = self.lshr(bits, 16);
        let parity = self.and(upper, 1);
        let bias = self.add(parity, 0x7fff);
        let rounded = self.add(bits, bias);
        let (rounded, quiet, magnitude) =
            (self.lshr(rounded, 16), self.or(upper, 0x40), self.magnitude_bits(single));
        let is_nan = self.icmp(Ugt, magnitude, ApFloat::infinity(FloatFormat::Single).to_int_bits());
        let result = self.select(is_nan, quiet, rounded);
        let result = self.resize(result, Type::I16);
        self.dag.bitcast(result, Type::BF16)
    }

    /// Converts the leading two words, with a sticky bit for the rest, and scales the result. Unlike
    /// integer arithmetic, this follows the rounding mode and raises exceptions.
    fn round_by_library(&mut self, signed: bool, a: Value, to: Type) -> Value {
        let (width, pair) = (self.width(a) + 1, Type::int(2 * self.word.bits()));
        let a = self.extend(signed, a, Type::int(width));
        let sign = self.sign(a);
        let differing = self.xor(a, sign);
        let sign_bits = self.count_zeros(Intrinsic::Ctlz, differing);
        let most = (width + 1 - pair.bits()).of_type(self.dag, Type::int(width));
        let dropped = self.intrinsic(Intrinsic::USubSat, most, sign_bits);
        let leading = self.ashr(a, dropped);
        let restored = self.shl(leading, dropped);
        let is_inexact = self.icmp(Ne, restored, a);
        let (leading, sticky) = (self.resize(leading, pair), self.resize(is_inexact, pair));
        let leading = self.or(leading, sticky);
        let (rounded, exponent) = (self.dag.cast(SiToFp, leading, to), self.resize(dropped, Type::I32));
        self.intrinsic(Intrinsic::Ldexp, rounded, exponent)
    }

    /// The nearest float to an integer of any width, by integer arithmetic.
    fn encode_float(&mut self, signed: bool, a: Value, to: Type) -> Value {
        let format = format_of(to);
        let (precision, encoding) = (format.precision(), bits_type(to));
        if self.dag.strict_float && to != Type::BF16 && precision + 3 <= 2 * self.word.bits() {
            return self.round_by_library(signed, a, to);
        }
        let width = self.width(a).max(precision + 2).next_multiple_of(self.word.bits());
        let a = self.extend(signed, a, Type::int(width));
        let sign = if signed { self.sign(a) } else { self.dag.zero(Type::int(width)) };
        let magnitude = self.negate_if(a, sign);
        let zeros = self.count_zeros(Intrinsic::Ctlz, magnitude);
        let normal = self.shl(magnitude, zeros);
        let (significand, dropped) = (self.lshr(normal, width - precision), self.shl(normal, precision));
        let significand = self.resize(significand, encoding);

        // Ties go to even: an odd significand makes exactly half count as more than half.
        let parity = self.resize(significand, Type::I1);
        let parity = self.resize(parity, Type::int(width));
        let dropped = self.or(dropped, parity);
        let rounds_up = self.icmp(Ugt, dropped, ApInt::signed_min(width));
        let increment = self.resize(rounds_up, encoding);

        // The significand's leading one adds to the exponent, as does a carry out of the rounding.
        let (zeros, bias) = (self.resize(zeros, Type::I32), format.max_exponent());
        let exponent = self.sub((width - 1).of_type(self.dag, Type::I32), zeros);
        let (overflows, field) = (self.icmp(Ugt, exponent, bias), self.add(exponent, bias - 1));
        let field = self.resize(field, encoding);
        let field = self.shl(field, precision - 1);
        let bits = self.add(field, significand);
        let mut bits = self.add(bits, increment);
        if format == FloatFormat::X87 {
            let (field, fraction) = (self.lshr(bits, 63), self.resize(bits, Type::I64));
            let (field, explicit) = (self.resize(field, Type::I16), self.or(fraction, ApInt::signed_min(64)));
            bits = self.join(explicit, field);
        }
        let bits = self.select(overflows, ApFloat::infinity(format).to_int_bits(), bits);
        let sign = self.extend(true, sign, encoding);
        let sign = self.and(sign, ApInt::signed_min(format.bits()));
        let (bits, is_zero) = (self.or(bits, sign), self.icmp(Eq, zeros, width));
        let bits = self.select(is_zero, 0, bits);
        self.dag.bitcast(bits, to)
    }

    /// The whole part of a float that fits the result, signed or not, by integer arithmetic.
    fn decode_float(&mut self, a: Value, to: Type) -> Value {
        let format = format_of(self.ty(a));
        let (point, bias) = (format.precision() - 1, format.max_exponent());
        let wide = with_width(to, to.bits().max(format.bits()));
        let (bits, field) = (self.bits_of(a), self.magnitude_bits(a));
        let field = self.lshr(field, point + u32::from(format == FloatFormat::X87));
        let field = self.resize(field, Type::I32);
        let fraction = self.and(bits, ApInt::low_bits(format.bits(), point));
        let significand = self.or(fraction, ApInt::single_bit(format.bits(), point));

        let unit = (bias + point as i32).of_type(self.dag, Type::I32);
        let (down, up) = (self.sub(unit, field), self.sub(field, unit));
        let (down, up) = (self.resize(down, self.ty(bits)), self.resize(up, wide));
        let lowered = self.lshr(significand, down);
        let (lowered, significand) = (self.resize(lowered, wide), self.resize(significand, wide));
        let (raised, has_fraction) = (self.shl(significand, up), self.icmp(Ult, field, unit));
        let (magnitude, is_small) = (self.select(has_fraction, lowered, raised), self.icmp(Ult, field, bias));
        let magnitude = self.select(is_small, 0, magnitude);
        let (magnitude, is_negative) = (self.resize(magnitude, to), self.is_negative(bits));
        let sign = self.extend(true, is_negative, to);
        self.negate_if(magnitude, sign)
    }
}
