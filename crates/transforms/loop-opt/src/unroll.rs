//! Unrolling of innermost loops: fully, by a factor of a constant trip count, or before a remainder loop.
//! Peeling is unrolling of the first iteration alone.
//!
//! All loops are judged first. They are then changed from the last to the first, so that what a later loop
//! takes from an earlier one is a real use by the time that the earlier one is copied.

use quillon_editing::{
    Changed, OptLevel, PassContext, fold_trivial_phis, make_unreachable, merge_into_predecessor,
    replace_operand, replace_with_jump, split_edge,
};
use quillon_ir::{BinaryOp, Block, Builder, Function, Inst, IntPredicate, MdKind, Module, Op, Type, Value};
use quillon_loops::Loop;
use quillon_scev::{Cache, loop_hint};
use quillon_scev_expander::Expander;
use smallvec::SmallVec;

use crate::copy::Copier;
use crate::form::{Blocks, Form, Nest, add_hints, move_hints, sweep_unreachable};
use crate::peeling::{Settled, settled_conditions};

const DISABLE: &str = "llvm.loop.unroll.disable";
/// The size of a fully unrolled loop: as a rule, at `-O3`, when size matters, and when the source asks for it.
const FULL_SIZE: u32 = 150;
const FULL_SIZE_O3: u32 = 300;
const FULL_SIZE_SMALL: u32 = 10;
const REQUESTED_SIZE: u32 = 8000;
/// The most iterations that are written out unasked, and how much one function may grow.
const MAX_TRIPS: u64 = 32;
const MAX_GROWTH: u32 = 20_000;
/// The size of a partly unrolled loop, and the greatest factor.
const PARTIAL_SIZE: u32 = 40;
const MAX_FACTOR: u32 = 4;
/// The largest loop that is peeled.
const PEELED_SIZE: u32 = 30;
/// What the trip count of a loop with a remainder may cost.
const MAX_COUNT_COST: u32 = 8;
/// Unrolling a loop fully makes the one around it innermost, for the next round.
const MAX_ROUNDS: usize = 3;

enum Method {
    /// The loop ends in this iteration, counted from one.
    Full(u32),
    /// The trip count is a multiple of this factor.
    Multiple(u32),
    /// A loop of this many copies runs as often as the value says, and the original then does the rest.
    Remainder(u32, Value),
    /// The first iteration goes before the loop, in which these values are then known.
    Peel(Settled),
}

struct Plan {
    of: Loop,
    method: Method,
    /// The block whose branch is known not to leave before the count is reached.
    counted: Option<Block>,
}

type Values = SmallVec<[Value; 8]>;

/// The pass `loop-unroll-full`.
pub fn loop_unroll_full(function: &mut Function, cx: &mut PassContext) -> Changed {
    unroll(function, cx, false)
}

/// The pass `loop-unroll`.
pub fn loop_unroll(function: &mut Function, cx: &mut PassContext) -> Changed {
    unroll(function, cx, true)
}

fn unroll(function: &mut Function, cx: &mut PassContext, may_keep_loop: bool) -> Changed {
    let (mut changed, module, mut budget) = (Changed::Nothing, cx.module, MAX_GROWTH);
    for _ in 0..MAX_ROUNDS {
        let Some(nest) = Nest::in_form(function, cx, Form::InnerLatch, &mut changed) else { break };
        let plans: Vec<_> = cx.with_scratch(|cx, cache: &mut Cache| {
            cache.clear();
            let expander = Expander::new(module, function, &nest.dominators, &nest.loops, cache);
            let mut judge = Judge { expander, cx, nest: &nest, budget: &mut budget };
            let innermost = nest.unfinished(module, judge.expander.function).into_iter();
            innermost
                .filter_map(|of| {
                    judge.full(of).or_else(|| if may_keep_loop { judge.partial(of) } else { judge.peel(of) })
                })
                .collect()
        });
        if plans.is_empty() {
            break;
        }
        cx.with_scratch(|cx, copier: &mut Copier| {
            for plan in &plans {
                copier.prepare(module, function, &nest, plan.of);
                Unroller::new(module, function, &nest, plan, copier).apply();
                let event = match plan.method {
                    Method::Full(_) => "loops unrolled fully",
                    Method::Peel(_) => "loops peeled",
                    _ => "loops unrolled",
                };
                cx.count(event, 1);
            }
        });
        let frees_outer = plans
            .iter()
            .any(|plan| matches!(plan.method, Method::Full(_)) && nest.loops.parent(plan.of).is_some());
        drop(nest);
        changed = sweep_unreachable(function, cx);
        if !frees_outer {
            break;
        }
    }
    changed
}

struct Judge<'a, 'm> {
    expander: Expander<'a>,
    cx: &'a PassContext<'m>,
    nest: &'a Nest,
    budget: &'a mut u32,
}

impl Judge<'_, '_> {
    /// The number in a hint, or zero for one that has none.
    fn hint(&self, of: Loop, name: &str) -> Option<u64> {
        let cx = &self.cx.module.cx;
        let operands = loop_hint(self.cx.module, self.expander.function, &self.nest.loops, of, name)?;
        Some(operands.first().and_then(|&first| cx.as_u64(cx.md_const(first?)?)).unwrap_or(0))
    }

    /// The latch of a loop that has a preheader and just one edge back.
    fn latch(&self, of: Loop) -> Option<Block> {
        let function = &*self.expander.function;
        self.nest.preheader(function, of)?;
        self.nest.loops.latch(of).filter(|_| function.predecessors(self.nest.loops.header(of)).count() == 2)
    }

    fn is_branch(&self, block: Block) -> bool {
        self.expander.function.op(self.expander.function.terminator(block)) == Op::Branch
    }

    fn full(&mut self, of: Loop) -> Option<Plan> {
        self.latch(of)?;
        let mut scev = self.expander.scev();
        scev.may_have_constant_count(of).then_some(())?;
        let exits = scev.exit_counts(of);
        let constants = exits
            .iter()
            .filter_map(|exit| Some((scev.as_constant(exit.count.exact?)?.to_u64()?, exit.exiting)));
        let (count, counted) = match constants.min_by_key(|exit| exit.0) {
            Some((count, exiting)) => (count, Some(exiting)),
            None => scev.max_backedge_count(of).filter(|max| max.is_zero()).map(|_| (0, None))?,
        };
        let is_requested = ["llvm.loop.unroll.full", "llvm.loop.unroll.enable"]
            .iter()
            .any(|name| self.hint(of, name).is_some())
            || self.hint(of, "llvm.loop.unroll.count").is_some_and(|factor| factor > count);
        let limit = match self.cx.level {
            _ if count == 0 || is_requested => REQUESTED_SIZE,
            _ if count >= MAX_TRIPS || self.hint(of, DISABLE).is_some() => return None,
            _ if self.cx.prefers_size(self.expander.function) => FULL_SIZE_SMALL,
            OptLevel::O3 => FULL_SIZE_O3,
            _ => FULL_SIZE,
        };
        let trips = u32::try_from(count).ok()?.checked_add(1).filter(|&trips| trips <= REQUESTED_SIZE)?;
        let size = self.size_once_folded(of, limit / trips)?;
        *self.budget = self.budget.checked_sub((size + 1) * (trips - 1))?;
        Some(Plan {
            of,
            method: Method::Full(trips),
            counted: counted.filter(|&block| self.is_branch(block)),
        })
    }

    /// The size of one iteration, without what becomes constant once the counters are.
    fn size_once_folded(&mut self, of: Loop, limit: u32) -> Option<u32> {
        let scev = self.expander.scev();
        let (module, function) = (scev.module, scev.function);
        let mut constants = SmallVec::<[Inst; 32]>::new();
        self.nest.copy_cost(function, self.cx, of, limit, |inst| {
            let is_constant = |value: &Value| value.as_inst().is_none_or(|inst| constants.contains(&inst));
            let operands = function.operands(inst);
            let folds = match function.op(inst) {
                Op::Phi => scev.follows_from_constants(inst.into(), of),
                // An address at a constant offset is part of its access.
                Op::Gep(_) if !is_constant(&operands[0]) => return !operands[1..].iter().all(is_constant),
                Op::Load(_) => {
                    let base =
                        operands[0].as_inst().and_then(|gep| function.operands(gep).first()?.as_global());
                    is_constant(&operands[0])
                        && base
                            .and_then(|id| module.global(id).as_variable())
                            .is_some_and(|variable| variable.is_constant)
                }
                Op::Binary(_)
                | Op::Cast(_)
                | Op::ICmp(_)
                | Op::Select
                | Op::Gep(_)
                | Op::Branch
                | Op::Jump
                | Op::Switch => operands.iter().all(is_constant),
                _ => false,
            };
            if folds && constants.len() < constants.inline_size() {
                constants.push(inst);
                return false;
            }
            true
        })
    }

    fn peel(&mut self, of: Loop) -> Option<Plan> {
        let function = &*self.expander.function;
        self.latch(of).filter(|_| self.cx.level != OptLevel::O1 && !self.cx.prefers_size(function))?;
        let settled = settled_conditions(self.cx.module, function, self.nest, of)
            .filter(|_| self.hint(of, DISABLE).is_none())?;
        *self.budget =
            self.budget.checked_sub(self.nest.copy_cost(function, self.cx, of, PEELED_SIZE, |_| true)?)?;
        Some(Plan { of, method: Method::Peel(settled), counted: None })
    }

    fn partial(&mut self, of: Loop) -> Option<Plan> {
        let (latch, function) =
            (self.latch(of).filter(|&latch| self.is_branch(latch))?, &*self.expander.function);
        let requested = self.hint(of, "llvm.loop.unroll.count").map(|factor| factor.min(MAX_TRIPS) as u32);
        let is_call = |inst| {
            function.op(inst).call_info().is_some()
                || function.op(inst).as_intrinsic().is_some()
                    && function.may_read(self.cx.module, inst)
                    && function.may_write(self.cx.module, inst)
        };
        let is_worthwhile = self
            .nest
            .loops
            .blocks(of)
            .iter()
            .all(|&block| block == latch || function.op(function.terminator(block)) == Op::Jump)
            && self.cx.level != OptLevel::O1
            && !self.cx.prefers_size(function)
            && !self.nest.insts(function, of).any(is_call);
        (self.hint(of, DISABLE).is_none() && (is_worthwhile || requested.is_some())).then_some(())?;
        let limit = requested.map_or(PARTIAL_SIZE / 2, |factor| REQUESTED_SIZE / factor.max(1));
        let size = self.nest.copy_cost(function, self.cx, of, limit, |_| true)?.max(1);
        let factor = requested.unwrap_or(1 << (PARTIAL_SIZE / size).clamp(1, MAX_FACTOR).ilog2());
        let entry = function.terminator(self.nest.preheader(function, of)?);
        let may_add_loop = self.hint(of, "llvm.loop.unroll.runtime.disable").is_none();

        let mut scev = self.expander.scev();
        let count = scev.exit_counts(of).iter().find(|exit| exit.exiting == latch)?.count.exact?;
        let max = scev.max_backedge_count(of).and_then(|max| max.to_u64()).unwrap_or(u64::MAX);
        (factor > 1 && max >= 2 * u64::from(factor)).then_some(())?;
        *self.budget = self.budget.checked_sub(size * factor)?;
        let trips = scev.plus(count, 1);
        let method = if factor.is_power_of_two() && scev.trailing_zeros(trips) >= factor.ilog2() {
            Method::Multiple(factor)
        } else {
            let divisor = scev.int_like(count, factor.into());
            let rounds = Some(scev.udiv(count, divisor)).filter(|_| may_add_loop)?;
            let rounds = self.expander.expand_within(rounds, entry, MAX_COUNT_COST)?;
            // The count may be poison if another exit ends the first iteration.
            Method::Remainder(factor, self.expander.freeze(rounds, entry))
        };
        Some(Plan { of, method, counted: Some(latch) })
    }
}

/// Writes copies of one iteration, each after the one before.
struct Unroller<'a> {
    module: &'a Module,
    function: &'a mut Function,
    nest: &'a Nest,
    plan: &'a Plan,
    copier: &'a mut Copier,
    preheader: Block,
    header: Block,
    latch: Block,
    phis: SmallVec<[Inst; 8]>,
    /// Each block whose edge to the header will lead elsewhere, with the new target.
    links: Vec<(Block, Block)>,
    /// The copies of the counted exit that are known not to be taken.
    passed: Vec<Block>,
}

impl<'a> Unroller<'a> {
    fn new(
        module: &'a Module,
        function: &'a mut Function,
        nest: &'a Nest,
        plan: &'a Plan,
        copier: &'a mut Copier,
    ) -> Self {
        let (header, latch) =
            (nest.loops.header(plan.of), nest.loops.latch(plan.of).expect("the loop has a latch"));
        let preheader = nest.preheader(function, plan.of).expect("the loop has a preheader");
        let phis = function.phis(header).collect();
        Self {
            module,
            function,
            nest,
            plan,
            copier,
            preheader,
            header,
            latch,
            phis,
            links: Vec::new(),
            passed: Vec::new(),
        }
    }

    fn inputs(&self, from: Block) -> Values {
        let input =
            |&phi: &Inst| self.function.incoming_from(phi, from).expect("the phi has an entry for each edge");
        self.phis.iter().map(input).collect()
    }

    /// Makes copies that follow `tail` and start with `values`. Returns the last latch and the values there.
    fn chain(&mut self, mut tail: Block, mut values: Values, copies: u32) -> (Block, Values) {
        let (next, last) = (
            self.inputs(self.latch),
            *self.nest.loops.blocks(self.plan.of).last().expect("a loop has a header"),
        );
        let mut after = if tail == self.latch { last } else { tail };
        for _ in 0..copies {
            self.copier.cloner.clear();
            self.phis.iter().zip(&values).for_each(|(&phi, &value)| self.copier.cloner.map(phi, value));
            self.copier.copy(self.module, self.function, self.nest, self.plan.of, after);
            let header = self.copier.block(self.header);
            self.links.push((tail, header));
            (tail, after) = (self.copier.block(self.latch), self.copier.block(last));
            replace_operand(self.function, self.function.terminator(tail), header.into(), self.header.into());
            values = next.iter().map(|&value| self.copier.cloner.value(value)).collect();
            self.passed.extend(self.plan.counted.map(|block| self.copier.block(block)));
        }
        (tail, values)
    }

    /// Makes the header's phis take `values` from `new` in place of what they took from `old`.
    fn feed_header(&mut self, old: Block, new: Block, values: &[Value]) {
        for (&phi, &value) in self.phis.iter().zip(values) {
            quillon_editing::retain_incoming(self.function, phi, |block| block != old);
            self.function.add_incoming(phi, value, new);
        }
    }

    fn apply(mut self) {
        let Self { module, header, latch, preheader, .. } = self;
        let stays_at = self.plan.counted.map_or(1, |block| {
            let first = self.function.block_operand(self.function.terminator(block), 1);
            if self.nest.loops.contains(self.plan.of, first) { 1 } else { 2 }
        });
        if matches!(self.plan.method, Method::Multiple(_) | Method::Remainder(..)) {
            add_hints(module, self.function, latch, &[DISABLE]);
        }
        match self.plan.method {
            Method::Full(trips) => {
                let (tail, values) = self.chain(preheader, self.inputs(preheader), trips - 1);
                self.feed_header(preheader, tail, &values);
            }
            Method::Multiple(factor) => {
                let (tail, values) = self.chain(latch, self.inputs(latch), factor - 1);
                self.feed_header(latch, tail, &values);
                self.passed.pop();
                self.passed.push(latch);
            }
            Method::Remainder(factor, rounds) => self.add_main_loop(factor, rounds),
            Method::Peel(ref settled) => {
                let (tail, values) = self.chain(preheader, self.inputs(preheader), 1);
                self.feed_header(preheader, tail, &values);
                move_hints(module, self.function, &[tail], latch);
                settled.iter().for_each(|&(inst, value)| self.function.replace_and_erase(inst, value));
            }
        }
        let function = self.function;
        for &(from, to) in &self.links {
            replace_operand(function, function.terminator(from), header.into(), to.into());
        }
        for &block in &self.passed {
            let last = function.terminator(block);
            function.set_attachments(last, Default::default());
            replace_with_jump(module, function, block, function.block_operand(last, stays_at));
        }
        let mut joined: Blocks = self.links.iter().map(|link| link.1).collect();
        if let Method::Full(_) = self.plan.method {
            if let Some(block) = self.plan.counted {
                replace_with_jump(
                    module,
                    function,
                    block,
                    function.block_operand(function.terminator(block), 3 - stays_at),
                );
            }
            if function.successors(latch).any(|next| next == header) {
                let never = split_edge(function, latch, header).expect("the latch ends in a plain branch");
                make_unreachable(module, function, function.terminator(never));
            }
            fold_trivial_phis(module, function, header);
            joined.push(header);
        }
        for block in joined {
            merge_into_predecessor(module, function, block);
        }
    }

    fn add_main_loop(&mut self, factor: u32, rounds: Value) {
        let Self { module, header, preheader, .. } = *self;
        let (starts, cx) = (self.inputs(preheader), &module.cx);
        let ty = self.function.type_of(cx, rounds);
        let (jump, test) = (self.function.terminator(preheader), self.function.terminator(self.latch));
        let (loc, hints) = (
            self.function.loc(test),
            cx.filter_attachments(self.function.attachments(test), |kind, _| kind == MdKind::LOOP),
        );
        let top = self.function.insert_block_after(preheader);
        let bottom = self.function.insert_block_after(top);
        let rest = self.function.insert_block_after(bottom);
        let phis_in = |function: &mut Function, block| -> SmallVec<[Inst; 8]> {
            let phi = |&start: &Value| {
                function.append(block, Op::Phi, function.type_of(cx, start), &[start, preheader.into()])
            };
            starts.iter().map(phi).collect()
        };
        let (main, resumed) = (phis_in(self.function, top), phis_in(self.function, rest));
        let left = self.function.append(top, Op::Phi, ty, &[rounds, preheader.into()]);
        for block in [top, rest] {
            Builder::at_end(module, self.function, block).jump(header);
        }
        let (tail, values) = self.chain(top, main.iter().map(|&phi| phi.into()).collect(), factor);
        self.links.push((tail, bottom));
        for (phis, &value) in main.iter().zip(&resumed).zip(&values) {
            self.function.add_incoming(*phis.0, value, bottom);
            self.function.add_incoming(*phis.1, value, bottom);
        }
        self.feed_header(preheader, rest, &resumed.iter().map(|&phi| phi.into()).collect::<Values>());

        let mut builder = Builder::at_end(module, self.function, bottom);
        builder.loc = loc;
        let fewer = builder.binary(BinaryOp::Add, left, cx.int(ty, -1));
        let again = builder.icmp(IntPredicate::Ne, fewer, cx.zero(ty));
        let back = builder.branch(again, top, rest);
        let any = Builder::before(module, self.function, jump).icmp(IntPredicate::Ne, rounds, cx.zero(ty));
        self.function.add_incoming(left, fewer, bottom);
        self.function.set_attachments(back, hints);
        self.function.redefine(jump, Op::Branch, Type::VOID, &[any, top.into(), rest.into()]);
    }
}
