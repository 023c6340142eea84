//! Functions and the tables that go with them.

use quillon_ir::Align;
use quillon_machine::*;

use crate::{Code, check, compile, object, with_object};

#[test]
fn functions_reach_each_other_and_their_tables() {
    let ir = r#"
        $inline = comdat any
        @labels = constant { ptr, i32 } { ptr blockaddress(@inline_free, %b), i32 trunc (i64 sub (
            i64 ptrtoint (ptr blockaddress(@inline_free, %b) to i64), i64 ptrtoint (ptr @inline_free to i64)) to i32) }
        @chosen = ifunc i32 (), ptr @resolver
        @same = alias i32 (), ptr @helper
        @llvm.global_ctors = appending global [2 x { i32, ptr, ptr }] [
            { i32, ptr, ptr } { i32 65535, ptr @late, ptr @inline }, { i32, ptr, ptr } { i32 200, ptr @early, ptr null }]
        declare void @early()
        declare void @late()
        define internal i32 @helper() { ret i32 1 }
        define internal i32 @dropped() { ret i32 1 }
        define i32 @caller() { ret i32 1 }
        define dso_local i32 @exported() { ret i32 1 }
        define ptr @address() { ret ptr @exported }
        define internal ptr @resolver() { ret ptr @helper }
        define i32 @pooled() { ret i32 1 }
        define linkonce_odr i32 @inline(i64) comdat { ret i32 1 }
        define internal i32 @inline_free() { br label %b
        b: ret i32 1 }
        define i32 @prefixed() prefix i32 77 prologue i8 144 { ret i32 1 }
    "#;
    let body = |name: &str, code: &mut Code<'_>| {
        let lea = |code: &mut Code<'_>, symbol| {
            _ = code.refer(&[0x48, 0x8d, 5], "leaq ?(%rip), %rax", RelocKind::Relative32, symbol)
        };
        match name {
            "dropped" => {}
            "caller" => _ = code.jump("helper"),
            "address" | "resolver" => {
                lea(code, Symbol::Global(code.global(if name == "address" { "exported" } else { "helper" })));
                code.op(&[0xc3], "ret");
            }
            "pooled" => {
                code.function.constants.push(PoolConstant { bytes: [9, 0, 0, 0].as_slice().into() });
                code.refer(&[0x8b, 5], "movl ?(%rip), %eax", RelocKind::Relative32, Symbol::Constant(0))
                    .op(&[0xc3], "ret");
            }
            "inline" => {
                lea(code, Symbol::JumpTable(0));
                code.op(&[0x48, 0x63, 0x0c, 0xb8], "movslq (%rax,%rdi,4), %rcx");
                code.op(&[0x48, 1, 0xc8], "addq %rcx, %rax").op(&[0xff, 0xe0], "jmp *%rax");
                let table = [20, 21].map(|value| (code.here(), code.give(value).here()).0);
                code.function.jump_tables.push(table.into());
            }
            "inline_free" => {
                let labels = code.module.global(code.global("labels")).constants().next().unwrap();
                let cx = &code.module.cx;
                let quillon_ir::ConstData::BlockAddress(_, label) =
                    *cx.const_data(cx.const_operands(labels)[0])
                else {
                    panic!()
                };
                let offset = code.give(0).here();
                code.give(30).function.labels.push((label, offset));
            }
            _ => code.give(5).function.align = Align::covering(16),
        }
    };
    let main = r#"
        extern struct { int (*label)(void); int distance; } labels;
        int caller(), same(), chosen(), pooled(), prefixed(), (*address())(), inlined(long) __asm__("inline");
        int order;
        void early(void) { order = order * 10 + 1; }
        void late(void) { order = order * 10 + 2; }
        int main(void) {
            assert(order == 12 && caller() == 5 && same() == 5 && chosen() == 5 && address()() == 5);
            assert(pooled() == 9 && inlined(0) == 20 && inlined(1) == 21);
            assert(labels.label() == 30 && labels.distance == 6);
            assert(prefixed() == 5 && ((int *)prefixed)[-1] == 77);
        }"#;
    check(ir, &body, main);

    let module = quillon_text::parse(ir).unwrap();
    let listing = with_object(&object(&module, &compile(&module, false, &body), None), "", "readelf -rW m.o");
    let text = listing.split("Relocation section").find(|part| part.contains("'.rela.text'")).unwrap();
    assert_eq!(text.matches("R_X86_64").count(), 1, "only the constant needs the linker: {text}");
}

#[test]
fn unwinding_enters_landing_pads_and_passes_other_calls() {
    let ir = "
        declare i32 @__gcc_personality_v0(...)
        declare void @landed()
        define void @outer(ptr) personality ptr @__gcc_personality_v0 { ret void }
        define internal void @inner(ptr) personality ptr @__gcc_personality_v0 { ret void }
        @kind = internal constant i8 0";
    let body = |name: &str, code: &mut Code<'_>| {
        code.op(&[0x53], "pushq %rbx");
        let pushed = code.here();
        code.function.unwind =
            vec![(pushed, UnwindOp::CfaOffset(16)), (pushed, UnwindOp::Saved(DwarfReg(3), -16))];
        let mut table = ExceptionTable { types: vec![Some(code.global("kind")), None], ..Default::default() };
        table
            .actions
            .push(PadActions { clauses: vec![Clause::Catch(1), Clause::Filter(vec![2])], cleanup: true });
        if name == "outer" {
            let end =
                code.refer(&[0xe8], "call ?", RelocKind::Call, Symbol::Global(code.global("inner"))).here();
            let pad = code.op(&[0x0f, 0x0b], "ud2").here();
            code.refer(
                &[0xe8],
                "call ?",
                RelocKind::Call,
                Symbol::Named(code.module.cx.intern_str(b"landed")),
            );
            table.call_sites.push(CallSite { start: pushed, end, pad, actions: 0 });
        } else {
            code.op(&[0xff, 0xd7], "call *%rdi").op(&[0x0f, 0x0b], "ud2");
        }
        code.function.exceptions = Some(table.into());
    };
    let main = r#"
        #include <stdlib.h>
        #include <unwind.h>
        void landed(void) { exit(0); }
        static struct _Unwind_Exception exception;
        static _Unwind_Reason_Code stop() { return _URC_NO_REASON; }
        static void raise(void) { _Unwind_ForcedUnwind(&exception, stop, 0); abort(); }
        void outer(void (*)(void));
        int main(void) { outer(raise); return 1; }"#;
    check(ir, &body, main);
}

#[test]
fn assembly_and_ir_share_their_symbols() {
    let ir = "declare i32 @from_text()\n@seven = private constant i32 7\ndefine i32 @entry() { ret i32 0 }";
    let module = quillon_text::parse(ir).unwrap();
    let symbol = |name: &str, definition, binding| AsmSymbol {
        name: name.into(),
        definition,
        binding,
        ..Default::default()
    };
    let section = |name: &str, flags, bytes: &[u8]| AsmSection {
        name: name.into(),
        kind: 1,
        flags,
        size: bytes.len() as u64,
        bytes: bytes.into(),
        ..Default::default()
    };

    let mut text = Assembled::default();
    let code = text.sections.push(section(".text", 6, &[0x8b, 5, 0, 0, 0, 0, 0xc3]));
    let seven = text.symbols.push(symbol(".Lseven", AsmDefinition::Undefined, None));
    text.sections[code].relocs.push(AsmReloc { offset: 2, kind: 2, symbol: seven, addend: -4 });
    text.sections[code].frames.push(AsmFrame { size: 7, ..Default::default() });
    text.symbols.push(symbol("from_text", AsmDefinition::At(code, 0), None));
    let entry = text.symbols.push(symbol("entry", AsmDefinition::Undefined, None));
    text.versions.push(AsmVersion { symbol: entry, name: "old@V1".into(), remove_original: false });

    let functions = compile(&module, false, &|_, code| {
        let offset = code.jump("from_text").here();
        let mut inline = Assembled::default();
        let data = inline.sections.push(section("hooks", 3, &[0; 8]));
        let inside = inline.symbols.push(symbol("", AsmDefinition::Code(offset), None));
        inline.sections[data].relocs.push(AsmReloc { offset: 0, kind: 1, symbol: inside, addend: 0 });
        inline.symbols.push(symbol("hook", AsmDefinition::At(data, 0), Some(SymbolBinding::Global)));
        code.give(8).function.assembled.push(inline);
    });
    let main = "int entry(), (*hook)(); int main(void) { assert(entry() == 7 && hook() == 8); }";
    let symbols = with_object(
        &object(&module, &functions, Some(&text)),
        main,
        "cc -fcommon main.c m.o && ./a.out && nm m.o",
    );
    assert!(symbols.contains("t from_text") && symbols.contains("T old@V1"), "{symbols}");
}
