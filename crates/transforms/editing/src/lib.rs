//! What passes share: their context, edits of control flow, dead-code removal, SSA repair and cloning.
//!
//! A function pass is a `fn(&mut Function, &mut PassContext) -> Changed`. The edits here keep a function
//! valid, phis and debug records included, and need its index of users, which is on when a pass starts.
//!
//! ```
//! use quillon_editing::{Changed, Dominators, PassContext, erase_dead_recursively};
//! use quillon_ir::{BinaryOp, Builder, Function, Global, Module, Type};
//!
//! fn remove_dead_code(function: &mut Function, cx: &mut PassContext) -> Changed {
//!     let dominators = cx.analysis::<Dominators>(function);
//!     let insts = dominators.pre_order().iter().flat_map(|&block| function.insts(block));
//!     let candidates: Vec<_> = insts.map(Into::into).collect();
//!     let erased = erase_dead_recursively(cx.module, function, candidates);
//!     cx.count("instructions erased", erased);
//!     Changed::Instructions.when(erased > 0)
//! }
//!
//! let mut module = Module::new();
//! let signature = module.cx.function_type(Type::VOID, &[Type::I32], false);
//! let id = module.add_global(Global::function(b"f", signature)).unwrap();
//! let mut body = Function::new(&module, id);
//! let (entry, x) = (body.append_block(), body.arg(0));
//! let mut builder = Builder::at_end(&module, &mut body, entry);
//! builder.binary(BinaryOp::Mul, x, x);
//! builder.ret(None);
//!
//! let mut cx = PassContext::standalone(&module, &mut body);
//! assert_eq!(cx.run("dce", remove_dead_code, &mut body), Changed::Instructions);
//! assert_eq!(body.all_insts().count(), 1);
//! ```

mod clone;
mod combine;
mod context;
mod control_flow;
mod dead;
mod records;
mod salvage;
mod scopes;
mod ssa;

pub use clone::*;
pub use combine::*;
pub use context::*;
pub use control_flow::*;
pub use dead::*;
pub use quillon_cfg::{Analyses, Analysis, Changed, Dominators, PostDominators};
pub use records::*;
pub use salvage::*;
pub use scopes::*;
pub use ssa::*;
