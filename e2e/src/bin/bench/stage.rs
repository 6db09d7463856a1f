//! A fresh cluster with Flux's CRDs, and nothing declared in it.

use std::path::PathBuf;
use std::time::{Duration, Instant};

use anyhow::{Context, Result};
use serde_json::{Value, json};
use tempfile::TempDir;
use tokio::runtime::Runtime;
use weir_e2e::control_plane::ControlPlane;
use weir_e2e::process::retry;

use crate::api::Api;
use crate::{interrupt, usage};

pub(crate) struct Stage {
    // Fields drop in order: clients, then servers, then their folders.
    pub(crate) runtime: Runtime,
    /// The harness's own client, whose requests are not counted.
    pub(crate) api: Api,
    pub(crate) cluster: ControlPlane,
    /// For the contender's temporary files and logs.
    pub(crate) in_memory: TempDir,
    dir: TempDir,
}

impl Stage {
    pub(crate) fn new(dir: TempDir, api_server_flags: &[&str]) -> Result<Self> {
        let cluster = ControlPlane::bare(dir.path(), api_server_flags)?;
        cluster.install_flux_crds()?;
        let runtime = tokio::runtime::Builder::new_multi_thread()
            .worker_threads(1)
            .enable_all()
            .build()?;
        let api = Api::new(&cluster, cluster.endpoint().1)?;
        warm_caches(&runtime, &api)?;
        for name in ["flux-system", "apps"] {
            let namespace = json!({"metadata": {"name": name}});
            runtime.block_on(api.create("/api/v1/namespaces", &namespace))?;
        }
        Ok(Self {
            runtime,
            api,
            cluster,
            in_memory: tempfile::Builder::new()
                .prefix("weir-bench-")
                .tempdir_in("/dev/shm")?,
            dir,
        })
    }

    /// Installs the HelmRelease CRD too.
    pub(crate) fn with_releases(self) -> Result<Self> {
        self.cluster.install_crds_of("helm-controller")?;
        warm_caches(&self.runtime, &self.api)?;
        Ok(self)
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

    /// The seconds that the API server and etcd have used.
    pub(crate) fn server_cpu(&self) -> Result<f64> {
        let servers = self.cluster.process_ids().into_iter();
        servers.map(|id| Ok(usage::cpu(id)?.as_secs_f64())).sum()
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
