//! Finding the cause of a wrong program: what `cargo xtask bisect` and `cargo xtask shrink` share.

pub mod bisect;
pub mod shrink;

use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::Result;

use crate::llvm;
use crate::process::{Cmd, Finished, cmd};
use crate::quillon::{Choice, Quillon};

/// A whole program as one module, and how to build and run it.
#[derive(clap::Args)]
pub struct Subject {
    /// The module, which defines `main`
    #[arg(value_name = "FILE")]
    input: PathBuf,
    /// The level
    #[arg(short = 'O', default_value = "2", value_parser = ["1", "2", "3", "s"])]
    level: String,
    /// Let Quillon only optimise, and LLVM generate code at -O0
    #[arg(long)]
    llc: bool,
    /// An argument for `cc` when it links, such as -lstdc++ or @link.args
    #[arg(long, value_name = "ARG", allow_hyphen_values = true)]
    link: Vec<OsString>,
    /// An argument for the program
    #[arg(long, value_name = "ARG", allow_hyphen_values = true)]
    arg: Vec<OsString>,
    /// The CPU time after which the program counts as hung
    #[arg(long, value_name = "SECONDS", default_value = "10")]
    time_limit: u64,
    #[command(flatten)]
    quillon: Choice,
}

/// What a program is seen to do.
#[derive(PartialEq, Eq)]
struct Behaviour {
    /// `None` if a signal ended it.
    exit_code: Option<i32>,
    output: Vec<u8>,
}

impl Subject {
    /// The command that optimises a module and writes text.
    fn optimiser(&self, quillon: &Quillon, input: &Path, output: &Path) -> Cmd {
        quillon.verb("opt").arg(format!("-O{}", self.level)).arg(input).arg("-o").arg(output)
    }

    /// Takes a module through Quillon with extra flags. Gives the run of Quillon, and the object if that succeeded.
    fn build(
        &self,
        quillon: &Quillon,
        input: &Path,
        flags: &[&str],
        folder: &Path,
    ) -> Result<(Finished, Option<PathBuf>)> {
        let (text, object) = (folder.join("optimised.ll"), folder.join("program.o"));
        let compiler =
            || quillon.verb("compile").arg(format!("-O{}", self.level)).arg(input).arg("-o").arg(&object);
        let finished =
            if self.llc { self.optimiser(quillon, input, &text) } else { compiler() }.args(flags).finish()?;
        if !finished.status.success() {
            return Ok((finished, None));
        } else if self.llc {
            llvm::verifying_llc("-O0", &text, &object).run()?;
        }
        Ok((finished, Some(object)))
    }

    /// Links an object and runs it.
    fn behaviour(&self, object: &Path) -> Result<Behaviour> {
        let program = object.with_extension("exe");
        cmd!("cc", object).args(&self.link).arg("-lm").arg("-o").arg(&program).run()?;
        let run = cmd!(program).args(&self.arg).cpu_limit(Duration::from_secs(self.time_limit)).finish()?;
        Ok(Behaviour { exit_code: run.status.code(), output: run.stdout })
    }

    /// What a module does when LLVM compiles it at a level such as `-O0`.
    fn under_llvm(&self, input: &Path, level: &str, folder: &Path) -> Result<Behaviour> {
        let object = folder.join("reference.o");
        cmd!(llvm::CLANG, level, "-w", "-fPIC", "-c", "-x", "ir", input, "-o", object).run()?;
        self.behaviour(&object)
    }
}

/// A folder for the files of one search. It is removed when dropped.
fn scratch() -> Result<tempfile::TempDir> {
    std::fs::create_dir_all(crate::target())?;
    Ok(tempfile::tempdir_in(crate::target())?)
}
