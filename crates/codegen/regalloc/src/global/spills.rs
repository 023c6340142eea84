//! Slots, and where values are stored to them.
//!
//! The walk notes a store wherever a value that is not yet in its slot leaves its register. Afterwards each
//! value keeps those stores, or has one right after its def in their place, whichever runs less often.

use cranelift_entity::packed_option::PackedOption;
use cranelift_entity::{EntityRef, SecondaryMap};
use quillon_machine::{Allocation, Edge, Edit, MInst, PReg, SpillSlot, VReg};

use super::flow::block_weight;
use super::liveness::{Position, gap_before};
use super::plan::Facts;
use crate::slots::SlotPool;
use crate::stores::LateStores;

#[derive(Clone, Copy)]
pub(super) enum Site {
    /// Among the edits before an instruction, after those made so far.
    Before(MInst),
    Edge(Edge),
}

#[derive(Clone, Copy, Default)]
struct Spill {
    /// Kept for one value of each web.
    slot: PackedOption<SpillSlot>,
    /// What the noted stores cost together.
    cost: f32,
    /// The register in which a parameter arrives.
    arrival: Option<PReg>,
    is_stored_at_def: bool,
}

#[derive(Default)]
pub(super) struct Spills {
    values: SecondaryMap<VReg, Spill>,
    pool: SlotPool<Position>,
    /// With their positions in the allocation's edits.
    in_blocks: Vec<(VReg, usize)>,
    on_edges: Vec<(VReg, Edge, Edit)>,
    late: LateStores,
}

impl Spills {
    pub(super) fn clear(&mut self) {
        self.values.clear();
        self.pool.clear();
        self.in_blocks.clear();
        self.on_edges.clear();
        self.late.clear();
    }

    pub(super) fn param_arrives(&mut self, param: VReg, register: PReg) {
        self.values[param].arrival = Some(register);
    }

    pub(super) fn slot(&mut self, facts: Facts<'_>, vreg: VReg, out: &mut Allocation) -> SpillSlot {
        let web = facts.webs.of_value[vreg].map(|web| &facts.webs.data[web]);
        let slot = &mut self.values[web.map_or(vreg, |web| web.vreg)].slot;
        if slot.is_none() {
            let value = &facts.liveness.values[vreg.index()];
            let (from, to) = web.map_or_else(
                || (gap_before(value.block.unwrap(), value.def.unwrap()), value.end),
                |web| web.hull,
            );
            *slot = self.pool.take(facts.function, vreg, from..=to, out).into();
        }
        slot.unwrap()
    }

    fn store(&mut self, facts: Facts<'_>, vreg: VReg, from: PReg, out: &mut Allocation) -> Edit {
        Edit::Move {
            from: from.into(),
            to: self.slot(facts, vreg, out).into(),
            bytes: facts.function.vreg(vreg).bytes,
        }
    }

    /// Notes that a value must be in its slot from here on.
    pub(super) fn note(
        &mut self,
        facts: Facts<'_>,
        vreg: VReg,
        from: PReg,
        site: Site,
        cost: f32,
        out: &mut Allocation,
    ) {
        let store = self.store(facts, vreg, from, out);
        self.values[vreg].cost += cost;
        match site {
            Site::Before(inst) => {
                self.in_blocks.push((vreg, out.edits.len()));
                out.edits.push((inst, store));
            }
            Site::Edge(edge) => self.on_edges.push((vreg, edge, store)),
        }
    }

    /// Whether the value is stored at its def, which is arranged the first time that this says so.
    fn stores_at_def(&mut self, facts: Facts<'_>, vreg: VReg, out: &mut Allocation) -> bool {
        let (function, value, spill) =
            (facts.function, &facts.liveness.values[vreg.index()], self.values[vreg]);
        let block = value.block.unwrap();
        if spill.is_stored_at_def || spill.cost < block_weight(function, block) {
            return spill.is_stored_at_def;
        }
        self.values[vreg].is_stored_at_def = true;
        let to = self.slot(facts, vreg, out);
        match (value.def.expand(), spill.arrival) {
            (Some(def), _) => self.late.after_def(function, def, vreg, to, out),
            (None, Some(register)) => {
                let store = self.store(facts, vreg, register, out);
                self.late.before(function.first_inst(block), store);
            }
            (None, None) => {}
        }
        true
    }

    pub(super) fn finish(&mut self, facts: Facts<'_>, out: &mut Allocation) {
        let mut dropped = std::mem::take(&mut self.in_blocks);
        dropped.retain(|&(vreg, _)| self.stores_at_def(facts, vreg, out));
        let (mut positions, mut position) = (dropped.iter().map(|entry| entry.1).peekable(), 0..);
        out.edits
            .retain(|_| position.next().is_some_and(|position| positions.next_if_eq(&position).is_none()));
        self.in_blocks = dropped;
        for index in 0..self.on_edges.len() {
            let (vreg, edge, store) = self.on_edges[index];
            if !self.stores_at_def(facts, vreg, out) {
                self.late.on_edge(edge, store);
            }
        }
        self.late.insert_into(out);
    }
}
