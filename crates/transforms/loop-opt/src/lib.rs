//! The loop passes. Each gives loops the form that it needs, so any may run alone and in any order.
//!
//! ```
//! use quillon_editing::PassContext;
//!
//! let mut module = quillon_text::parse(
//!     "define void @f(ptr %p, i32 %a, i1 %again) {
//!      entry:
//!        br label %loop
//!      loop:
//!        %square = mul i32 %a, %a
//!        store volatile i32 %square, ptr %p
//!        br i1 %again, label %loop, label %done
//!      done:
//!        ret void
//!      }",
//! )
//! .unwrap();
//! let mut function = module.take_body(module.find_global(b"f").unwrap()).unwrap();
//! PassContext::standalone(&module, &mut function).run("licm", quillon_loop_opt::licm, &mut function);
//! let first = function.first_inst(function.entry()).unwrap();
//! assert_eq!(function.name(first.into()), b"square");
//! ```

mod closed;
mod copy;
mod deletion;
mod form;
mod idiom;
mod indvars;
mod licm;
mod peeling;
mod promote;
mod reduce;
mod rotate;
mod steps;
mod unroll;
mod unswitch;
mod widen;

pub use closed::lcssa;
pub use deletion::loop_deletion;
pub use form::{FINISHED_HINT, Form, Nest, add_hints, loop_simplify, sweep_unreachable};
pub use idiom::loop_idiom;
pub use indvars::indvars;
pub use licm::licm;
pub use reduce::loop_reduce;
pub use rotate::loop_rotate;
pub use unroll::{loop_unroll, loop_unroll_full};
pub use unswitch::simple_loop_unswitch;
