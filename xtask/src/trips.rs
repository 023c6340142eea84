//! `cargo xtask trips`: for how many loops Quillon finds an exact trip count, against LLVM.

use std::collections::BTreeSet;
use std::path::Path;

use anyhow::{Context, Result};

use crate::bench::inputs::{Form, Inputs};
use crate::bench::programs::Selection;
use crate::cache::Cache;
use crate::llvm::{self, Encoding};
use crate::process::cmd;
use crate::quillon::{self, Quillon};
use crate::trial::Trial;

const PREPARE: &str = "-passes=default<O1>,function(loop-simplify)";
const PRINT: [&str; 2] = ["-passes=print<scalar-evolution>", "-disable-output"];

#[derive(clap::Args)]
pub struct Options {
    #[command(flatten)]
    selection: Selection,
    /// List the loops that only LLVM counts
    #[arg(long)]
    missing: bool,
    #[command(flatten)]
    quillon: quillon::Choice,
}

/// The function and the header of each loop.
type Counted = BTreeSet<(String, String)>;

pub fn run(options: &Options) -> Result<()> {
    let (cache, quillon) = (Cache::open()?, options.quillon.find()?);
    let row = |name: &str, [theirs, ours, both]: [usize; 3]| {
        println!("{name:<12} {theirs:>6} {ours:>8} {both:>6} {:>6.3}", ours as f64 / theirs as f64);
    };
    println!("program        LLVM  Quillon   both  ratio");
    let mut total = [0; 3];
    for program in options.selection.programs()? {
        let inputs = Inputs { cache: &cache, program, debug: false };
        let [theirs, ours] =
            Trial::attempt(|trial| measure(trial, &quillon, &inputs)).context(program.name)?;
        let counts = [theirs.len(), ours.len(), theirs.intersection(&ours).count()];
        row(program.name, counts);
        total = std::array::from_fn(|index| total[index] + counts[index]);
        for (function, header) in theirs.difference(&ours).filter(|_| options.missing) {
            println!("  {function} {header}");
        }
    }
    row("all", total);
    Ok(())
}

fn measure(trial: &mut Trial, quillon: &Quillon, inputs: &Inputs) -> Result<[Counted; 2]> {
    let raw = inputs.module(Form::Raw, Encoding::Bc)?;
    let prepare = |out: &Path| cmd!(llvm::OPT, PREPARE, raw.path, "-o", out).run().map(drop);
    let input = inputs.cache.ensure(&inputs.name("loops.bc"), (raw.key, PREPARE), prepare)?.path;
    let theirs =
        trial.run(&cmd!(llvm::OPT, "-scalar-evolution-classify-expressions=0", input).args(PRINT))?;
    let ours = trial.run(&quillon.verb("opt").arg(&input).args(PRINT))?;
    Ok([counted(str::from_utf8(&theirs.stderr)?), counted(str::from_utf8(&ours.stderr)?)])
}

fn counted(report: &str) -> Counted {
    let (mut function, mut loops) = ("", Counted::new());
    for line in report.lines() {
        if let Some(name) = line.strip_prefix("Determining loop execution counts for: @") {
            function = name.trim_matches('"');
        } else if let Some((header, claim)) =
            line.strip_prefix("Loop %").and_then(|rest| rest.split_once(": "))
            && claim.trim_start_matches("<multiple exits> ").starts_with("backedge-taken count is")
        {
            loops.insert((function.into(), header.trim_matches('"').into()));
        }
    }
    loops
}

#[test]
fn only_exact_counts_are_counted() {
    let report = "Determining loop execution counts for: @f\n\
                  Loop %a: <multiple exits> backedge-taken count is 3\n\
                  Loop %b: Unpredictable backedge-taken count.\n\
                  Loop %b: constant max backedge-taken count is 7\n\
                  Loop %b: Predicated backedge-taken count is %n\n";
    assert_eq!(counted(report), [("f".into(), "a".into())].into());
}
