//! Cuts a text into labels and statements, without comments.

use std::rc::Rc;

use super::cursor::is_name_byte;
use super::{AsmError, Result};

#[derive(Clone, Copy, Debug)]
pub(super) struct Location {
    pub line: u32,
    pub column: u32,
}

impl Location {
    pub(super) const START: Location = Location { line: 1, column: 1 };

    pub(super) fn error(self, message: impl Into<String>) -> AsmError {
        AsmError { line: self.line, column: self.column, message: message.into() }
    }

    pub(super) fn plus(self, columns: usize) -> Location {
        Location { column: self.column.saturating_add(columns as u32), ..self }
    }
}

#[derive(Clone, Debug)]
pub(super) struct Statement {
    /// Without surrounding space or a label's colon. Spaces replace comments, so that columns hold.
    pub text: String,
    pub at: Location,
    pub is_label: bool,
}

/// The length of the string or character constant that `text` starts with, if it ends on its line.
pub(super) fn quoted_len(text: &str) -> Option<usize> {
    let mut characters = text.char_indices().take_while(|&(_, c)| c != '\n');
    let (_, quote) = characters.next()?;
    loop {
        let (mut at, mut character) = characters.next()?;
        if character == '"' && quote == '"' {
            return Some(at + 1);
        }
        if character == '\\' {
            (at, character) = characters.next()?;
        }
        if quote == '\'' {
            let end = at + character.len_utf8();
            return Some(end + usize::from(text[end..].starts_with('\'')));
        }
    }
}

/// Whether `text` could name a label, perhaps once a macro's arguments are put in.
fn is_label(text: &str) -> bool {
    let text = text.trim_end();
    let plain = text.bytes().all(|byte| is_name_byte(byte) || b"\\()@".contains(&byte));
    !text.is_empty() && (plain || (text.starts_with('"') && quoted_len(text) == Some(text.len())))
}

pub(super) fn split(source: &str, start: Location) -> Result<Vec<Rc<Statement>>> {
    let mut rest = source.strip_prefix('\u{feff}').unwrap_or(source);
    let mut statements = Vec::new();
    let (mut text, mut text_start, mut at) = (String::new(), start, start);
    let mut may_be_label = true;
    loop {
        let next = rest.chars().next().unwrap_or('\n');
        let mut len = next.len_utf8().min(rest.len());
        if next == '#' || rest.starts_with("//") {
            len = rest.find('\n').unwrap_or(rest.len());
        } else if let Some(comment) = rest.strip_prefix("/*") {
            len = comment.find("*/").ok_or_else(|| at.error("the comment is never closed"))? + 4;
            text.extend(std::iter::repeat_n(' ', if text.is_empty() { 0 } else { len }));
        } else if matches!(next, '\n' | ';') || (next == ':' && may_be_label && is_label(&text)) {
            if !text.is_empty() {
                let text = std::mem::take(&mut text).trim_ascii_end().to_owned();
                statements.push(Rc::new(Statement { text, at: text_start, is_label: next == ':' }));
            }
            if rest.is_empty() {
                return Ok(statements);
            }
            may_be_label = true;
        } else if !text.is_empty() || !next.is_ascii_whitespace() {
            if matches!(next, '"' | '\'') {
                len = quoted_len(rest).ok_or_else(|| at.error("the quotation is never closed"))?;
            }
            if text.is_empty() {
                text_start = at;
            }
            may_be_label &= next != ':';
            text.push_str(&rest[..len]);
        }
        for byte in rest[..len].bytes() {
            at = if byte == b'\n' {
                Location { line: at.line.saturating_add(1), column: 1 }
            } else {
                at.plus(1)
            };
        }
        rest = &rest[len..];
    }
}
