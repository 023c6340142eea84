//! A reference interpreter for the IR. It tracks poison, undef bits and pointer provenance, and reports
//! undefined behaviour. It is built to be right, not fast.
//!
//! - [`Interpreter`] runs a function.
//! - [`check_refinement`] runs two versions of one on the same random inputs, and fails if the second does
//!   something that the first could not.
//! - [`random_module`] makes a valid function to try that on.
//!
//! ```
//! use quillon_interp::{Shape, check_refinement, random_module};
//!
//! for seed in 0..10 {
//!     let before = random_module(seed, &Shape::default());
//!     let after = random_module(seed, &Shape::default());
//!     // A test of a pass transforms `after` here.
//!     check_refinement(&before, &after, b"f", seed).unwrap();
//! }
//! ```
//!
//! A declared function returns a pseudo-random value, changes nothing and never unwinds; the call is
//! recorded as an [`Event`]. `malloc`, `calloc`, `free`, `memcpy`, `memmove`, `memset`, `abort` and `exit`
//! do what C says, and `void @unwind_if(i1)` throws an exception that only `cleanup` and `catch ptr null` match.
//!
//! Not checked: `noalias`, alias metadata, the bundles of `assume`, accesses before `lifetime.start`, data
//! races, and function attributes. Not supported: inline assembly, `va_arg`, functions such as `llvm.sin`,
//! and pointers that are not 64 bits wide.

mod access;
mod arithmetic;
mod calls;
mod compute;
mod generate;
mod machine;
mod memory;
mod refinement;
mod value;

pub use generate::{Shape, random_float, random_int, random_module};
pub use machine::{Event, Freedom, Interpreter, Observer, Stop};
pub use memory::Snapshot;
pub use refinement::{Counterexample, Input, Outcome, check_refinement, check_refinement_on, random_inputs};
pub use value::{Bits, Val};
