//! The straight-line vectoriser. It starts from stores to neighbouring addresses and from long reductions, and
//! follows their operands for as long as all the lanes do the same.

mod bundles;
mod seeds;
mod tree;

use quillon_alias::{AliasCache, Aliases};
use quillon_editing::{Changed, Dominators, PassContext};
use quillon_ir::{Function, Inst};
use quillon_loops::Loops;

use self::seeds::Reduction;
use self::tree::{Root, Tree};
use crate::remarks::remark;

/// The most lanes of a vector.
const MAX_LANES: usize = 32;
/// A run of stores is given up once so many in a row have started no vector.
const MAX_FAILURES: u32 = 4;
/// How many bundles may be looked at in one function: this many, and one for each instruction.
const BASE_BUDGET: usize = 2000;

struct Vectoriser<'a, 'm> {
    function: &'a mut Function,
    cx: &'a mut PassContext<'m>,
    dominators: &'a Dominators,
    loops: &'a Loops,
    aliases: &'a mut AliasCache,
    register_bits: u32,
    budget: usize,
    changed: Changed,
}

/// The pass `slp-vectorizer`.
pub fn slp_vectorize(function: &mut Function, cx: &mut PassContext) -> Changed {
    let seeds = seeds::find(&cx.module.cx, function);
    if seeds.stores.is_empty() && seeds.reductions.is_empty() {
        return Changed::Nothing;
    }
    let register_bits = cx.vector_bits(function);
    if register_bits == 0 {
        return Changed::Nothing;
    }
    let (dominators, loops) = (cx.analysis::<Dominators>(function), cx.analysis::<Loops>(function));
    cx.with_scratch(|cx, aliases: &mut AliasCache| {
        aliases.clear();
        let budget = BASE_BUDGET + seeds.instructions;
        let (dominators, loops, changed) = (&*dominators, &*loops, Changed::Nothing);
        let mut this =
            Vectoriser { function, cx, dominators, loops, aliases, register_bits, budget, changed };
        for stores in seeds.stores.chunk_by(|a, b| a.0 == b.0) {
            let mut aliases = Aliases::new(this.cx.module, this.function, dominators, this.aliases);
            seeds::runs(&mut aliases, stores.iter().map(|store| store.1))
                .iter()
                .for_each(|run| this.stores(run));
        }
        seeds.reductions.iter().for_each(|&root| this.reduction(root));
        this.changed
    })
}

impl<'m> Vectoriser<'_, 'm> {
    fn tree(&mut self, root: Root) -> Option<Tree<'m>> {
        let aliases = Aliases::new(self.cx.module, self.function, self.dominators, self.aliases);
        Tree::grow(self.cx, aliases, self.loops, root, &mut self.budget)
    }

    fn commit(&mut self, tree: Tree<'m>, event: &'static str) {
        if self.cx.remarks {
            let location = self.function.location(self.function.loc(tree.place())).copied();
            remark(self.cx, self.function, location, format_args!("{event}: {} lanes", tree.lanes()));
        }
        self.cx.count(event, 1);
        tree.write(self.function, self.cx);
        self.changed = Changed::Instructions;
    }

    /// Covers stores to consecutive addresses with the vectors that gain most for each lane.
    fn stores(&mut self, mut run: &[Inst]) {
        let bits = self
            .cx
            .module
            .cx
            .bits_of(self.function.type_of(&self.cx.module.cx, self.function.operand(run[0], 0)));
        let most = ((self.register_bits / bits) as usize).min(MAX_LANES);
        let mut failures = 0;
        while run.len() > 1 && self.budget > 0 && failures < MAX_FAILURES {
            let mut best: Option<Tree> = None;
            for lanes in (1..=run.len().min(most).ilog2()).rev().map(|log| 1 << log) {
                // Half a register can beat a whole one only by avoiding shuffles between the halves.
                if best.is_some() && lanes as u32 * bits < 128 {
                    break;
                }
                let rate = |tree: &Tree| tree.gain * (MAX_LANES / tree.lanes()) as i64;
                let tree = self.tree(Root::Stores(run[..lanes].into()));
                best = tree.into_iter().chain(best).max_by_key(rate);
            }
            failures = if best.is_some() { 0 } else { failures + 1 };
            run = &run[best.as_ref().map_or(1, Tree::lanes)..];
            best.into_iter().for_each(|tree| self.commit(tree, "stores vectorised"));
        }
    }

    fn reduction(&mut self, root: Inst) {
        let mut aliases = Aliases::new(self.cx.module, self.function, self.dominators, self.aliases);
        let mut pending = Reduction::of(&mut aliases, root);
        while let Some(reduction) = pending.take() {
            let Some(tree) =
                reduction.choices().find_map(|lanes| self.tree(Root::Reduction(reduction.clone(), lanes)))
            else {
                return;
            };
            self.commit(tree, "reduction vectorised");
            // The root stays, and combines the new value with what was left over.
            pending = Reduction::of(
                &mut Aliases::new(self.cx.module, self.function, self.dominators, self.aliases),
                root,
            );
        }
    }
}
