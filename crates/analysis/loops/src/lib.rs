//! The loops of any control-flow graph.
//!
//! A loop is a header and all the nodes that reach one of its latches without passing it, where a latch is
//! a predecessor that the header dominates. A cycle that can be entered at several nodes is no loop: it
//! is reported as an irreducible region, for passes to keep away from.
//!
//! ```
//! use quillon_cfg::{DominatorTree, ListGraph};
//! use quillon_ir::Block;
//! use quillon_loops::LoopForest;
//!
//! let [entry, header, body, exit] = [0, 1, 2, 3].map(Block::from_u32);
//! let graph = ListGraph::new(4, entry, &[(entry, header), (header, body), (body, header), (header, exit)]);
//! let forest = LoopForest::of(&DominatorTree::of(&graph));
//! let only = forest.loop_of(body).unwrap();
//! assert_eq!(forest.blocks(only), [header, body]);
//! assert_eq!((forest.preheader(&graph, only), forest.latch(only)), (Some(entry), Some(body)));
//! assert_eq!(forest.exit_blocks(&graph, only), [exit]);
//! ```

mod build;

use std::ops::Range;

use cranelift_entity::packed_option::PackedOption;
use cranelift_entity::{EntityRef, PrimaryMap, entity_impl};
pub use quillon_cfg as cfg;
use quillon_cfg::{Analyses, Analysis, Changed, DominatorTree, Dominators, Graph, NodeLists};
pub use quillon_ir as ir;
use quillon_ir::{Block, Function, Inst, Module, Value};

/// A loop of one [`LoopForest`]. A loop's number is below those of the loops inside it.
#[derive(Clone, Copy, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Loop(u32);
entity_impl!(Loop, "loop");

/// The loop forest of a function.
pub type Loops = LoopForest<Block>;

#[derive(Clone, Debug)]
struct LoopData {
    parent: PackedOption<Loop>,
    depth: u32,
    /// Its stretch of [`LoopForest::order`].
    blocks: Range<u32>,
    /// One more than the greatest number of a loop inside it.
    loops_end: u32,
    has_irreducible_region: bool,
}

#[derive(Clone, Copy, Debug)]
struct NodeData {
    innermost: PackedOption<Loop>,
    /// Its place in [`LoopForest::order`]; past the end if it is unreachable.
    position: u32,
    is_irreducible: bool,
}

/// The loops of a graph, and how they nest. Membership tests take constant time.
#[derive(Clone, Debug)]
pub struct LoopForest<N> {
    loops: PrimaryMap<Loop, LoopData>,
    nodes: Vec<NodeData>,
    order: Vec<N>,
    latches: NodeLists<Loop, N>,
    entries: NodeLists<Loop, N>,
    is_reducible: bool,
    scratch: build::Scratch<N>,
}

impl<N> Default for LoopForest<N> {
    fn default() -> Self {
        Self {
            loops: PrimaryMap::new(),
            nodes: Vec::new(),
            order: Vec::new(),
            latches: NodeLists::default(),
            entries: NodeLists::default(),
            is_reducible: true,
            scratch: build::Scratch::default(),
        }
    }
}

impl<N: EntityRef> LoopForest<N> {
    /// The forest of the graph that a dominator tree was made from, in new buffers.
    pub fn of(tree: &DominatorTree<N>) -> Self {
        let mut forest = Self::default();
        forest.compute(tree);
        forest
    }

    /// All the loops, each before those inside it. Reversed, inner loops come first.
    pub fn loops(&self) -> impl DoubleEndedIterator<Item = Loop> + ExactSizeIterator + Clone + use<N> {
        (0..self.loops.len()).map(Loop::new)
    }

    /// Whether there is no loop.
    pub fn is_empty(&self) -> bool {
        self.loops.is_empty()
    }

    /// The loops that are inside no other, in order.
    pub fn outermost(&self) -> impl Iterator<Item = Loop> + Clone {
        self.siblings(0, self.loops.len() as u32)
    }

    /// The loops directly inside a loop, in order.
    pub fn children(&self, of: Loop) -> impl Iterator<Item = Loop> + Clone {
        self.siblings(of.0 + 1, self.loops[of].loops_end)
    }

    fn siblings(&self, first: u32, end: u32) -> impl Iterator<Item = Loop> + Clone {
        let below_end = move |number: u32| (number < end).then_some(Loop(number));
        std::iter::successors(below_end(first), move |&before| below_end(self.loops[before].loops_end))
    }

    /// Whether a loop has no other inside it.
    pub fn is_innermost(&self, of: Loop) -> bool {
        self.loops[of].loops_end == of.0 + 1
    }

    /// The loop directly around a loop.
    #[inline]
    pub fn parent(&self, of: Loop) -> Option<Loop> {
        self.loops[of].parent.expand()
    }

    /// A loop's depth, from 1 for an outermost one.
    #[inline]
    pub fn depth(&self, of: Loop) -> u32 {
        self.loops[of].depth
    }

    /// The innermost loop that holds a node.
    #[inline]
    pub fn loop_of(&self, node: N) -> Option<Loop> {
        self.nodes.get(node.index())?.innermost.expand()
    }

    /// How many loops hold a node.
    #[inline]
    pub fn node_depth(&self, node: N) -> u32 {
        self.loop_of(node).map_or(0, |of| self.depth(of))
    }

    /// The loop whose header a node is.
    #[inline]
    pub fn headed_by(&self, node: N) -> Option<Loop> {
        self.loop_of(node).filter(|&of| self.header(of) == node)
    }

    /// The one node by which a loop is entered.
    #[inline]
    pub fn header(&self, of: Loop) -> N {
        self.order[self.loops[of].blocks.start as usize]
    }

    /// The reachable nodes in a reverse post-order that keeps each loop together.
    #[inline]
    pub fn order(&self) -> &[N] {
        &self.order
    }

    /// A node's place in [`LoopForest::order`], if it is reachable.
    #[inline]
    pub fn position(&self, node: N) -> Option<usize> {
        Some(self.nodes.get(node.index())?.position as usize).filter(|&position| position < self.order.len())
    }

    /// The nodes of a loop and of those inside it: a stretch of [`LoopForest::order`], header first.
    #[inline]
    pub fn blocks(&self, of: Loop) -> &[N] {
        let Range { start, end } = self.loops[of].blocks;
        &self.order[start as usize..end as usize]
    }

    /// Whether a node is in a loop, or in one inside it.
    #[inline]
    pub fn contains(&self, of: Loop, node: N) -> bool {
        self.nodes.get(node.index()).is_some_and(|node| self.loops[of].blocks.contains(&node.position))
    }

    /// Whether `inner` is `outer` or is inside it.
    #[inline]
    pub fn contains_loop(&self, outer: Loop, inner: Loop) -> bool {
        (outer.0..self.loops[outer].loops_end).contains(&inner.0)
    }

    /// The innermost loop that holds both nodes.
    pub fn common_loop(&self, a: N, b: N) -> Option<Loop> {
        std::iter::successors(self.loop_of(a), |&of| self.parent(of)).find(|&of| self.contains(of, b))
    }

    /// The nodes inside a loop with an edge to its header, each once.
    pub fn latches(&self, of: Loop) -> &[N] {
        self.latches.get(of)
    }

    /// The latch, if there is only one.
    pub fn latch(&self, of: Loop) -> Option<N> {
        only(self.latches(of))
    }

    /// The reachable nodes outside a loop with an edge to its header, each once.
    pub fn entries(&self, of: Loop) -> &[N] {
        self.entries.get(of)
    }

    /// The node before a loop, if there is only one and it leads nowhere else.
    pub fn preheader(&self, graph: &impl Graph<Node = N>, of: Loop) -> Option<N> {
        only(self.entries(of)).filter(|&entry| graph.successors(entry).nth(1).is_none())
    }

    /// Each edge from a node inside a loop to one outside.
    pub fn exit_edges(&self, graph: &impl Graph<Node = N>, of: Loop) -> impl Iterator<Item = (N, N)> {
        let edges = self.blocks(of).iter().flat_map(|&from| graph.successors(from).map(move |to| (from, to)));
        edges.filter(move |&(_, to)| !self.contains(of, to))
    }

    /// The nodes of a loop that have an edge out of it, in order.
    pub fn exiting_blocks(&self, graph: &impl Graph<Node = N>, of: Loop) -> impl Iterator<Item = N> {
        let leaves = move |&from: &N| graph.successors(from).any(|to| !self.contains(of, to));
        self.blocks(of).iter().copied().filter(leaves)
    }

    /// The nodes that a loop leaves for, each once, in order.
    pub fn exit_blocks(&self, graph: &impl Graph<Node = N>, of: Loop) -> Vec<N> {
        let mut exits: Vec<_> = self.exit_edges(graph, of).map(|edge| edge.1).collect();
        exits.sort_unstable_by_key(|&exit| self.position(exit));
        exits.dedup();
        exits
    }

    /// Whether every cycle of the graph passes from a latch to its header.
    pub fn is_reducible(&self) -> bool {
        self.is_reducible
    }

    /// Whether a node is on a cycle that passes from no latch to its header.
    pub fn is_in_irreducible_region(&self, node: N) -> bool {
        self.nodes.get(node.index()).is_some_and(|node| node.is_irreducible)
    }

    /// Whether such a cycle lies wholly inside a loop, so that one iteration may run a node many times.
    pub fn has_irreducible_region(&self, of: Loop) -> bool {
        self.loops[of].has_irreducible_region
    }
}

fn only<N: Copy>(nodes: &[N]) -> Option<N> {
    if let [node] = *nodes { Some(node) } else { None }
}

impl Loops {
    /// Whether a value is defined outside a loop, and so is the same in all its iterations.
    #[inline]
    pub fn is_invariant(&self, function: &Function, of: Loop, value: Value) -> bool {
        value.as_inst().and_then(|inst| function.block_of(inst)).is_none_or(|block| !self.contains(of, block))
    }

    /// Whether all the operands of an instruction are invariant in a loop.
    pub fn has_invariant_operands(&self, function: &Function, of: Loop, inst: Inst) -> bool {
        function.operands(inst).iter().all(|&operand| self.is_invariant(function, of, operand))
    }
}

impl Analysis for Loops {
    const INVALIDATED_BY: Changed = Changed::Cfg;

    fn update(&mut self, module: &Module, function: &Function, others: &mut impl Analyses) {
        self.compute(&others.get::<Dominators>(module, function));
    }
}

#[cfg(test)]
mod tests;
