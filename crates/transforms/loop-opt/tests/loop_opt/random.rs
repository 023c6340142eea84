//! Random nests of loops over arrays, under random sequences of passes.

use std::fmt::Write;

use fastrand::Rng;
use quillon_editing::Statistics;
use quillon_interp::{Freedom, Input, Interpreter, Shape, Val, check_refinement, random_module};
use quillon_ir::Module;
use quillon_text::{parse, print};

use crate::{PASSES, transform};

/// A longer run is taken to be endless.
const STEPS: u64 = 2000;

/// Writes `@f(ptr %p, ptr %q, ptr noalias %r, i32 %a, i32 %b)`.
struct Writer {
    rng: Rng,
    text: String,
    names: u32,
    block: String,
    /// The `i32` values that are available, and the counters among them.
    pool: Vec<String>,
    counters: Vec<String>,
    /// The entries of the phi in the block that returns early.
    escapes: Vec<String>,
}

impl Writer {
    fn pick(&mut self, choices: &[&'static str]) -> &'static str {
        choices[self.rng.usize(..choices.len())]
    }

    fn name(&mut self) -> String {
        self.names += 1;
        format!("v{}", self.names)
    }

    fn line(&mut self, text: String) {
        writeln!(self.text, "  {text}").unwrap();
    }

    fn define(&mut self, text: String) -> String {
        let name = format!("%{}", self.name());
        self.line(format!("{name} = {text}"));
        name
    }

    fn start(&mut self, block: &str) {
        writeln!(self.text, "{block}:").unwrap();
        self.block = format!("%{block}");
    }

    fn value(&mut self) -> String {
        match self.rng.u32(..5) {
            0 => self.rng.i32(-1..9).to_string(),
            1 => self.pick(&["%a", "%b"]).into(),
            _ => self.rng.choice(&self.pool).unwrap().clone(),
        }
    }

    fn address(&mut self) -> String {
        let base = self.pick(&["%p", "%q", "%r", "@g"]);
        let Some(mut index) = self.counters.last().cloned().filter(|_| self.rng.u32(..3) > 0) else {
            let index = self.rng.u32(..2);
            return self.define(format!("getelementptr i32, ptr {base}, i64 {index}"));
        };
        if self.rng.u32(..3) == 0 {
            let (op, other) = (self.pick(&["add nsw", "add", "mul nsw"]), self.pick(&["1", "3", "%a"]));
            index = self.define(format!("{op} i32 {index}, {other}"));
        }
        let cast = self.pick(&["sext", "sext", "zext"]);
        let index = self.define(format!("{cast} i32 {index} to i64"));
        self.define(format!("getelementptr inbounds i32, ptr {base}, i64 {index}"))
    }

    fn condition(&mut self) -> String {
        let (predicate, a, b) =
            (self.pick(&["eq", "ne", "slt", "ult", "sge", "ule"]), self.value(), self.value());
        let (a, b) = match self.counters.last() {
            Some(counter) if self.rng.u32(..4) == 0 => (counter.clone(), self.pick(&["0", "1"]).into()),
            _ => (a, b),
        };
        let condition = self.define(format!("icmp {predicate} i32 {a}, {b}"));
        match self.rng.u32(..6) {
            0 => self.define(format!("select i1 {condition}, i1 %odd, i1 false")),
            1 => self.define(format!("or i1 %odd, {condition}")),
            _ => condition,
        }
    }

    fn statements(&mut self, depth: u32) {
        for _ in 0..self.rng.u32(1..4) {
            let (a, b) = (self.value(), self.value());
            match self.rng.u32(..if depth < 3 { 13 } else { 9 }) {
                0 | 1 => {
                    let op = self.pick(&["add", "add nsw", "sub", "mul", "xor", "add", "udiv"]);
                    let value = self.define(format!("{op} i32 {a}, {b}"));
                    self.pool.push(value);
                }
                2..=4 => {
                    let address = self.address();
                    let value = self.define(format!("load i32, ptr {address}"));
                    if self.rng.bool() {
                        let address = self.address();
                        self.line(format!("store i32 {value}, ptr {address}"));
                    }
                    self.pool.push(value);
                }
                5 | 6 => {
                    let (address, value) = (self.address(), if self.rng.bool() { &a } else { "0" });
                    self.line(format!("store i32 {value}, ptr {address}"));
                }
                7 if self.rng.bool() => self.line(format!("call void @effect(i32 {a})")),
                7 | 8 => {
                    let (condition, next) = (self.condition(), self.name());
                    if self.rng.u32(..4) == 0 {
                        self.line(format!("switch i32 {b}, label %{next} [i32 1, label %escape i32 2, label %{next} i32 3, label %escape]"));
                        self.escapes.push(format!("[{a}, {}]", self.block));
                    } else {
                        self.line(format!("br i1 {condition}, label %{next}, label %escape"));
                    }
                    self.escapes.push(format!("[{a}, {}]", self.block));
                    self.start(&next);
                }
                9 => self.choice(depth, &a),
                _ => self.repeat(depth),
            }
        }
    }

    fn choice(&mut self, depth: u32, otherwise: &str) {
        let (condition, then, join) = (self.condition(), self.name(), self.name());
        let (before, kept) = (self.block.clone(), self.pool.len());
        let mut skips = format!("[{otherwise}, {before}]");
        if self.rng.u32(..3) == 0 {
            let (chooser, last) = (self.value(), if self.rng.bool() { "escape" } else { &join });
            self.line(format!("switch i32 {chooser}, label %{join} [i32 0, label %{then} i32 2, label %{then} i32 1, label %{last}]"));
            match last {
                "escape" => self.escapes.push(skips.clone()),
                _ => skips = format!("{skips}, {skips}"),
            }
        } else {
            self.line(format!("br i1 {condition}, label %{then}, label %{join}"));
        }
        self.start(&then);
        self.statements(depth + 1);
        let (value, last) = (self.value(), self.block.clone());
        self.line(format!("br label %{join}"));
        self.start(&join);
        self.pool.truncate(kept);
        let phi = self.define(format!("phi i32 {skips}, [{value}, {last}]"));
        self.pool.push(phi);
    }

    fn repeat(&mut self, depth: u32) {
        let [header, body, latch, exit, counter, next, sum, total] = [(); 8].map(|()| self.name());
        let (low, high) = (self.pick(&["0", "0", "1", "%a"]), self.pick(&["%b", "%b", "4", "7", "1", "48"]));
        let (start, bound, step, predicate) = match self.rng.u32(..4) {
            0 => (high, low, self.pick(&["-1", "-2"]), self.pick(&["sgt", "sge"])),
            _ => (low, high, self.pick(&["1", "1", "2"]), self.pick(&["slt", "ult", "sle", "slt", "ne"])),
        };
        let (before, initial, tests_first) = (self.block.clone(), self.value(), self.rng.bool());
        self.line(format!("br label %{header}"));
        self.start(&header);
        self.line(format!("%{counter} = phi i32 [{start}, {before}], [%{next}, %{latch}]"));
        self.line(format!("%{sum} = phi i32 [{initial}, {before}], [%{total}, %{latch}]"));
        self.pool.extend([format!("%{counter}"), format!("%{sum}")]);
        self.counters.push(format!("%{counter}"));
        let kept = self.pool.len();
        if tests_first {
            let condition = self.define(format!("icmp {predicate} i32 %{counter}, {bound}"));
            self.line(format!("br i1 {condition}, label %{body}, label %{exit}"));
            self.start(&body);
        }
        self.statements(depth + 1);
        // The latch is named before it is known to be the block at hand.
        self.text = self.text.replace(&format!("%{latch}]"), &format!("{}]", self.block));
        let (addend, flags) = (self.value(), self.pick(&["nsw", "nsw", ""]));
        self.line(format!("%{total} = add i32 %{sum}, {addend}"));
        self.line(format!("%{next} = add {flags} i32 %{counter}, {step}"));
        if tests_first {
            self.line(format!("br label %{header}"));
            self.pool.truncate(kept);
        } else {
            let tested = if self.rng.u32(..4) == 0 { &counter } else { &next };
            let condition = self.define(format!("icmp {predicate} i32 %{tested}, {bound}"));
            self.line(format!("br i1 {condition}, label %{header}, label %{exit}"));
            self.pool.push(format!("%{total}"));
        }
        self.counters.pop();
        self.start(&exit);
    }
}

fn random_nest(seed: u64) -> String {
    let mut writer = Writer {
        rng: Rng::with_seed(seed),
        text: "@g = global [64 x i32] zeroinitializer\ndeclare void @effect(i32)\n\
               define i32 @f(ptr %p, ptr %q, ptr noalias %r, i32 %a, i32 %b) {\n"
            .into(),
        names: 0,
        block: String::new(),
        pool: vec!["%a".into()],
        counters: Vec::new(),
        escapes: Vec::new(),
    };
    writer.start("entry");
    writer.line("%odd = trunc i32 %b to i1".into());
    writer.repeat(seed as u32 % 3);
    writer.statements(2);
    let result = writer.value();
    writer.line(format!("ret i32 {result}"));
    if !writer.escapes.is_empty() {
        writer.start("escape");
        let phi = writer.define(format!("phi i32 {}", writer.escapes.join(", ")));
        writer.line(format!("ret i32 {phi}"));
    }
    writer.text + "}\n"
}

fn random_passes(rng: &mut Rng) -> Vec<&'static str> {
    let first = ["loop-rotate", "licm"].into_iter().take(rng.usize(..3));
    first.chain((0..4).map(|_| PASSES[rng.usize(..PASSES.len())].0)).collect()
}

/// `LOOP_SEEDS` asks for a longer run.
fn seeds(default: u64) -> std::ops::Range<u64> {
    0..std::env::var("LOOP_SEEDS").map_or(default, |count| count.parse().unwrap())
}

#[test]
fn nests_over_arrays_keep_their_meaning() {
    let (mut statistics, mut conclusive) = (Statistics::default(), 0);
    for seed in seeds(400) {
        let (text, mut rng) = (random_nest(seed), Rng::with_seed(!seed));
        let [before, mut after] = [(); 2].map(|()| parse(text.as_str()).unwrap());
        let passes = random_passes(&mut rng);
        transform(&mut after, &passes, &mut statistics);
        for trial in 0..4 {
            let mut buffer =
                || Input::Buffer((0..256).map(|at| if at % 4 == 0 { rng.u8(..9) } else { 0 }).collect());
            let pointers = [buffer(), if trial == 0 { Input::SameAs(0) } else { buffer() }, buffer()];
            let numbers = [rng.i64(-1..4), rng.i64(0..11)].map(|number| Input::Value(Val::int(32, number)));
            let inputs: Vec<_> = pointers.into_iter().chain(numbers).collect();
            let run = |module: &Module, freedom, steps| {
                let mut interpreter = Interpreter::new(module, freedom, seed).unwrap();
                interpreter.steps = steps;
                interpreter.outcome(module.find_global(b"f").unwrap(), &inputs)
            };
            let expected = run(&before, Freedom::Cover, STEPS);
            if expected.is_conclusive() {
                conclusive += 1;
                if let Some(difference) = run(&after, Freedom::Sample, 8 * STEPS).difference(&expected) {
                    panic!("seed {seed}, {passes:?}: {difference}\n{text}\n{}", print(&after));
                }
            }
        }
    }
    assert!(conclusive > 500, "only {conclusive} runs were defined");
    for (name, _) in &PASSES[2..] {
        assert!(statistics.iter().any(|(pass, ..)| pass == *name), "{name} never did anything");
    }
    println!("{conclusive} runs; {statistics:#?}");
}

#[test]
fn general_functions_keep_their_meaning() {
    for seed in seeds(100) {
        let [before, mut after] = [(); 2].map(|()| random_module(seed, &Shape::default()));
        let passes = random_passes(&mut Rng::with_seed(seed));
        transform(&mut after, &passes, &mut Statistics::default());
        if let Err(error) = check_refinement(&before, &after, b"f", seed) {
            panic!("seed {seed}, {passes:?}: {}\n{}\n{}", error.difference, print(&before), print(&after));
        }
    }
}
