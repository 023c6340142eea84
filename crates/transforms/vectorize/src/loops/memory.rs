//! The accesses of a loop: where they point, which become one vector access, and in what order those run.

use cranelift_entity::EntitySet;
use quillon_arith::Signedness;
use quillon_ir::{Align, BinaryOp, Flags, Function, Inst, Op, Type, Value};
use quillon_scev::{Expr, Kind as ExprKind};
use quillon_values::Values;
use smallvec::SmallVec;

use super::body::{Body, Last, Translator};
use super::carried::{FIRST_CARRIED, Role};
use super::refusal::{Refusal, Result};
use super::wrapping::{Assumption, MAX_REACH, constant_step, without_wrapping};
use crate::graph::{Kind, Node};

const MAX_ACCESSES: usize = 96;
/// The most elements in one step of a group that is accessed whole.
const MAX_WAYS: i64 = 8;
/// The steps at which the integers that one iteration loads are loaded as one.
const PACKED_SIZES: [i64; 2] = [2, 4];

/// The addresses that differ only by a constant.
pub(super) struct Stream {
    pub start: Expr,
    /// The bytes that each iteration adds.
    pub step: i64,
}

pub(super) struct Access {
    pub inst: Inst,
    pub is_store: bool,
    pub ty: Type,
    pub size: i64,
    pub align: Align,
    pub stream: usize,
    pub offset: i64,
    /// The lanes that make the access; `None` if all may.
    pub mask: Option<Node>,
    /// Whether only some iterations may make it.
    pub is_masked: bool,
    /// What a load gives, if anything needs it.
    pub loaded: Option<Node>,
    /// What a store writes, unless its address is fixed.
    pub stored: Option<Node>,
    /// Its place in the vector code; `None` if that does not make it.
    pub turn: Option<usize>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Shape {
    /// One vector holds the elements of all the lanes, with those of the members side by side. A gap after the
    /// last member is read too, so one more iteration must follow.
    Interleaved { ways: u32, has_gap: bool },
    /// Each lane makes its own access.
    Scattered,
}

/// Accesses that are made at once.
pub(super) struct Group {
    pub members: SmallVec<[usize; 4]>,
    pub shape: Shape,
    /// The offset of the lowest element of one iteration.
    pub offset: i64,
    /// The type of the members; or an integer that holds them all, and is taken apart by shifts.
    pub lane: Type,
}

#[derive(Clone, Copy)]
pub(super) enum Step {
    Group(usize),
    /// Shifts the lanes of this carried value along.
    Previous(usize),
}

#[derive(Default)]
pub(super) struct Memory {
    pub streams: Vec<Stream>,
    pub assumptions: Vec<Assumption>,
    /// In the order of the scalar code.
    pub accesses: Vec<Access>,
    pub groups: Vec<Group>,
    pub steps: Vec<Step>,
    /// Whether the last lane holds the first iteration, as suits a loop that walks down.
    pub is_flipped: bool,
}

impl Memory {
    pub(super) fn step(&self, access: &Access) -> i64 {
        self.streams[access.stream].step
    }

    /// The stores to fixed addresses, with their values. They are made once, after the vector loops.
    pub(super) fn fixed_stores<'a>(
        &'a self,
        function: &'a Function,
    ) -> impl Iterator<Item = (&'a Access, Value)> {
        let fixed = self.accesses.iter().filter(|access| access.is_store && self.step(access) == 0);
        fixed.map(|access| (access, function.operand(access.inst, 0)))
    }

    /// Puts each moving access in a group.
    fn form_groups(&mut self, may_pack: bool) {
        let is_moving = |access: &Access| self.step(access) != 0;
        let mut left: Vec<_> =
            (0..self.accesses.len()).filter(|&index| is_moving(&self.accesses[index])).collect();
        // A group starts with the element that its stream meets first.
        left.sort_by_key(|&index| self.accesses[index].offset * self.step(&self.accesses[index]).signum());
        while let Some(&leader) = left.first() {
            let first = &self.accesses[leader];
            let (step, size) = (self.step(first), first.size);
            let (ways, mut members) = (step.abs() / size, SmallVec::<[usize; 4]>::from_slice(&[leader]));
            let is_dense = step % size == 0 && ways <= MAX_WAYS && (ways == 1 || !first.is_masked);
            let mut last = first.offset;
            for slot in 1..if is_dense { ways } else { 0 } {
                let offset = first.offset + slot * size * step.signum();
                let fits = |other: &Access| {
                    (other.stream, other.is_store, other.ty, other.offset, other.is_masked)
                        == (first.stream, first.is_store, first.ty, offset, false)
                };
                if let Some(&found) = left.iter().find(|&&index| fits(&self.accesses[index])) {
                    members.push(found);
                    last = offset;
                }
            }
            let group = if is_dense && (!first.is_store || members.len() as i64 == ways) {
                let has_gap = (last - first.offset).abs() + size < step.abs();
                let offset = first.offset + if step < 0 { step + size } else { 0 };
                let is_packed = may_pack
                    && !first.is_store
                    && first.ty.is_int()
                    && ways > 1
                    && PACKED_SIZES.contains(&step.abs());
                let (lane, ways) = if is_packed {
                    (Type::int(8 * step.unsigned_abs() as u32), 1)
                } else {
                    (first.ty, ways as u32)
                };
                Group { members, shape: Shape::Interleaved { ways, has_gap }, offset, lane }
            } else {
                Group {
                    members: SmallVec::from_slice(&[leader]),
                    shape: Shape::Scattered,
                    offset: first.offset,
                    lane: first.ty,
                }
            };
            left.retain(|index| !group.members.contains(index));
            self.groups.push(group);
        }
        let whole = self.groups.iter().filter(|group| group.shape != Shape::Scattered);
        self.is_flipped =
            whole.map(|group| self.step(&self.accesses[group.members[0]]).signum()).sum::<i64>() < 0;
    }
}

impl Translator<'_, '_, '_> {
    pub(super) fn find_accesses(&mut self) -> Result<()> {
        let (function, cx) = (self.function, self.body.graph.cx);
        for inst in self.nest.insts(function, self.candidate.of) {
            let (access, pointer, ty) = match (function.op(inst), function.operands(inst)) {
                (Op::Load(access), &[pointer]) => (access, pointer, function.ty(inst)),
                (Op::Store(access), &[value, pointer]) => (access, pointer, function.type_of(cx, value)),
                _ => continue,
            };
            if self.body.memory.accesses.len() == MAX_ACCESSES {
                return Err(Refusal::TooLarge);
            }
            let (stream, offset) = self.stream_of(pointer).ok_or(Refusal::Address)?;
            self.body.memory.accesses.push(Access {
                inst,
                is_store: function.ty(inst) == Type::VOID,
                ty,
                size: cx.store_size_of(ty) as i64,
                align: access.align,
                stream,
                offset,
                mask: None,
                is_masked: false,
                loaded: None,
                stored: None,
                turn: None,
            });
        }
        for index in 0..self.body.memory.accesses.len() {
            let Access { inst, is_store, .. } = self.body.memory.accesses[index];
            self.body.memory.accesses[index].is_masked =
                self.is_conditional(inst) && (is_store || !self.may_always_load(index));
        }
        self.body.memory.form_groups(!cx.layout.is_big_endian());
        Ok(())
    }

    fn stream_of(&mut self, pointer: Value) -> Option<(usize, i64)> {
        let mut address =
            Some(self.scev.of(pointer)).filter(|&address| self.scev.ty(address) == Type::PTR)?;
        let mut step = 0;
        if !self.scev.is_invariant(address, self.candidate.of) {
            let even =
                without_wrapping(self.scev, self.candidate.of, address, &mut self.body.memory.assumptions);
            let affine = self.affine(even)?;
            (address, step) = (affine.start, constant_step(self.scev, affine.step)?);
        }
        let (offset, start) = Some(self.scev.split_offset(address))
            .filter(|split| split.0.abs() < MAX_REACH)
            .unwrap_or((0, address));
        let streams = &mut self.body.memory.streams;
        let known = streams.iter().position(|stream| (stream.start, stream.step) == (start, step));
        streams.extend(known.is_none().then_some(Stream { start, step }));
        Some((known.unwrap_or(streams.len() - 1), offset))
    }

    pub(super) fn load(&mut self, inst: Inst) -> Result<Node> {
        let memory = &self.body.memory;
        let index =
            memory.accesses.iter().position(|access| access.inst == inst).expect("each load is an access");
        let Access { ty, offset, is_masked, .. } = memory.accesses[index];
        let Some(group) = memory.groups.iter().find(|group| group.members.contains(&index)) else {
            let address = self.node(self.function.operand(inst, 0))?;
            if !self.body.graph[address].is_uniform() {
                return Err(Refusal::Address);
            } else if is_masked {
                return Err(Refusal::MayTrap);
            }
            let node =
                self.body.graph.add(Kind::Lanewise(self.function.op(inst), Flags::empty()), ty, &[address]);
            return Ok(*self.body.memory.accesses[index].loaded.insert(node));
        };
        let (lane, shift) = (group.lane, 8 * (offset - group.offset));
        let number = if lane == ty { index } else { group.members[0] };
        let mask = if is_masked { self.mask_of(inst)? } else { None };
        let (graph, access) = (&mut self.body.graph, &mut self.body.memory.accesses[index]);
        let input = graph.input(number, lane, mask.map_or(0, |mask| graph[mask].carries));
        (access.mask, access.loaded) = (mask, Some(input));
        if lane == ty {
            return Ok(input);
        }
        let lowered = if shift == 0 { input } else { graph.binary_with(BinaryOp::LShr, input, shift) };
        Ok(graph.resize(lowered, ty.bits(), Signedness::Unsigned))
    }

    fn mask_of(&mut self, inst: Inst) -> Result<Option<Node>> {
        self.mask(self.function.block_of(inst).expect("an access is in a block"))
    }

    /// Whether a load could be made in every iteration.
    fn may_always_load(&mut self, index: usize) -> bool {
        let most = super::most_trips(self.scev, self.candidate.of) - 1;
        let (memory, scev) = (&self.body.memory, &*self.scev);
        let access = &memory.accesses[index];
        let covers = |other: &Access| {
            (other.stream, other.offset) == (access.stream, access.offset)
                && other.size >= access.size
                && other.align >= access.align
                && !self.is_conditional(other.inst)
        };
        let lies_in_object = || {
            let stream = &memory.streams[access.stream];
            let ExprKind::Unknown(base) = scev.kind(stream.start) else { return None };
            let travel = i64::try_from(most).ok()?.checked_mul(stream.step)?;
            let (low, high) = (
                access.offset.checked_add(travel.min(0))?,
                (access.offset + access.size).checked_add(travel.max(0))?,
            );
            let is_aligned = (access.offset | stream.step) % access.align.bytes() as i64 == 0;
            Some(
                low >= 0
                    && is_aligned
                    && Values::new(scev.module, self.function).is_dereferenceable(
                        base,
                        high as u64,
                        access.align,
                    ),
            )
        };
        memory.accesses.iter().any(covers) || lies_in_object() == Some(true)
    }

    pub(super) fn translate_stores(&mut self) -> Result<()> {
        for index in 0..self.body.memory.accesses.len() {
            let access = &self.body.memory.accesses[index];
            let (inst, is_fixed) = (access.inst, self.body.memory.step(access) == 0);
            if access.is_store && is_fixed && self.is_conditional(inst) {
                return Err(Refusal::Unsupported("conditional store to a fixed address"));
            } else if access.is_store && !is_fixed {
                let (stored, mask) = (self.node(self.function.operand(inst, 0))?, self.mask_of(inst)?);
                let access = &mut self.body.memory.accesses[index];
                (access.stored, access.mask) = (Some(stored), mask);
            }
        }
        Ok(())
    }
}

/// Orders the steps of an iteration: as the scalar code has them, except that each comes after what it needs.
struct Scheduler<'a, 'm> {
    body: &'a Body<'m>,
    steps: Vec<Step>,
    seen: EntitySet<Node>,
    /// The carried values whose sources are being scheduled.
    open: u32,
    is_scheduled: Vec<bool>,
}

impl Scheduler<'_, '_> {
    fn node(&mut self, node: Node) -> Result<()> {
        let data = &self.body.graph[node];
        if data.carries & self.open != 0 {
            return Err(Refusal::Carried);
        } else if !self.seen.insert(node) {
            return Ok(());
        }
        let Kind::Input(number) = data.kind else {
            return data.operands.iter().try_for_each(|&operand| self.node(operand));
        };
        let Some(index) = (number as usize).checked_sub(FIRST_CARRIED) else {
            return self.access(number as usize);
        };
        if let Some(carried) =
            self.body.carried.get(index).filter(|carried| matches!(carried.role, Role::Previous))
        {
            self.open ^= 1 << index;
            self.node(carried.next)?;
            self.open ^= 1 << index;
            self.steps.push(Step::Previous(index));
        }
        Ok(())
    }

    fn access(&mut self, access: usize) -> Result<()> {
        let Memory { groups, accesses, .. } = &self.body.memory;
        let Some(index) = groups.iter().position(|group| group.members.contains(&access)) else {
            return Ok(());
        };
        if !std::mem::replace(&mut self.is_scheduled[index], true) {
            let members = groups[index].members.iter().map(|&member| &accesses[member]);
            members
                .flat_map(|access| access.mask.into_iter().chain(access.stored))
                .try_for_each(|node| self.node(node))?;
            self.steps.push(Step::Group(index));
        }
        Ok(())
    }
}

impl Body<'_> {
    pub(super) fn schedule(&mut self) -> Result<()> {
        // A value that vector code turned out not to have may have been loaded under a mask that it lacks too.
        let accumulators = self.accumulators();
        if self
            .memory
            .accesses
            .iter()
            .filter_map(|access| access.mask)
            .any(|mask| self.graph[mask].carries & accumulators != 0)
        {
            return Err(Refusal::Carried);
        }
        let Memory { groups, accesses, .. } = &mut self.memory;
        groups.retain(|group| {
            group.members.iter().any(|&member| accesses[member].is_store || accesses[member].loaded.is_some())
        });
        let is_scheduled = vec![false; groups.len()];
        let mut scheduler =
            Scheduler { body: self, steps: Vec::new(), seen: EntitySet::new(), open: 0, is_scheduled };
        for (index, access) in self.memory.accesses.iter().enumerate() {
            // A group of stores waits for its last member.
            let waits = |group: &Group| {
                group.members.contains(&index) && group.members.iter().any(|&other| other > index)
            };
            if !access.is_store || !self.memory.groups.iter().any(waits) {
                scheduler.access(index)?;
            }
        }
        let lasts = self
            .lasts
            .iter()
            .filter_map(|last| if let Last::Lane(node) = last.1 { Some(node) } else { None });
        let carried = self.carried.iter().flat_map(|carried| [carried.input, carried.next]);
        carried.chain(lasts).try_for_each(|node| scheduler.node(node))?;
        self.memory.steps = scheduler.steps;
        let Memory { steps, groups, accesses, streams, .. } = &mut self.memory;
        for access in accesses.iter_mut().filter(|access| streams[access.stream].step == 0) {
            access.turn = if access.is_store { Some(usize::MAX) } else { access.loaded.map(|_| 0) };
        }
        for (turn, step) in steps.iter().enumerate() {
            if let &Step::Group(group) = step {
                groups[group].members.iter().for_each(|&member| accesses[member].turn = Some(turn + 1));
            }
        }
        Ok(())
    }
}
