//! The legaliser, on targets that exist only here.

mod random;
mod shapes;
