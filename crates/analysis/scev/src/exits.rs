//! The count of one exit, from its condition. The exit is one that every iteration tests.

use quillon_arith::Signedness::{self, Signed, Unsigned};
use quillon_arith::{ApInt, IntRange};
use quillon_ir::{
    AttrKind, AttrPlace, BinaryOp, Block, CastOp, Const, Flags, Function, IntPredicate, MdKind, MdRef,
    Module, Op, Value,
};
use quillon_loops::{Loop, Loops};

use crate::casts::{MAX_PROMISE_DEPTH, promises};
use crate::facts::{Logic, MAX_CONDITION_DEPTH, MAX_PROOF_WIDTH, limits, logic_of};
use crate::linear::Linear;
use crate::{Affine, Count, Evolution, Expr, Extremum, Kind};

/// The operands after the name in the entry of a loop's `!llvm.loop` that has this name.
pub fn loop_hint<'a>(
    module: &'a Module,
    function: &Function,
    loops: &Loops,
    of: Loop,
    name: &str,
) -> Option<&'a [Option<MdRef>]> {
    let cx = &module.cx;
    let hints_of =
        |&latch: &Block| cx.attachment(function.attachments(function.terminator(latch)), MdKind::LOOP);
    let hints = loops.latches(of).iter().map(hints_of).reduce(|a, b| a.filter(|_| a == b))??;
    cx.md_operands(hints).iter().flatten().find_map(|&hint| {
        let (&first, rest) = cx.md_operands(hint).split_first()?;
        (cx.md_string(first?)? == name.as_bytes()).then_some(rest)
    })
}

/// Whether it is undefined for a loop to run for ever without an effect that the outside can see.
pub fn must_progress(module: &Module, function: &Function, loops: &Loops, of: Loop) -> bool {
    module
        .attrs_of(function.id(), AttrPlace::Function)
        .has_any(&[AttrKind::MustProgress, AttrKind::WillReturn])
        || loop_hint(module, function, loops, of, "llvm.loop.mustprogress").is_some()
}

#[derive(Clone, Copy)]
struct Exit {
    of: Loop,
    header: Block,
    /// The innermost loop of the exiting block.
    scope: Option<Loop>,
    /// Whether no other branch or condition leaves the loop.
    is_only: bool,
}

/// The test `counter predicate bound`, which keeps a loop running.
struct Test {
    predicate: IntPredicate,
    values: [Value; 2],
    counter: Affine,
    bound: Expr,
}

impl Evolution<'_> {
    pub(crate) fn count_exit(&mut self, of: Loop, exiting: Block, is_only: bool) -> Option<Count> {
        let (function, loops) = (self.function, self.loops);
        let exit = Exit { of, header: loops.header(of), scope: loops.loop_of(exiting), is_only };
        let last = function.terminator(exiting);
        let stays = |index| loops.contains(of, function.block_operand(last, index));
        match function.op(last) {
            Op::Branch if stays(1) != stays(2) => {
                self.count_while(exit, function.operand(last, 0), stays(1), MAX_CONDITION_DEPTH)
            }
            Op::Switch if stays(1) => {
                let mut leaving = function.cases(last).filter(|case| !loops.contains(of, case.1));
                let case = leaving.next().filter(|_| leaving.next().is_none())?.0;
                self.count_comparison(exit, IntPredicate::Ne, [function.operand(last, 0), case.into()])
            }
            _ => None,
        }
    }

    /// A guess that needs no proof. A loop that fails it is very unlikely to have an exit with a constant count.
    pub fn may_have_constant_count(&mut self, of: Loop) -> bool {
        let (function, loops) = (self.function, self.loops);
        loops.exiting_blocks(function, of).any(|block| {
            let last = function.terminator(block);
            match function.op(last) {
                Op::Branch => self.may_end_at_constant(of, function.operand(last, 0), MAX_CONDITION_DEPTH),
                op => op == Op::Switch && self.follows_from_constants(function.operand(last, 0), of),
            }
        })
    }

    fn may_end_at_constant(&mut self, of: Loop, condition: Value, depth: u32) -> bool {
        match logic_of(self.function, condition) {
            _ if self.follows_from_constants(condition, of) => true,
            Some(Logic::Not(inner)) if depth > 0 => self.may_end_at_constant(of, inner, depth - 1),
            Some(Logic::Pair { parts, .. }) if depth > 0 => {
                parts.into_iter().any(|part| self.may_end_at_constant(of, part, depth - 1))
            }
            Some(Logic::Compare(_, a, b)) if self.is_analysed(self.function.type_of(&self.module.cx, a)) => {
                let [a, b] = [a, b].map(|value| self.of(value));
                let starts = [a, b].map(|side| self.as_affine(side).filter(|affine| affine.of == of));
                let (start, bound) = match starts {
                    [None, None] => return false,
                    [first, second] => {
                        (first.map_or(a, |first| first.start), second.map_or(b, |second| second.start))
                    }
                };
                let [start, bound] = [start, bound].map(|expr| {
                    let rest = self.split_offset(expr).1;
                    self.as_i64(rest).is_none().then_some(rest)
                });
                start == bound
            }
            _ => false,
        }
    }

    /// The count of a loop that goes on while `condition` has the truth `holds`.
    fn count_while(&mut self, exit: Exit, condition: Value, holds: bool, depth: u32) -> Option<Count> {
        if condition == Const::bool(!holds).into() {
            return Some(Count::exactly(Some(self.constant(&ApInt::zero(1)))));
        }
        let count = self.count_by_form(exit, condition, holds, depth);
        if count.is_some_and(|count| count.exact.is_some()) {
            return count;
        }
        self.count_by_evaluation(exit.of, condition, holds).map(|count| Count::exactly(Some(count))).or(count)
    }

    fn count_by_form(&mut self, exit: Exit, condition: Value, holds: bool, depth: u32) -> Option<Count> {
        match logic_of(self.function, condition)? {
            Logic::Not(inner) => self.count_while(exit, inner, !holds, depth.checked_sub(1)?),
            Logic::Compare(predicate, a, b) => {
                self.count_comparison(exit, if holds { predicate } else { predicate.inverse() }, [a, b])
            }
            Logic::Pair { parts, when_both, is_lazy } => {
                let (exit, depth) = (Exit { is_only: false, ..exit }, depth.checked_sub(1)?);
                (when_both == holds).then(|| {
                    let counts =
                        parts.map(|part| self.count_while(exit, part, holds, depth).unwrap_or_default());
                    self.earliest(&counts, is_lazy)
                })
            }
        }
    }

    fn count_comparison(
        &mut self,
        exit: Exit,
        mut predicate: IntPredicate,
        mut values: [Value; 2],
    ) -> Option<Count> {
        self.is_analysed(self.function.type_of(&self.module.cx, values[0])).then_some(())?;
        let mut sides = values.map(|value| {
            let expr = self.of(value);
            let expr = self.at_scope(expr, exit.scope);
            self.to_int(expr)
        });
        if self.kind(sides[0]) != Kind::Recurrence(exit.of) && !self.is_invariant(sides[1], exit.of) {
            predicate = predicate.swapped();
            sides.reverse();
            values.reverse();
        }
        if predicate == IntPredicate::Ne {
            let difference = self.sub(sides[0], sides[1]);
            let steady = Some(values[0]).filter(|_| self.is_invariant(sides[1], exit.of));
            return Some(Count::exactly(self.steps_to_zero(exit, difference, steady)));
        }
        let counter = self.as_affine(sides[0]).filter(|counter| counter.of == exit.of)?;
        let mut test = Test { predicate, values, counter, bound: sides[1] };
        if let Some(count) = self.steps_in_constants(&test) {
            return Some(Count::exactly(Some(self.constant(&count))));
        }
        (!predicate.is_equality()).then_some(())?;
        if self.is_invariant(test.bound, exit.of) {
            return Some(Count::exactly(self.steps_to_bound(exit, &test)));
        }
        if let Some(count) = self.steps_to_meet(exit, &test) {
            return Some(Count::exactly(Some(count)));
        }
        // The loop ends no later than it would with the furthest value that the bound can have.
        let (signedness, range) = (predicate.signedness(), self.range(test.bound, predicate.signedness()));
        let furthest = if predicate.is_less() { range.max(signedness) } else { range.min(signedness) };
        test.bound = self.constant(&furthest);
        test.values[1] = self.module.cx.ap_int(self.ty(test.bound), &furthest).into();
        Some(Count { exact: None, max: self.steps_to_bound(Exit { is_only: false, ..exit }, &test) })
    }

    /// Whether nothing but this exit can end the loop, so that it must be taken before anything undefined.
    fn must_be_taken(&self, exit: Exit) -> bool {
        let mut insts = self.loops.blocks(exit.of).iter().flat_map(|&block| self.function.insts(block));
        exit.is_only && insts.all(|inst| self.function.always_continues(self.module, inst))
    }

    /// Whether it is undefined never to take this exit.
    fn must_end(&self, exit: Exit) -> bool {
        let (module, function) = (self.module, self.function);
        let is_quiet = |inst| match function.op(inst) {
            Op::Store(access) => access.is_plain(),
            Op::Intrinsic(..) => true,
            _ => !function.may_write(module, inst),
        };
        self.must_be_taken(exit)
            && must_progress(module, function, self.loops, exit.of)
            && self.loops.blocks(exit.of).iter().flat_map(|&block| function.insts(block)).all(is_quiet)
    }

    /// Whether an affine value is poison, or an earlier one was, by the time that it leaves a range.
    fn is_poison_on_wrap(&mut self, value: Value, of: Loop, signedness: Signedness, depth: u32) -> bool {
        let (function, loops) = (self.function, self.loops);
        let Some(inst) = value.as_inst().filter(|_| depth > 0) else { return false };
        let is_invariant = |&value: &Value| loops.is_invariant(function, of, value);
        let (counter, signedness) = match (function.op(inst), function.operands(inst)) {
            (Op::Phi, _) => {
                return function.block_of(inst) == Some(loops.header(of))
                    && self.phi_promises(inst, signedness);
            }
            (Op::Binary(op @ (BinaryOp::Add | BinaryOp::Or | BinaryOp::Sub)), &[a, b])
                if promises(function, inst, signedness) =>
            {
                match (is_invariant(&a), is_invariant(&b)) {
                    (_, true) => (a, signedness),
                    (true, _) if op != BinaryOp::Sub => (b, signedness),
                    _ => return false,
                }
            }
            (Op::Gep(_), [base, indices @ ..])
                if signedness == Unsigned
                    && function.flags(inst).intersects(Flags::NUSW | Flags::NUW)
                    && indices.iter().all(is_invariant) =>
            {
                (*base, Unsigned)
            }
            (Op::Cast(CastOp::ZExt), &[narrow]) => (narrow, Unsigned),
            (Op::Cast(CastOp::SExt), &[narrow]) if signedness == Signed => (narrow, Signed),
            _ => return false,
        };
        self.is_poison_on_wrap(counter, of, signedness, depth - 1)
    }

    /// The first iteration in which `difference` is zero. `steady` is the side that moves, if only one does.
    fn steps_to_zero(&mut self, exit: Exit, mut difference: Expr, mut steady: Option<Value>) -> Option<Expr> {
        if let Kind::Extend(_) = self.kind(difference) {
            (difference, steady) = (self.operands(difference)[0], None);
        }
        let affine = self.as_affine(difference).filter(|affine| affine.of == exit.of)?;
        let step = self.as_constant(affine.step)?;
        let distance = if step.is_negative() { affine.start } else { self.negate(affine.start) };
        let (stride, twos) = (step.abs(), step.trailing_zeros());
        let cannot_miss = |scev: &mut Self| {
            let is_bounded = |signedness| {
                steady.is_some_and(|value| {
                    scev.is_poison_on_wrap(value, exit.of, signedness, MAX_PROMISE_DEPTH)
                })
            };
            [Unsigned, Signed].into_iter().any(is_bounded) && scev.must_be_taken(exit)
                || stride.is_power_of_two() && scev.must_end(exit)
        };
        if stride.is_one() || self.as_constant(distance).is_none() && cannot_miss(self) {
            let stride = self.constant(&stride);
            return Some(self.udiv(distance, stride));
        }
        // Solves `stride * count = distance` modulo the width.
        (self.trailing_zeros(distance) >= twos).then_some(())?;
        let scaled = self.scale(distance, &stride.lshr(twos).multiplicative_inverse()?);
        let divisor = self.constant(&ApInt::single_bit(step.width(), twos));
        Some(self.udiv(scaled, divisor))
    }

    /// The count when all is constant, and the counter does not jump over the values that end the loop.
    fn steps_in_constants(&self, test: &Test) -> Option<ApInt> {
        let (start, step) = (self.as_constant(test.counter.start)?, self.as_constant(test.counter.step)?);
        let running = IntRange::from_comparison(test.predicate, &self.as_constant(test.bound)?);
        if !running.contains(&start) {
            return Some(ApInt::zero(start.width()));
        }
        let room = if step.is_negative() { &start - running.first() } else { running.last() - &start };
        let count = room.udiv(&step.abs())?.plus(1);
        (!running.contains(&(&start + &count * &step))).then_some(count)
    }

    /// The first iteration in which a counter that moves towards an invariant bound has passed it.
    fn steps_to_bound(&mut self, exit: Exit, test: &Test) -> Option<Expr> {
        let Test { predicate, counter, bound, .. } = *test;
        let (at, signedness, is_rising) = (exit.header, predicate.signedness(), predicate.is_less());
        let width = Some(self.width(bound)).filter(|&width| width <= MAX_PROOF_WIDTH)?;
        // Multiplied by `sign`, everything rises.
        let (sign, inclusive) = (if is_rising { 1 } else { -1 }, i128::from(!predicate.is_strict()));
        let stride = if is_rising { counter.step } else { self.negate(counter.step) };
        let slack = self.exact(stride, Signed, at)?.plus(-1).filter(|slack| self.prove(slack, at))?;
        let (least, greatest) = limits(width, signedness);
        let (first, last) = if is_rising { (least, greatest) } else { (-greatest, -least) };

        let is_promised = self.is_poison_on_wrap(test.values[0], exit.of, signedness, MAX_PROMISE_DEPTH);
        let start = is_promised.then(|| self.first_value(test.values[0], exit, signedness)).flatten();
        let start = start.or_else(|| self.exact(counter.start, signedness, at))?.times(sign)?;
        let stated =
            Some(test.values[1]).filter(|&value| self.loops.is_invariant(self.function, exit.of, value));
        let end = match stated {
            Some(value) => self.exact_value(value, signedness, at)?,
            None => self.exact(bound, signedness, at)?,
        };
        let end = end.times(sign)?.plus(inclusive)?;
        let room = Linear::from(last).minus(&end)?;
        let is_safe =
            slack == Linear::default() && inclusive == 0 || self.prove(&room.clone().minus(&slack)?, at);
        let is_regular = self.as_constant(stride).is_some_and(|stride| stride.is_power_of_two());
        (is_safe || is_promised || is_regular && self.must_end(exit)).then_some(())?;

        let towards =
            |scev: &mut Self, from, to| if is_rising { scev.sub(to, from) } else { scev.sub(from, to) };
        let rounded = end.minus(&start)?.plus_multiple(1, &slack)?;
        // The expression of a count hides how its ends are related, so its range is far wider than this.
        if let Some((stride, (_, most))) = self.as_i64(stride).zip(self.span(&rounded, &[]))
            && let Ok(most) = u64::try_from(most.max(0) / i128::from(stride))
        {
            let ceiling = &mut self.cache.ceilings[exit.of];
            *ceiling = Some(ceiling.map_or(most, |known| known.min(most)));
        }
        if self.is_within(&rounded, limits(width, Unsigned), at) {
            let terms =
                [towards(self, counter.start, bound), stride, self.int_like(bound, inclusive as i64 - 1)];
            let rounded = self.sum(&terms);
            return Some(self.udiv(rounded, stride));
        }
        // An inclusive test becomes a strict one by moving either end, if that does not wrap.
        let (from, to) = if inclusive == 0 {
            (counter.start, bound)
        } else if is_safe || self.prove(&room, at) || self.must_be_taken(exit) {
            (counter.start, self.plus(bound, sign))
        } else {
            self.prove(&start.plus(-first - 1)?, at).then_some(())?;
            (self.plus(counter.start, -sign), bound)
        };
        let to = self.extremum(Extremum { signedness, is_max: is_rising }, &[from, to]);
        let distance = towards(self, from, to);
        Some(self.divide_rounding_up(distance, stride))
    }

    /// The first iteration in which two counters that move towards each other have met.
    fn steps_to_meet(&mut self, exit: Exit, test: &Test) -> Option<Expr> {
        let other = self.as_affine(test.bound).filter(|other| other.of == exit.of)?;
        let (low, high) =
            if test.predicate.is_less() { (test.counter, other) } else { (other, test.counter) };
        let (up, down) = (self.as_constant(low.step)?, self.as_constant(high.step)?);
        let (stride, signedness) = (&up - &down, test.predicate.signedness());
        (test.predicate.is_strict() && up.is_positive() && down.is_negative()).then_some(())?;
        let is_promised = |value| self.is_poison_on_wrap(value, exit.of, signedness, MAX_PROMISE_DEPTH);
        test.values.into_iter().all(is_promised).then_some(())?;
        let end = self.extremum(Extremum { signedness, is_max: true }, &[low.start, high.start]);
        let (distance, stride) = (self.sub(end, low.start), self.constant(&stride));
        Some(self.divide_rounding_up(distance, stride))
    }

    /// The number that a counter is in the first iteration, unless it is poison.
    fn first_value(&mut self, counter: Value, exit: Exit, signedness: Signedness) -> Option<Linear> {
        let (mut form, iteration) =
            (self.exact_value(counter, signedness, exit.header)?, self.iteration(exit.of));
        form.terms.retain(|term| term.0 != iteration);
        form.terms.iter().all(|term| term.0.rank < iteration.rank).then_some(form)
    }

    fn divide_rounding_up(&mut self, dividend: Expr, divisor: Expr) -> Expr {
        let one = self.int_like(dividend, 1);
        if divisor == one {
            return dividend;
        }
        let is_any = self.extremum(Extremum::UMIN, &[dividend, one]);
        let rest = self.sub(dividend, is_any);
        let quotient = self.udiv(rest, divisor);
        self.add(quotient, is_any)
    }
}
