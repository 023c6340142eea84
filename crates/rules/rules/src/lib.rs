//! The rewrite-rule language. A rule reads as LLVM IR with a condition; the same text becomes a matcher and
//! a proof obligation. `docs/rules.md` is the manual.
//!
//! - [`SHARED`] is the text of the rules that InstCombine and the DAG combiner run.
//! - A build script calls [`generate`] for its [`Stage`], and the crate includes the output as a static
//!   [`Matcher`]. That is plain data, so it compiles quickly, and it runs on any [`Graph`].
//! - [`bits`] has the searches over bits and bytes that run on any [`Graph`] too.
//! - [`parse`] and [`Rule::instances`] give SMT queries: see [`proof`].
//!
//! ```
//! use quillon_rules::{Source, Stage, generate, parse};
//!
//! let text = "mul nuw? %x, C => shl nuw? %x, {cttz(C)} if ispow2(C)";
//! let sources = [Source { name: "example.rules", text }];
//! assert!(generate(&sources, Stage::Ir)?.contains("Build(Shl)"));
//!
//! let rules = parse(&sources)?;
//! let query = rules[0].instances(&[8])[0].query();
//! assert!(query.violated.contains("bvmul"));
//! # Ok::<(), quillon_rules::Error>(())
//! ```

pub mod bits;
mod constant;
mod generate;
mod graph;
#[cfg(feature = "ir")]
mod ir;
mod language;
mod matcher;
mod op;
pub mod proof;
mod tables;

pub use generate::{Tables, generate};
pub use graph::{Graph, Root};
pub use language::{Error, Rule, Source, Stage, parse};
pub use matcher::Rewrite;
pub use op::{Flags, Op, Signature};
pub use tables::{Matcher, RuleId};

/// The names that the output of [`generate`] uses.
pub mod generated {
    pub use quillon_arith::IntPredicate;

    pub use crate::Flags;
    pub use crate::Op::*;
    pub use crate::tables::{Fact::*, Guard::*, Kind::*, TypeRef::*, *};
}

macro_rules! sources {
    ($($name:literal),*) => { &[$(Source { name: $name, text: include_str!(concat!("../rules/", $name)) }),*] };
}

/// Quillon's rules. Where two match, the earlier applies.
pub const SHARED: &[Source] = sources![
    "add.rules",
    "multiply.rules",
    "logic.rules",
    "shift.rules",
    "cast.rules",
    "compare.rules",
    "select.rules",
    "intrinsic.rules",
    "float.rules",
    "machine.rules"
];
