//! How far a session has come, for another thread to show.

use std::fmt;
use std::sync::Mutex;
use std::sync::atomic::{AtomicUsize, Ordering};

use crate::Session;
use crate::workers::lock;

/// A part of a compilation.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Stage {
    /// Decoding bodies and, without a pipeline, compiling each in turn.
    #[default]
    Reading,
    /// Running a pipeline.
    Optimising,
    /// Generating machine code.
    Generating,
}

impl fmt::Display for Stage {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::Reading => "Reading",
            Self::Optimising => "Optimising",
            Self::Generating => "Generating",
        })
    }
}

/// The state of the stage that began last.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Progress {
    /// That stage.
    pub stage: Stage,
    /// How much of `total` is done.
    pub done: usize,
    /// The most work that it can have, in a unit of its own.
    pub total: usize,
}

#[derive(Default)]
pub(crate) struct Tracker {
    begun: Mutex<(Stage, usize)>,
    done: AtomicUsize,
}

impl Tracker {
    pub(crate) fn begin(&self, stage: Stage, total: usize) {
        *lock(&self.begun) = (stage, total);
        self.done.store(0, Ordering::Relaxed);
    }

    pub(crate) fn advance(&self, work: usize) {
        self.done.fetch_add(work, Ordering::Relaxed);
    }
}

impl Session {
    /// How far the work has come. Any thread may ask at any time.
    pub fn progress(&self) -> Progress {
        let tracker = &self.workers.tracker;
        let (stage, total) = *lock(&tracker.begun);
        Progress { stage, done: tracker.done.load(Ordering::Relaxed).min(total), total }
    }
}
