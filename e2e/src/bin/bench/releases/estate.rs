//! The HelmReleases and their source: how they are declared, changed and verified.

use std::time::Duration;

use anyhow::{Context, Result, ensure};
use serde_json::{Value, json};

use super::catalog::Catalog;
use super::edition::Edition;
use super::{Form, Options};
use crate::api;
use crate::fleet::{app_name, holds};
use crate::measure::INTERVAL;
use crate::progress::release_revision;
use crate::stage::Stage;

pub(super) const RELEASES: &str = "/apis/helm.toolkit.fluxcd.io/v2/helmreleases";
const SOURCES: &str = "/apis/source.toolkit.fluxcd.io/v1/namespaces/flux-system";
const SOURCE: &str = "chart";

pub(super) struct Release {
    pub(super) name: String,
    pub(super) namespace: String,
}

/// What every release is to reach.
#[derive(Clone, Copy)]
pub(super) struct Target<'a> {
    pub(super) edition: &'a Edition,
    /// Helm's revision.
    pub(super) number: u64,
    /// The last reconcile request, or empty.
    pub(super) request: &'a str,
}

pub(super) struct Estate<'a> {
    stage: &'a Stage,
    form: Form,
    pub(super) releases: Vec<Release>,
}

impl Release {
    fn collection(&self) -> String {
        format!(
            "/apis/helm.toolkit.fluxcd.io/v2/namespaces/{}/helmreleases",
            self.namespace
        )
    }

    pub(super) fn path(&self) -> String {
        format!("{}/{}", self.collection(), self.name)
    }

    pub(super) fn secrets(&self) -> String {
        format!("/api/v1/namespaces/{}/secrets", self.namespace)
    }

    /// The name of the Secret of a revision.
    pub(super) fn record(&self, number: u64) -> String {
        format!("sh.helm.release.v1.{}.v{number}", self.name)
    }
}

impl<'a> Estate<'a> {
    pub(super) fn declare(
        stage: &'a Stage,
        options: &Options,
        catalog: &Catalog,
        size: usize,
    ) -> Result<Self> {
        let per_namespace = options.per_namespace.get();
        let release = |app| Release {
            name: app_name(app),
            namespace: format!("team-{:04}", app / per_namespace),
        };
        let estate = Self {
            stage,
            form: options.form,
            releases: (0..size).map(release).collect(),
        };
        let (tag, url) = (&catalog.first.tag, catalog.registry.url(Catalog::FOLDER));
        let (kind, plural, mut source) = match options.form {
            Form::Ref => (
                "OCIRepository",
                "ocirepositories",
                json!({
                    "url": format!("{url}/{}", catalog.name), "ref": {"tag": tag},
                    "layerSelector": {"mediaType": "application/vnd.cncf.helm.chart.content.v1.tar+gzip", "operation": "copy"},
                }),
            ),
            Form::Template => (
                "HelmRepository",
                "helmrepositories",
                json!({"url": url, "type": "oci"}),
            ),
        };
        (source["interval"], source["insecure"]) = (json!(INTERVAL), json!(true));
        let source = json!({
            "apiVersion": "source.toolkit.fluxcd.io/v1", "kind": kind, "metadata": {"name": SOURCE}, "spec": source,
        });
        let reference = json!({"kind": kind, "name": SOURCE, "namespace": "flux-system"});
        let action = json!({"disableWait": options.pods.is_none()});
        let mut spec =
            json!({"interval": INTERVAL, "timeout": "1h", "install": action, "upgrade": action});
        match options.form {
            Form::Ref => spec["chartRef"] = reference,
            Form::Template => {
                spec["chart"] =
                    json!({"spec": {"chart": catalog.name, "version": tag, "sourceRef": reference}})
            }
        }
        let api = &stage.api;
        stage.runtime.block_on(async {
            api.create(&format!("{SOURCES}/{plural}"), &source).await?;
            let create = async |first: &Release| {
                api.create(
                    "/api/v1/namespaces",
                    &json!({"metadata": {"name": first.namespace}}),
                )
                .await
            };
            api::for_each(estate.releases.iter().step_by(per_namespace), 16, create).await
        })?;
        estate.for_each(async |release| {
            let object = json!({
                "apiVersion": "helm.toolkit.fluxcd.io/v2", "kind": "HelmRelease",
                "metadata": {"name": release.name}, "spec": spec,
            });
            api.create(&release.collection(), &object).await
        })?;
        Ok(estate)
    }

    /// A HelmRepository of type oci gets no artifact.
    pub(super) fn await_source(&self) -> Result<()> {
        if self.form == Form::Template {
            return Ok(());
        }
        let has_artifact = |source: &Value| source["status"]["artifact"].is_object();
        let waited = self
            .stage
            .poll(&repository(), Duration::from_secs(120), has_artifact)?;
        waited
            .map(drop)
            .context("the OCIRepository gets no artifact")
    }

    /// Asks for another version of the chart, wherever that is named.
    pub(super) fn choose(&self, edition: &Edition) -> Result<()> {
        match self.form {
            Form::Ref => {
                let patch = json!({"spec": {"ref": {"tag": edition.tag}}});
                self.stage
                    .runtime
                    .block_on(self.stage.api.merge(&repository(), &patch))
            }
            Form::Template => {
                self.edit(&json!({"spec": {"chart": {"spec": {"version": edition.tag}}}}))
            }
        }
    }

    /// What `flux reconcile helmrelease` does, for each.
    pub(super) fn request(&self, request: &str) -> Result<()> {
        self.edit(
            &json!({"metadata": {"annotations": {"reconcile.fluxcd.io/requestedAt": request}}}),
        )
    }

    pub(super) fn revisions(&self, target: Target<'_>) -> Vec<(String, String)> {
        let revision = release_revision(target.number, &target.edition.version, target.request);
        let names = self.releases.iter().map(|release| release.name.clone());
        names.map(|name| (name, revision.clone())).collect()
    }

    /// Fails unless each release has its record and every object as Helm renders it, and has
    /// nothing else of `earlier`.
    pub(super) fn verify(&self, target: Target<'_>, earlier: &Edition) -> Result<()> {
        let api = &self.stage.api;
        self.for_each(async |release| {
            let Release { name, namespace } = release;
            let record = format!("{}/{}", release.secrets(), release.record(target.number));
            let status = &api.get(&record).await?["metadata"]["labels"]["status"];
            ensure!(status == "deployed", "{record} is {status}");
            let objects = target.edition.objects(name, namespace)?;
            for wanted in &objects {
                let live = api.get(&wanted.path).await?;
                ensure!(
                    holds(&live, &wanted.body),
                    "{} is {live}, not {}",
                    wanted.path,
                    wanted.body
                );
            }
            for old in earlier.objects(name, namespace)? {
                let stays = objects.iter().any(|it| it.path == old.path);
                ensure!(
                    stays || api.get(&old.path).await?.is_null(),
                    "{} is not deleted",
                    old.path
                );
            }
            Ok(())
        })
    }

    fn edit(&self, patch: &Value) -> Result<()> {
        self.for_each(async |release| self.stage.api.merge(&release.path(), patch).await)
    }

    fn for_each(&self, job: impl AsyncFn(&Release) -> Result<()>) -> Result<()> {
        let all = api::for_each(&self.releases, 16, async |release| job(release).await);
        self.stage.runtime.block_on(all)
    }
}

fn repository() -> String {
    format!("{SOURCES}/ocirepositories/{SOURCE}")
}
