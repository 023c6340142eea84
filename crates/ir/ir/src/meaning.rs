//! Which arithmetic each instruction and intrinsic stands for. The folder, the interpreter and the
//! analyses all read this one table.

use quillon_arith::Signedness::{Signed, Unsigned};
use quillon_arith::{
    ApFloat, Fault, FixedPoint, FloatBinary, FloatClasses, FloatUnary, IntBinary, IntCast, IntFlags,
    IntUnary, Number, NumberType, Operation, OverflowOp, Rounding,
};

use crate::{BinaryOp, CastOp, Const, ConstData, Context, Flags, Function, Inst, Intrinsic, Op, Type};

/// What happens to one lane, with the instruction's promises.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct LaneOp {
    /// The operation, which takes the instruction's first operands.
    pub operation: Operation,
    /// The promises about integers.
    pub flags: IntFlags,
    /// The classes that make the result poison, in an operand or in the result.
    pub excluded: FloatClasses,
}

impl LaneOp {
    /// Computes one lane, of type `result`.
    pub fn eval(self, operands: &[Number], result: NumberType) -> Result<Number, Fault> {
        let result = self.operation.eval(operands, result, self.flags)?;
        let excluded =
            |number: &Number| matches!(number, Number::Float(x) if self.excluded.contains(x.class()));
        if !self.excluded.is_empty() && operands.iter().chain([&result]).any(excluded) {
            return Err(Fault::Poison);
        }
        Ok(result)
    }
}

/// How an operation on numbers applies to vectors. A poison operand lane makes what depends on it poison.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Meaning {
    /// Each lane of the result comes from that lane of the operands; a scalar operand serves every lane.
    Lanewise(LaneOp),
    /// A structure of two lanewise results.
    Pair([LaneOp; 2]),
    /// All the lanes of all the operands, combined from the left.
    Reduce(LaneOp),
}

impl Flags {
    /// The promises about integer operands.
    #[inline]
    pub const fn int_flags(self) -> IntFlags {
        const _: () = assert!(Flags::SAMESIGN.bits() == IntFlags::SAMESIGN.bits() as u16);
        IntFlags::from_bits_retain(self.bits() as u8 & (IntFlags::NONZERO.bits() - 1))
    }

    /// The float classes that `nnan` and `ninf` rule out.
    #[inline]
    pub fn excluded_classes(self) -> FloatClasses {
        let when = |flag, classes| if self.contains(flag) { classes } else { FloatClasses::empty() };
        when(Self::NNAN, FloatClasses::NAN) | when(Self::NINF, FloatClasses::INF)
    }
}

impl BinaryOp {
    /// What it computes.
    #[inline]
    pub const fn operation(self) -> Operation {
        use Operation::{FloatBinary as Float, IntBinary as Int};
        match self {
            Self::FAdd => Float(FloatBinary::Add),
            Self::FSub => Float(FloatBinary::Sub),
            Self::FMul => Float(FloatBinary::Mul),
            Self::FDiv => Float(FloatBinary::Div),
            Self::FRem => Float(FloatBinary::Rem),
            // The integer operations of both enums start alike; a test pins that.
            _ => Int(IntBinary::ALL[self as usize]),
        }
    }

    /// What it computes, if it works on integers.
    #[inline]
    pub const fn int_op(self) -> Option<IntBinary> {
        if let Operation::IntBinary(op) = self.operation() { Some(op) } else { None }
    }
}

impl CastOp {
    /// What it computes; `None` for bitcasts and casts of pointers.
    #[inline]
    pub const fn operation(self) -> Option<Operation> {
        Some(match self {
            Self::Trunc => Operation::IntCast(IntCast::Trunc),
            Self::ZExt => Operation::IntCast(IntCast::ZExt),
            Self::SExt => Operation::IntCast(IntCast::SExt),
            Self::FpToUi => Operation::FloatToInt(Unsigned),
            Self::FpToSi => Operation::FloatToInt(Signed),
            Self::UiToFp => Operation::IntToFloat(Unsigned),
            Self::SiToFp => Operation::IntToFloat(Signed),
            Self::FpTrunc | Self::FpExt => Operation::FloatConvert,
            Self::PtrToInt | Self::PtrToAddr | Self::IntToPtr | Self::Bitcast | Self::AddrSpaceCast => {
                return None;
            }
        })
    }
}

impl Intrinsic {
    /// The check that a `with.overflow` intrinsic makes.
    #[inline]
    pub const fn overflow_op(self) -> Option<OverflowOp> {
        Some(match self {
            Self::UAddOverflow => OverflowOp::UAdd,
            Self::SAddOverflow => OverflowOp::SAdd,
            Self::USubOverflow => OverflowOp::USub,
            Self::SSubOverflow => OverflowOp::SSub,
            Self::UMulOverflow => OverflowOp::UMul,
            Self::SMulOverflow => OverflowOp::SMul,
            _ => return None,
        })
    }

    /// The operation that a `vector.reduce` intrinsic combines lanes with.
    pub const fn reduction(self) -> Option<Operation> {
        use Operation::{FloatBinary as Float, IntBinary as Int};
        Some(match self {
            Self::ReduceAdd => Int(IntBinary::Add),
            Self::ReduceMul => Int(IntBinary::Mul),
            Self::ReduceAnd => Int(IntBinary::And),
            Self::ReduceOr => Int(IntBinary::Or),
            Self::ReduceXor => Int(IntBinary::Xor),
            Self::ReduceSMax => Int(IntBinary::SMax),
            Self::ReduceSMin => Int(IntBinary::SMin),
            Self::ReduceUMax => Int(IntBinary::UMax),
            Self::ReduceUMin => Int(IntBinary::UMin),
            Self::ReduceFAdd => Float(FloatBinary::Add),
            Self::ReduceFMul => Float(FloatBinary::Mul),
            Self::ReduceFMax => Float(FloatBinary::MaxNum),
            Self::ReduceFMin => Float(FloatBinary::MinNum),
            Self::ReduceFMaximum => Float(FloatBinary::Maximum),
            Self::ReduceFMinimum => Float(FloatBinary::Minimum),
            _ => return None,
        })
    }

    /// What it computes in each lane. `immediate` gives the constant argument at a position.
    pub fn lanewise(self, immediate: impl Fn(usize) -> u64) -> Option<(Operation, IntFlags)> {
        use Operation::{FloatBinary as Float, FloatUnary as Unary, IntBinary as Int};
        let promising = |op, flag| {
            Some((Operation::IntUnary(op), if immediate(1) == 0 { IntFlags::empty() } else { flag }))
        };
        let fixed = |divide, signedness, saturating| {
            Operation::Fixed(FixedPoint { divide, signedness, saturating }, immediate(2) as u32)
        };
        let operation = match self {
            Self::Abs => return promising(IntUnary::Abs, IntFlags::NSW),
            Self::Ctlz => return promising(IntUnary::LeadingZeros, IntFlags::NONZERO),
            Self::Cttz => return promising(IntUnary::TrailingZeros, IntFlags::NONZERO),
            Self::Ctpop => Operation::IntUnary(IntUnary::CountOnes),
            Self::Bswap => Operation::IntUnary(IntUnary::SwapBytes),
            Self::BitReverse => Operation::IntUnary(IntUnary::ReverseBits),
            Self::SMax => Int(IntBinary::SMax),
            Self::SMin => Int(IntBinary::SMin),
            Self::UMax => Int(IntBinary::UMax),
            Self::UMin => Int(IntBinary::UMin),
            Self::SAddSat => Int(IntBinary::SAddSat),
            Self::UAddSat => Int(IntBinary::UAddSat),
            Self::SSubSat => Int(IntBinary::SSubSat),
            Self::USubSat => Int(IntBinary::USubSat),
            Self::SShlSat => Int(IntBinary::SShlSat),
            Self::UShlSat => Int(IntBinary::UShlSat),
            Self::ClMul => Int(IntBinary::CarrylessMul),
            Self::SCmp => Operation::ThreeWay(Signed),
            Self::UCmp => Operation::ThreeWay(Unsigned),
            Self::Fshl => Operation::FunnelLeft,
            Self::Fshr => Operation::FunnelRight,
            Self::SMulFix => fixed(false, Signed, false),
            Self::UMulFix => fixed(false, Unsigned, false),
            Self::SMulFixSat => fixed(false, Signed, true),
            Self::UMulFixSat => fixed(false, Unsigned, true),
            Self::SDivFix => fixed(true, Signed, false),
            Self::UDivFix => fixed(true, Unsigned, false),
            Self::SDivFixSat => fixed(true, Signed, true),
            Self::UDivFixSat => fixed(true, Unsigned, true),
            Self::Sqrt => Unary(FloatUnary::Sqrt),
            Self::FAbs => Unary(FloatUnary::Abs),
            Self::Floor => Unary(FloatUnary::Floor),
            Self::Ceil => Unary(FloatUnary::Ceil),
            Self::Trunc => Unary(FloatUnary::Trunc),
            Self::Round => Unary(FloatUnary::Round),
            Self::Rint | Self::NearbyInt | Self::RoundEven => Unary(FloatUnary::RoundEven),
            Self::Canonicalize => Unary(FloatUnary::Canonicalize),
            Self::CopySign => Float(FloatBinary::CopySign),
            Self::MinNum => Float(FloatBinary::MinNum),
            Self::MaxNum => Float(FloatBinary::MaxNum),
            Self::Minimum => Float(FloatBinary::Minimum),
            Self::Maximum => Float(FloatBinary::Maximum),
            Self::MinimumNum => Float(FloatBinary::MinimumNum),
            Self::MaximumNum => Float(FloatBinary::MaximumNum),
            Self::Fma | Self::FMulAdd => Operation::MulAdd,
            Self::PowI => Operation::Powi,
            Self::Ldexp => Operation::Ldexp,
            Self::LRint | Self::LLRint => Operation::RoundToInt(Rounding::NearestEven),
            Self::LRound | Self::LLRound => Operation::RoundToInt(Rounding::NearestAway),
            Self::FpToSiSat => Operation::FloatToIntSaturating(Signed),
            Self::FpToUiSat => Operation::FloatToIntSaturating(Unsigned),
            Self::IsFpClass => Operation::IsClass(FloatClasses::from_bits_truncate(immediate(1) as u16)),
            _ => return None,
        };
        Some((operation, IntFlags::empty()))
    }
}

impl Op {
    /// What it computes, if it is pure arithmetic. `immediate` gives the constant argument at a position.
    ///
    /// An `icmp` of pointers has the meaning of one on their addresses.
    #[inline]
    pub fn meaning(self, flags: Flags, immediate: impl Fn(usize) -> u64) -> Option<Meaning> {
        let lane =
            |operation| LaneOp { operation, flags: flags.int_flags(), excluded: flags.excluded_classes() };
        Some(Meaning::Lanewise(match self {
            Self::Binary(op) => lane(op.operation()),
            Self::FNeg => lane(Operation::FloatUnary(FloatUnary::Neg)),
            Self::Cast(op) => lane(op.operation()?),
            Self::ICmp(predicate) => lane(Operation::IntCompare(predicate)),
            Self::FCmp(predicate) => lane(Operation::FloatCompare(predicate)),
            Self::Intrinsic(Intrinsic::Frexp, _) => {
                return Some(Meaning::Pair([Operation::FrexpFraction, Operation::FrexpExponent].map(lane)));
            }
            Self::Intrinsic(intrinsic, _) => match (intrinsic.lanewise(immediate), intrinsic.overflow_op()) {
                (Some((operation, flags)), _) => LaneOp { flags, ..lane(operation) },
                (_, Some(op)) => {
                    let parts = [Operation::IntBinary(op.wrapping()), Operation::Overflows(op)];
                    return Some(Meaning::Pair(parts.map(lane)));
                }
                _ => return Some(Meaning::Reduce(lane(intrinsic.reduction()?))),
            },
            _ => return None,
        }))
    }
}

impl Function {
    /// What an instruction computes, if it is pure arithmetic.
    #[inline]
    pub fn meaning(&self, cx: &Context, inst: Inst) -> Option<Meaning> {
        let immediate = |index| self.operand(inst, index).as_const().and_then(|c| cx.as_u64(c)).unwrap_or(0);
        self.op(inst).meaning(self.flags(inst), immediate)
    }
}

impl Type {
    /// The type of an integer or float, or of the lanes of a vector of them.
    #[inline]
    pub fn number_type(self) -> Option<NumberType> {
        self.int_bits().map(NumberType::Int).or_else(|| self.float_format().map(NumberType::Float))
    }
}

/// Constants as numbers.
impl Context {
    /// A scalar float's value.
    #[inline]
    pub fn as_float(&self, constant: Const) -> Option<ApFloat> {
        match self.pooled_data(constant)? {
            &ConstData::Float(ty, bits) => Some(ApFloat::from_bits(ty.float_format()?, bits)),
            _ => None,
        }
    }

    /// A scalar integer's or float's value.
    #[inline]
    pub fn as_number(&self, constant: Const) -> Option<Number> {
        self.as_int(constant).map(Number::Int).or_else(|| self.as_float(constant).map(Number::Float))
    }

    /// The scalar constant for a number.
    #[inline]
    pub fn number(&self, number: &Number) -> Const {
        match number {
            Number::Int(value) => self.ap_int(Type::int(value.width()), value),
            Number::Float(value) => self.float(Type::float(value.format()), value.to_bits()),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn integer_operations_and_flags_map_to_their_namesakes() {
        for &op in BinaryOp::ALL.iter().filter(|op| !op.is_float()) {
            assert_eq!(format!("{:?}", op.int_op().unwrap()), format!("{op:?}"));
        }
        for (name, flag) in Flags::all().iter_names().take(6) {
            assert_eq!(Some(flag.int_flags()), IntFlags::from_name(name));
        }
    }
}
