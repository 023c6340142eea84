//! Building one piece of data at a time.

use quillon_ir::Align;

use super::Lowering;
use crate::image::{Content, Fixup, PieceId, Run, SectionId};

/// Anything shorter is cheaper to copy than to describe.
const LONG_RUN: usize = 64;

/// The piece that is being built, whose runs are the image's last.
#[derive(Default)]
pub(super) struct OpenData {
    first_run: usize,
    pub(super) size: u64,
}

impl<'a> Lowering<'a> {
    pub(super) fn open_runs(&self) -> &[Run<'a>] {
        &self.image.runs[self.data.first_run..]
    }

    pub(super) fn open_data_is_zero(&self) -> bool {
        self.open_runs().iter().all(|run| match run {
            Run::Bytes(range) => self.image.bytes[range.clone()].iter().all(|&byte| byte == 0),
            Run::Borrowed(bytes) => bytes.iter().all(|&byte| byte == 0),
            Run::Zeros(_) => true,
            Run::Fixup(_) => false,
        })
    }

    #[inline]
    pub(super) fn push_bytes(&mut self, bytes: &[u8]) {
        let start = self.image.bytes.len();
        self.image.bytes.extend_from_slice(bytes);
        self.data.size += bytes.len() as u64;
        match self.image.runs[self.data.first_run..].last_mut() {
            Some(Run::Bytes(range)) => range.end += bytes.len(),
            _ => self.image.runs.push(Run::Bytes(start..start + bytes.len())),
        }
    }

    pub(super) fn push_borrowed(&mut self, bytes: &'a [u8]) {
        self.data.size += bytes.len() as u64;
        self.image.runs.push(Run::Borrowed(bytes));
    }

    pub(super) fn push_zeros(&mut self, count: u64) {
        match self.image.runs[self.data.first_run..].last_mut() {
            _ if count == 0 => return,
            Some(Run::Zeros(zeros)) => *zeros += count,
            Some(Run::Bytes(_)) if count < LONG_RUN as u64 => {
                return self.push_bytes(&[0; LONG_RUN][..count as usize]);
            }
            _ => self.image.runs.push(Run::Zeros(count)),
        }
        self.data.size += count;
    }

    pub(super) fn push_fixup(&mut self, fixup: Fixup) {
        self.data.size += u64::from(fixup.bytes);
        self.image.runs.push(Run::Fixup(fixup));
    }

    /// Makes a piece of all that was pushed since the last one.
    pub(super) fn close_data(&mut self, section: SectionId, align: Align) -> PieceId {
        let content = Content::Data(self.data.first_run..self.image.runs.len(), self.data.size);
        self.data = OpenData { first_run: self.image.runs.len(), size: 0 };
        self.add_piece(section, align, content)
    }
}

#[inline]
pub(super) fn push_unsigned(bytes: &mut Vec<u8>, value: u64) {
    match value {
        ..0x80 => bytes.push(value as u8),
        _ => bytes.extend_from_slice(gimli::leb128::write::Leb128::unsigned(value).bytes()),
    }
}

pub(super) fn push_signed(bytes: &mut Vec<u8>, value: i64) {
    bytes.extend_from_slice(gimli::leb128::write::Leb128::signed(value).bytes());
}
