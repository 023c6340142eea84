//! Which bytes of a location may yet be read: a search forwards along every path, until each byte has been
//! read, overwritten, or has ceased to exist.

use cranelift_entity::SecondaryMap;
use quillon_alias::{Aliases, Location, MemorySsa, Object, ObjectKind, Overlap, freed_pointer};
use quillon_ir::{Block, Inst, Intrinsic, ModRef, Op, Value};

use super::MemoryEditor;

/// The budget of a search, in which an access costs [`ACCESS_COST`] and any other instruction 1. It is
/// larger for a stack object, whose end is sure to come.
const STACK_BUDGET: u32 = 800;
const BUDGET: u32 = 200;
const ACCESS_COST: u32 = 4;
/// How many searches in a row may use up the larger budget for nothing, before all get the smaller one.
const MAX_WASTED_SEARCHES: u32 = 32;

/// A set of the equal pieces into which a location is cut.
type Pieces = u64;

/// Where a search begins.
#[derive(Clone, Copy)]
pub(crate) enum Start {
    After(Inst),
    Edge(Block, Block),
}

/// The buffers of the search.
#[derive(Default)]
pub(crate) struct Liveness {
    /// The pieces that were followed into each block, and in which round.
    entered: SecondaryMap<Block, (u64, Pieces)>,
    round: u64,
    pending: Vec<(Inst, Pieces)>,
    wasted_searches: u32,
}

struct Search<'a, 'e> {
    aliases: Aliases<'e>,
    ssa: &'a MemorySsa,
    buffers: &'a mut Liveness,
    location: Location,
    object: Object,
    /// The length of the write, which stands for the size if that is no constant, within one iteration.
    length: Option<Value>,
    size: u64,
    piece: u64,
    needed: Pieces,
    /// Whether any path has come to an end. If none does, the bytes stay for ever.
    has_ended: bool,
}

impl Liveness {
    pub(crate) fn start_function(&mut self) {
        self.wasted_searches = 0;
    }

    /// Whether nothing can read what a location holds at `start`.
    pub(crate) fn is_dead(&mut self, editor: &mut MemoryEditor, location: Location, start: Start) -> bool {
        self.live_bytes(editor, location, start, false).is_some_and(|bytes| bytes.is_empty())
    }

    /// A range of a location's bytes outside which nothing is read after `start`; `None` for all of them.
    /// Without `wants_range`, gives `None` as soon as any byte is read.
    pub(crate) fn live_bytes(
        &mut self,
        editor: &mut MemoryEditor,
        location: Location,
        start: Start,
        wants_range: bool,
    ) -> Option<std::ops::Range<u64>> {
        let (mut aliases, ssa) = editor.analyses();
        let (function, object) = (aliases.function, aliases.object(location.pointer));
        let size = location.extent.exact().unwrap_or(1);
        (1..1 << 62).contains(&size).then_some(())?;
        let piece = size.div_ceil(Pieces::BITS.into()).next_power_of_two();
        let length = match start {
            Start::After(write) if location.extent.exact().is_none() => {
                function.operands(write).get(2).copied()
            }
            _ => None,
        };
        self.round += 1;
        self.pending.clear();
        let mut search = Search {
            aliases,
            ssa,
            buffers: self,
            location,
            object,
            length,
            size,
            piece,
            needed: 0,
            has_ended: false,
        };
        let all = search.pieces(0, size.div_ceil(piece));
        match start {
            Start::After(inst) => search.buffers.pending.push((function.next_inst(inst)?, all)),
            Start::Edge(from, to) => search.enter(from, to, all),
        }
        let wasted = search.buffers.wasted_searches;
        let is_worth_more = object.kind == ObjectKind::Stack && wasted < MAX_WASTED_SEARCHES;
        let mut budget = if is_worth_more { STACK_BUDGET } else { BUDGET };
        search.buffers.wasted_searches += u32::from(is_worth_more);
        while let Some((mut inst, mut live)) = search.buffers.pending.pop() {
            while live & !search.needed != 0 {
                let (op, access) = (function.op(inst), search.ssa.access(inst));
                budget = budget.checked_sub(if access.is_empty() { 1 } else { ACCESS_COST })?;
                if !access.is_empty() || matches!(op, Op::Call(_) | Op::Invoke(_)) {
                    live = search.pass(inst, access, live);
                }
                match function.next_inst(inst) {
                    Some(next) => inst = next,
                    None => {
                        budget = budget.checked_sub(function.operands(inst).len() as u32)?;
                        search.leave(inst, live);
                        break;
                    }
                }
            }
            if search.needed == all || search.needed != 0 && !wants_range {
                search.needed = all;
                break;
            }
        }
        search.buffers.wasted_searches = if is_worth_more { 0 } else { wasted };
        (search.needed != all).then_some(())?;
        (search.has_ended || object.kind == ObjectKind::Stack).then_some(())?;
        let (first, end) = (search.needed.trailing_zeros(), Pieces::BITS - search.needed.leading_zeros());
        Some(if search.needed == 0 {
            0..0
        } else {
            u64::from(first) * piece..size.min(u64::from(end) * piece)
        })
    }
}

impl Search<'_, '_> {
    fn pieces(&self, first: u64, end: u64) -> Pieces {
        let below = |count: u64| if count >= Pieces::BITS.into() { Pieces::MAX } else { (1 << count) - 1 };
        below(end) & !below(first)
    }

    /// The part of the location that `size` bytes at a distance cover.
    fn clamp(&self, distance: i64, size: u64) -> (u64, u64) {
        let clamp = |at: i128| at.clamp(0, self.size.into()) as u64;
        (clamp(distance.into()), clamp(i128::from(distance) + i128::from(size)))
    }

    /// What is still unread and unchanged after an instruction.
    fn pass(&mut self, inst: Inst, access: ModRef, mut live: Pieces) -> Pieces {
        let (module, function) = (self.aliases.module, self.aliases.function);
        let is_plain = match function.op(inst) {
            Op::Load(access) | Op::Store(access) => access.is_plain(),
            Op::Intrinsic(Intrinsic::LifetimeStart | Intrinsic::LifetimeEnd, _) => {
                let is_ours = function.operand(inst, 0) == self.object.value
                    && self
                        .object
                        .value
                        .as_inst()
                        .is_some_and(|alloca| function.is_static_alloca(&module.cx, alloca));
                return if is_ours { 0 } else { live };
            }
            _ => !function.is_volatile(inst),
        };
        let (source, destination) = (self.aliases.source(inst), self.aliases.destination(inst));
        if !is_plain || source.is_none() && destination.is_none() {
            return self.pass_other(inst, access, live);
        }
        if let Some(source) = source {
            self.needed |= live
                & match (
                    self.aliases.overlap(&self.location, &source),
                    self.location.extent.exact().and(source.extent.limit()),
                ) {
                    (Overlap::None, _) => 0,
                    (Overlap::At(distance), Some(size)) => {
                        let (start, end) = self.clamp(distance, size);
                        self.pieces(start / self.piece, end.div_ceil(self.piece))
                    }
                    _ => Pieces::MAX,
                };
        }
        if let Some(destination) = destination {
            live &= !self.overwritten(inst, &destination).unwrap_or(0);
            self.has_ended |= live & !self.needed == 0;
        }
        live
    }

    fn overwritten(&mut self, write: Inst, destination: &Location) -> Option<Pieces> {
        let distance = self.aliases.distance(&self.location, destination)?;
        if self.location.extent.exact().is_none() {
            let has_same_length = self.aliases.function.operands(write).get(2) == Some(&self.length?);
            return (distance == 0 && has_same_length).then_some(Pieces::MAX);
        }
        let (start, end) = self.clamp(distance, destination.extent.exact()?);
        let end = if end == self.size { Pieces::BITS.into() } else { end / self.piece };
        (start < self.size).then(|| self.pieces(start.div_ceil(self.piece), end))
    }

    fn pass_other(&mut self, inst: Inst, access: ModRef, live: Pieces) -> Pieces {
        let (module, function) = (self.aliases.module, self.aliases.function);
        if access.contains(ModRef::READ) && self.aliases.may_read(inst, &self.location) {
            let is_freed = self.object.kind != ObjectKind::Stack
                && freed_pointer(module, function, inst)
                    .is_some_and(|freed| self.aliases.is_offset_from(&self.location, freed));
            self.has_ended |= is_freed;
            self.needed |= if is_freed { 0 } else { live };
            return 0;
        }
        let may_leave = self.object.kind != ObjectKind::Stack
            && function.op(inst).call_attrs().is_some()
            && !function.always_continues(module, inst);
        if may_leave && !self.aliases.is_dead_on_unwind(self.object) {
            self.needed |= live;
        }
        live
    }

    fn leave(&mut self, terminator: Inst, live: Pieces) {
        let function = self.aliases.function;
        let is_dead = match function.op(terminator) {
            Op::Ret => self.aliases.is_dead_on_return(self.object),
            Op::Resume => self.aliases.is_dead_on_unwind(self.object),
            Op::Unreachable => true,
            Op::CleanupRet | Op::CatchSwitch { .. } | Op::CatchRet => false,
            _ => {
                let from = function.block_of(terminator).expect("the search follows blocks");
                return function.successors(from).for_each(|to| self.enter(from, to, live));
            }
        };
        self.has_ended = true;
        self.needed |= if is_dead { 0 } else { live };
    }

    fn enter(&mut self, from: Block, to: Block, live: Pieces) {
        if live != 0 && self.aliases.dominators.search().is_retreating(from, to) {
            let later = self.aliases.across(self.location, to);
            // What was seen so far held only for the same iteration.
            self.buffers.round += u64::from(later != self.location);
            (self.location, self.length) = (later, None);
        }
        let (round, seen) = &mut self.buffers.entered[to];
        if std::mem::replace(round, self.buffers.round) != self.buffers.round {
            *seen = 0;
        }
        if live & !*seen != 0 {
            self.buffers
                .pending
                .extend(self.aliases.function.first_inst(to).map(|first| (first, live & !*seen)));
            *seen |= live;
        }
    }
}
