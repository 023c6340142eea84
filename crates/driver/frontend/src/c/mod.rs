//! C's types and its calling convention on x86-64 System V.
//!
//! `types` lays data out, `classes` says which registers a type may travel in, `signature` deals the
//! registers out to the parameters, and `calls` and `memory` make the instructions.

mod calls;
mod classes;
mod memory;
mod signature;
mod types;

pub use signature::CSignature;
pub(crate) use signature::Lowering;
pub use types::{CField, CRecord, CType};
