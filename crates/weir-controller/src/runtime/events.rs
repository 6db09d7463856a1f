//! Kubernetes Events in Flux's form. kube's recorder cannot set annotations, and keeps only the
//! first message of a reason.

use std::collections::VecDeque;
use std::hash::{DefaultHasher, Hash, Hasher};

use k8s_openapi::api::core::v1::{Event, EventSource, ObjectReference};
use k8s_openapi::apimachinery::pkg::apis::meta::v1::Time;
use k8s_openapi::jiff::Timestamp;
use kube::Api;
use kube::api::{ObjectMeta, Patch, PatchParams, PostParams};
use serde_json::json;
use weir_apply::ApiError;

use crate::runtime::brief::write_briefly;
use crate::runtime::conditions::{now, shorten};
use crate::runtime::context::Context;
use crate::runtime::notice::{Notice, Severity};
use crate::runtime::notifier::Notifier;
use crate::runtime::outbox::Ticket;
use crate::runtime::watch_map::Key;
use weir_api::FluxResource;

const LONGEST_MESSAGE: usize = 32_768;
/// How many different events of one object can be counted up in place of being repeated.
const REMEMBERED: usize = 8;
/// Leaves room for the suffix in a name of 253 characters.
const LONGEST_NAME_PREFIX: usize = 230;
/// Annotations under this prefix are copied from an object to its events.
const USER_METADATA: &str = "event.toolkit.fluxcd.io/";

/// A notice that is not yet an Event on the server. Storing it twice does no harm.
struct Unstored {
    component: &'static str,
    object: ObjectReference,
    notice: Notice,
    time: Time,
    series: Series,
}

/// The Event that stands for all notices with one fingerprint.
#[derive(Clone)]
struct Series {
    fingerprint: u64,
    name: String,
    count: i32,
}

/// Records the events of one object. One that is left when this is dropped is still stored.
pub(crate) struct Recorder {
    api: Api<Event>,
    notifier: Option<Notifier>,
    ticket: Ticket,
    recent: VecDeque<Series>,
    unstored: Option<Box<Unstored>>,
    /// With `--observe`, an event is only logged.
    is_muted: bool,
}

impl Recorder {
    pub(crate) fn new(context: &Context, key: &Key) -> Self {
        Self {
            api: Api::namespaced(context.client.clone(), &key.namespace),
            notifier: context.notifier.clone(),
            ticket: context.outbox.ticket(),
            is_muted: context.config.observe,
            recent: VecDeque::new(),
            unstored: None,
        }
    }

    /// Tells notification-controller, and leaves the Event for [`flush`](Self::flush).
    pub(crate) async fn announce<K: FluxResource>(
        &mut self,
        about: &ObjectMeta,
        mut notice: Notice,
    ) {
        if self.is_muted {
            return;
        }
        self.flush().await;
        notice.message = shorten(&notice.message, LONGEST_MESSAGE);
        let own = about
            .annotations
            .iter()
            .flatten()
            .filter(|(key, _)| key.starts_with(USER_METADATA));
        notice
            .metadata
            .extend(own.map(|(key, value)| (key.clone(), value.clone())));
        let object = ObjectReference {
            api_version: Some(K::KIND.api_version()),
            kind: Some(K::KIND.name.to_owned()),
            namespace: about.namespace.clone(),
            name: about.name.clone(),
            uid: about.uid.clone(),
            resource_version: about.resource_version.clone(),
            field_path: None,
        };
        if let Some(notifier) = &self.notifier {
            notifier.post(
                K::KIND.controller.name(),
                &object,
                &notice.for_alerts(),
                self.ticket.clone(),
            );
        }
        self.unstored = Some(Box::new(Unstored {
            component: K::KIND.controller.name(),
            series: self.count(about.name.as_deref().unwrap_or_default(), &notice),
            object,
            notice,
            time: now(),
        }));
    }

    pub(crate) fn has_unstored(&self) -> bool {
        self.unstored.is_some()
    }

    /// Stores the announced Event, if there is one.
    pub(crate) async fn flush(&mut self) {
        // It stays here meanwhile, in case the task ends first.
        if let Some(unstored) = &self.unstored {
            Box::pin(unstored.store(&self.api)).await;
            self.unstored = None;
        }
    }

    /// Adds the notice to the series of its like, or starts one.
    fn count(&mut self, object: &str, notice: &Notice) -> Series {
        let mut hasher = DefaultHasher::new();
        notice.hash(&mut hasher);
        let fingerprint = hasher.finish();
        let mut recent = self.recent.iter();
        let earlier = recent.position(|series| series.fingerprint == fingerprint);
        let earlier = earlier.and_then(|index| self.recent.remove(index));
        let mut series = earlier.unwrap_or_else(|| {
            let prefix = &object[..object.floor_char_boundary(LONGEST_NAME_PREFIX)];
            let prefix = prefix.trim_end_matches(['-', '.']);
            Series {
                fingerprint,
                name: format!("{prefix}.{:x}", Timestamp::now().as_nanosecond()),
                count: 0,
            }
        });
        series.count = series.count.saturating_add(1);
        self.recent.push_front(series.clone());
        self.recent.truncate(REMEMBERED);
        series
    }
}

impl Drop for Recorder {
    fn drop(&mut self) {
        if let Some(unstored) = self.unstored.take() {
            let api = self.api.clone();
            let write = async move { unstored.store(&api).await };
            self.ticket.send_later(write);
        }
    }
}

impl Unstored {
    /// A lost event is logged, and fails nothing.
    async fn store(&self, api: &Api<Event>) {
        if let Err(error) = self.write(api).await {
            tracing::warn!(%error, "cannot record an event");
        }
    }

    async fn write(&self, api: &Api<Event>) -> Result<(), ApiError> {
        let Series { name, count, .. } = &self.series;
        if *count > 1 {
            let patch = Patch::Merge(json!({"count": count, "lastTimestamp": self.time}));
            match write_briefly(api, |url| url.patch(name, &PatchParams::default(), &patch)).await {
                // The server has expired it.
                Err(error) if error.code() == Some(404) => {}
                patched => return patched.map(drop),
            }
        }
        let event = serde_json::to_vec(&self.event()).map_err(kube::Error::SerdeError)?;
        match write_briefly(api, |url| url.create(&PostParams::default(), event)).await {
            // An attempt whose reply was lost or cut off has made it.
            Err(error) if error.code() == Some(409) => Ok(()),
            created => created.map(drop),
        }
    }

    fn event(&self) -> Event {
        let is_warning = self.notice.severity >= Severity::Warning;
        Event {
            metadata: ObjectMeta {
                name: Some(self.series.name.clone()),
                annotations: Some(self.notice.metadata.clone()),
                ..ObjectMeta::default()
            },
            involved_object: self.object.clone(),
            type_: Some(if is_warning { "Warning" } else { "Normal" }.to_owned()),
            reason: Some(self.notice.reason.clone()),
            message: Some(self.notice.message.clone()),
            count: Some(self.series.count),
            first_timestamp: Some(self.time.clone()),
            last_timestamp: Some(self.time.clone()),
            source: Some(EventSource {
                component: Some(self.component.to_owned()),
                host: None,
            }),
            reporting_component: Some(self.component.to_owned()),
            ..Event::default()
        }
    }
}
