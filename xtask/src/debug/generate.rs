//! Random C programs whose variables all have different names and are initialised where they are declared.
//! Each statement has a line of its own.

use std::fmt::Write;

use fastrand::Rng;

const PRELUDE: &str = "\
void probe(void);
struct pair { unsigned a; long b; short c; };
struct big { long d[4]; unsigned e; };
volatile unsigned input[4] = {3, 1, 4, 2};
unsigned long sink;
__attribute__((noinline, nodebug)) static void bump(unsigned *place) { *place += input[0]; }
__attribute__((noinline, nodebug)) static long peek(const struct big *whole) { return whole->d[input[1]] + whole->e; }
__attribute__((noinline)) void finish(void) { probe(); }
";
const SCALARS: [&str; 8] =
    ["int", "unsigned", "long", "unsigned long", "short", "unsigned char", "int", "unsigned"];
const FUNCTIONS: usize = 3;

#[derive(Clone, Copy, PartialEq, Eq)]
enum Kind {
    Scalar(&'static str),
    Double,
    Pair,
    Big,
    /// A loop's counter, which nothing else assigns.
    Counter,
}

struct Generator {
    rng: Rng,
    text: String,
    visible: Vec<(String, Kind)>,
    names: usize,
    /// How many parameters each earlier function has.
    callees: Vec<usize>,
    loops: usize,
}

pub fn program(seed: u64) -> String {
    let mut generator = Generator {
        rng: Rng::with_seed(seed),
        text: PRELUDE.into(),
        visible: Vec::new(),
        names: 0,
        callees: Vec::new(),
        loops: 0,
    };
    (0..FUNCTIONS).for_each(|_| generator.function());
    generator.line("int main(void) {");
    for callee in 0..FUNCTIONS {
        let call = generator.call(callee);
        generator.line(format!("sink += {call};"));
    }
    generator.line("finish();\nreturn 0;\n}");
    generator.text
}

impl Generator {
    fn line(&mut self, line: impl AsRef<str>) {
        writeln!(self.text, "{}", line.as_ref()).expect("a string takes all that is written");
    }

    fn name(&mut self) -> String {
        self.names += 1;
        format!("v{}", self.names)
    }

    fn pick(&mut self, accepts: impl Fn(Kind) -> bool) -> Option<(String, Kind)> {
        let fitting: Vec<_> = self.visible.iter().filter(|variable| accepts(variable.1)).collect();
        self.rng.choice(fitting).cloned()
    }

    /// A scalar that is a variable or a part of one.
    fn place(&mut self, is_written: bool) -> Option<String> {
        let (name, kind) =
            self.pick(|kind| kind != Kind::Double && !(is_written && kind == Kind::Counter))?;
        Some(match kind {
            Kind::Pair => format!("{name}.{}", self.rng.char('a'..='c')),
            Kind::Big => match self.rng.u8(..6) {
                0 => format!("{name}.e"),
                1 => format!("{name}.d[{} & 3]", self.expression(0)),
                _ => format!("{name}.d[{}]", self.rng.u8(..4)),
            },
            _ => name,
        })
    }

    fn expression(&mut self, depth: u32) -> String {
        match self.rng.u8(..if depth == 0 { 6 } else { 14 }) {
            0 => self.rng.i32(-3..300).to_string(),
            1 => format!("input[{}]", self.rng.u8(..4)),
            2..6 => self.place(false).unwrap_or_else(|| format!("input[{}]", self.rng.u8(..4))),
            6 => format!(
                "({} {} {})",
                self.expression(depth - 1),
                ["<<", ">>"][self.rng.usize(..2)],
                self.rng.u8(1..9)
            ),
            7 => format!(
                "({} {} {})",
                self.expression(depth - 1),
                ["&", "|", "+", "/"][self.rng.usize(..4)],
                [0xff, 0xf0f, 7, 1][self.rng.usize(..4)]
            ),
            8 => format!("({}){}", SCALARS[self.rng.usize(..6)], self.expression(depth - 1)),
            _ => {
                let operator = ["+", "-", "*", "^", "&", "<"][self.rng.usize(..6)];
                format!("({} {operator} {})", self.expression(depth - 1), self.expression(depth - 1))
            }
        }
    }

    fn call(&mut self, callee: usize) -> String {
        let arguments: Vec<_> = (0..self.callees[callee]).map(|_| self.expression(0)).collect();
        format!("f{callee}({})", arguments.join(", "))
    }

    fn declare(&mut self) {
        let (name, mut value) = (self.name(), || self.expression(1));
        let [a, b, c] = [value(), value(), value()];
        let (kind, line) = match self.rng.u8(..10) {
            0 => (Kind::Double, format!("double {name} = {a} * 0.5;")),
            1 => (Kind::Pair, format!("struct pair {name} = {{{a}, {b}, {c}}};")),
            2 => (Kind::Big, format!("struct big {name} = {{{{{a}, {b}}}, {c}}};")),
            _ => {
                let ty = SCALARS[self.rng.usize(..SCALARS.len())];
                (Kind::Scalar(ty), format!("{ty} {name} = {a};"))
            }
        };
        self.line(line);
        self.visible.push((name, kind));
    }

    fn function(&mut self) {
        let mut parameters = Vec::new();
        for _ in 0..[1, 2, 3, 8][self.rng.usize(..4)] {
            let (name, ty) = (self.name(), SCALARS[self.rng.usize(..SCALARS.len())]);
            parameters.push(format!("{ty} {name}"));
            self.visible.push((name, Kind::Scalar(ty)));
        }
        let prefix =
            ["static", "static __attribute__((noinline))", "__attribute__((noinline))"][self.rng.usize(..3)];
        self.line(format!("{prefix} long f{}({}) {{", self.callees.len(), parameters.join(", ")));
        (0..self.rng.u8(2..6)).for_each(|_| self.declare());
        for _ in 0..2 {
            let counter = self.name();
            self.line(format!("int {counter} = 0;"));
            self.visible.push((counter, Kind::Counter));
        }
        (0..self.rng.u8(4..8)).for_each(|_| self.statement(2));
        let result = self.expression(2);
        self.line(format!("probe();\nreturn {result};\n}}"));
        self.callees.push(parameters.len());
        self.visible.clear();
    }

    fn block(&mut self, depth: u32) {
        let (outer, declares) = (self.visible.len(), self.rng.u8(..4) == 0);
        if declares {
            self.declare();
        }
        (0..self.rng.u8(1..4)).for_each(|_| self.statement(depth));
        // The last value of a block's variable needs a line at which it can be seen.
        if declares {
            self.line("sink++;");
        }
        self.visible.truncate(outer);
    }

    fn statement(&mut self, depth: u32) {
        let (place, value) = (self.place(true).unwrap_or("sink".into()), self.expression(2));
        match self.rng.u8(..if depth == 0 { 16 } else { 24 }) {
            0..3 => self.line("probe();"),
            3 => self.line(format!("sink += {value};")),
            4 => {
                let constant = self.rng.u8(..);
                self.line(format!("{place} = {constant};"));
            }
            5 if self.loops == 0 && !self.callees.is_empty() => {
                let callee = self.rng.usize(..self.callees.len());
                let call = self.call(callee);
                self.line(format!("{place} = {call};"));
            }
            6..9 => match self
                .pick(|kind| matches!(kind, Kind::Scalar("unsigned") | Kind::Double | Kind::Pair | Kind::Big))
            {
                Some((name, Kind::Double)) => self.line(format!("sink += ({name} += 1.5) > 9;")),
                Some((name, Kind::Big)) if self.rng.bool() => self.line(format!("{place} = peek(&{name});")),
                Some((name, kind @ (Kind::Pair | Kind::Big))) => {
                    let (other, _) = self.pick(|other| other == kind).expect("there is at least the one");
                    self.line(format!("{name} = {other};"));
                }
                Some((name, _)) => self.line(format!("bump(&{name});")),
                None => {}
            },
            9 => self.line(format!("{place} += {value};")),
            16..20 => {
                self.line(format!("if ({value} & 1) {{"));
                self.block(depth - 1);
                if self.rng.bool() {
                    self.line("} else {");
                    self.block(depth - 1);
                }
                self.line("}");
            }
            20..23 => {
                let counters = self.visible.iter().filter(|variable| variable.1 == Kind::Counter);
                let i = counters
                    .map(|counter| counter.0.clone())
                    .nth(self.loops)
                    .expect("there is one for each depth");
                let bound = ["2", "3", "input[0]", "input[3]"][self.rng.usize(..4)];
                self.line(format!("for ({i} = 0; {i} < {bound}; {i}++) {{"));
                self.loops += 1;
                self.block(depth - 1);
                self.loops -= 1;
                self.line("}");
            }
            23 => {
                self.line(format!("switch ({value} & 3) {{"));
                let is_table = self.rng.bool();
                for case in ["case 0:", "case 1:", "case 2:", "default:"] {
                    self.line(case);
                    let constant = self.rng.u8(..);
                    if is_table {
                        self.line(format!("{place} = {constant};"))
                    } else {
                        self.statement(0)
                    }
                    self.line("break;");
                }
                self.line("}");
            }
            _ => self.line(format!("{place} = {value};")),
        }
    }
}
