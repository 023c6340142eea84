//! Shuffles of 256 bits that take several instructions. Few rows move anything between the halves.

use quillon_selectiondag::Value;
use quillon_x86_asm::Features;

use super::composite::{distinct, position};
use super::{Mask, Pick, Shuffle};
use crate::lower::vector::Vectors;
use crate::lower::vector::build::half_type;

impl Vectors<'_, '_> {
    pub(super) fn wide_shuffle(&mut self, shuffle: &Shuffle) -> Value {
        let (mask, has_avx2) = (&shuffle.mask, self.has(Features::AVX2));
        let half = mask.per_half();
        // For each half of the result, the halves of the sources that it draws on.
        let needed = [0, half].map(|first| {
            distinct(
                mask[usize::from(first)..][..usize::from(half)]
                    .iter()
                    .map(|pick| pick.moved(|from| from / half)),
            )
        });
        let upper_is_free = mask[usize::from(half)..].iter().all(|&pick| pick == Pick::Any);
        let is_splat = distinct(mask.iter().copied()).len() == 1 && !mask.has_zeros();
        if is_splat || upper_is_free || mask.size() < 4 && !has_avx2 {
            return self.shuffle_by_halves(shuffle, is_splat);
        } else if mask.size() >= 4 && mask.has_zeros() {
            return self.shuffle_then_clear(shuffle);
        } else if !mask.crosses_halves() {
            return match mask.repeated().map(|mask| shuffle.with(mask)) {
                Some(within) if mask.size() >= 4 => self.mix_floats(&within),
                _ if mask.size() >= 4 => self.blend_sources(shuffle),
                within => (self.permute_and_blend(shuffle))
                    .or_else(|| self.truncate(&within?))
                    .unwrap_or_else(|| self.merge_sources(shuffle)),
            };
        } else if let Some(value) =
            self.combine_each_half(shuffle).or_else(|| self.combine_then_order(shuffle))
        {
            return value;
        } else if needed.iter().any(|halves| halves.len() > 2)
            || has_avx2 && mask.size() >= 4 && !is_regular(mask, &needed)
        {
            return if mask.has_zeros() { self.merge_sources(shuffle) } else { self.blend_sources(shuffle) };
        }
        let [x, y] = [0, 1].map(|which| {
            let halves =
                Mask::new(16, 2, |side| needed[usize::from(side)].get(which).copied().unwrap_or(Pick::Any));
            self.shuffle(shuffle.with(halves.narrowed(8)))
        });
        self.shuffle(shuffle.of(x, y, after_gathering(mask, &needed)))
    }

    /// One instruction for each half of the result, and one to join them: how whole vectors are interleaved.
    fn combine_each_half(&mut self, shuffle: &Shuffle) -> Option<Value> {
        let (mask, half) = (&shuffle.mask, shuffle.mask.per_half());
        let mut side = |first: u8| {
            let own = Mask::new(mask.size(), half, |lane| mask.at(first + lane));
            let from = own.iter().find_map(|pick| pick.lane())? / half;
            (own.uses_b() && own.iter().all(|pick| pick.lane().is_none_or(|lane| lane / half == from)))
                .then_some(())?;
            Some((
                self.single(shuffle.with(own.map(|_, pick| pick.moved(|lane| lane % half)).tiled(32)))?,
                from,
            ))
        };
        let ((low, low_from), (high, high_from)) = (side(0)?, side(half)?);
        let halves = Mask::new(16, 2, |side| if side == 0 { Pick::A(low_from) } else { Pick::B(high_from) });
        self.single(shuffle.of(low, high, halves.narrowed(8)))
    }

    /// A shuffle within halves and then one of quadwords: how packs and the like get their lanes in order.
    fn combine_then_order(&mut self, shuffle: &Shuffle) -> Option<Value> {
        let (mask, quarter) = (&shuffle.mask, shuffle.mask.count() / 4);
        let exchanged = |part: u8| [0, 2, 1, 3][usize::from(part)];
        let first = mask.map(|lane, _| mask.at(exchanged(lane / quarter) * quarter + lane % quarter));
        (self.has(Features::AVX2) && first.repeated().is_some()).then_some(())?;
        let combined = self.shuffle(shuffle.with(first));
        Some(self.shuffle(shuffle.of(combined, combined, Mask::new(8, 4, |part| Pick::A(exchanged(part))))))
    }

    pub(super) fn shuffle_by_halves(&mut self, shuffle: &Shuffle, is_splat: bool) -> Value {
        let (mask, ty, half) = (&shuffle.mask, half_type(shuffle.ty), shuffle.mask.count() / 2);
        let [a, b] = [shuffle.a, shuffle.b].map(|source| {
            let source = self.as_type(source, shuffle.ty);
            [0, 1].map(|half| self.half(source, half))
        });
        let source = |pick: Pick| if pick.is_b() { b } else { a }[usize::from(pick.lane().unwrap_or(0))];
        let build = |this: &mut Self, mask: Mask| {
            let needed = distinct(mask.iter().map(|pick| pick.moved(|from| from / half)));
            if needed.len() <= 2 {
                let [a, b] =
                    [needed.first(), needed.last()].map(|pick| source(pick.copied().unwrap_or(Pick::Any)));
                return this.shuffle(Shuffle {
                    ty,
                    a,
                    b,
                    mask: mask.map(|_, pick| renamed(pick, &needed, half, 0)),
                });
            }
            let parts =
                [(a, Pick::is_a as fn(Pick) -> bool), (b, Pick::is_b)].map(|([low, high], is_own)| {
                    let own = mask.map(|_, pick| {
                        pick.lane()
                            .filter(|_| is_own(pick))
                            .map_or(Pick::Any, |from| Pick::of_both(from, half))
                    });
                    this.shuffle(Shuffle { ty, a: low, b: high, mask: own })
                });
            this.shuffle(Shuffle {
                ty,
                a: parts[0],
                b: parts[1],
                mask: mask.map(|lane, pick| pick.moved(|_| lane)),
            })
        };
        let halves = if is_splat {
            let lane = distinct(mask.iter().copied())[0];
            [build(self, Mask::new(mask.size(), half, |_| lane)); 2]
        } else {
            [0, half].map(|first| {
                let part = Mask::new(mask.size(), half, |lane| mask.at(first + lane));
                if part.allows(|_| Pick::Any) { self.dag.poison(ty) } else { build(self, part) }
            })
        };
        self.concat(shuffle.ty, halves)
    }
}

/// A pick in terms of the first or the second of two halves, whose lanes are numbered from `first`.
fn renamed(pick: Pick, halves: &[Pick], half: u8, first: u8) -> Pick {
    let Some(from) = pick.lane() else { return pick };
    let lane = first + from % half;
    if position(halves, pick.moved(|from| from / half)) == Some(0) { Pick::A(lane) } else { Pick::B(lane) }
}

/// The shuffle within halves that is left once two vectors hold the halves that each side needs.
fn after_gathering(mask: &Mask, needed: &[impl AsRef<[Pick]>; 2]) -> Mask {
    let half = mask.per_half();
    mask.map(|lane, pick| renamed(pick, needed[usize::from(lane / half)].as_ref(), half, lane / half * half))
}

fn is_regular(mask: &Mask, needed: &[impl AsRef<[Pick]>; 2]) -> bool {
    after_gathering(mask, needed).repeated().is_some()
}
