//! What one object says of itself.

use k8s_openapi::jiff::Timestamp;
use kube::core::DynamicObject;
use serde_json::Value;
use weir_api::kinds::Kind;

use crate::id::Id;
use crate::layout;

/// How an object stands. The worst comes first.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub enum State {
    /// Ready is False, for a cause of its own.
    Failed,
    /// Another refers to it, and it does not exist.
    Missing,
    /// Ready is Unknown, or speaks of an older spec.
    Progressing,
    /// Another keeps it from being ready.
    Waiting,
    /// It is in a namespace, or of a kind, that the user may not list.
    #[default]
    Hidden,
    /// Ready is True, or it has no status to wait for.
    Ready,
}

impl State {
    /// As users read it.
    pub fn word(self) -> &'static str {
        match self {
            Self::Failed => "Failed",
            Self::Missing => "Missing",
            Self::Progressing => "Progressing",
            Self::Waiting => "Waiting",
            Self::Hidden => "Hidden",
            Self::Ready => "Ready",
        }
    }
}

/// A node of the graph.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Resource {
    /// How it stands.
    pub state: State,
    /// Its `spec.suspend`.
    pub is_suspended: bool,
    /// Whether it is mere data, which no controller reconciles.
    pub is_static: bool,
    /// Ready's reason.
    pub reason: String,
    /// Ready's message.
    pub message: String,
    /// What it last applied or published.
    pub revision: String,
    /// There is none if it is missing or hidden.
    pub created: Option<Timestamp>,
    /// When Ready last changed, or it was deleted.
    pub since: Option<Timestamp>,
    /// The deletions that wait. They hold up neither it nor others.
    pub prune_held: Option<Notice>,
    /// The change that waits for its time, or for an approval.
    pub change_held: Option<Notice>,
    /// What it is made from.
    pub source: Option<Id>,
    /// Its `spec.dependsOn`.
    pub depends_on: Vec<Id>,
    /// What keeps it from being ready, if that is not itself.
    pub waits_on: Vec<Id>,
}

/// A condition besides Ready that is True, or an Event.
#[derive(Clone, Debug, PartialEq)]
pub struct Notice {
    /// Its reason.
    pub reason: String,
    /// Its message.
    pub message: String,
    /// When it became True, or last happened.
    pub since: Option<Timestamp>,
}

impl Notice {
    pub(crate) fn of(condition: &Value) -> Self {
        Self {
            reason: text(&condition["reason"]).to_owned(),
            message: text(&condition["message"]).to_owned(),
            since: text(&condition["lastTransitionTime"]).parse().ok(),
        }
    }
}

/// With its hash cut to eight digits. Git's own abbreviation is seldom longer.
pub fn short_revision(revision: &str) -> &str {
    const HASH_DIGITS: usize = 8;
    let Some(colon) = revision.rfind(':') else {
        return revision;
    };
    &revision[..revision.floor_char_boundary(colon + 1 + HASH_DIGITS)]
}

pub(crate) fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}

pub(crate) fn items(value: &Value) -> &[Value] {
    value.as_array().map_or(&[], Vec::as_slice)
}

impl Resource {
    /// Reads an object of `kind`. What it waits on is known only in a [`Graph`](crate::Graph).
    pub fn new(kind: &Kind, object: &DynamicObject) -> Self {
        let (data, layout) = (&object.data, layout::of(kind));
        let field = |pointer| data.pointer(pointer).unwrap_or(&Value::Null);
        let condition = |wanted: &str| {
            let mut conditions = items(field("/status/conditions")).iter();
            conditions.find(|condition| condition["type"] == wanted)
        };
        let notice = |kind| {
            condition(kind)
                .filter(|it| it["status"] == "True")
                .map(Notice::of)
        };
        let changed = |condition: &Value| text(&condition["lastTransitionTime"]).parse().ok();
        let is_static = (layout.is_static)(data);
        // What a static object still has is left from when it was not.
        let ready = condition("Ready").filter(|_| !is_static);
        let ready = ready.unwrap_or(&Value::Null);
        let is_suspended = data["spec"]["suspend"] == true;
        let is_old = ready["observedGeneration"]
            .as_i64()
            .is_some_and(|seen| Some(seen) != object.metadata.generation);
        // Suspending is a new generation too, and no run answers it.
        let is_stale = is_old && !is_suspended;
        // A controller that has failed to finalize it knows better why it stays.
        let deleted = object
            .metadata
            .deletion_timestamp
            .as_ref()
            .filter(|_| is_old || ready["status"] != "False");
        let finalizers = object.metadata.finalizers.as_deref().unwrap_or_default();
        let deleting = format!(
            "it is deleted, and waits for its finalizers: {}",
            finalizers.join(", ")
        );
        let named = |kind: &str, reference: &Value| Id {
            namespace: Some(text(&reference["namespace"]))
                .filter(|given| !given.is_empty())
                .or(object.metadata.namespace.as_deref())
                .unwrap_or_default()
                .to_owned(),
            name: text(&reference["name"]).to_owned(),
            kind: kind.to_owned(),
        };
        let (state, reason, message) = match (
            text(&ready["status"]),
            text(&ready["reason"]),
            text(&ready["message"]),
        ) {
            _ if deleted.is_some() => (State::Progressing, "Deleting", &*deleting),
            _ if is_static => (State::Ready, "", "it is only an address, and has no status"),
            ("", ..) => (
                State::Progressing,
                "",
                "no controller has reported on it yet",
            ),
            ("True", ..) if is_stale => (
                State::Progressing,
                "",
                "no controller has reported on its new spec yet",
            ),
            ("True", reason, message) => (State::Ready, reason, message),
            ("False", reason, message) => (State::Failed, reason, message),
            (_, reason, message) => (State::Progressing, reason, message),
        };
        Self {
            state,
            is_suspended,
            is_static,
            reason: reason.to_owned(),
            message: message.to_owned(),
            revision: text(field(layout.revision)).to_owned(),
            created: object
                .metadata
                .creation_timestamp
                .as_ref()
                .map(|time| time.0),
            since: deleted.map(|time| time.0).or_else(|| changed(ready)),
            prune_held: notice("PruneHeld"),
            change_held: notice("ChangeHeld"),
            source: (layout.source)(object).map(|from| named(text(&from["kind"]), &from)),
            depends_on: layout
                .depends_on
                .map(field)
                .map_or(&[][..], items)
                .iter()
                .map(|on| named(kind.name, on))
                .collect(),
            waits_on: Vec::new(),
        }
    }

    /// What it holds back, each after the type of its condition.
    pub fn holds(&self) -> impl Iterator<Item = (&'static str, &Notice)> {
        let all = [
            ("ChangeHeld", &self.change_held),
            ("PruneHeld", &self.prune_held),
        ];
        all.into_iter()
            .filter_map(|(kind, held)| Some((kind, held.as_ref()?)))
    }

    pub(crate) fn refers_to(&self) -> impl Iterator<Item = &Id> {
        self.source.iter().chain(&self.depends_on)
    }
}
