//! `cargo xtask bench --check`: every way from a program's IR to an executable must print the expected output.

use anyhow::{Result, ensure};

use super::inputs::{Form, Inputs, Length};
use super::programs::Source;
use crate::cache;
use crate::link::Linker;
use crate::llvm::Encoding;
use crate::process::cmd;
use crate::quillon::{self, Pipeline, Quillon};
use crate::trial::{Tally, Trial};

#[derive(Clone, Copy, PartialEq, Eq, clap::ValueEnum)]
enum Way {
    /// From bitcode, linked by GNU ld
    Bc,
    /// From text
    Ll,
    /// Through `--emit asm` and GNU as
    Asm,
    /// Linked by lld
    Lld,
    /// The object must be the same for -j1, -j2 and -j8
    Threads,
    /// In memory, by `quillon run`; not for Rust, whose standard library is no part of the module
    Jit,
}

#[derive(clap::Args)]
#[group(skip)]
pub struct Options {
    /// Ways to build each form [default: all; with --llc, all that do not test Quillon's code generator]
    #[arg(long, value_delimiter = ',', requires = "check")]
    ways: Vec<Way>,
    #[command(flatten)]
    pipelines: quillon::Pipelines,
}

pub fn run(options: &Options, quillon: &Quillon, programs: &[Inputs], forms: &[Form]) -> Result<()> {
    let mut tally = Tally::default();
    for pipeline in options.pipelines.list() {
        let possible: &[Way] =
            if pipeline.generates_code() { clap::ValueEnum::value_variants() } else { &[Way::Bc, Way::Ll] };
        ensure!(options.ways.iter().all(|way| possible.contains(way)), "with --llc, the ways are bc and ll");
        let ways = if options.ways.is_empty() { possible } else { &options.ways };
        for inputs in programs {
            for &form in forms {
                let is_rust = matches!(inputs.program.source, Source::Rust);
                for &way in ways.iter().filter(|&&way| !(is_rust && way == Way::Jit)) {
                    let (program, stem) = (inputs.program.name, inputs.stem(form));
                    let name = format!("{program} {stem} ({}; {pipeline})", crate::value_name(&way));
                    tally.record(
                        name,
                        Trial::attempt(|trial| check(trial, quillon, &pipeline, inputs, form, way)),
                    );
                }
            }
        }
    }
    tally.finish()
}

fn check(
    trial: &mut Trial,
    quillon: &Quillon,
    pipeline: &Pipeline,
    inputs: &Inputs,
    form: Form,
    way: Way,
) -> Result<()> {
    let module = inputs.module(form, if way == Way::Ll { Encoding::Ll } else { Encoding::Bc })?.path;
    let (object, executable) = (trial.file("program.o"), trial.file("program"));
    match way {
        Way::Bc | Way::Ll | Way::Lld => {
            trial.run_all(&pipeline.steps(quillon, &module, &object, &[]))?;
        }
        Way::Jit => {
            let steps = pipeline.steps_to_run(quillon, &module, &object);
            let (run, before) = steps.split_last().expect("the last step runs the program");
            trial.run_all(before)?;
            return inputs.run_with(trial, run.clone(), Length::Short).map(drop);
        }
        Way::Asm => {
            let assembly = trial.file("program.s");
            trial.run_all(&pipeline.steps(quillon, &module, &assembly, &["--emit", "asm"]))?;
            trial.run(&cmd!("as", assembly, "-o", object))?;
        }
        Way::Threads => {
            trial.run_all(&pipeline.steps(quillon, &module, &object, &["-j", "1"]))?;
            for jobs in ["2", "8"] {
                let other = trial.file(format!("j{jobs}.o"));
                trial.run_all(&pipeline.steps(quillon, &module, &other, &["-j", jobs]))?;
                ensure!(
                    cache::read(&other)? == cache::read(&object)?,
                    "the objects of -j1 and -j{jobs} differ"
                );
            }
        }
    }
    trial.run(&inputs.link(
        if way == Way::Lld { Linker::Lld } else { Linker::Gnu },
        &object,
        &executable,
    )?)?;
    inputs.run(trial, &executable, Length::Short).map(drop)
}
