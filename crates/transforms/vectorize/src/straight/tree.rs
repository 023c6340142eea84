//! What the vector code for one root would gain, and writing it.
//!
//! A scalar that something outside the tree still needs is taken out of its vector if that is ready in time.
//! Otherwise it stays, with all that it needs in turn, and saves nothing.

use std::ops::Range;

use hashbrown::HashMap;
use quillon_alias::Aliases;
use quillon_editing::{PassContext, erase_dead_recursively};
use quillon_ir::{Align, Builder, Function, Inst, Op, Position, Type, Value};
use quillon_loops::Loops;
use quillon_target::{Summand, VectorOp};
use quillon_values::Values;

use super::bundles::{Bundler, Insts, Source, last_of};
use super::seeds::Reduction;
use crate::graph::{Graph, Kind, Node};
use crate::narrow::Narrower;
use crate::price::{Prices, held, scalar_price};
use crate::write::{ValueList, Writer};

/// What a tree must gain. Pairs of integers do well in general registers, and often meet narrower stores.
const MIN_GAIN: i64 = 1;
const MIN_GAIN_OF_INTEGER_PAIR: i64 = 4;

pub(super) enum Root {
    /// To consecutive addresses, lowest first.
    Stores(Insts),
    /// These of its leaves.
    Reduction(Reduction, Range<usize>),
}

/// What the root stores or reduces.
#[derive(Clone, Copy)]
enum Top {
    Lanes(Node),
    Bulk(Summand, [Node; 2]),
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Fate {
    Erased,
    Extracted,
    Kept,
}

/// A scalar instruction that is also computed in a lane.
struct Member {
    inst: Inst,
    node: Node,
    lane: u32,
    fate: Fate,
    /// The stores of it that must wait until it is taken out of its vector, and the instruction that they wait for.
    delayed: Vec<(Inst, Inst)>,
}

pub(super) struct Tree<'m> {
    pub gain: i64,
    root: Root,
    place: Inst,
    top: Top,
    graph: Graph<'m>,
    sources: Vec<(Node, Source)>,
    members: Vec<Member>,
}

impl Root {
    /// The instructions that go, whatever becomes of their operands.
    fn insts(&self) -> &[Inst] {
        match self {
            Self::Stores(stores) => stores,
            Self::Reduction(reduction, _) => &reduction.operations,
        }
    }

    /// The leaves that stay scalar.
    fn rest(&self) -> impl Iterator<Item = Value> {
        let parts = match self {
            Self::Stores(_) => [&[][..]; 2],
            Self::Reduction(reduction, lanes) => {
                [&reduction.leaves[..lanes.start], &reduction.leaves[lanes.end..]]
            }
        };
        parts.into_iter().flatten().copied()
    }
}

/// The nodes that some roots reach, through phis too.
fn reached(graph: &Graph, sources: &[(Node, Source)], mut roots: Vec<Node>) -> Vec<Node> {
    loop {
        let nodes = graph.reached(roots.iter().copied());
        let entries =
            sources.iter().filter(|source| nodes.binary_search(&source.0).is_ok()).flat_map(|source| {
                match &source.1 {
                    Source::Phi(_, entries) => &entries[..],
                    _ => &[],
                }
            });
        let count = roots.len();
        roots.extend(entries.map(|entry| entry.0).filter(|node| nodes.binary_search(node).is_err()));
        if roots.len() == count {
            return nodes;
        }
    }
}

fn alignment(function: &Function, access: Inst) -> Align {
    if let Op::Load(access) | Op::Store(access) = function.op(access) { access.align } else { Align::ONE }
}

impl<'m> Tree<'m> {
    pub(super) fn place(&self) -> Inst {
        self.place
    }

    pub(super) fn lanes(&self) -> usize {
        match &self.root {
            Root::Stores(stores) => stores.len(),
            Root::Reduction(_, lanes) => lanes.len(),
        }
    }

    /// The tree of a root, if it pays.
    pub(super) fn grow<'a>(
        cx: &'a PassContext<'m>,
        aliases: Aliases<'a>,
        loops: &'a Loops,
        root: Root,
        budget: &'a mut usize,
    ) -> Option<Self> {
        let function = aliases.function;
        let (scalars, stores, place): (ValueList, _, _) = match &root {
            Root::Stores(stores) => (
                stores.iter().map(|&store| function.operand(store, 0)).collect(),
                stores.clone(),
                last_of(function, stores),
            ),
            Root::Reduction(reduction, lanes) => {
                (reduction.leaves[lanes.clone()].into(), Insts::new(), reduction.operations[0])
            }
        };
        let kind = |value: Value| value.as_inst().map(|inst| std::mem::discriminant(&function.op(inst)));
        (*budget > 0 && scalars.iter().all(|&scalar| kind(scalar) == kind(scalars[0]))).then_some(())?;
        aliases.dominators.is_reachable(function.block_of(place)?).then_some(())?;
        let (prices, graph) = (Prices { cx, lanes: scalars.len() as u32 }, Graph::new(&cx.module.cx));
        let (sources, bundles) = Default::default();
        let mut bundler =
            Bundler { prices, aliases, function, loops, graph, sources, bundles, stores, budget };
        let stores = bundler.stores.clone();
        (stores.is_empty() || bundler.can_move(&stores, place, &stores)).then_some(())?;
        let node = bundler.node(&scalars, place, 0);
        if bundler.bundles.is_empty() {
            return None;
        }
        let mut members = members(&mut bundler, &root, node);
        let top = narrow(&mut bundler, &root, node, &mut members);
        let gain = gain(&bundler, &root, place, top, &members)?;
        Some(Self { gain, root, place, top, graph: bundler.graph, sources: bundler.sources, members })
    }

    pub(super) fn write(self, function: &mut Function, cx: &PassContext<'m>) {
        let (module, prices) = (cx.module, Prices { cx, lanes: self.lanes() as u32 });
        let live = reached(&self.graph, &self.sources, roots(self.top, &self.members));
        let mut writer = Writer::new(Builder::before(module, function, self.place), prices, &self.graph);
        let mut phis = Vec::new();
        for (node, source) in self.sources.iter().filter(|source| live.binary_search(&source.0).is_ok()) {
            let lane = self.graph[*node].ty;
            let vector = writer.at(*node, |writer| match source {
                Source::Load { lowest, count, lanes } => {
                    let (address, align) = (
                        writer.builder.function.operand(*lowest, 0),
                        alignment(writer.builder.function, *lowest),
                    );
                    let whole = writer.builder.load(Type::vector(lane, *count), address, align);
                    writer.shuffle(&[whole.into()], lanes.iter().copied())
                }
                Source::Lanes(vector, lanes) => writer.shuffle(&[*vector], lanes.iter().copied()),
                Source::Scalars(scalars) => writer.build(scalars),
                Source::Phi(block, entries) => {
                    writer.builder.position =
                        Position::Before(writer.builder.function.first_inst(*block).expect("it has phis"));
                    let phi = writer.builder.phi(writer.vector_of(lane), &[]);
                    phis.push((phi, entries));
                    phi.into()
                }
            });
            writer.supply(*node, vector);
        }
        for (phi, entries) in phis {
            for &(node, from) in entries {
                let value = writer.vector(node);
                writer.builder.function.add_incoming(phi, value, from);
            }
        }
        let extract = |member: &Member| {
            let vector = writer.vector(member.node);
            (member.inst, writer.at(member.node, |writer| writer.extract(vector, member.lane)))
        };
        let extracts: Vec<_> =
            self.members.iter().filter(|member| member.fate == Fate::Extracted).map(extract).collect();
        let vector = match self.top {
            Top::Lanes(node) => writer.vector(node),
            Top::Bulk(summand, factors) => writer.partial_sum(summand, factors),
        };
        let mut unused: Vec<Value> = self
            .root
            .insts()
            .iter()
            .flat_map(|&inst| writer.builder.function.operands(inst))
            .copied()
            .collect();
        match &self.root {
            Root::Stores(stores) => {
                let (address, align) = (
                    writer.builder.function.operand(stores[0], 1),
                    alignment(writer.builder.function, stores[0]),
                );
                let joined = writer.builder.store(vector, address, align);
                for &store in stores.iter() {
                    if function.comes_before(store, joined) {
                        quillon_editing::note_lost_write(module, function, store);
                    }
                    function.erase(store);
                }
            }
            Root::Reduction(Reduction { combiner, flags, .. }, _) => {
                let (ty, mut rest) =
                    (writer.builder.function.ty(self.place), self.root.rest().collect::<ValueList>());
                let (reduced, last) = (writer.reduce(*combiner, *flags, None, vector), rest.pop());
                let reduced = writer.resize(reduced, ty);
                let all = rest.into_iter().fold(reduced, |all, leaf| {
                    writer.builder.inst(combiner.op, *flags, ty, &[all, leaf]).into()
                });
                if let Some(last) = last {
                    function.redefine(self.place, combiner.op, ty, &[all, last]);
                    function.set_flags(self.place, *flags);
                } else {
                    function.replace_and_erase(self.place, all);
                }
            }
        }
        for &(store, place) in self
            .members
            .iter()
            .filter(|member| member.fate == Fate::Extracted)
            .flat_map(|member| &member.delayed)
        {
            function.place(store, Position::Before(place));
        }
        extracts.into_iter().for_each(|(inst, lane)| function.replace_all_uses(inst, lane));
        unused.extend(self.members.iter().map(|member| Value::from(member.inst)));
        erase_dead_recursively(module, function, unused);
        // What is left of the scalars only goes round a loop.
        for member in self.members.iter().filter(|member| member.fate == Fate::Erased) {
            if function.op(member.inst) == Op::Phi {
                let poison = module.cx.poison(function.ty(member.inst));
                quillon_editing::replace_and_clean(module, function, member.inst, poison);
            }
        }
    }
}

fn roots(top: Top, members: &[Member]) -> Vec<Node> {
    let extracted = members.iter().filter(|member| member.fate == Fate::Extracted).map(|member| member.node);
    match top {
        Top::Lanes(node) => extracted.chain([node]).collect(),
        Top::Bulk(_, factors) => extracted.chain(factors).collect(),
    }
}

/// The scalars that the vector code computes too, and what becomes of each.
fn members(bundler: &mut Bundler, root: &Root, top: Node) -> Vec<Member> {
    let (function, graph, sources) = (bundler.function, &bundler.graph, &bundler.sources);
    let live = reached(graph, sources, vec![top]);
    let (mut members, mut places) = (Vec::new(), HashMap::new());
    for bundle in bundler.bundles.iter().filter(|bundle| live.binary_search(&bundle.node).is_ok()) {
        for (lane, &inst) in (0..).zip(&bundle.members) {
            places.entry(inst).or_insert_with(|| {
                members.push(Member {
                    inst,
                    node: bundle.node,
                    lane,
                    fate: Fate::Erased,
                    delayed: Vec::new(),
                });
                members.len() - 1
            });
        }
    }
    // Each scalar that is needed, with the instruction that needs it unless that is new.
    let mut needs: Vec<(Value, Option<Inst>)> = root.rest().map(|leaf| (leaf, None)).collect();
    needs.extend(bundler.stores.first().map(|&store| (function.operand(store, 1), None)));
    for &node in &live {
        match graph[node].kind {
            Kind::Scalar(value) => needs.push((value, None)),
            Kind::Input(number) => match &sources[number as usize].1 {
                Source::Scalars(scalars) => needs.extend(scalars.iter().map(|&scalar| (scalar, None))),
                Source::Load { lowest, .. } => needs.push((function.operand(*lowest, 0), None)),
                _ => {}
            },
            _ => {}
        }
    }
    for member in &members {
        let outside = function
            .users(member.inst)
            .filter(|user| !places.contains_key(user) && !root.insts().contains(user));
        needs.extend(outside.map(|user| (member.inst.into(), Some(user))));
    }
    while let Some((value, user)) = needs.pop() {
        let Some(member) =
            value.as_inst().and_then(|inst| places.get(&inst)).map(|&place| &mut members[place])
        else {
            continue;
        };
        let place = bundler.graph[member.node].origin.place.expect("a bundle has a place");
        let is_in_time = |user| {
            function.op(user) == Op::Phi
                || function.block_of(user) != function.block_of(place)
                || !function.comes_before(user, place)
        };
        let is_cheap = matches!(function.op(member.inst), Op::Load(_) | Op::ExtractElement)
            || function.ty(member.inst) == Type::I1;
        let mut can_wait = |user| {
            let is_store = matches!(function.op(user), Op::Store(access) if access.is_plain());
            let waits =
                is_store && function.operand(user, 1) != value && bundler.can_move(&[user], place, &[]);
            member.delayed.extend(waits.then_some((user, place)));
            waits
        };
        if member.fate != Fate::Kept
            && !is_cheap
            && user.is_some_and(|user| is_in_time(user) || can_wait(user))
        {
            member.fate = Fate::Extracted;
        } else if std::mem::replace(&mut member.fate, Fate::Kept) != Fate::Kept {
            needs.extend(function.operands(member.inst).iter().map(|&operand| (operand, Some(member.inst))));
        }
    }
    members
}

fn narrow(bundler: &mut Bundler, root: &Root, top: Node, members: &mut [Member]) -> Top {
    let mut narrower =
        Narrower::new(&mut bundler.graph, Values::new(bundler.aliases.module, bundler.function));
    for member in members.iter_mut().filter(|member| member.fate == Fate::Extracted) {
        member.node = narrower.rewrite(member.node);
    }
    for (_, source) in &mut bundler.sources {
        if let Source::Phi(_, entries) = source {
            entries.iter_mut().for_each(|entry| entry.0 = narrower.rewrite(entry.0));
        }
    }
    let is_sum = matches!(root, Root::Reduction(reduction, _) if reduction.combiner == crate::reduction::SUM);
    match is_sum.then(|| narrower.summand(top)).flatten() {
        Some((summand, factors)) if bundler.prices.summing_lanes(summand).is_some() => {
            Top::Bulk(summand, factors)
        }
        _ => Top::Lanes(narrower.rewrite(top)),
    }
}

/// What the scalar code costs more than the vector code, if that is enough.
fn gain(bundler: &Bundler, root: &Root, place: Inst, top: Top, members: &[Member]) -> Option<i64> {
    let Bundler { function, graph, sources, prices, loops, .. } = bundler;
    let weight =
        |inst| function.block_of(inst).map_or(1, |block| 1i64 << (2 * loops.node_depth(block).min(8)));
    let saving = |inst| weight(inst) * i64::from(scalar_price(prices.cx, function, inst));
    let mut gain = 0;
    for member in members.iter().filter(|member| member.fate != Fate::Kept) {
        let extraction = if member.fate == Fate::Extracted {
            prices.of(VectorOp::Extract, held(&graph[member.node]))?
        } else {
            0
        };
        gain += saving(member.inst) - weight(member.inst) * i64::from(extraction);
    }
    for node in reached(graph, sources, roots(top, members)) {
        let lane = held(&graph[node]);
        let moves = |lanes: &[u32]| {
            if lanes.iter().copied().eq(0..prices.lanes) {
                Some(0)
            } else {
                prices.of(VectorOp::Permute, lane)
            }
        };
        let price = match (bundler.assembly(node), graph[node].kind) {
            (Some(price), _) => price,
            (_, Kind::Input(number)) => match &sources[number as usize].1 {
                Source::Load { count, lanes, .. } => {
                    count.div_ceil(prices.lanes) * (prices.of(VectorOp::Access, lane)? + moves(lanes)?)
                }
                Source::Lanes(_, lanes) => moves(lanes)?,
                _ => 0,
            },
            _ => prices.node(graph, node)?,
        };
        gain -= weight(graph[node].origin.place?) * i64::from(price);
    }
    let (lanes, mut least) = (prices.lanes, MIN_GAIN);
    let (replaced, price) = match (root, top) {
        (Root::Stores(_), Top::Lanes(node)) => {
            least = if lanes == 2 && graph[node].ty.is_int() { MIN_GAIN_OF_INTEGER_PAIR } else { least };
            (lanes, prices.of(VectorOp::Access, graph[node].ty)?)
        }
        (Root::Reduction(reduction, _), Top::Lanes(node)) => {
            (lanes - 1, prices.of(VectorOp::Reduce(reduction.combiner.reduction), graph[node].ty)?)
        }
        (_, Top::Bulk(summand, _)) => {
            let result = prices.summing_lanes(summand)?.1.result;
            let reduce = VectorOp::Reduce(crate::reduction::SUM.reduction);
            (
                lanes - 1,
                prices.partial_sum(summand)?
                    + Prices { lanes: result.lanes(), ..*prices }.of(reduce, result.scalar())?,
            )
        }
    };
    gain += i64::from(replaced) * saving(place) - weight(place) * i64::from(price);
    (gain >= least * weight(place)).then_some(gain)
}
