use std::time::Duration;

/// Delays that double with each failure.
#[derive(Clone, Copy, Debug)]
pub struct Backoff {
    /// The delay after one failure.
    pub first: Duration,
    /// The delay that is never exceeded.
    pub longest: Duration,
}

impl Backoff {
    pub(crate) fn after(self, failures: u32) -> Duration {
        let factor = 2u32.saturating_pow(failures.saturating_sub(1));
        self.first.saturating_mul(factor).min(self.longest)
    }
}
