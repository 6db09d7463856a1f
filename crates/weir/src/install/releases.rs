//! What would change for releases when weir takes them from helm-controller.

use anyhow::Result;
use kube::Client;
use serde_json::json;
use weir_api::kinds::Controller;

use super::flags::Flag;
use super::objects::{Target, deployment};
use crate::report;

/// The flags that decide which releases are made, how, and as whom.
const BEARING: [&str; 8] = [
    "default-service-account",
    "feature-gates",
    "insecure-kubeconfig-exec",
    "insecure-kubeconfig-tls",
    "no-cross-namespace-refs",
    "override-manager",
    "watch-all-namespaces",
    "watch-label-selector",
];

/// They are not copied, since they would hold for Kustomizations too.
pub(super) async fn warn_of_lost_flags(client: &Client, targets: &[Target]) -> Result<()> {
    let Some(own) = targets.iter().find(|it| it.object.kind == "Deployment") else {
        return Ok(());
    };
    let flux = Target::new(client, deployment(Controller::Helm.name()));
    let [theirs, ours] = [&json!(flux.live().await?), &own.body]
        .map(|deployment| Flag::settings(&Flag::all_of(deployment), &BEARING));
    let lost = Vec::from_iter(theirs.difference(&ours).map(String::as_str));
    if !lost.is_empty() {
        report::warning(format_args!(
            "helm-controller has flags that weir needs before it takes over releases: {}",
            lost.join(" ")
        ));
    }
    Ok(())
}
