//! Integers as limbs. Promotion is the case of one limb. The code for each operation is linear in their
//! number: variable shifts go through memory, and long multiplications and divisions are loops.

use quillon_arith::ApInt;
use quillon_ir::IntPredicate::{self, *};
use quillon_ir::{BinaryOp, CastOp, Intrinsic, Type};
use quillon_selectiondag::{Node, Opcode, Result, Value};

use crate::{Rewriter, Values};

/// A multiplication is written out if one factor has at most this many limbs that are not zero.
const MAX_UNROLLED_ROWS: usize = 4;

impl Rewriter<'_, '_> {
    pub(super) fn on_limbs(&mut self, node: Node) -> Result<()> {
        use BinaryOp::*;
        use Intrinsic::*;
        let (opcode, ty, operands) = (self.dag.opcode(node), self.dag.ty(node), self.operands(node));
        let (limb, count) = self.step(ty);
        let whole_limbs = Type::int(limb.bits() * count);
        let limbs = match (opcode, &operands[..]) {
            (Opcode::Cast(op), &[a]) => self.resize_limbs(op, a, ty),
            (Opcode::Freeze, &[a]) => self.parts(a).into_iter().map(|a| self.freeze(a)).collect(),
            (Opcode::Select, &[condition, a, b]) => {
                self.zip_limbs(a, b, |this, a, b| this.select(condition, a, b))
            }
            (Opcode::ICmp(predicate), &[a, b]) => Values::from_elem(self.compare_limbs(predicate, a, b), 1),
            (Opcode::Binary(op), &[a, b]) if op.is_shift() => self.shift_limbs(op, a, b),
            (Opcode::Binary(op), _) if op.is_division() => {
                return match count {
                    3.. => self.expand(node),
                    _ if ty != whole_limbs => self.promote(node, whole_limbs),
                    _ => self.call_library(node),
                };
            }
            (Opcode::Binary(op), &[a, b]) if count == 1 || matches!(op, And | Or | Xor) => {
                self.zip_limbs(a, b, |this, a, b| this.binary(op, a, b))
            }
            (Opcode::Binary(Mul), &[a, b]) => {
                let product = self.multiply_limbs(a, b);
                return self.replace(node, &[product]);
            }
            (Opcode::Binary(op), &[a, b]) => {
                let mut limbs = self.parts(a);
                self.carry_chain(op == Add, &mut limbs, &self.parts(b), self.dag.zero(Type::I1));
                limbs
            }
            (Opcode::Intrinsic(Ctpop | Ctlz | Cttz | Bswap | BitReverse), _) if ty != whole_limbs => {
                return self.promote(node, whole_limbs);
            }
            (Opcode::Intrinsic(op @ (Bswap | BitReverse)), &[a]) => {
                self.parts(a).into_iter().rev().map(|a| self.dag.intrinsic(op, &[a])).collect()
            }
            (Opcode::Intrinsic(op @ (Ctpop | Ctlz | Cttz)), &[a, ..]) => {
                let mut limbs = Values::from_elem(self.dag.zero(limb), count as usize);
                limbs[0] = self.count_in_limbs(op, a);
                limbs
            }
            (
                Opcode::AddCarry | Opcode::SubBorrow | Opcode::Intrinsic(UAddOverflow | USubOverflow),
                &[a, b, ..],
            ) if ty == whole_limbs => {
                let adds = matches!(opcode, Opcode::AddCarry | Opcode::Intrinsic(UAddOverflow));
                let (mut limbs, carry) =
                    (self.parts(a), operands.get(2).copied().unwrap_or(self.dag.zero(Type::I1)));
                let carry = self.carry_chain(adds, &mut limbs, &self.parts(b), carry);
                let value = self.assemble(ty, &limbs);
                return self.replace(node, &[value, carry]);
            }
            _ => return self.expand(node),
        };
        self.define(node, &limbs)
    }

    fn zip_limbs(
        &mut self,
        a: Value,
        b: Value,
        mut op: impl FnMut(&mut Self, Value, Value) -> Value,
    ) -> Values {
        self.parts(a).into_iter().zip(self.parts(b)).map(|(a, b)| op(self, a, b)).collect()
    }

    /// The limbs of an integer, with the bits above its width made an extension of it.
    pub(super) fn extended_limbs(&mut self, signed: bool, value: Value) -> Values {
        let mut limbs = self.parts(value);
        let (count, width) = (limbs.len() as u32, self.width(limbs[0]));
        let spare = count * width - self.width(value);
        let top = &mut limbs[count as usize - 1];
        let used = Type::int(width - spare);
        *top = if spare == 0 {
            *top
        } else if used != Type::I1 && self.is_legal(used) {
            let narrow = self.resize(*top, used);
            self.extend(signed, narrow, Type::int(width))
        } else if signed {
            let raised = self.shl(*top, spare);
            self.ashr(raised, spare)
        } else {
            self.and(*top, ApInt::low_bits(width, used.bits()))
        };
        limbs
    }

    /// The limb that extends these.
    fn filler(&mut self, signed: bool, limbs: &[Value]) -> Value {
        let top = limbs[limbs.len() - 1];
        if signed { self.sign(top) } else { self.dag.zero(self.ty(top)) }
    }

    fn resize_limbs(&mut self, op: CastOp, value: Value, to: Type) -> Values {
        let ((limb, count), signed) = (self.step(to), op == CastOp::SExt);
        let mut limbs = match op {
            CastOp::Trunc => (0..count).map(|index| self.part(value, index)).collect(),
            _ => self.extended_limbs(signed, value),
        };
        limbs[0] = self.extend(signed, limbs[0], limb);
        if limbs.len() < count as usize {
            let filler = self.filler(signed, &limbs);
            limbs.resize(count as usize, filler);
        }
        limbs
    }

    /// Adds `other` to `limbs`, or subtracts it, and gives the carry out.
    fn carry_chain(&mut self, adds: bool, limbs: &mut [Value], other: &[Value], mut carry: Value) -> Value {
        let opcode = if adds { Opcode::AddCarry } else { Opcode::SubBorrow };
        for (a, &b) in limbs.iter_mut().zip(other) {
            (*a, carry) = match self.dag.is_zero(carry) {
                true if self.dag.is_zero(b) => (*a, carry),
                true if adds && self.dag.is_zero(*a) => (b, carry),
                _ => self.dag.node_pair(opcode, [self.ty(b), Type::I1], &[*a, b, carry]),
            };
        }
        carry
    }

    fn compare_limbs(&mut self, predicate: IntPredicate, a: Value, b: Value) -> Value {
        let tests_sign =
            self.dag.as_i64(b).is_some_and(|b| matches!((predicate, b), (Slt | Sge, 0) | (Sgt | Sle, -1)));
        let [mut a, mut b] = [a, b].map(|value| self.extended_limbs(predicate.is_signed(), value));
        let top = a.len() - 1;
        if top == 0 || tests_sign {
            return self.icmp(predicate, a[top], b[top]);
        }
        if predicate.is_equality() {
            let differences = a.iter().zip(&b).fold(self.dag.zero(self.word), |all, (&a, &b)| {
                let difference = self.xor(a, b);
                self.or(all, difference)
            });
            return self.icmp(predicate, differences, 0);
        }
        if predicate.is_signed() {
            let sign = ApInt::signed_min(self.word.bits());
            (a[top], b[top]) = (self.xor(a[top], sign.clone()), self.xor(b[top], sign));
        }
        if matches!(predicate.unsigned(), Ugt | Ule) {
            std::mem::swap(&mut a, &mut b);
        }
        let less = self.carry_chain(false, &mut a, &b, self.dag.zero(Type::I1));
        if predicate.is_strict() { less } else { self.not(less) }
    }

    fn shift_limbs(&mut self, op: BinaryOp, value: Value, amount: Value) -> Values {
        let (left, signed) = (op == BinaryOp::Shl, op == BinaryOp::AShr);
        let limbs = if left { self.parts(value) } else { self.extended_limbs(signed, value) };
        if let [only] = limbs[..] {
            let amount = self.extended_limbs(false, amount)[0];
            return Values::from_elem(self.binary(op, only, amount), 1);
        }
        let (amount, width, filler) = (self.part(amount, 0), self.word.bits(), self.filler(signed, &limbs));
        let Some(constant) = self.dag.as_u64(amount) else {
            return match limbs[..] {
                [low, high] => self.shift_pair(op, [low, high], filler, amount),
                _ => self.shift_through_memory(left, &limbs, filler, amount),
            };
        };
        let constant = constant.min(self.width(value).into()) as u32;
        let (skipped, bits) = ((constant / width) as usize, constant % width);
        let limb = |index: usize| limbs.get(index).copied().unwrap_or(filler);
        let shifted = |index: usize| {
            let at = if left { index.wrapping_sub(skipped) } else { index + skipped };
            let (kept, feeding) = (limb(at), limb(if left { at.wrapping_sub(1) } else { at + 1 }));
            let (high, low, up) = if left { (kept, feeding, bits) } else { (feeding, kept, width - bits) };
            match () {
                () if bits == 0 || !left && at >= limbs.len() => kept,
                () if !left && at == limbs.len() - 1 => {
                    self.binary(op, kept, self.dag.int(self.word, bits.into()))
                }
                () if self.dag.is_zero(low) => self.shl(high, up),
                () if self.dag.is_zero(high) => self.lshr(low, width - up),
                () => self.dag.intrinsic(Intrinsic::Fshl, &[high, low, self.dag.int(self.word, up.into())]),
            }
        };
        (0..limbs.len()).map(shifted).collect()
    }

    fn shift_pair(&mut self, op: BinaryOp, [low, high]: [Value; 2], filler: Value, amount: Value) -> Values {
        let (left, width) = (op == BinaryOp::Shl, self.word.bits());
        let joined =
            self.dag.intrinsic(if left { Intrinsic::Fshl } else { Intrinsic::Fshr }, &[high, low, amount]);
        let within = self.and(amount, width - 1);
        let alone = self.binary(op, if left { low } else { high }, within);
        let whole_limb = self.and(amount, width);
        let is_far = self.icmp(Ne, whole_limb, 0);
        let (receiving, leaving) = (self.select(is_far, alone, joined), self.select(is_far, filler, alone));
        Values::from_slice(&if left { [leaving, receiving] } else { [receiving, leaving] })
    }

    /// Stores the limbs next to as many fillers, and loads them back from an offset.
    fn shift_through_memory(&mut self, left: bool, limbs: &[Value], filler: Value, amount: Value) -> Values {
        let (count, width) = (limbs.len() as u32, self.word.bits());
        let (buffer, memory) = self.temporary(2 * count * width);
        for (index, &limb) in (0..).zip(limbs) {
            let (first, second) = if left { (filler, limb) } else { (limb, filler) };
            self.store_at(first, (buffer, memory), index * width / 8);
            self.store_at(second, (buffer, memory), (count + index) * width / 8);
        }
        // Too great an amount gives poison, but must not reach outside the buffer.
        let amount = self.freeze(amount);
        let skipped = self.lshr(amount, width.ilog2());
        let skipped = self.intrinsic(Intrinsic::UMin, skipped, count - 1);
        let start =
            if left { self.sub(self.dag.int(self.word, (count - 1).into()), skipped) } else { skipped };
        let start = self.resize(start, self.dag.pointer_type());
        let start = self.shl(start, (width / 8).ilog2());
        let window = (self.add(buffer, start), memory.at_offset((width / 8).into()));
        let (funnel, mut low) =
            (if left { Intrinsic::Fshl } else { Intrinsic::Fshr }, self.load_at(self.word, window, 0));
        let shifted = |index: u32| {
            let high = self.load_at(self.word, window, index * width / 8);
            self.dag.intrinsic(funnel, &[high, std::mem::replace(&mut low, high), amount])
        };
        (1..=count).map(shifted).collect()
    }

    fn multiply_limbs(&mut self, a: Value, b: Value) -> Value {
        let rows = |value| self.parts(value).iter().filter(|&&limb| !self.dag.is_zero(limb)).count();
        let (a, b, rows) = if rows(a) < rows(b) { (b, a, rows(a)) } else { (a, b, rows(b)) };
        let (ty, word, zero) = (self.ty(a), self.word, self.dag.zero(self.word));
        if rows > MAX_UNROLLED_ROWS {
            let count = self.dag.int(word, self.step(ty).1.into());
            return self.repeat_times(count, [self.dag.zero(ty), a, b], |this, [sum, a, b]| {
                let digit = this.resize(b, word);
                let digit = this.resize(digit, ty);
                let row = this.mul(a, digit);
                [this.add(sum, row), this.shl(a, word.bits()), this.lshr(b, word.bits())]
            })[0];
        }
        let (a, b) = (self.parts(a), self.parts(b));
        let mut sum = Values::from_elem(zero, a.len());
        for (row, &digit) in b.iter().enumerate() {
            if self.dag.is_zero(digit) {
                continue;
            }
            let columns = a.len() - row;
            let product = |(column, &limb): (usize, &Value)| match () {
                () if column == columns - 1 || self.dag.is_zero(limb) => (self.mul(limb, digit), zero),
                () => self.dag.node_pair(Opcode::UMulWide, [word; 2], &[limb, digit]),
            };
            let (lows, highs): (Values, Values) = a[..columns].iter().enumerate().map(product).unzip();
            self.accumulate(&mut sum[row..], &lows);
            self.accumulate(&mut sum[row + 1..], &highs);
        }
        self.assemble(ty, &sum)
    }

    /// Adds without a carry out, so that a last limb on its own is a plain addition.
    fn accumulate(&mut self, sum: &mut [Value], addend: &[Value]) {
        match sum {
            [only] => *only = self.add(*only, addend[0]),
            _ => _ = self.carry_chain(true, sum, addend, self.dag.zero(Type::I1)),
        }
    }

    fn count_in_limbs(&mut self, op: Intrinsic, value: Value) -> Value {
        let mut limbs = self.parts(value);
        if op == Intrinsic::Cttz {
            limbs.reverse();
        }
        let mut total = self.dag.zero(self.word);
        for (index, limb) in limbs.into_iter().enumerate() {
            total = match op {
                Intrinsic::Ctpop => {
                    let ones = self.dag.intrinsic(op, &[limb]);
                    self.add(total, ones)
                }
                _ if index == 0 => self.count_zeros(op, limb),
                _ => {
                    let own = self.dag.intrinsic(op, &[limb, self.dag.int(Type::I1, 1)]);
                    let (further, is_zero) = (self.add(total, self.word.bits()), self.icmp(Eq, limb, 0));
                    self.select(is_zero, further, own)
                }
            };
        }
        total
    }
}
