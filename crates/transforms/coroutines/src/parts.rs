//! The bodies of `resume` and `destroy`, and what is live on entering them.
//!
//! A part starts as a clone of the coroutine, so the two share their handles. Its new entry leads to one
//! *landing* for each suspension, and its paths return at `coro.end`. Whatever is live in a landing comes from
//! an earlier activation. It is loaded there and nowhere later, when the frame may already be gone.

use cranelift_entity::{EntitySet, SecondaryMap};
use quillon_cfg::Dominators;
use quillon_editing::{copy_phi_entries, split_block};
use quillon_ir::{Block, Builder, CallInfo, Function, Inst, Module, Op, Tail, Type, Use, Value};

use crate::shape::{Shape, Way};

pub(crate) struct Part {
    pub(crate) body: Function,
    /// Stands for the part's parameter.
    pub(crate) frame: Inst,
    /// Each landing, and the number of its suspension. The entry ends in a switch to them.
    pub(crate) landings: Vec<(Block, usize)>,
    pub(crate) dominators: Dominators,
    is_landing: EntitySet<Block>,
    /// The search that last passed the end of each block.
    searched: SecondaryMap<Block, u32>,
    search: u32,
}

/// Returns just after an instruction. What followed it stays, unreachable.
fn return_after(body: &mut Function, inst: Inst) {
    let next = body.next_inst(inst).expect("a call is no terminator");
    split_block(body, next);
    let jump = body.next_inst(inst).expect("splitting leaves a jump");
    body.redefine(jump, Op::Ret, Type::VOID, &[]);
    body.set_loc(jump, body.loc(inst));
}

impl Part {
    pub(crate) fn new(module: &Module, coroutine: &Function, shape: &Shape, way: Way) -> Self {
        let mut body = coroutine.clone();
        let (frame, mut landings) = (body.reserve(Type::PTR), Vec::new());
        for (index, suspension) in shape.suspensions.iter().enumerate() {
            if suspension.is_final && way == Way::Resume {
                continue;
            }
            let home = body.block_of(suspension.inst).expect("a suspension is in a block");
            let landing = body.insert_block_after(home);
            let target = match suspension.target(module, &body, way) {
                Some(target) => {
                    copy_phi_entries(&mut body, target, home, landing);
                    target
                }
                None => {
                    let rest = body.block_operand(body.terminator(home), 0);
                    let phi = body.first_inst(rest).expect("the result goes through a phi");
                    body.add_incoming(phi, way.value(module), landing);
                    rest
                }
            };
            let loc = body.loc(suspension.inst);
            Builder { loc, ..Builder::at_end(module, &mut body, landing) }.jump(target);
            landings.push((landing, index));
        }
        shape.decide_role(module, &mut body, false);
        shape.ends.iter().filter(|end| !end.1).for_each(|end| return_after(&mut body, end.0));
        // A path may also reach the coroutine's own `ret` without passing an end.
        for exit in body.placed_insts().filter(|&inst| body.op(inst) == Op::Ret).collect::<Vec<_>>() {
            body.truncate_operands(exit, 0);
        }
        for &transfer in &shape.transfers {
            let info = body.op(transfer).call_info().expect("a transfer is a call");
            body.set_op(transfer, Op::Call(CallInfo { tail: Tail::MustTail, ..info }));
            return_after(&mut body, transfer);
        }

        let entry = body.create_block();
        body.move_block_after(entry, None);
        let mut b = Builder::at_end(module, &mut body, entry);
        match landings.split_last() {
            None => b.unreachable(),
            Some((&(only, _), [])) => b.jump(only),
            Some((&(last, _), others)) => {
                let case = |&(landing, index)| (module.cx.int(Type::I32, index as i64), landing);
                b.switch(
                    module.cx.poison(Type::I32).into(),
                    last,
                    &others.iter().map(case).collect::<Vec<_>>(),
                )
            }
        };
        let mut is_landing = EntitySet::new();
        is_landing.extend(landings.iter().map(|landing| landing.0));
        Self {
            dominators: Dominators::of(&body),
            body,
            frame,
            landings,
            is_landing,
            searched: SecondaryMap::new(),
            search: 0,
        }
    }

    pub(crate) fn runs(&self, inst: Inst) -> bool {
        self.body.block_of(inst).is_some_and(|block| self.dominators.is_reachable(block))
    }

    /// The landings from which a path leads to the end of one of `pending`, through no block that `stops` it.
    fn landings_before(&mut self, mut pending: Vec<Block>, stops: impl Fn(Block) -> bool) -> Vec<Block> {
        self.search += 1;
        let mut found = Vec::new();
        while let Some(block) = pending.pop() {
            if stops(block) || std::mem::replace(&mut self.searched[block], self.search) == self.search {
                continue;
            }
            if self.is_landing.contains(block) {
                found.push(block);
            } else {
                pending.extend(self.dominators.predecessors(block));
            }
        }
        found
    }

    /// The uses of a value that its definition does not dominate here.
    pub(crate) fn distant_uses(&self, def: Inst) -> Vec<Use> {
        let is_near =
            |operand| self.runs(def) && self.dominators.dominates_use(&self.body, def.into(), operand);
        let counts =
            |operand: &Use| self.source(*operand).is_none_or(|block| self.dominators.is_reachable(block));
        self.body
            .uses(def)
            .filter(counts)
            .filter(|&operand| self.runs(operand.user) && !is_near(operand))
            .collect()
    }

    /// The block at whose end a phi uses an operand.
    fn source(&self, operand: Use) -> Option<Block> {
        (self.body.op(operand.user) == Op::Phi)
            .then(|| self.body.block_operand(operand.user, operand.index + 1))
    }

    /// The landings in which a value is live.
    pub(crate) fn landings_of_value(&mut self, def: Inst) -> Vec<Block> {
        let mut pending = Vec::new();
        for operand in self.distant_uses(def) {
            match (self.source(operand), self.body.block_of(operand.user)) {
                (Some(source), _) => pending.push(source),
                (None, block) => {
                    pending.extend(block.iter().flat_map(|&block| self.dominators.predecessors(block)))
                }
            }
        }
        let home = self.body.block_of(def);
        self.landings_before(pending, |block| Some(block) == home)
    }

    /// Whether one of `reads` may run before any of `overwrites` has.
    pub(crate) fn reads_old_contents(&mut self, reads: &[Inst], overwrites: &[Inst]) -> bool {
        let body = &self.body;
        let mut first = hashbrown::HashMap::new();
        for (&inst, block) in overwrites.iter().filter_map(|inst| Some((inst, body.block_of(*inst)?))) {
            let earliest = first.entry(block).or_insert(inst);
            if body.comes_before(inst, *earliest) {
                *earliest = inst;
            }
        }
        let exposed = reads.iter().filter_map(|&read| {
            body.block_of(read)
                .filter(|block| first.get(block).is_none_or(|&write| body.comes_before(read, write)))
        });
        let pending = exposed.flat_map(|block| self.dominators.predecessors(block)).copied().collect();
        !self.landings_before(pending, |block| first.contains_key(&block)).is_empty()
    }

    pub(crate) fn frame(&self) -> Value {
        self.frame.into()
    }
}
