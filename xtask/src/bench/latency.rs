//! `cargo xtask bench --jit`: builds and runs the package in `tests/bench/latency`.

use std::num::NonZeroU32;

use anyhow::Result;

use crate::process::cmd;

const MODULES: &str = "100000";

pub fn run(runs: NonZeroU32) -> Result<()> {
    let (manifest, target) =
        (super::inputs::folder().join("latency/Cargo.toml"), crate::target().join("latency"));
    crate::cargo()
        .args(["build", "--release", "--manifest-path"])
        .arg(manifest)
        .arg("--target-dir")
        .arg(&target)
        .show()?;
    let program = target.join("release/bench-latency");
    cmd!(program, "race", runs.to_string()).show()?;
    println!();
    cmd!(program, "memory", MODULES).show()
}
