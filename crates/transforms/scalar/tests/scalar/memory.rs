//! The passes over memory, on general random functions and on ones dense with overlapping accesses.

use std::fmt::Write;

use fastrand::Rng;
use quillon_editing::{FunctionPass, PassContext, Statistics};
use quillon_interp::{Shape, check_refinement, random_module};
use quillon_ir::Module;
use quillon_ir::verify::verify_module;
use quillon_scalar::{dse, early_cse, gvn, memcpyopt, sink};

const OBJECTS: [&str; 7] = ["%a", "%b", "%c", "%a", "%b", "@g", "%p"];

/// Writes a function over a few objects of 16 bytes, with any control flow: blocks spend fuel, and leave
/// when it runs out. Every object is written before it is read.
struct Writer {
    rng: Rng,
    text: String,
    next: u32,
    temporaries: u32,
    /// The `i32` values and the pointers to at least eight bytes that the current block can use.
    numbers: Vec<String>,
    pointers: Vec<String>,
}

impl Writer {
    fn line(&mut self, text: &str) {
        writeln!(self.text, "  {text}").unwrap();
    }

    fn value(&mut self, text: &str) -> String {
        self.next += 1;
        self.line(&format!("%v{} = {text}", self.next));
        format!("%v{}", self.next)
    }

    fn number(&mut self) -> String {
        self.rng.choice(&self.numbers).unwrap().clone()
    }

    fn object(&mut self) -> &'static str {
        self.rng.choice(OBJECTS).unwrap()
    }

    fn pointer(&mut self) -> String {
        let object = self.object();
        match self.rng.u8(..8) {
            0 => self.rng.choice(&self.pointers).unwrap().clone(),
            1 => {
                let number = self.number();
                let index = self.value(&format!("and i32 {number}, 1"));
                self.value(&format!("getelementptr inbounds i32, ptr {object}, i32 {index}"))
            }
            2..=4 => {
                let offset = self.rng.choice([1, 4, 4, 8, 8]).unwrap();
                self.value(&format!("getelementptr inbounds i8, ptr {object}, i64 {offset}"))
            }
            _ => object.to_owned(),
        }
    }

    fn bulk(&mut self, name: &str, to: &str, from: &str, size: u32) {
        let (types, from) =
            if name == "memset" { ("p0", format!("i8 {from}")) } else { ("p0.p0", format!("ptr {from}")) };
        self.line(&format!("call void @llvm.{name}.{types}.i64(ptr {to}, {from}, i64 {size}, i1 false)"));
    }

    fn statement(&mut self) {
        let (pointer, number, object) = (self.pointer(), self.number(), self.object());
        let ty = self.rng.choice(["i8", "i32", "i32", "i32", "i64"]).unwrap();
        match self.rng.u8(..24) {
            0..=5 => {
                let loaded = self.value(&format!("load {ty}, ptr {pointer}, align 1"));
                let loaded = match ty {
                    "i8" => self.value(&format!("zext i8 {loaded} to i32")),
                    "i64" => self.value(&format!("trunc i64 {loaded} to i32")),
                    _ => loaded,
                };
                self.line(&format!("call void @observe(i32 {loaded})"));
                self.numbers.push(loaded);
            }
            6..=8 => self.line(&format!("store i32 {number}, ptr {pointer}, align 1")),
            9 => self.line(&format!("store {ty} 0, ptr {pointer}, align 1")),
            10 => (0..self.rng.u32(2..=4)).for_each(|index| {
                let field = self.value(&format!("getelementptr i32, ptr {object}, i64 {index}"));
                self.line(&format!("store i32 -1, ptr {field}, align 1"));
            }),
            11 => self.bulk("memset", object, "7", 16),
            12 => {
                let from = self.pointer();
                self.bulk("memmove", &pointer, &from, 8);
            }
            13 | 14 => {
                let from = self.object();
                self.bulk("memcpy", object, from, 16);
            }
            15 => self.line(&format!("call void @fill(ptr {object}, i32 {number})")),
            16 => {
                let sum = self.value(&format!("call i32 @sum(ptr {object})"));
                self.line(&format!("call void @observe(i32 {sum})"));
            }
            17 => self.line("call void @touch()"),
            18 => {
                let (loaded, other) =
                    (self.value(&format!("load i32, ptr {pointer}, align 1")), self.pointer());
                self.line(&format!("store i32 {number}, ptr {other}, align 1"));
                self.line(&format!("store i32 {loaded}, ptr {pointer}, align 1"));
            }
            _ => self.temporary(object, &pointer, &number),
        }
    }

    /// Builds a value in `%t`, and copies it somewhere or hands it to a call.
    fn temporary(&mut self, object: &str, pointer: &str, number: &str) {
        let temporary = format!("%t{}", self.temporaries);
        self.temporaries += 1;
        let start = self.text.len();
        self.line("call void @llvm.lifetime.start.p0(ptr %t)");
        match self.rng.u8(..2) {
            0 => self.line(&format!("call void @fill(ptr %t, i32 {number})")),
            _ => self.bulk("memcpy", "%t", object, 16),
        }
        for _ in 0..self.rng.u8(..3) {
            match self.rng.u8(..3) {
                0 => self.line(&format!("store i32 {number}, ptr %t, align 1")),
                1 => self.line(&format!("store i32 3, ptr {pointer}, align 1")),
                _ => {
                    let loaded = self.value(&format!("load i32, ptr {pointer}, align 1"));
                    self.line(&format!("call void @observe(i32 {loaded})"));
                }
            }
        }
        if self.rng.u8(..4) > 0 {
            let to = self.object();
            self.bulk("memcpy", to, "%t", 16);
        } else {
            let sum = self.value("call i32 @sum(ptr %t)");
            self.line(&format!("call void @observe(i32 {sum})"));
        }
        self.line("call void @llvm.lifetime.end.p0(ptr %t)");
        let code = self.text.split_off(start).replace("%t", &temporary);
        self.text += &code;
    }

    fn block(&mut self, index: usize, targets: &[[usize; 2]]) {
        writeln!(self.text, "b{index}:").unwrap();
        let mut sources: Vec<_> = (0..targets.len())
            .flat_map(|from| targets[from].iter().filter(|&&to| to == index).map(move |_| from))
            .collect();
        let objects: Vec<_> = targets.iter().map(|_| self.object()).collect();
        sources.sort_unstable();
        self.numbers = ["%x", "%y", "0", "5"].map(String::from).to_vec();
        self.pointers = vec!["%a".into()];
        if index > 0 && !sources.is_empty() {
            let entries = |value: &dyn Fn(usize) -> String| {
                sources
                    .iter()
                    .map(|&from| format!("[{}, %e{from}]", value(from)))
                    .collect::<Vec<_>>()
                    .join(", ")
            };
            let pointer = self.value(&format!("phi ptr {}", entries(&|from| objects[from].into())));
            let number = self.value(&format!("phi i32 {}", entries(&|from| format!("%n{from}"))));
            self.pointers = vec![pointer];
            self.numbers.push(number);
        }
        (0..self.rng.u8(..4)).for_each(|_| self.statement());
        let (number, [yes, no]) = (self.number(), targets[index]);
        self.line(&format!("%n{index} = add i32 {number}, 1"));
        let fuel = self.value("call i32 @spend()");
        if yes.min(no) <= index {
            let is_out = self.value(&format!("icmp ugt i32 {fuel}, 12"));
            self.line(&format!("br i1 {is_out}, label %b{}, label %e{index}", targets.len()));
        } else {
            self.line(&format!("br label %e{index}"));
        }
        writeln!(self.text, "e{index}:").unwrap();
        let mixed = self.value(&format!("lshr i32 %x, {fuel}"));
        let bit = self.value(&format!("trunc i32 {mixed} to i1"));
        self.line(&format!("br i1 {bit}, label %b{yes}, label %b{no}"));
    }
}

fn dense_module(seed: u64) -> String {
    let text = "@g = global [16 x i8] zeroinitializer, align 4
@fuel = internal global i32 0
@seen = global i32 0
define i32 @spend() nounwind willreturn memory(inaccessiblemem: readwrite) {
  %old = load i32, ptr @fuel
  %new = add i32 %old, 1
  store i32 %new, ptr @fuel
  ret i32 %new
}
define void @observe(i32 %v) nounwind willreturn memory(inaccessiblemem: readwrite) {
  %old = load i32, ptr @seen
  %mixed = mul i32 %old, 31
  %new = add i32 %mixed, %v
  store i32 %new, ptr @seen
  ret void
}
define void @touch() {
  %old = load i32, ptr @g
  %new = add i32 %old, 9
  store i32 %new, ptr @g
  ret void
}
define void @fill(ptr writeonly captures(none) %to, i32 %v) nounwind willreturn memory(argmem: write) {
  %lanes = insertelement <4 x i32> <i32 1, i32 2, i32 3, i32 4>, i32 %v, i32 1
  store <4 x i32> %lanes, ptr %to, align 1
  ret void
}
define i32 @sum(ptr noalias readonly captures(none) %from) nounwind willreturn memory(argmem: read) {
  %lanes = load <4 x i32>, ptr %from, align 1
  %sum = call i32 @llvm.vector.reduce.add.v4i32(<4 x i32> %lanes)
  ret i32 %sum
}
define void @f(i32 noundef %x, i32 noundef %y) {
  %p = alloca [16 x i8], align 4
  call void @fill(ptr %p, i32 %x)
  call void @test(ptr %p, i32 %x, i32 %y)
  call void @test(ptr @g, i32 %y, i32 %x)
  %sum = call i32 @sum(ptr %p)
  call void @observe(i32 %sum)
  ret void
}
define void @test(ptr %p, i32 %x, i32 %y) {
";
    let mut writer = Writer {
        rng: Rng::with_seed(seed),
        text: text.into(),
        next: 0,
        temporaries: 0,
        numbers: Vec::new(),
        pointers: Vec::new(),
    };
    ["%a", "%b", "%c"]
        .into_iter()
        .for_each(|name| writer.line(&format!("{name} = alloca [16 x i8], align 4")));
    writer.line("store i32 0, ptr @fuel");
    ["%a", "%b", "%c"]
        .into_iter()
        .for_each(|name| writer.line(&format!("call void @fill(ptr {name}, i32 %y)")));
    writer.line("br label %b0");
    let count = writer.rng.usize(1..7);
    let mut target = |from: usize| match writer.rng.u8(..5) {
        0 if from > 0 => writer.rng.usize(1..=from),
        _ => writer.rng.usize(from + 1..=count.min(from + 2)),
    };
    let targets: Vec<_> = (0..count).map(|from| [target(from), target(from)]).collect();
    (0..count).for_each(|index| writer.block(index, &targets));
    writeln!(writer.text, "b{count}:").unwrap();
    (writer.numbers, writer.pointers) = (vec!["%x".into()], vec!["%b".into()]);
    (0..3).for_each(|_| writer.statement());
    let temporaries =
        (0..writer.temporaries).map(|index| format!("  %t{index} = alloca [16 x i8], align 4\n"));
    writer.text.insert_str(text.len(), &temporaries.collect::<String>());
    writer.text + "  ret void\n}\n"
}

/// Runs passes over the modules that `make` gives, and checks that each of `events` happened.
fn check(passes: &[FunctionPass], seeds: u64, make: impl Fn(u64) -> Module, events: &[&str]) {
    let (mut statistics, mut defined) = (Statistics::default(), 0);
    for seed in 0..seeds {
        let [before, mut after] = [(); 2].map(|()| make(seed));
        let id = after.find_global(b"test").or(after.find_global(b"f")).unwrap();
        let mut body = after.take_body(id).unwrap();
        let mut cx = PassContext::standalone(&after, &mut body);
        cx.statistics = Some(Statistics::default());
        passes.iter().for_each(|&pass| _ = cx.run("pass", pass, &mut body));
        statistics.merge(&cx.statistics.take().unwrap());
        drop(cx);
        after.set_body(body);
        let fail = |error: String| -> ! {
            let [before, after] = [&before, &after]
                .map(|module| quillon_text::function_to_string(module, module.body(id).unwrap()));
            panic!("seed {seed}: {error}\n{before}\n{after}")
        };
        verify_module(&after).unwrap_or_else(|error| fail(error.to_string()));
        defined += u64::from(
            check_refinement(&before, &after, b"f", seed).unwrap_or_else(|error| fail(error.to_string())) > 0,
        );
    }
    assert!(defined > seeds / 2, "only {defined} functions had a defined run");
    for event in events {
        assert!(statistics.iter().any(|row| row.1 == *event), "{event}: {statistics:?}");
    }
}

fn check_general(passes: &[FunctionPass], events: &[&str]) {
    check(
        passes,
        30,
        |seed| random_module(seed, &Shape { size: 60, widths: vec![8, 32], ..Shape::default() }),
        events,
    );
}

fn check_dense(passes: &[FunctionPass], events: &[&str]) {
    check(passes, 60, |seed| quillon_text::parse(dense_module(seed)).unwrap(), events);
}

#[test]
fn early_cse_refines() {
    check_general(&[early_cse], &["repeated instructions removed", "loads removed"]);
}

#[test]
fn gvn_refines() {
    check_general(&[gvn], &["operands replaced with equals", "loads removed"]);
    check_dense(&[gvn], &["loads removed", "loads replaced with phis", "loads moved to a predecessor"]);
}

#[test]
fn dse_refines() {
    check_general(&[dse], &["dead writes removed", "writes shortened"]);
    check_dense(&[dse], &["dead writes removed", "writes of the same contents removed", "writes shortened"]);
}

/// Loads many bytes of an array, and then stores them at random places of it.
fn shuffling_module(seed: u64) -> String {
    let mut rng = fastrand::Rng::with_seed(seed);
    let mut text =
        "define i512 @f(i512 noundef %x) {\n  %array = alloca i512\n  store i512 %x, ptr %array\n".to_owned();
    for at in 0..24 {
        let from = rng.u8(..64);
        text +=
            &format!("  %p{at} = getelementptr i8, ptr %array, i64 {from}\n  %b{at} = load i8, ptr %p{at}\n");
        text += &format!("  %w{at} = zext i8 %b{at} to i16\n");
    }
    for at in 0..24 {
        text += &format!("  %q{at} = getelementptr i8, ptr %array, i64 {}\n", rng.u8(..63));
        text += &format!("  store i16 %w{at}, ptr %q{at}, align 1\n");
    }
    text + "  %all = load i512, ptr %array\n  ret i512 %all\n}\n"
}

#[test]
fn sinking_refines() {
    check_general(&[sink], &["instructions sunk"]);
    check(&[sink], 20, |seed| quillon_text::parse(shuffling_module(seed)).unwrap(), &["instructions sunk"]);
}

#[test]
fn memcpyopt_refines() {
    let events = [
        "fills formed",
        "copies forwarded",
        "arguments forwarded",
        "values built in place",
        "allocas merged",
    ];
    check_dense(&[memcpyopt], &events);
}

#[test]
fn the_passes_refine_together() {
    check_dense(&[early_cse, memcpyopt, gvn, dse, memcpyopt, gvn, dse], &[]);
}
