//! A HelmRelease as the engine reads it.

use std::sync::LazyLock;

use serde_json::{Value, json};
use weir_api::kinds::{HELM_CHART, HELM_RELEASE};
use weir_api::{FluxStatus, HelmRelease, HelmReleaseStatus, InventoryEntry};
use weir_apply::{ObjectRef, Owner, OwnerKind, ReleaseName};
use weir_release::{Address, Status};

use super::{Wanted, history};
use crate::resource::{ResourceRef, set};
use crate::{CHANGE_HELD, Checks, ConnectError, Engine, Identity, SpecError, drop_nulls};

/// A HelmRelease, borrowed in parts.
pub type ReleaseRef<'a> = ResourceRef<'a, HelmRelease>;

impl<'a> From<&'a HelmRelease> for ReleaseRef<'a> {
    fn from(whole: &'a HelmRelease) -> Self {
        static NO_STATUS: LazyLock<HelmReleaseStatus> = LazyLock::new(Default::default);
        Self {
            metadata: &whole.metadata,
            spec: &whole.spec,
            status: whole.status.as_ref().unwrap_or(&NO_STATUS),
        }
    }
}

impl<'a> ReleaseRef<'a> {
    /// As whom it writes, and to which cluster.
    pub fn identity(self) -> Identity<'a> {
        Identity {
            namespace: self.namespace(),
            service_account: set(&self.spec.service_account_name),
            kube_config: self.spec.kube_config.as_ref(),
        }
    }

    /// As the labels of its objects name it.
    pub fn owner(self) -> Owner {
        OwnerKind::HelmRelease.named(self.namespace(), self.name())
    }

    /// The release that its spec asks for.
    pub fn name_in_helm(self) -> ReleaseName {
        ReleaseName {
            namespace: self.spec.target_namespace(self.namespace()).to_owned(),
            name: self.spec.release_name(self.name()),
        }
    }

    /// Where its spec puts the records.
    pub fn address(self) -> Address {
        Address {
            namespace: self.spec.storage_namespace(self.namespace()).to_owned(),
            name: self.spec.release_name(self.name()),
        }
    }

    /// Where its status says that they are.
    pub fn stored_address(self) -> Option<Address> {
        let namespace = set(&self.status.storage_namespace)?.to_owned();
        let latest = history::latest(&self.status.history);
        let name = latest.map_or_else(|| self.address().name, |it| it.name.clone());
        Some(Address { namespace, name })
    }

    /// Whether both ask for the same records.
    pub fn shares_release_with(self, other: Self) -> bool {
        self.address() == other.address()
            && self.spec.kube_config.is_some() == other.spec.kube_config.is_some()
    }

    /// The object whose artifact is its chart.
    pub fn source(self) -> ObjectRef {
        let (kind, namespace, name) = match &self.spec.chart_ref {
            Some(it) => (it.kind.kind(), set(&it.namespace), it.name.clone()),
            None => {
                let template = self.spec.chart.as_ref();
                let namespace = template.and_then(|it| set(&it.spec.source_ref.namespace));
                (
                    &HELM_CHART,
                    namespace,
                    format!("{}-{}", self.namespace(), self.name()),
                )
            }
        };
        let namespace = namespace.unwrap_or(self.namespace());
        ObjectRef::new(&kind.api_version(), kind.name, namespace, &name)
    }

    /// The manifest of the HelmChart that `spec.chart` describes.
    pub fn helm_chart(self) -> Option<Value> {
        let template = self
            .spec
            .chart
            .as_ref()
            .filter(|_| self.spec.chart_ref.is_none())?;
        let (at, mut spec) = (self.source(), json!(template.spec));
        let source = &template.spec.source_ref;
        spec["sourceRef"] = json!({"kind": source.kind, "name": source.name});
        spec["interval"] = json!(template.spec.interval.unwrap_or(self.spec.interval));
        let mut metadata = json!(template.metadata);
        (metadata["name"], metadata["namespace"]) = (json!(at.name), json!(at.namespace));
        for (key, value) in self.owner().labels() {
            metadata["labels"][key] = value.into();
        }
        let mut manifest = json!({
            "apiVersion": at.api_version(),
            "kind": at.kind,
            "metadata": metadata,
            "spec": spec,
        });
        drop_nulls(&mut manifest);
        Some(manifest)
    }

    /// What its spec calls its chart, or the chart's source.
    pub fn chart_name(self) -> &'a str {
        let template = self.spec.chart.as_ref().map(|it| &*it.spec.chart);
        let reference = self.spec.chart_ref.as_ref().map(|it| &*it.name);
        reference.or(template).unwrap_or_default()
    }

    /// The object of each entry of `valuesFrom`.
    pub fn values_objects(self) -> impl Iterator<Item = ObjectRef> + use<'a> {
        let references = self.spec.values_from.iter();
        references.map(move |it| {
            ObjectRef::new("v1", &format!("{:?}", it.kind), self.namespace(), &it.name)
        })
    }

    /// Whether any of those is a Secret.
    pub fn reads_secrets(self) -> bool {
        (self.spec.values_from.iter()).any(|it| it.kind == weir_api::ValuesKind::Secret)
    }

    /// Those of its inventory.
    pub(crate) fn entries(self) -> impl Iterator<Item = &'a InventoryEntry> {
        self.status.inventory.iter().flat_map(|it| &it.entries)
    }

    /// Whether its inventory has the object.
    pub(crate) fn has_recorded(self, object: &ObjectRef) -> bool {
        let id = object.inventory_id();
        self.entries().any(|entry| entry.id == id)
    }

    /// Whether deleting it would uninstall its release.
    pub fn uninstalls_on_deletion(self) -> bool {
        !self.spec.suspend && self.mode().is_none()
    }

    /// Whether it is Ready as its spec now stands, with no change held.
    pub fn is_settled(self) -> bool {
        self.status.observed_generation.is_some()
            && self.status.observed_generation == self.metadata.generation
            && self.status.ready().is_some_and(|it| it.status == "True")
            && !self.has_held_change()
    }

    /// Whether a change waits for a window or an approval.
    pub fn has_held_change(self) -> bool {
        (self.status.conditions.iter()).any(|it| it.type_ == CHANGE_HELD)
    }

    /// Whether its last run had this chart and these values.
    pub fn has_attempted(self, wanted: &Wanted) -> bool {
        let values = self.status.last_attempted_config_digest.as_ref();
        self.status.last_attempted_revision.as_ref() == Some(&wanted.chart.version)
            && values.is_some_and(|digest| wanted.has_values_of(digest))
    }

    /// Whether its inventory is that of a revision with this chart and these values.
    pub(crate) fn has_released(self, wanted: &Wanted) -> bool {
        let (status, name, chart) = (self.status, self.name_in_helm(), &wanted.chart);
        let Some(latest) = history::latest(&status.history) else {
            return false;
        };
        let has_values = match self.is_settled() {
            true => status.last_attempted_config_digest.as_ref(),
            false => Some(&latest.config_digest),
        };
        status.inventory.is_some()
            && latest.status == Status::Deployed.as_str()
            && (&latest.name, &latest.namespace) == (&name.name, &name.namespace)
            && (&latest.chart_name, &latest.chart_version) == (&chart.name, &chart.version)
            && has_values.is_some_and(|digest| wanted.has_values_of(digest))
            && wanted.is_post_rendered_as(status)
    }
}

/// The HelmRelease that the server would make of a manifest.
pub fn read_manifest(mut body: Value) -> serde_json::Result<HelmRelease> {
    // The server keeps a null among the values, since those have no schema.
    let values = body.pointer_mut("/spec/values").map(Value::take);
    drop_nulls(&mut body);
    let mut declared: HelmRelease = serde_json::from_value(body)?;
    declared.spec.values = values.filter(|values| !values.is_null());
    Ok(declared)
}

impl Engine {
    /// Compiles the CEL.
    pub fn release_checks(&self, release: ReleaseRef<'_>) -> Result<Checks, SpecError> {
        let (spec, additive) = (release.spec, self.settings.additive_ready_expr);
        Checks::compile(
            release.identity(),
            &spec.health_check_exprs,
            &spec.depends_on,
            false,
            additive,
        )
    }

    /// Why a deleted HelmRelease must leave its release behind, if it must.
    pub async fn reason_to_keep(
        &self,
        release: ReleaseRef<'_>,
    ) -> Result<Option<String>, ConnectError> {
        let failure = self.access.unconfined(release.identity()).await.err();
        match failure.and_then(|error| error.missing_config()) {
            Some(config) => Ok(Some(format!("the KubeConfig {config} is gone"))),
            _ => {
                self.access
                    .reason_to_orphan(&HELM_RELEASE, release.identity())
                    .await
            }
        }
    }
}
