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
    /// The first trouble that a Pod has now, or any of the pods of a workload.
    pub(super) async fn trouble_of(&self, object: &ObjectRef, verdict: &Verdict) -> Option<String> {
        match object.group_kind() {
            ("", "Pod") => trouble(&self.get(object).await.ok()??),
            _ => self
                .pods_of(object, verdict)
                .await?
                .iter()
                .find_map(trouble),
        }
    }

    /// Those that are not being deleted. An account that may not list pods learns nothing.
    pub(super) async fn pods_of(
        &self,
        workload: &ObjectRef,
        verdict: &Verdict,
    ) -> Option<Vec<Value>> {
        let like = ObjectRef::new("v1", "Pod", &workload.namespace, "");
        let pods = self.list(&like, verdict.selector.as_ref()?).await.ok()?;
        let staying = items(&pods, "/items")
            .iter()
            .filter(|pod| pod["metadata"].get("deletionTimestamp").is_none());
        Some(staying.cloned().collect())
    }
}

pub(super) fn is_workload(object: &ObjectRef) -> bool {
    matches!(
        object.group_kind(),
        (
            "apps",
            "Deployment" | "StatefulSet" | "DaemonSet" | "ReplicaSet"
        ) | ("batch", "Job")
    )
}

pub(super) fn selector(workload: &Value) -> Option<String> {
    let selector = LabelSelector::deserialize(&workload["spec"]["selector"]).ok()?;
    Some(kube::core::Selector::try_from(selector).ok()?.to_string())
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
pub(super) fn trouble(pod: &Value) -> Option<String> {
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
