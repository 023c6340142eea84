//! The compiler built-ins that reach into the frame or the floating-point environment.

use quillon_ir::Type;
use quillon_machine::{Operand, VReg};
use quillon_selectiondag::{Node, SystemOp};
use quillon_x86_asm::{Form, Opcode};

use super::Selection;
use super::address::Address;
use crate::code::{Anchor, Kind};
use crate::regs::{GENERAL, MASK, RAX, RCX, UPPER_VECTOR, VECTOR};

/// The rounding field of the x87 control word. That of `mxcsr` is three bits higher.
const ROUNDING_FIELD: i64 = 0xc00;
/// `FLT_ROUNDS` for each value of the field, two bits each from the low end.
const MODE_BY_FIELD: i64 = 0b00_10_11_01;
/// The field for each value of `FLT_ROUNDS`, two bits each from the high end.
const FIELD_BY_MODE: i64 = 0b11_00_10_01;

impl Selection<'_, '_> {
    pub(super) fn system(&mut self, node: Node, op: SystemOp) {
        let operand = self.dag.operands(node).first().map(|&operand| self.reg(operand));
        match (op, operand) {
            (SystemOp::SetJump, Some(buffer)) => {
                let operands = [Operand::def(self.def(node)).fixed(RAX), Operand::read(buffer).fixed(RCX)];
                let inst = self.pseudo(Kind::SetJump, &operands);
                self.out.function.set_clobbers(inst, GENERAL | VECTOR | UPPER_VECTOR | MASK);
                self.out.function.returns_twice = true;
                // The red zone would not survive the calls that lead to the jump.
                (self.out.needs.needs_frame_pointer, self.out.needs.makes_calls) = (true, true);
            }
            (SystemOp::LongJump, Some(buffer)) => {
                _ = self.pseudo(Kind::LongJump, &[Operand::read(buffer).fixed(RCX)])
            }
            (SystemOp::SetRounding, Some(mode)) => self.set_rounding(mode),
            (SystemOp::GetRounding, _) => self.get_rounding(node),
            (SystemOp::CallFrameAddress, _) => {
                let dst = self.def(node);
                self.load_row(Opcode::LEA_R_M, Form::B64, dst, &Address::at(Anchor::Incoming, 0));
            }
            (SystemOp::SaveRegisters, _) => {
                let inst = self.pseudo(Kind::Marker, &[]);
                self.out.function.set_clobbers(inst, GENERAL);
            }
            // Instruction fetch sees stores, so there is no cache to clear.
            _ => {}
        }
    }

    fn with_imm(&mut self, opcode: Opcode, source: VReg, imm: i64) -> VReg {
        let dst = self.temp(Type::I32);
        self.row_imm(opcode, Form::B32, Some(dst), &[source.into()], imm);
        dst
    }

    fn with_reg(&mut self, opcode: Opcode, a: VReg, b: VReg) -> VReg {
        let dst = self.temp(Type::I32);
        self.row(opcode, Form::B32, Some(dst), &[a.into(), b.into()]);
        dst
    }

    /// Stores a control register by `row`, and loads it back from the returned address.
    fn control_register(&mut self, (row, form): (Opcode, Form), ty: Type) -> (VReg, Address) {
        let (value, address) = (self.temp(ty), Address::at(Anchor::Frame(self.x87_slot()), 0));
        self.row(row, form, None, &[address.into()]);
        self.load_value(ty, value, &address);
        (value, address)
    }

    fn get_rounding(&mut self, node: Node) {
        let (word, _) = self.control_register((Opcode::FNSTCW, Form::Plain), Type::I16);
        let field = self.with_imm(Opcode::AND_RM_I, word, ROUNDING_FIELD);
        let (position, table) = (self.with_imm(Opcode::SHR_RM_I, field, 9), self.int_constant(MODE_BY_FIELD));
        let (dst, mode) = (self.def(node), self.with_reg(Opcode::SHR_RM_CL, table, position));
        self.row_imm(Opcode::AND_RM_I, Form::B32, Some(dst), &[mode.into()], 3);
    }

    fn set_rounding(&mut self, mode: VReg) {
        let (position, table) =
            (self.with_imm(Opcode::SHL_RM_I, mode, 1), self.int_constant(FIELD_BY_MODE << 4));
        let shifted = self.with_reg(Opcode::SHL_RM_CL, table, position);
        let field = self.with_imm(Opcode::AND_RM_I, shifted, ROUNDING_FIELD);
        let registers = [
            (Opcode::FNSTCW, Opcode::FLDCW, Form::Plain, Type::I16, 0),
            (Opcode::STMXCSR, Opcode::LDMXCSR, self.vector_form(Type::F32), Type::I32, 3),
        ];
        for (store, load, form, ty, shift) in registers {
            let (old, address) = self.control_register((store, form), ty);
            let (kept, field) = (
                self.with_imm(Opcode::AND_RM_I, old, !(ROUNDING_FIELD << shift)),
                self.with_imm(Opcode::SHL_RM_I, field, shift),
            );
            let new = self.with_reg(Opcode::OR_R_RM, kept, field);
            self.store_register(ty, new, &address);
            self.row(load, form, None, &[address.into()]);
        }
    }
}
