//! Integer arithmetic, logic and bit counts.

use quillon_ir::{BinaryOp, CastOp, IntPredicate, Intrinsic, Type};
use quillon_selectiondag::{Node, Opcode as DagOp, Value};
use quillon_x86_asm::{Features, Opcode};

use super::Vectors;
use super::build::{by_precision, by_width, with_lanes};
use super::shuffle::Pick;

/// The one row for an intrinsic, though the processor may lack it.
pub(super) fn lanewise_row(intrinsic: Intrinsic, ty: Type) -> Option<Opcode> {
    let rows: &[Opcode] = match intrinsic {
        Intrinsic::SMin => &[Opcode::PMINSB, Opcode::PMINSW, Opcode::PMINSD, Opcode::VPMINSQ],
        Intrinsic::SMax => &[Opcode::PMAXSB, Opcode::PMAXSW, Opcode::PMAXSD, Opcode::VPMAXSQ],
        Intrinsic::UMin => &[Opcode::PMINUB, Opcode::PMINUW, Opcode::PMINUD, Opcode::VPMINUQ],
        Intrinsic::UMax => &[Opcode::PMAXUB, Opcode::PMAXUW, Opcode::PMAXUD, Opcode::VPMAXUQ],
        Intrinsic::Abs => &[Opcode::PABSB, Opcode::PABSW, Opcode::PABSD, Opcode::VPABSQ],
        Intrinsic::Ctpop => &[Opcode::VPOPCNTB, Opcode::VPOPCNTW, Opcode::VPOPCNTD, Opcode::VPOPCNTQ],
        Intrinsic::Ctlz if ty.scalar_bits() >= 32 => {
            return Some(by_precision(ty, Opcode::VPLZCNTD, Opcode::VPLZCNTQ));
        }
        Intrinsic::SAddSat => &[Opcode::PADDSB, Opcode::PADDSW],
        Intrinsic::UAddSat => &[Opcode::PADDUSB, Opcode::PADDUSW],
        Intrinsic::SSubSat => &[Opcode::PSUBSB, Opcode::PSUBSW],
        Intrinsic::USubSat => &[Opcode::PSUBUSB, Opcode::PSUBUSW],
        _ => return None,
    };
    rows.get(by_width(ty, [0, 1, 2, 3])).copied()
}

impl Vectors<'_, '_> {
    pub(super) fn add_or_subtract(&mut self, op: BinaryOp, ty: Type, a: Value, b: Value) -> Value {
        // A lane of a mask is -1 where its low bit is 1.
        let bits = ty.scalar_bits();
        for (rest, term) in [(a, b), (b, a)].into_iter().take(if op == BinaryOp::Add { 2 } else { 1 }) {
            if let Some([mask, one]) = self.operands_if(term, DagOp::Binary(BinaryOp::And))
                && self.uniform_constant(one, bits) == Some(1)
                && self.sign_bits(mask, bits) == bits
            {
                return self.binary(
                    if op == BinaryOp::Add { BinaryOp::Sub } else { BinaryOp::Add },
                    ty,
                    rest,
                    mask,
                );
            }
        }
        let rows = match op {
            BinaryOp::Add => [Opcode::PADDB, Opcode::PADDW, Opcode::PADDD, Opcode::PADDQ],
            _ => [Opcode::PSUBB, Opcode::PSUBW, Opcode::PSUBD, Opcode::PSUBQ],
        };
        self.row(by_width(ty, rows), ty, &[a, b])
    }

    /// What a value is the complement of.
    pub(super) fn as_not(&self, value: Value) -> Option<Value> {
        let [source, ones] = self.operands_if(self.peel(value), DagOp::Binary(BinaryOp::Xor))?;
        self.is_all_ones(ones).then_some(source)
    }

    pub(super) fn logic(&mut self, op: BinaryOp, ty: Type, a: Value, b: Value) -> Value {
        if let (Some(a), Some(b)) = (self.constant_lanes(a, 64), self.constant_lanes(b, 64)) {
            return self.constant(with_lanes(ty, 64), |lane| match op {
                BinaryOp::And => a[lane] & b[lane],
                BinaryOp::Or => a[lane] | b[lane],
                _ => a[lane] ^ b[lane],
            });
        }
        let (rows, operands) = match op {
            BinaryOp::And => match (self.as_not(a), self.as_not(b)) {
                (Some(a), _) => ([Opcode::PANDN, Opcode::ANDNPS], [a, b]),
                (_, Some(b)) => ([Opcode::PANDN, Opcode::ANDNPS], [b, a]),
                _ => ([Opcode::PAND, Opcode::ANDPS], [a, b]),
            },
            BinaryOp::Or => ([Opcode::POR, Opcode::ORPS], [a, b]),
            _ => match self.is_all_ones(b).then(|| self.opposite_compare(a)).flatten() {
                Some(opposite) => return opposite,
                None => ([Opcode::PXOR, Opcode::XORPS], [a, b]),
            },
        };
        // Moving between the integer and the float units costs a cycle.
        let is_float = |value| {
            let value = self.peel(value);
            !self.dag.type_of(value).scalar().is_int()
                || matches!(self.dag.opcode_of(value), Some(DagOp::FCmp(_)))
        };
        let use_floats = operands.into_iter().any(is_float) || !self.supports(rows[0], ty);
        self.row(rows[usize::from(use_floats)], ty, &operands)
    }

    pub(super) fn multiply(&mut self, ty: Type, a: Value, b: Value) -> Value {
        let bits = ty.scalar_bits();
        if let Some(factor) = self.uniform_constant(b, bits).filter(|factor| factor.is_power_of_two()) {
            return self.binary_imm(BinaryOp::Shl, ty, a, factor.ilog2().into());
        }
        if let Some(factor @ (3 | 5 | 9)) = self.uniform_constant(b, bits).filter(|_| bits != 16) {
            let shifted = self.binary_imm(BinaryOp::Shl, ty, a, factor.ilog2().into());
            return self.binary(BinaryOp::Add, ty, shifted, a);
        }
        // `pmaddwd` adds the product of the upper words, which is zero if one of them is.
        let fit_words = |a, b| self.leading_zeros(a, 32) > 16 && self.sign_bits(b, 32) > 16;
        match bits {
            8 => {
                let words = with_lanes(ty, 16);
                let even = self.row(Opcode::PMULLW, words, &[a, b]);
                let (odd_a, odd_b) = (
                    self.binary_imm(BinaryOp::LShr, words, a, 8),
                    self.binary_imm(BinaryOp::And, words, b, 0xff00),
                );
                let odd = self.row(Opcode::PMULLW, words, &[odd_a, odd_b]);
                let even = self.binary_imm(BinaryOp::And, words, even, 0xff);
                self.bitwise(BinaryOp::Or, even, odd)
            }
            16 => self.row(Opcode::PMULLW, ty, &[a, b]),
            32 if fit_words(a, b) || fit_words(b, a) => self.row(Opcode::PMADDWD, ty, &[a, b]),
            32 if self.has(Features::SSE4_1) => self.row(Opcode::PMULLD, ty, &[a, b]),
            32 if let [Some((a, 16)), Some((b, 16))] =
                [a, b].map(|x| self.as_shift(x, BinaryOp::AShr, 32)) =>
            {
                let high = self.binary_imm(BinaryOp::And, ty, a, !0xffff);
                self.row(Opcode::PMADDWD, ty, &[high, b])
            }
            32 if self.sign_bits(a, 32).min(self.sign_bits(b, 32)) > 16 => {
                let low = self.binary_imm(BinaryOp::And, ty, a, 0xffff);
                self.row(Opcode::PMADDWD, ty, &[low, b])
            }
            32 if self.leading_zeros(a, 32).min(self.leading_zeros(b, 32)) >= 16 => {
                let [low, high] = [Opcode::PMULLW, Opcode::PMULHUW].map(|row| self.row(row, ty, &[a, b]));
                let high = self.binary_imm(BinaryOp::Shl, ty, high, 16);
                self.bitwise(BinaryOp::Or, low, high)
            }
            32 => self.dword_products(Opcode::PMULUDQ, ty, [a, b], 0),
            _ => self.multiply_quadwords(ty, a, b),
        }
    }

    /// The low (0) or high (1) halves of the full products of 32-bit lanes.
    fn dword_products(&mut self, opcode: Opcode, ty: Type, factors: [Value; 2], half: u8) -> Value {
        let odd_factors = factors.map(|factor| match self.uniform_constant(factor, 32) {
            Some(number) => self.dag.int(ty, number as i64),
            None => self.permute(ty, factor, |lane| Pick::A(lane | 1)),
        });
        let (even, odd) = (self.row(opcode, ty, &factors), self.row(opcode, ty, &odd_factors));
        self.pick(
            ty,
            even,
            odd,
            |lane| if lane % 2 == 0 { Pick::A(lane + half) } else { Pick::B(lane - 1 + half) },
        )
    }

    /// A value with the same low 32 bits in each 64-bit lane, without the work that extends them.
    fn low_dwords(&self, value: Value) -> Value {
        if let Some([source, mask]) = self.operands_if(self.peel(value), DagOp::Binary(BinaryOp::And))
            && self.uniform_constant(mask, 64) == Some(0xffff_ffff)
        {
            return source;
        }
        match self.as_shift(value, BinaryOp::AShr, 64) {
            Some((raised, 32)) => match self.as_shift(raised, BinaryOp::Shl, 64) {
                Some((source, 32)) => source,
                _ => value,
            },
            _ => value,
        }
    }

    fn multiply_quadwords(&mut self, ty: Type, a: Value, b: Value) -> Value {
        let lows = [a, b].map(|factor| self.low_dwords(factor));
        if self.has(Features::SSE4_1) && self.sign_bits(a, 64) > 32 && self.sign_bits(b, 64) > 32 {
            return self.row(Opcode::PMULDQ, ty, &lows);
        }
        if self.supports(Opcode::VPMULLQ, ty) && self.leading_zeros(a, 64).min(self.leading_zeros(b, 64)) < 32
        {
            return self.row(Opcode::VPMULLQ, ty, &[a, b]);
        }
        let mut cross = None;
        for (wide, other) in [(a, lows[1]), (b, lows[0])] {
            if self.leading_zeros(wide, 64) < 32 {
                let high = self.binary_imm(BinaryOp::LShr, ty, wide, 32);
                let term = self.row(Opcode::PMULUDQ, ty, &[high, other]);
                cross = Some(cross.map_or(term, |sum| self.binary(BinaryOp::Add, ty, sum, term)));
            }
        }
        let low = self.row(Opcode::PMULUDQ, ty, &lows);
        let Some(cross) = cross else { return low };
        let cross = self.binary_imm(BinaryOp::Shl, ty, cross, 32);
        self.binary(BinaryOp::Add, ty, low, cross)
    }

    /// The upper halves of the products of lanes of up to 32 bits.
    pub(super) fn multiply_high(&mut self, signed: bool, ty: Type, a: Value, b: Value) -> Value {
        let word_row = if signed { Opcode::PMULHW } else { Opcode::PMULHUW };
        match ty.scalar_bits() {
            8 => {
                // With each byte at the top of a word, the upper word of the product is the bytes' product.
                let words = with_lanes(ty, 16);
                let [even, odd] = [(BinaryOp::Shl, 8), (BinaryOp::And, 0xff00)].map(|(op, imm)| {
                    let factors = [a, b].map(|factor| self.binary_imm(op, words, factor, imm));
                    self.row(word_row, words, &factors)
                });
                let (even, odd) = (
                    self.binary_imm(BinaryOp::LShr, words, even, 8),
                    self.binary_imm(BinaryOp::And, words, odd, 0xff00),
                );
                self.binary(BinaryOp::Or, ty, even, odd)
            }
            16 => self.row(word_row, ty, &[a, b]),
            _ if signed && self.has(Features::SSE4_1) => self.dword_products(Opcode::PMULDQ, ty, [a, b], 1),
            _ => {
                let mut high = self.dword_products(Opcode::PMULUDQ, ty, [a, b], 1);
                for (factor, other) in [(a, b), (b, a)].into_iter().filter(|_| signed) {
                    let negative = self.is_negative(ty, factor);
                    let excess = self.bitwise(BinaryOp::And, negative, other);
                    high = self.binary(BinaryOp::Sub, ty, high, excess);
                }
                high
            }
        }
    }

    pub(super) fn int_intrinsic(&mut self, intrinsic: Intrinsic, node: Node) -> Option<Value> {
        let (ty, [a]) = (self.dag.ty(node), self.defined_args(node));
        let row = lanewise_row(intrinsic, ty).filter(|&row| self.supports(row, ty));
        Some(match (intrinsic, row) {
            (Intrinsic::Abs | Intrinsic::Ctpop | Intrinsic::Ctlz, Some(row)) => self.row(row, ty, &[a]),
            (_, Some(row)) => self.row(row, ty, &self.defined_args::<2>(node)),
            (Intrinsic::Abs, None) => self.absolute(ty, a),
            (Intrinsic::SMin | Intrinsic::SMax | Intrinsic::UMin | Intrinsic::UMax, None) => {
                self.extreme(intrinsic, ty, self.defined_args(node))
            }
            (Intrinsic::Ctpop, _) => self.count_ones(ty, a),
            (Intrinsic::Ctlz, _) => self.count_leading_zeros(ty, a),
            (Intrinsic::Cttz, _) => {
                let (zeros, below) = (self.not(a), self.binary_imm(BinaryOp::Add, ty, a, -1));
                let trailing = self.bitwise(BinaryOp::And, zeros, below);
                self.node(DagOp::Intrinsic(Intrinsic::Ctpop), ty, &[trailing])
            }
            (Intrinsic::Fshl | Intrinsic::Fshr, _) => return self.funnel_shift(intrinsic, node),
            (Intrinsic::Bswap, _) => self.swap_bytes(ty, a),
            (Intrinsic::BitReverse, _) => {
                let swapped = self.swap_bytes(ty, a);
                let [low, high] =
                    self.look_up_nibbles(swapped, [u8::reverse_bits, |nibble| nibble.reverse_bits() >> 4]);
                self.bitwise(BinaryOp::Or, low, high)
            }
            (Intrinsic::LRint | Intrinsic::LLRint, _) => self.round_to_dwords(a, ty),
            _ => return None,
        })
    }

    fn absolute(&mut self, ty: Type, a: Value) -> Value {
        if ty.scalar_bits() <= 16 {
            let negated = self.binary(BinaryOp::Sub, ty, self.dag.zero(ty), a);
            return self.row(
                if ty.scalar() == Type::I8 { Opcode::PMINUB } else { Opcode::PMAXSW },
                ty,
                &[a, negated],
            );
        }
        let sign = self.is_negative(ty, a);
        let flipped = self.bitwise(BinaryOp::Xor, a, sign);
        self.binary(BinaryOp::Sub, ty, flipped, sign)
    }

    fn extreme(&mut self, intrinsic: Intrinsic, ty: Type, [a, b]: [Value; 2]) -> Value {
        let signed = matches!(intrinsic, Intrinsic::SMin | Intrinsic::SMax);
        let greatest = matches!(intrinsic, Intrinsic::SMax | Intrinsic::UMax);
        if !signed && ty.scalar() == Type::I16 {
            let excess = self.row(Opcode::PSUBUSW, ty, &[a, b]);
            let (op, base) = if greatest { (BinaryOp::Add, b) } else { (BinaryOp::Sub, a) };
            return self.binary(op, ty, base, excess);
        }
        let greater = self.compare(if signed { IntPredicate::Sgt } else { IntPredicate::Ugt }, ty, a, b);
        if greatest { self.choose(ty, greater, a, b) } else { self.choose(ty, greater, b, a) }
    }

    fn swap_bytes(&mut self, ty: Type, a: Value) -> Value {
        let last = (ty.scalar_bits() / 8 - 1) as u8;
        self.permute(with_lanes(ty, 8), a, |byte| Pick::A(byte ^ last))
    }

    /// A function of the low nibble of each byte, and another of the high one.
    fn look_up_nibbles(&mut self, value: Value, tables: [fn(u8) -> u8; 2]) -> [Value; 2] {
        let bytes = with_lanes(self.dag.type_of(value), 8);
        let nibbles = [
            self.binary_imm(BinaryOp::And, bytes, value, 15),
            self.binary_imm(BinaryOp::LShr, bytes, value, 4),
        ];
        [0, 1].map(|which| {
            let table = self.constant(bytes, |byte| tables[which](byte as u8 & 15).into());
            self.row(Opcode::PSHUFB, bytes, &[table, nibbles[which]])
        })
    }

    fn count_ones(&mut self, ty: Type, a: Value) -> Value {
        let (bytes, words) = (with_lanes(ty, 8), with_lanes(ty, 16));
        let counts = if self.has(Features::SSSE3) {
            let [low, high] = self.look_up_nibbles(a, [|nibble| nibble.count_ones() as u8; 2]);
            self.binary(BinaryOp::Add, bytes, low, high)
        } else {
            [(1, 0x55), (2, 0x33), (4, 0x0f)].into_iter().fold(a, |fields, (width, mask)| {
                let shifted = self.binary_imm(BinaryOp::LShr, words, fields, width);
                let [low, high] =
                    [fields, shifted].map(|part| self.binary_imm(BinaryOp::And, bytes, part, mask));
                self.binary(BinaryOp::Add, bytes, low, high)
            })
        };
        match ty.scalar_bits() {
            8 => counts,
            64 => self.row(Opcode::PSADBW, ty, &[counts, self.dag.zero(ty)]),
            bits => {
                let sums = self.binary_imm(BinaryOp::Mul, words, counts, 0x0101);
                let sums = self.binary_imm(BinaryOp::LShr, words, sums, 8);
                if bits == 16 { sums } else { self.row(Opcode::PMADDWD, ty, &[sums, self.dag.int(words, 1)]) }
            }
        }
    }

    fn count_leading_zeros(&mut self, ty: Type, a: Value) -> Value {
        let steps = 0..ty.scalar_bits().ilog2();
        let smeared = steps.fold(a, |bits, step| {
            let lowered = self.binary_imm(BinaryOp::LShr, ty, bits, 1 << step);
            self.bitwise(BinaryOp::Or, bits, lowered)
        });
        let leading = self.not(smeared);
        self.node(DagOp::Intrinsic(Intrinsic::Ctpop), ty, &[leading])
    }

    /// A scalar integer in the low 64 bits of a vector.
    pub(in crate::lower) fn shift_count(&mut self, amount: Value) -> Value {
        let ty = Type::vector(Type::I64, 2);
        if self.dag.type_of(amount) == Type::I64 {
            return self.row(Opcode::MOVQ_X_RM, ty, &[amount]);
        }
        let amount = self.dag.resize(CastOp::ZExt, amount, Type::I32);
        self.row(Opcode::MOVD_X_RM, ty, &[amount])
    }
}
