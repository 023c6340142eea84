//! The control flow as the allocator weighs it.

use cranelift_entity::SecondaryMap;
use quillon_ir::graph::{DominatorTree, NodeLists};
use quillon_loops::{Loop, LoopForest};
use quillon_machine::{Edge, MBlock, MachineFunction};

/// Added to every frequency: code that never runs still takes room.
const SIZE_WEIGHT: f32 = 0.1;
/// Keeps sums of frequencies finite.
const MAX_FREQUENCY: f32 = 1e24;

#[derive(Default)]
pub(super) struct Flow {
    incoming: NodeLists<MBlock, (MBlock, Edge)>,
    /// The earlier predecessor that leads to each block most often; the entry for itself.
    hottest: SecondaryMap<MBlock, Option<MBlock>>,
    dominators: DominatorTree<MBlock>,
    forest: LoopForest<MBlock>,
    has_cycles: bool,
}

/// What one instruction in a block costs.
#[inline]
pub(super) fn block_weight(function: &MachineFunction, block: MBlock) -> f32 {
    function.frequency(block).min(MAX_FREQUENCY) + SIZE_WEIGHT
}

/// What one instruction on an edge out of `source` costs.
#[inline]
pub(super) fn edge_weight(function: &MachineFunction, source: MBlock, edge: Edge) -> f32 {
    (function.frequency(source) * function.probability(edge)).min(MAX_FREQUENCY) + SIZE_WEIGHT
}

impl Flow {
    pub(super) fn compute(&mut self, function: &MachineFunction) {
        let blocks = (0..function.blocks().len() as u32).map(MBlock::from_u32);
        let edges = blocks
            .flat_map(|block| function.edges(block).map(move |edge| (function.target(edge), (block, edge))));
        self.incoming.fill(function.blocks().len(), edges);
        self.hottest.clear();
        self.has_cycles = false;
        for block in function.blocks() {
            let mut most = f32::MIN;
            for &(source, edge) in self.incoming.get(block) {
                let weight = edge_weight(function, source, edge);
                if source >= block {
                    self.has_cycles = true;
                } else if weight > most {
                    (most, self.hottest[block]) = (weight, Some(source));
                }
            }
        }
        if self.has_cycles {
            self.dominators.compute(function);
            self.forest.compute(&self.dominators);
        }
    }

    /// The edges into a block with their sources, by rising source.
    #[inline]
    pub(super) fn incoming(&self, block: MBlock) -> &[(MBlock, Edge)] {
        self.incoming.get(block)
    }

    #[inline]
    pub(super) fn hottest_predecessor(&self, block: MBlock) -> Option<MBlock> {
        self.hottest[block]
    }

    pub(super) fn loops(&self) -> Option<&LoopForest<MBlock>> {
        self.has_cycles.then_some(&self.forest)
    }

    /// What one instruction on the way into a loop costs.
    pub(super) fn entry_weight(&self, function: &MachineFunction, of: Loop) -> f32 {
        let header = self.forest.header(of);
        let entries = self.incoming(header).iter().take_while(|&&(source, _)| source < header);
        entries.map(|&(source, edge)| edge_weight(function, source, edge)).sum()
    }

    /// Whether edits on an edge need a block of their own, and so a jump.
    #[inline]
    pub(super) fn is_critical(&self, function: &MachineFunction, source: MBlock, edge: Edge) -> bool {
        function.edges(source).len() > 1 && self.incoming(function.target(edge)).len() > 1
    }
}
