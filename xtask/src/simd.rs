//! `cargo xtask simd`: Debian's xxHash and SIMDe headers, built for each feature level, against clang's builds.
//!
//! SIMDe has each x86 intrinsic as a function, which uses the real one if the level has it and portable
//! vector code if not. Those that take and return only values are found in its headers and called.

use std::fmt::Write;
use std::fs;
use std::num::NonZeroUsize;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use quillon_x86_asm::Features;

use crate::cache::{self, Cache};
use crate::llvm;
use crate::machine::Machine;
use crate::process::{Cmd, cmd};
use crate::quillon::{self, Pipeline, Quillon};
use crate::trial::{Tally, Trial};

const HEADERS: &str = "#include <simde/x86/avx512.h>\n#include <simde/x86/clmul.h>\n#include <simde/x86/f16c.h>\n\
                       #include <simde/x86/fma.h>\n#include <simde/x86/gfni.h>\n#include <string.h>\n";
/// Parts of the names of functions that leave some of their result undefined, change the processor's state, or trap.
const UNCOMPARABLE: [&str; 10] = [
    "undefined",
    "128_p",
    "128_si",
    "256_pd512",
    "256_ps512",
    "256_si512",
    "getcsr",
    "_x_",
    "div_ep",
    "rem_ep",
];
const SHOWN_CASES: usize = 30;

#[derive(clap::Args)]
pub struct Options {
    /// The processors to build for; those with AVX-512 run in Bochs if this machine lacks it
    #[arg(
        long,
        value_delimiter = ',',
        default_value = "x86-64,x86-64-v2,x86-64-v3,x86-64-v4,icelake-client"
    )]
    cpus: Vec<String>,
    /// Try only every Nth function of SIMDe
    #[arg(long, value_name = "N", default_value = "1")]
    every: NonZeroUsize,
    #[command(flatten)]
    pipelines: quillon::Pipelines,
    #[command(flatten)]
    quillon: quillon::Choice,
}

struct Tester {
    cache: Cache,
    quillon: Quillon,
    pipelines: Vec<Pipeline>,
    driver: PathBuf,
}

pub fn run(options: &Options) -> Result<()> {
    let cache = Cache::open()?;
    let driver = crate::vectors::driver(&cache)?;
    let tester =
        Tester { cache, quillon: options.quillon.find()?, pipelines: options.pipelines.list(), driver };
    let xxhash = fs::read_to_string(crate::root().join("tests/vectors/xxhash.c"))?;
    let simde = simde_tests(&tester.cache, options.every.get())?;
    let mut tally = Tally::default();
    for cpu in &options.cpus {
        let features = Features::of_cpu(cpu).with_context(|| format!("unknown processor `{cpu}`"))?;
        let machine = Machine::new(&tester.cache, features.contains(Features::AVX512F))?;
        ensure!(
            features.contains(Features::AVX512F) || machine.features().contains(features),
            "this machine cannot run `{cpu}`"
        );
        for (name, source) in [("xxhash".into(), &xxhash), (format!("simde-{}", options.every), &simde)] {
            match tester.compare(&machine, &name, source, cpu) {
                Ok(counted) => tally.record(format!("{name} for {cpu}: {counted}"), Ok(())),
                Err(error) => tally.record(format!("{name} for {cpu}"), Err(error)),
            }
        }
    }
    tally.finish()
}

/// The kind of lane that `driver.c` should fill a parameter of this type with, if it can pass one.
fn lane_of(ty: &str) -> Option<u8> {
    Some(match ty.trim_start_matches("simde_") {
        "_m128" | "_m256" | "_m512" | "float32" => 20,
        "_m128d" | "_m256d" | "_m512d" | "float64" => 24,
        "_m128i" | "_m256i" | "_m512i" | "int8_t" | "int16_t" | "int32_t" | "int64_t" | "uint32_t"
        | "uint64_t" => 4,
        other if other.starts_with("_mmask") => 1,
        _ => return None,
    })
}

/// A test that calls the function with this declaration, and its kind of lane.
fn simde_test(result: &str, name: &str, parameters: &str) -> Option<(String, u8)> {
    let (mut body, mut arguments, mut lane) = (String::new(), Vec::new(), None);
    for (at, parameter) in parameters.split(',').enumerate() {
        let [ty, name] = *parameter.split_whitespace().filter(|&word| word != "const").collect::<Vec<_>>()
        else {
            return None;
        };
        if name.contains(['*', '[']) {
            return None;
        } else if ty == "int" || name.starts_with("imm") {
            arguments.push("1".to_owned());
            continue;
        }
        lane = lane.max(Some(lane_of(ty)?));
        write!(body, "{ty} x{at}; memcpy(&x{at}, in + {}, sizeof x{at}); ", at % 3 * 64).ok()?;
        arguments.push(format!("x{at}"));
    }
    write!(body, "{result} r = {name}({}); memcpy(out, &r, sizeof r); ", arguments.join(", ")).ok()?;
    // Which NaN comes out is not specified.
    if let kind @ 20.. = if result == "int" { 4 } else { lane_of(result)? } {
        let float = if kind == 20 { "float" } else { "double" };
        write!(body, "for ({float} *f = out; (char *)f < (char *)out + sizeof r; f++) if (*f != *f) *f = 7;")
            .ok()?;
    }
    let width = [("i8", 1), ("u8", 1), ("i16", 2), ("u16", 2), ("i64", 8), ("u64", 8)]
        .into_iter()
        .find(|width| name.contains(width.0));
    Some((
        format!("static void test_{name}(const char *in, void *out) {{ {body} }}\n"),
        lane.map(|lane| if lane > 8 { lane } else { width.map_or(4, |width| width.1) })?,
    ))
}

fn simde_tests(cache: &Cache, every: usize) -> Result<String> {
    let headers = cache.ensure("simd/headers.c", HEADERS, |out| Ok(fs::write(out, HEADERS)?))?;
    let text = cmd!(llvm::CLANG, "-E", "-P", "-DSIMDE_NO_NATIVE", headers.path)
        .read()
        .context("is `libsimde-dev` installed?")?;
    let lines: Vec<_> = text.lines().collect();
    let tests = lines.windows(2).filter_map(|pair| {
        let (name, rest) = pair[1].split_once('(').filter(|_| pair[1].starts_with("simde_mm"))?;
        let name = Some(name.trim()).filter(|name| !UNCOMPARABLE.iter().any(|part| name.contains(part)))?;
        Some((name, simde_test(pair[0].trim(), name, rest.split_once(')')?.0)?))
    });
    let (mut source, mut table) = (HEADERS.to_owned(), String::new());
    for (name, (function, lane)) in tests.step_by(every) {
        source += &function;
        writeln!(table, "{{test_{name}, \"{name}\", {lane}}},")?;
    }
    ensure!(!table.is_empty(), "no function was found in SIMDe's headers");
    Ok(source
        + "const struct { void (*run)(const char *, void *); const char *name; long lane; } tests[] = {\n"
        + &table
        + "{0}};\n")
}

fn clang(cpu: &str, source: &Path, output: &Path) -> Cmd {
    cmd!(
        llvm::CLANG,
        "-w",
        "-fPIE",
        "-ffp-contract=off",
        "-fno-strict-aliasing",
        format!("-march={cpu}"),
        "-c",
        source,
        "-o",
        output
    )
}

impl Tester {
    /// Clang's IR for a program, and what its builds at two levels print.
    fn reference(&self, machine: &Machine, name: &str, source: &str, cpu: &str) -> Result<PathBuf> {
        let recipe =
            (llvm::version()?, source, cache::read(&self.driver)?, matches!(machine, Machine::Host(_)));
        let folder = self.cache.ensure(&format!("simd/{name}-{cpu}"), recipe, |folder| {
            fs::create_dir(folder)?;
            let (file, ir) = (folder.join("tests.c"), folder.join("raw.bc"));
            fs::write(&file, source)?;
            clang(cpu, &file, &ir).args(llvm::RAW_FLAGS).arg("-emit-llvm").run()?;
            ["-O0", "-O2"].into_iter().try_for_each(|level| {
                Trial::attempt(|trial| {
                    let object = trial.file("code.o");
                    trial.run(&clang(cpu, &ir, &object).arg(level))?;
                    Ok(fs::write(
                        folder.join(format!("printed{level}")),
                        machine.output(trial, &[&object, &self.driver])?,
                    )?)
                })
            })
        });
        Ok(folder?.path)
    }

    /// Says how many functions count: those on which clang's two builds agree.
    fn compare(&self, machine: &Machine, name: &str, source: &str, cpu: &str) -> Result<String> {
        let folder = self.reference(machine, name, source, cpu)?;
        let (plain, optimised) =
            (fs::read_to_string(folder.join("printed-O0"))?, fs::read_to_string(folder.join("printed-O2"))?);
        let expected: Vec<_> =
            plain.lines().zip(optimised.lines()).map(|(a, b)| (a == b).then_some(a)).collect();
        for pipeline in &self.pipelines {
            Trial::attempt(|trial| {
                let object = trial.file("code.o");
                trial.run_all(&pipeline.steps(&self.quillon, &folder.join("raw.bc"), &object, &[]))?;
                let found = String::from_utf8(machine.output(trial, &[&object, &self.driver])?)?;
                ensure!(found.lines().count() == expected.len(), "the program stopped early");
                let is_wrong =
                    |&(found, expected): &(&str, &Option<&str>)| expected.is_some_and(|line| line != found);
                let wrong: Vec<_> =
                    found.lines().zip(&expected).filter(is_wrong).map(|(line, _)| line).collect();
                ensure!(
                    wrong.is_empty(),
                    "{} functions differ:\n{}",
                    wrong.len(),
                    wrong[..wrong.len().min(SHOWN_CASES)].join("\n")
                );
                Ok(())
            })?;
        }
        Ok(format!("{} of {} functions", expected.iter().flatten().count(), expected.len()))
    }
}
