//! The one step that every function must take before code generation.

use quillon_editing::Changed;
use quillon_ir::{Function, Inst, Module};

use crate::{AlwaysInliner, CalleeBodies, Folder, Hints, always_inlined_callee, is_constant_intrinsic};

/// Whether [`Preparer::prepare`] may have something to do.
#[inline]
pub fn needs_preparing(module: &Module, function: &Function) -> bool {
    // In the order of handles, which reads memory straight through.
    (0..function.inst_capacity() as u32).map(Inst::from_u32).any(|inst| {
        is_constant_intrinsic(function.op(inst)) || always_inlined_callee(module, function, inst).is_some()
    })
}

/// Prepares functions on one thread, keeping its buffers.
#[derive(Default)]
pub struct Preparer {
    inliner: AlwaysInliner,
    folder: Folder,
}

impl Preparer {
    /// Inlines `alwaysinline` calls, then decides `is.constant` and `objectsize` and the branches on them.
    ///
    /// A function with none of these costs one look at each operation. Any other may be left with
    /// unreachable blocks, and with its index of users on.
    pub fn prepare<B: CalleeBodies>(
        &mut self,
        module: &Module,
        function: &mut Function,
        bodies: &mut B,
    ) -> Result<Changed, B::Error> {
        if !needs_preparing(module, function) {
            return Ok(Changed::Nothing);
        }
        let inlined = self.inliner.run(module, function, bodies, Hints::Omit, &mut self.folder);
        self.folder.run(module, function);
        let count = inlined? + self.folder.lower_intrinsics(module, function);
        Ok(Changed::Cfg.when(count > 0))
    }
}
