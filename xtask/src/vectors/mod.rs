//! `cargo xtask vectors`: the `llvm.x86.*` intrinsics and random vector programs, against `llc`'s code.

mod intrinsics;
#[path = "../../../tests/vectors/program.rs"]
mod program;
mod random;

use std::fs;
use std::ops::Range;
use std::path::PathBuf;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use quillon_x86::TargetIntrinsic;
use quillon_x86_asm::Features;

use crate::llvm;
use crate::process::cmd;
use crate::quillon::{self, Pipeline, Quillon};
use crate::trial::{Tally, Trial};

const CPU_LIMIT: Duration = Duration::from_secs(10);

#[derive(clap::Args)]
pub struct Options {
    /// Seeds, of 100 random functions each: A..B (without B) or A
    #[arg(long, default_value = "0..10", value_parser = crate::seeds::parse)]
    seeds: Range<u64>,
    /// Leave out the intrinsics
    #[arg(long)]
    random_only: bool,
    #[command(flatten)]
    pipelines: quillon::Pipelines,
    #[command(flatten)]
    quillon: quillon::Choice,
}

struct Tester {
    quillon: Quillon,
    pipelines: Vec<Pipeline>,
    driver: PathBuf,
}

pub fn run(options: &Options) -> Result<()> {
    let folder = tempfile::tempdir()?;
    let driver = folder.path().join("driver.o");
    cmd!(llvm::CLANG, "-O1", "-fPIE", "-c", crate::root().join("tests/vectors/driver.c"), "-o", driver)
        .run()?;
    let tester = Tester { quillon: options.quillon.find()?, pipelines: options.pipelines.list(), driver };
    let mut tally = Tally::default();
    if !options.random_only {
        tester.intrinsics(&mut tally)?;
    }
    let (levels, missing): (Vec<_>, Vec<_>) =
        program::levels().into_iter().partition(|&(_, is_here)| is_here);
    missing.iter().for_each(|(features, _)| println!("not run: {features}, which this machine lacks"));
    let levels: Vec<_> = levels.into_iter().map(|(features, _)| features).collect();
    for seed in options.seeds.clone() {
        tally.record(format!("seed {seed}"), tester.compare(&random::module(seed), &levels));
    }
    tally.finish()
}

fn host_features() -> Result<Features> {
    let command = cmd!(llvm::CLANG, "-march=native", "-###", "-c", "-x", "c", "/dev/null");
    let words = String::from_utf8(command.run()?.stderr)?;
    let stated: Vec<_> = words.split('"').filter(|word| word.starts_with('+')).collect();
    Ok(Features::empty().apply(&stated.join(",")))
}

fn feature_list(features: Features) -> String {
    Features::names(features).map(|name| format!("+{name}")).collect::<Vec<_>>().join(",")
}

impl Tester {
    fn intrinsics(&self, tally: &mut Tally) -> Result<()> {
        let (host, baseline) = (host_features()?, Features::of_cpu("x86-64").context("the baseline")?);
        let (runs, others): (Vec<_>, Vec<_>) = TargetIntrinsic::all().iter().partition(|intrinsic| {
            intrinsics::is_repeatable(intrinsic) && host.contains(intrinsic.features())
        });
        for features in [baseline, host.apply("-avx"), host.apply("-avx512f")] {
            let here: Vec<_> =
                runs.iter().copied().filter(|intrinsic| features.contains(intrinsic.features())).collect();
            let module = intrinsics::module(&here, features.contains(Features::AVX));
            tally.record(
                format!("{} intrinsics, run", here.len()),
                self.compare(&module, &[&feature_list(features)]),
            );
        }
        let name = format!("{} intrinsics that this machine lacks or cannot repeat, not run", others.len());
        tally.record(name, others.into_iter().try_for_each(|intrinsic| self.compare_listings(intrinsic)));
        Ok(())
    }

    /// Runs a module at each feature level, and requires what LLVM's code prints at the last.
    fn compare(&self, module: &str, levels: &[&str]) -> Result<()> {
        Trial::attempt(|trial| {
            let (input, object) = (trial.file("input.ll"), trial.file("code.o"));
            fs::write(&input, module)?;
            let link = |trial: &mut Trial, name: &str| {
                trial.run(&cmd!("cc", object, self.driver, "-lm", "-o", name))?;
                anyhow::Ok(cmd!(trial.file(name)).cpu_limit(CPU_LIMIT))
            };
            trial.run(
                &llvm::verifying_llc("-O1", &input, &object)
                    .arg(format!("-mattr={}", levels[levels.len() - 1])),
            )?;
            let reference = link(trial, "llvm")?;
            let expected = trial.run(&reference)?.stdout;
            for (features, pipeline) in
                levels.iter().flat_map(|level| self.pipelines.iter().map(move |each| (level, each)))
            {
                ensure!(pipeline.generates_code(), "this check is of Quillon's code generator");
                trial.run_all(&pipeline.steps(
                    &self.quillon,
                    &input,
                    &object,
                    &[&format!("-mattr={features}")],
                ))?;
                let program = link(trial, "quillon")?;
                trial.expect_output(&program, &expected)?;
            }
            Ok(())
        })
    }

    /// Requires that both compilers, given only the features that it needs, use the intrinsic's instruction.
    fn compare_listings(&self, intrinsic: &TargetIntrinsic) -> Result<()> {
        Trial::attempt(|trial| {
            let (input, features) =
                (trial.file("input.ll"), format!("-mattr=+sse2,{}", feature_list(intrinsic.features())));
            fs::write(&input, intrinsics::module(&[intrinsic], false))?;
            let ours = self.quillon.verb("llc").arg(&input).args(["-o", "-"]);
            for compiler in [ours, cmd!(llvm::LLC, "-relocation-model=pic", input, "-o", "-")] {
                let listing =
                    String::from_utf8(trial.run(&compiler.args(["-filetype=asm", &features]))?.stdout)?;
                let is_it = |line: &str| {
                    line.trim_start()
                        .trim_start_matches('v')
                        .starts_with(intrinsic.mnemonic().trim_start_matches('v'))
                };
                ensure!(
                    listing.lines().any(is_it),
                    "`{}` gives no `{}`",
                    intrinsic.name(),
                    intrinsic.mnemonic()
                );
            }
            Ok(())
        })
    }
}
