//! Shorthands for rows, constants and generic nodes. They take operands of any type of the right size.

use quillon_ir::{BinaryOp, CastOp, Const, IntPredicate, Type};
use quillon_selectiondag::{Node, Opcode as DagOp, Value};
use quillon_x86_asm::{Features, Form, Opcode};
use smallvec::SmallVec;

use super::Vectors;
use crate::lower::row_node;

/// The vector of the same size with integer lanes of this width.
pub(super) fn with_lanes(ty: Type, bits: u32) -> Type {
    Type::vector(Type::int(bits), ty.bits() / bits)
}

/// The vector with integer lanes of the same width.
pub(super) fn as_ints(ty: Type) -> Type {
    with_lanes(ty, ty.scalar_bits())
}

pub(super) fn half_type(ty: Type) -> Type {
    Type::vector(ty.scalar(), ty.lanes() / 2)
}

/// The choice for lanes of 8, 16, 32 or 64 bits.
pub(super) fn by_width<T: Copy>(ty: Type, choices: [T; 4]) -> T {
    choices[ty.scalar_bits().ilog2() as usize - 3]
}

/// The choice for `float` or for `double` lanes.
pub(super) fn by_precision<T>(ty: Type, single: T, double: T) -> T {
    if ty.scalar_bits() == 32 { single } else { double }
}

/// The top bit of a lane.
pub(super) fn sign_bit(ty: Type) -> i64 {
    1 << (ty.scalar_bits() - 1)
}

impl Vectors<'_, '_> {
    pub(super) fn has(&self, features: Features) -> bool {
        self.subtarget.has(features)
    }

    /// A row with its form at the size of `ty`.
    pub(super) fn sized(&self, opcode: Opcode, ty: Type) -> (Opcode, Form) {
        (
            opcode,
            self.subtarget.form_of(opcode, ty).unwrap_or_else(|| self.subtarget.vector_form(ty.bits() / 8)),
        )
    }

    /// Whether the processor has a row at the size of `ty`.
    pub(super) fn supports(&self, opcode: Opcode, ty: Type) -> bool {
        self.subtarget.form_of(opcode, ty).is_some()
    }

    /// A row at the size of its result.
    pub(super) fn row(&mut self, opcode: Opcode, ty: Type, operands: &[Value]) -> Value {
        self.row_imm(opcode, ty, operands, 0)
    }

    pub(super) fn row_imm(&mut self, opcode: Opcode, ty: Type, operands: &[Value], imm: u8) -> Value {
        if ty.bits() == 512 && !self.supports(opcode, ty) {
            return self.without_extensions(opcode, ty, operands, imm);
        }
        self.row_in(self.sized(opcode, ty), ty, operands, imm)
    }

    /// A 512-bit row that needs DQ or BW, on a processor that lacks them. It must move no bits between halves.
    fn without_extensions(&mut self, opcode: Opcode, ty: Type, operands: &[Value], imm: u8) -> Value {
        let for_ints = match opcode {
            Opcode::ANDPS => Opcode::PAND,
            Opcode::ANDNPS => Opcode::PANDN,
            Opcode::ORPS => Opcode::POR,
            Opcode::XORPS => Opcode::PXOR,
            _ => {
                let halves = [0, 1].map(|half| {
                    let part = |&operand: &Value| match self.dag.type_of(operand).bits() {
                        512 => self.half(operand, half),
                        _ => operand,
                    };
                    let parts: SmallVec<[Value; 3]> = operands.iter().map(part).collect();
                    self.row_imm(opcode, half_type(ty), &parts, imm)
                });
                return self.concat(ty, halves);
            }
        };
        self.row(for_ints, ty, operands)
    }

    /// A row at the size of its one operand.
    pub(super) fn narrowing_row(&mut self, opcode: Opcode, ty: Type, operand: Value, imm: u8) -> Value {
        self.row_in(self.sized(opcode, self.dag.type_of(operand)), ty, &[operand], imm)
    }

    pub(super) fn row_in(&mut self, row: (Opcode, Form), ty: Type, operands: &[Value], imm: u8) -> Value {
        let operands: SmallVec<[Value; 4]> = operands.iter().map(|&value| self.row_operand(value)).collect();
        row_node(self.dag, row, imm, ty, &operands)
    }

    /// The value that fills the low bytes of the same register, so that a load behind it can be folded.
    pub(super) fn row_operand(&mut self, mut value: Value) -> Value {
        let mut is_private = true;
        while self.dag.type_of(value).is_vector() {
            is_private &= self.has_one_use(value);
            value = self.peel(value);
            let Some(node) = value.as_node() else { break };
            value = match (self.dag.opcode(node), self.dag.operands(node)) {
                (DagOp::ExtractSubvector(0), &[whole]) => match self.known_half(whole, 0) {
                    Some(half) => half,
                    None => break,
                },
                (DagOp::InsertSubvector(0), &[rest, part]) if self.dag.is_undefined(rest) => part,
                (DagOp::ScalarToVector, &[lane]) if self.dag.type_of(lane).is_float() => lane,
                (DagOp::ScalarToVector, &[lane]) if is_private && self.dag.use_count(node) == 1 => {
                    return self.reload_as_float(lane).unwrap_or(value);
                }
                _ => break,
            };
        }
        value
    }

    /// An integer that is loaded only to go into a vector register, loaded straight into one.
    pub(super) fn reload_as_float(&mut self, value: Value) -> Option<Value> {
        let load = value.as_node().filter(|&load| self.dag.use_count(load) == 1)?;
        let (DagOp::Load(memory), ty) = (self.dag.opcode(load), self.dag.ty(load)) else { return None };
        if !memory.access.is_plain() || ty.bits() < 32 {
            return None;
        }
        let (position, loc) = (self.dag.position(), self.dag.loc);
        self.dag.position_before(load);
        let float = self.dag.load(by_precision(ty, Type::F32, Type::F64), self.dag.operand(load, 0), memory);
        self.dag.set_position(position);
        self.dag.loc = loc;
        Some(float)
    }

    /// The vector behind any bitcasts.
    pub(in crate::lower) fn peel(&self, value: Value) -> Value {
        let mut value = self.dag.resolve(value);
        while let Some([source]) = self.operands_if(value, DagOp::Cast(CastOp::Bitcast))
            && self.dag.type_of(source).is_vector()
        {
            value = source;
        }
        value
    }

    /// The first operands of a value that is this operation.
    pub(super) fn operands_if<const N: usize>(&self, value: Value, opcode: DagOp) -> Option<[Value; N]> {
        let node = value.as_node().filter(|&node| self.dag.opcode(node) == opcode)?;
        Some(self.dag.args(node).map(|operand| self.dag.resolve(operand)))
    }

    pub(super) fn has_one_use(&self, value: Value) -> bool {
        value.as_node().is_some_and(|node| self.dag.use_count(node) <= 1)
    }

    /// A node's operands, with zero for `undef`: a lowering may use an operand twice, and needs both to agree.
    pub(super) fn defined_args<const N: usize>(&self, node: Node) -> [Value; N] {
        self.dag.args(node).map(|value| match self.dag.type_of(value) {
            ty if self.dag.is_undefined(self.peel(value)) => self.dag.zero(ty),
            _ => value,
        })
    }

    pub(super) fn as_type(&mut self, value: Value, ty: Type) -> Value {
        if self.dag.type_of(value) == ty {
            return value;
        }
        let value = self.peel(value);
        match () {
            () if self.dag.is_zero(value) => self.dag.zero(ty),
            () if self.dag.is_undefined(value) => self.dag.cx().undef(ty).into(),
            () => self.dag.bitcast(value, ty),
        }
    }

    pub(super) fn node(&mut self, opcode: DagOp, ty: Type, operands: &[Value]) -> Value {
        let operands: SmallVec<[Value; 3]> = operands.iter().map(|&value| self.as_type(value, ty)).collect();
        self.dag.node(opcode, ty, &operands)
    }

    pub(super) fn binary(&mut self, op: BinaryOp, ty: Type, a: Value, b: Value) -> Value {
        self.node(DagOp::Binary(op), ty, &[a, b])
    }

    /// An operation on the lanes of `ty`, as integers, with the same constant for each.
    pub(super) fn binary_imm(&mut self, op: BinaryOp, ty: Type, a: Value, b: i64) -> Value {
        self.binary(op, as_ints(ty), a, self.dag.int(as_ints(ty), b))
    }

    pub(super) fn bitwise(&mut self, op: BinaryOp, a: Value, b: Value) -> Value {
        self.binary(op, as_ints(self.dag.type_of(a)), a, b)
    }

    pub(super) fn not(&mut self, value: Value) -> Value {
        self.binary_imm(BinaryOp::Xor, self.dag.type_of(value), value, -1)
    }

    pub(super) fn compare(&mut self, predicate: IntPredicate, ty: Type, a: Value, b: Value) -> Value {
        self.node(DagOp::ICmp(predicate), as_ints(ty), &[a, b])
    }

    /// All ones in the lanes whose top bit is set.
    pub(super) fn is_negative(&mut self, ty: Type, value: Value) -> Value {
        self.compare(IntPredicate::Slt, ty, value, self.dag.zero(ty))
    }

    pub(super) fn choose(&mut self, ty: Type, mask: Value, if_true: Value, if_false: Value) -> Value {
        let (mask, if_true, if_false) =
            (self.as_type(mask, as_ints(ty)), self.as_type(if_true, ty), self.as_type(if_false, ty));
        self.dag.select(mask, if_true, if_false)
    }

    /// The constant whose lanes have these bits.
    pub(super) fn constant(&self, ty: Type, bits_of: impl Fn(usize) -> u64) -> Value {
        let (cx, lane) = (self.dag.cx(), ty.scalar());
        let make =
            |bits: u64| if lane.is_int() { cx.int(lane, bits as i64) } else { cx.float(lane, bits.into()) };
        let lanes: SmallVec<[Const; 32]> = (0..ty.lanes() as usize).map(bits_of).map(make).collect();
        cx.aggregate(ty, &lanes).into()
    }

    /// A vector as the low half of one of twice the size.
    pub(super) fn widen(&mut self, value: Value) -> Value {
        let ty = self.dag.type_of(value);
        let wide = Type::vector(ty.scalar(), ty.lanes() * 2);
        self.dag.node(DagOp::InsertSubvector(0), wide, &[self.dag.poison(wide), value])
    }

    pub(super) fn concat(&mut self, ty: Type, halves: [Value; 2]) -> Value {
        let halves = halves.map(|half| self.as_type(half, half_type(ty)));
        self.dag.node(DagOp::Concat, ty, &halves)
    }

    /// The low (0) or high (1) half of a vector of 256 or 512 bits.
    pub(super) fn half(&mut self, value: Value, half: usize) -> Value {
        let ty = half_type(self.dag.type_of(value));
        match self.known_half(value, half) {
            Some(part) => self.as_type(part, ty),
            None => self.dag.node(DagOp::ExtractSubvector(half as u32 * ty.lanes()), ty, &[value]),
        }
    }

    /// The start of a vector, of no more than `bits`.
    pub(super) fn low_part(&mut self, mut value: Value, bits: u32) -> Value {
        while self.dag.type_of(value).bits() > bits.max(128) {
            value = self.half(value, 0);
        }
        value
    }

    /// A half that needs no extraction.
    pub(super) fn known_half(&mut self, value: Value, half: usize) -> Option<Value> {
        let value = self.peel(value);
        let ty = half_type(self.dag.type_of(value));
        let first = half * ty.lanes() as usize;
        let Some(node) = value.as_node() else {
            if self.dag.is_undefined(value) {
                return Some(self.dag.cx().undef(ty).into());
            }
            let lanes = self.constant_lanes(value, ty.scalar_bits())?;
            return Some(self.constant(ty, |lane| lanes[first + lane]));
        };
        match self.dag.opcode(node) {
            DagOp::Concat => Some(self.dag.resolve(self.dag.operand(node, half))),
            DagOp::InsertSubvector(at) if at as usize == first => {
                Some(self.dag.resolve(self.dag.operand(node, 1)))
            }
            _ => None,
        }
    }
}
