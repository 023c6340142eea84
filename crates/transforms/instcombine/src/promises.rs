//! Adds the flags that known bits justify, so that later rules can rely on them; and moves `freeze`.

use quillon_arith::KnownBits;
use quillon_editing::drop_poison_promises;
use quillon_ir::{BinaryOp, CastOp, Flags, Inst, IntPredicate, Op, Position, Value};

use crate::code::Code;
use crate::combiner::Combiner;

impl Combiner<'_> {
    pub(crate) fn infer_flags(&mut self, inst: Inst) -> Option<Value> {
        use BinaryOp::*;
        let (op, flags, first) = (self.op(inst), self.flags(inst), self.function.operand(inst, 0));
        let possible = match op {
            Op::Cast(CastOp::ZExt) => Flags::NNEG,
            Op::Cast(CastOp::Trunc) | Op::Binary(Add | Sub | Mul | Shl) => Flags::NUW | Flags::NSW,
            Op::Binary(Or | Xor) => Flags::DISJOINT,
            Op::Binary(LShr | AShr) => Flags::EXACT,
            _ => return None,
        };
        let width = self.ty(first).scalar_bits();
        let is_promising =
            |&operand: &Value| !matches!(self.op(operand), Op::Load(_)) && self.may_be_bounded(operand);
        (!flags.contains(possible)
            && width <= KnownBits::MAX_WIDTH
            && self.function.operands(inst).iter().all(is_promising))
        .then_some(())?;

        let values = self.values().shallow(2);
        let second = self.function.operands(inst).last().copied()?;
        let a = values.known_bits(first);
        let sign_bits = |value: Value, known: KnownBits| match self.op(value) {
            Op::Cast(CastOp::SExt) | Op::Binary(AShr) => values.sign_bits(value),
            _ => known.min_sign_bits(),
        };
        let when = |flag: Flags, holds: bool| if holds { flag } else { Flags::empty() };
        let without_top = |bits: u32| {
            when(Flags::NUW, a.min_leading_zeros() >= bits) | when(Flags::NSW, sign_bits(first, a) > bits)
        };
        let amount = || self.int(second).map(|amount| amount.clamp_to_u32(width));
        let justified = match op {
            Op::Cast(CastOp::ZExt) => when(Flags::NNEG, a.is_non_negative()),
            Op::Cast(_) => without_top(width - self.ty(inst).scalar_bits()),
            Op::Binary(Shl) => without_top(amount()?),
            Op::Binary(LShr | AShr) => when(Flags::EXACT, a.min_trailing_zeros() >= amount()?),
            _ => {
                let b = values.known_bits(second);
                let (zeros, signs) = ([a, b].map(KnownBits::min_leading_zeros), || {
                    [sign_bits(first, a), sign_bits(second, b)]
                });
                let has_spare_sign =
                    || when(Flags::NSW, !flags.contains(Flags::NSW) && signs().iter().all(|&bits| bits > 1));
                match op {
                    Op::Binary(Add | Xor) if a.is_disjoint_from(b) => {
                        return self.redefine(inst, Op::Binary(Or), Flags::DISJOINT, &[first, second]);
                    }
                    Op::Binary(Or) => when(Flags::DISJOINT, a.is_disjoint_from(b)),
                    Op::Binary(Add) => {
                        when(Flags::NUW, zeros.iter().all(|&bits| bits > 0)) | has_spare_sign()
                    }
                    Op::Binary(Sub) => {
                        when(Flags::NUW, a.compare(IntPredicate::Uge, b) == Some(true)) | has_spare_sign()
                    }
                    Op::Binary(Mul) => {
                        when(Flags::NUW, zeros[0] + zeros[1] >= width)
                            | when(Flags::NSW, signs().iter().sum::<u32>() > width + 1)
                    }
                    _ => return None,
                }
            }
        };
        (!flags.contains(justified)).then(|| {
            self.function.set_flags(inst, flags | justified);
            inst.into()
        })
    }

    /// Freezes the one doubtful operand of an operation instead of its result, so that rules see the operation.
    pub(crate) fn push_freeze(&mut self, freeze: Inst) -> Option<Value> {
        let source = self.function.operand(freeze, 0).as_inst().filter(|&source| self.has_one_use(source))?;
        let is_plain =
            matches!(self.op(source), Op::Binary(_) | Op::Cast(_) | Op::ICmp(_) | Op::Gep(_) | Op::Select);
        (is_plain && !self.values().can_create_poison(source, false)).then_some(())?;
        let operands = self.function.operands(source).iter().copied().enumerate();
        let mut doubtful = operands.filter(|&(_, operand)| !self.values().is_well_defined(operand));
        let (first, None) = (doubtful.next(), doubtful.next()) else { return None };
        drop_poison_promises(self.module, self.function, source);
        if let Some((index, operand)) = first {
            let frozen = self.make_at(
                Position::Before(source),
                Op::Freeze,
                Flags::empty(),
                self.ty(operand),
                &[operand],
            );
            self.set_operand(source, index, frozen);
        }
        Some(source.into())
    }
}
