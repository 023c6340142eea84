//! Which bytes an access touches, whether two can meet, and how far one may move along its block's chain.

use quillon_ir::{BinaryOp, GlobalKind, Type};
use quillon_selectiondag::{Memory, Node, Opcode, Value};

use crate::Combine;

/// How many nodes a search along the chain passes.
const CHAIN_DISTANCE: usize = 32;

/// The bytes of one plain access.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Extent {
    pub(crate) base: Value,
    pub(crate) offset: i64,
    pub(crate) bytes: i64,
    pub(crate) memory: Memory,
}

impl Extent {
    pub(crate) fn end(&self) -> i64 {
        self.offset + self.bytes
    }

    pub(crate) fn is_comparable(&self, other: &Self) -> bool {
        self.base == other.base && self.memory.space == other.memory.space
    }

    pub(crate) fn contains(&self, other: &Self) -> bool {
        self.is_comparable(other) && self.offset <= other.offset && other.end() <= self.end()
    }
}

/// Whether a type's bits are exactly the bytes that it takes in memory.
pub(crate) fn is_whole_bytes(ty: Type) -> bool {
    ty.scalar_bits().is_multiple_of(8)
}

impl Combine<'_, '_> {
    /// The type that a load or a store moves.
    pub(crate) fn accessed_type(&self, access: Node) -> Type {
        if self.dag.ty(access) == Type::VOID {
            self.dag.type_of(self.dag.operand(access, 0))
        } else {
            self.dag.ty(access)
        }
    }

    /// What a plain load or store touches.
    pub(crate) fn extent(&self, access: Node) -> Option<Extent> {
        let (Opcode::Load(memory) | Opcode::Store(memory)) = self.dag.opcode(access) else { return None };
        let (mut base, mut offset) = (self.dag.resolve(*self.dag.operands(access).last()?), 0);
        for _ in 0..3 {
            let step = self
                .matches(base, Opcode::Binary(BinaryOp::Add))
                .and_then(|[rest, step]| Some((rest, i32::try_from(self.dag.as_i64(step)?).ok()?)));
            let Some((rest, step)) = step else { break };
            (base, offset) = (rest, offset + i64::from(step));
        }
        memory.access.is_plain().then(|| Extent {
            base,
            offset,
            bytes: self.accessed_type(access).bits().div_ceil(8).into(),
            memory,
        })
    }

    pub(crate) fn may_overlap(&self, a: &Extent, b: &Extent) -> bool {
        if a.is_comparable(b) {
            return a.offset < b.end() && b.offset < a.end();
        }
        let is_frame = |extent: &Extent| matches!(self.dag.opcode_of(extent.base), Some(Opcode::Frame(_)));
        let is_variable = |extent: &Extent| {
            let global = extent
                .base
                .as_const()
                .and_then(|constant| constant.as_global())
                .map(|id| self.dag.module.global(id));
            global.is_some_and(|global| matches!(global.kind, GlobalKind::Variable(_)))
        };
        // Two variables may be one under two names, but a frame object is nothing else.
        !(is_frame(a) && (is_frame(b) || is_variable(b)) || is_frame(b) && is_variable(a))
            || a.memory.space != b.memory.space
    }

    /// The loads and stores before a node, nearest first, as far as the first effect of any other kind.
    pub(crate) fn accesses_before(&self, node: Node) -> impl Iterator<Item = (Node, Extent)> {
        std::iter::successors(self.dag.prev_node(node), |&node| self.dag.prev_node(node))
            .take(CHAIN_DISTANCE)
            .filter(|&node| {
                self.dag.has_effect(node)
                    || matches!(self.dag.opcode(node), Opcode::Load(_) | Opcode::NarrowLoad(..))
            })
            .map_while(|node| Some((node, self.extent(node)?)))
    }

    pub(crate) fn is_store(&self, access: Node) -> bool {
        matches!(self.dag.opcode(access), Opcode::Store(_))
    }

    /// Whether a load would give the same just before `later`.
    pub(crate) fn is_still_current(&self, load: Node, later: Node) -> bool {
        self.extent(load).is_some_and(|extent| {
            let mut harmless = self
                .accesses_before(later)
                .take_while(|(other, touched)| !self.is_store(*other) || !self.may_overlap(&extent, touched));
            harmless.any(|(other, _)| other == load)
        })
    }

    /// How many bytes into a value of `whole` bytes its `part` bytes lie that are `shift` bits up.
    pub(crate) fn byte_position(&self, whole: i64, part: i64, shift: i64) -> i64 {
        if self.dag.cx().layout.is_big_endian() { whole - part - shift / 8 } else { shift / 8 }
    }
}
