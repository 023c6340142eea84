//! Reading the shapes of values, for the simplifier and the combiner alike.

use quillon_arith::{ApFloat, ApInt};
use quillon_ir::{
    BinaryOp, CastOp, Context, Flags, Function, Inst, IntPredicate, MdKind, Module, Op, Type, Value,
};
use quillon_values::Values;

/// `base + index * scale`, where the index has the index type of a scalar pointer.
#[derive(Clone, Copy)]
pub(crate) struct Indexed {
    pub base: Value,
    pub index: Value,
    pub scale: u64,
    pub flags: Flags,
}

/// A function under inspection.
pub(crate) trait Code<'m> {
    fn module(&self) -> &'m Module;
    fn function(&self) -> &Function;
    /// Facts that hold everywhere.
    fn values(&self) -> Values<'_>;
    /// Facts that hold at the instruction being worked on.
    fn values_here(&self) -> Values<'_>;

    #[inline]
    fn cx(&self) -> &'m Context {
        &self.module().cx
    }

    #[inline(always)]
    fn ty(&self, value: impl Into<Value>) -> Type {
        let value = value.into();
        match value.as_inst() {
            Some(inst) => self.function().ty(inst),
            None => self.function().type_of(self.cx(), value),
        }
    }

    /// The operation that computes a value; a constant has [`Op::Vacant`].
    #[inline]
    fn op(&self, value: impl Into<Value>) -> Op {
        value.into().as_inst().map_or(Op::Vacant, |inst| self.function().op(inst))
    }

    #[inline]
    fn flags(&self, value: impl Into<Value>) -> Flags {
        value.into().as_inst().map_or(Flags::empty(), |inst| self.function().flags(inst))
    }

    /// The first operands of an instruction.
    #[inline]
    fn operands<const N: usize>(&self, inst: Inst) -> [Value; N] {
        std::array::from_fn(|index| self.function().operand(inst, index))
    }

    #[inline]
    fn has_one_use(&self, value: impl Into<Value>) -> bool {
        value.into().as_inst().is_some_and(|inst| self.function().use_count(inst) == 1)
    }

    /// The integer in each lane of a constant.
    #[inline]
    fn int(&self, value: Value) -> Option<ApInt> {
        let constant = value.as_const()?;
        self.cx().as_int(constant).or_else(|| self.cx().as_int(self.cx().splat_lane(constant)?))
    }

    /// A scalar constant, zero-extended.
    #[inline]
    fn unsigned(&self, value: Value) -> Option<u64> {
        self.cx().as_u64(value.as_const()?)
    }

    /// A scalar constant, sign-extended.
    #[inline]
    fn signed(&self, value: Value) -> Option<i64> {
        self.cx().as_i64(value.as_const()?)
    }

    /// The float in each lane of a constant.
    #[inline]
    fn float(&self, value: Value) -> Option<ApFloat> {
        self.cx().as_float(self.cx().splat_lane(value.as_const()?)?)
    }

    /// Whether a value is zero, null or false in every lane.
    #[inline]
    fn is_zero(&self, value: Value) -> bool {
        value.as_const().is_some_and(|constant| self.cx().is_zero(constant))
    }

    #[inline]
    fn is_all_ones(&self, value: Value) -> bool {
        self.int(value).is_some_and(|int| int.is_all_ones())
    }

    #[inline]
    fn is_poison(&self, value: Value) -> bool {
        value.as_const().is_some_and(|constant| self.cx().is_poison(constant))
    }

    #[inline]
    fn is_undef_or_poison(&self, value: Value) -> bool {
        value.as_const().is_some_and(|constant| self.cx().is_undef_or_poison(constant))
    }

    #[inline]
    fn number(&self, ty: Type, value: i64) -> Value {
        self.cx().int(ty, value).into()
    }

    #[inline]
    fn constant(&self, ty: Type, value: &ApInt) -> Value {
        self.cx().ap_int(ty, value).into()
    }

    #[inline]
    fn truth(&self, ty: Type, value: bool) -> Value {
        self.number(ty, -i64::from(value))
    }

    #[inline]
    fn poison(&self, ty: Type) -> Value {
        self.cx().poison(ty).into()
    }

    /// The operands of a value that `op` computes.
    #[inline]
    fn parts<const N: usize>(&self, value: Value, op: Op) -> Option<[Value; N]> {
        value.as_inst().filter(|&inst| self.function().op(inst) == op).map(|inst| self.operands(inst))
    }

    #[inline]
    fn as_binary(&self, value: Value, op: BinaryOp) -> Option<[Value; 2]> {
        let inst = value.as_inst()?;
        matches!(self.function().op(inst), Op::Binary(found) if found == op).then(|| self.operands(inst))
    }

    /// `x op C`
    #[inline]
    fn with_constant(&self, value: Value, op: BinaryOp) -> Option<(Value, ApInt)> {
        let [left, right] = self.as_binary(value, op)?;
        Some((left, self.int(right)?))
    }

    #[inline]
    fn as_cast(&self, value: Value, op: CastOp) -> Option<Value> {
        let inst = value.as_inst()?;
        matches!(self.function().op(inst), Op::Cast(found) if found == op)
            .then(|| self.function().operand(inst, 0))
    }

    #[inline]
    fn as_not(&self, value: Value) -> Option<Value> {
        self.as_binary(value, BinaryOp::Xor)
            .filter(|&[_, ones]| self.is_all_ones(ones))
            .map(|[value, _]| value)
    }

    #[inline]
    fn as_icmp(&self, value: Value) -> Option<(IntPredicate, Value, Value)> {
        let inst = value.as_inst()?;
        let Op::ICmp(predicate) = self.function().op(inst) else { return None };
        let [left, right] = self.operands(inst);
        Some((predicate, left, right))
    }

    /// The integer type that offsets from a pointer have.
    #[inline]
    fn index_type(&self, pointer: Type) -> Type {
        Type::int(self.cx().layout.index_bits(pointer.address_space().unwrap_or(0)))
    }

    /// An address in canonical form.
    #[inline]
    fn as_indexed(&self, value: Value) -> Option<Indexed> {
        let (inst, function) = (value.as_inst()?, self.function());
        let (Op::Gep(element), &[base, index]) = (function.op(inst), function.operands(inst)) else {
            return None;
        };
        let ty = function.ty(inst);
        (ty.is_ptr() && self.ty(index) == self.index_type(ty)).then_some(())?;
        let scale = if element == Type::I8 { 1 } else { self.cx().extent(element)?.size };
        Some(Indexed { base, index, scale, flags: function.flags(inst) })
    }

    /// Whether a value's own operation can bound it. Asking an analysis about others seldom pays for the search.
    #[inline]
    fn may_be_bounded(&self, value: Value) -> bool {
        use BinaryOp::*;
        let Some(inst) = value.as_inst() else { return true };
        match self.function().op(inst) {
            Op::Cast(CastOp::ZExt | CastOp::SExt) | Op::Intrinsic(..) | Op::Select => true,
            Op::Binary(And | Or | LShr | AShr | URem | UDiv | Shl) => true,
            Op::Binary(Add | Sub | Mul) | Op::Cast(CastOp::Trunc) => {
                self.function().flags(inst).contains(Flags::NUW)
            }
            // One field of an aggregate that is packed in an integer.
            Op::Phi => self
                .function()
                .incoming(inst)
                .all(|entry| matches!(self.op(entry.0), Op::Vacant | Op::Phi | Op::Binary(Shl | Or))),
            Op::Load(_) => self.cx().attachment(self.function().attachments(inst), MdKind::RANGE).is_some(),
            _ => false,
        }
    }

    /// Whether computing in `to` is no worse than in `from`: no native width is given up for an odd one.
    fn is_desirable(&self, from: Type, to: Type) -> bool {
        let (from_bits, to_bits) = (from.scalar_bits(), to.scalar_bits());
        let is_native =
            |bits| bits == 1 || matches!(bits, 8 | 16 | 32) || self.cx().layout.is_native_int(bits);
        if from.is_vector() {
            return to_bits <= from_bits && to_bits.is_power_of_two();
        }
        is_native(to_bits) || !is_native(from_bits) && to_bits <= from_bits
    }
}
