//! The order of blocks, their terminators, and a place for the edits of each edge.
//!
//! An edge's edits go before its jump if that is its block's only way out or the one that falls through,
//! at the start of its target if it is the only way in, and otherwise in a stub of their own.

use cranelift_entity::EntityRef;
use quillon_ir::Align;
use quillon_machine::{self as machine, Edge, Edit, Event, Label, MBlock, MInst, Place, RelocKind};
use quillon_x86_asm::{Form, Inst, Mem, Opcode, reg};
use smallvec::SmallVec;

use super::Emission;
use super::tails::{Continuation, Tails};
use super::wrapping::{Crossing, Wrapping};
use crate::code::{Anchor, CallSite, Instr, Kind, Test, X87_RESULTS};

/// How many blocks that only jump are followed to their end.
const MAX_THREADING: usize = 4;

/// The most instructions and edits that a copied block may have.
const MAX_COPIED_DISPATCH: usize = 12;
const MAX_COPIED_RETURN: usize = 3;
/// Code that runs more often than this, for each call, gets no jump that only saves room.
const WARM: f32 = 1.5;

#[derive(Clone, Copy)]
enum Entries {
    None,
    One(Edge),
    Many,
}

/// What is known of the control flow while a function is emitted. Block `n` has label `n`.
#[derive(Default)]
pub(super) struct Flow {
    entries: Vec<Entries>,
    /// Where each block's edits start.
    first_edit: Vec<u32>,
    /// Where a jump to each block really goes: past the blocks that only jump, which are left out.
    destination: Vec<MBlock>,
    /// The blocks that are written, each with its alignment.
    order: Vec<(MBlock, Align)>,
    /// Whether blocks are copied and merged, and the frame is set up late.
    pub(super) is_optimising: bool,
    pub(super) wrapping: Wrapping,
    pub(super) tails: Tails,
    /// The label of the code being written, if nothing falls into it.
    pub(super) detached: Option<Label>,
    /// Whether control runs on from what was written last.
    falls_through: bool,
    /// The edges whose code is still to be written, and whether each starts with the frame.
    stubs: Vec<(Label, Edge, bool)>,
    /// The entries of each jump table, the labels of `blockaddress`, and the landing pads, until all are bound.
    tables: Vec<(u32, Vec<Label>)>,
    addresses: Vec<(MBlock, Label)>,
    pads: Vec<Label>,
}

fn label(block: MBlock) -> Label {
    Label::new(block.index())
}

impl<'a> Emission<'a> {
    fn analyse_flow(&mut self) {
        let (function, flow) = (&self.code.function, &mut *self.flow);
        let count = function.blocks().len();
        flow.entries.clear();
        flow.entries.resize(count, Entries::None);
        flow.first_edit.clear();
        let mut edit = 0;
        for block in function.blocks() {
            let first = function.first_inst(block);
            edit += self.allocation.edits[edit..].iter().take_while(|(before, _)| *before < first).count();
            flow.first_edit.push(edit as u32);
            for edge in function.edges(block) {
                let entries = &mut flow.entries[function.target(edge).index()];
                *entries = if matches!(entries, Entries::None) { Entries::One(edge) } else { Entries::Many };
            }
        }
        flow.first_edit.push(self.allocation.edits.len() as u32);
        self.flow.wrapping.clear();
        if self.flow.is_optimising {
            self.flow.tails.clear();
            self.wrap();
        }
        self.flow.destination.clear();
        for block in function.blocks() {
            self.flow.destination.push(self.end_of_jumps(block).unwrap_or(block));
        }
    }

    #[inline(always)]
    fn end_of_jumps(&self, mut block: MBlock) -> Option<MBlock> {
        for _ in 0..MAX_THREADING {
            let Some(next) = self.only_jumps_to(block) else { return Some(block) };
            block = next;
        }
        None
    }

    /// Where a block leads, if it does nothing else. With locations, a jump is a place to stop at.
    #[inline(always)]
    fn only_jumps_to(&self, block: MBlock) -> Option<MBlock> {
        let function = &self.code.function;
        let edge = function.edges(block).next().filter(|_| function.block_insts(block).len() == 1)?;
        let is_bare = matches!(self.code.instr(function.terminator(block)).kind, Kind::Jump)
            && self.block_edits(block).is_empty()
            && !self.has_code(edge)
            && !self.starts_with_edge(block);
        is_bare.then(|| function.target(edge))
    }

    #[inline]
    pub(super) fn block_edits(&self, block: MBlock) -> &'a [(MInst, Edit)] {
        let bounds = &self.flow.first_edit[block.index()..];
        &self.allocation.edits[bounds[0] as usize..bounds[1] as usize]
    }

    #[inline(always)]
    fn has_code(&self, edge: Edge) -> bool {
        !self.allocation.edits_on(edge).is_empty() || self.flow.wrapping.crossing(edge) != Crossing::None
    }

    /// Whether a block starts with the code of the one edge that leads to it.
    #[inline]
    fn starts_with_edge(&self, block: MBlock) -> bool {
        matches!(self.flow.entries[block.index()], Entries::One(edge) if self.has_code(edge))
    }

    /// Whether an edge's code still needs a place.
    #[inline(always)]
    fn has_own_edits(&self, edge: Edge) -> bool {
        self.has_code(edge)
            && matches!(self.flow.entries[self.code.function.target(edge).index()], Entries::Many)
    }

    #[inline]
    fn destination(&self, edge: Edge) -> MBlock {
        self.flow.destination[self.code.function.target(edge).index()]
    }

    fn choose_order(&mut self, layout: Option<&[(MBlock, Align)]>) {
        let (code, Flow { order, destination, .. }) = (self.code, &mut *self.flow);
        let is_written = |&(block, _): &(MBlock, Align)| destination[block.index()] == block;
        order.clear();
        if let Some(layout) = layout {
            return order.extend(layout.iter().copied().filter(is_written));
        }
        // Checks that pass should fall through, so the dead ends go last.
        let start = destination[code.function.entry().index()];
        let mut dead_ends = SmallVec::<[_; 16]>::new();
        for placed in code.function.blocks().map(|block| (block, Align::ONE)).filter(is_written) {
            match code.instr(code.function.terminator(placed.0)).kind {
                Kind::Unreachable if placed.0 != start => dead_ends.push(placed),
                _ => order.push(placed),
            }
        }
        order.extend_from_slice(&dead_ends);
    }

    pub(super) fn blocks(&mut self, layout: Option<&[(MBlock, Align)]>) {
        let count = self.code.function.blocks().len();
        self.writer.buffer.start(count);
        (self.flow.is_optimising, self.flow.falls_through) = (layout.is_some(), true);
        self.analyse_flow();
        if self.flow.wrapping.has_frame(self.code.function.entry()) {
            self.prologue();
        }
        self.choose_order(layout);
        for index in 0..self.flow.order.len() {
            let (block, align) = self.flow.order[index];
            // A stub is best near its branch, but not in the middle of a loop.
            if !self.flow.falls_through
                && self.flow.is_optimising
                && (align != Align::ONE || self.code.function.frequency(block) < WARM)
            {
                self.write_stubs();
            }
            if align != Align::ONE {
                self.writer.align(align);
            }
            self.start(label(block));
            match self.flow.entries[block.index()] {
                Entries::One(edge) => {
                    self.assume_frame(
                        self.flow.wrapping.has_frame(block)
                            && self.flow.wrapping.crossing(edge) == Crossing::None,
                    );
                    if self.has_code(edge) {
                        self.note(Event::Leave(edge));
                        self.edge_code(edge);
                    }
                }
                _ => self.assume_frame(self.flow.wrapping.has_frame(block)),
            }
            self.straight_line(block);
            self.terminator(block, self.flow.order.get(index + 1).map(|next| next.0));
        }
        self.write_stubs();
        self.record_labels();
    }

    #[inline]
    fn start(&mut self, label: Label) {
        self.writer.buffer.bind(label);
        self.flow.detached = (!std::mem::take(&mut self.flow.falls_through)).then_some(label);
    }

    fn write_stubs(&mut self) {
        for index in 0..self.flow.stubs.len() {
            let (stub, edge, has_frame) = self.flow.stubs[index];
            self.start(stub);
            self.assume_frame(has_frame);
            self.take_edge(
                edge,
                None,
                self.code.function.frequency(self.destination(edge)) * self.code.function.probability(edge),
            );
        }
        self.flow.stubs.clear();
    }

    fn record_labels(&mut self) {
        let (buffer, flow) = (&self.writer.buffer, &mut *self.flow);
        self.out.jump_tables.resize(self.code.jump_tables.len(), Vec::new());
        for (table, labels) in flow.tables.drain(..) {
            let entries = self.code.jump_tables[table as usize].iter();
            self.out.jump_tables[table as usize] =
                entries.map(|&edge| buffer.label_offset(labels[edge as usize])).collect();
        }
        flow.addresses.sort_unstable_by_key(|entry| entry.0);
        for &(name, block) in &self.code.labels {
            let through_jump =
                flow.addresses.binary_search_by_key(&block, |entry| entry.0).map(|at| flow.addresses[at].1);
            self.out.labels.push((
                name,
                buffer.label_offset(through_jump.unwrap_or(label(flow.destination[block.index()]))),
            ));
        }
        flow.addresses.clear();
        let sites = self.out.exceptions.iter_mut().flat_map(|table| &mut table.call_sites);
        sites.zip(flow.pads.drain(..)).for_each(|(site, pad)| site.pad = buffer.label_offset(pad));
    }

    #[inline(never)]
    fn edge_code(&mut self, edge: Edge) {
        if self.flow.wrapping.crossing(edge) == Crossing::Prologue {
            self.prologue();
        }
        self.allocation.edits_on(edge).iter().for_each(|&edit| self.edit(edit, None));
    }

    /// Leaves by an edge that is taken about `frequency` times, with `next` as the block that follows.
    #[inline(always)]
    fn take_edge(&mut self, edge: Edge, next: Option<MBlock>, frequency: f32) {
        self.note(Event::Leave(edge));
        if self.has_own_edits(edge) {
            self.edge_code(edge);
        }
        let target = self.destination(edge);
        if self.flow.wrapping.crossing(edge) == Crossing::EarlyReturn {
            return self.write_copy(target);
        }
        self.flow.falls_through = next == Some(target);
        if self.flow.is_optimising && !self.flow.falls_through && self.is_worth_copying(target, frequency) {
            self.write_copy(target);
        } else if !self.merge_tail(Continuation::Block(target), !self.flow.falls_through && frequency < WARM)
            && !self.flow.falls_through
        {
            self.writer.jump(None, label(target));
        }
    }

    /// Whether to write a short block again in place of a jump to it: if it leaves by a computed goto, where
    /// each copy is then predicted on its own, or by a return that has little to undo.
    #[inline(never)]
    fn is_worth_copying(&self, block: MBlock, frequency: f32) -> bool {
        let function = &self.code.function;
        let limit = match self.code.instr(function.terminator(block)).kind {
            Kind::Dispatch(None) => MAX_COPIED_DISPATCH,
            Kind::Return { .. } if self.frame.pushed_bytes() <= 16 && frequency > 0.05 => MAX_COPIED_RETURN,
            _ => return false,
        };
        let has_assembly = || {
            function.block_insts(block).any(|inst| matches!(self.code.instr(inst).kind, Kind::Assembly(_)))
        };
        function.block_insts(block).len() + self.block_edits(block).len() <= limit
            && !self.starts_with_edge(block)
            && !has_assembly()
    }

    #[inline(never)]
    fn write_copy(&mut self, block: MBlock) {
        self.straight_line(block);
        let last = self.code.function.terminator(block);
        let instr = self.code.instr(last);
        match instr.kind {
            Kind::Return { wide } => self.ret(wide, false),
            _ => self.fill(
                &instr.template,
                &instr.anchor,
                self.allocation.places_of(&self.code.function, last),
            ),
        }
    }

    /// A label that stands for taking an edge.
    #[inline]
    pub(super) fn edge_label(&mut self, edge: Edge) -> Label {
        if !self.has_own_edits(edge) {
            return label(self.destination(edge));
        }
        let stub = self.writer.buffer.new_label();
        self.flow.stubs.push((stub, edge, self.has_frame));
        stub
    }

    #[inline]
    fn terminator(&mut self, block: MBlock, next: Option<MBlock>) {
        let function = &self.code.function;
        let inst = function.terminator(block);
        let (instr, places) = (self.code.instr(inst), self.allocation.places_of(function, inst));
        let edge = |index| function.edges(block).nth(index).expect("the terminator has its edges");
        let (is_last, frequency) = (next.is_none() && self.flow.stubs.is_empty(), function.frequency(block));
        match instr.kind {
            Kind::Jump => self.take_edge(edge(0), next, frequency),
            Kind::Branch(test) => self.branch(test, edge(0), edge(1), next, frequency),
            Kind::Return { wide } => self.ret(wide, is_last),
            Kind::TailCall(site) => self.tail_call(instr, places, &self.code.calls[site as usize], is_last),
            Kind::Call(site) => {
                let site = &self.code.calls[site as usize];
                let first = self.writer.buffer.offset();
                let (start, end) = self.call(instr, places, site);
                self.note_written(inst, first);
                self.writer.buffer.end_run();
                let pad = self.edge_label(edge(1));
                self.flow.pads.push(pad);
                if let (Some(table), Some(actions)) = (&mut self.out.exceptions, site.actions) {
                    table.call_sites.push(machine::CallSite { start, end, pad: 0, actions });
                }
                self.take_edge(edge(0), next, frequency);
            }
            Kind::Assembly(index) => {
                self.note(Event::Overwrite(inst));
                self.assembly(
                    inst,
                    &self.code.assembly[index as usize],
                    &function.edges(block).collect::<Vec<_>>(),
                );
                self.take_edge(edge(0), next, frequency);
            }
            Kind::Dispatch(table) => {
                self.fill(&instr.template, &instr.anchor, places);
                let labels: Vec<_> = function.edges(block).map(|edge| self.edge_label(edge)).collect();
                match table {
                    Some(table) => self.flow.tables.push((table, labels)),
                    None => self
                        .flow
                        .addresses
                        .extend(function.edges(block).map(|edge| function.target(edge)).zip(labels)),
                }
            }
            Kind::Unreachable => {
                // Falling off the end is undefined, but a block that does nothing should not run into the next.
                let previous = function.block_insts(block).nth_back(1).map(|inst| self.code.instr(inst));
                if previous.is_none_or(|instr| {
                    !matches!(instr.kind, Kind::Call(_)) && instr.template.opcode != Opcode::UD2
                }) {
                    self.writer.inst(&Inst::new(Opcode::UD2, Form::Plain));
                }
                let callee =
                    self.writer.buffer.relocs.last().map(|reloc| reloc.symbol).filter(|_| previous.is_some());
                self.merge_tail(Continuation::Nowhere(callee), true);
            }
            kind => unreachable!("{kind:?} does not end a block"),
        }
    }

    fn branch(&mut self, test: Test, if_true: Edge, if_false: Edge, next: Option<MBlock>, frequency: f32) {
        let probability = |edge| self.code.function.probability(edge);
        let follows = |edge| {
            next == Some(self.destination(edge)) && self.flow.wrapping.crossing(edge) != Crossing::EarlyReturn
        };
        // The edge that falls through has room for its edits; failing that, the likelier one with edits should.
        let invert = match (follows(if_true), follows(if_false)) {
            (true, false) => true,
            (false, true) => false,
            _ if self.has_own_edits(if_true) != self.has_own_edits(if_false) => self.has_own_edits(if_true),
            _ => (probability(if_true) > probability(if_false)) == self.has_own_edits(if_true),
        };
        let (test, taken, other) =
            if invert { (test.negated(), if_false, if_true) } else { (test, if_true, if_false) };
        if self.has_own_edits(taken) && probability(taken) > 0.5 && frequency > 0.05 {
            let skip = self.writer.buffer.new_label();
            self.jump_if(test.negated(), skip);
            let has_frame = self.has_frame;
            self.take_edge(taken, None, frequency * probability(taken));
            self.writer.buffer.bind(skip);
            self.assume_frame(has_frame);
        } else {
            let target = self.edge_label(taken);
            self.jump_if(test, target);
        }
        self.flow.detached = None;
        self.take_edge(other, next, frequency * probability(other));
    }

    /// Emits a call with what surrounds it, and returns where the call itself starts and ends.
    #[inline]
    pub(super) fn call(&mut self, instr: &Instr, places: &[Place], site: &CallSite) -> (u32, u32) {
        self.leave_wide_vectors(site.wide);
        let start = self.writer.buffer.offset();
        match instr.anchor {
            Anchor::Symbol(kind @ RelocKind::Call, callee) => {
                self.writer.symbolic(Inst::new(instr.template.opcode, Form::Plain), kind, callee)
            }
            _ => self.fill(&instr.template, &instr.anchor, places),
        }
        let end = self.writer.buffer.offset();
        if site.callee_pops {
            self.undo_pop(site.stack_bytes);
        }
        for (&(pop, slot), register) in site.x87_results.iter().flatten().zip(X87_RESULTS) {
            let scratch = Mem::base(self.base, self.frame.object(slot));
            self.writer.reg_mem(pop, Form::Plain, 0, scratch);
            self.writer.reg_mem(Opcode::MOVUPS_LOAD, self.vector_form(16), register, scratch);
        }
        (start, end)
    }

    /// Takes back the room that a callee freed by popping its arguments.
    fn undo_pop(&mut self, bytes: u32) {
        let depth = self.frame.top().1 as u32;
        self.describe_stack_depth(depth.wrapping_sub(bytes));
        self.writer.reg_imm(Opcode::SUB_RM_I, reg::RSP, bytes.into());
        self.describe_stack_depth(depth);
    }
}
