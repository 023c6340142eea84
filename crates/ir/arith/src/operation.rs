//! One name for every pure operation on numbers, so that all evaluators share one meaning.

use crate::{
    ApFloat, ApInt, Fault, FixedPoint, FloatBinary, FloatClasses, FloatFormat, FloatPredicate, FloatUnary,
    IntBinary, IntCast, IntFlags, IntPredicate, IntUnary, OverflowOp, Rounding, Signedness,
};

/// An integer or a float.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Number {
    /// An integer.
    Int(ApInt),
    /// A float.
    Float(ApFloat),
}

/// The type of a [`Number`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum NumberType {
    /// An integer of this width.
    Int(u32),
    /// A float of this format.
    Float(FloatFormat),
}

impl NumberType {
    /// The size in bits.
    pub const fn bits(self) -> u32 {
        match self {
            Self::Int(width) => width,
            Self::Float(format) => format.bits(),
        }
    }
}

impl Number {
    /// The number of type `ty` encoded by the low bits of `bits`.
    pub fn from_bits(ty: NumberType, bits: &ApInt) -> Self {
        match ty {
            NumberType::Int(width) => Self::Int(bits.zext(width)),
            NumberType::Float(format) => Self::Float(ApFloat::from_int_bits(format, bits)),
        }
    }

    /// The encoding.
    pub fn to_bits(&self) -> ApInt {
        match self {
            Self::Int(value) => value.clone(),
            Self::Float(value) => value.to_int_bits(),
        }
    }

    /// The type.
    pub fn ty(&self) -> NumberType {
        match self {
            Self::Int(value) => NumberType::Int(value.width()),
            Self::Float(value) => NumberType::Float(value.format()),
        }
    }
}

/// A pure operation on scalars; on vectors it applies to each lane.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Operation {
    /// One integer to another.
    IntUnary(IntUnary),
    /// Two integers to a third.
    IntBinary(IntBinary),
    /// A change of width.
    IntCast(IntCast),
    /// Two integers to one bit.
    IntCompare(IntPredicate),
    /// Two integers to -1, 0 or 1.
    ThreeWay(Signedness),
    /// Two integers to one bit: whether the operation wraps.
    Overflows(OverflowOp),
    /// High part, low part and amount to the high part after a left shift.
    FunnelLeft,
    /// High part, low part and amount to the low part after a right shift.
    FunnelRight,
    /// Two fixed-point numbers with this many fraction bits to a third.
    Fixed(FixedPoint, u32),
    /// One float to another.
    FloatUnary(FloatUnary),
    /// Two floats to a third.
    FloatBinary(FloatBinary),
    /// `a * b + c`, rounded once.
    MulAdd,
    /// Two floats to one bit.
    FloatCompare(FloatPredicate),
    /// A float to one bit: whether it is in these classes.
    IsClass(FloatClasses),
    /// A change of format.
    FloatConvert,
    /// An integer to the nearest float.
    IntToFloat(Signedness),
    /// A float to an integer, rounded towards zero; poison if it does not fit.
    FloatToInt(Signedness),
    /// A float to a signed integer, as C's `lrint` and `lround`. One that does not fit gives any value
    /// but poison; here, the most negative.
    RoundToInt(Rounding),
    /// A float to an integer, rounded towards zero and clamped.
    FloatToIntSaturating(Signedness),
    /// A float and an integer to the float times that power of two.
    Ldexp,
    /// A float and an integer to that power of the float.
    Powi,
    /// The fraction of `frexp`.
    FrexpFraction,
    /// The exponent of `frexp`.
    FrexpExponent,
}

impl Operation {
    /// The number of operands.
    pub const fn arity(self) -> usize {
        use Operation::*;
        match self {
            FunnelLeft | FunnelRight | MulAdd => 3,
            IntBinary(_) | IntCompare(_) | ThreeWay(_) | Overflows(_) | Fixed(..) | FloatBinary(_)
            | FloatCompare(_) | Ldexp | Powi => 2,
            IntUnary(_)
            | IntCast(_)
            | FloatUnary(_)
            | IsClass(_)
            | FloatConvert
            | IntToFloat(_)
            | FloatToInt(_)
            | RoundToInt(_)
            | FloatToIntSaturating(_)
            | FrexpFraction
            | FrexpExponent => 1,
        }
    }

    /// Whether the second operand is a divisor, so that zero or poison there is undefined behaviour.
    pub const fn divides(self) -> bool {
        match self {
            Self::IntBinary(op) => op.is_division(),
            Self::Fixed(op, _) => op.divide,
            _ => false,
        }
    }

    /// Computes a result of type `result`.
    ///
    /// # Panics
    /// If the operands or the result type are not of the kinds that the operation takes.
    pub fn eval(self, operands: &[Number], result: NumberType, flags: IntFlags) -> Result<Number, Fault> {
        use Number::{Float, Int};
        let bit = |value| Int(ApInt::from_bool(value));
        let width = result.bits();
        let exponent = |n: &ApInt| n.trunc_saturating(32, Signedness::Signed).inline_signed() as i32;
        Ok(match (self, operands, result) {
            (Self::IntUnary(op), [Int(a)], _) => Int(op.eval(a, flags)?),
            (Self::IntBinary(op), [Int(a), Int(b)], _) => Int(op.eval(a, b, flags)?),
            (Self::IntCast(op), [Int(a)], _) => Int(op.eval(a, width, flags)?),
            (Self::IntCompare(predicate), [Int(a), Int(b)], _) => {
                flags.check(IntFlags::SAMESIGN, || a.is_negative() != b.is_negative())?;
                bit(a.compare(predicate, b))
            }
            (Self::ThreeWay(sign), [Int(a), Int(b)], _) => {
                Int(ApInt::from_i64(width, a.order(b, sign) as i64))
            }
            (Self::Overflows(op), [Int(a), Int(b)], _) => bit(op.eval(a, b).1),
            (Self::FunnelLeft, [Int(a), Int(b), Int(n)], _) => Int(a.funnel_left(b, n.modulo(width))),
            (Self::FunnelRight, [Int(a), Int(b), Int(n)], _) => Int(a.funnel_right(b, n.modulo(width))),
            (Self::Fixed(op, scale), [Int(a), Int(b)], _) => Int(op.eval(a, b, scale)?),
            (Self::FloatUnary(op), [Float(a)], _) => Float(op.eval(*a)),
            (Self::FloatBinary(op), [Float(a), Float(b)], _) => Float(op.eval(*a, *b)),
            (Self::MulAdd, [Float(a), Float(b), Float(c)], _) => Float(a.mul_add(*b, *c)),
            (Self::FloatCompare(predicate), [Float(a), Float(b)], _) => bit(a.compare(predicate, *b)),
            (Self::IsClass(classes), [Float(a)], _) => bit(classes.contains(a.class())),
            (Self::FloatConvert, [Float(a)], NumberType::Float(format)) => Float(a.convert(format)),
            (Self::IntToFloat(sign), [Int(a)], NumberType::Float(format)) => {
                flags.check(IntFlags::NNEG, || a.is_negative())?;
                Float(ApFloat::from_int(format, a, sign))
            }
            (Self::FloatToInt(sign), [Float(a)], _) => Int(a.to_int(width, sign).ok_or(Fault::Poison)?),
            (Self::RoundToInt(rounding), [Float(a)], _) => {
                Int(a.round(rounding).to_int(width, Signedness::Signed).unwrap_or(ApInt::signed_min(width)))
            }
            (Self::FloatToIntSaturating(sign), [Float(a)], _) => Int(a.to_int_saturating(width, sign)),
            (Self::Ldexp, [Float(a), Int(n)], _) => Float(a.ldexp(exponent(n))),
            (Self::Powi, [Float(a), Int(n)], _) => Float(a.powi(exponent(n))),
            (Self::FrexpFraction, [Float(a)], _) => Float(a.frexp().0),
            (Self::FrexpExponent, [Float(a)], _) => Int(ApInt::from_i64(width, a.frexp().1.into())),
            _ => panic!("{self:?} does not take {operands:?} to {result:?}"),
        })
    }
}
