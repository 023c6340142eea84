//! The state of one run, and the edits that rewrites make. Each edit queues what it may have affected.

use std::collections::VecDeque;

use quillon_editing::{erase_unused, is_dead};
use quillon_ir::graph::DominatorTree;
use quillon_ir::{
    BinaryOp, Block, Builder, CastOp, Const, Flags, Function, Inst, IntPredicate, Module, Op, Position, Type,
    Value,
};
use quillon_rules::{Matcher, RuleId};
use quillon_values::Values;
use smallvec::SmallVec;

use crate::Simplifier;
use crate::code::Code;
use crate::graph::Host;
use crate::library::Callees;
use crate::memory::Accessed;

/// Where an instruction stands with the sweep.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Progress {
    /// The sweep will get to it, so it need not be queued.
    Ahead,
    Queued,
    Visited,
}

/// Which rewrite applied.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Rewrite {
    Rule(RuleId),
    Named(&'static str),
}

/// What a worker keeps from one function to the next.
#[derive(Default)]
pub(crate) struct Buffers {
    /// By instruction.
    pub progress: Vec<Progress>,
    pub queue: VecDeque<Inst>,
    /// By instruction: whether a branch or assumption that the sweep has passed says something about it.
    pub is_tested: Vec<bool>,
    /// Allocas and calls that allocate, to look at once their users are simplified.
    pub allocations: Vec<Inst>,
    pub scope_declarations: Vec<Inst>,
    pub callees: Callees,
    /// By block: what had been accessed when the sweep left it.
    pub accessed_at_end: Vec<Accessed>,
    dying: Vec<Inst>,
}

pub(crate) struct Combiner<'a> {
    pub module: &'a Module,
    pub function: &'a mut Function,
    /// Of the function as the pass found it. Removing edges keeps its claims true.
    pub dominators: &'a DominatorTree<Block>,
    pub rules: &'a Matcher<'a>,
    pub buffers: &'a mut Buffers,
    /// The instruction being visited. New ones go before it.
    pub current: Inst,
    /// Whether the current instruction comes from the queue, and so may be anywhere behind the sweep.
    pub is_revisit: bool,
    /// As of where the sweep is.
    pub accessed: Accessed,
    pub prefers_size: bool,
    /// The index type of address space 0.
    pub index_type: Type,
    pub changed: bool,
    pub removed_edges: bool,
}

impl<'a> Code<'a> for Combiner<'a> {
    #[inline]
    fn module(&self) -> &'a Module {
        self.module
    }

    #[inline]
    fn function(&self) -> &Function {
        self.function
    }

    #[inline]
    fn values(&self) -> Values<'_> {
        self.simplifier().facts()
    }

    #[inline]
    fn values_here(&self) -> Values<'_> {
        self.simplifier().at(self.current).facts_here()
    }

    #[inline]
    fn index_type(&self, pointer: Type) -> Type {
        if pointer == Type::PTR { self.index_type } else { self.simplifier().index_type(pointer) }
    }
}

impl<'a> Host<'a> for Combiner<'a> {
    #[inline]
    fn build(&mut self, op: Op, flags: Flags, ty: Type, operands: &[Value]) -> Value {
        self.make(op, flags, ty, operands)
    }

    #[inline]
    fn rebuild(&mut self, op: Op, flags: Flags, operands: &[Value]) -> Value {
        self.function.set_attachments(self.current, quillon_ir::Attachments::EMPTY);
        self.redefine(self.current, op, flags, operands);
        self.current.into()
    }
}

/// How far into a condition [`Combiner::mark_tested`] goes.
pub(crate) const CONDITION_DEPTH: u32 = 3;

impl Combiner<'_> {
    #[inline]
    pub(crate) fn simplifier(&self) -> Simplifier<'_> {
        Simplifier::new(self.module, self.function).with_dominators(self.dominators)
    }

    #[inline]
    pub(crate) fn progress(&mut self, inst: Inst) -> &mut Progress {
        &mut self.buffers.progress[inst.as_u32() as usize]
    }

    #[inline]
    pub(crate) fn queue(&mut self, inst: Inst) {
        self.buffers.queue(inst);
    }

    #[inline]
    pub(crate) fn queue_users(&mut self, inst: Inst) {
        self.function.users(inst).for_each(|user| self.buffers.queue(user));
    }

    /// Makes an instruction at a position, with the current one's location.
    pub(crate) fn insert_at(
        &mut self,
        at: Position,
        op: Op,
        flags: Flags,
        ty: Type,
        operands: &[Value],
    ) -> Inst {
        let loc = self.function.loc(self.current);
        let inst = Builder { module: self.module, function: self.function, position: at, loc }
            .inst(op, flags, ty, operands);
        self.adopt(inst);
        inst
    }

    /// Queues an instruction that has just been made.
    pub(crate) fn adopt(&mut self, inst: Inst) {
        self.buffers.progress.resize(self.function.inst_capacity(), Progress::Visited);
        self.queue(inst);
    }

    /// Whether it is worth searching the branches and assumptions on the way here for facts about a value.
    #[inline]
    pub(crate) fn is_tested(&self, value: Value) -> bool {
        value.as_inst().is_some_and(|inst| self.buffers.is_tested.get(inst.as_u32() as usize) == Some(&true))
    }

    /// Notes the values that a condition tests.
    pub(crate) fn mark_tested(&mut self, condition: Value, depth: u32) {
        let Some(inst) = condition.as_inst() else { return };
        let (tested, index) = (&mut self.buffers.is_tested, inst.as_u32() as usize);
        if index >= tested.len() {
            tested.resize(self.function.inst_capacity(), false);
        }
        tested[index] = true;
        let is_logic = matches!(self.op(inst), Op::Binary(_) | Op::Select | Op::Cast(CastOp::Trunc))
            && self.ty(inst) == Type::I1;
        if depth > 0 && (is_logic || matches!(self.op(inst), Op::ICmp(_) | Op::Binary(BinaryOp::Add))) {
            for index in 0..self.function.operands(inst).len() {
                self.mark_tested(self.function.operand(inst, index), depth - 1);
            }
        }
    }

    /// Computes an operation at a position, or folds it.
    pub(crate) fn make_at(
        &mut self,
        at: Position,
        op: Op,
        flags: Flags,
        ty: Type,
        operands: &[Value],
    ) -> Value {
        let constants: Option<SmallVec<[Const; 4]>> =
            operands.iter().map(|operand| operand.as_const()).collect();
        let folded = constants.and_then(|constants| self.simplifier().fold(op, flags, ty, &constants));
        folded.unwrap_or_else(|| self.insert_at(at, op, flags, ty, operands).into())
    }

    /// Computes an operation just before the current instruction, or folds it.
    pub(crate) fn make(&mut self, op: Op, flags: Flags, ty: Type, operands: &[Value]) -> Value {
        self.make_at(Position::Before(self.current), op, flags, ty, operands)
    }

    pub(crate) fn binary(&mut self, op: BinaryOp, flags: Flags, a: Value, b: Value) -> Value {
        self.make(Op::Binary(op), flags, self.ty(a), &[a, b])
    }

    pub(crate) fn icmp(&mut self, predicate: IntPredicate, a: Value, b: Value) -> Value {
        self.make(Op::ICmp(predicate), Flags::empty(), self.ty(a).with_scalar(Type::I1), &[a, b])
    }

    pub(crate) fn not(&mut self, value: Value) -> Value {
        self.binary(BinaryOp::Xor, Flags::empty(), value, self.number(self.ty(value), -1))
    }

    pub(crate) fn cast(&mut self, op: CastOp, value: Value, to: Type) -> Value {
        if self.ty(value) == to { value } else { self.make(Op::Cast(op), Flags::empty(), to, &[value]) }
    }

    /// Truncates an integer, or extends it with `extension`.
    pub(crate) fn resize(&mut self, extension: CastOp, value: Value, to: Type) -> Value {
        let narrows = to.scalar_bits() < self.ty(value).scalar_bits();
        self.cast(if narrows { CastOp::Trunc } else { extension }, value, to)
    }

    /// Changes one operand, and returns the instruction as the result of a rewrite in place.
    pub(crate) fn set_operand(&mut self, inst: Inst, index: usize, value: Value) -> Option<Value> {
        let old = self.function.operand(inst, index);
        self.function.set_operand(inst, index, value);
        self.released(old);
        Some(inst.into())
    }

    /// Changes what an instruction computes to something equal, and returns it.
    pub(crate) fn redefine(&mut self, inst: Inst, op: Op, flags: Flags, operands: &[Value]) -> Option<Value> {
        self.function.set_op(inst, op);
        self.function.set_flags(inst, flags);
        let old_len = self.function.operands(inst).len();
        for index in 0..old_len {
            let (old, new) = (self.function.operand(inst, index), operands.get(index).copied());
            if new != Some(old) {
                self.buffers.dying.extend(old.as_inst());
                new.into_iter().for_each(|new| self.function.set_operand(inst, index, new));
            }
        }
        match operands.get(old_len..) {
            None => self.function.truncate_operands(inst, operands.len()),
            Some([]) => {}
            Some(more) => self.function.push_operands(inst, more),
        }
        self.release_dying();
        Some(inst.into())
    }

    /// Replaces an instruction's uses and erases it.
    pub(crate) fn replace(&mut self, inst: Inst, value: Value) {
        self.queue_users(inst);
        self.function.replace_all_uses(inst, value);
        self.erase(inst);
    }

    /// Erases an instruction that has no uses, with all that dies with it, and returns it.
    pub(crate) fn erase(&mut self, inst: Inst) -> Option<Value> {
        self.changed = true;
        self.erase_one(inst);
        self.release_dying();
        Some(inst.into())
    }

    #[inline]
    fn release_dying(&mut self) {
        while let Some(operand) = self.buffers.dying.pop() {
            if self.notice_fewer_uses(operand) {
                self.erase_one(operand);
            }
        }
    }

    #[inline]
    fn erase_one(&mut self, inst: Inst) {
        self.buffers
            .dying
            .extend(self.function.operands(inst).iter().filter_map(|operand| operand.as_inst()));
        erase_unused(self.module, self.function, inst);
    }

    /// Deals with a value that has lost a use.
    pub(crate) fn released(&mut self, value: Value) {
        if let Some(inst) = value.as_inst().filter(|&inst| self.notice_fewer_uses(inst)) {
            self.erase(inst);
        }
    }

    /// Returns whether the instruction is dead. With one use left, its user may now match more.
    #[inline]
    fn notice_fewer_uses(&mut self, inst: Inst) -> bool {
        match self.function.use_count(inst) {
            0 => return is_dead(self.module, self.function, inst),
            1 if !matches!(
                self.function.op(inst),
                Op::Arg | Op::Alloca { .. } | Op::Call(_) | Op::Load(_)
            ) =>
            {
                self.queue_users(inst);
            }
            _ => {}
        }
        false
    }
}

impl Buffers {
    #[inline]
    pub(crate) fn queue(&mut self, inst: Inst) {
        let progress = &mut self.progress[inst.as_u32() as usize];
        if *progress == Progress::Visited {
            *progress = Progress::Queued;
            self.queue.push_back(inst);
        }
    }
}
