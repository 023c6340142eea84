//! What a callee would cost at one call, once its known arguments have folded.
//!
//! The walk follows the callee in reverse post-order, skips the blocks that constants rule out, and stops as
//! soon as it passes its limit, so a question costs no more than a small function would.

use cranelift_entity::EntityRef;
use hashbrown::HashMap;
use quillon_cfg::DepthFirst;
use quillon_constfold::fold_inst_with;
use quillon_editing::{PassContext, known_successor};
use quillon_ir::{
    AttrKind, AttrPlace, Block, CastOp, Const, Function, GlobalId, Inst, IntPredicate, Intrinsic, Op, Type,
    Value,
};
use quillon_target::CostKind;
use smallvec::SmallVec;

/// Costs are in fifths of a simple instruction.
pub(crate) const INSTRUCTION: i32 = 5;
/// What a call costs besides its instructions: registers saved, and memory forgotten.
const CALL: i32 = 25;
/// The gain when an indirect call learns its target.
const NEW_DIRECT_CALL: i32 = 100;
/// No call is worth more than this, so a summary stops counting here.
const MAX_COST: i32 = 1500;
/// The most instructions that one walk looks at. Free ones would otherwise pile up without bound.
const MAX_VISITS: usize = 1500;
/// A callee with more blocks is not priced for its arguments.
const MAX_BLOCKS: usize = 2000;
/// The longest copy or fill of a stack object that is expected to dissolve into values.
const SPLIT_BYTES: u64 = 64;

/// What is known of a value in the callee.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub(crate) enum Known {
    #[default]
    Nothing,
    Constant(Const),
    NonNull,
    /// A constant offset into the caller's stack object that this argument points to.
    Slot(u16),
}

/// The price of a callee's code.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Estimate {
    pub(crate) cost: i32,
    /// Whether no conditional branch is left.
    pub(crate) is_straight: bool,
    pub(crate) has_vectors: bool,
    pub(crate) frame_bytes: u64,
}

/// What holds of a callee at every call.
pub(crate) struct Summary {
    /// Its price with no known argument; `None` if that is beyond every threshold.
    pub(crate) plain: Option<Estimate>,
    /// Its blocks in reverse post-order; none if there are too many.
    order: Box<[Block]>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Flow {
    Unreached,
    /// A live edge leads here.
    Reached,
    /// The walk has passed it by.
    Dead,
    /// It was priced, and may go on to any successor, or to just this one.
    Left(Option<Block>),
}

/// Prices callees on one thread, keeping its buffers.
#[derive(Default)]
pub(crate) struct Pricer {
    search: DepthFirst<Block>,
    /// Never cleared: an entry is written before the walk can meet a use of it.
    known: Vec<Known>,
    flow: Vec<Flow>,
    /// For each argument, the accesses that vanish with its stack object; `None` once that must stay.
    savings: SmallVec<[Option<i32>; 8]>,
    /// Addresses that were loaded from since the last write.
    loaded: SmallVec<[Value; 16]>,
    /// Many calls of a function pass it the same things. A pricer serves one phase, in which callees stay as they are.
    answers: HashMap<Question, Option<Estimate>>,
}

/// A callee, what is known of its arguments, and a limit.
type Question = (GlobalId, SmallVec<[Known; 4]>, i32);

/// What a call itself costs, and inlining saves.
pub(crate) fn call_cost(cx: &PassContext<'_>, function: &Function, call: Inst) -> i32 {
    let module = cx.module;
    let words = |index| {
        let attrs = function.call_attrs(module, call, AttrPlace::Param(index));
        let copied = attrs.site.ty(AttrKind::ByVal).map(|ty| module.cx.size_of(ty).div_ceil(8).min(8));
        copied.map_or(1, |words| 2 * words as i32)
    };
    let args = function.call_args(&module.cx, call).len().min(MAX_VISITS);
    CALL + INSTRUCTION * (1 + (0..args).map(words).sum::<i32>())
}

impl Pricer {
    pub(crate) fn summarise(&mut self, cx: &PassContext<'_>, callee: &Function) -> Summary {
        let mut order = Box::default();
        if callee.blocks().nth(MAX_BLOCKS).is_none() {
            self.search.compute(callee);
            order = self.search.reverse_post_order().into();
        }
        let mut summary = Summary { plain: None, order };
        // The summary is shared, so it must not depend on the function that asked first.
        summary.plain = self.walk(cx, callee, &summary, &[], MAX_COST);
        summary
    }

    /// The price given the first arguments; `None` if it passes `limit`, or the callee should keep its frame.
    pub(crate) fn estimate(
        &mut self,
        cx: &PassContext<'_>,
        callee: &Function,
        summary: &Summary,
        args: &[Known],
        limit: i32,
    ) -> Option<Estimate> {
        let question = (callee.id(), SmallVec::from_slice(args), limit);
        self.answers.get(&question).copied().unwrap_or_else(|| {
            let estimate = self.walk(cx, callee, summary, args, limit);
            self.answers.insert(question, estimate);
            estimate
        })
    }

    fn walk(
        &mut self,
        cx: &PassContext<'_>,
        callee: &Function,
        summary: &Summary,
        args: &[Known],
        limit: i32,
    ) -> Option<Estimate> {
        let &entry = summary.order.first()?;
        self.known.resize(self.known.len().max(callee.inst_capacity()), Known::Nothing);
        self.known[..callee.args().len()].fill(Known::Nothing);
        self.known[..args.len()].copy_from_slice(args);
        self.savings.clear();
        self.savings.resize(args.len(), Some(0));
        self.loaded.clear();
        self.flow.clear();
        self.flow.resize(callee.block_capacity(), Flow::Unreached);
        self.flow[entry.index()] = Flow::Reached;

        let mut total = Estimate { cost: 0, is_straight: true, has_vectors: false, frame_bytes: 0 };
        let (mut visits, mut vectors) = (0, 0);
        for &block in &summary.order {
            if self.flow[block.index()] == Flow::Unreached {
                self.flow[block.index()] = Flow::Dead;
                continue;
            }
            for inst in callee.insts(block) {
                self.known[inst.index()] = Known::Nothing;
                total.cost += self.price(cx, callee, inst, &mut total.frame_bytes)?;
                visits += 1;
                vectors += usize::from(callee.ty(inst).is_vector());
                if total.cost > limit || visits > MAX_VISITS {
                    return None;
                }
            }
            total.cost += self.leave(cx, callee, block, &mut total.is_straight)?;
        }
        total.has_vectors = vectors * 10 > visits;
        (total.cost <= limit).then_some(total)
    }

    fn known(&self, value: Value) -> Known {
        match value.as_inst() {
            Some(inst) => self.known[inst.index()],
            None => value.as_const().map_or(Known::Nothing, Known::Constant),
        }
    }

    fn constant(&self, value: Value) -> Option<Const> {
        match self.known(value) {
            Known::Constant(constant) => Some(constant),
            _ => None,
        }
    }

    /// Follows the live edges out of a block, and prices the choice among them.
    fn leave(
        &mut self,
        cx: &PassContext<'_>,
        callee: &Function,
        block: Block,
        is_straight: &mut bool,
    ) -> Option<i32> {
        let last = callee.terminator(block);
        let condition = callee.operands(last).first().and_then(|&value| self.constant(value));
        let only = condition.and_then(|condition| known_successor(cx.module, callee, last, condition.into()));
        self.flow[block.index()] = Flow::Left(only);
        for target in callee.successors(block).filter(|&target| only.is_none_or(|only| only == target)) {
            match self.flow[target.index()] {
                Flow::Unreached => self.flow[target.index()] = Flow::Reached,
                // A cycle with several entries was passed by too soon.
                Flow::Dead => return None,
                Flow::Reached | Flow::Left(_) => {}
            }
        }
        let instructions = match callee.op(last) {
            _ if only.is_some() => return Some(0),
            Op::Branch => 1,
            // A few comparisons, or a jump through a table.
            Op::Switch => {
                let cases = callee.cases(last).len().min(MAX_VISITS) as i32;
                (2 * cases).min(cases + 4)
            }
            _ => return Some(0),
        };
        *is_straight = false;
        Some(instructions * INSTRUCTION)
    }

    /// The cost of an instruction, whose result becomes known if it can.
    fn price(&mut self, cx: &PassContext<'_>, callee: &Function, inst: Inst, frame: &mut u64) -> Option<i32> {
        let (module, op, operands) = (cx.module, callee.op(inst), callee.operands(inst));
        if let Some(known) = self.fold(cx, callee, inst) {
            self.known[inst.index()] = known;
            return Some(0);
        }
        let cost = match op {
            Op::Alloca { .. } => {
                callee.is_static_alloca(&module.cx, inst).then_some(())?;
                *frame = frame.saturating_add(callee.alloca_size(&module.cx, inst)?);
                0
            }
            Op::Load(access) if access.is_plain() => {
                let is_repeated = self.loaded.contains(&operands[0]);
                if !is_repeated && self.loaded.len() < self.loaded.inline_size() {
                    self.loaded.push(operands[0]);
                }
                return Some(if is_repeated { 0 } else { self.access(operands[0], INSTRUCTION) });
            }
            Op::Store(access) if access.is_plain() => {
                if operands[0].as_const().is_some_and(|value| module.cx.is_undef_or_poison(value)) {
                    return Some(0);
                }
                self.loaded.clear();
                return Some(self.escape(operands[0]) + self.access(operands[1], INSTRUCTION));
            }
            Op::Intrinsic(Intrinsic::Memcpy | Intrinsic::Memmove | Intrinsic::Memset, _) => {
                self.loaded.clear();
                match self.constant(operands[2]).and_then(|size| module.cx.as_u64(size)) {
                    Some(..=SPLIT_BYTES) => {
                        return Some(
                            self.access(operands[0], INSTRUCTION) + self.access(operands[1], INSTRUCTION),
                        );
                    }
                    _ => 3 * INSTRUCTION,
                }
            }
            Op::Intrinsic(Intrinsic::LifetimeStart | Intrinsic::LifetimeEnd | Intrinsic::Assume, _) => {
                return Some(0);
            }
            Op::Call(_) | Op::Invoke(_) | Op::CallBr(_) => self.price_call(callee, inst)?,
            Op::Ret | Op::Jump | Op::Branch | Op::Switch => 0,
            // One variable index fits an addressing mode.
            Op::Gep(_) => {
                let variable = operands[1..].iter().filter(|&&index| self.constant(index).is_none()).count();
                INSTRUCTION * i32::from(variable > 1 || variable == 1 && callee.use_count(inst) > 1)
            }
            Op::Cast(CastOp::ZExt | CastOp::SExt) if is_free_extension(callee, inst) => 0,
            _ => {
                let operand = operands.first().map_or(Type::VOID, |&first| callee.type_of(&module.cx, first));
                // With no features, as a summary must be the same whichever caller asks first.
                let features = Default::default();
                let cost = cx.target.operation_cost(
                    &module.cx,
                    features,
                    CostKind::Size,
                    op,
                    callee.ty(inst),
                    operand,
                );
                INSTRUCTION * i32::from(cost.0 > 0)
            }
        };
        if self.savings.is_empty() {
            return Some(cost);
        }
        // A phi may name values that the walk has not reached.
        let inputs = if op == Op::Phi { &[] } else { operands };
        Some(cost + inputs.iter().map(|&operand| self.escape(operand)).sum::<i32>())
    }

    fn price_call(&mut self, callee: &Function, call: Inst) -> Option<i32> {
        let index = callee.callee_index(call)?;
        let target = callee.operand(call, index);
        let known = self.constant(target);
        (known.and_then(Const::as_global) != Some(callee.id())).then_some(())?;
        self.loaded.clear();
        let is_assembly = target.as_const().is_some() && target.as_global().is_none();
        let gain = if known.is_some() && target.as_const().is_none() { NEW_DIRECT_CALL } else { 0 };
        Some(if is_assembly {
            INSTRUCTION
        } else {
            CALL + INSTRUCTION * (1 + index.min(MAX_VISITS) as i32) - gain
        })
    }

    /// What an instruction is known to give, if it then costs nothing.
    fn fold(&self, cx: &PassContext<'_>, callee: &Function, inst: Inst) -> Option<Known> {
        if self.savings.is_empty() {
            return None;
        }
        let operands = callee.operands(inst);
        match (callee.op(inst), operands.first().map(|&first| self.known(first))?) {
            (Op::Phi, _) => self.fold_phi(callee, inst),
            (Op::Gep(_), slot @ Known::Slot(_)) => {
                operands[1..].iter().all(|&index| self.constant(index).is_some()).then_some(slot)
            }
            (Op::ICmp(predicate), Known::Slot(_) | Known::NonNull) => (predicate.is_equality()
                && operands[1] == Const::NULL.into())
            .then_some(Known::Constant(Const::bool(predicate == IntPredicate::Ne))),
            (Op::Select, Known::Constant(Const::TRUE)) => Some(self.known(operands[1])),
            (Op::Select, Known::Constant(Const::FALSE)) => Some(self.known(operands[2])),
            (Op::Intrinsic(Intrinsic::IsConstant, _), first) => {
                Some(Known::Constant(Const::bool(matches!(first, Known::Constant(_)))))
            }
            (op, Known::Constant(_)) if callee.ty(inst) != Type::VOID && op.call_info().is_none() => {
                fold_inst_with(cx.module, callee, inst, |operand| self.constant(operand.into()))
                    .map(Known::Constant)
            }
            _ => None,
        }
    }

    fn fold_phi(&self, callee: &Function, phi: Inst) -> Option<Known> {
        let (block, mut common) = (callee.block_of(phi)?, None);
        for (value, source) in callee.incoming(phi) {
            match self.flow[source.index()] {
                Flow::Dead => {}
                Flow::Left(Some(target)) if target != block => {}
                Flow::Left(_) => {
                    let known = self.known(value);
                    (*common.get_or_insert(known) == known).then_some(())?;
                }
                Flow::Unreached | Flow::Reached => return None,
            }
        }
        common
    }

    /// The cost of an access, which is none while its stack object may yet be split into values.
    fn access(&mut self, address: Value, cost: i32) -> i32 {
        if let Known::Slot(arg) = self.known(address)
            && let Some(saved) = &mut self.savings[usize::from(arg)]
        {
            *saved += cost;
            return 0;
        }
        cost
    }

    /// The cost of a use that keeps a stack object in memory: all the accesses that were taken as free.
    fn escape(&mut self, value: Value) -> i32 {
        match self.known(value) {
            Known::Slot(arg) => self.savings[usize::from(arg)].take().unwrap_or(0),
            _ => 0,
        }
    }
}

/// Whether an extension is part of the instruction that gives its operand.
fn is_free_extension(function: &Function, cast: Inst) -> bool {
    function.operand(cast, 0).as_inst().is_some_and(|source| {
        matches!(function.op(source), Op::Load(_)) && function.use_count(source) == 1
            || function.op(cast) == Op::Cast(CastOp::ZExt) && function.ty(source) == Type::I32
    })
}
