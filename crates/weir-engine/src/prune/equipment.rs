//! What a Kustomization on its way out needs in order to finalize: its account, the bindings and
//! roles of that, and its kubeconfig. If those went first, its objects would be left to nobody.

use std::collections::{BTreeSet, HashMap};

use serde_json::Value;
use weir_apply::{ObjectRef, Owner, PrunePlan};

use crate::claims::{accounts_bound_by, role_of};
use crate::{ClaimScan, KustomizationRef};

/// The other Kustomizations that need each object of `plan`.
pub(super) fn users(
    pruner: KustomizationRef<'_>,
    plan: &PrunePlan,
    scan: &ClaimScan,
) -> HashMap<ObjectRef, BTreeSet<Owner>> {
    let mut users = HashMap::<_, BTreeSet<_>>::new();
    if pruner.spec.kube_config.is_some() {
        return users;
    }
    let using = |needed: &ObjectRef| {
        let all = scan.leavers_using(needed).iter();
        Vec::from_iter(all.filter(|user| !pruner.is(user)).cloned())
    };
    let bound = |binding: &Value| {
        Vec::from_iter(accounts_bound_by(binding).flat_map(|account| using(&account)))
    };
    for (change, live) in plan.at_stake() {
        let (direct, bound) = (using(&change.object), bound(live));
        let role = role_of(live).filter(|_| !bound.is_empty());
        for needed in role.into_iter().chain([change.object.clone()]) {
            users
                .entry(needed)
                .or_default()
                .extend(direct.iter().chain(&bound).cloned());
        }
    }
    users
}
