//! Overflow and carry: compares that are really a carry, and wide additions written out by hand.

use quillon_ir::{BinaryOp, CastOp, Const, IntPredicate, Intrinsic, Type};
use quillon_selectiondag::{Node, Opcode, Value};

use crate::Combine;

impl Combine<'_, '_> {
    /// Simplifies an operation with two results.
    pub(crate) fn combine_overflow(&mut self, node: Node) -> bool {
        use Intrinsic::*;
        let (ty, second) = (self.dag.ty(node), self.dag.result(node, 1));
        let plain = match self.dag.opcode(node) {
            _ if !ty.is_int() => return false,
            Opcode::Intrinsic(UAddOverflow | SAddOverflow) => BinaryOp::Add,
            Opcode::Intrinsic(USubOverflow | SSubOverflow) => BinaryOp::Sub,
            Opcode::Intrinsic(UMulOverflow | SMulOverflow) | Opcode::UMulWide | Opcode::SMulWide => {
                BinaryOp::Mul
            }
            opcode @ (Opcode::AddCarry | Opcode::SubBorrow)
                if self.dag.is_zero(self.dag.operand(node, 2)) =>
            {
                let checked =
                    Opcode::Intrinsic(if opcode == Opcode::AddCarry { UAddOverflow } else { USubOverflow });
                let (value, carry) = self.dag.node_pair(checked, [ty, Type::I1], &self.args::<2>(node));
                self.replace_results(node, &[value, carry]);
                return true;
            }
            _ => return false,
        };
        let [a, b] = self.args(node);
        let trivial = self.dag.is_zero(b) || plain != BinaryOp::Sub && self.dag.is_zero(a);
        if !trivial && self.dag.use_count(second) != 0 && !self.never_overflows(node) {
            return self.double_by_adding(node).is_some();
        }
        let value = self.dag.binary(plain, a, b);
        self.replace_results(node, &[value, self.dag.zero(self.dag.ty(second))]);
        true
    }

    /// Whether the operands have enough spare bits on top for their sum or product.
    fn never_overflows(&self, node: Node) -> bool {
        use Intrinsic::*;
        let ([a, b], bits) = (self.args(node), self.dag.ty(node).bits());
        let zeros = |value| self.known_bits(value, 1).min_leading_zeros();
        let signs = |value| self.sign_bits(value, 1);
        match self.dag.opcode(node) {
            Opcode::Intrinsic(UAddOverflow) => zeros(b) > 0 && zeros(a) > 0,
            Opcode::Intrinsic(SAddOverflow | SSubOverflow) => signs(b) > 1 && signs(a) > 1,
            Opcode::Intrinsic(UMulOverflow) | Opcode::UMulWide => zeros(a) + zeros(b) >= bits,
            Opcode::Intrinsic(SMulOverflow) => signs(a) + signs(b) > bits + 1,
            _ => false,
        }
    }

    fn double_by_adding(&mut self, node: Node) -> Option<()> {
        let ([a, factor], ty) = (self.args(node), self.dag.ty(node));
        let addition = match self.dag.opcode(node) {
            _ if self.dag.as_i64(factor) != Some(2) => return None,
            Opcode::Intrinsic(Intrinsic::UMulOverflow) => Intrinsic::UAddOverflow,
            Opcode::Intrinsic(Intrinsic::SMulOverflow) => Intrinsic::SAddOverflow,
            _ => return None,
        };
        let (sum, flag) = self.dag.node_pair(Opcode::Intrinsic(addition), [ty, Type::I1], &[a, a]);
        self.replace_results(node, &[sum, flag]);
        Some(())
    }

    /// `a + b < a` is the carry of that addition, if the compare comes straight after it.
    pub(crate) fn form_carry(&mut self, node: Node, predicate: IntPredicate) -> Option<Value> {
        let (sum, addend) = match (predicate, self.args(node)) {
            (IntPredicate::Ult, [sum, addend]) | (IntPredicate::Ugt, [addend, sum]) => (sum, addend),
            _ => return None,
        };
        let (operands, ty) = (self.matches::<2>(sum, Opcode::Binary(BinaryOp::Add))?, self.dag.type_of(sum));
        let addition = self
            .dag
            .prev_node(node)
            .filter(|&previous| sum == previous.into() && operands.contains(&addend) && self.is_legal(ty))?;
        let (sum, carry) =
            self.dag.node_pair(Opcode::Intrinsic(Intrinsic::UAddOverflow), [ty, Type::I1], &operands);
        self.dag.replace(addition, sum);
        Some(carry)
    }

    /// The node of which a value is the carry or borrow, if nothing else uses that.
    fn carry_of(&self, value: Value) -> Option<(Node, Intrinsic)> {
        let (node, index) = self.dag.producer(value.as_node()?);
        let Opcode::Intrinsic(kind @ (Intrinsic::UAddOverflow | Intrinsic::USubOverflow)) =
            self.dag.opcode(node)
        else {
            return None;
        };
        (index == 1 && self.has_one_use(value)).then_some((node, kind))
    }

    /// The diamond `(a + b) + c`, with either carry as its own, is one addition with a carry in.
    pub(crate) fn join_carries(&mut self, node: Node) -> Option<Value> {
        let [x, y] = self.args(node).map(|value| self.carry_of(value));
        let ((x, kind), (y, other_kind)) = x.zip(y)?;
        let (first, second) = if self.args::<2>(y).contains(&x.into()) { (x, y) } else { (y, x) };
        let adding = kind == Intrinsic::UAddOverflow;
        let extended = match self.args(second) {
            [partial, extended] if partial == first.into() => extended,
            [extended, partial] if partial == first.into() && adding => extended,
            _ => return None,
        };
        let [carry] = self.matches(extended, Opcode::Cast(CastOp::ZExt))?;
        if kind != other_kind || self.dag.type_of(carry) != Type::I1 || !self.has_one_use(first.into()) {
            return None;
        }
        let ([a, b], ty) = (self.args(first), self.dag.ty(first));
        let opcode = if adding { Opcode::AddCarry } else { Opcode::SubBorrow };
        let (sum, carry) = self.before(second, |dag| dag.node_pair(opcode, [ty, Type::I1], &[a, b, carry]));
        self.replace_results(second, &[sum, Const::FALSE.into()]);
        Some(carry)
    }
}
