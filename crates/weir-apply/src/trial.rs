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
        let Err(error) = self.dry_run_create(&object, &body).await else {
            return false;
        };
        match exceeded_quota(&error) {
            Some(figures) => is_freed_by_one(figures) && self.fits_every_quota(&object).await,
            None => error.status().is_some_and(|it| it.is_already_exists()),
        }
    }

    /// The server names only the first quota that is exceeded.
    async fn fits_every_quota(&self, object: &ObjectRef) -> bool {
        let like = ObjectRef::new("v1", "ResourceQuota", &object.namespace, "");
        let (Ok((plural, _)), Ok(quotas)) =
            (self.resource(object).await, self.list(&like, "").await)
        else {
            return false;
        };
        let mut statuses = items(&quotas, "/items")
            .iter()
            .map(|quota| &quota["status"]);
        statuses.all(|status| has_room_for_a_replacement(status, &plural))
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

/// Whether a quota surely takes a new object of the resource `plural` in place of an old one.
fn has_room_for_a_replacement(quota: &Value, plural: &str) -> bool {
    let mut limits = quota["hard"].as_object().into_iter().flatten();
    limits.all(|(name, most)| {
        let counted = name
            .strip_prefix("count/")
            .map(|it| it.split('.').next().unwrap_or(it));
        let measured = match name {
            _ if name.contains("storage") && !name.contains("ephemeral") => {
                "persistentvolumeclaims"
            }
            _ if name.starts_with("services.") => "services",
            _ => "pods",
        };
        let number = |amount: &Value| amount.as_str()?.parse::<u64>().ok();
        match counted.or(COUNTED.into_iter().find(|known| known == name)) {
            Some(counted) if counted == plural => {
                let amounts = number(&quota["used"][name]).zip(number(most));
                amounts.is_some_and(|(used, most)| used <= most && most > 0)
            }
            Some(_) => true,
            None => measured != plural,
        }
    })
}

/// The old Service holds them until it is deleted. One that the new type forbids stays, to be refused.
fn drop_own_node_ports(live: &Value, body: &mut Value) {
    let is_balanced = body["spec"]["type"] == "LoadBalancer";
    if !is_balanced && body["spec"]["type"] != "NodePort" {
        return;
    }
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
        if is_balanced && spec["externalTrafficPolicy"] == "Local" {
            drop_own(spec, "healthCheckNodePort");
        }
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
    use serde_json::json;

    use super::{has_room_for_a_replacement, is_freed_by_one};

    #[test]
    fn a_quota_that_measures_the_kind_may_have_no_room() {
        let claims = "persistentvolumeclaims";
        for (limit, most, plural, fits) in [
            (claims, "1", claims, true),
            (claims, "0", claims, false),
            ("count/jobs.batch", "0", "jobs", false),
            ("count/jobs.batch", "0", claims, true),
            (
                "gold.storageclass.storage.k8s.io/requests.storage",
                "9",
                claims,
                false,
            ),
            ("requests.cpu", "9", "pods", false),
            ("requests.cpu", "9", "configmaps", true),
            ("services.nodeports", "9", "services", false),
        ] {
            let quota = json!({"hard": {limit: most}, "used": {limit: "1"}});
            assert_eq!(
                has_room_for_a_replacement(&quota, plural),
                fits,
                "{quota} for {plural}"
            );
        }
    }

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
