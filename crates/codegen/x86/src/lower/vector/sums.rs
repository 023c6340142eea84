//! The [idioms](super::idioms) that add up or compare neighbouring lanes: `pmaddwd`, `psadbw` and `phminposuw`.

use quillon_ir::{BinaryOp, CastOp, Intrinsic, Type};
use quillon_selectiondag::{Node, Opcode as DagOp, Value};
use quillon_x86_asm::{Features, Opcode};

use super::Vectors;
use super::idioms::Pieces;
use crate::lower::row_node;

impl Vectors<'_, '_> {
    /// A value that fits lanes of signed words: the narrow vector or constant, and how to extend it.
    fn as_words(&self, value: Value) -> Option<(Value, CastOp)> {
        let ways = [(CastOp::SExt, Type::I16), (CastOp::SExt, Type::I8), (CastOp::ZExt, Type::I8)];
        let extended = ways.into_iter().find_map(|(op, lane)| Some((self.extended(value, op, lane)?, op)));
        let number = || self.splat_number(value).filter(|&number| i16::try_from(number).is_ok());
        extended.or_else(|| {
            Some((self.dag.int(self.dag.type_of(value).with_scalar(Type::I16), number()?), CastOp::SExt))
        })
    }

    /// The factors of a product of doublewords that are all signed words.
    fn word_factors(&self, product: Value) -> Option<[(Value, CastOp); 2]> {
        let [a, b] = self.operands_if(product, DagOp::Binary(BinaryOp::Mul))?;
        (self.dag.type_of(product).scalar() == Type::I32).then_some([self.as_words(a)?, self.as_words(b)?])
    }

    /// The sums of neighbouring products.
    fn multiply_pairs(&mut self, factors: [(Value, CastOp); 2], pads_with_zeros: bool) -> Pieces {
        let pieces = factors.map(|(narrow, op)| {
            let words = self.dag.type_of(narrow).with_scalar(Type::I16);
            let (words, lanes) =
                (self.dag.resize(op, narrow, words), self.piece_bits(Opcode::PMADDWD, words.bits()) / 16);
            if pads_with_zeros { self.cut(words, lanes) } else { self.cut_loosely(words, lanes) }
        });
        self.on_pieces(Opcode::PMADDWD, Type::I32, pieces)
    }

    /// The doublewords whose lower and upper signed words two values are.
    fn words_of(&self, lower: Value, upper: Value) -> Option<Value> {
        let shifted = |value, op| {
            let [source, amount] = self.operands_if(self.dag.resolve(value), DagOp::Binary(op))?;
            (self.splat_number(amount) == Some(16)).then_some(source)
        };
        let whole = shifted(shifted(lower, BinaryOp::AShr)?, BinaryOp::Shl)?;
        (shifted(upper, BinaryOp::AShr)? == whole).then_some(whole)
    }

    /// The vector whose even (0) or odd (1) lanes a value is.
    fn every_other(&self, value: Value) -> Option<(Value, u16)> {
        let ([shuffled], lanes) =
            (self.operands_if(value, DagOp::ExtractSubvector(0))?, self.dag.type_of(value).lanes());
        let shuffle =
            shuffled.as_node().filter(|&node| matches!(self.dag.opcode(node), DagOp::Shuffle(_)))?;
        let mask = self.dag.mask(shuffle);
        let parity = mask[0].filter(|&first| first < 2 && mask.len() == 2 * lanes as usize)?;
        (0..lanes as u16)
            .all(|lane| mask[usize::from(lane)] == Some(2 * lane + parity))
            .then(|| (self.dag.resolve(self.dag.operand(shuffle, 0)), parity))
    }

    /// The factors of whose products a value has every other one, taken before or after the multiplication.
    fn half_of_products(&self, value: Value) -> Option<([(Value, CastOp); 2], u16)> {
        if let Some((products, parity)) = self.every_other(value) {
            return Some((self.word_factors(products)?, parity));
        }
        let [(a, op_a), (b, op_b)] = self.word_factors(value)?;
        let ((a, parity), (b, other)) = (self.every_other(a)?, self.every_other(b)?);
        (parity == other).then_some(([(a, op_a), (b, op_b)], parity))
    }

    pub(super) fn sum_of_pairs(&mut self, node: Node) -> Option<Value> {
        let [first, second] = self.dag.args(node);
        if let Some(pairs) = self.words_of(first, second).or_else(|| self.words_of(second, first)) {
            let ty = self.dag.ty(node);
            let words = Type::vector(Type::I16, 2 * ty.lanes());
            let factors = [self.dag.bitcast(pairs, words), self.dag.int(words, 1)];
            let sums = self.multiply_pairs(factors.map(|factor| (factor, CastOp::SExt)), false);
            return Some(self.join(ty, &sums));
        }
        let (([a, b], parity), (others, other)) =
            (self.half_of_products(first)?, self.half_of_products(second)?);
        (parity != other && (others == [a, b] || others == [b, a])).then(|| {
            let sums = self.multiply_pairs([a, b], false);
            self.join(self.dag.ty(node), &sums)
        })
    }

    /// The bytes whose distances a vector's lanes are. A byte itself is its distance from zero.
    fn byte_distances(&self, value: Value) -> Option<[Value; 2]> {
        let bytes = |value| self.extended(value, CastOp::ZExt, Type::I8);
        let is_bytes = self.dag.type_of(value).scalar() == Type::I8;
        if let Some(own) = bytes(value).or(is_bytes.then_some(value)) {
            let extremes = |[greater, lesser]: [Value; 2]| {
                let [a, b] = self.operands_if(greater, DagOp::Intrinsic(Intrinsic::UMax))?;
                self.operands_if(lesser, DagOp::Intrinsic(Intrinsic::UMin))
                    .filter(|&same| same == [a, b] || same == [b, a])
            };
            let distance = self.operands_if(own, DagOp::Binary(BinaryOp::Sub)).and_then(extremes);
            return Some(distance.unwrap_or([own, self.dag.zero(self.dag.type_of(own))]));
        }
        let value = self.operands_if(value, DagOp::Cast(CastOp::ZExt)).map_or(value, |[narrow]| narrow);
        let [difference] = self.operands_if(value, DagOp::Intrinsic(Intrinsic::Abs))?;
        let [a, b] = self.operands_if(difference, DagOp::Binary(BinaryOp::Sub))?;
        Some([bytes(a)?, bytes(b)?])
    }

    /// The sum of all the lanes of some vectors.
    fn total(&mut self, pieces: Pieces, ty: Type) -> Option<Value> {
        let sum = pieces.into_iter().reduce(|a, b| self.dag.binary(BinaryOp::Add, a, b))?;
        let lanes = self.dag.type_of(sum);
        let total = if lanes.lanes() == 2 {
            let upper = self.dag.shuffle(sum, self.dag.poison(lanes), &[Some(1), None]);
            let both = self.dag.binary(BinaryOp::Add, sum, upper);
            self.dag.extract_lane(both, 0)
        } else {
            self.dag.node(DagOp::Intrinsic(Intrinsic::ReduceAdd), lanes.scalar(), &[sum])
        };
        Some(self.dag.resize(CastOp::ZExt, total, ty))
    }

    pub(super) fn reduce(&mut self, reduction: Intrinsic, vector: Value, ty: Type) -> Option<Value> {
        let lanes = self.dag.type_of(vector).lanes();
        let pieces = match reduction {
            _ if lanes < 8 => return None,
            Intrinsic::ReduceAdd if let Some(operands) = self.byte_distances(vector) => {
                let pieces =
                    operands.map(|bytes| self.cut(bytes, self.piece_bits(Opcode::PSADBW, 8 * lanes) / 8));
                self.on_pieces(Opcode::PSADBW, Type::I64, pieces)
            }
            Intrinsic::ReduceAdd if ty == Type::I32 => {
                let ones = (self.dag.int(Type::vector(Type::I16, lanes), 1), CastOp::SExt);
                let factors = self.word_factors(vector).or_else(|| Some([self.as_words(vector)?, ones]))?;
                self.multiply_pairs(factors, true)
            }
            _ => return self.extreme_lane(reduction, vector, ty),
        };
        self.total(pieces, ty)
    }

    /// The least or greatest of bytes or words, as the least of them once some bits are flipped.
    fn extreme_lane(&mut self, reduction: Intrinsic, mut vector: Value, ty: Type) -> Option<Value> {
        let (whole, words) = (self.dag.type_of(vector), Type::vector(Type::I16, 8));
        (matches!(ty, Type::I8 | Type::I16) && whole.bits() >= 128 && self.has(Features::SSE4_1))
            .then_some(())?;
        let sign = 1i64 << (ty.bits() - 1);
        let (combine, flipped) = match reduction {
            Intrinsic::ReduceUMin => (Intrinsic::UMin, 0),
            Intrinsic::ReduceUMax => (Intrinsic::UMax, -1),
            Intrinsic::ReduceSMin => (Intrinsic::SMin, -sign),
            Intrinsic::ReduceSMax => (Intrinsic::SMax, sign - 1),
            _ => return None,
        };
        while self.dag.type_of(vector).bits() > 128 {
            let halves = self.cut(vector, self.dag.type_of(vector).lanes() / 2);
            vector = self.dag.intrinsic(combine, &halves);
        }
        vector = self.dag.binary_imm(BinaryOp::Xor, vector, flipped);
        if ty == Type::I8 {
            let pairs = self.dag.bitcast(vector, words);
            let odd = self.dag.binary_imm(BinaryOp::LShr, pairs, 8);
            let odd = self.dag.bitcast(odd, self.dag.type_of(vector));
            vector = self.dag.intrinsic(Intrinsic::UMin, &[vector, odd]);
        }
        let row = self.sized(Opcode::PHMINPOSUW, words);
        let least = row_node(self.dag, row, 0, words, &[vector]);
        let least = self.dag.extract_lane(least, 0);
        let least = self.dag.resize(CastOp::ZExt, least, ty);
        Some(self.dag.binary_imm(BinaryOp::Xor, least, flipped))
    }
}
