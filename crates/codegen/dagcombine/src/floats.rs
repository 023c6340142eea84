//! Floats, as far as their flags allow. In a strict function they are effects, and never come here.

use quillon_arith::{ApFloat, FloatBinary};
use quillon_ir::{BinaryOp, Flags, Intrinsic, Type};
use quillon_selectiondag::{Node, Opcode, Value};

use crate::conversions::is_rounding;
use crate::{Combine, Stage};

const FMA: Opcode = Opcode::Intrinsic(Intrinsic::Fma);
/// How far back another division by the same value is looked for.
const DIVISOR_DISTANCE: usize = 24;

impl Combine<'_, '_> {
    pub(crate) fn combine_float(&mut self, node: Node, op: BinaryOp) -> Option<Value> {
        match op {
            BinaryOp::FAdd | BinaryOp::FSub => self.fuse(node, op == BinaryOp::FSub),
            BinaryOp::FMul => self.fuse_unit_offset(node),
            BinaryOp::FDiv => self.multiply_by_reciprocal(node).or_else(|| self.estimate_quotient(node)),
            _ => None,
        }
    }

    fn fuse(&mut self, node: Node, subtracting: bool) -> Option<Value> {
        let ([a, b], ty) = (self.args(node), self.dag.ty(node));
        let may_contract =
            |value: Value| value.as_node().is_some_and(|node| self.dag.flags(node).contains(Flags::CONTRACT));
        if !may_contract(node.into()) || !self.target.is_fast(FMA, ty) {
            return None;
        }
        let product =
            |value| self.matches_once(value, Opcode::Binary(BinaryOp::FMul)).filter(|_| may_contract(value));
        let (mut operands, negated) = match (product(a), product(b)) {
            (Some([x, y]), _) => ([x, y, b], 2),
            (_, Some([x, y])) => ([x, y, a], 0),
            _ if subtracting => return None,
            _ => return self.fuse_inside(node, a, b).or_else(|| self.fuse_inside(node, b, a)),
        };
        if subtracting {
            operands[negated] = self.dag.node(Opcode::FNeg, ty, &[operands[negated]]);
        }
        Some(self.dag.node_with(FMA, self.dag.flags(node), ty, &operands))
    }

    /// `fma(x, y, u * v) + z` as `fma(x, y, fma(u, v, z))`.
    fn fuse_inside(&mut self, node: Node, fused: Value, z: Value) -> Option<Value> {
        let ([x, y, product], ty) = (self.matches_once(fused, FMA)?, self.dag.ty(node));
        let [u, v] = self.matches_once(product, Opcode::Binary(BinaryOp::FMul))?;
        let flags =
            self.dag.flags(node) & self.dag.flags(fused.as_node()?) & self.dag.flags(product.as_node()?);
        flags.contains(Flags::CONTRACT | Flags::REASSOC).then(|| {
            let inner = self.dag.node_with(FMA, flags - Flags::POISON, ty, &[u, v, z]);
            self.dag.node_with(FMA, flags - Flags::POISON, ty, &[x, y, inner])
        })
    }

    /// `(x + 1) * y` as `fma(x, y, y)`, and the like, which differ for an infinite `y` and in the sign of zero.
    fn fuse_unit_offset(&mut self, node: Node) -> Option<Value> {
        let ([a, b], ty, needed) =
            (self.args(node), self.dag.ty(node), Flags::CONTRACT | Flags::NINF | Flags::NSZ);
        (self.dag.flags(node).contains(needed) && self.target.is_fast(FMA, ty)).then_some(())?;
        let [one, minus_one] = [self.float_constant(ty, 1.0)?, self.float_constant(ty, -1.0)?];
        let (mut operands, unit, is_reversed) = [(a, b), (b, a)].into_iter().find_map(|(sum, y)| {
            self.dag.flags(sum.as_node()?).contains(Flags::CONTRACT).then_some(())?;
            let added = self
                .matches_once(sum, Opcode::Binary(BinaryOp::FAdd))
                .map(|[x, unit]| ([x, y, y], unit, false));
            let taken = self
                .matches_once(sum, Opcode::Binary(BinaryOp::FSub))
                .map(|[unit, x]| ([x, y, y], unit, true));
            added.or(taken).filter(|found| [one, minus_one].contains(&found.1))
        })?;
        for (index, is_negated) in [(0, is_reversed), (2, unit == minus_one)] {
            if is_negated {
                operands[index] = self.dag.node(Opcode::FNeg, ty, &[operands[index]]);
            }
        }
        Some(self.dag.node_with(FMA, self.dag.flags(node) - Flags::POISON, ty, &operands))
    }

    /// A fused operation negates its operands for nothing, which differs only in the sign of zero.
    pub(crate) fn negate_fused(&mut self, node: Node) -> Option<Value> {
        let ([fused], ty) = (self.args(node), self.dag.ty(node));
        let [x, y, z] = self.matches_once(fused, FMA)?;
        (self.dag.flags(node).contains(Flags::NSZ) && self.target.is_fast(FMA, ty)).then(|| {
            let [x, z] = [x, z].map(|operand| self.dag.node(Opcode::FNeg, ty, &[operand]));
            self.dag.node(FMA, ty, &[x, y, z])
        })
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

    pub(crate) fn combine_float_intrinsic(&mut self, node: Node, intrinsic: Intrinsic) -> Option<Value> {
        match intrinsic {
            Intrinsic::Pow => self.power_as_roots(node),
            Intrinsic::Sqrt => self.estimate_root(node),
            Intrinsic::FAbs | Intrinsic::CopySign => self.combine_sign(node),
            _ if is_rounding(intrinsic) => self.skip_rounding(node),
            _ => None,
        }
    }

    /// Powers of quarters and of a third as roots, which differ at -0 and -infinity, and a cube root below zero.
    fn power_as_roots(&mut self, node: Node) -> Option<Value> {
        let ([base, exponent], flags, ty) = (self.args(node), self.dag.flags(node), self.dag.ty(node));
        flags.contains(Flags::AFN | Flags::NINF | Flags::NSZ).then_some(())?;
        let is = |number| self.float_constant(ty, number) == Some(exponent);
        if is(1.0 / 3.0) && flags.contains(Flags::NNAN) && self.stage == Stage::BeforeLegalisation {
            let (_, name) =
                [(Type::F32, "cbrtf"), (Type::F64, "cbrt")].into_iter().find(|row| row.0 == ty)?;
            return Some(self.dag.library_call(name, &[ty], &[base]).into());
        }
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
