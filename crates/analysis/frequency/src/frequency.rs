//! How often each node runs for one entry to the graph.
//!
//! One unit of flow is sent into each loop, inner ones first, to see what share comes back to the header;
//! that gives the iterations per entry. A last sweep over the whole graph multiplies by those at each
//! header. Flow that an irreducible region sends backwards is picked up by further sweeps.

use cranelift_entity::EntityRef;
use quillon_cfg::Graph;
use quillon_loops::{Loop, LoopForest};

use crate::BranchProbabilities;

/// The most iterations per entry that a loop is credited with.
const MAX_ITERATIONS: f64 = 4096.0;
/// A loop with more levels than this inside it counts as running once, which bounds the time.
const MAX_HEIGHT: u32 = 12;
/// The sweeps over an irreducible region end at this number, or when this share of the flow is left.
const MAX_SWEEPS: usize = 32;
const NEGLIGIBLE: f64 = 1e-3;
/// A huge region gets fewer sweeps, which visit about this many nodes in all.
const MAX_VISITS: usize = 1 << 17;

#[derive(Clone, Copy, Debug, Default)]
struct Flow {
    waiting: f64,
    passed: f64,
}

#[derive(Clone, Copy, Debug)]
struct Cycle {
    iterations: f64,
    height: u32,
}

/// The expected number of times that each node runs, where the graph is entered once.
#[derive(Clone, Debug)]
pub struct BlockFrequencies<N> {
    flows: Vec<Flow>,
    cycles: Vec<Cycle>,
    key: std::marker::PhantomData<N>,
}

impl<N> Default for BlockFrequencies<N> {
    fn default() -> Self {
        Self { flows: Vec::new(), cycles: Vec::new(), key: std::marker::PhantomData }
    }
}

impl<N: EntityRef> BlockFrequencies<N> {
    /// Works the frequencies out.
    pub fn compute(
        &mut self,
        graph: &impl Graph<Node = N>,
        forest: &LoopForest<N>,
        probabilities: &BranchProbabilities<N>,
    ) {
        self.flows.clear();
        self.flows.resize(graph.node_capacity(), Flow::default());
        self.cycles.clear();
        self.cycles.resize(forest.loops().len(), Cycle { iterations: 1.0, height: 0 });
        for of in forest.loops().rev() {
            let height =
                forest.children(of).map(|inner| self.cycles[inner.index()].height + 1).max().unwrap_or(0);
            let repeating =
                if height > MAX_HEIGHT { 0.0 } else { self.send(graph, forest, probabilities, Some(of)) };
            let iterations = 1.0 / (1.0 - repeating).max(1.0 / MAX_ITERATIONS);
            self.cycles[of.index()] = Cycle { iterations, height };
        }
        self.send(graph, forest, probabilities, None);
    }

    /// Sends one unit into a loop, or the whole graph, and returns the share that comes back to its header.
    fn send(
        &mut self,
        graph: &impl Graph<Node = N>,
        forest: &LoopForest<N>,
        probabilities: &BranchProbabilities<N>,
        within: Option<Loop>,
    ) -> f64 {
        let nodes = within.map_or(forest.order(), |of| forest.blocks(of));
        let is_irreducible = within.map_or(!forest.is_reducible(), |of| forest.has_irreducible_region(of));
        nodes.iter().for_each(|node| self.flows[node.index()] = Flow::default());
        self.flows[nodes[0].index()].waiting = 1.0;
        let (mut returned, mut left) = (0.0, 0.0);
        for _ in 0..(MAX_VISITS / nodes.len()).clamp(2, MAX_SWEEPS) {
            for &node in nodes {
                let iterations = forest.headed_by(node).map_or(1.0, |of| self.cycles[of.index()].iterations);
                let flow = &mut self.flows[node.index()];
                let amount = std::mem::take(&mut flow.waiting) * iterations;
                flow.passed += amount;
                for (target, &probability) in graph.successors(node).zip(probabilities.of(node)) {
                    let share = amount * f64::from(probability);
                    match forest.headed_by(target).filter(|&of| forest.contains(of, node)) {
                        Some(of) if Some(of) == within => returned += share,
                        // An inner loop's repeats are in its iterations, and an outer one's come later.
                        Some(_) => {}
                        None => self.flows[target.index()].waiting += share,
                    }
                }
            }
            left = if is_irreducible {
                nodes.iter().map(|node| self.flows[node.index()].waiting).sum()
            } else {
                0.0
            };
            if left < NEGLIGIBLE {
                break;
            }
        }
        // What is still going round will divide like the rest.
        returned / (1.0 - left).max(NEGLIGIBLE)
    }

    /// How often a node runs; 0 if it is unreachable.
    #[inline]
    pub fn get(&self, node: N) -> f64 {
        self.flows.get(node.index()).map_or(0.0, |flow| flow.passed)
    }

    /// How often a loop's header runs each time that the loop is entered.
    pub fn iterations(&self, of: Loop) -> f64 {
        self.cycles[of.index()].iterations
    }
}

#[cfg(test)]
mod tests {
    use quillon_cfg::{DominatorTree, ListGraph};
    use quillon_ir::Block;

    use super::*;
    use crate::BranchHints;

    struct Weighted<'a>(&'a [(u32, u32, f32)]);

    impl BranchHints<Block> for Weighted<'_> {
        fn stated_weights(&self, node: Block, weights: &mut Vec<f32>) {
            weights.extend(self.0.iter().filter(|edge| edge.0 == node.as_u32()).map(|edge| edge.2));
        }
    }

    fn check(edges: &[(u32, u32, f32)], expected: &[f64]) {
        let plain: Vec<_> =
            edges.iter().map(|edge| (Block::from_u32(edge.0), Block::from_u32(edge.1))).collect();
        let graph = ListGraph::new(expected.len(), Block::new(0), &plain);
        let forest = LoopForest::of(&DominatorTree::of(&graph));
        let (mut probabilities, mut frequencies) =
            (BranchProbabilities::default(), BlockFrequencies::default());
        probabilities.compute(&graph, &forest, &Weighted(edges));
        frequencies.compute(&graph, &forest, &probabilities);
        for (index, &expected) in expected.iter().enumerate() {
            let found = frequencies.get(Block::new(index));
            assert!((found - expected).abs() <= expected * 0.01, "node {index}: {found}, not {expected}");
        }
    }

    #[test]
    fn nested_loops_multiply() {
        check(
            &[(0, 1, 1.), (1, 2, 1.), (2, 2, 9.), (2, 3, 1.), (3, 1, 3.), (3, 4, 1.)],
            &[1., 4., 40., 4., 1., 0.],
        );
    }

    #[test]
    fn an_inner_loop_may_continue_or_leave_the_outer_one() {
        check(&[(0, 1, 1.), (1, 2, 1.), (2, 2, 6.), (2, 1, 1.), (2, 3, 1.)], &[1., 2., 8., 1.]);
    }

    #[test]
    fn flow_is_kept_through_an_irreducible_region() {
        check(&[(0, 1, 1.), (0, 2, 1.), (1, 2, 3.), (1, 3, 1.), (2, 1, 3.), (2, 3, 1.)], &[1., 2., 2., 1.]);
    }

    #[test]
    fn an_endless_loop_is_finite() {
        check(&[(0, 1, 1.), (1, 1, 1.)], &[1., MAX_ITERATIONS]);
    }
}
