//! From wrapping values to true integers, and what the branches before a block say about those.
//!
//! A sum is a linear form of its terms only if it does not wrap: because its instruction promises that, or
//! because the form is proved to lie in range at the block in question. Otherwise it is one atom.

use std::ops::Range;

use cranelift_entity::SecondaryMap;
use quillon_arith::Signedness::{self, Signed, Unsigned};
use quillon_ir::{BinaryOp, Block, CastOp, Const, Flags, Function, Inst, IntPredicate, Op, Value};
use quillon_loops::Loop;
use smallvec::SmallVec;

use crate::casts::{MAX_PROMISE_DEPTH, promises};
use crate::linear::{Atom, Linear, Quantity};
use crate::range::number;
use crate::{Affine, Evolution, Expr, Kind, Operands};

/// The widest integer that proofs are about.
pub(crate) const MAX_PROOF_WIDTH: u32 = 64;
/// How many dominators are searched for conditions, and how many facts one proof may draw on.
const MAX_DOMINATORS: usize = 32;
pub(crate) const MAX_FACTS: usize = 48;
/// How deeply `and` and `or` are taken apart.
pub(crate) const MAX_CONDITION_DEPTH: u32 = 3;

#[derive(Default)]
pub(crate) struct Facts {
    pub list: Vec<Linear>,
    /// What the edge from a block's immediate dominator says.
    by_block: SecondaryMap<Block, Option<Range<usize>>>,
    /// The upper bounds on a loop's iteration.
    by_loop: SecondaryMap<Loop, Option<Range<usize>>>,
}

impl Facts {
    pub(crate) fn clear(&mut self) {
        self.list.clear();
        self.by_block.clear();
        self.by_loop.clear();
    }

    fn add(&mut self, facts: impl IntoIterator<Item = Linear>) -> Range<usize> {
        let start = self.list.len();
        self.list.extend(facts.into_iter().filter(|fact| !fact.terms.is_empty()).map(Linear::tightened));
        start..self.list.len()
    }
}

/// How a condition is made of others.
pub(crate) enum Logic {
    Not(Value),
    /// It is `when_both` only if both are. With `is_lazy`, the first can hide poison in the second.
    Pair {
        parts: [Value; 2],
        when_both: bool,
        is_lazy: bool,
    },
    Compare(IntPredicate, Value, Value),
}

pub(crate) fn logic_of(function: &Function, condition: Value) -> Option<Logic> {
    let inst = condition.as_inst()?;
    let pair = |a, b, when_both, is_lazy| Logic::Pair { parts: [a, b], when_both, is_lazy };
    Some(match (function.op(inst), function.operands(inst)) {
        (Op::ICmp(predicate), &[a, b]) => Logic::Compare(predicate, a, b),
        (Op::Binary(BinaryOp::Xor), &[a, b]) if b == Const::TRUE.into() => Logic::Not(a),
        (Op::Binary(BinaryOp::And), &[a, b]) => pair(a, b, true, false),
        (Op::Binary(BinaryOp::Or), &[a, b]) => pair(a, b, false, false),
        (Op::Select, &[a, b, c]) if c == Const::FALSE.into() => pair(a, b, true, true),
        (Op::Select, &[a, b, c]) if b == Const::TRUE.into() => pair(a, c, false, true),
        _ => return None,
    })
}

pub(crate) fn opposite(signedness: Signedness) -> Signedness {
    if signedness == Signed { Unsigned } else { Signed }
}

/// The least and greatest integers of a width that proofs are about.
pub(crate) fn limits(width: u32, signedness: Signedness) -> (i128, i128) {
    let least = if signedness == Signed { -(1 << (width - 1)) } else { 0 };
    (least, least + (1 << width) - 1)
}

/// The form that is not negative exactly when `a predicate b` holds, for an ordering predicate.
pub(crate) fn margin(predicate: IntPredicate, a: &Linear, b: &Linear) -> Option<Linear> {
    let (low, high) = if predicate.is_less() { (a, b) } else { (b, a) };
    high.clone().minus(low)?.plus(-i128::from(predicate.is_strict()))
}

impl Evolution<'_> {
    pub(crate) fn iteration(&self, of: Loop) -> Atom {
        Atom { rank: self.rank_of(self.loops.header(of)), quantity: Quantity::Iteration(of) }
    }

    fn atom(&mut self, expr: Expr, signedness: Signedness) -> Linear {
        let is_signed = signedness == Signed && self.bounds(expr, Signed).is_none_or(|bounds| bounds.0 < 0);
        let quantity = if is_signed { Quantity::Signed(expr) } else { Quantity::Unsigned(expr) };
        Atom { rank: self.rank(expr), quantity }.into()
    }

    /// The number that an expression is at a block, when read with a signedness.
    pub(crate) fn exact(&mut self, expr: Expr, signedness: Signedness, at: Block) -> Option<Linear> {
        let expr = self.to_int(expr);
        let width = Some(self.width(expr)).filter(|&width| width <= MAX_PROOF_WIDTH)?;
        match self.kind(expr) {
            Kind::Constant(_) => return number(&self.as_constant(expr)?, signedness).map(Linear::from),
            Kind::Extend(inner) if inner == signedness || inner == Unsigned => {
                return self.exact(self.operands(expr)[0], inner, at);
            }
            _ => {}
        }
        let proved = self.with_fuel(|scev| {
            let mut tried = None;
            for reading in [signedness, opposite(signedness)] {
                let form = scev.congruent(expr, reading, at).filter(|form| tried.as_ref() != Some(form))?;
                if scev.is_within(&form, limits(width, signedness), at) {
                    return Some(form);
                }
                tried = Some(form);
            }
            None
        });
        Some(proved.unwrap_or_else(|| self.atom(expr, signedness)))
    }

    /// A form that an expression equals modulo its width, if it can be taken apart.
    fn congruent(&mut self, expr: Expr, reading: Signedness, at: Block) -> Option<Linear> {
        self.spend()?;
        let operands = Operands::from_slice(self.operands(expr));
        match self.kind(expr) {
            Kind::Add => operands.iter().try_fold(Linear::default(), |sum, &term| match self.as_i64(term) {
                Some(offset) => sum.plus(offset.into()),
                None => {
                    let (factor, rest) = self.split_factor(term);
                    sum.plus_multiple(factor.to_i64()?, &self.exact(rest, reading, at)?)
                }
            }),
            Kind::Mul => {
                let (factor, rest) = Some(self.split_factor(expr)).filter(|parts| parts.1 != expr)?;
                self.exact(rest, reading, at)?.times(factor.to_i64()?)
            }
            Kind::Recurrence(_) => self.unwrapped(self.as_affine(expr)?, reading, at),
            Kind::Truncate => self.exact(operands[0], reading, at),
            Kind::Extend(inner) => self.exact(operands[0], inner, at),
            _ => None,
        }
    }

    fn unwrapped(&mut self, affine: Affine, reading: Signedness, at: Block) -> Option<Linear> {
        let step = self.as_i64(affine.step)?;
        self.exact(affine.start, reading, at)?.plus_multiple(step, &self.iteration(affine.of).into())
    }

    pub(crate) fn is_proved_in_range(&mut self, expr: Expr, affine: Affine, signedness: Signedness) -> bool {
        let header = self.loops.header(affine.of);
        let form = self.unwrapped(affine, signedness, header);
        form.is_some_and(|form| self.is_within(&form, limits(self.width(expr), signedness), header))
    }

    /// The number that a value is at a block, unless it is poison.
    pub(crate) fn exact_value(&mut self, value: Value, signedness: Signedness, at: Block) -> Option<Linear> {
        self.exact_within(value, signedness, at, MAX_PROMISE_DEPTH)
    }

    fn exact_within(
        &mut self,
        value: Value,
        signedness: Signedness,
        at: Block,
        depth: u32,
    ) -> Option<Linear> {
        let expr = self.of(value);
        let width =
            self.is_analysed(self.ty(expr)).then(|| self.width(expr)).filter(|&w| w <= MAX_PROOF_WIDTH)?;
        if let Some(inst) = value.as_inst().filter(|_| depth > 0 && !self.operands(expr).is_empty()) {
            if let Some(form) = self.promised(inst, signedness, at, depth - 1) {
                return Some(form);
            }
            if let Some(form) = self.promised(inst, opposite(signedness), at, depth - 1) {
                let room = Linear::from(limits(width, Signed).1).minus(&form)?;
                if self.prove(if signedness == Unsigned { &form } else { &room }, at) {
                    return Some(form);
                }
            }
        }
        self.exact(expr, signedness, at)
    }

    fn promised(&mut self, inst: Inst, signedness: Signedness, at: Block, depth: u32) -> Option<Linear> {
        let function = self.function;
        let inner = |scev: &mut Self, value, signedness| scev.exact_within(value, signedness, at, depth);
        match (function.op(inst), function.operands(inst)) {
            (Op::Phi, _) if self.phi_promises(inst, signedness) => {
                let ((of, start, _), expr) = (self.phi_inputs(inst)?, self.of(inst.into()));
                let step = self.as_i64(self.as_affine(expr)?.step)?;
                inner(self, start, signedness)?.plus_multiple(step, &self.iteration(of).into())
            }
            (Op::Cast(CastOp::ZExt), &[a]) => inner(self, a, Unsigned),
            (Op::Cast(CastOp::SExt), &[a]) if signedness == Signed => inner(self, a, Signed),
            (Op::Cast(CastOp::Trunc), &[a]) if promises(function, inst, signedness) => {
                inner(self, a, signedness)
            }
            (Op::Gep(_), &[base, ..])
                if signedness == Unsigned && function.flags(inst).contains(Flags::NUSW) =>
            {
                let offset = self.offset_of(inst)?;
                inner(self, base, Unsigned)?.plus_multiple(1, &self.exact(offset, Signed, at)?)
            }
            (Op::Binary(op), &[a, b]) if promises(function, inst, signedness) => match op {
                BinaryOp::Add | BinaryOp::Or => {
                    inner(self, a, signedness)?.plus_multiple(1, &inner(self, b, signedness)?)
                }
                BinaryOp::Sub => inner(self, a, signedness)?.minus(&inner(self, b, signedness)?),
                BinaryOp::Mul => {
                    let factor = number(&self.module.cx.as_int(b.as_const()?)?, signedness)?;
                    inner(self, a, signedness)?.times(factor.try_into().ok()?)
                }
                BinaryOp::Shl => {
                    let factor = 2i64.checked_pow(self.shift_amount(b)?)?;
                    inner(self, a, signedness)?.times(factor)
                }
                _ => None,
            },
            _ => None,
        }
    }

    /// The places in the list of the facts that hold at a block, nearest first.
    pub(crate) fn facts_at(&mut self, mut block: Block) -> SmallVec<[u32; MAX_FACTS]> {
        let mut found = SmallVec::new();
        for _ in 0..MAX_DOMINATORS {
            let Some(above) = self.dominators.idom(block) else { break };
            let known = self.cache.facts.by_block[block].clone().unwrap_or_else(|| {
                self.cache.facts.by_block[block] = Some(0..0);
                let mut facts = Vec::new();
                self.descend(|scev| scev.edge_facts(above, block, &mut facts));
                let added = self.cache.facts.add(facts);
                self.cache.facts.by_block[block] = Some(added.clone());
                added
            });
            found.extend(known.take(MAX_FACTS - found.len()).map(|index| index as u32));
            block = above;
        }
        found
    }

    fn edge_facts(&mut self, from: Block, to: Block, facts: &mut Vec<Linear>) -> Option<()> {
        let branch =
            Some(self.function.terminator(from)).filter(|&last| self.function.op(last) == Op::Branch)?;
        self.dominators.edge_dominates(from, to, to).then_some(())?;
        let holds = self.function.block_operand(branch, 1) == to;
        self.condition_facts(self.function.operand(branch, 0), holds, from, MAX_CONDITION_DEPTH, facts)
    }

    fn condition_facts(
        &mut self,
        condition: Value,
        holds: bool,
        at: Block,
        depth: u32,
        facts: &mut Vec<Linear>,
    ) -> Option<()> {
        let (predicate, a, b) = match logic_of(self.function, condition)? {
            Logic::Not(inner) => {
                return self.condition_facts(inner, !holds, at, depth.checked_sub(1)?, facts);
            }
            Logic::Pair { parts, when_both, .. } => {
                for part in parts.into_iter().filter(|_| when_both == holds) {
                    self.condition_facts(part, holds, at, depth.checked_sub(1)?, facts);
                }
                return Some(());
            }
            Logic::Compare(predicate, a, b) => (if holds { predicate } else { predicate.inverse() }, a, b),
        };
        let is_pointer = self.function.type_of(&self.module.cx, a).is_ptr();
        // No question can be about a value that is only tested, unless it is computed from others.
        let is_private = a.as_inst().is_some_and(|inst| {
            self.function.use_count(inst) == 1 && matches!(self.function.op(inst), Op::Load(_) | Op::Call(_))
        });
        if (is_private || predicate.is_equality() && is_pointer) && b.as_const().is_some() {
            return None;
        }
        let signedness = predicate.signedness();
        let (x, y) = (self.exact_value(a, signedness, at)?, self.exact_value(b, signedness, at)?);
        match predicate {
            IntPredicate::Eq => facts.extend([x.clone().minus(&y)?, y.minus(&x)?]),
            IntPredicate::Ne => {
                // Unequal numbers are strictly ordered if they are ordered at all.
                let difference = x.minus(&y)?;
                let is_counter = |term: &(Atom, i64)| matches!(term.0.quantity, Quantity::Iteration(_));
                (b.as_const().is_some() || difference.terms.iter().any(is_counter)).then_some(())?;
                let ordered = [difference.times(-1)?, difference]
                    .into_iter()
                    .rev()
                    .find(|form| self.prove(form, at))?;
                facts.push(ordered.plus(-1)?);
            }
            _ => {
                facts.push(margin(predicate, &x, &y)?);
                if condition.as_inst().is_some_and(|inst| self.function.flags(inst).contains(Flags::SAMESIGN))
                {
                    let other = opposite(signedness);
                    facts.push(margin(
                        predicate,
                        &self.exact_value(a, other, at)?,
                        &self.exact_value(b, other, at)?,
                    )?);
                }
            }
        }
        Some(())
    }

    /// The places in the list of the facts that bound a loop's iteration from above.
    pub(crate) fn iteration_facts(&mut self, of: Loop) -> Range<usize> {
        if let Some(known) = self.cache.facts.by_loop[of].clone() {
            return known;
        }
        let Some(exits) = self.settled_exit_counts(of) else { return 0..0 };
        self.cache.facts.by_loop[of] = Some(0..0);
        let (header, iteration) = (self.loops.header(of), Linear::from(self.iteration(of)));
        let bound = |exit: &crate::ExitCount| {
            self.descend(|scev| scev.exact(exit.count.max?, Unsigned, header)?.minus(&iteration))
        };
        let facts: Vec<_> = exits.iter().filter_map(bound).collect();
        let added = self.cache.facts.add(facts);
        self.cache.facts.by_loop[of] = Some(added.clone());
        added
    }
}
