//! Sets of floating-point classes, and which classes an operation can produce.

use std::cmp::Ordering;

use super::{FloatBinary, FloatFormat, FloatUnary};
use crate::{FloatPredicate, Signedness};

bitflags::bitflags! {
    /// A set of classes, with the bit values of `llvm.is.fpclass` and `nofpclass`. As a fact about a value,
    /// the classes that it may be in. The sign of a NaN is not tracked.
    #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
    pub struct FloatClasses: u16 {
        /// Signalling NaNs.
        const SIGNALING_NAN = 1;
        /// Quiet NaNs.
        const QUIET_NAN = 2;
        /// Negative infinity.
        const NEG_INF = 4;
        /// Negative normal numbers.
        const NEG_NORMAL = 8;
        /// Negative subnormal numbers.
        const NEG_SUBNORMAL = 0x10;
        /// Negative zero.
        const NEG_ZERO = 0x20;
        /// Positive zero.
        const POS_ZERO = 0x40;
        /// Positive subnormal numbers.
        const POS_SUBNORMAL = 0x80;
        /// Positive normal numbers.
        const POS_NORMAL = 0x100;
        /// Positive infinity.
        const POS_INF = 0x200;
        /// All NaNs.
        const NAN = 3;
        /// Both infinities.
        const INF = 0x204;
        /// Normal numbers.
        const NORMAL = 0x108;
        /// Subnormal numbers.
        const SUBNORMAL = 0x90;
        /// Both zeros.
        const ZERO = 0x60;
        /// Everything but infinities and NaNs.
        const FINITE = 0x1f8;
        /// From negative infinity to negative zero.
        const NEGATIVE = 0x3c;
        /// From positive zero to positive infinity.
        const POSITIVE = 0x3c0;
    }
}

impl FloatClasses {
    fn when(self, condition: bool) -> Self {
        if condition { self } else { Self::empty() }
    }

    /// The classes of the negated values.
    pub fn negated(self) -> Self {
        let numbers = ((self.bits() >> 2) as u8).reverse_bits();
        self & Self::NAN | Self::from_bits_retain(u16::from(numbers) << 2)
    }

    /// The classes of the magnitudes.
    pub fn abs(self) -> Self {
        (self | self.negated()) - Self::NEGATIVE
    }

    /// Every class with a sign that some number here has.
    fn signs(self) -> Self {
        Self::NEGATIVE.when(self.intersects(Self::NEGATIVE))
            | Self::POSITIVE.when(self.intersects(Self::POSITIVE))
    }

    /// The NaNs that may come out of an arithmetic operation, which need not quiet its operands.
    fn nans(self) -> Self {
        Self::NAN.when(self.intersects(Self::NAN))
    }

    /// The classes of `op self`.
    pub fn unary(self, op: FloatUnary) -> Self {
        match op {
            FloatUnary::Neg => self.negated(),
            FloatUnary::Abs => self.abs(),
            FloatUnary::Sqrt => {
                let invalid = self.intersects(Self::NEGATIVE - Self::NEG_ZERO);
                let roots = Self::POS_NORMAL.when(self.intersects(Self::POS_NORMAL | Self::POS_SUBNORMAL));
                self & (Self::ZERO | Self::POS_INF) | roots | self.nans() | Self::NAN.when(invalid)
            }
            FloatUnary::Canonicalize => (self - Self::NAN) | Self::QUIET_NAN.when(self.intersects(Self::NAN)),
            _ => self & Self::INF | self.signs() & (Self::NORMAL | Self::ZERO) | self.nans(),
        }
    }

    /// The classes of `self op rhs`.
    pub fn binary(self, op: FloatBinary, rhs: Self) -> Self {
        let pair = |left, right| self.intersects(left) && rhs.intersects(right);
        let (positive, negative) = (Self::POSITIVE, Self::NEGATIVE);
        let product_signs = positive.when(pair(positive, positive) || pair(negative, negative))
            | negative.when(pair(positive, negative) || pair(negative, positive));
        let (numbers, invalid) = match op {
            FloatBinary::Add => {
                let below_zero =
                    (negative - Self::NEG_ZERO).when((self | rhs).intersects(negative - Self::NEG_ZERO));
                let numbers = (self | rhs).signs() & positive | below_zero | self & rhs & Self::NEG_ZERO;
                (numbers, pair(Self::POS_INF, Self::NEG_INF) || pair(Self::NEG_INF, Self::POS_INF))
            }
            FloatBinary::Sub => return self.binary(FloatBinary::Add, rhs.negated()),
            FloatBinary::Mul => (product_signs, pair(Self::ZERO, Self::INF) || pair(Self::INF, Self::ZERO)),
            FloatBinary::Div => (product_signs, pair(Self::ZERO, Self::ZERO) || pair(Self::INF, Self::INF)),
            FloatBinary::Rem => {
                (self.signs() - Self::INF, self.intersects(Self::INF) || rhs.intersects(Self::ZERO))
            }
            FloatBinary::CopySign => {
                let signs = if rhs.intersects(Self::NAN) { Self::all() } else { rhs.signs() | Self::NAN };
                return (self | self.negated()) & signs;
            }
            FloatBinary::MinimumNum | FloatBinary::MaximumNum => {
                return ((self | rhs) - Self::NAN) | self.nans() & rhs.nans();
            }
            FloatBinary::MinNum | FloatBinary::MaxNum => {
                let nan = pair(Self::NAN, Self::NAN) || (self | rhs).contains(Self::SIGNALING_NAN);
                return ((self | rhs) - Self::NAN) | Self::NAN.when(nan);
            }
            FloatBinary::Minimum | FloatBinary::Maximum => (self | rhs, false),
        };
        numbers | (self | rhs).nans() | Self::NAN.when(invalid)
    }

    /// The classes after a conversion between formats.
    pub fn convert(self, from: FloatFormat, to: FloatFormat) -> Self {
        let moved = if to.contains(from) {
            (self & Self::SUBNORMAL).signs() & Self::NORMAL
        } else {
            (self & (Self::NORMAL | Self::SUBNORMAL)).signs()
        };
        self | moved | self.nans()
    }

    /// The classes of any integer of `width` bits converted to `format`.
    pub fn from_int(format: FloatFormat, width: u32, signedness: Signedness) -> Self {
        let signed = signedness == Signedness::Signed;
        let overflows = i64::from(width) - i64::from(signed) > format.max_exponent().into();
        let magnitudes = Self::POS_NORMAL | Self::POS_INF.when(overflows);
        Self::POS_ZERO | magnitudes | magnitudes.negated().when(signed)
    }

    /// The result of comparing any two values of these classes, if it is always the same.
    pub fn compare(self, predicate: FloatPredicate, rhs: Self) -> Option<bool> {
        // With the zeros merged, the order of the bits is the order of the numbers.
        let ranks = |set: Self| ((set - Self::NAN) | Self::ZERO.when(set.intersects(Self::ZERO))).bits();
        let (left, right) = (ranks(self), ranks(rhs));
        let within_class = left & right & (Self::NORMAL | Self::SUBNORMAL).bits() != 0;
        let below = |low: u16, high: u16| {
            let (least, greatest) = (low & low.wrapping_neg(), (high + 1).next_power_of_two() >> 1);
            within_class || low != 0 && least < greatest && least | greatest != Self::ZERO.bits()
        };
        let outcomes = [
            (None, (self | rhs).intersects(Self::NAN)),
            (Some(Ordering::Equal), left & right != 0),
            (Some(Ordering::Less), below(left, right)),
            (Some(Ordering::Greater), below(right, left)),
        ];
        let mut results = outcomes.into_iter().filter(|o| o.1).map(|(order, _)| predicate.holds_for(order));
        let first = results.next()?;
        results.all(|result| result == first).then_some(first)
    }
}
