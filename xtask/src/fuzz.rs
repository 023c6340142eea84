//! `cargo xtask fuzz`: builds the fuzzer in `tests/fuzz`, and runs it on the repository's own test files.

use std::ops::Range;
use std::path::{Path, PathBuf};

use anyhow::Result;

use crate::bench::rust::TARGET;
use crate::cache::{self, Cache};
use crate::llvm;
use crate::process::cmd;
use crate::trial::Tally;

const TARGETS: [&str; 5] = ["text", "bitcode", "verifier", "assembler", "pipeline"];
/// Makes rustc count the edges that the code takes. These work on stable Rust.
const COVERAGE: &str = "-Cpasses=sancov-module -Cllvm-args=-sanitizer-coverage-level=3 \
    -Cllvm-args=-sanitizer-coverage-inline-8bit-counters";
/// Programs whose IR, with debug information, joins the corpus.
const SOURCES: [&str; 3] = ["tests/debug/shop.c", "tests/debug/probe.c", "tests/fuzz/sample.cpp"];

#[derive(clap::Args)]
pub struct Options {
    /// What to fuzz [default: all]
    #[arg(value_parser = TARGETS)]
    targets: Vec<String>,
    /// Seeds, of one case each: A..B (without B), A.. or A [default: 0..2000; with --minutes, 0..]
    #[arg(long, value_parser = crate::seeds::parse)]
    seeds: Option<Range<u64>>,
    /// Stop each target after this time
    #[arg(long)]
    minutes: Option<f64>,
    /// Build with coverage counters, and keep for mutation the inputs that reach new code
    #[arg(long)]
    guided: bool,
    /// Only try this file, with the settings of the seed
    #[arg(long, value_name = "FILE", requires = "seeds", requires = "targets")]
    replay: Option<PathBuf>,
}

pub fn run(options: &Options) -> Result<()> {
    let build = crate::cargo().args(["build", "--profile=checked", "--package=quillon-fuzz", "--target-dir"]);
    let build = build.arg(crate::target());
    let fuzzer = if options.guided {
        // With a target named, build scripts are left without counters.
        build
            .args(["--target", TARGET])
            .env("RUSTFLAGS", COVERAGE)
            .env("CARGO_PROFILE_CHECKED_OPT_LEVEL", "2")
            .show()?;
        crate::target().join(TARGET)
    } else {
        // Naming both packages gives their dependencies the features that a build of the program alone has.
        build.arg("--package=quillon-cli").show()?;
        crate::target()
    }
    .join("checked/quillon-fuzz");
    let seeds = options.seeds.clone().unwrap_or(0..if options.minutes.is_some() { u64::MAX } else { 2000 });
    let (corpus, mut tally) = (corpus()?, Tally::default());
    let is_chosen =
        |target: &&str| options.targets.is_empty() || options.targets.iter().any(|name| name == target);
    for target in TARGETS.into_iter().filter(is_chosen) {
        let fuzz = cmd!(
            fuzzer,
            target,
            seeds.start.to_string(),
            seeds.end.to_string(),
            crate::target().join("fuzz")
        )
        .args(options.minutes.map(|minutes| format!("--minutes={minutes}")))
        .args(options.replay.iter().flat_map(|file| ["--replay".as_ref(), file.as_os_str()]))
        .args(&corpus);
        tally.record(target, fuzz.show().map_err(|_| anyhow::anyhow!("see above")));
    }
    tally.finish()
}

/// The files to mutate: IR and assembly from the tests and from clang, and the IR as bitcode.
fn corpus() -> Result<Vec<PathBuf>> {
    let (mut files, cache) = (Vec::new(), Cache::open()?);
    ["tests", "crates"].iter().try_for_each(|folder| find(&crate::root().join(folder), &mut files))?;
    let sources = SOURCES.map(|source| crate::root().join(source));
    let recipe = (cache::hash_files(&files)?, cache::hash_files(&sources)?, llvm::version()?);
    let made = cache.ensure("fuzz", recipe, |folder| {
        std::fs::create_dir(folder)?;
        let mut texts: Vec<_> =
            files.iter().filter(|file| file.extension() == Some("ll".as_ref())).cloned().collect();
        for (source, flags) in
            sources.iter().flat_map(|source| [(source, llvm::RAW_FLAGS), (source, &["-O2"])])
        {
            let text = folder.join(format!("{}.ll", texts.len()));
            cmd!(llvm::CLANG, "-g", "-w", "-S", "-emit-llvm", source, "-o", text).args(flags).run()?;
            cmd!(llvm::CLANG, "-w", "-S", source, "-o", text.with_extension("s")).args(flags).run()?;
            texts.push(text);
        }
        // LLVM refuses some of the tests of errors.
        texts.iter().enumerate().try_for_each(|(index, text)| {
            cmd!(llvm::AS, text, "-o", folder.join(format!("{index}.bc"))).finish().map(drop)
        })
    })?;
    files.extend(cache::list(&made.path)?);
    Ok(files)
}

fn find(folder: &Path, files: &mut Vec<PathBuf>) -> Result<()> {
    for path in cache::list(folder)? {
        if path.is_dir() && !path.ends_with("target") {
            find(&path, files)?;
        } else if path
            .extension()
            .is_some_and(|extension| ["ll", "bc", "s"].iter().any(|known| extension == *known))
        {
            files.push(path);
        }
    }
    Ok(())
}
