//! Integers that are put together from whole bytes: of neighbouring loads, or of one value in reverse.

use quillon_ir::{BinaryOp, CastOp, Intrinsic, Type};
use quillon_rules::bits::{Byte, moved_bytes, reversed_run};
use quillon_selectiondag::{Memory, Node, Opcode, Value};
use smallvec::SmallVec;

use crate::Combine;

impl Combine<'_, '_> {
    /// Replaces an `or` whose bytes, between zeros, are one load or one byte swap.
    pub(crate) fn join_bytes(&mut self, node: Node) -> Option<Value> {
        let bytes = moved_bytes(self, node.into())?;
        let low = bytes.iter().position(Option::is_some)?;
        let run = &bytes[low..=bytes.iter().rposition(Option::is_some)?];
        let ty = Some(Type::int(8 * run.len() as u32)).filter(|&ty| run.len() > 1 && self.is_legal(ty))?;
        let value = self.join_loads(run, ty, node).or_else(|| self.swap(run, ty))?;
        let value = self.dag.resize(CastOp::ZExt, value, self.dag.ty(node));
        Some(if low == 0 { value } else { self.dag.binary_imm(BinaryOp::Shl, value, 8 * low as i64) })
    }

    pub(crate) fn can_swap(&self, ty: Type) -> bool {
        self.target.is_fast(Opcode::Intrinsic(Intrinsic::Bswap), ty)
    }

    fn swap(&mut self, run: &[Option<Byte<Value>>], ty: Type) -> Option<Value> {
        let lowest = reversed_run(run).filter(|_| self.can_swap(ty))?;
        let shifted = self.dag.binary_imm(BinaryOp::LShr, lowest.source, 8 * i64::from(lowest.index));
        let part = self.dag.resize(CastOp::ZExt, shifted, ty);
        Some(self.dag.intrinsic(Intrinsic::Bswap, &[part]))
    }

    /// Neighbouring bytes that are loaded one by one, in either order, as one load just before `at`.
    fn join_loads(&mut self, run: &[Option<Byte<Value>>], ty: Type, at: Node) -> Option<Value> {
        let first = self.extent(run[0]?.source.as_node()?)?;
        let mut places = SmallVec::<[(i64, Memory); 8]>::new();
        for &byte in run {
            let Byte { source, index } = byte?;
            let (load, _) = self.sole_load(source)?;
            let extent = self
                .extent(load)
                .filter(|extent| extent.is_comparable(&first) && self.is_still_current(load, at))?;
            let within = self.byte_position(extent.bytes, 1, 8 * i64::from(index));
            places.push((extent.offset + within, extent.memory.at_offset(within as u64)));
        }
        let rising = places.windows(2).all(|pair| pair[1].0 == pair[0].0 + 1);
        let falling = places.windows(2).all(|pair| pair[1].0 == pair[0].0 - 1);
        let swapped = rising == self.dag.cx().layout.is_big_endian();
        if !rising && !falling || swapped && !self.can_swap(ty) {
            return None;
        }
        let (offset, memory) = places[if rising { 0 } else { run.len() - 1 }];
        let address = self.dag.offset(first.base, offset);
        let loaded = self.dag.load(ty, address, memory);
        Some(if swapped { self.dag.intrinsic(Intrinsic::Bswap, &[loaded]) } else { loaded })
    }
}
