//! What metadata says: types that cannot share memory (`!tbaa`), and scopes (`!alias.scope`, `!noalias`).

use hashbrown::HashMap;
use quillon_ir::{Attachments, Block, ConstData, Context, Intrinsic, MdKind, MdRef};

use crate::{Aliases, Location};

/// How deep types may nest before they are taken to alias.
const MAX_TYPE_DEPTH: usize = 32;
/// Lists with more scopes are ignored.
const MAX_SCOPES: usize = 64;
/// The room that the tables keep between functions, since clearing costs as much as their size.
const KEPT_CAPACITY: usize = 200;

#[derive(Clone, Copy)]
enum Verdict {
    MayAlias,
    ByType,
    /// They are apart within one run of the code that declares this scope.
    ByScope(MdRef),
}

#[derive(Default)]
pub(crate) struct Verdicts {
    pairs: HashMap<(Attachments, Attachments), Verdict>,
    /// Whether two `!tbaa` tags exclude each other.
    types: HashMap<[MdRef; 2], bool>,
    /// For each scope, the block of its declaration; `None` if there are several.
    declarations: HashMap<MdRef, Option<Block>>,
    has_declarations: bool,
}

impl Verdicts {
    pub(crate) fn forget_types(&mut self) {
        self.types = HashMap::new();
    }

    pub(crate) fn clear(&mut self) {
        self.pairs.clear();
        self.pairs.shrink_to(KEPT_CAPACITY);
        self.declarations.clear();
        self.declarations.shrink_to(KEPT_CAPACITY);
        self.has_declarations = false;
    }
}

impl Aliases<'_> {
    #[inline]
    pub(crate) fn tags_exclude(&mut self, a: &Location, b: &Location) -> bool {
        if a.tags == Attachments::EMPTY || b.tags == Attachments::EMPTY || a.tags == b.tags {
            return false;
        }
        let (cx, Verdicts { pairs, types, .. }) = (&self.module.cx, &mut self.cache.tags);
        match *pairs.entry((a.tags, b.tags)).or_insert_with(|| judge(cx, types, a.tags, b.tags)) {
            Verdict::MayAlias => false,
            Verdict::ByType => true,
            Verdict::ByScope(scope) => [a.scopes_from, b.scopes_from]
                .into_iter()
                .flatten()
                .all(|from| self.is_declared_before(scope, from)),
        }
    }

    fn is_declared_before(&mut self, scope: MdRef, block: Block) -> bool {
        let (function, cx, verdicts) = (self.function, &self.module.cx, &mut self.cache.tags);
        if !std::mem::replace(&mut verdicts.has_declarations, true) {
            for inst in function.all_insts() {
                if function.op(inst).as_intrinsic() == Some(Intrinsic::NoAliasScopeDecl)
                    && let Some(list) = function.operand(inst, 0).as_const()
                    && let Some(&ConstData::Metadata(list)) = cx.pooled_data(list)
                {
                    for &scope in cx.md_operands(list).iter().flatten() {
                        verdicts
                            .declarations
                            .entry(scope)
                            .and_modify(|home| *home = None)
                            .or_insert(function.block_of(inst));
                    }
                }
            }
        }
        let is_before =
            |home: &Option<Block>| home.is_some_and(|home| self.dominators.strictly_dominates(home, block));
        verdicts.declarations.get(&scope).is_none_or(is_before)
    }
}

fn judge(cx: &Context, types: &mut HashMap<[MdRef; 2], bool>, a: Attachments, b: Attachments) -> Verdict {
    let excludes = |a, b| types_exclude(cx, Tag::read(cx, a)?, Tag::read(cx, b)?);
    if let [Some(a), Some(b)] = [a, b].map(|list| cx.attachment(list, MdKind::TBAA))
        && *types.entry([a, b]).or_insert_with(|| excludes(a, b) == Some(true))
    {
        return Verdict::ByType;
    }
    excluded_scope(cx, a, b).or_else(|| excluded_scope(cx, b, a)).map_or(Verdict::MayAlias, Verdict::ByScope)
}

/// A scope of `a`, if `b` is `!noalias` with all the scopes that `a` has in that one's domain.
fn excluded_scope(cx: &Context, a: Attachments, b: Attachments) -> Option<MdRef> {
    let list =
        |tags, kind| Some(cx.md_operands(cx.attachment(tags, kind)?)).filter(|list| list.len() <= MAX_SCOPES);
    let (scopes, excluded) = (list(a, MdKind::ALIAS_SCOPE)?, list(b, MdKind::NOALIAS)?);
    let domain = |scope: &Option<MdRef>| *cx.md_operands((*scope)?).get(1)?;
    *scopes.iter().filter(|scope| excluded.contains(scope)).find(|scope| {
        let own = domain(scope);
        own.is_some() && scopes.iter().all(|other| domain(other) != own || excluded.contains(other))
    })?
}

/// An access to a scalar of type `access`, `offset` bytes into a `base`.
#[derive(Clone, Copy)]
struct Tag {
    base: MdRef,
    access: MdRef,
    offset: u64,
}

fn number(cx: &Context, node: Option<MdRef>) -> Option<u64> {
    cx.as_u64(cx.md_const(node?)?)
}

/// A type's name. The types of the format with sizes have none here, and so alias everything.
fn name(cx: &Context, ty: MdRef) -> Option<&[u8]> {
    cx.md_string((*cx.md_operands(ty).first()?)?)
}

/// Equal tuples need not be one node, so types are told apart by name, unless they have none.
fn is_same_type(cx: &Context, a: MdRef, b: MdRef) -> bool {
    a == b || name(cx, a).is_some_and(|text| !text.is_empty() && Some(text) == name(cx, b))
}

impl Tag {
    fn read(cx: &Context, node: MdRef) -> Option<Self> {
        let &[Some(base), Some(access), offset, ..] = cx.md_operands(node) else { return None };
        name(cx, base).and(name(cx, access))?;
        Some(Self { base, access, offset: number(cx, offset)? })
    }
}

/// The field of a structure that holds an offset, or a scalar's parent, and the offset within that.
fn inner(cx: &Context, (ty, offset): (MdRef, u64)) -> Option<(MdRef, u64)> {
    match cx.md_operands(ty) {
        &[_, parent] => Some((parent?, offset)),
        operands => operands
            .get(1..)?
            .as_chunks()
            .0
            .iter()
            .rev()
            .find_map(|&[field, start]| Some((field?, offset.checked_sub(number(cx, start)?)?))),
    }
}

fn path(cx: &Context, ty: MdRef, offset: u64) -> impl Iterator<Item = (MdRef, u64)> {
    std::iter::successors(Some((ty, offset)), move |&step| inner(cx, step)).take(MAX_TYPE_DEPTH)
}

fn types_exclude(cx: &Context, a: Tag, b: Tag) -> Option<bool> {
    let root = |tag: Tag| {
        path(cx, tag.base, tag.offset).last().map(|step| step.0).filter(|&ty| cx.md_operands(ty).len() < 2)
    };
    is_same_type(cx, root(a)?, root(b)?).then_some(())?;
    // If one base lies on the path of the other, the offsets within it decide. A scalar base has no parts.
    let meets = |outer: Tag, part: Tag| {
        let (_, offset) =
            path(cx, outer.base, outer.offset).find(|step| is_same_type(cx, step.0, part.base))?;
        Some(offset == part.offset || is_same_type(cx, part.base, part.access) || outer.access == part.base)
    };
    Some(meets(a, b) != Some(true) && meets(b, a) != Some(true))
}
