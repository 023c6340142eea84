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
