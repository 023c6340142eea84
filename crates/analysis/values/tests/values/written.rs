use quillon_arith::Signedness::Unsigned;
use quillon_ir::{Op, Value};
use quillon_values::Values;

const PARAMS: &str = "i8 noundef %x, i8 noundef %y, i8 %any, i1 %c, float noundef %f, ptr %p, ptr dereferenceable(8) align 8 %d";

/// Asks about `%r`, where it is, in a function of these lines, which are separated by `;`.
fn ask<T>(lines: &str, question: impl Fn(Values, Value, &[Value], Op) -> T) -> T {
    let text = format!(
        "@weak = extern_weak global i8\ndefine void @f({PARAMS}) {{\ns:\n{}\nret void\n}}",
        lines.replace(';', "\n")
    );
    let mut module = quillon_text::parse(text).unwrap_or_else(|error| panic!("{lines}: {error}"));
    let mut body = module.take_body(module.find_global(b"f").unwrap()).unwrap();
    body.index_users();
    let inst = body.all_insts().find(|&inst| body.name(inst.into()) == b"r").unwrap();
    question(Values::new(&module, &body).at(inst), inst.into(), body.operands(inst), body.op(inst))
}

#[test]
fn ranges() {
    for (expected, lines) in [
        ("[0,10)", "%r = urem i8 %x, 10"),
        ("[1,6)", "%v = load i8, ptr %p, !range !{i8 0, i8 5}; %r = add i8 %v, 1"),
        ("[0,8)", "%t = icmp ult i8 %x, 7; %r = select i1 %t, i8 %x, i8 7"),
        ("full-set", "%t = icmp ult i8 %any, 7; %r = select i1 %t, i8 %any, i8 7"),
        (
            "[1,10)",
            "%t = icmp ult i8 %x, 9; br i1 %t, label %a, label %b; a: %r = add i8 %x, 1; br label %b; b:",
        ),
        (
            "full-set",
            "%t = icmp ult i8 %x, 9; br i1 %t, label %a, label %b; a: br label %b; b: %r = add i8 %x, 1",
        ),
        ("[1,10)", "%t = icmp ult i8 %x, 9; call void @llvm.assume(i1 %t); %r = add i8 %x, 1"),
        ("full-set", "%r = add i8 %x, 1; %t = icmp ult i8 %x, 9; call void @llvm.assume(i1 %t)"),
        (
            "[4,-128)",
            "br label %l; l: %r = phi i8 [4, %s], [%n, %l]; %n = add nsw i8 %r, 1; br i1 %c, label %l, label %e; e:",
        ),
        (
            "[0,-3)",
            "br label %l; l: %r = phi i8 [0, %s], [%n, %l]; %n = add i8 %r, 4; br i1 %c, label %l, label %e; e:",
        ),
    ] {
        assert_eq!(ask(lines, |values, r, _, _| values.range(r, Unsigned).to_string()), expected, "{lines}");
    }
}

#[test]
fn comparisons() {
    for (expected, lines) in [
        (Some(false), "%r = icmp eq ptr %d, null"),
        (None, "%r = icmp eq ptr @weak, null"),
        (Some(true), "%q = getelementptr inbounds i8, ptr %d, i8 %x; %r = icmp ne ptr %q, null"),
        (None, "%q = getelementptr i8, ptr %d, i8 %x; %r = icmp ne ptr %q, null"),
        (
            Some(false),
            "call void @llvm.assume(i1 true) [\"align\"(ptr %d, i64 4), \"nonnull\"(ptr %p)]; %r = icmp eq ptr %p, null",
        ),
        (Some(true), "%m = and i8 %x, %y; %r = icmp ule i8 %m, %y"),
        (Some(false), "%n = add i8 %x, 3; %r = icmp eq i8 %n, %x"),
        (
            Some(true),
            "%t = icmp slt i8 %x, %y; br i1 %t, label %a, label %b; a: %r = icmp ne i8 %y, %x; br label %b; b:",
        ),
        (
            Some(false),
            "%t = icmp slt i8 %x, %y; %u = or i1 %t, %c; br i1 %u, label %b, label %a; a: %r = icmp slt i8 %x, %y; br label %b; b:",
        ),
        (Some(false), "%m = fmul float %f, %f; %r = fcmp olt float %m, 0.0"),
        (Some(true), "%m = sitofp i8 %x to float; %r = fcmp ord float %m, 0.0"),
    ] {
        let decide = |values: Values, _, operands: &[Value], op| match op {
            Op::ICmp(predicate) => values.compare(predicate, operands[0], operands[1]),
            Op::FCmp(predicate) => values.compare_floats(predicate, operands[0], operands[1]),
            _ => unreachable!(),
        };
        assert_eq!(ask(lines, decide), expected, "{lines}");
    }
}

#[test]
fn speculation() {
    for (expected, lines) in [
        (true, "%r = udiv i8 %x, 3"),
        (false, "%r = sdiv i8 %x, -1"),
        (true, "%n = or i8 %y, 1; %r = udiv i8 %x, %n"),
        (false, "%n = or i8 %any, 1; %r = udiv i8 %x, %n"),
        (false, "%r = load i8, ptr %p"),
        (false, "%r = load i8, ptr @weak"),
        (false, "%r = load volatile i8, ptr %d"),
        (true, "%q = getelementptr i8, ptr %d, i64 4; %r = load i32, ptr %q"),
        (false, "%q = getelementptr i8, ptr %d, i64 2; %r = load i32, ptr %q"),
        (false, "%q = getelementptr i8, ptr %d, i64 5; %r = load i32, ptr %q, align 1"),
    ] {
        assert_eq!(
            ask(lines, |values, r, _, _| values.is_safe_to_speculate(r.as_inst().unwrap())),
            expected,
            "{lines}"
        );
    }
}

#[test]
fn long_chains_and_cycles_are_cut_short() {
    let chain: String = (0..5000).map(|n| format!("%v{} = mul i8 %v{n}, %v{n};", n + 1)).collect();
    let cycle = "ret void; dead: %a = or i8 %r, %r; %r = and i8 %a, %a".to_owned();
    for lines in [format!("%v0 = add i8 %x, 0; {chain} %r = add i8 %v5000, 0"), cycle] {
        assert!(ask(&lines, |values, r, _, _| values.range(r, Unsigned).is_full()
            && !values.is_non_zero(r)
            && !values.is_well_defined(r)));
    }
}
