//! Moving lanes into, out of and between vectors of illegal types.

use quillon_ir::{CastOp, IntPredicate, Type};
use quillon_selectiondag::Representation::{Bits, Chunks, Lanes, Legal, Limbs, Mask};
use quillon_selectiondag::{Node, Opcode, Result, Value};

use crate::{Rewriter, Values};

/// Where a lane comes from: a lane of a vector, or nowhere if it is poison.
pub(crate) type Pick = Option<(Value, u32)>;

impl Rewriter<'_, '_> {
    /// Where each lane of a passed vector is: in a chunk if it has those, otherwise in itself.
    pub(crate) fn picks_of(&self, vector: Value) -> Vec<Pick> {
        let ty = self.ty(vector);
        if vector.as_const().is_some_and(|constant| self.dag.cx().is_poison(constant)) {
            return vec![None; ty.lanes() as usize];
        }
        let holders =
            if self.is_in_registers(ty) { self.parts(vector) } else { Values::from_elem(vector, 1) };
        let lanes_of = |holder: Value| {
            let is_poison = holder.as_const().is_some_and(|constant| self.dag.cx().is_poison(constant));
            (0..self.ty(holder).lanes()).map(move |lane| (!is_poison).then_some((holder, lane)))
        };
        holders.into_iter().flat_map(lanes_of).take(ty.lanes() as usize).collect()
    }

    /// Where each lane of a shuffle, a concatenation or a subvector operation comes from.
    pub(crate) fn picks_for(&self, node: Node) -> Vec<Pick> {
        let (operands, lanes) = (self.dag.operands(node), self.dag.ty(node).lanes() as usize);
        let mut all: Vec<Pick> = operands.iter().flat_map(|&operand| self.picks_of(operand)).collect();
        match self.dag.opcode(node) {
            Opcode::Shuffle(_) => {
                return self.dag.mask(node).iter().map(|&lane| all[usize::from(lane?)]).collect();
            }
            Opcode::ExtractSubvector(first) => _ = all.drain(..first as usize),
            Opcode::InsertSubvector(first) => all.copy_within(lanes.., first as usize),
            _ => {}
        }
        all.truncate(lanes);
        all
    }

    pub(super) fn move_lanes(&mut self, node: Node) -> Result<()> {
        let (opcode, ty, mut lanes) = (self.dag.opcode(node), self.dag.ty(node), self.operands(node));
        let (part, count) = self.step(ty);
        let result = match opcode {
            Opcode::InsertElement => return self.insert_element(node),
            Opcode::BuildVector if self.is_legal(ty) => {
                let Some(view) = self.limb_view(ty) else { return self.expand(node) };
                let mut limbs = Values::new();
                lanes.iter().for_each(|&lane| self.flatten(lane, &mut limbs));
                let built = self.build_vector(view, &limbs);
                self.dag.bitcast(built, ty)
            }
            Opcode::Splat | Opcode::ScalarToVector if self.is_legal(ty) => return self.expand(node),
            Opcode::BuildVector => {
                lanes.resize((count * part.lanes()) as usize, self.dag.poison(ty.scalar()));
                let build = |lanes: &[Value]| {
                    if part.is_vector() { self.build_vector(part, lanes) } else { lanes[0] }
                };
                let parts: Values = lanes.chunks(part.lanes() as usize).map(build).collect();
                self.assemble(ty, &parts)
            }
            Opcode::Splat | Opcode::ScalarToVector => {
                let first = if part.is_vector() { self.dag.node(opcode, part, &lanes) } else { lanes[0] };
                let other = if opcode == Opcode::Splat { first } else { self.dag.poison(part) };
                let mut parts = Values::from_elem(other, count as usize);
                parts[0] = first;
                self.assemble(ty, &parts)
            }
            _ => self.gather(ty, &self.picks_for(node)),
        };
        self.replace(node, &[result])
    }

    /// A vector of these lanes; a constant if they are all numbers.
    pub(crate) fn build_vector(&mut self, ty: Type, lanes: &[Value]) -> Value {
        let cx = self.dag.cx();
        let number = |lane: &Value| lane.as_const().filter(|&lane| !cx.const_type(lane).is_ptr());
        match lanes.iter().map(number).collect::<Option<Vec<_>>>() {
            Some(numbers) => cx.aggregate(ty, &numbers).into(),
            None => self.dag.node(Opcode::BuildVector, ty, lanes),
        }
    }

    /// A vector of these lanes, one at a time.
    pub(crate) fn build_from_picks(&mut self, ty: Type, picks: &[Pick]) -> Value {
        let lane = |index: usize| match picks.get(index).copied().flatten() {
            Some((vector, lane)) => self.dag.extract_lane(vector, lane),
            None => self.dag.poison(ty.scalar()),
        };
        let lanes: Values = (0..ty.lanes() as usize).map(lane).collect();
        self.build_vector(ty, &lanes)
    }

    /// A vector of any type with these first lanes, by shuffles where their sources are legal.
    pub(crate) fn gather(&mut self, ty: Type, picks: &[Pick]) -> Value {
        let sources = || picks.iter().flatten().map(|pick| pick.0);
        match self.representation(ty) {
            Chunks { chunk, .. } => {
                let parts: Values =
                    picks.chunks(chunk.lanes() as usize).map(|picks| self.gather(chunk, picks)).collect();
                self.assemble(ty, &parts)
            }
            Legal
                if sources().all(|source| self.is_legal(self.ty(source)))
                    && sources().any(|source| source.as_node().is_some()) =>
            {
                self.concatenation(ty, picks).unwrap_or_else(|| self.shuffle_together(ty, picks))
            }
            _ => self.build_from_picks(ty, picks),
        }
    }

    /// The picks as two whole vectors of half the length, if they are that.
    fn concatenation(&mut self, ty: Type, picks: &[Pick]) -> Option<Value> {
        let half = ty.lanes() / 2;
        let whole = |picks: &[Pick]| {
            let source = picks.iter().flatten().next()?.0;
            let is_in_order =
                (0..).zip(picks).all(|(lane, pick)| pick.is_none_or(|pick| pick == (source, lane)));
            (self.ty(source).lanes() == half && is_in_order).then_some(source)
        };
        let (low, high) = picks.split_at_checked(half as usize)?;
        let halves = [whole(low)?, whole(high)?];
        Some(self.dag.node(Opcode::Concat, ty, &halves))
    }

    /// Brings each source to the result's length, and shuffles them in one after another.
    fn shuffle_together(&mut self, ty: Type, picks: &[Pick]) -> Value {
        let (length, poison) = (ty.lanes(), self.dag.poison(ty));
        let mut windows = Vec::new();
        for &(source, lane) in picks.iter().flatten() {
            let window = (source, lane - lane % length);
            windows.extend((!windows.contains(&window)).then_some(window));
        }
        let (mut result, mut mask) = (poison, vec![None; length as usize]);
        for (index, &(source, start)) in windows.iter().enumerate() {
            let resized = match self.ty(source).lanes().cmp(&length) {
                std::cmp::Ordering::Equal => source,
                std::cmp::Ordering::Less => self.dag.node(Opcode::InsertSubvector(0), ty, &[poison, source]),
                std::cmp::Ordering::Greater => self.dag.node(Opcode::ExtractSubvector(start), ty, &[source]),
            };
            for (slot, pick) in mask.iter_mut().zip(picks) {
                if let Some((_, lane)) =
                    pick.filter(|&(from, lane)| (from, lane - lane % length) == (source, start))
                {
                    *slot = Some((lane % length + if index == 0 { 0 } else { length }) as u16);
                }
            }
            if index == 0 {
                result = resized;
            } else {
                result = self.dag.shuffle(result, resized, &mask);
                (0..).zip(&mut mask).for_each(|(lane, slot)| *slot = slot.and(Some(lane)));
            }
        }
        let is_in_place = (0..).zip(&mask).all(|(lane, slot)| slot.is_none_or(|picked| picked == lane));
        if is_in_place { result } else { self.dag.shuffle(result, poison, &mask) }
    }

    /// A legal vector whose lanes are not, as the legal vector of their limbs.
    fn limb_view(&self, ty: Type) -> Option<Type> {
        let Limbs { limb, count: count @ 2.. } = self.representation(ty.scalar()) else { return None };
        Some(Type::vector(limb, ty.lanes() * count))
            .filter(|&view| self.is_legal(view) && view.bits() == ty.bits())
    }

    /// The indices, in a limb view, of the limbs of one lane.
    fn limb_indices(&mut self, ty: Type, view: Type, index: Value) -> Values {
        let count = view.lanes() / ty.lanes();
        let first = self.mul(index, count);
        (0..count).map(|limb| self.add(first, limb)).collect()
    }

    pub(super) fn extract_element(&mut self, node: Node) -> Result<()> {
        let ([vector, index], lane) = (self.dag.args(node), self.dag.ty(node));
        let ty = self.ty(vector);
        let extract = |this: &mut Self, vector, index| {
            this.dag.node(Opcode::ExtractElement, this.ty(vector).scalar(), &[vector, index])
        };
        let result = match (self.representation(ty), self.dag.as_u64(index)) {
            (_, Some(index)) if index >= ty.lanes().into() => self.dag.poison(lane),
            (Mask(_) | Bits(_), _) => {
                let held = extract(self, self.part(vector, 0), index);
                self.dag.cast(if lane.is_int() { CastOp::Trunc } else { CastOp::Bitcast }, held, lane)
            }
            (Lanes, Some(index)) => self.part(vector, index as u32),
            (Lanes, None) if !lane.bits().is_multiple_of(8) || ty.lanes() <= 2 => {
                (1..ty.lanes()).fold(self.part(vector, 0), |other, candidate| {
                    let is_it = self.icmp(IntPredicate::Eq, index, candidate);
                    self.select(is_it, self.part(vector, candidate), other)
                })
            }
            (Chunks { chunk, .. }, Some(index)) => self
                .dag
                .extract_lane(self.part(vector, index as u32 / chunk.lanes()), index as u32 % chunk.lanes()),
            (Chunks { count: 1, .. }, None) => extract(self, self.part(vector, 0), index),
            (Legal, _) if let Some(view) = self.limb_view(ty) => {
                let viewed = self.dag.bitcast(vector, view);
                let limbs: Values = self
                    .limb_indices(ty, view, index)
                    .into_iter()
                    .map(|at| extract(self, viewed, at))
                    .collect();
                self.unflatten(lane, &mut limbs.into_iter())
            }
            _ => return self.expand(node),
        };
        self.replace(node, &[result])
    }

    fn insert_element(&mut self, node: Node) -> Result<()> {
        let ([vector, lane, index], ty) = (self.dag.args(node), self.dag.ty(node));
        let insert = |this: &mut Self, vector, lane, index| {
            this.dag.node(Opcode::InsertElement, this.ty(vector), &[vector, lane, index])
        };
        let mut parts = self.parts(vector);
        match (self.representation(ty), self.dag.as_u64(index)) {
            (_, Some(index)) if index >= ty.lanes().into() => {}
            (Lanes, Some(index)) => parts[index as usize] = lane,
            (Lanes, None) if !ty.scalar_bits().is_multiple_of(8) || ty.lanes() <= 2 => {
                for (candidate, part) in (0u32..).zip(&mut parts) {
                    let is_it = self.icmp(IntPredicate::Eq, index, candidate);
                    *part = self.select(is_it, lane, *part);
                }
            }
            (Chunks { chunk, .. }, Some(index)) => {
                let (part, within) =
                    (index as usize / chunk.lanes() as usize, index as i64 % i64::from(chunk.lanes()));
                parts[part] = insert(self, parts[part], lane, self.dag.int(self.dag.pointer_type(), within));
            }
            (Chunks { count: 1, .. }, None) => parts[0] = insert(self, parts[0], lane, index),
            (Legal, _) if let Some(view) = self.limb_view(ty) => {
                let (mut viewed, mut limbs) = (self.dag.bitcast(vector, view), Values::new());
                self.flatten(lane, &mut limbs);
                for (limb, at) in limbs.into_iter().zip(self.limb_indices(ty, view, index)) {
                    viewed = insert(self, viewed, limb, at);
                }
                parts[0] = self.dag.bitcast(viewed, ty);
            }
            _ => return self.expand(node),
        }
        self.define(node, &parts)
    }
}
