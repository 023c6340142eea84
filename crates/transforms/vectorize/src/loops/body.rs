//! One iteration of a loop as a graph.
//!
//! Vector code does only iterations that take no exit, so exits are ignored. Any other branch becomes a mask:
//! all blocks run, phis select, and accesses touch only the lanes that reach them. A lane that does not reach a
//! block may hold poison there, so masks are combined with `select`.

use hashbrown::HashMap;
use quillon_arith::Signedness;
use quillon_editing::PassContext;
use quillon_ir::{
    BinaryOp, Block, CastOp, Const, Flags, Function, Inst, IntPredicate, Module, Op, Type, Value,
};
use quillon_loop_opt::Nest;
use quillon_scev::{Affine, Evolution, Expr};
use quillon_values::Values;

use super::INDEX;
use super::carried::{Carried, Role};
use super::memory::{Memory, Shape};
use super::refusal::{Refusal, Result};
use super::screen::Candidate;
use super::wrapping::count_without_wrapping;
use crate::graph::{Graph, Kind, Node, Nodes, is_lane, lanewise_op};
use crate::narrow::Narrower;

/// A phi that grows evenly.
pub(super) struct Counter {
    pub phi: Inst,
    pub step: Expr,
}

/// How a value that is used after the loop is found.
#[derive(Clone, Copy)]
pub(super) enum Last {
    /// By a closed form.
    Formula(Expr),
    /// As the result of this one of the carried values.
    Reduced(usize),
    /// In the lane of the last iteration.
    Lane(Node),
}

pub(super) struct Body<'m> {
    /// How often the backedge is taken.
    pub count: Expr,
    pub graph: Graph<'m>,
    pub counters: Vec<Counter>,
    pub carried: Vec<Carried>,
    pub memory: Memory,
    /// The values that are used after the loop, and those that stores to fixed addresses leave.
    pub lasts: Vec<(Value, Last)>,
    /// The expression of each node for a counter.
    ramps: Vec<(Node, Expr)>,
    /// Whether only the scalar loop can give one of them.
    needs_scalar_end: bool,
}

/// Builds a [`Body`].
pub(super) struct Translator<'a, 'e, 'm> {
    pub scev: &'a mut Evolution<'e>,
    pub function: &'e Function,
    pub nest: &'a Nest,
    pub candidate: &'a Candidate,
    pub body: Body<'m>,

    nodes: HashMap<Inst, Node>,
    masks: HashMap<Block, Option<Node>>,
}

impl<'m> Body<'m> {
    pub(super) fn of(
        scev: &mut Evolution,
        module: &'m Module,
        nest: &Nest,
        candidate: &Candidate,
    ) -> Result<Self> {
        let exact =
            scev.backedge_count(candidate.of).exact.filter(|&count| scev.width(count) <= INDEX.bits());
        let mut assumptions = Vec::new();
        let count = exact
            .or_else(|| count_without_wrapping(scev, candidate, &mut assumptions))
            .ok_or(Refusal::UnknownCount)?;
        let (counters, carried, lasts, nodes, masks) = Default::default();
        let memory = Memory { assumptions, ..Memory::default() };
        let body = Self {
            count,
            ramps: Vec::new(),
            graph: Graph::new(&module.cx),
            counters,
            carried,
            memory,
            lasts,
            needs_scalar_end: false,
        };
        let mut translator =
            Translator { function: scev.function, scev, nest, candidate, body, nodes, masks };
        translator.find_accesses()?;
        translator.find_carried()?;
        translator.translate_stores()?;
        translator.classify_carried()?;
        translator.find_lasts(count)?;
        translator.body.schedule()?;
        Ok(translator.body)
    }

    /// How many iterations at the end the scalar loop must be left.
    pub(super) fn spare_iterations(&self, candidate: &Candidate) -> u32 {
        let gaps = self
            .memory
            .groups
            .iter()
            .any(|group| matches!(group.shape, Shape::Interleaved { has_gap: true, .. }));
        (u32::from(candidate.leaves_early) + u32::from(gaps)).max(self.needs_scalar_end.into())
    }

    /// The expressions that the vector code needs before the loop.
    pub(super) fn expressions(&self) -> Vec<Expr> {
        let formulas = self
            .lasts
            .iter()
            .filter_map(|last| if let Last::Formula(expr) = last.1 { Some(expr) } else { None });
        (self.counters.iter().map(|counter| counter.step))
            .chain(self.memory.streams.iter().map(|stream| stream.start))
            .chain(self.memory.assumptions.iter().map(|assumption| assumption.start))
            .chain(formulas)
            .collect()
    }

    /// Calls `visit` with each node whose value the loop needs.
    fn for_each_root(
        carried: &mut [Carried],
        memory: &mut Memory,
        lasts: &mut [(Value, Last)],
        mut visit: impl FnMut(&mut Node),
    ) {
        carried
            .iter_mut()
            .filter(|carried| !matches!(carried.role, Role::Bulk(..)))
            .for_each(|carried| visit(&mut carried.next));
        memory
            .accesses
            .iter_mut()
            .flat_map(|access| access.mask.iter_mut().chain(&mut access.stored))
            .for_each(&mut visit);
        for (_, last) in lasts {
            if let Last::Lane(node) = last {
                visit(node);
            }
        }
    }

    /// The nodes that the vector code computes.
    pub(super) fn live_nodes(&self) -> Vec<Node> {
        let carried = self.carried.iter().flat_map(|carried| match &carried.role {
            Role::Bulk(_, terms) => terms.as_flattened(),
            _ => std::slice::from_ref(&carried.next),
        });
        let accessed =
            self.memory.accesses.iter().flat_map(|access| access.mask.into_iter().chain(access.stored));
        let lasts = self
            .lasts
            .iter()
            .filter_map(|last| if let Last::Lane(node) = last.1 { Some(node) } else { None });
        self.graph.reached(carried.copied().chain(accessed).chain(lasts))
    }

    pub(super) fn narrow(&mut self, scev: &mut Evolution, cx: &PassContext) {
        let function = scev.function;
        for &(node, expr) in &self.ramps {
            self.graph.ranges[node] = Some(scev.range(expr, Signedness::Signed));
        }
        let terms: Vec<_> = self.carried.iter().map(|carried| carried.terms(&self.graph)).collect();
        let mut narrower = Narrower::new(&mut self.graph, Values::new(cx.module, function));
        for (carried, terms) in self.carried.iter_mut().zip(terms) {
            carried.add_in_bulk(&mut narrower, cx, terms);
        }
        Self::for_each_root(&mut self.carried, &mut self.memory, &mut self.lasts, |root| {
            *root = narrower.rewrite(*root)
        });
    }
}

impl Translator<'_, '_, '_> {
    /// The parts of an expression that grows evenly in this loop.
    pub(super) fn affine(&self, expr: Expr) -> Option<Affine> {
        self.scev.as_affine(expr).filter(|affine| affine.of == self.candidate.of)
    }

    pub(super) fn define(&mut self, inst: Inst, node: Node) {
        self.nodes.insert(inst, node);
    }

    pub(super) fn is_conditional(&self, inst: Inst) -> bool {
        self.function
            .block_of(inst)
            .is_some_and(|block| !self.nest.dominators.dominates(block, self.candidate.latch))
    }

    pub(super) fn node(&mut self, value: Value) -> Result<Node> {
        let function = self.function;
        let ty = function.type_of(self.body.graph.cx, value);
        if !is_lane(ty) {
            return Err(Refusal::LaneType);
        }
        let Some(inst) = value.as_inst() else {
            return Ok(self.body.graph.add(Kind::Scalar(value), ty, &[]));
        };
        if let Some(&known) = self.nodes.get(&inst) {
            return Ok(known);
        }
        let outer = std::mem::replace(&mut self.body.graph.origin.loc, function.loc(inst));
        let node = match function.op(inst) {
            _ if !self.nest.holds(function, self.candidate.of, inst) => self.invariant(inst),
            Op::Phi if function.block_of(inst) == Some(self.candidate.header) => self.counter(inst)?,
            Op::Phi => self.join(inst)?,
            Op::Load(_) => self.load(inst)?,
            _ => self.operation(inst)?,
        };
        self.body.graph.origin.loc = outer;
        self.define(inst, node);
        Ok(node)
    }

    /// A truncation that was hoisted stays in view, for narrowing to see through.
    fn invariant(&mut self, inst: Inst) -> Node {
        let (function, graph) = (self.function, &mut self.body.graph);
        if let (op @ Op::Cast(CastOp::Trunc), &[wide]) = (function.op(inst), function.operands(inst))
            && is_lane(function.type_of(graph.cx, wide))
        {
            let wide = graph.add(Kind::Scalar(wide), function.type_of(graph.cx, wide), &[]);
            return graph.op(op, function.ty(inst), &[wide]);
        }
        graph.add(Kind::Scalar(inst.into()), function.ty(inst), &[])
    }

    fn operation(&mut self, inst: Inst) -> Result<Node> {
        let function = self.function;
        let op = lanewise_op(function, inst).unwrap_or(function.op(inst));
        let operands: Nodes =
            function.operands(inst).iter().map(|&operand| self.node(operand)).collect::<Result<_>>()?;
        let graph = &mut self.body.graph;
        let node = graph.add(Kind::Lanewise(op, function.flags(inst)), function.ty(inst), &operands);
        if matches!(op, Op::Gep(_)) && operands.len() != 2 && !graph[node].is_uniform() {
            return Err(Refusal::Instruction(op.name()));
        } else if self.is_conditional(inst)
            && !Values::new(self.scev.module, function).is_safe_to_speculate(inst)
        {
            return Err(Refusal::MayTrap);
        }
        Ok(node)
    }

    fn counter(&mut self, phi: Inst) -> Result<Node> {
        let (expr, ty) = (self.scev.of(phi.into()), self.function.ty(phi));
        let step = self.affine(expr).expect("every other phi has a node").step;
        let step = match self.scev.kind(step) {
            quillon_scev::Kind::Constant(step) => step.into(),
            quillon_scev::Kind::Unknown(step) => step,
            _ => return Err(Refusal::Carried),
        };
        let start =
            self.function.incoming_from(phi, self.candidate.preheader).expect("the loop has a preheader");
        let (start, step, graph) = (self.node(start)?, self.node(step)?, &mut self.body.graph);
        if ty.is_ptr() {
            let zero = graph.int(INDEX, 0);
            let offset = graph.add(Kind::Ramp, INDEX, &[zero, step]);
            return Ok(graph.op(Op::Gep(Type::I8), ty, &[start, offset]));
        } else if ty == Type::I1 {
            return Err(Refusal::Carried);
        }
        let ramp = graph.add(Kind::Ramp, ty, &[start, step]);
        self.body.ramps.push((ramp, expr));
        Ok(ramp)
    }

    /// The lanes that reach a block; `None` for all.
    pub(super) fn mask(&mut self, block: Block) -> Result<Option<Node>> {
        if self.nest.dominators.dominates(block, self.candidate.latch) {
            return Ok(None);
        } else if let Some(&known) = self.masks.get(&block) {
            return Ok(known);
        }
        let mut sources: Vec<_> = self
            .function
            .predecessors(block)
            .filter(|&from| self.nest.loops.contains(self.candidate.of, from))
            .collect();
        sources.sort_unstable_by_key(|&from| self.nest.loops.position(from));
        sources.dedup();
        let edges =
            sources.into_iter().map(|from| self.edge(from, block)).collect::<Result<Option<Vec<_>>>>()?;
        let mask = edges
            .and_then(|edges| edges.into_iter().reduce(|a, b| self.body.graph.binary(BinaryOp::Or, a, b)));
        self.masks.insert(block, mask);
        Ok(mask)
    }

    fn edge(&mut self, from: Block, to: Block) -> Result<Option<Node>> {
        Ok(match (self.mask(from)?, self.condition(from, to)?) {
            (Some(mask), Some(condition)) => {
                let never = self.body.graph.constant(Const::FALSE);
                Some(self.body.graph.select(mask, condition, never))
            }
            (mask, condition) => mask.or(condition),
        })
    }

    /// Of the lanes that reach a block, those that go on to another; `None` for all.
    fn condition(&mut self, from: Block, to: Block) -> Result<Option<Node>> {
        let (function, last) = (self.function, self.function.terminator(from));
        if function
            .successors(from)
            .all(|next| next == to || !self.nest.loops.contains(self.candidate.of, next))
        {
            return Ok(None);
        }
        let (tested, is_first) =
            (self.node(function.operand(last, 0))?, function.block_operand(last, 1) == to);
        let graph = &mut self.body.graph;
        if function.op(last) == Op::Branch {
            return Ok(Some(if is_first { tested } else { graph.binary_with(BinaryOp::Xor, tested, -1) }));
        }
        // The default is reached by what is none of the cases that lead elsewhere.
        let mut any = None;
        for (case, _) in function.cases(last).filter(|&(_, next)| (next == to) != is_first) {
            let case = graph.constant(case);
            let is_case = graph.op(Op::ICmp(IntPredicate::Eq), Type::I1, &[tested, case]);
            any = Some(any.map_or(is_case, |any| graph.binary(BinaryOp::Or, any, is_case)));
        }
        Ok(any.map(|any| if is_first { graph.binary_with(BinaryOp::Xor, any, -1) } else { any }))
    }

    /// A phi where branches meet.
    fn join(&mut self, phi: Inst) -> Result<Node> {
        let (function, loops) = (self.function, &self.nest.loops);
        let block = function.block_of(phi).expect("a phi is in a block");
        let mut entries: Vec<_> =
            function.incoming(phi).filter(|entry| loops.contains(self.candidate.of, entry.1)).collect();
        entries.sort_by_key(|entry| loops.position(entry.1));
        entries.dedup();
        // Each lane came by one edge, so the last needs no test.
        let mut joined = self.node(entries.pop().expect("a block in a loop has a predecessor").0)?;
        let top = self.nest.dominators.idom(block);
        for (value, from) in entries.into_iter().rev() {
            let taken = if Some(from) == top {
                self.condition(from, block)?
            } else if function.single_predecessor(from) == top && self.condition(from, block)?.is_none() {
                self.condition(top.expect("the block has a predecessor"), from)?
            } else {
                self.edge(from, block)?
            };
            let value = self.node(value)?;
            joined = match taken {
                Some(taken) if function.flags(phi).is_empty() => self.body.graph.select(taken, value, joined),
                Some(taken) => {
                    let kind = Kind::Lanewise(Op::Select, function.flags(phi) - Flags::POISON);
                    self.body.graph.add(kind, function.ty(phi), &[taken, value, joined])
                }
                None => value,
            };
        }
        Ok(joined)
    }

    /// How the value of the last iteration is found; `None` if vector code does not have it.
    pub(super) fn last(&mut self, value: Value) -> Result<Option<Last>> {
        let next = |carried: &Carried| self.function.incoming_from(carried.phi, self.candidate.latch);
        let is_reduced =
            |carried: &Carried| !matches!(carried.role, Role::Previous) && next(carried) == Some(value);
        if let Some(index) = self.body.carried.iter().position(is_reduced) {
            return Ok(Some(Last::Reduced(index)));
        }
        let node = self.node(value)?;
        Ok((self.body.graph[node].carries & self.body.accumulators() == 0).then_some(Last::Lane(node)))
    }

    fn find_lasts(&mut self, count: Expr) -> Result<()> {
        for value in self.body.memory.fixed_stores(self.function).map(|store| store.1).collect::<Vec<_>>() {
            let last = self.last(value)?.ok_or(Refusal::Carried)?;
            self.body.lasts.push((value, last));
        }
        for inst in
            self.nest.results(self.function, self.candidate.of).filter(|_| !self.candidate.leaves_early)
        {
            let expr = self.scev.of(inst.into());
            let last = match self.affine(expr) {
                Some(_) => Some(Last::Formula(self.scev.at_iteration(expr, count))),
                None => self.last(inst.into())?,
            };
            self.body.needs_scalar_end |= last.is_none();
            self.body.lasts.extend(last.map(|last| (inst.into(), last)));
        }
        Ok(())
    }
}
