//! Post-dominators: the dominators of the reversed graph, from one added node that all exits lead to.

use cranelift_entity::EntityRef;

use crate::{DepthFirst, DominatorTree, Graph, NodeLists};

/// The post-dominator tree of the reachable part of a graph.
///
/// A cycle that no path leaves is treated as if it had an exit at its last node, so all nodes are in the tree.
#[derive(Clone, Debug)]
pub struct PostDominatorTree<N> {
    reversed: Reversed<N>,
    tree: DominatorTree<N>,
    search: DepthFirst<N>,
    reaches_exit: Vec<bool>,
    stack: Vec<N>,
}

/// The graph with its edges turned round, entered at a node just past the original's.
#[derive(Clone, Debug)]
struct Reversed<N> {
    root: usize,
    exits: Vec<N>,
    predecessors: NodeLists<N>,
}

impl<N: EntityRef> Graph for Reversed<N> {
    type Node = N;

    fn node_capacity(&self) -> usize {
        self.root + 1
    }

    fn entry(&self) -> N {
        N::new(self.root)
    }

    fn successors(&self, node: N) -> impl Iterator<Item = N> {
        if node.index() == self.root { &self.exits } else { self.predecessors.get(node) }.iter().copied()
    }
}

impl<N> Default for PostDominatorTree<N> {
    fn default() -> Self {
        Self {
            reversed: Reversed { root: 0, exits: Vec::new(), predecessors: NodeLists::default() },
            tree: DominatorTree::default(),
            search: DepthFirst::default(),
            reaches_exit: Vec::new(),
            stack: Vec::new(),
        }
    }
}

impl<N: EntityRef> PostDominatorTree<N> {
    /// The tree of a graph, in new buffers.
    pub fn of(graph: &impl Graph<Node = N>) -> Self {
        let mut tree = Self::default();
        tree.compute(graph);
        tree
    }

    /// Makes this the tree of a graph.
    pub fn compute(&mut self, graph: &impl Graph<Node = N>) {
        let Self { reversed, tree, search, reaches_exit, stack } = self;
        search.compute(graph);
        reversed.root = graph.node_capacity();
        reversed.predecessors.fill(reversed.root, search.edges().iter().map(|&(from, to)| (to, from)));
        reversed.exits.clear();
        reaches_exit.clear();
        reaches_exit.resize(reversed.root, false);
        let post_order = search.reverse_post_order().iter().rev().copied();
        let real_exits = post_order.clone().filter(|&node| graph.successors(node).next().is_none());
        for exit in real_exits.chain(post_order) {
            if !reaches_exit[exit.index()] {
                reversed.exits.push(exit);
                stack.push(exit);
            }
            while let Some(node) = stack.pop() {
                if !std::mem::replace(&mut reaches_exit[node.index()], true) {
                    stack.extend_from_slice(reversed.predecessors.get(node));
                }
            }
        }
        tree.compute(reversed);
    }

    /// Whether every path from `b` to an exit passes `a`: so also if they are equal, or `b` is unreachable.
    #[inline]
    pub fn post_dominates(&self, a: N, b: N) -> bool {
        !self.search.is_reachable(b) || self.search.is_reachable(a) && self.tree.dominates(a, b)
    }

    /// The nearest other node that post-dominates this one.
    pub fn immediate(&self, node: N) -> Option<N> {
        self.tree.idom(node).filter(|&parent| parent != self.reversed.entry())
    }

    /// The nodes without successors, then one node of each cycle that no path leaves.
    pub fn exits(&self) -> &[N] {
        &self.reversed.exits
    }

    /// The reversed graph and its dominators. The frontier of a node in these is the branches that
    /// decide whether it runs. The graph's entry is a node that the original does not have.
    pub fn reversed(&self) -> (&impl Graph<Node = N>, &DominatorTree<N>) {
        (&self.reversed, &self.tree)
    }
}
