//! The counts that typical loops must get, and the ones that must be refused.
//!
//! That every claim is true is checked by running code, in the tests of `quillon-scev-expander`.

use quillon_cfg::Dominators;
use quillon_loops::Loops;
use quillon_scev::{Cache, Evolution};

/// The exact count of a guarded loop whose `%i` starts at `%a`, and which goes on while `test` holds.
fn count(guard: &str, step: &str, test: &str) -> Option<String> {
    let text = format!(
        "define void @f(i8 %a, i8 %n) {{
         entry:
           %enter = icmp {guard}
           br i1 %enter, label %loop, label %done
         loop:
           %i = phi i8 [%a, %entry], [%next, %loop]
           %j = phi i8 [%n, %entry], [%less, %loop]
           %next = {step}
           %less = add nsw i8 %j, -1
           %again = icmp {test}
           br i1 %again, label %loop, label %done
         done:
           ret void
         }}"
    );
    let module = quillon_text::parse(text.as_str()).unwrap();
    let function = module.body(module.find_global(b"f").unwrap()).unwrap();
    let dominators = Dominators::of(function);
    let (loops, mut cache) = (Loops::of(&dominators), Cache::default());
    let mut scev = Evolution::new(&module, function, &dominators, &loops, &mut cache);
    let count = scev.backedge_count(loops.loops().next().unwrap()).exact?;
    Some(scev.display(count, &|value| format!("%{}", String::from_utf8_lossy(function.name(value)))))
}

const NO_GUARD: &str = "eq i8 0, 0";

#[test]
fn a_guard_removes_the_maximum() {
    let with = |guard| count(guard, "add i8 %i, 1", "ult i8 %next, %n").unwrap();
    assert!(with(NO_GUARD).contains("umax"));
    assert_eq!(with("ult i8 %a, %n"), "(-1 + (-1 * %a) + %n)");
}

#[test]
fn a_counter_that_may_jump_over_its_bound_has_no_count() {
    assert_eq!(count(NO_GUARD, "add i8 %i, 3", "ult i8 %next, %n"), None);
    assert_eq!(count(NO_GUARD, "add i8 %i, 2", "ne i8 %next, %n"), None);
    assert_eq!(count(NO_GUARD, "add i8 %i, 1", "ule i8 %next, %n"), None);
    assert!(count("ult i8 %n, 200", "add i8 %i, 3", "ult i8 %next, %n").is_some());
    assert!(count(NO_GUARD, "add nuw i8 %i, 3", "ult i8 %next, %n").is_some());
}

#[test]
fn an_odd_step_is_inverted() {
    assert_eq!(count(NO_GUARD, "add i8 %i, 3", "ne i8 %i, 0").unwrap(), "(85 * %a)");
}

#[test]
fn counters_meet_only_if_neither_wraps() {
    assert!(count(NO_GUARD, "add nsw i8 %i, 1", "slt i8 %next, %less").is_some());
    assert_eq!(count(NO_GUARD, "add i8 %i, 1", "slt i8 %next, %less"), None);
}
