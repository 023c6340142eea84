//! Terminators, and the code that folding them leaves unreachable.

use quillon_arith::ApInt;
use quillon_editing::{distinct_successors, known_successor, make_unreachable, replace_with_jump};
use quillon_ir::{BinaryOp, Block, CastOp, Inst, MdKind, Metadata, Op, Value};
use smallvec::SmallVec;

use crate::code::Code;
use crate::combiner::{Combiner, Progress};

impl Combiner<'_> {
    /// Runs an edit that removes edges out of `block`, and queues the phis that lose entries.
    fn remove_edges(&mut self, block: Block, edit: impl FnOnce(&mut Self)) {
        let successors = distinct_successors(self.function, block);
        let mut inputs = SmallVec::<[Value; 8]>::new();
        for phi in successors.into_iter().flat_map(|successor| self.function.phis(successor)) {
            self.buffers.queue(phi);
            if self.function.incoming(phi).len() <= crate::arms::MAX_ENTRIES {
                inputs.extend(self.function.incoming_from(phi, block));
            }
        }
        edit(self);
        (self.removed_edges, self.changed) = (true, true);
        self.buffers.progress.resize(self.function.inst_capacity(), Progress::Visited);
        inputs.into_iter().for_each(|input| self.released(input));
    }

    /// Makes `first`, which is no phi or pad, and the rest of its block unreachable.
    pub(crate) fn cut_off(&mut self, first: Inst) -> Option<Value> {
        let rest = std::iter::successors(Some(first), |&inst| self.function.next_inst(inst));
        let operands: SmallVec<[Value; 16]> =
            rest.flat_map(|inst| self.function.operands(inst)).copied().collect();
        self.remove_edges(self.function.block_of(first)?, |this| {
            make_unreachable(this.module, this.function, first)
        });
        operands.into_iter().for_each(|operand| self.released(operand));
        Some(first.into())
    }

    /// Empties a block that only its own descendants still lead to. Returns whether it is such a block.
    pub(crate) fn clear_if_dead(&mut self, block: Block) -> bool {
        let is_dead = block != self.function.entry()
            && self.function.predecessors(block).all(|from| self.dominators.dominates(block, from));
        if is_dead && let quillon_ir::Position::Before(first) = self.function.start_of(block) {
            while let Some(phi) = { self.function.phis(block).next() } {
                self.replace(phi, self.poison(self.ty(phi)));
            }
            // Erasing the phis can take other instructions with them, but not the terminator.
            let first = if self.function.is_erased(first) { self.function.terminator(block) } else { first };
            self.cut_off(first);
        }
        is_dead
    }

    #[inline]
    pub(crate) fn fold_constant_terminator(&mut self, inst: Inst) -> Option<Value> {
        let mut condition = self.function.operand(inst, 0);
        if let Some(tested) = condition.as_inst() {
            // Another branch on the same condition may lead here.
            (self.op(inst) == Op::Branch && self.is_tested(condition)).then_some(())?;
            condition = self.truth(self.ty(tested), self.values_here().known_condition(condition)?);
        }
        let (target, block) =
            (known_successor(self.module, self.function, inst, condition)?, self.function.block_of(inst)?);
        self.remove_edges(block, |this| replace_with_jump(this.module, this.function, block, target));
        Some(inst.into())
    }

    #[inline]
    pub(crate) fn branch_on_complement(&mut self, branch: Inst) -> Option<Value> {
        let [condition, yes, no] = self.operands(branch);
        let inner = self.as_not(condition)?;
        self.function.set_operand(branch, 1, no);
        self.function.set_operand(branch, 2, yes);
        let (cx, attachments) = (self.cx(), self.function.attachments(branch));
        if let Some(weights) = cx.attachment(attachments, MdKind::PROF)
            && let [labels @ .., yes, no] = cx.md_operands(weights)
        {
            let swapped = cx.add_metadata(Metadata::Tuple {
                distinct: false,
                operands: labels.iter().chain([no, yes]).copied().collect(),
            });
            self.function
                .set_attachments(branch, cx.with_attachment(attachments, MdKind::PROF, Some(swapped)));
        }
        self.set_operand(branch, 0, inner)
    }

    /// Switches on a value before it is offset or extended, if every case can follow.
    pub(crate) fn switch_on_operand(&mut self, switch: Inst) -> Option<Value> {
        let tested = self.function.operand(switch, 0).as_inst()?;
        let source = *self.function.operands(tested).first()?;
        let (op, ty) = (self.op(tested), self.ty(source));
        let undo = |case: ApInt| match op {
            Op::Binary(BinaryOp::Add) => Some(&case - &self.int(self.function.operand(tested, 1))?),
            Op::Binary(BinaryOp::Xor) => Some(&case ^ &self.int(self.function.operand(tested, 1))?),
            Op::Cast(cast @ (CastOp::ZExt | CastOp::SExt))
                if ty.scalar_bits() > 1 && self.is_desirable(self.ty(tested), ty) =>
            {
                let needed = if cast == CastOp::ZExt { case.active_bits() } else { case.significant_bits() };
                (needed <= ty.scalar_bits()).then(|| case.trunc(ty.scalar_bits()))
            }
            _ => None,
        };
        let cases = self
            .function
            .cases(switch)
            .map(|(case, _)| Some(self.constant(ty, &undo(self.int(case.into())?)?)));
        let cases = cases.collect::<Option<SmallVec<[Value; 16]>>>().filter(|cases| !cases.is_empty())?;
        for (index, case) in cases.into_iter().enumerate() {
            self.function.set_operand(switch, 2 + 2 * index, case);
        }
        self.set_operand(switch, 0, source)
    }

    /// What is sure to go on to `unreachable` never runs either.
    pub(crate) fn remove_code_before_unreachable(&mut self, end: Inst) -> Option<Value> {
        let mut removed = None;
        while let Some(inst) = self.function.prev_inst(end)
            && !self.op(inst).is_pad()
            && self.function.use_count(inst) == 0
            && self.function.always_continues(self.module, inst)
        {
            removed = self.erase(inst).and(Some(end.into()));
        }
        removed
    }
}
