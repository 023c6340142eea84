//! Compares, and what uses the masks that they give.

use quillon_ir::{BinaryOp, CastOp, FloatPredicate, IntPredicate, Intrinsic, Type};
use quillon_selectiondag::{Node, Opcode as DagOp, Value};
use quillon_x86_asm::{Features, Opcode};

use super::Vectors;
use super::build::{as_ints, by_precision, by_width, half_type, sign_bit, with_lanes};
use super::integer::lanewise_row;
use super::masks::low_bits;
use super::shuffle::Pick;

/// The immediate of `cmpps` that tests for NaN.
pub(super) const UNORDERED: u8 = 3;

/// The immediate of `cmpps` for a predicate. Those above 7 need AVX.
pub(super) fn float_predicate(predicate: FloatPredicate) -> u8 {
    use FloatPredicate::*;
    let by_immediate = [Oeq, Olt, Ole, Uno, Une, Uge, Ugt, Ord, Ueq, Ult, Ule, False, One, Oge, Ogt, True];
    by_immediate.iter().position(|&other| other == predicate).expect("every predicate is there") as u8
}

impl Vectors<'_, '_> {
    fn unsigned_minimum(&self, ty: Type) -> Option<Opcode> {
        let ty = if ty.bits() == 256 { half_type(ty) } else { ty };
        lanewise_row(Intrinsic::UMin, ty).filter(|&row| self.supports(row, ty))
    }

    /// Whether a compare is done as the complement of its opposite.
    fn needs_complement(&self, predicate: IntPredicate, ty: Type) -> bool {
        let has_at_most = || ty.scalar_bits() <= 16 || self.unsigned_minimum(ty).is_some();
        match predicate {
            IntPredicate::Ne | IntPredicate::Sge | IntPredicate::Sle => true,
            IntPredicate::Uge | IntPredicate::Ule => !has_at_most(),
            _ => false,
        }
    }

    /// The complement of a compare that nothing else uses, if that is the cheaper of the two.
    pub(super) fn opposite_compare(&mut self, value: Value) -> Option<Value> {
        let node = self.peel(value).as_node().filter(|&node| self.dag.use_count(node) == 1)?;
        let (DagOp::ICmp(predicate), ty) = (self.dag.opcode(node), self.dag.ty(node)) else { return None };
        let [a, b] = self.dag.args(node);
        (ty.bits() < 512 && self.needs_complement(predicate, ty))
            .then(|| self.compare(predicate.inverse(), ty, a, b))
    }

    pub(super) fn int_compare(&mut self, predicate: IntPredicate, ty: Type, a: Value, b: Value) -> Value {
        if self.needs_complement(predicate, ty) {
            let opposite = self.compare(predicate.inverse(), ty, a, b);
            return self.not(opposite);
        }
        let bits = ty.scalar_bits();
        match predicate {
            IntPredicate::Eq if bits == 64 && !self.has(Features::SSE4_1) => {
                let halves = self.row(Opcode::PCMPEQD, ty, &[a, b]);
                let others = self.permute(with_lanes(ty, 32), halves, |lane| Pick::A(lane ^ 1));
                self.bitwise(BinaryOp::And, halves, others)
            }
            IntPredicate::Eq => {
                let row = by_width(ty, [Opcode::PCMPEQB, Opcode::PCMPEQW, Opcode::PCMPEQD, Opcode::PCMPEQQ]);
                self.row(row, ty, &[a, b])
            }
            IntPredicate::Slt if self.is_all_zeros(b) && self.sign_bits(a, bits) == bits => a,
            IntPredicate::Sgt => self.greater(ty, a, b),
            IntPredicate::Ugt if self.leading_zeros(a, bits) > 0 && self.leading_zeros(b, bits) > 0 => {
                self.greater(ty, a, b)
            }
            IntPredicate::Ugt => {
                let [a, b] = [a, b].map(|value| self.flip_signs(ty, value));
                self.greater(ty, a, b)
            }
            IntPredicate::Ule => {
                let (left, right) = match self.unsigned_minimum(ty) {
                    Some(row) => (self.row(row, ty, &[a, b]), a),
                    None => (self.row(Opcode::PSUBUSW, ty, &[a, b]), self.dag.zero(ty)),
                };
                self.compare(IntPredicate::Eq, ty, left, right)
            }
            _ => self.int_compare(predicate.swapped(), ty, b, a),
        }
    }

    /// Turns the unsigned order into the signed one. An offset, as in a test of a range, takes that in.
    fn flip_signs(&mut self, ty: Type, value: Value) -> Value {
        if let Some([base, offset]) = self.operands_if(value, DagOp::Binary(BinaryOp::Add))
            && let Some(offset) = self.uniform_constant(offset, ty.scalar_bits())
            && self.has_one_use(value)
        {
            return self.binary_imm(BinaryOp::Add, ty, base, offset as i64 ^ sign_bit(ty));
        }
        self.binary_imm(BinaryOp::Xor, ty, value, sign_bit(ty))
    }

    fn greater(&mut self, ty: Type, a: Value, b: Value) -> Value {
        let row = by_width(ty, [Opcode::PCMPGTB, Opcode::PCMPGTW, Opcode::PCMPGTD, Opcode::PCMPGTQ]);
        if self.supports(row, ty) {
            return self.row(row, ty, &[a, b]);
        }
        let mut upper = self.row(Opcode::PCMPGTD, ty, &[a, b]);
        if !self.is_all_zeros(a) {
            // Where the upper halves are equal, that of the difference is the borrow of the lower ones.
            let (borrow, equal) =
                (self.binary(BinaryOp::Sub, ty, b, a), self.row(Opcode::PCMPEQD, ty, &[a, b]));
            let by_lower = self.bitwise(BinaryOp::And, borrow, equal);
            upper = self.bitwise(BinaryOp::Or, upper, by_lower);
        }
        self.permute(with_lanes(ty, 32), upper, |lane| Pick::A(lane | 1))
    }

    pub(super) fn float_compare(&mut self, predicate: FloatPredicate, ty: Type, a: Value, b: Value) -> Value {
        use FloatPredicate::*;
        let imm = match predicate {
            False | True => return self.dag.int(ty, -i64::from(predicate == True)),
            Ogt | Oge | Ult | Ule => return self.float_compare(predicate.swapped(), ty, b, a),
            One | Ueq if !self.has(Features::AVX) => {
                let (op, parts) =
                    if predicate == One { (BinaryOp::And, [Une, Ord]) } else { (BinaryOp::Or, [Oeq, Uno]) };
                let [first, second] = parts.map(|part| self.float_compare(part, ty, a, b));
                return self.bitwise(op, first, second);
            }
            _ => float_predicate(predicate),
        };
        let floats = self.dag.type_of(a);
        self.row_imm(by_precision(ty, Opcode::CMPPS, Opcode::CMPPD), floats, &[a, b], imm)
    }

    /// A vector with the same top bit in each lane as a mask, which may save the work of spreading it.
    pub(super) fn top_bits_of(&self, mask: Value) -> Value {
        let bits = self.dag.type_of(mask).scalar_bits();
        match self.operands_if(mask, DagOp::ICmp(IntPredicate::Slt)) {
            Some([value, zero]) if self.is_all_zeros(zero) => value,
            _ => self.as_shift(mask, BinaryOp::AShr, bits).map_or(mask, |(value, _)| value),
        }
    }

    pub(super) fn select(&mut self, node: Node) -> Option<Value> {
        let (ty, [mask, if_true, if_false]) = (self.dag.ty(node), self.defined_args(node));
        if let Some(extreme) = self.select_as_extreme(ty, mask, if_true, if_false) {
            return Some(extreme);
        } else if !self.dag.type_of(mask).is_vector() {
            return None;
        } else if let Some(lanes) = self.constant_lanes(mask, ty.scalar_bits()) {
            let pick = |lane| if lanes[usize::from(lane)] == 0 { Pick::B(lane) } else { Pick::A(lane) };
            return Some(self.pick(ty, if_true, if_false, pick));
        } else if self.has_masks(ty) && (ty.bits() == 512 || self.is_made_of_bits(mask)) {
            let (mask, values) = self
                .as_not(mask)
                .map_or((mask, [if_true, if_false]), |opposite| (opposite, [if_false, if_true]));
            let mask = self.as_type(mask, as_ints(ty));
            let bits = self.mask_bits(mask);
            return Some(self.choose_by_bits(ty, bits, values));
        } else if let Some(opposite) = self.as_not(mask).or_else(|| self.opposite_compare(mask)) {
            return Some(self.choose(ty, opposite, if_false, if_true));
        } else if self.is_all_ones(if_true) {
            return Some(self.bitwise(BinaryOp::Or, mask, if_false));
        }
        let row = by_width(ty, [Opcode::PBLENDVB, Opcode::PBLENDVB, Opcode::BLENDVPS, Opcode::BLENDVPD]);
        if self.supports(row, ty) && !self.is_all_zeros(if_true) && !self.is_all_zeros(if_false) {
            let mask = if ty.scalar_bits() == 16 { mask } else { self.top_bits_of(mask) };
            return Some(self.row(row, ty, &[if_false, if_true, mask]));
        } else if let Some([a, b]) = self.operands_if(if_true, DagOp::Binary(BinaryOp::Sub))
            && self.operands_if(if_false, DagOp::Binary(BinaryOp::Sub)) == Some([b, a])
        {
            // A mask of -1 negates; one of 0 does nothing.
            let flipped = self.bitwise(BinaryOp::Xor, if_false, mask);
            return Some(self.binary(BinaryOp::Sub, ty, flipped, mask));
        }
        Some(self.merge_by_logic(mask, if_true, if_false))
    }

    pub(super) fn merge_by_logic(&mut self, mask: Value, if_true: Value, if_false: Value) -> Value {
        let (taken, others) = (self.bitwise(BinaryOp::And, mask, if_true), self.not(mask));
        if self.is_all_zeros(if_false) {
            return taken;
        }
        let kept = self.bitwise(BinaryOp::And, others, if_false);
        if self.is_all_zeros(if_true) { kept } else { self.bitwise(BinaryOp::Or, taken, kept) }
    }

    /// The top bit of each lane, as an integer of type `to`.
    pub(super) fn gather_sign_bits(&mut self, mask: Value, to: Type) -> Value {
        let (ty, source) = (self.dag.type_of(mask), self.top_bits_of(mask));
        if !self.is_made_of_bits(mask)
            && let Some(opposite) = self.as_not(mask).or_else(|| self.opposite_compare(mask))
            && self.dag.type_of(opposite) == ty
        {
            let bits = self.dag.node(DagOp::SignBits, to, &[opposite]);
            return self.dag.binary_imm(BinaryOp::Xor, bits, low_bits(ty.lanes()));
        }
        let bits = match (ty.scalar_bits(), ty.bits()) {
            _ if self.is_made_of_bits(mask) || ty.bits() == 512 && self.has_masks(ty) => {
                self.exact_mask_bits(mask)
            }
            (_, 512) => {
                let [low, high] = [0, 1].map(|half| {
                    let half = self.half(source, half);
                    self.dag.node(DagOp::SignBits, to, &[half])
                });
                let high = self.dag.binary_imm(BinaryOp::Shl, high, (ty.lanes() / 2).into());
                self.dag.binary(BinaryOp::Or, low, high)
            }
            (32.., _) => {
                self.narrowing_row(by_precision(ty, Opcode::MOVMSKPS, Opcode::MOVMSKPD), Type::I32, source, 0)
            }
            (16, size) => {
                let halves = if size == 256 {
                    [0, 1].map(|half| self.half(source, half))
                } else {
                    [source, self.dag.zero(ty)]
                };
                let bytes = self.row(Opcode::PACKSSWB, Type::vector(Type::I8, 16), &halves);
                self.narrowing_row(Opcode::PMOVMSKB, Type::I32, bytes, 0)
            }
            _ if self.supports(Opcode::PMOVMSKB, ty) => {
                self.narrowing_row(Opcode::PMOVMSKB, Type::I32, source, 0)
            }
            _ => {
                let [low, high] = [0, 1].map(|half| {
                    let half = self.half(source, half);
                    self.narrowing_row(Opcode::PMOVMSKB, Type::I32, half, 0)
                });
                let high = self.dag.binary_imm(BinaryOp::Shl, high, 16);
                self.dag.binary(BinaryOp::Or, low, high)
            }
        };
        self.dag.resize(CastOp::ZExt, bits, to)
    }
}
