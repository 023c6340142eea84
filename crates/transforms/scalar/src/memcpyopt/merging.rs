//! Giving the two ends of a copy between stack objects one home, as a register allocator joins the ends of
//! a move. One end is a whole `alloca`; the other may be part of a larger one.
//!
//! They can share if no pointer to either is kept, and neither is written while the other is live, except
//! by a copy from one to the other.

use cranelift_entity::SecondaryMap;
use quillon_alias::{Extent, Location, for_each_pointer_use};
use quillon_editing::Residents;
use quillon_ir::{Block, Captures, Inst, ModRef};

use super::{Copies, is_lifetime_marker};
use crate::memory::Bulk;

const MAX_USES: usize = 256;
/// How many times over the liveness searches of a function may visit its blocks.
const SEARCHES_PER_FUNCTION: usize = 32;

/// A set of the two ends, as bits.
type Ends = u8;

/// What one instruction does to the ends.
#[derive(Clone, Copy)]
struct Event {
    inst: Inst,
    block: Block,
    reads: Ends,
    writes: Ends,
    /// The ends of which nothing is left from before.
    kills: Ends,
}

#[derive(Clone, Copy, Default)]
struct BlockState {
    round: u64,
    live_in: Ends,
    live_out: Ends,
    kills: Ends,
}

#[derive(Default)]
pub(super) struct Merging {
    events: Vec<Event>,
    blocks: SecondaryMap<Block, BlockState>,
    pending: Vec<Block>,
    round: u64,
    edges_left: usize,
}

impl Merging {
    pub(super) fn start_function(&mut self, blocks: usize) {
        self.edges_left = SEARCHES_PER_FUNCTION * (blocks + 64);
    }
}

fn state(blocks: &mut SecondaryMap<Block, BlockState>, round: u64, block: Block) -> &mut BlockState {
    let state = &mut blocks[block];
    if state.round != round {
        *state = BlockState { round, ..BlockState::default() };
    }
    state
}

impl Copies<'_, '_> {
    pub(super) fn merge_allocas(&mut self, inst: Inst, copy: Bulk) -> Option<()> {
        let size = copy.size(&self.editor.module.cx)?;
        let [from, to] = [copy.from, copy.to].map(|end| self.editor.values().base_and_offset(end.pointer));
        let is_whole =
            |(base, offset)| offset == 0 && self.stack_object(base).is_some_and(|object| object.1 == size);
        let (guest, (base, offset)) =
            if is_whole(to) { (to.0, from) } else { is_whole(from).then_some((from.0, to))? };
        let ((guest, _, align), (host, room, _)) = (self.stack_object(guest)?, self.stack_object(base)?);
        let fits = size.checked_add(offset.try_into().ok()?)? <= room && self.can_align(base, offset, align);
        (fits && guest != host && self.editor.function.ty(guest) == self.editor.function.ty(host))
            .then_some(())?;

        let ends = [(guest, 0), (host, offset)]
            .map(|(base, offset)| Location::new(base.into(), Extent::Onwards).part(offset, size));
        self.collect_events(&ends)?;
        self.find_live_ranges()?;
        (!self.ends_interfere()).then_some(())?;

        for index in 0..self.buffers.merging.events.len() {
            self.drop_alias_tags(self.buffers.merging.events[index].inst);
        }
        if self.editor.function.has_records() {
            self.take_turns([guest, host], inst, usize::from(to.0 != guest.into()));
        }
        self.editor.erase(inst);
        self.erase_lifetime_markers(host);
        self.house(guest, align, base, offset);
        Some(())
    }

    /// Tells the debug records when the shared home holds each end's variables. `copy` goes to the end `to`.
    fn take_turns(&mut self, objects: [Inst; 2], copy: Inst, to: usize) {
        let (cx, function) = (&self.editor.module.cx, &mut *self.editor.function);
        let events = &self.buffers.merging.events;
        for (end, object) in objects.into_iter().enumerate() {
            let (own, other): (Ends, Ends) = (1 << end, 2 >> end);
            if events.iter().all(|event| event.writes & other == 0) {
                continue;
            }
            let residents = Residents::sharing(cx, function, object);
            for event in events {
                if event.writes & other != 0 {
                    residents.absent_before(cx, function, event.inst);
                } else if event.kills & event.writes & own != 0 || event.inst == copy && end == to {
                    residents.present_after(function, event.inst);
                }
            }
        }
    }

    /// Lists what happens to the ends, by block and in order.
    fn collect_events(&mut self, ends: &[Location; 2]) -> Option<()> {
        let (mut aliases, events) = (self.editor.aliases(), &mut self.buffers.merging.events);
        let (module, function) = (aliases.module, aliases.function);
        let mut are_seen = [false; 2];
        events.clear();
        for (end, is_seen) in ends.iter().zip(&mut are_seen) {
            for_each_pointer_use(module, function, end.pointer.as_inst()?, MAX_USES, |operand, effect| {
                *is_seen |= effect.captures.contains(Captures::ADDRESS);
                let (inst, block) = (operand.user, function.block_of(operand.user)?);
                if !effect.access.is_empty() && aliases.dominators.is_reachable(block) {
                    events.push(Event { inst, block, reads: 0, writes: 0, kills: 0 });
                }
                (!effect.captures.intersects(Captures::PROVENANCE)).then_some(())
            })?;
        }
        // Two addresses that differed would compare equal.
        (are_seen != [true; 2]).then_some(())?;
        let order = |a: Inst, b: Inst| function.comes_before(b, a).cmp(&function.comes_before(a, b));
        events.sort_unstable_by(|a, b| a.block.cmp(&b.block).then_with(|| order(a.inst, b.inst)));
        events.dedup_by_key(|event| event.inst);
        for event in events.iter_mut() {
            let (source, destination) = (aliases.source(event.inst), aliases.destination(event.inst));
            for (index, end) in ends.iter().enumerate() {
                if is_lifetime_marker(function, event.inst) {
                    event.kills |= Ends::from(function.operand(event.inst, 0) == end.pointer) << index;
                    continue;
                }
                let access = aliases.mod_ref(event.inst, end);
                let covers =
                    destination.is_some_and(|written| aliases.offset_within(&written, end).is_some());
                let is_exactly =
                    |aliases: &mut quillon_alias::Aliases, at: Option<Location>, end: &Location| {
                        at.is_some_and(|at| at.extent == end.extent && aliases.distance(&at, end) == Some(0))
                    };
                let is_move = is_exactly(&mut aliases, destination, end)
                    && is_exactly(&mut aliases, source, &ends[1 - index]);
                event.reads |= Ends::from(access.contains(ModRef::READ)) << index;
                event.writes |= Ends::from(access.contains(ModRef::WRITE) && !is_move) << index;
                event.kills |= Ends::from(covers) << index;
            }
        }
        Some(())
    }

    fn find_live_ranges(&mut self) -> Option<()> {
        let Merging { events, blocks, pending, round, edges_left } = &mut self.buffers.merging;
        *round += 1;
        pending.clear();
        for event in events.iter().rev() {
            let state = state(blocks, *round, event.block);
            state.live_in = state.live_in & !event.kills | event.reads;
            state.kills |= event.kills;
            if pending.last() != Some(&event.block) {
                pending.push(event.block);
            }
        }
        while let Some(block) = pending.pop() {
            let (live, sources) = (blocks[block].live_in, self.editor.dominators.predecessors(block));
            *edges_left = edges_left.checked_sub(sources.len())?;
            for &source in sources {
                let state = state(blocks, *round, source);
                state.live_out |= live;
                if live & !state.kills & !state.live_in != 0 {
                    state.live_in |= live & !state.kills;
                    pending.push(source);
                }
            }
        }
        Some(())
    }

    fn ends_interfere(&self) -> bool {
        let (merging, other) = (&self.buffers.merging, |ends: Ends| ends >> 1 | (ends & 1) << 1);
        merging.events.chunk_by(|a, b| a.block == b.block).any(|events| {
            let mut live = merging.blocks[events[0].block].live_out;
            events.iter().rev().any(|event| {
                let interferes = other(event.writes) & (live | event.reads | event.writes) != 0;
                live = live & !event.kills | event.reads;
                interferes
            })
        })
    }
}
