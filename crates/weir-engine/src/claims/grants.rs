//! Finds the rights that a commit gives to an account, before they are applied.

use std::collections::HashSet;

use serde_json::Value;
use weir_apply::{Cluster, Container, ObjectRef, Packed};

use super::scan::ClaimScan;
use crate::{Access, ConnectError, Identity};

const RBAC: &str = "rbac.authorization.k8s.io";
const KINDS: [&str; 4] = ["RoleBinding", "ClusterRoleBinding", "Role", "ClusterRole"];

fn rbac_object(kind: &str, namespace: &str, name: &str) -> ObjectRef {
    scoped(ObjectRef::new(&format!("{RBAC}/v1"), kind, namespace, name))
}

fn scoped(mut object: ObjectRef) -> ObjectRef {
    if object.kind.starts_with("Cluster") {
        object.namespace.clear();
    }
    object
}

/// The role that a binding gives.
pub(crate) fn role_of(binding: &Value) -> Option<ObjectRef> {
    let (role, namespace) = (
        &binding["roleRef"],
        binding["metadata"]["namespace"].as_str(),
    );
    Some(rbac_object(
        role["kind"].as_str()?,
        namespace.unwrap_or_default(),
        role["name"].as_str()?,
    ))
}

/// The ServiceAccounts that a binding names one by one.
pub(crate) fn accounts_bound_by(binding: &Value) -> impl Iterator<Item = ObjectRef> {
    let subjects = binding["subjects"].as_array().into_iter().flatten();
    subjects.filter_map(|subject| {
        let name = subject["name"].as_str()?;
        let (namespace, name) = match subject["kind"].as_str()? {
            "ServiceAccount" => {
                let home = subject
                    .get("namespace")
                    .unwrap_or(&binding["metadata"]["namespace"]);
                (home.as_str()?, name)
            }
            "User" => name
                .strip_prefix("system:serviceaccount:")?
                .split_once(':')?,
            _ => return None,
        };
        Some(ObjectRef::new("v1", "ServiceAccount", namespace, name))
    })
}

/// The right of an account to patch objects of one kind.
struct Wish<'a> {
    namespace: &'a str,
    account: &'a str,
    group: &'a str,
    resource: &'a str,
}

impl Wish<'_> {
    /// Whether a binding names the account, or a role has the rule.
    fn is_served_by(&self, rbac: &Value) -> bool {
        let list = |field: &str| rbac[field].as_array().into_iter().flatten();
        let names_its_group = |subject: &Value| {
            let own = format!("system:serviceaccounts:{}", self.namespace);
            let groups = ["system:authenticated", "system:serviceaccounts", &own];
            subject["kind"] == "Group" && groups.iter().any(|group| subject["name"] == *group)
        };
        let is_it =
            |bound: ObjectRef| bound.namespace == self.namespace && bound.name == self.account;
        let allows = |rule: &Value| {
            let wanted = [
                ("verbs", "patch"),
                ("apiGroups", self.group),
                ("resources", self.resource),
            ];
            wanted.into_iter().all(|(field, value)| {
                let mut listed = rule[field].as_array().into_iter().flatten();
                listed.any(|listed| listed == value || listed == "*")
            })
        };
        accounts_bound_by(rbac).any(is_it)
            || list("subjects").any(names_its_group)
            || list("rules").any(allows)
    }

    /// Spares most manifests their parsing.
    fn may_be_served_by(&self, manifest: &Packed) -> bool {
        let words = match manifest.object().kind.ends_with("Binding") {
            true => [self.account, "system:"],
            false => [self.resource, "*"],
        };
        words.iter().any(|word| manifest.json().contains(word))
    }
}

/// Whether the builds complete the right of `claimant` to patch `object`, with roles and bindings
/// that `cluster` lacks and that their owners may write.
pub(super) async fn is_being_granted(
    access: &Access,
    scan: &ClaimScan,
    claimant: Identity<'_>,
    cluster: &Cluster,
    object: &ObjectRef,
) -> Result<bool, ConnectError> {
    let Some(account) = access.account(claimant) else {
        return Ok(false);
    };
    let (resource, _) = cluster.resource(object).await?;
    let wish = Wish {
        namespace: claimant.namespace,
        account,
        group: &object.group,
        resource: &resource,
    };
    let (mut roles, mut bindings) = (HashSet::new(), Vec::new());
    for kind in KINDS {
        let container = Container::Definition(RBAC.to_owned(), kind.to_owned());
        let is_in_scope = |grant: &ObjectRef| {
            container.holds(grant)
                && (kind.starts_with("Cluster") || grant.namespace == object.namespace)
        };
        for (_, granter) in Vec::from_iter(scan.claimants_in(&container)) {
            let (Some(spec), Some(build)) = (granter.spec(), &granter.build) else {
                continue;
            };
            if spec.spec.kube_config.is_some() != claimant.kube_config.is_some() {
                continue;
            }
            for manifest in &build.0.manifests {
                if is_in_scope(manifest.object())
                    && wish.may_be_served_by(manifest)
                    && would_grant(access, spec.identity(), manifest, &wish, cluster).await?
                {
                    match role_of(manifest.unpack().body()) {
                        Some(role) => bindings.push(role),
                        None => drop(roles.insert(scoped(manifest.object().clone()))),
                    }
                }
            }
        }
    }

    // A right takes a binding and its role, and the cluster may have either already.
    let reader = access.unconfined(claimant).await?;
    for role in bindings {
        if roles.contains(&role)
            || reader
                .get(&role)
                .await?
                .is_some_and(|live| wish.is_served_by(&live))
        {
            return Ok(true);
        }
    }
    let kinds = [
        ("ClusterRoleBinding", ""),
        ("RoleBinding", &*object.namespace),
    ];
    for (kind, namespace) in kinds {
        if roles.is_empty() || (kind == "RoleBinding" && namespace.is_empty()) {
            break;
        }
        let live = reader.list(&rbac_object(kind, namespace, ""), "").await?;
        let mut ours = live["items"]
            .as_array()
            .into_iter()
            .flatten()
            .filter(|it| wish.is_served_by(it));
        if ours.any(|binding| role_of(binding).is_some_and(|role| roles.contains(&role))) {
            return Ok(true);
        }
    }
    Ok(false)
}

/// Whether `granter` is about to make a role or binding serve the wish.
async fn would_grant(
    access: &Access,
    granter: Identity<'_>,
    manifest: &Packed,
    wish: &Wish<'_>,
    cluster: &Cluster,
) -> Result<bool, ConnectError> {
    let declared = manifest.unpack();
    if !wish.is_served_by(declared.body()) || manifest.is_unmanaged() {
        return Ok(false);
    }
    let Ok(theirs) = access.connect(granter).await else {
        return Ok(false);
    };
    let grant = scoped(manifest.object().clone());
    if !theirs.shares_connections_with(cluster) || !theirs.may_patch(&grant).await? {
        return Ok(false);
    }
    let is_applied = |live: Value| {
        wish.is_served_by(&live) && live["roleRef"]["name"] == declared.body()["roleRef"]["name"]
    };
    match theirs.get(&grant).await {
        Err(error) if error.code() == Some(403) => Ok(false),
        live => Ok(!live?.is_some_and(is_applied)),
    }
}
