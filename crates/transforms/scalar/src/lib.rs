//! Passes over one function: SSA promotion, control-flow simplification, propagation of constants
//! and ranges, value numbering, and the removal of dead code and needless memory traffic.
//!
//! Each pass is a [`quillon_editing::FunctionPass`].

mod gvn;
mod memory;

pub use gvn::{early_cse, gvn};
