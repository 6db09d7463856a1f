//! Finds the rights that a commit gives to an account, before they are applied.

use serde_json::Value;
use weir_apply::{Cluster, Container, ObjectRef, Packed};

use super::Claims;
use super::survey::Survey;
use crate::{ConnectError, KustomizationRef};

const RBAC: &str = "rbac.authorization.k8s.io";
const KINDS: [&str; 4] = ["RoleBinding", "ClusterRoleBinding", "Role", "ClusterRole"];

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
        let names_account = |subject: &Value| {
            let (namespace, account) = (self.namespace, self.account);
            let name = subject["name"].as_str().unwrap_or_default();
            match subject["kind"].as_str() {
                Some("ServiceAccount") => {
                    let home = subject
                        .get("namespace")
                        .unwrap_or(&rbac["metadata"]["namespace"]);
                    name == account && home == namespace
                }
                Some("User") => name == format!("system:serviceaccount:{namespace}:{account}"),
                _ => {
                    ["system:authenticated", "system:serviceaccounts"].contains(&name)
                        || name == format!("system:serviceaccounts:{namespace}")
                }
            }
        };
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
        list("subjects").any(names_account) || list("rules").any(allows)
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

impl Claims {
    /// Whether a build has a role or binding toward the right of `claimant` to patch `object`, which
    /// `cluster` lacks, and which the owner of that build may write.
    pub(super) async fn is_being_granted(
        &self,
        survey: &Survey,
        claimant: KustomizationRef<'_>,
        cluster: &Cluster,
        object: &ObjectRef,
    ) -> Result<bool, ConnectError> {
        let Some(account) = self.engine.account(claimant) else {
            return Ok(false);
        };
        let (resource, _) = cluster.resource(object).await?;
        let wish = Wish {
            namespace: claimant.namespace(),
            account,
            group: &object.group,
            resource: &resource,
        };
        for kind in KINDS {
            let container = Container::Definition(RBAC.to_owned(), kind.to_owned());
            let is_in_scope = |grant: &ObjectRef| {
                container.holds(grant)
                    && (kind.starts_with("Cluster") || grant.namespace == object.namespace)
            };
            for (_, granter) in Vec::from_iter(survey.claimants_in(&container)) {
                let (Some(spec), Some(build)) = (granter.spec(), &granter.build) else {
                    continue;
                };
                if spec.spec.kube_config.is_some() != claimant.spec.kube_config.is_some() {
                    continue;
                }
                for manifest in &build.0.manifests {
                    if is_in_scope(manifest.object())
                        && wish.may_be_served_by(manifest)
                        && self.would_grant(spec, manifest, &wish, cluster).await?
                    {
                        return Ok(true);
                    }
                }
            }
        }
        Ok(false)
    }

    async fn would_grant(
        &self,
        granter: KustomizationRef<'_>,
        manifest: &Packed,
        wish: &Wish<'_>,
        cluster: &Cluster,
    ) -> Result<bool, ConnectError> {
        let declared = manifest.unpack();
        if !wish.is_served_by(declared.body()) || manifest.is_unmanaged() {
            return Ok(false);
        }
        let Ok(theirs) = self.engine.cluster(granter).await else {
            return Ok(false);
        };
        let mut grant = manifest.object().clone();
        if grant.kind.starts_with("Cluster") {
            grant.namespace.clear();
        }
        if !theirs.shares_connections_with(cluster) || !theirs.may_patch(&grant).await? {
            return Ok(false);
        }
        let is_applied = |live: Value| {
            wish.is_served_by(&live)
                && live["roleRef"]["name"] == declared.body()["roleRef"]["name"]
        };
        match theirs.get(&grant).await {
            Err(error) if error.code() == Some(403) => Ok(false),
            live => Ok(!live?.is_some_and(is_applied)),
        }
    }
}
