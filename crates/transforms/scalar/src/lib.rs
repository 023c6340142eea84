//! Passes over one function: SSA promotion, control-flow simplification, propagation of constants
//! and ranges, value numbering, and the removal of dead code and needless memory traffic.
//!
//! Each pass is a [`quillon_editing::FunctionPass`].
//!
//! ```
//! use quillon_editing::PassContext;
//!
//! let text = "define i32 @same(i32 %x) {
//!   %slot = alloca i32
//!   store i32 %x, ptr %slot
//!   %y = load i32, ptr %slot
//!   ret i32 %y
//! }";
//! let mut module = quillon_text::parse(text).unwrap();
//! let mut body = module.take_body(module.find_global(b"same").unwrap()).unwrap();
//! _ = PassContext::standalone(&module, &mut body).run("sroa", quillon_scalar::sroa, &mut body);
//! assert_eq!(body.all_insts().count(), 1);
//! ```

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
mod sink;
mod sroa;
mod tail_calls;
mod threading;
mod worklist;

pub use dead_code::{adce, dce};
pub use dse::dse;
pub use expect::lower_expect;
pub use gvn::{early_cse, gvn};
pub use memcpyopt::memcpyopt;
pub use ranges::correlated_propagation;
pub use sccp::sccp;
pub use simplifycfg::simplifycfg;
pub use sink::sink;
pub use sroa::{mem2reg, sroa};
pub use tail_calls::tail_call_elimination;
pub use threading::jump_threading;
