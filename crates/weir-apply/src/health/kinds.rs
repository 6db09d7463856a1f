//! The health of the built-in kinds that have no Ready condition to go by.

use k8s_openapi::jiff::{SignedDuration, Timestamp};
use serde_json::Value;

use super::State::{Failed, InProgress};
use super::{CURRENT, Verdict, condition};
use crate::ObjectRef;
use crate::reference::{items, text};

/// An autoscaler may still add a node within this time.
const SCHEDULING_GRACE: SignedDuration = SignedDuration::from_secs(15);

/// None for a kind with no rule of its own.
pub(super) fn judge(live: &Value, now: Timestamp) -> Option<Verdict> {
    let obstacle = match ObjectRef::of(live).group_kind() {
        ("apps", "Deployment") => deployment(live),
        ("apps", "StatefulSet") => stateful_set(live),
        ("apps", "DaemonSet") => daemon_set(live),
        ("apps", "ReplicaSet") => replica_set(live),
        ("batch", "Job") => job(live),
        ("", "Pod") => pod(live, now),
        ("", "PersistentVolumeClaim") => {
            unless(live["status"]["phase"] == "Bound", "it is not bound")
        }
        ("", "Service") => {
            let assigned =
                live["spec"]["type"] != "LoadBalancer" || !text(live, "/spec/clusterIP").is_empty();
            unless(assigned, "it has no cluster IP")
        }
        ("apiextensions.k8s.io", "CustomResourceDefinition") => crd(live),
        ("", "ConfigMap" | "Secret") | ("batch", "CronJob") | ("policy", "PodDisruptionBudget") => {
            None
        }
        _ => return None,
    };
    Some(obstacle.unwrap_or(CURRENT))
}

fn unless(done: bool, message: &str) -> Option<Verdict> {
    (!done).then(|| InProgress.because(message))
}

fn condition_with<'a>(live: &'a Value, kind: &str, status: &str) -> Option<&'a Value> {
    condition(live, kind).filter(|found| found["status"] == status)
}

fn desired_replicas(live: &Value) -> i64 {
    live["spec"]["replicas"].as_i64().unwrap_or(1)
}

fn count(live: &Value, field: &str) -> i64 {
    live["status"][field].as_i64().unwrap_or(0)
}

/// The first of the status counts, each with the word for it, that is below `wanted`.
fn shortfall(live: &Value, wanted: i64, counts: &[(&str, &str)]) -> Option<Verdict> {
    let (field, word) = counts
        .iter()
        .find(|(field, _)| count(live, field) < wanted)?;
    Some(InProgress.because(format!(
        "{} of {wanted} pods are {word}",
        count(live, field)
    )))
}

fn surplus(live: &Value) -> Option<Verdict> {
    unless(
        count(live, "replicas") <= desired_replicas(live),
        "old pods are still terminating",
    )
}

fn replica_failure(live: &Value) -> Option<Verdict> {
    condition_with(live, "ReplicaFailure", "True")
        .map(|failure| InProgress.because(text(failure, "/message")))
}

fn deployment(live: &Value) -> Option<Verdict> {
    let progressing = condition(live, "Progressing");
    if let Some(stuck) = progressing.filter(|found| found["reason"] == "ProgressDeadlineExceeded") {
        return Some(Failed.because(text(stuck, "/message")));
    }
    // With no deadline the controller writes no Progressing condition.
    let deadline = live["spec"]["progressDeadlineSeconds"].as_i64();
    let rolled_out = deadline.is_none_or(|seconds| seconds == i64::from(i32::MAX))
        || progressing.is_some_and(|found| {
            found["status"] == "True" && found["reason"] == "NewReplicaSetAvailable"
        });
    let counts = [
        ("replicas", "created"),
        ("updatedReplicas", "updated"),
        ("readyReplicas", "ready"),
        ("availableReplicas", "available"),
    ];
    shortfall(live, desired_replicas(live), &counts)
        .map(|short| replica_failure(live).unwrap_or(short))
        .or_else(|| surplus(live))
        .or_else(|| unless(rolled_out, "its rollout is not complete"))
        .or_else(|| {
            unless(
                condition_with(live, "Available", "True").is_some(),
                "it is not available",
            )
        })
}

fn stateful_set(live: &Value) -> Option<Verdict> {
    let (wanted, strategy) = (desired_replicas(live), &live["spec"]["updateStrategy"]);
    if strategy["type"] == "OnDelete" {
        return None;
    }
    let same_revision = live["status"]["currentRevision"] == live["status"]["updateRevision"];
    shortfall(
        live,
        wanted,
        &[("replicas", "created"), ("readyReplicas", "ready")],
    )
    .or_else(|| surplus(live))
    .or_else(|| match strategy["rollingUpdate"]["partition"].as_i64() {
        Some(partition) => shortfall(
            live,
            wanted.saturating_sub(partition),
            &[("updatedReplicas", "updated")],
        ),
        None => shortfall(live, wanted, &[("currentReplicas", "current")])
            .or_else(|| unless(same_revision, "its rollout is not complete")),
    })
}

fn daemon_set(live: &Value) -> Option<Verdict> {
    let mut counts = vec![
        ("currentNumberScheduled", "scheduled"),
        ("numberReady", "ready"),
        ("numberAvailable", "available"),
    ];
    // Otherwise a pod is updated only when someone deletes it.
    if live["spec"]["updateStrategy"]["type"] != "OnDelete" {
        counts.insert(1, ("updatedNumberScheduled", "updated"));
    }
    unless(
        live["status"].get("observedGeneration").is_some(),
        "its controller has not seen it",
    )
    .or_else(|| shortfall(live, count(live, "desiredNumberScheduled"), &counts))
}

fn replica_set(live: &Value) -> Option<Verdict> {
    let counts = [
        ("fullyLabeledReplicas", "labelled"),
        ("readyReplicas", "ready"),
        ("availableReplicas", "available"),
    ];
    replica_failure(live)
        .or_else(|| shortfall(live, desired_replicas(live), &counts))
        .or_else(|| surplus(live))
}

fn job(live: &Value) -> Option<Verdict> {
    if let Some(failure) = condition_with(live, "Failed", "True") {
        return Some(Failed.because(text(failure, "/message")));
    }
    let at_rest = ["Complete", "Suspended"]
        .iter()
        .any(|kind| condition_with(live, kind, "True").is_some());
    unless(
        at_rest || live["spec"]["suspend"] == true,
        "it has not finished",
    )
}

pub(super) fn crash_loop(pod: &Value) -> Option<Verdict> {
    let mut containers = items(pod, "/status/containerStatuses").iter();
    let crashing = containers
        .find(|container| container["state"]["waiting"]["reason"] == "CrashLoopBackOff")?;
    let message = format!(
        "container {} of pod {} is in CrashLoopBackOff",
        text(crashing, "/name"),
        text(pod, "/metadata/name")
    );
    (pod["status"]["phase"] == "Running").then(|| Failed.because(message))
}

fn pod(live: &Value, now: Timestamp) -> Option<Verdict> {
    match text(live, "/status/phase") {
        "Succeeded" | "Failed" => None,
        "Running" if condition_with(live, "Ready", "True").is_some() => None,
        "Running" => crash_loop(live).or_else(|| unless(false, "it is running but not ready")),
        _ => {
            let refusal = condition_with(live, "PodScheduled", "False")
                .filter(|found| found["reason"] == "Unschedulable");
            let created = text(live, "/metadata/creationTimestamp").parse::<Timestamp>();
            let overdue =
                created.is_ok_and(|created| now.duration_since(created) > SCHEDULING_GRACE);
            Some(match refusal {
                Some(refusal) if overdue => Failed.because(text(refusal, "/message")),
                _ => InProgress.because("it has not started"),
            })
        }
    }
}

fn crd(live: &Value) -> Option<Verdict> {
    let refusal = condition_with(live, "NamesAccepted", "False").or_else(|| {
        condition_with(live, "Established", "False").filter(|found| found["reason"] != "Installing")
    });
    refusal
        .map(|refusal| Failed.because(text(refusal, "/message")))
        .or_else(|| {
            unless(
                condition_with(live, "Established", "True").is_some(),
                "it is not established",
            )
        })
}
