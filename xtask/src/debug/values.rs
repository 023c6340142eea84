//! Comparing all that gdb shows of Quillon's builds with what it shows of LLVM's unoptimised one.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::path::Path;

use anyhow::{Context, Result, bail, ensure};

use super::subject::{Build, Compiler, Subject, folder, gdb};
use crate::trial::{Tally, Trial};

const UNKNOWN: &str = "?";
/// At `-O2`, at least this share of the values at the probes must be shown, so that hiding all cannot pass.
const MIN_SHOWN: f64 = 0.25;

struct Frame {
    function: String,
    line: u32,
    values: BTreeMap<String, String>,
}

/// The frames of the program's own file at one stop, innermost first.
type Stop = Vec<Frame>;

/// How many values were compared at `-O2`, and how many more were optimised out.
#[derive(Clone, Copy, Default)]
pub struct Counts {
    shown: usize,
    hidden: usize,
}

impl Counts {
    fn share(self) -> f64 {
        self.shown as f64 / (self.shown + self.hidden).max(1) as f64
    }
}

pub fn report(tally: &mut Tally, name: &str, outcome: Result<Counts>) {
    let detail = outcome.as_ref().map_or(String::new(), |counts| {
        format!(" ({} right at -O2, {} optimised out)", counts.shown, counts.hidden)
    });
    tally.record(format!("values: {name}{detail}"), outcome.map(drop));
}

/// The stops at each call of `probe`, or with `advance` at each step from `main` to `finish`.
fn observe(
    trial: &mut Trial,
    subject: &Subject,
    executable: &Path,
    advance: Option<&str>,
) -> Result<Vec<Stop>> {
    let call = match advance {
        Some(advance) => format!("python observe({:?}, 'main', '{advance}', False)", subject.name()),
        None => format!("python observe({:?}, 'probe', 'continue', True)", subject.name()),
    };
    let finished =
        trial.run(&gdb().arg("-x").arg(folder().join("observe.py")).args(["-ex", &call]).arg(executable))?;
    let mut stops: Vec<Stop> = Vec::new();
    for line in String::from_utf8_lossy(&finished.stdout).lines() {
        if line == "stop" {
            stops.push(Stop::new());
        } else if let Some((function, line)) =
            line.strip_prefix("frame ").and_then(|rest| rest.split_once(' '))
        {
            let frame = Frame { function: function.into(), line: line.parse()?, values: BTreeMap::new() };
            stops.last_mut().context("a frame outside a stop")?.push(frame);
        } else if let Some(((path, value), frame)) =
            line.split_once(" = ").zip(stops.last_mut().and_then(|stop| stop.last_mut()))
        {
            frame.values.insert(path.into(), value.into());
        }
    }
    ensure!(stops.iter().any(|stop| !stop.is_empty()), "gdb saw nothing: {}", finished.complaint());
    Ok(stops)
}

/// Compares the stops at the probes. With `is_exact`, nothing may be missing; otherwise nothing may differ.
fn compare(expected: &[Stop], found: &[Stop], is_exact: bool) -> Result<Counts> {
    ensure!(expected.len() == found.len(), "{} probes were reached, not {}", found.len(), expected.len());
    let mut counts = Counts::default();
    for (number, (expected, found)) in expected.iter().zip(found).enumerate() {
        let trace = |stop: &Stop| {
            stop.iter().map(|frame| format!("{}:{}", frame.function, frame.line)).collect::<Vec<_>>()
        };
        if trace(expected) != trace(found) {
            // One call can stand for several, and is then on no line of its own.
            ensure!(
                !is_exact,
                "probe {number} has the backtrace {:?}, not {:?}",
                trace(found),
                trace(expected)
            );
            let is_known = |frame: &Frame| expected.iter().any(|other| other.function == frame.function);
            ensure!(
                found.iter().all(is_known),
                "probe {number} has the backtrace {:?}, not {:?}",
                trace(found),
                trace(expected)
            );
        }
        for frame in found {
            let Some(right) = expected.iter().find(|other| other.function == frame.function) else {
                continue;
            };
            for (path, right) in right.values.iter().filter(|(_, value)| *value != UNKNOWN) {
                match frame.values.get(path).map_or(UNKNOWN, String::as_str) {
                    shown if shown == right => counts.shown += 1,
                    UNKNOWN if !is_exact => counts.hidden += 1,
                    shown => bail!("at probe {number}, line {}: {path} is {shown}, not {right}", frame.line),
                }
            }
        }
    }
    Ok(counts)
}

fn probes(
    trial: &mut Trial,
    subject: &Subject,
    is_raw: bool,
    compiler: Compiler,
    name: &str,
) -> Result<Vec<Stop>> {
    let executable = subject.build(trial, Build { is_raw, compiler }, name)?;
    observe(trial, subject, &executable, None)
}

/// At each probe, `-O0` shows all that the reference does, and `-O2` nothing else.
pub fn at_probes(trial: &mut Trial, subject: &Subject) -> Result<Counts> {
    let expected = probes(trial, subject, false, Compiler::Reference, "reference")?;
    compare(&expected, &probes(trial, subject, false, Compiler::Object("-O0"), "O0")?, true)
        .context("at -O0")?;
    let found = probes(trial, subject, true, Compiler::Object("-O2"), "O2")?;
    let counts = compare(&expected, &found, false).context("at -O2")?;
    ensure!(
        counts.share() >= MIN_SHOWN,
        "only {:.0}% of the values are shown at -O2",
        100.0 * counts.share()
    );
    Ok(counts)
}

/// As [`at_probes`]. Also, at each line a variable has a value that it has at that line of the reference, and
/// at each instruction one that it has at some time. All the program's variables must have different names.
pub fn everywhere(trial: &mut Trial, subject: &Subject) -> Result<Counts> {
    let mut counts = at_probes(trial, subject)?;
    let reference = observe(trial, subject, &trial.file("reference"), Some("step"))?;
    let (mut ever, mut by_line, mut previous_lines) = (HashSet::new(), HashSet::new(), HashMap::new());
    for frame in reference.iter().flatten() {
        // A stop may be in the middle of its line, where that has had some of its effects.
        let previous = previous_lines.insert(&frame.function, frame.line).unwrap_or(frame.line);
        for variable in &frame.values {
            ever.insert(variable);
            by_line.extend([(frame.line, variable), (previous, variable)]);
        }
    }
    let lines: HashSet<_> = reference.iter().filter_map(|stop| Some(stop.first()?.line)).collect();
    for advance in ["step", "stepi"] {
        for (number, stop) in observe(trial, subject, &trial.file("O2"), Some(advance))?.iter().enumerate() {
            for (depth, frame) in stop.iter().enumerate() {
                for variable @ (path, value) in &frame.values {
                    let is_right = match advance {
                        "step" if depth == 0 && lines.contains(&frame.line) => {
                            by_line.contains(&(frame.line, variable))
                        }
                        _ => ever.contains(&variable),
                    };
                    ensure!(
                        value == UNKNOWN || is_right,
                        "after {number} times `{advance}`, on line {}: {path} is never {value} there",
                        frame.line
                    );
                    *(if value == UNKNOWN { &mut counts.hidden } else { &mut counts.shown }) += 1;
                }
            }
        }
    }
    Ok(counts)
}
