//! Random loops over three arrays, as text for `driver.c`. None has undefined behaviour.
//!
//! Some repeat their body for neighbouring elements, for the straight-line vectoriser. A float is made a number
//! before its bits are seen, and only small whole numbers are reduced, so every result is exact.

use std::fmt::Write;

use fastrand::Rng;

const WIDTHS: [u32; 4] = [8, 16, 32, 64];
const PREDICATES: [&str; 10] = ["eq", "ne", "ult", "ule", "ugt", "uge", "slt", "sle", "sgt", "sge"];

/// An integer.
#[derive(Clone)]
struct Int {
    name: String,
    bits: u32,
}

struct Array {
    bits: u32,
    is_float: bool,
    /// In elements.
    stride: i64,
    /// Whether only the first half of the iterations touch it.
    only_half: bool,
    /// The element that the current iteration starts at.
    base: String,
    offsets: Option<(i64, i64)>,
}

struct Generator {
    random: Rng,
    /// Makes the copies of a body differ a little.
    noise: Rng,
    lane: i64,
    lanes: i64,
    arrays: Vec<Array>,
    values: Vec<Int>,
    results: Vec<Int>,
    /// The values that each phi starts and goes on with.
    phis: Vec<(String, String, String, String)>,
    block: String,
    text: String,
    names: u32,
}

fn float(bits: u32) -> &'static str {
    if bits == 32 { "float" } else { "double" }
}

impl Generator {
    fn pick<T: Clone>(&mut self, choices: &[T]) -> T {
        choices[self.random.usize(..choices.len())].clone()
    }

    fn name(&mut self) -> String {
        self.names += 1;
        format!("v{}", self.names)
    }

    fn line(&mut self, line: String) {
        writeln!(self.text, "  {line}").expect("a string takes any text");
    }

    fn emit(&mut self, instruction: String) -> String {
        let name = format!("%{}", self.name());
        self.line(format!("{name} = {instruction}"));
        name
    }

    fn int(&mut self, bits: u32, instruction: String) -> Int {
        Int { name: self.emit(instruction), bits }
    }

    fn enter(&mut self, block: &str) {
        self.block = block.into();
        self.line(format!("{block}:"));
    }

    fn resize(&mut self, value: &Int, bits: u32) -> String {
        let extension = self.pick(&["zext", "sext"]);
        let cast = if bits < value.bits { "trunc" } else { extension };
        if bits == value.bits {
            value.name.clone()
        } else {
            self.emit(format!("{cast} i{} {} to i{bits}", value.bits, value.name))
        }
    }

    /// One of the values so far, mostly a recent one.
    fn any(&mut self) -> Int {
        let back = self.random.usize(..self.values.len()).min(self.random.usize(..8));
        self.values[self.values.len() - 1 - back].clone()
    }

    fn operand(&mut self, bits: u32) -> String {
        let value = self.any();
        self.resize(&value, bits)
    }

    fn constant(&mut self, bits: u32) -> i64 {
        let value = self.pick(&[1, 2, 3, 7, 77, 127, 128, 255, 256, 32767, -1, -128, -32768, 65535]);
        (value + self.lane * self.pick(&[0, 0, 1])) << (64 - bits) >> (64 - bits)
    }

    fn either(&mut self, bits: u32) -> String {
        if self.random.u8(..3) == 0 { self.constant(bits).to_string() } else { self.operand(bits) }
    }

    fn condition(&mut self) -> String {
        let (bits, predicate) = (self.any().bits.max(self.pick(&[8, 32])), self.pick(&PREDICATES));
        let (a, b) = (self.operand(bits), self.either(bits));
        self.emit(format!("icmp {predicate} i{bits} {a}, {b}"))
    }

    fn call(&mut self, name: &str, bits: u32, a: &str, b: &str) -> Int {
        self.int(bits, format!("call i{bits} @llvm.{name}.i{bits}(i{bits} {a}, i{bits} {b})"))
    }

    fn compute(&mut self) -> Int {
        let bits = self.any().bits.max(self.pick(&[8, 16, 32, 32]));
        let (a, b) = (self.operand(bits), self.either(bits));
        match self.random.u8(..14) {
            0..=3 => {
                let op = self.pick(&["add", "add", "sub", "mul", "and", "or", "xor"]);
                let op = if op == "add" && self.lanes > 1 && self.noise.u8(..8) == 0 { "sub" } else { op };
                let (a, b) = if op != "sub" && self.noise.bool() { (b, a) } else { (a, b) };
                self.int(bits, format!("{op} i{bits} {a}, {b}"))
            }
            4 | 5 => {
                let (op, most) =
                    (self.pick(&["shl", "lshr", "ashr"]), self.pick(&[7, 15, bits - 1]).min(bits - 1));
                let amount = if self.random.u8(..4) == 0 {
                    self.emit(format!("and i{bits} {b}, {most}"))
                } else {
                    self.random.u32(..=most).to_string()
                };
                self.int(bits, format!("{op} i{bits} {a}, {amount}"))
            }
            6 => {
                let (op, divisor) =
                    (self.pick(&["udiv", "sdiv", "urem", "srem"]), self.pick(&[3, 4, 10, 127]));
                self.int(bits, format!("{op} i{bits} {a}, {divisor}"))
            }
            7 | 8 => {
                let name = self.pick(&["smin", "smax", "umin", "umax", "usub.sat", "sadd.sat"]);
                self.call(name, bits, &a, &b)
            }
            9 => {
                let difference = self.emit(format!("sub i{bits} {a}, {b}"));
                self.int(bits, format!("call i{bits} @llvm.abs.i{bits}(i{bits} {difference}, i1 false)"))
            }
            10 => {
                let predicate = self.pick(&["uge", "ugt", "ult", "sge"]);
                let (test, difference) = (
                    self.emit(format!("icmp {predicate} i{bits} {a}, {b}")),
                    self.emit(format!("sub i{bits} {a}, {b}")),
                );
                self.int(bits, format!("select i1 {test}, i{bits} {difference}, i{bits} 0"))
            }
            11 => {
                let test = self.condition();
                self.int(bits, format!("select i1 {test}, i{bits} {a}, i{bits} {b}"))
            }
            12 => {
                let test = self.condition();
                self.int(bits, format!("zext i1 {test} to i{bits}"))
            }
            _ => {
                let (width, cast) = (self.pick(&[32, 64]), self.pick(&["sitofp", "uitofp"]));
                let (ty, op) = (float(width), self.pick(&["fadd", "fsub", "fmul", "fdiv"]));
                let [a, b] = [a, b].map(|value| self.emit(format!("{cast} i{bits} {value} to {ty}")));
                let result = self.emit(format!("{op} {ty} {a}, {b}"));
                self.bits_of(width, &result)
            }
        }
    }

    fn bits_of(&mut self, bits: u32, value: &str) -> Int {
        let ty = float(bits);
        let is_number = self.emit(format!("fcmp ord {ty} {value}, 0.0"));
        let number = self.emit(format!("select i1 {is_number}, {ty} {value}, {ty} 1.0"));
        self.int(bits, format!("bitcast {ty} {number} to i{bits}"))
    }

    fn address(&mut self, array: usize, offset: Option<i64>) -> String {
        let near = self.pick(&[1, 1, 2, 6, 20]).max(self.arrays[array].stride.abs());
        let own = self.random.i64(..near.max(1)).rem_euclid(near);
        let turned = self.pick(&[0, 0, 0, 1, self.lanes - 1]);
        let offset = offset.unwrap_or(own) * if self.lanes > 1 { self.random.i64(0..2) } else { 1 }
            + (self.lane ^ turned) % self.lanes;
        let Array { bits, base, offsets, .. } = &mut self.arrays[array];
        *offsets = Some(offsets.map_or((offset, offset), |(low, high)| (low.min(offset), high.max(offset))));
        let instruction = format!("getelementptr i{bits}, ptr {base}, i64 {offset}");
        self.emit(instruction)
    }

    fn load(&mut self, array: usize) -> Int {
        let (address, Array { bits, is_float, .. }) = (self.address(array, None), &self.arrays[array]);
        let bits = *bits;
        if *is_float {
            let value = self.emit(format!("load {}, ptr {address}", float(bits)));
            let scaled = self.emit(format!("fmul {} {value}, 0.5", float(bits)));
            return self.bits_of(bits, &scaled);
        }
        self.int(bits, format!("load i{bits}, ptr {address}"))
    }

    fn store(&mut self, array: usize) {
        let Array { bits, stride, .. } = self.arrays[array];
        let is_whole = self.lanes == 1 && (2..=4).contains(&stride.abs()) && self.random.u8(..4) > 0;
        for slot in 0..if is_whole { stride.abs() } else { 1 } {
            let (value, address) = (self.operand(bits), self.address(array, is_whole.then_some(slot)));
            self.line(format!("store i{bits} {value}, ptr {address}"));
        }
    }

    /// Two arms, whose values meet in a phi.
    fn branch(&mut self, test: &str, first: impl FnOnce(&mut Self), second: impl FnOnce(&mut Self)) {
        let ([yes, no, join], known, bits) =
            ([(); 3].map(|()| self.name()), self.values.len(), self.any().bits);
        self.line(format!("br i1 {test}, label %{yes}, label %{no}"));
        let end = |this: &mut Self| {
            let entry = format!("[{}, %{}]", this.operand(bits), this.block);
            this.line(format!("br label %{join}"));
            this.values.truncate(known);
            entry
        };
        self.enter(&yes);
        first(self);
        let one = end(self);
        self.enter(&no);
        second(self);
        let other = end(self);
        self.enter(&join);
        let joined = self.int(bits, format!("phi i{bits} {one}, {other}"));
        self.values.push(joined);
    }

    fn access(&mut self, array: usize, is_store: bool) {
        let make = move |this: &mut Self| {
            if is_store {
                return this.store(array);
            }
            let value = this.load(array);
            this.values.push(value);
        };
        if self.arrays[array].only_half { self.branch("%early", make, |_| {}) } else { make(self) }
    }

    fn statement(&mut self, depth: u32) {
        match self.random.u8(..12) {
            kind @ 0..=2 => {
                let array = self.random.usize(..if kind == 0 { 2 } else { 3 });
                self.access(array, kind == 0);
            }
            3 if depth < 2 && self.lanes == 1 => {
                let (test, count) = (self.condition(), self.random.u8(..3));
                self.branch(
                    &test,
                    |this| (0..=count).for_each(|_| this.statement(depth + 1)),
                    |this| (1..count).for_each(|_| this.statement(depth + 1)),
                );
            }
            _ => {
                let value = self.compute();
                self.values.push(value);
            }
        }
    }

    fn reduction(&mut self) {
        let (phi, kind) = (format!("%{}", self.name()), self.random.u8(..13));
        let bits = if kind == 0 { 32 } else { self.pick(&[8, 16, 32, 32, 32, 64]) };
        let (mut ty, mut start) = (format!("i{bits}"), format!("%seed{bits}"));
        let (term, test) = (self.operand(bits), self.condition());
        let mut next = match kind {
            0 => {
                let small = self.operand(8);
                let term = self.emit(format!("sitofp i8 {small} to float"));
                (ty, start) = ("float".into(), "3.0".into());
                let (op, predicate) = (self.pick(&["fadd", "fsub"]), self.pick(&["olt", "ugt", "oge"]));
                if self.random.bool() {
                    self.emit(format!("{op} reassoc float {phi}, {term}"))
                } else {
                    let test = self.emit(format!("fcmp nnan nsz {predicate} float {term}, {phi}"));
                    self.emit(format!("select nnan nsz i1 {test}, float {term}, float {phi}"))
                }
            }
            1 | 2 => {
                let name = self.pick(&["smin", "smax", "umin", "umax"]);
                self.call(name, bits, &phi, &term).name
            }
            3 => {
                let other = self.pick(&["5".to_owned(), format!("%i{bits}"), term]);
                self.emit(format!("select i1 {test}, {ty} {other}, {ty} {phi}"))
            }
            5 => {
                start = self.pick(&["0", "1"]).into();
                let (old, op) =
                    (self.emit(format!("trunc nuw {ty} {phi} to i1")), self.pick(&["and", "or", "xor"]));
                let new = self.emit(format!("{op} i1 {test}, {old}"));
                self.emit(format!("zext i1 {new} to {ty}"))
            }
            4 => {
                let other = self.operand(bits);
                let product = self.emit(format!("mul {ty} {term}, {other}"));
                self.emit(format!("add {ty} {product}, {phi}"))
            }
            _ => {
                let op = self.pick(&["add", "add", "add", "add", "sub", "mul", "and", "or", "xor"]);
                self.emit(format!("{op} {ty} {phi}, {term}"))
            }
        };
        if self.random.u8(..5) == 0 {
            next = self.emit(format!("select i1 {test}, {ty} {phi}, {ty} {next}"));
        }
        let seen = if self.random.u8(..8) == 0 { &phi } else { &next };
        let result = if kind == 0 {
            self.int(32, format!("fptosi float {seen} to i32"))
        } else {
            Int { name: seen.clone(), bits }
        };
        self.values.extend((self.random.u8(..16) == 0).then(|| result.clone()));
        self.results.push(result);
        self.phis.push((phi, ty, start, next));
    }

    fn body(&mut self) -> Int {
        let previous = (self.random.u8(..5) == 0)
            .then(|| Int { name: format!("%{}", self.name()), bits: self.pick(&WIDTHS) });
        (0..self.random.usize(1..=2)).for_each(|array| self.access(2 - array, false));
        let loaded = self.any();
        self.values.extend(previous.clone());
        (0..self.random.u8(..7)).for_each(|_| self.statement(0));
        if let Some(Int { name, bits }) = previous {
            let source = if self.random.bool() { loaded } else { self.any() };
            let next = self.resize(&source, bits);
            self.phis.push((name, format!("i{bits}"), format!("%seed{bits}"), next));
        }
        let reductions = self.pick(&[0, 0, 1, 1, 2]);
        (0..reductions).for_each(|_| self.reduction());
        if self.lanes > 1 {
            // The copies store something that is computed from their own elements.
            let (fresh, bits) = (self.load(2), self.arrays[0].bits);
            let (own, other) = (self.resize(&fresh, bits), self.operand(bits));
            let (sum, address) =
                (self.int(bits, format!("add i{bits} {own}, {other}")), self.address(0, Some(0)));
            self.line(format!("store i{bits} {}, ptr {address}", sum.name));
            self.values.push(sum);
        } else if reductions == 0 || self.random.u8(..3) == 0 {
            self.access(0, true);
        }
        let last = self.any();
        self.results.extend((self.random.u8(..5) == 0).then(|| last.clone()));
        last
    }

    /// A second loop, which goes back over an array from where the first one ended.
    fn walk_back(&mut self) {
        let Array { bits, stride, only_half: false, ref base, offsets: Some((low, _)), .. } = self.arrays[2]
        else {
            return;
        };
        self.line(format!(
            "%end = getelementptr i{bits}, ptr {base}, i64 {low}\n  br label %back\nback:\n  \
%at = phi ptr [%end, %done], [%before, %back]\n  %left = phi i64 [%next, %done], [%fewer, %back]\n  \
%mixed = phi i{bits} [0, %done], [%more, %back]\n  %element = load i{bits}, ptr %at\n  \
%more = xor i{bits} %mixed, %element\n  %before = getelementptr i{bits}, ptr %at, i64 {}\n  \
%fewer = sub i64 %left, 1\n  %goes = icmp ne i64 %fewer, 0\n  br i1 %goes, label %back, label %out\nout:",
            -stride
        ));
        self.results.push(Int { name: "%more".into(), bits });
    }

    fn array(&mut self, index: usize, bits: u32) {
        let stride = if self.lanes > 1 {
            self.lanes
        } else {
            self.pick(&[1, 1, 1, 1, 1, 1, 1, -1, -1, 2, 2, 3, 4, -2, -3, 0, 9])
        };
        let only_half = self.lanes == 1 && stride == 1 && self.random.u8(..12) == 0;
        let position = if stride < 0 { self.emit("sub i64 %last, %i64".into()) } else { "%i64".into() };
        let base = match self.random.u8(..6) {
            0 if stride > 0 => {
                let phi = format!("%{}", self.name());
                let next = self.emit(format!("getelementptr i{bits}, ptr {phi}, i64 {stride}"));
                self.phis.push((phi.clone(), "ptr".into(), format!("%p{index}"), next));
                phi
            }
            1 => {
                let narrow = self.emit(format!("trunc i64 {position} to i32"));
                let scaled = self.emit(format!("mul i32 {narrow}, {}", stride.abs()));
                self.emit(format!("getelementptr i{bits}, ptr %p{index}, i32 {scaled}"))
            }
            _ => self
                .emit(format!("getelementptr [{} x i{bits}], ptr %p{index}, i64 {position}", stride.abs())),
        };
        let is_float = bits >= 32 && self.random.u8(..4) == 0;
        self.arrays.push(Array { bits, is_float, stride, only_half, base, offsets: None });
    }
}

/// The function for a seed, and its `struct Case`.
fn function(seed: u64) -> (String, String) {
    let mut random = Rng::with_seed(seed);
    let lanes = if seed % 4 == 3 { 1 << random.u32(1..=3) } else { 1 };
    let (arrays, values, results, phis, text) = Default::default();
    let (noise, block) = (random.fork(), "top".into());
    let mut this =
        Generator { random, noise, lane: 0, lanes, arrays, values, results, phis, block, text, names: 0 };
    let (leaves_early, may_overlap) =
        (this.random.u8(..6) == 0, this.random.u8(..if lanes > 1 { 12 } else { 3 }) < 2);
    if leaves_early {
        this.line("%ends = icmp eq i64 %i64, %count\n  br i1 %ends, label %none, label %body".into());
        this.enter("body");
    }
    let usual = this.pick(&WIDTHS);
    for index in 0..3 {
        let other = this.pick(&WIDTHS);
        let bits = this.pick(&[usual, usual, other]);
        this.array(index, bits);
    }
    let (start, mut lasts) = (this.random.clone(), Vec::new());
    for lane in 0..lanes {
        (this.random, this.lane) = (start.clone(), lane);
        this.values = ["%seed", "%i"]
            .map(|name| (name, this.pick(&WIDTHS)))
            .map(|(name, bits)| Int { name: format!("{name}{bits}"), bits })
            .into();
        lasts.push(this.body());
    }
    if lanes > 2 && this.random.bool() {
        let (op, bits) = (this.pick(&["add", "add", "xor", "and"]), lasts[0].bits.max(32));
        let terms: Vec<_> = lasts
            .iter()
            .map(|last| {
                if last.bits < bits {
                    this.emit(format!("zext i{} {} to i{bits}", last.bits, last.name))
                } else {
                    last.name.clone()
                }
            })
            .collect();
        let next = terms
            .iter()
            .fold("%sum".to_owned(), |sum, term| this.emit(format!("{op} i{bits} {sum}, {term}")));
        this.results.push(Int { name: next.clone(), bits });
        this.phis.push(("%sum".into(), format!("i{bits}"), "-1".into(), next));
    }
    let hint = if lanes > 1 { 0 } else { this.random.usize(1..HINTS.len()) };
    let (latch, bound) = (this.block.clone(), if leaves_early { "%far" } else { "%count" });
    let counter = this.pick(&["%next", "%next", "%extended"]);
    this.line(
        "%next = add i64 %i64, 1\n  %short = trunc i64 %next to i32\n  %extended = zext i32 %short to i64"
            .into(),
    );
    this.line(format!("%again = icmp ult i64 {counter}, {bound}"));
    this.line(format!("br i1 %again, label %top, label %done, !llvm.loop !{}", 100 + hint));
    this.enter("done");
    if !leaves_early && this.random.u8(..4) == 0 {
        this.walk_back();
    }
    let mut hash = "0".to_owned();
    for result in std::mem::take(&mut this.results) {
        let (wide, mixed) = (this.resize(&result, 64), this.emit(format!("mul i64 {hash}, 1000003")));
        hash = this.emit(format!("xor i64 {mixed}, {wide}"));
    }
    let phis = this
        .phis
        .iter()
        .map(|(phi, ty, start, next)| format!("  {phi} = phi {ty} [{start}, %entry], [{next}, %{latch}]\n"));
    let narrowed =
        |name| [8, 16, 32].map(|bits| format!("  %{name}{bits} = trunc i64 %{name}64 to i{bits}\n")).concat();
    let pointer = if may_overlap { "ptr" } else { "ptr noalias" };
    let text = format!(
        "define internal i64 @loop{seed}({pointer} %p0, {pointer} %p1, {pointer} %p2, i64 %count, i64 %half, i64 %seed64) {{\n\
         entry:\n{}  %last = sub i64 %count, 1\n  %far = add i64 %half, %seed.far\n  %any = icmp ne i64 %count, 0\n  br i1 %any, label %top, label %none\n\
         top:\n  %i64 = phi i64 [0, %entry], [%next, %{latch}]\n{}{}  %early = icmp ult i64 %i64, %half\n{}  ret i64 {hash}\n\
         none:\n  ret i64 0\n}}\n",
        narrowed("seed") + "  %seed.far = and i64 %seed64, 63\n",
        phis.collect::<String>(),
        narrowed("i"),
        this.text
    );
    let arrays = this.arrays.iter().map(|array| {
        let ((low, high), size) = (array.offsets.unwrap_or_default(), i64::from(array.bits / 8));
        let fields = [low * size, (high + 1) * size, array.stride.abs() * size, size, array.only_half.into()];
        fields.map(|field| format!(", i64 {field}")).concat()
    });
    (
        text,
        format!("%case {{ ptr @loop{seed}, i64 {}{} }}, ", u8::from(may_overlap), arrays.collect::<String>()),
    )
}

/// What a loop may ask for. Most force vector code, so that prices hide no fault.
const HINTS: [&str; 7] = ["!0", "!1", "!1", "!1, !4", "!2", "!3, !4", "!5"];

/// A module whose table of cases is called `TABLE`.
pub fn module(seeds: std::ops::Range<u64>) -> String {
    let (functions, cases): (String, Vec<_>) = seeds.map(function).unzip();
    let mut text = format!(
        "target triple = \"x86_64-unknown-linux-gnu\"\n%case = type {{ ptr{} }}\n{functions}\
         @TABLE = constant [{} x %case] [{}%case zeroinitializer]\n\
         !0 = !{{!\"llvm.loop.vectorize.enable\", i1 false}}\n!1 = !{{!\"llvm.loop.vectorize.enable\", i1 true}}\n\
         !2 = !{{!\"llvm.loop.vectorize.width\", i32 4}}\n!3 = !{{!\"llvm.loop.vectorize.width\", i32 16}}\n\
         !4 = !{{!\"llvm.loop.interleave.count\", i32 2}}\n!5 = !{{!\"llvm.loop.mustprogress\"}}\n",
        ", i64".repeat(16),
        cases.len() + 1,
        cases.concat()
    );
    text.extend((100..).zip(HINTS).map(|(id, hints)| format!("!{id} = distinct !{{!{id}, {hints}}}\n")));
    for (name, bits) in ["smin", "smax", "umin", "umax", "usub.sat", "sadd.sat", "abs"]
        .iter()
        .flat_map(|name| WIDTHS.map(|bits| (name, bits)))
    {
        text += &format!(
            "declare i{bits} @llvm.{name}.i{bits}(i{bits}, i{})\n",
            if *name == "abs" { 1 } else { bits }
        );
    }
    text
}
