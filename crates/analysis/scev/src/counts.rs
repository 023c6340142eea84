//! How often a loop's backedge is taken, from the counts of its exits.

use std::rc::Rc;

use quillon_arith::ApInt;
use quillon_arith::Signedness::Unsigned;
use quillon_ir::{Block, Type};
use quillon_loops::Loop;

use crate::expr::MAX_SIZE;
use crate::{Evolution, Expr, Extremum, Operands};

/// The most exits of one loop that are counted.
const MAX_EXITS: usize = 16;
/// A loop with more than so many loops both inside and around it has no count. Each looks at all its blocks.
const MAX_INNER_LOOPS: u32 = 100;
const MAX_OUTER_LOOPS: u32 = 12;

/// How often the backedge is taken before an exit is, if nothing else ends the loop first.
///
/// The expressions are unsigned integers, and invariant in the loop.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Count {
    /// Just so often.
    pub exact: Option<Expr>,
    /// At most so often.
    pub max: Option<Expr>,
}

/// The count of one exit. That of a later one may be poison if an earlier one is zero.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct ExitCount {
    /// The block in the loop that the exit leaves from.
    pub exiting: Block,
    /// Its count.
    pub count: Count,
}

#[derive(Clone, Default)]
pub(crate) enum Progress {
    #[default]
    Untouched,
    Open,
    Settled(Counts),
}

#[derive(Clone)]
pub(crate) struct Counts {
    exits: Rc<[ExitCount]>,
    whole: Count,
    /// The constant maximum, once it has been asked for.
    constant: Option<Option<ApInt>>,
}

impl Count {
    pub(crate) fn exactly(count: Option<Expr>) -> Self {
        Self { exact: count, max: count }
    }
}

impl Evolution<'_> {
    /// The count of a whole loop. A call that does not return may still end the loop early.
    pub fn backedge_count(&mut self, of: Loop) -> Count {
        self.counts(of).map(|counts| counts.whole).unwrap_or_default()
    }

    /// The count of each exit, in the order that an iteration meets them.
    pub fn exit_counts(&mut self, of: Loop) -> Rc<[ExitCount]> {
        self.settled_exit_counts(of).unwrap_or_default()
    }

    /// A constant that a loop's count does not exceed.
    pub fn max_backedge_count(&mut self, of: Loop) -> Option<ApInt> {
        let counts = self.counts(of)?;
        if let Some(known) = &counts.constant {
            return known.clone();
        }
        counts.constant = Some(None);
        let (exits, max, header) = (counts.exits.clone(), counts.whole.max?, self.loops.header(of));
        let width = self.width(max);
        let bound =
            |max| self.descend(|scev| Some(scev.range_at(max, Unsigned, header).max(Unsigned).zext(width)));
        let least = exits.iter().filter_map(|exit| exit.count.max).filter_map(bound).min_by(ApInt::ucmp);
        let ceiling = self.cache.ceilings[of].filter(|&most| width >= 64 || most >> width == 0);
        let least =
            least.into_iter().chain(ceiling.map(|most| ApInt::from_u64(width, most))).min_by(ApInt::ucmp);
        self.counts(of)?.constant = Some(least.clone());
        least
    }

    /// `None` while they are being worked out.
    pub(crate) fn settled_exit_counts(&mut self, of: Loop) -> Option<Rc<[ExitCount]>> {
        self.counts(of).map(|counts| counts.exits.clone())
    }

    fn counts(&mut self, of: Loop) -> Option<&mut Counts> {
        if matches!(self.cache.counts[of], Progress::Untouched) {
            self.descend(|scev| {
                scev.cache.counts[of] = Progress::Open;
                scev.cache.open_counts += 1;
                scev.cache.counts[of] = Progress::Settled(scev.compute_counts(of));
                scev.cache.open_counts -= 1;
                Some(())
            });
        }
        match &mut self.cache.counts[of] {
            Progress::Settled(counts) => Some(counts),
            _ => None,
        }
    }

    fn compute_counts(&mut self, of: Loop) -> Counts {
        let (loops, dominators) = (self.loops, self.dominators);
        let holds_many = loops.contains_loop(of, Loop::from_u32(of.as_u32() + MAX_INNER_LOOPS));
        if holds_many && loops.depth(of) > MAX_OUTER_LOOPS {
            return Counts { whole: Count::default(), exits: Rc::default(), constant: None };
        }
        let exiting: Vec<_> = loops.exiting_blocks(self.function, of).collect();
        let last = loops.latches(of).iter().copied().reduce(|a, b| dominators.common_dominator(a, b));
        let (mut budget, mut exits) = (MAX_EXITS, Vec::with_capacity(exiting.len()));
        for &block in &exiting {
            let is_counted = budget > 0 && last.is_some_and(|last| dominators.dominates(block, last));
            budget -= usize::from(is_counted);
            let count = is_counted
                .then(|| self.count_exit(of, block, exiting.len() == 1))
                .flatten()
                .unwrap_or_default();
            let [exact, max] =
                [count.exact, count.max].map(|expr| expr.filter(|&expr| self.size(expr) <= MAX_SIZE));
            exits.push(ExitCount { exiting: block, count: Count { exact, max } });
        }
        let all: Vec<_> = exits.iter().map(|exit| exit.count).collect();
        Counts { whole: self.earliest(&all, true), exits: exits.into(), constant: None }
    }

    /// The count when any of several conditions ends a loop. With `is_lazy`, each can hide poison in the next.
    pub(crate) fn earliest(&mut self, counts: &[Count], is_lazy: bool) -> Count {
        let mut least = |counts: Operands| {
            let ty = Type::int(counts.iter().map(|&count| self.width(count)).max()?);
            let counts: Operands = counts.iter().map(|&count| self.resize(count, Unsigned, ty)).collect();
            Some(if is_lazy { self.sequential_min(&counts) } else { self.extremum(Extremum::UMIN, &counts) })
        };
        let exact = counts.iter().map(|count| count.exact).collect::<Option<_>>().and_then(&mut least);
        Count { exact, max: exact.or_else(|| least(counts.iter().filter_map(|count| count.max).collect())) }
    }
}
