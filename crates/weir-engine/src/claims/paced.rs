//! Costly work whose result is shared by all who waited for it, with a pause between two turns.

use std::sync::{Arc, Weak};
use std::time::Duration;

use tokio::sync::Mutex;
use tokio::time::{Instant, sleep_until};

/// The lock is held while the work is done.
#[derive(Default)]
pub(super) struct Paced<T>(Mutex<Option<Turn<T>>>);

struct Turn<T> {
    began: Instant,
    next: Instant,
    /// It may be large, so it goes with the last of those who asked for it.
    result: Weak<T>,
}

impl<T> Paced<T> {
    /// The result of work that began after this call did. `work` also gives the pause before the next.
    pub(super) async fn share<F>(&self, work: impl FnOnce() -> F) -> Arc<T>
    where
        F: Future<Output = (T, Duration)>,
    {
        let asked = Instant::now();
        let mut last = self.0.lock().await;
        if let Some(turn) = &*last {
            match turn.result.upgrade().filter(|_| turn.began > asked) {
                Some(result) => return result,
                None => sleep_until(turn.next).await,
            }
        }
        let began = Instant::now();
        // Boxed, so that those who only wait take little room.
        let (result, pause) = Box::pin(work()).await;
        let result = Arc::new(result);
        *last = Some(Turn {
            began,
            next: Instant::now() + pause,
            result: Arc::downgrade(&result),
        });
        result
    }
}

#[cfg(test)]
mod tests {
    use futures::future::join_all;
    use tokio::time::sleep;

    use super::*;

    #[tokio::test(start_paused = true)]
    async fn all_who_ask_before_a_turn_begins_share_it_and_nobody_gets_an_earlier_one() {
        let (paced, start, seconds) = (Paced::default(), Instant::now(), Duration::from_secs);
        // Each turn takes 2 s, is followed by 3 s of rest, and tells when it began.
        let work = || async {
            let began = start.elapsed().as_secs();
            sleep(seconds(2)).await;
            (began, seconds(3))
        };
        let ask_at = async |second| {
            sleep(seconds(second)).await;
            paced.share(work).await
        };
        let turns = join_all([0, 1, 3, 4, 6, 30].map(ask_at)).await;
        assert_eq!(
            Vec::from_iter(turns.iter().map(|began| **began)),
            [0, 5, 5, 5, 10, 30]
        );
    }
}
