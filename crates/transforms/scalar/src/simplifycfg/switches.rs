//! Switches with needless cases, and those that a branch or selects can do the work of.

use quillon_arith::{ApInt, IntRange};
use quillon_editing::{known_successor, remove_phi_entries};
use quillon_ir::{BinaryOp, Block, Builder, Context, Function, Inst, IntPredicate, Op, Type, Value};

use super::{Fired, Simplifier};
use crate::shapes::{Insts, Operands, Switch, is_dead_end, jump_target, replace_terminator, set_weights};

/// The most cases that become selects, and the most selects.
const MAX_SELECTED_CASES: usize = 2;
const MAX_SELECTS: usize = 2;

/// The test that a value is in a range.
pub(super) fn range_test(builder: &mut Builder, value: Value, range: &IntRange) -> Value {
    let (cx, ty) = (&builder.module.cx, builder.type_of(value));
    let (predicate, bound, offset) = range.to_comparison();
    let moved =
        if offset.is_zero() { value } else { builder.binary(BinaryOp::Add, value, cx.ap_int(ty, &offset)) };
    builder.icmp(predicate, moved, cx.ap_int(ty, &bound))
}

/// The range that distinct values fill, wrapping or not.
fn filled_range(mut values: Vec<ApInt>) -> Option<IntRange> {
    values.sort_unstable_by(ApInt::ucmp);
    let following = |index: usize| &values[(index + 1) % values.len()];
    let mut ends = (0..values.len()).filter(|&index| values[index].plus(1) != *following(index));
    let last = ends.next().filter(|_| ends.next().is_none())?;
    Some(IntRange::inclusive(following(last).clone(), values[last].clone()))
}

/// Where an edge from `block` to `target` leads if an empty block is passed through, and from which block.
pub(super) fn arrival(function: &Function, block: Block, target: Block) -> (Block, Block) {
    let is_empty = function.first_inst(target) == function.last_inst(target);
    jump_target(function, target).filter(|_| is_empty).map_or((target, block), |onward| (onward, target))
}

impl Simplifier<'_, '_> {
    pub(super) fn simplify_switch(&mut self, block: Block) -> Fired {
        let mut switch = Switch::read(&self.module.cx, self.function, self.function.terminator(block));
        self.drop_default_cases(block, &mut switch)
            .or_else(|| self.switch_on_select(block, &switch))
            .or_else(|| self.switch_to_branch(block, &switch))
            .or_else(|| self.switch_to_table(block, &switch))
            .or_else(|| self.switch_to_selects(block, &switch))
    }

    fn drop_default_cases(&mut self, block: Block, switch: &mut Switch) -> Fired {
        let default = switch.default;
        let weight = switch
            .cases
            .extract_if(.., |case| case.target == default)
            .map(|case| case.weight)
            .reduce(|a, b| a + b)?;
        switch.default_weight = switch.default_weight.map(|own| own + weight);
        switch.write(self.module, self.function, block);
        Some(())
    }

    fn switch_on_select(&mut self, block: Block, switch: &Switch) -> Fired {
        let (function, end) = (&*self.function, self.function.terminator(block));
        let select = switch.value.as_inst().filter(|&inst| function.op(inst) == Op::Select)?;
        let [a, b] =
            [1, 2].map(|arm| known_successor(self.module, function, end, function.operand(select, arm)));
        let operands = [function.operand(select, 0), a?.into(), b?.into()];
        self.before_cutting(block);
        replace_terminator(self.module, self.function, block, Op::Branch, &operands);
        Some(())
    }

    /// A switch with two ways out, one of them for a range of values, is a comparison.
    fn switch_to_branch(&mut self, block: Block, switch: &Switch) -> Fired {
        let cx = &self.module.cx;
        let first = switch.cases.first()?.target;
        let has_default = !is_dead_end(self.function, switch.default);
        let other = switch.cases.iter().map(|case| case.target).find(|&target| target != first);
        let second = match (other, has_default) {
            (None, true) => switch.default,
            (Some(second), false)
                if switch.cases.iter().all(|case| [first, second].contains(&case.target)) =>
            {
                second
            }
            (None, false) => {
                self.before_cutting(block);
                replace_terminator(self.module, self.function, block, Op::Jump, &[first.into()]);
                return Some(());
            }
            _ => return None,
        };
        let cases_of = |target: Block| switch.cases.iter().filter(move |case| case.target == target);
        let range_of =
            |target| filled_range(cases_of(target).map(|case| cx.as_int(case.value)).collect::<Option<_>>()?);
        let (range, targets) = (range_of(first).map(|range| (range, [first, second])))
            .or_else(|| Some((range_of(second)?, [second, first])))?;
        self.before_cutting(block);
        let end = self.function.terminator(block);
        let test = range_test(&mut Builder::before(self.module, self.function, end), switch.value, &range);
        replace_terminator(
            self.module,
            self.function,
            block,
            Op::Branch,
            &[test, targets[0].into(), targets[1].into()],
        );
        if let Some(default) = switch.default_weight {
            let weight = |target| {
                cases_of(target).map(|case| case.weight).sum::<u64>()
                    + if target == switch.default { default } else { 0 }
            };
            set_weights(cx, self.function, end, &targets.map(weight));
        }
        self.cx.count("switches made branches", 1);
        Some(())
    }

    /// A switch with very few cases that only choose the values of phis is a chain of selects.
    fn switch_to_selects(&mut self, block: Block, switch: &Switch) -> Fired {
        let (module, function) = (self.module, &*self.function);
        let (fallback, tested) = match switch.cases.split_last()? {
            (last, others) if is_dead_end(function, switch.default) => (last.target, others),
            _ => (switch.default, &switch.cases[..]),
        };
        let (join, fallback) = arrival(function, block, fallback);
        (tested.len() <= MAX_SELECTED_CASES && switch.default_weight.is_none() && join != block)
            .then_some(())?;
        let sides: Vec<_> = tested.iter().map(|case| arrival(function, block, case.target)).collect();
        sides.iter().all(|side| side.0 == join).then_some(())?;
        let differs = |&phi: &Inst| {
            sides
                .iter()
                .any(|side| function.incoming_from(phi, side.1) != function.incoming_from(phi, fallback))
        };
        let chosen: Insts = function.phis(join).filter(differs).collect();
        (chosen.len() * tested.len() <= MAX_SELECTS
            && chosen.iter().all(|&phi| function.ty(phi) != Type::TOKEN))
        .then_some(())?;

        let (phis, end): (Insts, _) = (function.phis(join).collect(), function.terminator(block));
        let mut builder = Builder::before(module, self.function, end);
        let tests: Operands = (tested.iter().filter(|_| !chosen.is_empty()))
            .map(|case| builder.icmp(IntPredicate::Eq, switch.value, case.value))
            .collect();
        let values: Operands = (phis.iter())
            .map(|&phi| {
                let entry = |builder: &Builder, side| {
                    builder.function.incoming_from(phi, side).expect("a phi has an entry for each edge")
                };
                let otherwise = entry(&builder, fallback);
                tests.iter().zip(&sides).fold(otherwise, |rest, (&test, side)| {
                    match entry(&builder, side.1) {
                        value if value == otherwise => rest,
                        value => builder.select(test, value, rest),
                    }
                })
            })
            .collect();
        self.jump_with_values(block, join, &values);
        self.cx.count("switches made selects", 1);
        Some(())
    }

    /// Forgets what variables were given in the empty cases that a switch is about to skip on its way to `join`.
    pub(super) fn skip_cases(&mut self, block: Block, join: Block) {
        let function = &*self.function;
        let cases = function.successors(block).filter(|&case| arrival(function, block, case) == (join, case));
        quillon_editing::Skipped::within(function, cases).forget_entering(
            &self.module.cx,
            self.function,
            join,
        );
    }

    /// Replaces a block's terminator with a jump that gives the phis of `join` these values.
    pub(super) fn jump_with_values(&mut self, block: Block, join: Block, values: &[Value]) {
        self.before_cutting(block);
        self.skip_cases(block, join);
        let end = self.function.terminator(block);
        for successor in self.function.successors(block).collect::<Vec<_>>() {
            remove_phi_entries(self.function, block, successor);
        }
        add_entries(self.function, join, values, block);
        self.function.redefine(end, Op::Jump, Type::VOID, &[join.into()]);
    }
}

/// Gives each phi of a block an entry for a new edge.
pub(super) fn add_entries(function: &mut Function, block: Block, values: &[Value], source: Block) {
    for (phi, &value) in function.phis(block).collect::<Insts>().into_iter().zip(values) {
        function.add_incoming(phi, value, source);
    }
}

/// The values of a switch's cases, if they fit 64 bits, with their signs.
pub(super) fn case_numbers(cx: &Context, switch: &Switch) -> Option<Vec<i64>> {
    switch.cases.iter().map(|case| cx.as_i64(case.value)).collect()
}
