//! Machine code, independent of any target.
//!
//! Instruction selection fills a [`MachineFunction`], which says only what a register allocator needs:
//! the target keeps what each instruction *is* in an array of its own. The allocator answers with an
//! [`Allocation`], and emission turns the two into a [`CompiledFunction`].
//!
//! ```
//! use quillon_machine::{MachineFunction, Operand, PReg, RegClass};
//!
//! // A function that returns, in register 0, the argument that it got in register 7.
//! let mut function = MachineFunction::default();
//! let value = function.new_vreg(RegClass::Int, 8);
//! function.start_block(&[]);
//! function.push_inst(&[Operand::def(value).fixed(PReg::new(7))]);
//! function.push_inst(&[Operand::read(value).fixed(PReg::new(0))]);
//! assert_eq!(function.block_insts(function.entry()).len(), 2);
//! ```

mod allocation;
mod assembled;
mod buffer;
mod debug;
mod exceptions;
mod function;
mod layout;
mod operand;
mod output;
mod register;

pub use allocation::*;
pub use assembled::*;
pub use buffer::*;
pub use debug::*;
pub use function::*;
pub use layout::*;
pub use operand::*;
pub use output::*;
pub use register::*;
