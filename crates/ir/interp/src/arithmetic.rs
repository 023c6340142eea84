//! Arithmetic on one lane, where operands may have undef bits and results may be free to vary.

use quillon_arith::{
    ApFloat, ApInt, Fault, FloatBinary, FloatClasses, FloatFormat, FloatUnary, IntBinary, IntFlags, Number,
    NumberType, Operation, Signedness,
};
use quillon_ir::{Flags, LaneOp};

use crate::{Bits, Freedom, Interpreter, Stop, Val};

/// The flags that let a result differ from the exact one by any amount.
const INEXACT: Flags = Flags::REASSOC.union(Flags::ARCP).union(Flags::CONTRACT).union(Flags::AFN);

/// One lane of an operation, with its operands.
pub(crate) struct Lane<'a> {
    pub op: LaneOp,
    pub flags: Flags,
    pub result: NumberType,
    pub operands: Vec<(NumberType, &'a Bits)>,
}

fn outcome(result: Result<Number, Fault>) -> Result<Val, Stop> {
    match result {
        Ok(number) => Ok(number.to_bits().into()),
        Err(Fault::Poison) => Ok(Val::Poison),
        Err(Fault::Undefined) => {
            Err(Stop::undefined("division by zero, or overflow in division or fixed point"))
        }
    }
}

/// Whether every value that the bits allow is a quiet NaN.
fn is_quiet_nan(ty: NumberType, bits: &Bits) -> bool {
    matches!(ty, NumberType::Float(format) if ApFloat::nan(format).to_int_bits().is_subset_of(&bits.value))
}

impl Lane<'_> {
    fn numbers(&self, mut choose: impl FnMut(&Bits) -> ApInt) -> Vec<Number> {
        self.operands.iter().map(|&(ty, bits)| Number::from_bits(ty, &choose(bits))).collect()
    }

    fn eval(&self, choose: impl FnMut(&Bits) -> ApInt) -> Result<Val, Stop> {
        outcome(self.op.eval(&self.numbers(choose), self.result))
    }

    /// Whether it only moves the sign bit, and so keeps NaNs as they are.
    fn is_sign_operation(&self) -> bool {
        use Operation::{FloatBinary as Binary, FloatUnary as Unary};
        matches!(self.op.operation, Unary(FloatUnary::Neg | FloatUnary::Abs) | Binary(FloatBinary::CopySign))
    }

    /// A result that covers all that the operation may give.
    fn cover(&self) -> Result<Val, Stop> {
        let is_settled = |&(ty, bits): &(NumberType, &Bits)| bits.undef.is_zero() || is_quiet_nan(ty, bits);
        if !self.operands.iter().all(is_settled)
            && (!self.is_sign_operation() || !self.op.excluded.is_empty())
        {
            return self.cover_undef();
        }
        let (low, high) =
            (self.eval(|bits| bits.value.clone())?, self.eval(|bits| &bits.value | &bits.undef)?);
        let (Some(low), Some(high)) = (low.as_int(), high.as_int()) else { return Ok(Val::Poison) };
        let numbers = self.numbers(|bits| bits.value.clone());
        let free = match (self.result, self.op.operation, &numbers[0]) {
            (NumberType::Float(format), ..) => {
                self.free_float_bits(ApFloat::from_int_bits(format, low), &numbers)
            }
            (_, Operation::RoundToInt(rounding), Number::Float(x))
                if x.round(rounding).to_int(low.width(), Signedness::Signed).is_none() =>
            {
                ApInt::all_ones(low.width())
            }
            (_, Operation::FrexpExponent, Number::Float(x)) if !x.is_finite() => ApInt::all_ones(low.width()),
            _ => ApInt::zero(low.width()),
        };
        let is_any_float = free.is_all_ones() && !self.op.excluded.is_empty();
        Ok(if is_any_float { Val::Poison } else { Val::Bits(Bits::new(low, free | low ^ high)) })
    }

    /// The bits of a float result that the IR leaves open.
    fn free_float_bits(&self, result: ApFloat, operands: &[Number]) -> ApInt {
        let width = result.format().bits();
        let has = |classes: FloatClasses| {
            operands.iter().any(|n| matches!(n, Number::Float(x) if classes.contains(x.class())))
        };
        let reads_sign_of_zero =
            matches!(self.op.operation, Operation::FloatBinary(FloatBinary::Div | FloatBinary::CopySign));
        // The Language Reference orders the zeros for these two, but code for x86 does not, LLVM's or ours.
        let confuses_zeros =
            matches!(self.op.operation, Operation::FloatBinary(FloatBinary::MinNum | FloatBinary::MaxNum))
                && has(FloatClasses::POS_ZERO)
                && has(FloatClasses::NEG_ZERO);
        let free_sign = (self.flags.contains(Flags::NSZ) || confuses_zeros)
            && (result.is_zero() || reads_sign_of_zero && has(FloatClasses::ZERO));
        let sign = if free_sign { ApInt::signed_min(width) } else { ApInt::zero(width) };
        if self.is_sign_operation() {
            sign
        } else if self.flags.intersects(INEXACT)
            || self.op.operation == Operation::Powi
            || has(FloatClasses::SIGNALING_NAN)
        {
            ApInt::all_ones(width)
        } else if result.is_nan() {
            !ApFloat::nan(result.format()).to_int_bits()
        } else {
            sign
        }
    }

    fn cover_undef(&self) -> Result<Val, Stop> {
        let LaneOp { operation, flags, excluded } = self.op;
        let (width, known) = (self.result.bits(), |index: usize| self.operands[index].1.known());
        let may_be_undefined = match operation {
            Operation::IntBinary(IntBinary::UDiv | IntBinary::URem) => !known(1).is_non_zero(),
            Operation::IntBinary(op) => {
                op.is_division() && (!known(1).is_non_zero() || known(1).zeros() == 0)
            }
            Operation::Fixed(op, _) => op.divide || !op.saturating,
            _ => false,
        };
        if may_be_undefined {
            return Err(Stop::undefined("undef bits in a division or in fixed point"));
        }
        let may_be_poison = match operation {
            Operation::IntBinary(op) if op.is_shift() => {
                known(1).max(Signedness::Unsigned).clamp_to_u32(width) == width
            }
            operation => matches!(operation, Operation::FloatToInt(_)),
        };
        if may_be_poison || !flags.is_empty() || !excluded.is_empty() {
            return Ok(Val::Poison);
        }
        Ok(Val::Bits(Bits::from_known(match operation {
            Operation::IntUnary(op) => known(0).unary(op, flags),
            Operation::IntBinary(op) => known(0).binary(op, known(1), flags),
            Operation::IntCast(op) => known(0).cast(op, width, flags),
            Operation::IntCompare(predicate) => {
                return Ok(known(0)
                    .compare(predicate, known(1))
                    .map_or(Val::undef(1), |r| ApInt::from_bool(r).into()));
            }
            _ => return Ok(Val::undef(width)),
        })))
    }
}

impl Interpreter<'_> {
    /// One of the values that the bits allow.
    pub(crate) fn sample(&mut self, bits: &Bits) -> ApInt {
        if bits.undef.is_zero() {
            return bits.value.clone();
        }
        crate::random_int(&mut self.rng, bits.value.width()) & &bits.undef | &bits.value
    }

    /// The value to go on with; `None` if there are several and all must be covered.
    pub(crate) fn settle(&mut self, bits: &Bits) -> Option<ApInt> {
        (bits.undef.is_zero() || self.freedom == Freedom::Sample).then(|| self.sample(bits))
    }

    pub(crate) fn arithmetic(
        &mut self,
        op: LaneOp,
        flags: Flags,
        result: NumberType,
        operands: &[(NumberType, &Val)],
    ) -> Result<Val, Stop> {
        if matches!(op.operation, Operation::Fixed(op, _) if !op.saturating)
            && self.freedom == Freedom::Cover
            && operands.iter().any(|operand| operand.1.bits().is_none())
        {
            return Err(Stop::undefined("poison in fixed point, which might overflow"));
        }
        if op.operation.divides() {
            let bits = |index: usize| operands[index].1.bits();
            // A poison dividend might be the most negative value.
            let overflows = |divisor: &Bits| {
                matches!(op.operation, Operation::IntBinary(IntBinary::SDiv | IntBinary::SRem))
                    && self.freedom == Freedom::Cover
                    && (&divisor.value | &divisor.undef).is_all_ones()
            };
            if bits(1)
                .is_none_or(|divisor| divisor.value.is_zero() || bits(0).is_none() && overflows(divisor))
            {
                return Err(Stop::undefined("division by zero, undef or poison"));
            }
        }
        let Some(operands) = operands.iter().map(|&(ty, value)| Some((ty, value.bits()?))).collect() else {
            return Ok(Val::Poison);
        };
        let lane = Lane { op, flags, result, operands };
        if self.freedom == Freedom::Cover {
            return lane.cover();
        }
        let value = lane.eval(|bits| self.sample(bits))?;
        if result == NumberType::Int(1) && lane.operands.iter().any(|operand| !operand.1.undef.is_zero()) {
            let others =
                [lane.eval(|bits| bits.value.clone())?, lane.eval(|bits| &bits.value | &bits.undef)?];
            if value != Val::Poison && others.iter().any(|other| *other != value && *other != Val::Poison) {
                return Ok(Val::undef(1));
            }
        }
        Ok(value)
    }

    /// A float that a `select`, `phi` or call passes on, held to the fast-math flags there.
    pub(crate) fn pass_float(&mut self, flags: Flags, format: FloatFormat, value: &Val) -> Result<Val, Stop> {
        let (operation, ty) = (Operation::FloatBinary(FloatBinary::CopySign), NumberType::Float(format));
        let op = LaneOp { operation, flags: IntFlags::empty(), excluded: flags.excluded_classes() };
        if flags.intersects(Flags::NNAN | Flags::NINF)
            && self.arithmetic(op, flags, ty, &[(ty, value); 2])? == Val::Poison
        {
            return Ok(Val::Poison);
        }
        let sign = ApInt::signed_min(format.bits());
        Ok(match value.bits() {
            Some(bits)
                if self.freedom == Freedom::Cover
                    && flags.contains(Flags::NSZ)
                    && bits.value.is_subset_of(&sign) =>
            {
                Val::Bits(Bits::new(&bits.value, sign | &bits.undef))
            }
            _ => value.clone(),
        })
    }
}
