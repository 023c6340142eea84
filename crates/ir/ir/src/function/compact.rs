//! Rebuilding a function without what was erased.

use cranelift_entity::{EntityRef, SecondaryMap};

use super::{Function, InstData, Position};
use crate::{Block, Context, Inst, Value, ValueKind};

impl Function {
    /// Frees what was erased, and numbers the blocks and instructions in order.
    ///
    /// All handles but those of arguments change, and the index of users is off afterwards.
    pub fn compact(&mut self, cx: &Context) {
        let mut insts = vec![None; self.inst_capacity()];
        let (mut inst_count, mut operand_count) = (0, 0);
        for inst in self.args().chain(self.all_insts()) {
            insts[inst.index()] = Some(Inst::new(inst_count));
            inst_count += 1;
            operand_count += self.operands(inst).len();
        }
        let mut new = Self::empty(self.id);
        let mut blocks = SecondaryMap::<Block, Option<Block>>::with_capacity(self.block_capacity());
        for block in self.blocks() {
            let copy = new.append_block();
            blocks[block] = Some(copy);
            new.set_name(copy.into(), self.name(block.into()));
        }
        let map = |value: Value| match value.kind() {
            ValueKind::Inst(inst) => {
                insts[inst.index()].map_or_else(|| cx.poison(self.ty(inst)).into(), Value::from)
            }
            ValueKind::Block(block) => blocks[block].expect("an operand names a removed block").into(),
            ValueKind::Const(_) => value,
        };

        new.arg_count = self.arg_count;
        new.header_attachments = self.header_attachments;
        new.insts.reserve_exact(inst_count);
        new.operands.reserve_exact(operand_count);
        new.use_counts = vec![0; inst_count];
        for inst in self.args().chain(self.all_insts()) {
            let copy =
                new.insts.push(InstData { start: new.operands.len() as u32, spare: 0, ..self.insts[inst] });
            for &operand in self.operands(inst) {
                new.operands.push(map(operand));
                new.add_use(copy, new.operands.len() - 1, map(operand));
            }
            new.order.add_inst();
            if let Some(block) = self.block_of(inst).and_then(|block| blocks[block]) {
                new.link(copy, Position::End(block));
            }
            new.set_attachments(copy, self.attachments(inst));
            new.set_name(copy.into(), self.name(inst.into()));
            for (_, record) in self.records_before(inst) {
                let mut record = record.clone();
                record.values_mut().for_each(|value| *value = map(*value));
                new.add_record(Position::Before(copy), record);
            }
        }
        new.labels = self.labels.iter().filter_map(|&(label, block)| Some((label, blocks[block]?))).collect();
        new.debug.locations = std::mem::take(&mut self.debug.locations);
        *self = new;
    }
}
