//! A function body: flat arrays of instructions and operands, linked into an order.
//!
//! Invariants, which hold because every edit goes through the methods here:
//! - The first instructions are the arguments. They are in no block.
//! - An instruction's use count is the number of operand slots that hold it. Debug records do not count.
//! - Once [`Function::index_users`] is called, every instruction and block knows its users. A block's
//!   users are the terminators that lead to it: phis name blocks but do not use them.
//! - An instruction that is made, edited, moved or left with at most one use is marked as changed, until
//!   [`Function::forget_changes`]. Peephole passes look only at what is marked, and at its users.
//! - Handles stay valid, and are not reused; [`Function::compacted`] gives new ones.

mod copy;
mod debug;
mod mentions;
mod order;
mod users;
mod views;

use cranelift_entity::packed_option::PackedOption;
use cranelift_entity::{EntityRef, PrimaryMap, SecondaryMap};

pub use copy::Copies;
pub use debug::*;
pub use mentions::{Mention, Outline};
pub use order::Position;
pub use users::Use;
pub use views::GepStep;

use crate::{
    Attachments, Block, BlockLabel, Context, Flags, GlobalId, Inst, Module, Op, Type, Value, ValueKind,
};

/// All that is known of one instruction, in one cache line.
#[derive(Clone, Copy, Debug)]
struct InstData {
    op: Op,
    flags: Flags,
    /// Unused operand slots after the last one, for a phi or a switch to grow into.
    spare: u16,
    ty: Type,
    start: u32,
    len: u32,
    loc: Loc,
    attachments: Attachments,
    use_count: u32,
    /// The slot that starts the list of its uses, while the index is on.
    first_use: u32,
    prev: PackedOption<Inst>,
    next: PackedOption<Inst>,
    block: PackedOption<Block>,
    /// Rises along a block.
    sequence: u32,
    is_changed: bool,
}

impl InstData {
    #[inline]
    fn new(op: Op, ty: Type, start: u32, len: u32) -> Self {
        Self {
            op,
            flags: Flags::empty(),
            spare: 0,
            ty,
            start,
            len,
            loc: Loc::NONE,
            attachments: Attachments::EMPTY,
            use_count: 0,
            first_use: users::END,
            prev: None.into(),
            next: None.into(),
            block: None.into(),
            sequence: 0,
            is_changed: true,
        }
    }

    #[inline]
    fn slots(&self) -> std::ops::Range<usize> {
        self.start as usize..self.start as usize + self.len as usize
    }
}

/// The capacity for an array of this length that is about to be edited.
fn with_room(len: usize) -> usize {
    len + len / 6 + 2
}

/// A stretch of [`Function::name_bytes`].
#[derive(Clone, Copy, Debug, Default, PartialEq)]
struct Name {
    start: u32,
    len: u32,
}

/// The body of a function. It owns all that it refers to, except what the [`Module`] interns.
#[derive(Clone, Debug)]
pub struct Function {
    id: GlobalId,
    arg_count: u32,
    insts: PrimaryMap<Inst, InstData>,
    operands: Vec<Value>,
    /// How many instructions are in a block.
    placed: u32,
    order: order::Order,
    users: users::UserIndex,
    /// See [`Function::set_header_attachments`].
    pub(crate) header_attachments: Attachments,
    debug: debug::DebugTables,
    /// Sorted by label.
    labels: Vec<(BlockLabel, Block)>,
    inst_names: SecondaryMap<Inst, Name>,
    block_names: SecondaryMap<Block, Name>,
    name_bytes: Vec<u8>,
}

impl Function {
    /// A body for the function `id`, with its arguments and no blocks.
    pub fn new(module: &Module, id: GlobalId) -> Self {
        let mut function = Self::empty(id);
        function.reset(module, id);
        function
    }

    fn empty(id: GlobalId) -> Self {
        Self {
            id,
            arg_count: 0,
            insts: PrimaryMap::new(),
            operands: Vec::new(),
            placed: 0,
            order: order::Order::default(),
            users: users::UserIndex::default(),
            header_attachments: Attachments::EMPTY,
            debug: debug::DebugTables::default(),
            labels: Vec::new(),
            inst_names: SecondaryMap::new(),
            block_names: SecondaryMap::new(),
            name_bytes: Vec::new(),
        }
    }

    /// Starts again as [`Function::new`] would, keeping the buffers.
    pub fn reset(&mut self, module: &Module, id: GlobalId) {
        self.id = id;
        self.insts.clear();
        self.operands.clear();
        self.placed = 0;
        self.order.clear();
        self.users.clear();
        self.header_attachments = Attachments::EMPTY;
        self.debug.clear();
        self.labels.clear();
        self.inst_names.clear();
        self.block_names.clear();
        self.name_bytes.clear();
        let params = &module.cx.signature(module.global(id).value_type).params;
        self.arg_count = params.len() as u32;
        for &ty in params {
            self.create(Op::Arg, ty, &[]);
        }
    }

    /// Makes room for this many more instructions, with their usual share of operands.
    pub fn make_room(&mut self, insts: usize) {
        self.insts.reserve(insts);
        self.operands.reserve(2 * insts);
    }

    /// A copy that passes can add a little to without moving it.
    pub fn clone_with_room(&self) -> Self {
        let mut insts = PrimaryMap::with_capacity(with_room(self.insts.len()));
        self.insts.values().for_each(|&data| _ = insts.push(data));
        let mut operands = Vec::with_capacity(with_room(self.operands.len()));
        operands.extend_from_slice(&self.operands);
        Self {
            insts,
            operands,
            order: self.order.clone(),
            users: self.users.clone(),
            debug: self.debug.clone(),
            labels: self.labels.clone(),
            inst_names: self.inst_names.clone(),
            block_names: self.block_names.clone(),
            name_bytes: self.name_bytes.clone(),
            ..*self
        }
    }

    /// The function that this is the body of.
    #[inline]
    pub fn id(&self) -> GlobalId {
        self.id
    }

    /// An argument, from 0.
    #[inline]
    pub fn arg(&self, index: usize) -> Value {
        debug_assert!(index < self.arg_count as usize);
        Inst::new(index).into()
    }

    /// The arguments. The index of each handle is its position.
    pub fn args(&self) -> impl ExactSizeIterator<Item = Inst> + use<> {
        (0..self.arg_count).map(Inst::from_u32)
    }

    /// One more than the greatest [`Inst`], for sizing tables.
    #[inline]
    pub fn inst_capacity(&self) -> usize {
        self.insts.len()
    }

    /// How many instructions the blocks hold.
    #[inline]
    pub fn inst_count(&self) -> usize {
        self.placed as usize
    }

    /// The instructions of all blocks, in the order of their handles, which is the quickest to walk.
    #[inline]
    pub fn placed_insts(&self) -> impl Iterator<Item = Inst> + '_ {
        self.insts.iter().filter(|(_, data)| data.block.is_some()).map(|(inst, _)| inst)
    }

    /// Whether an instruction, or one that it uses, has changed since [`Function::forget_changes`].
    #[inline]
    pub fn is_affected_by_changes(&self, inst: Inst) -> bool {
        let is_changed = |operand: &Value| operand.as_inst().is_some_and(|inst| self.insts[inst].is_changed);
        self.insts[inst].is_changed || self.operands(inst).iter().any(is_changed)
    }

    /// Notes that no instruction, as it is now, has anything left for a peephole pass.
    pub fn forget_changes(&mut self) {
        self.insts.values_mut().for_each(|data| data.is_changed = false);
    }

    /// An instruction's operation.
    #[inline]
    pub fn op(&self, inst: Inst) -> Op {
        self.insts[inst].op
    }

    /// An instruction's flags.
    #[inline]
    pub fn flags(&self, inst: Inst) -> Flags {
        self.insts[inst].flags
    }

    /// The type of an instruction's result.
    #[inline]
    pub fn ty(&self, inst: Inst) -> Type {
        self.insts[inst].ty
    }

    /// The type of any value.
    #[inline]
    pub fn type_of(&self, cx: &Context, value: Value) -> Type {
        match value.kind() {
            ValueKind::Inst(inst) => self.ty(inst),
            ValueKind::Block(_) => Type::LABEL,
            ValueKind::Const(constant) => cx.const_type(constant),
        }
    }

    /// An instruction's operands, as [`Op`] lists them.
    #[inline]
    pub fn operands(&self, inst: Inst) -> &[Value] {
        &self.operands[self.insts[inst].slots()]
    }

    /// One operand.
    #[inline]
    pub fn operand(&self, inst: Inst, index: usize) -> Value {
        let data = &self.insts[inst];
        debug_assert!(index < data.len as usize);
        self.operands[data.start as usize + index]
    }

    /// How many operands hold an instruction's result.
    #[inline]
    pub fn use_count(&self, inst: Inst) -> u32 {
        self.insts[inst].use_count
    }

    /// An instruction's metadata, other than its location.
    #[inline]
    pub fn attachments(&self, inst: Inst) -> Attachments {
        self.insts[inst].attachments
    }

    /// Makes an instruction that is in no block yet.
    #[inline]
    pub fn create(&mut self, op: Op, ty: Type, operands: &[Value]) -> Inst {
        let (start, len) = (self.operands.len() as u32, operands.len() as u32);
        let inst = self.insts.push(InstData::new(op, ty, start, len));
        self.users.cover(self.operands.len() + operands.len());
        for (slot, &operand) in (start as usize..).zip(operands) {
            self.operands.push(operand);
            self.add_use(inst, slot, operand);
        }
        inst
    }

    /// Makes an instruction at the end of a block.
    pub fn append(&mut self, block: Block, op: Op, ty: Type, operands: &[Value]) -> Inst {
        self.append_inline(block, op, Flags::empty(), ty, operands)
    }

    /// [`Function::append`] with flags, expanded in place for a reader's loop.
    #[inline(always)]
    pub fn append_inline(
        &mut self,
        block: Block,
        op: Op,
        flags: Flags,
        ty: Type,
        operands: &[Value],
    ) -> Inst {
        let (inst, ends) = (self.insts.next_key(), &mut self.order.blocks[block]);
        let prev = std::mem::replace(&mut ends.last, inst.into());
        let (link, before) = match prev.expand().map(|prev| &mut self.insts[prev]) {
            Some(prev) => (&mut prev.next, prev.sequence),
            None => (&mut ends.first, 0),
        };
        *link = inst.into();
        let sequence = before.saturating_add(order::STRIDE);
        let data = InstData::new(op, ty, self.operands.len() as u32, operands.len() as u32);
        self.insts.push(InstData { flags, prev, block: block.into(), sequence, ..data });
        self.placed += 1;
        for &operand in operands {
            self.operands.push(operand);
            self.count_use(operand);
        }
        if self.users.enabled || self.has_records() || sequence == u32::MAX {
            self.finish_appending(block, inst);
        }
        inst
    }

    #[cold]
    fn finish_appending(&mut self, block: Block, inst: Inst) {
        if self.users.enabled {
            self.users.cover(self.operands.len());
            self.insts[inst].slots().for_each(|slot| self.link_use(inst, slot, self.operands[slot]));
        }
        if self.insts[inst].sequence == u32::MAX {
            self.number_inserted(inst, 1, None.into());
        }
        self.debug.adopt_trailing(block, inst);
    }

    /// Gives the handle of a [reserved](Function::reserve) instruction to the one that has just been appended.
    ///
    /// It is for readers: there may be no index of users and no debug record yet.
    pub fn fulfil(&mut self, reserved: Inst) {
        assert!(!self.users.enabled && !self.has_records());
        let mut insts = Vec::from(std::mem::take(&mut self.insts));
        let data = insts.pop().expect("an instruction was appended");
        self.insts = insts.into();
        self.insts[reserved] = InstData { use_count: self.use_count(reserved), ..data };
        self.join(data.block.expect("it was appended"), data.prev, [reserved; 2], None.into());
    }

    /// A handle that may be used before [`Function::redefine`] says what it is: a forward reference.
    pub fn reserve(&mut self, ty: Type) -> Inst {
        self.create(Op::Vacant, ty, &[])
    }

    /// Changes what an instruction computes, and clears its flags and attachments. Its users stay.
    pub fn redefine(&mut self, inst: Inst, op: Op, ty: Type, operands: &[Value]) {
        self.truncate_operands(inst, 0);
        let data = &mut self.insts[inst];
        (data.op, data.ty, data.flags, data.attachments) = (op, ty, Flags::empty(), Attachments::EMPTY);
        self.push_operands(inst, operands);
    }

    /// Changes the operation to one with the same kinds of operand, keeping the flags.
    #[inline]
    pub fn set_op(&mut self, inst: Inst, op: Op) {
        debug_assert_eq!(op == Op::Phi, self.op(inst) == Op::Phi);
        let data = &mut self.insts[inst];
        (data.op, data.is_changed) = (op, true);
    }

    /// Replaces the flags.
    #[inline]
    pub fn set_flags(&mut self, inst: Inst, flags: Flags) {
        let data = &mut self.insts[inst];
        data.is_changed |= std::mem::replace(&mut data.flags, flags) != flags;
    }

    /// Replaces the attachments.
    #[inline]
    pub fn set_attachments(&mut self, inst: Inst, attachments: Attachments) {
        self.insts[inst].attachments = attachments;
    }

    /// Notes the attachments of the function itself, for a format that keeps them with the body.
    ///
    /// [`Module::function_attachments`] finds them, and [`Module::set_body`] moves them to the global.
    pub fn set_header_attachments(&mut self, attachments: Attachments) {
        self.header_attachments = attachments;
    }

    /// Replaces one operand.
    #[inline]
    pub fn set_operand(&mut self, inst: Inst, index: usize, value: Value) {
        debug_assert!(index < self.insts[inst].len as usize);
        self.set_slot(inst, self.insts[inst].start as usize + index, value);
    }

    #[inline]
    fn set_slot(&mut self, inst: Inst, slot: usize, value: Value) {
        self.drop_use(inst, slot);
        self.operands[slot] = value;
        self.add_use(inst, slot, value);
        self.insts[inst].is_changed = true;
    }

    /// Adds operands at the end, in amortised constant time each.
    pub fn push_operands(&mut self, inst: Inst, values: &[Value]) {
        self.insts[inst].is_changed = true;
        let data = self.insts[inst];
        if usize::from(data.spare) < values.len() {
            let start = self.operands.len();
            self.operands.extend_from_within(data.slots());
            self.operands.extend_from_slice(values);
            let spare = (data.len + u32::from(data.spare)).min(u16::MAX.into()) as u16;
            self.operands.resize(self.operands.len() + usize::from(spare), inst.into());
            self.users.cover(self.operands.len());
            (self.insts[inst].start, self.insts[inst].spare) = (start as u32, spare);
            for (offset, slot) in data.slots().enumerate() {
                self.drop_use(inst, slot);
                self.add_use(inst, start + offset, self.operands[slot]);
            }
        } else {
            self.insts[inst].spare -= values.len() as u16;
        }
        let end = self.insts[inst].slots().end;
        self.insts[inst].len += values.len() as u32;
        for (slot, &value) in (end..).zip(values) {
            self.operands[slot] = value;
            self.add_use(inst, slot, value);
        }
    }

    /// Drops the operands from `len` on.
    #[inline]
    pub fn truncate_operands(&mut self, inst: Inst, len: usize) {
        let data = &mut self.insts[inst];
        let dropped = data.start as usize + len.min(data.len as usize)..data.slots().end;
        data.len -= dropped.len() as u32;
        data.is_changed = true;
        data.spare = (usize::from(data.spare) + dropped.len()).min(u16::MAX.into()) as u16;
        dropped.for_each(|slot| self.drop_use(inst, slot));
    }

    /// Removes the pair of operands that starts at `index`, by moving the last pair there.
    /// This drops an entry of a phi or a case of a switch.
    pub fn swap_remove_operand_pair(&mut self, inst: Inst, index: usize) {
        let last = self.operands(inst).len() - 2;
        for offset in 0..2 {
            self.set_operand(inst, index + offset, self.operand(inst, last + offset));
        }
        self.truncate_operands(inst, last);
    }

    /// Takes an instruction out of its block and drops its operands.
    ///
    /// Any users that remain must be erased too. Debug records that refer to it lose their value.
    pub fn erase(&mut self, inst: Inst) {
        self.detach(inst);
        self.truncate_operands(inst, 0);
        self.insts[inst].op = Op::Vacant;
    }

    /// Whether an instruction was erased.
    #[inline]
    pub fn is_erased(&self, inst: Inst) -> bool {
        matches!(self.op(inst), Op::Vacant)
    }

    /// Ties the label of a `blockaddress` constant to a block. Several labels may share a block.
    pub fn set_label(&mut self, label: BlockLabel, block: Block) {
        match self.labels.binary_search_by_key(&label, |entry| entry.0) {
            Ok(at) => self.labels[at].1 = block,
            Err(at) => self.labels.insert(at, (label, block)),
        }
    }

    /// The blocks whose addresses are taken, by label. A removed block's address is never jumped to.
    pub fn labels(&self) -> &[(BlockLabel, Block)] {
        &self.labels
    }

    /// The block that a label names, unless it was removed.
    pub fn labelled_block(&self, label: BlockLabel) -> Option<Block> {
        let block = self.labels[self.labels.binary_search_by_key(&label, |entry| entry.0).ok()?].1;
        self.is_placed(block).then_some(block)
    }

    /// Whether a `blockaddress` constant names a block.
    #[inline]
    pub fn is_address_taken(&self, block: Block) -> bool {
        self.labels.iter().any(|entry| entry.1 == block)
    }

    /// The name of an instruction, argument or block; empty if it has none. Names need not be unique.
    #[inline]
    pub fn name(&self, value: Value) -> &[u8] {
        let name = match value.kind() {
            _ if self.name_bytes.is_empty() => return &[],
            ValueKind::Inst(inst) => self.inst_names[inst],
            ValueKind::Block(block) => self.block_names[block],
            ValueKind::Const(_) => Name::default(),
        };
        &self.name_bytes[name.start as usize..][..name.len as usize]
    }

    /// Names an instruction, argument or block.
    #[inline]
    pub fn set_name(&mut self, value: Value, text: &[u8]) {
        if !text.is_empty() || !self.name(value).is_empty() {
            self.store_name(value, text);
        }
    }

    fn store_name(&mut self, value: Value, text: &[u8]) {
        let name = Name { start: self.name_bytes.len() as u32, len: text.len() as u32 };
        self.name_bytes.extend_from_slice(text);
        match value.kind() {
            ValueKind::Inst(inst) => self.inst_names[inst] = name,
            ValueKind::Block(block) => self.block_names[block] = name,
            ValueKind::Const(_) => {}
        }
    }
}

#[cfg(test)]
mod tests;
