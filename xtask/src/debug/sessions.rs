//! Scripted gdb sessions.
//!
//! In a script, `#> text` must be found in the output of the command above it, after what the lines before it
//! found. `*` stands for anything within a line. `#0>` and `#2>` apply only at `-O0` or at `-O2`,
//! and `#0: command` runs only at `-O0`.

use std::fs;

use anyhow::{Context, Result, ensure};

use super::subject::{Build, Compiler, Subject, gdb};
use crate::process::cmd;
use crate::trial::{Tally, Trial};

const SEPARATOR: &str = "@@@\n";

pub fn check(subject: &Subject, tally: &mut Tally) {
    for (level, is_raw) in [("-O0", false), ("-O2", true)] {
        for (way, compiler) in [("object", Compiler::Object(level)), ("assembly", Compiler::Assembly(level))]
        {
            let outcome = Trial::attempt(|trial| session(trial, subject, Build { is_raw, compiler }, level));
            tally.record(format!("gdb session: {} {level}, {way}", subject.name()), outcome);
        }
    }
}

fn session(trial: &mut Trial, subject: &Subject, build: Build, level: &str) -> Result<()> {
    let executable = subject.build(trial, build, "program")?;
    let companion = |extension| fs::read_to_string(subject.source.with_added_extension(extension));
    let (script, own_prefix) = (companion("gdb")?, format!("#{}> ", &level[2..]));
    let mut commands: Vec<(&str, Vec<&str>)> = Vec::new();
    for line in script.lines() {
        match (line.strip_prefix("#> ").or(line.strip_prefix(&own_prefix)), commands.last_mut()) {
            (Some(pattern), Some((_, patterns))) => patterns.push(pattern),
            _ if line.starts_with("#0: ") && level == "-O0" => commands.push((&line[4..], Vec::new())),
            _ if line.starts_with('#') => {}
            _ => commands.push((line, Vec::new())),
        }
    }
    // Given one by one, so that an error ends only its own command.
    let separate = format!("echo {}", SEPARATOR.escape_default());
    let arguments = commands.iter().flat_map(|(command, _)| ["-ex", command, "-ex", &separate]);
    let output = trial.run(&gdb().args(["-ex", "set width 0"]).args(arguments).arg(&executable))?.stdout;
    let output = String::from_utf8_lossy(&output);
    ensure!(output.matches(SEPARATOR).count() == commands.len(), "gdb stopped early:\n{output}");
    for ((command, patterns), printed) in commands.iter().zip(output.split(SEPARATOR)) {
        find_all(printed, patterns.iter().copied()).with_context(|| format!("after `{command}`"))?;
    }
    if subject.is_rust() {
        let panicked = cmd!(executable, "panic").env("RUST_BACKTRACE", "1").finish()?;
        find_all(&String::from_utf8_lossy(&panicked.stderr), companion("panic")?.lines())
            .context("in the backtrace")?;
    }
    Ok(())
}

/// Requires lines that match the patterns, in their order.
fn find_all<'a>(text: &str, patterns: impl Iterator<Item = &'a str>) -> Result<()> {
    let mut lines = text.lines();
    for pattern in patterns {
        ensure!(lines.any(|line| matches(line, pattern)), "expected `{pattern}` in:\n{text}");
    }
    Ok(())
}

/// A pattern that ends in a digit does not match the start of a longer number.
fn matches(line: &str, pattern: &str) -> bool {
    let rest = pattern.split('*').try_fold(line, |rest, part| Some(rest.split_once(part)?.1));
    let is_digit = |c: char| c.is_ascii_digit();
    rest.is_some_and(|rest| !(pattern.ends_with(is_digit) && rest.starts_with(is_digit)))
}

#[test]
fn patterns_match_parts_of_lines_in_order() {
    assert!(find_all("$1 = 12\nat a/b.c:3", ["= 12", "at *b.c:3"].into_iter()).is_ok());
    assert!(find_all("$1 = 12", ["= 1"].into_iter()).is_err());
    assert!(find_all("a\nb", ["b", "a"].into_iter()).is_err());
}
