//! Builds IR for a language's front end.
//!
//! - A [`Variable`] may be set and read anywhere, in any order of blocks. The phis are made for you.
//! - [`FunctionBuilder::set_location`] ties instructions to source text, for errors and for line tables.
//! - A function that is declared with a [`CSignature`] is called and defined as C does on x86-64 Linux.
//! - Making an instruction never fails. The first misuse is what [`FunctionBuilder::finish`] returns: an
//!   [`Error`] that names the instruction, its source location and the line of Rust that made it.
//!
//! ```
//! use quillon_frontend::{BinaryOp, IntPredicate, ModuleBuilder, Type};
//!
//! let mut module = ModuleBuilder::new();
//! let factorial = module.declare("factorial", Type::I64, &[Type::I64])?;
//! let mut b = module.define(factorial)?;
//! let (n, product) = (b.variable("n", Type::I64), b.variable("product", Type::I64));
//! let (step, done, one) = (b.block("step"), b.block("done"), b.int(Type::I64, 1));
//! b.set(n, b.param(0));
//! b.set(product, one);
//! b.jump(step);
//!
//! b.switch_to(step);
//! let (factor, so_far) = (b.get(n), b.get(product));
//! let (next, result) = (b.binary(BinaryOp::Sub, factor, one), b.binary(BinaryOp::Mul, so_far, factor));
//! b.set(n, next);
//! b.set(product, result);
//! let again = b.icmp(IntPredicate::Sgt, next, one);
//! b.branch(again, step, done);
//!
//! b.switch_to(done);
//! b.ret(Some(result));
//! b.finish()?;
//! assert_eq!(quillon_text::print(&module.finish()?).matches(" = phi i64").count(), 2);
//! # Ok::<(), quillon_frontend::Error>(())
//! ```
//!
//! Types, constants and globals are handles into one module, and mean nothing in another.

mod c;
mod error;
mod function;
mod instructions;
mod locations;
mod module;
mod variables;

pub use c::{CField, CRecord, CSignature, CType};
pub use error::Error;
pub use function::{Block, FunctionBuilder, Value, Variable};
pub use locations::{SourceFile, SourceLocation};
pub use module::ModuleBuilder;
pub use quillon_ir as ir;
pub use quillon_ir::{
    BinaryOp, CastOp, Flags, FloatFormat, FloatPredicate, GlobalId, IntPredicate, Intrinsic, Linkage, Type,
};
