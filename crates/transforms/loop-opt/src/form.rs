//! The canonical form of loops, and the view of them that every pass starts from.

use std::rc::Rc;

use cranelift_entity::SecondaryMap;
use quillon_editing::{
    Changed, Dominators, PassContext, pad_of, remove_unreachable_blocks, split_predecessors,
};
use quillon_ir::{AttrKind, AttrPlace, Block, Function, Inst, MdKind, Metadata, Module, Op, Type};
use quillon_loops::{Loop, Loops};
use smallvec::SmallVec;

/// A loop with more levels of loops inside it is left alone. This bounds how often a block is visited.
const MAX_HEIGHT: u32 = 12;
/// So is a loop of more blocks. An iteration runs few of them, and the pass would look at all.
const MAX_BLOCKS: usize = 10_000;

/// The hint of a loop that has its shape for the machine, or hardly runs. Unrolling and strength reduction skip it.
pub const FINISHED_HINT: &str = "quillon.loop.finished";

pub(crate) type Blocks = SmallVec<[Block; 8]>;

/// How much of the canonical form a pass needs. Each level includes those before it.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Form {
    /// One block leads into each loop, and nowhere else.
    Preheader,
    /// Each innermost loop has one latch.
    InnerLatch,
    /// Each loop has one latch, and only it leads to its exit blocks.
    Canonical,
}

/// Mends one aspect of the form of a loop, and says whether that took an edit.
type Step = fn(&Nest, &Module, &mut Function, Loop, Form) -> bool;

/// The loops of a function at one moment. A block made since is in no loop.
pub struct Nest {
    /// The dominator tree.
    pub dominators: Rc<Dominators>,
    /// The loop forest.
    pub loops: Rc<Loops>,
    /// The loops that passes work on, each after those inside it and those that follow it.
    pub inner_first: Vec<Loop>,
}

impl Nest {
    /// The loops as they are; `None` if there are none to work on.
    pub fn current(function: &Function, cx: &mut PassContext) -> Option<Self> {
        function.next_block(function.entry())?;
        let loops = Some(cx.analysis::<Loops>(function)).filter(|loops| !loops.is_empty())?;
        let mut heights = SecondaryMap::<Loop, u32>::new();
        for of in loops.loops().rev() {
            if let Some(parent) = loops.parent(of) {
                heights[parent] = heights[parent].max(heights[of] + 1);
            }
        }
        let is_modest = |&of: &Loop| heights[of] <= MAX_HEIGHT && loops.blocks(of).len() <= MAX_BLOCKS;
        let inner_first = Some(loops.loops().rev().filter(is_modest).collect::<Vec<_>>());
        let inner_first = inner_first.filter(|chosen| !chosen.is_empty())?;
        Some(Self { dominators: cx.analysis(function), loops, inner_first })
    }

    /// The loops, after giving a form to those whose edges can be split.
    pub fn in_form(
        function: &mut Function,
        cx: &mut PassContext,
        form: Form,
        changed: &mut Changed,
    ) -> Option<Self> {
        let steps: [Step; 2] =
            [Self::mend_header, |nest, _, function, of, _| nest.dedicate_exits(function, of) == Some(true)];
        let mut nest = Self::current(function, cx)?;
        // Unreachable blocks are in no loop, so an edge from one would be a second way in.
        if remove_unreachable_blocks(cx.module, function, nest.dominators.search()) > 0 {
            drop(nest);
            *changed = Changed::Cfg;
            cx.invalidate(Changed::Cfg);
            nest = Self::current(function, cx)?;
        }
        for step in &steps[..if form == Form::Canonical { 2 } else { 1 }] {
            // Splitting an exit of one loop may make a new exiting block for the loop around it.
            for _ in 0..=MAX_HEIGHT {
                let edits = nest.inner_first.iter().filter(|&&of| step(&nest, cx.module, function, of, form));
                if edits.count() == 0 {
                    break;
                }
                drop(nest);
                *changed = Changed::Cfg;
                cx.invalidate(Changed::Cfg);
                nest = Self::current(function, cx)?;
            }
        }
        Some(nest)
    }

    fn mend_header(&self, module: &Module, function: &mut Function, of: Loop, form: Form) -> bool {
        let (header, latches) = (self.loops.header(of), self.loops.latches(of));
        if pad_of(function, header).is_some() {
            return false;
        }
        let mut is_changed = false;
        if self.preheader(function, of).is_none() {
            let entries: Blocks =
                function.predecessors(header).filter(|&block| !self.loops.contains(of, block)).collect();
            is_changed |= split_predecessors(function, header, &entries).is_some();
        }
        let needs_latch = form == Form::Canonical || form == Form::InnerLatch && self.loops.is_innermost(of);
        if needs_latch
            && latches.len() > 1
            && let Some(latch) = split_predecessors(function, header, latches)
        {
            function.move_block_after(latch, self.loops.blocks(of).last().copied());
            move_hints(module, function, latches, latch);
            is_changed = true;
        }
        is_changed
    }

    /// The block whose jump is the only way into a loop.
    pub fn preheader(&self, function: &Function, of: Loop) -> Option<Block> {
        let mut entries =
            function.predecessors(self.loops.header(of)).filter(|&block| !self.loops.contains(of, block));
        let first = entries.next().filter(|&block| function.op(function.terminator(block)) == Op::Jump);
        first.filter(|_| entries.next().is_none())
    }

    /// The innermost loops without [`FINISHED_HINT`].
    pub(crate) fn unfinished(&self, module: &Module, function: &Function) -> SmallVec<[Loop; 8]> {
        let is_open = |&of: &Loop| {
            self.loops.is_innermost(of)
                && quillon_scev::loop_hint(module, function, &self.loops, of, FINISHED_HINT).is_none()
        };
        self.inner_first.iter().copied().filter(is_open).collect()
    }

    /// Whether only a loop leads to a block.
    pub fn is_dedicated(&self, function: &Function, of: Loop, exit: Block) -> bool {
        function.predecessors(exit).all(|block| self.loops.contains(of, block))
    }

    /// The blocks that a loop leaves for, new ones included.
    pub fn exits(&self, function: &Function, of: Loop) -> Blocks {
        let mut exits: Blocks = self.loops.exit_edges(function, of).map(|edge| edge.1).collect();
        exits.sort_unstable();
        exits.dedup();
        exits
    }

    /// Whether all the edges out of a loop can be split, and instructions put where they lead.
    pub fn has_plain_exits(&self, function: &Function, of: Loop) -> bool {
        self.loops.exit_edges(function, of).all(|(from, to)| {
            !matches!(function.op(function.terminator(from)), Op::IndirectBr | Op::CallBr(_))
                && pad_of(function, to).is_none_or(|pad| matches!(function.op(pad), Op::LandingPad { .. }))
        })
    }

    /// Gives a loop exit blocks of its own. Returns whether that took an edit, or `None` if it cannot be done.
    pub fn dedicate_exits(&self, function: &mut Function, of: Loop) -> Option<bool> {
        self.has_plain_exits(function, of).then_some(())?;
        let mut is_changed = false;
        for exit in self.exits(function, of) {
            if !self.is_dedicated(function, of, exit) {
                let sources: Blocks =
                    function.predecessors(exit).filter(|&block| self.loops.contains(of, block)).collect();
                is_changed |= split_predecessors(function, exit, &sources).is_some();
            }
        }
        Some(is_changed)
    }

    /// The instructions of a loop and of those inside it, each after its operands but for phis.
    pub fn insts<'a>(&'a self, function: &'a Function, of: Loop) -> impl Iterator<Item = Inst> + Clone + 'a {
        self.loops.blocks(of).iter().flat_map(|&block| function.insts(block))
    }

    /// The instructions of a loop that are used outside it.
    pub fn results<'a>(&'a self, function: &'a Function, of: Loop) -> impl Iterator<Item = Inst> + 'a {
        self.insts(function, of)
            .filter(move |&inst| function.users(inst).any(|user| !self.holds(function, of, user)))
    }

    /// Whether an instruction is in a loop.
    pub fn holds(&self, function: &Function, of: Loop, inst: Inst) -> bool {
        function.block_of(inst).is_some_and(|block| self.loops.contains(of, block))
    }
}

/// Moves the `!llvm.loop` of former latches to the block that is now the latch.
pub(crate) fn move_hints(module: &Module, function: &mut Function, from: &[Block], to: Block) {
    let mut set = |block, hints| {
        let terminator = function.terminator(block);
        let old = function.attachments(terminator);
        let old_hints = module.cx.attachment(old, MdKind::LOOP);
        if old_hints != hints {
            function.set_attachments(terminator, module.cx.with_attachment(old, MdKind::LOOP, hints));
        }
        old_hints
    };
    let hints = from.iter().map(|&block| set(block, None)).reduce(|a, b| a.filter(|_| a == b));
    set(to, hints.flatten());
}

/// Adds hints without values to the `!llvm.loop` of a latch.
pub fn add_hints(module: &Module, function: &mut Function, latch: Block, names: &[&str]) {
    let (cx, last) = (&module.cx, function.terminator(latch));
    let hint = |name: &&str| {
        let name = cx.add_metadata(Metadata::String(name.as_bytes().into()));
        Some(cx.add_metadata(Metadata::Tuple { distinct: false, operands: [Some(name)].into() }))
    };
    let old =
        cx.attachment(function.attachments(last), MdKind::LOOP).map_or(&[][..], |old| cx.md_operands(old));
    let node = cx.reserve_metadata();
    let operands = [Some(node)].into_iter().chain(old.iter().copied().skip(1)).chain(names.iter().map(hint));
    cx.define_metadata(node, Metadata::Tuple { distinct: true, operands: operands.collect() });
    function.set_attachments(last, cx.with_attachment(function.attachments(last), MdKind::LOOP, Some(node)));
}

/// Ends a round of edits to the control flow.
pub fn sweep_unreachable(function: &mut Function, cx: &mut PassContext) -> Changed {
    cx.invalidate(Changed::Cfg);
    // The tree ignores what is unreachable, so it stays true.
    let dominators = cx.analysis::<Dominators>(function);
    remove_unreachable_blocks(cx.module, function, dominators.search());
    Changed::Cfg
}

/// Whether a second copy of an instruction may exist.
pub(crate) fn can_copy(module: &Module, function: &Function, inst: Inst) -> bool {
    match function.op(inst) {
        Op::IndirectBr | Op::CallBr(_) => false,
        _ if function.ty(inst) == Type::TOKEN => false,
        Op::Call(_) | Op::Invoke(_) => {
            let attrs = function.call_attrs(module, inst, AttrPlace::Function);
            ![AttrKind::NoDuplicate, AttrKind::Convergent, AttrKind::ReturnsTwice]
                .iter()
                .any(|&k| attrs.has(k))
        }
        _ => true,
    }
}

/// The pass `loop-simplify`: gives each loop a preheader, one latch, and exit blocks of its own.
pub fn loop_simplify(function: &mut Function, cx: &mut PassContext) -> Changed {
    let mut changed = Changed::Nothing;
    Nest::in_form(function, cx, Form::Canonical, &mut changed);
    changed
}
