//! What a workload's pods say about why it is not healthy.

use k8s_openapi::apimachinery::pkg::apis::meta::v1::LabelSelector;
use serde::Deserialize;
use serde_json::Value;

use super::State::{Failed, InProgress};
use super::{CURRENT, Verdict, condition};
use crate::reference::{items, text};
use crate::{Cluster, ObjectRef};

/// The reasons for which a container waits when all is well.
const STARTING: [&str; 3] = ["", "ContainerCreating", "PodInitializing"];

impl Cluster {
    /// The first trouble of the pods of a workload, or of a Pod itself.
    pub async fn trouble_of_pods(&self, workload: &ObjectRef) -> Option<String> {
        match workload.group_kind() {
            ("", "Pod") => trouble(&self.get(workload).await.ok()??),
            ("apps", "Deployment" | "StatefulSet" | "DaemonSet" | "ReplicaSet")
            | ("batch", "Job") => {
                let live = self.get(workload).await.ok()??;
                self.pods_of(&live).await?.iter().find_map(trouble)
            }
            _ => None,
        }
    }

    /// Those that are not being deleted. An account that may not list pods learns nothing.
    pub(super) async fn pods_of(&self, workload: &Value) -> Option<Vec<Value>> {
        let selector = LabelSelector::deserialize(&workload["spec"]["selector"]).ok()?;
        let selector = kube::core::Selector::try_from(selector).ok()?.to_string();
        let like = ObjectRef::new("v1", "Pod", text(workload, "/metadata/namespace"), "");
        let pods = self.list(&like, &selector).await.ok()?;
        let staying = items(&pods, "/items")
            .iter()
            .filter(|pod| pod["metadata"].get("deletionTimestamp").is_none());
        Some(staying.cloned().collect())
    }
}

/// For a Pod that is to run to its end.
pub(super) fn outcome(pod: &Value) -> Verdict {
    match text(pod, "/status/phase") {
        "Succeeded" => CURRENT,
        "Failed" => Failed.because("it has failed"),
        _ => InProgress.because("it has not finished"),
    }
}

/// It quotes the kubelet and the scheduler, and never what a container printed.
fn trouble(pod: &Value) -> Option<String> {
    let name = text(pod, "/metadata/name");
    let told = |state: &Value| {
        let words = [text(state, "/reason"), text(state, "/message")];
        Vec::from_iter(words.into_iter().filter(|words| !words.is_empty())).join(": ")
    };
    let of_container = |container: &Value| {
        let (waiting, ended) = (
            &container["state"]["waiting"],
            &container["state"]["terminated"],
        );
        let cause = match ended["exitCode"].as_i64() {
            Some(code) if code != 0 => format!("{}, exit code {code}", text(ended, "/reason")),
            _ if STARTING.contains(&text(waiting, "/reason")) => return None,
            _ => told(waiting),
        };
        let container = text(container, "/name");
        Some(format!("container {container} of pod {name}: {cause}"))
    };
    let containers = ["/status/initContainerStatuses", "/status/containerStatuses"];
    let mut containers = containers.into_iter().flat_map(|list| items(pod, list));
    containers.find_map(of_container).or_else(|| {
        let refusal = condition(pod, "PodScheduled").filter(|it| it["status"] == "False")?;
        Some(format!("pod {name}: {}", told(refusal)))
    })
}
