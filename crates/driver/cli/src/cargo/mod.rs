//! `quillon cargo`: cargo, with Quillon in the place of rustc's LLVM passes and code generator.
//!
//! Cargo runs with a target folder of its own, and with links to this program as its rustc wrapper and rustdoc.
//! Those make rustc write unoptimised bitcode. A library's is compiled as soon as rustc is done with it, and a
//! program's when rustc calls the third link as its linker. Cargo thus sees only machine code.

mod archive;
mod cache;
pub mod link;
mod native;
mod rustc;

use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::{env, fs, io};

use crate::failure::{Failure, Result};
use crate::tool::{Tool, joined};
use crate::version::Version;
use crate::{files, response};

pub const HELP: &str = "\
Build, run or test a Rust package, with Quillon as the back end

Usage: quillon cargo [+TOOLCHAIN] build|run|test|bench|clean [OPTIONS]

The options are cargo's. The results go to target/quillon/x86_64-unknown-linux-gnu/, apart from cargo's own.

Examples:
  quillon cargo run --release -- ARGS
  quillon cargo test --workspace

Environment:
  QUILLON_OBJECT_CACHE  The folder of compiled objects [default: ~/.cache/quillon]
  QUILLON_FLAGS         More options for `quillon compile`, such as --verify-each
";

pub const COMMANDS: [&str; 5] = ["build", "run", "test", "bench", "clean"];
const ALIASES: [&str; 3] = ["b", "r", "t"];
/// Naming a target keeps build scripts and procedural macros apart, and those stay with LLVM.
const DEFAULT_TARGET: &str = "x86_64-unknown-linux-gnu";
/// The options that may come before cargo's command and have their value in the next word.
const GLOBALS_WITH_VALUE: [&str; 4] = ["--color", "--config", "-C", "-Z"];

const RUSTC: &str = "quillon-rustc";
const RUSTDOC: &str = "quillon-rustdoc";
const LINKER: &str = "quillon-link";

/// Plays the part that the name of this process calls for, if it is one of the links.
pub fn stand_in(own: &Path, arguments: &[OsString]) -> Option<Result> {
    let linker = || own.with_file_name(LINKER);
    Some(match own.file_name()?.to_str()? {
        RUSTC => rustc::wrap(&linker(), arguments),
        RUSTDOC => rustc::document(&linker(), arguments),
        LINKER => response::expand(arguments.to_vec()).and_then(link::run),
        _ => return None,
    })
}

pub fn run(mut arguments: Vec<OsString>) -> Result {
    let passed_on =
        arguments.split_off(arguments.iter().position(|word| word == "--").unwrap_or(arguments.len()));
    let is_command = |&index: &usize| {
        let is_value = index > 0 && GLOBALS_WITH_VALUE.iter().any(|flag| arguments[index - 1] == *flag);
        !is_value && !matches!(arguments[index].as_bytes().first(), Some(b'-' | b'+'))
    };
    let Some(position) = (0..arguments.len()).find(is_command) else {
        if arguments.iter().any(|word| word == "--help" || word == "-h") {
            return files::write_bytes(Path::new("-"), HELP.as_bytes());
        }
        return Err(Failure::usage(format_args!("cargo needs a command\n\n{}", HELP.trim_end())));
    };
    let mut options = arguments.split_off(position);
    let (globals, command) = (arguments, options.remove(0));
    if !COMMANDS.iter().chain(&ALIASES).any(|known| command == *known) {
        let command = command.display();
        return Err(Failure::usage(format_args!(
            "`{command}` is not one of build, run, test, bench and clean"
        )));
    }
    let mut cargo = Tool::new("cargo", globals.iter().chain([&command]));
    if options.iter().any(|word| word == "--help" || word == "-h") {
        cargo.command.args(options);
        return cargo.take_over();
    }

    let mut targets = take_values(&mut options, "--target");
    if targets.is_empty() {
        targets.push(env::var_os("CARGO_BUILD_TARGET").unwrap_or(DEFAULT_TARGET.into()));
    }
    if let Some(target) = targets.iter().find(|target| !target.to_str().is_some_and(is_supported)) {
        let target = target.display();
        return Err(Failure::input(format_args!(
            "the target `{target}` is not supported: only x86-64 with ELF is"
        )));
    }
    let folder = match take_values(&mut options, "--target-dir").pop() {
        Some(folder) => std::path::absolute(&folder).map_err(Failure::file("find", Path::new(&folder)))?,
        None => target_folder(&globals, &options)?,
    };
    let own_folder = folder.join("quillon");
    let tools = own_folder.join("tools").join(Version::of_this_build()?.build);
    make_links(&folder, &tools).map_err(Failure::file("create", &tools))?;
    cargo.command.arg(joined("--target-dir=", &own_folder));
    if command != "clean"
        || options.iter().any(|word| word.as_bytes().starts_with(b"-p") || word == "--package")
    {
        cargo.command.args(targets.iter().map(|target| joined("--target=", target)));
    }
    // Settings, unlike variables, do not reach a cargo that the program under test starts.
    for (key, link) in [("rustc-wrapper", RUSTC), ("rustdoc", RUSTDOC)] {
        let path = tools.join(link);
        let quoted =
            serde_json::to_string(&path).map_err(|error| Failure::file("name", &path)(error.into()))?;
        cargo.command.arg(format!("--config=build.{key}={quoted}"));
    }
    if let Some(rustdoc) = env::var_os("RUSTDOC") {
        cargo.command.env(rustc::REAL_RUSTDOC, rustdoc);
    }
    cargo.command.env_remove("RUSTC_WRAPPER").env_remove("RUSTDOC").args(options).args(passed_on);
    cargo.take_over()
}

fn is_supported(target: &str) -> bool {
    target == "host-tuple" || quillon::is_supported_target(target)
}

/// Removes each use of a long option, and gives its values.
fn take_values(options: &mut Vec<OsString>, name: &str) -> Vec<OsString> {
    let (mut values, mut words) = (Vec::new(), std::mem::take(options).into_iter().peekable());
    while let Some(word) = words.next() {
        match word.as_bytes().strip_prefix(name.as_bytes()) {
            Some([]) if words.peek().is_some() => values.extend(words.next()),
            Some([b'=', value @ ..]) => values.push(OsStr::from_bytes(value).into()),
            _ => options.push(word),
        }
    }
    values
}

/// The folder that an ordinary cargo with these options would build in.
fn target_folder(globals: &[OsString], options: &[OsString]) -> Result<PathBuf> {
    let mut cargo = Tool::new("cargo", globals);
    cargo.command.args(["metadata", "--no-deps", "--format-version=1", "--quiet"]);
    for name in ["--manifest-path", "--config"] {
        cargo.command.args(
            take_values(&mut options.to_vec(), name).iter().flat_map(|value| [name.as_ref(), &**value]),
        );
    }
    let metadata: Option<serde_json::Value> = serde_json::from_slice(&cargo.read()?).ok();
    let folder = metadata.as_ref().and_then(|metadata| metadata["target_directory"].as_str());
    folder.map(PathBuf::from).ok_or_else(|| Failure::input("`cargo metadata` named no target folder"))
}

fn make_links(target_folder: &Path, tools: &Path) -> io::Result<()> {
    fs::create_dir_all(tools)?;
    // Cargo tells backup programs to skip a folder only if it has made the folder itself.
    for folder in tools.ancestors().skip(2).take_while(|folder| folder.starts_with(target_folder)) {
        if fs::read_dir(folder)?.count() == 1 {
            fs::write(folder.join("CACHEDIR.TAG"), "Signature: 8a477f597d28d172789f06886806bc55\n")?;
        }
    }
    let own = env::current_exe()?;
    [RUSTC, RUSTDOC, LINKER].iter().try_for_each(|name| {
        match std::os::unix::fs::symlink(&own, tools.join(name)) {
            Err(error) if error.kind() == io::ErrorKind::AlreadyExists => Ok(()),
            made => made,
        }
    })
}
