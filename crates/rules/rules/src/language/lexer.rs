//! Splits text into logical lines of tokens.

#[derive(Clone, Copy, Debug)]
pub(super) struct Position {
    pub line: u32,
    pub column: u32,
}

impl Position {
    pub(super) fn mistake(self, message: impl Into<String>) -> Mistake {
        Mistake { at: self, message: message.into() }
    }
}

#[derive(Debug)]
pub(super) struct Mistake {
    pub at: Position,
    pub message: String,
}

pub(super) type Result<T> = std::result::Result<T, Mistake>;

#[derive(Clone, Copy, Debug)]
pub(super) struct Token<'a> {
    pub text: &'a str,
    pub at: Position,
}

/// A statement with its continuation lines. It has at least one token.
pub(super) struct Line<'a> {
    pub indent: u32,
    pub tokens: Vec<Token<'a>>,
    pub text: String,
}

/// Bounds the parser's recursion as well as its work.
pub(super) const MAX_TOKENS: usize = 256;

const ORDERINGS: [&str; 8] = ["<=u", "<=s", ">=u", ">=s", "<u", "<s", ">u", ">s"];
const PAIRS: [&str; 7] = ["=>", "==", "!=", "<<", ">>", "&&", "||"];

pub(super) fn lines(text: &str) -> Result<Vec<Line<'_>>> {
    let mut lines: Vec<Line> = Vec::new();
    for (text, number) in text.trim_start_matches('\u{feff}').lines().zip(1..) {
        let text = text.split_once('#').map_or(text, |(code, _)| code).trim_end();
        let tokens = tokens(text, number)?;
        let Some(&first) = tokens.first() else { continue };
        match lines.last_mut() {
            Some(last) if matches!(first.text, "=>" | "if" | "&&" | "||") => {
                last.tokens.extend(tokens);
                last.text.push(' ');
                last.text.push_str(text.trim_start());
            }
            _ => lines.push(Line { indent: first.at.column, tokens, text: text.trim_start().to_owned() }),
        }
    }
    Ok(lines)
}

fn tokens(text: &str, line: u32) -> Result<Vec<Token<'_>>> {
    let in_word = |c: char| c.is_ascii_alphanumeric() || matches!(c, '_' | '.');
    let mut tokens = Vec::new();
    let mut rest = text.trim_start();
    while let Some(first) = rest.chars().next() {
        let at = Position { line, column: (text.len() - rest.len() + 1) as u32 };
        let len = if first == '%' || in_word(first) {
            rest[1..].find(|c| !in_word(c)).map_or(rest.len(), |end| end + 1)
        } else if let Some(symbol) = PAIRS.iter().chain(&ORDERINGS).find(|symbol| rest.starts_with(**symbol))
        {
            symbol.len()
        } else if "(){}[],:=?+-*&|^~!".contains(first) {
            1
        } else if matches!(first, '<' | '>') {
            return Err(at.mistake(format!("write `{first}u` or `{first}s` to say how to compare")));
        } else {
            return Err(at.mistake(format!("unexpected character {first:?}")));
        };
        tokens.push(Token { text: &rest[..len], at });
        rest = rest[len..].trim_start();
    }
    Ok(tokens)
}

/// A position in the tokens of one statement.
#[derive(Clone)]
pub(super) struct Cursor<'t, 'a> {
    rest: &'t [Token<'a>],
    end: Position,
}

impl<'t, 'a> Cursor<'t, 'a> {
    pub(super) fn new(tokens: &'t [Token<'a>]) -> Self {
        let end = tokens.last().map_or(Position { line: 1, column: 1 }, |last| Position {
            line: last.at.line,
            column: last.at.column + last.text.len() as u32,
        });
        Self { rest: tokens, end }
    }

    /// The text of the token so far ahead; empty past the end.
    pub(super) fn ahead(&self, distance: usize) -> &'a str {
        self.rest.get(distance).map_or("", |token| token.text)
    }

    pub(super) fn peek(&self) -> &'a str {
        self.ahead(0)
    }

    pub(super) fn at(&self) -> Position {
        self.rest.first().map_or(self.end, |token| token.at)
    }

    pub(super) fn advance(&mut self) -> Token<'a> {
        let token = Token { text: self.peek(), at: self.at() };
        self.rest = self.rest.get(1..).unwrap_or_default();
        token
    }

    pub(super) fn eat(&mut self, text: &str) -> bool {
        let found = self.peek() == text;
        if found {
            self.advance();
        }
        found
    }

    pub(super) fn expect(&mut self, text: &str) -> Result<()> {
        if self.eat(text) { Ok(()) } else { Err(self.expected(&format!("`{text}`"))) }
    }

    pub(super) fn expect_end(&self) -> Result<()> {
        if self.rest.is_empty() { Ok(()) } else { Err(self.expected("the end of the line")) }
    }

    pub(super) fn expected(&self, what: &str) -> Mistake {
        match self.peek() {
            "" => self.end.mistake(format!("expected {what} before the end of the line")),
            found => self.at().mistake(format!("expected {what}, found `{found}`")),
        }
    }
}
