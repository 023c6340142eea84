//! Tangled control flow over a few small variables, so that tests repeat and phis hold constants.

use fastrand::Rng;
use quillon_editing::FunctionPass;
use quillon_scalar::*;

use crate::{check, seeds};

const VARIABLES: [&str; 3] = ["%a", "%b", "%c"];
const PREDICATES: [&str; 8] = ["eq", "ne", "eq", "ne", "ult", "ugt", "slt", "sge"];
const OPERATIONS: [&str; 9] = ["add", "add nsw", "sub", "and", "or", "xor", "mul", "lshr", "srem"];
const ALL_OPTIONS: &str = "hoist-common-insts;sink-common-insts;switch-to-lookup;no-keep-loops";

struct Writer {
    rng: Rng,
    text: String,
    count: u32,
    blocks: u32,
}

impl Writer {
    fn value(&mut self, definition: &str) -> String {
        self.count += 1;
        self.text += &format!("  %v{} = {definition}\n", self.count);
        format!("%v{}", self.count)
    }

    fn read(&mut self) -> String {
        let variable = VARIABLES[self.rng.usize(..3).min(self.rng.usize(..3))];
        self.value(&format!("load i8, ptr {variable}"))
    }

    fn operand(&mut self) -> String {
        if self.rng.u8(..4) == 0 { self.read() } else { self.rng.i8(-1..5).to_string() }
    }

    fn condition(&mut self) -> String {
        let (predicate, a, b) = (self.rng.choice(PREDICATES).unwrap(), self.read(), self.operand());
        let test = self.value(&format!("icmp {predicate} i8 {a}, {b}"));
        let definition = match self.rng.u8(..12) {
            0 => format!("or i1 {test}, {}", self.condition()),
            1 => format!("select i1 {test}, i1 {}, i1 false", self.condition()),
            2 => format!("xor i1 {test}, true"),
            3 => "load i1, ptr %flag".into(),
            _ => return test,
        };
        self.value(&definition)
    }

    fn statement(&mut self) {
        let (variable, operation) =
            (self.rng.choice(VARIABLES).unwrap(), self.rng.choice(OPERATIONS).unwrap());
        let definition = match self.rng.u8(..9) {
            0 => format!("{operation} i8 {}, {}", self.read(), self.rng.u8(1..5)),
            1 => format!("select i1 {}, i8 {}, i8 {}", self.condition(), self.operand(), self.operand()),
            kind => {
                let line = match kind {
                    2 => format!("store i8 {}, ptr @g", self.operand()),
                    3 => format!("store i1 {}, ptr %flag", self.rng.bool()),
                    _ => format!("store i8 {}, ptr {variable}", self.operand()),
                };
                return self.text += &format!("  {line}\n");
            }
        };
        let value = self.value(&definition);
        self.text += &format!("  store i8 {value}, ptr {variable}\n");
    }

    fn target(&mut self, from: u32) -> String {
        match self.rng.u8(..40) {
            0 => "label %never".into(),
            1 | 2 => "label %latch".into(),
            _ => format!("label %b{}", (from + self.rng.u32(1..4)).min(self.blocks)),
        }
    }

    /// A switch whose cases have blocks of their own, which set a variable.
    fn switch(&mut self, from: u32) {
        let (value, default, join) = (self.read(), self.target(from), self.target(from));
        let (first, step, is_linear) = (self.rng.i8(-2..2), self.rng.i8(1..3), self.rng.bool());
        let (mut cases, mut arms, is_table) = (String::new(), String::new(), self.rng.bool());
        for index in 0..self.rng.i8(1..12) {
            let (label, result) =
                (format!("c{from}.{index}"), if is_linear { index * 3 } else { self.rng.i8(..) });
            let target = if is_table { format!("label %{label}") } else { self.target(from) };
            cases += &format!(" i8 {}, {target}", first + index * step);
            arms += &format!("{label}:\n  store i8 {result}, ptr %c\n  br {join}\n");
        }
        self.text += &format!(
            "  switch i8 {value}, {} [{cases} ]\n{arms}",
            if self.rng.bool() { &default } else { &join }
        );
    }

    fn block(&mut self, index: u32) {
        self.text += &format!("b{index}:\n");
        (0..self.rng.u8(..5) / 2).for_each(|_| self.statement());
        let line = match self.rng.u8(..7) {
            0 => return self.switch(index),
            1 | 2 => format!("br {}", self.target(index)),
            _ => format!("br i1 {}, {}, {}", self.condition(), self.target(index), self.target(index)),
        };
        self.text += &format!("  {line}\n");
    }
}

fn program(seed: u64) -> String {
    let mut rng = Rng::with_seed(seed);
    let (blocks, header) = (rng.u32(2..14), rng.u32(..3));
    let text = "@g = global i8 0\ndefine i8 @f(i3 noundef %x, i3 noundef %y, i8 noundef %z, i1 noundef %p) {
        %a = alloca i8\n%b = alloca i8\n%c = alloca i8\n%flag = alloca i1\n%turns = alloca i8
        %wide.x = sext i3 %x to i8\n%wide.y = zext i3 %y to i8
        store i8 %wide.x, ptr %a\nstore i8 %wide.y, ptr %b\nstore i8 %z, ptr %c
        store i1 %p, ptr %flag\nstore i8 0, ptr %turns\nbr label %b0\n";
    let mut writer = Writer { rng, text: text.into(), count: 0, blocks };
    (0..blocks).for_each(|index| writer.block(index));
    writer.text
        + &format!(
            "latch:\n%turn = load i8, ptr %turns\n%next = add i8 %turn, 1\nstore i8 %next, ptr %turns
             %again = icmp ult i8 %turn, 3\nbr i1 %again, label %b{header}, label %b{blocks}
             never:\nunreachable
             b{blocks}:\n%last.a = load i8, ptr %a\n%last.c = load i8, ptr %c
             %result = sub i8 %last.a, %last.c\nret i8 %result\n}}\n"
        )
}

fn refines(passes: &[FunctionPass], options: &str) {
    let mut defined = 0;
    for seed in seeds(150) {
        let text = program(seed);
        defined += check(|| quillon_text::parse(&text).unwrap(), passes, options, seed).1;
    }
    assert!(defined > 1500, "only {defined} runs were defined");
}

#[test]
fn simplifying_refines() {
    refines(&[sroa, simplifycfg], "");
}

#[test]
fn simplifying_with_all_options_refines() {
    refines(&[sroa, simplifycfg, jump_threading, simplifycfg], ALL_OPTIONS);
}

#[test]
fn threading_refines() {
    refines(&[sroa, jump_threading], "");
}

#[test]
fn propagating_constants_refines() {
    refines(&[sroa, sccp, adce], "");
}

#[test]
fn propagating_ranges_refines() {
    refines(&[sroa, correlated_propagation, simplifycfg, correlated_propagation], "");
}
