//! What vectorisers write with wide lanes, and x86 does on narrow ones: averages and saturating packs.
//!
//! Unlike the rest of this module, idioms are found before legalisation, while a pattern is still in one
//! piece. Their vectors may have any number of lanes, so they are cut into registers here, and the
//! shorthands that expect legal types are used only on the pieces.

use quillon_ir::{BinaryOp, CastOp, Intrinsic, Type};
use quillon_selectiondag::{Node, Opcode as DagOp, Value};
use quillon_x86_asm::{Features, Opcode};
use smallvec::SmallVec;

use super::Vectors;
use super::build::with_lanes;
use crate::lower::row_node;

/// The largest vector that is searched for idioms.
const MAX_BITS: u32 = 4096;

pub(super) type Pieces = SmallVec<[Value; 4]>;

/// Whether a vector can be cut into registers, or padded to one.
pub(super) fn is_regular(ty: Type) -> bool {
    ty.is_vector() && ty.lanes() > 1 && ty.lanes().is_power_of_two() && ty.bits() <= MAX_BITS
}

impl Vectors<'_, '_> {
    pub(in crate::lower) fn idiom(&mut self, node: Node) -> Option<Value> {
        let (ty, first) = (self.dag.ty(node), self.dag.operand(node, 0));
        match self.dag.opcode(node) {
            DagOp::Masked(op @ (Intrinsic::MaskedGather | Intrinsic::MaskedScatter), _) => {
                self.indexed(op, node)
            }
            _ if !is_regular(self.dag.type_of(first)) => None,
            DagOp::Cast(CastOp::Trunc) if matches!(ty.scalar(), Type::I8 | Type::I16) => (self
                .average(first, ty))
            .or_else(|| self.saturate(first, ty))
            .or_else(|| self.pack_shifted(first, ty))
            .or_else(|| self.truncate_far(first, ty)),
            DagOp::Binary(BinaryOp::Add) if ty.scalar() == Type::I32 => self.sum_of_pairs(node),
            DagOp::Intrinsic(intrinsic) if intrinsic.reduction().is_some() && ty.is_int() => {
                self.reduce(intrinsic, first, ty)
            }
            _ => None,
        }
    }

    /// The widest vectors, of no more than `bits` unless that is less than a register, that a row takes.
    pub(super) fn piece_bits(&self, opcode: Opcode, bits: u32) -> u32 {
        let fits = |&size: &u32| size <= bits && self.supports(opcode, Type::vector(Type::I8, size / 8));
        [512, 256].into_iter().find(fits).unwrap_or(128)
    }

    /// A vector in pieces of this many lanes. One that is too short is padded with zeros.
    pub(super) fn cut(&mut self, value: Value, lanes: u32) -> Pieces {
        let ty = self.dag.type_of(value);
        let piece = Type::vector(ty.scalar(), lanes);
        match ty.lanes().cmp(&lanes) {
            std::cmp::Ordering::Equal => Pieces::from_elem(value, 1),
            std::cmp::Ordering::Less => Pieces::from_elem(
                self.dag.node(DagOp::InsertSubvector(0), piece, &[self.dag.zero(piece), value]),
                1,
            ),
            _ => (0..ty.lanes())
                .step_by(lanes as usize)
                .map(|at| self.dag.node(DagOp::ExtractSubvector(at), piece, &[value]))
                .collect(),
        }
    }

    /// The same, for a use that drops whatever comes of the padding.
    pub(super) fn cut_loosely(&mut self, value: Value, lanes: u32) -> Pieces {
        let ty = self.dag.type_of(value);
        if ty.lanes() >= lanes {
            return self.cut(value, lanes);
        }
        let piece = Type::vector(ty.scalar(), lanes);
        Pieces::from_elem(
            self.dag.node(DagOp::InsertSubvector(0), piece, &[self.dag.poison(piece), value]),
            1,
        )
    }

    /// The first lanes of some pieces, laid end to end.
    pub(super) fn join(&mut self, ty: Type, pieces: &[Value]) -> Value {
        match *pieces {
            [only] if self.dag.type_of(only) == ty => only,
            [only] => self.dag.node(DagOp::ExtractSubvector(0), ty, &[only]),
            _ => self.dag.node(DagOp::Concat, ty, pieces),
        }
    }

    /// A row of two operands, on each pair of pieces, with results that have lanes of this type.
    pub(super) fn on_pieces(&mut self, opcode: Opcode, lane: Type, [a, b]: [Pieces; 2]) -> Pieces {
        let ty = with_lanes(self.dag.type_of(a[0]), lane.bits());
        let row = self.sized(opcode, ty);
        a.into_iter().zip(b).map(|(a, b)| row_node(self.dag, row, 0, ty, &[a, b])).collect()
    }

    /// What a value is an extension of, if that has lanes of this type.
    pub(super) fn extended(&self, value: Value, op: CastOp, lane: Type) -> Option<Value> {
        let [narrow] = self.operands_if(value, DagOp::Cast(op))?;
        (self.dag.type_of(narrow).scalar() == lane).then_some(narrow)
    }

    pub(super) fn splat_number(&self, value: Value) -> Option<i64> {
        self.dag.cx().as_i64(self.dag.cx().splat_lane(value.as_const()?)?)
    }

    /// `(a + b + 1) >> 1` and `(a + b) >> 1`, computed in wider lanes.
    fn average(&mut self, wide: Value, ty: Type) -> Option<Value> {
        let [sum, one] = [BinaryOp::LShr, BinaryOp::AShr]
            .into_iter()
            .find_map(|op| self.operands_if(wide, DagOp::Binary(op)))?;
        (self.splat_number(one) == Some(1)).then_some(())?;
        let (mut pending, mut terms, mut constant) = (Pieces::from_elem(sum, 1), Pieces::new(), 0i64);
        for _ in 0..5 {
            let Some(term) = pending.pop() else { break };
            match (self.operands_if::<2>(term, DagOp::Binary(BinaryOp::Add)), self.splat_number(term)) {
                (Some(both), _) => pending.extend(both),
                (_, Some(number)) => constant = constant.checked_add(number)?,
                _ => terms.push(self.extended(term, CastOp::ZExt, ty.scalar())?),
            }
        }
        let operands = match (&terms[..], constant) {
            _ if !pending.is_empty() => return None,
            (&[a, b], 0) => {
                let (both, different) =
                    (self.dag.binary(BinaryOp::And, a, b), self.dag.binary(BinaryOp::Xor, a, b));
                let half = self.dag.binary_imm(BinaryOp::LShr, different, 1);
                return Some(self.dag.binary(BinaryOp::Add, both, half));
            }
            (&[a, b], 1) => [a, b],
            (&[a], 1..) if constant <= 1 << ty.scalar_bits() => [a, self.dag.int(ty, constant - 1)],
            _ => return None,
        };
        let row = if ty.scalar() == Type::I8 { Opcode::PAVGB } else { Opcode::PAVGW };
        let pieces = operands
            .map(|operand| self.cut_loosely(operand, self.piece_bits(row, ty.bits()) / ty.scalar_bits()));
        let averages = self.on_pieces(row, ty.scalar(), pieces);
        Some(self.join(ty, &averages))
    }

    fn bounded(&self, value: Value, intrinsic: Intrinsic, bound: i64) -> Option<Value> {
        let [source, limit] = self.operands_if(value, DagOp::Intrinsic(intrinsic))?;
        (self.splat_number(limit) == Some(bound)).then_some(source)
    }

    /// What a value clamps to a signed range.
    fn clamped(&self, value: Value, low: i64, high: i64) -> Option<Value> {
        let below = |intrinsic| self.bounded(self.bounded(value, intrinsic, high)?, Intrinsic::SMax, low);
        (below(Intrinsic::SMin))
            .or_else(|| below(Intrinsic::UMin).filter(|_| low == 0))
            .or_else(|| self.bounded(self.bounded(value, Intrinsic::SMax, low)?, Intrinsic::SMin, high))
    }

    /// The truncation of lanes that were clamped to what the narrow ones can hold.
    fn saturate(&mut self, wide: Value, ty: Type) -> Option<Value> {
        let half = 1i64 << (ty.scalar_bits() - 1);
        matches!(self.dag.type_of(wide).scalar(), Type::I16 | Type::I32).then_some(())?;
        if let Some(source) = self.clamped(wide, -half, half - 1) {
            return Some(self.pack(source, ty, true));
        }
        let source = self
            .clamped(wide, 0, 2 * half - 1)
            .filter(|_| ty.scalar() == Type::I8 || self.has(Features::SSE4_1))?;
        Some(self.pack(source, ty, false))
    }

    /// A truncation of shifted lanes to half their width, with shifts that leave them fit for a signed pack.
    fn pack_shifted(&mut self, wide: Value, ty: Type) -> Option<Value> {
        let half = ty.scalar_bits();
        let [source, amount] = self.operands_if(wide, DagOp::Binary(BinaryOp::LShr))?;
        let amount = self.splat_number(amount).filter(|amount| (0..=half.into()).contains(amount))?;
        // The high half of a product has an instruction of its own.
        let is_high_product =
            amount == half.into() && self.dag.opcode_of(source) == Some(DagOp::Binary(BinaryOp::Mul));
        let is_halved = self.dag.type_of(wide).scalar_bits() == 2 * half;
        if !is_halved || is_high_product || !self.has_one_use(wide) || self.has(Features::AVX512BW) {
            return None;
        }
        let shifted = if self.sign_bits(source, 2 * half) + amount as u32 > half {
            self.dag.binary_imm(BinaryOp::AShr, source, amount)
        } else if half == 16 && !self.has(Features::SSE4_1) {
            let raised = self.dag.binary_imm(BinaryOp::Shl, source, 16 - amount);
            self.dag.binary_imm(BinaryOp::AShr, raised, 16)
        } else {
            return None;
        };
        Some(self.pack(shifted, ty, true))
    }

    /// A truncation to a quarter of the width or less.
    fn truncate_far(&mut self, wide: Value, ty: Type) -> Option<Value> {
        let from = self.dag.type_of(wide);
        (matches!(from.scalar(), Type::I32 | Type::I64) && from.bits() >= 4 * ty.bits()).then_some(())?;
        if self.subtarget.legal_types.contains(&from)
            && let Some(row) = self.subtarget.conversion_row(CastOp::Trunc, from, ty)
        {
            let whole = Type::vector(ty.scalar(), 128 / ty.scalar_bits());
            let narrow = row_node(self.dag, row, 0, whole, &[wide]);
            return Some(self.join(ty, &[narrow]));
        }
        (from.scalar() == Type::I32 && from.bits() >= 256 && !self.has(Features::AVX512F)).then(|| {
            let bytes = self.dag.binary_imm(BinaryOp::And, wide, 0xff);
            self.pack(bytes, ty, false)
        })
    }

    /// Narrows signed lanes of 16 or 32 bits with saturation, to a signed or an unsigned range.
    fn pack(&mut self, source: Value, to: Type, signed: bool) -> Value {
        let from = self.dag.type_of(source);
        let halved = to.with_scalar(Type::int(from.scalar_bits() / 2));
        let row = match (from.scalar(), signed || halved != to) {
            (Type::I32, true) => Opcode::PACKSSDW,
            (Type::I32, false) => Opcode::PACKUSDW,
            (_, true) => Opcode::PACKSSWB,
            (_, false) => Opcode::PACKUSWB,
        };
        let bits = self.piece_bits(row, halved.bits());
        let pieces = self.cut_loosely(source, bits / from.scalar_bits());
        let sides = [0, 1].map(|side| pieces.chunks(2).map(|pair| pair[side % pair.len()]).collect());
        let mut packed = self.on_pieces(row, halved.scalar(), sides);
        // A pack takes 128 bits of each operand in turn.
        let quadwords = Type::vector(Type::I64, bits / 64);
        let order: SmallVec<[_; 8]> =
            (0..2).flat_map(|side| (side..bits as u16 / 64).step_by(2)).map(Some).collect();
        for piece in packed.iter_mut().filter(|_| bits > 128) {
            let (ty, view) = (self.dag.type_of(*piece), self.dag.bitcast(*piece, quadwords));
            let ordered = self.dag.shuffle(view, self.dag.poison(quadwords), &order);
            *piece = self.dag.bitcast(ordered, ty);
        }
        let narrow = self.join(halved, &packed);
        if halved == to { narrow } else { self.pack(narrow, to, signed) }
    }
}
