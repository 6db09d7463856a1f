//! Shares out the workers: what changed goes first, and nothing waits for ever.

use std::collections::btree_map::Entry;
use std::collections::{BTreeMap, HashMap, HashSet};
use std::pin::pin;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex};
use std::task::Poll;
use std::time::Duration;

use tokio::sync::{Semaphore, oneshot};
use tokio::time::Instant;

use crate::lock;
use crate::runtime::watch_map::Key;

/// Work that nothing has woken for this long is waiting for something slow.
const STALL: Duration = Duration::from_secs(1);
/// An overloaded API server stalls every run, and more of them would only make it worse.
const MOST_STALLED: usize = 16;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Urgency {
    Repair,
    /// Its spec or its files changed, or someone asked.
    Changed,
    /// It only has a new revision to report.
    Unaffected,
    /// An interval, a retry, or the Event that closes a run.
    Routine,
}

impl Urgency {
    /// A later arrival overtakes only within this time, so a stream of commits starves nothing.
    fn handicap(self) -> Duration {
        Duration::from_secs(120) * self as u32
    }
}

/// The number tells equal times apart.
type Place = (Instant, u64);

struct Waiter {
    key: Key,
    is_urgent: bool,
    call: oneshot::Sender<Turn>,
}

pub(crate) struct Queue {
    state: Mutex<State>,
    /// A permit for each run that may go on without a worker because it has stalled.
    stalls: Semaphore,
}

#[derive(Default)]
struct State {
    idle_workers: usize,
    waiting: BTreeMap<Place, Waiter>,
    places: HashMap<Key, Place>,
    /// Promoted before they had come.
    expected: HashSet<Key>,
    arrivals: u64,
}

impl State {
    fn seat(&mut self, waiter: Waiter, urgency: Urgency, since: Instant) {
        self.arrivals += 1;
        let place = (since + urgency.handicap(), self.arrivals);
        if let Some(abandoned) = self.places.insert(waiter.key.clone(), place) {
            self.waiting.remove(&abandoned);
        }
        self.waiting.insert(place, waiter);
    }
}

/// A worker, which goes to the next in the queue when this is dropped.
pub(crate) struct Turn {
    queue: Option<Arc<Queue>>,
    is_urgent: bool,
}

impl Queue {
    pub(crate) fn new(workers: usize) -> Arc<Self> {
        Arc::new(Self {
            state: Mutex::new(State {
                idle_workers: workers,
                ..State::default()
            }),
            stalls: Semaphore::new(MOST_STALLED),
        })
    }

    /// Waits for a worker, as one who has needed it `since` then. It may be cancelled.
    pub(crate) async fn enter(
        self: &Arc<Self>,
        key: &Key,
        mut urgency: Urgency,
        since: Instant,
    ) -> Worker {
        let (call, called) = oneshot::channel();
        {
            let mut state = lock(&self.state);
            if state.expected.remove(key) {
                urgency = urgency.min(Urgency::Changed);
            }
            let waiter = Waiter {
                key: key.clone(),
                is_urgent: urgency <= Urgency::Changed,
                call,
            };
            state.seat(waiter, urgency, since);
            self.dispatch(&mut state);
        }
        let turn = called.await.ok();
        Worker {
            is_urgent: turn.as_ref().is_some_and(|turn| turn.is_urgent),
            turn: Arc::new(Mutex::new(turn)),
            queue: self.clone(),
            since,
            is_remote: Arc::default(),
        }
    }

    /// Gives the present or next wait of `key` the urgency of a change.
    fn promote(&self, key: &Key) {
        let mut state = lock(&self.state);
        let place = state.places.get(key).copied();
        match place.map(|place| state.waiting.entry(place)) {
            Some(Entry::Occupied(seat)) if !seat.get().call.is_closed() => {
                if !seat.get().is_urgent {
                    let waiter = Waiter {
                        is_urgent: true,
                        ..seat.remove()
                    };
                    state.seat(waiter, Urgency::Changed, Instant::now());
                }
            }
            _ => drop(state.expected.insert(key.clone())),
        }
    }

    /// How many wait, without those who have left.
    pub(crate) fn depth(&self) -> usize {
        let state = lock(&self.state);
        state
            .waiting
            .values()
            .filter(|waiter| !waiter.call.is_closed())
            .count()
    }

    pub(crate) fn idle_workers(&self) -> usize {
        lock(&self.state).idle_workers
    }

    pub(crate) fn forget(&self, key: &Key) {
        lock(&self.state).expected.remove(key);
    }

    fn dispatch(self: &Arc<Self>, state: &mut State) {
        while state.idle_workers > 0
            && let Some((
                _,
                Waiter {
                    key,
                    is_urgent,
                    call,
                },
            )) = state.waiting.pop_first()
        {
            state.places.remove(&key);
            let queue = Some(self.clone());
            match call.send(Turn { queue, is_urgent }) {
                Ok(()) => state.idle_workers -= 1,
                // It has left. Its drop would take the lock that is held here.
                Err(mut turn) => turn.queue = None,
            }
        }
    }
}

impl Drop for Turn {
    fn drop(&mut self) {
        if let Some(queue) = &self.queue {
            let mut state = lock(&queue.state);
            state.idle_workers += 1;
            queue.dispatch(&mut state);
        }
    }
}

/// A hold on a turn, which its clones share.
#[derive(Clone)]
pub(crate) struct Worker {
    turn: Arc<Mutex<Option<Turn>>>,
    queue: Arc<Queue>,
    /// When it was first needed.
    since: Instant,
    is_urgent: bool,
    is_remote: Arc<AtomicBool>,
}

impl Worker {
    /// Lets the next one start, while this work goes on.
    pub(crate) fn release(&self) {
        lock(&self.turn).take();
    }

    /// Awaits `wait` without the worker, and then goes before all who were behind it. Otherwise
    /// half-done runs would pile up behind a long queue, with all that they hold.
    pub(crate) async fn stepping_aside<T>(&self, key: &Key, wait: impl Future<Output = T>) -> T {
        self.release();
        let result = wait.await;
        let again = self.queue.enter(key, Urgency::Repair, self.since).await;
        *lock(&self.turn) = lock(&again.turn).take();
        result
    }

    /// Notes that the work goes to another cluster. Any number of runs may stall on those.
    pub(crate) fn mark_remote(&self) {
        self.is_remote.store(true, Ordering::Relaxed);
    }

    /// If this work is urgent, so is that of `other`.
    pub(crate) fn lend_urgency(&self, other: &Key) {
        if self.is_urgent {
            self.queue.promote(other);
        }
    }

    /// Runs `work`, and releases the worker if it stalls, as on a dead cluster or webhook.
    pub(crate) async fn unless_stalled<T>(&self, work: impl Future<Output = T>) -> T {
        let (mut work, mut stall) = (pin!(work), pin!(tokio::time::sleep(STALL)));
        let mut permits = Vec::new();
        std::future::poll_fn(|context| {
            if stall.is_elapsed() && lock(&self.turn).is_some() {
                if self.is_remote.load(Ordering::Relaxed) {
                    self.release();
                } else if let Ok(permit) = self.queue.stalls.try_acquire() {
                    permits.push(permit);
                    self.release();
                }
            }
            let progress = work.as_mut().poll(context);
            if progress.is_pending() && lock(&self.turn).is_some() {
                stall.as_mut().reset(Instant::now() + STALL);
                let _: Poll<()> = stall.as_mut().poll(context);
            }
            progress
        })
        .await
    }
}

#[cfg(test)]
mod tests {
    use futures::FutureExt;
    use tokio::time::sleep;

    use super::*;

    #[tokio::test(start_paused = true)]
    async fn changes_and_what_they_wait_for_go_first() {
        let (queue, now) = (Queue::new(1), Instant::now());
        let key = |name| Key::new("", name);
        let first = queue.enter(&key("first"), Urgency::Changed, now).await;
        let order = Mutex::new(Vec::new());
        let wait = |(name, urgency)| {
            let (queue, order) = (&queue, &order);
            async move {
                let _worker = queue.enter(&key(name), urgency, now).await;
                lock(order).push(name);
            }
        };
        assert!(
            wait(("cancelled", Urgency::Repair))
                .now_or_never()
                .is_none()
        );
        let waiters = [
            ("interval", Urgency::Routine),
            ("unaffected", Urgency::Unaffected),
            ("dependency", Urgency::Unaffected),
            ("changed", Urgency::Changed),
            ("repair", Urgency::Repair),
        ];
        let finish = async {
            first.lend_urgency(&key("dependency"));
            first.release();
        };
        tokio::join!(biased; futures::future::join_all(waiters.map(wait)), finish);
        assert_eq!(
            *lock(&order),
            ["repair", "changed", "dependency", "unaffected", "interval"]
        );
    }

    #[tokio::test(start_paused = true)]
    async fn a_promotion_between_two_waits_counts_for_the_second() {
        let (queue, now) = (Queue::new(1), Instant::now());
        let (key, other) = (Key::new("", "dependency"), Key::new("", "dependent"));
        let first = queue.enter(&other, Urgency::Changed, now).await;
        let cancelled = queue.enter(&key, Urgency::Routine, now).now_or_never();
        assert!(cancelled.is_none());
        first.lend_urgency(&key);
        first.release();
        assert!(queue.enter(&key, Urgency::Unaffected, now).await.is_urgent);
    }

    #[tokio::test(start_paused = true)]
    async fn only_so_many_stalled_runs_go_on_beside_the_workers() {
        let (queue, started) = (Queue::new(2 * MOST_STALLED), Mutex::new(0));
        let hang = |index: usize| {
            let (queue, started) = (&queue, &started);
            async move {
                let key = Key::new("", &index.to_string());
                let worker = queue.enter(&key, Urgency::Changed, Instant::now()).await;
                *lock(started) += 1;
                if index == 0 {
                    worker.mark_remote();
                }
                worker.unless_stalled(std::future::pending::<()>()).await;
            }
        };
        let mut all = pin!(futures::future::join_all((0..10 * MOST_STALLED).map(hang)));
        for _ in 0..3 {
            let _ = tokio::time::timeout(STALL + STALL / 5, &mut all).await;
        }
        assert_eq!(*lock(&started), 3 * MOST_STALLED + 1);
    }

    #[tokio::test(start_paused = true)]
    async fn a_run_that_stepped_aside_goes_before_a_backlog_of_any_age() {
        let (queue, began, turn) = (Queue::new(1), Instant::now(), Duration::from_secs(100));
        let run = async |index: usize| {
            let key = Key::new("", &index.to_string());
            let worker = queue.enter(&key, Urgency::Changed, began).await;
            match index {
                0 => worker.stepping_aside(&key, sleep(3 * turn / 2)).await,
                _ => sleep(turn).await,
            }
            began.elapsed().as_secs()
        };
        let ended = futures::future::join_all((0..5).map(run)).await;
        assert_eq!(ended, [200, 100, 200, 300, 400]);
    }

    #[tokio::test(start_paused = true)]
    async fn routine_work_is_overtaken_only_within_its_handicap() {
        let lead = Urgency::Routine.handicap() - Urgency::Changed.handicap();
        for (waited, first) in [(lead - STALL, "changed"), (lead + STALL, "routine")] {
            let (queue, order) = (Queue::new(1), Mutex::new(Vec::new()));
            let enter = async |name, urgency| {
                let key = Key::new("", name);
                queue.enter(&key, urgency, Instant::now()).await
            };
            let busy = enter("busy", Urgency::Changed).await;
            let arrive = async |name, urgency, after| {
                sleep(after).await;
                let _worker = enter(name, urgency).await;
                lock(&order).push(name);
            };
            tokio::join!(
                arrive("routine", Urgency::Routine, Duration::ZERO),
                arrive("changed", Urgency::Changed, waited),
                async {
                    sleep(2 * lead).await;
                    busy.release();
                }
            );
            assert_eq!(lock(&order)[0], first);
        }
    }

    #[tokio::test(start_paused = true)]
    async fn work_keeps_its_worker_until_it_makes_no_progress() {
        let (queue, began) = (Queue::new(1), Instant::now());
        let worker = queue
            .enter(&Key::new("", "slow"), Urgency::Changed, began)
            .await;
        let work = worker.unless_stalled(async {
            for _ in 0..10 {
                sleep(STALL / 2).await;
            }
            sleep(100 * STALL).await;
        });
        let next = async {
            queue
                .enter(&Key::new("", "next"), Urgency::Repair, began)
                .await;
            began.elapsed()
        };
        assert_eq!(tokio::join!(work, next).1, 5 * STALL + STALL);
    }
}
