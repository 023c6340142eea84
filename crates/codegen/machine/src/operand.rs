//! Register operands and their constraints.
//!
//! An instruction happens in four steps: its early defs are written, its reads are read, its clobbers
//! and defs are written, and its late reads are read. Two operands may share a register exactly when
//! that order allows it, where a read counts as needed from the start and a def as needed to the end.
//! A def may be in a clobbered register only by being fixed to it.
//!
//! There is no constraint that ties a def to a read. A two-address instruction *prefers* its source's
//! register and makes its other reads late, so the target can always put a copy in front of it.

use cranelift_entity::entity_impl;

use crate::PReg;

/// A virtual register. It is defined once: by an instruction, as a block's parameter, or as a constant.
#[derive(Clone, Copy, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct VReg(u32);
entity_impl!(VReg, "r");

/// When an instruction touches an operand.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Role {
    /// Read before any def or clobber is written.
    Read,
    /// Still needed after the defs and clobbers are written.
    LateRead,
    /// Written after the reads.
    Def,
    /// Written while the reads are still needed. A temporary is an early def that nothing reads.
    EarlyDef,
}

/// Where an operand may be.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Constraint {
    /// In any register of its class.
    Register,
    /// In a register or in its spill slot. Only for reads.
    RegisterOrSlot,
    /// In this register, which is allocatable. One value may be read from several fixed registers.
    Fixed(PReg),
    /// In any register; that of the read at this position saves a copy. Only for defs.
    Prefer(u8),
    /// In any register; that of either read saves a copy. Only for defs.
    PreferEither(u8, u8),
}

/// One use or def of a virtual register.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Operand {
    /// The register.
    pub vreg: VReg,
    /// When it is touched.
    pub role: Role,
    /// Where it may be.
    pub constraint: Constraint,
}

impl Operand {
    #[inline]
    const fn new(vreg: VReg, role: Role) -> Self {
        Self { vreg, role, constraint: Constraint::Register }
    }

    /// A [`Role::Read`] from any register.
    #[inline]
    pub const fn read(vreg: VReg) -> Self {
        Self::new(vreg, Role::Read)
    }

    /// A [`Role::LateRead`] from any register.
    #[inline]
    pub const fn late_read(vreg: VReg) -> Self {
        Self::new(vreg, Role::LateRead)
    }

    /// A [`Role::Def`] of any register.
    #[inline]
    pub const fn def(vreg: VReg) -> Self {
        Self::new(vreg, Role::Def)
    }

    /// A [`Role::EarlyDef`] of any register.
    #[inline]
    pub const fn early_def(vreg: VReg) -> Self {
        Self::new(vreg, Role::EarlyDef)
    }

    /// The same operand under another constraint.
    #[inline]
    pub const fn with(self, constraint: Constraint) -> Self {
        Self { constraint, ..self }
    }

    /// The same operand, in one register.
    #[inline]
    pub const fn fixed(self, register: PReg) -> Self {
        self.with(Constraint::Fixed(register))
    }

    /// The same read, which may also come straight from the spill slot.
    #[inline]
    pub const fn or_slot(self) -> Self {
        self.with(Constraint::RegisterOrSlot)
    }

    /// Whether the instruction writes it.
    #[inline]
    pub const fn is_def(self) -> bool {
        matches!(self.role, Role::Def | Role::EarlyDef)
    }
}
