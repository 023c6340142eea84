//! Building instructions that turn out as constants, or as an operand, where they can.

use quillon_constfold::fold;
use quillon_ir::{BinaryOp, Builder, CastOp, Const, Flags, Op, Type, Value};
use smallvec::SmallVec;

/// The methods of a [`Builder`] that fold.
pub(crate) trait Folding {
    /// Any operation without effects.
    fn folded(&mut self, op: Op, flags: Flags, ty: Type, operands: &[Value]) -> Value;
    /// A cast, or the value itself if it has the type already.
    fn converted(&mut self, op: CastOp, value: Value, to: Type) -> Value;
    /// An integer, truncated or extended with zeros.
    fn resized(&mut self, value: Value, to: Type) -> Value;
    /// A shift by a constant, which may be zero.
    fn shifted(&mut self, op: BinaryOp, flags: Flags, value: Value, bits: u64) -> Value;
    /// An address some bytes further into the same object.
    fn advanced(&mut self, pointer: Value, bytes: u64) -> Value;
}

impl Folding for Builder<'_> {
    fn folded(&mut self, op: Op, flags: Flags, ty: Type, operands: &[Value]) -> Value {
        let constants: Option<SmallVec<[Const; 4]>> = operands.iter().map(|value| value.as_const()).collect();
        match constants.and_then(|constants| fold(self.module, op, flags, ty, &constants)) {
            Some(constant) => constant.into(),
            None => self.inst(op, flags, ty, operands).into(),
        }
    }

    fn converted(&mut self, op: CastOp, value: Value, to: Type) -> Value {
        if self.type_of(value) == to {
            value
        } else {
            self.folded(Op::Cast(op), Flags::empty(), to, &[value])
        }
    }

    fn resized(&mut self, value: Value, to: Type) -> Value {
        let op = if self.type_of(value).bits() < to.bits() { CastOp::ZExt } else { CastOp::Trunc };
        self.converted(op, value, to)
    }

    fn shifted(&mut self, op: BinaryOp, flags: Flags, value: Value, bits: u64) -> Value {
        if bits == 0 {
            return value;
        }
        let ty = self.type_of(value);
        self.folded(Op::Binary(op), flags, ty, &[value, self.module.cx.int(ty, bits as i64).into()])
    }

    fn advanced(&mut self, pointer: Value, bytes: u64) -> Value {
        if bytes == 0 {
            return pointer;
        }
        let (cx, ty) = (&self.module.cx, self.type_of(pointer));
        let index = Type::int(cx.layout.index_bits(ty.address_space().unwrap_or(0)));
        self.folded(Op::Gep(Type::I8), Flags::INBOUNDS, ty, &[pointer, cx.int(index, bytes as i64).into()])
    }
}
