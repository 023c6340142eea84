//! The calls of each function, for the passes that change a function together with all its callers.

use cranelift_entity::{EntitySet, SecondaryMap};
use quillon_cfg::{CallGraph, NodeLists};
use quillon_editing::ModuleContext;
use quillon_ir::{AttrKind, AttrList, AttrPlace, CallTraits, Function, GlobalId, Inst, Module, Op, Tail};

/// One direct call. It may have been erased since it was listed.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Site {
    pub(crate) caller: GlobalId,
    pub(crate) call: Inst,
}

pub(crate) struct Calls {
    graph: CallGraph,
    lists: NodeLists<GlobalId, Inst>,
    callers: NodeLists<GlobalId, GlobalId>,
    /// The functions whose signature something relies on, or that must stay as they are.
    pinned: EntitySet<GlobalId>,
    /// For a body that was rebuilt, what became of each of its instructions.
    renumbered: SecondaryMap<GlobalId, Vec<Option<Inst>>>,
}

impl Calls {
    pub(crate) fn new(module: &Module) -> Self {
        let (mut sites, mut pinned) = (Vec::new(), EntitySet::new());
        for caller in module.definitions() {
            let is_fixed =
                module.attrs_of(caller, AttrPlace::Function).has_any(&[AttrKind::OptNone, AttrKind::Naked]);
            let outline = module.outline(caller);
            pinned.extend((is_fixed || outline.has_must_tail).then_some(caller));
            for mention in outline.mentions.iter().filter(|mention| mention.is_direct_call(module)) {
                let (callee, info) = (mention.global, mention.call.and_then(Op::call_info));
                let header = module.global(callee).as_function().filter(|header| header.is_definition);
                let (Some(info), Some(header)) = (info, header) else { continue };
                let is_plain = info.tail != Tail::MustTail
                    && header.conv == info.conv
                    && !matches!(mention.call, Some(Op::CallBr(_)))
                    && !info.attrs.traits().contains(CallTraits::HAS_BUNDLES);
                pinned.extend((is_fixed || !is_plain).then_some(callee));
                sites.push((callee, Site { caller, call: mention.user }));
            }
        }
        let (mut lists, mut callers) = <(NodeLists<_, _>, NodeLists<_, _>)>::default();
        lists.fill(module.global_capacity(), sites.iter().map(|&(callee, site)| (callee, site.call)));
        callers.fill(module.global_capacity(), sites.iter().map(|&(callee, site)| (callee, site.caller)));
        Self { graph: CallGraph::new(module), lists, callers, pinned, renumbered: SecondaryMap::new() }
    }

    /// The definitions, each after those that it calls as far as recursion allows.
    pub(crate) fn bottom_up(&self) -> Vec<GlobalId> {
        self.graph.components().flat_map(|component| self.graph.members(component)).copied().collect()
    }

    pub(crate) fn is_pinned(&self, id: GlobalId) -> bool {
        self.pinned.contains(id)
    }

    /// Whether a function is called, and only by calls that are all known and may all be changed.
    pub(crate) fn is_closed(&self, module: &Module, id: GlobalId) -> bool {
        module.global(id).linkage.is_local()
            && !self.graph.is_address_taken(id)
            && !self.is_pinned(id)
            && !self.lists.get(id).is_empty()
    }

    /// The calls of a function that are still there, with the bodies that hold them. Those of one caller are together.
    pub(crate) fn of<'m>(
        &self,
        module: &'m Module,
        callee: GlobalId,
    ) -> impl Iterator<Item = (&'m Function, Inst)> {
        self.callers.get(callee).iter().zip(self.lists.get(callee)).filter_map(move |(&caller, &call)| {
            let call = self.renumbered[caller].get(call.as_u32() as usize).map_or(Some(call), |&new| new)?;
            module.body(caller).filter(|body| !body.is_erased(call)).map(|body| (body, call))
        })
    }

    /// Notes, once for a function, that its instructions have new handles.
    pub(crate) fn renumber(&mut self, id: GlobalId, handles: Vec<Option<Inst>>) {
        self.renumbered[id] = handles;
    }

    /// Changes the attributes of each call of a function, which leaves nothing to clean up.
    pub(crate) fn edit_attrs(
        &self,
        module: &mut Module,
        callee: GlobalId,
        edit: fn(&Module, AttrList) -> AttrList,
    ) {
        let change = |(body, call): (&Function, Inst)| {
            let new = body.op(call).with_call_attrs(edit(module, body.op(call).call_attrs()?));
            (new != body.op(call)).then_some((body.id(), call, new))
        };
        for (caller, call, op) in self.of(module, callee).filter_map(change).collect::<Vec<_>>() {
            if let Some(mut body) = module.take_body(caller) {
                body.set_op(call, op);
                module.set_body(body);
            }
        }
    }

    /// Changes each call of a function.
    pub(crate) fn edit(
        &self,
        module: &mut Module,
        cx: &mut ModuleContext<'_>,
        callee: GlobalId,
        mut edit: impl FnMut(&Module, &mut Function, Inst),
    ) {
        let sites: Vec<_> =
            self.of(module, callee).map(|(body, call)| Site { caller: body.id(), call }).collect();
        for run in sites.chunk_by(|a, b| a.caller == b.caller) {
            edit_body(module, cx, run[0].caller, |module, body| {
                for site in run {
                    if !body.is_erased(site.call) {
                        edit(module, body, site.call);
                    }
                }
            });
        }
    }
}

/// Changes a body that the module holds, and notes that it needs cleaning up.
pub(crate) fn edit_body(
    module: &mut Module,
    cx: &mut ModuleContext<'_>,
    id: GlobalId,
    edit: impl FnOnce(&Module, &mut Function),
) {
    if let Some(mut body) = module.take_body(id) {
        edit(module, &mut body);
        module.set_body(body);
        cx.edited.insert(id);
    }
}

/// Whether any function could go once unused. A JIT's module often has none, and a call graph would be waste.
pub(crate) fn has_discardable_function(module: &Module) -> bool {
    module.definitions().any(|id| module.global(id).linkage.is_discardable())
}
