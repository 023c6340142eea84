//! Evaluates instructions whose operands are constants.
//!
//! A result always refines the instruction: where an operand is `undef` the folder picks a value for it,
//! and an operation that would be undefined, such as division by zero, gives `poison`. `None` means that
//! there is no simpler constant. Results do not depend on the host, so functions such as `sin`, which no
//! standard defines to the last bit, are not folded.
//!
//! Integers wider than 65,536 bits, scalable vectors and `ppc_fp128` arithmetic are not folded either.
//! The only expressions that folding creates are `getelementptr i8` with a constant offset, `ptrtoint`
//! and `inttoptr`.
//!
//! ```
//! use quillon_constfold::fold;
//! use quillon_ir::{BinaryOp, Flags, Module, Op, Type};
//!
//! let module = Module::new();
//! let int = |value| module.cx.int(Type::I8, value);
//! let add = |flags| fold(&module, Op::Binary(BinaryOp::Add), flags, Type::I8, &[int(100), int(50)]);
//! assert_eq!(add(Flags::empty()), Some(int(-106)));
//! assert_eq!(add(Flags::NSW), Some(module.cx.poison(Type::I8)));
//! ```

mod address;
mod lanes;
mod members;
mod memory;

use quillon_arith::FloatClasses;
use quillon_ir::{
    AttrPlace, CastOp, Const, Context, Flags, Function, Inst, IntPredicate, Intrinsic, Module, Op, Ordering,
    Type, TypeKind, Value,
};
use smallvec::SmallVec;

pub use address::global_and_offset;
pub use memory::{
    constant_bytes, constant_initializer, constant_string, fold_load, fold_load_anywhere, read_constant,
};

type Constants = SmallVec<[Const; 8]>;

/// The most elements of an array that folding takes apart or builds.
const MAX_ELEMENTS: u64 = 1024;
/// The widest integer that is computed with. Multiplying and dividing take more than linear time.
const MAX_INT_BITS: u32 = 1 << 16;
/// How far folding looks into nested expressions and aliases.
const MAX_DEPTH: u32 = 8;

/// The result of an operation of type `ty` on constants, which are listed as [`Op`] says.
#[inline]
pub fn fold(module: &Module, op: Op, flags: Flags, ty: Type, operands: &[Const]) -> Option<Const> {
    if let (Op::Binary(_) | Op::ICmp(_) | Op::Cast(_), true) = (op, ty.is_int() && ty.bits() <= MAX_INT_BITS)
        && let Some(result) = lanes::fold_scalar_ints(&module.cx, op, flags, ty, operands)
    {
        return Some(result);
    }
    fold_general(module, op, flags, ty, operands)
}

fn fold_general(module: &Module, op: Op, flags: Flags, ty: Type, operands: &[Const]) -> Option<Const> {
    let cx = &module.cx;
    let mut types = operands.iter().map(|&operand| cx.const_type(operand)).chain([ty]);
    if types.any(|ty| ty.kind() == TypeKind::ScalableVector || ty.scalar_bits() > MAX_INT_BITS) {
        return None;
    }
    let immediate = |index: usize| cx.as_u64(operands[index]).unwrap_or(0);
    if let Some(meaning) = op.meaning(flags, immediate) {
        return lanes::fold_meaning(module, meaning, ty, operands);
    }
    match (op, operands) {
        (Op::Cast(CastOp::Bitcast), &[value]) => memory::bitcast(cx, value, ty),
        (Op::Cast(op), _) => {
            lanes::map(cx, ty, operands, |lane| address::cast(module, op, lane[0], ty.scalar()))
        }
        (Op::Gep(source), _) => lanes::map(cx, ty, operands, |lane| address::gep(cx, source, flags, lane)),
        (Op::Load(access), &[address]) if !access.volatile && access.ordering <= Ordering::Unordered => {
            fold_load(module, ty, address)
        }
        (Op::Select, &[condition, a, b]) => members::select(cx, condition, a, b),
        (Op::Freeze, &[value]) => members::freeze(cx, value, MAX_DEPTH),
        (Op::ExtractElement, &[vector, index]) => members::extract_element(cx, vector, index),
        (Op::InsertElement, &[vector, lane, index]) => members::insert_element(cx, vector, lane, index),
        (Op::ShuffleVector, &[a, b, mask]) => members::pick_lanes(cx, ty, a, b, cx.shuffle_mask(mask)),
        (Op::ExtractValue, [whole, path @ ..]) => {
            path.iter().try_fold(*whole, |whole, &index| cx.element(whole, cx.as_u64(index)?))
        }
        (Op::InsertValue, [whole, member, path @ ..]) => members::insert_member(cx, *whole, *member, path),
        (Op::Intrinsic(Intrinsic::Expect | Intrinsic::ExpectWithProbability, _), _) => Some(operands[0]),
        (Op::Intrinsic(Intrinsic::IsConstant, _), &[value]) => {
            let mut is_plain = true;
            cx.for_each_global_in(value, |_| is_plain = false);
            is_plain.then_some(Const::TRUE)
        }
        (Op::Intrinsic(intrinsic, _), _) => members::vector_intrinsic(cx, intrinsic, ty, operands),
        _ => None,
    }
}

/// An `icmp` of constants.
#[inline]
pub fn fold_icmp(module: &Module, predicate: IntPredicate, a: Const, b: Const) -> Option<Const> {
    fold(module, Op::ICmp(predicate), Flags::empty(), module.cx.const_type(a).with_scalar(Type::I1), &[a, b])
}

/// An instruction's result, if its operands are constants or it is a phi with one constant value.
#[inline]
pub fn fold_inst(module: &Module, function: &Function, inst: Inst) -> Option<Const> {
    fold_inst_with(module, function, inst, |_| None)
}

/// Like [`fold_inst`], where `known` may give a constant for an operand that is an instruction.
#[inline]
pub fn fold_inst_with(
    module: &Module,
    function: &Function,
    inst: Inst,
    mut known: impl FnMut(Inst) -> Option<Const>,
) -> Option<Const> {
    let cx = &module.cx;
    let (op, ty) = (function.op(inst), function.ty(inst));
    let mut constant = |value: Value| value.as_const().or_else(|| known(value.as_inst()?));
    if let Op::Phi = op {
        let mut others = function.incoming(inst).map(|entry| entry.0).filter(|&value| value != inst.into());
        return others.try_fold(cx.poison(ty), |merged, value| merge(cx, merged, constant(value)?));
    }
    let mut operands = Constants::new();
    for &operand in function.operands(inst) {
        operands.push(constant(operand)?);
    }
    if operands.iter().any(|&operand| has_subnormal(cx, operand)) && may_flush_subnormals(module, function) {
        return None;
    }
    fold(module, op, function.flags(inst), ty, &operands)
}

/// One constant that may stand for either, as when they meet in a phi.
pub fn merge(cx: &Context, a: Const, b: Const) -> Option<Const> {
    let replaces = |by: Const, other: Const| {
        cx.is_poison(other) || cx.is_undef(other) && members::freeze(cx, by, MAX_DEPTH) == Some(by)
    };
    if a == b || replaces(a, b) { Some(a) } else { replaces(b, a).then_some(b) }
}

fn has_subnormal(cx: &Context, constant: Const) -> bool {
    let is_subnormal =
        |&lane: &Const| cx.as_float(lane).is_some_and(|x| FloatClasses::SUBNORMAL.contains(x.class()));
    cx.const_type(constant).float_format().is_some()
        && (is_subnormal(&constant) || cx.const_operands(constant).iter().any(is_subnormal))
}

fn may_flush_subnormals(module: &Module, function: &Function) -> bool {
    module.attrs_of(function.id(), AttrPlace::Function).may_flush_subnormals(&module.cx)
}
