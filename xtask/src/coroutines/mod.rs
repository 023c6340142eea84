//! `cargo xtask coroutines`: C++20 programs print the same whether Quillon or LLVM splits their coroutines.

mod random;

use std::fs;
use std::ops::Range;
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Result, ensure};

use crate::cache::{self, Cache};
use crate::conformance::torture;
use crate::link::QuickLinker;
use crate::llvm;
use crate::process::{Cmd, cmd};
use crate::quillon::{self, Pipeline, Quillon};
use crate::trial::{Tally, Trial};

const GCC_FOLDER: &str = "gcc-12.2.0/gcc/testsuite/g++.dg/coroutines";
/// The levels at which clang makes IR. Both forms have debug information.
const FORMS: [&str; 2] = ["-O0", "-O2"];
const CPU_LIMIT: Duration = Duration::from_secs(20);

#[derive(clap::Args)]
pub struct Options {
    /// Seeds of random programs: A..B (without B) or A
    #[arg(long, default_value = "0..20", value_parser = crate::seeds::parse)]
    seeds: Range<u64>,
    /// Leave out the programs of GCC's test suite
    #[arg(long)]
    without_gcc: bool,
    #[command(flatten)]
    pipelines: quillon::Pipelines,
    #[command(flatten)]
    quillon: quillon::Choice,
}

struct Tester {
    cache: Cache,
    linker: QuickLinker,
    quillon: Quillon,
    pipelines: Vec<Pipeline>,
}

fn own_folder() -> PathBuf {
    crate::root().join("tests/coroutines")
}

pub fn run(options: &Options) -> Result<()> {
    let cache = Cache::open()?;
    let (linker, quillon) = (QuickLinker::new(&cache)?, options.quillon.find()?);
    let (tester, mut tally) =
        (Tester { cache, linker, quillon, pipelines: options.pipelines.list() }, Tally::default());
    let mut own = cache::list_with_extension(&own_folder(), "cpp")?;
    for seed in options.seeds.clone() {
        let (name, text) = (format!("coroutines/sources/random-{seed}.cpp"), random::program(seed));
        own.push(tester.cache.ensure(&name, &text, |out| Ok(fs::write(out, &text)?))?.path);
    }
    for source in &own {
        let folder = tester.prepare(source)?;
        let excluded = fs::read_to_string(folder.join("excluded.txt"));
        ensure!(excluded.is_err(), "LLVM fails on {}: {}", source.display(), excluded?);
        tally.record(source.display(), tester.check(&folder));
    }
    if !options.without_gcc {
        let suite = torture::unpack(&tester.cache, "coroutines/gcc-sources", GCC_FOLDER)?.path;
        for source in [
            cache::list_with_extension(&suite, "C")?,
            cache::list_with_extension(&suite.join("torture"), "C")?,
        ]
        .concat()
        {
            if !String::from_utf8_lossy(&cache::read(&source)?).contains("dg-do run") {
                continue;
            }
            match tester.prepare(&source)? {
                folder if folder.join("excluded.txt").exists() => {
                    println!("LLVM fails on {}", source.display())
                }
                folder => tally.record(source.display(), tester.check(&folder)),
            }
        }
    }
    tally.finish()
}

impl Tester {
    /// The folder with each form and what it prints, or else with `excluded.txt`.
    fn prepare(&self, source: &Path) -> Result<PathBuf> {
        let name = format!("coroutines/{}", source.file_stem().unwrap_or_default().display());
        let recipe = (llvm::version()?, cache::hash_files(&[source.into(), own_folder().join("support.h")])?);
        let folder = self.cache.ensure(&name, recipe, |out| {
            fs::create_dir(out)?;
            let built = FORMS.into_iter().try_for_each(|form| {
                let (ir, object) = (out.join(form).with_extension("bc"), out.join("llvm.o"));
                cmd!(llvm::CLANG, form, "-g", "-std=c++20", "-w", "-fPIE", "-Xclang", "-disable-llvm-passes")
                    .args(["-c", "-emit-llvm", "-I"])
                    .args([&own_folder(), source])
                    .arg("-o")
                    .arg(&ir)
                    .run()?;
                // Optimised, LLVM destroys a local twice if `unhandled_exception` throws.
                cmd!(llvm::CLANG, "-O0", "-fPIE", "-c", ir, "-o", object).run()?;
                self.link(&object, &out.join("llvm")).run()?;
                let printed = cmd!(out.join("llvm")).cpu_limit(CPU_LIMIT).run()?.stdout;
                anyhow::Ok(fs::write(ir.with_extension("txt"), printed)?)
            });
            built.or_else(|error| Ok(fs::write(out.join("excluded.txt"), format!("{error:#}\n"))?))
        })?;
        Ok(folder.path)
    }

    fn link(&self, object: &Path, executable: &Path) -> Cmd {
        self.linker.command(&[object, Path::new("-lstdc++")], executable)
    }

    fn check(&self, folder: &Path) -> Result<()> {
        for ir in FORMS.map(|form| folder.join(form).with_extension("bc")) {
            let expected = cache::read(&ir.with_extension("txt"))?;
            Trial::attempt(|trial| {
                let [split, object, program] = ["split.ll", "a.o", "a"].map(|name| trial.file(name));
                // LLVM's verifier also checks the debug information, which it would otherwise only drop.
                trial.run(
                    &self
                        .quillon
                        .verb("opt")
                        .args(["-passes=coro-split", "-S"])
                        .arg(&ir)
                        .arg("-o")
                        .arg(&split),
                )?;
                let complaints = trial.run(&cmd!(llvm::AS, "--disable-output", split))?.stderr;
                ensure!(complaints.is_empty(), "{}", String::from_utf8_lossy(&complaints));
                self.pipelines.iter().try_for_each(|pipeline| {
                    trial.run_all(&pipeline.steps(&self.quillon, &ir, &object, &[]))?;
                    trial.run(&self.link(&object, &program))?;
                    trial.expect_output(&cmd!(program).cpu_limit(CPU_LIMIT), &expected).map(drop)
                })
            })?;
        }
        Ok(())
    }
}
