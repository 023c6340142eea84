//! Erasing instructions whose results nothing needs.

use quillon_ir::{Const, Function, Inst, Intrinsic, Module, Op, Value};
use smallvec::SmallVec;

use crate::salvage_records;

/// Whether an instruction has no users and no effect that matters.
#[inline]
pub fn is_dead(module: &Module, function: &Function, inst: Inst) -> bool {
    if function.use_count(inst) != 0 {
        return false;
    }
    match function.op(inst) {
        Op::Intrinsic(Intrinsic::Assume, _) => function.operands(inst) == [Const::TRUE.into()],
        Op::Intrinsic(Intrinsic::LifetimeStart | Intrinsic::LifetimeEnd, _) => {
            function.operand(inst, 0).as_const().is_some()
        }
        _ => function.is_removable(module, inst),
    }
}

/// Erases an instruction without users. Debug records go on describing its value where they can.
#[inline]
pub fn erase_unused(module: &Module, function: &mut Function, inst: Inst) {
    debug_assert_eq!(function.use_count(inst), 0);
    if function.has_records() {
        salvage_records(module, function, inst);
    }
    function.erase(inst);
}

/// Erases those of `candidates` that are dead, and all that dies with them. Returns how many went.
pub fn erase_dead_recursively(
    module: &Module,
    function: &mut Function,
    candidates: impl IntoIterator<Item = Value>,
) -> usize {
    let mut pending = SmallVec::<[Inst; 16]>::new();
    let mut erased = 0;
    for candidate in candidates {
        pending.extend(candidate.as_inst());
        while let Some(inst) = pending.pop() {
            if is_dead(module, function, inst) {
                pending.extend(function.operands(inst).iter().filter_map(|operand| operand.as_inst()));
                erase_unused(module, function, inst);
                erased += 1;
            }
        }
    }
    erased
}

/// Replaces an instruction with a value, and erases it along with the operands that die with it.
pub fn replace_and_clean(module: &Module, function: &mut Function, old: Inst, new: impl Into<Value>) {
    let operands = SmallVec::<[Value; 8]>::from_slice(function.operands(old));
    function.replace_and_erase(old, new);
    erase_dead_recursively(module, function, operands);
}
