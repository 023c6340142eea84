//! Turning bundles of scalars, one for each lane, into the nodes of a graph.
//!
//! The vector of a bundle is computed just before the last of its instructions, where all their operands are at
//! hand. So nothing moves but loads and the stores at the root, and those only move down.

use quillon_alias::Aliases;
use quillon_ir::{BinaryOp, Block, Flags, Function, Inst, Op, Position, Type, Value};
use quillon_loops::Loops;
use quillon_target::{Spread, VectorOp};
use smallvec::SmallVec;

use crate::graph::{Graph, Kind, Node, Nodes, Origin, is_lane, lanewise_op};
use crate::price::{Prices, scalar_price};
use crate::write::ValueList;

const MAX_DEPTH: u32 = 24;
const MAX_BUNDLES: usize = 160;
/// How many instructions an access may move past.
const MAX_MOVE: usize = 400;
const MAX_INCOMING: usize = 4;
/// How many operations deep two operands are compared.
const LOOKAHEAD: u32 = 2;

pub(super) type Insts = SmallVec<[Inst; 8]>;

/// Where an input of the graph comes from.
pub(super) enum Source {
    /// These elements of the memory from this load's address on.
    Load {
        lowest: Inst,
        count: u32,
        lanes: Vec<u32>,
    },
    /// These lanes of a vector that exists.
    Lanes(Value, Vec<u32>),
    Phi(Block, Vec<(Node, Block)>),
    /// Scalars, put in one by one.
    Scalars(ValueList),
}

/// Instructions that a node computes.
pub(super) struct Bundle {
    pub node: Node,
    pub members: Insts,
}

pub(super) struct Bundler<'a, 'm> {
    pub prices: Prices<'a, 'm>,
    pub aliases: Aliases<'a>,
    pub function: &'a Function,
    pub loops: &'a Loops,
    pub graph: Graph<'m>,
    pub sources: Vec<(Node, Source)>,
    pub bundles: Vec<Bundle>,
    /// The stores at the root, which move down to the last of them.
    pub stores: Insts,
    pub budget: &'a mut usize,
}

/// The last of some instructions of one block.
pub(super) fn last_of(function: &Function, insts: &[Inst]) -> Inst {
    insts
        .iter()
        .copied()
        .reduce(|a, b| if function.comes_before(a, b) { b } else { a })
        .expect("a bundle has a lane")
}

impl Bundler<'_, '_> {
    /// The node for some scalars that are at hand before `user`.
    pub(super) fn node(&mut self, scalars: &[Value], user: Inst, depth: u32) -> Node {
        *self.budget = self.budget.saturating_sub(1);
        let ty = self.function.type_of(self.graph.cx, scalars[0]);
        let insts: Option<Insts> = scalars.iter().map(|scalar| scalar.as_inst()).collect();
        let is_splat = scalars.iter().all(|&scalar| scalar == scalars[0]);
        if let Some(insts) = insts.filter(|_| !is_splat) {
            if let Some(known) = self.bundles.iter().find(|bundle| bundle.members == insts) {
                return known.node;
            } else if depth < MAX_DEPTH
                && self.bundles.len() < MAX_BUNDLES
                && *self.budget > 0
                && let Some(node) = self.bundle(&insts, ty, depth)
            {
                self.bundles.push(Bundle { node, members: insts });
                return node;
            }
        }
        self.graph.origin = Origin { place: Some(self.hoisted(scalars, user)), loc: self.function.loc(user) };
        match scalars.iter().map(|scalar| scalar.as_const()).collect::<Option<Vec<_>>>() {
            _ if is_splat => self.graph.add(Kind::Scalar(scalars[0]), ty, &[]),
            Some(lanes) => {
                let constant = self.graph.cx.aggregate(Type::vector(ty, self.prices.lanes), &lanes);
                self.graph.add(Kind::Constants(constant), ty, &[])
            }
            None => self.input(ty, Source::Scalars(scalars.into())),
        }
    }

    /// The place outside as many loops as possible at which scalars can be put in a vector.
    fn hoisted(&self, scalars: &[Value], mut place: Inst) -> Inst {
        let (function, loops) = (self.function, self.loops);
        while let Some(of) = function.block_of(place).and_then(|block| loops.loop_of(block))
            && scalars.iter().all(|&scalar| loops.is_invariant(function, of, scalar))
            && let Some(preheader) = loops.preheader(function, of)
            && function.op(function.terminator(preheader)) == Op::Jump
        {
            place = function.terminator(preheader);
        }
        place
    }

    fn input(&mut self, ty: Type, source: Source) -> Node {
        let node = self.graph.input(self.sources.len(), ty, 0);
        self.sources.push((node, source));
        node
    }

    fn bundle(&mut self, insts: &[Inst], ty: Type, depth: u32) -> Option<Node> {
        let function = self.function;
        let block = function.block_of(insts[0])?;
        let kind = std::mem::discriminant(&function.op(insts[0]));
        let is_like = |&inst: &Inst| {
            function.block_of(inst) == Some(block) && std::mem::discriminant(&function.op(inst)) == kind
        };
        insts.iter().all(is_like).then_some(())?;
        let last = last_of(function, insts);
        let origin = Origin { place: Some(last), loc: function.loc(last) };
        let source = match function.op(last) {
            Op::Load(_) => self.loads(insts, ty, last)?,
            Op::ExtractElement => {
                let vector = function.operand(last, 0);
                let count = function.type_of(self.graph.cx, vector).lanes();
                let lane = |&inst: &Inst| {
                    let lane = self.graph.cx.as_u64(function.operand(inst, 1).as_const()?)?;
                    (function.operand(inst, 0) == vector && lane < count.into()).then_some(lane as u32)
                };
                Source::Lanes(vector, insts.iter().map(lane).collect::<Option<_>>()?)
            }
            _ if (1..insts.len()).any(|index| insts[..index].contains(&insts[index])) => return None,
            Op::Phi => return self.phis(insts, ty, block, depth),
            _ => return self.operations(insts, ty, origin, depth),
        };
        self.graph.origin = origin;
        Some(self.input(ty, source))
    }

    fn distance(&mut self, a: Inst, b: Inst) -> Option<i64> {
        let (a, b) = (self.aliases.location(a)?, self.aliases.location(b)?);
        self.aliases.distance(&a, &b)
    }

    fn loads(&mut self, loads: &[Inst], ty: Type, last: Inst) -> Option<Source> {
        let (function, size) = (self.function, self.graph.cx.store_size_of(ty) as i64);
        let is_plain = |&load: &Inst| matches!(function.op(load), Op::Load(access) if access.is_plain());
        (ty != Type::I1 && loads.iter().all(is_plain)).then_some(())?;
        let offsets: SmallVec<[i64; 8]> =
            loads.iter().map(|&load| self.distance(loads[0], load)).collect::<Option<_>>()?;
        let (&least, &lowest) = offsets.iter().zip(loads).min_by_key(|entry| entry.0)?;
        let lane = |offset: &i64| {
            let offset = offset.checked_sub(least).filter(|offset| offset % size == 0)?;
            u32::try_from(offset / size).ok().filter(|&lane| lane < 2 * self.prices.lanes)
        };
        let lanes: Vec<_> = offsets.iter().map(lane).collect::<Option<_>>()?;
        // Memory between two elements of one object can be read too.
        let count = Some(lanes.iter().max()? + 1).filter(|count| count.is_power_of_two())?;
        let passes_stores = self.stores.first().is_none_or(|&store| {
            function.block_of(store) != function.block_of(last)
                || function.comes_before(last, last_of(function, &self.stores))
        });
        let ignored = if passes_stores { self.stores.clone() } else { Insts::new() };
        self.can_move(loads, last, &ignored).then_some(Source::Load { lowest, count, lanes })
    }

    /// Whether loads, or stores, can all move down to `last`, if the ignored instructions go further.
    pub(super) fn can_move(&mut self, accesses: &[Inst], last: Inst, ignored: &[Inst]) -> bool {
        let (function, module) = (self.function, self.aliases.module);
        let are_stores = matches!(function.op(accesses[0]), Op::Store(_));
        let mut waiting = Insts::from_slice(accesses);
        waiting.retain(|access| *access != last);
        for inst in
            std::iter::successors(function.prev_inst(last), |&inst| function.prev_inst(inst)).take(MAX_MOVE)
        {
            waiting.retain(|access| *access != inst);
            if waiting.is_empty() {
                break;
            }
            let matters = if are_stores {
                !function.memory_effects(module, inst).any().is_empty()
            } else {
                function.may_write(module, inst)
            };
            let mut meets = |&access: &Inst| {
                let location = self.aliases.location(access).expect("an access has a location");
                if are_stores {
                    !self.aliases.mod_ref(inst, &location).is_empty()
                } else {
                    self.aliases.may_write(inst, &location)
                }
            };
            if are_stores && !function.always_continues(module, inst)
                || matters && !ignored.contains(&inst) && waiting.iter().any(&mut meets)
            {
                return false;
            }
        }
        waiting.is_empty()
    }

    fn phis(&mut self, phis: &[Inst], ty: Type, block: Block, depth: u32) -> Option<Node> {
        let function = self.function;
        let Position::Before(top) = function.start_of(block) else { return None };
        let is_plain =
            |from| matches!(function.op(function.terminator(from)), Op::Jump | Op::Branch | Op::Switch);
        let mut edges = function.incoming(phis[0]);
        // Pairs of integers that go through phis are mostly counters and cursors, and lead far for nothing.
        let is_promising = ty.is_float() || ty != Type::I1 && phis.len() > 2;
        (is_promising && edges.len() <= MAX_INCOMING && edges.all(|entry| is_plain(entry.1))).then_some(())?;
        self.graph.origin = Origin { place: Some(top), loc: function.loc(phis[0]) };
        let (number, node) = (self.sources.len(), self.input(ty, Source::Phi(block, Vec::new())));
        // A way round a loop leads back here.
        self.bundles.push(Bundle { node, members: phis.into() });
        let mut entries = Vec::<(Node, Block)>::new();
        for (_, from) in function.incoming(phis[0]) {
            let scalars: ValueList =
                phis.iter().filter_map(|&phi| function.incoming_from(phi, from)).collect();
            let known = entries.iter().find(|entry| entry.1 == from).map(|entry| entry.0);
            entries.push((
                known.unwrap_or_else(|| self.node(&scalars, function.terminator(from), depth + 1)),
                from,
            ));
        }
        self.sources[number].1 = Source::Phi(block, entries);
        Some(node)
    }

    fn operations(&mut self, insts: &[Inst], ty: Type, origin: Origin, depth: u32) -> Option<Node> {
        let (function, cx, place) = (self.function, self.graph.cx, origin.place?);
        let ops: SmallVec<[Op; 8]> =
            insts.iter().map(|&inst| lanewise_op(function, inst)).collect::<Option<_>>()?;
        let other = ops.iter().copied().find(|&op| op != ops[0]);
        let alternates = |a, b| [Some(ops[0]), other] == [a, b].map(|op| Some(Op::Binary(op)));
        let pairs = [(BinaryOp::Add, BinaryOp::Sub), (BinaryOp::FAdd, BinaryOp::FSub)];
        let is_pair = || pairs.iter().any(|&(a, b)| alternates(a, b) || alternates(b, a));
        (other.is_none() || is_pair() && ops.iter().all(|&op| op == ops[0] || Some(op) == other))
            .then_some(())?;

        let column = |index| insts.iter().map(|&inst| function.operand(inst, index)).collect::<ValueList>();
        let mut columns: SmallVec<[ValueList; 3]> =
            (0..function.operands(insts[0]).len()).map(column).collect();
        for (index, column) in columns.iter().enumerate() {
            let first = function.type_of(cx, column[0]);
            let is_fixed = ops[0].as_intrinsic().is_some_and(|intrinsic| intrinsic.is_immediate(index));
            let agrees = |&value: &Value| {
                if is_fixed { value == column[0] } else { function.type_of(cx, value) == first }
            };
            (is_lane(first) && column.iter().all(agrees)).then_some(())?;
        }
        if let [left, right, ..] = &mut columns[..] {
            for lane in (1..insts.len()).filter(|&lane| commutes(ops[lane])) {
                let mut score = |a, b| {
                    self.likeness(left[lane - 1], a, LOOKAHEAD) + self.likeness(right[lane - 1], b, LOOKAHEAD)
                };
                if score(right[lane], left[lane]) > score(left[lane], right[lane]) {
                    std::mem::swap(&mut left[lane], &mut right[lane]);
                }
            }
        }
        let operands: Nodes = columns.iter().map(|column| self.node(column, place, depth + 1)).collect();
        self.graph.origin = origin;
        let flags = insts.iter().fold(Flags::all(), |flags, &inst| flags & function.flags(inst));
        let mut node = self.graph.add(Kind::Lanewise(ops[0], flags), ty, &operands);
        let mut price = self.prices.node(&self.graph, node)?;
        if let Some(other) = other {
            let second = self.graph.add(Kind::Lanewise(other, flags), ty, &operands);
            let lanes = ops.iter().rev().fold(0, |lanes, &op| lanes << 1 | u64::from(op == other));
            node = self.graph.add(Kind::Blend(lanes), ty, &[node, second]);
            price = 2 * price + self.prices.node(&self.graph, node)?;
        }
        // An operation on vectors that are all put together from scalars may cost more than it saves.
        let is_computed = |&operand: &Node| {
            self.graph[operand].spread == Spread::Varying && self.assembly(operand).is_none()
        };
        if ty != Type::I1 && !operands.iter().any(is_computed) {
            let scalar: u32 = insts.iter().map(|&inst| scalar_price(self.prices.cx, function, inst)).sum();
            let is_here = |&&operand: &&Node| self.graph[operand].origin.place == origin.place;
            let assembly: u32 =
                operands.iter().filter(is_here).filter_map(|&operand| self.assembly(operand)).sum();
            (assembly + price <= scalar + self.prices.of(VectorOp::Build, ty)?).then_some(())?;
        }
        Some(node)
    }

    /// What it costs to make a node from scalars, if that is how it is made.
    pub(super) fn assembly(&self, node: Node) -> Option<u32> {
        let data = &self.graph[node];
        // A condition must also be spread over its lane.
        let (lane, factor) = if data.ty == Type::I1 { (Type::I32, 2) } else { (data.ty, 1) };
        let price = |work| self.prices.of(work, lane).unwrap_or(u16::MAX.into()) * factor;
        match data.kind {
            Kind::Scalar(_) if data.spread == Spread::Uniform => Some(price(VectorOp::Broadcast)),
            Kind::Input(number) => match &self.sources[number as usize].1 {
                Source::Scalars(scalars) => {
                    let variables =
                        scalars.iter().filter(|scalar| scalar.as_const().is_none()).count() as u32;
                    Some(
                        (price(VectorOp::Build) * (variables + 1).min(self.prices.lanes))
                            .div_ceil(self.prices.lanes),
                    )
                }
                _ => None,
            },
            _ => None,
        }
    }

    /// How well two values would do as neighbouring lanes.
    fn likeness(&mut self, a: Value, b: Value, depth: u32) -> u32 {
        let function = self.function;
        let (Some(x), Some(y)) = (a.as_inst(), b.as_inst()) else {
            return 2 * u32::from(a.as_inst() == b.as_inst());
        };
        match (function.op(x), function.op(y)) {
            _ if a == b => 3,
            (Op::Load(_), Op::Load(_)) => match self.distance(x, y).map(i64::unsigned_abs) {
                Some(distance) if distance == self.graph.cx.store_size_of(function.ty(x)) => 4,
                distance => 1 + u32::from(distance.is_some()),
            },
            (Op::ExtractElement, Op::ExtractElement) => {
                1 + 3 * u32::from(function.operand(x, 0) == function.operand(y, 0))
            }
            (op, other) if op != other => 0,
            _ if depth == 0 || lanewise_op(function, x).is_none() => 1,
            (op, _) => {
                let (ours, theirs) = (function.operands(x), function.operands(y));
                let mut along = |swaps: bool| -> u32 {
                    let partner = |index: usize| theirs[if swaps && index < 2 { 1 - index } else { index }];
                    (0..ours.len().min(theirs.len()))
                        .map(|index| self.likeness(ours[index], partner(index), depth - 1))
                        .sum()
                };
                1 + along(false).max(if commutes(op) { along(true) } else { 0 })
            }
        }
    }
}

/// Whether the first two operands may be swapped.
fn commutes(op: Op) -> bool {
    match op {
        Op::Binary(op) => op.is_commutative(),
        _ => op.as_intrinsic().is_some_and(|intrinsic| intrinsic.is_commutative()),
    }
}
