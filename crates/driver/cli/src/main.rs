//! The `quillon` program.

mod allocator;
mod arguments;
mod cargo;
mod cc;
mod failure;
mod files;
mod interrupt;
mod jobs;
mod progress;
mod response;
mod run;
mod spellings;
mod tool;
mod translate;
mod version;

use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use clap::CommandFactory;

use crate::arguments::Command;
use crate::failure::{Failure, Result, tell};

#[global_allocator]
static ALLOCATOR: allocator::Allocator = allocator::Allocator;

fn main() -> ExitCode {
    jobs::inherited();
    if std::env::var_os("RUST_BACKTRACE").is_none_or(|value| value == "0") {
        std::panic::set_hook(Box::new(|panic| {
            panic
                .location()
                .into_iter()
                .for_each(|place| tell(&format!("note: Quillon failed at {place}\n")));
        }));
    }
    let mut arguments = std::env::args_os();
    let own = PathBuf::from(arguments.next().unwrap_or_default());
    let arguments: Vec<_> = arguments.collect();
    let outcome = cargo::stand_in(&own, &arguments).unwrap_or_else(|| run(arguments));
    outcome.map_or_else(Failure::finish, |()| ExitCode::SUCCESS)
}

fn run(arguments: Vec<OsString>) -> Result {
    match Command::from_arguments(arguments)? {
        Command::Translate(command) => translate::run(&command),
        Command::Run(command) => run::run(&command),
        Command::Cc { arguments } => cc::run(arguments, false),
        Command::Cxx { arguments } => cc::run(arguments, true),
        Command::Cargo { arguments } => cargo::run(arguments),
        Command::Completions { shell } => {
            let mut script = Vec::new();
            clap_complete::generate(shell, &mut Command::command(), "quillon", &mut script);
            files::write_bytes(Path::new("-"), &script)
        }
    }
}
