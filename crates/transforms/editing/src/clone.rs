//! Copying instructions and blocks, within a function or from another, with locations and debug records.

use cranelift_entity::SecondaryMap;
use quillon_ir::{Block, Function, Inst, Loc, Location, Module, Op, Position, Value, ValueKind};

/// Where copies come from.
pub enum Source<'a> {
    /// The function that they go to. Whatever is not copied is still used as it is.
    Same,
    /// Another function, whose locations the closure translates. All its arguments must be mapped.
    /// Whatever else is not copied becomes poison, and phis lose their entries for such blocks.
    Other(&'a Function, &'a mut dyn FnMut(Location) -> Location),
}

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
    /// The latest location of the other function, and its translation.
    latest_loc: (Loc, Loc),
}

impl<'a> Source<'a> {
    fn or<'b>(&self, destination: &'b Function) -> &'b Function
    where
        'a: 'b,
    {
        match *self {
            Self::Same => destination,
            Self::Other(function, _) => function,
        }
    }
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
        self.latest_loc = Default::default();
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
        source: &mut Source<'_>,
        blocks: &[Block],
        mut after: Block,
    ) {
        for &block in blocks {
            after = function.insert_block_after(after);
            self.blocks[block] = Some(after);
            self.touched.push(block.into());
            self.copy_name(function, source, block.into(), after.into());
        }
        for &block in blocks {
            let at = Position::End(self.blocks[block].expect("the block was just made"));
            let mut next = source.or(function).first_inst(block);
            while let Some(inst) = next {
                next = source.or(function).next_inst(inst);
                self.clone_inst(module, function, source, inst, at);
            }
        }
    }

    /// Copies the records before an instruction and, unless it is mapped, the instruction. Returns its image.
    pub fn clone_inst(
        &mut self,
        module: &Module,
        function: &mut Function,
        source: &mut Source<'_>,
        inst: Inst,
        at: Position,
    ) -> Value {
        if let Image::Value(value) = self.insts[inst] {
            self.clone_records(module, function, source, inst, at);
            return value;
        }
        let from = source.or(function);
        let (op, ty, flags, loc) = (from.op(inst), from.ty(inst), from.flags(inst), from.loc(inst));
        let attachments = from.attachments(inst);
        let mut operands = std::mem::take(&mut self.operands);
        operands.clear();
        if let (Op::Phi, Source::Other(..)) = (op, &source) {
            let copied = from.incoming(inst).filter(|entry| self.blocks[entry.1].is_some());
            operands.extend(copied.flat_map(|(value, block)| [value, block.into()]));
        } else {
            operands.extend_from_slice(from.operands(inst));
        }
        for operand in &mut operands {
            *operand = self.operand(module, function, source, *operand);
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
        function.set_flags(copy, flags);
        function.set_attachments(copy, attachments);
        let loc = self.loc(function, source, loc);
        function.set_loc(copy, loc);
        function.place(copy, at);
        self.copy_name(function, source, inst.into(), copy.into());
        self.clone_records(module, function, source, inst, Position::Before(copy));
        copy.into()
    }

    #[inline]
    fn operand(
        &mut self,
        module: &Module,
        function: &mut Function,
        source: &Source<'_>,
        old: Value,
    ) -> Value {
        let Some(inst) = old.as_inst().filter(|&inst| matches!(self.insts[inst], Image::Unknown)) else {
            return self.value(old);
        };
        let from = source.or(function);
        if from.block_of(inst).is_some_and(|block| self.blocks[block].is_some()) {
            let reserved = function.reserve(from.ty(inst));
            self.insts[inst] = Image::Reserved(reserved);
            self.touched.push(old);
            return reserved.into();
        }
        if let Source::Same = source { old } else { module.cx.poison(from.ty(inst)).into() }
    }

    fn loc(&mut self, function: &mut Function, source: &mut Source<'_>, old: Loc) -> Loc {
        let Source::Other(from, translate) = source else { return old };
        if old != self.latest_loc.0 {
            let new =
                from.location(old).map_or(Loc::NONE, |&location| function.add_location(translate(location)));
            self.latest_loc = (old, new);
        }
        self.latest_loc.1
    }

    fn copy_name(&mut self, function: &mut Function, source: &Source<'_>, old: Value, new: Value) {
        self.name.clear();
        self.name.extend_from_slice(source.or(function).name(old));
        function.set_name(new, &self.name);
    }

    fn clone_records(
        &mut self,
        module: &Module,
        function: &mut Function,
        source: &mut Source<'_>,
        inst: Inst,
        at: Position,
    ) {
        if !source.or(function).has_records() {
            return;
        }
        let records: Vec<_> =
            source.or(function).records_before(inst).map(|(_, record)| record.clone()).collect();
        for mut record in records {
            for value in record.values_mut() {
                // Reserving a handle for a record would number the code differently with and without `-g`.
                let from = source.or(function);
                *value = match value.as_inst().filter(|&inst| matches!(self.insts[inst], Image::Unknown)) {
                    Some(inst)
                        if matches!(source, Source::Other(..))
                            || from.block_of(inst).is_some_and(|block| self.blocks[block].is_some()) =>
                    {
                        module.cx.poison(from.ty(inst)).into()
                    }
                    _ => self.value(*value),
                };
            }
            record.loc = self.loc(function, source, record.loc);
            function.add_record(at, record);
        }
    }
}
