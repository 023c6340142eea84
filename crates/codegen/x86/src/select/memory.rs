//! Loads, stores, atomics, thread-local addresses and dynamic allocation.

use quillon_ir::{Align, BinaryOp, GlobalId, Ordering, RmwOp, SyncScope, TlsModel, Type};
use quillon_machine::{Constraint, Operand, RelocKind, Role, Symbol, VReg};
use quillon_selectiondag::{Memory, Node, Opcode as DagOp, Result, Value};
use quillon_x86_asm::{Cond, Form, Inst, Opcode, Prefixes, Segment};

use super::Selection;
use super::address::Address;
use super::integer::{Alu, zero_extending_move};
use super::rows::{Operands, Source, add_address};
use super::values::exact_form;
use crate::abi::Convention;
use crate::code::{Anchor, Kind, NO_OPERAND, NO_TEMPLATE, Test, step_by_one, template};
use crate::regs::{RAX, RBX, RCX, RDX};

/// Where the C library keeps the stack protector's guard, from the thread pointer.
const GUARD_OFFSET: i32 = 0x28;

pub(super) fn thread_word(offset: i32) -> Address {
    Address { segment: Some(Segment::Fs), ..Address::at(Anchor::None, offset) }
}

impl Selection<'_, '_> {
    #[inline(always)]
    pub(super) fn load(&mut self, node: Node, memory: Memory) {
        let (dst, address) = (self.def(node), self.address_inline(self.dag.operand(node, 0), memory));
        self.load_value(self.dag.ty(node), dst, &address);
    }

    /// Loads exactly the bytes of a type.
    #[inline(always)]
    pub(super) fn load_value(&mut self, ty: Type, dst: VReg, address: &Address) {
        if ty.is_int() {
            let (opcode, form) = zero_extending_move(ty);
            self.memory_row(template(opcode, form).with_regs([0]), Some(Operand::def(dst)), address);
        } else {
            self.load_vector(ty, dst, *address);
        }
    }

    #[inline(never)]
    fn load_vector(&mut self, ty: Type, dst: VReg, address: Address) {
        let form = self.vector_form(ty);
        match ty.bits() {
            16 => self.row(Opcode::PINSRW, form, Some(dst), &[Source::Unused, address.into()]),
            32 => self.row(Opcode::MOVSS_LOAD, form, Some(dst), &[address.into()]),
            64 => self.row(Opcode::MOVSD_LOAD, form, Some(dst), &[address.into()]),
            80 => {
                let significand = self.temp(ty);
                self.row(Opcode::MOVQ_LOAD, form, Some(significand), &[address.into()]);
                self.row_imm(
                    Opcode::PINSRW,
                    form,
                    Some(dst),
                    &[significand.into(), address.plus(8).into()],
                    4,
                )
            }
            _ => self.row(Opcode::MOVUPS_LOAD, form, Some(dst), &[address.into()]),
        };
    }

    #[inline(always)]
    pub(super) fn store(&mut self, node: Node, memory: Memory) {
        let [value, pointer] = self.dag.args(node);
        let is_update =
            matches!(self.dag.opcode_of(value), Some(DagOp::Binary(_))) && memory.access.is_plain();
        if is_update && self.update_in_memory(value, pointer, memory) {
            return;
        }
        let address = self.address_inline(pointer, memory);
        if memory.access.ordering == Ordering::SeqCst {
            return self.store_in_order(value, address, memory);
        }
        self.store_value_inline(value, &address);
    }

    #[cold]
    fn store_in_order(&mut self, value: Value, address: Address, memory: Memory) {
        let ty = self.dag.type_of(value);
        if ty.is_int() {
            let (old, new) = (self.temp(ty), self.reg(value));
            self.exchange(template(Opcode::XCHG_RM_R, exact_form(ty)), old, new, &address);
        } else {
            self.store_value(value, &address);
            self.fence(Ordering::SeqCst, memory.access.scope);
        }
    }

    #[inline(never)]
    pub(super) fn store_value(&mut self, value: Value, address: &Address) {
        self.store_value_inline(value, address);
    }

    #[inline(always)]
    fn store_value_inline(&mut self, value: Value, address: &Address) {
        let ty = self.dag.type_of(value);
        let float_bits =
            || self.dag.cx().as_float_bits(value.as_const()?).filter(|_| ty == Type::F32 || ty == Type::F64);
        if let Some(imm) = self.imm(value) {
            self.memory_row(template(Opcode::MOV_RM_I, exact_form(ty)).with_imm(imm), None, address);
        } else if let Some(bits) = float_bits() {
            self.store_value(self.dag.int(Type::int(ty.bits()), bits as i64), &{ *address });
        } else {
            let source = self.reg(value);
            self.store_register(ty, source, address);
        }
    }

    /// Stores exactly the bytes of a type.
    #[inline(always)]
    pub(super) fn store_register(&mut self, ty: Type, source: VReg, address: &Address) {
        if ty.is_int() {
            let inst = template(Opcode::MOV_RM_R, exact_form(ty)).with_regs([NO_OPERAND, 0]);
            self.memory_row(inst, Some(Operand::read(source)), address);
        } else {
            self.store_vector(ty, source, *address);
        }
    }

    #[inline(never)]
    fn store_vector(&mut self, ty: Type, source: VReg, address: Address) {
        let (form, bits) = (self.vector_form(ty), ty.bits());
        let opcode = match bits {
            16 => None,
            32 => Some(Opcode::MOVSS_STORE),
            64 | 80 => Some(Opcode::MOVSD_STORE),
            _ => Some(Opcode::MOVUPS_STORE),
        };
        if let Some(opcode) = opcode {
            self.row(opcode, form, None, &[address.into(), source.into()]);
        }
        if bits % 32 == 16 {
            let last_word = self.temp(Type::I16);
            self.row_imm(Opcode::PEXTRW, form, Some(last_word), &[source.into()], (bits / 16 - 1).into());
            self.store_register(Type::I16, last_word, &address.plus(bits as i32 / 8 - 2));
        }
    }

    /// Makes one instruction of a load, an operation and a store back to the same place.
    #[inline(never)]
    fn update_in_memory(&mut self, value: Value, pointer: Value, memory: Memory) -> bool {
        let Some(node) = value.as_node() else { return false };
        let (DagOp::Binary(op), ty) = (self.dag.opcode(node), self.dag.ty(node)) else { return false };
        if !ty.is_int() || self.dag.use_count(node) != 1 {
            return false;
        }
        let is_old_value = |value| {
            self.foldable_load(value).is_some_and(|(load, loaded)| {
                loaded.space == memory.space && self.same_address(self.dag.operand(load, 0), pointer)
            })
        };
        let [a, b] = self.dag.args(node);
        let (other, is_reversed) = match () {
            () if is_old_value(a) => (b, false),
            () if is_old_value(b) => (a, !op.is_commutative()),
            () => return false,
        };
        let row = |opcode| template(opcode, exact_form(ty));
        let unary = match (op, self.imm(other), is_reversed) {
            (BinaryOp::Sub, Some(0), true) => row(Opcode::NEG_RM),
            (_, _, true) => return false,
            (BinaryOp::Shl, Some(amount), _) => row(Opcode::SHL_RM_I).with_imm(amount & 63),
            (BinaryOp::LShr, Some(amount), _) => row(Opcode::SHR_RM_I).with_imm(amount & 63),
            (BinaryOp::AShr, Some(amount), _) => row(Opcode::SAR_RM_I).with_imm(amount & 63),
            _ => {
                let Some(alu) = Alu::of(op) else { return false };
                let address = self.address(pointer, memory);
                self.alu_to_memory(alu, Prefixes::empty(), other, &address);
                return true;
            }
        };
        let address = self.address(pointer, memory);
        self.store_row(unary, &address, None);
        true
    }

    fn same_address(&self, a: Value, b: Value) -> bool {
        let add = Some(DagOp::Binary(BinaryOp::Add));
        a == b
            || self.dag.opcode_of(a) == add
                && self.dag.opcode_of(b) == add
                && a.as_node().map(|a| self.dag.operands(a)) == b.as_node().map(|b| self.dag.operands(b))
    }

    fn alu_to_memory(&mut self, alu: Alu, prefixes: Prefixes, value: Value, address: &Address) {
        let form = exact_form(self.dag.type_of(value));
        let (inst, source) = match self.imm(value) {
            Some(imm) => (step_by_one(template(alu.with_imm, form).with_imm(imm)), None),
            None => (template(alu.to_mem, form), Some(self.reg(value))),
        };
        self.store_row(inst.with_prefixes(prefixes), address, source);
    }

    /// `xchg` or `xadd`, whose register is the second operand.
    fn exchange(&mut self, mut inst: Inst, old: VReg, new: VReg, address: &Address) {
        let mut operands =
            Operands::from_slice(&[Operand::def(old).with(Constraint::Prefer(1)), Operand::read(new)]);
        inst.regs[1] = 0;
        let anchor = add_address(&mut inst, &mut operands, address, Role::LateRead);
        self.push(Kind::Tied, inst, anchor, &operands);
    }

    pub(super) fn atomic_rmw(&mut self, node: Node, op: RmwOp, memory: Memory) -> Result<()> {
        let ([pointer, value], ty) = (self.dag.args(node), self.dag.ty(node));
        let (address, form) = (self.address(pointer, memory), exact_form(ty));
        if let Some(alu) =
            BinaryOp::from_name(op.name()).and_then(Alu::of).filter(|_| !self.is_demanded(node))
        {
            self.alu_to_memory(alu, Prefixes::LOCK, value, &address);
            return Ok(());
        }
        let (old, mut new) = (self.def(node), self.reg(value));
        let inst = match op {
            RmwOp::Xchg => template(Opcode::XCHG_RM_R, form),
            RmwOp::Add | RmwOp::Sub => template(Opcode::XADD_RM_R, form).with_prefixes(Prefixes::LOCK),
            _ => return Err(self.cannot_select(node)),
        };
        if op == RmwOp::Sub {
            new = self.temp(ty);
            self.unary(Opcode::NEG_RM, Form::B64, new, value);
        }
        self.exchange(inst, old, new, &address);
        Ok(())
    }

    pub(super) fn compare_exchange(&mut self, node: Node, memory: Memory) -> Result<()> {
        let [pointer, expected, new] = self.dag.args(node);
        let sources = [self.address(pointer, memory).into(), self.reg(new).into()];
        let implicit =
            [Operand::read(self.reg(expected)).fixed(RAX), Operand::def(self.def(node)).fixed(RAX)];
        let inst =
            template(Opcode::CMPXCHG_RM_R, exact_form(self.dag.ty(node))).with_prefixes(Prefixes::LOCK);
        self.row_with(inst, None, &sources, &implicit);
        self.keep_flag(node, Cond::E);
        Ok(())
    }

    pub(super) fn compare_exchange_pair(&mut self, node: Node, memory: Memory) {
        let [pointer, expected_low, expected_high, new_low, new_high] = self.dag.args(node);
        let sources = [self.address(pointer, memory).into()];
        let implicit = [
            Operand::read(self.reg(expected_low)).fixed(RAX),
            Operand::read(self.reg(expected_high)).fixed(RDX),
            Operand::read(self.reg(new_low)).fixed(RBX),
            Operand::read(self.reg(new_high)).fixed(RCX),
            Operand::def(self.def(self.dag.result(node, 1))).fixed(RAX),
            Operand::def(self.def(self.dag.result(node, 2))).fixed(RDX),
        ];
        let inst = template(Opcode::CMPXCHG16B, Form::Plain).with_prefixes(Prefixes::LOCK);
        self.row_with(inst, None, &sources, &implicit);
        if self.is_demanded(node) {
            let success = self.def(node);
            self.set_condition(success, Test::Is(Cond::E));
        }
    }

    /// Only a store followed by a load can be reordered, and any locked instruction prevents that.
    pub(super) fn fence(&mut self, ordering: Ordering, scope: SyncScope) {
        if ordering == Ordering::SeqCst && scope != SyncScope::SINGLE_THREAD {
            self.store_row(
                template(Opcode::OR_RM_I, Form::B32).with_prefixes(Prefixes::LOCK),
                &Address::at(Anchor::Outgoing, 0),
                None,
            );
        }
    }

    pub(super) fn dynamic_alloca(&mut self, node: Node, align: Align) {
        self.out.needs.is_dynamic = true;
        let (size, padded, rounded) =
            (self.reg(self.dag.operand(node, 0)), self.temp(Type::I64), self.temp(Type::I64));
        self.load_row(Opcode::LEA_R_M, Form::B64, padded, &Address::of(size).plus(15));
        self.row_imm(Opcode::AND_RM_I, Form::B64, Some(rounded), &[padded.into()], -16);
        let operands = [Operand::early_def(self.def(node)), Operand::read(rounded)];
        self.pseudo(Kind::DynamicAlloca(align), &operands);
    }

    pub(super) fn stack_guard(&mut self, node: Node) {
        let dst = self.def(node);
        self.load_value(Type::I64, dst, &thread_word(GUARD_OFFSET));
    }

    fn tls_model(&self, id: GlobalId) -> TlsModel {
        let (module, global) = (self.dag.module, self.dag.module.global(id));
        let is_executable = module.int_flag("PIE Level").is_some_and(|level| level != 0);
        let is_here =
            self.is_near(id) && (!global.is_declaration() || global.visibility != Default::default());
        let possible = match (is_executable, is_here) {
            (true, true) => TlsModel::LocalExec,
            (true, false) => TlsModel::InitialExec,
            (false, true) => TlsModel::LocalDynamic,
            (false, false) => TlsModel::GeneralDynamic,
        };
        global.thread_local.map_or(possible, |stated| stated.max(possible))
    }

    pub(super) fn thread_local(&mut self, node: Node, id: GlobalId) {
        let (dst, model) = (self.def(node), self.tls_model(id));
        let anchor = |kind| Anchor::Symbol(kind, Symbol::Global(id));
        let base = if model == TlsModel::GeneralDynamic { dst } else { self.temp(Type::I64) };
        if model <= TlsModel::LocalDynamic {
            let kind = if model == TlsModel::LocalDynamic {
                RelocKind::TlsLocalDynamic
            } else {
                RelocKind::TlsGeneralDynamic
            };
            let call = self.push(Kind::TlsCall, NO_TEMPLATE, anchor(kind), &[Operand::def(base).fixed(RAX)]);
            self.out.function.set_clobbers(call, Convention::C.clobbers());
            self.out.needs.makes_calls = true;
        } else {
            self.load_value(Type::I64, base, &thread_word(0));
        }
        let offset = match model {
            TlsModel::GeneralDynamic => return,
            TlsModel::InitialExec => {
                self.row(
                    Opcode::ADD_R_RM,
                    Form::B64,
                    Some(dst),
                    &[base.into(), Address::at(anchor(RelocKind::TlsInitialExec), 0).into()],
                );
                return;
            }
            TlsModel::LocalDynamic => RelocKind::TlsModuleOffset,
            TlsModel::LocalExec => RelocKind::TlsLocalExec,
        };
        self.load_row(
            Opcode::LEA_R_M,
            Form::B64,
            dst,
            &Address { anchor: anchor(offset), ..Address::of(base) },
        );
    }
}
