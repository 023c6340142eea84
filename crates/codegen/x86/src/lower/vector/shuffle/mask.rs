//! Shuffle masks, at any width of lane.

use std::ops::Deref;

/// Where a lane of a shuffle's result comes from.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(in crate::lower::vector) enum Pick {
    /// Any bits will do.
    Any,
    Zero,
    /// A lane of the first source.
    A(u8),
    /// A lane of the second source.
    B(u8),
}

impl Pick {
    /// A lane of the two sources laid end to end, each having `count`.
    pub(in crate::lower::vector) fn of_both(lane: u8, count: u8) -> Self {
        if lane < count { Self::A(lane) } else { Self::B(lane - count) }
    }

    pub(super) fn lane(self) -> Option<u8> {
        match self {
            Self::A(lane) | Self::B(lane) => Some(lane),
            _ => None,
        }
    }

    pub(super) fn is_a(self) -> bool {
        matches!(self, Self::A(_))
    }

    pub(super) fn is_b(self) -> bool {
        matches!(self, Self::B(_))
    }

    /// Another lane of the same source.
    pub(super) fn moved(self, to: impl FnOnce(u8) -> u8) -> Self {
        match self {
            Self::A(lane) => Self::A(to(lane)),
            Self::B(lane) => Self::B(to(lane)),
            other => other,
        }
    }

    /// A pick that does for both.
    pub(super) fn merged(self, other: Self) -> Option<Self> {
        if self == Self::Any { Some(other) } else { (other == Self::Any || other == self).then_some(self) }
    }
}

/// The picks for all the lanes of a vector.
#[derive(Clone, Copy, Debug)]
pub(super) struct Mask {
    picks: [Pick; 64],
    count: u8,
    /// The bytes in a lane.
    size: u8,
}

impl Deref for Mask {
    type Target = [Pick];

    fn deref(&self) -> &[Pick] {
        &self.picks[..usize::from(self.count)]
    }
}

impl Mask {
    pub(super) fn new(size: u8, count: u8, mut pick: impl FnMut(u8) -> Pick) -> Self {
        let mut picks = [Pick::Any; 64];
        (0..count).for_each(|lane| picks[usize::from(lane)] = pick(lane));
        Self { picks, count, size }
    }

    pub(super) fn size(&self) -> u8 {
        self.size
    }

    pub(super) fn count(&self) -> u8 {
        self.count
    }

    pub(super) fn bytes(&self) -> u8 {
        self.size * self.count
    }

    pub(super) fn at(&self, lane: u8) -> Pick {
        self[usize::from(lane)]
    }

    pub(super) fn map(&self, mut change: impl FnMut(u8, Pick) -> Pick) -> Self {
        Self::new(self.size, self.count, |lane| change(lane, self.at(lane)))
    }

    /// Whether a shuffle with these picks would do.
    pub(super) fn allows(&self, pick: impl Fn(u8) -> Pick) -> bool {
        (0..).zip(self.iter()).all(|(lane, &wanted)| wanted == Pick::Any || wanted == pick(lane))
    }

    /// Whether no lane moves.
    pub(super) fn is_in_place(&self) -> bool {
        (0..).zip(self.iter()).all(|(lane, pick)| pick.lane().is_none_or(|from| from == lane))
    }

    pub(super) fn uses_b(&self) -> bool {
        self.iter().any(|pick| pick.is_b())
    }

    pub(super) fn has_zeros(&self) -> bool {
        self.contains(&Pick::Zero)
    }

    /// The mask for the sources in the other order.
    pub(super) fn swapped(&self) -> Self {
        self.map(|_, pick| match pick {
            Pick::A(lane) => Pick::B(lane),
            Pick::B(lane) => Pick::A(lane),
            other => other,
        })
    }

    /// The picks that `keep` accepts, and `rest` for the others that matter.
    pub(super) fn only(&self, keep: impl Fn(Pick) -> bool, rest: Pick) -> Self {
        self.map(|_, pick| if pick == Pick::Any || keep(pick) { pick } else { rest })
    }

    /// The same shuffle over lanes of a size that is no greater.
    pub(super) fn narrowed(&self, size: u8) -> Self {
        let shift = (self.size / size).ilog2();
        let part = |lane: u8| self.at(lane >> shift).moved(|from| from << shift | lane & ((1 << shift) - 1));
        Self::new(size, self.count << shift, part)
    }

    /// The same shuffle over lanes of any size, if they move whole.
    pub(super) fn resized(&self, size: u8) -> Option<Self> {
        if size <= self.size {
            return Some(self.narrowed(size));
        }
        let mut wide = Self::new(self.size * 2, self.count / 2, |_| Pick::Any);
        for (whole, pair) in wide.picks.iter_mut().zip(self.chunks(2)) {
            let is_aligned = |at: usize| pair[at].lane().is_none_or(|from| usize::from(from % 2) == at);
            (is_aligned(0) && is_aligned(1)).then_some(())?;
            *whole = pair[0].moved(|from| from / 2).merged(pair[1].moved(|from| from / 2))?;
        }
        if size == wide.size { Some(wide) } else { wide.resized(size) }
    }

    /// The same shuffle over the widest lanes that move whole, up to 8 bytes.
    pub(super) fn widest(mut self) -> Self {
        while self.size < 8
            && let Some(wider) = self.resized(self.size * 2)
        {
            self = wider;
        }
        self
    }

    /// The number of lanes in 128 bits.
    pub(super) fn per_half(&self) -> u8 {
        16 / self.size
    }

    /// Whether a lane moves from one 128-bit part to another.
    pub(super) fn crosses_halves(&self) -> bool {
        let half = self.per_half();
        (0..).zip(self.iter()).any(|(lane, pick)| pick.lane().is_some_and(|from| (from ^ lane) >= half))
    }

    /// The 128-bit shuffle that does this one when applied to each 128 bits.
    pub(super) fn repeated(&self) -> Option<Self> {
        let half = self.per_half();
        if self.count == half {
            return Some(*self);
        } else if self.crosses_halves() {
            return None;
        }
        let mut both = Self::new(self.size, half, |lane| self.at(lane));
        for lane in half..self.count {
            let pick = &mut both.picks[usize::from(lane % half)];
            *pick = pick.merged(self.at(lane).moved(|from| from % half))?;
        }
        Some(both)
    }

    /// This 128-bit shuffle, applied to each half of a vector of `bytes`.
    pub(super) fn tiled(&self, bytes: u8) -> Self {
        let tile = |lane: u8| self.at(lane % self.count).moved(|from| from + lane - lane % self.count);
        Self::new(self.size, bytes / self.size, tile)
    }

    /// Where the lanes start, if they are the end of the first source and then the start of the one with this name.
    pub(super) fn window(&self, upper: fn(u8) -> Pick) -> Option<u8> {
        let count = self.count;
        let start =
            (0..).zip(self.iter()).find_map(|(lane, pick)| Some((pick.lane()? + count - lane) % count))?;
        let pick =
            |lane| if lane + start < count { Pick::A(lane + start) } else { upper(lane + start - count) };
        self.allows(pick).then_some(start)
    }

    /// The immediate of `pshufd` and its kin, for four lanes from `first` on.
    pub(super) fn selector(&self, first: u8) -> u8 {
        (0..4).map(|at| (self.at(first + at).lane().unwrap_or(at) & 3) << (2 * at)).sum()
    }

    /// A bit for each lane that comes from the second source.
    pub(super) fn blend_bits(&self) -> u8 {
        self.iter().rev().fold(0, |bits, pick| bits << 1 | u8::from(pick.is_b()))
    }
}

#[cfg(test)]
mod tests {
    use super::Pick::*;
    use super::*;

    fn words(picks: [Pick; 8]) -> Mask {
        Mask::new(2, 8, |lane| picks[usize::from(lane)])
    }

    #[test]
    fn lanes_widen_only_where_they_move_whole() {
        let mask = words([A(2), A(3), Any, B(1), Zero, Any, Any, Any]);
        assert_eq!(*mask.widest(), [A(1), B(0), Zero, Any]);
        assert_eq!(mask.widest().narrowed(2)[..4], [A(2), A(3), B(0), B(1)]);
        assert!(words([A(1), A(2), Any, Any, Any, Any, Any, Any]).resized(4).is_none());
        assert!(words([A(0), Zero, Any, Any, Any, Any, Any, Any]).resized(4).is_none());
    }

    #[test]
    fn a_tiled_mask_repeats() {
        let mask = words([A(7), B(0), Zero, Any, A(1), A(1), B(5), Any]);
        assert_eq!(mask.tiled(32).repeated().as_deref(), Some(&*mask));
        assert!(Mask::new(4, 8, |lane| A(7 - lane)).repeated().is_none());
    }
}
