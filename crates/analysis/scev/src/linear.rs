//! Linear forms over the true integers, in which nothing wraps. An operation that would overflow gives `None`.

use quillon_loops::Loop;
use smallvec::SmallVec;

use crate::Expr;

/// An integer that is not taken apart.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Quantity {
    /// How often a loop's backedge has been taken since it was entered.
    Iteration(Loop),
    Unsigned(Expr),
    Signed(Expr),
}

/// A quantity, ordered so that what is computed later comes later.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Atom {
    pub rank: u32,
    pub quantity: Quantity,
}

/// A constant and multiples of atoms. As a fact or a goal, it says that their sum is not negative.
#[derive(Debug, Default, PartialEq, Eq)]
pub(crate) struct Linear {
    pub constant: i128,
    /// Sorted by atom; no factor is zero.
    pub terms: SmallVec<[(Atom, i64); 4]>,
}

impl Clone for Linear {
    // A derived one would copy term by term.
    #[inline]
    fn clone(&self) -> Self {
        Self { constant: self.constant, terms: SmallVec::from_slice(&self.terms) }
    }
}

impl From<i128> for Linear {
    fn from(constant: i128) -> Self {
        Self { constant, terms: SmallVec::new() }
    }
}

impl From<Atom> for Linear {
    fn from(atom: Atom) -> Self {
        Self { constant: 0, terms: SmallVec::from_slice(&[(atom, 1)]) }
    }
}

impl Linear {
    pub(crate) fn factor(&self, atom: Atom) -> i64 {
        self.terms.iter().find(|term| term.0 == atom).map_or(0, |term| term.1)
    }

    pub(crate) fn plus(mut self, constant: i128) -> Option<Self> {
        self.constant = self.constant.checked_add(constant)?;
        Some(self)
    }

    /// `self + factor * other`
    pub(crate) fn plus_multiple(mut self, factor: i64, other: &Self) -> Option<Self> {
        for &(atom, own) in &other.terms {
            let added = own.checked_mul(factor)?;
            match self.terms.binary_search_by_key(&atom, |term| term.0) {
                Ok(index) => self.terms[index].1 = self.terms[index].1.checked_add(added)?,
                Err(index) => self.terms.insert(index, (atom, added)),
            }
        }
        self.terms.retain(|term| term.1 != 0);
        self.plus(other.constant.checked_mul(factor.into())?)
    }

    pub(crate) fn minus(self, other: &Self) -> Option<Self> {
        self.plus_multiple(-1, other)
    }

    pub(crate) fn times(&self, factor: i64) -> Option<Self> {
        if factor == 1 { Some(self.clone()) } else { Self::default().plus_multiple(factor, self) }
    }

    /// A goal without `atom` that, together with `fact`, implies this one.
    pub(crate) fn eliminate(&self, atom: Atom, fact: &Self) -> Option<Self> {
        let (wanted, given) = (self.factor(atom), fact.factor(atom));
        (wanted.signum() == given.signum()).then_some(())?;
        let rest = self.times(given.checked_abs()?)?.plus_multiple(-wanted.checked_abs()?, fact)?;
        Some(rest.tightened())
    }

    /// The same inequality, divided by what its factors share. Rounding the constant down loses nothing.
    pub(crate) fn tightened(mut self) -> Self {
        let shared = self.terms.iter().fold(0, |mut a: u64, term| {
            let mut b = term.1.unsigned_abs();
            while b != 0 {
                (a, b) = (b, a % b);
            }
            a
        });
        if let Ok(divisor @ 2..) = i64::try_from(shared) {
            self.terms.iter_mut().for_each(|term| term.1 /= divisor);
            self.constant = self.constant.div_euclid(divisor.into());
        }
        self
    }
}
