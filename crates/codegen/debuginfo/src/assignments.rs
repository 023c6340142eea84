//! What each variable holds at each IR instruction.
//!
//! A variable is cut into *pieces* wherever one of its records starts or ends, and each piece is bound to at
//! most one [`Binding`]. A variable that is declared in the frame is bound there from the function's entry.
//! A record can say that a write to it was lost; a later write that covers a piece binds that to memory again.

use std::ops::Range;

use cranelift_entity::{EntityRef, EntitySet, SecondaryMap};
use hashbrown::HashMap;
use quillon_editing::{destination, split_fragment, variable_bits};
use quillon_ir::graph::{DepthFirst, NodeLists};
use quillon_ir::{Block, DebugRecord, DiField, DiKind, Inst, Loc, MdKind, MdRef, Op, RecordKind, Value};
use quillon_machine::MInst;
use smallvec::SmallVec;

use crate::Stages;
use crate::flow::{Problem, make_room};
use crate::scopes::Scopes;

/// A variable with more pieces than this is optimised out.
const MAX_PIECES: usize = 256;
/// How many phis of a block are searched for one that joins a variable's values.
const MAX_PHIS: usize = 64;

/// All the bits of a variable of any size.
pub(crate) const WHOLE: Range<u64> = 0..u64::MAX;

/// What some bits of a variable are.
#[derive(Clone, PartialEq, Eq, Hash)]
pub(crate) enum Binding<'a> {
    /// They are in the frame, where the variable's first byte would be at this offset.
    InFrame(i64),
    /// These `bits` are what an expression gives, or with `is_address` are at that address.
    Computed { words: &'a [u64], values: SmallVec<[Value; 2]>, is_address: bool, bits: Range<u64> },
}

/// A piece is bound to a binding.
pub(crate) type Bound = (u32, u32);

pub(crate) struct Variable {
    pub(crate) node: MdRef,
    pub(crate) scope: u32,
    /// Its only binding, if that holds everywhere. It then has no pieces.
    pub(crate) constant: Option<u32>,
    pub(crate) pieces: Range<u32>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Cause {
    /// It holds from the function's entry.
    Declaration,
    Record,
    /// It only undoes an earlier record, in the pieces that it covers.
    Write,
}

struct Assignment {
    before: Inst,
    variable: u32,
    bits: Range<u64>,
    binding: Option<u32>,
    cause: Cause,
}

/// An assignment, in terms of pieces.
#[derive(Clone)]
pub(crate) struct Change {
    pub(crate) before: Inst,
    pieces: Range<u32>,
    binding: Option<u32>,
}

impl Change {
    pub(crate) fn apply(&self, bound: &mut Vec<Bound>) {
        make_room(bound);
        let [start, end] =
            [self.pieces.start, self.pieces.end].map(|piece| bound.partition_point(|other| other.0 < piece));
        let pieces = if self.binding.is_some() { self.pieces.clone() } else { 0..0 };
        bound.splice(start..end, pieces.map(|piece| (piece, self.binding.unwrap_or(0))));
    }
}

/// A variable that lives in a stack object.
#[derive(Clone, PartialEq)]
struct Resident {
    variable: u32,
    bits: Range<u64>,
    binding: u32,
    /// The object's offset from where the variable's first byte would be.
    shift: i64,
}

pub(crate) struct Variables<'a> {
    stages: Stages<'a>,
    pub(crate) list: Vec<Variable>,
    numbers: HashMap<(MdRef, Option<MdRef>), Option<u32>>,
    /// Each label, as a variable, with the instruction that it is before.
    pub(crate) labels: Vec<(u32, Inst)>,
    pub(crate) bindings: Vec<Binding<'a>>,
    binding_numbers: HashMap<Binding<'a>, u32>,
    assignments: Vec<Assignment>,
    residents: HashMap<Inst, SmallVec<[Resident; 1]>>,
    /// The variable and the bits of each piece.
    pub(crate) pieces: Vec<(u32, Range<u64>)>,
}

impl<'a> Variables<'a> {
    pub(crate) fn collect(stages: Stages<'a>, scopes: &Scopes<'_>) -> Self {
        let (function, cx) = (stages.function, stages.dag.cx());
        let mut this = Self {
            stages,
            list: Vec::new(),
            numbers: HashMap::new(),
            labels: Vec::new(),
            bindings: Vec::new(),
            binding_numbers: HashMap::new(),
            assignments: Vec::new(),
            residents: HashMap::new(),
            pieces: Vec::new(),
        };
        // Even a variable that no record mentions must hide an outer one of the same name.
        for scope in &scopes.list {
            let retained = cx.di_node(scope.node).and_then(|node| node.node(DiField::RetainedNodes));
            for &node in retained.map_or(&[][..], |list| cx.md_operands(list)).iter().flatten() {
                this.variable(scopes, node, scope.inlined_at);
            }
        }
        if function.has_records() {
            for inst in function.all_insts() {
                function.records_before(inst).for_each(|(_, record)| this.add_record(scopes, inst, record));
            }
        }
        if stages.is_optimised && !this.residents.is_empty() {
            this.add_writes();
        }
        this
    }

    fn variable(&mut self, scopes: &Scopes<'_>, node: MdRef, inlined_at: Option<MdRef>) -> Option<u32> {
        *self.numbers.entry((node, inlined_at)).or_insert_with(|| {
            let kind = self.stages.dag.cx().di_node(node)?.kind();
            matches!(kind, DiKind::LocalVariable | DiKind::Label).then_some(())?;
            let scope = scopes.of_local(node, inlined_at)?;
            self.list.push(Variable { node, scope, constant: None, pieces: 0..0 });
            Some(self.list.len() as u32 - 1)
        })
    }

    pub(crate) fn scope_of(&self, piece: u32) -> usize {
        self.list[self.pieces[piece as usize].0 as usize].scope as usize
    }

    fn intern(&mut self, binding: Binding<'a>) -> u32 {
        *self.binding_numbers.entry(binding).or_insert_with_key(|binding| {
            self.bindings.push(binding.clone());
            self.bindings.len() as u32 - 1
        })
    }

    fn add_record(&mut self, scopes: &Scopes<'_>, before: Inst, record: &DebugRecord) {
        let (function, cx) = (self.stages.function, self.stages.dag.cx());
        let inlined_at = function.location(record.loc).and_then(|location| location.inlined_at.expand());
        let Some(variable) = self.variable(scopes, record.variable, inlined_at) else { return };
        let (words, fragment) = split_fragment(cx, record);
        let bits = fragment.map_or(WHOLE, |(start, bits)| start..start.saturating_add(bits));
        let home = match record.kind {
            RecordKind::Label => return self.labels.push((variable, before)),
            RecordKind::Declare => record.values.first().map(|&address| (address, words)),
            RecordKind::Assign { address, address_expression, .. } => {
                address.zip(cx.di_expression(address_expression))
            }
            _ => None,
        };
        let mut assignment = Assignment { before, variable, bits, binding: None, cause: Cause::Record };
        if let Some(binding) = home.and_then(|(address, words)| self.house(&assignment, address, words)) {
            let bits = assignment.bits.clone();
            self.assignments.push(Assignment {
                bits,
                binding: Some(binding),
                cause: Cause::Declaration,
                ..assignment
            });
            // An assignment whose store is gone leaves the memory stale.
            if let RecordKind::Assign { id, .. } = record.kind {
                let mut nearby =
                    std::iter::successors(Some(before), |&inst| function.prev_inst(inst)).take(MAX_PHIS);
                let is_linked =
                    |inst| cx.attachment(function.attachments(inst), MdKind::ASSIGN_ID) == Some(id);
                self.assignments.extend((!nearby.any(is_linked)).then_some(assignment));
            }
            return;
        }
        let is_known = |value: &Value| match value.as_inst() {
            Some(inst) => !function.is_erased(inst),
            None => value.as_const().is_some_and(|constant| !cx.is_undef_or_poison(constant)),
        };
        if record.values.iter().all(is_known) && (record.is_list || !record.values.is_empty()) {
            let (is_address, values) = (record.kind == RecordKind::Declare, record.values.clone());
            if is_address && values.iter().all(|&value| self.stages.is_invariant(value)) {
                assignment.cause = Cause::Declaration;
            }
            let bits = assignment.bits.clone();
            assignment.binding = Some(self.intern(Binding::Computed { words, values, is_address, bits }));
        } else if record.kind == RecordKind::Declare {
            return;
        }
        self.assignments.push(assignment);
    }

    /// The binding for bits of a variable that start at an address in the frame.
    fn house(&mut self, of: &Assignment, address: Value, words: &[u64]) -> Option<u32> {
        let (object, object_offset, offset) = self.stages.frame_address(address, words)?;
        let start =
            offset.checked_sub(of.bits.start.is_multiple_of(8).then_some(of.bits.start / 8)? as i64)?;
        let binding = self.intern(Binding::InFrame(start));
        if self.stages.is_optimised {
            let resident = Resident {
                variable: of.variable,
                bits: of.bits.clone(),
                binding,
                shift: object_offset - start,
            };
            let known = self.residents.entry(object).or_default();
            if known.len() < MAX_PIECES && !known.contains(&resident) {
                known.push(resident);
            }
        }
        Some(binding)
    }

    /// Keeps the function's parameters out of memory until they are stored there. Until then, one that is stored
    /// as it arrived is that argument.
    fn await_parameters(&mut self) {
        let (function, cx) = (self.stages.function, self.stages.dag.cx());
        let entry = || function.insts(function.entry());
        let Some(before) = entry().find(|&inst| !matches!(function.op(inst), Op::Alloca { .. })) else {
            return;
        };
        for inst in entry() {
            let written = destination(cx, function, inst).filter(|_| function.loc(inst) == Loc::NONE);
            let object = written.as_ref().map_or(inst, |written| written.object);
            for resident in self.residents.get(&object).cloned().into_iter().flatten() {
                let Resident { variable, bits, shift, .. } = resident;
                let Variable { node, scope, .. } = self.list[variable as usize];
                if scope != 0 || cx.di_node(node).is_none_or(|node| node.int(DiField::Arg) == 0) {
                    continue;
                }
                let mut binding = None;
                if let Some(written) = &written {
                    let value = function.operand(inst, 0);
                    let is_whole = shift == 0
                        && bits == WHOLE
                        && written.bytes == variable_bits(cx, node).map(|bits| (0, bits / 8));
                    if !is_whole
                        || !value.as_inst().is_some_and(|value| function.op(value) == Op::Arg)
                        || !matches!(function.op(inst), Op::Store(_))
                    {
                        continue;
                    }
                    let values = [value][..].into();
                    binding = Some(self.intern(Binding::Computed {
                        words: &[],
                        values,
                        is_address: false,
                        bits: WHOLE,
                    }));
                }
                self.assignments.push(Assignment { before, variable, bits, binding, cause: Cause::Record });
            }
        }
    }

    /// Adds the writes to the variables in memory. One that code generation merged into another, or dropped,
    /// has happened by the next call or the end of its block.
    fn add_writes(&mut self) {
        let Stages { function, code, target, dag, .. } = self.stages;
        let mut has_code = EntitySet::with_capacity(function.inst_capacity());
        for origin in (0..code.inst_count()).filter_map(|index| target.origin(MInst::new(index))) {
            has_code.insert(origin);
        }
        self.await_parameters();
        let mut delayed = Vec::new();
        for inst in function.all_insts() {
            if matches!(function.op(inst), Op::Call(_)) || function.op(inst).is_terminator() {
                self.assignments.extend(delayed.drain(..).map(|write| Assignment { before: inst, ..write }));
            }
            let Some((written, before)) = destination(dag.cx(), function, inst).zip(function.next_inst(inst))
            else {
                continue;
            };
            let Some(((offset, size), residents)) = written.bytes.zip(self.residents.get(&written.object))
            else {
                continue;
            };
            for &Resident { variable, ref bits, binding, shift } in residents {
                let bit = |byte: u64| {
                    byte.saturating_add_signed(shift).saturating_mul(8).clamp(bits.start, bits.end)
                };
                let bits = bit(offset)..bit(offset.saturating_add(size));
                let write =
                    Assignment { before, variable, bits, binding: Some(binding), cause: Cause::Write };
                if has_code.contains(inst) {
                    self.assignments.push(write);
                } else {
                    let bits = write.bits.clone();
                    self.assignments.push(Assignment { bits, binding: None, cause: Cause::Record, ..write });
                    delayed.push(write);
                }
            }
        }
    }

    /// Cuts the variables into pieces. Gives what holds on entry, and the changes in the order of the code.
    pub(crate) fn cut(&mut self) -> (Vec<Bound>, Vec<Change>) {
        let (cx, assignments) = (self.stages.dag.cx(), std::mem::take(&mut self.assignments));
        let mut order: Vec<_> = (0..assignments.len()).collect();
        order.sort_by_key(|&index| assignments[index].variable);
        let (mut initial, mut changes, mut cuts) = (Vec::new(), Vec::new(), Vec::new());
        for group in order.chunk_by(|&a, &b| assignments[a].variable == assignments[b].variable) {
            let own = || group.iter().map(|&index| &assignments[index]);
            let (first, number) = (&assignments[group[0]], assignments[group[0]].variable);
            let variable = &mut self.list[number as usize];
            let has_records = own().any(|other| other.cause == Cause::Record);
            let relevant = || own().filter(|other| has_records || other.cause != Cause::Write);
            if !has_records && relevant().all(|other| (other.binding, &other.bits) == (first.binding, &WHOLE))
            {
                variable.constant = first.binding;
                continue;
            }
            let is_cut = own().any(|other| other.bits != WHOLE);
            let size = is_cut.then(|| variable_bits(cx, variable.node)).flatten().unwrap_or(WHOLE.end);
            for with_writes in [true, false] {
                let cutting = relevant().filter(|other| with_writes || other.cause != Cause::Write);
                cuts.clear();
                cuts.extend(cutting.flat_map(|other| [other.bits.start.min(size), other.bits.end.min(size)]));
                cuts.extend([0, size]);
                cuts.sort_unstable();
                cuts.dedup();
                if cuts.len() <= MAX_PIECES / 8 {
                    break;
                }
            }
            if cuts.len() > MAX_PIECES {
                continue;
            }
            let base = self.pieces.len() as u32;
            self.pieces.extend(cuts.windows(2).map(|ends| (number, ends[0]..ends[1])));
            variable.pieces = base..self.pieces.len() as u32;
            for (&index, assignment) in group.iter().zip(own()) {
                let start = cuts.partition_point(|&cut| cut < assignment.bits.start) as u32;
                let end = cuts.partition_point(|&cut| cut <= assignment.bits.end) as u32 - 1;
                let change = Change {
                    before: assignment.before,
                    pieces: base + start..base + end,
                    binding: assignment.binding,
                };
                match assignment.cause {
                    _ if start >= end => {}
                    Cause::Declaration => change.apply(&mut initial),
                    Cause::Write if !has_records => {}
                    // What a write does comes before the records that follow it.
                    cause => changes.push((cause != Cause::Write, index, change)),
                }
            }
        }
        let function = self.stages.function;
        changes.sort_unstable_by(|(a_rank, a_index, a), (b_rank, b_index, b)| {
            let later = |a: &Change, b: &Change| function.comes_before(b.before, a.before);
            (function.block_of(a.before).cmp(&function.block_of(b.before)))
                .then_with(|| later(a, b).cmp(&later(b, a)))
                .then((a_rank, a_index).cmp(&(b_rank, b_index)))
        });
        (initial, changes.into_iter().map(|(.., change)| change).collect())
    }
}

/// The flow of bindings over the IR's graph.
pub(crate) struct Bindings<'v, 'a> {
    variables: &'v mut Variables<'a>,
    initial: Vec<Bound>,
    /// The bindings to phis that joins have made.
    joined: Vec<Bound>,
    changes: Vec<Change>,
    spans: SecondaryMap<Block, Range<usize>>,
    pub(crate) walk: DepthFirst<Block>,
    sources: NodeLists<Block, Block>,
    /// For each scope, the position of the last block that it has code from.
    pub(crate) last_blocks: Vec<u32>,
}

impl<'v, 'a> Bindings<'v, 'a> {
    pub(crate) fn new(variables: &'v mut Variables<'a>, initial: Vec<Bound>, changes: Vec<Change>) -> Self {
        let function = variables.stages.function;
        let (mut walk, mut sources, mut spans) =
            (DepthFirst::default(), NodeLists::default(), SecondaryMap::new());
        walk.compute(function);
        sources.fill(function.block_capacity(), walk.edges().iter().map(|&(from, to)| (to, from)));
        let mut start = 0;
        for own in changes.chunk_by(|a, b| function.block_of(a.before) == function.block_of(b.before)) {
            spans[function.block_of(own[0].before).expect("a record is in a block")] =
                start..start + own.len();
            start += own.len();
        }
        Self {
            variables,
            initial,
            joined: Vec::new(),
            changes,
            spans,
            walk,
            sources,
            last_blocks: Vec::new(),
        }
    }

    pub(crate) fn variables(&self) -> &Variables<'a> {
        self.variables
    }

    /// Each binding that is made anywhere, with one of the pieces that it is made for.
    pub(crate) fn made(&self) -> impl Iterator<Item = Bound> {
        let changed = self.changes.iter().filter_map(|change| Some((change.pieces.start, change.binding?)));
        changed.chain(self.initial.iter().chain(&self.joined).copied())
    }

    pub(crate) fn changes_in(&self, block: Block) -> &[Change] {
        &self.changes[self.spans[block].clone()]
    }

    /// The binding to a phi that takes, from each block, the value that the piece is bound to there.
    fn through_phi(&mut self, block: Block, entries: &[(Block, u32)]) -> Option<u32> {
        let (function, bindings) = (self.variables.stages.function, &self.variables.bindings);
        let parts = |number: u32| match &bindings[number as usize] {
            Binding::Computed { words, values, is_address, bits } if values.len() == 1 => {
                Some((values[0], (*words, *is_address, bits)))
            }
            _ => None,
        };
        let (_, shape) = parts(entries[0].1)?;
        let takes = |(value, source): (Value, Block)| {
            let entry = entries.binary_search_by_key(&source, |entry| entry.0);
            entry.ok().is_none_or(|entry| parts(entries[entry].1) == Some((value, shape)))
        };
        let phi = function.phis(block).take(MAX_PHIS).find(|&phi| function.incoming(phi).all(takes))?;
        let (words, is_address, bits) = (shape.0, shape.1, shape.2.clone());
        Some(self.variables.intern(Binding::Computed {
            words,
            values: [phi.into()][..].into(),
            is_address,
            bits,
        }))
    }
}

impl Problem for Bindings<'_, '_> {
    type Fact = Bound;

    fn successors(&self, block: usize) -> impl Iterator<Item = usize> {
        let successors = self.variables.stages.function.successors(self.walk.reverse_post_order()[block]);
        successors.filter_map(|next| self.walk.position(next))
    }

    fn join(&mut self, block: usize, exits: &[Option<Vec<Bound>>]) -> Vec<Bound> {
        let block = self.walk.reverse_post_order()[block];
        let exit = |&source: &Block| Some((source, exits[self.walk.position(source)?].as_deref()?));
        let mut sources: SmallVec<[_; 4]> = self.sources.get(block).iter().filter_map(exit).collect();
        sources.sort_unstable_by_key(|source| source.0);
        sources.dedup_by_key(|source| source.0);
        let Some(&(_, first)) = sources.first() else { return self.initial.clone() };
        let mut joined = first.to_vec();
        if sources.len() > 1 {
            let mut entries = SmallVec::<[(Block, u32); 4]>::new();
            joined.retain_mut(|(piece, binding)| {
                entries.clear();
                for (source, rest) in &mut sources {
                    *rest = &rest[rest.iter().take_while(|other| other.0 < *piece).count()..];
                    match rest.first() {
                        Some(&(other, binding)) if other == *piece => entries.push((*source, binding)),
                        _ => return false,
                    }
                }
                if entries.iter().any(|entry| entry.1 != *binding) {
                    let Some(phi) = self.through_phi(block, &entries) else { return false };
                    *binding = phi;
                    self.joined.push((*piece, phi));
                }
                true
            });
        }
        joined
    }

    fn transfer(&mut self, block: usize, bound: &mut Vec<Bound>) {
        self.changes_in(self.walk.reverse_post_order()[block]).iter().for_each(|change| change.apply(bound));
    }

    fn last_use(&self, (piece, _): Bound) -> u32 {
        self.last_blocks[self.variables.scope_of(piece)]
    }
}
