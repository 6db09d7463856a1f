//! What one resource says of itself beyond its state.

use kube::core::DynamicObject;
use serde_json::Value;
use weir_api::kinds::{KUSTOMIZATION, Kind};

use crate::past::Event;
use crate::resource::{Notice, items, text};

/// The conditions that are True only while something is amiss, and that Ready does not tell.
const WARNINGS: [&str; 4] = ["Shared", "Drifted", "ChartEdited", "ClusterChanged"];
const MOST_EVENTS: usize = 5;

/// One resource's objects and warnings, and when it runs next.
#[derive(Debug, PartialEq)]
pub struct Details {
    /// Those of its inventory, as `Kind/namespace/name`.
    pub objects: Vec<String>,
    /// Its conditions, and then its latest Warning Events that no condition repeats.
    pub warnings: Vec<Notice>,
    /// When it is reconciled again if nothing changes.
    pub next: String,
}

impl Details {
    /// `events` are those about the object, in any order.
    pub fn new(kind: &Kind, object: &DynamicObject, events: &[DynamicObject]) -> Self {
        let status = &object.data["status"];
        let conditions = items(&status["conditions"]);
        let is_warning =
            |it: &&Value| it["status"] == "True" && WARNINGS.contains(&text(&it["type"]));
        let mut warnings = Vec::from_iter(conditions.iter().filter(is_warning).map(Notice::of));

        let events = Event::all_of(events).into_iter();
        let mut events = Vec::from_iter(events.filter(|it| it.is_warning).map(|it| it.notice));
        // A condition's message may be cut short.
        let mut told = Vec::from_iter(
            conditions
                .iter()
                .map(|it| text(&it["message"]).trim_end_matches(['.', '…']).to_owned()),
        );
        told.retain(|message| !message.is_empty());
        events.retain(|event| {
            let is_news = !told.iter().any(|known| event.message.starts_with(known));
            told.push(event.message.clone());
            is_news
        });
        warnings.extend(events.into_iter().take(MOST_EVENTS));
        Self {
            objects: items(&status["inventory"]["entries"])
                .iter()
                .map(|it| object_name(text(&it["id"])))
                .collect(),
            warnings,
            next: next(kind, &object.data),
        }
    }
}

/// From `<namespace>_<name>_<group>_<kind>`.
fn object_name(id: &str) -> String {
    let parts = id.split_once('_').and_then(|(namespace, rest)| {
        let (rest, kind) = rest.rsplit_once('_')?;
        Some([kind, namespace, rest.rsplit_once('_')?.0])
    });
    let parts = parts.into_iter().flatten().filter(|part| !part.is_empty());
    Vec::from_iter(parts).join("/").replace("__", ":")
}

fn next(kind: &Kind, object: &Value) -> String {
    let (spec, conditions) = (&object["spec"], items(&object["status"]["conditions"]));
    let with = |name: &str, status: &str| {
        conditions
            .iter()
            .find(|it| it["type"] == name && it["status"] == status)
    };
    let interval = text(&spec["interval"]);
    let timed = with("Reconciling", "True")
        .and_then(|it| text(&it["message"]).strip_prefix("retrying after "));
    match (with("Ready", "False"), timed) {
        _ if spec["suspend"] == true => "not until it is resumed".to_owned(),
        _ if with("Stalled", "True").is_some() => "not until something changes".to_owned(),
        (None, _) if interval.is_empty() => "when it changes".to_owned(),
        (None, _) => format!("every {interval}"),
        (Some(_), Some(pause)) => format!("retried every {pause}"),
        (Some(_), None) if *kind == KUSTOMIZATION => {
            format!(
                "retried every {}",
                spec["retryInterval"].as_str().unwrap_or(interval)
            )
        }
        (Some(_), None) => "retried after ever longer pauses".to_owned(),
    }
}
