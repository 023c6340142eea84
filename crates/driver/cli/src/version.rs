//! Which Quillon this is.

use std::fmt;
use std::os::unix::fs::MetadataExt;
use std::path::Path;

use crate::arguments::diagnosis_flags;
use crate::failure::{Failure, Result};

const OWN_FILE: &str = "/proc/self/exe";

/// Sets this program apart from every other, so that no cache hands out another's objects.
pub struct Version {
    /// A hash of the size and the date of its file, and of the options that the environment adds.
    pub build: String,
}

impl Version {
    pub fn of_this_build() -> Result<Self> {
        let file = std::fs::metadata(OWN_FILE).map_err(Failure::file("read", Path::new(OWN_FILE)))?;
        let facts = format!("{:?}", (file.len(), file.mtime(), file.mtime_nsec(), diagnosis_flags()));
        Ok(Self { build: format!("{:016x}", xxhash_rust::xxh3::xxh3_64(facts.as_bytes())) })
    }
}

impl fmt::Display for Version {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "quillon {} (build {})", env!("CARGO_PKG_VERSION"), self.build)
    }
}
