//! Floating-point values, computed in software so that no result depends on the host.

/// Evaluates `$body` with `$type` naming the software float of `$format`.
macro_rules! with_type {
    ($format:expr, $type:ident => $body:expr) => {
        with_type!($format, $type => $body, PpcDouble => {
            type $type = rustc_apfloat::ppc::DoubleDouble;
            $body
        })
    };
    ($format:expr, $type:ident => $body:expr, PpcDouble => $pair:expr) => {
        with_type!(@arms $format, $type, $body, $pair,
            Half Half, BFloat BFloat, Single Single, Double Double, X87 X87DoubleExtended, Quad Quad)
    };
    (@arms $format:expr, $type:ident, $body:expr, $pair:expr, $($variant:ident $ieee:ident),*) => {
        match $format {
            $(FloatFormat::$variant => {
                type $type = rustc_apfloat::ieee::$ieee;
                $body
            })*
            FloatFormat::PpcDouble => $pair,
        }
    };
}

mod classes;
mod convert;
mod eval;
mod format;

use std::cmp::Ordering;
use std::fmt;
use std::ops::Neg;

use rustc_apfloat::{Category, Float, Round};

pub use classes::FloatClasses;
pub use eval::{FloatBinary, FloatUnary};
pub use format::FloatFormat;

use crate::{ApInt, FloatPredicate};

/// Which neighbour an inexact result becomes.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Rounding {
    /// The nearest; on a tie, the even one.
    NearestEven,
    /// The nearest; on a tie, the one farther from zero.
    NearestAway,
    /// The one nearer to zero.
    TowardZero,
    /// The lower one.
    Down,
    /// The higher one.
    Up,
}

impl Rounding {
    fn mode(self) -> Round {
        match self {
            Self::NearestEven => Round::NearestTiesToEven,
            Self::NearestAway => Round::NearestTiesToAway,
            Self::TowardZero => Round::TowardZero,
            Self::Down => Round::TowardNegative,
            Self::Up => Round::TowardPositive,
        }
    }
}

/// A floating-point value of any format. `Eq` and `Hash` look at the bits; [`compare`](Self::compare)
/// looks at the numbers. Operations on several values require one format.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct ApFloat {
    bits: [u64; 2],
    format: FloatFormat,
}

impl ApFloat {
    /// The value with this encoding, as a bitcast gives it. Bits past the format's size are dropped.
    pub fn from_bits(format: FloatFormat, bits: u128) -> Self {
        let bits = bits & u128::MAX >> (128 - format.bits());
        Self { bits: [bits as u64, (bits >> 64) as u64], format }
    }

    /// The value encoded by the low bits of an integer.
    pub fn from_int_bits(format: FloatFormat, bits: &ApInt) -> Self {
        Self::from_bits(format, bits.zext(format.bits()).inline())
    }

    /// Parses a decimal or C hexadecimal (`0x1.8p3`) number, rounding to nearest.
    pub fn parse(format: FloatFormat, text: &str) -> Option<Self> {
        // The standard library rounds correctly too, and is much quicker on the common format.
        if let (FloatFormat::Double, Ok(value)) = (format, text.parse::<f64>()) {
            return Some(value.into());
        }
        with_type!(format, F => Some(Self::pack(format, text.parse::<F>().ok()?)))
    }

    /// Positive zero.
    pub fn zero(format: FloatFormat) -> Self {
        Self::from_bits(format, 0)
    }

    /// One.
    pub fn one(format: FloatFormat) -> Self {
        Self::from_f64(format, 1.0)
    }

    /// Positive infinity.
    pub fn infinity(format: FloatFormat) -> Self {
        with_type!(format, F => Self::pack(format, F::INFINITY))
    }

    /// The positive quiet NaN with no payload.
    pub fn nan(format: FloatFormat) -> Self {
        with_type!(format, F => Self::pack(format, F::NAN))
    }

    /// The largest finite value.
    pub fn largest(format: FloatFormat) -> Self {
        with_type!(format, F => Self::pack(format, F::largest()))
    }

    /// The smallest positive normal value.
    pub fn smallest_normal(format: FloatFormat) -> Self {
        with_type!(format, F => Self::pack(format, F::smallest_normalized()))
    }

    fn pack(format: FloatFormat, value: impl Float) -> Self {
        Self::from_bits(format, value.to_bits())
    }

    fn unpack<F: Float>(self) -> F {
        F::from_bits(self.to_bits())
    }

    /// The format.
    pub fn format(self) -> FloatFormat {
        self.format
    }

    /// The encoding.
    pub fn to_bits(self) -> u128 {
        u128::from(self.bits[0]) | u128::from(self.bits[1]) << 64
    }

    /// The encoding, as an integer of the format's size.
    pub fn to_int_bits(self) -> ApInt {
        ApInt::new(self.format.bits(), self.to_bits())
    }

    /// The one class that this value is in.
    pub fn class(self) -> FloatClasses {
        let magnitude = with_type!(self.format, F => {
            let value = self.unpack::<F>();
            match value.category() {
                Category::NaN if value.is_signaling() => FloatClasses::SIGNALING_NAN,
                Category::NaN => FloatClasses::QUIET_NAN,
                Category::Infinity => FloatClasses::POS_INF,
                Category::Zero => FloatClasses::POS_ZERO,
                Category::Normal if value.is_denormal() => FloatClasses::POS_SUBNORMAL,
                Category::Normal => FloatClasses::POS_NORMAL,
            }
        });
        if self.is_negative() { magnitude.negated() } else { magnitude }
    }

    /// Whether this is a NaN.
    pub fn is_nan(self) -> bool {
        FloatClasses::NAN.contains(self.class())
    }

    /// Whether this is neither an infinity nor a NaN.
    pub fn is_finite(self) -> bool {
        FloatClasses::FINITE.contains(self.class())
    }

    /// Whether this is a zero of either sign.
    pub fn is_zero(self) -> bool {
        FloatClasses::ZERO.contains(self.class())
    }

    /// Whether this is a whole number.
    pub fn is_integer(self) -> bool {
        self.is_finite() && self.round(Rounding::TowardZero) == self
    }

    /// Whether the sign bit is set, which it can be for zeros and NaNs too.
    pub fn is_negative(self) -> bool {
        let sign = if self.format == FloatFormat::PpcDouble { 63 } else { self.format.bits() - 1 };
        self.to_bits() >> sign & 1 == 1
    }

    /// This value with its sign bit clear.
    pub fn abs(self) -> Self {
        self.with_sign(false)
    }

    /// This value with its sign bit set as given.
    pub fn with_sign(self, negative: bool) -> Self {
        if self.is_negative() == negative { self } else { -self }
    }

    /// The same value, or for a NaN the quiet one with the same sign and payload.
    pub fn quieted(self) -> Self {
        if !self.is_nan() {
            return self;
        }
        let head = if self.format == FloatFormat::PpcDouble { FloatFormat::Double } else { self.format };
        Self::from_bits(self.format, self.to_bits() | Self::nan(head).to_bits())
    }

    /// Orders the numbers; `None` if either is a NaN. The two zeros are equal.
    pub fn order(self, other: Self) -> Option<Ordering> {
        with_type!(self.format, F => self.unpack::<F>().partial_cmp(&other.unpack()))
    }

    /// Whether `self predicate other` holds.
    pub fn compare(self, predicate: FloatPredicate, other: Self) -> bool {
        predicate.holds_for(self.order(other))
    }
}

/// Flips the sign and nothing else, even of a NaN.
impl Neg for ApFloat {
    type Output = Self;
    fn neg(self) -> Self {
        let low_double = if self.format == FloatFormat::PpcDouble { 1 << 63 } else { 0 };
        Self::from_bits(self.format, self.to_bits() ^ (1 << (self.format.bits() - 1) | low_double))
    }
}

impl From<f32> for ApFloat {
    fn from(value: f32) -> Self {
        Self::from_bits(FloatFormat::Single, value.to_bits().into())
    }
}

impl From<f64> for ApFloat {
    fn from(value: f64) -> Self {
        Self::from_bits(FloatFormat::Double, value.to_bits().into())
    }
}

/// Decimal, with enough digits to parse back to the same number.
impl fmt::Display for ApFloat {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        with_type!(self.format, F => fmt::Display::fmt(&self.unpack::<F>(), f))
    }
}

impl fmt::Debug for ApFloat {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} {self} ({:#x})", self.format.name(), self.to_bits())
    }
}
