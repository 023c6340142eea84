//! How likely each edge of a control-flow graph is, and how often each node runs.
//!
//! [`BranchProbabilities`] come from [`BranchHints`], which [`IrHints`] gives for a function, or straight
//! from weights. [`BlockFrequencies`] follow from them and the loops. Both work on any graph.
//!
//! ```
//! use quillon_cfg::{DominatorTree, ListGraph};
//! use quillon_frequency::{BlockFrequencies, BranchProbabilities};
//! use quillon_ir::Block;
//! use quillon_loops::LoopForest;
//!
//! let [entry, body, exit] = [0, 1, 2].map(Block::from_u32);
//! let graph = ListGraph::new(3, entry, &[(entry, body), (body, body), (body, exit)]);
//! let forest = LoopForest::of(&DominatorTree::of(&graph));
//!
//! let mut probabilities = BranchProbabilities::default();
//! probabilities.compute(&graph, &forest, &());
//! let mut frequencies = BlockFrequencies::default();
//! frequencies.compute(&graph, &forest, &probabilities);
//! assert_eq!((frequencies.get(body), frequencies.get(exit)), (32.0, 1.0));
//! ```

mod frequency;
mod hints;
mod probability;

pub use frequency::*;
pub use hints::*;
pub use probability::*;
use quillon_cfg::{Analyses, Analysis, Changed};
use quillon_ir::{Block, Function, Module};
use quillon_loops::Loops;

/// The branch probabilities of a function.
pub type Probabilities = BranchProbabilities<Block>;
/// The block frequencies of a function.
pub type Frequencies = BlockFrequencies<Block>;

impl Analysis for Probabilities {
    // Swapping a branch's targets changes no edge, but moves its probabilities.
    const INVALIDATED_BY: Changed = Changed::Instructions;

    fn update(&mut self, module: &Module, function: &Function, others: &mut impl Analyses) {
        self.compute(function, &others.get::<Loops>(module, function), &IrHints { module, function });
    }
}

impl Analysis for Frequencies {
    // They are estimates, and an edit within blocks seldom improves them.
    const INVALIDATED_BY: Changed = Changed::Cfg;

    fn update(&mut self, module: &Module, function: &Function, others: &mut impl Analyses) {
        let (forest, probabilities) = (others.get::<Loops>(module, function), others.get(module, function));
        self.compute(function, &forest, &probabilities);
    }
}
