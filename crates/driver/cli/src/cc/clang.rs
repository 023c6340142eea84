//! Finding the front end.

use std::env;
use std::ffi::OsString;
use std::ops::RangeInclusive;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use crate::failure::{Failure, Result};
use crate::tool::Tool;

const SETTING: &str = "QUILLON_CLANG";
/// The releases whose IR Quillon reads.
const RELEASES: RangeInclusive<u32> = 15..=22;

pub struct Clang {
    path: PathBuf,
    is_cxx: bool,
}

impl Clang {
    /// The program that the setting names, or else the newest on `PATH`. `is_cxx` makes it act as `clang++`.
    pub fn find(is_cxx: bool) -> Result<Self> {
        let path = match env::var_os(SETTING).filter(|name| !name.is_empty()) {
            Some(name) => locate(Path::new(&name)).ok_or_else(|| {
                Failure::input(format_args!("{SETTING} names {}, but there is no such clang", name.display()))
            })?,
            None => {
                let mut names =
                    RELEASES.rev().map(|release| format!("clang-{release}")).chain(["clang".into()]);
                names
                    .find_map(|name| locate(Path::new(&name)))
                    .ok_or_else(|| lack("there is none on PATH"))?
            }
        };
        Ok(Self { path, is_cxx })
    }

    pub fn with(&self, mut arguments: Vec<OsString>) -> Result<Tool> {
        arguments.splice(..0, self.is_cxx.then(|| "--driver-mode=g++".into()));
        Tool::compiler(&self.path, &arguments)
    }

    /// Fails if this is a release whose IR cannot be read. Asking takes as long as a small compilation.
    pub fn check_release(&self) -> Result {
        let version = self.with(vec!["-dumpversion".into()])?.read()?;
        let version = String::from_utf8_lossy(&version);
        match version.split('.').next().and_then(|major| major.trim().parse().ok()) {
            Some(release) if RELEASES.contains(&release) => Ok(()),
            _ => Err(lack(&format!("{} is version {}", self.path.display(), version.trim()))),
        }
    }
}

fn lack(found: &str) -> Failure {
    let (oldest, newest) = RELEASES.into_inner();
    Failure::input(format_args!(
        "quillon-cc needs clang {oldest} to {newest} as its front end, but {found}\n  \
         = help: install one, as with `apt install clang-{newest}` or `dnf install clang`, or set {SETTING} to its path"
    ))
}

/// Searches as a shell does, but passes over links that lead back here or to a wrapper of compilers.
fn locate(name: &Path) -> Option<PathBuf> {
    let is_clang = |path: &PathBuf| {
        let is_program =
            path.metadata().is_ok_and(|file| file.is_file() && file.permissions().mode() & 0o111 != 0);
        let is_wrapper = |real: PathBuf| {
            ["quillon-cc", "quillon-cxx", "ccache", "distcc"].iter().any(|name| real.ends_with(name))
        };
        is_program && !path.canonicalize().is_ok_and(is_wrapper)
    };
    if name.components().nth(1).is_some() {
        return Some(name.to_owned()).filter(is_clang);
    }
    env::split_paths(&env::var_os("PATH")?).map(|folder| folder.join(name)).find(is_clang)
}
