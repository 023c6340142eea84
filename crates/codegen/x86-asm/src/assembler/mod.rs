//! Assembly text to bytes, symbols and relocations.
//!
//! Statements are read once, in order. Bytes of known size go straight into their section; whatever depends
//! on the layout becomes a gap or a fixup, which `layout` settles at the end. All repeated work (macros,
//! symbol chains, layout passes) is paid from one budget that grows linearly with the source.

mod cfi;
mod cursor;
mod data;
mod directive;
mod expr;
mod instruction;
mod layout;
mod macros;
mod mnemonic;
mod operand;
mod output;
mod relocate;
mod section;
mod source;
mod symbols;

use std::cell::Cell;
use std::collections::BTreeMap;
use std::fmt;
use std::sync::Arc;

pub use cfi::Cfi;
pub use output::*;

use cursor::Cursor;
use section::Sections;
use source::{Location, Statement};
use symbols::SymbolTable;

/// The dialect in which a text starts; `.intel_syntax` and `.att_syntax` switch.
#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub enum Syntax {
    /// Source first, `%` before registers.
    Att,
    /// Destination first.
    Intel,
}

/// What is wrong with an assembly text, and where.
#[derive(Clone, PartialEq, Eq, Debug)]
pub struct AsmError {
    /// The line, from 1.
    pub line: u32,
    /// The column in bytes, from 1.
    pub column: u32,
    /// One sentence.
    pub message: String,
}

impl fmt::Display for AsmError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}:{}: {}", self.line, self.column, self.message)
    }
}

impl std::error::Error for AsmError {}

type Result<T = ()> = std::result::Result<T, AsmError>;

/// The macros and constants that a text defines, for use by later texts.
#[derive(Clone, Default, Debug)]
pub struct Prelude {
    macros: BTreeMap<String, Arc<macros::Macro>>,
    constants: BTreeMap<String, i64>,
}

/// Assembles a text. Names that it does not define stay relocations.
///
/// ```
/// use quillon_x86_asm::assembler::{RelocationKind, Syntax, assemble};
///
/// let assembly = assemble("1: dec %ecx; jnz 1b; jmp exit", Syntax::Att).unwrap();
/// let text = &assembly.sections[0];
/// assert_eq!(text.bytes, [0xFF, 0xC9, 0x75, 0xFC, 0xE9, 0, 0, 0, 0]);
/// assert_eq!(text.relocations[0].kind, RelocationKind::Plt32);
/// assert_eq!(assembly[text.relocations[0].symbol].name, "exit");
/// ```
pub fn assemble(source: &str, syntax: Syntax) -> Result<Assembly> {
    assemble_after(&Prelude::default(), source, syntax)
}

/// Like [`assemble`], with the macros and constants of an earlier text, as inline assembly sees a module's.
pub fn assemble_after(prelude: &Prelude, source: &str, syntax: Syntax) -> Result<Assembly> {
    const BASE_BUDGET: usize = 1 << 23;
    const BUDGET_PER_BYTE: usize = 64;
    let mut assembler = Assembler {
        syntax,
        prelude: prelude.clone(),
        input: macros::Input::new(source::split(source, Location::START)?),
        symbols: SymbolTable::default(),
        sections: Sections::new(),
        versions: Vec::new(),
        budget: Cell::new(BASE_BUDGET + BUDGET_PER_BYTE * source.len()),
    };
    while let Some(statement) = assembler.input.next() {
        assembler.statement(&statement)?;
    }
    assembler.input.finish()?;
    assembler.finish()
}

struct Assembler {
    syntax: Syntax,
    prelude: Prelude,
    input: macros::Input,
    symbols: SymbolTable,
    sections: Sections,
    versions: Vec<SymbolVersion>,
    budget: Cell<usize>,
}

impl Assembler {
    fn spend(&self, steps: usize, at: Location) -> Result {
        let left = self.budget.get().checked_sub(steps);
        self.budget.set(left.ok_or_else(|| at.error("the text expands to too much work"))?);
        Ok(())
    }

    fn statement(&mut self, statement: &Statement) -> Result {
        self.spend(statement.text.len() + 1, statement.at)?;
        let mut cursor = Cursor::new(statement);
        if statement.is_label {
            if self.input.is_skipping() {
                return Ok(());
            }
            self.label(&mut cursor)?;
            return cursor.end();
        }
        let word = cursor.word().to_ascii_lowercase();
        if self.conditional(&word, &mut cursor)? || self.input.is_skipping() {
            return Ok(());
        }
        if cursor.peek() == Some(b'=') {
            cursor = Cursor::new(statement);
            self.assignment(&mut cursor, "=")?;
        } else if let Some(definition) = self.prelude.macros.get(&word).cloned() {
            self.expand(&definition, &mut cursor)?;
        } else if word.starts_with('.') {
            self.directive(&word, &mut cursor)?;
        } else {
            cursor = Cursor::new(statement);
            self.instruction(&mut cursor)?;
        }
        cursor.end()
    }
}
