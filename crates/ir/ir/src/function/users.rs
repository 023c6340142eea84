//! Use counts, and the optional index of users: a doubly linked list through the operand slots.

use super::Function;
use crate::{Block, Inst, Op, Value, ValueKind};

pub(super) const END: u32 = u32::MAX;
/// From this operand on, searching a phi for a block is slower than keeping a hint.
pub(super) const LONG_PHI_OPERANDS: u32 = 64;

#[derive(Clone, Copy, Debug)]
struct Link {
    user: Inst,
    prev: u32,
    next: u32,
}

/// While it is off, no instruction or block has a first use.
#[derive(Clone, Debug, Default)]
pub(super) struct UserIndex {
    pub(super) enabled: bool,
    /// By operand slot.
    links: Vec<Link>,
}

/// One operand of one instruction.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Use {
    /// The instruction.
    pub user: Inst,
    /// The position among its operands.
    pub index: usize,
}

impl UserIndex {
    pub(super) fn clear(&mut self) {
        self.enabled = false;
        self.links.clear();
    }

    /// Makes room for this many operand slots.
    #[inline]
    pub(super) fn cover(&mut self, slots: usize) {
        if self.enabled && slots > self.links.len() {
            self.grow(slots);
        }
    }

    #[inline(never)]
    fn grow(&mut self, slots: usize) {
        self.links.resize(super::with_room(slots), Link { user: Inst::from_u32(0), prev: END, next: END });
    }

    #[inline(always)]
    fn link(&mut self, user: Inst, slot: usize, first: &mut u32) {
        let next = std::mem::replace(first, slot as u32);
        self.links[slot] = Link { user, prev: END, next };
        if let Some(link) = self.links.get_mut(next as usize) {
            link.prev = slot as u32;
        }
    }

    #[inline(always)]
    fn unlink(&mut self, slot: usize, first: &mut u32) {
        let Link { prev, next, .. } = self.links[slot];
        *self.links.get_mut(prev as usize).map_or(first, |link| &mut link.next) = next;
        if let Some(link) = self.links.get_mut(next as usize) {
            link.prev = prev;
        }
    }
}

/// Users. All but [`Function::index_users`] need the index, and list users in no particular but a repeatable order.
impl Function {
    #[inline(always)]
    pub(super) fn count_use(&mut self, value: Value) {
        if let Some(inst) = value.as_inst() {
            self.insts[inst].use_count += 1;
        }
    }

    #[inline(always)]
    pub(super) fn add_use(&mut self, user: Inst, slot: usize, value: Value) {
        self.count_use(value);
        if self.users.enabled {
            self.link_use(user, slot, value);
        }
    }

    #[inline(always)]
    pub(super) fn link_use(&mut self, user: Inst, slot: usize, value: Value) {
        match value.kind() {
            ValueKind::Inst(inst) => self.users.link(user, slot, &mut self.insts[inst].first_use),
            ValueKind::Block(block) if !matches!(self.insts[user].op, Op::Phi) => {
                self.users.link(user, slot, &mut self.order.blocks[block].first_use);
            }
            ValueKind::Block(block) => {
                let index = (slot as u32).wrapping_sub(self.insts[user].start);
                if index >= LONG_PHI_OPERANDS {
                    self.order.blocks[block].phi_operand = index;
                }
            }
            _ => {}
        }
    }

    #[inline(always)]
    pub(super) fn drop_use(&mut self, user: Inst, slot: usize) {
        match self.operands[slot].kind() {
            ValueKind::Inst(inst) => {
                let data = &mut self.insts[inst];
                data.use_count -= 1;
                data.is_changed |= data.use_count <= 1;
                if self.users.enabled {
                    self.users.unlink(slot, &mut data.first_use);
                }
            }
            ValueKind::Block(block) if self.users.enabled && !matches!(self.insts[user].op, Op::Phi) => {
                self.users.unlink(slot, &mut self.order.blocks[block].first_use);
            }
            _ => {}
        }
    }

    /// Switches the index of users on. From then on every edit keeps it.
    #[inline]
    pub fn index_users(&mut self) {
        if !self.users.enabled {
            self.build_user_index();
        }
    }

    fn build_user_index(&mut self) {
        self.users.enabled = true;
        self.users.cover(self.operands.len());
        // Backwards, so that each list starts in the order in which the users were made.
        for user in self.insts.keys().rev() {
            for slot in self.insts[user].slots().rev() {
                self.link_use(user, slot, self.operands[slot]);
            }
        }
    }

    /// Whether the index is on.
    pub fn has_user_index(&self) -> bool {
        self.users.enabled
    }

    #[inline]
    fn using_slots(&self, value: Value) -> impl Iterator<Item = (Inst, u32)> + Clone + '_ {
        assert!(self.users.enabled, "call `index_users` first");
        let mut slot = match value.kind() {
            ValueKind::Inst(inst) => self.insts[inst].first_use,
            ValueKind::Block(block) => self.order.blocks[block].first_use,
            ValueKind::Const(_) => END,
        };
        std::iter::from_fn(move || {
            let link = self.users.links.get(slot as usize)?;
            Some((link.user, std::mem::replace(&mut slot, link.next)))
        })
    }

    /// The operands that hold an instruction or, among terminators, a block. Constants have none.
    #[inline]
    pub fn uses(&self, value: impl Into<Value>) -> impl Iterator<Item = Use> + Clone {
        self.using_slots(value.into())
            .map(|(user, slot)| Use { user, index: (slot - self.insts[user].start) as usize })
    }

    /// The block in which an operand is needed. A phi needs its own at the end of the entry's block.
    #[inline]
    pub fn block_of_use(&self, operand: Use) -> Block {
        match self.op(operand.user) {
            Op::Phi => self.block_operand(operand.user, operand.index + 1),
            _ => self.block_of(operand.user).expect("a user is in a block"),
        }
    }

    /// The user of each of [`Function::uses`], so one may come several times.
    #[inline]
    pub fn users(&self, value: impl Into<Value>) -> impl Iterator<Item = Inst> + Clone {
        self.using_slots(value.into()).map(|(user, _)| user)
    }

    /// The block at the start of each edge into a block, so one may come several times.
    #[inline]
    pub fn predecessors(&self, block: Block) -> impl Iterator<Item = Block> + Clone {
        self.users(block).filter_map(|user| self.block_of(user))
    }

    /// The block before this one, if exactly one edge leads here.
    #[inline]
    pub fn single_predecessor(&self, block: Block) -> Option<Block> {
        let mut predecessors = self.predecessors(block);
        predecessors.next().filter(|_| predecessors.next().is_none())
    }

    /// Makes all the uses of `old`, and the debug records that mention it, refer to `new`.
    ///
    /// For a block this redirects the edges, but neither phis nor labels.
    pub fn replace_all_uses(&mut self, old: impl Into<Value>, new: impl Into<Value>) {
        let (old, new) = (old.into(), new.into());
        if old == new {
            return;
        }
        while let Some((user, slot)) = { self.using_slots(old).next() } {
            self.set_slot(user, slot as usize, new);
        }
        if let Some(old) = old.as_inst() {
            self.debug.replace(old, new);
        }
    }

    /// Replaces all the uses of an instruction and erases it.
    pub fn replace_and_erase(&mut self, old: Inst, new: impl Into<Value>) {
        self.replace_all_uses(old, new);
        self.erase(old);
    }
}
