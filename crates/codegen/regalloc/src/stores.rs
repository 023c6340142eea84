//! Spill stores that are decided after the code around them has been allocated.

use quillon_machine::{Allocation, Edge, Edit, MInst, MachineFunction, SpillSlot, VReg};

/// Stores that go in front of all other edits at their position.
#[derive(Default)]
pub(crate) struct LateStores {
    before: Vec<(MInst, Edit)>,
    on_edges: Vec<(Edge, Edit)>,
}

impl LateStores {
    pub(crate) fn clear(&mut self) {
        self.before.clear();
        self.on_edges.clear();
    }

    pub(crate) fn before(&mut self, inst: MInst, store: Edit) {
        self.before.push((inst, store));
    }

    pub(crate) fn on_edge(&mut self, edge: Edge, store: Edit) {
        self.on_edges.push((edge, store));
    }

    /// Stores `vreg` right after `def`, the instruction that defines it.
    pub(crate) fn after_def(
        &mut self,
        function: &MachineFunction,
        def: MInst,
        vreg: VReg,
        to: SpillSlot,
        out: &Allocation,
    ) {
        let index = function.operands(def).iter().position(|operand| operand.vreg == vreg);
        let from = out.places_of(function, def)[index.expect("the instruction defines the value")];
        let store = Edit::Move { from, to: to.into(), bytes: function.vreg(vreg).bytes };
        let block = function.block_of(def);
        if def == function.terminator(block) {
            function.edges(block).for_each(|edge| self.on_edge(edge, store));
        } else {
            self.before(MInst::from_u32(def.as_u32() + 1), store);
        }
    }

    /// Merges the stores into an allocation whose edits are in order.
    pub(crate) fn insert_into(&mut self, out: &mut Allocation) {
        let destination = |edit: Edit| match edit {
            Edit::Move { to, .. } => to,
            Edit::Materialize { to, .. } => to.into(),
        };
        self.before.sort_unstable_by_key(|&(inst, store)| (inst, destination(store)));
        let mut old = out.edits.len();
        out.edits.extend_from_slice(&self.before);
        for (earlier, &store) in self.before.iter().enumerate().rev() {
            while old > 0 && out.edits[old - 1].0 >= store.0 {
                old -= 1;
                out.edits[old + earlier + 1] = out.edits[old];
            }
            out.edits[old + earlier] = store;
        }

        self.on_edges.sort_unstable_by_key(|&(edge, store)| (edge, destination(store)));
        for stores in self.on_edges.chunk_by(|a, b| a.0 == b.0) {
            let (range, start) = (&mut out.edge_ranges[stores[0].0], out.edge_edits.len() as u32);
            out.edge_edits.extend(stores.iter().map(|&(_, store)| store));
            out.edge_edits.extend_from_within(range.start as usize..range.end as usize);
            *range = start..out.edge_edits.len() as u32;
        }
    }
}
