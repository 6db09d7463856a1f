//! What an owner on its way out needs in order to finalize: its account, the bindings and
//! roles of that, and its kubeconfig. If those went first, its objects would be left to nobody.

use std::collections::{BTreeSet, HashMap};

use serde_json::Value;
use weir_apply::{ObjectRef, Owner, PrunePlan};

use super::pruner::Pruner;
use crate::ClaimScan;
use crate::claims::{accounts_bound_by, role_of};

/// The other owners that need each object of `plan`.
pub(super) fn users(
    pruner: &Pruner<'_>,
    plan: &PrunePlan,
    scan: &ClaimScan,
) -> HashMap<ObjectRef, BTreeSet<Owner>> {
    let mut users = HashMap::<_, BTreeSet<_>>::new();
    if pruner.is_remote() {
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
