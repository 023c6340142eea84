//! Reads and prints LLVM's textual IR: all of LLVM 22's, and the older spellings from LLVM 15 on.
//!
//! [`parse`] reads a whole file. [`read`] reads only the module level, so that each body can be parsed on the
//! thread that compiles it. Neither verifies more than the IR's own methods rely on.
//!
//! ```
//! let text = "
//! define i32 @next(i32 %x) {
//!   %sum = add nsw i32 %x, 1
//!   ret i32 %sum
//! }
//! ";
//! let module = quillon_text::parse(text)?;
//! assert_eq!(quillon_text::print(&module), text);
//!
//! let error = quillon_text::parse("@g = global i32 1.5").err().unwrap();
//! assert_eq!(error.span, Some(16..19));
//! # Ok::<(), quillon_ir::ReadError>(())
//! ```

mod dwarf;
mod print;
mod read;
mod spelling;

pub use print::{
    Printer, constant_to_string, function_to_string, inst_to_string, print, type_to_string, value_to_string,
};
pub use read::{MAX_NESTING, TextBodies, parse, read};
