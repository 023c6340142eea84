//! Infers the type of each term, and the guards that make a rule well typed wherever it applies.
//!
//! The pattern's own constraints are solved first: any graph that matches satisfies them for free. When a
//! later constraint joins two classes that both have a known source, that equality becomes a guard.

use super::Body;
use super::parser::Untyped;
use crate::tables::{Fact, Guard, Kind, Term, TermId, TypeRef};
use crate::{Op, Signature};

/// What is known of the terms that share one type.
#[derive(Clone, Copy, Default)]
struct Class {
    source: Option<TypeRef>,
    /// The pattern shows it to be an integer.
    is_integer: bool,
    needs_integer: bool,
    is_float: bool,
    /// An operand of `icmp`, so an integer or a pointer.
    compared: bool,
}

struct Inference {
    parent: Vec<usize>,
    classes: Vec<Class>,
    guards: Vec<Guard>,
    in_pattern: bool,
}

type Result<T> = std::result::Result<T, String>;

pub(super) fn infer(rule: Untyped) -> Result<Body> {
    let Untyped { mut terms, pattern_len, condition, result, grants, names, marked, annotations } = rule;
    let mut types = Inference {
        parent: (0..terms.len()).collect(),
        classes: vec![Class::default(); terms.len()],
        guards: Vec::new(),
        in_pattern: true,
    };
    let ids = || (0..terms.len() as u8).map(TermId);
    for id in ids().take(pattern_len) {
        types.class(id).source = Some(TypeRef::Of(id));
    }
    for (id, term) in ids().zip(&terms) {
        types.in_pattern = id.index() < pattern_len;
        types.constrain(id, term)?;
    }
    types.in_pattern = false;
    types.unify(TermId::ROOT, result)?;
    for (id, ty) in annotations {
        types.state(id, ty)?;
    }
    for id in condition.into_iter().chain(grants.iter().filter_map(|grant| grant.condition)) {
        types.state(id, TypeRef::Bits(1))?;
    }
    // Equal pointers need not be interchangeable, so no rule both compares pointers and yields one.
    let root = types.class(TermId::ROOT);
    root.needs_integer |= root.compared;

    let mut floats = Vec::new();
    for (id, term) in (0..terms.len() as u8).map(TermId).zip(&mut terms) {
        let class = types.class(id);
        // Null is the only pointer that a rule can write.
        let written = id.index() >= pattern_len && !class.compared;
        class.needs_integer |= term.kind == Kind::Literal(0) && (written || class.is_float);
        let class = *class;
        term.ty = match (class.source, term.kind) {
            (Some(source), _) => source,
            (None, Kind::Build(_) | Kind::Poison | Kind::Compute(Op::ZExt | Op::SExt | Op::Trunc)) => {
                return Err("nothing fixes the type of a cast or a new operation; state it".to_owned());
            }
            (None, _) => TypeRef::Bits(32),
        };
        if class.is_float && (class.is_integer || class.needs_integer || class.compared) {
            return Err("a value is used both as an integer and as a float".to_owned());
        }
        if class.needs_integer && !class.is_integer && matches!(term.ty, TypeRef::Of(_)) {
            types.guard(Guard::IsInteger(term.ty));
        }
        if class.is_float && id.index() < pattern_len {
            floats.push(id);
        }
    }
    for term in &terms {
        let operand = terms[term.operands[0].index()].ty;
        match term.kind {
            Kind::Build(Op::ZExt | Op::SExt) => types.guard(Guard::NoWider(operand, term.ty)),
            Kind::Build(Op::Trunc) => types.guard(Guard::NoWider(term.ty, operand)),
            Kind::Build(Op::BSwap) | Kind::Compute(Op::BSwap) => types.guard(Guard::EvenBytes(term.ty)),
            _ => {}
        }
    }
    Ok(Body { terms, pattern_len, condition, result, guards: types.guards, grants, names, marked, floats })
}

impl Inference {
    fn find(&self, id: TermId) -> usize {
        let mut index = id.index();
        while self.parent[index] != index {
            index = self.parent[index];
        }
        index
    }

    fn class(&mut self, id: TermId) -> &mut Class {
        let index = self.find(id);
        &mut self.classes[index]
    }

    fn guard(&mut self, guard: Guard) {
        if !self.guards.contains(&guard) {
            self.guards.push(guard);
        }
    }

    fn join_sources(&mut self, a: Option<TypeRef>, b: Option<TypeRef>) -> Result<Option<TypeRef>> {
        let (Some(a), Some(b)) = (a, b) else { return Ok(a.or(b)) };
        if a != b {
            if let (TypeRef::Bits(a), TypeRef::Bits(b)) = (a, b) {
                return Err(format!("a value is both i{a} and i{b}"));
            }
            if !self.in_pattern {
                self.guard(Guard::SameType(a, b));
            }
        }
        Ok(Some(if matches!(b, TypeRef::Bits(_)) { b } else { a }))
    }

    fn unify(&mut self, a: TermId, b: TermId) -> Result<()> {
        let (a, b) = (self.find(a), self.find(b));
        if a != b {
            let (first, second) = (self.classes[a], self.classes[b]);
            self.parent[b] = a;
            self.classes[a] = Class {
                source: self.join_sources(first.source, second.source)?,
                is_integer: first.is_integer || second.is_integer,
                needs_integer: first.needs_integer || second.needs_integer,
                is_float: first.is_float || second.is_float,
                compared: first.compared || second.compared,
            };
        }
        Ok(())
    }

    fn state(&mut self, id: TermId, ty: TypeRef) -> Result<()> {
        if let TypeRef::Of(other) = ty {
            return self.unify(other, id);
        }
        let known = self.class(id).source;
        self.class(id).source = self.join_sources(known, Some(ty))?;
        self.class(id).is_integer = true;
        Ok(())
    }

    fn integer(&mut self, id: TermId) {
        let in_pattern = self.in_pattern;
        let class = self.class(id);
        class.is_integer |= in_pattern;
        class.needs_integer = true;
    }

    fn constrain(&mut self, id: TermId, term: &Term) -> Result<()> {
        let [first, second, _] = term.operands;
        match term.kind {
            Kind::Input | Kind::Constant | Kind::Poison | Kind::Literal(0) => {}
            Kind::Same => self.unify(first, id)?,
            Kind::Real(_) => self.class(id).is_float = true,
            Kind::Literal(_) | Kind::Width | Kind::SignedMin | Kind::SignedMax => self.integer(id),
            Kind::Node(op, _) | Kind::Build(op) => self.operation(id, op, &term.operands[..op.arity()])?,
            Kind::Compute(op) => {
                self.operation(id, op, &term.operands[..op.arity()])?;
                term.operands[..op.arity()].iter().for_each(|&operand| self.integer(operand));
            }
            Kind::Both | Kind::Either => {
                for boolean in [id, first, second] {
                    self.state(boolean, TypeRef::Bits(1))?;
                }
            }
            Kind::Ask(fact) => {
                self.state(id, TypeRef::Bits(1))?;
                match fact {
                    Fact::OneUse | Fact::Defined | Fact::NotUndef | Fact::Desirable => {}
                    Fact::SignBits => self.integer(first),
                    _ => {
                        self.integer(first);
                        self.unify(first, second)?;
                    }
                }
            }
        }
        Ok(())
    }

    fn operation(&mut self, id: TermId, op: Op, operands: &[TermId]) -> Result<()> {
        let first = operands[0];
        match op.signature() {
            Signature::Leaf => {}
            Signature::Integer | Signature::Float => {
                operands.iter().try_for_each(|&operand| self.unify(id, operand))?;
            }
            Signature::Overflow | Signature::Compare | Signature::FloatCompare => {
                self.unify(first, operands[1])?;
                self.state(id, TypeRef::Bits(1))?;
            }
            Signature::Select => {
                self.state(first, TypeRef::Bits(1))?;
                operands[1..].iter().try_for_each(|&operand| self.unify(id, operand))?;
            }
            Signature::Extend | Signature::Truncate => self.integer(id),
        }
        match op.signature() {
            Signature::Leaf | Signature::Select => {}
            Signature::Compare => self.class(first).compared = true,
            Signature::Float | Signature::FloatCompare => self.class(first).is_float = true,
            _ => self.integer(first),
        }
        Ok(())
    }
}
