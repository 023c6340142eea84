//! Use counts, and the optional index of users: a doubly linked list through the operand slots.

use cranelift_entity::EntityRef;

use super::Function;
use crate::{Block, Inst, Op, Value, ValueKind};

const END: u32 = u32::MAX;

#[derive(Clone, Copy, Debug)]
struct Link {
    user: Inst,
    prev: u32,
    next: u32,
}

#[derive(Clone, Debug, Default)]
pub(super) struct UserIndex {
    pub(super) enabled: bool,
    /// By operand slot.
    links: Vec<Link>,
    inst_heads: Vec<u32>,
    block_heads: Vec<u32>,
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
        self.inst_heads.clear();
        self.block_heads.clear();
    }

    #[inline]
    fn head(&self, value: Value) -> u32 {
        match value.kind() {
            ValueKind::Inst(inst) => self.inst_heads.get(inst.index()),
            ValueKind::Block(block) => self.block_heads.get(block.index()),
            ValueKind::Const(_) => None,
        }
        .map_or(END, |&head| head)
    }

    #[inline]
    fn head_mut(&mut self, value: Value) -> &mut u32 {
        let (heads, index) = match value.kind() {
            ValueKind::Inst(inst) => (&mut self.inst_heads, inst.index()),
            ValueKind::Block(block) => (&mut self.block_heads, block.index()),
            ValueKind::Const(_) => unreachable!("constants are not indexed"),
        };
        if index >= heads.len() {
            heads.resize(index + 16, END);
        }
        &mut heads[index]
    }

    fn link(&mut self, user: Inst, slot: usize, value: Value) {
        let next = std::mem::replace(self.head_mut(value), slot as u32);
        let link = Link { user, prev: END, next };
        if slot >= self.links.len() {
            self.links.resize(slot + 32, link);
        }
        self.links[slot] = link;
        if next != END {
            self.links[next as usize].prev = slot as u32;
        }
    }

    fn unlink(&mut self, slot: usize, value: Value) {
        let Link { prev, next, .. } = self.links[slot];
        match prev {
            END => *self.head_mut(value) = next,
            _ => self.links[prev as usize].next = next,
        }
        if next != END {
            self.links[next as usize].prev = prev;
        }
    }
}

/// Users. All but [`Function::index_users`] need the index, and list users in no particular but a repeatable order.
impl Function {
    #[inline]
    fn is_indexed(&self, user: Inst, value: Value) -> bool {
        match value.kind() {
            ValueKind::Inst(_) => true,
            ValueKind::Block(_) => !matches!(self.op(user), Op::Phi),
            ValueKind::Const(_) => false,
        }
    }

    #[inline]
    pub(super) fn add_use(&mut self, user: Inst, slot: usize, value: Value) {
        if let Some(inst) = value.as_inst() {
            self.use_counts[inst.index()] += 1;
        }
        if self.users.enabled && self.is_indexed(user, value) {
            self.users.link(user, slot, value);
        }
    }

    #[inline]
    pub(super) fn drop_use(&mut self, user: Inst, slot: usize) {
        let value = self.operands[slot];
        if let Some(inst) = value.as_inst() {
            self.use_counts[inst.index()] -= 1;
        }
        if self.users.enabled && self.is_indexed(user, value) {
            self.users.unlink(slot, value);
        }
    }

    /// Switches the index of users on. From then on every edit keeps it.
    pub fn index_users(&mut self) {
        if std::mem::replace(&mut self.users.enabled, true) {
            return;
        }
        self.users.inst_heads.resize(self.insts.len(), END);
        self.users.links.reserve(self.operands.len() + 32);
        // Backwards, so that each list starts in the order in which the users were made.
        for user in self.insts.keys().rev() {
            for slot in self.insts[user].slots().rev() {
                if self.is_indexed(user, self.operands[slot]) {
                    self.users.link(user, slot, self.operands[slot]);
                }
            }
        }
    }

    /// Switches the index off and frees it.
    pub fn drop_user_index(&mut self) {
        self.users = UserIndex::default();
    }

    /// Whether the index is on.
    pub fn has_user_index(&self) -> bool {
        self.users.enabled
    }

    #[inline]
    fn using_slots(&self, value: Value) -> impl Iterator<Item = (Inst, u32)> + Clone + '_ {
        assert!(self.users.enabled, "call `index_users` first");
        let mut slot = self.users.head(value);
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
