//! What is kept of a file so that its function bodies can be decoded later. It never changes, except
//! that metadata is filled in on demand.

use std::ops::Range;
use std::sync::OnceLock;

use cranelift_entity::EntityRef;
use quillon_ir::{
    AttrList, BlockLabel, BodyReader, BodySource, GlobalId, Inst, MdKind, Module, ReadOptions, Str,
    SyncScope, Type,
};

use crate::bitstream::{Entry, Extent, Record, Stream};
use crate::codes::{block, constant, function};
use crate::constants::{addressed_global, block_label};
use crate::container::Producer;
use crate::error::{Result, lookup, no_such};
use crate::function::FunctionReader;
use crate::metadata::SharedMetadata;
use crate::values::{Slot, Values};

/// Blocks whose addresses are taken, sorted by function.
type Labels = Vec<(GlobalId, BlockLabel)>;

/// The tables are indexed by the numbers that the file uses.
pub(crate) struct Source<'a> {
    pub(crate) stream: Stream<'a>,
    pub(crate) producer: Producer,
    pub(crate) options: ReadOptions,
    pub(crate) types: Vec<Type>,
    /// The address space of an `alloca` that states none.
    pub(crate) stack_space: u64,
    pub(crate) values: Vec<Slot>,
    pub(crate) has_old_expressions: bool,
    pub(crate) attribute_lists: Vec<AttrList>,
    pub(crate) bundle_tags: Vec<Str>,
    pub(crate) sync_scopes: Vec<SyncScope>,
    pub(crate) metadata_kinds: Vec<Option<MdKind>>,
    pub(crate) metadata: SharedMetadata<'a>,
    /// By [`GlobalId`].
    pub(crate) bodies: Vec<Option<Extent>>,
    /// Those that the module's constants name.
    pub(crate) labels: Labels,
    /// Those that the constants of functions name.
    labels_in_bodies: OnceLock<Result<Labels>>,
}

impl<'a> Source<'a> {
    pub(crate) fn new(stream: Stream<'a>, producer: Producer, options: ReadOptions) -> Self {
        Self {
            stream,
            producer,
            options,
            types: Vec::new(),
            stack_space: 0,
            values: Vec::new(),
            has_old_expressions: false,
            attribute_lists: Vec::new(),
            bundle_tags: Vec::new(),
            sync_scopes: Vec::new(),
            metadata_kinds: Vec::new(),
            metadata: SharedMetadata::default(),
            bodies: Vec::new(),
            labels: Vec::new(),
            labels_in_bodies: OnceLock::new(),
        }
    }

    #[inline(always)]
    pub(crate) fn ty(&self, id: u64) -> Result<Type> {
        lookup(&self.types, id, "type").copied()
    }

    #[inline]
    pub(crate) fn metadata_kind(&self, id: u64) -> Result<MdKind> {
        lookup(&self.metadata_kinds, id, "metadata kind")?.ok_or_else(|| no_such("metadata kind", id))
    }

    pub(crate) fn body(&self, function: GlobalId) -> Option<Extent> {
        *self.bodies.get(function.index())?
    }

    /// The block addresses in all functions. The first call searches them, which few modules need.
    pub(crate) fn labels_in_bodies(&self) -> Result<&[(GlobalId, BlockLabel)]> {
        let labels = self.labels_in_bodies.get_or_init(|| {
            let (mut labels, record) = (Vec::new(), &mut Record::default());
            for &body in self.bodies.iter().flatten() {
                self.find_labels(body, record, &mut labels)?;
            }
            labels.sort_unstable();
            Ok(labels)
        });
        labels.as_deref().map_err(Clone::clone)
    }

    /// A function's constants come before its first instruction.
    fn find_labels(&self, body: Extent, record: &mut Record, labels: &mut Labels) -> Result<()> {
        let (mut block, globals) = (self.stream.enter(body), Values::after(&self.values));
        loop {
            match block.advance()? {
                Entry::Record(layout) if block.read(layout, record)? == function::DECLAREBLOCKS => {}
                Entry::Record(_) | Entry::End => return Ok(()),
                Entry::Child(child) if child.id == block::CONSTANTS => {
                    self.stream.for_each_record(child, record, |code, mut fields| {
                        if code == constant::BLOCKADDRESS {
                            labels
                                .push((addressed_global(&mut fields, &globals)?, block_label(&mut fields)?));
                        }
                        Ok(())
                    })?;
                }
                Entry::Child(_) => {}
            }
        }
    }
}

impl BodySource for Source<'_> {
    fn reader<'a>(&'a self, module: &'a Module) -> Box<dyn BodyReader + Send + 'a> {
        Box::new(FunctionReader::new(self, module))
    }

    fn encoded_size(&self, function: GlobalId) -> usize {
        self.body(function).map_or(0, |body| body.byte_len())
    }

    fn locate(&self, _: &Module, _: GlobalId, _: Option<Inst>) -> Option<Range<usize>> {
        None
    }
}
