//! Lets the old and the new value of a counter share a register: the step comes late, and the test reads its result.

use quillon_editing::{drop_line, replace_and_clean, salvage_records};
use quillon_ir::{
    ApInt, BinaryOp, Block, Builder, Flags, Function, Inst, IntPredicate, Module, Op, Position, Value,
};
use quillon_loops::Loop;
use quillon_scev::Evolution;
use smallvec::SmallVec;

use crate::form::Nest;

/// The most phis of one header that are looked at.
const MAX_PHIS: usize = 32;

/// The instruction that adds an invariant to a phi for the next iteration.
pub(crate) fn step_of(function: &Function, nest: &Nest, of: Loop, phi: Inst) -> Option<Inst> {
    let next = function.incoming_from(phi, nest.loops.latch(of)?)?.as_inst()?;
    let is_step = matches!(function.op(next), Op::Binary(BinaryOp::Add) | Op::Gep(_))
        && matches!(*function.operands(next), [base, step] if base == phi.into() && nest.loops.is_invariant(function, of, step));
    is_step.then_some(next)
}

/// A test at a latch of a counter's old value, and the constant that ends the loop when the new value is that.
pub(crate) struct LateTest {
    branch: Inst,
    predicate: IntPredicate,
    next: Inst,
    end: Value,
}

impl LateTest {
    pub(crate) fn find(scev: &mut Evolution, nest: &Nest, of: Loop) -> Option<Self> {
        let (function, cx, latch) = (scev.function, &scev.module.cx, nest.loops.latch(of)?);
        let branch = Some(function.terminator(latch)).filter(|&last| function.op(last) == Op::Branch)?;
        let compare =
            function.operand(branch, 0).as_inst().filter(|&compare| function.use_count(compare) == 1)?;
        let (Op::ICmp(predicate), &[counter, bound]) = (function.op(compare), function.operands(compare))
        else {
            return None;
        };
        let is_counter = |&phi: &Inst| {
            function.op(phi) == Op::Phi && function.block_of(phi) == Some(nest.loops.header(of))
        };
        let (phi, bound) = (counter.as_inst().filter(is_counter)?, cx.as_int(bound.as_const()?)?);
        let next = step_of(function, nest, of, phi)?;
        let step = cx.as_int(function.operand(next, 1).as_const()?)?;
        let (predicate, last) = if predicate.is_equality() {
            (predicate, bound)
        } else {
            let start = cx.as_int(scev.phi_inputs(phi)?.1.as_const()?)?;
            let count = scev.exit_counts(of).iter().find(|exit| exit.exiting == latch)?.count.exact?;
            let stays = nest.loops.contains(of, function.block_operand(branch, 1));
            // The test fails for the last value and for no earlier one, so the counter is new to it.
            let last = &start + &step * &ApInt::from_u64(start.width(), scev.as_constant(count)?.to_u64()?);
            (if stays { IntPredicate::Ne } else { IntPredicate::Eq }, last)
        };
        Some(Self { branch, predicate, next, end: cx.ap_int(function.ty(phi), &(last + step)).into() })
    }

    pub(crate) fn apply(&self, module: &Module, function: &mut Function) {
        function.set_flags(self.next, Flags::empty());
        let test = Builder::before(module, function, self.branch).icmp(self.predicate, self.next, self.end);
        let old = function.operand(self.branch, 0).as_inst().expect("the branch tests a comparison");
        replace_and_clean(module, function, old, test);
    }
}

/// Moves each step down to its first user in the latch. Returns the number of edits.
pub(crate) fn delay_steps(module: &Module, function: &mut Function, nest: &Nest, of: Loop) -> usize {
    let (header, mut moved) = (nest.loops.header(of), 0);
    let Some(latch) = nest.loops.latch(of).filter(|&latch| nest.loops.loop_of(latch) == Some(of)) else {
        return 0;
    };
    for phi in function.phis(header).take(MAX_PHIS).collect::<SmallVec<[Inst; 8]>>() {
        let place = step_of(function, nest, of, phi)
            .inspect(|&next| moved += test_new_value(module, function, phi, next, latch))
            .and_then(|next| Some((next, last_place(function, phi, next, latch)?)));
        if let Some((next, place)) = place.filter(|&(next, place)| function.next_inst(next) != Some(place)) {
            salvage_records(module, function, next);
            function.place(next, Position::Before(place));
            drop_line(function, next);
            moved += 1;
        }
    }
    moved
}

/// Makes the tests for equality in a latch, such as those in a compound condition, read a counter's next value.
fn test_new_value(module: &Module, function: &mut Function, phi: Inst, next: Inst, latch: Block) -> usize {
    let number = |function: &Function, inst| module.cx.as_int(function.operand(inst, 1).as_const()?);
    let is_test = |&user: &Inst| {
        matches!(function.op(user), Op::ICmp(predicate) if predicate.is_equality())
            && function.block_of(user) == Some(latch)
            && function.block_of(next) == Some(latch)
            && number(function, user).is_some()
    };
    let tests: SmallVec<[Inst; 2]> = function.users(phi).filter(is_test).collect();
    for &test in &tests {
        if let Some((bound, step)) = number(function, test).zip(number(function, next)) {
            function.set_flags(next, Flags::empty());
            function.set_flags(test, Flags::empty());
            function.set_operand(test, 0, next.into());
            function.set_operand(test, 1, module.cx.ap_int(function.ty(phi), &(bound + step)).into());
        }
    }
    tests.len()
}

fn last_place(function: &Function, phi: Inst, next: Inst, latch: Block) -> Option<Inst> {
    let is_below = |user| function.block_of(user) == Some(latch) && function.op(user) != Op::Phi;
    (function.block_of(next) == Some(latch)
        || function.users(next).all(|user| user == phi || is_below(user)))
    .then_some(())?;
    let end = function.terminator(latch);
    let first = function
        .users(next)
        .filter(|&user| is_below(user))
        .fold(end, |a, b| if function.comes_before(b, a) { b } else { a });
    // Nothing comes between a comparison and its branch.
    let is_condition = |&before: &Inst| {
        first == end
            && function.operands(end).first() == Some(&before.into())
            && matches!(function.op(before), Op::ICmp(_))
    };
    Some(function.prev_inst(first).filter(is_condition).unwrap_or(first))
}
