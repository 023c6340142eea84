//! The order of blocks, their terminators, and a place for the edits of each edge.
//!
//! An edge's edits go before its jump if that is its block's only way out or the one that falls through,
//! at the start of its target if it is the only way in, and otherwise in a stub of their own.

use cranelift_entity::EntityRef;
use quillon_ir::Align;
use quillon_machine::{self as machine, Edge, Label, MBlock, Place};
use quillon_x86_asm::{Form, Inst, Mem, Opcode, reg};

use super::Emission;
use crate::code::{CallSite, Instr, Kind, Test, X87_RESULTS};

/// How many blocks that only jump are followed to their end.
const MAX_THREADING: usize = 4;

/// The most instructions and edits that a copied block may have.
const MAX_COPIED_DISPATCH: usize = 12;
const MAX_COPIED_RETURN: usize = 3;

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
    /// Whether short blocks are copied in place of jumps to them.
    copies_blocks: bool,
    stubs: Vec<(Label, Edge)>,
    /// The entries of each jump table, the labels of `blockaddress`, and the landing pads, until all are bound.
    tables: Vec<(u32, Vec<Label>)>,
    addresses: Vec<(MBlock, Label)>,
    pads: Vec<Label>,
}

fn label(block: MBlock) -> Label {
    Label::new(block.index())
}

impl Emission<'_> {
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
        self.flow.destination.clear();
        for block in function.blocks() {
            let mut path =
                std::iter::successors(Some(block), |&block| self.only_jumps_to(block)).take(MAX_THREADING);
            let end = path.find(|&block| self.only_jumps_to(block).is_none());
            self.flow.destination.push(end.unwrap_or(block));
        }
    }

    /// Where a block leads, if it does nothing else. With locations, a jump is a place to stop at.
    #[inline]
    fn only_jumps_to(&self, block: MBlock) -> Option<MBlock> {
        let function = &self.code.function;
        let edge = function.edges(block).next()?;
        let is_bare = function.block_insts(block).len() == 1
            && self.code.instr(function.terminator(block)).kind == Kind::Jump
            && self.flow.first_edit[block.index()] == self.flow.first_edit[block.index() + 1]
            && self.allocation.edits_on(edge).is_empty()
            && self.entry_edits(block).is_empty();
        is_bare.then(|| function.target(edge))
    }

    /// The edits at a block's start: those of the one edge that leads to it.
    #[inline]
    fn entry_edits(&self, block: MBlock) -> &'_ [machine::Edit] {
        match self.flow.entries[block.index()] {
            Entries::One(edge) => self.allocation.edits_on(edge),
            _ => &[],
        }
    }

    /// Whether an edge's edits still need a place.
    #[inline]
    fn has_own_edits(&self, edge: Edge) -> bool {
        !self.allocation.edits_on(edge).is_empty()
            && matches!(self.flow.entries[self.code.function.target(edge).index()], Entries::Many)
    }

    #[inline]
    fn destination(&self, edge: Edge) -> MBlock {
        self.flow.destination[self.code.function.target(edge).index()]
    }

    pub(super) fn blocks(&mut self, layout: Option<&[(MBlock, Align)]>) {
        let count = self.code.function.blocks().len();
        self.writer.buffer.start(count);
        self.analyse_flow();
        self.flow.copies_blocks = layout.is_some();
        self.prologue();
        let placed = |index: usize| layout.map_or((MBlock::new(index), Align::ONE), |layout| layout[index]);
        let next_from = |flow: &Flow, from: usize| {
            (from..count).find(|&index| flow.destination[placed(index).0.index()] == placed(index).0)
        };
        let mut at = next_from(self.flow, 0);
        while let Some(index) = at {
            let (block, align) = placed(index);
            at = next_from(self.flow, index + 1);
            if align != Align::ONE {
                self.writer.align(align);
            }
            self.writer.buffer.bind(label(block));
            if let Entries::One(edge) = self.flow.entries[block.index()] {
                self.edge_edits(edge);
            }
            self.straight_line(block, self.flow.first_edit[block.index()] as usize);
            self.terminator(block, at.map(|index| placed(index).0));
        }
        for (stub, edge) in std::mem::take(&mut self.flow.stubs) {
            self.writer.buffer.bind(stub);
            self.take_edge(edge, None);
        }
        self.record_labels();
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

    #[inline]
    fn edge_edits(&mut self, edge: Edge) {
        self.allocation.edits_on(edge).iter().for_each(|&edit| self.edit(edit, None));
    }

    /// Leaves by an edge, with `next` as the block that follows.
    #[inline]
    fn take_edge(&mut self, edge: Edge, next: Option<MBlock>) {
        if self.has_own_edits(edge) {
            self.edge_edits(edge);
        }
        let target = self.destination(edge);
        if next != Some(target) && !(self.flow.copies_blocks && self.copy_block(target)) {
            self.writer.jump(None, label(target));
        }
    }

    /// Emits a short block again in place of a jump to it, if it leaves by a computed goto, where each copy
    /// is then predicted on its own, or by a return that has little to undo.
    fn copy_block(&mut self, block: MBlock) -> bool {
        let (function, first_edit) = (&self.code.function, &self.flow.first_edit[block.index()..]);
        let size = function.block_insts(block).len() + (first_edit[1] - first_edit[0]) as usize;
        let (last, first_edit) = (function.terminator(block), first_edit[0] as usize);
        let instr = self.code.instr(last);
        let limit = match instr.kind {
            Kind::Dispatch(None) => MAX_COPIED_DISPATCH,
            Kind::Return { .. } if self.frame.pushed_bytes() <= 16 => MAX_COPIED_RETURN,
            _ => 0,
        };
        let has_assembly = || {
            function.block_insts(block).any(|inst| matches!(self.code.instr(inst).kind, Kind::Assembly(_)))
        };
        if size > limit || !self.entry_edits(block).is_empty() || has_assembly() {
            return false;
        }
        self.straight_line(block, first_edit);
        match instr.kind {
            Kind::Return { wide } => self.ret(wide, false),
            _ => self.fill(instr.template, instr.anchor, self.allocation.places_of(function, last)),
        }
        true
    }

    /// A label that stands for taking an edge.
    #[inline]
    pub(super) fn edge_label(&mut self, edge: Edge) -> Label {
        if !self.has_own_edits(edge) {
            return label(self.destination(edge));
        }
        let stub = self.writer.buffer.new_label();
        self.flow.stubs.push((stub, edge));
        stub
    }

    #[inline]
    fn terminator(&mut self, block: MBlock, next: Option<MBlock>) {
        let function = &self.code.function;
        let inst = function.terminator(block);
        let (instr, places) = (self.code.instr(inst), self.allocation.places_of(function, inst));
        let edge = |index| function.edges(block).nth(index).expect("the terminator has its edges");
        let is_last = next.is_none() && self.flow.stubs.is_empty();
        match instr.kind {
            Kind::Jump => self.take_edge(edge(0), next),
            Kind::Branch(test) => self.branch(test, edge(0), edge(1), next),
            Kind::Return { wide } => self.ret(wide, is_last),
            Kind::TailCall(site) => self.tail_call(instr, places, &self.code.calls[site as usize], is_last),
            Kind::Call(site) => {
                let site = &self.code.calls[site as usize];
                let (start, end) = self.call(instr, places, site);
                let pad = self.edge_label(edge(1));
                self.flow.pads.push(pad);
                if let (Some(table), Some(actions)) = (&mut self.out.exceptions, site.actions) {
                    table.call_sites.push(machine::CallSite { start, end, pad: 0, actions });
                }
                self.take_edge(edge(0), next);
            }
            Kind::Assembly(index) => {
                self.assembly(
                    inst,
                    &self.code.assembly[index as usize],
                    &function.edges(block).collect::<Vec<_>>(),
                );
                self.take_edge(edge(0), next);
            }
            Kind::Dispatch(table) => {
                self.fill(instr.template, instr.anchor, places);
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
                // After a call that does not return, only the function's end needs anything: the return
                // address must still be inside it.
                let previous = function.block_insts(block).nth_back(1).map(|inst| self.code.instr(inst).kind);
                if next.is_none() || !matches!(previous, Some(Kind::Call(_))) {
                    self.writer.inst(&Inst::new(Opcode::UD2, Form::Plain));
                }
            }
            kind => unreachable!("{kind:?} does not end a block"),
        }
    }

    fn branch(&mut self, test: Test, if_true: Edge, if_false: Edge, next: Option<MBlock>) {
        let probability = |edge| self.code.function.probability(edge);
        let follows = |edge| next == Some(self.destination(edge));
        // The edge that falls through has room for its edits; failing that, the likelier one with edits should.
        let invert = match (follows(if_true), follows(if_false)) {
            (true, false) => true,
            (false, true) => false,
            _ if self.has_own_edits(if_true) != self.has_own_edits(if_false) => self.has_own_edits(if_true),
            _ => (probability(if_true) > probability(if_false)) == self.has_own_edits(if_true),
        };
        let (test, taken, other) =
            if invert { (test.negated(), if_false, if_true) } else { (test, if_true, if_false) };
        if self.has_own_edits(taken) && probability(taken) > 0.5 {
            let skip = self.writer.buffer.new_label();
            self.jump_if(test.negated(), skip);
            self.take_edge(taken, None);
            self.writer.buffer.bind(skip);
        } else {
            let target = self.edge_label(taken);
            self.jump_if(test, target);
        }
        self.take_edge(other, next);
    }

    /// Emits a call with what surrounds it, and returns where the call itself starts and ends.
    #[inline]
    pub(super) fn call(&mut self, instr: &Instr, places: &[Place], site: &CallSite) -> (u32, u32) {
        self.leave_wide_vectors(site.wide);
        let start = self.writer.buffer.offset();
        self.fill(instr.template, instr.anchor, places);
        let end = self.writer.buffer.offset();
        if site.callee_pops {
            self.undo_pop(site.stack_bytes);
        }
        if let Some((count, slot)) = site.x87_results {
            let scratch = Mem::base(self.base, self.frame.object(slot));
            for &register in &X87_RESULTS[..count.into()] {
                self.writer.reg_mem(Opcode::FSTP_M80, Form::Plain, 0, scratch);
                self.writer.reg_mem(Opcode::MOVUPS_LOAD, self.vector_form(16), register, scratch);
            }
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
