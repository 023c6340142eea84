//! Integers of any width: representation, construction and inspection.
//!
//! Invariants: the width is at least 1; bits above the width are zero; `big` is present exactly when the
//! width exceeds 128, and `small` is then zero. Each value has one representation, so `Eq` and `Hash` are
//! derived.

mod arithmetic;
mod bits;
mod eval;
mod magic;

use std::borrow::Cow;
use std::fmt;

use num_bigint::{BigInt, BigUint, Sign};

pub use eval::{Fault, FixedPoint, IntBinary, IntCast, IntFlags, IntUnary, OverflowOp};
pub use magic::{SignedMagic, UnsignedMagic};

/// How an operation reads a bit pattern.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Signedness {
    /// As a number from zero up.
    Unsigned,
    /// As two's complement.
    Signed,
}

/// The widest integer that is stored without allocating.
const INLINE_BITS: u32 = 128;

/// A bit pattern of a fixed width. Signedness belongs to the operation, not to the value.
///
/// Operations on two values require equal widths.
#[derive(Clone, PartialEq, Eq, Hash)]
pub struct ApInt {
    // Two words rather than a `u128`, whose alignment would pad every containing type.
    small: [u64; 2],
    big: Option<Wide>,
    width: u32,
}

/// The digits of a wide integer. Copying and comparing them stay out of line, so that the code for
/// the usual widths is small enough to be inlined.
#[derive(Eq, PartialOrd, Ord)]
struct Wide(Box<BigUint>);

impl Clone for Wide {
    #[cold]
    #[inline(never)]
    fn clone(&self) -> Self {
        Self(self.0.clone())
    }
}

impl PartialEq for Wide {
    #[cold]
    #[inline(never)]
    fn eq(&self, other: &Self) -> bool {
        self.0 == other.0
    }
}

impl std::hash::Hash for Wide {
    fn hash<H: std::hash::Hasher>(&self, state: &mut H) {
        self.0.hash(state);
    }
}

impl std::ops::Deref for Wide {
    type Target = BigUint;
    fn deref(&self) -> &BigUint {
        &self.0
    }
}

/// Runs the code for wide integers out of line.
#[cold]
#[inline(never)]
fn wide<T>(work: impl FnOnce() -> T) -> T {
    work()
}

/// The low `width` bits set, for `width` in `1..=128`.
#[inline(always)]
fn mask(width: u32) -> u128 {
    // A load is much quicker than a shift of two words.
    static MASKS: [u128; INLINE_BITS as usize] = {
        let (mut masks, mut width) = ([u128::MAX; INLINE_BITS as usize], 1);
        while width < masks.len() {
            masks[width] = (1 << width) - 1;
            width += 1;
        }
        masks
    };
    MASKS[(width % INLINE_BITS) as usize]
}

fn big_mask(width: u32) -> BigUint {
    (BigUint::from(1u8) << width) - 1u8
}

impl ApInt {
    /// `value`, truncated or zero-extended to `width` bits.
    #[inline(always)]
    pub fn new(width: u32, value: u128) -> Self {
        debug_assert!(width > 0, "an integer has at least one bit");
        if width > INLINE_BITS {
            return wide(move || Self::from_big(width, value.into()));
        }
        let value = value & mask(width);
        Self { small: [value as u64, (value >> 64) as u64], big: None, width }
    }

    /// `value`, truncated or sign-extended to `width` bits.
    #[inline(always)]
    pub fn from_i128(width: u32, value: i128) -> Self {
        if width > INLINE_BITS {
            return wide(move || Self::from_signed_big(width, value.into()));
        }
        Self::new(width, value as u128)
    }

    /// `value`, truncated or zero-extended to `width` bits.
    #[inline]
    pub fn from_u64(width: u32, value: u64) -> Self {
        Self::new(width, value.into())
    }

    /// `value`, truncated or sign-extended to `width` bits.
    #[inline]
    pub fn from_i64(width: u32, value: i64) -> Self {
        Self::from_i128(width, value.into())
    }

    /// A one-bit integer.
    #[inline]
    pub fn from_bool(value: bool) -> Self {
        Self::new(1, value.into())
    }

    /// From 64-bit words, least significant first, truncated or zero-extended.
    pub fn from_words(width: u32, words: &[u64]) -> Self {
        if width <= INLINE_BITS {
            let word = |index| u128::from(words.get(index).copied().unwrap_or(0));
            return Self::new(width, word(0) | word(1) << 64);
        }
        let digits = words.iter().flat_map(|&word| [word as u32, (word >> 32) as u32]);
        Self::from_big(width, BigUint::new(digits.collect()))
    }

    /// From bytes, least significant first, truncated or zero-extended.
    pub fn from_le_bytes(width: u32, bytes: &[u8]) -> Self {
        if width > INLINE_BITS {
            return Self::from_big(width, BigUint::from_bytes_le(bytes));
        }
        let mut padded = [0; 16];
        let length = bytes.len().min(16);
        padded[..length].copy_from_slice(&bytes[..length]);
        Self::new(width, u128::from_le_bytes(padded))
    }

    /// Parses decimal digits with an optional leading `-`, wrapping to `width` bits as IR literals do.
    pub fn parse_decimal(width: u32, text: &str) -> Option<Self> {
        Self::parse_radix(width, text, 10)
    }

    /// Parses digits in `radix` (2 to 36) with an optional leading `-`, wrapping to `width` bits.
    pub fn parse_radix(width: u32, text: &str, radix: u32) -> Option<Self> {
        let (negative, digits) = text.strip_prefix('-').map_or((false, text), |digits| (true, digits));
        if digits.is_empty() {
            return None;
        }
        if width <= INLINE_BITS {
            let magnitude = digits.chars().try_fold(0u128, |sum, digit| {
                Some(sum.wrapping_mul(radix.into()).wrapping_add(digit.to_digit(radix)?.into()))
            })?;
            return Some(Self::new(width, if negative { magnitude.wrapping_neg() } else { magnitude }));
        }
        let digits: Option<Vec<u8>> = digits.chars().map(|c| c.to_digit(radix).map(|d| d as u8)).collect();
        let sign = if negative { Sign::Minus } else { Sign::Plus };
        Some(Self::from_signed_big(width, BigInt::from_radix_be(sign, &digits?, radix)?))
    }

    /// Zero.
    #[inline]
    pub fn zero(width: u32) -> Self {
        Self::new(width, 0)
    }

    /// One.
    #[inline]
    pub fn one(width: u32) -> Self {
        Self::new(width, 1)
    }

    /// Every bit set: -1, and the largest unsigned value.
    #[inline]
    pub fn all_ones(width: u32) -> Self {
        Self::from_i128(width, -1)
    }

    #[inline(never)]
    pub(crate) fn from_big(width: u32, mut value: BigUint) -> Self {
        if width <= INLINE_BITS {
            let mut words = value.iter_u64_digits();
            return Self::from_words(width, &[words.next().unwrap_or(0), words.next().unwrap_or(0)]);
        }
        if value.bits() > u64::from(width) {
            value &= big_mask(width);
        }
        Self { small: [0; 2], big: Some(Wide(Box::new(value))), width }
    }

    #[inline(never)]
    pub(crate) fn from_signed_big(width: u32, value: BigInt) -> Self {
        match value.into_parts() {
            (Sign::Minus, magnitude) => {
                let mask = big_mask(width);
                Self::from_big(width, ((magnitude - 1u8) & &mask) ^ mask)
            }
            (_, magnitude) => Self::from_big(width, magnitude),
        }
    }

    #[inline]
    pub(crate) fn is_inline(&self) -> bool {
        self.width <= INLINE_BITS
    }

    /// The unsigned value of an inline integer.
    #[inline]
    pub(crate) fn inline(&self) -> u128 {
        u128::from(self.small[0]) | u128::from(self.small[1]) << 64
    }

    /// The signed value of an inline integer.
    #[inline]
    pub(crate) fn inline_signed(&self) -> i128 {
        let mask = mask(self.width);
        (if self.inline() > mask >> 1 { self.inline() | !mask } else { self.inline() }) as i128
    }

    pub(crate) fn to_big(&self) -> Cow<'_, BigUint> {
        self.big.as_deref().map_or_else(|| Cow::Owned(self.inline().into()), Cow::Borrowed)
    }

    pub(crate) fn to_signed_big(&self) -> BigInt {
        let unsigned = BigInt::from(self.to_big().into_owned());
        if self.is_negative() { unsigned - (BigInt::from(1u8) << self.width) } else { unsigned }
    }

    /// The number of bits.
    #[inline]
    pub fn width(&self) -> u32 {
        self.width
    }

    /// The unsigned value, if it fits.
    #[inline]
    pub fn to_u128(&self) -> Option<u128> {
        match &self.big {
            None => Some(self.inline()),
            Some(big) => wide(|| u128::try_from(&**big).ok()),
        }
    }

    /// The signed value, if it fits.
    #[inline]
    pub fn to_i128(&self) -> Option<i128> {
        match &self.big {
            None => Some(self.inline_signed()),
            Some(_) => wide(|| i128::try_from(self.to_signed_big()).ok()),
        }
    }

    /// The unsigned value, if it fits.
    #[inline]
    pub fn to_u64(&self) -> Option<u64> {
        self.to_u128()?.try_into().ok()
    }

    /// The signed value, if it fits.
    #[inline]
    pub fn to_i64(&self) -> Option<i64> {
        self.to_i128()?.try_into().ok()
    }

    /// The unsigned value, or `limit` if that is smaller.
    #[inline]
    pub fn clamp_to_u32(&self, limit: u32) -> u32 {
        self.to_u128().map_or(limit, |value| value.min(limit.into()) as u32)
    }

    /// The 64-bit word at `index`, counting from the least significant; zero past the end.
    #[inline]
    pub fn word(&self, index: usize) -> u64 {
        match &self.big {
            None => self.small.get(index).copied(),
            Some(big) => wide(|| big.iter_u64_digits().nth(index)),
        }
        .unwrap_or(0)
    }

    /// All `ceil(width / 64)` words, least significant first.
    pub fn words(&self) -> impl ExactSizeIterator<Item = u64> + '_ {
        (0..self.width.div_ceil(64) as usize).map(|index| self.word(index))
    }

    /// Fills `out` with the value, least significant byte first, truncated or zero-extended.
    pub fn write_le_bytes(&self, out: &mut [u8]) {
        for (index, chunk) in out.chunks_mut(8).enumerate() {
            chunk.copy_from_slice(&self.word(index).to_le_bytes()[..chunk.len()]);
        }
    }

    /// All `ceil(width / 8)` bytes, least significant first.
    pub fn to_le_bytes(&self) -> Vec<u8> {
        let mut bytes = vec![0; self.width.div_ceil(8) as usize];
        self.write_le_bytes(&mut bytes);
        bytes
    }

    /// Whether the bit at `index` is set; false past the width.
    #[inline]
    pub fn bit(&self, index: u32) -> bool {
        self.word(index as usize / 64) >> (index % 64) & 1 == 1
    }

    /// Whether the sign bit is set.
    #[inline]
    pub fn is_negative(&self) -> bool {
        if self.is_inline() {
            self.inline() > mask(self.width) >> 1
        } else {
            wide(|| self.bit(self.width - 1))
        }
    }

    /// Whether no bit is set.
    #[inline]
    pub fn is_zero(&self) -> bool {
        self.to_u128() == Some(0)
    }

    /// Whether the unsigned value is 1.
    #[inline]
    pub fn is_one(&self) -> bool {
        self.to_u128() == Some(1)
    }

    /// Whether every bit is set.
    #[inline]
    pub fn is_all_ones(&self) -> bool {
        match &self.big {
            None => self.inline() == mask(self.width),
            Some(big) => wide(|| big.count_ones() == u64::from(self.width)),
        }
    }

    /// Displays the unsigned value in decimal. (`Display` on the integer itself shows the signed value.)
    pub fn display_unsigned(&self) -> impl fmt::Display + '_ {
        fmt::from_fn(|f| match &self.big {
            None => fmt::Display::fmt(&self.inline(), f),
            Some(big) => fmt::Display::fmt(&**big, f),
        })
    }
}

/// The signed value in decimal, as IR text spells it.
impl fmt::Display for ApInt {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.to_i64() {
            Some(value) => value.fmt(f),
            None => self.to_signed_big().fmt(f),
        }
    }
}

impl fmt::UpperHex for ApInt {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.to_big().fmt(f)
    }
}

impl fmt::Debug for ApInt {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "i{} {self}", self.width)
    }
}
