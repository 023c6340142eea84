//! Intrinsics that rules do not cover: overflow checks, float functions, block copies, markers.

use quillon_arith::{ApFloat, ApInt, IntBinary, Overflow, OverflowOp, Signedness};
use quillon_constfold::{constant_initializer, global_and_offset};
use quillon_ir::{
    Access, Align, AttrPlace, BinaryOp, Const, Flags, Inst, IntPredicate, Intrinsic, MdKind, Metadata, Op,
    Position, Type, Value,
};

use crate::code::Code;
use crate::combiner::{CONDITION_DEPTH, Combiner};

/// The instruction that gives the wrapped result of an overflow check.
pub(crate) fn wrapping_op(op: OverflowOp) -> BinaryOp {
    match op.wrapping() {
        IntBinary::Add => BinaryOp::Add,
        IntBinary::Sub => BinaryOp::Sub,
        _ => BinaryOp::Mul,
    }
}

impl Combiner<'_> {
    pub(crate) fn simplify_pure_intrinsic(&mut self, inst: Inst) -> Option<Value> {
        use Intrinsic::*;
        let (intrinsic, ty, flags) = (self.op(inst).as_intrinsic()?, self.ty(inst), self.flags(inst));
        if let Some(op) = intrinsic.overflow_op() {
            return self.decide_overflow(inst, op);
        }
        let is = |value: Value, real: f64| {
            self.float(value).is_some_and(|x| x.to_bits() == ApFloat::from_f64(x.format(), real).to_bits())
        };
        let is_integral = |value: Value| match self.op(value) {
            Op::Intrinsic(inner, _) => {
                matches!(inner, Floor | Ceil | Trunc | Rint | NearbyInt | Round | RoundEven)
            }
            op => matches!(op, Op::Cast(quillon_ir::CastOp::SiToFp | quillon_ir::CastOp::UiToFp)),
        };
        match (intrinsic, self.function.operands(inst)) {
            (UMin | UMax | SMin | SMax, _) => self.fold_into_select(inst),
            (Ctlz | Cttz, &[value, zero_is_poison])
                if self.is_zero(zero_is_poison) && self.values_here().is_non_zero(value) =>
            {
                self.set_operand(inst, 1, Const::TRUE.into())
            }
            (Floor | Ceil | Trunc | Rint | NearbyInt | Round | RoundEven, &[value]) if is_integral(value) => {
                Some(value)
            }
            (MinNum | MaxNum | Minimum | Maximum | MinimumNum | MaximumNum | CopySign, &[a, b]) if a == b => {
                Some(a)
            }
            (CopySign, &[magnitude, sign]) => {
                let is_negative = self.float(sign)?.is_negative();
                let positive = self.make(Op::intrinsic(FAbs), flags & Flags::NNAN, ty, &[magnitude]);
                Some(if is_negative {
                    self.make(Op::FNeg, flags & Flags::NNAN, ty, &[positive])
                } else {
                    positive
                })
            }
            (Fma | FMulAdd, &[a, b, c]) if is(b, 1.0) => Some(self.binary(BinaryOp::FAdd, flags, a, c)),
            (Fma | FMulAdd, &[a, b, c]) if is(b, -1.0) => Some(self.binary(BinaryOp::FSub, flags, c, a)),
            (Fma | FMulAdd, &[a, b, c]) if is(c, -0.0) => Some(self.binary(BinaryOp::FMul, flags, a, b)),
            (Fma | FMulAdd, &[a, b, c]) => {
                let ([a], [b]) = (self.parts(a, Op::FNeg)?, self.parts(b, Op::FNeg)?);
                self.redefine(inst, Op::intrinsic(intrinsic), flags, &[a, b, c])
            }
            (Pow, &[base, exponent]) if is(exponent, 1.0) => Some(base),
            (Pow, &[base, exponent]) if is(exponent, 2.0) => {
                Some(self.binary(BinaryOp::FMul, flags, base, base))
            }
            (Pow, &[base, exponent]) if is(exponent, -1.0) => Some(self.binary(
                BinaryOp::FDiv,
                flags,
                self.real(ty, ApFloat::one(ty.float_format()?)),
                base,
            )),
            _ => None,
        }
    }

    /// An overflow check whose outcome is known.
    fn decide_overflow(&mut self, inst: Inst, op: OverflowOp) -> Option<Value> {
        let ([a, b], ty) = (self.operands(inst), self.ty(inst));
        let (flags, overflows) = match self.values_here().overflow(op, a, b) {
            Overflow::Never if op.signedness() == Signedness::Signed => (Flags::NSW, false),
            Overflow::Never => (Flags::NUW, false),
            Overflow::AlwaysLow | Overflow::AlwaysHigh => (Flags::empty(), true),
            Overflow::Maybe => return None,
        };
        let (cx, result) = (self.cx(), self.binary(wrapping_op(op), flags, a, b));
        let bit = cx.int(self.ty(a).with_scalar(Type::I1), -i64::from(overflows));
        let pair = cx.aggregate(ty, &[cx.poison(self.ty(a)), bit]);
        Some(self.make(
            Op::InsertValue,
            Flags::empty(),
            ty,
            &[pair.into(), result, self.number(Type::I32, 0)],
        ))
    }

    #[inline]
    pub(crate) fn simplify_effect(&mut self, inst: Inst) -> Option<Value> {
        match self.op(inst).as_intrinsic()? {
            Intrinsic::NoAliasScopeDecl => {
                self.buffers.scope_declarations.push(inst);
                None
            }
            Intrinsic::LifetimeEnd => self.remove_empty_lifetime(inst),
            Intrinsic::Assume => self.simplify_assumption(inst).or_else(|| {
                for index in 0..self.function.operands(inst).len() {
                    self.mark_tested(self.function.operand(inst, index), CONDITION_DEPTH);
                }
                None
            }),
            Intrinsic::Memcpy | Intrinsic::Memmove | Intrinsic::Memset
                if !self.function.is_volatile(inst) =>
            {
                self.simplify_block_operation(inst)
            }
            Intrinsic::MaskedLoad => {
                let [address, mask, otherwise] = self.operands(inst);
                let load = Op::Load(Access::plain(self.argument_alignment(inst, 0)));
                let whole = self
                    .is_all_ones(mask)
                    .then(|| self.make(load, Flags::empty(), self.ty(inst), &[address]));
                whole.or(self.is_zero(mask).then_some(otherwise))
            }
            Intrinsic::MaskedStore => {
                let [value, address, mask] = self.operands(inst);
                if self.is_all_ones(mask) {
                    let store = Op::Store(Access::plain(self.argument_alignment(inst, 1)));
                    return self.redefine(inst, store, Flags::empty(), &[value, address]);
                }
                self.is_zero(mask).then(|| self.erase(inst))?
            }
            _ => None,
        }
    }

    fn remove_empty_lifetime(&mut self, end: Inst) -> Option<Value> {
        let object = self.function.operand(end, 0);
        let is_marker = |&inst: &Inst| {
            matches!(self.op(inst), Op::Intrinsic(Intrinsic::LifetimeStart | Intrinsic::LifetimeEnd, _))
        };
        let start = self
            .insts_before(end)
            .take_while(is_marker)
            .find(|&inst| self.function.operand(inst, 0) == object)?;
        (self.op(start).as_intrinsic() == Some(Intrinsic::LifetimeStart)).then_some(())?;
        // Without any marker the object would live throughout, which is right too.
        self.erase(start);
        self.erase(end)
    }

    fn simplify_assumption(&mut self, inst: Inst) -> Option<Value> {
        let &[condition] = self.function.operands(inst) else { return None };
        if self.is_zero(condition) || self.is_undef_or_poison(condition) {
            return self.cut_off(inst);
        }
        if self.is_tested(condition) && self.values_here().known_condition(condition) == Some(true) {
            return self.erase(inst);
        }
        self.settle_selects(inst, condition);
        // That a pointer just loaded is not null is cheaper to say on the load.
        let (IntPredicate::Ne, pointer, null) = self.as_icmp(condition)? else { return None };
        let load = pointer.as_inst().filter(|&load| matches!(self.op(load), Op::Load(_)))?;
        (self.ty(load).is_ptr() && self.is_zero(null)).then_some(())?;
        let continues = |&between: &Inst| self.function.always_continues(self.module, between);
        self.insts_before(inst).take_while(continues).find(|&earlier| earlier == load)?;
        let (cx, empty) =
            (self.cx(), self.cx().add_metadata(Metadata::Tuple { distinct: false, operands: [].into() }));
        let promise = |attachments, kind| cx.with_attachment(attachments, kind, Some(empty));
        let promised =
            [MdKind::NONNULL, MdKind::NOUNDEF].into_iter().fold(self.function.attachments(load), promise);
        self.function.set_attachments(load, promised);
        self.erase(inst)
    }

    /// Decides the selects that lead up to an assumption, as when an `Option` is unwrapped unchecked.
    fn settle_selects(&mut self, assumption: Inst, condition: Value) {
        let excluded_arm = |(predicate, chosen, excluded): (_, Value, Value)| {
            let select = chosen.as_inst().filter(|&select| self.op(select) == Op::Select)?;
            let [test, yes, no] = self.operands(select);
            (predicate == IntPredicate::Ne && [yes, no].contains(&excluded)).then_some((test, no == excluded))
        };
        let negated = || Some((self.as_not(condition)?, false));
        let (test, holds) =
            self.as_icmp(condition).and_then(excluded_arm).or_else(negated).unwrap_or((condition, true));
        if test != condition || test.as_inst().is_some_and(|test| self.function.use_count(test) > 1) {
            let continues = |&between: &Inst| self.function.always_continues(self.module, between);
            let is_decided =
                |&inst: &Inst| self.op(inst) == Op::Select && self.function.operand(inst, 0) == test;
            let selects: Vec<_> =
                self.insts_before(assumption).take_while(continues).filter(is_decided).collect();
            for select in selects {
                self.set_operand(select, 0, Const::bool(holds).into());
                self.queue(select);
            }
        }
    }

    fn argument_alignment(&self, call: Inst, index: usize) -> Align {
        self.function
            .call_attrs(self.module, call, AttrPlace::Param(index))
            .site
            .align()
            .unwrap_or(Align::ONE)
    }

    /// `memcpy`, `memmove` or `memset` of nothing, or of one register's worth.
    fn simplify_block_operation(&mut self, inst: Inst) -> Option<Value> {
        let (intrinsic, [target, source, len]) = (self.op(inst).as_intrinsic()?, self.operands(inst));
        let is_void = if intrinsic == Intrinsic::Memset {
            self.is_poison(source)
        } else {
            self.is_undef_or_poison(source)
        };
        if self.is_zero(len) || target == source || is_void {
            return self.erase(inst);
        }
        let Some(bytes @ (1 | 2 | 4 | 8)) = self.unsigned(len) else {
            // Constant memory cannot overlap what is written.
            let (global, _) = global_and_offset(
                self.module,
                source.as_const().filter(|_| intrinsic == Intrinsic::Memmove)?,
            )?;
            constant_initializer(self.module, global)?;
            let Op::Intrinsic(_, call) = self.op(inst) else { return None };
            self.function.set_op(inst, Op::Intrinsic(Intrinsic::Memcpy, call));
            return Some(inst.into());
        };
        let (ty, here) = (Type::int(8 * bytes as u32), Position::Before(inst));
        let access = |this: &Self, index, pointer| {
            Access::plain(this.argument_alignment(inst, index).max(this.values().alignment(pointer)))
        };
        let value = if intrinsic == Intrinsic::Memset && self.is_undef_or_poison(source) {
            self.cx().undef(ty).into()
        } else if intrinsic == Intrinsic::Memset {
            self.constant(ty, &ApInt::splat(&self.int(source)?, ty.scalar_bits()))
        } else if bytes == 1 {
            let load = self.insert_at(here, Op::Load(access(self, 1, source)), Flags::empty(), ty, &[source]);
            self.copy_access_facts(inst, load, false);
            load.into()
        } else {
            // A wider load would spread poison in one byte to the others.
            self.known_contents(inst, source, ty)?
        };
        let store = Op::Store(access(self, 0, target));
        let store = self.insert_at(here, store, Flags::empty(), Type::VOID, &[value, target]);
        self.copy_access_facts(inst, store, false);
        self.erase(inst)
    }
}
