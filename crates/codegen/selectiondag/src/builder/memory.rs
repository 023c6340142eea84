//! Loads, stores, atomics, stack objects and block copies.

use quillon_ir::{
    self as ir, Access, Align, AllocaKind, AttrPlace, BinaryOp, CastOp, Flags, Inst, Intrinsic, Op, Type,
};
use smallvec::SmallVec;

use super::Lowering;
use super::values::{Leaf, Values};
use crate::{CodegenError, FrameObject, Memory, Opcode, Result, Value};

/// How many loads or stores a copy of constant size may become, before it is a call.
const INLINE_ACCESSES: u64 = 8;
/// The same, for the `.inline` intrinsics, which may not become calls.
const FORCED_INLINE_ACCESSES: u64 = 1 << 16;
/// See [`BuildOptions::copies_words`](super::BuildOptions).
const MAX_COPIED_BY_WORDS: u64 = 32;

/// An address, and how it is accessed.
#[derive(Clone, Copy)]
pub(super) struct Pointer {
    pub(super) address: Value,
    pub(super) memory: Memory,
}

impl Pointer {
    pub(super) fn plain(address: Value, align: Align) -> Self {
        Self { address, memory: Memory::plain(align) }
    }
}

impl Lowering<'_, '_> {
    #[inline(always)]
    fn pointer(&mut self, pointer: ir::Value, access: Access) -> Result<Pointer> {
        let (address, ty) = (self.value(pointer)?, self.ir_type(pointer));
        if ty == Type::PTR {
            return Ok(Pointer { address, memory: Memory { access, space: 0 } });
        }
        std::hint::cold_path();
        let space = ty.address_space().unwrap_or(0);
        let address =
            self.operation(Op::Cast(CastOp::AddrSpaceCast), Flags::empty(), Type::PTR, &[pointer])?;
        Ok(Pointer { address, memory: Memory { access, space: space.try_into().unwrap_or(u16::MAX) } })
    }

    pub(super) fn load_leaves(&mut self, leaves: &[Leaf], from: Pointer) -> Values {
        let load = |leaf: &Leaf| {
            let address = self.dag.offset(from.address, leaf.offset as i64);
            self.dag.load(leaf.ty, address, from.memory.at_offset(leaf.offset))
        };
        leaves.iter().map(load).collect()
    }

    pub(super) fn store_leaves(&mut self, leaves: &[Leaf], values: &[Value], to: Pointer) {
        for (leaf, &value) in leaves.iter().zip(values) {
            let address = self.dag.offset(to.address, leaf.offset as i64);
            self.dag.store(value, address, to.memory.at_offset(leaf.offset));
        }
    }

    #[inline(always)]
    pub(super) fn load(&mut self, inst: Inst, pointer: ir::Value, access: Access) -> Result<()> {
        let (from, ty) = (self.pointer(pointer, access)?, self.function.ty(inst));
        if ty.is_aggregate() {
            return self.load_aggregate(inst, from.address, from.memory);
        }
        let ty = self.lower_type(ty)?;
        let value = self.dag.push_inline(Opcode::Load(from.memory), Flags::empty(), ty, &[from.address]);
        self.define(inst, value.into());
        Ok(())
    }

    #[inline(never)]
    fn load_aggregate(&mut self, inst: Inst, address: Value, memory: Memory) -> Result<()> {
        let values = self.load_leaves(&self.leaves_of(self.function.ty(inst))?, Pointer { address, memory });
        self.define_leaves(inst, &values);
        Ok(())
    }

    #[inline(always)]
    pub(super) fn store(&mut self, value: ir::Value, pointer: ir::Value, access: Access) -> Result<()> {
        let (to, ty) = (self.pointer(pointer, access)?, self.ir_type(value));
        if ty.is_aggregate() {
            return self.store_aggregate(value, to.address, to.memory);
        }
        let operands = [self.value(value)?, to.address];
        self.dag.push_inline(Opcode::Store(to.memory), Flags::empty(), Type::VOID, &operands);
        Ok(())
    }

    #[inline(never)]
    fn store_aggregate(&mut self, value: ir::Value, address: Value, memory: Memory) -> Result<()> {
        let (ty, to) = (self.ir_type(value), Pointer { address, memory });
        if self.cx.size_of(ty) > 64 && value.as_const().is_some_and(|constant| self.cx.is_zero(constant)) {
            let size = self.dag.int(self.dag.pointer_type(), self.cx.size_of(ty) as i64);
            self.fill(to, self.dag.int(Type::I8, 0), size, INLINE_ACCESSES)?;
        } else {
            let values = self.leaf_values(value)?;
            self.store_leaves(&self.leaves_of(ty)?, &values, to);
        }
        Ok(())
    }

    #[inline(always)]
    pub(super) fn alloca(
        &mut self,
        inst: Inst,
        align: Align,
        kind: AllocaKind,
        allocated: Type,
    ) -> Result<()> {
        match kind {
            AllocaKind::Plain => {}
            AllocaKind::InAlloca => return Err(CodegenError::unsupported("`inalloca`")),
            AllocaKind::SwiftError => return Err(CodegenError::unsupported("`swifterror`")),
        }
        let Some(extent) = self.cx.extent(allocated) else {
            return Err(CodegenError::unsupported(format_args!(
                "an `alloca` of the scalable type `{allocated:?}`"
            )));
        };
        let count = self.function.operand(inst, 0);
        let size = count.as_const().and_then(|count| self.cx.as_u64(count)?.checked_mul(extent.size));
        let address = match size {
            _ if self.value(inst.into())?.as_node().is_some() => self.value(inst.into())?,
            Some(size) if self.block == self.function.entry() => {
                // Even an empty object has an address of its own.
                self.dag.add_frame_object(FrameObject {
                    size: size.max(1),
                    align,
                    role: self.frame_role(allocated, size),
                })
            }
            _ => {
                let (count, pointer) = (self.value(count)?, self.dag.pointer_type());
                let count = self.dag.resize(CastOp::ZExt, count, pointer);
                let size = self.dag.binary_imm(BinaryOp::Mul, count, extent.size as i64);
                self.dag.node(Opcode::DynamicAlloca(align), pointer, &[size])
            }
        };
        let address = match self.function.ty(inst) {
            Type::PTR => address,
            ty => self.dag.resize(CastOp::ZExt, address, self.lower_type(ty)?),
        };
        self.define(inst, address);
        Ok(())
    }

    pub(super) fn atomic_or_va_arg(&mut self, inst: Inst) -> Result<()> {
        let (op, operands) = (self.function.op(inst), self.function.operands(inst));
        let access = match op {
            Op::Fence(ordering, scope) => return self.define_node(inst, Opcode::Fence(ordering, scope), &[]),
            Op::CmpXchg { access, failure, .. } => {
                Access { ordering: access.ordering.max(failure), ..access }
            }
            Op::AtomicRmw(_, access) => access,
            _ if self.function.ty(inst).is_aggregate() => {
                return Err(CodegenError::unsupported("`va_arg` of an aggregate"));
            }
            _ => Access::default(),
        };
        let Pointer { address, memory } = self.pointer(operands[0], access)?;
        let mut values = Values::from_elem(address, 1);
        operands[1..].iter().try_for_each(|&operand| self.push_leaves(operand, &mut values))?;
        let opcode = match op {
            Op::CmpXchg { .. } => Opcode::CmpXchg(memory),
            Op::AtomicRmw(op, _) => Opcode::AtomicRmw(op, memory),
            _ => Opcode::VaArg,
        };
        self.define_node(inst, opcode, &values)
    }

    /// `memcpy`, `memmove`, `memset` and their `.inline` forms.
    pub(super) fn memory_intrinsic(&mut self, inst: Inst, intrinsic: Intrinsic) -> Result<()> {
        let operands = self.function.operands(inst);
        let attrs = self.function.op(inst).call_attrs().unwrap_or_default();
        let pointer = |this: &mut Self, index: usize| {
            let align = this.cx.attrs_at(attrs, AttrPlace::Param(index)).align().unwrap_or(Align::ONE);
            this.pointer(
                operands[index],
                Access { volatile: this.function.is_volatile(inst), ..Access::plain(align) },
            )
        };
        let to = pointer(self, 0)?;
        let size = self.value(operands[2])?;
        let size = self.dag.resize(CastOp::ZExt, size, self.dag.pointer_type());
        let forced = matches!(intrinsic, Intrinsic::MemcpyInline | Intrinsic::MemsetInline);
        let budget = if forced { FORCED_INLINE_ACCESSES } else { INLINE_ACCESSES };
        if matches!(intrinsic, Intrinsic::Memset | Intrinsic::MemsetInline) {
            let byte = self.value(operands[1])?;
            return self.fill(to, byte, size, budget);
        }
        let from = pointer(self, 1)?;
        self.copy(to, from, size, intrinsic == Intrinsic::Memmove, budget)
    }

    /// The accesses that cover `size` bytes, if that is a constant within the budget.
    fn chunks(&self, size: Value, widest: Type, budget: u64, to: Memory) -> Option<SmallVec<[Leaf; 8]>> {
        let mut width = u64::from(widest.bits() / 8);
        // No library function can reach another address space.
        let budget = if to.space == 0 { budget } else { FORCED_INLINE_ACCESSES };
        let size = self.dag.as_u64(size).filter(|&size| size <= width * budget)?;
        let (mut chunks, mut offset) = (SmallVec::new(), 0);
        while offset < size {
            let left = size - offset;
            if left < width {
                // One access that overlaps the last beats several narrower ones.
                let overlapping = offset != 0 && !to.access.volatile;
                width = if overlapping { left.next_power_of_two() } else { 1 << left.ilog2() };
                offset = offset.min(size - width);
            }
            let ty = if width > 8 {
                Type::vector(Type::I64, width as u32 / 8)
            } else {
                Type::int(width as u32 * 8)
            };
            chunks.push(Leaf { ty, offset });
            offset += width;
        }
        Some(chunks)
    }

    pub(super) fn copy(
        &mut self,
        to: Pointer,
        from: Pointer,
        size: Value,
        may_overlap: bool,
        budget: u64,
    ) -> Result<()> {
        let either = Memory { space: to.memory.space | from.memory.space, ..to.memory };
        let is_small = self.dag.as_u64(size).is_some_and(|size| size <= MAX_COPIED_BY_WORDS);
        let by_words = self.options.copies_words && is_small;
        let widest = if by_words { self.dag.pointer_type() } else { self.target.widest_access() };
        let Some(chunks) = self.chunks(size, widest, budget, either) else {
            let name = if may_overlap { "memmove" } else { "memcpy" };
            return self.call_memory_function(name, either, &[to.address, from.address, size]);
        };
        for batch in chunks.chunks(if may_overlap { usize::MAX } else { 4 }) {
            let values = self.load_leaves(batch, from);
            self.store_leaves(batch, &values, to);
        }
        Ok(())
    }

    fn fill(&mut self, to: Pointer, byte: Value, size: Value, budget: u64) -> Result<()> {
        const EVERY_BYTE: i64 = 0x0101_0101_0101_0101;
        if self.dag.is_undefined(byte) && !to.memory.access.volatile {
            return Ok(());
        }
        let constant = self.dag.as_u64(byte).map(|byte| (byte as i64).wrapping_mul(EVERY_BYTE));
        let widest = if constant.is_some() { self.target.widest_access() } else { Type::I64 };
        let Some(chunks) = self.chunks(size, widest, budget, to.memory) else {
            let byte = self.dag.resize(CastOp::ZExt, byte, Type::I32);
            return self.call_memory_function("memset", to.memory, &[to.address, byte, size]);
        };
        let values: Values = match constant {
            Some(word) => chunks.iter().map(|chunk| self.dag.int(chunk.ty, word)).collect(),
            None => {
                let word = self.dag.resize(CastOp::ZExt, byte, Type::I64);
                let word = self.dag.binary_imm(BinaryOp::Mul, word, EVERY_BYTE);
                chunks.iter().map(|chunk| self.dag.resize(CastOp::ZExt, word, chunk.ty)).collect()
            }
        };
        chunks.iter().for_each(|chunk| self.dag.note_type(chunk.ty));
        self.store_leaves(&chunks, &values, to);
        Ok(())
    }

    fn call_memory_function(&mut self, name: &'static str, memory: Memory, args: &[Value]) -> Result<()> {
        if memory.space != 0 {
            return Err(CodegenError::unsupported(format_args!(
                "a `{name}` of unknown size outside address space 0"
            )));
        }
        self.dag.library_call(name, &[], args);
        Ok(())
    }
}
