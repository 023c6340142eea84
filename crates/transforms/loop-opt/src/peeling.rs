//! Which loops become simpler once their first iteration is written out before them.

use quillon_ir::{BinaryOp, Const, Flags, Function, Inst, IntPredicate, Module, Op, Type, Value};
use quillon_loops::Loop;
use smallvec::SmallVec;

use crate::form::Nest;

/// Instructions of a loop, each with the value that it has from the second iteration on.
pub(crate) type Settled = SmallVec<[(Inst, Value); 2]>;

/// The conditions that only tell the first iteration from the others: flags, and tests of a counter for its start.
pub(crate) fn settled_conditions(
    module: &Module,
    function: &Function,
    nest: &Nest,
    of: Loop,
) -> Option<Settled> {
    let (preheader, latch) = (nest.preheader(function, of)?, nest.loops.latch(of)?);
    let mut settled = Settled::new();
    for phi in function.phis(nest.loops.header(of)) {
        let (start, next) = (function.incoming_from(phi, preheader)?, function.incoming_from(phi, latch)?);
        let decides = |inst| {
            function.users(inst).any(|user| {
                nest.holds(function, of, user) && matches!(function.op(user), Op::Branch | Op::Select)
            })
        };
        let mut tests = function.users(phi).filter(|&user| {
            nest.holds(function, of, user) && matches!(function.op(user), Op::ICmp(_) | Op::Cast(_))
        });
        if next.as_const().is_some() {
            let is_flag = function.ty(phi) == Type::I1 && decides(phi) || tests.any(decides);
            settled.extend(is_flag.then_some((phi, next)));
            continue;
        }
        for test in tests.filter(|&test| function.operands(test) == [phi.into(), start] && decides(test)) {
            let Op::ICmp(predicate) = function.op(test) else { continue };
            settled.extend(
                later_truth(module, function, phi, next, predicate)
                    .map(|truth| (test, Const::bool(truth).into())),
            );
        }
    }
    (!settled.is_empty()).then_some(settled)
}

/// How a counter that has taken a step compares with its start, if it is poison once it wraps.
fn later_truth(
    module: &Module,
    function: &Function,
    phi: Inst,
    next: Value,
    predicate: IntPredicate,
) -> Option<bool> {
    let next = next.as_inst()?;
    let (&[base, step], flags) = (function.operands(next), function.flags(next)) else { return None };
    let step = module.cx.as_i64(step.as_const()?).filter(|&step| step != 0 && base == phi.into())?;
    let (is_unsigned, is_signed) = match function.op(next) {
        Op::Binary(BinaryOp::Add) => (flags.contains(Flags::NUW) && step > 0, flags.contains(Flags::NSW)),
        Op::Gep(Type::I8) => (flags.contains(Flags::NUW) && step > 0 || flags.contains(Flags::NUSW), false),
        _ => return None,
    };
    let is_ordered = match predicate {
        IntPredicate::Eq | IntPredicate::Ne => {
            return (is_unsigned || is_signed).then_some(predicate == IntPredicate::Ne);
        }
        _ if predicate.is_signed() => is_signed,
        _ => is_unsigned,
    };
    is_ordered.then(|| predicate.is_greater() == (step > 0))
}
