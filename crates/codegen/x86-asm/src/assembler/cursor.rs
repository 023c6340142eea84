//! Reads the words, numbers and strings of one statement.

use super::source::{Location, Statement};
use super::{AsmError, Result};

pub(super) fn is_name_byte(byte: u8) -> bool {
    byte.is_ascii_alphanumeric() || matches!(byte, b'_' | b'.' | b'$' | 0x80..)
}

/// A place in a statement. It never rests on white space.
#[derive(Clone, Copy)]
pub(super) struct Cursor<'a> {
    statement: &'a Statement,
    rest: &'a str,
}

impl<'a> Cursor<'a> {
    pub(super) fn new(statement: &'a Statement) -> Cursor<'a> {
        Cursor { statement, rest: &statement.text }
    }

    pub(super) fn statement_start(&self) -> Location {
        self.statement.at
    }

    pub(super) fn at(&self) -> Location {
        self.statement.at.plus(self.statement.text.len() - self.rest.len())
    }

    pub(super) fn rest(&self) -> &'a str {
        self.rest
    }

    pub(super) fn peek(&self) -> Option<u8> {
        self.rest.bytes().next()
    }

    pub(super) fn is_empty(&self) -> bool {
        self.rest.is_empty()
    }

    pub(super) fn take(&mut self, len: usize) -> &'a str {
        let (taken, rest) = self.rest.split_at(len);
        self.rest = rest.trim_ascii_start();
        taken
    }

    pub(super) fn take_rest(&mut self) -> &'a str {
        self.take(self.rest.len())
    }

    /// `wanted` must treat all bytes outside ASCII alike.
    pub(super) fn take_while(&mut self, wanted: impl Fn(u8) -> bool) -> &'a str {
        self.take(self.rest.bytes().take_while(|&byte| wanted(byte)).count())
    }

    /// The next run of name characters, which may be empty.
    pub(super) fn word(&mut self) -> &'a str {
        self.take_while(is_name_byte)
    }

    /// Takes the next word if `meaning` makes something of its lower-case spelling.
    pub(super) fn keyword<T>(&mut self, meaning: impl FnOnce(&str) -> Option<T>) -> Option<T> {
        let mut ahead = *self;
        let found = meaning(&ahead.word().to_ascii_lowercase())?;
        *self = ahead;
        Some(found)
    }

    pub(super) fn eat_word(&mut self, wanted: &str) -> bool {
        self.keyword(|word| (word == wanted).then_some(())).is_some()
    }

    pub(super) fn eat(&mut self, token: &str) -> bool {
        let found = self.rest.starts_with(token);
        if found {
            self.take(token.len());
        }
        found
    }

    pub(super) fn expected(&self, what: &str) -> AsmError {
        match self.rest.chars().take(20).collect::<String>() {
            found if found.is_empty() => self.at().error(format!("expected {what}")),
            found => self.at().error(format!("expected {what}, found `{found}`")),
        }
    }

    pub(super) fn expect(&mut self, token: &str) -> Result {
        if self.eat(token) { Ok(()) } else { Err(self.expected(&format!("`{token}`"))) }
    }

    pub(super) fn end(&self) -> Result {
        if self.is_empty() { Ok(()) } else { Err(self.expected("the end of the statement")) }
    }

    /// Calls `item` for each member of the comma-separated list that fills the rest of the statement.
    pub(super) fn list(&mut self, mut item: impl FnMut(&mut Self) -> Result) -> Result {
        let mut more = !self.is_empty();
        while more {
            item(self)?;
            more = self.eat(",");
        }
        Ok(())
    }

    /// A symbol's name, plain or in quotes.
    pub(super) fn name(&mut self) -> Result<String> {
        self.name_of(is_name_byte)
    }

    /// A name in quotes, or a run of `plain` bytes.
    pub(super) fn name_of(&mut self, plain: impl Fn(u8) -> bool) -> Result<String> {
        let start = *self;
        let name = match self.peek() {
            Some(b'"') => String::from_utf8(self.string()?).map_err(|_| start.expected("a name in UTF-8"))?,
            _ => self.take_while(plain).to_owned(),
        };
        if name.is_empty() { Err(start.expected("a name")) } else { Ok(name) }
    }

    pub(super) fn string(&mut self) -> Result<Vec<u8>> {
        let mut text = self.rest.as_bytes().strip_prefix(b"\"").ok_or_else(|| self.expected("a string"))?;
        let mut bytes = Vec::new();
        while !text.starts_with(b"\"") {
            bytes.push(character(&mut text).ok_or_else(|| self.expected("a well-formed string"))?);
        }
        self.take(self.rest.len() - text.len() + 1);
        Ok(bytes)
    }

    /// `'a'` or `'a`.
    pub(super) fn character_constant(&mut self) -> Result<u8> {
        let mut text = &self.rest.as_bytes()[1..];
        let plain = text.first().is_some_and(u8::is_ascii);
        let value = character(&mut text).filter(|_| plain).ok_or_else(|| self.expected("a character"))?;
        self.take(self.rest.len() - text.len() + usize::from(text.starts_with(b"'")));
        Ok(value)
    }
}

/// Takes one byte or escape sequence from the front of `text`.
fn character(text: &mut &[u8]) -> Option<u8> {
    fn digits(text: &mut &[u8], radix: u8, most: usize) -> Option<u8> {
        let values = text.iter().take(most).map_while(|&byte| char::from(byte).to_digit(radix.into()));
        let (count, value) =
            values.fold((0, 0u8), |(count, sum), digit| (count + 1, sum.wrapping_mul(radix) | digit as u8));
        *text = &text[count..];
        (count > 0).then_some(value)
    }
    let first = *text.split_off_first()?;
    if first != b'\\' {
        return Some(first);
    }
    digits(text, 8, 3).or_else(|| match *text.split_off_first()? {
        b'x' | b'X' => digits(text, 16, usize::MAX),
        b'b' => Some(8),
        b'f' => Some(12),
        b'n' => Some(b'\n'),
        b'r' => Some(b'\r'),
        b't' => Some(b'\t'),
        b'v' => Some(11),
        other => other.is_ascii_punctuation().then_some(other),
    })
}
