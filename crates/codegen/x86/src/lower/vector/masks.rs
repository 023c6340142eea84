//! Masks as AVX-512 wants them: a bit for each lane.
//!
//! The legaliser holds a mask as a vector whose lanes are all ones or all zeros. Where a row takes a mask
//! register, the computation of that vector is done again on integers, and the vector is dropped if nothing
//! else uses it. [`masking`](super::masking) later moves those integers to mask registers.

use quillon_ir::{BinaryOp, CastOp, IntPredicate, Type};
use quillon_selectiondag::{Node, Opcode as DagOp, Value};
use quillon_x86_asm::{Features, Form, Opcode};
use smallvec::SmallVec;

use super::Vectors;
use super::build::{by_precision, by_width, half_type};
use super::compare::float_predicate;
use crate::Subtarget;
use crate::lower::{Masking, Row};

/// How many operations deep a mask is followed.
const DEPTH: u32 = 6;

/// The integer that holds the bits of a mask for this vector.
fn bits_type(ty: Type) -> Type {
    Type::int(ty.lanes().max(8))
}

/// The move whose mask has a bit for each lane of this type.
pub(super) fn masked_move(ty: Type) -> Opcode {
    by_width(ty, [Opcode::VMOVDQU8_LOAD, Opcode::VMOVDQU16_LOAD, Opcode::VMOVDQU32_LOAD, Opcode::MOVDQU_LOAD])
}

pub(super) fn low_bits(count: u32) -> i64 {
    (u64::MAX >> (64 - count)) as i64
}

impl Subtarget {
    /// Whether operations on this type take mask registers, and its compares give them.
    pub(super) fn has_masks(&self, ty: Type) -> bool {
        self.has(Features::AVX512F) && self.available(masked_move(ty), Form::evex(ty.bits() / 8)).is_some()
    }
}

impl Vectors<'_, '_> {
    pub(super) fn has_masks(&self, ty: Type) -> bool {
        self.subtarget.has_masks(ty)
    }

    /// A row with a mask, which is its last operand.
    pub(super) fn masked(&mut self, row: Row, masking: Masking, ty: Type, operands: &[Value]) -> Value {
        let operands: SmallVec<[Value; 4]> = operands.iter().map(|&value| self.row_operand(value)).collect();
        self.dag.node(Row { masking, ..row }.into(), ty, &operands)
    }

    /// The lanes of the first vector whose bits are set, and the others of the second.
    pub(super) fn choose_by_bits(&mut self, ty: Type, bits: Value, [if_set, if_clear]: [Value; 2]) -> Value {
        let row = |opcode| Row::new((opcode, Form::evex(ty.bits() / 8)), 0, ty);
        if self.is_all_zeros(if_clear) {
            return self.masked(row(masked_move(ty)), Masking::Zero, ty, &[if_set, bits]);
        }
        let blend = match ty.scalar().is_int() {
            true => {
                by_width(ty, [Opcode::VPBLENDMB, Opcode::VPBLENDMW, Opcode::VPBLENDMD, Opcode::VPBLENDMQ])
            }
            false => by_precision(ty, Opcode::VBLENDMPS, Opcode::VBLENDMPD),
        };
        self.masked(row(blend), Masking::Keep, ty, &[if_clear, if_set, bits])
    }

    /// The constant with a bit for each lane that passes a test.
    pub(super) fn constant_bits(&self, ty: Type, test: impl Fn(usize) -> bool) -> Value {
        let bits = (0..ty.lanes() as usize).rev().fold(0, |bits, lane| bits << 1 | i64::from(test(lane)));
        self.dag.int(bits_type(ty), bits)
    }

    pub(super) fn mask_of_bits(&mut self, ty: Type, bits: Value) -> Value {
        let bits = self.dag.resize(CastOp::ZExt, bits, bits_type(ty));
        let (whole, dwords) =
            (Type::vector(ty.scalar(), 512 / ty.scalar_bits()), Type::vector(Type::I32, 16));
        let row = by_width(ty, [Opcode::VPMOVM2B, Opcode::VPMOVM2W, Opcode::VPMOVM2D, Opcode::VPMOVM2Q]);
        let wide = if self.supports(row, ty) {
            return self.row(row, ty, &[bits]);
        } else if self.has_masks(ty) {
            return self.choose_by_bits(ty, bits, [self.dag.int(ty, -1), self.dag.zero(ty)]);
        } else if self.has_masks(whole) {
            self.mask_of_bits(whole, bits)
        } else if ty.lanes() <= dwords.lanes() {
            let wide = self.mask_of_bits(dwords, bits);
            self.dag.cast(CastOp::Trunc, wide, dwords.with_scalar(ty.scalar()))
        } else {
            let upper = self.dag.binary_imm(BinaryOp::LShr, bits, (ty.lanes() / 2).into());
            let halves = [bits, upper].map(|bits| self.mask_of_bits(half_type(ty), bits));
            return self.concat(ty, halves);
        };
        self.low_part(wide, ty.bits())
    }

    /// Whether the bits of a mask can be had without its vector.
    pub(super) fn is_made_of_bits(&self, mask: Value) -> bool {
        self.has(Features::AVX512F) && self.has_bits_within(mask, DEPTH)
    }

    fn has_bits_within(&self, mask: Value, depth: u32) -> bool {
        let (mask, ty) = (self.dag.resolve(mask), self.dag.type_of(mask));
        let Some(node) = mask.as_node() else { return true };
        match self.dag.opcode(node) {
            DagOp::MaskOfBits => true,
            DagOp::ICmp(_) | DagOp::FCmp(_) => self.has_masks(ty),
            _ => {
                depth > 0
                    && self.passes_bits_on(node)
                    && self.dag.operands(node).iter().all(|&operand| self.has_bits_within(operand, depth - 1))
            }
        }
    }

    /// Whether the bits of a node's mask follow from those of its operands by a little integer arithmetic.
    fn passes_bits_on(&self, node: Node) -> bool {
        match self.dag.opcode(node) {
            DagOp::Binary(op) => matches!(op, BinaryOp::And | BinaryOp::Or | BinaryOp::Xor),
            DagOp::Concat | DagOp::ExtractSubvector(_) => true,
            DagOp::InsertSubvector(0) => self.dag.is_undefined(self.dag.operand(node, 0)),
            DagOp::Shuffle(_) => self.kept_lanes(node).is_some(),
            _ => false,
        }
    }

    /// The lanes that a shuffle leaves in place, if it only clears the others.
    fn kept_lanes(&self, shuffle: Node) -> Option<i64> {
        let (picks, second) = (self.dag.mask(shuffle), self.dag.operand(shuffle, 1));
        let zeros = self.constant_lanes(second, self.dag.ty(shuffle).scalar_bits())?;
        picks.iter().enumerate().try_fold(0, |kept, (lane, pick)| match pick.map(usize::from) {
            Some(from) if from == lane => Some(kept | 1 << lane),
            Some(from) => (zeros.get(from.checked_sub(picks.len())?) == Some(&0)).then_some(kept),
            None => Some(kept),
        })
    }

    /// The top bit of each lane. The integer's further bits are unspecified.
    pub(super) fn mask_bits(&mut self, mask: Value) -> Value {
        let (mask, ty) = (self.dag.resolve(mask), self.dag.type_of(mask));
        let Some(node) = mask.as_node() else {
            let lanes = self.constant_lanes(mask, ty.scalar_bits()).expect("a constant of numbers");
            return self.constant_bits(ty, |lane| lanes[lane] >> (ty.scalar_bits() - 1) != 0);
        };
        if !self.is_made_of_bits(mask) {
            return self.top_bits(self.top_bits_of(mask), ty);
        }
        let first = self.dag.operand(node, 0);
        let bits = match self.dag.opcode(node) {
            DagOp::MaskOfBits => first,
            DagOp::ICmp(_) | DagOp::FCmp(_) => self.compare_once(node),
            DagOp::Binary(op) => {
                let [a, b] = self.dag.args(node).map(|operand| self.mask_bits(operand));
                self.dag.binary(op, a, b)
            }
            DagOp::Concat if self.is_all_zeros(self.dag.operand(node, 1)) => self.exact_mask_bits(first),
            DagOp::ExtractSubvector(0) => self.mask_bits(first),
            DagOp::Concat => {
                let (low, high) = (self.exact_mask_bits(first), self.mask_bits(self.dag.operand(node, 1)));
                let [low, high] = [low, high].map(|half| self.dag.resize(CastOp::ZExt, half, bits_type(ty)));
                let high = self.dag.binary_imm(BinaryOp::Shl, high, (ty.lanes() / 2).into());
                self.dag.binary(BinaryOp::Or, low, high)
            }
            DagOp::ExtractSubvector(start) => {
                let bits = self.mask_bits(first);
                self.dag.binary_imm(BinaryOp::LShr, bits, start.into())
            }
            DagOp::InsertSubvector(_) => self.mask_bits(self.dag.operand(node, 1)),
            _ => {
                let (bits, kept) =
                    (self.mask_bits(first), self.kept_lanes(node).expect("lanes stay in place"));
                self.dag.binary_imm(BinaryOp::And, bits, kept)
            }
        };
        self.dag.resize(CastOp::ZExt, bits, bits_type(ty))
    }

    /// The same, with zeros in the further bits.
    pub(super) fn exact_mask_bits(&mut self, mask: Value) -> Value {
        let (lanes, bits) = (self.dag.type_of(mask).lanes(), self.mask_bits(mask));
        if self.significant_bits(bits) <= lanes {
            bits
        } else {
            self.dag.binary_imm(BinaryOp::And, bits, low_bits(lanes))
        }
    }

    fn top_bits(&mut self, vector: Value, ty: Type) -> Value {
        let row = by_width(ty, [Opcode::VPMOVB2M, Opcode::VPMOVW2M, Opcode::VPMOVD2M, Opcode::VPMOVQ2M]);
        if self.supports(row, ty) {
            self.row_in(self.sized(row, ty), bits_type(ty), &[vector], 0)
        } else if self.has_masks(ty) {
            self.compare_ints(IntPredicate::Slt, ty, vector, self.dag.zero(ty))
        } else {
            let vector = self.as_type(vector, ty);
            let bits = self.dag.node(DagOp::SignBits, Type::I32, &[vector]);
            self.dag.resize(CastOp::ZExt, bits, bits_type(ty))
        }
    }

    /// The bits of a compare, computed where the compare is, for all its users.
    fn compare_once(&mut self, node: Node) -> Value {
        if let Some(&bits) = self.compared.get(&node) {
            return bits;
        }
        let (position, loc) = (self.dag.position(), self.dag.loc);
        self.dag.position_before(node);
        let (ty, [a, b]) = (self.dag.ty(node), self.defined_args(node).map(|value| self.dag.resolve(value)));
        let bits = match self.dag.opcode(node) {
            DagOp::ICmp(IntPredicate::Slt) if self.is_all_zeros(b) && self.is_made_of_bits(a) => {
                self.mask_bits(a)
            }
            DagOp::ICmp(predicate) => self.compare_ints(predicate, ty, a, b),
            DagOp::FCmp(predicate) => {
                let row = self.sized(by_precision(ty, Opcode::VCMPPS_K, Opcode::VCMPPD_K), ty);
                self.row_in(row, bits_type(ty), &[a, b], float_predicate(predicate))
            }
            _ => unreachable!("{node} is a compare"),
        };
        self.dag.set_position(position);
        self.dag.loc = loc;
        self.compared.insert(node, bits);
        bits
    }

    fn compare_ints(&mut self, predicate: IntPredicate, ty: Type, a: Value, b: Value) -> Value {
        use IntPredicate::*;
        let is_load = |value| matches!(self.dag.opcode_of(self.peel(value)), Some(DagOp::Load(_)));
        let (rows, operands, imm) = match predicate {
            Eq | Ne if self.is_all_zeros(b) => {
                let rows = match predicate {
                    Eq => [Opcode::VPTESTNMB, Opcode::VPTESTNMW, Opcode::VPTESTNMD, Opcode::VPTESTNMQ],
                    _ => [Opcode::VPTESTMB, Opcode::VPTESTMW, Opcode::VPTESTMD, Opcode::VPTESTMQ],
                };
                (rows, self.operands_if(self.peel(a), DagOp::Binary(BinaryOp::And)).unwrap_or([a, a]), 0)
            }
            // Only the second operand can be memory.
            _ if is_load(a) && !is_load(b) && b.as_node().is_some() => {
                return self.compare_ints(predicate.swapped(), ty, b, a);
            }
            _ => {
                let rows = match predicate {
                    Ult | Ule | Ugt | Uge => {
                        [Opcode::VPCMPUB, Opcode::VPCMPUW, Opcode::VPCMPUD, Opcode::VPCMPUQ]
                    }
                    _ => [Opcode::VPCMPB, Opcode::VPCMPW, Opcode::VPCMPD, Opcode::VPCMPQ],
                };
                let imm = match predicate {
                    Eq => 0,
                    Slt | Ult => 1,
                    Sle | Ule => 2,
                    Ne => 4,
                    Sge | Uge => 5,
                    Sgt | Ugt => 6,
                };
                (rows, [a, b], imm)
            }
        };
        self.row_in(self.sized(by_width(ty, rows), ty), bits_type(ty), &operands, imm)
    }
}
