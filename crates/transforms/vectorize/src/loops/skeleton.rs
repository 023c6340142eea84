//! The blocks around the vector loops.
//!
//! ```text
//! preheader: too few iterations?  ---------------+
//! checks:    overlap, or a counter that wraps? --+
//! each stage, if enough iterations are left      |
//! tail:      all done?  --> exit                 |
//! resume:    the counters' values  --------------+--> the scalar loop
//! ```

use quillon_arith::Signedness;
use quillon_editing::{PassContext, fold_terminator, for_each_phi, rename_incoming};
use quillon_frequency::set_branch_weights;
use quillon_ir::{
    BinaryOp, Block, Builder, CastOp, Const, Flags, Function, IntPredicate, Op, Position, Type, Value,
};
use quillon_loop_opt::{FINISHED_HINT, Nest, add_hints};

use super::body::Last;
use super::dependence::Check;
use super::screen::DONE_HINT;
use super::wrapping::{Assumption, NARROW_BITS};
use super::{INDEX, Plan};
use crate::price::Prices;
use crate::write::{ValueList, Writer};

/// The hints of the loops that come out.
pub(super) const FINAL_HINTS: [&str; 3] = [DONE_HINT, "llvm.loop.unroll.disable", FINISHED_HINT];

/// The odds of going round vector code. At even odds, it would count as colder than the scalar loop.
const TOO_FEW: [u32; 2] = [1, 3];
const UNSAFE: [u32; 2] = [1, 31];

/// What is known between the vector loops.
#[derive(Clone)]
pub(super) struct Progress {
    /// How many iterations are done.
    pub done: Value,
    /// The scalar value of each carried phi.
    pub carried: ValueList,
    /// The latest value of each of the body's `lasts` that is a lane.
    pub lasts: ValueList,
}

impl Progress {
    fn values_mut(&mut self) -> impl Iterator<Item = &mut Value> {
        [&mut self.done].into_iter().chain(&mut self.carried).chain(&mut self.lasts)
    }
}

pub(super) struct Skeleton<'a, 'm> {
    pub writer: Writer<'a, 'm>,
    pub plan: &'a Plan<'m>,
    /// The block that is being filled.
    pub block: Block,
}

/// Writes the vector code of a loop. The instructions from `first_new` on were made for vector code.
pub(super) fn write<'m>(
    function: &mut Function,
    cx: &PassContext<'m>,
    nest: &Nest,
    plan: &Plan<'m>,
    first_new: usize,
) {
    let super::screen::Candidate { preheader, header, latch, .. } = plan.candidate;
    let (module, body) = (cx.module, &plan.body);
    let scalar_entry = function.insert_block_after(preheader);
    function.place(function.terminator(preheader), Position::End(scalar_entry));
    rename_incoming(function, header, preheader, scalar_entry);
    // If a check fails the scalar loop does all the work, so its addresses still count.
    add_hints(module, function, latch, &FINAL_HINTS[..if plan.checks.is_empty() { 3 } else { 2 }]);
    let start =
        |function: &Function, phi| function.incoming_from(phi, scalar_entry).expect("the loop has an entry");
    let mut progress = Progress {
        done: module.cx.zero(INDEX).into(),
        carried: body.carried.iter().map(|carried| start(function, carried.phi)).collect(),
        lasts: body
            .lasts
            .iter()
            .map(|last| module.cx.poison(function.type_of(&module.cx, last.0)).into())
            .collect(),
    };

    let loc = function.loc(function.terminator(latch));
    let builder = Builder { loc, ..Builder::at_end(module, function, preheader) };
    let writer = Writer::new(builder, Prices { cx, lanes: plan.choice.stages[0].lanes }, &body.graph);
    let mut skeleton = Skeleton { writer, plan, block: preheader };
    let mut bypasses = Vec::new();
    let too_few = skeleton.has_fewer(plan.total, plan.choice.threshold);
    bypasses.extend(skeleton.leave_if(too_few, scalar_entry, Some(TOO_FEW)));
    let guarded = skeleton.block;
    let is_unsafe = skeleton.is_unsafe();
    bypasses.extend(skeleton.leave_if(is_unsafe, scalar_entry, Some(UNSAFE)));
    skeleton.hide_variables(nest);
    for &stage in &plan.choice.stages {
        progress = skeleton.guarded_stage(stage, progress);
    }
    let tail = skeleton.block;
    skeleton.finish(&progress);

    let mut resumed: Vec<_> = body.carried.iter().map(|carried| carried.phi).zip(progress.carried).collect();
    for counter in &body.counters {
        let first = start(skeleton.writer.builder.function, counter.phi);
        resumed.push((counter.phi, skeleton.advance(first, plan.value(counter.step), progress.done)));
    }
    let resume = skeleton.block;
    skeleton.writer.builder.jump(scalar_entry);
    for (phi, value) in resumed {
        let mut entries: Vec<_> = bypasses.iter().map(|&from| (start(function, phi), from)).collect();
        entries.push((value, resume));
        let (ty, top) = (function.ty(phi), function.start_of(scalar_entry));
        let merged = if bypasses.is_empty() {
            value
        } else {
            Builder::at(module, function, top).phi(ty, &entries).into()
        };
        let entry =
            function.incoming(phi).position(|entry| entry.1 == scalar_entry).expect("the loop has an entry");
        function.set_operand(phi, 2 * entry, merged);
    }
    fold_terminator(module, function, tail);
    if guarded != preheader {
        sink(function, preheader, guarded, first_new);
    }
}

/// Moves what only vector code needs behind the first test, so that short runs do not pay for it.
fn sink(function: &mut Function, preheader: Block, guarded: Block, first_new: usize) {
    let new: Vec<_> =
        function.insts_rev(preheader).skip(1).filter(|inst| inst.as_u32() as usize >= first_new).collect();
    for inst in new {
        if function.op(inst) != Op::Phi
            && function.uses(inst).all(|operand| function.block_of_use(operand) >= guarded)
        {
            function.place(inst, function.start_of(guarded));
        }
    }
}

impl Skeleton<'_, '_> {
    /// Makes a block after the current one, without moving on to it.
    pub(super) fn new_block(&mut self) -> Block {
        self.writer.builder.function.insert_block_after(self.block)
    }

    pub(super) fn enter(&mut self, block: Block) {
        (self.block, self.writer.builder.position) = (block, Position::End(block));
    }

    /// Branches off on a condition, unless that is false, and gives the block that the edge comes from.
    fn leave_if(&mut self, condition: Value, target: Block, weights: Option<[u32; 2]>) -> Option<Block> {
        (condition != Const::FALSE.into()).then(|| {
            let (from, next) = (self.block, self.new_block());
            self.writer.builder.branch(condition, target, next);
            if let Some(weights) = weights {
                let Builder { module, function, .. } = &mut self.writer.builder;
                set_branch_weights(&module.cx, function, function.terminator(from), &weights);
            }
            self.enter(next);
            from
        })
    }

    fn has_fewer(&mut self, count: Value, least: u32) -> Value {
        self.writer.compare(IntPredicate::Ult, count, self.writer.int(INDEX, least.into()))
    }

    /// A counter after some iterations.
    pub(super) fn advance(&mut self, start: Value, step: Value, iterations: Value) -> Value {
        let writer = &mut self.writer;
        let iterations = writer.resize(iterations, writer.builder.type_of(step));
        let travel = writer.binary(BinaryOp::Mul, iterations, step);
        let op = if writer.builder.type_of(start).is_ptr() {
            Op::Gep(Type::I8)
        } else {
            Op::Binary(BinaryOp::Add)
        };
        writer.combine(op, Flags::empty(), start, travel)
    }

    fn is_unsafe(&mut self) -> Value {
        let mut failures: ValueList = self.plan.checks.iter().map(|check| self.overlaps(check)).collect();
        failures.extend(self.plan.body.memory.assumptions.iter().map(|assumption| self.wraps(assumption)));
        match failures.into_iter().reduce(|a, b| self.writer.binary(BinaryOp::Or, a, b)) {
            // The address of an access that is never made may be poison.
            Some(any) => self.writer.op(Op::Freeze, Flags::empty(), Type::I1, &[any]),
            None => Const::FALSE.into(),
        }
    }

    /// Whether the distance between two streams is in an interval. The arithmetic wraps, as addresses do.
    fn overlaps(&mut self, check: &Check) -> Value {
        let (plan, writer) = (self.plan, &mut self.writer);
        let (memory, streams) =
            (&plan.body.memory, check.streams.map(|stream| &plan.body.memory.streams[stream]));
        let [first, second] = streams.map(|stream| {
            writer.op(Op::Cast(CastOp::PtrToInt), Flags::empty(), INDEX, &[plan.value(stream.start)])
        });
        let distance = writer.binary(BinaryOp::Sub, second, first);
        let [a, b] = streams.map(|stream| stream.step);
        // The interval is given for one iteration, with what each further one adds below it and to its length.
        let ([least, most], lower, longer) = if a == b {
            (check.unsafe_distances(memory, plan.choice.stages[0].lanes), 0, 0)
        } else {
            let [ours, theirs] = check.streams.map(|stream| check.span(memory, stream));
            ([ours[0] - theirs[1] + 1, ours[1] - theirs[0] - 1], b.max(0) - a.min(0), a.abs() + b.abs())
        };
        let mut grown = |each: i64, once: i64| {
            let all = writer.binary_with(BinaryOp::Mul, plan.total, each);
            writer.binary_with(BinaryOp::Add, all, once - each)
        };
        let (shift, length) = (grown(lower, -least), grown(longer, most - least + 1));
        let place = writer.binary(BinaryOp::Add, distance, shift);
        writer.compare(IntPredicate::Ult, place, length)
    }

    fn wraps(&mut self, assumption: &Assumption) -> Value {
        let (plan, writer) = (self.plan, &mut self.writer);
        // Reading a gap relies on the iteration that follows.
        let follows = plan.body.spare_iterations(&plan.candidate) > 0;
        let count = writer.binary_with(BinaryOp::Add, plan.total, if follows { 0 } else { -1 });
        let travel = writer.binary_with(BinaryOp::Mul, count, assumption.step);
        let last = writer.binary(BinaryOp::Add, plan.value(assumption.start), travel);
        let bias = i64::from(assumption.signedness == Signedness::Signed) << (NARROW_BITS - 1);
        let last = writer.binary_with(BinaryOp::Add, last, bias);
        // With a count that is just as narrow, none of this can have overflowed.
        let either = writer.binary(BinaryOp::Or, last, count);
        writer.compare(IntPredicate::Uge, either, writer.int(INDEX, 1 << NARROW_BITS))
    }

    /// The variables that the loop changes have no one value in vector code.
    fn hide_variables(&mut self, nest: &Nest) {
        let Builder { module, function, position, .. } = &mut self.writer.builder;
        let skipped =
            quillon_editing::Skipped::before(function, nest.insts(function, self.plan.candidate.of));
        skipped.forget_at(&module.cx, function, *position);
    }

    fn guarded_stage(&mut self, stage: super::choose::Stage, mut before: Progress) -> Progress {
        let left = self.writer.binary(BinaryOp::Sub, self.plan.total, before.done);
        let is_sure = left == self.plan.total && stage.stride() <= self.plan.choice.threshold;
        let too_few = if is_sure { Const::FALSE.into() } else { self.has_fewer(left, stage.stride()) };
        if too_few == Const::FALSE.into() {
            return self.stage(stage, &before);
        }
        let join = self.new_block();
        let skipped = self.leave_if(too_few, join, Some(TOO_FEW)).expect("the condition is not false");
        let (mut after, ran) = (self.stage(stage, &before), self.block);
        self.writer.builder.jump(join);
        self.enter(join);
        for (new, &mut old) in after.values_mut().zip(before.values_mut()).filter(|(new, old)| new != old) {
            *new = self
                .writer
                .builder
                .phi(self.writer.builder.type_of(old), &[(old, skipped), (*new, ran)])
                .into();
        }
        after
    }

    /// Makes the stores to fixed addresses, and leaves for the exit if no iteration is left.
    fn finish(&mut self, progress: &Progress) {
        let (plan, body) = (self.plan, &self.plan.body);
        let last = |value: Value| match body
            .lasts
            .iter()
            .position(|last| last.0 == value)
            .map(|at| (at, body.lasts[at].1))
        {
            Some((_, Last::Formula(expr))) => plan.value(expr),
            Some((_, Last::Reduced(index))) => progress.carried[index],
            Some((at, Last::Lane(_))) => progress.lasts[at],
            None => value,
        };
        let builder = &mut self.writer.builder;
        let stores = body.memory.fixed_stores(builder.function);
        let stores: Vec<_> = stores
            .map(|(access, value)| (access.inst, access.stream, access.offset, access.align, value))
            .collect();
        for (inst, stream, offset, align, value) in stores {
            let address =
                builder.offset(Flags::empty(), plan.value(body.memory.streams[stream].start), offset);
            let store = builder.store(last(value), address, align);
            builder.function.set_loc(store, builder.function.loc(inst));
        }
        if body.spare_iterations(&plan.candidate) > 0 {
            return;
        }
        let super::screen::Candidate { header, latch, .. } = plan.candidate;
        let exit =
            builder.function.successors(latch).find(|&next| next != header).expect("the latch has an exit");
        let is_finished = self.writer.compare(IntPredicate::Eq, progress.done, plan.total);
        if let Some(from) = self.leave_if(is_finished, exit, None) {
            for_each_phi(self.writer.builder.function, exit, |function, phi| {
                let value = function.incoming_from(phi, latch).expect("the phi has an entry for each edge");
                function.add_incoming(phi, last(value), from);
            });
        }
    }
}
