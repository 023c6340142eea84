//! The fuzzer. `cargo xtask fuzz` builds it, and gives it the files to start from.
//!
//! A case follows from its seed and the corpus. A child process tries a batch of seeds and says which one failed
//! and which reached new code; the parent makes those again. So a crash or a hang loses nothing.

mod assembly;
mod bitcode;
mod checks;
mod invent;
mod isolation;
mod native;
mod pipeline;
mod shrink;
mod text;

use std::collections::{BTreeSet, HashMap};
use std::fs;
use std::path::{Path, PathBuf};
use std::process::ExitCode;
use std::time::Instant;

use anyhow::{Context, Result, ensure};
use clap::{Parser, ValueEnum};
use fastrand::Rng;

use crate::checks::{Fault, Verdict};
use crate::isolation::{BATCH, Sandbox};

/// Larger inputs are slow to try, and are not kept for mutation.
const MAX_KEPT_BYTES: usize = 25_000;

#[derive(Clone, Copy, PartialEq, Eq, ValueEnum)]
enum Target {
    Text,
    Bitcode,
    Verifier,
    Assembler,
    Pipeline,
}

#[derive(Parser)]
struct Options {
    target: Target,
    first_seed: u64,
    end_seed: u64,
    /// Where failures go, and inputs that reached new code
    folder: PathBuf,
    #[arg(long)]
    minutes: Option<f64>,
    /// Only try this file, with the settings of the first seed
    #[arg(long)]
    replay: Option<PathBuf>,
    /// The files to mutate; those of other kinds are passed over
    corpus: Vec<PathBuf>,
}

impl Target {
    fn name(self) -> String {
        self.to_possible_value().expect("none is skipped").get_name().into()
    }

    fn extension(self) -> &'static str {
        match self {
            Self::Bitcode => "bc",
            Self::Assembler => "s",
            _ => "ll",
        }
    }

    fn make(self, seed: u64, corpus: &[Vec<u8>]) -> Vec<u8> {
        // The settings are drawn from the seed itself.
        let rng = &mut Rng::with_seed(!seed);
        match self {
            Self::Text => text::damage(rng, corpus),
            Self::Bitcode => bitcode::mutate(rng, corpus),
            Self::Verifier if rng.u8(..8) == 0 => text::mutate(&mut rng.fork(), &[pipeline::generate(rng)]),
            Self::Verifier if rng.u8(..3) == 0 => invent::invent(rng),
            Self::Verifier => text::mutate(rng, corpus),
            Self::Assembler => assembly::mutate(rng, corpus),
            Self::Pipeline if corpus.is_empty() || rng.bool() => pipeline::generate(rng),
            Self::Pipeline => text::vary(rng, corpus),
        }
    }

    fn check(self, seed: u64, input: &[u8]) -> Verdict {
        match self {
            Self::Text | Self::Bitcode => checks::reads(seed, input),
            Self::Verifier => checks::compiles(seed, input),
            Self::Assembler => assembly::check(seed, input),
            Self::Pipeline => pipeline::check(seed, input),
        }
    }
}

fn main() -> ExitCode {
    run(&Options::parse())
        .inspect_err(|error| eprintln!("{error:#}"))
        .map_or(ExitCode::FAILURE, |()| ExitCode::SUCCESS)
}

fn run(options: &Options) -> Result<()> {
    checks::note_panics();
    let sandbox = Sandbox::new()?;
    let Some(file) = &options.replay else { return fuzz(options, &sandbox) };
    let input = read(file)?;
    let fault = sandbox.fault(|| options.target.check(options.first_seed, &input))?;
    fault.map_or(Ok(()), |fault| Err(anyhow::anyhow!(fault.message)))
}

fn read(path: &Path) -> Result<Vec<u8>> {
    fs::read(path).with_context(|| format!("cannot read {}", path.display()))
}

fn fuzz(options: &Options, sandbox: &Sandbox) -> Result<()> {
    let (target, name) = (options.target, options.target.name());
    let kept = options.folder.join("corpus").join(&name);
    fs::create_dir_all(&kept)?;
    // Only what the generator writes may be run.
    let mut paths = if target == Target::Pipeline { Vec::new() } else { options.corpus.clone() };
    if isolation::is_guided() {
        paths.extend(fs::read_dir(&kept)?.flatten().map(|entry| entry.path()).collect::<BTreeSet<_>>());
    }
    paths.retain(|path| path.extension().is_some_and(|extension| extension == target.extension()));
    let mut corpus = paths.iter().map(|path| read(path)).collect::<Result<Vec<_>>>()?;
    ensure!(target == Target::Pipeline || !corpus.is_empty(), "there is no file to start from");
    let (start, mut seed, mut deep, mut faults) = (Instant::now(), options.first_seed, 0, HashMap::new());
    let is_over = || options.minutes.is_some_and(|minutes| start.elapsed().as_secs_f64() > 60.0 * minutes);
    while seed < options.end_seed && !is_over() {
        let seeds = seed..options.end_seed.min(seed.saturating_add(BATCH));
        let batch = sandbox.run(seeds, |seed| target.check(seed, &target.make(seed, &corpus)))?;
        (seed, deep) = (batch.next_seed, deep + batch.deep);
        if let Some(fault) = batch.fault {
            let count = faults.entry(fault.kind.clone()).and_modify(|count| *count += 1).or_insert(1);
            if *count <= fault.examples_wanted() {
                save(options, sandbox, seed - 1, target.make(seed - 1, &corpus), fault)?;
            }
        }
        let novel = batch.novel.into_iter();
        for (seed, input) in novel.map(|seed| (seed, target.make(seed, &corpus))).collect::<Vec<_>>() {
            if input.len() <= MAX_KEPT_BYTES {
                fs::write(kept.join(format!("{seed}.{}", target.extension())), &input)?;
                corpus.push(input);
            }
        }
    }
    let guidance = format!(", {} edges reached", sandbox.edges());
    println!(
        "{name}: seeds {}..{seed} in {:.0} s; {deep} cases went all the way{}",
        options.first_seed,
        sandbox.seconds(),
        if isolation::is_guided() { &guidance } else { "" }
    );
    ensure!(faults.is_empty(), "{} cases failed, in {} ways", faults.values().sum::<u32>(), faults.len());
    ensure!(deep > 0, "no case was accepted, so little was checked");
    Ok(())
}

/// Shrinks a failing input, keeps it, and says how to try it again.
fn save(options: &Options, sandbox: &Sandbox, seed: u64, mut input: Vec<u8>, mut fault: Fault) -> Result<()> {
    let (target, name) = (options.target, options.target.name());
    if target != Target::Bitcode && fault.kind != isolation::TOO_SLOW {
        input = shrink::shrink(&input, |smaller| {
            let found = sandbox.fault(|| target.check(seed, smaller)).ok().flatten();
            found.filter(|found| found.kind == fault.kind).map(|found| fault = found).is_some()
        });
    }
    let path = options.folder.join(format!("{name}-{seed}.{}", target.extension()));
    fs::write(&path, input)?;
    println!("FAIL  {name} {seed}: {:.1000}", fault.message.replace('\n', "\n      "));
    println!("      $ cargo xtask fuzz {name} --seeds {seed} --replay {}", path.display());
    Ok(())
}
