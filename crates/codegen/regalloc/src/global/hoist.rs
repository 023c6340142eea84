//! Edits on a critical edge need a block and a jump of their own. Where the other edges cannot tell, and it
//! costs less, they are made before the branch instead.

use cranelift_entity::SecondaryMap;
use quillon_machine::{Allocation, Edge, Edit, MBlock, MInst, Place, RegSet};

use super::plan::Facts;
use crate::set_of;

/// What the jump costs in edits: each time that it is taken, and for the room that it takes.
const JUMP_TIME: f32 = 1.5;
const JUMP_SIZE: f32 = 0.3;
/// How many of a block's edges are tried.
const MAX_ATTEMPTS: usize = 4;
/// How many edges into a block are searched for the same edits.
const MAX_COMPARED: usize = 16;

fn register_set(place: Place) -> RegSet {
    set_of(place.register())
}

/// The registers that an edit reads, and the place that it writes.
fn ends(edit: &Edit) -> (RegSet, Place) {
    match *edit {
        Edit::Move { from, to, .. } => (register_set(from), to),
        Edit::Materialize { to, .. } => (RegSet::EMPTY, to.into()),
    }
}

#[derive(Default)]
pub(super) struct Hoister {
    hoisted: Vec<(MInst, Edit)>,
}

impl Hoister {
    /// `live` has the registers that each block starts with.
    pub(super) fn run(
        &mut self,
        facts: Facts<'_>,
        live: &SecondaryMap<MBlock, RegSet>,
        out: &mut Allocation,
    ) {
        let Facts { function, flow, .. } = facts;
        if out.edge_edits.is_empty() {
            return;
        }
        for block in function.blocks().filter(|&block| function.edges(block).len() > 1) {
            let (last, mut attempts) = (function.terminator(block), 0);
            let is_worthwhile = |edge: Edge, out: &Allocation| {
                let (frequency, share) = (function.frequency(block), function.probability(edge));
                let (edits, mut others) = (out.edits_on(edge), flow.incoming(function.target(edge)).iter());
                // Edges with the same edits share one block, which takes less room than the edits would in each.
                let is_alike =
                    |&(source, other): &(MBlock, Edge)| source != block && out.edits_on(other) == edits;
                let room =
                    if others.by_ref().take(MAX_COMPARED).any(is_alike) { -JUMP_SIZE } else { JUMP_SIZE };
                frequency * (1.0 - share) * edits.len() as f32 <= frequency * share * JUMP_TIME + room
            };
            let is_plain = || {
                last.as_u32() != 0
                    && function.clobbers(last).is_empty()
                    && !function.operands(last).iter().any(|operand| operand.is_def())
            };
            for edge in function.edges(block) {
                let edits = out.edits_on(edge);
                if edits.is_empty() || !flow.is_critical(function, block, edge) || !is_worthwhile(edge, out) {
                    continue;
                } else if attempts == MAX_ATTEMPTS || !is_plain() {
                    break;
                }
                attempts += 1;
                let mut needed = out
                    .places_of(function, last)
                    .iter()
                    .fold(RegSet::EMPTY, |set, &place| set | register_set(place));
                // Another edge with the same edits loses them too.
                let is_alike = |other: Edge| out.edits_on(other) == edits;
                for other in function.edges(block).filter(|&other| !is_alike(other)) {
                    let backwards = out.edits_on(other).iter().rev().map(ends);
                    needed |= backwards.fold(live[function.target(other)], |live, (from, to)| {
                        (live - register_set(to)) | from
                    });
                }
                if edits.iter().all(|edit| ends(edit).1.register().is_some_and(|to| !needed.contains(to))) {
                    let start = self.hoisted.len();
                    self.hoisted.extend(edits.iter().map(|&edit| (last, edit)));
                    for other in function.edges(block) {
                        if out.edits_on(other).iter().eq(self.hoisted[start..].iter().map(|entry| &entry.1)) {
                            out.edge_ranges[other] = 0..0;
                        }
                    }
                }
            }
        }
        if !self.hoisted.is_empty() {
            out.edits.append(&mut self.hoisted);
            out.edits.sort_by_key(|edit| edit.0);
        }
    }
}
