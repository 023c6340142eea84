//! The cases for what vectorisers write.

use super::cases::{Cases, FLOATS, WITHOUT_NAN, each_lane, instantiate};
use super::program::{bits, constant};

impl Cases {
    /// What vectorisers write in wider lanes than the processor needs.
    pub fn idioms(&mut self) {
        for (lane, size) in [("i8", 32), ("i16", 64)].into_iter().chain(self.sized(["i8", "i16"])) {
            let (count, top) = (size / bits(lane), 1i64 << (bits(lane) - 1));
            for rest in [
                "%t = add $W %u, $W(1)",
                "%t = add $W %u, $W(0)",
                "%t = add $W %x, $W(77)",
                "%t = add $W %u, $W(2)",
            ] {
                let average = format!(
                    "%x = zext $T %a to $W; %y = zext $T %b to $W; %u = add $W %x, %y; {rest}; %h = lshr $W %t, $W(1); %r = trunc $W %h to $T"
                );
                self.lanewise(&average, lane, lane, count);
            }
            for (low, high, min) in [
                (-top, top - 1, "smin"),
                (0, 2 * top - 1, "smin"),
                (0, 2 * top - 1, "umin"),
                (-top, top, "smin"),
            ] {
                let clamp = format!(
                    "%l = call $W @llvm.smax($W %t, $W $W({low})); %h = call $W @llvm.{min}($W %l, $W $W({high})); %r = trunc $W %h to $T"
                );
                let terms =
                    "%x = sext $T %a to $W; %y = sext $T %b to $W; %u = mul $W %x, $W(3); %t = add $W %u, %y";
                self.lanewise(&format!("{terms}; {clamp}"), lane, lane, count);
                if lane == "i8" && count <= 32 {
                    let of_words = clamp.replace("to $T", "to $R").replace("$W", "$T");
                    self.lanewise(&format!("%t = add $T %a, %b; {of_words}"), "i16", "i8", count);
                }
            }
            for (op, amount) in [("add", 1), ("sub", 0), ("mul", 3), ("mul", bits(lane)), ("shl", 5)] {
                let second = if op == "shl" { "$W(4)" } else { "%y" };
                let shifted = format!(
                    "%x = sext $T %a to $W; %y = sext $T %b to $W; %t = {op} $W %x, {second}; %h = lshr $W %t, $W({amount}); %r = trunc $W %h to $T"
                );
                self.lanewise(&shifted, lane, lane, count);
            }
            self.sums(lane, count);
        }
        for (lane, size) in self.sized(["i8", "i32", "i64"]) {
            for template in [
                "%r = mul $T %a, $T(5)",
                "%t = add $T %a, $T(-32); %m = icmp ult $T %t, $T(95); %f = freeze $M %m; %r = sext $M %f to $T",
                "%m = icmp slt $T %a, %b; %x = sub $T %a, %b; %y = sub $T %b, %a; %r = select $M %m, $T %y, $T %x",
            ] {
                self.lanewise(template, lane, lane, size / bits(lane));
            }
        }
        for (lane, size) in self.sized(["i32"]) {
            let halves = "%t = shl $T %a, $T(16); %x = ashr $T %t, $T(16); %y = ashr $T %a, $T(16)";
            self.lanewise(&format!("{halves}; %r = add $T %x, %y"), lane, lane, size / 32);
            self.lanewise(&format!("{halves}; %r = mul $T %x, %y"), lane, lane, size / 32);
        }
        for (lane, size) in self.sized(FLOATS) {
            let count = size / bits(lane);
            let picks = constant("i32", (0..count).map(|at| at + at % 2 * count));
            let vector = format!(
                "%a = load $T, ptr %in; %b = load $T, ptr %pb; %d = fsub $T %a, %b; %s = fadd $T %b, %a; \
                 %r = shufflevector $T %d, $T %s, <{count} x i32> {picks}; {}",
                WITHOUT_NAN.replace("%to", "%out")
            );
            let scalar = format!(
                "%la = getelementptr $T, ptr %in, i64 %i; %a = load $T, ptr %la; %lb = getelementptr $T, ptr %pb, i64 %i; %b = load $T, ptr %lb; \
                 %d = fsub $T %a, %b; %s = fadd $T %a, %b; %odd = trunc i64 %i to i1; %r = select i1 %odd, $T %s, $T %d; \
                 %to = getelementptr $T, ptr %out, i64 %i; {WITHOUT_NAN}"
            );
            let (vector, scalar) =
                (instantiate(&vector, lane, lane, Some(count)), instantiate(&scalar, lane, lane, None));
            self.add(
                &format!("alternating sums of {count} x {lane}"),
                lane,
                &vector,
                &each_lane(count, &scalar),
                None,
            );
        }
        for (lane, size) in self.sized(["i32", "i64"]) {
            ["i8", "i32", "i64"].into_iter().for_each(|index| self.indexed(lane, index, size / bits(lane)));
        }
    }

    /// Terms of 32 bits, added up as a whole and in pairs.
    fn sums(&mut self, lane: &str, count: usize) {
        let terms = [
            "%x = zext $T %a to $W; %y = zext $T %b to $W; %d = sub $W %x, %y; %t = call $W @llvm.abs($W %d, i1 false)",
            "%x = sext $T %a to $W; %y = sext $T %b to $W; %t = mul $W %x, %y",
            "%x = zext $T %a to $W; %y = sext $T %b to $W; %t = mul $W %x, %y",
            "%x = sext $T %a to $W; %t = mul $W %x, $W(-300)",
            "%t = zext $T %a to $W",
            "%t = sext $T %a to $W",
            "%m = icmp slt $T %a, %b; %t = zext $M %m to $W",
        ];
        let half = format!("<{} x i32>", count / 2);
        let [even, odd] = [0, 1].map(|parity| constant("i32", (parity..count).step_by(2)));
        let whole = "%r = call i32 @llvm.vector.reduce.add($W %t); store i32 %r, ptr %out".to_owned();
        let pairs = format!(
            "%e = shufflevector $W %t, $W poison, {half} {even}; %o = shufflevector $W %t, $W poison, {half} {odd}; \
             %r = add {half} %o, %e; store {half} %r, ptr %out"
        );
        let ways = [("all", &whole, 63), ("pairs", &pairs, 1)];
        for (term, (name, sum, shift)) in terms.into_iter().flat_map(|term| ways.map(|way| (term, way))) {
            if name == "pairs" && count > 32 {
                continue;
            }
            let vector = format!("%a = load $T, ptr %in; %b = load $T, ptr %pb; {term}; {sum}");
            let scalar = format!(
                "%la = getelementptr $T, ptr %in, i64 %i; %a = load $T, ptr %la; %lb = getelementptr $T, ptr %pb, i64 %i; %b = load $T, ptr %lb; \
                 {term}; %j = lshr i64 %i, {shift}; %to = getelementptr i32, ptr %out, i64 %j; %old = load i32, ptr %to; \
                 %r = add i32 %old, %t; store i32 %r, ptr %to"
            );
            let (vector, scalar) =
                (instantiate(&vector, lane, lane, Some(count)), instantiate(&scalar, lane, lane, None));
            self.add(
                &format!("{name} of {count} x {lane}, {term}"),
                lane,
                &vector,
                &each_lane(count, &scalar),
                None,
            );
        }
    }

    /// A gather and a scatter by signed indices from one base.
    fn indexed(&mut self, lane: &str, index: &str, count: usize) {
        let indices = match index {
            "i8" => "%k = trunc $W %n to $R",
            "i32" => "%k = add $R %n, %n",
            _ => "%l = sext $W %n to $R; %k = shl $R %l, $R(32)",
        };
        let start = format!(
            "{indices}; %w = ashr $R %k, $R({}); %m = icmp sgt $T %b, %c; %from = getelementptr {lane}, ptr %in, i64 4; \
             %to = getelementptr {lane}, ptr %out, i64 4; %p = getelementptr {lane}, ptr %from, $R %w; %q = getelementptr {lane}, ptr %to, $R %w",
            bits(index) - 3
        );
        let pointers = format!("<{count} x ptr>");
        let vector = format!(
            "%n = load $W, ptr %in; %b = load $T, ptr %pb; %c = load $T, ptr %pc; {start}; \
             %r = call $T @llvm.masked.gather({pointers} %p, $M %m, $T %c); %x = add $T %r, %b; %e = icmp ne $T %b, %c; \
             call void @llvm.masked.scatter($T %x, {pointers} %q, $M %e)"
        );
        let scalar = format!(
            "%ln = getelementptr i32, ptr %in, i64 %i; %n = load i32, ptr %ln; %lb = getelementptr $T, ptr %pb, i64 %i; %b = load $T, ptr %lb; \
             %lc = getelementptr $T, ptr %pc, i64 %i; %c = load $T, ptr %lc; {start}; %g = load $T, ptr %p; %r = select i1 %m, $T %g, $T %c; \
             %x = add $T %r, %b; %e = icmp ne $T %b, %c; %old = load $T, ptr %q; %new = select i1 %e, $T %x, $T %old; store $T %new, ptr %q"
        );
        let (vector, scalar) =
            (instantiate(&vector, lane, index, Some(count)), instantiate(&scalar, lane, index, None));
        self.add(
            &format!("{count} x {lane} by indices of {index}"),
            lane,
            &vector,
            &each_lane(count, &scalar),
            None,
        );
    }
}
