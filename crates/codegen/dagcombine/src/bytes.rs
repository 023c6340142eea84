//! Integers that are put together from whole bytes: of neighbouring loads, or of one value in reverse.

use quillon_ir::{BinaryOp, CastOp, Intrinsic, Type};
use quillon_selectiondag::{Memory, Node, Opcode, Value};
use smallvec::SmallVec;

use crate::Combine;
use crate::memory::is_whole_bytes;

const MAX_DEPTH: u32 = 12;

/// One byte of a node's value, counting from the least significant.
#[derive(Clone, Copy)]
struct Byte {
    source: Node,
    index: i64,
}

/// Where each byte of an integer comes from, least significant first. `None` is zero.
type Bytes = SmallVec<[Option<Byte>; 8]>;

impl Combine<'_, '_> {
    /// Replaces an `or` whose bytes, between zeros, are one load or one byte swap.
    pub(crate) fn join_bytes(&mut self, node: Node) -> Option<Value> {
        let bytes = self.moved_bytes(node, 0)?;
        let low = bytes.iter().position(Option::is_some)?;
        let high = bytes.iter().rposition(Option::is_some)?;
        let run: SmallVec<[Byte; 8]> = bytes[low..=high].iter().copied().collect::<Option<_>>()?;
        let ty = Some(Type::int(8 * run.len() as u32)).filter(|&ty| run.len() > 1 && self.is_legal(ty))?;
        let value = self.join_loads(&run, ty, node).or_else(|| self.swap(&run, ty))?;
        let value = self.dag.resize(CastOp::ZExt, value, self.dag.ty(node));
        Some(if low == 0 { value } else { self.dag.binary_imm(BinaryOp::Shl, value, 8 * low as i64) })
    }

    fn byte_count(&self, node: Node) -> Option<usize> {
        let ty = self.dag.ty(node);
        (ty.is_int() && ty.bits() <= 64 && is_whole_bytes(ty)).then(|| ty.bits() as usize / 8)
    }

    fn bytes_of(&self, value: Value, depth: u32) -> Option<Bytes> {
        let source = value.as_node()?;
        let own = (0..self.byte_count(source)? as i64).map(|index| Some(Byte { source, index }));
        let dies_with_its_user = depth < MAX_DEPTH && self.has_one_use(value);
        Some(
            dies_with_its_user
                .then(|| self.moved_bytes(source, depth))
                .flatten()
                .unwrap_or_else(|| own.collect()),
        )
    }

    /// The bytes of a node that only moves or clears those of its operands.
    fn moved_bytes(&self, node: Node, depth: u32) -> Option<Bytes> {
        let len = self.byte_count(node)?;
        let operand = |index| self.bytes_of(self.dag.resolve(self.dag.operand(node, index)), depth + 1);
        let number = |index| self.dag.as_u64(self.dag.resolve(self.dag.operand(node, index)));
        let distance = |index| {
            number(index).filter(|&bits| bits % 8 == 0 && bits < 8 * len as u64).map(|bits| bits as usize / 8)
        };
        let mut bytes = match self.dag.opcode(node) {
            Opcode::Cast(CastOp::ZExt | CastOp::Trunc) => operand(0)?,
            Opcode::Intrinsic(Intrinsic::Bswap) => operand(0)?.into_iter().rev().collect(),
            Opcode::Intrinsic(Intrinsic::Fshl) => {
                let skipped = len - distance(2)?;
                operand(1)?.into_iter().chain(operand(0)?).skip(skipped).collect()
            }
            Opcode::Binary(BinaryOp::Shl) => {
                std::iter::repeat_n(None, distance(1)?).chain(operand(0)?).collect()
            }
            Opcode::Binary(BinaryOp::LShr) => {
                let skipped = distance(1)?;
                operand(0)?.into_iter().skip(skipped).collect()
            }
            Opcode::Binary(BinaryOp::And) => {
                let mask = number(1)?.to_le_bytes();
                mask.iter().all(|&part| part == 0 || part == 0xff).then_some(())?;
                operand(0)?.into_iter().zip(mask).map(|(byte, part)| byte.filter(|_| part != 0)).collect()
            }
            Opcode::Binary(BinaryOp::Or) => {
                let pairs = operand(0)?.into_iter().zip(operand(1)?);
                pairs.map(|(a, b)| a.and(b).is_none().then(|| a.or(b))).collect::<Option<Bytes>>()?
            }
            _ => return None,
        };
        bytes.resize(len, None);
        Some(bytes)
    }

    pub(crate) fn can_swap(&self, ty: Type) -> bool {
        self.target.is_fast(Opcode::Intrinsic(Intrinsic::Bswap), ty)
    }

    fn swap(&mut self, run: &[Byte], ty: Type) -> Option<Value> {
        let is_reversed =
            run.windows(2).all(|pair| pair[0].source == pair[1].source && pair[0].index == pair[1].index + 1);
        let lowest = run.last().filter(|_| is_reversed && self.can_swap(ty))?;
        let shifted = self.dag.binary_imm(BinaryOp::LShr, lowest.source.into(), 8 * lowest.index);
        let part = self.dag.resize(CastOp::ZExt, shifted, ty);
        Some(self.dag.intrinsic(Intrinsic::Bswap, &[part]))
    }

    /// Neighbouring bytes that are loaded one by one, in either order, as one load just before `at`.
    fn join_loads(&mut self, run: &[Byte], ty: Type, at: Node) -> Option<Value> {
        let first = self.extent(run[0].source)?;
        let mut places = SmallVec::<[(i64, Memory); 8]>::new();
        for byte in run {
            let (load, _) = self.sole_load(byte.source.into())?;
            let extent = self
                .extent(load)
                .filter(|extent| extent.is_comparable(&first) && self.is_still_current(load, at))?;
            let within = self.byte_position(extent.bytes, 1, 8 * byte.index);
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
