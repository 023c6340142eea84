//! Builds the refinement query for one instance of a rule.
//!
//! A value is its bits and whether it is poison. **Undef** is modelled by giving each use of an input in the
//! result its own copy of the bits: an input that depends on undef is a set of values, and the copies are
//! whichever members the result happened to see. The pattern may then pick any copy at each of its own uses,
//! and the rule holds if some pick is refined. That needs no quantifier, and is sound because the copies are
//! all members of the set. What an analysis knows holds for every copy, unless the value is poison.

use super::smt::{self, FALSE, Operation, TRUE, all, any, not};
use super::{Instance, Observation, Query, Variable};
use crate::tables::{Fact, Kind, TermId};
use crate::{Flags, Op, constant};

/// How many picks of copies the pattern may try. Fewer can only fail to prove.
const MAX_PICKS: usize = 32;

#[derive(Clone)]
struct Value {
    bits: String,
    poison: String,
    /// Computing it has undefined behaviour, or, for a constant, the matcher gives up.
    undefined: String,
}

struct Encoder<'a> {
    instance: &'a Instance<'a>,
    query: Query,
    /// For each term that is an input, the number of copies.
    copies: Vec<usize>,
    /// Pattern nodes whose unstated flags matter, because the result or a condition can see them.
    exposed: Vec<TermId>,
    /// The result's constants must all have values.
    requirements: Vec<String>,
}

/// Says which copy the next use of an input sees.
type Pick<'a> = &'a mut dyn FnMut(TermId) -> usize;

pub(super) fn query(instance: &Instance) -> Query {
    let body = instance.body;
    let mut encoder = Encoder {
        instance,
        query: Query {
            variables: Vec::new(),
            applies: String::new(),
            violated: String::new(),
            uses_floats: !body.floats.is_empty(),
            bindings: Vec::new(),
            observations: Vec::new(),
        },
        copies: vec![1; body.pattern_len],
        exposed: Vec::new(),
        requirements: Vec::new(),
    };
    for id in body.ids().take(body.pattern_len).filter(|id| !body.names[id.index()].is_empty()) {
        encoder.exposed.extend(encoder.below(id));
    }
    let result_uses = encoder.uses(body.result);
    for (input, copies) in encoder.copies.iter_mut().enumerate() {
        *copies = result_uses.iter().filter(|used| used.index() == input).count().max(1);
    }

    let mut seen = vec![0; body.pattern_len];
    let target = encoder.value(body.result, &mut |input| {
        seen[input.index()] += 1;
        seen[input.index()] - 1
    });
    let condition = body.condition.map_or(TRUE.to_owned(), |condition| encoder.holds(condition));
    let applies = all(std::mem::take(&mut encoder.requirements).into_iter().chain([condition]));

    let (mut failures, mut meaningful) = (vec![applies.clone()], vec![applies]);
    for picks in encoder.picks() {
        let mut picks = picks.into_iter();
        let source = encoder.value(TermId::ROOT, &mut |_| picks.next().unwrap_or(0));
        let equal = encoder.same_result(&source.bits, &target.bits);
        let differs = all([not(&source.poison), any([target.poison.clone(), not(&equal)])]);
        failures.push(all([not(&source.undefined), any([target.undefined.clone(), differs])]));
        meaningful.push(not(&source.undefined));
        if body.term(body.result).kind != Kind::Poison {
            meaningful.push(not(&source.poison));
        }
    }
    let mut query = encoder.query;
    query.violated = query.close(&all(failures));
    query.applies = query.close(&all(meaningful));
    query
}

impl Encoder<'_> {
    /// The term and all that it is computed from at run time, in the order that `value` visits them.
    fn below(&self, id: TermId) -> Vec<TermId> {
        let body = self.instance.body;
        if body.term(id).kind == Kind::Same {
            return self.below(body.term(id).operands[0]);
        }
        let operands = body.node(id).map_or(&[][..], |(_, operands)| operands);
        [id].into_iter().chain(operands.iter().flat_map(|&operand| self.below(operand))).collect()
    }

    fn uses(&self, id: TermId) -> Vec<TermId> {
        self.below(id).into_iter().filter(|&id| self.instance.body.term(id).kind == Kind::Input).collect()
    }

    /// Ways to choose a copy for each use of an input in the pattern.
    fn picks(&self) -> Vec<Vec<usize>> {
        self.uses(TermId::ROOT).iter().fold(vec![Vec::new()], |picks, input| {
            let longer =
                |pick: Vec<_>| (0..self.copies[input.index()]).map(move |c| [&pick[..], &[c]].concat());
            picks.into_iter().flat_map(longer).take(MAX_PICKS).collect()
        })
    }

    fn variable(&mut self, name: String, width: u32, is_value: bool) -> String {
        if self.query.variables.iter().all(|variable| variable.name != name) {
            self.query.variables.push(Variable { name: name.clone(), width, is_value });
        }
        name
    }

    fn choice(&mut self, name: String) -> String {
        smt::is_set(&self.variable(name, 1, false))
    }

    fn bind(&mut self, term: String) -> String {
        if !term.starts_with('(') {
            return term;
        }
        if let Some((name, _)) = self.query.bindings.iter().find(|(_, known)| *known == term) {
            return name.clone();
        }
        let name = format!("t{}", self.query.bindings.len());
        self.query.bindings.push((name.clone(), term));
        name
    }

    fn observe(&mut self, what: Observation, term: String) {
        if self.query.observations.iter().all(|(known, _)| *known != what) {
            self.query.observations.push((what, term));
        }
    }

    fn same_result(&mut self, source: &str, target: &str) -> String {
        let equal = format!("(= {source} {target})");
        if !self.instance.is_float(TermId::ROOT) {
            return equal;
        }
        let any_zero = self.flag(TermId::ROOT, Flags::NSZ);
        any([equal, all([any_zero, format!("(fp.isZero {source})"), format!("(fp.isZero {target})")])])
    }

    /// Whether a node has a flag. A flag that nothing can see is taken as absent: that is the hardest case.
    fn flag(&mut self, id: TermId, flag: Flags) -> String {
        let body = self.instance.body;
        let present = match body.term(id).kind {
            Kind::Node(_, required) if required.contains(flag) => TRUE.to_owned(),
            Kind::Node(op, _) if op.allowed_flags().contains(flag) => {
                if !self.exposed.contains(&id) && !body.marked[id.index()].contains(flag) {
                    return FALSE.to_owned();
                }
                self.choice(format!("flag{}_{}", id.0, flag.0))
            }
            Kind::Build(_) => {
                let mut ways = Vec::new();
                for grant in body.grants.iter().filter(|grant| grant.to == id && grant.flags.contains(flag)) {
                    let sources =
                        body.ids().take(body.pattern_len).filter(|id| grant.sources >> id.0 & 1 == 1);
                    let mut needs: Vec<_> = sources.map(|source| self.flag(source, flag)).collect();
                    needs.extend(grant.condition.map(|condition| self.holds(condition)));
                    ways.push(all(needs));
                }
                any(ways)
            }
            _ => FALSE.to_owned(),
        };
        self.observe(Observation::Flag(id, flag), smt::bit(&present));
        present
    }

    fn leaf(&mut self, id: TermId, copy: usize) -> String {
        let bits = self.variable(format!("v{}_{copy}", id.0), self.instance.width(id), true);
        self.observe(Observation::Value(id), bits.clone());
        if copy > 0 {
            self.observe(Observation::Undef(id), smt::bit(&format!("(distinct {bits} v{}_0)", id.0)));
        }
        match self.instance.is_float(id) {
            true => format!("({} {bits})", smt::to_float(self.instance.width(id))),
            false => bits,
        }
    }

    fn value(&mut self, id: TermId, pick: Pick) -> Value {
        let term = *self.instance.body.term(id);
        let width = self.instance.width(id);
        let plain = |bits: String| Value { bits, poison: FALSE.to_owned(), undefined: FALSE.to_owned() };
        let partial = |value: Option<_>| match value {
            Some(value) => plain(smt::literal(&value)),
            None => Value { undefined: TRUE.to_owned(), ..plain(smt::number(0, width)) },
        };
        match term.kind {
            Kind::Same => self.value(term.operands[0], pick),
            Kind::Constant => plain(self.leaf(id, 0)),
            Kind::Input => {
                let poison = self.choice(format!("poison{}", id.0));
                self.observe(Observation::Poison(id), smt::bit(&poison));
                Value { poison, ..plain(self.leaf(id, pick(id))) }
            }
            Kind::Poison => Value { poison: TRUE.to_owned(), ..plain(self.leaf(id, 0)) },
            Kind::Real(real) => {
                plain(format!("({} RNE ((_ to_fp 11 53) #x{:016x}))", smt::to_float(width), real.to_bits()))
            }
            Kind::Node(op, _) | Kind::Build(op) => self.operation(id, op, pick),
            Kind::Literal(value) => self.constant(id, partial(constant::literal(value, width))),
            Kind::Width => {
                self.constant(id, partial(constant::count(self.instance.width(term.operands[0]), width)))
            }
            Kind::SignedMin => self.constant(id, plain(smt::sign_bit(width))),
            Kind::SignedMax => self.constant(id, plain(format!("(bvnot {})", smt::sign_bit(width)))),
            Kind::Compute(op) => {
                let Value { bits, poison, undefined } = self.operation(id, op, pick);
                let undefined = self.bind(any([poison, undefined]));
                self.constant(id, Value { undefined, ..plain(bits) })
            }
            Kind::Both | Kind::Either => {
                let sides = [self.holds(term.operands[0]), self.holds(term.operands[1])];
                plain(smt::bit(&if term.kind == Kind::Both { all(sides) } else { any(sides) }))
            }
            Kind::Ask(fact) => plain(smt::bit(&self.fact(fact, term.operands[0], term.operands[1]))),
        }
    }

    /// A constant that the result uses must have a value for the rule to apply at all.
    fn constant(&mut self, id: TermId, value: Value) -> Value {
        if self.below(self.instance.body.result).contains(&id) {
            self.requirements.push(not(&value.undefined));
            self.observe(Observation::Value(id), value.bits.clone());
        }
        value
    }

    fn operation(&mut self, id: TermId, op: Op, pick: Pick) -> Value {
        let instance = self.instance;
        let ids = &instance.body.term(id).operands[..op.arity()];
        let operands: Vec<_> = ids.iter().map(|&operand| self.value(operand, pick)).collect();
        let last = operands.len() - 1;
        let operation = Operation {
            op,
            operands: &operands.iter().map(|operand| operand.bits.as_str()).collect::<Vec<_>>(),
            width: instance.width(ids[last]),
            result_width: instance.width(id),
            on_floats: instance.is_float(ids[last]),
        };
        let mut bits = self.bind(operation.value());
        let mut poison = vec![operation.poison()];
        match &operands[..] {
            [choice, yes, no] if op == Op::Select => poison.extend([
                choice.poison.clone(),
                format!("(ite {} {} {})", smt::is_set(&choice.bits), yes.poison, no.poison),
            ]),
            _ => poison.extend(operands.iter().map(|operand| operand.poison.clone())),
        }
        for (flag, _) in op.allowed_flags().iter() {
            let present = self.flag(id, flag);
            if present == FALSE {
                continue;
            }
            poison.push(all([present.clone(), operation.breaks(flag, &bits)]));
            if flag == Flags::NSZ && id.index() >= instance.body.pattern_len && instance.is_float(id) {
                let flips =
                    all([present, self.choice(format!("flip{}", id.0)), format!("(fp.isZero {bits})")]);
                bits = self.bind(format!("(ite {flips} (fp.neg {bits}) {bits})"));
            }
        }
        let own = operation.undefined(&operands[0].poison, &operands[last].poison);
        let undefined = any(operands.iter().map(|operand| &operand.undefined).chain([&own]));
        Value { bits, poison: self.bind(any(poison)), undefined: self.bind(undefined) }
    }

    fn holds(&mut self, condition: TermId) -> String {
        let value = self.value(condition, &mut |_| 0);
        self.bind(all([not(&value.undefined), smt::is_set(&value.bits)]))
    }

    /// The most that an analysis could claim.
    fn fact(&mut self, fact: Fact, subject: TermId, other: TermId) -> String {
        let width = self.instance.width(subject);
        let zero = smt::number(0, width);
        let copies = self.copies.clone();
        let first = self.value(subject, &mut |_| 0);
        let mut claims = Vec::new();
        for copy in 0..copies.iter().copied().max().unwrap_or(1) {
            let pick = &mut |input: TermId| copy.min(copies[input.index()] - 1);
            let (value, second) = (self.value(subject, pick), self.value(other, pick));
            let (a, b) = (&value.bits, &second.bits);
            let property = match fact {
                Fact::OneUse | Fact::Desirable => return TRUE.to_owned(),
                Fact::Defined | Fact::NotUndef => format!("(= {a} {})", first.bits),
                Fact::ZeroBits | Fact::NoCommonBits => format!("(= (bvand {a} {b}) {zero})"),
                Fact::OneBits => format!("(= (bvand {a} {b}) {b})"),
                Fact::NonZero => format!("(distinct {a} {zero})"),
                Fact::PowerOfTwo => {
                    format!("(and (distinct {a} {zero}) (= (bvand {a} (bvneg {a})) {a}))")
                }
                Fact::Compares(predicate) => smt::compare(predicate, a, b),
                Fact::SignBits => {
                    // With n sign bits, the value survives a shift left by n - 1 and back.
                    let count_width = self.instance.width(other);
                    let wide = width.max(count_width) + 1;
                    let count = smt::resize(b, count_width, wide, false);
                    let shift =
                        smt::resize(&format!("(bvsub {count} {})", smt::number(1, wide)), wide, width, false);
                    let in_range = format!("(bvule {count} {})", smt::number(width.into(), wide));
                    let survives = format!("(= {a} (bvashr (bvshl {a} {shift}) {shift}))");
                    any([format!("(= {count} {})", smt::number(0, wide)), all([in_range, survives])])
                }
            };
            claims.push(not(&second.undefined));
            claims.push(match fact {
                Fact::Defined => all([not(&value.poison), property]),
                _ => any([value.poison, second.poison, property]),
            });
        }
        all(claims)
    }
}
