//! The known bits of an operation's result.

use std::ops::{BitAnd, BitOr, BitXor, Not};

use super::{KnownBits, low_mask};
use crate::{ApInt, IntBinary, IntCast, IntFlags, IntUnary, Signedness};

impl Not for KnownBits {
    type Output = Self;
    #[inline]
    fn not(self) -> Self {
        Self { zeros: self.ones, ones: self.zeros, ..self }
    }
}

impl BitAnd for KnownBits {
    type Output = Self;
    #[inline]
    fn bitand(self, rhs: Self) -> Self {
        Self { zeros: self.zeros | rhs.zeros, ones: self.ones & rhs.ones, ..self }
    }
}

impl BitOr for KnownBits {
    type Output = Self;
    #[inline]
    fn bitor(self, rhs: Self) -> Self {
        !(!self & !rhs)
    }
}

impl BitXor for KnownBits {
    type Output = Self;
    #[inline]
    fn bitxor(self, rhs: Self) -> Self {
        self & !rhs | !self & rhs
    }
}

impl KnownBits {
    /// The largest unsigned value of a tracked width.
    #[inline]
    fn umax(self) -> u128 {
        !self.zeros & self.mask()
    }

    #[inline]
    fn at_most(self, max: u128) -> Self {
        Self::between(self.width, 0, max)
    }

    /// Zero-extended to `width`, or truncated if that is narrower.
    #[inline]
    pub fn zext(self, width: u32) -> Self {
        Self::new(width, self.zeros | !low_mask(self.width), self.ones)
    }

    /// Sign-extended to `width`, or truncated if that is narrower.
    #[inline]
    pub fn sext(self, width: u32) -> Self {
        let extend = |bits: u128| if bits & self.sign_mask() != 0 { bits | !self.mask() } else { bits };
        Self::new(width, extend(self.zeros), extend(self.ones))
    }

    /// Extended to `width` with unknown bits, or truncated if that is narrower.
    #[inline]
    pub fn resize(self, width: u32) -> Self {
        Self::new(width, self.zeros, self.ones)
    }

    /// Shifted left by a constant.
    #[inline]
    pub fn shift_left(self, amount: u32) -> Self {
        Self::new(
            self.width,
            self.zeros.unbounded_shl(amount) | low_mask(amount),
            self.ones.unbounded_shl(amount),
        )
    }

    /// Shifted right by a constant, filling with zeros.
    #[inline]
    pub fn lshr(self, amount: u32) -> Self {
        Self::new(self.width, !self.umax().unbounded_shr(amount), self.ones.unbounded_shr(amount))
    }

    /// Shifted right by a constant, filling with the sign.
    #[inline]
    pub fn ashr(self, amount: u32) -> Self {
        let wide = self.sext(Self::MAX_WIDTH);
        let shift = |bits: u128| (bits as i128).unbounded_shr(amount) as u128;
        Self::new(self.width, shift(wide.zeros), shift(wide.ones))
    }

    /// The high half of `self:low` shifted left by a constant modulo the width.
    pub fn funnel_left(self, low: Self, amount: u32) -> Self {
        let amount = amount % self.width;
        self.shift_left(amount) | low.lshr(self.width - amount)
    }

    /// The low half of `self:low` shifted right by a constant modulo the width.
    pub fn funnel_right(self, low: Self, amount: u32) -> Self {
        let amount = amount % self.width;
        self.shift_left(self.width - amount) | low.lshr(amount)
    }

    /// `self + rhs + carry`, where a carry of `None` is unknown.
    #[inline]
    pub fn add_with_carry(self, rhs: Self, carry: Option<bool>) -> Self {
        // Carries grow with the operands: one that agrees in the least and greatest sums is fixed.
        let least = self.ones.wrapping_add(rhs.ones).wrapping_add(carry.unwrap_or(false).into());
        let greatest = self.umax().wrapping_add(rhs.umax()).wrapping_add(carry.unwrap_or(true).into());
        let known = (self.zeros | self.ones) & (rhs.zeros | rhs.ones) & !(least ^ greatest);
        Self::new(self.width, !least & known, least & known)
    }

    /// The known bits of a cast to `width` bits.
    pub fn cast(self, op: IntCast, width: u32, flags: IntFlags) -> Self {
        match op {
            IntCast::ZExt if flags.contains(IntFlags::NNEG) => self.with_sign(false).zext(width),
            IntCast::ZExt | IntCast::Trunc => self.zext(width),
            IntCast::SExt => self.sext(width),
        }
    }

    /// The known bits of `op self`.
    pub fn unary(self, op: IntUnary, flags: IntFlags) -> Self {
        let width = self.width;
        let count = |min: u32, max: u32| Self::between(width, min.into(), max.into());
        let zeros_limit = width - u32::from(flags.contains(IntFlags::NONZERO));
        let permute = |f: fn(&ApInt) -> ApInt| {
            Self::new(width, f(&self.zero_bits()).inline(), f(&self.one_bits()).inline())
        };
        let negated = |flags| Self::from_u128(width, 0).binary(IntBinary::Sub, self, flags);
        match op {
            IntUnary::Neg => negated(flags),
            IntUnary::Not => !self,
            IntUnary::Abs if self.is_non_negative() => self,
            IntUnary::Abs => {
                let negated = negated(IntFlags::empty());
                let result = if self.is_negative() { negated } else { negated.either(self) };
                let never_min = flags.contains(IntFlags::NSW) || self.ones & !self.sign_mask() != 0;
                if never_min { result.with_sign(false) } else { result }
            }
            IntUnary::CountOnes => count(self.ones.count_ones(), self.max_count_ones()),
            IntUnary::LeadingZeros => {
                count(self.min_leading_zeros(), self.max_leading_zeros().min(zeros_limit))
            }
            IntUnary::TrailingZeros => {
                count(self.min_trailing_zeros(), self.max_trailing_zeros().min(zeros_limit))
            }
            IntUnary::SwapBytes => permute(ApInt::swap_bytes),
            IntUnary::ReverseBits => permute(ApInt::reverse_bits),
        }
    }

    /// The known bits of `self op rhs`.
    #[inline]
    pub fn binary(self, op: IntBinary, rhs: Self, flags: IntFlags) -> Self {
        debug_assert_eq!(self.width, rhs.width);
        match op {
            IntBinary::And => self & rhs,
            IntBinary::Or => self | rhs,
            IntBinary::Xor => self ^ rhs,
            _ if !self.is_tracked() => self,
            IntBinary::Add => self.sum(rhs, flags),
            IntBinary::Sub => self.difference(rhs, flags),
            IntBinary::Shl | IntBinary::LShr | IntBinary::AShr => self.shift(op, rhs, flags),
            _ => self.uncommon_binary(op, rhs, flags),
        }
    }

    fn uncommon_binary(self, op: IntBinary, rhs: Self, flags: IntFlags) -> Self {
        use IntBinary::*;
        let width = self.width;
        if let (Some(a), Some(b)) = (self.as_constant(), rhs.as_constant()) {
            return op.eval(&a, &b, flags).map_or(Self::unknown(width), |result| Self::constant(&result));
        }
        let non_negative = self.is_non_negative() && rhs.is_non_negative();
        let rotation = || (rhs.ones % u128::from(width)) as u32;
        match op {
            Mul => self.product(rhs, flags),
            UDiv => self.quotient(rhs, flags),
            SDiv if non_negative => self.quotient(rhs, flags),
            SDiv if self.is_negative() && rhs.is_negative() => Self::unknown(width).with_sign(false),
            URem => {
                self.remainder_low_bits(rhs).both(self.at_most(self.umax().min(rhs.umax().saturating_sub(1))))
            }
            SRem if self.is_non_negative() => {
                let below_divisor = if non_negative { rhs.umax().saturating_sub(1) } else { u128::MAX };
                self.remainder_low_bits(rhs).both(self.at_most(self.umax().min(below_divisor)))
            }
            SRem => self.remainder_low_bits(rhs),
            UMin => self.unsigned_min(rhs),
            UMax => !(!self).unsigned_min(!rhs),
            SMin | SMax => {
                let sign = Self::from_u128(width, self.sign_mask());
                (self ^ sign).uncommon_binary(if op == SMin { UMin } else { UMax }, rhs ^ sign, flags) ^ sign
            }
            UAddSat => self.sum(rhs, IntFlags::NUW).either(Self::from_u128(width, u128::MAX)),
            USubSat => self.difference(rhs, IntFlags::NUW).either(Self::from_u128(width, 0)),
            SAddSat if non_negative => Self::unknown(width).with_sign(false),
            UMulHigh => {
                self.at_most(low_mask((self.max_active_bits() + rhs.max_active_bits()).saturating_sub(width)))
            }
            UAbsDiff => self.at_most(self.umax().max(rhs.umax())),
            RotateLeft if rhs.is_constant() => self.funnel_left(self, rotation()),
            RotateRight if rhs.is_constant() => self.funnel_right(self, rotation()),
            _ => Self::unknown(width),
        }
    }

    /// Adds the sign that `self` and `other` share, if they do.
    #[inline]
    fn with_common_sign(self, a: Self, b: Self) -> Self {
        let (common, sign) = (a.either(b), self.sign_mask());
        self.both(Self { zeros: common.zeros & sign, ones: common.ones & sign, ..self })
    }

    fn sum(self, rhs: Self, flags: IntFlags) -> Self {
        let mut sum = self.add_with_carry(rhs, Some(false));
        if flags.contains(IntFlags::NSW) {
            sum = sum.with_common_sign(self, rhs);
        }
        if flags.contains(IntFlags::NUW) {
            sum = sum.both(Self::between(self.width, self.ones.max(rhs.ones), self.mask()));
        }
        sum
    }

    fn difference(self, rhs: Self, flags: IntFlags) -> Self {
        let mut difference = self.add_with_carry(!rhs, Some(true));
        if flags.contains(IntFlags::NSW) {
            difference = difference.with_common_sign(self, !rhs);
        }
        if flags.contains(IntFlags::NUW) {
            difference = difference.both(self.at_most(self.umax().saturating_sub(rhs.ones)));
        }
        difference
    }

    fn product(self, rhs: Self, flags: IntFlags) -> Self {
        // Each operand's first unknown bit spoils the product from there, moved up by the other's zeros.
        let known = |bits: Self| (bits.zeros | bits.ones).trailing_ones();
        let exact =
            low_mask((known(self) + rhs.min_trailing_zeros()).min(known(rhs) + self.min_trailing_zeros()));
        let low = self.ones.wrapping_mul(rhs.ones);
        let product = Self::new(self.width, !low & exact, low & exact);
        let product = product.both(self.at_most(self.umax().saturating_mul(rhs.umax())));
        let same_sign = !Self::unknown(self.width).with_common_sign(self, rhs).is_unknown();
        if same_sign && flags.contains(IntFlags::NSW) { product.with_sign(false) } else { product }
    }

    fn quotient(self, rhs: Self, flags: IntFlags) -> Self {
        let bounds = Self::between(self.width, self.ones / rhs.umax().max(1), self.umax() / rhs.ones.max(1));
        if !flags.contains(IntFlags::EXACT) {
            return bounds;
        }
        bounds.both(Self::aligned(
            self.width,
            self.min_trailing_zeros().saturating_sub(rhs.max_trailing_zeros()),
        ))
    }

    /// Taking away a multiple of the divisor leaves the bits below its trailing zeros.
    fn remainder_low_bits(self, divisor: Self) -> Self {
        let kept = low_mask(divisor.min_trailing_zeros());
        Self::new(self.width, self.zeros & kept, self.ones & kept)
    }

    fn unsigned_min(self, rhs: Self) -> Self {
        if self.umax() <= rhs.ones {
            self
        } else if rhs.umax() <= self.ones {
            rhs
        } else {
            self.either(rhs).both(self.at_most(self.umax().min(rhs.umax())))
        }
    }

    fn shift(self, op: IntBinary, amount: Self, flags: IntFlags) -> Self {
        let width = self.width;
        let by = |amount| match op {
            IntBinary::Shl => self.shift_left(amount),
            IntBinary::LShr => self.lshr(amount),
            _ => self.ashr(amount),
        };
        let least = amount.min(Signedness::Unsigned).clamp_to_u32(width);
        let mut result = by(least);
        // Each unknown bit of the amount either shifts further by its weight or does not.
        let mut unknown = amount.umax() & !amount.ones & low_mask(u32::BITS - (width - 1).leading_zeros());
        while unknown != 0 && !result.is_unknown() {
            let step = Self::from_u128(width, 1 << unknown.trailing_zeros());
            result = result.either(result.shift(op, step, IntFlags::empty()));
            unknown &= unknown - 1;
        }
        if op == IntBinary::Shl && flags.contains(IntFlags::NSW) {
            result = result.with_common_sign(self, self);
        }
        result
    }
}
