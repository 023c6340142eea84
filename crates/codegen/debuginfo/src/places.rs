//! Which registers and slots hold each virtual register that a variable needs, dead or alive.

use cranelift_entity::{EntityRef, SecondaryMap};
use quillon_ir::graph::NodeLists;
use quillon_machine::{Edge, Edit, MBlock, MInst, PReg, Place, RegSet, VReg};
use smallvec::SmallVec;

use crate::Stages;
use crate::flow::{Problem, intersect, make_room};

/// A place holds a virtual register's latest value.
pub(crate) type Held = (VReg, Place);

impl Stages<'_> {
    /// A stand-in for what a register holds on entry, numbered after the real virtual registers.
    pub(crate) fn incoming(&self, register: PReg) -> VReg {
        VReg::new(self.code.vreg_count() + register.index())
    }
}

pub(crate) struct Places<'a> {
    stages: Stages<'a>,
    /// For the virtual registers that are followed, the last block in which each is of use.
    wanted: SecondaryMap<VReg, Option<u32>>,
    entering: NodeLists<MBlock, Edge>,
    /// Where each block's edits start.
    first_edits: Vec<usize>,
}

fn insert(held: &mut Vec<Held>, new: Held) {
    make_room(held);
    if let Err(position) = held.binary_search(&new) {
        held.insert(position, new);
    }
}

impl<'a> Places<'a> {
    /// Follows `wanted`, and whatever is passed to a parameter among them.
    pub(crate) fn new(stages: Stages<'a>, mut wanted: SecondaryMap<VReg, Option<u32>>) -> Self {
        let code = stages.code;
        let mut entering = NodeLists::default();
        let edges = (0..code.edge_count()).map(Edge::new);
        entering.fill(code.blocks().len(), edges.map(|edge| (code.target(edge), edge)));
        let (mut parameters, mut pending) =
            (SecondaryMap::<VReg, Option<(MBlock, usize)>>::new(), Vec::new());
        for block in code.blocks() {
            for (index, &param) in code.params(block).iter().enumerate() {
                parameters[param] = Some((block, index));
                pending.extend(wanted[param].map(|_| (block, index)));
            }
        }
        while let Some((block, index)) = pending.pop() {
            for &edge in entering.get(block) {
                let arg = code.args(edge)[index];
                pending.extend(parameters[arg].filter(|_| wanted[arg].is_none()));
                wanted[arg] = wanted[arg].max(Some(code.source(edge).as_u32()));
            }
        }
        let edits = &stages.allocation.edits;
        let first_edits = code
            .blocks()
            .map(|block| edits.partition_point(|edit| edit.0 < code.first_inst(block)))
            .collect();
        Self { stages, wanted, entering, first_edits }
    }

    fn is_wanted(&self, vreg: VReg) -> bool {
        self.wanted[vreg].is_some()
    }

    pub(crate) fn edit(&self, held: &mut Vec<Held>, edit: Edit) {
        let (to, vregs): (Place, SmallVec<[VReg; 4]>) = match edit {
            Edit::Move { from, to, .. } => {
                (to, held.iter().filter(|held| held.1 == from).map(|held| held.0).collect())
            }
            Edit::Materialize { vreg, to } => {
                (to.into(), self.is_wanted(vreg).then_some(vreg).into_iter().collect())
            }
        };
        held.retain(|held| held.1 != to);
        vregs.into_iter().for_each(|vreg| insert(held, (vreg, to)));
    }

    fn defs(&self, inst: MInst) -> impl Iterator<Item = Held> {
        let Stages { code, allocation, .. } = self.stages;
        let operands = code.operands(inst).iter().zip(allocation.places_of(code, inst));
        operands.filter(|(operand, _)| operand.is_def()).map(|(operand, &place)| (operand.vreg, place))
    }

    /// Drops what an instruction overwrites. The first one only names what is there.
    pub(crate) fn overwrite(&self, held: &mut Vec<Held>, inst: MInst) {
        let written = self.defs(inst).filter_map(|def| def.1.register());
        let lost = written.fold(self.stages.code.clobbers(inst), RegSet::with);
        if !lost.is_empty() && inst.index() != 0 {
            held.retain(|held| held.1.register().is_none_or(|register| !lost.contains(register)));
        }
    }

    pub(crate) fn finish(&self, held: &mut Vec<Held>, inst: MInst) {
        self.overwrite(held, inst);
        self.defs(inst).filter(|def| self.is_wanted(def.0)).for_each(|def| insert(held, def));
    }

    /// What holds as the function is entered.
    pub(crate) fn initial(&self) -> Vec<Held> {
        let registers =
            RegSet(u64::MAX).iter().map(|register| (self.stages.incoming(register), register.into()));
        let mut held = registers.filter(|held: &Held| self.is_wanted(held.0)).collect();
        self.finish(&mut held, MInst::new(0));
        held
    }

    fn cross(&self, held: &mut Vec<Held>, edge: Edge) {
        let code = self.stages.code;
        self.stages.allocation.edits_on(edge).iter().for_each(|&edit| self.edit(held, edit));
        let params = code.params(code.target(edge)).iter().zip(code.args(edge));
        let params = params.filter(|&(&param, _)| self.is_wanted(param));
        let mut passed = SmallVec::<[Held; 16]>::new();
        for (&param, &arg) in params.clone() {
            passed.extend(places_of(held, arg).iter().map(|&(_, place)| (param, place)));
        }
        for (&param, _) in params {
            let start = held.partition_point(|held| held.0 < param);
            held.drain(start..start + places_of(held, param).len());
        }
        passed.into_iter().for_each(|new| insert(held, new));
    }
}

/// The entries for one virtual register.
pub(crate) fn places_of(held: &[Held], vreg: VReg) -> &[Held] {
    let rest = &held[held.partition_point(|held| held.0 < vreg)..];
    &rest[..rest.iter().take_while(|held| held.0 == vreg).count()]
}

impl Problem for Places<'_> {
    type Fact = Held;

    fn successors(&self, block: usize) -> impl Iterator<Item = usize> {
        let code = self.stages.code;
        code.edges(MBlock::new(block)).map(|edge| code.target(edge).index())
    }

    fn join(&mut self, block: usize, exits: &[Option<Vec<Held>>]) -> Vec<Held> {
        let (mut joined, mut held) = (None::<Vec<Held>>, Vec::new());
        for &edge in self.entering.get(MBlock::new(block)) {
            let Some(exit) = &exits[self.stages.code.source(edge).index()] else { continue };
            held.clone_from(exit);
            self.cross(&mut held, edge);
            match &mut joined {
                Some(joined) => intersect(joined, &held),
                None => joined = Some(std::mem::take(&mut held)),
            }
        }
        joined.unwrap_or_else(|| self.initial())
    }

    fn transfer(&mut self, block: usize, held: &mut Vec<Held>) {
        let mut edits = self.stages.allocation.edits[self.first_edits[block]..].iter().peekable();
        for inst in self.stages.code.block_insts(MBlock::new(block)) {
            while let Some(&(_, edit)) = edits.next_if(|edit| edit.0 == inst) {
                self.edit(held, edit);
            }
            self.finish(held, inst);
        }
    }

    fn last_use(&self, held: Held) -> u32 {
        self.wanted[held.0].unwrap_or(0)
    }
}
