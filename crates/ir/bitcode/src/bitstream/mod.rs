//! The container format: nested blocks of records, which are lists of numbers.
//!
//! Invariants:
//! - A [`Block`] lies within the buffer and within its parent, so a length that the file merely declares is
//!   compared with the bits that are left before anything is allocated for it.
//! - A child block is skipped by its declared length as soon as it is met. Reading it is optional, and may
//!   happen later and on another thread.

mod abbreviation;
mod bits;
mod items;
mod record;

use std::borrow::Cow;

use abbreviation::{Abbreviation, Scalar, Tail};
pub(crate) use abbreviation::{Expected, MAX_EXPECTED};
pub(crate) use bits::Bits;
use bits::{PEEK_BITS, short_vbr6};
pub use items::{Item, items};
pub(crate) use record::{Fields, Record, alignment, signed};

use crate::error::{Error, Result, ensure, lookup};

const END_BLOCK: u64 = 0;
const ENTER_BLOCK: u64 = 1;
const DEFINE_ABBREVIATION: u64 = 2;
const UNABBREVIATED: u64 = 3;
const FIRST_ABBREVIATION: u64 = 4;
/// The record of a block-info block that says which kind of block the next abbreviations are for.
const SET_BLOCK_ID: u64 = 1;
/// For one block. LLVM defines about twenty.
const MAX_ABBREVIATIONS: usize = 256;
/// Abbreviations for later kinds of block are dropped: no such block is ever entered.
const BLOCK_KINDS: usize = 32;

/// Where a block is.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Extent {
    pub(crate) id: u64,
    start: usize,
    end: usize,
    id_width: u32,
}

impl Extent {
    /// Reads the header of a block that must end by `limit`, and moves past the block.
    fn read(bits: &mut Bits, limit: usize) -> Result<Self> {
        let (id, id_width) = (bits.vbr(8)?, bits.vbr(4)?);
        bits.align_to_word();
        let words = bits.fixed(32);
        let start = bits.position;
        ensure(start as u64 + words * 32 <= limit as u64, "the file is truncated, or a block is too long")?;
        ensure((2..=32).contains(&id_width), "a block has an impossible abbreviation width")?;
        bits.position += words as usize * 32;
        Ok(Self { id, start, end: bits.position, id_width: id_width as u32 })
    }

    pub(crate) fn byte_len(&self) -> usize {
        (self.end - self.start) / 8
    }
}

/// A buffer of bitcode, and the abbreviations that each kind of block starts with.
pub(crate) struct Stream<'a> {
    bytes: &'a [u8],
    inherited: [Vec<Abbreviation>; BLOCK_KINDS],
}

impl<'a> Stream<'a> {
    pub(crate) fn new(bytes: &'a [u8]) -> Self {
        Self { bytes, inherited: Default::default() }
    }

    /// The outermost blocks, after the magic number and up to the first thing that is not a block.
    pub(crate) fn top_level(&self) -> impl Iterator<Item = Result<Extent>> + use<'a> {
        let (mut bits, limit) = (Bits::new(self.bytes), self.bytes.len() * 8);
        bits.position = 32;
        std::iter::from_fn(move || (bits.fixed(2) == ENTER_BLOCK).then(|| Extent::read(&mut bits, limit)))
    }

    #[inline]
    pub(crate) fn enter(&self, extent: Extent) -> Block<'a, '_> {
        let mut bits = Bits::new(self.bytes);
        bits.position = extent.start;
        let inherited = lookup(&self.inherited, extent.id, "block").map_or(&[][..], Vec::as_slice);
        Block { bits, end: extent.end, id_width: extent.id_width, abbreviations: Cow::Borrowed(inherited) }
    }

    /// The abbreviations that each block of a kind starts with, and their numbers.
    pub(crate) fn inherited(&self, kind: u64) -> impl Iterator<Item = (u64, &Abbreviation)> {
        (FIRST_ABBREVIATION..).zip(&self.inherited[kind as usize])
    }

    /// Calls `visit` with the code and the fields of each record of a block, skipping any child blocks.
    pub(crate) fn for_each_record(
        &self,
        extent: Extent,
        record: &mut Record,
        mut visit: impl FnMut(u64, Fields) -> Result<()>,
    ) -> Result<()> {
        let mut block = self.enter(extent);
        while let Some(code) = block.next_record(record)? {
            visit(code, record.fields())?;
        }
        Ok(())
    }

    /// Takes in the abbreviations of a block-info block.
    pub(crate) fn read_block_info(&mut self, extent: Extent, record: &mut Record) -> Result<()> {
        let mut block = self.enter(extent).into_owned();
        let mut target = None;
        loop {
            match block.bits.fixed(block.id_width) {
                END_BLOCK => return block.finish(),
                DEFINE_ABBREVIATION => {
                    let abbreviation = Abbreviation::read(&mut block.bits)?;
                    let kind = target.ok_or_else(|| Error::malformed("an abbreviation is for no block"))?;
                    if kind < BLOCK_KINDS as u64 {
                        add_abbreviation(&mut self.inherited[kind as usize], abbreviation)?;
                    }
                }
                id => {
                    if block.read(Layout(id), record)? == SET_BLOCK_ID {
                        target = Some(record.fields().next()?);
                    }
                }
            }
        }
    }
}

fn add_abbreviation(list: &mut Vec<Abbreviation>, abbreviation: Abbreviation) -> Result<()> {
    ensure(list.len() < MAX_ABBREVIATIONS, "a block has too many abbreviations")?;
    list.push(abbreviation);
    Ok(())
}

/// How the record that comes next is encoded.
#[derive(Clone, Copy)]
pub(crate) struct Layout(u64);

/// The next thing in a block.
pub(crate) enum Entry {
    /// A record, which must be read before anything else.
    Record(Layout),
    /// A child block, which has been skipped.
    Child(Extent),
    End,
}

/// A position within one block.
pub(crate) struct Block<'a, 's> {
    bits: Bits<'a>,
    end: usize,
    id_width: u32,
    abbreviations: Cow<'s, [Abbreviation]>,
}

impl<'a> Block<'a, '_> {
    /// The same position, without borrowing the [`Stream`].
    pub(crate) fn into_owned(self) -> Block<'a, 'static> {
        let Self { bits, end, id_width, abbreviations } = self;
        Block { bits, end, id_width, abbreviations: Cow::Owned(abbreviations.into_owned()) }
    }

    /// Another position in this block, which knows the abbreviations that have been met so far.
    #[inline]
    pub(crate) fn at(&self, position: usize) -> Block<'a, '_> {
        let mut bits = self.bits;
        bits.position = position.min(self.end);
        Block {
            bits,
            end: self.end,
            id_width: self.id_width,
            abbreviations: Cow::Borrowed(&self.abbreviations),
        }
    }

    /// In bits, from the start of the stream.
    pub(crate) fn position(&self) -> usize {
        self.bits.position
    }

    /// Where the record starts that [`Block::advance`] has just found.
    pub(crate) fn record_position(&self) -> usize {
        self.bits.position - self.id_width as usize
    }

    pub(crate) fn seek(&mut self, position: usize) {
        self.bits.position = position.min(self.end);
    }

    /// The number of the abbreviation that comes next, and the bits after it.
    #[inline(always)]
    pub(crate) fn peek(&self) -> (u64, u64) {
        let word = self.bits.peek();
        (word & ((1 << self.id_width) - 1), word >> self.id_width)
    }

    /// Moves past a record whose layout is as expected and whose bits [`Block::peek`] has given.
    /// If they are not all there, or a number is unusually long, it stays unread.
    #[inline(always)]
    pub(crate) fn read_expected<const N: usize>(
        &mut self,
        mut word: u64,
        expected: [Expected; N],
        widths: [u8; MAX_EXPECTED],
    ) -> Option<[u64; N]> {
        let (mut fields, mut used) = ([0; N], self.id_width);
        for index in 0..N {
            let length;
            (fields[index], length) = match expected[index] {
                Expected::Fixed => (word & ((1 << widths[index]) - 1), widths[index].into()),
                Expected::Vbr4 => (word & 8 == 0).then_some((word & 7, 4))?,
                Expected::Vbr6 => short_vbr6(word)?,
            };
            word >>= length;
            used += length;
        }
        let end = self.bits.position + used as usize;
        (used <= PEEK_BITS && end <= self.end).then(|| {
            self.bits.position = end;
            fields
        })
    }

    #[inline(always)]
    pub(crate) fn advance(&mut self) -> Result<Entry> {
        loop {
            match self.bits.fixed(self.id_width) {
                END_BLOCK => return self.finish().map(|()| Entry::End),
                ENTER_BLOCK => return Extent::read(&mut self.bits, self.end).map(Entry::Child),
                DEFINE_ABBREVIATION => self.define_abbreviation()?,
                id => return Ok(Entry::Record(Layout(id))),
            }
        }
    }

    #[inline(never)]
    fn define_abbreviation(&mut self) -> Result<()> {
        add_abbreviation(self.abbreviations.to_mut(), Abbreviation::read(&mut self.bits)?)
    }

    fn finish(&mut self) -> Result<()> {
        self.bits.align_to_word();
        ensure(self.bits.position == self.end, "a block does not end where its header says")
    }

    /// Moves to the next record, skipping any child blocks.
    #[inline(always)]
    pub(crate) fn next_layout(&mut self) -> Result<Option<Layout>> {
        loop {
            match self.advance()? {
                Entry::Record(layout) => return Ok(Some(layout)),
                Entry::Child(_) => {}
                Entry::End => return Ok(None),
            }
        }
    }

    /// Moves to the record that starts exactly here, if one does.
    #[inline]
    pub(crate) fn layout_here(&mut self) -> Option<Layout> {
        Some(self.bits.fixed(self.id_width)).filter(|&id| id >= UNABBREVIATED).map(Layout)
    }

    /// Reads the next record and returns its code, skipping any child blocks.
    pub(crate) fn next_record(&mut self, record: &mut Record) -> Result<Option<u64>> {
        self.next_layout()?.map(|layout| self.read(layout, record)).transpose()
    }

    #[inline(always)]
    fn abbreviation(&self, layout: Layout) -> Result<&Abbreviation> {
        lookup(&self.abbreviations, layout.0.wrapping_sub(FIRST_ABBREVIATION), "abbreviation")
    }

    /// Reads the length of a list whose elements take at least `width` bits.
    #[inline(always)]
    fn length(&self, bits: &mut Bits, width: u32) -> Result<usize> {
        let length = bits.vbr(6)?;
        let room = self.end.saturating_sub(bits.position) as u64;
        ensure(length <= room && length * u64::from(width) <= room, "a record is longer than its block")?;
        Ok(length as usize)
    }

    /// The code of the record that comes next, which is left unread.
    #[inline]
    pub(crate) fn peek_code(&self, layout: Layout) -> Result<u64> {
        let mut bits = self.bits;
        if layout.0 == UNABBREVIATED { bits.vbr(6) } else { self.abbreviation(layout)?.code.read(&mut bits) }
    }

    /// Reads a record and returns its code.
    pub(crate) fn read(&mut self, layout: Layout, record: &mut Record) -> Result<u64> {
        self.read_inline(layout, record)
    }

    /// [`Block::read`], for the loop over instructions.
    #[inline(always)]
    pub(crate) fn read_inline(&mut self, layout: Layout, record: &mut Record) -> Result<u64> {
        // A copy can live in registers.
        let mut bits = self.bits;
        let code;
        if layout.0 == UNABBREVIATED {
            code = bits.vbr(6)?;
            let length = self.length(&mut bits, 6)?;
            bits.vbr6_run(record.resize(length))?;
        } else {
            let abbreviation = self.abbreviation(layout)?;
            let fields = &*abbreviation.fields;
            code = abbreviation.code.read(&mut bits)?;
            Scalar::read_all(fields, &mut bits, record.resize(fields.len()))?;
            match &abbreviation.tail {
                Tail::None => {}
                Tail::Array(element) => {
                    let length = self.length(&mut bits, element.width())?;
                    let slots = &mut record.resize(fields.len() + length)[fields.len()..];
                    if element.is_vbr6() {
                        bits.vbr6_run(slots)?;
                    } else {
                        for slot in slots {
                            *slot = element.read(&mut bits)?;
                        }
                    }
                }
                Tail::Blob => {
                    let length = self.length(&mut bits, 8)?;
                    bits.align_to_word();
                    record.blob = bits.position / 8..bits.position / 8 + length;
                    bits.position += length * 8;
                    bits.align_to_word();
                }
            }
        }
        self.bits.position = bits.position;
        ensure(bits.position <= self.end, "a record is longer than its block")?;
        Ok(code)
    }

    /// Reads a record whose fields are all bytes, in an eighth of the memory where its layout allows.
    pub(crate) fn read_bytes(&mut self, layout: Layout, record: &mut Record) -> Result<Vec<u8>> {
        if layout.0 != UNABBREVIATED
            && let Abbreviation { code, fields, tail: Tail::Array(element) } = self.abbreviation(layout)?
            && fields.is_empty()
            && element.is_byte()
        {
            let mut bits = self.bits;
            code.read(&mut bits)?;
            let length = self.length(&mut bits, element.width())?;
            // The caller may add a terminating zero.
            let mut bytes = Vec::with_capacity(length + 1);
            for _ in 0..length {
                bytes.push(element.read(&mut bits)? as u8);
            }
            self.bits = bits;
            return Ok(bytes);
        }
        self.read(layout, record)?;
        Ok(record.fields().bytes())
    }

    /// Reads a record that ends in a blob, and returns the blob.
    pub(crate) fn read_blob(&mut self, layout: Layout, record: &mut Record) -> Result<&'a [u8]> {
        record.blob = 0..0;
        self.read(layout, record)?;
        Ok(&self.bits.bytes()[record.blob.clone()])
    }
}
