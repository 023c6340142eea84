//! Deciding comparisons: from the operands, from the point of the query, or from another condition.

use quillon_arith::Signedness::{self, Signed, Unsigned};
use quillon_arith::{ApInt, IntBinary, IntFlags, IntRange, KnownBits};
use quillon_ir::{Const, IntPredicate, Op, Value};

use crate::Values;
use crate::conditions::Fact;

/// The statement `lhs predicate rhs`, about integers or pointers.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Comparison {
    /// The relation.
    pub predicate: IntPredicate,
    /// The left operand.
    pub lhs: Value,
    /// The right operand.
    pub rhs: Value,
}

impl Comparison {
    /// The statement, with a lone constant on the right.
    pub fn new(predicate: IntPredicate, lhs: Value, rhs: Value) -> Self {
        let comparison = Self { predicate, lhs, rhs };
        if lhs.as_const().is_some() && rhs.as_const().is_none() { comparison.swapped() } else { comparison }
    }

    /// The same statement, read from the right.
    pub fn swapped(self) -> Self {
        Self { predicate: self.predicate.swapped(), lhs: self.rhs, rhs: self.lhs }
    }

    /// The opposite statement.
    pub fn inverse(self) -> Self {
        Self { predicate: self.predicate.inverse(), ..self }
    }

    /// The same ordering, written with `<` or `<=`.
    fn ascending(self) -> Self {
        if self.predicate.is_greater() { self.swapped() } else { self }
    }
}

impl Values<'_> {
    /// What an `icmp` states when it has the truth `holds`.
    pub fn comparison(self, condition: Value, holds: bool) -> Option<Comparison> {
        let inst = condition.as_inst()?;
        let (Op::ICmp(predicate), &[a, b]) = (self.function.op(inst), self.function.operands(inst)) else {
            return None;
        };
        Some(Comparison::new(if holds { predicate } else { predicate.inverse() }, a, b))
    }

    /// A result that may replace `icmp predicate a, b` in every lane.
    pub fn compare(self, predicate: IntPredicate, a: Value, b: Value) -> Option<bool> {
        if a == b {
            return Some(predicate.is_true_when_equal());
        }
        let comparison @ Comparison { predicate, lhs: a, rhs: b } = Comparison::new(predicate, a, b);
        let by_bounds = || {
            let (sign, [x, y]) = (predicate.signedness(), [a, b].map(|value| self.known_bits(value)));
            let range = |value, known: KnownBits| {
                if let Some(constant) = known.as_constant() {
                    return IntRange::constant(constant);
                }
                self.structural_range(value)
                    .intersect_preferring(&IntRange::from_known_bits(known, sign), Some(sign))
            };
            x.compare(predicate, y).or_else(|| range(a, x).compare(predicate, &range(b, y)))
        };
        let by_structure = || {
            if predicate.is_equality() {
                return self.are_structurally_different(a, b).then_some(predicate == IntPredicate::Ne);
            }
            let weak = if predicate.is_strict() { comparison.inverse() } else { comparison }.ascending();
            self.is_at_most(weak.lhs, weak.rhs, predicate.signedness()).then_some(!predicate.is_strict())
        };
        if self.type_of(a).is_ptr() && predicate.is_equality() {
            return by_structure().or_else(|| self.decided_by_context(comparison));
        }
        // The range has already taken in what the context says about constants.
        let by_context = || b.as_inst().and_then(|_| self.decided_by_context(comparison));
        by_bounds().or_else(by_structure).or_else(by_context)
    }

    /// The truth of a condition at the point of the query, as the branches and assumptions there imply it.
    pub fn known_condition(self, condition: Value) -> Option<bool> {
        let is_true = || {
            let truth = self.cx().splat(self.type_of(condition), Const::TRUE);
            Comparison::new(IntPredicate::Eq, condition, truth.into())
        };
        let stated =
            self.comparison(condition, true).and_then(|comparison| self.decided_by_context(comparison));
        stated.or_else(|| self.decided_by_context(is_true()))
    }

    /// The truth of a comparison, as only the branches and assumptions at the point of the query imply it.
    pub fn decided_by_context(self, query: Comparison) -> Option<bool> {
        let mut result = None;
        self.for_each_fact(query.lhs.as_inst()?, |fact| {
            if let (None, Fact::Holds(known)) = (result, fact) {
                result = self.comparison_implies(known, query);
            }
        });
        result
    }

    /// The truth that `other` has in each lane where `condition` has the truth `holds`.
    pub fn implies(self, condition: Value, holds: bool, other: Value) -> Option<bool> {
        if condition == other {
            return Some(holds);
        }
        let values = self.limited(4).deeper().filter(|_| self.type_of(condition) == self.type_of(other))?;
        if let Some(query) = self.comparison(other, true) {
            return self.implies_comparison(condition, holds, query);
        }
        if let Some(inner) = self.complement_of(other) {
            return values.implies(condition, holds, inner).map(|truth| !truth);
        }
        let by_parts = [true, false].into_iter().find_map(|truth| {
            let parts = self.conjuncts(other, truth)?.map(|part| values.implies(condition, holds, part));
            if parts.contains(&Some(!truth)) { Some(!truth) } else { parts[0].and(parts[1]) }
        });
        by_parts.or_else(|| {
            self.by_consequence(condition, holds, |part, holds| values.implies(part, holds, other))
        })
    }

    /// The truth that `query` has in each lane where `condition` has the truth `holds`.
    pub fn implies_comparison(self, condition: Value, holds: bool, query: Comparison) -> Option<bool> {
        if let Some(known) = self.comparison(condition, holds) {
            return self.comparison_implies(known, query);
        }
        let values = self.limited(4).deeper()?;
        self.by_consequence(condition, holds, |part, holds| values.implies_comparison(part, holds, query))
    }

    /// The first answer that `ask` gives for a simpler condition that follows from this one.
    fn by_consequence(
        self,
        condition: Value,
        holds: bool,
        ask: impl Fn(Value, bool) -> Option<bool>,
    ) -> Option<bool> {
        match self.complement_of(condition) {
            Some(inner) => ask(inner, !holds),
            None => self.conjuncts(condition, holds)?.into_iter().find_map(|part| ask(part, holds)),
        }
    }

    /// The truth that `query` has wherever `known` holds.
    pub fn comparison_implies(self, known: Comparison, query: Comparison) -> Option<bool> {
        if self.type_of(known.lhs) != self.type_of(query.lhs) {
            return None;
        }
        if let Some(query) =
            [query, query.swapped()].into_iter().find(|q| (q.lhs, q.rhs) == (known.lhs, known.rhs))
            && let Some(result) = known.predicate.implies(query.predicate)
        {
            return Some(result);
        }
        if let (Some((x, allowed)), Some((y, wanted))) =
            (self.as_range_test(known), self.as_range_test(query))
            && x == y
        {
            return if wanted.contains_range(&allowed) {
                Some(true)
            } else {
                (!wanted.overlaps(&allowed)).then_some(false)
            };
        }
        [true, false]
            .into_iter()
            .find(|&truth| self.widens(known, if truth { query } else { query.inverse() }))
    }

    /// A value and exactly the range that a comparison with a constant puts it in.
    fn as_range_test(self, comparison: Comparison) -> Option<(Value, IntRange)> {
        let range = IntRange::from_comparison(comparison.predicate, &self.int(comparison.rhs)?);
        Some(match self.with_offset(comparison.lhs, IntFlags::empty()) {
            (base, Some(offset)) => (base, range.offset(&-offset)),
            (base, None) => (base, range),
        })
    }

    /// Splits off a constant that is added with at least these flags.
    fn with_offset(self, value: Value, needed: IntFlags) -> (Value, Option<ApInt>) {
        match self.binary(value) {
            Some((IntBinary::Add, flags, base, offset)) if flags.contains(needed) => {
                self.int(offset).map_or((value, None), |offset| (base, Some(offset)))
            }
            _ => (value, None),
        }
    }

    /// Whether `query` is the ordering `known` with its ends moved apart.
    fn widens(self, known: Comparison, query: Comparison) -> bool {
        let (known, query) = (known.ascending(), query.ascending());
        let sign = known.predicate.signedness();
        known.predicate.is_less()
            && query.predicate.is_less()
            && known.predicate.implies(query.predicate) == Some(true)
            && self.is_at_most(query.lhs, known.lhs, sign)
            && self.is_at_most(known.rhs, query.rhs, sign)
    }

    /// Whether `a <= b` because of how one is computed from the other.
    pub(crate) fn is_at_most(self, a: Value, b: Value, sign: Signedness) -> bool {
        use IntBinary::*;
        if a == b {
            return true;
        }
        if let (Some(a), Some(b)) = (self.int(a), self.int(b)) {
            return a.order(&b, sign).is_le();
        }
        let ((x, low), (y, high)) =
            (self.with_offset(a, IntFlags::no_wrap(sign)), self.with_offset(b, IntFlags::no_wrap(sign)));
        if x == y {
            let or_zero = |offset: Option<ApInt>| offset.unwrap_or_else(|| ApInt::zero(self.width(a)));
            return or_zero(low).order(&or_zero(high), sign).is_le();
        }
        let derives = |value: Value, from: Value, test: &dyn Fn(IntBinary, bool) -> bool| {
            self.binary(value).is_some_and(|(op, flags, ..)| {
                test(op, flags.contains(IntFlags::NUW)) && self.other_operand(value, op, from).is_some()
            })
        };
        match sign {
            Signed => derives(a, b, &|op, _| op == SMin) || derives(b, a, &|op, _| op == SMax),
            Unsigned => {
                derives(a, b, &|op, nuw| {
                    matches!(op, And | UMin | LShr | UDiv | URem | USubSat) || nuw && op == Sub
                }) || derives(b, a, &|op, nuw| {
                    matches!(op, Or | UMax | UAddSat) || nuw && matches!(op, Add | Shl)
                }) || self.binary(a).is_some_and(|(op, _, _, divisor)| op == URem && divisor == b)
            }
        }
    }
}
