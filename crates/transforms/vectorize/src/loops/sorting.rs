//! Ways to get from interleaved elements to one vector for each member of a group, and back.
//!
//! The elements are held as one part for each way, in the order of memory.

use quillon_ir::Value;
use quillon_target::VectorOp;

use super::memory::{Group, Shape};
use crate::price::Prices;
use crate::write::{ValueList, Writer};

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Sorting {
    /// One shuffle of all the elements, which is left to the code generator.
    Whole,
    /// A riffle interleaves the two halves of all the elements, and needs only the simplest shuffles. As many as
    /// the logarithm of the lanes sort the elements.
    Riffles,
    /// With an odd number of ways, the elements of one member are all in different lanes of the parts. So they
    /// can be blended into one vector, and put in order there.
    Blends,
}

impl Sorting {
    /// The cheapest for a group, and its price.
    pub(super) fn best(prices: Prices, group: &Group, is_store: bool) -> Option<(Self, u32)> {
        let Shape::Interleaved { ways: ways @ 2.., .. } = group.shape else { return Some((Self::Whole, 0)) };
        let (members, price) = (group.members.len() as u32, |work| prices.of(work, group.lane));
        let (whole, riffle) = if is_store {
            (price(VectorOp::Interleave(ways))?, price(VectorOp::Deinterleave(2))?)
        } else {
            (members * price(VectorOp::Deinterleave(ways))?, price(VectorOp::Interleave(2))?)
        };
        let blends = members * ((ways - 1) * price(VectorOp::Blend)? + price(VectorOp::Permute)?);
        let is_in_one_register = price(VectorOp::Access)? == 1;
        let choices = [
            Some((Self::Whole, whole)),
            (ways > 2).then_some((Self::Riffles, prices.lanes.ilog2() * ways * riffle)),
            (ways % 2 == 1 && is_in_one_register).then_some((Self::Blends, blends)),
        ];
        choices.into_iter().flatten().min_by_key(|choice| choice.1)
    }

    /// The vectors of these members, from the parts.
    pub(super) fn separate(self, writer: &mut Writer, mut parts: ValueList, slots: &[u32]) -> ValueList {
        let (lanes, ways) = (writer.prices.lanes, parts.len() as u32);
        if self == Self::Blends {
            let member = |&slot: &u32| {
                let holds = |part: u32, lane: u32| (part * lanes + lane) % ways == slot;
                let blended = blend(writer, &parts, holds);
                writer.shuffle(&[blended], (0..lanes).map(|lane| (lane * ways + slot) % lanes))
            };
            return slots.iter().map(member).collect();
        }
        for _ in 0..lanes.ilog2() {
            let merge = |part: u32| {
                let halves = [part, part + ways];
                let mask = (0..lanes)
                    .map(|lane| lane % 2 * lanes + halves[lane as usize % 2] % 2 * lanes / 2 + lane / 2);
                writer.shuffle(&halves.map(|half| parts[half as usize / 2]), mask)
            };
            parts = (0..ways).map(merge).collect();
        }
        slots.iter().map(|&slot| parts[slot as usize]).collect()
    }

    /// The parts, from the vectors of all the members.
    pub(super) fn merge(self, writer: &mut Writer, mut vectors: ValueList) -> ValueList {
        let (lanes, ways) = (writer.prices.lanes, vectors.len() as u32);
        if self == Self::Blends {
            for (slot, vector) in (0..).zip(&mut vectors) {
                let mut mask = vec![0; lanes as usize];
                (0..lanes).for_each(|lane| mask[((lane * ways + slot) % lanes) as usize] = lane);
                *vector = writer.shuffle(&[*vector], mask);
            }
            return (0..ways)
                .map(|part| blend(writer, &vectors, |slot, lane| (part * lanes + lane) % ways == slot))
                .collect();
        }
        for _ in 0..lanes.ilog2() {
            // The even elements, then the odd ones. Each half of a new part comes from one old part.
            let gather = |part: u32| {
                let halves = [2 * part, 2 * part + 1];
                let mask = (0..lanes).map(|lane| 2 * lane + halves[(2 * lane / lanes) as usize] / ways);
                writer.shuffle(&halves.map(|half| vectors[(half % ways) as usize]), mask)
            };
            vectors = (0..ways).map(gather).collect();
        }
        vectors
    }
}

/// Takes each lane from the source that `holds` accepts for it.
fn blend(writer: &mut Writer, sources: &[Value], holds: impl Fn(u32, u32) -> bool) -> Value {
    let lanes = writer.prices.lanes;
    (1..).zip(&sources[1..]).fold(sources[0], |blended, (index, &source)| {
        writer
            .shuffle(&[blended, source], (0..lanes).map(|lane| lane + lanes * u32::from(holds(index, lane))))
    })
}
