//! Unsigned counters of 32 bits, which may wrap and so have no closed form as addresses. Vector code assumes that
//! they do not, and checks that before it starts.

use quillon_arith::Signedness;
use quillon_ir::{IntPredicate, Op};
use quillon_loops::Loop;
use quillon_scev::{Evolution, Expr, Extremum, Kind, Operands};

use super::INDEX;
use super::screen::Candidate;

pub(super) const NARROW_BITS: u32 = 32;
/// Steps and offsets are below this, so that arithmetic on them cannot overflow.
pub(super) const MAX_REACH: i64 = 1 << 30;

/// That a counter stays in the range of a signedness.
#[derive(Clone, Copy)]
pub(super) struct Assumption {
    /// The first value, extended.
    pub start: Expr,
    pub step: i64,
    pub signedness: Signedness,
}

pub(super) fn constant_step(scev: &Evolution, step: Expr) -> Option<i64> {
    scev.as_i64(step).filter(|step| step.unsigned_abs() < MAX_REACH as u64)
}

/// Of counters that move alike from constants, only the one in front can be the first to wrap.
fn assume(scev: &Evolution, known: &mut Vec<Assumption>, new: Assumption) {
    for old in known.iter_mut().filter(|old| (old.step, old.signedness) == (new.step, new.signedness)) {
        if let Some((ours, theirs)) = scev.as_i64(new.start).zip(scev.as_i64(old.start)) {
            old.start = if (ours > theirs) == (new.step > 0) { new.start } else { old.start };
            return;
        } else if old.start == new.start {
            return;
        }
    }
    known.push(new);
}

/// What an expression is if the counters that it extends do not wrap.
pub(super) fn without_wrapping(
    scev: &mut Evolution,
    of: Loop,
    expr: Expr,
    known: &mut Vec<Assumption>,
) -> Expr {
    let (kind, ty, operands) = (scev.kind(expr), scev.ty(expr), Operands::from_slice(scev.operands(expr)));
    match kind {
        _ if scev.is_invariant(expr, of) => expr,
        Kind::Add | Kind::Mul => {
            let operands: Operands =
                operands.iter().map(|&operand| without_wrapping(scev, of, operand, known)).collect();
            scev.rebuild(kind, ty, &operands)
        }
        Kind::Extend(signedness) if ty == INDEX && scev.width(operands[0]) == NARROW_BITS => {
            let Some(affine) = scev.as_affine(operands[0]).filter(|affine| affine.of == of) else {
                return expr;
            };
            let Some(step) = constant_step(scev, affine.step) else { return expr };
            let (start, wide_step) = (scev.resize(affine.start, signedness, ty), scev.int_like(expr, step));
            assume(scev, known, Assumption { start, step, signedness });
            scev.recurrence(of, &[start, wide_step])
        }
        _ => expr,
    }
}

/// The count of a loop that goes on while a narrow counter, which grows by one, has not reached a bound.
pub(super) fn count_without_wrapping(
    scev: &mut Evolution,
    candidate: &Candidate,
    known: &mut Vec<Assumption>,
) -> Option<Expr> {
    let (function, of) = (scev.function, candidate.of);
    let branch = Some(function.terminator(candidate.latch)).filter(|_| !candidate.leaves_early)?;
    let test = function.operands(branch).first()?.as_inst()?;
    let (Op::ICmp(predicate), &[left, right]) = (function.op(test), function.operands(test)) else {
        return None;
    };
    let stays =
        if function.block_operand(branch, 1) == candidate.header { predicate } else { predicate.inverse() };
    let [left, right] = [left, right].map(|side| scev.of(side));
    let (stays, counter, bound) =
        if scev.is_invariant(left, of) { (stays.swapped(), right, left) } else { (stays, left, right) };
    (scev.is_invariant(bound, of) && scev.ty(bound).is_int() && scev.width(bound) <= INDEX.bits())
        .then_some(())?;
    let signedness = if stays.is_signed() { Signedness::Signed } else { Signedness::Unsigned };
    let [counter, bound] = [counter, bound].map(|side| scev.resize(side, signedness, INDEX));
    let counter = without_wrapping(scev, of, counter, known);
    let start = scev
        .as_affine(counter)
        .filter(|affine| affine.of == of && scev.as_i64(affine.step) == Some(1))?
        .start;
    let end = match stays {
        IntPredicate::Ne => bound,
        _ if !stays.is_less() => return None,
        _ => {
            // If this wraps, the count comes out as zero and no vector code runs.
            let beyond = scev.plus(bound, (!stays.is_strict()).into());
            scev.extremum(Extremum { signedness, is_max: true }, &[beyond, start])
        }
    };
    Some(scev.sub(end, start))
}
