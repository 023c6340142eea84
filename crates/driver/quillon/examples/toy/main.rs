//! Toy: a small language that runs in a JIT or becomes an executable. `docs/tutorial.md` goes through it.
//!
//!     cargo run --example toy -- run PROGRAM.toy
//!     cargo run --example toy -- build PROGRAM.toy EXECUTABLE
//!     cargo run --example toy -- ir PROGRAM.toy
#![allow(unsafe_code, reason = "it calls the code that it compiles")]

mod lower;
mod syntax;

use std::process::{Command, ExitCode};

use quillon::ir::Module;
use quillon::{Jit, OptLevel, Options, Session};
use syntax::Result;

fn translate(path: &str, source: &str) -> Result<Module> {
    lower::lower(path, &syntax::parse(path, source)?)
}

/// Compiles a program into this process, and returns its exit status.
fn run(module: Module) -> Result<i32> {
    // Safety: Toy has no pointers, and checks its divisions.
    let code = unsafe { Jit::new(Options::default()).compile(module, OptLevel::O2)? };
    let main = code.function::<fn() -> i32>("main")?;
    Ok(unsafe { main.call() })
}

/// Compiles a program to an object, and has the system's C compiler link that with the C library.
fn build(module: Module, executable: &str) -> Result<()> {
    let object = std::path::absolute(format!("{executable}.o"))?;
    std::fs::write(&object, Session::new(Options::default()).object(module, OptLevel::O2)?)?;
    let linked = Command::new("cc").arg(&object).args(["-o", executable]).status();
    std::fs::remove_file(object)?;
    if linked.map_err(|error| format!("cannot run cc: {error}"))?.success() {
        Ok(())
    } else {
        Err("cc failed".into())
    }
}

fn obey(args: &[&str]) -> Result<i32> {
    let load =
        |path| translate(path, &std::fs::read_to_string(path).map_err(|error| format!("{path}: {error}"))?);
    match *args {
        ["run", path] => return run(load(path)?),
        ["build", path, executable] => build(load(path)?, executable)?,
        ["ir", path] => print!("{}", quillon::text::print(&load(path)?)),
        _ => return Err("usage: toy run PROGRAM | toy build PROGRAM EXECUTABLE | toy ir PROGRAM".into()),
    }
    Ok(0)
}

fn main() -> ExitCode {
    let args: Vec<_> = std::env::args().skip(1).collect();
    let status = obey(&args.iter().map(String::as_str).collect::<Vec<_>>()).unwrap_or_else(|error| {
        eprintln!("error: {error}");
        1
    });
    ExitCode::from(status as u8)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn build_and_run(source: &str) -> std::process::Output {
        let folder = tempfile::tempdir().unwrap();
        let executable = folder.path().join("program");
        build(translate("test.toy", source).unwrap(), executable.to_str().unwrap()).unwrap();
        Command::new(executable).output().unwrap()
    }

    #[test]
    fn a_program_runs_in_the_jit() {
        let source = "fn fib(n) { if n < 2 { return n; } return fib(n - 1) + fib(n - 2); } fn main() { return fib(20); }";
        assert_eq!(run(translate("test.toy", source).unwrap()).unwrap(), 6765);
    }

    #[test]
    fn a_program_becomes_an_executable() {
        assert_eq!(build_and_run(include_str!("collatz.toy")).stdout, b"77031\n350\n");
        let failure = build_and_run("fn main() {\n print 7 / (1 - 1);\n}");
        assert_eq!(failure.stderr, b"program: line 2: cannot divide 7 by 0\n");
    }

    #[test]
    fn a_mistake_is_located() {
        let error = |source: &str| translate("test.toy", source).err().unwrap().to_string();
        assert_eq!(error("fn main() {\n  x = 1;\n}"), "test.toy:2:3: there is no variable `x`");
        assert_eq!(error("fn main() { print 1 }"), "test.toy:1:21: expected `;`");
        assert!(error(&format!("fn main() {{ {}", "(".repeat(9999))).ends_with("nested too deeply"));
    }
}
