//! The one watch through which every contender is observed.

use std::collections::HashMap;
use std::sync::mpsc::{Receiver, RecvTimeoutError, Sender, channel};
use std::time::{Duration, Instant};

use anyhow::{Context, Result, bail};
use serde::Deserialize;

use crate::api::Api;
use crate::stage::Stage;

/// A work may take any time, as long as one more object finishes this often.
const STALL: Duration = Duration::from_secs(300);

pub(crate) struct Progress {
    sightings: Receiver<Result<(Instant, Object)>>,
}

#[derive(Deserialize)]
struct Event {
    object: Object,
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
    conditions: Vec<Condition>,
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
    /// That which a source offers, or a Kustomization has applied.
    fn revision(&self) -> &str {
        (self.artifact.as_ref()).map_or(&self.last_applied_revision, |its| &its.revision)
    }
}

impl Progress {
    /// Returns once the watch has listed `size` objects, so that no work pays for that.
    pub(crate) fn watch(stage: &Stage, collection: &str, size: usize) -> Result<Self> {
        let (sender, sightings) = channel();
        let (api, collection) = (stage.api.clone(), collection.to_owned());
        stage.runtime.spawn(async move {
            loop {
                if let Err(error) = follow(&api, &collection, &sender).await {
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
                if status.revision() == wanted {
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

/// Runs until the server ends the watch. The next one starts with the current state of everything.
async fn follow(
    api: &Api,
    collection: &str,
    sender: &Sender<Result<(Instant, Object)>>,
) -> Result<()> {
    let mut response = api.watch(collection).await?;
    let mut unread = Vec::new();
    while let Some(chunk) = response.chunk().await? {
        let now = Instant::now();
        unread.extend_from_slice(&chunk);
        let whole = unread
            .iter()
            .rposition(|&byte| byte == b'\n')
            .map_or(0, |end| end + 1);
        for event in serde_json::Deserializer::from_slice(&unread[..whole]).into_iter::<Event>() {
            // What is no object is the server's error, such as that a version has expired.
            let Ok(event) = event else { return Ok(()) };
            sender.send(Ok((now, event.object)))?;
        }
        unread.drain(..whole);
    }
    Ok(())
}
