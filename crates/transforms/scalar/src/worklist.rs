//! A queue without repeats.

use std::collections::VecDeque;

use cranelift_entity::{EntityRef, SecondaryMap};

/// The blocks or instructions to look at, each once, first come first served.
pub(crate) struct Worklist<T: EntityRef> {
    order: VecDeque<T>,
    is_member: SecondaryMap<T, bool>,
}

impl<T: EntityRef> Default for Worklist<T> {
    fn default() -> Self {
        Self { order: VecDeque::new(), is_member: SecondaryMap::new() }
    }
}

impl<T: EntityRef> Worklist<T> {
    #[inline]
    pub(crate) fn push(&mut self, item: T) {
        if !std::mem::replace(&mut self.is_member[item], true) {
            self.order.push_back(item);
        }
    }

    pub(crate) fn pop(&mut self) -> Option<T> {
        self.order.pop_front().inspect(|&item| self.is_member[item] = false)
    }

    pub(crate) fn extend(&mut self, items: impl IntoIterator<Item = T>) {
        items.into_iter().for_each(|item| self.push(item));
    }
}
