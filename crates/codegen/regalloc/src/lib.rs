//! Register allocation for any target.
//!
//! [`FastAllocator`] decides as it goes, for unoptimised builds; [`GlobalAllocator`] weighs the whole
//! function. [`check`] proves an allocation right and shares no code with them.
//! An allocator keeps its buffers, so give each thread one and reuse it.
//!
//! ```
//! use quillon_machine::{Allocation, MachineFunction, Operand, PReg, RegClass, RegSet, RegisterFile};
//! use quillon_regalloc::{FastAllocator, check};
//!
//! // A function that returns, in register 0, the argument that it got in register 1.
//! let mut function = MachineFunction::default();
//! let value = function.new_vreg(RegClass::Int, 8);
//! function.start_block(&[]);
//! function.push_inst(&[Operand::def(value).fixed(PReg::new(1))]);
//! function.push_inst(&[Operand::read(value).fixed(PReg::new(0))]);
//!
//! let file = RegisterFile { allocatable: [RegSet(0b11), RegSet::EMPTY, RegSet::EMPTY], callee_saved: RegSet::EMPTY };
//! let mut allocation = Allocation::default();
//! FastAllocator::default().run(&function, &file, &mut allocation)?;
//! check(&function, &file, &allocation)?;
//! assert_eq!(allocation.edits.len(), 1);
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

mod checker;
mod fast;
mod global;
mod moves;
mod placer;
mod slots;
mod stores;

pub use checker::{CheckError, Fault, Site, check};
pub use fast::FastAllocator;
pub use global::GlobalAllocator;
use quillon_machine::{MInst, PReg, RegSet, VReg};

/// Whether an instruction destroys so many registers that values should avoid all but the callee-saved ones.
#[inline]
fn is_call(clobbers: RegSet) -> bool {
    !clobbers.is_empty() && clobbers.len() > 3
}

/// The set of one register, or of none.
#[inline]
fn set_of(register: Option<PReg>) -> RegSet {
    register.map_or(RegSet::EMPTY, |register| RegSet::EMPTY.with(register))
}

/// `set` without `unwanted`, unless that leaves nothing.
#[inline]
fn avoiding(set: RegSet, unwanted: RegSet) -> RegSet {
    if (set - unwanted).is_empty() { set } else { set - unwanted }
}

/// Why a function has no allocation.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum AllocError {
    /// Two operands, or an operand and a clobber, need one register at one time.
    #[error("an instruction needs register {1:?} for two things at once")]
    Conflict(MInst, PReg),
    /// An operand is fixed to a register that its class may not use.
    #[error("an instruction needs register {1:?}, which is not available for that operand")]
    Unavailable(MInst, PReg),
    /// There are more operands than registers.
    #[error("an instruction needs more registers than there are")]
    OutOfRegisters(MInst),
    /// A virtual register is read where no def reaches.
    #[error("{0} is read but not defined")]
    Undefined(VReg),
}

impl AllocError {
    /// The instruction whose constraints cannot be met.
    pub fn inst(self) -> Option<MInst> {
        match self {
            Self::Conflict(inst, _) | Self::Unavailable(inst, _) | Self::OutOfRegisters(inst) => Some(inst),
            Self::Undefined(_) => None,
        }
    }
}
