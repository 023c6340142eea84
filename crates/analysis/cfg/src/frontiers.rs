//! Dominance frontiers: where the dominance of a node ends, and so where definitions meet.

use std::collections::BinaryHeap;

use cranelift_entity::EntityRef;

use crate::{DominatorTree, Graph, NodeLists};

/// The frontier of every node. This can be quadratic in size; [`IteratedFrontier`] never builds it.
#[derive(Clone, Debug)]
pub struct DominanceFrontiers<N> {
    lists: NodeLists<N>,
    pairs: Vec<(N, N)>,
    latest: Vec<Option<N>>,
}

impl<N> Default for DominanceFrontiers<N> {
    fn default() -> Self {
        Self { lists: NodeLists::default(), pairs: Vec::new(), latest: Vec::new() }
    }
}

impl<N: EntityRef> DominanceFrontiers<N> {
    /// Finds the frontiers, in time linear in their size.
    pub fn compute(&mut self, tree: &DominatorTree<N>) {
        let capacity = tree.search().node_capacity();
        self.pairs.clear();
        self.latest.clear();
        self.latest.resize(capacity, None);
        for &join in tree.reverse_post_order() {
            for &source in tree.predecessors(join) {
                for node in std::iter::successors(Some(source), |&node| tree.idom(node)) {
                    if Some(node) == tree.idom(join) || self.latest[node.index()].replace(join) == Some(join)
                    {
                        break;
                    }
                    self.pairs.push((node, join));
                }
            }
        }
        self.lists.fill(capacity, self.pairs.iter().copied());
    }

    /// The nodes that this one does not strictly dominate, though it dominates a predecessor of each.
    pub fn get(&self, node: N) -> &[N] {
        self.lists.get(node)
    }
}

/// The query in which a node was last queued, walked and found.
#[derive(Clone, Copy, Debug, Default)]
struct Stamps {
    queued: u64,
    walked: u64,
    found: u64,
}

/// Finds where phis go. A query costs only as much as the subtrees below the nodes that it meets.
///
/// Nodes are taken deepest first. An edge out of a node's subtree that ends no deeper than the node
/// is in its frontier, and a subtree that was walked for a deeper node holds no new such edge.
#[derive(Clone, Debug)]
pub struct IteratedFrontier<N> {
    query: u64,
    stamps: Vec<Stamps>,
    /// Depth, and place in the tree's pre-order.
    queue: BinaryHeap<(u32, usize)>,
    found: Vec<N>,
}

impl<N> Default for IteratedFrontier<N> {
    fn default() -> Self {
        Self { query: 0, stamps: Vec::new(), queue: BinaryHeap::new(), found: Vec::new() }
    }
}

impl<N: EntityRef> IteratedFrontier<N> {
    /// The iterated frontier of `definitions`, in the tree's pre-order. A node that `is_wanted` rejects,
    /// say because the variable is dead there, is left out and counts as no definition.
    pub fn compute(
        &mut self,
        graph: &impl Graph<Node = N>,
        tree: &DominatorTree<N>,
        definitions: impl IntoIterator<Item = N>,
        mut is_wanted: impl FnMut(N) -> bool,
    ) -> &[N] {
        self.query += 1;
        self.stamps.resize(self.stamps.len().max(tree.search().node_capacity()), Stamps::default());
        self.found.clear();
        for node in definitions.into_iter().filter(|&node| tree.is_reachable(node)) {
            self.enqueue(tree, node);
        }
        while let Some((depth, mut place)) = self.queue.pop() {
            let end = tree.subtree_range(tree.pre_order()[place]).end;
            while place < end {
                let node = tree.pre_order()[place];
                if std::mem::replace(&mut self.stamps[node.index()].walked, self.query) == self.query {
                    place = tree.subtree_range(node).end;
                    continue;
                }
                place += 1;
                for target in graph.successors(node).filter(|&target| tree.depth(target) <= depth) {
                    let found = &mut self.stamps[target.index()].found;
                    if std::mem::replace(found, self.query) != self.query && is_wanted(target) {
                        self.found.push(target);
                        self.enqueue(tree, target);
                    }
                }
            }
        }
        self.found.sort_unstable_by_key(|&node| tree.subtree_range(node).start);
        &self.found
    }

    fn enqueue(&mut self, tree: &DominatorTree<N>, node: N) {
        if std::mem::replace(&mut self.stamps[node.index()].queued, self.query) != self.query {
            self.queue.push((tree.depth(node), tree.subtree_range(node).start));
        }
    }
}
