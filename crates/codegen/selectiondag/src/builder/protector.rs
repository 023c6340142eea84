//! The stack protector: a guard value between a function's buffers and its return address.

use std::collections::HashSet;

use quillon_ir::{Access, AttrKind, AttrPlace, Inst, IntPredicate, Intrinsic, Op, Type};

use super::Lowering;
use crate::{FrameObject, FrameRole, Memory, Opcode, Position};

/// The size from which plain `ssp` protects a character array, unless the function says otherwise.
const DEFAULT_BUFFER_SIZE: u64 = 8;

impl Lowering<'_, '_> {
    fn guard_memory(&self) -> Memory {
        Memory { access: Access { volatile: true, ..Access::plain(self.cx.align_of(Type::PTR)) }, space: 0 }
    }

    /// Stores the guard, if the function's attributes and objects call for one.
    pub(super) fn install_protector(&mut self) {
        let attrs = self.dag.module.attrs_of(self.function.id(), AttrPlace::Function);
        let needed = if attrs.has(AttrKind::SspReq) {
            true
        } else if attrs.has(AttrKind::SspStrong) {
            self.function.all_insts().any(|inst| self.is_buffer(inst, 0, false) || self.exposes_object(inst))
        } else if attrs.has(AttrKind::Ssp) {
            let stated = attrs.string(self.cx, "stack-protector-buffer-size");
            let size = stated
                .and_then(|size| str::from_utf8(size).ok()?.parse().ok())
                .unwrap_or(DEFAULT_BUFFER_SIZE);
            self.function.all_insts().any(|inst| self.is_buffer(inst, size, true))
        } else {
            false
        };
        if needed && !attrs.has(AttrKind::Naked) {
            let (size, align) = (self.cx.size_of(Type::PTR), self.cx.align_of(Type::PTR));
            let slot = self.dag.add_frame_object(FrameObject { size, align, role: FrameRole::Guard });
            let guard = self.dag.node(Opcode::StackGuard, self.dag.pointer_type(), &[]);
            self.dag.store(guard, slot, self.guard_memory());
            self.guard = Some(slot);
        }
    }

    fn is_buffer(&self, inst: Inst, least: u64, only_bytes: bool) -> bool {
        let Op::Alloca { allocated, .. } = self.function.op(inst) else { return false };
        match self.function.alloca_size(self.cx, inst) {
            Some(size) if size == self.cx.size_of(allocated) => {
                self.holds_array(allocated, least, only_bytes)
            }
            size => size.is_none_or(|size| size >= least),
        }
    }

    fn holds_array(&self, ty: Type, least: u64, only_bytes: bool) -> bool {
        // Structures that share their members' types can have exponentially many.
        let (mut pending, mut seen) = (smallvec::SmallVec::<[Type; 8]>::from_slice(&[ty]), HashSet::new());
        while let Some(ty) = pending.pop() {
            match (self.cx.array_parts(ty), self.cx.struct_body(ty)) {
                (Some((element, _)), _)
                    if self.cx.size_of(ty) >= least && (!only_bytes || element == Type::I8) =>
                {
                    return true;
                }
                (_, Some(body)) if self.cx.size_of(ty) > 0 => pending.extend(
                    body.fields.iter().copied().filter(|&field| field.is_aggregate() && seen.insert(field)),
                ),
                _ => {}
            }
        }
        false
    }

    /// Whether an instruction uses a stack object's address other than to load or store it.
    fn exposes_object(&self, inst: Inst) -> bool {
        let operands = self.function.operands(inst);
        let exposed = match self.function.op(inst) {
            Op::Load(_) | Op::Intrinsic(Intrinsic::LifetimeStart | Intrinsic::LifetimeEnd, _) => &[],
            Op::Store(_) => &operands[..1],
            _ => operands,
        };
        exposed
            .iter()
            .filter_map(|operand| operand.as_inst())
            .any(|def| matches!(self.function.op(def), Op::Alloca { .. }))
    }

    #[inline]
    pub(super) fn frame_role(&self, allocated: Type, size: u64) -> FrameRole {
        let is_buffer = || size != self.cx.size_of(allocated) || self.holds_array(allocated, 0, false);
        if self.guard.is_some() && is_buffer() { FrameRole::Buffer } else { FrameRole::Plain }
    }

    /// Checks the guard before the function is left, and carries on in the block where it was intact.
    pub(super) fn check_protector(&mut self) {
        let Some(slot) = self.guard else { return };
        let pointer = self.dag.pointer_type();
        let saved = self.dag.load(pointer, slot, self.guard_memory());
        let guard = self.dag.node(Opcode::StackGuard, pointer, &[]);
        let same = self.dag.icmp(IntPredicate::Eq, guard, saved);
        let (intact, smashed) = (self.dag.add_block(), self.dag.add_block());
        self.dag.branch(same, 1.0, (intact, &[]), (smashed, &[]));
        self.dag.set_position(Position::End(smashed));
        self.dag.library_call("__stack_chk_fail", &[], &[]);
        self.dag.push(Opcode::Unreachable, Type::VOID, &[]);
        self.dag.set_position(Position::End(intact));
    }
}
