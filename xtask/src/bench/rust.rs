//! Getting unoptimised bitcode out of stable rustc, and linking it with the native standard library.

use std::fs;
use std::path::{Path, PathBuf};
use std::sync::OnceLock;

use anyhow::{Context, Result};

use super::inputs::{self, Form};
use crate::process::cmd;
use crate::{cache, llvm};

/// Naming the target keeps `FLAGS` off build scripts.
pub const TARGET: &str = "x86_64-unknown-linux-gnu";
const FLAGS: &[&str] = &["-Clinker-plugin-lto", "-Cno-prepopulate-passes", "-Cpasses=name-anon-globals"];

/// The standard library's crates, each before those it uses.
const STD_CRATES: &str = "std panic_unwind object memchr addr2line gimli cfg_if rustc_demangle std_detect hashbrown \
                          rustc_std_workspace_alloc miniz_oxide adler2 unwind libc rustc_std_workspace_core alloc core \
                          compiler_builtins";

pub fn package() -> PathBuf {
    inputs::folder().join("rust")
}

/// The folder of the standard library, whose file names also identify the compiler.
fn std_folder() -> Result<&'static Path> {
    static FOLDER: OnceLock<PathBuf> = OnceLock::new();
    if let Some(folder) = FOLDER.get() {
        return Ok(folder);
    }
    let printed = cmd!("rustc", "--print=target-libdir", "--target", TARGET).read()?;
    Ok(FOLDER.get_or_init(|| printed.trim_end().into()))
}

/// Stands for everything that the bitcode of the binary `name` depends on.
pub fn recipe(name: &str) -> Result<u64> {
    let main = format!("{name}.rs");
    let files = ["Cargo.toml", "Cargo.lock", "workload.rs", &main].map(|file| package().join(file));
    Ok(cache::hash((FLAGS, link_args()?, cache::hash_files(&files)?)))
}

/// Makes rustc link by copying the objects from `$KEEP_FROM` to `$KEEP_IN`.
fn linker_flag() -> String {
    format!("-Clinker={}", package().join("keep-inputs.sh").display())
}

/// Builds a program of one file in `scratch`, and returns its bitcode files.
pub fn file_parts(source: &Path, flags: &[&str], scratch: &Path) -> Result<Vec<PathBuf>> {
    let parts = scratch.join("parts");
    fs::create_dir(&parts)?;
    let rustc =
        cmd!("rustc", "--edition=2024", "-Ccodegen-units=1", linker_flag(), source, "--out-dir", scratch);
    rustc.args(FLAGS).args(flags).env("KEEP_IN", &parts).env("KEEP_FROM", scratch).run()?;
    cache::list_with_extension(&parts, "o")
}

/// Builds the binary `name` in `scratch`, and returns the bitcode files of it and its dependencies.
pub fn parts(name: &str, form: Form, debug: bool, scratch: &Path) -> Result<Vec<PathBuf>> {
    let parts = scratch.join("parts");
    fs::create_dir(&parts)?;
    let (profile, debug_setting) = match form {
        Form::O0 => ("dev", "CARGO_PROFILE_DEV_DEBUG"),
        Form::Raw | Form::Opt => ("release", "CARGO_PROFILE_RELEASE_DEBUG"),
    };
    crate::cargo()
        .args([
            "build",
            "--quiet",
            "--locked",
            "--target",
            TARGET,
            "--profile",
            profile,
            "--bin",
            name,
            "--features",
            name,
        ])
        .arg("--target-dir")
        .arg(scratch.join("target"))
        .env("CARGO_ENCODED_RUSTFLAGS", [FLAGS, &[&linker_flag()]].concat().join("\x1f"))
        .env("CARGO_INCREMENTAL", "0")
        .env(debug_setting, debug.to_string())
        .env("KEEP_IN", &parts)
        .env("KEEP_FROM", scratch)
        .dir(&package())
        .run()?;
    for library in cache::list_with_extension(&parts, "rlib")? {
        cmd!(llvm::AR, "x", library).dir(&parts).run()?;
    }
    cache::list_with_extension(&parts, "o")
}

/// The text of a response file that links one object with the standard library.
pub fn link_args() -> Result<String> {
    let libraries = cache::list_with_extension(std_folder()?, "rlib")?;
    let mut args = String::new();
    for name in STD_CRATES.split_whitespace() {
        let prefix = format!("/lib{name}-");
        let mut paths = libraries.iter().map(|path| path.to_string_lossy());
        let path = paths.find(|path| path.contains(&prefix));
        let path = path.with_context(|| format!("the standard library has no crate `{name}`"))?;
        for c in path.chars() {
            args.extend((c.is_whitespace() || "\\'\"".contains(c)).then_some('\\').into_iter().chain([c]));
        }
        args.push('\n');
    }
    Ok(args + "-Wl,--gc-sections\n-lgcc_s\n-lpthread\n-lm\n-ldl\n")
}
