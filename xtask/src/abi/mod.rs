//! `cargo xtask abi`: calls with random signatures, in both directions between Quillon's objects and clang's.

mod built;
mod generate;
pub mod interop;
mod types;

use std::fs;
use std::ops::Range;
use std::path::{Path, PathBuf};

use anyhow::{Result, ensure};

use self::generate::Batch;
use self::types::Dialect;
use crate::cache::{self, Cache};
use crate::llvm;
use crate::machine::Machine;
use crate::process::cmd;
use crate::quillon::{self, Pipeline, Quillon};
use crate::trial::{Tally, Trial};

const SIGNATURES_PER_SEED: usize = 40;
const SHOWN_FAILURES: usize = 5;
/// The two halves of a batch, as file stems.
const SIDES: [&str; 2] = ["callers", "callees"];
/// The levels at which clang makes IR and LLVM compiles it.
const LLVM_LEVELS: [&str; 2] = ["-O0", "-O2"];
/// What the driver prints for a call that arrived and returned intact.
const INTACT: &str = "ok";

#[derive(clap::Args)]
pub struct Options {
    /// Seeds, of 40 signatures each: A..B (without B) or A
    #[arg(long, default_value = "1..26", value_parser = crate::seeds::parse)]
    seeds: Range<u64>,
    /// Compile for AVX2, which passes 256-bit vectors in registers
    #[arg(long)]
    avx2: bool,
    /// Compile for AVX-512, which does so with 512-bit vectors too; in Bochs if this machine lacks it
    #[arg(long, conflicts_with = "avx2")]
    avx512: bool,
    #[command(flatten)]
    pipelines: quillon::Pipelines,
    #[command(flatten)]
    quillon: quillon::Choice,
}

struct Tester {
    cache: Cache,
    machine: Machine,
    quillon: Quillon,
    driver: cache::Artifact,
    /// Clang's flag for the vector extension, if any.
    extension: Option<&'static str>,
}

/// A batch as other compilers have built it.
struct Reference {
    batch: Batch,
    folder: PathBuf,
    /// Per signature, whether it counts: they do not agree on every one, even with themselves.
    counts: Vec<bool>,
}

impl Reference {
    fn write_counts(folder: &Path, counts: [bool; SIGNATURES_PER_SEED]) -> Result<()> {
        Ok(fs::write(folder.join("counts.txt"), counts.map(|counts| format!("{counts}\n")).concat())?)
    }

    fn read(batch: Batch, folder: PathBuf) -> Result<Self> {
        let text = fs::read_to_string(folder.join("counts.txt"))?;
        let counts: Vec<bool> = text.lines().map(str::parse).collect::<Result<_, _>>()?;
        ensure!(counts.contains(&true), "no signature counts in {}", folder.display());
        Ok(Self { batch, folder, counts })
    }

    fn counted(&self) -> String {
        format!(
            "{} of {SIGNATURES_PER_SEED} signatures",
            self.counts.iter().filter(|&&counts| counts).count()
        )
    }

    /// Requires every signature that counts to be intact.
    fn judge(&self, verdicts: &[String], ours: &str) -> Result<()> {
        let failures: Vec<_> = (0..SIGNATURES_PER_SEED)
            .filter(|&index| self.counts[index] && verdicts[index] != INTACT)
            .map(|index| format!("\n{}: {}", self.batch.prototypes[index], verdicts[index]))
            .collect();
        let shown = failures[..failures.len().min(SHOWN_FAILURES)].concat();
        ensure!(failures.is_empty(), "{} wrong with Quillon's {ours}{shown}", failures.len());
        Ok(())
    }
}

pub fn run(options: &Options) -> Result<()> {
    let tester = Tester::new(options)?;
    let mut tally = Tally::default();
    for seed in options.seeds.clone() {
        let reference = tester.reference(seed)?;
        for pipeline in options.pipelines.list() {
            let name = format!("seed {seed}, {} ({pipeline})", reference.counted());
            tally.record(name, tester.check(&reference, &pipeline));
        }
    }
    tally.finish()
}

fn file(folder: &Path, side: &str, level: &str, extension: &str) -> PathBuf {
    folder.join(format!("{side}{level}.{extension}"))
}

/// LLVM's object for one side. It is optimised, because such code leans harder on the convention.
fn partner(folder: &Path, side: &str) -> PathBuf {
    file(folder, side, "-O2", "o")
}

/// Each way to try a batch: the side under test, its IR, and LLVM's object for the other side.
fn pairings(folder: &Path) -> impl Iterator<Item = (&'static str, PathBuf, PathBuf)> {
    [SIDES, [SIDES[1], SIDES[0]]].into_iter().flat_map(move |[ours, theirs]| {
        LLVM_LEVELS.map(|level| (ours, file(folder, ours, level, "ll"), partner(folder, theirs)))
    })
}

impl Tester {
    fn new(options: &Options) -> Result<Self> {
        ensure!(!options.avx2 || is_x86_feature_detected!("avx2"), "this machine has no AVX2");
        let cache = Cache::open()?;
        let source = crate::root().join("tests/abi/driver.c");
        let driver = cache.ensure("abi/driver.o", cache::read(&source)?, |out| {
            cmd!(llvm::CLANG, "-O1", "-fPIE", "-c", source, "-o", out).run().map(drop)
        })?;
        let (machine, quillon) = (Machine::new(&cache, options.avx512)?, options.quillon.find()?);
        let extension = options.avx2.then_some("-mavx2").or(options.avx512.then_some("-mavx512f"));
        Ok(Self { cache, machine, quillon, driver, extension })
    }

    fn reference(&self, seed: u64) -> Result<Reference> {
        let batch = generate::batch(seed, SIGNATURES_PER_SEED, Dialect::Clang);
        let name = format!("abi/{seed}{}", self.extension.unwrap_or(""));
        let recipe = (llvm::version()?, self.driver.key, &batch.callers, &batch.callees);
        let folder = self.cache.ensure(&name, recipe, |out| self.build_with_clang(&batch, out))?.path;
        Reference::read(batch, folder)
    }

    fn build_with_clang(&self, batch: &Batch, folder: &Path) -> Result<()> {
        fs::create_dir(folder)?;
        for (side, text) in SIDES.into_iter().zip([&batch.callers, &batch.callees]) {
            let source = file(folder, side, "", "c");
            fs::write(&source, text)?;
            for level in LLVM_LEVELS {
                let ir = file(folder, side, level, "ll");
                let clang = cmd!(
                    llvm::CLANG,
                    level,
                    "-std=gnu23",
                    "-w",
                    "-fPIE",
                    "-S",
                    "-emit-llvm",
                    source,
                    "-o",
                    ir
                );
                clang.args(self.extension).run()?;
            }
            llvm::llc("-O2", &file(folder, side, "-O2", "ll"), &partner(folder, side)).run()?;
        }
        // LLVM takes the very test that Quillon will, and what it gets wrong does not count.
        let mut counts = [true; SIGNATURES_PER_SEED];
        for (ours, ir, partner) in pairings(folder) {
            for level in LLVM_LEVELS {
                let verdicts = Trial::attempt(|trial| {
                    let object = trial.file(ours).with_extension("o");
                    trial.run(&llvm::llc(level, &ir, &object))?;
                    self.call(trial, &object, &partner)
                })?;
                counts.iter_mut().zip(verdicts).for_each(|(counts, verdict)| *counts &= verdict == INTACT);
            }
        }
        Reference::write_counts(folder, counts)
    }

    /// Links the two halves, and returns the driver's verdict on each signature.
    fn call(&self, trial: &mut Trial, one: &Path, other: &Path) -> Result<Vec<String>> {
        let output = String::from_utf8(self.machine.output(trial, &[&self.driver.path, one, other])?)?;
        let verdicts: Vec<_> =
            output.lines().filter_map(|line| Some(line.split_once(": ")?.1.into())).collect();
        ensure!(
            verdicts.len() == SIGNATURES_PER_SEED,
            "the driver reported on {} signatures",
            verdicts.len()
        );
        Ok(verdicts)
    }

    fn check(&self, reference: &Reference, pipeline: &Pipeline) -> Result<()> {
        for (ours, ir, partner) in pairings(&reference.folder) {
            Trial::attempt(|trial| {
                let object = trial.file(ours).with_extension("o");
                trial.run_all(&pipeline.steps(&self.quillon, &ir, &object, &[]))?;
                let verdicts = self.call(trial, &object, &partner)?;
                reference.judge(&verdicts, ours)
            })?;
        }
        Ok(())
    }
}
