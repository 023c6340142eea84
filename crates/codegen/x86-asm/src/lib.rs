//! One x86-64 instruction table, and what it drives: an encoder, an AT&T printer, facts about operands
//! and an [`assembler`].
//!
//! An [`Inst`] is a row of the table ([`Opcode`]), a size or vector encoding ([`Form`]) and operands,
//! destination first. The rows are the text files in the crate's `table` folder.
//!
//! ```
//! use quillon_x86_asm::{Form, Inst, Mem, Opcode, encode, reg};
//!
//! let add = Inst::new(Opcode::ADD_R_RM, Form::B64).with_regs([reg::RAX]).with_mem(Mem::base(reg::RDI, 8));
//! let mut code = Vec::new();
//! encode(&add, &mut code);
//! assert_eq!(code, [0x48, 0x03, 0x47, 0x08]);
//! assert_eq!(add.to_string(), "addq 8(%rdi), %rax");
//! assert!(add.facts().writes_flags());
//! ```

pub mod assembler;
mod check;
mod encode;
mod features;
mod host;
mod inst;
mod print;
pub mod reg;
mod table;

pub use check::InvalidInst;
pub use encode::{Encoded, Field, encode, encode_jump, encode_plain, pad_with_nops};
pub use features::Features;
pub use inst::{Base, Cond, Embedded, Form, Inst, Mem, Prefixes, Segment};
pub use print::{Att, Symbols};
pub use reg::RegClass;
pub use table::{Access, Facts, Imm, ImmKind, MemAccess, Opcode, Operand};
