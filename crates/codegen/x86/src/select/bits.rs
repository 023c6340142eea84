//! Instructions that do the work of several bit operations: `bts` and its kin, and those of BMI and BMI2.

use quillon_ir::{BinaryOp, Intrinsic, Type};
use quillon_machine::VReg;
use quillon_selectiondag::{Node, Opcode as DagOp, Value};
use quillon_x86_asm::{Features, Opcode};

use super::Selection;
use super::values::word_form;

impl Selection<'_, '_> {
    /// `x`, for a value `x op constant` that nothing else uses.
    fn with_constant(&self, value: Value, op: BinaryOp, constant: i64) -> Option<Value> {
        self.sole_binary(value, op)
            .filter(|&[_, right]| self.dag.as_i64(right) == Some(constant))
            .map(|[left, _]| left)
    }

    /// `n`, for a value `constant << n` that nothing else uses.
    fn shifted_constant(&self, value: Value, constant: i64) -> Option<Value> {
        self.sole_binary(value, BinaryOp::Shl)
            .filter(|&[left, _]| self.dag.as_i64(left) == Some(constant))
            .map(|[_, count]| count)
    }

    /// The position of the highest bit, which `xor` or `sub` make from a count of leading zeros, is `bsr`.
    pub(super) fn highest_bit(&mut self, ty: Type, dst: VReg, count: Value, last_bit: Value) -> bool {
        let is_count = |&node: &Node| {
            self.dag.opcode(node) == DagOp::Intrinsic(Intrinsic::Ctlz) && self.dag.use_count(node) == 1
        };
        let Some([value, zero_is_poison]) = count.as_node().filter(is_count).map(|node| self.dag.args(node))
        else {
            return false;
        };
        if self.has(Features::LZCNT)
            || self.dag.is_zero(zero_is_poison)
            || self.imm(last_bit) != Some(i64::from(ty.bits()) - 1)
        {
            return false;
        }
        let source = self.reg(value).into();
        self.row(Opcode::BSR_R_RM, word_form(ty), Some(dst), &[source, source]);
        true
    }

    /// The word and the position of the one bit that `a & b` keeps, where `bt` is better than `test`.
    pub(super) fn tested_bit(&self, a: Value, b: Value) -> Option<(Value, Value)> {
        let ty = Some(self.dag.type_of(a)).filter(|ty| ty.bits() >= 32)?;
        match self.dag.as_u64(b) {
            Some(1) => self.sole_binary(a, BinaryOp::LShr).map(|[word, position]| (word, position)),
            Some(bit) => (bit.is_power_of_two() && self.imm(b).is_none())
                .then(|| (a, self.dag.int(ty, bit.ilog2().into()))),
            None => [(a, b), (b, a)]
                .into_iter()
                .find_map(|(word, bit)| Some((word, self.shifted_constant(bit, 1)?))),
        }
    }

    /// Selects `a op b` as one such instruction, if there is one.
    pub(super) fn bit_idiom(&mut self, op: BinaryOp, ty: Type, dst: VReg, a: Value, b: Value) -> bool {
        ty.bits() >= 32
            && b.as_const().is_none()
            && [(a, b), (b, a)].into_iter().any(|(x, y)| self.ordered_bit_idiom(op, ty, dst, x, y).is_some())
    }

    fn ordered_bit_idiom(&mut self, op: BinaryOp, ty: Type, dst: VReg, x: Value, y: Value) -> Option<()> {
        let (form, inverted) = (word_form(ty), self.with_constant(y, BinaryOp::Xor, -1));
        let one_bit = match op {
            BinaryOp::And => {
                inverted.and_then(|bit| self.shifted_constant(bit, 1)).map(|count| (Opcode::BTR_RM_R, count))
            }
            BinaryOp::Or => self.shifted_constant(y, 1).map(|count| (Opcode::BTS_RM_R, count)),
            _ => self.shifted_constant(y, 1).map(|count| (Opcode::BTC_RM_R, count)),
        };
        if let Some((opcode, count)) = one_bit {
            let sources = [self.reg(x).into(), self.shift_count(count, i64::from(ty.bits()) - 1).into()];
            self.row(opcode, form, Some(dst), &sources);
            return Some(());
        }
        let less_one = self.with_constant(y, BinaryOp::Add, -1);
        let low_bits = inverted
            .and_then(|high| self.shifted_constant(high, -1))
            .or(less_one.and_then(|bit| self.shifted_constant(bit, 1)));
        let is_negation = self
            .sole_binary(y, BinaryOp::Sub)
            .is_some_and(|[zero, source]| self.dag.is_zero(zero) && source == x);
        match (op, low_bits, inverted) {
            (BinaryOp::And, Some(count), _) if self.has(Features::BMI2) => {
                let sources = [self.source_of(x, form), self.shift_count(count, 0xff).into()];
                self.row(Opcode::BZHI_R_RM_R, form, Some(dst), &sources);
            }
            _ if !self.has(Features::BMI) => return None,
            (BinaryOp::And, ..) if less_one == Some(x) => self.unary(Opcode::BLSR_R_RM, form, dst, x),
            (BinaryOp::Xor, ..) if less_one == Some(x) => self.unary(Opcode::BLSMSK_R_RM, form, dst, x),
            (BinaryOp::And, ..) if is_negation => self.unary(Opcode::BLSI_R_RM, form, dst, x),
            (BinaryOp::And, _, Some(cleared)) => {
                let sources = [self.reg(cleared).into(), self.source_of(x, form)];
                self.row(Opcode::ANDN_R_R_RM, form, Some(dst), &sources);
            }
            _ => return None,
        }
        Some(())
    }
}
