//! InstCombine: local rewrites that bring instructions to canonical forms, which `docs/rules.md` lists.
//!
//! Algebraic identities are proved rules from `quillon-rules`. Rewrites that search, or that concern memory,
//! calls or control flow, are plain Rust here, one module for each kind of instruction.
//!
//! - [`instcombine`] is the pass.
//! - [`Simplifier`] finds an existing value or a constant for one instruction, and changes nothing.
//!
//! ```
//! use quillon_editing::PassContext;
//! use quillon_instcombine::{instcombine, simplify};
//! use quillon_ir::{BinaryOp, Builder, Function, Global, Module, Type};
//!
//! let mut module = Module::new();
//! let signature = module.cx.function_type(Type::I32, &[Type::I32, Type::I32], false);
//! let id = module.add_global(Global::function(b"f", signature)).unwrap();
//! let mut body = Function::new(&module, id);
//! let (entry, x, y) = (body.append_block(), body.arg(0), body.arg(1));
//! let mut builder = Builder::at_end(&module, &mut body, entry);
//! let sum = builder.binary(BinaryOp::Add, x, y);
//! let difference = builder.binary(BinaryOp::Sub, sum, x);
//! let ret = builder.ret(Some(difference));
//! assert_eq!(simplify(&module, &body, difference.as_inst().unwrap()), Some(y));
//!
//! let mut cx = PassContext::standalone(&module, &mut body);
//! let _ = cx.run("instcombine", instcombine, &mut body);
//! assert_eq!(body.all_insts().collect::<Vec<_>>(), [ret]);
//! ```

mod addresses;
mod aggregates;
mod allocations;
mod arms;
mod booleans;
mod casts;
mod code;
mod combiner;
mod compares;
mod control;
mod demanded;
mod floats;
mod graph;
mod intrinsics;
mod landing_pads;
mod library;
mod memory;
mod phis;
mod promises;
mod scopes;
mod simplifier;
mod sweep;
mod vectors;
mod visit;

use quillon_editing::{Changed, PassContext};
use quillon_ir::{Function, Inst, Module, Value};
use quillon_rules::Matcher;

pub use simplifier::Simplifier;
pub use sweep::{Cycle, combine_with};

static RULES: Matcher = include!(concat!(env!("OUT_DIR"), "/matcher.rs"));

/// The pass. It folds branches on constants, so it may remove edges and blocks, but adds none.
///
/// Rewrites that undo each other are a bug in Quillon. With debug assertions that panics and names them;
/// without, the pass stops with the function still correct.
pub fn instcombine(function: &mut Function, cx: &mut PassContext) -> Changed {
    combine_with(&RULES, function, cx).unwrap_or_else(|cycle| {
        debug_assert!(false, "in {}: {cycle}", cx.module.global(function.id()).display_name());
        cx.count("cycles stopped", 1);
        Changed::Cfg
    })
}

/// A constant or an existing value that can replace an instruction. See [`Simplifier::inst`].
pub fn simplify(module: &Module, function: &Function, inst: Inst) -> Option<Value> {
    Simplifier::new(module, function).inst(inst)
}
