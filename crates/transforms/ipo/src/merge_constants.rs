//! The `constmerge` pass: equal local constants whose addresses mean nothing become one.

use cranelift_entity::{EntitySet, SecondaryMap};
use hashbrown::HashMap;
use quillon_editing::{Changed, ModuleContext};
use quillon_ir::{Const, ConstData, ConstExpr, Context, GlobalId, Module, UnnamedAddr};

/// Merging can make the constants that point to the merged ones equal. This many levels are followed.
const MAX_ROUNDS: usize = 3;

/// Rewrites constants so that they name the globals that stay.
#[derive(Default)]
struct Redirection {
    heirs: SecondaryMap<GlobalId, Option<GlobalId>>,
    rewritten: HashMap<Const, Const>,
}

/// The `constmerge` pass.
pub fn merge_constants(module: &mut Module, cx: &mut ModuleContext<'_>) -> Changed {
    // What `llvm.used`, an alias or a function's header names keeps its own symbol.
    let mut named = EntitySet::new();
    for global in module.globals().iter().map(|&id| module.global(id)) {
        if global.is_reserved() || global.as_variable().is_none() {
            global
                .constants()
                .for_each(|constant| module.cx.for_each_global_in(constant, |id| _ = named.insert(id)));
        }
    }
    let (mut redirection, mut count) = (Redirection::default(), 0);
    for _ in 0..MAX_ROUNDS {
        let (mut first_with, before) = (HashMap::new(), count);
        for id in module.globals().to_vec() {
            let Some(contents) = mergeable_contents(module, id).filter(|_| !named.contains(id)) else {
                continue;
            };
            let heir = *first_with.entry(contents).or_insert(id);
            if heir != id {
                let align = |id| {
                    module
                        .global(id)
                        .align
                        .unwrap_or_else(|| module.cx.align_of(module.global(id).value_type))
                };
                let align = align(id).max(align(heir));
                module.global_mut(heir).align = Some(align);
                redirection.heirs[id] = Some(heir);
                count += 1;
            }
        }
        if count == before {
            break;
        }
        redirection.rewritten.clear();
        module.retain_globals(|id, _| redirection.heirs[id].is_none());
        for id in module.globals().to_vec() {
            let old = module.global(id).as_variable().and_then(|variable| variable.initializer);
            let new = old.map(|old| redirection.rewrite(&module.cx, old));
            module
                .global_mut(id)
                .as_variable_mut()
                .into_iter()
                .for_each(|variable| variable.initializer = new);
        }
    }
    for id in module.definitions().filter(|_| count > 0).collect::<Vec<_>>() {
        let mentions = module.outline(id).mentions.iter();
        let stale = mentions.filter(|mention| redirection.heirs[mention.global].is_some());
        let users: Vec<_> = stale.map(|mention| mention.user).collect();
        let Some(mut body) = (!users.is_empty()).then(|| module.take_body(id)).flatten() else { continue };
        for &inst in users.chunk_by(|a, b| a == b).map(|run| &run[0]) {
            for index in 0..body.operands(inst).len() {
                if let Some(old) = body.operand(inst, index).as_const() {
                    body.set_operand(inst, index, redirection.rewrite(&module.cx, old).into());
                }
            }
        }
        module.set_body(body);
    }
    cx.count("constants merged", count);
    Changed::Instructions.when(count > 0)
}

fn mergeable_contents(module: &Module, id: GlobalId) -> Option<Const> {
    let global = module.global(id);
    let variable = global.as_variable()?;
    let is_plain = global.linkage.is_local()
        && global.unnamed_addr == Some(UnnamedAddr::Global)
        && (global.address_space, global.section, global.comdat, global.thread_local)
            == (0, None, None, None)
        && variable.is_constant
        && !variable.externally_initialized;
    variable.initializer.filter(|_| is_plain)
}

impl Redirection {
    /// The new form of a constant, unless it has operands and has not been rewritten yet.
    fn known(&self, cx: &Context, constant: Const) -> Option<Const> {
        match constant.as_global() {
            Some(id) => std::iter::successors(Some(id), |&id| self.heirs[id]).last().map(Const::global),
            None if cx.const_operands(constant).is_empty() => Some(constant),
            None => self.rewritten.get(&constant).copied(),
        }
    }

    fn rewrite(&mut self, cx: &Context, root: Const) -> Const {
        if let Some(new) = self.known(cx, root) {
            return new;
        }
        let mut pending = vec![root];
        while let Some(&constant) = pending.last() {
            let (old, waiting) = (cx.const_operands(constant), pending.len());
            pending.extend(old.iter().filter(|&&operand| self.known(cx, operand).is_none()));
            if pending.len() > waiting {
                continue;
            }
            let operands: Box<[Const]> = old.iter().filter_map(|&operand| self.known(cx, operand)).collect();
            let new = match cx.pooled_data(constant) {
                _ if *operands == *old => constant,
                Some(ConstData::Expr(expr)) => {
                    cx.constant(ConstData::Expr(Box::new(ConstExpr { operands, ..**expr })))
                }
                Some(ConstData::PtrAuth(_)) => cx.constant(ConstData::PtrAuth(operands)),
                _ => cx.aggregate(cx.const_type(constant), &operands),
            };
            self.rewritten.insert(constant, new);
            pending.pop();
        }
        self.rewritten[&root]
    }
}
