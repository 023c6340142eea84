//! Counting, reordering and mixing the bits of integers.

use quillon_arith::{ApInt, IntUnary};
use quillon_ir::{BinaryOp, Intrinsic, Type};
use quillon_selectiondag::{Opcode, Value};

use crate::Rewriter;

/// The mask of the lower of each two groups of `group` bits.
fn lower_groups(width: u32, group: u32) -> ApInt {
    ApInt::low_bits(2 * group, group).splat(width)
}

impl Rewriter<'_, '_> {
    /// But for `abs`, the width is a power of two: other integers are promoted first.
    pub(super) fn expand_unary(&mut self, op: IntUnary, a: Value) -> Value {
        let (ty, width) = (self.ty(a), self.width(a));
        match op {
            IntUnary::Abs => {
                let sign = self.sign(a);
                self.negate_if(a, sign)
            }
            IntUnary::CountOnes => self.count_ones(a),
            IntUnary::LeadingZeros => {
                let smeared = (0..width.ilog2()).fold(a, |bits, step| {
                    let lower = self.lshr(bits, 1u32 << step);
                    self.or(bits, lower)
                });
                let leading = self.not(smeared);
                self.dag.intrinsic(Intrinsic::Ctpop, &[leading])
            }
            IntUnary::TrailingZeros => {
                let (below, clear) = (self.sub(a, 1), self.not(a));
                let trailing = self.and(below, clear);
                self.dag.intrinsic(Intrinsic::Ctpop, &[trailing])
            }
            IntUnary::SwapBytes if let Some(bytes) = self.byte_shuffle_type(ty) => {
                let picks: Vec<_> =
                    (0..bytes.lanes()).map(|byte| Some((byte ^ (width / 8 - 1)) as u16)).collect();
                let viewed = self.dag.bitcast(a, bytes);
                let swapped = self.dag.shuffle(viewed, self.dag.poison(bytes), &picks);
                self.dag.bitcast(swapped, ty)
            }
            IntUnary::SwapBytes => self.swap_groups(a, 8, width),
            _ => {
                let swapped = if width > 8 { self.dag.intrinsic(Intrinsic::Bswap, &[a]) } else { a };
                self.swap_groups(swapped, 1, width.min(8))
            }
        }
    }

    /// The bytes of a vector, if the target can shuffle them.
    fn byte_shuffle_type(&mut self, ty: Type) -> Option<Type> {
        let bytes = Type::try_vector(Type::I8, ty.bits() / 8, false)
            .filter(|&bytes| ty.is_vector() && self.is_legal(bytes))?;
        let reversed: Vec<_> = (0..bytes.lanes() as u16).rev().map(Some).collect();
        let mask = self.dag.add_mask(&reversed);
        self.supports_binary(Opcode::Shuffle(mask), bytes).then_some(bytes)
    }

    /// Reverses the order of the groups of `smallest` bits within each `span` bits.
    fn swap_groups(&mut self, a: Value, smallest: u32, span: u32) -> Value {
        let width = self.width(a);
        (smallest.ilog2()..span.ilog2()).map(|step| 1u32 << step).fold(a, |bits, group| {
            let (lower, upper) = (self.and(bits, lower_groups(width, group)), self.lshr(bits, group));
            let (raised, lowered) = (self.shl(lower, group), self.and(upper, lower_groups(width, group)));
            self.or(raised, lowered)
        })
    }

    /// Sums pairs of bits, then nibbles, then bytes, each within the word.
    fn count_ones(&mut self, a: Value) -> Value {
        let width = self.width(a);
        if width == 1 {
            return a;
        }
        let odd = self.lshr(a, 1);
        let odd = self.and(odd, lower_groups(width, 1));
        let pairs = self.sub(a, odd);
        let (lower, upper) = (self.and(pairs, lower_groups(width, 2)), self.lshr(pairs, 2));
        let upper = self.and(upper, lower_groups(width, 2));
        let nibbles = self.add(lower, upper);
        let upper = self.lshr(nibbles, 4);
        let bytes = self.add(nibbles, upper);
        let bytes = self.and(bytes, lower_groups(width, 4));
        let total = match self.ty(a).is_vector() {
            false => self.mul(bytes, ApInt::one(8).splat(width)),
            true => (3..width.ilog2()).fold(bytes, |sums, step| {
                let raised = self.shl(sums, 1u32 << step);
                self.add(sums, raised)
            }),
        };
        self.lshr(total, width - 8)
    }

    pub(super) fn funnel_shift(&mut self, left: bool, high: Value, low: Value, amount: Value) -> Value {
        let (ty, width) = (self.ty(high), self.width(high));
        let amount = match width.is_power_of_two() {
            true => self.and(amount, width - 1),
            false => self.binary(BinaryOp::URem, amount, self.dag.int(ty, width.into())),
        };
        let (kept, feeding) = if left { (high, low) } else { (low, high) };
        let (forwards, backwards) =
            if left { (BinaryOp::Shl, BinaryOp::LShr) } else { (BinaryOp::LShr, BinaryOp::Shl) };
        if self.dag.is_zero(amount) {
            return kept;
        }
        let fed = if self.dag.as_splat_int(amount).is_some() {
            let rest = self.sub(self.dag.int(ty, width.into()), amount);
            self.binary(backwards, feeding, rest)
        } else {
            // In two steps, since one by the whole width would be poison.
            let rest = self.sub(self.dag.int(ty, (width - 1).into()), amount);
            let started = self.binary(backwards, feeding, self.dag.int(ty, 1));
            self.binary(backwards, started, rest)
        };
        let moved = self.binary(forwards, kept, amount);
        self.or(moved, fed)
    }

    /// Long multiplication with exclusive or for addition; a loop, above the width of a word.
    pub(super) fn carryless_product(&mut self, a: Value, b: Value) -> Value {
        let (width, zero) = (self.width(a), self.dag.zero(self.ty(a)));
        let step = |this: &mut Self, [sum, a, b]: [Value; 3]| {
            let (taken, doubled) = (this.sign(b), this.add(sum, sum));
            let row = this.and(a, taken);
            [this.xor(doubled, row), a, this.add(b, b)]
        };
        if width > self.word.bits() && !self.ty(a).is_vector() {
            self.repeat_times(self.dag.int(self.word, width.into()), [zero, a, b], step)[0]
        } else {
            (0..width).fold([zero, a, b], |state, _| step(self, state))[0]
        }
    }
}
