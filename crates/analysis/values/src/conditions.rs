//! What branches and assumptions say about a value at a point.
//!
//! Conditions are found from the value, through its users, so the cost does not grow with the function.

use quillon_arith::{ApInt, IntBinary, IntCast, IntFlags, IntRange, KnownBits, Operation, Signedness};
use quillon_ir::{BinaryOp, Block, CastOp, Const, Inst, IntPredicate, Intrinsic, Op, Use, Value};

use crate::shapes::{Arithmetic, Source};
use crate::{Comparison, Values};

/// How many users one search for conditions looks at.
const MAX_USERS: u32 = 24;
/// How many blocks with one predecessor are climbed in place of a dominator tree.
const MAX_CLIMB: usize = 8;
/// Conditions are sought for the queried value and its operands only.
const MAX_FACT_DEPTH: u8 = 1;

/// Something known to be so.
#[derive(Clone, Copy)]
pub(crate) enum Fact {
    /// A comparison holds.
    Holds(Comparison),
    /// A value is aligned to two to this power.
    Aligned(Value, u32),
}

impl<'a> Values<'a> {
    /// Calls `visit` with the facts that concern `subject` at the point of the query.
    #[inline]
    pub(crate) fn for_each_fact(self, subject: Inst, mut visit: impl FnMut(Fact)) {
        let Some(at) = self.at.filter(|_| self.depth <= MAX_FACT_DEPTH && self.function.has_user_index())
        else {
            return;
        };
        // An operand with one use has it in the value that was asked about, and so in no condition.
        if self.depth == 0 || self.function.use_count(subject) > 1 {
            self.search_users(subject, at, 3, &mut { MAX_USERS }, &mut visit);
        }
    }

    fn search_users(self, value: Inst, at: Inst, levels: u8, budget: &mut u32, visit: &mut dyn FnMut(Fact)) {
        use BinaryOp::*;
        let function = self.function;
        for Use { user, index } in function.uses(value) {
            let Some(rest) = budget.checked_sub(1) else { return };
            *budget = rest;
            match function.op(user) {
                Op::Branch | Op::Switch if function.block_of(user) == function.block_of(at) => {}
                Op::Branch => {
                    for truth in [true, false] {
                        if self.edge_dominates(user, function.block_operand(user, 2 - usize::from(truth)), at)
                        {
                            self.split_condition(value.into(), truth, visit);
                        }
                    }
                }
                Op::Switch => {
                    let mut cases = function.cases(user).take(MAX_CLIMB);
                    if let Some((case, _)) = cases.find(|&(_, target)| self.edge_dominates(user, target, at))
                    {
                        visit(Fact::Holds(Comparison::new(IntPredicate::Eq, value.into(), case.into())));
                    }
                }
                Op::Intrinsic(Intrinsic::Assume, _) if self.executes_before(user, at) => match index {
                    0 => self.split_condition(value.into(), true, visit),
                    _ => self.bundle_fact(user, index).into_iter().for_each(&mut *visit),
                },
                _ if levels == 0 || user == at => {}
                Op::ICmp(_) | Op::Cast(CastOp::Trunc) => {
                    self.search_users(user, at, levels - 1, budget, visit)
                }
                Op::Binary(And | Or | Xor) | Op::Select if function.ty(user).int_bits() == Some(1) => {
                    self.search_users(user, at, levels - 1, budget, visit);
                }
                Op::Binary(And | Add) if levels == 3 && function.operand(user, 1).as_const().is_some() => {
                    self.search_users(user, at, levels - 1, budget, visit);
                }
                _ => {}
            }
        }
    }

    /// What the operand bundle of an `assume` that starts at operand `index` says.
    fn bundle_fact(self, assume: Inst, index: usize) -> Option<Fact> {
        let (cx, operands) = (self.cx(), self.function.operands(assume));
        let mut start = 1;
        let bundles = &cx.attr_list(self.function.op(assume).call_attrs()?).bundles;
        let bundle = bundles.iter().find(|bundle| {
            start += bundle.len as usize;
            start - bundle.len as usize == index
        })?;
        match (cx.str(bundle.tag), &operands[index..start]) {
            (b"nonnull", &[pointer]) => Some(Fact::Holds(Comparison::new(
                IntPredicate::Ne,
                pointer,
                cx.zero(self.type_of(pointer)).into(),
            ))),
            (b"align", &[pointer, bytes]) => Some(Fact::Aligned(pointer, self.int(bytes)?.exact_log2()?)),
            _ => None,
        }
    }

    fn block_dominates(self, a: Block, b: Block) -> bool {
        match self.dominators {
            Some(tree) => tree.dominates(a, b),
            None => {
                let climb = std::iter::successors(Some(b), |&block| self.function.single_predecessor(block));
                a == self.function.entry() || climb.take(MAX_CLIMB).any(|block| block == a)
            }
        }
    }

    /// Whether control reaches `at` only by way of the one edge from `terminator` to `target`.
    fn edge_dominates(self, terminator: Inst, target: Block, at: Inst) -> bool {
        let from = self.function.block_of(terminator);
        from.is_some()
            && self.function.single_predecessor(target) == from
            && self.function.block_of(at).is_some_and(|block| self.block_dominates(target, block))
    }

    fn executes_before(self, inst: Inst, at: Inst) -> bool {
        match (self.function.block_of(inst), self.function.block_of(at)) {
            (Some(a), Some(b)) if a == b => self.function.comes_before(inst, at),
            (Some(a), Some(b)) => self.block_dominates(a, b),
            _ => false,
        }
    }

    /// Calls `visit` with the comparisons that follow from a condition having the truth `holds`.
    fn split_condition(self, condition: Value, holds: bool, visit: &mut dyn FnMut(Fact)) {
        let truth = self.cx().splat(self.type_of(condition), Const::bool(holds));
        visit(Fact::Holds(Comparison::new(IntPredicate::Eq, condition, truth.into())));
        let Some(values) = self.limited(3).deeper() else { return };
        if let Some(comparison) = self.comparison(condition, holds) {
            visit(Fact::Holds(comparison));
        } else if let Some(inner) = self.complement_of(condition) {
            values.split_condition(inner, !holds, visit);
        } else if let Some(parts) = self.conjuncts(condition, holds) {
            parts.into_iter().for_each(|part| values.split_condition(part, holds, visit));
        }
    }

    /// Calls `visit` with the facts that hold whenever `inst` takes its value from `source`.
    pub(crate) fn for_each_guard_fact(
        self,
        inst: Inst,
        source: &Source<'a>,
        mut visit: impl FnMut(Self, Fact),
    ) {
        let Some((condition, holds)) = source.guard.filter(|_| source.value.as_inst().is_some()) else {
            return;
        };
        // A select's condition may see another value of an undef than its arm does; a branch on undef is
        // undefined.
        let mut usable = (self.function.op(inst) == Op::Phi).then_some(true);
        self.split_condition(condition, holds, &mut |fact| {
            let is_about = |comparison: Comparison| self.view(source.value, comparison).is_some();
            if matches!(fact, Fact::Holds(comparison) if is_about(comparison))
                && *usable.get_or_insert_with(|| self.is_never_undef(source.value))
            {
                visit(source.values, fact);
            }
        });
    }

    /// A comparison turned so that its left side is `value`, or arithmetic on it, which is returned too.
    fn view(self, value: Value, comparison: Comparison) -> Option<(Comparison, Option<Arithmetic<'a>>)> {
        if comparison.lhs == value {
            return Some((comparison, None));
        }
        if comparison.rhs == value {
            return Some((comparison.swapped(), None));
        }
        let arithmetic = self.arithmetic(comparison.lhs.as_inst()?)?;
        (arithmetic.operands[0] == value).then_some((comparison, Some(arithmetic)))
    }

    /// A range that holds `value`, given a fact.
    pub(crate) fn range_from_fact(self, value: Value, fact: Fact) -> Option<IntRange> {
        let Fact::Holds(comparison) = fact else { return None };
        let (comparison, through) = self.view(value, comparison)?;
        let offset = match through {
            None => None,
            Some(Arithmetic { operation: Operation::IntBinary(IntBinary::Add), operands, .. }) => {
                Some(self.int(operands[1])?)
            }
            Some(_) => return None,
        };
        let bound = self.limited(1).anywhere().structural_range(comparison.rhs);
        let allowed = IntRange::allowed_by(comparison.predicate, &bound);
        Some(offset.map(|offset| allowed.offset(&-offset)).unwrap_or(allowed))
    }

    /// The bits of `value` that a fact decides.
    pub(crate) fn bits_from_fact(self, value: Value, fact: Fact) -> KnownBits {
        let width = self.width(value);
        let known = match fact {
            Fact::Aligned(pointer, log2) => (pointer == value).then(|| KnownBits::aligned(width, log2)),
            Fact::Holds(comparison) => self
                .bits_from_mask_test(value, comparison)
                .or_else(|| Some(self.range_from_fact(value, fact)?.to_known_bits())),
        };
        known.unwrap_or(KnownBits::unknown(width))
    }

    fn bits_from_mask_test(self, value: Value, comparison: Comparison) -> Option<KnownBits> {
        let (comparison, through) = self.view(value, comparison)?;
        let (Arithmetic { operation, flags, operands }, width) = (through?, self.width(value));
        let expected = self.int(comparison.rhs)?;
        let (mask, expected) = match (operation, comparison.predicate) {
            (Operation::IntBinary(IntBinary::And), IntPredicate::Eq) => (self.int(operands[1])?, expected),
            (Operation::IntBinary(IntBinary::And), IntPredicate::Ne) if expected.is_zero() => {
                let bit = self.int(operands[1]).filter(ApInt::is_power_of_two)?;
                (bit.clone(), bit)
            }
            (Operation::IntCast(IntCast::Trunc), IntPredicate::Eq) => {
                let kept = if flags.contains(IntFlags::NUW) { width } else { expected.width() };
                (ApInt::low_bits(width, kept), expected.extend(width, Signedness::Unsigned))
            }
            _ => return None,
        };
        let (mask, expected) = (mask.to_u128()?, expected.to_u128()?);
        Some(KnownBits::new(width, mask & !expected, mask & expected))
    }

    /// A range that holds `value` whenever `condition` has the truth `holds`.
    pub fn range_given(self, value: Value, condition: Value, holds: bool) -> IntRange {
        let mut range = IntRange::full(self.width(value));
        self.split_condition(condition, holds, &mut |fact| {
            if let Some(allowed) = self.range_from_fact(value, fact) {
                range = range.intersect(&allowed);
            }
        });
        // When one of two conditions holds, the value is where either would put it.
        if let (Some(parts), Some(values)) = (self.conjuncts(condition, !holds), self.limited(3).deeper()) {
            let [a, b] = parts.map(|part| values.range_given(value, part, holds));
            range = range.intersect(&a.union(&b));
        }
        range
    }
}
