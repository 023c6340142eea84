//! Deciding `llvm.is.constant` and `llvm.objectsize`, and removing the code that their answers rule out.
//!
//! That code is often not meant to compile: it calls an undefined function, or holds assembly whose
//! operand must be a constant. So this is required at every level, and folds nothing else.

use quillon_cfg::DepthFirst;
use quillon_constfold::fold_inst;
use quillon_editing::{
    Changed, PassContext, distinct_successors, fold_terminator, make_unreachable, remove_unreachable_blocks,
    replace_and_clean,
};
use quillon_ir::{BinaryOp, Block, Const, Function, Inst, Intrinsic, Module, Op, Type, Value};

use crate::{Bound, object_size};

/// How many times dead blocks are swept so that the phis after them can fold in turn. An edge that
/// is simply cut needs no sweep, and nor does a block that loses its only predecessor.
const MAX_ROUNDS: usize = 16;

/// Spreads constants from given instructions through their users and branches.
#[derive(Default)]
pub struct Folder {
    pending: Vec<Inst>,
    orphans: Vec<Block>,
    search: DepthFirst<Block>,
}

/// Whether an operation is one of the two intrinsics.
#[inline]
pub fn is_constant_intrinsic(op: Op) -> bool {
    matches!(op, Op::Intrinsic(Intrinsic::IsConstant | Intrinsic::ObjectSize, _))
}

impl Folder {
    /// Notes instructions that may fold.
    pub fn consider(&mut self, insts: impl DoubleEndedIterator<Item = Inst>) {
        self.pending.extend(insts.rev());
    }

    /// Folds what was noted and all that follows from it, and removes the blocks that this cuts off.
    pub fn run(&mut self, module: &Module, function: &mut Function) {
        if self.fold_pending(module, function) {
            self.sweep(module, function);
        }
    }

    /// Removes the unreachable blocks, and folds what follows from that.
    pub(crate) fn sweep(&mut self, module: &Module, function: &mut Function) {
        for round in 1..=MAX_ROUNDS {
            self.search.compute(function);
            let dead = function.blocks().filter(|&block| !self.search.is_reachable(block));
            let mut after: Vec<_> = dead.flat_map(|block| function.successors(block)).collect();
            after.sort_unstable();
            after.dedup();
            self.pending.extend(after.into_iter().flat_map(|block| function.phis(block)));
            remove_unreachable_blocks(module, function, &self.search);
            if round == MAX_ROUNDS || !self.fold_pending(module, function) {
                break;
            }
        }
        self.pending.clear();
    }

    /// Returns whether an edge was cut.
    pub(crate) fn fold_pending(&mut self, module: &Module, function: &mut Function) -> bool {
        let mut has_cut = false;
        while let Some(inst) = self.pending.pop() {
            let Some(block) = function.block_of(inst) else { continue };
            if matches!(function.op(inst), Op::Branch | Op::Switch) {
                let successors = distinct_successors(function, block);
                if fold_terminator(module, function, block) {
                    has_cut = true;
                    self.orphans.extend(successors);
                    self.cut_off_orphans(module, function);
                }
            } else if let Some(value) = simplify(module, function, inst) {
                self.replace(module, function, inst, value);
            }
        }
        has_cut
    }

    /// Looks again at blocks that lost an edge. One that has none left stops leading anywhere.
    fn cut_off_orphans(&mut self, module: &Module, function: &mut Function) {
        while let Some(block) = self.orphans.pop() {
            self.pending.extend(function.phis(block));
            let last = function.terminator(block);
            if function.predecessors(block).next().is_none() && function.op(last) != Op::Unreachable {
                self.orphans.extend(distinct_successors(function, block));
                make_unreachable(module, function, last);
            }
        }
    }

    fn replace(&mut self, module: &Module, function: &mut Function, inst: Inst, value: Value) {
        self.pending.extend(function.users(inst));
        replace_and_clean(module, function, inst, value);
    }

    /// Gives every `is.constant` and `objectsize` its final answer. Returns how many there were.
    pub fn lower_intrinsics(&mut self, module: &Module, function: &mut Function) -> usize {
        let is_call = |&inst: &Inst| is_constant_intrinsic(function.op(inst));
        if !function.placed_insts().any(|inst| is_call(&inst)) {
            return 0;
        }
        // Definitions come before their uses, so that one answer can make the next operand a constant.
        self.search.compute(function);
        let unreachable = function.blocks().filter(|&block| !self.search.is_reachable(block));
        let blocks = self.search.reverse_post_order().iter().copied().chain(unreachable);
        let calls: Vec<_> = blocks.flat_map(|block| function.insts(block)).filter(is_call).collect();
        function.index_users();
        let mut has_cut = false;
        for &call in &calls {
            if !function.is_erased(call) {
                self.replace(module, function, call, answer(module, function, call).into());
                has_cut |= self.fold_pending(module, function);
            }
        }
        if has_cut {
            self.sweep(module, function);
        }
        calls.len()
    }
}

fn answer(module: &Module, function: &Function, call: Inst) -> Const {
    if function.op(call).as_intrinsic() == Some(Intrinsic::IsConstant) {
        return fold_inst(module, function, call).unwrap_or(Const::FALSE);
    }
    let (ty, flag) = (function.ty(call), |index| function.operand(call, index) == Const::TRUE.into());
    let (bound, unknown) = if flag(1) { (Bound::AtLeast, 0) } else { (Bound::AtMost, -1) };
    let size = object_size(module, function, function.operand(call, 0), bound, flag(2));
    let fits = |&size: &i64| ty.bits() >= 64 || size >> ty.bits() == 0;
    module.cx.int(ty, size.and_then(|size| i64::try_from(size).ok()).filter(fits).unwrap_or(unknown))
}

/// What an instruction is, now that some of its operands are constants.
fn simplify(module: &Module, function: &Function, inst: Inst) -> Option<Value> {
    let is = |value: Value, constant: Const| value == constant.into();
    match (function.op(inst), function.operands(inst)) {
        (Op::Select, &[condition, chosen, _]) if is(condition, Const::TRUE) => Some(chosen),
        (Op::Select, &[condition, _, chosen]) if is(condition, Const::FALSE) => Some(chosen),
        (Op::Select, &[_, a, b]) if a == b => Some(a),
        (Op::Binary(BinaryOp::And | BinaryOp::Mul), &[zero, _] | &[_, zero])
            if zero.as_const().is_some_and(|zero| module.cx.is_zero(zero)) =>
        {
            Some(zero)
        }
        (Op::Binary(BinaryOp::Or), &[one, _] | &[_, one]) if is(one, Const::TRUE) => Some(one),
        (Op::Intrinsic(Intrinsic::Expect | Intrinsic::ExpectWithProbability, _), &[value, ..]) => {
            value.as_const().map(Value::from)
        }
        _ if function.ty(inst) == Type::VOID || !function.is_removable(module, inst) => None,
        _ => fold_inst(module, function, inst).map(Value::from),
    }
    // Only in unreachable code can an instruction be its own operand.
    .filter(|&value| value != inst.into())
}

/// The `lower-constant-intrinsics` pass.
pub fn lower_constant_intrinsics(function: &mut Function, cx: &mut PassContext<'_>) -> Changed {
    let count = cx.with_scratch(|cx, folder: &mut Folder| folder.lower_intrinsics(cx.module, function));
    cx.count("calls decided", count);
    Changed::Cfg.when(count > 0)
}
