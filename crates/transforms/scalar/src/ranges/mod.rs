//! Propagation of ranges and of what dominating conditions say.
//!
//! One walk down the dominator tree keeps the range of every value as it is at the current point. Entering a
//! block by its only edge narrows what the edge tested, and leaving the block's subtree undoes that. A phi
//! gets the union of what its predecessors knew as they were left. Edges are removed only after the walk.

mod facts;
mod improve;

use cranelift_entity::SecondaryMap;
use quillon_arith::{ApInt, IntBinary, IntRange, Operation, Signedness};
use quillon_cfg::DepthFirst;
use quillon_editing::{
    Changed, Dominators, PassContext, erase_dead_recursively, fold_terminator, remove_unreachable_blocks,
};
use quillon_ir::{
    AttrKind, AttrPlace, Block, Builder, Const, Flags, Function, Inst, Intrinsic, Meaning, Module, Op, Type,
    Value,
};
use quillon_values::Values;

use crate::shapes::{Switch, branch_of, has_phis, is_dead_end, unique_predecessor};
use facts::{Facts, Mark, tracked_width};

/// The most entries of a phi, and the most cases of a switch, whose ranges are united.
const MAX_EDGES: usize = 64;

/// `correlated-propagation`
pub fn correlated_propagation(function: &mut Function, cx: &mut PassContext) -> Changed {
    let (module, tree) = (cx.module, cx.analysis::<Dominators>(function));
    let (changed, count) = cx.with_scratch(|_, buffers| {
        let is_null_valid =
            module.attrs_of(function.id(), AttrPlace::Function).has(AttrKind::NullPointerIsValid);
        let mut walk = Walk { module, function, buffers, is_null_valid, count: 0 };
        walk.run(&tree);
        (walk.finish(), walk.count)
    });
    cx.count("instructions improved", count);
    if changed == Changed::Cfg {
        drop(tree);
        cx.invalidate(changed);
        remove_unreachable_blocks(module, function, &cx.analysis::<DepthFirst<Block>>(function));
    }
    changed
}

#[derive(Default)]
struct Buffers {
    facts: Facts,
    /// The open subtrees: where each ends in the pre-order, and the facts before it.
    scopes: Vec<(usize, Mark)>,
    /// For a phi, its place in `arrivals`.
    arrival_of: SecondaryMap<Inst, Option<u32>>,
    /// How many entries of a phi have been seen, and the union of their ranges.
    arrivals: Vec<(usize, IntRange)>,
    /// Blocks whose terminators test a constant.
    decided: Vec<Block>,
    /// Blocks whose switches test a value in this range.
    switches: Vec<(Block, IntRange)>,
    maybe_dead: Vec<Value>,
}

struct Walk<'a> {
    module: &'a Module,
    function: &'a mut Function,
    buffers: &'a mut Buffers,
    is_null_valid: bool,
    count: usize,
}

impl Walk<'_> {
    fn run(&mut self, tree: &Dominators) {
        self.buffers.arrival_of.clear();
        self.buffers.arrivals.clear();
        self.function.args().for_each(|arg| self.define(arg));
        for (position, &block) in tree.pre_order().iter().enumerate() {
            while let Some((_, mark)) = self.buffers.scopes.pop_if(|scope| scope.0 <= position) {
                self.buffers.facts.restore(mark);
            }
            self.buffers.scopes.push((tree.subtree_range(block).end, self.buffers.facts.mark()));
            if let Some(source) = unique_predecessor(self.function, block) {
                self.take_edge(source, block);
            }
            let mut next = self.function.first_inst(block);
            while let Some(inst) = next {
                next = self.function.next_inst(inst);
                self.visit(block, inst);
            }
            self.leave(block);
        }
        self.buffers.scopes.clear();
        self.buffers.facts.restore(Mark::default());
    }

    /// Notes what holds on the edges from `source` to `target`.
    fn take_edge(&mut self, source: Block, target: Block) {
        let (cx, function, facts) = (&self.module.cx, &*self.function, &mut self.buffers.facts);
        let end = function.terminator(source);
        if let Some((condition, [if_true, if_false])) = branch_of(function, source) {
            if if_true != if_false {
                facts.assume(cx, function, condition, target == if_true);
            }
        } else if function.op(end) == Op::Switch && function.cases(end).len() <= MAX_EDGES {
            let value = function.operand(end, 0);
            let Some(width) = tracked_width(cx, function.type_of(cx, value)) else { return };
            let is_default = function.block_operand(end, 1) == target;
            let cases = function.cases(end).filter(|case| (case.1 == target) != is_default);
            let cases = cases.filter_map(|case| cx.as_int(case.0)).map(IntRange::constant);
            let range = match is_default {
                true => cases.fold(facts.range(cx, value, width).into_owned(), |all, case| {
                    all.intersect(&case.inverse())
                }),
                false => cases.fold(IntRange::empty(width), |all, case| all.union(&case)),
            };
            facts.narrow_sources(cx, function, value, range);
        }
    }

    fn visit(&mut self, block: Block, inst: Inst) {
        let op = self.function.op(inst);
        if !matches!(op, Op::Phi) {
            self.substitute_constants(inst);
        }
        let (cx, function, buffers) = (&self.module.cx, &*self.function, &mut *self.buffers);
        match op {
            Op::Intrinsic(Intrinsic::Assume, _) => {
                buffers.facts.assume(cx, function, function.operand(inst, 0), true)
            }
            Op::Load(access) if !access.volatile => self.dereference(function.operand(inst, 0)),
            Op::Store(access) if !access.volatile => self.dereference(function.operand(inst, 1)),
            Op::Branch | Op::Switch => match function.operand(inst, 0).as_inst() {
                None => buffers.decided.push(block),
                Some(value) if op == Op::Switch => {
                    let bits = tracked_width(cx, function.ty(value))
                        .map(|width| buffers.facts.range(cx, value.into(), width));
                    buffers.switches.extend(bits.map(|range| (block, range.into_owned())));
                }
                Some(_) => {}
            },
            _ => {}
        }
        if self.function.use_count(inst) > 0 && self.improve(inst).is_some() {
            self.count += 1;
        }
        if self.function.use_count(inst) > 0 {
            self.define(inst);
        }
    }

    /// The integer that a value is known to be here.
    fn constant(&self, value: Value) -> Option<Const> {
        let inst = value.as_inst()?;
        let number = self.buffers.facts.known(inst)?.as_constant()?;
        let ty = self.function.ty(inst);
        ty.is_int().then(|| self.module.cx.ap_int(ty, number))
    }

    fn substitute_constants(&mut self, inst: Inst) {
        for index in 0..self.function.operands(inst).len() {
            let operand = self.function.operand(inst, index);
            if let Some(constant) = self.constant(operand) {
                self.function.set_operand(inst, index, constant.into());
                self.buffers.maybe_dead.push(operand);
                self.count += 1;
            }
        }
    }

    /// Notes that an address was accessed, so that the pointer it came from is not null.
    fn dereference(&mut self, address: Value) {
        let function = &*self.function;
        let is_inside = |&inst: &Inst| {
            matches!(function.op(inst), Op::Gep(_)) && function.flags(inst).contains(Flags::INBOUNDS)
        };
        let base = address.as_inst().filter(is_inside).map_or(address, |inst| function.operand(inst, 0));
        let is_news = |&inst: &Inst| {
            function.use_count(inst) > 1
                && function.ty(inst) == Type::PTR
                && self.buffers.facts.known(inst).is_none()
        };
        if let Some(base) = base.as_inst().filter(|_| !self.is_null_valid).filter(is_news) {
            self.buffers.facts.narrow(base, non_null(self.module));
        }
    }

    /// Works out the range of an instruction's result.
    fn define(&mut self, inst: Inst) {
        let width = tracked_width(&self.module.cx, self.function.ty(inst));
        if let Some(range) = width.and_then(|width| self.computed_range(inst, width)) {
            self.buffers.facts.narrow(inst, range);
        }
    }

    fn computed_range(&self, inst: Inst, width: u32) -> Option<IntRange> {
        let (module, cx, function) = (self.module, &self.module.cx, &*self.function);
        let (operands, is_int) = (function.operands(inst), function.ty(inst).is_int());
        let range = |index: usize| {
            let width = tracked_width(cx, function.type_of(cx, operands[index]))?;
            Some(self.buffers.facts.range(cx, operands[index], width))
        };
        match function.op(inst) {
            Op::Phi => {
                match self.buffers.arrival_of[inst].map(|place| &self.buffers.arrivals[place as usize]) {
                    Some((seen, range)) if *seen * 2 == operands.len() => Some(range.clone()),
                    // Around a loop, only the shape of the recurrence can tell.
                    _ if is_int && operands.len() == 4 => {
                        Some(Values::new(module, function).range(inst.into(), Signedness::Unsigned))
                    }
                    _ => None,
                }
            }
            Op::Select if is_int => Some(range(1)?.union(&*range(2)?)),
            Op::Arg | Op::Load(_) | Op::Call(_) | Op::Invoke(_) => {
                let promises = function.promises(module, inst)?;
                if is_int { promises.range(width) } else { promises.is_non_null().then(|| non_null(module)) }
            }
            Op::Binary(_) | Op::Cast(_) | Op::Intrinsic(..) if is_int => {
                let Meaning::Lanewise(lane) = function.meaning(cx, inst)? else { return None };
                match lane.operation {
                    Operation::IntBinary(
                        IntBinary::Add | IntBinary::Sub | IntBinary::Xor | IntBinary::Mul,
                    ) if !operands[..2].iter().any(|&operand| self.buffers.facts.is_bounded(operand))
                        && !function.flags(inst).contains(Flags::NUW) =>
                    {
                        None
                    }
                    Operation::IntBinary(op) => Some(range(0)?.binary(op, &*range(1)?, lane.flags)),
                    Operation::IntCast(op) => Some(range(0)?.cast(op, width, lane.flags)),
                    Operation::IntUnary(op) => Some(range(0)?.unary(op, lane.flags)),
                    _ => None,
                }
            }
            _ => None,
        }
    }

    /// Tells the phis of a block's successors what they get from it.
    fn leave(&mut self, block: Block) {
        let end = self.function.terminator(block);
        let count = self.function.operands(end).len();
        for index in (0..count).filter(|_| count <= 2 * MAX_EDGES) {
            let target = self.function.operand(end, index).as_block();
            let Some(target) = target.filter(|&target| has_phis(self.function, target)) else { continue };
            let mark = self.buffers.facts.mark();
            self.take_edge(block, target);
            for phi in self
                .function
                .phis(target)
                .take_while(|&phi| self.function.operands(phi).len() <= 2 * MAX_EDGES)
            {
                let Some(width) = tracked_width(&self.module.cx, self.function.ty(phi)) else { continue };
                let Buffers { facts, arrival_of, arrivals, .. } = &mut *self.buffers;
                let place = *arrival_of[phi].get_or_insert_with(|| {
                    arrivals.push((0, IntRange::empty(width)));
                    arrivals.len() as u32 - 1
                });
                let (seen, all) = &mut arrivals[place as usize];
                if let Some(value) =
                    (!all.is_full()).then(|| self.function.incoming_from(phi, block)).flatten()
                {
                    *all = all.union(&facts.range(&self.module.cx, value, width));
                }
                *seen += 1;
            }
            self.buffers.facts.restore(mark);
        }
    }

    /// Removes what the walk left unused, and the edges that it found impossible.
    fn finish(&mut self) -> Changed {
        let (module, function, buffers) = (self.module, &mut *self.function, &mut *self.buffers);
        erase_dead_recursively(module, function, buffers.maybe_dead.drain(..));
        let mut has_cut = false;
        for block in buffers.decided.drain(..) {
            has_cut |= fold_terminator(module, function, block);
        }
        for (block, range) in buffers.switches.drain(..) {
            has_cut |= prune_switch(module, function, block, &range);
        }
        Changed::Instructions.when(self.count > 0) | Changed::Cfg.when(has_cut)
    }
}

fn non_null(module: &Module) -> IntRange {
    IntRange::constant(ApInt::zero(module.cx.layout.pointer_bits(0))).inverse()
}

/// Drops the cases outside a range, and the default if the others fill it.
fn prune_switch(module: &Module, function: &mut Function, block: Block, range: &IntRange) -> bool {
    let (cx, end) = (&module.cx, function.terminator(block));
    let is_possible = |case: Const| cx.as_int(case).is_none_or(|case| range.contains(&case));
    let possible = function.cases(end).filter(|case| is_possible(case.0)).count();
    let is_filled = range.span().to_u64().is_some_and(|span| span < possible as u64)
        && !is_dead_end(function, function.block_operand(end, 1));
    if possible == function.cases(end).len() && !is_filled {
        return false;
    }
    let mut switch = Switch::read(cx, function, end);
    switch.cases.retain(|case| is_possible(case.value));
    if is_filled {
        switch.default = function.insert_block_after(block);
        switch.default_weight = switch.default_weight.map(|_| 0);
        Builder::at_end(module, function, switch.default).unreachable();
    }
    switch.write(module, function, block);
    fold_terminator(module, function, block);
    true
}
