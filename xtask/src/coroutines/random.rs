//! Random tasks in C++: loops, exceptions, destructors and escaping locals around suspensions.

const TASKS: usize = 6;
const NESTING: usize = 3;

struct Writer {
    random: fastrand::Rng,
    /// The task at hand, which awaits only earlier ones.
    task: usize,
    /// The `unsigned long` lvalues in scope.
    places: Vec<String>,
    names: usize,
}

impl Writer {
    fn place(&mut self) -> String {
        self.places[self.random.usize(..self.places.len())].clone()
    }

    fn operand(&mut self) -> String {
        format!("({} * {} + {})", self.place(), self.random.u8(1..9), self.place())
    }

    /// C++ leaves the order of operands open, but both builds come from one front end's IR.
    fn expression(&mut self, depth: usize) -> String {
        match self.random.u8(..if depth == 0 { 2 } else { 7 }) {
            0 => self.operand(),
            1 => format!("co_await Pause{{long({} % 999)}}", self.operand()),
            2 if self.task > 0 => {
                format!("co_await task{}({})", self.random.usize(..self.task), self.operand())
            }
            2 | 3 => format!("({} + {})", self.expression(depth - 1), self.expression(depth - 1)),
            4 => format!(
                "({} & 2 ? {} : Noisy(1).id + {})",
                self.place(),
                self.operand(),
                self.expression(depth - 1)
            ),
            5 => format!("(unsigned long)({} % 99 * 0.5 + {} % 9)", self.place(), self.expression(depth - 1)),
            _ => format!("({} & 1 && {})", self.place(), self.expression(depth - 1)),
        }
    }

    fn block(&mut self, depth: usize, in_loop: bool) -> String {
        let outer = self.places.len();
        let statements: String =
            (0..self.random.u8(1..6)).map(|_| self.statement(depth, in_loop) + "\n").collect();
        let shown = self.place();
        self.places.truncate(outer);
        format!("{{\n{statements}std::printf(\"%lu \", {shown});\n}}")
    }

    fn declare(&mut self, declaration: String, place: String) -> String {
        self.places.push(place);
        declaration
    }

    fn statement(&mut self, depth: usize, in_loop: bool) -> String {
        self.names += 1;
        let (v, value, test) = (format!("v{}", self.names), self.expression(2), self.operand());
        match self.random.u8(..if depth == 0 { 9 } else { 14 }) {
            0 => self.declare(format!("unsigned long {v} = {value};"), v),
            1 => {
                self.declare(format!("unsigned long {v} = {value}, *p{v} = hide(&{v});"), format!("(*p{v})"))
            }
            2 => {
                self.declare(format!("unsigned long {v}[4] = {{1, 2, 3, {test}}};"), format!("{v}[seed % 4]"))
            }
            3 => format!("Noisy {v}({value} % 100);"),
            4 | 5 => format!("{} += {value};", self.place()),
            6 => format!("if ({test} % 11 == 0) throw long({});", self.place()),
            7 if in_loop => {
                format!("if ({test} % 3 == 0) {};", if self.random.bool() { "break" } else { "continue" })
            }
            7 | 8 => format!("if ({test} % 13 == 0) co_return {value};"),
            9 => format!(
                "if ({value} & 1) {} else {}",
                self.block(depth - 1, in_loop),
                self.block(depth - 1, in_loop)
            ),
            10 | 11 => format!("for (int {v} = 0; {v} < 3; {v}++) {}", self.block(depth - 1, true)),
            12 => format!(
                "try {} catch (long thrown) {{ {} ^= thrown; }}",
                self.block(depth - 1, in_loop),
                self.place()
            ),
            _ => self.block(depth - 1, in_loop),
        }
    }
}

/// A program that runs each task to its end, and destroys it at several earlier points.
pub fn program(seed: u64) -> String {
    let places = vec!["a".into(), "b".into()];
    let mut writer = Writer { random: fastrand::Rng::with_seed(seed), task: 0, places, names: 0 };
    let mut text = String::from("#include \"support.h\"\n");
    text += "unsigned long *hide(unsigned long *p) { static unsigned long *volatile kept; kept = p; return kept; }\n";
    let mut calls = String::new();
    for task in 0..TASKS {
        writer.task = task.min(2);
        let body = writer.block(NESTING, false);
        text += &format!(
            "Task task{task}(const unsigned long seed) {{\nunsigned long a = seed, b = 7;\n{body}\n"
        );
        text += "co_return a ^ b;\n}\n";
        calls += &format!("drive(task{task}(n), n % 2 ? n : 999); std::printf(\"%d\\n\", live_frames);\n");
    }
    text + &format!("int main() {{\nfor (int n = 0; n < 16; n++) {{\n{calls}}}\n}}\n")
}
