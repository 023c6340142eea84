//! Building a small program with debug information, by Quillon or by LLVM.

use std::path::{Path, PathBuf};

use anyhow::{Result, ensure};

use crate::bench::rust;
use crate::cache::{self, Artifact, Cache};
use crate::llvm;
use crate::process::{Cmd, cmd};
use crate::quillon::Quillon;
use crate::trial::Trial;

pub fn folder() -> PathBuf {
    crate::root().join("tests/debug")
}

/// The start of a gdb command that reads no settings and fetches nothing.
pub fn gdb() -> Cmd {
    cmd!(
        "gdb",
        "-nx",
        "-q",
        "-batch",
        "-iex",
        "set debuginfod enabled off",
        "-iex",
        "set auto-load python-scripts off"
    )
}

/// Requires `llvm-dwarfdump` to find nothing wrong with a file.
pub fn verify(trial: &mut Trial, file: &Path) -> Result<()> {
    let finished = cmd!(llvm::DWARFDUMP, "--verify", file).finish()?;
    let report = [finished.stdout, finished.stderr].concat();
    let report = String::from_utf8_lossy(&report);
    let complaints: Vec<_> =
        report.lines().filter(|line| line.contains("error:") || line.contains("warning:")).take(5).collect();
    if !finished.status.success() || !complaints.is_empty() {
        _ = trial.run(&cmd!(llvm::DWARFDUMP, "--verify", file));
        anyhow::bail!("invalid DWARF: {}", complaints.join("\n"));
    }
    ensure!(report.contains("Verifying unit: 1 /"), "{} has no debug information", file.display());
    Ok(())
}

/// Which front end's IR a build starts from, and who compiles it.
#[derive(Clone, Copy)]
pub struct Build {
    /// Whether the front end prepares its IR for an optimiser.
    pub is_raw: bool,
    pub compiler: Compiler,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Compiler {
    /// LLVM, without any optimisation.
    Reference,
    Object(&'static str),
    /// Through `--emit asm` and GNU `as`.
    Assembly(&'static str),
}

pub struct Subject<'a> {
    pub cache: &'a Cache,
    pub quillon: &'a Quillon,
    pub source: PathBuf,
}

impl Subject<'_> {
    pub fn name(&self) -> String {
        self.source.file_name().unwrap_or_default().to_string_lossy().into()
    }

    pub fn is_rust(&self) -> bool {
        self.name().ends_with(".rs")
    }

    fn module(&self, is_raw: bool) -> Result<Artifact> {
        let name = format!("debug/{}.{}.bc", self.name(), if is_raw { "raw" } else { "O0" });
        let recipe = (llvm::version()?, rust::link_args()?, &self.source, cache::read(&self.source)?);
        self.cache.ensure(&name, recipe, |out| {
            if self.is_rust() {
                let (scratch, level) =
                    (self.cache.scratch()?, if is_raw { "-Copt-level=2" } else { "-Copt-level=0" });
                let parts = rust::file_parts(&self.source, &["-g", level], scratch.path())?;
                return cmd!(llvm::LINK, "-o", out).args(parts).run().map(drop);
            }
            // A tail call would leave a frame out of one build's backtraces.
            let flags = ["-g", "-w", "-fPIE", "-fwrapv", "-fno-optimize-sibling-calls", "-emit-llvm", "-c"];
            let clang = cmd!(llvm::CLANG, self.source, "-o", out).args(flags);
            clang.args(if is_raw { llvm::RAW_FLAGS } else { &["-O0"] }).run().map(drop)
        })
    }

    /// Builds the program. What Quillon makes must be valid DWARF.
    pub fn build(&self, trial: &mut Trial, build: Build, name: &str) -> Result<PathBuf> {
        let (module, executable) = (self.module(build.is_raw)?.path, trial.file(name));
        let object = executable.with_extension("o");
        let compile = |level| self.quillon.verb("compile").args([level, "--verify-each"]).arg(&module);
        trial.run_all(&match build.compiler {
            Compiler::Reference => vec![llvm::llc("-O0", &module, &object)],
            Compiler::Object(level) => vec![compile(level).arg("-o").arg(&object)],
            Compiler::Assembly(level) => {
                let text = executable.with_extension("s");
                vec![
                    compile(level).args(["--emit", "asm", "-o"]).arg(&text),
                    cmd!("as", "--fatal-warnings", text, "-o", object),
                ]
            }
        })?;
        let probe = folder().join("probe.c");
        let probe = self.cache.ensure("debug/probe.o", cache::read(&probe)?, |out| {
            cmd!(llvm::CLANG, "-O1", "-c", probe, "-o", out).run().map(drop)
        })?;
        let mut link = cmd!("cc", "-fuse-ld=gold", "-pie", object, probe.path, "-o", executable);
        if self.is_rust() {
            let libraries = trial.file("link.args");
            std::fs::write(&libraries, rust::link_args()?)?;
            link = link.arg(format!("@{}", libraries.display()));
        }
        trial.run(&link.args(self.name().ends_with(".cpp").then_some("-lstdc++")))?;
        if build.compiler != Compiler::Reference {
            verify(trial, &object)?;
        }
        Ok(executable)
    }
}
