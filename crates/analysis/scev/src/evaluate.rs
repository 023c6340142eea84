//! Counts by running a loop's own arithmetic, where all that an exit tests follows from constants.

use quillon_arith::{ApInt, Number, NumberType};
use quillon_ir::{Inst, LaneOp, Meaning, Op, Value};
use quillon_loops::Loop;
use smallvec::SmallVec;

use crate::{Evolution, Expr};

/// The most instructions that are run, and the most iterations.
const MAX_STEPS: usize = 16;
const MAX_ITERATIONS: u64 = 100;

/// The instructions behind a value that depends only on constants and on the number of the iteration.
#[derive(Default)]
struct Program {
    /// Each phi of the header, with its next value.
    phis: SmallVec<[(Inst, Value); 4]>,
    /// The operations, each after its operands.
    operations: SmallVec<[(Inst, Option<LaneOp>, NumberType); 8]>,
    /// The values of the phis, and then those of the operations so far.
    known: SmallVec<[(Inst, Number); 8]>,
}

impl Evolution<'_> {
    /// Whether a value in a loop depends only on constants and on the number of the iteration.
    pub fn follows_from_constants(&self, value: Value, of: Loop) -> bool {
        self.program(value, of).is_some()
    }

    fn program(&self, value: Value, of: Loop) -> Option<Program> {
        let (mut program, mut budget) = (Program::default(), MAX_STEPS);
        self.gather(value, of, &mut program, &mut budget)?;
        let mut index = 0;
        while let Some(&(_, next)) = program.phis.get(index) {
            self.gather(next, of, &mut program, &mut budget)?;
            index += 1;
        }
        Some(program)
    }

    fn gather(&self, value: Value, of: Loop, program: &mut Program, budget: &mut usize) -> Option<()> {
        let (function, cx) = (self.function, &self.module.cx);
        let Some(inst) = value.as_inst() else { return cx.as_number(value.as_const()?).map(drop) };
        if program.phis.iter().any(|phi| phi.0 == inst)
            || program.operations.iter().any(|step| step.0 == inst)
        {
            return Some(());
        }
        *budget = budget.checked_sub(1).filter(|_| !function.ty(inst).is_vector())?;
        let op = match function.op(inst) {
            Op::Phi => {
                let (_, start, next) = self.phi_inputs(inst).filter(|inputs| inputs.0 == of)?;
                program.known.push((inst, cx.as_number(start.as_const()?)?));
                program.phis.push((inst, next));
                return Some(());
            }
            Op::Select => None,
            _ => match function.meaning(cx, inst)? {
                Meaning::Lanewise(op) => Some(op),
                _ => return None,
            },
        };
        for &operand in &function.operands(inst)[..op.map_or(3, |op| op.operation.arity())] {
            self.gather(operand, of, program, budget)?;
        }
        program.operations.push((inst, op, function.ty(inst).number_type()?));
        Some(())
    }

    /// The first iteration in which a condition loses the truth `holds`, if nothing is poison before that.
    pub(crate) fn count_by_evaluation(&mut self, of: Loop, condition: Value, holds: bool) -> Option<Expr> {
        let Program { phis, operations, mut known } = self.program(condition, of)?;
        let (function, cx) = (self.function, &self.module.cx);
        let read = |known: &[(Inst, Number)], value: Value| match value.as_inst() {
            Some(inst) => known.iter().find(|entry| entry.0 == inst).map(|entry| entry.1.clone()),
            None => cx.as_number(value.as_const()?),
        };
        for iteration in 0..MAX_ITERATIONS {
            for &(inst, op, ty) in &operations {
                let operands = function.operands(inst);
                let result = match op {
                    Some(op) => {
                        let inputs =
                            operands[..op.operation.arity()].iter().map(|&operand| read(&known, operand));
                        inputs
                            .collect::<Option<SmallVec<[_; 3]>>>()
                            .and_then(|inputs| op.eval(&inputs, ty).ok())
                    }
                    None => read(&known, operands[0]).and_then(|chooser| {
                        read(&known, operands[1 + usize::from(chooser.to_bits().is_zero())])
                    }),
                };
                known.extend(result.map(|result| (inst, result)));
            }
            if read(&known, condition)?.to_bits().is_one() != holds {
                return Some(self.constant(&ApInt::from_u64(32, iteration)));
            }
            known =
                phis.iter().map(|&(phi, next)| Some((phi, read(&known, next)?))).collect::<Option<_>>()?;
        }
        None
    }
}
