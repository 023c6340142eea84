//! Deletion of loops that end, have no effect, and compute nothing that is used.

use quillon_editing::{Changed, PassContext, copy_phi_entries, replace_operand};
use quillon_ir::{Block, Function, Intrinsic, Module, Op};
use quillon_loops::Loop;
use quillon_scev::{Cache, Evolution, must_progress};

use crate::form::{Form, Nest, sweep_unreachable};

/// Whether an instruction need not run if nothing uses its result.
pub(crate) fn has_no_effect(module: &Module, function: &Function, inst: quillon_ir::Inst) -> bool {
    match function.op(inst) {
        Op::Jump
        | Op::Branch
        | Op::Switch
        | Op::Intrinsic(Intrinsic::Assume | Intrinsic::NoAliasScopeDecl, _) => true,
        _ => function.is_removable(module, inst),
    }
}

/// Whether a loop does nothing but compute values.
pub(crate) fn is_pure(module: &Module, function: &Function, nest: &Nest, of: Loop) -> bool {
    !nest.loops.has_irreducible_region(of)
        && nest.insts(function, of).all(|inst| has_no_effect(module, function, inst))
}

/// An edge out of an idle loop, if all its exits come to the same.
fn only_way_out(module: &Module, function: &Function, nest: &Nest, of: Loop) -> Option<(Block, Block)> {
    (is_pure(module, function, nest, of) && nest.results(function, of).next().is_none()).then_some(())?;
    let mut edges = nest.loops.exit_edges(function, of);
    let (first, exit) = edges.next()?;
    let agrees = |from| {
        function.phis(exit).all(|phi| function.incoming_from(phi, from) == function.incoming_from(phi, first))
    };
    edges.all(|(from, to)| to == exit && agrees(from)).then_some((first, exit))
}

fn ends(scev: &mut Evolution, of: Loop) -> bool {
    let loops = scev.loops;
    (must_progress(scev.module, scev.function, loops, of) || scev.backedge_count(of).max.is_some())
        && loops.children(of).all(|inner| ends(scev, inner))
}

/// The pass `loop-deletion`.
pub fn loop_deletion(function: &mut Function, cx: &mut PassContext) -> Changed {
    let (mut changed, module) = (Changed::Nothing, cx.module);
    let is_idle =
        |nest: Nest| nest.inner_first.iter().any(|&of| only_way_out(module, function, &nest, of).is_some());
    if !Nest::current(function, cx).is_some_and(is_idle) {
        return changed;
    }
    let Some(nest) = Nest::in_form(function, cx, Form::Preheader, &mut changed) else { return changed };
    let bypasses: Vec<_> = cx.with_scratch(|_, cache: &mut Cache| {
        cache.clear();
        let mut scev = Evolution::new(module, function, &nest.dominators, &nest.loops, cache);
        let plan = |&of: &Loop| {
            let (edge, preheader) =
                (only_way_out(module, function, &nest, of)?, nest.preheader(function, of)?);
            ends(&mut scev, of).then_some((preheader, of, edge))
        };
        nest.inner_first.iter().filter_map(plan).collect()
    });
    if bypasses.is_empty() {
        return changed;
    }
    for &(preheader, of, (exiting, exit)) in &bypasses {
        let header = nest.loops.header(of);
        let skipped = quillon_editing::Skipped::before(function, nest.insts(function, of));
        skipped.forget_before(&module.cx, function, function.terminator(preheader));
        quillon_editing::remove_phi_entries(function, preheader, header);
        replace_operand(function, function.terminator(preheader), header.into(), exit.into());
        copy_phi_entries(function, exit, exiting, preheader);
    }
    cx.count("loops deleted", bypasses.len());
    drop(nest);
    sweep_unreachable(function, cx)
}
