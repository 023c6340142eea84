//! That the analysis finds the common facts, and that all it says is true in the interpreter.

mod random;
mod written;
