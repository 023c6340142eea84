//! Reciprocals and square roots from the target's approximations, refined by Newton's method.

use quillon_arith::ApFloat;
use quillon_ir::{BinaryOp, Flags, FloatPredicate, Intrinsic, Type};
use quillon_selectiondag::{Estimate, Node, Opcode, Value};

use crate::{Combine, Stage};

const SQRT: Opcode = Opcode::Intrinsic(Intrinsic::Sqrt);
const DIVIDE: Opcode = Opcode::Binary(BinaryOp::FDiv);

impl Combine<'_, '_> {
    /// A step makes a NaN of an infinite or zero estimate, so infinities must be ruled out.
    fn may_estimate(&self, node: Node, permission: Flags) -> bool {
        self.dag.flags(node).contains(permission | Flags::NINF) && !self.dag.prefers_size
    }

    pub(crate) fn float_constant(&self, ty: Type, number: f64) -> Option<Value> {
        Some(self.dag.float(ty, ApFloat::from_f64(ty.float_format()?, number).to_bits()))
    }

    /// An operation of a step, which may be fused but promises nothing of its values.
    fn step_operation(&mut self, op: BinaryOp, a: Value, b: Value) -> Value {
        self.dag.node_with(Opcode::Binary(op), Flags::CONTRACT, self.dag.type_of(a), &[a, b])
    }

    /// Each step doubles the number of right bits.
    fn refined(&mut self, of: Estimate, x: Value) -> Option<Value> {
        use BinaryOp::{FAdd, FMul, FSub};
        let ty = self.dag.type_of(x);
        let [one, half] = [self.float_constant(ty, 1.0)?, self.float_constant(ty, 0.5)?];
        let (mut guess, steps) = self.target.estimate(self.dag, of, x)?;
        for _ in 0..steps {
            let (mut product, mut scale) = (self.step_operation(FMul, x, guess), guess);
            if of != Estimate::Reciprocal {
                (product, scale) =
                    (self.step_operation(FMul, product, guess), self.step_operation(FMul, guess, half));
            }
            let error = self.step_operation(FSub, one, product);
            let correction = self.step_operation(FMul, scale, error);
            guess = self.step_operation(FAdd, guess, correction);
        }
        Some(guess)
    }

    pub(crate) fn estimate_quotient(&mut self, node: Node) -> Option<Value> {
        let [dividend, divisor] = self.args(node);
        let divisor_node = divisor.as_node().filter(|_| self.may_estimate(node, Flags::ARCP))?;
        let radicand = self.matches(divisor, SQRT).filter(|_| self.may_estimate(divisor_node, Flags::AFN));
        let factor = radicand
            .and_then(|[x]| self.refined(Estimate::InverseRoot, x))
            .or_else(|| self.refined(Estimate::Reciprocal, divisor))?;
        Some(self.step_operation(BinaryOp::FMul, dividend, factor))
    }

    /// `x * (1 / sqrt(x))`, except where `x` is too small for the estimate to be finite.
    pub(crate) fn estimate_root(&mut self, node: Node) -> Option<Value> {
        let ([x], ty) = (self.args(node), self.dag.ty(node));
        (self.stage == Stage::BeforeLegalisation && self.may_estimate(node, Flags::AFN)).then_some(())?;
        let is_inverted = |user: Node| {
            self.matches(user.into(), DIVIDE).is_some_and(|[_, divisor]| divisor == node.into())
                && self.may_estimate(user, Flags::ARCP)
        };
        (!self.sole_user(node).is_some_and(is_inverted)).then_some(())?;
        let least = self.dag.float(ty, ApFloat::smallest_normal(ty.float_format()?).to_bits());
        let inverse = self.refined(Estimate::Root, x)?;
        let (root, size) =
            (self.step_operation(BinaryOp::FMul, x, inverse), self.dag.intrinsic(Intrinsic::FAbs, &[x]));
        let is_tiny = self.dag.fcmp(FloatPredicate::Olt, size, least);
        Some(self.dag.select(is_tiny, self.dag.zero(ty), root))
    }
}
