//! A fresh cluster that declares the fleet, and has no controller yet.

use std::time::{Duration, Instant};

use anyhow::{Context, Result};
use serde_json::{Value, json};
use tempfile::TempDir;
use weir_e2e::git::{Auth, GitServer};

use crate::api;
use crate::fleet::{Change, Fleet, KUSTOMIZATIONS, SOURCE, SOURCES, app_name};
use crate::progress::Progress;
use crate::stage::Stage;

pub(crate) struct Bed {
    pub(crate) stage: Stage,
    pub(crate) progress: Progress,
    pub(crate) fleet: Fleet,
    _git: GitServer,
}

impl Bed {
    pub(crate) fn new(
        dir: TempDir,
        api_server_flags: &[&str],
        size: usize,
        interval: &str,
    ) -> Result<Self> {
        let stage = Stage::new(dir, api_server_flags)?;
        let git = GitServer::http(Auth::None)?;
        let mut fleet = Fleet::new(git.repo("fleet")?, size);
        fleet.commit(Change::All)?;
        // As a hosting service would have it, or the first fetch would measure the Git server.
        fleet.repack()?;

        let api = &stage.api;
        stage.runtime.block_on(async {
            api.create(SOURCES, &fleet.source(interval)).await?;
            let declare = async |app| {
                api.create(KUSTOMIZATIONS, &Fleet::kustomization(app, interval))
                    .await
            };
            api::for_each(0..size, 16, declare).await
        })?;
        Ok(Self {
            progress: Progress::watch(&stage, KUSTOMIZATIONS, size)?,
            stage,
            fleet,
            _git: git,
        })
    }

    /// What a webhook or `flux reconcile source git` does.
    pub(crate) fn request_fetch(&self) -> Result<()> {
        let patch = json!({"metadata": {"annotations": {"reconcile.fluxcd.io/requestedAt": self.fleet.revision}}});
        self.stage
            .runtime
            .block_on(self.stage.api.merge(&format!("{SOURCES}/{SOURCE}"), &patch))
    }

    /// When the GitRepository was first seen to offer the last commit.
    pub(crate) fn wait_for_artifact(&self) -> Result<Instant> {
        let path = format!("{SOURCES}/{SOURCE}");
        let has_artifact =
            |source: &Value| source["status"]["artifact"]["revision"] == self.fleet.revision;
        let waited = self
            .stage
            .poll(&path, Duration::from_secs(120), has_artifact)?;
        waited.context("the GitRepository gets no artifact")
    }

    /// Deletes every Kustomization, and says when the last was first seen to be gone.
    pub(crate) fn delete_fleet(&self) -> Result<Instant> {
        let delete = async |app| {
            self.stage
                .api
                .delete(&format!("{KUSTOMIZATIONS}/{}", app_name(app)))
                .await
        };
        self.stage
            .runtime
            .block_on(api::for_each(0..self.fleet.size(), 16, delete))?;
        let is_empty = |list: &Value| list["items"][0].is_null();
        let waited = self.stage.poll(
            &format!("{KUSTOMIZATIONS}?limit=1"),
            Duration::from_secs(3600),
            is_empty,
        )?;
        waited.context("the Kustomizations are not finalized")
    }

    pub(crate) fn verify(&self) -> Result<()> {
        self.stage
            .runtime
            .block_on(self.fleet.verify(&self.stage.api))
    }
}
