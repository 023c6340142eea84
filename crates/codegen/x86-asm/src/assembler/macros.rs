//! Where the next statement comes from: macros, repetitions and conditionals.

use std::rc::Rc;
use std::sync::Arc;

use super::cursor::{Cursor, is_name_byte};
use super::source::{Location, Statement, quoted_len, split};
use super::{Assembler, Result};

/// How deep macros and repetitions may nest.
const MAX_NESTING: usize = 256;

#[derive(Debug, Default)]
struct Parameter {
    name: String,
    default: String,
    required: bool,
    takes_rest: bool,
}

#[derive(Debug)]
pub(super) struct Macro {
    parameters: Vec<Parameter>,
    body: Vec<Statement>,
}

struct Frame {
    statements: std::vec::IntoIter<Rc<Statement>>,
    /// For a macro, how many conditionals were open when it was entered.
    macro_entry: Option<usize>,
}

#[derive(Clone, Copy, PartialEq)]
enum Branch {
    Taken,
    NotYet,
    Past,
}

pub(super) struct Input {
    frames: Vec<Frame>,
    conditionals: Vec<(Branch, Location)>,
    /// The value of `\@`.
    expansions: usize,
}

impl Input {
    pub(super) fn new(statements: Vec<Rc<Statement>>) -> Input {
        let frames = vec![Frame { statements: statements.into_iter(), macro_entry: None }];
        Input { frames, conditionals: Vec::new(), expansions: 0 }
    }

    pub(super) fn next(&mut self) -> Option<Rc<Statement>> {
        loop {
            match self.frames.last_mut()?.statements.next() {
                None => self.frames.pop(),
                statement => return statement,
            };
        }
    }

    pub(super) fn is_skipping(&self) -> bool {
        self.conditionals.last().is_some_and(|&(branch, _)| branch != Branch::Taken)
    }

    pub(super) fn finish(&self) -> Result {
        self.conditionals.last().map_or(Ok(()), |(_, at)| Err(at.error("the conditional has no `.endif`")))
    }

    fn enter(&mut self, statements: Vec<Rc<Statement>>, is_macro: bool, at: Location) -> Result {
        if self.frames.len() > MAX_NESTING {
            return Err(at.error(format!("macros nest more than {MAX_NESTING} deep")));
        }
        let macro_entry = is_macro.then_some(self.conditionals.len());
        self.frames.push(Frame { statements: statements.into_iter(), macro_entry });
        Ok(())
    }

    fn exit_macro(&mut self, at: Location) -> Result {
        while let Some(frame) = self.frames.pop() {
            if let Some(open) = frame.macro_entry {
                self.conditionals.truncate(open);
                return Ok(());
            }
        }
        Err(at.error("`.exitm` is outside a macro"))
    }
}

fn unquoted(text: &str) -> &str {
    let text = text.trim_ascii();
    let whole = text.starts_with('"') && quoted_len(text) == Some(text.len());
    if whole { &text[1..text.len() - 1] } else { text }
}

/// One argument of a macro, and its separator: a comma, or a space with no operator beside it.
fn argument<'a>(cursor: &mut Cursor<'a>) -> &'a str {
    const OPERATORS: [char; 10] = ['+', '-', '*', '/', '&', '|', '^', '<', '>', '='];
    let text = cursor.rest();
    let (mut len, mut depth) = (0, 0usize);
    while let Some(next) = text[len..].chars().next() {
        let mut step = next.len_utf8();
        match next {
            '"' | '\'' => step = quoted_len(&text[len..]).unwrap_or(step),
            '(' | '[' => depth += 1,
            ')' | ']' => depth = depth.saturating_sub(1),
            ',' if depth == 0 => break,
            ' ' | '\t' => {
                let after = text[len..].trim_ascii_start();
                if depth == 0 && !text[..len].ends_with(OPERATORS) && !after.starts_with(OPERATORS) {
                    break;
                }
                step = text.len() - len - after.len();
            }
            _ => {}
        }
        len += step;
    }
    let argument = unquoted(cursor.take(len));
    cursor.eat(",");
    argument
}

impl Assembler {
    /// Runs `directive` and returns true if it is a conditional one, which counts even in skipped text.
    pub(super) fn conditional(&mut self, directive: &str, cursor: &mut Cursor) -> Result<bool> {
        let at = cursor.statement_start();
        let (test, before) = match directive {
            ".else" | ".elseif" | ".endif" => {
                let open = self.input.conditionals.pop();
                let (branch, _) = open.ok_or_else(|| at.error(format!("`{directive}` without `.if`")))?;
                if directive == ".endif" {
                    return cursor.end().map(|()| true);
                }
                (directive.strip_prefix(".elseif"), branch)
            }
            _ => match directive.strip_prefix(".if") {
                None => return Ok(false),
                test => (test, if self.input.is_skipping() { Branch::Past } else { Branch::NotYet }),
            },
        };
        let mut branch = Branch::Past;
        if before == Branch::NotYet {
            let holds = test.map_or(Ok(true), |test| self.holds(test, cursor))?;
            cursor.end()?;
            branch = if holds { Branch::Taken } else { Branch::NotYet };
        }
        self.input.conditionals.push((branch, at));
        Ok(true)
    }

    fn holds(&mut self, test: &str, cursor: &mut Cursor) -> Result<bool> {
        Ok(match test {
            "" | "ne" => self.constant(cursor)? != 0,
            "eq" => self.constant(cursor)? == 0,
            "lt" => self.constant(cursor)? < 0,
            "le" => self.constant(cursor)? <= 0,
            "gt" => self.constant(cursor)? > 0,
            "ge" => self.constant(cursor)? >= 0,
            "def" | "ndef" | "notdef" => self.is_defined(&cursor.name()?) == (test == "def"),
            "b" | "nb" => cursor.take_rest().is_empty() == (test == "b"),
            "c" | "nc" | "eqs" | "nes" => {
                let first = match cursor.peek() {
                    Some(b'"') => cursor.take(quoted_len(cursor.rest()).unwrap_or(0)),
                    _ => cursor.take_while(|byte| byte != b','),
                };
                cursor.expect(",")?;
                (unquoted(first) == unquoted(cursor.take_rest())) != test.starts_with('n')
            }
            _ => return Err(cursor.statement_start().error(format!("unsupported directive `.if{test}`"))),
        })
    }

    /// Runs `directive` if it defines, repeats or leaves a body of statements.
    pub(super) fn macro_directive(&mut self, directive: &str, cursor: &mut Cursor) -> Option<Result> {
        let at = cursor.statement_start();
        Some(match directive {
            ".macro" => self.define_macro(cursor),
            ".purgem" => {
                cursor.name().map(|name| drop(self.prelude.macros.remove(&name.to_ascii_lowercase())))
            }
            ".exitm" => self.input.exit_macro(at),
            ".rept" | ".rep" => self.repeat(cursor),
            ".irp" | ".irpc" => self.repeat_for_each(directive == ".irpc", cursor),
            ".endr" | ".endm" => Err(at.error(format!("`{directive}` closes nothing"))),
            _ => return None,
        })
    }

    /// Takes the statements up to the `closer` that matches the directive just read.
    fn body(&mut self, closer: &str, at: Location) -> Result<Vec<Rc<Statement>>> {
        let openers: &[&str] =
            if closer == ".endm" { &[".macro"] } else { &[".rept", ".rep", ".irp", ".irpc"] };
        let (mut body, mut depth) = (Vec::new(), 1);
        while let Some(statement) = self.input.frames.last_mut().and_then(|frame| frame.statements.next()) {
            self.spend(1, at)?;
            let word = Cursor::new(&statement).word().to_ascii_lowercase();
            depth += i32::from(openers.contains(&word.as_str())) - i32::from(word == closer);
            if depth == 0 {
                return Ok(body);
            }
            body.push(statement);
        }
        Err(at.error(format!("no `{closer}` closes this")))
    }

    fn repeat(&mut self, cursor: &mut Cursor) -> Result {
        let at = cursor.statement_start();
        let count = self.constant_count(cursor)? as usize;
        let body = self.body(".endr", at)?;
        let total = count.saturating_mul(body.len());
        self.spend(total, at)?;
        self.input.enter(body.iter().cycle().take(total).cloned().collect(), false, at)
    }

    fn repeat_for_each(&mut self, by_character: bool, cursor: &mut Cursor) -> Result {
        let at = cursor.statement_start();
        let name = cursor.name()?;
        cursor.eat(",");
        let mut values = Vec::new();
        if by_character {
            values.extend(unquoted(cursor.take_rest()).split_inclusive(|_| true));
        }
        while values.is_empty() || !cursor.is_empty() {
            values.push(argument(cursor));
        }
        let body = self.body(".endr", at)?;
        let mut statements = Vec::new();
        for value in values {
            for statement in &body {
                statements.extend(self.substitute(statement, &[(&name, value)], false)?);
            }
        }
        self.input.enter(statements, false, at)
    }

    fn define_macro(&mut self, cursor: &mut Cursor) -> Result {
        let at = cursor.statement_start();
        let name = cursor.name()?.to_ascii_lowercase();
        cursor.eat(",");
        let mut parameters = Vec::new();
        while !cursor.is_empty() {
            let mut parameter = Parameter { name: cursor.name()?, ..Parameter::default() };
            if cursor.eat(":") {
                parameter.required = cursor.eat_word("req");
                parameter.takes_rest = cursor.eat_word("vararg");
            }
            if cursor.eat("=") {
                parameter.default = argument(cursor).into();
            }
            cursor.eat(",");
            parameters.push(parameter);
        }
        let body = self.body(".endm", at)?.into_iter().map(Rc::unwrap_or_clone).collect();
        match self.prelude.macros.insert(name.clone(), Arc::new(Macro { parameters, body })) {
            Some(_) => Err(at.error(format!("macro `{name}` is already defined"))),
            None => Ok(()),
        }
    }

    pub(super) fn expand(&mut self, definition: &Macro, cursor: &mut Cursor) -> Result {
        let at = cursor.statement_start();
        let parameters = &definition.parameters;
        let mut values: Vec<_> = parameters.iter().map(|p| (p.name.as_str(), p.default.as_str())).collect();
        let mut next = 0;
        self.spend(parameters.len(), at)?;
        while !cursor.is_empty() {
            let mut ahead = *cursor;
            let word = ahead.word();
            if !ahead.eat("==") && ahead.eat("=") {
                self.spend(parameters.len(), at)?;
                let named = parameters.iter().position(|parameter| parameter.name == word);
                next = named.ok_or_else(|| cursor.expected("a parameter of the macro"))?;
                *cursor = ahead;
            }
            let parameter = parameters.get(next).ok_or_else(|| cursor.expected("no more arguments"))?;
            let value = if parameter.takes_rest { cursor.take_rest() } else { argument(cursor) };
            if !value.is_empty() {
                values[next].1 = value;
            }
            next += 1;
        }
        if let Some((missing, _)) =
            parameters.iter().zip(&values).find(|(p, (_, v))| p.required && v.is_empty())
        {
            return Err(at.error(format!("the macro needs a value for `{}`", missing.name)));
        }
        let mut statements = Vec::new();
        for statement in &definition.body {
            statements.extend(self.substitute(statement, &values, true)?);
        }
        self.input.expansions += 1;
        self.input.enter(statements, true, at)
    }

    /// Replaces each `\name`, `\()` and, in a macro, `\@`. The result may be several statements.
    fn substitute(
        &self,
        statement: &Statement,
        values: &[(&str, &str)],
        in_macro: bool,
    ) -> Result<Vec<Rc<Statement>>> {
        self.spend(statement.text.len(), statement.at)?;
        let counter = self.input.expansions.to_string();
        let mut text = String::new();
        let mut rest = statement.text.as_str();
        while let Some((before, after)) = rest.split_once('\\') {
            let name = &after[..after.bytes().take_while(|&byte| is_name_byte(byte)).count()];
            let (value, len) = match values.iter().find(|(known, _)| *known == name) {
                Some(&(_, value)) => (value, name.len()),
                None if after.starts_with("()") => ("", 2),
                None if after.starts_with('@') && in_macro => (counter.as_str(), 1),
                None => ("\\", 0),
            };
            self.spend(value.len() + values.len(), statement.at)?;
            text.extend([before, value]);
            rest = &after[len..];
        }
        text.extend([rest, if statement.is_label { ":" } else { "" }]);
        split(&text, statement.at)
    }
}
