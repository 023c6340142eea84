//! The legaliser, on targets that exist only here.

mod generate;
mod machines;
mod random;
mod shapes;
