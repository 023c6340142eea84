//! The selection DAG: one graph for a whole function, between the IR and machine instructions.
//!
//! [`DagBuilder`] makes a [`Dag`] from a verified function. Aggregates are taken apart, pointers become
//! integers, addresses become arithmetic and switches become branches and tables, but types and
//! operations are still the IR's. A [`TargetDescription`] then tells the legaliser which of them the
//! target has.
//!
//! ```
//! use quillon_ir::{BinaryOp, Module, Type};
//! use quillon_selectiondag::{Dag, Opcode, Position};
//!
//! let module = Module::new();
//! let mut dag = Dag::new(&module);
//! let block = dag.add_block();
//! let x = dag.add_param(block, Type::I32);
//! dag.set_position(Position::End(block));
//! let doubled = dag.binary(BinaryOp::Add, x, x);
//! assert_eq!(dag.opcode_of(doubled), Some(Opcode::Binary(BinaryOp::Add)));
//! assert_eq!(dag.use_count(x.as_node().unwrap()), 2);
//! ```

mod builder;
mod dag;
#[cfg(feature = "eval")]
pub mod eval;
mod opcode;
mod representation;
mod target;

pub use builder::*;
pub use dag::*;
pub use opcode::*;
pub use representation::*;
pub use target::*;

/// A construct that cannot be compiled. Whoever reports it adds the function's name.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{message}")]
pub struct CodegenError {
    /// What is wrong, naming the construct.
    pub message: String,
    /// The instruction, where it is known.
    pub inst: Option<quillon_ir::Inst>,
}

impl CodegenError {
    /// An error that says just `message`.
    #[cold]
    pub fn new(message: impl std::fmt::Display) -> Box<Self> {
        Box::new(Self { message: message.to_string(), inst: None })
    }

    /// The refusal of a construct.
    #[cold]
    pub fn unsupported(construct: impl std::fmt::Display) -> Box<Self> {
        Self::new(format_args!("{construct} is not supported"))
    }
}

/// The result of a code generation step. The error is boxed to keep the usual case small.
pub type Result<T, E = Box<CodegenError>> = std::result::Result<T, E>;
