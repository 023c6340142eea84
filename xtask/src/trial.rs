//! Trying things that may fail, and reporting failures so that they can be reproduced.

use std::fmt::Display;
use std::fs;
use std::num::NonZeroUsize;
use std::path::{Path, PathBuf};
use std::sync::Mutex;
use std::sync::atomic::{AtomicUsize, Ordering};

use anyhow::{Result, anyhow, ensure};

use crate::process::{Cmd, Finished, Usage};

/// A sequence of commands in a folder of its own. If it fails, the folder is kept and the error
/// lists the commands.
pub struct Trial {
    folder: PathBuf,
    commands: String,
}

impl Trial {
    pub fn attempt<T>(body: impl FnOnce(&mut Self) -> Result<T>) -> Result<T> {
        let parent = crate::target().join("xtask-trials");
        fs::create_dir_all(&parent)?;
        let mut folder = tempfile::Builder::new().prefix("").tempdir_in(parent)?;
        let mut trial = Self { folder: folder.path().into(), commands: String::new() };
        let outcome = body(&mut trial);
        folder.disable_cleanup(outcome.is_err());
        outcome.map_err(|error| anyhow!("{error:#}{}", trial.commands))
    }

    /// A path in the trial's folder.
    pub fn file(&self, name: impl AsRef<Path>) -> PathBuf {
        self.folder.join(name)
    }

    /// Runs a command in the trial's folder, and requires it to succeed.
    pub fn run(&mut self, command: &Cmd) -> Result<Finished> {
        let line = format!("\n$ {command}");
        if !self.commands.ends_with(&line) {
            self.commands += &line;
        }
        let finished = command.clone().dir(&self.folder).finish()?;
        ensure!(finished.status.success(), finished.complaint());
        Ok(finished)
    }

    /// Runs commands in turn, and returns what they used together.
    pub fn run_all(&mut self, commands: &[Cmd]) -> Result<Usage> {
        commands.iter().try_fold(Usage::default(), |usage, command| Ok(usage.then(self.run(command)?.usage)))
    }

    /// Runs a program, and requires it to succeed and print `expected`.
    pub fn expect_output(&mut self, program: &Cmd, expected: &[u8]) -> Result<Usage> {
        let Finished { stdout, usage, .. } = self.run(program)?;
        ensure!(stdout == expected, "wrong output: {}", first_difference(expected, &stdout));
        Ok(usage)
    }
}

/// Prints outcomes as they arrive, and counts them.
#[derive(Default)]
pub struct Tally {
    passed: usize,
    failed: usize,
}

impl Tally {
    pub fn record(&mut self, name: impl Display, outcome: Result<()>) {
        match outcome {
            Ok(()) => {
                self.passed += 1;
                println!("ok    {name}");
            }
            Err(error) => {
                self.failed += 1;
                print!("{}", failure(name, &error));
            }
        }
    }

    /// Fails unless something was tried and everything passed.
    pub fn finish(self) -> Result<()> {
        ensure!(self.failed == 0, "{} failed, {} passed", self.failed, self.passed);
        ensure!(self.passed > 0, "there was nothing to try");
        println!("all {} passed", self.passed);
        Ok(())
    }
}

/// A failure as whole lines of a report.
pub fn failure(name: impl Display, error: &anyhow::Error) -> String {
    format!("FAIL  {name}: {}\n", format!("{error:#}").replace('\n', "\n      "))
}

/// Applies `work` to each item on some threads (by default one per core), and keeps the order.
pub fn map_in_parallel<T: Sync, R: Send>(
    items: &[T],
    jobs: Option<NonZeroUsize>,
    work: impl Fn(&T) -> R + Sync,
) -> Vec<R> {
    let jobs = jobs.or_else(|| std::thread::available_parallelism().ok()).map_or(1, usize::from);
    let (next, results) = (AtomicUsize::new(0), Mutex::new(Vec::new()));
    std::thread::scope(|scope| {
        for _ in 0..jobs {
            scope.spawn(|| {
                loop {
                    let index = next.fetch_add(1, Ordering::Relaxed);
                    let Some(item) = items.get(index) else { break };
                    let result = work(item);
                    results.lock().expect("pushing does not panic").push((index, result));
                }
            });
        }
    });
    let mut results = results.into_inner().expect("pushing does not panic");
    results.sort_by_key(|&(index, _)| index);
    results.into_iter().map(|(_, result)| result).collect()
}

/// Describes the first line in which two unequal texts differ.
pub fn first_difference(expected: &[u8], found: &[u8]) -> String {
    let same = expected.iter().zip(found).take_while(|(a, b)| a == b).count();
    let start = expected[..same].iter().rposition(|&byte| byte == b'\n').map_or(0, |newline| newline + 1);
    let number = expected[..start].iter().filter(|&&byte| byte == b'\n').count() + 1;
    let line = |text: &[u8]| match text[start..].split_inclusive(|&byte| byte == b'\n').next() {
        Some(line) => format!("{:.400}", String::from_utf8_lossy(line).trim_end()),
        None => "(the end)".into(),
    };
    format!("line {number} differs\nexpected: {}\n   found: {}", line(expected), line(found))
}

#[cfg(test)]
mod tests {
    use super::first_difference;

    #[test]
    fn the_first_differing_line_is_shown() {
        assert_eq!(first_difference(b"a\nbc\nd\n", b"a\nbx\n"), "line 2 differs\nexpected: bc\n   found: bx");
        assert_eq!(first_difference(b"a\nb\n", b"a\n"), "line 2 differs\nexpected: b\n   found: (the end)");
    }
}
