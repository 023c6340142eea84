//! Lanewise operations on vectors of illegal types: chunk by chunk where the chunks line up.

use quillon_ir::{BinaryOp, CastOp, Intrinsic, Type};
use quillon_selectiondag::Representation::{Bits, Chunks, Legal, Mask};
use quillon_selectiondag::{Node, Opcode, Result, Value};

use super::lanes::Pick;
use crate::emit::{bits_type, with_width};
use crate::{Rewriter, Types, Values};

impl Rewriter<'_, '_> {
    /// Whether a vector is held in legal vectors of its own lane type.
    pub(crate) fn is_in_registers(&self, ty: Type) -> bool {
        ty.is_vector() && matches!(self.representation(ty), Legal | Chunks { .. })
    }

    pub(crate) fn is_mask(&self, ty: Type) -> bool {
        matches!(self.representation(ty), Mask(_))
    }

    pub(super) fn on_vectors(&mut self, node: Node) -> Result<()> {
        use BinaryOp::{Add, And, Mul, Or, Sub, Xor};
        use Opcode::*;
        let (opcode, ty, operands) = (self.dag.opcode(node), self.dag.ty(node), self.operands(node));
        let is_held = ty.is_vector() && matches!(self.representation(ty), Mask(_) | Bits(_));
        let is_mask = is_held && self.is_mask(ty);
        let result = match (opcode, &operands[..]) {
            (Masked(op, _), _) => return self.masked_of_illegal_type(node, op),
            (ExtractElement, _) => return self.extract_element(node),
            (Freeze, &[mask]) if is_mask => {
                // A frozen poison lane is any integer, so it is made a mask again.
                let frozen = self.freeze(self.part(mask, 0));
                self.is_negative(frozen)
            }
            (Binary(op @ (Add | Sub | Mul)), &[a, b]) if is_mask => {
                self.binary(if op == Mul { And } else { Xor }, a, b)
            }
            (Binary(And | Or | Xor), _) if is_mask => return self.on_holders(node),
            (Select | Freeze, _) if is_held => return self.on_holders(node),
            _ if moves_lanes(opcode) && is_held => return self.on_holders(node),
            _ if moves_lanes(opcode) => return self.move_lanes(node),
            (ICmp(predicate), &[a, b]) if self.is_mask(self.ty(a)) && is_mask => {
                let holder = ty.with_scalar(self.holder_lane(node, ty));
                let (a, b) = (self.held_as(a, holder), self.held_as(b, holder));
                self.icmp(predicate, a, b)
            }
            (ICmp(_) | FCmp(_) | FCmpSignaling(_), &[a, _]) if is_mask && self.has_mask_form(self.ty(a)) => {
                let mask = self.emit_like(node, &[bits_type(self.ty(a))], &operands);
                return self.define(node, &mask);
            }
            (Select, &[condition, a, b]) if self.is_mask(self.ty(condition)) && self.has_mask_form(ty) => {
                let mask = self.held_as(condition, bits_type(ty));
                self.emit_like(node, &[ty], &[mask, a, b])[0]
            }
            (Cast(op), &[a]) if self.width(a) != ty.scalar_bits() => match self.cast_vector(node, op, a) {
                Some(result) => result,
                None => return self.unroll(node),
            },
            (SignBits | CastLow(_), _) => return self.expand(node),
            (Intrinsic(intrinsic), _) if intrinsic.reduction().is_some() => return self.expand(node),
            _ => return self.chunk_by_chunk(node),
        };
        self.replace(node, &[result])
    }

    /// Whether a vector, and a mask with lanes as wide as its own, are both in registers.
    pub(crate) fn has_mask_form(&self, ty: Type) -> bool {
        self.is_in_registers(ty) && self.is_in_registers(bits_type(ty))
    }

    fn chunk_by_chunk(&mut self, node: Node) -> Result<()> {
        let vectors: Types = self.all_types(node).filter(|ty| ty.is_vector()).collect();
        let (lanes, count) = (self.step(vectors[0]).0.lanes(), self.step(vectors[0]).1);
        let lines_up = |&ty: &Type| self.is_in_registers(ty) && self.step(ty).0.lanes() == lanes;
        if !vectors.iter().all(lines_up) || vectors.iter().all(|&ty| self.is_legal(ty)) {
            return self.expand(node);
        }
        let (types, operands) = (self.result_types(node), self.operands(node));
        let chunk_types: Types = types.iter().map(|&ty| self.step(ty).0).collect();
        let chunk_operands = |this: &Self, index: u32| -> Values {
            let chunk = |&operand: &Value| {
                if this.ty(operand).is_vector() { this.part(operand, index) } else { operand }
            };
            operands.iter().map(chunk).collect()
        };
        if lanes * count != vectors[0].lanes() {
            if self.minds_padding(node) {
                return self.unroll(node);
            } else if !self.supports(self.dag.opcode(node), &chunk_types, &chunk_operands(self, 0)) {
                return self.expand(node);
            }
        }
        let chunks: Vec<Values> = (0..count)
            .map(|index| self.emit_like(node, &chunk_types, &chunk_operands(self, index)))
            .collect();
        let whole = |(index, &ty): (usize, &Type)| {
            self.assemble(ty, &chunks.iter().map(|results| results[index]).collect::<Values>())
        };
        let results: Values = types.iter().enumerate().map(whole).collect();
        self.replace(node, &results)
    }

    /// Whether an operation could be undefined, or raise an exception that is seen, on the lanes that widen a vector.
    fn minds_padding(&self, node: Node) -> bool {
        match self.dag.opcode(node) {
            Opcode::Binary(op) if op.is_division() => true,
            Opcode::Intrinsic(Intrinsic::SMulFix | Intrinsic::UMulFix) => true,
            Opcode::Select | Opcode::Freeze => false,
            _ => self.dag.has_effect(node),
        }
    }

    /// A cast that changes the width of the lanes; `None` if it is best done lane by lane.
    fn cast_vector(&mut self, node: Node, op: CastOp, a: Value) -> Option<Value> {
        use CastOp::*;
        let (from, to) = (self.ty(a), self.dag.ty(node));
        let (int, float) = if from.scalar().is_int() { (from, to) } else { (to, from) };
        Some(match op {
            _ if self.is_mask(from) && self.has_mask_form(to) => {
                let mask = self.held_as(a, bits_type(to));
                let value = if matches!(op, SExt | SiToFp) { mask } else { self.and(mask, 1) };
                if matches!(op, SExt | ZExt) { value } else { self.dag.cast(SiToFp, value, to) }
            }
            Trunc if self.is_mask(to) && self.is_in_registers(from) => {
                let raised = self.shl(a, from.scalar_bits() - 1);
                self.is_negative(raised)
            }
            _ if !self.is_in_registers(from) || !self.is_in_registers(to) => return None,
            Trunc => self.truncate_vector(a, to)?,
            // Doubling the lanes at each step lets the chunks share the early ones.
            ZExt if to.scalar_bits() > 2 * from.scalar_bits()
                && self.step(to).1 > 1
                && self.is_in_registers(with_width(to, to.scalar_bits() / 2))
                && !self.target.is_fast(Opcode::CastLow(op), to) =>
            {
                let between = self.resize(a, with_width(to, to.scalar_bits() / 2));
                self.resize(between, to)
            }
            SiToFp | UiToFp | FpToSi | FpToUi if int.scalar_bits() < 32 && float.scalar_bits() >= 32 => {
                self.cast_by_way_of(op, a, with_width(int, 32), to)
            }
            _ => self.cast_in_groups(node, op, a)?,
        })
    }

    /// Halves the lanes at each step, by keeping every other lane of a view with narrower ones.
    fn truncate_vector(&mut self, a: Value, to: Type) -> Option<Value> {
        let (width, chunk) = (self.width(a), self.step(self.ty(a)).0);
        let halved = with_width(to, width / 2);
        if width / 2 > to.scalar_bits() && self.is_in_registers(halved) {
            let between = self.resize(a, halved);
            return Some(self.resize(between, to));
        }
        let ratio = width / to.scalar_bits();
        let view =
            Some(Type::vector(to.scalar(), chunk.lanes() * ratio)).filter(|&view| self.is_legal(view))?;
        let views: Values = self.parts(a).into_iter().map(|part| self.dag.bitcast(part, view)).collect();
        let lowest = if self.is_big_endian() { ratio - 1 } else { 0 };
        let pick =
            |lane: u32| Some((views[(lane / chunk.lanes()) as usize], lane % chunk.lanes() * ratio + lowest));
        Some(self.gather(to, &(0..to.lanes()).map(pick).collect::<Vec<Pick>>()))
    }

    /// Converts as many lanes at a time as a chunk of either side has.
    fn cast_in_groups(&mut self, node: Node, op: CastOp, a: Value) -> Option<Value> {
        let (from, to) = (self.ty(a), self.dag.ty(node));
        let group = self.step(from).0.lanes().min(self.step(to).0.lanes());
        let [source, result] = [from, to].map(|ty| self.legal.vector_of(ty.scalar(), group));
        let (source, result) = (source?, result?);
        let opcode = if source.lanes() == result.lanes() { Opcode::Cast(op) } else { Opcode::CastLow(op) };
        let is_padded = !to.lanes().is_multiple_of(source.lanes().min(result.lanes()));
        let is_extension = matches!(op, CastOp::ZExt | CastOp::SExt);
        let is_worth_it = |this: &mut Self| {
            this.supports(opcode, &[result], &[this.dag.poison(source)])
                || is_extension && this.has_vector_arithmetic(result)
        };
        if is_padded && (self.minds_padding(node) || !is_worth_it(self)) {
            return None;
        }
        let mut picks = Vec::new();
        for lanes in self.picks_of(a).chunks(group as usize) {
            let window = self.gather(source, lanes);
            let converted = self.dag.node(opcode, result, &[window]);
            picks.extend((0..lanes.len() as u32).map(|lane| Some((converted, lane))));
        }
        Some(self.gather(to, &picks))
    }
}

/// Whether an operation makes a vector of lanes that it does not compute.
fn moves_lanes(opcode: Opcode) -> bool {
    use Opcode::*;
    matches!(
        opcode,
        BuildVector
            | Splat
            | ScalarToVector
            | InsertElement
            | Shuffle(_)
            | Concat
            | ExtractSubvector(_)
            | InsertSubvector(_)
    )
}
