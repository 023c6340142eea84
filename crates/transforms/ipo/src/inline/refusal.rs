//! The calls that cannot be inlined without changing what they mean.

use quillon_editing::pad_of;
use quillon_ir::{
    AllocaKind, AttrKind, AttrPlace, Block, CallTraits, Function, Inst, Intrinsic, Module, Op, Tail, Type,
};

/// Why a call cannot be inlined.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Refusal {
    /// The call does not name the callee, or has another type or convention, or operand bundles.
    #[error("the call does not match the callee")]
    Mismatch,
    /// The callee is the caller.
    #[error("the call is recursive")]
    Recursive,
    /// The callee has an `indirectbr` or a block whose address is taken.
    #[error("the callee's blocks have addresses")]
    BlockAddress,
    /// The callee calls something like `setjmp`, which its caller's code is not prepared for.
    #[error("the callee calls a function that returns twice")]
    ReturnsTwice,
    /// The callee reads or forwards its variable arguments.
    #[error("the callee uses its variable arguments")]
    Variadic,
    /// The callee is naked, a coroutine that is not split, or otherwise tied to a frame of its own.
    #[error("the callee needs its own frame")]
    OwnFrame,
    /// The two functions have different personalities, types of exception or collectors, or there are Windows exception pads.
    #[error("the functions unwind in different ways")]
    Personality,
    /// The callee is `strictfp` and the caller is not, or the reverse.
    #[error("only one of the functions has strict floating point")]
    StrictFloat,
    /// A guaranteed tail call would stop being one.
    #[error("a `musttail` call could not be kept")]
    MustTail,
}

/// What one look over a callee finds.
#[derive(Default)]
pub(crate) struct Survey {
    /// The blocks that can run, in their order.
    pub(super) blocks: Vec<Block>,
    pub(super) handles_exceptions: bool,
    exception_type: Option<Type>,
    pub(super) has_dynamic_alloca: bool,
    has_must_tail: bool,
    has_floats: bool,
}

fn refuse_if(condition: bool, refusal: Refusal) -> Result<(), Refusal> {
    if condition { Err(refusal) } else { Ok(()) }
}

/// The type of a block's landing pad, or of what it resumes.
fn exception_type(module: &Module, function: &Function, block: Block) -> Option<Type> {
    let resume = function.last_inst(block).filter(|&last| function.op(last) == Op::Resume);
    let exception = resume.map(|last| function.operand(last, 0)).or(pad_of(function, block).map(Into::into));
    exception.map(|exception| function.type_of(&module.cx, exception))
}

/// The type of a function's exceptions. The search spreads from a block, so that it soon meets what was last inlined.
fn exception_type_near(module: &Module, function: &Function, block: Block) -> Option<Type> {
    let step = |&[before, after]: &[Option<Block>; 2]| {
        let next = [
            before.and_then(|block| function.prev_block(block)),
            after.and_then(|block| function.next_block(block)),
        ];
        (next != [None; 2]).then_some(next)
    };
    let mut blocks = std::iter::successors(Some([Some(block); 2]), step).flatten().flatten();
    blocks.find_map(|block| exception_type(module, function, block))
}

pub(super) fn survey(module: &Module, callee: &Function) -> Result<Survey, Refusal> {
    let (cx, id) = (&module.cx, callee.id());
    let attrs = module.attrs_of(id, AttrPlace::Function);
    refuse_if(attrs.has(AttrKind::Naked) || attrs.has(AttrKind::PresplitCoroutine), Refusal::OwnFrame)?;
    refuse_if(callee.labels().iter().any(|label| callee.is_placed(label.1)), Refusal::BlockAddress)?;
    let mut survey = Survey::default();
    for inst in callee.placed_insts() {
        survey.has_floats |= callee.ty(inst).scalar().is_float();
        match callee.op(inst) {
            Op::Alloca { kind, .. } => {
                refuse_if(kind == AllocaKind::InAlloca, Refusal::OwnFrame)?;
                survey.has_dynamic_alloca |= !callee.is_static_alloca(cx, inst);
            }
            Op::Call(info) | Op::Invoke(info) => {
                let returns_twice = callee.call_traits(module, inst).contains(CallTraits::RETURNS_TWICE);
                refuse_if(returns_twice, Refusal::ReturnsTwice)?;
                let target = callee.callee(inst).and_then(|target| target.as_global());
                refuse_if(
                    target.is_some_and(|id| module.global(id).name() == b"llvm.localescape"),
                    Refusal::OwnFrame,
                )?;
                survey.has_must_tail |= info.tail == Tail::MustTail;
            }
            Op::Intrinsic(Intrinsic::VaStart, _) => return Err(Refusal::Variadic),
            Op::IndirectBr => return Err(Refusal::BlockAddress),
            Op::LandingPad { .. } | Op::Resume => {
                survey.handles_exceptions = true;
                survey.exception_type =
                    callee.block_of(inst).and_then(|block| exception_type(module, callee, block));
            }
            op => refuse_if(op.is_pad(), Refusal::Personality)?,
        }
    }
    refuse_if(
        survey.has_must_tail && cx.signature(module.global(id).value_type).variadic,
        Refusal::Variadic,
    )?;
    Ok(survey)
}

pub(super) fn check_site(
    module: &Module,
    caller: &Function,
    call: Inst,
    callee: &Function,
    survey: &Survey,
) -> Result<(), Refusal> {
    let (ours, theirs) = (caller.id(), callee.id());
    let (Op::Call(info) | Op::Invoke(info)) = caller.op(call) else { return Err(Refusal::Mismatch) };
    let [our_header, their_header] = [ours, theirs].map(|id| module.global(id).as_function());
    refuse_if(
        caller.direct_callee(module, call) != Some(theirs)
            || their_header.is_none_or(|header| header.conv != info.conv)
            || info.attrs.traits().contains(CallTraits::HAS_BUNDLES),
        Refusal::Mismatch,
    )?;
    refuse_if(ours == theirs, Refusal::Recursive)?;

    let [our_gc, their_gc] = [our_header, their_header].map(|header| header?.gc);
    let other_personality =
        module.personality(ours).is_some_and(|own| Some(own) != module.personality(theirs));
    let other_type = || {
        let own = caller.block_of(call).and_then(|block| exception_type_near(module, caller, block));
        own.is_some() && own != survey.exception_type
    };
    let unwinds_to_funclet =
        matches!(caller.op(call), Op::Invoke(_)) && super::unwind::landing_pad(caller, call).is_none();
    refuse_if(
        their_gc.is_some() && our_gc != their_gc
            || survey.handles_exceptions && (other_personality || other_type())
            || unwinds_to_funclet,
        Refusal::Personality,
    )?;

    let [we_are_strict, they_are] =
        [ours, theirs].map(|id| module.attrs_of(id, AttrPlace::Function).has(AttrKind::StrictFp));
    refuse_if(we_are_strict != they_are && (they_are || survey.has_floats), Refusal::StrictFloat)?;

    for index in 0..callee.args().len() {
        let attrs = caller.call_attrs(module, call, AttrPlace::Param(index));
        refuse_if(attrs.has(AttrKind::InAlloca) || attrs.has(AttrKind::Preallocated), Refusal::OwnFrame)?;
        // The copy of the argument would be in the frame that the tail call gives up.
        refuse_if(
            attrs.has(AttrKind::ByVal) && survey.has_must_tail && info.tail == Tail::MustTail,
            Refusal::MustTail,
        )?;
    }
    Ok(())
}
