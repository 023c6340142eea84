//! Thread-local variables, and use from many threads.

use std::sync::Barrier;
use std::thread::scope;

use quillon::OptLevel;

use crate::{LOGS, Log, call, compile, each_way, jit};

const COUNTERS: &str = r#"
    @step = global i32 1
    @via = internal thread_local(localexec) global ptr @step
    @count = dso_local thread_local(initialexec) global i32 10, align 256
    @zero = thread_local global i32 0
    define i32 @next() {
      %p = load ptr, ptr @via  %step = load i32, ptr %p
      %old = load i32, ptr @count  %new = add i32 %old, %step  store i32 %new, ptr @count
      %zero = load i32, ptr @zero  %sum = add i32 %new, %zero
      ret i32 %sum
    }
    !llvm.module.flags = !{!0}
    !0 = !{i32 7, !"PIE Level", i32 2}"#;

#[test]
fn each_thread_and_module_has_its_own_variables() {
    each_way(|jit, level| {
        let [a, b] = [(); 2].map(|()| compile(jit, COUNTERS, level));
        jit.linker.publish(&a);
        let reader = "@count = external thread_local global i32  define i32 @f() { %a = load i32, ptr @count  ret i32 %a }";
        let reader = compile(jit, reader, level);
        let work = || {
            assert_eq!([&a, &a, &b, &a].map(|code| call(code, "next")), [11, 12, 11, 13]);
            let count = a.address("count").unwrap().cast::<i32>();
            assert_eq!((unsafe { *count }, count.addr() % 256, call(&reader, "f")), (13, 0, 13));
        };
        work();
        scope(|scope| (0..3).for_each(|_| _ = scope.spawn(work)));
    });
}

#[test]
fn a_thread_keeps_a_module_until_its_destructors_have_run() {
    let text = format!(
        "{LOGS} @value = thread_local global i32 1  @__dso_handle = external hidden global i8
        @llvm.global_dtors = appending global [1 x {{ i32, ptr, ptr }}] [{{ i32, ptr, ptr }} {{ i32 1, ptr @end, ptr null }}]
        declare i32 @__cxa_thread_atexit(ptr, ptr, ptr)
        define void @end() {{ call void @note(ptr @log, i32 0)  ret void }}
        define void @destroy(ptr %p) {{ %v = load i32, ptr %p  call void @note(ptr @log, i32 %v)  ret void }}
        define void @construct(i32 %v) {{
          store i32 %v, ptr @value
          call i32 @__cxa_thread_atexit(ptr @destroy, ptr @value, ptr @__dso_handle)
          ret void
        }}"
    );
    each_way(|jit, level| {
        let (log, barrier) = (Log::of(jit), &Barrier::new(2));
        let construct = compile(jit, &text, level).function::<fn(i32)>("construct").unwrap();
        let copy = construct.clone();
        scope(|scope| {
            let other = scope.spawn(move || {
                unsafe { copy.call(2) };
                drop(copy);
                (0..2).for_each(|_| _ = barrier.wait());
            });
            unsafe { construct.call(1) };
            barrier.wait();
            drop(construct);
            let early = log.take();
            barrier.wait();
            other.join().unwrap();
            assert_eq!((early, log.take()), (vec![1], vec![2, 0]));
        });
    });
}

#[test]
fn threads_compile_run_and_free_at_once() {
    let jit = &jit();
    scope(|scope| {
        for thread in 0..4 {
            scope.spawn(move || {
                let mut kept = Vec::new();
                for round in 0..40 {
                    let first = thread * 100 + round;
                    kept.push((
                        first,
                        compile(jit, &COUNTERS.replace("10, align 256", &first.to_string()), OptLevel::O0),
                    ));
                    kept.retain_mut(|(count, code)| {
                        *count += 1;
                        assert_eq!(call(code, "next"), *count);
                        fastrand::Rng::with_seed(*count as u64).u8(..4) != 0
                    });
                }
            });
        }
    });
}
