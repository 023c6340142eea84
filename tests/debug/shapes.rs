use std::hint::black_box;

unsafe extern "C" {
    safe fn probe();
}

#[derive(Clone, Copy)]
struct Point {
    x: i32,
    y: i32,
}

enum Shape {
    Dot,
    Circle { centre: Point, radius: f64 },
    Line(Point, Point),
}

#[derive(Clone, Copy)]
struct Ledger {
    entries: [u64; 4],
    owner: &'static str,
}

static mut DRAWN: u32 = 40;

#[inline(always)]
fn span(from: Point, to: Point) -> i32 {
    let across = to.x - from.x;
    probe();
    across + to.y - from.y
}

impl Shape {
    #[inline(never)]
    fn size(&self, scale: i32) -> i32 {
        let plain = match *self {
            Shape::Dot => 0,
            Shape::Circle { centre, radius } => centre.x + radius as i32,
            Shape::Line(from, to) => span(from, to),
        };
        probe();
        plain * scale
    }
}

#[inline(never)]
fn audit(ledger: Ledger, wide: u128, maybe: Option<u8>) -> u64 {
    let first = ledger.entries[0] + ledger.owner.len() as u64;
    probe();
    let first = first + u64::from(maybe.unwrap_or(0)) + (wide >> 100) as u64;
    probe();
    first
}

#[inline(never)]
fn pick(values: &[u64], index: usize) -> u64 {
    values[index]
}

fn main() {
    let origin = Point { x: black_box(1), y: 2 };
    let shapes = [Shape::Dot, Shape::Circle { centre: origin, radius: 2.5 }, Shape::Line(origin, Point { x: 4, y: 8 })];
    let mut total = 0;
    for shape in &shapes {
        total += shape.size(black_box(3));
    }
    let ledger = Ledger { entries: [black_box(5), 6, 7, 8], owner: "ada" };
    let audited = audit(black_box(ledger), black_box(3 << 100), black_box(Some(9)));
    let add = |more: u64| {
        probe();
        audited + more + total as u64
    };
    let sum = add(black_box(1));
    unsafe { DRAWN += black_box(1) };
    probe();
    println!("{total} {sum} {}", unsafe { DRAWN });
    if std::env::args().len() > 1 {
        pick(&ledger.entries, black_box(9));
    }
}
