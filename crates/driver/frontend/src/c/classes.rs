//! The classes that the System V ABI gives each eight bytes of an object.

use quillon_ir::Type;
use smallvec::SmallVec;

/// Nothing larger than a 256-bit vector travels in registers.
const MAX_BYTES: u64 = 32;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(super) enum Class {
    #[default]
    Padding,
    Integer,
    Sse,
    SseUp,
    X87,
    X87Up,
    Memory,
}

impl Class {
    fn merge(self, other: Self) -> Self {
        use Class::*;
        match (self, other) {
            _ if self == other => self,
            (Padding, class) | (class, Padding) => class,
            (Memory, _) | (_, Memory) => Memory,
            (Integer, _) | (_, Integer) => Integer,
            (X87 | X87Up, _) | (_, X87 | X87Up) => Memory,
            _ => Sse,
        }
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
struct Eightbyte {
    class: Class,
    /// How many of its bytes reach to the last that holds data.
    used: u8,
}

/// The classes of one object, counted from the multiple of eight at or before its start.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(super) struct Classes([Eightbyte; MAX_BYTES as usize / 8]);

/// A part of an object that fills one register.
#[derive(Clone, Copy, Debug)]
pub(super) struct Piece {
    pub(super) class: Class,
    pub(super) offset: u64,
    pub(super) bytes: u64,
    /// The type of the IR's parameter, which may be wider than the data.
    pub(super) ty: Type,
}

pub(super) type Pieces = SmallVec<[Piece; 2]>;

impl Classes {
    pub(super) const MEMORY: Self = Self([Eightbyte { class: Class::Memory, used: 8 }; 4]);

    /// Data of one class in the bytes from `start` to `end`.
    pub(super) fn of_range(class: Class, start: u64, end: u64) -> Self {
        if end > MAX_BYTES {
            return Self::MEMORY;
        }
        let mut classes = Self::default();
        for index in start / 8..end.div_ceil(8) {
            let class = match class {
                Class::Sse if index != start / 8 => Class::SseUp,
                Class::X87 if index != start / 8 => Class::X87Up,
                class => class,
            };
            classes.0[index as usize] = Eightbyte { class, used: (end - index * 8).min(8) as u8 };
        }
        classes
    }

    /// The classes of an aggregate that ends at `end`, from those of its members and the eightbyte of each.
    pub(super) fn of_aggregate(end: u64, members: impl Iterator<Item = (u64, Self)>) -> Self {
        if end > MAX_BYTES {
            return Self::MEMORY;
        }
        let mut whole = Self::default();
        for (first, member) in members {
            for (ours, theirs) in whole.0.iter_mut().skip(first as usize).zip(member.0) {
                *ours = Eightbyte { class: ours.class.merge(theirs.class), used: ours.used.max(theirs.used) };
            }
        }
        let classes = whole.0.map(|eightbyte| eightbyte.class);
        if end > 16 && classes != [Class::Sse, Class::SseUp, Class::SseUp, Class::SseUp] {
            return Self::MEMORY;
        }
        let mut before = Class::Padding;
        for Eightbyte { class, .. } in &mut whole.0 {
            match (before, *class) {
                (Class::X87, Class::X87Up) | (Class::Sse | Class::SseUp, Class::SseUp) => {}
                (_, Class::Memory | Class::X87Up) => return Self::MEMORY,
                (_, Class::SseUp) => *class = Class::Sse,
                _ => {}
            }
            before = *class;
        }
        whole
    }

    /// The registers of an object that starts at a multiple of eight; `None` if it is passed in memory.
    pub(super) fn pieces(&self) -> Option<Pieces> {
        let mut pieces = Pieces::new();
        for (offset, &Eightbyte { class, used }) in (0..).step_by(8).zip(&self.0) {
            let bytes = u64::from(used);
            let (bytes, ty) = match class {
                Class::Memory => return None,
                Class::Padding | Class::X87Up => continue,
                Class::Integer => (bytes, Type::int(u32::from(used).next_power_of_two() * 8)),
                Class::Sse => (bytes, if used <= 4 { Type::F32 } else { Type::F64 }),
                Class::X87 => (10, Type::F80),
                Class::SseUp => {
                    let vector = pieces.last_mut()?;
                    vector.bytes = offset + 8 - vector.offset;
                    vector.ty = Type::vector(Type::I64, vector.bytes as u32 / 8);
                    continue;
                }
            };
            pieces.push(Piece { class, offset, bytes, ty });
        }
        Some(pieces)
    }
}
