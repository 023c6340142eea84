//! `quillon run`: the module becomes part of this process, which then behaves as the program would.

use std::ffi::{CString, OsString};
use std::path::PathBuf;

use clap::Args;
use quillon::jit::{Code, LinkOptions};
use quillon::{CodegenOptions, Jit, OptLevel, parse_level};

use crate::arguments::Common;
use crate::failure::{Failure, Result, tell};
use crate::{files, spellings, translate};

pub const EXAMPLES: &str = "\
Options go before FILE. The C, maths and C++ libraries need no --load, and the processor is this machine's.

Examples:
  clang -O2 -Xclang -disable-llvm-passes -emit-llvm -c main.c -o main.bc
  quillon run main.bc first second
  quillon run -O0 --load libz.so.1 main.bc
  gdb --args quillon run --debugger main.bc";

#[derive(Args)]
pub struct Run {
    /// The level: 0, 1, 2, 3 or s
    #[arg(short = 'O', default_value = "2", value_parser = parse_level)]
    level: OptLevel,
    /// Take symbols from this shared library too
    #[arg(long, value_name = "LIBRARY")]
    load: Vec<PathBuf>,
    /// Tell GDB about the code
    #[arg(long)]
    debugger: bool,
    /// Tell perf about the code, in /tmp/perf-PID.map
    #[arg(long)]
    perf_map: bool,
    /// Check each register allocation independently
    #[arg(long, help_heading = "Diagnosis")]
    check_allocation: bool,
    #[command(flatten)]
    pub common: Common,
    /// The program's arguments
    #[arg(value_name = "ARGS")]
    arguments: Vec<OsString>,
}

/// The verb's arguments with `--` after the file, since all that follows is the program's.
pub fn separate(program: &clap::Command, words: Vec<OsString>) -> Vec<OsString> {
    let verb = program.find_subcommand("run").expect("this verb");
    let is_option = |word: &OsString| word.len() > 1 && word.as_encoded_bytes().starts_with(b"-");
    let mut file = 0;
    while let Some(word) = words.get(file).filter(|word| is_option(word)) {
        if word == "--" {
            return [spellings::normalise(verb, words[..file].into()), words[file..].into()].concat();
        }
        let option = word.to_str().and_then(|word| spellings::find(verb, word.trim_start_matches('-')));
        file += 1 + usize::from(option.is_some_and(|option| option.get_action().takes_values()));
    }
    let (own, rest) = words.split_at((file + 1).min(words.len()));
    let separator = rest.first().is_some_and(|first| first != "--").then(|| "--".into());
    spellings::normalise(verb, own.into()).into_iter().chain(separator).chain(rest.iter().cloned()).collect()
}

/// Returns only if the program cannot be started.
#[expect(unsafe_code, reason = "running the module is what the user asks for")]
pub fn run(command: &Run) -> Result {
    let (name, source) = (files::input_name(&command.common.input), files::read(&command.common.input)?);
    // SAFETY: this restores what Rust's start-up code changed, and constructors may already write to a pipe.
    unsafe { libc::signal(libc::SIGPIPE, libc::SIG_DFL) };
    let code = unsafe { load(command, &name, &source)? };
    let status = unsafe { code.run_main() }
        .map_err(|error| Failure::compiling(&error.into(), &command.common, &name, &source))?;
    // This runs the program's exit handlers and destructors, and flushes its streams.
    std::process::exit(status)
}

/// Safety: this runs the constructors of the libraries and of the module.
#[expect(unsafe_code)]
unsafe fn load(command: &Run, name: &str, source: &[u8]) -> Result<Code> {
    let words =
        [command.common.input.as_os_str()].into_iter().chain(command.arguments.iter().map(|word| &**word));
    let arguments = words.map(|word| CString::new(word.as_encoded_bytes()).map_err(Failure::usage));
    // The program owns all file descriptors, and may close any.
    let (debugger, perf_map, own_pages) = (command.debugger, command.perf_map, true);
    let link_options =
        LinkOptions { debugger, perf_map, own_pages, arguments: arguments.collect::<Result<_>>()? };
    let jit = Jit::with_link_options(command.common.options(), link_options);
    for library in &command.load {
        // `dlopen` would not look in the current folder.
        let path = std::path::absolute(library).ok().filter(|path| path.is_file());
        unsafe { jit.linker.load_library(path.as_ref().unwrap_or(library)) }.map_err(Failure::input)?;
    }
    let options = CodegenOptions { check_allocation: command.check_allocation, ..jit.options(command.level) };
    let code = unsafe { jit.compile_with(source, command.level, &options) };
    tell(&jit.session.report().render());
    let page = translate::write_page(&command.common, &jit.session);
    let code = code.map_err(|error| Failure::compiling(&error, &command.common, name, source))?;
    page.map(|()| code)
}
