//! The operations that may combine many values in any order.

use quillon_arith::ApFloat;
use quillon_ir::{BinaryOp, Const, Context, Flags, Intrinsic, Op, Type};

/// An associative and commutative operation.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) struct Combiner {
    /// What combines two values.
    pub op: Op,
    /// What combines the lanes of a vector.
    pub reduction: Intrinsic,
}

pub(crate) const SUM: Combiner = Combiner { op: Op::Binary(BinaryOp::Add), reduction: Intrinsic::ReduceAdd };

/// The flags that stay true of an operation whatever the order. Partial sums may overflow where none did.
pub(crate) fn lasting_flags(op: Op, flags: Flags) -> Flags {
    match op {
        Op::Binary(_) | Op::Intrinsic(Intrinsic::FMulAdd, _) => flags - Flags::POISON,
        _ => flags,
    }
}

impl Combiner {
    pub(crate) fn of(op: Op, flags: Flags) -> Option<Self> {
        use Intrinsic::*;
        let reduction = match op {
            Op::Binary(op) if op.is_float() && !flags.contains(Flags::REASSOC) => return None,
            Op::Binary(BinaryOp::Add) => ReduceAdd,
            Op::Binary(BinaryOp::Mul) => ReduceMul,
            Op::Binary(BinaryOp::And) => ReduceAnd,
            Op::Binary(BinaryOp::Or) => ReduceOr,
            Op::Binary(BinaryOp::Xor) => ReduceXor,
            Op::Binary(BinaryOp::FAdd) => ReduceFAdd,
            Op::Binary(BinaryOp::FMul) => ReduceFMul,
            Op::Intrinsic(intrinsic, _) => match intrinsic {
                SMax => ReduceSMax,
                SMin => ReduceSMin,
                UMax => ReduceUMax,
                UMin => ReduceUMin,
                MaxNum => ReduceFMax,
                MinNum => ReduceFMin,
                Maximum => ReduceFMaximum,
                Minimum => ReduceFMinimum,
                // These differ from `maxnum` and `minnum` only in the order of zeros.
                MaximumNum if flags.contains(Flags::NSZ) => ReduceFMax,
                MinimumNum if flags.contains(Flags::NSZ) => ReduceFMin,
                _ => return None,
            },
            _ => return None,
        };
        Some(Self { op: op.as_intrinsic().map_or(op, Op::intrinsic), reduction })
    }

    /// The value that changes nothing; `None` for a minimum or maximum, where repeating a value does no harm.
    pub(crate) fn identity(self, cx: &Context, ty: Type) -> Option<Const> {
        let float = |format, value| cx.float(ty, ApFloat::from_f64(format, value).to_bits());
        let Op::Binary(op) = self.op else { return None };
        Some(match op {
            BinaryOp::FAdd => float(ty.float_format()?, -0.0),
            BinaryOp::FMul => float(ty.float_format()?, 1.0),
            BinaryOp::Mul => cx.int(ty, 1),
            BinaryOp::And => cx.int(ty, -1),
            _ => cx.zero(ty),
        })
    }
}
