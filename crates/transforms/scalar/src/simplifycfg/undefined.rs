//! Paths that cannot be taken, because they would have undefined behaviour.

use quillon_editing::{erase_dead_recursively, invoke_to_call, make_unreachable, pad_of, replace_with_jump};
use quillon_ir::{
    AttrKind, AttrPlace, Block, Builder, CallTraits, Const, Function, Inst, Intrinsic, Module, Op, Tail,
    Type, Value,
};

use super::{Fired, Simplifier};
use crate::shapes::{Operands, Switch, body, is_dead_end};

/// How many instructions may stand between a phi and the use that makes one of its entries undefined.
const MAX_USE_DISTANCE: usize = 8;

/// Whether accessing or calling a constant address is undefined.
fn is_invalid_address(module: &Module, function: &Function, address: Const) -> bool {
    module.cx.is_undef_or_poison(address)
        || address == Const::NULL
            && !module.attrs_of(function.id(), AttrPlace::Function).has(AttrKind::NullPointerIsValid)
}

/// The address that an instruction loads from, stores to or calls.
fn required_address(function: &Function, inst: Inst) -> Option<Value> {
    match function.op(inst) {
        Op::Load(access) if !access.volatile => Some(function.operand(inst, 0)),
        Op::Store(access) if !access.volatile => Some(function.operand(inst, 1)),
        _ => function.callee(inst),
    }
}

/// The first instruction of a block that is never reached or never completes.
fn first_dead(module: &Module, function: &Function, block: Block) -> Option<Inst> {
    function.insts(block).find_map(|inst| match function.op(inst) {
        op @ (Op::Store(_) | Op::Call(_) | Op::Invoke(_)) => {
            let address = required_address(function, inst)?.as_const()?;
            if address.as_global().is_none() && is_invalid_address(module, function, address) {
                return Some(inst);
            }
            let stops = matches!(op, Op::Call(info) if info.tail != Tail::MustTail)
                && function.call_traits(module, inst).contains(CallTraits::NO_RETURN);
            function.next_inst(inst).filter(|&next| stops && function.op(next) != Op::Unreachable)
        }
        Op::Intrinsic(Intrinsic::Assume, _) => {
            let condition = function.operand(inst, 0).as_const()?;
            (condition == Const::FALSE || module.cx.is_undef_or_poison(condition)).then_some(inst)
        }
        _ => None,
    })
}

/// Ends blocks where control cannot go on, and makes calls of the invokes that cannot unwind.
pub(super) fn cut_dead_ends(module: &Module, function: &mut Function) -> bool {
    let (mut next, mut has_changed) = (Some(function.entry()), false);
    while let Some(block) = next {
        next = function.next_block(block);
        let end = function.terminator(block);
        if matches!(function.op(end), Op::Invoke(_)) && !function.may_unwind(module, end) {
            invoke_to_call(module, function, end);
            has_changed = true;
        }
        if let Some(first) = first_dead(module, function, block) {
            make_unreachable(module, function, first);
            has_changed = true;
        }
    }
    has_changed
}

impl Simplifier<'_, '_> {
    /// Removes what leads inevitably to an `unreachable`.
    pub(super) fn spread_unreachable(&mut self, block: Block) -> Fired {
        let (module, end) = (self.module, self.function.terminator(block));
        let mut fired = None;
        while let Some(inst) = self.function.prev_inst(end)
            && !self.function.op(inst).is_pad()
            && self.function.always_continues(module, inst)
        {
            let operands = Operands::from_slice(self.function.operands(inst));
            if self.function.use_count(inst) > 0 {
                self.function.replace_all_uses(inst, module.cx.poison(self.function.ty(inst)));
            }
            self.function.erase(inst);
            erase_dead_recursively(module, self.function, operands);
            fired = Some(());
        }
        let is_bare_pad = |pad| {
            matches!(self.function.op(pad), Op::LandingPad { .. })
                && self.function.next_inst(pad) == Some(end)
        };
        if pad_of(self.function, block).is_some_and(is_bare_pad) {
            return self.stop_unwinding_to(block, true);
        }
        if is_dead_end(self.function, block) {
            for source in self.predecessors(block) {
                fired = self.cut_edges(source, block).or(fired);
            }
        }
        fired
    }

    /// Removes the edges from `source` to `block`, which are never taken, where its terminator allows.
    fn cut_edges(&mut self, source: Block, block: Block) -> Fired {
        let (module, end) = (self.module, self.function.terminator(source));
        let other = self.function.successors(source).find(|&successor| successor != block);
        match (self.function.op(end), other) {
            (Op::Jump | Op::Branch | Op::Switch, None) => {
                let condition = self.function.operand(end, 0);
                make_unreachable(module, self.function, end);
                erase_dead_recursively(module, self.function, [condition]);
            }
            (Op::Branch, Some(other)) => {
                // What the branch tested may still be of use.
                let mut condition = self.function.operand(end, 0);
                if condition.as_inst().is_some_and(|inst| matches!(self.function.op(inst), Op::ICmp(_))) {
                    let is_inverted = self.function.block_operand(end, 1) == block;
                    let mut builder = Builder::before(module, self.function, end);
                    if is_inverted {
                        condition = super::branches::negate(&mut builder, condition);
                    }
                    builder.intrinsic(Intrinsic::Assume, Type::VOID, &[condition]);
                }
                replace_with_jump(module, self.function, source, other);
            }
            (Op::Switch, _) if self.function.cases(end).any(|case| case.1 == block) => {
                let mut switch = Switch::read(&module.cx, self.function, end);
                switch.cases.retain(|case| case.target != block);
                switch.write(module, self.function, source);
            }
            (Op::Switch, _) => {
                self.buffers.worklist.push(source);
                return None;
            }
            _ => return None,
        }
        self.has_cut_edges = true;
        self.revisit(source);
        self.cx.count("impossible edges removed", 1);
        Some(())
    }

    /// Removes an edge on which a phi gives null or undef to an instruction that cannot take it.
    pub(super) fn cut_undefined_entry(&mut self, block: Block) -> Fired {
        let (module, function) = (self.module, &*self.function);
        let (mut is_open, mut early) = (true, body(function, block).take(MAX_USE_DISTANCE));
        let source = early.find_map(|inst| {
            is_open.then_some(())?;
            is_open = function.always_continues(module, inst);
            let phi = required_address(function, inst)?.as_inst()?;
            (function.op(phi) == Op::Phi && function.block_of(phi) == Some(block)).then_some(())?;
            let is_invalid =
                |value: Value| value.as_const().is_some_and(|c| is_invalid_address(module, function, c));
            let is_removable =
                |source| matches!(function.op(function.terminator(source)), Op::Jump | Op::Branch);
            function
                .incoming(phi)
                .find(|&(value, source)| is_invalid(value) && is_removable(source) && source != block)
        })?;
        drop(early);
        self.cut_edges(source.1, block)
    }
}
