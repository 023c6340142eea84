//! The one-pass allocator.
//!
//! It walks the blocks in order and never looks back, which these rules allow:
//! - A value that is ever needed from its slot is stored right after its def, so the slot is good wherever
//!   the value is live. The store is added when the need is first seen.
//! - A block starts with the values that all its forward edges have in the same registers. A backward
//!   edge puts those back.
//! - The first edge into a block decides where its parameters are.
//! - A constant is materialised for each read.

mod lifetimes;

use std::ops::Range;

use cranelift_entity::SecondaryMap;
use quillon_machine::{
    Allocation, Edge, Edit, MBlock, MachineFunction, PReg, Place, RegSet, RegisterFile, SpillSlot, VReg,
};

use self::lifetimes::{Lifetimes, Point};
use crate::moves::Source;
use crate::placer::{Placer, Policy, Registers};
use crate::slots::SlotPool;
use crate::stores::LateStores;
use crate::{AllocError, set_of};

/// Allocates in time linear in the size of the function, with a small constant.
#[derive(Default)]
pub struct FastAllocator {
    placer: Placer,
    values: Values,
    entries: Entries,
    stores: LateStores,
}

#[derive(Default)]
struct Values {
    lifetimes: Lifetimes,
    slots: SlotPool<Point>,
    /// The values to store after their defs.
    spilled: Vec<VReg>,
}

/// What the registers hold on entry to each block that an edge has reached, parameters aside.
#[derive(Default)]
struct Entries {
    ranges: SecondaryMap<MBlock, Option<Range<u32>>>,
    contents: Vec<(PReg, VReg)>,
}

impl Entries {
    fn of(&self, block: MBlock) -> &[(PReg, VReg)] {
        self.ranges[block]
            .as_ref()
            .map_or(&[], |range| &self.contents[range.start as usize..range.end as usize])
    }
}

/// The policy at one point of one function.
struct Cursor<'a> {
    function: &'a MachineFunction,
    file: &'a RegisterFile,
    values: &'a mut Values,
    point: Point,
}

impl Cursor<'_> {
    /// Gives a value a slot that nothing else uses from `start` to `end`.
    fn new_slot(&mut self, vreg: VReg, start: Point, end: Point, out: &mut Allocation) -> SpillSlot {
        let slot = self.values.slots.take(self.function, vreg, start..=end, out);
        self.values.lifetimes[vreg].slot = slot.into();
        slot
    }
}

impl Policy for Cursor<'_> {
    #[inline]
    fn survives(&self, vreg: VReg) -> bool {
        let value = &self.values.lifetimes[vreg];
        (value.end > self.point) & value.def.is_some()
    }

    #[inline]
    fn backing(&mut self, vreg: VReg, out: &mut Allocation) -> Result<Source, AllocError> {
        if self.function.vreg(vreg).recipe.is_some() {
            return Ok(Source::Constant(vreg));
        }
        let value = self.values.lifetimes[vreg];
        let slot = match value.slot.expand() {
            Some(slot) => slot,
            None => {
                let def = value.def.expand().ok_or(AllocError::Undefined(vreg))?;
                self.values.spilled.push(vreg);
                self.new_slot(vreg, Point::at(def), value.end, out)
            }
        };
        Ok(Source::Place(slot.into()))
    }

    #[inline(always)]
    fn choose(&self, vreg: VReg, free: RegSet, preferred: RegSet, out: &Allocation) -> PReg {
        let value = &self.values.lifetimes[vreg];
        let or = |set: RegSet, other: RegSet| if set.is_empty() { other } else { set };
        let cheap = or(free - (self.file.callee_saved - out.written), free);
        let best = if value.crosses_call {
            let saved = free & self.file.callee_saved;
            or(saved & preferred, or(saved & cheap, or(saved, or(preferred, free))))
        } else {
            let hinted = set_of(value.hint) & free;
            or(preferred & hinted, or(preferred, or(hinted, or(free - self.file.callee_saved, cheap))))
        };
        best.first().expect("a register is free")
    }

    fn victim(&self, candidates: RegSet, registers: &Registers) -> PReg {
        let end = |&register: &PReg| self.values.lifetimes[registers.held(register)].end;
        candidates.iter().max_by_key(end).expect("there is a candidate")
    }

    fn refuge(&mut self, vreg: VReg, free: RegSet, out: &Allocation) -> Option<PReg> {
        let worthwhile = !free.is_empty() && self.values.lifetimes[vreg].slot.is_none();
        worthwhile.then(|| self.choose(vreg, free, RegSet::EMPTY, out))
    }
}

impl FastAllocator {
    /// Allocates `function` into `out`, which is emptied first.
    pub fn run(
        &mut self,
        function: &MachineFunction,
        file: &RegisterFile,
        out: &mut Allocation,
    ) -> Result<(), AllocError> {
        let Self { placer, values, entries, stores } = self;
        out.clear();
        out.places.resize(function.operand_count(), PReg::new(0).into());
        placer.reset(function);
        values.lifetimes.compute(function);
        values.slots.clear();
        values.spilled.clear();
        entries.ranges.clear();
        entries.ranges.resize(function.blocks().len());
        entries.contents.clear();

        let mut cursor = Cursor { function, file, values, point: Point::default() };
        for block in function.blocks() {
            entries.of(block).iter().for_each(|&(register, vreg)| placer.registers.assign(register, vreg));
            for &param in function.params(block) {
                if let Some(register) = cursor.values.lifetimes[param].hint {
                    placer.registers.assign(register, param);
                }
            }
            for inst in function.block_insts(block) {
                cursor.point = Point::at(inst);
                placer.step(function, file, inst, &mut cursor, out)?;
            }
            cursor.point = Point::after(function.terminator(block));
            if !placer.registers.occupied().is_empty() {
                for edge in function.edges(block) {
                    cursor.take_edge(block, edge, placer, entries, out)?;
                }
                placer.registers.release(placer.registers.occupied());
                continue;
            }
            for edge in function.edges(block) {
                let target = function.target(edge);
                if function.args(edge).is_empty() && (target > block || entries.of(target).is_empty()) {
                    entries.ranges[target] = Some(0..0);
                } else {
                    cursor.take_edge(block, edge, placer, entries, out)?;
                }
            }
        }
        if !values.spilled.is_empty() {
            stores.clear();
            values
                .spilled
                .iter()
                .for_each(|&vreg| store_after_def(function, vreg, &values.lifetimes, stores, out));
            stores.insert_into(out);
        }
        Ok(())
    }
}

fn store_after_def(
    function: &MachineFunction,
    vreg: VReg,
    lifetimes: &Lifetimes,
    stores: &mut LateStores,
    out: &Allocation,
) {
    let value = lifetimes[vreg];
    let (Some(def), Some(slot)) = (value.def.expand(), value.slot.expand()) else { return };
    if !value.is_param {
        stores.after_def(function, def, vreg, slot, out);
    } else if let Some(register) = value.hint {
        stores.before(
            def,
            Edit::Move { from: register.into(), to: slot.into(), bytes: function.vreg(vreg).bytes },
        );
    }
}

impl Cursor<'_> {
    fn take_edge(
        &mut self,
        block: MBlock,
        edge: Edge,
        placer: &mut Placer,
        entries: &mut Entries,
        out: &mut Allocation,
    ) -> Result<(), AllocError> {
        let function = self.function;
        let target = function.target(edge);
        let is_in_place = target > block || entries.ranges[target].is_none();
        match &mut entries.ranges[target] {
            None => self.first_edge(edge, &placer.registers, entries, out),
            Some(range) if target > block => {
                let mut end = range.start;
                for index in range.clone() {
                    let (register, vreg) = entries.contents[index as usize];
                    entries.contents[end as usize] = (register, vreg);
                    end += u32::from(placer.registers.of(vreg) == Some(register));
                }
                range.end = end;
            }
            Some(_) => {}
        }
        if is_in_place && function.args(edge).is_empty() {
            return Ok(());
        }
        let mut live = RegSet::EMPTY;
        for &(register, vreg) in entries.of(target) {
            live = live.with(register);
            let (info, from) = (function.vreg(vreg), placer.source(vreg, self, out)?);
            placer.moves.push(from, register.into(), info.class, info.bytes);
        }
        for (&param, &arg) in function.params(target).iter().zip(function.args(edge)) {
            let value = self.values.lifetimes[param];
            let Some(to) = value.hint.map(Place::from).or(value.slot.map(Place::from)) else { continue };
            live = value.hint.map_or(live, |register| live.with(register));
            let (info, from) = (function.vreg(param), placer.source(arg, self, out)?);
            placer.moves.push(from, to, info.class, info.bytes.min(function.vreg(arg).bytes));
        }
        placer.finish_edge(function, self.file, edge, live, out);
        Ok(())
    }

    /// Proposes the registers' contents for the edge's target, and places its parameters.
    fn first_edge(&mut self, edge: Edge, registers: &Registers, entries: &mut Entries, out: &mut Allocation) {
        let function = self.function;
        let target = function.target(edge);
        let (start, repeats) = (Point::at(function.first_inst(target)), self.values.lifetimes.loops[target]);
        let lasting = if repeats.has_call { self.file.callee_saved } else { registers.occupied() };
        let first = entries.contents.len() as u32;
        let mut taken = RegSet::EMPTY;
        for register in (registers.occupied() & lasting).iter() {
            let vreg = registers.held(register);
            if self.values.lifetimes[vreg].end >= start {
                entries.contents.push((register, vreg));
                taken = taken.with(register);
            }
        }
        entries.ranges[target] = Some(first..entries.contents.len() as u32);

        for (&param, &arg) in function.params(target).iter().zip(function.args(edge)) {
            let end = self.values.lifetimes[param].end;
            let free = self.file.allocatable[function.vreg(param).class as usize] - taken;
            // Two registers are left for the block's first instructions.
            let register = (end >= start && free.len() > 2).then(|| {
                let current = set_of(registers.of(arg));
                self.choose(param, free, current & free, out)
            });
            self.values.lifetimes[param].hint = register;
            if let Some(register) = register {
                taken = taken.with(register);
            } else if end >= start {
                self.new_slot(param, self.point, end.max(repeats.end), out);
            }
        }
    }
}
