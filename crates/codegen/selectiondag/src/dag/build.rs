//! Shorthands for making constants and nodes at the DAG's position, and for looking at constants.

use std::cmp::Ordering;

use quillon_ir::{Align, ApInt, BinaryOp, CastOp, Flags, FloatPredicate, IntPredicate, Intrinsic, Type};

use super::{Block, Dag, FrameObject, FrameRole, Node, Value};
use crate::{Memory, Opcode};

/// Constants.
impl Dag<'_> {
    /// An integer, or a splat of it: `value` is truncated or sign-extended to the lanes of `ty`.
    #[inline]
    pub fn int(&self, ty: Type, value: i64) -> Value {
        self.cx().int(ty, value).into()
    }

    /// An integer of any width, or a splat of it.
    pub fn ap_int(&self, ty: Type, value: &ApInt) -> Value {
        self.cx().ap_int(ty, value).into()
    }

    /// The float with these bits, or a splat of it.
    pub fn float(&self, ty: Type, bits: u128) -> Value {
        self.cx().float(ty, bits).into()
    }

    /// The value whose bits are all zero.
    pub fn zero(&self, ty: Type) -> Value {
        self.cx().zero(ty).into()
    }

    /// `poison`
    pub fn poison(&self, ty: Type) -> Value {
        self.cx().poison(ty).into()
    }

    /// A scalar integer constant, sign-extended, if that fits in 64 bits.
    #[inline]
    pub fn as_i64(&self, value: Value) -> Option<i64> {
        self.cx().as_i64(value.as_const()?)
    }

    /// A scalar integer constant, zero-extended, if that fits in 64 bits.
    #[inline]
    pub fn as_u64(&self, value: Value) -> Option<u64> {
        self.cx().as_u64(value.as_const()?)
    }

    /// An integer constant, or the one that all the lanes of a vector hold.
    pub fn as_splat_int(&self, value: Value) -> Option<ApInt> {
        self.cx().as_int(self.cx().splat_lane(value.as_const()?)?)
    }

    /// Whether a value is a constant whose bits are all zero.
    #[inline]
    pub fn is_zero(&self, value: Value) -> bool {
        value.as_const().is_some_and(|constant| self.cx().is_zero(constant))
    }

    /// Whether a value is `undef` or `poison`.
    #[inline]
    pub fn is_undefined(&self, value: Value) -> bool {
        value.as_const().is_some_and(|constant| self.cx().is_undef_or_poison(constant))
    }
}

/// Nodes.
impl Dag<'_> {
    /// A node with one result.
    #[inline]
    pub fn node(&mut self, opcode: Opcode, ty: Type, operands: &[Value]) -> Value {
        self.push(opcode, ty, operands).into()
    }

    /// A node with one result, and flags.
    #[inline]
    pub fn node_with(&mut self, opcode: Opcode, flags: Flags, ty: Type, operands: &[Value]) -> Value {
        let node = self.push(opcode, ty, operands);
        self.set_flags(node, flags);
        node.into()
    }

    /// A node with two results.
    pub fn node_pair(&mut self, opcode: Opcode, types: [Type; 2], operands: &[Value]) -> (Value, Value) {
        let node = self.push_multi(opcode, &types, operands);
        (node.into(), self.result(node, 1).into())
    }

    /// A binary operation.
    #[inline]
    pub fn binary(&mut self, op: BinaryOp, a: Value, b: Value) -> Value {
        self.node(Opcode::Binary(op), self.type_of(a), &[a, b])
    }

    /// A binary operation with an integer constant on the right.
    #[inline]
    pub fn binary_imm(&mut self, op: BinaryOp, a: Value, b: i64) -> Value {
        self.binary(op, a, self.int(self.type_of(a), b))
    }

    /// The address `offset` bytes on; `base` itself for zero.
    #[inline]
    pub fn offset(&mut self, base: Value, offset: i64) -> Value {
        if offset == 0 { base } else { self.binary_imm(BinaryOp::Add, base, offset) }
    }

    /// A cast.
    #[inline]
    pub fn cast(&mut self, op: CastOp, a: Value, to: Type) -> Value {
        self.node(Opcode::Cast(op), to, &[a])
    }

    /// The same bits as another type; `a` itself if it has that type.
    pub fn bitcast(&mut self, a: Value, to: Type) -> Value {
        if self.type_of(a) == to { a } else { self.cast(CastOp::Bitcast, a, to) }
    }

    /// An integer at another width: truncated, extended with `extension`, or as it is.
    #[inline]
    pub fn resize(&mut self, extension: CastOp, a: Value, to: Type) -> Value {
        let op = match self.type_of(a).scalar_bits().cmp(&to.scalar_bits()) {
            Ordering::Equal => return a,
            Ordering::Less => extension,
            Ordering::Greater => CastOp::Trunc,
        };
        match self.as_i64(a) {
            Some(value) if op != CastOp::ZExt || value >= 0 => self.int(to, value),
            _ => self.cast(op, a, to),
        }
    }

    /// An integer compare, whose result has `i1` lanes.
    #[inline]
    pub fn icmp(&mut self, predicate: IntPredicate, a: Value, b: Value) -> Value {
        self.node(Opcode::ICmp(predicate), self.type_of(a).with_scalar(Type::I1), &[a, b])
    }

    /// An integer compare with a constant.
    pub fn icmp_imm(&mut self, predicate: IntPredicate, a: Value, b: i64) -> Value {
        self.icmp(predicate, a, self.int(self.type_of(a), b))
    }

    /// A float compare, whose result has `i1` lanes.
    pub fn fcmp(&mut self, predicate: FloatPredicate, a: Value, b: Value) -> Value {
        self.node(Opcode::FCmp(predicate), self.type_of(a).with_scalar(Type::I1), &[a, b])
    }

    /// A select.
    pub fn select(&mut self, condition: Value, if_true: Value, if_false: Value) -> Value {
        self.node(Opcode::Select, self.type_of(if_true), &[condition, if_true, if_false])
    }

    /// An intrinsic whose result has the type of its first argument.
    pub fn intrinsic(&mut self, intrinsic: Intrinsic, args: &[Value]) -> Value {
        self.node(Opcode::Intrinsic(intrinsic), self.type_of(args[0]), args)
    }

    /// A vector with `lane` everywhere; `lane` itself if `ty` is not a vector.
    pub fn splat(&mut self, ty: Type, lane: Value) -> Value {
        match lane.as_const() {
            _ if !ty.is_vector() => lane,
            Some(constant) if !self.cx().const_type(constant).is_ptr() => {
                self.cx().splat(ty, constant).into()
            }
            _ => self.node(Opcode::Splat, ty, &[lane]),
        }
    }

    /// One lane of a vector.
    pub fn extract_lane(&mut self, vector: Value, lane: u32) -> Value {
        match vector.as_const().and_then(|constant| self.cx().element(constant, lane.into())) {
            Some(constant) => constant.into(),
            None => {
                let index = self.int(self.pointer_type(), lane.into());
                self.node(Opcode::ExtractElement, self.type_of(vector).scalar(), &[vector, index])
            }
        }
    }

    /// A shuffle of two vectors that have as many lanes as the mask.
    pub fn shuffle(&mut self, a: Value, b: Value, mask: &[Option<u16>]) -> Value {
        let mask = self.add_mask(mask);
        self.node(Opcode::Shuffle(mask), self.type_of(a), &[a, b])
    }

    /// A load.
    #[inline]
    pub fn load(&mut self, ty: Type, address: Value, memory: Memory) -> Value {
        self.node(Opcode::Load(memory), ty, &[address])
    }

    /// A store.
    #[inline]
    pub fn store(&mut self, value: Value, address: Value, memory: Memory) -> Node {
        self.push(Opcode::Store(memory), Type::VOID, &[value, address])
    }

    /// The address of a new temporary in the frame.
    pub fn temporary(&mut self, size: u64, align: Align) -> Value {
        self.add_frame_object(FrameObject { size, align, role: FrameRole::Plain })
    }

    /// Ends the current block with a jump.
    pub fn jump(&mut self, target: Block, args: &[Value]) {
        self.push(Opcode::Jump, Type::VOID, &[]);
        self.add_edge(self.current_block(), target, args, 1.0);
    }

    /// Ends the current block with a branch, whose first side is taken with probability `likelihood`.
    pub fn branch(
        &mut self,
        condition: Value,
        likelihood: f32,
        if_true: (Block, &[Value]),
        if_false: (Block, &[Value]),
    ) {
        self.push(Opcode::Branch, Type::VOID, &[condition]);
        self.add_edge(self.current_block(), if_true.0, if_true.1, likelihood);
        self.add_edge(self.current_block(), if_false.0, if_false.1, 1.0 - likelihood);
    }
}
