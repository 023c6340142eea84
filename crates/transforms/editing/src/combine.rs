//! What an instruction may still promise once it stands for another too, or runs where it did not.

use quillon_ir::{
    Access, AttrKind, AttrPlace, Attrs, CallInfo, Context, DiField, DiKind, Flags, Function, Inst, Loc,
    Location, MdKind, MdRef, Module, Op, Tail,
};

/// Attachments and attributes whose violation makes a value poison.
const POISON_KINDS: [MdKind; 3] = [MdKind::RANGE, MdKind::NONNULL, MdKind::ALIGN];
const POISON_ATTRS: [AttrKind; 4] =
    [AttrKind::Range, AttrKind::NonNull, AttrKind::Align, AttrKind::NoFpClass];
/// Attributes whose violation is undefined behaviour.
const UNDEFINED_ATTRS: [AttrKind; 3] =
    [AttrKind::NoUndef, AttrKind::Dereferenceable, AttrKind::DereferenceableOrNull];

/// Where the instruction that survives a merge is.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Survivor {
    /// It stays, and runs no more often than before, as in value numbering.
    Stays,
    /// It now runs on the paths of both, as in hoisting and sinking.
    Moves,
}

/// Weakens the flags, attributes, attachments and location of `kept`, so that it can stand for `removed` too.
pub fn combine_into(module: &Module, function: &mut Function, kept: Inst, removed: Inst, survivor: Survivor) {
    let cx = &module.cx;
    function.set_flags(kept, function.flags(kept) & function.flags(removed));
    let (ours, theirs) = (function.attachments(kept), function.attachments(removed));
    let stays = survivor == Survivor::Stays;
    if ours != theirs {
        // With `noundef`, a broken promise is undefined behaviour right here, so it holds for the later users.
        let is_enforced = stays && cx.attachment(ours, MdKind::NOUNDEF).is_some();
        let combined = cx.filter_attachments(ours, |kind, node| match kind {
            _ if cx.attachment(theirs, kind) == Some(node) => true,
            _ if POISON_KINDS.contains(&kind) => is_enforced,
            MdKind::NOUNDEF | MdKind::DEREFERENCEABLE | MdKind::DEREFERENCEABLE_OR_NULL => stays,
            MdKind::TBAA | MdKind::ALIAS_SCOPE | MdKind::NOALIAS => stays,
            MdKind::INVARIANT_LOAD | MdKind::PROF | MdKind::LOOP | MdKind::ASSIGN_ID => stays,
            _ => false,
        });
        function.set_attachments(kept, combined);
    }
    if let (Some(ours), Some(theirs)) = (function.op(kept).call_attrs(), function.op(removed).call_attrs())
        && ours != theirs
    {
        edit_call_attrs(cx, function, kept, |place, attrs| {
            let (ours, theirs) = (cx.attrs_at(ours, place), cx.attrs_at(theirs, place));
            let differs = |&kind: &AttrKind| !theirs.has(kind) || theirs.value(kind) != ours.value(kind);
            let promises =
                ours.kinds().filter(|&kind| POISON_ATTRS.contains(&kind) || !stays && is_promise(kind));
            promises.filter(differs).for_each(|kind| remove_promise(attrs, kind));
        });
    }
    if !stays {
        let op = match (function.op(kept), function.op(removed)) {
            (Op::Load(a), Op::Load(b)) if b.align < a.align => Op::Load(Access { align: b.align, ..a }),
            (Op::Store(a), Op::Store(b)) if b.align < a.align => Op::Store(Access { align: b.align, ..a }),
            (Op::Call(a), Op::Call(b)) if a.tail == Tail::Tail => Op::Call(CallInfo { tail: b.tail, ..a }),
            (op, _) => op,
        };
        function.set_op(kept, op);
        let loc = merge_locations(cx, function, function.loc(kept), function.loc(removed));
        function.set_loc(kept, loc);
    }
}

/// Whether an attribute of a call only states a fact, as opposed to changing how the call is made.
fn is_promise(kind: AttrKind) -> bool {
    use AttrKind::*;
    UNDEFINED_ATTRS.contains(&kind)
        || matches!(
            kind,
            NoAlias
                | ReadNone
                | ReadOnly
                | WriteOnly
                | Captures
                | Initializes
                | Writable
                | DeadOnUnwind
                | DeadOnReturn
                | Returned
                | Memory
                | NoUnwind
                | NoReturn
                | WillReturn
                | NoFree
                | NoSync
                | Cold
        )
}

fn remove_promise(attrs: &mut Attrs, kind: AttrKind) {
    // The alignment of a `byval` argument is part of the calling convention.
    if kind != AttrKind::Align || !attrs.has(AttrKind::ByVal) {
        attrs.remove(kind);
    }
}

fn edit_call_attrs(
    cx: &Context,
    function: &mut Function,
    inst: Inst,
    mut edit: impl FnMut(AttrPlace, &mut Attrs),
) {
    let Some(mut list) = function.op(inst).call_attrs() else { return };
    let params = (0..cx.attr_list(list).params.len()).map(AttrPlace::Param);
    for place in [AttrPlace::Function, AttrPlace::Result].into_iter().chain(params) {
        if !cx.attrs_at(list, place).is_empty() {
            list = cx.edit_attrs(list, place, |attrs| edit(place, attrs));
        }
    }
    function.set_op(inst, function.op(inst).with_call_attrs(list));
}

/// Drops the flags, attributes and attachments that could make an instruction's result poison.
pub fn drop_poison_promises(module: &Module, function: &mut Function, inst: Inst) {
    let cx = &module.cx;
    function.set_flags(inst, function.flags(inst) - Flags::POISON);
    let kept = cx.filter_attachments(function.attachments(inst), |kind, _| !POISON_KINDS.contains(&kind));
    function.set_attachments(inst, kept);
    edit_call_attrs(cx, function, inst, |place, attrs| {
        POISON_ATTRS.into_iter().filter(|_| place == AttrPlace::Result).for_each(|kind| attrs.remove(kind));
    });
}

/// Readies an instruction to run on paths where it did not: drops what could be undefined behaviour there,
/// and its line, so that a debugger does not seem to take those paths.
pub fn prepare_to_speculate(module: &Module, function: &mut Function, inst: Inst) {
    let cx = &module.cx;
    let kept = cx.filter_attachments(function.attachments(inst), |kind, _| POISON_KINDS.contains(&kind));
    function.set_attachments(inst, kept);
    edit_call_attrs(cx, function, inst, |_, attrs| {
        UNDEFINED_ATTRS.into_iter().for_each(|kind| attrs.remove(kind))
    });
    drop_line(function, inst);
}

/// Takes its line from an instruction that moves away from the rest of that line.
pub fn drop_line(function: &mut Function, inst: Inst) {
    // A call keeps its scope, which inlining needs.
    let loc = match function.location(function.loc(inst)) {
        Some(location) if function.op(inst).call_info().is_some() => {
            function.add_location(without_line(location))
        }
        _ => Loc::NONE,
    };
    function.set_loc(inst, loc);
}

fn without_line(location: &Location) -> Location {
    Location { scope: location.scope, inlined_at: location.inlined_at, ..Location::default() }
}

/// How many scopes and inlined calls are searched for one that two locations share.
const MAX_ENCLOSING_SCOPES: usize = 32;

/// A location, then the same with each scope around it, then the same for the call that it was inlined into.
fn enclosing(cx: &Context, location: Location) -> impl Iterator<Item = Location> + Clone {
    let parent = move |scope: MdRef| {
        cx.di_node(scope).filter(|node| node.kind() != DiKind::Subprogram)?.node(DiField::Scope)
    };
    std::iter::successors(Some(location), move |inner| match inner.scope.expand().and_then(parent) {
        Some(scope) => Some(Location { scope: scope.into(), ..*inner }),
        None => cx.di_location(inner.inlined_at.expand()?),
    })
    .take(MAX_ENCLOSING_SCOPES)
}

/// The location of an instruction that stands for two: their innermost common scope, and their line if shared.
pub fn merge_locations(cx: &Context, function: &mut Function, a: Loc, b: Loc) -> Loc {
    let (Some(&first), Some(&second)) = (function.location(a), function.location(b)) else {
        // An inlinable call must keep some location in a function with debug information.
        let known = function.location(a).or(function.location(b)).map(without_line);
        return known.map_or(Loc::NONE, |location| function.add_location(location));
    };
    if first == second { a } else { function.add_location(common_location(cx, first, second)) }
}

/// What two locations share, as [`merge_locations`] finds it.
pub fn common_location(cx: &Context, first: Location, second: Location) -> Location {
    let common = enclosing(cx, first).find_map(|a| {
        let b = enclosing(cx, second).find(|b| (a.scope, a.inlined_at) == (b.scope, b.inlined_at))?;
        let (line, column) = match (a.line == b.line, a.column == b.column) {
            (true, true) => (a.line, a.column),
            (true, false) => (a.line, 0),
            _ => (0, 0),
        };
        Some(Location { line, column, ..without_line(&a) })
    });
    common.unwrap_or_else(|| without_line(&first))
}
