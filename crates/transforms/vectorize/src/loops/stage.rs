//! Writing one vector loop.
//!
//! The copies of the body follow each other whole, so they need no more independence than one copy does. Each
//! has its own accumulators.

use quillon_ir::{
    Align, AttrKind, AttrList, AttrPlace, AttrValue, BinaryOp, CastOp, Flags, Inst, IntPredicate, Intrinsic,
    Op, Position, Type, Value,
};
use quillon_loop_opt::add_hints;
use quillon_target::{AddressMode, Spread};

use super::INDEX;
use super::body::{Body, Last};
use super::carried::{Carried, Role};
use super::choose::Stage;
use super::memory::{Access, Group, Shape, Step};
use super::skeleton::{FINAL_HINTS, Progress, Skeleton};
use super::sorting::Sorting;
use crate::graph::{Kind, Node};
use crate::write::ValueList;

/// The lanes of a counter, and what one copy adds to them.
struct Ramp {
    node: Node,
    lanes: Value,
    step: Value,
}

impl Skeleton<'_, '_> {
    /// The lane of one of the iterations of a vector, and the other way round.
    fn lane(&self, iteration: u32) -> u32 {
        if self.plan.body.memory.is_flipped { self.writer.prices.lanes - 1 - iteration } else { iteration }
    }

    /// Does as many rounds as fit, which must be at least one.
    pub(super) fn stage(&mut self, stage: Stage, before: &Progress) -> Progress {
        let (plan, body) = (self.plan, &self.plan.body);
        self.writer.restart(stage.lanes);
        // Each stage starts at a multiple of its stride.
        let end = self.writer.binary_with(BinaryOp::And, plan.total, -i64::from(stage.stride()));
        let length = end.as_const().map(|_| self.writer.binary(BinaryOp::Sub, end, before.done));
        let repeats = length != Some(self.writer.int(INDEX, stage.stride().into()));
        let (entry, block) = (self.block, self.new_block());
        let jump = self.writer.builder.jump(block);
        (self.writer.builder.position, self.writer.invariants) =
            (Position::Before(jump), Position::Before(jump));

        let ramps = body.live_nodes().into_iter().filter(|&node| body.graph[node].kind == Kind::Ramp);
        let mut ramps: Vec<_> = ramps.map(|node| self.ramp(node, before.done)).collect();
        let first_lanes = |(carried, &start): (&Carried, &Value)| -> ValueList {
            let lanes = self.first_lanes(carried, start);
            (0..if matches!(carried.role, Role::Previous) { 1 } else { stage.copies })
                .map(|_| lanes)
                .collect()
        };
        let mut carried: Vec<_> = body.carried.iter().zip(&before.carried).map(first_lanes).collect();
        let mut index = before.done;
        let mut pointers: Vec<_> =
            (0..body.memory.streams.len()).map(|stream| self.pointer(stream, index)).collect();

        self.enter(block);
        let mut phis = Vec::<Inst>::new();
        for value in looping(&mut index, &mut pointers, &mut ramps, &mut carried).filter(|_| repeats) {
            phis.push(self.writer.builder.phi(self.writer.builder.type_of(*value), &[(*value, entry)]));
            *value = phis[phis.len() - 1].into();
        }
        let bases: Vec<_> = pointers
            .iter()
            .enumerate()
            .map(|(stream, pointer)| pointer.unwrap_or_else(|| self.indexed(stream, index)))
            .collect();
        for copy in 0..stage.copies {
            self.copy(copy, &bases, &mut ramps, &mut carried);
        }
        let lasts: Vec<_> = (body.lasts.iter())
            .map(|last| if let Last::Lane(node) = last.1 { Some(self.writer.vector(node)) } else { None })
            .collect();
        if repeats {
            for (pointer, stream) in pointers.iter_mut().zip(&body.memory.streams) {
                *pointer = pointer.map(|old| {
                    self.writer.builder.offset(Flags::empty(), old, stream.step * i64::from(stage.stride()))
                });
            }
            let stride = self.writer.int(INDEX, stage.stride().into());
            index = self.writer.builder.binary_with(BinaryOp::Add, Flags::NUW, index, stride);
            let (again, after) = (self.writer.builder.icmp(IntPredicate::Ne, index, end), self.new_block());
            let builder = &mut self.writer.builder;
            builder.branch(again, block, after);
            add_hints(builder.module, builder.function, block, &FINAL_HINTS);
            for (phi, value) in
                phis.into_iter().zip(looping(&mut index, &mut pointers, &mut ramps, &mut carried))
            {
                builder.function.add_incoming(phi, *value, block);
            }
            self.enter(after);
        }

        let results = body.carried.iter().zip(&before.carried).zip(&carried);
        let carried =
            results.map(|((carried, &start), vectors)| self.result(carried, start, vectors)).collect();
        let last_lane = self.lane(stage.lanes - 1);
        let lasts = lasts.into_iter().zip(&before.lasts);
        let lasts =
            lasts.map(|(vector, &old)| vector.map_or(old, |vector| self.writer.extract(vector, last_lane)));
        Progress { done: end, carried, lasts: lasts.collect() }
    }

    fn ramp(&mut self, node: Node, done: Value) -> Ramp {
        let (data, lanes) = (&self.plan.body.graph[node], self.writer.prices.lanes);
        let [start, step] = [0, 1].map(|index| self.writer.scalar(data.operands[index]));
        let first = self.advance(start, step, done);
        let iterations: ValueList =
            (0..lanes).map(|lane| self.writer.int(data.ty, self.lane(lane).into())).collect();
        let writer = &mut self.writer;
        let (iterations, steps, firsts) =
            (writer.build(&iterations), writer.splat(step), writer.splat(first));
        let offsets = writer.binary(BinaryOp::Mul, steps, iterations);
        let step = writer.binary_with(BinaryOp::Mul, step, lanes.into());
        Ramp { node, lanes: writer.binary(BinaryOp::Add, firsts, offsets), step: writer.splat(step) }
    }

    fn first_lanes(&mut self, carried: &Carried, start: Value) -> Value {
        let (graph, last_lane) = (&self.plan.body.graph, self.lane(self.writer.prices.lanes - 1));
        let (writer, lane) = (&mut self.writer, graph[carried.input].ty);
        match carried.role {
            Role::Previous => writer.insert(graph.cx.poison(writer.vector_of(lane)).into(), start, last_lane),
            Role::Reduction(combiner, _) => {
                writer.splat(combiner.identity(graph.cx, lane).map_or(start, Into::into))
            }
            Role::Bulk(summand, _) => {
                writer.int(writer.prices.summing_lanes(summand).expect("the sum has a price").1.result, 0)
            }
            Role::Flag(_) | Role::Latest(_) => writer.int(writer.vector_of(lane), 0),
        }
    }

    /// The scalar value of a carried phi after the loop.
    fn result(&mut self, carried: &Carried, start: Value, vectors: &[Value]) -> Value {
        let Some((combiner, flags)) = carried.combiner() else {
            return self.writer.extract(vectors[0], self.lane(self.writer.prices.lanes - 1));
        };
        let (graph, writer, mut vectors) = (&self.plan.body.graph, &mut self.writer, vectors.to_vec());
        while vectors.len() > 1 {
            vectors =
                vectors.chunks(2).map(|pair| writer.combine(combiner.op, flags, pair[0], pair[1])).collect();
        }
        let ty = writer.builder.type_of(start);
        let (is_picked, other) = match carried.role {
            Role::Flag(other) => {
                let zero = writer.int(writer.builder.type_of(vectors[0]), 0);
                let flags = writer.compare(IntPredicate::Slt, vectors[0], zero);
                (writer.reduce(combiner, Flags::empty(), None, flags), writer.scalar(other))
            }
            Role::Latest(counter) => {
                let number = writer.reduce(combiner, flags, None, vectors[0]);
                let is_picked =
                    writer.compare(IntPredicate::Ne, number, writer.int(graph[carried.input].ty, 0));
                let iteration = writer.binary_with(BinaryOp::Add, number, -1);
                let [first, step] = [0, 1].map(|index| writer.scalar(graph[counter].operands[index]));
                let value = self.advance(first, step, iteration);
                (is_picked, self.writer.resize(value, ty))
            }
            // The lanes of a minimum or maximum began with the start.
            _ => {
                return writer.reduce(
                    combiner,
                    flags,
                    combiner.identity(graph.cx, ty).map(|_| start),
                    vectors[0],
                );
            }
        };
        self.writer.builder.select(is_picked, other, start)
    }

    fn copy(&mut self, copy: u32, bases: &[Value], ramps: &mut [Ramp], carried: &mut [ValueList]) {
        let (body, lanes) = (&self.plan.body, self.writer.prices.lanes);
        self.writer.forget_varying();
        ramps.iter().for_each(|ramp| self.writer.supply(ramp.node, ramp.lanes));
        let accumulated =
            || body.carried.iter().enumerate().filter(|(_, carried)| !matches!(carried.role, Role::Previous));
        for (at, own) in accumulated() {
            self.writer.supply(own.input, carried[at][copy as usize]);
        }
        for &step in &body.memory.steps {
            match step {
                Step::Group(group) => {
                    let group = &body.memory.groups[group];
                    let first = &body.memory.accesses[group.members[0]];
                    let (outer, builder) = (self.writer.builder.loc, &mut self.writer.builder);
                    builder.loc = builder.function.loc(first.inst);
                    let base = bases[first.stream];
                    self.group(
                        group,
                        first,
                        base,
                        group.offset + body.memory.step(first) * i64::from(copy * lanes),
                    );
                    self.writer.builder.loc = outer;
                }
                Step::Previous(at) => {
                    let sources = [carried[at][0], self.writer.vector(body.carried[at].next)];
                    let earlier = |lane| match self.lane(lane) {
                        0 => self.lane(lanes - 1),
                        iteration => lanes + self.lane(iteration - 1),
                    };
                    let mask: Vec<_> = (0..lanes).map(earlier).collect();
                    let shifted = self.writer.shuffle(&sources, mask);
                    self.writer.supply(body.carried[at].input, shifted);
                    carried[at][0] = sources[1];
                }
            }
        }
        for (at, own) in accumulated() {
            let (writer, accumulator) = (&mut self.writer, &mut carried[at][copy as usize]);
            *accumulator = match &own.role {
                Role::Bulk(summand, terms) => terms.iter().fold(*accumulator, |sum, &factors| {
                    let term = writer.at(own.next, |writer| writer.partial_sum(*summand, factors));
                    writer.binary(BinaryOp::Add, sum, term)
                }),
                _ => writer.vector(own.next),
            };
        }
        ramps
            .iter_mut()
            .for_each(|ramp| ramp.lanes = self.writer.binary(BinaryOp::Add, ramp.lanes, ramp.step));
    }

    /// The first value of the pointer that a stream steps, if an address cannot scale the index for it.
    fn pointer(&mut self, stream: usize, done: Value) -> Option<Value> {
        let (stream, cx) = (&self.plan.body.memory.streams[stream], self.writer.prices.cx);
        let mode = AddressMode { has_base: true, scale: stream.step, ..AddressMode::default() };
        (!cx.target.is_legal_address(cx.module, mode, Type::I8) || stream.step < 0)
            .then(|| self.advance(self.plan.value(stream.start), self.writer.int(INDEX, stream.step), done))
    }

    /// The address of a stream that has no pointer, in the first iteration of a round.
    fn indexed(&mut self, stream: usize, index: Value) -> Value {
        let (stream, cx) = (&self.plan.body.memory.streams[stream], self.plan.body.graph.cx);
        let (builder, start) = (&mut self.writer.builder, self.plan.value(stream.start));
        match index.as_const().and_then(|done| cx.as_i64(done)) {
            _ if stream.step == 0 => start,
            Some(done) => builder.offset(Flags::empty(), start, done.wrapping_mul(stream.step)),
            None => builder.gep(cx.array_type(Type::I8, stream.step as u64), Flags::empty(), start, &[index]),
        }
    }

    /// Makes the accesses of a group, whose lowest element in the first iteration is `offset` bytes from `base`.
    fn group(&mut self, group: &Group, first: &Access, base: Value, offset: i64) {
        let (memory, lanes) = (&self.plan.body.memory, self.writer.prices.lanes);
        let step = memory.step(first);
        let Shape::Interleaved { ways, .. } = group.shape else {
            return self.scattered(first, base, offset, step);
        };
        let members = || group.members.iter().map(|&member| &memory.accesses[member]);
        let slot = |access: &Access| ((access.offset - group.offset) / first.size) as u32 % ways;
        // The place in memory of a lane's iteration, and the other way round.
        let place = |lane: u32| if (step < 0) == memory.is_flipped { lane } else { lanes - 1 - lane };
        let lowest = offset + step.min(0) * i64::from(lanes - 1);
        let align = first.align.at_offset((lowest - first.offset) as u64).at_offset(step as u64);
        let mixing = self.mixing_position(group);
        let (writer, ty) = (&mut self.writer, Type::vector(group.lane, lanes * ways));
        let mask = first
            .mask
            .map(|mask| writer.vector(mask))
            .map(|mask| writer.shuffle(&[mask], (0..lanes).map(place)));
        if let Some((sorting, _)) =
            Sorting::best(writer.prices, group, first.is_store).filter(|best| best.0 != Sorting::Whole)
        {
            let addresses = (0..ways).map(|part| {
                writer.builder.offset(Flags::empty(), base, lowest + i64::from(part * lanes) * first.size)
            });
            let addresses: ValueList = addresses.collect();
            self.in_parts(
                group,
                sorting,
                &addresses,
                align.at_offset(u64::from(lanes) * first.size as u64),
                place,
            );
        } else if first.is_store {
            let mut sorted: Vec<_> = members().collect();
            sorted.sort_by_key(|access| access.offset);
            let mut parts: Vec<_> =
                sorted.iter().filter_map(|access| Some(writer.vector(access.stored?))).collect();
            let inside = std::mem::replace(&mut writer.builder.position, mixing);
            while parts.len() > 2 {
                let both = 2 * writer.builder.type_of(parts[0]).lanes();
                parts = parts.chunks(2).map(|pair| writer.shuffle(pair, 0..both)).collect();
            }
            let value =
                writer.shuffle(&parts, (0..ty.lanes()).map(|at| at % ways * lanes + place(at / ways)));
            writer.builder.position = inside;
            let address = writer.builder.offset(Flags::empty(), base, lowest);
            match mask {
                Some(mask) => self.masked(Intrinsic::MaskedStore, Type::VOID, [value, address, mask], align),
                None => writer.builder.store(value, address, align),
            };
        } else {
            let address = writer.builder.offset(Flags::empty(), base, lowest);
            let zero = writer.builder.module.cx.zero(ty).into();
            let whole = match mask {
                Some(mask) => self.masked(Intrinsic::MaskedLoad, ty, [address, mask, zero], align).into(),
                None if group.lane == first.ty => writer.builder.load(ty, address, align).into(),
                None => {
                    // Poison in one element must not reach its neighbours.
                    let elements = writer.builder.load(
                        Type::vector(first.ty, ty.bits() / first.ty.bits()),
                        address,
                        align,
                    );
                    let frozen = writer.builder.freeze(elements.into());
                    writer.builder.cast(CastOp::Bitcast, frozen, ty)
                }
            };
            for (access, node) in members().filter_map(|access| Some((access, access.loaded?))) {
                let own =
                    self.writer.shuffle(&[whole], (0..lanes).map(|lane| place(lane) * ways + slot(access)));
                self.writer.supply(node, own);
            }
        }
    }

    /// Where the values of a group of stores are put in order: before the loop, if none varies.
    fn mixing_position(&self, group: &Group) -> Position {
        let Body { graph, memory, .. } = &self.plan.body;
        let mut stored = group.members.iter().map(|&member| memory.accesses[member].stored);
        let is_fixed = stored.all(|node| node.is_some_and(|node| graph[node].spread != Spread::Varying));
        if is_fixed { self.writer.invariants } else { self.writer.builder.position }
    }

    /// Makes the accesses of a group with one vector for each way.
    fn in_parts(
        &mut self,
        group: &Group,
        sorting: Sorting,
        addresses: &[Value],
        align: Align,
        place: impl Fn(u32) -> u32,
    ) {
        let mixing = self.mixing_position(group);
        let (writer, memory) = (&mut self.writer, &self.plan.body.memory);
        let (lanes, ty) = (writer.prices.lanes, writer.vector_of(group.lane));
        let mut members: Vec<_> = group.members.iter().map(|&member| &memory.accesses[member]).collect();
        members.sort_by_key(|access| access.offset);
        if members[0].is_store {
            let stored = members.iter().filter_map(|access| access.stored);
            let vectors: ValueList = stored.map(|node| writer.vector(node)).collect();
            let inside = std::mem::replace(&mut writer.builder.position, mixing);
            let placed =
                vectors.iter().map(|&vector| writer.shuffle(&[vector], (0..lanes).map(&place))).collect();
            let parts = sorting.merge(writer, placed);
            writer.builder.position = inside;
            for (part, &address) in parts.into_iter().zip(addresses) {
                writer.builder.store(part, address, align);
            }
        } else {
            let parts =
                addresses.iter().map(|&address| writer.builder.load(ty, address, align).into()).collect();
            let needed = |access: &&Access| {
                Some((((access.offset - group.offset) / access.size) as u32, access.loaded?))
            };
            let (slots, nodes): (Vec<_>, Vec<_>) = members.iter().filter_map(needed).unzip();
            for (node, vector) in nodes.into_iter().zip(sorting.separate(writer, parts, &slots)) {
                let own = writer.shuffle(&[vector], (0..lanes).map(&place));
                writer.supply(node, own);
            }
        }
    }

    fn masked(&mut self, intrinsic: Intrinsic, result: Type, operands: [Value; 3], align: Align) -> Inst {
        let (builder, pointer) =
            (&mut self.writer.builder, AttrPlace::Param(usize::from(result == Type::VOID)));
        let attrs = (builder.module.cx).edit_attrs(AttrList::EMPTY, pointer, |attrs| {
            attrs.set(AttrKind::Align, AttrValue::Int(align.bytes()))
        });
        builder.inst(Op::intrinsic(intrinsic).with_call_attrs(attrs), Flags::empty(), result, &operands)
    }

    fn scattered(&mut self, access: &Access, base: Value, offset: i64, step: i64) {
        let stored = access.stored.map(|stored| self.writer.vector(stored));
        let mut loaded = ValueList::from_elem(base, self.writer.prices.lanes as usize);
        for iteration in 0..self.writer.prices.lanes {
            let (lane, writer) = (self.lane(iteration), &mut self.writer);
            let address = writer.builder.offset(Flags::empty(), base, offset + step * i64::from(iteration));
            match stored.map(|stored| writer.extract(stored, lane)) {
                Some(value) => _ = writer.builder.store(value, address, access.align),
                None => loaded[lane as usize] = writer.builder.load(access.ty, address, access.align).into(),
            }
        }
        if let Some(node) = access.loaded {
            let vector = self.writer.build(&loaded);
            self.writer.supply(node, vector);
        }
    }
}

/// All the values that go round a vector loop.
fn looping<'a>(
    index: &'a mut Value,
    pointers: &'a mut [Option<Value>],
    ramps: &'a mut [Ramp],
    carried: &'a mut [ValueList],
) -> impl Iterator<Item = &'a mut Value> {
    [index]
        .into_iter()
        .chain(pointers.iter_mut().flatten())
        .chain(ramps.iter_mut().map(|ramp| &mut ramp.lanes))
        .chain(carried.iter_mut().flatten())
}
