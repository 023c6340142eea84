//! The reader's own error: one pointer wide, so that results stay in registers on the hot paths.

use std::fmt;

use quillon_ir::ReadError;

pub(crate) type Result<T> = std::result::Result<T, Error>;

#[derive(Clone, Debug)]
pub(crate) struct Error(Box<ReadError>);

impl Error {
    /// The file breaks the rules of the format.
    #[cold]
    #[inline(never)]
    pub(crate) fn malformed(what: impl fmt::Display) -> Self {
        Self::new(format!("malformed bitcode: {what}"))
    }

    /// The file may be valid, but uses something that the IR cannot hold.
    #[cold]
    #[inline(never)]
    pub(crate) fn unsupported(what: impl fmt::Display) -> Self {
        Self::new(format!("unsupported bitcode: {what}"))
    }

    fn new(message: String) -> Self {
        Self(Box::new(ReadError { message, span: None }))
    }

    /// Says which part of the module was being read.
    #[cold]
    pub(crate) fn within(self, place: impl fmt::Display) -> Self {
        Self::new(format!("in {place}: {}", self.0.message))
    }

    #[cold]
    pub(crate) fn noting(self, note: impl fmt::Display) -> Self {
        Self::new(format!("{} ({note})", self.0.message))
    }
}

impl From<Error> for ReadError {
    fn from(error: Error) -> Self {
        *error.0
    }
}

/// Fails as [`Error::malformed`] unless a condition holds.
#[inline(always)]
pub(crate) fn ensure(condition: bool, otherwise: &'static str) -> Result<()> {
    if condition { Ok(()) } else { Err(Error::malformed(otherwise)) }
}

/// The entry of a table that a number in the file names.
#[inline(always)]
pub(crate) fn lookup<'t, T>(table: &'t [T], index: u64, what: &'static str) -> Result<&'t T> {
    usize::try_from(index).ok().and_then(|index| table.get(index)).ok_or_else(|| no_such(what, index))
}

/// As [`lookup`], for a number that counts from 1 and uses 0 for nothing.
#[inline(always)]
pub(crate) fn lookup_optional<T: Copy>(table: &[T], index: u64, what: &'static str) -> Result<Option<T>> {
    index.checked_sub(1).map(|index| lookup(table, index, what).copied()).transpose()
}

/// A number that must fit a narrower type.
#[inline]
pub(crate) fn narrow<T: TryFrom<u64>>(number: u64, what: &'static str) -> Result<T> {
    T::try_from(number).map_err(|_| no_such(what, number))
}

#[cold]
#[inline(never)]
pub(crate) fn no_such(what: &'static str, number: u64) -> Error {
    Error::malformed(format_args!("there is no {what} {number}"))
}
