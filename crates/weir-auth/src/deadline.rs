//! Blocking on async clients, for a limited time.

use std::sync::LazyLock;
use std::time::{Duration, Instant};

use tokio::runtime::{Builder, Runtime};

use crate::Error;
use crate::error::fault;

/// Drives every connection, so that callers need no runtime of their own.
static RUNTIME: LazyLock<std::io::Result<Runtime>> = LazyLock::new(|| {
    let mut builder = Builder::new_multi_thread();
    builder.worker_threads(2).thread_name("weir-network");
    builder.enable_all().build()
});

/// The moment by which all the requests of one call must be over.
#[derive(Clone, Copy, Debug)]
pub struct Deadline {
    /// When the call began.
    pub start: Instant,
    /// How long it may take.
    pub timeout: Duration,
}

impl Deadline {
    /// That of a call that begins now.
    pub fn after(timeout: Duration) -> Self {
        Self {
            start: Instant::now(),
            // Far enough, and safe to add to any instant.
            timeout: timeout.min(Duration::from_hours(365 * 24)),
        }
    }

    /// The time until it passes.
    pub fn left(self) -> Duration {
        self.timeout.saturating_sub(self.start.elapsed())
    }

    /// Fails once it has passed.
    pub fn check(self) -> Result<(), Error> {
        match self.left().is_zero() {
            true => Err(self.passed()),
            false => Ok(()),
        }
    }

    /// Blocks on `future`, and drops it when the time is up. Do not call it on an async task.
    pub fn run<T, E: From<Error>>(
        self,
        future: impl Future<Output = Result<T, E>>,
    ) -> Result<T, E> {
        self.check()?;
        let runtime = RUNTIME.as_ref();
        let runtime =
            runtime.map_err(|error| fault!(Unreachable, "cannot start threads: {error}"))?;
        let end = (self.start + self.timeout).into();
        let outcome = runtime.block_on(async { tokio::time::timeout_at(end, future).await });
        outcome.map_err(|_| self.passed())?
    }

    fn passed(self) -> Error {
        fault!(TimedOut, "timed out after {:?}", self.timeout)
    }
}
