//! Marking the calls that cannot see the caller's frame, and turning tail recursion into loops.

use cranelift_entity::EntitySet;
use quillon_alias::pointer_use;
use quillon_editing::{Changed, PassContext, make_unreachable, split_block};
use quillon_ir::{
    AttrKind, AttrPlace, BinaryOp, Block, Builder, CallInfo, Function, Inst, Intrinsic, Module, Op, Position,
    Tail, Type, Value,
};
use quillon_values::Values;

use crate::shapes::{Insts, Operands, body, jump_target};

/// How many instructions may stand between a recursive call and its return.
const MAX_TRAILING: usize = 12;

#[derive(Default)]
struct Frame {
    /// The pointers into the frame, and the instructions that are given one.
    touched: EntitySet<Inst>,
    derived: EntitySet<Inst>,
    /// The instructions from which on unknown code may reach the frame.
    leaks: EntitySet<Inst>,
    /// The blocks that may be entered after a leak.
    exposed: EntitySet<Block>,
    pointers: Vec<Inst>,
    blocks: Vec<Block>,
    calls: Vec<Inst>,
}

/// `tailcallelim`
pub fn tail_call_elimination(function: &mut Function, cx: &mut PassContext) -> Changed {
    let module = cx.module;
    if module.attrs_of(function.id(), AttrPlace::Function).string(&module.cx, "disable-tail-calls")
        == Some(b"true")
    {
        return Changed::Nothing;
    }
    cx.with_scratch(|cx, frame: &mut Frame| {
        let Some(is_reusable) = frame.survey(module, function) else { return Changed::Nothing };
        let marked = frame.mark_calls(module, function);
        cx.count("calls marked", marked);
        let is_recursive =
            |&&call: &&Inst| is_reusable && function.direct_callee(module, call) == Some(function.id());
        let mut sites: Vec<_> = frame
            .calls
            .iter()
            .filter(is_recursive)
            .filter_map(|&call| Site::at(module, function, call))
            .collect();
        let operation = sites.iter().find_map(|site| Some(site.pending?.0));
        sites.retain(|site| site.pending.is_none_or(|(op, _)| Some(op) == operation));
        if sites.is_empty() {
            return Changed::Instructions.when(marked > 0);
        }
        cx.count("recursive calls made jumps", sites.len());
        make_loop(module, function, &sites, operation);
        Changed::Cfg
    })
}

impl Frame {
    /// Finds the calls and who sees the frame. Says whether one frame can serve for all the turns of a loop,
    /// or gives `None` if no call may be marked.
    fn survey(&mut self, module: &Module, function: &Function) -> Option<bool> {
        [&mut self.touched, &mut self.derived, &mut self.leaks].into_iter().for_each(EntitySet::clear);
        self.calls.clear();
        self.pointers.clear();
        let in_frame = [AttrKind::ByVal, AttrKind::InAlloca, AttrKind::Preallocated];
        let is_copy = |arg: &Inst| {
            module.attrs_of(function.id(), AttrPlace::Param(arg.as_u32() as usize)).has_any(&in_frame)
        };
        self.pointers.extend(function.args().filter(is_copy));
        let mut is_reusable = self.pointers.is_empty()
            && !module.cx.signature(module.global(function.id()).value_type).variadic;
        for inst in function.all_insts() {
            match function.op(inst) {
                Op::Alloca { .. } => {
                    is_reusable &= function.is_static_alloca(&module.cx, inst);
                    self.pointers.push(inst);
                }
                Op::Call(info) | Op::Invoke(info) => {
                    (!function.call_attrs(module, inst, AttrPlace::Function).has(AttrKind::ReturnsTwice))
                        .then_some(())?;
                    is_reusable &= info.tail != Tail::MustTail;
                    self.calls.push(inst);
                }
                Op::Intrinsic(
                    Intrinsic::VaStart | Intrinsic::FrameAddress | Intrinsic::AddressOfReturnAddress,
                    _,
                ) => {
                    self.leaks.insert(inst);
                    self.blocks.extend(function.block_of(inst));
                }
                _ => {}
            }
        }
        while let Some(pointer) = self.pointers.pop() {
            for operand in function.uses(pointer) {
                let effect = pointer_use(module, function, operand);
                self.touched.insert(operand.user);
                if effect.derives && self.derived.insert(operand.user) {
                    self.pointers.push(operand.user);
                }
                if !effect.captures.is_empty() && self.leaks.insert(operand.user) {
                    self.blocks.extend(function.block_of(operand.user));
                }
            }
        }
        Some(is_reusable)
    }

    fn mark_calls(&mut self, module: &Module, function: &mut Function) -> usize {
        self.exposed.clear();
        while let Some(block) = self.blocks.pop() {
            self.blocks
                .extend(function.successors(block).filter(|&successor| self.exposed.insert(successor)));
        }
        let (mut count, mut current, mut first_leak) = (0, None, None);
        for &call in &self.calls {
            let (Op::Call(info), Some(block)) = (function.op(call), function.block_of(call)) else {
                continue;
            };
            if info.tail != Tail::None || self.exposed.contains(block) || self.touched.contains(call) {
                continue;
            }
            if current.replace(block) != Some(block) {
                first_leak = function.insts(block).find(|&inst| self.leaks.contains(inst));
            }
            if first_leak.is_none_or(|leak| function.comes_before(call, leak))
                && function.call_operands(&module.cx, call).1.is_empty()
            {
                function.set_op(call, Op::Call(CallInfo { tail: Tail::Tail, ..info }));
                count += 1;
            }
        }
        count
    }
}

/// A recursive call after which the function returns.
struct Site {
    call: Inst,
    /// What is done with the result first: an associative and commutative operation, and its instruction.
    pending: Option<(BinaryOp, Inst)>,
}

impl Site {
    fn at(module: &Module, function: &Function, call: Inst) -> Option<Self> {
        use BinaryOp::*;
        let (Op::Call(info), block) = (function.op(call), function.block_of(call)?) else { return None };
        let conv = module.global(function.id()).as_function()?.conv;
        (info.tail == Tail::Tail && info.conv == conv && block != function.entry()).then_some(())?;
        let is_marker = |inst| function.op(inst).as_intrinsic() == Some(Intrinsic::LifetimeEnd);
        let exit = jump_target(function, block).unwrap_or(block);
        let ret = function.terminator(exit);
        (function.op(ret) == Op::Ret && (exit == block || body(function, exit).all(is_marker)))
            .then_some(())?;
        let mut pending = None;
        if let Some(&returned) = function.operands(ret).first() {
            let mut result = returned.as_inst()?;
            if exit != block && function.block_of(result) == Some(exit) {
                result = function.incoming_from(result, block)?.as_inst()?;
            }
            if result != call {
                let Op::Binary(op @ (Add | Mul | And | Or | Xor)) = function.op(result) else { return None };
                (function.users(call).eq([result]) && function.use_count(result) == 1).then_some(())?;
                pending = Some((op, result));
            }
        }
        // All else that follows will run before the call would have.
        let mut trailing = function.insts_rev(block).skip(1).take_while(|&inst| inst != call).zip(0..);
        let can_go_first = |inst: Inst| {
            !function.operands(inst).contains(&call.into())
                && !function.may_read(module, inst)
                && Values::new(module, function).is_safe_to_speculate(inst)
        };
        let is_pending = |inst| pending.is_some_and(|(_, result)| result == inst);
        trailing
            .all(|(inst, position)| {
                position < MAX_TRAILING && (is_marker(inst) || is_pending(inst) || can_go_first(inst))
            })
            .then_some(Self { call, pending })
    }
}

fn make_loop(module: &Module, function: &mut Function, sites: &[Site], operation: Option<BinaryOp>) {
    let (cx, entry) = (&module.cx, function.entry());
    let objects: Insts =
        function.insts(entry).filter(|&inst| matches!(function.op(inst), Op::Alloca { .. })).collect();
    let header = split_block(function, function.first_inst(entry).expect("the block has a terminator"));
    objects
        .into_iter()
        .for_each(|object| function.place(object, Position::Before(function.terminator(entry))));
    let top = function.start_of(header);
    let mut phis = Insts::new();
    for arg in function.args() {
        let ty = function.ty(arg);
        let phi = Builder::at(module, function, top).phi(ty, &[]);
        function.replace_all_uses(arg, phi);
        function.add_incoming(phi, arg.into(), entry);
        phis.push(phi);
    }
    let accumulator = operation.map(|op| {
        let ty = function.ty(sites[0].call);
        let identity = cx.int(ty, i64::from(op == BinaryOp::Mul) - i64::from(op == BinaryOp::And));
        (op, Builder::at(module, function, top).phi(ty, &[(identity.into(), entry)]))
    });
    for &Site { call, pending } in sites {
        let block = function.block_of(call).expect("the call is in a block");
        let (args, end) = (Operands::from_slice(function.call_args(cx, call)), function.terminator(block));
        phis.iter().zip(args).for_each(|(&phi, arg)| function.add_incoming(phi, arg, block));
        if let Some((op, phi)) = accumulator {
            let other = pending.and_then(|(_, result)| {
                function.operands(result).iter().copied().find(|&value| value != call.into())
            });
            let total = other.map_or(Value::from(phi), |other| {
                Builder::before(module, function, end).binary(op, phi, other)
            });
            function.add_incoming(phi, total, block);
        }
        make_unreachable(module, function, end);
        function.redefine(function.terminator(block), Op::Jump, Type::VOID, &[header.into()]);
        for inst in pending.map(|(_, result)| result).into_iter().chain([call]) {
            if function.use_count(inst) > 0 {
                function.replace_all_uses(inst, cx.poison(function.ty(inst)));
            }
            function.erase(inst);
        }
    }
    if let Some((op, phi)) = accumulator {
        let ends: Insts = function.blocks().map(|block| function.terminator(block)).collect();
        for ret in ends {
            if function.op(ret) == Op::Ret {
                let value = function.operand(ret, 0);
                let total = Builder::before(module, function, ret).binary(op, phi, value);
                function.set_operand(ret, 0, total);
            }
        }
    }
    quillon_editing::fold_trivial_phis(module, function, header);
}
