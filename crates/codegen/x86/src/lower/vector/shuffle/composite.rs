//! Shuffles within 128 bits that take several instructions. Each step leaves shuffles with fewer sources,
//! wider lanes or fewer lanes that matter, so the recursion is a few levels deep.

use quillon_ir::{BinaryOp, Type};
use quillon_selectiondag::Value;
use quillon_x86_asm::{Features, Opcode};
use smallvec::SmallVec;

use super::{Mask, Pick, Shuffle};
use crate::lower::vector::Vectors;
use crate::lower::vector::build::with_lanes;

/// The different lanes among some picks, in order of appearance.
pub(super) fn distinct(picks: impl Iterator<Item = Pick>) -> SmallVec<[Pick; 8]> {
    let mut found = SmallVec::new();
    for pick in picks.filter(|pick| pick.lane().is_some()) {
        if !found.contains(&pick) {
            found.push(pick);
        }
    }
    found
}

pub(super) fn position(among: &[Pick], pick: Pick) -> Option<u8> {
    among.iter().position(|&other| other == pick).map(|at| at as u8)
}

impl Vectors<'_, '_> {
    pub(super) fn composite(&mut self, shuffle: &Shuffle) -> Value {
        let mask = &shuffle.mask;
        if mask.size() >= 4 && mask.has_zeros() {
            return self.shuffle_then_clear(shuffle);
        } else if mask.size() >= 4 {
            return self.mix_floats(shuffle);
        } else if let Some(value) = self.permute_and_blend(shuffle).or_else(|| self.truncate(shuffle)) {
            return value;
        } else if self.has(Features::SSSE3) {
            return self.merge_sources(shuffle);
        } else if let Some(value) =
            self.repeat_dword(shuffle).or_else(|| self.interleave(shuffle)).or_else(|| self.slide(shuffle))
        {
            return value;
        }
        match (mask.uses_b(), mask.size()) {
            (true, _) => self.merge_sources(shuffle),
            (false, 1) => self.permute_bytes(shuffle),
            (false, _) if mask.has_zeros() => self.shuffle_then_clear(shuffle),
            (false, _) => self.permute_words(shuffle),
        }
    }

    pub(super) fn shuffle_then_clear(&mut self, shuffle: &Shuffle) -> Value {
        let moved = self.shuffle(shuffle.with(shuffle.mask.only(|pick| pick != Pick::Zero, Pick::Any)));
        self.clear_lanes(shuffle.ty, moved, &shuffle.mask)
    }

    /// Moves the lanes of each source into place and blends them, if one has its lanes there already.
    pub(super) fn permute_and_blend(&mut self, shuffle: &Shuffle) -> Option<Value> {
        let mask = &shuffle.mask;
        let is_settled = |source: fn(Pick) -> bool| mask.only(source, Pick::Any).is_in_place();
        (mask.uses_b() && !mask.has_zeros() && (is_settled(Pick::is_a) || is_settled(Pick::is_b)))
            .then(|| self.blend_sources(shuffle))
    }

    /// Moves the lanes of each source into place, and blends the two.
    pub(super) fn blend_sources(&mut self, shuffle: &Shuffle) -> Value {
        let (ty, mask) = (shuffle.ty, &shuffle.mask);
        let [a, b] =
            [Pick::is_a, Pick::is_b].map(|source| self.shuffle(shuffle.with(mask.only(source, Pick::Any))));
        let choice = mask.map(|lane, pick| pick.moved(|_| lane));
        self.blend(&shuffle.of(a, b, choice.widest())).unwrap_or_else(|| {
            let from_b = self.lane_constant(ty, &choice, Pick::is_b);
            self.try_row(Opcode::PBLENDVB, ty, &[a, b, from_b], 0)
                .unwrap_or_else(|| self.merge_by_logic(from_b, b, a))
        })
    }

    /// Moves the lanes of each source into place among zeros, and joins the two.
    pub(super) fn merge_sources(&mut self, shuffle: &Shuffle) -> Value {
        let parts = [Pick::is_a, Pick::is_b]
            .map(|source| self.shuffle(shuffle.with(shuffle.mask.only(source, Pick::Zero))));
        self.logic(BinaryOp::Or, shuffle.ty, parts[0], parts[1])
    }

    /// Any four 32-bit lanes of two sources, in two steps. The mask is for one half of the shuffle's type.
    pub(super) fn mix_floats(&mut self, shuffle: &Shuffle) -> Value {
        let (mask, bytes) = (shuffle.mask.narrowed(4), (shuffle.ty.bits() / 8) as u8);
        let step = |this: &mut Self, a, b, picks: [Pick; 4]| {
            this.shuffle(shuffle.of(a, b, Mask::new(4, 4, |lane| picks[usize::from(lane)]).tiled(bytes)))
        };
        let [of_a, of_b] = [Pick::is_a, Pick::is_b]
            .map(|source| distinct(mask.iter().copied().filter(|&pick| source(pick))));
        if of_a.len() <= 2 && of_b.len() <= 2 {
            let needed = [of_a[0], of_a[of_a.len() - 1], of_b[0], of_b[of_b.len() - 1]];
            let gathered = step(self, shuffle.a, shuffle.b, needed);
            let order = [0, 1, 2, 3].map(|lane| position(&needed, mask[lane]).map_or(Pick::Any, Pick::A));
            return step(self, gathered, gathered, order);
        }
        // Three lanes are from one source, so just one pair of the result mixes the two.
        let [(low, [first, second]), (high, [third, fourth])] =
            [0, 2].map(|at| match [mask[at], mask[at + 1]] {
                [x, y] if x.is_b() == y.is_b() => (
                    if x.is_b() { shuffle.b } else { shuffle.a },
                    [x, y].map(|pick| pick.lane().unwrap_or(0)),
                ),
                [x, y] => (step(self, shuffle.a, shuffle.b, [x, x, y, y]), [0, 2]),
            });
        step(self, low, high, [Pick::A(first), Pick::A(second), Pick::B(third), Pick::B(fourth)])
    }

    /// Packs the even or the odd lanes of both sources, if those are all that is wanted, and in order.
    pub(super) fn truncate(&mut self, shuffle: &Shuffle) -> Option<Value> {
        let (ty, mask) = (shuffle.ty, &shuffle.mask);
        let (size, count) = (mask.size(), mask.count());
        let parity = mask.iter().find_map(|pick| pick.lane())? % 2;
        let is_strided = |stride: u8| {
            let pick = |lane: u8| match lane * stride + parity {
                from if from >= 2 * count || from >= count && !mask.uses_b() => Pick::Any,
                from => Pick::of_both(from, count),
            };
            mask.allows(pick)
        };
        [2, 4, 8].into_iter().filter(|&stride| stride * size <= 8).find(|&stride| is_strided(stride))?;
        let wide = with_lanes(ty, u32::from(size) * 16);
        let (row, bits) = (if size == 1 { Opcode::PACKUSWB } else { Opcode::PACKSSDW }, i64::from(size) * 8);
        let mut prepare = |source: Value| match (size, parity) {
            (1, 0) => self.row(Opcode::PAND, wide, &[source, self.dag.int(wide, 0xff)]),
            (1, _) => self.row_imm(Opcode::PSRLW_I, wide, &[source], bits as u8),
            _ => {
                let raised =
                    if parity == 0 { self.row_imm(Opcode::PSLLD_I, wide, &[source], 16) } else { source };
                self.row_imm(Opcode::PSRAD_I, wide, &[raised], 16)
            }
        };
        let a = prepare(shuffle.a);
        let b = if mask.uses_b() { prepare(shuffle.b) } else { a };
        let packed = self.row(row, ty, &[a, b]);
        let rest = mask.map(|_, pick| {
            pick.lane().map_or(pick, |from| Pick::A(from / 2 + u8::from(pick.is_b()) * count / 2))
        });
        Some(self.shuffle(shuffle.of(packed, packed, rest.tiled((ty.bits() / 8) as u8))))
    }

    /// A splat of small lanes: it fills the first doubleword, which then goes everywhere.
    fn repeat_dword(&mut self, shuffle: &Shuffle) -> Option<Value> {
        let (mask, count) = (&shuffle.mask, 4 / shuffle.mask.size());
        let lane = mask[usize::from(count)..].iter().copied().find(|pick| pick.lane().is_some())?;
        (mask.allows(|_| lane) && lane.lane() < Some(mask.count() / 2)).then_some(())?;
        let first = self.shuffle(shuffle.with(mask.map(|at, _| if at < count { lane } else { Pick::Any })));
        self.single(shuffle.of(first, first, Mask::new(4, 4, |_| Pick::A(0))))
    }

    /// A window on two sources, or a rotation of one, as two shifts.
    fn slide(&mut self, shuffle: &Shuffle) -> Option<Value> {
        let (mask, count) = (&shuffle.mask, shuffle.mask.count());
        let start =
            (0..).zip(mask.iter()).find_map(|(lane, pick)| Some((pick.lane()? + count - lane) % count))?;
        let [low, high] = [true, false].map(|is_low| {
            mask.map(|lane, pick| if (lane + start < count) == is_low { pick } else { Pick::Zero })
        });
        let is_window = mask.uses_b() || mask.size() == 1;
        let parts = (self.single(shuffle.with(low)).filter(|_| is_window)?, self.single(shuffle.with(high))?);
        Some(self.logic(BinaryOp::Or, shuffle.ty, parts.0, parts.1))
    }

    /// An unpack as the last step: for lanes that alternate between two sources, or that come in equal pairs.
    fn interleave(&mut self, shuffle: &Shuffle) -> Option<Value> {
        let bytes = shuffle.mask.narrowed(1);
        let units = [8, 4, 2, 1].into_iter().filter(|&unit| unit >= shuffle.mask.size());
        units.into_iter().find_map(|unit| {
            let parts = [0, 1].map(|side| {
                Mask::new(1, 16, |byte| {
                    if byte < 8 { bytes.at((byte / unit * 2 + side) * unit + byte % unit) } else { Pick::Any }
                })
            });
            // Both must matter, or the first would be no simpler than the whole.
            parts.iter().all(|part| !part.allows(|_| Pick::Any)).then_some(())?;
            let is_doubled = parts[0].iter().zip(parts[1].iter()).all(|(x, &y)| x.merged(y).is_some());
            let is_pure = |part: &Mask| !part.uses_b() || !part.iter().any(|pick| pick.is_a());
            let is_zero = |part: &Mask| part.allows(|_| Pick::Zero);
            let parts = match () {
                () if is_doubled => {
                    [parts[0].map(|byte, pick| pick.merged(parts[1].at(byte)).unwrap_or(pick)); 2]
                }
                () if parts.iter().any(is_zero) || bytes.uses_b() && parts.iter().all(is_pure) => parts,
                () => return None,
            };
            let sides = &parts[..if is_doubled { 1 } else { 2 }];
            let raised = |part: &Mask| Mask::new(1, 16, |byte| part.at(byte ^ 8));
            let from_top =
                sides.iter().all(|part| part.iter().all(|pick| pick.lane().is_none_or(|from| from >= 8)));
            let in_top: Option<SmallVec<[Value; 2]>> =
                sides.iter().map(|part| from_top.then(|| self.single(shuffle.with(raised(part))))?).collect();
            let start = if in_top.is_some() { 8 / unit } else { 0 };
            let sources = in_top
                .unwrap_or_else(|| sides.iter().map(|&part| self.shuffle(shuffle.with(part))).collect());
            let last = Mask::new(
                unit,
                16 / unit,
                |lane| if lane % 2 == 0 { Pick::A } else { Pick::B }(start + lane / 2),
            );
            self.single(shuffle.of(sources[0], sources[sources.len() - 1], last))
        })
    }

    /// Any words of one source, with `pshufd`, `pshuflw` and `pshufhw`.
    fn permute_words(&mut self, shuffle: &Shuffle) -> Value {
        let mask = &shuffle.mask;
        let dwords =
            [0, 4].map(|first| distinct(mask[first..][..4].iter().map(|pick| pick.moved(|from| from / 2))));
        if dwords.iter().any(|needed| needed.len() > 2) {
            // Either half of the source has only two doublewords to give.
            let [low, high] = [0, 4].map(|half| {
                self.shuffle(
                    shuffle
                        .with(mask.only(|pick| pick.lane().is_some_and(|from| from & 4 == half), Pick::Any)),
                )
            });
            let from_high = self.lane_constant(shuffle.ty, mask, |pick| pick.lane() >= Some(4));
            return self.merge_by_logic(from_high, high, low);
        }
        let stays =
            (0..).zip(mask.iter()).all(|(lane, pick)| pick.lane().is_none_or(|from| from & 4 == lane & 4));
        let needed = Mask::new(4, 4, |lane| match dwords[usize::from(lane / 2)].get(usize::from(lane % 2)) {
            _ if stays => Pick::A(lane),
            pick => pick.copied().unwrap_or(Pick::Any),
        });
        let within = mask.map(|lane, pick| {
            let half = &needed[usize::from(lane / 4 * 2)..][..2];
            pick.moved(|from| (lane & 4) + position(half, Pick::A(from / 2)).unwrap_or(0) * 2 + from % 2)
        });
        let mut value = self.shuffle(shuffle.with(needed));
        for half in [0, 4] {
            let step = within.map(|lane, pick| if lane & 4 == half { pick } else { Pick::A(lane) });
            value = self.shuffle(shuffle.of(value, value, step));
        }
        value
    }

    /// Any bytes of one source. A byte gets to its word by a shuffle of words, and within it by a shift.
    fn permute_bytes(&mut self, shuffle: &Shuffle) -> Value {
        let (mask, words) = (&shuffle.mask, Type::vector(Type::I16, 8));
        let word_of = |byte: u8| mask.at(byte).lane().map_or(Pick::Any, |from| Pick::A(from / 2));
        let is_paired = (0..8).all(|word| word_of(2 * word).merged(word_of(2 * word + 1)).is_some());
        let shared = is_paired.then(|| {
            self.permute(words, shuffle.a, |word| {
                word_of(2 * word).merged(word_of(2 * word + 1)).unwrap_or(Pick::Any)
            })
        });
        let mut result = None;
        for (to, from) in [(0, 0), (1, 1), (0, 1), (1, 0)] {
            let is_member =
                |byte: u8| byte % 2 == to && mask.at(byte).lane().is_some_and(|source| source % 2 == from);
            if !(0..16).any(is_member) {
                continue;
            }
            let mut part = shared.unwrap_or_else(|| {
                self.permute(words, shuffle.a, |word| {
                    if is_member(2 * word + to) { word_of(2 * word + to) } else { Pick::Any }
                })
            });
            if to != from {
                part =
                    self.row_imm(if to == 1 { Opcode::PSLLW_I } else { Opcode::PSRLW_I }, words, &[part], 8);
            }
            let is_right =
                |byte: u8| is_member(byte) || mask.at(byte) == Pick::Any || to != from && byte % 2 != to;
            let cleared = mask.map(|byte, _| if is_right(byte) { Pick::A(byte) } else { Pick::Zero });
            if cleared.has_zeros() {
                part = self.clear_lanes(words, part, &cleared);
            }
            result = Some(result.map_or(part, |others| self.logic(BinaryOp::Or, words, others, part)));
        }
        result.expect("the shuffle takes a byte from its source")
    }
}
