//! Loads: taking a value from an earlier access, loading less, and loading several bytes at once.

use quillon_ir::{BinaryOp, CastOp, Intrinsic, Type};
use quillon_selectiondag::{Memory, Node, Opcode, Value};
use smallvec::SmallVec;

use crate::Combine;
use crate::memory::is_whole_bytes;

/// Where each byte of an integer comes from, least significant first: a byte of a load's value, or zero.
type Bytes = SmallVec<[Option<(Node, i64)>; 8]>;

impl Combine<'_, '_> {
    pub(crate) fn forward_to_load(&mut self, load: Node) -> Option<Value> {
        let (wanted, ty) = (self.extent(load)?, self.dag.ty(load));
        let (source, extent) = self.accesses_before(load).find(|(other, extent)| {
            if self.is_store(*other) {
                self.may_overlap(&wanted, extent)
            } else {
                extent.contains(&wanted) && self.dag.ty(*other) == ty
            }
        })?;
        let value = if self.is_store(source) { self.args::<1>(source)[0] } else { source.into() };
        let held = self.dag.type_of(value);
        if !extent.contains(&wanted) || held != ty && !(is_whole_bytes(held) && is_whole_bytes(ty)) {
            None
        } else if extent.bytes == wanted.bytes {
            Some(self.dag.bitcast(value, ty))
        } else if held.is_int() && ty.is_int() && self.is_legal(held) {
            // Reversing the position gives the shift.
            let shift =
                8 * self.byte_position(extent.bytes, wanted.bytes, 8 * (wanted.offset - extent.offset));
            let shifted = self.dag.binary_imm(BinaryOp::LShr, value, shift);
            Some(self.dag.cast(CastOp::Trunc, shifted, ty))
        } else {
            None
        }
    }

    /// A plain load that nothing else uses.
    pub(crate) fn sole_load(&self, value: Value) -> Option<(Node, Memory)> {
        let load = value.as_node().filter(|_| self.has_one_use(value))?;
        let Opcode::Load(memory) = self.dag.opcode(load) else { return None };
        (memory.access.is_plain() && is_whole_bytes(self.dag.ty(load))).then_some((load, memory))
    }

    /// Loads another type from `offset` bytes into a load, in its place.
    pub(crate) fn reload(&mut self, (load, memory): (Node, Memory), ty: Type, offset: i64) -> Value {
        self.before(load, |dag| {
            let address = dag.offset(dag.operand(load, 0), offset);
            dag.load(ty, address, memory.at_offset(offset as u64))
        })
    }

    /// A truncation, mask or shift that keeps only some whole bytes of a load.
    pub(crate) fn narrow_load(&mut self, node: Node) -> Option<Value> {
        let ([mut source], ty, opcode) = (self.args(node), self.dag.ty(node), self.dag.opcode(node));
        let whole = self.dag.type_of(source).bits();
        let right = self.dag.operands(node).get(1).and_then(|&right| self.dag.as_splat_int(right));
        let (mut shift, bits) = match opcode {
            Opcode::Cast(_) => (0, ty.bits()),
            Opcode::Binary(BinaryOp::And) => (0, right.filter(|mask| mask.is_mask())?.active_bits()),
            _ => right.map(|amount| amount.clamp_to_u32(whole)).map(|amount| (amount, whole - amount))?,
        };
        if let Some([inner, amount]) =
            self.matches_once(source, Opcode::Binary(BinaryOp::LShr)).filter(|_| shift == 0)
        {
            (source, shift) = (inner, self.dag.as_splat_int(amount)?.clamp_to_u32(whole));
        }
        if bits < 8
            || bits >= whole
            || shift + bits > whole
            || shift % 8 != 0
            || !self.is_legal(Type::int(bits))
        {
            return None;
        }
        let offset = self.byte_position((whole / 8).into(), (bits / 8).into(), shift.into());
        let part = self.reload(self.sole_load(source)?, Type::int(bits), offset);
        Some(self.dag.resize(
            if opcode == Opcode::Binary(BinaryOp::AShr) { CastOp::SExt } else { CastOp::ZExt },
            part,
            ty,
        ))
    }

    fn bytes_of(&self, value: Value, depth: u32) -> Option<Bytes> {
        let node =
            value.as_node().filter(|&node| depth == 0 || depth < 12 && self.dag.use_count(node) == 1)?;
        let ty =
            Some(self.dag.ty(node)).filter(|ty| ty.is_int() && ty.bits() <= 64 && is_whole_bytes(*ty))?;
        let len = ty.bits() as usize / 8;
        let operand = |index| self.bytes_of(self.dag.resolve(self.dag.operand(node, index)), depth + 1);
        let mut bytes = match self.dag.opcode(node) {
            Opcode::Load(_) => (0..len as i64).map(|index| Some((node, index))).collect(),
            Opcode::Cast(CastOp::ZExt) => operand(0)?,
            Opcode::Intrinsic(Intrinsic::Bswap) => operand(0)?.into_iter().rev().collect(),
            Opcode::Binary(BinaryOp::Shl) => {
                let amount = self
                    .dag
                    .as_u64(self.dag.operand(node, 1))
                    .filter(|&amount| amount % 8 == 0 && amount < 64)?;
                std::iter::repeat_n(None, amount as usize / 8).chain(operand(0)?).collect()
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

    /// Neighbouring bytes that are loaded one by one and joined, in either order, as one load.
    pub(crate) fn join_loads(&mut self, node: Node) -> Option<Value> {
        let bytes = self.bytes_of(node.into(), 0)?;
        let low = bytes.iter().position(Option::is_some)?;
        let len = bytes.iter().rposition(Option::is_some)? + 1 - low;
        let ty = Some(Type::int(8 * len as u32)).filter(|&ty| len > 1 && self.is_legal(ty))?;
        let first = self.extent(bytes[low]?.0)?;
        let mut places = SmallVec::<[(i64, Memory); 8]>::new();
        for &byte in &bytes[low..][..len] {
            let (load, index) = byte?;
            let extent = self
                .extent(load)
                .filter(|extent| extent.is_comparable(&first) && self.is_still_current(load, node))?;
            let within = self.byte_position(extent.bytes, 1, 8 * index);
            places.push((extent.offset + within, extent.memory.at_offset(within as u64)));
        }
        let rising = places.windows(2).all(|pair| pair[1].0 == pair[0].0 + 1);
        let swapped = rising == self.dag.cx().layout.is_big_endian();
        if !rising && !places.windows(2).all(|pair| pair[1].0 == pair[0].0 - 1)
            || swapped && !self.target.is_fast(Opcode::Intrinsic(Intrinsic::Bswap), ty)
        {
            return None;
        }
        let (offset, memory) = places[if rising { 0 } else { len - 1 }];
        let address = self.dag.offset(first.base, offset);
        let loaded = self.dag.load(ty, address, memory);
        let value = if swapped { self.dag.intrinsic(Intrinsic::Bswap, &[loaded]) } else { loaded };
        let value = self.dag.resize(CastOp::ZExt, value, self.dag.ty(node));
        Some(if low == 0 { value } else { self.dag.binary_imm(BinaryOp::Shl, value, 8 * low as i64) })
    }

    pub(crate) fn combine_bitcast(&mut self, node: Node) -> Option<Value> {
        let ([source], ty) = (self.args(node), self.dag.ty(node));
        if let Some([original]) = self.matches(source, Opcode::Cast(CastOp::Bitcast)) {
            return Some(self.dag.bitcast(original, ty));
        }
        let load = self.sole_load(source).filter(|_| self.is_legal(ty) && is_whole_bytes(ty))?;
        Some(self.reload(load, ty, 0))
    }
}
