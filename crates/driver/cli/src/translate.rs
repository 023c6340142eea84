//! `quillon compile`, `opt` and `llc`, which `quillon cc` and `quillon cargo` also go through.

use std::io::Write;
use std::path::Path;

use quillon::ir::{Module, ReadOptions};
use quillon::{Bodies, CompiledModule, Error, OptLevel, Pipeline, Session, catch_panic};

use crate::arguments::{Common, Emit, FileType, Translate};
use crate::failure::{Failure, Result, tell};
use crate::{files, progress};

/// What becomes of a module's memory once it is written.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Memory {
    Free,
    /// The process is about to end, which frees it faster.
    Leave,
}

/// A command at work on a module that is at hand.
pub struct Translation<'a> {
    pub command: &'a Translate,
    /// What messages call the module.
    pub name: &'a str,
    pub source: &'a [u8],
    pub memory: Memory,
}

enum Product {
    Text(Vec<u8>),
    Code(Box<CompiledModule>),
}

pub fn run(command: &Translate) -> Result {
    let input = &command.common().input;
    let (name, source) = (&files::input_name(input), &files::read(input)?);
    Translation { command, name, source, memory: Memory::Leave }.write_to(&command.output())
}

impl Translation<'_> {
    pub fn write_to(self, path: &Path) -> Result {
        self.deliver(|contents| files::write(path, contents))
    }

    pub fn into_bytes(self) -> Result<Vec<u8>> {
        let mut bytes = Vec::new();
        self.deliver(|contents| contents(&mut bytes)).map(|()| bytes)
    }

    fn deliver(&self, write: impl FnOnce(&dyn Fn(&mut dyn Write) -> Result) -> Result) -> Result {
        let session = Session::new(self.command.options());
        let product = progress::show(&session, self.name, || self.attempt(|| self.produce(&session)));
        let outcome = product.and_then(|product| {
            let contents = |out: &mut dyn Write| {
                self.attempt(|| match &product {
                    Product::Text(text) => Ok(out.write_all(text)?),
                    Product::Code(code) => code.write(out),
                })
            };
            let outcome = session.timer().time("write", || write(&contents));
            self.release(product);
            outcome
        });
        tell(&session.report().render());
        // The page is most wanted when a pass has failed.
        outcome.and(write_page(self.command.common(), &session))
    }

    fn attempt<T>(&self, work: impl FnOnce() -> std::result::Result<T, Error>) -> Result<T> {
        let outcome = catch_panic(|| "outside any function".into(), work);
        outcome.map_err(|error| Failure::compiling(&error, self.command.common(), self.name, self.source))
    }

    fn release<T>(&self, value: T) {
        if self.memory == Memory::Leave {
            std::mem::forget(value);
        }
    }

    fn produce(&self, session: &Session) -> std::result::Result<Product, Error> {
        let print = |bodies, read, pipeline: &Pipeline, is_wanted: bool| {
            let module: Module =
                session.read_optimised(session.open(self.source, read)?, bodies, pipeline)?;
            let text = if is_wanted { session.print(&module) } else { Vec::new() };
            self.release(module);
            Ok(Product::Text(text))
        };
        let (pipeline, options) = match self.command {
            Translate::Opt(opt) => {
                let pipeline = opt.passes.clone().or(opt.level.map(Pipeline::standard)).unwrap_or_default();
                let read = ReadOptions { debug_info: !opt.strip_debug, ..ReadOptions::EVERYTHING };
                // A list of passes does just what it names; a level also drops what nothing needs.
                return print(opt.level.map_or(Bodies::All, bodies_at), read, &pipeline, !opt.disable_output);
            }
            Translate::Compile(compile) if compile.emit == Emit::Ir => {
                let pipeline = Pipeline::standard(compile.level);
                let read =
                    ReadOptions { debug_info: !compile.codegen.strip_debug, ..ReadOptions::EVERYTHING };
                return print(bodies_at(compile.level), read, &pipeline, true);
            }
            Translate::Compile(compile) => (
                (compile.level != OptLevel::O0).then(|| Pipeline::standard(compile.level)),
                compile.codegen.options(compile.level, compile.emit == Emit::Asm),
            ),
            Translate::Llc(llc) => (None, llc.codegen.options(llc.level, llc.filetype == FileType::Asm)),
        };
        Ok(Product::Code(Box::new(session.compile(self.source, pipeline.as_ref(), &options)?)))
    }
}

fn bodies_at(level: OptLevel) -> Bodies {
    if level == OptLevel::O0 { Bodies::All } else { Bodies::Needed }
}

/// Writes the page of `--dump-html`, if one is asked for.
pub fn write_page(common: &Common, session: &Session) -> Result {
    let Some(function) = &common.dump_html else { return Ok(()) };
    let snapshots = &session.report().snapshots;
    if snapshots.is_empty() {
        return Err(Failure::usage(format_args!(
            "no pass was given a function `@{function}`, so there is no page"
        )));
    }
    files::write_bytes(&common.html_file, quillon::render_html(function, snapshots).as_bytes())
}
