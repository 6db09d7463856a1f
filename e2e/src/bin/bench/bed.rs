//! A fresh cluster that declares the fleet, and has no controller yet.

use std::path::PathBuf;
use std::time::{Duration, Instant};

use anyhow::{Context, Result};
use serde_json::{Value, json};
use tempfile::TempDir;
use tokio::runtime::Runtime;
use weir_e2e::control_plane::ControlPlane;
use weir_e2e::git::{Auth, GitServer};
use weir_e2e::process::retry;

use crate::api::{self, Api};
use crate::fleet::{Change, Fleet, KUSTOMIZATIONS, SOURCE, SOURCES, app_name};
use crate::interrupt;
use crate::progress::Progress;

pub(crate) struct Bed {
    // Fields drop in order: clients, then servers, then their folders.
    pub(crate) runtime: Runtime,
    /// The harness's own client, whose requests are not counted.
    pub(crate) api: Api,
    pub(crate) progress: Progress,
    pub(crate) fleet: Fleet,
    pub(crate) cluster: ControlPlane,
    _git: GitServer,
    /// For the contender's temporary files and logs.
    pub(crate) in_memory: TempDir,
    dir: TempDir,
}

impl Bed {
    pub(crate) fn new(
        dir: TempDir,
        api_server_flags: &[&str],
        size: usize,
        interval: &str,
    ) -> Result<Self> {
        let cluster = ControlPlane::bare(dir.path(), api_server_flags)?;
        cluster.install_flux_crds()?;
        let git = GitServer::http(Auth::None)?;
        let mut fleet = Fleet::new(git.repo("fleet")?, size);
        fleet.commit(Change::All)?;
        // As a hosting service would have it, or the first fetch would measure the Git server.
        fleet.repack()?;

        let runtime = tokio::runtime::Builder::new_multi_thread()
            .worker_threads(1)
            .enable_all()
            .build()?;
        let api = Api::new(&cluster, cluster.endpoint().1)?;
        warm_caches(&runtime, &api)?;
        runtime.block_on(async {
            for name in ["flux-system", "apps"] {
                api.create("/api/v1/namespaces", &json!({"metadata": {"name": name}}))
                    .await?;
            }
            api.create(SOURCES, &fleet.source(interval)).await?;
            let declare = async |app| {
                api.create(KUSTOMIZATIONS, &Fleet::kustomization(app, interval))
                    .await
            };
            api::for_each(0..size, 16, declare).await
        })?;
        Ok(Self {
            progress: Progress::watch(&runtime, api.clone(), size)?,
            runtime,
            api,
            fleet,
            cluster,
            _git: git,
            in_memory: tempfile::Builder::new()
                .prefix("weir-bench-")
                .tempdir_in("/dev/shm")?,
            dir,
        })
    }

    /// A kubeconfig for the user whose requests are counted.
    pub(crate) fn contender_kubeconfig(&self) -> Result<PathBuf> {
        let path = self.dir.path().join("contender.kubeconfig");
        std::fs::write(
            &path,
            self.cluster.kubeconfig_with(&self.cluster.second_token())?,
        )?;
        Ok(path)
    }

    /// What a webhook or `flux reconcile source git` does.
    pub(crate) fn request_fetch(&self) -> Result<()> {
        let patch = json!({"metadata": {"annotations": {"reconcile.fluxcd.io/requestedAt": self.fleet.revision}}});
        self.runtime
            .block_on(self.api.merge(&format!("{SOURCES}/{SOURCE}"), &patch))
    }

    /// When the GitRepository was first seen to offer the last commit.
    pub(crate) fn wait_for_artifact(&self) -> Result<Instant> {
        let path = format!("{SOURCES}/{SOURCE}");
        let has_artifact =
            |source: &Value| source["status"]["artifact"]["revision"] == self.fleet.revision;
        let waited = self.poll(&path, Duration::from_secs(120), has_artifact)?;
        waited.context("the GitRepository gets no artifact")
    }

    /// Deletes every Kustomization, and says when the last was first seen to be gone.
    pub(crate) fn delete_fleet(&self) -> Result<Instant> {
        let delete = async |app| {
            self.api
                .delete(&format!("{KUSTOMIZATIONS}/{}", app_name(app)))
                .await
        };
        self.runtime
            .block_on(api::for_each(0..self.fleet.size(), 16, delete))?;
        let is_empty = |list: &Value| list["items"][0].is_null();
        let waited = self.poll(
            &format!("{KUSTOMIZATIONS}?limit=1"),
            Duration::from_secs(3600),
            is_empty,
        )?;
        waited.context("the Kustomizations are not finalized")
    }

    /// When the object at `path` was first seen to be as wanted, if that was within `limit`.
    pub(crate) fn poll(
        &self,
        path: &str,
        limit: Duration,
        is_wanted: impl Fn(&Value) -> bool,
    ) -> Result<Option<Instant>> {
        let start = Instant::now();
        while start.elapsed() < limit {
            interrupt::check()?;
            if is_wanted(&self.runtime.block_on(self.api.get(path))?) {
                return Ok(Some(Instant::now()));
            }
            std::thread::sleep(Duration::from_millis(20));
        }
        Ok(None)
    }

    pub(crate) fn verify(&self) -> Result<()> {
        self.runtime.block_on(self.fleet.verify(&self.api))
    }
}

/// The API server fills its cache of a custom kind at the first request, and refuses watches until
/// it has. That would cost a controller a second of back-off.
fn warm_caches(runtime: &Runtime, api: &Api) -> Result<()> {
    let crds =
        runtime.block_on(api.get("/apis/apiextensions.k8s.io/v1/customresourcedefinitions"))?;
    for crd in crds["items"].as_array().context("no list of CRDs")? {
        let parts = [
            &crd["spec"]["group"],
            &crd["status"]["storedVersions"][0],
            &crd["spec"]["names"]["plural"],
        ];
        let collection = format!(
            "/apis/{}",
            parts
                .map(|part| part.as_str().unwrap_or_default())
                .join("/")
        );
        retry(Duration::from_secs(60), || {
            runtime.block_on(api.watch(&collection))
        })?;
    }
    Ok(())
}
