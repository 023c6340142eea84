//! A pass of one's own in the standard pipeline: it counts the calls that are left after inlining.
//!
//!     cargo run --example custom_pass
#![allow(unsafe_code, reason = "it calls the code that it compiles")]

use quillon::editing::{Changed, PassContext};
use quillon::ir::{Access, Align, Builder, Flags, Function, Global, Op, Ordering, RmwOp, Type};
use quillon::{At, Error, Jit, OptLevel, Options, Pipeline, Step};
use std::sync::atomic::AtomicU64;

const PROGRAM: &str = "
define internal i64 @halve(i64 %n) {
  %half = lshr i64 %n, 1
  ret i64 %half
}

define i64 @is_odd(i64 %n) noinline {
  %bit = and i64 %n, 1
  ret i64 %bit
}

define i64 @count_ones(i64 %n) {
entry:
  br label %loop
loop:
  %rest = phi i64 [%n, %entry], [%half, %loop]
  %ones = phi i64 [0, %entry], [%sum, %loop]
  %bit = call i64 @is_odd(i64 %rest)
  %sum = add i64 %ones, %bit
  %half = call i64 @halve(i64 %rest)
  %done = icmp eq i64 %half, 0
  br i1 %done, label %exit, label %loop
exit:
  ret i64 %sum
}";

/// Adds one to the host's `calls` before each call. Many functions are edited at once, on several threads.
fn count_calls(function: &mut Function, cx: &mut PassContext<'_>) -> Changed {
    let calls: Vec<_> = function.all_insts().filter(|&inst| function.callee(inst).is_some()).collect();
    for &call in &calls {
        let counter = cx.module.add_late_global(Global::variable(b"calls", Type::I64, None));
        let access = Access { ordering: Ordering::Monotonic, ..Access::plain(Align::covering(8)) };
        let operands = [cx.module.address_of(counter).into(), cx.module.cx.int(Type::I64, 1).into()];
        let add = Op::AtomicRmw(RmwOp::Add, access);
        Builder::before(cx.module, function, call).inst(add, Flags::empty(), Type::I64, &operands);
    }
    // No edge has changed, so dominators and loops stay cached.
    Changed::Instructions.when(!calls.is_empty())
}

/// The number of ones in `n`, and how many calls it took to find.
fn measure(n: u64) -> Result<(u64, u64), Error> {
    // Last, because the pass gives side effects to functions that the optimiser has found to have none.
    let mut pipeline = Pipeline::standard(OptLevel::O2);
    pipeline.insert(At::End, Step::function("count-calls", count_calls))?;

    let (jit, calls) = (Jit::new(Options { verify_each: true, ..Options::default() }), AtomicU64::new(0));
    jit.linker.define("calls", calls.as_ptr().cast_const().cast::<()>());
    // Safety: the program only computes, and `calls` outlives it.
    let code = unsafe { jit.compile(PROGRAM, &pipeline)? };
    let ones = unsafe { code.function::<fn(u64) -> u64>("count_ones")?.call(n) };
    Ok((ones, calls.into_inner()))
}

fn main() -> Result<(), Error> {
    let (ones, calls) = measure(1000)?;
    println!("1000 has {ones} ones; that took {calls} calls");
    Ok(())
}

#[test]
fn only_the_calls_that_are_not_inlined_count() {
    assert_eq!(measure(1000).unwrap(), (6, 10));
}
