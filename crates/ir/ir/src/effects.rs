//! What an instruction may do besides giving its result, as far as its own text and attributes say.

use std::ops::{BitAnd, BitOr};

use crate::{
    AttrKind, AttrList, AttrPlace, AttrValue, Attrs, CallTraits, Function, Inst, Intrinsic, Module, Op,
    Ordering,
};

bitflags::bitflags! {
    /// Whether memory may be read, written or both.
    #[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
    pub struct ModRef: u8 {
        /// It may be read.
        const READ = 1;
        /// It may be written.
        const WRITE = 2;
    }
}

/// A part of memory, as the `memory` attribute divides it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum MemoryKind {
    /// What pointer arguments point to.
    Argument,
    /// What the module cannot reach.
    Inaccessible,
    /// `errno`
    Errno,
    /// Everything else.
    Other,
    /// The first target-specific state.
    Target0,
    /// The second target-specific state.
    Target1,
}

/// A [`ModRef`] for each [`MemoryKind`]: the payload of the `memory` attribute.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct MemoryEffects(u16);

impl MemoryEffects {
    /// No access.
    pub const NONE: Self = Self(0);
    /// Any access.
    pub const ANY: Self = Self::everywhere(ModRef::all());

    /// From the attribute's number.
    pub const fn from_bits(bits: u64) -> Self {
        Self(bits as u16 & Self::ANY.0)
    }

    /// The attribute's number.
    pub const fn bits(self) -> u64 {
        self.0 as u64
    }

    /// The same access to all memory.
    pub const fn everywhere(access: ModRef) -> Self {
        Self(access.bits() as u16 * 0x555)
    }

    /// Access through pointer arguments only.
    pub const fn arguments(access: ModRef) -> Self {
        Self::NONE.with(MemoryKind::Argument, access)
    }

    /// Access only to what the module cannot reach.
    pub const fn inaccessible(access: ModRef) -> Self {
        Self::NONE.with(MemoryKind::Inaccessible, access)
    }

    /// The access to one part.
    #[inline]
    pub const fn get(self, kind: MemoryKind) -> ModRef {
        ModRef::from_bits_truncate((self.0 >> (kind as u16 * 2)) as u8)
    }

    /// These effects, with the access to one part replaced.
    pub const fn with(self, kind: MemoryKind, access: ModRef) -> Self {
        let shift = kind as u16 * 2;
        Self(self.0 & !(3 << shift) | (access.bits() as u16) << shift)
    }

    /// The access to all parts together.
    #[inline]
    pub fn any(self) -> ModRef {
        let has = |access| self & Self::everywhere(access) != Self::NONE;
        ModRef::from_bits_retain(u8::from(has(ModRef::READ)) | u8::from(has(ModRef::WRITE)) << 1)
    }
}

impl BitOr for MemoryEffects {
    type Output = Self;
    fn bitor(self, other: Self) -> Self {
        Self(self.0 | other.0)
    }
}

impl BitAnd for MemoryEffects {
    type Output = Self;
    fn bitand(self, other: Self) -> Self {
        Self(self.0 & other.0)
    }
}

/// The attributes at one place of a call: its own, and those of a direct callee with the same signature.
#[derive(Clone, Copy)]
pub struct CallAttrs<'a> {
    /// The call site's.
    pub site: &'a Attrs,
    /// The callee's; empty if it is not known.
    pub callee: &'a Attrs,
}

impl<'a> CallAttrs<'a> {
    /// Whether either has the attribute.
    #[inline]
    pub fn has(self, kind: AttrKind) -> bool {
        self.site.has(kind) || self.callee.has(kind)
    }

    /// The set to read an attribute from: the call site's if it has it, otherwise the callee's.
    #[inline]
    pub fn holding(self, kind: AttrKind) -> &'a Attrs {
        if self.site.has(kind) { self.site } else { self.callee }
    }

    /// An attribute's payload.
    pub fn value(self, kind: AttrKind) -> Option<&'a AttrValue> {
        self.holding(kind).value(kind)
    }
}

/// Effects.
impl Function {
    /// The attributes at one place of a call; empty for other instructions.
    #[inline]
    pub fn call_attrs<'a>(&self, module: &'a Module, call: Inst, place: AttrPlace) -> CallAttrs<'a> {
        let [site, callee] = self.call_attr_lists(module, call);
        CallAttrs { site: module.cx.attrs_at(site, place), callee: module.cx.attrs_at(callee, place) }
    }

    /// A call's own attributes, and those of a direct callee with the same signature.
    #[inline]
    pub fn call_attr_lists(&self, module: &Module, call: Inst) -> [AttrList; 2] {
        let callee = self.direct_callee(module, call).map(|id| module.function_attrs(id));
        [self.op(call).call_attrs().unwrap_or_default(), callee.unwrap_or_default()]
    }

    /// What a call or its callee says of it as a whole.
    #[inline]
    pub fn call_traits(&self, module: &Module, call: Inst) -> CallTraits {
        let [site, callee] = self.call_attr_lists(module, call);
        site.traits() | callee.traits()
    }

    /// What an instruction may read and write. Volatile and ordered accesses count as both.
    pub fn memory_effects(&self, module: &Module, inst: Inst) -> MemoryEffects {
        let simple = |access: crate::Access| !access.volatile && access.ordering <= Ordering::Unordered;
        match self.op(inst) {
            Op::Load(access) if simple(access) => MemoryEffects::everywhere(ModRef::READ),
            Op::Store(access) if simple(access) => MemoryEffects::everywhere(ModRef::WRITE),
            Op::Load(_)
            | Op::Store(_)
            | Op::Fence(..)
            | Op::CmpXchg { .. }
            | Op::AtomicRmw(..)
            | Op::VaArg => MemoryEffects::ANY,
            Op::CatchPad | Op::CatchRet => MemoryEffects::ANY,
            Op::Intrinsic(..) if self.is_volatile(inst) => MemoryEffects::ANY,
            Op::Intrinsic(intrinsic, _) => intrinsic.memory_effects(),
            Op::Call(_) | Op::Invoke(_) | Op::CallBr(_) => {
                let limit = |list: AttrList| match list.traits().contains(CallTraits::LIMITS_MEMORY) {
                    true => module.cx.attrs_at(list, AttrPlace::Function).memory(),
                    false => MemoryEffects::ANY,
                };
                let [site, callee] = self.call_attr_lists(module, inst);
                let asm = || self.callee(inst).and_then(|callee| module.cx.as_inline_asm(callee.as_const()?));
                match limit(site) {
                    MemoryEffects::ANY => limit(callee),
                    _ if asm().is_some_and(|asm| asm.side_effects) => MemoryEffects::ANY,
                    stated => stated & limit(callee),
                }
            }
            _ => MemoryEffects::NONE,
        }
    }

    /// Whether an access, or a memory intrinsic, is volatile.
    #[inline]
    pub fn is_volatile(&self, inst: Inst) -> bool {
        use Intrinsic::*;
        match self.op(inst) {
            Op::Load(access) | Op::Store(access) | Op::AtomicRmw(_, access) | Op::CmpXchg { access, .. } => {
                access.volatile
            }
            Op::Intrinsic(Memcpy | MemcpyInline | Memmove | Memset | MemsetInline, _) => {
                self.operand(inst, 3) != crate::Const::FALSE.into()
            }
            _ => false,
        }
    }

    /// Whether an instruction may read memory.
    #[inline]
    pub fn may_read(&self, module: &Module, inst: Inst) -> bool {
        self.memory_effects(module, inst) & MemoryEffects::everywhere(ModRef::READ) != MemoryEffects::NONE
    }

    /// Whether an instruction may write memory.
    #[inline]
    pub fn may_write(&self, module: &Module, inst: Inst) -> bool {
        self.memory_effects(module, inst) & MemoryEffects::everywhere(ModRef::WRITE) != MemoryEffects::NONE
    }

    /// Whether an exception may start at, or pass through, an instruction.
    #[inline]
    pub fn may_unwind(&self, module: &Module, inst: Inst) -> bool {
        match self.op(inst) {
            Op::Call(_) | Op::Invoke(_) => !self.call_traits(module, inst).contains(CallTraits::NO_UNWIND),
            op => matches!(op, Op::Resume | Op::CleanupRet | Op::CatchSwitch { .. }),
        }
    }

    /// Whether control is sure to pass on from an instruction: it neither unwinds, stops nor hangs.
    #[inline]
    pub fn always_continues(&self, module: &Module, inst: Inst) -> bool {
        match self.op(inst) {
            Op::Call(_) | Op::Invoke(_) | Op::CallBr(_) => {
                self.call_traits(module, inst).contains(CallTraits::NO_UNWIND | CallTraits::WILL_RETURN)
            }
            Op::Intrinsic(intrinsic, _) if !intrinsic.will_return() => false,
            Op::Ret | Op::Resume | Op::Unreachable => false,
            _ => !self.is_volatile(inst),
        }
    }

    /// Whether an instruction may be erased once nothing uses its result.
    #[inline]
    pub fn is_removable(&self, module: &Module, inst: Inst) -> bool {
        match self.op(inst) {
            Op::Binary(_) | Op::Cast(_) | Op::ICmp(_) | Op::Gep(_) | Op::Phi | Op::Select => true,
            Op::Intrinsic(Intrinsic::StackSave | Intrinsic::LaunderInvariantGroup, _) => true,
            op if op.is_terminator() || op.is_pad() || matches!(op, Op::Arg | Op::Vacant | Op::Store(_)) => {
                false
            }
            _ => self.always_continues(module, inst) && !self.may_write(module, inst),
        }
    }
}
