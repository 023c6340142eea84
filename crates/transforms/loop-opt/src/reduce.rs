//! Strength reduction of the addresses in innermost loops, just before code generation.
//!
//! Addresses that differ by a constant form a group. A group that the target cannot already address takes
//! the cheapest of: an offset from a pointer that the loop steps anyway; an invariant base and a scaled
//! counter; a pointer of its own. Then a counter that only ends the loop gives that job to another.

use quillon_arith::Signedness;
use quillon_editing::{Changed, PassContext, erase_dead_recursively, replace_and_clean};
use quillon_ir::{
    ApInt, BinaryOp, Block, Builder, Flags, Function, GepStep, Inst, IntPredicate, Op, Type, Use, Value,
};
use quillon_loops::Loop;
use quillon_scev::{Affine, Cache, Evolution, Expr};
use quillon_scev_expander::Expander;
use quillon_target::{AddressMode, RegisterKind};
use quillon_values::Values;
use smallvec::SmallVec;

use crate::form::{Form, Nest};
use crate::steps::{LateTest, delay_steps, step_of};

/// The most groups and counters in a loop that are looked at.
const MAX_GROUPS: usize = 32;
const MAX_COUNTERS: usize = 16;
/// What a base, or the last value of a counter, may cost before the loop.
const MAX_SETUP_COST: u32 = 10;
/// From this many groups with one step on, they share a counter instead of each having a pointer.
const MIN_SHARERS: usize = 3;
/// How many instructions are searched for the counter that an address is made of.
const MAX_SEARCH: u32 = 24;

/// A phi as wide as an address, with an invariant step.
#[derive(Clone, Copy)]
struct Counter {
    phi: Inst,
    start: Value,
    next: Inst,
    affine: Affine,
    /// Whether it is part of an address that every iteration accesses.
    is_accessed: bool,
}

#[derive(Clone, Copy)]
struct Access {
    operand: Use,
    ty: Type,
    offset: i64,
}

struct Group {
    address: Affine,
    accesses: SmallVec<[Access; 4]>,
}

/// What is planned for one loop.
struct Reduction {
    of: Loop,
    entry: Inst,
    latch: Block,
    counters: SmallVec<[Counter; 4]>,
    addresses: Vec<(Use, Value)>,
    /// How often the loop's body runs; and a bound on its count, unless memory itself bounds it.
    count: Option<(Value, Option<u64>)>,
}

struct Planner<'a, 'm> {
    expander: Expander<'a>,
    cx: &'a PassContext<'m>,
    nest: &'a Nest,
    /// The integer type of offsets.
    index: Type,
}

/// The pass `loop-reduce`.
pub fn loop_reduce(function: &mut Function, cx: &mut PassContext) -> Changed {
    let (mut changed, module) = (Changed::Nothing, cx.module);
    let Some(nest) = Nest::in_form(function, cx, Form::InnerLatch, &mut changed) else { return changed };
    let index = Type::int(module.cx.layout.index_bits(0));
    cx.with_scratch(|cx, cache: &mut Cache| {
        cache.clear();
        let expander = Expander::new(module, function, &nest.dominators, &nest.loops, cache);
        let mut planner = Planner { expander, cx, nest: &nest, index };
        let innermost = nest.unfinished(module, planner.expander.function).into_iter();
        let mut reductions: Vec<_> = innermost.filter_map(|of| planner.plan(of)).collect();
        let mut expander = planner.expander;

        // Each edit from here on keeps the values that are left, so planned expansions stay right.
        let (mut unused, mut tests) = (Vec::new(), 0);
        for &(operand, address) in reductions.iter().flat_map(|reduction| &reduction.addresses) {
            unused.push(expander.function.operand(operand.user, operand.index));
            expander.function.set_operand(operand.user, operand.index, address);
        }
        let addresses = unused.len();
        let pins: Vec<_> = reductions
            .iter()
            .filter_map(|reduction| reduction.count)
            .map(|(count, _)| expander.function.create(Op::Freeze, index, &[count]))
            .collect();
        for reduction in &mut reductions {
            reduction.shorten_steps(&mut expander, &mut unused);
        }
        erase_dead_recursively(module, expander.function, unused);
        for (reduction, &pin) in reductions.iter().filter(|reduction| reduction.count.is_some()).zip(&pins) {
            tests += usize::from(reduction.replace_test(&mut expander, &nest, pin).is_some());
        }
        pins.into_iter().for_each(|pin| expander.function.erase(pin));
        reductions.iter().for_each(|reduction| reduction.tidy(cx, expander.function, &nest));
        expander.undo_unused();
        cx.count("addresses rewritten", addresses);
        cx.count("exit tests replaced", tests);

        cache.clear();
        let mut scev = Evolution::new(module, function, &nest.dominators, &nest.loops, cache);
        let late: Vec<_> =
            nest.inner_first.iter().filter_map(|&of| LateTest::find(&mut scev, &nest, of)).collect();
        late.iter().for_each(|test| test.apply(module, function));
        let delayed: usize =
            nest.inner_first.iter().map(|&of| delay_steps(module, function, &nest, of)).sum();
        cx.count("steps delayed", delayed);
        changed |= Changed::Instructions.when(reductions.len() + late.len() + delayed > 0);
    });
    changed
}

/// Whether an address is computed from a phi by arithmetic, so that it is poison if the phi is.
fn is_made_of(function: &Function, value: Value, phi: Inst, budget: &mut u32) -> bool {
    value == phi.into()
        || value.as_inst().is_some_and(|inst| {
            *budget = budget.saturating_sub(1);
            *budget > 0
                && matches!(function.op(inst), Op::Gep(_) | Op::Binary(_) | Op::Cast(_))
                && function
                    .operands(inst)
                    .iter()
                    .rev()
                    .any(|&operand| is_made_of(function, operand, phi, budget))
        })
}

impl Planner<'_, '_> {
    fn plan(&mut self, of: Loop) -> Option<Reduction> {
        let (function, header) = (&*self.expander.function, self.nest.loops.header(of));
        let entry = function.terminator(self.nest.preheader(function, of)?);
        let latch = self.nest.loops.latch(of).filter(|_| function.predecessors(header).count() == 2)?;
        let phis: SmallVec<[Inst; 8]> = function.phis(header).take(MAX_COUNTERS).collect();
        let counters = phis.into_iter().filter_map(|phi| self.counter(phi)).collect();
        let mut reduction = Reduction { of, entry, latch, counters, addresses: Vec::new(), count: None };
        let groups = self.groups(of);
        let mut spare_registers = self.cx.target.register_count(self.cx.features, RegisterKind::General) / 3;
        for group in &groups {
            let sharers = groups.iter().filter(|other| other.address.step == group.address.step).count();
            self.address(&mut reduction, group, sharers, &mut spare_registers);
        }
        reduction.count = self.count(&reduction);
        (!reduction.counters.is_empty()).then_some(reduction)
    }

    fn counter(&mut self, phi: Inst) -> Option<Counter> {
        let mut scev = self.expander.scev();
        [self.index, Type::PTR].contains(&scev.function.ty(phi)).then_some(())?;
        let ((of, start, next), expr) = (scev.phi_inputs(phi)?, scev.of(phi.into()));
        let (affine, next) = (scev.as_affine(expr).filter(|affine| affine.of == of)?, next.as_inst()?);
        let is_arithmetic = matches!(scev.function.op(next), Op::Binary(_) | Op::Gep(_));
        (is_arithmetic && is_made_of(scev.function, next.into(), phi, &mut { MAX_SEARCH }))
            .then_some(Counter { phi, start, next, affine, is_accessed: false })
    }

    fn groups(&mut self, of: Loop) -> Vec<Group> {
        let (mut scev, mut groups) = (self.expander.scev(), Vec::<Group>::new());
        let function = scev.function;
        for user in self.nest.insts(function, of) {
            let (index, ty) = match function.op(user) {
                Op::Load(_) => (0, function.ty(user)),
                Op::Store(_) => (1, function.type_of(&scev.module.cx, function.operand(user, 0))),
                _ => continue,
            };
            let whole = scev.of(function.operand(user, index));
            if scev.as_affine(whole).is_none_or(|affine| affine.of != of) {
                continue;
            }
            let (offset, rest) = scev.split_offset(whole);
            let Some(address) = scev.as_affine(rest) else { continue };
            let access = Access { operand: Use { user, index }, ty, offset };
            if let Some(group) = groups.iter_mut().find(|group| group.address == address) {
                group.accesses.push(access);
            } else if groups.len() < MAX_GROUPS {
                groups.push(Group { address, accesses: SmallVec::from_slice(&[access]) });
            }
        }
        groups
    }

    fn is_legal(&self, scale: i64, offset: i64, ty: Type) -> bool {
        self.cx.target.is_legal_address(
            self.cx.module,
            AddressMode { global: None, has_base: true, scale, offset },
            ty,
        )
    }

    /// The counter with which an access can be addressed as it is written.
    fn folded_counter(&self, reduction: &Reduction, access: Access) -> Option<usize> {
        let (module, function) = (self.cx.module, &*self.expander.function);
        let (base, offset) = Values::new(module, function)
            .base_and_offset(function.operand(access.operand.user, access.operand.index));
        let position =
            |value: Value| reduction.counters.iter().position(|counter| value == counter.phi.into());
        position(base).filter(|_| self.is_legal(0, offset, access.ty)).or_else(|| {
            let gep = base.as_inst()?;
            let (Op::Gep(source), &[base, index]) = (function.op(gep), function.operands(gep)) else {
                return None;
            };
            let GepStep::Scaled(_, scale) = module.cx.gep_steps(source, [index]).next()? else { return None };
            let is_legal = self.is_legal(scale.try_into().ok()?, offset, access.ty);
            position(index).filter(|_| is_legal && self.nest.loops.is_invariant(function, reduction.of, base))
        })
    }

    fn address(
        &mut self,
        reduction: &mut Reduction,
        group: &Group,
        sharers: usize,
        spare_registers: &mut u32,
    ) -> Option<()> {
        let is_constant = |access: &Access| {
            self.expander
                .function
                .block_of(access.operand.user)
                .is_some_and(|block| self.nest.dominators.dominates(block, reduction.latch))
        };
        let is_always_accessed = group.accesses.iter().any(is_constant);
        let folded = self.folded_counter(reduction, group.accesses[0]);
        if let Some(index) = folded
            .filter(|_| group.accesses.iter().all(|&access| self.folded_counter(reduction, access) == folded))
        {
            reduction.counters[index].is_accessed |= is_always_accessed;
            return Some(());
        }
        let usable = (0..reduction.counters.len())
            .filter_map(|index| Some((index, self.mode(reduction.entry, reduction.counters[index], group)?)));
        let (index, (scale, base)) = match usable.min_by_key(|(_, mode)| mode.0 != 0) {
            Some(found) => found,
            None => {
                let Affine { of, start, step } = group.address;
                let cost = self.expander.cost(start, reduction.entry)?
                    + self.expander.cost(step, reduction.entry)?;
                let is_shared = sharers >= MIN_SHARERS
                    && group.accesses.iter().all(|access| self.is_legal(1, access.offset, access.ty));
                *spare_registers = spare_registers
                    .checked_sub(1)
                    .filter(|_| is_always_accessed && cost <= MAX_SETUP_COST)?;
                let zero = self.expander.scev().int_like(step, 0);
                let affine = Affine { of, start: if is_shared { zero } else { start }, step };
                let phi = self.expander.new_phi(affine);
                let (_, first, next) = self.expander.scev().phi_inputs(phi)?;
                reduction.counters.push(Counter {
                    phi,
                    start: first,
                    next: next.as_inst()?,
                    affine,
                    is_accessed: false,
                });
                (reduction.counters.len() - 1, if is_shared { (1, start) } else { (0, zero) })
            }
        };
        reduction.counters[index].is_accessed |= is_always_accessed;
        let (counter, module) = (Value::from(reduction.counters[index].phi), self.cx.module);
        let (shift, base) =
            (self.expander.scev().as_i64(base).unwrap_or(0), self.expander.expand(base, reduction.entry));
        for access in &group.accesses {
            let mut builder = Builder::before(module, self.expander.function, access.operand.user);
            let indexed = match scale {
                0 => counter,
                _ => builder.gep(
                    module.cx.array_type(Type::I8, scale as u64),
                    Flags::empty(),
                    base,
                    &[counter],
                ),
            };
            reduction.addresses.push((
                access.operand,
                builder.offset(Flags::empty(), indexed, access.offset.wrapping_add(shift)),
            ));
        }
        Some(())
    }

    /// How a group can use a counter: with a scale and an invariant base, or with scale 0 and a constant distance.
    fn mode(&mut self, entry: Inst, counter: Counter, group: &Group) -> Option<(i64, Expr)> {
        let mut scev = self.expander.scev();
        let (function, Affine { start, step, .. }) = (scev.function, group.address);
        let is_source = |access: &Access| {
            is_made_of(
                function,
                function.operand(access.operand.user, access.operand.index),
                counter.phi,
                &mut { MAX_SEARCH },
            )
        };
        let is_never_poison = function.flags(counter.next).is_empty()
            && function.operand(counter.next, 0) == counter.phi.into()
            || scev.as_i64(counter.affine.step).is_some();
        let is_never_poison = is_never_poison
            && scev.is_never_poison(counter.affine.step)
            && Values::new(scev.module, function).is_well_defined(counter.start);
        (is_never_poison || group.accesses.iter().all(is_source)).then_some(())?;
        let (scale, base) = if function.ty(counter.phi).is_ptr() {
            let is_parallel = step == counter.affine.step
                && scev.pointer_base(start) == scev.pointer_base(counter.affine.start);
            (
                0,
                Some(scev.sub(start, counter.affine.start))
                    .filter(|&distance| is_parallel && scev.as_i64(distance).is_some())?,
            )
        } else {
            let scale = [1, 2, 4, 8].into_iter().find(|&scale| {
                scev.scale(counter.affine.step, &ApInt::from_i64(self.index.bits(), scale)) == step
            })?;
            let skipped = scev.scale(counter.affine.start, &ApInt::from_i64(self.index.bits(), scale));
            (scale, scev.sub(start, skipped))
        };
        let shift = scev.as_i64(base).unwrap_or(0);
        let is_legal = group
            .accesses
            .iter()
            .all(|access| self.is_legal(scale, access.offset.wrapping_add(shift), access.ty));
        (is_legal && self.expander.cost(base, entry)? <= MAX_SETUP_COST).then_some((scale, base))
    }

    /// The count of the latch's exit, if another counter might take the test over.
    fn count(&mut self, reduction: &Reduction) -> Option<(Value, Option<u64>)> {
        let (of, mut scev) = (reduction.of, self.expander.scev());
        let (tester, _) = reduction.tested_phi(scev.function, self.nest)?;
        reduction.counters.iter().find(|counter| counter.is_accessed && counter.phi != tester)?;
        reduction
            .counters
            .iter()
            .all(|counter| !counter.is_accessed || counter.phi != tester)
            .then_some(())?;
        let exits = scev.exit_counts(of);
        let count = exits
            .iter()
            .find(|exit| exit.exiting == reduction.latch)?
            .count
            .exact
            .filter(|&count| scev.width(count) <= self.index.bits())?;
        // A loop that runs its full count accesses memory all the way, which cannot go round the address space.
        let runs_out = exits.len() == 1
            && self
                .nest
                .insts(scev.function, of)
                .all(|inst| scev.function.always_continues(scev.module, inst));
        let max = scev
            .range_at(count, Signedness::Unsigned, self.nest.loops.header(of))
            .max(Signedness::Unsigned)
            .to_u64()?;
        let count = scev.resize(count, Signedness::Unsigned, self.index);
        let trips = scev.plus(count, 1);
        Some((
            self.expander.expand_within(trips, reduction.entry, MAX_SETUP_COST)?,
            Some(max).filter(|_| !runs_out),
        ))
    }
}

impl Reduction {
    /// The phi that the latch tests, before or after its step, and the comparison.
    fn tested_phi(&self, function: &Function, nest: &Nest) -> Option<(Inst, Inst)> {
        let branch = Some(function.terminator(self.latch)).filter(|&last| function.op(last) == Op::Branch)?;
        let compare = function
            .operand(branch, 0)
            .as_inst()
            .filter(|&inst| matches!(function.op(inst), Op::ICmp(_)) && function.use_count(inst) == 1)?;
        let is_tested = |&phi: &Inst| {
            function
                .operands(compare)
                .iter()
                .any(|&side| side == phi.into() || Some(side) == function.incoming_from(phi, self.latch))
        };
        Some((function.phis(nest.loops.header(self.of)).take(MAX_COUNTERS).find(is_tested)?, compare))
    }

    /// Steps each counter with one instruction that cannot make poison.
    fn shorten_steps(&mut self, expander: &mut Expander, unused: &mut Vec<Value>) {
        for counter in &self.counters {
            let Some(step) = expander.scev().as_i64(counter.affine.step) else { continue };
            let (cx, function) = (&expander.module.cx, &mut *expander.function);
            let ty = function.ty(counter.phi);
            let op = if ty.is_ptr() { Op::Gep(Type::I8) } else { Op::Binary(BinaryOp::Add) };
            unused.extend_from_slice(function.operands(counter.next));
            function.redefine(
                counter.next,
                op,
                ty,
                &[counter.phi.into(), cx.int(Type::int(cx.bits_of(ty)), step).into()],
            );
        }
    }

    /// Ends the loop by a counter that stays, if the one that is tested has no other use.
    fn replace_test(&self, expander: &mut Expander, nest: &Nest, pin: Inst) -> Option<()> {
        let (function, (_, max)) = (&*expander.function, self.count?);
        let (tester, compare) = self.tested_phi(function, nest)?;
        let next = function.incoming_from(tester, self.latch)?.as_inst()?;
        function
            .users(tester)
            .chain(function.users(next))
            .all(|user| [tester, next, compare].contains(&user))
            .then_some(())?;
        let (trips, branch) = (function.operand(pin, 0), function.terminator(self.latch));
        let stays = nest.loops.contains(self.of, function.block_operand(branch, 1));
        let mut scev = expander.scev();
        let (counter, step) =
            self.counters.iter().filter(|counter| counter.is_accessed).find_map(|counter| {
                let step = scev.as_i64(counter.affine.step)?;
                let span = max.map_or(Some(0), |max| max.checked_mul(step.unsigned_abs()))?;
                ApInt::from_u64(64, span)
                    .fits(scev.width(counter.affine.step), Signedness::Unsigned)
                    .then_some((counter, counter.affine.step))
            })?;
        let [start, trips] = [counter.start, trips]
            .map(|value| if value.as_inst().is_some() { scev.unknown(value) } else { scev.of(value) });
        let travel = scev.mul(trips, step);
        let end = scev.add(start, travel);
        let end = expander.expand(end, self.entry);
        let (module, function) = (expander.module, &mut *expander.function);
        // Otherwise a constant on both sides would cancel, and the test would keep the old value alive.
        let end = if end.as_inst().is_some() {
            Builder::before(module, function, self.entry).freeze(end)
        } else {
            end
        };
        let predicate = if stays { IntPredicate::Ne } else { IntPredicate::Eq };
        let test = Builder::before(module, function, branch).icmp(predicate, counter.next, end);
        replace_and_clean(module, function, compare, test);
        Some(())
    }

    /// Erases the phis that only feed themselves.
    fn tidy(&self, cx: &PassContext, function: &mut Function, nest: &Nest) {
        let phis: SmallVec<[Inst; 8]> =
            function.phis(nest.loops.header(self.of)).take(2 * MAX_COUNTERS).collect();
        for phi in phis {
            let is_idle = |next| function.use_count(phi) == 1 && function.use_count(next) == 1;
            if !function.is_erased(phi) && step_of(function, nest, self.of, phi).is_some_and(is_idle) {
                replace_and_clean(cx.module, function, phi, cx.module.cx.poison(function.ty(phi)));
            }
        }
    }
}
