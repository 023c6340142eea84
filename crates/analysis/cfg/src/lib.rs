//! The shape of control flow: dominators, post-dominators, dominance frontiers and the call graph.
//!
//! All but the call graph work on any [`Graph`]. [`Analysis`] lets a pass manager cache them, and
//! the analyses of other crates, for a function.
//!
//! ```
//! use quillon_cfg::{DominatorTree, IteratedFrontier, ListGraph, PostDominatorTree};
//! use quillon_ir::Block;
//!
//! let [top, left, right, join] = [0, 1, 2, 3].map(Block::from_u32);
//! let diamond = ListGraph::new(4, top, &[(top, left), (top, right), (left, join), (right, join)]);
//! assert!(PostDominatorTree::of(&diamond).post_dominates(join, top));
//!
//! // A variable that is assigned on the left needs a phi at the join.
//! let tree = DominatorTree::of(&diamond);
//! assert_eq!(IteratedFrontier::default().compute(&diamond, &tree, [left], |_| true), [join]);
//! ```

mod analysis;
mod call_graph;
mod frontiers;
mod post_dominators;

pub use analysis::*;
pub use call_graph::*;
pub use frontiers::*;
pub use post_dominators::*;
pub use quillon_ir::graph::*;

/// The dominator tree of a function.
pub type Dominators = DominatorTree<quillon_ir::Block>;
/// The post-dominator tree of a function.
pub type PostDominators = PostDominatorTree<quillon_ir::Block>;

#[cfg(test)]
mod tests;
