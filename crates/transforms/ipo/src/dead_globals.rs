//! The `globaldce` and `elim-avail-extern` passes, which remove what the object file does not need.

use cranelift_entity::{EntitySet, SecondaryMap};
use quillon_cfg::NodeLists;
use quillon_editing::{Changed, ModuleContext};
use quillon_ir::{Attachments, ComdatId, FunctionHeader, GlobalId, GlobalKind, Linkage, Module};

/// How many members each comdat has. Only a lone one may go by itself.
pub(crate) fn comdat_sizes(module: &Module) -> SecondaryMap<ComdatId, u32> {
    let mut sizes = SecondaryMap::new();
    module.globals().iter().filter_map(|&id| module.global(id).comdat).for_each(|comdat| sizes[comdat] += 1);
    sizes
}

/// The `globaldce` pass. A comdat stays or goes as a whole.
pub fn remove_dead_globals(module: &mut Module, cx: &mut ModuleContext<'_>) -> Changed {
    let mut members = NodeLists::default();
    let grouped = module.globals().iter().filter_map(|&id| Some((module.global(id).comdat?, id)));
    members.fill(module.comdats.len(), grouped);

    let is_root =
        |&id: &GlobalId| !module.global(id).is_declaration() && !module.global(id).linkage.is_discardable();
    let mut pending: Vec<_> = module.globals().iter().copied().filter(is_root).collect();
    let (mut live, mut live_comdats) = (EntitySet::new(), EntitySet::new());
    live.extend(pending.iter().copied());
    while let Some(id) = pending.pop() {
        let global = module.global(id);
        let mut mark = |id| pending.extend(live.insert(id).then_some(id));
        global.constants().for_each(|constant| module.cx.for_each_global_in(constant, &mut mark));
        module.outline(id).mentions.iter().for_each(|mention| mark(mention.global));
        if let Some(comdat) = global.comdat.filter(|&comdat| live_comdats.insert(comdat)) {
            members.get(comdat).iter().copied().for_each(mark);
        }
    }
    let before = module.globals().len();
    module.retain_globals(|id, _| live.contains(id));
    let removed = before - module.globals().len();
    cx.count("globals removed", removed);
    Changed::Cfg.when(removed > 0)
}

/// The `elim-avail-extern` pass: definitions that were only there to be looked at become declarations.
pub fn drop_external_definitions(module: &mut Module, cx: &mut ModuleContext<'_>) -> Changed {
    let is_borrowed = |&id: &GlobalId| module.global(id).linkage == Linkage::AvailableExternally;
    let mut count = 0;
    for id in module.globals().iter().copied().filter(is_borrowed).collect::<Vec<_>>() {
        if module.body(id).is_some_and(|body| !body.labels().is_empty()) {
            continue;
        }
        module.take_body(id);
        let global = module.global_mut(id);
        match &mut global.kind {
            GlobalKind::Function(header) => {
                *header =
                    FunctionHeader { conv: header.conv, attrs: header.attrs, ..FunctionHeader::default() };
            }
            GlobalKind::Variable(variable) => variable.initializer = None,
            GlobalKind::Alias(_) | GlobalKind::IFunc(_) => continue,
        }
        (global.linkage, global.comdat, global.attachments) = (Linkage::External, None, Attachments::EMPTY);
        count += 1;
    }
    cx.count("definitions dropped", count);
    Changed::Cfg.when(count > 0)
}
