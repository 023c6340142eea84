//! Passes that cross the borders of functions.
//!
//! An [`Inliner`] replaces one call with the body of its callee. A [`Preparer`] uses it for what code
//! generation needs at every level: it inlines `alwaysinline` calls, then decides `llvm.is.constant` and
//! `llvm.objectsize` and removes the code that they rule out. Both work while the module is shared.
//!
//! [`inline_calls`] and [`infer_function_attrs`] run bottom-up, and see other functions through [`Callees`].
//! The other passes each take the whole module.
//!
//! ```
//! use quillon_ipo::Preparer;
//!
//! let mut module = quillon_text::parse(
//!     "define i1 @known(i32 %x) alwaysinline {
//!        %known = call i1 @llvm.is.constant.i32(i32 %x)
//!        ret i1 %known
//!      }
//!      define i1 @f() {
//!        %known = call i1 @known(i32 7)
//!        ret i1 %known
//!      }",
//! )?;
//! let mut body = module.take_body(module.find_global(b"f").unwrap()).unwrap();
//! let Ok(_) = Preparer::default().prepare(&module, &mut body, &mut &module);
//! assert!(quillon_text::function_to_string(&module, &body).contains("ret i1 true"));
//! # Ok::<(), quillon_ir::ReadError>(())
//! ```

mod always_inline;
mod callees;
mod calls;
mod choose;
mod constant_calls;
mod constant_intrinsics;
mod cost;
mod dead_globals;
mod function_attrs;
mod inline;
mod last_calls;
mod merge_constants;
mod object_size;
mod prepare;
mod signatures;
mod variables;

pub use always_inline::*;
pub use callees::{CallGraphPass, Callees, Visit};
pub use choose::inline_calls;
pub use constant_calls::propagate_across_calls;
pub use constant_intrinsics::*;
pub use dead_globals::*;
pub use function_attrs::*;
pub use inline::*;
pub use last_calls::*;
pub use merge_constants::*;
pub use object_size::*;
pub use prepare::*;
pub use signatures::*;
pub use variables::*;
