//! Edits of blocks and edges. A phi has one entry for each edge, and every edit here keeps that so.

use quillon_cfg::DepthFirst;
use quillon_ir::{Block, Builder, CallInfo, Function, Inst, MdKind, Module, Op, Position, Tail, Type, Value};
use smallvec::SmallVec;

use crate::erase_dead_recursively;

const MAX_ORDERED_ENTRIES: usize = 32;

type Blocks = SmallVec<[Block; 8]>;
type Values = SmallVec<[Value; 8]>;

/// Calls `edit` for each phi of a block. It may erase the phi that it is given.
pub fn for_each_phi(function: &mut Function, block: Block, mut edit: impl FnMut(&mut Function, Inst)) {
    let mut next = function.first_inst(block);
    while let Some(phi) = next.filter(|&inst| matches!(function.op(inst), Op::Phi)) {
        next = function.next_inst(phi);
        edit(function, phi);
    }
}

/// Drops the entries of a phi whose block `keep` rejects, and keeps the others in order.
pub fn retain_incoming(function: &mut Function, phi: Inst, mut keep: impl FnMut(Block) -> bool) {
    let mut kept = 0;
    for index in (0..function.operands(phi).len()).step_by(2) {
        if keep(function.block_operand(phi, index + 1)) {
            if kept != index {
                function.set_operand(phi, kept, function.operand(phi, index));
                function.set_operand(phi, kept + 1, function.operand(phi, index + 1));
            }
            kept += 2;
        }
    }
    function.truncate_operands(phi, kept);
}

/// Drops, from the phis of `to`, the entries for one edge from `from`. The caller removes the edge itself.
pub fn remove_phi_entries(function: &mut Function, from: Block, to: Block) {
    for_each_phi(function, to, |function, phi| {
        if let Some(position) = function.incoming_position(phi, from) {
            function.swap_remove_operand_pair(phi, position);
        }
    });
}

/// Gives the phis of `to` entries for one new edge from `from`, with the values that they take from `like`.
pub fn copy_phi_entries(function: &mut Function, to: Block, like: Block, from: Block) {
    for_each_phi(function, to, |function, phi| {
        let value = function.incoming_from(phi, like).expect("the phi has an entry for each predecessor");
        function.add_incoming(phi, value, from);
    });
}

/// Makes the phis of `block` name `new` wherever they name `old`.
pub fn rename_incoming(function: &mut Function, block: Block, old: Block, new: Block) {
    for_each_phi(function, block, |function, phi| replace_operand(function, phi, old.into(), new.into()));
}

/// Replaces every operand of one instruction that is `old`.
pub fn replace_operand(function: &mut Function, inst: Inst, old: Value, new: Value) {
    for index in 0..function.operands(inst).len() {
        if function.operand(inst, index) == old {
            function.set_operand(inst, index, new);
        }
    }
}

/// The successors of a block, each once, in the order of their handles.
pub fn distinct_successors(function: &Function, block: Block) -> SmallVec<[Block; 8]> {
    let mut successors: Blocks = function.successors(block).collect();
    successors.sort_unstable();
    successors.dedup();
    successors
}

/// Mends the phis after the terminator of `old` has moved to `new`.
fn hand_over_successors(function: &mut Function, old: Block, new: Block) {
    let successors = distinct_successors(function, new);
    let has_twin_edges = function.successors(new).count() > successors.len();
    for successor in successors {
        if has_twin_edges {
            rename_incoming(function, successor, old, new);
            continue;
        }
        for_each_phi(function, successor, |function, phi| {
            if let Some(position) = function.incoming_position(phi, old) {
                function.set_operand(phi, position + 1, new.into());
            }
        });
    }
}

/// Replaces the phis of a block whose entries all give one value, or that has no entries left.
pub fn fold_trivial_phis(module: &Module, function: &mut Function, block: Block) {
    for_each_phi(function, block, |function, phi| {
        let mut values = function.incoming(phi).map(|entry| entry.0).filter(|&value| value != phi.into());
        let first = values.next();
        if values.all(|value| Some(value) == first) {
            drop(values);
            let value = first.unwrap_or_else(|| module.cx.poison(function.ty(phi)).into());
            function.replace_and_erase(phi, value);
        }
    });
}

/// The pad that a block starts with, after its phis.
pub fn pad_of(function: &Function, block: Block) -> Option<Inst> {
    let first = function.insts(block).find(|&inst| !matches!(function.op(inst), Op::Phi));
    first.filter(|&inst| function.op(inst).is_pad())
}

fn append_jump(function: &mut Function, block: Block, target: Block, located_like: Inst) {
    let jump = function.append(block, Op::Jump, Type::VOID, &[target.into()]);
    function.set_loc(jump, function.loc(located_like));
}

/// Moves `first`, which is no phi or pad, and all after it to a new block that the old one jumps to.
pub fn split_block(function: &mut Function, first: Inst) -> Block {
    let head = function.block_of(first).expect("the instruction is in a block");
    let tail = function.insert_block_after(head);
    function.move_rest(first, Position::End(tail));
    append_jump(function, head, tail, first);
    hand_over_successors(function, head, tail);
    tail
}

/// Sends all the edges from `from` to `to` through a new block. See [`split_predecessors`].
pub fn split_edge(function: &mut Function, from: Block, to: Block) -> Option<Block> {
    split_predecessors(function, to, &[from])
}

/// Sends all the edges from `sources` to `block` through one new block, with phis where their values differ.
///
/// If `block` is a landing pad, its other predecessors get a new block too, and each new block a copy of
/// the pad. Does nothing if there is no source, if one ends in `indirectbr` or `callbr`, or for other pads.
pub fn split_predecessors(function: &mut Function, block: Block, sources: &[Block]) -> Option<Block> {
    let is_fixed =
        |&source: &Block| matches!(function.op(function.terminator(source)), Op::IndirectBr | Op::CallBr(_));
    let pad = pad_of(function, block);
    if sources.is_empty()
        || sources.iter().any(is_fixed)
        || pad.is_some_and(|pad| !matches!(function.op(pad), Op::LandingPad { .. }))
    {
        return None;
    }
    let chosen = interpose(function, block, sources);
    if let Some(pad) = pad {
        let others: Blocks = function.predecessors(block).filter(|&source| source != chosen).collect();
        let rest = (!others.is_empty()).then(|| interpose(function, block, &others));
        let (clauses, mut entries) = (Values::from_slice(function.operands(pad)), Values::new());
        for new in std::iter::once(chosen).chain(rest) {
            let copy = function.create(function.op(pad), function.ty(pad), &clauses);
            function.set_loc(copy, function.loc(pad));
            function.place(copy, Position::Before(function.terminator(new)));
            entries.extend([copy.into(), new.into()]);
        }
        let phi = function.create(Op::Phi, function.ty(pad), &entries);
        function.place(phi, Position::Before(pad));
        function.replace_and_erase(pad, phi);
    }
    Some(chosen)
}

fn interpose(function: &mut Function, block: Block, sources: &[Block]) -> Block {
    let new = function.insert_block_after(function.prev_block(block).expect("no edge leads to the entry"));
    let located_like = function.terminator(sources[0]);
    let mut sources = Blocks::from_slice(sources);
    sources.sort_unstable();
    sources.dedup();
    for &source in &sources {
        replace_operand(function, function.terminator(source), block.into(), new.into());
    }
    let is_source = |block: Block| sources.binary_search(&block).is_ok();
    for_each_phi(function, block, |function, phi| {
        let moved = function.incoming(phi).filter(|entry| is_source(entry.1));
        let entries: Values = moved.flat_map(|(value, source)| [value, source.into()]).collect();
        let value = if entries.iter().step_by(2).all(|&value| value == entries[0]) {
            entries[0]
        } else {
            let merged = function.append(new, Op::Phi, function.ty(phi), &entries);
            function.set_flags(merged, function.flags(phi));
            merged.into()
        };
        retain_incoming(function, phi, |source| !is_source(source));
        function.add_incoming(phi, value, new);
    });
    append_jump(function, new, block, located_like);
    new
}

/// Joins a block to its only predecessor, if that jumps straight to it, and returns that predecessor.
pub fn merge_into_predecessor(module: &Module, function: &mut Function, block: Block) -> Option<Block> {
    let head = function.single_predecessor(block).filter(|&head| head != block)?;
    let jump = function.terminator(head);
    if function.op(jump) != Op::Jump || function.is_address_taken(block) {
        return None;
    }
    fold_trivial_phis(module, function, block);
    function.erase(jump);
    function.move_rest(function.first_inst(block)?, Position::End(head));
    function.erase_block(block);
    hand_over_successors(function, block, head);
    Some(head)
}

/// Turns a `br`, `switch` or `indirectbr` into a jump to `target`, or into `unreachable` if that is not
/// one of its successors. Its condition is erased if that is now dead.
pub fn replace_with_jump(module: &Module, function: &mut Function, block: Block, target: Block) {
    let terminator = function.terminator(block);
    let (condition, attachments) = (function.operand(terminator, 0), function.attachments(terminator));
    let mut is_kept = false;
    for successor in function.successors(block).collect::<Blocks>() {
        if successor != target || std::mem::replace(&mut is_kept, true) {
            remove_phi_entries(function, block, successor);
        }
    }
    if is_kept {
        function.redefine(terminator, Op::Jump, Type::VOID, &[target.into()]);
        let attachments = module.cx.filter_attachments(attachments, |kind, _| kind == MdKind::LOOP);
        function.set_attachments(terminator, attachments);
    } else {
        function.redefine(terminator, Op::Unreachable, Type::VOID, &[]);
    }
    erase_dead_recursively(module, function, [condition]);
}

/// The one successor that a `br`, `switch` or `indirectbr` goes to when its first operand is `condition`.
pub fn known_successor(
    module: &Module,
    function: &Function,
    terminator: Inst,
    condition: Value,
) -> Option<Block> {
    let (cx, op) = (&module.cx, function.op(terminator));
    matches!(op, Op::Branch | Op::Switch | Op::IndirectBr).then_some(())?;
    let mut targets = function.operands(terminator).iter().filter_map(|operand| operand.as_block());
    let first = targets.next()?;
    if targets.all(|target| target == first) {
        return Some(first);
    }
    let constant = condition.as_const()?;
    if op == Op::IndirectBr {
        let &quillon_ir::ConstData::BlockAddress(owner, label) = cx.pooled_data(constant)? else {
            return None;
        };
        return function.labelled_block(label).filter(|_| owner == function.id());
    }
    let value = cx.as_int(constant)?;
    Some(match op {
        Op::Branch => function.block_operand(terminator, if value.is_zero() { 2 } else { 1 }),
        _ => function.cases(terminator).find(|case| case.0 == constant).map_or(first, |case| case.1),
    })
}

/// Turns a terminator that can go only one way into a jump. Returns whether it did.
pub fn fold_terminator(module: &Module, function: &mut Function, block: Block) -> bool {
    let terminator = function.terminator(block);
    let condition = function.operands(terminator).first();
    let target = condition.and_then(|&condition| known_successor(module, function, terminator, condition));
    target.map(|target| replace_with_jump(module, function, block, target)).is_some()
}

fn erase_with_poison(module: &Module, function: &mut Function, inst: Inst) {
    if function.use_count(inst) > 0 {
        function.replace_all_uses(inst, module.cx.poison(function.ty(inst)));
    }
    function.erase(inst);
}

/// Drops the entries for all the edges out of a block. A short phi keeps its order, and a long one is not searched.
fn remove_outgoing_entries(function: &mut Function, block: Block) {
    for successor in function.successors(block).collect::<Blocks>() {
        for_each_phi(function, successor, |function, phi| {
            if function.incoming(phi).len() <= MAX_ORDERED_ENTRIES {
                retain_incoming(function, phi, |source| source != block);
            } else if let Some(position) = function.incoming_position(phi, block) {
                function.swap_remove_operand_pair(phi, position);
            }
        });
    }
}

/// Replaces `first`, which is no phi or pad, and all after it in its block with `unreachable`.
pub fn make_unreachable(module: &Module, function: &mut Function, first: Inst) {
    let block = function.block_of(first).expect("the instruction is in a block");
    remove_outgoing_entries(function, block);
    let end = Builder::before(module, function, first).unreachable();
    while let Some(inst) = function.next_inst(end) {
        erase_with_poison(module, function, inst);
    }
}

/// Erases blocks that only each other lead to. `is_dead` must accept exactly those.
pub fn erase_blocks(
    module: &Module,
    function: &mut Function,
    dead: &[Block],
    is_dead: impl Fn(Block) -> bool,
) {
    let mut survivors: Blocks =
        dead.iter().flat_map(|&block| function.successors(block)).filter(|&block| !is_dead(block)).collect();
    if let &[only] = dead {
        remove_outgoing_entries(function, only);
        survivors.clear();
    }
    survivors.sort_unstable();
    survivors.dedup();
    for block in survivors {
        for_each_phi(function, block, |function, phi| {
            retain_incoming(function, phi, |source| !is_dead(source))
        });
    }
    for &block in dead {
        while let Some(inst) = function.last_inst(block) {
            erase_with_poison(module, function, inst);
        }
        function.erase_block(block);
    }
}

/// Erases the blocks that `search`, which must be up to date, did not reach. Returns how many.
pub fn remove_unreachable_blocks(
    module: &Module,
    function: &mut Function,
    search: &DepthFirst<Block>,
) -> usize {
    let dead: Blocks = function.blocks().filter(|&block| !search.is_reachable(block)).collect();
    erase_blocks(module, function, &dead, |block| !search.is_reachable(block));
    dead.len()
}

/// Changes a call's kind in place, keeping its users and all its attachments but the weights.
fn redefine_call(module: &Module, function: &mut Function, call: Inst, op: Op, operands: &[Value]) {
    let attachments =
        module.cx.filter_attachments(function.attachments(call), |kind, _| kind != MdKind::PROF);
    function.redefine(call, op, function.ty(call), operands);
    function.set_attachments(call, attachments);
}

/// Turns an `invoke` that cannot unwind into a `call`, with the same handle, and a jump.
pub fn invoke_to_call(module: &Module, function: &mut Function, invoke: Inst) {
    let Op::Invoke(info) = function.op(invoke) else { panic!("{invoke} is not an invoke") };
    let block = function.block_of(invoke).expect("the instruction is in a block");
    let kept = function.operands(invoke).len() - 2;
    let (normal, unwind) = (function.block_operand(invoke, kept), function.block_operand(invoke, kept + 1));
    remove_phi_entries(function, block, unwind);
    let operands = Values::from_slice(&function.operands(invoke)[..kept]);
    redefine_call(module, function, invoke, Op::Call(info), &operands);
    append_jump(function, block, normal, invoke);
}

/// Turns a `call` into an `invoke` with the same handle, and returns the new block of what followed it.
/// The caller gives the phis of `unwind` their entries.
pub fn call_to_invoke(module: &Module, function: &mut Function, call: Inst, unwind: Block) -> Block {
    let Op::Call(info) = function.op(call) else { panic!("{call} is not a call") };
    let normal = split_block(function, function.next_inst(call).expect("the block has a terminator"));
    function.erase(function.next_inst(call).expect("splitting leaves a jump"));
    let operands: Values =
        function.operands(call).iter().copied().chain([normal.into(), unwind.into()]).collect();
    redefine_call(module, function, call, Op::Invoke(CallInfo { tail: Tail::None, ..info }), &operands);
    normal
}
