//! Appending words, numbers, names and strings.

use std::fmt::Display;
use std::io::Write;

use quillon_ir::{Context, Function};

use super::locals::LocalNames;
use super::numbering::Numbering;
use crate::spelling::is_name_byte;

pub(super) const BAD_REFERENCE: &str = "<badref>";

pub(super) struct Writer<'n, 'o> {
    pub(super) cx: &'n Context,
    pub(super) numbering: &'n Numbering<'n>,
    pub(super) out: &'o mut Vec<u8>,
    /// The function that is being written.
    pub(super) locals: Option<LocalNames<'n>>,
}

impl<'n, 'o> Writer<'n, 'o> {
    pub(super) fn new(numbering: &'n Numbering<'n>, out: &'o mut Vec<u8>) -> Self {
        Self { cx: numbering.cx, numbering, out, locals: None }
    }

    pub(super) fn enter(&mut self, body: &'n Function) {
        self.locals = Some(LocalNames::new(body));
    }

    #[inline]
    pub(super) fn put(&mut self, text: &str) -> &mut Self {
        self.out.extend_from_slice(text.as_bytes());
        self
    }

    #[inline]
    pub(super) fn put_if(&mut self, condition: bool, text: &str) -> &mut Self {
        if condition { self.put(text) } else { self }
    }

    #[inline]
    pub(super) fn number(&mut self, value: impl Into<u64>) -> &mut Self {
        write_number(self.out, value.into());
        self
    }

    pub(super) fn signed(&mut self, value: i64) -> &mut Self {
        self.put_if(value < 0, "-").number(value.unsigned_abs())
    }

    pub(super) fn display(&mut self, value: impl Display) -> &mut Self {
        write!(self.out, "{value}").expect("writing to memory does not fail");
        self
    }

    pub(super) fn string(&mut self, text: &[u8]) -> &mut Self {
        write_string(self.out, text);
        self
    }

    /// A name with its sigil, in quotes if it needs them.
    pub(super) fn name(&mut self, sigil: &str, name: &[u8]) -> &mut Self {
        write_name(self.put(sigil).out, name);
        self
    }

    #[inline]
    pub(super) fn separated<T>(
        &mut self,
        separator: &str,
        items: impl IntoIterator<Item = T>,
        mut write: impl FnMut(&mut Self, T),
    ) -> &mut Self {
        for (index, item) in items.into_iter().enumerate() {
            write(self.put_if(index != 0, separator), item);
        }
        self
    }

    #[inline]
    pub(super) fn commas<T>(
        &mut self,
        items: impl IntoIterator<Item = T>,
        write: impl FnMut(&mut Self, T),
    ) -> &mut Self {
        self.separated(", ", items, write)
    }

    pub(super) fn words(&mut self, separator: &str, words: &[&str]) -> &mut Self {
        self.separated(separator, words, |w, word| _ = w.put(word))
    }
}

#[inline]
pub(super) fn write_number(out: &mut Vec<u8>, mut value: u64) {
    let len = value.checked_ilog10().unwrap_or(0) as usize + 1;
    let end = out.len() + len;
    // A copy of fixed length is much cheaper than one of the right length.
    out.extend_from_slice(&[0; 20]);
    out.truncate(end);
    for digit in out[end - len..].iter_mut().rev() {
        *digit = b'0' + (value % 10) as u8;
        value /= 10;
    }
}

pub(super) fn write_escape(out: &mut Vec<u8>, byte: u8) {
    const DIGITS: &[u8; 16] = b"0123456789ABCDEF";
    out.extend_from_slice(&[b'\\', DIGITS[usize::from(byte >> 4)], DIGITS[usize::from(byte & 15)]]);
}

fn write_string(out: &mut Vec<u8>, text: &[u8]) {
    out.reserve(text.len() + 2);
    out.push(b'"');
    for &byte in text {
        match byte {
            b'\\' => out.extend_from_slice(b"\\\\"),
            b' '..=b'~' if byte != b'"' => out.push(byte),
            _ => write_escape(out, byte),
        }
    }
    out.push(b'"');
}

pub(super) fn write_name(out: &mut Vec<u8>, name: &[u8]) {
    let is_plain = name.first().is_some_and(|first| !first.is_ascii_digit())
        && name.iter().all(|&byte| is_name_byte(byte) && byte != b'$');
    if is_plain { out.extend_from_slice(name) } else { write_string(out, name) }
}
