//! `cargo xtask fold`: the folder and the interpreter against LLVM, so that they cannot be wrong together.

use std::fs;
use std::ops::Range;
use std::path::Path;

use anyhow::{Result, ensure};

use crate::llvm;
use crate::process::cmd;
use crate::trial::{Tally, Trial};

const FUNCTIONS_PER_SEED: u64 = 10;

#[derive(clap::Args)]
pub struct Options {
    /// Seeds, of 2,000 constant operations and 10 functions each: A..B (without B) or A
    #[arg(long, default_value = "0..10", value_parser = crate::seeds::parse)]
    seeds: Range<u64>,
}

pub fn run(options: &Options) -> Result<()> {
    let build = ["build", "--package=quillon-constfold", "--example=against_llvm", "--target-dir"];
    crate::cargo().args(build).arg(crate::target()).show()?;
    let driver = crate::target().join("debug/examples/against_llvm");
    let (mut tally, mut constants, mut runs) = (Tally::default(), 0, 0);
    for seed in options.seeds.clone() {
        let outcome =
            Trial::attempt(|trial| compare(trial, &driver, "constants", seed, "-passes=instsimplify"));
        tally.record(format!("constants {seed}"), outcome.map(|compared| constants += compared));
        let seeds =
            (0..FUNCTIONS_PER_SEED).map(|index| seed.wrapping_mul(FUNCTIONS_PER_SEED).wrapping_add(index));
        let check = |seed| Trial::attempt(|trial| compare(trial, &driver, "function", seed, "-O2"));
        let outcome: Result<u64> = seeds.map(check).sum();
        tally.record(format!("functions {seed}"), outcome.map(|compared| runs += compared));
    }
    println!("{constants} constants agree; LLVM's -O2 refines the interpreter in {runs} defined runs");
    tally.finish()?;
    ensure!(constants > 0 && runs > 0, "nothing was compared");
    Ok(())
}

/// Has LLVM optimise one of the driver's modules, and returns how many cases the driver then compared.
fn compare(trial: &mut Trial, driver: &Path, kind: &str, seed: u64, passes: &str) -> Result<u64> {
    let (input, output, seed) = (trial.file("input.ll"), trial.file("output.ll"), seed.to_string());
    fs::write(&input, trial.run(&cmd!(driver, kind, seed))?.stdout)?;
    trial.run(&cmd!(llvm::OPT, passes, "-S", input, "-o", output))?;
    Ok(String::from_utf8(trial.run(&cmd!(driver, kind, seed, output))?.stdout)?.trim().parse()?)
}
