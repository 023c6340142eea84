//! The pipelines of the optimisation levels, as one table. `docs/optimiser.md` gives the reasons for its shape.

use crate::OptLevel;

/// Each row names the levels that run it, then its passes as `-passes=` would list them.
///
/// A `cleanup(...)` group runs on a function only if something has changed that since its last such group.
const TABLE: &[(&str, &str)] = &[
    // No other pass knows what a suspension means.
    ("0123s", "coro-split"),
    // Each function alone: out of memory and into values.
    ("123s", "inferattrs"),
    ("123s", "cleanup(lower-expect, sroa, instcombine, simplifycfg)"),
    // What the whole module shows. A chain of single calls is joined at once, not simplified at each link.
    ("123s", "globaldce, globalopt, ipsccp, inline-last-calls"),
    // Bottom-up, with cheap passes only: most functions will be gone once they are inlined.
    ("123s", "inline"),
    ("123s", "cleanup(sroa, instcombine, jump-threading, simplifycfg)"),
    ("123s", "function-attrs"),
    // The functions that are left, with their true numbers of calls.
    ("123s", "globaldce, globalopt, ipsccp, inline-last-calls"),
    ("1", "deadargelim"),
    ("23s", "argpromotion"),
    // Bottom-up again, with the passes that are worth running only on code that stays.
    ("123s", "inline"),
    ("123s", "cleanup(sroa, early-cse, instcombine, simplifycfg)"),
    ("1", "early-cse"),
    ("23s", "jump-threading, correlated-propagation"),
    ("123s", "tailcallelim, loop-rotate, licm"),
    ("23s", "simple-loop-unswitch, indvars, loop-idiom, loop-deletion, loop-unroll-full"),
    ("23s", "gvn, memcpyopt, dse"),
    ("123s", "lower-constant-intrinsics"),
    ("23s", "cleanup(sroa, instcombine, jump-threading, adce, licm)"),
    ("123s", "simplifycfg<hoist-common-insts;sink-common-insts;switch-to-lookup;no-keep-loops>"),
    ("123s", "function-attrs"),
    // What code generation requires, and the end of all that nothing needs.
    ("0123s", "always-inline, lower-constant-intrinsics"),
    ("123s", "elim-avail-extern, globaldce, constmerge"),
    // Temporaries and loops take their shape for the machine once nothing more will be inlined or simplified.
    ("123s", "sroa<bytes;preserve-cfg>"),
    ("23s", "loop-vectorize"),
    ("23", "slp-vectorizer, loop-unroll"),
    ("23s", "loop-reduce, sink"),
];

/// The passes of an optimisation level, as `-passes=` would list them.
pub(crate) fn standard_passes(level: OptLevel) -> String {
    let mark = match level {
        OptLevel::O0 => '0',
        OptLevel::O1 => '1',
        OptLevel::O2 => '2',
        OptLevel::O3 => '3',
        OptLevel::Os => 's',
    };
    TABLE.iter().filter(|row| row.0.contains(mark)).map(|row| row.1).collect::<Vec<_>>().join(",")
}
