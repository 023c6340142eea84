//! The simpler forms that instructions take once the ranges of their operands are known.

use quillon_arith::Signedness::{Signed, Unsigned};
use quillon_arith::{ApInt, IntBinary, IntRange, Overflow, OverflowOp};
use quillon_ir::{BinaryOp, Builder, CastOp, Const, Flags, Inst, IntPredicate, Intrinsic, Op, Type, Value};

use super::Walk;
use super::facts::tracked_width;
use crate::folding::Folding;

/// A division is done at this width if its operands allow, since wider ones are slower.
const QUICK_DIVISION: Type = Type::I32;

impl Walk<'_> {
    /// Simplifies or replaces an instruction. Gives `None` if it stays as it is.
    pub(super) fn improve(&mut self, inst: Inst) -> Option<()> {
        let (cx, op) = (&self.module.cx, self.function.op(inst));
        matches!(op, Op::ICmp(_) | Op::Binary(_) | Op::Cast(_) | Op::Select | Op::Intrinsic(..))
            .then_some(())?;
        let first = *self.function.operands(inst).first()?;
        let ty = self.function.type_of(cx, first);
        let width = tracked_width(cx, ty)?;
        match op {
            Op::ICmp(predicate) => self.improve_comparison(inst, predicate, ty, width),
            Op::Binary(op) => self.improve_arithmetic(inst, op, width),
            Op::Cast(CastOp::SExt | CastOp::ZExt) if !self.function.flags(inst).contains(Flags::NNEG) => {
                self.buffers.facts.known(first.as_inst()?)?.is_non_negative().then_some(())?;
                self.change(inst, Op::Cast(CastOp::ZExt), Flags::NNEG)
            }
            Op::Select => {
                let arm = [Const::TRUE, Const::FALSE].iter().position(|&truth| first == truth.into())?;
                self.replace(inst, self.function.operand(inst, 1 + arm))
            }
            Op::Intrinsic(intrinsic, _) if ty.is_int() => self.improve_intrinsic(inst, intrinsic, width),
            _ => None,
        }
    }

    fn replace(&mut self, inst: Inst, value: Value) -> Option<()> {
        self.function.replace_all_uses(inst, value);
        self.buffers.maybe_dead.push(inst.into());
        Some(())
    }

    fn change(&mut self, inst: Inst, op: Op, more: Flags) -> Option<()> {
        let flags = self.function.flags(inst);
        (op != self.function.op(inst) || !flags.contains(more)).then_some(())?;
        self.function.set_op(inst, op);
        self.function.set_flags(inst, flags | more);
        Some(())
    }

    fn operands(&self, inst: Inst) -> [Value; 2] {
        [0, 1].map(|index| self.function.operand(inst, index))
    }

    /// The ranges of both operands, unless all that is known is that one is a constant.
    fn ranges(&self, inst: Inst, width: u32) -> Option<[IntRange; 2]> {
        let (facts, operands) = (&self.buffers.facts, self.operands(inst));
        let range = |operand| facts.range(&self.module.cx, operand, width).into_owned();
        operands.iter().any(|&operand| facts.is_bounded(operand)).then(|| operands.map(range))
    }

    fn holds(&self, inst: Inst, predicate: IntPredicate, width: u32) -> Option<bool> {
        let [a, b] = self.operands(inst);
        self.buffers.facts.compare(&self.module.cx, predicate, a, b, width)
    }

    fn improve_comparison(
        &mut self,
        inst: Inst,
        predicate: IntPredicate,
        ty: Type,
        width: u32,
    ) -> Option<()> {
        if let Some(truth) = self.holds(inst, predicate, width) {
            return self.replace(inst, Const::bool(truth).into());
        }
        (predicate.is_signed() && ty.is_int()).then_some(())?;
        self.ranges(inst, width)?.iter().all(IntRange::is_non_negative).then_some(())?;
        self.change(inst, Op::ICmp(predicate.unsigned()), Flags::SAMESIGN)
    }

    /// The flags that say that an operation on the instruction's operands does not wrap.
    fn no_wrap_flags(&self, inst: Inst, op: IntBinary, wanted: Flags, width: u32) -> Flags {
        let mut flags = Flags::empty();
        if op == IntBinary::Sub
            && wanted.contains(Flags::NUW)
            && self.holds(inst, IntPredicate::Uge, width) == Some(true)
        {
            flags |= Flags::NUW;
        }
        if let Some([a, b]) = self.ranges(inst, width) {
            for (flag, signedness) in [(Flags::NUW, Unsigned), (Flags::NSW, Signed)] {
                let check = OverflowOp::new(op, signedness).filter(|_| wanted.contains(flag));
                if check.is_some_and(|check| a.overflow(check, &b) == Overflow::Never) {
                    flags |= flag;
                }
            }
        }
        flags
    }

    fn improve_arithmetic(&mut self, inst: Inst, op: BinaryOp, width: u32) -> Option<()> {
        use BinaryOp::*;
        let [a, b] = self.operands(inst);
        match op {
            Add | Sub | Mul => {
                let wanted = Some((Flags::NUW | Flags::NSW) - self.function.flags(inst))
                    .filter(|flags| !flags.is_empty())?;
                self.change(inst, Op::Binary(op), self.no_wrap_flags(inst, op.int_op()?, wanted, width))
            }
            And => {
                let mask = self.module.cx.as_int(b.as_const()?).filter(ApInt::is_mask)?;
                self.buffers
                    .facts
                    .known(a.as_inst()?)?
                    .max(Unsigned)
                    .ule(&mask)
                    .then(|| self.replace(inst, a))?
            }
            AShr => {
                self.buffers.facts.known(a.as_inst()?)?.is_non_negative().then_some(())?;
                self.change(inst, Op::Binary(LShr), Flags::empty())
            }
            SDiv | SRem => {
                self.ranges(inst, width)?.iter().all(IntRange::is_non_negative).then_some(())?;
                let op = if op == SDiv { UDiv } else { URem };
                self.change(inst, Op::Binary(op), Flags::empty());
                self.improve_arithmetic(inst, op, width).or(Some(()))
            }
            UDiv | URem if self.holds(inst, IntPredicate::Ult, width) == Some(true) => {
                self.replace(inst, if op == URem { a } else { self.module.cx.zero(Type::int(width)).into() })
            }
            UDiv | URem if width > QUICK_DIVISION.bits() => {
                self.ranges(inst, width)?
                    .iter()
                    .all(|range| range.fits(QUICK_DIVISION.bits(), Unsigned))
                    .then_some(())?;
                let flags = self.function.flags(inst);
                let mut builder = Builder::before(self.module, self.function, inst);
                let [a, b] = [a, b].map(|operand| builder.resized(operand, QUICK_DIVISION));
                let narrow = builder.binary_with(op, flags, a, b);
                self.function.redefine(inst, Op::Cast(CastOp::ZExt), Type::int(width), &[narrow]);
                Some(())
            }
            _ => None,
        }
    }

    fn improve_intrinsic(&mut self, inst: Inst, intrinsic: Intrinsic, width: u32) -> Option<()> {
        use Intrinsic::*;
        let (cx, first, ty) = (&self.module.cx, self.function.operand(inst, 0), self.function.ty(inst));
        let check = match intrinsic {
            Abs => {
                return self
                    .buffers
                    .facts
                    .known(first.as_inst()?)?
                    .is_non_negative()
                    .then(|| self.replace(inst, first))?;
            }
            UMin => return self.choose_operand(inst, IntPredicate::Ule, width),
            UMax => return self.choose_operand(inst, IntPredicate::Uge, width),
            SMin => return self.choose_operand(inst, IntPredicate::Sle, width),
            SMax => return self.choose_operand(inst, IntPredicate::Sge, width),
            UAddSat => OverflowOp::UAdd,
            USubSat => OverflowOp::USub,
            SAddSat => OverflowOp::SAdd,
            SSubSat => OverflowOp::SSub,
            _ => intrinsic.overflow_op()?,
        };
        let flag = if check.signedness() == Signed { Flags::NSW } else { Flags::NUW };
        self.no_wrap_flags(inst, check.wrapping(), flag, width).contains(flag).then_some(())?;
        let op = [BinaryOp::Add, BinaryOp::Sub, BinaryOp::Mul]
            .into_iter()
            .find(|op| op.int_op() == Some(check.wrapping()))?;
        let [a, b] = self.operands(inst);
        let mut builder = Builder::before(self.module, self.function, inst);
        let exact = builder.binary_with(op, flag, a, b);
        let result =
            if ty.is_aggregate() { builder.insert_value(cx.zero(ty).into(), exact, &[0]) } else { exact };
        self.define(exact.as_inst()?);
        for user in self.function.users(inst).collect::<crate::shapes::Insts>() {
            if ty.is_aggregate() && self.function.op(user) == Op::ExtractValue {
                let is_flag = self.function.operand(user, 1) != cx.zero(Type::I32).into();
                self.replace(user, if is_flag { Const::FALSE.into() } else { exact });
            }
        }
        self.replace(inst, result)
    }

    /// Replaces a minimum or maximum with the operand that stands in `predicate` to the other.
    fn choose_operand(&mut self, inst: Inst, predicate: IntPredicate, width: u32) -> Option<()> {
        let index = [predicate, predicate.swapped()]
            .iter()
            .position(|&test| self.holds(inst, test, width) == Some(true))?;
        self.replace(inst, self.function.operand(inst, index))
    }
}
