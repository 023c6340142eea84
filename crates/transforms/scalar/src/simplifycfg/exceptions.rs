//! Landing pads that do nothing, or the same as another.

use quillon_editing::{erase_blocks, invoke_to_call};
use quillon_ir::{AttrKind, AttrPlace, Block, Context, Function, Inst, Intrinsic, Op, Type, Value};

use super::{Fired, Simplifier};
use crate::shapes::{Blocks, body, inserted_member, jump_target};

/// How many blocks may lie between a pad and its `resume`.
const MAX_RESUME_DISTANCE: usize = 6;
/// How many other pads one is compared with.
const MAX_SIBLINGS: usize = 32;

impl Simplifier<'_, '_> {
    pub(super) fn simplify_pad(&mut self, block: Block) -> Fired {
        let source = self.function.users(block).next()?;
        matches!(self.function.op(source), Op::Invoke(_)).then_some(())?;
        let pad = body(self.function, block)
            .next()
            .filter(|&pad| matches!(self.function.op(pad), Op::LandingPad { .. }))?;
        match only_resumes(&self.module.cx, self.function, block, pad) {
            Some(()) => self.stop_unwinding_to(block, false),
            None => self.merge_with_twin(block, pad),
        }
    }

    /// Turns the invokes that unwind to a block into calls. With `is_impossible`, they never unwind.
    pub(super) fn stop_unwinding_to(&mut self, block: Block, is_impossible: bool) -> Fired {
        for source in self.predecessors(block) {
            let invoke = self.function.terminator(source);
            invoke_to_call(self.module, self.function, invoke);
            if is_impossible {
                let op = self.function.op(invoke);
                let add = |attrs: &mut quillon_ir::Attrs| attrs.add(AttrKind::NoUnwind);
                let attrs =
                    self.module.cx.edit_attrs(op.call_attrs().unwrap_or_default(), AttrPlace::Function, add);
                self.function.set_op(invoke, op.with_call_attrs(attrs));
            }
            self.revisit(source);
            self.cx.count("invokes made calls", 1);
        }
        self.before_cutting(block);
        erase_blocks(self.module, self.function, &[block], |other| other == block);
        Some(())
    }

    /// Replaces a block that only lands and jumps on with another that does the same.
    fn merge_with_twin(&mut self, block: Block, pad: Inst) -> Fired {
        let function = &*self.function;
        let target = jump_target(function, block)?;
        let bare_pad = |block| {
            function.first_inst(block).filter(|&first| function.next_inst(first) == function.last_inst(block))
        };
        (bare_pad(block) == Some(pad)).then_some(())?;
        let twin = function.predecessors(target).take(MAX_SIBLINGS).find(|&other| {
            bare_pad(other).is_some_and(|twin| {
                let entry = |phi, source, own: Inst| {
                    function.incoming_from(phi, source).filter(|&value| value != own.into())
                };
                other != block
                    && jump_target(function, other).is_some()
                    && (function.op(twin), function.ty(twin)) == (function.op(pad), function.ty(pad))
                    && function.operands(twin) == function.operands(pad)
                    && function.phis(target).all(|phi| entry(phi, block, pad) == entry(phi, other, twin))
            })
        })?;
        let either = quillon_editing::Skipped::within(self.function, [block, twin]);
        either.forget_before(&self.module.cx, self.function, self.function.terminator(twin));
        self.function.replace_all_uses(block, twin);
        erase_blocks(self.module, self.function, &[block], |other| other == block);
        self.revisit(twin);
        self.cx.count("landing pads merged", 1);
        Some(())
    }
}

/// Whether a pad catches nothing, and nothing happens before its exception is resumed.
fn only_resumes(cx: &Context, function: &Function, block: Block, pad: Inst) -> Option<()> {
    function.operands(pad).is_empty().then_some(())?;
    let path: Blocks = std::iter::successors(Some(block), |&block| jump_target(function, block))
        .take(MAX_RESUME_DISTANCE)
        .collect();
    let resume = function.terminator(*path.last()?);
    let is_idle = |inst| {
        matches!(
            function.op(inst),
            Op::ExtractValue | Op::InsertValue | Op::Intrinsic(Intrinsic::LifetimeEnd, _)
        )
    };
    (function.op(resume) == Op::Resume
        && path.iter().flat_map(|&block| body(function, block)).all(|inst| inst == pad || is_idle(inst)))
    .then_some(())?;
    let along_path = |value: Value| {
        path.windows(2).rev().fold(value, |value, edge| {
            let phi = value
                .as_inst()
                .filter(|&phi| function.op(phi) == Op::Phi && function.block_of(phi) == Some(edge[1]));
            phi.and_then(|phi| function.incoming_from(phi, edge[0])).unwrap_or(value)
        })
    };
    let resumed = along_path(function.operand(resume, 0));
    let is_reassembled = |member: u64| {
        let index = cx.int(Type::I32, member as i64).into();
        let part = inserted_member(function, resumed, index).and_then(|part| along_path(part).as_inst());
        part.is_some_and(|part| {
            function.op(part) == Op::ExtractValue
                && matches!(*function.operands(part), [whole, at] if at == index && along_path(whole) == pad.into())
        })
    };
    let members = cx.element_count(function.ty(pad));
    (resumed == pad.into() || members > 0 && (0..members).all(is_reassembled)).then_some(())
}
