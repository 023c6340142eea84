//! The reader: recursive descent straight over the bytes.
//!
//! One pass reads the module level and only steps over each body. It leaves [`Symbols`] complete, so that
//! threads can then parse bodies with no shared state but the interners. Invariants:
//! - The cursor is always at the start of a token, or at the end of the input.
//! - Every recursion goes through [`Parser::nested`].
//! - Offsets fit in 32 bits.

mod attributes;
mod body;
mod calls;
mod constants;
mod debug_nodes;
mod globals;
mod instructions;
mod lexer;
mod metadata;
mod module;
mod records;
mod symbols;
mod types;

use std::ops::Range;

use hashbrown::HashMap;
use quillon_ir::{
    AttrList, AttrSet, BodyReader, BodySource, Context, Function, GlobalId, Inst, MAX_TYPE_DEPTH, MdKind,
    MdRef, Module, ReadError, ReadOptions,
};

use attributes::AttrSite;
use body::TextBodyReader;
use symbols::{Scope, Symbols};

/// How deeply types, constants and metadata may nest in the text, all together.
pub const MAX_NESTING: u32 = MAX_TYPE_DEPTH;

type Parsed<T> = Result<T, Box<ReadError>>;

/// Reads the module level of a `.ll` file. The bodies are parsed later, on any thread.
pub fn read(bytes: &[u8], options: ReadOptions) -> Result<(Module, TextBodies<'_>), ReadError> {
    if u32::try_from(bytes.len()).is_err() {
        return Err(ReadError { message: "the file is larger than 4 GiB".to_owned(), span: None });
    }
    module::read(bytes, options).map_err(|error| *error)
}

/// Reads all of a `.ll` file, on this thread. The module is not verified.
pub fn parse(bytes: impl AsRef<[u8]>) -> Result<Module, ReadError> {
    let (mut module, bodies) = read(bytes.as_ref(), ReadOptions::EVERYTHING)?;
    module.read_bodies(&bodies)?;
    module.merge_late_changes();
    Ok(module)
}

/// Where a global is in the file.
#[derive(Clone, Default)]
struct Place {
    name: usize,
    /// The opening parenthesis of a function's parameters.
    params: usize,
    /// From the opening brace on.
    body: Range<usize>,
}

/// The function bodies of a `.ll` file, still as text.
pub struct TextBodies<'a> {
    bytes: &'a [u8],
    options: ReadOptions,
    symbols: Box<Symbols<'a>>,
    places: Vec<Place>,
}

impl TextBodies<'_> {
    fn place(&self, id: GlobalId) -> Option<&Place> {
        self.places.get(id.as_u32() as usize)
    }

    fn parser<'m>(&'m self, module: &'m Module) -> Parser<'m, 'm> {
        Parser::new(self.bytes, &module.cx, self.options, Scope::Complete(&self.symbols))
    }
}

impl BodySource for TextBodies<'_> {
    fn reader<'a>(&'a self, module: &'a Module) -> Box<dyn BodyReader + Send + 'a> {
        Box::new(TextBodyReader::new(self, module))
    }

    fn encoded_size(&self, function: GlobalId) -> usize {
        self.place(function).map_or(0, |place| place.body.len())
    }

    fn locate(&self, module: &Module, global: GlobalId, inst: Option<Inst>) -> Option<Range<usize>> {
        let place = self.place(global)?;
        let found = inst.filter(|_| !place.body.is_empty()).and_then(|inst| {
            TextBodyReader::new(self, module).find(&mut Function::new(module, global), inst)
        });
        Some(found.unwrap_or_else(|| self.parser(module).token_at(place.name)))
    }
}

/// A cursor, with all that is needed to parse anything that is not local to a function.
struct Parser<'a, 'm> {
    bytes: &'a [u8],
    at: usize,
    depth: u32,
    cx: &'m Context,
    options: ReadOptions,
    scope: Scope<'a>,
    /// Whether a constant expression was met that LLVM 22 no longer has.
    met_old_expression: bool,
    memo: Memo<'a>,
}

/// Answers already had from the shared interners, whose locks are too slow to take for every operand.
#[derive(Default)]
struct Memo<'a> {
    attr_sets: HashMap<(AttrSite, &'a [u8]), AttrSet>,
    attr_lists: HashMap<Box<[AttrSet]>, AttrList>,
    md_kinds: HashMap<&'a [u8], MdKind>,
    expressions: HashMap<Box<[u64]>, MdRef>,
}

impl<'a, 'm> Parser<'a, 'm> {
    fn new(bytes: &'a [u8], cx: &'m Context, options: ReadOptions, scope: Scope<'a>) -> Self {
        Self { bytes, at: 0, depth: 0, cx, options, scope, met_old_expression: false, memo: Memo::default() }
    }

    fn nested<T>(&mut self, parse: impl FnOnce(&mut Self) -> Parsed<T>) -> Parsed<T> {
        if self.depth == MAX_NESTING {
            return Err(
                self.error(self.at, format_args!("nesting is deeper than the limit of {MAX_NESTING}"))
            );
        }
        self.depth += 1;
        let result = parse(self);
        self.depth -= 1;
        result
    }
}
