//! Choosing how many lanes and copies a vector loop has, or that it would not pay.

use quillon_editing::PassContext;
use quillon_ir::{Function, Intrinsic, Op};
use quillon_loop_opt::Nest;
use quillon_target::{RegisterKind, Spread, VectorOp};
use smallvec::{SmallVec, smallvec};

use super::body::Body;
use super::carried::{Carried, Role};
use super::dependence::Dependences;
use super::memory::{Group, Shape};
use super::refusal::{Refusal, Result};
use super::screen::Candidate;
use super::sorting::Sorting;
use crate::graph::{Kind, Node};
use crate::price::{Prices, held, scalar_price};

/// A loop with fewer iterations than this is not looked at.
pub(super) const MIN_TRIPS: u64 = 8;
/// How many iterations a loop is taken to have if little is known.
const USUAL_TRIPS: u64 = 128;
/// The most registers that one value may span.
const MAX_SPAN: u32 = 4;
/// The most copies of a body: as a rule, and if its accumulators are slow to update.
const MAX_COPIES: u32 = 2;
const MAX_COPIES_FOR_LATENCY: u32 = 4;
/// What a loop with a shorter stride leaves is not worth a second one.
const MIN_STRIDE_FOR_SECOND: u32 = 16;
/// What all the copies of a body may cost together.
const COPIES_BUDGET: u32 = 44;
/// A body that loads, and costs no more than this, gets the most copies too.
const TINY: u32 = 4;
/// The prices of a branch that depends on data, of a run-time check, and of a load that must wait for two stores.
const BRANCH: u32 = 3;
const CHECK: u32 = 4;
const STALL: u32 = 40;
/// A store reaches the cache before this many vector iterations have passed.
const STORE_QUEUE: u32 = 16;

#[derive(Clone, Copy)]
pub(super) struct Trips {
    pub exact: Option<u64>,
    pub most: u64,
}

/// One vector loop, whose body is written several times over.
#[derive(Clone, Copy)]
pub(super) struct Stage {
    pub lanes: u32,
    pub copies: u32,
}

impl Stage {
    /// How many iterations one round does.
    pub(super) fn stride(self) -> u32 {
        self.lanes * self.copies
    }
}

pub(super) struct Choice {
    /// The main loop, and perhaps a smaller one for what that leaves.
    pub stages: SmallVec<[Stage; 2]>,
    /// With fewer iterations than this, the scalar loop does them all.
    pub threshold: u32,
}

impl Choice {
    pub(super) fn describe(&self, checks: usize) -> String {
        let mut text = format!("{} lanes", self.stages[0].lanes);
        text.extend(
            (self.stages[0].copies > 1).then(|| format!(", interleaved {} times", self.stages[0].copies)),
        );
        text.extend(self.stages.get(1).map(|rest| format!(", then {} lanes", rest.lanes)));
        text.extend(
            (checks > 0)
                .then(|| format!(", after {checks} overlap check{}", if checks == 1 { "" } else { "s" })),
        );
        text
    }
}

struct Judge<'a, 'm> {
    cx: &'a PassContext<'m>,
    body: &'a Body<'m>,
    live: Vec<Node>,
    dependences: &'a Dependences,
}

pub(super) fn choose(
    function: &Function,
    cx: &PassContext,
    nest: &Nest,
    candidate: &Candidate,
    body: &Body,
    dependences: &Dependences,
    trips: Trips,
) -> Result<Choice> {
    let (judge, hints) = (Judge { cx, body, live: body.live_nodes(), dependences }, &candidate.hints);
    let scalar = u64::from(scalar_cost(function, cx, nest, candidate));
    let available = trips.exact.unwrap_or(trips.most).min(u32::MAX.into()) as u32;
    let allowed = dependences.most_lanes.min(available);
    let expected =
        trips.exact.unwrap_or(if trips.most < USUAL_TRIPS { trips.most * 3 / 4 } else { USUAL_TRIPS });
    let expected = expected.min(1 << 20);
    let widths = match hints.lanes.filter(|&lanes| lanes <= allowed) {
        Some(lanes) => lanes.ilog2()..=lanes.ilog2(),
        None => 1..=judge.most_lanes(cx.vector_bits(function)).min(allowed).max(1).ilog2(),
    };
    // More lanes must earn their longer remainder.
    let mut best: Result<(u64, u32, u32)> = Err(Refusal::FewIterations);
    for lanes in widths.map(|log| 1 << log) {
        match judge.iteration(lanes) {
            Ok(cost) => {
                let (rounds, left) = (expected / u64::from(lanes), expected % u64::from(lanes));
                let time =
                    rounds * u64::from(2 * cost + 1) / 2 + left * scalar + u64::from(judge.setup(lanes));
                if !best.is_ok_and(|best| 10 * time > 9 * best.0) {
                    best = Ok((time, lanes, cost));
                }
            }
            Err(refusal) => best = best.or(Err(refusal)),
        }
    }
    let (time, lanes, cost) = best?;
    if 4 * time > 3 * expected * scalar && !hints.is_forced {
        return Err(Refusal::Unprofitable);
    }

    let wanted =
        if cx.prefers_size(function) { 1 } else { judge.copies(lanes, cost, cx.vector_bits(function)) };
    let room = if trips.exact.is_some() { available } else { available / 2 };
    let copies = hints.copies.unwrap_or(wanted).min(1 << (room / lanes).max(1).ilog2());
    let main = Stage { lanes, copies };
    let left = trips.exact.map_or(u64::MAX, |exact| exact % u64::from(main.stride()));
    let pays = |&lanes: &u32| {
        let is_useful = main.stride() >= MIN_STRIDE_FOR_SECOND
            && lanes < main.stride()
            && u64::from(lanes) <= left
            && !cx.prefers_size(function);
        is_useful && judge.iteration(lanes).is_ok_and(|cost| u64::from(cost) < scalar * u64::from(lanes))
    };
    let least = (main.stride() / 8).max(4).min(lanes);
    let mut stages: SmallVec<[Stage; 2]> = smallvec![main];
    stages.extend([least, lanes].into_iter().find(pays).map(|lanes| Stage { lanes, copies: 1 }));

    let gain = (scalar * u64::from(lanes)).saturating_sub(cost.into()).max(1);
    let even = if hints.is_forced || trips.exact.is_some() {
        0
    } else {
        u64::from(judge.setup(lanes) * lanes) / gain
    };
    Ok(Choice { threshold: stages[stages.len() - 1].stride().max(even as u32), stages })
}

fn scalar_cost(function: &Function, cx: &PassContext, nest: &Nest, candidate: &Candidate) -> u32 {
    let halves = nest.loops.blocks(candidate.of).iter().map(|&block| {
        let inside =
            function.successors(block).filter(|&next| nest.loops.contains(candidate.of, next)).count();
        let price = |inst| match function.op(inst) {
            Op::Branch | Op::Switch => BRANCH * (inside as u32 - 1),
            _ => scalar_price(cx, function, inst),
        };
        let runs = if nest.dominators.dominates(block, candidate.latch) { 2 } else { 1 };
        runs * function.insts(block).map(price).sum::<u32>()
    });
    halves.sum::<u32>() / 2
}

impl Judge<'_, '_> {
    /// As many lanes as fill a register with the narrowest data, unless the widest then takes too many.
    fn most_lanes(&self, register_bits: u32) -> u32 {
        let varying = self
            .live
            .iter()
            .map(|&node| &self.body.graph[node])
            .filter(|data| data.spread == Spread::Varying);
        let stored = self.body.memory.accesses.iter().filter(|access| access.stored.is_some());
        let widths = varying.map(|data| data.width).chain(stored.map(|access| 8 * access.size as u32));
        let (least, most) = widths.fold((64, 8), |(least, most), width| (width.min(least), width.max(most)));
        (register_bits / least).min(MAX_SPAN * register_bits / most)
    }

    /// The price of one vector iteration.
    fn iteration(&self, lanes: u32) -> Result<u32> {
        let (prices, graph) = (Prices { cx: self.cx, lanes }, &self.body.graph);
        let mut total = 0;
        for &node in &self.live {
            let name = || {
                graph[node].op().map_or("counter", |op| op.as_intrinsic().map_or(op.name(), Intrinsic::name))
            };
            total += prices.node(graph, node).ok_or_else(|| Refusal::Unsupported(name()))?;
        }
        for group in &self.body.memory.groups {
            total += self.group(prices, group).ok_or(Refusal::Unsupported("conditional access"))?;
        }
        for carried in &self.body.carried {
            let price = match &carried.role {
                Role::Previous => {
                    prices.of(VectorOp::Permute, held(&graph[carried.next])).map(|price| 2 * price)
                }
                Role::Bulk(summand, terms) => {
                    prices.partial_sum(*summand).map(|price| price * terms.len() as u32)
                }
                _ => Some(0),
            };
            total += price.ok_or(Refusal::Unsupported("reduction"))?;
        }
        let stalls =
            self.dependences.forwardings.iter().any(|lag| lag % lanes != 0 && lag / lanes < STORE_QUEUE);
        Ok(total + if stalls { STALL } else { 0 })
    }

    fn group(&self, prices: Prices, group: &Group) -> Option<u32> {
        let memory = &self.body.memory;
        let (first, members) = (&memory.accesses[group.members[0]], group.members.len() as u32);
        let price = |work| prices.of(work, group.lane);
        let Shape::Interleaved { ways, .. } = group.shape else {
            let moves = if first.is_store {
                prices.lanes * price(VectorOp::Extract)?
            } else {
                price(VectorOp::Build)?
            };
            return first.mask.is_none().then_some(prices.lanes + moves);
        };
        let turning = if (memory.step(first) < 0) != memory.is_flipped {
            members.min(ways) * price(VectorOp::Permute)?
        } else {
            0
        };
        let own = match first.mask {
            Some(mask) => {
                let access =
                    price(if first.is_store { VectorOp::MaskedStore } else { VectorOp::MaskedLoad })?;
                access + turning + prices.fitting(&self.body.graph[mask], 8 * first.size as u32)?
            }
            None if ways == 1 => price(VectorOp::Access)?,
            None => ways * price(VectorOp::Access)? + Sorting::best(prices, group, first.is_store)?.1,
        };
        Some(own + turning)
    }

    /// What is paid once, before and after the loop.
    fn setup(&self, lanes: u32) -> u32 {
        let (prices, graph) = (Prices { cx: self.cx, lanes }, &self.body.graph);
        let is_spread =
            |&&node: &&Node| graph[node].spread == Spread::Uniform || graph[node].kind == Kind::Ramp;
        let splats = self
            .live
            .iter()
            .filter(is_spread)
            .filter_map(|&node| prices.of(VectorOp::Broadcast, held(&graph[node])));
        let reductions = self.body.carried.iter().filter_map(|carried| {
            prices.of(VectorOp::Reduce(carried.combiner()?.0.reduction), held(&graph[carried.input]))
        });
        let checks = self.dependences.checks.len() + self.body.memory.assumptions.len();
        CHECK * (1 + checks as u32) + splats.chain(reductions).sum::<u32>()
    }

    /// Copies hide the overhead of a small loop, and the latency of its accumulators.
    fn copies(&self, lanes: u32, cost: u32, register_bits: u32) -> u32 {
        let registers = self.body.carried.iter().map(|carried| match carried.role {
            Role::Previous => 0,
            Role::Bulk(..) => 1,
            _ => (self.body.graph[carried.input].width * lanes).div_ceil(register_bits),
        });
        let spare = self.cx.target.register_count(self.cx.features, RegisterKind::Vector) / 2;
        let most = (COPIES_BUDGET / cost.max(1)).min(spare / registers.sum::<u32>().max(1));
        let is_slow = |carried: &Carried| {
            self.body.graph[carried.input].ty.is_float()
                || carried.combiner().is_some_and(|found| found.0.reduction == Intrinsic::ReduceMul)
        };
        let is_tiny = cost <= TINY && self.body.memory.accesses.iter().any(|access| !access.is_store);
        let limit = if is_tiny || self.body.carried.iter().any(is_slow) {
            MAX_COPIES_FOR_LATENCY
        } else {
            MAX_COPIES
        };
        1 << most.clamp(1, limit).ilog2()
    }
}
