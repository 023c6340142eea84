//! Choosing among values, and taking vectors and aggregates apart.

use quillon_ir::{Const, ConstData, Context, Intrinsic, Type};

use crate::{Constants, MAX_ELEMENTS, lanes, merge};

pub(crate) fn select(cx: &Context, condition: Const, a: Const, b: Const) -> Option<Const> {
    let ty = cx.const_type(a);
    match condition {
        Const::TRUE => Some(a),
        Const::FALSE => Some(b),
        _ if cx.is_poison(condition) => Some(cx.poison(ty)),
        _ if cx.is_undef(condition) => Some(if cx.is_undef_or_poison(a) { a } else { b }),
        _ if cx.const_type(condition).is_vector() => {
            lanes::map(cx, ty, &[condition, a, b], |lane| select(cx, lane[0], lane[1], lane[2]))
        }
        _ => merge(cx, a, b),
    }
}

/// The constant with zeros for its undef and poison parts; `None` if an expression in it may be poison.
pub(crate) fn freeze(cx: &Context, value: Const, depth: u32) -> Option<Const> {
    let parts = cx.const_operands(value);
    let frozen = || {
        let depth = depth.checked_sub(1).filter(|_| parts.len() as u64 <= MAX_ELEMENTS)?;
        parts.iter().map(|&part| freeze(cx, part, depth)).collect::<Option<Constants>>()
    };
    match cx.pooled_data(value) {
        Some(&(ConstData::Undef(ty) | ConstData::Poison(ty))) => Some(cx.zero(ty)),
        Some(&(ConstData::Aggregate(ty, _) | ConstData::Splat(ty, _))) => Some(cx.aggregate(ty, &frozen()?)),
        Some(ConstData::Expr(expr)) => {
            let total = matches!(expr.op, quillon_ir::Op::Gep(_) | quillon_ir::Op::Cast(_));
            (total && expr.flags.is_empty() && *frozen()? == *parts).then_some(value)
        }
        _ => Some(value),
    }
}

/// The lane that an index names; the inner `None` is an index that makes the result poison.
fn lane_index(cx: &Context, vector: Const, index: Const) -> Option<Option<u32>> {
    let lanes = cx.const_type(vector).lanes();
    if cx.is_undef(index) {
        // A narrow index may have no value that is out of range.
        let can_miss = u128::from(lanes).unbounded_shr(cx.const_type(index).bits()) == 0;
        return Some((!can_miss).then_some(0));
    }
    if cx.is_poison(index) {
        return Some(None);
    }
    Some(Some(cx.as_int(index)?.clamp_to_u32(lanes)).filter(|&index| index < lanes))
}

pub(crate) fn extract_element(cx: &Context, vector: Const, index: Const) -> Option<Const> {
    match lane_index(cx, vector, index)? {
        Some(index) => cx.element(vector, index.into()),
        None => Some(cx.poison(cx.const_type(vector).scalar())),
    }
}

pub(crate) fn insert_element(cx: &Context, vector: Const, lane: Const, index: Const) -> Option<Const> {
    match lane_index(cx, vector, index)? {
        Some(index) => replace_element(cx, vector, index.into(), lane),
        None => Some(cx.poison(cx.const_type(vector))),
    }
}

pub(crate) fn insert_member(cx: &Context, whole: Const, member: Const, path: &[Const]) -> Option<Const> {
    let Some((&index, rest)) = path.split_first() else { return Some(member) };
    let index = cx.as_u64(index)?;
    replace_element(cx, whole, index, insert_member(cx, cx.element(whole, index)?, member, rest)?)
}

fn replace_element(cx: &Context, whole: Const, at: u64, element: Const) -> Option<Const> {
    build(
        cx,
        cx.const_type(whole),
        |index| if index == at { Some(element) } else { cx.element(whole, index) },
    )
}

/// The vector or aggregate with these elements, unless it is too large.
pub(crate) fn build(cx: &Context, ty: Type, element: impl FnMut(u64) -> Option<Const>) -> Option<Const> {
    let count = Some(cx.element_count(ty)).filter(|&count| count <= MAX_ELEMENTS)?;
    Some(cx.aggregate(ty, &(0..count).map(element).collect::<Option<Constants>>()?))
}

/// The vector whose lanes are those of `a` followed by `b` at these positions.
pub(crate) fn pick_lanes(
    cx: &Context,
    ty: Type,
    a: Const,
    b: Const,
    mut positions: impl Iterator<Item = Option<u32>>,
) -> Option<Const> {
    let first = cx.const_type(a).lanes();
    build(cx, ty, |_| match positions.next()? {
        None => Some(cx.poison(ty.scalar())),
        Some(index) if index < first => cx.element(a, index.into()),
        Some(index) => cx.element(b, (index - first).into()),
    })
}

pub(crate) fn vector_intrinsic(
    cx: &Context,
    intrinsic: Intrinsic,
    ty: Type,
    operands: &[Const],
) -> Option<Const> {
    match (intrinsic, operands) {
        (Intrinsic::VectorReverse, &[vector]) => {
            pick_lanes(cx, ty, vector, vector, (0..ty.lanes()).rev().map(Some))
        }
        (Intrinsic::VectorExtract, &[vector, start]) => {
            build(cx, ty, |index| cx.element(vector, cx.as_u64(start)?.checked_add(index)?))
        }
        (Intrinsic::VectorInsert, &[vector, part, start]) => build(cx, ty, |index| {
            let inside =
                index.checked_sub(cx.as_u64(start)?).filter(|&i| i < cx.const_type(part).lanes().into());
            inside.map_or_else(|| cx.element(vector, index), |inside| cx.element(part, inside))
        }),
        (Intrinsic::MaskedLoad | Intrinsic::MaskedGather, &[_, mask, otherwise]) => {
            cx.is_zero(mask).then_some(otherwise)
        }
        _ => None,
    }
}
