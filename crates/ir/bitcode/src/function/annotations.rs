//! The blocks at the end of a body that give its values names and its instructions metadata.

use quillon_ir::{Attachments, Context, Function, Value};
use smallvec::SmallVec;

use super::FunctionReader;
use crate::bitstream::{Extent, Record};
use crate::codes::names;
use crate::error::{Result, ensure, lookup};
use crate::metadata::AttachmentList;

/// Recently interned lists, by a hash of their nodes. Most instructions repeat one, and so take no lock.
#[derive(Default)]
pub(super) struct AttachmentCache(Vec<(AttachmentList, Attachments)>);

impl AttachmentCache {
    const SLOTS: usize = 1024;

    #[inline]
    fn intern(&mut self, cx: &Context, list: &AttachmentList) -> Attachments {
        if self.0.is_empty() {
            self.0.resize(Self::SLOTS, Default::default());
        }
        let hash =
            list.iter().fold(0u32, |hash, (_, node)| hash.wrapping_mul(31).wrapping_add(node.as_u32()));
        let (cached, interned) = &mut self.0[hash as usize % Self::SLOTS];
        if cached != list {
            *interned = cx.intern_attachments(list);
            cached.clone_from(list);
        }
        *interned
    }
}

impl FunctionReader<'_, '_> {
    pub(super) fn read_names(
        &mut self,
        body: &mut Function,
        block: Extent,
        record: &mut Record,
    ) -> Result<()> {
        self.source.stream.for_each_record(block, record, |code, mut fields| {
            let named: Value = match code {
                names::ENTRY => self.values.get(fields.next()?)?.value,
                names::BBENTRY => self.target(&mut fields)?,
                _ => return Ok(()),
            };
            ensure(named.as_const().is_none(), "a function gives a constant a name")?;
            body.set_name(named, &fields.bytes::<SmallVec<[u8; 64]>>());
            Ok(())
        })
    }

    /// The function's own attachments come first. Those of an instruction start with its position.
    pub(super) fn read_attachments(
        &mut self,
        body: &mut Function,
        block: Extent,
        record: &mut Record,
    ) -> Result<()> {
        let (source, cx, list) = (self.source, self.cx, &mut AttachmentList::new());
        let mut block = source.stream.enter(block);
        while block.next_record(record)?.is_some() {
            let mut fields = record.fields();
            let position = if fields.0.len() % 2 == 1 { fields.optional() } else { None };
            if position.is_some() && !source.options.attachments {
                break;
            }
            source.list_attachments(fields, list, |id| {
                self.metadata.loader(cx, source, &self.values)?.get(id)
            })?;
            let Some(position) = position else {
                body.set_header_attachments(cx.intern_attachments(list));
                continue;
            };
            if let Some(inst) = lookup(&self.insts, position, "instruction")?.expand() {
                body.set_attachments(inst, self.attachment_cache.intern(cx, list));
            }
        }
        Ok(())
    }
}
