//! The probability of each edge.
//!
//! Stated weights come first. Otherwise an edge weighs as much as the warmest path that starts with it,
//! less if it leaves a loop; and only if that tells the edges not apart is the condition looked at.

use cranelift_entity::EntityRef;
use quillon_cfg::Graph;
use quillon_loops::LoopForest;

/// How many times a loop is taken to repeat, when nothing says.
const ASSUMED_REPEATS: f32 = 31.0;

/// How ordinary it is for a node to run, from the rarest.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Warmth {
    /// It never runs in a correct program.
    Unreachable,
    /// It runs only to unwind, or to end the program.
    Exceptional,
    /// It calls something that is marked as seldom called.
    Cold,
    /// Nothing speaks against it.
    Ordinary,
}

impl Warmth {
    fn weight(self) -> f32 {
        match self {
            Self::Unreachable => 1e-9,
            Self::Exceptional => 1e-6,
            Self::Cold => 1.0 / 16.0,
            Self::Ordinary => 1.0,
        }
    }
}

/// What the contents of a graph's nodes say about its edges. `()` says nothing.
pub trait BranchHints<N> {
    /// How ordinary a node is, by its own contents.
    fn warmth(&self, _node: N) -> Warmth {
        Warmth::Ordinary
    }

    /// Appends the stated weight of each edge out of a node, if there are any.
    fn stated_weights(&self, _node: N, _weights: &mut Vec<f32>) {}

    /// A guess, from its condition, at the probability that a two-way branch takes its first edge.
    fn guess(&self, _node: N) -> Option<f32> {
        None
    }
}

impl<N> BranchHints<N> for () {}

#[derive(Clone, Copy, Debug)]
struct Edges {
    start: u32,
    end: u32,
    warmth: Warmth,
}

/// For each node, the probabilities of its edges, which add up to 1.
#[derive(Clone, Debug)]
pub struct BranchProbabilities<N> {
    nodes: Vec<Edges>,
    values: Vec<f32>,
    key: std::marker::PhantomData<N>,
}

impl<N> Default for BranchProbabilities<N> {
    fn default() -> Self {
        Self { nodes: Vec::new(), values: Vec::new(), key: std::marker::PhantomData }
    }
}

impl<N: EntityRef> BranchProbabilities<N> {
    /// Estimates the probabilities of the edges out of all reachable nodes.
    pub fn compute(
        &mut self,
        graph: &impl Graph<Node = N>,
        forest: &LoopForest<N>,
        hints: &impl BranchHints<N>,
    ) {
        self.nodes.clear();
        self.nodes.resize(graph.node_capacity(), Edges { start: 0, end: 0, warmth: Warmth::Ordinary });
        self.values.clear();
        // Backwards, so successors are done; a header is not, and so a path round a loop counts as ordinary.
        for &node in forest.order().iter().rev() {
            let ahead = graph.successors(node).map(|target| self.warmth(target)).max();
            let start = self.values.len();
            self.weigh(graph, forest, hints, node);
            let total: f32 = self.values[start..].iter().sum();
            self.values[start..].iter_mut().for_each(|weight| *weight /= total);
            let warmth = hints.warmth(node).min(ahead.unwrap_or(Warmth::Ordinary));
            self.nodes[node.index()] = Edges { start: start as u32, end: self.values.len() as u32, warmth };
        }
    }

    /// Appends a weight for each edge out of a node. Their sum is positive.
    fn weigh(
        &mut self,
        graph: &impl Graph<Node = N>,
        forest: &LoopForest<N>,
        hints: &impl BranchHints<N>,
        node: N,
    ) {
        let (start, count) = (self.values.len(), graph.successors(node).count());
        if count < 2 {
            return self.values.resize(start + count, 1.0);
        }
        hints.stated_weights(node, &mut self.values);
        if self.values.len() == start + count && self.values[start..].iter().sum::<f32>().is_normal() {
            return;
        }
        self.values.truncate(start);
        let leaves_loop = |target| forest.loop_of(node).is_some_and(|of| !forest.contains(of, target));
        for target in graph.successors(node) {
            let weight = self.warmth(target).weight();
            self.values.push(if leaves_loop(target) { weight / ASSUMED_REPEATS } else { weight });
        }
        if let [first, second] = &mut self.values[start..]
            && first == second
            && let Some(guess) = hints.guess(node)
        {
            (*first, *second) = (guess, 1.0 - guess);
        }
    }

    /// The probability of each edge out of a node, in the order of its successors; empty if it is unreachable.
    #[inline]
    pub fn of(&self, node: N) -> &[f32] {
        self.nodes
            .get(node.index())
            .map_or(&[], |edges| &self.values[edges.start as usize..edges.end as usize])
    }

    /// The probability that `to` runs next after `from`, by any of the edges between them.
    pub fn between(&self, graph: &impl Graph<Node = N>, from: N, to: N) -> f32 {
        graph.successors(from).zip(self.of(from)).filter(|edge| edge.0 == to).map(|edge| edge.1).sum()
    }

    /// The warmth of the warmest path that starts at a node.
    #[inline]
    pub fn warmth(&self, node: N) -> Warmth {
        self.nodes.get(node.index()).map_or(Warmth::Ordinary, |edges| edges.warmth)
    }
}
