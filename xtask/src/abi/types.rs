//! Random C types, and random values of them.

use std::rc::Rc;

use quillon_frontend::ir::Align;
use quillon_frontend::{CField, CRecord, CType};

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

    fn pick<T: Clone>(&mut self, items: &[T]) -> T {
        items[self.below(items.len())].clone()
    }
}

/// Which types are generated.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Dialect {
    /// All that clang has.
    Clang,
    /// Those that GCC 12 has too: no `_BitInt`.
    Portable,
    /// `_BitInt`, without the vectors and packing on which compilers disagree.
    BitInts,
}

#[derive(Clone, Copy)]
enum Class {
    Integer { bits: usize },
    Pointer,
    Float,
}

type Scalar = (&'static str, CType);

const INTEGERS: &[Scalar] = &[
    ("_Bool", CType::BOOL),
    ("signed char", CType::CHAR),
    ("unsigned char", CType::UCHAR),
    ("short", CType::SHORT),
    ("unsigned short", CType::USHORT),
    ("int", CType::INT),
    ("unsigned", CType::UINT),
    ("long", CType::LONG),
    ("unsigned long", CType::ULONG),
    ("__int128", CType::INT128),
    ("unsigned __int128", CType::UINT128),
];
const BIT_INT_WIDTHS: &[u32] = &[2, 7, 13, 24, 33, 63, 65, 100, 128, 129, 256];
const HALF: Scalar = ("_Float16", CType::FLOAT16);
const FLOAT: Scalar = ("float", CType::FLOAT);
const DOUBLE: Scalar = ("double", CType::DOUBLE);
const FLOATS: &[Scalar] = &[
    FLOAT,
    FLOAT,
    FLOAT,
    DOUBLE,
    DOUBLE,
    DOUBLE,
    ("long double", CType::LONG_DOUBLE),
    HALF,
    ("__float128", CType::FLOAT128),
];
const LANES: &[Scalar] = &[
    ("signed char", CType::CHAR),
    ("short", CType::SHORT),
    ("int", CType::INT),
    ("long", CType::LONG),
    HALF,
    FLOAT,
    DOUBLE,
];
const BIT_FIELDS: &[Scalar] =
    &[("unsigned char", CType::UCHAR), ("unsigned", CType::UINT), ("unsigned long", CType::ULONG)];
/// The types that change on the way through `...`, and so cannot be given to `va_arg`.
const PROMOTED: &[&str] = &["_Bool", "signed char", "unsigned char", "short", "unsigned short", "float"];
const VALID: &str = "only valid types are generated";

/// A scalar somewhere inside a type.
#[derive(Clone)]
pub struct Leaf {
    /// An lvalue, with `$` in place of the whole object.
    place: String,
    scalar: Rc<str>,
    class: Class,
    pub ty: CType,
    /// Where the scalar starts or, for a bit-field, its record.
    pub offset: u64,
    /// The record and the index of a bit-field.
    pub bit_field: Option<(CType, usize)>,
}

/// A C type, with the scalars that hold a value of it.
pub struct Type {
    pub name: Rc<str>,
    pub ty: CType,
    leaves: Vec<Leaf>,
}

/// The value of a scalar.
pub enum Number {
    /// The words of an integer or a pointer, lowest first.
    Words(Vec<u64>),
    /// This many sevenths, as a `__float128` rounded to the type.
    Sevenths(i64),
}

/// One scalar of a value.
pub struct Part {
    pub place: String,
    pub literal: String,
    pub number: Number,
    pub leaf: Leaf,
}

impl Type {
    fn scalar((name, ty): (&str, CType)) -> Self {
        let class = match ty.value_type().expect("a scalar") {
            int if int.is_int() => Class::Integer { bits: int.bits() as usize },
            float if float.is_float() => Class::Float,
            _ => Class::Pointer,
        };
        let leaf = Leaf {
            place: "$".into(),
            scalar: name.into(),
            class,
            ty: ty.clone(),
            offset: 0,
            bit_field: None,
        };
        Self { name: name.into(), ty, leaves: vec![leaf] }
    }

    pub fn is_promoted(&self) -> bool {
        PROMOTED.contains(&&*self.name)
    }

    /// Whether this is an integer that travels extended to 32 bits.
    pub fn is_extended(&self) -> bool {
        matches!(&self.leaves[..], [Leaf { place, class: Class::Integer { bits: ..32 }, .. }] if place == "$")
    }

    /// This type's leaves as seen from an object that holds it at `place`, which is at `offset`.
    fn leaves_at(&self, place: &str, offset: u64) -> impl Iterator<Item = Leaf> {
        self.leaves.iter().map(move |leaf| Leaf {
            place: leaf.place.replace('$', place),
            offset: leaf.offset + offset,
            ..leaf.clone()
        })
    }

    /// The leaves of `len` of this type in a row.
    fn repeated(&self, len: u64) -> Vec<Leaf> {
        let element =
            |index| self.leaves_at(&format!("$[{index}]"), index * self.ty.size()).collect::<Vec<_>>();
        (0..len).flat_map(element).collect()
    }

    /// A random value for the variable `variable`.
    pub fn value(&self, variable: &str, random: &mut Random) -> Vec<Part> {
        let part = |leaf: Leaf| {
            let number = match leaf.class {
                Class::Integer { bits } => {
                    let mut words = vec![random.next() >> (bits.next_multiple_of(64) - bits)];
                    words.extend((1..bits.div_ceil(64)).map(|_| random.next()));
                    words.reverse();
                    Number::Words(words)
                }
                Class::Pointer => Number::Words(vec![random.next()]),
                Class::Float => Number::Sevenths(random.below(200_000) as i64 - 100_000),
            };
            let literal = format!("({}){}", leaf.scalar, number.literal());
            Part { literal, place: leaf.place.clone(), number, leaf }
        };
        self.leaves_at(variable, 0).map(part).collect()
    }
}

impl Number {
    fn literal(&self) -> String {
        match self {
            Self::Sevenths(count) => format!("({count}.0Q / 7)"),
            Self::Words(words) => match words[..] {
                [only] => format!("{only:#x}ul"),
                [low, high] => format!("((unsigned __int128){high:#x}ul << 64 | {low:#x}ul)"),
                _ => format!(
                    "0x{}uwb",
                    words.iter().rev().map(|word| format!("{word:016x}")).collect::<String>()
                ),
            },
        }
    }
}

/// A member of a record.
struct Member {
    declaration: String,
    bits: Option<u32>,
    ty: Type,
}

/// Invents types and collects their definitions.
pub struct Types {
    pub random: Random,
    pub dialect: Dialect,
    pub definitions: Vec<String>,
}

impl Types {
    /// A type in which aggregates nest at most `depth` deep.
    pub fn any(&mut self, depth: usize) -> Type {
        match (self.random.below(if depth == 0 { 14 } else { 22 }), self.dialect) {
            (0..5, _) | (6, Dialect::Portable) => Type::scalar(self.random.pick(INTEGERS)),
            (5, _) => Type::scalar(("void *", CType::POINTER)),
            (6, _) | (13, Dialect::BitInts) => {
                let (sign, bits) = (self.random.pick(&["", "unsigned "]), self.random.pick(BIT_INT_WIDTHS));
                Type::scalar((
                    &format!("{sign}_BitInt({bits})"),
                    CType::bit_int(bits, sign.is_empty()).expect(VALID),
                ))
            }
            (7..12, _) => Type::scalar(self.random.pick(FLOATS)),
            (12, _) => {
                let half = Type::scalar(self.random.pick(FLOATS));
                let leaves =
                    half.leaves_at("__real__ $", 0).chain(half.leaves_at("__imag__ $", half.ty.size()));
                let ty = CType::complex(&half.ty).expect(VALID);
                Type { name: format!("_Complex {}", half.name).into(), ty, leaves: leaves.collect() }
            }
            (13, _) => self.vector(),
            (kind, _) => self.record(kind == 14, depth),
        }
    }

    fn define(&mut self, definition: &str, ty: CType, leaves: Vec<Leaf>) -> Type {
        let name = format!("T{}", self.definitions.len());
        self.definitions.push(format!("typedef {definition} {name};"));
        Type { name: name.into(), ty, leaves }
    }

    fn vector(&mut self) -> Type {
        let lane = Type::scalar(self.random.pick(LANES));
        let bytes = self.random.pick(&[4, 8, 8, 16, 16, 16, 32, 32, 64]).max(lane.ty.size());
        let lanes = bytes / lane.ty.size();
        let ty = CType::vector(&lane.ty, lanes as u32).expect(VALID);
        self.define(&format!("{} __attribute__((vector_size({bytes})))", lane.name), ty, lane.repeated(lanes))
    }

    fn record(&mut self, is_union: bool, depth: usize) -> Type {
        // Few members mostly, because only small records travel in registers.
        let count = self.random.pick(&[0, 1, 1, 1, 2, 2, 2, 2, 2, 2, 3, 3, 3, 4, 6]);
        let members: Vec<_> = (0..count).map(|index| self.member(index, depth - 1)).collect();
        let active = (is_union && count > 0).then(|| self.random.below(count));
        let fields = members.iter().map(|member| CField { bits: member.bits, ..member.ty.ty.clone().into() });
        let mut record = CRecord { fields: fields.collect(), is_union, ..CRecord::default() };
        let attribute = match self.random.below(12) {
            0 if self.dialect != Dialect::BitInts => {
                record.is_packed = true;
                "__attribute__((packed)) ".into()
            }
            1 => {
                record.align = Align::covering(self.random.pick(&[8, 16, 32, 64]));
                format!("__attribute__((aligned({}))) ", record.align.bytes())
            }
            _ => String::new(),
        };
        let (ty, mut leaves) = (CType::record(record).expect(VALID), Vec::new());
        for (index, member) in
            members.iter().enumerate().filter(|(index, _)| active.is_none_or(|at| at == *index))
        {
            let place = format!("$.m{index}");
            if member.bits.is_some() {
                let bit_field = Some((ty.clone(), index));
                leaves.extend(
                    member.ty.leaves_at(&place, 0).map(|leaf| Leaf { bit_field: bit_field.clone(), ..leaf }),
                );
            } else {
                leaves.extend(member.ty.leaves_at(&place, ty.offset_of(index).expect(VALID)));
            }
        }
        let declarations: String = members.iter().map(|member| member.declaration.as_str()).collect();
        let keyword = if is_union { "union" } else { "struct" };
        self.define(&format!("{keyword} {attribute}{{ {declarations}}}"), ty, leaves)
    }

    fn member(&mut self, index: usize, depth: usize) -> Member {
        if self.random.one_in(10) {
            let mut ty = Type::scalar(self.random.pick(BIT_FIELDS));
            let bits = 1 + self.random.below(ty.ty.size() as usize * 8);
            ty.leaves[0].class = Class::Integer { bits };
            return Member {
                declaration: format!("{} m{index} : {bits}; ", ty.name),
                bits: Some(bits as u32),
                ty,
            };
        }
        let (mut ty, mut suffix) = (self.any(depth), String::new());
        if self.random.one_in(6) {
            let len = 1 + self.random.below(4) as u64;
            (ty.leaves, suffix) = (ty.repeated(len), format!("[{len}]"));
            ty.ty = CType::array(&ty.ty, len).expect(VALID);
        }
        Member { declaration: format!("{} m{index}{suffix}; ", ty.name), bits: None, ty }
    }
}
