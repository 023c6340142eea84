//! The scalar intrinsics that are one or a few instructions.

use quillon_ir::{Intrinsic, Type};
use quillon_machine::{Operand, VReg};
use quillon_selectiondag::{CodegenError, Node, Opcode as DagOp, Result};
use quillon_x86_asm::{Cond, Features, Form, Opcode, Prefixes};

use super::Selection;
use super::address::Address;
use super::compare::overflow_flag;
use super::integer::Alu;
use super::memory::thread_word;
use super::values::{exact_form, word_form};
use crate::code::{Anchor, Kind, template};
use crate::regs::{RAX, RDX};

/// How many frames up `llvm.frameaddress` and `llvm.returnaddress` may look.
const MAX_FRAME_DEPTH: u64 = 1 << 10;

impl Selection<'_, '_> {
    pub(super) fn intrinsic(&mut self, node: Node, intrinsic: Intrinsic) -> Result<()> {
        use Intrinsic::*;
        let (ty, operands) = (self.dag.ty(node), self.dag.operands(node));
        match intrinsic {
            _ if ty.is_vector() => return Err(self.cannot_select(node)),
            Ctpop => {
                let (dst, source) = (self.def(node), self.reg_or_mem(operands[0]));
                self.row(Opcode::POPCNT_R_RM, word_form(ty), Some(dst), &[source]);
            }
            Ctlz | Cttz => self.count_zeros(node, intrinsic == Ctlz),
            Bswap => {
                let (dst, source) = (self.def(node), self.reg(operands[0]).into());
                let opcode = if ty == Type::I16 { Opcode::ROL_RM_I } else { Opcode::BSWAP_R };
                self.row_imm(
                    opcode,
                    exact_form(ty),
                    Some(dst),
                    &[source],
                    if ty == Type::I16 { 8 } else { 0 },
                );
            }
            Abs => {
                let (dst, negated) = (self.def(node), self.temp(ty));
                self.unary(Opcode::NEG_RM, exact_form(ty), negated, operands[0]);
                let source = self.reg(operands[0]);
                self.conditional_move(word_form(ty), Cond::S, dst, source, negated);
            }
            SCmp | UCmp => self.three_way_compare(node, intrinsic == SCmp),
            LifetimeEnd => {}
            Fshl | Fshr => self.funnel_shift(node, intrinsic == Fshl),
            SAddOverflow | UAddOverflow | SSubOverflow | USubOverflow | SMulOverflow | UMulOverflow => {
                self.checked(node, intrinsic)
            }
            Trap | UbsanTrap => _ = self.bare(Opcode::UD2, &[]),
            DebugTrap => _ = self.bare(Opcode::INT3, &[]),
            Prefetch => self.prefetch(node),
            VaStart => self.va_start(operands[0]),
            StackSave => {
                let dst = self.def(node);
                self.load_row(Opcode::LEA_R_M, Form::B64, dst, &Address::at(Anchor::Outgoing, 0));
            }
            StackRestore => {
                self.out.needs.is_dynamic = true;
                let saved = Operand::read(self.reg(operands[0]));
                self.pseudo(Kind::SetStackPointer, &[saved]);
            }
            FrameAddress | ReturnAddress | AddressOfReturnAddress => return self.frame_walk(node, intrinsic),
            ThreadPointer => {
                let dst = self.def(node);
                self.load_value(Type::I64, dst, &thread_word(0));
            }
            EhTypeIdFor => {
                let selector = operands[0]
                    .as_const()
                    .and_then(|type_info| self.out.exceptions.selector(self.dag.cx(), type_info));
                let selector = selector.ok_or_else(|| {
                    CodegenError::unsupported("`llvm.eh.typeid.for` of anything but a global")
                })?;
                let (dst, selector) = (self.def(node), self.int_constant(selector.into()));
                self.copy(dst, selector);
            }
            ReadCycleCounter => {
                let (dst, [low, high, shifted]) = (self.def(node), [(); 3].map(|()| self.temp(Type::I64)));
                self.bare(Opcode::RDTSC, &[Operand::def(low).fixed(RAX), Operand::def(high).fixed(RDX)]);
                self.row_imm(Opcode::SHL_RM_I, Form::B64, Some(shifted), &[high.into()], 32);
                self.row(Opcode::OR_R_RM, Form::B64, Some(dst), &[low.into(), shifted.into()]);
            }
            _ => return self.float_intrinsic(node, intrinsic),
        }
        Ok(())
    }

    fn count_zeros(&mut self, node: Node, leading: bool) {
        let ([value, zero_is_poison], ty, dst) = (self.dag.args(node), self.dag.ty(node), self.def(node));
        let (form, bits, source) = (word_form(ty), i64::from(ty.bits()), self.reg(value));
        if self.has(if leading { Features::LZCNT } else { Features::BMI }) {
            self.row(
                if leading { Opcode::LZCNT_R_RM } else { Opcode::TZCNT_R_RM },
                form,
                Some(dst),
                &[source.into()],
            );
            return;
        }
        // A scan of zero leaves its destination alone, so that is where the answer for zero waits.
        let for_zero = if self.dag.is_zero(zero_is_poison) {
            self.int_constant(if leading { 2 * bits - 1 } else { bits })
        } else {
            source
        };
        if leading {
            let position = self.temp(ty);
            self.row(Opcode::BSR_R_RM, form, Some(position), &[for_zero.into(), source.into()]);
            self.row_imm(Opcode::XOR_RM_I, Form::B32, Some(dst), &[position.into()], bits - 1);
        } else {
            // With the prefix it is `tzcnt` to a processor that has that, which is quicker and agrees.
            let scan = template(Opcode::BSF_R_RM, form).with_prefixes(Prefixes::REP);
            self.row_with(scan, Some(dst), &[for_zero.into(), source.into()], &[]);
        }
    }

    fn funnel_shift(&mut self, node: Node, left: bool) {
        let ([high, low, amount], ty, dst) = (self.dag.args(node), self.dag.ty(node), self.def(node));
        let (by_imm, by_cl) = match (high == low, left) {
            (true, true) => (Opcode::ROL_RM_I, Opcode::ROL_RM_CL),
            (true, false) => (Opcode::ROR_RM_I, Opcode::ROR_RM_CL),
            (false, true) => (Opcode::SHLD_RM_R_I, Opcode::SHLD_RM_R_CL),
            (false, false) => (Opcode::SHRD_RM_R_I, Opcode::SHRD_RM_R_CL),
        };
        let (kept, feeding) = if left { (high, low) } else { (low, high) };
        let mut sources = smallvec::SmallVec::<[_; 3]>::from_elem(self.reg(kept).into(), 1);
        if high != low {
            sources.push(self.reg(feeding).into());
        }
        let mask = i64::from(ty.bits()) - 1;
        match self.dag.as_i64(amount) {
            Some(amount) => self.row_imm(by_imm, exact_form(ty), Some(dst), &sources, amount & mask),
            None => {
                sources.push(self.shift_count(amount, mask).into());
                self.row(by_cl, exact_form(ty), Some(dst), &sources)
            }
        };
    }

    fn checked(&mut self, node: Node, intrinsic: Intrinsic) {
        let ([a, b], ty, dst) = (self.dag.args(node), self.dag.ty(node), self.def(node));
        let form = exact_form(ty);
        match intrinsic {
            Intrinsic::SAddOverflow | Intrinsic::UAddOverflow => self.alu(Alu::ADD, form, dst, a, b),
            Intrinsic::SSubOverflow | Intrinsic::USubOverflow => self.alu(Alu::SUB, form, dst, a, b),
            Intrinsic::SMulOverflow if ty != Type::I8 => {
                self.two_registers(Opcode::IMUL_R_RM, form, dst, a, b)
            }
            _ => {
                let opcode =
                    if intrinsic == Intrinsic::SMulOverflow { Opcode::IMUL_RM } else { Opcode::MUL_RM };
                let high = self.temp(ty);
                self.full_product(opcode, [dst, high], a, b);
            }
        }
        self.keep_flag(node, overflow_flag(DagOp::Intrinsic(intrinsic)).unwrap_or(Cond::O));
    }

    fn prefetch(&mut self, node: Node) {
        let [pointer, for_writing, locality, is_data] = self.dag.args(node);
        let opcode = match self.dag.as_u64(locality) {
            _ if self.dag.is_zero(is_data) || !self.has(Features::SSE) => return,
            _ if !self.dag.is_zero(for_writing) && self.has(Features::PRFCHW) => Opcode::PREFETCHW,
            Some(0) => Opcode::PREFETCHNTA,
            Some(1) => Opcode::PREFETCHT2,
            Some(2) => Opcode::PREFETCHT1,
            _ => Opcode::PREFETCHT0,
        };
        let address = self.address(pointer, Default::default());
        self.row(opcode, Form::Plain, None, &[address.into()]);
    }

    /// Follows the chain of saved frame pointers, each of which has its return address above it.
    fn frame_walk(&mut self, node: Node, intrinsic: Intrinsic) -> Result<()> {
        let depth = self.dag.operands(node).first().and_then(|&depth| self.dag.as_u64(depth)).unwrap_or(0);
        if depth > MAX_FRAME_DEPTH {
            return Err(CodegenError::unsupported(format_args!(
                "looking more than {MAX_FRAME_DEPTH} frames up the stack"
            )));
        }
        self.out.needs.needs_frame_pointer |= depth > 0 || intrinsic == Intrinsic::FrameAddress;
        let mut frame = Address::at(Anchor::Incoming, -16);
        for _ in 0..depth {
            let caller: VReg = self.temp(Type::I64);
            self.load_value(Type::I64, caller, &frame);
            frame = Address::of(caller);
        }
        let (opcode, offset) = match intrinsic {
            Intrinsic::FrameAddress => (Opcode::LEA_R_M, 0),
            Intrinsic::ReturnAddress => (Opcode::MOV_R_RM, 8),
            _ => (Opcode::LEA_R_M, 8),
        };
        let dst = self.def(node);
        self.load_row(opcode, Form::B64, dst, &frame.plus(offset));
        Ok(())
    }
}
