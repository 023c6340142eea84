//! Scalar replacement of aggregates, and the promotion of stack objects to SSA values.
//!
//! An object whose address goes nowhere but into accesses at constant offsets is cut into pieces.
//! A piece that is loaded or stored gets a type and is promoted at once; copies to and from it become
//! loads and stores, which show the object at their other end how to cut itself. A piece that is only
//! copied stays in memory: as an integer, poison in one of its bytes would spread to the others.
//!
//! Nothing here walks the function: all work starts from the users of an `alloca`.

mod accesses;
mod convert;
mod pieces;
mod prepare;
mod promote;
mod records;
mod rewrite;

use quillon_editing::{Changed, PassContext};
use quillon_ir::{AllocaKind, Function, Inst, Module, Op, Type, Value};

use crate::worklist::Worklist;
use accesses::Accesses;
use pieces::{Home, Pieces};
use promote::{Promoter, promotable_type};

/// How many times the accesses of one object are simplified before it is left alone.
const MAX_PREPARATIONS: usize = 6;
/// How many addresses are visited in search of the objects that a pointer is based on.
const MAX_BASE_SEARCH: u32 = 12;

/// The longest object that `sroa<bytes>` takes.
const MAX_VECTOR_BYTES: u64 = 16;

/// Many variables that are written in many nested loops need a phi for each pair. Past this much work, the rest
/// stay in memory.
const SPARE_STEPS: usize = 4_000_000;
const STEPS_PER_BLOCK: usize = 128;

/// `mem2reg`: promotes the objects that are only loaded and stored whole, with one type.
pub fn mem2reg(function: &mut Function, cx: &mut PassContext) -> Changed {
    run(function, cx, false)
}

/// `sroa`: cuts objects into pieces and promotes those. With `preserve-cfg` it adds no blocks.
///
/// With `bytes` it takes only small objects, and holds those that are only copied as vectors of bytes. That would hide
/// their true types from later passes, so it belongs at the end of a pipeline.
pub fn sroa(function: &mut Function, cx: &mut PassContext) -> Changed {
    // The arithmetic on parts of values is little-endian.
    run(function, cx, !cx.module.cx.layout.is_big_endian())
}

fn run(function: &mut Function, cx: &mut PassContext, may_cut: bool) -> Changed {
    cx.with_scratch(|cx, pass: &mut Sroa| {
        (pass.may_cut, pass.changed) = (may_cut, Changed::Nothing);
        pass.promoter.budget = SPARE_STEPS + STEPS_PER_BLOCK * function.block_capacity();
        let only_small = cx.has_option("bytes");
        pass.vector_bytes =
            if only_small { MAX_VECTOR_BYTES.min(u64::from(cx.vector_bits(function) / 8)) } else { 0 };
        let is_wanted = |&inst: &Inst| {
            is_candidate(cx.module, function, inst)
                && (!only_small || function.alloca_size(&cx.module.cx, inst) <= Some(pass.vector_bytes))
        };
        let mut objects = std::mem::take(&mut pass.objects);
        objects.extend(function.insts(function.entry()).filter(is_wanted));
        // Plain variables go first, since many hold the addresses of the other objects.
        for object in objects.drain(..) {
            if !pass.try_promote(function, cx, object) {
                pass.queue.push(object);
            }
        }
        pass.objects = objects;
        while let Some(object) = pass.queue.pop() {
            if pass.promoter.budget > 0
                && is_candidate(cx.module, function, object)
                && !pass.try_promote(function, cx, object)
                && may_cut
            {
                pass.cut(function, cx, object);
            }
        }
        pass.promoter.forget_control_flow();
        pass.changed
    })
}

fn is_candidate(module: &Module, function: &Function, inst: Inst) -> bool {
    matches!(function.op(inst), Op::Alloca { kind: AllocaKind::Plain, .. })
        && function.ty(inst) == Type::PTR
        && function.is_static_alloca(&module.cx, inst)
}

/// The objects to look at again.
type Queue = Worklist<Inst>;

impl Queue {
    /// Adds the objects that a pointer may be based on.
    fn push_bases(&mut self, function: &Function, pointer: Value) {
        self.search_bases(function, pointer, &mut { MAX_BASE_SEARCH });
    }

    fn search_bases(&mut self, function: &Function, pointer: Value, budget: &mut u32) {
        let Some(inst) = pointer.as_inst().filter(|&inst| *budget > 0 && function.ty(inst).is_ptr()) else {
            return;
        };
        *budget -= 1;
        match function.op(inst) {
            Op::Alloca { .. } => self.push(inst),
            Op::Gep(_) | Op::Cast(_) | Op::Select | Op::Phi => {
                for &operand in function.operands(inst).iter().take(MAX_BASE_SEARCH as usize) {
                    self.search_bases(function, operand, budget);
                }
            }
            _ => {}
        }
    }
}

#[derive(Default)]
struct Sroa {
    queue: Queue,
    objects: Vec<Inst>,
    /// The longest piece that may become a vector of bytes.
    vector_bytes: u64,
    promoter: Promoter,
    accesses: Accesses,
    pieces: Pieces,
    may_cut: bool,
    changed: Changed,
}

impl Sroa {
    fn try_promote(&mut self, function: &mut Function, cx: &mut PassContext, object: Inst) -> bool {
        let Some(ty) = promotable_type(&cx.module.cx, function, object) else { return false };
        // An aggregate is better cut up.
        if self.may_cut && ty.is_aggregate() || self.promoter.budget == 0 {
            return false;
        }
        self.promoter.promote(function, cx, object, ty, &mut self.queue);
        self.changed |= Changed::Instructions;
        cx.count("objects promoted", 1);
        true
    }

    fn cut(&mut self, function: &mut Function, cx: &mut PassContext, object: Inst) {
        let module = cx.module;
        for round in 0.. {
            if round == MAX_PREPARATIONS || self.accesses.collect(module, function, object).is_none() {
                return;
            }
            if self.accesses.obstacles.is_empty() {
                break;
            }
            let may_branch = !cx.has_option("preserve-cfg");
            let changed =
                prepare::remove(module, function, &self.accesses.obstacles, may_branch, &mut self.queue);
            self.changed |= changed;
            match changed {
                Changed::Nothing => return,
                Changed::Instructions => {}
                Changed::Cfg => {
                    self.promoter.forget_control_flow();
                    cx.invalidate(changed);
                }
            }
        }
        if !self.pieces.plan(&module.cx, function, object, &self.accesses.slices, self.vector_bytes)
            || self.pieces.is_whole_in_memory(&module.cx, function, object)
        {
            return;
        }
        rewrite::rewrite(module, function, object, &self.accesses, &mut self.pieces, &mut self.queue);
        self.changed |= Changed::Instructions;
        cx.count("objects cut", 1);
        for piece in &self.pieces.list {
            if let (Home::Register(ty), Some(object)) = (piece.home, piece.object) {
                self.promoter.promote(function, cx, object, ty, &mut self.queue);
            }
        }
    }
}
