//! Quillon's IR, with the meaning that LLVM 22's Language Reference gives it.
//!
//! A [`Module`] holds the globals and a [`Context`] of interned types, constants, attributes and
//! metadata. The context grows through `&self`, so many threads can each edit a [`Function`] while
//! they share the module. Handle numbers then depend on the schedule: never let output depend on
//! the order of [`Type`], [`Const`], [`MdRef`] or [`GlobalId`] handles.
//!
//! ```
//! use quillon_ir::{BinaryOp, Builder, Function, Global, Module, Type};
//!
//! let mut module = Module::new();
//! let signature = module.cx.function_type(Type::I32, &[Type::I32], false);
//! let id = module.add_global(Global::function(b"next", signature)).unwrap();
//!
//! let mut body = Function::new(&module, id);
//! let entry = body.append_block();
//! let x = body.arg(0);
//! let mut builder = Builder::at_end(&module, &mut body, entry);
//! let sum = builder.binary(BinaryOp::Add, x, module.cx.int(Type::I32, 1));
//! builder.ret(Some(sum));
//! assert_eq!(body.use_count(x.as_inst().unwrap()), 1);
//! module.set_body(body);
//! ```

mod attributes;
mod builder;
mod constant;
mod context;
mod data_layout;
mod effects;
mod function;
mod global;
pub mod graph;
mod interner;
mod intrinsic;
mod meaning;
mod metadata;
mod module;
mod op;
mod promises;
mod source;
mod tables;
mod types;
pub mod upgrade;
mod value;
pub mod verify;

pub use attributes::*;
pub use builder::*;
pub use constant::*;
pub use context::*;
pub use data_layout::*;
pub use effects::*;
pub use function::*;
pub use global::*;
pub use intrinsic::*;
pub use meaning::*;
pub use metadata::*;
pub use module::*;
pub use op::*;
pub use promises::*;
pub use quillon_arith::{ApInt, FloatFormat, FloatPredicate, IntPredicate};
pub use source::*;
pub use types::*;
pub use value::*;

/// Declares a fieldless enum whose variants each have one spelling in LLVM's text.
macro_rules! keyword_enum {
    ($(#[$meta:meta])* pub enum $name:ident { $($(#[$attr:meta])* $variant:ident = $text:literal,)* }) => {
        $(#[$meta])*
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
        #[repr(u8)]
        pub enum $name {
            $(#[doc = concat!("`", $text, "`")] $(#[$attr])* $variant,)*
        }

        impl $name {
            /// Every variant, in declaration order.
            pub const ALL: &[Self] = &[$(Self::$variant,)*];

            /// The spelling in LLVM's text.
            pub const fn name(self) -> &'static str {
                match self {
                    $(Self::$variant => $text,)*
                }
            }

            /// The variant with this spelling.
            pub fn from_name(name: &str) -> Option<Self> {
                match name {
                    $($text => Some(Self::$variant),)*
                    _ => None,
                }
            }

            /// The variant with this spelling, for input that need not be UTF-8.
            #[inline]
            pub fn from_bytes(name: &[u8]) -> Option<Self> {
                match name {
                    $(_ if name == $text.as_bytes() => Some(Self::$variant),)*
                    _ => None,
                }
            }
        }
    };
}
pub(crate) use keyword_enum;
