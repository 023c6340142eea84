//! A decoded record, and the cursor that takes its fields apart.

use quillon_ir::{Align, ApInt};

use crate::error::{Error, Result, ensure, no_such};

/// The buffer that records are decoded into. It only grows.
#[derive(Default)]
pub(crate) struct Record {
    buffer: Vec<u64>,
    len: usize,
    /// The bytes of the blob, within the stream.
    pub(super) blob: std::ops::Range<usize>,
}

impl Record {
    /// Makes the record `len` fields long, keeping those that it has.
    #[inline(always)]
    pub(super) fn resize(&mut self, len: usize) -> &mut [u64] {
        if len > self.buffer.len() {
            self.grow(len);
        }
        self.len = len;
        &mut self.buffer[..len]
    }

    #[cold]
    fn grow(&mut self, len: usize) {
        self.buffer.resize(len + 64, 0);
    }

    #[inline(always)]
    pub(crate) fn fields(&self) -> Fields<'_> {
        Fields(&self.buffer[..self.len])
    }
}

/// The fields of a record that have not been taken yet.
#[derive(Clone, Copy)]
pub(crate) struct Fields<'r>(pub(crate) &'r [u64]);

impl Fields<'_> {
    #[inline(always)]
    pub(crate) fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    #[inline(always)]
    pub(crate) fn optional(&mut self) -> Option<u64> {
        self.0.split_off_first().copied()
    }

    /// A field that older versions leave out.
    #[inline(always)]
    pub(crate) fn or_zero(&mut self) -> u64 {
        self.optional().unwrap_or(0)
    }

    #[inline(always)]
    pub(crate) fn next(&mut self) -> Result<u64> {
        self.optional().ok_or_else(too_short)
    }

    #[inline(always)]
    pub(crate) fn array<const N: usize>(&mut self) -> Result<[u64; N]> {
        let (head, rest) = self.0.split_first_chunk().ok_or_else(too_short)?;
        self.0 = rest;
        Ok(*head)
    }

    pub(crate) fn take(&mut self, count: u64) -> Result<Self> {
        usize::try_from(count)
            .ok()
            .and_then(|count| self.0.split_off(..count))
            .map(Self)
            .ok_or_else(too_short)
    }

    /// A count, then that many fields.
    pub(crate) fn counted(&mut self) -> Result<Self> {
        let count = self.next()?;
        self.take(count)
    }

    /// The fields up to a zero, which is dropped.
    pub(crate) fn zero_terminated(&mut self) -> Result<Self> {
        let text = self.take(self.0.iter().take_while(|&&field| field != 0).count() as u64)?;
        self.next().map(|_| text)
    }

    /// All the fields, each as a byte.
    pub(crate) fn bytes<B: FromIterator<u8>>(self) -> B {
        self.0.iter().map(|&field| field as u8).collect()
    }

    /// All the fields, as the words of an integer.
    pub(crate) fn wide_int(self, width: u32) -> ApInt {
        let words: smallvec::SmallVec<[u64; 2]> = self.0.iter().map(|&word| signed(word) as u64).collect();
        ApInt::from_words(width, &words)
    }

    /// A width that an integer type may have.
    pub(crate) fn int_width(&mut self) -> Result<u32> {
        match self.next()? {
            0 => Err(Error::malformed("an integer has no bits")),
            width if width <= quillon_ir::MAX_INT_BITS.into() => Ok(width as u32),
            width => Err(Error::unsupported(format_args!(
                "i{width} is wider than the limit of {} bits",
                quillon_ir::MAX_INT_BITS
            ))),
        }
    }

    /// The bounds of a half-open range.
    pub(crate) fn range(&mut self, width: u32) -> Result<(ApInt, ApInt)> {
        let word_counts = if width > 64 { self.next()? } else { 1 << 32 | 1 };
        let (low, high) = (self.take(word_counts & 0xffff_ffff)?, self.take(word_counts >> 32)?);
        ensure(!low.is_empty() && !high.is_empty(), "a range lacks a bound")?;
        Ok((low.wide_int(width), high.wide_int(width)))
    }
}

#[cold]
fn too_short() -> Error {
    Error::malformed("a record is too short")
}

/// A number that keeps its sign in the lowest bit.
#[inline]
pub(crate) fn signed(field: u64) -> i64 {
    match field {
        1 => i64::MIN,
        _ if field & 1 == 0 => (field >> 1) as i64,
        _ => -((field >> 1) as i64),
    }
}

/// An alignment, which is stored as its logarithm plus one, or as zero if there is none.
#[inline(always)]
pub(crate) fn alignment(field: u64) -> Result<Option<Align>> {
    let Some(log2) = field.checked_sub(1) else { return Ok(None) };
    let align = Align::from_log2(log2.min(u32::MAX.into()) as u32);
    align.map(Some).ok_or_else(|| no_such("alignment of 2 to the power", log2))
}
