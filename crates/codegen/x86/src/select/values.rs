//! Values in registers: demanding a node, making a constant, and seeing through what costs nothing.

use cranelift_entity::EntityRef;
use quillon_ir::{
    Align, BinaryOp, CastOp, Const, ConstData, Flags, GlobalId, GlobalKind, Intrinsic, Linkage, Type,
    Visibility,
};
use quillon_machine::{PoolConstant, RegClass, RelocKind, Symbol, VReg};
use quillon_selectiondag::{FrameObject, FrameRole, FrameSlot, Node, Opcode, Value};
use quillon_x86_asm::{Features, Form};

use super::Selection;
use crate::code::{Anchor, Constant};

/// The class and spill size of a legal type.
#[inline]
pub(super) fn storage(ty: Type) -> (RegClass, u8) {
    if ty.is_int() {
        (RegClass::Int, 8)
    } else if ty.scalar() == Type::I1 {
        (RegClass::Mask, 8)
    } else {
        (RegClass::Vector, ty.bits().next_power_of_two().max(64).div_ceil(8) as u8)
    }
}

/// 1, 2 and 3 for `i16`, `i32` and `i64`, and otherwise 0: an index, where a branch would often be mispredicted.
#[inline(always)]
pub(super) fn width_rank(ty: Type) -> usize {
    usize::from(ty == Type::I16) | (usize::from(ty == Type::I32) * 2) | (usize::from(ty == Type::I64) * 3)
}

/// The form that works on exactly the bits of an integer type.
#[inline]
pub(super) fn exact_form(ty: Type) -> Form {
    [Form::B8, Form::B16, Form::B32, Form::B64][width_rank(ty)]
}

/// The cheapest form for an operation whose low bits depend only on its operands' low bits.
#[inline]
pub(super) fn word_form(ty: Type) -> Form {
    if ty == Type::I64 { Form::B64 } else { Form::B32 }
}

impl Selection<'_, '_> {
    /// A register for no node in particular.
    #[inline]
    pub(super) fn temp(&mut self, ty: Type) -> VReg {
        let (class, bytes) = storage(ty);
        self.out.needs.uses_wide_vectors |= bytes > 16;
        self.out.function.new_vreg(class, bytes)
    }

    /// The register that a node's own instruction writes.
    #[inline(always)]
    pub(super) fn def(&mut self, node: Node) -> VReg {
        self.buffers.vregs[node.index()].expand().unwrap_or_else(|| self.first_def(node))
    }

    #[inline(never)]
    fn first_def(&mut self, node: Node) -> VReg {
        let ty = self.dag.ty(node);
        // Nothing relies on the upper half of such a register unless it is zero, which a 32-bit copy keeps.
        // But on its other edge, the register of an invoke's result holds the exception.
        let is_wide =
            (ty == Type::I64) | matches!(self.dag.opcode(self.dag.producer(node).0), Opcode::Invoke(_));
        let vreg = if ty.is_int() {
            self.out.function.new_vreg(RegClass::Int, 4 << u8::from(is_wide))
        } else {
            self.temp(ty)
        };
        self.buffers.vregs[node.index()] = vreg.into();
        vreg
    }

    /// Demands a value in a register.
    #[inline(always)]
    pub(super) fn reg(&mut self, value: Value) -> VReg {
        match value.as_node() {
            Some(node) if matches!(self.dag.opcode(node), Opcode::Load(_) | Opcode::Binary(_)) => {
                self.def(node)
            }
            _ => self.reg_behind_aliases(value),
        }
    }

    #[inline(never)]
    fn reg_behind_aliases(&mut self, mut value: Value) -> VReg {
        let mut frozen = false;
        while let Some(node) = value.as_node() {
            if let Some(vreg) = self.buffers.vregs[node.index()].expand() {
                return vreg;
            } else if let Opcode::Frame(slot) = self.dag.opcode(node) {
                let anchor = self.frame_anchor(slot);
                return self.constant(Constant::Address(anchor, 0), Type::I64);
            }
            let Some(source) = self.alias_of(node) else { return self.def(node) };
            frozen |= matches!(self.dag.opcode(node), Opcode::Freeze);
            value = source;
        }
        let (constant, ty) =
            (value.as_const().expect("a value is a node or a constant"), self.dag.type_of(value));
        let recipe = match self.dag.as_i64(value) {
            Some(number) if ty == Type::I64 => Constant::Int(number),
            Some(number) => Constant::Int(number & if ty == Type::I1 { 1 } else { 0xffff_ffff }),
            None => self.recipe(constant, ty, frozen),
        };
        self.constant(recipe, ty)
    }

    /// The operand whose register a node's value is in already.
    #[inline]
    pub(super) fn alias_of(&self, node: Node) -> Option<Value> {
        let (ty, source) = (self.dag.ty(node), *self.dag.operands(node).first()?);
        let same_class = |other: Value| self.dag.type_of(other).is_int() == ty.is_int();
        let is_alias = match self.dag.opcode(node) {
            Opcode::Freeze => ty != Type::I1 || source.as_const().is_some() || self.is_always_bit(source, 2),
            Opcode::ExtractSubvector(0) => true,
            Opcode::Cast(CastOp::Trunc) => {
                ty.is_int() && (ty != Type::I1 || self.dag.flags(node).contains(Flags::NUW))
            }
            Opcode::Cast(CastOp::ZExt) => ty.is_int() && (ty == Type::I8 || self.is_zero_extended(source)),
            Opcode::Cast(CastOp::Bitcast) | Opcode::ScalarToVector => same_class(source),
            Opcode::ExtractElement => same_class(source) && self.dag.is_zero(self.dag.operand(node, 1)),
            Opcode::InsertSubvector(0) if self.dag.is_undefined(source) => {
                return Some(self.dag.operand(node, 1));
            }
            _ => false,
        };
        is_alias.then_some(source)
    }

    /// Whether an `i1` is a byte that is 0 or 1 even when it is poison.
    pub(super) fn is_always_bit(&self, value: Value, depth: u32) -> bool {
        let Some(node) = value.as_node() else { return true };
        match self.dag.opcode(node) {
            Opcode::ICmp(_) | Opcode::FCmp(_) | Opcode::Freeze => true,
            Opcode::Binary(_) | Opcode::Select => {
                depth > 0
                    && self.dag.operands(node).iter().all(|&operand| self.is_always_bit(operand, depth - 1))
            }
            _ => false,
        }
    }

    /// Whether the instruction for an integer leaves zeros in all the bits above it.
    #[inline]
    pub(super) fn is_zero_extended(&self, value: Value) -> bool {
        let Some(node) = value.as_node() else { return false };
        match self.dag.opcode(node) {
            Opcode::Load(_) => true,
            Opcode::Binary(_) => self.dag.ty(node) == Type::I32,
            Opcode::Cast(CastOp::ZExt) => self.dag.ty(node) != Type::I8,
            Opcode::Cast(CastOp::SExt)
            | Opcode::Select
            | Opcode::Intrinsic(Intrinsic::Abs | Intrinsic::Bswap | Intrinsic::Ctpop) => {
                self.dag.ty(node) == Type::I32
            }
            _ => false,
        }
    }

    /// An integer constant as an immediate of its own type's form.
    #[inline(always)]
    pub(super) fn imm(&self, value: Value) -> Option<i64> {
        let constant = value.as_const()?;
        let number = if constant == Const::TRUE {
            1
        } else {
            self.dag.cx().as_i64(constant).or((constant == Const::NULL).then_some(0))?
        };
        i32::try_from(number).is_ok().then_some(number)
    }

    #[inline]
    pub(super) fn constant(&mut self, recipe: Constant, ty: Type) -> VReg {
        let (class, bytes) = storage(ty);
        let out = &mut *self.out;
        out.needs.uses_wide_vectors |= bytes > 16;
        let mut make = || out.function.new_constant(class, bytes, out.recipes.push(recipe));
        // This recipe does not say how wide it is.
        if !self.options.share_constants || matches!(recipe, Constant::Undefined) {
            return make();
        }
        *self.buffers.constants.entry(recipe).or_insert_with(make)
    }

    pub(super) fn int_constant(&mut self, number: i64) -> VReg {
        self.constant(Constant::Int(number), Type::I64)
    }

    #[inline(never)]
    fn recipe(&mut self, constant: Const, ty: Type, frozen: bool) -> Constant {
        let cx = self.dag.cx();
        if let Some(id) = constant.as_global() {
            let kind = if self.is_near(id) { RelocKind::Relative32 } else { RelocKind::GotLoad };
            return Constant::Address(Anchor::Symbol(kind, Symbol::Global(id)), 0);
        }
        let undefined = cx.is_undef_or_poison(constant);
        match cx.pooled_data(constant) {
            Some(&ConstData::BlockAddress(id, label)) => {
                Constant::Address(Anchor::Symbol(RelocKind::Relative32, Symbol::Label(id, label)), 0)
            }
            _ if undefined && !frozen && ty != Type::I1 => Constant::Undefined,
            _ if ty.is_int() => Constant::Int(0),
            _ if undefined || cx.is_zero(constant) => Constant::VectorZero { bytes: storage(ty).1 },
            _ => {
                let bytes = (ty.bits().next_power_of_two() / 8).max(4) as u8;
                let all_ones = self.dag.as_splat_int(constant.into()).is_some_and(|lane| lane.is_all_ones());
                if all_ones && (bytes == 16 || self.has(Features::AVX2)) {
                    return Constant::VectorOnes { bytes };
                }
                Constant::Pooled { index: self.pool(constant, bytes), bytes }
            }
        }
    }

    /// The pool's entry for a float or a vector of numbers, padded with zeros to `bytes`.
    pub(super) fn pool(&mut self, constant: Const, bytes: u8) -> u32 {
        let (cx, pool) = (self.dag.cx(), &mut self.out.pool);
        *self.buffers.pooled.entry((constant, bytes)).or_insert_with(|| {
            let ty = cx.const_type(constant);
            let mut entry = PoolConstant { bytes: Default::default() };
            for index in 0..ty.lanes() {
                let lane = cx.element(constant, index.into()).unwrap_or(constant);
                let bits = cx.as_float_bits(lane).or(cx.as_u64(lane).map(u128::from)).unwrap_or(0);
                entry.bytes.extend_from_slice(&bits.to_le_bytes()[..ty.scalar_bits() as usize / 8]);
            }
            entry.bytes.resize(bytes.into(), 0);
            pool.push(entry);
            pool.len() as u32 - 1
        })
    }

    /// Whether a global is sure to be in this linked object, where `rip`-relative addressing reaches it.
    #[inline]
    pub(super) fn is_near(&self, id: GlobalId) -> bool {
        let global = self.dag.module.global(id);
        let elsewhere = global.is_declaration() || global.linkage == Linkage::AvailableExternally;
        global.is_dso_local()
            && global.linkage != Linkage::ExternWeak
            && match global.kind {
                GlobalKind::IFunc(_) => false,
                // A copy relocation brings a variable near, but nothing does that for a function.
                GlobalKind::Function(_) => !elsewhere || global.visibility != Visibility::Default,
                _ => true,
            }
    }

    /// Refers to an object of the DAG's frame, which gives it room.
    #[inline(always)]
    pub(super) fn frame_anchor(&mut self, slot: FrameSlot) -> Anchor {
        self.out.objects[slot].size = self.dag.frame[slot].size;
        Anchor::Frame(slot)
    }

    pub(super) fn new_frame_object(&mut self, size: u64) -> FrameSlot {
        self.out.objects.push(FrameObject { size, align: Align::covering(16), role: FrameRole::Plain })
    }

    /// The operands of a value that is this operation, and has no other user.
    #[inline(always)]
    pub(super) fn sole_binary(&self, value: Value, op: BinaryOp) -> Option<[Value; 2]> {
        let node = value.as_node()?;
        (matches!(self.dag.opcode(node), Opcode::Binary(found) if found == op)
            && self.dag.use_count(node) == 1
            && self.is_here(node))
        .then(|| self.dag.args(node))
    }

    /// Whether a node is in the block being selected.
    #[inline(always)]
    pub(super) fn is_here(&self, node: Node) -> bool {
        self.dag.block_of(node) == Some(self.block)
    }
}
