//! Whether Git has changes to a release's inputs that the cluster lacks. One commit reaches its
//! spec, its values and its source one after another, and should make one upgrade.

use std::collections::HashMap;

use serde_json::Value;
use weir_api::{FluxStatus, HelmRelease, HelmReleaseSpec};
use weir_apply::{ObjectRef, Owner, Packed};

use super::Claims;
use super::scan::Claimant;
use crate::release::{Wanted, read_manifest};
use crate::{ReleaseRef, owner_object};

/// A change to a release's inputs that a Kustomization has yet to apply.
pub struct Upcoming {
    /// That Kustomization.
    pub maker: Owner,
    /// Whether it is seen to be at work. If not, the watch lags, or the difference is there to stay.
    pub is_under_way: bool,
}

impl Claims {
    /// Asks the Kustomizations whose labels are on the release, its values and its source.
    pub async fn upcoming(
        &self,
        release: ReleaseRef<'_>,
        wanted: &Wanted,
        makers: impl IntoIterator<Item = Owner>,
    ) -> Option<Upcoming> {
        let mut names = Vec::from_iter(makers.into_iter().chain(release.parent()));
        names.sort();
        names.dedup();
        for name in names {
            let Some(member) = self.fleet.member(&name) else {
                continue;
            };
            let maker = Box::pin(self.catch_up(name.clone(), member)).await;
            if self.would_change(&maker, release, &wanted.read).await {
                return Some(Upcoming {
                    is_under_way: self.has_work(&maker),
                    maker: name,
                });
            }
        }
        None
    }

    async fn would_change(
        &self,
        maker: &Claimant,
        release: ReleaseRef<'_>,
        read: &HashMap<ObjectRef, u64>,
    ) -> bool {
        let itself = maker.to_be_applied(&owner_object(&release.owner()));
        let has_new_values = read.iter().any(|(object, seen)| {
            let manifest = maker.to_be_applied(object);
            manifest
                .is_some_and(|it| Wanted::fingerprint(release, object, it.unpack().body()) != *seen)
        });
        if has_new_values || itself.is_some_and(|it| is_edited_by(Some(release), it).is_some()) {
            return true;
        }
        let source = release.source();
        let Some(manifest) = maker.to_be_applied(&source) else {
            return false;
        };
        let live = self.engine.access.local.get(&source).await;
        live.is_ok_and(|live| {
            live.is_some_and(|live| !is_met_by(manifest, &live) || is_unobserved(&live))
        })
    }

    /// Whether it has yet to write what its latest build has.
    pub(super) fn has_work(&self, maker: &Claimant) -> bool {
        let Some(status) = maker.spec().map(|spec| spec.status) else {
            return false;
        };
        let is_current =
            (maker.latest.as_ref()).is_some_and(|(latest, _)| latest.has_run_on_latest());
        let awaits_health =
            (status.conditions.iter()).any(|it| it.type_ == "Healthy" && it.status == "Unknown");
        match status.ready().map(|ready| (&*ready.status, &*ready.reason)) {
            Some(("False", "DependencyNotReady")) | None => true,
            Some(("Unknown", _)) => !is_current || !awaits_health,
            Some(_) => !is_current,
        }
    }
}

fn is_unobserved(live: &Value) -> bool {
    let observed = live["status"]["observedGeneration"].as_i64();
    observed.is_some_and(|seen| seen >= 0 && Some(seen) != live["metadata"]["generation"].as_i64())
}

/// The HelmRelease of a manifest, unless `live` has its spec. `flux suspend` is no edit.
pub(super) fn is_edited_by(live: Option<ReleaseRef<'_>>, manifest: &Packed) -> Option<HelmRelease> {
    let declared = read_manifest(manifest.unpack().body().clone()).ok()?;
    let is_live = live.is_some_and(|live| {
        *live.spec
            == HelmReleaseSpec {
                suspend: live.spec.suspend,
                ..declared.spec.clone()
            }
    });
    (!is_live).then_some(declared)
}

/// Whether `live` has every field of a manifest's spec. It has the server's defaults besides.
pub(super) fn is_met_by(manifest: &Packed, live: &Value) -> bool {
    fn has(whole: &Value, part: &Value) -> bool {
        match part {
            Value::Object(fields) => fields.iter().all(|(key, field)| has(&whole[key], field)),
            Value::Array(items) => items
                .iter()
                .enumerate()
                .all(|(at, item)| has(&whole[at], item)),
            _ => whole == part,
        }
    }
    has(&live["spec"], &manifest.unpack().body()["spec"])
}
