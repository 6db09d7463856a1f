//! Keeps the inventory of a deleted Kustomization, while it makes way for a successor of its name.
//!
//! The successor cannot be made before the old one has gone, and has no inventory until it has
//! applied. In between, the objects would be nobody's to prune. So they pass to a copy that is
//! deleted at once, and that finalizes as any other: it holds each object until that is taken over,
//! and deletes it once nobody wants it.

use k8s_openapi::apimachinery::pkg::apis::meta::v1::OwnerReference;
use kube::api::{DeleteParams, Patch, PatchParams, PostParams, Preconditions};
use kube::{Api, Resource};
use serde_json::json;
use weir_api::{FINALIZER, Inventory, Kustomization, KustomizationSpec};
use weir_apply::{ApiError, with_deadline};
use weir_engine::{KustomizationRef, STANDS_IN_FOR};

use crate::runtime::context::Context;
use crate::runtime::watch_map::Key;
use weir_api::FluxResource;

/// Each step can be repeated, so that it may be cut off anywhere.
pub(super) async fn appoint(
    context: &Context,
    deleted: KustomizationRef<'_>,
    inventory: &Inventory,
) -> Result<String, ApiError> {
    let Key { namespace, name } = Key::of(deleted.metadata);
    let uid = deleted.metadata.uid.clone().unwrap_or_default();
    // The name must fit a label, as that of the deleted one does.
    let stem = name[..name.floor_char_boundary(54)].trim_end_matches(['.', '-']);
    let stand_in = format!("{stem}-{}", &uid[..uid.floor_char_boundary(8)]);

    let spec = KustomizationSpec {
        depends_on: Vec::new(),
        ..deleted.spec.clone()
    };
    let mut copy = Kustomization::new(&stand_in, spec);
    // It stays in the shard, and is not its parent's to prune.
    let mut labels = deleted.metadata.labels.clone().unwrap_or_default();
    labels.retain(|key, _| !key.starts_with("kustomize.toolkit.fluxcd.io/"));
    copy.metadata.labels = Some(labels);
    copy.metadata.annotations = Some([(STANDS_IN_FOR.to_owned(), name.clone())].into());
    copy.metadata.finalizers = Some(vec![FINALIZER.to_owned()]);
    // If it is cut off below and then not needed after all, the garbage collector deletes it.
    copy.metadata.owner_references = Some(vec![OwnerReference {
        api_version: Kustomization::api_version(&()).into_owned(),
        kind: Kustomization::kind(&()).into_owned(),
        name,
        uid,
        ..OwnerReference::default()
    }]);

    let api = Api::<Kustomization>::namespaced(context.client.clone(), &namespace);
    let params = PostParams {
        field_manager: Some(Kustomization::KIND.controller.status_manager().to_owned()),
        ..PostParams::default()
    };
    match with_deadline(api.create(&params, &copy)).await {
        Err(error) if error.code() != Some(409) => return Err(error),
        _ => {}
    }
    let status = Patch::Merge(json!({"status": {
        "inventory": inventory,
        "lastAppliedRevision": deleted.status.last_applied_revision,
        "conditions": deleted.status.conditions,
    }}));
    let params = PatchParams::apply(Kustomization::KIND.controller.status_manager());
    let stored = with_deadline(api.patch_status(&stand_in, &params, &status)).await?;
    let only_it = DeleteParams::background().preconditions(Preconditions {
        uid: stored.metadata.uid,
        resource_version: None,
    });
    match with_deadline(api.delete(&stand_in, &only_it)).await {
        Err(error) if error.code() != Some(404) => Err(error),
        _ => Ok(stand_in),
    }
}

pub(super) fn is_namespace_terminating(error: &ApiError) -> bool {
    let ApiError::Refused(status) = error else {
        return false;
    };
    let mut causes = status.details.iter().flat_map(|details| &details.causes);
    causes.any(|cause| cause.reason == "NamespaceTerminating")
}
