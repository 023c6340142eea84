//! `cargo xtask conformance`: GCC's torture programs and csmith's random ones must run as LLVM's builds do.

mod case;
pub mod torture;

use std::fs;
use std::num::NonZeroUsize;
use std::ops::Range;
use std::path::PathBuf;
use std::sync::atomic::{AtomicUsize, Ordering};

use anyhow::{Context, Result, ensure};

use self::case::{Case, Form, Oracle, Prepared};
use crate::cache::{self, Cache};
use crate::link::QuickLinker;
use crate::llvm::Encoding;
use crate::process::cmd;
use crate::quillon::{self, Pipeline, Quillon};
use crate::trial::{self, Trial};

/// Quillon's build of a program may take this many times the limit for LLVM's.
const RUN_TIME_ALLOWANCE: u32 = 5;
const DEFAULT_CSMITH_COUNT: usize = 100;

#[derive(Clone, Copy, PartialEq, Eq, clap::ValueEnum)]
enum Suite {
    Torture,
    Csmith,
}

#[derive(clap::Args)]
pub struct Options {
    /// Suites to run
    #[arg(value_name = "SUITE", default_values = ["torture", "csmith"])]
    suites: Vec<Suite>,
    /// Only torture programs whose name contains one of these
    #[arg(long, value_delimiter = ',', value_name = "TEXT")]
    filter: Vec<String>,
    /// Only every Nth torture program
    #[arg(long, value_name = "N", default_value = "1")]
    every: NonZeroUsize,
    /// Seeds for csmith: A..B (without B), A.. or A
    #[arg(long, default_value = "1..", value_parser = crate::seeds::parse)]
    seeds: Range<u64>,
    /// Stop after this many csmith programs that count [default: 100 if the seeds have no end]
    #[arg(long, value_name = "N")]
    count: Option<usize>,
    /// Only the programs that failed last time
    #[arg(long, conflicts_with_all = ["every", "seeds", "count", "prepare"])]
    failed: bool,
    /// Forms of IR to start from
    #[arg(long, value_delimiter = ',', default_value = "unoptimised,opt")]
    forms: Vec<Form>,
    /// How the IR is given to Quillon
    #[arg(long, default_value = "ll")]
    from: Encoding,
    /// Only fill the cache with IR and LLVM's verdicts
    #[arg(long)]
    prepare: bool,
    /// Print this many failures in full; the log has them all
    #[arg(long, value_name = "N", default_value = "10")]
    show: usize,
    /// Programs to try at once [default: one per core]
    #[arg(short, long)]
    jobs: Option<NonZeroUsize>,
    #[command(flatten)]
    pipelines: quillon::Pipelines,
    #[command(flatten)]
    quillon: quillon::Choice,
}

enum Outcome {
    Excluded,
    Passed,
    Failed { report: String },
}

struct Runner<'a> {
    options: &'a Options,
    oracle: Oracle,
    /// Absent when only preparing.
    quillon: Option<Quillon>,
    failures: AtomicUsize,
}

pub fn run(options: &Options) -> Result<()> {
    let cache = Cache::open()?;
    let chosen = |suite| options.suites.contains(&suite);
    let scratch = cache.scratch()?;
    let csmith_version = || cmd!("csmith", "--version").dir(scratch.path()).read();
    let oracle = Oracle {
        torture: chosen(Suite::Torture).then(|| torture::Suite::unpack(&cache)).transpose()?,
        csmith_version: chosen(Suite::Csmith).then(csmith_version).transpose()?,
        linker: QuickLinker::new(&cache)?,
        cache,
    };
    let quillon = (!options.prepare).then(|| options.quillon.find()).transpose()?;
    let runner = Runner { options, oracle, quillon, failures: AtomicUsize::new(0) };

    let mut outcomes = Vec::new();
    for &suite in &options.suites {
        let found = runner.run_suite(suite)?;
        let excluded = found.iter().filter(|(_, outcome)| matches!(outcome, Outcome::Excluded)).count();
        let failed = found.iter().filter(|(_, outcome)| matches!(outcome, Outcome::Failed { .. })).count();
        let good = found.len() - excluded - failed;
        let verb = if options.prepare { "prepared" } else { "passed" };
        println!("{}: {good} {verb}, {failed} failed, {excluded} do not count", crate::value_name(&suite));
        outcomes.extend(found);
    }
    ensure!(
        outcomes.iter().any(|(_, outcome)| !matches!(outcome, Outcome::Excluded)),
        "there was nothing to try"
    );
    if options.prepare { Ok(()) } else { record_failures(&outcomes) }
}

fn failure_list() -> PathBuf {
    crate::target().join("conformance-failures.txt")
}

fn record_failures(outcomes: &[(Case, Outcome)]) -> Result<()> {
    let (mut names, mut log) = (Vec::new(), String::new());
    for (case, outcome) in outcomes {
        if let Outcome::Failed { report } = outcome {
            names.push(case.to_string());
            log += report;
        }
    }
    let log_path = failure_list().with_extension("log");
    fs::write(failure_list(), names.join("\n"))?;
    fs::write(&log_path, log)?;
    ensure!(
        names.is_empty(),
        "{} failed; see {}, and rerun them with --failed",
        names.len(),
        log_path.display()
    );
    Ok(())
}

impl Runner<'_> {
    fn run_suite(&self, suite: Suite) -> Result<Vec<(Case, Outcome)>> {
        let options = self.options;
        let mut cases: Vec<_> = if options.failed {
            let list = String::from_utf8(cache::read(&failure_list())?)?;
            let in_suite = |case: &Case| matches!(case, Case::Torture(_)) == (suite == Suite::Torture);
            list.lines().filter_map(Case::parse).filter(in_suite).collect()
        } else if suite == Suite::Torture {
            self.oracle
                .suite()?
                .names()?
                .into_iter()
                .step_by(options.every.get())
                .map(Case::Torture)
                .collect()
        } else {
            return self.run_seeds();
        };
        cases.retain(|case| match case {
            Case::Torture(name) if !options.filter.is_empty() => {
                options.filter.iter().any(|text| name.contains(text))
            }
            _ => true,
        });
        self.run_cases(cases)
    }

    /// Takes seeds in order until enough of their programs count.
    fn run_seeds(&self) -> Result<Vec<(Case, Outcome)>> {
        let mut seeds = self.options.seeds.clone();
        let default = if seeds.end == u64::MAX { DEFAULT_CSMITH_COUNT } else { usize::MAX };
        let mut wanted = self.options.count.unwrap_or(default);
        let mut outcomes = Vec::new();
        while wanted > 0 && !seeds.is_empty() {
            let batch = self.run_cases(seeds.by_ref().take(wanted).map(Case::Csmith).collect())?;
            wanted -= batch.iter().filter(|(_, outcome)| !matches!(outcome, Outcome::Excluded)).count();
            outcomes.extend(batch);
        }
        Ok(outcomes)
    }

    fn run_cases(&self, cases: Vec<Case>) -> Result<Vec<(Case, Outcome)>> {
        let outcomes = trial::map_in_parallel(&cases, self.options.jobs, |case| self.run_case(case));
        cases.into_iter().zip(outcomes).map(|(case, outcome)| Ok((case, outcome?))).collect()
    }

    fn run_case(&self, case: &Case) -> Result<Outcome> {
        let Some(prepared) = self.oracle.prepare(case)? else { return Ok(Outcome::Excluded) };
        let Some(quillon) = &self.quillon else { return Ok(Outcome::Passed) };
        for pipeline in self.options.pipelines.list() {
            for &form in &self.options.forms {
                if let Err(error) = self.try_form(quillon, case, &prepared, form, &pipeline) {
                    let report = trial::failure(format!("{case} ({}; {pipeline})", form.stem()), &error);
                    if self.failures.fetch_add(1, Ordering::Relaxed) < self.options.show {
                        print!("{report}");
                    }
                    return Ok(Outcome::Failed { report });
                }
            }
        }
        Ok(Outcome::Passed)
    }

    fn try_form(
        &self,
        quillon: &Quillon,
        case: &Case,
        prepared: &Prepared,
        form: Form,
        pipeline: &Pipeline,
    ) -> Result<()> {
        let ir = prepared.ir(&self.oracle.cache, form, self.options.from).context("cannot prepare the IR")?;
        Trial::attempt(|trial| {
            let (object, executable) = (trial.file("case.o"), trial.file("case"));
            trial.run_all(&pipeline.steps(quillon, &ir, &object, &[]))?;
            trial.run(&self.oracle.linker.command(&[&object], &executable))?;
            let program = cmd!(executable).cpu_limit(case.reference_cpu_limit() * RUN_TIME_ALLOWANCE);
            trial.expect_output(&program, &cache::read(&prepared.expected_output())?).map(drop)
        })
    }
}
