//! A cost for each register of a class, added to a set at a time without branching on the set.

use std::ops::Range;

use quillon_machine::{PReg, RegSet};

const LANES: usize = 4;

/// For each set of four registers, 1 where it has one.
const MASKS: [[f32; LANES]; 1 << LANES] = {
    let mut masks = [[0.0; LANES]; 1 << LANES];
    let mut index = 0;
    while index < LANES << LANES {
        masks[index / LANES][index % LANES] = ((index / LANES) >> (index % LANES) & 1) as f32;
        index += 1;
    }
    masks
};

pub(super) struct Costs {
    groups: [[f32; LANES]; PReg::COUNT / LANES],
    /// The groups that hold the class.
    used: Range<usize>,
}

impl Costs {
    #[inline]
    pub(super) fn new(class: RegSet) -> Self {
        let end = (u64::BITS - class.0.leading_zeros()) as usize;
        let used = class.first().map_or(0, |first| first.index() / LANES)..end.div_ceil(LANES);
        Self { groups: [[0.0; LANES]; PReg::COUNT / LANES], used }
    }

    #[inline]
    pub(super) fn add(&mut self, registers: RegSet, cost: f32) {
        for group in self.used.clone() {
            let mask = MASKS[(registers.0 >> (group * LANES)) as usize % MASKS.len()];
            let costs = &mut self.groups[group % (PReg::COUNT / LANES)];
            *costs = std::array::from_fn(|lane| costs[lane] + mask[lane] * cost);
        }
    }

    #[inline]
    pub(super) fn add_one(&mut self, register: PReg, cost: f32) {
        self.groups.as_flattened_mut()[register.index()] += cost;
    }

    #[inline]
    pub(super) fn of(&self, register: PReg) -> f32 {
        self.groups.as_flattened()[register.index()]
    }
}
