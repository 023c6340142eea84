//! Proves an allocation right, by following every read back to its def.
//!
//! A read makes a *demand*: this place must hold this value. Demands travel backwards. A move passes one
//! from its destination to its source, an edge turns a parameter into its argument, and the value's own def
//! or materialisation meets it. Any other write to the place is an error, as is reaching the function's
//! start. A demand enters each block once, and a block is walked again only when new demands reach it.

use std::collections::BTreeSet;
use std::fmt;

use cranelift_entity::SecondaryMap;
use hashbrown::HashSet;
use quillon_machine::{
    Allocation, Constraint, Edge, Edit, MBlock, MInst, MachineFunction, PReg, Place, RegClass, RegSet,
    RegisterFile, Role, SpillSlot, VReg,
};
use smallvec::SmallVec;

/// Where a fault was found.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Site {
    /// At an instruction, or in the edits before it.
    Inst(MInst),
    /// In the edits of an edge.
    Edge(Edge),
}

impl fmt::Display for Site {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Inst(inst) => inst.fmt(f),
            Self::Edge(edge) => edge.fmt(f),
        }
    }
}

/// What is wrong with an allocation.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Fault {
    /// The tables have the wrong length, or the edits are out of order.
    #[error("the allocation does not have the shape of the function")]
    Shape,
    /// An operand is somewhere that its constraint or class forbids.
    #[error("{0} may not be in {1:?}")]
    Constraint(VReg, Place),
    /// A register is used for two things at once.
    #[error("{0:?} is used for two things at once")]
    Overlap(PReg),
    /// An edit is not one that the target can make.
    #[error("{0:?} is not a valid edit")]
    Edit(Edit),
    /// A register is written, yet missing from [`Allocation::written`].
    #[error("{0:?} is not recorded as written")]
    Unrecorded(PReg),
    /// A place does not hold the value that a later instruction reads.
    #[error("{1:?} does not hold {0}, which {2} needs")]
    Value(VReg, Place, MInst),
    /// A move copies less than the whole value.
    #[error("only part of {0} is copied")]
    Truncated(VReg),
    /// A slot holds two values in a function that calls something like `setjmp`.
    #[error("{0} is shared in a function that returns twice")]
    SharedSlot(SpillSlot),
}

/// A wrong allocation.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[error("wrong register allocation at {site}: {fault}")]
pub struct CheckError {
    /// Where.
    pub site: Site,
    /// What.
    pub fault: Fault,
}

/// Checks that every read finds its value on every path, and that every constraint is met.
pub fn check(
    function: &MachineFunction,
    file: &RegisterFile,
    allocation: &Allocation,
) -> Result<(), CheckError> {
    let mut checker = Checker {
        function,
        file,
        allocation,
        demands: vec![SmallVec::new(); PReg::COUNT + allocation.slots.len()],
        touched: Vec::new(),
        slot_owners: SecondaryMap::new(),
    };
    checker.check_form()?;
    checker.check_values()
}

#[derive(Clone, Copy)]
struct Demand {
    vreg: VReg,
    bytes: u8,
    reader: MInst,
}

struct Checker<'a> {
    function: &'a MachineFunction,
    file: &'a RegisterFile,
    allocation: &'a Allocation,
    /// What each place must hold at the current point.
    demands: Vec<SmallVec<[Demand; 1]>>,
    /// Includes every place that has a demand.
    touched: Vec<Place>,
    slot_owners: SecondaryMap<SpillSlot, Option<VReg>>,
}

fn require(holds: bool, fault: Fault) -> Result<(), Fault> {
    if holds { Ok(()) } else { Err(fault) }
}

fn at(site: Site) -> impl Fn(Fault) -> CheckError {
    move |fault| CheckError { site, fault }
}

/// What can be seen in one instruction or edit.
impl Checker<'_> {
    fn check_form(&self) -> Result<(), CheckError> {
        let Self { function, allocation, .. } = self;
        let shaped = allocation.places.len() == function.operand_count()
            && allocation.edits.is_sorted_by_key(|edit| edit.0)
            && allocation
                .edits
                .iter()
                .all(|edit| (1..function.inst_count()).contains(&(edit.0.as_u32() as usize)))
            && (allocation.edge_ranges.values())
                .all(|range| range.start <= range.end && range.end as usize <= allocation.edge_edits.len());
        require(shaped, Fault::Shape).map_err(at(Site::Inst(MInst::from_u32(0))))?;
        for &(inst, edit) in &allocation.edits {
            self.check_edit(edit).map_err(at(Site::Inst(inst)))?;
        }
        for block in function.blocks() {
            for inst in function.block_insts(block) {
                self.check_operands(inst).map_err(at(Site::Inst(inst)))?;
            }
            for edge in function.edges(block) {
                let shaped = function.args(edge).len() == function.params(function.target(edge)).len();
                require(shaped, Fault::Shape).map_err(at(Site::Edge(edge)))?;
                for &edit in allocation.edits_on(edge) {
                    self.check_edit(edit).map_err(at(Site::Edge(edge)))?;
                }
            }
        }
        Ok(())
    }

    fn fits(&self, place: Place, class: RegClass, bytes: u8) -> bool {
        place.register().is_some_and(|register| self.file.allocatable[class as usize].contains(register))
            || place
                .slot()
                .and_then(|slot| self.allocation.slots.get(slot))
                .is_some_and(|&size| size >= bytes.max(8))
    }

    fn check_written(&self, place: Place) -> Result<(), Fault> {
        let missing = place.register().filter(|&register| !self.allocation.written.contains(register));
        missing.map_or(Ok(()), |register| Err(Fault::Unrecorded(register)))
    }

    fn check_edit(&self, edit: Edit) -> Result<(), Fault> {
        let (valid, to) = match edit {
            Edit::Move { from, to, bytes } => {
                let within = |class| self.fits(from, class, bytes) && self.fits(to, class, bytes);
                (RegClass::ALL.into_iter().any(within) && from.register().or(to.register()).is_some(), to)
            }
            Edit::Materialize { vreg, to } => {
                let info =
                    ((vreg.as_u32() as usize) < self.function.vreg_count()).then(|| self.function.vreg(vreg));
                (
                    info.is_some_and(|info| info.recipe.is_some() && self.fits(to.into(), info.class, 0)),
                    to.into(),
                )
            }
        };
        require(valid, Fault::Edit(edit))?;
        self.check_written(to)
    }

    fn check_operands(&self, inst: MInst) -> Result<(), Fault> {
        let (mut reads, mut early, mut defs) = (RegSet::EMPTY, RegSet::EMPTY, RegSet::EMPTY);
        let places = self.allocation.places_of(self.function, inst);
        for (operand, &place) in self.function.operands(inst).iter().zip(places) {
            let info = self.function.vreg(operand.vreg);
            let met = match (operand.constraint, place.register()) {
                (Constraint::Fixed(register), found) => found == Some(register),
                (constraint, None) => constraint == Constraint::RegisterOrSlot && !operand.is_def(),
                (_, Some(register)) => !operand.is_def() || !self.function.clobbers(inst).contains(register),
            };
            require(
                met && self.fits(place, info.class, info.slot_bytes()),
                Fault::Constraint(operand.vreg, place),
            )?;
            let Some(register) = place.register() else { continue };
            if operand.is_def() {
                require(!defs.contains(register), Fault::Overlap(register))?;
                self.check_written(place)?;
                defs = defs.with(register);
            } else {
                reads = reads.with(register);
            }
            if operand.role == Role::EarlyDef {
                early = early.with(register);
            }
        }
        (reads & early).first().map_or(Ok(()), |register| Err(Fault::Overlap(register)))
    }
}

/// The flow of values.
impl Checker<'_> {
    fn check_values(&mut self) -> Result<(), CheckError> {
        let function = self.function;
        let mut incoming = SecondaryMap::<MBlock, Vec<(MBlock, Edge)>>::new();
        let mut param_of = SecondaryMap::<VReg, Option<(MBlock, usize)>>::new();
        for block in function.blocks() {
            function.edges(block).for_each(|edge| incoming[function.target(edge)].push((block, edge)));
            for (index, &param) in function.params(block).iter().enumerate() {
                param_of[param] = Some((block, index));
            }
        }
        let mut at_exit = SecondaryMap::<MBlock, Vec<(Place, Demand)>>::new();
        let mut seen = HashSet::new();
        let mut visited = SecondaryMap::<MBlock, bool>::new();
        let mut pending: BTreeSet<MBlock> = function.blocks().collect();
        let mut sweep = function.entry();
        while let Some(&block) = pending.range(..sweep).next_back().or(pending.last()) {
            pending.remove(&block);
            sweep = block;
            std::mem::take(&mut at_exit[block])
                .into_iter()
                .for_each(|(place, demand)| self.demand(place, demand));
            self.undo_block(block, !std::mem::replace(&mut visited[block], true))?;
            let start = at(Site::Inst(function.first_inst(block)));
            let mut fresh = self.take_demands();
            fresh.retain(|&(place, demand)| seen.insert((block, place, demand.vreg, demand.bytes)));
            for &(place, demand) in &fresh {
                require(block != function.entry(), Fault::Value(demand.vreg, place, demand.reader))
                    .map_err(&start)?;
                self.check_owner(place, demand.vreg).map_err(&start)?;
            }
            for &(source, edge) in incoming[block].iter().filter(|_| !fresh.is_empty()) {
                for &(place, mut demand) in &fresh {
                    if let Some((_, index)) = param_of[demand.vreg].filter(|param| param.0 == block) {
                        demand.vreg = function.args(edge)[index];
                        demand.bytes = demand.bytes.min(function.vreg(demand.vreg).bytes);
                    }
                    self.demand(place, demand);
                }
                for &edit in self.allocation.edits_on(edge).iter().rev() {
                    self.undo_edit(edit).map_err(at(Site::Edge(edge)))?;
                }
                at_exit[source].extend(self.take_demands());
                pending.insert(source);
            }
        }
        Ok(())
    }

    fn demand(&mut self, place: Place, demand: Demand) {
        let demands = &mut self.demands[place.index()];
        if demands.is_empty() {
            self.touched.push(place);
        }
        match demands.iter_mut().find(|other| other.vreg == demand.vreg) {
            Some(same) => same.bytes = same.bytes.max(demand.bytes),
            None => demands.push(demand),
        }
    }

    fn take_demands(&mut self) -> Vec<(Place, Demand)> {
        let mut all = Vec::new();
        for place in self.touched.drain(..) {
            all.extend(self.demands[place.index()].drain(..).map(|demand| (place, demand)));
        }
        all
    }

    fn check_owner(&mut self, place: Place, vreg: VReg) -> Result<(), Fault> {
        let Some(slot) = place.slot().filter(|_| self.function.returns_twice) else { return Ok(()) };
        require(*self.slot_owners[slot].get_or_insert(vreg) == vreg, Fault::SharedSlot(slot))
    }

    /// Steps back over a write of `value`, or of rubbish, to a register.
    fn undo_write(&mut self, register: PReg, value: Option<VReg>) -> Result<(), Fault> {
        let unmet = self.demands[register.index()].drain(..).find(|demand| Some(demand.vreg) != value);
        unmet.map_or(Ok(()), |demand| Err(Fault::Value(demand.vreg, register.into(), demand.reader)))
    }

    fn undo_edit(&mut self, edit: Edit) -> Result<(), Fault> {
        match edit {
            Edit::Materialize { vreg, to } => self.undo_write(to, Some(vreg)),
            Edit::Move { from, to, bytes } => {
                for demand in std::mem::take(&mut self.demands[to.index()]) {
                    require(bytes >= demand.bytes, Fault::Truncated(demand.vreg))?;
                    self.demand(from, demand);
                }
                Ok(())
            }
        }
    }

    fn undo_block(&mut self, block: MBlock, with_reads: bool) -> Result<(), CheckError> {
        let edits = &self.allocation.edits;
        let mut edits = &edits[..edits.partition_point(|edit| edit.0 <= self.function.terminator(block))];
        for inst in self.function.block_insts(block).rev() {
            self.undo_inst(inst, with_reads).map_err(at(Site::Inst(inst)))?;
            while let Some((&(_, edit), earlier)) = edits.split_last().filter(|(last, _)| last.0 == inst) {
                if let Edit::Move { to, .. } = edit {
                    for demand in self.demands[to.index()].clone() {
                        self.check_owner(to, demand.vreg).map_err(at(Site::Inst(inst)))?;
                    }
                }
                self.undo_edit(edit).map_err(at(Site::Inst(inst)))?;
                edits = earlier;
            }
        }
        Ok(())
    }

    fn undo_inst(&mut self, inst: MInst, with_reads: bool) -> Result<(), Fault> {
        let function = self.function;
        let operands = function.operands(inst).iter().zip(self.allocation.places_of(function, inst));
        let read = |checker: &mut Self, role| {
            for (operand, &place) in
                operands.clone().filter(|(operand, _)| with_reads && operand.role == role)
            {
                let vreg = operand.vreg;
                checker.demand(place, Demand { vreg, bytes: function.vreg(vreg).bytes, reader: inst });
            }
        };
        read(self, Role::LateRead);
        for (operand, place) in operands.clone().filter(|(operand, _)| operand.is_def()) {
            place.register().map_or(Ok(()), |register| self.undo_write(register, Some(operand.vreg)))?;
        }
        function.clobbers(inst).iter().try_for_each(|register| self.undo_write(register, None))?;
        read(self, Role::Read);
        Ok(())
    }
}
