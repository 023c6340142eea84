//! Shares spill slots among values whose lifetimes, as intervals of the instruction order, do not overlap.

use std::cmp::Reverse;
use std::collections::BinaryHeap;
use std::ops::RangeInclusive;

use quillon_machine::{Allocation, MachineFunction, RegClass, SpillSlot, VReg};

/// The slots of each class and size, by the position after which they fall free. Classes never share a slot,
/// because parallel moves are ordered one class at a time.
#[derive(Default)]
pub(crate) struct SlotPool<P: Ord>([[Slots<P>; 8]; RegClass::ALL.len()]);

type Slots<P> = BinaryHeap<Reverse<(P, SpillSlot)>>;

impl<P: Ord + Copy> SlotPool<P> {
    pub(crate) fn clear(&mut self) {
        self.0.iter_mut().flatten().for_each(BinaryHeap::clear);
    }

    /// A slot for `vreg` that nothing else uses during `lifetime`.
    pub(crate) fn take(
        &mut self,
        function: &MachineFunction,
        vreg: VReg,
        lifetime: RangeInclusive<P>,
        out: &mut Allocation,
    ) -> SpillSlot {
        let (class, bytes) = (function.vreg(vreg).class, function.vreg(vreg).slot_bytes());
        let slots = &mut self.0[class as usize][bytes.ilog2() as usize];
        let reusable =
            !function.returns_twice && slots.peek().is_some_and(|first| first.0.0 < *lifetime.start());
        let reused = if reusable { slots.pop() } else { None };
        let slot = reused.map_or_else(|| out.slots.push(bytes), |Reverse((_, slot))| slot);
        slots.push(Reverse((*lifetime.end(), slot)));
        slot
    }
}
