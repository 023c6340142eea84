//! Tokens, recognised where they are expected and never stored.

use std::borrow::Cow;
use std::fmt::Display;
use std::ops::Range;

use memchr::{memchr, memchr2, memchr3, memmem};
use quillon_ir::{Align, ReadError, Str};

use super::symbols::Name;
use super::{Parsed, Parser};
use crate::spelling::{Words, is_name_byte, meaning};

/// The most bytes of the input that a message quotes.
const MAX_QUOTED: usize = 60;

impl<'a> Parser<'a, '_> {
    /// The byte at an offset; zero past the end.
    #[inline(always)]
    pub(super) fn byte(&self, at: usize) -> u8 {
        self.bytes.get(at).copied().unwrap_or(0)
    }

    #[inline(always)]
    pub(super) fn peek(&self) -> u8 {
        self.byte(self.at)
    }

    #[inline(always)]
    pub(super) fn rest(&self) -> &'a [u8] {
        self.bytes.get(self.at..).unwrap_or_default()
    }

    /// Moves to the first token at or after an offset.
    #[inline(always)]
    pub(super) fn seek(&mut self, mut at: usize) {
        let mut next = self.byte(at);
        if next == b' ' {
            at += 1;
            next = self.byte(at);
        }
        self.at = if next <= b' ' || next == b';' || next == b'/' { self.after_trivia(at) } else { at };
    }

    fn after_trivia(&self, mut at: usize) -> usize {
        if let Some([b'\n', b' ', b' ', b'%' | b'a'..=b'z']) = self.bytes.get(at..at + 4) {
            return at + 3;
        }
        loop {
            match self.byte(at) {
                b' ' | b'\n' | b'\r' | b'\t' => at += 1,
                b';' | b'/' => match self.comment_end(at) {
                    Some(end) => at = end,
                    None => return at,
                },
                _ => return at,
            }
        }
    }

    /// The end of the comment that starts at an offset, if one does.
    #[inline(never)]
    fn comment_end(&self, at: usize) -> Option<usize> {
        match &self.bytes[at..] {
            rest @ [b';', ..] => Some(at + memchr2(b'\n', b'\r', rest).unwrap_or(rest.len())),
            // An unclosed comment takes the rest of the file, so that the search is never repeated.
            [b'/', b'*', rest @ ..] => {
                Some(memmem::find(rest, b"*/").map_or(self.bytes.len() + 1, |len| at + len + 4))
            }
            _ => None,
        }
    }

    #[inline(always)]
    pub(super) fn advance(&mut self, len: usize) {
        self.seek(self.at + len);
    }

    #[inline(always)]
    pub(super) fn eat(&mut self, byte: u8) -> bool {
        let found = self.peek() == byte;
        if found {
            self.advance(1);
        }
        found
    }

    #[inline(always)]
    pub(super) fn expect(&mut self, byte: u8) -> Parsed<()> {
        if self.eat(byte) { Ok(()) } else { Err(self.expected_byte(byte)) }
    }

    /// Inlined, so that the comparison is of a constant length and needs no call.
    #[inline(always)]
    pub(super) fn at_text(&self, text: &str) -> bool {
        self.bytes.get(self.at..self.at + text.len()).is_some_and(|here| here == text.as_bytes())
    }

    /// Takes text that is known to end a token.
    #[inline(always)]
    pub(super) fn eat_text(&mut self, text: &str) -> bool {
        let found = self.at_text(text);
        if found {
            self.advance(text.len());
        }
        found
    }

    #[inline(always)]
    pub(super) fn name_end(&self, mut at: usize) -> usize {
        while is_name_byte(self.byte(at)) {
            at += 1;
        }
        at
    }

    /// The word here, not yet taken; empty if there is none or it is a label.
    #[inline(always)]
    pub(super) fn word(&self) -> &'a [u8] {
        let end = self.name_end(self.at);
        if self.byte(end) == b':' { &[] } else { self.bytes.get(self.at..end).unwrap_or_default() }
    }

    #[inline(always)]
    pub(super) fn at_word(&self, word: &str) -> bool {
        self.at_text(word) && {
            let next = self.byte(self.at + word.len());
            !is_name_byte(next) && next != b':'
        }
    }

    #[inline(always)]
    pub(super) fn eat_word(&mut self, word: &str) -> bool {
        let found = self.at_word(word);
        if found {
            self.advance(word.len());
        }
        found
    }

    #[inline(always)]
    pub(super) fn expect_word(&mut self, word: &str) -> Parsed<()> {
        if self.eat_word(word) { Ok(()) } else { Err(self.expected(format_args!("`{word}`"))) }
    }

    /// Takes the word here if `lookup` knows it.
    #[inline]
    pub(super) fn keyword<T>(&mut self, lookup: impl FnOnce(&[u8]) -> Option<T>) -> Option<T> {
        let word = self.word();
        let found = if word.is_empty() { None } else { lookup(word) }?;
        self.advance(word.len());
        Some(found)
    }

    #[inline]
    pub(super) fn expect_keyword<T>(
        &mut self,
        what: &str,
        lookup: impl FnOnce(&[u8]) -> Option<T>,
    ) -> Parsed<T> {
        self.keyword(lookup).ok_or_else(|| self.expected(what))
    }

    pub(super) fn one_of<T: Copy>(&mut self, what: &str, words: Words<T>) -> Parsed<T> {
        self.expect_keyword(what, |word| meaning(words, word))
    }

    /// Takes `name:`, as fields have it.
    #[inline]
    pub(super) fn field_name(&mut self) -> Option<&'a [u8]> {
        let (start, end) = (self.at, self.name_end(self.at));
        (self.byte(end) == b':').then(|| {
            self.seek(end + 1);
            &self.bytes[start..end]
        })
    }

    /// The value and the end of up to 19 digits, if no more follow.
    #[inline(always)]
    pub(super) fn digits(&self, start: usize) -> Option<(u64, usize)> {
        let (mut value, mut at) = (0u64, start);
        while let digit @ 0..=9 = self.byte(at).wrapping_sub(b'0') {
            value = value.wrapping_mul(10).wrapping_add(digit.into());
            at += 1;
        }
        (1..=19).contains(&(at - start)).then_some((value, at))
    }

    /// An unsigned number that fits in `T`.
    #[inline]
    pub(super) fn number<T: TryFrom<u64> + TryFrom<i128>>(&mut self) -> Parsed<T> {
        match self.digits(self.at).and_then(|(value, end)| Some((T::try_from(value).ok()?, end))) {
            Some((value, end)) => {
                self.seek(end);
                Ok(value)
            }
            None => self.any_number(),
        }
    }

    /// A number, perhaps negative, that fits in `T`.
    #[cold]
    pub(super) fn any_number<T: TryFrom<i128>>(&mut self) -> Parsed<T> {
        let word = self.word();
        let text = str::from_utf8(word).unwrap_or_default();
        let value = match text.strip_prefix("u0x") {
            Some(digits) => i128::from_str_radix(digits, 16),
            None => text.parse(),
        };
        match value.ok().and_then(|value| T::try_from(value).ok()) {
            Some(value) => {
                self.advance(word.len());
                Ok(value)
            }
            None if matches!(word, [b'0'..=b'9' | b'-', ..]) => {
                Err(self.error(self.at, "the number is out of range"))
            }
            None => Err(self.expected("a number")),
        }
    }

    #[inline]
    pub(super) fn alignment(&mut self) -> Parsed<Align> {
        let at = self.at;
        Align::new(self.number()?)
            .ok_or_else(|| self.error(at, "an alignment is a power of two, at most 2^32"))
    }

    /// What `parse` reads between parentheses.
    pub(super) fn in_parens<T>(&mut self, parse: impl FnOnce(&mut Self) -> Parsed<T>) -> Parsed<T> {
        self.expect(b'(')?;
        let inner = parse(self)?;
        self.expect(b')')?;
        Ok(inner)
    }

    /// Steps through a list with commas, whose opening bracket was taken. Returns whether an item follows.
    #[inline(always)]
    pub(super) fn next_item(&mut self, first: &mut bool, close: u8) -> Parsed<bool> {
        if self.eat(close) {
            return Ok(false);
        }
        if !std::mem::take(first) && !self.eat(b',') {
            return Err(self.expected(format_args!("`,` or `{}`", char::from(close))));
        }
        Ok(true)
    }

    /// Calls `item` for each item of a list with commas between two brackets.
    #[inline]
    pub(super) fn list(
        &mut self,
        open: u8,
        close: u8,
        mut item: impl FnMut(&mut Self) -> Parsed<()>,
    ) -> Parsed<()> {
        self.expect(open)?;
        let mut first = true;
        while self.next_item(&mut first, close)? {
            item(self)?;
        }
        Ok(())
    }

    /// The offset just past the string that opens at `quote`.
    #[inline]
    pub(super) fn string_end(&self, quote: usize) -> Parsed<usize> {
        let len = memchr(b'"', &self.bytes[quote + 1..]);
        len.map(|len| quote + len + 2).ok_or_else(|| self.error(quote, "the string is not closed"))
    }

    pub(super) fn string(&mut self) -> Parsed<Cow<'a, [u8]>> {
        if self.peek() != b'"' {
            return Err(self.expected("a string"));
        }
        let (start, end) = (self.at, self.string_end(self.at)?);
        self.seek(end);
        Ok(unescape(&self.bytes[start + 1..end - 1]))
    }

    pub(super) fn interned_string(&mut self) -> Parsed<Str> {
        Ok(self.cx.intern_str(&self.string()?))
    }

    /// A name or a number that starts with `sigil`.
    #[inline(always)]
    pub(super) fn name(&mut self, sigil: u8) -> Parsed<Name<'a>> {
        if self.peek() != sigil {
            return Err(self.expected_name(sigil));
        }
        if let Some((number, end)) = self.digits(self.at + 1)
            && let Ok(number) = u32::try_from(number)
        {
            self.seek(end);
            return Ok(Name::Number(number));
        }
        self.text_name().map(Name::Text)
    }

    /// The name after the sigil here.
    pub(super) fn text_name(&mut self) -> Parsed<Cow<'a, [u8]>> {
        let (sigil, start) = (self.at, self.at + 1);
        match self.byte(start) {
            b'"' => {
                self.at = start;
                let name = self.string()?;
                if name.is_empty() || memchr(0, &name).is_some() {
                    return Err(self.error(sigil, "a name may not be empty or contain a zero byte"));
                }
                Ok(name)
            }
            b'0'..=b'9' => Err(self.error(sigil, "the number is out of range")),
            first if is_name_byte(first) => {
                let end = self.name_end(start + whole_name_chunks(&self.bytes[start..]));
                self.seek(end);
                Ok(Cow::Borrowed(&self.bytes[start..end]))
            }
            _ => Err(self.expected_name(self.peek())),
        }
    }

    /// Steps over the brackets that open here, at the speed of `memchr`. Returns the offset just past them.
    pub(super) fn skip_brackets(&mut self, open: u8, close: u8) -> Parsed<usize> {
        if self.peek() != open {
            return Err(self.expected_byte(open));
        }
        let (mut at, mut depth) = (self.at + 1, 1usize);
        'search: while depth != 0 {
            let Some(found) = self.bytes.get(at..).and_then(|rest| memchr3(open, close, b'"', rest)) else {
                return Err(self.error(self.at, format_args!("this `{}` is not closed", char::from(open))));
            };
            let found = at + found;
            // What was found counts only if no comment before it covers it.
            while let Some(offset) = memchr2(b';', b'/', &self.bytes[at..found]) {
                at = self.comment_end(at + offset).unwrap_or(at + offset + 1);
                if at > found {
                    continue 'search;
                }
            }
            at = found + 1;
            match self.bytes[found] {
                b'"' => at = self.string_end(found)?,
                byte if byte == open => depth += 1,
                _ => depth -= 1,
            }
        }
        self.seek(at);
        Ok(at)
    }

    /// The extent of the token that starts at an offset.
    pub(super) fn token_at(&self, start: usize) -> Range<usize> {
        let start = start.min(self.bytes.len());
        let text = start + usize::from(matches!(self.byte(start), b'%' | b'@' | b'!' | b'#' | b'$' | b'^'));
        let end = match self.byte(text) {
            b'"' => memchr(b'"', &self.bytes[text + 1..]).map_or(text + 1, |len| text + len + 2),
            0x80.. => {
                text + 1 + self.bytes[text + 1..].iter().take(3).take_while(|&&b| b & 0xc0 == 0x80).count()
            }
            _ => self.name_end(text).max(start + 1),
        };
        start..end.min(self.bytes.len())
    }

    /// The token at an offset, for a message.
    pub(super) fn quote(&self, at: usize) -> String {
        let token = &self.bytes[self.token_at(at)];
        let shown =
            String::from_utf8_lossy(&token[..token.len().min(MAX_QUOTED)]).replace(char::is_control, "?");
        format!("`{shown}{}`", if token.len() > MAX_QUOTED { "..." } else { "" })
    }

    /// An error about the token at an offset.
    #[cold]
    pub(super) fn error(&self, at: usize, message: impl Display) -> Box<ReadError> {
        Box::new(ReadError { message: message.to_string(), span: Some(self.token_at(at)) })
    }

    /// An error whose message starts with the token at an offset.
    #[cold]
    pub(super) fn token_error(&self, at: usize, complaint: impl Display) -> Box<ReadError> {
        self.error(at, format_args!("{} {complaint}", self.quote(at)))
    }

    #[cold]
    pub(super) fn expected(&self, what: impl Display) -> Box<ReadError> {
        let found = match self.at.cmp(&self.bytes.len()) {
            std::cmp::Ordering::Less => self.quote(self.at),
            std::cmp::Ordering::Equal => "the end of the file".to_owned(),
            std::cmp::Ordering::Greater => "the end of the file, inside a comment".to_owned(),
        };
        self.error(self.at, format_args!("expected {what}, found {found}"))
    }

    #[cold]
    fn expected_byte(&self, byte: u8) -> Box<ReadError> {
        self.expected(format_args!("`{}`", char::from(byte)))
    }

    #[cold]
    fn expected_name(&self, sigil: u8) -> Box<ReadError> {
        self.expected(format_args!("a name that starts with `{}`", char::from(sigil)))
    }
}

/// The length of the leading chunks that are all letters, digits and `_`. Mangled names are long, and this
/// form compiles to vector code.
#[inline]
fn whole_name_chunks(text: &[u8]) -> usize {
    const CHUNK: usize = 16;
    let is_plain =
        |byte: u8| ((byte | 0x20).wrapping_sub(b'a') < 26) | (byte.wrapping_sub(b'0') < 10) | (byte == b'_');
    let is_whole = |chunk: &&[u8; CHUNK]| chunk.iter().fold(true, |all, &byte| all & is_plain(byte));
    CHUNK * text.as_chunks().0.iter().take_while(is_whole).count()
}

/// Resolves `\\` and `\XX`. Any other backslash stands for itself.
pub(super) fn unescape(mut text: &[u8]) -> Cow<'_, [u8]> {
    if memchr(b'\\', text).is_none() {
        return Cow::Borrowed(text);
    }
    let hex = |digit: &u8| char::from(*digit).to_digit(16);
    let mut bytes = Vec::with_capacity(text.len());
    while let [first, after @ ..] = text {
        let (byte, rest) = match text {
            [b'\\', b'\\', rest @ ..] => (b'\\', rest),
            [b'\\', high, low, rest @ ..] => match hex(high).zip(hex(low)) {
                Some((high, low)) => ((high << 4 | low) as u8, rest),
                None => (b'\\', after),
            },
            _ => (*first, after),
        };
        bytes.push(byte);
        text = rest;
    }
    Cow::Owned(bytes)
}
