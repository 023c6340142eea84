//! The intrinsics that LLVM's vectorisers emit for finding and arranging lanes, in terms of plainer operations.

use quillon_ir::{BinaryOp, CastOp, IntPredicate, Intrinsic, Type};

use super::Lowering;
use super::values::Values;
use crate::{Opcode, Value};

impl Lowering<'_, '_> {
    /// The leaves of the result; `None` if `name` is no such intrinsic, or the types are not its own.
    pub(super) fn lane_intrinsic(&mut self, name: &str, results: &[Type], args: &[Value]) -> Option<Values> {
        let types: smallvec::SmallVec<[Type; 4]> = args.iter().map(|&arg| self.dag.type_of(arg)).collect();
        let is = |family: &str| name.strip_prefix(family).is_some_and(|rest| rest.starts_with('.'));
        let is_ints = |ty: Type| ty.is_vector() && ty.scalar().is_int();
        let value = match (results, &types[..]) {
            (&[ty], &[vector, Type::I1])
                if is("experimental.cttz.elts") && ty.is_int() && is_ints(vector) =>
            {
                let bits = self.set_lanes(args[0]);
                let count = self.dag.intrinsic(Intrinsic::Cttz, &[bits, self.dag.int(Type::I1, 0)]);
                self.dag.resize(CastOp::ZExt, count, ty)
            }
            (&[ty], &[vector, mask, other])
                if is("experimental.vector.extract.last.active")
                    && vector.is_vector()
                    && (vector.scalar(), mask, other) == (ty, vector.with_scalar(Type::I1), ty) =>
            {
                let bits = self.set_lanes(args[1]);
                let zeros = self.dag.intrinsic(Intrinsic::Ctlz, &[bits, self.dag.int(Type::I1, 0)]);
                let zeros = self.dag.resize(CastOp::ZExt, zeros, self.dag.pointer_type());
                let last = self.dag.binary(
                    BinaryOp::Sub,
                    self.dag.int(self.dag.pointer_type(), i64::from(vector.lanes()) - 1),
                    zeros,
                );
                let (lane, any) = (
                    self.dag.node(Opcode::ExtractElement, ty, &[args[0], last]),
                    self.dag.icmp_imm(IntPredicate::Ne, bits, 0),
                );
                self.dag.select(any, lane, args[2])
            }
            (&[ty], []) if is("stepvector") && is_ints(ty) => self.lane_numbers(ty),
            (&[ty], &[index, limit])
                if is("get.active.lane.mask")
                    && is_ints(ty)
                    && ty.scalar() == Type::I1
                    && index == limit
                    && (16..=128).contains(&index.bits())
                    && index.is_int() =>
            {
                let indices = ty.with_scalar(index);
                let left = self.dag.intrinsic(Intrinsic::USubSat, &[args[1], args[0]]);
                let (numbers, left) = (self.lane_numbers(indices), self.dag.splat(indices, left));
                self.dag.icmp(IntPredicate::Ult, numbers, left)
            }
            (&[ty], &[sum, wide])
                if is("vector.partial.reduce.add")
                    && is_ints(ty)
                    && sum == ty
                    && wide.scalar() == ty.scalar()
                    && wide.lanes().is_multiple_of(ty.lanes())
                    && wide.is_vector() =>
            {
                (0..wide.lanes()).step_by(ty.lanes() as usize).fold(args[0], |sum, start| {
                    let part = if wide == ty {
                        args[1]
                    } else {
                        self.dag.node(Opcode::ExtractSubvector(start), ty, &args[1..])
                    };
                    self.dag.binary(BinaryOp::Add, sum, part)
                })
            }
            (&[whole], parts @ &[part, _, ..])
                if name.starts_with("vector.interleave") && divides(whole, parts) =>
            {
                let (joined, count) = (self.dag.node(Opcode::Concat, whole, args), parts.len() as u32);
                self.permute(joined, |lane| lane % count * part.lanes() + lane / count)
            }
            (parts @ &[part, _, ..], &[whole])
                if name.starts_with("vector.deinterleave") && divides(whole, parts) =>
            {
                let sorted = self
                    .permute(args[0], |lane| lane % part.lanes() * parts.len() as u32 + lane / part.lanes());
                let starts = (0..whole.lanes()).step_by(part.lanes() as usize);
                return Some(
                    starts
                        .map(|start| self.dag.node(Opcode::ExtractSubvector(start), part, &[sorted]))
                        .collect(),
                );
            }
            _ => return None,
        };
        Some(Values::from_elem(value, 1))
    }

    /// An integer whose bit `n` says whether lane `n` is not zero.
    fn set_lanes(&mut self, vector: Value) -> Value {
        let ty = self.dag.type_of(vector);
        let mask =
            if ty.scalar() == Type::I1 { vector } else { self.dag.icmp_imm(IntPredicate::Ne, vector, 0) };
        let in_order = if self.cx.layout.is_big_endian() {
            self.permute(mask, |lane| ty.lanes() - 1 - lane)
        } else {
            mask
        };
        self.dag.bitcast(in_order, Type::int(ty.lanes()))
    }

    fn lane_numbers(&mut self, ty: Type) -> Value {
        let numbers: Vec<_> = (0..ty.lanes()).map(|lane| self.cx.int(ty.scalar(), lane.into())).collect();
        self.dag.note_type(ty);
        self.cx.aggregate(ty, &numbers).into()
    }

    pub(super) fn permute(&mut self, vector: Value, source: impl Fn(u32) -> u32) -> Value {
        let ty = self.dag.type_of(vector);
        let mask: Vec<_> = (0..ty.lanes()).map(|lane| Some(source(lane) as u16)).collect();
        self.dag.shuffle(vector, self.dag.poison(ty), &mask)
    }
}

/// Whether equal vectors together have just the lanes of another.
fn divides(whole: Type, parts: &[Type]) -> bool {
    let is_share = |part: &Type| {
        part.is_vector()
            && Type::try_vector(part.scalar(), part.lanes() * parts.len() as u32, false) == Some(whole)
    };
    parts.iter().all(is_share)
}
