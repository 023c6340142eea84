//! The vectorisers: [`loop_vectorize`] runs several iterations of a loop at once, and [`slp_vectorize`] joins
//! like operations of straight-line code.
//!
//! Both describe what one lane computes as a graph, which knows nothing of where its inputs come from. That is
//! narrowed, priced by the target and, only if it pays, written as instructions.

mod graph;
mod loops;
mod narrow;
mod price;
mod reduction;
mod remarks;
mod straight;
mod write;

pub use loops::loop_vectorize;
pub use straight::slp_vectorize;

use quillon_editing::PassContext;
use quillon_ir::{AttrKind, AttrPlace, Function};
use quillon_target::RegisterKind;

/// The width of the vector registers that a function may be given code for; 0 if there are none.
fn register_bits(function: &Function, cx: &PassContext) -> u32 {
    let attrs = cx.module.attrs_of(function.id(), AttrPlace::Function);
    if attrs.has(AttrKind::NoImplicitFloat) {
        0
    } else {
        cx.target.register_bits(cx.features, RegisterKind::Vector)
    }
}
