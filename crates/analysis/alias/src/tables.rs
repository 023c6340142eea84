//! The containers that the caches are made of.

use cranelift_entity::{SparseMap, SparseMapValue};
use quillon_ir::Inst;

/// A fact about each of a few instructions, emptied in constant time.
pub(crate) struct InstMap<T>(SparseMap<Inst, Keyed<T>>);

struct Keyed<T>(Inst, T);

impl<T> SparseMapValue<Inst> for Keyed<T> {
    #[inline]
    fn key(&self) -> Inst {
        self.0
    }
}

impl<T> Default for InstMap<T> {
    fn default() -> Self {
        Self(SparseMap::new())
    }
}

impl<T: Copy> InstMap<T> {
    #[inline]
    pub(crate) fn get(&self, inst: Inst) -> Option<T> {
        self.0.get(inst).map(|entry| entry.1)
    }

    #[inline]
    pub(crate) fn insert(&mut self, inst: Inst, fact: T) -> T {
        self.0.insert(Keyed(inst, fact));
        fact
    }

    pub(crate) fn clear(&mut self) {
        self.0.clear();
    }
}

/// A stretch of a pool.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Span {
    start: u32,
    end: u32,
}

impl Span {
    /// From `start` to the end of `pool`.
    pub(crate) fn since<T>(start: usize, pool: &[T]) -> Self {
        Self { start: start as u32, end: pool.len() as u32 }
    }

    #[inline]
    pub(crate) fn range(self) -> std::ops::Range<usize> {
        self.start as usize..self.end as usize
    }

    #[inline]
    pub(crate) fn is_empty(self) -> bool {
        self.start == self.end
    }
}
