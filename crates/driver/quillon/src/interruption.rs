//! Stopping a compilation from outside. Workers look before each body, pass and stage of code generation.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Instant;

use crate::{Error, ErrorKind, Session};

/// A switch that any thread can throw to stop compilations. Clones share it.
#[derive(Clone, Debug, Default)]
pub struct Cancellation(Arc<AtomicBool>);

impl Cancellation {
    /// Stops the sessions that watch this, now and for good.
    pub fn cancel(&self) {
        self.0.store(true, Ordering::Relaxed);
    }

    /// Whether [`Cancellation::cancel`] has been called.
    pub fn is_cancelled(&self) -> bool {
        self.0.load(Ordering::Relaxed)
    }
}

#[derive(Clone, Default)]
pub(crate) struct Interruption {
    cancellation: Option<Cancellation>,
    deadline: Option<Instant>,
}

impl Interruption {
    #[inline]
    pub(crate) fn check(&self) -> Result<(), Error> {
        if self.cancellation.as_ref().is_some_and(Cancellation::is_cancelled) {
            Err(Error::new(ErrorKind::Interrupted, "the compilation was cancelled"))
        } else if self.deadline.is_some_and(|deadline| Instant::now() >= deadline) {
            Err(Error::new(ErrorKind::Interrupted, "the compilation's deadline has passed"))
        } else {
            Ok(())
        }
    }
}

impl Session {
    /// This session, but failing with [`ErrorKind::Interrupted`] from `deadline` on.
    pub fn with_deadline(&self, deadline: Instant) -> Self {
        let mut session = self.clone();
        session.interruption.deadline = Some(deadline);
        session
    }

    /// This session, but failing with [`ErrorKind::Interrupted`] once `cancellation` is cancelled.
    pub fn with_cancellation(&self, cancellation: &Cancellation) -> Self {
        let mut session = self.clone();
        session.interruption.cancellation = Some(cancellation.clone());
        session
    }
}
