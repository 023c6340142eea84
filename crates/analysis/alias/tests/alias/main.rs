//! Each case is the body of a function, and what must be said of its last two accesses.

use quillon_alias::{AliasCache, Aliases, Memory, MemorySsa, Overlap};
use quillon_cfg::Dominators;
use quillon_ir::{Inst, ModRef, Op};

const SURROUNDINGS: &str = r#"
@g = global [4 x i32] zeroinitializer
@h = global i32 0
@weak = weak global i32 0
@other_name = alias i32, ptr @h
@fixed = constant i32 1
declare void @unknown(...)
declare noalias ptr @allocate()
declare i32 @memcmp(ptr captures(none), ptr captures(none), i64) memory(argmem: read)
!0 = !{!"root"}
!1 = !{!"char", !0, i64 0}
!2 = !{!"int", !1, i64 0}
!3 = !{!"float", !1, i64 0}
!4 = !{!"pair", !2, i64 0, !2, i64 4}
!5 = !{!"int", !1, i64 0}
!6 = !{!"another language"}
!7 = !{!"foreign", !6, i64 0}
!10 = !{!1, !1, i64 0}
!11 = !{!2, !2, i64 0}
!12 = !{!3, !3, i64 0}
!13 = !{!4, !2, i64 0}
!14 = !{!4, !2, i64 4}
!15 = !{!5, !5, i64 0}
!16 = !{!7, !7, i64 0}
!20 = distinct !{!20}
!21 = distinct !{!21, !20}
!22 = distinct !{!22, !20}
!23 = !{!21}
!24 = !{!21, !22}
"#;

/// Gives `ask` the function's accesses and calls, in order.
fn with<R>(body: &str, ask: impl FnOnce(&mut Aliases, &[Inst]) -> R) -> R {
    let body = body.replace(';', "\n");
    let text = format!(
        "define void @f(ptr %p, ptr %q, ptr noalias %own, i64 %i, i64 %j, i32 %k, i1 %c) {{\n{body}\nret void\n}}{SURROUNDINGS}"
    );
    let mut module = quillon_text::parse(&text).unwrap();
    let mut function = module.take_body(module.find_global(b"f").unwrap()).unwrap();
    function.index_users();
    let is_access =
        |&inst: &Inst| matches!(function.op(inst), Op::Load(_) | Op::Store(_) | Op::Call(_) | Op::Fence(..));
    let accesses: Vec<_> = function.all_insts().filter(is_access).collect();
    ask(
        &mut Aliases::new(&module, &function, &Dominators::of(&function), &mut AliasCache::default()),
        &accesses,
    )
}

#[track_caller]
fn check_overlap(body: &str, expected: Overlap) {
    with(body, |aliases, accesses| {
        let [a, b] = accesses.last_chunk().unwrap().map(|inst| aliases.location(inst).unwrap());
        assert_eq!(aliases.overlap(&a, &b), expected, "{body}");
        assert_eq!(aliases.may_alias(&b, &a), expected != Overlap::None, "reversed: {body}");
    });
}

/// Compares an `i32` at `%a` with one at `%b`.
#[track_caller]
fn check_pointers(definitions: &str, expected: Overlap) {
    check_overlap(
        &format!("{}; load i32, ptr %a; load i32, ptr %b", definitions.replace("gep", "getelementptr")),
        expected,
    );
}

#[test]
fn offsets_from_one_base() {
    check_pointers("%a = gep i8, ptr %p, i64 2; %b = gep i32, ptr %p, i64 1", Overlap::At(2));
    check_pointers(
        "%a = gep i32, ptr %p, i64 %i; %n = add i64 %i, 1; %b = gep i32, ptr %p, i64 %n",
        Overlap::None,
    );
    check_pointers(
        "%a = gep i32, ptr %p, i64 %i; %n = shl i64 %i, 2; %b = gep i8, ptr %p, i64 %n",
        Overlap::At(0),
    );
    check_pointers("%a = gep i32, ptr %p, i64 %i; %b = gep i32, ptr %p, i64 %j", Overlap::Possible);
    check_pointers(
        "%a = gep i32, ptr %p, i32 %k; %n = add nsw i32 %k, 1; %b = gep i32, ptr %p, i32 %n",
        Overlap::None,
    );
    check_pointers(
        "%a = gep i32, ptr %p, i32 %k; %n = add i32 %k, 1; %b = gep i32, ptr %p, i32 %n",
        Overlap::Possible,
    );
    check_pointers(
        "%a = gep i32, ptr %p, i32 %k; %n = zext i32 %k to i64; %b = gep i32, ptr %p, i64 %n",
        Overlap::Possible,
    );
}

#[test]
fn strides_and_bounds() {
    let fields = |flags| {
        format!(
            "%a = gep {flags} [3 x i32], ptr %p, i64 %i, i64 0; %b = gep {flags} [3 x i32], ptr %p, i64 %j, i64 1"
        )
    };
    check_pointers(&fields("inbounds"), Overlap::None);
    check_pointers(&fields(""), Overlap::Possible);
    let array = |flags| {
        format!(
            "%a = gep inbounds i8, ptr %p, i64 0; %b = gep {flags} {{ i32, [9 x i32] }}, ptr %p, i64 0, i32 1, i64 %i"
        )
    };
    check_pointers(&array("inbounds nuw"), Overlap::None);
    check_pointers(&array("inbounds"), Overlap::Possible);
    let masked =
        |at| format!("%n = and i64 %i, 3; %a = gep i32, ptr %p, i64 %n; %b = gep i32, ptr %p, i64 {at}");
    check_pointers(&masked(4), Overlap::None);
    check_pointers(&masked(3), Overlap::Possible);
}

#[test]
fn objects() {
    let pair = |a, b| {
        format!(
            "%s = alloca i32; %new = call ptr @allocate(); %a = gep i8, ptr {a}, i64 %i; %b = gep i8, ptr {b}, i64 %j"
        )
    };
    for (a, b) in [("%s", "%p"), ("%s", "%new"), ("%own", "%p"), ("%own", "@g"), ("@g", "@h"), ("null", "%p")]
    {
        check_pointers(&pair(a, b), Overlap::None);
    }
    for (a, b) in [("%p", "%q"), ("%p", "@g"), ("@h", "@other_name")] {
        check_pointers(&pair(a, b), Overlap::Possible);
    }
    check_pointers("%a = select i1 %c, ptr @g, ptr %own; %b = alloca i32", Overlap::None);
    check_pointers("%b = alloca i32; %a = select i1 %c, ptr @g, ptr %b", Overlap::Possible);
    check_overlap("load i64, ptr %p; load i32, ptr @h", Overlap::None);
    check_overlap("load i64, ptr %p; load i32, ptr @weak", Overlap::Possible);
}

#[test]
fn a_loaded_pointer_is_to_a_local_only_after_it_escaped() {
    check_pointers("%a = alloca i32; %b = load ptr, ptr %p; store ptr %a, ptr %q", Overlap::None);
    check_pointers("%a = alloca i32; store ptr %a, ptr %q; %b = load ptr, ptr %p", Overlap::Possible);
    let branch = "%a = alloca i32; br label %top; top:; %b = load ptr, ptr %p; br i1 %c, label %side, label %end; side:; store ptr %a, ptr %q";
    check_pointers(&format!("{branch}; br label %end; end:"), Overlap::None);
    check_pointers(&format!("{branch}; br label %top; end:"), Overlap::Possible);
}

#[test]
fn types_and_scopes() {
    let tagged = |a: &str, b: &str| format!("load i32, ptr %p, {a}; load i32, ptr %q, {b}");
    for (a, b, apart) in [
        (11, 12, true),
        (13, 14, true),
        (14, 12, true),
        (10, 12, false),
        (11, 14, false),
        (11, 15, false),
        (11, 16, false),
    ] {
        check_overlap(
            &tagged(&format!("!tbaa !{a}"), &format!("!tbaa !{b}")),
            if apart { Overlap::None } else { Overlap::Possible },
        );
    }
    check_overlap("load i32, ptr %p, !tbaa !11; load float, ptr %p, !tbaa !12", Overlap::At(0));
    check_overlap(&tagged("!alias.scope !23", "!noalias !24"), Overlap::None);
    check_overlap(&tagged("!alias.scope !24", "!noalias !23"), Overlap::Possible);
}

#[test]
fn effects_of_calls_and_atomics() {
    let (none, both) = (ModRef::empty(), ModRef::all());
    for (body, expected) in [
        ("call void (...) @unknown(); load i32, ptr %s", none),
        ("call void (...) @unknown(); load i32, ptr %own", none),
        ("call void (...) @unknown(); load i32, ptr %p", both),
        ("call void (...) @unknown(); load i32, ptr @fixed", ModRef::READ),
        ("call void (...) @unknown() returns_twice; load i32, ptr %s", both),
        ("call void (...) @unknown() memory(errnomem: write); load i32, ptr %p", ModRef::WRITE),
        ("call void (...) @unknown() memory(errnomem: write); load i64, ptr %p", none),
        ("call void (...) @unknown(ptr readonly captures(none) %s); load i32, ptr %s", ModRef::READ),
        ("call void (...) @unknown(ptr readonly %s); load i32, ptr %s", both),
        (
            "call void (...) @unknown(ptr captures(read_provenance) %s); call void (...) @unknown(); load i32, ptr %s",
            ModRef::READ,
        ),
        ("store ptr %s, ptr %p; tail call void (...) @unknown(); load i32, ptr %s", none),
        (
            "%far = getelementptr i8, ptr %p, i64 8; call i32 @memcmp(ptr %p, ptr %own, i64 8); load i32, ptr %far",
            none,
        ),
        ("fence acquire; load i32, ptr %p", both),
        ("fence acquire; load i32, ptr %s", none),
        ("store atomic i32 0, ptr @h release, align 4; load i32, ptr @g", both),
        ("store volatile i32 0, ptr @h; load i32, ptr @g", none),
    ] {
        with(&format!("%s = alloca i32; {body}"), |aliases, accesses| {
            let &[inst, load] = accesses.last_chunk().unwrap();
            let location = aliases.location(load).unwrap();
            assert_eq!(aliases.mod_ref(inst, &location), expected, "{body}");
        });
    }
}

/// Whether a load in a loop sees no write of that loop.
fn is_invariant(before: &str, inside: &str) -> bool {
    let body = format!("{before}; br label %loop; loop:; {inside}; br i1 %c, label %loop, label %end; end:");
    with(&body, |aliases, accesses| {
        let mut memory = MemorySsa::default();
        memory.compute(aliases.module, aliases.function, aliases.dominators);
        let load = accesses.iter().rfind(|&&inst| matches!(aliases.function.op(inst), Op::Load(_)));
        memory.clobber_of(aliases, *load.unwrap()) == Memory::Entry
    })
}

#[test]
fn what_holds_in_one_iteration_does_not_hold_across_two() {
    let neighbours = "%a = getelementptr i32, ptr %p, i32 %n; %b = getelementptr i32, ptr %a, i64 1; load i32, ptr %a; store i32 0, ptr %b";
    let index = "%n = call i32 (...) @unknown() memory(none)";
    assert!(is_invariant(index, neighbours));
    assert!(!is_invariant("", &format!("{index}; {neighbours}")));

    let scoped = "load i32, ptr %p, !alias.scope !23; store i32 0, ptr %q, !noalias !23";
    let declaration = "call void @llvm.experimental.noalias.scope.decl(metadata !23)";
    assert!(is_invariant(declaration, scoped));
    assert!(!is_invariant("", &format!("{declaration}; {scoped}")));
}
