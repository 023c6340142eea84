//! Reports how often each loop of a `.ll` file runs. It needs only `quillon-text`, `quillon-loops` and `quillon-scev`.
//!
//!     clang -O1 -S -emit-llvm program.c
//!     cargo run --example trip_counts -- program.ll
//!
//! Counters must be in registers, which in clang's `-O0` output they are not.

use std::error::Error;

use quillon_loops::cfg::Dominators;
use quillon_loops::{Loops, ir};
use quillon_scev::{Cache, Evolution};

/// One line for each loop. A count is how often the loop goes back to its header.
fn report(text: &[u8]) -> Result<String, Box<dyn Error>> {
    let module = quillon_text::parse(text).map_err(|error| {
        let before = &text[..error.span.as_ref().map_or(0, |span| span.start)];
        format!("line {}: {error}", before.split(|&byte| byte == b'\n').count())
    })?;
    ir::verify::verify_module(&module).map_err(|error| error.to_string())?;
    let (mut lines, mut cache) = (String::new(), Cache::default());
    for function in module.definitions().filter_map(|id| module.body(id)) {
        let dominators = Dominators::of(function);
        let loops = Loops::of(&dominators);
        cache.clear();
        let mut evolution = Evolution::new(&module, function, &dominators, &loops, &mut cache);
        let name = |value| {
            let typed = quillon_text::value_to_string(&module, function, value);
            typed.split_once(' ').map_or(typed.clone(), |(_ty, name)| name.into())
        };
        for each in loops.loops() {
            let count = evolution.backedge_count(each);
            let verdict = match (count.exact, count.max) {
                (Some(exact), _) => format!("repeats {} times", evolution.display(exact, &name)),
                (None, Some(most)) => format!("repeats at most {} times", evolution.display(most, &name)),
                (None, None) => "has no known bound".into(),
            };
            let (owner, header) =
                (module.global(function.id()).display_name(), name(loops.header(each).into()));
            lines += &format!("@{owner}: {header} at depth {} {verdict}\n", loops.depth(each));
        }
    }
    Ok(lines)
}

fn main() -> Result<(), Box<dyn Error>> {
    let path = std::env::args_os().nth(1).ok_or("usage: trip_counts FILE.ll")?;
    print!("{}", report(&std::fs::read(path)?)?);
    Ok(())
}

#[test]
fn exact_counts_and_bounds_are_reported() {
    let expected =
        "@search: %row at depth 1 repeats 9 times\n@search: %column at depth 2 repeats at most %n times\n";
    assert_eq!(report(include_bytes!("search.ll")).unwrap(), expected);
}
