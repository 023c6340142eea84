//! `cargo xtask dist`: the programs, built with a profile of their own work.

use std::path::Path;

use anyhow::Result;

use crate::bench::inputs::{Form, Inputs};
use crate::bench::programs::{self, Program};
use crate::bench::rust::TARGET;
use crate::cache::Cache;
use crate::llvm::{self, Encoding};
use crate::process::cmd;

const BINARIES: [&str; 3] = ["quillon", "quillon-cc", "quillon-cxx"];
/// The programs that are profiled. The standard ones are not, so that their figures hold for others too.
const GROUP: &str = "fresh";

pub fn run() -> Result<()> {
    let (cache, work) = (Cache::open()?, crate::target().join("profiling"));
    let (counts, profile, built) =
        (work.join("counts"), work.join("quillon.profdata"), work.join(TARGET).join("release"));
    // Only the flag may differ between the two builds: other settings are part of the symbols' names.
    // With a target named, build scripts are left without it.
    let build = |flag: &str, path: &Path| {
        let build = ["build", "--release", "--package=quillon-cli", "--target", TARGET, "--target-dir"];
        let flags = format!("-C{flag}={}", path.display());
        crate::cargo().args(build).arg(&work).env("CARGO_ENCODED_RUSTFLAGS", flags).show()
    };
    build("profile-generate", &counts)?;
    if counts.exists() {
        std::fs::remove_dir_all(&counts)?;
    }
    for program in programs::in_group(GROUP) {
        println!("profiling {}", program.name);
        train(&built.join(BINARIES[0]), &cache, program, &work.join("object.o"))?;
    }
    cmd!(llvm::PROFDATA, "merge", counts, "-o", profile).run()?;
    build("profile-use", &profile)?;

    let out = crate::target().join("dist");
    std::fs::create_dir_all(&out)?;
    for name in BINARIES {
        std::fs::copy(built.join(name), out.join(name))?;
    }
    println!("the programs are in {}", out.display());
    Ok(())
}

/// Compiles a program in each of the ways that should be fast. What never runs here is built for size.
fn train(quillon: &Path, cache: &Cache, program: &'static Program, object: &Path) -> Result<()> {
    let ways = [
        ("-O2", Form::Raw, Encoding::Bc, false, 2),
        ("-O2", Form::Raw, Encoding::Bc, true, 1),
        ("-O0", Form::O0, Encoding::Bc, false, 8),
        ("-O0", Form::O0, Encoding::Bc, true, 2),
        ("-O0", Form::O0, Encoding::Ll, false, 2),
    ];
    for (level, form, encoding, debug, times) in ways {
        let input = Inputs { cache, program, debug }.module(form, encoding)?.path;
        // The counters are not atomic.
        let compile = cmd!(quillon, "compile", "-j1", level, input, "-o", object);
        (0..times).try_for_each(|_| compile.run().map(drop))?;
    }
    Ok(())
}
