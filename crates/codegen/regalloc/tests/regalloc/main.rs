//! The allocators under the checker, and the checker against wrong allocations.

mod checker;
mod frequency;
mod quality;
mod random;

use quillon_machine::{Allocation, MachineFunction, PReg, RegSet, RegisterFile};
use quillon_regalloc::{AllocError, FastAllocator, GlobalAllocator, check};

/// Eight integer registers, of which the last three are callee-saved, and four vector registers.
const FILE: RegisterFile =
    RegisterFile { allocatable: [RegSet(0xff), RegSet(0xf00), RegSet::EMPTY], callee_saved: RegSet(0xe0) };
/// What a call destroys.
const CALL: RegSet = RegSet(0xf1f);

const fn p(index: u8) -> PReg {
    PReg::new(index)
}

fn fast(function: &MachineFunction) -> Result<Allocation, AllocError> {
    let mut allocation = Allocation::default();
    FastAllocator::default().run(function, &FILE, &mut allocation)?;
    check(function, &FILE, &allocation).unwrap();
    Ok(allocation)
}

fn global(function: &MachineFunction) -> Result<Allocation, AllocError> {
    let mut allocation = Allocation::default();
    GlobalAllocator::default().run(function, &FILE, &mut allocation)?;
    check(function, &FILE, &allocation).unwrap();
    Ok(allocation)
}

type Allocate = fn(&MachineFunction) -> Result<Allocation, AllocError>;

const ALLOCATORS: [Allocate; 2] = [fast, global];
