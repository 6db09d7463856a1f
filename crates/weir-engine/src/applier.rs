//! Makes the applier of a Kustomization from its spec.

use kube::api::PropagationPolicy;
use serde_json::Value;
use weir_api::{IgnoreRule, Selector, kinds};
use weir_apply::{Applier, ObjectRef, Options};
use weir_object::{Identity, SelectorError, Target, split_api_version};

use crate::{ConnectError, Engine, KustomizationRef};

impl Engine {
    /// What applies and prunes for this Kustomization.
    pub async fn applier(
        &self,
        kustomization: KustomizationRef<'_>,
    ) -> Result<Applier, ConnectError> {
        let (spec, settings) = (kustomization.spec, &self.settings);
        let identity = kustomization.identity();
        let cluster = self.access.connect(identity).await?;
        let is_managed = |object: &ObjectRef| kustomization.has_recorded(&object.inventory_id());
        // A bad rule must not hold up a deletion, which has no use for it.
        let rules = spec
            .ignore
            .iter()
            .filter(|_| kustomization.metadata.deletion_timestamp.is_none());
        let options = Options {
            force: spec.force,
            ignore: rules.map(ignore_rule).collect::<Result<_, _>>()?,
            override_managers: settings.override_managers.clone(),
            migrate_api_version: settings.migrate_api_version,
            custom_stage_kinds: settings.custom_stage_kinds.clone(),
            protected: self
                .access
                .needed_by_weir(identity, &cluster, is_managed)
                .await?,
            concurrency: settings.concurrency,
            timeout: spec.effective_timeout(),
            propagation: PropagationPolicy::Background,
            release: None,
        };
        Ok(Applier::new(cluster, kustomization.label(), options))
    }

    /// Why a deleted Kustomization must leave its objects behind, if it must.
    pub async fn reason_to_orphan(
        &self,
        kustomization: KustomizationRef<'_>,
    ) -> Result<Option<String>, ConnectError> {
        (self.access)
            .reason_to_orphan(&kinds::KUSTOMIZATION, kustomization.identity())
            .await
    }
}

pub(crate) fn ignore_rule(rule: &IgnoreRule) -> Result<weir_apply::IgnoreRule, SelectorError> {
    let Selector {
        group,
        version,
        kind,
        name,
        namespace,
        label_selector,
        annotation_selector,
    } = rule.target.clone().unwrap_or_default();
    let selector = weir_object::Selector::new(&Target {
        group: group.unwrap_or_default(),
        version: version.unwrap_or_default(),
        kind: kind.unwrap_or_default(),
        name: name.unwrap_or_default(),
        namespace: namespace.unwrap_or_default(),
        label_selector: label_selector.unwrap_or_default(),
        annotation_selector: annotation_selector.unwrap_or_default(),
    })?;
    let covers = move |object: &Value| {
        let text = |pointer| {
            object
                .pointer(pointer)
                .and_then(Value::as_str)
                .unwrap_or_default()
        };
        let (group, version) = split_api_version(text("/apiVersion"));
        let id = Identity {
            group,
            version,
            kind: text("/kind"),
            namespace: text("/metadata/namespace"),
            name: text("/metadata/name"),
        };
        let metadata = &object["metadata"];
        selector.matches(
            &id,
            |key| metadata["labels"][key].as_str(),
            |key| metadata["annotations"][key].as_str(),
        )
    };
    Ok(weir_apply::IgnoreRule {
        paths: rule.paths.clone(),
        covers: Box::new(covers),
    })
}
