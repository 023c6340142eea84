//! A function in SSA form over virtual registers.
//!
//! Invariants:
//! - Blocks are numbered in a reverse post-order, and all are reachable. Nothing leads to the entry.
//!   Instructions are numbered block by block, so a def has a lower number than any read of it.
//! - Every block has an instruction, and its last one takes the block's edges, which may be critical
//!   and may share a target. That instruction may have reads, defs and clobbers like any other (a call
//!   that can unwind has); its defs are available on all the edges, and as their arguments.
//! - Registers that hold something on entry are fixed defs of the function's first instruction.
//! - A constant has no def. It can be materialised in a register anywhere, without touching anything else.

use std::ops::Range;

use cranelift_entity::{EntityRef, PrimaryMap, entity_impl};
use quillon_ir::graph::Graph;

use crate::{Operand, RegClass, RegSet, VReg};

/// A block of a [`MachineFunction`].
#[derive(Clone, Copy, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct MBlock(u32);
entity_impl!(MBlock, "block");

/// An instruction of a [`MachineFunction`].
#[derive(Clone, Copy, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct MInst(u32);
entity_impl!(MInst, "inst");

/// An edge of a [`MachineFunction`].
#[derive(Clone, Copy, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Edge(u32);
entity_impl!(Edge, "edge");

/// Says, in the target's own terms, how to materialise a constant.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct Recipe(u32);
entity_impl!(Recipe, "recipe");

/// What is known of a virtual register.
#[derive(Clone, Copy, Debug)]
pub struct VRegInfo {
    /// The registers that can hold it.
    pub class: RegClass,
    /// How much of its register a copy must keep: a power of two, at least 4.
    pub bytes: u8,
    /// How to materialise it, if it is a constant.
    pub recipe: cranelift_entity::packed_option::PackedOption<Recipe>,
}

impl VRegInfo {
    /// The size of its spill slot.
    #[inline]
    pub fn slot_bytes(self) -> u8 {
        self.bytes.max(8)
    }
}

#[derive(Clone, Copy, Debug)]
struct InstData {
    operand_start: u32,
    operand_len: u16,
    /// One more than an index into `clobber_sets`; 0 for none.
    clobbers: u16,
}

#[derive(Clone, Debug, Default)]
struct BlockData {
    insts: Range<u32>,
    params: Range<u32>,
    edges: Range<u32>,
    frequency: f32,
}

#[derive(Clone, Debug)]
struct EdgeData {
    source: MBlock,
    target: MBlock,
    args: Range<u32>,
    probability: f32,
}

/// The register-level view of a function's machine code.
#[derive(Clone, Debug, Default)]
pub struct MachineFunction {
    /// Whether it calls something like `setjmp`. A spill slot may then hold only one virtual register.
    pub returns_twice: bool,
    /// Whether the blocks were added last first.
    is_reversed: bool,
    vregs: PrimaryMap<VReg, VRegInfo>,
    insts: Vec<InstData>,
    operands: Vec<Operand>,
    clobber_sets: Vec<RegSet>,
    blocks: PrimaryMap<MBlock, BlockData>,
    edges: PrimaryMap<Edge, EdgeData>,
    vreg_lists: Vec<VReg>,
}

#[inline]
fn widen(range: &Range<u32>) -> Range<usize> {
    range.start as usize..range.end as usize
}

/// Reading.
impl MachineFunction {
    /// The first block.
    #[inline]
    pub fn entry(&self) -> MBlock {
        MBlock(0)
    }

    /// The blocks, in reverse post-order.
    #[inline]
    pub fn blocks(&self) -> impl DoubleEndedIterator<Item = MBlock> + ExactSizeIterator + use<> {
        self.blocks.keys()
    }

    /// The number of instructions.
    #[inline]
    pub fn inst_count(&self) -> usize {
        self.insts.len()
    }

    /// The number of operands of all instructions together.
    #[inline]
    pub fn operand_count(&self) -> usize {
        self.operands.len()
    }

    /// The number of virtual registers, some of which may not appear in the code.
    #[inline]
    pub fn vreg_count(&self) -> usize {
        self.vregs.len()
    }

    /// The number of edges.
    #[inline]
    pub fn edge_count(&self) -> usize {
        self.edges.len()
    }

    /// What is known of a virtual register.
    #[inline]
    pub fn vreg(&self, vreg: VReg) -> VRegInfo {
        self.vregs[vreg]
    }

    /// A block's instructions, which have consecutive numbers.
    #[inline]
    pub fn block_insts(
        &self,
        block: MBlock,
    ) -> impl DoubleEndedIterator<Item = MInst> + ExactSizeIterator + use<> {
        self.blocks[block].insts.clone().map(MInst)
    }

    /// The block that holds an instruction, by binary search.
    pub fn block_of(&self, inst: MInst) -> MBlock {
        MBlock::new(self.blocks.values().as_slice().partition_point(|block| block.insts.end <= inst.0))
    }

    /// A block's first instruction.
    #[inline]
    pub fn first_inst(&self, block: MBlock) -> MInst {
        MInst(self.blocks[block].insts.start)
    }

    /// The instruction that ends a block.
    #[inline]
    pub fn terminator(&self, block: MBlock) -> MInst {
        MInst(self.blocks[block].insts.end - 1)
    }

    /// The registers that a block's incoming edges define, all at once.
    #[inline]
    pub fn params(&self, block: MBlock) -> &[VReg] {
        &self.vreg_lists[widen(&self.blocks[block].params)]
    }

    /// How often a block runs for each call of the function; 1 where that was not estimated.
    #[inline]
    pub fn frequency(&self, block: MBlock) -> f32 {
        self.blocks[block].frequency
    }

    /// The edges out of a block, which have consecutive numbers.
    #[inline]
    pub fn edges(
        &self,
        block: MBlock,
    ) -> impl DoubleEndedIterator<Item = Edge> + ExactSizeIterator + Clone + use<> {
        self.blocks[block].edges.clone().map(Edge)
    }

    /// Where an edge starts.
    #[inline]
    pub fn source(&self, edge: Edge) -> MBlock {
        let counted = self.edges[edge].source;
        if self.is_reversed { MBlock::new(self.blocks.len() - 1 - counted.index()) } else { counted }
    }

    /// Where an edge leads.
    #[inline]
    pub fn target(&self, edge: Edge) -> MBlock {
        self.edges[edge].target
    }

    /// What an edge passes for each of its target's parameters.
    #[inline]
    pub fn args(&self, edge: Edge) -> &[VReg] {
        &self.vreg_lists[widen(&self.edges[edge].args)]
    }

    /// The share of its block's runs that leave by an edge.
    #[inline]
    pub fn probability(&self, edge: Edge) -> f32 {
        self.edges[edge].probability
    }

    /// Where an instruction's operands are, among those of the whole function. Not in instruction order.
    #[inline(always)]
    pub fn operand_range(&self, inst: MInst) -> Range<usize> {
        let data = self.insts[inst.index()];
        data.operand_start as usize..data.operand_start as usize + usize::from(data.operand_len)
    }

    /// An instruction's operands.
    #[inline(always)]
    pub fn operands(&self, inst: MInst) -> &[Operand] {
        &self.operands[self.operand_range(inst)]
    }

    /// Changes where one of an instruction's operands may be.
    pub fn constrain(&mut self, inst: MInst, operand: usize, constraint: crate::Constraint) {
        let range = self.operand_range(inst);
        self.operands[range][operand].constraint = constraint;
    }

    /// The registers that an instruction destroys. They need not all be allocatable.
    #[inline(always)]
    pub fn clobbers(&self, inst: MInst) -> RegSet {
        match self.insts[inst.index()].clobbers {
            0 => RegSet::EMPTY,
            set => self.clobber_sets[usize::from(set) - 1],
        }
    }

    /// Every register that some instruction clobbers.
    pub fn all_clobbers(&self) -> RegSet {
        self.clobber_sets.iter().fold(RegSet::EMPTY, |all, &set| all | set)
    }
}

/// Building. Instructions, edges and the frequency go to the block that was started last.
impl MachineFunction {
    /// Empties the function, keeping its buffers.
    pub fn clear(&mut self) {
        (self.returns_twice, self.is_reversed) = (false, false);
        self.vregs.clear();
        self.insts.clear();
        self.operands.clear();
        self.clobber_sets.clear();
        self.blocks.clear();
        self.edges.clear();
        self.vreg_lists.clear();
    }

    /// A new virtual register.
    #[inline]
    pub fn new_vreg(&mut self, class: RegClass, bytes: u8) -> VReg {
        self.vregs.push(VRegInfo { class, bytes, recipe: None.into() })
    }

    /// A new virtual register that holds a constant.
    #[inline]
    pub fn new_constant(&mut self, class: RegClass, bytes: u8, recipe: Recipe) -> VReg {
        self.vregs.push(VRegInfo { class, bytes, recipe: recipe.into() })
    }

    #[inline(always)]
    fn push_list(&mut self, vregs: &[VReg]) -> Range<u32> {
        let start = self.vreg_lists.len() as u32;
        vregs.iter().for_each(|&vreg| self.vreg_lists.push(vreg));
        start..self.vreg_lists.len() as u32
    }

    #[inline]
    fn current(&mut self) -> &mut BlockData {
        let last = MBlock((self.blocks.len() as u32).wrapping_sub(1));
        &mut self.blocks[last]
    }

    /// Starts the next block.
    #[inline(always)]
    pub fn start_block(&mut self, params: &[VReg]) -> MBlock {
        let (inst, edge, params) = (self.insts.len() as u32, self.edges.len() as u32, self.push_list(params));
        self.blocks.push(BlockData { insts: inst..inst, params, edges: edge..edge, frequency: 1.0 })
    }

    /// Replaces the current block's parameters.
    #[inline]
    pub fn set_params(&mut self, params: &[VReg]) {
        self.current().params = self.push_list(params);
    }

    /// Sets the current block's frequency.
    #[inline]
    pub fn set_frequency(&mut self, frequency: f32) {
        self.current().frequency = frequency;
    }

    /// Gives every block of a finished function its `known` frequency, or else what flows in from earlier blocks.
    pub fn estimate_frequencies(&mut self, known: impl Fn(MBlock) -> Option<f32>) {
        self.blocks.values_mut().for_each(|block| block.frequency = 0.0);
        for block in self.blocks() {
            let frequency = known(block).unwrap_or(self.frequency(block));
            self.blocks[block].frequency = frequency;
            for edge in self.edges(block) {
                let EdgeData { target, probability, .. } = self.edges[edge];
                if target > block {
                    self.blocks[target].frequency += frequency * probability;
                }
            }
        }
    }

    /// Adds an instruction.
    #[inline(always)]
    pub fn push_inst(&mut self, operands: &[Operand]) -> MInst {
        let first = self.operand_count();
        operands.iter().for_each(|&operand| self.push_operand(operand));
        self.finish_inst(first)
    }

    /// Adds an operand for [`MachineFunction::finish_inst`].
    #[inline(always)]
    pub fn push_operand(&mut self, operand: Operand) {
        self.operands.push(operand);
    }

    /// Adds an instruction with the operands that were pushed since there were `first` in all.
    #[inline(always)]
    pub fn finish_inst(&mut self, first: usize) -> MInst {
        let (operand_start, operand_len) = (first as u32, (self.operands.len() - first) as u16);
        self.insts.push(InstData { operand_start, operand_len, clobbers: 0 });
        self.current().insts.end += 1;
        MInst::new(self.insts.len() - 1)
    }

    /// Says which registers an instruction destroys.
    #[inline]
    pub fn set_clobbers(&mut self, inst: MInst, clobbers: RegSet) {
        let index = self.clobber_sets.iter().position(|&set| set == clobbers).unwrap_or_else(|| {
            self.clobber_sets.push(clobbers);
            self.clobber_sets.len() - 1
        });
        self.insts[inst.index()].clobbers =
            u16::try_from(index + 1).expect("fewer than 65,536 sets of clobbers");
    }

    /// Adds an edge out of the current block. Its target need not exist yet.
    #[inline(always)]
    pub fn push_edge(&mut self, target: MBlock, args: &[VReg], probability: f32) -> Edge {
        let args = self.push_list(args);
        self.current().edges.end += 1;
        self.edges.push(EdgeData { source: MBlock::new(self.blocks.len() - 1), target, args, probability })
    }

    /// Reverses the instructions from `first` to the last one added.
    #[inline]
    pub fn reverse_insts_from(&mut self, first: MInst) {
        self.insts[first.index()..].reverse();
    }

    /// Reverses the order of the blocks and of all instructions, for a selector that works from the end.
    /// Edge targets are left alone: they must already be the final numbers.
    pub fn reverse(&mut self) {
        let count = self.insts.len() as u32;
        self.is_reversed ^= true;
        self.insts.reverse();
        let mut blocks = Vec::from(std::mem::take(&mut self.blocks));
        blocks.reverse();
        self.blocks = blocks.into();
        for block in self.blocks.values_mut() {
            block.insts = count - block.insts.end..count - block.insts.start;
        }
    }
}

impl Graph for MachineFunction {
    type Node = MBlock;

    fn entry(&self) -> MBlock {
        MBlock(0)
    }

    fn node_capacity(&self) -> usize {
        self.blocks.len()
    }

    fn successors(&self, block: MBlock) -> impl Iterator<Item = MBlock> {
        self.edges(block).map(|edge| self.target(edge))
    }
}
