//! Passes over one function: SSA promotion, control-flow simplification, propagation of constants
//! and ranges, value numbering, and the removal of dead code and needless memory traffic.
//!
//! Each pass is a [`quillon_editing::FunctionPass`].

mod dse;
mod gvn;
mod memcpyopt;
mod memory;

mod dead_code;
mod expect;
mod folding;
mod ranges;
mod sccp;
mod shapes;
mod simplifycfg;
mod sroa;
mod tail_calls;
mod threading;

pub use dead_code::{adce, dce};
pub use dse::dse;
pub use expect::lower_expect;
pub use gvn::{early_cse, gvn};
pub use memcpyopt::memcpyopt;
pub use ranges::correlated_propagation;
pub use sccp::sccp;
pub use simplifycfg::simplifycfg;
pub use sroa::{mem2reg, sroa};
pub use tail_calls::tail_call_elimination;
pub use threading::jump_threading;
