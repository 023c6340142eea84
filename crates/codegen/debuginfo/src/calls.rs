//! What calls pass, so that a debugger can recover an argument that the callee no longer holds.
//!
//! A function with tail calls takes no part: it may have been entered again since the call that is on the stack.

use quillon_machine::{CallArgument, Event, FunctionDebug, MInst, PReg, RegClass, VReg};

use crate::Stages;
use crate::expression::Description;
use crate::spans::meeting;

/// What a call passes in a register, as far as the target can tell.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Passed {
    /// A number.
    Number(i64),
    /// The address at this offset from the frame base.
    FrameAddress(i32),
    /// A virtual register.
    Value(VReg),
}

impl Stages<'_> {
    /// The general register that held a virtual register as the function was entered, if its caller can be asked.
    pub(crate) fn entered_in(&self, vreg: VReg) -> Option<PReg> {
        let (code, first) = (self.code, MInst::from_u32(0));
        (!self.target.has_tail_calls()).then_some(())?;
        if let Some(unread) = (vreg.as_u32() as usize).checked_sub(code.vreg_count()) {
            return Some(PReg::new(unread as u8));
        }
        let position = code.operands(first).iter().position(|operand| operand.vreg == vreg)?;
        self.allocation.places_of(code, first)[position]
            .register()
            .filter(|_| code.vreg(vreg).class == RegClass::Int)
    }
}

/// Gives `debug` the arguments that are the same whenever their call runs.
pub(crate) fn describe(stages: Stages<'_>, shared: &[std::ops::Range<u32>], debug: &mut FunctionDebug) {
    let Stages { target, .. } = stages;
    if target.has_tail_calls() {
        return;
    }
    let mut description = Description::default();
    for &(end, event) in &stages.trace.events {
        let Event::Finish(inst) = event else { continue };
        target.for_each_argument(inst, &mut |callee, register, passed| {
            description.clear();
            match passed {
                // Unoptimised code loses only the addresses of what it is passed in memory.
                Passed::Number(number) if stages.is_optimised => description.number(number),
                Passed::FrameAddress(offset) => description.in_frame(offset.into()),
                Passed::Value(vreg) => {
                    stages.entered_in(vreg).into_iter().for_each(|own| description.entry_value(stages, own))
                }
                Passed::Number(_) => {}
            }
            if !description.bytes.is_empty() && meeting(shared, &(end - 1..end)).is_empty() {
                let start = debug.expressions.len() as u32;
                debug.expressions.extend_from_slice(&description.bytes);
                let (register, value) = (target.register(register), start..debug.expressions.len() as u32);
                debug.arguments.push(CallArgument { end, callee, register, value });
            }
        });
    }
    debug.entry_reads |= description.entry_reads;
}
