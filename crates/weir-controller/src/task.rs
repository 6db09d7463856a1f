//! Gives each resource a task of its own, which runs, reports, and sleeps until it is due or
//! woken. A sleeping task costs no worker.

use std::collections::{BTreeMap, HashMap};
use std::panic::AssertUnwindSafe;
use std::sync::Arc;
use std::time::{Duration, Instant};

use futures::FutureExt;
use kube::api::{ApiResource, DynamicObject};
use kube::runtime::watcher;
use tokio::sync::{OwnedSemaphorePermit, Semaphore};
use tokio::task::{AbortHandle, JoinSet};
use tracing::Instrument;
use weir_apply::ApiError;

use crate::board::{Board, Key};
use crate::context::Context;
use crate::events::{Recorder, Severity};
use crate::mirror::Mirror;
use crate::observed::{Kind, Observed};
use crate::run::{Next, Run, Triggers};
use crate::status::StatusWriter;

/// The reason for a setting that weir would otherwise have to ignore.
pub(crate) const UNSUPPORTED: &str = "UnsupportedField";

/// The steps of a run that differ by kind.
pub(crate) trait Reconciler: Send + Sync + 'static {
    type Kind: Kind;
    /// What a task keeps from one run to the next.
    type Memory: Default + Send;

    fn reconcile(
        &self,
        run: &mut Run<'_, Self::Kind>,
        spec: &<Self::Kind as Kind>::Spec,
        memory: &mut Self::Memory,
    ) -> impl Future<Output = Next> + Send;

    /// Called after every run that was not postponed, once its status is written.
    fn conclude(&self, _key: &Key, _memory: &Self::Memory) {}

    /// Runs in place of `reconcile` while the resource is suspended.
    fn rest(&self, run: &mut Run<'_, Self::Kind>);

    /// Cleans up for a deleted resource, or says when to try again.
    fn finalize(
        &self,
        run: &mut Run<'_, Self::Kind>,
        spec: &<Self::Kind as Kind>::Spec,
    ) -> impl Future<Output = Result<(), Next>> + Send;

    /// Called when a resource is no longer watched.
    fn forget(&self, _key: &Key) {}
}

/// Keeps one task for each watched resource. Dropping the future ends them all.
pub(crate) async fn supervise<R: Reconciler>(
    context: Arc<Context>,
    reconciler: R,
    board: Board<Observed<R::Kind>>,
    workers: usize,
) -> ! {
    let workers = Arc::new(Semaphore::new(workers));
    let reconciler = Arc::new(reconciler);
    let api = context.watched::<DynamicObject>(&ApiResource::erase::<R::Kind>(&()));
    let selection = watcher::Config {
        label_selector: context
            .config
            .shard
            .as_ref()
            .map(|shard| shard.text.clone()),
        ..Default::default()
    };
    let mut mirror = Mirror::new(api, selection, &board, Observed::decode);
    let mut tasks = JoinSet::new();
    let mut running = HashMap::<Key, (Option<String>, AbortHandle)>::new();
    loop {
        for key in mirror.next().await.unwrap_or_default() {
            let object = board.get(&key);
            let uid = object
                .as_ref()
                .and_then(|object| object.metadata.uid.clone());
            if running
                .get(&key)
                .is_some_and(|(followed, _)| *followed == uid)
            {
                continue;
            }
            if let Some((_, task)) = running.remove(&key) {
                task.abort();
                reconciler.forget(&key);
                context.metrics.forget::<R::Kind>(&key);
            }
            if let Some(object) = object {
                let task = Task {
                    writer: StatusWriter::new(context.client.clone(), object),
                    recorder: Recorder::new(context.client.clone(), &key, context.notifier.clone()),
                    memory: R::Memory::default(),
                    reconciler: reconciler.clone(),
                    context: context.clone(),
                    board: board.clone(),
                    workers: workers.clone(),
                    key: key.clone(),
                };
                running.insert(key, (uid, tasks.spawn(task.follow())));
            }
        }
        while tasks.try_join_next().is_some() {}
    }
}

struct Task<R: Reconciler> {
    key: Key,
    context: Arc<Context>,
    reconciler: Arc<R>,
    board: Board<Observed<R::Kind>>,
    workers: Arc<Semaphore>,
    writer: StatusWriter<R::Kind>,
    recorder: Recorder,
    memory: R::Memory,
}

impl<R: Reconciler> Task<R> {
    async fn follow(mut self) {
        let kind = <R::Kind as kube::Resource>::kind(&());
        let mut failures = 0;
        loop {
            let span = tracing::error_span!(
                "run",
                controllerKind = &*kind,
                name = self.key.name,
                namespace = self.key.namespace
            );
            let mut triggers = Triggers::default();
            // The resource is read only after the queue, or one suspended meanwhile would still run.
            let worker = self.workers.clone().acquire_owned().await.ok();
            // Boxed, so that a sleeping task does not hold the room for a run.
            let next = Box::pin(self.run(&mut triggers, worker))
                .instrument(span.clone())
                .await;
            if !matches!(next, Ok(Next::Postponed)) {
                self.reconciler.conclude(&self.key, &self.memory);
            }
            let next = next.unwrap_or_else(|error| {
                // A conflict only means that the watch has news.
                if !matches!(error.code(), Some(404 | 409)) {
                    tracing::error!(parent: &span, %error, "cannot update the resource");
                }
                Next::BackOff(Duration::MAX)
            });
            failures = if matches!(next, Next::BackOff(_)) {
                failures + 1
            } else {
                0
            };
            tokio::select! {
                () = sleep(self.delay(next, failures)) => {}
                _ = triggers.fired() => {}
            }
        }
    }

    fn delay(&self, next: Next, failures: u32) -> Option<Duration> {
        let config = &self.context.config;
        let jitter =
            f64::from(config.interval_jitter_percentage) / 100.0 * (fastrand::f64() * 2.0 - 1.0);
        let delay = match next {
            Next::Around(interval) => interval.mul_f64(1.0 + jitter),
            Next::After(delay) => delay,
            Next::BackOff(most) => config
                .backoff
                .after(failures)
                .min(most.max(config.backoff.first)),
            Next::Never | Next::Postponed => return None,
        };
        // An interval of zero turns the timer off, as in Flux.
        Some(delay).filter(|delay| !delay.is_zero())
    }

    async fn run(
        &mut self,
        triggers: &mut Triggers,
        worker: Option<OwnedSemaphorePermit>,
    ) -> Result<Next, ApiError> {
        let mut updates = self.board.subscribe(&self.key);
        let object = self.writer.newest(updates.current());
        let subject = format!("{}/{}", <R::Kind as kube::Resource>::kind(&()), self.key);
        triggers.add(
            subject,
            updates.until(move |now| now.is_some_and(|now| now.supersedes(&object))),
        );
        self.writer.resolve_doubt().await?;

        let object = self.writer.newest(None);
        match (object.is_deleted(), object.has_finalizer()) {
            (true, false) => return Ok(Next::Never),
            (false, false) if object.spec.is_ok() => self.writer.set_finalizer(true).await?,
            _ => {}
        }
        let mut run = Run {
            key: self.key.clone(),
            status: object.status.clone(),
            object: object.clone(),
            event_metadata: BTreeMap::new(),
            triggers,
            writer: &mut self.writer,
            recorder: &mut self.recorder,
            worker,
            started: Instant::now(),
        };
        let work = work(&*self.reconciler, &mut run, &object, &mut self.memory);
        let next = match AssertUnwindSafe(work).catch_unwind().await {
            Ok(End::Ran(Next::Postponed)) => return Ok(Next::Postponed),
            Ok(End::Ran(next)) => next,
            Ok(End::Finalized) => {
                self.writer.newest(self.board.get(&self.key));
                return self.writer.set_finalizer(false).await.map(|()| Next::Never);
            }
            Err(_panic) => {
                const MESSAGE: &str = "weir failed on this resource because of a bug: see its log";
                run.fail("InternalError", MESSAGE);
                run.event(Severity::Error, "InternalError", MESSAGE).await;
                Next::BackOff(Duration::MAX)
            }
        };
        self.context
            .metrics
            .observe::<R::Kind>(&self.key, run.started.elapsed());
        run.finish().await.map(|()| next)
    }
}

enum End {
    Ran(Next),
    Finalized,
}

async fn work<R: Reconciler>(
    reconciler: &R,
    run: &mut Run<'_, R::Kind>,
    object: &Observed<R::Kind>,
    memory: &mut R::Memory,
) -> End {
    End::Ran(match (&object.spec, &object.unknown_field) {
        (Err(_), _) if object.is_deleted() && !R::Kind::manages_objects(&object.status) => {
            return End::Finalized;
        }
        (Err(cause), _) => run.stall("InvalidSpec", cause).await,
        (Ok(spec), _) if object.is_deleted() => match reconciler.finalize(run, spec).await {
            Ok(()) => return End::Finalized,
            Err(next) => next,
        },
        (Ok(spec), _) if R::Kind::is_suspended(spec) => {
            tracing::info!("Reconciliation is suspended for this object");
            reconciler.rest(run);
            Next::Never
        }
        (Ok(_), Some(field)) => {
            run.stall(
                UNSUPPORTED,
                &format!("{field} is not supported by this version of weir"),
            )
            .await
        }
        (Ok(spec), None) => reconciler.reconcile(run, spec, memory).await,
    })
}

/// With no delay, for ever.
pub(crate) async fn sleep(delay: Option<Duration>) {
    match delay {
        Some(delay) => tokio::time::sleep(delay).await,
        None => std::future::pending().await,
    }
}
