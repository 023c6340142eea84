//! Removes declarations of alias scopes that separate nothing.

use hashbrown::{HashMap, HashSet};
use quillon_editing::declared_scopes;
use quillon_ir::{Attachments, Inst, MdKind, MdRef, Op};

use crate::code::Code;
use crate::combiner::Combiner;

/// Which scopes the accesses of a function mention. Metadata is numbered across the module, hence hashing.
#[derive(Default)]
pub(crate) struct UsedScopes {
    /// The scopes that some access is in, and whether another is said to be outside.
    entered: HashMap<MdRef, bool>,
    entry_lists: HashSet<MdRef>,
    exclusion_lists: HashSet<MdRef>,
    /// Metadata is seldom in the cache. Gathering it before any decision lets the reads overlap.
    scopes: Vec<MdRef>,
    declared: Vec<(Inst, MdRef)>,
}

impl Combiner<'_> {
    /// Returns how many declarations went.
    pub(crate) fn remove_unused_scopes(&mut self, used: &mut UsedScopes) -> usize {
        if self.buffers.scope_declarations.is_empty() {
            return 0;
        }
        let cx = self.cx();
        quillon_ir::clear_table!(used.entered);
        quillon_ir::clear_table!(used.entry_lists);
        quillon_ir::clear_table!(used.exclusion_lists);
        let mut previous = Attachments::EMPTY;
        for inst in (0..self.function.inst_capacity() as u32).map(Inst::from_u32) {
            let attachments = self.function.attachments(inst);
            if attachments == Attachments::EMPTY || attachments == previous || self.ignores_scopes(inst) {
                continue;
            }
            previous = attachments;
            for &(kind, list) in cx.attachments(attachments) {
                if kind == MdKind::ALIAS_SCOPE {
                    used.entry_lists.insert(list);
                } else if kind == MdKind::NOALIAS {
                    used.exclusion_lists.insert(list);
                }
            }
        }
        let gather = |scopes: &mut Vec<MdRef>, lists: &HashSet<MdRef>| {
            scopes.clear();
            lists.iter().for_each(|&list| scopes.extend(cx.md_operands(list).iter().flatten()));
        };
        gather(&mut used.scopes, &used.entry_lists);
        used.entered.extend(used.scopes.iter().map(|&scope| (scope, false)));
        if !used.entered.is_empty() {
            gather(&mut used.scopes, &used.exclusion_lists);
            for scope in &used.scopes {
                if let Some(is_excluded) = used.entered.get_mut(scope) {
                    *is_excluded = true;
                }
            }
        }
        let declarations = self.buffers.scope_declarations.iter();
        used.declared.clear();
        used.declared
            .extend(declarations.filter_map(|&inst| Some((inst, declared_scopes(cx, self.function, inst)?))));
        if used.entered.values().any(|&is_excluded| is_excluded) {
            // A declaration names one scope. One that names more stays.
            used.declared.retain_mut(|(_, node)| match *cx.md_operands(*node) {
                [Some(scope)] => {
                    *node = scope;
                    true
                }
                _ => false,
            });
            used.declared.retain(|(_, scope)| used.entered.get(scope) != Some(&true));
        }
        let mut removed = 0;
        for &(declaration, _) in &used.declared {
            if !self.function.is_erased(declaration) {
                self.erase(declaration);
                removed += 1;
            }
        }
        removed
    }

    fn ignores_scopes(&self, inst: Inst) -> bool {
        use quillon_ir::Intrinsic::{Assume, LifetimeEnd, LifetimeStart, NoAliasScopeDecl};
        matches!(
            self.op(inst),
            Op::Vacant | Op::Intrinsic(Assume | NoAliasScopeDecl | LifetimeStart | LifetimeEnd, _)
        )
    }
}
