//! The fleet in `e2e/showcase`: a shop of which parts are healthy, failing, waiting and held.

use std::time::Duration;

use anyhow::{Result, ensure};
use serde_json::{Value, json};

use crate::api_client::ApiClient;
use crate::control_plane::ControlPlane;
use crate::git::{GitServer, Repo};
use crate::kubelet::Kubelet;
use crate::net::Listener;
use crate::process::poll;
use crate::{pod_logs, tools};

const KUSTOMIZATIONS: &str =
    "/apis/kustomize.toolkit.fluxcd.io/v1/namespaces/flux-system/kustomizations";
const RELEASE: &str = "/apis/helm.toolkit.fluxcd.io/v2/namespaces/monitoring/helmreleases/metrics";
const CHART: &str =
    "/apis/source.toolkit.fluxcd.io/v1/namespaces/flux-system/helmcharts/monitoring-metrics";
const SOURCE: &str =
    "/apis/source.toolkit.fluxcd.io/v1/namespaces/flux-system/gitrepositories/fleet";

/// The value that its release has from a Secret.
pub const PASSWORD: &str = "correct-horse-battery";

/// Its pods have a status and logs for as long as this lives.
pub struct Showcase {
    /// A clone of its repository.
    pub repo: Repo,
    _kubelet: Kubelet,
    _logs: Listener,
}

impl Showcase {
    /// Takes two commits to a cluster whose weir watches every namespace, and waits for their outcome.
    pub fn deploy(cluster: &ControlPlane, git: &GitServer) -> Result<Self> {
        let (files, api) = (tools::project_root().join("e2e/showcase"), cluster.api()?);
        let crash = std::fs::read_to_string(files.join("search.log"))?;
        let showcase = Self {
            repo: git.repo("fleet")?,
            _kubelet: Kubelet::start(cluster.api()?, None),
            _logs: pod_logs::serve(&api, "showcase", move |_| (crash.clone(), false))?,
        };
        let repo = &showcase.repo;
        repo.copy(&files.join("first"), ".")?
            .commit("Open the shop")?;
        repo.git(&["remote", "add", "served", repo.url()])?;
        let start = std::fs::read_to_string(files.join("start.yaml"))?;
        let start = start
            .replace("$URL", repo.url())
            .replace("$PASSWORD", PASSWORD);
        cluster.kubectl().run_on("apply --validate=false", &start)?;
        let of = |name: &str| format!("{KUSTOMIZATIONS}/{name}");
        for name in ["checkout", "legacy", "reports", "storefront"] {
            await_condition(&api, &of(name), "Ready", "ReconciliationSucceeded")?;
        }
        await_condition(&api, RELEASE, "Ready", "InstallSucceeded")?;

        // A hold must reach the cluster before the change that it is to hold.
        let manual =
            json!({"weir.gitops/mode": "manual", "reconcile.fluxcd.io/requestedAt": "held"});
        api.merge(
            &of("storefront"),
            &json!({"metadata": {"annotations": manual}}),
        )?;
        api.merge(&of("reports"), &json!({"spec": {"suspend": true}}))?;
        until(&api, &of("storefront"), |it| {
            it["status"]["lastHandledReconcileAt"] == "held"
        })?;
        repo.copy(&files.join("second"), ".")?;
        repo.remove("apps/storefront/banner.yaml")?
            .remove("apps/legacy/all.yaml")?;
        let revision = format!(
            "main@sha1:{}",
            repo.commit("Release the winter storefront")?
        );
        let request = json!({"reconcile.fluxcd.io/requestedAt": "second"});
        api.merge(SOURCE, &json!({"metadata": {"annotations": request}}))?;
        for name in ["fleet", "gateway", "monitoring", "legacy"] {
            until(&api, &of(name), |it| {
                it["status"]["lastAppliedRevision"] == revision
            })?;
        }
        until(&api, &of("search"), |it| {
            it["status"]["lastAttemptedRevision"] == revision
        })?;
        until(&api, CHART, |it| {
            it["status"]["observedSourceArtifactRevision"] == revision
        })?;
        for (name, condition, reason) in [
            ("database", "Ready", "ReconciliationFailed"),
            ("orders", "Ready", "DependencyNotReady"),
            ("checkout", "Ready", "DependencyNotReady"),
            ("storefront", "ChangeHeld", "ApprovalRequired"),
            ("legacy", "PruneHeld", "ApprovalRequired"),
            ("search", "Ready", "HealthCheckFailed"),
        ] {
            await_condition(&api, &of(name), condition, reason)?;
        }
        await_condition(&api, RELEASE, "Ready", "UpgradeSucceeded")?;
        api.merge(
            "/apis/apps/v1/namespaces/monitoring/deployments/metrics",
            &json!({"spec": {"replicas": 3}}),
        )?;
        await_condition(&api, RELEASE, "Drifted", "DriftDetected")?;
        Ok(showcase)
    }
}

fn await_condition(api: &ApiClient, path: &str, kind: &str, reason: &str) -> Result<()> {
    until(api, path, |live| {
        let mut conditions = live["status"]["conditions"]
            .as_array()
            .into_iter()
            .flatten();
        conditions.any(|it| it["type"] == kind && it["reason"] == reason)
    })
}

fn until(api: &ApiClient, path: &str, holds: impl Fn(&Value) -> bool) -> Result<()> {
    poll(Duration::from_secs(180), || {
        let live = api.get(path)?;
        ensure!(
            holds(&live),
            "{path} never got there: {:#}",
            live["status"]["conditions"]
        );
        Ok(())
    })
}
