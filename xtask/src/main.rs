//! Development tasks, run as `cargo xtask VERB`. Each verb is one module; `docs/testing.md` is the manual.

mod abi;
mod bench;
mod builds;
mod cache;
mod conformance;
mod coroutines;
mod debug;
mod dist;
mod faults;
mod fold;
mod fuzz;
mod instcombine;
mod kernels;
#[cfg(test)]
mod layering;
mod link;
mod llvm;
mod machine;
mod package;
mod process;
mod prove;
mod quillon;
mod roundtrip;
mod seeds;
mod simd;
mod sources;
mod test;
mod trial;
mod trips;
mod vectors;

use std::path::{Path, PathBuf};
use std::process::ExitCode;

use clap::Parser;

use crate::process::Cmd;

/// Quillon's tests and benchmarks
#[derive(Parser)]
#[command(bin_name = "cargo xtask")]
enum Verb {
    /// Run the tests that need only Rust and a C linker
    Test(test::Options),
    /// Race Quillon against LLVM on real programs, or only check that they come out right
    Bench(bench::Options),
    /// Build real projects and crates with quillon-cc and `quillon cargo`, and run their own tests
    Builds(builds::Options),
    /// Check GCC's torture programs and csmith's random ones against LLVM
    Conformance(conformance::Options),
    /// Check that reading and printing the benchmark's programs loses nothing
    Roundtrip(roundtrip::Options),
    /// Check calls with random signatures between Quillon's objects and clang's
    Abi(abi::Options),
    /// Check the front-end builder's C calls and definitions against GCC and clang
    Interop(abi::Options),
    /// Check C++20 coroutines against LLVM: generators, tasks, random programs and GCC's tests
    Coroutines(coroutines::Options),
    /// Build the examples, or install the programs, outside the checkout: by git URL and from packaged crates
    Package(package::Options),
    /// Build the programs with profile-guided optimisation, into target/dist
    Dist,
    /// Check constant folding and the interpreter against LLVM on random cases
    Fold(fold::Options),
    /// Fuzz the readers, the verifier, the assembler and the whole pipeline
    Fuzz(fuzz::Options),
    /// Check the x86 intrinsics and random vector programs against LLVM
    Vectors(vectors::Options),
    /// Check debug information with gdb and LLVM's tools
    Debug(debug::Options),
    /// Check that xxHash and SIMDe, built for each feature level, give what clang's builds do
    Simd(simd::Options),
    /// Race vectorised loops in C and Rust against clang's
    Kernels(kernels::Options),
    /// Find the pass and the function that make a program go wrong
    Bisect(faults::Subject),
    /// Make a module smaller while it keeps its fault
    Shrink(faults::shrink::Options),
    /// Prove the rewrite rules with z3
    Prove(prove::Options),
    /// Compare what InstCombine removes, and its time, with LLVM's
    Instcombine(instcombine::Options),
    /// Compare how many exact trip counts scalar evolution finds with LLVM's
    Trips(trips::Options),
}

fn main() -> ExitCode {
    let outcome = match Verb::parse() {
        Verb::Test(options) => test::run(&options),
        Verb::Bench(options) => bench::run(&options),
        Verb::Builds(options) => builds::run(&options),
        Verb::Conformance(options) => conformance::run(&options),
        Verb::Roundtrip(options) => roundtrip::run(&options),
        Verb::Abi(options) => abi::run(&options),
        Verb::Interop(options) => abi::interop::run(&options),
        Verb::Coroutines(options) => coroutines::run(&options),
        Verb::Package(options) => package::run(&options),
        Verb::Dist => dist::run(),
        Verb::Fold(options) => fold::run(&options),
        Verb::Fuzz(options) => fuzz::run(&options),
        Verb::Vectors(options) => vectors::run(&options),
        Verb::Debug(options) => debug::run(&options),
        Verb::Simd(options) => simd::run(&options),
        Verb::Kernels(options) => kernels::run(&options),
        Verb::Bisect(subject) => faults::bisect::run(&subject),
        Verb::Shrink(options) => faults::shrink::run(&options),
        Verb::Prove(options) => prove::run(&options),
        Verb::Instcombine(options) => instcombine::run(&options),
        Verb::Trips(options) => trips::run(&options),
    };
    if let Err(error) = outcome {
        eprintln!("error: {error:#}");
        return ExitCode::FAILURE;
    }
    ExitCode::SUCCESS
}

/// The top of the repository.
fn root() -> &'static Path {
    Path::new(env!("CARGO_MANIFEST_DIR")).parent().expect("xtask is a folder of the repository")
}

/// The start of a cargo command, run at the top of the repository.
fn cargo() -> Cmd {
    Cmd::new(env!("CARGO")).dir(root())
}

/// The folder of build products and logs.
fn target() -> PathBuf {
    root().join("target")
}

/// How a choice is spelled on the command line.
fn value_name(value: &impl clap::ValueEnum) -> String {
    value.to_possible_value().map_or_else(String::new, |value| value.get_name().into())
}

#[test]
fn the_command_line_is_consistent() {
    <Verb as clap::CommandFactory>::command().debug_assert();
}
