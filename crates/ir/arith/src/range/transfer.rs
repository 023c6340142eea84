//! The range of an operation's result.
//!
//! Most operations are monotonic in each operand while neither changes sign, so their extremes lie at the
//! corners of the operands' bounds.

use super::IntRange;
use crate::Signedness::{self, Signed, Unsigned};
use crate::{ApInt, IntBinary, IntCast, IntFlags, IntPredicate, IntUnary, OverflowOp};

/// Whether an operation wraps.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Overflow {
    /// For no operands.
    Never,
    /// Not known.
    Maybe,
    /// For all operands, past the least value.
    AlwaysLow,
    /// For all operands, past the greatest value.
    AlwaysHigh,
}

impl IntRange {
    fn bounds(&self, signedness: Signedness) -> (ApInt, ApInt) {
        (self.min(signedness), self.max(signedness))
    }

    /// From the least to the greatest of `f` at the four corners.
    fn corners(
        (a, b): &(ApInt, ApInt),
        (c, d): &(ApInt, ApInt),
        signedness: Signedness,
        f: impl Fn(&ApInt, &ApInt) -> ApInt,
    ) -> Self {
        let first = f(a, c);
        let (min, max) = [f(a, d), f(b, c), f(b, d)]
            .iter()
            .fold((first.clone(), first), |(min, max), x| (min.min(x, signedness), max.max(x, signedness)));
        Self::inclusive(min, max)
    }

    /// The union of `f` over the runs of one sign.
    fn map_runs(&self, f: impl Fn(&(ApInt, ApInt)) -> Self) -> Self {
        self.runs_of_one_sign().iter().fold(Self::empty(self.width()), |all, run| all.union(&f(run)))
    }

    fn without(&self, value: ApInt) -> Self {
        self.intersect(&Self::constant(value).inverse())
    }

    /// Extended to `width` by a signedness, or truncated if that is narrower.
    pub fn extend(&self, width: u32, signedness: Signedness) -> Self {
        if self.empty {
            Self::empty(width)
        } else if width > self.width() {
            let (min, max) = self.bounds(signedness);
            Self::inclusive(min.extend(width, signedness), max.extend(width, signedness))
        } else if self.span().fits(width, Unsigned) {
            Self::inclusive(self.first.trunc(width), self.last.trunc(width))
        } else {
            Self::full(width)
        }
    }

    /// The range of a cast to `width` bits.
    pub fn cast(&self, op: IntCast, width: u32, flags: IntFlags) -> Self {
        let mut source = self.clone();
        match op {
            IntCast::SExt => return self.extend(width, Signed),
            IntCast::ZExt if flags.contains(IntFlags::NNEG) => {
                let non_negative = Self::from_comparison(IntPredicate::Sge, &ApInt::zero(self.width()));
                source = source.intersect_preferring(&non_negative, Some(Unsigned));
            }
            IntCast::ZExt => {}
            IntCast::Trunc => {
                for sign in [Unsigned, Signed].into_iter().filter(|&s| flags.contains(IntFlags::no_wrap(s))) {
                    source = source.intersect(&Self::full(width).extend(self.width(), sign));
                }
            }
        }
        source.extend(width, Unsigned)
    }

    /// The range of `op self`.
    pub fn unary(&self, op: IntUnary, flags: IntFlags) -> Self {
        let width = self.width();
        if let Some(value) = self.as_constant() {
            return op.eval(value, flags).map_or_else(|_| Self::empty(width), Self::constant);
        }
        let counts = |min: u32, max: u32| {
            Self::inclusive(ApInt::new(width, min.into()), ApInt::new(width, max.into()))
        };
        let non_zero = flags.contains(IntFlags::NONZERO);
        let (min, max) = self.bounds(Unsigned);
        match op {
            _ if self.empty => self.clone(),
            IntUnary::Neg => Self::constant(ApInt::zero(width)).binary(IntBinary::Sub, self, flags),
            IntUnary::Not => Self::inclusive(!&self.last, !&self.first),
            IntUnary::Abs => {
                let all = self.map_runs(|(a, b)| {
                    Self::inclusive(a.abs().min(&b.abs(), Unsigned), a.abs().max(&b.abs(), Unsigned))
                });
                if flags.contains(IntFlags::NSW) { all.without(ApInt::signed_min(width)) } else { all }
            }
            IntUnary::CountOnes => counts(u32::from(!min.is_zero()), max.active_bits()),
            IntUnary::LeadingZeros => {
                counts(max.leading_zeros(), min.leading_zeros().min(width - u32::from(non_zero)))
            }
            IntUnary::TrailingZeros if min.is_zero() && !non_zero => counts(0, width),
            IntUnary::TrailingZeros => counts(0, max.active_bits() - 1),
            IntUnary::SwapBytes | IntUnary::ReverseBits => Self::full(width),
        }
    }

    /// The range of `self op rhs`, leaving out what is poison or undefined.
    pub fn binary(&self, op: IntBinary, rhs: &Self, flags: IntFlags) -> Self {
        use IntBinary::*;
        let (width, sign) = (self.width(), op.signedness());
        if self.empty || rhs.empty {
            return Self::empty(width);
        }
        if let (Some(a), Some(b)) = (self.as_constant(), rhs.as_constant()) {
            return op.eval(a, b, flags).map_or_else(|_| Self::empty(width), Self::constant);
        }
        let eval =
            |a: &ApInt, b: &ApInt| op.eval(a, b, IntFlags::empty()).expect("the operands are in its domain");
        let monotonic = || Self::corners(&self.bounds(sign), &rhs.bounds(sign), sign, eval);
        match op {
            Add | Sub | Mul => self.arithmetic(op, rhs, flags),
            UDiv | SDiv | URem | SRem => self.divide(op, rhs),
            Shl | LShr | AShr | UShlSat | SShlSat => {
                let limit = ApInt::new(width, (width - 1).into());
                let amounts = (rhs.min(Unsigned), rhs.max(Unsigned).min(&limit, Unsigned));
                match op {
                    _ if limit.ult(&amounts.0) => Self::empty(width),
                    Shl => self.shift_left(&amounts, flags),
                    _ => Self::corners(&self.bounds(sign), &amounts, sign, eval),
                }
            }
            And | Or | Xor => self.bitwise(op, rhs),
            UMin | UMax | SMin | SMax => monotonic().intersect_preferring(&self.union(rhs), Some(sign)),
            UAddSat | SAddSat | USubSat | SSubSat | UMulHigh | SMulHigh => monotonic(),
            UAbsDiff | SAbsDiff => {
                let ((a, b), (c, d)) = (self.bounds(sign), rhs.bounds(sign));
                Self::inclusive(ApInt::zero(width), eval(&a, &d).max(&eval(&b, &c), Unsigned))
            }
            RotateLeft | RotateRight | CarrylessMul => Self::full(width),
        }
    }

    fn arithmetic(&self, op: IntBinary, rhs: &Self, flags: IntFlags) -> Self {
        if op != IntBinary::Mul && self.is_full() && rhs.is_full() {
            return self.clone();
        }
        let mut result = match (op, OverflowOp::UAdd.checked(&self.span(), &rhs.span())) {
            (IntBinary::Mul, _) => self.product(rhs),
            (_, None) => Self::full(self.width()),
            (IntBinary::Add, Some(_)) => Self::inclusive(&self.first + &rhs.first, &self.last + &rhs.last),
            (_, Some(_)) => Self::inclusive(&self.first - &rhs.last, &self.last - &rhs.first),
        };
        for sign in [Signed, Unsigned].into_iter().filter(|&sign| flags.contains(IntFlags::no_wrap(sign))) {
            let checked = OverflowOp::new(op, sign).expect("add, sub and mul can overflow");
            let (left, right) = (self.bounds(sign), rhs.bounds(sign));
            let at = |a: &ApInt, b: &ApInt| checked.saturating(a, b);
            let clamped = match op {
                IntBinary::Add => Self::inclusive(at(&left.0, &right.0), at(&left.1, &right.1)),
                IntBinary::Sub => Self::inclusive(at(&left.0, &right.1), at(&left.1, &right.0)),
                _ => Self::corners(&left, &right, sign, at),
            };
            result = result.intersect_preferring(&clamped, Some(sign));
        }
        result
    }

    fn product(&self, rhs: &Self) -> Self {
        let [unsigned, signed] = [Unsigned, Signed].map(|sign| {
            Self::corners(&self.bounds(sign), &rhs.bounds(sign), sign, |a, b| a.widening_mul(b, sign))
                .extend(self.width(), sign)
        });
        unsigned.intersect(&signed)
    }

    fn divide(&self, op: IntBinary, rhs: &Self) -> Self {
        let width = self.width();
        let (zero, one) = (ApInt::zero(width), ApInt::one(width));
        if rhs.as_constant().is_some_and(ApInt::is_zero) {
            return Self::empty(width);
        }
        let non_zero = |(min, max): (ApInt, ApInt)| (min.max(&one, Unsigned), max);
        let quotient = |a: &ApInt, b: &ApInt| match op {
            IntBinary::UDiv => a.udiv(b).expect("the divisor is not zero"),
            _ if a.is_signed_min() && b.is_all_ones() => ApInt::signed_max(width),
            _ => a.sdiv(b).expect("the divisor is not zero"),
        };
        match op {
            IntBinary::UDiv => {
                Self::corners(&self.bounds(Unsigned), &non_zero(rhs.bounds(Unsigned)), Unsigned, quotient)
            }
            IntBinary::SDiv => rhs.map_runs(|run| match run {
                (_, last) if last.is_zero() => Self::empty(width),
                _ => Self::corners(&self.bounds(Signed), &non_zero(run.clone()), Signed, quotient),
            }),
            IntBinary::URem if self.max(Unsigned).ult(&rhs.min(Unsigned)) => self.clone(),
            IntBinary::URem => {
                Self::inclusive(zero, self.max(Unsigned).min(&rhs.max(Unsigned).plus(-1), Unsigned))
            }
            _ => {
                let largest = rhs.min(Signed).abs().max(&rhs.max(Signed).abs(), Unsigned).plus(-1);
                let low = self.min(Signed).max(&-&largest, Signed).min(&zero, Signed);
                Self::inclusive(low, self.max(Signed).min(&largest, Signed).max(&zero, Signed))
            }
        }
    }

    fn shift_left(&self, amounts: &(ApInt, ApInt), flags: IntFlags) -> Self {
        let width = self.width();
        let (least, most) = (amounts.0.clamp_to_u32(width), amounts.1.clamp_to_u32(width));
        let mut result = Self::inclusive(ApInt::zero(width), ApInt::all_ones(width).shl(least));
        if least == most && self.span().fits(width - least, Unsigned) {
            result = Self::inclusive(self.first.shl(least), self.last.shl(least));
        }
        for (sign, op) in [(Unsigned, IntBinary::UShlSat), (Signed, IntBinary::SShlSat)] {
            if flags.contains(IntFlags::no_wrap(sign)) || self.fits(width - most, sign) {
                let shift =
                    |a: &ApInt, b: &ApInt| op.eval(a, b, flags).expect("the amount is below the width");
                result = result.intersect(&Self::corners(&self.bounds(sign), amounts, sign, shift));
            }
        }
        result
    }

    fn bitwise(&self, op: IntBinary, rhs: &Self) -> Self {
        let width = self.width();
        let known = self.to_known_bits().binary(op, rhs.to_known_bits(), IntFlags::empty());
        let by_order = match (op, rhs.as_constant()) {
            (IntBinary::Xor, Some(mask)) if mask.is_all_ones() => {
                return self.unary(IntUnary::Not, IntFlags::empty());
            }
            (IntBinary::Xor, Some(mask)) if mask.is_signed_min() => return self.offset(mask),
            (IntBinary::And, _) => {
                Self::inclusive(ApInt::zero(width), self.max(Unsigned).min(&rhs.max(Unsigned), Unsigned))
            }
            (IntBinary::Or, _) => {
                Self::inclusive(self.min(Unsigned).max(&rhs.min(Unsigned), Unsigned), ApInt::all_ones(width))
            }
            _ => Self::full(width),
        };
        let significant = width - self.min_sign_bits().min(rhs.min_sign_bits()) + 1;
        let by_sign = Self::full(significant).extend(width, Signed);
        Self::from_known_bits(known, Unsigned).intersect(&by_order).intersect(&by_sign)
    }

    /// Whether `x op y` wraps, for `x` here and `y` in `rhs`.
    pub fn overflow(&self, op: OverflowOp, rhs: &Self) -> Overflow {
        if self.empty || rhs.empty {
            return Overflow::Never;
        }
        let ((a, b), (c, d)) = (self.bounds(op.signedness()), rhs.bounds(op.signedness()));
        let [first, rest @ ..] =
            [(&a, &c), (&a, &d), (&b, &c), (&b, &d)].map(|(x, y)| match op.eval(x, y).1 {
                false => Overflow::Never,
                true if op.overflows_low(x, y) => Overflow::AlwaysLow,
                true => Overflow::AlwaysHigh,
            });
        if rest.iter().all(|&corner| corner == first) { first } else { Overflow::Maybe }
    }

    /// Exactly the `x` for which `x op y` does not wrap for any `y` between the bounds of `rhs`.
    pub fn no_wrap_region(op: OverflowOp, rhs: &Self) -> Self {
        let (width, sign) = (rhs.width(), op.signedness());
        if rhs.empty {
            return Self::full(width);
        }
        let (min, max) = (ApInt::min_value(width, sign), ApInt::max_value(width, sign));
        let limits = |y: &ApInt| {
            let negative = sign == Signed && y.is_negative();
            match op.wrapping() {
                IntBinary::Add if negative => (&min - y, max.clone()),
                IntBinary::Add => (min.clone(), &max - y),
                IntBinary::Sub if negative => (min.clone(), &max + y),
                IntBinary::Sub => (&min + y, max.clone()),
                _ if negative && y.is_all_ones() => (-&max, max.clone()),
                _ => {
                    let (low, high) = if negative { (&max, &min) } else { (&min, &max) };
                    low.div_ceil(y, sign)
                        .zip(high.div_floor(y, sign))
                        .unwrap_or_else(|| (min.clone(), max.clone()))
                }
            }
        };
        let ((a, b), (c, d)) = (limits(&rhs.min(sign)), limits(&rhs.max(sign)));
        Self::inclusive(a.max(&c, sign), b.min(&d, sign))
    }
}
