//! Comparison predicates, each understood as the set of orderings for which it holds.

use std::cmp::Ordering;

use crate::Signedness;

const EQUAL: u8 = 1;
const GREATER: u8 = 2;
const LESS: u8 = 4;
const UNORDERED: u8 = 8;

const fn ordering_bit(ordering: Ordering) -> u8 {
    match ordering {
        Ordering::Less => LESS,
        Ordering::Equal => EQUAL,
        Ordering::Greater => GREATER,
    }
}

/// The condition of an integer or pointer comparison.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
#[repr(u8)]
pub enum IntPredicate {
    /// Equal.
    Eq,
    /// Not equal.
    Ne,
    /// Unsigned greater.
    Ugt,
    /// Unsigned greater or equal.
    Uge,
    /// Unsigned less.
    Ult,
    /// Unsigned less or equal.
    Ule,
    /// Signed greater.
    Sgt,
    /// Signed greater or equal.
    Sge,
    /// Signed less.
    Slt,
    /// Signed less or equal.
    Sle,
}

impl IntPredicate {
    /// Every predicate, indexed by its discriminant.
    pub const ALL: [Self; 10] = {
        use IntPredicate::*;
        [Eq, Ne, Ugt, Uge, Ult, Ule, Sgt, Sge, Slt, Sle]
    };

    /// The spelling in IR text.
    pub const fn name(self) -> &'static str {
        ["eq", "ne", "ugt", "uge", "ult", "ule", "sgt", "sge", "slt", "sle"][self as usize]
    }

    /// The predicate with this spelling.
    pub fn from_name(name: &str) -> Option<Self> {
        Self::ALL.into_iter().find(|predicate| predicate.name() == name)
    }

    /// The predicate that holds exactly when this one does not.
    pub const fn inverse(self) -> Self {
        use IntPredicate::*;
        [Ne, Eq, Ule, Ult, Uge, Ugt, Sle, Slt, Sge, Sgt][self as usize]
    }

    /// The predicate that gives the same answer with the operands exchanged.
    pub const fn swapped(self) -> Self {
        use IntPredicate::*;
        [Eq, Ne, Ult, Ule, Ugt, Uge, Slt, Sle, Sgt, Sge][self as usize]
    }

    /// The signed form; equalities stay as they are.
    pub const fn signed(self) -> Self {
        if self.is_unsigned() { Self::ALL[self as usize + 4] } else { self }
    }

    /// The unsigned form; equalities stay as they are.
    pub const fn unsigned(self) -> Self {
        if self.is_signed() { Self::ALL[self as usize - 4] } else { self }
    }

    /// The form without "or equal"; equalities stay as they are.
    pub const fn strict(self) -> Self {
        if self.is_equality() { self } else { Self::ALL[self as usize & !1] }
    }

    /// Whether this is `eq` or `ne`.
    pub const fn is_equality(self) -> bool {
        matches!(self, Self::Eq | Self::Ne)
    }

    /// Whether this orders its operands as signed numbers.
    pub const fn is_signed(self) -> bool {
        self as u8 >= Self::Sgt as u8
    }

    /// Whether this orders its operands as unsigned numbers.
    pub const fn is_unsigned(self) -> bool {
        !self.is_equality() && !self.is_signed()
    }

    /// How this reads its operands; equalities count as unsigned.
    pub const fn signedness(self) -> Signedness {
        if self.is_signed() { Signedness::Signed } else { Signedness::Unsigned }
    }

    /// Whether this is `<` or `>`.
    pub const fn is_strict(self) -> bool {
        !self.is_equality() && !self.is_true_when_equal()
    }

    /// Whether this is `<` or `<=`.
    pub const fn is_less(self) -> bool {
        self.orderings() & (LESS | GREATER) == LESS
    }

    /// Whether this is `>` or `>=`.
    pub const fn is_greater(self) -> bool {
        self.orderings() & (LESS | GREATER) == GREATER
    }

    /// Whether this holds for equal operands.
    pub const fn is_true_when_equal(self) -> bool {
        self.holds_for(Ordering::Equal)
    }

    /// Whether this holds for operands so ordered, under the predicate's own signedness.
    pub const fn holds_for(self, ordering: Ordering) -> bool {
        self.orderings() & ordering_bit(ordering) != 0
    }

    /// What `other` gives on the same operands when this predicate holds, if that is decided.
    pub const fn implies(self, other: Self) -> Option<bool> {
        if !self.is_equality() && !other.is_equality() && self.is_signed() != other.is_signed() {
            None
        } else if self.orderings() & !other.orderings() == 0 {
            Some(true)
        } else if self.orderings() & other.orderings() == 0 {
            Some(false)
        } else {
            None
        }
    }

    const fn orderings(self) -> u8 {
        match self {
            Self::Eq => EQUAL,
            Self::Ne => LESS | GREATER,
            Self::Ugt | Self::Sgt => GREATER,
            Self::Uge | Self::Sge => GREATER | EQUAL,
            Self::Ult | Self::Slt => LESS,
            Self::Ule | Self::Sle => LESS | EQUAL,
        }
    }
}

/// The condition of a floating-point comparison. "Unordered" means that an operand is a NaN.
///
/// The discriminant is a set: 1 equal, 2 greater, 4 less, 8 unordered.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
#[repr(u8)]
pub enum FloatPredicate {
    /// Never.
    False,
    /// Ordered and equal.
    Oeq,
    /// Ordered and greater.
    Ogt,
    /// Ordered and greater or equal.
    Oge,
    /// Ordered and less.
    Olt,
    /// Ordered and less or equal.
    Ole,
    /// Ordered and not equal.
    One,
    /// Ordered.
    Ord,
    /// Unordered.
    Uno,
    /// Unordered or equal.
    Ueq,
    /// Unordered or greater.
    Ugt,
    /// Unordered, greater or equal.
    Uge,
    /// Unordered or less.
    Ult,
    /// Unordered, less or equal.
    Ule,
    /// Unordered or not equal.
    Une,
    /// Always.
    True,
}

impl FloatPredicate {
    /// Every predicate, indexed by its discriminant.
    pub const ALL: [Self; 16] = {
        use FloatPredicate::*;
        [False, Oeq, Ogt, Oge, Olt, Ole, One, Ord, Uno, Ueq, Ugt, Uge, Ult, Ule, Une, True]
    };

    /// The spelling in IR text.
    pub const fn name(self) -> &'static str {
        [
            "false", "oeq", "ogt", "oge", "olt", "ole", "one", "ord", "uno", "ueq", "ugt", "uge", "ult",
            "ule", "une", "true",
        ][self as usize]
    }

    /// The predicate with this spelling.
    pub fn from_name(name: &str) -> Option<Self> {
        Self::ALL.into_iter().find(|predicate| predicate.name() == name)
    }

    const fn from_set(set: u8) -> Self {
        Self::ALL[set as usize & 15]
    }

    /// The predicate that holds exactly when this one does not.
    pub const fn inverse(self) -> Self {
        Self::from_set(!(self as u8))
    }

    /// The predicate that gives the same answer with the operands exchanged.
    pub const fn swapped(self) -> Self {
        let set = self as u8;
        Self::from_set(set & (EQUAL | UNORDERED) | (set & GREATER) << 1 | (set & LESS) >> 1)
    }

    /// The form that is false on NaNs.
    pub const fn ordered(self) -> Self {
        Self::from_set(self as u8 & !UNORDERED)
    }

    /// The form that is true on NaNs.
    pub const fn unordered(self) -> Self {
        Self::from_set(self as u8 | UNORDERED)
    }

    /// The predicate that holds when both do.
    pub const fn and(self, other: Self) -> Self {
        Self::from_set(self as u8 & other as u8)
    }

    /// The predicate that holds when either does.
    pub const fn or(self, other: Self) -> Self {
        Self::from_set(self as u8 | other as u8)
    }

    /// Whether this holds when an operand is a NaN.
    pub const fn is_unordered(self) -> bool {
        self.holds_for(None)
    }

    /// Whether this is false when an operand is a NaN.
    pub const fn is_ordered(self) -> bool {
        !self.is_unordered()
    }

    /// Whether this is `oeq`, `one`, `ueq` or `une`.
    pub const fn is_equality(self) -> bool {
        matches!(self.ordered(), Self::Oeq | Self::One)
    }

    /// Whether this holds for operands so ordered; `None` is unordered.
    pub const fn holds_for(self, ordering: Option<Ordering>) -> bool {
        let bit = match ordering {
            Some(ordering) => ordering_bit(ordering),
            None => UNORDERED,
        };
        self as u8 & bit != 0
    }
}
