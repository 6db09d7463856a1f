//! The fields of built-in kinds that the API server does not let change.

use serde_json::Value;
use weir_apply::{ObjectRef, is_wave_job, may_hold_data};

use super::change::Change;

const RBAC: &str = "rbac.authorization.k8s.io";

fn pointers(object: &Value) -> &'static [&'static str] {
    match ObjectRef::of(object).group_kind() {
        ("apps", "Deployment" | "DaemonSet" | "ReplicaSet") => &["/spec/selector"],
        ("apps", "StatefulSet") => &[
            "/spec/selector",
            "/spec/serviceName",
            "/spec/volumeClaimTemplates",
            "/spec/podManagementPolicy",
        ],
        ("batch", "Job") => &["/spec/selector", "/spec/template", "/spec/completionMode"],
        ("", "Service") => &["/spec/clusterIP"],
        ("", "PersistentVolumeClaim") => &[
            "/spec/accessModes",
            "/spec/storageClassName",
            "/spec/volumeMode",
            "/spec/volumeName",
            "/spec/selector",
        ],
        ("", "ConfigMap") if object["immutable"] == true => &["/data", "/binaryData"],
        ("", "Secret") if object["immutable"] == true => &["/type", "/data", "/stringData"],
        ("", "Secret") => &["/type"],
        (RBAC, "RoleBinding" | "ClusterRoleBinding") => &["/roleRef/kind", "/roleRef/name"],
        ("storage.k8s.io", "StorageClass") => &[
            "/provisioner",
            "/parameters",
            "/reclaimPolicy",
            "/volumeBindingMode",
        ],
        ("scheduling.k8s.io", "PriorityClass") => &["/value", "/preemptionPolicy"],
        ("networking.k8s.io", "IngressClass") => &["/spec/controller"],
        _ => &[],
    }
}

/// Says in `change` which of them differ. A field that only one state has may be the server's default, so it is not told.
pub(super) fn mark(change: &mut Change, before: &Value, after: &Value) {
    if is_wave_job(after) {
        return change.and("it runs again");
    }
    let differs = |pointer: &&&str| {
        let both = before.pointer(pointer).zip(after.pointer(pointer));
        both.is_some_and(|(old, new)| {
            old != new && [old, new].iter().all(|it| !it.is_null() && **it != "")
        })
    };
    let fields = Vec::from_iter(
        pointers(before)
            .iter()
            .filter(differs)
            .map(|it| it[1..].replace('/', ".")),
    );
    if !fields.is_empty() {
        let stake = if may_hold_data(before) {
            ", and it may hold data"
        } else {
            ""
        };
        change.and(&format!("immutable: {}{stake}", fields.join(", ")));
        change.is_immutable = true;
    }
}
