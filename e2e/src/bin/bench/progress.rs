//! The one watch through which every contender is observed.

use std::collections::HashMap;
use std::sync::mpsc::{Receiver, RecvTimeoutError, channel};
use std::time::{Duration, Instant};

use anyhow::{Context, Result, bail};
use serde::Deserialize;

use crate::stage::Stage;

/// A work may take any time, as long as one more object finishes this often.
const STALL: Duration = Duration::from_secs(300);

pub(crate) struct Progress {
    sightings: Receiver<Result<(Instant, Object)>>,
}

#[derive(Deserialize)]
struct Object {
    metadata: Metadata,
    #[serde(default)]
    status: Status,
}

#[derive(Deserialize)]
struct Metadata {
    name: String,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Status {
    last_applied_revision: String,
    artifact: Option<Artifact>,
    history: Vec<Snapshot>,
    last_handled_reconcile_at: String,
    conditions: Vec<Condition>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Snapshot {
    version: u64,
    chart_version: Option<String>,
}

#[derive(Deserialize)]
struct Artifact {
    revision: String,
}

#[derive(Deserialize)]
struct Condition {
    r#type: String,
    status: String,
    message: String,
}

impl Status {
    /// That which a source offers, a Kustomization has applied, or a HelmRelease has released.
    fn revision(&self) -> String {
        let released = self
            .history
            .first()
            .and_then(|latest| Some((latest.version, latest.chart_version.as_ref()?)));
        match (&self.artifact, released) {
            (Some(artifact), _) => artifact.revision.clone(),
            (_, Some((number, chart))) => {
                release_revision(number, chart, &self.last_handled_reconcile_at)
            }
            _ => self.last_applied_revision.clone(),
        }
    }
}

/// What stands for the revision of a HelmRelease that has answered this reconcile request.
pub(crate) fn release_revision(number: u64, chart_version: &str, request: &str) -> String {
    format!("v{number} with chart {chart_version} after request {request:?}")
}

impl Progress {
    /// Returns once the watch has listed `size` objects, so that no work pays for that.
    pub(crate) fn watch(stage: &Stage, collection: &str, size: usize) -> Result<Self> {
        let (sender, sightings) = channel();
        let (api, collection) = (stage.api.clone(), collection.to_owned());
        stage.runtime.spawn(async move {
            loop {
                let see = |time, object| Ok(sender.send(Ok((time, object)))?);
                if let Err(error) = api.follow(&collection, see).await {
                    // Nobody listens once the cluster is gone.
                    let _ = sender.send(Err(error.context("the benchmark's watch failed")));
                    return;
                }
            }
        });
        for _ in 0..size {
            let sighting = sightings.recv_timeout(STALL);
            sighting.context("the benchmark's watch does not list what was declared")??;
        }
        Ok(Self { sightings })
    }

    /// When the object of each name was first seen Ready at its revision, with no prune held. An
    /// error of `check` ends the wait.
    pub(crate) fn wait(
        &self,
        revisions: &[(String, String)],
        check: impl Fn() -> Result<()>,
    ) -> Result<Vec<Instant>> {
        let mut waiting: HashMap<_, _> = revisions.iter().map(|(name, _)| name).zip(0..).collect();
        let mut advanced = Instant::now();
        let mut times = vec![advanced; revisions.len()];
        let mut failure = "none".to_owned();
        while !waiting.is_empty() {
            check()?;
            if advanced.elapsed() > STALL {
                let count = waiting.len();
                bail!(
                    "{count} objects do not become Ready at their revisions; the last failure: {failure}"
                );
            }
            let (time, Object { metadata, status }) =
                match self.sightings.recv_timeout(Duration::from_secs(1)) {
                    Err(RecvTimeoutError::Timeout) => continue,
                    sighting => sighting??,
                };
            let Some(ready) = status
                .conditions
                .iter()
                .find(|condition| condition.r#type == "Ready")
            else {
                continue;
            };
            if ready.status == "False" {
                failure = format!("{}: {}", metadata.name, ready.message);
            } else if ready.status == "True"
                && status
                    .conditions
                    .iter()
                    .all(|other| other.r#type != "PruneHeld")
                && let Some(&place) = waiting.get(&metadata.name)
            {
                let (name, wanted): &(String, String) = &revisions[place];
                if status.revision() == *wanted {
                    waiting.remove(name);
                    (times[place], advanced) = (time, time);
                } else {
                    failure = format!("{name} is at {}, not {wanted}", status.revision());
                }
            }
        }
        Ok(times)
    }
}
