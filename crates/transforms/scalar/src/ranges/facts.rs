//! What is known about integers and pointers at one point of a walk down the dominator tree.

use std::borrow::Cow;

use cranelift_entity::SecondaryMap;
use quillon_arith::Signedness::{Signed, Unsigned};
use quillon_arith::{ApInt, IntRange};
use quillon_ir::{BinaryOp, CastOp, Const, Context, Flags, Function, Inst, IntPredicate, Op, Type, Value};

/// The widest integer that is tracked.
const MAX_WIDTH: u32 = 128;
/// How deeply a condition, and then each value in it, is taken apart.
const MAX_DEPTH: u32 = 4;
/// How many of the latest comparisons of a value are consulted.
const MAX_RELATIONS: usize = 8;

/// The width at which values of a type are tracked.
pub(super) fn tracked_width(cx: &Context, ty: Type) -> Option<u32> {
    match ty {
        Type::PTR => Some(cx.layout.pointer_bits(0)),
        _ => ty.int_bits().filter(|&bits| ty.is_int() && bits <= MAX_WIDTH),
    }
}

/// One more than an index into a table of [`Facts`].
type Link = Option<std::num::NonZeroU32>;

#[derive(Clone, Copy, Default)]
struct Entry {
    range: Link,
    relation: Link,
}

/// That the value which links here stands in a relation to `other`.
#[derive(Clone, Copy)]
struct Relation {
    predicate: IntPredicate,
    other: Inst,
    earlier: Link,
}

/// A state that [`Facts::restore`] returns to.
#[derive(Clone, Copy, Default)]
pub(super) struct Mark {
    log: usize,
    ranges: usize,
    relations: usize,
}

#[derive(Default)]
pub(super) struct Facts {
    entries: SecondaryMap<Inst, Entry>,
    ranges: Vec<IntRange>,
    relations: Vec<Relation>,
    log: Vec<(Inst, Entry)>,
}

fn follow<T>(table: &[T], link: Link) -> Option<&T> {
    table.get(link?.get() as usize - 1)
}

impl Facts {
    pub(super) fn mark(&self) -> Mark {
        Mark { log: self.log.len(), ranges: self.ranges.len(), relations: self.relations.len() }
    }

    pub(super) fn restore(&mut self, mark: Mark) {
        self.log.drain(mark.log..).rev().for_each(|(inst, entry)| self.entries[inst] = entry);
        self.ranges.truncate(mark.ranges);
        self.relations.truncate(mark.relations);
    }

    /// An instruction's range, unless nothing is known.
    #[inline]
    pub(super) fn known(&self, inst: Inst) -> Option<&IntRange> {
        follow(&self.ranges, self.entries[inst].range)
    }

    /// Whether a value is an instruction with a known range.
    pub(super) fn is_bounded(&self, value: Value) -> bool {
        value.as_inst().is_some_and(|inst| self.known(inst).is_some())
    }

    /// The range of a value of `width` bits.
    pub(super) fn range(&self, cx: &Context, value: Value, width: u32) -> Cow<'_, IntRange> {
        let constant = || match value.as_const()? {
            Const::NULL => Some(ApInt::zero(width)),
            constant => cx.as_int(constant),
        };
        match value.as_inst().and_then(|inst| self.known(inst)) {
            Some(range) => Cow::Borrowed(range),
            None => Cow::Owned(constant().map_or_else(|| IntRange::full(width), IntRange::constant)),
        }
    }

    /// Notes that an instruction is within a range too. Returns whether that is news.
    pub(super) fn narrow(&mut self, inst: Inst, range: IntRange) -> bool {
        let range = match self.known(inst) {
            Some(known) if range.contains_range(known) => return false,
            Some(known) => known.intersect(&range),
            None => range,
        };
        // An empty range is of poison or of dead code; knowing nothing is as good.
        if range.is_full() || range.is_empty() {
            return false;
        }
        self.log.push((inst, self.entries[inst]));
        self.ranges.push(range);
        self.entries[inst].range = std::num::NonZeroU32::new(self.ranges.len() as u32);
        true
    }

    /// Notes the range of a value, and what that says about the values that it was computed from.
    pub(super) fn narrow_sources(
        &mut self,
        cx: &Context,
        function: &Function,
        mut value: Value,
        mut range: IntRange,
    ) {
        for _ in 0..MAX_DEPTH {
            let Some(inst) = value.as_inst().filter(|&inst| self.narrow(inst, range.clone())) else { return };
            let Some(&source) = function.operands(inst).first() else { return };
            let Some(width) = tracked_width(cx, function.type_of(cx, source)) else { return };
            let narrowed = self.known(inst).expect("the range was just noted");
            range = match function.op(inst) {
                Op::Binary(BinaryOp::Add) => {
                    match function.operand(inst, 1).as_const().and_then(|step| cx.as_int(step)) {
                        Some(step) => narrowed.offset(&-step),
                        None => return,
                    }
                }
                Op::Cast(CastOp::ZExt | CastOp::SExt) => narrowed.extend(width, Unsigned),
                Op::Cast(CastOp::Trunc) if function.flags(inst).contains(Flags::NUW) => {
                    narrowed.extend(width, Unsigned)
                }
                Op::Cast(CastOp::Trunc) if function.flags(inst).contains(Flags::NSW) => {
                    narrowed.extend(width, Signed)
                }
                _ => return,
            };
            value = source;
        }
    }

    /// Notes what follows from a condition having the truth `holds`.
    pub(super) fn assume(&mut self, cx: &Context, function: &Function, condition: Value, holds: bool) {
        self.assume_within(cx, function, condition, holds, MAX_DEPTH);
    }

    fn assume_within(
        &mut self,
        cx: &Context,
        function: &Function,
        condition: Value,
        holds: bool,
        depth: u32,
    ) {
        let (Some(inst), Some(depth)) = (condition.as_inst(), depth.checked_sub(1)) else { return };
        if function.use_count(inst) > 1 || matches!(function.op(inst), Op::Cast(_)) {
            self.narrow_sources(cx, function, condition, IntRange::constant(ApInt::from_bool(holds)));
        }
        let opposite = Value::from(Const::bool(!holds));
        let parts = match (function.op(inst), function.operands(inst), holds) {
            (Op::ICmp(predicate), &[a, b], _) => {
                let predicate = if holds { predicate } else { predicate.inverse() };
                self.assume_comparison(cx, function, predicate, a, b);
                return self.assume_comparison(cx, function, predicate.swapped(), b, a);
            }
            (Op::Binary(BinaryOp::Xor), &[inner, mask], _) if mask == Const::TRUE.into() => {
                return self.assume_within(cx, function, inner, !holds, depth);
            }
            (Op::Binary(BinaryOp::And), &[a, b], true) | (Op::Binary(BinaryOp::Or), &[a, b], false) => [a, b],
            (Op::Select, &[a, b, other], true) | (Op::Select, &[a, other, b], false) if other == opposite => {
                [a, b]
            }
            _ => return,
        };
        parts.into_iter().for_each(|part| self.assume_within(cx, function, part, holds, depth));
    }

    fn assume_comparison(
        &mut self,
        cx: &Context,
        function: &Function,
        predicate: IntPredicate,
        a: Value,
        b: Value,
    ) {
        // Nothing more is asked about a value whose only use is this comparison.
        let is_wanted = |&inst: &Inst| {
            function.use_count(inst) > 1 || matches!(function.op(inst), Op::Binary(_) | Op::Cast(_))
        };
        let Some(inst) = a.as_inst().filter(is_wanted) else { return };
        let Some(width) = tracked_width(cx, function.ty(inst)) else { return };
        let allowed = IntRange::allowed_by(predicate, &self.range(cx, b, width));
        self.narrow_sources(cx, function, a, allowed);
        if let Some(other) = b.as_inst() {
            self.log.push((inst, self.entries[inst]));
            self.relations.push(Relation { predicate, other, earlier: self.entries[inst].relation });
            self.entries[inst].relation = std::num::NonZeroU32::new(self.relations.len() as u32);
        }
    }

    /// The truth of a comparison of values of `width` bits.
    pub(super) fn compare(
        &self,
        cx: &Context,
        predicate: IntPredicate,
        a: Value,
        b: Value,
        width: u32,
    ) -> Option<bool> {
        let latest = a.as_inst().and_then(|inst| follow(&self.relations, self.entries[inst].relation));
        let relations = std::iter::successors(latest, |relation| follow(&self.relations, relation.earlier));
        let is_non_negative = |value| self.range(cx, value, width).is_non_negative();
        let mut about_both = relations.take(MAX_RELATIONS).filter(|relation| b == relation.other.into());
        let related = about_both.find_map(|Relation { predicate: known, .. }| {
            let without_signs = || known.unsigned().implies(predicate.unsigned());
            known
                .implies(predicate)
                .or_else(|| without_signs().filter(|_| is_non_negative(a) && is_non_negative(b)))
        });
        related.or_else(|| {
            (self.is_bounded(a) || self.is_bounded(b) || a.as_const().is_some()).then_some(())?;
            self.range(cx, a, width).compare(predicate, &self.range(cx, b, width))
        })
    }
}
