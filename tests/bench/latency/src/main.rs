//! Races Quillon's JIT against Cranelift's, from the first call of the builder to the return of the first call
//! of the function, and checks that compiling and freeing leaves memory flat.
//!
//! `bench-latency race RUNS`, `bench-latency memory MODULES`, or, under a profiler,
//! `bench-latency repeat SIZE 0|2 TIMES`.

mod program;
mod with_cranelift;
mod with_quillon;

use std::process::ExitCode;

use quillon::ir::Op;
use quillon::jit::LinkOptions;
use quillon::{Jit, OptLevel, Options};

use crate::program::{Program, TABLE};
use crate::with_cranelift::Cranelift;
use crate::with_quillon::Quillon;

/// Each size, with the number of different functions that are timed.
const SIZES: [(usize, u64); 3] = [(20, 400), (500, 40), (20_000, 2)];
/// How often each loop of the generated code goes round when that is timed.
const ROUNDS: i64 = 12;

type Entry = unsafe extern "C" fn(*mut i64, i64) -> i64;

trait Compiler {
    /// The function is valid while the compiler is.
    fn compile(&mut self, program: &Program) -> Entry;
}

extern "C" fn host(x: i64) -> i64 {
    x.rotate_left(7) ^ 0x5bd1
}

/// The CPU time that `work` takes, in microseconds.
fn time(work: impl FnOnce()) -> f64 {
    let now = || {
        let mut time = libc::timespec { tv_sec: 0, tv_nsec: 0 };
        unsafe { libc::clock_gettime(libc::CLOCK_PROCESS_CPUTIME_ID, &mut time) };
        time.tv_sec as f64 * 1e6 + time.tv_nsec as f64 / 1e3
    };
    let start = now();
    work();
    now() - start
}

fn programs(size: usize) -> Vec<Program> {
    let count = SIZES.iter().find(|row| row.0 == size).map_or(1, |row| row.1);
    (0..count).map(|seed| Program::new(seed, size)).collect()
}

/// Microseconds for one function: to compile it, and to run it.
#[derive(Clone, Copy)]
struct Times {
    compile: f64,
    run: f64,
}

/// The times, and a checksum of all that the functions compute.
fn measure(compiler: &mut dyn Compiler, programs: &[Program], size: usize) -> (Times, i64) {
    let mut rng = fastrand::Rng::with_seed(1);
    let first: [i64; TABLE] = std::array::from_fn(|_| rng.i64(..));
    let (mut table, mut sum, mut entries) = (first, 0i64, Vec::with_capacity(programs.len()));
    let mut call = |entry: Entry, rounds| {
        sum = sum.rotate_left(1).wrapping_add(unsafe { entry(table.as_mut_ptr(), rounds) });
    };
    // Once for the compiler's buffers, so that what follows is its steady state.
    compiler.compile(&programs[0]);
    let compile = time(|| {
        entries.extend(
            programs.iter().map(|program| compiler.compile(program)).inspect(|&entry| call(entry, 0)),
        );
    });
    let calls = 2_000_000 / size / programs.len();
    let run = time(|| entries.iter().for_each(|&entry| (0..calls).for_each(|_| call(entry, ROUNDS))));
    let count = programs.len() as f64;
    let checksum = table.iter().fold(sum, |sum, &word| sum.rotate_left(1) ^ word);
    (Times { compile: compile / count, run: run / count / calls as f64 }, checksum)
}

fn race(runs: usize) -> Result<(), String> {
    println!("CPU microseconds for one function, the best of {runs}. Quillon's builder always verifies.");
    println!("Cranelift runs with its verifier, which is its default, and (in brackets) without.\n");
    println!("                        builder to first return                       running the code");
    println!("  size  level      Quillon             Cranelift        ratio     Quillon  Cranelift  ratio");
    for (size, _) in SIZES {
        let programs = programs(size);
        let count = |program| {
            let module = with_quillon::module(program);
            let body = module.definitions().find_map(|id| module.body(id)).unwrap();
            body.all_insts().filter(|&inst| body.op(inst) != Op::Phi).count()
        };
        let mean_size = programs.iter().map(count).sum::<usize>() / programs.len();
        let mut expected = None;
        for (level, setting) in [(OptLevel::O0, "none"), (OptLevel::O2, "speed")] {
            let mut best = [Times { compile: f64::MAX, run: f64::MAX }; 3];
            for index in (0..runs).flat_map(|_| 0..3) {
                let (times, checksum) = match index {
                    0 => measure(&mut Quillon::new(level), &programs, size),
                    _ => measure(&mut Cranelift::new(setting, index == 1), &programs, size),
                };
                if checksum != *expected.get_or_insert(checksum) {
                    return Err(format!("the functions of {size} instructions disagree at {level:?}"));
                }
                let best = &mut best[index];
                *best = Times { compile: best.compile.min(times.compile), run: best.run.min(times.run) };
            }
            let [ours, checked, unchecked] = best.map(|times| times.compile);
            let (our_run, their_run) = (best[0].run, best[1].run.min(best[2].run));
            let (ratio, strict, run_ratio) = (ours / checked, ours / unchecked, our_run / their_run);
            let (name, unchecked) = (format!("{level:?} {setting}"), format!("({unchecked:.1})"));
            print!(
                "{mean_size:>6}  {name:<8} {ours:>9.1} {checked:>10.1} {unchecked:>10}  {ratio:.2} ({strict:.2})"
            );
            println!("  {our_run:>10.3} {their_run:>10.3}   {run_ratio:.2}");
        }
    }
    Ok(())
}

/// The resident kilobytes of this process, and its number of mappings.
fn footprint() -> (usize, usize) {
    let read = |name| std::fs::read_to_string(format!("/proc/self/{name}")).unwrap();
    let rollup = read("smaps_rollup");
    let resident = rollup.lines().find_map(|line| line.strip_prefix("Rss:")?.split_whitespace().next());
    (resident.unwrap().parse().unwrap(), read("maps").lines().count())
}

/// A module that uses each kind of resource: data, thread-local data, exit handlers and unwind tables.
const BUSY_MODULE: &str = "
    @count = thread_local global i64 1
    @total = global i64 0
    @__dso_handle = external hidden global i8
    @llvm.global_ctors = appending global [1 x { i32, ptr, ptr }] [{ i32, ptr, ptr } { i32 1, ptr @start, ptr null }]
    declare i32 @atexit(ptr)
    declare i32 @__cxa_thread_atexit(ptr, ptr, ptr)
    define void @start() {
      call i32 @atexit(ptr @step)
      call i32 @__cxa_thread_atexit(ptr @step, ptr null, ptr @__dso_handle)
      call void @step()
      ret void
    }
    define void @step() { %count = load i64, ptr @count  store i64 %count, ptr @total  ret void }";

fn memory(modules: usize) -> Result<(), String> {
    const TOLERANCE_KB: usize = 256;
    let (programs, mut table) = (programs(20), [0; TABLE]);
    let mut builders = [OptLevel::O0, OptLevel::O2].map(Quillon::new);
    let jits = [(false, false), (true, false), (true, true)].map(|(own_pages, debugger)| {
        Jit::with_link_options(
            Options::default(),
            LinkOptions { own_pages, debugger, ..LinkOptions::default() },
        )
    });
    let mut churn = |numbers: std::ops::Range<usize>| {
        for number in numbers {
            if let Some(builder) = builders.get_mut(number % 5) {
                unsafe { builder.compile(&programs[number / 5 % programs.len()])(table.as_mut_ptr(), 2) };
                builder.free();
            } else {
                unsafe { jits[number % 5 - 2].compile(BUSY_MODULE, OptLevel::O0) }.unwrap();
            }
        }
        footprint()
    };
    let (early, late) = (churn(0..modules / 20), churn(modules / 20..modules));
    for (count, (resident, mappings)) in [(modules / 20, early), (modules, late)] {
        println!(
            "after {count:>7} modules compiled, run and freed: {resident} kB resident, {mappings} mappings"
        );
    }
    if late.0 > early.0 + TOLERANCE_KB || late.1 > early.1 { Err("memory has grown".into()) } else { Ok(()) }
}

fn repeat(size: usize, level: &str, times: usize) -> Result<(), String> {
    let (programs, level) = (programs(size), quillon::parse_level(level).map_err(|error| error.message)?);
    let mut compiler = Quillon::new(level);
    let total =
        time(|| programs.iter().cycle().take(times).for_each(|program| _ = compiler.compile(program)));
    println!("{:.1} microseconds each", total / times as f64);
    std::mem::forget(compiler);
    Ok(())
}

fn run(arguments: &[&str]) -> Result<(), String> {
    let number = |text: &str| text.parse().map_err(|error| format!("`{text}`: {error}"));
    match *arguments {
        ["race", runs] => race(number(runs)?),
        ["memory", modules] => memory(number(modules)?),
        ["repeat", size, level, times] => repeat(number(size)?, level, number(times)?),
        _ => Err("expected `race RUNS`, `memory MODULES` or `repeat SIZE LEVEL TIMES`".into()),
    }
}

fn main() -> ExitCode {
    let arguments: Vec<_> = std::env::args().skip(1).collect();
    let outcome = run(&arguments.iter().map(String::as_str).collect::<Vec<_>>());
    outcome
        .inspect_err(|message| eprintln!("error: {message}"))
        .map_or(ExitCode::FAILURE, |()| ExitCode::SUCCESS)
}
