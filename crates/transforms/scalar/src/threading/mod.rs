//! Jump threading: an edge into a block whose outcome it decides gets a copy of the block without the test.
//!
//! No edge is threaded through or into a loop header, which would make loops irreducible or nest them.

mod edges;

use cranelift_entity::EntitySet;
use quillon_cfg::DepthFirst;
use quillon_constfold::fold_inst;
use quillon_editing::{
    Changed, Cloner, PassContext, SsaUpdater, copy_phi_entries, erase_dead_recursively, fold_terminator,
    fold_trivial_phis, for_each_phi, merge_into_predecessor, pad_of, remove_phi_entries,
    remove_unreachable_blocks, replace_with_jump, split_predecessors,
};
use quillon_ir::{AttrKind, AttrPlace, Block, Builder, Function, Inst, Module, Op, Position, Type, Value};
use quillon_target::CostKind;
use smallvec::SmallVec;

pub(crate) use edges::Edge;

use crate::shapes::{
    Blocks, Insts, body, branch_like_select, distinct_predecessors, find_loop_headers, jump_target,
};
use crate::worklist::Worklist;

/// The largest block that is copied, in machine instructions; and when size matters more.
const MAX_COPY_COST: u32 = 8;
const MAX_COPY_COST_FOR_SIZE: u32 = 3;
/// The most instructions and phis of any cost in a block that is copied.
const MAX_COPY_LENGTH: usize = 80;
/// How many earlier edges are consulted.
const HISTORY: usize = 6;
/// The most predecessors of a block that is threaded.
const MAX_PREDECESSORS: usize = 256;
/// How many times, on average, a block is looked at.
const MAX_VISITS: usize = 8;

/// `jump-threading`
pub fn jump_threading(function: &mut Function, cx: &mut PassContext) -> Changed {
    if function.next_block(function.entry()).is_none() {
        return Changed::Nothing;
    }
    cx.with_scratch(|cx, pass: &mut JumpThreading| pass.run(function, cx))
}

#[derive(Default)]
struct JumpThreading {
    headers: EntitySet<Block>,
    worklist: Worklist<Block>,
    threader: Threader,
}

impl JumpThreading {
    fn run(&mut self, function: &mut Function, cx: &mut PassContext) -> Changed {
        let search = cx.analysis::<DepthFirst<Block>>(function);
        let has_removed = remove_unreachable_blocks(cx.module, function, &search) > 0;
        find_loop_headers(&search, &mut self.headers);
        self.worklist.extend(search.reverse_post_order().iter().copied());
        let (mut visits, mut has_changed) = (MAX_VISITS * search.reverse_post_order().len(), false);
        drop(search);
        let max_cost = if cx.prefers_size(function) { MAX_COPY_COST_FOR_SIZE } else { MAX_COPY_COST };
        while let Some(block) = self.worklist.pop() {
            if visits > 0 && function.is_placed(block) {
                visits -= 1;
                has_changed |= self.visit(function, cx, block, max_cost);
            }
        }
        if has_changed {
            cx.invalidate(Changed::Cfg);
            remove_unreachable_blocks(cx.module, function, &cx.analysis::<DepthFirst<Block>>(function));
        }
        Changed::Cfg.when(has_changed || has_removed)
    }

    fn visit(&mut self, function: &mut Function, cx: &mut PassContext, block: Block, max_cost: u32) -> bool {
        let module = cx.module;
        if block != function.entry() && function.predecessors(block).next().is_none() {
            self.worklist.extend(function.successors(block));
            quillon_editing::erase_blocks(module, function, &[block], |other| other == block);
            return true;
        }
        if !self.headers.contains(block)
            && let Some(head) = merge_into_predecessor(module, function, block)
        {
            self.worklist.push(head);
            return true;
        }
        if !matches!(function.op(function.terminator(block)), Op::Branch | Op::Switch) {
            return false;
        }
        let successors: Blocks = function.successors(block).collect();
        let has_changed = fold_terminator(module, function, block)
            || !self.headers.contains(block)
                && !only_chooses_values(function, block)
                && (unfold_select(module, function, block)
                    | self.threader.thread(function, cx, block, &self.headers, HISTORY, max_cost));
        if has_changed {
            self.worklist.push(block);
            self.worklist.extend(self.threader.copies.drain(..).chain(successors));
        }
        has_changed
    }
}

/// Whether a block compares values from elsewhere only to choose among others. That will become a select, or a
/// minimum, unless threading tangles it with the choice before.
fn only_chooses_values(function: &Function, block: Block) -> bool {
    let branch = function.terminator(block);
    let is_here = |value: &Value| value.as_inst().is_some_and(|inst| function.block_of(inst) == Some(block));
    let end = |index| {
        let arm = function.block_operand(branch, index);
        jump_target(function, arm).filter(|_| function.insts(arm).nth(1).is_none()).unwrap_or(arm)
    };
    function.op(branch) == Op::Branch
        && end(1) == end(2)
        && function.operand(branch, 0).as_inst().is_some_and(|test| {
            matches!(function.op(test), Op::ICmp(_)) && !function.operands(test).iter().any(is_here)
        })
}

/// Turns a select into a branch, where it feeds the phi that a block tests and one arm decides that test.
fn unfold_select(module: &Module, function: &mut Function, block: Block) -> bool {
    let tested = function.operand(function.terminator(block), 0);
    let comparison = tested.as_inst().filter(|&inst| matches!(function.op(inst), Op::ICmp(_)));
    let (subject, bound) = comparison
        .map_or((tested, None), |inst| (function.operand(inst, 0), Some(function.operand(inst, 1))));
    let is_tested = |&phi: &Inst| function.op(phi) == Op::Phi && function.block_of(phi) == Some(block);
    let Some(phi) =
        subject.as_inst().filter(is_tested).filter(|_| bound.is_none_or(|bound| bound.as_const().is_some()))
    else {
        return false;
    };
    let found = function.incoming(phi).enumerate().find_map(|(entry, (value, source))| {
        let select = value
            .as_inst()
            .filter(|&inst| function.op(inst) == Op::Select && function.use_count(inst) == 1)?;
        let arms = &function.operands(select)[1..];
        let constants = arms.iter().filter(|arm| arm.as_const().is_some()).count();
        // A select between two constants, or of truths, is as cheap to test as its condition.
        let is_worthwhile = function.op(function.terminator(block)) == Op::Switch && constants > 0
            || comparison.is_some() && constants == 1;
        (is_worthwhile
            && function.block_of(select) == Some(source)
            && jump_target(function, source).is_some())
        .then_some((entry, select, source))
    });
    let Some((entry, select, source)) = found.filter(|_| body(function, block).nth(2).is_none()) else {
        return false;
    };
    let side = function.insert_block_after(source);
    Builder::at_end(module, function, side).jump(block);
    copy_phi_entries(function, block, source, side);
    branch_like_select(module, function, source, select, [side, block]);
    function.set_operand(phi, function.operands(phi).len() - 2, function.operand(select, 1));
    function.set_operand(phi, entry * 2, function.operand(select, 2));
    function.erase(select);
    true
}

/// Threads the edges into one block at a time.
#[derive(Default)]
pub(crate) struct Threader {
    /// The blocks that were made, for the caller to take.
    pub(crate) copies: Vec<Block>,
    cloner: Cloner,
    updater: SsaUpdater,
}

impl Threader {
    /// Threads what it can through a block that ends in a branch or switch. `history` is that of [`Edge`].
    pub(crate) fn thread(
        &mut self,
        function: &mut Function,
        cx: &mut PassContext,
        block: Block,
        headers: &EntitySet<Block>,
        history: usize,
        max_cost: u32,
    ) -> bool {
        let module = cx.module;
        let is_copyable =
            function.single_predecessor(block).is_none() && can_copy(function, cx, block, max_cost);
        if function.predecessors(block).nth(MAX_PREDECESSORS).is_some() {
            return false;
        }
        let sources = distinct_predecessors(function, block);
        let mut decided = SmallVec::<[(Block, Block); 8]>::new();
        for &source in &sources {
            match (Edge { module, function, source, block, history }).destination() {
                Some(target) => decided.push((target, source)),
                None if is_copyable => {}
                None => return false,
            }
        }
        decided.sort_unstable();
        let (Some(first), Some(last)) = (decided.first(), decided.last()) else { return false };
        if decided.len() == sources.len() && first.0 == last.0 {
            replace_with_jump(module, function, block, first.0);
            cx.count("branches decided", 1);
            return true;
        }
        // When every edge is decided, the last group keeps the block itself.
        let keeper = (decided.len() == sources.len()).then_some(last.0);
        let mut has_changed = false;
        for group in decided.chunk_by(|a, b| a.0 == b.0).filter(|_| is_copyable) {
            let (target, group) = (group[0].0, group.iter().map(|edge| edge.1).collect::<Blocks>());
            if Some(target) == keeper && function.predecessors(block).all(|source| group.contains(&source)) {
                replace_with_jump(module, function, block, target);
            } else if !headers.contains(target)
                && target != block
                && let Some(copy) = split_predecessors(function, block, &group)
            {
                self.fill_copy(module, function, block, copy, target);
                cx.count("edges threaded", group.len());
                has_changed = true;
            }
        }
        if has_changed {
            fold_trivial_phis(module, function, block);
        }
        has_changed
    }

    /// Makes `copy`, which jumps to `block`, do that block's work itself and then jump to `target`.
    fn fill_copy(
        &mut self,
        module: &Module,
        function: &mut Function,
        block: Block,
        copy: Block,
        target: Block,
    ) {
        let (jump, end) = (function.terminator(copy), function.terminator(block));
        let originals: Insts = function.insts(block).filter(|&inst| inst != end).collect();
        self.cloner.clear();
        self.cloner.map(end, jump.into());
        function.detach(jump);
        for &inst in originals.iter().chain([&end]) {
            if function.op(inst) == Op::Phi {
                self.cloner
                    .map(inst, function.incoming_from(inst, copy).expect("a phi has an entry for each edge"));
            } else {
                self.cloner.clone_inst(module, function, inst, Position::End(copy));
            }
        }
        function.place(jump, Position::End(copy));
        function.set_loc(jump, function.loc(end));
        function.set_operand(jump, 0, target.into());
        remove_phi_entries(function, copy, block);
        for_each_phi(function, target, |function, phi| {
            let value = function.incoming_from(phi, block).expect("a phi has an entry for each edge");
            function.add_incoming(phi, self.cloner.value(value), copy);
        });
        for &inst in &originals {
            let is_outside = |user| function.block_of(user) != Some(block) || function.op(user) == Op::Phi;
            if function.users(inst).any(is_outside) || function.records_of(inst).next().is_some() {
                self.updater.repair(module, function, inst, &[(copy, self.cloner.value(inst.into()))]);
            }
        }
        let copied: Insts = body(function, copy).collect();
        for &inst in &copied {
            if let Some(constant) = fold_inst(module, function, inst) {
                function.replace_all_uses(inst, constant);
            }
        }
        erase_dead_recursively(module, function, copied.into_iter().map(Value::from));
        self.copies.push(copy);
    }
}

fn can_copy(function: &Function, cx: &PassContext, block: Block, max_cost: u32) -> bool {
    let end = function.terminator(block);
    // Skipping a switch saves more than skipping a branch. The test itself dies in the copy.
    let mut budget = max_cost + if function.op(end) == Op::Switch { max_cost } else { 0 };
    let is_test = |inst: Inst| function.operand(end, 0) == inst.into() && function.use_count(inst) == 1;
    pad_of(function, block).is_none()
        && body(function, block).filter(|&inst| !is_test(inst)).zip(0..).all(|(inst, position)| {
            let is_unique = || {
                let attrs = function.call_attrs(cx.module, inst, AttrPlace::Function);
                attrs.has(AttrKind::NoDuplicate) || attrs.has(AttrKind::Convergent)
            };
            budget.checked_sub(cx.cost(CostKind::Size, function, inst).0).map(|rest| budget = rest).is_some()
                && position < MAX_COPY_LENGTH
                && function.ty(inst) != Type::TOKEN
                && !matches!(function.op(inst), Op::Alloca { .. })
                && !(matches!(function.op(inst), Op::Call(_)) && is_unique())
        })
        && function.phis(block).nth(MAX_COPY_LENGTH).is_none()
}
