//! What each use of a pointer does with it.

use quillon_ir::{
    AttrKind, AttrPlace, Captures, CastOp, Const, Function, Inst, Intrinsic, MemoryKind, ModRef, Module, Op,
    Use,
};
use smallvec::SmallVec;

use crate::objects::keeps_object;

/// What one operand does with the pointer that it holds.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct PointerUse {
    /// How the instruction accesses memory through it.
    pub access: ModRef,
    /// What the instruction may learn or keep of it. A `ret` keeps everything.
    pub captures: Captures,
    /// Whether the result is a pointer based on it, whose uses count too.
    pub derives: bool,
}

/// What an operand that is a pointer does with it.
pub fn pointer_use(module: &Module, function: &Function, Use { user, index }: Use) -> PointerUse {
    use Intrinsic::*;
    let (none, op) = (Captures::empty(), function.op(user));
    let seen = if function.is_volatile(user) { Captures::ADDRESS } else { none };
    let (access, captures) = match (op, index) {
        _ if matches!(op, Op::Phi | Op::Select) || keeps_object(op, function.ty(user)) => {
            return PointerUse { access: ModRef::empty(), captures: none, derives: true };
        }
        (Op::Load(_), _) | (Op::Intrinsic(Memcpy | MemcpyInline | Memmove, _), 1) => (ModRef::READ, seen),
        (Op::Store(_), 1)
        | (Op::Intrinsic(Memcpy | MemcpyInline | Memmove | Memset | MemsetInline, _), _) => {
            (ModRef::WRITE, seen)
        }
        (Op::AtomicRmw(..) | Op::CmpXchg { .. } | Op::VaArg, 0) => (ModRef::all(), seen),
        (Op::ICmp(predicate), _)
            if predicate.is_equality() && function.operand(user, 1 - index) == Const::NULL.into() =>
        {
            (ModRef::empty(), Captures::ADDRESS_IS_NULL)
        }
        (Op::ICmp(_) | Op::Cast(CastOp::PtrToAddr), _) => (ModRef::empty(), Captures::ADDRESS),
        (Op::Intrinsic(Assume | ObjectSize | Prefetch | IsConstant, _), _) => (ModRef::empty(), none),
        (Op::Intrinsic(LifetimeStart | LifetimeEnd, _), _) => (ModRef::WRITE, none),
        (Op::Intrinsic(InvariantStart | InvariantEnd, _), _) => (ModRef::READ, none),
        (Op::Intrinsic(VaStart | VaEnd | VaCopy, _), _) => (ModRef::all(), none),
        (
            Op::Intrinsic(intrinsic @ (MaskedLoad | MaskedStore | MaskedExpandLoad | MaskedCompressStore), _),
            _,
        ) => (intrinsic.memory_effects().any(), none),
        (Op::Intrinsic(intrinsic, _), _) => (intrinsic.memory_effects().any(), Captures::all()),
        (Op::Call(_) | Op::Invoke(_) | Op::CallBr(_), _) => call_use(module, function, user, index),
        _ => (ModRef::empty(), Captures::all()),
    };
    PointerUse { access, captures, derives: false }
}

fn call_use(module: &Module, function: &Function, call: Inst, index: usize) -> (ModRef, Captures) {
    if Some(index) == function.callee_index(call) {
        return (ModRef::READ, Captures::empty());
    }
    if index >= function.call_args(&module.cx, call).len() {
        return (ModRef::all(), Captures::all());
    }
    let attrs = function.call_attrs(module, call, AttrPlace::Param(index));
    if attrs.has(AttrKind::ByVal) {
        return (ModRef::READ, Captures::empty());
    }
    let mut access = function.memory_effects(module, call).get(MemoryKind::Argument);
    let limits = [
        (AttrKind::ReadNone, ModRef::empty()),
        (AttrKind::ReadOnly, ModRef::READ),
        (AttrKind::WriteOnly, ModRef::WRITE),
    ];
    limits.into_iter().filter(|limit| attrs.has(limit.0)).for_each(|limit| access &= limit.1);
    let [site, callee] = [attrs.site, attrs.callee].map(|attrs| attrs.captures().0 | attrs.captures().1);
    (access, if attrs.has(AttrKind::Returned) { Captures::all() } else { site & callee })
}

/// How many phis and selects one walk over uses may pass.
const MAX_MERGES: usize = 32;

/// Visits the uses of a pointer and of all pointers derived from it, until `visit` gives `None`.
///
/// Gives `None` if it stopped early, or if there are more than `budget` uses.
pub fn for_each_pointer_use(
    module: &Module,
    function: &Function,
    pointer: Inst,
    mut budget: usize,
    mut visit: impl FnMut(Use, PointerUse) -> Option<()>,
) -> Option<()> {
    let (mut pending, mut merges) = (SmallVec::<[Inst; 16]>::new(), SmallVec::<[Inst; MAX_MERGES]>::new());
    pending.push(pointer);
    while let Some(pointer) = pending.pop() {
        budget = budget.checked_sub(function.use_count(pointer) as usize)?;
        for operand in function.uses(pointer) {
            let effect = pointer_use(module, function, operand);
            visit(operand, effect)?;
            if matches!(function.op(operand.user), Op::Phi | Op::Select) {
                if merges.contains(&operand.user) {
                    continue;
                }
                (merges.len() < MAX_MERGES).then(|| merges.push(operand.user))?;
            }
            if effect.derives {
                pending.push(operand.user);
            }
        }
    }
    Some(())
}
