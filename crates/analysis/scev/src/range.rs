//! Ranges and low bits of expressions, and whether recurrences wrap.

use cranelift_entity::SecondaryMap;
use quillon_arith::Signedness::{self, Signed, Unsigned};
use quillon_arith::{ApInt, IntBinary, IntFlags, IntRange};
use quillon_values::Values;

use crate::{Evolution, Expr, Kind, Operands};

/// The least and the greatest of some integers.
pub(crate) type Bounds = (i128, i128);

/// A bit pattern as the number that a signedness reads it as.
pub(crate) fn number(value: &ApInt, signedness: Signedness) -> Option<i128> {
    if signedness == Signed { value.to_i128() } else { value.to_u128()?.try_into().ok() }
}

pub(crate) fn bounds_of(range: &IntRange, signedness: Signedness) -> Option<Bounds> {
    Some((number(&range.min(signedness), signedness)?, number(&range.max(signedness), signedness)?))
}

/// The ranges that have been worked out, each with its bounds.
#[derive(Default)]
pub(crate) struct Ranges {
    places: SecondaryMap<Expr, [Option<u32>; 2]>,
    list: Vec<(IntRange, Option<Bounds>)>,
}

impl Ranges {
    pub(crate) fn clear(&mut self) {
        self.places.clear();
        self.list.clear();
    }

    #[inline]
    fn get(&self, expr: Expr, signedness: Signedness) -> Option<&(IntRange, Option<Bounds>)> {
        Some(&self.list[self.places[expr][signedness as usize]? as usize])
    }
}

impl Evolution<'_> {
    /// A range that holds an expression, in all iterations. Given a choice, it does not wrap in `preference`.
    pub fn range(&mut self, expr: Expr, preference: Signedness) -> IntRange {
        if let Some(known) = self.cache.ranges.get(expr, preference) {
            return known.0.clone();
        }
        let range = self.compute_range(expr, preference).filter(|range| !range.is_empty());
        let range = range.unwrap_or_else(|| IntRange::full(self.width(expr)));
        if self.cache.open_counts == 0 || !self.has_recurrence(expr) {
            let Ranges { places, list } = &mut self.cache.ranges;
            places[expr][preference as usize] = Some(list.len() as u32);
            list.push((range.clone(), bounds_of(&range, preference)));
        }
        range
    }

    fn compute_range(&mut self, expr: Expr, preference: Signedness) -> Option<IntRange> {
        let (width, operands) = (self.width(expr), Operands::from_slice(self.operands(expr)));
        let (op, reading) = match self.kind(expr) {
            Kind::Constant(_) => return self.as_constant(expr).map(IntRange::constant),
            Kind::Unknown(value) => {
                return Some(Values::new(self.module, self.function).range(value, preference));
            }
            Kind::PtrToInt | Kind::Truncate => {
                return Some(self.range(operands[0], preference).extend(width, Unsigned));
            }
            Kind::Extend(signedness) => {
                return Some(self.range(operands[0], signedness).extend(width, signedness));
            }
            Kind::Recurrence(_) => {
                let (low, high) = self.travel(expr)?;
                ApInt::from_i128(128, high.checked_sub(low)?).fits(width, Unsigned).then_some(())?;
                let travel = IntRange::inclusive(ApInt::from_i128(width, low), ApInt::from_i128(width, high));
                return Some(self.range(operands[0], preference).binary(
                    IntBinary::Add,
                    &travel,
                    IntFlags::empty(),
                ));
            }
            Kind::Add => (IntBinary::Add, preference),
            Kind::Mul => (IntBinary::Mul, preference),
            Kind::UDiv => (IntBinary::UDiv, Unsigned),
            Kind::Extremum(which) => (which.operation(), which.signedness),
            Kind::SequentialMin => (IntBinary::UMin, Unsigned),
        };
        let ranges = operands.iter().map(|&operand| self.range(operand, reading));
        ranges.reduce(|a, b| a.binary(op, &b, IntFlags::empty()))
    }

    #[inline]
    pub(crate) fn bounds(&mut self, expr: Expr, signedness: Signedness) -> Option<Bounds> {
        let known = self.cache.ranges.get(expr, signedness).map(|known| known.1);
        known.unwrap_or_else(|| bounds_of(&self.range(expr, signedness), signedness))
    }

    /// Bounds on the sum of all the steps that a recurrence takes.
    fn travel(&mut self, recurrence: Expr) -> Option<Bounds> {
        let Kind::Recurrence(of) = self.kind(recurrence) else { return None };
        let count = number(&self.max_backedge_count(of)?, Unsigned)?;
        let step = self.step(recurrence);
        let (low, high) = self.bounds(step, Signed)?;
        Some((low.min(0).checked_mul(count)?, high.max(0).checked_mul(count)?))
    }

    /// Whether an affine recurrence stays in the range of a signedness. Its step counts as signed.
    pub fn never_wraps(&mut self, recurrence: Expr, signedness: Signedness) -> bool {
        let Some(affine) = self.as_affine(recurrence) else { return false };
        let by_ranges = |scev: &mut Self| {
            let (travel, start) = (scev.travel(recurrence)?, scev.bounds(affine.start, signedness)?);
            let (least, greatest) = bounds_of(&IntRange::full(scev.width(recurrence)), signedness)?;
            Some(start.0.checked_add(travel.0)? >= least && start.1.checked_add(travel.1)? <= greatest)
        };
        by_ranges(self) == Some(true) || self.is_proved_in_range(recurrence, affine, signedness)
    }

    /// Whether the ranges of its operands keep a sum or a product from wrapping. A constant term is signed.
    pub(crate) fn is_exact_by_ranges(&mut self, expr: Expr, signedness: Signedness) -> bool {
        let is_sum = self.kind(expr) == Kind::Add;
        let mut operands = Operands::from_slice(self.operands(expr)).into_iter();
        let total =
            operands.try_fold(if is_sum { (0i128, 0i128) } else { (1, 1) }, |(low, high), operand| {
                let is_offset = is_sum && self.as_constant(operand).is_some();
                let (a, b) = self.bounds(operand, if is_offset { Signed } else { signedness })?;
                if is_sum {
                    return Some((low.checked_add(a)?, high.checked_add(b)?));
                }
                let corners =
                    [low.checked_mul(a)?, low.checked_mul(b)?, high.checked_mul(a)?, high.checked_mul(b)?];
                Some((corners.into_iter().min()?, corners.into_iter().max()?))
            });
        let limits = bounds_of(&IntRange::full(self.width(expr)), signedness);
        total.zip(limits).is_some_and(|(total, limits)| total.0 >= limits.0 && total.1 <= limits.1)
    }

    /// How many low bits of an expression are known to be zero.
    pub fn trailing_zeros(&self, expr: Expr) -> u32 {
        let of_operands = || self.operands(expr).iter().map(|&operand| self.trailing_zeros(operand));
        let zeros = match self.kind(expr) {
            Kind::Constant(_) => self.as_constant(expr).map_or(0, |value| value.trailing_zeros()),
            Kind::Unknown(value) => {
                Values::new(self.module, self.function).known_bits(value).min_trailing_zeros()
            }
            Kind::UDiv => 0,
            Kind::Mul => of_operands().sum(),
            _ => of_operands().min().unwrap_or(0),
        };
        zeros.min(self.width(expr))
    }
}
