//! What emission needs for AVX-512's registers.

use quillon_x86_asm::{Features, Form, Inst, Opcode};

use super::Emission;

impl Emission<'_> {
    /// The instruction in a form that can name its registers.
    #[inline]
    pub(super) fn reaching(&self, inst: Inst) -> Inst {
        let has_upper = u32::from_ne_bytes(inst.regs) & 0x1010_1010 != 0;
        if has_upper && matches!(inst.form, Form::Vex128 | Form::Vex256) { self.as_evex(inst) } else { inst }
    }

    /// Selection keeps other rows without an EVEX form out of the upper registers, so only emission's own
    /// moves can lack one. They use the whole register instead.
    #[cold]
    fn as_evex(&self, inst: Inst) -> Inst {
        let form = Form::evex(inst.form.bytes().into());
        if self.settings.subtarget.available(inst.opcode, form).is_some() {
            return Inst { form, ..inst };
        }
        let opcode = match (inst.facts().memory_operand().filter(|_| inst.mem.is_some()), form) {
            (None, _) => inst.opcode,
            (Some((0, _)), Form::Evex128) => Opcode::VEXTRACTF128,
            (Some((0, _)), _) => Opcode::VEXTRACTF64X4,
            (_, Form::Evex128) => Opcode::VBROADCASTF128,
            (..) => Opcode::VBROADCASTF64X4,
        };
        Inst { opcode, form: Form::Evex512, ..inst }
    }

    pub(super) fn fill_with_ones(&mut self, register: u8, bytes: u8) {
        let bytes = if self.settings.subtarget.has(Features::AVX512VL) { bytes } else { 64 };
        let ones = Inst::new(Opcode::VPTERNLOGD, Form::evex(bytes.into()));
        self.writer.inst(&ones.with_regs([register; 3]).with_imm(0xff));
    }

    /// The rows that load and store all that a mask register can hold.
    pub(super) fn mask_moves(&self) -> [Opcode; 2] {
        match self.settings.subtarget.has(Features::AVX512BW) {
            true => [Opcode::KMOVQ_LOAD, Opcode::KMOVQ_STORE],
            false => [Opcode::KMOVW_LOAD, Opcode::KMOVW_STORE],
        }
    }
}
