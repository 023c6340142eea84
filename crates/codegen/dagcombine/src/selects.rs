//! Selects that are better as branches, and the distance between two integers.

use quillon_ir::{BinaryOp, IntPredicate, Intrinsic, Type};
use quillon_selectiondag::{Hint, Node, Opcode, Position, Value};
use smallvec::SmallVec;

use crate::{Combine, Stage};

/// The probability that a predictable condition has its usual truth.
const USUAL: f32 = 0.99;

impl Combine<'_, '_> {
    /// A conditional move waits for its condition and both arms. A branch does not, so it is better if it will
    /// be predicted, or if it skips a division or a root. The selects just after it, on the same condition, share it.
    pub(crate) fn branch_for_select(&mut self, node: Node) -> Option<()> {
        let [condition, if_true, if_false] = self.args(node);
        let likelihood = match self.dag.hint(node) {
            Hint::Mostly(true) => USUAL,
            Hint::Mostly(false) => 1.0 - USUAL,
            Hint::None if self.is_slow(if_true) || self.is_slow(if_false) => 0.5,
            _ => return None,
        };
        let is_plain =
            self.stage == Stage::BeforeLegalisation && !self.dag.prefers_size && !self.dag.strict_float;
        (is_plain && condition.as_node().is_some() && self.dag.type_of(condition) == Type::I1)
            .then_some(())?;
        let mut group = SmallVec::<[Node; 4]>::from_elem(node, 1);
        for next in self.nodes_after(node).take(group.inline_size() - 1) {
            let is_independent = |arm: &Value| arm.as_node().is_none_or(|arm| !group.contains(&arm));
            match self.matches::<3>(next.into(), Opcode::Select) {
                Some([same, arms @ ..]) if same == condition && arms.iter().all(is_independent) => {
                    group.push(next)
                }
                _ => break,
            }
        }
        let (block, rest) = (self.dag.current_block(), self.split_after(*group.last()?)?);
        let sides = [(); 2].map(|()| self.dag.add_block());
        // A poison condition made a poison value, but must not be branched on.
        let condition = self.dag.node(Opcode::Freeze, Type::I1, &[condition]);
        self.dag.branch(condition, likelihood, (sides[0], &[]), (sides[1], &[]));
        let arms = [1, 2].map(|index| {
            group.iter().map(|&select| self.args::<3>(select)[index]).collect::<SmallVec<[_; 4]>>()
        });
        for (&side, arms) in sides.iter().zip(&arms) {
            self.dag.set_position(Position::End(side));
            self.dag.jump(rest, arms);
        }
        for select in group {
            let chosen = self.dag.add_param(rest, self.dag.ty(select));
            self.dag.replace(select, chosen);
        }
        for (side, arms) in sides.into_iter().zip(arms) {
            arms.into_iter().for_each(|arm| self.sink(arm, block, side));
        }
        Some(())
    }

    fn is_slow(&self, arm: Value) -> bool {
        let is_slow = match self.dag.opcode_of(arm) {
            Some(Opcode::Binary(op)) => op.is_division() || matches!(op, BinaryOp::FDiv | BinaryOp::FRem),
            opcode => opcode == Some(Opcode::Intrinsic(Intrinsic::Sqrt)),
        };
        is_slow && self.is_local_temporary(arm)
    }

    /// `max - min` of scalars takes two choices, where a choice between two differences takes one.
    pub(crate) fn scalar_distance(&mut self, node: Node) -> Option<Value> {
        let [greater, lesser] = self.args(node);
        let (predicate, min) = match self.dag.opcode_of(greater)? {
            Opcode::Intrinsic(Intrinsic::UMax) => (IntPredicate::Ult, Intrinsic::UMin),
            Opcode::Intrinsic(Intrinsic::SMax) => (IntPredicate::Slt, Intrinsic::SMin),
            _ => return None,
        };
        let [a, b] = self.matches_once(greater, self.dag.opcode_of(greater)?)?;
        self.matches_once(lesser, Opcode::Intrinsic(min)).filter(|&same| same == [a, b] || same == [b, a])?;
        let [up, down] = [(b, a), (a, b)].map(|(from, taken)| self.dag.binary(BinaryOp::Sub, from, taken));
        let is_less = self.dag.icmp(predicate, a, b);
        Some(self.dag.select(is_less, up, down))
    }

    /// In vectors of short lanes it is the other way round, since they have a minimum and a maximum.
    pub(crate) fn vector_distance(&mut self, node: Node) -> Option<Value> {
        let ([condition, if_true, if_false], ty) = (self.args(node), self.dag.ty(node));
        (ty.is_vector() && ty.scalar_bits() <= 16 && self.stage == Stage::BeforeLegalisation).then_some(())?;
        let opcode @ Opcode::ICmp(predicate) = self.dag.opcode_of(condition)? else { return None };
        let ([a, b], sub) = (self.matches(condition, opcode)?, Opcode::Binary(BinaryOp::Sub));
        let [greater, lesser] = if predicate.is_less() { [b, a] } else { [a, b] };
        let is_distance = !predicate.is_equality()
            && self.matches_once(if_true, sub)? == [greater, lesser]
            && self.matches_once(if_false, sub)? == [lesser, greater];
        is_distance.then(|| {
            let extremes = if predicate.is_signed() {
                [Intrinsic::SMax, Intrinsic::SMin]
            } else {
                [Intrinsic::UMax, Intrinsic::UMin]
            };
            let [max, min] = extremes.map(|extreme| self.dag.intrinsic(extreme, &[a, b]));
            self.dag.binary(BinaryOp::Sub, max, min)
        })
    }
}
