//! The loop vectoriser, for innermost loops whose count is known when they start.
//!
//! The scalar loop stays as it is. It does what is left over, and everything if a run-time check fails. Each
//! step below may refuse, the cheapest first, and nothing changes until all have agreed:
//!
//! | Module | Step |
//! |---|---|
//! | `screen` | Hints, and one look at each instruction |
//! | `body` | One iteration as a graph, with masks for branches |
//! | `carried` | What passes from one iteration to the next |
//! | `wrapping` | What must be assumed of narrow counters |
//! | `memory` | Accesses in groups, and the order of those |
//! | `dependence` | How many lanes that order allows, and what must be checked at run time |
//! | `choose` | The numbers of lanes and of copies |
//! | `skeleton`, `stage`, `sorting` | The checks and the new loops |

mod body;
mod carried;
mod choose;
mod dependence;
mod memory;
mod refusal;
mod screen;
mod skeleton;
mod sorting;
mod stage;
mod wrapping;

use cranelift_entity::EntitySet;
use quillon_alias::{AliasCache, Aliases};
use quillon_arith::Signedness;
use quillon_editing::{Changed, PassContext, SsaUpdater};
use quillon_ir::{Function, Inst, Location, MdKind, Module, Op, Type, Value};
use quillon_loop_opt::{Form, Nest, sweep_unreachable};
use quillon_loops::Loop;
use quillon_scev::{Cache, Evolution, Expr};
use quillon_scev_expander::Expander;

use self::body::Body;
use self::choose::Choice;
use self::dependence::Check;
use self::refusal::{Refusal, Result};
use self::screen::Candidate;
use crate::remarks::remark;

/// The type that counts iterations and bytes.
const INDEX: Type = Type::I64;
/// What any one value may cost before the loop.
const MAX_SETUP_COST: u32 = 40;

/// All that is needed to write the vector code of a loop.
struct Plan<'m> {
    candidate: Candidate,
    body: Body<'m>,
    checks: Vec<Check>,
    choice: Choice,
    /// How many iterations vector code may do.
    total: Value,
    /// The values before the loop of the expressions that the body names.
    expanded: Vec<(Expr, Value)>,
    /// An instruction in no block, which uses all that the vector code will.
    pin: Inst,
}

impl Plan<'_> {
    fn value(&self, expr: Expr) -> Value {
        self.expanded.iter().find(|entry| entry.0 == expr).expect("the expression was expanded").1
    }
}

/// The pass `loop-vectorize`.
pub fn loop_vectorize(function: &mut Function, cx: &mut PassContext) -> Changed {
    let (mut changed, module) = (Changed::Nothing, cx.module);
    let Some(nest) = Nest::in_form(function, cx, Form::InnerLatch, &mut changed) else { return changed };
    let first_new = function.inst_capacity();
    let (mut plans, mut remarks) = (Vec::new(), Vec::new());
    cx.with_scratch(|cx, (cache, aliases): &mut (Cache, AliasCache)| {
        cache.clear();
        aliases.clear();
        let mut irregular = EntitySet::new();
        let mut expander = Expander::new(module, function, &nest.dominators, &nest.loops, cache);
        // Later loops go first, here and below. What they take from an earlier loop is then a use of it in time.
        for &of in &nest.inner_first {
            let planned = screen::screen(expander.function, cx, &nest, of, &mut irregular)
                .and_then(|candidate| plan(&mut expander, aliases, cx, &nest, candidate));
            if cx.remarks {
                let text = match &planned {
                    Ok(plan) => format!("loop vectorised: {}", plan.choice.describe(plan.checks.len())),
                    Err(refusal) => format!("loop not vectorised: {refusal}"),
                };
                remarks.push((start_of(module, expander.function, &nest, of), text));
            }
            plans.extend(planned);
        }
    });
    remarks.into_iter().rev().for_each(|(location, text)| remark(cx, function, location, text));
    if plans.is_empty() {
        return changed;
    }

    cx.with_scratch(|cx, ssa: &mut SsaUpdater| {
        plans.iter().for_each(|plan| function.erase(plan.pin));
        for plan in &plans {
            nest.isolate(module, function, plan.candidate.of, ssa);
            skeleton::write(function, cx, &nest, plan, first_new);
        }
    });

    cx.count("loops vectorised", plans.len());
    drop(nest);
    sweep_unreachable(function, cx)
}

fn plan<'m>(
    expander: &mut Expander,
    aliases: &mut AliasCache,
    cx: &PassContext<'m>,
    nest: &Nest,
    candidate: Candidate,
) -> Result<Plan<'m>> {
    let mut scev = expander.scev();
    let mut body = Body::of(&mut scev, cx.module, nest, &candidate)?;
    let mut aliases = Aliases::new(cx.module, scev.function, &nest.dominators, aliases);
    let dependences = dependence::analyse(&mut aliases, &candidate, &body)?;
    let most = most_trips(&mut scev, candidate.of);
    if most < choose::MIN_TRIPS && !candidate.hints.is_forced {
        return Err(Refusal::FewIterations);
    }
    body.narrow(&mut scev, cx);

    let count = scev.resize(body.count, Signedness::Unsigned, INDEX);
    // An iteration that leaves early may not make the access that a gap reaches up to.
    let total = match body.spare_iterations(&candidate) {
        0 => scev.plus(count, 1),
        1 => count,
        _ => {
            let one = scev.int_like(count, 1);
            let count = scev.extremum(quillon_scev::Extremum::UMAX, &[count, one]);
            scev.plus(count, -1)
        }
    };
    let exact = scev.as_constant(total).and_then(|total| total.to_u64());
    let trips = choose::Trips { exact, most };
    let choice = choose::choose(scev.function, cx, nest, &candidate, &body, &dependences, trips)?;

    let (at, needed) = (expander.function.terminator(candidate.preheader), body.expressions());
    if !needed
        .iter()
        .chain([&total])
        .all(|&expr| expander.cost(expr, at).is_some_and(|cost| cost <= MAX_SETUP_COST))
    {
        return Err(Refusal::CostlySetup);
    }
    let expanded: Vec<_> = needed.into_iter().map(|expr| (expr, expander.expand(expr, at))).collect();
    let total = expander.expand(total, at);
    let total = expander.freeze(total, at);
    let used: Vec<_> =
        expanded.iter().map(|entry| entry.1).chain(body.graph.scalars()).chain([total]).collect();
    let pin = expander.function.create(Op::Freeze, Type::VOID, &used);
    Ok(Plan { candidate, body, checks: dependences.checks, choice, total, expanded, pin })
}

/// A bound on the iterations of a loop.
fn most_trips(scev: &mut Evolution, of: Loop) -> u64 {
    scev.max_backedge_count(of).and_then(|most| most.to_u64()?.checked_add(1)).unwrap_or(u64::MAX)
}

/// Where a loop starts in the source.
fn start_of(module: &Module, function: &Function, nest: &Nest, of: Loop) -> Option<Location> {
    let cx = &module.cx;
    let latch = function.terminator(*nest.loops.latches(of).first()?);
    let hints = cx
        .attachment(function.attachments(latch), MdKind::LOOP)
        .map_or(&[][..], |hints| cx.md_operands(hints));
    let stated = hints.iter().flatten().find_map(|&hint| cx.di_location(hint));
    let mut own = [latch]
        .into_iter()
        .chain(nest.insts(function, of))
        .filter_map(|inst| function.location(function.loc(inst)));
    stated.or_else(|| own.find(|location| location.line != 0).copied())
}
