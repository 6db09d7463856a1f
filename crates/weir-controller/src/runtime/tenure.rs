//! When a task may work on its resource.

use std::convert::Infallible;
use std::pin::{Pin, pin};
use std::sync::Arc;
use std::task::Poll;
use std::time::Duration;

use kube::{Api, ResourceExt};
use tokio::time::{Instant, sleep, sleep_until};
use weir_apply::with_deadline;

use super::shard::{HANDOVER, TERM};
use crate::runtime::context::Context;
use crate::runtime::decoded::Decoded;
use crate::runtime::undecoded::Undecoded;
use crate::runtime::watch_map::{Key, WatchMap};
use weir_api::FluxResource;

const RETRY: Duration = Duration::from_secs(1);

/// One task's right to write for its resource.
pub(crate) struct Tenure<K: FluxResource> {
    context: Arc<Context>,
    map: WatchMap<Decoded<K>>,
    key: Key,
    /// Whether another instance may have been writing until now.
    is_handed_over: bool,
}

impl<K: FluxResource> Tenure<K> {
    pub(crate) fn new(context: &Arc<Context>, map: &WatchMap<Decoded<K>>, key: &Key) -> Self {
        // A run begins by setting the finalizer, and of two that try one is refused.
        let has_run = map.get(key).is_some_and(|object| object.has_finalizer());
        Self {
            is_handed_over: has_run && context.shard.selector.is_some() && !context.shard.observes,
            context: context.clone(),
            map: map.clone(),
            key: key.clone(),
        }
    }

    /// Waits until the resource has no other writer. Returns it as the last one left it.
    pub(crate) async fn begin(&mut self) -> Option<Arc<Decoded<K>>> {
        let shard = &self.context.shard;
        let mut updates = self.map.subscribe(&self.key);
        let mut told = None;
        loop {
            let changed = shard.changed();
            let labels = updates.current().and_then(|it| it.metadata.labels.clone());
            if let Some(lease) = shard.senior_for(K::KIND, &labels.unwrap_or_default()) {
                if told.as_ref() != Some(&lease) {
                    tracing::warn!(
                        "{}/{} is left to the holder of the lease {lease}, whose selector matches it too",
                        K::KIND.name,
                        self.key
                    );
                }
                (told, self.is_handed_over) = (Some(lease), true);
                tokio::select! {
                    () = changed => {}
                    () = updates.changed() => {}
                }
            } else if !self.is_handed_over {
                return None;
            } else if self.read().await.is_some() {
                // The wait counts from a read, since the watch may be behind.
                sleep(HANDOVER).await;
                if let Some((object, _)) = self.read().await {
                    return Some(Arc::new(Decoded::decode(object)));
                }
            } else {
                sleep(TERM).await;
            }
        }
    }

    /// Runs `work` until the resource is no longer this instance's. Work that sleeps costs no read.
    pub(crate) async fn hold(&mut self, mut work: Pin<&mut impl Future<Output = Infallible>>) {
        let shard = &self.context.shard;
        let mut ends = Instant::now();
        loop {
            let (mut changed, is_partial) = (pin!(shard.changed()), shard.is_partial(K::KIND));
            if is_partial {
                // Boxed, so that a sleeping task does not hold the room for a request.
                match Box::pin(self.read()).await {
                    Some((_, asked)) => ends = asked + TERM,
                    None => break,
                }
            }
            std::future::poll_fn(|context| {
                if changed.as_mut().poll(context).is_ready()
                    || (is_partial && Instant::now() >= ends)
                {
                    return Poll::Ready(());
                }
                work.as_mut().poll(context).map(|never| match never {})
            })
            .await;
        }
        self.is_handed_over = true;
    }

    /// The resource, if the server shows it to be this instance's, and the time as of which.
    async fn read(&self) -> Option<(Undecoded, Instant)> {
        let shard = &self.context.shard;
        let api = Api::<Undecoded>::namespaced_with(
            self.context.client.clone(),
            &self.key.namespace,
            &K::KIND.resource(),
        );
        loop {
            let mut scanned = shard.scanned.subscribe();
            let is_fresh = |at: &Option<Instant>| at.is_some_and(|at| at.elapsed() < TERM);
            // With no selector it gives way to no instance that would wait for it.
            let scanned = match shard.selector {
                Some(_) => *scanned.wait_for(is_fresh).await.ok()?,
                None => None,
            };
            let asked = Instant::now();
            match with_deadline(api.get_opt(&self.key.name)).await {
                Ok(object) => {
                    let object = object.filter(|object| shard.has(K::KIND, object.labels()))?;
                    return Some((object, scanned.unwrap_or(asked)));
                }
                Err(error) => {
                    tracing::debug!(%error, "cannot read the labels of {}", self.key);
                    sleep_until(asked + RETRY).await;
                }
            }
        }
    }
}
