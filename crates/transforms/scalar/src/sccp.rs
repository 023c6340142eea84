//! Sparse conditional constant propagation.
//!
//! Values start as unknown and blocks as unreached, and both only ever get worse, so a constant is found even
//! where it depends on itself around a loop or on a branch that it decides.

use cranelift_entity::SecondaryMap;
use quillon_cfg::DepthFirst;
use quillon_constfold::{fold_inst_with, merge};
use quillon_editing::{
    Changed, PassContext, erase_dead_recursively, known_successor, remove_unreachable_blocks,
    replace_with_jump,
};
use quillon_ir::{BinaryOp, Block, Const, Function, Inst, Module, Op, Type, Value};

/// A phi with more entries than this is not worth looking at once for each.
const MAX_PHI_ENTRIES: usize = 64;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
enum State {
    #[default]
    Unknown,
    Constant(Const),
    Varying,
}

/// The edges out of a block that may be taken.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
enum Exits {
    #[default]
    Unreached,
    None,
    One(Block),
    All,
}

#[derive(Default)]
struct Solver {
    states: SecondaryMap<Inst, State>,
    exits: SecondaryMap<Block, Exits>,
    blocks: Vec<Block>,
    /// The instructions to evaluate again.
    insts: Vec<Inst>,
    /// Whether the first sweep of its block has passed an instruction.
    is_seen: SecondaryMap<Inst, bool>,
}

/// `sccp`
pub fn sccp(function: &mut Function, cx: &mut PassContext) -> Changed {
    let module = cx.module;
    let changed = cx.with_scratch(|cx, solver: &mut Solver| {
        solver.solve(module, function);
        solver.apply(function, cx)
    });
    if changed == Changed::Cfg {
        cx.invalidate(changed);
        remove_unreachable_blocks(module, function, &cx.analysis::<DepthFirst<Block>>(function));
    }
    changed
}

impl Solver {
    fn solve(&mut self, module: &Module, function: &Function) {
        self.states.clear();
        self.exits.clear();
        self.is_seen.clear();
        self.states.resize(function.inst_capacity());
        self.is_seen.resize(function.inst_capacity());
        function.args().for_each(|arg| self.states[arg] = State::Varying);
        self.reach(function, function.entry());
        loop {
            while let Some(inst) = self.insts.pop() {
                self.visit(module, function, inst, true);
            }
            let Some(block) = self.blocks.pop() else { break };
            for inst in function.insts(block) {
                self.is_seen[inst] = true;
                self.visit(module, function, inst, false);
            }
        }
    }

    fn reach(&mut self, function: &Function, block: Block) {
        if self.exits[block] == Exits::Unreached {
            self.exits[block] = Exits::None;
            self.blocks.push(block);
        } else {
            self.insts.extend(
                function.phis(block).filter(|&phi| self.is_seen[phi] && self.states[phi] != State::Varying),
            );
        }
    }

    fn state(&self, value: Value) -> State {
        value.as_inst().map_or_else(
            || value.as_const().map_or(State::Varying, State::Constant),
            |inst| self.states[inst],
        )
    }

    fn visit(&mut self, module: &Module, function: &Function, inst: Inst, is_again: bool) {
        let old = self.states[inst];
        if function.ty(inst) != Type::VOID && old != State::Varying {
            let new = meet(module, old, self.evaluate(module, function, inst));
            self.states[inst] = new;
            // At first sight no user has been seen, since a phi looks only at the edges that were taken.
            if new != old && is_again {
                self.insts.extend(function.users(inst).filter(|&user| self.is_seen[user]));
            }
        }
        if function.op(inst).is_terminator() {
            self.follow(module, function, inst);
        }
    }

    fn follow(&mut self, module: &Module, function: &Function, end: Inst) {
        let block = function.block_of(end).expect("a terminator is in a block");
        let target = match function.operands(end).first().map(|&condition| self.state(condition)) {
            Some(State::Constant(condition)) => known_successor(module, function, end, condition.into()),
            _ => None,
        };
        match (self.exits[block], target) {
            (Exits::None, Some(target)) => {
                self.exits[block] = Exits::One(target);
                self.reach(function, target);
            }
            (Exits::All, _) => {}
            (Exits::One(taken), Some(target)) if taken == target => {}
            _ => {
                self.exits[block] = Exits::All;
                function.successors(block).for_each(|successor| self.reach(function, successor));
            }
        }
    }

    fn evaluate(&self, module: &Module, function: &Function, inst: Inst) -> State {
        let (cx, operands) = (&module.cx, function.operands(inst));
        let state = |index: usize| self.state(operands[index]);
        match function.op(inst) {
            Op::Phi if operands.len() > 2 * MAX_PHI_ENTRIES => State::Varying,
            Op::Phi => {
                let here = function.block_of(inst).map(Exits::One);
                let is_taken =
                    |source: Block| self.exits[source] == Exits::All || Some(self.exits[source]) == here;
                let taken = function.incoming(inst).filter(|entry| is_taken(entry.1));
                taken.fold(State::Unknown, |all, (value, _)| meet(module, all, self.state(value)))
            }
            Op::Select => match state(0) {
                State::Constant(Const::TRUE) => state(1),
                State::Constant(Const::FALSE) => state(2),
                _ => meet(module, state(1), state(2)),
            },
            op if op.is_terminator() || op.is_pad() || matches!(op, Op::Call(_) | Op::Alloca { .. }) => {
                State::Varying
            }
            op if operands.iter().any(|&operand| self.state(operand) == State::Varying) => {
                let decisive = match op {
                    Op::Binary(BinaryOp::And | BinaryOp::Mul) => 0,
                    Op::Binary(BinaryOp::Or) => -1,
                    _ => return State::Varying,
                };
                let decides =
                    |state| matches!(state, State::Constant(value) if cx.as_i64(value) == Some(decisive));
                [state(0), state(1)].into_iter().find(|&state| decides(state)).unwrap_or(State::Varying)
            }
            _ => {
                let known = |operand| match self.states[operand] {
                    State::Constant(constant) => Some(constant),
                    _ => None,
                };
                fold_inst_with(module, function, inst, known).map_or(State::Varying, State::Constant)
            }
        }
    }

    fn apply(&mut self, function: &mut Function, cx: &mut PassContext) -> Changed {
        let mut changed = Changed::Nothing;
        for (inst, &state) in self.states.iter() {
            if let State::Constant(constant) = state {
                function.replace_all_uses(inst, constant);
                self.insts.push(inst);
                changed = Changed::Instructions;
            }
        }
        cx.count("constants found", self.insts.len());
        erase_dead_recursively(cx.module, function, self.insts.drain(..).map(Value::from));
        for (block, &exits) in self.exits.iter() {
            if let Exits::One(target) = exits {
                replace_with_jump(cx.module, function, block, target);
                cx.count("branches decided", 1);
                changed = Changed::Cfg;
            }
        }
        changed
    }
}

fn meet(module: &Module, a: State, b: State) -> State {
    match (a, b) {
        (State::Unknown, other) | (other, State::Unknown) => other,
        (State::Constant(a), State::Constant(b)) => {
            merge(&module.cx, a, b).map_or(State::Varying, State::Constant)
        }
        _ => State::Varying,
    }
}
