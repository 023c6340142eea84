//! The floating-point operations by name. All round to nearest, ties to even.
//!
//! A NaN result is the first NaN operand, quieted, or else [`ApFloat::nan`]; the IR allows both.

use num_bigint::BigUint;
use rustc_apfloat::Float;

use super::{ApFloat, FloatClasses, FloatFormat, Rounding};

/// An operation on one float that gives another of the same format.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[repr(u8)]
pub enum FloatUnary {
    /// Flips the sign bit.
    Neg,
    /// Clears the sign bit.
    Abs,
    /// Square root.
    Sqrt,
    /// Rounds down to a whole number.
    Floor,
    /// Rounds up to a whole number.
    Ceil,
    /// Rounds towards zero to a whole number.
    Trunc,
    /// Rounds to a whole number, ties away from zero.
    Round,
    /// Rounds to a whole number, ties to even; also `rint` and `nearbyint` in the default environment.
    RoundEven,
    /// Quiets a NaN.
    Canonicalize,
}

impl FloatUnary {
    /// Every operation.
    pub const ALL: [Self; 9] = {
        use FloatUnary::*;
        [Neg, Abs, Sqrt, Floor, Ceil, Trunc, Round, RoundEven, Canonicalize]
    };

    /// Computes `op a`.
    pub fn eval(self, a: ApFloat) -> ApFloat {
        match self {
            Self::Neg => -a,
            Self::Abs => a.abs(),
            Self::Sqrt => a.sqrt(),
            Self::Floor => a.round(Rounding::Down),
            Self::Ceil => a.round(Rounding::Up),
            Self::Trunc => a.round(Rounding::TowardZero),
            Self::Round => a.round(Rounding::NearestAway),
            Self::RoundEven => a.round(Rounding::NearestEven),
            Self::Canonicalize => a.quieted(),
        }
    }
}

/// An operation on two floats of one format that gives a third. Every minimum and maximum puts -0 below +0.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[repr(u8)]
pub enum FloatBinary {
    /// Addition.
    Add,
    /// Subtraction.
    Sub,
    /// Multiplication.
    Mul,
    /// Division.
    Div,
    /// C's `fmod`.
    Rem,
    /// The first operand with the second one's sign.
    CopySign,
    /// The minimum, ignoring a quiet NaN.
    MinNum,
    /// The maximum, ignoring a quiet NaN.
    MaxNum,
    /// The minimum, or a NaN if there is one.
    Minimum,
    /// The maximum, or a NaN if there is one.
    Maximum,
    /// The minimum, ignoring any NaN.
    MinimumNum,
    /// The maximum, ignoring any NaN.
    MaximumNum,
}

impl FloatBinary {
    /// Every operation.
    pub const ALL: [Self; 12] = {
        use FloatBinary::*;
        [Add, Sub, Mul, Div, Rem, CopySign, MinNum, MaxNum, Minimum, Maximum, MinimumNum, MaximumNum]
    };

    /// Whether the operands may be exchanged.
    pub const fn is_commutative(self) -> bool {
        !matches!(self, Self::Sub | Self::Div | Self::Rem | Self::CopySign)
    }

    /// Computes `a op b`.
    pub fn eval(self, a: ApFloat, b: ApFloat) -> ApFloat {
        use FloatBinary::*;
        debug_assert_eq!(a.format, b.format);
        if self == CopySign {
            return a.with_sign(b.is_negative());
        }
        if a.is_nan() || b.is_nan() {
            let (nan, other) = if a.is_nan() { (a, b) } else { (b, a) };
            let ignored = match self {
                MinNum | MaxNum => nan.class() == FloatClasses::QUIET_NAN,
                _ => matches!(self, MinimumNum | MaximumNum),
            };
            return if ignored && !other.is_nan() { other } else { nan.quieted() };
        }
        let a_is_less = || a.order(b).is_some_and(|order| order.is_lt() || order.is_eq() && a.is_negative());
        with_type!(a.format, F => {
            let (x, y) = (a.unpack::<F>(), b.unpack::<F>());
            let result = match self {
                Add => x + y,
                Sub => x - y,
                Mul => x * y,
                Div => x / y,
                Rem => x % y,
                MinNum | Minimum | MinimumNum => return if a_is_less() { a } else { b },
                _ => return if a_is_less() { b } else { a },
            };
            ApFloat::pack_result(a.format, result.value)
        })
    }
}

impl ApFloat {
    /// Packs the result of an operation that had no NaN operand.
    fn pack_result(format: FloatFormat, value: impl Float) -> Self {
        if value.is_nan() { Self::nan(format) } else { Self::pack(format, value) }
    }

    /// `self * factor + addend`, rounded once.
    pub fn mul_add(self, factor: Self, addend: Self) -> Self {
        if let Some(nan) = [self, factor, addend].into_iter().find(|operand| operand.is_nan()) {
            return nan.quieted();
        }
        with_type!(self.format, F => {
            Self::pack_result(self.format, self.unpack::<F>().mul_add(factor.unpack(), addend.unpack()).value)
        })
    }

    /// The correctly rounded square root.
    pub fn sqrt(self) -> Self {
        if self.class().intersects(FloatClasses::NAN | FloatClasses::ZERO | FloatClasses::POS_INF) {
            return self.quieted();
        }
        if self.is_negative() {
            return Self::nan(self.format);
        }
        // Scale until the root has more bits than any format, then let one last bit say "inexact".
        let (significand, exponent) = self.decompose();
        let scale = 128 + (exponent & 1);
        let square = BigUint::from(significand) << scale;
        let root = square.sqrt();
        let inexact = u8::from(&root * &root != square);
        Self::compose(self.format, &((root << 1) + inexact), (exponent - scale) / 2 - 1)
    }

    /// `self * 2^exponent`.
    pub fn ldexp(self, exponent: i32) -> Self {
        with_type!(self.format, F => Self::pack(self.format, self.unpack::<F>().scalbn(exponent))).quieted()
    }

    /// A fraction of magnitude in `[0.5, 1)` and its exponent. Zeros, infinities and NaNs get exponent 0.
    pub fn frexp(self) -> (Self, i32) {
        if !self.is_finite() {
            return (self.quieted(), 0);
        }
        let mut exponent = 0;
        with_type!(self.format, F => (Self::pack(self.format, self.unpack::<F>().frexp(&mut exponent)), exponent))
    }

    /// An integer power, by repeated squaring in the order that the run-time library uses.
    pub fn powi(self, exponent: i32) -> Self {
        let one = Self::one(self.format);
        let (mut result, mut square, mut rest) = (one, self, exponent.unsigned_abs());
        while rest != 0 {
            if rest & 1 == 1 {
                result = FloatBinary::Mul.eval(result, square);
            }
            square = FloatBinary::Mul.eval(square, square);
            rest >>= 1;
        }
        if exponent < 0 { FloatBinary::Div.eval(one, result) } else { result }
    }

    /// `1 / self` if that is exact and normal, so that dividing by this equals multiplying by it.
    pub fn exact_inverse(self) -> Option<Self> {
        with_type!(self.format, F => Some(Self::pack(self.format, self.unpack::<F>().get_exact_inverse()?)))
    }
}
