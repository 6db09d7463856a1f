//! The one watch through which every contender is observed.

use std::collections::HashMap;
use std::sync::mpsc::{Receiver, RecvTimeoutError, Sender, channel};
use std::time::{Duration, Instant};

use anyhow::{Result, bail};
use serde::Deserialize;
use tokio::runtime::Runtime;

use crate::api::Api;
use crate::fleet::{Fleet, KUSTOMIZATIONS, app_name};

/// A work may take any time, as long as one more Kustomization finishes this often.
const STALL: Duration = Duration::from_secs(300);

pub(crate) struct Progress {
    sightings: Receiver<Result<(Instant, Kustomization)>>,
}

#[derive(Deserialize)]
struct Event {
    object: Kustomization,
}

#[derive(Deserialize)]
struct Kustomization {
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
    conditions: Vec<Condition>,
}

#[derive(Deserialize)]
struct Condition {
    r#type: String,
    status: String,
    message: String,
}

impl Progress {
    /// Returns once the watch has listed the fleet, so that no work pays for that.
    pub(crate) fn watch(runtime: &Runtime, api: Api, size: usize) -> Result<Self> {
        let (sender, sightings) = channel();
        runtime.spawn(async move {
            loop {
                if let Err(error) = follow(&api, &sender).await {
                    // Nobody listens once the cluster is gone.
                    let _ = sender.send(Err(error.context("the benchmark's watch failed")));
                    return;
                }
            }
        });
        for _ in 0..size {
            sightings.recv_timeout(STALL)??;
        }
        Ok(Self { sightings })
    }

    /// When each app was first seen Ready at the fleet's revision, with no prune held. An error of
    /// `check` ends the wait.
    pub(crate) fn wait(
        &self,
        fleet: &Fleet,
        check: impl Fn() -> Result<()>,
    ) -> Result<Vec<Instant>> {
        let mut waiting: HashMap<_, _> =
            (0..fleet.size()).map(|app| (app_name(app), app)).collect();
        let mut advanced = Instant::now();
        let mut times = vec![advanced; fleet.size()];
        let mut failure = "none".to_owned();
        while !waiting.is_empty() {
            check()?;
            if advanced.elapsed() > STALL {
                let count = waiting.len();
                bail!("{count} Kustomizations do not become Ready; the last failure: {failure}");
            }
            let (time, Kustomization { metadata, status }) =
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
                && status.last_applied_revision == fleet.revision
                && status
                    .conditions
                    .iter()
                    .all(|other| other.r#type != "PruneHeld")
                && let Some(app) = waiting.remove(&metadata.name)
            {
                (times[app], advanced) = (time, time);
            }
        }
        Ok(times)
    }
}

/// Runs until the server ends the watch. The next one starts with the current state of everything.
async fn follow(api: &Api, sender: &Sender<Result<(Instant, Kustomization)>>) -> Result<()> {
    let mut response = api.watch(KUSTOMIZATIONS).await?;
    let mut unread = Vec::new();
    while let Some(chunk) = response.chunk().await? {
        let now = Instant::now();
        unread.extend_from_slice(&chunk);
        let whole = unread
            .iter()
            .rposition(|&byte| byte == b'\n')
            .map_or(0, |end| end + 1);
        for event in serde_json::Deserializer::from_slice(&unread[..whole]).into_iter::<Event>() {
            // What is no Kustomization is the server's error, such as that a version has expired.
            let Ok(event) = event else { return Ok(()) };
            sender.send(Ok((now, event.object)))?;
        }
        unread.drain(..whole);
    }
    Ok(())
}
