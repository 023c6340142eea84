//! The x86-64 target, for the System V ABI.
//!
//! A [`Subtarget`] describes the processor to the DAG's builder and legaliser. A [`Selector`] turns the
//! legal DAG into [`Selected`] code over virtual registers, and once those are allocated an [`Emitter`]
//! lays out the frame and gives the finished function.
//!
//! ```
//! use quillon_ir::Type;
//! use quillon_selectiondag::TargetDescription;
//! use quillon_x86::Subtarget;
//!
//! let haswell = Subtarget::new("x86-64-v3", "").unwrap();
//! assert!(haswell.legal_types().contains(&Type::vector(Type::F32, 8)));
//! ```

mod abi;
mod code;
mod emit;
mod frame;
mod lower;
mod regs;
mod select;
mod subtarget;

pub use code::Selected;
pub use emit::{EmitOptions, Emitter};
pub use select::{SelectOptions, Selector};
pub use subtarget::{FunctionSettings, Subtarget};
