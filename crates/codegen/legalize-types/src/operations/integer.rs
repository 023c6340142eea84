//! Integer arithmetic: overflow, saturation, fixed point, full products and division.

use quillon_arith::{ApInt, FixedPoint, IntBinary, Operation, OverflowOp, Signedness};
use quillon_ir::IntPredicate::{self, *};
use quillon_ir::{BinaryOp, Intrinsic, Type};
use quillon_selectiondag::{Node, Opcode, Value};

use crate::emit::with_width;
use crate::{Rewriter, Values};

impl Rewriter<'_, '_> {
    pub(super) fn expand_integer(&mut self, node: Node) -> Option<Values> {
        let (opcode, ty, operands) = (self.dag.opcode(node), self.dag.ty(node), self.operands(node));
        let (first, second) = match (opcode, &operands[..]) {
            (Opcode::UMulWide, &[a, b]) => self.full_product(a, b),
            (Opcode::SMulWide, &[a, b]) => self.signed_full_product(a, b),
            (Opcode::AddCarry | Opcode::SubBorrow, &[a, b, carry]) => {
                let step = if opcode == Opcode::AddCarry {
                    Intrinsic::UAddOverflow
                } else {
                    Intrinsic::USubOverflow
                };
                let ((partial, first), carry) = (self.checked(step, a, b), self.resize(carry, ty));
                let (result, second) = self.checked(step, partial, carry);
                (result, self.or(first, second))
            }
            (Opcode::Intrinsic(intrinsic), &[a, b]) if let Some(op) = intrinsic.overflow_op() => {
                self.overflow(op, a, b)
            }
            _ => return Some(Values::from_elem(self.expand_to_one(opcode, ty, &operands)?, 1)),
        };
        Some(Values::from_slice(&[first, second]))
    }

    fn expand_to_one(&mut self, opcode: Opcode, ty: Type, operands: &[Value]) -> Option<Value> {
        let intrinsic = match (opcode, operands) {
            (Opcode::Pair, &[low, high]) => return Some(self.join(low, high)),
            (Opcode::Half { high }, &[a]) => {
                let half = self.lshr(a, if high { ty.bits() } else { 0 });
                return Some(self.resize(half, ty));
            }
            (Opcode::Binary(op), &[a, b]) if op.is_division() && ty.is_int() => {
                return Some(self.divide(op, a, b));
            }
            (Opcode::Intrinsic(intrinsic), _) => intrinsic,
            _ => return None,
        };
        let (operation, _) = intrinsic.lanewise(|index| self.dag.as_u64(operands[index]).unwrap_or(0))?;
        Some(match (operation, operands) {
            (Operation::IntUnary(op), &[a, ..]) => self.expand_unary(op, a),
            (Operation::FunnelLeft | Operation::FunnelRight, &[high, low, amount]) => {
                self.funnel_shift(operation == Operation::FunnelLeft, high, low, amount)
            }
            (Operation::ThreeWay(signedness), &[a, b]) => {
                let [greater, less] = [Ugt, Ult].map(|predicate| {
                    let holds = self.icmp(with_signedness(predicate, signedness), a, b);
                    self.resize(holds, ty)
                });
                self.sub(greater, less)
            }
            (Operation::Fixed(op, scale), &[a, b, _]) => self.fixed_point(op, scale, a, b),
            (Operation::IntBinary(op), &[a, b]) => self.expand_binary(op, a, b),
            _ => return None,
        })
    }

    fn expand_binary(&mut self, op: IntBinary, a: Value, b: Value) -> Value {
        use IntBinary::*;
        let (width, signed) = (self.width(a), op.signedness() == Signedness::Signed);
        let (result, overflows) = match op {
            SMin | SMax | UMin | UMax => {
                let predicate = if matches!(op, SMin | UMin) { Ult } else { Ugt };
                let takes_first = self.icmp(with_signedness(predicate, op.signedness()), a, b);
                return self.select(takes_first, a, b);
            }
            CarrylessMul => return self.carryless_product(a, b),
            SAddSat => self.checked(Intrinsic::SAddOverflow, a, b),
            UAddSat => self.checked(Intrinsic::UAddOverflow, a, b),
            SSubSat => self.checked(Intrinsic::SSubOverflow, a, b),
            USubSat => self.checked(Intrinsic::USubOverflow, a, b),
            _ => {
                let shifted = self.shl(a, b);
                let restored = if signed { self.ashr(shifted, b) } else { self.lshr(shifted, b) };
                (shifted, self.icmp(Ne, restored, a))
            }
        };
        if !signed {
            return self.select(overflows, if op == USubSat { 0 } else { -1 }, result);
        }
        // A signed result can only overflow on the side of zero that the first operand is on.
        let sign = self.sign(a);
        let limit = self.xor(sign, ApInt::signed_max(width));
        self.select(overflows, limit, result)
    }

    /// The integer with these two fields.
    pub(crate) fn join(&mut self, low: Value, high: Value) -> Value {
        let (ty, shift) = (Type::int(self.width(low) + self.width(high)), self.width(low));
        let (low, high) = (self.resize(low, ty), self.resize(high, ty));
        let high = self.shl(high, shift);
        self.or(low, high)
    }

    fn overflow(&mut self, op: OverflowOp, a: Value, b: Value) -> (Value, Value) {
        match op {
            OverflowOp::UAdd => {
                let sum = self.add(a, b);
                (sum, self.icmp(Ult, sum, a))
            }
            OverflowOp::USub => (self.sub(a, b), self.icmp(Ult, a, b)),
            OverflowOp::SAdd | OverflowOp::SSub => {
                let result = if op == OverflowOp::SAdd { self.add(a, b) } else { self.sub(a, b) };
                let changed = self.xor(a, result);
                let other = self.xor(b, if op == OverflowOp::SAdd { result } else { a });
                let both = self.and(changed, other);
                (result, self.is_negative(both))
            }
            OverflowOp::UMul => {
                let (low, high) = self.dag.node_pair(Opcode::UMulWide, [self.ty(a); 2], &[a, b]);
                (low, self.icmp(Ne, high, 0))
            }
            OverflowOp::SMul => {
                let (low, high) = self.dag.node_pair(Opcode::SMulWide, [self.ty(a); 2], &[a, b]);
                let sign = self.sign(low);
                (low, self.icmp(Ne, high, sign))
            }
        }
    }

    fn product_at_double_width(&mut self, signed: bool, a: Value, b: Value) -> (Value, Value) {
        let (ty, width) = (self.ty(a), self.width(a));
        let [a, b] = [a, b].map(|factor| self.extend(signed, factor, with_width(ty, 2 * width)));
        let product = self.mul(a, b);
        let high = self.lshr(product, width);
        (self.resize(product, ty), self.resize(high, ty))
    }

    /// A product of limbs is made of these, so for a word it must come from products of halves.
    fn full_product(&mut self, a: Value, b: Value) -> (Value, Value) {
        let width = self.width(a);
        if width != self.word.bits() {
            return self.product_at_double_width(false, a, b);
        }
        let halves =
            |this: &mut Self, x| (this.and(x, ApInt::low_bits(width, width / 2)), this.lshr(x, width / 2));
        let multiply_add = |this: &mut Self, x, y, addend| {
            let product = this.mul(x, y);
            this.add(product, addend)
        };
        let ((a_low, a_high), (b_low, b_high)) = (halves(self, a), halves(self, b));
        let lowest = self.mul(a_low, b_low);
        let carried = self.lshr(lowest, width / 2);
        let first = multiply_add(self, a_high, b_low, carried);
        let (first_low, first_high) = halves(self, first);
        let second = multiply_add(self, a_low, b_high, first_low);
        let (high, carried) = (multiply_add(self, a_high, b_high, first_high), self.lshr(second, width / 2));
        (self.mul(a, b), self.add(high, carried))
    }

    fn signed_full_product(&mut self, a: Value, b: Value) -> (Value, Value) {
        if 2 * self.width(a) <= self.word.bits() {
            return self.product_at_double_width(true, a, b);
        }
        let (low, mut high) = self.dag.node_pair(Opcode::UMulWide, [self.ty(a); 2], &[a, b]);
        for (factor, other) in [(a, b), (b, a)] {
            let sign = self.sign(factor);
            let excess = self.and(sign, other);
            high = self.sub(high, excess);
        }
        (low, high)
    }

    /// Works at a width where nothing overflows, and rounds down.
    fn fixed_point(&mut self, op: FixedPoint, scale: u32, a: Value, b: Value) -> Value {
        let (ty, width, signed) = (self.ty(a), self.width(a), op.signedness == Signedness::Signed);
        let scale = scale.min(width);
        let wide = if op.divide { width + scale + u32::from(signed) } else { 2 * width };
        let [a, b] = [a, b].map(|operand| self.extend(signed, operand, with_width(ty, wide)));
        let mut exact = if op.divide { self.shl(a, scale) } else { self.mul(a, b) };
        exact = match (op.divide, signed) {
            (false, true) => self.ashr(exact, scale),
            (false, false) => self.lshr(exact, scale),
            (true, false) => self.binary(BinaryOp::UDiv, exact, b),
            (true, true) => {
                let quotient = self.binary(BinaryOp::SDiv, exact, b);
                let (restored, signs) = (self.mul(quotient, b), self.xor(a, b));
                let (is_exact, down) = (self.icmp(Eq, restored, exact), self.sign(signs));
                let rounded = self.add(quotient, down);
                self.select(is_exact, quotient, rounded)
            }
        };
        if op.saturating {
            exact = self.clamp(op.signedness, exact, width);
        }
        self.resize(exact, ty)
    }

    /// The nearest value that fits in `width` bits, in the same type.
    pub(super) fn clamp(&mut self, signedness: Signedness, value: Value, width: u32) -> Value {
        let wide = self.width(value);
        let most = ApInt::max_value(width, signedness).zext(wide);
        if signedness == Signedness::Unsigned {
            return self.intrinsic(Intrinsic::UMin, value, most);
        }
        let capped = self.intrinsic(Intrinsic::SMin, value, most);
        self.intrinsic(Intrinsic::SMax, capped, ApInt::signed_min(width).sext(wide))
    }

    fn divide(&mut self, op: BinaryOp, a: Value, b: Value) -> Value {
        use BinaryOp::*;
        let division = if matches!(op, SDiv | SRem) { SDiv } else { UDiv };
        if op != division && self.supports_binary(Opcode::Binary(division), self.ty(a)) {
            let quotient = self.binary(division, a, b);
            let multiple = self.mul(quotient, b);
            return self.sub(a, multiple);
        }
        if division == UDiv {
            return self.long_division(a, b)[usize::from(op == URem)];
        }
        let (a_sign, b_sign) = (self.sign(a), self.sign(b));
        let (a, b) = (self.negate_if(a, a_sign), self.negate_if(b, b_sign));
        let magnitude = self.binary(if op == SDiv { UDiv } else { URem }, a, b);
        let sign = if op == SDiv { self.xor(a_sign, b_sign) } else { a_sign };
        self.negate_if(magnitude, sign)
    }

    /// The quotient and the remainder, by one round for each significant bit of the dividend. Its bits
    /// leave at the top as those of the quotient come in at the bottom.
    fn long_division(&mut self, dividend: Value, divisor: Value) -> [Value; 2] {
        let (ty, dividend) = (self.ty(dividend), self.freeze(dividend));
        let not_zero = self.or(dividend, 1);
        let skipped = self.count_zeros(Intrinsic::Ctlz, not_zero);
        let (aligned, skipped) = (self.shl(dividend, skipped), self.resize(skipped, self.word));
        let rounds = self.sub(self.dag.int(self.word, ty.bits().into()), skipped);
        let [_, results @ ..] =
            self.repeat([rounds, aligned, self.dag.zero(ty)], |this, [left, bits, remainder]| {
                let partial = this.dag.intrinsic(Intrinsic::Fshl, &[remainder, bits, this.dag.int(ty, 1)]);
                let (reduced, is_short) = this.checked(Intrinsic::USubOverflow, partial, divisor);
                let fits = this.not(is_short);
                let (digit, bits) = (this.resize(fits, ty), this.add(bits, bits));
                let next = [this.sub(left, 1), this.or(bits, digit), this.select(is_short, partial, reduced)];
                (next, this.icmp(Ne, next[0], 0))
            });
        results
    }
}

fn with_signedness(predicate: IntPredicate, signedness: Signedness) -> IntPredicate {
    if signedness == Signedness::Signed { predicate.signed() } else { predicate }
}
