//! The registers that AVX-512 adds. The allocator knows one class of vector registers, so a function gets
//! all 32 or only the first 16. If it gets all, an instruction without an EVEX form has its operands fixed
//! to low ones.

use cranelift_entity::EntityRef;
use quillon_machine::{Constraint, MInst, RegClass, Role};
use quillon_x86_asm::{Features, Form};

use crate::Subtarget;
use crate::code::Selected;
use crate::regs::{MASK, UPPER_VECTOR, xmm};

/// Fixing operands costs copies, so at most one vector instruction in this many may need it.
const FIXED_SHARE: usize = 8;

pub(super) fn add_registers(code: &mut Selected, subtarget: &Subtarget) {
    code.registers.allocatable[RegClass::Mask as usize] = MASK;
    let (mut low_only, mut total, mut names_upper) = (Vec::new(), 0, false);
    for inst in (0..code.function.inst_count()).map(MInst::new) {
        let (template, operands) = (code.instr(inst).template, code.function.operands(inst));
        if !operands.iter().any(|operand| code.function.vreg(operand.vreg).class == RegClass::Vector) {
            continue;
        }
        total += 1;
        names_upper |= (operands.iter())
            .any(|operand| matches!(operand.constraint, Constraint::Fixed(it) if UPPER_VECTOR.contains(it)));
        let evex = || subtarget.available(template.opcode, Form::evex(template.form.bytes().into()));
        if template.form == Form::Sse
            || matches!(template.form, Form::Vex128 | Form::Vex256) && evex().is_none()
        {
            low_only.push(inst);
        }
    }
    // Without VL, a copy of an upper register writes 512 bits.
    let has_short_copies = subtarget.has(Features::AVX512VL);
    if names_upper
        || (has_short_copies || code.needs.uses_wide_vectors) && low_only.len() * FIXED_SHARE <= total
    {
        code.registers.allocatable[RegClass::Vector as usize] |= UPPER_VECTOR;
        code.needs.uses_wide_vectors |= !has_short_copies;
        low_only.into_iter().for_each(|inst| fix_operands(code, inst));
    }
}

fn fix_operands(code: &mut Selected, inst: MInst) {
    let (mut next, mut free_def) = (16, None);
    for at in 0..code.function.operands(inst).len() {
        let operand = code.function.operands(inst)[at];
        if code.function.vreg(operand.vreg).class != RegClass::Vector
            || matches!(operand.constraint, Constraint::Fixed(_))
        {
            continue;
        }
        let number = free_def.take_if(|_| operand.role == Role::Read).unwrap_or_else(|| {
            next -= 1;
            next
        });
        if operand.role == Role::Def {
            free_def = Some(number);
        }
        code.function.constrain(inst, at, Constraint::Fixed(xmm(number)));
    }
}
