//! Operations that only compute a scalar or a vector, as instructions or as constant expressions.

use quillon_ir::{self as ir, BinaryOp, CastOp, Flags, GepStep, Op, Type};
use smallvec::SmallVec;

use super::Lowering;
use crate::{Opcode, Result, Value};

/// x86's `__ptr32 __sptr`: the one narrow address space whose pointers are sign-extended.
const SIGNED_POINTER_SPACE: u32 = 270;

impl Lowering<'_, '_> {
    #[inline(never)]
    pub(super) fn operation(
        &mut self,
        op: Op,
        flags: Flags,
        ty: Type,
        operands: &[ir::Value],
    ) -> Result<Value> {
        self.operation_inline(op, flags, ty, operands)
    }

    #[inline(always)]
    pub(super) fn operation_inline(
        &mut self,
        op: Op,
        flags: Flags,
        ty: Type,
        operands: &[ir::Value],
    ) -> Result<Value> {
        let ty = self.lower_type(ty)?;
        let a = self.value(operands[0])?;
        let opcode = match op {
            Op::Gep(source) => return self.gep(source, ty, a, &operands[1..]),
            Op::Binary(op) => Opcode::Binary(op),
            Op::ICmp(predicate) => Opcode::ICmp(predicate),
            Op::FCmp(predicate) => Opcode::FCmp(predicate),
            Op::Cast(CastOp::Bitcast) => return Ok(self.dag.bitcast(a, ty)),
            Op::Cast(
                op @ (CastOp::PtrToInt | CastOp::PtrToAddr | CastOp::IntToPtr | CastOp::AddrSpaceCast),
            ) => {
                let signed = op == CastOp::AddrSpaceCast
                    && self.ir_type(operands[0]).address_space() == Some(SIGNED_POINTER_SPACE);
                return Ok(self.dag.resize(if signed { CastOp::SExt } else { CastOp::ZExt }, a, ty));
            }
            Op::Cast(op) => {
                return Ok(self.dag.push_inline(Opcode::Cast(op), flags, ty, &[self.settled(a)]).into());
            }
            Op::FNeg => return Ok(self.dag.node_with(Opcode::FNeg, flags, ty, &[a])),
            Op::Freeze => return Ok(self.dag.node(Opcode::Freeze, ty, &[a])),
            Op::Select => {
                let (if_true, if_false) = (self.value(operands[1])?, self.value(operands[2])?);
                return Ok(self.dag.node_with(Opcode::Select, flags, ty, &[a, if_true, if_false]));
            }
            _ => return self.vector_operation(op, ty, a, operands),
        };
        let b = self.value(operands[1])?;
        Ok(self.dag.push_inline(opcode, flags, ty, &[self.settled(a), self.settled(b)]).into())
    }

    /// `base + index * scale + ... + offset`, with the constant last, where an addressing mode wants it.
    #[inline(never)]
    fn gep(&mut self, source: Type, ty: Type, base: Value, indices: &[ir::Value]) -> Result<Value> {
        let mut address = self.spread(base, ty);
        let mut offset = 0i64;
        for step in self.cx.gep_steps(source, indices.iter().copied()) {
            let (index, scale) = match step {
                GepStep::Field(field) => {
                    offset = offset.wrapping_add(field as i64);
                    continue;
                }
                GepStep::Scaled(_, 0) => continue,
                GepStep::Scaled(index, scale) => (index, scale as i64),
            };
            if let Some(index) = index.as_const().and_then(|index| self.cx.as_i64(index)) {
                offset = offset.wrapping_add(index.wrapping_mul(scale));
                continue;
            }
            let index = self.value(index)?;
            let index =
                self.dag.resize(CastOp::SExt, index, self.dag.type_of(index).with_scalar(ty.scalar()));
            let scaled = match scale {
                1 => index,
                _ if scale.count_ones() == 1 => {
                    self.dag.binary_imm(BinaryOp::Shl, index, scale.trailing_zeros().into())
                }
                _ => self.dag.binary_imm(BinaryOp::Mul, index, scale),
            };
            let scaled = self.spread(scaled, ty);
            address = self.dag.binary(BinaryOp::Add, address, scaled);
        }
        if offset == 0 {
            return Ok(address);
        }
        let operands = [address, self.dag.int(ty, offset)];
        Ok(self.dag.push_inline(Opcode::Binary(BinaryOp::Add), Flags::empty(), ty, &operands).into())
    }

    /// A scalar in every lane, if `ty` is a vector and `value` is not.
    #[inline]
    fn spread(&mut self, value: Value, ty: Type) -> Value {
        if ty.is_vector() && !self.dag.type_of(value).is_vector() { self.dag.splat(ty, value) } else { value }
    }

    #[inline(never)]
    fn vector_operation(&mut self, op: Op, ty: Type, a: Value, operands: &[ir::Value]) -> Result<Value> {
        let b = self.value(operands[1])?;
        if op == Op::ShuffleVector {
            return Ok(self.shuffle(ty, a, b, operands[2].as_const().expect("a verified mask")));
        }
        let index = if op == Op::ExtractElement { b } else { self.value(operands[2])? };
        if self.dag.is_undefined(index)
            || self
                .dag
                .as_splat_int(index)
                .is_some_and(|index| index.clamp_to_u32(u32::MAX) >= self.dag.type_of(a).lanes())
        {
            return Ok(self.dag.poison(ty));
        }
        let pointer = self.dag.pointer_type();
        let index = match self.dag.as_u64(index) {
            Some(lane) => self.dag.int(pointer, lane as i64),
            None => self.dag.resize(CastOp::ZExt, index, pointer),
        };
        Ok(match op {
            Op::ExtractElement => self.dag.node(Opcode::ExtractElement, ty, &[a, index]),
            _ => self.dag.node(Opcode::InsertElement, ty, &[a, b, index]),
        })
    }

    /// The DAG's shuffles keep their length, so any other is done at the greater of the two.
    fn shuffle(&mut self, ty: Type, a: Value, b: Value, mask: ir::Const) -> Value {
        let source = self.dag.type_of(a);
        let (from, to) = (source.lanes(), ty.lanes());
        let mask: SmallVec<[Option<u32>; 32]> = self.cx.shuffle_mask(mask).collect();
        let counts_from = |start: u32| {
            (start..).zip(&mask).all(|(lane, picked)| picked.is_none_or(|picked| picked == lane))
        };
        if to == 2 * from && counts_from(0) {
            return self.dag.node(Opcode::Concat, ty, &[a, b]);
        }
        if to < from {
            let start = (0..)
                .zip(&mask)
                .find_map(|(lane, picked)| picked.map(|picked| picked.wrapping_sub(lane)))
                .unwrap_or(0);
            if start < 2 * from
                && (start % from).is_multiple_of(to)
                && start % from + to <= from
                && counts_from(start)
            {
                return self.dag.node(
                    Opcode::ExtractSubvector(start % from),
                    ty,
                    &[if start < from { a } else { b }],
                );
            }
        }
        let lanes = from.max(to);
        let wide = Type::vector(ty.scalar(), lanes);
        let [a, b] = [a, b].map(|operand| match () {
            () if from == lanes => operand,
            () if self.dag.is_undefined(operand) => self.cx.undef(wide).into(),
            () => self.dag.node(Opcode::InsertSubvector(0), wide, &[self.dag.poison(wide), operand]),
        });
        let renumber = |lane: u32| if lane < from { lane } else { lane - from + lanes } as u16;
        let mut mask: SmallVec<[Option<u16>; 32]> = mask.iter().map(|lane| lane.map(renumber)).collect();
        mask.resize(lanes as usize, None);
        let shuffled = self.dag.shuffle(a, b, &mask);
        if to == lanes { shuffled } else { self.dag.node(Opcode::ExtractSubvector(0), ty, &[shuffled]) }
    }
}
