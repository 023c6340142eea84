//! Evaluates the constant expressions of rules.

use quillon_arith::{ApInt, IntBinary, IntFlags, IntUnary, OverflowOp};

use crate::Op;

/// A number written in a rule, if it fits the width as either signed or unsigned.
#[inline]
pub(crate) fn literal(value: i64, width: u32) -> Option<ApInt> {
    let fits = width >= 63 || (-(1 << (width - 1))..1 << width).contains(&value);
    fits.then(|| ApInt::from_i64(width, value))
}

/// A number of bits, if it fits the width.
pub(crate) fn count(bits: u32, width: u32) -> Option<ApInt> {
    literal(bits.into(), width)
}

/// Lists the operations that are one of `arith`'s, in both directions.
macro_rules! correspondence {
    ($arith:ident $to:ident $from:ident: $($op:ident $other:ident),*) => {
        impl Op {
            #[doc = concat!("The operation as an [`", stringify!($arith), "`].")]
            #[inline]
            pub const fn $to(self) -> Option<$arith> {
                match self {
                    $(Self::$op => Some($arith::$other),)*
                    _ => None,
                }
            }

            #[doc = concat!("The operation for an [`", stringify!($arith), "`]; opaque if rules have none.")]
            #[inline]
            pub fn $from(op: $arith) -> Self {
                match op {
                    $(_ if op == $arith::$other => Self::$op,)*
                    _ => Self::Opaque,
                }
            }
        }
    };
}

correspondence!(IntBinary int_binary from_int_binary: Add Add, Sub Sub, Mul Mul, UDiv UDiv, SDiv SDiv,
    URem URem, SRem SRem, Shl Shl, LShr LShr, AShr AShr, And And, Or Or, Xor Xor, UMin UMin, UMax UMax,
    SMin SMin, SMax SMax, UAddSat UAddSat, SAddSat SAddSat, USubSat USubSat, SSubSat SSubSat);
correspondence!(IntUnary int_unary from_int_unary: Abs Abs, Ctpop CountOnes, Ctlz LeadingZeros,
    Cttz TrailingZeros, BSwap SwapBytes, BitReverse ReverseBits);
correspondence!(OverflowOp overflow from_overflow: UAddO UAdd, SAddO SAdd, USubO USub, SSubO SSub,
    UMulO UMul, SMulO SMul);

/// The value of an operation, unless it is poison or undefined. `operand` evaluates one by its position.
pub(crate) fn compute(op: Op, width: u32, mut operand: impl FnMut(usize) -> Option<ApInt>) -> Option<ApInt> {
    let a = operand(0)?;
    if let Some(op) = op.int_binary() {
        return op.eval(&a, &operand(1)?, IntFlags::empty()).ok();
    }
    if let Some(predicate) = op.int_predicate() {
        return Some(ApInt::from_bool(a.compare(predicate, &operand(1)?)));
    }
    if let Some(op) = op.overflow() {
        return Some(ApInt::from_bool(op.eval(&a, &operand(1)?).1));
    }
    Some(match op {
        Op::ZExt | Op::SExt | Op::Trunc if width <= a.width() => a.trunc(width),
        Op::ZExt | Op::Trunc => a.zext(width),
        Op::SExt => a.sext(width),
        Op::Select => {
            let (yes, no) = (operand(1)?, operand(2)?);
            if a.is_one() { yes } else { no }
        }
        Op::FShl => a.funnel_left(&operand(1)?, operand(2)?.modulo(width)),
        Op::FShr => a.funnel_right(&operand(1)?, operand(2)?.modulo(width)),
        _ => op.int_unary()?.eval(&a, IntFlags::empty()).ok()?,
    })
}
