//! Where each piece of metadata of one block is, found without decoding it.

use crate::bitstream::{Bits, Block, Fields, Record};
use crate::codes::metadata as code;
use crate::error::{Error, Result, ensure, no_such};

#[derive(Clone, Copy)]
pub(super) enum Item<'a> {
    String(&'a [u8]),
    /// The position of a record.
    Record(usize),
}

#[derive(Default)]
pub(super) struct Table<'a> {
    /// The block, read to its end so that it knows all its abbreviations.
    block: Option<Block<'a, 'static>>,
    pub(super) items: Vec<Item<'a>>,
    /// The positions of the records that have no number: named metadata, and the attachments of globals.
    pub(super) roots: Vec<usize>,
}

impl<'a> Table<'a> {
    pub(super) fn clear(&mut self) {
        self.block = None;
        self.items.clear();
        self.roots.clear();
    }

    pub(super) fn scan(&mut self, mut block: Block<'a, 'static>, record: &mut Record) -> Result<()> {
        if self.block.is_some() {
            return Err(Error::unsupported("metadata that is split over several blocks"));
        }
        while let Some(layout) = block.next_layout()? {
            let position = block.record_position();
            if block.peek_code(layout)? == code::STRINGS {
                let blob = block.read_blob(layout, record)?;
                self.add_strings(record.fields(), blob)?;
                continue;
            }
            match block.read(layout, record)? {
                code::INDEX_OFFSET => self.use_index(&mut block, record)?,
                code::NAME | code::NAMED_NODE | code::GLOBAL_DECL_ATTACHMENT => self.roots.push(position),
                _ => self.items.push(Item::Record(position)),
            }
        }
        self.block = Some(block);
        Ok(())
    }

    /// The blob holds all the lengths, then all the text.
    fn add_strings(&mut self, mut fields: Fields, blob: &'a [u8]) -> Result<()> {
        let bad = || Error::malformed("the metadata strings do not fit their record");
        let [count, offset] = fields.array()?;
        let (lengths, mut text) =
            usize::try_from(offset).ok().and_then(|at| blob.split_at_checked(at)).ok_or_else(bad)?;
        let mut lengths = Bits::new(lengths);
        for _ in 0..count {
            let length = usize::try_from(lengths.vbr(6)?).ok().filter(|_| !lengths.is_past_end());
            self.items
                .push(Item::String(length.and_then(|length| text.split_off(..length)).ok_or_else(bad)?));
        }
        Ok(())
    }

    /// Jumps over the numbered records to the index, which has the distance from each to the next.
    fn use_index(&mut self, block: &mut Block, record: &mut Record) -> Result<()> {
        let [low, high] = record.fields().array()?;
        let advance = |from: usize, by: u64| from.saturating_add(usize::try_from(by).unwrap_or(usize::MAX));
        let mut position = block.position();
        block.seek(advance(position, low | high << 32));
        ensure(
            block.next_record(record)? == Some(code::INDEX),
            "the metadata index is not where it should be",
        )?;
        self.items.extend(record.fields().0.iter().map(|&distance| {
            position = advance(position, distance);
            Item::Record(position)
        }));
        Ok(())
    }

    /// The code of the record at a position; the record itself is read only if `wanted` accepts that.
    pub(super) fn read_if(
        &self,
        position: usize,
        record: &mut Record,
        wanted: impl FnOnce(u64) -> bool,
    ) -> Result<u64> {
        let missing = || no_such("metadata record at bit", position as u64);
        let mut block = self.block.as_ref().ok_or_else(missing)?.at(position);
        let layout = block.layout_here().ok_or_else(missing)?;
        let code = block.peek_code(layout)?;
        if wanted(code) { block.read(layout, record) } else { Ok(code) }
    }

    pub(super) fn read(&self, position: usize, record: &mut Record) -> Result<u64> {
        self.read_if(position, record, |_| true)
    }
}
