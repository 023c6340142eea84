//! Random guarded loops over 8-bit integers. Each exit leads to a block of its own.

use fastrand::Rng;

const PREDICATES: [&str; 11] = ["ne", "ne", "eq", "ult", "ult", "ule", "ugt", "uge", "slt", "sle", "sgt"];

struct Writer {
    rng: Rng,
    text: String,
    names: u32,
    /// The available values, oldest first.
    pool: Vec<String>,
}

impl Writer {
    fn pick(&mut self, choices: &[&'static str]) -> &'static str {
        choices[self.rng.usize(..choices.len())]
    }

    fn define(&mut self, text: String) -> String {
        self.names += 1;
        self.text += &format!("  %v{} = {text}\n", self.names);
        format!("%v{}", self.names)
    }

    /// A constant, or one of the first `count` values.
    fn among(&mut self, count: usize) -> String {
        match self.rng.u32(..3) {
            0 => self.pick(&["0", "1", "2", "5", "12", "100", "127", "-128", "-1", "-3"]).into(),
            _ => self.pool[self.rng.usize(..count)].clone(),
        }
    }

    fn recent(&mut self) -> String {
        self.pool[self.pool.len() - 1 - self.rng.usize(..self.pool.len().min(4))].clone()
    }

    fn arithmetic(&mut self) {
        let (a, b) = (self.recent(), self.among(self.pool.len()));
        let value = match self.rng.u32(..8) {
            0 => {
                let which = self.pick(&["umin", "umax", "smin", "smax", "usub.sat"]);
                self.define(format!("call i8 @llvm.{which}.i8(i8 {a}, i8 {b})"))
            }
            1 => {
                let cast = self.pick(&["zext", "sext", "zext nneg"]);
                let wide = self.define(format!("{cast} i8 {a} to i16"));
                let half = self.define(format!("lshr i16 {wide}, 1"));
                self.define(format!("trunc i16 {half} to i8"))
            }
            2 | 3 => {
                let (op, b) = (
                    self.pick(&["and", "udiv", "urem", "shl", "shl nuw", "lshr"]),
                    self.pick(&["1", "3", "6", "7"]),
                );
                self.define(format!("{op} i8 {a}, {b}"))
            }
            _ => {
                let (op, flag) =
                    (self.pick(&["add", "add", "sub", "mul"]), self.pick(&["", "", "nsw", "nuw"]));
                self.define(format!("{op} {flag} i8 {a}, {b}"))
            }
        };
        self.pool.push(value);
    }

    /// Compares a value with one of the first `count`, perhaps at a greater width.
    fn comparison(&mut self, a: &str, count: usize) -> String {
        let (predicate, b) = (self.pick(&PREDICATES), self.among(count));
        if self.rng.u32(..5) > 0 {
            return self.define(format!("icmp {predicate} i8 {a}, {b}"));
        }
        let cast = self.pick(&["zext", "sext"]);
        let [a, b] = [a, &b].map(|value| self.define(format!("{cast} i8 {value} to i16")));
        self.define(format!("icmp {predicate} i16 {a}, {b}"))
    }

    fn exit(&mut self, counter: &str, invariants: usize, stay: &str, leave: &str) {
        let bounds = if self.rng.u32(..5) == 0 { self.pool.len() } else { invariants };
        let mut condition = self.comparison(counter, bounds);
        if self.rng.u32(..5) == 0 {
            let other = self.recent();
            let other = self.comparison(&other, self.pool.len());
            condition = self.define(format!("select i1 {condition}, i1 {other}, i1 false"));
        }
        self.text += &format!("  br i1 {condition}, label %{stay}, label %{leave}\n");
    }

    fn repeat(&mut self, name: &str, has_inner: bool) {
        self.arithmetic();
        let (invariants, guarded) = (self.pool.len(), self.recent());
        let (start, first) = (self.among(invariants), self.among(invariants));
        if self.rng.bool() {
            let subject = if self.rng.bool() { &start } else { &guarded };
            self.exit(subject, invariants, &format!("{name}.pre"), "done");
        } else {
            self.text += &format!("  br label %{name}.pre\n");
        }
        self.text += &format!(
            "{name}.pre:\n  br label %{name}\n{name}:
  %{name}.i = phi i8 [{start}, %{name}.pre], [%{name}.next, %{name}.latch]
  %{name}.sum = phi i8 [{first}, %{name}.pre], [%{name}.total, %{name}.latch]\n"
        );
        self.pool.extend(["sum", "i"].map(|value| format!("%{name}.{value}")));
        self.arithmetic();
        let (has_early, has_late) = [(true, false), (false, true), (true, true)][self.rng.usize(..3)];
        if has_early {
            self.exit(&format!("%{name}.i"), invariants, &format!("{name}.body"), &format!("{name}.early"));
            self.text += &format!("{name}.early:\n");
            self.after_exit(name, !has_late);
            self.text += &format!("{name}.body:\n");
        }
        let at_top = self.pool.len();
        if has_inner {
            self.repeat("inner", false);
        }
        let subject = self.recent();
        self.comparison(&subject, self.pool.len());
        let (op, flag, addend) =
            (self.pick(&["add", "add", "sub"]), self.pick(&["", "nsw", "nuw"]), self.recent());
        let (total, addend) = match self.rng.u32(..3) {
            0 => (self.pick(&["add nsw", "sub nsw", "sub nuw"]), self.pick(&["1", "2"]).into()),
            _ => ("add", addend),
        };
        let step = if self.rng.u32(..6) == 0 {
            self.among(invariants)
        } else {
            self.pick(&["1", "1", "1", "-1", "2", "3", "4", "-6"]).into()
        };
        self.text += &format!(
            "  %{name}.total = {total} i8 %{name}.sum, {addend}\n  %{name}.next = {op} {flag} i8 %{name}.i, {step}\n"
        );
        if has_late {
            self.exit(
                &format!("%{name}.next"),
                invariants,
                &format!("{name}.latch"),
                &format!("{name}.late"),
            );
            self.text += &format!("{name}.late:\n");
            self.after_exit(name, true);
        } else {
            self.text += &format!("  br label %{name}.latch\n");
        }
        self.text += &format!("{name}.latch:\n  br label %{name}\n{name}.end:\n");
        self.pool.truncate(at_top);
    }

    fn after_exit(&mut self, name: &str, is_last: bool) {
        self.define(format!("add i8 %{name}.sum, %{name}.i"));
        let next = if is_last || name == "inner" { &format!("{name}.end") } else { "done" };
        self.text += &format!("  br label %{next}\n");
    }
}

/// The text of a module with one function `@f(i8 %n)`.
pub fn random_loops(seed: u64) -> String {
    let text = "define void @f(i8 %n) {\nentry:\n".into();
    let mut writer = Writer { rng: Rng::with_seed(seed), text, names: 0, pool: vec!["%n".into()] };
    writer.repeat("outer", seed % 4 == 3);
    writer.text + "  br label %done\ndone:\n  ret void\n}\n"
}
