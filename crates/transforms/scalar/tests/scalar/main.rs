//! The scalar passes, checked by running functions before and after.

mod memory;
