//! What both readers do to bring input, from LLVM 15 on, into the form that the rest of Quillon expects.
//!
//! Declarations are left as they were read: one of a known intrinsic may have an old name or signature.

use hashbrown::HashMap;
use smallvec::SmallVec;

use crate::{
    AttrKind, AttrList, AttrPlace, AttrValue, Attrs, BinaryOp, CallInfo, Captures, CastOp, Const, ConstData,
    Context, Function, Inst, Intrinsic, IntrinsicCall, MemoryEffects, ModRef, Module, Op, Position, Type,
    Value, keyword_enum,
};

/// A call of a known intrinsic has types that the intrinsic cannot have.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[error("these are not the argument and result types of `llvm.{}`", .0.name())]
pub struct BadIntrinsicCall(pub Intrinsic);

/// The operation for a `call` that was just read, whose `operands` end with the callee.
///
/// The call of a known intrinsic becomes [`Op::Intrinsic`], and its operands are changed to suit.
#[inline]
pub fn call(
    module: &Module,
    body: &Function,
    info: CallInfo,
    operands: &mut Vec<Value>,
) -> Result<Op, BadIntrinsicCall> {
    let callee = operands.last().and_then(|callee| module.global(callee.as_global()?).as_function());
    let Some(intrinsic) = callee.and_then(|header| header.intrinsic) else { return Ok(Op::Call(info)) };
    operands.pop();
    intrinsic_call(&module.cx, body, intrinsic, info, operands)
}

/// Like [`call`], for a callee that is known to be `intrinsic` and is not among the operands.
pub fn intrinsic_call(
    cx: &Context,
    body: &Function,
    intrinsic: Intrinsic,
    info: CallInfo,
    operands: &mut Vec<Value>,
) -> Result<Op, BadIntrinsicCall> {
    let bad = BadIntrinsicCall(intrinsic);
    let signature = cx.signature(info.signature);
    let (mut attrs, mut count) = (info.attrs, signature.params.len());
    if signature.variadic || operands.len() < count {
        return Err(bad);
    }
    if count == intrinsic.arity() + 1 {
        attrs = drop_old_argument(cx, intrinsic, attrs, operands).ok_or(bad)?;
        count -= 1;
        if matches!(intrinsic, Intrinsic::LifetimeStart | Intrinsic::LifetimeEnd) {
            operands[0] = marked_object(cx, body, operands[0]);
        }
    }
    let types: SmallVec<[Type; 6]> = operands[..count].iter().map(|&arg| body.type_of(cx, arg)).collect();
    intrinsic.overloads(cx, signature.result, &types).ok_or(bad)?;
    Ok(Op::Intrinsic(intrinsic, IntrinsicCall { attrs, tail: info.tail }))
}

/// Before LLVM 22, lifetime markers took a size, and masked accesses an alignment just after the address.
fn drop_old_argument(
    cx: &Context,
    intrinsic: Intrinsic,
    mut attrs: AttrList,
    operands: &mut Vec<Value>,
) -> Option<AttrList> {
    let index: usize = match intrinsic {
        Intrinsic::LifetimeStart | Intrinsic::LifetimeEnd => 0,
        Intrinsic::MaskedLoad | Intrinsic::MaskedGather => 1,
        Intrinsic::MaskedStore | Intrinsic::MaskedScatter => 2,
        _ => return None,
    };
    let dropped = operands.remove(index);
    if index < cx.attr_list(attrs).params.len() {
        let mut list = cx.attr_list(attrs).clone();
        list.params.remove(index);
        attrs = cx.intern_attr_list(list);
    }
    let Some(address) = index.checked_sub(1) else { return Some(attrs) };
    match cx.as_u64(dropped.as_const()?)? {
        0 => Some(attrs),
        bytes => bytes.is_power_of_two().then(|| {
            cx.edit_attrs(attrs, AttrPlace::Param(address), |set| {
                set.set(AttrKind::Align, AttrValue::Int(bytes))
            })
        }),
    }
}

/// The `alloca` that an old lifetime marker is about. Any other object becomes poison, which marks nothing.
fn marked_object(cx: &Context, body: &Function, address: Value) -> Value {
    const MAX_CASTS: usize = 16;
    let is_zero = |index: &Value| index.as_const().is_some_and(|index| cx.is_zero(index));
    let same_address = |&inst: &Inst| match (body.op(inst), body.operands(inst)) {
        (Op::Gep(_) | Op::Cast(CastOp::Bitcast), [base, indices @ ..]) if indices.iter().all(is_zero) => {
            base.as_inst()
        }
        _ => None,
    };
    match std::iter::successors(address.as_inst(), same_address).take(MAX_CASTS).last() {
        // What a forward reference turns out to be is left to the verifier.
        Some(inst) if matches!(body.op(inst), Op::Alloca { .. } | Op::Vacant) => inst.into(),
        _ => cx.poison(body.type_of(cx, address)).into(),
    }
}

keyword_enum! {
    /// An intrinsic whose calls are read as debug records. The arguments are the record's, in order.
    pub enum DebugIntrinsic {
        Value = "llvm.dbg.value", Declare = "llvm.dbg.declare", Assign = "llvm.dbg.assign",
        Label = "llvm.dbg.label",
    }
}

impl DebugIntrinsic {
    /// The intrinsic that a function name stands for.
    #[inline]
    pub fn from_symbol(symbol: &[u8]) -> Option<Self> {
        Self::from_bytes(symbol)
    }
}

keyword_enum! {
    /// An attribute that is now spelt with `captures` or `memory`.
    pub enum OldAttr {
        NoCapture = "nocapture", ArgMemOnly = "argmemonly", InaccessibleMemOnly = "inaccessiblememonly",
        InaccessibleMemOrArgMemOnly = "inaccessiblemem_or_argmemonly",
    }
}

impl OldAttr {
    /// Adds what the attribute means.
    pub fn apply(self, attrs: &mut Attrs) {
        let arguments = MemoryEffects::arguments(ModRef::all());
        let inaccessible = MemoryEffects::inaccessible(ModRef::all());
        match self {
            Self::NoCapture => attrs.set_captures(Captures::empty(), Captures::empty()),
            Self::ArgMemOnly => restrict_memory(attrs, arguments),
            Self::InaccessibleMemOnly => restrict_memory(attrs, inaccessible),
            Self::InaccessibleMemOrArgMemOnly => restrict_memory(attrs, arguments | inaccessible),
        }
    }
}

/// Turns `readnone`, `readonly` and `writeonly` into `memory`, in the set of a function or a call itself.
pub fn function_attrs(attrs: &mut Attrs) {
    for (kind, access) in [
        (AttrKind::ReadNone, ModRef::empty()),
        (AttrKind::ReadOnly, ModRef::READ),
        (AttrKind::WriteOnly, ModRef::WRITE),
    ] {
        if attrs.has(kind) {
            attrs.remove(kind);
            restrict_memory(attrs, MemoryEffects::everywhere(access));
        }
    }
}

fn restrict_memory(attrs: &mut Attrs, allowed: MemoryEffects) {
    attrs.set(AttrKind::Memory, AttrValue::Int((attrs.memory() & allowed).bits()));
}

/// Whether LLVM 22 no longer has constant expressions with this operation.
pub fn is_old_expression(op: Op) -> bool {
    use CastOp::*;
    !matches!(
        op,
        Op::Gep(_)
            | Op::Binary(BinaryOp::Add | BinaryOp::Sub | BinaryOp::Xor)
            | Op::Cast(Trunc | PtrToInt | PtrToAddr | IntToPtr | Bitcast | AddrSpaceCast)
            | Op::ExtractElement
            | Op::InsertElement
            | Op::ShuffleVector
    )
}

/// Replaces the constants that contain an [old expression](is_old_expression) with instructions.
///
/// A reader calls this only if it has met one. It recurses on the depth of constants, which readers limit.
pub fn expand_old_expressions(cx: &Context, body: &mut Function) {
    let mut expanded = HashMap::new();
    // Several edges from one block must bring a phi the same value.
    let mut by_edge = HashMap::new();
    for inst in body.all_insts().collect::<Vec<_>>() {
        for index in 0..body.operands(inst).len() {
            let Some(constant) = body.operand(inst, index).as_const() else { continue };
            let before = match body.op(inst) {
                Op::Phi => body.last_inst(body.block_operand(inst, index + 1)),
                // Cases and masks must stay constants.
                Op::Switch if index != 0 => None,
                Op::ShuffleVector if index == 2 => None,
                op => (!op.is_pad()).then_some(inst),
            };
            let Some(before) = before.filter(|_| !cx.const_operands(constant).is_empty()) else { continue };
            expanded.clear();
            let value = *by_edge
                .entry((before, constant))
                .or_insert_with(|| expand(cx, body, before, constant, &mut expanded));
            body.set_operand(inst, index, value);
        }
    }
}

fn expand(
    cx: &Context,
    body: &mut Function,
    before: Inst,
    constant: Const,
    expanded: &mut HashMap<Const, Value>,
) -> Value {
    if let Some(&value) = expanded.get(&constant) {
        return value;
    }
    let parts = cx.const_operands(constant);
    let operands: Vec<Value> = parts.iter().map(|&part| expand(cx, body, before, part, expanded)).collect();
    let changed = operands.iter().any(|operand| operand.as_inst().is_some());
    let ty = cx.const_type(constant);
    let mut emit = |op, flags, operands: &[Value]| {
        let inst = body.create(op, ty, operands);
        body.set_flags(inst, flags);
        body.set_loc(inst, body.loc(before));
        body.place(inst, Position::Before(before));
        Value::from(inst)
    };
    let value = match cx.pooled_data(constant) {
        Some(ConstData::Expr(expr)) if changed || is_old_expression(expr.op) => {
            emit(expr.op, expr.flags, &operands)
        }
        Some(ConstData::Aggregate(..) | ConstData::Splat(..)) if changed => {
            let op = if ty.is_vector() { Op::InsertElement } else { Op::InsertValue };
            let members = (0..cx.element_count(ty)).zip(operands.iter().cycle());
            members.fold(cx.poison(ty).into(), |whole, (index, &member)| {
                emit(op, Default::default(), &[whole, member, cx.int(Type::I32, index as i64).into()])
            })
        }
        _ => constant.into(),
    };
    expanded.insert(constant, value);
    value
}
