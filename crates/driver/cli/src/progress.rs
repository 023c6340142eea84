//! The line that shows on a terminal while long work goes on.

use std::io::IsTerminal;
use std::sync::mpsc::{self, RecvTimeoutError};
use std::time::Duration;

use indicatif::{ProgressBar, ProgressStyle};
use quillon::Session;

use crate::jobs::{self, Jobs};

const QUIET_TIME: Duration = Duration::from_secs(1);
const FRAME_TIME: Duration = Duration::from_millis(100);

/// Does `work` on the file `name`. The line is gone again when this returns.
pub fn show<T>(session: &Session, name: &str, work: impl FnOnce() -> T) -> T {
    // The lines of a parallel build's compilers would overwrite each other.
    if !std::io::stderr().is_terminal() || !matches!(jobs::inherited(), Jobs::Alone) {
        return work();
    }
    std::thread::scope(|scope| {
        let (_working, done) = mpsc::channel::<()>();
        let goes_on = move |time| done.recv_timeout(time) == Err(RecvTimeoutError::Timeout);
        _ = std::thread::Builder::new().spawn_scoped(scope, move || {
            if !goes_on(QUIET_TIME) {
                return;
            }
            let style = ProgressStyle::with_template("{prefix:>10} [{bar:24}] {percent:>3}% {wide_msg}");
            let bar = ProgressBar::new(1)
                .with_style(style.expect("the template is well formed").progress_chars("=> "))
                .with_message(name.escape_debug().to_string());
            loop {
                let progress = session.progress();
                bar.set_prefix(progress.stage.to_string());
                bar.update(|state| {
                    state.set_len(progress.total as u64);
                    state.set_pos(progress.done as u64);
                });
                if !goes_on(FRAME_TIME) {
                    return bar.finish_and_clear();
                }
            }
        });
        work()
    })
}
