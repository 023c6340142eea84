//! What each IR operation computes, with no knowledge of the IR.
//!
//! - Values: [`ApInt`] (any width; no allocation up to 128 bits) and [`ApFloat`] (bit-exact on any host).
//! - Operations, named by enums so that the folder, the interpreter and the code generator all evaluate
//!   through one function: [`IntBinary`], [`IntUnary`], [`IntCast`], [`FloatBinary`], [`FloatUnary`], and
//!   [`Operation`], which covers them all.
//! - Facts about unknown values, with a transfer function for the same enums: [`KnownBits`], [`IntRange`],
//!   [`FloatClasses`].
//! - Division by a constant as multiplication: [`UnsignedMagic`], [`SignedMagic`].
//!
//! ```
//! use quillon_arith::{ApInt, Fault, IntBinary, IntFlags, IntRange};
//!
//! let (a, b) = (ApInt::new(8, 100), ApInt::new(8, 50));
//! assert_eq!(IntBinary::Add.eval(&a, &b, IntFlags::empty()), Ok(ApInt::from_i64(8, -106)));
//! assert_eq!(IntBinary::Add.eval(&a, &b, IntFlags::NSW), Err(Fault::Poison));
//!
//! let remainder = IntRange::full(8).binary(IntBinary::URem, &IntRange::constant(b), IntFlags::empty());
//! assert_eq!(remainder.to_string(), "[0,50)");
//! ```

mod float;
mod int;
mod known_bits;
mod operation;
mod predicate;
mod range;

pub use float::{ApFloat, FloatBinary, FloatClasses, FloatFormat, FloatUnary, Rounding};
pub use int::{
    ApInt, Fault, FixedPoint, IntBinary, IntCast, IntFlags, IntUnary, OverflowOp, SignedMagic, Signedness,
    UnsignedMagic,
};
pub use known_bits::KnownBits;
pub use operation::{Number, NumberType, Operation};
pub use predicate::{FloatPredicate, IntPredicate};
pub use range::{IntRange, Overflow};
