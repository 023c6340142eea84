//! The order of blocks, and of the instructions in each: two levels of doubly linked lists.
//!
//! Within a block, sequence numbers rise, so that asking which instruction comes first takes constant time.

use cranelift_entity::PrimaryMap;
use cranelift_entity::packed_option::PackedOption;

use super::Function;
use crate::{Block, Inst, Op};

const STRIDE: u32 = 32;

#[derive(Clone, Copy, Debug, Default)]
struct InstLink {
    prev: PackedOption<Inst>,
    next: PackedOption<Inst>,
    block: PackedOption<Block>,
    sequence: u32,
}

#[derive(Clone, Copy, Debug, Default)]
struct BlockLink {
    prev: PackedOption<Block>,
    next: PackedOption<Block>,
    first: PackedOption<Inst>,
    last: PackedOption<Inst>,
}

#[derive(Clone, Debug, Default)]
pub(super) struct Order {
    insts: PrimaryMap<Inst, InstLink>,
    blocks: PrimaryMap<Block, BlockLink>,
    first: PackedOption<Block>,
    last: PackedOption<Block>,
}

/// A place to put an instruction.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Position {
    /// Just before an instruction.
    Before(Inst),
    /// At the end of a block.
    End(Block),
}

impl Order {
    pub(super) fn make_room(&mut self, insts: usize) {
        self.insts.reserve(insts);
    }

    pub(super) fn clear(&mut self) {
        self.insts.clear();
        self.blocks.clear();
        (self.first, self.last) = Default::default();
    }

    #[inline]
    pub(super) fn add_inst(&mut self) {
        self.insts.push(InstLink::default());
    }

    #[inline]
    fn append(&mut self, inst: Inst, block: Block) {
        let prev = std::mem::replace(&mut self.blocks[block].last, inst.into());
        let sequence = match prev.expand() {
            Some(prev) => {
                self.insts[prev].next = inst.into();
                self.insts[prev].sequence.saturating_add(STRIDE)
            }
            None => {
                self.blocks[block].first = inst.into();
                STRIDE
            }
        };
        self.insts[inst] = InstLink { prev, next: None.into(), block: block.into(), sequence };
        if sequence == u32::MAX {
            self.renumber(block);
        }
    }

    fn insert_before(&mut self, inst: Inst, next: Inst) {
        let InstLink { prev, block, .. } = self.insts[next];
        self.insts[next].prev = inst.into();
        match prev.expand() {
            Some(prev) => self.insts[prev].next = inst.into(),
            None => self.blocks[block.expect("the position is in a block")].first = inst.into(),
        }
        self.insts[inst] = InstLink { prev, next: next.into(), block, sequence: 0 };
        self.number_inserted(inst, prev.expand().map_or(0, |prev| self.insts[prev].sequence));
    }

    /// Spreads out the shortest run from `inst` whose gap exceeds the square of its length,
    /// which costs amortised logarithmic time however insertions cluster.
    fn number_inserted(&mut self, inst: Inst, floor: u32) {
        let (mut count, mut limit) = (1u64, self.insts[inst].next);
        let step = loop {
            let Some(next) = limit.expand() else { break u64::from(STRIDE) };
            let gap = u64::from(self.insts[next].sequence - floor);
            if gap > count * count {
                break gap / (count + 1);
            }
            (count, limit) = (count + 1, self.insts[next].next);
        };
        if u64::from(floor) + count * step >= u64::from(u32::MAX) {
            return self.renumber(self.insts[inst].block.unwrap());
        }
        self.spread(inst.into(), limit, floor, step as u32);
    }

    #[cold]
    fn renumber(&mut self, block: Block) {
        self.spread(self.blocks[block].first, None.into(), 0, 4);
    }

    fn spread(&mut self, mut at: PackedOption<Inst>, end: PackedOption<Inst>, mut sequence: u32, step: u32) {
        while at != end {
            sequence += step;
            let link = &mut self.insts[at.unwrap()];
            link.sequence = sequence;
            at = link.next;
        }
    }

    fn unlink(&mut self, inst: Inst) {
        let InstLink { prev, next, block, .. } = std::mem::take(&mut self.insts[inst]);
        let Some(block) = block.expand() else { return };
        match prev.expand() {
            Some(prev) => self.insts[prev].next = next,
            None => self.blocks[block].first = next,
        }
        match next.expand() {
            Some(next) => self.insts[next].prev = prev,
            None => self.blocks[block].last = prev,
        }
    }

    fn link_block(&mut self, block: Block, prev: PackedOption<Block>) {
        let next = match prev.expand() {
            Some(prev) => std::mem::replace(&mut self.blocks[prev].next, block.into()),
            None => std::mem::replace(&mut self.first, block.into()),
        };
        match next.expand() {
            Some(next) => self.blocks[next].prev = block.into(),
            None => self.last = block.into(),
        }
        (self.blocks[block].prev, self.blocks[block].next) = (prev, next);
    }

    fn is_placed(&self, block: Block) -> bool {
        self.blocks[block].prev.is_some() || self.first == block.into()
    }

    fn unlink_block(&mut self, block: Block) {
        if !self.is_placed(block) {
            return;
        }
        let (prev, next) = (self.blocks[block].prev.take(), self.blocks[block].next.take());
        match prev {
            Some(prev) => self.blocks[prev].next = next.into(),
            None => self.first = next.into(),
        }
        match next {
            Some(next) => self.blocks[next].prev = prev.into(),
            None => self.last = prev.into(),
        }
    }
}

/// Blocks and order.
impl Function {
    /// One more than the greatest [`Block`], for sizing tables.
    #[inline]
    pub fn block_capacity(&self) -> usize {
        self.order.blocks.len()
    }

    /// The first block. Panics if there is none.
    #[inline]
    pub fn entry(&self) -> Block {
        self.order.first.expect("the function has a block")
    }

    /// The blocks, in order.
    #[inline]
    pub fn blocks(&self) -> impl Iterator<Item = Block> + Clone + '_ {
        std::iter::successors(self.order.first.expand(), |&block| self.next_block(block))
    }

    /// The block after this one.
    #[inline]
    pub fn next_block(&self, block: Block) -> Option<Block> {
        self.order.blocks[block].next.expand()
    }

    /// The block before this one.
    #[inline]
    pub fn prev_block(&self, block: Block) -> Option<Block> {
        self.order.blocks[block].prev.expand()
    }

    /// Whether a block is in the function's order: placed, and not removed since.
    #[inline]
    pub fn is_placed(&self, block: Block) -> bool {
        self.order.is_placed(block)
    }

    /// The instructions of a block, in order.
    #[inline]
    pub fn insts(&self, block: Block) -> impl Iterator<Item = Inst> + Clone + '_ {
        std::iter::successors(self.first_inst(block), |&inst| self.next_inst(inst))
    }

    /// The instructions of a block, last first.
    #[inline]
    pub fn insts_rev(&self, block: Block) -> impl Iterator<Item = Inst> + Clone + '_ {
        std::iter::successors(self.last_inst(block), |&inst| self.prev_inst(inst))
    }

    /// The instructions of all blocks, in order.
    pub fn all_insts(&self) -> impl Iterator<Item = Inst> + '_ {
        self.blocks().flat_map(|block| self.insts(block))
    }

    /// A block's first instruction.
    #[inline]
    pub fn first_inst(&self, block: Block) -> Option<Inst> {
        self.order.blocks[block].first.expand()
    }

    /// A block's last instruction.
    #[inline]
    pub fn last_inst(&self, block: Block) -> Option<Inst> {
        self.order.blocks[block].last.expand()
    }

    /// The last instruction of a complete block.
    #[inline]
    pub fn terminator(&self, block: Block) -> Inst {
        self.last_inst(block).expect("the block has a terminator")
    }

    /// The next instruction in the same block.
    #[inline]
    pub fn next_inst(&self, inst: Inst) -> Option<Inst> {
        self.order.insts[inst].next.expand()
    }

    /// The previous instruction in the same block.
    #[inline]
    pub fn prev_inst(&self, inst: Inst) -> Option<Inst> {
        self.order.insts[inst].prev.expand()
    }

    /// An instruction's block; `None` for an argument, and for an erased or detached instruction.
    #[inline]
    pub fn block_of(&self, inst: Inst) -> Option<Block> {
        self.order.insts[inst].block.expand()
    }

    /// Whether `a` is strictly before `b`, which is in the same block.
    #[inline]
    pub fn comes_before(&self, a: Inst, b: Inst) -> bool {
        self.order.insts[a].sequence < self.order.insts[b].sequence
    }

    /// The first place in a block for an ordinary instruction: after the phis and any pad.
    pub fn start_of(&self, block: Block) -> Position {
        let ordinary =
            self.insts(block).find(|&inst| !matches!(self.op(inst), Op::Phi) && !self.op(inst).is_pad());
        ordinary.map_or(Position::End(block), Position::Before)
    }

    /// The place just after an instruction that is in a block.
    pub fn after(&self, inst: Inst) -> Position {
        let end = || Position::End(self.block_of(inst).expect("the instruction is in a block"));
        self.next_inst(inst).map_or_else(end, Position::Before)
    }

    /// Makes a block that is not in the order yet.
    #[inline]
    pub fn create_block(&mut self) -> Block {
        self.order.blocks.push(BlockLink::default())
    }

    /// Makes a block at the end.
    #[inline]
    pub fn append_block(&mut self) -> Block {
        let block = self.create_block();
        self.order.link_block(block, self.order.last);
        block
    }

    /// Makes a block just after another.
    pub fn insert_block_after(&mut self, prev: Block) -> Block {
        let block = self.create_block();
        self.order.link_block(block, prev.into());
        block
    }

    /// Places a block at the end, or moves it there.
    #[inline]
    pub fn move_block_to_end(&mut self, block: Block) {
        self.order.unlink_block(block);
        self.order.link_block(block, self.order.last);
    }

    /// Places or moves a block just after another; with `None`, it becomes the entry.
    pub fn move_block_after(&mut self, block: Block, prev: Option<Block>) {
        self.order.unlink_block(block);
        self.order.link_block(block, prev.into());
    }

    /// Erases a block and its instructions. The caller mends its successors' phis.
    pub fn erase_block(&mut self, block: Block) {
        while let Some(inst) = self.last_inst(block) {
            self.erase(inst);
        }
        self.debug.drop_trailing(block);
        self.order.unlink_block(block);
    }

    /// Puts an instruction at a position, taking it from where it was. Debug records stay behind.
    #[inline]
    pub fn place(&mut self, inst: Inst, at: Position) {
        if self.block_of(inst).is_some() {
            if at == Position::Before(inst) {
                return;
            }
            self.detach(inst);
        }
        self.link(inst, at);
    }

    #[inline]
    pub(super) fn link(&mut self, inst: Inst, at: Position) {
        match at {
            Position::Before(next) => self.order.insert_before(inst, next),
            Position::End(block) => {
                self.order.append(inst, block);
                self.debug.adopt_trailing(block, inst);
            }
        }
    }

    /// Takes an instruction out of its block, keeping its operands. Debug records stay behind.
    pub fn detach(&mut self, inst: Inst) {
        if self.block_of(inst).is_some() {
            let heir = self.after(inst);
            self.debug.hand_over(inst, heir);
            self.order.unlink(inst);
        }
    }

    /// Moves `first` and all that follows it in its block to a position in another block,
    /// with their debug records. This splits or merges blocks; the caller mends the phis.
    pub fn move_rest(&mut self, first: Inst, to: Position) {
        let mut at = Some(first);
        while let Some(inst) = at {
            at = self.next_inst(inst);
            self.order.unlink(inst);
            self.link(inst, to);
        }
    }
}
