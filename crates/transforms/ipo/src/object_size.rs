//! How many bytes there are from a pointer to the end of its object.

use quillon_ir::{AttrKind, AttrPlace, Const, Function, GlobalKind, Inst, Module, Op, Value};
use quillon_values::Values;

/// How many selects, phis and aliases one question may look through.
const BUDGET: u32 = 32;

/// What to answer when a pointer may point into several objects.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Bound {
    /// The least size.
    AtLeast,
    /// The greatest size.
    AtMost,
}

struct Query<'a> {
    module: &'a Module,
    function: &'a Function,
    bound: Bound,
    null_is_unknown: bool,
    budget: u32,
}

/// The bytes from `pointer` to the end of its object, if they are known; 0 if it points outside.
pub fn object_size(
    module: &Module,
    function: &Function,
    pointer: Value,
    bound: Bound,
    null_is_unknown: bool,
) -> Option<u64> {
    Query { module, function, bound, null_is_unknown, budget: BUDGET }.remaining(pointer, 0)
}

impl Query<'_> {
    fn remaining(&mut self, pointer: Value, offset: i64) -> Option<u64> {
        let Self { module, function, .. } = *self;
        self.budget = self.budget.checked_sub(1)?;
        let (base, further) = Values::new(module, function).base_and_offset(pointer);
        let offset = offset.checked_add(further)?;
        let size = match base.as_inst().map(|inst| (inst, function.op(inst), function.operands(inst))) {
            Some((_, Op::Select, operands)) => return self.among(operands[1..].iter(), offset),
            Some((_, Op::Phi, operands)) => return self.among(operands.iter().step_by(2), offset),
            Some((inst, ..)) => self.allocated_by(inst)?,
            None => match module.cx.named_global(base.as_const()?).map(|id| module.global(id)) {
                Some(global) if global.linkage.is_interposable() => return None,
                Some(global) => match &global.kind {
                    &GlobalKind::Alias(target) => return self.remaining(target.into(), offset),
                    // A declaration's type may be only the start of the object, as in `extern int a[]`.
                    GlobalKind::Variable(_) if global.is_declaration() && self.bound == Bound::AtMost => {
                        return None;
                    }
                    GlobalKind::Variable(_) => module.cx.extent(global.value_type)?.size,
                    _ => return None,
                },
                None => {
                    let null_is_valid =
                        module.attrs_of(function.id(), AttrPlace::Function).has(AttrKind::NullPointerIsValid);
                    (base == Const::NULL.into() && offset == 0 && !self.null_is_unknown && !null_is_valid)
                        .then_some(0)?
                }
            },
        };
        Some(u64::try_from(offset).map_or(0, |offset| size.saturating_sub(offset)))
    }

    fn among<'v>(&mut self, pointers: impl Iterator<Item = &'v Value>, offset: i64) -> Option<u64> {
        let choose = if self.bound == Bound::AtLeast { u64::min } else { u64::max };
        pointers.map(|&pointer| self.remaining(pointer, offset)).reduce(|a, b| Some(choose(a?, b?)))?
    }

    /// The size of the object that an `alloca`, a `byval` parameter or an `allocsize` call gives.
    fn allocated_by(&self, inst: Inst) -> Option<u64> {
        let Self { module, function, .. } = *self;
        let cx = &module.cx;
        match function.op(inst) {
            Op::Arg => {
                let attrs = module.attrs_of(function.id(), AttrPlace::Param(inst.as_u32() as usize));
                attrs.ty(AttrKind::ByVal).map(|ty| cx.size_of(ty))
            }
            Op::Call(_) | Op::Invoke(_) => {
                let attrs = function.call_attrs(module, inst, AttrPlace::Function);
                let packed = attrs.holding(AttrKind::AllocSize).int(AttrKind::AllocSize)?;
                let argument =
                    |index: u32| cx.as_u64(function.call_args(cx, inst).get(index as usize)?.as_const()?);
                let count = if packed as u32 == u32::MAX { 1 } else { argument(packed as u32)? };
                argument((packed >> 32) as u32)?.checked_mul(count)
            }
            _ => function.alloca_size(cx, inst),
        }
    }
}
