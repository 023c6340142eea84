//! Which way a block goes when it is entered from one predecessor.

use quillon_constfold::{fold, fold_icmp};
use quillon_editing::known_successor;
use quillon_ir::{BinaryOp, Block, CastOp, Const, Function, Inst, IntPredicate, Module, Op, Type, Value};
use quillon_values::{Comparison, Values};
use smallvec::SmallVec;

use crate::shapes::inserted_member;

/// How many instructions deep a condition is evaluated.
const MAX_DEPTH: u32 = 4;
/// The largest switch whose cases are searched for what they imply.
const MAX_CASES: usize = 32;

/// The entry into `block` from `source`.
#[derive(Clone, Copy)]
pub(crate) struct Edge<'a> {
    pub(crate) module: &'a Module,
    pub(crate) function: &'a Function,
    pub(crate) source: Block,
    pub(crate) block: Block,
    /// How many of the edges that must have been taken to get here are consulted, this one included.
    pub(crate) history: usize,
}

impl Edge<'_> {
    /// The successor that the block's branch or switch is sure to choose.
    pub(crate) fn destination(self) -> Option<Block> {
        let end = self.function.terminator(self.block);
        let condition = self.constant(self.function.operand(end, 0), MAX_DEPTH)?;
        known_successor(self.module, self.function, end, condition.into())
    }

    fn values(&self) -> Values<'_> {
        Values::new(self.module, self.function)
    }

    fn inside(self, value: Value) -> Option<Inst> {
        value.as_inst().filter(|&inst| self.function.block_of(inst) == Some(self.block))
    }

    /// A value that exists before the edge and equals what `value` will be after it.
    fn translate(self, value: Value, depth: u32) -> Option<Value> {
        let (function, Some(inst)) = (self.function, self.inside(value)) else { return Some(value) };
        let (depth, op, operands) = (depth.checked_sub(1)?, function.op(inst), function.operands(inst));
        let constant = |index: usize| self.constant(operands[index], depth);
        match op {
            // Around a cycle, the block's own values would be those of the turn before.
            Op::Phi => {
                function.incoming_from(inst, self.source).filter(|&value| self.inside(value).is_none())
            }
            Op::ICmp(predicate) if function.ty(inst) == Type::I1 => {
                let (lhs, rhs) = (self.translate(operands[0], depth)?, self.translate(operands[1], depth)?);
                let is_new = [lhs, rhs] != operands[..];
                self.compare(Comparison::new(predicate, lhs, rhs), is_new)
                    .map(|truth| Const::bool(truth).into())
            }
            Op::Select if function.type_of(&self.module.cx, operands[0]) == Type::I1 => match constant(0) {
                Some(Const::TRUE) => self.translate(operands[1], depth),
                Some(Const::FALSE) => self.translate(operands[2], depth),
                _ => constant(1).filter(|&both| constant(2) == Some(both)).map(Value::from),
            },
            Op::Binary(op @ (BinaryOp::And | BinaryOp::Or)) if function.ty(inst) == Type::I1 => {
                let (decisive, known) = (Const::bool(op == BinaryOp::Or), [constant(0), constant(1)]);
                let other = Some(Const::bool(op != BinaryOp::Or));
                if known.contains(&Some(decisive)) {
                    Some(decisive.into())
                } else {
                    other.filter(|_| known == [other; 2]).map(Value::from)
                }
            }
            Op::ExtractValue if operands.len() == 2 => {
                let whole = self.translate(operands[0], depth)?;
                let index = self.module.cx.as_u64(operands[1].as_const()?)?;
                match whole.as_const() {
                    Some(whole) => self.module.cx.element(whole, index).map(Value::from),
                    None => inserted_member(function, whole, operands[1]),
                }
            }
            Op::Binary(_) | Op::Cast(_) | Op::FCmp(_) => {
                let known: Option<SmallVec<[Const; 2]>> = (0..operands.len()).map(constant).collect();
                let folded = known
                    .and_then(|known| fold(self.module, op, function.flags(inst), function.ty(inst), &known));
                folded.map(Value::from).or_else(|| self.repeated_truncation(inst, depth))
            }
            _ => None,
        }
    }

    /// The result of a truncation to `i1` whose like was branched on before.
    fn repeated_truncation(self, inst: Inst, depth: u32) -> Option<Value> {
        let function = self.function;
        (function.op(inst) == Op::Cast(CastOp::Trunc) && function.ty(inst) == Type::I1).then_some(())?;
        let wide = self.translate(function.operand(inst, 0), depth)?;
        self.taken_edges().find_map(|(end, target)| {
            let earlier = function.operand(end, 0).as_inst().filter(|_| function.op(end) == Op::Branch)?;
            (function.op(earlier) == function.op(inst) && function.operand(earlier, 0) == wide)
                .then(|| self.truth(end, target))?
                .map(|truth| Const::bool(truth).into())
        })
    }

    fn constant(self, value: Value, depth: u32) -> Option<Const> {
        let value = self.translate(value, depth)?;
        value
            .as_const()
            .or_else(|| self.taken_edges().find_map(|(end, target)| self.fixed_by(end, target, value)))
    }

    /// The branches and switches that control has just passed, latest first, with where each went.
    fn taken_edges(self) -> impl Iterator<Item = (Inst, Block)> {
        let function = self.function;
        let edges = std::iter::successors(Some((self.source, self.block)), move |&(source, _)| {
            Some((function.single_predecessor(source).filter(|_| source != self.block)?, source))
        });
        (edges.take(self.history).map(move |(source, target)| (function.terminator(source), target)))
            .filter(move |&(end, _)| matches!(function.op(end), Op::Branch | Op::Switch))
    }

    /// The truth that a branch's condition has when it goes to `target`.
    fn truth(self, branch: Inst, target: Block) -> Option<bool> {
        let [if_true, if_false] = [1, 2].map(|index| self.function.block_operand(branch, index));
        (if_true != if_false).then_some(if_true == target)
    }

    /// Whether a condition is about a value, or so complex that it may be.
    fn concerns(self, condition: Value, value: Value) -> bool {
        let function = self.function;
        condition.as_inst().is_some_and(|inst| match function.op(inst) {
            Op::ICmp(_) | Op::Cast(_) => {
                let operands = function.operands(inst);
                let offset =
                    operands[0].as_inst().filter(|&sum| function.op(sum) == Op::Binary(BinaryOp::Add));
                operands.contains(&value) || offset.is_some_and(|sum| function.operand(sum, 0) == value)
            }
            op => matches!(op, Op::Binary(_) | Op::Select),
        })
    }

    /// The constant that a value must be, given that `end` went to `target`.
    fn fixed_by(self, end: Inst, target: Block, value: Value) -> Option<Const> {
        let (function, condition) = (self.function, self.function.operand(end, 0));
        if function.op(end) == Op::Switch {
            (condition == value && function.block_operand(end, 1) != target).then_some(())?;
            let mut cases = function.cases(end).filter(|case| case.1 == target);
            return cases.next().filter(|_| cases.next().is_none()).map(|case| case.0);
        }
        let (truth, ty) = (self.truth(end, target)?, function.type_of(&self.module.cx, value));
        if condition == value {
            return Some(Const::bool(truth));
        }
        if ty == Type::I1 {
            let tested = value.as_inst().filter(|&inst| matches!(function.op(inst), Op::ICmp(_)));
            let subject = tested.map_or(value, |inst| function.operand(inst, 0));
            self.concerns(condition, subject).then_some(())?;
            return self.values().implies(condition, truth, value).map(Const::bool);
        }
        (ty.is_int() && self.concerns(condition, value)).then_some(())?;
        Some(self.module.cx.ap_int(ty, self.values().range_given(value, condition, truth).as_constant()?))
    }

    /// The truth of a comparison of values from before the edge. With `is_new`, no other pass has seen it.
    fn compare(self, query: Comparison, is_new: bool) -> Option<bool> {
        let (function, Comparison { predicate, lhs, rhs }) = (self.function, query);
        let holds = |constant: Const| match fold_icmp(self.module, predicate, constant, rhs.as_const()?)? {
            Const::TRUE => Some(true),
            Const::FALSE => Some(false),
            _ => None,
        };
        if let Some(constant) = lhs.as_const() {
            return holds(constant);
        }
        let from_history = self.taken_edges().find_map(|(end, target)| {
            let condition = function.operand(end, 0);
            if function.op(end) == Op::Branch {
                self.concerns(condition, lhs).then_some(())?;
                return self.values().implies_comparison(condition, self.truth(end, target)?, query);
            }
            (condition == lhs && function.cases(end).len() <= MAX_CASES).then_some(())?;
            if function.block_operand(end, 1) == target {
                let is_excluded = function.cases(end).any(|case| rhs == case.0.into() && case.1 != target);
                return (is_excluded && predicate.is_equality()).then_some(predicate == IntPredicate::Ne);
            }
            let answers = function.cases(end).filter(|case| case.1 == target).map(|case| holds(case.0));
            answers.reduce(|a, b| a.filter(|_| a == b))?
        });
        from_history.or_else(|| {
            (is_new && self.history > 0 && rhs.as_const().is_some()).then_some(())?;
            self.values().at(function.terminator(self.source)).compare(predicate, lhs, rhs)
        })
    }
}
