//! Ranges, and the overflow that they rule out.

use quillon_arith::Signedness::{self, Signed, Unsigned};
use quillon_arith::{ApInt, IntBinary, IntRange, Operation, Overflow, OverflowOp};
use quillon_ir::{Inst, IntPredicate, Value, ValueKind};

use crate::shapes::{Arithmetic, Recurrence};
use crate::{Comparison, Values};

/// Ranges cost more than bits, and seldom survive many operations.
const MAX_RANGE_DEPTH: u8 = 4;
/// Arithmetic on bounds takes more than linear time in the width.
const MAX_RANGE_WIDTH: u32 = 1024;

impl Values<'_> {
    /// A range that holds an integer or pointer. Given a choice, it does not wrap in `preference`.
    pub fn range(self, value: Value, preference: Signedness) -> IntRange {
        let range = self.structural_range(value);
        if range.as_constant().is_some() {
            return range;
        }
        range.intersect_preferring(
            &IntRange::from_known_bits(self.known_bits(value), preference),
            Some(preference),
        )
    }

    /// Whether `a op b` wraps.
    pub fn overflow(self, op: OverflowOp, a: Value, b: Value) -> Overflow {
        let (sign, width) = (op.signedness(), self.width(a));
        if width > MAX_RANGE_WIDTH {
            return Overflow::Maybe;
        }
        let by_range = self.range(a, sign).overflow(op, &self.range(b, sign));
        if by_range != Overflow::Maybe {
            return by_range;
        }
        let never = match op {
            OverflowOp::SAdd | OverflowOp::SSub => self.sign_bits(b) > 1 && self.sign_bits(a) > 1,
            OverflowOp::SMul => self.sign_bits(a) + self.sign_bits(b) > width + 1,
            OverflowOp::USub => {
                let at_least = Comparison::new(IntPredicate::Uge, a, b);
                self.decided_by_context(at_least) == Some(true)
                    || self.is_at_most(b, a, Unsigned) && self.is_never_undef(a) && self.is_never_undef(b)
            }
            OverflowOp::UAdd | OverflowOp::UMul => false,
        };
        if never { Overflow::Never } else { Overflow::Maybe }
    }

    /// The range without the help of known bits.
    pub(crate) fn structural_range(self, value: Value) -> IntRange {
        let width = self.width(value);
        let inst = match value.kind() {
            ValueKind::Inst(inst) => inst,
            ValueKind::Const(constant) => {
                let range = |lane: quillon_ir::Const| {
                    self.int(lane.into()).map_or(IntRange::full(width), IntRange::constant)
                };
                return self
                    .lanes(constant)
                    .map(range)
                    .reduce(|a, b| a.union(&b))
                    .unwrap_or(IntRange::empty(width));
            }
            ValueKind::Block(_) => return IntRange::full(width),
        };
        let computed = self
            .deeper()
            .filter(|_| width <= MAX_RANGE_WIDTH)
            .and_then(|values| values.computed_range(inst, width));
        let mut range = computed.unwrap_or_else(|| IntRange::full(width));
        let mut narrow =
            |other: Option<IntRange>| other.iter().for_each(|other| range = range.intersect(other));
        narrow(self.function.promises(self.module, inst).and_then(|promises| promises.range(width)));
        self.for_each_fact(inst, |fact| narrow(self.range_from_fact(value, fact)));
        range
    }

    fn computed_range(self, inst: Inst, width: u32) -> Option<IntRange> {
        let values = if self.depth > 1 { self.limited(MAX_RANGE_DEPTH - 2) } else { self };
        let Some(Arithmetic { operation, flags, operands }) = self.arithmetic(inst) else {
            let inductive = self.recurrence(inst).and_then(|recurrence| values.recurrence_range(&recurrence));
            return inductive
                .into_iter()
                .chain(values.source_range(inst, width))
                .reduce(|a, b| a.intersect(&b));
        };
        let operand = |index: usize| values.structural_range(operands[index]);
        Some(match operation {
            Operation::IntUnary(op) => operand(0).unary(op, flags),
            Operation::IntCast(op) => operand(0).cast(op, width, flags),
            Operation::IntBinary(op) => {
                let rhs = operand(1);
                if rhs.is_full()
                    && flags.is_empty()
                    && matches!(op, IntBinary::Add | IntBinary::Sub | IntBinary::Xor)
                {
                    return None;
                }
                operand(0).binary(op, &rhs, flags)
            }
            Operation::ThreeWay(_) => IntRange::inclusive(ApInt::all_ones(width), ApInt::one(width)),
            _ => return None,
        })
    }

    fn source_range(self, inst: Inst, width: u32) -> Option<IntRange> {
        let mut all = IntRange::empty(width);
        let complete = self.all_sources(inst, |source| {
            let mut range = source.values.structural_range(source.value);
            self.for_each_guard_fact(inst, &source, |values, fact| {
                if let Some(allowed) = values.range_from_fact(source.value, fact) {
                    range = range.intersect(&allowed);
                }
            });
            all = all.union(&range);
            !all.is_full()
        });
        complete.then_some(all)
    }

    /// By induction: a value that only moves one way stays on that side of its start.
    fn recurrence_range(self, recurrence: &Recurrence) -> Option<IntRange> {
        let start = self.limited(1).leaving(recurrence.entry).structural_range(recurrence.start);
        if start.is_full() || start.is_empty() {
            return None;
        }
        let step = self.limited(1).anywhere().structural_range(recurrence.step);
        let sides = [IntPredicate::Uge, IntPredicate::Ule, IntPredicate::Sge, IntPredicate::Sle];
        let guesses = sides.into_iter().map(|side| IntRange::allowed_by(side, &start));
        guesses
            .filter(|guess| {
                !guess.is_full()
                    && guess.contains_range(&guess.binary(recurrence.op, &step, recurrence.flags))
            })
            .reduce(|a, b| a.intersect_preferring(&b, Some(Signed)))
    }
}
