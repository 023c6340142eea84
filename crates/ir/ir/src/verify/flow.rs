//! What needs a whole body: phis against predecessors, edges into pads, and dominance.
//!
//! Each is done only if the walk over the instructions left a need for it.

use cranelift_entity::EntityRef;

use super::{Check, Fault, fault};
use crate::graph::{DominatorTree, NodeLists};
use crate::{Block, Function, Inst, Op, Use, Value};

pub(super) type Placed = Result<(), (Option<Inst>, Fault)>;

#[derive(Default)]
pub(super) struct Flow {
    /// The uses whose dominance is still open.
    pub(super) unsettled: Vec<Use>,
    pub(super) phis: Vec<Inst>,
    /// Every edge, as its target and its source.
    pub(super) edges: Vec<(Block, Block)>,
    pub(super) has_exception_edges: bool,
    dominators: DominatorTree<Block>,
    predecessors: NodeLists<Block>,
    /// For the phi at hand: the edges from each block that lack an entry, and the value that it gives.
    entries: Vec<(u32, Option<Value>)>,
    is_pad: Vec<bool>,
}

impl Flow {
    pub(super) fn start(&mut self) {
        self.unsettled.clear();
        self.phis.clear();
        self.edges.clear();
        self.has_exception_edges = false;
    }

    pub(super) fn finish(&mut self, function: &Function) -> Placed {
        self.check_phis(function)?;
        self.check_exception_edges(function)?;
        self.check_dominance(function)
    }

    fn check_phis(&mut self, function: &Function) -> Placed {
        if self.phis.is_empty() {
            return Ok(());
        }
        self.predecessors.fill(function.block_capacity(), self.edges.iter().copied());
        self.entries.clear();
        self.entries.resize(function.block_capacity(), (0, None));
        for &phi in &self.phis {
            let predecessors = function.block_of(phi).map_or(&[][..], |block| self.predecessors.get(block));
            check_entries(function, phi, predecessors, &mut self.entries)
                .map_err(|fault| (Some(phi), fault))?;
        }
        Ok(())
    }

    fn check_exception_edges(&mut self, function: &Function) -> Placed {
        if !self.has_exception_edges {
            return Ok(());
        }
        self.is_pad.clear();
        self.is_pad.resize(function.block_capacity(), false);
        for block in function.blocks() {
            let first = function.insts(block).map(|inst| function.op(inst)).find(|op| !matches!(op, Op::Phi));
            self.is_pad[block.index()] = first.is_some_and(Op::is_pad);
        }
        for block in function.blocks() {
            let terminator = function.terminator(block);
            for (position, target) in function.successors(block).enumerate() {
                let unwinds = match function.op(terminator) {
                    Op::Invoke(_) => position == 1,
                    op => matches!(op, Op::CleanupRet | Op::CatchSwitch { .. }),
                };
                if unwinds != self.is_pad[target.index()] {
                    let rule = if unwinds {
                        "an unwind target must start with a pad"
                    } else {
                        "only unwinding leads to a pad"
                    };
                    return Err((Some(terminator), fault(format_args!("{rule}"))));
                }
            }
        }
        Ok(())
    }

    fn check_dominance(&mut self, function: &Function) -> Placed {
        if self.unsettled.is_empty() {
            return Ok(());
        }
        self.dominators.compute(function);
        for &operand in &self.unsettled {
            let value = function.operand(operand.user, operand.index);
            if !self.dominators.dominates_use(function, value, operand) {
                let name = match function.name(value) {
                    [] => format!("operand {}", operand.index + 1),
                    name => format!("`%{}`", String::from_utf8_lossy(name)),
                };
                return Err((
                    Some(operand.user),
                    fault(format_args!("the definition of {name} does not dominate this use")),
                ));
            }
        }
        Ok(())
    }
}

/// Matches a phi's entries with the edges into its block. On success every count is zero again.
fn check_entries(
    function: &Function,
    phi: Inst,
    sources: &[Block],
    entries: &mut [(u32, Option<Value>)],
) -> Check {
    let count = function.incoming(phi).len();
    require!(count == sources.len(), "the phi has {count} entries for {} incoming edges", sources.len());
    for source in sources {
        let entry = &mut entries[source.index()];
        *entry = (entry.0 + 1, None);
    }
    for (position, (value, source)) in function.incoming(phi).enumerate() {
        let (missing, given) = &mut entries[source.index()];
        require!(*missing > 0, "entry {} matches no incoming edge", position + 1);
        require!(*given.get_or_insert(value) == value, "two entries for one block have different values");
        *missing -= 1;
    }
    Ok(())
}
