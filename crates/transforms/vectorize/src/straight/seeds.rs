//! Where straight-line vector code may start. The search for that sees every instruction, so it does little.

use std::ops::Range;

use quillon_alias::Aliases;
use quillon_ir::{BinaryOp, CastOp, Context, Flags, Function, Inst, Op, Type, Value};
use smallvec::SmallVec;

use super::MAX_LANES;
use crate::graph::is_lane;
use crate::reduction::{Combiner, lasting_flags};

/// How many of the latest clusters a store is compared with.
const MAX_CLUSTERS: usize = 8;
const MIN_LEAVES: usize = 4;
const MAX_LEAVES: usize = 128;
/// How many operations down a leaf is searched for the load that orders it.
const MAX_DESCENT: usize = 6;

#[derive(Default)]
pub(super) struct Seeds {
    /// Stores of computed values, each with the number of its stretch between calls.
    pub stores: Vec<(usize, Inst)>,
    /// The last operations of what may be reductions.
    pub reductions: Vec<Inst>,
    pub instructions: usize,
}

pub(super) fn find(cx: &Context, function: &Function) -> Seeds {
    let (mut seeds, mut stretch, mut first) = (Seeds::default(), 0, 0);
    for inst in function.all_insts() {
        seeds.instructions += 1;
        match function.op(inst) {
            Op::Store(access) => {
                let value = function.operand(inst, 0);
                // The code generator merges stores of constants and plain copies.
                let is_computed = value.as_inst().is_some_and(|value| {
                    matches!(
                        function.op(value),
                        Op::Binary(_) | Op::Cast(_) | Op::Intrinsic(..) | Op::Select | Op::FNeg | Op::Phi
                    )
                });
                if is_computed && access.is_plain() && is_number(function.type_of(cx, value)) {
                    seeds.stores.push((stretch, inst));
                }
            }
            Op::Binary(_) | Op::Intrinsic(..) => {
                seeds.reductions.extend(ends_reduction(function, inst).then_some(inst))
            }
            op if op.is_terminator() || matches!(op, Op::Call(_)) => {
                seeds.stores.truncate(if seeds.stores.len() == first + 1 {
                    first
                } else {
                    seeds.stores.len()
                });
                (stretch, first) = (stretch + 1, seeds.stores.len());
            }
            _ => {}
        }
    }
    seeds
}

fn is_number(ty: Type) -> bool {
    is_lane(ty) && ty != Type::I1 && ty != Type::PTR
}

fn combiner(function: &Function, inst: Inst) -> Option<Combiner> {
    Combiner::of(function.op(inst), function.flags(inst))
}

/// The operand of a reduction's operation as another of them, which nothing else sees.
fn inner(function: &Function, outer: Inst, operand: Value) -> Option<Inst> {
    operand.as_inst().filter(|&inner| {
        function.op(inner) == function.op(outer)
            && function.use_count(inner) == 1
            && function.block_of(inner) == function.block_of(outer)
            && combiner(function, inner).is_some()
    })
}

/// Whether an instruction is the last of at least three that combine values.
fn ends_reduction(function: &Function, inst: Inst) -> bool {
    let inners =
        |outer| function.operands(outer).iter().filter_map(move |&operand| inner(function, outer, operand));
    inners(inst).map(|inner| 1 + inners(inner).count()).sum::<usize>() >= MIN_LEAVES - 2
        && is_number(function.ty(inst))
        && combiner(function, inst).is_some()
        && !function
            .users(inst)
            .any(|user| inner(function, user, inst.into()).is_some() && combiner(function, user).is_some())
}

/// The runs of two or more of some stores that are of one type and to consecutive addresses, lowest first.
pub(super) fn runs(aliases: &mut Aliases, stores: impl Iterator<Item = Inst>) -> Vec<Vec<Inst>> {
    let (function, cx) = (aliases.function, &aliases.module.cx);
    let mut clusters = SmallVec::<[(Type, quillon_alias::Location, SmallVec<[(i64, Inst); 4]>); 4]>::new();
    for store in stores {
        let ty = function.type_of(cx, function.operand(store, 0));
        let location = aliases.location(store).expect("a store has a location");
        let near = clusters.iter_mut().rev().take(MAX_CLUSTERS).filter(|cluster| cluster.0 == ty);
        match near.into_iter().find_map(|cluster| Some((aliases.distance(&cluster.1, &location)?, cluster))) {
            Some((offset, cluster)) => cluster.2.push((offset, store)),
            None => clusters.push((ty, location, SmallVec::from_slice(&[(0, store)]))),
        }
    }
    let mut runs = Vec::new();
    for (ty, _, mut members) in clusters {
        members.sort_by_key(|member| member.0);
        let size = cx.store_size_of(ty) as i64;
        let stretches = members.chunk_by(|a, b| b.0.wrapping_sub(a.0) == size).filter(|run| run.len() > 1);
        let stores = stretches.map(|run| run.iter().map(|member| member.1).collect::<Vec<_>>());
        runs.extend(stores.filter(|run| !are_slices(function, run)));
    }
    runs
}

/// Whether stores take one integer apart, which the code generator does with one store.
fn are_slices(function: &Function, stores: &[Inst]) -> bool {
    let through = |value: Value, op| {
        value.as_inst().filter(|&inst| function.op(inst) == op).map(|inst| function.operand(inst, 0))
    };
    let source = |store| {
        let wide = through(function.operand(store, 0), Op::Cast(CastOp::Trunc))?;
        Some(through(wide, Op::Binary(BinaryOp::LShr)).unwrap_or(wide))
    };
    source(stores[0]).is_some() && source(stores[0]) == source(stores[1])
}

/// A tree of one operation.
#[derive(Clone)]
pub(super) struct Reduction {
    pub combiner: Combiner,
    pub flags: Flags,
    /// Its operations, the last first.
    pub operations: Vec<Inst>,
    /// What they combine. Those that are computed alike are neighbours, in the order of their data.
    pub leaves: Vec<Value>,
    likes: Vec<Range<usize>>,
}

impl Reduction {
    pub(super) fn of(aliases: &mut Aliases, root: Inst) -> Option<Self> {
        let function = aliases.function;
        let (combiner, mut flags) = (combiner(function, root)?, function.flags(root) & Flags::FAST);
        let (mut operations, mut leaves, mut next) = (vec![root], Vec::new(), 0);
        while let Some(&outer) = operations.get(next) {
            next += 1;
            flags &= function.flags(outer);
            for &operand in &function.operands(outer)[..2] {
                match inner(function, outer, operand).filter(|_| operations.len() < MAX_LEAVES - 1) {
                    Some(inner) => operations.push(inner),
                    None => leaves.push(operand),
                }
            }
        }
        // Bytes that are joined into one integer become one load in the code generator.
        let is_shift =
            |leaf: &Value| leaf.as_inst().is_some_and(|leaf| function.op(leaf) == Op::Binary(BinaryOp::Shl));
        if combiner.op == Op::Binary(BinaryOp::Or) && leaves.iter().any(is_shift) {
            return None;
        }
        leaves.reverse();
        let mut kinds = Vec::<(Option<Op>, Option<quillon_alias::Location>)>::new();
        let mut key = |leaf: Value| {
            let op = leaf.as_inst().map(|leaf| match function.op(leaf) {
                Op::Load(_) => Op::Arg,
                op => op,
            });
            let location = first_load(function, leaf).and_then(|load| aliases.location(load));
            let known = kinds.iter().enumerate().find_map(|(index, kind)| match (kind.1, location) {
                _ if kind.0 != op => None,
                (Some(first), Some(own)) => Some((index, aliases.distance(&first, &own)?)),
                (first, own) => (first.is_none() && own.is_none()).then_some((index, 0)),
            });
            known.unwrap_or_else(|| {
                kinds.push((op, location));
                (kinds.len() - 1, 0)
            })
        };
        let mut keyed: Vec<_> = leaves.into_iter().map(|leaf| (key(leaf), leaf)).collect();
        keyed.sort_by_key(|entry| entry.0);
        let lengths = keyed.chunk_by(|a, b| a.0.0 == b.0.0).map(<[_]>::len);
        let likes = lengths
            .scan(0, |start, length| Some(std::mem::replace(start, *start + length)..*start))
            .collect();
        let leaves = keyed.into_iter().map(|entry| entry.1).collect();
        Some(Self { combiner, flags: lasting_flags(combiner.op, flags), operations, leaves, likes })
    }

    /// The leaves that might become one vector, the most first.
    pub(super) fn choices(&self) -> impl Iterator<Item = Range<usize>> {
        self.likes.iter().flat_map(|like| {
            let logs = MIN_LEAVES.ilog2()..=like.len().min(MAX_LANES).ilog2();
            logs.rev().map(|log| like.start..like.start + (1 << log))
        })
    }
}

/// The load that a value is computed from by way of first operands.
fn first_load(function: &Function, value: Value) -> Option<Inst> {
    let below = |&inst: &Inst| {
        crate::graph::lanewise_op(function, inst).and_then(|_| function.operand(inst, 0).as_inst())
    };
    std::iter::successors(value.as_inst(), below)
        .take(MAX_DESCENT)
        .find(|&inst| matches!(function.op(inst), Op::Load(_)))
}
