//! `cargo xtask test`: everything that needs only Rust and a C linker.

use anyhow::Result;

#[derive(clap::Args)]
pub struct Options {
    /// Passed on to `cargo test`
    #[arg(trailing_var_arg = true, allow_hyphen_values = true)]
    args: Vec<String>,
}

pub fn run(options: &Options) -> Result<()> {
    crate::cargo().args(["test", "--workspace"]).args(&options.args).show()
}
