//! Coalescing: a block's parameter and its arguments become one *web* where their lives do not overlap.
//!
//! A web gets one register in each region and one slot, so the copies within it cost nothing.
//! The hottest copies are tried first.

use cranelift_entity::{PrimaryMap, SecondaryMap, entity_impl};
use quillon_ir::graph::NodeLists;
use quillon_machine::{MBlock, MachineFunction, VReg};

use super::Budget;
use super::flow::edge_weight;
use super::liveness::{Affinity, Goal, Liveness, Position};

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Web(u32);
entity_impl!(Web);

/// Ends a list of spans.
pub(super) const END: u32 = u32::MAX;

#[derive(Clone, Copy)]
pub(super) struct WebData {
    /// One of its values, all of which have the same class and size of slot.
    pub(super) vreg: VReg,
    /// Its first and last gap.
    pub(super) hull: (Position, Position),
    first_span: u32,
    span_count: u32,
}

#[derive(Default)]
pub(super) struct Webs {
    /// Those that were merged into others remain, unused.
    pub(super) data: PrimaryMap<Web, WebData>,
    pub(super) of_value: SecondaryMap<VReg, cranelift_entity::packed_option::PackedOption<Web>>,
    pub(super) of_span: Vec<Web>,
    /// The copies that involve each web, with the other side as the goal.
    pub(super) affinities: NodeLists<Web, (Goal, MBlock)>,
    next_span: Vec<u32>,
    copies: Vec<(f32, Affinity)>,
}

impl Webs {
    pub(super) fn compute(
        &mut self,
        function: &MachineFunction,
        liveness: &mut Liveness,
        budget: &mut Budget,
    ) {
        self.data.clear();
        self.of_value.clear();
        self.of_span.clear();
        self.next_span.clear();
        for (index, span) in liveness.spans.iter().enumerate() {
            let web = self.of_value[span.vreg].expand().unwrap_or_else(|| {
                self.data.push(WebData {
                    vreg: span.vreg,
                    hull: (span.from, span.to),
                    first_span: END,
                    span_count: 0,
                })
            });
            self.of_value[span.vreg] = web.into();
            self.of_span.push(web);
            let data = &mut self.data[web];
            self.next_span.push(std::mem::replace(&mut data.first_span, index as u32));
            (data.hull.1, data.span_count) = (span.to, data.span_count + 1);
        }

        let mut copies = std::mem::take(&mut self.copies);
        for block in function.blocks() {
            for edge in function.edges(block) {
                for (&param, &arg) in function.params(function.target(edge)).iter().zip(function.args(edge)) {
                    if self.of_value[param].is_some() && function.vreg(arg).recipe.is_none() {
                        copies.push((
                            edge_weight(function, block, edge),
                            Affinity { vreg: param, goal: Goal::Value(arg), block },
                        ));
                    }
                }
            }
        }
        copies.sort_by(|a, b| b.0.total_cmp(&a.0));
        for (_, copy) in copies.drain(..) {
            if !matches!(copy.goal, Goal::Value(arg) if self.merge(function, liveness, copy.vreg, arg, budget))
            {
                liveness.affinities.push(copy);
            }
        }
        self.copies = copies;

        let both_ways = liveness.affinities.iter().flat_map(|&Affinity { vreg, goal, block }| {
            let back = match goal {
                Goal::Value(other) => self.of_value[other].map(|web| (web, (Goal::Value(vreg), block))),
                _ => None,
            };
            self.of_value[vreg].map(|web| (web, (goal, block))).into_iter().chain(back)
        });
        self.affinities.fill(self.data.len(), both_ways);
    }

    fn spans(&self, web: Web) -> impl Iterator<Item = usize> {
        let valid = |index: u32| (index != END).then_some(index as usize);
        std::iter::successors(valid(self.data[web].first_span), move |&index| valid(self.next_span[index]))
    }

    /// Returns whether the two values are now in one web.
    fn merge(
        &mut self,
        function: &MachineFunction,
        liveness: &Liveness,
        a: VReg,
        b: VReg,
        budget: &mut Budget,
    ) -> bool {
        let (Some(mut small), Some(mut large)) = (self.of_value[a].expand(), self.of_value[b].expand())
        else {
            return false;
        };
        if small == large {
            return true;
        } else if function.returns_twice || function.vreg(a).slot_bytes() != function.vreg(b).slot_bytes() {
            return false;
        } else if self.data[small].span_count > self.data[large].span_count {
            (small, large) = (large, small);
        }
        let (from, to) = self.data[large].hull;
        let overlaps = self.spans(small).map(|index| &liveness.spans[index]).any(|span| {
            let mut others = liveness.spans_of(span.block);
            span.from <= to
                && from <= span.to
                && (budget.spend(1 + others.len() / 8).is_none()
                    || others.any(|other| {
                        self.of_span[other] == large
                            && liveness.spans[other].from <= span.to
                            && span.from <= liveness.spans[other].to
                    }))
        });
        if overlaps {
            return false;
        }
        let merged = self.data[small];
        let mut index = merged.first_span;
        while index != END {
            self.of_span[index as usize] = large;
            self.of_value[liveness.spans[index as usize].vreg] = large.into();
            let head = std::mem::replace(&mut self.data[large].first_span, index);
            index = std::mem::replace(&mut self.next_span[index as usize], head);
        }
        let data = &mut self.data[large];
        (data.hull, data.span_count) =
            ((from.min(merged.hull.0), to.max(merged.hull.1)), data.span_count + merged.span_count);
        true
    }
}
