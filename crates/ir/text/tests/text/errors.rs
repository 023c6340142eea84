use quillon_text::{MAX_NESTING, parse};

/// The line and column of the error, the text at fault, and the message.
fn refusal(text: &str) -> String {
    let error = parse(text).err().unwrap_or_else(|| panic!("accepted: {text}"));
    let span = error.span.unwrap();
    let before: Vec<_> = text[..span.start].split('\n').collect();
    format!("{}:{} [{}] {}", before.len(), before.last().unwrap().len() + 1, &text[span], error.message)
}

fn report<'a>(cases: &[&'a str], wrap: impl Fn(&'a str) -> String) -> String {
    cases.iter().map(|case| format!("{case:?}\n    {}\n", refusal(&wrap(case)))).collect()
}

#[test]
fn module_level_errors() {
    let cases = [
        "int main() {}",
        "declare void @f(i8* %p)",
        "declare void @f(i8 addrspace(1)* %p)",
        "@g = global i32",
        "@g = global ptr @missing",
        "@g = global i8 0\n@g = global i8 1",
        "@a = global ptr @b\n@b = addrspace(1) global i8 0",
        "@g = global i0 0",
        "@g = global i8388609 0",
        "@g = global <8192 x i8> zeroinitializer",
        "@g = global float 0.1",
        "@g = global ptr 1",
        "@g = global [2 x i8] c\"abc\"",
        "@g = global [2 x i8] [i8 1]",
        "@g = global { i8 } { i16 1 }",
        "@g = global i8 0, align 3",
        "@g = global i8 0, comdat",
        "@g = global [1 x i8] c\"a",
        "@g = global ptr blockaddress(@g, %b)",
        "@g = global ptr blockaddress(@f, %b)\ndefine void @f() { ret void }",
        "@g = external global %missing",
        "%a = type { %b }\n%b = type { [2 x %a] }",
        "target datalayout = \"q\"",
        "attributes #0 = { fast }",
        "define void @f() {\n  ret void",
        "declare void @f() /* never closed",
        "!0 = !{!1}",
        "!0 = !{}\n!0 = !{}",
        "!0 = !DIFile(name: \"a\")",
        "!0 = !DIBasicType(encoding: DW_ATE_wrong)",
        "!0 = !DILocation(line: 1, column: 65536, scope: !0)",
        "!0 = !DIWrong()",
    ];
    insta::assert_snapshot!(report(&cases, str::to_owned));
}

#[test]
fn errors_in_bodies() {
    let cases = [
        "ret i32 %missing",
        "ret i64 %a",
        "br label %nowhere",
        "br label %a",
        "%b = add i32 %a, 1",
        "%b = add i32 %a, 1 next: ret void",
        "%a = add i32 1, 1 ret void",
        "%5 = add i32 1, 1 %3 = add i32 1, 1 ret void",
        "%b = add i32 %c, 1 %c = add i8 1, 1 ret void",
        "%b = store i32 1, ptr null ret void",
        "%b = frobnicate i32 1 ret void",
        "%b = select i1 true, i32 1, i8 2 ret void",
        "%b = extractvalue { i8 } undef, 1 ret void",
        "%b = freeze label %0 ret void",
        "call void (i8) @f(i32 1) ret void",
        "call void @missing() ret void",
        "%b = call i32 @llvm.smax.i32(i32 1) ret void",
        "ret void, !dbg !7",
    ];
    insta::assert_snapshot!(report(&cases, |body| format!("define void @f(i32 %a) {{\n{body}\n}}")));
}

#[test]
fn deep_nesting_is_refused_and_the_limit_is_not() {
    let shapes = [
        ("@g = external global ", "[1 x ", "i8", "]"),
        ("@g = external global ", "{", "i8", "}"),
        ("@g = global ", "i64 add (i64 1, ", "i64 1", ")"),
        ("!list = !{!0} !0 = ", "!{", "null", "}"),
        ("!list = !{!0} !0 = ", "!DINamespace(scope: ", "null", ")"),
    ];
    for (start, open, middle, close) in shapes {
        let nest = |depth: u32| {
            [start, &open.repeat(depth as usize), middle, &close.repeat(depth as usize)].concat()
        };
        assert!(crate::reprint(nest(MAX_NESTING)).len() > MAX_NESTING as usize);
        assert!(refusal(&nest(100_000)).contains("limit of 256"));
    }
    let chain: String = (0..10_000).map(|n| format!("%t{n} = type {{ %t{} }}\n", n + 1)).collect();
    assert!(refusal(&format!("{chain}%t10000 = type {{}}")).contains("limit of 256"));
}

#[test]
fn a_long_chain_of_metadata_needs_no_recursion() {
    let chain: String = (0..20_000).map(|n| format!("!{n} = !{{!{}}}\n", n + 1)).collect();
    let text = format!("\n!list = !{{!0}}\n\n{chain}!20000 = !{{}}\n");
    assert_eq!(crate::reprint(&text), text);
}
