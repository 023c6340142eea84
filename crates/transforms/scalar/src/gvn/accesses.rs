//! The loads and stores of each address.

use hashbrown::HashMap;
use quillon_ir::{Block, Inst, Op, Value};

use crate::memory::MemoryEditor;

/// How many of an address's accesses one search looks at in turn, before it keeps to dominating ones.
const MAX_NEIGHBOURS: usize = 12;
const MAX_CANDIDATES: usize = 40;

/// A pointer and a constant number of bytes from it.
pub(super) type Address = (Value, i64);

/// A point at which an address held a value.
#[derive(Clone, Copy)]
pub(super) struct Sighting {
    /// The point is just after this instruction.
    pub(super) at: Inst,
    pub(super) block: Block,
    pub(super) value: Value,
    /// Whether the value was read, as opposed to written.
    pub(super) is_loaded: bool,
}

#[derive(Clone, Copy)]
struct Entry {
    sighting: Sighting,
    /// The one that the sweep met before.
    previous: Option<u32>,
    /// The latest that dominates it.
    dominator: Option<u32>,
}

#[derive(Clone, Copy, Default)]
struct Chains {
    latest: Option<u32>,
    /// The first access in a loop that the sweep has yet to meet.
    upcoming: Option<u32>,
}

#[derive(Default)]
pub(super) struct Accesses {
    chains: HashMap<Address, Chains>,
    entries: Vec<Entry>,
    /// Each with the next for the same address.
    upcoming: Vec<(Inst, Option<u32>)>,
    in_cycle: Vec<bool>,
}

/// What the table knew of an address when an access was added.
pub(super) struct Added {
    pub(super) entry: usize,
    pub(super) dominating: Option<Sighting>,
    pub(super) has_others: bool,
}

impl Accesses {
    pub(super) fn clear(&mut self) {
        quillon_ir::clear_table!(self.chains);
        self.entries.clear();
        self.upcoming.clear();
    }

    /// Lists the accesses in loops, whose values can reach an earlier load in the next iteration.
    pub(super) fn preview_loops(&mut self, editor: &MemoryEditor) {
        let (function, dominators, search) =
            (&*editor.function, editor.dominators, editor.dominators.search());
        let mut last_latch = None;
        self.in_cycle.clear();
        self.in_cycle.extend(dominators.reverse_post_order().iter().enumerate().map(|(position, &block)| {
            last_latch = dominators
                .predecessors(block)
                .iter()
                .map(|&source| search.position(source))
                .fold(last_latch, Ord::max);
            last_latch >= Some(position)
        }));
        let blocks = dominators.pre_order().iter().rev();
        for &block in blocks.filter(|&&block| search.position(block).is_some_and(|at| self.in_cycle[at])) {
            for inst in function.insts_rev(block) {
                let pointer = match function.op(inst) {
                    Op::Load(access) if access.is_plain() => function.operand(inst, 0),
                    Op::Store(access) if access.is_plain() => function.operand(inst, 1),
                    _ => continue,
                };
                let chains = self.chains.entry(editor.values().base_and_offset(pointer)).or_default();
                self.upcoming.push((inst, chains.upcoming.replace(self.upcoming.len() as u32)));
            }
        }
    }

    /// Adds the access that the sweep is at.
    #[inline]
    pub(super) fn add(&mut self, editor: &MemoryEditor, address: Address, sighting: Sighting) -> Added {
        let chains = self.chains.entry(address).or_default();
        while let Some((inst, next)) = chains.upcoming.map(|index| self.upcoming[index as usize])
            && (inst == sighting.at || editor.function.is_erased(inst))
        {
            chains.upcoming = next;
        }
        let (previous, entry) = (chains.latest, self.entries.len());
        let dominator = std::iter::successors(previous, |&index| self.entries[index as usize].dominator)
            .find(|&index| {
                editor.dominators.dominates(self.entries[index as usize].sighting.block, sighting.block)
            });
        chains.latest = Some(entry as u32);
        self.entries.push(Entry { sighting, previous, dominator });
        let dominating = dominator.map(|index| self.entries[index as usize].sighting);
        Added { entry, dominating, has_others: previous.is_some() || chains.upcoming.is_some() }
    }

    /// Notes that the load of an entry gave way to `value`, and that its place is now just after `at`.
    pub(super) fn replace(&mut self, entry: usize, at: Inst, value: Value) {
        let sighting = &mut self.entries[entry].sighting;
        (sighting.at, sighting.value) = (at, value);
    }

    /// The last access of an address that is sure to come before any instruction, as far as a search finds.
    pub(super) fn before(&self, editor: &MemoryEditor, address: Address, inst: Inst) -> Option<Sighting> {
        let (function, chains) = (&*editor.function, self.chains.get(&address)?);
        let precedes =
            |at: Inst| !function.is_erased(at) && editor.dominators.available_at(function, at.into(), inst);
        let upcoming = std::iter::successors(chains.upcoming, |&index| self.upcoming[index as usize].1);
        let upcoming = upcoming.take(MAX_NEIGHBOURS).map(|index| self.upcoming[index as usize].0);
        if let Some(at) = upcoming.filter(|&at| precedes(at)).last() {
            let is_loaded = matches!(function.op(at), Op::Load(_));
            let value = if is_loaded { at.into() } else { function.operand(at, 0) };
            return Some(Sighting { at, block: function.block_of(at)?, value, is_loaded });
        }
        let mut next = chains.latest;
        for step in 0..MAX_CANDIDATES {
            let entry = self.entries[next? as usize];
            if precedes(entry.sighting.at) {
                return Some(entry.sighting);
            }
            next = if step < MAX_NEIGHBOURS { entry.previous } else { entry.dominator };
        }
        None
    }
}
