//! The DAG's own control-flow graph. Edges carry the arguments of their target's phis, so that splitting
//! a block or copying an edge never has to mend anything else.

use std::ops::Range;

use cranelift_entity::packed_option::PackedOption;
use cranelift_entity::{EntityRef, PrimaryMap, entity_impl};
use quillon_ir::graph::{DepthFirst, Graph};
use quillon_ir::{BlockLabel, Type};

use super::{Dag, Node, Position, Span, Value};
use crate::{Opcode, TableId};

/// A block of a [`Dag`]. The first one made is the entry.
#[derive(Clone, Copy, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Block(u32);
entity_impl!(Block, "bb");

/// An edge of a [`Dag`].
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct Edge(u32);
entity_impl!(Edge, "edge");

#[derive(Clone, Debug, Default)]
struct BlockData {
    first: PackedOption<Node>,
    last: PackedOption<Node>,
    params: Range<u32>,
    edges: Range<u32>,
    frequency: Option<f32>,
}

#[derive(Clone, Copy, Debug)]
struct EdgeData {
    target: Block,
    args: Span,
    weight: f32,
}

#[derive(Default)]
pub(super) struct Cfg {
    blocks: PrimaryMap<Block, BlockData>,
    edges: PrimaryMap<Edge, EdgeData>,
    params: Vec<Node>,
    tables: PrimaryMap<TableId, Vec<u32>>,
    labels: Vec<(BlockLabel, Block)>,
    order: Vec<Block>,
    order_is_stale: bool,
    walk: DepthFirst<Block>,
}

impl Cfg {
    pub(super) fn clear(&mut self) {
        self.blocks.clear();
        self.edges.clear();
        self.params.clear();
        self.tables.clear();
        self.labels.clear();
        self.order.clear();
    }
}

/// Blocks and the order of their nodes.
impl Dag<'_> {
    /// The first block.
    #[inline]
    pub fn entry(&self) -> Block {
        Block(0)
    }

    /// One more than the greatest [`Block`], for sizing tables.
    #[inline]
    pub fn block_capacity(&self) -> usize {
        self.cfg.blocks.len()
    }

    /// Adds an empty block.
    #[inline]
    pub fn add_block(&mut self) -> Block {
        self.cfg.order_is_stale = true;
        self.cfg.blocks.push(BlockData::default())
    }

    /// The reachable blocks in reverse post-order, as of the last [`Dag::update_order`].
    #[inline]
    pub fn order(&self) -> &[Block] {
        &self.cfg.order
    }

    /// Brings [`Dag::order`] up to date, if the control-flow graph has changed.
    #[inline]
    pub fn update_order(&mut self) {
        if std::mem::take(&mut self.cfg.order_is_stale) {
            self.compute_order();
        }
    }

    fn compute_order(&mut self) {
        let mut walk = std::mem::take(&mut self.cfg.walk);
        walk.compute(self);
        self.cfg.order.clear();
        self.cfg.order.extend_from_slice(walk.reverse_post_order());
        self.cfg.walk = walk;
    }

    /// Declares that the blocks were made in reverse post-order, and are all reachable.
    pub(crate) fn keep_creation_order(&mut self) {
        self.cfg.order.clear();
        self.cfg.order.extend(self.cfg.blocks.keys());
        self.cfg.order_is_stale = false;
    }

    /// How often a block runs for each call, if that was estimated. Otherwise its edges tell.
    #[inline]
    pub fn frequency(&self, block: Block) -> Option<f32> {
        self.cfg.blocks[block].frequency
    }

    /// Says how often a block runs for each call.
    pub fn set_frequency(&mut self, block: Block, frequency: f32) {
        self.cfg.blocks[block].frequency = Some(frequency);
    }

    /// A node's home; `None` for a frame address, a later result, and an erased node.
    #[inline]
    pub fn block_of(&self, node: Node) -> Option<Block> {
        self.nodes[node].block.expand()
    }

    /// The block that new nodes go to.
    #[inline]
    pub fn current_block(&self) -> Block {
        match self.position {
            Position::Before(node) => self.block_of(node).expect("the position is in a block"),
            Position::End(block) => block,
        }
    }

    /// A block's first node.
    #[inline]
    pub fn first_node(&self, block: Block) -> Option<Node> {
        self.cfg.blocks[block].first.expand()
    }

    /// A block's last node.
    #[inline]
    pub fn last_node(&self, block: Block) -> Option<Node> {
        self.cfg.blocks[block].last.expand()
    }

    /// The last node of a complete block.
    #[inline]
    pub fn terminator(&self, block: Block) -> Node {
        self.last_node(block).expect("the block has a terminator")
    }

    /// The next node in the same block.
    #[inline]
    pub fn next_node(&self, node: Node) -> Option<Node> {
        self.nodes[node].next.expand()
    }

    /// The previous node in the same block.
    #[inline]
    pub fn prev_node(&self, node: Node) -> Option<Node> {
        self.nodes[node].prev.expand()
    }

    /// The nodes of a block, in order.
    #[inline]
    pub fn nodes_of(&self, block: Block) -> impl Iterator<Item = Node> + Clone {
        std::iter::successors(self.first_node(block), |&node| self.next_node(node))
    }

    /// Makes the neighbours of a position lead to `node`, and gives the links that it must have itself.
    #[inline(always)]
    pub(super) fn splice(
        &mut self,
        node: Node,
        at: Position,
    ) -> (PackedOption<Block>, PackedOption<Node>, PackedOption<Node>) {
        let (block, prev, next) = match at {
            Position::End(block) => {
                (block, std::mem::replace(&mut self.cfg.blocks[block].last, node.into()), None)
            }
            Position::Before(next) => {
                let block = self.block_of(next).expect("the position is in a block");
                (block, std::mem::replace(&mut self.nodes[next].prev, node.into()), Some(next))
            }
        };
        match prev.expand() {
            Some(prev) => self.nodes[prev].next = node.into(),
            None => self.cfg.blocks[block].first = node.into(),
        }
        (block.into(), prev, next.into())
    }

    pub(super) fn unlink(&mut self, node: Node) {
        let data = &mut self.nodes[node];
        let (prev, next) = (data.prev.take(), data.next.take());
        let Some(block) = data.block.take().filter(|_| data.opcode != Opcode::Param) else { return };
        match prev {
            Some(prev) => self.nodes[prev].next = next.into(),
            None => self.cfg.blocks[block].first = next.into(),
        }
        match next {
            Some(next) => self.nodes[next].prev = prev.into(),
            None => self.cfg.blocks[block].last = prev.into(),
        }
        if self.position == Position::Before(node) {
            self.position = next.map_or(Position::End(block), Position::Before);
        }
    }

    /// Moves a node to another place.
    pub fn move_node(&mut self, node: Node, to: Position) {
        if to != Position::Before(node) {
            self.unlink(node);
            let (links, data) = (self.splice(node, to), &mut self.nodes[node]);
            (data.block, data.prev, data.next) = links;
        }
    }

    /// Moves `first`, all that follows it and its block's edges to a new block, which is returned.
    /// The old block is left without a terminator, and the position is at its end.
    pub fn split_block_before(&mut self, first: Node) -> Block {
        let (old, new) = (self.block_of(first).expect("the node is in a block"), self.add_block());
        let last_kept = self.nodes[first].prev.take();
        match last_kept {
            Some(prev) => self.nodes[prev].next = None.into(),
            None => self.cfg.blocks[old].first = None.into(),
        }
        let data = &mut self.cfg.blocks[old];
        let (last, edges) =
            (std::mem::replace(&mut data.last, last_kept.into()), std::mem::take(&mut data.edges));
        self.cfg.blocks[new] = BlockData { first: first.into(), last, edges, ..BlockData::default() };
        let mut at = Some(first);
        while let Some(node) = at {
            self.nodes[node].block = new.into();
            at = self.next_node(node);
        }
        self.position = Position::End(old);
        new
    }

    /// A block's phis.
    #[inline]
    pub fn params(&self, block: Block) -> &[Node] {
        let range = &self.cfg.blocks[block].params;
        &self.cfg.params[range.start as usize..range.end as usize]
    }

    /// Adds a phi to a block. Every edge to it needs one more argument.
    pub fn add_param(&mut self, block: Block, ty: Type) -> Value {
        let node = self.create(Opcode::Param, ty, &[]);
        self.nodes[node].block = block.into();
        let (range, pool) = (&mut self.cfg.blocks[block].params, &mut self.cfg.params);
        if range.end as usize != pool.len() {
            let start = pool.len() as u32;
            pool.extend_from_within(range.start as usize..range.end as usize);
            *range = start..pool.len() as u32;
        }
        pool.push(node);
        range.end += 1;
        node.into()
    }

    /// Replaces the list of a block's phis by some of them, in any order. Its edges must be made to match.
    pub fn set_params(&mut self, block: Block, params: &[Node]) {
        let start = self.cfg.params.len() as u32;
        self.cfg.params.extend_from_slice(params);
        self.cfg.blocks[block].params = start..self.cfg.params.len() as u32;
    }

    /// The blocks whose addresses are taken.
    pub fn labels(&self) -> &[(BlockLabel, Block)] {
        &self.cfg.labels
    }

    /// Ties the label of a `blockaddress` constant to a block.
    pub fn add_label(&mut self, label: BlockLabel, block: Block) {
        self.cfg.labels.push((label, block));
    }
}

/// Edges.
impl Dag<'_> {
    /// The edges out of a block, in the order that its terminator's opcode gives.
    #[inline]
    pub fn edges(
        &self,
        block: Block,
    ) -> impl DoubleEndedIterator<Item = Edge> + ExactSizeIterator + Clone + use<> {
        self.cfg.blocks[block].edges.clone().map(Edge)
    }

    /// One edge out of a block.
    #[inline]
    pub fn edge(&self, block: Block, index: usize) -> Edge {
        self.edges(block).nth(index).expect("the block has that many edges")
    }

    /// Where an edge leads.
    #[inline]
    pub fn target(&self, edge: Edge) -> Block {
        self.cfg.edges[edge].target
    }

    /// How likely an edge is, relative to the others out of its block.
    #[inline]
    pub fn weight(&self, edge: Edge) -> f32 {
        self.cfg.edges[edge].weight
    }

    #[inline]
    pub(super) fn edge_span(&self, edge: Edge) -> Span {
        self.cfg.edges[edge].args
    }

    /// Whether an edge passes anything.
    #[inline]
    pub fn has_args(&self, edge: Edge) -> bool {
        self.edge_span(edge).len != 0
    }

    /// What an edge passes for each phi of its target.
    #[inline]
    pub fn edge_args(&self, edge: Edge) -> &[Value] {
        &self.values[self.edge_span(edge).range()]
    }

    /// Replaces one argument of an edge.
    #[inline]
    pub fn set_edge_arg(&mut self, edge: Edge, index: usize, value: Value) {
        self.set_value(self.edge_span(edge).start as usize + index, value);
    }

    /// Replaces all the arguments of an edge.
    pub fn set_edge_args(&mut self, edge: Edge, args: &[Value]) {
        let new = self.push_values(args);
        let old = std::mem::replace(&mut self.cfg.edges[edge].args, new);
        self.forget_values(old);
    }

    /// Adds an edge out of a block. Handles to that block's earlier edges may change,
    /// unless no other block got an edge in between.
    #[inline(always)]
    pub fn add_edge(&mut self, from: Block, target: Block, args: &[Value], weight: f32) -> Edge {
        self.cfg.order_is_stale = true;
        let args = self.push_values(args);
        let (range, pool) = (&mut self.cfg.blocks[from].edges, &mut self.cfg.edges);
        if range.end as usize != pool.len() {
            let start = pool.len() as u32;
            for index in range.clone() {
                std::hint::cold_path();
                pool.push(pool[Edge(index)]);
            }
            *range = start..pool.len() as u32;
        }
        range.end += 1;
        pool.push(EdgeData { target, args, weight })
    }

    /// Removes all the edges out of a block.
    pub fn clear_edges(&mut self, block: Block) {
        self.cfg.order_is_stale = true;
        self.edges(block).for_each(|edge| self.forget_values(self.edge_span(edge)));
        self.cfg.blocks[block].edges = 0..0;
    }

    /// For each index of a jump table, which of its block's edges it takes.
    pub fn table(&self, table: TableId) -> &[u32] {
        &self.cfg.tables[table]
    }

    /// Stores the entries for [`Opcode::JumpTable`].
    pub fn add_table(&mut self, entries: Vec<u32>) -> TableId {
        self.cfg.tables.push(entries)
    }
}

impl Graph for Dag<'_> {
    type Node = Block;

    fn entry(&self) -> Block {
        Block::new(0)
    }

    fn node_capacity(&self) -> usize {
        self.block_capacity()
    }

    fn successors(&self, block: Block) -> impl Iterator<Item = Block> {
        self.edges(block).map(|edge| self.target(edge))
    }
}
