//! Choosing where to cut an object, and what each piece becomes.
//!
//! Cuts go at both ends of every access, except inside a pointer, float or vector that is loaded or stored.
//! So only integer accesses, copies and fills span several pieces, and only those three kinds of piece are
//! ever accessed in part.

use std::ops::Range;

use quillon_ir::{Context, Function, Inst, Op, Type};

use super::accesses::{Role, Slice};
use super::convert::is_plain_bits;

/// The longest piece that becomes an integer because accesses of other types overlap in it.
const MAX_MIXED_BYTES: u64 = 16;
/// How many accesses cutting may make: this many, and a multiple of those that there were.
const FREE_ACCESSES: usize = 2048;
const MAX_GROWTH: usize = 16;

/// What a piece becomes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Home {
    /// Nothing: no value passes through it.
    Nowhere,
    /// An SSA value.
    Register(Type),
    /// A smaller object of this type.
    Memory(Type),
}

#[derive(Clone, Copy, Debug)]
pub(super) struct Piece {
    pub(super) start: u64,
    pub(super) end: u64,
    pub(super) home: Home,
    /// Its `alloca`, once that is made.
    pub(super) object: Option<Inst>,
    /// The best type among the accesses that cover it exactly.
    exact: Option<Type>,
    /// Whether it is accessed in another way than with that type.
    is_mixed: bool,
    /// Whether the type of some access cannot be converted to others.
    is_opaque: bool,
    is_typed: bool,
    is_read: bool,
    is_written: bool,
}

impl Piece {
    pub(super) fn bytes(&self) -> u64 {
        self.end - self.start
    }

    /// `is_blank` says that the access writes only undef, which a piece holds from the start.
    fn note(&mut self, cx: &Context, slice: &Slice, is_blank: bool) {
        match slice.role {
            Role::Load(_) | Role::CopyOut => self.is_read = true,
            _ => self.is_written |= !is_blank,
        }
        let is_exact = (slice.start, slice.end) == (self.start, self.end);
        let (Role::Load(ty) | Role::Store(ty)) = slice.role else {
            self.is_mixed = true;
            return;
        };
        self.is_typed = true;
        self.is_opaque |= !ty.is_int() && !is_plain_bits(cx, ty);
        self.is_mixed |= !is_exact || self.exact.is_some_and(|known| known != ty);
        // Pointers keep their provenance; an integer beside another type usually just copies it.
        let rank = |ty: Type| (ty.is_ptr(), ty.is_vector(), ty.is_float());
        if is_exact && self.exact.is_none_or(|known| rank(ty) > rank(known)) {
            self.exact = Some(ty);
        }
    }

    fn choose_home(&self, cx: &Context, allocated: Type, vector_bytes: u64) -> Home {
        let bytes = self.bytes();
        let integer = || Home::Register(Type::int(bytes as u32 * 8));
        match self.exact {
            _ if !(self.is_typed || self.is_read && self.is_written) => Home::Nowhere,
            Some(ty) if !self.is_mixed || !self.is_opaque && !ty.is_int() => Home::Register(ty),
            Some(_) if !self.is_opaque => integer(),
            None if self.is_typed && !self.is_opaque && bytes <= MAX_MIXED_BYTES => integer(),
            None if !self.is_typed && bytes == 1 => integer(),
            None if !self.is_typed && bytes.is_power_of_two() && (4..=vector_bytes).contains(&bytes) => {
                Home::Register(Type::vector(Type::I8, bytes as u32))
            }
            _ => Home::Memory(
                member_at(cx, allocated, self.start, bytes).unwrap_or_else(|| cx.array_type(Type::I8, bytes)),
            ),
        }
    }
}

/// The innermost member of a type that takes up exactly these bytes.
fn member_at(cx: &Context, mut ty: Type, mut start: u64, bytes: u64) -> Option<Type> {
    let mut found = None;
    while start + bytes <= cx.size_of(ty) {
        if (start, bytes) == (0, cx.size_of(ty)) && cx.store_size_of(ty) == bytes {
            found = Some(ty);
        }
        let index = match cx.array_parts(ty) {
            Some((element, _)) => start / cx.size_of(element),
            None if ty.is_aggregate() => cx.field_offsets(ty).partition_point(|&at| at <= start) as u64 - 1,
            None => break,
        };
        start -= cx.element_offset(ty, index);
        ty = cx.element_type(ty, index)?;
    }
    found
}

#[derive(Default)]
pub(super) struct Pieces {
    /// In order, without gaps.
    pub(super) list: Vec<Piece>,
    cuts: Vec<u64>,
    solid: Vec<(u64, u64)>,
}

impl Pieces {
    /// Plans the pieces. Those without a type become vectors up to `vector_bytes`. Returns whether it is worth it.
    pub(super) fn plan(
        &mut self,
        cx: &Context,
        function: &Function,
        object: Inst,
        slices: &[Slice],
        vector_bytes: u64,
    ) -> bool {
        let Op::Alloca { allocated, .. } = function.op(object) else { return false };
        self.find_cuts(slices);
        self.list.clear();
        self.list.extend(self.cuts.windows(2).map(|ends| Piece {
            start: ends[0],
            end: ends[1],
            home: Home::Nowhere,
            object: None,
            exact: None,
            is_mixed: false,
            is_opaque: false,
            is_typed: false,
            is_read: false,
            is_written: false,
        }));
        let mut budget = FREE_ACCESSES + MAX_GROWTH * slices.len();
        for slice in slices {
            let touched = self.touched_by(slice);
            let Some(rest) = budget.checked_sub(touched.len()) else { return false };
            budget = rest;
            let is_blank =
                slice.role == Role::Fill && function.operand(slice.inst, 1) == cx.undef(Type::I8).into();
            self.list[touched].iter_mut().for_each(|piece| piece.note(cx, slice, is_blank));
        }
        self.list.iter_mut().for_each(|piece| piece.home = piece.choose_home(cx, allocated, vector_bytes));
        true
    }

    fn find_cuts(&mut self, slices: &[Slice]) {
        self.cuts.clear();
        self.solid.clear();
        for slice in slices {
            self.cuts.extend([slice.start, slice.end]);
            if matches!(slice.role, Role::Load(ty) | Role::Store(ty) if !ty.is_int()) {
                self.solid.push((slice.start, slice.end));
            }
        }
        self.cuts.sort_unstable();
        self.cuts.dedup();
        self.solid.sort_unstable();
        let (mut solid, mut solid_until) = (self.solid.iter().peekable(), 0);
        self.cuts.retain(|&cut| {
            while let Some(&(_, end)) = solid.next_if(|range| range.0 < cut) {
                solid_until = solid_until.max(end);
            }
            cut >= solid_until
        });
    }

    /// The indices of the pieces that an access overlaps.
    pub(super) fn touched_by(&self, slice: &Slice) -> Range<usize> {
        let first = self.list.partition_point(|piece| piece.end <= slice.start);
        first..first + self.list[first..].partition_point(|piece| piece.start < slice.end)
    }

    /// Whether the plan leaves the object as it is.
    pub(super) fn is_whole_in_memory(&self, cx: &Context, function: &Function, object: Inst) -> bool {
        matches!(self.list[..], [piece @ Piece { home: Home::Memory(_), .. }]
            if Some(piece.bytes()) == function.alloca_size(cx, object))
    }
}
