//! Finding symbols, from the host and from modules.

use std::process::Command;

use quillon::OptLevel;

use crate::{call, compile, each_way, jit, refusal};

#[test]
fn host_symbols_are_reached_at_any_distance() {
    extern "C" fn triple(x: i64) -> i64 {
        3 * x
    }
    static SEVEN: i64 = 7;
    let text = "
        @seven = external hidden global i64
        @nowhere = external dso_local global i8
        @absent = extern_weak global i8
        @table = constant [2 x ptr] [ptr @triple, ptr @seven]
        declare hidden i64 @triple(i64)
        declare double @cbrt(double)
        define i64 @f() { %a = load i64, ptr @seven  %b = call i64 @triple(i64 %a)  ret i64 %b }
        define ptr @far() { ret ptr @nowhere }
        define ptr @null() { ret ptr @absent }
        define double @root(double %x) { %y = call double @cbrt(double %x)  ret double %y }
        define i128 @divide(i128 %a, i128 %b) { %c = udiv i128 %a, %b  ret i128 %c }";
    each_way(|jit, level| unsafe {
        jit.linker.define("triple", triple as *const ());
        jit.linker.define("seven", &SEVEN);
        jit.linker.define("nowhere", (1usize << 62) as *const u8);
        let code = compile(jit, text, level);
        assert_eq!(code.function::<fn() -> i64>("f").unwrap().call(), 21);
        assert_eq!(code.function::<fn() -> *const u8>("far").unwrap().call() as usize, 1 << 62);
        assert!(code.function::<fn() -> *const u8>("null").unwrap().call().is_null());
        assert_eq!(code.function::<fn(f64) -> f64>("root").unwrap().call(8.0), 2.0);
        assert_eq!(
            code.function::<fn(u128, u128) -> u128>("divide").unwrap().call(9 << 100, 3 << 70),
            3 << 30
        );
        let table = *code.address("table").unwrap().cast::<[usize; 2]>();
        assert_eq!(table, [triple as *const () as usize, &raw const SEVEN as usize]);
    });
}

#[test]
fn data_of_every_kind_is_laid_out() {
    let text = r#"
        @common = common global i32 0
        @aligned = global i32 5, align 8192
        @other = alias i32, ptr @aligned
        @first = global i32 10, section "items"
        @second = global i32 20, section "items"
        @__start_items = external global i32
        @__stop_items = external global i32
        @chosen = ifunc i32 (), ptr @choose
        @pointer = constant ptr @chosen
        define internal i32 @eleven() { ret i32 11 }
        define internal ptr @choose() { ret ptr @eleven }
        define i32 @indirect() { %f = load volatile ptr, ptr @pointer  %a = call i32 %f()  %b = call i32 @chosen()
                                 %c = add i32 %a, %b  ret i32 %c }
        define i32 @items() {
          ret i32 trunc (i64 sub (i64 ptrtoint (ptr @__stop_items to i64), i64 ptrtoint (ptr @__start_items to i64)) to i32)
        }
        define i32 @count() { %a = load i32, ptr @common  %b = add i32 %a, 1  store i32 %b, ptr @common  ret i32 %b }"#;
    for text in [text, &text.replace(", align 8192", "")] {
        each_way(|jit, level| {
            // The second module may get the memory of the first.
            for _ in 0..2 {
                let code = compile(jit, text, level);
                let results = ["count", "count", "indirect", "chosen", "items"].map(|name| call(&code, name));
                assert_eq!(results, [1, 2, 22, 11, 8]);
                let aligned = code.address("aligned").unwrap();
                assert_eq!((code.address("other"), unsafe { *aligned.cast::<i32>() }), (Some(aligned), 5));
                assert!(!text.contains("8192") || aligned.addr().is_multiple_of(8192));
            }
        });
    }
}

#[test]
fn a_handle_has_the_type_of_its_function() {
    let text = "@x = global i8 0
        define i1 @odd(i8 %x) { %y = trunc i8 %x to i1  ret i1 %y }
        define i8 @narrow(i32 %x) { %y = trunc i32 %x to i8  ret i8 %y }
        define fastcc void @fast() { ret void }
        define void @many(...) { ret void }
        define internal void @own() { ret void }";
    let code = compile(&jit(), text, OptLevel::O0);
    assert!(!unsafe { code.function::<fn(u8) -> bool>("odd").unwrap().call(6) });
    assert_eq!(unsafe { code.function::<fn(i32) -> i8>("narrow").unwrap().call(0x1ff) }, -1);
    let refusals =
        ["odd", "x", "fast", "many", "own"].map(|name| code.function::<fn()>(name).unwrap_err().to_string());
    let expected = [
        "`odd`: its type is `i1 (i8)`, not `void ()`",
        "`x`: it is not a function",
        "`fast`: it does not have the C calling convention",
        "`many`: it has `byval` or variable arguments, so call it by its address",
        "`own`: the module exports no such function",
    ];
    assert_eq!(refusals, expected);
}

#[test]
fn what_cannot_be_linked_is_named() {
    let jit = jit();
    let missing = "@a = external global i8  declare void @b()  @c = global [2 x ptr] [ptr @a, ptr @b]";
    assert_eq!(refusal(&jit, missing), "nothing defines `a`, `b`");
    let both = r#"module asm ".section .both,\22awx\22; ret""#;
    assert_eq!(refusal(&jit, both), "`.both`: the section is both writable and executable");
    jit.linker.define("far", (1usize << 62) as *const u8);
    assert_eq!(
        refusal(&jit, r#"module asm "mov far(%rip), %eax""#),
        "`far`: it is out of reach of a 32-bit reference"
    );
    let local = "@far = external thread_local global i8  define ptr @f() { ret ptr @far }";
    assert_eq!(refusal(&jit, local), "`far`: it is declared thread-local, but its definition is not");
    assert!(
        refusal(&jit, "@x = global [140737488355328 x i8] zeroinitializer").starts_with("cannot map memory")
    );
    let error = unsafe { jit.linker.load_library("./no such library.so") }.unwrap_err();
    assert!(error.to_string().starts_with("cannot load ./no such library.so: cannot open"), "{error}");
}

#[test]
fn a_library_gives_functions_variables_and_thread_local_variables() {
    let folder = tempfile::tempdir_in(env!("CARGO_TARGET_TMPDIR")).unwrap();
    let source = "int base = 40; __thread int pad = 1, own = 2; int sum(void) { return base + own; }";
    std::fs::write(folder.path().join("a.c"), source).unwrap();
    let mut cc = Command::new("cc");
    assert!(
        cc.args(["-shared", "-fPIC", "a.c", "-o", "a.so"]).current_dir(&folder).status().unwrap().success()
    );
    let text = "@own = external thread_local(initialexec) global i32  declare i32 @sum()
        define i32 @f() { %a = load i32, ptr @own  %b = add i32 %a, 1  store i32 %b, ptr @own
                          %c = call i32 @sum()  ret i32 %c }";
    each_way(|jit, level| {
        assert_eq!(refusal(jit, text), "nothing defines `own`, `sum`");
        unsafe { jit.linker.load_library(folder.path().join("a.so")) }.unwrap();
        let code = compile(jit, text, level);
        for _ in 0..2 {
            let results =
                std::thread::scope(|scope| scope.spawn(|| ["f", "f"].map(|f| call(&code, f))).join());
            assert_eq!(results.unwrap(), [43, 44]);
        }
    });
}

#[test]
fn later_modules_use_published_ones_and_share_inline_variables() {
    let counter = |name| {
        format!(
            "@shared = linkonce_odr dso_local global i32 0
             define i32 @{name}() {{ %a = load i32, ptr @shared  %b = add i32 %a, 1  store i32 %b, ptr @shared  ret i32 %b }}"
        )
    };
    let user =
        counter("second") + "declare i32 @first()  define i32 @f() { %a = call i32 @first()  ret i32 %a }";
    each_way(|jit, level| {
        let first = compile(jit, &counter("first"), level);
        jit.linker.publish(&first);
        let second = compile(jit, &user, level);
        jit.linker.withdraw(&first);
        drop(first);
        assert_eq!(refusal(jit, &user), "nothing defines `first`");
        assert_eq!(["f", "second", "f"].map(|name| call(&second, name)), [1, 2, 3]);
    });
}
