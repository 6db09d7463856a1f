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

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_delay_doubles_up_to_the_longest_and_never_overflows() {
        let backoff = Backoff {
            first: Duration::from_secs(3),
            longest: Duration::from_secs(20),
        };
        let delays = [0, 1, 2, 3, 4, 40, u32::MAX].map(|count| backoff.after(count).as_secs());
        assert_eq!(delays, [3, 3, 6, 12, 20, 20, 20]);
    }
}
