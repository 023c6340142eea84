//! The order of work: one sweep in reverse post-order, and a queue for what changes behind it.
//!
//! - An operand is visited before its user, except in a phi, so rules see canonical operands.
//! - Only an instruction that the sweep has passed is ever queued. A function with nothing to rewrite costs
//!   one visit to each instruction.
//! - What has not changed since the last run, and uses nothing that has, is passed over.
//! - A definition always precedes its uses, other than phis, in the order that the pass started with. So even
//!   when folding a branch leaves a cycle unreachable, no instruction comes to depend on itself.

use quillon_editing::{
    Changed, Dominators, PassContext, is_dead, remove_unreachable_blocks, salvage_records,
};
use quillon_ir::graph::DepthFirst;
use quillon_ir::{Block, Function, Inst, Op, Type};
use quillon_rules::Matcher;
use smallvec::SmallVec;

use crate::code::Code;
use crate::combiner::{Buffers, CONDITION_DEPTH, Combiner, Progress, Rewrite};
use crate::memory::Accessed;
use crate::scopes::UsedScopes;

/// A run may make this many rewrites for each instruction, and for 64 more.
const REWRITES_PER_INSTRUCTION: usize = 32;
/// How many of the last rewrites a cycle is sought in.
const TRACE: usize = 64;
/// How many instructions leave one block. Chains would otherwise be carried along from block to block.
const MAX_SUNK: usize = 16;
/// The most uses of an instruction that is sunk.
const MAX_SUNK_USES: u32 = 4;

/// Rewriting did not settle. The function is correct, but not canonical.
#[derive(Clone, PartialEq, Eq, Debug, thiserror::Error)]
#[error("these rewrites undo each other:\n{}", rewrites.join("\n"))]
pub struct Cycle {
    /// The rules, by file, line and text, and the plain rewrites, by name, that were applied last.
    pub rewrites: Vec<String>,
}

#[derive(Default)]
struct Scratch {
    buffers: Buffers,
    block: Vec<Inst>,
    scopes: UsedScopes,
    search: DepthFirst<Block>,
}

struct Sweep<'a> {
    combiner: Combiner<'a>,
    rewrites: usize,
    by_rules: usize,
    limit: usize,
    trace: Vec<Rewrite>,
}

/// Runs the pass with a given set of rules.
pub fn combine_with(
    rules: &Matcher,
    function: &mut Function,
    cx: &mut PassContext,
) -> Result<Changed, Cycle> {
    let dominators = cx.analysis::<Dominators>(function);
    let (module, prefers_size) = (cx.module, cx.prefers_size(function));
    let removed_blocks = remove_unreachable_blocks(module, function, dominators.search()) > 0;
    cx.with_scratch(|cx, Scratch { buffers, block, scopes, search }| {
        let size = function.inst_capacity();
        buffers.progress.clear();
        buffers.progress.resize(size, Progress::Ahead);
        buffers.queue.clear();
        buffers.is_tested.clear();
        buffers.accessed_at_end.clear();
        buffers.accessed_at_end.resize(function.block_capacity(), Accessed::default());
        buffers.allocations.clear();
        buffers.scope_declarations.clear();
        let current = function.terminator(function.entry());
        let dominators = &dominators;
        let (changed, removed_edges) = (false, false);
        let combiner = Combiner {
            module,
            function,
            dominators,
            rules,
            buffers,
            current,
            is_revisit: false,
            accessed: Accessed::default(),
            prefers_size,
            index_type: Type::int(module.cx.layout.index_bits(0)),
            changed,
            removed_edges,
        };
        let limit = (size + 64) * REWRITES_PER_INSTRUCTION;
        let mut sweep = Sweep { combiner, rewrites: 0, by_rules: 0, limit, trace: Vec::new() };

        let outcome = sweep.run(block);
        let Sweep { mut combiner, rewrites, by_rules, .. } = sweep;
        if combiner.removed_edges {
            search.compute(&*combiner.function);
            cx.count("blocks removed", remove_unreachable_blocks(module, combiner.function, search));
        }
        cx.count("scope declarations removed", combiner.remove_unused_scopes(scopes));
        combiner.function.forget_changes();
        cx.count("rewrites by rules", by_rules);
        cx.count("other rewrites", rewrites - by_rules);
        let instructions = Changed::Instructions.when(combiner.changed || rewrites > 0);
        outcome.map(|()| instructions | Changed::Cfg.when(removed_blocks || combiner.removed_edges))
    })
}

impl Sweep<'_> {
    fn run(&mut self, insts: &mut Vec<Inst>) -> Result<(), Cycle> {
        for &block in self.combiner.dominators.reverse_post_order() {
            if self.combiner.removed_edges && self.combiner.clear_if_dead(block) {
                self.drain()?;
                continue;
            }
            let before = self.combiner.function.single_predecessor(block);
            self.combiner.accessed = before.map_or(Accessed::default(), |from| {
                self.combiner.buffers.accessed_at_end[from.as_u32() as usize]
            });
            insts.clear();
            insts.extend(self.combiner.function.insts(block));
            for &inst in insts.iter() {
                if *self.combiner.progress(inst) == Progress::Ahead {
                    self.visit(inst)?;
                    self.drain()?;
                }
            }
            self.combiner.buffers.accessed_at_end[block.as_u32() as usize] = self.combiner.accessed;
            let terminator = self.combiner.function.terminator(block);
            if matches!(self.combiner.op(terminator), Op::Branch | Op::Switch) {
                self.combiner.mark_tested(self.combiner.function.operand(terminator, 0), CONDITION_DEPTH);
                self.combiner.sink_from(block);
            }
        }
        // A copy out of an allocation keeps it alive, so removing one can free an earlier or a later one.
        for _ in 0..2 {
            let before = self.rewrites;
            for index in (0..self.combiner.buffers.allocations.len()).rev() {
                self.rewrites +=
                    usize::from(self.combiner.remove_allocation(self.combiner.buffers.allocations[index]));
                self.drain()?;
            }
            if self.rewrites == before {
                break;
            }
        }
        Ok(())
    }

    #[inline]
    fn drain(&mut self) -> Result<(), Cycle> {
        while let Some(inst) = self.combiner.buffers.queue.pop_front() {
            self.visit(inst)?;
        }
        Ok(())
    }

    #[inline]
    fn visit(&mut self, inst: Inst) -> Result<(), Cycle> {
        let combiner = &mut self.combiner;
        combiner.is_revisit =
            std::mem::replace(combiner.progress(inst), Progress::Visited) != Progress::Ahead;
        match combiner.function.op(inst) {
            Op::Vacant | Op::Jump | Op::Ret => return Ok(()),
            Op::Store(_) | Op::Branch => {}
            _ if combiner.function.use_count(inst) == 0
                && is_dead(combiner.module, combiner.function, inst) =>
            {
                combiner.erase(inst);
                return Ok(());
            }
            _ => {}
        }
        if !combiner.is_revisit && !combiner.deserves_visit(inst) {
            return Ok(());
        }
        combiner.current = inst;
        let Some((rewrite, value)) = combiner.visit(inst) else {
            // Patterns look through casts, so the news of a cast's operand is news to its users.
            if combiner.is_revisit && matches!(combiner.function.op(inst), Op::Cast(_)) {
                combiner.queue_users(inst);
            }
            return Ok(());
        };
        self.follow_up(inst, rewrite, value)
    }

    #[inline(never)]
    fn follow_up(&mut self, inst: Inst, rewrite: Rewrite, value: quillon_ir::Value) -> Result<(), Cycle> {
        let combiner = &mut self.combiner;
        if value != inst.into() {
            combiner.pass_name(inst, value);
            combiner.replace(inst, value);
        } else if !combiner.function.is_erased(inst) {
            combiner.queue(inst);
            combiner.queue_users(inst);
        }
        self.record(rewrite)
    }

    #[inline]
    fn record(&mut self, rewrite: Rewrite) -> Result<(), Cycle> {
        self.rewrites += 1;
        self.by_rules += usize::from(matches!(rewrite, Rewrite::Rule(_)));
        if self.rewrites + TRACE >= self.limit && !self.trace.contains(&rewrite) {
            self.trace.push(rewrite);
        }
        if self.rewrites < self.limit {
            return Ok(());
        }
        let name = |rewrite: &Rewrite| match *rewrite {
            Rewrite::Rule(id) => {
                self.combiner.rules.rule_names().nth(id.0.into()).unwrap_or_default().to_owned()
            }
            Rewrite::Named(name) => name.to_owned(),
        };
        let mut rewrites: Vec<_> = self.trace.iter().map(name).collect();
        rewrites.sort();
        Err(Cycle { rewrites })
    }
}

impl Combiner<'_> {
    /// Whether an instruction may have something new, or the sweep must take note of it.
    #[inline]
    fn deserves_visit(&self, inst: Inst) -> bool {
        self.function.is_affected_by_changes(inst)
            || match self.function.op(inst) {
                Op::Call(_) | Op::Invoke(_) | Op::Intrinsic(..) | Op::Alloca { .. } | Op::Unreachable => true,
                Op::ICmp(_) | Op::Select => self.is_tested(self.function.operand(inst, 0)),
                _ => false,
            }
    }

    /// Gives a nameless replacement the name of what it replaces.
    #[inline]
    fn pass_name(&mut self, old: Inst, new: quillon_ir::Value) {
        if new.as_inst().is_some_and(|new| new > old && self.function.use_count(new) == 0)
            && let name @ [_, ..] = self.function.name(old.into())
            && self.function.name(new).is_empty()
        {
            let name = SmallVec::<[u8; 32]>::from_slice(name);
            self.function.set_name(new, &name);
        }
    }

    /// Moves instructions that are needed only beyond one successor into it, if nothing else leads there.
    fn sink_from(&mut self, block: Block) {
        let terminator = self.function.terminator(block);

        let (mut earlier, mut sunk, mut memory_changes) = (self.function.prev_inst(terminator), 0, false);
        while let Some(inst) = earlier.filter(|_| sunk < MAX_SUNK) {
            earlier = self.function.prev_inst(inst);
            let is_movable = match self.function.op(inst) {
                Op::Binary(_)
                | Op::Cast(_)
                | Op::ICmp(_)
                | Op::FCmp(_)
                | Op::Select
                | Op::Gep(_)
                | Op::FNeg => true,
                Op::ExtractValue
                | Op::InsertValue
                | Op::ExtractElement
                | Op::InsertElement
                | Op::ShuffleVector => true,
                Op::Load(access) if access.is_plain() => !memory_changes,
                Op::Phi => return,
                _ => {
                    memory_changes = true;
                    false
                }
            };
            if is_movable
                && (sunk > 0 || self.function.is_affected_by_changes(inst))
                && let Some(target) = self.only_using_successor(inst, block)
            {
                if self.function.has_records() {
                    salvage_records(self.module, self.function, inst);
                }
                self.function.place(inst, self.function.start_of(target));
                quillon_editing::drop_line(self.function, inst);
                (sunk, self.changed) = (sunk + 1, true);
            }
        }
    }

    #[inline]
    fn only_using_successor(&self, inst: Inst, block: Block) -> Option<Block> {
        (self.function.use_count(inst) <= MAX_SUNK_USES).then_some(())?;
        let home = |user: Inst| {
            self.function.block_of(user).filter(|&home| home != block && self.op(user) != Op::Phi)
        };
        let mut users = self.function.users(inst);
        let first = home(users.next()?)?;
        let is_successor = |&target: &Block| self.function.single_predecessor(target) == Some(block);
        let leads_there = |target: &Block| is_successor(target) && self.dominators.dominates(*target, first);
        let target = Some(first)
            .filter(is_successor)
            .or_else(|| self.function.successors(block).take(2).find(leads_there))?;
        users
            .all(|user| home(user).is_some_and(|home| self.dominators.dominates(target, home)))
            .then_some(target)
    }
}
