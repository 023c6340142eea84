//! What each IR operation computes.

mod float;
mod int;
mod predicate;

pub use float::FloatFormat;
pub use int::ApInt;
pub use predicate::{FloatPredicate, IntPredicate};
