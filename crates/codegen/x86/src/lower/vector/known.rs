//! What is known about every lane of a vector.

use quillon_ir::{BinaryOp, CastOp, Const, Intrinsic};
use quillon_selectiondag::{Opcode as DagOp, Value};
use smallvec::SmallVec;

use super::Vectors;

/// How many nodes deep a question looks.
const DEPTH: u32 = 4;

pub(super) type Lanes = SmallVec<[u64; 32]>;

impl Vectors<'_, '_> {
    /// The bits of a scalar number; zero for one that is undefined.
    pub(super) fn number_bits(&self, number: Const) -> Option<u64> {
        let cx = self.dag.cx();
        let bits = cx.as_u64(number).or_else(|| cx.as_float_bits(number).map(|bits| bits as u64));
        bits.or_else(|| cx.is_undef_or_poison(number).then_some(0))
    }

    /// A constant vector, as lanes of any width.
    pub(super) fn constant_lanes(&self, value: Value, bits: u32) -> Option<Lanes> {
        let (cx, constant) = (self.dag.cx(), self.peel(value).as_const()?);
        // Before legalisation, a vector may be of any size.
        let ty = Some(cx.const_type(constant))
            .filter(|ty| ty.bits() <= 512 && matches!(ty.scalar_bits(), 8 | 16 | 32 | 64))?;
        let (mut bytes, size) = ([0; 72], ty.scalar_bits() as usize / 8);
        let splat = cx.splat_lane(constant).and_then(|lane| self.number_bits(lane));
        for lane in 0..ty.lanes() as usize {
            let number = splat.or_else(|| self.number_bits(cx.element(constant, lane as u64)?))?;
            bytes[lane * size..][..8].copy_from_slice(&number.to_le_bytes());
        }
        let join = |lane: &[u8]| lane.iter().rev().fold(0, |high, &byte| high << 8 | u64::from(byte));
        Some(bytes[..ty.bits() as usize / 8].chunks(bits as usize / 8).map(join).collect())
    }

    /// The number in every lane of a constant, where the lanes have this width.
    pub(super) fn uniform_constant(&self, value: Value, bits: u32) -> Option<u64> {
        let (cx, constant) = (self.dag.cx(), self.peel(value).as_const()?);
        let ty = cx.const_type(constant);
        if ty.scalar_bits() != bits {
            let lanes = self.constant_lanes(value, bits)?;
            return lanes.iter().all(|&lane| lane == lanes[0]).then(|| lanes[0]);
        } else if let Some(lane) = cx.splat_lane(constant) {
            return self.number_bits(lane);
        }
        // The lanes that widening added are undefined, and may be anything.
        let lanes = (0..ty.lanes()).filter_map(|lane| cx.element(constant, lane.into()));
        let mut defined = lanes.filter(|&lane| !cx.is_undef_or_poison(lane));
        let first = defined.next()?;
        self.number_bits(first).filter(|_| defined.all(|lane| lane == first))
    }

    pub(super) fn is_all_ones(&self, value: Value) -> bool {
        let bits = self.dag.type_of(self.peel(value)).scalar_bits();
        self.uniform_constant(value, bits) == Some(u64::MAX >> (64 - bits))
    }

    pub(super) fn is_all_zeros(&self, value: Value) -> bool {
        self.dag.is_zero(self.peel(value))
    }

    /// The operand and the amount of a shift of lanes of this width by one constant.
    pub(super) fn as_shift(&self, value: Value, op: BinaryOp, bits: u32) -> Option<(Value, u32)> {
        let [source, amount] = self.operands_if(self.peel(value), DagOp::Binary(op))?;
        let amount = self.uniform_constant(amount, bits).filter(|&amount| amount < bits.into())?;
        (self.dag.type_of(source).scalar_bits() == bits).then_some((source, amount as u32))
    }

    /// How many top bits are zero in every lane of this width.
    pub(super) fn leading_zeros(&self, value: Value, bits: u32) -> u32 {
        self.leading_zeros_within(value, bits, DEPTH)
    }

    fn leading_zeros_within(&self, value: Value, bits: u32, depth: u32) -> u32 {
        let value = self.peel(value);
        let Some(node) = value.as_node() else {
            let all =
                self.constant_lanes(value, bits).map(|lanes| lanes.iter().fold(0, |all, lane| all | lane));
            return all
                .filter(|_| !self.dag.is_undefined(value))
                .map_or(0, |all| all.leading_zeros() + bits - 64);
        };
        let of = |index| self.leading_zeros_within(self.dag.operand(node, index), bits, depth - 1);
        let extension = |narrow: Value| bits - self.dag.type_of(narrow).scalar_bits();
        match self.dag.opcode(node) {
            _ if depth == 0 => 0,
            DagOp::Binary(BinaryOp::And) => of(0).max(of(1)),
            DagOp::Binary(BinaryOp::Or | BinaryOp::Xor) | DagOp::Concat => of(0).min(of(1)),
            DagOp::ExtractSubvector(_) => of(0),
            DagOp::Shuffle(_) => self.zero_top_bytes(value, bits) * 8,
            _ if self.dag.ty(node).scalar_bits() != bits => 0,
            DagOp::Binary(BinaryOp::LShr) => {
                bits.min(of(0) + self.as_shift(value, BinaryOp::LShr, bits).map_or(0, |shift| shift.1))
            }
            DagOp::Intrinsic(Intrinsic::UMin) => of(0).max(of(1)),
            DagOp::Cast(CastOp::ZExt) | DagOp::CastLow(CastOp::ZExt) => extension(self.dag.operand(node, 0)),
            DagOp::Splat => self
                .operands_if(self.dag.operand(node, 0), DagOp::Cast(CastOp::ZExt))
                .map_or(0, |[narrow]| extension(narrow)),
            _ => 0,
        }
    }

    /// How many top bits are equal in every lane of this width.
    pub(super) fn sign_bits(&self, value: Value, bits: u32) -> u32 {
        self.sign_bits_within(value, bits, DEPTH).max(self.leading_zeros(value, bits))
    }

    fn sign_bits_within(&self, value: Value, bits: u32, depth: u32) -> u32 {
        let value = self.peel(value);
        let Some(node) = value.as_node() else {
            let count = |&lane: &u64| {
                let top = lane << (64 - bits);
                bits.min(top.leading_zeros().max(top.leading_ones()))
            };
            let lanes = self.constant_lanes(value, bits).filter(|_| !self.dag.is_undefined(value));
            return lanes.and_then(|lanes| lanes.iter().map(count).min()).unwrap_or(1);
        };
        let own = self.dag.ty(node).scalar_bits();
        let of = |index| self.sign_bits_within(self.dag.operand(node, index), bits, depth - 1);
        match self.dag.opcode(node) {
            DagOp::ICmp(_) | DagOp::FCmp(_) | DagOp::MaskOfBits if own >= bits => bits,
            _ if depth == 0 => 1,
            DagOp::Binary(BinaryOp::And | BinaryOp::Or | BinaryOp::Xor) | DagOp::Concat => of(0).min(of(1)),
            DagOp::ExtractSubvector(_) => of(0),
            DagOp::Shuffle(_) => self.shuffled_sign_bits(value, bits, |source, bits| {
                self.sign_bits_within(source, bits, depth - 1)
            }),
            DagOp::Cast(CastOp::Trunc) if own == bits => {
                let wide = self.dag.type_of(self.dag.operand(node, 0)).scalar_bits();
                self.sign_bits_within(self.dag.operand(node, 0), wide, depth - 1)
                    .saturating_sub(wide - bits)
                    .max(1)
            }
            _ if own != bits => 1,
            DagOp::Binary(BinaryOp::Add | BinaryOp::Sub) => of(0).min(of(1)).max(2) - 1,
            DagOp::Binary(BinaryOp::AShr) => {
                bits.min(of(0) + self.as_shift(value, BinaryOp::AShr, bits).map_or(0, |shift| shift.1))
            }
            DagOp::Cast(CastOp::SExt) | DagOp::CastLow(CastOp::SExt) => {
                let narrow = self.dag.operand(node, 0);
                let width = self.dag.type_of(narrow).scalar_bits();
                bits - width + self.sign_bits_within(narrow, width, depth - 1)
            }
            _ => 1,
        }
    }
}
