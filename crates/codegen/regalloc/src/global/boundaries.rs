//! What the registers hold at the start of each block, and the edits that make each edge agree.
//!
//! A block starts with what most of the flow into it has in registers, each value in its home if it has one.
//! The target of a backward edge cannot see all of that flow, so it starts as the plan says.

use std::ops::Range;

use cranelift_entity::{EntityRef, SecondaryMap};
use quillon_machine::{Allocation, Edge, MBlock, PReg, Place, RegSet, VReg};

use super::flow::edge_weight;
use super::liveness::{LATER, Origin, Span, bounds};
use super::plan::Facts;
use super::spills::Site;
use super::walk::Walk;
use crate::AllocError;
use crate::placer::Placer;

/// One span at the start of its block.
#[derive(Clone, Copy, Default)]
struct Arrival {
    register: Option<PReg>,
    is_dirty: bool,
    /// The weight and number of the forward edges that have it in a register.
    weight: f32,
    count: u32,
    /// Its register on the heaviest of those, and that edge's weight.
    usual: Option<(PReg, f32)>,
    /// Whether they differ on the register.
    is_scattered: bool,
}

#[derive(Default)]
pub(super) struct Boundaries {
    /// By span.
    arrivals: Vec<Arrival>,
    /// The registers that each block starts with.
    pub(super) live: SecondaryMap<MBlock, RegSet>,
    exits: SecondaryMap<MBlock, Range<u32>>,
    /// What a register holds at the end of a block, and whether it is dirty.
    contents: Vec<(PReg, VReg, bool)>,
}

impl Boundaries {
    pub(super) fn reset(&mut self, facts: Facts<'_>) {
        self.arrivals.clear();
        self.arrivals.resize(facts.liveness.spans.len(), Arrival::default());
        self.contents.clear();
        self.live.clear();
    }

    fn exit(&self, block: MBlock) -> &[(PReg, VReg, bool)] {
        &self.contents[self.exits[block].start as usize..self.exits[block].end as usize]
    }

    /// Starts the walk's block, whose registers are all free.
    pub(super) fn enter(
        &mut self,
        walk: &mut Walk<'_>,
        placer: &mut Placer,
        out: &mut Allocation,
    ) -> Result<(), AllocError> {
        let (Facts { function, flow, liveness, .. }, block) = (walk.facts, walk.block);
        if liveness.arriving(block).is_empty() {
            return Ok(());
        }
        let incoming = flow.incoming(block);
        if let &[(source, _)] = incoming
            && function.params(block).is_empty()
            && self.carry_on(walk, placer, source)
        {
            return Ok(());
        }
        let forward = &incoming[..incoming.partition_point(|&(source, _)| source < block)];
        let mut total = 0.0;
        for &(source, edge) in forward {
            let weight = edge_weight(function, source, edge);
            total += weight;
            for index in self.exits[source].clone() {
                let (register, vreg, is_dirty) = self.contents[index as usize];
                let Some(span) = walk.buffers.states[vreg].span else { continue };
                let arrival = &mut self.arrivals[span as usize];
                (arrival.weight, arrival.count) = (arrival.weight + weight, arrival.count + 1);
                arrival.is_dirty |= is_dirty;
                arrival.is_scattered |= arrival.usual.is_some_and(|usual| usual.0 != register);
                arrival.usual = arrival.usual.filter(|usual| usual.1 >= weight).or(Some((register, weight)));
            }
        }
        self.decide(walk, forward.len() as u32, total, forward.len() < incoming.len(), out);

        for &(source, edge) in forward {
            for &(register, vreg, is_dirty) in self.exit(source) {
                placer.registers.assign(register, vreg);
                walk.buffers.states[vreg].is_dirty = is_dirty;
            }
            self.connect(walk, placer, source, edge, out)?;
            placer.registers.release(placer.registers.occupied());
        }
        for index in liveness.arriving(block) {
            let (vreg, arrival) = (liveness.spans[index].vreg, self.arrivals[index]);
            walk.buffers.states[vreg].is_dirty = arrival.is_dirty;
            arrival.register.into_iter().for_each(|register| placer.registers.assign(register, vreg));
        }
        Ok(())
    }

    /// Starts a block as its only predecessor ended, unless a value is away from home and in the way.
    fn carry_on(&mut self, walk: &mut Walk<'_>, placer: &mut Placer, source: MBlock) -> bool {
        let block = walk.block;
        let contested =
            walk.plan.blocks[block.index()].reserved() | walk.facts.liveness.blocks[block].destroyed;
        let must_move = |&(register, vreg, _): &(PReg, VReg, bool)| {
            contested.contains(register) && walk.home(vreg).is_some_and(|home| home != register)
        };
        if self.exit(source).iter().any(must_move) {
            return false;
        }
        for &(register, vreg, is_dirty) in self.exit(source) {
            let state = &mut walk.buffers.states[vreg];
            if state.span.is_some() {
                state.is_dirty = is_dirty;
                placer.registers.assign(register, vreg);
            }
        }
        self.live[block] = placer.registers.occupied();
        true
    }

    /// Chooses the registers that the block starts with: first the homes, then what else is worth keeping.
    fn decide(&mut self, walk: &mut Walk<'_>, edges: u32, total: f32, repeats: bool, out: &Allocation) {
        let (Facts { function, file, liveness, .. }, block) = (walk.facts, walk.block);
        let (first, last) = bounds(function, block);
        let destroyed = liveness.blocks[block].destroyed;
        let reserved = walk.plan.blocks[block.index()].reserved();
        let lasts = |walk: &Walk<'_>, span: &Span, register: PReg| {
            !destroyed.contains(register)
                || !walk.ahead(first, span.first_read.min(span.to)).0.contains(register)
        };
        let mut taken = RegSet::EMPTY;
        for index in liveness.arriving(block) {
            let (span, advice, arrival) =
                (&liveness.spans[index], walk.plan.advice[index], &mut self.arrivals[index]);
            let Some(home) = advice.home.filter(|&home| !taken.contains(home)) else { continue };
            let goes_home = match arrival.usual {
                _ if span.origin == Origin::Param => true,
                _ if repeats => !advice.is_passing || arrival.count == edges,
                Some((usual, _)) if arrival.count == edges => {
                    usual == home
                        || arrival.is_scattered
                        || (span.to == last && reserved.contains(usual) || destroyed.contains(usual))
                            && lasts(walk, span, home)
                }
                _ => arrival.weight >= 0.5 * total && lasts(walk, span, home),
            };
            if goes_home {
                (arrival.register, taken) = (Some(home), taken.with(home));
            }
        }
        for index in liveness.arriving(block) {
            let (span, arrival) = (&liveness.spans[index], &mut self.arrivals[index]);
            let (is_param, is_read) = (span.origin == Origin::Param, span.first_read != LATER);
            let everywhere = arrival.count == edges;
            let is_free_to_keep = everywhere && !arrival.is_scattered;
            let is_worth_edits = is_read
                && (is_param || arrival.weight >= 0.5 * total && function.vreg(span.vreg).recipe.is_none());
            if arrival.register.is_none() && (is_param || !repeats) && (is_free_to_keep || is_worth_edits) {
                let usual = arrival.usual.map(|usual| usual.0).filter(|&usual| !taken.contains(usual));
                arrival.register =
                    usual.filter(|&usual| is_free_to_keep || lasts(walk, span, usual)).or_else(|| {
                        let (destroyed, reserved, _) = walk.ahead(first, span.first_read.min(span.to));
                        let free = file.allocatable[function.vreg(span.vreg).class as usize]
                            - taken
                            - destroyed
                            - walk.unpaid(out);
                        let home = walk.plan.advice[index].home.filter(|&home| free.contains(home));
                        home.or((free - reserved).first()).filter(|_| is_worth_edits)
                    });
                taken = arrival.register.map_or(taken, |register| taken.with(register));
            }
            arrival.is_dirty = arrival.register.is_some() && (is_param || arrival.is_dirty);
            if let Some(register) = arrival.register.filter(|_| is_param) {
                walk.buffers.spills.param_arrives(span.vreg, register);
            }
        }
        self.live[block] = taken;
    }

    /// Makes the edits of an edge, with the registers as they are at the end of its source.
    fn connect(
        &self,
        walk: &mut Walk<'_>,
        placer: &mut Placer,
        source: MBlock,
        edge: Edge,
        out: &mut Allocation,
    ) -> Result<(), AllocError> {
        let Facts { function, file, flow, liveness, webs } = walk.facts;
        let target = function.target(edge);
        let store = |walk: &mut Walk<'_>, vreg: VReg, from: PReg, out: &mut Allocation| {
            if walk.buffers.states[vreg].is_dirty {
                let cost = edge_weight(function, source, edge)
                    * if flow.is_critical(function, source, edge) { 2.0 } else { 1.0 };
                walk.buffers.spills.note(walk.facts, vreg, from, Site::Edge(edge), cost, out);
            }
        };
        for index in liveness.arriving(target) {
            let (Span { vreg, origin, .. }, arrival) = (liveness.spans[index], &self.arrivals[index]);
            let current = placer.registers.of(vreg);
            if origin == Origin::Param {
                walk.buffers.param_spans[vreg] = index as u32;
                continue;
            }
            if let Some(register) = current.filter(|_| !arrival.is_dirty) {
                store(walk, vreg, register, out);
            }
            if let Some(register) = arrival.register.filter(|&register| current != Some(register)) {
                let (info, from) = (function.vreg(vreg), placer.source(vreg, walk, out)?);
                placer.moves.push(from, register.into(), info.class, info.bytes);
            }
        }
        for (&param, &arg) in function.params(target).iter().zip(function.args(edge)) {
            if webs.of_value[param].is_none() {
                continue;
            }
            let to: Place = match self.arrivals[walk.buffers.param_spans[param] as usize].register {
                Some(register) => register.into(),
                None if webs.of_value[param] == webs.of_value[arg] => {
                    placer.registers.of(arg).into_iter().for_each(|register| store(walk, arg, register, out));
                    continue;
                }
                None => walk.buffers.spills.slot(walk.facts, param, out).into(),
            };
            let (info, from) = (function.vreg(param), placer.source(arg, walk, out)?);
            placer.moves.push(from, to, info.class, info.bytes.min(function.vreg(arg).bytes));
        }
        placer.finish_edge(function, file, edge, self.live[target], out);
        Ok(())
    }

    /// Ends the walk's block, and frees all registers.
    pub(super) fn leave(
        &mut self,
        walk: &mut Walk<'_>,
        placer: &mut Placer,
        out: &mut Allocation,
    ) -> Result<(), AllocError> {
        let (function, block, start) = (walk.facts.function, walk.block, self.contents.len() as u32);
        let held =
            placer.registers.occupied().iter().map(|register| (register, placer.registers.held(register)));
        self.contents
            .extend(held.map(|(register, vreg)| (register, vreg, walk.buffers.states[vreg].is_dirty)));
        self.exits[block] = start..self.contents.len() as u32;
        for edge in function.edges(block).filter(|&edge| function.target(edge) <= block) {
            self.connect(walk, placer, block, edge, out)?;
        }
        placer.registers.release(placer.registers.occupied());
        Ok(())
    }
}
