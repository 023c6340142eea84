//! Each rule of the verifier rejects an example, and a pass that misbehaves is caught.

use quillon::ir::{Function, Op, ReadOptions};
use quillon::{Bodies, Error, ErrorKind, Options, Pass, Pipeline, Session};
use quillon_editing::{Changed, FunctionPass};

fn load(session: &Session, text: &str) -> Result<quillon::ir::Module, Error> {
    session.open(text.as_bytes(), ReadOptions::EVERYTHING)?.into_module(session, Bodies::All)
}

fn assert_rejects(cases: &[(&str, &str)], wrap: impl Fn(&str) -> String) {
    let session = Session::new(Options::default());
    let missed: Vec<_> = (cases.iter().map(|&(code, rule)| (code, rule, load(&session, &wrap(code)).err())))
        .filter(|(_, rule, error)| !error.as_ref().is_some_and(|error| error.message.contains(rule)))
        .collect();
    assert!(missed.is_empty(), "{missed:#?}");
}

#[test]
fn invalid_bodies() {
    let cases = [
        ("%a = add i32 %b, 1  %b = add i32 %x, 1", "does not dominate"),
        ("%a = add i32 %a, 1", "does not dominate"),
        ("br label %entry  next:", "entry block"),
        ("br label %next  next: %a = phi i32 [1, %entry], [1, %entry]", "2 entries for 1"),
        ("br label %next  next: %a = phi i32 [1, %next]", "matches no incoming edge"),
        (
            "br i1 %c, label %next, label %next  next: %a = phi i32 [1, %entry], [2, %entry]",
            "different values",
        ),
        ("br label %next  next: call void @g()  %a = phi i32 [1, %entry]", "phis must come first"),
        ("br label %next  next: %a = phi i32 [%b, %entry]  %b = add i32 %x, 1", "does not dominate"),
        ("switch i32 %x, label %next [i32 1, label %next  i32 1, label %next]  next:", "same value"),
        ("invoke void @g() to label %next unwind label %next  next:", "must start with a pad"),
        ("br label %next  next: %e = landingpad i8 cleanup", "only unwinding"),
        (
            "%r = invoke i32 %p() to label %next unwind label %pad  pad: %e = landingpad i8 cleanup \
             store i32 %r, ptr %p  unreachable  next:",
            "does not dominate",
        ),
        (
            "%r = invoke i32 %p() to label %next unwind label %pad  pad: %e = landingpad i8 cleanup \
             br label %next  next: store i32 %r, ptr %p",
            "does not dominate",
        ),
        ("%a = load atomic i24, ptr %p acquire, align 4", "8, 16, 32"),
        ("%a = load <vscale x 4 x i32>, ptr %p, align 16", "no fixed size"),
        ("%a = load i32, ptr %p, !range !{i8 0, i8 1}", "`!range`"),
        ("%a = shufflevector <2 x i8> poison, <2 x i8> poison, <1 x i32> <i32 4>", "mask"),
        ("%a = call i32 @llvm.ctlz.i32(i32 %x, i1 %c)", "must be an integer constant"),
        ("%a = call i8 @llvm.bswap.i8(i8 1)", "even number of bytes"),
        ("call void @llvm.va_start.p0(ptr %p)", "no variable arguments"),
        ("%a = call ptr @llvm.threadlocal.address.p0(ptr @g)", "thread-local"),
        ("call void %p(ptr nonnull %p)  call void %p(i32 nonnull %x)", "`nonnull` does not apply"),
        ("call void asm \"\", \"r,r\"(i32 %x)", "take 2 arguments"),
        ("call void asm \"\", \"=*m\"(ptr %p)", "elementtype"),
        ("musttail call void @g()", "caller's signature"),
        ("store ptr @llvm.trap, ptr %p", "has no address"),
    ];
    assert_rejects(&cases, |code| {
        format!(
            "declare void @g()  declare void @llvm.trap()
             define void @f(i32 %x, i1 %c, ptr %p) personality ptr @g {{\nentry: {code}\n  ret void\n}}"
        )
    });
}

#[test]
fn invalid_globals() {
    let cases = [
        ("@a = alias i8, ptr @b  @b = alias i8, ptr getelementptr (i8, ptr @a, i64 1)", "back to itself"),
        ("@a = alias i8, ptr @b  @b = external global i8", "must be a definition"),
        ("@a = alias i8, ptr @b  @b = available_externally global i8 0", "must be a definition"),
        ("@a = ifunc void (), ptr @b  @b = global i8 0", "must be a function"),
        ("@a = common global i8 1", "must be zero"),
        ("@a = appending global i8 1", "must be an array"),
        ("@llvm.global_ctors = appending global [1 x ptr] [ptr null]", "{ i32, ptr, ptr }"),
        ("%t = type opaque  declare void @f(ptr byval(%t))", "no fixed size"),
        ("declare void @f(i8 zeroext signext)", "exclude each other"),
        ("declare ptr @f(ptr) allocsize(0)", "integer parameters"),
        ("define void @f() optnone { ret void }", "needs `noinline`"),
        ("define void @f() { resume i8 0 }", "no personality"),
    ];
    assert_rejects(&cases, str::to_owned);
}

#[test]
fn a_pass_that_misbehaves_is_named() {
    fn cut_edge(function: &mut Function) {
        let branch = function.terminator(function.entry());
        function.redefine(branch, Op::Jump, function.ty(branch), &[function.operand(branch, 1)]);
    }
    let passes: [(FunctionPass, &str); 3] = [
        (|_, _| panic!("lost"), "in function `@f`, pass `custom`: lost"),
        (
            |function, _| (function.erase(function.terminator(function.entry())), Changed::Cfg).1,
            "left invalid IR",
        ),
        (|function, _| (cut_edge(function), Changed::Instructions).1, "changed more than"),
    ];
    for (pass, expected) in passes {
        let session = Session::new(Options { verify_each: true, ..Options::default() });
        let text = "define void @f(i1 %c) { br i1 %c, label %a, label %b  a: ret void  b: ret void }";
        let mut pipeline = Pipeline::default();
        pipeline.push(Pass::function("custom", pass));
        let error = session.optimise(&mut load(&session, text).unwrap(), &pipeline).unwrap_err();
        assert!(error.kind == ErrorKind::Internal && error.message.contains(expected), "{error}");
    }
}

#[test]
fn a_streamed_body_is_prepared_and_its_inlined_callee_is_not_needed() {
    let session = Session::new(Options { verify_each: true, ..Options::default() });
    let text = "declare void @missing()
        define internal void @only_if_constant(i32 %x) alwaysinline {
          %known = call i1 @llvm.is.constant.i32(i32 %x)
          br i1 %known, label %good, label %bad
          bad: call void @missing()  br label %good
          good: ret void
        }
        define void @f() { call void @only_if_constant(i32 1)  ret void }";
    let input = session.open(text.as_bytes(), ReadOptions::EVERYTHING).unwrap();
    let streamed = input.stream(
        &session,
        Bodies::Needed,
        || quillon::StreamPreparer::new(&session, &input, quillon::OptLevel::O0),
        |preparer, body, needs| preparer.prepare(body).map(|()| needs.references_of(body)),
    );
    let needed = streamed.unwrap().needed;
    let globals = input.module.globals().iter().filter(|&&id| needed.contains(id));
    assert_eq!(globals.map(|&id| input.module.global(id).name()).collect::<Vec<_>>(), [b"f"]);
}
