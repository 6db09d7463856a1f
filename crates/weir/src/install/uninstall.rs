//! `weir uninstall`.

use std::process::ExitCode;
use std::time::Duration;

use anyhow::{Context, Result};
use k8s_openapi::api::apps::v1::Deployment;
use k8s_openapi::api::core::v1::Pod;
use kube::api::{ApiResource, DynamicObject, ListParams, Patch, PatchParams};
use kube::{Api, Client, ResourceExt};
use serde_json::json;
use weir_api::{FINALIZER, kinds};
use weir_apply::with_deadline;

use super::objects::{NAME_LABEL, NAMESPACE, Target, deployment, is_own};
use super::{manifests, removable};
use crate::cluster::ClusterArgs;

const PAUSE: Duration = Duration::from_millis(500);

/// Remove the controller, and leave its CRDs, its namespace and every managed object in place
#[derive(clap::Args)]
pub(crate) struct Args {
    /// How long to wait for its pods to end
    #[arg(long, value_name = "TIME", default_value = "5m")]
    timeout: weir_api::Duration,
    #[command(flatten)]
    cluster: ClusterArgs,
}

pub(crate) fn run(args: &Args) -> ExitCode {
    super::finish(async {
        let client = args.cluster.client().await?;
        tokio::time::timeout(args.timeout.0, stop(&client))
            .await
            .ok()
            .with_context(|| {
                format!(
                    "weir's pods or objects are still there after {}",
                    args.timeout
                )
            })??;
        release(&client).await
    })
}

/// A weir that manages itself puts back what is deleted. So its rights go first, and deleting is
/// repeated until a pass that began with no pod has found nothing.
async fn stop(client: &Client) -> Result<()> {
    let mut targets = removable(client)?;
    targets.sort_by_key(|target| target.object.kind != "ClusterRoleBinding");
    let pods = Api::<Pod>::namespaced(client.clone(), NAMESPACE);
    let deployments = Api::<Deployment>::namespaced(client.clone(), NAMESPACE);
    let own = ListParams::default().labels(&format!("{NAME_LABEL}=weir"));
    loop {
        let running = with_deadline(pods.list_metadata(&own)).await;
        let mut is_left = !running.context("cannot list weir's pods")?.items.is_empty();
        for target in &targets {
            is_left |= target.remove().await?;
        }
        // A trial, and the shards that a user added.
        let others = with_deadline(deployments.list_metadata(&own)).await;
        for other in others.context("cannot list weir's Deployments")? {
            let other = Target::new(client, deployment(&other.name_any()));
            is_left |= other.remove().await?;
        }
        if !is_left {
            return Ok(());
        }
        tokio::time::sleep(PAUSE).await;
    }
}

/// With no controller, a finalizer would hold up a deletion for ever, and then have a later
/// install prune for it. Under Flux's CRDs the finalizers are Flux's too.
async fn release(client: &Client) -> Result<()> {
    for crd in Target::all(client, &manifests::crds()?) {
        let kind = kinds::served().find(|kind| kind.crd_name() == crd.object.name);
        if let Some(kind) = kind
            && crd.live().await?.as_ref().is_some_and(is_own)
        {
            remove_finalizers(client, &kind.resource()).await?;
        }
    }
    Ok(())
}

async fn remove_finalizers(client: &Client, kind: &ApiResource) -> Result<()> {
    let everywhere = Api::<DynamicObject>::all_with(client.clone(), kind);
    let objects = with_deadline(everywhere.list_metadata(&ListParams::default())).await;
    for object in objects.with_context(|| format!("cannot list {}", kind.plural))? {
        let Some(index) = object
            .finalizers()
            .iter()
            .position(|name| name == FINALIZER)
        else {
            continue;
        };
        let path = format!("/metadata/finalizers/{index}");
        let patch = Patch::Json::<()>(serde_json::from_value(json!([
            {"op": "test", "path": path, "value": FINALIZER},
            {"op": "remove", "path": path},
        ]))?);
        let (namespace, name) = (object.namespace().unwrap_or_default(), object.name_any());
        let api = Api::<DynamicObject>::namespaced_with(client.clone(), &namespace, kind);
        with_deadline(api.patch_metadata(&name, &PatchParams::default(), &patch))
            .await
            .with_context(|| {
                format!(
                    "cannot remove the finalizer of {}/{namespace}/{name}",
                    kind.kind
                )
            })?;
    }
    Ok(())
}
