//! Proofs of linear inequalities.
//!
//! A goal holds if the ranges of its atoms keep it from being negative. Otherwise its latest atom is
//! eliminated, with each bound on that atom in turn: from a branch, from a trip count, from the atom's own
//! structure, or from its range. All the steps of one question draw on one small budget.

use quillon_arith::Signedness::{self, Signed, Unsigned};
use quillon_arith::{ApInt, IntRange};
use quillon_ir::{Block, IntPredicate, Value};

use crate::facts::{limits, margin};
use crate::linear::{Atom, Linear, Quantity};
use crate::range::Bounds;
use crate::{Evolution, Expr, Extremum, Kind, Operands};

/// The steps of one proof, and how many may follow each other.
const FUEL: u32 = 80;
const MAX_STEPS_DEEP: u32 = 7;
/// The steps of all the proofs about a function: for each instruction, and on top of that.
const FUEL_PER_INST: usize = 8;
const SPARE_FUEL: usize = 4000;
/// No run has this many iterations.
const ENDLESS: i128 = 1 << 80;

/// Where a search stands.
#[derive(Clone, Copy)]
struct Search<'a> {
    at: Block,
    facts: &'a [u32],
    /// A bit for each fact that this line of reasoning has used.
    used: u64,
    depth: u32,
}

impl Evolution<'_> {
    /// The truth that `icmp predicate a, b` has whenever it runs in a block and is not poison.
    pub fn compare_values(&mut self, predicate: IntPredicate, a: Value, b: Value, at: Block) -> Option<bool> {
        let signedness = predicate.signedness();
        let (a, b) = (self.exact_value(a, signedness, at)?, self.exact_value(b, signedness, at)?);
        self.decide(predicate, &a, &b, at)
    }

    /// The truth of `a predicate b` at a block, from the branches that lead there and from trip counts.
    pub fn compare(&mut self, predicate: IntPredicate, a: Expr, b: Expr, at: Block) -> Option<bool> {
        let signedness = predicate.signedness();
        let (a, b) = (self.exact(a, signedness, at)?, self.exact(b, signedness, at)?);
        self.decide(predicate, &a, &b, at)
    }

    /// Whether the sign bit of a value is clear at a block, unless it is poison.
    pub fn is_non_negative_at(&mut self, value: Value, at: Block) -> bool {
        self.exact_value(value, Signed, at).is_some_and(|form| self.prove(&form, at))
    }

    /// Like [`Evolution::range`], narrowed by the branches that lead to a block.
    pub fn range_at(&mut self, expr: Expr, signedness: Signedness, at: Block) -> IntRange {
        let range = self.range(expr, signedness);
        let guarded = |scev: &mut Self| {
            let (form, facts) = (scev.exact(expr, signedness, at)?, scev.facts_at(at));
            let ((low, high), (least, greatest)) =
                (scev.span(&form, &facts)?, limits(range.width(), signedness));
            let (low, high) = (low.max(least), high.min(greatest));
            let [first, last] = [low, high].map(|bound| ApInt::from_i128(range.width(), bound));
            (low <= high)
                .then(|| range.intersect_preferring(&IntRange::inclusive(first, last), Some(signedness)))
        };
        let narrowed = if range.as_constant().is_some() { None } else { guarded(self) };
        narrowed.filter(|narrowed| !narrowed.is_empty()).unwrap_or(range)
    }

    fn decide(&mut self, predicate: IntPredicate, a: &Linear, b: &Linear, at: Block) -> Option<bool> {
        let mut holds = |predicate| margin(predicate, a, b).is_some_and(|goal| self.prove(&goal, at));
        if !predicate.is_equality() {
            return if holds(predicate) { Some(true) } else { holds(predicate.inverse()).then_some(false) };
        }
        let is_unequal = a != b && (holds(IntPredicate::Ult) || holds(IntPredicate::Ugt));
        (a == b || is_unequal).then_some(is_unequal == (predicate == IntPredicate::Ne))
    }

    /// Does work within the budget of the proof at hand, or of a new one.
    pub(crate) fn with_fuel<T>(&mut self, work: impl FnOnce(&mut Self) -> T) -> T {
        if self.cache.fuel.is_some() {
            return work(self);
        }
        self.cache.fuel = Some(FUEL);
        let result = work(self);
        self.cache.fuel = None;
        result
    }

    pub(crate) fn spend(&mut self) -> Option<()> {
        self.cache.fuel = Some(self.cache.fuel?.checked_sub(1)?);
        self.cache.spent += 1;
        (self.cache.spent <= SPARE_FUEL + FUEL_PER_INST * self.function.inst_capacity()).then_some(())
    }

    pub(crate) fn is_within(&mut self, form: &Linear, (least, greatest): Bounds, at: Block) -> bool {
        let goals = [Linear::from(greatest).minus(form), form.clone().plus(-least)];
        goals.into_iter().all(|goal| goal.is_some_and(|goal| self.prove(&goal, at)))
    }

    /// Whether a form is not negative at a block.
    pub(crate) fn prove(&mut self, goal: &Linear, at: Block) -> bool {
        self.by_ranges(goal).unwrap_or_else(|| {
            let facts = self.facts_at(at);
            let search = Search { at, facts: &facts, used: 0, depth: MAX_STEPS_DEEP };
            self.with_fuel(|scev| scev.eliminate(goal, search) == Some(true))
        })
    }

    fn by_ranges(&mut self, goal: &Linear) -> Option<bool> {
        let Some((low, high)) = self.span(goal, &[]) else { return Some(false) };
        (low >= 0 || high < 0).then_some(low >= 0)
    }

    fn atom_bounds(&mut self, atom: Atom) -> Option<Bounds> {
        match atom.quantity {
            Quantity::Iteration(_) => Some((0, ENDLESS)),
            Quantity::Unsigned(expr) => self.bounds(expr, Unsigned),
            Quantity::Signed(expr) => self.bounds(expr, Signed),
        }
    }

    /// Bounds on a form, from the ranges of its atoms and those of `facts` that are about one atom.
    pub(crate) fn span(&mut self, form: &Linear, facts: &[u32]) -> Option<Bounds> {
        form.terms.iter().try_fold((form.constant, form.constant), |sum, &(atom, factor)| {
            let (mut low, mut high) = self.atom_bounds(atom)?;
            for fact in facts.iter().map(|&index| &self.cache.facts.list[index as usize]) {
                match fact.terms[..] {
                    [(only, 1)] if only == atom => low = low.max(-fact.constant),
                    [(only, -1)] if only == atom => high = high.min(fact.constant),
                    _ => {}
                }
            }
            let (low, high) = if factor > 0 { (low, high) } else { (high, low) };
            let add = |sum: i128, bound: i128| sum.checked_add(bound.checked_mul(factor.into())?);
            Some((add(sum.0, low)?, add(sum.1, high)?))
        })
    }

    fn follows(&mut self, goal: Option<Linear>, search: Search) -> bool {
        let Some(goal) = goal else { return false };
        self.by_ranges(&goal).or_else(|| self.eliminate(&goal, search)) == Some(true)
    }

    fn eliminate(&mut self, goal: &Linear, search: Search) -> Option<bool> {
        self.spend()?;
        let search = Search { depth: search.depth.checked_sub(1)?, ..search };
        let &(atom, factor) = goal.terms.last()?;
        for (position, &index) in
            search.facts.iter().enumerate().filter(|fact| search.used >> fact.0 & 1 == 0)
        {
            let fact = &self.cache.facts.list[index as usize];
            if fact.factor(atom).signum() != factor.signum() {
                continue;
            }
            let rest = goal.eliminate(atom, fact);
            if self.follows(rest, Search { used: search.used | 1 << position, ..search }) {
                return Some(true);
            }
        }
        let by_structure = match atom.quantity {
            Quantity::Iteration(_) if factor > 0 => false,
            Quantity::Iteration(of) => self.iteration_facts(of).any(|index| {
                let rest = goal.eliminate(atom, &self.cache.facts.list[index]);
                self.follows(rest, search)
            }),
            Quantity::Unsigned(expr) => self.by_structure(goal, atom, expr, Unsigned, search) == Some(true),
            Quantity::Signed(expr) => self.by_structure(goal, atom, expr, Signed, search) == Some(true),
        };
        let (low, high) = self.atom_bounds(atom)?;
        let bound = Linear::from(if factor > 0 { low } else { high });
        Some(
            by_structure
                || goal.terms.len() > 1 && self.follows(substitute(goal, atom, &bound), search)
                || self.by_other_reading(goal, atom, search),
        )
    }

    /// The signed reading is never above the unsigned one, and they are equal when the sign bit is clear.
    fn by_other_reading(&mut self, goal: &Linear, atom: Atom, search: Search) -> bool {
        let (expr, quantity) = match atom.quantity {
            Quantity::Unsigned(expr) => (expr, Quantity::Signed(expr)),
            Quantity::Signed(expr) => (expr, Quantity::Unsigned(expr)),
            Quantity::Iteration(_) => return false,
        };
        let (other, is_signed) = (Atom { quantity, ..atom }, atom.quantity == Quantity::Signed(expr));
        let mentions = |&index: &u32| self.cache.facts.list[index as usize].factor(other) != 0;
        let is_known = search.facts.iter().any(mentions);
        // The flag keeps the search from turning back.
        const TURNED: u64 = 1 << 63;
        if search.used & TURNED != 0 || !is_known && goal.factor(other) == 0 && self.operands(expr).is_empty()
        {
            return false;
        }
        let search = Search { used: search.used | TURNED, ..search };
        let [unsigned, signed] = (if is_signed { [other, atom] } else { [atom, other] }).map(Linear::from);
        let room = Linear::from(limits(self.width(expr), Signed).1).minus(&unsigned);
        let is_sound = (goal.factor(atom) > 0) != is_signed
            || self.follows(Some(signed), search)
            || self.follows(room, search);
        is_sound && self.follows(substitute(goal, atom, &other.into()), search)
    }

    fn by_structure(
        &mut self,
        goal: &Linear,
        atom: Atom,
        expr: Expr,
        signedness: Signedness,
        search: Search,
    ) -> Option<bool> {
        let (wants_lower, operands) = (goal.factor(atom) > 0, Operands::from_slice(self.operands(expr)));
        let which = match self.kind(expr) {
            Kind::Extremum(which) => which,
            Kind::SequentialMin => Extremum::UMIN,
            Kind::UDiv if signedness == Unsigned => {
                let divisor = self.as_i64(operands[1]).filter(|&divisor| divisor > 0)?;
                let remainder =
                    self.exact(operands[0], Unsigned, search.at)?.plus_multiple(-divisor, &atom.into())?;
                let fact = if wants_lower {
                    Linear::from(i128::from(divisor - 1)).minus(&remainder)?
                } else {
                    remainder
                };
                return Some(self.follows(goal.eliminate(atom, &fact), search));
            }
            // Dropping high bits makes nothing greater.
            Kind::Truncate if signedness == Unsigned && !wants_lower => {
                let whole = self.exact(operands[0], Unsigned, search.at)?;
                return Some(self.follows(substitute(goal, atom, &whole), search));
            }
            _ => return None,
        };
        (which.signedness == signedness || self.range(expr, Signed).is_non_negative()).then_some(())?;
        let holds_for = |&operand: &Expr| {
            let form = self.exact(operand, which.signedness, search.at);
            self.follows(form.and_then(|form| substitute(goal, atom, &form)), search)
        };
        Some(if which.is_max == wants_lower {
            operands.iter().any(holds_for)
        } else {
            operands.iter().all(holds_for)
        })
    }
}

fn substitute(goal: &Linear, atom: Atom, replacement: &Linear) -> Option<Linear> {
    let factor = goal.factor(atom);
    goal.clone().plus_multiple(factor.checked_neg()?, &atom.into())?.plus_multiple(factor, replacement)
}
