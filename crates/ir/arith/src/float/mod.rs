//! Floating-point values.

mod format;

pub use format::FloatFormat;
