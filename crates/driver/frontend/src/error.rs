//! What a misuse of the builder gives.

use std::fmt;
use std::panic::Location;

/// A misuse of the builder.
#[derive(Clone, PartialEq, Eq)]
pub struct Error {
    /// What is wrong.
    pub message: String,
    /// The function, block and instruction, in words; empty for a fault outside any.
    pub place: String,
    /// The source location that was current, as `file:line:column`.
    pub location: Option<String>,
    /// The call of the builder that is at fault.
    pub caller: &'static Location<'static>,
}

impl Error {
    #[cold]
    #[track_caller]
    pub(crate) fn new(message: impl fmt::Display) -> Self {
        Self {
            message: message.to_string(),
            place: String::new(),
            location: None,
            caller: Location::caller(),
        }
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        for context in self.location.iter().chain([&self.place]).filter(|context| !context.is_empty()) {
            write!(f, "{context}: ")?;
        }
        write!(f, "{} (built at {})", self.message, self.caller)
    }
}

/// The message, since this is what `unwrap` and a failing `main` show.
impl fmt::Debug for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

impl std::error::Error for Error {}
