//! Counts the events that are still to be sent, so that a stop can wait for them.

use std::sync::Arc;
use std::time::Duration;

use tokio::runtime::Handle;
use tokio::sync::{Semaphore, watch};

/// Well within the 10 s that the shortest of Flux's Deployments gives a pod to stop.
const LONGEST_WAIT: Duration = Duration::from_secs(5);
const CONCURRENT_WRITES: usize = 16;

pub(crate) struct Outbox {
    tickets: watch::Sender<()>,
    turns: Arc<Semaphore>,
}

/// Held by whatever has an event to send, or may yet have one.
#[derive(Clone)]
pub(crate) struct Ticket {
    _counted: watch::Receiver<()>,
    turns: Arc<Semaphore>,
}

impl Outbox {
    pub(crate) fn new() -> Self {
        Self {
            tickets: watch::Sender::new(()),
            turns: Arc::new(Semaphore::new(CONCURRENT_WRITES)),
        }
    }

    pub(crate) fn ticket(&self) -> Ticket {
        Ticket {
            _counted: self.tickets.subscribe(),
            turns: self.turns.clone(),
        }
    }

    /// Waits until every ticket is dropped, or for five seconds. The reconcilers must have ended.
    pub(crate) async fn drain(&self) {
        let drained = tokio::time::timeout(LONGEST_WAIT, self.tickets.closed());
        if drained.await.is_err() {
            tracing::warn!("some events were not sent within {LONGEST_WAIT:?} of the stop");
        }
    }
}

impl Ticket {
    /// Runs `write` on a task of its own, for an owner that is going away.
    pub(crate) fn send_later(&self, write: impl Future<Output = ()> + Send + 'static) {
        let ticket = self.clone();
        if let Ok(runtime) = Handle::try_current() {
            runtime.spawn(async move {
                let turn = ticket.turns.acquire().await;
                write.await;
                drop(turn);
                drop(ticket);
            });
        }
    }
}
