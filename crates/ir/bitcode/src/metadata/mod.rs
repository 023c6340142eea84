//! Metadata, decoded on demand: asking for a node makes it and all that it reaches, and nothing else.
//!
//! The module's metadata is numbered first, and each function's own follows on. Invariants:
//! - A function's nodes may name the module's, never the other way round.
//! - One thread at a time decodes the module's nodes. It publishes a handle only once all that the node
//!   reaches is defined, so no thread ever sees a node that is merely reserved.

mod layouts;
mod loader;
mod nodes;
mod table;

use std::sync::atomic::{AtomicU32, Ordering};
use std::sync::{Mutex, PoisonError};

use quillon_ir::{Context, MdKind, MdRef, Module, NamedMetadata};
use smallvec::SmallVec;

use loader::{Loader, Work};
pub(crate) use nodes::bare_location;
use table::Table;

use crate::bitstream::{Block, Extent, Fields, Record};
use crate::codes::metadata as code;
use crate::error::{Error, Result, ensure, lookup};
use crate::source::Source;
use crate::values::Values;

pub(crate) type AttachmentList = SmallVec<[(MdKind, MdRef); 4]>;

/// What became of one numbered piece of metadata, packed so that it can be atomic.
#[derive(Clone, Copy, PartialEq, Eq)]
struct State(u32);

impl State {
    const UNREAD: Self = Self(0);
    /// Debug information that is not wanted.
    const LEFT_OUT: Self = Self(1);

    fn new(handle: Option<MdRef>) -> Self {
        handle.map_or(Self::LEFT_OUT, |handle| Self(handle.as_u32() + 2))
    }

    #[inline]
    fn handle(self) -> Option<MdRef> {
        self.0.checked_sub(2).map(MdRef::from_u32)
    }
}

/// The module's metadata.
#[derive(Default)]
pub(crate) struct SharedMetadata<'a> {
    table: Table<'a>,
    published: Vec<AtomicU32>,
    /// With the error that left it half done, if there has been one.
    work: Mutex<(Work, Option<Error>)>,
}

impl<'a> SharedMetadata<'a> {
    pub(crate) fn scan(&mut self, block: Block<'a, 'static>, record: &mut Record) -> Result<()> {
        self.table.scan(block, record)?;
        self.published.resize_with(self.table.items.len(), || AtomicU32::new(State::UNREAD.0));
        self.work.get_mut().unwrap_or_else(PoisonError::into_inner).0.reset(self.table.items.len());
        Ok(())
    }
}

impl Source<'_> {
    /// A piece of the module's metadata; `None` if it is left out.
    #[inline]
    fn shared_metadata(&self, cx: &Context, id: u64) -> Result<Option<MdRef>> {
        let published = lookup(&self.metadata.published, id, "metadata")?;
        let mut state = State(published.load(Ordering::Acquire));
        if state == State::UNREAD {
            state = State::new(self.decode_shared_metadata(cx, id)?);
            published.store(state.0, Ordering::Release);
        }
        Ok(state.handle())
    }

    #[inline(never)]
    fn decode_shared_metadata(&self, cx: &Context, id: u64) -> Result<Option<MdRef>> {
        let (work, failure) = &mut *self.metadata.work.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some(error) = failure {
            return Err(error.clone());
        }
        let (values, table) = (&Values::after(&self.values), &self.metadata.table);
        let mut loader = Loader { cx, source: self, values, first: 0, table, work };
        loader.get(id).inspect_err(|error| *failure = Some(error.clone()))
    }

    /// Lists the attachments that a record has as pairs of a kind and a node, without those that are left out.
    #[inline]
    pub(crate) fn list_attachments(
        &self,
        pairs: Fields,
        list: &mut AttachmentList,
        mut node: impl FnMut(u64) -> Result<Option<MdRef>>,
    ) -> Result<()> {
        list.clear();
        for &[kind, id] in pairs.0.as_chunks().0 {
            let kind = self.metadata_kind(kind)?;
            if (self.options.debug_info || kind != MdKind::DBG)
                && let Some(node) = node(id)?
            {
                list.push((kind, node));
            }
        }
        Ok(())
    }
}

/// Reads the named metadata, and the attachments of all globals but function definitions.
pub(crate) fn read_roots(module: &mut Module, source: &Source) -> Result<()> {
    let (table, record, list) = (&source.metadata.table, &mut Record::default(), &mut AttachmentList::new());
    let mut name = None::<Box<[u8]>>;
    for &position in &table.roots {
        let (code, mut fields) = (table.read(position, record)?, record.fields());
        let node = |id| source.shared_metadata(&module.cx, id);
        match code {
            code::NAME => name = Some(fields.bytes()),
            code::NAMED_NODE => {
                let name = name.take().ok_or_else(|| Error::malformed("named metadata has no name"))?;
                let operands: Vec<_> =
                    fields.0.iter().filter_map(|&id| node(id).transpose()).collect::<Result<_>>()?;
                if !operands.is_empty() || fields.is_empty() {
                    module.named_metadata.push(NamedMetadata { name, operands });
                }
            }
            _ => {
                let global = lookup(&source.values, fields.next()?, "value")?.constant()?;
                let global = module.cx.named_global(global);
                let global = global.ok_or_else(|| Error::malformed("metadata is attached to a constant"))?;
                source.list_attachments(fields, list, node)?;
                module.global_mut(global).attachments = module.cx.intern_attachments(list);
            }
        }
    }
    Ok(())
}

/// The metadata of the function that a thread is reading. Its block is not even scanned until it is needed.
#[derive(Default)]
pub(crate) struct LocalMetadata<'a> {
    unscanned: Option<Extent>,
    has_block: bool,
    table: Table<'a>,
    work: Work,
}

impl<'a> LocalMetadata<'a> {
    pub(crate) fn clear(&mut self) {
        (self.unscanned, self.has_block) = (None, false);
        self.table.clear();
        self.work.reset(0);
    }

    pub(crate) fn set_block(&mut self, block: Extent) -> Result<()> {
        ensure(!std::mem::replace(&mut self.has_block, true), "a function has two blocks of metadata")?;
        self.unscanned = Some(block);
        Ok(())
    }

    #[inline(never)]
    fn scan(&mut self, source: &Source<'a>, block: Extent) -> Result<()> {
        self.unscanned = None;
        self.table.scan(source.stream.enter(block).into_owned(), &mut self.work.record)?;
        self.work.reset(self.table.items.len());
        Ok(())
    }

    #[inline]
    pub(crate) fn loader<'l>(
        &'l mut self,
        cx: &'l Context,
        source: &'l Source<'a>,
        values: &'l Values<'l>,
    ) -> Result<Loader<'l, 'a>> {
        if let Some(block) = self.unscanned {
            self.scan(source, block)?;
        }
        let first = source.metadata.published.len() as u64;
        Ok(Loader { cx, source, values, first, table: &self.table, work: &mut self.work })
    }
}
