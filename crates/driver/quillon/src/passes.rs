//! The table of passes, under LLVM's names, and the standard pipelines.

use quillon_editing::{Changed, FunctionPass, ModulePass};

use crate::OptLevel;

/// What a pass works on.
#[derive(Clone, Copy, Debug)]
pub enum PassKind {
    /// One function; many run at once.
    Function(FunctionPass),
    /// The whole module.
    Module(ModulePass),
}

/// A row of the table.
#[derive(Clone, Copy, Debug)]
pub struct Pass {
    /// Its name in `-passes=`.
    pub name: &'static str,
    /// Its code.
    pub kind: PassKind,
    /// Whether it runs even on `optnone` functions and past the bisection limit.
    pub is_required: bool,
}

impl Pass {
    /// An optional pass over each function.
    pub const fn function(name: &'static str, run: FunctionPass) -> Self {
        Self { name, kind: PassKind::Function(run), is_required: false }
    }

    /// An optional pass over the module.
    pub const fn module(name: &'static str, run: ModulePass) -> Self {
        Self { name, kind: PassKind::Module(run), is_required: false }
    }

    /// The same pass, which nothing can switch off.
    pub const fn required(self) -> Self {
        Self { is_required: true, ..self }
    }

    /// The row of [`PASSES`] with this name.
    pub fn named(name: &str) -> Option<Self> {
        PASSES.iter().copied().find(|pass| pass.name == name)
    }
}

/// Every pass that `-passes=` can name.
pub static PASSES: &[Pass] = &[
    // Module passes.
    Pass::module("always-inline", quillon_ipo::always_inline).required(),
    Pass::module("no-op-module", |_, _| Changed::Nothing),
    // Function passes.
    Pass::function("early-cse", quillon_scalar::early_cse),
    Pass::function("gvn", quillon_scalar::gvn),
    Pass::function("lower-constant-intrinsics", quillon_ipo::lower_constant_intrinsics).required(),
    Pass::function("no-op-function", |_, _| Changed::Nothing),
    Pass::function("instcombine", quillon_instcombine::instcombine),
    // Printers.
    Pass::function("print<block-freq>", crate::printers::print_frequencies).required(),
    Pass::function("print<loops>", crate::printers::print_loops).required(),
    Pass::function("print<domtree>", crate::printers::print_dominators).required(),
    Pass::function("print<postdomtree>", crate::printers::print_post_dominators).required(),
];

/// The passes of an optimisation level, as `-passes=` would list them.
pub(crate) fn standard_passes(level: OptLevel) -> &'static str {
    match level {
        OptLevel::O0 | OptLevel::O1 | OptLevel::O2 | OptLevel::O3 | OptLevel::Os => {
            "always-inline,lower-constant-intrinsics"
        }
    }
}
