//! What a register allocator answers: where each operand is, and the copies that get it there.

use std::ops::Range;

use cranelift_entity::{PrimaryMap, SecondaryMap, entity_impl};

use crate::{Edge, MInst, MachineFunction, PReg, RegSet, VReg};

/// A place in the frame for values that are not in registers.
#[derive(Clone, Copy, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct SpillSlot(u32);
entity_impl!(SpillSlot, "spill");

/// A register or a spill slot, in four bytes.
#[derive(Clone, Copy, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Place(u32);

impl Place {
    /// The register, if it is one.
    #[inline]
    pub fn register(self) -> Option<PReg> {
        (self.0 < PReg::COUNT as u32).then(|| PReg::new(self.0 as u8))
    }

    /// The slot, if it is one.
    #[inline]
    pub fn slot(self) -> Option<SpillSlot> {
        self.0.checked_sub(PReg::COUNT as u32).map(SpillSlot)
    }

    /// A dense number: the registers, then the slots.
    #[inline]
    pub fn index(self) -> usize {
        self.0 as usize
    }
}

impl From<PReg> for Place {
    #[inline]
    fn from(register: PReg) -> Self {
        Self(register.index() as u32)
    }
}

impl From<SpillSlot> for Place {
    #[inline]
    fn from(slot: SpillSlot) -> Self {
        Self(slot.0 + PReg::COUNT as u32)
    }
}

impl std::fmt::Debug for Place {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match self.register() {
            Some(register) => register.fmt(f),
            None => SpillSlot(self.0 - PReg::COUNT as u32).fmt(f),
        }
    }
}

/// An instruction that the allocator adds. None of them touches anything but its destination.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Edit {
    /// Copies within one register class. At least one side is a register.
    Move {
        /// The source.
        from: Place,
        /// The destination.
        to: Place,
        /// How much to copy.
        bytes: u8,
    },
    /// Puts a constant in a register.
    Materialize {
        /// The constant.
        vreg: VReg,
        /// The destination.
        to: PReg,
    },
}

/// A register allocation of one [`MachineFunction`].
#[derive(Clone, Debug, Default)]
pub struct Allocation {
    /// Where each operand is, in the order of [`MachineFunction::operand_range`].
    pub places: Vec<Place>,
    /// Each edit with the instruction that it comes just before, in the order that they run.
    /// There is none before the function's first instruction.
    pub edits: Vec<(MInst, Edit)>,
    /// The edits of all edges; `edge_ranges` says which are whose.
    pub edge_edits: Vec<Edit>,
    /// What runs on each edge, after its block's last instruction. Emission finds a place for it.
    pub edge_ranges: SecondaryMap<Edge, Range<u32>>,
    /// The size of each slot, which is aligned to that size or to 16 bytes, whichever is less.
    pub slots: PrimaryMap<SpillSlot, u8>,
    /// Every register that an operand or an edit writes.
    pub written: RegSet,
}

impl Allocation {
    /// Empties the allocation, keeping its buffers.
    pub fn clear(&mut self) {
        self.places.clear();
        self.edits.clear();
        self.edge_edits.clear();
        self.edge_ranges.clear();
        self.slots.clear();
        self.written = RegSet::EMPTY;
    }

    /// Where an instruction's operands are.
    #[inline]
    pub fn places_of(&self, function: &MachineFunction, inst: MInst) -> &[Place] {
        &self.places[function.operand_range(inst)]
    }

    /// What runs on an edge, in order.
    #[inline]
    pub fn edits_on(&self, edge: Edge) -> &[Edit] {
        let range = &self.edge_ranges[edge];
        &self.edge_edits[range.start as usize..range.end as usize]
    }
}
