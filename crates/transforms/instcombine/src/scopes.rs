//! Removes declarations of alias scopes that separate nothing.

use hashbrown::{HashMap, HashSet};
use quillon_editing::declared_scopes;
use quillon_ir::{Attachments, Inst, MdKind, MdRef, Op};

use crate::code::Code;
use crate::combiner::Combiner;

/// Which scopes the accesses of a function mention. Metadata is numbered across the module, hence hashing.
#[derive(Default)]
pub struct UsedScopes {
    /// The scopes that some access is in, and whether another is said to be outside.
    entered: HashMap<MdRef, bool>,
    exclusion_lists: HashSet<MdRef>,
}

impl Combiner<'_> {
    /// Returns how many declarations went.
    pub fn remove_unused_scopes(&mut self, used: &mut UsedScopes) -> usize {
        if self.buffers.scope_declarations.is_empty() {
            return 0;
        }
        let cx = self.cx();
        used.entered.clear();
        used.exclusion_lists.clear();
        let mut previous = Attachments::EMPTY;
        for inst in (0..self.function.inst_capacity() as u32).map(Inst::from_u32) {
            let attachments = self.function.attachments(inst);
            if attachments == Attachments::EMPTY || attachments == previous || self.ignores_scopes(inst) {
                continue;
            }
            previous = attachments;
            for &(kind, list) in cx.attachments(attachments) {
                if kind == MdKind::ALIAS_SCOPE {
                    used.entered.extend(cx.md_operands(list).iter().flatten().map(|&scope| (scope, false)));
                } else if kind == MdKind::NOALIAS {
                    used.exclusion_lists.insert(list);
                }
            }
        }
        for scope in used.exclusion_lists.iter().flat_map(|&list| cx.md_operands(list)).flatten() {
            if let Some(is_excluded) = used.entered.get_mut(scope) {
                *is_excluded = true;
            }
        }
        let mut removed = 0;
        while let Some(declaration) = self.buffers.scope_declarations.pop() {
            if let Some(list) = declared_scopes(cx, self.function, declaration)
                && cx.md_operands(list).iter().flatten().all(|scope| used.entered.get(scope) != Some(&true))
            {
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
