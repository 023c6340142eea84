//! `cargo xtask bench`: builds real programs with Quillon and LLVM, checks their output and compares the two.

mod chart;
mod check;
mod cliffs;
pub mod inputs;
mod latency;
pub mod programs;
mod race;
pub mod report;
pub mod rust;
mod whole;

use anyhow::Result;

use self::inputs::{Form, Inputs, Length};
use crate::cache::Cache;
use crate::llvm::Encoding;
use crate::quillon;

#[derive(clap::Args)]
#[group(skip)]
#[command(mut_group("Pipelines", |group| group.requires("check")))]
pub struct Options {
    #[command(flatten)]
    selection: programs::Selection,
    /// Use IR with debug information
    #[arg(short = 'g')]
    debug: bool,
    #[command(flatten)]
    quillon: quillon::Choice,
    /// Only make the IR, link arguments and expected output, and print where they are
    #[arg(long, group = "untimed")]
    prepare: bool,
    /// Time nothing: only compile, link, run and compare
    #[arg(long, group = "untimed")]
    check: bool,
    /// Race the JIT against Cranelift's, and check that freeing modules leaves memory flat
    #[arg(long, conflicts_with_all = ["untimed", "names", "races"])]
    jit: bool,
    /// Check that compile time and memory stay near linear on generated inputs of these shapes, or of all
    #[arg(long, value_name = "SHAPE", num_args = 0.., conflicts_with_all = ["untimed", "names", "races", "jit"])]
    cliffs: Option<Vec<String>>,
    /// Forms of IR to prepare or check
    #[arg(long, value_delimiter = ',', default_value = "O0,raw,opt", requires = "untimed")]
    forms: Vec<Form>,
    #[command(flatten, next_help_heading = "With --check")]
    checks: check::Options,
    #[command(flatten, next_help_heading = "Races")]
    races: race::Options,
}

pub fn run(options: &Options) -> Result<()> {
    if options.jit {
        return latency::run(options.races.runs);
    }
    if let Some(shapes) = &options.cliffs {
        return cliffs::run(&options.quillon.find()?, shapes, options.races.runs.get());
    }
    let cache = Cache::open()?;
    let programs = options.selection.programs()?.into_iter();
    let programs: Vec<_> =
        programs.map(|program| Inputs { cache: &cache, program, debug: options.debug }).collect();
    if options.prepare {
        programs.iter().try_for_each(|inputs| prepare(inputs, &options.forms))
    } else if options.check {
        check::run(&options.checks, &options.quillon.find()?, &programs, &options.forms)
    } else {
        race::run(&options.races, &options.quillon.find()?, &programs, &options.selection)
    }
}

fn prepare(inputs: &Inputs, forms: &[Form]) -> Result<()> {
    for &form in forms {
        for encoding in [Encoding::Bc, Encoding::Ll] {
            println!("{}", inputs.module(form, encoding)?.path.display());
        }
    }
    println!("{}\n{}", inputs.link_args()?.display(), inputs.expected(Length::Short)?.display());
    Ok(())
}
