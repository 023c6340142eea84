//! Shuffles. A mask is first matched against everything that one instruction does. Failing that it is
//! taken apart into simpler shuffles, down to steps that plain SSE2 has for any mask.

mod avx512;
mod composite;
mod mask;
mod single;
mod view;
mod wide;

use quillon_ir::{BinaryOp, Type};
use quillon_selectiondag::{Node, Opcode as DagOp, Value};
use quillon_x86_asm::Opcode;

use super::Vectors;
use super::build::by_precision;
use mask::Mask;
pub(super) use mask::Pick;

/// A shuffle to be lowered. Its type gives its size, and says whether integer or float rows suit it.
#[derive(Clone, Copy, Debug)]
struct Shuffle {
    ty: Type,
    a: Value,
    b: Value,
    mask: Mask,
}

impl Shuffle {
    fn with(&self, mask: Mask) -> Self {
        Self { mask, ..*self }
    }

    fn of(&self, a: Value, b: Value, mask: Mask) -> Self {
        Self { ty: self.ty, a, b, mask }
    }

    fn swapped(&self) -> Self {
        self.of(self.b, self.a, self.mask.swapped())
    }
}

fn lane_mask(ty: Type, pick: impl FnMut(u8) -> Pick) -> Mask {
    Mask::new((ty.scalar_bits() / 8) as u8, ty.lanes() as u8, pick)
}

impl Vectors<'_, '_> {
    pub(super) fn lower_shuffle(&mut self, node: Node) -> Value {
        self.alternate(node)
            .or_else(|| self.as_one_shuffle(node.into()))
            .unwrap_or_else(|| self.shuffle(self.node_shuffle(node)))
    }

    /// Differences in the even lanes and sums in the odd ones, as complex arithmetic has them.
    fn alternate(&mut self, node: Node) -> Option<Value> {
        self.dag.ty(node).scalar().is_float().then_some(())?;
        let shuffle = self.node_shuffle(node);
        let row = by_precision(shuffle.ty, Opcode::ADDSUBPS, Opcode::ADDSUBPD);
        [shuffle, shuffle.swapped()].into_iter().find_map(|Shuffle { ty, a, b, mask }| {
            let [x, y] = self.operands_if(a, DagOp::Binary(BinaryOp::FSub))?;
            self.operands_if(b, DagOp::Binary(BinaryOp::FAdd))
                .filter(|&terms| terms == [x, y] || terms == [y, x])?;
            let alternates = mask.allows(|lane| if lane % 2 == 0 { Pick::A(lane) } else { Pick::B(lane) });
            (alternates && !self.dag.strict_float).then(|| self.try_row(row, ty, &[x, y], 0))?
        })
    }

    fn node_shuffle(&self, node: Node) -> Shuffle {
        let (ty, [a, b], picks) = (self.dag.ty(node), self.dag.args(node), self.dag.mask(node));
        let pick = |lane: u8| {
            picks[usize::from(lane)].map_or(Pick::Any, |from| Pick::of_both(from as u8, picks.len() as u8))
        };
        Shuffle { ty, a, b, mask: lane_mask(ty, pick) }
    }

    /// A shuffle of the lanes of `ty`, with a result of that type.
    pub(super) fn pick(&mut self, ty: Type, a: Value, b: Value, pick: impl FnMut(u8) -> Pick) -> Value {
        let shuffled = self.shuffle(Shuffle { ty, a, b, mask: lane_mask(ty, pick) });
        self.as_type(shuffled, ty)
    }

    pub(super) fn pick_lanes(&mut self, ty: Type, a: Value, b: Value, picks: &[Pick]) -> Value {
        self.pick(ty, a, b, |lane| picks[usize::from(lane)])
    }

    pub(super) fn permute(&mut self, ty: Type, a: Value, pick: impl FnMut(u8) -> Pick) -> Value {
        self.pick(ty, a, a, pick)
    }

    pub(super) fn move_to_first_lane(&mut self, ty: Type, a: Value, lane: u8) -> Value {
        self.permute(ty, a, |at| if at == 0 { Pick::A(lane) } else { Pick::Any })
    }

    /// The same shuffle over its widest lanes, with no source that is undefined or zero, and with a
    /// second source only if it has two.
    fn canonical(&self, shuffle: Shuffle) -> Shuffle {
        let [a, b] = [shuffle.a, shuffle.b].map(|source| self.peel(source));
        let [fixed_a, fixed_b] = [a, b].map(|source| match () {
            () if self.dag.is_undefined(source) => Some(Pick::Any),
            () => self.dag.is_zero(source).then_some(Pick::Zero),
        });
        let mask = shuffle.mask.map(|_, pick| match pick {
            Pick::A(_) => fixed_a.unwrap_or(pick),
            Pick::B(lane) => fixed_b.unwrap_or(if a == b { Pick::A(lane) } else { pick }),
            _ => pick,
        });
        let shuffle = shuffle.of(a, b, mask.widest());
        let shuffle = if shuffle.mask.iter().any(|pick| pick.is_a()) { shuffle } else { shuffle.swapped() };
        if shuffle.mask.uses_b() { shuffle } else { shuffle.of(shuffle.a, shuffle.a, shuffle.mask) }
    }

    fn shuffle(&mut self, shuffle: Shuffle) -> Value {
        let shuffle = self.canonical(shuffle);
        match self.single_canonical(&shuffle).or_else(|| self.permute_across(&shuffle)) {
            Some(value) => value,
            None if shuffle.mask.bytes() == 64 => self.widest_shuffle(&shuffle),
            None if shuffle.mask.bytes() == 32 => self.wide_shuffle(&shuffle),
            None => self.composite(&shuffle),
        }
    }

    /// A shuffle that takes at most one instruction.
    fn single(&mut self, shuffle: Shuffle) -> Option<Value> {
        self.single_canonical(&self.canonical(shuffle))
    }
}
