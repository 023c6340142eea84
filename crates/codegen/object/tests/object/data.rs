//! Initialisers, sections and symbols.

use quillon_object::{Options, write_assembly, write_object};

use crate::{check, object, with_object};

#[test]
fn initialisers_have_the_right_bytes() {
    check(
        r#"
        @text = private unnamed_addr constant [6 x i8] c"a\22\5C\0Ab\00"
        @0 = private unnamed_addr constant [3 x i32] [i32 7, i32 8, i32 0]
        @pointers = constant [2 x ptr] [ptr getelementptr (i8, ptr @text, i64 1), ptr getelementptr (i32, ptr @0, i32 1)]
        @record = global { i8, i24, i128, x86_fp80, <3 x i16>, <10 x i1> } {
            i8 -1, i24 -2, i128 -3, x86_fp80 0xK4000C000000000000000, <3 x i16> splat (i16 5),
            <10 x i1> <i1 1, i1 0, i1 1, i1 0, i1 0, i1 0, i1 0, i1 0, i1 0, i1 1> }
        @table = internal constant [2 x i32] [
            i32 trunc (i64 sub (i64 ptrtoint (ptr @text to i64), i64 ptrtoint (ptr @table to i64)) to i32),
            i32 trunc (i64 sub (i64 ptrtoint (ptr dso_local_equivalent @outside to i64), i64 ptrtoint (ptr @table to i64)) to i32)]
        @relative = alias [2 x i32], ptr @table
        @second = alias i32, ptr getelementptr (i32, ptr @relative, i64 1)
        @wide = global i128 ptrtoint (ptr @record to i128)
        @huge = global [100000000 x i8] zeroinitializer
        @shared = common global i32 0
        @local = thread_local global i32 9
        @local_zero = thread_local global i64 0
        @missing = extern_weak global i32
        @maybe = global ptr @missing
        @"\01verbatim" = weak global i32 4
        @"a b" = internal global i32 5
        @rax = internal global i32 6
        @"$x" = internal global i32 7
        @"q\22@" = private global i32 8
        @odd = global [4 x ptr] [ptr @"a b", ptr @rax, ptr @"$x", ptr @"q\22@"]
        @kept = internal constant i32 3, section "registry"
        @bounds = global ptr @__start_registry
        @__start_registry = external global i32
        @llvm.used = appending global [1 x ptr] [ptr @kept], section "llvm.metadata"
        declare i32 @outside()
        "#,
        &|_, _| {},
        r#"
        extern void *pointers[];
        extern struct { signed char a; uint32_t b; __int128 c; long double d; short e[4]; uint16_t f; } record;
        extern int relative[], second, shared, *maybe, verbatim, *odd[], *bounds;
        extern __int128 wide;
        extern char huge[];
        extern __thread int local;
        extern __thread long local_zero;
        int outside(void) { return 11; }
        int main(void) {
            assert(!strcmp(pointers[0], "\"\\\nb") && *(int *)pointers[1] == 8);
            assert(record.a == -1 && record.b == 0xfffffe && record.c == -3 && record.d == 3);
            assert(record.e[2] == 5 && record.f == 0x205 && wide == (uintptr_t)&record);
            assert(((char *)relative)[relative[0]] == 'a' && &second == relative + 1);
            assert(((int (*)(void))((char *)relative + second))() == 11);
            assert(!huge[99999999] && !shared && local == 9 && !local_zero && !maybe && verbatim == 4);
            for (int i = 0; i < 4; i++) assert(*odd[i] == 5 + i);
            assert(*bounds == 3);
        }"#,
    );
}

#[test]
fn sections_follow_what_they_hold() {
    let module = quillon_text::parse(
        r#"
        $group = comdat any
        @string = private unnamed_addr constant [2 x i8] c"a\00"
        @number = private unnamed_addr constant double 1.0
        @plain = constant i32 0
        @address = constant ptr @plain
        @zero = global [1099511627776 x i8] undef
        @member = linkonce_odr global i32 1, comdat($group)
        @early = global ptr null, section ".init_array.5"
        @follower = global i32 1, section "meta", !associated !1
        @elsewhere = available_externally global i32 1
        @unused = external global i32
        !llvm.dependent-libraries = !{!0}
        !0 = !{!"m"}
        !1 = !{ptr @member}
        "#,
    )
    .unwrap();
    let listing = with_object(&object(&module, &[], None), "", "readelf -SsgW m.o");
    let has = |name: &str, words: &[&str]| {
        let line = listing.lines().find(|line| line.split_whitespace().any(|word| word == name));
        assert!(line.is_some_and(|line| words.iter().all(|word| line.contains(word))), "{name} in {listing}");
    };
    has(".rodata.str1.1", &[" AMS "]);
    has(".rodata.cst8", &[" AM "]);
    has(".rodata", &[" A "]);
    has(".data.rel.ro", &[" WA "]);
    has(".bss", &["NOBITS", "10000000000"]);
    has(".data.member", &[" WAG "]);
    has("[group]", &["COMDAT"]);
    has(".init_array.5", &["INIT_ARRAY"]);
    has("meta", &[" WAL "]);
    has(".deplibs", &[" MS "]);
    has(".note.GNU-stack", &["PROGBITS"]);
    has("member", &["WEAK", "OBJECT"]);
    assert!(!listing.contains("unused") && !listing.contains("elsewhere"));
}

#[test]
fn there_may_be_more_sections_than_sixteen_bits_can_count() {
    let mut module = quillon_ir::Module::new();
    for index in 0..66_000 {
        let (ty, name) = (quillon_ir::Type::I32, format!("v{index}"));
        module
            .add_global(quillon_ir::Global::variable(name.as_bytes(), ty, Some(module.cx.int(ty, index))))
            .unwrap();
    }
    let mut bytes = Vec::new();
    write_object(&module, &[], None, Options { data_sections: true, ..Options::default() }, &mut bytes)
        .unwrap();
    let main = "extern int v7, v65999; int main(void) { assert(v7 == 7 && v65999 == 65999); }";
    with_object(&bytes, main, "cc -Wl,--gc-sections main.c m.o && ./a.out");
}

#[test]
fn what_cannot_be_expressed_is_an_error_that_names_the_global() {
    let cases = [
        ("@g = global i64 xor (i64 ptrtoint (ptr @x to i64), i64 1)", "`xor` of an address"),
        (
            "@g = global i64 add (i64 ptrtoint (ptr @x to i64), i64 ptrtoint (ptr @x to i64))",
            "a sum of addresses",
        ),
        (
            "@g = global i64 sub (i64 ptrtoint (ptr @g to i64), i64 ptrtoint (ptr @x to i64))",
            "another object",
        ),
        ("@g = global i24 ptrtoint (ptr @x to i24)", "24 bits"),
        ("@g = global i32 1, section \".bss\"", "only zeros"),
        ("@g = appending global [1 x i32] [i32 1]", "appending"),
        ("$g = comdat largest\n@g = global i32 1, comdat", "largest"),
        ("@g = global i32 1\n@\"\\01g\" = global i32 2", "twice"),
        ("@g = alias i32, ptr @g", "itself"),
        ("define internal void @g() { ret void }\n@h = global ptr @g", "not compiled"),
    ];
    for (ir, problem) in cases {
        let module = quillon_text::parse(format!("@x = external global i32\n{ir}")).unwrap();
        let mut bytes = Vec::new();
        let message =
            write_object(&module, &[], None, Options::default(), &mut bytes).unwrap_err().to_string();
        assert!(message.contains("g`") && message.contains(problem) && bytes.is_empty(), "{ir}: {message}");
    }
    let module = quillon_text::parse("@\"g\\0A.byte 1\" = global i32 1").unwrap();
    let error = write_assembly(&module, &[], Options::default(), &mut Vec::new()).unwrap_err();
    assert!(error.to_string().contains("cannot spell"));
}
