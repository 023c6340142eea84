//! The code generator's memory, which a session keeps between small compilations.
//!
//! Growing it from nothing costs a small function more than compiling it does.

use std::sync::Mutex;

use quillon_dagcombine::Combiner;
use quillon_legalize_types::Legalizer;
use quillon_machine::{Allocation, BlockLayout};
use quillon_regalloc::{FastAllocator, GlobalAllocator};
use quillon_selectiondag::{DagBuffers, DagBuilder};
use quillon_x86::{Emitter, Selected, Selector};

use crate::workers::lock;

/// Buffers that have held a DAG of more nodes than this are freed, so that an idle session is small.
pub(crate) const MAX_KEPT_NODES: usize = 4096;

/// The stages of code generation. Each starts afresh with every function, and knows no module.
#[derive(Default)]
pub(crate) struct Buffers {
    pub(crate) dag: DagBuffers,
    pub(crate) builder: DagBuilder,
    pub(crate) combiner: Combiner,
    pub(crate) legalizer: Legalizer,
    pub(crate) selector: Selector,
    pub(crate) selected: Selected,
    pub(crate) fast_allocator: FastAllocator,
    pub(crate) global_allocator: GlobalAllocator,
    pub(crate) allocation: Allocation,
    pub(crate) layout: BlockLayout,
    pub(crate) emitter: Emitter,
}

/// At most one set for each thread that has worked at the same time.
#[derive(Default)]
pub(crate) struct SpareBuffers(Mutex<Vec<Box<Buffers>>>);

impl SpareBuffers {
    pub(crate) fn take(&self) -> Box<Buffers> {
        let spare = lock(&self.0).pop();
        spare.unwrap_or_default()
    }

    pub(crate) fn keep(&self, buffers: Box<Buffers>) {
        lock(&self.0).push(buffers);
    }
}
