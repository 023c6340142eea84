//! `cargo xtask debug`: debug information, as gdb and LLVM's tools see it.

mod generate;
mod programs;
mod sessions;
mod subject;
mod values;

use std::ops::Range;

use anyhow::Result;

use self::subject::Subject;
use crate::bench::inputs::{Form, Inputs};
use crate::bench::programs::Selection;
use crate::cache::Cache;
use crate::trial::{Tally, Trial, map_in_parallel};
use crate::{quillon, seeds};

/// The programs in `tests/debug`.
const WRITTEN: [&str; 3] = ["shop.c", "zoo.cpp", "shapes.rs"];

#[derive(Clone, Copy, PartialEq, Eq, clap::ValueEnum)]
enum Check {
    /// Scripted gdb sessions in C, C++ and Rust, and a Rust panic's backtrace
    Sessions,
    /// Every value that gdb shows in those programs, against LLVM's unoptimised build
    Values,
    /// The same in random C programs, at every line and every instruction
    Random,
    /// On the benchmark's programs: valid DWARF, valid optimised IR, and the same code as without `-g`
    Programs,
}

#[derive(clap::Args)]
pub struct Options {
    #[command(flatten)]
    selection: Selection,
    /// What to check
    #[arg(long, value_delimiter = ',', default_value = "sessions,values,random,programs")]
    checks: Vec<Check>,
    /// The seeds of the random programs: A..B, or one
    #[arg(long, default_value = "0..20", value_parser = seeds::parse)]
    seeds: Range<u64>,
    /// Forms of the benchmark's programs
    #[arg(long, value_delimiter = ',', default_value = "O0,raw")]
    forms: Vec<Form>,
    #[command(flatten)]
    quillon: quillon::Choice,
}

pub fn run(options: &Options) -> Result<()> {
    let (cache, quillon) = (Cache::open()?, options.quillon.find()?);
    let (mut tally, wants) = (Tally::default(), |check| options.checks.contains(&check));
    for name in WRITTEN {
        let subject = Subject { cache: &cache, quillon: &quillon, source: subject::folder().join(name) };
        if wants(Check::Sessions) {
            sessions::check(&subject, &mut tally);
        }
        if wants(Check::Values) {
            values::report(&mut tally, name, Trial::attempt(|trial| values::at_probes(trial, &subject)));
        }
    }
    if wants(Check::Random) {
        let mut seeds = options.seeds.clone().peekable();
        while seeds.peek().is_some() {
            let batch: Vec<_> = seeds.by_ref().take(8).collect();
            let outcomes = map_in_parallel(&batch, None, |&seed| {
                let source = generate::program(seed);
                let file = cache.ensure(&format!("debug/random{seed}.c"), &source, |out| {
                    Ok(std::fs::write(out, &source)?)
                })?;
                let subject = Subject { cache: &cache, quillon: &quillon, source: file.path };
                Trial::attempt(|trial| values::everywhere(trial, &subject))
            });
            for (seed, outcome) in batch.into_iter().zip(outcomes) {
                values::report(&mut tally, &format!("seed {seed}"), outcome);
            }
        }
    }
    for program in options.selection.programs()?.into_iter().filter(|_| wants(Check::Programs)) {
        for &form in &options.forms {
            programs::check(&mut tally, &quillon, &Inputs { cache: &cache, program, debug: true }, form);
        }
    }
    tally.finish()
}
