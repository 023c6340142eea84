//! Reductions of vectors, and the scalar operations on their results.

use quillon_ir::{BinaryOp, CastOp, IntPredicate, Intrinsic, Type};
use quillon_selectiondag::{Node, Opcode, Value};

use crate::Combine;

/// The reduction that repeats an operation on integers.
fn reduction_of(opcode: Opcode) -> Option<Opcode> {
    use Intrinsic::*;
    Some(Opcode::Intrinsic(match opcode {
        Opcode::Binary(BinaryOp::Add) => ReduceAdd,
        Opcode::Binary(BinaryOp::Mul) => ReduceMul,
        Opcode::Binary(BinaryOp::And) => ReduceAnd,
        Opcode::Binary(BinaryOp::Or) => ReduceOr,
        Opcode::Binary(BinaryOp::Xor) => ReduceXor,
        Opcode::Intrinsic(SMin) => ReduceSMin,
        Opcode::Intrinsic(SMax) => ReduceSMax,
        Opcode::Intrinsic(UMin) => ReduceUMin,
        Opcode::Intrinsic(UMax) => ReduceUMax,
        _ => return None,
    }))
}

impl Combine<'_, '_> {
    /// A reduction of extended lanes, on the lanes as they were.
    pub(crate) fn combine_reduction(&mut self, node: Node, reduction: Intrinsic) -> Option<Value> {
        use Intrinsic::*;
        let ([vector], ty) = (self.args(node), self.dag.ty(node));
        let cast @ Opcode::Cast(op @ (CastOp::ZExt | CastOp::SExt)) = self.dag.opcode_of(vector)? else {
            return None;
        };
        let [narrow] = self.matches(vector, cast)?;
        let from = self.dag.type_of(narrow);
        match (reduction, op) {
            (ReduceAdd, _) if from.scalar() == Type::I1 => {
                let bits = self.dag.bitcast(narrow, Type::int(from.lanes()));
                let ones = self.dag.intrinsic(Ctpop, &[bits]);
                let count = self.dag.resize(CastOp::ZExt, ones, ty);
                Some(if op == CastOp::ZExt {
                    count
                } else {
                    self.dag.binary(BinaryOp::Sub, self.dag.zero(ty), count)
                })
            }
            (ReduceAnd | ReduceOr | ReduceXor | ReduceUMin | ReduceUMax, _)
            | (ReduceSMin | ReduceSMax, CastOp::SExt) => {
                let reduced = self.dag.node(Opcode::Intrinsic(reduction), from.scalar(), &[narrow]);
                Some(self.dag.cast(op, reduced, ty))
            }
            _ => None,
        }
    }

    /// Two reductions that are combined as one, and a test of all bits as a compare of the lanes.
    #[inline]
    pub(crate) fn combine_reduced(&mut self, node: Node, opcode: Opcode) -> Option<Value> {
        let &[a, b] = self.dag.operands(node) else { return None };
        let reduction @ Opcode::Intrinsic(intrinsic) = self.dag.opcode_of(a)? else { return None };
        (intrinsic.reduction().is_some() && self.is_local_temporary(a)).then_some(())?;
        let [first] = self.matches(a, reduction)?;
        let ty = self.dag.type_of(first);
        if let Opcode::ICmp(predicate) = opcode {
            let is_test = matches!(
                (intrinsic, self.dag.as_i64(b)?),
                (Intrinsic::ReduceOr, 0) | (Intrinsic::ReduceAnd, -1)
            );
            return (is_test && predicate.is_equality() && ty.scalar_bits() >= 8 && self.is_legal(ty)).then(
                || {
                    let wanted = self.dag.int(ty, -i64::from(intrinsic == Intrinsic::ReduceAnd));
                    let equal = self.dag.icmp(IntPredicate::Eq, first, wanted);
                    let bits = self.dag.bitcast(equal, Type::int(ty.lanes()));
                    self.dag.icmp_imm(predicate, bits, -1)
                },
            );
        }
        let [second] = self.matches_once(b, reduction).filter(|_| reduction_of(opcode) == Some(reduction))?;
        (self.dag.type_of(second) == ty).then(|| {
            let both = self.dag.node(opcode, ty, &[first, second]);
            self.dag.node(reduction, ty.scalar(), &[both])
        })
    }
}
