//! Forward data flow over sets of facts that must hold on every path.
//!
//! A set is a sorted list. Blocks are numbered in reverse post-order, and one that was not reached yet
//! constrains nothing. Any fixed point is sound; sets may grow in the first rounds, and then only shrink.

/// Sets larger than this lose the facts that no later block cares about...
const CROWDED: usize = 48;
/// ...and never hold more than this, which keeps time and memory linear.
const MAX_FACTS: usize = 512;
const GROWING_ROUNDS: usize = 4;
/// Without a fixed point by then, nothing is known.
const MAX_ROUNDS: usize = 48;

pub(crate) trait Problem {
    type Fact: Copy + Ord;

    fn successors(&self, block: usize) -> impl Iterator<Item = usize>;

    /// What holds on entering a block, given what holds at the ends of the blocks reached so far.
    fn join(&mut self, block: usize, exits: &[Option<Vec<Self::Fact>>]) -> Vec<Self::Fact>;

    /// Takes facts from the start of a block to its end.
    fn transfer(&mut self, block: usize, facts: &mut Vec<Self::Fact>);

    /// The last block in which a fact is of use.
    fn last_use(&self, fact: Self::Fact) -> u32;
}

/// What holds at the start and at the end of each block.
pub(crate) struct Solution<F> {
    entries: Vec<Vec<F>>,
    exits: Vec<Option<Vec<F>>>,
}

impl<F> Solution<F> {
    pub(crate) fn entry(&self, block: usize) -> &[F] {
        &self.entries[block]
    }

    pub(crate) fn exit(&self, block: usize) -> &[F] {
        self.exits[block].as_deref().unwrap_or_default()
    }
}

/// Keeps the facts that `other` has too.
pub(crate) fn intersect<F: Ord>(facts: &mut Vec<F>, mut other: &[F]) {
    facts.retain(|fact| {
        other = &other[other.iter().take_while(|&other| other < fact).count()..];
        other.first() == Some(fact)
    });
}

/// Calls `visit` with each fact that only one of two sets has.
pub(crate) fn for_each_difference<F: Copy + Ord>(mut a: &[F], mut b: &[F], mut visit: impl FnMut(F)) {
    while let ([first_a, rest_a @ ..], [first_b, rest_b @ ..]) = (a, b) {
        if first_a != first_b {
            visit(*first_a.min(first_b));
        }
        (a, b) = (if first_a <= first_b { rest_a } else { a }, if first_b <= first_a { rest_b } else { b });
    }
    a.iter().chain(b).copied().for_each(visit);
}

/// Bounds a set that grows within a block.
pub(crate) fn make_room<F>(facts: &mut Vec<F>) {
    if facts.len() >= MAX_FACTS {
        // The first facts are about the outermost variables, and the last about the newest.
        facts.drain(MAX_FACTS / 4..MAX_FACTS / 2);
    }
}

pub(crate) fn solve<P: Problem>(problem: &mut P, blocks: usize) -> Solution<P::Fact> {
    let nothing = || Solution { entries: vec![Vec::new(); blocks], exits: vec![None; blocks] };
    let (mut solution, mut is_stale) = (nothing(), vec![true; blocks]);
    for round in 0..MAX_ROUNDS {
        for block in 0..blocks {
            if !std::mem::take(&mut is_stale[block]) {
                continue;
            }
            let mut facts = problem.join(block, &solution.exits);
            if facts.len() > CROWDED {
                facts.retain(|&fact| problem.last_use(fact) as usize >= block);
            }
            if round >= GROWING_ROUNDS {
                intersect(&mut facts, &solution.entries[block]);
            }
            if solution.exits[block].is_some() && facts == solution.entries[block] {
                continue;
            }
            solution.entries[block].clone_from(&facts);
            problem.transfer(block, &mut facts);
            if solution.exits[block].as_ref() != Some(&facts) {
                solution.exits[block] = Some(facts);
                problem.successors(block).for_each(|next| is_stale[next] = true);
            }
        }
        if !is_stale.contains(&true) {
            return solution;
        }
    }
    nothing()
}
