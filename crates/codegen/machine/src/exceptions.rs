//! Filling a function's exception table from its `landingpad` instructions.

use quillon_ir::{CastOp, Const, Context, Function, Inst, Op};

use crate::{Clause, ExceptionTable, PadActions};

impl ExceptionTable {
    /// The number by which a landing pad knows that it caught this type; `None` if it is neither a global nor null.
    pub fn selector(&mut self, cx: &Context, mut type_info: Const) -> Option<u32> {
        while let Some(cast) = cx
            .as_expr(type_info)
            .filter(|expr| matches!(expr.op, Op::Cast(CastOp::Bitcast | CastOp::AddrSpaceCast)))
        {
            type_info = cast.operands[0];
        }
        let global = if cx.is_zero(type_info) { None } else { Some(cx.named_global(type_info)?) };
        let index = self.types.iter().position(|&known| known == global).unwrap_or_else(|| {
            self.types.push(global);
            self.types.len() - 1
        });
        Some(index as u32 + 1)
    }

    /// The index in [`ExceptionTable::actions`] of what a `landingpad` says; `None` for a malformed clause.
    pub fn actions_of(&mut self, cx: &Context, function: &Function, pad: Inst) -> Option<u32> {
        let mut actions =
            PadActions { clauses: Vec::new(), cleanup: function.op(pad) == Op::LandingPad { cleanup: true } };
        for clause in function.operands(pad) {
            let clause = clause.as_const()?;
            actions.clauses.push(match cx.array_parts(cx.const_type(clause)) {
                Some((_, len)) => Clause::Filter(
                    (0..len)
                        .map(|index| self.selector(cx, cx.element(clause, index)?))
                        .collect::<Option<_>>()?,
                ),
                None => Clause::Catch(self.selector(cx, clause)?),
            });
        }
        // Neighbouring pads are usually alike; looking at only the latest keeps this linear.
        let known = self
            .actions
            .iter()
            .enumerate()
            .rev()
            .take(16)
            .find(|(_, known)| **known == actions)
            .map(|(index, _)| index);
        Some(known.unwrap_or_else(|| {
            self.actions.push(actions);
            self.actions.len() - 1
        }) as u32)
    }
}
