//! The `ipsccp` pass: constants that all callers pass, and constants that a function always returns.
//!
//! Arguments go from callers to callees and results the other way, so one run follows a whole chain.

use quillon_constfold::merge;
use quillon_editing::{Changed, ModuleContext};
use quillon_ir::{
    AttrKind, AttrList, AttrPlace, AttrValue, Const, Function, GlobalId, Inst, MemoryEffects, MemoryKind,
    Module, Op, Type,
};

use crate::callees::Interposition;
use crate::calls::{Calls, edit_body};

/// The attributes with which a parameter is more than the value of its argument.
pub(crate) const PASSED_SPECIALLY: &[AttrKind] =
    &[AttrKind::ByVal, AttrKind::InAlloca, AttrKind::Preallocated, AttrKind::SwiftError];

/// The `ipsccp` pass.
pub fn propagate_across_calls(module: &mut Module, cx: &mut ModuleContext<'_>) -> Changed {
    let is_defined = |id| module.body(id).is_some();
    if !module
        .definitions()
        .any(|id| module.outline(id).mentions.iter().any(|mention| is_defined(mention.global)))
    {
        return Changed::Nothing;
    }
    let (calls, interposition) = (Calls::new(module), Interposition::of(module));
    let (order, mut arguments, mut results) = (calls.bottom_up(), 0, 0);
    for &id in order.iter().rev() {
        let Some(body) = module.body(id).filter(|_| calls.is_closed(module, id)) else { continue };
        let used = body.args().filter(|&arg| body.use_count(arg) > 0);
        let constants: Vec<_> =
            used.filter_map(|arg| Some((arg, common_argument(module, &calls, id, arg)?))).collect();
        if !constants.is_empty() {
            arguments += constants.len();
            if constants.iter().any(|&(arg, _)| body.ty(arg).scalar().is_ptr()) {
                let attrs = reaching_globals(module, module.function_attrs(id));
                module.global_mut(id).as_function_mut().into_iter().for_each(|header| header.attrs = attrs);
                calls.edit_attrs(module, id, reaching_globals);
            }
            edit_body(module, cx, id, |_, body| {
                body.index_users();
                constants.into_iter().for_each(|(arg, constant)| body.replace_all_uses(arg, constant));
            });
        }
    }
    for id in order {
        if interposition.is_exact(module, id)
            && !calls.is_pinned(id)
            && calls.of(module, id).any(|(body, call)| body.use_count(call) > 0)
            && let Some(constant) = module.body(id).and_then(|body| common_result(module, body))
        {
            results += 1;
            calls.edit(module, cx, id, |_, body, call| {
                body.index_users();
                body.replace_all_uses(call, constant);
            });
        }
    }
    cx.count("constant arguments", arguments);
    cx.count("constant results", results);
    Changed::Instructions.when(arguments + results > 0)
}

/// The attributes for code that now names directly what it used to reach through an argument.
fn reaching_globals(module: &Module, list: AttrList) -> AttrList {
    let old = module.cx.attrs_at(list, AttrPlace::Function).memory();
    let access = old.get(MemoryKind::Argument);
    let new = old | MemoryEffects::NONE.with(MemoryKind::Other, access).with(MemoryKind::Errno, access);
    if new == old {
        return list;
    }
    module.cx.edit_attrs(list, AttrPlace::Function, |attrs| {
        attrs.set(AttrKind::Memory, AttrValue::Int(new.bits()))
    })
}

fn common_argument(module: &Module, calls: &Calls, id: GlobalId, arg: Inst) -> Option<Const> {
    let index = arg.as_u32() as usize;
    (!module.attrs_of(id, AttrPlace::Param(index)).has_any(PASSED_SPECIALLY)).then_some(())?;
    let passed = calls.of(module, id).map(|(body, call)| (body.id(), body.operand(call, index)));
    let mut constants = passed.filter(|&passed| passed != (id, arg.into())).map(|passed| passed.1.as_const());
    let first = constants.next()??;
    constants.try_fold(first, |common, constant| merge(&module.cx, common, constant?))
}

fn common_result(module: &Module, body: &Function) -> Option<Const> {
    (module.cx.signature(module.global(body.id()).value_type).result != Type::VOID).then_some(())?;
    let returns = body.blocks().map(|block| body.terminator(block)).filter(|&last| body.op(last) == Op::Ret);
    let mut constants = returns.map(|ret| body.operand(ret, 0).as_const());
    let first = constants.next()??;
    constants.try_fold(first, |common, constant| merge(&module.cx, common, constant?))
}
