//! Seeing a tree of shuffles, masks and shifts by whole bytes as one shuffle.

use quillon_ir::{BinaryOp, Type};
use quillon_selectiondag::{Opcode as DagOp, Value};
use quillon_x86_asm::Features;
use smallvec::SmallVec;

use super::{Mask, Pick, Shuffle};
use crate::lower::vector::Vectors;
use crate::lower::vector::build::with_lanes;
use crate::lower::vector::convert::extension_row;

/// How many levels of nodes are merged.
const DEPTH: u32 = 3;

/// The picks of a shift by `distance` bytes within groups of `group`; upwards if it is positive.
pub(super) fn shifted_byte(byte: u8, group: u8, distance: i8) -> Pick {
    let within = (byte & (group - 1)) as i8 - distance;
    if (0..group as i8).contains(&within) { Pick::A((byte as i8 - distance) as u8) } else { Pick::Zero }
}

impl Vectors<'_, '_> {
    /// A node that only moves and clears bytes, as a shuffle of its operands' bytes.
    fn own_view(&self, value: Value) -> Option<Shuffle> {
        let (node, ty) = (value.as_node()?, self.dag.type_of(value));
        let count = (ty.bits() / 8) as u8;
        let (a, mask) = match self.dag.opcode(node) {
            DagOp::Shuffle(_) => {
                let shuffle = self.canonical(self.node_shuffle(node));
                return Some(shuffle.with(shuffle.mask.narrowed(1)));
            }
            DagOp::Binary(op @ (BinaryOp::Shl | BinaryOp::LShr)) => {
                let (a, amount) =
                    self.as_shift(value, op, ty.scalar_bits()).filter(|shift| shift.1 % 8 == 0)?;
                let distance = amount as i8 / if op == BinaryOp::Shl { 8 } else { -8 };
                (a, Mask::new(1, count, |byte| shifted_byte(byte, (ty.scalar_bits() / 8) as u8, distance)))
            }
            DagOp::Binary(BinaryOp::And) => {
                let bytes = self.constant_lanes(self.dag.operand(node, 1), 8)?;
                bytes.iter().all(|&byte| byte == 0 || byte == 0xff).then_some(())?;
                let pick = |byte| if bytes[usize::from(byte)] == 0 { Pick::Zero } else { Pick::A(byte) };
                (self.dag.operand(node, 0), Mask::new(1, count, pick))
            }
            _ => return None,
        };
        Some(Shuffle { ty, a, b: a, mask })
    }

    /// The view of an operand that is merged into its user, or else of the operand as it is.
    fn operand_view(&self, operand: Value, depth: u32) -> (Shuffle, bool) {
        let value = self.peel(operand);
        let is_private = self.has_one_use(operand) && self.has_one_use(value) && self.is_in_this_block(value);
        let ty = self.dag.type_of(value);
        match (depth > 0 && is_private).then(|| self.view(value, depth - 1)).flatten() {
            Some((view, _)) => (view, true),
            None => (
                Shuffle { ty, a: value, b: value, mask: Mask::new(1, (ty.bits() / 8) as u8, Pick::A) },
                false,
            ),
        }
    }

    /// A value as a shuffle of bytes, and whether that stands for more than one node.
    fn view(&self, value: Value, depth: u32) -> Option<(Shuffle, bool)> {
        let ty = self.dag.type_of(value);
        if let Some([a, b]) = self.operands_if(value, DagOp::Binary(BinaryOp::Or)) {
            let (a, true) = self.operand_view(a, depth) else { return None };
            let (b, true) = self.operand_view(b, depth) else { return None };
            let mask =
                a.mask.map(|byte, pick| if pick == Pick::Zero { Pick::B(byte) } else { Pick::A(byte) });
            let is_disjoint =
                a.mask.iter().zip(b.mask.iter()).all(|(&a, &b)| a == Pick::Zero || b == Pick::Zero);
            return Some((compose(ty, &mask, [&a, &b]).filter(|_| is_disjoint)?, true));
        }
        let own = self.own_view(value)?;
        let (a, merged_a) = self.operand_view(own.a, depth);
        let (b, merged_b) = if own.mask.uses_b() { self.operand_view(own.b, depth) } else { (a, false) };
        let merged = (merged_a || merged_b).then(|| compose(ty, &own.mask, [&a, &b])).flatten();
        Some(merged.map_or((own, false), |merged| (merged, true)))
    }

    /// One instruction in place of a node and some of its operands.
    pub(in crate::lower::vector) fn as_one_shuffle(&mut self, value: Value) -> Option<Value> {
        let (view, true) = self.view(value, DEPTH)? else { return None };
        self.single(view)
    }

    /// `pmovsx` in place of an arithmetic shift of lanes whose top bytes are consecutive ones of a vector.
    pub(in crate::lower::vector) fn as_sign_extension(
        &mut self,
        ty: Type,
        a: Value,
        amount: u32,
    ) -> Option<Value> {
        let (to, skipped) = ((ty.scalar_bits() / 8) as u8, (amount / 8) as u8);
        let from = to - skipped;
        let row = extension_row(true, from.into(), to.into())
            .filter(|_| amount.is_multiple_of(8) && self.has(Features::SSE4_1))
            .filter(|&row| ty.bits() < 512 || self.supports(row, ty))?;
        let (view, _) = self.view(self.peel(a), DEPTH)?;
        let narrow = Mask::new(1, view.mask.count(), |byte| {
            if byte < from * ty.lanes() as u8 {
                view.mask.at(byte / from * to + skipped + byte % from)
            } else {
                Pick::Any
            }
        });
        let source = self.single(Shuffle { ty: with_lanes(ty, 8), ..view.with(narrow) })?;
        Some(self.row(row, ty, &[source]))
    }

    /// How many top bytes a shuffle clears in every lane of this width.
    pub(in crate::lower::vector) fn zero_top_bytes(&self, value: Value, bits: u32) -> u32 {
        let zeros = |lane: &[Pick]| lane.iter().rev().take_while(|&&pick| pick == Pick::Zero).count() as u32;
        self.own_view(value)
            .and_then(|view| view.mask.chunks(bits as usize / 8).map(zeros).min())
            .unwrap_or(0)
    }

    /// How many top bits are equal in the lanes of a shuffle, given the same for its sources.
    pub(in crate::lower::vector) fn shuffled_sign_bits(
        &self,
        value: Value,
        bits: u32,
        of: impl Fn(Value, u32) -> u32,
    ) -> u32 {
        let Some(view) = self.own_view(value) else { return 1 };
        let least =
            |bits| if view.mask.uses_b() { of(view.a, bits).min(of(view.b, bits)) } else { of(view.a, bits) };
        match view.mask.resized((bits / 8) as u8) {
            Some(lanes) if !view.mask.contains(&Pick::Any) || lanes.size() <= self.lane_bytes(value) => {
                least(bits)
            }
            _ => 1,
        }
    }

    fn lane_bytes(&self, value: Value) -> u8 {
        (self.dag.type_of(value).scalar_bits() / 8) as u8
    }
}

/// A shuffle of the results of two others as one, if that has at most two sources.
fn compose(ty: Type, outer: &Mask, inner: [&Shuffle; 2]) -> Option<Shuffle> {
    let mut sources = SmallVec::<[Value; 4]>::new();
    let mask = outer.map(|_, pick| {
        let Some(byte) = pick.lane() else { return pick };
        let inner = inner[usize::from(pick.is_b())];
        let pick = inner.mask.at(byte);
        let (Some(byte), source) = (pick.lane(), if pick.is_b() { inner.b } else { inner.a }) else {
            return pick;
        };
        if !sources.contains(&source) {
            sources.push(source);
        }
        if source == sources[0] { Pick::A(byte) } else { Pick::B(byte) }
    });
    (sources.len() <= 2).then_some(Shuffle { ty, a: *sources.first()?, b: *sources.last()?, mask })
}
