//! Whether two locations share a byte.

use smallvec::SmallVec;

use crate::address::{Address, Term};
use crate::{Aliases, Extent, Location, Object, ObjectKind};

/// How two locations relate.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Overlap {
    /// Neither access can affect the other.
    None,
    /// Nothing is known.
    Possible,
    /// The second starts this many bytes after the first, and their extents meet.
    At(i64),
}

/// The start of one location less that of another.
struct Difference {
    constant: i64,
    terms: SmallVec<[Term; 4]>,
    is_exact: bool,
}

impl Aliases<'_> {
    /// Whether two locations may share a byte.
    #[inline]
    pub fn may_alias(&mut self, a: &Location, b: &Location) -> bool {
        self.overlap(a, b) != Overlap::None
    }

    /// How two locations relate. A known distance outranks metadata, so that type punning works.
    pub fn overlap(&mut self, a: &Location, b: &Location) -> Overlap {
        let (first, second) = (self.address(a.pointer), self.address(b.pointer));
        let are_apart = if first.base != second.base {
            self.are_distinct(first.object, a, second.object, b)
        } else if let Some(difference) = self.difference(&first, a, &second, b) {
            if difference.terms.is_empty() {
                let distance = difference.constant;
                let meet = !lie_apart(distance.into(), distance.into(), a.extent, b.extent);
                return if meet { Overlap::At(distance) } else { Overlap::None };
            }
            difference.keeps_apart(a.extent, b.extent)
        } else {
            false
        };
        if are_apart || self.tags_exclude(a, b) { Overlap::None } else { Overlap::Possible }
    }

    /// How many bytes after `a` the location `b` starts, if that is a constant.
    pub fn distance(&mut self, a: &Location, b: &Location) -> Option<i64> {
        let (first, second) = (self.address(a.pointer), self.address(b.pointer));
        (first.base == second.base).then_some(())?;
        let difference = self.difference(&first, a, &second, b)?;
        difference.terms.is_empty().then_some(difference.constant)
    }

    /// How many bytes into `outer` the location `inner` starts, if it is sure to lie within.
    pub fn offset_within(&mut self, outer: &Location, inner: &Location) -> Option<u64> {
        let offset = u64::try_from(self.distance(outer, inner)?).ok()?;
        (offset.checked_add(inner.extent.limit()?)? <= outer.extent.exact()?).then_some(offset)
    }

    /// Whether a location is computed from `pointer` by adding offsets.
    pub fn is_offset_from(&mut self, location: &Location, pointer: quillon_ir::Value) -> bool {
        let base = self.address(location.pointer).base;
        base == self.address(pointer).base && self.is_steady(base, location, location)
    }

    #[inline]
    fn difference(
        &self,
        first: &Address,
        a: &Location,
        second: &Address,
        b: &Location,
    ) -> Option<Difference> {
        self.is_steady(first.base, a, b).then_some(())?;
        let start =
            |address: &Address, location: &Location| i128::from(address.offset) + i128::from(location.offset);
        let constant = start(second, b) - start(first, a);
        let is_exact = first.is_exact && second.is_exact && i64::try_from(constant).is_ok();
        let mut difference = Difference { constant: constant as i64, terms: SmallVec::new(), is_exact };
        if first.terms.is_empty() && second.terms.is_empty() {
            return Some(difference);
        }
        let pool = &self.cache.addresses.terms;
        difference.terms.extend_from_slice(&pool[second.terms.range()]);
        for term in &pool[first.terms.range()] {
            let is_like = |other: &&mut Term| (other.index, other.widening) == (term.index, term.widening);
            match difference.terms.iter_mut().find(is_like).filter(|_| self.is_steady(term.index, a, b)) {
                Some(other) => other.scale = other.scale.checked_sub(term.scale)?,
                None => difference.terms.push(Term { scale: term.scale.checked_neg()?, ..*term }),
            }
        }
        difference.terms.retain(|term| term.scale != 0);
        Some(difference)
    }

    fn are_distinct(&mut self, x: Object, a: &Location, y: Object, b: &Location) -> bool {
        if x.kind != ObjectKind::Several && y.kind != ObjectKind::Several {
            return self.differ(x, a, y, b);
        }
        let (xs, ys) = (self.members(x), self.members(y));
        xs.iter().all(|&x| ys.iter().all(|&y| self.differ(x, a, y, b)))
    }

    #[inline]
    fn differ(&mut self, x: Object, a: &Location, y: Object, b: &Location) -> bool {
        x.value != y.value && (self.excludes(x, y, b) || self.excludes(y, x, a))
    }

    /// Whether an access to `location`, through a pointer based on `other`, cannot be to `object`.
    #[inline]
    fn excludes(&mut self, object: Object, other: Object, location: &Location) -> bool {
        if !object.kind.is_identified() {
            return object.kind == ObjectKind::Nothing;
        }
        let by_origin = match (other.kind, object.value.as_inst(), other.value.as_inst()) {
            (ObjectKind::Outside, Some(_), _) => true,
            (ObjectKind::Received, Some(local), Some(origin)) => {
                self.escaped_access(local, origin).is_empty()
            }
            (kind, ..) => kind.is_identified(),
        };
        by_origin
            || location
                .extent
                .exact()
                .is_some_and(|size| self.object_size(object).is_some_and(|room| room < size))
    }
}

/// Whether `b` misses `a` if it starts between `least` and `most` bytes after it.
#[inline]
fn lie_apart(least: i128, most: i128, a: Extent, b: Extent) -> bool {
    a != Extent::Anywhere
        && b != Extent::Anywhere
        && (a.limit().is_some_and(|size| least >= size.into())
            || b.limit().is_some_and(|size| -most >= size.into()))
}

impl Difference {
    fn keeps_apart(&self, a: Extent, b: Extent) -> bool {
        self.has_gap_in_every_stride(a, b)
            || self.bounds().is_some_and(|(least, most)| lie_apart(least, most, a, b))
    }

    /// As with different fields of any two elements of an array.
    fn has_gap_in_every_stride(&self, a: Extent, b: Extent) -> bool {
        let (Some(a), Some(b)) = (a.limit(), b.limit()) else { return false };
        let divisor = self.terms.iter().fold(0, |divisor, term| gcd(divisor, term.scale.unsigned_abs()));
        // Only powers of two survive wrapping.
        let stride = if self.is_exact { divisor } else { 1 << divisor.trailing_zeros() };
        let Ok(stride) = i64::try_from(stride) else { return false };
        let phase = self.constant.rem_euclid(stride);
        phase as u64 >= a && (stride - phase) as u64 >= b
    }

    fn bounds(&self) -> Option<(i128, i128)> {
        let (mut least, mut most) = (i128::from(self.constant), i128::from(self.constant));
        for term in &self.terms {
            let reach = i128::from(term.max?) * i128::from(term.scale);
            (least, most) = (least.checked_add(reach.min(0))?, most.checked_add(reach.max(0))?);
        }
        (self.is_exact || i64::try_from(least).is_ok() && i64::try_from(most).is_ok())
            .then_some((least, most))
    }
}

fn gcd(mut a: u64, mut b: u64) -> u64 {
    while b != 0 {
        (a, b) = (b, a % b);
    }
    a
}
