//! Takes releases through failures under both controllers, and compares what they report.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;
use std::time::Duration;

use anyhow::{Result, ensure};
use serde::Deserialize;
use serde_json::{Map, Value, json};
use weir_e2e::process::retry;

use crate::release::{Release, unassigned, without_cause};
use crate::site::{PATIENCE, RELEASES, Site, condition, items, path, text};
use crate::twins::{HOME, Twins, declare, fixture, read_fixture};

/// One step of a story in `e2e/peer/failures.yaml`, which describes the fields.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Step {
    #[serde(default)]
    spec: Map<String, Value>,
    #[serde(default)]
    ask: Vec<String>,
    until: BTreeMap<String, String>,
    revision: Option<i64>,
    #[serde(default)]
    differs: Vec<String>,
}

pub(crate) fn run(peer: &Path) -> Result<()> {
    let stories: BTreeMap<String, Vec<Step>> = read_fixture("failures.yaml")?;
    let mut twins = Twins::start(peer, &[fixture("plain")])?;
    for place in 0..stories.values().map(Vec::len).max().unwrap_or(0) {
        let steps = Vec::from_iter(
            stories
                .iter()
                .filter_map(|(name, all)| Some((&**name, all.get(place)?))),
        );
        twins.both(|site| {
            steps
                .iter()
                .try_for_each(|(name, step)| step.take(site, name, place))
        })?;
        for (name, step) in steps {
            // A step that never ends shows as a difference.
            let reports = twins.both(|site| {
                Ok(step
                    .report(site, name, place)
                    .unwrap_or_else(|error| format!("{error:#}").into()))
            })?;
            ensure!(
                reports.iter().any(Value::is_object),
                "{name}: {}",
                reports[0]
            );
            let mut differences = unassigned(&reports);
            differences.retain(|it| !step.differs.iter().any(|start| it.path.starts_with(start)));
            twins
                .verdicts
                .judge(&format!("{name}, step {}", place + 1), &differences);
        }
    }
    let is_stalled = |steps: &[Step]| {
        steps
            .last()
            .is_some_and(|it| it.until.contains_key("Stalled"))
    };
    let stalled = stories.iter().filter(|(_, steps)| is_stalled(steps));
    twins.switch(&Vec::from_iter(stalled.map(|(name, _)| &**name)))?;
    twins.verdicts.conclude()
}

impl Step {
    fn take(&self, site: &Site, name: &str, place: usize) -> Result<()> {
        if place == 0 {
            return declare(site, (HOME, name), "plain", self.spec.clone().into());
        }
        let requests = self.ask.iter().map(|key| {
            (
                format!("reconcile.fluxcd.io/{key}"),
                place.to_string().into(),
            )
        });
        let patch =
            json!({"metadata": {"annotations": Map::from_iter(requests)}, "spec": self.spec});
        site.api
            .merge(&path(RELEASES, "helmreleases", (HOME, name)), &patch)
            .map(drop)
    }

    /// All of the release, once the step has ended and nothing has changed for a moment.
    fn report(&self, site: &Site, name: &str, place: usize) -> Result<Value> {
        let has_ended = |it: &Value| {
            let (status, token) = (&it["status"], place.to_string());
            self.until
                .iter()
                .all(|(kind, reason)| condition(it, kind)["reason"] == **reason)
                && self
                    .revision
                    .is_none_or(|revision| status["history"][0]["version"] == revision)
                && (self.ask.is_empty() || status["lastHandledReconcileAt"] == *token)
        };
        let read = || {
            site.until(&path(RELEASES, "helmreleases", (HOME, name)), has_ended)?;
            let mut report = Release::read(site, (HOME, name))?.portable();
            report["events"] = events(site, name)?;
            anyhow::Ok(report)
        };
        read()?;
        retry(PATIENCE, || {
            let report = read()?;
            std::thread::sleep(Duration::from_millis(300));
            ensure!(read()? == report, "{name} does not come to rest");
            Ok(report)
        })
    }
}

/// The messages and annotations of each type and reason of event.
fn events(site: &Site, name: &str) -> Result<Value> {
    let all = path("/api/v1", "events", (HOME, ""));
    let list = site.api.get(&format!(
        "{all}?fieldSelector=involvedObject.kind%3DHelmRelease,involvedObject.name%3D{name}"
    ))?;
    let mut events = BTreeMap::<_, BTreeSet<_>>::new();
    for event in items(&list["items"]) {
        let message = without_cause(text(&event["message"]));
        let key = format!("{} {}", text(&event["type"]), text(&event["reason"]));
        let line = format!(
            "{message} from {} with {}",
            event["source"], event["metadata"]["annotations"]
        );
        events.entry(key).or_default().insert(line);
    }
    Ok(json!(events))
}
