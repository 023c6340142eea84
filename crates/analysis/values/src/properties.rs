//! Yes-or-no properties of integers and pointers. `false` always means "not known".

use quillon_arith::{ApInt, IntBinary, IntCast, IntFlags, IntUnary, Operation};
use quillon_ir::{
    AttrKind, AttrPlace, CastOp, Const, Flags, Inst, Intrinsic, Linkage, Op, Type, Value, ValueKind,
};

use crate::Values;
use crate::shapes::Arithmetic;

const NO_WRAP: IntFlags = IntFlags::NUW.union(IntFlags::NSW);

impl Values<'_> {
    /// Whether the sign bit is clear.
    pub fn is_non_negative(self, value: Value) -> bool {
        self.known_bits(value).is_non_negative()
    }

    /// Whether the sign bit is set.
    pub fn is_negative(self, value: Value) -> bool {
        self.known_bits(value).is_negative()
    }

    /// Whether the signed value is above zero.
    pub fn is_positive(self, value: Value) -> bool {
        self.is_non_negative(value) && self.is_non_zero(value)
    }

    /// Whether an integer is not zero, or a pointer not null.
    pub fn is_non_zero(self, value: Value) -> bool {
        self.is_structurally_non_zero(value)
            || self.type_of(value).int_bits().is_some() && self.known_bits(value).is_non_zero()
    }

    /// Whether no object can be at address zero, for pointers of this type.
    fn null_is_invalid(self, pointer: Type) -> bool {
        pointer.address_space() == Some(0)
            && !self
                .module
                .attrs_of(self.function.id(), AttrPlace::Function)
                .has(AttrKind::NullPointerIsValid)
    }

    fn is_structurally_non_zero(self, value: Value) -> bool {
        let inst = match value.kind() {
            ValueKind::Inst(inst) => inst,
            ValueKind::Const(constant) => {
                return self.lanes(constant).all(|lane| self.is_non_zero_lane(lane));
            }
            ValueKind::Block(_) => return false,
        };
        let zero = ApInt::zero(self.width(value));
        let promised = self.function.promises(self.module, inst).is_some_and(|promises| {
            promises.is_non_null()
                || promises.dereferenceable() > 0 && self.null_is_invalid(self.function.ty(inst))
                || promises.range(zero.width()).is_some_and(|range| !range.contains(&zero))
        });
        let mut found = promised || self.deeper().is_some_and(|values| values.computes_non_zero(inst));
        if !found {
            self.for_each_fact(inst, |fact| {
                found |= self.range_from_fact(value, fact).is_some_and(|r| !r.contains(&zero))
            });
        }
        found
    }

    fn is_non_zero_lane(self, lane: Const) -> bool {
        if let Some(id) = lane.as_global() {
            let global = self.module.global(id);
            return global.linkage != Linkage::ExternWeak
                && (global.as_function().is_some() || global.as_variable().is_some());
        }
        match (self.cx().as_expr(lane), self.deeper()) {
            (Some(expr), Some(values)) => {
                values.keeps_non_zero(expr.op, expr.flags, expr.ty, expr.operands[0].into())
            }
            _ => self.int(lane.into()).is_some_and(|number| !number.is_zero()),
        }
    }

    /// Whether address arithmetic on `source` gives something other than zero.
    fn keeps_non_zero(self, op: Op, flags: Flags, ty: Type, source: Value) -> bool {
        let keeps = match op {
            Op::Gep(_) => {
                flags.contains(Flags::NUW) || flags.contains(Flags::INBOUNDS) && self.null_is_invalid(ty)
            }
            Op::Cast(CastOp::PtrToInt | CastOp::IntToPtr) => {
                self.cx().bits_of(ty.scalar()) >= self.width(source)
            }
            _ => false,
        };
        keeps && self.is_non_zero(source)
    }

    fn computes_non_zero(self, inst: Inst) -> bool {
        let function = self.function;
        let (op, flags, ty, operands) =
            (function.op(inst), function.flags(inst), function.ty(inst), function.operands(inst));
        match op {
            Op::Alloca { .. } => return ty == Type::PTR,
            Op::Intrinsic(Intrinsic::ThreadLocalAddress, _) => return self.is_non_zero(operands[0]),
            Op::Gep(source) => {
                let moves = || {
                    self.cx().gep_offset(source, operands[1..].iter().copied()).is_some_and(|o| o as i32 != 0)
                };
                let cannot_reach_zero =
                    flags.contains(Flags::NUW) || flags.contains(Flags::INBOUNDS) && self.null_is_invalid(ty);
                return cannot_reach_zero && moves() || self.keeps_non_zero(op, flags, ty, operands[0]);
            }
            Op::Cast(CastOp::PtrToInt | CastOp::IntToPtr) => {
                return self.keeps_non_zero(op, flags, ty, operands[0]);
            }
            _ => {}
        }
        if let Some(arithmetic) = self.arithmetic(inst) {
            return self.is_non_zero_arithmetic(arithmetic);
        }
        let zero = ApInt::zero(self.width(inst.into()));
        if self.recurrence(inst).is_some() && !self.structural_range(inst.into()).contains(&zero) {
            return true;
        }
        self.all_sources(inst, |source| {
            let mut found =
                self.advances(source.value, inst) || source.values.is_structurally_non_zero(source.value);
            if !found {
                self.for_each_guard_fact(inst, &source, |values, fact| {
                    found |= values
                        .range_from_fact(source.value, fact)
                        .is_some_and(|range| !range.contains(&zero));
                });
            }
            found
        })
    }

    /// Whether `value` is a step from the pointer `phi` that cannot lead from an object to null.
    fn advances(self, value: Value, phi: Inst) -> bool {
        let function = self.function;
        value.as_inst().is_some_and(|step| {
            matches!((function.op(phi), function.op(step)), (Op::Phi, Op::Gep(_)))
                && function.operand(step, 0) == phi.into()
                && function.flags(step).contains(Flags::INBOUNDS)
                && self.null_is_invalid(function.ty(step))
        })
    }

    fn is_non_zero_arithmetic(self, Arithmetic { operation, flags, operands }: Arithmetic) -> bool {
        use IntBinary::*;
        let operand = |index: usize| self.is_structurally_non_zero(operands[index]);
        let non_negative = || operands.iter().all(|&operand| self.is_non_negative(operand));
        match operation {
            Operation::IntCast(IntCast::Trunc) => flags.intersects(NO_WRAP) && operand(0),
            Operation::IntCast(_) => operand(0),
            Operation::IntUnary(
                IntUnary::Abs | IntUnary::CountOnes | IntUnary::SwapBytes | IntUnary::ReverseBits,
            ) => operand(0),
            Operation::FunnelLeft | Operation::FunnelRight => {
                operands[0] == operands[1] && operand(0) && self.is_never_undef(operands[0])
            }
            Operation::IntBinary(op) => match op {
                Or | UMax | UAddSat => operand(1) || operand(0),
                Add => (operand(1) || operand(0)) && (flags.contains(IntFlags::NUW) || non_negative()),
                Sub | Xor => self.are_structurally_different(operands[0], operands[1]),
                Mul => flags.intersects(NO_WRAP) && operand(1) && operand(0),
                Shl => {
                    (flags.intersects(NO_WRAP) || self.int(operands[0]).is_some_and(|n| n.bit(0)))
                        && operand(0)
                }
                LShr | AShr | UDiv | SDiv => flags.contains(IntFlags::EXACT) && operand(0),
                UShlSat | SShlSat => operand(0),
                SMax if self.int(operands[1]).is_some_and(|bound| bound.is_positive()) => true,
                UMin | SMin | SMax => operand(1) && operand(0),
                _ => false,
            },
            _ => false,
        }
    }

    /// Whether exactly one bit is set; with `or_zero`, at most one.
    pub fn is_power_of_two(self, value: Value, or_zero: bool) -> bool {
        use IntBinary::*;
        let Some(inst) = value.as_inst() else {
            let is_power = |lane: Const| {
                self.int(lane.into()).is_some_and(|n| n.is_power_of_two() || or_zero && n.is_zero())
            };
            return value.as_const().is_some_and(|constant| self.lanes(constant).all(is_power));
        };
        if or_zero && self.width(value) == 1 {
            return true;
        }
        let Some(values) = self.deeper() else { return false };
        let Some(Arithmetic { operation, flags, operands }) = self.arithmetic(inst) else {
            if let Some(step) = self.recurrence(inst).filter(|step| matches!(step.op, Shl | LShr)) {
                return (or_zero || !step.flags.is_empty())
                    && values.leaving(step.entry).is_power_of_two(step.start, or_zero);
            }
            return values.all_sources(inst, |source| source.values.is_power_of_two(source.value, or_zero));
        };
        let operand = |index: usize| values.is_power_of_two(operands[index], or_zero);
        let is_negation = |a: Value, b: Value| {
            self.binary(a).is_some_and(|(op, _, zero, x)| {
                op == Sub && x == b && self.int(zero).is_some_and(|n| n.is_zero())
            }) && values.is_never_undef(b)
                && (or_zero || values.is_non_zero(b))
        };
        match operation {
            Operation::IntCast(IntCast::ZExt)
            | Operation::IntUnary(IntUnary::SwapBytes | IntUnary::ReverseBits) => operand(0),
            Operation::IntCast(IntCast::Trunc) => (or_zero || flags.contains(IntFlags::NUW)) && operand(0),
            Operation::IntBinary(Shl) if self.int(operands[0]).is_some_and(|n| n.is_one()) => true,
            Operation::IntBinary(LShr) if self.int(operands[0]).is_some_and(|n| n.is_signed_min()) => true,
            Operation::IntBinary(Shl | LShr) => (or_zero || !flags.is_empty()) && operand(0),
            Operation::IntBinary(UDiv) => flags.contains(IntFlags::EXACT) && operand(0),
            Operation::IntBinary(Mul) => (or_zero || flags.intersects(NO_WRAP)) && operand(1) && operand(0),
            Operation::IntBinary(UMin | UMax | SMin | SMax) => operand(1) && operand(0),
            Operation::IntBinary(And) => {
                or_zero && (operand(1) || operand(0))
                    || is_negation(operands[0], operands[1])
                    || is_negation(operands[1], operands[0])
            }
            _ => false,
        }
    }

    /// Whether no bit is set in both values, so that their sum is their `or`.
    pub fn have_no_common_bits(self, a: Value, b: Value) -> bool {
        // A value has no bit outside itself, nor outside either operand if it is an `and`.
        let masks = |value: Value| match self.binary(value) {
            Some((IntBinary::And, _, x, y)) => [value, x, y],
            _ => [value; 3],
        };
        let excludes = |a: Value, b: Value| {
            let mut complements = masks(a).into_iter().filter_map(|mask| self.complement_of(mask));
            complements.any(|mask| masks(b).contains(&mask) && self.is_never_undef(mask))
        };
        let known = self.known_bits(b);
        known.zeros() != 0 && self.known_bits(a).is_disjoint_from(known) || excludes(a, b) || excludes(b, a)
    }

    pub(crate) fn are_structurally_different(self, a: Value, b: Value) -> bool {
        use IntBinary::*;
        let Some(values) = self.limited(3).deeper().filter(|_| a != b) else { return false };
        let moved = |from: Value, to: Value| {
            if self.int(from).is_some_and(|n| n.is_zero()) {
                return self.is_non_zero(to);
            }
            let op = self.binary(to).map(|parts| parts.0).filter(|op| matches!(op, Add | Sub | Xor));
            op.and_then(|op| self.other_operand(to, op, from)).is_some_and(|step| values.is_non_zero(step))
                && values.is_never_undef(from)
        };
        let same_bijection = || match (self.binary(a)?, self.binary(b)?) {
            ((op @ (Add | Sub | Xor), _, x, shared), (other, _, y, rhs)) if op == other && shared == rhs => {
                Some(values.are_structurally_different(x, y) && values.is_never_undef(shared))
            }
            _ => None,
        };
        let constants = || Some(self.int(a)? != self.int(b)?);
        constants().unwrap_or_else(|| moved(a, b) || moved(b, a) || same_bijection() == Some(true))
    }
}
