//! Copying instructions and blocks, within a function, with their debug records. What is not copied is used as it is.

use cranelift_entity::SecondaryMap;
use quillon_ir::{Block, Function, Inst, Module, Position, Value, ValueKind};

#[derive(Clone, Copy, Debug, Default)]
enum Image {
    #[default]
    Unknown,
    /// Used before it was copied.
    Reserved(Inst),
    Value(Value),
}

/// Copies code and remembers what became of it. Clearing it costs only as much as was copied.
#[derive(Debug, Default)]
pub struct Cloner {
    insts: SecondaryMap<Inst, Image>,
    blocks: SecondaryMap<Block, Option<Block>>,
    touched: Vec<Value>,
    operands: Vec<Value>,
    name: Vec<u8>,
}

impl Cloner {
    /// Forgets all copies and mappings.
    pub fn clear(&mut self) {
        for value in self.touched.drain(..) {
            match value.kind() {
                ValueKind::Inst(inst) => self.insts[inst] = Image::Unknown,
                ValueKind::Block(block) => self.blocks[block] = None,
                ValueKind::Const(_) => {}
            }
        }
    }

    /// Makes copies use `new` for `old`, which is then not copied itself.
    pub fn map(&mut self, old: Inst, new: Value) {
        self.insts[old] = Image::Value(new);
        self.touched.push(old.into());
    }

    /// What stands for a value in the copies; the value itself if nothing does.
    pub fn value(&self, old: Value) -> Value {
        match old.kind() {
            ValueKind::Inst(inst) => match self.insts[inst] {
                Image::Unknown => old,
                Image::Reserved(new) => new.into(),
                Image::Value(new) => new,
            },
            ValueKind::Block(block) => self.blocks[block].map_or(old, Value::from),
            ValueKind::Const(_) => old,
        }
    }

    /// The copy of a block.
    pub fn block(&self, old: Block) -> Option<Block> {
        self.blocks[old]
    }

    /// Copies blocks, in the order given, to just after `after`. Edges among them lead to the copies.
    ///
    /// The caller makes the edges into the copies, and mends the phis at both ends of those and of the
    /// edges that leave.
    pub fn clone_blocks(
        &mut self,
        module: &Module,
        function: &mut Function,
        blocks: &[Block],
        mut after: Block,
    ) {
        for &block in blocks {
            after = function.insert_block_after(after);
            self.blocks[block] = Some(after);
            self.touched.push(block.into());
            self.copy_name(function, block.into(), after.into());
        }
        for &block in blocks {
            let at = Position::End(self.blocks[block].expect("the block was just made"));
            let mut next = function.first_inst(block);
            while let Some(inst) = next {
                next = function.next_inst(inst);
                self.clone_inst(module, function, inst, at);
            }
        }
    }

    /// Copies the records before an instruction and, unless it is mapped, the instruction. Returns its image.
    pub fn clone_inst(
        &mut self,
        module: &Module,
        function: &mut Function,
        inst: Inst,
        at: Position,
    ) -> Value {
        if let Image::Value(value) = self.insts[inst] {
            self.clone_records(module, function, inst, at);
            return value;
        }
        let (op, ty) = (function.op(inst), function.ty(inst));
        let mut operands = std::mem::take(&mut self.operands);
        operands.clear();
        for index in 0..function.operands(inst).len() {
            operands.push(self.operand(function, function.operand(inst, index)));
        }
        let copy = match self.insts[inst] {
            Image::Reserved(copy) => {
                function.redefine(copy, op, ty, &operands);
                copy
            }
            _ => function.create(op, ty, &operands),
        };
        self.operands = operands;
        self.map(inst, copy.into());
        function.set_flags(copy, function.flags(inst));
        function.set_attachments(copy, function.attachments(inst));
        function.set_loc(copy, function.loc(inst));
        function.place(copy, at);
        self.copy_name(function, inst.into(), copy.into());
        self.clone_records(module, function, inst, Position::Before(copy));
        copy.into()
    }

    /// An instruction of a block that is being copied, which has not had its turn.
    #[inline]
    fn awaited(&self, function: &Function, value: Value) -> Option<Inst> {
        let inst = value.as_inst().filter(|&inst| matches!(self.insts[inst], Image::Unknown))?;
        self.blocks[function.block_of(inst)?].map(|_| inst)
    }

    #[inline]
    fn operand(&mut self, function: &mut Function, old: Value) -> Value {
        let Some(inst) = self.awaited(function, old) else { return self.value(old) };
        let reserved = function.reserve(function.ty(inst));
        self.insts[inst] = Image::Reserved(reserved);
        self.touched.push(old);
        reserved.into()
    }

    #[inline]
    fn copy_name(&mut self, function: &mut Function, old: Value, new: Value) {
        if let name @ [_, ..] = function.name(old) {
            name.clone_into(&mut self.name);
            function.set_name(new, &self.name);
        }
    }

    fn clone_records(&mut self, module: &Module, function: &mut Function, inst: Inst, at: Position) {
        if !function.has_records() {
            return;
        }
        let records: Vec<_> = function.records_before(inst).map(|(_, record)| record.clone()).collect();
        for mut record in records {
            for value in record.values_mut() {
                // Reserving a handle for a record would number the code differently with and without `-g`.
                let poison = |inst| module.cx.poison(function.ty(inst)).into();
                *value = self.awaited(function, *value).map_or(self.value(*value), poison);
            }
            function.add_record(at, record);
        }
    }
}
