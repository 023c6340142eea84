use quillon_constfold::{constant_string, fold_inst};
use quillon_ir::Const;

const GLOBALS: &str = r#"
@a = global [4 x i32] zeroinitializer, align 16
@b = global i32 0
@mergeable = unnamed_addr constant i32 0
@weak = extern_weak global i32
@replaceable = weak constant i32 1
@text = constant [6 x i8] c"hello\00"
@tail = alias i8, getelementptr (i8, ptr @text, i64 3)
@record = constant { i8, i32, ptr, [2 x float] } { i8 1, i32 2, ptr @b, [2 x float] [float 1.0, float 2.0] }
"#;

/// Checks lines of the form `instruction => result`, where `-` is no result.
#[track_caller]
fn check(header: &str, cases: &str) {
    for (inst, expected) in cases.trim().lines().map(|line| line.trim().split_once(" => ").unwrap()) {
        let text = format!("{header}\n{GLOBALS}define void @f() {{\n%r = {inst}\nret void\n}}");
        let module = quillon_text::parse(text).unwrap_or_else(|error| panic!("{inst}: {error}"));
        let body = module.body(module.find_global(b"f").unwrap()).unwrap();
        let result = fold_inst(&module, body, body.first_inst(body.entry()).unwrap());
        assert_eq!(
            result.map_or("-".into(), |c| quillon_text::constant_to_string(&module, c)),
            expected,
            "{inst}"
        );
    }
}

#[test]
fn faults_and_undef() {
    check(
        "",
        "
        sdiv i8 -128, -1 => i8 poison
        udiv <2 x i8> <i8 4, i8 4>, <i8 2, i8 0> => <2 x i8> poison
        shl <2 x i8> <i8 1, i8 1>, <i8 8, i8 1> => <2 x i8> <i8 poison, i8 2>
        lshr i200 1, -1 => i200 poison
        mul i8388608 -3, -5 => -
        add i8 undef, 1 => i8 undef
        or i8 undef, 1 => i8 -1
        zext i8 undef to i16 => i16 0
        icmp ult i8 undef, 3 => i1 false
        select i1 poison, i8 1, i8 1 => i8 poison
        freeze { i8, i8 } { i8 poison, i8 1 } => { i8, i8 } { i8 0, i8 1 }
        fadd nnan float 0x7FF8000000000000, 1.0 => float poison
        call { i8, i1 } @llvm.uadd.with.overflow(i8 200, i8 100) => { i8, i1 } { i8 44, i1 true }
        call double @llvm.sin(double 1.0) => -
    ",
    );
}

#[test]
fn addresses() {
    check("", "
        getelementptr inbounds [4 x i32], ptr @a, i64 0, i64 2 => ptr getelementptr inbounds nuw (i8, ptr @a, i64 8)
        getelementptr i32, ptr getelementptr (i8, ptr @a, i64 4), i32 -1 => ptr @a
        ptrtoint ptr getelementptr (i32, ptr null, i64 3) to i32 => i32 12
        sub i64 ptrtoint (ptr getelementptr (i8, ptr @a, i64 12) to i64), ptrtoint (ptr @a to i64) => i64 12
        and i64 ptrtoint (ptr @a to i64), 15 => i64 0
        and i64 ptrtoint (ptr @a to i64), 31 => -
        icmp eq ptr @a, null => i1 false
        icmp eq ptr @weak, null => -
        icmp eq ptr @a, @b => i1 false
        icmp ult ptr @a, @b => -
        icmp eq ptr getelementptr (i8, ptr @a, i64 16), @b => -
        icmp eq ptr @mergeable, @text => -
        icmp ugt ptr getelementptr (i8, ptr @a, i64 16), @a => i1 true
        icmp eq i32 ptrtoint (ptr @a to i32), 0 => -
    ");
}

#[test]
fn loads() {
    check("", "
        load i16, ptr @tail => i16 28524
        load i64, ptr @text => -
        load volatile i8, ptr @text => -
        load i32, ptr @b => -
        load i32, ptr @replaceable => -
        load i64, ptr @record => i64 8589934593
        load ptr, ptr getelementptr (i8, ptr @record, i64 8) => ptr @b
        load i64, ptr getelementptr (i8, ptr @record, i64 8) => i64 ptrtoint (ptr @b to i64)
        load i32, ptr getelementptr (i8, ptr @record, i64 8) => -
        load i64, ptr getelementptr (i8, ptr @record, i64 4) => -
        load { i32, i32 }, ptr getelementptr (i8, ptr @record, i64 16) => { i32, i32 } { i32 1065353216, i32 1073741824 }
    ");
    check(
        "target datalayout = \"E\"",
        "
        load i16, ptr @tail => i16 27759
        load i8, ptr getelementptr (i8, ptr @record, i64 7) => i8 2
        bitcast <2 x i8> <i8 1, i8 2> to i16 => i16 258
    ",
    );
    let module = quillon_text::parse(GLOBALS).unwrap();
    let string = |name: &[u8]| constant_string(&module, Const::global(module.find_global(name).unwrap()));
    assert_eq!([string(b"tail"), string(b"mergeable"), string(b"a")], [Some(&b"lo"[..]), Some(b""), None]);
}
