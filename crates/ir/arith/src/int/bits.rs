//! Masks, bit counts, shifts and changes of width.

use super::{ApInt, INLINE_BITS, Signedness};

impl ApInt {
    /// Only the bit at `index` set; zero if that is past the width.
    #[inline]
    pub fn single_bit(width: u32, index: u32) -> Self {
        Self::one(width).shl(index)
    }

    /// The low `count` bits set.
    #[inline]
    pub fn low_bits(width: u32, count: u32) -> Self {
        !Self::all_ones(width).shl(count)
    }

    /// The high `count` bits set.
    #[inline]
    pub fn high_bits(width: u32, count: u32) -> Self {
        !Self::all_ones(width).lshr(count)
    }

    /// The most negative value, which is also the sign mask.
    #[inline]
    pub fn signed_min(width: u32) -> Self {
        Self::single_bit(width, width - 1)
    }

    /// The most positive value.
    #[inline]
    pub fn signed_max(width: u32) -> Self {
        Self::all_ones(width).lshr(1)
    }

    /// The least value of a signedness.
    #[inline]
    pub fn min_value(width: u32, signedness: Signedness) -> Self {
        match signedness {
            Signedness::Unsigned => Self::zero(width),
            Signedness::Signed => Self::signed_min(width),
        }
    }

    /// The greatest value of a signedness.
    #[inline]
    pub fn max_value(width: u32, signedness: Signedness) -> Self {
        !Self::min_value(width, signedness)
    }

    /// Whether only the sign bit is set.
    #[inline]
    pub fn is_signed_min(&self) -> bool {
        self.trailing_zeros() == self.width - 1
    }

    /// Whether every bit but the sign bit is set.
    #[inline]
    pub fn is_signed_max(&self) -> bool {
        self.trailing_ones() == self.width - 1
    }

    /// Whether the signed value is above zero.
    #[inline]
    pub fn is_positive(&self) -> bool {
        !self.is_negative() && !self.is_zero()
    }

    /// Whether exactly one bit is set.
    #[inline]
    pub fn is_power_of_two(&self) -> bool {
        if self.is_inline() { self.inline().is_power_of_two() } else { self.count_ones() == 1 }
    }

    /// The index of the only set bit, if exactly one is set.
    #[inline]
    pub fn exact_log2(&self) -> Option<u32> {
        self.is_power_of_two().then(|| self.trailing_zeros())
    }

    /// Whether the set bits are one non-empty run that starts at bit 0.
    #[inline]
    pub fn is_mask(&self) -> bool {
        self.bit(0) && self.trailing_ones() == self.active_bits()
    }

    /// Whether the set bits are one non-empty run.
    #[inline]
    pub fn is_shifted_mask(&self) -> bool {
        self.lshr(self.trailing_zeros()).is_mask()
    }

    /// Whether some bit is set in both.
    #[inline]
    pub fn intersects(&self, other: &Self) -> bool {
        !(self & other).is_zero()
    }

    /// Whether every bit set here is set in `other`.
    #[inline]
    pub fn is_subset_of(&self, other: &Self) -> bool {
        (self & other) == *self
    }

    /// The number of set bits.
    #[inline]
    pub fn count_ones(&self) -> u32 {
        self.big.as_ref().map_or_else(|| self.inline().count_ones(), |big| big.count_ones() as u32)
    }

    /// The number of bits that the unsigned value needs; 0 for zero.
    #[inline]
    pub fn active_bits(&self) -> u32 {
        self.big.as_ref().map_or_else(|| INLINE_BITS - self.inline().leading_zeros(), |big| big.bits() as u32)
    }

    /// The number of bits that the signed value needs; at least 1.
    #[inline]
    pub fn significant_bits(&self) -> u32 {
        self.width - self.sign_bits() + 1
    }

    /// Whether the value survives truncation to `width` bits and extension back.
    #[inline]
    pub fn fits(&self, width: u32, signedness: Signedness) -> bool {
        match signedness {
            Signedness::Unsigned => self.active_bits() <= width,
            Signedness::Signed => self.significant_bits() <= width,
        }
    }

    /// The number of clear bits at the top.
    #[inline]
    pub fn leading_zeros(&self) -> u32 {
        self.width - self.active_bits()
    }

    /// The number of set bits at the top.
    #[inline]
    pub fn leading_ones(&self) -> u32 {
        (!self).leading_zeros()
    }

    /// The number of clear bits at the bottom; the width for zero.
    #[inline]
    pub fn trailing_zeros(&self) -> u32 {
        match &self.big {
            None => self.inline().trailing_zeros().min(self.width),
            Some(big) => big.trailing_zeros().map_or(self.width, |count| count as u32),
        }
    }

    /// The number of set bits at the bottom.
    #[inline]
    pub fn trailing_ones(&self) -> u32 {
        (!self).trailing_zeros()
    }

    /// The number of top bits equal to the sign bit, itself included.
    #[inline]
    pub fn sign_bits(&self) -> u32 {
        if self.is_negative() { self.leading_ones() } else { self.leading_zeros() }
    }

    /// Shifts left. An amount of the width or more shifts everything out.
    #[inline]
    pub fn shl(&self, amount: u32) -> Self {
        match &self.big {
            None => Self::new(self.width, self.inline().unbounded_shl(amount)),
            Some(big) => Self::from_big(self.width, &**big << amount.min(self.width)),
        }
    }

    /// Shifts right, filling with zeros. An amount of the width or more shifts everything out.
    #[inline]
    pub fn lshr(&self, amount: u32) -> Self {
        match &self.big {
            None => Self::new(self.width, self.inline().unbounded_shr(amount)),
            Some(big) => Self::from_big(self.width, &**big >> amount),
        }
    }

    /// Shifts right, filling with the sign. An amount of the width or more leaves only the sign.
    #[inline]
    pub fn ashr(&self, amount: u32) -> Self {
        if self.is_negative() { !(!self).lshr(amount) } else { self.lshr(amount) }
    }

    /// The unsigned value modulo `width`: how a rotate or funnel shift reads its amount.
    pub fn modulo(&self, width: u32) -> u32 {
        match self.to_u64() {
            Some(value) => (value % u64::from(width)) as u32,
            None => (&*self.to_big() % width).iter_u32_digits().next().unwrap_or(0),
        }
    }

    /// The high half of `self:low` shifted left by `amount` modulo the width.
    pub fn funnel_left(&self, low: &Self, amount: u32) -> Self {
        let amount = amount % self.width;
        self.shl(amount) | low.lshr(self.width - amount)
    }

    /// The low half of `self:low` shifted right by `amount` modulo the width.
    pub fn funnel_right(&self, low: &Self, amount: u32) -> Self {
        let amount = amount % self.width;
        self.shl(self.width - amount) | low.lshr(amount)
    }

    /// Rotates left by `amount` modulo the width.
    pub fn rotate_left(&self, amount: u32) -> Self {
        self.funnel_left(self, amount)
    }

    /// Rotates right by `amount` modulo the width.
    pub fn rotate_right(&self, amount: u32) -> Self {
        self.funnel_right(self, amount)
    }

    /// Reverses the order of the bytes. The width must be a multiple of 8.
    pub fn swap_bytes(&self) -> Self {
        self.reverse_words(u64::swap_bytes)
    }

    /// Reverses the order of the bits.
    pub fn reverse_bits(&self) -> Self {
        self.reverse_words(u64::reverse_bits)
    }

    fn reverse_words(&self, reverse: fn(u64) -> u64) -> Self {
        let mut words: smallvec::SmallVec<[u64; 2]> = self.words().map(reverse).collect();
        words.reverse();
        let padded = self.width.next_multiple_of(64);
        Self::from_words(padded, &words).extract_bits(padded - self.width, self.width)
    }

    /// Zero-extends to `width`, or truncates if that is narrower.
    #[inline]
    pub fn zext(&self, width: u32) -> Self {
        match &self.big {
            None => Self::new(width, self.inline()),
            Some(big) => Self::from_big(width, (**big).clone()),
        }
    }

    /// Sign-extends to `width`, or truncates if that is narrower.
    #[inline]
    pub fn sext(&self, width: u32) -> Self {
        match &self.big {
            None => Self::from_i128(width, self.inline_signed()),
            Some(_) => Self::from_signed_big(width, self.to_signed_big()),
        }
    }

    /// Extends to `width` by a signedness, or truncates if that is narrower.
    #[inline]
    pub fn extend(&self, width: u32, signedness: Signedness) -> Self {
        match signedness {
            Signedness::Unsigned => self.zext(width),
            Signedness::Signed => self.sext(width),
        }
    }

    /// The low `width` bits.
    #[inline]
    pub fn trunc(&self, width: u32) -> Self {
        debug_assert!(width <= self.width);
        self.zext(width)
    }

    /// The nearest value that `width` bits can hold.
    pub fn trunc_saturating(&self, width: u32, signedness: Signedness) -> Self {
        if self.fits(width, signedness) {
            self.extend(width, signedness)
        } else if signedness == Signedness::Signed && self.is_negative() {
            Self::signed_min(width)
        } else {
            Self::max_value(width, signedness)
        }
    }

    /// The `width` bits from `offset` up.
    #[inline]
    pub fn extract_bits(&self, offset: u32, width: u32) -> Self {
        self.lshr(offset).zext(width)
    }

    /// This value with the bits from `offset` up replaced by `part`.
    pub fn insert_bits(&self, offset: u32, part: &Self) -> Self {
        let field = Self::low_bits(self.width, part.width).shl(offset);
        self & !field | part.zext(self.width).shl(offset)
    }

    /// This value placed above `low`.
    pub fn concat(&self, low: &Self) -> Self {
        low.zext(self.width + low.width).insert_bits(low.width, self)
    }

    /// This pattern repeated to fill `width` bits.
    pub fn splat(&self, width: u32) -> Self {
        let (mut result, mut filled) = (self.zext(width), self.width);
        while filled < width {
            result = result.shl(filled) | &result;
            filled *= 2;
        }
        result
    }
}
