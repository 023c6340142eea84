//! Stack objects that are accessed in every overlapping way, in branches and loops.

use fastrand::Rng;
use quillon_ir::Op;
use quillon_scalar::sroa;

use crate::{check, seeds};

const SIZE: u64 = 24;
const TYPES: [(&str, u64); 14] = [
    ("i8", 1),
    ("i16", 2),
    ("i24", 3),
    ("i32", 4),
    ("i64", 8),
    ("i128", 16),
    ("float", 4),
    ("double", 8),
    ("<2 x float>", 8),
    ("<4 x i32>", 16),
    ("<8 x i8>", 8),
    ("<2 x i16>", 4),
    ("{ i32, float }", 8),
    ("[2 x { i16, [2 x i8] }]", 8),
];

struct Writer {
    rng: Rng,
    text: String,
    count: u32,
}

impl Writer {
    fn value(&mut self, definition: &str) -> String {
        self.count += 1;
        self.text += &format!("  %v{} = {definition}\n", self.count);
        format!("%v{}", self.count)
    }

    fn address(&mut self, objects: &[&str], bytes: u64) -> String {
        let step = if self.rng.u8(..6) == 0 { 1 } else { bytes.next_power_of_two().min(8) };
        let (object, offset) =
            (self.rng.choice(objects).unwrap(), self.rng.u64(..=SIZE - bytes) / step * step);
        self.value(&format!("getelementptr i8, ptr {object}, i64 {offset}"))
    }

    fn any_address(&mut self, bytes: u64) -> String {
        let first = self.address(&["%a", "%a", "%b", "%c", "@g"], bytes);
        if self.rng.u8(..8) > 0 {
            return first;
        }
        let second = self.address(&["%a", "%b", "@g"], bytes);
        self.value(&format!("select i1 %p, ptr {first}, ptr {second}"))
    }

    fn statement(&mut self) {
        let ((ty, mut bytes), kind) = (self.rng.choice(TYPES).unwrap(), self.rng.u8(..8));
        if kind < 3 {
            bytes = self.rng.u64(1..=SIZE);
        }
        let objects = ["%a", "%b", "%c", "@g"];
        let [to, from] =
            [(); 2].map(|()| if kind < 3 { self.address(&objects, bytes) } else { self.any_address(bytes) });
        let line = match kind {
            0 => format!("call void @llvm.memset.p0.i64(ptr {to}, i8 %byte, i64 {bytes}, i1 false)"),
            1 | 2 => {
                format!("call void @llvm.memmove.p0.p0.i64(ptr {to}, ptr {from}, i64 {bytes}, i1 false)")
            }
            _ => format!(
                "store {ty} {}, ptr {to}, align 1",
                self.value(&format!("load {ty}, ptr {from}, align 1"))
            ),
        };
        self.text += &format!("  {line}\n");
    }

    fn statements(&mut self, then: &str) {
        (0..self.rng.u8(..4)).for_each(|_| self.statement());
        self.text += then;
    }
}

fn program(seed: u64) -> String {
    let mut writer = Writer { rng: Rng::with_seed(seed), text: String::new(), count: 0 };
    writer.text += "@g = global [24 x i8] c\"abcdefghijklmnopqrstuvwx\"
        define i192 @f(i1 noundef %p, i1 noundef %q, i8 noundef %byte, i192 noundef %x) {
        entry:
          %a = alloca [24 x i8]
          %b = alloca { i64, <2 x float>, i32, i32 }
          %c = alloca [3 x double]
          store i192 %x, ptr %a, align 1
          call void @llvm.memset.p0.i64(ptr %b, i8 7, i64 24, i1 false)
          call void @llvm.memcpy.p0.p0.i64(ptr %c, ptr @g, i64 24, i1 false)\n";
    writer.statements("br label %head\nhead:\n%again = phi i1 [true, %entry], [false, %join]\n");
    writer.statements("br i1 %q, label %left, label %right\nleft:\n");
    writer.statements("br label %join\nright:\n");
    writer.statements(
        "br label %join\njoin:\n%chosen = phi ptr [%b, %left], [%c, %right]
         %word = load i32, ptr %chosen\nstore i32 %word, ptr %a, align 1\n",
    );
    writer.statements("br i1 %again, label %head, label %end\nend:\n");
    let object = writer.rng.choice(["%a", "%b", "%c"]).unwrap();
    writer.text + &format!("%result = load i192, ptr {object}, align 1\nret i192 %result\n}}\n")
}

#[test]
fn cutting_keeps_every_byte_and_leaves_few_objects() {
    let (mut left, mut count) = (0, 0);
    for seed in seeds(100) {
        let text = program(seed);
        let (after, defined) = check(|| quillon_text::parse(&text).unwrap(), &[sroa], "", seed);
        assert!(defined > 0, "seed {seed}");
        let body = after.body(after.find_global(b"f").unwrap()).unwrap();
        // What is only copied has no type to be held in.
        let is_copy = |inst| body.op(inst).as_intrinsic().is_some();
        let objects = body.all_insts().filter(|&inst| matches!(body.op(inst), Op::Alloca { .. }));
        left += objects.filter(|&object| !body.uses(object).all(|operand| is_copy(operand.user))).count();
        count += 1;
    }
    assert!(left * 4 < count, "{left} objects are left in {count} functions");
}
