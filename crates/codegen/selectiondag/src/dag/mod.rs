//! The graph: nodes in one arena, each with a home block and a place in that block's order.
//!
//! Invariants:
//! - A block's list is a topological order of its nodes, and is also its chain: effects happen in that
//!   order, and a load sees the effects before it. So emission needs no scheduler.
//! - A node is used only where its home dominates the use. Constants are not nodes, and frame addresses
//!   have no home: both are available everywhere.
//! - A node is its own first result. Its other results are the [`Opcode::Result`] nodes just after it.
//! - Use counts cover operands and edge arguments. There is no list of users: a replaced node forwards to
//!   its replacement until each user is [refreshed](Dag::refresh).

mod build;
mod calls;
mod cfg;
mod edit;
mod print;
mod replace;

use std::fmt;

use cranelift_entity::packed_option::PackedOption;
use cranelift_entity::{EntityRef, PrimaryMap, entity_impl};
use quillon_ir::{Align, Const, Context, Flags, Inst, Module, Type};

pub use calls::*;
pub use cfg::*;

use crate::{FrameSlot, MaskId, Opcode, TargetDescription};

/// A node of a [`Dag`].
#[derive(Clone, Copy, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Node(u32);
entity_impl!(Node, "t");

/// An operand: a node's result, or a constant.
///
/// A constant is a number, a vector of numbers, `undef`, `poison`, or the address of a block or of a
/// global that is not thread-local.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct Value(quillon_ir::Value);

impl Value {
    /// The node, if it is one.
    #[inline]
    pub fn as_node(self) -> Option<Node> {
        self.0.as_inst().map(|inst| Node(inst.as_u32()))
    }

    /// The constant, if it is one.
    #[inline]
    pub fn as_const(self) -> Option<Const> {
        self.0.as_const()
    }
}

impl From<Node> for Value {
    #[inline]
    fn from(node: Node) -> Self {
        Self(Inst::from_u32(node.0).into())
    }
}

impl From<Const> for Value {
    #[inline]
    fn from(constant: Const) -> Self {
        Self(constant.into())
    }
}

impl fmt::Debug for Value {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.as_node() {
            Some(node) => node.fmt(f),
            None => self.0.fmt(f),
        }
    }
}

/// The IR instruction that a node does the work of. It gives the line, and what each variable holds there.
pub type Origin = PackedOption<Inst>;

/// A place in a block's order.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Position {
    /// Just before a node.
    Before(Node),
    /// At the end of a block.
    End(Block),
}

/// What a frame object is for, which decides how near the return address it goes.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum FrameRole {
    /// The stack protector's copy of the guard.
    Guard,
    /// Something that could overflow into its neighbours, in a protected function.
    Buffer,
    /// Anything else.
    Plain,
}

/// An object of fixed size in the frame.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct FrameObject {
    /// Its size in bytes.
    pub size: u64,
    /// Its alignment.
    pub align: Align,
    /// What it is for.
    pub role: FrameRole,
}

/// What the IR says of a value beyond how it is computed. Dropping it is always correct.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Hint {
    /// Nothing.
    #[default]
    None,
    /// An integer is poison unless this many top bits, which are not all of them, are zero.
    LeadingZeros(u8),
    /// The condition of a select nearly always has this truth.
    Mostly(bool),
    /// The condition of a select follows no pattern.
    Unpredictable,
}

/// A stretch of the pool of values.
#[derive(Clone, Copy, Debug, Default)]
struct Span {
    start: u32,
    len: u32,
}

impl Span {
    #[inline]
    fn range(self) -> std::ops::Range<usize> {
        self.start as usize..self.start as usize + self.len as usize
    }
}

#[derive(Clone, Copy, Debug)]
struct NodeData {
    opcode: Opcode,
    flags: Flags,
    hint: Hint,
    ty: Type,
    operands: Span,
    uses: u32,
    loc: Origin,
    block: PackedOption<Block>,
    prev: PackedOption<Node>,
    next: PackedOption<Node>,
}

/// The types that a function may use without the legaliser looking at it, if the target has them all.
pub(crate) const BASIC_TYPES: [Type; 8] =
    [Type::I1, Type::I8, Type::I16, Type::I32, Type::I64, Type::F32, Type::F64, Type::vector(Type::I64, 2)];

/// The selection DAG of one function. A worker reuses one for all the functions of a module.
pub struct Dag<'m> {
    /// The module that the function is in.
    pub module: &'m Module,
    /// Whether float operations may raise exceptions that are seen, and depend on the rounding mode.
    /// They are then effects: see [`Dag::has_effect`].
    pub strict_float: bool,
    /// Whether the code should be small before it is fast.
    pub prefers_size: bool,
    /// The origin that new nodes get.
    pub loc: Origin,
    /// The objects of fixed size in the frame.
    pub frame: PrimaryMap<FrameSlot, FrameObject>,
    pointer: Type,
    position: Position,
    nodes: PrimaryMap<Node, NodeData>,
    values: Vec<Value>,
    masks: Vec<Option<u16>>,
    cfg: cfg::Cfg,
    calls: calls::Calls,
    has_basic_types: bool,
    has_basic_operations: bool,
    has_forwards: bool,
}

/// The memory of a [`Dag`], which can go on to that of another module.
#[derive(Default)]
pub struct DagBuffers {
    nodes: PrimaryMap<Node, NodeData>,
    values: Vec<Value>,
    cfg: cfg::Cfg,
    calls: calls::Calls,
}

impl<'m> Dag<'m> {
    /// Exchanges the DAG's memory for `buffers`, and empties it.
    pub fn swap_buffers(&mut self, buffers: &mut DagBuffers) {
        std::mem::swap(&mut self.nodes, &mut buffers.nodes);
        std::mem::swap(&mut self.values, &mut buffers.values);
        std::mem::swap(&mut self.cfg, &mut buffers.cfg);
        std::mem::swap(&mut self.calls, &mut buffers.calls);
        self.clear();
    }

    /// An empty DAG.
    pub fn new(module: &'m Module) -> Self {
        Self {
            module,
            strict_float: false,
            prefers_size: false,
            loc: None.into(),
            frame: PrimaryMap::new(),
            pointer: Type::int(module.cx.layout.pointer_bits(0)),
            position: Position::End(Block::new(0)),
            nodes: PrimaryMap::new(),
            values: Vec::new(),
            masks: Vec::new(),
            cfg: cfg::Cfg::default(),
            calls: calls::Calls::default(),
            has_basic_types: true,
            has_basic_operations: true,
            has_forwards: false,
        }
    }

    /// Empties the DAG, keeping its buffers.
    pub fn clear(&mut self) {
        (self.strict_float, self.loc, self.has_forwards) = (false, None.into(), false);
        (self.has_basic_types, self.has_basic_operations) = (true, true);
        self.frame.clear();
        self.nodes.clear();
        self.values.clear();
        self.masks.clear();
        self.cfg.clear();
        self.calls.clear();
    }

    /// The module's context.
    #[inline]
    pub fn cx(&self) -> &'m Context {
        &self.module.cx
    }

    /// The integer type of addresses.
    #[inline]
    pub fn pointer_type(&self) -> Type {
        self.pointer
    }

    /// One more than the greatest [`Node`], for sizing tables.
    #[inline]
    pub fn node_capacity(&self) -> usize {
        self.nodes.len()
    }

    /// Whether nothing was built that the target could lack.
    pub fn is_trivially_legal(&self, target: &dyn TargetDescription) -> bool {
        self.has_basic_operations && self.has_only_legal_types(target)
    }

    /// Whether it is known without a look that the target has all the types in use.
    pub fn has_only_legal_types(&self, target: &dyn TargetDescription) -> bool {
        self.has_basic_types && target.has_basic_types()
    }

    /// Records a type that is in use, though perhaps only by a constant.
    #[inline(always)]
    pub fn note_type(&mut self, ty: Type) {
        // The widths of integers follow each other in no pattern, so one test serves for all.
        const BASIC_WIDTHS: u64 = 1 << 0 | 1 << 7 | 1 << 15 | 1 << 31 | 1 << 63;
        if !(ty.is_int() && BASIC_WIDTHS.unbounded_shr(ty.bits() - 1) & 1 != 0 || ty == Type::VOID) {
            self.has_basic_types &= BASIC_TYPES.contains(&ty);
        }
    }

    /// A node's operation.
    #[inline]
    pub fn opcode(&self, node: Node) -> Opcode {
        self.nodes[node].opcode
    }

    /// The operation behind a value, unless it is a constant.
    #[inline]
    pub fn opcode_of(&self, value: Value) -> Option<Opcode> {
        value.as_node().map(|node| self.opcode(node))
    }

    /// A node's flags.
    #[inline]
    pub fn flags(&self, node: Node) -> Flags {
        self.nodes[node].flags
    }

    /// Replaces a node's flags.
    #[inline]
    pub fn set_flags(&mut self, node: Node, flags: Flags) {
        self.nodes[node].flags = flags;
    }

    /// What is known of a node's own result.
    #[inline]
    pub fn hint(&self, node: Node) -> Hint {
        self.nodes[node].hint
    }

    /// Replaces a node's hint.
    #[inline]
    pub fn set_hint(&mut self, node: Node, hint: Hint) {
        self.nodes[node].hint = hint;
    }

    /// The type of a node's own result; `void` if it has none.
    #[inline]
    pub fn ty(&self, node: Node) -> Type {
        self.nodes[node].ty
    }

    /// The type of any value.
    #[inline(always)]
    pub fn type_of(&self, value: Value) -> Type {
        match (value.as_node(), value.as_const()) {
            (Some(node), _) => self.ty(node),
            (_, constant) => {
                let ty = self.cx().const_type(constant.expect("a value is a node or a constant"));
                if ty.is_ptr() { self.pointer } else { ty }
            }
        }
    }

    /// A node's origin.
    #[inline]
    pub fn loc_of(&self, node: Node) -> Origin {
        self.nodes[node].loc
    }

    /// A node's operands, which may forward until it is [refreshed](Dag::refresh).
    #[inline]
    pub fn operands(&self, node: Node) -> &[Value] {
        &self.values[self.nodes[node].operands.range()]
    }

    /// One operand.
    #[inline]
    pub fn operand(&self, node: Node, index: usize) -> Value {
        debug_assert!(index < self.operands(node).len());
        self.values[self.nodes[node].operands.start as usize + index]
    }

    /// The first `N` operands.
    #[inline]
    pub fn args<const N: usize>(&self, node: Node) -> [Value; N] {
        *self.operands(node).first_chunk().expect("the node has that many operands")
    }

    /// How many operands and edge arguments hold a node's own result.
    #[inline]
    pub fn use_count(&self, node: Node) -> u32 {
        self.nodes[node].uses
    }

    /// One result of a node; the node itself is the first.
    #[inline]
    pub fn result(&self, node: Node, index: usize) -> Node {
        Node::new(node.index() + index)
    }

    /// Whether a node has more than one result.
    #[inline]
    pub fn has_later_results(&self, node: Node) -> bool {
        self.nodes.get(self.result(node, 1)).is_some_and(|data| matches!(data.opcode, Opcode::Result(_)))
    }

    /// All the results of a node.
    #[inline]
    pub fn results(
        &self,
        node: Node,
    ) -> impl ExactSizeIterator<Item = Node> + DoubleEndedIterator + Clone + use<> {
        let later = self.nodes.as_values_slice()[node.index() + 1..].iter();
        let later = later.take_while(|data| matches!(data.opcode, Opcode::Result(_))).count();
        (node.0..node.0 + u32::from(self.ty(node) != Type::VOID) + later as u32).map(Node)
    }

    /// The node that computes a result, and which of its results that is.
    #[inline]
    pub fn producer(&self, result: Node) -> (Node, usize) {
        match self.opcode(result) {
            Opcode::Result(index) => (Node(result.0 - index), index as usize),
            _ => (result, 0),
        }
    }

    /// Whether a node must run, in its place, even if its results are unused.
    #[inline]
    pub fn has_effect(&self, node: Node) -> bool {
        self.opcode(node).has_effect() || self.strict_float && self.computes_floats(node)
    }

    #[cold]
    fn computes_floats(&self, node: Node) -> bool {
        let operand = self.operands(node).first().map(|&operand| self.type_of(operand));
        !matches!(self.opcode(node), Opcode::Load(_) | Opcode::Forward)
            && operand.into_iter().chain([self.ty(node)]).any(|ty| ty.scalar().is_float())
    }

    /// The lanes that a shuffle picks from its two operands in turn; `None` is poison.
    pub fn mask(&self, shuffle: Node) -> &[Option<u16>] {
        let Opcode::Shuffle(mask) = self.opcode(shuffle) else { panic!("{shuffle} is not a shuffle") };
        &self.masks[mask.index()..][..self.ty(shuffle).lanes() as usize]
    }

    /// Stores a mask for [`Opcode::Shuffle`].
    pub fn add_mask(&mut self, mask: &[Option<u16>]) -> MaskId {
        self.masks.extend_from_slice(mask);
        MaskId::new(self.masks.len() - mask.len())
    }

    /// Where new nodes go.
    #[inline]
    pub fn position(&self) -> Position {
        self.position
    }

    /// Chooses where new nodes go, each after the one before.
    #[inline]
    pub fn set_position(&mut self, position: Position) {
        self.position = position;
    }

    /// Makes new nodes go just before `node`, with its location.
    #[inline]
    pub fn position_before(&mut self, node: Node) {
        (self.position, self.loc) = (Position::Before(node), self.loc_of(node));
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn nodes_stay_small() {
        assert_eq!((size_of::<Opcode>(), size_of::<NodeData>()), (8, 44));
    }
}
