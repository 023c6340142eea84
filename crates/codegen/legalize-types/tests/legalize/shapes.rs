//! What the legal DAG looks like, and how large it is.

use quillon_legalize_types::Legalizer;
use quillon_selectiondag::eval::random::{Machine, Repertoire};
use quillon_selectiondag::{BuildOptions, Dag, DagBuilder, Result};

/// Legalises the module's first function, and looks at the result.
fn legalized<T>(machine: &Machine, text: &str, look: impl FnOnce(&Dag) -> T) -> Result<T> {
    let module = quillon_text::parse(format!("target datalayout = \"{}\"\n{text}", machine.layout)).unwrap();
    let function = module.definitions().find_map(|id| module.body(id)).expect("the text defines a function");
    let mut dag = Dag::new(&module);
    DagBuilder::default().build(function, machine, BuildOptions::default(), &mut dag)?;
    Legalizer::default().run(&mut dag, machine)?;
    machine.assert_legal(&dag);
    Ok(look(&dag))
}

fn listing(machine: &Machine, text: &str) -> String {
    legalized(machine, text, |dag| dag.to_string()).unwrap()
}

fn sse() -> Machine {
    Machine::wide(&[128], Repertoire::Everything)
}

#[test]
fn a_wide_counter_is_a_carry_chain_through_split_parameters() {
    let text = "define i128 @f(i128 %end) {
        entry: br label %loop
        loop:
          %i = phi i128 [0, %entry], [%next, %loop]
          %next = add i128 %i, 3
          %again = icmp ult i128 %next, %end
          br i1 %again, label %loop, label %done
        done: ret i128 %next }";
    insta::assert_snapshot!(listing(&sse(), text));
}

#[test]
fn a_mask_keeps_the_width_of_its_compare() {
    let text = "define i8 @f(<8 x float> %a, <8 x i32> %b, ptr %out) {
          %low = fcmp olt <8 x float> %a, zeroinitializer
          %odd = icmp ne <8 x i32> %b, splat (i32 1)
          %both = and <8 x i1> %low, %odd
          %chosen = select <8 x i1> %both, <8 x i32> %b, <8 x i32> zeroinitializer
          store <8 x i32> %chosen, ptr %out
          %bits = bitcast <8 x i1> %both to i8
          ret i8 %bits }";
    insta::assert_snapshot!(listing(&sse(), text));
}

#[test]
fn a_widened_vector_is_loaded_in_pieces_and_divided_by_lanes() {
    let text = "define <3 x i32> @f(ptr %p, <3 x i32> %by) {
          %a = load <3 x i32>, ptr %p
          %q = udiv <3 x i32> %a, %by
          ret <3 x i32> %q }";
    insta::assert_snapshot!(listing(&sse(), text));
}

#[test]
fn the_high_part_comes_first_on_a_big_endian_target() {
    let text = "define i64 @f(ptr %p, double %x) {
          %a = load i56, ptr %p, align 8
          %wide = sext i56 %a to i64
          %b = fptosi double %x to i64
          %r = xor i64 %wide, %b
          ret i64 %r }";
    insta::assert_snapshot!(listing(&Machine::narrow(false, Repertoire::Nothing), text));
}

#[test]
fn library_functions_have_glibcs_names() {
    let text = "define { fp128, fp128, x86_fp80, half } @f(fp128 %a, x86_fp80 %b, half %c) {
          %both = call { fp128, fp128 } @llvm.sincos(fp128 %a)
          %parts = call { x86_fp80, x86_fp80 } @llvm.modf(x86_fp80 %b)
          %power = call half @llvm.exp2(half %c)
          %cos = extractvalue { fp128, fp128 } %both, 1
          %whole = extractvalue { x86_fp80, x86_fp80 } %parts, 1
          %r1 = insertvalue { fp128, fp128, x86_fp80, half } zeroinitializer, fp128 %cos, 1
          %r2 = insertvalue { fp128, fp128, x86_fp80, half } %r1, x86_fp80 %whole, 2
          %r3 = insertvalue { fp128, fp128, x86_fp80, half } %r2, half %power, 3
          ret { fp128, fp128, x86_fp80, half } %r3 }";
    insta::assert_snapshot!(listing(&Machine::wide(&[128], Repertoire::Nothing), text));
}

#[test]
fn code_grows_linearly_with_the_width() {
    let operations = [
        "%r = mul T %a, %b",
        "%r = srem T %a, %b",
        "%r = ashr T %a, %b",
        "%r = call T @llvm.fshl(T %a, T %b, T %b)",
        "%r = call T @llvm.smul.fix.sat(T %a, T %b, i32 9)",
        "%r = call T @llvm.clmul(T %a, T %b)",
        "%x = sitofp T %a to double %r = fptoui double %x to T",
    ];
    for operation in operations {
        let [small, large] = ["i1030", "i8240"].map(|ty| {
            let text = format!("define T @f(T %a, T %b) {{ {operation} ret T %r }}").replace('T', ty);
            legalized(&sse(), &text, |dag| dag.node_capacity()).unwrap()
        });
        assert!(large < 9 * small, "{operation}: {small} nodes, then {large}");
    }
}

#[test]
fn a_long_block_is_split_many_times() {
    let steps: String =
        (1..300).map(|n| format!("%v{n} = atomicrmw nand ptr %p, i32 %v{} seq_cst\n", n - 1)).collect();
    let steps = steps.replace("seq_cst\n", "seq_cst\nstore volatile i32 0, ptr %p\n");
    let text = format!("define i32 @f(ptr %p, i32 %v0) {{ {steps} ret i32 %v299 }}");
    let listing = listing(&Machine::wide(&[128], Repertoire::Nothing), &text);
    assert_eq!(listing.matches("call __atomic_compare_exchange_4").count(), 299);
}

#[test]
fn what_cannot_be_done_is_named() {
    let error =
        |text| legalized(&Machine::narrow(false, Repertoire::Nothing), text, |_| ()).unwrap_err().message;
    let counter = error("define i64 @f() { %t = call i64 @llvm.readcyclecounter() ret i64 %t }");
    assert_eq!(counter, "the operation `t1: i64 = readcyclecounter` is not supported");
    let huge = error("define void @f(<8191 x i8191> %v) { ret void }");
    assert_eq!(huge, "`<8191 x i8191>`, a vector of more than 8388608 bits, is not supported");
    let far = error(
        "define i64 @f(ptr addrspace(1) %p) { %v = load atomic i64, ptr addrspace(1) %p acquire, align 8 ret i64 %v }",
    );
    assert_eq!(far, "a wide or misaligned atomic access outside address space 0 is not supported");
}
