//! Copying a whole loop, as unrolling and unswitching do.

use quillon_editing::{Cloner, PassContext, ScopeCloner, SsaUpdater, for_each_phi};
use quillon_ir::{Block, Function, Inst, Module, Op};
use quillon_loops::Loop;
use quillon_target::CostKind;
use smallvec::SmallVec;

use crate::form::{Nest, can_copy};

/// The buffers of passes that copy code.
#[derive(Default)]
pub(crate) struct Copier {
    pub cloner: Cloner,
    pub scopes: ScopeCloner,
    pub ssa: SsaUpdater,
}

impl Nest {
    /// Readies a loop with plain exits for other code to stand in for it: only phis in exit blocks of its own
    /// see its values.
    pub fn isolate(&self, module: &Module, function: &mut Function, of: Loop, ssa: &mut SsaUpdater) {
        self.dedicate_exits(function, of);
        self.close(module, function, of, ssa);
        if function.has_records() {
            confine_records(module, function, self, of);
        }
    }

    /// The size of those instructions of a loop that `counts` accepts, if that is at most `limit` and the
    /// loop can be copied. The instructions are offered in order.
    pub fn copy_cost(
        &self,
        function: &Function,
        cx: &PassContext,
        of: Loop,
        limit: u32,
        mut counts: impl FnMut(Inst) -> bool,
    ) -> Option<u32> {
        let size = self.insts(function, of).try_fold(0, |size, inst| {
            let own = if counts(inst) && function.op(inst) != Op::Phi {
                cx.cost(CostKind::Size, function, inst).0
            } else {
                0
            };
            Some(size + own).filter(|&size| size <= limit && can_copy(cx.module, function, inst))
        })?;
        let is_labelled = self.loops.blocks(of).iter().any(|&block| function.is_address_taken(block));
        (!is_labelled && self.has_plain_exits(function, of)).then_some(size)
    }
}

impl Copier {
    /// Readies a loop that [`Nest::copy_cost`] accepts for [`Copier::copy`].
    pub(crate) fn prepare(&mut self, module: &Module, function: &mut Function, nest: &Nest, of: Loop) {
        nest.isolate(module, function, of, &mut self.ssa);
    }

    /// Copies the blocks of a loop to after `after`, and gives the phis in its exits entries for the copies.
    pub(crate) fn copy(
        &mut self,
        module: &Module,
        function: &mut Function,
        nest: &Nest,
        of: Loop,
        after: Block,
    ) {
        let blocks = nest.loops.blocks(of);
        self.scopes.start_region(&module.cx, function, nest.insts(function, of));
        self.cloner.clone_blocks(module, function, blocks, after);
        for &block in blocks {
            let mut next = function.first_inst(self.block(block));
            while let Some(inst) = next {
                self.scopes.adapt(&module.cx, function, inst);
                next = function.next_inst(inst);
            }
        }
        for (from, exit) in nest.loops.exit_edges(function, of).collect::<SmallVec<[_; 8]>>() {
            for_each_phi(function, exit, |function, phi| {
                let value = function.incoming_from(phi, from).expect("the phi has an entry for each edge");
                function.add_incoming(phi, self.cloner.value(value), self.block(from));
            });
        }
    }

    /// The latest copy of a block of the loop.
    pub(crate) fn block(&self, original: Block) -> Block {
        self.cloner.block(original).expect("the block was copied")
    }
}

/// A record after the loop cannot know which copy ran last, so it loses a value from inside.
fn confine_records(module: &Module, function: &mut Function, nest: &Nest, of: Loop) {
    let insts: Vec<_> = nest.insts(function, of).collect();
    let mut inside: Vec<_> =
        insts.iter().flat_map(|&inst| function.records_before(inst)).map(|(id, _)| id.as_u32()).collect();
    inside.sort_unstable();
    for inst in insts {
        let outside = function.records_of(inst).filter(|(id, _)| inside.binary_search(&id.as_u32()).is_err());
        for (id, mut record) in outside.map(|(id, record)| (id, record.clone())).collect::<Vec<_>>() {
            let poison = module.cx.poison(function.ty(inst)).into();
            record.values_mut().filter(|value| **value == inst.into()).for_each(|value| *value = poison);
            function.set_record(id, record);
        }
    }
}
