//! Writes a module's compiled functions and data as an x86-64 ELF object, or as text for GNU `as`.
//!
//! Both come from one lowering of the module to sections, pieces and symbols. Everything that can be wrong
//! with the input is found before the first byte is written.
//!
//! ```
//! use quillon_ir::{Global, Module, Type};
//! use quillon_object::{Options, write_assembly, write_object};
//!
//! let mut module = Module::new();
//! let answer = module.cx.int(Type::I32, 42);
//! module.add_global(Global::variable(b"answer", Type::I32, Some(answer)))?;
//!
//! let (mut object, mut text) = (Vec::new(), Vec::new());
//! write_object(&module, &[], None, Options::default(), &mut object)?;
//! write_assembly(&module, &[], Options::default(), &mut text)?;
//! assert!(object.starts_with(b"\x7fELF"));
//! assert!(String::from_utf8(text)?.contains("answer:"));
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

mod assembly;
mod elf;
mod image;
mod lower;
pub mod memory;

use std::io::{self, BufWriter, Write};

use quillon_ir::{GlobalId, Module};
use quillon_machine::{Assembled, CompiledFunction};

use crate::lower::CodeForm;

/// How to divide the output into sections.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Options {
    /// Gives each function a section of its own.
    pub function_sections: bool,
    /// Gives each variable a section of its own.
    pub data_sections: bool,
}

/// Why there is no output.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// A global, or a symbol of some assembly, cannot be expressed.
    #[error("`{name}`: {problem}")]
    Symbol {
        /// Its name.
        name: String,
        /// What is wrong.
        problem: String,
    },
    /// The module has assembly, but no assembled form of it was given.
    #[error("the module-level assembly was not assembled")]
    Unassembled,
    /// Writing failed.
    #[error(transparent)]
    Io(#[from] io::Error),
}

impl Error {
    fn new(name: &[u8], problem: impl Into<String>) -> Self {
        Self::Symbol { name: name.escape_ascii().to_string(), problem: problem.into() }
    }
}

const BUFFER_BYTES: usize = 1 << 18;

/// Writes a relocatable object. `functions` hold machine code and are in module order; a definition that is
/// not among them is left out. `module_assembly` is [`Module::asm`], assembled. `out` needs no buffer.
pub fn write_object(
    module: &Module,
    functions: &[(GlobalId, CompiledFunction)],
    module_assembly: Option<&Assembled>,
    options: Options,
    out: &mut dyn Write,
) -> Result<(), Error> {
    let image = lower_machine_code(module, functions, module_assembly, options)?;
    let mut out = BufWriter::with_capacity(BUFFER_BYTES, out);
    elf::write(&image, &|_| 0, &mut out)?;
    Ok(out.flush()?)
}

fn lower_machine_code<'a>(
    module: &'a Module,
    functions: &'a [(GlobalId, CompiledFunction)],
    module_assembly: Option<&'a Assembled>,
    options: Options,
) -> Result<image::Image<'a>, Error> {
    if module_assembly.is_none() && !module.asm.trim_ascii().is_empty() {
        return Err(Error::Unassembled);
    }
    lower::lower(module, functions, module_assembly, options, CodeForm::Machine)
}

/// Writes assembly in AT&T syntax. As [`write_object`], but `functions` hold listings.
pub fn write_assembly(
    module: &Module,
    functions: &[(GlobalId, CompiledFunction)],
    options: Options,
    out: &mut dyn Write,
) -> Result<(), Error> {
    let image = lower::lower(module, functions, None, options, CodeForm::Listing)?;
    let mut out = BufWriter::with_capacity(BUFFER_BYTES, out);
    assembly::write(&image, &module.asm, &mut out)?;
    Ok(out.flush()?)
}
