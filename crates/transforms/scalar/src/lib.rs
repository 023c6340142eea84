//! Passes over one function: SSA promotion, control-flow simplification, propagation of constants
//! and ranges, value numbering, and the removal of dead code and needless memory traffic.
//!
//! Each pass is a [`quillon_editing::FunctionPass`].

mod gvn;
mod memory;

mod expect;
mod folding;
mod shapes;
mod simplifycfg;
mod sroa;
mod threading;

pub use expect::lower_expect;
pub use gvn::{early_cse, gvn};
pub use simplifycfg::simplifycfg;
pub use sroa::{mem2reg, sroa};
pub use threading::jump_threading;
