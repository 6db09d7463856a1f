use super::State::{Current, Failed, InProgress, Terminating, Unknown};
use super::*;

fn state(rules: &HealthRules, api_version: &str, kind: &str, fields: &str) -> State {
    let mut live: Value = serde_yaml::from_str(&format!("{{{fields}}}")).unwrap();
    (live["apiVersion"], live["kind"]) = (api_version.into(), kind.into());
    rules
        .judge(&live, "2030-01-01T00:01:00Z".parse().unwrap())
        .state
}

#[track_caller]
fn check(api_version: &str, kind: &str, cases: &[(State, &str)]) {
    for (expected, fields) in cases {
        assert_eq!(
            state(&HealthRules::default(), api_version, kind, fields),
            *expected,
            "{fields}"
        );
    }
}

#[test]
fn any_kind_goes_by_the_conventions() {
    check(
        "a.io/v1",
        "Thing",
        &[
            (Current, ""),
            (Terminating, "metadata: {deletionTimestamp: now}"),
            (
                InProgress,
                "metadata: {generation: 1}, status: {observedGeneration: -1}",
            ),
            (
                InProgress,
                "status: {conditions: [{type: Ready, status: 'True'}, {type: Reconciling, status: 'True'}]}",
            ),
            (
                Failed,
                "status: {conditions: [{type: Stalled, status: 'True'}]}",
            ),
            (
                InProgress,
                "status: {conditions: [{type: Ready, status: Unknown}]}",
            ),
            (
                Current,
                "status: {conditions: [{type: Ready, status: 'True'}]}",
            ),
        ],
    );
}

#[test]
fn a_deployment_needs_its_counts_and_conditions() {
    let ready = "replicas: 1, updatedReplicas: 1, readyReplicas: 1, availableReplicas: 1";
    let with = |counts: &str, reason: &str| {
        format!(
            "spec: {{progressDeadlineSeconds: 600}}, status: {{{counts}, conditions: [
             {{type: Available, status: 'True'}}, {{type: Progressing, status: 'True', reason: {reason}}}]}}"
        )
    };
    check(
        "apps/v1",
        "Deployment",
        &[
            (InProgress, ""),
            (Current, &with(ready, "NewReplicaSetAvailable")),
            (InProgress, &with(ready, "ReplicaSetUpdated")),
            (
                InProgress,
                &with(&ready.replacen('1', "2", 1), "NewReplicaSetAvailable"),
            ),
            (Failed, &with(ready, "ProgressDeadlineExceeded")),
        ],
    );
}

#[test]
fn other_workloads_need_their_counts() {
    check(
        "apps/v1",
        "StatefulSet",
        &[
            (Current, "spec: {updateStrategy: {type: OnDelete}}"),
            (
                InProgress,
                "status: {replicas: 1, readyReplicas: 1, currentReplicas: 1, currentRevision: a, updateRevision: b}",
            ),
            (
                Current,
                "spec: {replicas: 3, updateStrategy: {rollingUpdate: {partition: 2}}}, status: {replicas: 3, readyReplicas: 3, updatedReplicas: 1}",
            ),
        ],
    );
    check(
        "apps/v1",
        "DaemonSet",
        &[
            (InProgress, "status: {desiredNumberScheduled: 0}"),
            (
                Current,
                "status: {observedGeneration: 1, desiredNumberScheduled: 0}",
            ),
            (
                InProgress,
                "status: {observedGeneration: 1, desiredNumberScheduled: 1}",
            ),
            (
                InProgress,
                "status: {observedGeneration: 1, desiredNumberScheduled: 1, currentNumberScheduled: 1, numberReady: 1, numberAvailable: 1}",
            ),
            (
                Current,
                "spec: {updateStrategy: {type: OnDelete}}, status: {observedGeneration: 1, desiredNumberScheduled: 1, currentNumberScheduled: 1, numberReady: 1, numberAvailable: 1}",
            ),
            (
                InProgress,
                "spec: {updateStrategy: {type: OnDelete}}, status: {observedGeneration: 1, desiredNumberScheduled: 1, currentNumberScheduled: 1}",
            ),
        ],
    );
    check(
        "batch/v1",
        "Job",
        &[
            (InProgress, "status: {active: 1}"),
            (Current, "spec: {suspend: true}"),
            (
                Current,
                "status: {conditions: [{type: Complete, status: 'True'}]}",
            ),
            (
                Failed,
                "status: {conditions: [{type: Failed, status: 'True'}]}",
            ),
        ],
    );
}

#[test]
fn pods_and_claims() {
    let unschedulable = |created: &str| {
        format!(
            "metadata: {{creationTimestamp: '2030-01-01T00:{created}Z'}}, status: {{phase: Pending,
             conditions: [{{type: PodScheduled, status: 'False', reason: Unschedulable}}]}}"
        )
    };
    check(
        "v1",
        "Pod",
        &[
            (Current, "status: {phase: Failed}"),
            (InProgress, "status: {phase: Running}"),
            (
                Failed,
                "status: {phase: Running, containerStatuses: [{state: {waiting: {reason: CrashLoopBackOff}}}]}",
            ),
            (InProgress, &unschedulable("00:50")),
            (Failed, &unschedulable("00:40")),
        ],
    );
    check(
        "v1",
        "PersistentVolumeClaim",
        &[(InProgress, ""), (Current, "status: {phase: Bound}")],
    );
}

#[test]
fn a_rule_for_a_kind_beats_one_for_its_group() {
    let rule = |kind: &str, current: &str| CustomRule {
        group: "a.io".into(),
        kind: kind.into(),
        in_progress: None,
        failed: Some(Expression::new("status.phase == 'Down'").unwrap()),
        current: Expression::new(current).unwrap(),
    };
    let rules = HealthRules {
        custom: vec![rule("", "true"), rule("Thing", "status.phase == 'Up'")],
        ..HealthRules::default()
    };
    for (expected, kind, fields) in [
        (Current, "Other", "status: {phase: Starting}"),
        (InProgress, "Thing", "status: {phase: Starting}"),
        (Current, "Thing", "status: {phase: Up}"),
        (Failed, "Thing", "status: {phase: Down}"),
        (Unknown, "Thing", ""),
        (
            InProgress,
            "Thing",
            "metadata: {generation: 2}, status: {phase: Up, observedGeneration: 1}",
        ),
    ] {
        assert_eq!(
            state(&rules, "a.io/v2", kind, fields),
            expected,
            "{kind} {fields}"
        );
    }
}
