//! Random C types, and random values of them.

use std::rc::Rc;

/// SplitMix64, so that a seed means the same on every machine.
pub struct Random(pub u64);

impl Random {
    fn next(&mut self) -> u64 {
        self.0 = self.0.wrapping_add(0x9e37_79b9_7f4a_7c15);
        let z = (self.0 ^ (self.0 >> 30)).wrapping_mul(0xbf58_476d_1ce4_e5b9);
        let z = (z ^ (z >> 27)).wrapping_mul(0x94d0_49bb_1331_11eb);
        z ^ (z >> 31)
    }

    pub fn below(&mut self, limit: usize) -> usize {
        (self.next() % limit as u64) as usize
    }

    pub fn one_in(&mut self, odds: usize) -> bool {
        self.below(odds) == 0
    }

    fn pick<T: Copy>(&mut self, items: &[T]) -> T {
        items[self.below(items.len())]
    }
}

#[derive(Clone, Copy)]
enum Class {
    Integer { bits: usize },
    Pointer,
    Float,
}

const INTEGERS: &[(&str, usize)] = &[
    ("_Bool", 1),
    ("signed char", 8),
    ("unsigned char", 8),
    ("short", 16),
    ("unsigned short", 16),
    ("int", 32),
    ("unsigned", 32),
    ("long", 64),
    ("unsigned long", 64),
    ("__int128", 128),
    ("unsigned __int128", 128),
];
const BIT_INT_WIDTHS: &[usize] = &[2, 7, 13, 24, 33, 63, 65, 100, 128, 129, 256];
const FLOATS: &[&str] =
    &["float", "float", "float", "double", "double", "double", "long double", "_Float16", "__float128"];
const LANES: &[(&str, usize, Class)] = &[
    ("signed char", 1, Class::Integer { bits: 8 }),
    ("short", 2, Class::Integer { bits: 16 }),
    ("int", 4, Class::Integer { bits: 32 }),
    ("long", 8, Class::Integer { bits: 64 }),
    ("_Float16", 2, Class::Float),
    ("float", 4, Class::Float),
    ("double", 8, Class::Float),
];
/// The types that change on the way through `...`, and so cannot be given to `va_arg`.
const PROMOTED: &[&str] = &["_Bool", "signed char", "unsigned char", "short", "unsigned short", "float"];

/// A scalar somewhere inside a type.
#[derive(Clone)]
struct Leaf {
    /// An lvalue, with `$` in place of the whole object.
    place: String,
    scalar: Rc<str>,
    class: Class,
}

/// A C type, with the scalars that hold a value of it.
pub struct Type {
    pub name: Rc<str>,
    leaves: Vec<Leaf>,
}

/// One scalar of a value.
pub struct Part {
    pub place: String,
    pub literal: String,
}

impl Type {
    fn scalar(name: &str, class: Class) -> Self {
        Self { name: name.into(), leaves: vec![Leaf { place: "$".into(), scalar: name.into(), class }] }
    }

    pub fn is_promoted(&self) -> bool {
        PROMOTED.contains(&&*self.name)
    }

    /// Whether this is an integer that travels extended to 32 bits.
    pub fn is_extended(&self) -> bool {
        matches!(&self.leaves[..], [Leaf { place, class: Class::Integer { bits: ..32 }, .. }] if place == "$")
    }

    /// This type's leaves as seen from an object that holds it at `place`.
    fn leaves_at(&self, place: &str) -> impl Iterator<Item = Leaf> {
        self.leaves.iter().map(move |leaf| Leaf { place: leaf.place.replace('$', place), ..leaf.clone() })
    }

    /// A random value for the variable `variable`.
    pub fn value(&self, variable: &str, random: &mut Random) -> Vec<Part> {
        let part = |leaf: Leaf| {
            let number = match leaf.class {
                Class::Integer { bits } => {
                    let top = random.next() >> (bits.next_multiple_of(64) - bits);
                    let rest: String =
                        (1..bits.div_ceil(64)).map(|_| format!("{:016x}", random.next())).collect();
                    format!("{top:#x}{rest}{}", if bits > 64 { "uwb" } else { "ul" })
                }
                Class::Pointer => format!("{:#x}ul", random.next()),
                Class::Float => format!("({}.0Q / 7)", random.below(200_000) as i64 - 100_000),
            };
            Part { literal: format!("({}){number}", leaf.scalar), place: leaf.place }
        };
        self.leaves_at(variable).map(part).collect()
    }
}

/// Invents types and collects their definitions.
pub struct Types {
    pub random: Random,
    pub definitions: Vec<String>,
}

impl Types {
    /// A type in which aggregates nest at most `depth` deep.
    pub fn any(&mut self, depth: usize) -> Type {
        match self.random.below(if depth == 0 { 14 } else { 22 }) {
            0..5 => {
                let (name, bits) = self.random.pick(INTEGERS);
                Type::scalar(name, Class::Integer { bits })
            }
            5 => Type::scalar("void *", Class::Pointer),
            6 => {
                let (sign, bits) = (self.random.pick(&["", "unsigned "]), self.random.pick(BIT_INT_WIDTHS));
                Type::scalar(&format!("{sign}_BitInt({bits})"), Class::Integer { bits })
            }
            7..12 => Type::scalar(self.random.pick(FLOATS), Class::Float),
            12 => {
                let half = Type::scalar(self.random.pick(FLOATS), Class::Float);
                let leaves = half.leaves_at("__real__ $").chain(half.leaves_at("__imag__ $")).collect();
                Type { name: format!("_Complex {}", half.name).into(), leaves }
            }
            13 => self.vector(),
            14 => self.record("union", depth),
            _ => self.record("struct", depth),
        }
    }

    fn define(&mut self, definition: &str, leaves: Vec<Leaf>) -> Type {
        let name = format!("T{}", self.definitions.len());
        self.definitions.push(format!("typedef {definition} {name};"));
        Type { name: name.into(), leaves }
    }

    fn vector(&mut self) -> Type {
        let (name, lane_bytes, class) = self.random.pick(LANES);
        let bytes = self.random.pick(&[4, 8, 8, 16, 16, 16, 32, 32, 64]).max(lane_bytes);
        let leaves = (0..bytes / lane_bytes).map(|lane| Leaf {
            place: format!("$[{lane}]"),
            scalar: name.into(),
            class,
        });
        self.define(&format!("{name} __attribute__((vector_size({bytes})))"), leaves.collect())
    }

    fn record(&mut self, keyword: &str, depth: usize) -> Type {
        // Few members mostly, because only small records travel in registers.
        let count = self.random.pick(&[0, 1, 1, 1, 2, 2, 2, 2, 2, 2, 3, 3, 3, 4, 6]);
        let (declarations, mut members): (String, Vec<_>) =
            (0..count).map(|index| self.member(index, depth - 1)).unzip();
        if keyword == "union" && count > 0 {
            members = vec![members.swap_remove(self.random.below(count))];
        }
        let attribute = match self.random.below(12) {
            0 => "__attribute__((packed)) ".into(),
            1 => format!("__attribute__((aligned({}))) ", self.random.pick(&[8, 16, 32, 64])),
            _ => String::new(),
        };
        self.define(&format!("{keyword} {attribute}{{ {declarations}}}"), members.concat())
    }

    fn member(&mut self, index: usize, depth: usize) -> (String, Vec<Leaf>) {
        if self.random.one_in(10) {
            let (name, limit) =
                self.random.pick(&[("unsigned char", 8), ("unsigned", 32), ("unsigned long", 64)]);
            let bits = 1 + self.random.below(limit);
            let field = Type::scalar(name, Class::Integer { bits });
            return (
                format!("{name} m{index} : {bits}; "),
                field.leaves_at(&format!("$.m{index}")).collect(),
            );
        }
        let member = self.any(depth);
        let (suffix, places) = if self.random.one_in(6) {
            let length = 1 + self.random.below(4);
            (format!("[{length}]"), (0..length).map(|element| format!("$.m{index}[{element}]")).collect())
        } else {
            (String::new(), vec![format!("$.m{index}")])
        };
        let leaves = places.iter().flat_map(|place| member.leaves_at(place)).collect();
        (format!("{} m{index}{suffix}; ", member.name), leaves)
    }
}
