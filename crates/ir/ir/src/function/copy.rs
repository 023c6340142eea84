//! Copying whole blocks out of another function, and rebuilding a function without what was erased.
//!
//! The copies get consecutive handles in the order of the code. All are made before any gets its operands, so
//! a use that comes before its definition needs no care.

use cranelift_entity::EntityRef;
use cranelift_entity::packed_option::PackedOption;

use super::order::STRIDE;
use super::users::END;
use super::{Function, InstData, Loc, Position, with_room};
use crate::{Block, Context, Inst, Op, Value, ValueKind};

/// What became of the code that [`Function::copy_blocks`] was given. It can be reused for its buffers.
#[derive(Debug, Default)]
pub struct Copies {
    /// By instruction of the source.
    values: Vec<Option<Value>>,
    blocks: Vec<PackedOption<Block>>,
    originals: Vec<Inst>,
    first: u32,
}

impl Copies {
    /// Each instruction that was copied and its copy, in order.
    pub fn pairs(&self) -> impl DoubleEndedIterator<Item = (Inst, Inst)> + ExactSizeIterator + Clone {
        let handles = self.first..self.first + self.originals.len() as u32;
        self.originals.iter().copied().zip(handles.map(Inst::from_u32))
    }

    /// What stands for an argument or an instruction of the source, unless it was left out.
    #[inline]
    pub fn value(&self, old: Inst) -> Option<Value> {
        self.values[old.index()]
    }

    /// The copy of a block, unless it was left out.
    #[inline]
    pub fn block(&self, old: Block) -> Option<Block> {
        self.blocks[old.index()].expand()
    }

    #[inline(always)]
    fn operand(&self, cx: &Context, source: &Function, old: Value) -> Value {
        match old.kind() {
            ValueKind::Inst(inst) => self.value(inst).unwrap_or_else(|| cx.poison(source.ty(inst)).into()),
            ValueKind::Block(block) => self.block(block).expect("an edge leads to a copied block").into(),
            ValueKind::Const(_) => old,
        }
    }
}

impl Function {
    /// Copies blocks of `source` to just after `after`, or to the start, with their names and debug records.
    ///
    /// `given` says what stands for its arguments, and `translate` gives the location that stands for one of its own. Every
    /// edge must lead to a copied block. Whatever else is left out becomes poison, and phis lose their entries
    /// for it.
    pub fn copy_blocks(
        &mut self,
        cx: &Context,
        (source, given): (&Function, impl IntoIterator<Item = (Inst, Value)>),
        blocks: impl Iterator<Item = Block>,
        mut after: Option<Block>,
        mut translate: impl FnMut(&mut Self, Loc) -> Loc,
        copies: &mut Copies,
    ) {
        copies.values.clear();
        copies.values.resize(source.inst_capacity(), None);
        given.into_iter().for_each(|(old, new)| copies.values[old.index()] = Some(new));
        copies.blocks.clear();
        copies.blocks.resize(source.block_capacity(), None.into());
        copies.originals.clear();
        copies.first = self.insts.len() as u32;
        self.insts.reserve(source.inst_count());
        let mut slots = 0;
        for block in blocks {
            let copy = self.create_block();
            self.move_block_after(copy, after.replace(copy));
            copies.blocks[block.index()] = copy.into();
            self.set_name(copy.into(), source.name(block.into()));
            slots += self.copy_instructions(source, block, copy, copies);
        }
        self.operands.reserve(if self.operands.is_empty() { with_room(slots) } else { slots });
        self.users.cover(self.operands.len() + slots);
        for (original, copy) in copies.pairs() {
            self.copy_operands(cx, source, original, copy, copies);
        }
        if !source.name_bytes.is_empty() {
            copies
                .pairs()
                .for_each(|(original, copy)| self.set_name(copy.into(), source.name(original.into())));
        }
        let mut latest = (Loc::NONE, Loc::NONE);
        let mut translate = |function: &mut Self, loc| {
            if loc != latest.0 {
                latest = (loc, if loc == Loc::NONE { loc } else { translate(function, loc) });
            }
            latest.1
        };
        if !source.debug.locations.is_empty() || source.has_records() {
            for (original, copy) in copies.pairs() {
                let loc = translate(self, source.loc(original));
                self.set_loc(copy, loc);
                for (_, record) in source.records_before(original) {
                    let mut record = record.clone();
                    record.values_mut().for_each(|value| *value = copies.operand(cx, source, *value));
                    record.loc = translate(self, record.loc);
                    self.add_record(Position::Before(copy), record);
                }
            }
        }
    }

    /// Fills an empty block with instructions that have no operands yet. Returns how many they will have.
    #[inline]
    fn copy_instructions(&mut self, source: &Function, from: Block, to: Block, copies: &mut Copies) -> usize {
        let (first, mut sequence, mut slots) = (self.insts.next_key(), 0u32, 0);
        let step = (u32::MAX / (source.placed + 2)).min(STRIDE);
        let mut prev = PackedOption::default();
        for original in source.insts(from) {
            let (data, copy) = (&source.insts[original], self.insts.next_key());
            let next = data.next.map(|_| Inst::new(copy.index() + 1)).into();
            (sequence, slots) = (sequence + step, slots + data.len as usize);
            let block = to.into();
            self.insts.push(InstData {
                spare: 0,
                use_count: 0,
                first_use: END,
                prev,
                next,
                block,
                sequence,
                ..*data
            });
            copies.values[original.index()] = Some(copy.into());
            copies.originals.push(original);
            prev = copy.into();
        }
        self.placed += (self.insts.len() - first.index()) as u32;
        let data = &mut self.order.blocks[to];
        (data.first, data.last) = (prev.map(|_| first).into(), prev);
        slots
    }

    #[inline]
    fn copy_operands(
        &mut self,
        cx: &Context,
        source: &Function,
        original: Inst,
        copy: Inst,
        copies: &Copies,
    ) {
        let (start, operands, mut is_changed) = (self.operands.len(), source.operands(original), false);
        let is_phi = matches!(source.op(original), Op::Phi);
        for (index, &old) in operands.iter().enumerate() {
            if is_phi && operands[index | 1].as_block().is_some_and(|from| copies.block(from).is_none()) {
                continue;
            }
            let new = copies.operand(cx, source, old);
            let is_argument = old.as_inst().is_some_and(|inst| inst.as_u32() < source.arg_count);
            is_changed |= is_argument && (new != old || self.id != source.id);
            self.operands.push(new);
            self.add_use(copy, self.operands.len() - 1, new);
        }
        let (data, len) = (&mut self.insts[copy], self.operands.len() - start);
        (data.start, data.len) = (start as u32, len as u32);
        data.is_changed |= is_changed || len != operands.len();
    }

    /// A copy without what was erased, whose blocks and instructions are numbered in order.
    ///
    /// All handles but those of arguments differ. It has no index of users, which most never need again.
    pub fn compacted(&self, cx: &Context, copies: &mut Copies) -> Self {
        let mut new = Self::empty(self.id);
        (new.arg_count, new.header_attachments) = (self.arg_count, self.header_attachments);
        new.insts.reserve_exact(with_room(self.args().len() + self.inst_count()));
        for arg in self.args() {
            new.insts.push(InstData { use_count: 0, first_use: END, ..self.insts[arg] });
            new.set_name(arg.into(), self.name(arg.into()));
        }
        let args = self.args().map(|arg| (arg, arg.into()));
        new.debug.locations = self.debug.locations.clone();
        new.copy_blocks(cx, (self, args), self.blocks(), None, |_, loc| loc, copies);
        new.labels =
            self.labels.iter().filter_map(|&(label, block)| Some((label, copies.block(block)?))).collect();
        new
    }
}
