//! Simplification of control flow.
//!
//! Blocks are visited in reverse post-order, and again when a neighbour changes. Every rule looks only at
//! a block and those next to it, and needs no dominators. A cycle that loses its last entry stays until the
//! worklist is empty, so rules must not rely on a block being reachable.

mod blocks;
mod branches;
mod chains;
mod common;
mod exceptions;
mod switches;
mod tables;
mod undefined;

use cranelift_entity::EntitySet;
use quillon_cfg::DepthFirst;
use quillon_editing::{Changed, PassContext, remove_unreachable_blocks};
use quillon_ir::{Block, Function, Module, Op};

use crate::shapes::{Blocks, find_loop_headers, unique_predecessor};
use crate::threading::Threader;
use crate::worklist::Worklist;

/// How many rules may fire, on average, for each block.
const MAX_STEPS: usize = 32;
/// How many times the cycles that became unreachable are removed and their neighbours visited again.
const MAX_ROUNDS: usize = 3;

/// `simplifycfg`, with LLVM's options `hoist-common-insts`, `sink-common-insts`, `switch-to-lookup`
/// and `no-keep-loops`.
pub fn simplifycfg(function: &mut Function, cx: &mut PassContext) -> Changed {
    let module = cx.module;
    let has_cut = undefined::cut_dead_ends(module, function);
    if function.next_block(function.entry()).is_none() {
        return Changed::Cfg.when(has_cut);
    }
    cx.invalidate(Changed::Cfg.when(has_cut));
    let options = Options {
        hoists: cx.has_option("hoist-common-insts"),
        sinks: cx.has_option("sink-common-insts"),
        makes_tables: cx.has_option("switch-to-lookup"),
        keeps_loops: !cx.has_option("no-keep-loops"),
    };
    let has_changed = cx.with_scratch(|cx, buffers| {
        Simplifier { module, function, cx, options, buffers, has_cut_edges: false }.run()
    });
    Changed::Cfg.when(has_cut || has_changed)
}

#[derive(Clone, Copy)]
struct Options {
    hoists: bool,
    sinks: bool,
    makes_tables: bool,
    /// Whether empty loop headers, preheaders and latches stay where several edges meet in them.
    keeps_loops: bool,
}

#[derive(Default)]
struct Buffers {
    worklist: Worklist<Block>,
    headers: EntitySet<Block>,
    threader: Threader,
}

struct Simplifier<'a, 'm> {
    module: &'m Module,
    function: &'a mut Function,
    cx: &'a mut PassContext<'m>,
    options: Options,
    buffers: &'a mut Buffers,
    /// Whether a cycle may have become unreachable.
    has_cut_edges: bool,
}

/// What a rule gives: `Some` if it fired, and `None`, with nothing changed, if it does not apply.
type Fired = Option<()>;

impl Simplifier<'_, '_> {
    fn run(&mut self) -> bool {
        let mut has_changed = false;
        for round in 0..=MAX_ROUNDS {
            let search = self.cx.analysis::<DepthFirst<Block>>(self.function);
            let has_removed = remove_unreachable_blocks(self.module, self.function, &search) > 0;
            has_changed |= has_removed;
            if round == MAX_ROUNDS || round > 0 && !has_removed {
                break;
            }
            find_loop_headers(&search, &mut self.buffers.headers);
            self.buffers.worklist.extend(search.reverse_post_order().iter().copied());
            let mut steps = MAX_STEPS * search.reverse_post_order().len();
            drop(search);
            self.has_cut_edges = false;
            has_changed |= self.merge_exits();
            while let Some(block) = self.buffers.worklist.pop() {
                has_changed |= self.visit(block, &mut steps);
            }
            // Without loops, a block that cannot be reached runs out of predecessors.
            if !self.has_cut_edges || self.buffers.headers.is_empty() && steps > 0 {
                break;
            }
            self.cx.invalidate(Changed::Cfg);
        }
        has_changed
    }

    /// Applies rules to a block until none fits, and then has its neighbours looked at again.
    fn visit(&mut self, block: Block, steps: &mut usize) -> bool {
        let before = *steps;
        while *steps > 0 && self.function.is_placed(block) && self.step(block).is_some() {
            *steps -= 1;
        }
        if *steps != before && self.function.is_placed(block) {
            self.revisit_neighbours(block);
        }
        *steps != before
    }

    fn revisit_neighbours(&mut self, block: Block) {
        self.buffers.worklist.extend(unique_predecessor(self.function, block));
        self.buffers.worklist.extend(self.function.successors(block));
    }

    /// Has a block, which another's rule changed, and its neighbours looked at again.
    fn revisit(&mut self, block: Block) {
        self.buffers.worklist.push(block);
        self.revisit_neighbours(block);
    }

    /// Call this before removing edges out of a block.
    fn before_cutting(&mut self, block: Block) {
        self.has_cut_edges = true;
        self.buffers.worklist.extend(self.function.successors(block));
    }

    fn predecessors(&self, block: Block) -> Blocks {
        crate::shapes::distinct_predecessors(self.function, block)
    }

    fn step(&mut self, block: Block) -> Fired {
        self.tidy_entry(block).or_else(|| self.simplify_pad(block)).or_else(|| {
            match self.function.op(self.function.terminator(block)) {
                Op::Jump => self.absorb_successor(block).or_else(|| self.bypass_empty(block)),
                Op::Branch => self
                    .decide(block)
                    .or_else(|| self.strip_negation(block))
                    .or_else(|| self.join_dispatch(block))
                    .or_else(|| self.comparisons_to_switch(block))
                    .or_else(|| self.hoist_common(block))
                    .or_else(|| self.fold_into_predecessor(block))
                    .or_else(|| self.speculate(block)),
                Op::Switch => self
                    .decide(block)
                    .or_else(|| self.join_dispatch(block))
                    .or_else(|| self.simplify_switch(block)),
                Op::IndirectBr => self.decide(block),
                Op::Unreachable => self.spread_unreachable(block),
                _ => None,
            }
        })
    }
}
