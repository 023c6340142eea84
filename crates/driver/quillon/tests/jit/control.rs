//! What a caller can decide: the passes, the threads and when to stop.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::{Duration, Instant};

use quillon::editing::Changed;
use quillon::ir::{Function, Global, Module, Type};
use quillon::{At, Cancellation, ErrorKind, Jit, OptLevel, Options, Pipeline, Processor, Session, Step};

use crate::{call, compile, jit};

const INLINED: &str = "@x = internal global i32 41
    define i32 @g() alwaysinline { %a = load i32, ptr @x  ret i32 %a }
    define i32 @f() { %a = call i32 @g()  %known = call i1 @llvm.is.constant.i32(i32 1)
                      %one = zext i1 %known to i32  %b = add i32 %a, %one  ret i32 %b }";

#[test]
fn a_module_compiles_as_its_file_does() {
    let session = Session::new(Options::default());
    let parse = || session.parse(INLINED).unwrap();
    for level in [OptLevel::O0, OptLevel::O2] {
        assert_eq!(session.object(parse(), level).unwrap(), session.object(INLINED, level).unwrap());
        assert_eq!(session.assembly(parse(), level).unwrap(), session.assembly(INLINED, level).unwrap());
    }
    // What code generation requires runs even if a pipeline lacks it.
    assert_eq!(call(&unsafe { jit().compile(parse(), &Pipeline::default()) }.unwrap(), "f"), 42);
}

#[test]
fn a_faulty_module_is_refused() {
    let mut module = Module::new();
    let signature = module.cx.function_type(Type::I32, &[], false);
    let id = module.add_global(Global::function(b"f", signature)).unwrap();
    let mut body = Function::new(&module, id);
    body.append_block();
    module.set_body(body);
    let error = unsafe { jit().compile(module, OptLevel::O0) }.unwrap_err();
    assert!(error.kind == ErrorKind::Input && error.message.contains("`@f`"), "{error}");
}

#[test]
fn closures_run_as_passes() {
    let (seen, mut pipeline) = (Arc::new(AtomicUsize::new(0)), Pipeline::standard(OptLevel::O2));
    let counter = seen.clone();
    let count = Step::function("count", move |function, _| {
        counter.fetch_add(function.all_insts().count(), Ordering::Relaxed);
        Changed::Nothing
    });
    let start = 99;
    let restart = Step::module("restart", move |module, _| {
        let (x, value) = (module.find_global(b"x").unwrap(), module.cx.int(Type::I32, start));
        module.global_mut(x).as_variable_mut().unwrap().initializer = Some(value);
        Changed::Instructions
    });
    assert_eq!(pipeline.insert(At::After("nonesuch"), count.clone()).unwrap_err().kind, ErrorKind::Usage);
    pipeline.insert(At::Before("instcombine"), count.clone()).unwrap();
    pipeline.insert(At::After("inline"), Step::function("idle", |_, _| Changed::Nothing)).unwrap();
    pipeline.insert(At::End, count).unwrap();
    pipeline.insert(At::Start, restart).unwrap();
    assert_eq!(call(&unsafe { jit().compile(INLINED, &pipeline) }.unwrap(), "f"), 100);
    // Seven instructions at first, and two returns at the end.
    assert_eq!(seen.load(Ordering::Relaxed), 9);
}

#[test]
fn a_compilation_stops_and_the_next_is_not_affected() {
    let (jit, cancellation, mut pipeline) = (jit(), Cancellation::default(), Pipeline::default());
    let switch = cancellation.clone();
    pipeline.push(Step::function("cancel", move |_, _| {
        switch.cancel();
        Changed::Nothing
    }));
    pipeline.push(Step::function("never", |_, _| unreachable!()));
    let kind = |result: Result<_, quillon::Error>| result.err().map(|error| error.kind);
    let stopped = Some(ErrorKind::Interrupted);
    unsafe {
        assert_eq!(kind(jit.with_cancellation(&cancellation).compile(INLINED, &pipeline)), stopped);
        assert_eq!(kind(jit.with_deadline(Instant::now()).compile(INLINED, OptLevel::O0)), stopped);
        let later = Instant::now() + Duration::from_secs(3600);
        assert_eq!(kind(jit.with_deadline(later).compile(INLINED, OptLevel::O2)), None);
    }
}

#[test]
fn work_goes_to_the_callers_pool() {
    let body = "  store volatile i8 0, ptr %p\n".repeat(3000);
    let text =
        ["f", "g"].map(|name| format!("define void @{name}(ptr %p) {{\n{body}  ret void\n}}\n")).concat();
    let pool = Arc::new(quillon::rayon::ThreadPoolBuilder::new().num_threads(1).build().unwrap());
    let (own, arrived, in_pool) = (pool.clone(), AtomicUsize::new(0), Arc::new(AtomicUsize::new(0)));
    let (counter, mut pipeline) = (in_pool.clone(), Pipeline::default());
    // Each function waits for the other, so the two are on different threads.
    pipeline.push(Step::function("meet", move |_, _| {
        counter.fetch_add(own.current_thread_index().is_some().into(), Ordering::Relaxed);
        arrived.fetch_add(1, Ordering::Relaxed);
        let start = Instant::now();
        while arrived.load(Ordering::Relaxed) < 2 && start.elapsed().as_secs() < 60 {
            std::thread::sleep(Duration::from_millis(1));
        }
        Changed::Nothing
    }));
    let session = Session::new(Options::default()).with_pool(pool);
    session.optimise(&mut session.parse(text).unwrap(), &pipeline).unwrap();
    assert_eq!(in_pool.load(Ordering::Relaxed), 1);
}

#[test]
fn the_processor_is_this_machines_unless_one_is_named() {
    const POPCNT: [u8; 3] = [0xf3, 0x0f, 0xb8];
    let text = "define i32 @f(i32 %x) { %n = call i32 @llvm.ctpop.i32(i32 %x)  ret i32 %n }";
    let uses_popcnt = |cpu: &str| {
        let processor = Processor { cpu: cpu.into(), ..Processor::default() };
        let code = compile(&Jit::new(Options { processor, ..Options::default() }), text, OptLevel::O2);
        let start = unsafe { *code.address("f").unwrap().cast::<[u8; 8]>() };
        start.windows(3).any(|bytes| bytes == POPCNT)
    };
    assert_eq!(["", "x86-64"].map(uses_popcnt), [is_x86_feature_detected!("popcnt"), false]);
}
