//! Loads and stores of illegal types, which touch exactly the bytes of the type.

use quillon_ir::Type;
use quillon_selectiondag::{Memory, Node, Opcode, Representation, Result, Value};

use super::bitcast::is_packed;
use crate::{Rewriter, Values};

/// An address, and how it is accessed.
type Place = (Value, Memory);

/// Cuts `size` units into powers of two of at most `most`, largest first: `(offset, size)`.
fn pieces(size: u32, most: u32) -> impl Iterator<Item = (u32, u32)> {
    let piece_at =
        move |offset: u32| (offset < size).then(|| (offset, most.min(1 << (size - offset).ilog2())));
    std::iter::successors(piece_at(0), move |&(offset, taken)| piece_at(offset + taken))
}

impl Rewriter<'_, '_> {
    pub(crate) fn load_parts(&mut self, node: Node, memory: Memory) -> Result<()> {
        let (ty, from) = (self.dag.ty(node), (self.dag.operand(node, 0), memory));
        let (part, count) = self.step(ty);
        let parts: Values = match self.representation(ty) {
            Representation::Limbs { .. } => self.load_limbs(ty, from),
            Representation::Chunks { .. } => {
                (0..count).map(|index| self.load_chunk(ty, index, from)).collect()
            }
            _ if is_packed(ty) => {
                let packed = self.load_at(Type::int(ty.bits()), from, 0);
                let value = self.dag.bitcast(packed, ty);
                return self.replace(node, &[value]);
            }
            _ => (0..count).map(|index| self.load_at(part, from, index * part.bits() / 8)).collect(),
        };
        self.define(node, &parts)
    }

    pub(crate) fn store_parts(&mut self, node: Node, memory: Memory) -> Result<()> {
        let [value, address] = self.dag.args(node);
        let (ty, to) = (self.ty(value), (address, memory));
        match self.representation(ty) {
            Representation::Limbs { .. } => self.store_limbs(value, to),
            Representation::Chunks { count, .. } => {
                (0..count).for_each(|index| self.store_chunk(value, index, to))
            }
            _ if is_packed(ty) => {
                let packed = self.dag.bitcast(value, Type::int(ty.bits()));
                self.store_at(packed, to, 0);
            }
            _ => {
                for (index, part) in (0..).zip(self.parts(value)) {
                    self.store_at(part, to, index * self.ty(part).bits() / 8);
                }
            }
        }
        self.replace(node, &[])
    }

    /// Where the `bytes` of an integer are that have `lower` less significant ones.
    fn integer_piece(&mut self, ty: Type, (base, memory): Place, lower: u32, bytes: u32) -> Place {
        let offset = if self.is_big_endian() { ty.bits().div_ceil(8) - lower - bytes } else { lower };
        (self.dag.offset(base, offset.into()), memory.at_offset(offset.into()))
    }

    fn load_limbs(&mut self, ty: Type, from: Place) -> Values {
        let (limb, count) = self.step(ty);
        let (mut limbs, limb_bytes) =
            (Values::from_elem(self.dag.zero(limb), count as usize), limb.bits() / 8);
        for (lower, bytes) in pieces(ty.bits().div_ceil(8), limb_bytes) {
            let ((address, memory), piece) =
                (self.integer_piece(ty, from, lower, bytes), Type::int(8 * bytes));
            let loaded = match self.is_legal(piece) {
                true => self.dag.load(piece, address, memory),
                false => self.dag.node(Opcode::NarrowLoad(bytes as u8, memory), limb, &[address]),
            };
            let loaded = self.resize(loaded, limb);
            let (placed, index) = (self.shl(loaded, lower % limb_bytes * 8), (lower / limb_bytes) as usize);
            limbs[index] = self.or(limbs[index], placed);
        }
        limbs
    }

    /// The spare bits of the last byte are stored as zeros, which other compilers' loads rely on.
    fn store_limbs(&mut self, value: Value, to: Place) {
        let ty = self.ty(value);
        let limbs =
            if ty.bits().is_multiple_of(8) { self.parts(value) } else { self.extended_limbs(false, value) };
        let limb_bytes = self.width(limbs[0]) / 8;
        for (lower, bytes) in pieces(ty.bits().div_ceil(8), limb_bytes) {
            let bits = self.lshr(limbs[(lower / limb_bytes) as usize], lower % limb_bytes * 8);
            let ((address, memory), piece) = (self.integer_piece(ty, to, lower, bytes), Type::int(8 * bytes));
            if self.is_legal(piece) {
                let bits = self.resize(bits, piece);
                self.dag.store(bits, address, memory);
            } else {
                self.dag.push(Opcode::NarrowStore(bytes as u8, memory), Type::VOID, &[bits, address]);
            }
        }
    }

    /// The accesses that cover the used lanes of one chunk: `(first lane, type)`. A scalar among them
    /// stands for as many lanes as it has bits for.
    fn chunk_pieces(&self, ty: Type, index: u32) -> Vec<(u32, Type)> {
        let (chunk, lane) = (self.step(ty).0, ty.scalar());
        let (used, mut first, mut accesses) =
            (chunk.lanes().min(ty.lanes() - index * chunk.lanes()), 0, Vec::new());
        while first < used {
            let fits = |lanes: &u32| {
                let bits = lanes * lane.bits();
                let view = Type::vector(Type::int(bits), chunk.bits() / bits);
                self.is_legal(Type::vector(lane, *lanes))
                    || self.is_legal(Type::int(bits)) && self.is_legal(view)
            };
            let lanes = (1..=(used - first).ilog2()).rev().map(|log| 1 << log).find(fits).unwrap_or(1);
            let piece = match Type::vector(lane, lanes) {
                _ if lanes == 1 => lane,
                vector if self.is_legal(vector) => vector,
                vector => Type::int(vector.bits()),
            };
            accesses.push((first, piece));
            first += lanes;
        }
        accesses
    }

    fn load_chunk(&mut self, ty: Type, index: u32, from: Place) -> Value {
        let chunk = self.step(ty).0;
        let mut value = self.dag.poison(chunk);
        for (first, piece) in self.chunk_pieces(ty, index) {
            let start = first * ty.scalar_bits();
            let loaded = self.load_at(piece, from, (index * chunk.bits() + start) / 8);
            if piece == chunk {
                return loaded;
            } else if piece.is_vector() {
                value = self.dag.node(Opcode::InsertSubvector(first), chunk, &[value, loaded]);
                continue;
            }
            let view = Type::vector(piece, chunk.bits() / piece.bits());
            let filled = if first == 0 {
                self.dag.node(Opcode::ScalarToVector, view, &[loaded])
            } else {
                let position = self.dag.int(self.dag.pointer_type(), (start / piece.bits()).into());
                let viewed = self.dag.bitcast(value, view);
                self.dag.node(Opcode::InsertElement, view, &[viewed, loaded, position])
            };
            value = self.dag.bitcast(filled, chunk);
        }
        value
    }

    fn store_chunk(&mut self, whole: Value, index: u32, to: Place) {
        let (ty, value) = (self.ty(whole), self.part(whole, index));
        let chunk = self.ty(value);
        for (first, piece) in self.chunk_pieces(ty, index) {
            let start = first * ty.scalar_bits();
            let stored = match () {
                () if piece == chunk => value,
                () if piece.is_vector() => self.dag.node(Opcode::ExtractSubvector(first), piece, &[value]),
                () => {
                    let viewed = self.dag.bitcast(value, Type::vector(piece, chunk.bits() / piece.bits()));
                    self.dag.extract_lane(viewed, start / piece.bits())
                }
            };
            self.store_at(stored, to, (index * chunk.bits() + start) / 8);
        }
    }
}
