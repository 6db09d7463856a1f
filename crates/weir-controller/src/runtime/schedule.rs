//! When a resource runs next.

use std::time::Duration;

use tokio::time::Instant;

use crate::{Backoff, Config};

/// When the next run is due, if nothing wakes it sooner.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Next {
    /// After this interval, with jitter.
    Around(Duration),
    After(Duration),
    At(Instant),
    /// After a delay that grows with each failure, up to this one.
    BackOff(Duration),
    /// Like `BackOff`, and no sooner than a server has asked for.
    NotBefore(Duration),
    /// Only when woken.
    Never,
    /// The run could not start yet, and so has answered nothing.
    Postponed,
}

/// One resource's timer.
pub(super) struct Schedule {
    backoff: Backoff,
    jitter_percentage: u8,
    failures: u32,
}

impl Schedule {
    pub(super) fn new(config: &Config) -> Self {
        Self {
            backoff: config.backoff,
            jitter_percentage: config.interval_jitter_percentage,
            failures: 0,
        }
    }

    /// How long to sleep after a run that ended with `next`, if not until something wakes it.
    pub(super) fn delay(&mut self, next: Next) -> Option<Duration> {
        self.failures = match next {
            Next::BackOff(_) | Next::NotBefore(_) => self.failures.saturating_add(1),
            _ => 0,
        };
        let delay = match next {
            Next::Around(interval) => jittered(interval, self.jitter_percentage),
            Next::At(due) => return Some(due.duration_since(Instant::now())),
            Next::After(delay) => delay,
            Next::BackOff(most) => {
                (self.backoff.after(self.failures)).min(most.max(self.backoff.first))
            }
            Next::NotBefore(least) => self.backoff.after(self.failures).max(least),
            Next::Never | Next::Postponed => return None,
        };
        // An interval of zero turns the timer off, as in Flux.
        Some(delay).filter(|delay| !delay.is_zero())
    }
}

/// Spreads the runs of resources that were created together.
pub(crate) fn jittered(interval: Duration, percentage: u8) -> Duration {
    let most = f64::from(percentage) / 100.0;
    interval.mul_f64(1.0 + most * (fastrand::f64() * 2.0 - 1.0))
}

/// With no delay, for ever.
pub(crate) async fn sleep(delay: Option<Duration>) {
    match delay {
        Some(delay) => tokio::time::sleep(delay).await,
        None => std::future::pending().await,
    }
}
