//! The target's prices for the nodes of a graph, and for the scalar code that they would replace.

use quillon_editing::PassContext;
use quillon_ir::{BinaryOp, CastOp, Function, Inst, Intrinsic, Op, Type};
use quillon_target::{CostKind, Spread, Summand, VectorOp};

use crate::graph::{Graph, Kind, Node, NodeData};

/// Prices vectors of some number of lanes. `None` means that the target would work lane by lane.
#[derive(Clone, Copy)]
pub(crate) struct Prices<'a, 'm> {
    pub cx: &'a PassContext<'m>,
    pub lanes: u32,
}

/// What a scalar instruction costs, where addresses and extensions fold into loads.
pub(crate) fn scalar_price(cx: &PassContext, function: &Function, inst: Inst) -> u32 {
    let is_load = |value: quillon_ir::Value| {
        value.as_inst().is_some_and(|load| matches!(function.op(load), Op::Load(_)))
    };
    match function.op(inst) {
        Op::Gep(_) | Op::Jump => 0,
        Op::Cast(CastOp::ZExt | CastOp::SExt) if is_load(function.operand(inst, 0)) => 0,
        _ => cx.cost(CostKind::Throughput, function, inst).0,
    }
}

/// The type of a lane as a register holds it.
pub(crate) fn held(data: &NodeData) -> Type {
    if data.ty == Type::I1 { Type::int(data.width) } else { data.ty }
}

/// Whether a node clamps to a limit of a narrower type, which a truncation of vectors mostly does by itself.
fn is_packed_away(graph: &Graph, node: Node) -> bool {
    let bound = graph[node].operands.last().and_then(|&last| graph.cx.as_i64(graph.as_constant(last)?));
    graph[node].ty == Type::I32
        && matches!(
            (graph[node].op().and_then(Op::as_intrinsic), bound),
            (Some(Intrinsic::SMin), Some(0x7f | 0xff | 0x7fff))
                | (Some(Intrinsic::SMax), Some(-0x80 | -0x8000))
        )
}

impl Prices<'_, '_> {
    pub(crate) fn of(self, work: VectorOp, lane: Type) -> Option<u32> {
        Some(self.cx.target.vector_cost(self.cx.features, work, Type::vector(lane, self.lanes))?.0)
    }

    pub(crate) fn lanewise(self, op: Op, result: Type, operand: Type) -> Option<u32> {
        self.of(VectorOp::Lanewise { op, operand, last: Spread::Varying }, result)
    }

    /// Bringing a condition to the width of the lanes that it governs.
    pub(crate) fn fitting(self, condition: &NodeData, bits: u32) -> Option<u32> {
        if condition.spread != Spread::Varying || condition.width == bits {
            return Some(0);
        }
        self.lanewise(Op::Cast(CastOp::SExt), Type::int(bits), held(condition))
    }

    /// The operation of a node. Inputs are the business of their owner.
    pub(crate) fn node(self, graph: &Graph, node: Node) -> Option<u32> {
        let data = &graph[node];
        let (lane, part) = (held(data), |index: usize| &graph[data.operands[index]]);
        let op = match data.kind {
            _ if data.spread != Spread::Varying => return Some(0),
            Kind::Lanewise(op, _) => op,
            Kind::Ramp => return self.lanewise(Op::Binary(BinaryOp::Add), lane, lane),
            Kind::Blend(_) => return self.of(VectorOp::Blend, lane),
            _ => return Some(0),
        };
        if is_packed_away(graph, node) {
            return Some(0);
        }
        let conditions =
            data.operands.iter().map(|&operand| &graph[operand]).filter(|part| part.ty == Type::I1);
        let fitting: Option<u32> = conditions.map(|condition| self.fitting(condition, data.width)).sum();
        let mask = || self.lanewise(Op::Binary(BinaryOp::And), lane, lane);
        let own = match op {
            Op::Select if data.ty == Type::I1 || data.operands[1..].iter().any(|&arm| graph.is_zero(arm)) => {
                mask()
            }
            Op::Select => self.lanewise(op, lane, lane),
            Op::Cast(CastOp::SExt) if part(0).ty == Type::I1 => Some(0),
            Op::Cast(_) if part(0).ty == Type::I1 => mask(),
            Op::Cast(_) if data.ty == Type::I1 => part(0).ty.is_int().then(mask)?.map(|price| 2 * price),
            _ => {
                let last = part(data.operands.len() - 1).spread;
                let operand = if part(0).ty == Type::I1 { lane } else { part(0).ty };
                self.of(VectorOp::Lanewise { op, operand, last }, lane)
            }
        };
        Some(fitting? + own?)
    }

    /// How many lanes one call adds up, which may be more than there are, and the type of its result.
    pub(crate) fn summing_lanes(self, summand: Summand) -> Option<(u32, quillon_target::PartialSum)> {
        let with = |lanes| Some((lanes, self.cx.target.partial_sum(self.cx.features, summand, lanes)?));
        let fewer = (1..=self.lanes.ilog2()).rev().map(|log| 1 << log);
        fewer.chain([2, 4, 8].map(|factor| self.lanes * factor)).find_map(with)
    }

    /// Adding one summand to an accumulator.
    pub(crate) fn partial_sum(self, summand: Summand) -> Option<u32> {
        Some(2 * self.lanes.div_ceil(self.summing_lanes(summand)?.0))
    }
}
