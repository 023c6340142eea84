//! Generates the matcher for the rules of the IR stage.

use std::path::Path;
use std::{env, fs};

use quillon_rules::{SHARED, Stage, generate};

fn main() -> Result<(), Box<dyn std::error::Error>> {
    println!("cargo::rerun-if-changed=build.rs");
    let matcher = generate(SHARED, Stage::Ir).map_err(|error| error.to_string())?;
    Ok(fs::write(Path::new(&env::var("OUT_DIR")?).join("matcher.rs"), matcher)?)
}
