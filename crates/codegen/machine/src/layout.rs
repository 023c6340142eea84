//! The order of blocks in memory, by how often each edge is taken.
//!
//! Edges are considered from the hottest down, and each joins two *chains* if it leads from the end of one
//! to the start of the other: it then falls through. The chains keep their reverse post-order, which keeps
//! loops together, except that cold ones go last.

use cranelift_entity::packed_option::PackedOption;
use cranelift_entity::{EntityRef, SecondaryMap};
use quillon_ir::Align;

use crate::{MBlock, MachineFunction};

/// A block that runs less often than this, for each call, is cold.
const COLD: f32 = 1.0 / 512.0;
/// A loop's top is aligned if it runs this often for each call...
const HOT_LOOP: f32 = 4.0;
/// ...and the padding before it runs at most this share of those times.
const PADDING_SHARE: f32 = 0.25;

#[derive(Clone, Copy, Default)]
struct Link {
    prev: PackedOption<MBlock>,
    next: PackedOption<MBlock>,
    /// For the first or last block of a longer chain, the other end.
    other_end: PackedOption<MBlock>,
}

/// Orders blocks, keeping its buffers from one function to the next.
#[derive(Default)]
pub struct BlockLayout {
    candidates: Vec<(f32, MBlock, MBlock)>,
    links: SecondaryMap<MBlock, Link>,
    heads: Vec<(bool, MBlock, MBlock)>,
    positions: SecondaryMap<MBlock, u32>,
    order: Vec<(MBlock, Align)>,
}

impl BlockLayout {
    /// The blocks in the order to emit them, with `loop_align` on the tops of hot loops.
    ///
    /// `can_fall_through` says whether a block's terminator is free when a target follows it.
    pub fn compute(
        &mut self,
        function: &MachineFunction,
        loop_align: Align,
        can_fall_through: impl Fn(MBlock) -> bool,
    ) -> &[(MBlock, Align)] {
        self.join_chains(function, can_fall_through);
        let chain = |head| std::iter::successors(Some(head), |&block| self.links[block].next.expand());
        self.heads.clear();
        for head in function.blocks().filter(|&block| self.links[block].prev.is_none()) {
            let is_cold =
                head != function.entry() && chain(head).all(|block| function.frequency(block) < COLD);
            self.heads.push((is_cold, chain(head).min().unwrap_or(head), head));
        }
        self.heads.sort_unstable();
        self.order.clear();
        self.order
            .extend(self.heads.iter().flat_map(|&(.., head)| chain(head)).map(|block| (block, Align::ONE)));
        self.align_loops(function, loop_align);
        &self.order
    }

    fn join_chains(&mut self, function: &MachineFunction, can_fall_through: impl Fn(MBlock) -> bool) {
        self.candidates.clear();
        for block in function.blocks().filter(|&block| can_fall_through(block)) {
            let is_jump = function.edges(block).len() == 1;
            for edge in function.edges(block) {
                let (target, taken) =
                    (function.target(edge), function.frequency(block) * function.probability(edge));
                // A jump that falls through disappears, so it wins a tie: that moves a loop's test to its bottom.
                // A branch back is best left as it is, and nothing hot should fall into what is cold.
                let turns_cold = function.frequency(target) < COLD && function.frequency(block) >= COLD;
                if (is_jump || target > block) && !turns_cold {
                    self.candidates.push((if is_jump { taken * 1.01 } else { taken }, block, target));
                }
            }
        }
        self.candidates.sort_by(|a, b| b.0.total_cmp(&a.0));
        self.links.clear();
        for &(_, from, to) in &self.candidates {
            let (head, tail) = (
                self.links[from].other_end.expand().unwrap_or(from),
                self.links[to].other_end.expand().unwrap_or(to),
            );
            let rejoins_from_cold = function.frequency(from) < COLD && function.frequency(to) >= COLD;
            if self.links[from].next.is_none()
                && self.links[to].prev.is_none()
                && head != to
                && !rejoins_from_cold
            {
                (self.links[from].next, self.links[to].prev) = (to.into(), from.into());
                (self.links[head].other_end, self.links[tail].other_end) = (tail.into(), head.into());
            }
        }
    }

    fn align_loops(&mut self, function: &MachineFunction, align: Align) {
        for (position, &(block, _)) in self.order.iter().enumerate() {
            self.positions[block] = position as u32;
        }
        for block in function.blocks() {
            for edge in function.edges(block) {
                let (top, taken) =
                    (function.target(edge), function.frequency(block) * function.probability(edge));
                let position = self.positions[top] as usize;
                if position <= self.positions[block] as usize && taken >= HOT_LOOP && top.index() != 0 {
                    let before = self.order[position - 1].0;
                    let falling = function
                        .edges(before)
                        .filter(|&edge| function.target(edge) == top)
                        .map(|edge| function.probability(edge));
                    if falling.sum::<f32>() * function.frequency(before)
                        <= function.frequency(top) * PADDING_SHARE
                    {
                        self.order[position].1 = align;
                    }
                }
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn layout(blocks: &[(f32, &[(usize, f32)])]) -> Vec<(usize, u64)> {
        let mut function = MachineFunction::default();
        for &(frequency, edges) in blocks {
            function.start_block(&[]);
            function.set_frequency(frequency);
            function.push_inst(&[]);
            edges.iter().for_each(|&(target, probability)| {
                _ = function.push_edge(MBlock::new(target), &[], probability)
            });
        }
        let mut layout = BlockLayout::default();
        layout
            .compute(&function, Align::covering(16), |_| true)
            .iter()
            .map(|&(block, align)| (block.index(), align.bytes()))
            .collect()
    }

    #[test]
    fn a_loop_is_tested_at_its_bottom_and_aligned_at_its_top() {
        let order =
            layout(&[(1.0, &[(1, 1.0)]), (32.0, &[(2, 0.97), (3, 0.03)]), (31.0, &[(1, 1.0)]), (1.0, &[])]);
        assert_eq!(order, [(0, 1), (2, 16), (1, 1), (3, 1)]);
    }

    #[test]
    fn a_cold_block_goes_last() {
        let order = layout(&[(1.0, &[(1, 0.0005), (2, 0.9995)]), (0.0005, &[(2, 1.0)]), (1.0, &[])]);
        assert_eq!(order, [(0, 1), (2, 1), (1, 1)]);
    }
}
