//! The matcher generator: lays rules out as tables, and writes those as Rust for a build script.

use std::fmt::Debug;

use crate::language::Body;
use crate::tables::*;
use crate::{Error, Op, Rule, Source, Stage, parse};

/// The tables of a [`Matcher`], owned.
#[derive(Default, Debug)]
pub struct Tables {
    dispatch: Vec<Dispatch>,
    filters: Vec<u64>,
    alternatives: Vec<Alternative>,
    entries: Vec<Entry>,
    terms: Vec<Term>,
    guards: Vec<Guard>,
    grants: Vec<Grant>,
    names: String,
}

/// An alternative before it has a place in its root's matcher.
struct Candidate {
    alternative: Alternative,
    root: Op,
    builds: bool,
    /// What each operand of the root must be.
    operands: [Kind; 3],
    /// What the root must be like.
    needs: Outline,
}

/// Rust source for a `Matcher<'static>` expression with the rules of `stage`.
pub fn generate(sources: &[Source], stage: Stage) -> Result<String, Error> {
    Ok(Tables::compile(sources, stage)?.to_rust())
}

fn append<T: Clone>(all: &mut Vec<T>, more: &[T]) -> Span {
    let start = all.len() as u32;
    all.extend_from_slice(more);
    Span(start, all.len() as u32)
}

impl Tables {
    /// Parses the sources and lays out the rules that run at `stage`.
    pub fn compile(sources: &[Source], stage: Stage) -> Result<Self, Error> {
        let mut rules = parse(sources)?;
        rules.retain(|rule| rule.stages.contains(&stage));
        if rules.len() > usize::from(u16::MAX) {
            let message = format!("a stage has at most {} rules", u16::MAX);
            return Err(Error { file: sources[0].name.to_owned(), line: 1, column: 1, message });
        }
        let mut tables = Self::default();
        let mut candidates = Vec::new();
        for (family, id) in rules.chunk_by(|a, b| a.location == b.location).zip(0..) {
            tables.names += &format!("{}: {}\n", family[0].location, family[0].text);
            let start = candidates.len();
            for rule in family {
                let entry = tables.add_entry(RuleId(id), rule);
                candidates.extend(commutations(entry, &rule.body));
            }
            // A member that matches as written keeps the operands in their order.
            candidates[start..].sort_by_key(|candidate| candidate.alternative.1.count_ones());
        }
        candidates.sort_by_key(|candidate| candidate.builds);
        for &op in Op::ALL {
            tables.add_dispatch(op, &candidates.iter().filter(|c| c.root == op).collect::<Vec<_>>());
        }
        Ok(tables)
    }

    fn add_entry(&mut self, id: RuleId, Rule { body, .. }: &Rule) -> u16 {
        self.entries.push(Entry {
            id,
            terms: append(&mut self.terms, &body.terms),
            guards: append(&mut self.guards, &body.guards),
            grants: append(&mut self.grants, &body.grants),
            pattern_len: body.pattern_len as u8,
            condition: body.condition,
            result: body.result,
        });
        (self.entries.len() - 1) as u16
    }

    fn add_dispatch(&mut self, root: Op, candidates: &[&Candidate]) {
        let alternatives: Vec<_> = candidates.iter().map(|candidate| candidate.alternative).collect();
        self.dispatch.push(Dispatch {
            alternatives: append(&mut self.alternatives, &alternatives),
            simplifying: candidates.iter().filter(|candidate| !candidate.builds).count() as u32,
            filters: self.filters.len() as u32,
        });
        for chunk in candidates.chunks(64) {
            let word = |accepts: &dyn Fn(&Candidate) -> bool| -> u64 {
                chunk.iter().enumerate().map(|(bit, c)| u64::from(accepts(c)) << bit).sum()
            };
            self.filters.extend(Outline::all().map(|found| word(&|c| c.needs.index() & !found.index() == 0)));
            for position in 0..root.arity() {
                self.filters
                    .extend(Column::all().map(|column| word(&|c| accepts(c.operands[position], column))));
            }
        }
    }

    /// The matcher that runs these tables.
    pub fn matcher(&self) -> Matcher<'_> {
        let Self { dispatch, filters, alternatives, entries, terms, guards, grants, names } = self;
        Matcher { dispatch, filters, alternatives, entries, terms, guards, grants, names }
    }

    /// The tables are plain data whose `Debug` form is Rust, given the right names in scope.
    fn to_rust(&self) -> String {
        fn field(name: &str, items: &[impl Debug]) -> String {
            let rows: String = items.iter().map(|item| format!("{item:?},\n")).collect();
            format!("{name}: &[\n{rows}],\n")
        }
        let fields = [
            field("dispatch", &self.dispatch),
            field("filters", &self.filters),
            field("alternatives", &self.alternatives),
            field("entries", &self.entries),
            field("terms", &self.terms),
            field("guards", &self.guards),
            field("grants", &self.grants),
        ];
        // Predicates and comparisons have the same names, so the former are qualified.
        let fields = fields.concat().replace("Compares(", "Compares(IntPredicate::");
        format!(
            "{{\nuse quillon_rules::generated::*;\nMatcher {{\n{fields}names: {:?},\n}}\n}}\n",
            self.names
        )
    }
}

fn is_constant(kind: Kind) -> bool {
    matches!(kind, Kind::Constant | Kind::Literal(_) | Kind::Real(_) | Kind::SignedMin | Kind::SignedMax)
}

/// Whether a term of a pattern might match an operand.
fn accepts(kind: Kind, column: Column) -> bool {
    match (kind, column) {
        (Kind::Node(op, _), _) => column == Column::Op(op),
        (Kind::Input | Kind::Same, _) => true,
        (_, Column::Op(op)) => op == Op::Const,
        // A larger literal can be all ones, as 255 is in a byte.
        (Kind::Literal(value), _) => {
            column == Column::of_integer(value)
                || value > 1 && column == Column::AllOnes
                || !(-1..=1).contains(&value) && column == Column::Extreme
        }
        (Kind::SignedMin | Kind::SignedMax, _) => column == Column::Extreme,
        _ => true,
    }
}

fn repeats(body: &Body, left: TermId, right: TermId) -> bool {
    body.term(right).kind == Kind::Same && body.term(right).operands[0] == left
}

/// Every way to exchange operands that can find something new. Graphs keep constants on the right.
fn commutations(entry: u16, body: &Body) -> impl Iterator<Item = Candidate> {
    let mut masks = vec![0u16];
    for id in body.ids().take(body.pattern_len) {
        let Some((op, &[left, right])) = body.node(id) else { continue };

        if op.swapped().is_some() && !repeats(body, left, right) && !is_constant(body.term(right).kind) {
            masks.extend(masks.clone().into_iter().map(|mask| mask | 1 << id.0));
        }
    }
    masks.into_iter().map(move |swaps| {
        let kind = |id: TermId| match body.term(id).kind {
            Kind::Node(op, flags) if swaps >> id.0 & 1 == 1 => Kind::Node(op.swapped().unwrap_or(op), flags),
            kind => kind,
        };
        let Kind::Node(root, _) = kind(TermId::ROOT) else { unreachable!("a pattern is an operation") };
        let ids = body.term(TermId::ROOT).operands;
        let mut operands = ids.map(kind);
        if swaps & 1 == 1 {
            operands.swap(0, 1);
        }
        Candidate {
            alternative: Alternative(entry, swaps),
            root,
            needs: Outline {
                repeats: root.arity() > 1 && repeats(body, ids[0], ids[1]),
                on_booleans: body.term(ids[root.arity() - 1]).ty == TypeRef::Bits(1),
            },
            builds: matches!(body.term(body.result).kind, Kind::Build(_)),
            operands,
        }
    })
}
