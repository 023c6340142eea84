//! The folder on written cases, and against the interpreter.

mod random;
mod written;
