//! Runs the loop passes, and compares what the interpreter makes of the code before and after.

mod random;
mod written;

use quillon_editing::{FunctionPass, PassContext, Statistics};
use quillon_ir::Module;
use quillon_ir::verify::verify_module;
use quillon_loop_opt::*;

const PASSES: &[(&str, FunctionPass)] = &[
    ("loop-simplify", loop_simplify),
    ("lcssa", lcssa),
    ("loop-rotate", loop_rotate),
    ("licm", licm),
    ("simple-loop-unswitch", simple_loop_unswitch),
    ("indvars", indvars),
    ("loop-idiom", loop_idiom),
    ("loop-deletion", loop_deletion),
    ("loop-unroll-full", loop_unroll_full),
    ("loop-unroll", loop_unroll),
    ("loop-reduce", loop_reduce),
];

/// Runs passes on `@f`, with the verifier after each, and adds what they counted to `statistics`.
fn transform(module: &mut Module, passes: &[&str], statistics: &mut Statistics) {
    let id = module.find_global(b"f").unwrap();
    for name in passes {
        let &(name, pass) = PASSES.iter().find(|row| row.0 == *name).unwrap();
        let mut function = module.take_body(id).unwrap();
        let mut cx = PassContext::standalone(module, &mut function);
        cx.statistics = Some(Statistics::default());
        _ = cx.run(name, pass, &mut function);
        statistics.merge(&cx.statistics.take().unwrap());
        drop(cx);
        module.set_body(function);
        module.merge_late_changes();
        if let Err(error) = verify_module(module) {
            panic!("after {name} of {passes:?}: {error:?}\n{}", quillon_text::print(module));
        }
    }
}
