//! The hints of a loop, and the one look at each instruction that turns most loops away.

use cranelift_entity::EntitySet;
use quillon_editing::PassContext;
use quillon_ir::{
    AttrKind, AttrPlace, Block, Function, Inst, Intrinsic, MdKind, MdRef, Module, Op, Type, Value,
};
use quillon_loop_opt::Nest;
use quillon_loops::Loop;
use quillon_scev::loop_hint;
use smallvec::SmallVec;

use super::refusal::{Refusal, Result};
use crate::graph::{is_lane, lanewise_op};

pub(super) const DONE_HINT: &str = "llvm.loop.isvectorized";
const MAX_BLOCKS: usize = 24;
const MAX_INSTRUCTIONS: usize = 400;
const MAX_CASES: usize = 8;
const MAX_LANES: u64 = 64;
const MAX_COPIES: u64 = 16;

/// What the source asks for.
#[derive(Clone, Default)]
pub(super) struct Hints {
    /// Vectorise whatever the price, and reorder reductions of floats.
    pub is_forced: bool,
    pub lanes: Option<u32>,
    pub copies: Option<u32>,
    /// The groups of accesses on which no other iteration depends.
    parallel: SmallVec<[MdRef; 1]>,
}

pub(super) struct Candidate {
    pub of: Loop,
    pub preheader: Block,
    pub header: Block,
    pub latch: Block,
    /// Whether any other block than the latch can end the loop.
    pub leaves_early: bool,
    pub hints: Hints,
}

impl Hints {
    fn of(module: &Module, function: &Function, nest: &Nest, of: Loop) -> Result<Self> {
        let hint = |name| loop_hint(module, function, &nest.loops, of, name);
        let number = |name| match hint(name)? {
            &[Some(first), ..] => module.cx.as_u64(module.cx.md_const(first)?),
            _ => Some(1),
        };
        let count = |name, most| number(name).filter(|n| n.is_power_of_two() && *n <= most).map(|n| n as u32);
        let (enabled, lanes) =
            (number("llvm.loop.vectorize.enable"), count("llvm.loop.vectorize.width", MAX_LANES));
        let is_forced = enabled == Some(1) || lanes.is_some();
        let is_off = enabled == Some(0) || lanes == Some(1) || number(DONE_HINT) == Some(1);
        if is_off || !is_forced && hint("llvm.loop.disable_nonforced").is_some() {
            return Err(Refusal::Disabled);
        }
        let copies =
            count("llvm.loop.interleave.count", MAX_COPIES).or(hint("llvm.loop.unroll.disable").map(|_| 1));
        let parallel = hint("llvm.loop.parallel_accesses").into_iter().flatten().flatten().copied().collect();
        Ok(Self { is_forced, lanes, copies, parallel })
    }

    /// Whether the source promises that an access is independent of those like it in other iterations.
    pub(super) fn is_parallel(&self, module: &Module, function: &Function, access: Inst) -> bool {
        module.cx.attachment(function.attachments(access), MdKind::ACCESS_GROUP).is_some_and(|groups| {
            let listed = module.cx.md_operands(groups).iter().flatten();
            listed.chain([&groups]).any(|group| self.parallel.contains(group))
        })
    }
}

/// Admits a loop or says why not. `irregular` gathers the values of loops that can have no closed form.
pub(super) fn screen(
    function: &Function,
    cx: &PassContext,
    nest: &Nest,
    of: Loop,
    irregular: &mut EntitySet<Inst>,
) -> Result<Candidate> {
    let (loops, module) = (&nest.loops, cx.module);
    if !loops.is_innermost(of) {
        return Err(Refusal::NotInnermost);
    } else if loops.blocks(of).len() > MAX_BLOCKS {
        return Err(Refusal::TooLarge);
    }
    for (index, inst) in nest.insts(function, of).enumerate() {
        if index == MAX_INSTRUCTIONS {
            return Err(Refusal::TooLarge);
        }
        admit(module, function, inst)?;
    }
    let header = loops.header(of);
    let is_regular = !loops.has_irreducible_region(of)
        && function.predecessors(header).count() == 2
        && !loops.blocks(of).iter().any(|&block| function.is_address_taken(block));
    let (Some(preheader), Some(latch), true) = (nest.preheader(function, of), loops.latch(of), is_regular)
    else {
        return Err(Refusal::Shape);
    };
    let mut leaves_early = false;
    for block in loops.exiting_blocks(function, of) {
        if !nest.dominators.dominates(block, latch) {
            return Err(Refusal::UnknownCount);
        }
        leaves_early |= block != latch || function.op(function.terminator(block)) != Op::Branch;
    }
    find_irregular(function, nest, of, latch, irregular)?;
    let hints = Hints::of(module, function, nest, of)?;
    if cx.vector_bits(function) == 0 || module.cx.layout.pointer_bits(0) != super::INDEX.bits() {
        return Err(Refusal::NoRegisters);
    } else if !hints.is_forced
        && (cx.prefers_size(function)
            || module.attrs_of(function.id(), AttrPlace::Function).has(AttrKind::Cold))
    {
        return Err(Refusal::Size);
    }
    Ok(Candidate { of, preheader, header, latch, leaves_early, hints })
}

/// Refuses a loop whose exits or addresses depend on what it loads, without scalar evolution.
fn find_irregular(
    function: &Function,
    nest: &Nest,
    of: Loop,
    latch: Block,
    irregular: &mut EntitySet<Inst>,
) -> Result<()> {
    let header = nest.loops.header(of);
    // The second round follows what comes from the iteration before.
    for _ in 0..2 {
        let mut is_carried = false;
        for &block in nest.loops.blocks(of) {
            for inst in function.insts(block) {
                let is = |value: &Value| {
                    value
                        .as_inst()
                        .is_some_and(|inst| irregular.contains(inst) && nest.holds(function, of, inst))
                };
                let operands = function.operands(inst);
                let leaves = || function.successors(block).any(|next| !nest.loops.contains(of, next));
                let is_irregular = match function.op(inst) {
                    Op::Load(_) | Op::Store(_) if is(&operands[operands.len() - 1]) => {
                        return Err(Refusal::Address);
                    }
                    Op::Branch | Op::Switch if is(&operands[0]) && leaves() => {
                        return Err(Refusal::UnknownCount);
                    }
                    Op::Load(_) => true,
                    _ => operands.iter().any(is),
                };
                if is_irregular {
                    irregular.insert(inst);
                }
            }
        }
        for phi in function.phis(header) {
            let next = function.incoming_from(phi, latch).and_then(Value::as_inst);
            is_carried |= next.is_some_and(|next| irregular.contains(next) && nest.holds(function, of, next));
        }
        if !is_carried {
            break;
        }
    }
    Ok(())
}

fn admit(module: &Module, function: &Function, inst: Inst) -> Result<()> {
    let ty = match function.op(inst) {
        Op::Call(_) | Op::Invoke(_) | Op::CallBr(_) => return Err(Refusal::Call),
        Op::Load(access) | Op::Store(access) if !access.is_plain() => return Err(Refusal::Ordered),
        Op::Store(_) => function.type_of(&module.cx, function.operand(inst, 0)),
        Op::Switch if function.cases(inst).len() > MAX_CASES => return Err(Refusal::TooLarge),
        Op::Jump | Op::Branch | Op::Switch => return Ok(()),
        Op::Intrinsic(Intrinsic::Assume | Intrinsic::NoAliasScopeDecl | Intrinsic::DoNothing, _) => {
            return Ok(());
        }
        Op::Load(_) | Op::Phi | Op::Gep(_) => function.ty(inst),
        _ if lanewise_op(function, inst).is_some() => function.ty(inst),
        _ if function.ty(inst).is_vector() => return Err(Refusal::AlreadyVectors),
        op => return Err(Refusal::Instruction(op.as_intrinsic().map_or(op.name(), Intrinsic::name))),
    };
    let is_access = matches!(function.op(inst), Op::Load(_) | Op::Store(_));
    match ty {
        _ if ty.is_vector() => Err(Refusal::AlreadyVectors),
        _ if !is_lane(ty) || is_access && ty == Type::I1 => Err(Refusal::LaneType),
        _ => Ok(()),
    }
}
