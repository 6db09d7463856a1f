//! The deletes of a release: what an upgrade drops, what a remediation undoes, and an uninstall.

use std::collections::HashSet;
use std::sync::Arc;

use k8s_openapi::jiff::{SignedDuration, Timestamp};
use weir_apply::{Change, Guard, ObjectRef, Owner};

use super::doubts::LONGEST_RENAME_SECONDS;
use super::evidence::{Occasion, Remainder};
use super::pruner::{Kind, Pruner};
use super::{PruneHold, Pruning};
use crate::claims::{ReleaseClaimant, Right, Target, right};
use crate::release::{Helm, Surplus};
use crate::{ClaimScan, Claims, ReleaseRef};

/// Why a release deletes.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Purpose {
    /// Its latest revision lacks the objects.
    Upgrade,
    /// An action has failed.
    Remediation,
    /// The HelmRelease is deleted.
    Deletion,
    /// The same, and another has taken its place under a new name.
    Rename,
}

/// Who goes on where a deleted HelmRelease leaves off.
pub enum Successor {
    /// It has the same release, which therefore stays as it is.
    SameRelease(Owner),
    /// It has the same chart, and was made about when this one was deleted.
    Renamed,
}

impl Claims {
    /// Decides about a release's surplus. `scan` is only awaited if that has an object.
    pub async fn plan_removal(
        &self,
        helm: &Helm<'_>,
        surplus: &Surplus,
        kept: &[Change],
        purpose: Purpose,
        hold: &PruneHold,
        scan: impl Future<Output = Arc<ClaimScan>>,
    ) -> Pruning {
        let (release, applier, asked) = (helm.release, helm.applier(), tokio::time::Instant::now());
        let mut plan = applier
            .plan_prune(surplus.objects.clone(), kept, true)
            .await;
        let adopted = plan
            .at_stake()
            .filter(|(change, live)| surplus.is_adopted(&change.object, live));
        let adopted = adopted.map(|(change, _)| (change.object.clone(), Guard::Adopted));
        plan.spare(adopted.collect());
        let scan = match plan.writes() {
            true => scan.await,
            false => Default::default(),
        };
        let occasion = match purpose {
            Purpose::Upgrade => Occasion::Dropped {
                moment: None,
                build: if kept.is_empty() {
                    Remainder::Nothing
                } else {
                    Remainder::Something
                },
                is_guarded: self.engine.settings.prune_guard || release.asks_for_prune_guard(),
            },
            Purpose::Remediation => Occasion::Remediation,
            Purpose::Deletion | Purpose::Rename => Occasion::Deleted {
                has_parent: release.parent().is_some(),
            },
        };
        let deleted = release.metadata.deletion_timestamp.as_ref();
        let changed = deleted.map_or_else(Timestamp::now, |time| time.0);
        let none = HashSet::new();
        let pruner = Pruner {
            owner: release.owner(),
            label: release.owner(),
            parent: release.parent(),
            metadata: release.metadata,
            identity: release.identity(),
            cluster: applier.cluster(),
            kind: Kind::Release {
                name: &helm.name,
                own: if purpose == Purpose::Rename {
                    &none
                } else {
                    &surplus.own
                },
            },
            kept,
            occasion,
            since: changed
                .checked_sub(SignedDuration::from_secs(LONGEST_RENAME_SECONDS))
                .ok(),
            mask: &|message| helm.mask.hide(message),
        };
        let gathered = Box::pin(self.gather(&pruner, &plan, &scan, hold, asked)).await;
        self.conclude(&pruner, plan, gathered, &scan, hold)
    }

    /// For a deleted HelmRelease, whose latest record is the Secret `record` with this UID.
    pub async fn successor(
        &self,
        helm: &Helm<'_>,
        (record, uid): (&ObjectRef, &str),
        scan: &ClaimScan,
    ) -> Option<Successor> {
        let release = helm.release;
        let target = Target {
            cluster: helm.applier().cluster(),
            object: record,
            uid,
        };
        let may_write = async |other: &ReleaseClaimant| {
            let Some(identity) = other.spec().map(ReleaseRef::identity) else {
                return false;
            };
            match right(&self.engine.access, Some(scan), identity, target, record).await {
                Right::Unknown => !identity.has_other_kubeconfig_than(release.identity()),
                right => right.is_possible(),
            }
        };
        for other in Vec::from_iter(scan.releases.at_address_of(release)) {
            if may_write(other).await {
                return Some(Successor::SameRelease(other.name.clone()));
            }
        }
        let is_renamed =
            |other: &&ReleaseClaimant| other.spec().is_some_and(|it| follows(it, release));
        for other in Vec::from_iter(scan.releases.with_chart_of(release).filter(is_renamed)) {
            if may_write(other).await {
                return Some(Successor::Renamed);
            }
        }
        None
    }
}

/// Whether `new` came after `old`, beside it, and about when that was deleted.
fn follows(new: ReleaseRef<'_>, old: ReleaseRef<'_>) -> bool {
    let second = |time: &Option<k8s_openapi::apimachinery::pkg::apis::meta::v1::Time>| {
        time.as_ref().map(|time| time.0.as_second())
    };
    let is_beside = new.namespace() == old.namespace()
        || (new.parent().is_some() && new.parent() == old.parent());
    let deleted = second(&old.metadata.deletion_timestamp).unwrap_or_default();
    is_beside
        && second(&new.metadata.creation_timestamp).is_none_or(|made| {
            // Times are whole seconds, so with equal ones only the deletion tells.
            let is_younger =
                Some(made) > second(&old.metadata.creation_timestamp) || deleted - made <= 1;
            is_younger && deleted - made <= LONGEST_RENAME_SECONDS
        })
}
