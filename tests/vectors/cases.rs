//! The cases, each as vector code and as scalar code.
//!
//! A lanewise case is written once, from `%a`, `%b` and `%c` to `%r`. In it `$T` is their type, `$R` the
//! result's, `$M` that of a compare, `$W` has lanes of `i32`, and `$I` is the integer type as wide as `$T`. `%s` is the first lane of `%b`
//! in all lanes, `$K` a constant with a different number in each lane, and `$T(n)` or `$I(n)` a splat.

use super::program::{Program, bits, constant, shuffle_mask};

const INTS: [&str; 4] = ["i8", "i16", "i32", "i64"];
pub const FLOATS: [&str; 2] = ["float", "double"];
/// Stores a float result. Which NaN comes out is not specified.
pub const WITHOUT_NAN: &str =
    "%nan = fcmp uno $R %r, %r; %f = select $M %nan, $R $R(7.0), $R %r; store $R %f, ptr %to";

/// The groups of cases, by name.
pub const FAMILIES: [(&str, Family); 6] = [
    ("integers", Cases::integers),
    ("floats", Cases::floats),
    ("conversions", Cases::conversions),
    ("shuffles", Cases::shuffles),
    ("lanes", Cases::lanes),
    ("idioms", Cases::idioms),
];

pub type Family = fn(&mut Cases);

pub struct Cases {
    pub vector: Program,
    pub scalar: Program,
    /// The sizes of vector to try, in bits.
    sizes: &'static [usize],
    random: fastrand::Rng,
}

fn all_lanes() -> impl Iterator<Item = &'static str> {
    INTS.into_iter().chain(FLOATS)
}

/// Runs a body for each `%i` below `count`.
pub fn each_lane(count: usize, body: &str) -> String {
    format!(
        "br label %loop; loop:; %i = phi i64 [0, %entry], [%next, %loop]; {body}; %next = add i64 %i, 1; \
         %done = icmp eq i64 %next, {count}; br i1 %done, label %end, label %loop; end:"
    )
}

/// Spells out the placeholders, for vectors of `count` lanes or else for scalars.
pub fn instantiate(template: &str, lane: &str, result: &str, count: Option<usize>) -> String {
    let mut text = template.to_owned();
    for (name, scalar) in
        [("$T", lane), ("$R", result), ("$M", "i1"), ("$W", "i32"), ("$I", &format!("i{}", bits(lane)))]
    {
        let splat = count.map_or("(".into(), |_| format!("splat ({scalar} "));
        let ty = count.map_or(scalar.into(), |count| format!("<{count} x {scalar}>"));
        text = text.replace(&format!("{name}("), &splat).replace(name, &ty);
    }
    // A scalar constant has no brackets.
    while let Some(open) = text.find(" (").filter(|_| count.is_none()) {
        text.remove(open + 1);
        text.remove(open + text[open..].find(')').expect("a closing bracket"));
    }
    text
}

impl Cases {
    pub fn new(sizes: &'static [usize]) -> Self {
        Self {
            vector: Program::default(),
            scalar: Program::default(),
            sizes,
            random: fastrand::Rng::with_seed(1),
        }
    }

    pub fn add(&mut self, name: &str, lane: &str, vector: &str, scalar: &str, own: Option<&str>) {
        self.vector.add(name, lane, vector, None);
        self.scalar.add(name, lane, scalar, own);
    }

    pub fn lanewise(&mut self, template: &str, lane: &str, result: &str, count: usize) {
        let numbers: Vec<_> = (0..count).map(|_| self.random.usize(..bits(lane))).collect();
        let numbers = constant(&format!("i{}", bits(lane)), numbers);
        let finish = match result.starts_with('i') {
            true => "store $R %r, ptr %to",
            false => WITHOUT_NAN,
        };
        let vector = format!(
            "%a = load $T, ptr %in; %b = load $T, ptr %pb, align 1; %c = load $T, ptr %pc; \
             %s = shufflevector $T %b, $T poison, <{count} x i32> zeroinitializer; {template}; {finish}"
        );
        let vector =
            instantiate(&vector.replace("$K", &numbers).replace("%to", "%out"), lane, result, Some(count));
        let load = |name: &str, base: &str| {
            format!("%l{name} = getelementptr $T, ptr {base}, i64 %i; %{name} = load $T, ptr %l{name}; ")
        };
        let loads = [("a", "%in"), ("b", "%pb"), ("c", "%pc"), ("k", "@own")]
            .map(|(name, base)| load(name, base))
            .concat();
        let scalar = format!(
            "{loads}%s = load $T, ptr %pb; %to = getelementptr $R, ptr %out, i64 %i; {template}; {finish}"
        );
        let scalar = each_lane(count, &instantiate(&scalar.replace("$K", "%k"), lane, result, None));
        let own = format!("<{count} x i{}> {numbers}", bits(lane));
        self.add(&format!("{count} x {lane} to {result}, {template}"), lane, &vector, &scalar, Some(&own));
    }

    /// Each of some things with each size.
    pub fn sized<T: Copy>(&self, things: impl IntoIterator<Item = T>) -> Vec<(T, usize)> {
        things.into_iter().flat_map(|thing| self.sizes.iter().map(move |&size| (thing, size))).collect()
    }

    fn at_all_sizes(&mut self, templates: &[String], lane: &str) {
        for (template, size) in self.sized(templates) {
            self.lanewise(template, lane, lane, size / bits(lane));
        }
    }

    pub fn integers(&mut self) {
        for lane in INTS {
            let (last, half) = (bits(lane) - 1, bits(lane) / 2);
            let mut all: Vec<String> = Vec::new();
            let mut each = |names: &str, template: &str| {
                all.extend(names.split(' ').map(|name| template.replace("OP", name)))
            };
            each("add sub mul and or xor", "%r = OP $T %a, %b");
            each("mul udiv srem", "%r = OP $T %a, $T(7)");
            each("urem sdiv", "%r = OP $T %a, $T(-10)");
            each(
                "lshr ashr",
                &format!("%x = OP $T %a, $T({half}); %y = OP $T %b, $T({}); %r = mul $T %x, %y", half + 1),
            );
            each("and or", "%n = xor $T %a, $T(-1); %r = OP $T %b, %n");
            for amount in [1, 3, half, half + 3, last] {
                each("shl lshr ashr", &format!("%r = OP $T %a, $T({amount})"));
            }
            each("shl lshr ashr", "%r = OP $T %a, $K");
            each("shl lshr ashr", &format!("%n = and $T %b, $T({last}); %r = OP $T %a, %n"));
            each(
                "smin smax umin umax sadd.sat uadd.sat ssub.sat usub.sat",
                "%r = call $T @llvm.OP($T %a, $T %b)",
            );
            each("abs ctlz cttz", "%r = call $T @llvm.OP($T %a, i1 false)");
            each(
                if lane == "i8" { "ctpop bitreverse" } else { "ctpop bitreverse bswap" },
                "%r = call $T @llvm.OP($T %a)",
            );
            each("%c %s $T(8)", "%r = call $T @llvm.fshl($T %a, $T %a, $T OP)");
            each("%s $T(5)", "%r = call $T @llvm.fshr($T %a, $T %c, $T OP)");
            each(
                "smul umul",
                "%o = call { $T, $M } @llvm.OP.with.overflow($T %a, $T %b); %m = extractvalue { $T, $M } %o, 1; %r = zext $M %m to $T",
            );
            each("eq ne sgt sge slt sle ugt uge ult ule", "%m = icmp OP $T %a, %b; %r = sext $M %m to $T");
            each("ne slt sge uge", "%m = icmp OP $T %a, $T(0); %r = select $M %m, $T %b, $T %c");
            each("$T(0) $T(-1)", "%m = icmp ult $T %a, %b; %r = select $M %m, $T OP, $T %c");
            each(
                "add mul and xor",
                "%m = icmp sgt $T %c, %b; %x = OP $T %a, %b; %r = select $M %m, $T %x, $T %c",
            );
            each("sub or", "%m = icmp ult $T %c, %b; %x = OP $T %a, %b; %r = select $M %m, $T %x, $T $T(0)");
            each(
                "and or xor",
                "%m = icmp ne $T %a, %b; %n = icmp sle $T %b, %c; %o = OP $M %m, %n; %r = select $M %o, $T %a, $T %c",
            );
            each(
                "and or xor",
                "%n = xor $T %a, $T(-1); %x = OP $T %n, %b; %y = or $T %x, %c; %r = xor $T %y, %b",
            );
            each("eq ne", "%x = and $T %a, %b; %m = icmp OP $T %x, $T(0); %r = select $M %m, $T %a, $T %c");
            each("fshl fshr", "%r = call $T @llvm.OP($T %a, $T %b, $T %c)");
            self.at_all_sizes(&all, lane);
            for (op, size) in self.sized(["shl", "lshr", "ashr"]) {
                let count = size / bits(lane);
                let amount = format!("%b = load {lane}, ptr %pb; %n = and {lane} %b, {last}");
                let vector = format!(
                    "{amount}; %a = load $T, ptr %in; %one = insertelement $T poison, {lane} %n, i64 0; \
                     %s = shufflevector $T %one, $T poison, <{count} x i32> zeroinitializer; %r = {op} $T %a, %s; store $T %r, ptr %out"
                );
                let scalar = format!(
                    "{amount}; %p = getelementptr {lane}, ptr %in, i64 %i; %a = load {lane}, ptr %p; %r = {op} {lane} %a, %n; \
                     %to = getelementptr {lane}, ptr %out, i64 %i; store {lane} %r, ptr %to"
                );
                let vector = instantiate(&vector, lane, lane, Some(count));
                self.add(
                    &format!("{op} {count} x {lane} by a scalar"),
                    lane,
                    &vector,
                    &each_lane(count, &scalar),
                    None,
                );
            }
        }
    }

    pub fn floats(&mut self) {
        let mut all: Vec<String> = Vec::new();
        let mut each = |names: &str, template: &str| {
            all.extend(names.split(' ').map(|name| template.replace("OP", name)))
        };
        each("fadd fsub fmul fdiv", "%r = OP $T %a, %b");
        each("fneg", "%r = OP $T %a");
        each("fabs sqrt floor ceil trunc rint nearbyint round roundeven", "%r = call $T @llvm.OP($T %a)");
        for other in ["%b", "$T(1.5)"] {
            each(
                "copysign minimum maximum minimumnum maximumnum",
                &format!("%r = call $T @llvm.OP($T %a, $T {other})"),
            );
            each(
                "minnum maxnum",
                &format!("%x = call $T @llvm.OP($T %a, $T {other}); %r = fadd $T %x, $T(0.0)"),
            );
        }
        each("%a %n", "%n = fneg $T %a; %r = call $T @llvm.fma($T OP, $T %b, $T %c)");
        each("%a %n", "%n = fneg $T %a; %r = call $T @llvm.fma($T %b, $T OP, $T %n)");
        let predicates = "false oeq ogt oge olt ole one ord ueq ugt uge ult ule une uno true";
        each(predicates, "%m = fcmp OP $T %a, %b; %r = select $M %m, $T %c, $T $T(3.0)");
        each("olt ogt ule uge ole ult", "%m = fcmp OP $T %a, %b; %r = select $M %m, $T %a, $T %b");
        each("olt ogt ule uge", "%m = fcmp OP $T %a, %b; %r = select $M %m, $T %b, $T %a");
        each(
            "%a %c",
            "%m = fcmp olt $T %b, %c; %x = call $T @llvm.fma($T %a, $T %b, $T %c); %r = select $M %m, $T %x, $T OP",
        );
        FLOATS.into_iter().for_each(|lane| self.at_all_sizes(&all, lane));
    }

    pub fn conversions(&mut self) {
        for (from, to) in
            all_lanes().flat_map(|from| all_lanes().map(move |to| (from, to))).filter(|(from, to)| from != to)
        {
            let in_range = |op: &str, low: f64, high: f64| {
                let (low, high) = (low.to_bits(), high.to_bits());
                format!(
                    "%l = fcmp ogt $T %a, $T({low:#018x}); %h = fcmp olt $T %a, $T({high:#018x}); %m = and $M %l, %h; \
                     %x = select $M %m, $T %a, $T $T(1.0); %r = {op} $T %x to $R"
                )
            };
            let cast = |op: &str| format!("%r = {op} $T %a to $R");
            let (widens, limit) = (bits(from) < bits(to), 2f64.powi(bits(to) as i32 - 1));
            let templates = match (from.starts_with('i'), to.starts_with('i')) {
                (true, true) if widens => vec![cast("zext"), cast("sext")],
                (true, true) => vec![
                    cast("trunc"),
                    format!("%x = ashr $T %a, $T({}); %r = trunc $T %x to $R", bits(from) - bits(to)),
                ],
                (true, false) => vec![cast("sitofp"), cast("uitofp")],
                (false, true) => {
                    vec![in_range("fptosi", -limit, limit), in_range("fptoui", -1.0, 2.0 * limit)]
                }
                (false, false) => vec![cast(if widens { "fpext" } else { "fptrunc" })],
            };
            let compare = if from.starts_with('i') { "icmp sgt" } else { "fcmp ogt" };
            let mask =
                to.starts_with('i').then(|| format!("%m = {compare} $T %a, %b; %r = sext $M %m to $R"));
            for (template, size) in templates
                .iter()
                .chain(&mask)
                .flat_map(|template| [128, 256, 512].map(|size| (template, size)))
            {
                self.lanewise(template, from, to, size / bits(from).max(bits(to)));
            }
        }
    }

    /// A case whose result's lanes are those at some offsets of the input, or zeros.
    fn moves(&mut self, name: &str, lane: &str, vector: &str, offsets: &[Option<usize>]) {
        let (count, int) = (offsets.len(), format!("i{}", bits(lane)));
        let own = format!(
            "<{count} x i64> {}",
            constant("i64", offsets.iter().map(|offset| offset.unwrap_or(192)))
        );
        let scalar = format!(
            "%at = getelementptr i64, ptr @own, i64 %i; %offset = load i64, ptr %at; %from = getelementptr i8, ptr %in, i64 %offset; \
             %r = load {int}, ptr %from; %to = getelementptr {int}, ptr %out, i64 %i; store {int} %r, ptr %to"
        );
        self.add(
            name,
            "i8",
            &instantiate(vector, lane, lane, Some(count)),
            &each_lane(count, &scalar),
            Some(&own),
        );
    }

    pub fn shuffles(&mut self) {
        for (lane, size) in self.sized(all_lanes()) {
            let (count, bytes) = (size / bits(lane), bits(lane) / 8);
            for _ in 0..(count * 12).min(120) {
                let (mask, with_zeros) =
                    (shuffle_mask(&mut self.random, count, count), self.random.u8(..4) == 0);
                let picks = constant(
                    "i32",
                    mask.iter().map(|pick| pick.map_or("poison".into(), |pick| pick.to_string())),
                );
                let (defined, second) = (
                    constant("i1", mask.iter().map(Option::is_some)),
                    if with_zeros { "zeroinitializer" } else { "%b" },
                );
                let vector = format!(
                    "%a = load $T, ptr %in; %b = load $T, ptr %pb; %x = shufflevector $T %a, $T {second}, <{count} x i32> {picks}; \
                     %r = select $M {defined}, $T %x, $T zeroinitializer; store $T %r, ptr %out"
                );
                let offset = |pick: usize| {
                    (pick < count || !with_zeros).then_some(pick / count * 64 + pick % count * bytes)
                };
                let offsets: Vec<_> = mask.iter().map(|pick| pick.and_then(offset)).collect();
                self.moves(
                    &format!("{lane} with {second} {}", picks.replace("i32 ", "")),
                    lane,
                    &vector,
                    &offsets,
                );
            }
        }
    }

    pub fn lanes(&mut self) {
        for (lane, size) in all_lanes().map(|lane| (lane, 64)).chain(self.sized(all_lanes())) {
            let count = size / bits(lane);
            (0..12).for_each(|variant| self.insertions(lane, count, variant));
            self.masks(lane, count);
            if lane.starts_with('i') {
                self.reductions(lane, count);
            }
        }
    }

    /// Scalars that are loaded or extracted, put into some lanes of a vector or into all.
    fn insertions(&mut self, lane: &str, count: usize, variant: usize) {
        let (base, bytes) = (["%a", "zeroinitializer", "poison"][variant % 3], bits(lane) / 8);
        let mut offsets: Vec<_> = (0..count).map(|at| (base == "%a").then_some(at * bytes)).collect();
        let (mut vector, mut last) =
            ("%a = load $T, ptr %in; %b = load $T, ptr %pb".to_owned(), base.to_owned());
        let places: Vec<_> = match base {
            "poison" => (0..count).collect(),
            _ => (0..=variant / 3).map(|_| self.random.usize(..count)).collect(),
        };
        for (step, at) in places.into_iter().enumerate() {
            let from = self.random.usize(..count);
            vector += &match variant.is_multiple_of(2) || variant > 8 && self.random.bool() {
                true => format!(
                    "; %p{step} = getelementptr {lane}, ptr %pb, i64 {from}; %x{step} = load {lane}, ptr %p{step}"
                ),
                false => format!("; %x{step} = extractelement $T %b, i64 {from}"),
            };
            vector += &format!("; %v{step} = insertelement $T {last}, {lane} %x{step}, i64 {at}");
            (offsets[at], last) = (Some(64 + from * bytes), format!("%v{step}"));
        }
        let name = format!("insertions {variant} into {count} x {lane} {base}");
        self.moves(&name, lane, &format!("{vector}; store $T {last}, ptr %out"), &offsets);
    }

    fn masks(&mut self, lane: &str, count: usize) {
        let int = format!("i{}", bits(lane));
        let vector_mask =
            "%b = load $I, ptr %pb; %m = icmp slt $I %b, zeroinitializer; %c = load $T, ptr %pc";
        let scalar_mask = format!(
            "%lb = getelementptr {int}, ptr %pb, i64 %i; %b = load {int}, ptr %lb; %m = icmp slt {int} %b, 0; \
             %to = getelementptr {int}, ptr %out, i64 %i"
        );
        let chosen = |index: &str, other: &str| {
            format!(
                "%la = getelementptr {int}, ptr %in, i64 {index}; %a = load {int}, ptr %la; %lc = getelementptr {int}, ptr %pc, i64 %i; \
                 %c = load {int}, ptr %lc; %r = select i1 %m, {int} %a, {int} {other}; store {int} %r, ptr %to"
            )
        };
        // `%j` is the number of lanes before this one that are on.
        let counted = "%on = zext i1 %m to i64; %more = add i64 %j, %on";
        let reversed = constant("i64", (0..count).rev());
        let cases = [
            ("load", "%r = call $T @llvm.masked.load(ptr %in, $M %m, $T %c); store $T %r, ptr %out".into(), chosen("%i", "%c")),
            ("store", "%a = load $T, ptr %in; call void @llvm.masked.store($T %a, ptr %out, $M %m)".into(), chosen("%i", "0")),
            (
                "gather",
                format!(
                    "%p = getelementptr {lane}, ptr %in, <{count} x i64> {reversed}; \
                     %r = call $T @llvm.masked.gather(<{count} x ptr> %p, $M %m, $T %c); store $T %r, ptr %out"
                ),
                format!("%j = sub i64 {}, %i; {}", count - 1, chosen("%j", "%c")),
            ),
            (
                "scatter",
                format!(
                    "%p = getelementptr {lane}, ptr %out, <{count} x i64> {reversed}; \
                     call void @llvm.masked.scatter($T %c, <{count} x ptr> %p, $M %m)"
                ),
                format!(
                    "%j = sub i64 {}, %i; %lc = getelementptr {int}, ptr %pc, i64 %i; %c = load {int}, ptr %lc; \
                     %r = select i1 %m, {int} %c, {int} 0; %q = getelementptr {int}, ptr %out, i64 %j; store {int} %r, ptr %q",
                    count - 1
                ),
            ),
            (
                "expansion",
                "%r = call $T @llvm.masked.expandload(ptr %in, $M %m, $T %c); store $T %r, ptr %out".into(),
                format!("{counted}; {}", chosen("%j", "%c")),
            ),
            (
                "compression",
                "call void @llvm.masked.compressstore($T %c, ptr %out, $M %m)".into(),
                format!(
                    "{counted}; %lc = getelementptr {int}, ptr %pc, i64 %i; %c = load {int}, ptr %lc; \
                     %r = select i1 %m, {int} %c, {int} 0; %q = getelementptr {int}, ptr %out, i64 %j; store {int} %r, ptr %q"
                ),
            ),
            (
                "choice by an integer",
                format!(
                    "%w = load i128, ptr %pb; %n = trunc i128 %w to i{count}; %k = bitcast i{count} %n to $M; %a = load $T, ptr %in; \
                     %r = select $M %k, $T %a, $T %c; store $T %r, ptr %out"
                ),
                format!("%w = load i64, ptr %pb; %n = lshr i64 %w, %i; %k = trunc i64 %n to i1; {}", chosen("%i", "%c").replace("%m", "%k")),
            ),
            (
                "bits",
                format!("%n = bitcast $M %m to i{count}; %r = zext i{count} %n to i128; store i128 %r, ptr %out"),
                "%n = zext i1 %m to i64; %bit = shl i64 %n, %i; %old = load i64, ptr %out; %r = or i64 %old, %bit; store i64 %r, ptr %out".into(),
            ),
        ];
        for (name, vector, scalar) in cases {
            let vector = instantiate(&format!("{vector_mask}; {vector}"), lane, lane, Some(count));
            let phi =
                if scalar.contains(counted) { "%j = phi i64 [0, %entry], [%more, %loop]; " } else { "" };
            let scalar = each_lane(count, &format!("{phi}{scalar_mask}; {scalar}"));
            self.add(&format!("masked {name} of {count} x {lane}"), &int, &vector, &scalar, None);
        }
    }

    fn reductions(&mut self, lane: &str, count: usize) {
        for op in ["add", "mul", "and", "xor", "smax", "smin", "umax", "umin"] {
            let vector = format!(
                "%a = load $T, ptr %in; %r = call {lane} @llvm.vector.reduce.{op}($T %a); store {lane} %r, ptr %out"
            );
            let combined = match op {
                "smax" | "smin" | "umax" | "umin" => {
                    format!("call {lane} @llvm.{op}({lane} %old, {lane} %a)")
                }
                _ => format!("{op} {lane} %old, %a"),
            };
            let scalar = format!(
                "%p = getelementptr {lane}, ptr %in, i64 %i; %a = load {lane}, ptr %p; %old = load {lane}, ptr %out; %x = {combined}; \
                 %first = icmp eq i64 %i, 0; %r = select i1 %first, {lane} %a, {lane} %x; store {lane} %r, ptr %out"
            );
            let vector = instantiate(&vector, lane, lane, Some(count));
            self.add(
                &format!("reduce {op} of {count} x {lane}"),
                lane,
                &vector,
                &each_lane(count, &scalar),
                None,
            );
        }
    }
}
