//! Loads: taking a value from an earlier access, loading less, and loading only what is chosen.

use quillon_ir::{BinaryOp, CastOp, Type};
use quillon_selectiondag::{Memory, Node, Opcode, Value};

use crate::Combine;
use crate::memory::is_whole_bytes;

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
        self.weaken_hint(source, load);
        // A load gives the same bits to each of its users.
        if self.dag.is_undefined(value)
            || !extent.contains(&wanted)
            || held != ty && !(is_whole_bytes(held) && is_whole_bytes(ty))
        {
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
        self.plain_load(value).filter(|_| self.has_one_use(value))
    }

    fn plain_load(&self, value: Value) -> Option<(Node, Memory)> {
        let load = value.as_node()?;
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

    /// A mask of the low bytes of logic on loads is that logic on narrower loads.
    pub(crate) fn mask_loads(&mut self, node: Node) -> Option<Value> {
        let [logic, mask] = self.matches(node.into(), Opcode::Binary(BinaryOp::And))?;
        let opcode @ Opcode::Binary(BinaryOp::And | BinaryOp::Or | BinaryOp::Xor) =
            self.dag.opcode_of(logic)?
        else {
            return None;
        };
        let loads: [Value; 2] = self.matches_once(logic, opcode)?;
        let mask_bits = self.dag.as_u64(mask).filter(|mask| matches!(mask, 0xff | 0xffff))?.count_ones();
        (self.is_legal(Type::int(mask_bits)) && loads.iter().all(|&load| self.sole_load(load).is_some()))
            .then(|| {
                let parts = loads.map(|load| self.dag.binary(BinaryOp::And, load, mask));
                self.dag.node(opcode, self.dag.ty(node), &parts)
            })
    }

    pub(crate) fn combine_bitcast(&mut self, node: Node) -> Option<Value> {
        let ([source], ty) = (self.args(node), self.dag.ty(node));
        if let Some([original]) = self.matches(source, Opcode::Cast(CastOp::Bitcast)) {
            return Some(self.dag.bitcast(original, ty));
        }
        if !self.is_legal(ty) || !is_whole_bytes(ty) {
            return None;
        }
        self.sole_load(source).map(|load| self.reload(load, ty, 0)).or_else(|| self.slice_load(source, ty))
    }

    /// A float that is cut out of a loaded integer is loaded by itself, which saves changing register files.
    fn slice_load(&mut self, bits: Value, ty: Type) -> Option<Value> {
        let [wide] = self.matches(bits, Opcode::Cast(CastOp::Trunc)).filter(|_| ty.is_float())?;
        let (source, shift) = match self.matches(wide, Opcode::Binary(BinaryOp::LShr)) {
            Some([source, amount]) => (source, u32::try_from(self.dag.as_u64(amount)?).ok()?),
            None => (wide, 0),
        };
        let (load, whole) = (self.plain_load(source)?, self.dag.type_of(source));
        (whole.is_int() && shift % 8 == 0 && shift <= whole.bits() - ty.bits()).then(|| {
            let offset = self.byte_position((whole.bits() / 8).into(), (ty.bits() / 8).into(), shift.into());
            self.reload(load, ty, offset)
        })
    }

    /// Chooses between two addresses in place of what they hold. Integers are as quick to choose as they are.
    pub(crate) fn select_address(&mut self, node: Node) -> Option<Value> {
        let ([condition, a, b], ty) = (self.args(node), self.dag.ty(node));
        if ty.is_int() || self.dag.type_of(condition) != Type::I1 {
            return None;
        }
        let [a, b] =
            [a, b].map(|arm| self.sole_load(arm).filter(|&(load, _)| self.is_still_current(load, node)));
        let ((a, memory), (b, _)) = a.zip(b).filter(|(a, b)| a.1 == b.1)?;
        // A poison condition made a poison value, but must not make a poison address.
        let condition = self.dag.node(Opcode::Freeze, Type::I1, &[condition]);
        let address = self.dag.select(condition, self.args::<1>(a)[0], self.args::<1>(b)[0]);
        Some(self.dag.load(ty, address, memory))
    }
}
