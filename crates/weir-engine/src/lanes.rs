//! Keeps quick builds on a few threads, since the allocator holds on to over a MiB for each.

use std::pin::pin;
use std::time::Duration;

use tokio::sync::Semaphore;
use tokio::time::timeout;

/// The API server sets the pace long before more cores would help.
const MOST_LANES: usize = 4;
/// A build that takes longer is large, or waits for a server.
const LONGEST_TURN: Duration = Duration::from_millis(100);
/// All that slow builds can cost another, however many they are.
const LONGEST_WAIT: Duration = Duration::from_millis(250);

pub(crate) struct Lanes(Semaphore);

impl Default for Lanes {
    fn default() -> Self {
        let cores = std::thread::available_parallelism().map_or(1, usize::from);
        Self(Semaphore::new(cores.min(MOST_LANES)))
    }
}

impl Lanes {
    /// Starts `work` when a lane is free, or soon in any case. Slow work goes on outside its lane.
    pub(crate) async fn run<T>(&self, work: impl Future<Output = T>) -> T {
        let lane = timeout(LONGEST_WAIT, self.0.acquire()).await;
        let mut work = pin!(work);
        if let Ok(done) = timeout(LONGEST_TURN, &mut work).await {
            return done;
        }
        drop(lane);
        work.await
    }
}

#[cfg(test)]
mod tests {
    use futures::FutureExt;

    use super::*;

    #[tokio::test]
    async fn work_takes_turns_and_what_hangs_steps_aside() {
        let lanes = Lanes(Semaphore::new(1));
        let mut hanging = pin!(lanes.run(std::future::pending()));
        assert_eq!(hanging.as_mut().now_or_never(), None);
        let mut quick = pin!(lanes.run(async { "built" }));
        assert_eq!(quick.as_mut().now_or_never(), None);
        let first = futures::future::select(hanging, quick).await;
        assert_eq!(first.factor_first().0, "built");
        assert_eq!(lanes.0.available_permits(), 1);
    }

    #[tokio::test]
    async fn work_starts_though_no_lane_comes_free() {
        let lanes = Lanes(Semaphore::new(0));
        assert_eq!(lanes.run(async { "built" }).await, "built");
    }
}
