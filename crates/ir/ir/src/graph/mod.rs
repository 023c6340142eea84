//! Control-flow graphs in general: orders, predecessors and dominators, for IR, DAGs and machine code.
//!
//! Nothing here recurses. Each structure starts as `default()` and keeps its buffers from one
//! `compute` to the next. Each is a snapshot: a node made since counts as unreachable.
//!
//! ```
//! use quillon_ir::Block;
//! use quillon_ir::graph::{DominatorTree, ListGraph};
//!
//! let [top, left, right, join] = [0, 1, 2, 3].map(Block::from_u32);
//! let diamond = ListGraph::new(4, top, &[(top, left), (top, right), (left, join), (right, join)]);
//! let tree = DominatorTree::of(&diamond);
//! assert_eq!(tree.idom(join), Some(top));
//! assert_eq!(tree.reverse_post_order(), [top, left, right, join]);
//! ```

mod dominators;
mod order;

use cranelift_entity::EntityRef;

pub use dominators::DominatorTree;
pub use order::DepthFirst;

use crate::{Block, Function};

/// A directed graph with one entry, whose nodes are small dense handles.
pub trait Graph {
    /// The handle of a node.
    type Node: EntityRef;

    /// One more than the greatest index of a node.
    fn node_capacity(&self) -> usize;

    /// Where control starts.
    fn entry(&self) -> Self::Node;

    /// The target of each edge out of a node, so one may come several times.
    fn successors(&self, node: Self::Node) -> impl Iterator<Item = Self::Node>;
}

impl Graph for Function {
    type Node = Block;

    #[inline]
    fn node_capacity(&self) -> usize {
        self.block_capacity()
    }

    #[inline]
    fn entry(&self) -> Block {
        Function::entry(self)
    }

    #[inline]
    fn successors(&self, block: Block) -> impl Iterator<Item = Block> {
        Function::successors(self, block)
    }
}

/// A list of items for each node, all in one array: a table of predecessors, children or members.
#[derive(Clone, Debug)]
pub struct NodeLists<N, T = N> {
    starts: Vec<u32>,
    items: Vec<T>,
    key: std::marker::PhantomData<N>,
}

impl<N, T> Default for NodeLists<N, T> {
    fn default() -> Self {
        Self { starts: Vec::new(), items: Vec::new(), key: std::marker::PhantomData }
    }
}

impl<N: EntityRef, T: Copy> NodeLists<N, T> {
    /// Replaces the table. Each pair adds an item to the list of a node below `capacity`, in order.
    pub fn fill(&mut self, capacity: usize, pairs: impl Iterator<Item = (N, T)> + Clone) {
        self.starts.clear();
        self.items.clear();
        // Counting two places up leaves, after the items are dealt, each start at its node's index.
        self.starts.resize(capacity + 2, 0);
        for (node, item) in pairs.clone() {
            self.starts[node.index() + 2] += 1;
            self.items.push(item);
        }
        for index in 2..self.starts.len() {
            self.starts[index] += self.starts[index - 1];
        }
        for (node, item) in pairs {
            let next = &mut self.starts[node.index() + 1];
            self.items[*next as usize] = item;
            *next += 1;
        }
    }

    /// The list of a node; empty past the capacity.
    #[inline]
    pub fn get(&self, node: N) -> &[T] {
        match self.starts.get(node.index()..node.index() + 2) {
            Some(&[start, end]) => &self.items[start as usize..end as usize],
            _ => &[],
        }
    }
}

/// A graph that is given by its edges.
#[derive(Clone, Debug)]
pub struct ListGraph<N> {
    capacity: usize,
    entry: N,
    successors: NodeLists<N>,
}

impl<N: EntityRef> ListGraph<N> {
    /// The graph with these edges, each from its first node to its second.
    pub fn new(capacity: usize, entry: N, edges: &[(N, N)]) -> Self {
        let mut successors = NodeLists::default();
        successors.fill(capacity, edges.iter().copied());
        Self { capacity, entry, successors }
    }
}

impl<N: EntityRef> Graph for ListGraph<N> {
    type Node = N;

    fn node_capacity(&self) -> usize {
        self.capacity
    }

    fn entry(&self) -> N {
        self.entry
    }

    fn successors(&self, node: N) -> impl Iterator<Item = N> {
        self.successors.get(node).iter().copied()
    }
}
