//! Gives each resource a task of its own, which runs, reports, and sleeps until it is due or
//! woken. A sleeping task costs no worker.

use std::convert::Infallible;
use std::panic::AssertUnwindSafe;
use std::pin::pin;
use std::sync::Arc;
use std::time::Duration;

use futures::FutureExt;
use tracing::Instrument;
use weir_apply::ApiError;

use crate::runtime::conditions::{READY, UNSUPPORTED};
use crate::runtime::context::Context;
use crate::runtime::decoded::Decoded;
use crate::runtime::events::Recorder;
use crate::runtime::metrics::Workload;
use crate::runtime::notice::Severity;
use crate::runtime::queue::{Queue, Urgency, Worker};
use crate::runtime::reconciler::{Reconciler, Wake};
use crate::runtime::run::{Run, Triggers, subject};
use crate::runtime::schedule::{Next, Schedule, sleep};
use crate::runtime::status::StatusWriter;
use crate::runtime::tenure::Tenure;
use crate::runtime::watch_map::{Key, WatchMap};
use weir_api::FluxResource;

pub(super) struct Task<R: Reconciler> {
    pub(super) key: Key,
    pub(super) context: Arc<Context>,
    pub(super) reconciler: Arc<R>,
    pub(super) map: WatchMap<Decoded<R::Kind>>,
    pub(super) queue: Arc<Queue>,
    pub(super) workload: Arc<Workload>,
    pub(super) writer: StatusWriter<R::Kind>,
    pub(super) recorder: Recorder,
    pub(super) memory: R::Memory,
}

impl<R: Reconciler> Task<R> {
    pub(super) async fn follow(mut self) {
        let mut tenure = Tenure::new(&self.context, &self.map, &self.key);
        loop {
            self.writer.newest(Box::pin(tenure.begin()).await);
            tenure.hold(pin!(self.serve())).await;
            self.forget();
        }
    }

    async fn serve(&mut self) -> Infallible {
        let (mut schedule, mut wake) = (Schedule::new(&self.context.config), Wake::Change);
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
            drop(span);
            wake = self.idle(schedule.delay(next), &mut triggers).await;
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
        let subject = subject::<R::Kind>(&self.key);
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

    /// Removes what a resource got before it became static, and the status that its CRD defaults to.
    async fn leave_alone(&mut self, object: &Decoded<R::Kind>) -> Result<(), ApiError> {
        self.forget();
        self.writer.write(&Default::default()).await?;
        match object.has_finalizer() {
            true => self.writer.set_finalizer(false).await,
            false => Ok(()),
        }
    }

    fn forget(&mut self) {
        self.memory = R::Memory::default();
        self.reconciler.forget(&self.key);
        self.context.metrics.forget::<R::Kind>(&self.key);
    }

    async fn run(&mut self, triggers: &mut Triggers, worker: Worker) -> Result<Next, ApiError> {
        let _under_way = self.workload.begin();
        self.recorder.flush().await;
        self.current(triggers);
        self.writer.resolve_doubt().await?;

        let object = self.writer.newest(None);
        if object.spec.as_ref().is_ok_and(R::Kind::is_static) {
            return self.leave_alone(&object).await.map(|()| Next::Never);
        }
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
