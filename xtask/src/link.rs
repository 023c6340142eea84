//! Linking objects into executables.

use std::fs;
use std::path::Path;

use anyhow::{Context, Result};

use crate::cache::Cache;
use crate::llvm;
use crate::process::{Cmd, cmd};

#[derive(Clone, Copy, PartialEq, Eq, clap::ValueEnum)]
pub enum Linker {
    /// GNU ld
    Gnu,
    /// LLVM's lld
    Lld,
}

impl Linker {
    /// The start of a command that links a position-independent executable.
    pub fn cc(self) -> Cmd {
        match self {
            Self::Gnu => cmd!("cc", "-fuse-ld=bfd"),
            Self::Lld => cmd!(llvm::CLANG, format!("--ld-path={}", llvm::LLD)),
        }
        .args(["-pie", "-Wl,--strip-debug"])
    }
}

/// Links small C programs by calling gold itself, in about half the time that `cc` or lld takes.
pub struct QuickLinker {
    /// The driver's arguments before and after the objects, as response files that keep commands short.
    around: [String; 2],
}

impl QuickLinker {
    /// Asks the compiler driver once how it would call the linker.
    pub fn new(cache: &Cache) -> Result<Self> {
        const OBJECT: &str = "/dev/null";
        let plan = String::from_utf8(Linker::Lld.cc().args(["-###", OBJECT, "-lm"]).run()?.stderr)?;
        let arguments = plan.lines().last().and_then(|line| line.trim().split_once(' '));
        let (before, after) = arguments
            .and_then(|(_linker, arguments)| arguments.split_once(&format!("\"{OBJECT}\"")))
            .context("clang did not print a link command")?;
        let file = |name, text: &str| {
            let file = cache.ensure(name, text, |out| Ok(fs::write(out, text)?))?;
            anyhow::Ok(format!("@{}", file.path.display()))
        };
        Ok(Self { around: [file("link/before.args", before)?, file("link/after.args", after)?] })
    }

    /// The command that links `objects` with the C library.
    pub fn command(&self, objects: &[&Path], executable: &Path) -> Cmd {
        let [before, after] = &self.around;
        cmd!("ld.gold", before).args(objects).arg(after).arg("-o").arg(executable)
    }
}
