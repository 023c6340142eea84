//! Stack objects whose lifetimes never meet share their room.
//!
//! An object is alive from each `lifetime.start` along every path, up to a `lifetime.end`. That is found for
//! one object at a time, as ranges of instruction numbers, within a budget for the whole function. An object
//! without markers, or past the budget, shares with nothing.

use cranelift_entity::{EntityRef, SecondaryMap};
use quillon_ir::{self as ir, AttrKind, AttrPlace, Inst, Intrinsic, Op};

use super::Lowering;
use crate::{FrameObject, FrameRole, Opcode};

/// How many steps the whole search may take for each instruction.
const STEPS_PER_INSTRUCTION: usize = 16;
/// How many places each object tries, before it gets one of its own.
const PLACES_TRIED: usize = 48;

#[derive(Clone, Copy)]
struct Marker {
    inst: Inst,
    object: Inst,
    position: u32,
    block: ir::Block,
    starts: bool,
}

/// Sorted, disjoint, closed ranges of positions.
type Ranges = Vec<(u32, u32)>;

fn meet(few: &Ranges, many: &Ranges) -> bool {
    few.iter().any(|&(start, end)| {
        many.get(many.partition_point(|other| other.1 < start)).is_some_and(|other| other.0 <= end)
    })
}

struct Search<'a> {
    function: &'a ir::Function,
    /// The first and last position of each block.
    spans: SecondaryMap<ir::Block, (u32, u32)>,
    /// The last object that was alive on entering each block.
    entered: SecondaryMap<ir::Block, Option<Inst>>,
    budget: usize,
    /// Each marker that ends a life, with its object. Any other may come while the room is in other use.
    ends: Vec<(Inst, Inst)>,
}

impl Search<'_> {
    /// Where an object is alive, given its markers in order.
    fn ranges(&mut self, markers: &[Marker]) -> Option<Ranges> {
        let object = Some(markers[0].object);
        let mut pending: Vec<_> = markers
            .iter()
            .filter(|marker| marker.starts)
            .map(|marker| (marker.block, marker.position))
            .collect();
        let mut ranges = Ranges::new();
        while let Some((block, from)) = pending.pop() {
            self.budget = self.budget.checked_sub(1)?;
            // A second start takes the search on by itself.
            let next = markers
                .get(markers.partition_point(|marker| marker.position <= from))
                .filter(|marker| marker.block == block);
            self.ends.extend(next.filter(|marker| !marker.starts).map(|marker| (marker.inst, marker.object)));
            ranges.push((from, next.map_or(self.spans[block].1, |marker| marker.position)));
            for target in self.function.successors(block).filter(|_| next.is_none()) {
                if std::mem::replace(&mut self.entered[target], object) != object {
                    pending.push((target, self.spans[target].0));
                }
            }
        }
        ranges.sort_unstable();
        ranges
            .dedup_by(|next, range| (next.0 <= range.1 + 1).then(|| range.1 = range.1.max(next.1)).is_some());
        (!ranges.is_empty()).then_some(ranges)
    }
}

impl Lowering<'_, '_> {
    /// Gives their addresses to the objects that have lifetimes.
    pub(super) fn share_objects(&mut self, order: &[ir::Block]) {
        let (function, module) = (self.function, self.dag.module);
        let budget = STEPS_PER_INSTRUCTION * function.inst_capacity();
        let mut search = Search {
            function,
            spans: SecondaryMap::new(),
            entered: SecondaryMap::new(),
            budget,
            ends: Vec::new(),
        };
        let (mut markers, mut position) = (Vec::new(), 0);
        if !function.insts(function.entry()).any(|inst| matches!(function.op(inst), Op::Alloca { .. })) {
            return;
        }
        for &block in order {
            let first = position + 1;
            position = first;
            for inst in function.insts(block) {
                position += 1;
                match function.op(inst) {
                    Op::Intrinsic(marker @ (Intrinsic::LifetimeStart | Intrinsic::LifetimeEnd), _) => {
                        let object = function
                            .operand(inst, 0)
                            .as_inst()
                            .filter(|&object| function.is_static_alloca(self.cx, object));
                        markers.extend(object.map(|object| Marker {
                            inst,
                            object,
                            position,
                            block,
                            starts: marker == Intrinsic::LifetimeStart,
                        }));
                    }
                    // A second return comes along an edge that the graph does not have.
                    Op::Call(_) | Op::Invoke(_)
                        if function
                            .call_attrs(module, inst, AttrPlace::Function)
                            .has(AttrKind::ReturnsTwice) =>
                    {
                        return;
                    }
                    Op::Call(_)
                        if function
                            .direct_callee(module, inst)
                            .is_some_and(|id| module.global(id).name().starts_with(b"llvm.eh.sjlj.")) =>
                    {
                        return;
                    }
                    _ => {}
                }
            }
            search.spans[block] = (first, position);
        }
        markers.sort_by_key(|marker| marker.object);
        let mut objects: Vec<(FrameObject, Inst, Ranges)> = Vec::new();
        for markers in markers.chunk_by(|a, b| a.object == b.object) {
            let inst = markers[0].object;
            if let (Op::Alloca { align, allocated, .. }, Some(size @ 1..), Some(ranges)) =
                (function.op(inst), function.alloca_size(self.cx, inst), search.ranges(markers))
            {
                objects.push((
                    FrameObject { size, align, role: self.frame_role(allocated, size) },
                    inst,
                    ranges,
                ));
            }
        }
        // The largest first, so that each fits any place that is there already.
        objects.sort_by_key(|(object, ..)| std::cmp::Reverse(object.size));
        let mut places: Vec<(FrameObject, crate::Value, Ranges)> = Vec::new();
        for (object, inst, ranges) in objects {
            let fits = |(place, _, taken): &&mut (FrameObject, _, Ranges)| {
                place.align >= object.align
                    && (place.role == object.role || place.role == FrameRole::Buffer)
                    && taken.len() < 1024
                    && !meet(&ranges, taken)
            };
            let address = match places.iter_mut().rev().take(PLACES_TRIED).find(fits) {
                Some((_, address, taken)) => {
                    taken.extend(ranges);
                    taken.sort();
                    *address
                }
                None => {
                    let address = self.dag.add_frame_object(object);
                    places.push((object, address, ranges));
                    address
                }
            };
            self.buffers.values[inst.index()] = address;
        }
        for (end, object) in search.ends {
            self.buffers.values[end.index()] = self.buffers.values[object.index()];
        }
    }

    /// Marks where what an object holds stops mattering, if anything in the block could have stored that.
    pub(super) fn end_lifetime(&mut self, end: Inst) {
        let address = self.buffers.values[end.index()];
        if address.as_node().is_some() && self.dag.last_node(self.dag.current_block()).is_some() {
            self.dag.push(Opcode::Intrinsic(Intrinsic::LifetimeEnd), ir::Type::VOID, &[address]);
        }
    }
}
