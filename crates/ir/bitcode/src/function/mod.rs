//! Function bodies. Each thread has one [`FunctionReader`], whose buffers serve every body that it reads.
//!
//! A value that is used before it is defined gets a reserved instruction of the type that its use states;
//! the definition takes that instruction over, and must have that type.

mod annotations;
mod calls;
mod debug;
mod instructions;
mod operands;
mod usual;

use cranelift_entity::EntityRef;
use cranelift_entity::packed_option::PackedOption;
use quillon_ir::{
    Block, BlockLabel, BodyReader, Bundle, Context, Flags, Function, GlobalId, Inst, Loc, Module, Op,
    ReadError, Type, Value, upgrade,
};

use crate::bitstream::{Entry, Extent, Fields, Record};
use crate::codes::{block, function as code};
use crate::constants::ConstantReader;
use crate::error::{Error, Result, ensure};
use crate::metadata::LocalMetadata;
use crate::source::Source;
use crate::values::{Slot, Values};

pub(crate) struct FunctionReader<'s, 'a> {
    source: &'s Source<'a>,
    module: &'s Module,
    cx: &'s Context,
    record: Record,
    usual: usual::UsualLayouts,
    values: Values<'s>,
    constants: ConstantReader,
    metadata: LocalMetadata<'a>,
    attachment_cache: annotations::AttachmentCache,

    /// No body of this size has more blocks or values than this.
    limit: usize,
    block_count: usize,
    current_block: usize,
    /// The instructions in the order of their records; nothing for a call that became a debug record.
    insts: Vec<PackedOption<Inst>>,
    /// The reserved instructions, by position in [`Values::own`], and how many still lack a definition.
    reserved: Vec<PackedOption<Inst>>,
    undefined: usize,
    /// The operands of an instruction that has any number.
    operands: Vec<Value>,
    /// The bundles of the next call, and their operands.
    bundles: Vec<Bundle>,
    bundled: Vec<Value>,
    last_loc: Loc,
    debug_records: Vec<debug::PendingRecord>,
}

impl BodyReader for FunctionReader<'_, '_> {
    fn read(&mut self, body: &mut Function) -> std::result::Result<(), ReadError> {
        let mut record = std::mem::take(&mut self.record);
        let outcome = self.read_body(body, &mut record);
        self.record = record;
        outcome.map_err(|error| {
            let name = self.module.global(body.id()).display_name();
            self.source.producer.blame(error.within(format_args!("function `@{name}`"))).into()
        })
    }
}

impl<'s, 'a> FunctionReader<'s, 'a> {
    pub(crate) fn new(source: &'s Source<'a>, module: &'s Module) -> Self {
        Self {
            source,
            module,
            cx: &module.cx,
            record: Record::default(),
            usual: usual::UsualLayouts::of(&source.stream),
            values: Values::after(&source.values),
            constants: ConstantReader::default(),
            metadata: LocalMetadata::default(),
            attachment_cache: annotations::AttachmentCache::default(),
            limit: 0,
            block_count: 0,
            current_block: 0,
            insts: Vec::new(),
            reserved: Vec::new(),
            undefined: 0,
            operands: Vec::new(),
            bundles: Vec::new(),
            bundled: Vec::new(),
            last_loc: Loc::NONE,
            debug_records: Vec::new(),
        }
    }

    fn start(&mut self, body: &Function, extent: Extent) {
        self.values.own.clear();
        self.values.own.extend(body.args().map(|arg| Slot::new(arg, body.ty(arg))));
        self.constants.labels.clear();
        self.constants.has_old_expressions = self.source.has_old_expressions;
        self.metadata.clear();
        // A record takes at least three bits.
        self.limit = (self.values.own.len() + extent.byte_len() * 3).min(1 << 29);
        (self.block_count, self.current_block, self.undefined, self.last_loc) = (0, 0, 0, Loc::NONE);
        self.insts.clear();
        self.reserved.clear();
        self.bundles.clear();
        self.bundled.clear();
        self.debug_records.clear();
    }

    fn read_body(&mut self, body: &mut Function, record: &mut Record) -> Result<()> {
        let extent =
            self.source.body(body.id()).ok_or_else(|| Error::malformed("the file has no body for it"))?;
        self.start(body, extent);
        let mut block = self.source.stream.enter(extent);
        loop {
            self.usual_records(body, &mut block)?;
            match block.advance()? {
                Entry::Record(layout) => {
                    self.record(body, block.read_inline(layout, record)?, record.fields())?
                }
                Entry::Child(child) => self.child(body, child, record)?,
                Entry::End => return self.finish(body),
            }
        }
    }

    #[inline(never)]
    fn child(&mut self, body: &mut Function, child: Extent, record: &mut Record) -> Result<()> {
        let source = self.source;
        match child.id {
            block::CONSTANTS => {
                ensure(self.insts.is_empty() && self.undefined == 0, "constants come after an instruction")?;
                self.constants.read(
                    self.module,
                    &source.types,
                    source.stream.enter(child),
                    record,
                    &mut self.values,
                )
            }
            block::METADATA => self.metadata.set_block(child),
            block::VALUE_NAMES if source.options.names => self.read_names(body, child, record),
            block::ATTACHMENTS => self.read_attachments(body, child, record),
            _ => Ok(()),
        }
    }

    /// The records that are not instructions, and are rare.
    fn other_record(&mut self, body: &mut Function, code: u64, mut fields: Fields) -> Result<()> {
        match code {
            code::DECLAREBLOCKS => {
                let count = fields.next()?;
                ensure(self.block_count == 0, "the blocks are declared twice")?;
                ensure(count <= self.limit as u64, "more blocks are declared than the body has room for")?;
                self.block_count = count as usize;
                (0..count).for_each(|_| _ = body.append_block());
                Ok(())
            }
            code::BLOCKADDR_USERS => self.set_labels(body, self.source.labels_in_bodies()?),
            _ => Err(Error::unsupported(format_args!("an instruction with record code {code}"))),
        }
    }

    /// Ties those labels of a sorted list that are this function's to their blocks.
    fn set_labels(&self, body: &mut Function, labels: &[(GlobalId, BlockLabel)]) -> Result<()> {
        let id = body.id();
        let rest = &labels[labels.partition_point(|entry| entry.0 < id)..];
        for &(_, label) in rest.iter().take_while(|entry| entry.0 == id) {
            body.set_label(label, self.block(label.0.into())?);
        }
        Ok(())
    }

    fn finish(&mut self, body: &mut Function) -> Result<()> {
        ensure(self.block_count != 0, "the body has no blocks")?;
        ensure(self.current_block == self.block_count, "a block has no terminator")?;
        ensure(self.undefined == 0, "a value is used and never defined")?;
        ensure(self.bundles.is_empty(), "an operand bundle has no call")?;
        self.constants.labels.sort_unstable();
        self.set_labels(body, &self.constants.labels)?;
        self.set_labels(body, &self.source.labels)?;
        self.add_debug_records(body)?;
        if self.constants.has_old_expressions {
            upgrade::expand_old_expressions(self.cx, body);
        }
        Ok(())
    }

    /// Appends an instruction, and numbers its result if it has one.
    #[inline(always)]
    fn emit(
        &mut self,
        body: &mut Function,
        (op, flags): (Op, Flags),
        ty: Type,
        operands: &[Value],
    ) -> Result<()> {
        ensure(self.current_block < self.block_count, "an instruction is in no block")?;
        let block = Block::new(self.current_block);
        let mut inst = body.append_inline(block, op, flags, ty, operands);
        if ty != Type::VOID {
            if self.undefined != 0 {
                inst = self.take_reserved(body, inst)?;
            }
            self.values.own.push(Slot::new(inst, ty));
        }
        self.insts.push(inst.into());
        self.current_block += usize::from(op.is_terminator());
        Ok(())
    }

    /// [`FunctionReader::emit`], kept out of line for the instructions that are not common.
    #[inline(never)]
    fn emit_flagged(
        &mut self,
        body: &mut Function,
        op: (Op, Flags),
        ty: Type,
        operands: &[Value],
    ) -> Result<()> {
        self.emit(body, op, ty, operands)
    }

    fn emit_plain(&mut self, body: &mut Function, op: Op, ty: Type, operands: &[Value]) -> Result<()> {
        self.emit_flagged(body, (op, Flags::empty()), ty, operands)
    }

    /// Emits an instruction whose operands `collect` adds to a list, before it gives the rest.
    #[inline(always)]
    fn emit_list(
        &mut self,
        body: &mut Function,
        collect: impl FnOnce(&mut Self, &mut Function, &mut Vec<Value>) -> Result<(Op, Flags, Type)>,
    ) -> Result<()> {
        let mut operands = std::mem::take(&mut self.operands);
        operands.clear();
        let (op, flags, ty) = collect(self, body, &mut operands)?;
        self.emit_flagged(body, (op, flags), ty, &operands)?;
        self.operands = operands;
        Ok(())
    }

    /// The handle for an instruction that has just been appended: a reserved one, if its value was used already.
    #[cold]
    fn take_reserved(&mut self, body: &mut Function, inst: Inst) -> Result<Inst> {
        let Some(reserved) = self.reserved.get(self.values.own.len()).and_then(|inst| inst.expand()) else {
            return Ok(inst);
        };
        ensure(
            body.ty(reserved) == body.ty(inst),
            "a value is used with one type and then defined with another",
        )?;
        self.undefined -= 1;
        body.fulfil(reserved);
        Ok(reserved)
    }
}
