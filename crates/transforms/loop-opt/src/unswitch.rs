//! Unswitching: a branch on an invariant condition moves before its loop.
//!
//! If the branch leaves the loop before the first effect, that costs nothing. Otherwise a small innermost loop
//! is copied, and each copy keeps one side.

use cranelift_entity::SecondaryMap;
use quillon_editing::{
    Changed, OptLevel, PassContext, SsaUpdater, fold_terminator, for_each_phi, replace_operand,
    replace_with_jump, split_block,
};
use quillon_ir::{Block, Builder, Const, Function, Inst, MdKind, Module, Op, Type, Use, Value};
use quillon_loops::Loop;
use quillon_values::Values;
use smallvec::SmallVec;

use crate::closed::block_of_use;
use crate::copy::Copier;
use crate::deletion::has_no_effect;
use crate::form::{Form, Nest, sweep_unreachable};

/// A loop around one that changed waits for the next round.
const MAX_ROUNDS: usize = 3;
/// The largest loop that is copied at `-O2`, and how much a function may grow. Both are thrice that at `-O3`.
const MAX_LOOP_SIZE: u32 = 40;
const MAX_GROWTH: u32 = 200;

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
            |nest: Nest| nest.inner_first.iter().any(|&of| invariant_branch(function, &nest, of).is_some());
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
                        .then(|| {
                            duplicate(function, cx, &nest, of, budget.min(MAX_LOOP_SIZE * scale), copier)
                        })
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

fn is_invariant_branch(function: &Function, nest: &Nest, of: Loop, inst: Inst) -> bool {
    matches!((function.op(inst), function.operands(inst)), (Op::Branch, &[condition, a, b])
        if a != b && condition.as_inst().is_some() && nest.loops.is_invariant(function, of, condition))
}

fn invariant_branch(function: &Function, nest: &Nest, of: Loop) -> Option<Inst> {
    let mut terminators = nest.loops.blocks(of).iter().map(|&block| function.terminator(block));
    terminators.find(|&inst| is_invariant_branch(function, nest, of, inst))
}

/// Ends a preheader with a branch like `like`.
fn branch_before(
    module: &Module,
    function: &mut Function,
    preheader: Block,
    like: Inst,
    operands: [Value; 3],
) {
    let last = function.terminator(preheader);
    let weights = module.cx.filter_attachments(function.attachments(like), |kind, _| kind == MdKind::PROF);
    function.redefine(last, Op::Branch, Type::VOID, &operands);
    function.set_attachments(last, weights);
    function.set_loc(last, function.loc(like));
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
        let Some(next) =
            inside.next().filter(|_| inside.next().is_none() && function.insts(block).all(is_skippable))
        else {
            break;
        };
        drop(inside);
        if is_invariant_branch(function, nest, of, last) {
            let exit =
                function.successors(block).find(|&other| other != next).expect("the branch has two targets");
            let entry = split_block(function, function.terminator(preheader));
            let operands = [0, 1, 2].map(|index| function.operand(last, index));
            branch_before(
                module,
                function,
                preheader,
                last,
                operands.map(|old| if old == next.into() { entry.into() } else { old }),
            );
            quillon_editing::copy_phi_entries(function, exit, block, preheader);
            quillon_editing::Skipped::within(function, passed.iter().copied())
                .forget_entering(&module.cx, function, exit);
            replace_with_jump(module, function, block, next);
            for_each_phi(function, header, |function, phi| {
                let outside = function
                    .uses(phi)
                    .filter(|&operand| !nest.loops.contains(of, block_of_use(function, operand)));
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

/// Makes one copy of a loop for each truth of an invariant condition. Returns the size of the loop.
fn duplicate(
    function: &mut Function,
    cx: &PassContext,
    nest: &Nest,
    of: Loop,
    limit: u32,
    copier: &mut Copier,
) -> Option<u32> {
    let (module, header, blocks) = (cx.module, nest.loops.header(of), nest.loops.blocks(of));
    let (branch, preheader) = (invariant_branch(function, nest, of)?, nest.preheader(function, of)?);
    let (size, condition) = (nest.copy_cost(function, cx, of, limit, |_| true)?, function.operand(branch, 0));
    copier.prepare(module, function, nest, of);
    copier.cloner.clear();
    copier.copy(module, function, nest, of, *blocks.last()?);

    // The loop may never have come to the branch, so the condition may be poison.
    let frozen = match Values::new(module, function).is_well_defined(condition) {
        true => condition,
        false => Builder::before(module, function, function.terminator(preheader)).freeze(condition),
    };
    branch_before(module, function, preheader, branch, [frozen, header.into(), copier.block(header).into()]);
    let sides = blocks.iter().flat_map(|&block| [(block, Const::TRUE), (copier.block(block), Const::FALSE)]);
    for (block, truth) in sides {
        for inst in function.insts(block).collect::<SmallVec<[Inst; 16]>>() {
            replace_operand(function, inst, condition, truth.into());
        }
        fold_terminator(module, function, block);
    }
    Some(size)
}
