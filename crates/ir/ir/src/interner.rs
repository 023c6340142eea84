//! An append-only set that threads share: reads take no lock, and inserts lock one shard.

use std::hash::{BuildHasher, Hash};
use std::sync::{Mutex, OnceLock, PoisonError};

use hashbrown::{DefaultHashBuilder, HashTable};

const SHARDS: usize = 8;

pub(crate) struct Interner<T> {
    /// The items as of the last [`Interner::settle`], which are quicker to reach, and those added since.
    settled: Vec<T>,
    recent: boxcar::Vec<T>,
    /// Indices with their hashes, so that growing a table never hashes a large item again.
    shards: [Mutex<HashTable<(u32, u32)>>; SHARDS],
    hasher: DefaultHashBuilder,
}

impl<T> Default for Interner<T> {
    fn default() -> Self {
        Self {
            settled: Vec::new(),
            recent: boxcar::Vec::new(),
            shards: Default::default(),
            hasher: DefaultHashBuilder::default(),
        }
    }
}

impl<T> Interner<T> {
    #[inline(always)]
    pub(crate) fn get(&self, index: u32) -> &T {
        self.settled.get(index as usize).unwrap_or_else(|| self.get_recent(index))
    }

    #[inline(never)]
    fn get_recent(&self, index: u32) -> &T {
        &self.recent[index as usize - self.settled.len()]
    }

    pub(crate) fn settle(&mut self) {
        if !self.recent.is_empty() {
            self.settled.reserve(self.recent.count());
            self.settled.extend(std::mem::take(&mut self.recent));
        }
    }

    pub(crate) fn len(&self) -> usize {
        self.settled.len() + self.recent.count()
    }

    pub(crate) fn into_items(self) -> impl Iterator<Item = T> {
        self.settled.into_iter().chain(self.recent)
    }

    /// Adds an item that equals no other.
    pub(crate) fn push_unique(&self, item: T) -> u32 {
        (self.settled.len() + self.recent.push(item)) as u32
    }

    /// The index of the item that `matches` the key, which may borrow: it is copied only when new.
    pub(crate) fn intern_by<K: Hash>(
        &self,
        key: K,
        matches: impl Fn(&K, &T) -> bool,
        make: impl FnOnce(K) -> T,
    ) -> u32 {
        let hash = self.hasher.hash_one(&key);
        let short = hash as u32;
        let widen = |short: u32| u64::from(short) << 32 | u64::from(short);
        let shard = &self.shards[(hash >> 32) as usize % SHARDS];
        let mut table = shard.lock().unwrap_or_else(PoisonError::into_inner);
        let same = |&(index, other): &(u32, u32)| other == short && matches(&key, self.get(index));
        if let Some(&(index, _)) = table.find(widen(short), same) {
            return index;
        }
        let index = self.push_unique(make(key));
        table.insert_unique(widen(short), (index, short), |&(_, short)| widen(short));
        index
    }

    pub(crate) fn intern(&self, item: T) -> u32
    where
        T: Hash + Eq,
    {
        self.intern_by(item, |a, b| a == b, |item| item)
    }
}

/// An interner whose item 0 is the default, and which costs nothing until it has another.
/// A JIT makes many small modules that never need one.
#[derive(Default)]
pub(crate) struct LazyInterner<T> {
    first: T,
    rest: OnceLock<Box<Interner<T>>>,
}

impl<T> LazyInterner<T> {
    #[inline]
    pub(crate) fn get(&self, index: u32) -> &T {
        match index.checked_sub(1) {
            None => &self.first,
            Some(index) => self.rest.get().expect("the handle is of this module").get(index),
        }
    }

    pub(crate) fn settle(&mut self) {
        self.rest.get_mut().into_iter().for_each(|rest| rest.settle());
    }

    /// See [`Interner::intern_by`].
    pub(crate) fn intern_by<K: Hash>(
        &self,
        key: K,
        matches: impl Fn(&K, &T) -> bool,
        make: impl FnOnce(K) -> T,
    ) -> u32 {
        if matches(&key, &self.first) {
            return 0;
        }
        1 + self.rest.get_or_init(Box::default).intern_by(key, matches, make)
    }

    pub(crate) fn intern(&self, item: T) -> u32
    where
        T: Hash + Eq,
    {
        self.intern_by(item, |a, b| a == b, |item| item)
    }
}
