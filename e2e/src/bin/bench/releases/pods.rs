//! Stands in for all that would make a Deployment ready, by writing its status.

use std::time::Duration;

use serde_json::{Value, json};

use crate::api::Api;
use crate::floor::TIME;
use crate::stage::Stage;

/// Reports each generation as rolled out `delay` after it is seen, for as long as the stage lasts.
pub(super) fn start(stage: &Stage, delay: Duration) {
    let api = stage.api.clone();
    stage.runtime.spawn(async move {
        let see = |_, live: Value| {
            if live["metadata"]["generation"] != live["status"]["observedGeneration"] {
                tokio::spawn(roll_out(api.clone(), live, delay));
            }
            Ok(())
        };
        while api.follow("/apis/apps/v1/deployments", &see).await.is_ok() {}
    });
}

async fn roll_out(api: Api, live: Value, delay: Duration) {
    let [namespace, name] =
        ["namespace", "name"].map(|field| live["metadata"][field].as_str().unwrap_or_default());
    let path = format!("/apis/apps/v1/namespaces/{namespace}/deployments/{name}/status");
    let condition = |kind, reason| json!({"type": kind, "status": "True", "reason": reason, "lastUpdateTime": TIME});
    let mut status = json!({
        "observedGeneration": live["metadata"]["generation"],
        "conditions": [condition("Available", "MinimumReplicasAvailable"), condition("Progressing", "NewReplicaSetAvailable")],
    });
    for count in [
        "replicas",
        "updatedReplicas",
        "readyReplicas",
        "availableReplicas",
    ] {
        status[count] = live["spec"]["replicas"].clone();
    }
    tokio::time::sleep(delay).await;
    // Its release then never becomes Ready, which ends the run.
    if let Err(error) = api.merge(&path, &json!({"status": status})).await {
        eprintln!("cannot make a Deployment ready: {error:#}");
    }
}
