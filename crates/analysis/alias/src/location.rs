//! Stretches of memory, and those that instructions name.

use quillon_ir::{Attachments, Block, Inst, Intrinsic, Op, Type, Value};

use crate::Aliases;

/// How far a location reaches from its start.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Extent {
    /// All of these bytes are accessed.
    Exactly(u64),
    /// Some of these bytes may be.
    AtMost(u64),
    /// Any bytes from the start on.
    Onwards,
    /// Any bytes of the object, even before the start.
    Anywhere,
}

impl Extent {
    /// The size, if every byte is accessed.
    #[inline]
    pub fn exact(self) -> Option<u64> {
        match self {
            Self::Exactly(size) => Some(size),
            _ => None,
        }
    }

    /// A bound on the size.
    #[inline]
    pub fn limit(self) -> Option<u64> {
        match self {
            Self::Exactly(size) | Self::AtMost(size) => Some(size),
            _ => None,
        }
    }
}

/// Some memory. Unless [`Aliases::across`] says otherwise, two locations that are compared take each value
/// that they share from the same run of its instruction.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Location {
    /// A pointer.
    pub pointer: Value,
    /// The bytes from the pointer to the start.
    pub offset: i64,
    /// How far it reaches.
    pub extent: Extent,
    /// The metadata of the access, for `!tbaa`, `!alias.scope`, `!noalias` and `!invariant.load`.
    pub tags: Attachments,
    /// Only values that strictly dominate this block are the same for the other access.
    pub(crate) values_from: Option<Block>,
    /// Likewise for the declarations of scopes.
    pub(crate) scopes_from: Option<Block>,
}

impl Location {
    /// The memory at a pointer, without metadata.
    #[inline]
    pub fn new(pointer: Value, extent: Extent) -> Self {
        Self { pointer, offset: 0, extent, tags: Attachments::EMPTY, values_from: None, scopes_from: None }
    }

    /// The same memory, with this metadata.
    #[inline]
    pub fn with_tags(self, tags: Attachments) -> Self {
        Self { tags, ..self }
    }

    /// `size` bytes that begin `offset` bytes after the start.
    #[inline]
    pub fn part(self, offset: i64, size: u64) -> Self {
        Self { offset: self.offset.wrapping_add(offset), extent: Extent::Exactly(size), ..self }
    }
}

impl Aliases<'_> {
    /// What a load, a store or an atomic update accesses.
    #[inline]
    pub fn location(&self, inst: Inst) -> Option<Location> {
        let (function, operands) = (self.function, self.function.operands(inst));
        let type_of = |value| function.type_of(&self.module.cx, value);
        let (pointer, ty) = match function.op(inst) {
            Op::Load(_) => (operands[0], function.ty(inst)),
            Op::Store(_) => (operands[1], type_of(operands[0])),
            Op::AtomicRmw(..) | Op::CmpXchg { .. } => (operands[0], type_of(operands[1])),
            _ => return None,
        };
        Some(Location::new(pointer, self.extent_of(ty)).with_tags(function.attachments(inst)))
    }

    /// What a store, `memset`, `memcpy` or `memmove` writes.
    #[inline]
    pub fn destination(&self, inst: Inst) -> Option<Location> {
        use Intrinsic::*;
        match self.function.op(inst) {
            Op::Store(_) => self.location(inst),
            Op::Intrinsic(Memcpy | MemcpyInline | Memmove | Memset | MemsetInline, _) => {
                Some(self.bulk(inst, 0))
            }
            _ => None,
        }
    }

    /// What a load, `memcpy` or `memmove` reads.
    #[inline]
    pub fn source(&self, inst: Inst) -> Option<Location> {
        use Intrinsic::*;
        match self.function.op(inst) {
            Op::Load(_) => self.location(inst),
            Op::Intrinsic(Memcpy | MemcpyInline | Memmove, _) => Some(self.bulk(inst, 1)),
            _ => None,
        }
    }

    pub(crate) fn bulk(&self, inst: Inst, operand: usize) -> Location {
        let operands = self.function.operands(inst);
        let extent = self.constant(operands[2]).map_or(Extent::Onwards, Extent::Exactly);
        Location::new(operands[operand], extent).with_tags(self.function.attachments(inst))
    }

    pub(crate) fn constant(&self, value: Value) -> Option<u64> {
        self.module.cx.as_u64(value.as_const()?)
    }

    #[inline]
    pub(crate) fn extent_of(&self, ty: Type) -> Extent {
        match self.module.cx.store_size_of(ty) {
            0 => Extent::Onwards,
            size => Extent::Exactly(size),
        }
    }

    /// A location, to be compared with accesses from which control may have passed `header`: those of
    /// other iterations of its loop.
    #[inline]
    pub fn across(&self, location: Location, header: Block) -> Location {
        let values_from = self.earlier(location.values_from, header);
        Location { values_from, ..self.scopes_across(location, header) }
    }

    /// Like [`Aliases::across`], for a location whose pointer is already that of the other iteration.
    #[inline]
    pub fn scopes_across(&self, location: Location, header: Block) -> Location {
        Location { scopes_from: self.earlier(location.scopes_from, header), ..location }
    }

    #[inline]
    pub(crate) fn earlier(&self, old: Option<Block>, new: Block) -> Option<Block> {
        Some(old.map_or(new, |old| self.dominators.common_dominator(old, new)))
    }

    /// Whether a value is the same for both of two accesses.
    #[inline]
    pub(crate) fn is_steady(&self, value: Value, a: &Location, b: &Location) -> bool {
        let home = || self.function.block_of(value.as_inst()?);
        let holds = |from: Block| home().is_none_or(|home| self.dominators.strictly_dominates(home, from));
        a.values_from.is_none_or(holds) && b.values_from.is_none_or(holds)
    }
}
