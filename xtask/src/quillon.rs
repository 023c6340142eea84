//! Finding the `quillon` program, and the ways in which the checks take IR through it.

use std::fmt;
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Context, Result};

use crate::llvm;
use crate::process::{Cmd, cmd};

/// CPU time after which the compiler counts as hung; enough for an unoptimised build of it on SQLite.
const CPU_LIMIT: Duration = Duration::from_secs(300);

/// Which build of Quillon to test.
#[derive(clap::Args)]
pub struct Choice {
    /// Use this program instead of building the release profile [default: $QUILLON]
    #[arg(long, value_name = "PATH")]
    quillon: Option<PathBuf>,
}

impl Choice {
    pub fn find(&self) -> Result<Quillon> {
        let path = match self.quillon.clone().or_else(|| std::env::var_os("QUILLON").map(PathBuf::from)) {
            Some(path) => path,
            None => {
                let build = ["build", "--release", "--package", "quillon-cli", "--target-dir"];
                crate::cargo().args(build).arg(crate::target()).show()?;
                crate::target().join("release/quillon")
            }
        };
        Ok(Quillon(path.canonicalize().with_context(|| format!("cannot find {}", path.display()))?))
    }
}

/// The program under test.
pub struct Quillon(PathBuf);

impl Quillon {
    pub fn path(&self) -> &Path {
        &self.0
    }

    /// The start of a command such as `quillon compile`.
    pub fn verb(&self, verb: &str) -> Cmd {
        cmd!(self.0, verb).cpu_limit(CPU_LIMIT)
    }
}

/// Which pipelines a check tries.
#[derive(clap::Args)]
pub struct Pipelines {
    /// Optimisation levels [default: 0,2; with --passes 0; with --llc 2]
    #[arg(short = 'O', long, value_delimiter = ',', value_parser = ["0", "1", "2", "3", "s"])]
    levels: Vec<String>,
    /// Run these passes with `quillon opt` first
    #[arg(long, value_name = "A,B")]
    passes: Option<String>,
    /// Let Quillon only optimise, and LLVM generate code at -O0
    #[arg(long)]
    llc: bool,
    /// Leave out --verify-each and --check-allocation
    #[arg(long)]
    unchecked: bool,
}

impl Pipelines {
    pub fn list(&self) -> Vec<Pipeline> {
        let defaults: &[&str] = match (&self.passes, self.llc) {
            (Some(_), _) => &["0"],
            (None, true) => &["2"],
            (None, false) => &["0", "2"],
        };
        let chosen: Vec<_> = self.levels.iter().map(String::as_str).collect();
        let levels = if chosen.is_empty() { defaults } else { &chosen };
        let pipeline = |level| {
            let level = format!("-O{level}");
            let passes = self.passes.as_ref().map(|passes| format!("-passes={passes}"));
            let (opt, compile) =
                if self.llc { (passes.or(Some(level)), None) } else { (passes, Some(level)) };
            Pipeline { opt, compile, checked: !self.unchecked }
        };
        levels.iter().map(pipeline).collect()
    }
}

/// One way from IR to an object file.
pub struct Pipeline {
    /// The flag for `quillon opt`, if that runs first.
    opt: Option<String>,
    /// The level for `quillon compile`; without one, LLVM generates the code.
    compile: Option<String>,
    checked: bool,
}

impl Pipeline {
    /// Whether the last step is `quillon compile`, and so takes that command's flags.
    pub fn generates_code(&self) -> bool {
        self.compile.is_some()
    }

    /// The commands that make `output`; `flags` go to `quillon compile`.
    pub fn steps(&self, quillon: &Quillon, input: &Path, output: &Path, flags: &[&str]) -> Vec<Cmd> {
        let mut steps = self.steps_through("compile", quillon, input, output, flags);
        let last =
            steps.pop().map(|last| if self.generates_code() { last.arg("-o").arg(output) } else { last });
        steps.into_iter().chain(last).collect()
    }

    /// The commands that end with `quillon run`; files on the way go beside `scratch`.
    pub fn steps_to_run(&self, quillon: &Quillon, input: &Path, scratch: &Path) -> Vec<Cmd> {
        self.steps_through("run", quillon, input, scratch, &[])
    }

    fn steps_through(
        &self,
        verb: &str,
        quillon: &Quillon,
        input: &Path,
        output: &Path,
        flags: &[&str],
    ) -> Vec<Cmd> {
        let checks = |flags: &'static [&'static str]| if self.checked { flags } else { &[] };
        let optimised = output.with_extension("optimised.ll");
        let mut steps = Vec::new();
        if let Some(flag) = &self.opt {
            let opt = quillon.verb("opt").args([flag, "-S"]).args(checks(&["--verify-each"]));
            steps.push(opt.arg(input).arg("-o").arg(&optimised));
        }
        let input = if self.opt.is_some() { &optimised } else { input };
        steps.push(match &self.compile {
            Some(level) => {
                let compile = quillon.verb(verb).arg(level).args(flags);
                compile.args(checks(&["--verify-each", "--check-allocation"])).arg(input)
            }
            None => llvm::verifying_llc("-O0", input, output),
        });
        steps
    }
}

impl fmt::Display for Pipeline {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if let Some(flag) = &self.opt {
            write!(f, "opt {flag}, ")?;
        }
        match &self.compile {
            Some(level) => write!(f, "compile {level}"),
            None => f.write_str("LLVM's llc -O0"),
        }
    }
}
