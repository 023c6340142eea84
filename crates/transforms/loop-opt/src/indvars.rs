//! Induction variables: twins merge, comparisons that cannot vary fold, last values get closed forms, and
//! narrow counters are widened. No edge changes.

use quillon_editing::{Changed, PassContext, erase_dead_recursively, replace_and_clean};
use quillon_ir::{BinaryOp, Const, Function, Inst, Module, Op, Use, Value};
use quillon_loops::Loop;
use quillon_scev::{Cache, Evolution};
use quillon_scev_expander::Expander;
use smallvec::SmallVec;

use crate::deletion::is_pure;
use crate::form::{Form, Nest};
use crate::widen::widen;

/// What a last value may cost if the loop stays, and if the loop is then left without a purpose.
const CHEAP_LAST_VALUE: u32 = 1;
const DEAR_LAST_VALUE: u32 = 64;
/// The most phis of one header that are compared with each other.
const MAX_PHIS: usize = 32;

type Phase = fn(&Module, &mut Function, &Nest, &mut Cache) -> usize;

/// The pass `indvars`.
pub fn indvars(function: &mut Function, cx: &mut PassContext) -> Changed {
    let mut changed = Changed::Nothing;
    let Some(nest) = Nest::in_form(function, cx, Form::InnerLatch, &mut changed) else { return changed };
    let phases: [(&str, Phase); 4] = [
        ("counters merged", merge_twins),
        ("comparisons decided", decide_comparisons),
        ("last values replaced", replace_last_values),
        ("extensions removed", widen),
    ];
    cx.with_scratch(|cx, cache: &mut Cache| {
        cache.clear();
        for (event, phase) in phases {
            let count = phase(cx.module, function, &nest, cache);
            if count > 0 {
                cx.count(event, count);
                changed |= Changed::Instructions;
                cache.clear();
            }
        }
    });
    changed
}

/// Merges phis that start alike and take the same steps.
fn merge_twins(module: &Module, function: &mut Function, nest: &Nest, cache: &mut Cache) -> usize {
    let mut count = 0;
    for &of in &nest.inner_first {
        let scev = Evolution::new(module, function, &nest.dominators, &nest.loops, cache);
        let describe = |phi: Inst| {
            let (_, start, next) = scev.phi_inputs(phi)?;
            let (next, op) = (next.as_inst()?, function.op(next.as_inst()?));
            let &[base, step] = function.operands(next) else { return None };
            (base == phi.into() && matches!(op, Op::Binary(BinaryOp::Add | BinaryOp::Sub) | Op::Gep(_)))
                .then_some((phi, next, (op, start, step)))
        };
        let phis = function.phis(nest.loops.header(of)).take(MAX_PHIS);
        let counters: SmallVec<[_; 8]> = phis.filter_map(describe).collect();
        for (index, &(phi, next, steps)) in counters.iter().enumerate() {
            if let Some(&(twin, twin_next, _)) = counters[..index].iter().find(|other| other.2 == steps) {
                function.set_flags(twin_next, function.flags(twin_next) & function.flags(next));
                function.replace_and_erase(phi, twin);
                count += 1;
            }
        }
    }
    count
}

fn decide_comparisons(module: &Module, function: &mut Function, nest: &Nest, cache: &mut Cache) -> usize {
    let mut scev = Evolution::new(module, function, &nest.dominators, &nest.loops, cache);
    let mut decided = Vec::new();
    for &block in nest.loops.order().iter().filter(|&&block| nest.loops.loop_of(block).is_some()) {
        // Proving that a loop's own test is constant would mean that it runs once or for ever. That is rare, and dear to try.
        let last = function.terminator(block);
        let is_latch = nest.loops.loop_of(block).is_some_and(|of| nest.loops.latch(of) == Some(block));
        let is_check =
            function.successors(block).any(|next| function.op(function.terminator(next)) == Op::Unreachable);
        let own_test = function.operands(last).first().copied().filter(|_| is_latch && !is_check);
        for inst in function.insts(block).filter(|&inst| Some(inst.into()) != own_test) {
            let (Op::ICmp(predicate), &[a, b]) = (function.op(inst), function.operands(inst)) else {
                continue;
            };
            let varies = [a, b].into_iter().any(|value| {
                let expr = scev.of(value);
                scev.has_recurrence(expr)
            });
            if varies && let Some(truth) = scev.compare_values(predicate, a, b, block) {
                decided.push((inst, truth));
            }
        }
    }
    for &(inst, truth) in decided.iter().rev() {
        if !function.is_erased(inst) {
            replace_and_clean(module, function, inst, Const::bool(truth));
        }
    }
    decided.len()
}

fn replace_last_values(module: &Module, function: &mut Function, nest: &Nest, cache: &mut Cache) -> usize {
    let mut expander = Expander::new(module, function, &nest.dominators, &nest.loops, cache);
    let mut replacements = Vec::new();
    for &of in &nest.inner_first {
        expand_last_values(&mut expander, nest, of, &mut replacements);
    }
    let old: Vec<_> =
        replacements.iter().map(|(operand, _)| function.operand(operand.user, operand.index)).collect();
    replacements
        .iter()
        .for_each(|&(operand, value)| function.set_operand(operand.user, operand.index, value));
    erase_dead_recursively(module, function, old.into_iter().chain(replacements.iter().map(|entry| entry.1)));
    replacements.len()
}

fn expand_last_values(expander: &mut Expander, nest: &Nest, of: Loop, replacements: &mut Vec<(Use, Value)>) {
    let function = &*expander.function;
    let Some(preheader) = nest.preheader(function, of) else { return };
    let at = function.terminator(preheader);
    let results: SmallVec<[Inst; 8]> = nest.results(function, of).collect();
    let last_value = |&inst: &Inst| {
        let mut scev = expander.scev();
        let expr = Some(scev.of(inst.into())).filter(|&expr| scev.has_recurrence(expr))?;
        let last =
            Some(scev.at_scope(expr, nest.loops.parent(of))).filter(|&last| scev.is_invariant(last, of))?;
        Some((inst, last, expander.cost(last, at)?))
    };
    let known: SmallVec<[_; 8]> = results.iter().filter_map(last_value).collect();
    let frees_loop = !known.is_empty()
        && known.len() == results.len()
        && known.iter().all(|entry| entry.2 <= DEAR_LAST_VALUE)
        && is_pure(expander.module, expander.function, nest, of);
    for (inst, last, _) in known.into_iter().filter(|entry| frees_loop || entry.2 <= CHEAP_LAST_VALUE) {
        let (value, function) = (expander.expand(last, at), &*expander.function);
        let outside = function.uses(inst).filter(|operand| !nest.holds(function, of, operand.user));
        replacements.extend(outside.map(|operand| (operand, value)));
    }
}
