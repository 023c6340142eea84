//! The table of passes, under LLVM's names.

use quillon_editing::{Changed, FunctionPass, ModulePass};
use quillon_ipo::CallGraphPass;

/// What a pass works on.
#[derive(Clone, Copy, Debug)]
pub enum PassKind {
    /// One function; many run at once.
    Function(FunctionPass),
    /// One function, after those that it calls.
    CallGraph(CallGraphPass),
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

    /// An optional pass over each function, callees first.
    pub const fn call_graph(name: &'static str, run: CallGraphPass) -> Self {
        Self { name, kind: PassKind::CallGraph(run), is_required: false }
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
    Pass::module("argpromotion", quillon_ipo::promote_arguments),
    Pass::module("constmerge", quillon_ipo::merge_constants),
    Pass::module("coro-split", quillon_coroutines::split_coroutines).required(),
    Pass::module("deadargelim", quillon_ipo::remove_dead_arguments),
    Pass::module("elim-avail-extern", quillon_ipo::drop_external_definitions),
    Pass::module("globaldce", quillon_ipo::remove_dead_globals),
    Pass::module("globalopt", quillon_ipo::optimise_globals),
    Pass::module("inferattrs", quillon_ipo::infer_library_attrs),
    Pass::module("inline-last-calls", quillon_ipo::inline_last_calls),
    Pass::module("ipsccp", quillon_ipo::propagate_across_calls),
    Pass::module("no-op-module", |_, _| Changed::Nothing),
    // Call-graph passes.
    Pass::call_graph("function-attrs", quillon_ipo::infer_function_attrs),
    Pass::call_graph("inline", quillon_ipo::inline_calls),
    // Function passes.
    Pass::function("early-cse", quillon_scalar::early_cse),
    Pass::function("gvn", quillon_scalar::gvn),
    Pass::function("dse", quillon_scalar::dse),
    Pass::function("memcpyopt", quillon_scalar::memcpyopt),
    Pass::function("lower-constant-intrinsics", quillon_ipo::lower_constant_intrinsics).required(),
    Pass::function("mem2reg", quillon_scalar::mem2reg),
    Pass::function("lower-expect", quillon_scalar::lower_expect),
    Pass::function("simplifycfg", quillon_scalar::simplifycfg),
    Pass::function("jump-threading", quillon_scalar::jump_threading),
    Pass::function("adce", quillon_scalar::adce),
    Pass::function("dce", quillon_scalar::dce),
    Pass::function("sccp", quillon_scalar::sccp),
    Pass::function("correlated-propagation", quillon_scalar::correlated_propagation),
    Pass::function("tailcallelim", quillon_scalar::tail_call_elimination),
    Pass::function("sroa", quillon_scalar::sroa),
    Pass::function("sink", quillon_scalar::sink),
    Pass::function("no-op-function", |_, _| Changed::Nothing),
    Pass::function("instcombine", quillon_instcombine::instcombine),
    Pass::function("loop-simplify", quillon_loop_opt::loop_simplify),
    Pass::function("lcssa", quillon_loop_opt::lcssa),
    Pass::function("loop-rotate", quillon_loop_opt::loop_rotate),
    Pass::function("licm", quillon_loop_opt::licm),
    Pass::function("simple-loop-unswitch", quillon_loop_opt::simple_loop_unswitch),
    Pass::function("indvars", quillon_loop_opt::indvars),
    Pass::function("loop-idiom", quillon_loop_opt::loop_idiom),
    Pass::function("loop-deletion", quillon_loop_opt::loop_deletion),
    Pass::function("loop-unroll-full", quillon_loop_opt::loop_unroll_full),
    Pass::function("loop-unroll", quillon_loop_opt::loop_unroll),
    Pass::function("loop-reduce", quillon_loop_opt::loop_reduce),
    Pass::function("loop-vectorize", quillon_vectorize::loop_vectorize),
    Pass::function("slp-vectorizer", quillon_vectorize::slp_vectorize),
    // Printers.
    Pass::function("print<block-freq>", crate::printers::print_frequencies).required(),
    Pass::function("print<loops>", crate::printers::print_loops).required(),
    Pass::function("print<scalar-evolution>", crate::printers::print_scalar_evolution).required(),
    Pass::function("print<domtree>", crate::printers::print_dominators).required(),
    Pass::function("print<postdomtree>", crate::printers::print_post_dominators).required(),
];
