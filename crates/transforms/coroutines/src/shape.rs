//! Finding the intrinsics of one coroutine, and bringing its body into the form that the rest relies on.
//!
//! Afterwards every block is reachable, each suspension is the last instruction before its block's
//! terminator, awaiters are called directly, and nothing but `coro.begin` and `coro.free` uses the token of `coro.id`.

use quillon_cfg::{DepthFirst, Dominators};
use quillon_editing::{fold_terminator, known_successor, remove_unreachable_blocks, split_block, split_edge};
use quillon_ir::{Align, Block, Builder, CallInfo, Const, Function, Inst, Module, Op, Type, Value};

use crate::handles::{RESUME, load_pointer, number, part_type, redirect};
use crate::intrinsics::{Coro, Intrinsics};
use crate::{Result, require};

/// The results of `coro.suspend`.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Way {
    Suspend = -1,
    Resume = 0,
    Destroy = 1,
}

impl Way {
    pub(crate) fn value(self, module: &Module) -> Value {
        module.cx.int(Type::I8, self as i64).into()
    }
}

pub(crate) struct Suspension {
    pub(crate) inst: Inst,
    /// From here on the coroutine counts as suspended: the `coro.save`, or else the suspension itself.
    pub(crate) save: Inst,
    pub(crate) is_final: bool,
}

impl Suspension {
    /// Where control goes from here, if nothing but the terminator looks at the result.
    pub(crate) fn target(&self, module: &Module, body: &Function, way: Way) -> Option<Block> {
        let terminator = body.next_inst(self.inst)?;
        is_switched_on(body, self.inst)
            .then(|| known_successor(module, body, terminator, way.value(module)))?
    }
}

fn is_switched_on(body: &Function, inst: Inst) -> bool {
    let is_switch = |next| body.op(next) == Op::Switch && body.operand(next, 0) == inst.into();
    body.use_count(inst) == 1 && body.next_inst(inst).is_some_and(is_switch)
}

pub(crate) struct Shape {
    pub(crate) begin: Inst,
    pub(crate) promise: Option<Inst>,
    /// How the memory of the frame is known to be aligned; `None` if the coroutine asks what it needs.
    pub(crate) memory_align: Option<Align>,
    pub(crate) suspensions: Vec<Suspension>,
    /// The calls that resume another coroutine just before a suspension.
    pub(crate) transfers: Vec<Inst>,
    /// Each `coro.end`, and whether it is on the way out of an exception.
    pub(crate) ends: Vec<(Inst, bool)>,
    /// All the intrinsics that are left.
    pub(crate) calls: Vec<(Inst, Coro)>,
    pub(crate) dominators: Dominators,
}

pub(crate) fn remove_unreachable(module: &Module, body: &mut Function) {
    let mut search = DepthFirst::default();
    search.compute(body);
    remove_unreachable_blocks(module, body, &search);
}

/// Replaces an instruction with a constant, and the branches on it with jumps.
pub(crate) fn decide(module: &Module, body: &mut Function, inst: Inst, value: Value) {
    let branches = body.users(inst).filter(|&user| body.op(user).is_terminator());
    let blocks: Vec<_> = branches.filter_map(|branch| body.block_of(branch)).collect();
    body.replace_and_erase(inst, value);
    blocks.into_iter().for_each(|block| _ = fold_terminator(module, body, block));
}

/// The first place where the result of an instruction may be used.
pub(crate) fn just_after(body: &mut Function, inst: Inst) -> quillon_ir::Position {
    let block = body.block_of(inst).expect("the instruction is in a block");
    if body.op(inst) == Op::Phi {
        return body.start_of(block);
    } else if !body.op(inst).is_terminator() {
        return body.after(inst);
    }
    let normal = body.successors(block).next().expect("an invoke goes on");
    let own = body.single_predecessor(normal).map(|_| normal).or_else(|| split_edge(body, block, normal));
    body.start_of(own.unwrap_or(normal))
}

/// Ends the block of a suspension, and gives its result a phi that a landing can join.
fn pass_through_phi(module: &Module, body: &mut Function, suspension: Inst) {
    let home = body.block_of(suspension).expect("a suspension is in a block");
    let first = body.next_inst(suspension).expect("a call is no terminator");
    split_block(body, first);
    let phi = Builder::before(module, body, first).phi(Type::I8, &[]);
    body.replace_all_uses(suspension, phi);
    body.add_incoming(phi, suspension.into(), home);
}

/// Calls the wrapper of `await_suspend`. If that names a coroutine, resumes it, and returns that call.
fn call_awaiter(module: &Module, body: &mut Function, call: Inst, kind: Coro) -> Option<Inst> {
    let result = if kind == Coro::Await { body.ty(call) } else { Type::PTR };
    let signature = module.cx.function_type(result, &[Type::PTR; 2], false);
    let info = CallInfo { attrs: body.op(call).call_attrs()?, ..CallInfo::new(signature) };
    redirect(body, call, info, result, &[0, 1, 2].map(|index| body.operand(call, index)));
    (kind == Coro::AwaitAndTransfer).then(|| {
        let (position, loc) = (just_after(body, call), body.loc(call));
        let mut b = Builder { module, function: body, position, loc };
        let resume = load_pointer(&mut b, call.into(), RESUME);
        b.call_with(CallInfo::new(part_type(&module.cx)), resume, &[call.into()])
    })
}

impl Shape {
    pub(crate) fn of(module: &Module, intrinsics: &Intrinsics, body: &mut Function) -> Result<Self> {
        let cx = &module.cx;
        require(
            body.labels().is_empty(),
            None,
            "a coroutine that takes the address of a label is not supported",
        )?;
        for (call, _) in intrinsics.calls(body).into_iter().filter(|call| call.1 == Coro::Alloc) {
            decide(module, body, call, Const::TRUE.into());
        }
        remove_unreachable(module, body);
        let calls = intrinsics.calls(body);
        let all = |wanted| calls.iter().filter(move |call| call.1 == wanted).map(|call| call.0);
        let ([id], [begin]) =
            (&all(Coro::Id).collect::<Vec<_>>()[..], &all(Coro::Begin).collect::<Vec<_>>()[..])
        else {
            return Err((None, "a coroutine must have one `llvm.coro.id` and one `llvm.coro.begin`".into()));
        };
        let (id, begin) = (*id, *begin);
        let promise = body.operand(id, 1).as_inst().filter(|&promise| body.is_static_alloca(cx, promise));
        let is_absent = body.operand(id, 1) == Const::NULL.into();
        require(promise.is_some() || is_absent, id, "a promise must be an `alloca` in the entry block")?;
        let stated = Align::new(number(cx, body, id, 0)?).unwrap_or(Align::covering(16));
        body.set_operand(id, 1, Const::NULL.into());

        let (mut suspensions, mut transfers, mut ends) = (Vec::new(), Vec::new(), Vec::new());
        for &(inst, kind) in &calls {
            match kind {
                Coro::Await | Coro::AwaitAndTransfer => {
                    transfers.extend(call_awaiter(module, body, inst, kind))
                }
                Coro::End => ends.push((inst, number(cx, body, inst, 1)? != 0)),
                Coro::Suspend => {
                    let save = body.operand(inst, 0).as_inst();
                    let is_own = |save| {
                        intrinsics.called_by(body, save) == Some(Coro::Save) && body.use_count(save) == 1
                    };
                    require(
                        save.is_none_or(is_own),
                        inst,
                        "a suspension needs an `llvm.coro.save` of its own",
                    )?;
                    if !is_switched_on(body, inst) {
                        pass_through_phi(module, body, inst);
                    }
                    let is_final = number(cx, body, inst, 1)? != 0;
                    suspensions.push(Suspension { inst, save: save.unwrap_or(inst), is_final });
                }
                _ => {}
            }
        }

        let dominators = Dominators::of(body);
        for inst in suspensions.iter().map(|suspension| suspension.save).chain(all(Coro::Frame)) {
            let has_frame = dominators.available_at(body, begin.into(), inst);
            require(has_frame, inst, "`llvm.coro.begin` must come before this on every path")?;
        }
        all(Coro::Frame).for_each(|inst| body.replace_and_erase(inst, begin));
        let is_token_user = |user| intrinsics.is_called_by(body, user);
        for token in all(Coro::Id).chain(all(Coro::Save)) {
            require(
                body.users(token).all(is_token_user),
                token,
                "only a coroutine intrinsic may use this token",
            )?;
        }
        let memory_align = all(Coro::Align).next().is_none().then_some(stated);
        Ok(Self {
            begin,
            promise,
            memory_align,
            suspensions,
            transfers,
            ends,
            calls: intrinsics.calls(body),
            dominators,
        })
    }

    /// Decides, in a copy of the body, what depends on whether that is the ramp. Suspensions suspend.
    pub(crate) fn decide_role(&self, module: &Module, body: &mut Function, is_ramp: bool) {
        for &(inst, kind) in &self.calls {
            let value = match kind {
                Coro::IsInRamp => Const::bool(is_ramp).into(),
                Coro::End if body.ty(inst) == Type::I1 => Const::bool(!is_ramp).into(),
                Coro::Suspend => Way::Suspend.value(module),
                _ => continue,
            };
            // The call itself stays, to mark its place.
            let stand_in = body.reserve(body.ty(inst));
            body.replace_all_uses(inst, stand_in);
            decide(module, body, stand_in, value);
        }
    }
}
