//! What a module may assume about where its symbols end up.

use quillon_ir::{Global, Linkage, Module, TlsModel, Visibility};

/// Rids a module of the assumptions that only a static linker can meet. Call this before generating code.
///
/// What the module defines is near its code, and anything else may be at any distance. No thread-local
/// variable is at a fixed distance from the thread pointer.
pub fn adapt(module: &mut Module) {
    module.merge_late_changes();
    for index in 0..module.globals().len() {
        let global = module.global_mut(module.globals()[index]);
        let is_far =
            global.is_declaration() || global.linkage == Linkage::AvailableExternally || is_shared(global);
        if is_far {
            global.visibility = Visibility::Default;
        }
        global.dso_local = !is_far;
        global.thread_local = global.thread_local.map(|_| TlsModel::GeneralDynamic);
    }
    let Module { cx, named_metadata, .. } = module;
    for flags in named_metadata.iter_mut().filter(|named| &*named.name == b"llvm.module.flags") {
        flags.operands.retain(|&flag| {
            !matches!(*cx.md_operands(flag), [_, Some(key), _] if cx.md_string(key) == Some(b"PIE Level"))
        });
    }
}

/// Whether a definition gives way to one that is already loaded, as a C++ inline variable must.
pub(crate) fn is_shared(global: &Global) -> bool {
    matches!(global.linkage, Linkage::LinkOnceOdr | Linkage::WeakOdr)
        && global.visibility == Visibility::Default
        && global.as_variable().is_some_and(|variable| !variable.is_constant)
}
