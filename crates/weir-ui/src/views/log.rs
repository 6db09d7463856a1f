//! A pod's log, and its Events.

use kube::api::DynamicObject;
use maud::{Markup, html};
use serde_json::Value;
use weir_apply::ObjectRef;

use super::resource::Subject;
use super::{Scene, parts, past};
use crate::logs::{Log, MOST_LINES, Run};
use crate::route::{Route, Tab};
use crate::watch::Selection;
use crate::{items, text};

const POD: &str = "pod";
const CONTAINER: &str = "container";
const PREVIOUS: &str = "previous";

pub(super) fn of(subject: &Subject<'_>, pod: &ObjectRef) -> Route {
    subject
        .tab(Tab::Log)
        .with(POD, format_args!("{}/{}", pod.namespace, pod.name))
}

pub(super) fn view(scene: &Scene<'_>, subject: &Subject<'_>) -> Markup {
    let named = scene.parameter(POD).and_then(|it| it.split_once('/'));
    let Some((namespace, name)) = named.filter(|(a, b)| !a.is_empty() && !b.is_empty()) else {
        return parts::empty("Choose a pod among the objects.");
    };
    let listing = scene.watch(Selection::like(ObjectRef::new(
        "v1", "Pod", namespace, name,
    )));
    html! {
        section #log {
            h2 { "Log of " (name) }
            @match listing.as_ref().map(|it| (it.get(namespace, name), &it.trouble)) {
                None => (parts::loading("Reading the pod")),
                Some((Some(pod), _)) => (of_pod(scene, pod)),
                Some((None, Some(trouble))) => (parts::failure("The pod cannot be read.", &trouble.to_string())),
                Some((None, None)) => p .empty { "This pod is gone. " a href=(subject.tab(Tab::Objects)) { "See the present ones" } },
            }
        }
        @if let Some(pod) = listing.as_ref().and_then(|it| it.get(namespace, name)) {
            section #events { h2 { "Events of the pod" } (past::events_of(scene, subject, pod)) }
        }
    }
}

fn of_pod(scene: &Scene<'_>, pod: &DynamicObject) -> Markup {
    let both = |part: &str, lists: [&str; 2]| {
        lists
            .map(|list| items(&pod.data[part][list]))
            .into_iter()
            .flatten()
    };
    let statuses = both("status", ["initContainerStatuses", "containerStatuses"]);
    let names =
        Vec::from_iter(both("spec", ["containers", "initContainers"]).map(|it| text(&it["name"])));
    let is_failing = |it: &&Value| {
        let ends = [&it["state"], &it["lastState"]].map(|it| it["terminated"]["exitCode"].as_i64());
        it["ready"] != true && ends.into_iter().flatten().any(|code| code != 0)
    };
    let chosen = scene.parameter(CONTAINER).filter(|it| names.contains(it));
    let chosen = chosen.or_else(|| {
        statuses
            .clone()
            .find(is_failing)
            .map(|it| text(&it["name"]))
    });
    let chosen = chosen.or(names.first().copied()).unwrap_or_default();
    let status = statuses
        .clone()
        .find(|it| it["name"] == chosen)
        .unwrap_or(&Value::Null);
    let restarts = status["restartCount"].as_i64().unwrap_or_default();
    let run = Run {
        namespace: pod.metadata.namespace.clone().unwrap_or_default(),
        pod: pod.metadata.name.clone().unwrap_or_default(),
        container: chosen.to_owned(),
        is_previous: scene.parameter(PREVIOUS).is_some(),
    };
    let is_previous = run.is_previous;
    // A log ends with its run, so it is asked for again when the container starts or stops.
    let key = format!(
        "{run:?} {:?} {restarts} {} {}",
        pod.metadata.uid, status["state"], scene.fleet.recoveries
    );
    let log = scene.reads.follow(key, |outlet| {
        run.follow(scene.app.link.client.clone(), outlet)
    });
    let with = |container: &str, previous: &str| {
        scene
            .route
            .clone()
            .with(CONTAINER, container)
            .with(PREVIOUS, previous)
    };
    html! {
        nav .chips aria-label="Containers" {
            @for name in names { a href=(with(name, "")) aria-current=[(name == chosen && !is_previous).then_some("true")] { (name) } }
            @if restarts > 0 {
                a href=(with(chosen, "true")) aria-current=[is_previous.then_some("true")] { "The previous run of " (chosen) }
            }
        }
        @match log {
            None => (parts::loading("Reading the log")),
            Some(Log { lines, end }) => {
                @if !lines.is_empty() {
                    pre #lines .panel role="region" aria-label="Log" tabindex="0" data-follow { @for line in &lines { (line) "\n" } }
                }
                @match end {
                    Some(Err(cause)) => (parts::failure("The log cannot be read.", &cause)),
                    _ if lines.is_empty() => (parts::empty("The container has printed nothing.")),
                    Some(Ok(())) => p .more.faint {
                        "The log ends here. It has restarted " (parts::counted(restarts.unsigned_abs() as usize, "time")) "."
                    },
                    None => p .more.faint { "The last " (MOST_LINES) " lines are shown as they come." },
                }
            }
        }
    }
}
