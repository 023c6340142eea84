//! Modules for `driver.c`, shared by the test of vector code and by `cargo xtask vectors`.

use std::fmt::Write;

/// The feature levels that get different code, and whether this machine can run each.
pub fn levels() -> [(&'static str, bool); 7] {
    [
        ("+sse2", true),
        ("+ssse3", is_x86_feature_detected!("ssse3")),
        ("+sse4.1", is_x86_feature_detected!("sse4.1")),
        ("+sse4.2", is_x86_feature_detected!("sse4.2")),
        ("+avx", is_x86_feature_detected!("avx")),
        ("+avx2,+fma", is_x86_feature_detected!("avx2") && is_x86_feature_detected!("fma")),
        (AVX512, is_x86_feature_detected!("avx512vl") && is_x86_feature_detected!("avx512dq")),
    ]
}

/// The AVX-512 of `x86-64-v4`.
pub const AVX512: &str = "+avx512vl,+avx512bw,+avx512dq,+avx512cd";

/// The width of a lane, by the name of its type.
pub fn bits(lane: &str) -> usize {
    match lane {
        "float" => 32,
        "double" => 64,
        int => int[1..].parse().expect("an integer type"),
    }
}

/// A constant vector.
pub fn constant(lane: &str, values: impl IntoIterator<Item: std::fmt::Display>) -> String {
    let lanes: Vec<_> = values.into_iter().map(|value| format!("{lane} {value}")).collect();
    format!("<{}>", lanes.join(", "))
}

/// Lanes of two vectors of `count`, for a shuffle: mostly regular, as real ones are. `None` is poison.
pub fn shuffle_mask(random: &mut fastrand::Rng, count: usize, results: usize) -> Vec<Option<usize>> {
    let group = 1 << random.u32(..=count.ilog2()).min(random.u32(..=count.ilog2()));
    let (units, span) = (count / group, if random.bool() { 2 } else { 1 });
    let (kind, start, stride) = (random.u8(..9), random.usize(..units), 1 << random.u32(..3));
    let half = units.div_ceil(2);
    let table: Vec<_> = (0..results.max(units)).map(|_| random.usize(..span * units)).collect();
    let unit = |at: usize| match kind {
        0 => at + start,
        1 => at * stride + start % stride,
        2 => at / 2 + start / half * half + at % 2 * units,
        3 => at % units + table[at] / units * units,
        4 => at / stride + if at.is_multiple_of(stride) || span == 1 { 0 } else { units },
        5 => at ^ start,
        6 => table[at % half] % half + table[at % half] / units * units + at / half % 2 * half,
        7 => {
            if at == start {
                table[0]
            } else {
                at
            }
        }
        _ => table[at],
    };
    let holes = if random.u8(..3) == 0 { random.u8(..6) } else { 0 };
    let lane = |at: usize| (unit(at / group) % (span * units) * group + at % group) % (2 * count);
    (0..results).map(|at| (random.u8(..8) >= holes).then(|| lane(at))).collect()
}

/// Functions of `(ptr %in, ptr %out)`, each with `%pb` and `%pc` for its second and third operand.
#[derive(Default)]
pub struct Program {
    text: String,
    entries: Vec<String>,
}

impl Program {
    /// Adds a function whose inputs suit lanes of this type. `@own` in its body is a constant, if it gives one.
    pub fn add(&mut self, name: &str, lane: &str, body: &str, own: Option<&str>) {
        let (id, kind) = (self.entries.len(), bits(lane) / 8 + if lane.starts_with('i') { 0 } else { 16 });
        let body = body.replace("@own", &format!("@own{id}")).replace("; ", "\n  ");
        self.text.extend(own.map(|own| format!("@own{id} = private constant {own}\n")));
        writeln!(
            self.text,
            "@name{id} = private constant [{} x i8] c\"{name}\\00\"\n\
             define void @test{id}(ptr %in, ptr %out) {{\nentry:\n  \
             %pb = getelementptr i8, ptr %in, i64 64\n  %pc = getelementptr i8, ptr %in, i64 128\n  \
             {body}\n  ret void\n}}",
            name.len() + 1
        )
        .expect("a string takes any text");
        self.entries.push(format!("%test {{ ptr @test{id}, ptr @name{id}, i64 {kind} }}, "));
    }

    /// How many functions it has.
    pub fn count(&self) -> usize {
        self.entries.len()
    }

    /// The whole module.
    pub fn finish(&self) -> String {
        let (count, entries) = (self.entries.len() + 1, self.entries.concat());
        format!(
            "target triple = \"x86_64-unknown-linux-gnu\"\n%test = type {{ ptr, ptr, i64 }}\n{}\
             @tests = constant [{count} x %test] [{entries}%test zeroinitializer]\n",
            self.text
        )
    }
}
