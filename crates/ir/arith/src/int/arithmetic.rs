//! Wrapping arithmetic, division and comparison.

use std::cmp::Ordering;
use std::ops::{Add, BitAnd, BitOr, BitXor, Mul, Neg, Not, Sub};

use num_bigint::BigUint;

use super::{ApInt, Signedness, wide};
use crate::IntPredicate;

/// Implements an operator that wraps at the width, for values and references on either side.
macro_rules! operator {
    ($trait:ident, $method:ident, $inline:expr, $big:expr) => {
        impl $trait<&ApInt> for &ApInt {
            type Output = ApInt;
            #[inline]
            fn $method(self, rhs: &ApInt) -> ApInt {
                debug_assert_eq!(self.width, rhs.width);
                if self.is_inline() {
                    ApInt::new(self.width, $inline(self.inline(), rhs.inline()))
                } else {
                    self.combine_big(rhs, $big)
                }
            }
        }
        operator!(@forward $trait, $method, ApInt, ApInt);
        operator!(@forward $trait, $method, ApInt, &ApInt);
        operator!(@forward $trait, $method, &ApInt, ApInt);
    };
    (@forward $trait:ident, $method:ident, $lhs:ty, $rhs:ty) => {
        impl $trait<$rhs> for $lhs {
            type Output = ApInt;
            #[inline]
            fn $method(self, rhs: $rhs) -> ApInt {
                <&ApInt as $trait<&ApInt>>::$method(&self, &rhs)
            }
        }
    };
}

operator!(Add, add, u128::wrapping_add, |a, b, _| a + b);
operator!(Sub, sub, u128::wrapping_sub, |a, b, width| (BigUint::from(1u8) << width) + a - b);
operator!(Mul, mul, u128::wrapping_mul, |a, b, _| a * b);
operator!(BitAnd, bitand, u128::bitand, |a, b, _| a & b);
operator!(BitOr, bitor, u128::bitor, |a, b, _| a | b);
operator!(BitXor, bitxor, u128::bitxor, |a, b, _| a ^ b);

impl Not for &ApInt {
    type Output = ApInt;
    #[inline]
    fn not(self) -> ApInt {
        self ^ ApInt::all_ones(self.width)
    }
}

impl Not for ApInt {
    type Output = ApInt;
    #[inline]
    fn not(self) -> ApInt {
        !&self
    }
}

impl Neg for &ApInt {
    type Output = ApInt;
    #[inline]
    fn neg(self) -> ApInt {
        ApInt::zero(self.width) - self
    }
}

impl Neg for ApInt {
    type Output = ApInt;
    #[inline]
    fn neg(self) -> ApInt {
        -&self
    }
}

impl ApInt {
    #[cold]
    #[inline(never)]
    fn combine_big(&self, rhs: &Self, combine: fn(&BigUint, &BigUint, u32) -> BigUint) -> Self {
        Self::from_big(self.width, combine(&self.to_big(), &rhs.to_big(), self.width))
    }

    /// Adds a small number, wrapping.
    #[inline]
    pub fn plus(&self, addend: i64) -> Self {
        self + Self::from_i64(self.width, addend)
    }

    /// The magnitude, which is right as an unsigned number even for the most negative value.
    #[inline]
    pub fn abs(&self) -> Self {
        if self.is_negative() { -self } else { self.clone() }
    }

    /// The unsigned quotient; `None` for a zero divisor.
    #[inline]
    pub fn udiv(&self, divisor: &Self) -> Option<Self> {
        if self.is_inline() {
            return Some(Self::new(self.width, self.inline().checked_div(divisor.inline())?));
        }
        (!divisor.is_zero()).then(|| self.combine_big(divisor, |a, b, _| a / b))
    }

    /// The unsigned remainder; `None` for a zero divisor.
    #[inline]
    pub fn urem(&self, divisor: &Self) -> Option<Self> {
        Some(self - self.udiv(divisor)? * divisor)
    }

    /// The signed quotient, rounded towards zero and wrapping; `None` for a zero divisor.
    pub fn sdiv(&self, divisor: &Self) -> Option<Self> {
        let quotient = self.abs().udiv(&divisor.abs())?;
        Some(if self.is_negative() == divisor.is_negative() { quotient } else { -quotient })
    }

    /// The signed remainder, with the dividend's sign; `None` for a zero divisor.
    pub fn srem(&self, divisor: &Self) -> Option<Self> {
        Some(self - self.sdiv(divisor)? * divisor)
    }

    /// The quotient rounded down, wrapping; `None` for a zero divisor.
    pub fn div_floor(&self, divisor: &Self, signedness: Signedness) -> Option<Self> {
        if signedness == Signedness::Unsigned {
            return self.udiv(divisor);
        }
        let quotient = self.sdiv(divisor)?;
        let rounded_up = self.is_negative() != divisor.is_negative() && &quotient * divisor != *self;
        Some(quotient.plus(-i64::from(rounded_up)))
    }

    /// The quotient rounded up, wrapping; `None` for a zero divisor.
    pub fn div_ceil(&self, divisor: &Self, signedness: Signedness) -> Option<Self> {
        let floor = self.div_floor(divisor, signedness)?;
        Some(floor.plus(i64::from(&floor * divisor != *self)))
    }

    /// The whole product, at twice the width.
    #[inline]
    pub fn widening_mul(&self, rhs: &Self, signedness: Signedness) -> Self {
        self.extend(2 * self.width, signedness) * rhs.extend(2 * self.width, signedness)
    }

    /// The value whose product with this one is 1 modulo 2^width. Only odd values have one.
    pub fn multiplicative_inverse(&self) -> Option<Self> {
        if !self.bit(0) {
            return None;
        }
        // Newton's iteration doubles the number of right bits, and an odd value is its own inverse mod 8.
        let (mut inverse, mut right_bits) = (self.clone(), 3);
        while right_bits < self.width {
            inverse = (-(self * &inverse)).plus(2) * inverse;
            right_bits *= 2;
        }
        Some(inverse)
    }

    /// The greatest common divisor of the unsigned values.
    pub fn gcd(&self, other: &Self) -> Self {
        let (mut a, mut b) = (self.clone(), other.clone());
        while let Some(remainder) = a.urem(&b) {
            (a, b) = (b, remainder);
        }
        a
    }

    /// The square root of the unsigned value, rounded down.
    pub fn sqrt(&self) -> Self {
        Self::from_big(self.width, self.to_big().sqrt())
    }

    /// Orders the unsigned values.
    #[inline]
    pub fn ucmp(&self, other: &Self) -> Ordering {
        debug_assert_eq!(self.width, other.width);
        if self.is_inline() { self.inline().cmp(&other.inline()) } else { wide(|| self.big.cmp(&other.big)) }
    }

    /// Orders the signed values.
    #[inline]
    pub fn scmp(&self, other: &Self) -> Ordering {
        other.is_negative().cmp(&self.is_negative()).then_with(|| self.ucmp(other))
    }

    /// Orders the values by a signedness.
    #[inline]
    pub fn order(&self, other: &Self, signedness: Signedness) -> Ordering {
        match signedness {
            Signedness::Unsigned => self.ucmp(other),
            Signedness::Signed => self.scmp(other),
        }
    }

    /// Whether `self predicate other` holds.
    #[inline]
    pub fn compare(&self, predicate: IntPredicate, other: &Self) -> bool {
        predicate.holds_for(self.order(other, predicate.signedness()))
    }

    /// Unsigned `<`.
    #[inline]
    pub fn ult(&self, other: &Self) -> bool {
        self.ucmp(other).is_lt()
    }

    /// Unsigned `<=`.
    #[inline]
    pub fn ule(&self, other: &Self) -> bool {
        self.ucmp(other).is_le()
    }

    /// Signed `<`.
    #[inline]
    pub fn slt(&self, other: &Self) -> bool {
        self.scmp(other).is_lt()
    }

    /// Signed `<=`.
    #[inline]
    pub fn sle(&self, other: &Self) -> bool {
        self.scmp(other).is_le()
    }

    /// The lesser value.
    #[inline]
    pub fn min(&self, other: &Self, signedness: Signedness) -> Self {
        if self.order(other, signedness).is_le() { self.clone() } else { other.clone() }
    }

    /// The greater value.
    #[inline]
    pub fn max(&self, other: &Self, signedness: Signedness) -> Self {
        if self.order(other, signedness).is_ge() { self.clone() } else { other.clone() }
    }
}
