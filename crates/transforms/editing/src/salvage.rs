//! Keeping variables visible: a debug record that names a dying instruction recomputes it in DWARF.

use quillon_ir::{
    BinaryOp, CastOp, Context, DebugRecord, Function, Inst, Metadata, Module, Op, RecordKind, Value,
};
use smallvec::{SmallVec, smallvec};

use crate::expression_operations;
use crate::operation::*;

/// The longest expression, in words, and the most values that a record may grow to.
const MAX_WORDS: usize = 128;
const MAX_VALUES: usize = 16;

/// How to get an instruction's value from its first operand, which is on the DWARF stack.
pub struct Recipe {
    /// Another value to push before `words` run.
    pub second: Option<Value>,
    /// Operations of a `DIExpression`.
    pub words: SmallVec<[u64; 6]>,
}

/// How DWARF can compute what an instruction does.
pub fn recipe(cx: &Context, function: &Function, inst: Inst) -> Option<Recipe> {
    let (ty, operands) = (function.ty(inst), function.operands(inst));
    let from = function.type_of(cx, *operands.first()?);
    let fits_stack = |ty: quillon_ir::Type| (ty.is_int() || ty.is_ptr()) && cx.bits_of(ty) <= 64;
    (fits_stack(ty) && fits_stack(from)).then_some(())?;
    let offset = |offset: i64| match offset {
        0 => smallvec![],
        1.. => smallvec![PLUS_UCONST, offset as u64],
        _ => smallvec![CONSTU, offset.unsigned_abs(), MINUS],
    };
    let words = match function.op(inst) {
        Op::Freeze => smallvec![],
        Op::Cast(_) if cx.bits_of(ty) == cx.bits_of(from) => smallvec![],
        Op::Cast(op) => {
            let encoding = if op == CastOp::SExt { ATE_SIGNED } else { ATE_UNSIGNED };
            smallvec![CONVERT, cx.bits_of(from).into(), encoding, CONVERT, cx.bits_of(ty).into(), encoding]
        }
        Op::Gep(source) => offset(cx.gep_offset(source, operands[1..].iter().copied())?),
        Op::Binary(op @ (BinaryOp::LShr | BinaryOp::AShr)) if ty.bits() < 64 => {
            // The unknown bits above a narrow value are pushed out first.
            let amount = u64::try_from(cx.as_i64(operands[1].as_const()?)?).ok()?;
            let (bits, spare) = (u64::from(ty.bits()), 64 - u64::from(ty.bits()));
            (amount < bits).then_some(())?;
            let mut words = smallvec![CONSTU, spare, SHL, CONSTU, spare + amount, SHR];
            if op == BinaryOp::AShr {
                words.extend([CONVERT, bits - amount, ATE_SIGNED, CONVERT, bits, ATE_SIGNED]);
            }
            words
        }
        Op::Binary(op) => {
            let code = match op {
                BinaryOp::Add => PLUS,
                BinaryOp::Sub => MINUS,
                BinaryOp::Mul => MUL,
                BinaryOp::And => AND,
                BinaryOp::Or => OR,
                BinaryOp::Xor => XOR,
                BinaryOp::Shl => SHL,
                BinaryOp::LShr => SHR,
                BinaryOp::AShr => SHRA,
                _ => return None,
            };
            match operands[1].as_const().and_then(|constant| cx.as_i64(constant)) {
                Some(value) if code == PLUS => offset(value),
                Some(value) => smallvec![CONSTU, value as u64, code],
                None => return Some(Recipe { second: Some(operands[1]), words: smallvec![code] }),
            }
        }
        _ => return None,
    };
    Some(Recipe { second: None, words })
}

/// Rewrites the debug records that mention `inst` in terms of its operands, where DWARF can say that.
pub fn salvage_records(module: &Module, function: &mut Function, inst: Inst) {
    let ids: SmallVec<[_; 4]> = function.records_of(inst).map(|(id, _)| id).collect();
    if ids.is_empty() {
        return;
    }
    let Some(recipe) = recipe(&module.cx, function, inst) else { return };
    let first = function.operand(inst, 0);
    for id in ids {
        let rewritten =
            function.record(id).and_then(|record| rewrite(&module.cx, record, inst, first, &recipe));
        if let Some(record) = rewritten {
            function.set_record(id, record);
        }
    }
}

fn rewrite(
    cx: &Context,
    old: &DebugRecord,
    inst: Inst,
    first: Value,
    recipe: &Recipe,
) -> Option<DebugRecord> {
    let mut record = old.clone();
    if recipe.words.is_empty() {
        record.values_mut().filter(|value| **value == inst.into()).for_each(|value| *value = first);
        return Some(record);
    }
    let is_address = matches!(old.kind, RecordKind::Declare | RecordKind::DeclareValue);
    if !old.values.contains(&inst.into()) || recipe.second.is_some() && old.kind != RecordKind::Value {
        return None;
    }
    record.values.iter_mut().filter(|value| **value == inst.into()).for_each(|value| *value = first);
    let mut steps = SmallVec::<[u64; 8]>::new();
    if let Some(second) = recipe.second {
        steps.extend([ARG, record.values.len() as u64]);
        record.values.push(second);
        record.is_list = true;
    }
    steps.extend_from_slice(&recipe.words);

    let old_words = cx.di_expression(old.expression?)?;
    let mut words = Vec::new();
    if !expression_operations(old_words).any(|operation| operation[0] == ARG) {
        words.extend([ARG, 0].into_iter().filter(|_| record.is_list).chain(steps.iter().copied()));
    }
    let mut fragment = &[][..];
    for operation in expression_operations(old_words) {
        match *operation {
            [ENTRY_VALUE, ..] => return None,
            [STACK_VALUE] if !is_address => {}
            [FRAGMENT, ..] => fragment = operation,
            [ARG, index] if old.values.get(index as usize) == Some(&inst.into()) => {
                words.extend(operation.iter().chain(&steps));
            }
            _ => words.extend(operation),
        }
    }
    words.extend((!is_address).then_some(STACK_VALUE).iter().chain(fragment));
    (words.len() <= MAX_WORDS && record.values.len() <= MAX_VALUES).then(|| {
        record.expression = Some(cx.add_metadata(Metadata::Expression(words.into())));
        record
    })
}
