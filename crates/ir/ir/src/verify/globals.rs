//! Linkage, initialisers, signatures, aliases and the variables that LLVM gives a meaning.

use cranelift_entity::SecondaryMap;

use super::{Check, Fault, Verifier, attributes, fault, require_sized};
use crate::{
    AttrPlace, Const, Context, FunctionHeader, Global, GlobalId, GlobalKind, Linkage, Module, Type, TypeKind,
    Variable, Visibility,
};

impl Verifier<'_> {
    pub(super) fn global(&mut self, id: GlobalId) -> Check {
        let (module, global) = (self.module, self.module.global(id));
        let linkage = global.linkage;
        if global.is_declaration() {
            require!(
                matches!(linkage, Linkage::External | Linkage::ExternWeak),
                "a declaration cannot be `{}`",
                linkage.name()
            );
            require!(global.comdat.is_none(), "a declaration cannot be in a comdat");
        } else {
            require!(linkage != Linkage::ExternWeak, "a definition cannot be `extern_weak`");
        }
        require!(
            !linkage.is_local() || global.visibility == Visibility::Default,
            "a local symbol must have default visibility"
        );
        require!(
            global.as_variable().is_some() || !matches!(linkage, Linkage::Common | Linkage::Appending),
            "only a variable can be `{}`",
            linkage.name()
        );
        global.constants().try_for_each(|constant| self.constants.check(module, constant).map(drop))?;
        match &global.kind {
            GlobalKind::Function(header) => check_function(&module.cx, global, header),
            GlobalKind::Variable(variable) => check_variable(&module.cx, global, variable),
            &GlobalKind::Alias(target) | &GlobalKind::IFunc(target) => check_indirect(module, global, target),
        }
    }
}

fn check_function(cx: &Context, global: &Global, header: &FunctionHeader) -> Check {
    require!(global.value_type.kind() == TypeKind::Function, "a function must have a function type");
    require!(!(header.is_definition && global.is_reserved()), "an intrinsic cannot be defined");
    require!(global.thread_local.is_none(), "a function cannot be thread-local");
    require!(
        header.personality.is_none_or(|personality| cx.const_type(personality).is_ptr()),
        "a personality must be a pointer"
    );
    let signature = cx.signature(global.value_type);
    // Front ends declare functions with incomplete types; only a call or a body needs their sizes.
    if header.is_definition {
        attributes::check_signature(cx, signature)?;
    }
    attributes::check_function(cx.attrs_at(header.attrs, AttrPlace::Function), signature)?;
    attributes::check_list(cx, header.attrs, signature.result, signature.params.iter().copied())
}

fn check_variable(cx: &Context, global: &Global, variable: &Variable) -> Check {
    let ty = global.value_type;
    require!(
        ty.is_scalar() || ty.is_aggregate() || matches!(ty.kind(), TypeKind::Vector | TypeKind::TargetExt),
        "a variable cannot be {ty:?}"
    );
    let Some(initializer) = variable.initializer else { return Ok(()) };
    require_sized(cx, ty)?;
    let found = cx.const_type(initializer);
    require!(found == ty, "the initialiser must be {ty:?}, not {found:?}");
    require!(
        global.linkage != Linkage::Common
            || cx.is_zero(initializer) && !variable.is_constant && global.comdat.is_none(),
        "a `common` variable must be zero, mutable and in no comdat"
    );
    let element = cx.array_parts(ty).map(|(element, _)| element);
    let appends = global.linkage == Linkage::Appending;
    require!(!appends || element.is_some(), "an `appending` variable must be an array");
    match global.name() {
        b"llvm.global_ctors" | b"llvm.global_dtors" => {
            let fields = element.and_then(|element| cx.struct_body(element)).map(|body| &*body.fields);
            require!(
                appends
                    && matches!(fields, Some(&[Type::I32, function, key]) if function.is_ptr() && key.is_ptr()),
                "it must be an `appending` array of {{ i32, ptr, ptr }}"
            );
        }
        b"llvm.used" | b"llvm.compiler.used" => {
            require!(
                appends && element.is_some_and(Type::is_ptr),
                "it must be an `appending` array of pointers"
            );
        }
        _ => {}
    }
    Ok(())
}

/// Checks an alias or an ifunc.
fn check_indirect(module: &Module, global: &Global, target: Const) -> Check {
    let cx = &module.cx;
    require!(cx.const_type(target).is_ptr(), "the target must be a pointer");
    require!(
        cx.named_global(target).is_some() || cx.as_expr(target).is_some(),
        "the target must be a global or a constant expression"
    );
    let is_ifunc = matches!(global.kind, GlobalKind::IFunc(_));
    let mut verdict = Ok(());
    cx.for_each_global_in(target, |id| {
        let target = module.global(id);
        if target.is_declaration() || target.linkage == Linkage::AvailableExternally {
            verdict =
                Err(fault(format_args!("its target `@{}` must be a definition", target.display_name())));
        } else if is_ifunc && target.as_variable().is_some() {
            verdict =
                Err(fault(format_args!("its resolver `@{}` must be a function", target.display_name())));
        }
    });
    verdict
}

/// Finds an alias that leads back to itself.
pub(super) fn check_alias_cycles(module: &Module) -> Result<(), (GlobalId, Fault)> {
    #[derive(Clone, Copy, Default, PartialEq)]
    enum State {
        #[default]
        New,
        OnPath,
        Done,
    }
    enum Step {
        Enter(GlobalId),
        Leave(GlobalId),
    }
    let mut states = SecondaryMap::<GlobalId, State>::new();
    let is_alias = |&id: &GlobalId| matches!(module.global(id).kind, GlobalKind::Alias(_));
    let mut stack: Vec<_> =
        module.globals().iter().rev().copied().filter(is_alias).map(Step::Enter).collect();
    while let Some(step) = stack.pop() {
        match step {
            Step::Leave(id) => states[id] = State::Done,
            Step::Enter(id) => match (states[id], &module.global(id).kind) {
                (State::OnPath, _) => {
                    return Err((id, fault(format_args!("the alias leads back to itself"))));
                }
                (State::New, &GlobalKind::Alias(target)) => {
                    states[id] = State::OnPath;
                    stack.push(Step::Leave(id));
                    module.cx.for_each_global_in(target, |next| stack.push(Step::Enter(next)));
                }
                _ => {}
            },
        }
    }
    Ok(())
}
