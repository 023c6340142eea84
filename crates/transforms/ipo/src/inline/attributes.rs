//! The function attributes that the code of a callee relies on.

use hashbrown::HashMap;
use quillon_ir::{AttrKind, AttrList, AttrPlace, AttrSet, Attrs, Context, GlobalId, Module};

/// Whether inlining keeps what the two functions' attributes ask of the optimiser and of instrumentation.
/// `alwaysinline` overrides this; an inliner that chooses must ask it, and the target too.
pub fn have_compatible_attributes(module: &Module, caller: GlobalId, callee: GlobalId) -> bool {
    use AttrKind::*;
    const MUST_AGREE: [AttrKind; 8] = [
        SanitizeAddress,
        SanitizeHwAddress,
        SanitizeMemTag,
        SanitizeMemory,
        SanitizeThread,
        SanitizeType,
        SafeStack,
        ShadowCallStack,
    ];
    let cx = &module.cx;
    let [ours, theirs] = [caller, callee].map(|id| module.attrs_of(id, AttrPlace::Function));
    let is_honoured =
        |entry: &(_, _)| !cx.str(entry.0).starts_with(b"no-builtin") || ours.strings().contains(entry);
    MUST_AGREE.into_iter().all(|kind| ours.has(kind) == theirs.has(kind))
        && (ours.has(NullPointerIsValid) || !theirs.has(NullPointerIsValid))
        && (ours.strings() == theirs.strings()
            || ours.may_flush_subnormals(cx) == theirs.may_flush_subnormals(cx)
                && (theirs.strings().iter().all(is_honoured) || ours.string(cx, "no-builtins").is_some()))
}

/// Gives callers what their inlined callees need. A module has few distinct sets, so answers are kept.
#[derive(Default)]
pub(super) struct Merger(HashMap<(AttrList, AttrSet), AttrList>);

impl Merger {
    pub(super) fn merge(&mut self, module: &Module, caller: GlobalId, callee: GlobalId) {
        let cx = &module.cx;
        let (old, theirs) =
            (module.function_attrs(caller), cx.attr_list(module.function_attrs(callee)).function);
        let merge = || cx.edit_attrs(old, AttrPlace::Function, |ours| merge_sets(cx, ours, cx.attrs(theirs)));
        let new = *self.0.entry((old, theirs)).or_insert_with(merge);
        if new != old {
            module.publish_attrs(caller, new);
        }
    }
}

fn merge_sets(cx: &Context, ours: &mut Attrs, theirs: &Attrs) {
    use AttrKind::*;
    for kind in [NoImplicitFloat, NullPointerIsValid, SpeculativeLoadHardening] {
        if theirs.has(kind) {
            ours.add(kind);
        }
    }
    if !theirs.has(MustProgress) && !theirs.has(WillReturn) {
        ours.remove(MustProgress);
    }

    // A caller without a protector was built without one on purpose.
    const PROTECTORS: [AttrKind; 3] = [Ssp, SspStrong, SspReq];
    let strength = |attrs: &Attrs| PROTECTORS.iter().rposition(|&kind| attrs.has(kind));
    if let (Some(own), Some(other)) = (strength(ours), strength(theirs)) {
        PROTECTORS.into_iter().for_each(|kind| ours.remove(kind));
        ours.add(PROTECTORS[own.max(other)]);
    }

    for key in [
        "no-infs-fp-math",
        "no-nans-fp-math",
        "no-signed-zeros-fp-math",
        "unsafe-fp-math",
        "less-precise-fpmad",
    ] {
        if theirs.string(cx, key) != Some(b"true") && ours.string(cx, key) == Some(b"true") {
            ours.remove_string(cx, key);
        }
    }
    if theirs.string(cx, "no-jump-tables") == Some(b"true") {
        ours.set_string(cx, b"no-jump-tables", b"true");
    }
    if let (None, Some(probe)) = (ours.string(cx, "probe-stack"), theirs.string(cx, "probe-stack")) {
        ours.set_string(cx, b"probe-stack", probe);
    }

    let number = |attrs: &Attrs, key| str::from_utf8(attrs.string(cx, key)?).ok()?.parse::<u64>().ok();
    let set = |attrs: &mut Attrs, key: &str, value: u64| {
        attrs.set_string(cx, key.as_bytes(), value.to_string().as_bytes())
    };
    const PROBE_SIZE: &str = "stack-probe-size";
    if let Some(other) = number(theirs, PROBE_SIZE) {
        set(ours, PROBE_SIZE, number(ours, PROBE_SIZE).map_or(other, |own| own.min(other)));
    }
    // Without this attribute, a function may need vectors of any width.
    const WIDTH: &str = "min-legal-vector-width";
    match number(ours, WIDTH).zip(number(theirs, WIDTH)) {
        Some((own, other)) => set(ours, WIDTH, own.max(other)),
        None => ours.remove_string(cx, WIDTH),
    }
}
