//! The requests that installing and uninstalling are made of.

use std::time::Duration;

use anyhow::{Context, Result, bail};
use kube::api::{ApiResource, DeleteParams, DynamicObject, GroupVersionKind, Patch, PatchParams};
use kube::{Api, Client, ResourceExt};
use serde_json::{Value, json};
use weir_apply::{Cluster, HealthRules, ObjectRef, Progress, Wait, with_deadline};

use crate::report;

pub(super) const NAMESPACE: &str = "flux-system";
pub(super) const NAME_LABEL: &str = "app.kubernetes.io/name";
pub(super) const CRD: &str = "CustomResourceDefinition";

/// The controller's own, so that a field can leave the manifests once Git holds them.
const MANAGER: &str = "kustomize-controller";

/// One manifest, and where it goes.
pub(super) struct Target {
    pub(super) object: ObjectRef,
    pub(super) body: Value,
    api: Api<DynamicObject>,
}

impl Target {
    pub(super) fn new(client: &Client, body: Value) -> Self {
        let text = |pointer| body.pointer(pointer).and_then(Value::as_str).unwrap_or("");
        let object = ObjectRef::new(
            text("/apiVersion"),
            text("/kind"),
            text("/metadata/namespace"),
            text("/metadata/name"),
        );
        let kind = GroupVersionKind::gvk(&object.group, &object.version, &object.kind);
        let kind = ApiResource::from_gvk(&kind);
        let api = match object.namespace.as_str() {
            "" => Api::all_with(client.clone(), &kind),
            namespace => Api::namespaced_with(client.clone(), namespace, &kind),
        };
        Self { object, body, api }
    }

    pub(super) fn all(client: &Client, build: &weir_build::Build) -> Vec<Self> {
        let bodies = build.objects.iter().map(weir_build::Object::to_json);
        bodies.map(|body| Self::new(client, body)).collect()
    }

    /// There is none if its kind is not served.
    pub(super) async fn live(&self) -> Result<Option<DynamicObject>> {
        match with_deadline(self.api.get(&self.object.name)).await {
            Err(error) if error.code() == Some(404) => Ok(None),
            found => found
                .map(Some)
                .with_context(|| format!("cannot read {}", self.object)),
        }
    }

    /// Says what became of `before`, the object that was there.
    pub(super) async fn apply(&self, before: Option<&DynamicObject>) -> Result<()> {
        let (params, patch) = (
            PatchParams::apply(MANAGER).force(),
            Patch::Apply(&self.body),
        );
        let after = with_deadline(self.api.patch(&self.object.name, &params, &patch))
            .await
            .with_context(|| format!("cannot apply {}", self.object))?;
        // A Deployment's version also moves with its status.
        let state = |object: &DynamicObject| {
            let generation = object.metadata.generation.map(|number| number.to_string());
            (
                generation.or(object.resource_version()),
                object.labels().clone(),
            )
        };
        self.tell(match before {
            None => "created",
            Some(before) if state(before) == state(&after) => "unchanged",
            Some(_) => "configured",
        });
        Ok(())
    }

    /// Deletes the object if it is weir's own, and says whether it was there.
    pub(super) async fn remove(&self) -> Result<bool> {
        let Some(live) = self.live().await?.filter(is_own) else {
            return Ok(false);
        };
        if live.metadata.deletion_timestamp.is_none() {
            let params = DeleteParams::background();
            match with_deadline(self.api.delete(&self.object.name, &params)).await {
                Err(error) if error.code() != Some(404) => {
                    bail!("cannot delete {}: {error}", self.object)
                }
                _ => self.tell("deleted"),
            }
        }
        Ok(true)
    }

    /// What a cluster's other objects depend on, and so outlives weir.
    pub(super) fn is_foundation(&self) -> bool {
        matches!(self.object.kind.as_str(), CRD | "Namespace")
    }

    pub(super) fn tell(&self, outcome: &str) {
        report::output(|out| writeln!(out, "{} {outcome}", self.object));
    }
}

/// A manifest that only names it.
pub(super) fn deployment(name: &str) -> Value {
    json!({"apiVersion": "apps/v1", "kind": "Deployment", "metadata": {"name": name, "namespace": NAMESPACE}})
}

/// A manifest that only names it.
pub(super) fn crd(name: &str) -> Value {
    json!({"apiVersion": "apiextensions.k8s.io/v1", "kind": CRD, "metadata": {"name": name}})
}

/// Flux installed over weir leaves weir's label on a CRD, and adds its generator's annotation.
pub(super) fn is_own(live: &DynamicObject) -> bool {
    live.labels()
        .get(NAME_LABEL)
        .is_some_and(|name| name == "weir")
        && !live
            .annotations()
            .contains_key("controller-gen.kubebuilder.io/version")
}

/// Waits for the CRDs to be served, and the Deployments to be rolled out.
pub(super) async fn wait(client: &Client, targets: &[Target], timeout: Duration) -> Result<()> {
    let awaited = targets
        .iter()
        .map(|target| target.object.clone())
        .filter(|object| matches!(object.kind.as_str(), CRD | "Deployment"));
    let (cluster, rules) = (Cluster::new(client.clone()), HealthRules::default());
    let mut wait = Wait::new(&cluster, &rules, awaited.collect(), timeout);
    loop {
        match wait.next().await {
            Ok(Progress::Healthy) => return Ok(()),
            Ok(Progress::Waiting(blocker, _)) => {
                report::tell(format_args!("waiting for {blocker}"))
            }
            Err(error) => bail!("{error}; `kubectl -n {NAMESPACE} describe pods` may say why"),
        }
    }
}
