//! The IR's operations and flags as rules see them, for every graph that uses the IR's vocabulary.

use quillon_ir::{self as ir, BinaryOp, CastOp, Const, Intrinsic};

use crate::{Flags, Op};

macro_rules! operations {
    ($($variant:ident($group:ident): $($theirs:ident $ours:ident),*;)* [Intrinsic]: $($intrinsic:ident $rule:ident),*) => {
        impl Op {
            /// An operation of the IR; [`Op::Opaque`] if rules cannot speak of it.
            #[inline]
            pub fn of(op: ir::Op) -> Self {
                match op {
                    $($(ir::Op::$variant($group::$theirs) => Self::$ours,)*)*
                    $(ir::Op::Intrinsic(Intrinsic::$intrinsic, _) => Self::$rule,)*
                    ir::Op::ICmp(predicate) => Self::icmp(predicate),
                    ir::Op::FCmp(predicate) => Self::fcmp(predicate),
                    ir::Op::Select => Self::Select,
                    ir::Op::FNeg => Self::FNeg,
                    _ => Self::Opaque,
                }
            }

            /// The IR's operation for this one, if it has one.
            pub fn to_ir(self) -> Option<ir::Op> {
                Some(match self {
                    $($(Self::$ours => ir::Op::$variant($group::$theirs),)*)*
                    $(Self::$rule => ir::Op::intrinsic(Intrinsic::$intrinsic),)*
                    Self::Select => ir::Op::Select,
                    Self::FNeg => ir::Op::FNeg,
                    _ => return self.int_predicate().map(ir::Op::ICmp).or(self.float_predicate().map(ir::Op::FCmp)),
                })
            }
        }
    };
}

operations! {
    Binary(BinaryOp): Add Add, Sub Sub, Mul Mul, UDiv UDiv, SDiv SDiv, URem URem, SRem SRem, Shl Shl, LShr LShr,
        AShr AShr, And And, Or Or, Xor Xor, FAdd FAdd, FSub FSub, FMul FMul, FDiv FDiv;
    Cast(CastOp): Trunc Trunc, ZExt ZExt, SExt SExt;
    [Intrinsic]: UMin UMin, UMax UMax, SMin SMin, SMax SMax, UAddSat UAddSat, USubSat USubSat, SAddSat SAddSat,
        SSubSat SSubSat, Abs Abs, Ctlz Ctlz, Cttz Cttz, Ctpop Ctpop, Bswap BSwap, BitReverse BitReverse,
        Fshl FShl, Fshr FShr, FAbs FAbs
}

const FLAGS: [(ir::Flags, Flags); 13] = [
    (ir::Flags::NUW, Flags::NUW),
    (ir::Flags::NSW, Flags::NSW),
    (ir::Flags::EXACT, Flags::EXACT),
    (ir::Flags::DISJOINT, Flags::DISJOINT),
    (ir::Flags::NNEG, Flags::NNEG),
    (ir::Flags::SAMESIGN, Flags::SAMESIGN),
    (ir::Flags::NNAN, Flags::NNAN),
    (ir::Flags::NINF, Flags::NINF),
    (ir::Flags::NSZ, Flags::NSZ),
    (ir::Flags::ARCP, Flags::ARCP),
    (ir::Flags::CONTRACT, Flags::CONTRACT),
    (ir::Flags::AFN, Flags::AFN),
    (ir::Flags::REASSOC, Flags::REASSOC),
];

/// The flag that an intrinsic takes as its second argument instead.
#[inline]
fn flag_argument(op: Op) -> Option<Flags> {
    match op {
        Op::Abs => Some(Flags::NSW),
        Op::Ctlz | Op::Cttz => Some(Flags::ZERO_POISON),
        _ => None,
    }
}

impl Flags {
    /// The flags of an operation of the IR, for which `second_is_true` looks at the second operand.
    #[inline]
    pub fn of(op: Op, flags: ir::Flags, second_is_true: impl FnOnce() -> bool) -> Self {
        match flag_argument(op) {
            Some(flag) if second_is_true() => flag,
            _ if flags.is_empty() => Self::NONE,
            _ => {
                FLAGS.iter().filter(|pair| flags.contains(pair.0)).fold(Self::NONE, |all, pair| all | pair.1)
            }
        }
    }

    /// The IR's flags for `op`, and the second operand, if that is where the IR has its flag.
    pub fn to_ir(self, op: Op) -> (ir::Flags, Option<Const>) {
        match flag_argument(op) {
            Some(flag) => (ir::Flags::empty(), Some(Const::bool(self.contains(flag)))),
            None => (FLAGS.iter().filter(|pair| self.contains(pair.1)).map(|pair| pair.0).collect(), None),
        }
    }
}
