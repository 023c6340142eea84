//! Runs compiled rules on a graph.
//!
//! The root's operation picks a matcher. The operations of its operands, and a few cheap tests, each select a bit set of the
//! alternatives that accept them, and only the intersection is tried, so most misses cost a few loads.
//! Nothing is built until a rule's pattern, guards and condition have all passed.

use quillon_arith::{ApFloat, ApInt};
use smallvec::SmallVec;

use crate::tables::*;
use crate::{Flags, Graph, Op, Root, constant};

/// What a rule made of a root.
#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub struct Rewrite<Value> {
    /// The replacement.
    pub value: Value,
    /// The rule that applied.
    pub rule: RuleId,
}

impl<'a> Matcher<'a> {
    /// Applies the first rule that matches. Rules that build no operation come before the others.
    pub fn rewrite<G: Graph>(
        &self,
        graph: &mut G,
        root: &Root<G::Value, G::Type>,
    ) -> Option<Rewrite<G::Value>> {
        let dispatch = &self.dispatch[root.op as usize];
        self.first_match(graph, root, dispatch, dispatch.alternatives.of(self.alternatives))
    }

    /// Applies the first rule whose result is a constant or an existing value. Never calls [`Graph::build`].
    pub fn simplify<G: Graph>(
        &self,
        graph: &mut G,
        root: &Root<G::Value, G::Type>,
    ) -> Option<Rewrite<G::Value>> {
        let dispatch = &self.dispatch[root.op as usize];
        let simplifying = &dispatch.alternatives.of(self.alternatives)[..dispatch.simplifying as usize];
        self.first_match(graph, root, dispatch, simplifying)
    }

    /// Each rule's file, line and text, in the order of their [`RuleId`]s.
    pub fn rule_names(&self) -> impl Iterator<Item = &'a str> + use<'a> {
        self.names.lines()
    }

    fn first_match<G: Graph>(
        &self,
        graph: &mut G,
        root: &Root<G::Value, G::Type>,
        dispatch: &Dispatch,
        alternatives: &[Alternative],
    ) -> Option<Rewrite<G::Value>> {
        let arity = root.op.arity();
        let width = graph.width(graph.ty(root.operands[arity.checked_sub(1)?]));
        let outline = Outline { repeats: root.operands[0] == root.operands[1], on_booleans: width == 1 };
        let mut columns = [0; 3];
        for (position, &operand) in root.operands[..arity].iter().enumerate() {
            let op = graph.op(operand);
            // In fewer bits, zero, one and the extremes are not all different. A select's condition is such a case.
            let is_wide = op == Op::Const && width > 2 && (root.op, position) != (Op::Select, 0);
            let number = is_wide.then(|| graph.small_int(operand)).flatten();
            columns[position] =
                number.map_or(Column::Op(op), |number| Column::of_constant(number, width)).index();
        }
        let mut attempt = Attempt { graph, root, terms: &[], values: [root.operands[0]; MAX_PATTERN_TERMS] };
        let mut filter = dispatch.filters as usize;
        for chunk in alternatives.chunks(64) {
            let mut candidates = self.filters[filter + outline.index()] & u64::MAX >> (64 - chunk.len());
            filter += Outline::COUNT;
            for &column in &columns[..arity] {
                candidates &= self.filters[filter + column];
                filter += Column::COUNT;
            }
            while candidates != 0 {
                let Alternative(entry, swaps) = chunk[candidates.trailing_zeros() as usize];
                candidates &= candidates - 1;
                let entry = &self.entries[usize::from(entry)];
                attempt.terms = entry.terms.of(self.terms);
                if attempt.bind(entry.pattern_len.into(), swaps)
                    && let Some(value) = attempt.finish(self, entry)
                {
                    return Some(Rewrite { value, rule: entry.id });
                }
            }
        }
        None
    }
}

/// One rule being tried on one root.
struct Attempt<'a, G: Graph> {
    graph: &'a mut G,
    root: &'a Root<G::Value, G::Type>,
    terms: &'a [Term],
    /// What each term of the pattern matched, apart from the root.
    values: [G::Value; MAX_PATTERN_TERMS],
}

/// What a result needs worked out before anything is built, each in the order that building meets it.
struct Plan {
    result: TermId,
    constants: SmallVec<[ApInt; 3]>,
    flags: SmallVec<[Flags; 8]>,
}

impl<G: Graph> Attempt<'_, G> {
    /// Matches the pattern, with the operands of the terms in `swaps` exchanged.
    #[inline]
    fn bind(&mut self, pattern_len: usize, swaps: u16) -> bool {
        let root = &self.terms[0];
        let Kind::Node(op, required) = root.kind else { return false };
        if !self.root.flags.contains(required) {
            return false;
        }
        for (index, slot) in root.operands[..op.arity()].iter().enumerate() {
            self.values[slot.index()] = self.root.operands[index ^ usize::from(swaps & 1)];
        }
        for (id, term) in self.terms[..pattern_len].iter().enumerate().skip(1) {
            let value = self.values[id];
            let matches = match term.kind {
                Kind::Node(op, required) => {
                    let swap = usize::from(swaps >> id & 1);
                    let wanted = if swap == 1 { op.swapped() } else { Some(op) };
                    if Some(self.graph.op(value)) != wanted {
                        return false;
                    }
                    for (index, slot) in term.operands[..op.arity()].iter().enumerate() {
                        self.values[slot.index()] = self.graph.operand(value, index ^ swap);
                    }
                    required == Flags::NONE || self.graph.flags(value).contains(required)
                }
                Kind::Same => value == self.values[term.operands[0].index()],
                Kind::Constant => self.graph.op(value) == Op::Const,
                Kind::Literal(number) => self.graph.small_int(value).is_some_and(|found| {
                    found == number
                        || found < 0
                            && number > 0
                            && self.graph.int(value).and_then(|int| int.to_u64()) == Some(number as u64)
                }),
                Kind::SignedMin => self.graph.int(value).is_some_and(|int| int.is_signed_min()),
                Kind::SignedMax => self.graph.int(value).is_some_and(|int| int.is_signed_max()),
                Kind::Real(real) => self.graph.float(value).is_some_and(|float| {
                    float.to_bits() == ApFloat::from_f64(float.format(), real).to_bits()
                }),
                _ => true,
            };
            if !matches {
                return false;
            }
        }
        true
    }

    // Out of line, so that a miss does not pay for its frame.
    #[inline(never)]
    fn finish(&mut self, matcher: &Matcher, entry: &Entry) -> Option<G::Value> {
        if !entry.guards.of(matcher.guards).iter().all(|&guard| self.passes(guard))
            || !entry.condition.is_none_or(|condition| self.holds(condition))
        {
            return None;
        }
        let mut plan = Plan { result: entry.result, constants: SmallVec::new(), flags: SmallVec::new() };
        self.plan(entry.result, entry.grants.of(matcher.grants), &mut plan)?;
        plan.constants.reverse();
        plan.flags.reverse();
        self.build(entry.result, &mut plan)
    }

    fn resolve(&self, ty: TypeRef) -> G::Type {
        match ty {
            TypeRef::Of(TermId::ROOT) => self.root.ty,
            TypeRef::Of(id) => self.graph.ty(self.values[id.index()]),
            TypeRef::Bits(bits) => self.graph.with_width(self.root.ty, bits.into()),
        }
    }

    fn width(&self, ty: TypeRef) -> u32 {
        match ty {
            TypeRef::Bits(bits) => bits.into(),
            TypeRef::Of(_) => self.graph.width(self.resolve(ty)),
        }
    }

    fn type_of(&self, id: TermId) -> G::Type {
        self.resolve(self.terms[id.index()].ty)
    }

    fn passes(&self, guard: Guard) -> bool {
        match guard {
            Guard::SameType(a, b) => self.resolve(a) == self.resolve(b),
            Guard::IsInteger(ty) => self.graph.is_integer(self.resolve(ty)),
            Guard::NoWider(a, b) => self.width(a) <= self.width(b),
            Guard::EvenBytes(ty) => self.width(ty).is_multiple_of(16),
        }
    }

    fn holds(&mut self, condition: TermId) -> bool {
        let Term { kind, operands: [a, b, _], .. } = self.terms[condition.index()];
        match kind {
            Kind::Both => self.holds(a) && self.holds(b),
            Kind::Either => self.holds(a) || self.holds(b),
            Kind::Ask(fact) => self.ask(fact, a, b) == Some(true),
            _ => self.evaluate(condition).is_some_and(|bit| bit.is_one()),
        }
    }

    fn ask(&mut self, fact: Fact, subject: TermId, other: TermId) -> Option<bool> {
        let value = self.values[subject.index()];
        Some(match fact {
            Fact::OneUse => self.graph.has_one_use(value),
            Fact::ZeroBits => self.evaluate(other)?.is_subset_of(&self.graph.known_bits(value).zero_bits()),
            Fact::OneBits => self.evaluate(other)?.is_subset_of(&self.graph.known_bits(value).one_bits()),
            Fact::NonZero => self.graph.is_non_zero(value),
            Fact::PowerOfTwo => self.graph.is_power_of_two(value),
            Fact::NoCommonBits => self
                .graph
                .known_bits(value)
                .is_disjoint_from(self.graph.known_bits(self.values[other.index()])),
            Fact::SignBits => self.evaluate(other)?.to_u64()? <= self.graph.sign_bits(value).into(),
            Fact::Compares(predicate) => {
                let constant = self.evaluate(other)?;
                self.graph.compares(value, predicate, &constant)
            }
            Fact::Defined => self.graph.is_defined(value),
            Fact::NotUndef => self.graph.is_not_undef(value),
            Fact::Desirable => self.graph.is_desirable(self.type_of(subject), self.type_of(other)),
        })
    }

    fn evaluate(&mut self, id: TermId) -> Option<ApInt> {
        let term = &self.terms[id.index()];
        match term.kind {
            Kind::Constant => self.graph.int(self.values[id.index()]),
            Kind::Literal(number) => constant::literal(number, self.width(term.ty)),
            Kind::Width => {
                constant::count(self.width(self.terms[term.operands[0].index()].ty), self.width(term.ty))
            }
            Kind::SignedMin => Some(ApInt::signed_min(self.width(term.ty))),
            Kind::SignedMax => Some(ApInt::signed_max(self.width(term.ty))),
            Kind::Compute(op) => {
                constant::compute(op, self.width(term.ty), |i| self.evaluate(term.operands[i]))
            }
            Kind::Both | Kind::Either | Kind::Ask(_) => Some(ApInt::from_bool(self.holds(id))),
            _ => None,
        }
    }

    fn is_identity_cast(&self, op: Op, term: &Term) -> bool {
        matches!(op, Op::ZExt | Op::SExt | Op::Trunc)
            && self.type_of(term.operands[0]) == self.resolve(term.ty)
    }

    /// Fails if a constant has no value or an operation is not legal.
    fn plan(&mut self, id: TermId, grants: &[Grant], plan: &mut Plan) -> Option<()> {
        let term = &self.terms[id.index()];
        match term.kind {
            Kind::Input | Kind::Constant | Kind::Node(..) | Kind::Real(_) | Kind::Poison => {}
            Kind::Build(op) => {
                for &operand in &term.operands[..op.arity()] {
                    self.plan(operand, grants, plan)?;
                }
                if !self.is_identity_cast(op, term) {
                    self.graph.is_legal(op, self.type_of(id), self.type_of(term.operands[0])).then_some(())?;
                    let granted = grants.iter().filter(|grant| grant.to == id);
                    plan.flags.push(granted.fold(Flags::NONE, |flags, grant| flags | self.granted(grant)));
                }
            }
            _ => plan.constants.push(self.evaluate(id)?),
        }
        Some(())
    }

    fn granted(&mut self, grant: &Grant) -> Flags {
        let (mut flags, mut sources) = (grant.flags, grant.sources);
        while sources != 0 {
            flags = flags
                & match sources.trailing_zeros() {
                    0 => self.root.flags,
                    source => self.graph.flags(self.values[source as usize]),
                };
            sources &= sources - 1;
        }
        let holds = flags != Flags::NONE && grant.condition.is_none_or(|condition| self.holds(condition));
        if holds { flags } else { Flags::NONE }
    }

    fn build(&mut self, id: TermId, plan: &mut Plan) -> Option<G::Value> {
        let term = &self.terms[id.index()];
        Some(match term.kind {
            Kind::Input | Kind::Constant | Kind::Node(..) => self.values[id.index()],
            Kind::Real(real) => self.graph.float_constant(self.type_of(id), real),
            Kind::Poison => self.graph.poison(self.type_of(id)),
            Kind::Build(op) => {
                let mut operands = self.root.operands;
                for (value, &operand) in operands.iter_mut().zip(&term.operands[..op.arity()]) {
                    *value = self.build(operand, plan)?;
                }
                if self.is_identity_cast(op, term) {
                    return Some(operands[0]);
                }
                let (flags, ty, operands) = (plan.flags.pop()?, self.type_of(id), &operands[..op.arity()]);
                if id == plan.result {
                    self.graph.build_root(op, flags, ty, operands)
                } else {
                    self.graph.build(op, flags, ty, operands)
                }
            }
            _ => self.graph.int_constant(self.type_of(id), plan.constants.pop()?),
        })
    }
}
