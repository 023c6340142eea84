//! An optimising compiler back end: LLVM IR in, x86-64 out.
//!
//! A [`Session`] holds the options and the threads. It turns a module, or a file of text or bitcode, into
//! an object or assembly, and a [`Jit`] turns one into functions to call. Nothing here prints or exits, and
//! no result depends on the number of threads.
//!
//! ```
//! use quillon::{Jit, OptLevel, Options, Session};
//!
//! let text = "define i32 @square(i32 %x) { %y = mul i32 %x, %x  ret i32 %y }";
//! let session = Session::new(Options::default());
//! assert!(session.object(text, OptLevel::O2)?.starts_with(b"\x7fELF"));
//! assert!(session.assembly(session.parse(text)?, OptLevel::O2)?.contains("imul"));
//!
//! let code = unsafe { Jit::new(Options::default()).compile(text, OptLevel::O2)? };
//! let square = code.function::<fn(i32) -> i32>("square")?;
//! assert_eq!(unsafe { square.call(7) }, 49);
//! # Ok::<(), quillon::Error>(())
//! ```
//!
//! A [`Pipeline`] can stand in for the level, with passes of your own: see [`Step::function`]. For the steps
//! one by one, see [`Session::open`], [`Session::optimise`] and [`Session::generate`].

mod buffers;
mod codegen;
mod custom;
mod error;
mod html;
#[cfg(all(target_arch = "x86_64", target_os = "linux"))]
mod in_memory;
mod input;
mod interruption;
mod levels;
mod library;
mod passes;
mod phases;
mod pipeline;
mod prepare;
mod printers;
mod progress;
mod report;
mod runner;
mod session;
mod triple;
mod workers;

pub use codegen::*;
pub use custom::*;
pub use error::*;
pub use html::*;
#[cfg(all(target_arch = "x86_64", target_os = "linux"))]
pub use in_memory::*;
pub use input::*;
pub use interruption::Cancellation;
pub use library::*;
pub use passes::*;
pub use pipeline::*;
pub use prepare::*;
pub use progress::{Progress, Stage};
pub use quillon_editing::{self as editing, OptLevel};
pub use quillon_frontend as frontend;
pub use quillon_ir as ir;
#[cfg(all(target_arch = "x86_64", target_os = "linux"))]
pub use quillon_jit as jit;
pub use quillon_text as text;
pub use quillon_x86::{FramePointer, Processor};
pub use rayon;
pub use report::*;
pub use runner::*;
pub use session::*;
pub use triple::is_supported_target;
pub use workers::*;
