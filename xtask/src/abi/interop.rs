//! `cargo xtask interop`: the front-end builder calls, and is called by, code from GCC and clang.
//!
//! A signature counts if it survives between each pair of the compilers that have its types.

use std::fs;
use std::path::Path;

use anyhow::Result;

use super::generate::{self, Batch};
use super::types::Dialect;
use super::{INTACT, Options, Reference, SIDES, SIGNATURES_PER_SEED, Tester, built, file};
use crate::llvm;
use crate::process::cmd;
use crate::quillon::Pipeline;
use crate::trial::{Tally, Trial};

const GCC: &str = "gcc";
const DIALECTS: [(Dialect, &[&str]); 2] =
    [(Dialect::Portable, &[GCC, llvm::CLANG]), (Dialect::BitInts, &[llvm::CLANG])];

pub fn run(options: &Options) -> Result<()> {
    anyhow::ensure!(!options.avx512, "the builder classifies C signatures only up to AVX2");
    let (tester, mut tally) = (Tester::new(options)?, Tally::default());
    let versions = (cmd!(GCC, "-dumpfullversion").read()?, llvm::version()?);
    for seed in options.seeds.clone() {
        for (dialect, compilers) in DIALECTS {
            let batch = generate::batch(seed, SIGNATURES_PER_SEED, dialect);
            let name = format!("interop/{seed}-{dialect:?}{}", if options.avx2 { "-avx2" } else { "" });
            let recipe = (&versions, tester.driver.key, &batch.callers, &batch.callees);
            let folder =
                tester.cache.ensure(&name, recipe, |out| build(&tester, &batch, compilers, out))?.path;
            let reference = Reference::read(batch, folder)?;
            for pipeline in options.pipelines.list() {
                let name = format!(
                    "seed {seed}, {} with {} ({pipeline})",
                    reference.counted(),
                    compilers.join(" and ")
                );
                tally.record(name, check(&tester, &reference, compilers, &pipeline));
            }
        }
    }
    tally.finish()
}

fn object(folder: &Path, side: &str, compiler: &str) -> std::path::PathBuf {
    file(folder, side, &format!("-{compiler}"), "o")
}

fn build(tester: &Tester, batch: &Batch, compilers: &[&str], folder: &Path) -> Result<()> {
    fs::create_dir(folder)?;
    for (side, text) in SIDES.into_iter().zip([&batch.callers, &batch.callees]) {
        let source = file(folder, side, "", "c");
        fs::write(&source, text)?;
        for &compiler in compilers {
            cmd!(
                compiler,
                "-O1",
                "-std=gnu2x",
                "-w",
                "-fPIE",
                "-c",
                source,
                "-o",
                object(folder, side, compiler)
            )
            // GCC takes only this spelling after `_Complex`.
            .args((compiler == GCC).then_some("-D__float128=_Float128"))
            .args(tester.extension)
            .run()?;
        }
    }
    let mut counts = [true; SIGNATURES_PER_SEED];
    for caller in compilers {
        for callee in compilers {
            let (callers, callees) = (object(folder, SIDES[0], caller), object(folder, SIDES[1], callee));
            let verdicts = Trial::attempt(|trial| tester.call(trial, &callers, &callees))?;
            counts.iter_mut().zip(verdicts).for_each(|(counts, verdict)| *counts &= verdict == INTACT);
        }
    }
    Reference::write_counts(folder, counts)
}

fn check(tester: &Tester, reference: &Reference, compilers: &[&str], pipeline: &Pipeline) -> Result<()> {
    let modules = [
        built::callers(&reference.batch, tester.extension.is_some())?,
        built::callees(&reference.batch, tester.extension.is_some())?,
    ];
    for ((ours, theirs), module) in SIDES.into_iter().zip(SIDES.into_iter().rev()).zip(modules) {
        Trial::attempt(|trial| {
            let [ir, built] = ["ll", "o"].map(|extension| trial.file(ours).with_extension(extension));
            fs::write(&ir, quillon_text::print(&module))?;
            trial.run_all(&pipeline.steps(&tester.quillon, &ir, &built, &[]))?;
            compilers.iter().try_for_each(|compiler| {
                reference
                    .judge(&tester.call(trial, &built, &object(&reference.folder, theirs, compiler))?, ours)
            })
        })?;
    }
    Ok(())
}
