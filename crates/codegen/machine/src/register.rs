//! Physical registers, sets of them, and what a target lets the allocator use.

use std::fmt;
use std::ops::{BitAnd, BitOr, BitOrAssign, Sub};

/// A physical register, numbered below 64 across all classes.
#[derive(Clone, Copy, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct PReg(u8);

impl PReg {
    /// How many registers there can be.
    pub const COUNT: usize = 64;

    /// The register with this number.
    #[inline]
    pub const fn new(index: u8) -> Self {
        debug_assert!((index as usize) < Self::COUNT);
        Self(index)
    }

    /// Its number.
    #[inline]
    pub const fn index(self) -> usize {
        self.0 as usize % Self::COUNT
    }
}

impl fmt::Debug for PReg {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "p{}", self.0)
    }
}

/// A set of physical registers.
#[derive(Clone, Copy, Default, PartialEq, Eq, Hash)]
pub struct RegSet(pub u64);

impl RegSet {
    /// No registers.
    pub const EMPTY: Self = Self(0);

    /// The set of these registers.
    pub const fn of(registers: &[PReg]) -> Self {
        match registers {
            [] => Self::EMPTY,
            [first, rest @ ..] => Self::of(rest).with(*first),
        }
    }

    /// This set and one more register.
    #[inline]
    pub const fn with(self, register: PReg) -> Self {
        Self(self.0 | 1 << register.index())
    }

    /// This set less one register.
    #[inline]
    pub const fn without(self, register: PReg) -> Self {
        Self(self.0 & !(1 << register.index()))
    }

    /// Whether it has a register.
    #[inline]
    pub const fn contains(self, register: PReg) -> bool {
        self.0 >> register.index() & 1 != 0
    }

    /// Whether it has none.
    #[inline]
    pub const fn is_empty(self) -> bool {
        self.0 == 0
    }

    /// How many it has.
    #[inline]
    pub const fn len(self) -> usize {
        self.0.count_ones() as usize
    }

    /// The register with the lowest number.
    #[inline]
    pub const fn first(self) -> Option<PReg> {
        if self.is_empty() { None } else { Some(PReg(self.0.trailing_zeros() as u8)) }
    }

    /// The registers, by rising number.
    #[inline]
    pub fn iter(mut self) -> impl Iterator<Item = PReg> + Clone {
        std::iter::from_fn(move || self.first().inspect(|_| self.0 &= self.0 - 1))
    }
}

impl BitOr for RegSet {
    type Output = Self;
    #[inline]
    fn bitor(self, other: Self) -> Self {
        Self(self.0 | other.0)
    }
}

impl BitOrAssign for RegSet {
    #[inline]
    fn bitor_assign(&mut self, other: Self) {
        self.0 |= other.0;
    }
}

impl BitAnd for RegSet {
    type Output = Self;
    #[inline]
    fn bitand(self, other: Self) -> Self {
        Self(self.0 & other.0)
    }
}

impl Sub for RegSet {
    type Output = Self;
    #[inline]
    fn sub(self, other: Self) -> Self {
        Self(self.0 & !other.0)
    }
}

impl fmt::Debug for RegSet {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_set().entries(self.iter()).finish()
    }
}

/// A family of interchangeable registers.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum RegClass {
    /// Integers and addresses.
    Int,
    /// Floats and vectors.
    Vector,
    /// A bit for each lane of a vector.
    Mask,
}

impl RegClass {
    /// Every class, so that `class as usize` is its position.
    pub const ALL: [Self; 3] = [Self::Int, Self::Vector, Self::Mask];
}

/// The registers that the allocator may use in one function.
#[derive(Clone, Copy, Debug, Default)]
pub struct RegisterFile {
    /// What it may hand out, by [`RegClass`]. Among equals, lower numbers have shorter encodings.
    pub allocatable: [RegSet; RegClass::ALL.len()],
    /// Those that cost a save and a restore if the function uses them at all.
    pub callee_saved: RegSet,
}
