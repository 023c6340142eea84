//! What can go wrong, and how it is shown.

use std::ops::Range;
use std::panic::{AssertUnwindSafe, catch_unwind};

use annotate_snippets::{AnnotationKind, Group, Level, Origin, Renderer, Snippet};
use quillon_ir::verify::VerifyError;
use quillon_ir::{GlobalId, Inst, Module, ReadError};

/// Whose fault an [`Error`] is.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ErrorKind {
    /// The module is malformed, or needs something that is not supported.
    Input,
    /// The options make no sense.
    Usage,
    /// The output could not be written, or the system refused memory for it.
    Output,
    /// The caller cancelled the work, or its deadline passed.
    Interrupted,
    /// Quillon itself failed.
    Internal,
}

/// Where in the input an [`Error`] is.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Place {
    /// Nowhere that the message does not say.
    Unknown,
    /// These bytes of a text file.
    Span(Range<usize>),
    /// A global, or an instruction of its body as it was read. [`Input::locate`](crate::Input::locate)
    /// turns this into a span.
    Global(GlobalId, Option<Inst>),
}

/// A failure to read, optimise or compile a module.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{message}")]
pub struct Error {
    /// Whose fault it is.
    pub kind: ErrorKind,
    /// What is wrong. It names the function, unless the place is a span.
    pub message: String,
    /// Where it is.
    pub place: Place,
}

impl From<ReadError> for Error {
    fn from(error: ReadError) -> Self {
        Self {
            place: error.span.map_or(Place::Unknown, Place::Span),
            ..Self::new(ErrorKind::Input, error.message)
        }
    }
}

impl From<std::io::Error> for Error {
    fn from(error: std::io::Error) -> Self {
        Self::new(ErrorKind::Output, error.to_string())
    }
}

impl From<quillon_frontend::Error> for Error {
    fn from(error: quillon_frontend::Error) -> Self {
        Self::new(ErrorKind::Input, error.to_string())
    }
}

impl From<VerifyError> for Error {
    fn from(error: VerifyError) -> Self {
        Self {
            place: Place::Global(error.global, error.inst),
            ..Self::new(ErrorKind::Input, error.to_string())
        }
    }
}

impl Error {
    /// An error without a place.
    pub fn new(kind: ErrorKind, message: impl Into<String>) -> Self {
        Self { kind, message: message.into(), place: Place::Unknown }
    }

    /// The error as a user should see it, with the line of `source`, the file at `path`, that it is in.
    pub fn render(&self, path: &str, source: &[u8]) -> String {
        let level = match self.kind {
            ErrorKind::Internal => Level::ERROR.with_name("internal error"),
            _ => Level::ERROR,
        };
        let mut group = Group::with_title(level.primary_title(&self.message));
        if let Place::Span(span) = &self.place {
            let (number, line, span) = line_around(source, span);
            let marker = AnnotationKind::Primary.span(span);
            group = group.element(Snippet::source(line).path(path).line_start(number).annotation(marker));
        } else if self.kind != ErrorKind::Usage {
            group = group.element(Origin::path(path));
        }
        if self.kind == ErrorKind::Internal {
            group = group
                .element(Level::NOTE.message("this is a bug in Quillon; please report it with the input"));
        }
        Renderer::plain().render(&[group])
    }
}

/// The number and the text of the line that a span starts in, and the part of that text which it covers.
fn line_around(source: &[u8], span: &Range<usize>) -> (usize, String, Range<usize>) {
    // The end of the file is shown at the end of its last line, with or without a final newline.
    let at = span.start.min(source.trim_ascii_end().len());
    let start = memchr::memrchr(b'\n', &source[..at]).map_or(0, |newline| newline + 1);
    let end = memchr::memchr2(b'\n', b'\r', &source[at..]).map_or(source.len(), |len| at + len);
    let marked_end = span.end.clamp(at, end);
    let [before, marked, after] =
        [start..at, at..marked_end, marked_end..end].map(|part| String::from_utf8_lossy(&source[part]));
    let before = before.trim_start_matches('\u{feff}');
    let number = memchr::memchr_iter(b'\n', &source[..start]).count() + 1;
    (number, format!("{before}{marked}{after}"), before.len()..before.len() + marked.len())
}

/// Runs `work`, and turns a panic into an internal error that says what was being done.
pub fn catch_panic<R>(
    doing: impl FnOnce() -> String,
    work: impl FnOnce() -> Result<R, Error>,
) -> Result<R, Error> {
    catch_unwind(AssertUnwindSafe(work)).unwrap_or_else(|payload| {
        let text =
            payload.downcast_ref::<String>().map(String::as_str).or_else(|| payload.downcast_ref().copied());
        Err(Error::new(ErrorKind::Internal, format!("{}: {}", doing(), text.unwrap_or("a panic"))))
    })
}

/// Words for the function that an error is in.
pub fn in_function(module: &Module, id: GlobalId) -> String {
    format!("in function `@{}`", module.global(id).display_name())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn line_endings_and_a_byte_order_mark_do_not_move_the_marker() {
        let render = |source: &[u8]| {
            let at = memchr::memchr(b'?', source).unwrap();
            Error { place: Place::Span(at..at + 1), ..Error::new(ErrorKind::Input, "odd") }
                .render("a.ll", source)
        };
        assert!(render(b"\nab ?\n").contains("a.ll:2:4"));
        assert_eq!(render(b"\r\nab ?\r\n"), render(b"\nab ?"));
        assert_eq!(render(b"\xef\xbb\xbfab ?\n"), render(b"ab ?\n"));
    }

    #[test]
    fn a_panic_is_our_fault() {
        let error = catch_panic::<()>(|| "in function `@f`".into(), || panic!("lost {}", 1)).unwrap_err();
        assert_eq!((error.kind, &*error.message), (ErrorKind::Internal, "in function `@f`: lost 1"));
    }
}
