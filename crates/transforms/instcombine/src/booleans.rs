//! Logic on conditions, whether written with `and` and `or` or with `select`; and other selects.

use quillon_arith::{ApInt, IntRange};
use quillon_ir::{BinaryOp, Flags, FloatPredicate, Inst, IntPredicate, Op, Value};

use crate::code::Code;
use crate::combiner::Combiner;

/// How deep a complement is pushed.
const MAX_DEPTH: u32 = 3;

impl Combiner<'_> {
    /// Whether a value is a conjunction rather than a disjunction, and its two parts.
    fn as_connective(&self, inst: Inst) -> Option<(bool, Value, Value)> {
        let ty = Some(self.ty(inst)).filter(|ty| ty.int_bits() == Some(1))?;
        match (self.op(inst), self.function.operands(inst)) {
            (Op::Binary(BinaryOp::And), &[a, b]) => Some((true, a, b)),
            (Op::Binary(BinaryOp::Or), &[a, b]) => Some((false, a, b)),
            (Op::Select, &[a, yes, no]) => {
                self.simplifier().as_logical_select(ty, a, yes, no).map(|(and, b)| (and, a, b))
            }
            _ => None,
        }
    }

    /// The value that a comparison with a constant tests, and the range in which it is `truth`.
    pub(crate) fn tested_range(&self, condition: Value, truth: bool) -> Option<(Value, IntRange)> {
        let (predicate, value, bound) = self.as_icmp(condition)?;
        let range =
            IntRange::from_comparison(if truth { predicate } else { predicate.inverse() }, &self.int(bound)?);
        Some(match self.with_constant(value, BinaryOp::Add) {
            Some((value, offset)) => (value, range.offset(&-offset)),
            None => (value, range),
        })
    }

    pub(crate) fn test_range(&mut self, mut value: Value, range: &IntRange) -> Value {
        let (ty, (predicate, bound, offset)) = (self.ty(value), range.to_comparison());
        if !offset.is_zero() {
            value = self.binary(BinaryOp::Add, Flags::empty(), value, self.constant(ty, &offset));
        }
        self.icmp(predicate, value, self.constant(ty, &bound))
    }

    /// Two tests of one value, or of one pair of floats, become one.
    #[inline]
    pub(crate) fn merge_comparisons(&mut self, inst: Inst) -> Option<Value> {
        let (is_and, a, b) = self.as_connective(inst)?;
        if let (Op::FCmp(p), Op::FCmp(q)) = (self.op(a), self.op(b)) {
            let [operands, others] =
                [a, b].map(|compare| compare.as_inst().map(|inst| self.operands::<2>(inst)));
            let merged = if is_and { FloatPredicate::and(p, q) } else { p.or(q) };
            let operands = operands.filter(|_| operands == others)?;
            return Some(self.make(Op::FCmp(merged), Flags::empty(), self.ty(inst), &operands));
        }
        // A conjunction is false on the union of where its parts are.
        let ((value, first), (other, second)) =
            (self.tested_range(a, !is_and)?, self.tested_range(b, !is_and)?);
        (value == other && (self.has_one_use(a) || self.has_one_use(b))).then_some(())?;
        let (value, union) = match first.exact_union(&second) {
            Some(union) => (value, union),
            None => {
                let bit = Some(differing_bit(&first, &second)?)
                    .filter(|_| self.has_one_use(a) && self.has_one_use(b))?;
                let lower = if first.first().ult(second.first()) { first } else { second };
                (
                    self.binary(BinaryOp::And, Flags::empty(), value, self.constant(self.ty(value), &!bit)),
                    lower,
                )
            }
        };
        Some(self.test_range(value, &if is_and { union.inverse() } else { union }))
    }

    /// Whether the complement of a condition takes no more instructions than it does.
    fn inverts_freely(&self, value: Value, depth: u32) -> bool {
        let Some(inst) = value.as_inst() else { return self.int(value).is_some() };
        let parts_invert =
            |(_, a, b)| depth > 0 && self.inverts_freely(a, depth - 1) && self.inverts_freely(b, depth - 1);
        self.as_not(value).is_some()
            || self.has_one_use(inst)
                && (matches!(self.op(inst), Op::ICmp(_) | Op::FCmp(_))
                    || self.as_connective(inst).is_some_and(parts_invert))
    }

    /// The complement of a value that inverts freely. The rules finish off its leaves.
    fn invert(&mut self, value: Value) -> Value {
        let Some((inst, (is_and, a, b))) =
            value.as_inst().and_then(|inst| Some((inst, self.as_connective(inst)?)))
        else {
            return self.not(value);
        };
        let (ty, is_select, a, b) =
            (self.ty(inst), self.op(inst) == Op::Select, self.invert(a), self.invert(b));
        match (is_select, is_and) {
            (true, true) => self.make(Op::Select, Flags::empty(), ty, &[a, self.truth(ty, true), b]),
            (true, false) => self.make(Op::Select, Flags::empty(), ty, &[a, b, self.truth(ty, false)]),
            (false, _) => {
                self.binary(if is_and { BinaryOp::Or } else { BinaryOp::And }, Flags::empty(), a, b)
            }
        }
    }

    /// De Morgan's laws, where they remove the complement.
    pub(crate) fn push_complement(&mut self, inst: Inst) -> Option<Value> {
        let inner = self.as_not(inst.into())?;
        self.as_connective(inner.as_inst()?)?;
        self.inverts_freely(inner, MAX_DEPTH).then(|| self.invert(inner))
    }

    pub(crate) fn simplify_select(&mut self, inst: Inst) -> Option<Value> {
        let ([condition, yes, no], ty) = (self.operands(inst), self.ty(inst));
        if let Some((is_and, _, other)) = self.as_connective(inst) {
            // The select only shields the result from poison in its second part.
            let values = self.values();
            (values.implies_poison(other, condition) || values.is_never_poison(other)).then_some(())?;
            return Some(self.binary(
                if is_and { BinaryOp::And } else { BinaryOp::Or },
                Flags::empty(),
                condition,
                other,
            ));
        }
        let is_inverted_logic = ty == self.ty(condition) && (self.is_zero(yes) || self.is_all_ones(no));
        if is_inverted_logic {
            // Where the other arm differs from the constant one, it may already say that it is chosen.
            let (other, truth, values) =
                if self.is_zero(yes) { (no, true, self.values()) } else { (yes, false, self.values()) };
            if values.implies(other, truth, condition) == Some(!truth)
                && values.implies_poison(other, condition)
            {
                return Some(other);
            }
        }
        if is_inverted_logic
            && matches!(self.op(condition), Op::ICmp(_) | Op::FCmp(_))
            && self.has_one_use(condition)
        {
            let inverse = self.inverse_comparison(condition)?;
            return Some(self.make(Op::Select, Flags::empty(), ty, &[inverse, no, yes]));
        }
        for (index, arm, truth) in [(1, yes, true), (2, no, false)] {
            if let Some([inner, inner_yes, inner_no]) = self.parts(arm, Op::Select)
                && self.ty(inner) == self.ty(condition)
                && let Some(known) = self.values().implies(condition, truth, inner)
            {
                return self.set_operand(inst, index, if known { inner_yes } else { inner_no });
            }
        }
        // Where the pointer equals null, it may stand for null: nothing can be accessed through either.
        let (predicate, pointer, null) =
            self.as_icmp(condition).filter(|&(_, _, right)| self.is_zero(right))?;
        let arms = if predicate == IntPredicate::Eq { [yes, no] } else { [no, yes] };
        (predicate.is_equality() && arms == [null, pointer]).then_some(pointer)
    }

    fn inverse_comparison(&mut self, compare: Value) -> Option<Value> {
        let inst = compare.as_inst()?;
        let op = match self.op(inst) {
            Op::ICmp(predicate) => Op::ICmp(predicate.inverse()),
            Op::FCmp(predicate) => Op::FCmp(predicate.inverse()),
            _ => return None,
        };
        Some(self.make(op, self.flags(inst), self.ty(inst), &self.operands::<2>(inst)))
    }
}

/// The one bit that takes each member of one range to the matching member of the other.
fn differing_bit(a: &IntRange, b: &IntRange) -> Option<ApInt> {
    let bit = a.first() ^ b.first();
    let is_plain = |range: &IntRange| range.first().ule(range.last()) && !range.is_empty();
    let is_uniform = |range: &IntRange| (range.first() ^ range.last()).ult(&bit);
    (bit.is_power_of_two()
        && a.last() ^ b.last() == bit
        && [a, b].into_iter().all(|r| is_plain(r) && is_uniform(r)))
    .then_some(bit)
}
