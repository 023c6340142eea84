//! Random chains of vector operations without poison. Chains are what lowering's patterns look through.

use super::program::{Program, bits, constant, shuffle_mask};

const FUNCTIONS: usize = 100;
const LANES: [&str; 4] = ["i8", "i16", "i32", "i64"];

struct Chain {
    random: fastrand::Rng,
    /// The bits in each of its vectors.
    size: usize,
    lines: Vec<String>,
    /// The names and types of the vectors so far.
    values: Vec<(String, String)>,
}

/// With `wide`, most vectors have 512 bits.
pub fn module(seed: u64, wide: bool) -> String {
    let (mut program, mut random) = (Program::default(), fastrand::Rng::with_seed(seed));
    for index in 0..FUNCTIONS {
        let size = [64, 128, 128, 128, 256, 256, 256, 512][random.usize(..8)];
        let size = if wide && random.bool() { 512 } else { size };
        // Some functions keep more vectors alive than there are registers.
        let is_long = index % 25 == 0;
        let mut chain = Chain { random: random.fork(), size, lines: Vec::new(), values: Vec::new() };
        let mut lane = chain.pick(&LANES);
        for source in ["%pc", "%pb", "%in"] {
            let ty = chain.vector(lane);
            let value =
                chain.emit(format!("load {ty}, ptr {source}, align {}", random.choice([1, 64]).unwrap_or(1)));
            chain.values.push((value, ty));
        }
        for _ in 0..random.usize(if is_long { 30..50 } else { 2..8 }) {
            if random.u8(..3) == 0 {
                lane = chain.pick(&LANES);
            }
            let value = chain.step(lane);
            chain.values.push((value, chain.vector(lane)));
        }
        for back in (1..chain.values.len()).filter(|_| is_long) {
            let (sum, other, ty) = (chain.earlier(0, lane), chain.earlier(back, lane), chain.vector(lane));
            let last = chain.values.len() - 1;
            chain.values[last] = (chain.emit(format!("add {ty} {sum}, {other}")), ty);
        }
        let (value, ty) = &chain.values[chain.values.len() - 1];
        let body = format!("{}; store {ty} {value}, ptr %out", chain.lines.join("; "));
        program.add(&format!("test{index}"), lane, &body, None);
    }
    program.finish() + "declare i32 @rand()\n"
}

impl Chain {
    fn pick<T: Copy>(&mut self, choices: &[T]) -> T {
        choices[self.random.usize(..choices.len())]
    }

    fn vector(&self, lane: &str) -> String {
        format!("<{} x {lane}>", self.size / bits(lane))
    }

    fn emit(&mut self, operation: String) -> String {
        let name = format!("%v{}", self.lines.len());
        self.lines.push(format!("{name} = {operation}"));
        name
    }

    /// The vector that was made this many before the last, with lanes of any type.
    fn earlier(&mut self, back: usize, lane: &str) -> String {
        let ((value, from), to) = (self.values[self.values.len() - 1 - back].clone(), self.vector(lane));
        if from == to { value } else { self.emit(format!("bitcast {from} {value} to {to}")) }
    }

    fn other(&mut self, lane: &str) -> String {
        let back = self.random.usize(..self.values.len());
        self.earlier(back, lane)
    }

    /// A constant of numbers that `number` makes, often the same in all lanes.
    fn numbers(&mut self, lane: &str, mut number: impl FnMut(&mut Self) -> i64) -> String {
        let (first, is_splat, spare) = (number(self), self.random.u8(..3) > 0, 64 - bits(lane));
        let lanes = (0..self.size / bits(lane)).map(|_| if is_splat { first } else { number(self) });
        constant(lane, lanes.map(|number| number << spare >> spare).collect::<Vec<_>>())
    }

    fn operand(&mut self, lane: &str) -> String {
        if self.random.u8(..3) > 0 {
            return self.other(lane);
        }
        self.numbers(lane, |chain| {
            let any = chain.random.i64(..);
            chain.pick(&[
                0,
                -1,
                1,
                0x7f,
                0xff,
                0xff00,
                0x7fff,
                0xffff,
                0xffff_ffff,
                -0x1_0000,
                any,
                1 << (any & 63),
            ])
        })
    }

    fn shuffle(&mut self, lane: &str, a: &str, b: &str, count: usize, results: usize) -> String {
        let mask = shuffle_mask(&mut self.random, count, results);
        let mask = constant("i32", (0..).zip(mask).map(|(at, pick)| pick.unwrap_or(at % count)));
        self.emit(format!(
            "shufflevector <{count} x {lane}> {a}, <{count} x {lane}> {b}, <{results} x i32> {mask}"
        ))
    }

    /// A mask for these lanes: mostly a compare, but also the bits of an integer, or logic on other masks.
    fn compare(&mut self, lane: &str, a: &str) -> String {
        let count = self.size / bits(lane);
        match self.random.u8(..8) {
            0 => {
                let word = self.emit("load i128, ptr %pc".into());
                let bits = self.emit(format!("trunc i128 {word} to i{count}"));
                return self.emit(format!("bitcast i{count} {bits} to <{count} x i1>"));
            }
            1 => {
                let (other, op) = (self.other(lane), self.pick(&["and", "or", "xor"]));
                let masks = [a, &other].map(|value| self.compare(lane, value));
                if self.random.bool() {
                    return self.emit(format!("{op} <{count} x i1> {}, {}", masks[0], masks[1]));
                }
                let [x, y] =
                    masks.map(|mask| self.emit(format!("bitcast <{count} x i1> {mask} to i{count}")));
                let bits = self.emit(format!("{op} i{count} {x}, {y}"));
                return self.emit(format!("bitcast i{count} {bits} to <{count} x i1>"));
            }
            2 => {
                let from = self.pick(&LANES);
                let other = self.other(from);
                let mask = self.compare(from, &other);
                return self.shuffle("i1", &mask, "zeroinitializer", self.size / bits(from), count);
            }
            _ => {}
        }
        let predicate = self.pick(&["eq", "ne", "sgt", "slt", "sge", "sle", "ugt", "ult", "uge", "ule"]);
        let b = self.operand(lane);
        self.emit(format!("icmp {predicate} {} {a}, {b}", self.vector(lane)))
    }

    /// One more vector, from the last.
    fn step(&mut self, lane: &'static str) -> String {
        let (ty, width, a) = (self.vector(lane), bits(lane), self.earlier(0, lane));
        let count = self.size / width;
        let (mask, shift) = (format!("<{count} x i1>"), self.pick(&["shl", "lshr", "ashr"]));
        let operation = match self.random.u8(..18) {
            0..3 => format!(
                "{} {ty} {a}, {}",
                self.pick(&["add", "sub", "mul", "and", "and", "or", "xor"]),
                self.operand(lane)
            ),
            3..5 => {
                let amounts =
                    self.numbers(lane, |chain| chain.random.i64(0..width as i64) & chain.pick(&[-1, -8, -8]));
                format!("{shift} {ty} {a}, {amounts}")
            }
            5 => {
                let amounts = self.other(lane);
                format!(
                    "{shift} {ty} {a}, {}",
                    self.emit(format!("and {ty} {amounts}, splat ({lane} {})", width - 1))
                )
            }
            6..9 => {
                let b = if self.random.u8(..3) == 0 { "zeroinitializer".into() } else { self.operand(lane) };
                return self.shuffle(lane, &a, &b, count, count);
            }
            9 => format!("sext {mask} {} to {ty}", self.compare(lane, &a)),
            10 => format!(
                "select {mask} {}, {ty} {}, {ty} {}",
                self.compare(lane, &a),
                self.operand(lane),
                self.operand(lane)
            ),
            11 => {
                let intrinsic = self.pick(&["smin", "smax", "umin", "umax", "uadd.sat", "ssub.sat"]);
                format!("call {ty} @llvm.{intrinsic}({ty} {a}, {ty} {})", self.operand(lane))
            }
            12 | 13 => {
                let from = self.pick(&LANES);
                let (a, b) = (self.earlier(0, from), self.other(from));
                let source = self.shuffle(from, &a, &b, self.size / bits(from), count);
                let extension = self.pick(&["zext", "sext"]);
                let cast = [extension, "bitcast", "trunc"][(bits(from).cmp(&width) as i8 + 1) as usize];
                format!("{cast} <{count} x {from}> {source} to {ty}")
            }
            14 => {
                let (b, [from, to]) = (self.operand(lane), [(); 2].map(|()| self.random.usize(..count)));
                format!(
                    "insertelement {ty} {b}, {lane} {}, i64 {to}",
                    self.emit(format!("extractelement {ty} {a}, i64 {from}"))
                )
            }
            15 if count <= width => {
                let condition = self.compare(lane, &a);
                let packed = self.emit(format!("bitcast {mask} {condition} to i{count}"));
                let scalar = self.emit(format!(
                    "{} i{count} {packed} to {lane}",
                    if count < width { "zext" } else { "bitcast" }
                ));
                format!("insertelement {ty} {a}, {lane} {scalar}, i64 0")
            }
            16 if width >= 32 => return self.through_floats(lane, &a),
            _ => {
                // The call spills whatever is live, and the join has a parameter.
                let (id, b) = (self.lines.len(), self.other(lane));
                self.lines.push(format!(
                    "br label %head{id}; head{id}:; %byte{id} = load i8, ptr %pc; %odd{id} = trunc i8 %byte{id} to i1; \
                     br i1 %odd{id}, label %side{id}, label %join{id}; side{id}:; call i32 @rand(); br label %join{id}; join{id}:"
                ));
                format!("phi {ty} [{a}, %side{id}], [{b}, %head{id}]")
            }
        };
        self.emit(operation)
    }

    fn through_floats(&mut self, lane: &str, a: &str) -> String {
        let float = if lane == "i32" { "float" } else { "double" };
        let (ints, floats, count) = (self.vector(lane), self.vector(float), self.size / bits(lane));
        let cast = self.pick(&["sitofp", "uitofp"]);
        let x = self.emit(format!("{cast} {ints} {a} to {floats}"));
        let first = self.emit(format!("load {lane}, ptr %pb"));
        let first = self.emit(format!("sitofp {lane} {first} to {float}"));
        let place = self.emit(format!("insertelement {floats} poison, {float} {first}, i64 0"));
        let splat = self.emit(format!(
            "shufflevector {floats} {place}, {floats} poison, <{count} x i32> zeroinitializer"
        ));
        let (y, op) = (self.shuffle(float, &x, &splat, count, count), self.pick(&["fadd", "fsub", "fmul"]));
        let result = self.emit(format!("{op} {floats} {x}, {y}"));
        self.emit(format!("bitcast {floats} {result} to {ints}"))
    }
}
