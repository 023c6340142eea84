//! What IR says about its branches: `!prof` weights, `llvm.expect`, cold calls, and the conditions.

use quillon_ir::{
    AttrKind, AttrPlace, BinaryOp, Block, CastOp, Const, Context, FloatPredicate, Function, Inst,
    IntPredicate, Intrinsic, MdKind, Metadata, Module, Op, Type, Value,
};
use smallvec::SmallVec;

use crate::{BranchHints, Warmth};

/// One weight for each edge of a terminator, or each choice of a `select`.
pub type Weights = SmallVec<[u32; 4]>;

/// The weight of the edge that `llvm.expect` names, where each other has 1.
const EXPECTED_WEIGHT: u32 = 2000;
/// The probability of the outcome that a rule of thumb favours.
const FAVOURED: f32 = 0.625;
/// The probability that a float is not a number.
const NAN: f32 = 1e-6;
/// How many conversions and comparisons may stand between an expectation and its branch.
const MAX_EXPECT_DISTANCE: usize = 4;

/// The `branch_weights` in an instruction's `!prof`.
pub fn branch_weights(cx: &Context, function: &Function, inst: Inst) -> Option<Weights> {
    let (tag, rest) =
        cx.md_operands(cx.attachment(function.attachments(inst), MdKind::PROF)?).split_first()?;
    (cx.md_string((*tag)?)? == b"branch_weights").then_some(())?;
    // A string may say where the weights came from.
    let numbers = rest.iter().flatten().filter(|&&operand| cx.md_string(operand).is_none());
    numbers.map(|&number| u32::try_from(cx.as_u64(cx.md_const(number)?)?).ok()).collect()
}

/// Gives an instruction these `branch_weights`.
pub fn set_branch_weights(cx: &Context, function: &mut Function, inst: Inst, weights: &[u32]) {
    let numbers = weights.iter().map(|&weight| Metadata::Const(cx.int(Type::I32, weight.into())));
    let operands = std::iter::once(Metadata::String((*b"branch_weights").into())).chain(numbers);
    let operands = operands.map(|operand| Some(cx.add_metadata(operand))).collect();
    let node = cx.add_metadata(Metadata::Tuple { distinct: false, operands });
    function.set_attachments(inst, cx.with_attachment(function.attachments(inst), MdKind::PROF, Some(node)));
}

/// The value that `llvm.expect` predicts for an integer, and the stated probability of that, if any.
fn expectation(
    cx: &Context,
    function: &Function,
    value: Value,
    distance: usize,
) -> Option<(Const, Option<f64>)> {
    let inst = value.as_inst().filter(|&inst| distance > 0 && function.ty(inst).is_int())?;
    let (ty, constant) = (function.ty(inst), |index| function.operand(inst, index).as_const());
    let inner = || {
        let (expected, probability) = expectation(cx, function, function.operand(inst, 0), distance - 1)?;
        Some((expected, cx.as_u64(expected)?, probability))
    };
    match function.op(inst) {
        Op::Intrinsic(Intrinsic::Expect, _) => Some((constant(1)?, None)),
        Op::Intrinsic(Intrinsic::ExpectWithProbability, _) => {
            let probability = f64::from_bits(cx.as_float_bits(constant(2)?)? as u64);
            Some((constant(1)?, Some(probability).filter(|probability| (0.0..=1.0).contains(probability))))
        }
        Op::Cast(CastOp::Trunc | CastOp::ZExt) if ty.bits() <= 64 => {
            inner().map(|(_, number, probability)| (cx.int(ty, number as i64), probability))
        }
        Op::Binary(BinaryOp::Xor) if constant(1) == Some(Const::TRUE) => {
            inner().map(|(_, number, probability)| (Const::bool(number == 0), probability))
        }
        Op::ICmp(predicate) if predicate.is_equality() => {
            let (other, (expected, _, probability)) = (constant(1)?, inner()?);
            Some((Const::bool((expected == other) == (predicate == IntPredicate::Eq)), probability))
        }
        _ => None,
    }
}

/// The weights that an `llvm.expect` behind its condition gives a `br`, `switch` or `select`.
pub fn expected_weights(cx: &Context, function: &Function, inst: Inst) -> Option<Weights> {
    matches!(function.op(inst), Op::Branch | Op::Switch | Op::Select).then_some(())?;
    let (expected, probability) = expectation(cx, function, function.operand(inst, 0), MAX_EXPECT_DISTANCE)?;
    let (count, favoured) = match function.op(inst) {
        Op::Switch => {
            let mut cases = function.cases(inst);
            (cases.len() + 1, cases.position(|case| case.0 == expected).map_or(0, |position| position + 1))
        }
        _ => (2, usize::from(expected != Const::TRUE)),
    };
    let scale = |share: f64| (share * f64::from(i32::MAX - 1)) as u32 + 1;
    let (likely, unlikely) = probability
        .map_or((EXPECTED_WEIGHT, 1), |p| (scale(p), scale((1.0 - p) / (count - 1).max(1) as f64)));
    Some((0..count).map(|edge| if edge == favoured { likely } else { unlikely }).collect())
}

/// The hints of one function.
#[derive(Clone, Copy)]
pub struct IrHints<'a> {
    /// Its module.
    pub module: &'a Module,
    /// The function.
    pub function: &'a Function,
}

impl BranchHints<Block> for IrHints<'_> {
    fn warmth(&self, block: Block) -> Warmth {
        let Self { module, function } = *self;
        let mut warmth = Warmth::Ordinary;
        for inst in function.insts(block) {
            match function.op(inst) {
                Op::Intrinsic(intrinsic, _) if !intrinsic.will_return() => return Warmth::Exceptional,
                Op::Call(_) | Op::Invoke(_) => {
                    let attrs = function.call_attrs(module, inst, AttrPlace::Function);
                    if attrs.has(AttrKind::NoReturn) {
                        return Warmth::Exceptional;
                    } else if attrs.has(AttrKind::Cold) {
                        warmth = Warmth::Cold;
                    }
                }
                Op::Unreachable => return Warmth::Unreachable,
                op if op.is_pad() || op == Op::Resume => return Warmth::Exceptional,
                _ => {}
            }
        }
        warmth
    }

    fn stated_weights(&self, block: Block, weights: &mut Vec<f32>) {
        let (cx, terminator) = (&self.module.cx, self.function.terminator(block));
        let stated = branch_weights(cx, self.function, terminator)
            .or_else(|| expected_weights(cx, self.function, terminator));
        // A weight of zero means that the edge was not seen, not that it cannot be taken.
        weights.extend(stated.into_iter().flatten().map(|weight| (weight as f32).max(1e-3)));
    }

    fn guess(&self, block: Block) -> Option<f32> {
        let (cx, function) = (&self.module.cx, self.function);
        let branch = Some(function.terminator(block)).filter(|&last| function.op(last) == Op::Branch)?;
        let condition = function.operand(branch, 0).as_inst()?;
        let holds = match function.op(condition) {
            Op::FCmp(FloatPredicate::Uno) => return Some(NAN),
            Op::FCmp(FloatPredicate::Ord) => return Some(1.0 - NAN),
            Op::FCmp(predicate) if predicate.is_equality() => {
                !predicate.holds_for(Some(std::cmp::Ordering::Equal))
            }
            Op::ICmp(predicate) => usually_holds(cx, function, predicate, function.operands(condition))?,
            _ => return None,
        };
        Some(if holds { FAVOURED } else { 1.0 - FAVOURED })
    }
}

/// Pointers usually differ, and integers are usually positive: zero and negative ones stand for failure.
fn usually_holds(
    cx: &Context,
    function: &Function,
    predicate: IntPredicate,
    operands: &[Value],
) -> Option<bool> {
    use IntPredicate::*;
    if function.type_of(cx, operands[0]).is_ptr() {
        return predicate.is_equality().then_some(predicate == Ne);
    }
    let tests_one_bit = operands[0].as_inst().is_some_and(|inst| {
        function.op(inst) == Op::Binary(BinaryOp::And)
            && function
                .operand(inst, 1)
                .as_const()
                .and_then(|mask| cx.as_u64(mask))
                .is_some_and(u64::is_power_of_two)
    });
    match (predicate, cx.as_i64(operands[1].as_const()?)?) {
        _ if tests_one_bit => None,
        (Eq, 0 | -1) | (Slt, 0 | 1) | (Sle, 0 | -1) => Some(false),
        (Ne, 0 | -1) | (Sgt, 0 | -1) | (Sge, 0 | 1) => Some(true),
        _ => None,
    }
}
