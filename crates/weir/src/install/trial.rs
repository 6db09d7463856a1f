//! The Deployment of a trial: a copy of kustomize-controller's that only observes.

use anyhow::{Context, Result};
use kube::Client;
use serde_json::{Value, json};

use super::objects::{NAME_LABEL, Target, deployment};

const NAME: &str = "weir-trial";

pub(super) fn flux(client: &Client) -> Target {
    Target::new(client, deployment("kustomize-controller"))
}

/// Keeps the account, arguments, variables and volumes, so that the verdict holds for the switch.
pub(super) async fn copy(client: &Client, image: &str) -> Result<Target> {
    let flux = flux(client);
    let live = flux.live().await?;
    let live =
        live.with_context(|| format!("a trial copies {}, which does not exist", flux.object))?;
    let mut pod = live.data["spec"]["template"]["spec"].clone();
    let containers = pod["containers"].as_array_mut();
    let manager = containers
        .and_then(|all| {
            all.iter_mut()
                .find(|container| container["name"] == "manager")
        })
        .with_context(|| format!("{} has no container named manager", flux.object))?;
    let mut arguments = manager["args"].as_array().cloned().unwrap_or_default();
    // The last level wins, and the verdict is logged at this one.
    arguments.extend(["--log-level=info".into(), "--observe".into()]);
    manager["args"] = arguments.into();
    manager["image"] = image.into();
    // A command of Flux's image would run in place of weir.
    manager["command"] = Value::Null;

    // Flux's labels would put the pod into the original's Deployment.
    let labels = json!({NAME_LABEL: "weir", "app.kubernetes.io/instance": NAME});
    let metadata = pod_metadata(&live.data["spec"]["template"]["metadata"], &labels);
    let mut trial = deployment(NAME);
    trial["metadata"]["labels"] = labels.clone();
    trial["spec"] = json!({
        "replicas": 1,
        "selector": {"matchLabels": labels},
        "template": {"metadata": metadata, "spec": pod},
    });
    Ok(Target::new(client, trial))
}

/// `labels`, and what makes Azure's webhook give the original its identity.
fn pod_metadata(original: &Value, labels: &Value) -> Value {
    let mut metadata = json!({"labels": labels});
    for part in ["labels", "annotations"] {
        for (key, value) in original[part].as_object().into_iter().flatten() {
            if key.starts_with("azure.workload.identity/") {
                metadata[part][key] = value.clone();
            }
        }
    }
    metadata
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_trial_has_the_originals_identity_and_none_of_its_other_labels() {
        let original = json!({"labels": {"app": "flux", "azure.workload.identity/use": "true"}});
        assert_eq!(
            pod_metadata(&original, &json!({"name": "trial"})),
            json!({"labels": {"name": "trial", "azure.workload.identity/use": "true"}})
        );
    }
}
