//! Which bits of a value are known.
//!
//! Invariants: no bit is in both masks, and neither has bits above the width. Nothing is known about a
//! value wider than 128 bits, which keeps the type `Copy` and its operations a few instructions long.
//! A fact describes the value only when it is not poison, so contradictory facts may resolve either way.

mod transfer;

use std::fmt;

use crate::{ApInt, IntPredicate, Signedness};

/// The bits of an integer that are known to be zero or one.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct KnownBits {
    zeros: u128,
    ones: u128,
    width: u32,
}

/// The low `count` bits set.
#[inline]
fn low_mask(count: u32) -> u128 {
    !u128::MAX.unbounded_shl(count)
}

impl KnownBits {
    /// The widest value about which anything can be known.
    pub const MAX_WIDTH: u32 = 128;

    /// From masks of the bits known to be zero and one. Bits above the width are ignored.
    #[inline]
    pub fn new(width: u32, zeros: u128, ones: u128) -> Self {
        let mask = Self::unknown(width).mask();
        Self { zeros: zeros & mask, ones: ones & mask & !zeros, width }
    }

    /// Nothing known.
    #[inline]
    pub const fn unknown(width: u32) -> Self {
        Self { zeros: 0, ones: 0, width }
    }

    /// Everything known.
    #[inline]
    pub fn constant(value: &ApInt) -> Self {
        Self::from_u128(value.width(), value.inline())
    }

    /// Everything known, from the low bits of `value`.
    #[inline]
    pub fn from_u128(width: u32, value: u128) -> Self {
        Self::new(width, !value, value)
    }

    /// The common high bits of the unsigned values from `min` to `max`.
    #[inline]
    pub fn between(width: u32, min: u128, max: u128) -> Self {
        let common = !u128::MAX.unbounded_shr((min ^ max).leading_zeros());
        Self::new(width, !min & common, min & common)
    }

    /// Only that the low `count` bits are zero.
    #[inline]
    pub fn aligned(width: u32, count: u32) -> Self {
        Self::new(width, low_mask(count), 0)
    }

    /// The bits that can be known: all within the width, or none if the value is too wide.
    #[inline]
    pub fn mask(self) -> u128 {
        u128::MAX.unbounded_shr(Self::MAX_WIDTH.wrapping_sub(self.width))
    }

    #[inline]
    fn sign_mask(self) -> u128 {
        self.mask() ^ self.mask() >> 1
    }

    #[inline]
    fn is_tracked(self) -> bool {
        self.width <= Self::MAX_WIDTH
    }

    /// The value's width.
    #[inline]
    pub fn width(self) -> u32 {
        self.width
    }

    /// The bits known to be zero.
    #[inline]
    pub fn zeros(self) -> u128 {
        self.zeros
    }

    /// The bits known to be one.
    #[inline]
    pub fn ones(self) -> u128 {
        self.ones
    }

    /// The bits known to be zero, as an integer.
    #[inline]
    pub fn zero_bits(self) -> ApInt {
        ApInt::new(self.width, self.zeros)
    }

    /// The bits known to be one, as an integer.
    #[inline]
    pub fn one_bits(self) -> ApInt {
        ApInt::new(self.width, self.ones)
    }

    /// Whether nothing is known.
    #[inline]
    pub fn is_unknown(self) -> bool {
        self.zeros | self.ones == 0
    }

    /// Whether everything is known.
    #[inline]
    pub fn is_constant(self) -> bool {
        self.is_tracked() && self.zeros | self.ones == self.mask()
    }

    /// The value, if everything is known.
    #[inline]
    pub fn as_constant(self) -> Option<ApInt> {
        self.is_constant().then(|| self.one_bits())
    }

    /// Whether `value` agrees with what is known.
    pub fn admits(self, value: &ApInt) -> bool {
        value.inline() & self.zeros == 0 && !value.inline() & self.ones == 0
    }

    /// Whether the value is known to be zero.
    #[inline]
    pub fn is_zero(self) -> bool {
        self.is_constant() && self.ones == 0
    }

    /// Whether some bit is known to be one.
    #[inline]
    pub fn is_non_zero(self) -> bool {
        self.ones != 0
    }

    /// Whether the sign bit is known to be one.
    #[inline]
    pub fn is_negative(self) -> bool {
        self.ones & self.sign_mask() != 0
    }

    /// Whether the sign bit is known to be zero.
    #[inline]
    pub fn is_non_negative(self) -> bool {
        self.zeros & self.sign_mask() != 0
    }

    /// Whether no bit can be one in both values.
    #[inline]
    pub fn is_disjoint_from(self, other: Self) -> bool {
        self.is_tracked() && self.zeros | other.zeros == self.mask()
    }

    /// The least possible value.
    #[inline]
    pub fn min(self, signedness: Signedness) -> ApInt {
        match signedness {
            Signedness::Signed if !self.is_non_negative() => self.one_bits() | ApInt::signed_min(self.width),
            _ => self.one_bits(),
        }
    }

    /// The greatest possible value.
    #[inline]
    pub fn max(self, signedness: Signedness) -> ApInt {
        !(!self).min(signedness)
    }

    #[inline]
    fn leading(self, bits: u128) -> u32 {
        bits.unbounded_shl(Self::MAX_WIDTH.wrapping_sub(self.width)).leading_ones()
    }

    /// How many low bits are known to be zero.
    #[inline]
    pub fn min_trailing_zeros(self) -> u32 {
        self.zeros.trailing_ones()
    }

    /// The most trailing zeros that the value can have.
    #[inline]
    pub fn max_trailing_zeros(self) -> u32 {
        if self.ones == 0 { self.width } else { self.ones.trailing_zeros() }
    }

    /// How many high bits are known to be zero.
    #[inline]
    pub fn min_leading_zeros(self) -> u32 {
        self.leading(self.zeros)
    }

    /// The most leading zeros that the value can have.
    #[inline]
    pub fn max_leading_zeros(self) -> u32 {
        self.width - (u128::BITS - self.ones.leading_zeros())
    }

    /// How many high bits are known to be one.
    #[inline]
    pub fn min_leading_ones(self) -> u32 {
        self.leading(self.ones)
    }

    /// How many high bits are known to equal the sign bit, itself included.
    #[inline]
    pub fn min_sign_bits(self) -> u32 {
        self.min_leading_zeros().max(self.min_leading_ones()).max(1)
    }

    /// The most bits that the unsigned value can need.
    #[inline]
    pub fn max_active_bits(self) -> u32 {
        self.width - self.min_leading_zeros()
    }

    /// The most bits that can be one.
    #[inline]
    pub fn max_count_ones(self) -> u32 {
        self.width - self.zeros.count_ones()
    }

    /// What is known of a value that is one of these two, as after a select.
    #[inline]
    pub fn either(self, other: Self) -> Self {
        Self { zeros: self.zeros & other.zeros, ones: self.ones & other.ones, width: self.width }
    }

    /// What is known of a value of which both facts hold.
    #[inline]
    pub fn both(self, other: Self) -> Self {
        Self::new(self.width, self.zeros | other.zeros, self.ones | other.ones)
    }

    /// Adds the fact that the sign bit is as given.
    #[inline]
    pub fn with_sign(self, negative: bool) -> Self {
        let sign = self.sign_mask();
        self.both(if negative { Self::new(self.width, 0, sign) } else { Self::new(self.width, sign, 0) })
    }

    /// The result of `self predicate rhs`, if the known bits decide it.
    pub fn compare(self, predicate: IntPredicate, rhs: Self) -> Option<bool> {
        if predicate.is_equality() {
            let differ = self.zeros & rhs.ones | self.ones & rhs.zeros != 0;
            let decided = differ || self.is_constant() && rhs.is_constant();
            return decided.then_some(differ == (predicate == IntPredicate::Ne));
        }
        // An ordering is monotonic in both operands, so the two extreme pairs bound all the others.
        let sign = predicate.signedness();
        let lowest = self.min(sign).compare(predicate, &rhs.max(sign));
        (lowest == self.max(sign).compare(predicate, &rhs.min(sign))).then_some(lowest)
    }
}

/// Most significant bit first, as `0`, `1` or `?`.
impl fmt::Debug for KnownBits {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        (0..self.width).rev().try_for_each(|index| {
            let has = |mask: u128| mask.unbounded_shr(index) & 1 == 1;
            f.write_str(if has(self.zeros) {
                "0"
            } else if has(self.ones) {
                "1"
            } else {
                "?"
            })
        })
    }
}
