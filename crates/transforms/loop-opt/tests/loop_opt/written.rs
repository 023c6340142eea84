//! What each pass must achieve on a typical loop, and what it must leave alone.

use quillon_cfg::Dominators;
use quillon_editing::Statistics;
use quillon_interp::{Input, Val, check_refinement_on};
use quillon_ir::Type;
use quillon_loops::Loops;
use quillon_text::{function_to_string, parse};

use crate::transform;

/// The text of `@f` after the passes and how many loops it has, once runs on small numbers have agreed.
fn optimise(text: &str, passes: &[&str]) -> (String, usize) {
    let [before, mut after] = [(); 2].map(|()| parse(text).unwrap());
    transform(&mut after, passes, &mut Statistics::default());
    let body = after.body(after.find_global(b"f").unwrap()).unwrap();
    let printed = function_to_string(&after, body);
    let agrees = |&number: &i64| {
        let input = |arg| match body.ty(arg) {
            Type::PTR => Input::Buffer((0..=255).collect()),
            ty => Input::Value(Val::int(ty.bits(), number)),
        };
        let inputs: Vec<_> = body.args().map(input).collect();
        check_refinement_on(&before, &after, b"f", &inputs, 0)
            .unwrap_or_else(|error| panic!("{}\n{printed}", error.difference))
    };
    assert!([0, 1, 2, 5, 8, 9, 13].iter().filter(|number| agrees(number)).count() >= 5);
    (printed, Loops::of(&Dominators::of(body)).loops().len())
}

/// `for (i = 0; i < n; i++) { body }` as a front end writes it. The body sees `%wide`, and gives `%total`.
fn counted(bound: &str, body: &str) -> String {
    format!(
        "declare void @effect(i32)
         define i32 @f(ptr noalias %p, ptr %q, ptr %r, i32 %n, i1 %c) {{
         entry:
           br label %test
         test:
           %i = phi i32 [0, %entry], [%next, %latch]
           %sum = phi i32 [0, %entry], [%total, %latch]
           %more = icmp slt i32 %i, {bound}
           br i1 %more, label %body, label %done
         body:
           %wide = sext i32 %i to i64
           {body}
           br label %latch
         latch:
           %next = add nsw i32 %i, 1
           br label %test
         done:
           ret i32 %sum
         }}"
    )
}

const SUM: &str =
    "%at = getelementptr inbounds i32, ptr %q, i64 %wide\n%x = load i32, ptr %at\n%total = add i32 %sum, %x";

#[test]
fn sums_up_to_cubic_get_closed_forms() {
    let powers = "%square = mul i32 %i, %i\n%cube = mul i32 %square, %i";
    for term in ["%n", "%i", "%square", "%cube"] {
        let text = counted("%n", &format!("{powers}\n%total = add i32 %sum, {term}"));
        assert_eq!(optimise(&text, &["loop-rotate", "indvars", "loop-deletion"]).1, 0, "{term}");
    }
}

#[test]
fn a_loop_that_may_not_end_stays() {
    let text = "define void @f(i8 %n) {
        entry:
          br label %loop
        loop:
          %i = phi i8 [0, %entry], [%next, %loop]
          %next = mul i8 %i, 3
          %again = icmp ugt i8 %n, 100
          br i1 %again, label %loop, label %done
        done:
          ret void
        }";
    assert_eq!(optimise(text, &["loop-deletion"]).1, 1);
    assert_eq!(optimise(&text.replace("%n) {", "%n) mustprogress {"), &["loop-deletion"]).1, 0);
}

#[test]
fn only_provable_bounds_checks_go() {
    let checked = |index: &str| {
        let check = format!(
            "%after = add i32 %i, 1\n%fits = icmp ult i32 {index}, %n\nbr i1 %fits, label %fine, label %fail
             fail:\ncall void @effect(i32 %i)\nret i32 -1\nfine:\n{SUM}"
        );
        optimise(&counted("%n", &check), &["loop-rotate", "indvars"]).0
    };
    assert!(checked("%i").contains("br i1 true, label %fine"));
    assert!(checked("%after").contains("br i1 %fits"));
}

#[test]
fn memory_is_promoted_unless_something_else_may_touch_it() {
    let update = |place: &str| {
        let body = format!(
            "{SUM}\n%old = load i32, ptr {place}\n%new = add i32 %old, %x\nstore i32 %new, ptr {place}"
        );
        optimise(&counted("%n", &body), &["loop-rotate", "licm"]).0
    };
    insta::assert_snapshot!(update("%p"));
    let shared = update("%r");
    assert!(shared.find("store") < shared.find("%next ="), "{shared}");
}

#[test]
fn fills_and_copies_become_calls() {
    let idiom = |from: &str, to: &str, value: &str| {
        let body = format!(
            "%from = getelementptr i32, ptr %q, i64 %wide\n%ahead = getelementptr i32, ptr %from, i64 1
             %own = getelementptr i32, ptr %p, i64 %wide\n%x = load i32, ptr {from}
             store i32 {value}, ptr {to}\n%total = add i32 %sum, 0"
        );
        optimise(&counted("%n", &body), &["loop-rotate", "loop-idiom"]).0
    };
    assert!(idiom("%from", "%own", "-1").contains("llvm.memset"));
    assert!(idiom("%from", "%own", "%x").contains("llvm.memcpy"));
    assert!(idiom("%ahead", "%from", "%x").contains("llvm.memmove"));
    assert!(!idiom("%from", "%ahead", "%x").contains("llvm.mem"));
    assert!(!idiom("%from", "%own", "1").contains("llvm.mem"));
}

#[test]
fn unrolling_depends_on_the_count() {
    for (bound, loops, loads) in [("5", 0, 5), ("64", 1, 4), ("%n", 2, 5)] {
        let (text, found) =
            optimise(&counted(bound, SUM), &["loop-rotate", "indvars", "loop-unroll", "loop-unroll"]);
        assert_eq!((found, text.matches("= load").count()), (loops, loads), "{text}");
    }
}

#[test]
fn an_invariant_branch_leaves_the_loop() {
    let choice = format!(
        "br i1 %c, label %then, label %join\nthen:\ncall void @effect(i32 %i)\nbr label %join\njoin:\n{SUM}"
    );
    let (text, loops) = optimise(&counted("%n", &choice), &["loop-rotate", "simple-loop-unswitch"]);
    assert_eq!((loops, text.matches("call void").count()), (2, 1), "{text}");
    let exit = format!("br i1 %c, label %out, label %on\nout:\nret i32 %i\non:\n{SUM}");
    let (text, loops) = optimise(&counted("%n", &exit), &["loop-rotate", "simple-loop-unswitch"]);
    assert!(loops == 1 && text.find("br i1 %c") < text.find("= phi"), "{text}");
}

#[test]
fn a_strided_address_gets_a_pointer_that_also_ends_the_loop() {
    let body = "%row = mul nsw i64 %wide, 12\n%at = getelementptr inbounds i8, ptr %q, i64 %row
                %x = load i32, ptr %at\n%total = add i32 %sum, %x";
    insta::assert_snapshot!(optimise(&counted("%n", body), &["loop-rotate", "indvars", "loop-reduce"]).0);
}

#[test]
fn an_invariant_switch_or_half_of_a_condition_leaves_the_loop() {
    let passes = ["loop-rotate", "simple-loop-unswitch"];
    let arms = "one:\ncall void @effect(i32 1)\nbr label %join\ntwo:\ncall void @effect(i32 2)\nbr label %join\njoin:";
    let choice = format!(
        "switch i32 %n, label %join [i32 1, label %one i32 2, label %two i32 5, label %two]\n{arms}\n{SUM}"
    );
    let (text, loops) = optimise(&counted("%n", &choice), &passes);
    assert!(
        loops == 3 && text.matches("call void").count() == 2 && text.find("switch") < text.find("= phi"),
        "{text}"
    );
    let exit = format!(
        "switch i32 %n, label %on [i32 1, label %out i32 2, label %out]\nout:\nret i32 %i\non:\n{SUM}"
    );
    let (text, loops) = optimise(&counted("%n", &exit), &passes);
    assert!(loops == 1 && text.find("switch") < text.find("= phi"), "{text}");
    let half = format!(
        "%odd = trunc i32 %sum to i1\n%both = and i1 %c, %odd\nbr i1 %both, label %one, label %two\n{arms}\n{SUM}"
    );
    let (text, loops) = optimise(&counted("%n", &half), &passes);
    assert!(loops == 2 && text.contains("and i1 false") && text.contains("and i1 true"), "{text}");
}

#[test]
fn a_first_iteration_that_differs_is_peeled() {
    let separated = |test: &str| {
        let body = format!(
            "%later = {test}\nbr i1 %later, label %comma, label %item\ncomma:\ncall void @effect(i32 %i)\nbr label %item\nitem:\n{SUM}"
        );
        optimise(&counted("%n", &body), &["loop-rotate", "loop-unroll-full"]).0
    };
    let text = separated("icmp sgt i32 %i, 0");
    assert!(text.contains("br i1 true") && text.matches("= load").count() == 2, "{text}");
    assert_eq!(separated("icmp sgt i32 %i, 1").matches("= load").count(), 1);
}

#[test]
fn a_search_that_halves_a_constant_is_written_out() {
    let text = "define i64 @f(ptr %p, i8 %key) {
        entry:
          br label %loop
        loop:
          %base = phi i64 [0, %entry], [%kept, %loop]
          %size = phi i64 [200, %entry], [%rest, %loop]
          %half = lshr i64 %size, 1
          %middle = add i64 %base, %half
          %at = getelementptr i8, ptr %p, i64 %middle
          %x = load i8, ptr %at
          %beyond = icmp ugt i8 %x, %key
          %kept = select i1 %beyond, i64 %base, i64 %middle
          %rest = sub i64 %size, %half
          %again = icmp ugt i64 %rest, 1
          br i1 %again, label %loop, label %done
        done:
          ret i64 %kept
        }";
    let (text, loops) = optimise(text, &["loop-unroll-full"]);
    assert_eq!((loops, text.matches("= load").count()), (0, 8), "{text}");
}

#[test]
fn an_edge_from_an_unreachable_block_is_not_copied() {
    let text = "define i32 @f(i32 %n) {
        entry: br label %loop
        loop: %i = phi i32 [0, %entry], [%next, %latch]  br label %latch
        lost: br label %latch
        latch:
          %v = phi i32 [%n, %loop], [4, %lost]
          %next = add i32 %i, 1
          %more = icmp slt i32 %next, 2
          br i1 %more, label %loop, label %exit
        exit: ret i32 %v
        }";
    assert_eq!(optimise(text, &["loop-unroll-full"]).1, 0);
}

#[test]
fn a_store_that_never_runs_leaves_the_spare_bits_of_its_last_byte() {
    let body = "%total = add i32 %sum, 1
         br i1 %c, label %write, label %skip
         write:
           store i9 1, ptr %slot
           br label %skip
         skip:";
    let text = counted("%n", body)
        .replace("entry:", "entry:\n%slot = alloca i16\nstore i16 -1, ptr %slot")
        .replace("ret i32 %sum", "%left = load i16, ptr %slot\n%all = zext i16 %left to i32\nret i32 %all");
    let (printed, _) = optimise(&text, &["licm"]);
    assert!(!printed.contains("load i9"), "{printed}");
}
