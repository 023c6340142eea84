//! Writing the nodes of a graph as instructions. No clean-up follows, so what can fold is folded here.

use cranelift_entity::SecondaryMap;
use quillon_instcombine::Simplifier;
use quillon_ir::{
    AttrKind, AttrList, AttrPlace, AttrValue, BinaryOp, Builder, CastOp, Flags, Global, Intrinsic,
    MemoryEffects, Op, Position, Type, Value,
};
use quillon_target::{Spread, Summand};
use smallvec::SmallVec;

use crate::graph::{Graph, Kind, Node};
use crate::price::Prices;
use crate::reduction::Combiner;

pub(crate) type ValueList = SmallVec<[Value; 8]>;

pub(crate) struct Writer<'a, 'm> {
    /// Its position is that of the nodes that vary and have no place of their own.
    pub builder: Builder<'a>,
    pub prices: Prices<'a, 'm>,
    /// The position of those that do not vary.
    pub invariants: Position,
    graph: &'a Graph<'m>,
    vectors: SecondaryMap<Node, Option<Value>>,
    scalars: SecondaryMap<Node, Option<Value>>,
}

impl<'a, 'm> Writer<'a, 'm> {
    pub(crate) fn new(builder: Builder<'a>, prices: Prices<'a, 'm>, graph: &'a Graph<'m>) -> Self {
        let (invariants, vectors, scalars) = (builder.position, SecondaryMap::new(), SecondaryMap::new());
        Self { builder, prices, invariants, graph, vectors, scalars }
    }

    pub(crate) fn vector_of(&self, lane: Type) -> Type {
        Type::vector(lane, self.prices.lanes)
    }

    pub(crate) fn int(&self, ty: Type, value: i64) -> Value {
        self.graph.cx.int(ty, value).into()
    }

    /// Starts again with another number of lanes.
    pub(crate) fn restart(&mut self, lanes: u32) {
        self.prices.lanes = lanes;
        self.vectors.clear();
        self.scalars.clear();
    }

    /// Forgets all that varies, so that it is written again for other iterations.
    pub(crate) fn forget_varying(&mut self) {
        let varying = self
            .vectors
            .iter_mut()
            .filter(|(node, value)| value.is_some() && self.graph[*node].spread == Spread::Varying);
        varying.for_each(|(_, value)| *value = None);
    }

    pub(crate) fn supply(&mut self, node: Node, value: Value) {
        self.vectors[node] = Some(value);
    }

    /// An operation, or what it simplifies to. No scalar operand may depend on a phi that still lacks an entry.
    pub(crate) fn op(&mut self, op: Op, flags: Flags, ty: Type, operands: &[Value]) -> Value {
        let Builder { module, function, .. } = &self.builder;
        let mut constants = operands.iter().map(|operand| operand.as_const().is_some());
        let may_fold = if ty.is_vector() || op == Op::ExtractElement {
            constants.all(|is| is)
        } else {
            constants.any(|is| is)
        };
        let simple = may_fold.then(|| Simplifier::new(module, function).operation(op, flags, ty, operands));
        simple.flatten().unwrap_or_else(|| self.builder.inst(op, flags, ty, operands).into())
    }

    /// An operation whose result has the type of its operands.
    pub(crate) fn combine(&mut self, op: Op, flags: Flags, a: Value, b: Value) -> Value {
        self.op(op, flags, self.builder.type_of(a), &[a, b])
    }

    pub(crate) fn binary(&mut self, op: BinaryOp, a: Value, b: Value) -> Value {
        self.combine(Op::Binary(op), Flags::empty(), a, b)
    }

    pub(crate) fn binary_with(&mut self, op: BinaryOp, a: Value, constant: i64) -> Value {
        self.binary(op, a, self.int(self.builder.type_of(a), constant))
    }

    pub(crate) fn compare(&mut self, predicate: quillon_ir::IntPredicate, a: Value, b: Value) -> Value {
        self.op(Op::ICmp(predicate), Flags::empty(), self.builder.type_of(a).with_scalar(Type::I1), &[a, b])
    }

    /// An unsigned integer at another width.
    pub(crate) fn resize(&mut self, value: Value, to: Type) -> Value {
        let from = self.builder.type_of(value);
        let op = if from.bits() < to.bits() { CastOp::ZExt } else { CastOp::Trunc };
        if from == to { value } else { self.op(Op::Cast(op), Flags::empty(), to, &[value]) }
    }

    /// A shuffle of one or two vectors of one type, unless it would change nothing.
    pub(crate) fn shuffle(&mut self, sources: &[Value], lanes: impl IntoIterator<Item = u32>) -> Value {
        let ty = self.builder.type_of(sources[0]);
        let mask: SmallVec<[_; 32]> = lanes.into_iter().map(Some).collect();
        if mask.iter().copied().eq((0..ty.lanes()).map(Some)) {
            return sources[0];
        }
        let second = sources.get(1).copied().unwrap_or_else(|| self.graph.cx.poison(ty).into());
        self.builder.shuffle(sources[0], second, &mask)
    }

    pub(crate) fn insert(&mut self, vector: Value, scalar: Value, lane: u32) -> Value {
        self.builder.insert_element(vector, scalar, self.int(Type::I64, lane.into()))
    }

    pub(crate) fn extract(&mut self, vector: Value, lane: u32) -> Value {
        let (ty, lane) = (self.builder.type_of(vector).scalar(), self.int(Type::I64, lane.into()));
        self.op(Op::ExtractElement, Flags::empty(), ty, &[vector, lane])
    }

    pub(crate) fn splat(&mut self, scalar: Value) -> Value {
        let (cx, ty) = (self.graph.cx, self.vector_of(self.builder.type_of(scalar)));
        if let Some(constant) = scalar.as_const() {
            return cx.splat(ty, constant).into();
        }
        let first = self.insert(cx.poison(ty).into(), scalar, 0);
        self.shuffle(&[first], (0..ty.lanes()).map(|_| 0))
    }

    /// The vector of these lanes.
    pub(crate) fn build(&mut self, scalars: &[Value]) -> Value {
        let (cx, lane) = (self.graph.cx, self.builder.type_of(scalars[0]));
        let constants: Vec<_> =
            scalars.iter().map(|scalar| scalar.as_const().unwrap_or(cx.poison(lane))).collect();
        let others = (0..).zip(scalars).filter(|(_, scalar)| scalar.as_const().is_none());
        let start = cx.aggregate(self.vector_of(lane), &constants).into();
        others.fold(start, |vector, (lane, &scalar)| self.insert(vector, scalar, lane))
    }

    /// Does some writing where the code of a node belongs.
    pub(crate) fn at<T>(&mut self, node: Node, write: impl FnOnce(&mut Self) -> T) -> T {
        let (data, outer) = (&self.graph[node], (self.builder.position, self.builder.loc));
        self.builder.position = match data.origin.place {
            Some(place) => Position::Before(place),
            None if data.spread == Spread::Varying => outer.0,
            None => self.invariants,
        };
        self.builder.loc = data.origin.loc;
        let written = write(self);
        (self.builder.position, self.builder.loc) = outer;
        written
    }

    /// The value in all the lanes of a uniform node.
    pub(crate) fn scalar(&mut self, node: Node) -> Value {
        let data = &self.graph[node];
        let value = self.scalars[node].unwrap_or_else(|| match data.kind {
            Kind::Scalar(value) => value,
            Kind::Lanewise(op, flags) => {
                let operands: ValueList = data.operands.iter().map(|&operand| self.scalar(operand)).collect();
                self.at(node, |this| this.op(op, flags, data.ty, &operands))
            }
            _ => unreachable!("the node is uniform"),
        });
        *self.scalars[node].insert(value)
    }

    pub(crate) fn vector(&mut self, node: Node) -> Value {
        let data = &self.graph[node];
        let value = self.vectors[node].unwrap_or_else(|| match data.kind {
            _ if data.is_uniform() => {
                let scalar = self.scalar(node);
                self.at(node, |this| this.splat(scalar))
            }
            Kind::Constants(constant) => constant.into(),
            Kind::Lanewise(op, flags) => {
                let operand = |(index, &operand): (usize, &Node)| match op.as_intrinsic() {
                    Some(intrinsic) if intrinsic.is_immediate(index) => self.scalar(operand),
                    _ => self.vector(operand),
                };
                let operands: ValueList = data.operands.iter().enumerate().map(operand).collect();
                self.at(node, |this| this.op(op, flags, this.vector_of(data.ty), &operands))
            }
            Kind::Blend(bits) => {
                let (sources, lanes) =
                    ([0, 1].map(|index| self.vector(data.operands[index])), self.prices.lanes);
                let mask = (0..lanes).map(|lane| lane + lanes * (bits >> lane & 1) as u32);
                self.at(node, |this| this.shuffle(&sources, mask))
            }
            _ => unreachable!("an input is supplied before it is used"),
        });
        *self.vectors[node].insert(value)
    }

    /// Combines a scalar with all the lanes of a vector. The lanes of a sum of integers may have another width.
    pub(crate) fn reduce(
        &mut self,
        combiner: Combiner,
        flags: Flags,
        start: Option<Value>,
        vector: Value,
    ) -> Value {
        let lane = self.builder.type_of(vector).scalar();
        let op = Op::intrinsic(combiner.reduction);
        if matches!(combiner.reduction, Intrinsic::ReduceFAdd | Intrinsic::ReduceFMul) {
            let start = start.or(combiner.identity(self.graph.cx, lane).map(Into::into));
            let operands = [start.expect("sums and products have an identity"), vector];
            return self.builder.inst(op, flags | Flags::REASSOC, lane, &operands).into();
        }
        let reduced = self.builder.inst(op, flags, lane, &[vector]).into();
        let Some(start) = start else { return reduced };
        let reduced = self.resize(reduced, self.builder.type_of(start));
        self.combine(combiner.op, flags, start, reduced)
    }

    /// A vector whose lanes add up to a summand over all the lanes of two nodes.
    pub(crate) fn partial_sum(&mut self, summand: Summand, factors: [Node; 2]) -> Value {
        let (taken, function) = self.prices.summing_lanes(summand).expect("the sum has a price");
        let (module, lanes) = (self.builder.module, self.prices.lanes);
        let factors = factors.map(|factor| self.vector(factor));
        let ty = self.builder.type_of(factors[0]);
        let signature =
            module.cx.function_type(function.result, &[Type::vector(ty.scalar(), taken); 2], false);
        let callee = module.find_global(function.name.as_bytes()).unwrap_or_else(|| {
            let mut global = Global::function(function.name.as_bytes(), signature);
            global.as_function_mut().expect("it is a function").attrs =
                module.cx.edit_attrs(AttrList::EMPTY, AttrPlace::Function, |attrs| {
                    attrs.add(AttrKind::NoUnwind);
                    attrs.add(AttrKind::WillReturn);
                    attrs.set(AttrKind::Memory, AttrValue::Int(MemoryEffects::NONE.bits()));
                });
            module.add_late_global(global)
        });
        let mut sum = None;
        for first in (0..lanes).step_by(taken as usize) {
            // Lanes past the end are zeros.
            let piece = |factor| {
                let mask = (first..first + taken).map(|lane| lane.min(lanes));
                self.shuffle(&[factor, module.cx.zero(ty).into()], mask)
            };
            let pieces = factors.map(piece);
            let part = self.builder.call(callee, &pieces).into();
            sum = Some(sum.map_or(part, |sum| self.binary(BinaryOp::Add, sum, part)));
        }
        sum.expect("a vector has a lane")
    }
}
