//! Brings `getelementptr` to one of two forms: a constant number of bytes, or one index times a scale.

use quillon_ir::{BinaryOp, CastOp, Flags, GepStep, Inst, Op, Type, TypeKind, Value};
use smallvec::SmallVec;

use crate::code::{Code, Indexed};
use crate::combiner::Combiner;

/// The flags of an address that two steps make, when the steps' offsets are added first.
fn merged_flags(a: Flags, b: Flags) -> Flags {
    let both = a & b;
    if both.contains(Flags::INBOUNDS) { both } else { both & Flags::NUW }
}

impl Combiner<'_> {
    /// The one element type that stands for a scale, so that equal addresses are equal instructions.
    fn scale_type(&self, scale: u64) -> Type {
        match scale {
            1 | 2 | 4 | 8 if self.cx().size_of(Type::int(8 * scale as u32)) == scale => {
                Type::int(8 * scale as u32)
            }
            _ => self.cx().array_type(Type::I8, scale),
        }
    }

    fn redefine_address(&mut self, inst: Inst, address: Indexed) -> Option<Value> {
        self.redefine(
            inst,
            Op::Gep(self.scale_type(address.scale)),
            address.flags,
            &[address.base, address.index],
        )
    }

    #[inline]
    pub(crate) fn canonicalise_address(&mut self, inst: Inst) -> Option<Value> {
        let (Op::Gep(source), ty) = (self.op(inst), self.ty(inst)) else { return None };
        let (&base, indices) = self.function.operands(inst).split_first().filter(|_| ty.is_ptr())?;
        let (index_type, mut flags) = (self.index_type(ty), self.flags(inst));
        if let &[index] = indices
            && self.ty(index) == index_type
            && (source == Type::I8 || index.as_const().is_none() && self.is_scale_type(source))
        {
            return self.is_zero(index).then_some(base);
        }
        // Nearly all addresses are a constant offset.
        let offset = match *indices {
            [first, field] if source.kind() == TypeKind::Struct && self.signed(first) == Some(0) => {
                Some(*self.cx().field_offsets(source).get(self.unsigned(field)? as usize)? as i64)
            }
            _ => self.cx().extent(source).map(|_| self.cx().gep_offset(source, indices.iter().copied()))?,
        };
        if let Some(offset) = offset {
            if flags.contains(Flags::NUSW) && offset > 0 {
                flags |= Flags::NUW;
            }
            let index = self.number(index_type, offset);
            return if self.is_zero(index) {
                Some(base)
            } else {
                // Only constants go, so nothing loses a use.
                self.function.set_op(inst, Op::Gep(Type::I8));
                self.function.set_flags(inst, flags);
                self.function.set_operand(inst, 1, index);
                self.function.truncate_operands(inst, 2);
                Some(inst.into())
            };
        }
        // One instruction for each step that moves, in order, so that every promise still holds.
        let steps = self.cx().gep_steps(source, indices.iter().copied()).map(|step| match step {
            GepStep::Field(offset) => (self.number(index_type, offset as i64), 1),
            GepStep::Scaled(index, scale) => (index, scale),
        });
        let mut steps: SmallVec<[_; 4]> =
            steps.filter(|&(index, scale)| scale != 0 && !self.is_zero(index)).collect();
        let Some((index, scale)) = steps.pop() else { return Some(base) };
        let base = steps.into_iter().fold(base, |base, (index, scale)| {
            let index = self.resize(CastOp::SExt, index, index_type);
            self.make(Op::Gep(self.scale_type(scale)), flags, ty, &[base, index])
        });
        let index = self.resize(CastOp::SExt, index, index_type);
        // An index that is a constant expression cannot become a number of bytes.
        let is_same = self.function.operands(inst) == [base, index] && source == self.scale_type(scale);
        (!is_same).then(|| self.redefine_address(inst, Indexed { base, index, scale, flags }))?
    }

    #[inline]
    fn is_scale_type(&self, ty: Type) -> bool {
        self.cx().extent(ty).is_none_or(|extent| match extent.size {
            0 => false,
            1 | 2 | 4 | 8 => ty == self.scale_type(extent.size),
            _ => self.cx().array_parts(ty).is_some_and(|(element, _)| element == Type::I8),
        })
    }

    #[inline]
    pub(crate) fn merge_addresses(&mut self, inst: Inst) -> Option<Value> {
        let inner = self.as_indexed(self.function.operand(inst, 0))?;
        let outer = self.as_indexed(inst.into())?;
        let (flags, index_type) = (merged_flags(inner.flags, outer.flags), self.ty(outer.index));
        if inner.scale == outer.scale && inner.index.as_const().is_some() == outer.index.as_const().is_some()
        {
            let (add, terms) = (Op::Binary(BinaryOp::Add), [inner.index, outer.index]);
            let index = match terms.map(|term| self.signed(term)) {
                [Some(a), Some(b)] if index_type.bits() <= 64 => self.number(index_type, a.wrapping_add(b)),
                _ => self.simplifier().operation(add, Flags::empty(), index_type, &terms)?,
            };
            return self.redefine_address(inst, Indexed { index, flags, ..inner });
        }
        // Constant offsets meet across an index.
        let first = self.as_indexed(inner.base).filter(|first| first.scale == 1 && outer.scale == 1)?;
        let offset = self.signed(first.index)?.wrapping_add(self.signed(outer.index)?);
        (self.has_one_use(outer.base) && self.has_one_use(inner.base)).then_some(())?;
        let flags = Some(merged_flags(flags, first.flags))
            .filter(|flags| flags.contains(Flags::NUW))
            .unwrap_or_default();
        let base = self.make(self.op(outer.base), flags, self.ty(inst), &[first.base, inner.index]);
        self.redefine_address(inst, Indexed { base, index: self.number(index_type, offset), scale: 1, flags })
    }

    /// Moves a constant factor from the index to the scale, or cancels an exact division against the scale.
    #[inline]
    pub(crate) fn rescale_index(&mut self, inst: Inst) -> Option<Value> {
        use BinaryOp::*;
        let &[_, product] = self.function.operands(inst) else { return None };
        let Op::Binary(op @ (Mul | Shl | SDiv | UDiv | AShr | LShr)) = self.op(product) else { return None };
        let (address, [index, constant]) = (self.as_indexed(inst.into())?, self.as_binary(product, op)?);
        let constant = self.unsigned(constant)?;
        let factor = if op.is_shift() { 1u64.checked_shl(constant.try_into().ok()?)? } else { constant };
        let (promised, limit) = (self.flags(product), 1 << (self.ty(index).scalar_bits().min(32) - 1));
        (1..limit).contains(&factor).then_some(())?;
        if !matches!(op, Mul | Shl) {
            (promised.contains(Flags::EXACT) && address.scale.is_multiple_of(factor)).then_some(())?;
            return self.redefine_address(inst, Indexed { index, scale: address.scale / factor, ..address });
        }
        // The product must not wrap in a way that the address says its own multiplication does not.
        let scale = address.scale.checked_mul(factor).filter(|&scale| scale < limit)?;
        (promised.contains(Flags::NSW) || !address.flags.contains(Flags::NUSW)).then_some(())?;
        let flags = if promised.contains(Flags::NUW) { address.flags } else { address.flags - Flags::NUW };
        self.has_one_use(product)
            .then(|| self.redefine_address(inst, Indexed { index, scale, flags, ..address }))?
    }

    fn bytes(&mut self, index: Value, scale: u64, flags: Flags) -> Value {
        self.binary(BinaryOp::Mul, flags, index, self.number(self.ty(index), scale as i64))
    }

    /// The distance between two addresses from one base.
    pub(crate) fn subtract_addresses(&mut self, inst: Inst) -> Option<Value> {
        let [a, b] = self.operands(inst).map(|operand| self.as_cast(operand, CastOp::PtrToInt));
        let [a, b] = self.common_base(a?, b?).filter(|[a, _]| self.ty(a.index) == self.ty(inst))?;
        let flags = if (a.flags & b.flags).contains(Flags::INBOUNDS) { Flags::NSW } else { Flags::empty() };
        let steps = self.binary(
            BinaryOp::Sub,
            Some(flags).filter(|_| a.scale != 0).unwrap_or_default(),
            a.index,
            b.index,
        );
        // Within one object, a distance that is not negative cannot wrap either way.
        let unsigned = if flags.is_empty() { flags } else { self.flags(inst) & Flags::NUW };
        Some(self.bytes(steps, a.scale, flags | unsigned))
    }

    /// `ptrtoint` of an offset from null or from an integer is integer arithmetic.
    pub(crate) fn address_as_integer(&mut self, pointer: Value, ty: Type) -> Option<Value> {
        let address = self.as_indexed(pointer).filter(|address| self.ty(address.index) == ty)?;
        let base = match self.as_cast(address.base, CastOp::IntToPtr) {
            Some(base) => Some(base).filter(|&base| self.ty(base) == ty && self.has_one_use(pointer))?,
            None => self.is_zero(address.base).then(|| self.number(ty, 0))?,
        };
        let offset = self.bytes(address.index, address.scale, Flags::empty());
        Some(self.binary(BinaryOp::Add, Flags::empty(), offset, base))
    }
}
