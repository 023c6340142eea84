//! The x86-64 target, for the System V ABI.
//!
//! A [`Subtarget`] describes the processor to the DAG's builder and legaliser. A [`Selector`] turns the
//! legal DAG into [`Selected`] code over virtual registers, and once those are allocated an [`Emitter`]
//! lays out the frame and gives the finished function.
//!
//! ```
//! use quillon_ir::Type;
//! use quillon_selectiondag::TargetDescription;
//! use quillon_x86::{Processor, Subtarget};
//!
//! let haswell = Subtarget::new(&Processor { cpu: "x86-64-v3".into(), features: String::new() }).unwrap();
//! assert!(haswell.legal_types().contains(&Type::vector(Type::F32, 8)));
//! ```

mod abi;
mod code;
mod cost;
mod debug;
mod emit;
mod frame;
mod inline_asm;
mod lower;
mod regs;
mod select;
mod subtarget;
mod vector_cost;

pub use code::Selected;
pub use cost::X86;
pub use debug::Emitted;
pub use emit::{EmitOptions, Emitter};
pub use inline_asm::convert::ModuleAssembly;
pub use lower::{Parameter, Role, TargetIntrinsic};
pub use select::{SelectOptions, Selector};
pub use subtarget::{FramePointer, FunctionSettings, Processor, Subtarget};
