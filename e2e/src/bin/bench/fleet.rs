//! The generated monorepo, and the objects that it must become.

use std::collections::HashMap;

use anyhow::{Result, ensure};
use serde_json::{Value, json};
use weir_e2e::git::Repo;
use weir_e2e::process;

use crate::api::Api;

pub(crate) const KUSTOMIZATIONS: &str =
    "/apis/kustomize.toolkit.fluxcd.io/v1/namespaces/flux-system/kustomizations";
pub(crate) const SOURCES: &str =
    "/apis/source.toolkit.fluxcd.io/v1/namespaces/flux-system/gitrepositories";
pub(crate) const SOURCE: &str = "fleet";

/// The objects of each app.
#[derive(Clone, Copy, Debug)]
pub(crate) enum Kind {
    ServiceAccount,
    ConfigMap,
    Service,
    Deployment,
}

#[derive(Clone, Copy)]
pub(crate) enum Change {
    /// Adds everything.
    All,
    /// Edits the ConfigMap of the app with this number.
    App(usize),
    /// Edits the image of every Deployment.
    Base,
    /// Takes the Service out of the base.
    Prune,
    /// Gives the objects of each app to the Kustomization of the next.
    Move,
    /// Deletes every Kustomization.
    Delete,
}

pub(crate) struct Fleet {
    repo: Repo,
    /// The image's tag.
    base: u32,
    /// The value in each app's ConfigMap.
    releases: Vec<u32>,
    has_services: bool,
    /// By how many Kustomizations the objects have moved.
    shift: usize,
    is_deleted: bool,
    /// The last commit, as a status names it.
    pub(crate) revision: String,
}

pub(crate) fn app_name(app: usize) -> String {
    format!("app-{app:04}")
}

impl Kind {
    pub(crate) const ALL: [Self; 4] = [
        Self::ServiceAccount,
        Self::ConfigMap,
        Self::Service,
        Self::Deployment,
    ];

    pub(crate) fn path(self, app: usize) -> String {
        format!("{}/{}-web", self.collection(), app_name(app))
    }

    pub(crate) fn group(self) -> &'static str {
        if matches!(self, Self::Deployment) {
            "apps"
        } else {
            ""
        }
    }

    fn collection(self) -> &'static str {
        match self {
            Self::ServiceAccount => "/api/v1/namespaces/apps/serviceaccounts",
            Self::ConfigMap => "/api/v1/namespaces/apps/configmaps",
            Self::Service => "/api/v1/namespaces/apps/services",
            Self::Deployment => "/apis/apps/v1/namespaces/apps/deployments",
        }
    }

    /// In the base, `name` is `web` and `app` is a placeholder that each overlay replaces.
    fn manifest(self, name: &str, app: &str, base: u32, release: u32) -> Value {
        let labels = json!({"app": app});
        let mut object = match self {
            Self::ServiceAccount => json!({"apiVersion": "v1"}),
            Self::ConfigMap => {
                json!({"apiVersion": "v1", "data": {"LOG_LEVEL": "info", "RELEASE": format!("r{release}")}})
            }
            Self::Service => {
                json!({"apiVersion": "v1", "spec": {"selector": labels, "ports": [{"port": 80, "targetPort": 8080}]}})
            }
            Self::Deployment => json!({"apiVersion": "apps/v1", "spec": {
                "replicas": 2,
                "selector": {"matchLabels": labels},
                "template": {"metadata": {"labels": labels}, "spec": {
                    "serviceAccountName": name,
                    "containers": [{
                        "name": "web",
                        "image": format!("example.com/web:1.{base}"),
                        "ports": [{"containerPort": 8080}],
                        "envFrom": [{"configMapRef": {"name": name}}],
                    }],
                }},
            }}),
        };
        object["kind"] = json!(format!("{self:?}"));
        object["metadata"] = json!({"name": name, "labels": labels});
        object
    }
}

impl Change {
    /// The objects of `app` that it changes.
    pub(crate) fn kinds(self, app: usize) -> &'static [Kind] {
        match self {
            Self::All | Self::Move | Self::Delete => &Kind::ALL,
            Self::App(changed) if changed == app => &[Kind::ConfigMap],
            Self::App(_) => &[],
            Self::Base => &[Kind::Deployment],
            Self::Prune => &[Kind::Service],
        }
    }
}

impl Fleet {
    pub(crate) fn new(repo: Repo, size: usize) -> Self {
        Self {
            repo,
            base: 0,
            releases: vec![1; size],
            has_services: true,
            shift: 0,
            is_deleted: false,
            revision: String::new(),
        }
    }

    pub(crate) fn size(&self) -> usize {
        self.releases.len()
    }

    /// The name of each Kustomization, and the revision that it must reach.
    pub(crate) fn revisions(&self) -> Vec<(String, String)> {
        let names = (0..self.size()).map(app_name);
        names.map(|name| (name, self.revision.clone())).collect()
    }

    pub(crate) fn commit(&mut self, change: Change) -> Result<()> {
        match change {
            Change::All => {
                self.write_base()?;
                (0..self.size()).try_for_each(|app| self.write_overlay(app))?;
            }
            Change::App(app) => {
                self.releases[app] += 1;
                self.write_overlay(app)?;
            }
            Change::Base => {
                self.base += 1;
                self.write_base()?;
            }
            Change::Prune => {
                self.has_services = false;
                self.write_base()?;
            }
            Change::Move => {
                self.shift += 1;
                (0..self.size()).try_for_each(|app| self.write_overlay(app))?;
            }
            Change::Delete => {
                self.is_deleted = true;
                return Ok(());
            }
        }
        self.revision = format!("main@sha1:{}", self.repo.commit("Change the fleet")?);
        Ok(())
    }

    /// Packs the served repository.
    pub(crate) fn repack(&self) -> Result<()> {
        let mut git = self.repo.command()?;
        process::run(
            git.current_dir(self.repo.bare_path())
                .args(["repack", "-a", "-d"]),
        )
        .map(drop)
    }

    pub(crate) fn source(&self, interval: &str) -> Value {
        json!({
            "apiVersion": "source.toolkit.fluxcd.io/v1", "kind": "GitRepository", "metadata": {"name": SOURCE},
            "spec": {"url": self.repo.url(), "ref": {"branch": "main"}, "interval": interval},
        })
    }

    pub(crate) fn kustomization(app: usize, interval: &str) -> Value {
        let name = app_name(app);
        json!({
            "apiVersion": "kustomize.toolkit.fluxcd.io/v1", "kind": "Kustomization", "metadata": {"name": name},
            "spec": {
                "path": format!("./apps/{name}"), "interval": interval, "timeout": "10m", "prune": true,
                "sourceRef": {"kind": "GitRepository", "name": SOURCE},
            },
        })
    }

    /// What a controller must apply.
    pub(crate) fn object(&self, kind: Kind, app: usize) -> Value {
        let name = app_name(app);
        let mut object =
            kind.manifest(&format!("{name}-web"), &name, self.base, self.releases[app]);
        let metadata = &mut object["metadata"];
        metadata["namespace"] = json!("apps");
        metadata["labels"]["kustomize.toolkit.fluxcd.io/name"] = json!(self.owner(app));
        metadata["labels"]["kustomize.toolkit.fluxcd.io/namespace"] = json!("flux-system");
        object
    }

    /// Fails unless the cluster has every object with every value, and no other object.
    pub(crate) async fn verify(&self, api: &Api) -> Result<()> {
        for kind in Kind::ALL {
            let list = api.get(kind.collection()).await?;
            let items = list["items"].as_array().map_or(&[][..], Vec::as_slice);
            let found = items.len();
            let size = if self.has(kind) { self.size() } else { 0 };
            ensure!(
                found == size,
                "the cluster has {found} {kind:?}s, not {size}"
            );
            let live: HashMap<_, _> = items
                .iter()
                .map(|item| (&item["metadata"]["name"], item))
                .collect();
            for app in 0..size {
                let mut wanted = self.object(kind, app);
                // The items of a list do not repeat these.
                if let Some(fields) = wanted.as_object_mut() {
                    fields.retain(|name, _| name != "kind" && name != "apiVersion");
                }
                let live = live
                    .get(&wanted["metadata"]["name"])
                    .copied()
                    .unwrap_or(&Value::Null);
                ensure!(
                    holds(live, &wanted),
                    "a {kind:?} should hold\n{wanted}\nbut is\n{live}"
                );
            }
        }
        Ok(())
    }

    fn has(&self, kind: Kind) -> bool {
        !self.is_deleted && (self.has_services || !matches!(kind, Kind::Service))
    }

    /// The Kustomization that has the objects of `app`.
    fn owner(&self, app: usize) -> String {
        app_name((app + self.shift) % self.size())
    }

    fn write_base(&self) -> Result<()> {
        let mut files = Vec::new();
        for kind in Kind::ALL.into_iter().filter(|&kind| self.has(kind)) {
            let file = format!("{kind:?}.yaml").to_lowercase();
            self.write(
                &format!("base/{file}"),
                &kind.manifest("web", "web", self.base, 0),
            )?;
            files.push(file);
        }
        self.write_kustomization("base", json!({"resources": files}))
    }

    fn write_overlay(&self, app: usize) -> Result<()> {
        let name = app_name(app);
        let patch = json!({
            "apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "web"},
            "data": {"RELEASE": format!("r{}", self.releases[app])},
        });
        let overlay = json!({
            "resources": ["../../base"], "namespace": "apps", "namePrefix": format!("{name}-"),
            "labels": [{"pairs": {"app": name}, "includeSelectors": true}],
            "patches": [{"patch": serde_yaml::to_string(&patch)?}],
        });
        self.write_kustomization(&format!("apps/{}", self.owner(app)), overlay)
    }

    fn write_kustomization(&self, dir: &str, mut fields: Value) -> Result<()> {
        fields["apiVersion"] = json!("kustomize.config.k8s.io/v1beta1");
        fields["kind"] = json!("Kustomization");
        self.write(&format!("{dir}/kustomization.yaml"), &fields)
    }

    fn write(&self, path: &str, document: &Value) -> Result<()> {
        self.repo
            .write(path, serde_yaml::to_string(document)?)
            .map(drop)
    }
}

/// Whether `live` has all that `wanted` has. The server adds fields of its own.
pub(crate) fn holds(live: &Value, wanted: &Value) -> bool {
    match (live, wanted) {
        (Value::Object(_), Value::Object(fields)) => {
            fields.iter().all(|(name, value)| holds(&live[name], value))
        }
        (Value::Array(live), Value::Array(wanted)) => {
            live.len() == wanted.len()
                && live
                    .iter()
                    .zip(wanted)
                    .all(|(live, wanted)| holds(live, wanted))
        }
        _ => live == wanted,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_stale_object_fails_verification_and_a_default_does_not() {
        let deployment = |base| Kind::Deployment.manifest("web", "web", base, 0);
        let mut live = deployment(1);
        live["spec"]["template"]["spec"]["containers"][0]["imagePullPolicy"] = json!("Always");
        assert!(holds(&live, &deployment(1)));
        assert!(!holds(&live, &deployment(2)));
        assert!(!holds(&Value::Null, &deployment(1)));
    }
}
