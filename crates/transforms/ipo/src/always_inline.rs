//! Inlining the calls that `alwaysinline` demands, on the callee or on the call.
//!
//! Calls are expanded from the top down, so a function needs nothing but the bodies of others as they
//! are. Each call remembers the callees that it came through, and one that would repeat is left alone.

use std::convert::Infallible;

use cranelift_entity::EntitySet;
use quillon_editing::{Changed, ModuleContext, OptLevel};
use quillon_ir::{AttrKind, AttrList, AttrPlace, CallTraits, Function, GlobalId, Inst, Module, Op};

use crate::{Folder, Hints, Inliner};

/// Past this depth of nested calls, or this many instructions added to one function, calls stay calls.
const MAX_DEPTH: usize = 256;
const MAX_GROWTH: usize = 1 << 20;

/// Where the bodies of callees come from.
pub trait CalleeBodies {
    /// A failure to get a body.
    type Error;

    /// The body of a definition; `None` if it is not to be had.
    fn body(&mut self, id: GlobalId) -> Result<Option<&Function>, Self::Error>;
}

impl CalleeBodies for &Module {
    type Error = Infallible;

    fn body(&mut self, id: GlobalId) -> Result<Option<&Function>, Infallible> {
        Ok(Module::body(self, id))
    }
}

/// The definition that a call must be replaced with, if there is one.
#[inline]
pub fn always_inlined_callee(module: &Module, function: &Function, inst: Inst) -> Option<GlobalId> {
    let (Op::Call(info) | Op::Invoke(info)) = function.op(inst) else { return None };
    demanded_callee(module, function, inst, info.attrs)
}

#[inline(never)]
fn demanded_callee(module: &Module, function: &Function, call: Inst, site: AttrList) -> Option<GlobalId> {
    let demands = |list: AttrList| list.traits().contains(CallTraits::ALWAYS_INLINE);
    let is_demanded = demands(site)
        || demands(module.function_attrs(function.callee(call)?.as_global()?))
            && !module.cx.attrs_at(site, AttrPlace::Function).has(AttrKind::NoInline);
    is_demanded
        .then(|| function.direct_callee(module, call))?
        .filter(|&id| !module.global(id).is_declaration())
}

/// Inlines `alwaysinline` calls on one thread, keeping its buffers.
#[derive(Default)]
pub struct AlwaysInliner {
    inliner: Inliner,
    /// Calls with their callees, and how long `path` was when they appeared. The last is taken first.
    pending: Vec<(Inst, GlobalId, usize)>,
    /// The function, then the callees that the call at hand came through.
    path: Vec<GlobalId>,
}

impl AlwaysInliner {
    /// Inlines all that a function demands, and tells `folder` what constant arguments may have decided.
    /// Returns the number of calls.
    pub fn run<B: CalleeBodies>(
        &mut self,
        module: &Module,
        function: &mut Function,
        bodies: &mut B,
        hints: Hints,
        folder: &mut Folder,
    ) -> Result<usize, B::Error> {
        let demand = |function: &Function, inst, depth| {
            Some((inst, always_inlined_callee(module, function, inst)?, depth))
        };
        self.pending.clear();
        self.pending.extend(function.all_insts().filter_map(|inst| demand(function, inst, 1)));
        self.path.clear();
        self.path.push(function.id());
        let (mut count, mut growth) = (0, 0);
        while let Some((call, id, depth)) = self.pending.pop() {
            self.path.truncate(depth);
            if depth > MAX_DEPTH || growth > MAX_GROWTH || self.path.contains(&id) {
                continue;
            }
            let Some(callee) = bodies.body(id)? else { continue };
            let has_constants =
                function.call_args(&module.cx, call).iter().any(|arg| arg.as_const().is_some());
            if self.inliner.inline(module, function, call, callee, hints).is_ok() {
                let copies = self.inliner.copies();
                (count, growth) = (count + 1, growth + copies.len());
                self.path.push(id);
                self.pending.extend(copies.iter().filter_map(|&copy| demand(function, copy, depth + 1)));
                folder.consider(copies.iter().copied().filter(|_| has_constants));
            }
        }
        Ok(count)
    }
}

/// The `always-inline` pass. It also drops the discardable `alwaysinline` functions that nothing uses any more.
pub fn always_inline(module: &mut Module, cx: &mut ModuleContext<'_>) -> Changed {
    let hints = if cx.level == OptLevel::O0 { Hints::Omit } else { Hints::Keep };
    let (mut inliner, mut folder, mut total) = (AlwaysInliner::default(), Folder::default(), 0);
    let has_demand = |body: &Function| {
        let mut calls = module.outline(body.id()).mentions.iter().filter(|mention| mention.call.is_some());
        calls.any(|call| always_inlined_callee(module, body, call.user).is_some())
    };
    let callers: Vec<_> =
        module.definitions().filter(|&id| module.body(id).is_some_and(has_demand)).collect();
    for id in callers {
        let Some(mut body) = module.take_body(id) else { continue };
        let Ok(count) = inliner.run(module, &mut body, &mut &*module, hints, &mut folder);
        folder.run(module, &mut body);
        module.set_body(body);
        total += count;
        cx.edited.insert(id);
    }
    cx.count("calls inlined", total);
    if total > 0 {
        module.merge_late_changes();
        let dropped = drop_unused_callees(module);
        cx.count("functions dropped", dropped);
    }
    Changed::Cfg.when(total > 0)
}

fn drop_unused_callees(module: &mut Module) -> usize {
    let comdat_sizes = crate::dead_globals::comdat_sizes(module);
    let mut used = EntitySet::new();
    for &id in module.globals() {
        let global = module.global(id);
        global
            .constants()
            .for_each(|constant| module.cx.for_each_global_in(constant, |id| _ = used.insert(id)));
        used.extend(module.outline(id).mentions.iter().map(|mention| mention.global));
    }
    let mut unused = EntitySet::new();
    unused.extend(module.definitions().filter(|&id| {
        let global = module.global(id);
        !used.contains(id)
            && global.linkage.is_discardable()
            && global.comdat.is_none_or(|comdat| comdat_sizes[comdat] == 1)
            && module.attrs_of(id, AttrPlace::Function).has(AttrKind::AlwaysInline)
    }));
    module.retain_globals(|id, _| !unused.contains(id));
    unused.iter().count()
}
