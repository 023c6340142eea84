//! The LLVM tools that serve as front end and oracle.

use std::path::Path;
use std::sync::OnceLock;

use anyhow::Result;

use crate::process::{Cmd, cmd};

pub const AR: &str = "llvm-ar-22";
pub const AS: &str = "llvm-as-22";
pub const CLANG: &str = "clang-22";
pub const DIS: &str = "llvm-dis-22";
pub const DWARFDUMP: &str = "llvm-dwarfdump-22";
pub const LINK: &str = "llvm-link-22";
pub const LLD: &str = "ld.lld-22";
pub const OPT: &str = "opt-22";
pub const PROFDATA: &str = "llvm-profdata-22";
pub const LLC: &str = "llc-22";

/// Makes clang emit the IR that it would give to its -O2 pipeline.
pub const RAW_FLAGS: &[&str] = &["-O2", "-Xclang", "-disable-llvm-passes"];

/// How IR is stored.
#[derive(Clone, Copy, PartialEq, Eq, clap::ValueEnum)]
pub enum Encoding {
    /// Bitcode
    Bc,
    /// Text
    Ll,
}

/// The exact release, on which everything that LLVM makes depends.
pub fn version() -> Result<&'static str> {
    static VERSION: OnceLock<String> = OnceLock::new();
    if let Some(version) = VERSION.get() {
        return Ok(version);
    }
    let version = cmd!(CLANG, "-dumpversion").read()?;
    Ok(VERSION.get_or_init(|| version))
}

/// Generates an object file from IR; `level` is a flag such as `-O2`.
pub fn verifying_llc(level: &str, input: &Path, output: &Path) -> Cmd {
    cmd!(LLC, level, "-filetype=obj", "-relocation-model=pic", input, "-o", output)
}

/// The same without the verifier, which is how LLVM is timed.
pub fn llc(level: &str, input: &Path, output: &Path) -> Cmd {
    verifying_llc(level, input, output).arg("-disable-verify")
}
