//! One run for one resource: what it reports through, and what it asks to be woken by.

use std::collections::BTreeMap;
use std::sync::Arc;

use futures::future::BoxFuture;
use futures::stream::FuturesUnordered;
use futures::{FutureExt, StreamExt};
use tokio::time::Instant;
use weir_apply::ApiError;

use crate::runtime::conditions::{
    Conditions, LONGEST_MESSAGE, PROGRESSING, READY, RECONCILING, STALLED, Truth,
    keep_transition_time, shorten,
};
use crate::runtime::decoded::Decoded;
use crate::runtime::events::Recorder;
use crate::runtime::notice::{Notice, Severity};
use crate::runtime::queue::Worker;
use crate::runtime::schedule::Next;
use crate::runtime::status::{StatusWriter, is_too_large};
use crate::runtime::watch_map::Key;
use weir_api::{FluxResource, FluxStatus};

/// `Kind/namespace/name`.
pub(crate) fn subject<K: FluxResource>(key: &Key) -> String {
    format!("{}/{key}", K::KIND.name)
}

/// The changes that call for another run.
#[derive(Default)]
pub(crate) struct Triggers {
    waiting: FuturesUnordered<BoxFuture<'static, String>>,
    fired: Option<String>,
}

impl Triggers {
    /// `subject` is the object that changes, as `Kind/namespace/name`.
    pub(crate) fn add(
        &mut self,
        subject: String,
        change: impl Future<Output = ()> + Send + 'static,
    ) {
        self.waiting.push(change.map(|()| subject).boxed());
    }

    /// Waits for the first change and names its subject. Asking again answers at once.
    pub(crate) async fn fired(&mut self) -> String {
        if self.fired.is_none() {
            self.fired = self.waiting.next().await;
        }
        match &self.fired {
            Some(subject) => subject.clone(),
            None => std::future::pending().await,
        }
    }
}

pub(crate) struct Run<'a, K: FluxResource> {
    pub(crate) key: Key,
    /// The resource as it was when the run began.
    pub(crate) object: Arc<Decoded<K>>,
    /// The status to be, which is saved at the end or when asked.
    pub(crate) status: K::Status,
    /// Goes with every event.
    pub(crate) event_metadata: BTreeMap<String, String>,
    pub(crate) triggers: &'a mut Triggers,
    pub(crate) writer: &'a mut StatusWriter<K>,
    pub(crate) recorder: &'a mut Recorder,
    /// Given up before a wait.
    pub(crate) worker: Worker,
    pub(crate) started: Instant,
}

impl<'a, K: FluxResource> Run<'a, K> {
    pub(crate) fn new(
        object: &Arc<Decoded<K>>,
        triggers: &'a mut Triggers,
        writer: &'a mut StatusWriter<K>,
        recorder: &'a mut Recorder,
        worker: Worker,
    ) -> Self {
        Self {
            key: Key::of(&object.metadata),
            status: object.status.clone(),
            object: object.clone(),
            event_metadata: BTreeMap::new(),
            triggers,
            writer,
            recorder,
            worker,
            started: Instant::now(),
        }
    }

    /// Stamps the generation that this run read, whatever the server holds by now.
    pub(crate) fn conditions(&mut self) -> Conditions<'_> {
        Conditions {
            generation: self.object.generation(),
            list: self.status.common().conditions,
        }
    }

    pub(crate) fn elapsed(&self) -> weir_api::Duration {
        weir_api::Duration(self.started.elapsed())
    }

    /// Tells the server what is known so far, and answers no request.
    pub(crate) async fn save(&mut self) -> Result<(), ApiError> {
        // A condition that ends a run as the server has it made no transition, and needs no write.
        let stored = self.writer.newest(None);
        for condition in self.status.common().conditions {
            keep_transition_time(condition, stored.status.conditions());
        }
        self.writer.write(&self.status).await
    }

    /// Saves the result, as the answer to the request that the run began with. Any sooner, and
    /// `flux reconcile` would take the old Ready for that answer.
    pub(crate) async fn finish(&mut self) -> Result<(), ApiError> {
        let saved = self.answer().await;
        if let Some(error) = saved.as_ref().err().filter(|error| is_too_large(error)) {
            Box::pin(self.report_too_large(error)).await?;
        }
        saved
    }

    /// Falls back on the status that the server holds, so that at least Ready tells of the failure.
    async fn report_too_large(&mut self, error: &ApiError) -> Result<(), ApiError> {
        const REASON: &str = "ReconciliationFailed";
        let kind = K::KIND.name;
        let message = format!("the status is too large to store ({error}): split this {kind}");
        self.status = self.writer.newest(None).status.clone();
        self.fail(REASON, &message);
        self.event(Severity::Error, REASON, &message).await;
        self.answer().await
    }

    async fn answer(&mut self) -> Result<(), ApiError> {
        if let Some(request) = self.object.request() {
            *self.status.common().last_handled_reconcile_at = Some(request.clone());
        }
        self.save().await
    }

    /// Records an event, and logs it.
    pub(crate) async fn event(&mut self, severity: Severity, reason: &str, message: &str) {
        self.closing_event(severity, reason, message).await;
        self.recorder.flush().await;
    }

    /// Like [`event`](Self::event), but leaves the Event for the task to store after the run.
    pub(crate) async fn closing_event(&mut self, severity: Severity, reason: &str, message: &str) {
        let revision = self
            .event_metadata
            .iter()
            .find(|(key, _)| key.ends_with("/revision"))
            .map(|(_, value)| value);
        match severity {
            Severity::Trace => tracing::debug!(revision, reason, "{message}"),
            Severity::Info => tracing::info!(revision, reason, "{message}"),
            Severity::Warning => tracing::warn!(revision, reason, "{message}"),
            Severity::Error => {
                tracing::error!(revision, reason, error = message, "Reconciliation failed")
            }
        }
        let notice = Notice {
            severity,
            reason: reason.to_owned(),
            message: message.to_owned(),
            metadata: self.event_metadata.clone(),
        };
        self.recorder
            .announce::<K>(&self.object.metadata, notice)
            .await;
    }

    pub(crate) fn succeed(&mut self, reason: &str, message: &str) {
        let mut conditions = self.conditions();
        conditions.set(READY, Truth::True, reason, message);
        conditions.remove(RECONCILING);
        conditions.remove(STALLED);
        self.observe_generation();
    }

    /// A failure that a later run may get past.
    pub(crate) fn fail(&mut self, reason: &str, message: &str) {
        let mut conditions = self.conditions();
        conditions.set(READY, Truth::False, reason, message);
        conditions.remove(STALLED);
        if let Some(phase) = conditions
            .get(RECONCILING)
            .map(|condition| condition.message.clone())
        {
            conditions.set(RECONCILING, Truth::True, "ProgressingWithRetry", &phase);
        }
    }

    /// The same, with nothing to alert anyone about.
    pub(crate) fn wait(&mut self, reason: &str, message: &str, next: Next) -> Next {
        if (self.conditions().get(READY)).is_none_or(|ready| ready.message != message) {
            tracing::info!(reason, "{message}");
        }
        self.fail(reason, message);
        next
    }

    /// A failure that only a change of the spec can mend.
    pub(crate) async fn stall(&mut self, reason: &str, message: &str) -> Next {
        self.conditions().set(READY, Truth::False, reason, message);
        self.conditions().set(STALLED, Truth::True, reason, message);
        self.observe_generation();
        self.event(Severity::Error, reason, &shorten(message, LONGEST_MESSAGE))
            .await;
        Next::Never
    }

    /// As triggers and messages name it: `Kind/namespace/name`.
    pub(crate) fn subject(&self) -> String {
        subject::<K>(&self.key)
    }

    /// Calls for another run when `change` ends.
    pub(crate) fn wake_when(&mut self, change: impl Future<Output = ()> + Send + 'static) {
        let subject = self.subject();
        self.triggers.add(subject, change);
    }

    /// Notes the phase, for the next time that the status is saved.
    pub(crate) fn enter_phase(&mut self, message: &str) {
        self.conditions()
            .set(RECONCILING, Truth::True, PROGRESSING, message);
    }

    /// Tells the server that work is under way.
    pub(crate) async fn save_progress(&mut self, summary: &str) -> Result<(), ApiError> {
        self.conditions()
            .set(READY, Truth::Unknown, PROGRESSING, summary);
        self.save().await
    }

    /// Whether the reply to a write has shown a newer spec or switch than this run read, which the
    /// watch may not bring for a while. If so, the next run is due at once.
    pub(crate) fn is_outdated(&mut self) -> bool {
        let now = self.writer.newest(None);
        let is_outdated = now.generation() != self.object.generation()
            || now.switches() != self.object.switches();
        if is_outdated {
            self.wake_when(std::future::ready(()));
        }
        is_outdated
    }

    pub(crate) fn observe_generation(&mut self) {
        *self.status.common().observed_generation = Some(self.object.generation());
    }
}
