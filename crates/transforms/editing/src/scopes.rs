//! Fresh alias scopes for copied code.
//!
//! A scope speaks of one execution of the code that declares it. Two copies that shared a scope would
//! claim that the accesses of one execution do not alias those of another.

use hashbrown::HashMap;
use quillon_ir::{
    Attachments, ConstData, Context, Function, Inst, Intrinsic, MdKind, MdRef, Metadata, Value,
};

/// A new alias scope in `domain`; without one, a new domain.
pub fn new_alias_scope(cx: &Context, domain: Option<MdRef>) -> MdRef {
    let scope = cx.reserve_metadata();
    let operands = [Some(scope), domain].into_iter().filter(Option::is_some).collect();
    cx.define_metadata(scope, Metadata::Tuple { distinct: true, operands });
    scope
}

/// A list of scopes, as `!alias.scope`, `!noalias` and a declaration hold.
pub fn scope_list(cx: &Context, scopes: impl IntoIterator<Item = MdRef>) -> MdRef {
    cx.add_metadata(Metadata::Tuple { distinct: false, operands: scopes.into_iter().map(Some).collect() })
}

/// The list of scopes that an `llvm.experimental.noalias.scope.decl` declares.
pub fn declared_scopes(cx: &Context, function: &Function, inst: Inst) -> Option<MdRef> {
    (function.op(inst).as_intrinsic() == Some(Intrinsic::NoAliasScopeDecl)).then_some(())?;
    match *cx.pooled_data(function.operand(inst, 0).as_const()?)? {
        ConstData::Metadata(list) => Some(list),
        _ => None,
    }
}

/// Gives one copy of some code its own scopes.
#[derive(Debug, Default)]
pub struct ScopeCloner {
    /// Whether every scope and domain is replaced, or only those already in `nodes`.
    replaces_all: bool,
    /// Scopes, domains and lists.
    nodes: HashMap<MdRef, MdRef>,
    attachments: HashMap<Attachments, Attachments>,
}

impl ScopeCloner {
    /// Starts a copy of a whole body, in which all scopes are replaced.
    pub fn start_body(&mut self) {
        quillon_ir::clear_table!(self.nodes);
        quillon_ir::clear_table!(self.attachments);
        self.replaces_all = true;
    }

    /// Starts a copy of `insts` within their function, in which the scopes that they declare are replaced.
    pub fn start_region(&mut self, cx: &Context, function: &Function, insts: impl IntoIterator<Item = Inst>) {
        self.start_body();
        self.replaces_all = false;
        for list in insts.into_iter().filter_map(|inst| declared_scopes(cx, function, inst)) {
            for &scope in cx.md_operands(list).iter().flatten() {
                self.nodes.insert(scope, new_alias_scope(cx, domain_of(cx, scope)));
            }
        }
    }

    /// Makes a copied instruction speak of the new scopes.
    #[inline]
    pub fn adapt(&mut self, cx: &Context, function: &mut Function, inst: Inst) {
        if let Some(list) = declared_scopes(cx, function, inst) {
            let list = cx.constant(ConstData::Metadata(self.list(cx, list)));
            function.set_operand(inst, 0, Value::from(list));
        }
        let old = function.attachments(inst);
        let is_scoped = |kind| matches!(kind, MdKind::ALIAS_SCOPE | MdKind::NOALIAS);
        if !cx.attachments(old).iter().any(|entry| is_scoped(entry.0)) {
            return;
        }
        let new = self.attachments.get(&old).copied().unwrap_or_else(|| {
            let adapt = |&(kind, node)| (kind, if is_scoped(kind) { self.list(cx, node) } else { node });
            let new = cx.intern_attachments(&cx.attachments(old).iter().map(adapt).collect::<Vec<_>>());
            self.attachments.insert(old, new);
            new
        });
        function.set_attachments(inst, new);
    }

    fn list(&mut self, cx: &Context, old: MdRef) -> MdRef {
        self.nodes.get(&old).copied().unwrap_or_else(|| {
            let new =
                scope_list(cx, cx.md_operands(old).iter().flatten().map(|&scope| self.scope(cx, scope)));
            self.nodes.insert(old, new);
            new
        })
    }

    fn scope(&mut self, cx: &Context, old: MdRef) -> MdRef {
        match self.nodes.get(&old) {
            Some(&new) => new,
            None if self.replaces_all => {
                let domain = domain_of(cx, old)
                    .map(|domain| *self.nodes.entry(domain).or_insert_with(|| new_alias_scope(cx, None)));
                *self.nodes.entry(old).or_insert(new_alias_scope(cx, domain))
            }
            None => old,
        }
    }
}

fn domain_of(cx: &Context, scope: MdRef) -> Option<MdRef> {
    *cx.md_operands(scope).get(1)?
}
