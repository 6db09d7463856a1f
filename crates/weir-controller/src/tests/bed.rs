//! Runs the runtime over [`Api`], and notes when each resource ran.

use std::collections::{HashMap, VecDeque};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use serde_json::{Value, json};
use tokio::time::{Instant, sleep_until};
use weir_api::{Kustomization, KustomizationSpec};
use weir_engine::{Checks, KustomizationRef};

use super::api::Api;
use crate::owner::dependencies::{Dependencies, Unmet};
use crate::runtime::conditions::now;
use crate::runtime::context::Context;
use crate::runtime::metrics::Metrics;
use crate::runtime::outbox::Outbox;
use crate::runtime::reconciler::Reconciler;
use crate::runtime::run::Run;
use crate::runtime::schedule::Next;
use crate::runtime::shard::Shard;
use crate::runtime::supervisor::supervise;
use crate::runtime::watch_map::{Key, WatchMap};
use crate::{Backoff, Config, RoleMode, lock};

/// What a run does, once its dependencies are met. With none left, it succeeds at once.
#[derive(Clone, Copy)]
pub(super) enum Act {
    Fail,
    Panic,
    /// Succeeds after this many seconds.
    Take(u64),
}

#[derive(Default)]
struct Record {
    script: VecDeque<Act>,
    /// The seconds at which it acted, or finalized.
    runs: Vec<u64>,
    /// Each task that has run holds a clone.
    tasks: Arc<()>,
    /// How many of those were alive each time that it was forgotten.
    alive_when_forgotten: Vec<usize>,
}

#[derive(Clone)]
pub(super) struct Bed {
    pub(super) api: Api,
    start: Instant,
    records: Arc<Mutex<HashMap<String, Record>>>,
}

impl Bed {
    /// With one worker, no jitter, and retries after 1, 2, 4 and then 8 seconds.
    pub(super) fn start() -> Self {
        let bed = Self {
            api: Api::default(),
            start: Instant::now(),
            records: Arc::default(),
        };
        let (config, fleet) = (config(), WatchMap::default());
        let context = Arc::new(Context {
            client: bed.api.client(),
            metrics: Metrics::new(),
            notifier: None,
            outbox: Outbox::new(),
            shard: Shard::new(&config),
            config,
        });
        let dependencies = Dependencies {
            context: context.clone(),
            fleet: fleet.clone(),
        };
        let reconciler = Scripted(bed.clone(), dependencies);
        tokio::spawn(async { supervise(context, reconciler, fleet, 1).await });
        bed
    }

    /// Its interval is 100 s, and its timeout 60 s.
    pub(super) fn create(&self, name: &str, dependencies: &[&str], script: &[Act]) {
        lock(&self.records)
            .entry(name.to_owned())
            .or_default()
            .script
            .extend(script);
        let depends_on = Vec::from_iter(dependencies.iter().map(|name| json!({"name": name})));
        let object = json!({
            "metadata": {"name": name, "namespace": "test", "uid": name, "generation": 1},
            "spec": {
                "interval": "100s", "timeout": "60s", "prune": true, "dependsOn": depends_on,
                "sourceRef": {"kind": "GitRepository", "name": "git"},
            },
        });
        self.api.edit(name, |absent| *absent = object);
    }

    pub(super) fn set_spec(&self, name: &str, field: &str, value: Value) {
        self.api.edit(name, |object| {
            object["spec"][field] = value;
            let generation = &mut object["metadata"]["generation"];
            *generation = (generation.as_i64().unwrap() + 1).into();
        });
    }

    pub(super) fn annotate(&self, name: &str, key: &str, value: &str) {
        self.api.edit(name, |object| {
            object["metadata"]["annotations"][key] = value.into()
        });
    }

    pub(super) fn delete(&self, name: &str) {
        self.api.edit(name, |object| {
            object["metadata"]["deletionTimestamp"] = json!(now())
        });
    }

    /// Lets the clock run until half a second past this one.
    pub(super) async fn at(&self, second: u64) {
        sleep_until(self.start + Duration::from_millis(second * 1000 + 500)).await;
    }

    pub(super) fn runs(&self, name: &str) -> Vec<u64> {
        lock(&self.records)[name].runs.clone()
    }

    pub(super) fn alive_when_forgotten(&self, name: &str) -> Vec<usize> {
        lock(&self.records)[name].alive_when_forgotten.clone()
    }

    /// The reason and the message of Ready.
    pub(super) fn ready(&self, name: &str) -> String {
        let object = self.api.get(name);
        let mut conditions = object["status"]["conditions"].as_array().unwrap().iter();
        let ready = conditions.find(|it| it["type"] == "Ready").unwrap();
        [&ready["reason"], &ready["message"]]
            .map(|text| text.as_str().unwrap())
            .join(": ")
    }

    async fn act(&self, name: &str) -> Option<Act> {
        let act = lock(&self.records).get_mut(name).and_then(|record| {
            record.runs.push(self.start.elapsed().as_secs());
            record.script.pop_front()
        });
        match act {
            Some(Act::Take(seconds)) => tokio::time::sleep(Duration::from_secs(seconds)).await,
            Some(Act::Panic) => panic!("as scripted"),
            _ => {}
        }
        act
    }
}

struct Scripted(Bed, Dependencies<Kustomization>);

/// A resource with this annotation has a revision that the others have yet to apply.
pub(super) const AHEAD: &str = "weir.gitops/ahead";

impl Reconciler for Scripted {
    type Kind = Kustomization;
    /// Since when it has waited quietly, whether it has begun to finalize, and [`Record::tasks`].
    type Memory = (Option<Instant>, bool, Arc<()>);

    async fn reconcile(
        &self,
        run: &mut Run<'_, Kustomization>,
        spec: &KustomizationSpec,
        (quiet_since, _, alive): &mut Self::Memory,
    ) -> Next {
        *alive = lock(&self.0.records)[&run.key.name].tasks.clone();
        let object = run.object.clone();
        let own = object.with(spec);
        let required = Checks::of(own).unwrap().dependencies;
        let is_behind =
            |other: KustomizationRef<'_>| own.annotation(AHEAD) > other.annotation(AHEAD);
        match self
            .1
            .require(run, own, &required, is_behind, quiet_since)
            .await
        {
            Err(Unmet::CatchingUp) => return Next::Postponed,
            Err(Unmet::Blocked(message)) => {
                run.fail("Blocked", &message);
                return Next::Never;
            }
            Ok(()) => {}
        }
        if let Some(Act::Fail) = self.0.act(&run.key.name).await {
            run.fail("Failed", "as scripted");
            return Next::BackOff(spec.effective_retry_interval());
        }
        run.succeed(
            "Succeeded",
            &format!("at {}", self.0.start.elapsed().as_secs()),
        );
        Next::Around(spec.interval.0)
    }

    fn rest(&self, _: &mut Run<'_, Kustomization>) {}

    fn forget(&self, key: &Key) {
        if let Some(record) = lock(&self.0.records).get_mut(&key.name) {
            let alive = Arc::strong_count(&record.tasks) - 1;
            record.alive_when_forgotten.push(alive);
        }
    }

    async fn finalize(
        &self,
        run: &mut Run<'_, Kustomization>,
        spec: &KustomizationSpec,
        (_, is_finalizing, _): &mut Self::Memory,
    ) -> Result<(), Next> {
        let is_first_try = !std::mem::replace(is_finalizing, true);
        let outlasted = self
            .1
            .outlast_dependents(run, spec.effective_timeout(), is_first_try);
        if let Err(message) = outlasted.await {
            run.fail("Finalizing", &message);
            return Err(Next::Never);
        }
        run.worker.release();
        self.0.act(&run.key.name).await;
        Ok(())
    }
}

fn config() -> Config {
    Config {
        engine: weir_engine::Settings::default(),
        observe: false,
        settings_without_effect: Vec::new(),
        metrics_address: None,
        health_address: None,
        webhook: None,
        storage_address: None,
        advertised_storage_address: None,
        storage_path: Default::default(),
        artifact_records: 1,
        artifact_ttl: Duration::ZERO,
        source_limits: Default::default(),
        releases: crate::RoleMode::Flux,
        sources: RoleMode::Flux,
        artifact_host: None,
        download_retries: 0,
        events_url: None,
        all_namespaces: true,
        shard: None,
        watched_configs: None,
        election: None,
        workers: 1,
        requeue_dependency: Duration::from_secs(30),
        backoff: Backoff {
            first: Duration::from_secs(1),
            longest: Duration::from_secs(8),
        },
        interval_jitter_percentage: 0,
        watches_drift: false,
        cross_namespace_refs: true,
        external_artifacts: false,
        direct_source_fetch: false,
    }
}
