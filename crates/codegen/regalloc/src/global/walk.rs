//! The forward walk that follows the plan, finds registers for all else, and makes the edits.
//!
//! A value is in its slot whenever it is in no register, and is loaded only when it is read or when an edge
//! needs it. A *dirty* value is in a register and may not be in its slot.

use cranelift_entity::{EntityRef, SecondaryMap};
use quillon_machine::{Allocation, Constraint, Edit, MBlock, MInst, PReg, RegSet, VReg};

use super::boundaries::Boundaries;
use super::flow::block_weight;
use super::liveness::{Goal, LATER, NEVER, Origin, Position, bounds, gap_before};
use super::plan::{Facts, Plan};
use super::spills::{Site, Spills};
use crate::moves::Source;
use crate::placer::{Placer, Policy, Registers};
use crate::{AllocError, avoiding, set_of};

/// How many gaps ahead the choice of a register looks.
const LOOKAHEAD: Position = 48;

/// A value, at the current point.
#[derive(Clone, Copy, Default)]
pub(super) struct State {
    next_read: Position,
    /// Its span in the current block, if it has one.
    pub(super) span: Option<u32>,
    pub(super) is_dirty: bool,
}

#[derive(Default)]
pub(super) struct Buffers {
    pub(super) states: SecondaryMap<VReg, State>,
    pub(super) spills: Spills,
    /// The first span of each parameter whose block an edge has reached.
    pub(super) param_spans: SecondaryMap<VReg, u32>,
}

pub(super) struct Walk<'a> {
    pub(super) facts: Facts<'a>,
    pub(super) plan: &'a Plan,
    pub(super) buffers: &'a mut Buffers,
    pub(super) block: MBlock,
    pub(super) inst: MInst,
}

impl Walk<'_> {
    pub(super) fn run(
        &mut self,
        placer: &mut Placer,
        boundaries: &mut Boundaries,
        out: &mut Allocation,
    ) -> Result<(), AllocError> {
        let Facts { function, file, liveness, .. } = self.facts;
        self.buffers.states.clear();
        self.buffers.states.resize(function.vreg_count());
        self.buffers.spills.clear();
        for block in function.blocks() {
            (self.block, self.inst) = (block, function.first_inst(block));
            for index in liveness.spans_of(block) {
                let (span, state) =
                    (&liveness.spans[index], &mut self.buffers.states[liveness.spans[index].vreg]);
                (state.next_read, state.span) = (span.first_read, Some(index as u32));
            }
            boundaries.enter(self, placer, out)?;
            let (settles, mut is_unsettled) = (!self.may_return_early(), false);
            for inst in function.block_insts(block) {
                self.inst = inst;
                if settles
                    && (is_unsettled || inst == function.terminator(block) && function.edges(block).len() > 1)
                    && inst.index() != 0
                {
                    self.settle(&mut placer.registers, out);
                }
                is_unsettled = false;
                for (operand, &next) in
                    function.operands(inst).iter().zip(&liveness.next_reads[function.operand_range(inst)])
                {
                    let state = &mut self.buffers.states[operand.vreg];
                    state.next_read = next;
                    if operand.is_def() {
                        state.is_dirty = true;
                        is_unsettled |=
                            state.span.is_some() && matches!(operand.constraint, Constraint::Fixed(_));
                    }
                }
                placer.step(function, file, inst, self, out)?;
            }
            boundaries.leave(self, placer, out)?;
            liveness.spans[liveness.spans_of(block)]
                .iter()
                .for_each(|span| self.buffers.states[span.vreg].span = None);
        }
        self.buffers.spills.finish(self.facts, out);
        Ok(())
    }

    /// Whether this is the entry, and can lead straight to a return with no call on the way. The arguments
    /// then stay where they are, so that the path needs no callee-saved register.
    fn may_return_early(&self) -> bool {
        let function = self.facts.function;
        let is_quiet =
            |block| !function.block_insts(block).any(|inst| crate::is_call(function.clobbers(inst)));
        self.block == function.entry()
            && function.edges(self.block).len() == 2
            && is_quiet(self.block)
            && function
                .edges(self.block)
                .map(|edge| function.target(edge))
                .any(|next| function.edges(next).len() == 0 && is_quiet(next))
    }

    #[inline]
    pub(super) fn home(&self, vreg: VReg) -> Option<PReg> {
        self.plan.advice[self.buffers.states[vreg].span? as usize].home
    }

    /// The value's last gap in this block; for a constant that has no span, that of its next read.
    #[inline]
    fn end(&self, vreg: VReg) -> Position {
        let (state, value) = (self.buffers.states[vreg], &self.facts.liveness.values[vreg.index()]);
        match state.span {
            Some(index) => self.facts.liveness.spans[index as usize].to,
            None if value.block.is_some() => value.end,
            None if state.next_read == NEVER => gap_before(self.block, self.inst),
            None => state.next_read,
        }
    }

    /// From gap `from` to gap `to`: the registers that are destroyed, reserved, and wished for.
    #[inline]
    pub(super) fn ahead(&self, from: Position, to: Position) -> (RegSet, RegSet, RegSet) {
        let (block, demand) =
            (&self.plan.blocks[self.block.index()], &self.facts.liveness.blocks[self.block]);
        let (mut destroyed, mut reserved, mut wished) =
            (RegSet::EMPTY, block.throughout.reserved, RegSet::EMPTY);
        if !(block.peak.reserved | demand.destroyed).is_empty() {
            let range = from as usize..to.min(from + LOOKAHEAD).max(from) as usize + 1;
            let mut next = RegSet::EMPTY;
            for (gap, demand) in self.plan.gaps[range.clone()].iter().zip(&self.facts.liveness.gaps[range]) {
                (reserved, wished) = (reserved | gap.reserved, wished | demand.wished);
                destroyed |= std::mem::replace(&mut next, demand.destroyed);
            }
        }
        (destroyed, reserved, wished)
    }

    /// The callee-saved registers that would cost a save and a restore.
    #[inline]
    pub(super) fn unpaid(&self, out: &Allocation) -> RegSet {
        self.facts.file.callee_saved - self.plan.used - out.written
    }

    /// Moves values that are away from home there, where that is free and will last.
    fn settle(&mut self, registers: &mut Registers, out: &mut Allocation) {
        let (here, last) = (gap_before(self.block, self.inst), bounds(self.facts.function, self.block).1);
        for from in registers.occupied().iter() {
            let vreg = registers.held(from);
            let Some(to) = self.home(vreg).filter(|&home| !registers.occupied().contains(home)) else {
                continue;
            };
            let end = self.end(vreg);
            let lasts = !self.ahead(here, end.min(self.buffers.states[vreg].next_read)).0.contains(to);
            if lasts
                && (end == last && !self.facts.file.callee_saved.contains(from)
                    || self.ahead(here, end).0.contains(from))
            {
                let bytes = self.facts.function.vreg(vreg).bytes;
                out.edits.push((self.inst, Edit::Move { from: from.into(), to: to.into(), bytes }));
                out.written = out.written.with(to);
                registers.release(set_of(Some(from)));
                registers.assign(to, vreg);
            }
        }
    }
}

impl Policy for Walk<'_> {
    #[inline]
    fn survives(&self, vreg: VReg) -> bool {
        self.buffers.states[vreg].next_read != NEVER
    }

    fn backing(&mut self, vreg: VReg, out: &mut Allocation) -> Result<Source, AllocError> {
        self.buffers.states[vreg].is_dirty = false;
        Ok(match self.facts.function.vreg(vreg).recipe.expand() {
            Some(_) => Source::Constant(vreg),
            None => Source::Place(self.buffers.spills.slot(self.facts, vreg, out).into()),
        })
    }

    fn spill(&mut self, vreg: VReg, from: PReg, out: &mut Allocation) {
        if std::mem::take(&mut self.buffers.states[vreg].is_dirty) {
            let cost = block_weight(self.facts.function, self.block);
            self.buffers.spills.note(self.facts, vreg, from, Site::Before(self.inst), cost, out);
        }
    }

    #[inline]
    fn insists(&self, vreg: VReg) -> Option<PReg> {
        let index = self.buffers.states[vreg].span? as usize;
        let advice = &self.plan.advice[index];
        advice.home.filter(|_| !advice.is_troubled && self.facts.liveness.spans[index].origin == Origin::Def)
    }

    #[inline]
    fn choose(&self, vreg: VReg, free: RegSet, preferred: RegSet, out: &Allocation) -> PReg {
        if let Some(home) = self.home(vreg).filter(|&home| free.contains(home)) {
            return home;
        }
        let value = &self.facts.liveness.values[vreg.index()];
        let from = gap_before(self.block, self.inst) + u32::from(value.def == self.inst.into());
        let (destroyed, reserved, wished) = self.ahead(from, self.end(vreg));
        let goal = set_of(match value.goal {
            Goal::Register(register) => Some(register),
            Goal::Value(other) => self.home(other),
            Goal::None => None,
        });
        let mut set = avoiding(free, self.unpaid(out) - preferred);
        // Its own fixed read is among what destroys the register that it is headed for.
        let first_read = self.buffers.states[vreg].next_read;
        let lasting = match (goal & destroyed).is_empty() || first_read >= LATER {
            true => RegSet::EMPTY,
            false => goal - self.ahead(from, first_read).0,
        };
        set = avoiding(avoiding(set, destroyed - lasting), reserved - goal);
        for wanted in [preferred, goal] {
            set = avoiding(set, set - wanted);
        }
        set = avoiding(avoiding(set, wished), self.facts.file.callee_saved);
        set.first().expect("a register is free")
    }

    fn victim(&self, candidates: RegSet, registers: &Registers) -> PReg {
        let here = gap_before(self.block, self.inst);
        let appeal = |&register: &PReg| {
            let (vreg, state) = (registers.held(register), self.buffers.states[registers.held(register)]);
            let advice = state.span.map(|index| self.plan.advice[index as usize]);
            let distance = match (state.next_read, advice) {
                (LATER.., Some(advice)) if advice.home.is_some() && !advice.is_troubled => {
                    self.end(vreg) - here + 8
                }
                (LATER.., _) => self.end(vreg).saturating_sub(here) + 200,
                (next, _) => next - here,
            };
            let is_constant = self.facts.function.vreg(vreg).recipe.is_some();
            u64::from(distance)
                * if is_constant {
                    4
                } else if state.is_dirty {
                    1
                } else {
                    2
                }
        };
        candidates.iter().max_by_key(appeal).expect("there is a candidate")
    }

    fn refuge(&mut self, vreg: VReg, free: RegSet, out: &Allocation) -> Option<PReg> {
        let state = self.buffers.states[vreg];
        if let Some(home) = self.home(vreg).filter(|&home| free.contains(home)) {
            return Some(home);
        } else if free.is_empty()
            || self.facts.function.vreg(vreg).recipe.is_some()
            || !state.is_dirty && state.next_read == LATER
        {
            return None;
        }
        let (destroyed, reserved, wished) =
            self.ahead(gap_before(self.block, self.inst), self.end(vreg).min(state.next_read));
        avoiding(free - destroyed - reserved - self.unpaid(out), wished).first()
    }
}
