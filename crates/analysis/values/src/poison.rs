//! Where poison and undef can come from, and where they go.

use quillon_arith::{IntFlags, Operation};
use quillon_ir::{Const, ConstData, Flags, Inst, Intrinsic, Meaning, Op, Value, ValueKind};

use crate::{MAX_INCOMING, Values};

/// What a search rules out.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Hazard {
    Undef,
    Poison,
    Either,
}

impl Values<'_> {
    /// Whether no part of a value is undef or poison, so that freezing it changes nothing.
    pub fn is_well_defined(self, value: Value) -> bool {
        self.is_free_of(value, Hazard::Either)
    }

    /// Whether no part of a value is poison.
    pub fn is_never_poison(self, value: Value) -> bool {
        self.is_free_of(value, Hazard::Poison)
    }

    /// Whether every use of a value sees the same bits, or poison.
    pub fn is_never_undef(self, value: Value) -> bool {
        self.is_free_of(value, Hazard::Undef)
    }

    fn is_free_of(self, value: Value, hazard: Hazard) -> bool {
        let inst = match value.kind() {
            ValueKind::Inst(inst) => inst,
            ValueKind::Const(constant) => return self.is_constant_free_of(constant, hazard),
            ValueKind::Block(_) => return true,
        };
        let (function, op) = (self.function, self.function.op(inst));
        if matches!(op, Op::Freeze | Op::Alloca { .. })
            || function.promises(self.module, inst).is_some_and(|promises| promises.is_well_defined())
        {
            return true;
        }
        let Some(values) = self.deeper() else { return false };
        let creates = match hazard {
            Hazard::Undef => !self.is_function_of_operands(inst),
            _ => self.can_create_poison(inst, true),
        };
        let (operands, values) = match op {
            Op::Phi if function.operands(inst).len() > 2 * MAX_INCOMING => return false,
            Op::Phi => (function.operands(inst), values.limited(2)),
            Op::ShuffleVector => (&function.operands(inst)[..2], values),
            _ => (function.operands(inst), values),
        };
        // A phi that only recycles itself through safe operations is as good as what enters it.
        let recycles = |operand: Value| {
            let step = self.recurrence(inst).filter(|recurrence| recurrence.start != operand);
            step.zip(operand.as_inst()).is_some_and(|(recurrence, next)| {
                (hazard == Hazard::Undef || !self.can_create_poison(next, true))
                    && values.is_free_of(recurrence.step, hazard)
            })
        };
        !creates && operands.iter().all(|&operand| recycles(operand) || values.is_free_of(operand, hazard))
    }

    fn is_constant_free_of(self, constant: Const, hazard: Hazard) -> bool {
        let parts = self.cx().const_operands(constant);
        let clean = || {
            let values = self.limited(3).deeper().filter(|_| parts.len() <= 64);
            values.is_some_and(|values| parts.iter().all(|&part| values.is_constant_free_of(part, hazard)))
        };
        match self.cx().pooled_data(constant) {
            Some(ConstData::Undef(_)) => hazard == Hazard::Poison,
            Some(ConstData::Poison(_)) => hazard == Hazard::Undef,
            Some(ConstData::Expr(expr)) => {
                let total = expr.flags.is_empty() && matches!(expr.op, Op::Gep(_) | Op::Cast(_));
                (total || hazard == Hazard::Undef) && clean()
            }
            _ => parts.is_empty() || clean(),
        }
    }

    /// Whether an instruction's result comes from its operands alone, rather than from memory or a caller.
    pub(crate) fn is_function_of_operands(self, inst: Inst) -> bool {
        match self.function.op(inst) {
            Op::Intrinsic(intrinsic, _) => intrinsic.is_speculatable(),
            op => op.is_function_of_operands(),
        }
    }

    /// Whether an instruction can give poison or undef although its operands are well defined. Without
    /// `with_promises`, whether it could once its flags, result attributes and metadata were dropped.
    pub fn can_create_poison(self, inst: Inst, with_promises: bool) -> bool {
        let (function, cx) = (self.function, self.cx());
        let (op, operands) = (function.op(inst), function.operands(inst));
        if !self.is_function_of_operands(inst) {
            return !matches!(op, Op::Alloca { .. });
        }
        let has_promises = || {
            function.flags(inst).intersects(Flags::POISON)
                || function.promises(self.module, inst).is_some_and(|promises| {
                    promises.range(function.ty(inst).scalar_bits()).is_some()
                        || !promises.excluded_classes().is_empty()
                        || promises.is_non_null()
                        || promises.align().log2() > 0
                })
        };
        let may_reach = |value: Value, limit: u32| {
            let below =
                |lane: Option<Const>| lane.and_then(|lane| cx.as_u64(lane)).is_some_and(|n| n < limit.into());
            let lanes = self.type_of(value).lanes();
            !value.as_const().is_some_and(|c| {
                below(cx.splat_lane(c)) || (0..lanes).all(|i| below(cx.element(c, i.into())))
            })
        };
        with_promises && has_promises()
            || match (op, function.meaning(cx, inst)) {
                (_, Some(Meaning::Lanewise(lane))) => match lane.operation {
                    Operation::IntBinary(op) => {
                        op.is_shift() && may_reach(operands[1], function.ty(inst).scalar_bits())
                    }
                    Operation::IntUnary(_) => lane.flags != IntFlags::empty(),
                    operation => matches!(operation, Operation::FloatToInt(_)),
                },
                (Op::ExtractElement, _) => may_reach(operands[1], self.type_of(operands[0]).lanes()),
                (Op::InsertElement, _) => may_reach(operands[2], self.type_of(operands[0]).lanes()),
                (Op::ShuffleVector, _) => {
                    operands[2].as_const().is_none_or(|mask| cx.shuffle_mask(mask).any(|lane| lane.is_none()))
                }
                (Op::Intrinsic(intrinsic, _), None) => !matches!(
                    intrinsic,
                    Intrinsic::Expect | Intrinsic::PtrMask | Intrinsic::ThreadLocalAddress
                ),
                _ => false,
            }
    }

    /// Whether poison in a lane of an operand makes that lane of the result poison.
    pub fn propagates_poison(self, inst: Inst, operand: usize) -> bool {
        match (self.function.op(inst), self.function.meaning(self.cx(), inst)) {
            (_, Some(Meaning::Lanewise(op) | Meaning::Pair([op, _]))) => operand < op.operation.arity(),
            (Op::Select, _) => operand == 0,
            (Op::Cast(_), _) => {
                self.function.ty(inst).lanes() == self.type_of(self.function.operand(inst, 0)).lanes()
            }
            (op, _) => matches!(op, Op::Gep(_)),
        }
    }

    /// Whether `result` is poison in each lane where `assumed` is.
    pub fn implies_poison(self, assumed: Value, result: Value) -> bool {
        if self.is_never_poison(assumed) || self.limited(2).carries_poison(assumed, result) {
            return true;
        }
        // Poison that `assumed` did not make itself came from the same lane of one of its operands.
        let (Some(inst), Some(values)) = (assumed.as_inst(), self.limited(3).deeper()) else { return false };
        let operands = self.function.operands(inst);
        (self.function.op(inst) == Op::Select || self.propagates_poison(inst, 0))
            && !self.can_create_poison(inst, true)
            && operands.iter().all(|&operand| values.implies_poison(operand, result))
    }

    fn carries_poison(self, from: Value, to: Value) -> bool {
        from == to
            || to.as_inst().zip(self.deeper()).is_some_and(|(inst, values)| {
                let mut operands = self.function.operands(inst).iter().enumerate();
                operands.any(|(index, &operand)| {
                    self.propagates_poison(inst, index) && values.carries_poison(from, operand)
                })
            })
    }
}
