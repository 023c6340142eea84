//! The interpreter on written programs, and the generator and the refinement check on each other.

mod random;
mod written;
