//! The `inline-last-calls` pass: a function with one call left, which no other module needs, moves into its caller.
//!
//! Callers go first and take in whole chains, so each body is copied once however deep the chain is.

use cranelift_entity::{EntitySet, SecondaryMap};
use quillon_cfg::CallGraph;
use quillon_editing::{Changed, ModuleContext, PassContext};
use quillon_ir::{AttrKind, AttrPlace, ComdatId, Function, GlobalId, Inst, Linkage, Module, Op};

use crate::callees::Interposition;
use crate::choose::may_choose;
use crate::dead_globals::comdat_sizes;
use crate::{Folder, Hints, Inliner};

/// The most instructions that a callee may have, and that a caller may grow to.
const MAX_CALLEE: usize = 3000;
const MAX_CALLER: usize = 20_000;
/// The same for a callee that other modules may have a copy of, which is then no saving.
const MAX_SHARED_CALLEE: usize = 40;
/// The most stack that a callee may add to a caller that can be active many times at once.
const RECURSIVE_FRAME_BYTES: u64 = 1024;

struct Absorber<'a> {
    graph: &'a CallGraph,
    comdat_sizes: SecondaryMap<ComdatId, u32>,
    interposition: Interposition,
    inliner: Inliner,
    folder: Folder,
    absorbed: EntitySet<GlobalId>,
}

/// The `inline-last-calls` pass.
pub fn inline_last_calls(module: &mut Module, cx: &mut ModuleContext<'_>) -> Changed {
    if !crate::calls::has_discardable_function(module) {
        return Changed::Nothing;
    }
    let graph = CallGraph::new(module);
    let mut absorber = Absorber {
        graph: &graph,
        comdat_sizes: comdat_sizes(module),
        interposition: Interposition::of(module),
        inliner: Inliner::default(),
        folder: Folder::default(),
        absorbed: EntitySet::new(),
    };
    let mut count = 0;
    for component in graph.components().rev() {
        for &id in graph.members(component) {
            if absorber.absorbed.contains(id)
                || !graph.callees(id).any(|callee| absorber.has_one_call(module, callee))
                || module.attrs_of(id, AttrPlace::Function).has(AttrKind::OptNone)
            {
                continue;
            }
            let Some(mut body) = module.take_body(id) else { continue };
            let passes = PassContext::new(module, cx.target, cx.level);
            let inlined = absorber.absorb(&passes, &mut body, graph.is_recursive(component));
            module.set_body(body);
            if inlined > 0 {
                count += inlined;
                cx.edited.insert(id);
            }
        }
    }
    module.merge_late_changes();
    module.retain_globals(|id, _| !absorber.absorbed.contains(id));
    cx.count("calls inlined", count);
    Changed::Cfg.when(count > 0)
}

impl Absorber<'_> {
    fn has_one_call(&self, module: &Module, id: GlobalId) -> bool {
        let global = module.global(id);
        self.graph.call_count(id) == 1
            && (global.linkage.is_local()
                || global.linkage == Linkage::LinkOnceOdr
                    && !self.interposition.may_replace(module, id)
                    && module.body(id).is_some_and(|body| body.inst_count() <= MAX_SHARED_CALLEE))
            && global.comdat.is_none_or(|comdat| self.comdat_sizes[comdat] == 1)
            && !self.graph.is_address_taken(id)
    }

    fn absorb(&mut self, cx: &PassContext<'_>, caller: &mut Function, is_recursive: bool) -> usize {
        let module = cx.module;
        let is_call =
            |function: &Function, inst: Inst| matches!(function.op(inst), Op::Call(_) | Op::Invoke(_));
        // Last to first, which moves the rest of a block only once.
        let mut pending: Vec<_> = caller.all_insts().filter(|&inst| is_call(caller, inst)).collect();
        let (mut size, mut count) = (caller.inst_count(), 0);
        while let Some(call) = pending.pop() {
            let id = caller.direct_callee(module, call).filter(|&id| self.has_one_call(module, id));
            let Some(callee) = id.and_then(|id| module.body(id)) else { continue };
            let added = callee.inst_count();
            let frame_limit = if is_recursive { RECURSIVE_FRAME_BYTES } else { u64::MAX };
            if added <= MAX_CALLEE
                && size + added <= MAX_CALLER
                && fixed_frame(module, callee).is_some_and(|bytes| bytes <= frame_limit)
                && !caller.call_attrs(module, call, AttrPlace::Function).has(AttrKind::Cold)
                && may_choose(cx, caller, call, callee)
                && self.inliner.inline(module, caller, call, callee, Hints::Keep).is_ok()
            {
                (size, count) = (size + added, count + 1);
                self.absorbed.insert(callee.id());
                pending.extend(self.inliner.copies().iter().filter(|&&copy| is_call(caller, copy)));
            }
        }
        if count > 0 {
            self.folder.sweep(module, caller);
        }
        count
    }
}

/// The bytes of a function's stack objects, unless some are made as it runs.
fn fixed_frame(module: &Module, function: &Function) -> Option<u64> {
    let mut allocas = function.placed_insts().filter(|&inst| matches!(function.op(inst), Op::Alloca { .. }));
    allocas.try_fold(0u64, |bytes, alloca| {
        let size = function
            .alloca_size(&module.cx, alloca)
            .filter(|_| function.is_static_alloca(&module.cx, alloca));
        Some(bytes.saturating_add(size?))
    })
}
