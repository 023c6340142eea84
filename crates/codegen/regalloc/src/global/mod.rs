//! The global allocator: liveness, coalescing, a plan, and one forward walk.

mod boundaries;
mod costs;
mod flow;
mod hoist;
mod liveness;
mod plan;
mod spills;
mod walk;
mod webs;

use quillon_machine::{Allocation, MachineFunction, PReg, RegisterFile};

use self::boundaries::Boundaries;
use self::flow::Flow;
use self::hoist::Hoister;
use self::liveness::Liveness;
use self::plan::{Facts, Plan};
use self::walk::{Buffers, Walk};
use self::webs::Webs;
use crate::placer::Placer;
use crate::{AllocError, FastAllocator};

/// The steps that one phase may still take.
struct Budget(usize);

impl Budget {
    fn new(function: &MachineFunction) -> Self {
        Self(100_000 + 400 * function.inst_count())
    }

    #[inline]
    fn spend(&mut self, steps: usize) -> Option<()> {
        self.0 = self.0.checked_sub(steps)?;
        Some(())
    }
}

/// Why there is no liveness.
enum Stop {
    TooLarge,
    Error(AllocError),
}

impl From<AllocError> for Stop {
    fn from(error: AllocError) -> Self {
        Self::Error(error)
    }
}

/// Allocates by how often each block runs. A function with hundreds of values live across most of its
/// length, where that would take more than linear time, gets the one-pass allocation instead.
#[derive(Default)]
pub struct GlobalAllocator {
    flow: Flow,
    liveness: Liveness,
    webs: Webs,
    plan: Plan,
    placer: Placer,
    boundaries: Boundaries,
    buffers: Buffers,
    hoister: Hoister,
    fallback: FastAllocator,
}

impl GlobalAllocator {
    /// Allocates `function` into `out`, which is emptied first.
    pub fn run(
        &mut self,
        function: &MachineFunction,
        file: &RegisterFile,
        out: &mut Allocation,
    ) -> Result<(), AllocError> {
        let Self { flow, liveness, webs, plan, placer, boundaries, buffers, hoister, fallback } = self;
        flow.compute(function);
        match liveness.compute(function, flow, &mut Budget::new(function)) {
            Ok(()) => {}
            Err(Stop::TooLarge) => return fallback.run(function, file, out),
            Err(Stop::Error(error)) => return Err(error),
        }
        webs.compute(function, liveness, &mut Budget::new(function));
        let facts = Facts { function, file, flow, liveness, webs };
        plan.compute(facts, &mut Budget::new(function));

        out.clear();
        out.places.resize(function.operand_count(), PReg::new(0).into());
        placer.reset(function);
        boundaries.reset(facts);
        let block = function.entry();
        Walk { facts, plan, buffers, block, inst: function.first_inst(block) }
            .run(placer, boundaries, out)?;
        hoister.run(facts, &boundaries.live, out);
        Ok(())
    }
}
