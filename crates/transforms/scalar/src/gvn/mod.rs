//! Value numbering: `gvn`, and `early-cse`, which is the same sweep with small budgets.
//!
//! One sweep visits the blocks in the dominator tree's pre-order. Each redundant instruction is replaced at
//! once, so a value's number is the value itself. In that order, a table entry that does not dominate the
//! current block will never dominate one again: tables need no scopes, only that test.

mod accesses;
mod equalities;
mod expressions;
mod joins;
mod loads;

use quillon_alias::Walk;
use quillon_editing::{Changed, PassContext, Survivor, combine_into, is_dead};
use quillon_ir::{Block, Function, Inst, ModRef, Op, Value};

use crate::memory::{MemoryEditor, edit_memory};

/// In a larger function each step of a search misses the processor's caches, so `gvn` takes as few as `early-cse`.
const MAX_SEARCHED_INSTS: usize = 150_000;

/// How far the search for the value of a load goes.
#[derive(Clone, Copy)]
struct Effort {
    /// The writes that may be passed if an earlier access has the same address.
    steps: u32,
    /// The same otherwise, in the hope of a wider write.
    blind_steps: u32,
    /// Whether values may come by several paths, and loads be moved to the path that has none.
    joins_paths: bool,
}

/// Removes instructions that repeat a dominating one or simplify, and loads of what was just accessed.
/// With the option `memssa` it looks past more writes.
pub fn early_cse(function: &mut Function, cx: &mut PassContext) -> Changed {
    let (steps, blind_steps) = if cx.has_option("memssa") { (48, 8) } else { (8, 2) };
    number_values(function, cx, Effort { steps, blind_steps, joins_paths: false })
}

/// Like [`early_cse`], but searches further, and also replaces loads with phis. The option `no-load-pre`
/// turns the phis off.
pub fn gvn(function: &mut Function, cx: &mut PassContext) -> Changed {
    if function.inst_count() > MAX_SEARCHED_INSTS {
        return early_cse(function, cx);
    }
    number_values(
        function,
        cx,
        Effort { steps: 150, blind_steps: 32, joins_paths: !cx.has_option("no-load-pre") },
    )
}

#[derive(Default)]
struct Tables {
    expressions: expressions::Expressions,
    equalities: equalities::Equalities,
    accesses: accesses::Accesses,
    joins: joins::Joins,
}

#[derive(Default)]
struct Counts {
    erased: usize,
    simplified: usize,
    repeated: usize,
    substituted: usize,
    loads: usize,
    joined: usize,
    moved: usize,
}

struct Numbering<'a, 't> {
    editor: MemoryEditor<'a>,
    tables: &'t mut Tables,
    effort: Effort,
    counts: Counts,
    /// Instructions from this index on were made by the pass.
    first_new: usize,
}

fn number_values(function: &mut Function, cx: &mut PassContext, effort: Effort) -> Changed {
    let (counts, split_edges) = edit_memory(function, cx, |editor, tables: &mut Tables| {
        let (dominators, first_new) = (editor.dominators, editor.function.inst_capacity());
        tables.expressions.clear();
        tables.equalities.clear();
        tables.accesses.clear();
        if effort.joins_paths {
            tables.accesses.preview_loops(&editor);
        }
        let mut numbering = Numbering { editor, tables, effort, counts: Counts::default(), first_new };
        dominators.pre_order().iter().for_each(|&block| numbering.visit_block(block));
        let split_edges = numbering.move_loads_to_edges();
        (numbering.counts, split_edges)
    });
    let events = [
        ("dead instructions erased", counts.erased),
        ("instructions simplified", counts.simplified),
        ("repeated instructions removed", counts.repeated),
        ("operands replaced with equals", counts.substituted),
        ("loads removed", counts.loads),
        ("loads replaced with phis", counts.joined),
        ("loads moved to a predecessor", counts.moved),
    ];
    events.into_iter().for_each(|(event, count)| cx.count(event, count));
    Changed::Cfg.when(split_edges) | Changed::Instructions.when(events.iter().any(|event| event.1 > 0))
}

impl Numbering<'_, '_> {
    fn visit_block(&mut self, block: Block) {
        self.learn_from_edge(block);
        let mut next = self.editor.function.first_inst(block);
        while let Some(inst) = next {
            next = self.editor.function.next_inst(inst);
            self.visit(inst, block);
        }
    }

    #[inline]
    fn visit(&mut self, inst: Inst, block: Block) {
        self.substitute_operands(inst, block);
        let (module, function) = (self.editor.module, &*self.editor.function);
        if is_dead(module, function, inst) {
            self.counts.erased += 1;
            return self.editor.erase(inst);
        }
        match function.op(inst) {
            Op::Load(access) if access.is_plain() => self.visit_load(inst, block),
            Op::Store(access) if access.is_plain() => self.visit_store(inst, block),
            Op::Intrinsic(quillon_ir::Intrinsic::Assume, _) => self.learn_from_assume(inst, block),
            _ if !expressions::is_expression(function, inst) => {}
            _ => {
                if function.is_affected_by_changes(inst)
                    && let Some(simpler) = quillon_instcombine::simplify(module, function, inst)
                    && function.is_removable(module, inst)
                {
                    self.counts.simplified += 1;
                    self.replace(inst, simpler);
                } else if let Some(equal) = self.find_equal(inst, block) {
                    self.counts.repeated += 1;
                    self.replace(inst, equal);
                }
            }
        }
    }

    /// An earlier value that equals an instruction. Otherwise, the instruction joins the table.
    fn find_equal(&mut self, inst: Inst, block: Block) -> Option<Value> {
        let access = self.editor.ssa.access(inst);
        if access.contains(ModRef::WRITE) {
            return None;
        }
        let Some(earlier) = self.tables.expressions.find_or_insert(&self.editor, inst, block) else {
            return self.known_by_inverse(inst, block);
        };
        if !access.is_empty() {
            let walk = &mut Walk { steps: self.effort.steps, floor: Some(earlier) };
            let (mut aliases, ssa) = self.editor.analyses();
            if !ssa.call_clobber(&mut aliases, inst, walk).dominates(
                aliases.function,
                aliases.dominators,
                earlier,
            ) {
                self.tables.expressions.supersede(self.editor.function, inst);
                return None;
            }
        }
        let flags = self.editor.function.flags(earlier);
        combine_into(self.editor.module, self.editor.function, earlier, inst, Survivor::Stays);
        if self.editor.function.flags(earlier) != flags {
            self.editor.cache.forget_addresses();
        }
        Some(self.equal_in(earlier.into(), block))
    }

    fn replace(&mut self, inst: Inst, value: Value) {
        self.editor.function.replace_all_uses(inst, value);
        self.editor.erase(inst);
    }
}
