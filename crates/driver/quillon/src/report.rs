//! What a session has to tell besides its result: printed IR, counters and times.

use std::fmt::Write;
use std::time::{Duration, Instant};

use quillon_editing::Statistics;

/// The time spent in each pass or phase, summed over threads.
#[derive(Clone, Debug, Default)]
pub struct Timings {
    enabled: bool,
    entries: Vec<(&'static str, Duration)>,
}

impl Timings {
    /// An empty table. One that is not enabled never reads the clock.
    pub fn new(enabled: bool) -> Self {
        Self { enabled, entries: Vec::new() }
    }

    /// Runs `work`, and books its time under `name`.
    #[inline]
    pub fn time<R>(&mut self, name: &'static str, work: impl FnOnce() -> R) -> R {
        let start = self.enabled.then(Instant::now);
        let result = work();
        if let Some(start) = start {
            self.add(name, start.elapsed());
        }
        result
    }

    fn add(&mut self, name: &'static str, time: Duration) {
        match self.entries.iter_mut().find(|entry| entry.0 == name) {
            Some(entry) => entry.1 += time,
            None => self.entries.push((name, time)),
        }
    }

    /// Adds the times of another worker.
    pub fn merge(&mut self, other: &Self) {
        other.entries.iter().for_each(|&(name, time)| self.add(name, time));
    }

    /// Each name with its time, the longest first.
    pub fn sorted(&self) -> Vec<(&'static str, Duration)> {
        let mut entries = self.entries.clone();
        entries.sort_by_key(|entry| std::cmp::Reverse(entry.1));
        entries
    }
}

/// All that a session has gathered for its user.
#[derive(Clone, Debug, Default)]
pub struct Report {
    /// What printing passes, `--print-after` and the bisection limit wrote.
    pub log: String,
    /// The function that the options named, after each pass.
    pub snapshots: Vec<crate::Snapshot>,
    /// The counters, if they were asked for.
    pub statistics: Statistics,
    /// The times, if they were asked for.
    pub timings: Timings,
}

impl Report {
    /// The log, then tables of the counters and the times.
    pub fn render(&self) -> String {
        let mut text = self.log.clone();
        for (pass, event, count) in self.statistics.iter() {
            _ = writeln!(text, "{count:>9}  {pass}: {event}");
        }
        let mut timings = self.timings.sorted();
        let total: Duration = timings.iter().map(|entry| entry.1).sum();
        timings.extend((!timings.is_empty()).then_some(("total, over all threads", total)));
        for (name, time) in timings {
            let (milliseconds, share) = (time.as_secs_f64() * 1e3, time.div_duration_f64(total) * 100.0);
            _ = writeln!(text, "{milliseconds:>10.2} ms {share:>5.1}%  {name}");
        }
        text
    }
}
