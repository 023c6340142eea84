//! Bitcasts with an illegal side: part by part where the parts line up, through a legal vector where
//! there is one, and otherwise through the frame.

use quillon_arith::ApInt;
use quillon_ir::{IntPredicate, Intrinsic, Type};
use quillon_selectiondag::Representation::{Bits, Chunks, Lanes, Legal, Mask};
use quillon_selectiondag::{Node, Opcode, Result, Value};

use crate::{Rewriter, Values};

/// Whether the lanes of a vector have no addresses of their own.
pub(super) fn is_packed(ty: Type) -> bool {
    ty.is_vector() && !ty.scalar_bits().is_multiple_of(8)
}

impl Rewriter<'_, '_> {
    pub(super) fn bitcast_parts(&mut self, node: Node) -> Result<()> {
        let (value, to) = (self.dag.operand(node, 0), self.dag.ty(node));
        let (from, int) = (self.ty(value), Type::int(to.bits()));
        let result = match (self.representation(from), self.representation(to)) {
            _ if from == to => value,
            (Bits(_), _) => self.dag.bitcast(self.part(value, 0), to),
            (Lanes, _) if from.lanes() == 1 => self.dag.bitcast(self.part(value, 0), to),
            (_, Bits(_) | Lanes) if self.step(to).1 == 1 => {
                let part = self.dag.bitcast(value, self.step(to).0);
                self.assemble(to, &[part])
            }
            _ if (is_packed(from) || is_packed(to)) && from != int && to != int => {
                let bits = self.dag.bitcast(value, int);
                self.dag.bitcast(bits, to)
            }
            (Mask(_), _) => self.mask_to_bits(value),
            (_, Mask(holder)) if self.target.has_mask_registers() => {
                let mask = self.bits_to_mask(value, holder);
                self.assemble(to, &[mask])
            }
            (_, Mask(holder)) => self.test_bits(value, holder),
            (Lanes, _) if is_packed(from) => self.join_lanes(self.parts(value)),
            (_, Lanes) if is_packed(to) => {
                let mut lanes = Values::new();
                self.cut_into_lanes(value, to.scalar(), &mut lanes);
                self.assemble(to, &lanes)
            }
            (Chunks { chunk: a, .. }, Chunks { chunk: b, .. }) if a.bits() == b.bits() => {
                let parts: Values =
                    self.parts(value).into_iter().map(|part| self.dag.bitcast(part, b)).collect();
                self.assemble(to, &parts)
            }
            _ => self.through_vector(value, to).unwrap_or_else(|| self.through_frame(value, to)),
        };
        self.replace(node, &[result])
    }

    pub(crate) fn through_frame(&mut self, value: Value, to: Type) -> Value {
        let place = self.spill(value);
        self.load_at(to, place, 0)
    }

    /// The vector that has the parts of a scalar as its lanes, and as many bits as `other` has in its
    /// registers, if that needs no trip through the frame itself.
    fn vector_of_parts(&self, scalar: Type, other: Type) -> Option<Type> {
        let (part, count) = self.step(scalar);
        let register = self.step(other).0.bits();
        let is_in_registers = matches!(self.representation(other), Legal | Chunks { .. });
        let bits = if count == 1 { register } else { scalar.bits() };
        let lines_up = part.bits() * count == scalar.bits() && register.is_multiple_of(part.bits());
        let vector = Type::try_vector(part, bits / part.bits(), false)?;
        (!scalar.is_vector() && is_in_registers && lines_up && self.step(vector).0.bits() == register)
            .then_some(vector)
            .filter(|&vector| matches!(self.representation(vector), Legal | Chunks { .. }))
    }

    fn through_vector(&mut self, value: Value, to: Type) -> Option<Value> {
        let from = self.ty(value);
        if let Some(vector) = self.vector_of_parts(from, to) {
            let lanes = self.in_memory_order(from, self.parts(value));
            if lanes.len() > 1 {
                let built = self.dag.node(Opcode::BuildVector, vector, &lanes);
                return Some(self.dag.bitcast(built, to));
            }
            let built = self.dag.node(Opcode::ScalarToVector, vector, &lanes);
            let chunk = self.dag.bitcast(built, self.step(to).0);
            return Some(self.assemble(to, &[chunk]));
        }
        let (vector, count) = (self.vector_of_parts(to, from)?, self.step(to).1);
        let viewed = self.dag.bitcast(if count == 1 { self.part(value, 0) } else { value }, vector);
        let lanes = (0..count).map(|lane| self.dag.extract_lane(viewed, lane)).collect();
        let parts = self.in_memory_order(to, lanes);
        Some(self.assemble(to, &parts))
    }

    /// The integer with these fields, the first of which is at its lowest address.
    fn join_lanes(&mut self, mut fields: Values) -> Value {
        if self.is_big_endian() {
            fields.reverse();
        }
        // A poison lane must not spoil those that share its word.
        fields.iter_mut().for_each(|field| *field = self.freeze(*field));
        self.join_fields(&fields)
    }

    /// The integer with these fields, least significant first. Halving keeps the work near linear.
    fn join_fields(&mut self, fields: &[Value]) -> Value {
        if let &[only] = fields {
            return only;
        }
        let (low, high) = fields.split_at(fields.len() / 2);
        let (low, high) = (self.join_fields(low), self.join_fields(high));
        self.join(low, high)
    }

    fn cut_into_lanes(&mut self, bits: Value, lane: Type, out: &mut Values) {
        let lanes = self.width(bits) / lane.bits();
        if lanes == 1 {
            return out.push(bits);
        }
        let low_bits = lanes / 2 * lane.bits();
        let low = self.resize(bits, Type::int(low_bits));
        let high = self.lshr(bits, low_bits);
        let high = self.resize(high, Type::int(self.width(bits) - low_bits));
        for half in if self.is_big_endian() { [high, low] } else { [low, high] } {
            self.cut_into_lanes(half, lane, out);
        }
    }

    pub(super) fn mask_to_bits(&mut self, mask: Value) -> Value {
        let holder = self.part(mask, 0);
        let (lanes, chunk) = (self.ty(holder).lanes(), self.step(self.ty(holder)).0);
        let signs_type = self.step(Type::int(chunk.lanes().max(32))).0;
        let mut fields = Values::new();
        for (index, part) in (0..).zip(self.parts(holder)) {
            let signs = self.dag.node(Opcode::SignBits, signs_type, &[part]);
            fields.push(self.resize(signs, Type::int(chunk.lanes().min(lanes - index * chunk.lanes()))));
        }
        let bits = self.join_fields(&fields);
        if self.is_big_endian() { self.dag.intrinsic(Intrinsic::BitReverse, &[bits]) } else { bits }
    }

    /// The holder of the mask with these bits, on a target with mask registers.
    pub(super) fn bits_to_mask(&mut self, bits: Value, holder: Type) -> Value {
        let (chunk, count) = self.step(holder);
        let own = |index| {
            let field = self.lshr(bits, index * chunk.lanes());
            let field = self.resize(field, self.step(Type::int(chunk.lanes())).0);
            self.dag.node(Opcode::MaskOfBits, chunk, &[field])
        };
        let chunks: Values = (0..count).map(own).collect();
        self.assemble(holder, &chunks)
    }

    /// Gives each lane the group of bits that its own is in, and tests that one.
    fn test_bits(&mut self, bits: Value, holder: Type) -> Value {
        let (lanes, lane, cx) = (holder.lanes(), holder.scalar(), self.dag.cx());
        let width = lane.bits();
        let mut groups = Values::new();
        let padded = self.resize(bits, Type::int(lanes.next_multiple_of(width)));
        self.cut_into_lanes(padded, lane, &mut groups);
        let positions: Vec<u32> = match self.is_big_endian() {
            true => (0..lanes).rev().collect(),
            false => (0..lanes).collect(),
        };
        if self.is_big_endian() {
            groups.reverse();
        }
        let spread = if let [only] = groups[..] {
            self.dag.splat(holder, only)
        } else {
            groups.resize(lanes as usize, self.dag.poison(lane));
            let gathered = self.dag.node(Opcode::BuildVector, holder, &groups);
            let picks: Vec<_> = positions.iter().map(|position| Some((position / width) as u16)).collect();
            self.dag.shuffle(gathered, self.dag.poison(holder), &picks)
        };
        let own_bit = |position: &u32| cx.ap_int(lane, &ApInt::single_bit(width, position % width));
        let own_bits = Value::from(cx.aggregate(holder, &positions.iter().map(own_bit).collect::<Vec<_>>()));
        let kept = self.and(spread, own_bits);
        self.icmp(IntPredicate::Eq, kept, own_bits)
    }
}
