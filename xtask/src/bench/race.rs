//! The races: who compiles what, and how they are timed.

use std::fs;
use std::num::NonZeroU32;
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Context, Result, ensure};

use super::inputs::{Form, Inputs, Length};
use super::programs::Selection;
use super::report::{Figures, Row, Table};
use super::whole;
use crate::cache::{self, Artifact};
use crate::link::Linker;
use crate::llvm::{self, Encoding};
use crate::process::{Cmd, Usage, cmd};
use crate::quillon::Quillon;
use crate::trial::{self, Trial};

const TPDE: &str = "tpde-llc";
/// The module of the `tiny` race, and its number of instructions.
const TINY: (&str, usize) = ("tests/bench/tiny.ll", 4);
/// A process of a millisecond needs this many times more runs for a steady best.
const TINY_REPEATS: u32 = 20;

#[derive(clap::Args)]
#[group(id = "race-options", conflicts_with = "untimed")]
pub struct Options {
    /// Races to run
    #[arg(long, value_delimiter = ',', default_value = "O0,O0-text,tiny,raw,opt,build")]
    races: Vec<Race>,
    /// Keep the best of this many runs
    #[arg(long, value_name = "N", default_value = "5")]
    pub runs: NonZeroU32,
    /// Take LLVM's objects and compile times from the cache; the output says so
    #[arg(long)]
    reuse_timings: bool,
    /// Compare only the generated code, and take LLVM's objects from the cache
    #[arg(long, conflicts_with_all = ["reuse_timings", "compile_only"])]
    code_only: bool,
    /// Do not time the generated code; it is still run once and checked
    #[arg(long)]
    compile_only: bool,
    /// Draw compile time against run time, as SVG
    #[arg(long, value_name = "FILE", conflicts_with_all = ["code_only", "compile_only"])]
    chart: Option<PathBuf>,
}

impl Options {
    fn builds(&self) -> u32 {
        if self.code_only { 1 } else { self.runs.get() }
    }

    fn timed_runs(&self) -> u32 {
        if self.compile_only { 0 } else { self.runs.get() }
    }
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Race {
    /// `quillon compile -O0` against `llc -O0`, from bitcode
    #[value(name = "O0")]
    O0,
    /// The same from text
    #[value(name = "O0-text")]
    O0Text,
    /// The same on a module of ten lines, which measures start-up
    Tiny,
    /// `quillon compile -O2` against `clang -O2`
    Raw,
    /// The same, with clang's vectorisers off
    Scalar,
    /// `quillon llc -O2` against `llc -O2`
    Opt,
    /// The code of `quillon opt -O2` and LLVM's `llc -O2` against that of `clang -O2`
    Mixed,
    /// `quillon opt -O2` against `opt -O2`, writing nothing
    Optimiser,
    /// `quillon compile -O0` on two threads against one
    #[value(name = "threads-O0")]
    ThreadsO0,
    /// The same at -O2
    #[value(name = "threads-O2")]
    ThreadsO2,
    /// Whole builds from source: `quillon-cc -O2` against `clang -O2`, and `quillon cargo` against cargo
    Build,
}

/// One way to compile a module.
#[derive(Clone, Copy, Debug, Hash)]
enum Contender {
    Llc(&'static str),
    Clang,
    ScalarClang,
    Opt,
    Tpde,
    /// Quillon's arguments before the input.
    Quillon(&'static [&'static str]),
    QuillonOpt,
    QuillonOptThenLlc,
}

impl Race {
    /// The input, and the contenders with the baseline first.
    fn line_up(self) -> (Form, Encoding, &'static [Contender]) {
        use Contender::*;
        const AT_O0: &[Contender] = &[Llc("-O0"), Quillon(&["compile", "-O0"]), Tpde];
        match self {
            Self::O0 => (Form::O0, Encoding::Bc, AT_O0),
            Self::O0Text | Self::Tiny => (Form::O0, Encoding::Ll, AT_O0),
            Self::Raw => (Form::Raw, Encoding::Bc, &[Clang, Quillon(&["compile", "-O2"])]),
            Self::Build => (Form::Raw, Encoding::Bc, &[]),
            Self::Scalar => (Form::Raw, Encoding::Bc, &[ScalarClang, Quillon(&["compile", "-O2"])]),
            Self::Opt => (Form::Opt, Encoding::Bc, &[Llc("-O2"), Quillon(&["llc", "-O2", "-filetype=obj"])]),
            Self::Mixed => (Form::Raw, Encoding::Bc, &[Clang, QuillonOptThenLlc]),
            Self::Optimiser => (Form::Raw, Encoding::Bc, &[Opt, QuillonOpt]),
            Self::ThreadsO0 => (
                Form::O0,
                Encoding::Bc,
                &[Quillon(&["compile", "-O0", "-j", "1"]), Quillon(&["compile", "-O0", "-j", "2"])],
            ),
            Self::ThreadsO2 => (
                Form::Raw,
                Encoding::Bc,
                &[Quillon(&["compile", "-O2", "-j", "1"]), Quillon(&["compile", "-O2", "-j", "2"])],
            ),
        }
    }
}

impl Contender {
    fn label(self) -> String {
        match self {
            Self::Llc(level) => format!("llc {level}"),
            Self::Clang => "clang -O2".into(),
            Self::ScalarClang => "clang -O2, scalar".into(),
            Self::Opt => "opt -O2".into(),
            Self::Tpde => TPDE.into(),
            Self::Quillon(args) => format!("quillon {}", args.join(" ")),
            Self::QuillonOpt => "quillon opt -O2".into(),
            Self::QuillonOptThenLlc => "quillon opt -O2, llc -O2".into(),
        }
    }

    fn is_llvm(self) -> bool {
        matches!(self, Self::Llc(_) | Self::Clang | Self::ScalarClang | Self::Opt)
    }

    /// TPDE is optional, and does not compile every module.
    fn takes_part(self, quillon: &Quillon, input: &Path, object: &Path) -> Result<bool> {
        if !matches!(self, Self::Tpde) {
            return Ok(true);
        }
        let path = std::env::var_os("PATH").unwrap_or_default();
        if !std::env::split_paths(&path).any(|folder| folder.join(TPDE).is_file()) {
            return Ok(false);
        }
        let finished = self.steps(quillon, input, object)[0].finish()?;
        if !finished.status.success() {
            println!("({TPDE} cannot compile {})", input.display());
        }
        Ok(finished.status.success())
    }

    fn makes_object(self) -> bool {
        !matches!(self, Self::Opt | Self::QuillonOpt)
    }

    fn steps(self, quillon: &Quillon, input: &Path, object: &Path) -> Vec<Cmd> {
        match self {
            Self::Llc(level) => vec![llvm::llc(level, input, object)],
            Self::Clang => vec![cmd!(llvm::CLANG, "-O2", "-fPIE", "-c", input, "-o", object)],
            Self::ScalarClang => {
                let scalar = |step: Cmd| step.args(["-fno-vectorize", "-fno-slp-vectorize"]);
                Self::Clang.steps(quillon, input, object).into_iter().map(scalar).collect()
            }
            Self::Opt => vec![cmd!(llvm::OPT, "-O2", "-disable-output", input)],
            Self::Tpde => vec![cmd!(TPDE, "-o", object, input)],
            Self::Quillon(args) => {
                vec![quillon.verb(args[0]).args(&args[1..]).arg(input).arg("-o").arg(object)]
            }
            Self::QuillonOpt => vec![quillon.verb("opt").args(["-O2", "-disable-output"]).arg(input)],
            Self::QuillonOptThenLlc => {
                let text = object.with_extension("ll");
                let opt = quillon.verb("opt").args(["-O2", "-S"]).arg(input).arg("-o").arg(&text);
                vec![opt, llvm::verifying_llc("-O2", &text, object)]
            }
        }
    }
}

pub fn run(options: &Options, quillon: &Quillon, programs: &[Inputs], selection: &Selection) -> Result<()> {
    let (mut failures, mut points) = (0, Vec::new());
    for &race in &options.races {
        if matches!(race, Race::Tiny) {
            Trial::attempt(|trial| race_tiny(trial, quillon, options.runs.get() * TINY_REPEATS))?;
            continue;
        }
        let name = crate::value_name(&race);
        let takes_part = |Inputs { program, .. }: &&Inputs| {
            !matches!(race, Race::Build)
                || whole::DEFAULT_PROGRAMS.contains(&program.name)
                || selection.singles_out(program)
        };
        let programs: Vec<_> = programs.iter().filter(takes_part).collect();
        let mut table = Table::start(&format!("Race {name}, best of {}", options.runs));
        for inputs in &programs {
            let outcome = Trial::attempt(|trial| match race {
                Race::Build => whole::race(trial, quillon, inputs, options.builds(), options.timed_runs()),
                _ => Heat::new(options, quillon, race, inputs)?.run(trial),
            });
            match outcome {
                Ok(rows) => {
                    table.add(inputs.program.name, inputs.instruction_count(race.line_up().0)?, &rows)
                }
                Err(error) => {
                    failures += 1;
                    print!("{}", trial::failure(inputs.program.name, &error));
                }
            }
        }
        print!("{}", table.summary(programs.len()));
        points.extend(table.points().filter(|_| matches!(race, Race::O0 | Race::Raw)).unwrap_or_default());
    }
    ensure!(failures == 0, "{failures} failed");
    if let Some(file) = &options.chart {
        ensure!(!points.is_empty(), "a chart needs the race `O0` or `raw`");
        fs::write(file, super::chart::draw(&points))?;
    }
    Ok(())
}

fn race_tiny(trial: &mut Trial, quillon: &Quillon, runs: u32) -> Result<()> {
    let mut table = Table::start(&format!("Race tiny, best of {runs}"));
    let (module, object) = (crate::root().join(TINY.0), trial.file("tiny.o"));
    let mut lanes = Vec::new();
    for &contender in Race::Tiny.line_up().2 {
        if contender.takes_part(quillon, &module, &object)? {
            let row = Row { contender: contender.label(), reused_timing: false, figures: Figures::default() };
            lanes.push((contender.steps(quillon, &module, &object), row));
        }
    }
    for _ in 0..runs {
        for (steps, row) in &mut lanes {
            row.figures.add_compile(trial.run_all(steps)?);
        }
    }
    table.add("tiny", TINY.1, &lanes.into_iter().map(|(_, row)| row).collect::<Vec<_>>());
    print!("{}", table.summary(1));
    Ok(())
}

/// One race on one program.
struct Heat<'a> {
    options: &'a Options,
    quillon: &'a Quillon,
    inputs: &'a Inputs<'a>,
    contenders: &'static [Contender],
    module: Artifact,
    times_compiler: bool,
}

/// One contender's files and best figures so far.
struct Lane {
    contender: Contender,
    object: PathBuf,
    cached: bool,
    figures: Figures,
}

impl<'a> Heat<'a> {
    fn new(options: &'a Options, quillon: &'a Quillon, race: Race, inputs: &'a Inputs<'a>) -> Result<Self> {
        let (form, encoding, contenders) = race.line_up();
        let times_compiler = !options.code_only && !matches!(race, Race::Mixed);
        Ok(Self {
            options,
            quillon,
            inputs,
            contenders,
            module: inputs.module(form, encoding)?,
            times_compiler,
        })
    }

    fn run(&self, trial: &mut Trial) -> Result<Vec<Row>> {
        let mut lanes = Vec::new();
        for (index, &contender) in self.contenders.iter().enumerate() {
            let cached = contender.is_llvm() && (self.options.reuse_timings || !self.times_compiler);
            let object = trial.file(format!("{index}.o"));
            if contender.takes_part(self.quillon, &self.module.path, &object)? {
                lanes.push(Lane { contender, object, cached, figures: Figures::default() });
            }
        }
        self.compile(trial, &mut lanes)?;
        if lanes.iter().all(|lane| lane.contender.makes_object()) {
            self.execute(trial, &mut lanes)?;
        }
        let row = |lane: Lane| Row {
            contender: lane.contender.label(),
            reused_timing: lane.cached && self.times_compiler,
            figures: Figures {
                compile: lane.figures.compile.filter(|_| self.times_compiler),
                ..lane.figures
            },
        };
        Ok(lanes.into_iter().map(row).collect())
    }

    fn compile(&self, trial: &mut Trial, lanes: &mut [Lane]) -> Result<()> {
        let runs = if self.times_compiler { self.options.runs.get() } else { 1 };
        for run in 0..runs {
            for lane in lanes.iter_mut().filter(|lane| !lane.cached) {
                // Only the last object is executed, so the earlier ones must equal it.
                let compare = run > 0 && lane.contender.makes_object();
                let contents =
                    || compare.then(|| cache::hash_files(std::slice::from_ref(&lane.object))).transpose();
                let before = contents()?;
                let usage =
                    trial.run_all(&lane.contender.steps(self.quillon, &self.module.path, &lane.object))?;
                ensure!(
                    contents()? == before,
                    "{} wrote different objects in two runs",
                    lane.contender.label()
                );
                lane.figures.add_compile(usage);
            }
        }
        lanes
            .iter_mut()
            .filter(|lane| lane.contender.is_llvm())
            .try_for_each(|lane| self.exchange_with_cache(lane))
    }

    /// Fills a cached lane from the cache, or the cache from a lane that has just been timed.
    fn exchange_with_cache(&self, lane: &mut Lane) -> Result<()> {
        let (cache, contender) = (self.inputs.cache, lane.contender);
        let input = self.module.path.file_name().context("a module has a name")?.display();
        let name = self.inputs.name(&format!("reference/{}-{input}", contender.label().replace(' ', "")));
        let recipe = (self.module.key, contender);
        let save = |out: &Path, object: &Path, usage: Usage| {
            fs::create_dir(out)?;
            if contender.makes_object() {
                fs::copy(object, out.join("program.o"))?;
            }
            Ok(fs::write(out.join("usage.txt"), write_usage(usage))?)
        };
        if let Some(usage) = lane.figures.compile {
            return cache.store(&name, recipe, |out| save(out, &lane.object, usage));
        }
        let folder = cache.ensure(&name, recipe, |out| {
            let steps = contender.steps(self.quillon, &self.module.path, &lane.object);
            save(out, &lane.object, Trial::attempt(|trial| trial.run_all(&steps))?)
        })?;
        if contender.makes_object() {
            fs::copy(folder.path.join("program.o"), &lane.object)?;
        }
        let usage = read_usage(&fs::read_to_string(folder.path.join("usage.txt"))?);
        lane.figures.compile = Some(usage.with_context(|| format!("{name}/usage.txt is damaged"))?);
        Ok(())
    }

    fn execute(&self, trial: &mut Trial, lanes: &mut [Lane]) -> Result<()> {
        let executable = |lane: &Lane| lane.object.with_extension("exe");
        for lane in lanes.iter_mut() {
            lane.figures.text_bytes = Some(text_bytes(&cmd!("size", "-A", lane.object).read()?));
            trial.run(&self.inputs.link(Linker::Gnu, &lane.object, &executable(lane))?)?;
            self.inputs.run(trial, &executable(lane), Length::Short)?;
        }
        for _ in 0..self.options.timed_runs() {
            for lane in lanes.iter_mut() {
                lane.figures.add_run(self.inputs.run(trial, &executable(lane), Length::Timed)?.cpu);
            }
        }
        Ok(())
    }
}

fn write_usage(usage: Usage) -> String {
    format!(
        "cpu_us {}\nwall_us {}\npeak_bytes {}\n",
        usage.cpu.as_micros(),
        usage.wall.as_micros(),
        usage.peak_bytes
    )
}

fn read_usage(text: &str) -> Option<Usage> {
    let mut numbers = text.lines().map(|line| line.split_once(' ')?.1.parse().ok());
    let mut next = || numbers.next().flatten();
    Some(Usage {
        cpu: Duration::from_micros(next()?),
        wall: Duration::from_micros(next()?),
        peak_bytes: next()?,
    })
}

/// Adds up the code sections in the output of `size -A`.
pub fn text_bytes(listing: &str) -> u64 {
    let sections = listing.lines().filter(|line| line.starts_with(".text"));
    sections.filter_map(|line| line.split_whitespace().nth(1)?.parse::<u64>().ok()).sum()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn timings_survive_the_cache() {
        let usage = Usage { cpu: Duration::from_micros(12), wall: Duration::from_secs(3), peak_bytes: 45 };
        assert_eq!(read_usage(&write_usage(usage)), Some(usage));
        assert_eq!(read_usage("cpu_us 1\n"), None);
    }

    #[test]
    fn every_code_section_counts() {
        assert_eq!(
            text_bytes("a.o :\nsection size addr\n.text 10 0\n.rela.text 7 0\n.text.f 5 0\nTotal 22\n"),
            15
        );
    }
}
