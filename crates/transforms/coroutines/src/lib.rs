//! Splits the coroutines that clang emits for C++20, and lowers the `llvm.coro.*` calls on their handles.
//!
//! A coroutine becomes three functions. The *ramp* keeps its name, and runs up to the first suspension. The
//! two *parts*, `NAME.resume` and `NAME.destroy`, go on from the suspension that the *frame* names. The frame
//! starts with their addresses and the promise, as in GCC and clang, so handles work across compilers.
//!
//! This runs before every other pass, none of which therefore has to know what a suspension means.
//!
//! ```
//! use quillon_editing::{ModuleContext, OptLevel};
//!
//! let mut module = quillon_text::parse(
//!     "declare token @llvm.coro.id(i32, ptr, ptr, ptr)
//!      declare ptr @llvm.coro.begin(token, ptr)
//!      declare i8 @llvm.coro.suspend(token, i1)
//!      declare void @llvm.coro.end(ptr, i1, token)
//!      define void @pause(ptr %memory) presplitcoroutine {
//!        %id = call token @llvm.coro.id(i32 0, ptr null, ptr null, ptr null)
//!        %frame = call ptr @llvm.coro.begin(token %id, ptr %memory)
//!        %way = call i8 @llvm.coro.suspend(token none, i1 false)
//!        call void @llvm.coro.end(ptr null, i1 false, token none)
//!        ret void
//!      }",
//! )?;
//! let mut cx = ModuleContext::new(&quillon_target::GenericTarget, OptLevel::O0, "coro-split");
//! _ = quillon_coroutines::split_coroutines(&mut module, &mut cx);
//! assert!(module.find_global(b"pause.resume").is_some() && !quillon_coroutines::has_coroutines(&module));
//! # Ok::<(), quillon_ir::ReadError>(())
//! ```

mod debug;
mod frame;
mod handles;
mod intrinsics;
mod objects;
mod parts;
mod shape;
mod split;

use quillon_editing::{Changed, ModuleContext, OptLevel, PassContext};
use quillon_ir::verify::describe_place;
use quillon_ir::{AttrKind, AttrPlace, Function, Global, Inst, Module};

use intrinsics::Intrinsics;

/// Why a coroutine cannot be split, and the instruction that shows it.
type Result<T> = std::result::Result<T, (Option<Inst>, String)>;

fn require(condition: bool, inst: impl Into<Option<Inst>>, message: &str) -> Result<()> {
    if condition { Ok(()) } else { Err((inst.into(), message.into())) }
}

fn is_coroutine_intrinsic(global: &Global) -> bool {
    global.name().starts_with(intrinsics::PREFIX) && global.as_function().is_some()
}

/// Whether [`split_coroutines`] has anything to do. This needs no bodies.
pub fn has_coroutines(module: &Module) -> bool {
    module.globals().iter().any(|&id| is_coroutine_intrinsic(module.global(id)))
}

/// The `coro-split` pass.
pub fn split_coroutines(module: &mut Module, cx: &mut ModuleContext<'_>) -> Changed {
    if !has_coroutines(module) {
        return Changed::Nothing;
    }
    let intrinsics = Intrinsics::of(module);
    let mut noop = None;
    for id in module.definitions().collect::<Vec<_>>() {
        let mentions = |body: &Function| body.all_insts().any(|inst| intrinsics.is_called_by(body, inst));
        let Some(mut body) = module.body(id).is_some_and(mentions).then(|| module.take_body(id)).flatten()
        else {
            continue;
        };
        body.index_users();
        let outcome = handles::lower(module, &intrinsics, &mut body, &mut noop)
            .and_then(|()| split_if_coroutine(module, cx, &intrinsics, &mut body));
        cx.error = outcome.err().map(|(inst, why)| format!("{}: {why}", describe_place(module, &body, inst)));
        module.set_body(body);
        cx.edited.insert(id);
        if cx.error.is_some() {
            return Changed::Cfg;
        }
    }
    module.retain_globals(|_, global| !is_coroutine_intrinsic(global));
    Changed::Cfg
}

fn split_if_coroutine(
    module: &mut Module,
    cx: &mut ModuleContext<'_>,
    intrinsics: &Intrinsics,
    body: &mut Function,
) -> Result<()> {
    if !body.all_insts().any(|inst| intrinsics.is_called_by(body, inst)) {
        return Ok(());
    }
    let optimises =
        cx.level != OptLevel::O0 && !module.attrs_of(body.id(), AttrPlace::Function).has(AttrKind::OptNone);
    if optimises {
        // What stays in memory here stays in memory for good, since the frame's address is known outside.
        let mut pass = PassContext::new(module, cx.target, cx.level);
        pass.start_function(body);
        _ = pass.run("sroa", quillon_scalar::sroa, body);
    }
    let bytes = split::split(module, intrinsics, body, optimises)?;
    cx.count("coroutines split", 1);
    cx.count("bytes of frames", bytes as usize);
    Ok(())
}
