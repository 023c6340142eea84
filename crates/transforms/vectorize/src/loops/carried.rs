//! The phis of a loop's header: counters, reductions, and values that are just one iteration old.
//!
//! Each lane of a reduction has an accumulator of its own. That is right only if nothing but the chain of
//! operations that leads back to the phi can see it, which the `carries` of the other nodes show.

use hashbrown::HashMap;
use quillon_arith::Signedness;
use quillon_editing::PassContext;
use quillon_ir::{BinaryOp, CastOp, Const, Flags, FloatPredicate, Inst, Intrinsic, Op, Type};
use quillon_target::Summand;

use super::INDEX;
use super::body::{Body, Counter, Translator};
use super::refusal::{Refusal, Result};
use crate::graph::{Graph, Kind, Node, NodeData, Nodes};
use crate::narrow::Narrower;
use crate::price::Prices;
use crate::reduction::{Combiner, SUM, lasting_flags};

/// Inputs from this number on are carried values, and those below it are loads.
pub(super) const FIRST_CARRIED: usize = 1 << 16;
const MAX_CARRIED: usize = 16;

pub(super) enum Role {
    /// What the iteration before computed.
    Previous,
    Reduction(Combiner, Flags),
    /// A sum of terms that the target adds up in bulk.
    Bulk(Summand, Vec<[Node; 2]>),
    /// Either its first value or, once some iteration says so, this invariant. The lanes are flags.
    Flag(Node),
    /// Either its first value or this counter in the latest iteration that says so. The lanes number iterations
    /// from one.
    Latest(Node),
}

pub(super) struct Carried {
    pub phi: Inst,
    /// The lanes at the start and at the end of an iteration.
    pub input: Node,
    pub next: Node,
    pub role: Role,
}

impl Carried {
    /// What combines the lanes of its accumulators, if it has any.
    pub(super) fn combiner(&self) -> Option<(Combiner, Flags)> {
        let op = match self.role {
            Role::Previous => return None,
            Role::Reduction(combiner, flags) => return Some((combiner, flags)),
            Role::Bulk(..) => SUM.op,
            Role::Flag(_) => Op::Binary(BinaryOp::Or),
            Role::Latest(_) => Op::intrinsic(Intrinsic::SMax),
        };
        Combiner::of(op, Flags::empty()).map(|combiner| (combiner, Flags::empty()))
    }

    /// What each iteration adds, if this is a plain sum.
    pub(super) fn terms(&self, graph: &Graph) -> Option<Vec<Node>> {
        let (mut terms, mut node) = (Vec::new(), self.next);
        while node != self.input {
            (matches!(self.role, Role::Reduction(SUM, _)) && graph[node].op() == Some(SUM.op))
                .then_some(())?;
            terms.push(graph[node].operands[1]);
            node = graph[node].operands[0];
        }
        Some(terms)
    }

    pub(super) fn add_in_bulk(
        &mut self,
        narrower: &mut Narrower,
        cx: &PassContext,
        terms: Option<Vec<Node>>,
    ) -> Option<()> {
        let terms: Vec<_> = terms?.into_iter().map(|term| narrower.summand(term)).collect::<Option<_>>()?;
        let summand = Some(terms.first()?.0).filter(|&first| terms.iter().all(|term| term.0 == first))?;
        Prices { cx, lanes: 2 }.summing_lanes(summand)?;
        self.role = Role::Bulk(summand, terms.into_iter().map(|term| term.1).collect());
        Some(())
    }
}

impl Body<'_> {
    /// The bits in `carries` of the values that have accumulators.
    pub(super) fn accumulators(&self) -> u32 {
        let accumulated = self.carried.iter().filter(|carried| !matches!(carried.role, Role::Previous));
        accumulated.fold(0, |bits, carried| bits | self.graph[carried.input].carries)
    }
}

impl Translator<'_, '_, '_> {
    pub(super) fn find_carried(&mut self) -> Result<()> {
        for phi in self.function.phis(self.candidate.header) {
            let (expr, index) = (self.scev.of(phi.into()), self.body.carried.len());
            if let Some(affine) = self.affine(expr) {
                self.body.counters.push(Counter { phi, step: affine.step });
            } else if index == MAX_CARRIED {
                return Err(Refusal::TooLarge);
            } else {
                let input = self.body.graph.input(FIRST_CARRIED + index, self.function.ty(phi), 1 << index);
                self.define(phi, input);
                self.body.carried.push(Carried { phi, input, next: input, role: Role::Previous });
            }
        }
        Ok(())
    }

    pub(super) fn classify_carried(&mut self) -> Result<()> {
        for index in 0..self.body.carried.len() {
            let Carried { phi, input, .. } = self.body.carried[index];
            let next = self.function.incoming_from(phi, self.candidate.latch).expect("the loop has a latch");
            let next = self.node(next)?;
            let granted = if self.candidate.hints.is_forced { Flags::REASSOC } else { Flags::empty() };
            let (graph, carried) = (&mut self.body.graph, &mut self.body.carried[index]);
            carried.next = next;
            if graph[next].carries & 1 << index != 0 {
                let mut chain = Chain { graph, input, granted, found: None, links: HashMap::new() };
                if chain.choice(carried, index, || super::most_trips(self.scev, self.candidate.of)).is_none()
                {
                    carried.next = chain.link(next)?;
                    let (combiner, flags) = chain.found.ok_or(Refusal::Carried)?;
                    carried.role = Role::Reduction(combiner, flags);
                }
            }
        }
        let (graph, accumulators) = (&self.body.graph, self.body.accumulators());
        let sees_another = |carried: &Carried| {
            graph[carried.next].carries & accumulators & !graph[carried.input].carries != 0
        };
        let mut accessed =
            self.body.memory.accesses.iter().flat_map(|access| access.mask.into_iter().chain(access.stored));
        if self.body.carried.iter().any(sees_another)
            || accessed.any(|node| graph[node].carries & accumulators != 0)
        {
            return Err(Refusal::Carried);
        }
        Ok(())
    }
}

/// Follows the operations from an accumulator to its next value, and rewrites them for any order.
struct Chain<'a, 'm> {
    graph: &'a mut Graph<'m>,
    input: Node,
    /// The flags that a hint adds to each operation.
    granted: Flags,
    found: Option<(Combiner, Flags)>,
    links: HashMap<Node, Node>,
}

impl Chain<'_, '_> {
    fn is_link(&self, node: Node) -> bool {
        self.graph[node].carries & self.graph[self.input].carries != 0
    }

    /// Notes that the chain does an operation, which all its others must agree with.
    fn note(&mut self, op: Op, flags: Flags) -> Result<()> {
        let is_float = matches!(op, Op::Binary(BinaryOp::FAdd | BinaryOp::FMul));
        let refusal = if is_float { Refusal::FloatOrder } else { Refusal::Carried };
        let combiner = Combiner::of(op, flags | self.granted).ok_or(refusal)?;
        let found = self.found.get_or_insert((combiner, lasting_flags(op, flags) & Flags::FAST));
        found.1 &= flags;
        if found.0 == combiner { Ok(()) } else { Err(Refusal::Carried) }
    }

    /// The same value, with the accumulator as the first operand where there is a choice.
    fn link(&mut self, node: Node) -> Result<Node> {
        if node == self.input {
            return Ok(node);
        } else if let Some(&known) = self.links.get(&node) {
            return Ok(known);
        }
        let NodeData { kind: Kind::Lanewise(op, flags), ty, mut operands, origin, .. } =
            self.graph[node].clone()
        else {
            return Err(Refusal::Carried);
        };
        // A condition that a wider phi holds as 0 or 1 is combined at that width.
        let held = self.graph[self.input].ty;
        match op {
            Op::Cast(CastOp::ZExt) if ty == held && self.graph[operands[0]].ty == Type::I1 => {
                return self.link(operands[0]);
            }
            Op::Cast(CastOp::Trunc)
                if ty == Type::I1 && flags.contains(Flags::NUW) && operands[0] == self.input =>
            {
                return Ok(self.input);
            }
            Op::Binary(BinaryOp::And | BinaryOp::Or | BinaryOp::Xor) | Op::Select => {}
            _ if ty != held => return Err(Refusal::Carried),
            _ => {}
        }
        let linked: Vec<_> = operands.iter().map(|&operand| self.is_link(operand)).collect();
        let (place, combining) = match (op, &linked[..]) {
            (Op::Select, _) => (None, op),
            (Op::Binary(BinaryOp::Sub), [true, false]) => (Some(0), SUM.op),
            (Op::Binary(BinaryOp::FSub), [true, false]) => (Some(0), Op::Binary(BinaryOp::FAdd)),
            (Op::Intrinsic(Intrinsic::FMulAdd, _), [false, false, true]) => {
                (Some(2), Op::Binary(BinaryOp::FAdd))
            }
            (_, &[first, second]) if first != second => {
                operands.swap(0, usize::from(second));
                (Some(0), op)
            }
            _ => return Err(Refusal::Carried),
        };
        let new = if let Some(place) = place {
            self.note(combining, flags)?;
            operands[place] = self.link(operands[place])?;
            self.graph.origin = origin;
            if ty != held {
                operands[1] = self.graph.resize(operands[1], held.bits(), Signedness::Unsigned);
            }
            self.graph.add(Kind::Lanewise(op, lasting_flags(op, flags)), held, &operands)
        } else {
            self.select(node, flags, &operands, &linked)?
        };
        self.links.insert(node, new);
        Ok(new)
    }

    fn select(&mut self, node: Node, flags: Flags, operands: &Nodes, linked: &[bool]) -> Result<Node> {
        let (condition, yes, no, origin) = (operands[0], operands[1], operands[2], self.graph[node].origin);
        let is = |node, constant| self.graph.as_constant(node) == Some(constant);
        let (op, other) = match linked {
            [false, true, true] => {
                let (yes, no) = (self.link(yes)?, self.link(no)?);
                self.graph.origin = origin;
                return Ok(self.conditional(condition, yes, no));
            }
            [true, false, false] if is(yes, Const::TRUE) => (BinaryOp::Or, no),
            [true, false, false] if is(no, Const::FALSE) => (BinaryOp::And, yes),
            [true, ..] if linked[1] != linked[2] => return self.extremum(node, flags, linked[1]),
            _ => return Err(Refusal::Carried),
        };
        self.note(Op::Binary(op), Flags::empty())?;
        let before = self.link(condition)?;
        self.graph.origin = origin;
        let frozen = self.graph.op(Op::Freeze, Type::I1, &[other]);
        let held = self.graph.resize(frozen, self.graph[before].ty.bits(), Signedness::Unsigned);
        Ok(self.graph.binary(op, before, held))
    }

    /// `c ? s + x : s` becomes `s + (c ? x : 0)`, which keeps the select out of the chain.
    fn conditional(&mut self, condition: Node, yes: Node, no: Node) -> Node {
        for (changed, same) in [(yes, no), (no, yes)] {
            let NodeData { kind, ty, operands, .. } = self.graph[changed].clone();
            if let (Kind::Lanewise(Op::Binary(op), _), Some((combiner, _))) = (kind, self.found)
                && operands[0] == same
                && let Some(identity) = combiner.identity(self.graph.cx, ty)
            {
                let neutral =
                    self.graph.constant(if op == BinaryOp::FSub { self.graph.cx.zero(ty) } else { identity });
                let [a, b] = if changed == yes { [operands[1], neutral] } else { [neutral, operands[1]] };
                let term = self.graph.select(condition, a, b);
                return self.graph.add(kind, ty, &[same, term]);
            }
        }
        self.graph.select(condition, yes, no)
    }

    /// A comparison and selection of floats, which is a minimum or maximum if NaNs and signs of zeros do not count.
    fn extremum(&mut self, node: Node, flags: Flags, is_first: bool) -> Result<Node> {
        use FloatPredicate::*;
        let NodeData { ty, operands, origin, .. } = self.graph[node].clone();
        let test = &self.graph[operands[0]];
        let (Kind::Lanewise(Op::FCmp(predicate), test_flags), &[a, b]) = (test.kind, &test.operands[..])
        else {
            return Err(Refusal::Carried);
        };
        let picks_left = [a, b] == operands[1..];
        let is_less = match predicate.ordered() {
            Olt | Ole if picks_left || [b, a] == operands[1..] => true,
            Ogt | Oge if picks_left || [b, a] == operands[1..] => false,
            _ => return Err(Refusal::Carried),
        };
        let promised = Flags::NNAN | Flags::NSZ;
        if !(flags | test_flags).contains(promised) {
            return Err(Refusal::FloatOrder);
        }
        let op = Op::intrinsic(if is_less == picks_left { Intrinsic::MinNum } else { Intrinsic::MaxNum });
        self.note(op, promised)?;
        let (own, other) = if is_first { (operands[1], operands[2]) } else { (operands[2], operands[1]) };
        let before = self.link(own)?;
        self.graph.origin = origin;
        Ok(self.graph.add(Kind::Lanewise(op, promised), ty, &[before, other]))
    }

    /// Recognises nested selects between the old value and one other, and tracks when they pick the other.
    fn choice(
        &mut self,
        carried: &mut Carried,
        index: usize,
        most_trips: impl FnOnce() -> u64,
    ) -> Option<()> {
        let (mut node, mut tests) = (carried.next, Vec::new());
        let other = loop {
            let data = &self.graph[node];
            let (Some(Op::Select), &[test, yes, no]) = (data.op(), &data.operands[..]) else { return None };
            (!self.is_link(test) && (yes == self.input || no == self.input)).then_some(())?;
            tests.push((test, no == self.input));
            node = if no == self.input { yes } else { no };
            if !self.is_link(node) {
                break node;
            }
        };
        let graph = &mut *self.graph;
        graph.origin = graph[carried.next].origin;
        let never = graph.constant(Const::FALSE);
        let picks = tests.into_iter().rev().fold(None, |inner, (test, holds)| {
            let test = if holds { test } else { graph.binary_with(BinaryOp::Xor, test, -1) };
            Some(inner.map_or(test, |inner| graph.select(test, inner, never)))
        })?;
        // A later iteration may override a choice that was poison.
        let picks = graph.op(Op::Freeze, Type::I1, &[picks]);
        let number = FIRST_CARRIED + MAX_CARRIED + index;
        if graph[other].is_uniform() {
            let input = graph.input(number, Type::int(graph[picks].width), 1 << index);
            let flags = graph.resize(picks, graph[picks].width, Signedness::Signed);
            (carried.input, carried.next, carried.role) =
                (input, graph.binary(BinaryOp::Or, input, flags), Role::Flag(other));
        } else {
            let counter = match (graph[other].op(), &graph[other].operands[..]) {
                (Some(Op::Cast(CastOp::Trunc)), &[wide]) => wide,
                _ => other,
            };
            (graph[counter].kind == Kind::Ramp).then_some(())?;
            let ty = if most_trips() < i32::MAX as u64 { Type::I32 } else { INDEX };
            let (input, one) = (graph.input(number, ty, 1 << index), graph.int(ty, 1));
            let iteration = graph.add(Kind::Ramp, ty, &[one, one]);
            (carried.input, carried.next, carried.role) =
                (input, graph.select(picks, iteration, input), Role::Latest(counter));
        }
        Some(())
    }
}
