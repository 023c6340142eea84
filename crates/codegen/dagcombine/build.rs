//! Generates the matchers for the rules of the two DAG stages.

use std::path::Path;
use std::{env, fs};

use quillon_rules::{SHARED, Stage, generate};

fn main() -> Result<(), Box<dyn std::error::Error>> {
    println!("cargo::rerun-if-changed=build.rs");
    for (stage, file) in [(Stage::Dag, "before.rs"), (Stage::Legal, "after.rs")] {
        fs::write(
            Path::new(&env::var("OUT_DIR")?).join(file),
            generate(SHARED, stage).map_err(|error| error.to_string())?,
        )?;
    }
    Ok(())
}
