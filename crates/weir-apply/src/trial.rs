//! Asks whether a manifest would be accepted as a new object, while the old one is still there.

use serde_json::Value;

use crate::reference::{items, text};
use crate::{ApiError, Cluster, ObjectRef};

/// The quotas that count objects, and do not begin with `count/`.
const COUNTED: [&str; 7] = [
    "configmaps",
    "persistentvolumeclaims",
    "pods",
    "replicationcontrollers",
    "resourcequotas",
    "secrets",
    "services",
];

impl Cluster {
    /// Whether `body` could be created once `live` is gone.
    pub(crate) async fn accepts_in_place_of(&self, live: &Value, body: &Value) -> bool {
        let (object, mut body) = (ObjectRef::of(live), body.clone());
        if object.group_kind() == ("", "Service") {
            if self.has_taken_address(live, &body).await {
                return false;
            }
            drop_own_node_ports(live, &mut body);
        }
        // The server validates a new object, then counts it, and then finds that the name is taken.
        let trial = self.dry_run_create(&object, &body).await;
        trial.is_err_and(|error| {
            let is_taken = error.status().is_some_and(|it| it.is_already_exists());
            is_taken || exceeded_quota(&error).is_some_and(is_freed_by_one)
        })
    }

    /// A dry-run does not notice that another Service holds the cluster IP.
    async fn has_taken_address(&self, live: &Value, body: &Value) -> bool {
        let wanted = text(body, "/spec/clusterIP");
        let is_own = items(live, "/spec/clusterIPs").contains(&wanted.into());
        if is_own || matches!(wanted, "" | "None") {
            return false;
        }
        let address = ObjectRef::new("networking.k8s.io/v1", "IPAddress", "", wanted);
        matches!(self.get(&address).await, Ok(Some(_)))
    }
}

/// The old Service holds them until it is deleted.
fn drop_own_node_ports(live: &Value, body: &mut Value) {
    let ports = items(live, "/spec/ports").iter();
    let own: Vec<_> = ports
        .map(|port| &port["nodePort"])
        .chain([&live["spec"]["healthCheckNodePort"]])
        .collect();
    let drop_own = |parent: &mut Value, name: &str| {
        if let Some(fields) = parent.as_object_mut() {
            fields.retain(|field, port| field != name || !own.contains(&&*port));
        }
    };
    if let Some(spec) = body.get_mut("spec") {
        drop_own(spec, "healthCheckNodePort");
        let ports = spec.get_mut("ports").and_then(Value::as_array_mut);
        for port in ports.into_iter().flatten() {
            drop_own(port, "nodePort");
        }
    }
}

/// The figures of a refusal by a ResourceQuota.
pub(crate) fn exceeded_quota(error: &ApiError) -> Option<&str> {
    let status = error.status().filter(|status| status.code == 403)?;
    Some(status.message.split_once("exceeded quota: ")?.1)
}

/// Whether only counts of objects are exceeded, and are just full. `figures` ends as in
/// `used: pods=2,secrets=1, limited: pods=2,secrets=1`.
fn is_freed_by_one(figures: &str) -> bool {
    let amounts = figures.split_once(", used: ");
    let amounts = amounts.and_then(|(_, amounts)| amounts.split_once(", limited: "));
    amounts.is_some_and(|(used, limited)| {
        used == limited
            && limited.split(',').all(|limit| {
                let (name, most) = limit.split_once('=').unwrap_or_default();
                most != "0" && (name.starts_with("count/") || COUNTED.contains(&name))
            })
    })
}

#[cfg(test)]
mod tests {
    use super::is_freed_by_one;

    #[test]
    fn only_a_count_that_is_just_full_has_room_for_a_replacement() {
        let fits = |used, limited| {
            is_freed_by_one(&format!(
                "q, requested: …, used: {used}, limited: {limited}"
            ))
        };
        assert!(fits(
            "count/jobs.batch=3,pods=1",
            "count/jobs.batch=3,pods=1"
        ));
        assert!(!fits("configmaps=3", "configmaps=2"));
        assert!(!fits("configmaps=0", "configmaps=0"));
        assert!(!fits("requests.storage=1Gi", "requests.storage=1Gi"));
    }
}
