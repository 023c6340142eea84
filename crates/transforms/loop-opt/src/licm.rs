//! Loop-invariant code motion: hoisting, sinking, and the driver of scalar promotion.
//!
//! Inner loops go first, so an instruction climbs one preheader at a time. No edge changes during a round.

use std::rc::Rc;

use quillon_alias::{AliasCache, Aliases};
use quillon_editing::{
    Changed, PassContext, SsaUpdater, Survivor, combine_into, declared_scopes, erase_unused, is_dead,
    prepare_to_speculate,
};
use quillon_frequency::Frequencies;
use quillon_ir::{
    AttrKind, AttrPlace, Block, Function, Inst, Intrinsic, Loc, MdKind, ModRef, Module, Op, Position,
};
use quillon_loops::Loop;
use quillon_values::Values;

use crate::form::{Form, Nest};

/// Alias queries for each instruction of the function, and on top of that.
const QUERIES_PER_INST: usize = 8;
const SPARE_QUERIES: usize = 2000;
/// In a loop of more blocks, what is hoisted is likely to be spilled. So it must have run more often than the
/// preheader, and in this share of the iterations.
const MAX_UNWEIGHED_BLOCKS: usize = 24;
const MIN_SHARE: f64 = 0.3;
/// How far back a hoisted load looks for its like.
const MAX_LOAD_DISTANCE: usize = 24;
/// A further round runs only after a promotion has asked for exit blocks.
const MAX_ROUNDS: usize = 4;

/// What is known of the loop at hand, and the buffers for it.
#[derive(Default)]
pub(crate) struct Motion {
    pub aliases: AliasCache,
    pub ssa: SsaUpdater,
    pub writers: Vec<Inst>,
    /// What reads and does not write. It may list instructions that have since left the loop.
    pub readers: Vec<Inst>,
    /// The loads and stores that run whenever the loop is entered.
    pub certain: Vec<Inst>,
    pub may_unwind: bool,
    pub queries_left: usize,
    /// The loops in which a promotion waits for dedicated exits.
    pub need_exits: Vec<Loop>,
    declares_scopes: bool,
}

/// The loop at hand.
#[derive(Clone, Copy)]
pub(crate) struct Site<'a> {
    pub module: &'a Module,
    pub nest: &'a Nest,
    pub of: Loop,
    pub header: Block,
    pub preheader: Block,
}

/// The pass `licm`.
pub fn licm(function: &mut Function, cx: &mut PassContext) -> Changed {
    let mut changed = Changed::Nothing;
    for round in 1..=MAX_ROUNDS {
        let Some(nest) = Nest::in_form(function, cx, Form::Preheader, &mut changed) else { break };
        let is_finished = cx.with_scratch(|cx, motion: &mut Motion| {
            changed |= motion.run(function, cx, &nest);
            let is_finished = motion.need_exits.is_empty() || round == MAX_ROUNDS;
            // One loop's new exit block is missing from the loops around it, so those wait.
            let mut latest = None;
            for of in motion.need_exits.drain(..).filter(|_| !is_finished) {
                if latest.is_none_or(|inner| !nest.loops.contains_loop(of, inner)) {
                    nest.dedicate_exits(function, of);
                    latest = Some(of);
                }
            }
            is_finished
        });
        if is_finished {
            break;
        }
        changed = Changed::Cfg;
        cx.invalidate(changed);
    }
    changed
}

impl Motion {
    fn run(&mut self, function: &mut Function, cx: &mut PassContext, nest: &Nest) -> Changed {
        self.aliases.clear();
        self.queries_left = SPARE_QUERIES + QUERIES_PER_INST * function.inst_capacity();
        let mut edits = 0;
        for &of in &nest.inner_first {
            let Some(preheader) = nest.preheader(function, of) else { continue };
            let site = Site { module: cx.module, nest, of, header: nest.loops.header(of), preheader };
            let is_large = nest.loops.blocks(of).len() > MAX_UNWEIGHED_BLOCKS;
            let frequencies: Option<Rc<Frequencies>> = is_large.then(|| cx.analysis(function));
            let is_hot = |block| {
                frequencies.as_ref().is_none_or(|all| {
                    all.get(block) >= all.get(preheader).max(MIN_SHARE * all.get(site.header))
                })
            };
            let sunk = sink(function, site);
            self.survey(function, site);
            let mut hoisted = self.hoist(function, site, is_hot);
            let promoted = self.promote(function, site, is_hot);
            if promoted > 0 {
                self.survey(function, site);
                hoisted += self.hoist(function, site, is_hot);
            }
            cx.count("instructions sunk or erased", sunk);
            cx.count("instructions hoisted", hoisted);
            cx.count("locations promoted", promoted);
            edits += sunk + hoisted + promoted;
        }
        Changed::Instructions.when(edits > 0)
    }

    fn survey(&mut self, function: &Function, site: Site) {
        self.writers.clear();
        self.readers.clear();
        (self.may_unwind, self.declares_scopes) = (false, false);
        for inst in site.nest.insts(function, site.of) {
            if declared_scopes(&site.module.cx, function, inst).is_some() {
                self.declares_scopes = true;
                continue;
            }
            let access = function.memory_effects(site.module, inst).any();
            if access.contains(ModRef::WRITE) {
                self.writers.push(inst);
            } else if !access.is_empty() {
                self.readers.push(inst);
            }
            // Even an `invoke` unwinds past a pad that does not catch its exception.
            self.may_unwind = self.may_unwind || function.may_unwind(site.module, inst);
        }
    }

    fn hoist(&mut self, function: &mut Function, site: Site, is_hot: impl Fn(Block) -> bool) -> usize {
        let (Site { module, of, .. }, loops) = (site, &site.nest.loops);
        let end = function.terminator(site.preheader);
        self.certain.clear();
        // Until some path may leave or go round, a block is on every path unless an edge jumps over it.
        let (mut is_unbroken, mut furthest, mut hoisted) = (true, None, 0);
        for &block in loops.blocks(of) {
            let is_own = loops.loop_of(block) == Some(of);
            let position = loops.position(block);
            let mut next = function.first_inst(block).filter(|_| is_unbroken || is_own && is_hot(block));
            while let Some(inst) = next {
                next = function.next_inst(inst);
                let is_certain = is_unbroken && furthest <= position;
                if self.can_hoist(function, site, inst, is_certain, end) {
                    if !is_certain {
                        prepare_to_speculate(module, function, inst);
                    } else if function.op(inst).call_info().is_none() {
                        function.set_loc(inst, Loc::NONE);
                    }
                    if self.declares_scopes {
                        drop_scopes(module, function, inst);
                    }
                    function.place(inst, Position::Before(end));
                    if let Some(earlier) = repeated_load(module, function, inst) {
                        combine_into(module, function, earlier, inst, Survivor::Stays);
                        function.replace_and_erase(inst, earlier);
                    }
                    hoisted += 1;
                    continue;
                }
                if is_certain && matches!(function.op(inst), Op::Load(_) | Op::Store(_)) {
                    self.certain.push(inst);
                }
                is_unbroken = is_unbroken && function.always_continues(module, inst);
            }
            for next in function.successors(block) {
                is_unbroken &= loops.contains(of, next) && loops.position(next) > position;
                furthest = furthest.max(loops.position(next));
            }
        }
        hoisted
    }

    fn can_hoist(&mut self, function: &Function, site: Site, inst: Inst, is_certain: bool, to: Inst) -> bool {
        let Site { module, nest, .. } = site;
        if !nest.loops.has_invariant_operands(function, site.of, inst) || !is_movable(module, function, inst)
        {
            return false;
        }
        let values = Values::new(module, function).with_dominators(&nest.dominators).at(to);
        (is_certain || values.is_safe_to_speculate(inst))
            && !(function.may_read(module, inst) && self.is_clobbered(function, site, inst))
    }

    fn is_clobbered(&mut self, function: &Function, site: Site, reader: Inst) -> bool {
        let mut aliases = Aliases::new(site.module, function, &site.nest.dominators, &mut self.aliases);
        let location = aliases.location(reader).map(|location| aliases.across(location, site.header));
        if location.is_some_and(|location| aliases.is_constant(&location)) {
            return false;
        }
        let clobber = self.writers.iter().position(|&writer| {
            self.queries_left = self.queries_left.saturating_sub(1);
            self.queries_left == 0
                || match &location {
                    Some(location) => aliases.may_write(writer, location),
                    None => aliases.may_write_what_call_reads(writer, reader, Some(site.header)),
                }
        });
        // What clobbers one read is likely to clobber the next.
        clobber.inspect(|&position| self.writers.swap(0, position)).is_some()
    }
}

/// The same load on the one way to this one, with no write between. A loop's bound and the length that its body
/// checks against are often such a pair, and the passes that follow can use that before value numbering runs.
fn repeated_load(module: &Module, function: &Function, load: Inst) -> Option<Inst> {
    matches!(function.op(load), Op::Load(_)).then_some(())?;
    let before = |&inst: &Inst| {
        function
            .prev_inst(inst)
            .or_else(|| Some(function.terminator(function.single_predecessor(function.block_of(inst)?)?)))
    };
    let keeps_memory = |&inst: &Inst| {
        matches!(function.op(inst), Op::Intrinsic(Intrinsic::Assume | Intrinsic::NoAliasScopeDecl, _))
            || !function.may_write(module, inst)
    };
    let address = |inst| Values::new(module, function).base_and_offset(function.operand(inst, 0));
    let is_like = |other| {
        (function.op(other), function.ty(other)) == (function.op(load), function.ty(load))
            && address(other) == address(load)
    };
    let earlier = std::iter::successors(before(&load), before).take(MAX_LOAD_DISTANCE);
    earlier.take_while(keeps_memory).find(|&other| other != load && is_like(other))
}

/// Drops the alias scopes of an access that leaves the code that they speak of.
fn drop_scopes(module: &Module, function: &mut Function, inst: Inst) {
    let keep = |kind, _| kind != MdKind::ALIAS_SCOPE && kind != MdKind::NOALIAS;
    function.set_attachments(inst, module.cx.filter_attachments(function.attachments(inst), keep));
}

/// Whether an instruction only computes a value, from its operands and perhaps from memory.
fn is_movable(module: &Module, function: &Function, inst: Inst) -> bool {
    match function.op(inst) {
        Op::Phi | Op::Alloca { .. } => false,
        Op::Load(access) => access.is_plain(),
        Op::Intrinsic(intrinsic, _) => {
            intrinsic == Intrinsic::ThreadLocalAddress || intrinsic.is_speculatable()
        }
        Op::Call(_) => {
            function.is_removable(module, inst)
                && function.ty(inst) != quillon_ir::Type::TOKEN
                && !function.call_attrs(module, inst, AttrPlace::Function).has(AttrKind::Convergent)
        }
        _ => function.is_removable(module, inst),
    }
}

/// Erases what is dead, and moves what only one block after the loop uses to that block.
///
/// The instruction dominates that block, so its operands have not been computed again on the way there.
fn sink(function: &mut Function, site: Site) -> usize {
    let (Site { module, of, .. }, loops) = (site, &site.nest.loops);
    let mut count = 0;
    for &block in loops.blocks(of).iter().rev().filter(|&&block| loops.loop_of(block) == Some(of)) {
        let mut next = function.last_inst(block);
        while let Some(inst) = next {
            next = function.prev_inst(inst);
            if is_dead(module, function, inst) {
                erase_unused(module, function, inst);
                count += 1;
                continue;
            }
            let Some(target) = function.users(inst).next().and_then(|user| function.block_of(user)) else {
                continue;
            };
            let is_there = |user| function.block_of(user) == Some(target) && function.op(user) != Op::Phi;
            if !loops.contains(of, target)
                && loops.position(target).is_some()
                && loops.loop_of(target).is_none_or(|around| loops.contains_loop(around, of))
                && !loops.is_in_irreducible_region(target)
                && function.users(inst).all(is_there)
                && is_movable(module, function, inst)
                && !function.may_read(module, inst)
                && !function.op(function.terminator(target)).is_pad()
            {
                quillon_editing::salvage_records(module, function, inst);
                function.place(inst, function.start_of(target));
                quillon_editing::drop_line(function, inst);
                count += 1;
            }
        }
    }
    count
}
