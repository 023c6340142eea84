use quillon_interp::{Freedom, Interpreter, Stop, Val, check_refinement};

const PRELUDE: &str = "
@word = global i32 258
@fixed = constant [2 x i16] [i16 1, i16 2]
@link = global ptr getelementptr (i8, ptr @fixed, i64 2)
declare ptr @malloc(i64)
declare void @free(ptr)
declare void @effect(i32)
define i32 @factorial(i32 noundef %n) {
  %done = icmp eq i32 %n, 0
  br i1 %done, label %base, label %step
base:
  ret i32 1
step:
  %m = sub i32 %n, 1
  %rest = call i32 @factorial(i32 %m)
  %product = mul i32 %rest, %n
  ret i32 %product
}
define ptr @dangling() {
  %p = alloca i32
  ret ptr %p
}
define void @clobber(ptr byval(i32) %p) {
  store i32 0, ptr %p
  ret void
}";

/// A module whose `@f` runs these lines, which are separated by `;`, and returns `%r`.
fn module(params: &str, lines: &str) -> quillon_ir::Module {
    let text = format!("{PRELUDE}\ndefine i32 @f({params}) {{\n{}\nret i32 %r\n}}", lines.replace(';', "\n"));
    quillon_text::parse(text).unwrap_or_else(|error| panic!("{lines}: {error}"))
}

fn run(lines: &str) -> Result<Val, Stop> {
    let module = module("", lines);
    Interpreter::new(&module, Freedom::Sample, 0)?.call(module.find_global(b"f").unwrap(), &[])
}

#[test]
fn programs_compute_their_results() {
    for (expected, lines) in [
        (120, "%r = call i32 @factorial(i32 5)"),
        (2, "%p = load ptr, ptr @link; %h = load i16, ptr %p; %r = zext i16 %h to i32"),
        (258, "call void @clobber(ptr byval(i32) @word); %r = load i32, ptr @word"),
        (0x0201, "%h = bitcast <2 x i8> <i8 1, i8 2> to i16; %r = zext i16 %h to i32"),
        (258, "%a = ptrtoint ptr @word to i64; %p = inttoptr i64 %a to ptr; %r = load i32, ptr %p"),
        (7, "%r = select i1 true, i32 7, i32 poison"),
        (0, "%x = freeze i32 poison; %r = sub i32 %x, %x"),
        (9, "%o = atomicrmw umin ptr @word, i32 9 seq_cst; %r = load i32, ptr @word"),
        (5, "%o = cmpxchg ptr @word, i32 258, i32 5 seq_cst seq_cst; %r = load i32, ptr @word"),
        (
            259,
            "%v = call <2 x i32> @llvm.masked.load(ptr @word, <2 x i1> <i1 1, i1 0>, <2 x i32> splat (i32 1))
               %r = call i32 @llvm.vector.reduce.add(<2 x i32> %v)",
        ),
        (
            1,
            "s: br label %l
             l: %a = phi i32 [1, %s], [%r, %l]; %r = phi i32 [2, %s], [%a, %l]
             %c = icmp eq i32 %a, 1; br i1 %c, label %l, label %e; e:",
        ),
        (
            3,
            "indirectbr ptr blockaddress(@f, %b), [label %a, label %b]; a: unreachable; b: %r = add i32 1, 2",
        ),
    ] {
        assert_eq!(run(lines), Ok(Val::int(32, expected)), "{lines}");
    }
}

#[test]
fn poison_and_undef_are_tracked() {
    for lines in [
        "%r = add nsw i32 2147483647, 1",
        "%r = shl i32 1, 32",
        "%r = fptoui float -1.0 to i32",
        "%r = extractelement <2 x i32> zeroinitializer, i32 2",
        "%r = load i32, ptr @word, !range !{i32 0, i32 10}",
        "store i8 poison, ptr @word; %r = load i32, ptr @word",
        "%p = getelementptr inbounds i8, ptr @word, i64 5; %r = ptrtoint ptr %p to i32",
        "%x = fdiv ninf float 1.0, 0.0; %r = bitcast float %x to i32",
    ] {
        assert_eq!(run(lines), Ok(Val::Poison), "{lines}");
    }
    let Ok(Val::Bits(bits)) = run("%p = alloca i32; store i8 1, ptr %p; %r = load i32, ptr %p") else {
        panic!()
    };
    assert_eq!((bits.value().to_u64(), bits.undef().to_u64()), (Some(1), Some(0xffff_ff00)));
}

#[test]
fn undefined_behaviour_is_reported() {
    for (reason, lines) in [
        ("division", "%r = udiv i32 1, 0"),
        ("division", "%r = srem i32 -2147483648, -1"),
        ("no object", "%r = load i32, ptr null"),
        ("out of bounds", "%p = getelementptr i8, ptr @word, i64 1; %r = load i32, ptr %p, align 1"),
        ("misaligned", "%r = load i32, ptr @word, align 8"),
        ("constant", "%r = atomicrmw add ptr @fixed, i32 1 seq_cst, align 2"),
        ("freed", "%p = call ptr @dangling(); %r = load i32, ptr %p"),
        ("freed", "%p = call ptr @malloc(i64 4); call void @free(ptr %p); %r = load i32, ptr %p"),
        ("promised in `@f`", "%r = call i32 @factorial(i32 poison)"),
        (
            "branch on undef",
            "%p = alloca i32; %r = load i32, ptr %p; %c = icmp eq i32 %r, 0; br i1 %c, label %e, label %e; e:",
        ),
        // The address is that of `@word`, but the provenance is not.
        (
            "out of bounds",
            "%a = ptrtoint ptr @word to i64; %b = ptrtoint ptr @link to i64; %d = sub i64 %a, %b
                           %p = getelementptr i8, ptr @link, i64 %d; %r = load i32, ptr %p",
        ),
    ] {
        let outcome = run(lines);
        assert!(
            matches!(&outcome, Err(Stop::Undefined(what)) if what.contains(reason)),
            "{lines}: {outcome:?}"
        );
    }
}

#[test]
fn runs_have_a_budget() {
    assert_eq!(run("br label %l; l: br label %l; e: %r = add i32 0, 0"), Err(Stop::OutOfBudget));
    assert_eq!(run("%r = call i32 @factorial(i32 -1)"), Err(Stop::OutOfBudget));
    assert_eq!(run("%p = alloca i8, i64 -1; %r = add i32 0, 0"), Err(Stop::OutOfBudget));
}

#[test]
fn refinement_goes_one_way() {
    for (loose, tight) in [
        ("%r = add nsw i32 %x, %x", "%r = shl i32 %x, 1"),
        ("%r = and i32 undef, 1", "%r = and i32 1, 1"),
        ("%r = udiv i32 %x, %x; %u = udiv i32 1, 0", "%r = add i32 1, 0"),
        ("%r = add i32 %x, 0", "%r = freeze i32 %x"),
    ] {
        let refines = |source, target| {
            let (source, target) = (module("i32 %x", source), module("i32 %x", target));
            (0..8).all(|seed| check_refinement(&source, &target, b"f", seed).is_ok())
        };
        assert!(refines(loose, tight) && !refines(tight, loose), "{loose}");
    }
}

#[test]
fn effects_must_keep_their_order() {
    let before = module("i32 %r", "store i32 1, ptr @word; call void @effect(i32 %r)");
    let after = module("i32 %r", "call void @effect(i32 %r); store i32 1, ptr @word");
    let difference = check_refinement(&before, &after, b"f", 0).unwrap_err().difference;
    assert_eq!(difference, "at event 0, `effect`, byte 0 of `@word` is i8 2 (0x2), not i8 1 (0x1)");
}
