//! Unswitching: a branch or a switch on an invariant condition moves before its loop.
//!
//! If the branch leaves the loop before the first effect, that costs nothing. Otherwise a small innermost loop
//! is copied, and each copy keeps one way.

use cranelift_entity::SecondaryMap;
use quillon_editing::{
    Changed, OptLevel, PassContext, SsaUpdater, drop_line, fold_terminator, for_each_phi, replace_operand,
    replace_with_jump, split_block,
};
use quillon_ir::{BinaryOp, Block, Builder, Const, Function, Inst, MdKind, Module, Op, Type, Use, Value};
use quillon_loops::Loop;
use quillon_values::Values;
use smallvec::SmallVec;

use crate::copy::Copier;
use crate::deletion::has_no_effect;
use crate::form::{Blocks, Form, Nest, sweep_unreachable};

/// A loop around one that changed waits for the next round.
const MAX_ROUNDS: usize = 3;
/// The largest loop that is copied at `-O2`, and how much a function may grow. Both are thrice that at `-O3`.
const MAX_LOOP_SIZE: u32 = 40;
const MAX_GROWTH: u32 = 200;
/// The most edges of a switch for which a loop is copied.
const MAX_CASES: usize = 16;

/// The pass `simple-loop-unswitch`. With the option `no-nontrivial` it copies no loop.
pub fn simple_loop_unswitch(function: &mut Function, cx: &mut PassContext) -> Changed {
    let mut changed = Changed::Nothing;
    let scale = match cx.level {
        _ if cx.prefers_size(function) || cx.has_option("no-nontrivial") => 0,
        OptLevel::O3 => 3,
        OptLevel::O2 => 1,
        _ => 0,
    };
    let mut budget = MAX_GROWTH * scale;
    for _ in 0..MAX_ROUNDS {
        let is_promising =
            |nest: Nest| nest.inner_first.iter().any(|&of| candidate(function, &nest, of).is_some());
        if !Nest::current(function, cx).is_some_and(is_promising) {
            break;
        }
        let Some(nest) = Nest::in_form(function, cx, Form::Preheader, &mut changed) else { break };
        let (mut is_stale, mut is_changed) = (SecondaryMap::<Loop, bool>::new(), false);
        cx.with_scratch(|cx, copier: &mut Copier| {
            for &of in &nest.inner_first {
                if !is_stale[of] {
                    let hoisted = hoist_exits(cx.module, function, &nest, of, &mut copier.ssa);
                    let size = (hoisted == 0 && budget > 0 && nest.loops.is_innermost(of))
                        .then(|| duplicate(function, cx, &nest, of, MAX_LOOP_SIZE * scale, budget, copier))
                        .flatten();
                    cx.count("exits hoisted", hoisted);
                    cx.count("loops copied", size.iter().len());
                    budget -= size.unwrap_or(0);
                    is_stale[of] = hoisted > 0 || size.is_some();
                }
                is_changed |= is_stale[of];
                if let Some(parent) = nest.loops.parent(of) {
                    is_stale[parent] |= is_stale[of];
                }
            }
        });
        if !is_changed {
            break;
        }
        drop(nest);
        changed = sweep_unreachable(function, cx);
    }
    changed
}

/// What a `br` or a `switch` chooses by, if that is invariant.
fn invariant_choice(function: &Function, nest: &Nest, of: Loop, inst: Inst) -> Option<Value> {
    let is_choice = matches!((function.op(inst), function.operands(inst)), (Op::Switch, [_, _, _, ..]))
        || matches!((function.op(inst), function.operands(inst)), (Op::Branch, &[_, a, b]) if a != b);
    let chooser = is_choice.then(|| function.operand(inst, 0))?;
    (chooser.as_inst().is_some() && nest.loops.is_invariant(function, of, chooser)).then_some(chooser)
}

/// An invariant half of a branch's condition, one truth of which decides the whole.
fn invariant_half(function: &Function, nest: &Nest, of: Loop, inst: Inst) -> Option<Value> {
    let condition = (function.op(inst) == Op::Branch).then(|| function.operand(inst, 0))?.as_inst()?;
    let is_logic = match (function.op(condition), function.operands(condition)) {
        (Op::Select, &[_, yes, no]) => yes == Const::TRUE.into() || no == Const::FALSE.into(),
        (op, _) => matches!(op, Op::Binary(BinaryOp::And | BinaryOp::Or)),
    };
    let mut halves = function.operands(condition).iter().copied().filter(|_| is_logic);
    halves.find(|&half| half.as_inst().is_some() && nest.loops.is_invariant(function, of, half))
}

/// A terminator of the loop, and the invariant for each value of which it would be simpler.
fn candidate(function: &Function, nest: &Nest, of: Loop) -> Option<(Inst, Value)> {
    let mut terminators = nest.loops.blocks(of).iter().map(|&block| function.terminator(block));
    let whole =
        terminators.clone().find_map(|inst| Some((inst, invariant_choice(function, nest, of, inst)?)));
    let is_copyable = nest.loops.is_innermost(of);
    whole.or_else(|| {
        is_copyable
            .then(|| terminators.find_map(|inst| Some((inst, invariant_half(function, nest, of, inst)?))))?
    })
}

/// Ends a preheader with a terminator like `like`, which has its weights if it has its condition.
fn branch_before(
    module: &Module,
    function: &mut Function,
    preheader: Block,
    like: Inst,
    operands: &[Value],
    is_whole: bool,
) {
    let last = function.terminator(preheader);
    let weights =
        module.cx.filter_attachments(function.attachments(like), |kind, _| is_whole && kind == MdKind::PROF);
    function.redefine(last, function.op(like), Type::VOID, operands);
    function.set_attachments(last, weights);
    drop_line(function, last);
}

/// Moves out the invariant exits that the first iteration meets before any effect. Returns how many.
fn hoist_exits(
    module: &Module,
    function: &mut Function,
    nest: &Nest,
    of: Loop,
    ssa: &mut SsaUpdater,
) -> usize {
    let (header, mut count) = (nest.loops.header(of), 0);
    let (mut block, mut passed) = (header, SmallVec::<[Block; 4]>::from_elem(header, 1));
    while let Some(preheader) = nest.preheader(function, of) {
        let is_skippable = |inst| {
            block == header && function.op(inst) == Op::Phi
                || has_no_effect(module, function, inst)
                    && function.users(inst).all(|user| nest.holds(function, of, user))
        };
        let (last, mut inside) = (
            function.terminator(block),
            function.successors(block).filter(|&next| nest.loops.contains(of, next)),
        );
        let Some(next) = inside
            .next()
            .filter(|&next| inside.all(|other| other == next) && function.insts(block).all(is_skippable))
        else {
            break;
        };
        drop(inside);
        let exits: Blocks = function.successors(block).filter(|&other| other != next).collect();
        if !exits.is_empty() && invariant_choice(function, nest, of, last).is_some() {
            let entry = split_block(function, function.terminator(preheader));
            let operands = function
                .operands(last)
                .iter()
                .map(|&old| if old == next.into() { entry.into() } else { old });
            branch_before(module, function, preheader, last, &operands.collect::<Vec<_>>(), true);
            for exit in exits {
                quillon_editing::copy_phi_entries(function, exit, block, preheader);
                quillon_editing::Skipped::within(function, passed.iter().copied())
                    .forget_entering(&module.cx, function, exit);
            }
            replace_with_jump(module, function, block, next);
            for_each_phi(function, header, |function, phi| {
                let outside = function
                    .uses(phi)
                    .filter(|&operand| !nest.loops.contains(of, function.block_of_use(operand)));
                let outside: SmallVec<[Use; 8]> = outside.collect();
                ssa.start(function.ty(phi));
                ssa.define(header, phi.into());
                ssa.define(
                    preheader,
                    function.incoming_from(phi, entry).expect("the phi has an entry for each edge"),
                );
                outside.into_iter().for_each(|operand| ssa.rewrite_use(module, function, operand));
            });
            count += 1;
        }
        if function.op(function.terminator(block)) != Op::Jump || function.single_predecessor(next).is_none()
        {
            break;
        }
        block = next;
        passed.push(next);
    }
    count
}

/// Makes one copy of a loop for each way that an invariant can choose. Returns how much that adds.
fn duplicate(
    function: &mut Function,
    cx: &PassContext,
    nest: &Nest,
    of: Loop,
    limit: u32,
    budget: u32,
    copier: &mut Copier,
) -> Option<u32> {
    let (module, blocks) = (cx.module, nest.loops.blocks(of));
    let ((end, chooser), preheader) = (candidate(function, nest, of)?, nest.preheader(function, of)?);
    let (home, is_switch) = (function.block_of(end)?, function.op(end) == Op::Switch);
    let mut ways = function.successors(home).take(MAX_CASES + 1).collect::<Blocks>();
    (ways.len() <= MAX_CASES).then_some(())?;
    ways.sort_unstable();
    ways.dedup();
    nest.copy_cost(function, cx, of, limit, |_| true)?;
    // What only one way of a switch leads to stays in only one copy.
    let is_shared = |inst| {
        !is_switch
            || function.block_of(inst).is_some_and(|block| function.single_predecessor(block) != Some(home))
    };
    let growth = nest.copy_cost(function, cx, of, limit, is_shared)?.max(1) * (ways.len() as u32 - 1);
    (1..=budget).contains(&growth).then_some(())?;
    copier.prepare(module, function, nest, of);
    // The loop may never have come to the choice, so the invariant may be poison.
    let frozen = match Values::new(module, function).is_well_defined(chooser) {
        true => chooser,
        false => Builder::before(module, function, function.terminator(preheader)).freeze(chooser),
    };

    // Each target gets a version of the loop; the first keeps the original.
    let mut operands = function.operands(end).to_vec();
    let mut versions = Vec::<(Block, Blocks)>::new();
    for operand in &mut operands {
        let Some(target) = operand.as_block() else { continue };
        let known = versions.iter().position(|version| version.0 == target).unwrap_or(versions.len());
        if versions.is_empty() {
            versions.push((target, blocks.into()));
        } else if known == versions.len() {
            copier.cloner.clear();
            copier.copy(module, function, nest, of, *blocks.last()?);
            versions.push((target, blocks.iter().map(|&block| copier.block(block)).collect()));
        }
        *operand = versions[known].1[0].into();
    }
    let is_whole = std::mem::replace(&mut operands[0], frozen) == chooser;
    branch_before(module, function, preheader, end, &operands, is_whole);
    for (index, (target, copies)) in versions.iter().enumerate() {
        let copy_of =
            |original| blocks.iter().position(|&block| block == original).map_or(original, |at| copies[at]);
        let edges = operands.iter().filter(|&&operand| operand == copies[0].into()).count();
        (1..edges).for_each(|_| quillon_editing::copy_phi_entries(function, copies[0], preheader, preheader));
        if is_switch {
            replace_with_jump(module, function, copy_of(home), copy_of(*target));
            continue;
        }
        for &block in copies {
            for inst in function.insts(block).collect::<SmallVec<[Inst; 16]>>() {
                replace_operand(function, inst, chooser, Const::bool(index == 0).into());
            }
            fold_terminator(module, function, block);
        }
    }
    Some(growth)
}
