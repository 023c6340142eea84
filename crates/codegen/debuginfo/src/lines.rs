//! The line table.

use cranelift_entity::SecondaryMap;
use quillon_editing::common_location;
use quillon_ir::{DiField, Inst, Location, MdRef};
use quillon_machine::{Event, LineRow, MBlock, MInst};

use crate::Stages;

/// How control comes to a [`Segment`].
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Arrival {
    /// Only from the segment before.
    Within,
    BlockStart,
    /// It is an edge's code, away from the instruction that takes the edge.
    Edge,
}

/// Code of one origin, which lasts up to the next segment.
#[derive(Clone, Copy)]
pub(crate) struct Segment {
    pub(crate) offset: u32,
    pub(crate) origin: Option<Inst>,
    pub(crate) block: MBlock,
    pub(crate) arrival: Arrival,
    /// It has a scope.
    pub(crate) location: Option<Location>,
}

impl Stages<'_> {
    fn location_of(&self, origin: Option<Inst>) -> Option<Location> {
        self.function
            .location(self.function.loc(origin?))
            .copied()
            .filter(|location| location.scope.is_some())
    }
}

/// The function's code, cut where its origin changes. The first segment is at 0, and none is empty.
pub(crate) fn segments(stages: Stages<'_>) -> Vec<Segment> {
    let Stages { code, target, .. } = stages;
    let mut block = code.entry();
    let mut segments = Vec::with_capacity(code.inst_count() + 1);
    segments.push(Segment { offset: 0, origin: None, block, arrival: Arrival::Within, location: None });
    for &(offset, event) in &stages.trace.events {
        let (inst, mut arrival) = match event {
            Event::Start(inst) if inst.as_u32() == 0 || inst != code.first_inst(block) => {
                (inst, Arrival::Within)
            }
            Event::Start(inst) => (inst, Arrival::BlockStart),
            Event::Enter(entered) => {
                block = entered;
                continue;
            }
            Event::Leave(edge) => {
                block = code.source(edge);
                (code.terminator(block), Arrival::Edge)
            }
            _ => continue,
        };
        let (origin, last) = (target.origin(inst), segments[segments.len() - 1]);
        if origin == last.origin && arrival != Arrival::BlockStart {
            continue;
        }
        if last.offset == offset {
            segments.pop();
            arrival = if arrival == Arrival::Within { last.arrival } else { arrival };
        }
        segments.push(Segment { offset, origin, block, arrival, location: stages.location_of(origin) });
    }
    if segments.len() > 1 {
        segments.pop_if(|last| last.offset == stages.size);
    }
    if !stages.trace.shared.is_empty() {
        share(stages, &mut segments);
    }
    segments
}

/// Gives code that stands for several instructions only what their locations have in common.
fn share(stages: Stages<'_>, segments: &mut Vec<Segment>) {
    let holding = |segments: &[Segment], offset| segments.partition_point(|other| other.offset <= offset) - 1;
    let ends = stages.trace.shared.iter().flat_map(|(code, _)| [code.start, code.end]);
    let cut = |offset| Segment { offset, arrival: Arrival::Within, ..segments[holding(segments, offset)] };
    let cuts: Vec<_> = ends.filter(|&offset| offset < stages.size).map(cut).collect();
    segments.extend(cuts);
    segments.sort_by_key(|segment| segment.offset);
    segments.dedup_by_key(|segment| segment.offset);
    for (code, inst) in &stages.trace.shared {
        let (first, other) = (holding(segments, code.start), stages.location_of(stages.target.origin(*inst)));
        for segment in segments[first..].iter_mut().take_while(|segment| segment.offset < code.end) {
            segment.location = match (segment.location, other) {
                (Some(own), Some(other)) => Some(common_location(stages.dag.cx(), own, other)),
                (own, other) => own.or(other).map(|either| Location { line: 0, column: 0, ..either }),
            };
        }
    }
}

/// A line of one instance of a function.
type Line = (u32, Option<MdRef>);

fn line_of(location: &Location) -> Line {
    (location.line, location.inlined_at.expand())
}

/// For each block, the one line that all the jumps to it are on.
fn entry_lines(stages: Stages<'_>) -> SecondaryMap<MBlock, Option<Line>> {
    const MIXED: Line = (0, None);
    let (code, mut lines) = (stages.code, SecondaryMap::<MBlock, Option<Line>>::new());
    let line = |inst: MInst| stages.location_of(stages.target.origin(inst)).as_ref().map_or(MIXED, line_of);
    for block in code.blocks() {
        let own = line(code.terminator(block));
        for edge in code.edges(block) {
            let known = &mut lines[code.target(edge)];
            *known = Some(if known.is_none_or(|known| known == own) { own } else { MIXED });
        }
    }
    lines
}

/// The rows of the line table. A statement starts wherever control can come from another line.
pub(crate) fn rows(stages: Stages<'_>, segments: &[Segment], subprogram: MdRef) -> Vec<LineRow> {
    let node = stages.dag.cx().di_node(subprogram).expect("the subprogram was checked");
    let line = [DiField::ScopeLine, DiField::Line].map(|field| node.int(field) as u32);
    let line = if line[0] != 0 { line[0] } else { line[1] };
    let mut last =
        LineRow { offset: 0, scope: subprogram, line, column: 0, is_statement: true, ends_prologue: false };
    let mut rows = Vec::with_capacity(segments.len() + 1);
    rows.push(last);
    let (entry_lines, mut statement, mut in_prologue) = (entry_lines(stages), None, true);
    for segment in segments {
        if segment.arrival == Arrival::BlockStart && entry_lines[segment.block] != statement {
            statement = None;
        }
        let unlocated = LineRow {
            offset: segment.offset,
            line: 0,
            column: 0,
            is_statement: false,
            ends_prologue: false,
            ..last
        };
        let row = match segment.location {
            Some(location) if location.line != 0 => {
                let is_statement = segment.arrival != Arrival::Edge && statement != Some(line_of(&location));
                if is_statement {
                    statement = Some(line_of(&location));
                }
                LineRow {
                    scope: location.scope.expect("a segment's location has a scope"),
                    line: location.line,
                    column: location.column,
                    is_statement,
                    ends_prologue: is_statement && std::mem::take(&mut in_prologue),
                    ..unlocated
                }
            }
            None if segment.arrival == Arrival::Within => continue,
            _ if in_prologue && segment.block == stages.code.entry() => continue,
            _ => unlocated,
        };
        if row.is_statement || (row.line, row.column, row.scope) != (last.line, last.column, last.scope) {
            rows.push(row);
            last = row;
        }
    }
    rows.shrink_to_fit();
    rows
}
