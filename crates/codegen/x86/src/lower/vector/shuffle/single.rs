//! The shuffles that one instruction does, cheapest first. Each takes a canonical shuffle.

use quillon_ir::{BinaryOp, Type};
use quillon_selectiondag::{Opcode as DagOp, Value};
use quillon_x86_asm::{Features, Opcode};

use super::view::shifted_byte;
use super::{Mask, Pick, Shuffle};
use crate::lower::vector::Vectors;
use crate::lower::vector::build::with_lanes;
use crate::lower::vector::convert::extension_row;

/// An operand, and how a mask names its lanes.
type Named = (Value, fn(u8) -> Pick);

/// By the size of the lanes: the low and high unpacks for integers, then those for floats.
const UNPACKS: [[Opcode; 4]; 4] = [
    [Opcode::PUNPCKLBW, Opcode::PUNPCKHBW, Opcode::PUNPCKLBW, Opcode::PUNPCKHBW],
    [Opcode::PUNPCKLWD, Opcode::PUNPCKHWD, Opcode::PUNPCKLWD, Opcode::PUNPCKHWD],
    [Opcode::PUNPCKLDQ, Opcode::PUNPCKHDQ, Opcode::UNPCKLPS, Opcode::UNPCKHPS],
    [Opcode::PUNPCKLQDQ, Opcode::PUNPCKHQDQ, Opcode::UNPCKLPD, Opcode::UNPCKHPD],
];

impl Vectors<'_, '_> {
    pub(super) fn try_row(&mut self, opcode: Opcode, ty: Type, operands: &[Value], imm: u8) -> Option<Value> {
        self.supports(opcode, ty).then(|| self.row_imm(opcode, ty, operands, imm))
    }

    /// Whether to move the lanes of `ty` with the rows for floats, where there is a choice.
    pub(super) fn prefers_floats(&self, ty: Type) -> bool {
        !ty.scalar().is_int() || !self.supports(Opcode::PSHUFD, ty)
    }

    pub(super) fn single_canonical(&mut self, shuffle: &Shuffle) -> Option<Value> {
        let &Shuffle { ty, a, ref mask, .. } = shuffle;
        if mask.allows(Pick::A) {
            return Some(a);
        } else if mask.allows(|_| Pick::Zero) {
            return Some(self.dag.zero(ty));
        } else if let Some(constant) = self.shuffle_constants(shuffle) {
            return Some(constant);
        }
        let within = mask.repeated().map(|mask| shuffle.with(mask));
        match (mask.uses_b(), mask.has_zeros()) {
            (true, true) => self.insert_float(shuffle),
            (true, false) => (self.blend(shuffle))
                .or_else(|| self.move_halves(shuffle))
                .or_else(|| self.combine_within_halves(&within?))
                .or_else(|| self.shuffle_doubles(shuffle))
                .or_else(|| self.insert_float(shuffle)),
            (false, false) => (self.broadcast(shuffle))
                .or_else(|| self.move_halves(shuffle))
                .or_else(|| self.permute_by_immediate(&within?))
                .or_else(|| self.zero_extension(shuffle))
                .or_else(|| self.shift_bytes(&within?))
                .or_else(|| self.combine_with_itself(&within?))
                .or_else(|| self.shuffle_doubles(shuffle))
                .or_else(|| self.permute_by_table(shuffle)),
            (false, true) => {
                let zeros_as_b = mask.map(|lane, pick| if pick == Pick::Zero { Pick::B(lane) } else { pick });
                (self.clear_upper_lanes(shuffle))
                    .or_else(|| self.zero_extension(shuffle))
                    .or_else(|| self.shift_bytes(&within?))
                    .or_else(|| self.blend(&shuffle.of(a, self.dag.zero(ty), zeros_as_b)))
                    .or_else(|| mask.is_in_place().then(|| self.clear_lanes(ty, a, mask)))
                    .or_else(|| self.move_halves(shuffle))
                    .or_else(|| self.unpack_with_zeros(&within?))
                    .or_else(|| self.permute_by_table(shuffle))
            }
        }
    }

    fn shuffle_constants(&mut self, shuffle: &Shuffle) -> Option<Value> {
        let bits = u32::from(shuffle.mask.size()) * 8;
        let (a, b) = (self.constant_lanes(shuffle.a, bits)?, self.constant_lanes(shuffle.b, bits)?);
        Some(self.constant(with_lanes(shuffle.ty, bits), |lane| match shuffle.mask[lane] {
            Pick::A(from) => a[usize::from(from)],
            Pick::B(from) => b[usize::from(from)],
            _ => 0,
        }))
    }

    /// A constant with all ones in the lanes whose pick passes a test.
    pub(super) fn lane_constant(&self, ty: Type, mask: &Mask, test: impl Fn(Pick) -> bool) -> Value {
        self.constant(
            with_lanes(ty, u32::from(mask.size()) * 8),
            |lane| if test(mask[lane]) { u64::MAX } else { 0 },
        )
    }

    /// Clears the lanes that a mask wants zero.
    pub(super) fn clear_lanes(&mut self, ty: Type, value: Value, mask: &Mask) -> Value {
        self.logic(BinaryOp::And, ty, value, self.lane_constant(ty, mask, |pick| pick != Pick::Zero))
    }

    fn clear_upper_lanes(&mut self, shuffle: &Shuffle) -> Option<Value> {
        let keeps_first = |size| {
            let mask = shuffle.mask.resized(size).filter(|mask| mask.bytes() == 16);
            mask.is_some_and(|mask| mask.allows(|lane| if lane == 0 { Pick::A(0) } else { Pick::Zero }))
        };
        match self.operands_if(shuffle.a, DagOp::ScalarToVector) {
            Some([int])
                if matches!(self.dag.type_of(int), Type::I32 | Type::I64)
                    && keeps_first(self.dag.type_of(int).bits() as u8 / 8) =>
            {
                Some(self.shift_count(int))
            }
            _ => keeps_first(8).then(|| self.row(Opcode::MOVQ_LOAD, shuffle.ty, &[shuffle.a])),
        }
    }

    fn broadcast(&mut self, shuffle: &Shuffle) -> Option<Value> {
        let &Shuffle { ty, a, ref mask, .. } = shuffle;
        let rows = [Opcode::VPBROADCASTB, Opcode::VPBROADCASTW, Opcode::VPBROADCASTD, Opcode::VPBROADCASTQ];
        let row = match mask.size() {
            _ if !mask.allows(|_| Pick::A(0)) => return None,
            8 if mask.count() == 2 && !ty.scalar().is_int() => Opcode::MOVDDUP,
            size => rows[size.ilog2() as usize],
        };
        self.try_row(row, ty, &[a], 0)
    }

    fn zero_extension(&mut self, shuffle: &Shuffle) -> Option<Value> {
        let mask = &shuffle.mask;
        let is_extension = |&ratio: &u8| {
            mask.allows(|lane| if lane % ratio == 0 { Pick::A(lane / ratio) } else { Pick::Zero })
        };
        let ratio = [2, 4, 8].into_iter().filter(|_| self.has(Features::SSE4_1)).find(is_extension)?;
        let row = extension_row(false, mask.size().into(), u32::from(mask.size()) * u32::from(ratio))?;
        self.try_row(row, shuffle.ty, &[shuffle.a], 0)
    }

    /// Lanes that stay in place, from either source.
    pub(super) fn blend(&mut self, shuffle: &Shuffle) -> Option<Value> {
        let &Shuffle { ty, a, b, ref mask } = shuffle;
        if !mask.is_in_place() {
            return None;
        } else if mask.bytes() == 64 {
            return self.blend_by_bits(shuffle);
        } else if !self.has(Features::SSE4_1) {
            let (first, row) = (mask.at(0), if mask.size() == 4 { Opcode::MOVSS } else { Opcode::MOVSD });
            let is_move = mask.size() >= 4
                && mask[1..].iter().all(|pick| pick.lane().is_none() || pick.is_b() != first.is_b());
            return is_move.then(|| self.row(row, ty, &if first.is_b() { [a, b] } else { [b, a] }));
        } else if mask.size() >= 4 {
            let row = self.in_domain(ty, Opcode::VPBLENDD, Opcode::BLENDPS);
            return Some(self.row_imm(row, ty, &[a, b], mask.narrowed(4).blend_bits()));
        }
        let words = mask.repeated().filter(|mask| mask.size() == 2)?;
        self.try_row(Opcode::PBLENDW, ty, &[a, b], words.blend_bits())
    }

    fn move_halves(&mut self, shuffle: &Shuffle) -> Option<Value> {
        let &Shuffle { ty, a, b, ref mask } = shuffle;
        if mask.bytes() == 64 {
            return self.move_quarters(shuffle);
        }
        let halves = (mask.bytes() == 32 && mask.size() == 8).then(|| mask.resized(16)).flatten()?;
        let source = |pick: Pick| if pick.is_b() { b } else { a };
        if matches!(halves.at(0), Pick::A(0) | Pick::B(0) | Pick::Any) && halves.at(1).lane() == Some(0) {
            return Some(self.set_upper_half(ty, source(halves.at(0)), source(halves.at(1))));
        }
        let field = |pick: Pick| pick.lane().map_or(8, |half| half + 2 * u8::from(pick.is_b()));
        let row = self.in_domain(ty, Opcode::VPERM2I128, Opcode::VPERM2F128);
        Some(self.row_imm(row, ty, &[a, b], field(halves.at(0)) | field(halves.at(1)) << 4))
    }

    /// The mask is for 128 bits, as it is for all that work within halves.
    fn permute_by_immediate(&mut self, shuffle: &Shuffle) -> Option<Value> {
        let &Shuffle { ty, a, ref mask, .. } = shuffle;
        if mask.size() >= 4 {
            let imm = mask.narrowed(4).selector(0);
            return Some(match () {
                () if !self.prefers_floats(ty) => self.row_imm(Opcode::PSHUFD, ty, &[a], imm),
                () if self.has(Features::AVX) => self.row_imm(Opcode::VPERMILPS_I, ty, &[a], imm),
                () => self.row_imm(Opcode::SHUFPS, ty, &[a, a], imm),
            });
        }
        let moves_only = |&(_, first): &(Opcode, u8)| {
            let stays = |(lane, pick): (u8, &Pick)| {
                pick.lane()
                    .is_none_or(|from| if lane & 4 == first { from & 4 == first } else { from == lane })
            };
            mask.size() == 2 && (0..).zip(mask.iter()).all(stays)
        };
        let (row, first) = [(Opcode::PSHUFLW, 0), (Opcode::PSHUFHW, 4)].into_iter().find(moves_only)?;
        self.try_row(row, ty, &[a], mask.selector(first))
    }

    fn shift_bytes(&mut self, shuffle: &Shuffle) -> Option<Value> {
        let bytes = shuffle.mask.narrowed(1);
        let distance = (0..).zip(bytes.iter()).find_map(|(byte, pick)| Some(byte - pick.lane()? as i8))?;
        let shifts = [
            (2, Opcode::PSLLW_I, Opcode::PSRLW_I),
            (4, Opcode::PSLLD_I, Opcode::PSRLD_I),
            (8, Opcode::PSLLQ_I, Opcode::PSRLQ_I),
            (16, Opcode::PSLLDQ_I, Opcode::PSRLDQ_I),
        ];
        let (group, up, down) =
            shifts.into_iter().find(|shift| bytes.allows(|byte| shifted_byte(byte, shift.0, distance)))?;
        let amount = distance.unsigned_abs() * if group == 16 { 1 } else { 8 };
        self.try_row(if distance > 0 { up } else { down }, shuffle.ty, &[shuffle.a], amount)
    }

    /// An unpack whose operands' lanes go by these names in the mask.
    fn unpack(&mut self, shuffle: &Shuffle, operands: [Named; 2]) -> Option<Value> {
        let (mask, [(a, from_a), (b, from_b)]) = (&shuffle.mask, operands);
        let is_unpack = |&high: &u8| {
            mask.allows(
                |lane| if lane % 2 == 0 { from_a } else { from_b }(lane / 2 + high * mask.count() / 2),
            )
        };
        let row = [0, 1].into_iter().find(is_unpack)? + 2 * u8::from(self.prefers_floats(shuffle.ty));
        self.try_row(UNPACKS[mask.size().ilog2() as usize][usize::from(row)], shuffle.ty, &[a, b], 0)
    }

    fn unpack_with_zeros(&mut self, shuffle: &Shuffle) -> Option<Value> {
        let zero = self.dag.zero(shuffle.ty);
        (self.unpack(shuffle, [(shuffle.a, Pick::A), (zero, |_| Pick::Zero)]))
            .or_else(|| self.unpack(shuffle, [(zero, |_| Pick::Zero), (shuffle.a, Pick::A)]))
    }

    fn combine_with_itself(&mut self, shuffle: &Shuffle) -> Option<Value> {
        (self.unpack(shuffle, [(shuffle.a, Pick::A); 2]))
            .or_else(|| self.align(shuffle, Pick::A))
            .or_else(|| self.pack_exactly(shuffle))
    }

    fn combine_within_halves(&mut self, shuffle: &Shuffle) -> Option<Value> {
        let orders = [*shuffle, shuffle.swapped()];
        (orders.iter().find_map(|order| self.unpack(order, [(order.a, Pick::A), (order.b, Pick::B)])))
            .or_else(|| orders.iter().find_map(|order| self.pack_exactly(order)))
            .or_else(|| orders.iter().find_map(|order| self.shuffle_floats(order)))
            .or_else(|| orders.iter().find_map(|order| self.align(order, Pick::B)))
    }

    /// `palignr`: the end of the first source, then the start of the second, whose lanes go by this name.
    fn align(&mut self, shuffle: &Shuffle, upper: fn(u8) -> Pick) -> Option<Value> {
        let start = shuffle.mask.window(upper)?;
        self.try_row(Opcode::PALIGNR, shuffle.ty, &[shuffle.b, shuffle.a], start * shuffle.mask.size())
    }

    /// The low halves of lanes whose values a saturating pack leaves as they are.
    fn pack_exactly(&mut self, shuffle: &Shuffle) -> Option<Value> {
        let &Shuffle { ty, a, b, ref mask } = shuffle;
        let (count, bits) = (mask.count(), u32::from(mask.size()) * 8);
        let is_pack = |lane| if a == b { Pick::A(2 * lane % count) } else { Pick::of_both(2 * lane, count) };
        let [signed, unsigned] = match bits {
            8 if mask.allows(is_pack) => [Opcode::PACKSSWB, Opcode::PACKUSWB],
            16 if mask.allows(is_pack) => [Opcode::PACKSSDW, Opcode::PACKUSDW],
            _ => return None,
        };
        if [a, b].into_iter().all(|source| self.sign_bits(source, 2 * bits) > bits) {
            return self.try_row(signed, ty, &[a, b], 0);
        }
        let fits = [a, b].into_iter().all(|source| self.leading_zeros(source, 2 * bits) >= bits);
        fits.then(|| self.try_row(unsigned, ty, &[a, b], 0))?
    }

    /// `shufps`: two lanes of the first source, then two of the second.
    fn shuffle_floats(&mut self, shuffle: &Shuffle) -> Option<Value> {
        let mask = (shuffle.mask.size() >= 4).then(|| shuffle.mask.narrowed(4))?;
        let fits = !mask[..2].iter().any(|pick| pick.is_b()) && !mask[2..].iter().any(|pick| pick.is_a());
        fits.then(|| self.row_imm(Opcode::SHUFPS, shuffle.ty, &[shuffle.a, shuffle.b], mask.selector(0)))
    }

    /// `shufpd`, whose choices may differ between the halves.
    fn shuffle_doubles(&mut self, shuffle: &Shuffle) -> Option<Value> {
        let fits = |order: &Shuffle| {
            let is_misplaced =
                |(lane, pick): (u8, &Pick)| if lane % 2 == 0 { pick.is_b() } else { pick.is_a() };
            order.a == order.b || !(0..).zip(order.mask.iter()).any(is_misplaced)
        };
        (shuffle.mask.size() == 8 && !shuffle.mask.crosses_halves()).then_some(())?;
        let order = [*shuffle, shuffle.swapped()].into_iter().find(fits)?;
        let imm = order.mask.iter().rev().fold(0, |imm, pick| imm << 1 | pick.lane().unwrap_or(0) & 1);
        Some(self.row_imm(Opcode::SHUFPD, order.ty, &[order.a, order.b], imm))
    }

    /// `insertps`, only ever from a first lane: its form with memory has no other.
    fn insert_float(&mut self, shuffle: &Shuffle) -> Option<Value> {
        (shuffle.mask.size() == 4 && shuffle.mask.count() == 4).then_some(())?;
        [*shuffle, shuffle.swapped()].iter().find_map(|order| {
            let at = order.mask.iter().position(|&pick| pick == Pick::B(0))? as u8;
            let kept = order.mask.only(|pick| pick != Pick::Zero, Pick::Any);
            kept.allows(|lane| if lane == at { Pick::B(0) } else { Pick::A(lane) }).then_some(())?;
            let zeros =
                order.mask.iter().rev().fold(0, |bits, &pick| bits << 1 | u8::from(pick == Pick::Zero));
            self.try_row(Opcode::INSERTPS, order.ty, &[order.a, order.b], at << 4 | zeros)
        })
    }

    /// The rows that take any lanes of one source, mostly as a constant tells them.
    fn permute_by_table(&mut self, shuffle: &Shuffle) -> Option<Value> {
        const CLEAR: u8 = 0x80;
        let &Shuffle { ty, a, ref mask, .. } = shuffle;
        let table = |this: &Self, mask: &Mask| {
            let lanes = with_lanes(ty, u32::from(mask.size()) * 8);
            this.constant(lanes, |lane| mask[lane].lane().map_or(CLEAR, |from| from % 16).into())
        };
        match (mask.size(), mask.has_zeros(), mask.crosses_halves()) {
            (_, _, true) if mask.bytes() == 64 => None,
            (8, false, true) => {
                self.try_row(self.in_domain(ty, Opcode::VPERMQ, Opcode::VPERMPD), ty, &[a], mask.selector(0))
            }
            (4, false, true) if self.has(Features::AVX2) => Some(self.row(
                self.in_domain(ty, Opcode::VPERMD, Opcode::VPERMPS),
                ty,
                &[table(self, mask), a],
            )),
            (4, false, false) => self.try_row(Opcode::VPERMILPS, ty, &[a, table(self, mask)], 0),
            (_, _, false) if self.supports(Opcode::PSHUFB, ty) => {
                Some(self.row(Opcode::PSHUFB, ty, &[a, table(self, &mask.narrowed(1))]))
            }
            _ => None,
        }
    }
}
