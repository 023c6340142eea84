//! One conformance program: its IR and LLVM's verdict on it, both cached.
//!
//! A case's folder holds either `excluded.txt`, with the reason why it does not count, or
//! `unoptimised.ll`, `opt.ll` and `expected.txt`.

use std::fmt;
use std::fs;
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Context, Result};

use super::torture;
use crate::cache::{Artifact, Cache};
use crate::link::QuickLinker;
use crate::llvm::{self, Encoding};
use crate::process::{Cmd, cmd};

/// Raise this when the way to reach a verdict changes.
const VERDICT_VERSION: u32 = 1;
const CSMITH_HEADERS: &str = "/usr/include/csmith";

#[derive(Clone, PartialEq, Eq, Debug)]
pub enum Case {
    Torture(String),
    Csmith(u64),
}

impl fmt::Display for Case {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Torture(name) => write!(f, "torture/{name}"),
            Self::Csmith(seed) => write!(f, "csmith/{seed}"),
        }
    }
}

impl Case {
    /// The inverse of `to_string`.
    pub fn parse(text: &str) -> Option<Self> {
        match text.split_once('/')? {
            ("torture", name) => Some(Self::Torture(name.into())),
            ("csmith", seed) => seed.parse().ok().map(Self::Csmith),
            _ => None,
        }
    }

    /// A program that takes longer than this, as LLVM builds it, does not count.
    pub fn reference_cpu_limit(&self) -> Duration {
        match self {
            Self::Torture(_) => Duration::from_secs(3),
            Self::Csmith(_) => Duration::from_millis(300),
        }
    }
}

/// The IR from which a program is tried.
#[derive(Clone, Copy, PartialEq, Eq, clap::ValueEnum)]
pub enum Form {
    /// As clang emits it
    Unoptimised,
    /// After LLVM's -O2
    Opt,
}

impl Form {
    pub fn stem(self) -> &'static str {
        match self {
            Self::Unoptimised => "unoptimised",
            Self::Opt => "opt",
        }
    }
}

/// A program that counts.
pub struct Prepared {
    name: String,
    folder: Artifact,
}

impl Prepared {
    pub fn ir(&self, cache: &Cache, form: Form, encoding: Encoding) -> Result<PathBuf> {
        let text = self.folder.path.join(form.stem()).with_extension("ll");
        if encoding == Encoding::Ll {
            return Ok(text);
        }
        let name = format!("{}/{}.bc", self.name, form.stem());
        Ok(cache.ensure(&name, self.folder.key, |out| cmd!(llvm::AS, text, "-o", out).run().map(drop))?.path)
    }

    pub fn expected_output(&self) -> PathBuf {
        self.folder.path.join("expected.txt")
    }
}

/// Makes cases and has LLVM judge them.
pub struct Oracle {
    pub cache: Cache,
    pub linker: QuickLinker,
    pub torture: Option<torture::Suite>,
    pub csmith_version: Option<String>,
}

/// What a program printed, or why it did not get that far. Trouble with the tools is an outer error instead,
/// and is not cached.
type Verdict = Result<Vec<u8>, String>;

impl Oracle {
    /// Returns the case's files, if it counts.
    pub fn prepare(&self, case: &Case) -> Result<Option<Prepared>> {
        let origin = match case {
            Case::Torture(_) => self.suite()?.key().to_string(),
            Case::Csmith(_) => self.csmith_version.clone().context("csmith was not chosen")?,
        };
        let name = format!("conformance/{case}");
        let folder = self.cache.ensure(&name, (VERDICT_VERSION, llvm::version()?, origin), |out| {
            fs::create_dir(out)?;
            Ok(match self.judge(case, out)? {
                Ok(output) => fs::write(out.join("expected.txt"), output),
                Err(reason) => fs::write(out.join("excluded.txt"), reason + "\n"),
            }?)
        })?;
        Ok(Some(Prepared { name, folder }).filter(|prepared| prepared.expected_output().exists()))
    }

    pub fn suite(&self) -> Result<&torture::Suite> {
        self.torture.as_ref().context("the torture suite was not chosen")
    }

    /// Writes the case's IR into `folder` and runs it as LLVM compiles it.
    fn judge(&self, case: &Case, folder: &Path) -> Result<Verdict> {
        let scratch = self.cache.scratch()?;
        let [unoptimised, opt] =
            [Form::Unoptimised, Form::Opt].map(|form| folder.join(form.stem()).with_extension("ll"));
        let clang = match case {
            Case::Torture(name) => {
                let source = self.suite()?.source(name);
                cmd!(llvm::CLANG, source).args(torture::flags(&source)?)
            }
            Case::Csmith(seed) => {
                let source = folder.join("source.c");
                fs::write(
                    &source,
                    cmd!("csmith", "--seed", seed.to_string()).dir(scratch.path()).run()?.stdout,
                )?;
                fs::metadata(CSMITH_HEADERS)
                    .context("cannot find csmith's headers; install libcsmith-dev")?;
                cmd!(llvm::CLANG, source, "-Wno-everything", "-I", CSMITH_HEADERS)
            }
        }
        .args(["-fPIE", "-S", "-emit-llvm", "-o"])
        .arg(&unoptimised);
        let run =
            |first: Option<Cmd>, level, ir: &Path| self.build_and_run(case, first, level, ir, scratch.path());

        let mut output = match run(Some(clang.clone().args(llvm::RAW_FLAGS)), "-O0", &unoptimised)? {
            Ok(output) => Some(output),
            Err(reason) if matches!(case, Case::Csmith(_)) || !unoptimised.exists() => {
                return Ok(Err(reason));
            }
            Err(_) => None,
        };
        // LLVM cannot read back its own text if that takes the address of an unnamed block too late.
        let takes_labels = fs::read_to_string(&unoptimised)?.contains("blockaddress(");
        let passes = if takes_labels { "-passes=default<O2>,function(instnamer)" } else { "-O2" };
        let optimised = match run(Some(cmd!(llvm::OPT, passes, "-S", unoptimised, "-o", opt)), "-O2", &opt)? {
            Ok(optimised) => optimised,
            Err(reason) => return Ok(Err(reason)),
        };
        if matches!(case, Case::Torture(_)) {
            // Some programs demand optimisation if `__OPTIMIZE__` is defined; they get clang's -O0 IR instead.
            if output.is_none() {
                output = run(Some(clang.arg("-O0")), "-O0", &unoptimised)?.ok();
            }
            // Others, after `opt`, still lean on the optimising back end, which Quillon's -O0 is not.
            if run(None, "-O0", &opt)?.as_ref() != Ok(&optimised) {
                output = None;
            }
        }
        Ok(output
            .filter(|output| *output == optimised)
            .ok_or_else(|| "LLVM's -O0 and -O2 do not run alike".into()))
    }

    fn build_and_run(
        &self,
        case: &Case,
        first: Option<Cmd>,
        level: &str,
        ir: &Path,
        scratch: &Path,
    ) -> Result<Verdict> {
        let (object, executable) = (scratch.join("case.o"), scratch.join("case"));
        let rest = [
            llvm::llc(level, ir, &object),
            self.linker.command(&[&object], &executable),
            cmd!(executable).cpu_limit(case.reference_cpu_limit()),
        ];
        let mut output = Vec::new();
        for step in first.into_iter().chain(rest) {
            let finished = step.clone().dir(scratch).finish()?;
            if !finished.status.success() {
                return Ok(Err(format!("{}\n$ {step}", finished.complaint())));
            }
            output = finished.stdout;
        }
        Ok(Ok(output))
    }
}
