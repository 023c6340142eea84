//! Arithmetic, lane by lane, and what `undef` and `poison` do to it.

use quillon_arith::{ApFloat, ApInt, Fault, FloatUnary, IntBinary, IntCast, Number, NumberType, Operation};
use quillon_ir::{Const, Context, Flags, FloatFormat, LaneOp, Meaning, Module, Op, Type};
use smallvec::SmallVec;

use crate::{Constants, address};

/// The common case without the general machinery; `None` sends the caller the long way.
pub(crate) fn fold_scalar_ints(
    cx: &Context,
    op: Op,
    flags: Flags,
    ty: Type,
    operands: &[Const],
) -> Option<Const> {
    let (a, flags) = (cx.as_int(operands[0])?, flags.int_flags());
    let result = match op {
        Op::Binary(op) => op.int_op()?.eval(&a, &cx.as_int(operands[1])?, flags),
        Op::ICmp(predicate) if flags.is_empty() => {
            return Some(Const::bool(a.compare(predicate, &cx.as_int(operands[1])?)));
        }
        Op::Cast(op) => match op.operation()? {
            Operation::IntCast(cast) => cast.eval(&a, ty.bits(), flags),
            _ => return None,
        },
        _ => return None,
    };
    Some(cx.ap_int(ty, &result.ok()?))
}

/// Builds a value of type `ty` from `f` of each lane of the operands. A scalar serves every lane.
pub(crate) fn map(
    cx: &Context,
    ty: Type,
    operands: &[Const],
    mut f: impl FnMut(&[Const]) -> Option<Const>,
) -> Option<Const> {
    if !ty.is_vector() {
        return f(operands);
    }
    if let Some(lanes) = operands.iter().map(|&operand| cx.splat_lane(operand)).collect::<Option<Constants>>()
    {
        return Some(cx.splat(ty, f(&lanes)?));
    }
    let lanes = (0..ty.lanes()).map(|index| {
        f(&operands.iter().map(|&operand| lane(cx, operand, index)).collect::<Option<Constants>>()?)
    });
    Some(cx.aggregate(ty, &lanes.collect::<Option<Constants>>()?))
}

/// One lane of a vector; a scalar itself.
pub(crate) fn lane(cx: &Context, constant: Const, index: u32) -> Option<Const> {
    if cx.const_type(constant).is_vector() { cx.element(constant, index.into()) } else { Some(constant) }
}

pub(crate) fn fold_meaning(module: &Module, meaning: Meaning, ty: Type, operands: &[Const]) -> Option<Const> {
    let cx = &module.cx;
    match meaning {
        Meaning::Lanewise(op) => fold_lanewise(module, op, ty, operands),
        Meaning::Pair(ops) => {
            // Both fields must see one value for an undef operand.
            let settle = |lane: &[Const]| {
                Some(if cx.is_undef(lane[0]) { cx.zero(cx.const_type(lane[0])) } else { lane[0] })
            };
            let settled = operands.iter().map(|&operand| map(cx, cx.const_type(operand), &[operand], settle));
            let operands = settled.collect::<Option<Constants>>()?;
            let field = |index: usize| {
                fold_lanewise(module, ops[index], cx.element_type(ty, index as u64)?, &operands)
            };
            Some(cx.aggregate(ty, &[field(0)?, field(1)?]))
        }
        Meaning::Reduce(op) => operands
            .iter()
            .flat_map(|&operand| {
                (0..cx.const_type(operand).lanes()).map(move |index| lane(cx, operand, index))
            })
            .reduce(|sum, next| fold_lanewise(module, op, ty, &[sum?, next?]))?,
    }
}

fn fold_lanewise(module: &Module, op: LaneOp, ty: Type, operands: &[Const]) -> Option<Const> {
    let cx = &module.cx;
    let operands = &operands[..op.operation.arity()];
    // The IR leaves the low bits of double-double arithmetic to the target's library.
    let is_pair = |ty: Type| ty.float_format() == Some(FloatFormat::PpcDouble);
    if is_pair(ty) || is_pair(cx.const_type(operands[0])) {
        return None;
    }
    let mut undefined = false;
    let result = map(cx, ty, operands, |lanes| {
        Some(fold_lane(module, op, ty.scalar(), lanes)?.unwrap_or_else(|fault| {
            undefined |= fault == Fault::Undefined;
            cx.poison(ty.scalar())
        }))
    })?;
    Some(if undefined { cx.poison(ty) } else { result })
}

fn fold_lane(module: &Module, op: LaneOp, ty: Type, lanes: &[Const]) -> Option<Result<Const, Fault>> {
    let cx = &module.cx;
    if op.operation.divides() && (cx.is_undef_or_poison(lanes[1]) || cx.is_zero(lanes[1])) {
        return Some(Err(Fault::Undefined));
    }
    if lanes.iter().any(|&lane| cx.is_poison(lane)) {
        return Some(Err(Fault::Poison));
    }
    if lanes.iter().any(|&lane| cx.is_undef(lane))
        && let Some(result) = with_undef(cx, op.operation, ty, lanes)
    {
        return Some(Ok(result));
    }
    let number = |&lane: &Const| match cx.is_undef(lane) {
        true => Some(choose_undef(op.operation, cx.const_type(lane).number_type()?)),
        false => cx.as_number(lane),
    };
    let Some(numbers) = lanes.iter().map(number).collect::<Option<SmallVec<[Number; 3]>>>() else {
        return address::fold_symbolic(module, op.operation, ty, lanes).map(Ok);
    };
    // Leave the value that does not fit to the target, whose library also raises an exception.
    if let (Operation::RoundToInt(rounding), Number::Float(x)) = (op.operation, &numbers[0]) {
        x.round(rounding).to_int(ty.bits(), quillon_arith::Signedness::Signed)?;
    }
    Some(op.eval(&numbers, ty.number_type()?).map(|result| cx.number(&result)))
}

/// The result where an undef operand leaves more freedom than any one choice of its value would.
fn with_undef(cx: &Context, operation: Operation, ty: Type, lanes: &[Const]) -> Option<Const> {
    use IntBinary::*;
    let all_undef = lanes.iter().all(|&lane| cx.is_undef(lane));
    match operation {
        // `xor undef, undef` is a common way to write zero.
        Operation::IntBinary(Xor) if all_undef => Some(cx.zero(ty)),
        Operation::IntBinary(And | Or | Mul) if all_undef => Some(cx.undef(ty)),
        Operation::IntBinary(Add | Sub | Xor)
        | Operation::IntCast(IntCast::Trunc)
        | Operation::FloatUnary(FloatUnary::Neg) => Some(cx.undef(ty)),
        Operation::IntBinary(op) if op.is_shift() && cx.is_undef(lanes[1]) => Some(cx.poison(ty)),
        Operation::IntCompare(predicate) if predicate.is_equality() || all_undef => Some(cx.undef(ty)),
        Operation::IntCompare(predicate) => Some(Const::bool(predicate.is_true_when_equal())),
        _ => None,
    }
}

/// The value for an undef operand that makes the result simplest.
fn choose_undef(operation: Operation, ty: NumberType) -> Number {
    match (operation, ty) {
        (Operation::IntBinary(op), NumberType::Int(width)) => {
            Number::Int(op.absorbing(width).unwrap_or(ApInt::zero(width)))
        }
        (_, NumberType::Int(width)) => Number::Int(ApInt::zero(width)),
        (_, NumberType::Float(format)) => Number::Float(ApFloat::nan(format)),
    }
}
