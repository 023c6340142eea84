//! The standard pipelines keep meaning, stay bounded, and give one result on every schedule.

use std::fmt::Write;
use std::num::NonZeroUsize;

use fastrand::Rng;
use quillon::ir::Module;
use quillon::{OptLevel, Options, Pipeline, Session};
use quillon_interp::{Shape, check_refinement, random_module};

const LEVELS: [OptLevel; 4] = [OptLevel::O1, OptLevel::O2, OptLevel::O3, OptLevel::Os];

fn optimise(mut module: Module, level: OptLevel, options: Options) -> Module {
    Session::new(options).optimise(&mut module, &Pipeline::standard(level)).unwrap();
    module
}

fn parse(text: &str) -> Module {
    quillon::text::parse(text).unwrap()
}

fn checked() -> Options {
    Options { verify_each: true, ..Options::default() }
}

/// Functions that call each other directly, through arguments and through a table, with `%fuel` to end recursion.
fn tangle(seed: u64, count: usize) -> String {
    let (mut rng, mut text) = (Rng::with_seed(seed), String::new());
    let table: Vec<_> = (0..4).map(|_| format!("ptr @g{}", rng.usize(..count))).collect();
    _ = writeln!(text, "@table = internal global [4 x ptr] [{}]", table.join(", "));
    text += "@sum = global i32 0\n@scale = internal global i32 3\n@unread = internal global i32 0\n";
    for n in 0..count {
        let linkage = ["internal", "internal", "internal", "linkonce_odr", ""][rng.usize(..5)];
        let attribute = ["", "", "noinline", "inlinehint", "cold"][rng.usize(..5)];
        _ = writeln!(
            text,
            "define {linkage} i32 @g{n}(i32 %fuel, i32 %v0, ptr %p, ptr %next) {attribute} {{"
        );
        text += "  %slot = alloca i32\n  store i32 %v0, ptr %slot\n  %less = sub i32 %fuel, 1\n";
        text += "  %more = icmp sgt i32 %fuel, 0\n  br i1 %more, label %body, label %end\nend:\n  ret i32 7\nbody:\n";
        let steps = rng.usize(1..8);
        for step in 1..=steps {
            let old = if rng.bool() { format!("%v{}", step - 1) } else { rng.u8(..3).to_string() };
            let (pointer, lower) = (["%p", "%slot", "@sum"][rng.usize(..3)], rng.usize(..n.max(1)));
            let callee = match rng.usize(..12) {
                0 => "%next".into(),
                1 => format!("@g{}", rng.usize(..count)),
                2 => {
                    _ = writeln!(
                        text,
                        "  %t{step} = load ptr, ptr getelementptr (ptr, ptr @table, i64 {})",
                        rng.u8(..4)
                    );
                    format!("%t{step}")
                }
                _ => format!("@g{lower}"),
            };
            let next = if rng.u8(..6) == 0 { format!("@g{lower}") } else { "%next".into() };
            _ = match rng.usize(..8) {
                0 | 1 => writeln!(text, "  %w{step} = load i32, ptr {}", [pointer, "@scale"][rng.usize(..2)]),
                2 => writeln!(
                    text,
                    "  store i32 {old}, ptr {}\n  %w{step} = add i32 {old}, 1",
                    [pointer, "@unread"][rng.usize(..2)]
                ),
                3 | 4 => writeln!(text, "  %w{step} = mul i32 {old}, {}", rng.u32(..)),
                _ => writeln!(
                    text,
                    "  %w{step} = call i32 {callee}(i32 %less, i32 {old}, ptr {pointer}, ptr {next})"
                ),
            };
            _ = writeln!(text, "  %v{step} = add i32 %v{}, %w{step}", step - 1);
        }
        _ = writeln!(
            text,
            "  ret i32 {}\n}}",
            if rng.u8(..6) == 0 { "7".into() } else { format!("%v{steps}") }
        );
    }
    let top = count - 1;
    text + &format!(
        "define i32 @f(i32 noundef %x) {{\n  %r = call i32 @g{top}(i32 4, i32 %x, ptr @sum, ptr @g0)\n  ret i32 %r\n}}"
    )
}

#[test]
fn random_functions_keep_their_meaning() {
    let mut conclusive = 0;
    for (seed, level) in (0..24).zip(LEVELS.into_iter().cycle()) {
        let [before, after] = [(); 2].map(|()| random_module(seed, &Shape::default()));
        conclusive += check_refinement(&before, &optimise(after, level, checked()), b"f", seed).unwrap();
    }
    assert!(conclusive > 24);
}

#[test]
fn tangled_calls_keep_their_meaning() {
    for (seed, level) in (0..24).zip(LEVELS.into_iter().cycle()) {
        let text = tangle(seed, 10);
        let after = optimise(parse(&text), level, checked());
        assert!(check_refinement(&parse(&text), &after, b"f", seed).unwrap() > 0, "seed {seed}");
    }
}

#[test]
fn no_schedule_changes_the_result() {
    // Enough instructions for threads to start.
    let text = tangle(1, 260);
    let result = |threads, schedule_seed| {
        let options = Options { threads: NonZeroUsize::new(threads), schedule_seed, ..Options::default() };
        quillon::text::print(&optimise(parse(&text), OptLevel::O2, options))
    };
    let expected = result(1, None);
    for seed in 0..4 {
        assert!(result(1 + seed as usize % 3, Some(seed)) == expected, "the schedule of seed {seed} differs");
    }
}

#[test]
fn inlining_a_doubling_chain_stays_linear() {
    for leaf in ["call void @effect()", "call void @llvm.sideeffect()"] {
        let mut text =
            format!("declare void @effect()\ndefine internal void @g0() {{\n  {leaf}\n  ret void\n}}\n");
        for n in 1..=30 {
            let (call, linkage) =
                (format!("  call void @g{}()\n", n - 1), if n < 30 { "internal" } else { "" });
            _ = writeln!(text, "define {linkage} void @g{n}() {{\n{call}{call}  ret void\n}}");
        }
        let module = optimise(parse(&text), OptLevel::O3, Options::default());
        let size: usize =
            module.definitions().filter_map(|id| module.body(id)).map(|body| body.all_insts().count()).sum();
        assert!(size < 30 * 500, "{size} instructions");
    }
}

#[test]
fn poison_in_memory_goes_no_further_than_it_did() {
    let bodies = [
        "store i32 undef, ptr @g",
        "call void @llvm.memset.p0.i64(ptr @g, i8 undef, i64 4, i1 false)",
        "call void @llvm.memcpy.p0.p0.i64(ptr @g, ptr %slot, i64 12, i1 false)",
        "store {i8, i32} {i8 1, i32 2}, ptr @g",
        "store i16 poison, ptr %slot
         %high = getelementptr i8, ptr %slot, i64 2
         store i16 5, ptr %high
         call void @llvm.memcpy.p0.p0.i64(ptr %other, ptr %slot, i64 4, i1 false)
         %kept = getelementptr i8, ptr %other, i64 2
         %half = load i16, ptr %kept
         %wide = zext i16 %half to i32
         store i32 %wide, ptr @g",
        "store i8 7, ptr getelementptr (i8, ptr @g, i64 1)
         call void @llvm.memcpy.p0.p0.i64(ptr %other, ptr @g, i64 4, i1 false)
         store volatile i32 0, ptr @g
         call void @llvm.memcpy.p0.p0.i64(ptr @g, ptr %other, i64 4, i1 false)",
    ];
    for body in bodies {
        let text = format!(
            "@g = global [12 x i8] poison, align 4
             define i32 @f() {{
               %slot = alloca [12 x i8], align 4
               %other = alloca i32
               {body}
               %second = load i8, ptr getelementptr (i8, ptr @g, i64 1)
               %none = and i8 %second, 0
               %result = zext i8 %none to i32
               ret i32 %result
             }}"
        );
        let after = optimise(parse(&text), OptLevel::O2, checked());
        assert!(check_refinement(&parse(&text), &after, b"f", 0).unwrap() > 0, "{body}");
    }
}
