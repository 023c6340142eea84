//! Entering and leaving the frame, growing it, and telling the unwinder of each step.

use quillon_ir::Align;
use quillon_machine::{Place, RelocKind, Symbol, UnwindOp};
use quillon_selectiondag::CodegenError;
use quillon_x86_asm::reg::{R11, RAX, RBP, RBX, RCX, RSP};
use quillon_x86_asm::{Cond, Form, Inst, Mem, Opcode};

use super::Emission;
use crate::code::{CallSite, Instr};
use crate::regs::{self, dwarf, number};

/// The most pages that are probed without a loop.
const UNROLLED_PROBES: u32 = 4;

impl Emission<'_> {
    fn unwind(&mut self, op: UnwindOp) {
        self.out.unwind.push((self.writer.buffer.offset(), op));
    }

    /// Says how far the frame's top is above the stack pointer, unless the frame pointer leads to it.
    pub(super) fn describe_stack_depth(&mut self, depth: u32) {
        if !self.frame.shape.has_frame_pointer {
            self.unwind(UnwindOp::CfaOffset(depth));
        }
    }

    fn push_or_pop(&mut self, opcode: Opcode, register: u8) {
        self.writer.inst(&Inst::new(opcode, Form::B64).with_regs([register]));
    }

    /// Tells the unwinder whether the code that follows has the frame, however it is reached.
    #[inline]
    pub(super) fn assume_frame(&mut self, has_frame: bool) {
        if std::mem::replace(&mut self.has_frame, has_frame) == has_frame {
            return;
        }
        let (base, top) = if has_frame { self.frame.top() } else { (regs::RSP, 8) };
        self.unwind(UnwindOp::Cfa(dwarf(base), top as u32));
        let frame_pointer = self.frame.shape.has_frame_pointer.then_some(regs::RBP);
        for (register, below) in
            frame_pointer.into_iter().chain(self.frame.pushed.iter()).zip((16..).step_by(8))
        {
            self.unwind(if has_frame {
                UnwindOp::Saved(dwarf(register), -below)
            } else {
                UnwindOp::Restored(dwarf(register))
            });
        }
    }

    pub(super) fn prologue(&mut self) {
        self.has_frame = true;
        if self.settings.naked {
            return;
        }
        let (frame, mut depth) = (self.frame, 8);
        self.out.unwind.reserve(8 + 3 * frame.pushed.len());
        if frame.shape.has_frame_pointer {
            depth += 8;
            self.push_or_pop(Opcode::PUSH_RM, RBP);
            self.unwind(UnwindOp::CfaOffset(depth));
            self.unwind(UnwindOp::Saved(dwarf(regs::RBP), -16));
            self.writer.reg_reg(Opcode::MOV_RM_R, RBP, RSP);
            self.unwind(UnwindOp::CfaRegister(dwarf(regs::RBP)));
        }
        let first_saved = depth + 8;
        for register in frame.pushed.iter() {
            depth += 8;
            self.push_or_pop(Opcode::PUSH_RM, number(register));
            self.describe_stack_depth(depth);
        }
        for (register, below) in frame.pushed.iter().zip((first_saved as i32..).step_by(8)) {
            self.unwind(UnwindOp::Saved(dwarf(register), -below));
        }
        self.allocate(depth);
        if frame.shape.has_base_pointer {
            self.writer.reg_reg(Opcode::MOV_RM_R, RBX, RSP);
        }
        self.transfer_saved_vectors(Opcode::MOVUPS_STORE);
    }

    fn transfer_saved_vectors(&mut self, opcode: Opcode) {
        let (base, top) = self.frame.top();
        for (index, register) in self.frame.saved_vectors.iter().enumerate() {
            let address = Mem::base(number(base), top - self.frame.vector_save_depth(index) as i32);
            self.writer.reg_mem(opcode, self.vector_form(16), number(register), address);
        }
    }

    fn touch_stack(&mut self) {
        self.writer.inst(&Inst::new(Opcode::OR_RM_I, Form::B32).with_mem(Mem::base(RSP, 0)));
    }

    /// Moves the stack pointer from `depth` below the frame's top to the frame's bottom.
    fn allocate(&mut self, mut depth: u32) {
        let (mut left, realign) = (self.frame.allocated, self.frame.shape.realign);
        let slack = realign.map_or(0, |align| align - 16);
        if let Some(page) = self.settings.probe_interval.filter(|&page| left + slack > page) {
            // The slack of realignment is probed too, and is then simply left unused.
            left += slack;
            let pages = left / page;
            if pages > UNROLLED_PROBES {
                depth += pages * page;
                self.probe_loop(pages * page, page, depth);
            } else {
                for _ in 0..pages {
                    depth += page;
                    self.writer.reg_imm(Opcode::SUB_RM_I, RSP, page.into());
                    self.describe_stack_depth(depth);
                    self.touch_stack();
                }
            }
            left %= page;
            if slack != 0 {
                self.writer.reg_mem(
                    Opcode::LEA_R_M,
                    Form::B64,
                    RSP,
                    Mem::base(RSP, slack as i32 - left as i32),
                );
                left = 0;
            }
        }
        if left != 0 {
            self.writer.reg_imm(Opcode::SUB_RM_I, RSP, left.into());
            self.describe_stack_depth(depth + left);
        }
        if let Some(align) = realign {
            self.writer.reg_imm(Opcode::AND_RM_I, RSP, -i64::from(align));
        }
    }

    /// Takes `bytes` a page at a time, which ends at `depth`. No argument is in `r11`, which marks the end.
    fn probe_loop(&mut self, bytes: u32, page: u32, depth: u32) {
        let by_stack_pointer = !self.frame.shape.has_frame_pointer;
        self.writer.reg_mem(Opcode::LEA_R_M, Form::B64, R11, Mem::base(RSP, -(bytes as i32)));
        if by_stack_pointer {
            self.unwind(UnwindOp::Cfa(dwarf(regs::R11), depth));
        }
        let again = self.writer.buffer.new_label();
        self.writer.buffer.bind(again);
        self.writer.reg_imm(Opcode::SUB_RM_I, RSP, page.into());
        self.touch_stack();
        self.writer.reg_reg(Opcode::CMP_RM_R, RSP, R11);
        self.writer.jump(Some(Cond::Ne), again);
        if by_stack_pointer {
            self.unwind(UnwindOp::CfaRegister(dwarf(regs::RSP)));
        }
    }

    /// The new object goes just above the area for the arguments of calls, which moves down.
    pub(super) fn dynamic_alloca(&mut self, result: u8, size: u8, align: Align) {
        let align = align.bytes().clamp(self.code.needs.outgoing_align.max(16).into(), 1 << 30);
        let area = u64::from(self.code.needs.outgoing_bytes).next_multiple_of(align) as i64;
        let padding = area - i64::from(self.code.needs.outgoing_bytes & !15);
        self.writer.reg_mem(Opcode::LEA_R_M, Form::B64, result, Mem::base(RSP, -padding as i32));
        self.writer.reg_reg(Opcode::SUB_RM_R, result, size);
        self.writer.reg_imm(Opcode::AND_RM_I, result, -(align as i64));
        if let Some(page) = self.settings.probe_interval {
            let again = self.writer.buffer.new_label();
            self.writer.buffer.bind(again);
            self.touch_stack();
            self.writer.reg_imm(Opcode::SUB_RM_I, RSP, page.into());
            self.writer.reg_reg(Opcode::CMP_RM_R, RSP, result);
            self.writer.jump(Some(Cond::A), again);
        }
        self.writer.reg_reg(Opcode::MOV_RM_R, RSP, result);
        if area != 0 {
            self.writer.reg_imm(Opcode::ADD_RM_I, result, area);
        }
    }

    pub(super) fn set_jump(&mut self) {
        if self.frame.shape.has_base_pointer {
            self.failure.get_or_insert(CodegenError::unsupported(
                "`__builtin_setjmp` in a frame that is both realigned and dynamic",
            ));
        }
        let [resume, done] = [(); 2].map(|()| self.writer.buffer.new_label());
        let address = Inst::new(Opcode::LEA_R_M, Form::B64).with_regs([RAX]).with_mem(Mem::rip(0));
        self.writer.symbolic(address, RelocKind::Relative32, Symbol::Code(resume.as_u32()));
        self.writer.reg_mem(Opcode::MOV_RM_R, Form::B64, RAX, Mem::base(RCX, 8));
        self.writer.reg_reg(Opcode::XOR_RM_R, RAX, RAX);
        self.writer.jump(None, done);
        self.writer.buffer.bind(resume);
        self.writer.reg_imm(Opcode::MOV_RM_I, RAX, 1);
        self.writer.buffer.bind(done);
    }

    pub(super) fn long_jump(&mut self) {
        for (register, offset) in [(RBP, 0), (RAX, 8), (RSP, 16)] {
            self.writer.reg_mem(Opcode::MOV_R_RM, Form::B64, register, Mem::base(RCX, offset));
        }
        self.writer.inst(&Inst::new(Opcode::JMP_RM, Form::B64).with_regs([RAX]));
    }

    /// Avoids the penalty for running SSE code while the upper halves of vector registers are in use.
    #[inline]
    pub(super) fn leave_wide_vectors(&mut self, passes_one: bool) {
        if self.code.needs.uses_wide_vectors && !passes_one {
            self.writer.inst(&Inst::new(Opcode::VZEROUPPER, Form::Vex128));
        }
    }

    /// Runs `leave`, which ends the function, within the rules for unwinding that the code after it needs.
    fn leaving(&mut self, is_last: bool, leave: impl FnOnce(&mut Self)) {
        let remember = self.has_frame && !is_last && self.frame.pushed_bytes() + self.frame.allocated > 8;
        if remember {
            self.unwind(UnwindOp::Remember);
        }
        let start = self.writer.buffer.offset();
        self.transfer_saved_vectors(Opcode::MOVUPS_LOAD);
        leave(self);
        self.note_exit(start);
        if remember {
            self.unwind(UnwindOp::Restore);
        }
    }

    fn epilogue(&mut self) {
        if !self.has_frame {
            return;
        }
        let (frame, mut depth) = (self.frame, self.frame.pushed_bytes());
        if frame.shape.realign.is_some() || self.code.needs.is_dynamic {
            self.writer.reg_mem(Opcode::LEA_R_M, Form::B64, RSP, Mem::base(RBP, 16 - depth as i32));
        } else if frame.allocated != 0 {
            self.writer.reg_imm(Opcode::ADD_RM_I, RSP, frame.allocated.into());
            self.describe_stack_depth(depth);
        }
        for index in (0..frame.pushed.len()).rev() {
            depth -= 8;
            self.push_or_pop(Opcode::POP_RM, frame.pushed.iter().nth(index).map_or(0, number));
            self.describe_stack_depth(depth);
        }
        if frame.shape.has_frame_pointer {
            self.push_or_pop(Opcode::POP_RM, RBP);
            self.unwind(UnwindOp::Cfa(dwarf(regs::RSP), 8));
        }
    }

    pub(super) fn ret(&mut self, wide: bool, is_last: bool) {
        self.leave_wide_vectors(wide);
        self.leaving(is_last, |this| {
            this.epilogue();
            match this.code.needs.incoming_bytes {
                _ if !this.code.convention.callee_pops => {
                    this.writer.inst(&Inst::new(Opcode::RET, Form::Plain))
                }
                bytes @ ..=0xffff => {
                    this.writer.inst(&Inst::new(Opcode::RET_I, Form::Plain).with_imm(bytes.into()))
                }
                bytes => {
                    this.push_or_pop(Opcode::POP_RM, R11);
                    this.writer.reg_imm(Opcode::ADD_RM_I, RSP, bytes.into());
                    this.push_or_pop(Opcode::PUSH_RM, R11);
                    this.writer.inst(&Inst::new(Opcode::RET, Form::Plain));
                }
            }
        });
    }

    pub(super) fn tail_call(&mut self, instr: &Instr, places: &[Place], site: &CallSite, is_last: bool) {
        self.leave_wide_vectors(site.wide);
        self.leaving(is_last, |this| {
            if site.stack_bytes == 0 {
                this.epilogue()
            } else {
                this.replace_frame(site)
            }
            this.fill(&instr.template, &instr.anchor, places);
        });
    }

    /// Leaves the frame with the arguments that were prepared at its bottom in place of the function's own.
    ///
    /// They move up, highest first, and may overwrite any part of the frame. So all that is needed from it is
    /// taken out first, into vector registers that hold no argument.
    fn replace_frame(&mut self, site: &CallSite) {
        let [return_address, frame_pointer, word] = [13, 14, 15];
        let form = self.vector_form(16);
        for (register, below) in self.frame.pushed.iter().zip((8..).step_by(8)) {
            self.writer.reg_mem(Opcode::MOV_R_RM, Form::B64, number(register), Mem::base(RBP, -below));
        }
        self.writer.reg_mem(Opcode::MOVQ_LOAD, form, return_address, Mem::base(RBP, 8));
        self.writer.reg_mem(Opcode::MOVQ_LOAD, form, frame_pointer, Mem::base(RBP, 0));
        let growth = if site.callee_pops {
            site.stack_bytes as i32 - self.code.needs.incoming_bytes as i32
        } else {
            0
        };
        let start = 16 - growth;
        for offset in (0..site.stack_bytes as i32).step_by(8).rev() {
            self.writer.reg_mem(Opcode::MOVQ_LOAD, form, word, Mem::base(RSP, offset));
            self.writer.reg_mem(Opcode::MOVQ_STORE, form, word, Mem::base(RBP, start + offset));
        }
        self.writer.reg_mem(Opcode::MOVQ_STORE, form, return_address, Mem::base(RBP, start - 8));
        self.writer.reg_mem(Opcode::LEA_R_M, Form::B64, RSP, Mem::base(RBP, start - 8));
        self.writer.inst(&Inst::new(Opcode::MOVQ_RM_X, form).with_regs([RBP, frame_pointer]));
        self.unwind(UnwindOp::Cfa(dwarf(regs::RSP), 8));
    }
}
