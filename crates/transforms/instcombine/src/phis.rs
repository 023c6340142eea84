//! Phis: duplicates, dead cycles, operations common to all entries, and phis that repeat a branch.

use quillon_editing::merge_locations;
use quillon_ir::{CastOp, Flags, Inst, Op, Position, Type, Value};
use smallvec::SmallVec;

use crate::arms::MAX_ENTRIES;
use crate::code::Code;
use crate::combiner::Combiner;

/// How many other phis or instructions a search looks at.
const MAX_SEARCH: usize = 8;

impl Combiner<'_> {
    /// A phi whose only chain of uses leads back to it.
    #[inline]
    pub(crate) fn remove_dead_cycle(&mut self, phi: Inst) -> Option<Value> {
        let mut inst = phi;
        for _ in 0..MAX_SEARCH {
            inst = self.function.users(inst).next().filter(|_| self.has_one_use(inst))?;
            if inst == phi {
                return Some(self.poison(self.ty(phi)));
            }
            // Poison must not reach a division.
            let is_harmless = match self.op(inst) {
                Op::Binary(op) => !op.is_division(),
                op => matches!(op, Op::Phi | Op::Gep(_) | Op::Cast(_)),
            };
            is_harmless.then_some(())?;
        }
        None
    }

    #[inline]
    pub(crate) fn reuse_equal_phi(&mut self, phi: Inst) -> Option<Value> {
        let function = &*self.function;
        let is_equal = |&other: &Inst| {
            other != phi
                && function.operands(other) == function.operands(phi)
                && (function.ty(other), function.flags(other)) == (function.ty(phi), function.flags(phi))
        };
        function.phis(function.block_of(phi)?).take(2 * MAX_SEARCH).find(is_equal).map(Value::from)
    }

    /// Entries that are all one operation, differing in at most one operand, become that operation on a phi.
    pub(crate) fn sink_through_phi(&mut self, phi: Inst) -> Option<Value> {
        let first = self.function.operands(phi).first()?.as_inst()?;
        let op = self.op(first);
        matches!(
            op,
            Op::Binary(_)
                | Op::Cast(_)
                | Op::ICmp(_)
                | Op::FCmp(_)
                | Op::FNeg
                | Op::Gep(_)
                | Op::ExtractValue
        )
        .then_some(())?;
        (self.function.incoming(phi).len() <= MAX_ENTRIES).then_some(())?;
        let (mut differing, mut flags) = (None, self.flags(first));
        let model = self.function.operands(first);
        for (value, _) in self.function.incoming(phi) {
            let inst = value.as_inst().filter(|&inst| self.op(inst) == op)?;
            (self.function.operands(inst).len() == model.len()
                && self.function.users(inst).all(|user| user == phi))
            .then_some(())?;
            for (index, (&ours, &theirs)) in self.function.operands(inst).iter().zip(model).enumerate() {
                // A phi would hide a constant, or an alloca from promotion.
                let can_join = |value: Value| !matches!(self.op(value), Op::Vacant | Op::Alloca { .. });
                if ours != theirs {
                    (can_join(ours) && can_join(theirs) && self.ty(ours) == self.ty(theirs)).then_some(())?;
                    (*differing.get_or_insert(index) == index).then_some(())?;
                }
            }
            flags &= self.flags(inst);
        }
        let (block, ty) = (self.function.block_of(phi)?, self.ty(phi));
        let is_from_here =
            |value: Value| value.as_inst().is_some_and(|inst| self.function.block_of(inst) == Some(block));
        let is_common_from_here =
            model.iter().enumerate().any(|(index, &value)| Some(index) != differing && is_from_here(value));
        (!is_common_from_here && !self.op(self.function.terminator(block)).is_pad()).then_some(())?;
        // In a loop the operation is usually the step of a recurrence, which is best left as it is.
        self.function
            .incoming(phi)
            .all(|(_, from)| !self.dominators.search().is_retreating(from, block))
            .then_some(())?;

        let mut operands = SmallVec::<[Value; 4]>::from_slice(model);
        let entries: SmallVec<[_; 8]> =
            self.function.incoming(phi).filter_map(|(value, from)| Some((value.as_inst()?, from))).collect();
        if let Some(index) = differing {
            let joined = self.ty(operands[index]);
            (!(ty.is_int() && joined.is_int()) || ty == joined || self.is_desirable(ty, joined))
                .then_some(())?;
            let incoming: SmallVec<[Value; 16]> = entries
                .iter()
                .flat_map(|&(inst, from)| [self.function.operand(inst, index), from.into()])
                .collect();
            operands[index] =
                self.insert_at(Position::Before(phi), Op::Phi, Flags::empty(), joined, &incoming).into();
        }
        let sunk = self.insert_at(self.function.start_of(block), op, flags, ty, &operands);
        let loc = entries.iter().fold(self.function.loc(first), |loc, &(inst, _)| {
            let other = self.function.loc(inst);
            merge_locations(&self.module.cx, self.function, loc, other)
        });
        self.function.set_loc(sunk, loc);
        Some(sunk.into())
    }

    /// A truth value that is widened only to pass through a phi, as Rust's `bool` is, passes as it is.
    pub(crate) fn narrow_phi_of_truths(&mut self, cast: Inst) -> Option<Value> {
        (self.op(cast) == Op::Cast(CastOp::Trunc) && self.ty(cast) == Type::I1).then_some(())?;
        let phi = self.function.operand(cast, 0).as_inst();
        let phi = phi.filter(|&phi| self.op(phi) == Op::Phi && self.has_one_use(phi))?;
        (self.function.incoming(phi).len() <= MAX_ENTRIES).then_some(())?;
        let mut entries = SmallVec::<[Value; 16]>::new();
        for (value, from) in self.function.incoming(phi) {
            let truth = match self.int(value) {
                Some(constant) => self.truth(Type::I1, constant.trailing_zeros() == 0),
                None => self.as_cast(value, CastOp::ZExt).filter(|&narrow| self.ty(narrow) == Type::I1)?,
            };
            entries.extend([truth, from.into()]);
        }
        Some(self.insert_at(Position::Before(phi), Op::Phi, Flags::empty(), Type::I1, &entries).into())
    }

    /// An entry that is the condition of the branch by which it comes, or its complement, is a constant.
    #[inline]
    pub(crate) fn decide_entries(&mut self, phi: Inst) -> Option<Value> {
        let block = self.function.block_of(phi).filter(|_| self.ty(phi) == Type::I1)?;
        let (entry, truth) = self.function.incoming(phi).enumerate().take(MAX_ENTRIES).find_map(
            |(entry, (value, from))| {
                let end = self.function.terminator(from);
                let (Op::Branch, &[condition, yes, no]) = (self.op(end), self.function.operands(end)) else {
                    return None;
                };
                let is_complement = value != condition;
                (yes != no
                    && value.as_inst().is_some()
                    && (!is_complement || self.as_not(value) == Some(condition)))
                .then(|| (entry, (yes == block.into()) != is_complement))
            },
        )?;
        self.set_operand(phi, 2 * entry, self.truth(Type::I1, truth))
    }

    /// A phi of `true` and `false` that only records which way the dominating branch went.
    pub(crate) fn phi_as_condition(&mut self, phi: Inst) -> Option<Value> {
        (self.ty(phi) == Type::I1).then_some(())?;
        let block = self.function.block_of(phi)?;
        let fork = self.dominators.idom(block)?;
        let branch = Some(self.function.terminator(fork)).filter(|&end| self.op(end) == Op::Branch)?;
        let [yes, no] = [1, 2].map(|index| self.function.block_operand(branch, index));
        let mut is_inverted = None;
        for (value, from) in self.function.incoming(phi) {
            let came_by = |target| match from == fork {
                true => target == block,
                false => {
                    self.function.single_predecessor(target) == Some(fork)
                        && self.dominators.dominates(target, from)
                }
            };
            (came_by(yes) != came_by(no)).then_some(())?;
            let differs = self.int(value)?.is_one() != came_by(yes);
            (*is_inverted.get_or_insert(differs) == differs).then_some(())?;
        }
        let condition = self.function.operand(branch, 0);
        if !is_inverted? {
            return Some(condition);
        }
        let not = Op::Binary(quillon_ir::BinaryOp::Xor);
        Some(self.make_at(
            Position::Before(branch),
            not,
            Flags::empty(),
            Type::I1,
            &[condition, self.truth(Type::I1, true)],
        ))
    }
}
