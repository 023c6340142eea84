//! `x86_fp80`. Its ten bytes live in a vector register like any other value, and visit the x87 stack
//! through a scratch object for the length of one operation, so the allocator needs no third class.

use quillon_ir::{BinaryOp, CastOp, Type};
use quillon_machine::VReg;
use quillon_selectiondag::{FrameSlot, Node, Value};
use quillon_x86_asm::{Form, Opcode};

use super::Selection;
use super::address::Address;
use crate::code::{Anchor, Kind, template};

/// The control word's rounding field, when it says "towards zero".
const ROUND_TO_ZERO: i64 = 0xc00;

/// The row that pops the top to memory, rounded to a float type or to `i64`.
pub(super) fn pop_row(ty: Type) -> Opcode {
    match ty {
        Type::F80 => Opcode::FSTP_M80,
        Type::F64 => Opcode::FSTP_M64,
        Type::F32 => Opcode::FSTP_M32,
        _ => Opcode::FISTP_M64,
    }
}

impl Selection<'_, '_> {
    /// Sixteen bytes for a value, then two control words.
    pub(super) fn x87_slot(&mut self) -> FrameSlot {
        let slot = self.x87_scratch.unwrap_or_else(|| self.new_frame_object(20));
        *self.x87_scratch.insert(slot)
    }

    fn scratch(&mut self) -> Address {
        Address::at(Anchor::Frame(self.x87_slot()), 0)
    }

    fn x87_memory(&mut self, opcode: Opcode, address: &Address) {
        self.row(opcode, Form::Plain, None, &[(*address).into()]);
    }

    /// A row on `st(1)`, or on the top alone. Its register numbers are not operands.
    pub(super) fn x87_stack(&mut self, opcode: Opcode, regs: [u8; 2]) {
        self.push(Kind::Verbatim, template(opcode, Form::Plain).with_regs(regs), Anchor::None, &[]);
    }

    /// Pushes a float or an integer of at least 32 bits.
    pub(super) fn x87_push(&mut self, value: Value) {
        let ty = self.dag.type_of(value);
        let address = match value.as_const() {
            Some(constant) if ty == Type::F80 => self.pooled_address(constant, 16),
            _ => {
                let (scratch, source) = (self.scratch(), self.reg(value));
                self.store_register(if ty == Type::F80 { Type::F128 } else { ty }, source, &scratch);
                scratch
            }
        };
        let opcode = match ty {
            Type::F80 => Opcode::FLD_M80,
            Type::F64 => Opcode::FLD_M64,
            Type::F32 => Opcode::FLD_M32,
            Type::I64 => Opcode::FILD_M64,
            _ => Opcode::FILD_M32,
        };
        self.x87_memory(opcode, &address);
    }

    /// Pops the top, rounded to a float type or to `i64`.
    pub(super) fn x87_pop(&mut self, ty: Type, dst: VReg) {
        let scratch = self.scratch();
        self.x87_memory(pop_row(ty), &scratch);
        self.load_value(ty, dst, &scratch);
    }

    pub(super) fn x87_binary(&mut self, node: Node, op: BinaryOp) {
        let ([a, b], dst) = (self.dag.args(node), self.def(node));
        self.x87_push(a);
        self.x87_push(b);
        let opcode = match op {
            BinaryOp::FAdd => Opcode::FADDP,
            BinaryOp::FSub => Opcode::FSUBP,
            BinaryOp::FMul => Opcode::FMULP,
            _ => Opcode::FDIVP,
        };
        self.x87_stack(opcode, [1, 0]);
        self.x87_pop(Type::F80, dst);
    }

    pub(super) fn x87_unary(&mut self, node: Node, opcode: Opcode) {
        let dst = self.def(node);
        self.x87_push(self.dag.operand(node, 0));
        self.x87_stack(opcode, [0, 0]);
        self.x87_pop(Type::F80, dst);
    }

    /// Sets the flags as `ucomiss a, b` would.
    pub(super) fn x87_compare(&mut self, a: Value, b: Value, quiet: bool) {
        self.x87_push(b);
        self.x87_push(a);
        self.x87_stack(if quiet { Opcode::FUCOMIP } else { Opcode::FCOMIP }, [0, 1]);
        self.x87_stack(Opcode::FSTP_ST, [0, 0]);
    }

    pub(super) fn x87_cast(&mut self, node: Node, op: CastOp) {
        let (ty, dst) = (self.dag.ty(node), self.def(node));
        self.x87_push(self.dag.operand(node, 0));
        if op != CastOp::FpToSi {
            return self.x87_pop(ty, dst);
        }
        let (saved, changed) = (self.scratch().plus(16), self.scratch().plus(18));
        let (word, truncating) = (self.temp(Type::I16), self.temp(Type::I16));
        self.x87_memory(Opcode::FNSTCW, &saved);
        self.load_value(Type::I16, word, &saved);
        self.row_imm(Opcode::OR_RM_I, Form::B32, Some(truncating), &[word.into()], ROUND_TO_ZERO);
        self.store_register(Type::I16, truncating, &changed);
        self.x87_memory(Opcode::FLDCW, &changed);
        self.x87_pop(ty, dst);
        self.x87_memory(Opcode::FLDCW, &saved);
    }
}
