//! The `llvm.coro.*` functions, and the signatures under which they are known.

use hashbrown::HashMap;
use quillon_ir::{Context, Function, Global, GlobalId, Inst, Module, Type};

pub(crate) const PREFIX: &[u8] = b"llvm.coro.";

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Coro {
    // On any handle.
    Resume,
    Destroy,
    Done,
    Promise,
    Noop,
    // Inside a coroutine.
    Id,
    Alloc,
    Size,
    Align,
    Begin,
    Frame,
    Free,
    Save,
    Suspend,
    Await,
    AwaitAndTransfer,
    End,
    IsInRamp,
    /// One of the other kinds of coroutine, or a known name with another signature.
    Unknown,
}

fn identify(cx: &Context, global: &Global) -> Option<Coro> {
    use Type as T;
    let name = global.name().strip_prefix(PREFIX)?;
    let signature = cx.signature(global.as_function().map(|_| global.value_type)?);
    Some(match (name, signature.result, &*signature.params) {
        (b"resume", T::VOID, [T::PTR]) => Coro::Resume,
        (b"destroy", T::VOID, [T::PTR]) => Coro::Destroy,
        (b"done", T::I1, [T::PTR]) => Coro::Done,
        (b"promise", T::PTR, [T::PTR, T::I32, T::I1]) => Coro::Promise,
        (b"noop", T::PTR, []) => Coro::Noop,
        (b"id", T::TOKEN, [T::I32, T::PTR, T::PTR, T::PTR]) => Coro::Id,
        (b"alloc", T::I1, [T::TOKEN]) => Coro::Alloc,
        (b"size.i32" | b"size.i64", T::I32 | T::I64, []) => Coro::Size,
        (b"align.i32" | b"align.i64", T::I32 | T::I64, []) => Coro::Align,
        (b"begin", T::PTR, [T::TOKEN, T::PTR]) => Coro::Begin,
        (b"frame", T::PTR, []) => Coro::Frame,
        (b"free", T::PTR, [T::TOKEN, T::PTR]) => Coro::Free,
        (b"save", T::TOKEN, [T::PTR]) => Coro::Save,
        (b"suspend", T::I8, [T::TOKEN, T::I1]) => Coro::Suspend,
        (b"await.suspend.void", T::VOID, [T::PTR, T::PTR, T::PTR])
        | (b"await.suspend.bool", T::I1, [T::PTR, T::PTR, T::PTR]) => Coro::Await,
        (b"await.suspend.handle", T::VOID, [T::PTR, T::PTR, T::PTR]) => Coro::AwaitAndTransfer,
        // Before LLVM 22 it also said whether a part is running, and before 18 it took no token.
        (b"end", T::VOID | T::I1, [T::PTR, T::I1] | [T::PTR, T::I1, T::TOKEN]) => Coro::End,
        (b"is_in_ramp", T::I1, []) => Coro::IsInRamp,
        _ => Coro::Unknown,
    })
}

/// Those that one module declares.
pub(crate) struct Intrinsics(HashMap<GlobalId, Coro>);

impl Intrinsics {
    pub(crate) fn of(module: &Module) -> Self {
        Self(
            module
                .globals()
                .iter()
                .filter_map(|&id| Some((id, identify(&module.cx, module.global(id))?)))
                .collect(),
        )
    }

    pub(crate) fn called_by(&self, body: &Function, inst: Inst) -> Option<Coro> {
        self.0.get(&body.callee(inst)?.as_global()?).copied()
    }

    pub(crate) fn is_called_by(&self, body: &Function, inst: Inst) -> bool {
        self.called_by(body, inst).is_some()
    }

    /// All their calls in a body, in order.
    pub(crate) fn calls(&self, body: &Function) -> Vec<(Inst, Coro)> {
        body.all_insts().filter_map(|inst| Some((inst, self.called_by(body, inst)?))).collect()
    }
}
