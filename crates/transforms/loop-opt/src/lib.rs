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
mod form;
mod licm;
mod promote;
mod rotate;

pub use closed::lcssa;
pub use form::loop_simplify;
pub use licm::licm;
pub use rotate::loop_rotate;
