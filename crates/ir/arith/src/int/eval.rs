//! The integer operations by name, with the cases that are poison or undefined.

use super::ApInt;
use super::Signedness::{self, Signed, Unsigned};

/// Why an operation has no ordinary result.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Fault {
    /// The result is poison.
    Poison,
    /// Executing the operation is undefined behaviour.
    Undefined,
}

bitflags::bitflags! {
    /// Promises about an operation's operands. A broken promise makes the result poison; an operation
    /// ignores the flags that do not concern it.
    #[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
    pub struct IntFlags: u8 {
        /// No unsigned wrap: add, sub, mul, shl, trunc, neg.
        const NUW = 1;
        /// No signed wrap: add, sub, mul, shl, trunc, neg, abs.
        const NSW = 2;
        /// A division or right shift discards nothing.
        const EXACT = 4;
        /// The operands of an `or` share no set bit.
        const DISJOINT = 8;
        /// The operand of a zero extension or unsigned conversion is not negative.
        const NNEG = 16;
        /// The operands of a comparison have the same sign.
        const SAMESIGN = 32;
        /// The operand of a leading or trailing zero count is not zero.
        const NONZERO = 64;
    }
}

impl IntFlags {
    /// `NUW` or `NSW`.
    pub const fn no_wrap(signedness: Signedness) -> Self {
        match signedness {
            Unsigned => Self::NUW,
            Signed => Self::NSW,
        }
    }

    /// Poison if `flag` is promised and `broken` says that it does not hold.
    #[inline]
    pub(crate) fn check(self, flag: Self, broken: impl FnOnce() -> bool) -> Result<(), Fault> {
        if self.contains(flag) && broken() { Err(Fault::Poison) } else { Ok(()) }
    }
}

/// An operation that reports whether it wrapped.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum OverflowOp {
    /// Unsigned addition.
    UAdd,
    /// Signed addition.
    SAdd,
    /// Unsigned subtraction.
    USub,
    /// Signed subtraction.
    SSub,
    /// Unsigned multiplication.
    UMul,
    /// Signed multiplication.
    SMul,
}

impl OverflowOp {
    /// Every operation.
    pub const ALL: [Self; 6] = [Self::UAdd, Self::SAdd, Self::USub, Self::SSub, Self::UMul, Self::SMul];

    /// The overflow check for an add, sub or mul.
    #[inline]
    pub fn new(op: IntBinary, signedness: Signedness) -> Option<Self> {
        Self::ALL.into_iter().find(|check| check.wrapping() == op && check.signedness() == signedness)
    }

    /// The operation that gives the wrapped result.
    pub const fn wrapping(self) -> IntBinary {
        match self {
            Self::UAdd | Self::SAdd => IntBinary::Add,
            Self::USub | Self::SSub => IntBinary::Sub,
            Self::UMul | Self::SMul => IntBinary::Mul,
        }
    }

    /// How the operands are read.
    pub const fn signedness(self) -> Signedness {
        match self {
            Self::UAdd | Self::USub | Self::UMul => Unsigned,
            Self::SAdd | Self::SSub | Self::SMul => Signed,
        }
    }

    /// The wrapped result, and whether it differs from the true one.
    #[inline]
    pub fn eval(self, a: &ApInt, b: &ApInt) -> (ApInt, bool) {
        let result = match self {
            Self::UAdd | Self::SAdd => a + b,
            Self::USub | Self::SSub => a - b,
            Self::UMul | Self::SMul => a * b,
        };
        let overflow = match self {
            Self::UAdd => result.ult(a),
            Self::USub => a.ult(b),
            Self::SAdd => ((a ^ &result) & (b ^ &result)).is_negative(),
            Self::SSub => ((a ^ b) & (a ^ &result)).is_negative(),
            Self::UMul | Self::SMul => !a.widening_mul(b, self.signedness()).fits(a.width, self.signedness()),
        };
        (result, overflow)
    }

    /// The result, unless it wraps.
    #[inline]
    pub fn checked(self, a: &ApInt, b: &ApInt) -> Option<ApInt> {
        let (result, overflow) = self.eval(a, b);
        (!overflow).then_some(result)
    }

    /// The representable value nearest to the true result.
    pub fn saturating(self, a: &ApInt, b: &ApInt) -> ApInt {
        self.checked(a, b).unwrap_or_else(|| limit(a.width, self.signedness(), self.overflows_low(a, b)))
    }

    /// Whether an overflow on these operands is past the least value rather than the greatest.
    pub(crate) fn overflows_low(self, a: &ApInt, b: &ApInt) -> bool {
        match self {
            Self::UAdd | Self::UMul => false,
            Self::USub => true,
            Self::SAdd | Self::SSub => a.is_negative(),
            Self::SMul => a.is_negative() != b.is_negative(),
        }
    }
}

fn limit(width: u32, signedness: Signedness, low: bool) -> ApInt {
    if low { ApInt::min_value(width, signedness) } else { ApInt::max_value(width, signedness) }
}

/// An operation on two integers of one width that gives a third.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[repr(u8)]
pub enum IntBinary {
    /// Wrapping addition.
    Add,
    /// Wrapping subtraction.
    Sub,
    /// Wrapping multiplication.
    Mul,
    /// Unsigned division; undefined by zero.
    UDiv,
    /// Signed division; undefined by zero and on overflow.
    SDiv,
    /// Unsigned remainder; undefined by zero.
    URem,
    /// Signed remainder; undefined where the division is.
    SRem,
    /// Left shift. Like every shift, poison for an amount of the width or more.
    Shl,
    /// Right shift that fills with zeros.
    LShr,
    /// Right shift that fills with the sign.
    AShr,
    /// Bitwise and.
    And,
    /// Bitwise or.
    Or,
    /// Bitwise exclusive or.
    Xor,
    /// Unsigned minimum.
    UMin,
    /// Unsigned maximum.
    UMax,
    /// Signed minimum.
    SMin,
    /// Signed maximum.
    SMax,
    /// Unsigned saturating addition.
    UAddSat,
    /// Signed saturating addition.
    SAddSat,
    /// Unsigned saturating subtraction.
    USubSat,
    /// Signed saturating subtraction.
    SSubSat,
    /// Unsigned saturating left shift.
    UShlSat,
    /// Signed saturating left shift.
    SShlSat,
    /// The high half of the unsigned product.
    UMulHigh,
    /// The high half of the signed product.
    SMulHigh,
    /// The distance between unsigned values.
    UAbsDiff,
    /// The distance between signed values, as an unsigned number.
    SAbsDiff,
    /// Left rotation, modulo the width.
    RotateLeft,
    /// Right rotation, modulo the width.
    RotateRight,
    /// The low half of the carry-less product.
    CarrylessMul,
}

impl IntBinary {
    /// Every operation.
    #[rustfmt::skip]
    pub const ALL: [Self; 30] = {
        use IntBinary::*;
        [
            Add, Sub, Mul, UDiv, SDiv, URem, SRem, Shl, LShr, AShr, And, Or, Xor, UMin, UMax, SMin, SMax,
            UAddSat, SAddSat, USubSat, SSubSat, UShlSat, SShlSat, UMulHigh, SMulHigh, UAbsDiff, SAbsDiff,
            RotateLeft, RotateRight, CarrylessMul,
        ]
    };

    /// Whether the operands may be exchanged.
    pub const fn is_commutative(self) -> bool {
        use IntBinary::*;
        self.is_associative() || matches!(self, SAddSat | UMulHigh | SMulHigh | UAbsDiff | SAbsDiff)
    }

    /// Whether a chain may be regrouped, flags aside.
    pub const fn is_associative(self) -> bool {
        use IntBinary::*;
        matches!(self, Add | Mul | And | Or | Xor | UMin | UMax | SMin | SMax | UAddSat | CarrylessMul)
    }

    /// Whether this is a division or a remainder: the operations that can be undefined.
    pub const fn is_division(self) -> bool {
        matches!(self, Self::UDiv | Self::SDiv | Self::URem | Self::SRem)
    }

    /// Whether the right operand is an amount that must be below the width.
    pub const fn is_shift(self) -> bool {
        matches!(self, Self::Shl | Self::LShr | Self::AShr | Self::UShlSat | Self::SShlSat)
    }

    /// How the operands are read; unsigned where it makes no difference.
    pub const fn signedness(self) -> Signedness {
        use IntBinary::*;
        match self {
            SDiv | SRem | AShr | SMin | SMax | SAddSat | SSubSat | SShlSat | SMulHigh | SAbsDiff => Signed,
            _ => Unsigned,
        }
    }

    /// The right operand that leaves every left operand as it is.
    pub fn identity(self, width: u32) -> Option<ApInt> {
        use IntBinary::*;
        match self {
            Mul | UDiv | CarrylessMul => Some(ApInt::one(width)),
            SDiv => (width > 1).then(|| ApInt::one(width)),
            And | UMin | SMin => Some(ApInt::max_value(width, self.signedness())),
            SMax => Some(ApInt::signed_min(width)),
            URem | SRem | UMulHigh | SMulHigh | SAbsDiff => None,
            Add | Sub | Shl | LShr | AShr | Or | Xor | UMax | UAddSat | SAddSat | USubSat | SSubSat
            | UShlSat | SShlSat | UAbsDiff | RotateLeft | RotateRight => Some(ApInt::zero(width)),
        }
    }

    /// The operand that is the result whatever the other one is.
    pub fn absorbing(self, width: u32) -> Option<ApInt> {
        use IntBinary::*;
        match self {
            Mul | And | UMin | UMulHigh | SMulHigh | CarrylessMul => Some(ApInt::zero(width)),
            Or | UMax | SMax | UAddSat => Some(ApInt::max_value(width, self.signedness())),
            SMin => Some(ApInt::signed_min(width)),
            _ => None,
        }
    }

    /// Computes `a op b`.
    pub fn eval(self, a: &ApInt, b: &ApInt, flags: IntFlags) -> Result<ApInt, Fault> {
        use IntBinary::*;
        let (width, signedness) = (a.width, self.signedness());
        let wrapping = |unsigned: OverflowOp, signed: OverflowOp| {
            flags.check(IntFlags::NUW, || unsigned.eval(a, b).1)?;
            flags.check(IntFlags::NSW, || signed.eval(a, b).1)
        };
        Ok(match self {
            Add => wrapping(OverflowOp::UAdd, OverflowOp::SAdd).map(|()| a + b)?,
            Sub => wrapping(OverflowOp::USub, OverflowOp::SSub).map(|()| a - b)?,
            Mul => wrapping(OverflowOp::UMul, OverflowOp::SMul).map(|()| a * b)?,
            UDiv | SDiv | URem | SRem => self.divide(a, b, flags)?,
            Shl | LShr | AShr | UShlSat | SShlSat => self.shift(a, b.clamp_to_u32(width), flags)?,
            And => a & b,
            Or => flags.check(IntFlags::DISJOINT, || a.intersects(b)).map(|()| a | b)?,
            Xor => a ^ b,
            UMin | SMin => a.min(b, signedness),
            UMax | SMax => a.max(b, signedness),
            UAddSat => OverflowOp::UAdd.saturating(a, b),
            SAddSat => OverflowOp::SAdd.saturating(a, b),
            USubSat => OverflowOp::USub.saturating(a, b),
            SSubSat => OverflowOp::SSub.saturating(a, b),
            UMulHigh | SMulHigh => a.widening_mul(b, signedness).extract_bits(width, width),
            UAbsDiff | SAbsDiff => a.max(b, signedness) - a.min(b, signedness),
            RotateLeft => a.rotate_left(b.modulo(width)),
            RotateRight => a.rotate_right(b.modulo(width)),
            CarrylessMul => {
                (0..width).filter(|&i| b.bit(i)).fold(ApInt::zero(width), |sum, i| sum ^ a.shl(i))
            }
        })
    }

    fn divide(self, a: &ApInt, b: &ApInt, flags: IntFlags) -> Result<ApInt, Fault> {
        let quotient = match self.signedness() {
            Unsigned => a.udiv(b),
            Signed if a.is_signed_min() && b.is_all_ones() => None,
            Signed => a.sdiv(b),
        }
        .ok_or(Fault::Undefined)?;
        let remainder = || a - &quotient * b;
        if matches!(self, Self::URem | Self::SRem) {
            return Ok(remainder());
        }
        flags.check(IntFlags::EXACT, || !remainder().is_zero())?;
        Ok(quotient)
    }

    fn shift(self, a: &ApInt, amount: u32, flags: IntFlags) -> Result<ApInt, Fault> {
        if amount >= a.width {
            return Err(Fault::Poison);
        }
        let wraps = |signedness| !a.fits(a.width - amount, signedness);
        match self {
            Self::LShr | Self::AShr => {
                flags.check(IntFlags::EXACT, || a.trailing_zeros() < amount)?;
                return Ok(if self == Self::LShr { a.lshr(amount) } else { a.ashr(amount) });
            }
            Self::Shl => {
                flags.check(IntFlags::NUW, || wraps(Unsigned))?;
                flags.check(IntFlags::NSW, || wraps(Signed))?;
            }
            _ if wraps(self.signedness()) => {
                return Ok(limit(a.width, self.signedness(), self == Self::SShlSat && a.is_negative()));
            }
            _ => {}
        }
        Ok(a.shl(amount))
    }

    /// A lower bound on the sign bits of the result, from lower bounds for the operands and the right
    /// operand's value if it is constant.
    pub fn sign_bits(self, width: u32, lhs: u32, rhs: u32, constant: Option<&ApInt>) -> u32 {
        use IntBinary::*;
        let amount = constant.map(|amount| amount.clamp_to_u32(width));
        let positive = constant.filter(|divisor| divisor.is_positive());
        let bits = match self {
            And | Or | Xor | UMin | UMax | SMin | SMax => lhs.min(rhs),
            Add | Sub | SAddSat | SSubSat => lhs.min(rhs) - 1,
            Mul => (lhs + rhs).saturating_sub(width + 1),
            AShr => lhs + amount.unwrap_or(0),
            Shl => lhs.saturating_sub(amount.unwrap_or(width)),
            SDiv => positive.map_or(lhs - 1, |divisor| lhs + divisor.active_bits() - 1),
            SRem => lhs.max(rhs),
            _ => 1,
        };
        bits.clamp(1, width)
    }
}

/// An operation on one integer that gives another of the same width.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[repr(u8)]
pub enum IntUnary {
    /// Wrapping negation.
    Neg,
    /// Bitwise complement.
    Not,
    /// Magnitude; with `NSW`, poison for the most negative value.
    Abs,
    /// The number of set bits.
    CountOnes,
    /// The number of leading zeros; with `NONZERO`, poison for zero.
    LeadingZeros,
    /// The number of trailing zeros; with `NONZERO`, poison for zero.
    TrailingZeros,
    /// The bytes in reverse order.
    SwapBytes,
    /// The bits in reverse order.
    ReverseBits,
}

impl IntUnary {
    /// Every operation.
    pub const ALL: [Self; 8] = {
        use IntUnary::*;
        [Neg, Not, Abs, CountOnes, LeadingZeros, TrailingZeros, SwapBytes, ReverseBits]
    };

    /// Computes `op a`.
    pub fn eval(self, a: &ApInt, flags: IntFlags) -> Result<ApInt, Fault> {
        let count = |count: u32| ApInt::new(a.width, count.into());
        let non_zero = || flags.check(IntFlags::NONZERO, || a.is_zero());
        Ok(match self {
            Self::Neg => IntBinary::Sub.eval(&count(0), a, flags)?,
            Self::Not => !a,
            Self::Abs => flags.check(IntFlags::NSW, || a.is_signed_min()).map(|()| a.abs())?,
            Self::CountOnes => count(a.count_ones()),
            Self::LeadingZeros => non_zero().map(|()| count(a.leading_zeros()))?,
            Self::TrailingZeros => non_zero().map(|()| count(a.trailing_zeros()))?,
            Self::SwapBytes => a.swap_bytes(),
            Self::ReverseBits => a.reverse_bits(),
        })
    }
}

/// A change of integer width.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[repr(u8)]
pub enum IntCast {
    /// Keeps the low bits.
    Trunc,
    /// Extends with zeros.
    ZExt,
    /// Extends with the sign.
    SExt,
}

impl IntCast {
    /// Converts `a` to `width` bits.
    pub fn eval(self, a: &ApInt, width: u32, flags: IntFlags) -> Result<ApInt, Fault> {
        match self {
            Self::Trunc => {
                flags.check(IntFlags::NUW, || !a.fits(width, Unsigned))?;
                flags.check(IntFlags::NSW, || !a.fits(width, Signed))?;
            }
            Self::ZExt => flags.check(IntFlags::NNEG, || a.is_negative())?,
            Self::SExt => return Ok(a.sext(width)),
        }
        Ok(a.zext(width))
    }
}

/// A fixed-point multiplication or division.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct FixedPoint {
    /// Division rather than multiplication.
    pub divide: bool,
    /// How the operands are read.
    pub signedness: Signedness,
    /// Whether overflow clamps; otherwise it is undefined.
    pub saturating: bool,
}

impl FixedPoint {
    /// Computes the result for operands with `scale` fraction bits. The IR lets an inexact result round
    /// either way; this rounds down.
    pub fn eval(self, a: &ApInt, b: &ApInt, scale: u32) -> Result<ApInt, Fault> {
        let wide = 2 * a.width + 2;
        let (x, y) = (a.extend(wide, self.signedness), b.extend(wide, self.signedness));
        let exact = if self.divide {
            x.shl(scale).div_floor(&y, Signed).ok_or(Fault::Undefined)?
        } else {
            (x * y).ashr(scale)
        };
        if !self.saturating && !exact.fits(a.width, self.signedness) {
            return Err(Fault::Undefined);
        }
        Ok(exact.trunc_saturating(a.width, self.signedness))
    }
}
