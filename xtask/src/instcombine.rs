//! `cargo xtask instcombine`: how much Quillon's InstCombine removes, and how quickly, against LLVM's.

use std::fs::File;
use std::io::BufReader;
use std::path::Path;

use anyhow::{Context, Result};

use crate::bench::inputs::{Form, Inputs, Length, count_instructions};
use crate::bench::programs::Selection;
use crate::bench::report::geometric_mean;
use crate::cache::Cache;
use crate::link::Linker;
use crate::llvm::{self, Encoding};
use crate::process::cmd;
use crate::quillon::{self, Quillon};
use crate::trial::Trial;

/// Brings raw IR to what InstCombine sees in an optimising pipeline.
const PREPARE: &str = "-passes=function(sroa,simplifycfg),cgscc(inline,function(sroa,simplifycfg)),globaldce";
const LLVM_PASS: &str = "instcombine<no-verify-fixpoint>";

#[derive(clap::Args)]
pub struct Options {
    #[command(flatten)]
    selection: Selection,
    /// How often each side is timed; the best counts
    #[arg(long, default_value_t = 5, value_parser = clap::value_parser!(u32).range(1..))]
    runs: u32,
    /// LLVM's passes that run before every count
    #[arg(long, default_value = "adce")]
    cleanup: String,
    /// Also compile Quillon's result with LLVM at -O0, run it, and check what it prints
    #[arg(long)]
    check: bool,
    #[command(flatten)]
    quillon: quillon::Choice,
}

/// What one side did to one program.
struct Side {
    remaining: usize,
    milliseconds: f64,
}

pub fn run(options: &Options) -> Result<()> {
    let (cache, quillon) = (Cache::open()?, options.quillon.find()?);
    println!("program      instructions  LLVM removes  Quillon  ratio   LLVM ms  Quillon ms  ratio");
    let mut ratios = Vec::new();
    for program in options.selection.programs()? {
        let inputs = Inputs { cache: &cache, program, debug: false };
        let (before, [llvm, ours]) =
            Trial::attempt(|trial| measure(trial, options, &quillon, &inputs)).context(program.name)?;
        let [theirs_removed, removed] = [&llvm, &ours].map(|side| before as f64 - side.remaining as f64);
        let (removal, time) = (removed / theirs_removed, ours.milliseconds / llvm.milliseconds);
        println!(
            "{:<12} {before:>12} {theirs_removed:>13} {removed:>8} {removal:>6.3} {:>9.1} {:>11.1} {time:>6.3}",
            program.name, llvm.milliseconds, ours.milliseconds
        );
        ratios.push([removal, time]);
    }
    let [removal, time] =
        [0, 1].map(|which| geometric_mean(&ratios.iter().map(|ratio| ratio[which]).collect::<Vec<_>>()));
    println!("geometric means: removal {removal:.3}, time {time:.3}");
    Ok(())
}

fn measure(
    trial: &mut Trial,
    options: &Options,
    quillon: &Quillon,
    inputs: &Inputs,
) -> Result<(usize, [Side; 2])> {
    let raw = inputs.module(Form::Raw, Encoding::Bc)?;
    let prepare = |out: &Path| cmd!(llvm::OPT, PREPARE, raw.path, "-o", out).run().map(drop);
    let input = inputs.cache.ensure(&inputs.name("inlined.bc"), (raw.key, PREPARE), prepare)?.path;
    let [theirs, ours, cleaned] = ["llvm.bc", "quillon.ll", "cleaned.ll"].map(|name| trial.file(name));
    let llvm_pass = cmd!(llvm::OPT, format!("-passes={LLVM_PASS}"), "-time-passes", input);
    let our_run = |passes: &str| quillon.verb("opt").args(["-j1", passes]).arg(&input);
    trial.run_all(&[
        llvm_pass.clone().arg("-o").arg(&theirs),
        our_run("-passes=instcombine").arg("-o").arg(&ours),
    ])?;

    // Quillon's own timers measure elapsed time, so its CPU time is taken as what the pass adds to the process.
    let mut best = [f64::INFINITY; 3];
    for _ in 0..options.runs {
        let report = trial.run(&llvm_pass.clone().arg("-disable-output"))?.stderr;
        best[0] = best[0].min(llvm_milliseconds(str::from_utf8(&report)?).context("LLVM gave no time")?);
        for (best, passes) in best[1..].iter_mut().zip(["-passes=instcombine", "-passes=no-op-function"]) {
            *best =
                best.min(trial.run(&our_run(passes).arg("-disable-output"))?.usage.cpu.as_secs_f64() * 1e3);
        }
    }
    if options.check {
        let (object, executable) = (trial.file("program.o"), trial.file("program"));
        trial.run_all(&[
            llvm::verifying_llc("-O0", &ours, &object),
            inputs.link(Linker::Gnu, &object, &executable)?,
        ])?;
        inputs.run(trial, &executable, Length::Short)?;
    }
    let mut count = |module: &Path| -> Result<usize> {
        trial.run(&cmd!(llvm::OPT, format!("-passes={}", options.cleanup), "-S", module, "-o", cleaned))?;
        Ok(count_instructions(BufReader::new(File::open(&cleaned)?))?)
    };
    let sides = [
        Side { remaining: count(&theirs)?, milliseconds: best[0] },
        Side { remaining: count(&ours)?, milliseconds: best[1] - best[2] },
    ];
    Ok((count(&input)?, sides))
}

/// User plus system time, without the analyses. That column is the last but one; earlier ones are left out when zero.
fn llvm_milliseconds(report: &str) -> Option<f64> {
    let row = report.lines().find(|line| line.ends_with("InstCombinePass"))?;
    let seconds = row.rsplit(')').nth(2)?.split('(').next()?;
    Some(seconds.trim().parse::<f64>().ok()? * 1e3)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_time_is_read_from_llvms_report() {
        let row = "   0.0625 ( 49.8%)   0.0625 ( 63.2%)   0.1250 ( 51.4%)   0.1734 ( 53.2%)  InstCombinePass";
        assert_eq!(llvm_milliseconds(row), Some(125.0));
    }
}
