//! How the programs fail: an exit code, and perhaps a message.

use std::ffi::OsStr;
use std::fmt::Display;
use std::io::{self, Write};
use std::os::unix::process::ExitStatusExt;
use std::path::Path;
use std::process::{ExitCode, ExitStatus};

use quillon::{Error, ErrorKind};
use signal_hook::consts::SIGPIPE;

use crate::arguments::Common;
use crate::{files, interrupt};

const BAD_INPUT: u8 = 1;
const BAD_USAGE: u8 = 2;
const INTERNAL_ERROR: u8 = 70;

pub type Result<T = ()> = std::result::Result<T, Failure>;

/// Why a command stops.
#[derive(Debug)]
pub enum Failure {
    /// An exit code and a whole message.
    Message(u8, String),
    /// Another program failed, and has said why.
    Silent(u8),
    /// This signal ended another program, or would have ended this one.
    Signal(i32),
}

impl Failure {
    /// The input is bad or unsupported, or something that the work needs is missing.
    pub fn input(message: impl Display) -> Self {
        Self::Message(BAD_INPUT, format!("error: {message}"))
    }

    /// The command line makes no sense.
    pub fn usage(message: impl Display) -> Self {
        Self::Message(BAD_USAGE, format!("error: {message}"))
    }

    /// What to make of an error in doing `action`, such as `read`, to a file.
    pub fn file(action: &str, path: &Path) -> impl FnOnce(io::Error) -> Self {
        move |error| match error.kind() {
            // The reader has seen enough, as `head` does.
            io::ErrorKind::BrokenPipe => Self::Signal(SIGPIPE),
            _ => Self::input(format_args!("cannot {action} {}: {error}", path.display())),
        }
    }

    /// An error in compiling `source`, the contents of the file `name`.
    pub fn compiling(error: &Error, command: &Common, name: &str, source: &[u8]) -> Self {
        let message = error.render(name, source);
        match error.kind {
            ErrorKind::Usage => Self::Message(BAD_USAGE, message),
            ErrorKind::Internal => {
                Self::Message(INTERNAL_ERROR, format!("{message}\n{}", how_to_reproduce(command, source)))
            }
            _ => Self::Message(BAD_INPUT, message),
        }
    }

    /// Requires that another program has succeeded.
    pub fn check(program: &Path, status: ExitStatus) -> Result {
        match (status.code(), status.signal()) {
            (Some(0), _) => Ok(()),
            (Some(code), _) => Err(Self::Silent(code.try_into().unwrap_or(BAD_INPUT))),
            (_, Some(signal)) if interrupt::SIGNALS.contains(&signal) => Err(Self::Signal(signal)),
            _ => Err(Self::input(format_args!("{} ended with {status}", program.display()))),
        }
    }

    /// Prints the message, if there is one, and leaves what else there is to do.
    pub fn report(self) -> Self {
        let Self::Message(code, message) = self else { return self };
        tell(&format!("{message}\n"));
        Self::Silent(code)
    }

    /// Prints the message and gives the exit code, or dies of the signal.
    pub fn finish(self) -> ExitCode {
        match self.report() {
            Self::Message(code, _) | Self::Silent(code) => code.into(),
            Self::Signal(signal) => {
                _ = signal_hook::low_level::emulate_default_handler(signal);
                BAD_INPUT.into()
            }
        }
    }
}

/// A note with a command for the shell. A module that came from a pipe or a front end is kept for it.
fn how_to_reproduce(command: &Common, source: &[u8]) -> String {
    let quote = |word: &OsStr| match word.to_string_lossy() {
        word if !word.is_empty() && word.chars().all(|c| c.is_alphanumeric() || "+,-./=_".contains(c)) => {
            word.into()
        }
        word => format!("'{}'", word.replace('\'', r"'\''")),
    };
    let mut words: Vec<String> = command.words.iter().map(|word| quote(word)).collect();
    if files::is_standard_stream(&command.input) {
        let keep = || -> io::Result<_> {
            let mut file = tempfile::Builder::new().prefix("quillon-fault-").tempfile()?;
            file.write_all(source)?;
            Ok(file.keep()?.1)
        };
        match keep() {
            Ok(path) => words.extend(["<".into(), quote(path.as_os_str())]),
            Err(error) => return format!("note: the module could not be kept: {error}"),
        }
    }
    format!("note: to reproduce it, run: {}", words.join(" "))
}

/// Writes to standard error. If that is closed, there is nowhere left to complain.
pub fn tell(text: &str) {
    _ = io::stderr().write_all(text.as_bytes());
}
