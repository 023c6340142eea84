//! Moving the code that all the sides of a branch start or end with out of them.

use quillon_editing::{Skipped, Survivor, combine_into, drop_line, split_predecessors};
use quillon_ir::{
    AttrKind, AttrPlace, Block, Builder, Function, Inst, Module, Op, Position, Tail, Type, Value,
};
use smallvec::SmallVec;

use super::{Fired, Simplifier};
use crate::shapes::{Blocks, Insts, branch_of, jump_target};

/// The most predecessors that code is sunk from.
const MAX_SINK_SOURCES: usize = 16;

/// Whether two instructions differ in nothing but their operands and their promises, and may become one.
fn are_alike(module: &Module, function: &Function, a: Inst, b: Inst) -> bool {
    let is_alike = match (function.op(a), function.op(b)) {
        (Op::Load(a), Op::Load(b)) | (Op::Store(a), Op::Store(b)) if a.is_plain() => b.is_plain(),
        (op @ Op::Call(info), other) => {
            let is_pinned = |call| {
                let attrs = function.call_attrs(module, call, AttrPlace::Function);
                attrs.has(AttrKind::NoMerge)
                    || attrs.has(AttrKind::Convergent)
                    || attrs.has(AttrKind::ReturnsTwice)
            };
            op == other && info.tail != Tail::MustTail && !is_pinned(a) && !is_pinned(b)
        }
        (op, other) => {
            op == other && !matches!(op, Op::Phi | Op::Alloca { .. }) && !op.is_pad() && !op.is_terminator()
        }
    };
    is_alike
        && function.ty(a) == function.ty(b)
        && function.ty(a) != Type::TOKEN
        && function.operands(a).len() == function.operands(b).len()
}

/// Whether an operand that differs between alike instructions may, and should, become a phi.
fn may_vary(module: &Module, function: &Function, inst: Inst, index: usize) -> bool {
    let operand = function.operand(inst, index);
    let is_object = operand.as_inst().is_some_and(|inst| matches!(function.op(inst), Op::Alloca { .. }));
    !is_object
        && match function.op(inst) {
            Op::Store(_) | Op::ExtractValue | Op::Gep(_) => index == 0,
            Op::InsertValue => index < 2,
            Op::Binary(op) if op.is_division() || op.is_shift() => index == 0 || operand.as_const().is_none(),
            Op::Binary(_) | Op::Cast(_) | Op::ICmp(_) | Op::FCmp(_) | Op::FNeg | Op::Select => true,
            Op::Call(_) => {
                index < function.call_args(&module.cx, inst).len()
                    && function
                        .direct_callee(module, inst)
                        .is_some_and(|callee| !module.global(callee).is_reserved())
                    && !function.call_attrs(module, inst, AttrPlace::Param(index)).has(AttrKind::SwiftError)
            }
            _ => false,
        }
}

/// How the last instructions of some predecessors become one.
struct Sinking {
    insts: Insts,
    /// The operand in which they differ.
    varying: Option<usize>,
    /// The phi that merges their results.
    result: Option<Inst>,
}

impl Sinking {
    fn plan(module: &Module, function: &Function, block: Block, sources: &[Block]) -> Option<Self> {
        let last = |source: Block| function.prev_inst(function.terminator(source));
        let first = last(sources[0])?;
        let result = function.users(first).next();
        let (mut insts, mut varying) = (Insts::new(), None);
        for &source in sources {
            let inst = last(source).filter(|&inst| are_alike(module, function, first, inst))?;
            let is_merged = |phi| {
                function.op(phi) == Op::Phi
                    && function.block_of(phi) == Some(block)
                    && function.incoming_from(phi, source) == Some(inst.into())
            };
            (function.use_count(inst) == u32::from(result.is_some()) && result.is_none_or(is_merged))
                .then_some(())?;
            for (index, (&a, &b)) in function.operands(first).iter().zip(function.operands(inst)).enumerate()
            {
                // In a loop, a value of the block itself would be that of the next turn.
                b.as_inst().is_none_or(|operand| function.block_of(operand) != Some(block)).then_some(())?;
                if a != b {
                    (*varying.get_or_insert(index) == index
                        && [first, inst].into_iter().all(|inst| may_vary(module, function, inst, index))
                        && function.type_of(&module.cx, a) == function.type_of(&module.cx, b))
                    .then_some(())?;
                }
            }
            insts.push(inst);
        }
        Some(Self { insts, varying, result })
    }
}

impl Simplifier<'_, '_> {
    pub(super) fn hoist_common(&mut self, block: Block) -> Fired {
        let (module, function) = (self.module, &mut *self.function);
        let (condition, arms) = branch_of(function, block).filter(|_| self.options.hoists)?;
        arms.iter().all(|&arm| arm != block && function.single_predecessor(arm).is_some()).then_some(())?;
        let mut count = 0;
        while let [Some(a), Some(b)] = arms.map(|arm| function.first_inst(arm))
            && are_alike(module, function, a, b)
            && function.operands(a) == function.operands(b)
        {
            combine_into(module, function, a, b, Survivor::Moves);
            let passed = Skipped::before(function, [a, b]);
            function.place(a, Position::Before(function.terminator(block)));
            passed.forget_before(&module.cx, function, a);
            function.replace_and_erase(b, a);
            if function.may_write(module, a) {
                // A debugger that stopped on the test's line would show what is written only after it.
                drop_line(function, function.terminator(block));
                condition.as_inst().into_iter().for_each(|test| drop_line(function, test));
            }
            count += 1;
        }
        self.cx.count("instructions hoisted", count);
        (count > 0).then_some(())
    }

    pub(super) fn sink_common(&mut self, block: Block) -> Fired {
        let (module, function) = (self.module, &mut *self.function);
        (self.options.sinks && !self.buffers.headers.contains(block)).then_some(())?;
        function.predecessors(block).nth(MAX_SINK_SOURCES).is_none().then_some(())?;
        let sources: Blocks =
            function.predecessors(block).filter(|&source| jump_target(function, source).is_some()).collect();
        (sources.len() > 1 && !sources.contains(&block)).then_some(())?;
        let Sinking { insts, varying, result } = Sinking::plan(module, function, block, &sources)?;
        if function.predecessors(block).count() > sources.len() {
            // A join of their own is worth it only for what could not just run on all paths.
            function.may_write(module, insts[0]).then_some(())?;
            matches!(function.op(insts[0]), Op::Store(_) | Op::Call(_)).then_some(())?;
            let join = split_predecessors(function, block, &sources)?;
            return self.sink_common(join).or(Some(())).inspect(|()| self.buffers.worklist.push(join));
        }
        let kept = insts[0];
        let passed = Skipped::before(function, sources.iter().map(|&source| function.terminator(source)));
        if let Some(index) = varying {
            let entries: SmallVec<[(Value, Block); 4]> = insts
                .iter()
                .zip(&sources)
                .map(|(&inst, &source)| (function.operand(inst, index), source))
                .collect();
            let (ty, top) = (function.type_of(&module.cx, entries[0].0), function.start_of(block));
            let phi = Builder::at(module, function, top).phi(ty, &entries);
            function.set_operand(kept, index, phi.into());
        }
        if let Some(result) = result {
            function.replace_and_erase(result, kept);
        }
        for &inst in &insts[1..] {
            combine_into(module, function, kept, inst, Survivor::Moves);
            function.erase(inst);
        }
        function.place(kept, function.start_of(block));
        function.postpone_records(kept);
        passed.forget_before(&module.cx, function, kept);
        for source in sources {
            self.revisit(source);
        }
        self.cx.count("instructions sunk", 1);
        Some(())
    }
}
