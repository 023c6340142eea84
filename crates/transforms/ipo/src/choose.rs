//! The `inline` pass: which calls to replace with the finished bodies of their callees.
//!
//! Calls are taken in waves. The first holds the function's own; each later one, the copied calls that known
//! arguments may have made cheaper. The number of waves and the instructions copied are both bounded, so
//! recursion and deep chains end.

use quillon_editing::{Changed, OptLevel, PassContext};
use quillon_frequency::Frequencies;
use quillon_ir::{AttrKind, AttrPlace, Function, GlobalId, Inst, Op, Value};
use quillon_values::Values;
use smallvec::SmallVec;

use crate::callees::{Finished, Visit};
use crate::cost::{Estimate, Known, Pricer, call_cost};
use crate::{Folder, Hints, Inliner, always_inlined_callee, have_compatible_attributes};

/// How much more than the call its callee may cost, in the units of [`crate::cost`].
mod threshold {
    pub(super) const NEVER_RUN: i32 = 0;
    pub(super) const SMALLEST: i32 = 5;
    pub(super) const COLD: i32 = 45;
    pub(super) const SMALL: i32 = 50;
    pub(super) const ORDINARY: i32 = 160;
    pub(super) const REPEATED: i32 = 225;
    pub(super) const EAGER: i32 = 250;
    pub(super) const HINTED: i32 = 325;
    pub(super) const HOT: i32 = 525;
}

/// How often a call runs for each run of its function: less than this if cold, and more than these if not ordinary.
const COLD_FREQUENCY: f64 = 0.02;
const REPEATED_FREQUENCY: f64 = 2.0;
const HOT_FREQUENCY: f64 = 60.0;
const MAX_WAVES: usize = 4;
/// The instructions that may be copied into one function: this many times its own, and this many more.
const GROWTH_FACTOR: usize = 12;
const GROWTH_ALLOWANCE: usize = 20_000;
/// The most stack that a callee may add to each level of a recursion.
const RECURSIVE_FRAME_BYTES: u64 = 1024;
/// The calls of one block go first to last, so that results can fold, unless there are more than this.
const MAX_CALLS_IN_ORDER: usize = 32;
/// A callee with more instructions is priced only if it is given a constant.
const MAX_UNFOLDED: usize = 500;
/// Arguments after this many are taken as unknown.
const MAX_KNOWN_ARGS: usize = 16;

#[derive(Clone, Copy, PartialEq, Eq)]
enum Heat {
    Cold,
    /// Outside any loop.
    Ordinary,
    Repeated,
    Hot,
}

/// A call that may be inlined, if it runs often enough.
#[derive(Clone, Copy)]
struct Candidate {
    call: Inst,
    /// `None` if an attribute demands it.
    price: Option<Price>,
    heat: Heat,
}

/// What inlining would add, and what the call's threshold depends on besides its heat.
#[derive(Clone, Copy)]
struct Price {
    estimate: Estimate,
    saved: i32,
    /// The thresholds, by [`Heat`].
    thresholds: [i32; 4],
}

impl Price {
    /// The greatest cost that is worth it.
    fn limit(self, heat: Heat) -> i32 {
        // Straight code joins the caller's block, and vector code is usually the inside of a kernel.
        let halves = i32::from(self.estimate.is_straight) + 2 * i32::from(self.estimate.has_vectors);
        let threshold = self.thresholds[heat as usize];
        self.saved + threshold + if heat == Heat::Cold { 0 } else { threshold / 2 * halves }
    }

    fn fits(self, heat: Heat) -> bool {
        self.estimate.cost <= self.limit(heat)
    }
}

#[derive(Default)]
struct Chooser {
    inliner: Inliner,
    folder: Folder,
    pricer: Pricer,
    wave: Vec<Candidate>,
    next_wave: Vec<Inst>,
    is_recursive: bool,
    budget: usize,
}

/// The `inline` pass.
pub fn inline_calls(function: &mut Function, cx: &mut PassContext<'_>, visit: &mut Visit<'_>) -> Changed {
    let count = cx.with_scratch(|cx, chooser: &mut Chooser| chooser.run(function, cx, visit));
    cx.count("calls inlined", count);
    Changed::Cfg.when(count > 0)
}

/// Whether attributes and the target leave the choice to inline a call open.
pub(crate) fn may_choose(cx: &PassContext<'_>, caller: &Function, call: Inst, callee: &Function) -> bool {
    !is_forbidden(cx, caller, call)
        && have_compatible_attributes(cx.module, caller.id(), callee.id())
        && cx.target.can_inline(cx.module, caller.id(), callee)
}

fn is_forbidden(cx: &PassContext<'_>, caller: &Function, call: Inst) -> bool {
    let attrs = caller.call_attrs(cx.module, call, AttrPlace::Function);
    attrs.has(AttrKind::NoInline) || attrs.has(AttrKind::OptNone)
}

fn called(cx: &PassContext<'_>, function: &Function, inst: Inst) -> Option<GlobalId> {
    matches!(function.op(inst), Op::Call(_) | Op::Invoke(_))
        .then(|| function.direct_callee(cx.module, inst))?
}

impl Chooser {
    fn run(&mut self, function: &mut Function, cx: &mut PassContext<'_>, visit: &Visit<'_>) -> usize {
        self.next_wave.clear();
        (self.is_recursive, self.budget) = (false, GROWTH_ALLOWANCE + GROWTH_FACTOR * function.inst_count());
        for inst in function.all_insts() {
            if let Some(callee) = called(cx, function, inst) {
                self.is_recursive |= callee == function.id();
                self.next_wave.push(inst);
            }
        }
        let mut total = 0;
        for _ in 0..MAX_WAVES {
            self.start_wave(function, cx, visit);
            let size = |candidate: &Candidate| {
                Some(visit.callee(cx.module, called(cx, function, candidate.call)?)?.body.inst_count() + 2)
            };
            function.make_room(self.wave.iter().filter_map(size).sum::<usize>().min(self.budget));
            let (before, mut has_cut) = (total, false);
            for index in 0..self.wave.len() {
                if self.try_call(function, cx, visit, self.wave[index]) {
                    total += 1;
                    has_cut |= self.folder.fold_pending(cx.module, function);
                }
            }
            if total == before {
                break;
            } else if has_cut {
                self.folder.sweep(cx.module, function);
            }
            cx.invalidate(Changed::Cfg);
        }
        total
    }

    /// Prices and orders the waiting calls, and finds how often they run if some decision depends on that.
    fn start_wave(&mut self, function: &Function, cx: &mut PassContext<'_>, visit: &Visit<'_>) {
        self.wave.clear();
        let mut needs_heat = false;
        for index in 0..self.next_wave.len() {
            let call = self.next_wave[index];
            let Some(callee) = called(cx, function, call).and_then(|id| visit.callee(cx.module, id)) else {
                continue;
            };
            if always_inlined_callee(cx.module, function, call).is_some() {
                self.wave.push(Candidate { call, price: None, heat: Heat::Ordinary });
            } else if let Some(price) = self.price(function, cx, call, callee) {
                needs_heat |= !price.fits(Heat::Cold) && function.block_of(call) != Some(function.entry());
                self.wave.push(Candidate { call, price: Some(price), heat: Heat::Ordinary });
            }
        }
        self.next_wave.clear();
        if needs_heat {
            let frequencies = cx.analysis::<Frequencies>(function);
            for Candidate { call, heat, .. } in &mut self.wave {
                *heat = match function.block_of(*call).map_or(0.0, |block| frequencies.get(block)) {
                    ..COLD_FREQUENCY => Heat::Cold,
                    HOT_FREQUENCY.. => Heat::Hot,
                    REPEATED_FREQUENCY.. => Heat::Repeated,
                    _ => Heat::Ordinary,
                };
            }
        }
        self.wave.retain(|candidate| candidate.price.is_none_or(|price| price.fits(candidate.heat)));
        // Each inlining moves the rest of its block, which would be quadratic from the front.
        let runs = self.wave.chunk_by_mut(|a, b| function.block_of(a.call) == function.block_of(b.call));
        runs.filter(|run| run.len() > MAX_CALLS_IN_ORDER).for_each(<[_]>::reverse);
    }

    /// Inlines a call if it is still there and allowed, and leaves the folder what may now fold.
    fn try_call(
        &mut self,
        function: &mut Function,
        cx: &PassContext<'_>,
        visit: &Visit<'_>,
        candidate: Candidate,
    ) -> bool {
        let (module, call) = (cx.module, candidate.call);
        let is_live = |block| block == function.entry() || function.predecessors(block).next().is_some();
        let id = called(cx, function, call).filter(|_| function.block_of(call).is_some_and(is_live));
        let Some(callee) = id.and_then(|id| visit.callee(module, id)) else { return false };
        // A demanded call that is past the budget is expanded later from the top down, under limits of its own.
        if self.budget == 0 || candidate.price.is_some() && !may_choose(cx, function, call, &callee.body) {
            return false;
        }
        let args = known_arguments(cx, function, call, &callee.body);
        let users: SmallVec<[Inst; 8]> = function.users(call).collect();
        let Ok(survey) = callee.survey.get_or_init(|| self.inliner.survey(module, &callee.body)) else {
            return false;
        };
        if self.inliner.inline_surveyed(module, function, call, (&callee.body, survey), Hints::Keep).is_err()
        {
            return false;
        }
        let copies = self.inliner.copies();
        self.budget = self.budget.saturating_sub(copies.len());
        if args.iter().any(|arg| matches!(arg, Known::Constant(_))) {
            self.folder.consider(copies.iter().copied().chain(users));
        }
        if !args.is_empty() {
            let is_informed = |&copy: &Inst| {
                matches!(function.op(copy), Op::Call(_) | Op::Invoke(_))
                    && function.operands(copy).iter().any(|&operand| is_passed(cx, function, operand, &args))
            };
            self.next_wave.extend(copies.iter().copied().filter(is_informed));
        }
        true
    }

    /// The price of a call, if it would be worth it in the hottest place.
    fn price(
        &mut self,
        function: &Function,
        cx: &PassContext<'_>,
        call: Inst,
        callee: &Finished,
    ) -> Option<Price> {
        let has_constant =
            || function.call_args(&cx.module.cx, call).iter().any(|arg| arg.as_const().is_some());
        (callee.body.inst_count() <= MAX_UNFOLDED || has_constant()).then_some(())?;
        (!is_forbidden(cx, function, call)).then_some(())?;
        let summary = callee.summary.get_or_init(|| self.pricer.summarise(cx, &callee.body));
        let unknown = Estimate { cost: i32::MAX, is_straight: false, has_vectors: false, frame_bytes: 0 };
        let mut price = Price {
            estimate: summary.plain.unwrap_or(unknown),
            saved: call_cost(cx, function, call),
            thresholds: thresholds(function, cx, call),
        };
        if !price.fits(Heat::Cold) {
            let args = known_arguments(cx, function, call, &callee.body);
            let limit = Price { estimate: Estimate { is_straight: true, ..price.estimate }, ..price }
                .limit(Heat::Hot);
            if !args.is_empty()
                && let Some(estimate) = self.pricer.estimate(cx, &callee.body, summary, &args, limit)
            {
                price.estimate = estimate;
            }
        }
        let overflows = self.is_recursive && price.estimate.frame_bytes > RECURSIVE_FRAME_BYTES;
        (price.fits(Heat::Hot) && callee.body.inst_count() <= self.budget && !overflows).then_some(price)
    }
}

/// The thresholds of a call, by [`Heat`].
fn thresholds(function: &Function, cx: &PassContext<'_>, call: Inst) -> [i32; 4] {
    use threshold::*;
    let attrs = function.call_attrs(cx.module, call, AttrPlace::Function);
    let after = match function.op(call) {
        Op::Invoke(_) => function.block_of(call).and_then(|block| function.successors(block).next()),
        _ => function.block_of(call),
    };
    let [ordinary, repeated] = if attrs.has(AttrKind::InlineHint) || attrs.has(AttrKind::Hot) {
        [HINTED; 2]
    } else if cx.level == OptLevel::O3 {
        [EAGER; 2]
    } else {
        [ORDINARY, REPEATED]
    };
    match cx.level {
        _ if after.is_none_or(|block| function.op(function.terminator(block)) == Op::Unreachable) => {
            [NEVER_RUN; 4]
        }
        _ if cx.module.attrs_of(function.id(), AttrPlace::Function).has(AttrKind::MinSize) => [SMALLEST; 4],
        _ if attrs.has(AttrKind::Cold) => [COLD; 4],
        _ if cx.prefers_size(function) => [COLD, SMALL, SMALL, SMALL],
        OptLevel::O3 => [COLD, ordinary, repeated, HOT],
        OptLevel::O2 => [COLD, ordinary, repeated, HINTED],
        _ => [COLD, ordinary, repeated, repeated],
    }
}

fn is_stack_slot(cx: &PassContext<'_>, function: &Function, pointer: Inst) -> bool {
    function.ty(pointer).is_ptr() && {
        let (base, _) = Values::new(cx.module, function).base_and_offset(pointer.into());
        base.as_inst().is_some_and(|base| matches!(function.op(base), Op::Alloca { .. }))
    }
}

/// Whether an operand of a copied call may be one of the arguments that were known.
fn is_passed(cx: &PassContext<'_>, function: &Function, operand: Value, args: &[Known]) -> bool {
    match operand.as_inst() {
        Some(inst) => {
            args.iter().any(|arg| matches!(arg, Known::Slot(_))) && is_stack_slot(cx, function, inst)
        }
        None => operand.as_const().is_some_and(|constant| args.contains(&Known::Constant(constant))),
    }
}

/// What is known of the arguments that the callee uses, up to the last such one.
fn known_arguments(
    cx: &PassContext<'_>,
    function: &Function,
    call: Inst,
    callee: &Function,
) -> SmallVec<[Known; MAX_KNOWN_ARGS]> {
    let know = |param: Inst| {
        let index = param.as_u32() as usize;
        let value = function.operand(call, index);
        let is_declared_non_null = |inst: Inst| {
            function.promises(cx.module, inst).is_some_and(|promises| promises.is_non_null())
                && !cx.module.attrs_of(callee.id(), AttrPlace::Param(index)).has(AttrKind::NonNull)
        };
        match (value.as_const(), value.as_inst()) {
            _ if callee.use_count(param) == 0 => Known::Nothing,
            (Some(constant), _) => Known::Constant(constant),
            (_, Some(inst)) if is_stack_slot(cx, function, inst) => Known::Slot(index as u16),
            (_, Some(inst)) if function.ty(inst).is_ptr() && is_declared_non_null(inst) => Known::NonNull,
            _ => Known::Nothing,
        }
    };
    let mut args: SmallVec<_> = callee.args().take(MAX_KNOWN_ARGS).map(know).collect();
    while args.last() == Some(&Known::Nothing) {
        args.pop();
    }
    args
}
