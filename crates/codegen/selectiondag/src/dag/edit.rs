//! Making, changing and replacing nodes, with exact use counts.

use quillon_ir::{Flags, Type};

use super::{Dag, FrameObject, Hint, Node, NodeData, Span, Value};
use crate::Opcode;

impl Dag<'_> {
    #[inline(always)]
    pub(super) fn count_use(&mut self, value: Value) {
        if let Some(node) = value.as_node() {
            self.nodes[node].uses += 1;
        }
    }

    #[inline]
    pub(super) fn forget_use(&mut self, value: Value) {
        if let Some(node) = self.resolve(value).as_node() {
            self.nodes[node].uses -= 1;
        }
    }

    #[inline(always)]
    pub(super) fn push_values(&mut self, values: &[Value]) -> Span {
        let span = Span { start: self.values.len() as u32, len: values.len() as u32 };
        for &value in values {
            let value = self.resolve(value);
            self.values.push(value);
            self.count_use(value);
        }
        span
    }

    #[inline]
    pub(super) fn set_value(&mut self, slot: usize, value: Value) {
        let value = self.resolve(value);
        self.count_use(value);
        let old = std::mem::replace(&mut self.values[slot], value);
        self.forget_use(old);
    }

    pub(super) fn forget_values(&mut self, span: Span) {
        span.range().for_each(|slot| self.forget_use(self.values[slot]));
    }

    /// Makes a node, at the position if it `is_listed`.
    #[inline(always)]
    pub(super) fn make(
        &mut self,
        opcode: Opcode,
        flags: Flags,
        ty: Type,
        operands: &[Value],
        is_listed: bool,
    ) -> Node {
        self.note_type(ty);
        let is_unusual = match opcode {
            // Arithmetic on `i1` or on vectors is not basic, though these types may be loaded and stored.
            Opcode::Binary(_) | Opcode::Select => ty == Type::I1 || ty.is_vector(),
            Opcode::ICmp(_) | Opcode::Cast(_) => {
                let from = self.type_of(operands[0]);
                from.is_vector() || (from, ty) == (Type::I1, Type::I1)
            }
            _ => false,
        };
        self.has_basic_operations &= opcode.is_basic() && !is_unusual;
        let operands = self.push_values(operands);
        let (block, prev, next) =
            if is_listed { self.splice(self.nodes.next_key(), self.position) } else { Default::default() };
        let (hint, uses, loc) = (Hint::None, 0, self.loc);
        self.nodes.push(NodeData { opcode, flags, hint, ty, operands, uses, loc, block, prev, next })
    }

    /// Makes a node that is in no block's list.
    #[inline(always)]
    pub(super) fn create(&mut self, opcode: Opcode, ty: Type, operands: &[Value]) -> Node {
        self.make(opcode, Flags::empty(), ty, operands, false)
    }

    /// Adds a node with at most one result at the position.
    #[inline(never)]
    pub fn push(&mut self, opcode: Opcode, ty: Type, operands: &[Value]) -> Node {
        self.push_inline(opcode, Flags::empty(), ty, operands)
    }

    /// [`Dag::push`] with flags, expanded in place. For the builder's commonest nodes, most of it folds away.
    #[inline(always)]
    pub(crate) fn push_inline(&mut self, opcode: Opcode, flags: Flags, ty: Type, operands: &[Value]) -> Node {
        self.make(opcode, flags, ty, operands, true)
    }

    /// Adds a node with any number of results at the position.
    #[inline]
    pub fn push_multi(&mut self, opcode: Opcode, types: &[Type], operands: &[Value]) -> Node {
        let node = self.push(opcode, types.first().copied().unwrap_or(Type::VOID), operands);
        for (index, &ty) in types.iter().enumerate().skip(1) {
            self.create(Opcode::Result(index as u32), ty, &[]);
        }
        node
    }

    /// Adds an object to the frame, and gives its address.
    #[inline]
    pub fn add_frame_object(&mut self, object: FrameObject) -> Value {
        let slot = self.frame.push(object);
        self.create(Opcode::Frame(slot), self.pointer, &[]).into()
    }

    /// Ends an [`Opcode::Parts`] node's use of its parts, which it goes on naming for debug information.
    pub fn release_parts(&mut self, node: Node) {
        self.forget_values(self.nodes[node].operands);
    }

    /// Makes an [`Opcode::Parts`] node, which must be released before anything but the legaliser looks.
    pub fn add_parts(&mut self, ty: Type, parts: &[Value]) -> Node {
        self.create(Opcode::Parts, ty, parts)
    }
}
