//! Reading and writing some of the bytes of an SSA value, as memory would in little-endian order.

use std::ops::Range;

use quillon_arith::ApInt;
use quillon_ir::{BinaryOp, Builder, CastOp, Const, Context, Flags, Intrinsic, Op, Type, TypeKind, Value};
use smallvec::SmallVec;

use crate::folding::Folding;

/// Whether a type fills its bytes, and can be converted to and from an integer of that size.
pub(super) fn is_plain_bits(cx: &Context, ty: Type) -> bool {
    let lane = ty.scalar();
    match ty.kind() {
        TypeKind::Ptr => ty == Type::PTR,
        TypeKind::Int | TypeKind::Float => ty.bits().is_multiple_of(8),
        TypeKind::Vector => {
            (lane == Type::PTR || !lane.is_ptr()) && cx.size_of(lane) * 8 == cx.bits_of(lane).into()
        }
        _ => false,
    }
}

pub(super) fn integer_of(bytes: u64) -> Type {
    Type::int(bytes as u32 * 8)
}

/// The same bytes as another type.
pub(super) fn reinterpret(builder: &mut Builder, mut value: Value, to: Type) -> Value {
    let (cx, from) = (&builder.module.cx, builder.type_of(value));
    if from == to {
        return value;
    }
    let as_bits = |ty: Type| match ty.scalar() {
        Type::PTR => ty.with_scalar(Type::int(cx.bits_of(Type::PTR))),
        _ if ty.is_int() => integer_of(cx.store_size_of(ty)),
        _ => ty,
    };
    value =
        builder.converted(if from.is_int() { CastOp::ZExt } else { CastOp::PtrToInt }, value, as_bits(from));
    value = builder.converted(CastOp::Bitcast, value, as_bits(to));
    builder.converted(if to.is_int() { CastOp::Trunc } else { CastOp::IntToPtr }, value, to)
}

/// A vector type of the size of `whole` in which the part is a run of lanes, and the bytes of one lane.
fn lane_view(cx: &Context, whole: Type, offset: u64, part: Type) -> Option<(Type, u64)> {
    let (all, bytes) = (cx.store_size_of(whole), cx.store_size_of(part));
    whole.is_vector().then_some(())?;
    let fits = |lane: Type| [all, offset, bytes].iter().all(|count| count.is_multiple_of(cx.size_of(lane)));
    let own = Some(part.scalar())
        .filter(|&lane| is_plain_bits(cx, lane) && cx.size_of(lane) == cx.store_size_of(lane));
    let wider = own.filter(|&lane| cx.size_of(lane) > cx.size_of(whole.scalar()) && cx.size_of(lane) <= 8);
    let lane =
        [wider, Some(whole.scalar()), own, Some(Type::I8)].into_iter().flatten().find(|&lane| fits(lane))?;
    Some((Type::try_vector(lane, (all / cx.size_of(lane)) as u32, false)?, cx.size_of(lane)))
}

fn lane_index(cx: &Context, lane: u64) -> Value {
    cx.int(Type::I64, lane as i64).into()
}

/// What a load of `ty` gives at `offset` bytes into `whole`.
pub(super) fn extract(builder: &mut Builder, whole: Value, offset: u64, ty: Type) -> Value {
    let (cx, from) = (&builder.module.cx, builder.type_of(whole));
    if from == ty {
        return whole;
    }
    let (all, bytes) = (cx.store_size_of(from), cx.store_size_of(ty));
    let part = if bytes == all {
        whole
    } else if let Some((view, lane)) = lane_view(cx, from, offset, ty) {
        let whole = reinterpret(builder, whole, view);
        if bytes == lane {
            builder.folded(
                Op::ExtractElement,
                Flags::empty(),
                view.scalar(),
                &[whole, lane_index(cx, offset / lane)],
            )
        } else {
            let mask: SmallVec<[_; 16]> =
                (offset / lane..(offset + bytes) / lane).map(|at| Some(at as u32)).collect();
            builder.shuffle(whole, cx.poison(view).into(), &mask)
        }
    } else {
        let bits = reinterpret(builder, whole, integer_of(all));
        let bits = builder.shifted(BinaryOp::LShr, Flags::empty(), bits, offset * 8);
        builder.resized(bits, integer_of(bytes))
    };
    reinterpret(builder, part, ty)
}

/// An integer of type `ty` with `part` at `offset` bytes, and zeros elsewhere.
pub(super) fn positioned(builder: &mut Builder, part: Value, offset: u64, ty: Type) -> Value {
    let bytes = builder.module.cx.store_size_of(builder.type_of(part));
    let bits = reinterpret(builder, part, integer_of(bytes));
    let wide = builder.resized(bits, ty);
    builder.shifted(BinaryOp::Shl, Flags::NUW, wide, offset * 8)
}

/// `whole` after a store of `part`, which is smaller, at `offset` bytes.
pub(super) fn insert(builder: &mut Builder, whole: Value, offset: u64, part: Value) -> Value {
    let (cx, ty) = (&builder.module.cx, builder.type_of(whole));
    let (all, bytes) = (cx.store_size_of(ty), cx.store_size_of(builder.type_of(part)));
    let result = if let Some((view, lane)) = lane_view(cx, ty, offset, builder.type_of(part)) {
        let whole = reinterpret(builder, whole, view);
        let (first, count) = ((offset / lane) as u32, (bytes / lane) as u32);
        if count == 1 {
            let part = reinterpret(builder, part, view.scalar());
            builder.insert_element(whole, part, lane_index(cx, first.into()))
        } else {
            let part = reinterpret(builder, part, Type::vector(view.scalar(), count));
            let spread: SmallVec<[_; 16]> =
                (0..view.lanes()).map(|at| at.checked_sub(first).filter(|&at| at < count)).collect();
            let part = builder.shuffle(part, cx.poison(builder.type_of(part)).into(), &spread);
            let blend: SmallVec<[_; 16]> =
                (0..).zip(&spread).map(|(at, new)| Some(at + new.map_or(0, |_| view.lanes()))).collect();
            builder.shuffle(whole, part, &blend)
        }
    } else {
        let integer = integer_of(all);
        let mask = !ApInt::low_bits(integer.bits(), bytes as u32 * 8).shl(offset as u32 * 8);
        // In one integer, poison in either would spread to the bytes of the other.
        let [whole, part] = [whole, part].map(|value| builder.freeze(value));
        let old = reinterpret(builder, whole, integer);
        let kept = builder.binary(BinaryOp::And, old, cx.ap_int(integer, &mask));
        let new = positioned(builder, part, offset, integer);
        builder.binary_with(BinaryOp::Or, Flags::DISJOINT, kept, new)
    };
    reinterpret(builder, result, ty)
}

/// A value of `ty` whose bytes are all `byte`.
pub(super) fn repeated(builder: &mut Builder, byte: Value, ty: Type) -> Value {
    let cx = &builder.module.cx;
    if byte == cx.zero(Type::I8).into() {
        return cx.zero(ty).into();
    } else if byte == cx.undef(Type::I8).into() {
        return cx.undef(ty).into();
    }
    let integer = integer_of(cx.store_size_of(ty));
    let mut bits = builder.resized(byte, integer);
    if integer != Type::I8 {
        let ones = cx.ap_int(integer, &ApInt::one(8).splat(integer.bits()));
        bits = builder.folded(Op::Binary(BinaryOp::Mul), Flags::NUW, integer, &[bits, ones.into()]);
    }
    reinterpret(builder, bits, ty)
}

/// Writes undef to bytes that a store or copy leaves without a value. That costs no code, and they may hold poison.
pub(super) fn blank(builder: &mut Builder, base: Value, bytes: Range<u64>) {
    if !bytes.is_empty() {
        let (cx, address) = (&builder.module.cx, builder.advanced(base, bytes.start));
        let length = cx.int(Type::I64, (bytes.end - bytes.start) as i64);
        let operands = [address, cx.undef(Type::I8).into(), length.into(), Const::FALSE.into()];
        builder.intrinsic(Intrinsic::Memset, Type::VOID, &operands);
    }
}
