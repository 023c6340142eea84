//! `cargo xtask vectors`: the `llvm.x86.*` intrinsics and random vector programs, against `llc`'s code.

#[path = "../../../tests/vectors/cases.rs"]
mod cases;
#[path = "../../../tests/vectors/idioms.rs"]
mod idioms;
mod intrinsics;
mod masks;
#[path = "../../../tests/vectors/program.rs"]
mod program;
mod random;

use std::fs;
use std::ops::Range;
use std::path::{Path, PathBuf};

use anyhow::{Result, ensure};
use quillon_x86::TargetIntrinsic;
use quillon_x86_asm::Features;

use crate::cache::{self, Cache};
use crate::llvm;
use crate::machine::Machine;
use crate::process::cmd;
use crate::quillon::{self, Pipeline, Quillon};
use crate::trial::{Tally, Trial};

const SHOWN_CASES: usize = 30;

/// The parts of AVX-512 that get different code.
const AVX512_LEVELS: [&str; 5] = [
    "+avx512f",
    "+avx512bw",
    "+avx512vl",
    program::AVX512,
    "+avx512vl,+avx512dq,+avx512cd,+avx512vbmi,+avx512vbmi2,+avx512bitalg,+avx512vpopcntdq",
];

#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
enum Part {
    Intrinsics,
    /// Each operation against a scalar loop; only with --avx512
    Operations,
    Random,
}

#[derive(clap::Args)]
pub struct Options {
    /// Seeds, of 100 random functions each: A..B (without B) or A
    #[arg(long, default_value = "0..10", value_parser = crate::seeds::parse)]
    seeds: Range<u64>,
    /// Leave out the other parts
    #[arg(long, value_delimiter = ',')]
    only: Vec<Part>,
    /// Check AVX-512 in place of SSE2 to AVX2; in Bochs if this machine lacks it
    #[arg(long)]
    avx512: bool,
    #[command(flatten)]
    pipelines: quillon::Pipelines,
    #[command(flatten)]
    quillon: quillon::Choice,
}

struct Tester {
    quillon: Quillon,
    pipelines: Vec<Pipeline>,
    machine: Machine,
    driver: PathBuf,
}

/// The object that runs a module's `tests` and prints a hash of what each gives.
pub fn driver(cache: &Cache) -> Result<PathBuf> {
    let source = crate::root().join("tests/vectors/driver.c");
    let build = |out: &Path| cmd!(llvm::CLANG, "-O1", "-fPIE", "-c", source, "-o", out).run().map(drop);
    Ok(cache.ensure("vectors/driver.o", cache::read(&source)?, build)?.path)
}

pub fn run(options: &Options) -> Result<()> {
    let cache = Cache::open()?;
    let (machine, driver) = (Machine::new(&cache, options.avx512)?, driver(&cache)?);
    let tester =
        Tester { quillon: options.quillon.find()?, pipelines: options.pipelines.list(), machine, driver };
    let (levels, missing): (Vec<_>, Vec<_>) = match options.avx512 {
        true => (AVX512_LEVELS.map(|level| (level, true)).to_vec(), Vec::new()),
        false => program::levels().into_iter().partition(|&(_, is_here)| is_here),
    };
    missing.iter().for_each(|(features, _)| println!("not run: {features}, which this machine lacks"));
    let levels: Vec<_> = levels.into_iter().map(|(features, _)| features).collect();
    let (mut tally, wants) =
        (Tally::default(), |part| options.only.is_empty() || options.only.contains(&part));
    if wants(Part::Intrinsics) {
        tester.intrinsics(&mut tally, options.avx512);
    }
    // `cargo xtask test` runs these up to 256 bits.
    if options.avx512 && wants(Part::Operations) {
        for (name, make) in cases::FAMILIES {
            let mut cases = cases::Cases::new(&[128, 256, 512]);
            make(&mut cases);
            let name = format!("{} cases of {name}", cases.vector.count());
            tally.record(
                name,
                tester.compare(&cases.vector.finish(), &cases.scalar.finish(), "+sse2", &levels),
            );
        }
        tally.record("masks as arguments and results", tester.pass_masks(&levels));
    }
    for seed in options.seeds.clone().filter(|_| wants(Part::Random)) {
        let module = random::module(seed, options.avx512);
        tally.record(format!("seed {seed}"), tester.compare(&module, &module, "+sse4.2", &levels));
    }
    tally.finish()
}

impl Tester {
    fn intrinsics(&self, tally: &mut Tally, avx512: bool) {
        let here = self.machine.features();
        let (runs, others): (Vec<_>, Vec<_>) = TargetIntrinsic::all().partition(|intrinsic| {
            intrinsics::is_repeatable(intrinsic) && here.contains(intrinsic.facts().features)
        });
        let levels = match avx512 {
            true => [here.apply("-avx512vl,-avx512bw,-avx512dq"), here].to_vec(),
            false => [Features::BASELINE, here.apply("-avx"), here.apply("-avx512f")].to_vec(),
        };
        for features in levels {
            let chosen: Vec<_> =
                runs.iter().copied().filter(|it| intrinsics::compiles_with(it, features)).collect();
            let (module, list) =
                (intrinsics::module(&chosen, features.contains(Features::AVX)), features.to_string());
            tally.record(
                format!("{} intrinsics, run", chosen.len()),
                self.compare(&module, &module, &list, &[&list]),
            );
        }
        let (later, others): (Vec<_>, Vec<_>) = others.into_iter().partition(|intrinsic| {
            Features::empty().with(intrinsic.facts().features).contains(Features::AVX512F)
        });
        if !later.is_empty() {
            println!(
                "not run: {} intrinsics of AVX-512, which this machine lacks; see --avx512",
                later.len()
            );
        }
        let name = format!("{} intrinsics that this machine lacks or cannot repeat, not run", others.len());
        tally.record(name, others.into_iter().try_for_each(|intrinsic| self.compare_listings(intrinsic)));
    }

    /// Compiles a module with LLVM, as the file `STEM.o`.
    fn with_llvm(trial: &mut Trial, stem: &str, module: &str, features: &str) -> Result<PathBuf> {
        let [input, object] = ["ll", "o"].map(|extension| trial.file(stem).with_extension(extension));
        fs::write(&input, module)?;
        trial.run(&llvm::verifying_llc("-O1", &input, &object).arg(format!("-mattr={features}")))?;
        Ok(object)
    }

    /// Runs a module through each pipeline, with some objects of LLVM's, and requires this output.
    fn expect(
        &self,
        trial: &mut Trial,
        module: &str,
        features: &str,
        others: &[&Path],
        expected: &[u8],
    ) -> Result<()> {
        let (input, object) = (trial.file("input.ll"), trial.file("code.o"));
        fs::write(&input, module)?;
        let expected = String::from_utf8_lossy(expected);
        let run = |trial: &mut Trial, object: &Path| {
            anyhow::Ok(String::from_utf8(
                self.machine.output(trial, &[&[object, &self.driver], others].concat())?,
            )?)
        };
        for pipeline in &self.pipelines {
            ensure!(pipeline.generates_code(), "this check is of Quillon's code generator");
            trial.run_all(&pipeline.steps(
                &self.quillon,
                &input,
                &object,
                &[&format!("-mattr={features}")],
            ))?;
            let found = run(trial, &object)?;
            ensure!(found.lines().count() == expected.lines().count(), "the program stopped early");
            let mut wrong: Vec<_> =
                found.lines().zip(expected.lines()).filter(|(a, b)| a != b).map(|(line, _)| line).collect();
            if !wrong.is_empty() && others.is_empty() && matches!(self.machine, Machine::Emulated { .. }) {
                let object = Self::with_llvm(trial, "second", module, features)?;
                let second = run(trial, &object)?;
                for line in wrong.extract_if(.., |line| second.lines().any(|other| other == *line)) {
                    println!(
                        "not judged, as LLVM's code is wrong in the same way in Bochs ({pipeline}): {line}"
                    );
                }
            }
            ensure!(
                wrong.is_empty(),
                "{} cases differ:\n{}",
                wrong.len(),
                wrong[..wrong.len().min(SHOWN_CASES)].join("\n")
            );
        }
        Ok(())
    }

    /// Runs a module at each feature level, and requires what LLVM's code for a reference prints.
    fn compare(&self, module: &str, reference: &str, its_features: &str, levels: &[&str]) -> Result<()> {
        Trial::attempt(|trial| {
            let object = Self::with_llvm(trial, "reference", reference, its_features)?;
            let expected = self.machine.output(trial, &[&object, &self.driver])?;
            levels.iter().try_for_each(|features| self.expect(trial, module, features, &[], &expected))
        })
    }

    /// Calls between Quillon's code and LLVM's with vectors of `i1`, which C cannot express.
    fn pass_masks(&self, levels: &[&str]) -> Result<()> {
        let sides = masks::callers_and_callees();
        levels.iter().try_for_each(|features| {
            Trial::attempt(|trial| {
                let callers = Self::with_llvm(trial, "callers", &sides[0], features)?;
                let callees = Self::with_llvm(trial, "callees", &sides[1], features)?;
                let expected = self.machine.output(trial, &[&callers, &callees, &self.driver])?;
                self.expect(trial, &sides[0], features, &[&callees], &expected)?;
                self.expect(trial, &sides[1], features, &[&callers], &expected)
            })
        })
    }

    /// Requires that both compilers, given only the features that it needs, use the intrinsic's instruction.
    fn compare_listings(&self, intrinsic: &TargetIntrinsic) -> Result<()> {
        Trial::attempt(|trial| {
            let (input, features) =
                (trial.file("input.ll"), format!("-mattr={}", intrinsic.facts().features | Features::SSE2));
            fs::write(&input, intrinsics::module(&[intrinsic], false))?;
            let ours = self.quillon.verb("llc").arg(&input).args(["-o", "-"]);
            for compiler in [ours, cmd!(llvm::LLC, "-relocation-model=pic", input, "-o", "-")] {
                let listing =
                    String::from_utf8(trial.run(&compiler.args(["-filetype=asm", &features]))?.stdout)?;
                let is_it = |line: &str| {
                    line.trim_start()
                        .trim_start_matches('v')
                        .starts_with(intrinsic.facts().mnemonic().trim_start_matches('v'))
                };
                ensure!(
                    listing.lines().any(is_it),
                    "`{}` gives no `{}`",
                    intrinsic.name(),
                    intrinsic.facts().mnemonic()
                );
            }
            Ok(())
        })
    }
}
