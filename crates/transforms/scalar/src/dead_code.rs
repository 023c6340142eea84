//! Removing instructions that nothing with an effect depends on.

use cranelift_entity::EntitySet;
use quillon_editing::{Changed, PassContext, erase_dead_recursively, is_dead, salvage_records};
use quillon_ir::{Function, Inst, Value};

#[derive(Default)]
struct Buffers {
    live: EntitySet<Inst>,
    pending: Vec<Inst>,
}

/// `dce`: erases unused instructions, and those that only they used.
pub fn dce(function: &mut Function, cx: &mut PassContext) -> Changed {
    let module = cx.module;
    let erased = cx.with_scratch(|_, Buffers { pending, .. }| {
        pending.extend(function.all_insts().filter(|&inst| is_dead(module, function, inst)));
        erase_dead_recursively(module, function, pending.drain(..).map(Value::from))
    });
    cx.count("instructions erased", erased);
    Changed::Instructions.when(erased > 0)
}

/// `adce`: takes every instruction for dead until an effect or a branch needs it, so cycles go too.
pub fn adce(function: &mut Function, cx: &mut PassContext) -> Changed {
    let module = cx.module;
    let erased = cx.with_scratch(|_, Buffers { live, pending }| {
        live.clear();
        for root in function.all_insts() {
            if !function.is_removable(module, root) && !is_dead(module, function, root) && live.insert(root) {
                pending.push(root);
            }
            while let Some(inst) = pending.pop() {
                let operands = function.operands(inst).iter().filter_map(|operand| operand.as_inst());
                pending.extend(operands.filter(|&operand| live.insert(operand)));
            }
        }
        pending.extend(function.all_insts().filter(|&inst| !live.contains(inst)));
        let count = pending.len();
        // Users go first, so that a debug record can follow a chain of them back to a live value.
        while let Some(inst) = pending.pop() {
            if function.has_records() {
                salvage_records(module, function, inst);
            }
            function.erase(inst);
        }
        count
    });
    cx.count("instructions erased", erased);
    Changed::Instructions.when(erased > 0)
}
