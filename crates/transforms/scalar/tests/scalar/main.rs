//! The scalar passes, checked by running functions before and after.

mod graphs;
mod memory;
mod objects;
mod random;
mod recursion;

use quillon_editing::{FunctionPass, PassContext};
use quillon_interp::check_refinement;
use quillon_ir::Module;
use quillon_ir::verify::verify_module;

/// The seeds of a test: `count` of them, or as many times more as `QUILLON_TEST_SCALE` says.
fn seeds(count: u64) -> std::ops::Range<u64> {
    0..count * std::env::var("QUILLON_TEST_SCALE").map_or(1, |scale| scale.parse().unwrap())
}

/// Runs passes on `@f`, verifying after each, and compares its behaviour with what it was.
/// Returns the result, and how many runs were free of undefined behaviour.
fn check(make: impl Fn() -> Module, passes: &[FunctionPass], options: &str, seed: u64) -> (Module, usize) {
    let (before, mut after) = (make(), make());
    let id = after.find_global(b"f").unwrap();
    let fail = |after: &Module, error: &dyn std::fmt::Display| -> ! {
        panic!("{}\n{}\nseed {seed}: {error}", quillon_text::print(&before), quillon_text::print(after))
    };
    for &pass in passes {
        let mut body = after.take_body(id).unwrap();
        let mut cx = PassContext::standalone(&after, &mut body);
        cx.options = options;
        _ = cx.run("test", pass, &mut body);
        drop(cx);
        after.set_body(body);
        after.merge_late_changes();
        verify_module(&after).unwrap_or_else(|error| fail(&after, &error));
    }
    let defined = check_refinement(&before, &after, b"f", seed).unwrap_or_else(|error| fail(&after, &error));
    (after, defined as usize)
}
