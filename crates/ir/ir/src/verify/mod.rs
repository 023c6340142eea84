//! The verifier: what it accepts, later code may rely on.
//!
//! [`Verifier::globals`] checks all of a module but the bodies, and [`Verifier::body`] one body, so
//! that each thread can verify what it has just read. As in LLVM, dominance means nothing in
//! unreachable blocks, where an instruction may even use itself.
//!
//! Beyond LLVM's rules, whatever is in memory or in an aggregate must have a fixed size, which keeps
//! scalable vectors out of both, and constants nest at most [`MAX_CONSTANT_DEPTH`] deep.
//!
//! ```
//! use quillon_ir::{Builder, Function, Global, Module, Type, verify::verify_module};
//!
//! let mut module = Module::new();
//! let signature = module.cx.function_type(Type::I32, &[], false);
//! let id = module.add_global(Global::function(b"f", signature)).unwrap();
//! let mut body = Function::new(&module, id);
//! let entry = body.append_block();
//! let ret = Builder::at_end(&module, &mut body, entry).ret(None);
//! module.set_body(body);
//! assert_eq!(verify_module(&module).unwrap_err().inst, Some(ret));
//! ```

/// Returns a [`Fault`] with this message unless the condition holds.
macro_rules! require {
    ($condition:expr, $($message:tt)+) => {
        if !$condition {
            // By value, or what the message names would have to be in memory on the path that succeeds.
            return Err($crate::verify::out_of_line(move || $crate::verify::fault(format_args!($($message)+))));
        }
    };
}

mod attributes;
mod body;
mod calls;
mod constants;
mod flow;
mod globals;
mod operations;

use crate::{Context, Function, GlobalId, Inst, Module, Type, TypeKind, Value};

/// How deeply constant expressions and aggregates may nest.
pub const MAX_CONSTANT_DEPTH: u16 = 1024;

/// A rule that a module breaks.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{place}: {message}")]
pub struct VerifyError {
    /// The global at fault.
    pub global: GlobalId,
    /// The instruction at fault, if there is one.
    pub inst: Option<Inst>,
    /// The global and the instruction, in words.
    pub place: String,
    /// The rule.
    pub message: String,
}

/// The message of a broken rule, before its place is known. Boxed, so that success is one register.
#[derive(Debug)]
struct Fault(Box<std::borrow::Cow<'static, str>>);

type Check = Result<(), Fault>;

#[cold]
#[inline(never)]
fn out_of_line(make: impl FnOnce() -> Fault) -> Fault {
    make()
}

#[cold]
#[inline(never)]
fn fault(message: std::fmt::Arguments<'_>) -> Fault {
    Fault(Box::new(message.as_str().map_or_else(|| message.to_string().into(), Into::into)))
}

/// Verifies the parts of one module, keeping its buffers and its verdicts on constants.
pub struct Verifier<'m> {
    module: &'m Module,
    constants: constants::Constants,
    flow: flow::Flow,
    walk: body::Walk,
    calls: calls::Accepted,
}

/// The buffers and verdicts of a [`Verifier`], set aside while its module grows.
#[derive(Default)]
pub struct PausedVerifier(constants::Constants, flow::Flow, body::Walk, calls::Accepted);

impl PausedVerifier {
    /// Goes on verifying the same module, from which nothing may have been removed.
    pub fn resume(self, module: &Module) -> Verifier<'_> {
        let Self(constants, flow, walk, calls) = self;
        Verifier { module, constants, flow, walk, calls }
    }
}

impl<'m> Verifier<'m> {
    /// A verifier for one thread.
    pub fn new(module: &'m Module) -> Self {
        PausedVerifier::default().resume(module)
    }

    /// Lets go of the module.
    pub fn pause(self) -> PausedVerifier {
        PausedVerifier(self.constants, self.flow, self.walk, self.calls)
    }

    /// Checks every global, but no body.
    pub fn globals(&mut self) -> Result<(), VerifyError> {
        let module = self.module;
        let error = |id, fault: Fault| VerifyError {
            global: id,
            inst: None,
            place: format!("in `@{}`", global_name(module, id)),
            message: fault.0.into_owned(),
        };
        for &id in module.globals() {
            self.global(id).map_err(|fault| error(id, fault))?;
        }
        globals::check_alias_cycles(module).map_err(|(id, fault)| error(id, fault))
    }

    /// Checks one body, given that [`Verifier::globals`] passes.
    pub fn body(&mut self, function: &Function) -> Result<(), VerifyError> {
        self.check_body(function).map_err(|(inst, fault)| VerifyError {
            global: function.id(),
            inst,
            place: describe_place(self.module, function, inst),
            message: fault.0.into_owned(),
        })
    }
}

/// Checks a module with all the bodies that it holds, on this thread.
pub fn verify_module(module: &Module) -> Result<(), VerifyError> {
    let mut verifier = Verifier::new(module);
    verifier.globals()?;
    module.definitions().filter_map(|id| module.body(id)).try_for_each(|body| verifier.body(body))
}

/// A global's name, or the number that it has in text.
fn global_name(module: &Module, id: GlobalId) -> String {
    if !module.global(id).name().is_empty() {
        return module.global(id).display_name().into_owned();
    }
    let before = module.globals().iter().take_while(|&&other| other != id);
    before.filter(|&&other| module.global(other).name().is_empty()).count().to_string()
}

/// A function, and one of its instructions, in words.
#[cold]
pub fn describe_place(module: &Module, function: &Function, inst: Option<Inst>) -> String {
    let whole = format!("in function `@{}`", global_name(module, function.id()));
    let Some((inst, block)) = inst.and_then(|inst| Some((inst, function.block_of(inst)?))) else {
        return whole;
    };
    let name = |value: Value, position: Option<usize>| match function.name(value) {
        [] => (position.unwrap_or(0) + 1).to_string(),
        name => format!("`%{}`", String::from_utf8_lossy(name)),
    };
    let operation = match function.op(inst).as_intrinsic() {
        Some(intrinsic) => format!("call of llvm.{}", intrinsic.name()),
        None => function.op(inst).name().to_owned(),
    };
    format!(
        "{whole}, block {}, instruction {} ({operation})",
        name(block.into(), function.blocks().position(|other| other == block)),
        name(inst.into(), function.insts(block).position(|other| other == inst)),
    )
}

/// Whether an instruction's result or an argument may have this type.
#[inline]
fn is_value_type(cx: &Context, ty: Type) -> bool {
    match ty.kind() {
        TypeKind::Void | TypeKind::Function | TypeKind::Label | TypeKind::Metadata => false,
        TypeKind::Array | TypeKind::Struct => cx.extent(ty).is_some(),
        _ => true,
    }
}

#[inline(always)]
fn require_sized(cx: &Context, ty: Type) -> Check {
    require!(
        ty.is_scalar() || cx.extent(ty).is_some(),
        "the type {ty:?} has no fixed size: it is opaque, scalable, not data, too large or nested too deeply"
    );
    Ok(())
}
