//! Conversions between formats, and to and from integers of any width.

use num_bigint::BigUint;
use rustc_apfloat::{Float, FloatConvert};

use super::{ApFloat, FloatBinary, FloatFormat, Rounding};
use crate::{ApInt, Signedness};

impl ApFloat {
    /// The nearest value of `format`.
    pub fn from_f64(format: FloatFormat, value: f64) -> Self {
        Self::from(value).convert(format)
    }

    /// The nearest double.
    pub fn to_f64(self) -> f64 {
        f64::from_bits(self.convert(FloatFormat::Double).to_bits() as u64)
    }

    /// The nearest value of `format`. A NaN that changes format is quieted and keeps the top of its payload.
    pub fn convert(self, format: FloatFormat) -> Self {
        if format == self.format {
            return self;
        }
        with_type!(self.format, From => {
            with_type!(format, To => {
                Self::pack(format, FloatConvert::<To>::convert(self.unpack::<From>(), &mut false).value)
            }, PpcDouble => self.split_into_pair())
        }, PpcDouble => self.pair_sum().convert(format))
    }

    /// The same value in `format`, if it has it.
    pub fn convert_exact(self, format: FloatFormat) -> Option<Self> {
        let converted = self.convert(format);
        (converted.convert(self.format) == self).then_some(converted)
    }

    fn split_into_pair(self) -> Self {
        let high = self.convert(FloatFormat::Double);
        let rest = FloatBinary::Sub.eval(self, high.convert(self.format));
        let low = if high.is_finite() { rest.convert(FloatFormat::Double).to_bits() } else { 0 };
        Self::from_bits(FloatFormat::PpcDouble, high.to_bits() | low << 64)
    }

    /// The sum of a double-double's parts as a quad, which holds it unless the parts are far apart.
    fn pair_sum(self) -> Self {
        let [high, low] = self.bits.map(|part| Self::from_f64(FloatFormat::Quad, f64::from_bits(part)));
        if low.is_zero() { high } else { FloatBinary::Add.eval(high, low) }
    }

    /// A finite value's magnitude as `significand * 2^exponent`.
    pub(super) fn decompose(self) -> (u128, i32) {
        if self.is_zero() {
            return (0, 0);
        }
        let quad = self.convert(FloatFormat::Quad).unpack::<rustc_apfloat::ieee::Quad>().abs();
        let exponent = quad.ilogb() - (FloatFormat::Quad.precision() as i32 - 1);
        (quad.scalbn(-exponent).to_u128(128).value, exponent)
    }

    /// The value nearest to `significand * 2^exponent`.
    pub(super) fn compose(format: FloatFormat, significand: &BigUint, exponent: i32) -> Self {
        // The hexadecimal reader is the library's one way to round a long significand just once.
        Self::parse(format, &format!("0x{significand:x}p{exponent}")).expect("a well-formed number")
    }

    /// The value of `format` nearest to an integer.
    pub fn from_int(format: FloatFormat, value: &ApInt, signedness: Signedness) -> Self {
        let negative = signedness == Signedness::Signed && value.is_negative();
        let magnitude = if negative { -value } else { value.clone() };
        match magnitude.to_u128() {
            Some(small) => with_type!(format, F => Self::pack(format, F::from_u128(small).value)),
            None if magnitude.active_bits() > format.max_exponent() as u32 + 1 => Self::infinity(format),
            None => Self::compose(format, &magnitude.to_big(), 0),
        }
        .with_sign(negative)
    }

    /// The value rounded towards zero, if `width` bits hold that.
    pub fn to_int(self, width: u32, signedness: Signedness) -> Option<ApInt> {
        if !self.is_finite() {
            return None;
        }
        let (significand, exponent) = self.decompose();
        let significand = significand.unbounded_shr(exponent.min(0).unsigned_abs());
        let shift = exponent.max(0).unsigned_abs();
        if u128::BITS - significand.leading_zeros() + shift > width {
            return None;
        }
        let magnitude = ApInt::new(width, significand).shl(shift);
        let negative = self.is_negative() && significand != 0;
        let value = if negative { -magnitude } else { magnitude };
        (negative == (signedness == Signedness::Signed && value.is_negative())).then_some(value)
    }

    /// The value rounded towards zero and clamped to `width` bits; zero for a NaN.
    pub fn to_int_saturating(self, width: u32, signedness: Signedness) -> ApInt {
        self.to_int(width, signedness).unwrap_or_else(|| match self.is_negative() {
            _ if self.is_nan() => ApInt::zero(width),
            true => ApInt::min_value(width, signedness),
            false => ApInt::max_value(width, signedness),
        })
    }

    /// The value rounded to a whole number.
    pub fn round(self, rounding: Rounding) -> Self {
        let format = self.format;
        with_type!(format, F => Self::pack(format, self.unpack::<F>().round_to_integral(rounding.mode()).value))
    }
}
