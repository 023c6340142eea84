//! Tail recursion, with each kind of work left to do after the call.

use quillon_ir::Op;
use quillon_scalar::tail_call_elimination;

use crate::check;

fn calls_left(operation: &str) -> usize {
    let text = format!(
        "define i8 @f(i4 noundef %n, i8 noundef %x) {{
         entry:
           %is.done = icmp eq i4 %n, 0
           br i1 %is.done, label %exit, label %again
         again:
           %less = sub i4 %n, 1
           %next = add i8 %x, 3
           %inner = call i8 @f(i4 %less, i8 %next)
           %outer = {operation} i8 %inner, %x
           br label %exit
         exit:
           %result = phi i8 [ 5, %entry ], [ %outer, %again ]
           ret i8 %result
         }}"
    );
    let (after, defined) = check(|| quillon_text::parse(&text).unwrap(), &[tail_call_elimination], "", 0);
    assert!(defined > 0);
    let body = after.body(after.find_global(b"f").unwrap()).unwrap();
    body.all_insts().filter(|&inst| matches!(body.op(inst), Op::Call(_))).count()
}

#[test]
fn only_an_associative_and_commutative_operation_accumulates() {
    assert_eq!(["add", "mul", "and", "or", "xor", "sub"].map(calls_left), [0, 0, 0, 0, 0, 1]);
}
