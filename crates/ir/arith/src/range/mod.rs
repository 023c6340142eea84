//! Sets of integers that are contiguous on the circle of values.
//!
//! Invariants: a range runs upwards from `first` to `last`, both included, wrapping past the largest
//! unsigned value if `last < first`. The full and empty sets both store `0..=max`, so each set has one form.

mod transfer;

use std::fmt;

use smallvec::SmallVec;

pub use transfer::Overflow;

use crate::Signedness::{self, Signed, Unsigned};
use crate::{ApInt, IntPredicate, KnownBits};

/// A possibly wrapping interval of integers of one width. Unless a method says that it is exact, it may
/// return more values than necessary, never fewer.
#[derive(Clone, PartialEq, Eq, Hash)]
pub struct IntRange {
    first: ApInt,
    last: ApInt,
    empty: bool,
}

impl IntRange {
    /// Every value.
    #[inline]
    pub fn full(width: u32) -> Self {
        Self { first: ApInt::zero(width), last: ApInt::all_ones(width), empty: false }
    }

    /// No value: what is known of poison, or in unreachable code.
    #[inline]
    pub fn empty(width: u32) -> Self {
        Self { empty: true, ..Self::full(width) }
    }

    /// One value.
    #[inline]
    pub fn constant(value: ApInt) -> Self {
        Self { first: value.clone(), last: value, empty: false }
    }

    /// From `first` upwards to `last`, both included, wrapping if need be.
    #[inline]
    pub fn inclusive(first: ApInt, last: ApInt) -> Self {
        if last.plus(1) == first { Self::full(first.width()) } else { Self { first, last, empty: false } }
    }

    /// From `lower` upwards to just before `upper`, as the IR writes ranges. Equal bounds give every value.
    #[inline]
    pub fn half_open(lower: ApInt, upper: ApInt) -> Self {
        Self::inclusive(lower, upper.plus(-1))
    }

    /// The values from the least to the greatest that `known` allows.
    pub fn from_known_bits(known: KnownBits, signedness: Signedness) -> Self {
        Self::inclusive(known.min(signedness), known.max(signedness))
    }

    /// Exactly the `x` for which `x predicate value` holds.
    pub fn from_comparison(predicate: IntPredicate, value: &ApInt) -> Self {
        let (width, sign) = (value.width(), predicate.signedness());
        if !predicate.is_true_when_equal() {
            Self::from_comparison(predicate.inverse(), value).inverse()
        } else if predicate.is_less() {
            Self::inclusive(ApInt::min_value(width, sign), value.clone())
        } else if predicate.is_greater() {
            Self::inclusive(value.clone(), ApInt::max_value(width, sign))
        } else {
            Self::constant(value.clone())
        }
    }

    /// Exactly the `x` for which `x predicate y` holds for some `y` in `other`.
    pub fn allowed_by(predicate: IntPredicate, other: &Self) -> Self {
        match predicate {
            _ if other.empty => other.clone(),
            IntPredicate::Eq => other.clone(),
            IntPredicate::Ne if other.as_constant().is_some() => other.inverse(),
            IntPredicate::Ne => Self::full(other.width()),
            _ if predicate.is_less() => Self::from_comparison(predicate, &other.max(predicate.signedness())),
            _ => Self::from_comparison(predicate, &other.min(predicate.signedness())),
        }
    }

    /// The width of the values.
    #[inline]
    pub fn width(&self) -> u32 {
        self.first.width()
    }

    /// The value that the range starts at. Meaningless if it is empty.
    #[inline]
    pub fn first(&self) -> &ApInt {
        &self.first
    }

    /// The value that the range ends at, included. Meaningless if it is empty.
    #[inline]
    pub fn last(&self) -> &ApInt {
        &self.last
    }

    /// The number of values less one. Meaningless if the range is empty.
    #[inline]
    pub fn span(&self) -> ApInt {
        &self.last - &self.first
    }

    /// Whether this holds no value.
    #[inline]
    pub fn is_empty(&self) -> bool {
        self.empty
    }

    /// Whether this holds every value.
    #[inline]
    pub fn is_full(&self) -> bool {
        !self.empty && self.first.is_zero() && self.last.is_all_ones()
    }

    /// The only value, if there is exactly one.
    #[inline]
    pub fn as_constant(&self) -> Option<&ApInt> {
        (self.first == self.last).then_some(&self.first)
    }

    /// Whether this runs from the greatest value of a signedness on to the least, without being full.
    #[inline]
    pub fn wraps(&self, signedness: Signedness) -> bool {
        self.crosses_end(signedness) && !self.empty && !self.is_full()
    }

    #[inline]
    fn crosses_end(&self, signedness: Signedness) -> bool {
        self.first.order(&self.last, signedness).is_gt()
    }

    /// The least value; for the empty range, that of the type.
    #[inline]
    pub fn min(&self, signedness: Signedness) -> ApInt {
        if self.crosses_end(signedness) {
            ApInt::min_value(self.width(), signedness)
        } else {
            self.first.clone()
        }
    }

    /// The greatest value; for the empty range, that of the type.
    #[inline]
    pub fn max(&self, signedness: Signedness) -> ApInt {
        if self.crosses_end(signedness) {
            ApInt::max_value(self.width(), signedness)
        } else {
            self.last.clone()
        }
    }

    /// Whether no value is negative.
    pub fn is_non_negative(&self) -> bool {
        self.empty || !self.max(Unsigned).is_negative()
    }

    /// Whether every value is negative.
    pub fn is_negative(&self) -> bool {
        self.empty || self.min(Unsigned).is_negative()
    }

    /// The fewest sign bits that a value has.
    pub fn min_sign_bits(&self) -> u32 {
        self.min(Signed).sign_bits().min(self.max(Signed).sign_bits())
    }

    /// Whether every value survives truncation to `width` bits and extension back.
    pub fn fits(&self, width: u32, signedness: Signedness) -> bool {
        self.empty
            || self.min(signedness).fits(width, signedness) && self.max(signedness).fits(width, signedness)
    }

    /// Whether `value` is in the range.
    #[inline]
    pub fn contains(&self, value: &ApInt) -> bool {
        !self.empty && (value - &self.first).ule(&self.span())
    }

    /// Whether every value of `other` is in the range.
    pub fn contains_range(&self, other: &Self) -> bool {
        if other.empty || self.is_full() {
            return true;
        }
        let end = &other.last - &self.first;
        !self.empty && (&other.first - &self.first).ule(&end) && end.ule(&self.span())
    }

    /// Whether some value is in both ranges.
    pub fn overlaps(&self, other: &Self) -> bool {
        !self.empty && !other.empty && (self.contains(&other.first) || other.contains(&self.first))
    }

    /// Exactly the values not in the range.
    pub fn inverse(&self) -> Self {
        if self.empty || self.is_full() {
            return Self { empty: !self.empty, ..self.clone() };
        }
        Self::inclusive(self.last.plus(1), self.first.plus(-1))
    }

    /// Exactly the values with `offset` added, wrapping.
    pub fn offset(&self, offset: &ApInt) -> Self {
        if self.empty { self.clone() } else { Self::inclusive(&self.first + offset, &self.last + offset) }
    }

    /// Of two covers of a set, the one that does not wrap in `preference`, or else the smaller.
    fn better(a: Self, b: Self, preference: Option<Signedness>) -> Self {
        let wraps = |range: &Self| preference.is_some_and(|signedness| range.wraps(signedness));
        let order = wraps(&a).cmp(&wraps(&b)).then_with(|| a.span().ucmp(&b.span()));
        if order.then_with(|| a.first.ucmp(&b.first)).is_le() { a } else { b }
    }

    /// The smallest range that holds the values of both.
    pub fn union(&self, other: &Self) -> Self {
        self.union_preferring(other, None)
    }

    /// Like [`union`](Self::union), but given a choice avoids wrapping in `preference`.
    pub fn union_preferring(&self, other: &Self, preference: Option<Signedness>) -> Self {
        if self.contains_range(other) {
            return self.clone();
        }
        if other.contains_range(self) {
            return other.clone();
        }
        let join = |from: &Self, to: &Self| Self::inclusive(from.first.clone(), to.last.clone());
        match (self.contains(&other.first), other.contains(&self.first)) {
            (true, true) => Self::full(self.width()),
            (true, false) => join(self, other),
            (false, true) => join(other, self),
            (false, false) => Self::better(join(self, other), join(other, self), preference),
        }
    }

    /// The smallest range that holds the values in both.
    pub fn intersect(&self, other: &Self) -> Self {
        self.intersect_preferring(other, None)
    }

    /// Like [`intersect`](Self::intersect), but given a choice avoids wrapping in `preference`.
    pub fn intersect_preferring(&self, other: &Self, preference: Option<Signedness>) -> Self {
        self.exact_intersect(other).unwrap_or_else(|| Self::better(self.clone(), other.clone(), preference))
    }

    /// Exactly the values in both, if they form a range.
    pub fn exact_intersect(&self, other: &Self) -> Option<Self> {
        if self.contains_range(other) {
            return Some(other.clone());
        }
        if other.contains_range(self) {
            return Some(self.clone());
        }
        match (self.contains(&other.first), other.contains(&self.first)) {
            (true, true) => None,
            (true, false) => Some(Self::inclusive(other.first.clone(), self.last.clone())),
            (false, true) => Some(Self::inclusive(self.first.clone(), other.last.clone())),
            (false, false) => Some(Self::empty(self.width())),
        }
    }

    /// Exactly the values in either, if they form a range.
    pub fn exact_union(&self, other: &Self) -> Option<Self> {
        Some(self.inverse().exact_intersect(&other.inverse())?.inverse())
    }

    /// A non-empty range as runs `(first, last)` that each keep one sign, so wrap in neither signedness.
    fn runs_of_one_sign(&self) -> SmallVec<[(ApInt, ApInt); 3]> {
        let mut runs = SmallVec::new();
        let mut first = self.first.clone();
        loop {
            let end = &first | ApInt::signed_max(self.width());
            if (&self.last - &first).ule(&(&end - &first)) {
                runs.push((first, self.last.clone()));
                return runs;
            }
            runs.push((std::mem::replace(&mut first, end.plus(1)), end));
        }
    }

    /// The result of `x predicate y`, if it is the same for every `x` here and `y` in `rhs`.
    pub fn compare(&self, predicate: IntPredicate, rhs: &Self) -> Option<bool> {
        let possible = |predicate| self.overlaps(&Self::allowed_by(predicate, rhs));
        let can_hold = possible(predicate);
        (can_hold != possible(predicate.inverse())).then_some(can_hold)
    }

    /// A test `(predicate, bound, offset)` such that `x` is in the range exactly when
    /// `x + offset predicate bound`. The offset is zero where possible.
    pub fn to_comparison(&self) -> (IntPredicate, ApInt, ApInt) {
        let zero = ApInt::zero(self.width());
        let end = self.last.plus(1);
        let (predicate, bound) = match () {
            _ if self.empty => (IntPredicate::Ult, zero.clone()),
            _ if self.is_full() => (IntPredicate::Uge, zero.clone()),
            _ if self.first == self.last => (IntPredicate::Eq, self.first.clone()),
            _ if end.plus(1) == self.first => (IntPredicate::Ne, end),
            _ if self.first.is_signed_min() => (IntPredicate::Slt, end),
            _ if self.first.is_zero() => (IntPredicate::Ult, end),
            _ if end.is_signed_min() => (IntPredicate::Sgt, self.first.plus(-1)),
            _ if end.is_zero() => (IntPredicate::Ugt, self.first.plus(-1)),
            _ => return (IntPredicate::Ult, end - &self.first, -&self.first),
        };
        (predicate, bound, zero)
    }

    /// The high bits that all values share.
    pub fn to_known_bits(&self) -> KnownBits {
        KnownBits::between(self.width(), self.min(Unsigned).inline(), self.max(Unsigned).inline())
    }
}

/// As LLVM prints ranges: `full-set`, `empty-set`, or half-open with signed bounds.
impl fmt::Display for IntRange {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if self.empty {
            f.write_str("empty-set")
        } else if self.is_full() {
            f.write_str("full-set")
        } else {
            write!(f, "[{},{})", self.first, self.last.plus(1))
        }
    }
}

impl fmt::Debug for IntRange {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "i{} {self}", self.width())
    }
}
