//! Integer arithmetic and changes of width.

use quillon_ir::{BinaryOp, CastOp, Type};
use quillon_machine::{Operand, VReg};
use quillon_selectiondag::{Node, Opcode as DagOp, Result, Value};
use quillon_x86_asm::{Cond, Features, Form, Opcode};

use super::Selection;
use super::address::{Address, Sum};
use super::rows::Source;
use super::values::{exact_form, width_rank, word_form};
use crate::code::{Kind, template};
use crate::regs::{RAX, RDX};

/// The three rows of a two-address operation.
#[derive(Clone, Copy)]
pub(super) struct Alu {
    pub(super) to_reg: Opcode,
    pub(super) to_mem: Opcode,
    pub(super) with_imm: Opcode,
}

impl Alu {
    pub(super) const ADD: Self = Self::new(Opcode::ADD_R_RM, Opcode::ADD_RM_R, Opcode::ADD_RM_I);
    pub(super) const SUB: Self = Self::new(Opcode::SUB_R_RM, Opcode::SUB_RM_R, Opcode::SUB_RM_I);
    const ADC: Self = Self::new(Opcode::ADC_R_RM, Opcode::ADC_RM_R, Opcode::ADC_RM_I);
    const SBB: Self = Self::new(Opcode::SBB_R_RM, Opcode::SBB_RM_R, Opcode::SBB_RM_I);

    const fn new(to_reg: Opcode, to_mem: Opcode, with_imm: Opcode) -> Self {
        Self { to_reg, to_mem, with_imm }
    }

    pub(super) fn of(op: BinaryOp) -> Option<Self> {
        Some(match op {
            BinaryOp::Add => Self::ADD,
            BinaryOp::Sub => Self::SUB,
            BinaryOp::And => Self::new(Opcode::AND_R_RM, Opcode::AND_RM_R, Opcode::AND_RM_I),
            BinaryOp::Or => Self::new(Opcode::OR_R_RM, Opcode::OR_RM_R, Opcode::OR_RM_I),
            BinaryOp::Xor => Self::new(Opcode::XOR_R_RM, Opcode::XOR_RM_R, Opcode::XOR_RM_I),
            _ => return None,
        })
    }
}

impl Selection<'_, '_> {
    pub(super) fn int_binary(&mut self, node: Node, op: BinaryOp) {
        let ([mut a, mut b], ty, dst) = (self.dag.args(node), self.dag.ty(node), self.def(node));
        if op.is_commutative() && a.as_const().is_some() && self.imm(b).is_none() {
            (a, b) = (b, a);
        }
        let (form, constant) = (word_form(ty), self.dag.as_i64(b));
        match op {
            _ if self.flags_wanted == Some(node) => {
                self.alu(Alu::of(op).expect("only these leave flags"), exact_form(ty), dst, a, b)
            }
            BinaryOp::AShr if self.extend_in_register(ty, dst, a, b) => {}
            BinaryOp::Add if self.add_carry(true, dst, a, b) || self.add_carry(true, dst, b, a) => {}
            BinaryOp::Sub if self.add_carry(false, dst, a, b) => {}
            BinaryOp::Xor if self.highest_bit(ty, dst, a, b) => {}
            BinaryOp::Sub if self.highest_bit(ty, dst, b, a) => {}
            BinaryOp::Add if self.add_by_lea(node, dst, a, b) => {}
            BinaryOp::Sub if self.dag.is_zero(a) => self.unary(Opcode::NEG_RM, form, dst, b),
            BinaryOp::Xor if constant == Some(-1) && ty != Type::I1 => {
                self.unary(Opcode::NOT_RM, form, dst, a)
            }
            BinaryOp::And if ty.bits() >= 32 && matches!(constant, Some(0xff | 0xffff | 0xffff_ffff)) => {
                self.extend(dst, a, Type::int(constant.map_or(0, i64::count_ones)), false, Form::B32);
            }
            // The 32-bit form clears the upper half by itself, and takes masks that the other cannot.
            BinaryOp::And if constant.is_some_and(|mask| ty == Type::I64 && mask >> 32 == 0) => {
                let source = self.reg(a).into();
                self.row_imm(
                    Opcode::AND_RM_I,
                    Form::B32,
                    Some(dst),
                    &[source],
                    constant.map_or(0, |mask| (mask as i32).into()),
                );
            }
            BinaryOp::And | BinaryOp::Or | BinaryOp::Xor if self.bit_idiom(op, ty, dst, a, b) => {}
            BinaryOp::Mul => self.multiply(ty, dst, a, b),
            _ if op.is_shift() => self.shift(op, ty, dst, a, b),
            _ if op.is_division() => self.divide(op, ty, dst, a, b),
            _ => {
                self.alu(Alu::of(op).expect("an integer operation"), form, dst, a, b);
                let instr = self.last_instr();
                if op == BinaryOp::Add && instr.template.mem.is_none() {
                    instr.kind = Kind::Add;
                }
            }
        }
    }

    /// Adds or subtracts the extension of a compare that leaves its result in the carry flag.
    fn add_carry(&mut self, adding: bool, dst: VReg, a: Value, extension: Value) -> bool {
        let Some(node) = extension.as_node() else { return false };
        let DagOp::Cast(op @ (CastOp::ZExt | CastOp::SExt)) = self.dag.opcode(node) else { return false };
        self.dag.use_count(node) == 1
            && self.is_here(node)
            && self.step_by_carry(
                adding == (op == CastOp::ZExt),
                self.dag.ty(node),
                dst,
                a,
                self.dag.operand(node, 0),
            )
    }

    /// `dst = a + 1` or `dst = a - 1` where the condition holds, and otherwise `dst = a`.
    fn step_by_carry(&mut self, upwards: bool, ty: Type, dst: VReg, a: Value, condition: Value) -> bool {
        let Some(is_set) = self.set_carry(condition) else { return false };
        // Without the carry it is one step, and the carry takes that back.
        let (alu, source) = (if upwards == is_set { Alu::ADC } else { Alu::SBB }, self.reg(a).into());
        self.row_imm(alu.with_imm, word_form(ty), Some(dst), &[source], -i64::from(!is_set));
        true
    }

    /// Shifting up and back down by the same amount is a sign extension of what stayed.
    fn extend_in_register(&mut self, ty: Type, dst: VReg, shifted: Value, amount: Value) -> bool {
        let Some([source, _]) = self.sole_binary(shifted, BinaryOp::Shl).filter(|[_, up]| *up == amount)
        else {
            return false;
        };
        let Some(kept @ (8 | 16 | 32)) =
            self.imm(amount).filter(|&amount| amount > 0).map(|amount| i64::from(ty.bits()) - amount)
        else {
            return false;
        };
        self.extend(dst, source, Type::int(kept as u32), true, word_form(ty));
        true
    }

    pub(super) fn unary(&mut self, opcode: Opcode, form: Form, dst: VReg, a: Value) {
        let source = self.reg(a).into();
        self.row(opcode, form, Some(dst), &[source]);
    }

    /// A value for an operand of this form, which may be wider than the value and then cannot be memory.
    #[inline]
    pub(super) fn source_of(&mut self, value: Value, form: Form) -> Source {
        if exact_form(self.dag.type_of(value)) == form {
            self.reg_or_mem(value)
        } else {
            self.reg(value).into()
        }
    }

    /// `dst = a op b`, which leaves the flags of that operation in this form.
    pub(super) fn alu(&mut self, alu: Alu, form: Form, dst: VReg, a: Value, b: Value) {
        if let Some(imm) = self.imm(b) {
            let source = self.reg(a).into();
            self.row_imm(alu.with_imm, form, Some(dst), &[source], imm);
        } else {
            self.two_registers(alu.to_reg, form, dst, a, b);
        }
    }

    pub(super) fn two_registers(
        &mut self,
        opcode: Opcode,
        form: Form,
        dst: VReg,
        mut a: Value,
        mut b: Value,
    ) {
        let inst = template(opcode, form);
        if inst.facts().is_commutative() && self.foldable_load(b).is_none() && self.foldable_load(a).is_some()
        {
            (a, b) = (b, a);
        }
        let sources = [self.reg(a).into(), self.source_of(b, form)];
        self.row_with(inst, Some(dst), &sources, &[]);
    }

    /// Uses `lea` where it does more than one addition, or starts from a frame object or a symbol.
    fn add_by_lea(&mut self, node: Node, dst: VReg, a: Value, b: Value) -> bool {
        let is_anchor = |value: Value| {
            matches!(self.dag.opcode_of(value), Some(DagOp::Frame(_)))
                || value.as_const().is_some_and(|constant| constant.as_global().is_some())
        };
        let is_foldable = |value: Value| {
            value.as_node().is_some_and(|node| self.is_here(node)) && self.as_scaled(value).is_some()
                || self
                    .sole_binary(value, BinaryOp::Add)
                    .is_some_and(|[_, addend]| self.imm(addend).is_some())
        };
        let sum = match self.imm(b) {
            Some(_) if is_anchor(a) || self.sole_binary(a, BinaryOp::Add).is_some() => {
                self.match_sum(node.into())
            }
            None if is_foldable(a)
                || is_foldable(b)
                || matches!(self.dag.opcode_of(a), Some(DagOp::Frame(_))) =>
            {
                self.match_terms(a, b, 0)
            }
            _ => return false,
        };
        if sum.base == Some(node.into()) {
            return false;
        }
        self.lea(self.dag.ty(node), dst, sum);
        true
    }

    fn lea(&mut self, ty: Type, dst: VReg, sum: Sum) {
        let address = self.realize(sum);
        self.load_row(Opcode::LEA_R_M, word_form(ty), dst, &address);
    }

    fn multiply(&mut self, ty: Type, dst: VReg, a: Value, b: Value) {
        let form = word_form(ty);
        match self.imm(b) {
            Some(factor @ (2 | 3 | 5 | 9)) => {
                self.lea(ty, dst, Sum { base: Some(a), index: Some((a, factor as u8 - 1)), disp: 0 })
            }
            Some(factor @ 4..) if factor.count_ones() == 1 => {
                let source = self.reg(a).into();
                self.row_imm(Opcode::SHL_RM_I, form, Some(dst), &[source], factor.trailing_zeros().into());
            }
            // Two quick steps beat the multiplier's latency.
            Some(factor @ 6..)
                if let Some(first) = [9, 5, 3]
                    .into_iter()
                    .find(|first| factor % first == 0 && is_one_step(factor / first)) =>
            {
                let (partial, source, rest) = (self.temp(ty), self.reg(a), factor / first);
                self.load_row(
                    Opcode::LEA_R_M,
                    form,
                    partial,
                    &Address { index: Some((source, first as u8 - 1)), ..Address::of(source) },
                );
                if rest.count_ones() == 1 {
                    self.row_imm(
                        Opcode::SHL_RM_I,
                        form,
                        Some(dst),
                        &[partial.into()],
                        rest.trailing_zeros().into(),
                    );
                } else {
                    self.load_row(
                        Opcode::LEA_R_M,
                        form,
                        dst,
                        &Address { index: Some((partial, rest as u8 - 1)), ..Address::of(partial) },
                    );
                }
            }
            Some(factor) => {
                let source = self.source_of(a, form);
                self.row_imm(Opcode::IMUL_R_RM_I, form, Some(dst), &[source], factor);
            }
            None => self.two_registers(Opcode::IMUL_R_RM, form, dst, a, b),
        }
    }

    fn shift(&mut self, op: BinaryOp, ty: Type, dst: VReg, a: Value, amount: Value) {
        let (by_imm, by_cl, by_any) = match op {
            BinaryOp::Shl => (Opcode::SHL_RM_I, Opcode::SHL_RM_CL, Opcode::SHLX_R_RM_R),
            BinaryOp::LShr => (Opcode::SHR_RM_I, Opcode::SHR_RM_CL, Opcode::SHRX_R_RM_R),
            _ => (Opcode::SAR_RM_I, Opcode::SAR_RM_CL, Opcode::SARX_R_RM_R),
        };
        let is_wide = op == BinaryOp::Shl || op == BinaryOp::LShr && self.is_zero_extended(a);
        let form = if is_wide { word_form(ty) } else { exact_form(ty) };
        if let Some(amount) = self.imm(amount) {
            let source = self.reg(a).into();
            self.row_imm(by_imm, form, Some(dst), &[source], amount & 63);
            return;
        }
        let amount = self.shift_count(amount, if ty == Type::I64 { 63 } else { 31 }).into();
        if self.has(Features::BMI2) && form.bytes() >= 4 {
            let source = self.source_of(a, form);
            self.row(by_any, form, Some(dst), &[source, amount]);
        } else {
            let source = self.reg(a).into();
            self.row(by_cl, form, Some(dst), &[source, amount]);
        }
    }

    /// The register for a count of which the instruction reads only the bits of `mask`.
    pub(super) fn shift_count(&mut self, mut count: Value, mask: i64) -> VReg {
        for _ in 0..3 {
            let Some(node) = count.as_node() else { break };
            count = match (self.dag.opcode(node), self.dag.operands(node)) {
                (DagOp::Cast(CastOp::ZExt | CastOp::SExt | CastOp::Trunc), &[source])
                    if self.dag.type_of(source) != Type::I1 =>
                {
                    source
                }
                (DagOp::Binary(BinaryOp::And), &[source, kept])
                    if self.imm(kept).is_some_and(|kept| kept & mask == mask) =>
                {
                    source
                }
                _ => break,
            };
        }
        self.reg(count)
    }

    fn divide(&mut self, op: BinaryOp, ty: Type, dst: VReg, a: Value, b: Value) {
        let (form, dividend) = (word_form(ty), Operand::read(self.reg(a)).fixed(RAX));
        let signed = matches!(op, BinaryOp::SDiv | BinaryOp::SRem);
        let upper = if signed { self.temp(ty) } else { self.int_constant(0) };
        if signed {
            self.bare(
                if ty == Type::I64 { Opcode::CQO } else { Opcode::CDQ },
                &[Operand::def(upper).fixed(RDX), dividend],
            );
        }
        let other = self.temp(ty);
        let (quotient, remainder) =
            if matches!(op, BinaryOp::SDiv | BinaryOp::UDiv) { (dst, other) } else { (other, dst) };
        let implicit = [
            dividend,
            Operand::read(upper).fixed(RDX),
            Operand::def(quotient).fixed(RAX),
            Operand::def(remainder).fixed(RDX),
        ];
        let divisor = self.reg_or_mem(b);
        self.row_with(
            template(if signed { Opcode::IDIV_RM } else { Opcode::DIV_RM }, form),
            None,
            &[divisor],
            &implicit,
        );
    }

    /// The one-operand multiply, into `rdx:rax`.
    pub(super) fn full_product(&mut self, opcode: Opcode, [low, high]: [VReg; 2], a: Value, b: Value) {
        let (a, b) = if self.foldable_load(a).is_some() { (b, a) } else { (a, b) };
        let implicit = [
            Operand::read(self.reg(a)).fixed(RAX),
            Operand::def(low).fixed(RAX),
            Operand::def(high).fixed(RDX),
        ];
        let factor = self.reg_or_mem(b);
        self.row_with(template(opcode, exact_form(self.dag.type_of(a))), None, &[factor], &implicit);
    }

    pub(super) fn wide_multiply(&mut self, node: Node) {
        let opcode = if self.dag.opcode(node) == DagOp::UMulWide { Opcode::MUL_RM } else { Opcode::IMUL_RM };
        let ([a, b], halves) = (self.dag.args(node), [self.def(node), self.def(self.dag.result(node, 1))]);
        self.full_product(opcode, halves, a, b);
    }

    pub(super) fn carry_chain(&mut self, node: Node) {
        let ([a, b, carry], dst) = (self.dag.args(node), self.def(node));
        let adding = self.dag.opcode(node) == DagOp::AddCarry;
        let alu = if self.dag.is_zero(carry) {
            if adding { Alu::ADD } else { Alu::SUB }
        } else {
            if self.live_flag(carry, Some(Cond::B)).is_none() {
                let carry = self.reg(carry).into();
                self.row_imm(Opcode::BT_RM_I, Form::B32, None, &[carry], 0);
            }
            if adding { Alu::ADC } else { Alu::SBB }
        };
        self.alu(alu, exact_form(self.dag.ty(node)), dst, a, b);
        self.keep_flag(node, Cond::B);
    }

    pub(super) fn cast(&mut self, node: Node, op: CastOp) -> Result<()> {
        let ([source], to) = (self.dag.args(node), self.dag.ty(node));
        let from = self.dag.type_of(source);
        if !from.is_int() || !to.is_int() {
            return self.float_cast(node, op);
        }
        let dst = self.def(node);
        match op {
            CastOp::Trunc => self.keep_lowest_bit(node),
            CastOp::SExt
                if from == Type::I1 && self.step_by_carry(false, to, dst, self.dag.zero(to), source) => {}
            CastOp::SExt if from == Type::I1 => {
                let bit = self.temp(to);
                self.extend(bit, source, from, false, Form::B32);
                self.row(Opcode::NEG_RM, word_form(to), Some(dst), &[bit.into()]);
            }
            _ => self.extend(dst, source, from, op == CastOp::SExt, word_form(to)),
        }
        Ok(())
    }

    pub(super) fn keep_lowest_bit(&mut self, node: Node) {
        let (dst, source) = (self.def(node), self.reg(self.dag.operand(node, 0)).into());
        self.row_imm(Opcode::AND_RM_I, Form::B32, Some(dst), &[source], 1);
    }

    /// Extends the low `from` bits of a value that has at least that many.
    fn extend(&mut self, dst: VReg, value: Value, from: Type, signed: bool, form: Form) {
        let (opcode, form) = match (from, signed) {
            (Type::I32, true) => (Opcode::MOVSX_R_RM32, form),
            (Type::I16, true) => (Opcode::MOVSX_R_RM16, form),
            (_, true) => (Opcode::MOVSX_R_RM8, form),
            _ => zero_extending_move(from),
        };
        match self.reg_or_mem(value) {
            Source::Mem(address) => self.load_row(opcode, form, dst, &address),
            source => _ = self.row(opcode, form, Some(dst), &[source]),
        }
    }
}

/// Whether one shift or one `lea` multiplies by a factor.
fn is_one_step(factor: i64) -> bool {
    factor.count_ones() == 1 || matches!(factor, 3 | 5 | 9)
}

/// The move that reads an integer of this type and clears the rest of the register.
#[inline]
pub(super) fn zero_extending_move(ty: Type) -> (Opcode, Form) {
    const MOVES: &[(Opcode, Form); 4] = &[
        (Opcode::MOVZX_R_RM8, Form::B32),
        (Opcode::MOVZX_R_RM16, Form::B32),
        (Opcode::MOV_R_RM, Form::B32),
        (Opcode::MOV_R_RM, Form::B64),
    ];
    MOVES[width_rank(ty)]
}
