//! Loop-closed form: what a loop computes is used outside it only by phis in its exit blocks.
//!
//! No pass keeps this form. One that copies a loop closes just that loop first.

use quillon_editing::{Changed, PassContext, SsaUpdater};
use quillon_ir::{Block, Function, Inst, Module, Op, Position, Type, Use, Value};
use quillon_loops::Loop;
use smallvec::SmallVec;

use crate::form::{Form, Nest};

/// Makes a phi at the top of a block.
pub(crate) fn insert_phi(function: &mut Function, block: Block, ty: Type, entries: &[Value]) -> Inst {
    let phi = function.create(Op::Phi, ty, entries);
    function.place(phi, function.first_inst(block).map_or(Position::End(block), Position::Before));
    phi
}

impl Nest {
    /// Closes a loop whose exits are dedicated. Returns whether that took an edit.
    pub fn close(&self, module: &Module, function: &mut Function, of: Loop, ssa: &mut SsaUpdater) -> bool {
        let is_outside =
            |function: &Function, operand| !self.loops.contains(of, function.block_of_use(operand));
        let escapes = |&inst: &Inst| {
            function.ty(inst) != Type::TOKEN
                && function.uses(inst).any(|operand| is_outside(function, operand))
        };
        let escaping: SmallVec<[Inst; 8]> = self.insts(function, of).filter(escapes).collect();
        let exits = self.exits(function, of);
        for &inst in &escaping {
            let uses: SmallVec<[Use; 8]> =
                function.uses(inst).filter(|&operand| is_outside(function, operand)).collect();
            let mut phis = SmallVec::<[(Block, Inst); 4]>::new();
            ssa.start(function.ty(inst));
            for &exit in &exits {
                let reaches = |from| match function.op(inst) {
                    Op::Invoke(_) if function.terminator(from) == inst => {
                        function.successors(from).next() == Some(exit)
                    }
                    _ => self.dominators.available_at_end(function, inst.into(), from),
                };
                if function.predecessors(exit).all(reaches) {
                    let entries: SmallVec<[Value; 8]> =
                        function.predecessors(exit).flat_map(|from| [inst.into(), from.into()]).collect();
                    let phi = insert_phi(function, exit, function.ty(inst), &entries);
                    ssa.define(exit, phi.into());
                    phis.push((exit, phi));
                }
            }
            for operand in uses {
                let block = function.block_of_use(operand);
                match phis.iter().find(|phi| phis.len() == 1 || phi.0 == block) {
                    Some(&(_, phi)) => function.set_operand(operand.user, operand.index, phi.into()),
                    None => ssa.rewrite_use(module, function, operand),
                }
            }
            for (_, phi) in phis {
                if function.use_count(phi) == 0 {
                    function.erase(phi);
                }
            }
        }
        !escaping.is_empty()
    }
}

/// The pass `lcssa`: puts loops in canonical and loop-closed form.
pub fn lcssa(function: &mut Function, cx: &mut PassContext) -> Changed {
    let mut changed = Changed::Nothing;
    let Some(nest) = Nest::in_form(function, cx, Form::Canonical, &mut changed) else { return changed };
    cx.with_scratch(|cx, ssa: &mut SsaUpdater| {
        for &of in &nest.inner_first {
            if nest.exits(function, of).iter().all(|&exit| nest.is_dedicated(function, of, exit)) {
                changed |= Changed::Instructions.when(nest.close(cx.module, function, of, ssa));
            }
        }
    });
    changed
}
