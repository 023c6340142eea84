//! Vector operations that the target lacks: in halves, from other vector operations, lane by lane, or
//! through the frame.

use quillon_ir::{BinaryOp, CastOp, Intrinsic, Type};
use quillon_selectiondag::{Memory, Node, Opcode, Result, Value};

use crate::emit::{bits_type, temporary_access};
use crate::{Rewriter, Types, Values};

/// How many vectors are remembered to be in the frame already.
const MAX_SPILLS: usize = 8;

impl Rewriter<'_, '_> {
    pub(super) fn expand_vector(&mut self, node: Node) -> Result<()> {
        let (opcode, ty, operands) = (self.dag.opcode(node), self.dag.ty(node), self.operands(node));
        let result = match (opcode, &operands[..]) {
            (Opcode::Masked(op, align), _) => return self.masked_by_branches(node, op, align),
            (Opcode::Intrinsic(op), _) if op.reduction().is_some() => self.reduce(node, op),
            (Opcode::ExtractElement, &[vector, index]) => {
                let place = self.remembered_spill(vector);
                let (address, memory) = self.lane_place(place, self.ty(vector), index);
                self.dag.load(ty, address, memory)
            }
            (Opcode::InsertElement, &[vector, lane, index]) => {
                let place = self.spill(vector);
                let (address, memory) = self.lane_place(place, ty, index);
                self.dag.store(lane, address, memory);
                self.load_at(ty, place, 0)
            }
            (Opcode::ExtractSubvector(first), &[vector]) => {
                let place = self.remembered_spill(vector);
                self.load_at(ty, place, first * ty.scalar_bits() / 8)
            }
            (Opcode::InsertSubvector(first), &[vector, part]) => {
                self.piece_together(ty, [(0, vector), (first, part)])
            }
            (Opcode::BuildVector | Opcode::Concat, _) => {
                self.piece_together(ty, (0..).step_by(self.ty(operands[0]).lanes() as usize).zip(operands))
            }
            (Opcode::ScalarToVector, &[lane]) => {
                let mut lanes = Values::from_elem(self.dag.poison(ty.scalar()), ty.lanes() as usize);
                lanes[0] = lane;
                self.build_vector(ty, &lanes)
            }
            (Opcode::Splat, &[lane]) => self.build_vector(ty, &Values::from_elem(lane, ty.lanes() as usize)),
            (Opcode::Shuffle(_), _) => self.build_from_picks(ty, &self.picks_for(node)),
            (Opcode::CastLow(op), &[a]) => self.cast_low(op, a, ty),
            (Opcode::SignBits, &[mask]) => self.sign_bits(mask, ty),
            (
                Opcode::Load(_) | Opcode::Store(_) | Opcode::Target(_) | Opcode::Foreign(_) | Opcode::VaArg,
                _,
            ) => {
                return Err(self.unsupported(node));
            }
            _ => return self.expand_lanewise(node),
        };
        self.replace(node, &[result])
    }

    /// Whether an expansion on vectors of this type beats one on each lane.
    pub(crate) fn has_vector_arithmetic(&mut self, ty: Type) -> bool {
        let bits = bits_type(ty);
        let chunk = self.step(bits).0;
        self.is_in_registers(bits)
            && [BinaryOp::And, BinaryOp::Add]
                .into_iter()
                .all(|op| self.supports_binary(Opcode::Binary(op), chunk))
    }

    fn expand_lanewise(&mut self, node: Node) -> Result<()> {
        let (ty, operands) = (self.dag.ty(node), self.operands(node));
        let first = self.ty(operands[0]);
        let results = match operands[..] {
            _ if let Some(results) = self.in_halves(node) => Some(results),
            _ if !first.is_vector() || !self.has_vector_arithmetic(first) => None,
            [mask, a, b] if self.dag.opcode(node) == Opcode::Select => (first == bits_type(ty)).then(|| {
                let (a, b, inverse) = (self.bits_of(a), self.bits_of(b), self.not(mask));
                let (taken, other) = (self.and(a, mask), self.and(b, inverse));
                let merged = self.or(taken, other);
                Values::from_elem(self.dag.bitcast(merged, ty), 1)
            }),
            _ => self.expansion(node),
        };
        match results {
            Some(results) => self.replace(node, &results),
            None => self.unroll(node),
        }
    }

    /// The results from the same operation on each half, if the target has that.
    fn in_halves(&mut self, node: Node) -> Option<Values> {
        let (types, operands, lanes) =
            (self.result_types(node), self.operands(node), self.dag.ty(node).lanes());
        let half = |ty: Type| if ty.is_vector() { Type::vector(ty.scalar(), lanes.div_ceil(2)) } else { ty };
        let half_types: Types = types.iter().map(|&ty| half(ty)).collect();
        let stand_in = |&operand: &Value| match self.ty(operand) {
            ty if ty.is_vector() => self.dag.poison(half(ty)),
            _ => operand,
        };
        let stand_ins: Values = operands.iter().map(stand_in).collect();
        if !lanes.is_multiple_of(2) || !self.supports(self.dag.opcode(node), &half_types, &stand_ins) {
            return None;
        }
        let [low, high] = [0, lanes / 2].map(|first| {
            let cut = |&operand: &Value| match self.ty(operand) {
                ty if ty.is_vector() => self.dag.node(Opcode::ExtractSubvector(first), half(ty), &[operand]),
                _ => operand,
            };
            let halves: Values = operands.iter().map(cut).collect();
            self.emit_like(node, &half_types, &halves)
        });
        Some(
            (0..types.len())
                .map(|at| self.dag.node(Opcode::Concat, types[at], &[low[at], high[at]]))
                .collect(),
        )
    }

    /// Does a lanewise operation on each lane in turn.
    pub(crate) fn unroll(&mut self, node: Node) -> Result<()> {
        let (opcode, types, operands) = (self.dag.opcode(node), self.result_types(node), self.operands(node));
        let is_compare = matches!(opcode, Opcode::ICmp(_) | Opcode::FCmp(_) | Opcode::FCmpSignaling(_));
        let lane_types: Types =
            types.iter().map(|ty| if is_compare { Type::I1 } else { ty.scalar() }).collect();
        let mut lanes = vec![Values::new(); types.len()];
        for lane in 0..types[0].lanes() {
            let own = |&operand: &Value| match self.ty(operand).is_vector() {
                true => self.dag.extract_lane(operand, lane),
                false => operand,
            };
            let mut scalars: Values = operands.iter().map(own).collect();
            if opcode == Opcode::Select {
                scalars[0] = self.resize(scalars[0], Type::I1);
            }
            for (index, result) in self.emit_like(node, &lane_types, &scalars).into_iter().enumerate() {
                lanes[index].push(self.extend(true, result, types[index].scalar()));
            }
        }
        let results: Values =
            types.iter().zip(&lanes).map(|(&ty, lanes)| self.build_vector(ty, lanes)).collect();
        self.replace(node, &results)
    }

    /// A place that holds a vector and is not written again. It must be the first thing that a rewrite
    /// makes, so that it precedes all that the walk has yet to see in this block.
    fn remembered_spill(&mut self, vector: Value) -> (Value, Memory) {
        let mut recent = self.buffers.spills.iter().rev().take(MAX_SPILLS);
        if let Some(&(_, address)) = recent.find(|spill| spill.0 == vector) {
            return (address, temporary_access(self.ty(vector).bits()));
        }
        let place = self.spill(vector);
        self.buffers.spills.push((vector, place.0));
        place
    }

    /// An index out of range gives poison, but must not reach outside the vector.
    fn lane_place(&mut self, (base, memory): (Value, Memory), ty: Type, index: Value) -> (Value, Memory) {
        let (last, stride) = (ty.lanes() - 1, ty.scalar_bits() / 8);
        let index = match self.dag.as_u64(index) {
            Some(lane) => self.dag.int(self.ty(index), lane.min(last.into()) as i64),
            None => {
                let index = self.freeze(index);
                if ty.lanes().is_power_of_two() {
                    self.and(index, last)
                } else {
                    self.intrinsic(Intrinsic::UMin, index, last)
                }
            }
        };
        let offset =
            if stride.is_power_of_two() { self.shl(index, stride.ilog2()) } else { self.mul(index, stride) };
        (self.add(base, offset), memory.at_offset(stride.into()))
    }

    /// Stores lanes or subvectors, each from a lane on, and loads the whole.
    fn piece_together(&mut self, ty: Type, pieces: impl IntoIterator<Item = (u32, Value)>) -> Value {
        let place = self.temporary(ty.bits());
        for (first, piece) in pieces {
            if !self.dag.is_undefined(piece) {
                self.store_at(piece, place, first * ty.scalar_bits() / 8);
            }
        }
        self.load_at(ty, place, 0)
    }

    fn cast_low(&mut self, op: CastOp, a: Value, to: Type) -> Value {
        let from = self.ty(a);
        let (count, ratio) = (from.lanes().min(to.lanes()), to.scalar_bits() / from.scalar_bits());
        let view =
            Type::try_vector(from.scalar(), to.lanes() * ratio, false).filter(|&view| self.is_legal(view));
        if let (CastOp::ZExt | CastOp::SExt, Some(view)) = (op, view)
            && self.has_vector_arithmetic(to)
        {
            // Each lane goes to the bottom of a wide one among zeros, or to its top to be shifted down.
            let (signed, zeros, lanes) = (op == CastOp::SExt, self.dag.zero(view), self.picks_of(a));
            let own = if signed == self.is_big_endian() { 0 } else { ratio - 1 };
            let pick = |at: u32| {
                if at % ratio == own { lanes[(at / ratio) as usize] } else { Some((zeros, at / ratio)) }
            };
            let spread = self.gather(view, &(0..count * ratio).map(pick).collect::<Vec<_>>());
            let wide = self.dag.bitcast(spread, to);
            return self.ashr(wide, if signed { to.scalar_bits() - from.scalar_bits() } else { 0 });
        }
        let convert = |lane: u32| match lane < count {
            true => {
                let source = self.dag.extract_lane(a, lane);
                self.dag.cast(op, source, to.scalar())
            }
            false => self.dag.poison(to.scalar()),
        };
        let lanes: Values = (0..to.lanes()).map(convert).collect();
        self.build_vector(to, &lanes)
    }

    fn sign_bits(&mut self, mask: Value, ty: Type) -> Value {
        let mask = self.freeze(mask);
        (0..self.ty(mask).lanes()).fold(self.dag.zero(ty), |bits, index| {
            let lane = self.dag.extract_lane(mask, index);
            let lane = self.bits_of(lane);
            let sign = self.lshr(lane, self.width(lane) - 1);
            let sign = self.resize(sign, ty);
            let placed = self.shl(sign, index);
            self.or(bits, placed)
        })
    }
}
