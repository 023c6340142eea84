//! Extensions, truncations, and conversions to and from floats.

use quillon_ir::{BinaryOp, CastOp, Type};
use quillon_selectiondag::{Opcode as DagOp, Value};
use quillon_x86_asm::{Form, Opcode};
use smallvec::SmallVec;

use super::Vectors;
use super::build::{by_precision, half_type, sign_bit, with_lanes};
use super::shuffle::Pick;
use crate::Subtarget;

/// The `pmovzx` or `pmovsx` between lanes of these many bytes.
pub(super) fn extension_row(signed: bool, from: u32, to: u32) -> Option<Opcode> {
    let rows = match (from, to) {
        (1, 2) => [Opcode::PMOVZXBW, Opcode::PMOVSXBW],
        (1, 4) => [Opcode::PMOVZXBD, Opcode::PMOVSXBD],
        (1, 8) => [Opcode::PMOVZXBQ, Opcode::PMOVSXBQ],
        (2, 4) => [Opcode::PMOVZXWD, Opcode::PMOVSXWD],
        (2, 8) => [Opcode::PMOVZXWQ, Opcode::PMOVSXWQ],
        (4, 8) => [Opcode::PMOVZXDQ, Opcode::PMOVSXDQ],
        _ => return None,
    };
    Some(rows[usize::from(signed)])
}

const TWO_TO_31: f64 = (1u32 << 31) as f64;

impl Subtarget {
    /// The row of AVX-512 for a cast that takes several instructions without it.
    pub(super) fn conversion_row(&self, op: CastOp, from: Type, to: Type) -> Option<(Opcode, Form)> {
        let opcode = match (op, from.scalar_bits(), to.scalar_bits()) {
            (CastOp::Trunc, 16, 8) => Opcode::VPMOVWB,
            (CastOp::Trunc, 32, 8) => Opcode::VPMOVDB,
            (CastOp::Trunc, 32, 16) => Opcode::VPMOVDW,
            (CastOp::Trunc, 64, 8) => Opcode::VPMOVQB,
            (CastOp::Trunc, 64, 16) => Opcode::VPMOVQW,
            (CastOp::Trunc, 64, 32) => Opcode::VPMOVQD,
            (CastOp::SiToFp, 64, _) => by_precision(to, Opcode::VCVTQQ2PS, Opcode::VCVTQQ2PD),
            (CastOp::UiToFp, 64, _) => by_precision(to, Opcode::VCVTUQQ2PS, Opcode::VCVTUQQ2PD),
            (CastOp::UiToFp, 32, _) => by_precision(to, Opcode::VCVTUDQ2PS, Opcode::VCVTUDQ2PD),
            (CastOp::FpToSi, _, 64) => by_precision(from, Opcode::VCVTTPS2QQ, Opcode::VCVTTPD2QQ),
            (CastOp::FpToUi, _, 64) => by_precision(from, Opcode::VCVTTPS2UQQ, Opcode::VCVTTPD2UQQ),
            (CastOp::FpToUi, _, 32) => by_precision(from, Opcode::VCVTTPS2UDQ, Opcode::VCVTTPD2UDQ),
            _ => return None,
        };
        Some((opcode, self.form_of(opcode, if from.bits() > to.bits() { from } else { to })?))
    }
}

impl Vectors<'_, '_> {
    /// A cast of the lanes that both types have.
    pub(super) fn convert(&mut self, op: CastOp, source: Value, to: Type) -> Option<Value> {
        let from = self.dag.type_of(source);
        let dwords = to.with_scalar(Type::I32);
        if let Some(row) = self.subtarget.conversion_row(op, from, to) {
            return Some(self.row_in(row, to, &[source], 0));
        }
        Some(match op {
            CastOp::ZExt | CastOp::SExt => self.extend(op == CastOp::SExt, source, to),
            CastOp::Trunc => {
                let [low, high] = [0, 1].map(|half| self.half(source, half));
                let count = to.lanes() as u8;
                self.pick(to, low, high, |lane| Pick::of_both(2 * lane, count))
            }
            CastOp::FpExt => self.row(Opcode::CVTPS2PD, to, &[source]),
            CastOp::FpTrunc => self.narrowing_row(Opcode::CVTPD2PS, to, source, 0),
            CastOp::SiToFp | CastOp::UiToFp => {
                let signed = op == CastOp::SiToFp;
                match from.scalar_bits() {
                    64 => self.quadwords_to_doubles(signed, source, to),
                    32 => self.dwords_to_floats(signed, source, to),
                    _ => {
                        let wide = self.extend(signed, source, dwords);
                        self.dwords_to_floats(true, wide, to)
                    }
                }
            }
            CastOp::FpToSi | CastOp::FpToUi if to == dwords => {
                self.floats_to_dwords(op == CastOp::FpToSi, source, to)
            }
            CastOp::FpToSi | CastOp::FpToUi => {
                let wide = self.floats_to_dwords(true, source, dwords);
                if dwords.bits() == 512 {
                    return Some(self.dag.node(DagOp::Cast(CastOp::Trunc), to, &[wide]));
                }
                let halves = [0, 1].map(|half| self.half(wide, half));
                self.row(if op == CastOp::FpToSi { Opcode::PACKSSDW } else { Opcode::PACKUSDW }, to, &halves)
            }
            _ => return None,
        })
    }

    /// Extends as many of the first lanes as `to` has.
    fn extend(&mut self, signed: bool, source: Value, to: Type) -> Value {
        let source = self.low_part(source, to.lanes() * self.dag.type_of(source).scalar_bits());
        let from = self.dag.type_of(source);
        let (narrow, wide) = (from.scalar_bits(), to.scalar_bits());
        let row = extension_row(signed, narrow / 8, wide / 8).expect("an extension widens its lanes");
        if self.supports(row, to) {
            return self.row(row, to, &[source]);
        } else if to.bits() == 512 {
            let halves = [0, 1].map(|half| {
                let half = self.half(source, half);
                self.row(row, half_type(to), &[half])
            });
            return self.concat(to, halves);
        } else if to.bits() == 256 {
            let count = to.lanes() as u8 / 2;
            let upper = self
                .permute(from, source, |lane| if lane < count { Pick::A(count + lane) } else { Pick::Any });
            let halves = [source, upper].map(|half| self.row(row, half_type(to), &[half]));
            return self.concat(to, halves);
        } else if signed && wide == 64 {
            let dwords = with_lanes(to, 32);
            let low = if narrow == 32 { source } else { self.extend(true, source, dwords) };
            let high = self.is_negative(dwords, low);
            return self.pick_lanes(dwords, low, high, &[Pick::A(0), Pick::B(0), Pick::A(1), Pick::B(1)]);
        }
        // As a node, this merges with a shuffle that brings the lanes down.
        let (ratio, count) = ((wide / narrow) as u16, from.lanes() as u16);
        let pick = |lane| Some(if signed || lane % ratio == 0 { lane / ratio } else { count });
        let spread = self.dag.shuffle(
            source,
            self.dag.zero(from),
            &(0..count).map(pick).collect::<SmallVec<[_; 16]>>(),
        );
        self.binary_imm(BinaryOp::AShr, to, spread, if signed { (wide - narrow).into() } else { 0 })
    }

    /// Converts as many of the first 32-bit lanes as `to` has.
    pub(super) fn dwords_to_floats(&mut self, signed: bool, source: Value, to: Type) -> Value {
        let (from, row) = (self.dag.type_of(source), by_precision(to, Opcode::CVTDQ2PS, Opcode::CVTDQ2PD));
        if signed || self.leading_zeros(source, 32) > 0 {
            return self.row(row, to, &[source]);
        } else if to.scalar() == Type::F64 {
            let centred = self.binary_imm(BinaryOp::Xor, from, source, sign_bit(from));
            let centred = self.row(row, to, &[centred]);
            return self.binary(BinaryOp::FAdd, to, centred, self.float_constant(to, TWO_TO_31));
        }
        // Both halves convert exactly, so the sum is the only rounding.
        let [low, high] = [(BinaryOp::And, 0xffff), (BinaryOp::LShr, 16)].map(|(op, imm)| {
            let half = self.binary_imm(op, from, source, imm);
            self.row(row, to, &[half])
        });
        let high = self.binary(BinaryOp::FMul, to, high, self.float_constant(to, 65536.0));
        self.binary(BinaryOp::FAdd, to, high, low)
    }

    /// Puts each half in the significand of a power of two, and subtracts those powers again.
    fn quadwords_to_doubles(&mut self, signed: bool, source: Value, to: Type) -> Value {
        const LOW_UNIT: f64 = (1u64 << 52) as f64;
        const HIGH_UNIT: f64 = (1u128 << 84) as f64;
        let ints = with_lanes(to, 64);
        let high_base = HIGH_UNIT + if signed { (1u64 << 63) as f64 } else { 0.0 };
        let parts = [(BinaryOp::And, 0xffff_ffff, LOW_UNIT), (BinaryOp::LShr, 32, high_base)];
        let [low, high] = parts.map(|(op, imm, base)| {
            let half = self.binary_imm(op, ints, source, imm);
            self.binary_imm(BinaryOp::Xor, ints, half, base.to_bits() as i64)
        });
        let high = self.binary(BinaryOp::FSub, to, high, self.float_constant(to, high_base + LOW_UNIT));
        // Zero comes out as a sum of opposites, which is positive in every rounding mode but one.
        self.binary(BinaryOp::FAdd, to, high, low)
    }

    /// Converts into the first 32-bit lanes of `to`.
    pub(super) fn floats_to_dwords(&mut self, signed: bool, source: Value, to: Type) -> Value {
        let from = self.dag.type_of(source);
        let row = by_precision(from, Opcode::CVTTPS2DQ, Opcode::CVTTPD2DQ);
        let small = self.narrowing_row(row, to, source, 0);
        if signed {
            return small;
        }
        // A lane that overflowed has only its top bit set, and takes the others from the reduced number.
        let reduced = self.binary(BinaryOp::FSub, from, source, self.float_constant(from, TWO_TO_31));
        let (rest, overflowed) =
            (self.narrowing_row(row, to, reduced, 0), self.binary_imm(BinaryOp::AShr, to, small, 31));
        let rest = self.bitwise(BinaryOp::And, rest, overflowed);
        self.bitwise(BinaryOp::Or, small, rest)
    }

    pub(super) fn round_to_dwords(&mut self, source: Value, to: Type) -> Value {
        let row = by_precision(self.dag.type_of(source), Opcode::CVTPS2DQ, Opcode::CVTPD2DQ);
        self.narrowing_row(row, to, source, 0)
    }
}
