//! Loads whose value is at hand on each path, or on all but one.
//!
//! The search supposes a phi at the join above the load, and asks for the value at the end of each
//! predecessor, with the address translated through the join's phis. Where nothing there decides, it goes
//! on to the join above that. Nothing is edited until all is known. One predecessor of the first join may
//! lack the value: the load moves there, so that no path has more loads than before.

use cranelift_entity::EntityRef;
use quillon_alias::Memory;
use quillon_editing::split_edge;
use quillon_ir::{Block, Builder, Flags, Inst, MdKind, Op, Position, Value};
use smallvec::SmallVec;

use super::Numbering;
use super::accesses::Address;
use super::loads::{Found, Query};
use crate::memory::Source;

/// The limits of the search for one load: edges into joins, blocks between joins, users of an address's
/// operand, and instructions that a load moves past.
const MAX_EDGES: usize = 48;
const MAX_CHAIN: usize = 12;
const MAX_USERS: usize = 24;
const MAX_PASSED: usize = 100;

#[derive(Clone, Copy)]
enum Incoming {
    Value(Source, Option<Inst>),
    /// The phi of an entry of [`Joins::supposed`].
    Join(usize),
    Missing,
}

#[derive(Default)]
pub(super) struct Joins {
    supposed: Vec<(Block, Address)>,
    /// The entries of the supposed phis.
    edges: Vec<(usize, Block, Incoming)>,
    edges_left: usize,
    steps_left: u32,
    /// Instructions that belong on an edge, and wait at the end of its source until the sweep is over.
    on_edges: Vec<(Block, Block, Inst)>,
}

impl Numbering<'_, '_> {
    /// A value for a load that nothing has clobbered since `state`.
    pub(super) fn join_paths(
        &mut self,
        load: Inst,
        address: Address,
        state: Memory,
        has_others: bool,
    ) -> Option<Value> {
        let block = self.editor.function.block_of(load)?;
        let join = self.join_since(block, state)?;
        let is_stack = |inst| matches!(self.editor.function.op(inst), Op::Alloca { .. });
        let is_hopeful = has_others
            || self.depends_on_phi(address.0, join)
            || matches!(state, Memory::Phi(_)) && address.0.as_inst().is_some_and(is_stack);
        is_hopeful.then_some(())?;
        let joins = &mut self.tables.joins;
        joins.supposed.clear();
        joins.edges.clear();
        (joins.edges_left, joins.steps_left) = (MAX_EDGES, self.effort.steps);
        self.suppose_phi(load, join, address, join == block)?;
        Some(self.make_phis(load))
    }

    /// The nearest block at or above `block` with several predecessors, if `state` is no later than its start.
    fn join_since(&self, block: Block, state: Memory) -> Option<Block> {
        let dominators = self.editor.dominators;
        let home = match state {
            Memory::Def(def) => self.editor.function.block_of(def),
            _ => None,
        };
        let chain = std::iter::successors(Some(block), |&block| dominators.idom(block)).take(MAX_CHAIN);
        chain.take_while(|&block| Some(block) != home).find(|&block| dominators.predecessors(block).len() > 1)
    }

    fn depends_on_phi(&self, pointer: Value, join: Block) -> bool {
        let function = &*self.editor.function;
        let is_phi = |value: &Value| {
            value
                .as_inst()
                .is_some_and(|inst| function.op(inst) == Op::Phi && function.block_of(inst) == Some(join))
        };
        let has_phi =
            |inst| matches!(function.op(inst), Op::Gep(_)) && function.operands(inst).iter().any(is_phi);
        is_phi(&pointer) || pointer.as_inst().is_some_and(has_phi)
    }

    /// Finds the entries of a phi for the value at `address` on entering `join`. Recursion is bounded by
    /// [`MAX_EDGES`].
    fn suppose_phi(
        &mut self,
        load: Inst,
        join: Block,
        address: Address,
        mut may_move: bool,
    ) -> Option<usize> {
        let joins = &mut self.tables.joins;
        if let Some(index) = joins.supposed.iter().position(|other| other.0 == join) {
            return (joins.supposed[index].1 == address).then_some(index);
        }
        let sources = self.editor.dominators.predecessors(join);
        joins.edges_left = joins.edges_left.checked_sub(sources.len())?;
        let index = joins.supposed.len();
        joins.supposed.push((join, address));
        let mut has_value = false;
        for (position, &source) in sources.iter().enumerate() {
            if sources[..position].contains(&source) {
                continue;
            }
            let marks = (self.tables.joins.supposed.len(), self.tables.joins.edges.len());
            let incoming = self.value_on_edge(load, address, source, join);
            if incoming.is_none() {
                (std::mem::take(&mut may_move) && self.can_move(load, address.0, source, join))
                    .then_some(())?;
                self.tables.joins.supposed.truncate(marks.0);
                self.tables.joins.edges.truncate(marks.1);
            }
            has_value |= incoming.is_some();
            self.tables.joins.edges.push((index, source, incoming.unwrap_or(Incoming::Missing)));
        }
        has_value.then_some(index)
    }

    fn value_on_edge(
        &mut self,
        load: Inst,
        (base, offset): Address,
        source: Block,
        join: Block,
    ) -> Option<Incoming> {
        let end = self.editor.function.terminator(source);
        (!self.editor.function.op(end).is_pad()).then_some(())?;
        let (base, more) = self.editor.values().base_and_offset(self.translate_pointer(base, source, join)?);
        let address = (base, offset.wrapping_add(more));
        let (location, dominators) = (self.relocated(load, address), self.editor.dominators);
        let top = self
            .tables
            .joins
            .supposed
            .iter()
            .fold(join, |top, other| dominators.common_dominator(top, other.0));
        let query = Query {
            location: self.editor.aliases().scopes_across(location, top),
            ty: self.editor.function.ty(load),
            state: self.editor.ssa.at_end(self.editor.function, source),
            sighting: self.tables.accesses.before(&self.editor, address, end),
        };
        let mut steps = self.tables.joins.steps_left;
        let found = self.search(query, &mut steps);
        self.tables.joins.steps_left = steps;
        match found {
            Found::Value(value, origin) => Some(Incoming::Value(value, origin)),
            Found::Since(state) => {
                let above = self.join_since(source, state)?;
                self.suppose_phi(load, above, address, false).map(Incoming::Join)
            }
        }
    }

    /// What a value that is a phi of `join`, or comes before it, is at the end of `source`.
    fn translate(&self, value: Value, source: Block, join: Block) -> Option<Value> {
        let function = &*self.editor.function;
        match value.as_inst().and_then(|inst| Some((inst, function.block_of(inst)?))) {
            Some((phi, home)) if home == join && function.op(phi) == Op::Phi => {
                function.incoming_from(phi, source)
            }
            Some((_, home)) => self.editor.dominators.strictly_dominates(home, join).then_some(value),
            None => Some(value),
        }
    }

    /// The translated operands of a `getelementptr`.
    fn translate_operands(
        &self,
        pointer: Value,
        source: Block,
        join: Block,
    ) -> Option<(Inst, SmallVec<[Value; 4]>)> {
        let function = &*self.editor.function;
        let gep = pointer.as_inst().filter(|&inst| matches!(function.op(inst), Op::Gep(_)))?;
        Some((
            gep,
            function
                .operands(gep)
                .iter()
                .map(|&operand| self.translate(operand, source, join))
                .collect::<Option<_>>()?,
        ))
    }

    /// An existing value for a pointer at the end of `source`.
    fn translate_pointer(&self, pointer: Value, source: Block, join: Block) -> Option<Value> {
        if let Some(translated) = self.translate(pointer, source, join) {
            return Some(translated);
        }
        let (function, (gep, operands)) =
            (&*self.editor.function, self.translate_operands(pointer, source, join)?);
        let rarest = operands
            .iter()
            .filter_map(|operand| operand.as_inst())
            .min_by_key(|&inst| function.use_count(inst))?;
        (function.use_count(rarest) as usize <= MAX_USERS).then_some(())?;
        let serves = |&other: &Inst| {
            other.index() < self.first_new
                && function.op(other) == function.op(gep)
                && function.operands(other) == &operands[..]
                && function.flags(gep).contains(function.flags(other))
                && self.editor.dominators.available_at_end(function, other.into(), source)
        };
        function.users(rarest).find(serves).map(Value::from)
    }

    /// Whether a load at the start of `join` can be repeated on the edge from `source`.
    fn can_move(&self, load: Inst, base: Value, source: Block, join: Block) -> bool {
        let (module, function, dominators) =
            (self.editor.module, &*self.editor.function, self.editor.dominators);
        let is_visited = dominators.subtree_range(source).start < dominators.subtree_range(join).start;
        let has_room = match function.op(function.terminator(source)) {
            Op::Jump => true,
            Op::Branch | Op::Switch => is_visited,
            _ => false,
        };
        let passed = function.insts(join).take(MAX_PASSED);
        has_room
            && load.index() < self.first_new
            && (self.translate(base, source, join).is_some()
                || self.translate_operands(base, source, join).is_some())
            && passed.take_while(|&inst| function.always_continues(module, inst)).any(|inst| inst == load)
    }

    fn move_load(&mut self, load: Inst, (base, offset): Address, source: Block, join: Block) -> Value {
        let (module, end) = (self.editor.module, self.editor.function.terminator(source));
        let (existing, recipe) =
            (self.translate_pointer(base, source, join), self.translate_operands(base, source, join));
        let function = &mut *self.editor.function;
        let (op, ty, first) = (function.op(load), function.ty(load), function.inst_capacity());
        let mut builder = Builder::before(module, function, end);
        // The load's own line has not been reached yet.
        builder.loc = Default::default();
        let base = existing.unwrap_or_else(|| {
            let (gep, operands) = recipe.expect("`can_move` translated the address");
            let (op, flags, ty) =
                (builder.function.op(gep), builder.function.flags(gep), builder.function.ty(gep));
            builder.inst(op, flags, ty, &operands).into()
        });
        let pointer = builder.offset(Flags::empty(), base, offset);
        let moved = builder.inst(op, Flags::empty(), ty, &[pointer]);
        // The scopes may be declared after this point.
        let is_kept = |kind, _| kind != MdKind::ALIAS_SCOPE && kind != MdKind::NOALIAS;
        function.set_attachments(moved, module.cx.filter_attachments(function.attachments(load), is_kept));
        if function.op(end) != Op::Jump {
            self.tables
                .joins
                .on_edges
                .extend((first..function.inst_capacity()).map(|new| (source, join, Inst::new(new))));
        }
        let state = self.editor.ssa.at_end(function, source);
        self.editor.ssa.add_read(moved, state);
        self.drop_unenforced_promises(moved);
        self.counts.moved += 1;
        moved.into()
    }

    fn make_phis(&mut self, load: Inst) -> Value {
        let (module, ty) = (self.editor.module, self.editor.function.ty(load));
        let mut phis = SmallVec::<[Inst; 8]>::new();
        for &(block, _) in &self.tables.joins.supposed {
            let function = &mut *self.editor.function;
            let phi = function.create(Op::Phi, ty, &[]);
            function.place(phi, function.first_inst(block).map_or(Position::End(block), Position::Before));
            function.set_loc(phi, function.loc(load));
            let unreachable =
                function.predecessors(block).filter(|&source| !self.editor.dominators.is_reachable(source));
            for source in unreachable.collect::<SmallVec<[_; 2]>>() {
                function.add_incoming(phi, module.cx.poison(ty).into(), source);
            }
            phis.push(phi);
        }
        for index in 0..self.tables.joins.edges.len() {
            let (phi, source, incoming) = self.tables.joins.edges[index];
            let (join, address) = self.tables.joins.supposed[phi];
            let value = match incoming {
                Incoming::Join(other) => phis[other].into(),
                Incoming::Missing => self.move_load(load, address, source, join),
                Incoming::Value(value, origin) => {
                    origin.into_iter().for_each(|origin| self.drop_unenforced_promises(origin));
                    let end = self.editor.function.terminator(source);
                    value.build(&mut Builder::before(module, self.editor.function, end), ty)
                }
            };
            for _ in self.editor.dominators.predecessors(join).iter().filter(|&&other| other == source) {
                self.editor.function.add_incoming(phis[phi], value, source);
            }
        }
        self.counts.joined += 1;
        self.editor.function.replace_all_uses(load, phis[0]);
        self.fold_new_phis(&phis)
    }

    /// Replaces the phis that merge one value. Gives what stands for the first.
    fn fold_new_phis(&mut self, phis: &[Inst]) -> Value {
        let mut result = Value::from(phis[0]);
        let only_value = |this: &Self, phi: Inst| {
            let function = &*this.editor.function;
            let mut values = function.incoming(phi).map(|entry| entry.0).filter(|&value| value != phi.into());
            values.next().filter(|&first| values.all(|value| value == first))
        };
        while let Some((phi, value)) = phis.iter().find_map(|&phi| Some((phi, only_value(self, phi)?))) {
            self.editor.function.replace_and_erase(phi, value);
            if result == phi.into() {
                result = value;
            }
        }
        result
    }

    /// Gives each critical edge that needs one a block for its loads. Says whether there were any.
    pub(super) fn move_loads_to_edges(&mut self) -> bool {
        let (function, waiting) = (&mut *self.editor.function, &mut self.tables.joins.on_edges);
        waiting.sort_by_key(|&(from, to, _)| (from, to));
        for group in waiting.chunk_by(|a, b| (a.0, a.1) == (b.0, b.1)) {
            let middle =
                split_edge(function, group[0].0, group[0].1).expect("the edges of a branch can be split");
            let end = Position::Before(function.terminator(middle));
            group.iter().for_each(|&(.., inst)| function.place(inst, end));
        }
        waiting.drain(..).next().is_some()
    }
}
