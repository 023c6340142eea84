//! Folds an operation with constants into the arms of a select or the entries of a phi.

use quillon_ir::{Flags, Inst, Op, Position, Value};
use smallvec::SmallVec;

use crate::code::Code;
use crate::combiner::Combiner;

/// The most entries of a phi that a rewrite goes through.
pub(crate) const MAX_ENTRIES: usize = 64;

impl Combiner<'_> {
    /// The position of the only operand that is not a constant, and the instruction there.
    #[inline]
    fn only_variable(&self, inst: Inst) -> Option<(usize, Inst)> {
        match *self.function.operands(inst) {
            [only] => Some((0, only.as_inst()?)),
            [left, right] => match (left.as_inst(), right.as_inst()) {
                (Some(left), None) => Some((0, left)),
                (None, Some(right)) => Some((1, right)),
                _ => None,
            },
            _ => None,
        }
    }

    fn operands_with(&self, inst: Inst, index: usize, value: Value) -> SmallVec<[Value; 2]> {
        let mut operands = SmallVec::from_slice(self.function.operands(inst));
        operands[index] = value;
        operands
    }

    /// What `inst` simplifies to with another value for one operand. Comparisons and extractions often do for
    /// values that are not constants.
    fn simplify_with(&self, inst: Inst, index: usize, value: Value) -> Option<Value> {
        let op = self.op(inst);
        (value.as_const().is_some() || matches!(op, Op::ICmp(_) | Op::ExtractValue)).then_some(())?;
        self.simplifier().operation(
            op,
            self.flags(inst),
            self.ty(inst),
            &self.operands_with(inst, index, value),
        )
    }

    fn copy_with(&mut self, at: Position, inst: Inst, index: usize, value: Value) -> Value {
        // A call's attributes promise things only about the arguments that it had.
        let op = self.op(inst).with_call_attrs(quillon_ir::AttrList::EMPTY);
        self.make_at(at, op, self.flags(inst), self.ty(inst), &self.operands_with(inst, index, value))
    }

    fn may_trap(&self, inst: Inst) -> bool {
        matches!(self.op(inst), Op::Binary(op) if op.is_division())
    }

    #[inline]
    pub(crate) fn fold_into_select(&mut self, inst: Inst) -> Option<Value> {
        let (index, select) =
            self.only_variable(inst).filter(|&(_, select)| matches!(self.function.op(select), Op::Select))?;
        self.fold_into_arms(inst, index, select)
    }

    #[inline(never)]
    fn fold_into_arms(&mut self, inst: Inst, index: usize, select: Inst) -> Option<Value> {
        let [condition, yes, no] = self.operands(select);
        let (test, ty) = (self.ty(condition), self.ty(inst));
        let keeps_lanes = test.is_int() || ty.is_vector() && ty.lanes() == test.lanes();
        // A select of booleans is a logical operation, and is better left recognisable.
        (keeps_lanes && self.ty(select).int_bits() != Some(1)).then_some(())?;
        let here = Position::Before(inst);
        let may_copy = self.has_one_use(select) && !self.may_trap(inst);
        let [yes, no] = match [yes, no].map(|arm| self.simplify_with(inst, index, arm)) {
            [Some(yes), Some(no)] if self.has_one_use(select) || !matches!(self.op(inst), Op::Gep(_)) => {
                [yes, no]
            }
            [Some(yes), None] if may_copy => [yes, self.copy_with(here, inst, index, no)],
            [None, Some(no)] if may_copy => [self.copy_with(here, inst, index, yes), no],
            _ => return None,
        };
        let folded = self.insert_at(here, Op::Select, Flags::empty(), ty, &[condition, yes, no]);
        self.function.set_attachments(folded, self.function.attachments(select));
        Some(folded.into())
    }

    /// All entries but one must simplify. That one gets a copy of the operation at the end of its block.
    #[inline]
    pub(crate) fn fold_into_phi(&mut self, inst: Inst) -> Option<Value> {
        let (index, phi) = self.only_variable(inst)?;
        (matches!(self.op(phi), Op::Phi) && self.has_one_use(phi))
            .then(|| self.fold_into_entries(inst, index, phi))?
    }

    #[inline(never)]
    fn fold_into_entries(&mut self, inst: Inst, index: usize, phi: Inst) -> Option<Value> {
        (self.function.incoming(phi).len() <= MAX_ENTRIES).then_some(())?;
        let (from, to) = (self.ty(phi), self.ty(inst));
        (!from.is_int() || !to.is_int() || self.is_desirable(from, to)).then_some(())?;
        let home = self.function.block_of(phi)?;
        let mut operands = SmallVec::<[Value; 8]>::from_slice(self.function.operands(phi));
        let mut leftover = None;
        for (entry, (value, block)) in self.function.incoming(phi).enumerate() {
            match self.simplify_with(inst, index, value) {
                Some(simpler) => operands[2 * entry] = simpler,
                None => {
                    // On a back edge the copy would meet the phi again, and go round for ever.
                    let is_forward = !self.dominators.search().is_retreating(block, home);
                    let end = self.function.terminator(block);
                    let runs_no_more = self.op(end) == Op::Jump && self.function.block_of(inst) == Some(home);
                    (leftover.is_none() && is_forward && runs_no_more && !self.may_trap(inst))
                        .then_some(())?;
                    leftover = Some((2 * entry, end));
                }
            }
        }
        if let Some((slot, end)) = leftover {
            (operands.len() > 2).then_some(())?;
            operands[slot] = self.copy_with(Position::Before(end), inst, index, operands[slot]);
            operands[slot]
                .as_inst()
                .into_iter()
                .for_each(|copy| quillon_editing::drop_line(self.function, copy));
        }
        Some(self.insert_at(Position::Before(phi), Op::Phi, Flags::empty(), to, &operands).into())
    }
}
