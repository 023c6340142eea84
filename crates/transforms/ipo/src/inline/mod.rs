//! Inlining one call. This is all mechanics: which calls are worth it is decided elsewhere.
//!
//! The call stays in place as a marker until the end. An `invoke` first becomes a call and a jump; the
//! callee's reachable blocks are copied in before the marker; its returns lead to the marker; and only
//! then do the copies that may throw learn of the old unwind target. The work is linear in the callee,
//! plus the rest of the call's block, so take the calls of one block last to first.

mod attributes;
mod debug;
mod noalias;
mod refusal;
mod unwind;

use quillon_cfg::DepthFirst;
use quillon_editing::{ScopeCloner, fold_trivial_phis, merge_into_predecessor, split_block};
use quillon_ir::{
    AttrKind, AttrPlace, AttrValue, Block, Builder, CallInfo, Const, Copies, Function, Inst, Intrinsic, Loc,
    Module, Op, Position, Tail, Type, Value,
};
use smallvec::SmallVec;

pub use attributes::have_compatible_attributes;
pub use refusal::Refusal;
pub(crate) use refusal::Survey;

/// Whether to leave what only later optimisation needs: lifetime markers and alias scopes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Hints {
    /// Add them.
    Keep,
    /// Save the time.
    Omit,
}

/// Inlines calls on one thread, keeping its buffers.
#[derive(Default)]
pub struct Inliner {
    search: DepthFirst<Block>,
    images: Copies,
    scopes: ScopeCloner,
    debug: debug::DebugMap,
    noalias: noalias::ArgumentScopes,
    attributes: attributes::Merger,
    copies: Vec<Inst>,
}

/// One call, and the two functions.
struct Site<'a> {
    module: &'a Module,
    caller: &'a mut Function,
    callee: &'a Function,
    call: Inst,
    hints: Hints,
    /// The allocas that live only while the inlined code runs.
    temporaries: SmallVec<[Inst; 8]>,
}

impl Inliner {
    /// Replaces `call` with the body of `callee`, the function that it calls. A refusal changes nothing.
    ///
    /// The caller gains the callee's personality and those attributes that its code relies on. Blocks may
    /// become unreachable, and nothing is folded.
    pub fn inline(
        &mut self,
        module: &Module,
        caller: &mut Function,
        call: Inst,
        callee: &Function,
        hints: Hints,
    ) -> Result<(), Refusal> {
        let survey = self.survey(module, callee)?;
        self.inline_surveyed(module, caller, call, (callee, &survey), hints)
    }

    /// What holds for every call of a callee, unless none can be inlined.
    pub(crate) fn survey(&mut self, module: &Module, callee: &Function) -> Result<Survey, Refusal> {
        let mut survey = refusal::survey(module, callee)?;
        self.search.compute(callee);
        survey.blocks.extend(callee.blocks().filter(|&block| self.search.is_reachable(block)));
        Ok(survey)
    }

    pub(crate) fn inline_surveyed(
        &mut self,
        module: &Module,
        caller: &mut Function,
        call: Inst,
        (callee, survey): (&Function, &Survey),
        hints: Hints,
    ) -> Result<(), Refusal> {
        refusal::check_site(module, caller, call, callee, survey)?;
        caller.index_users();
        self.attributes.merge(module, caller.id(), callee.id());
        if let Some(personality) = module.personality(callee.id()).filter(|_| survey.handles_exceptions) {
            module.publish_personality(caller.id(), personality);
        }

        let handler = unwind::Handler::detach(module, caller, call);
        // The debug records before the call pass to this, and from it to the first inlined instruction.
        let anchor = caller.create(Op::intrinsic(Intrinsic::DoNothing), Type::VOID, &[]);
        caller.place(anchor, Position::Before(call));
        let mut site = Site { module, caller, callee, call, hints, temporaries: SmallVec::new() };
        let mut tail = site.caller.op(call).call_info().map_or(Tail::None, |info| info.tail);
        let args: SmallVec<[Value; 8]> = (0..callee.args().len()).map(|index| site.argument(index)).collect();
        if !site.temporaries.is_empty() {
            // The callee's tail calls may be given its `byval` arguments, which are now in this frame.
            tail = Tail::None;
        }
        let saved_stack =
            survey.has_dynamic_alloca.then(|| site.builder().intrinsic(Intrinsic::StackSave, Type::PTR, &[]));
        if hints == Hints::Keep {
            self.noalias.declare(&mut site);
        }
        self.copy_body(&mut site, &survey.blocks, &args, tail);
        site.caller.erase(anchor);
        site.end_temporaries(saved_stack);
        site.caller.erase(call);
        if let Some(handler) = handler {
            handler.attach(module, caller, &self.copies);
        }
        self.copies.retain(|&copy| !caller.is_erased(copy));
        Ok(())
    }

    /// The instructions that the last inlining copied into the caller, in order.
    pub fn copies(&self) -> &[Inst] {
        &self.copies
    }

    /// Copies the callee in before the call, and gives the call's users the result.
    fn copy_body(&mut self, site: &mut Site<'_>, blocks: &[Block], args: &[Value], tail: Tail) {
        let (module, callee, call) = (site.module, site.callee, site.call);
        let head = site.caller.block_of(call).expect("the call is in a block");
        let before = site.caller.prev_inst(call).expect("the anchor is before the call");
        self.debug.start(module, site.caller, call, callee);
        let translate = |caller: &mut Function, loc| {
            let location = callee.location(loc).map(|&location| self.debug.location(&module.cx, location));
            location.map_or(Loc::NONE, |location| caller.add_location(location))
        };
        let is_straight = callee.op(callee.terminator(callee.entry())) == Op::Ret && tail != Tail::MustTail;
        let continuation = (!is_straight).then(|| split_block(site.caller, call));
        let blocks = blocks.iter().copied();
        site.caller.copy_blocks(
            &module.cx,
            (callee, callee.args().zip(args.iter().copied())),
            blocks,
            Some(head),
            translate,
            &mut self.images,
        );
        let entry = self.images.block(callee.entry()).expect("the entry was copied");
        if is_straight {
            let first = site.caller.first_inst(entry).expect("the block has a terminator");
            site.caller.move_rest(first, Position::Before(call));
            site.caller.erase_block(entry);
        }
        let first = site.caller.next_inst(before);
        site.start_temporaries(first.expect("the block has a terminator"), &self.images);
        let returns = self.adapt_copies(site, tail);

        let Some(continuation) = continuation else {
            let result = site.caller.operands(returns[0]).first().copied();
            site.caller.erase(returns[0]);
            result.into_iter().for_each(|result| site.replace_result(result));
            return;
        };
        site.caller.set_operand(site.caller.terminator(head), 0, entry.into());
        site.join_returns(&returns, continuation);
        if merge_into_predecessor(module, site.caller, continuation).is_none() {
            fold_trivial_phis(module, site.caller, continuation);
        }
        merge_into_predecessor(module, site.caller, entry);
    }

    /// Makes each copy fit its new function, and lists the returns that must lead back to the call.
    fn adapt_copies(&mut self, site: &mut Site<'_>, site_tail: Tail) -> SmallVec<[Inst; 4]> {
        let cx = &site.module.cx;
        let (mut returns, mut is_leaving) = (SmallVec::new(), false);
        let never_unwinds = !site.caller.may_unwind(site.module, site.call);
        self.copies.clear();
        self.scopes.start_body();
        for (original, copy) in self.images.pairs() {
            self.copies.push(copy);
            self.debug.adapt(cx, site.caller, copy);
            self.scopes.adapt(cx, site.caller, copy);
            if site.hints == Hints::Keep {
                self.noalias.annotate(site, original, copy);
            }
            match site.caller.op(copy) {
                Op::Call(mut info) => {
                    if never_unwinds && site.caller.may_unwind(site.module, copy) {
                        info.attrs = cx.edit_attrs(info.attrs, AttrPlace::Function, |attrs| {
                            attrs.add(AttrKind::NoUnwind)
                        });
                    }
                    let tail = combined_tail(site_tail, info.tail);
                    is_leaving = tail == Tail::MustTail;
                    site.caller.set_op(copy, Op::Call(CallInfo { tail, ..info }));
                }
                Op::Intrinsic(intrinsic, mut info) => {
                    info.tail = combined_tail(site_tail, info.tail);
                    site.caller.set_op(copy, Op::Intrinsic(intrinsic, info));
                }
                // The return after a call that is still `musttail` leaves the caller too.
                Op::Ret if !std::mem::take(&mut is_leaving) => returns.push(copy),
                _ => {}
            }
        }
        returns
    }
}

/// The marker of an inlined call. It may now be given the caller's allocas, unless the site said it has none.
fn combined_tail(site: Tail, inner: Tail) -> Tail {
    match (site, inner) {
        (_, Tail::None | Tail::NoTail) | (Tail::MustTail, _) => inner,
        (Tail::Tail, _) => Tail::Tail,
        (Tail::None | Tail::NoTail, _) => Tail::None,
    }
}

impl Site<'_> {
    fn builder(&mut self) -> Builder<'_> {
        Builder::before(self.module, self.caller, self.call)
    }

    fn frame_start(&self) -> Position {
        self.caller.start_of(self.caller.entry())
    }

    /// What stands for a parameter: its argument, or for `byval` a copy of what that points to.
    fn argument(&mut self, index: usize) -> Value {
        let (module, cx) = (self.module, &self.module.cx);
        let value = self.caller.operand(self.call, index);
        let attrs = self.caller.call_attrs(module, self.call, AttrPlace::Param(index));
        let Some(ty) = attrs.holding(AttrKind::ByVal).ty(AttrKind::ByVal) else { return value };
        let align = [attrs.site, attrs.callee].into_iter().filter_map(|attrs| attrs.align());
        let align = align.fold(cx.align_of(ty), Ord::max);
        let at = self.frame_start();
        let copy = Builder::at(module, self.caller, at).alloca(ty, align);
        self.mark_lifetime(copy, self.call);
        let size = cx.int(Type::I64, cx.store_size_of(ty) as i64);
        let memcpy = self.builder().intrinsic(
            Intrinsic::Memcpy,
            Type::VOID,
            &[copy.into(), value, size.into(), Const::FALSE.into()],
        );
        let aligned = cx.edit_attrs(Default::default(), AttrPlace::Param(0), |attrs| {
            attrs.set(AttrKind::Align, AttrValue::Int(align.bytes()));
        });
        self.caller.set_op(memcpy, self.caller.op(memcpy).with_call_attrs(aligned));
        copy.into()
    }

    fn mark_lifetime(&mut self, alloca: Inst, start: Inst) {
        self.temporaries.push(alloca);
        if self.hints == Hints::Keep {
            let loc = self.caller.loc(self.call);
            let mut builder = Builder { loc, ..Builder::before(self.module, self.caller, start) };
            builder.intrinsic(Intrinsic::LifetimeStart, Type::VOID, &[alloca.into()]);
        }
    }

    /// Moves the copies of static allocas to the caller's frame. Those without markers live from `start`.
    fn start_temporaries(&mut self, start: Inst, images: &Copies) {
        let (cx, callee) = (&self.module.cx, self.callee);
        let allocas = callee.insts_rev(callee.entry()).filter(|&inst| callee.is_static_alloca(cx, inst));
        let allocas: SmallVec<[Inst; 8]> = allocas.filter_map(|inst| images.value(inst)?.as_inst()).collect();
        let is_alloca = |inst: &Inst| self.caller.alloca_size(cx, *inst).is_some();
        let start = std::iter::successors(Some(start), |&inst| self.caller.next_inst(inst))
            .find(|inst| !is_alloca(inst));
        for alloca in allocas {
            self.caller.place(alloca, self.frame_start());
            self.caller.set_loc(alloca, Loc::NONE);
            let is_marker = |user| self.caller.op(user).as_intrinsic() == Some(Intrinsic::LifetimeStart);
            if self.hints == Hints::Keep && !self.caller.users(alloca).any(is_marker) {
                self.mark_lifetime(alloca, start.expect("the block has a terminator"));
            }
        }
    }

    fn end_temporaries(&mut self, saved_stack: Option<Inst>) {
        if self.hints == Hints::Keep {
            for alloca in std::mem::take(&mut self.temporaries) {
                self.builder().intrinsic(Intrinsic::LifetimeEnd, Type::VOID, &[alloca.into()]);
            }
        }
        if let Some(saved) = saved_stack {
            self.builder().intrinsic(Intrinsic::StackRestore, Type::VOID, &[saved.into()]);
        }
    }

    /// Turns returns into jumps to the block of the call, where a phi gathers their values.
    fn join_returns(&mut self, returns: &[Inst], continuation: Block) {
        let mut results = SmallVec::<[(Value, Block); 4]>::new();
        for &ret in returns {
            let block = self.caller.block_of(ret).expect("the copy is in a block");
            results.extend(self.caller.operands(ret).first().map(|&result| (result, block)));
            self.caller.redefine(ret, Op::Jump, Type::VOID, &[continuation.into()]);
        }
        let ty = self.caller.ty(self.call);
        if ty != Type::VOID {
            let phi = self.builder().phi(ty, &results);
            self.replace_result(phi.into());
        }
    }

    fn replace_result(&mut self, result: Value) {
        // In unreachable code a call may be its own argument, and so its own result.
        let is_own = result == self.call.into();
        let result = if is_own { self.module.cx.poison(self.caller.ty(self.call)).into() } else { result };
        if result.as_inst().is_some_and(|inst| self.caller.op(inst) == Op::Phi)
            && self.caller.name(result).is_empty()
        {
            let name = SmallVec::<[u8; 32]>::from_slice(self.caller.name(self.call.into()));
            self.caller.set_name(result, &name);
        }
        self.caller.replace_all_uses(self.call, result);
    }
}
