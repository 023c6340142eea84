//! Dominators, from semidominators and nearest common ancestors, in O(edges x log nodes).
//!
//! Vertices are numbered in the pre-order of a depth-first search, so that a dominator's number is
//! below that of all it dominates. The immediate dominator of a vertex is the deepest dominator of its
//! parent whose number does not exceed its semidominator's. Each vertex keeps, besides its immediate
//! dominator, a skew-binary jump to a higher one, which bounds every such climb by a logarithm.
//! Last, each subtree gets an interval of numbers, so that dominance is one comparison.

use cranelift_entity::EntityRef;

use super::{DepthFirst, Graph, NodeLists};
use crate::{Block, Function, Inst, Op, Use, Value};

/// Indexed by pre-order number, as are its links.
#[derive(Clone, Copy, Debug)]
struct Vertex {
    /// The ancestor in the compressed forest while semidominators are found, then the immediate dominator.
    up: u32,
    semi: u32,
    /// The least semidominator from here to below `up`; then the next free number of the interval.
    scratch: u32,
    jump: u32,
    depth: u32,
    size: u32,
}

/// The places that a subtree takes in the tree's pre-order; empty for an unreachable node.
#[derive(Clone, Copy, Debug, Default)]
struct Interval {
    start: u32,
    len: u32,
}

/// The dominator tree of a graph, with the search order and the predecessors that it was made from.
#[derive(Clone, Debug)]
pub struct DominatorTree<N> {
    search: DepthFirst<N>,
    predecessors: NodeLists<N>,
    vertices: Vec<Vertex>,
    intervals: Vec<Interval>,
    pre_order: Vec<N>,
    path: Vec<u32>,
}

impl<N> Default for DominatorTree<N> {
    fn default() -> Self {
        Self {
            search: DepthFirst::default(),
            predecessors: NodeLists::default(),
            vertices: Vec::new(),
            intervals: Vec::new(),
            pre_order: Vec::new(),
            path: Vec::new(),
        }
    }
}

impl<N: EntityRef> DominatorTree<N> {
    /// The tree of a graph, in new buffers.
    pub fn of(graph: &impl Graph<Node = N>) -> Self {
        let mut tree = Self::default();
        tree.compute(graph);
        tree
    }

    /// Makes this the tree of a graph.
    pub fn compute(&mut self, graph: &impl Graph<Node = N>) {
        self.search.compute(graph);
        self.build();
    }

    /// Makes this the tree of a graph that has been searched.
    pub fn compute_from(&mut self, search: &DepthFirst<N>) {
        self.search.copy_from(search);
        self.build();
    }

    fn build(&mut self) {
        let entries = self.search.edges().iter().map(|&(from, to)| (to, from));
        self.predecessors.fill(self.search.node_capacity(), entries);
        self.find_semidominators();
        self.find_immediate_dominators();
        self.number_subtrees();
    }

    fn find_semidominators(&mut self) {
        let Self { search, predecessors, vertices, path, .. } = self;
        vertices.clear();
        vertices.extend(search.tree.iter().map(|&(_, up)| Vertex {
            up,
            semi: up,
            scratch: up,
            jump: 0,
            depth: 0,
            size: 1,
        }));
        for number in (1..vertices.len() as u32).rev() {
            let mut semi = vertices[number as usize].semi;
            for &predecessor in predecessors.get(search.tree[number as usize].0) {
                let mut at = search.pre_number(predecessor);
                if at <= number {
                    semi = semi.min(at);
                    continue;
                }
                while vertices[at as usize].up > number {
                    path.push(at);
                    at = vertices[at as usize].up;
                }
                let Vertex { up, scratch: mut least, .. } = vertices[at as usize];
                while let Some(below) = path.pop() {
                    let below = &mut vertices[below as usize];
                    least = least.min(below.scratch);
                    (below.up, below.scratch) = (up, least);
                }
                semi = semi.min(least);
            }
            let vertex = &mut vertices[number as usize];
            (vertex.semi, vertex.scratch) = (semi, semi);
        }
    }

    fn find_immediate_dominators(&mut self) {
        for number in 1..self.vertices.len() {
            let semi = self.vertices[number].semi;
            let up = self.climb(self.search.tree[number].1, |ancestor| ancestor <= semi);
            let parent = self.vertices[up as usize];
            let landing = self.vertices[parent.jump as usize];
            let even =
                parent.depth - landing.depth == landing.depth - self.vertices[landing.jump as usize].depth;
            let vertex = &mut self.vertices[number];
            (vertex.up, vertex.depth, vertex.jump) =
                (up, parent.depth + 1, if even { landing.jump } else { up });
        }
    }

    /// The deepest dominator of a vertex that passes a test which all higher ones pass too.
    #[inline]
    fn climb(&self, mut at: u32, is_high_enough: impl Fn(u32) -> bool) -> u32 {
        while !is_high_enough(at) {
            let Vertex { up, jump, .. } = self.vertices[at as usize];
            at = if is_high_enough(jump) { up } else { jump };
        }
        at
    }

    fn number_subtrees(&mut self) {
        let Self { search, vertices, intervals, pre_order, .. } = self;
        for number in (1..vertices.len()).rev() {
            let Vertex { up, size, .. } = vertices[number];
            vertices[up as usize].size += size;
        }
        intervals.clear();
        intervals.resize(search.node_capacity(), Interval::default());
        pre_order.clear();
        pre_order.extend_from_slice(search.reverse_post_order());
        // The entry is its own parent, and so takes the first interval.
        vertices[0].scratch = 0;
        for &node in search.reverse_post_order() {
            let number = search.pre_number(node) as usize;
            let Vertex { up, size, .. } = vertices[number];
            let start = vertices[up as usize].scratch;
            vertices[up as usize].scratch += size;
            vertices[number].scratch = start + 1;
            intervals[node.index()] = Interval { start, len: size };
            pre_order[start as usize] = node;
        }
    }

    #[inline]
    fn interval(&self, node: N) -> Interval {
        self.intervals.get(node.index()).copied().unwrap_or_default()
    }

    #[inline]
    fn vertex(&self, node: N) -> Option<&Vertex> {
        self.is_reachable(node).then(|| &self.vertices[self.search.pre_number(node) as usize])
    }

    #[inline]
    fn node(&self, number: u32) -> N {
        self.search.tree[number as usize].0
    }

    /// The depth-first search behind the tree.
    #[inline]
    pub fn search(&self) -> &DepthFirst<N> {
        &self.search
    }

    /// The reachable nodes, each before its successors except along edges that close a cycle.
    #[inline]
    pub fn reverse_post_order(&self) -> &[N] {
        self.search.reverse_post_order()
    }

    /// The source of each edge into a node from a reachable one, so one may come several times.
    #[inline]
    pub fn predecessors(&self, node: N) -> &[N] {
        self.predecessors.get(node)
    }

    /// Whether a path leads from the entry to a node.
    #[inline]
    pub fn is_reachable(&self, node: N) -> bool {
        self.interval(node).len != 0
    }

    /// Whether every path from the entry to `b` passes `a`: so also if they are equal, or `b` is unreachable.
    #[inline]
    pub fn dominates(&self, a: N, b: N) -> bool {
        let (a, b) = (self.interval(a), self.interval(b));
        b.len == 0 || b.start.wrapping_sub(a.start) < a.len
    }

    /// Whether `a` dominates `b` and is not `b`.
    #[inline]
    pub fn strictly_dominates(&self, a: N, b: N) -> bool {
        a != b && self.dominates(a, b)
    }

    /// Whether there is just one edge from `from` to `to`, and every path from the entry to `node` takes it.
    pub fn edge_dominates(&self, from: N, to: N, node: N) -> bool {
        let mut entries = self.predecessors(to).iter().filter(|&&source| !self.dominates(to, source));
        !self.is_reachable(node)
            || self.dominates(to, node) && entries.next() == Some(&from) && entries.next().is_none()
    }

    /// The immediate dominator; `None` for the entry and for unreachable nodes.
    #[inline]
    pub fn idom(&self, node: N) -> Option<N> {
        self.vertex(node).filter(|vertex| vertex.depth != 0).map(|vertex| self.node(vertex.up))
    }

    /// How many nodes strictly dominate a reachable node; 0 for an unreachable one.
    #[inline]
    pub fn depth(&self, node: N) -> u32 {
        self.vertex(node).map_or(0, |vertex| vertex.depth)
    }

    /// The deepest node that dominates both. If one is unreachable, that is the other.
    pub fn common_dominator(&self, a: N, b: N) -> N {
        if !self.is_reachable(a) {
            return b;
        }
        self.node(self.climb(self.search.pre_number(a), |ancestor| self.dominates(self.node(ancestor), b)))
    }

    /// The reachable nodes in the tree's pre-order: each is followed by all that it dominates.
    /// Siblings are in reverse post-order.
    #[inline]
    pub fn pre_order(&self) -> &[N] {
        &self.pre_order
    }

    /// The places in [`DominatorTree::pre_order`] of a node and all that it dominates.
    #[inline]
    pub fn subtree_range(&self, node: N) -> std::ops::Range<usize> {
        let Interval { start, len } = self.interval(node);
        start as usize..(start + len) as usize
    }

    /// A node and all the reachable nodes that it dominates, in the tree's pre-order.
    #[inline]
    pub fn subtree(&self, node: N) -> &[N] {
        &self.pre_order[self.subtree_range(node)]
    }

    /// The nodes whose immediate dominator this is, in reverse post-order.
    #[inline]
    pub fn children(&self, node: N) -> impl Iterator<Item = N> + Clone {
        let mut rest = self.subtree(node).get(1..).unwrap_or_default();
        std::iter::from_fn(move || {
            let &child = rest.first()?;
            rest = &rest[self.interval(child).len as usize..];
            Some(child)
        })
    }
}

impl DominatorTree<Block> {
    /// Whether a value is there on every path to the end of a block, before its terminator runs.
    pub fn available_at_end(&self, function: &Function, value: Value, block: Block) -> bool {
        self.available_at(function, value, function.terminator(block))
    }

    /// Whether a value is there on every path to just before an instruction. Arguments and constants always are.
    #[inline]
    pub fn available_at(&self, function: &Function, value: Value, at: Inst) -> bool {
        let Some((def, home)) = value.as_inst().and_then(|def| Some((def, function.block_of(def)?))) else {
            return true;
        };
        let Some(block) = function.block_of(at) else { return false };
        if let Op::Invoke(_) = function.op(def) {
            // The result exists only along the normal edge.
            let normal = function.block_operand(def, function.operands(def).len() - 2);
            self.edge_dominates(home, normal, block)
        } else if home == block {
            function.comes_before(def, at) || !self.is_reachable(block)
        } else {
            self.dominates(home, block)
        }
    }

    /// Whether a value may stand in an operand. A phi uses its operand on the edge from the entry's block.
    #[inline]
    pub fn dominates_use(&self, function: &Function, value: Value, operand: Use) -> bool {
        if !matches!(function.op(operand.user), Op::Phi) {
            return self.available_at(function, value, operand.user);
        }
        let source = function.block_operand(operand.user, operand.index + 1);
        let terminator = function.terminator(source);
        if value != terminator.into() {
            return self.available_at(function, value, terminator);
        }
        !matches!(function.op(terminator), Op::Invoke(_))
            || function.successors(source).next() == function.block_of(operand.user)
            || !self.is_reachable(source)
    }
}
