//! Conditional branches that are decided, that can join the one before, or that only choose values.

use quillon_constfold::fold_inst;
use quillon_editing::{
    Skipped, copy_phi_entries, erase_dead_recursively, for_each_phi, known_successor, prepare_to_speculate,
    remove_phi_entries, rename_incoming, replace_with_jump,
};
use quillon_frequency::branch_weights;
use quillon_ir::{BinaryOp, Block, Builder, Const, Flags, Inst, MdKind, Op, Position, Type, Value};
use quillon_target::CostKind;
use quillon_values::Values;

use super::{Fired, Simplifier};
use crate::shapes::{Blocks, Insts, body, branch_of, has_phis, jump_target, phis_agree, set_weights};
use crate::threading::Edge;

/// How many earlier edges may decide a branch.
const HISTORY: usize = 2;
/// The largest block that is copied to skip a branch on a phi of constants.
const MAX_THREADED_COST: u32 = 3;
/// What may run needlessly to remove a branch and its join, and how many selects that may take.
const WHOLE_JOIN: (u32, usize) = (4, 3);
/// The same, when other edges keep the join.
const PARTIAL_JOIN: (u32, usize) = (2, 2);
/// What may run needlessly to make one branch of two: the second test and one more instruction.
const MAX_SECOND_TEST_COST: u32 = 2;
/// The most instructions, free ones included, that are moved out of one block.
const MAX_SPECULATED: usize = 10;
/// From this latency on, an operation never runs needlessly.
const SLOW_LATENCY: u32 = 10;
/// A branch is predictable if one side has this many times the weight of the other.
const PREDICTABLE_RATIO: u64 = 99;

/// The opposite of a condition that is about to lose one use.
pub(super) fn negate(builder: &mut Builder, condition: Value) -> Value {
    let function = &mut *builder.function;
    let is_private = |&inst: &Inst| function.use_count(inst) == 1;
    let inverse = match condition.as_inst().filter(is_private).map(|inst| (inst, function.op(inst))) {
        Some((inst, Op::ICmp(predicate))) => Some((inst, Op::ICmp(predicate.inverse()))),
        Some((inst, Op::FCmp(predicate))) => Some((inst, Op::FCmp(predicate.inverse()))),
        _ => None,
    };
    let Some((inst, op)) = inverse else { return builder.not(condition) };
    let (flags, operands) = (function.flags(inst), [0, 1].map(|index| function.operand(inst, index)));
    builder.inst(op, flags, Type::I1, &operands).into()
}

impl Simplifier<'_, '_> {
    fn weights(&self, branch: Inst) -> Option<[u64; 2]> {
        match branch_weights(&self.module.cx, self.function, branch)?[..] {
            [a, b] => Some([a.into(), b.into()]),
            _ => None,
        }
    }

    /// Whether a branch almost never takes one side.
    fn is_rare(&self, branch: Inst, side: usize) -> bool {
        self.weights(branch).is_some_and(|weights| weights[1 - side] > weights[side] * PREDICTABLE_RATIO)
    }

    /// Replaces a terminator whose outcome is known, altogether or on some of the edges into its block.
    pub(super) fn decide(&mut self, block: Block) -> Fired {
        let (module, function) = (self.module, &*self.function);
        let end = function.terminator(block);
        let tested = function.operand(end, 0);
        let has_constants =
            |&inst: &Inst| function.operands(inst).first().is_some_and(|first| first.as_const().is_some());
        let folded =
            tested.as_inst().filter(has_constants).and_then(|inst| fold_inst(module, function, inst));
        let mut condition = folded.map_or(tested, Value::from);
        // The IR leaves this undefined, but C programs do test uninitialised fields where either way is harmless.
        if let Some(undefined) =
            condition.as_const().filter(|&constant| module.cx.is_undef_or_poison(constant))
        {
            condition = module.cx.zero(module.cx.const_type(undefined)).into();
        }
        let is_threadable = function.op(end) != Op::IndirectBr;
        let source = function.single_predecessor(block).filter(|&source| is_threadable && source != block);
        let target = known_successor(module, function, end, condition)
            .or_else(|| Edge { module, function, source: source?, block, history: HISTORY }.destination());
        if let Some(target) = target {
            self.before_cutting(block);
            replace_with_jump(module, self.function, block, target);
            self.cx.count("branches decided", 1);
            return Some(());
        }
        self.thread_constants(block)
    }

    /// Threads the edges on which a phi gives the constant that a block's terminator tests.
    fn thread_constants(&mut self, block: Block) -> Fired {
        let (function, buffers) = (&*self.function, &mut *self.buffers);
        let end = function.terminator(block);
        (matches!(function.op(end), Op::Branch | Op::Switch) && !buffers.headers.contains(block))
            .then_some(())?;
        let mut phi = function.operand(end, 0).as_inst()?;
        if matches!(function.op(phi), Op::ICmp(_) | Op::Cast(_)) {
            phi = function.operand(phi, 0).as_inst()?;
        }
        (function.op(phi) == Op::Phi && function.block_of(phi) == Some(block)).then_some(())?;
        function.incoming(phi).any(|entry| entry.0.as_const().is_some()).then_some(())?;
        let successors: Blocks = function.successors(block).collect();
        buffers
            .threader
            .thread(self.function, self.cx, block, &buffers.headers, 0, MAX_THREADED_COST)
            .then_some(())?;
        buffers.worklist.extend(buffers.threader.copies.drain(..).chain(successors).chain([block]));
        self.has_cut_edges = true;
        Some(())
    }

    /// Branches on a condition rather than on its negation.
    pub(super) fn strip_negation(&mut self, block: Block) -> Fired {
        let (condition, [if_true, if_false]) = branch_of(self.function, block)?;
        let (function, not) = (&*self.function, condition.as_inst()?);
        (function.op(not) == Op::Binary(BinaryOp::Xor) && function.operand(not, 1) == Const::TRUE.into())
            .then_some(())?;
        let (end, inner) = (function.terminator(block), function.operand(not, 0));
        if let Some([a, b]) = self.weights(end) {
            set_weights(&self.module.cx, self.function, end, &[b, a]);
        }
        for (index, operand) in [inner, if_false.into(), if_true.into()].into_iter().enumerate() {
            self.function.set_operand(end, index, operand);
        }
        erase_dead_recursively(self.module, self.function, [condition]);
        Some(())
    }

    /// What it costs to run a block's instructions before `at` instead, if that is allowed.
    fn speculation_cost(&self, block: Block, at: Inst) -> Option<u32> {
        let function = &*self.function;
        (!has_phis(function, block) && !function.is_address_taken(block)).then_some(())?;
        let values = Values::new(self.module, function).at(at);
        body(function, block).zip(0..).try_fold(0, |total, (inst, position)| {
            (position < MAX_SPECULATED
                && values.is_safe_to_speculate(inst)
                && self.cx.cost(CostKind::Latency, function, inst).0 < SLOW_LATENCY)
                .then(|| total + self.cx.cost(CostKind::Size, function, inst).0)
        })
    }

    fn hoist_body(&mut self, block: Block, before: Inst) {
        for inst in body(self.function, block).collect::<Insts>() {
            prepare_to_speculate(self.module, self.function, inst);
            self.function.place(inst, Position::Before(before));
        }
    }

    /// Runs both sides of a small triangle or diamond, and chooses between their values with selects.
    pub(super) fn speculate(&mut self, block: Block) -> Fired {
        let (module, function) = (self.module, &*self.function);
        let ((condition, targets), end) = (branch_of(function, block)?, function.terminator(block));
        let onward = targets
            .map(|arm| jump_target(function, arm).filter(|_| function.single_predecessor(arm).is_some()));
        // The blocks from which the join is entered on each side.
        let (join, sides) = match onward {
            [Some(a), Some(b)] if a == b => (a, targets),
            [Some(a), _] if a == targets[1] => (a, [targets[0], block]),
            [_, Some(b)] if b == targets[0] => (b, [block, targets[1]]),
            _ => return None,
        };
        let arms = || sides.into_iter().filter(|&side| side != block);
        let (budget, max_selects) =
            if function.predecessors(join).nth(2).is_none() { WHOLE_JOIN } else { PARTIAL_JOIN };
        let cost = arms().try_fold(0, |total, arm| Some(total + self.speculation_cost(arm, end)?))?;
        let differs =
            |&phi: &Inst| function.incoming_from(phi, sides[0]) != function.incoming_from(phi, sides[1]);
        let chosen: Insts = function.phis(join).filter(differs).take(max_selects + 1).collect();
        (join != block && !targets.contains(&block) && cost <= budget && chosen.len() <= max_selects)
            .then_some(())?;
        let is_wasted = |side: usize| {
            sides[side] != block && body(function, sides[side]).next().is_some() && self.is_rare(end, side)
        };
        let is_selectable = |&phi: &Inst| !matches!(function.ty(phi), Type::TOKEN | Type::F80 | Type::F128);
        (!is_wasted(0) && !is_wasted(1) && chosen.iter().all(is_selectable)).then_some(())?;

        // Selects would hide that the join's own test is decided.
        if self.thread_constants(join).is_some() {
            return Some(());
        }
        arms().for_each(|arm| self.hoist_body(arm, end));
        let attachments = self.function.attachments(end);
        let hints = module
            .cx
            .filter_attachments(attachments, |kind, _| matches!(kind, MdKind::PROF | MdKind::UNPREDICTABLE));
        for_each_phi(self.function, join, |function, phi| {
            let [a, b] = sides
                .map(|side| function.incoming_from(phi, side).expect("a phi has an entry for each edge"));
            let is_poison =
                |value: Value| value.as_const().is_some_and(|constant| module.cx.is_poison(constant));
            let value = match (a, b) {
                _ if a == b || is_poison(b) => a,
                _ if is_poison(a) => b,
                _ if [a, b] == [Const::TRUE, Const::FALSE].map(Value::from) => condition,
                _ => {
                    let (flags, ty) = (function.flags(phi) & Flags::FAST, function.ty(phi));
                    let select = Builder::before(module, function, end).inst(
                        Op::Select,
                        flags,
                        ty,
                        &[condition, a, b],
                    );
                    function.set_attachments(select, hints);
                    select.into()
                }
            };
            let entry = function
                .incoming(phi)
                .position(|entry| entry.1 == sides[0])
                .expect("the entry was just read");
            function.set_operand(phi, entry * 2, value);
        });
        remove_phi_entries(self.function, sides[1], join);
        rename_incoming(self.function, join, sides[0], block);
        let loop_hints =
            (sides.iter().map(|&side| self.function.attachments(self.function.terminator(side))))
                .find_map(|attachments| module.cx.attachment(attachments, MdKind::LOOP));
        self.function.redefine(end, Op::Jump, Type::VOID, &[join.into()]);
        self.function
            .set_attachments(end, module.cx.with_attachment(Default::default(), MdKind::LOOP, loop_hints));
        Skipped::within(self.function, arms()).forget_before(&module.cx, self.function, end);
        arms().for_each(|arm| self.function.erase_block(arm));
        erase_dead_recursively(module, self.function, [condition]);
        self.cx.count("branches made selects", 1);
        Some(())
    }

    /// Makes one branch of a cheap test and the one before it, when they share a target.
    pub(super) fn fold_into_predecessor(&mut self, block: Block) -> Fired {
        let (module, function) = (self.module, &*self.function);
        let head = function.single_predecessor(block).filter(|&head| head != block)?;
        let ((first, outer), (second, inner)) = (branch_of(function, head)?, branch_of(function, block)?);
        let (head_end, end) = (function.terminator(head), function.terminator(block));
        let entering = usize::from(outer[1] == block);
        let shared = outer[1 - entering];
        let sharing = inner.iter().position(|&target| target == shared)?;
        let other = inner[1 - sharing];
        (other != shared
            && !self.is_rare(head_end, entering)
            && self.speculation_cost(block, head_end)? <= MAX_SECOND_TEST_COST
            && phis_agree(function, shared, head, block))
        .then_some(())?;

        let weights = [self.weights(head_end), self.weights(end)];
        self.hoist_body(block, head_end);
        let mut builder = Builder::before(module, self.function, head_end);
        // Make the first condition point to the shared target the way that the second does.
        let aligned = if 1 - entering == sharing { first } else { negate(&mut builder, first) };
        let both = match sharing {
            0 => builder.select(aligned, Const::TRUE, second),
            _ => builder.select(aligned, second, Const::FALSE),
        };
        copy_phi_entries(self.function, other, block, head);
        [shared, other].into_iter().for_each(|target| remove_phi_entries(self.function, block, target));
        let loop_hints = [end, head_end]
            .into_iter()
            .find_map(|end| module.cx.attachment(self.function.attachments(end), MdKind::LOOP));
        self.function.redefine(head_end, Op::Branch, Type::VOID, &[both, inner[0].into(), inner[1].into()]);
        self.function.set_attachments(
            head_end,
            module.cx.with_attachment(Default::default(), MdKind::LOOP, loop_hints),
        );
        if weights != [None; 2] {
            let [outer, inner] = weights.map(|pair| pair.unwrap_or([1, 1]).map(|weight| weight.div_ceil(2)));
            let mut combined = inner.map(|weight| weight * outer[entering]);
            combined[sharing] += outer[1 - entering] * (inner[0] + inner[1]);
            set_weights(&module.cx, self.function, head_end, &combined);
        }
        Skipped::within(self.function, [block]).forget_before(&module.cx, self.function, head_end);
        self.function.erase_block(block);
        erase_dead_recursively(module, self.function, [first]);
        self.revisit(head);
        self.cx.count("branches combined", 1);
        Some(())
    }
}
