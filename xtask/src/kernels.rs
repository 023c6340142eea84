//! `cargo xtask kernels`: races the code for small loops in C and Rust against clang's, one kernel at a time.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result};

use crate::bench::report::geometric_mean;
use crate::cache::{self, Cache};
use crate::llvm;
use crate::process::cmd;
use crate::quillon::{Choice, Quillon};
use crate::trial::Trial;

#[derive(clap::Args)]
pub struct Options {
    /// Only the kernels with one of these in the name of their file or their own
    #[arg(value_name = "WORD")]
    words: Vec<String>,
    /// Processors to compile for
    #[arg(long, value_delimiter = ',', default_value = "x86-64,x86-64-v3,native")]
    march: Vec<String>,
    /// How often each contender is timed
    #[arg(long, default_value_t = 300)]
    turns: u32,
    #[command(flatten)]
    quillon: Choice,
}

/// A kernel's name, and its time over that of clang's code.
type Ratio = (String, f64);

fn folder() -> PathBuf {
    crate::root().join("tests/kernels")
}

pub fn run(options: &Options) -> Result<()> {
    let (cache, quillon, source) = (Cache::open()?, options.quillon.find()?, folder().join("race.c"));
    let race = cache.ensure("kernels/race", cache::read(&source)?, |out| {
        cmd!("cc", "-O1", source, "-ldl", "-o", out).run().map(drop)
    })?;
    for march in &options.march {
        println!("{:<36}{:>10}{:>12}{:>8}", format!("-march={march}"), "clang ns", "Quillon ns", "ratio");
        let mut all = Vec::new();
        for group in ["tuned", "fresh"] {
            let mut ratios = Vec::new();
            for file in ["c", "rs"].map(|extension| format!("{group}.{extension}")) {
                ratios.extend(race_file(options, &cache, &quillon, &race.path, march, &file)?);
            }
            summarise(group, &ratios);
            all.extend(ratios);
        }
        summarise("all", &all);
        println!();
    }
    Ok(())
}

fn summarise(title: &str, ratios: &[Ratio]) {
    let Some((name, worst)) = ratios.iter().max_by(|a, b| a.1.total_cmp(&b.1)) else { return };
    let mean = geometric_mean(&ratios.iter().map(|ratio| ratio.1).collect::<Vec<_>>());
    println!("  {title}: {} kernels, geometric mean {mean:.2}, worst {worst:.2} ({name})", ratios.len());
}

/// The unoptimised IR of a file of kernels.
fn raw_module(cache: &Cache, march: &str, file: &str) -> Result<cache::Artifact> {
    let sources = [file, "kernel.h", "kernel.rs"].map(|name| folder().join(name));
    cache.ensure(
        &format!("kernels/{march}/{file}.bc"),
        (llvm::version()?, cache::hash_files(&sources)?),
        |out| {
            let front_end = if file.ends_with(".c") {
                cmd!(llvm::CLANG, "-fPIC", "-fno-math-errno", "-emit-llvm", "-c", format!("-march={march}"))
                    .args(llvm::RAW_FLAGS)
            } else {
                cmd!(
                    "rustc",
                    "--edition=2024",
                    "--crate-type=lib",
                    "--emit=llvm-bc",
                    format!("-Ctarget-cpu={march}")
                )
                .args([
                    "-Copt-level=3",
                    "-Cno-prepopulate-passes",
                    "-Cpanic=abort",
                    "-Ccodegen-units=1",
                ])
            };
            front_end.arg(&sources[0]).arg("-o").arg(out).run().map(drop)
        },
    )
}

fn race_file(
    options: &Options,
    cache: &Cache,
    quillon: &Quillon,
    race: &Path,
    march: &str,
    file: &str,
) -> Result<Vec<Ratio>> {
    let raw = raw_module(cache, march, file)?;
    // Kernels do not panic, so what Rust's would call for that stays undefined.
    let link = |object: &Path, library: &Path| {
        [cmd!("objcopy", "--weaken", object), cmd!("cc", "-shared", object, "-o", library)]
    };
    let theirs = cache.ensure(&format!("kernels/{march}/{file}.so"), raw.key, |out| {
        let object = out.with_extension("o");
        cmd!(llvm::CLANG, "-O2", "-fPIC", "-c", raw.path, "-o", object).run()?;
        link(&object, out).iter().try_for_each(|command| command.run().map(drop))
    })?;
    let symbols = cmd!("nm", "--dynamic", "--defined-only", "--format=just-symbols", theirs.path).read()?;
    let is_kernel = |name: &&str| ["int_", "f32_", "f64_"].iter().any(|kind| name.starts_with(kind));
    let is_chosen = |name: &&str| {
        options.words.is_empty()
            || options.words.iter().any(|word| name.contains(word) || file.contains(word))
    };
    let names: Vec<_> = symbols.lines().filter(is_kernel).filter(is_chosen).collect();
    if names.is_empty() {
        return Ok(Vec::new());
    }
    let printed = Trial::attempt(|trial| {
        let (object, ours) = (trial.file("quillon.o"), trial.file("quillon.so"));
        trial.run(&quillon.verb("compile").arg("-O2").arg(&raw.path).arg("-o").arg(&object))?;
        trial.run_all(&link(&object, &ours))?;
        Ok(trial.run(&cmd!(race, theirs.path, ours, options.turns.to_string()).args(&names))?.stdout)
    })?;
    let ratio = |line: &str| {
        let (name, times) = line.split_once(' ')?;
        let (theirs, ours) = times.split_once(' ')?;
        let (name, ratio) =
            (format!("{file} {name}"), ours.parse::<f64>().ok()? / theirs.parse::<f64>().ok()?);
        println!("{name:<36}{theirs:>10}{ours:>12}{ratio:>8.2}");
        Some((name, ratio))
    };
    String::from_utf8(printed)?
        .lines()
        .map(ratio)
        .collect::<Option<_>>()
        .context("the race printed something else than times")
}
