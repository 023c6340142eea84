//! Going through the emitted code with both flows, and noting where each variable's description changes.

use std::ops::Range;

use cranelift_entity::{EntityRef, SecondaryMap};
use quillon_ir::{Block, DiField, Inst, Op};
use quillon_machine::{Event, FunctionDebug, Local, MBlock, Place, VReg, VariableSpan, Whereabouts};

use crate::Stages;
use crate::assignments::{Binding, Bindings, Bound, Change, Variables, WHOLE};
use crate::expression::{Description, Formula, Formulas, Spot};
use crate::flow::{Solution, for_each_difference, solve};
use crate::lines::Segment;
use crate::places::{Held, Places, places_of};
use crate::scopes::Scopes;

/// How many times over the records of a function may be applied, where code is not in the IR's order.
const APPLICATIONS_PER_INSTRUCTION: usize = 64;
/// How far past a label the first instruction with code may be.
const MAX_LABEL_DISTANCE: usize = 64;

/// Gives `debug` the function's variables and labels.
pub(crate) fn locate(
    stages: Stages<'_>,
    segments: &[Segment],
    scopes: &Scopes<'_>,
    shared: &[Range<u32>],
    mut variables: Variables<'_>,
    debug: &mut FunctionDebug,
) {
    let (mut initial, changes) = variables.cut();
    let mut whereabouts = vec![Whereabouts::Nowhere; variables.list.len()];
    let mut description = Description::default();
    for (variable, whereabouts) in variables.list.iter_mut().zip(&mut whereabouts) {
        let Some(binding) = variable.constant else { continue };
        description.clear();
        let is_described = match &variables.bindings[binding as usize] {
            &Binding::InFrame(offset) => {
                description.in_frame(offset);
                true
            }
            computed => stages.formulas(computed).first().is_some_and(|formula| {
                formula.registers().next().is_none()
                    && formula.write(stages, &WHOLE, &WHOLE, &|_| None, &mut description).is_some()
            }),
        };
        if is_described {
            *whereabouts = Whereabouts::Always(debug.spans.len() as u32);
            let span = store(&description, 0..stages.size, &mut debug.expressions);
            debug.spans.push(span);
        }
    }
    // The others have their address in a register, which must be followed.
    for (number, variable) in variables.list.iter_mut().enumerate() {
        if let (Some(binding), Whereabouts::Nowhere) = (variable.constant, &whereabouts[number]) {
            let piece = variables.pieces.len() as u32;
            variables.pieces.push((number as u32, WHOLE));
            variable.pieces = piece..piece + 1;
            initial.push((piece, binding));
        }
    }
    if !variables.pieces.is_empty() {
        let Followed { mut spans, bytes, entry_reads } =
            follow(stages, segments, scopes, &mut variables, initial, changes);
        debug.entry_reads = entry_reads;
        spans.sort_by_key(|span| span.0);
        for own in spans.chunk_by(|a, b| a.0 == b.0) {
            let number = own[0].0 as usize;
            let scope = &scopes.list[variables.list[number].scope as usize].ranges;
            whereabouts[number] = settle(own, &bytes, scope, shared, debug);
        }
    }
    place_labels(stages, segments, &variables, &mut whereabouts);

    let cx = stages.dag.cx();
    let locals = variables.list.iter().zip(whereabouts);
    debug.locals = locals
        .map(|(local, whereabouts)| Local { scope: local.scope, node: local.node, whereabouts })
        .collect();
    // Counted from 1, so that the other variables go last.
    let position =
        |local: &Local| cx.di_node(local.node).map_or(0, |node| node.int(DiField::Arg)).wrapping_sub(1);
    debug.locals.sort_by_key(|local| (local.scope, position(local)));
}

fn store(description: &Description, code: Range<u32>, bytes: &mut Vec<u8>) -> VariableSpan {
    let start = bytes.len() as u32;
    bytes.extend_from_slice(&description.bytes);
    VariableSpan { code, expression: start..bytes.len() as u32, global: description.global }
}

fn bytes_of<'a>(span: &VariableSpan, bytes: &'a [u8]) -> &'a [u8] {
    &bytes[span.expression.start as usize..span.expression.end as usize]
}

/// The ranges, among sorted and disjoint ones, that meet some code.
pub(crate) fn meeting<'a>(ranges: &'a [Range<u32>], code: &Range<u32>) -> &'a [Range<u32>] {
    let rest = &ranges[ranges.partition_point(|range| range.end <= code.start)..];
    &rest[..if code.is_empty() { 0 } else { rest.partition_point(|range| range.start < code.end) }]
}

/// Keeps the spans of one variable that are in its scope, and not in code that several paths share.
fn settle(
    spans: &[(u32, VariableSpan)],
    bytes: &[u8],
    scope: &[Range<u32>],
    shared: &[Range<u32>],
    debug: &mut FunctionDebug,
) -> Whereabouts {
    let first = debug.spans.len();
    for (_, span) in spans {
        let mut start = span.code.start;
        let end = span.code.end..span.code.end;
        for hole in meeting(shared, &span.code).iter().chain([&end]) {
            let code = std::mem::replace(&mut start, hole.end)..hole.start;
            if meeting(scope, &code).is_empty() {
                continue;
            }
            let expression = bytes_of(span, bytes);
            let previous = debug.spans[first..].last_mut().filter(|previous| {
                (bytes_of(previous, &debug.expressions), previous.global) == (expression, span.global)
            });
            match previous {
                Some(previous) if meeting(scope, &(previous.code.end..code.start)).is_empty() => {
                    previous.code.end = code.end
                }
                Some(&mut VariableSpan { ref expression, global, .. }) => {
                    let expression = expression.clone();
                    debug.spans.push(VariableSpan { code, expression, global })
                }
                None => {
                    let start = debug.expressions.len() as u32;
                    debug.expressions.extend_from_slice(expression);
                    let expression = start..debug.expressions.len() as u32;
                    debug.spans.push(VariableSpan { code, expression, global: span.global });
                }
            }
        }
    }
    match (&debug.spans[first..], scope.first().zip(scope.last())) {
        ([], _) => Whereabouts::Nowhere,
        ([only], Some((start, end))) if only.code.start <= start.start && end.end <= only.code.end => {
            Whereabouts::Always(first as u32)
        }
        _ => Whereabouts::During(first as u32..debug.spans.len() as u32),
    }
}

fn place_labels(
    stages: Stages<'_>,
    segments: &[Segment],
    variables: &Variables<'_>,
    whereabouts: &mut [Whereabouts],
) {
    if variables.labels.is_empty() {
        return;
    }
    let (function, mut offsets) = (stages.function, SecondaryMap::<Inst, Option<u32>>::new());
    for segment in segments.iter().rev() {
        segment.origin.into_iter().for_each(|origin| offsets[origin] = Some(segment.offset));
    }
    let next = |&inst: &Inst| match function.op(inst) {
        Op::Jump => function.first_inst(function.block_operand(inst, 0)),
        _ => function.next_inst(inst),
    };
    for &(label, before) in variables.labels.iter().rev() {
        let mut following = std::iter::successors(Some(before), next).take(MAX_LABEL_DISTANCE);
        if let Some(offset) = following.find_map(|inst| offsets[inst]) {
            whereabouts[label as usize] = Whereabouts::Code(offset);
        }
    }
}

/// What is found for the variables that have pieces.
struct Followed {
    /// Each with its variable.
    spans: Vec<(u32, VariableSpan)>,
    /// The bytes of their descriptions.
    bytes: Vec<u8>,
    entry_reads: u32,
}

fn follow(
    stages: Stages<'_>,
    segments: &[Segment],
    scopes: &Scopes<'_>,
    variables: &mut Variables<'_>,
    initial: Vec<Bound>,
    changes: Vec<Change>,
) -> Followed {
    let Stages { function, code, .. } = stages;
    let fuel = APPLICATIONS_PER_INSTRUCTION * (changes.len() + code.inst_count());
    let mut bindings = Bindings::new(variables, initial, changes);
    let position = |segment: &Segment| bindings.walk.position(function.block_of(segment.origin?)?);
    bindings.last_blocks =
        scopes.greatest(segments.iter().map(|segment| position(segment).unwrap_or(0) as u32));
    let blocks = bindings.walk.reverse_post_order().len();
    let bound = solve(&mut bindings, blocks);

    let variables = bindings.variables();
    let formulas: Vec<_> = variables.bindings.iter().map(|binding| stages.formulas(binding)).collect();
    let last_blocks = scopes.greatest(segments.iter().map(|segment| segment.block.as_u32()));
    let mut wanted = SecondaryMap::<VReg, Option<u32>>::new();
    for (piece, binding) in bindings.made() {
        let last = Some(last_blocks[variables.scope_of(piece)]);
        for vreg in formulas[binding as usize].iter().flat_map(Formula::registers) {
            wanted[vreg] = wanted[vreg].max(last);
        }
    }
    let mut places = Places::new(stages, wanted);
    let held = solve(&mut places, code.blocks().len());

    let mut replay = Replay {
        stages,
        bindings: &bindings,
        bound_flow: &bound,
        formulas,
        point: None,
        fuel,
        bound: Shown::default(),
        held: Shown::default(),
        chosen: SecondaryMap::new(),
        moved: Vec::new(),
        stale: Vec::new(),
        open: vec![None; variables.list.len()],
        description: Description::default(),
        spans: Vec::new(),
        bytes: Vec::new(),
    };
    replay.run(&places, &held);
    Followed { spans: replay.spans, bytes: replay.bytes, entry_reads: replay.description.entry_reads }
}

/// A set as it is now, and as the open spans know it.
struct Shown<F> {
    now: Vec<F>,
    shown: Vec<F>,
}

impl<F> Default for Shown<F> {
    fn default() -> Self {
        Self { now: Vec::new(), shown: Vec::new() }
    }
}

impl<F: Copy + Ord> Shown<F> {
    fn reset(&mut self, facts: &[F]) {
        self.now.clear();
        self.now.extend_from_slice(facts);
    }

    fn show(&mut self, visit: impl FnMut(F)) {
        if self.now != self.shown {
            for_each_difference(&self.now, &self.shown, visit);
            self.shown.clone_from(&self.now);
        }
    }
}

struct Replay<'r, 'a> {
    stages: Stages<'r>,
    bindings: &'r Bindings<'r, 'a>,
    bound_flow: &'r Solution<Bound>,
    formulas: Vec<Formulas>,
    /// The IR block of the current origin, and how many of its changes are applied.
    point: Option<(Block, usize)>,
    fuel: usize,
    bound: Shown<Bound>,
    held: Shown<Held>,
    /// The place that descriptions name for each virtual register.
    chosen: SecondaryMap<VReg, Option<Place>>,
    moved: Vec<VReg>,
    /// The variables whose description may have changed.
    stale: Vec<u32>,
    /// For each variable, its span that has no end yet.
    open: Vec<Option<usize>>,
    description: Description,
    spans: Vec<(u32, VariableSpan)>,
    bytes: Vec<u8>,
}

impl Replay<'_, '_> {
    fn run(&mut self, places: &Places<'_>, flow: &Solution<Held>) {
        let Stages { function, code, target, .. } = self.stages;
        let is_object = |&inst: &Inst| matches!(function.op(inst), Op::Alloca { .. });
        self.move_to(function.insts(function.entry()).find(|inst| !is_object(inst)));
        self.held.now = places.initial();
        let mut position = 0;
        for &(offset, event) in &self.stages.trace.events {
            if offset != position {
                self.show(std::mem::replace(&mut position, offset));
            }
            match event {
                Event::Enter(block) => self.held.reset(flow.entry(block.index())),
                Event::Leave(edge) => {
                    let source: MBlock = code.source(edge);
                    self.held.reset(flow.exit(source.index()));
                    self.move_to(target.origin(code.terminator(source)));
                }
                Event::Start(inst) => self.move_to(target.origin(inst)),
                Event::Edit(edit) => places.edit(&mut self.held.now, edit),
                Event::Overwrite(inst) => places.overwrite(&mut self.held.now, inst),
                Event::Finish(inst) => places.finish(&mut self.held.now, inst),
                Event::Exit => self.held.now.clear(),
            }
        }
        if position < self.stages.size {
            self.show(position);
        }
    }

    /// Binds the pieces as they are just before an IR instruction.
    fn move_to(&mut self, origin: Option<Inst>) {
        let function = self.stages.function;
        let Some((origin, block)) = origin.and_then(|origin| Some((origin, function.block_of(origin)?)))
        else {
            return;
        };
        let changes = self.bindings.changes_in(block);
        let is_due = |change: &Change| !function.comes_before(origin, change.before);
        let applied = match self.point {
            Some((current, applied)) if current == block && changes[..applied].last().is_none_or(is_due) => {
                applied
            }
            _ => {
                let position = self.bindings.walk.position(block);
                self.bound.reset(position.map_or(&[], |position| self.bound_flow.entry(position)));
                0
            }
        };
        let due =
            applied + changes[applied..].iter().take(self.fuel).take_while(|change| is_due(change)).count();
        changes[applied..due].iter().for_each(|change| change.apply(&mut self.bound.now));
        self.fuel -= due - applied;
        self.point = Some((block, due));
        if self.fuel == 0 {
            self.bound.now.clear();
        }
    }

    /// Brings the spans up to date, from an offset on.
    fn show(&mut self, offset: u32) {
        let variables = self.bindings.variables();
        let variable_of = |piece: u32| variables.pieces[piece as usize].0;
        self.moved.clear();
        self.held.show(|(vreg, _)| self.moved.push(vreg));
        self.moved.retain(|&vreg| {
            let (places, old) = (places_of(&self.held.now, vreg), self.chosen[vreg]);
            // A place is kept while it lasts. Slots come last, and outlast registers.
            let new = places.iter().find(|held| Some(held.1) == old).or(places.last()).map(|held| held.1);
            self.chosen[vreg] = new;
            new != old
        });
        self.bound.show(|(piece, _)| self.stale.push(variable_of(piece)));
        if !self.moved.is_empty() {
            for &(piece, binding) in &self.bound.now {
                let mut registers = self.formulas[binding as usize].iter().flat_map(Formula::registers);
                if registers.any(|vreg| self.moved.binary_search(&vreg).is_ok()) {
                    self.stale.push(variable_of(piece));
                }
            }
        }
        self.stale.sort_unstable();
        self.stale.dedup();
        while let Some(variable) = self.stale.pop() {
            let is_known = self.describe(variable);
            if let Some(open) = self.open[variable as usize] {
                let span = &mut self.spans[open].1;
                let is_same = bytes_of(span, &self.bytes) == self.description.bytes
                    && span.global == self.description.global;
                if is_known && is_same {
                    continue;
                }
                span.code.end = offset;
            }
            self.open[variable as usize] = is_known.then(|| {
                self.spans
                    .push((variable, store(&self.description, offset..self.stages.size, &mut self.bytes)));
                self.spans.len() - 1
            });
        }
    }

    /// Writes a variable's description, and says whether any of it is known.
    fn describe(&mut self, variable: u32) -> bool {
        let (variables, out) = (self.bindings.variables(), &mut self.description);
        let pieces = &variables.list[variable as usize].pieces;
        let bits_of = |piece: u32| &variables.pieces[piece as usize].1;
        let [start, end] =
            [pieces.start, pieces.end].map(|piece| self.bound.now.partition_point(|bound| bound.0 < piece));
        let (size, mut described) = (bits_of(pieces.end - 1).end, 0);
        out.clear();
        for group in self.bound.now[start..end].chunk_by(|a, b| (a.0 + 1, a.1) == *b) {
            let (bits, binding) =
                (bits_of(group[0].0).start..bits_of(group[group.len() - 1].0).end, group[0].1 as usize);
            let (is_whole, length) = (bits == (0..size), out.bytes.len());
            if !is_whole && bits.end == WHOLE.end {
                break;
            }
            if bits.start > described {
                out.piece(bits.start - described);
            }
            let has_pieces = match (&variables.bindings[binding], &self.formulas[binding]) {
                (&Binding::InFrame(offset), _) if bits.start.is_multiple_of(8) => {
                    out.in_frame(offset.wrapping_add((bits.start / 8) as i64));
                    Some(false)
                }
                (Binding::Computed { bits: given, .. }, formulas) => {
                    let here = |vreg| self.chosen[vreg].map(Spot::Here);
                    let anywhere =
                        |vreg| here(vreg).or_else(|| self.stages.entered_in(vreg).map(Spot::OnEntry));
                    (formulas.iter().find_map(|formula| formula.write(self.stages, given, &bits, &here, out)))
                        .or_else(|| {
                            formulas
                                .iter()
                                .find_map(|formula| formula.write(self.stages, given, &bits, &anywhere, out))
                        })
                }
                _ => None,
            };
            match has_pieces {
                None => {
                    out.bytes.truncate(length);
                    continue;
                }
                Some(false) if !is_whole => out.piece(bits.end - bits.start),
                Some(_) => {}
            }
            described = bits.end;
        }
        if (1..size).contains(&described) && size != WHOLE.end {
            out.piece(size - described);
        }
        described != 0
    }
}
