//! Depth-first search: reachability, pre-order and reverse post-order.

use cranelift_entity::EntityRef;

use super::Graph;

const UNREACHED: u32 = u32::MAX;

#[derive(Clone, Copy, Debug)]
struct Numbers {
    pre: u32,
    post: u32,
}

#[derive(Clone, Copy, Debug)]
enum Step<N> {
    Enter { node: N, parent: u32 },
    Leave(N),
}

/// One depth-first search of the part of a graph that its entry reaches.
///
/// A node's last successor is searched first, so reverse post-order tends to keep the source order.
#[derive(Clone, Debug)]
pub struct DepthFirst<N> {
    numbers: Vec<Numbers>,
    /// The nodes in pre-order, each with its parent's place in this list.
    pub(super) tree: Vec<(N, u32)>,
    reverse_post_order: Vec<N>,
    edges: Vec<(N, N)>,
    stack: Vec<Step<N>>,
}

impl<N> Default for DepthFirst<N> {
    fn default() -> Self {
        Self {
            numbers: Vec::new(),
            tree: Vec::new(),
            reverse_post_order: Vec::new(),
            edges: Vec::new(),
            stack: Vec::new(),
        }
    }
}

impl<N: EntityRef> DepthFirst<N> {
    /// Searches a graph.
    pub fn compute(&mut self, graph: &impl Graph<Node = N>) {
        self.numbers.clear();
        self.numbers.resize(graph.node_capacity(), Numbers { pre: UNREACHED, post: UNREACHED });
        self.tree.clear();
        self.reverse_post_order.clear();
        self.edges.clear();
        self.stack.push(Step::Enter { node: graph.entry(), parent: 0 });
        while let Some(step) = self.stack.pop() {
            match step {
                Step::Enter { node, .. } if self.is_reachable(node) => {}
                Step::Enter { node, parent } => {
                    let number = self.tree.len() as u32;
                    self.numbers[node.index()].pre = number;
                    self.tree.push((node, parent));
                    self.stack.push(Step::Leave(node));
                    for successor in graph.successors(node) {
                        self.edges.push((node, successor));
                        if !self.is_reachable(successor) {
                            self.stack.push(Step::Enter { node: successor, parent: number });
                        }
                    }
                }
                Step::Leave(node) => {
                    self.numbers[node.index()].post = self.reverse_post_order.len() as u32;
                    self.reverse_post_order.push(node);
                }
            }
        }
        self.reverse_post_order.reverse();
    }

    /// Takes the result of another search.
    pub fn copy_from(&mut self, other: &Self) {
        self.numbers.clone_from(&other.numbers);
        self.tree.clone_from(&other.tree);
        self.reverse_post_order.clone_from(&other.reverse_post_order);
        self.edges.clone_from(&other.edges);
    }

    /// The graph's [`Graph::node_capacity`] when it was searched.
    #[inline]
    pub fn node_capacity(&self) -> usize {
        self.numbers.len()
    }

    /// Whether a path leads from the entry to a node.
    #[inline]
    pub fn is_reachable(&self, node: N) -> bool {
        self.numbers.get(node.index()).is_some_and(|numbers| numbers.pre != UNREACHED)
    }

    /// The reachable nodes, each before its successors except along edges that close a cycle.
    #[inline]
    pub fn reverse_post_order(&self) -> &[N] {
        &self.reverse_post_order
    }

    /// A node's place in [`DepthFirst::reverse_post_order`], if it is reachable.
    #[inline]
    pub fn position(&self, node: N) -> Option<usize> {
        self.is_reachable(node)
            .then(|| self.reverse_post_order.len() - 1 - self.numbers[node.index()].post as usize)
    }

    /// Whether an edge between reachable nodes goes back in the order. Every cycle has such an edge.
    #[inline]
    pub fn is_retreating(&self, from: N, to: N) -> bool {
        self.numbers[to.index()].post >= self.numbers[from.index()].post
    }

    /// Every edge out of a reachable node, as its source and target. Those of one source are together.
    #[inline]
    pub fn edges(&self) -> &[(N, N)] {
        &self.edges
    }

    #[inline]
    pub(super) fn pre_number(&self, node: N) -> u32 {
        self.numbers[node.index()].pre
    }
}
