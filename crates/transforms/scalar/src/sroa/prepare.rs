//! Simplifying the accesses that cannot be given one offset and one scalar type as they stand.

use quillon_editing::{Changed, erase_dead_recursively, erase_unused, prepare_to_speculate, split_block};
use quillon_ir::{
    Access, Align, Attachments, Block, Builder, Const, Context, Flags, Function, Inst, Intrinsic, Module, Op,
    Position, Type, Value,
};
use quillon_values::Values;
use smallvec::SmallVec;

use super::Queue;
use super::convert::blank;
use crate::folding::Folding;
use crate::shapes::{branch_like_select, inserted_member};

/// The most members, at all depths, of an aggregate whose loads and stores are taken apart.
const MAX_LEAVES: u64 = 128;
/// The most accesses through one choice of pointers, and the most pointers that it may choose from.
const MAX_CHOICE_USERS: usize = 32;
/// How far after its phi a load may be.
const MAX_PHI_DISTANCE: usize = 64;

/// An instruction that is in the way.
#[derive(Clone, Copy, Debug)]
pub(super) enum Obstacle {
    /// A load or store of an array or a structure.
    Aggregate(Inst),
    /// A copy of this many bytes from the object to itself.
    InnerCopy(Inst, u64),
    /// A select or phi that may give an address in the object.
    Choice(Inst),
}

/// Whether a type is small enough to be handled member by member.
pub(super) fn has_few_leaves(cx: &Context, ty: Type) -> bool {
    fn fits(cx: &Context, ty: Type, budget: &mut u64) -> bool {
        let count = if ty.is_aggregate() { cx.element_count(ty) } else { 0 };
        budget.checked_sub(count).map(|rest| *budget = rest).is_some()
            && (0..count).all(|index| cx.element_type(ty, index).is_some_and(|ty| fits(cx, ty, budget)))
    }
    fits(cx, ty, &mut { MAX_LEAVES })
}

/// Removes the obstacles, or those nearest to the accesses; changes nothing if one cannot be removed.
pub(super) fn remove(
    module: &Module,
    function: &mut Function,
    obstacles: &[Obstacle],
    may_branch: bool,
    queue: &mut Queue,
) -> Changed {
    let mut choices = SmallVec::<[Inst; 8]>::new();
    for &obstacle in obstacles {
        if let Obstacle::Choice(choice) = obstacle
            && find_last_choices(module, function, choice, may_branch, 3, &mut choices).is_none()
        {
            return Changed::Nothing;
        }
    }
    let mut changed = Changed::Instructions;
    for &obstacle in obstacles {
        match obstacle {
            // A load goes with the last store of it.
            Obstacle::Aggregate(access) if function.is_erased(access) => {}
            Obstacle::Aggregate(access) => split_aggregate_access(module, function, access),
            Obstacle::InnerCopy(copy, bytes) => {
                queue.push(copy_through_temporary(module, function, copy, bytes))
            }
            Obstacle::Choice(_) => {}
        }
    }
    for choice in choices {
        // An earlier step may have erased this choice, or moved its loads to another block.
        if !function.is_erased(choice) {
            queue.push_bases(function, choice.into());
            changed |= distribute(module, function, choice, may_branch);
        }
    }
    changed
}

fn split_aggregate_access(module: &Module, function: &mut Function, access: Inst) {
    let operands = SmallVec::<[Value; 2]>::from_slice(function.operands(access));
    let builder = &mut Builder::before(module, function, access);
    match builder.function.op(access) {
        Op::Load(Access { align, .. }) => {
            let value = load_members(builder, builder.function.ty(access), operands[0], align);
            for user in function.users(access).collect::<SmallVec<[Inst; 8]>>() {
                if let (Op::ExtractValue, &[_, index]) = (function.op(user), function.operands(user))
                    && let Some(member) = inserted_member(function, value, index)
                {
                    function.replace_and_erase(user, member);
                }
            }
            function.replace_and_erase(access, value);
            erase_dead_recursively(module, function, [value]);
        }
        Op::Store(Access { align, .. }) => {
            store_members(builder, operands[0], operands[1], align);
            function.erase(access);
            erase_dead_recursively(module, function, [operands[0]]);
        }
        _ => unreachable!("only loads and stores move aggregates"),
    }
}

/// Each member's index, type and offset.
fn members(cx: &Context, ty: Type) -> impl Iterator<Item = (Value, Type, u64)> {
    (0..cx.element_count(ty)).filter_map(move |index| {
        Some((
            cx.int(Type::I32, index as i64).into(),
            cx.element_type(ty, index)?,
            cx.element_offset(ty, index),
        ))
    })
}

fn load_members(builder: &mut Builder, ty: Type, address: Value, align: Align) -> Value {
    if !ty.is_aggregate() {
        return builder.load(ty, address, align).into();
    }
    let cx = &builder.module.cx;
    members(cx, ty).fold(cx.poison(ty).into(), |whole, (index, member, offset)| {
        let address = builder.advanced(address, offset);
        let value = load_members(builder, member, address, align.at_offset(offset));
        builder.folded(Op::InsertValue, Flags::empty(), ty, &[whole, value, index])
    })
}

fn store_members(builder: &mut Builder, value: Value, address: Value, align: Align) {
    let ty = builder.type_of(value);
    if !ty.is_aggregate() {
        builder.store(value, address, align);
        return;
    }
    let (cx, mut end) = (&builder.module.cx, 0);
    for (index, member, offset) in members(cx, ty) {
        blank(builder, address, std::mem::replace(&mut end, offset + cx.store_size_of(member))..offset);
        let part = inserted_member(builder.function, value, index)
            .unwrap_or_else(|| builder.folded(Op::ExtractValue, Flags::empty(), member, &[value, index]));
        let address = builder.advanced(address, offset);
        store_members(builder, part, address, align.at_offset(offset));
    }
    blank(builder, address, end..cx.store_size_of(ty));
}

fn copy_through_temporary(module: &Module, function: &mut Function, copy: Inst, bytes: u64) -> Inst {
    let &[to, from, length, volatile, ..] = function.operands(copy) else {
        unreachable!("a copy has four operands")
    };
    let top = function.start_of(function.entry());
    let temporary =
        Builder::at(module, function, top).alloca(module.cx.array_type(Type::I8, bytes), Align::ONE);
    let mut builder = Builder::before(module, function, copy);
    builder.intrinsic(Intrinsic::Memcpy, Type::VOID, &[temporary.into(), from, length, volatile]);
    builder.intrinsic(Intrinsic::Memcpy, Type::VOID, &[to, temporary.into(), length, volatile]);
    function.erase(copy);
    temporary
}

/// A load or store at a constant offset from a choice of pointers.
#[derive(Clone, Copy)]
struct ChosenAccess {
    inst: Inst,
    access: Access,
    offset: i64,
}

/// What uses a choice of pointers.
#[derive(Default)]
struct ChoiceUsers {
    accesses: SmallVec<[ChosenAccess; 4]>,
    choices: SmallVec<[Inst; 2]>,
    /// The choice and the addresses computed from it.
    addresses: SmallVec<[(Inst, i64); 4]>,
}

impl ChoiceUsers {
    fn of(cx: &Context, function: &Function, choice: Inst) -> Option<Self> {
        let mut users = Self::default();
        users.addresses.push((choice, 0));
        let (mut next, mut budget) = (0, MAX_CHOICE_USERS);
        while let Some(&(address, offset)) = users.addresses.get(next) {
            next += 1;
            for operand in function.uses(address) {
                budget = budget.checked_sub(1)?;
                let inst = operand.user;
                match (function.op(inst), operand.index) {
                    (Op::Load(access), _) | (Op::Store(access), 1) if access.is_plain() => {
                        users.accesses.push(ChosenAccess { inst, access, offset });
                    }
                    (Op::Gep(source), 0) if function.ty(inst) == Type::PTR => {
                        let step = cx.gep_offset(source, function.operands(inst)[1..].iter().copied())?;
                        users.addresses.push((inst, offset.wrapping_add(step)));
                    }
                    (Op::Select | Op::Phi, _) => users.choices.push(inst),
                    _ => return None,
                }
            }
        }
        Some(users)
    }
}

/// The only pointer that a select or phi can give.
fn only_pointer(function: &Function, choice: Inst) -> Option<Value> {
    let operands = function.operands(choice);
    if function.op(choice) == Op::Select {
        return match operands[0].as_const() {
            Some(Const::TRUE) => Some(operands[1]),
            Some(Const::FALSE) => Some(operands[2]),
            _ => (operands[1] == operands[2]).then_some(operands[1]),
        };
    }
    let mut values = function.incoming(choice).map(|entry| entry.0).filter(|&value| value != choice.into());
    let first = values.next()?;
    values.all(|value| value == first).then_some(first)
}

/// Adds the choices that lead from `choice` straight to accesses, if those can all be distributed.
fn find_last_choices(
    module: &Module,
    function: &Function,
    choice: Inst,
    may_branch: bool,
    depth: u32,
    found: &mut SmallVec<[Inst; 8]>,
) -> Option<()> {
    if only_pointer(function, choice).is_none() {
        let users = ChoiceUsers::of(&module.cx, function, choice)?;
        can_distribute(module, function, choice, &users, may_branch).then_some(())?;
        if !users.choices.is_empty() {
            let depth = depth.checked_sub(1)?;
            return (users.choices.iter())
                .try_for_each(|&next| find_last_choices(module, function, next, may_branch, depth, found));
        }
    }
    found.push(choice);
    Some(())
}

fn can_load_anyway(module: &Module, function: &Function, pointer: Value, chosen: ChosenAccess) -> bool {
    let bytes = module.cx.store_size_of(function.ty(chosen.inst));
    matches!(function.op(chosen.inst), Op::Load(_))
        && chosen.offset >= 0
        && Values::new(module, function).is_dereferenceable(pointer, chosen.offset as u64 + bytes, Align::ONE)
}

fn can_distribute(
    module: &Module,
    function: &Function,
    choice: Inst,
    users: &ChoiceUsers,
    may_branch: bool,
) -> bool {
    let operands = function.operands(choice);
    if function.op(choice) == Op::Select {
        let is_safe =
            |&chosen| operands[1..].iter().all(|&arm| can_load_anyway(module, function, arm, chosen));
        return may_branch || users.accesses.iter().all(is_safe);
    }
    // The loads move to the ends of the predecessors, so nothing before them may write or stop.
    let following =
        std::iter::successors(Some(choice), |&inst| function.next_inst(inst)).take(MAX_PHI_DISTANCE);
    let is_marker = |inst| function.op(inst).as_intrinsic() == Some(Intrinsic::LifetimeEnd);
    let passable = following.take_while(|&inst| {
        is_marker(inst) || !function.may_write(module, inst) && function.always_continues(module, inst)
    });
    let is_access = |inst: &Inst| users.accesses.iter().any(|chosen| chosen.inst == *inst);
    operands.len() <= 2 * MAX_CHOICE_USERS
        && passable.filter(is_access).count() == users.accesses.len()
        && function.incoming(choice).all(|(pointer, source)| {
            let end = function.terminator(source);
            let is_safe = |&chosen| can_load_anyway(module, function, pointer, chosen);
            function.op(end) == Op::Jump
                || matches!(function.op(end), Op::Branch | Op::Switch) && users.accesses.iter().all(is_safe)
        })
}

/// Makes each access through a choice into one access for each pointer.
fn distribute(module: &Module, function: &mut Function, choice: Inst, may_branch: bool) -> Changed {
    if let Some(pointer) = only_pointer(function, choice) {
        function.replace_and_erase(choice, pointer);
        return Changed::Instructions;
    }
    let users = ChoiceUsers::of(&module.cx, function, choice).filter(|users| {
        users.choices.is_empty() && can_distribute(module, function, choice, users, may_branch)
    });
    let Some(users) = users else { return Changed::Nothing };
    let mut changed = Changed::Instructions;
    for &chosen in &users.accesses {
        let ty = function.ty(chosen.inst);
        let operands = SmallVec::<[Value; 8]>::from_slice(function.operands(choice));
        let result = if function.op(choice) == Op::Phi {
            let mut entries = SmallVec::<[(Value, Block); 4]>::new();
            for index in (0..operands.len()).step_by(2) {
                let source = function.block_operand(choice, index + 1);
                let earlier = entries.iter().find(|entry| entry.1 == source).map(|entry| entry.0);
                let (end, is_sure) = (function.terminator(source), function.successors(source).count() == 1);
                let load = earlier
                    .unwrap_or_else(|| copy_access(module, function, chosen, operands[index], end, is_sure));
                entries.push((load, source));
            }
            Some(Builder::before(module, function, choice).phi(ty, &entries).into())
        } else if operands[1..].iter().all(|&arm| can_load_anyway(module, function, arm, chosen)) {
            let [a, b] =
                [1, 2].map(|arm| copy_access(module, function, chosen, operands[arm], chosen.inst, false));
            Some(Builder::before(module, function, chosen.inst).select(operands[0], a, b))
        } else {
            changed = Changed::Cfg;
            branch_around(module, function, choice, chosen)
        };
        if let Some(result) = result {
            function.replace_all_uses(chosen.inst, result);
        }
        function.erase(chosen.inst);
    }
    users.addresses.iter().rev().for_each(|&(address, _)| erase_unused(module, function, address));
    changed
}

/// Branches on a select's condition, with a copy of the access on each side. Returns what a load gives.
fn branch_around(
    module: &Module,
    function: &mut Function,
    select: Inst,
    chosen: ChosenAccess,
) -> Option<Value> {
    let head = function.block_of(chosen.inst).expect("the access is in a block");
    let tail = split_block(function, chosen.inst);
    let [if_false, if_true] = [2, 1].map(|arm| {
        let block = function.insert_block_after(head);
        let jump = Builder::at_end(module, function, block).jump(tail);
        (copy_access(module, function, chosen, function.operand(select, arm), jump, true), block)
    });
    branch_like_select(module, function, head, select, [if_true.1, if_false.1]);
    let ty = function.ty(chosen.inst);
    (ty != Type::VOID)
        .then(|| Builder::before(module, function, chosen.inst).phi(ty, &[if_true, if_false]).into())
}

/// Repeats an access on one of the pointers. Unless `is_sure`, the original may not have used that one.
fn copy_access(
    module: &Module,
    function: &mut Function,
    chosen: ChosenAccess,
    pointer: Value,
    before: Inst,
    is_sure: bool,
) -> Value {
    let ChosenAccess { inst, access, offset } = chosen;
    let (mut op, ty, loc) = (function.op(inst), function.ty(inst), function.loc(inst));
    let mut operands = SmallVec::<[Value; 2]>::from_slice(function.operands(inst));
    if !is_sure {
        let known = Values::new(module, function).alignment(pointer).at_offset(offset as u64);
        op = Op::Load(Access::plain(known.min(access.align)));
    }
    let mut builder = Builder { loc, ..Builder::at(module, function, Position::Before(before)) };
    operands.pop();
    operands.push(builder.offset(Flags::empty(), pointer, offset));
    let copy = builder.inst(op, Flags::empty(), ty, &operands);
    function.set_attachments(copy, if is_sure { function.attachments(inst) } else { Attachments::EMPTY });
    if !is_sure {
        prepare_to_speculate(module, function, copy);
    }
    copy.into()
}
