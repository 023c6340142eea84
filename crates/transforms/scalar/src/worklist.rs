//! A queue without repeats.

use std::collections::VecDeque;

use cranelift_entity::{EntityRef, EntitySet};

/// The blocks or instructions to look at, each once, first come first served.
pub(crate) struct Worklist<T: EntityRef> {
    order: VecDeque<T>,
    members: EntitySet<T>,
}

impl<T: EntityRef> Default for Worklist<T> {
    fn default() -> Self {
        Self { order: VecDeque::new(), members: EntitySet::new() }
    }
}

impl<T: EntityRef> Worklist<T> {
    pub(crate) fn push(&mut self, item: T) {
        if self.members.insert(item) {
            self.order.push_back(item);
        }
    }

    pub(crate) fn pop(&mut self) -> Option<T> {
        self.order.pop_front().inspect(|&item| _ = self.members.remove(item))
    }

    pub(crate) fn extend(&mut self, items: impl IntoIterator<Item = T>) {
        items.into_iter().for_each(|item| self.push(item));
    }
}
