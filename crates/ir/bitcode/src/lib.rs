//! Reads the bitcode of LLVM 15 to 22, as clang and rustc write it.
//!
//! [`read`] decodes the module's globals and steps over the function bodies, which any thread can
//! decode afterwards. Metadata is decoded when something that is kept refers to it. [`parse`] does it all at once.
//!
//! ```
//! use quillon_ir::{BodySource, Function, ReadOptions};
//!
//! let bytes = std::fs::read("tests/fixtures/instructions.bc")?;
//! assert!(quillon_bitcode::is_bitcode(&bytes));
//! let (module, bodies) = quillon_bitcode::read(&bytes, ReadOptions::EVERYTHING)?;
//!
//! let mut body = Function::new(&module, module.find_global(b"control").unwrap());
//! bodies.reader(&module).read(&mut body)?;
//! assert_eq!(body.name(body.entry().into()), b"entry");
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```
//!
//! Whatever the bytes, a module that is returned has its handles in range, its forward references
//! resolved and its constants well formed. The rest is the verifier's to check.

mod bitstream;
mod codes;
mod constants;
mod container;
mod error;
mod function;
mod metadata;
mod module;
mod operators;
mod source;
mod values;

use quillon_ir::{BodySource, Module, ReadError, ReadOptions};

pub use bitstream::{Item, items};
pub use container::is_bitcode;

/// Reads all of a module but its function bodies.
pub fn read(bytes: &[u8], options: ReadOptions) -> Result<(Module, impl BodySource), ReadError> {
    let container = container::Container::open(bytes)?;
    Ok(module::read(&container, options).map_err(|error| container.producer.blame(error))?)
}

/// Reads a whole module, losing nothing.
pub fn parse(bytes: &[u8]) -> Result<Module, ReadError> {
    let (mut module, bodies) = read(bytes, ReadOptions::EVERYTHING)?;
    module.read_bodies(&bodies)?;
    Ok(module)
}
