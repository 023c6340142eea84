//! Making one switch of several comparisons of a value with constants.

use quillon_arith::IntRange;
use quillon_editing::{
    copy_phi_entries, distinct_successors, erase_blocks, erase_dead_recursively, remove_phi_entries,
    split_edge,
};
use quillon_ir::{BinaryOp, Block, Const, Context, Function, IntPredicate, MdKind, Op, Type, Value};
use smallvec::{SmallVec, smallvec};

use super::{Fired, Simplifier};
use crate::shapes::{Case, Operands, Switch, body, branch_of, has_phis, phis_agree, unique_predecessor};

/// The most cases that joining makes.
const MAX_CASES: usize = 1024;
/// The most comparisons in one condition, and the most values that one of them may stand for.
const MAX_COMPARISONS: usize = 64;
const MAX_RANGE: u64 = 8;
/// Fewer values than this are as well tested without a switch.
const MIN_VALUES: usize = 3;

/// The integer that a block's terminator compares with constants, if it has no weights to lose.
fn dispatched_value(cx: &Context, function: &Function, block: Block) -> Option<Value> {
    let end = function.terminator(block);
    let tested = *function.operands(end).first()?;
    let value = match function.op(end) {
        Op::Switch => tested,
        Op::Branch => {
            let test = tested.as_inst().filter(|&test| function.use_count(test) == 1)?;
            matches!(function.op(test), Op::ICmp(predicate) if predicate.is_equality()).then_some(())?;
            cx.as_int(function.operand(test, 1).as_const()?)?;
            function.operand(test, 0)
        }
        _ => return None,
    };
    cx.attachment(function.attachments(end), MdKind::PROF).is_none().then_some(value)
}

/// The operands that the terminator of a block with a [`dispatched_value`] has as a switch.
fn as_switch(function: &Function, block: Block) -> Operands {
    let Some((Some(test), targets)) =
        branch_of(function, block).map(|(test, targets)| (test.as_inst(), targets))
    else {
        return Operands::from_slice(function.operands(function.terminator(block)));
    };
    let equal = usize::from(function.op(test) == Op::ICmp(IntPredicate::Ne));
    smallvec![
        function.operand(test, 0),
        targets[1 - equal].into(),
        function.operand(test, 1),
        targets[equal].into()
    ]
}

impl Simplifier<'_, '_> {
    /// Moves the cases of a block that only dispatches into its predecessor, which does so on the same value.
    pub(super) fn join_dispatch(&mut self, block: Block) -> Fired {
        let (cx, function) = (&self.module.cx, &*self.function);
        let value = dispatched_value(cx, function, block)?;
        let head = unique_predecessor(function, block).filter(|&head| head != block)?;
        let tested = function.operand(function.terminator(block), 0);
        (dispatched_value(cx, function, head) == Some(value)
            && !has_phis(function, block)
            && !function.is_address_taken(block)
            && body(function, block).all(|inst| tested == inst.into() && tested != value))
        .then_some(())?;
        let mut outer = as_switch(function, head);
        let size = outer.len() + function.operands(function.terminator(block)).len();
        (size <= 2 * MAX_CASES && function.successors(block).all(|target| target != block)).then_some(())?;
        // Two edges from one block cannot give a phi different values.
        for target in distinct_successors(function, block) {
            if outer.contains(&target.into()) && !phis_agree(self.function, target, head, block) {
                split_edge(self.function, block, target);
            }
        }
        let inner = as_switch(self.function, block);

        let mut new_edges = Operands::new();
        let inner_cases = inner[2..].as_chunks::<2>().0;
        for [case, target] in outer[2..].as_chunks_mut().0.iter_mut().filter(|case| case[1] == block.into()) {
            *target = inner_cases.iter().find(|inner| inner[0] == *case).map_or(inner[1], |inner| inner[1]);
            new_edges.push(*target);
        }
        if outer[1] == block.into() {
            outer[1] = inner[1];
            new_edges.push(inner[1]);
            let known = outer.len();
            for &[case, target] in inner_cases {
                if !outer[2..known].contains(&case) {
                    outer.extend([case, target]);
                    new_edges.push(target);
                }
            }
        }
        self.before_cutting(block);
        for target in new_edges.iter().filter_map(|target| target.as_block()) {
            copy_phi_entries(self.function, target, block, head);
        }
        let end = self.function.terminator(head);
        let (first_test, attachments) = (self.function.operand(end, 0), self.function.attachments(end));
        self.function.redefine(end, Op::Switch, Type::VOID, &outer);
        self.function.set_attachments(end, attachments);
        remove_phi_entries(self.function, head, block);
        quillon_editing::Skipped::within(self.function, [block]).forget_before(
            &self.module.cx,
            self.function,
            end,
        );
        erase_blocks(self.module, self.function, &[block], |other| other == block);
        erase_dead_recursively(self.module, self.function, [first_test, tested]);
        self.revisit(head);
        self.cx.count("dispatches joined", 1);
        Some(())
    }

    /// Turns a branch on whether a value is any, or none, of several constants into a switch.
    pub(super) fn comparisons_to_switch(&mut self, block: Block) -> Fired {
        let (cx, function) = (&self.module.cx, &*self.function);
        let (condition, targets) = branch_of(function, block)?;
        let truth =
            [true, false].into_iter().find(|&truth| alternatives(function, condition, truth).is_some())?;
        cx.attachment(function.attachments(function.terminator(block)), MdKind::PROF)
            .is_none()
            .then_some(())?;
        let (mut pending, mut subject) = (SmallVec::<[Value; 8]>::from_slice(&[condition]), None);
        let mut values = SmallVec::<[Const; 8]>::new();
        for _ in 0..2 * MAX_COMPARISONS {
            let Some(part) = pending.pop() else { break };
            if let Some([a, b]) = alternatives(function, part, truth) {
                pending.extend([b, a]);
                continue;
            }
            let (value, range) = tested_range(cx, function, part, truth)?;
            let count = range.span().to_u64().filter(|&span| span < MAX_RANGE && !range.is_empty())? + 1;
            (*subject.get_or_insert(value) == value).then_some(())?;
            for step in 0..count {
                let constant = cx.ap_int(Type::int(range.width()), &range.first().plus(step as i64));
                values.extend((!values.contains(&constant)).then_some(constant));
            }
        }
        (pending.is_empty() && values.len() >= MIN_VALUES).then_some(())?;
        let [target, default] = if truth { targets } else { [targets[1], targets[0]] };
        let cases = values.into_iter().map(|value| Case { value, target, weight: 0 }).collect();
        Switch { value: subject?, default, default_weight: None, cases }.write(
            self.module,
            self.function,
            block,
        );
        self.cx.count("conditions made switches", 1);
        Some(())
    }
}

/// Two conditions such that `condition` has the truth `truth` if either has.
fn alternatives(function: &Function, condition: Value, truth: bool) -> Option<[Value; 2]> {
    let (inst, decisive) = (condition.as_inst()?, Value::from(Const::bool(truth)));
    match (function.op(inst), function.operands(inst), truth) {
        (Op::Binary(BinaryOp::Or), &[a, b], true) | (Op::Binary(BinaryOp::And), &[a, b], false) => {
            Some([a, b])
        }
        (Op::Select, &[a, fixed, b], true) | (Op::Select, &[a, b, fixed], false) if fixed == decisive => {
            Some([a, b])
        }
        _ => None,
    }
}

/// The value that a comparison with a constant tests, and where that is when it has the truth `truth`.
fn tested_range(
    cx: &Context,
    function: &Function,
    condition: Value,
    truth: bool,
) -> Option<(Value, IntRange)> {
    let test = condition.as_inst()?;
    let Op::ICmp(predicate) = function.op(test) else { return None };
    let constant = |inst| cx.as_int(function.operand(inst, 1).as_const()?);
    let range =
        IntRange::from_comparison(if truth { predicate } else { predicate.inverse() }, &constant(test)?);
    let value = function.operand(test, 0);
    let sum = value
        .as_inst()
        .filter(|&sum| function.op(sum) == Op::Binary(BinaryOp::Add) && !predicate.is_equality());
    Some(match sum.and_then(|sum| Some((sum, constant(sum)?))) {
        Some((sum, offset)) => (function.operand(sum, 0), range.offset(&-offset)),
        None => (value, range),
    })
}
