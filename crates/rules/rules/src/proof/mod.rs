//! Proof obligations: SMT queries that a rule's result refines its pattern.
//!
//! A query covers one choice of widths, on scalars; every operation works lane by lane, so that covers
//! splats too. Running a solver is left to the caller.

mod counterexample;
mod encode;
mod smt;

use quillon_arith::ApInt;

use crate::language::Body;
use crate::tables::{Guard, Kind, TermId, TypeRef};
use crate::{Op, Rule};

/// The widths at which every rule is checked.
pub const WIDTHS: [u32; 14] = [1, 2, 3, 4, 5, 6, 7, 8, 13, 16, 24, 32, 33, 64];

/// A rule with three or more types draws from these, since all triples would be too many.
const FEW_WIDTHS: [u32; 7] = [1, 3, 5, 8, 16, 33, 64];

/// Half, float and double.
const FLOAT_WIDTHS: [u32; 3] = [16, 32, 64];

/// A rule with a width for each of its types.
#[derive(Clone, Debug)]
pub struct Instance<'a> {
    body: &'a Body,
    types: Vec<(TermId, u32)>,
}

/// A free variable of a [`Query`].
#[derive(Clone, Debug)]
pub struct Variable {
    /// Its name in the query.
    pub name: String,
    /// It is a bit vector of this width.
    pub width: u32,
    /// Whether it is a value, and not a choice such as a flag or being poison.
    pub is_value: bool,
}

/// The obligation for one [`Instance`], as SMT-LIB terms over its variables.
#[derive(Clone, Debug)]
pub struct Query {
    /// The free variables.
    pub variables: Vec<Variable>,
    /// The rule applies, and its pattern is neither poison nor undefined.
    pub applies: String,
    /// The rule applies and its result does not refine its pattern. The rule holds if nothing satisfies this.
    pub violated: String,
    /// Whether the query uses the theory of floats.
    pub uses_floats: bool,
    bindings: Vec<(String, String)>,
    observations: Vec<(Observation, String)>,
}

/// Something that a counterexample needs from the solver's model.
#[derive(Clone, Copy, PartialEq, Debug)]
enum Observation {
    Value(TermId),
    Poison(TermId),
    Undef(TermId),
    Flag(TermId, crate::Flags),
}

impl Query {
    /// `term` with the query's shared subterms in scope.
    fn close(&self, term: &str) -> String {
        let lets: String =
            self.bindings.iter().map(|(name, value)| format!("(let (({name} {value})) ")).collect();
        format!("{lets}{term}{}", ")".repeat(self.bindings.len()))
    }

    /// The bit-vector terms whose values [`Instance::counterexample`] wants, in order.
    pub fn observed(&self) -> Vec<String> {
        self.observations.iter().map(|(_, term)| self.close(term)).collect()
    }
}

impl Rule {
    /// Every well-typed way to give the rule's integer types widths from `widths`, narrowest first.
    /// Float types take the widths of half, float and double that `widths` reaches, and always half.
    pub fn instances(&self, widths: &[u32]) -> Vec<Instance<'_>> {
        let body = &self.body;
        let free: Vec<_> =
            body.ids().filter(|&id| body.terms.iter().any(|t| t.ty == TypeRef::Of(id))).collect();
        let mut instances = vec![Instance { body, types: Vec::new() }];
        for &ty in &free {
            let choices: Vec<u32> = if body.floats.contains(&ty) {
                FLOAT_WIDTHS.into_iter().filter(|width| *width == 16 || widths.contains(width)).collect()
            } else {
                widths.iter().copied().filter(|width| free.len() < 3 || FEW_WIDTHS.contains(width)).collect()
            };
            let with = |known: &Instance, width| Instance {
                body,
                types: [&known.types[..], &[(ty, width)]].concat(),
            };
            instances =
                instances.iter().flat_map(|known| choices.iter().map(|&width| with(known, width))).collect();
        }
        instances.retain(Instance::is_well_typed);
        instances.sort_by_key(Instance::widest);
        instances
    }
}

impl Instance<'_> {
    /// The width of each of the rule's types.
    pub fn widths(&self) -> Vec<u32> {
        self.types.iter().map(|&(_, width)| width).collect()
    }

    /// The largest of [`Self::widths`].
    pub fn widest(&self) -> u32 {
        self.widths().into_iter().max().unwrap_or(1)
    }

    /// The obligation.
    pub fn query(&self) -> Query {
        encode::query(self)
    }

    /// A program in LLVM IR that shows the failure, from the values of [`Query::observed`] in a model of
    /// [`Query::violated`].
    pub fn counterexample(&self, query: &Query, values: &[ApInt]) -> String {
        counterexample::print(self, query, values)
    }

    fn type_width(&self, ty: TypeRef) -> u32 {
        match ty {
            TypeRef::Bits(bits) => bits.into(),
            TypeRef::Of(id) => self.types.iter().find(|(known, _)| *known == id).expect("a free type").1,
        }
    }

    fn width(&self, id: TermId) -> u32 {
        self.type_width(self.body.term(id).ty)
    }

    fn is_float(&self, id: TermId) -> bool {
        matches!(self.body.term(id).ty, TypeRef::Of(source) if self.body.floats.contains(&source))
    }

    fn is_well_typed(&self) -> bool {
        let pattern = self.body.ids().take(self.body.pattern_len).all(|id| {
            let term = self.body.term(id);
            let (width, operand) = (self.width(id), self.width(term.operands[0]));
            match term.kind {
                Kind::Node(Op::ZExt | Op::SExt, _) => operand < width,
                Kind::Node(Op::Trunc, _) => operand > width,
                Kind::Node(Op::BSwap, _) => width.is_multiple_of(16),
                Kind::Literal(value) => crate::constant::literal(value, width).is_some(),
                _ => true,
            }
        });
        let guard = |guard: &Guard| match *guard {
            Guard::SameType(..) | Guard::IsInteger(_) => true,
            Guard::NoWider(a, b) => self.type_width(a) <= self.type_width(b),
            Guard::EvenBytes(ty) => self.type_width(ty).is_multiple_of(16),
        };
        pattern && self.body.guards.iter().all(guard)
    }
}
