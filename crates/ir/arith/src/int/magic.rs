//! Division by a constant as a high multiplication and shifts.
//!
//! With `m` just above `2^p / d` and the excess `e = m * d - 2^p`, `n * m / 2^p` overshoots `n / d` by
//! `n * e / (d * 2^p)`. The quotient is right while that stays below `1 / d`; each search takes the least
//! such `p`.

use super::{ApInt, Signedness};

/// Unsigned `n / d` as:
///
/// ```text
/// q = umulhigh(n >> pre_shift, multiplier)
/// if add { q = ((n - q) >> 1) + q }
/// q >> post_shift
/// ```
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct UnsignedMagic {
    /// Applied to the dividend first. Zero when `add` is set.
    pub pre_shift: u32,
    /// The reciprocal's low bits.
    pub multiplier: ApInt,
    /// Whether the reciprocal has one more bit than the width, which the extra step supplies.
    pub add: bool,
    /// Applied last.
    pub post_shift: u32,
}

impl UnsignedMagic {
    /// The recipe for dividends with at least `leading_zeros` clear top bits; `None` for divisors 0 and 1.
    pub fn new(divisor: &ApInt, leading_zeros: u32) -> Option<Self> {
        if divisor.active_bits() < 2 {
            return None;
        }
        let (width, wide) = (divisor.width, 2 * divisor.width);
        let d = divisor.zext(wide);
        let log = divisor.plus(-1).active_bits();
        // The worst dividend is the largest that leaves the largest remainder.
        let dividends = ApInt::single_bit(wide, width.saturating_sub(leading_zeros).max(log));
        let worst = (dividends.udiv(&d)? * &d).plus(-1);
        for post_shift in 0..log {
            let power = ApInt::single_bit(wide, width + post_shift);
            let multiplier = power.div_ceil(&d, Signedness::Unsigned)?;
            if ((&multiplier * &d - &power) * &worst).ult(&power) {
                return Some(Self {
                    pre_shift: 0,
                    multiplier: multiplier.trunc(width),
                    add: false,
                    post_shift,
                });
            }
        }
        let pre_shift = divisor.trailing_zeros();
        if pre_shift > 0 {
            return Some(Self {
                pre_shift,
                ..Self::new(&divisor.lshr(pre_shift), leading_zeros + pre_shift)?
            });
        }
        let multiplier = (ApInt::single_bit(wide, log) - &d).shl(width).udiv(&d)?.plus(1).trunc(width);
        Some(Self { pre_shift: 0, multiplier, add: true, post_shift: log - 1 })
    }
}

/// Signed `n / d` as:
///
/// ```text
/// q = smulhigh(n, multiplier)
/// if add { q = q + n }
/// q = ashr(q, shift) + lshr(n, width - 1)
/// if negate { -q } else { q }
/// ```
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct SignedMagic {
    /// The reciprocal of the divisor's magnitude.
    pub multiplier: ApInt,
    /// Whether the reciprocal reads as negative, which adding the dividend corrects.
    pub add: bool,
    /// The arithmetic shift.
    pub shift: u32,
    /// Whether the divisor is negative.
    pub negate: bool,
}

impl SignedMagic {
    /// The recipe; `None` for divisors -1, 0 and 1.
    pub fn new(divisor: &ApInt) -> Option<Self> {
        let (width, wide) = (divisor.width, 2 * divisor.width);
        let d = divisor.abs().zext(wide);
        if d.active_bits() < 2 {
            return None;
        }
        (0..width).find_map(|shift| {
            let power = ApInt::single_bit(wide, width + shift);
            let multiplier = power.udiv(&d)?.plus(1);
            let excess = &multiplier * &d - power;
            let multiplier = multiplier.trunc(width);
            let (add, negate) = (multiplier.is_negative(), divisor.is_negative());
            excess.ule(&ApInt::single_bit(wide, shift + 1)).then_some(Self { multiplier, add, shift, negate })
        })
    }
}
