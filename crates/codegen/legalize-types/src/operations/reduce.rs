//! Reductions: by halves where the order is free, and otherwise from the first lane to the last.

use quillon_ir::{BinaryOp, Flags, IntPredicate, Intrinsic, Type};
use quillon_selectiondag::{Node, Opcode, Value};

use crate::Rewriter;

/// What a reduction does with two lanes.
fn combining(reduction: Intrinsic) -> Opcode {
    use Intrinsic::*;
    Opcode::Intrinsic(match reduction {
        ReduceAdd => return Opcode::Binary(BinaryOp::Add),
        ReduceMul => return Opcode::Binary(BinaryOp::Mul),
        ReduceAnd => return Opcode::Binary(BinaryOp::And),
        ReduceOr => return Opcode::Binary(BinaryOp::Or),
        ReduceXor => return Opcode::Binary(BinaryOp::Xor),
        ReduceFAdd => return Opcode::Binary(BinaryOp::FAdd),
        ReduceFMul => return Opcode::Binary(BinaryOp::FMul),
        ReduceSMax => SMax,
        ReduceSMin => SMin,
        ReduceUMax => UMax,
        ReduceUMin => UMin,
        ReduceFMax => MaxNum,
        ReduceFMin => MinNum,
        ReduceFMaximum => Maximum,
        _ => Minimum,
    })
}

impl Rewriter<'_, '_> {
    pub(super) fn reduce(&mut self, node: Node, reduction: Intrinsic) -> Value {
        let (mut operands, flags, lane) = (self.operands(node), self.dag.flags(node), self.dag.ty(node));
        let vector = operands.pop().expect("a reduction has a vector");
        let (ty, start) = (self.ty(vector), operands.first().copied());
        if self.is_mask(ty) {
            return self.reduce_mask(reduction, vector);
        }
        let combine =
            |this: &mut Self, a, b| this.dag.node_with(combining(reduction), flags, this.ty(a), &[a, b]);
        let is_ordered = start.is_some() && !flags.contains(Flags::REASSOC) || self.dag.has_effect(node);
        if is_ordered || ty.lanes() < 4 || !self.is_in_registers(ty) || !self.has_vector_arithmetic(ty) {
            let step = |so_far: Option<Value>, index: u32| {
                let next = self.dag.extract_lane(vector, index);
                Some(so_far.map_or(next, |so_far| combine(self, so_far, next)))
            };
            return (0..ty.lanes()).fold(start, step).expect("a vector has a lane");
        }
        let half = Type::vector(lane, ty.lanes() / 2);
        let [low, high] =
            [0, half.lanes()].map(|first| self.dag.node(Opcode::ExtractSubvector(first), half, &[vector]));
        operands.push(combine(self, low, high));
        let reduced = self.emit_like(node, &[lane], &operands)[0];
        if ty.lanes().is_multiple_of(2) {
            return reduced;
        }
        let last = self.dag.extract_lane(vector, ty.lanes() - 1);
        combine(self, reduced, last)
    }

    /// Every reduction of booleans is "all", "any" or a parity.
    fn reduce_mask(&mut self, reduction: Intrinsic, mask: Value) -> Value {
        use Intrinsic::*;
        let bits = self.dag.bitcast(mask, Type::int(self.ty(mask).lanes()));
        match reduction {
            ReduceAnd | ReduceMul | ReduceUMin | ReduceSMax => self.icmp(IntPredicate::Eq, bits, -1),
            ReduceOr | ReduceUMax | ReduceSMin => self.icmp(IntPredicate::Ne, bits, 0),
            _ => {
                let ones = self.dag.intrinsic(Ctpop, &[bits]);
                self.resize(ones, Type::I1)
            }
        }
    }
}
