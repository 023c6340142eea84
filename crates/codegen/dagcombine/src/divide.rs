//! Division by constants as multiplication, and one division for a quotient and its remainder.

use quillon_arith::{SignedMagic, UnsignedMagic};
use quillon_ir::{ApInt, BinaryOp, CastOp, Flags, IntPredicate, Intrinsic, Type};
use quillon_selectiondag::{Node, Opcode, Value};
use smallvec::{SmallVec, smallvec};

use crate::Combine;

/// The widest division that becomes a multiplication.
const MAX_BITS: u32 = 128;
/// How far back the other half of a division is looked for.
const PARTNER_DISTANCE: usize = 24;

type Lanes<T> = SmallVec<[T; 1]>;

impl Combine<'_, '_> {
    pub(crate) fn combine_division(&mut self, node: Node, op: BinaryOp) -> Option<Value> {
        let ([a, b], ty) = (self.args(node), self.dag.ty(node));
        let signed = matches!(op, BinaryOp::SDiv | BinaryOp::SRem);
        let (divide, remain) =
            if signed { (BinaryOp::SDiv, BinaryOp::SRem) } else { (BinaryOp::UDiv, BinaryOp::URem) };
        let Some(divisors) = self.lanes_of(b) else {
            return self.share_division(node, op, divide, remain);
        };
        let bits = ty.scalar_bits();
        // The high half of a product needs either a wider type or an operation of its own.
        let can_multiply = if bits <= 32 {
            self.may_build(ty.with_scalar(product_type(ty)))
        } else {
            bits <= MAX_BITS && !ty.is_vector()
        };
        let by_shifts =
            signed && divisors.iter().all(|divisor| divisor.abs().is_power_of_two()) && self.may_build(ty);
        if bits < 2
            || divisors.iter().any(|divisor| divisor.abs().active_bits() < 2)
            || !(by_shifts || can_multiply)
        {
            return None;
        }
        if op == divide && self.dag.flags(node).contains(Flags::EXACT) {
            return self.exact_quotient(a, &divisors, signed);
        }
        if op == remain && self.is_only_tested(node) {
            return None;
        }
        let quotient = match signed {
            true if by_shifts => self.shifted_quotient(a, &divisors),
            true => self.signed_quotient(a, &divisors)?,
            false => self.unsigned_quotient(a, &divisors)?,
        };
        Some(if op == divide { quotient } else { self.remainder(a, b, quotient) })
    }

    /// The lanes of a constant; just one if they are all the same.
    fn lanes_of(&self, value: Value) -> Option<Lanes<ApInt>> {
        let (cx, constant) = (self.dag.cx(), value.as_const()?);
        let lanes = self.dag.type_of(value).lanes();
        match self.dag.as_splat_int(value) {
            Some(lane) => Some(smallvec![lane]),
            None => (0..lanes).map(|index| cx.as_int(cx.element(constant, index.into())?)).collect(),
        }
    }

    /// A constant like `like`, with a lane made from each item, or from the only one.
    fn per_lane<T>(&self, like: Value, items: &[T], lane: impl Fn(&T) -> ApInt) -> Value {
        let (cx, ty) = (self.dag.cx(), self.dag.type_of(like));
        match items {
            [only] => self.dag.ap_int(ty, &lane(only)),
            _ => cx
                .aggregate(
                    ty,
                    &items.iter().map(|item| cx.ap_int(ty.scalar(), &lane(item))).collect::<Vec<_>>(),
                )
                .into(),
        }
    }

    /// Whether all that matters of a scalar remainder is whether it is zero, so that its user will replace it.
    fn is_only_tested(&self, node: Node) -> bool {
        let is_test = |user| {
            matches!(self.dag.opcode(user), Opcode::ICmp(predicate) if predicate.is_equality())
                && self.dag.is_zero(self.dag.operand(user, 1))
        };
        self.dag.ty(node).is_int()
            && self.is_legal(self.dag.ty(node))
            && self.sole_user(node).is_some_and(is_test)
    }

    /// Whether a value is a multiple of a constant. Multiplying by the inverse of the divisor's odd part, and
    /// rotating its twos away, permutes the integers so that the multiples become their quotients.
    pub(crate) fn test_divisibility(&mut self, node: Node, predicate: IntPredicate) -> Option<Value> {
        let [remainder, zero] = self.args(node);
        let opcode @ Opcode::Binary(op @ (BinaryOp::SRem | BinaryOp::URem)) =
            self.dag.opcode_of(remainder)?
        else {
            return None;
        };
        let [a, divisor] = self
            .matches_once(remainder, opcode)
            .filter(|_| predicate.is_equality() && self.dag.is_zero(zero))?;
        let (ty, divisor, signed) =
            (self.dag.type_of(a), self.dag.as_splat_int(divisor)?, op == BinaryOp::SRem);
        let (bits, divisor) = (divisor.width(), if signed { divisor.abs() } else { divisor });
        if divisor.is_power_of_two() {
            let low = self.dag.binary(BinaryOp::And, a, self.dag.ap_int(ty, &divisor.plus(-1)));
            return Some(self.dag.icmp(predicate, low, zero));
        }
        let twos = divisor.trailing_zeros();
        let inverse = divisor.lshr(twos).multiplicative_inverse()?;
        let mut greatest =
            if signed { ApInt::signed_max(bits) } else { ApInt::all_ones(bits) }.udiv(&divisor)?;
        let mut scaled = self.dag.binary(BinaryOp::Mul, a, self.dag.ap_int(ty, &inverse));
        if signed {
            scaled = self.dag.binary(BinaryOp::Add, scaled, self.dag.ap_int(ty, &greatest.shl(twos)));
            greatest = greatest.shl(1);
        }
        let quotient = self.dag.intrinsic(Intrinsic::Fshr, &[scaled, scaled, self.dag.int(ty, twos.into())]);
        let test = if predicate == IntPredicate::Eq { IntPredicate::Ule } else { IntPredicate::Ugt };
        Some(self.dag.icmp(test, quotient, self.dag.ap_int(ty, &greatest)))
    }

    fn remainder(&mut self, a: Value, b: Value, quotient: Value) -> Value {
        let product = self.dag.binary(BinaryOp::Mul, quotient, b);
        self.dag.binary(BinaryOp::Sub, a, product)
    }

    fn share_division(
        &mut self,
        node: Node,
        op: BinaryOp,
        divide: BinaryOp,
        remain: BinaryOp,
    ) -> Option<Value> {
        let (operands @ [a, b], wanted) =
            (self.args(node), Opcode::Binary(if op == divide { remain } else { divide }));
        let mut earlier = std::iter::successors(self.dag.prev_node(node), |&node| self.dag.prev_node(node))
            .take(PARTNER_DISTANCE);
        let partner = earlier.find(|&other| self.matches(other.into(), wanted) == Some(operands))?;
        if op == remain {
            self.dag.set_flags(partner, Flags::empty());
            return Some(self.remainder(a, b, partner.into()));
        }
        // The remainder traps wherever the quotient would, so the quotient may move up to it.
        let (quotient, remainder) = self.before(partner, |dag| {
            let quotient = dag.binary(divide, a, b);
            let product = dag.binary(BinaryOp::Mul, quotient, b);
            (quotient, dag.binary(BinaryOp::Sub, a, product))
        });
        self.replace(partner, remainder);
        Some(quotient)
    }

    fn shift<T>(&mut self, op: BinaryOp, value: Value, items: &[T], amount: impl Fn(&T) -> u32) -> Value {
        let bits = self.dag.type_of(value).scalar_bits();
        let amounts = self.per_lane(value, items, |item| ApInt::from_u64(bits, amount(item).into()));
        if self.dag.is_zero(amounts) { value } else { self.dag.binary(op, value, amounts) }
    }

    /// All ones in the lanes that `is_chosen` accepts, and zeros in the others.
    fn lane_mask<T>(&self, like: Value, items: &[T], is_chosen: impl Fn(&T) -> bool) -> Value {
        let bits = self.dag.type_of(like).scalar_bits();
        self.per_lane(like, items, |item| ApInt::from_i64(bits, -i64::from(is_chosen(item))))
    }

    /// With no remainder, dividing by an odd number is multiplying by its inverse.
    fn exact_quotient(&mut self, a: Value, divisors: &[ApInt], signed: bool) -> Option<Value> {
        let inverse = |divisor: &ApInt| {
            let twos = divisor.trailing_zeros();
            if signed { divisor.ashr(twos) } else { divisor.lshr(twos) }.multiplicative_inverse()
        };
        let inverses: Lanes<ApInt> = divisors.iter().map(inverse).collect::<Option<_>>()?;
        let shifted = self.shift(
            if signed { BinaryOp::AShr } else { BinaryOp::LShr },
            a,
            divisors,
            ApInt::trailing_zeros,
        );
        Some(self.dag.binary(BinaryOp::Mul, shifted, self.per_lane(a, &inverses, ApInt::clone)))
    }

    /// The high half of a product, shifted right by `further`.
    fn high_product<T>(
        &mut self,
        a: Value,
        factor: Value,
        signed: bool,
        items: &[T],
        further: impl Fn(&T) -> u32,
    ) -> Value {
        let ty = self.dag.type_of(a);
        let (extension, shift) =
            if signed { (CastOp::SExt, BinaryOp::AShr) } else { (CastOp::ZExt, BinaryOp::LShr) };
        if ty.scalar_bits() > 32 || ty.is_vector() {
            let opcode = if signed { Opcode::SMulWide } else { Opcode::UMulWide };
            let (_, high) = self.dag.node_pair(opcode, [ty, ty], &[a, factor]);
            return self.shift(shift, high, items, further);
        }
        let [a, factor] = [a, factor].map(|narrow| self.dag.cast(extension, narrow, product_type(ty)));
        let product = self.dag.binary(BinaryOp::Mul, a, factor);
        let high = self.shift(shift, product, items, |item| ty.bits() + further(item));
        self.dag.cast(CastOp::Trunc, high, ty)
    }

    fn unsigned_quotient(&mut self, a: Value, divisors: &[ApInt]) -> Option<Value> {
        let zeros = self.known_bits(a, 0).min_leading_zeros();
        let magics: Lanes<_> =
            divisors.iter().map(|divisor| UnsignedMagic::new(divisor, zeros)).collect::<Option<_>>()?;
        let shifted = self.shift(BinaryOp::LShr, a, &magics, |magic| magic.pre_shift);
        let factor = self.per_lane(a, &magics, |magic| magic.multiplier.clone());
        if magics.iter().all(|magic| !magic.add) {
            return Some(self.high_product(shifted, factor, false, &magics, |magic| magic.post_shift));
        }
        let high = self.high_product(shifted, factor, false, &magics, |_| 0);
        let rest = self.dag.binary(BinaryOp::Sub, a, high);
        let half = self.dag.binary_imm(BinaryOp::LShr, rest, 1);
        let half = self.dag.binary(BinaryOp::And, half, self.lane_mask(a, &magics, |magic| magic.add));
        let sum = self.dag.binary(BinaryOp::Add, half, high);
        Some(self.shift(BinaryOp::LShr, sum, &magics, |magic| magic.post_shift))
    }

    /// A negative dividend is first moved up by one less than the divisor, to round towards zero.
    fn shifted_quotient(&mut self, a: Value, divisors: &[ApInt]) -> Value {
        let sign = self.shift(BinaryOp::AShr, a, divisors, |divisor| divisor.trailing_zeros() - 1);
        let bias =
            self.shift(BinaryOp::LShr, sign, divisors, |divisor| divisor.width() - divisor.trailing_zeros());
        let biased = self.dag.binary(BinaryOp::Add, a, bias);
        let quotient = self.shift(BinaryOp::AShr, biased, divisors, ApInt::trailing_zeros);
        self.with_signs(quotient, divisors)
    }

    fn signed_quotient(&mut self, a: Value, divisors: &[ApInt]) -> Option<Value> {
        let magics: Lanes<_> = divisors.iter().map(SignedMagic::new).collect::<Option<_>>()?;
        let (factor, adds) = (
            self.per_lane(a, &magics, |magic| magic.multiplier.clone()),
            magics.iter().any(|magic| magic.add),
        );
        let mut floor =
            self.high_product(a, factor, true, &magics, |magic| if adds { 0 } else { magic.shift });
        if adds {
            let correction = self.dag.binary(BinaryOp::And, a, self.lane_mask(a, &magics, |magic| magic.add));
            let sum = self.dag.binary(BinaryOp::Add, floor, correction);
            floor = self.shift(BinaryOp::AShr, sum, &magics, |magic| magic.shift);
        }
        let is_negative = self.shift(BinaryOp::LShr, a, divisors, |divisor| divisor.width() - 1);
        let quotient = self.dag.binary(BinaryOp::Add, floor, is_negative);
        Some(self.with_signs(quotient, divisors))
    }

    /// Negates the lanes whose divisors are negative.
    fn with_signs(&mut self, quotient: Value, divisors: &[ApInt]) -> Value {
        let signs = self.lane_mask(quotient, divisors, ApInt::is_negative);
        let flipped = self.dag.binary(BinaryOp::Xor, quotient, signs);
        self.dag.binary(BinaryOp::Sub, flipped, signs)
    }
}

/// The lane that holds a whole product: exactly twice as wide in a vector, at least a word otherwise.
fn product_type(ty: Type) -> Type {
    Type::int((2 * ty.scalar_bits()).next_power_of_two().max(if ty.is_vector() { 16 } else { 32 }))
}
