//! Shows the IR to the rule matcher.

use quillon_arith::{ApFloat, ApInt, FloatFormat, IntPredicate, KnownBits};
use quillon_ir::{Const, ConstData, Flags, Inst, Op, Type, TypeKind, Value};
use quillon_rules::{self as rules, Graph, Root};

use crate::code::Code;

/// What a rule's result is built with.
pub(crate) trait Host<'m>: Code<'m> {
    fn build(&mut self, op: Op, flags: Flags, ty: Type, operands: &[Value]) -> Value;
    /// Changes the instruction being rewritten.
    fn rebuild(&mut self, op: Op, flags: Flags, operands: &[Value]) -> Value;
}

pub(crate) struct IrGraph<'a, H>(pub &'a mut H);

#[inline]
fn rule_flags(op: rules::Op, flags: Flags, operands: &[Value]) -> rules::Flags {
    rules::Flags::of(op, flags, || operands[1] == Const::TRUE.into())
}

/// Whether a `select` chooses whole vectors, which rules cannot express.
#[inline]
fn chooses_whole<'m>(code: &impl Code<'m>, ty: Type, condition: Value) -> bool {
    !(ty.is_scalar() || ty.is_vector() && code.ty(condition).is_vector())
}

/// An operation as rules see it, if any could apply.
#[inline]
pub(crate) fn root<'m>(
    code: &impl Code<'m>,
    op: Op,
    flags: Flags,
    ty: Type,
    operands: &[Value],
) -> Option<Root<Value, Type>> {
    let op = rules::Op::of(op);
    if op == rules::Op::Opaque
        || op == rules::Op::Select && chooses_whole(code, ty, operands[0])
        || ty.kind() == TypeKind::ScalableVector
        || ty.float_format() == Some(FloatFormat::PpcDouble)
    {
        return None;
    }
    let flags = rule_flags(op, flags, operands);
    let last = operands.len() - 1;
    let mut root = Root { op, flags, ty, operands: [operands[0], operands[last.min(1)], operands[last]] };
    if root.operands[0].as_const().is_some()
        && root.operands[1].as_const().is_none()
        && let Some(swapped) = op.swapped()
    {
        root.op = swapped;
        root.operands.swap(0, 1);
    }
    Some(root)
}

impl<'m, H: Host<'m>> IrGraph<'_, H> {
    #[inline]
    fn inst(value: Value) -> Inst {
        value.as_inst().expect("the matcher looks only inside operations")
    }

    /// The lane of a constant that is one number, or null, throughout.
    #[inline]
    fn lane(&self, constant: Const) -> Option<Const> {
        let cx = self.0.cx();
        match cx.pooled_data(constant) {
            None => constant.as_global().is_none().then_some(constant),
            Some(ConstData::Int(_) | ConstData::Float(..)) => Some(constant),
            Some(&ConstData::Zero(ty)) if ty.scalar().is_scalar() => cx.splat_lane(constant),
            Some(&ConstData::Splat(_, lane)) => cx.as_number(lane).map(|_| lane),
            Some(_) => None,
        }
    }
}

impl<'m, H: Host<'m>> Graph for IrGraph<'_, H> {
    type Value = Value;
    type Type = Type;

    #[inline(always)]
    fn op(&self, value: Value) -> rules::Op {
        let Some(inst) = value.as_inst() else {
            let is_number = value.as_const().and_then(|constant| self.lane(constant)).is_some();
            return if is_number { rules::Op::Const } else { rules::Op::Opaque };
        };
        let function = self.0.function();
        match rules::Op::of(function.op(inst)) {
            rules::Op::Select if chooses_whole(self.0, function.ty(inst), function.operand(inst, 0)) => {
                rules::Op::Opaque
            }
            op => op,
        }
    }

    #[inline]
    fn operand(&self, value: Value, index: usize) -> Value {
        self.0.function().operand(Self::inst(value), index)
    }

    #[inline]
    fn flags(&self, value: Value) -> rules::Flags {
        let (function, inst) = (self.0.function(), Self::inst(value));
        rule_flags(rules::Op::of(function.op(inst)), function.flags(inst), function.operands(inst))
    }

    #[inline]
    fn ty(&self, value: Value) -> Type {
        self.0.ty(value)
    }

    #[inline]
    fn int(&self, value: Value) -> Option<ApInt> {
        self.0.int(value).or_else(|| {
            let ty = Some(value).filter(|&value| self.0.is_zero(value)).map(|value| self.0.ty(value))?;
            ty.scalar().is_ptr().then(|| ApInt::zero(self.width(ty)))
        })
    }

    #[inline]
    fn small_int(&self, value: Value) -> Option<i64> {
        let constant = value.as_const()?;
        let is_null = || (constant == Const::NULL).then_some(0);
        self.0.cx().as_i64(constant).or_else(is_null).or_else(|| self.int(value)?.to_i64())
    }

    fn float(&self, value: Value) -> Option<ApFloat> {
        self.0.float(value)
    }

    #[inline]
    fn has_one_use(&self, value: Value) -> bool {
        self.0.has_one_use(value)
    }

    #[inline]
    fn width(&self, ty: Type) -> u32 {
        ty.int_bits().unwrap_or_else(|| self.0.cx().bits_of(ty.scalar()).max(1))
    }

    #[inline]
    fn is_integer(&self, ty: Type) -> bool {
        ty.scalar().is_int()
    }

    #[inline]
    fn with_width(&self, ty: Type, bits: u32) -> Type {
        ty.with_scalar(Type::int(bits))
    }

    fn known_bits(&mut self, value: Value) -> KnownBits {
        if self.0.may_be_bounded(value) {
            self.0.values().known_bits(value)
        } else {
            KnownBits::unknown(self.width(self.0.ty(value)))
        }
    }

    fn sign_bits(&mut self, value: Value) -> u32 {
        self.0.values().sign_bits(value)
    }

    fn is_non_zero(&mut self, value: Value) -> bool {
        self.0.values_here().is_non_zero(value)
    }

    fn is_power_of_two(&mut self, value: Value) -> bool {
        self.0.values().is_power_of_two(value, false)
    }

    fn compares(&mut self, value: Value, predicate: IntPredicate, constant: &ApInt) -> bool {
        self.0.values_here().compare(predicate, value, self.0.constant(self.0.ty(value), constant))
            == Some(true)
    }

    fn is_defined(&mut self, value: Value) -> bool {
        self.0.values().is_well_defined(value)
    }

    fn is_not_undef(&mut self, value: Value) -> bool {
        self.0.values().is_never_undef(value)
    }

    fn is_desirable(&self, from: Type, to: Type) -> bool {
        self.0.is_desirable(from, to)
    }

    fn is_legal(&self, op: rules::Op, _result: Type, _operand: Type) -> bool {
        op.to_ir().is_some()
    }

    #[inline]
    fn int_constant(&mut self, ty: Type, value: ApInt) -> Value {
        if self.is_integer(ty) { self.0.constant(ty, &value) } else { self.0.cx().zero(ty).into() }
    }

    fn float_constant(&mut self, ty: Type, value: f64) -> Value {
        let format = ty.float_format().expect("rules write floats only at float types");
        self.0.cx().float(ty, ApFloat::from_f64(format, value).to_bits()).into()
    }

    fn poison(&mut self, ty: Type) -> Value {
        self.0.poison(ty)
    }

    fn build(&mut self, op: rules::Op, flags: rules::Flags, ty: Type, operands: &[Value]) -> Value {
        translate(op, flags, ty, operands, |op, flags, operands| self.0.build(op, flags, ty, operands))
    }

    fn build_root(&mut self, op: rules::Op, flags: rules::Flags, ty: Type, operands: &[Value]) -> Value {
        translate(op, flags, ty, operands, |op, flags, operands| self.0.rebuild(op, flags, operands))
    }
}

/// Gives `build` the IR's form of an operation.
#[inline]
fn translate(
    op: rules::Op,
    flags: rules::Flags,
    ty: Type,
    operands: &[Value],
    build: impl FnOnce(Op, Flags, &[Value]) -> Value,
) -> Value {
    let built = op.to_ir().expect("only legal operations are built");
    match flags.to_ir(op) {
        (flags, Some(argument)) => build(built, flags, &[operands[0], argument.into()]),
        _ if op == rules::Op::Select && !ty.scalar().is_float() => build(built, Flags::empty(), operands),
        (flags, None) => build(built, flags, operands),
    }
}
