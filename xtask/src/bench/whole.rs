//! The race of whole builds: from the sources to a linked program, front end included.

use std::path::PathBuf;

use anyhow::Result;

use super::inputs::{Inputs, Length};
use super::programs::Source;
use super::race::text_bytes;
use super::report::{Figures, Row};
use super::rust;
use crate::llvm;
use crate::process::{Cmd, cmd};
use crate::quillon::Quillon;
use crate::trial::Trial;

/// The programs that take part unless others are named one by one.
pub const DEFAULT_PROGRAMS: [&str; 2] = ["sqlite", "rs-regex"];

/// A way to build a program, all of whose files go to one folder.
struct Lane {
    label: &'static str,
    build: Cmd,
    folder: PathBuf,
    program: PathBuf,
}

fn lanes(trial: &Trial, quillon: &Quillon, inputs: &Inputs) -> Result<[Lane; 2]> {
    let [theirs, ours] = ["theirs", "ours"].map(|name| trial.file(name));
    Ok(match &inputs.program.source {
        Source::Clang(source) => {
            let (arguments, libraries) =
                (inputs.clang_arguments(source)?, format!("@{}", inputs.link_args()?.display()));
            let lane = |label, compiler: Cmd, folder: PathBuf| {
                let program = folder.join("program");
                let build = compiler.arg("-O2").args(&arguments).arg(&libraries).arg("-o").arg(&program);
                Lane { label, build, folder, program }
            };
            let stand_in = quillon.verb("cc").env("QUILLON_CLANG", llvm::CLANG);
            [lane("clang -O2", cmd!(llvm::CLANG), theirs), lane("quillon-cc -O2", stand_in, ours)]
        }
        Source::Rust => {
            let name = inputs.program.name;
            crate::cargo().args(["fetch", "--locked"]).dir(&rust::package()).run()?;
            let lane = |label, cargo: Cmd, folder: PathBuf, within: &str| {
                let build = cargo
                    .args([
                        "build",
                        "--release",
                        "--frozen",
                        "--bin",
                        name,
                        "--features",
                        name,
                        "--manifest-path",
                    ])
                    .arg(rust::package().join("Cargo.toml"))
                    .env("CARGO_TARGET_DIR", &folder)
                    .env("CARGO_PROFILE_RELEASE_DEBUG", inputs.debug.to_string())
                    .env("QUILLON_OBJECT_CACHE", folder.join("objects"));
                Lane { label, build, program: folder.join(within).join("release").join(name), folder }
            };
            [
                lane("cargo build", cmd!("cargo"), theirs, ""),
                lane(
                    "quillon cargo build",
                    quillon.verb("cargo"),
                    ours,
                    &format!("quillon/{}", rust::TARGET),
                ),
            ]
        }
    })
}

/// Builds a program from nothing `builds` times each way, and runs each result `runs` times.
pub fn race(
    trial: &mut Trial,
    quillon: &Quillon,
    inputs: &Inputs,
    builds: u32,
    runs: u32,
) -> Result<Vec<Row>> {
    let mut lanes = lanes(trial, quillon, inputs)?.map(|lane| (lane, Figures::default()));
    for _ in 0..builds {
        for (lane, figures) in &mut lanes {
            _ = std::fs::remove_dir_all(&lane.folder);
            std::fs::create_dir(&lane.folder)?;
            figures.add_compile(trial.run(&lane.build)?.usage);
            figures.text_bytes = Some(text_bytes(&cmd!("size", "-A", lane.program).read()?));
            inputs.run(trial, &lane.program, Length::Short)?;
        }
    }
    for _ in 0..runs {
        for (lane, figures) in &mut lanes {
            figures.add_run(inputs.run(trial, &lane.program, Length::Timed)?.cpu);
        }
    }
    Ok(lanes
        .map(|(lane, figures)| Row { contender: lane.label.into(), reused_timing: false, figures })
        .into())
}
