//! Blocking on async clients, for a limited time.

use std::sync::LazyLock;
use std::time::{Duration, Instant};

use tokio::runtime::{Builder, Runtime};

use crate::error::fault;
use crate::{Error, Result};

/// Drives every connection, so that callers need no runtime of their own.
static RUNTIME: LazyLock<std::io::Result<Runtime>> = LazyLock::new(|| {
    let mut builder = Builder::new_multi_thread();
    builder.worker_threads(2).thread_name("weir-source");
    builder.enable_all().build()
});

/// The moment by which all the requests of one call must be over.
#[derive(Clone, Copy)]
pub(crate) struct Deadline {
    pub(crate) start: Instant,
    pub(crate) timeout: Duration,
}

impl Deadline {
    pub(crate) fn after(timeout: Duration) -> Self {
        Self {
            start: Instant::now(),
            // Far enough, and safe to add to any instant.
            timeout: timeout.min(Duration::from_hours(365 * 24)),
        }
    }

    pub(crate) fn check(self) -> Result<()> {
        let in_time = self.start.elapsed() < self.timeout;
        in_time.then_some(()).ok_or_else(|| self.passed())
    }

    pub(crate) fn run<T>(self, future: impl Future<Output = Result<T>>) -> Result<T> {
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
