//! What has happened to one resource: its history, and its Events.

use std::cmp::Reverse;

use k8s_openapi::jiff::Timestamp;
use kube::core::DynamicObject;
use serde_json::Value;

use crate::resource::{Notice, items, text};

/// An entry of `status.history`: like reconciliations of a Kustomization, or a revision of a release.
#[derive(Debug, PartialEq)]
pub struct Run {
    /// Helm's number of the revision.
    pub number: Option<i64>,
    /// The source's revision, or the chart and its version.
    pub revision: String,
    /// Ready's reason, or Helm's status.
    pub outcome: String,
    /// Whether that is a failure.
    pub has_failed: bool,
    /// When it last ended.
    pub time: Option<Timestamp>,
    /// How often and how long it ran, or its action and the app's version.
    pub remark: String,
}

impl Run {
    /// Those of an owner, the latest first.
    pub fn all_of(owner: &DynamicObject) -> Vec<Self> {
        let entries = items(&owner.data["status"]["history"]).iter();
        let mut runs = Vec::from_iter(entries.map(|entry| match entry["version"].as_i64() {
            Some(number) => Self::of_release(number, entry),
            None => Self::of_kustomization(entry),
        }));
        runs.sort_by_key(|run| Reverse((run.number, run.time)));
        runs
    }

    fn of_kustomization(entry: &Value) -> Self {
        let [outcome, duration] =
            ["lastReconciledStatus", "lastReconciledDuration"].map(|it| text(&entry[it]));
        Self {
            number: None,
            revision: text(&entry["metadata"]["revision"]).to_owned(),
            outcome: outcome.to_owned(),
            has_failed: !outcome.ends_with("Succeeded"),
            time: text(&entry["lastReconciled"]).parse().ok(),
            remark: match entry["totalReconciliations"].as_i64() {
                Some(count @ 2..) => format!("{count} times, last in {}", rounded(duration)),
                _ => format!("in {}", rounded(duration)),
            },
        }
    }

    fn of_release(number: i64, entry: &Value) -> Self {
        let [chart, version, status, action] =
            ["chartName", "chartVersion", "status", "action"].map(|it| text(&entry[it]));
        let app = entry["appVersion"].as_str().map(|it| format!("app {it}"));
        let remarks = [action, app.as_deref().unwrap_or_default()].into_iter();
        Self {
            number: Some(number),
            revision: format!("{chart} {version}"),
            outcome: status.to_owned(),
            has_failed: status == "failed",
            time: text(&entry["lastDeployed"]).parse().ok(),
            remark: Vec::from_iter(remarks.filter(|it| !it.is_empty())).join(", "),
        }
    }
}

/// A duration as Go prints it, with one decimal at most.
fn rounded(duration: &str) -> String {
    let Some((whole, rest)) = duration.split_once('.') else {
        return duration.to_owned();
    };
    let unit = rest.trim_start_matches(|c: char| c.is_ascii_digit());
    format!("{whole}.{}{unit}", rest.get(..1).unwrap_or_default())
}

/// A Kubernetes Event.
#[derive(Debug, PartialEq)]
pub struct Event {
    /// Whether its type is Warning.
    pub is_warning: bool,
    /// How often it has happened.
    pub count: i64,
    /// The revision that it is about, if it says.
    pub revision: String,
    /// What it says, and when it last happened.
    pub notice: Notice,
}

impl Event {
    /// The latest first.
    pub fn all_of<'a>(events: impl IntoIterator<Item = &'a DynamicObject>) -> Vec<Self> {
        // Times have whole seconds, and the names of one object's Events end in finer ones.
        let events = events
            .into_iter()
            .map(|it| (Self::of(it), &it.metadata.name));
        let mut events = Vec::from_iter(events);
        events.sort_by_key(|(event, name)| Reverse((event.notice.since, *name)));
        events.into_iter().map(|(event, _)| event).collect()
    }

    fn of(event: &DynamicObject) -> Self {
        let data = &event.data;
        let times = [
            &data["series"]["lastObservedTime"],
            &data["lastTimestamp"],
            &data["eventTime"],
        ];
        let mut annotations = event.metadata.annotations.iter().flatten();
        let revision = annotations.find(|(key, _)| key.ends_with("fluxcd.io/revision"));
        Self {
            is_warning: data["type"] == "Warning",
            count: (data["series"]["count"].as_i64().or(data["count"].as_i64())).unwrap_or(1),
            revision: revision.map(|(_, it)| it.clone()).unwrap_or_default(),
            notice: Notice {
                since: times.into_iter().find_map(|it| text(it).parse().ok()),
                ..Notice::of(data)
            },
        }
    }

    /// The subject of the commit at `revision`, if the Events of its GitRepository still have it.
    pub fn subject_of<'a>(events: &'a [Self], revision: &str) -> Option<&'a str> {
        let mut about = events.iter().filter(|it| it.revision == revision);
        about.find_map(|it| {
            let quoted = it
                .notice
                .message
                .strip_prefix("stored artifact for commit '");
            quoted?.strip_suffix('\'')
        })
    }
}
