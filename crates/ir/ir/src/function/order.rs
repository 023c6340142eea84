//! The order of blocks, and of the instructions in each: two levels of doubly linked lists.
//!
//! Within a block, sequence numbers rise, so that asking which instruction comes first takes constant time.

use cranelift_entity::PrimaryMap;
use cranelift_entity::packed_option::PackedOption;

use super::Function;
use crate::{Block, Inst, Op};

/// The room left after an instruction that is appended, and after one that had to be numbered again.
pub(super) const STRIDE: u32 = 32;
const WIDE_STRIDE: u64 = 1 << 16;

#[derive(Clone, Copy, Debug)]
pub(super) struct BlockData {
    prev: PackedOption<Block>,
    next: PackedOption<Block>,
    pub(super) first: PackedOption<Inst>,
    pub(super) last: PackedOption<Inst>,
    /// The slot that starts the list of its uses, while the index is on.
    pub(super) first_use: u32,
    /// The operand at which a long phi last named it, while the index is on. This is only a hint.
    pub(super) phi_operand: u32,
}

#[derive(Clone, Debug, Default)]
pub(super) struct Order {
    pub(super) blocks: PrimaryMap<Block, BlockData>,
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

/// The lists of instructions.
impl Function {
    /// Puts the run from `first` to `last`, whose inner links are made, between two neighbours in a block.
    #[inline(always)]
    pub(super) fn join(
        &mut self,
        block: Block,
        prev: PackedOption<Inst>,
        run: [Inst; 2],
        next: PackedOption<Inst>,
    ) {
        let [first, last] = run;
        (self.insts[first].prev, self.insts[last].next) = (prev, next);
        match prev.expand() {
            Some(prev) => self.insts[prev].next = first.into(),
            None => self.order.blocks[block].first = first.into(),
        }
        match next.expand() {
            Some(next) => self.insts[next].prev = last.into(),
            None => self.order.blocks[block].last = last.into(),
        }
    }

    /// Takes a run out of its block, leaving its inner links.
    #[inline(always)]
    fn cut_out(&mut self, block: Block, [first, last]: [Inst; 2]) {
        let (prev, next) = (self.insts[first].prev, self.insts[last].next);
        match prev.expand() {
            Some(prev) => self.insts[prev].next = next,
            None => self.order.blocks[block].first = next,
        }
        match next.expand() {
            Some(next) => self.insts[next].prev = prev,
            None => self.order.blocks[block].last = prev,
        }
    }

    /// The block of a position, and the instructions on either side.
    #[inline(always)]
    fn neighbours(&self, at: Position) -> (Block, PackedOption<Inst>, PackedOption<Inst>) {
        match at {
            Position::Before(next) => {
                let data = &self.insts[next];
                (data.block.expect("the position is in a block"), data.prev, next.into())
            }
            Position::End(block) => (block, self.order.blocks[block].last, None.into()),
        }
    }

    /// Numbers the `count` instructions that were put between two neighbours.
    ///
    /// It spreads out the shortest run from them, of 1, 4, 16... instructions, whose gap exceeds its length to the
    /// power 1.5. That costs amortised logarithmic time however insertions cluster, up to a million in a block.
    pub(super) fn number_inserted(&mut self, first: Inst, mut count: u64, mut limit: PackedOption<Inst>) {
        let floor = self.insts[first].prev.expand().map_or(0, |prev| self.insts[prev].sequence);
        let (inserted, mut length) = (count, 1);
        let step = loop {
            let Some(next) = limit.expand() else {
                let room = u64::from(u32::MAX - floor) / 2 / count;
                break room.min(if count == inserted { STRIDE.into() } else { WIDE_STRIDE });
            };
            let gap = u64::from(self.insts[next].sequence - floor);
            let moved = count - inserted + 1;
            if moved == length && gap > count * (2 * moved.isqrt() - 1) {
                break gap / (count + 1);
            }
            length *= if moved == length { 4 } else { 1 };
            (count, limit) = (count + 1, self.insts[next].next);
        };
        if limit.is_none() && step < STRIDE.into() {
            let block = self.insts[first].block.unwrap();
            let step = (u64::from(u32::MAX) / 2 / self.insts(block).count() as u64).clamp(1, WIDE_STRIDE);
            return self.spread(self.order.blocks[block].first, None.into(), 0, step as u32);
        }
        self.spread(first.into(), limit, floor, step as u32);
    }

    fn spread(&mut self, mut at: PackedOption<Inst>, end: PackedOption<Inst>, mut sequence: u32, step: u32) {
        while at != end {
            sequence += step;
            let data = &mut self.insts[at.unwrap()];
            data.sequence = sequence;
            at = data.next;
        }
    }
}

impl Order {
    pub(super) fn clear(&mut self) {
        self.blocks.clear();
        (self.first, self.last) = Default::default();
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
    #[inline]
    pub fn all_insts(&self) -> impl Iterator<Item = Inst> + '_ {
        let (mut blocks, mut next) = (self.blocks(), None);
        std::iter::from_fn(move || {
            let inst = next.or_else(|| blocks.find_map(|block| self.first_inst(block)))?;
            next = self.next_inst(inst);
            Some(inst)
        })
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
        self.insts[inst].next.expand()
    }

    /// The previous instruction in the same block.
    #[inline]
    pub fn prev_inst(&self, inst: Inst) -> Option<Inst> {
        self.insts[inst].prev.expand()
    }

    /// An instruction's block; `None` for an argument, and for an erased or detached instruction.
    #[inline]
    pub fn block_of(&self, inst: Inst) -> Option<Block> {
        self.insts[inst].block.expand()
    }

    /// Whether `a` is strictly before `b`, which is in the same block.
    #[inline]
    pub fn comes_before(&self, a: Inst, b: Inst) -> bool {
        self.insts[a].sequence < self.insts[b].sequence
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
        let (prev, next, first, last) = Default::default();
        self.order.blocks.push(BlockData {
            prev,
            next,
            first,
            last,
            first_use: super::users::END,
            phi_operand: 0,
        })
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
            self.insts[inst].is_changed = true;
        }
        self.link(inst, at);
    }

    #[inline(always)]
    pub(super) fn link(&mut self, inst: Inst, at: Position) {
        let (block, prev, next) = self.neighbours(at);
        let sequence = prev.expand().map_or(0, |prev| self.insts[prev].sequence).saturating_add(STRIDE);
        let data = &mut self.insts[inst];
        (data.block, data.sequence) = (block.into(), sequence);
        self.placed += 1;
        self.join(block, prev, [inst; 2], next);
        if next.is_some() || sequence == u32::MAX {
            self.number_inserted(inst, 1, next);
        }
        if next.is_none() {
            self.debug.adopt_trailing(block, inst);
        } else if self.has_records()
            && !matches!(self.op(inst), Op::Phi | Op::Alloca { .. })
            && !self.op(inst).is_pad()
        {
            self.debug.hand_over(next.expect("it is not the last"), Position::Before(inst));
        }
    }

    /// Takes an instruction out of its block, keeping its operands. Debug records stay behind.
    #[inline]
    pub fn detach(&mut self, inst: Inst) {
        let Some(block) = self.block_of(inst) else { return };
        if self.has_records() {
            let heir = self.after(inst);
            self.debug.hand_over(inst, heir);
        }
        self.cut_out(block, [inst; 2]);
        let data = &mut self.insts[inst];
        (data.prev, data.next, data.block) = Default::default();
        self.placed -= 1;
    }

    /// Moves `first` and all that follows it in its block to a position in another block,
    /// with their debug records. This splits or merges blocks; the caller mends the phis.
    pub fn move_rest(&mut self, first: Inst, to: Position) {
        let source = self.block_of(first).expect("the instruction is in a block");
        let (run, (block, prev, next)) = ([first, self.terminator(source)], self.neighbours(to));
        let (mut at, mut count) = (Some(first), 0);
        while let Some(inst) = at {
            let data = &mut self.insts[inst];
            (data.block, at, count) = (block.into(), data.next.expand(), count + 1);
        }
        self.cut_out(source, run);
        self.join(block, prev, run, next);
        self.number_inserted(first, count, next);
        if next.is_none() {
            self.debug.adopt_trailing(block, first);
        }
    }
}
