//! The shuffles that AVX-512 adds, and those of 512 bits. Each takes a canonical shuffle.

use quillon_selectiondag::Value;
use quillon_x86_asm::{Features, Opcode};

use super::{Pick, Shuffle};
use crate::lower::vector::Vectors;
use crate::lower::vector::build::{by_width, with_lanes};

impl Vectors<'_, '_> {
    /// Lanes that stay in place, from either source.
    pub(super) fn blend_by_bits(&mut self, shuffle: &Shuffle) -> Option<Value> {
        // A mask for the shuffle's own lanes can become that of the operation before it.
        let mask = shuffle.mask.resized((shuffle.ty.scalar_bits() / 8) as u8).unwrap_or(shuffle.mask);
        let mask = if self.has_masks(shuffle.ty) { mask } else { shuffle.mask };
        let ty = with_lanes(shuffle.ty, u32::from(mask.size()) * 8);
        self.has_masks(ty).then(|| {
            let bits = self.constant_bits(ty, |lane| mask[lane].is_a());
            self.choose_by_bits(ty, bits, [shuffle.a, shuffle.b])
        })
    }

    /// Whole halves or quarters of 512 bits.
    pub(super) fn move_quarters(&mut self, shuffle: &Shuffle) -> Option<Value> {
        let &Shuffle { ty, a, b, ref mask } = shuffle;
        let quarters = mask.resized(16).filter(|quarters| !quarters.has_zeros())?;
        let source = |pair: &[Pick]| match [Pick::is_a, Pick::is_b].map(|is| pair.iter().copied().any(is)) {
            [true, true] => None,
            [_, is_b] => Some(if is_b { b } else { a }),
        };
        let sources = [source(&quarters[..2])?, source(&quarters[2..])?];
        if (0..).zip(quarters.iter()).all(|(at, pick)| pick.lane().is_none_or(|from| from == at % 2)) {
            return Some(self.set_upper_half(ty, sources[0], sources[1]));
        }
        Some(self.row_imm(
            self.in_domain(ty, Opcode::VSHUFI64X2, Opcode::VSHUFF64X2),
            ty,
            &sources,
            quarters.selector(0),
        ))
    }

    /// Any lanes of one or two sources: as a window on them, or as a constant says.
    pub(super) fn permute_across(&mut self, shuffle: &Shuffle) -> Option<Value> {
        let &Shuffle { ty, a, b, ref mask } = shuffle;
        let (lanes, count) = (with_lanes(ty, u32::from(mask.size()) * 8), mask.count());
        if !self.has(Features::AVX512F) || !self.has_masks(lanes) {
            return None;
        } else if let Some(window) =
            [*shuffle, shuffle.swapped()].iter().find_map(|order| self.align_across(order))
        {
            return Some(window);
        }
        let table = self.constant(lanes, |lane| {
            (mask[lane].lane().unwrap_or(0) + if mask[lane].is_b() { count } else { 0 }).into()
        });
        let one_source = by_width(lanes, [Opcode::VPERMB, Opcode::VPERMW, Opcode::VPERMD, Opcode::VPERMQ_V]);
        let two_sources =
            by_width(lanes, [Opcode::VPERMT2B, Opcode::VPERMT2W, Opcode::VPERMT2D, Opcode::VPERMT2Q]);
        let moved = match mask.uses_b() {
            true => self.try_row(two_sources, lanes, &[a, table, b], 0)?,
            false => self.try_row(one_source, lanes, &[table, a], 0)?,
        };
        let kept = self.constant_bits(lanes, |lane| mask[lane] != Pick::Zero);
        Some(if mask.has_zeros() {
            self.choose_by_bits(lanes, kept, [moved, self.dag.zero(lanes)])
        } else {
            moved
        })
    }

    /// `valignd`: the end of the first source, then the start of the second.
    fn align_across(&mut self, shuffle: &Shuffle) -> Option<Value> {
        let mask = (shuffle.mask.size() >= 4).then(|| shuffle.mask.narrowed(4))?;
        let start = mask.window(if shuffle.a == shuffle.b { Pick::A } else { Pick::B })?;
        self.try_row(Opcode::VALIGND, shuffle.ty, &[shuffle.b, shuffle.a], start)
    }

    /// Bytes or words of 512 bits, on a processor that cannot permute them freely.
    pub(super) fn widest_shuffle(&mut self, shuffle: &Shuffle) -> Value {
        if !shuffle.mask.crosses_halves() && self.supports(Opcode::PSHUFB, shuffle.ty) {
            self.merge_sources(shuffle)
        } else {
            self.shuffle_by_halves(shuffle, false)
        }
    }
}
