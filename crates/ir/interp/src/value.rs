//! Run-time values.

use std::fmt;

use quillon_arith::{ApFloat, ApInt, KnownBits};

use crate::memory::ObjectId;

/// A run-time value. It does not carry its type: floats and pointers are bits too.
#[derive(Clone, PartialEq, Eq, Hash)]
pub enum Val {
    /// A scalar that is poison.
    Poison,
    /// Any other scalar.
    Bits(Bits),
    /// The lanes of a vector, or the members of an aggregate; none for `void`.
    Elements(Vec<Val>),
}

/// A scalar of which some bits may be undef.
#[derive(Clone, PartialEq, Eq, Hash)]
pub struct Bits {
    /// Zero wherever `undef` is set.
    pub(crate) value: ApInt,
    pub(crate) undef: ApInt,
    /// The object that a pointer may access. Without one, it may access whichever it points into.
    pub(crate) origin: Option<ObjectId>,
}

impl Bits {
    pub(crate) fn new(value: &ApInt, undef: ApInt) -> Self {
        Self { value: value & !&undef, undef, origin: None }
    }

    pub(crate) fn from_known(known: KnownBits) -> Self {
        Self::new(&known.one_bits(), !(known.zero_bits() | known.one_bits()))
    }

    pub(crate) fn known(&self) -> KnownBits {
        let low = |bits: &ApInt| bits.zext(KnownBits::MAX_WIDTH).to_u128().unwrap_or(0);
        KnownBits::new(self.value.width(), !low(&self.value) & !low(&self.undef), low(&self.value))
    }

    /// The same bits, moved about by `f`.
    pub(crate) fn map(&self, f: impl Fn(&ApInt) -> ApInt) -> Self {
        Self { value: f(&self.value), undef: f(&self.undef), origin: None }
    }

    /// The defined bits, with zeros for the others.
    pub fn value(&self) -> &ApInt {
        &self.value
    }

    /// Which bits are undef.
    pub fn undef(&self) -> &ApInt {
        &self.undef
    }
}

impl Val {
    /// The result of a function that returns nothing.
    pub const VOID: Self = Self::Elements(Vec::new());

    /// An integer, truncated or sign-extended to `width` bits.
    pub fn int(width: u32, value: i64) -> Self {
        ApInt::from_i64(width, value).into()
    }

    /// A scalar whose bits are all undef.
    pub fn undef(width: u32) -> Self {
        Self::Bits(Bits::new(&ApInt::zero(width), ApInt::all_ones(width)))
    }

    /// The bits of a scalar, if all are defined.
    pub fn as_int(&self) -> Option<&ApInt> {
        self.bits().filter(|bits| bits.undef.is_zero()).map(|bits| &bits.value)
    }

    pub(crate) fn bits(&self) -> Option<&Bits> {
        if let Self::Bits(bits) = self { Some(bits) } else { None }
    }

    /// The lanes or members; a scalar is its own only lane.
    pub fn lanes(&self) -> &[Self] {
        if let Self::Elements(elements) = self { elements } else { std::slice::from_ref(self) }
    }

    /// One lane; a scalar serves as every lane.
    pub(crate) fn lane(&self, index: usize) -> &Self {
        if let Self::Elements(elements) = self { &elements[index] } else { self }
    }

    /// Whether no part is undef or poison.
    pub fn is_well_defined(&self) -> bool {
        match self {
            Self::Elements(elements) => elements.iter().all(Self::is_well_defined),
            scalar => scalar.as_int().is_some(),
        }
    }

    /// Whether this may stand where `source` was: it is no more poisonous, and agrees on every defined bit.
    pub fn refines(&self, source: &Self) -> bool {
        match (self, source) {
            (_, Self::Poison) => true,
            (Self::Bits(a), Self::Bits(b)) => {
                a.value.width() == b.value.width() && (&a.value ^ &b.value | &a.undef).is_subset_of(&b.undef)
            }
            (Self::Elements(a), Self::Elements(b)) => {
                a.len() == b.len() && a.iter().zip(b).all(|(a, b)| a.refines(b))
            }
            _ => false,
        }
    }
}

impl From<ApInt> for Val {
    fn from(value: ApInt) -> Self {
        Self::Bits(Bits { undef: ApInt::zero(value.width()), value, origin: None })
    }
}

impl From<ApFloat> for Val {
    fn from(value: ApFloat) -> Self {
        value.to_int_bits().into()
    }
}

impl fmt::Debug for Val {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Poison => f.write_str("poison"),
            Self::Bits(Bits { value, undef, .. }) if undef.is_zero() => write!(f, "{value:?} ({value:#X})"),
            Self::Bits(Bits { value, undef, .. }) => write!(f, "{value:?} ({value:#X}, undef {undef:#X})"),
            Self::Elements(elements) => f.debug_list().entries(elements).finish(),
        }
    }
}
