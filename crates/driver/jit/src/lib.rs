//! Links compiled functions and a module's data into the running process, on x86-64 Linux with glibc.
//!
//! The machine code, data and tables are those of an object file, from `quillon-object`. A [`Linker`] finds
//! the symbols that they need and gives [`Code`], which is freed with the last handle to it. No page is
//! ever both writable and executable. The crate `quillon` puts a compiler in front of this.
//!
//! ```
//! use quillon_ir::{Global, Module, Type};
//! use quillon_jit::Linker;
//! use quillon_machine::CompiledFunction;
//!
//! let mut module = Module::new();
//! let signature = module.cx.function_type(Type::I32, &[Type::I32], false);
//! let id = module.add_global(Global::function(b"next", signature))?;
//! // lea 1(%rdi), %eax; ret
//! let next = CompiledFunction { code: vec![0x8d, 0x47, 0x01, 0xc3], ..Default::default() };
//!
//! let code = unsafe { Linker::default().link(&module, &[(id, next)], None)? };
//! assert_eq!(unsafe { code.function::<fn(i32) -> i32>("next")?.call(41) }, 42);
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

#![cfg(all(target_arch = "x86_64", target_os = "linux"))]
#![allow(unsafe_code)]

mod adapt;
mod code;
mod function;
mod libraries;
mod linker;
mod memory;
mod plan;
mod runtime;
mod threads;
mod tools;

use std::sync::{Mutex, MutexGuard, PoisonError};

pub use adapt::adapt;
pub use code::Code;
pub use function::{Function, Returned, Scalar, Signature};
pub use linker::{LinkOptions, Linker};

/// Why a module was not linked, or a symbol of it not given out.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// Nothing defines these symbols.
    #[error("nothing defines {}", list(.0))]
    Undefined(Vec<String>),
    /// A symbol or a section cannot be linked in memory, or is not what was asked for.
    #[error("`{name}`: {problem}")]
    Symbol {
        /// Its name.
        name: String,
        /// What is wrong.
        problem: String,
    },
    /// The module could not be laid out as an object file either.
    #[error(transparent)]
    Object(#[from] quillon_object::Error),
    /// A shared library could not be loaded, for the reason that the dynamic linker gives.
    #[error("cannot load {0}")]
    Library(String),
    /// The system refused something.
    #[error("cannot {0}: {1}")]
    System(&'static str, #[source] std::io::Error),
}

impl Error {
    fn about(name: &[u8], problem: impl Into<String>) -> Self {
        Self::Symbol { name: name.escape_ascii().to_string(), problem: problem.into() }
    }
}

fn list(names: &[String]) -> String {
    const SHOWN: usize = 10;
    let shown: Vec<_> = names.iter().take(SHOWN).map(|name| format!("`{name}`")).collect();
    match names.len() - shown.len() {
        0 => shown.join(", "),
        more => format!("{} and {more} more", shown.join(", ")),
    }
}

/// Locks a mutex under which nothing panics halfway through a change.
fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
