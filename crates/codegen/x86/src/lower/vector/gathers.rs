//! The [idiom](super::idioms) of a gather or scatter from one base: its indices need not become addresses.

use quillon_ir::{BinaryOp, CastOp, Intrinsic, Type};
use quillon_selectiondag::{Node, Opcode as DagOp, Value};
use quillon_x86_asm::Opcode;

use super::Vectors;
use super::build::by_precision;
use super::idioms::{Pieces, is_regular};
use crate::lower::{Masking, Row};

impl Vectors<'_, '_> {
    /// Addresses as a scalar base, signed indices of 32 or 64 bits, and a scale.
    fn decompose(&self, addresses: Value) -> (Value, Value, u8) {
        let with_base = |[a, b]: [Value; 2]| {
            let base = |value: Value| match value.as_const() {
                Some(constant) => self.dag.cx().splat_lane(constant).map(Value::from),
                None => self.operands_if(value, DagOp::Splat).map(|[base]| base),
            };
            base(a).map(|base| (base, b)).or_else(|| Some((base(b)?, a)))
        };
        let sum = self.operands_if(addresses, DagOp::Binary(BinaryOp::Add));
        let (base, offsets) = sum.and_then(with_base).unwrap_or((self.dag.zero(Type::I64), addresses));
        let scaled = |op, scale_of: fn(i64) -> Option<i64>| {
            let [indices, amount] = self.operands_if(offsets, DagOp::Binary(op))?;
            scale_of(self.splat_number(amount)?)
                .filter(|scale| matches!(scale, 2 | 4 | 8))
                .map(|scale| (indices, scale as u8))
        };
        let (indices, scale) = (scaled(BinaryOp::Shl, |amount| (amount < 4).then(|| 1 << amount.max(0))))
            .or_else(|| scaled(BinaryOp::Mul, Some))
            .unwrap_or((offsets, 1));
        (base, indices, scale)
    }

    /// Indices as doublewords, if they fit.
    fn narrow_indices(&mut self, indices: Value) -> Option<Value> {
        [CastOp::SExt, CastOp::ZExt].into_iter().find_map(|op| {
            let [narrow] = self.operands_if(indices, DagOp::Cast(op))?;
            let ty = self.dag.type_of(narrow);
            (ty.scalar_bits() + u32::from(op == CastOp::ZExt) <= 32)
                .then(|| self.dag.resize(op, narrow, ty.with_scalar(Type::I32)))
        })
    }

    pub(super) fn indexed(&mut self, op: Intrinsic, node: Node) -> Option<Value> {
        let (loads, [a, b, c]) = (op == Intrinsic::MaskedGather, self.dag.args(node));
        let [addresses, mask, data] = if loads { [a, b, c] } else { [b, c, a] };
        let ty = self.dag.type_of(data);
        let has_lanes = matches!(ty.scalar(), Type::I32 | Type::I64 | Type::F32 | Type::F64);
        (has_lanes
            && is_regular(ty)
            && ty.bits() >= 128
            && self.dag.type_of(addresses).scalar() == Type::I64)
            .then_some(())?;
        let (base, indices, scale) = self.decompose(addresses);
        let indices = (ty.lanes() >= 4).then(|| self.narrow_indices(indices)).flatten().unwrap_or(indices);
        let index_bits = self.dag.type_of(indices).scalar_bits();
        let rows = match (loads, index_bits) {
            (true, 32) => by_precision(
                ty,
                [Opcode::VPGATHERDD_K, Opcode::VPGATHERDD],
                [Opcode::VPGATHERDQ_K, Opcode::VPGATHERDQ],
            ),
            (true, _) => by_precision(
                ty,
                [Opcode::VPGATHERQD_K, Opcode::VPGATHERQD],
                [Opcode::VPGATHERQQ_K, Opcode::VPGATHERQQ],
            ),
            (false, 32) => [by_precision(ty, Opcode::VPSCATTERDD, Opcode::VPSCATTERDQ); 2],
            (false, _) => [by_precision(ty, Opcode::VPSCATTERQD, Opcode::VPSCATTERQQ); 2],
        };
        let widest_lane = index_bits.max(ty.scalar_bits());
        let (bits, opcode) = rows.into_iter().find_map(|opcode| {
            let bits = self.piece_bits(opcode, widest_lane * ty.lanes());
            let fills_registers = bits / widest_lane * index_bits.min(ty.scalar_bits()) >= 128;
            (fills_registers && self.supports(opcode, Type::vector(Type::I8, bits / 8)))
                .then_some((bits, opcode))
        })?;
        let (row, lanes) = (self.sized(opcode, Type::vector(Type::I8, bits / 8)), bits / widest_lane);
        // The destination is read whatever the mask, so a constant keeps it from waiting for an earlier result.
        let data = if loads && (self.dag.is_undefined(data) || self.splat_number(mask).is_some()) {
            self.dag.zero(ty)
        } else {
            data
        };
        let [data, indices, masks] = [data, indices, mask].map(|whole| self.cut(whole, lanes));
        let mut results = Pieces::new();
        for ((data, indices), mask) in data.into_iter().zip(indices).zip(masks) {
            let piece = self.dag.type_of(data);
            let (masking, mask) = if row.1.is_evex() {
                let bits = self.dag.bitcast(mask, Type::int(lanes));
                (Masking::Keep, self.dag.resize(CastOp::ZExt, bits, Type::int(lanes.max(8))))
            } else {
                (
                    Masking::None,
                    self.dag.cast(CastOp::SExt, mask, piece.with_scalar(Type::int(ty.scalar_bits()))),
                )
            };
            let result = if loads { piece } else { Type::VOID };
            let row = Row { masking, ..Row::new(row, scale, result) };
            results.push(self.dag.node(row.into(), result, &[data, base, indices, mask]));
        }
        Some(if loads { self.join(ty, &results) } else { mask })
    }
}
