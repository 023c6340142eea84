//! Unfinished files, which are removed on failure and when a signal ends the process.
//!
//! One lock guards the list. A path is made and listed under it, and the thread that takes a signal keeps it
//! until the process is gone. So no path is missed, and none is made after the clean-up.

use std::fs;
use std::io;
use std::path::{Path, PathBuf};
use std::sync::{Mutex, MutexGuard, Once, PoisonError};

use signal_hook::consts::{SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGXFSZ};
use signal_hook::iterator::Signals;

/// The signals that stop a build from outside.
pub const SIGNALS: [i32; 4] = [SIGHUP, SIGINT, SIGQUIT, SIGTERM];

static UNFINISHED: Mutex<Vec<PathBuf>> = Mutex::new(Vec::new());

fn unfinished() -> MutexGuard<'static, Vec<PathBuf>> {
    UNFINISHED.lock().unwrap_or_else(PoisonError::into_inner)
}

/// A file or folder that is removed unless it is [kept](Self::keep).
pub struct Unfinished(PathBuf);

impl Unfinished {
    /// Takes charge of the path that `create` makes.
    pub fn create<T>(create: impl FnOnce() -> io::Result<(T, PathBuf)>) -> io::Result<(T, Self)> {
        watch();
        let mut paths = unfinished();
        let (made, path) = create()?;
        paths.push(path.clone());
        Ok((made, Self(path)))
    }

    /// A new folder among the system's temporary files.
    pub fn folder() -> io::Result<Self> {
        let create = || Ok(((), tempfile::Builder::new().prefix("quillon-").tempdir()?.keep()));
        Ok(Self::create(create)?.1)
    }

    pub fn path(&self) -> &Path {
        &self.0
    }

    /// Leaves the path alone from now on.
    pub fn keep(self) {
        unfinished().retain(|path| *path != self.0);
    }
}

impl Drop for Unfinished {
    fn drop(&mut self) {
        unfinished().extract_if(.., |path| *path == self.0).for_each(|path| remove(&path));
    }
}

fn remove(path: &Path) {
    _ = fs::remove_file(path).or_else(|_| fs::remove_dir_all(path));
}

/// Keeps a signal from ending this process until `work` is done.
pub fn defer<T>(work: impl FnOnce() -> T) -> T {
    watch();
    let _paths = unfinished();
    work()
}

/// Starts the thread that takes the signals. If the system refuses it, they just end the process.
fn watch() {
    static START: Once = Once::new();
    START.call_once(|| {
        let Ok(mut signals) = Signals::new([0; 0]) else { return };
        let handle = signals.handle();
        let watcher = std::thread::Builder::new().spawn(move || {
            // Once it is caught, passing the limit on a file's size is an error of the write, like a full disk.
            for signal in signals.forever().filter(|&signal| signal != SIGXFSZ) {
                let paths = unfinished();
                paths.iter().for_each(|path| remove(path));
                _ = signal_hook::low_level::emulate_default_handler(signal);
            }
        });
        let ignored = ignored_signals();
        for signal in SIGNALS
            .into_iter()
            .chain([SIGXFSZ])
            .filter(|signal| watcher.is_ok() && ignored >> (signal - 1) & 1 == 0)
        {
            _ = handle.add_signal(signal);
        }
    });
}

/// A bit for each signal that the parent told this process to ignore, as `nohup` does.
fn ignored_signals() -> u64 {
    let status = fs::read_to_string("/proc/self/status").unwrap_or_default();
    let mask = status.lines().find_map(|line| line.strip_prefix("SigIgn:"));
    mask.and_then(|mask| u64::from_str_radix(mask.trim(), 16).ok()).unwrap_or(0)
}
