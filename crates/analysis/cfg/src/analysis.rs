//! What an analysis of a function must offer to be cached.

use std::rc::Rc;

use quillon_ir::{Block, Function, Module};

use crate::{DepthFirst, DominanceFrontiers, Dominators, PostDominators};

/// How much of a function an edit changed. Each level includes those before it.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
#[must_use]
pub enum Changed {
    /// Nothing.
    #[default]
    Nothing,
    /// Instructions or their operands, but no block or edge.
    Instructions,
    /// Blocks or edges too.
    Cfg,
}

impl Changed {
    /// This level if `condition` holds, and otherwise [`Changed::Nothing`].
    pub fn when(self, condition: bool) -> Self {
        if condition { self } else { Self::Nothing }
    }
}

impl std::ops::BitOr for Changed {
    type Output = Self;
    fn bitor(self, other: Self) -> Self {
        self.max(other)
    }
}

impl std::ops::BitOrAssign for Changed {
    fn bitor_assign(&mut self, other: Self) {
        *self = *self | other;
    }
}

/// Facts about one function. One value serves many functions in turn, so that its buffers are reused.
pub trait Analysis: Default + 'static {
    /// The least change that makes the facts stale.
    const INVALIDATED_BY: Changed;

    /// Replaces the facts with those of `function`.
    fn update(&mut self, module: &Module, function: &Function, others: &mut impl Analyses);
}

/// Where an analysis gets the others that it builds on.
pub trait Analyses {
    /// An analysis that is true of `function` as it is now.
    fn get<A: Analysis>(&mut self, module: &Module, function: &Function) -> Rc<A>;

    /// The same, only if it is at hand.
    fn cached<A: Analysis>(&self) -> Option<Rc<A>> {
        None
    }
}

/// Computes each analysis afresh, for use without a pass manager.
#[derive(Clone, Copy, Debug)]
pub struct Uncached;

impl Analyses for Uncached {
    fn get<A: Analysis>(&mut self, module: &Module, function: &Function) -> Rc<A> {
        let mut analysis = A::default();
        analysis.update(module, function, self);
        Rc::new(analysis)
    }
}

impl Analysis for DepthFirst<Block> {
    const INVALIDATED_BY: Changed = Changed::Cfg;

    fn update(&mut self, _: &Module, function: &Function, others: &mut impl Analyses) {
        match others.cached::<Dominators>() {
            Some(tree) => self.copy_from(tree.search()),
            None => self.compute(function),
        }
    }
}

impl Analysis for Dominators {
    const INVALIDATED_BY: Changed = Changed::Cfg;

    fn update(&mut self, _: &Module, function: &Function, others: &mut impl Analyses) {
        match others.cached::<DepthFirst<Block>>() {
            Some(search) => self.compute_from(&search),
            None => self.compute(function),
        }
    }
}

impl Analysis for PostDominators {
    const INVALIDATED_BY: Changed = Changed::Cfg;

    fn update(&mut self, _: &Module, function: &Function, _: &mut impl Analyses) {
        self.compute(function);
    }
}

impl Analysis for DominanceFrontiers<Block> {
    const INVALIDATED_BY: Changed = Changed::Cfg;

    fn update(&mut self, module: &Module, function: &Function, others: &mut impl Analyses) {
        self.compute(&others.get::<Dominators>(module, function));
    }
}
