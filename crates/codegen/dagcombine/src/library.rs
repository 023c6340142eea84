//! Calls of the C library that are quicker in line.

use quillon_ir::{Align, BinaryOp, CastOp, FloatPredicate, IntPredicate, Intrinsic, Type};
use quillon_selectiondag::{CallData, CallId, Memory, Node, Opcode, Position, Value};
use quillon_target::LibFunc;

use crate::{Combine, Stage};

/// The most pairs of loads that a comparison becomes.
const MAX_COMPARED_WORDS: u64 = 4;

impl Combine<'_, '_> {
    /// `memcmp(a, b, n) == 0` for a small constant `n`, as the `or` of the `xor`s of words, the last of which may overlap.
    pub(crate) fn inline_memory_compare(&mut self, node: Node, predicate: IntPredicate) -> Option<Value> {
        let [result, zero] = self.args(node);
        let call = result.as_node().filter(|_| matches!(predicate, IntPredicate::Eq | IntPredicate::Ne))?;
        let Opcode::Call(id) = self.dag.opcode(call) else { return None };
        if !matches!(self.dag.call(id).library?, LibFunc::Memcmp | LibFunc::Bcmp)
            || !self.dag.is_zero(zero)
            || !self.has_one_use(result)
        {
            return None;
        }
        let ([a, b, size], word) = (self.args(call), u64::from(self.dag.pointer_type().bits() / 8));
        let size = self.dag.as_u64(size).filter(|size| (1..=MAX_COMPARED_WORDS * word).contains(size))?;
        let widest = word.min(1 << size.ilog2());
        let ty = Type::int(8 * widest as u32);
        if !self.is_legal(ty) {
            return None;
        }
        let difference = self.before(call, |dag| {
            let mut sum = None;
            for start in (0..size).step_by(widest as usize) {
                let bytes = (size - start).min(widest).next_power_of_two();
                let [a, b] = [a, b].map(|base| {
                    let address = dag.offset(base, start.min(size - bytes) as i64);
                    dag.load(Type::int(8 * bytes as u32), address, Memory::plain(Align::ONE))
                });
                let part = dag.binary(BinaryOp::Xor, a, b);
                let part = dag.resize(CastOp::ZExt, part, ty);
                sum = Some(sum.map_or(part, |sum| dag.binary(BinaryOp::Or, sum, part)));
            }
            sum
        })?;
        self.replace(call, self.dag.zero(self.dag.ty(call)));
        Some(self.dag.icmp_imm(predicate, difference, 0))
    }

    /// `memcmp` of one word, for its order: that of the two words with their first bytes on top.
    pub(crate) fn inline_memory_order(&mut self, call: Node, id: CallId) -> Option<()> {
        (self.dag.call(id).library == Some(LibFunc::Memcmp) && !self.dag.prefers_size).then_some(())?;
        let ([a, b, size], result) = (self.args(call), self.dag.ty(call));
        let ty = Type::int(8 * self.dag.as_u64(size).filter(|size| matches!(size, 2 | 4 | 8))? as u32);
        let is_equality =
            |user| matches!(self.dag.opcode(user), Opcode::ICmp(predicate) if predicate.is_equality());
        (self.can_swap(ty) && !self.sole_user(call).is_some_and(is_equality)).then_some(())?;
        let words = [a, b].map(|address| {
            let word = self.dag.load(ty, address, Memory::plain(Align::ONE));
            if self.dag.cx().layout.is_big_endian() {
                word
            } else {
                self.dag.intrinsic(Intrinsic::Bswap, &[word])
            }
        });
        let order = self.dag.node(Opcode::Intrinsic(Intrinsic::UCmp), result, &words);
        self.replace(call, order);
        Some(())
    }

    /// A test of the sign of a three-way comparison is a test of its operands.
    pub(crate) fn compare_ordering(&mut self, node: Node, predicate: IntPredicate) -> Option<Value> {
        use IntPredicate::*;
        let [order, bound] = self.args(node);
        let [a, b] = self.matches_once(order, Opcode::Intrinsic(Intrinsic::UCmp))?;
        let direct = match (predicate, self.dag.as_i64(bound)?) {
            (Slt, 0) => Ult,
            (Slt, 1) => Ule,
            (Sgt, 0) => Ugt,
            (Sgt, -1) => Uge,
            (Eq | Ne, 0) => predicate,
            _ => return None,
        };
        Some(self.dag.icmp(direct, a, b))
    }

    /// `sqrt` is called only for a negative argument, for which it sets `errno`.
    pub(crate) fn inline_square_root(&mut self, node: Node, id: CallId) -> bool {
        let (ty, sqrt) = (self.dag.ty(node), Opcode::Intrinsic(Intrinsic::Sqrt));
        let is_root = matches!(self.dag.call(id).library, Some(LibFunc::Sqrt | LibFunc::Sqrtf));
        if !is_root
            || self.stage == Stage::AfterLegalisation
            || self.dag.strict_float
            || !self.target.is_fast(sqrt, ty)
        {
            return false;
        }
        let Some(rest) = self.split_after(node) else { return false };
        let (operands @ [x, _], quick, slow) = (self.args(node), self.dag.add_block(), self.dag.add_block());
        let result = self.dag.add_param(rest, ty);
        self.dag.replace(node, result);
        let is_negative = self.dag.fcmp(FloatPredicate::Olt, x, self.dag.zero(ty));
        self.dag.branch(is_negative, 0.0, (slow, &[]), (quick, &[]));
        let call = Opcode::Call(self.dag.add_call(CallData { library: None, ..self.dag.call(id).clone() }));
        for (block, opcode, operands) in [(quick, sqrt, &operands[..1]), (slow, call, &operands[..])] {
            self.dag.set_position(Position::End(block));
            let root = self.dag.node(opcode, ty, operands);
            self.dag.jump(rest, &[root]);
        }
        true
    }
}
