//! Inlining through an `invoke`: whatever the callee lets escape must reach the invoke's landing pad.

use quillon_editing::{call_to_invoke, fold_trivial_phis, invoke_to_call, pad_of, split_block};
use quillon_ir::{Block, Function, Inst, Module, Op, Position, Type, Value};
use smallvec::SmallVec;

/// Where an invoke unwound to.
pub(super) struct Handler {
    block: Block,
    pad: Inst,
    /// The block's phis, each with what it took from the invoke.
    phis: SmallVec<[(Inst, Value); 4]>,
}

/// The landing pad of an invoke, unless it unwinds to another kind of pad.
pub(super) fn landing_pad(function: &Function, invoke: Inst) -> Option<Inst> {
    let block = function.operands(invoke).last()?.as_block()?;
    pad_of(function, block).filter(|&pad| matches!(function.op(pad), Op::LandingPad { .. }))
}

impl Handler {
    /// Turns an invoke into a call, and remembers its handler. For a call, does nothing.
    pub(super) fn detach(module: &Module, function: &mut Function, call: Inst) -> Option<Self> {
        let pad = landing_pad(function, call)?;
        let (source, block) = (function.block_of(call)?, function.block_of(pad)?);
        let phis = function.phis(block).map(|phi| Some((phi, function.incoming_from(phi, source)?)));
        let phis = phis.collect::<Option<_>>()?;
        invoke_to_call(module, function, call);
        Some(Self { block, pad, phis })
    }

    /// Routes the exceptions of the inlined instructions here.
    pub(super) fn attach(mut self, module: &Module, function: &mut Function, copies: &[Inst]) {
        let clauses = SmallVec::<[Value; 4]>::from_slice(function.operands(self.pad));
        let cleans_up = function.op(self.pad) == Op::LandingPad { cleanup: true };
        let mut resumes = SmallVec::<[Inst; 4]>::new();
        // Last to first, so that splitting a block moves each instruction once.
        for &copy in copies.iter().rev() {
            match function.op(copy) {
                Op::Call(_) if can_throw(module, function, copy) => {
                    call_to_invoke(module, function, copy, self.block);
                }
                Op::LandingPad { cleanup } => {
                    // The unwinder stops only at the innermost pad, which must so ask for all that the outer one would.
                    let is_new = |clause: &&Value| !function.operands(copy).contains(clause);
                    let new: SmallVec<[Value; 4]> = clauses.iter().filter(is_new).copied().collect();
                    function.push_operands(copy, &new);
                    function.set_op(copy, Op::LandingPad { cleanup: cleanup || cleans_up });
                }
                Op::Resume => resumes.push(copy),
                _ => {}
            }
        }
        // Only now are the blocks of the new invokes final.
        for &copy in copies.iter().filter(|_| !self.phis.is_empty()) {
            if matches!(function.op(copy), Op::Invoke(_)) && landing_pad(function, copy) == Some(self.pad) {
                self.add_entries(function, copy);
            }
        }
        let outer = self.block;
        if !resumes.is_empty() {
            let exception = self.enter_after_pad(function);
            for resume in resumes {
                let source = self.add_entries(function, resume);
                function.add_incoming(exception, function.operand(resume, 0), source);
                function.redefine(resume, Op::Jump, Type::VOID, &[self.block.into()]);
            }
        }
        if function.predecessors(outer).next().is_none() {
            fold_trivial_phis(module, function, outer);
        }
    }

    fn add_entries(&self, function: &mut Function, terminator: Inst) -> Block {
        let source = function.block_of(terminator).expect("the copy is in a block");
        self.phis.iter().for_each(|&(phi, value)| function.add_incoming(phi, value, source));
        source
    }

    /// Becomes the code after the pad, which a jump may enter. Returns the phi of the exception there.
    fn enter_after_pad(&mut self, function: &mut Function) -> Inst {
        let outer = self.block;
        let first = function.next_inst(self.pad).expect("the block has a terminator");
        self.block = split_block(function, first);
        let mut forward = |old: Inst| {
            let phi = function.create(Op::Phi, function.ty(old), &[]);
            function.place(phi, Position::Before(first));
            function.replace_all_uses(old, phi);
            function.add_incoming(phi, old.into(), outer);
            (old, phi)
        };
        let olds = self.phis.iter().map(|entry| entry.0).chain([self.pad]);
        let renamed: SmallVec<[_; 4]> = olds.map(&mut forward).collect();
        for (entry, &(_, phi)) in self.phis.iter_mut().zip(&renamed) {
            // In a loop, the value may itself come from an earlier visit to the pad.
            let again = renamed.iter().find(|(old, _)| entry.1 == (*old).into());
            *entry = (phi, again.map_or(entry.1, |&(_, new)| new.into()));
        }
        renamed[renamed.len() - 1].1
    }
}

fn can_throw(module: &Module, function: &Function, call: Inst) -> bool {
    let callee = function.callee(call).and_then(Value::as_const);
    let is_quiet_asm =
        callee.and_then(|callee| module.cx.as_inline_asm(callee)).is_some_and(|asm| !asm.can_unwind);
    let is_intrinsic =
        callee.and_then(|callee| callee.as_global()).is_some_and(|id| module.global(id).is_reserved());
    !is_quiet_asm && !is_intrinsic && function.may_unwind(module, call)
}
