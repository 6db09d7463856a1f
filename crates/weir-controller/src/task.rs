//! Gives each resource a task of its own, which runs, reports, and sleeps until it is due or
//! woken. A sleeping task costs no worker.

use std::collections::HashMap;
use std::convert::Infallible;
use std::panic::AssertUnwindSafe;
use std::pin::pin;
use std::sync::Arc;
use std::time::Duration;

use futures::FutureExt;
use kube::runtime::watcher;
use tokio::task::{AbortHandle, JoinSet};
use tracing::Instrument;
use weir_apply::ApiError;

use crate::conditions::READY;
use crate::context::Context;
use crate::decoded::Decoded;
use crate::events::{Recorder, Severity};
use crate::metrics::Workload;
use crate::queue::{Queue, Urgency, Worker};
use crate::reflector::Reflector;
use crate::run::{Next, Run, Triggers};
use crate::shard::Tenure;
use crate::status::StatusWriter;
use crate::undecoded::Undecoded;
use crate::watch_map::{Key, WatchMap};
use weir_api::FluxResource;

/// The reason for a setting that weir would otherwise have to ignore.
pub(crate) const UNSUPPORTED: &str = "UnsupportedField";

/// Why a task woke.
#[derive(Clone, Copy)]
pub(crate) enum Wake {
    Timer,
    Change,
}

/// The steps of a run that differ by kind.
pub(crate) trait Reconciler: Send + Sync + 'static {
    type Kind: FluxResource;
    /// What a task keeps from one run to the next.
    type Memory: Default + Send + Sync;

    /// Whether a run that makes no progress lets another start beside it.
    const YIELDS_WHEN_STALLED: bool = false;

    /// Whether a resource with this status has objects to clean up.
    fn manages_objects(_status: &<Self::Kind as FluxResource>::Status) -> bool {
        false
    }

    /// Decides the place of a run in the queue, and tells `triggers` what would change that.
    fn triage(
        &self,
        _object: &Decoded<Self::Kind>,
        _memory: &Self::Memory,
        wake: Wake,
        _triggers: &mut Triggers,
    ) -> impl Future<Output = Urgency> + Send {
        std::future::ready(match wake {
            Wake::Timer => Urgency::Routine,
            Wake::Change => Urgency::Changed,
        })
    }

    /// Waits until there is work between runs. It may be cancelled.
    fn until_chore(
        &self,
        _object: &Decoded<Self::Kind>,
        _memory: &Self::Memory,
    ) -> impl Future<Output = ()> + Send {
        std::future::pending()
    }

    /// Does that work, and says whether it calls for a run. The status is not saved.
    fn do_chore(
        &self,
        _run: &mut Run<'_, Self::Kind>,
        _spec: &<Self::Kind as FluxResource>::Spec,
        _memory: &mut Self::Memory,
    ) -> impl Future<Output = bool> + Send {
        std::future::ready(false)
    }

    fn reconcile(
        &self,
        run: &mut Run<'_, Self::Kind>,
        spec: &<Self::Kind as FluxResource>::Spec,
        memory: &mut Self::Memory,
    ) -> impl Future<Output = Next> + Send;

    /// Called whenever the watch has brought news, or a whole list.
    fn synced(&self) {}

    /// Sees the status that a run ends with.
    fn review(&self, _run: &mut Run<'_, Self::Kind>) {}

    /// Called after every run that was not postponed, once its status is written.
    fn conclude(&self, _key: &Key, _memory: &Self::Memory) {}

    /// Runs in place of `reconcile` while the resource is suspended.
    fn rest(&self, run: &mut Run<'_, Self::Kind>);

    /// Follows `rest`, and gets back what others need of a suspended resource and a restart lost.
    fn recover(
        &self,
        _run: &mut Run<'_, Self::Kind>,
        _spec: &<Self::Kind as FluxResource>::Spec,
        _memory: &mut Self::Memory,
    ) -> impl Future<Output = Next> + Send {
        std::future::ready(Next::Never)
    }

    /// Cleans up for a deleted resource, or says when to try again.
    fn finalize(
        &self,
        run: &mut Run<'_, Self::Kind>,
        spec: &<Self::Kind as FluxResource>::Spec,
        memory: &mut Self::Memory,
    ) -> impl Future<Output = Result<(), Next>> + Send;

    /// Called when a resource is no longer watched.
    fn forget(&self, _key: &Key) {}
}

/// Keeps one task for each watched resource. Dropping the future ends them all.
pub(crate) async fn supervise<R: Reconciler>(
    context: Arc<Context>,
    reconciler: R,
    map: WatchMap<Decoded<R::Kind>>,
    workers: usize,
) -> ! {
    let queue = Queue::new(workers);
    let workload = context.metrics.show(&map, &queue, workers);
    let reconciler = Arc::new(reconciler);
    let api = context.watched::<Undecoded>(&R::Kind::KIND.resource());
    let selection = watcher::Config {
        label_selector: context
            .config
            .shard
            .as_ref()
            .map(|shard| shard.text.clone()),
        ..Default::default()
    };
    let mut reflector = Reflector::new(api, selection, &map, Decoded::decode);
    let mut tasks = JoinSet::new();
    let mut running = HashMap::<Key, (Option<String>, AbortHandle)>::new();
    loop {
        let Ok(touched) = reflector.next().await else {
            continue;
        };
        for key in touched {
            let object = map.get(&key);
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
                queue.forget(&key);
                context.metrics.forget::<R::Kind>(&key);
            }
            if let Some(object) = object {
                let task = Task {
                    writer: StatusWriter::new(&context, object),
                    recorder: Recorder::new(&context, &key),
                    memory: R::Memory::default(),
                    reconciler: reconciler.clone(),
                    context: context.clone(),
                    map: map.clone(),
                    queue: queue.clone(),
                    workload: workload.clone(),
                    key: key.clone(),
                };
                running.insert(key, (uid, tasks.spawn(task.follow())));
            }
        }
        reconciler.synced();
        while tasks.try_join_next().is_some() {}
    }
}

struct Task<R: Reconciler> {
    key: Key,
    context: Arc<Context>,
    reconciler: Arc<R>,
    map: WatchMap<Decoded<R::Kind>>,
    queue: Arc<Queue>,
    workload: Arc<Workload>,
    writer: StatusWriter<R::Kind>,
    recorder: Recorder,
    memory: R::Memory,
}

impl<R: Reconciler> Task<R> {
    async fn follow(mut self) {
        let mut tenure = Tenure::new(&self.context, &self.map, &self.key);
        loop {
            self.writer.newest(Box::pin(tenure.begin()).await);
            tenure.hold(pin!(self.serve())).await;
            self.memory = R::Memory::default();
            self.reconciler.forget(&self.key);
            self.context.metrics.forget::<R::Kind>(&self.key);
        }
    }

    async fn serve(&mut self) -> Infallible {
        let (mut failures, mut wake) = (0, Wake::Change);
        loop {
            let worker = self.queue_up(wake).await;
            let (mut triggers, span) = (Triggers::default(), self.span());
            // The resource is read only after the queue, or one suspended meanwhile would still run.
            // Boxed, so that a sleeping task does not hold the room for a run.
            let run = Box::pin(self.run(&mut triggers, worker.clone()));
            let next = with_worker::<R, _>(worker, run)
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
            drop(span);
            wake = self.idle(self.delay(next, failures), &mut triggers).await;
        }
    }

    fn span(&self) -> tracing::Span {
        tracing::error_span!(
            "run",
            controllerKind = R::Kind::KIND.name,
            name = self.key.name,
            namespace = self.key.namespace
        )
    }

    /// The resource now. A change that calls for a run will fire `triggers`.
    fn current(&mut self, triggers: &mut Triggers) -> Arc<Decoded<R::Kind>> {
        let mut updates = self.map.subscribe(&self.key);
        let object = self.writer.newest(updates.current());
        let subject = format!("{}/{}", R::Kind::KIND.name, self.key);
        let supersedes = object.supersession();
        triggers.add(
            subject,
            updates.until(move |now| now.is_some_and(&supersedes)),
        );
        object
    }

    async fn queue_up(&mut self, mut wake: Wake) -> Worker {
        let since = tokio::time::Instant::now();
        loop {
            let mut triggers = Triggers::default();
            let object = self.current(&mut triggers);
            let triage =
                Box::pin(
                    self.reconciler
                        .triage(&object, &self.memory, wake, &mut triggers),
                );
            // The run will meet a panic too, and report it.
            let urgency = AssertUnwindSafe(triage)
                .catch_unwind()
                .await
                .unwrap_or(Urgency::Changed);
            tokio::select! {
                worker = self.queue.enter(&self.key, urgency, since) => return worker,
                _ = triggers.fired(), if urgency > Urgency::Changed => wake = Wake::Change,
            }
        }
    }

    /// Stores the last run's closing Event and does chores, until the next run is due.
    async fn idle(&mut self, delay: Option<Duration>, triggers: &mut Triggers) -> Wake {
        let (mut timer, since) = (pin!(sleep(delay)), tokio::time::Instant::now());
        let mut updates = self.map.subscribe(&self.key);
        loop {
            let object = self.writer.newest(updates.current());
            let due = async {
                tokio::select! {
                    () = self.reconciler.until_chore(&object, &self.memory) => {}
                    worker = self.queue.enter(&self.key, Urgency::Routine, since),
                        if self.recorder.has_unstored() => return (worker, false),
                }
                let now = tokio::time::Instant::now();
                (
                    self.queue.enter(&self.key, Urgency::Repair, now).await,
                    true,
                )
            };
            let (worker, has_chore) = tokio::select! {
                biased;
                _ = triggers.fired() => return Wake::Change,
                () = &mut timer => return Wake::Timer,
                due = due => due,
                // The watch's copy then takes the place of the reply to the last write.
                () = updates.changed() => continue,
            };
            // Not cancelled by a trigger: a write that was cut off could land after the next run's.
            let span = self.span();
            let work = async {
                self.recorder.flush().await;
                has_chore && Box::pin(self.chore(object, triggers, worker.clone())).await
            };
            let work = Box::pin(with_worker::<R, _>(worker.clone(), work));
            if work.instrument(span).await {
                return Wake::Timer;
            }
        }
    }

    async fn chore(
        &mut self,
        object: Arc<Decoded<R::Kind>>,
        triggers: &mut Triggers,
        worker: Worker,
    ) -> bool {
        let Ok(spec) = &object.spec else { return true };
        let mut run = Run::new(
            &object,
            triggers,
            &mut self.writer,
            &mut self.recorder,
            worker,
        );
        let chore = self.reconciler.do_chore(&mut run, spec, &mut self.memory);
        let outcome = AssertUnwindSafe(chore).catch_unwind().await;
        outcome.unwrap_or_else(|_panic| {
            // What it remembers would lead to the same panic at once.
            self.memory = R::Memory::default();
            true
        })
    }

    fn delay(&self, next: Next, failures: u32) -> Option<Duration> {
        let config = &self.context.config;
        let delay = match next {
            Next::Around(interval) => config.jittered(interval),
            Next::At(due) => return Some(due.duration_since(tokio::time::Instant::now())),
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

    async fn run(&mut self, triggers: &mut Triggers, worker: Worker) -> Result<Next, ApiError> {
        let _under_way = self.workload.begin();
        self.recorder.flush().await;
        self.current(triggers);
        self.writer.resolve_doubt().await?;

        let object = self.writer.newest(None);
        match (object.is_deleted(), object.has_finalizer()) {
            (true, false) => return Ok(Next::Never),
            (false, false) if object.spec.is_ok() => self.writer.set_finalizer(true).await?,
            _ => {}
        }
        let mut run = Run::new(
            &object,
            triggers,
            &mut self.writer,
            &mut self.recorder,
            worker,
        );
        let work = work(&*self.reconciler, &mut run, &object, &mut self.memory);
        let next = match AssertUnwindSafe(work).catch_unwind().await {
            Ok(End::Ran(Next::Postponed)) => return Ok(Next::Postponed),
            Ok(End::Ran(next)) => next,
            Ok(End::Finalized) => {
                self.writer.newest(self.map.get(&self.key));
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
        let has_failed = run
            .conditions()
            .get(READY)
            .is_some_and(|ready| ready.status == "False");
        self.workload.count(has_failed, 1);
        self.reconciler.review(&mut run);
        run.finish().await.map(|()| next)
    }
}

/// The worker is free again when `work` ends.
async fn with_worker<R: Reconciler, T>(worker: Worker, work: impl Future<Output = T>) -> T {
    match R::YIELDS_WHEN_STALLED {
        true => worker.unless_stalled(work).await,
        false => work.await,
    }
}

enum End {
    Ran(Next),
    Finalized,
}

async fn work<R: Reconciler>(
    reconciler: &R,
    run: &mut Run<'_, R::Kind>,
    object: &Decoded<R::Kind>,
    memory: &mut R::Memory,
) -> End {
    End::Ran(match (&object.spec, &object.unknown_field) {
        (Err(_), _) if object.is_deleted() && !R::manages_objects(&object.status) => {
            return End::Finalized;
        }
        (Err(cause), _) => run.stall("InvalidSpec", cause).await,
        (Ok(spec), _) if object.is_deleted() => {
            match reconciler.finalize(run, spec, memory).await {
                Ok(()) => return End::Finalized,
                Err(next) => next,
            }
        }
        (Ok(spec), _) if R::Kind::is_suspended(spec) => {
            tracing::info!("Reconciliation is suspended for this object");
            reconciler.rest(run);
            reconciler.recover(run, spec, memory).await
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
