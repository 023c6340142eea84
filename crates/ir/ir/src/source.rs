//! What the file readers have in common: function bodies are decoded on demand, on any thread.

use std::ops::Range;

use crate::{Function, GlobalId, Inst, Module};

/// Malformed or unsupported input.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{message}")]
pub struct ReadError {
    /// What is wrong. For bitcode, it names the function where there is one.
    pub message: String,
    /// The bytes of a text file that are at fault.
    pub span: Option<Range<usize>>,
}

/// What a reader may leave out.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct ReadOptions {
    /// Keep the names of arguments, instructions and blocks.
    pub names: bool,
    /// Keep debug records and the metadata nodes that only debug information uses.
    /// Instructions keep their line and column either way.
    pub debug_info: bool,
    /// Keep the attachments of instructions, which only the optimiser and the printer read.
    pub attachments: bool,
}

impl ReadOptions {
    /// Loses nothing.
    pub const EVERYTHING: Self = Self { names: true, debug_info: true, attachments: true };
}

/// The still encoded function bodies of a module.
pub trait BodySource: Sync {
    /// A decoder for one thread, which keeps its buffers from one body to the next.
    fn reader<'a>(&'a self, module: &'a Module) -> Box<dyn BodyReader + Send + 'a>;

    /// The size of a body in the file, in bytes, for sharing work out.
    fn encoded_size(&self, function: GlobalId) -> usize;

    /// Where a text file has a global, or an instruction of the body as it was read. May be slow.
    fn locate(&self, module: &Module, global: GlobalId, inst: Option<Inst>) -> Option<Range<usize>>;
}

/// Decodes bodies from a [`BodySource`].
pub trait BodyReader {
    /// Decodes the body of the definition that `body` was made or [reset](Function::reset) for.
    fn read(&mut self, body: &mut Function) -> Result<(), ReadError>;
}

impl Module {
    /// Decodes every body, on this thread.
    pub fn read_bodies(&mut self, source: &dyn BodySource) -> Result<(), ReadError> {
        let mut reader = source.reader(self);
        let mut bodies = Vec::new();
        for id in self.definitions() {
            let mut body = Function::new(self, id);
            reader.read(&mut body)?;
            bodies.push(body);
        }
        drop(reader);
        bodies.into_iter().for_each(|body| self.set_body(body));
        Ok(())
    }
}
