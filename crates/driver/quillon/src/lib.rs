//! An optimising compiler back end: LLVM IR in, x86-64 out.
//!
//! A [`Session`] holds the options and the threads. It opens an [`Input`], whose bodies are decoded and
//! verified in parallel, and runs a [`Pipeline`] of passes on the module. Nothing here prints or exits,
//! and no result depends on the number of threads.
//!
//! ```
//! use quillon::{Bodies, OptLevel, Options, Pipeline, Session};
//!
//! let text = b"define i32 @answer() { ret i32 42 }  define internal void @unused() { ret void }";
//! let session = Session::new(Options::default());
//! let input = session.open(text, quillon::ir::ReadOptions::EVERYTHING)?;
//! let mut module = input.into_module(&session, Bodies::Needed)?;
//! session.optimise(&mut module, &Pipeline::standard(OptLevel::O2))?;
//! assert_eq!(module.definitions().count(), 1);
//! # Ok::<(), quillon::Error>(())
//! ```

mod codegen;
mod error;
mod html;
mod input;
mod levels;
mod passes;
mod phases;
mod pipeline;
mod prepare;
mod printers;
mod report;
mod runner;
mod session;
mod triple;
mod workers;

pub use codegen::*;
pub use error::*;
pub use html::*;
pub use input::*;
pub use passes::*;
pub use pipeline::*;
pub use prepare::*;
pub use quillon_editing::OptLevel;
pub use quillon_frontend as frontend;
pub use quillon_ir as ir;
pub use quillon_text as text;
pub use quillon_x86::Processor;
pub use report::*;
pub use runner::*;
pub use session::*;
pub use workers::*;
