//! The jobserver of make, cargo or ninja, which shares the cores among all the programs of a build.

use std::sync::{Arc, OnceLock};

use jobserver::{Client, FromEnvErrorKind};
use quillon::Jobserver;

/// Where threads beyond the first come from.
pub enum Jobs {
    /// No parallel build is known to be running, so every core is free.
    Alone,
    /// Each needs a token.
    Shared(Arc<dyn Jobserver>),
    /// A parallel build keeps its jobserver to itself, as make 4.3 does for a rule without `+`. There are none.
    Excluded,
}

#[derive(Debug)]
struct Inherited(Client);

impl Jobserver for Inherited {
    fn try_acquire(&self) -> Option<Box<dyn Send>> {
        Some(Box::new(self.0.try_acquire().ok()??))
    }
}

/// The first call must come before any file is opened.
pub fn inherited() -> &'static Jobs {
    static JOBS: OnceLock<Jobs> = OnceLock::new();
    JOBS.get_or_init(|| {
        #[expect(unsafe_code, reason = "there is no other way to adopt inherited descriptors")]
        // SAFETY: this runs once, at the start of `main`, so any descriptor that the environment names and that is
        // open was inherited, and nothing else in this process owns it.
        let found = unsafe { Client::from_env_ext(true) };
        match found.client.map_err(|error| error.kind()) {
            Ok(client) => Jobs::Shared(Arc::new(Inherited(client))),
            Err(FromEnvErrorKind::NoEnvVar | FromEnvErrorKind::NoJobserver) => Jobs::Alone,
            Err(_) => Jobs::Excluded,
        }
    })
}
