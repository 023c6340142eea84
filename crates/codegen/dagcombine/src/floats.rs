//! Floats, as far as their flags allow. In a strict function they are effects, and never come here.

use quillon_arith::{ApFloat, FloatBinary};
use quillon_ir::{BinaryOp, Flags, Intrinsic};
use quillon_selectiondag::{Node, Opcode, Value};

use crate::Combine;

/// How far back another division by the same value is looked for.
const DIVISOR_DISTANCE: usize = 24;

impl Combine<'_, '_> {
    pub(crate) fn combine_float(&mut self, node: Node, op: BinaryOp) -> Option<Value> {
        match op {
            BinaryOp::FAdd | BinaryOp::FSub => self.fuse(node, op == BinaryOp::FSub),
            BinaryOp::FDiv => self.multiply_by_reciprocal(node),
            _ => None,
        }
    }

    fn fuse(&mut self, node: Node, subtracting: bool) -> Option<Value> {
        let ([a, b], ty, fma) = (self.args(node), self.dag.ty(node), Opcode::Intrinsic(Intrinsic::Fma));
        let may_contract =
            |value: Value| value.as_node().is_some_and(|node| self.dag.flags(node).contains(Flags::CONTRACT));
        if !may_contract(node.into()) || !self.target.is_fast(fma, ty) {
            return None;
        }
        let product =
            |value| self.matches_once(value, Opcode::Binary(BinaryOp::FMul)).filter(|_| may_contract(value));
        let (mut operands, negated) = match (product(a), product(b)) {
            (Some([x, y]), _) => ([x, y, b], 2),
            (_, Some([x, y])) => ([x, y, a], 0),
            _ => return None,
        };
        if subtracting {
            operands[negated] = self.dag.node(Opcode::FNeg, ty, &[operands[negated]]);
        }
        Some(self.dag.node_with(fma, self.dag.flags(node), ty, &operands))
    }

    /// With `arcp`, a constant divisor, or one that the block has just divided by, is inverted once.
    fn multiply_by_reciprocal(&mut self, node: Node) -> Option<Value> {
        let ([a, divisor], ty, flags) = (self.args(node), self.dag.ty(node), self.dag.flags(node));
        let (cx, one) = (self.dag.cx(), ApFloat::one(ty.float_format()?));
        let unit = self.dag.float(ty, one.to_bits());
        if !flags.contains(Flags::ARCP) || a == unit {
            return None;
        }
        let multiply = Opcode::Binary(BinaryOp::FMul);
        let reciprocal = if let Some(constant) = divisor.as_const() {
            let inverse = FloatBinary::Div.eval(one, cx.as_float(cx.splat_lane(constant)?)?);
            (inverse.is_finite()
                && inverse
                    .abs()
                    .order(ApFloat::smallest_normal(one.format()))
                    .is_some_and(|order| order.is_ge()))
            .then(|| self.dag.float(ty, inverse.to_bits()))?
        } else {
            let divides = |&other: &Node| {
                self.matches(other.into(), Opcode::Binary(BinaryOp::FDiv))
                    .is_some_and(|[_, by]| by == divisor)
                    && self.dag.flags(other).contains(Flags::ARCP)
            };
            let earlier = std::iter::successors(self.dag.prev_node(node), |&node| self.dag.prev_node(node))
                .take(DIVISOR_DISTANCE)
                .find(divides)?;
            let ([dividend], earlier_flags) = (self.args(earlier), self.dag.flags(earlier));
            if dividend == unit {
                self.dag.set_flags(earlier, earlier_flags - Flags::POISON);
                earlier.into()
            } else {
                let (reciprocal, product) = self.before(earlier, |dag| {
                    let reciprocal =
                        dag.node_with(Opcode::Binary(BinaryOp::FDiv), Flags::ARCP, ty, &[unit, divisor]);
                    (
                        reciprocal,
                        dag.node_with(multiply, earlier_flags - Flags::POISON, ty, &[dividend, reciprocal]),
                    )
                });
                self.replace(earlier, product);
                reciprocal
            }
        };
        Some(self.dag.node_with(multiply, flags - Flags::POISON, ty, &[a, reciprocal]))
    }

    /// Powers of a half, a quarter and three quarters as square roots, which differ only at -0 and -infinity.
    pub(crate) fn combine_float_intrinsic(&mut self, node: Node, intrinsic: Intrinsic) -> Option<Value> {
        let (flags, ty) = (self.dag.flags(node), self.dag.ty(node));
        if intrinsic != Intrinsic::Pow || !flags.contains(Flags::AFN | Flags::NINF | Flags::NSZ) {
            return None;
        }
        let [base, exponent] = self.args(node);
        let is = |number| {
            ty.float_format().is_some_and(|format| {
                exponent == self.dag.float(ty, ApFloat::from_f64(format, number).to_bits())
            })
        };
        let quarters = [1, 2, 3].into_iter().find(|&quarters| is(f64::from(quarters) / 4.0))?;
        let root = self.dag.node_with(Opcode::Intrinsic(Intrinsic::Sqrt), flags, ty, &[base]);
        if quarters == 2 {
            return Some(root);
        }
        let fourth_root = self.dag.node_with(Opcode::Intrinsic(Intrinsic::Sqrt), flags, ty, &[root]);
        Some(if quarters == 1 {
            fourth_root
        } else {
            self.dag.node_with(Opcode::Binary(BinaryOp::FMul), flags, ty, &[root, fourth_root])
        })
    }
}
