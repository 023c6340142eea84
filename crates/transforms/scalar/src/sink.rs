//! Moving instructions down to where they are needed, since code generation keeps them where they are.
//!
//! Arithmetic goes to a block that runs less often. Within a block that would hold more values than there are
//! registers, as when many elements are loaded before any is stored, loads and conversions go to their one user.

use hashbrown::HashMap;
use quillon_alias::{AliasCache, Aliases};
use quillon_editing::{Changed, Dominators, PassContext, drop_line, salvage_records};
use quillon_frequency::Frequencies;
use quillon_ir::{Block, DebugRecord, Function, Inst, MdRef, Module, Op, Position, RecordKind, Type, Value};
use quillon_target::RegisterKind;

/// How many instructions a load is moved past, and how many in all for each of its block.
const MAX_DISTANCE: usize = 256;
const STEPS_PER_INSTRUCTION: usize = 64;
/// An instruction leaves for a block that runs less than this share as often. Its operands then live longer.
const RARER: f64 = 0.7;
/// The most uses of such an instruction, and how many of their common dominators are considered.
const MAX_USES: u32 = 8;
const MAX_CLIMB: usize = 8;
/// How many of the instructions after it are searched for its debug records.
const MAX_RECORD_DISTANCE: usize = 16;

/// The pass `sink`.
pub fn sink(function: &mut Function, cx: &mut PassContext) -> Changed {
    let count = sink_to_rarer_blocks(function, cx) + sink_within_blocks(function, cx);
    cx.count("instructions sunk", count);
    Changed::Instructions.when(count > 0)
}

fn move_down(module: &Module, function: &mut Function, inst: Inst, to: Position) {
    salvage_records(module, function, inst);
    function.place(inst, to);
    drop_line(function, inst);
}

fn sink_to_rarer_blocks(function: &mut Function, cx: &mut PassContext) -> usize {
    if function.next_block(function.entry()).is_none() {
        return 0;
    }
    let (dominators, frequencies) =
        (cx.analysis::<Dominators>(function), cx.analysis::<Frequencies>(function));
    let (mut count, mut records) = (0, HashMap::new());
    if function.has_records() {
        for (_, record) in function.all_insts().flat_map(|inst| function.records_before(inst)) {
            *records.entry(record.variable).or_default() += 1;
        }
    }
    for &block in dominators.reverse_post_order().iter().rev() {
        let mut earlier = function.prev_inst(function.terminator(block));
        while let Some(inst) = earlier {
            earlier = function.prev_inst(inst);
            let is_movable = match function.op(inst) {
                Op::Gep(_) | Op::Binary(_) | Op::Cast(_) | Op::Select => function.use_count(inst) <= MAX_USES,
                _ => false,
            };
            if !is_movable {
                continue;
            }
            let common = function.uses(inst).try_fold(None, |common: Option<Block>, operand| {
                let home = function.block_of_use(operand);
                dominators.is_reachable(home).then_some(())?;
                let common = common.map_or(home, |common| dominators.common_dominator(common, home));
                (common != block).then_some(Some(common))
            });
            let path = std::iter::successors(common.flatten(), |&below| dominators.idom(below));
            let target = (path.take(MAX_CLIMB).take_while(|&at| at != block))
                .min_by(|&a, &b| frequencies.get(a).total_cmp(&frequencies.get(b)))
                .filter(|&target| frequencies.get(target) < RARER * frequencies.get(block));
            if let Some(target) = target.filter(|&target| !function.op(function.terminator(target)).is_pad())
            {
                let followers = lasting_records(function, inst, &records);
                move_down(cx.module, function, inst, function.start_of(target));
                let next = function.next_inst(inst).expect("the block has a terminator");
                followers.into_iter().for_each(|record| _ = function.add_first_record(next, record));
                count += 1;
            }
        }
    }
    count
}

/// The records soon after an instruction that give its value to a variable for good, and so can be repeated wherever it goes.
fn lasting_records(function: &Function, inst: Inst, counts: &HashMap<MdRef, u32>) -> Vec<DebugRecord> {
    let next = function.next_inst(inst).filter(|_| !counts.is_empty());
    let later = std::iter::successors(next, |&at| function.next_inst(at)).take(MAX_RECORD_DISTANCE);
    let records = later.flat_map(|at| function.records_before(at)).map(|(_, record)| record);
    let lasts = |record: &&DebugRecord| {
        record.kind == RecordKind::Value
            && record.values[..] == [inst.into()]
            && counts[&record.variable] == 1
    };
    records.filter(lasts).cloned().collect()
}

fn sink_within_blocks(function: &mut Function, cx: &mut PassContext) -> usize {
    // The rest is left to the values that have several users or come from other blocks.
    let room = cx.target.register_count(cx.features, RegisterKind::General) as usize * 3 / 4;
    let crowded: Vec<_> = function.blocks().filter(|&block| is_crowded(function, block, room)).collect();
    if crowded.is_empty() {
        return 0;
    }
    let (module, dominators, mut count) = (cx.module, cx.analysis::<Dominators>(function), 0);
    cx.with_scratch(|_, cache: &mut AliasCache| {
        cache.start_function();
        for block in crowded.into_iter().filter(|&block| dominators.is_reachable(block)) {
            let insts: Vec<_> = function.insts(block).collect();
            let mut budget = STEPS_PER_INSTRUCTION * insts.len();
            // Last first, so that a load follows the conversion that uses it.
            for &inst in insts.iter().rev() {
                let Some(user) = only_user_here(function, inst).filter(|_| shortens_lives(function, inst))
                else {
                    continue;
                };
                let mut aliases = Aliases::new(module, function, &dominators, cache);
                let location =
                    matches!(function.op(inst), Op::Load(_)).then(|| aliases.location(inst)).flatten();
                let mut later = std::iter::successors(function.next_inst(inst), |&at| function.next_inst(at));
                let mut steps = 0..budget.min(MAX_DISTANCE);
                let stop = match location {
                    None => Some(user),
                    Some(location) => later
                        .find(|&at| at == user || steps.next().is_none() || aliases.may_write(at, &location)),
                };
                budget -= steps.start;
                if stop == Some(user) && function.next_inst(inst) != stop {
                    move_down(module, function, inst, Position::Before(user));
                    count += 1;
                }
            }
        }
    });
    count
}

fn only_user_here(function: &Function, inst: Inst) -> Option<Inst> {
    let user = function.users(inst).next().filter(|_| function.use_count(inst) == 1)?;
    (function.block_of(user) == function.block_of(inst) && function.op(user) != Op::Phi).then_some(user)
}

fn is_offset(function: &Function, inst: Inst) -> bool {
    matches!(function.op(inst), Op::Gep(_))
        && function.operands(inst)[1..].iter().all(|index| index.as_const().is_some())
}

/// Whether more than `room` values ever wait at once for their one user.
fn is_crowded(function: &Function, block: Block, room: usize) -> bool {
    if function.insts(block).nth(2 * room).is_none() {
        return false;
    }
    let waits = |inst| {
        function.ty(inst) != Type::VOID
            && !is_offset(function, inst)
            && only_user_here(function, inst).is_some()
    };
    let mut waiting = 0usize;
    function.insts(block).any(|inst| {
        let used = function.operands(inst).iter().filter(|operand| operand.as_inst().is_some_and(waits));
        waiting = waiting.saturating_sub(used.count()) + usize::from(waits(inst));
        waiting > room
    })
}

/// Whether moving an instruction down frees a register, or lets a load follow that does.
fn shortens_lives(function: &Function, inst: Inst) -> bool {
    let is_shared = |value: Value| {
        value.as_inst().is_none_or(|source| is_offset(function, source) || function.use_count(source) > 1)
    };
    match (function.op(inst), function.operands(inst)) {
        (Op::Load(access), &[address]) => access.is_plain() && is_shared(address),
        (Op::Cast(_), _) => true,
        (Op::Binary(op), &[_, constant]) => !op.is_division() && constant.as_const().is_some(),
        _ => false,
    }
}
