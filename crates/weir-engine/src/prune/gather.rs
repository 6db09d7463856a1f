//! Collects the evidence for a prune: who claims each object, or may.

use std::collections::{HashMap, HashSet};
use std::sync::{Mutex, OnceLock};

use serde::Deserialize;
use serde_json::Value;
use tokio::time::Instant;
use weir_api::Kustomization;
use weir_apply::{Action, Container, ObjectRef, Owner, PrunePlan, Sighting, may_hold_data};

use super::adoption::Adopters;
use super::decide::APPROVE_PRUNE;
use super::equipment;
use super::evidence::{Basis, Candidate, Claim, Evidence, Stake, is_owner};
use super::hold::PruneHold;
use super::leads::{Lead, Leads};
use super::pruner::{Kind, Pruner};
use crate::Identity;
use crate::claims::{self, Claimant, Right, Rights, Target};
use crate::{
    ClaimScan, Claims, KustomizationRef, drop_nulls, is_kustomization, lock, owner_object,
};

pub(super) struct Gatherer<'a> {
    pub(super) claims: &'a Claims,
    pub(super) pruner: &'a Pruner<'a>,
    pub(super) plan: &'a PrunePlan,
    pub(super) scan: &'a ClaimScan,
    pub(super) hold: &'a PruneHold,
    /// The claimant that will have the name under which the objects are labelled.
    successor: Option<(usize, &'a Claimant)>,
    /// Those that gave no answer about one object are not asked about each of the others.
    silent: HashMap<usize, Right>,
    pub(super) silent_releases: Mutex<HashMap<Owner, Right>>,
    /// As in the scan, for the cluster of a kubeconfig.
    remote_rights: Rights,
    /// The generated objects that the pruner keeps, without their hashes.
    pub(super) generated: OnceLock<HashSet<ObjectRef>>,
}

impl Claims {
    pub(super) async fn gather(
        &self,
        pruner: &Pruner<'_>,
        plan: &PrunePlan,
        scan: &ClaimScan,
        hold: &PruneHold,
        asked: Instant,
    ) -> (Evidence, Leads) {
        let kustomization = pruner.kustomization();
        let successor =
            (kustomization.filter(|it| it.is_deleted())).and_then(|_| scan.named(&pruner.label));
        let restrained = kustomization.filter(|it| it.spec.prune && !it.spec.suspend);
        let restraint = restrained.and_then(|it| restraint(it, scan));
        let mut gatherer = Gatherer {
            claims: self,
            pruner,
            plan,
            scan,
            hold,
            successor,
            silent: HashMap::new(),
            silent_releases: Mutex::default(),
            remote_rights: Rights::default(),
            generated: OnceLock::new(),
        };
        let users = equipment::users(pruner, plan, scan);
        let mut adopters = Adopters::new(&self.engine.access.local, pruner.cluster);
        let (mut candidates, mut leads) = (Vec::new(), Leads::default());
        leads.has_successor =
            successor.is_some() && kustomization.is_some_and(|it| it.stands_in_for().is_none());
        for (change, live) in plan.at_stake() {
            let mut lead = Lead {
                itself: Sighting::new(change.object.clone(), live),
                claimants: Vec::new(),
                owners: Vec::new(),
                content: None,
            };
            // It is too late to hold it.
            if lead.itself.is_terminating {
                continue;
            }
            let (stake, mut claims) = match change.action {
                Action::Released => (Stake::Fields, Vec::new()),
                _ => (
                    gatherer.stake(live, &mut lead).await,
                    gatherer.claims_on(&mut lead).await,
                ),
            };
            if change.action == Action::Deleted {
                let adopter = lead.itself.helm_release.clone().filter(|it| !pruner.is(it));
                if let Some(adopter) = adopter {
                    claims.extend(adopters.claims_on(&adopter, &lead.itself.object).await);
                    lead.owners.push(adopter);
                }
                claims.extend(gatherer.claims_of_releases(&mut lead).await);
            }
            for user in users.get(&change.object).into_iter().flatten() {
                lead.owners.push(user.clone());
                claims.push(Claim {
                    owner: user.clone(),
                    basis: Basis::Uses,
                });
            }
            if let Some((place, parent)) = restraint {
                lead.claimants.push(place);
                claims.push(Claim {
                    owner: parent.name.clone(),
                    basis: Basis::Restrains,
                });
            }
            candidates.push(Candidate {
                object: change.object.clone(),
                uid: lead.itself.uid.clone(),
                stake,
                is_left_over: matches!(pruner.kind, Kind::Release { own, .. } if !own.contains(&change.object.inventory_id())),
                claims,
            });
            leads.by_object.push(lead);
        }
        let evidence = Evidence {
            occasion: pruner.occasion,
            candidates,
            is_complete: plan.errors().is_empty(),
            approval: (pruner.metadata.annotations.as_ref())
                .and_then(|all| all.get(APPROVE_PRUNE))
                .map(|digest| digest.trim().to_owned()),
            asked,
        };
        (evidence, leads)
    }
}

/// Its parent, if that is about to turn its pruning off or to guard it. A commit reaches the two
/// at once, and its author meant the new spec for the new files.
fn restraint<'s>(
    pruner: KustomizationRef<'_>,
    scan: &'s ClaimScan,
) -> Option<(usize, &'s Claimant)> {
    let (place, parent) = scan.named(&pruner.parent().filter(|_| !pruner.is_deleted())?)?;
    let manifest = parent
        .manifest(&owner_object(&pruner.owner()))
        .filter(|it| it.is_enforced())?;
    let mut body = manifest.unpack().body().clone();
    drop_nulls(&mut body);
    let next = Kustomization::deserialize(body).ok()?;
    let next = KustomizationRef::from(&next);
    let is_more_careful = !next.spec.prune
        || next.spec.suspend
        || (next.mode().is_some() && pruner.mode().is_none())
        || (next.asks_for_prune_guard() && !pruner.asks_for_prune_guard());
    is_more_careful.then_some((place, parent))
}

impl Gatherer<'_> {
    async fn stake(&mut self, live: &Value, lead: &mut Lead) -> Stake {
        if let Some(container) = Container::of(live) {
            let contents = Box::pin(self.contents(&container, live, lead)).await;
            return Stake::Container(container, contents);
        }
        let object = &lead.itself.object;
        let is_more = match object {
            _ if may_hold_data(live) => true,
            // One that weir cannot read may well have objects.
            _ if is_kustomization(object) => Kustomization::deserialize(live)
                .map_or(true, |child| {
                    KustomizationRef::from(&child).deletes_its_objects()
                }),
            _ => is_owner(object) && live["spec"]["suspend"] != true,
        };
        if is_more { Stake::More } else { Stake::Itself }
    }

    /// Its own claim counts too: the source may have moved on, or a build may edit its spec.
    async fn claims_on(&mut self, lead: &mut Lead) -> Vec<Claim> {
        let (scan, seen) = (self.scan, lead.itself.clone());
        let object = &seen.object;
        let mut claims = Vec::new();
        let mut add = |place: usize, claimant: &Claimant, basis| {
            lead.claimants.push(place);
            claims.push(Claim {
                owner: claimant.name.clone(),
                basis,
            });
        };
        if let Some((place, successor)) = self.successor {
            let live = scan.live(&successor.name).filter(|spec| !spec.is_deleted());
            if live.is_some_and(|spec| spec.has_recorded(&object.inventory_id())) {
                add(place, successor, Basis::Inherits);
                return claims;
            }
            // It would have its inventory stand for it, had it one.
            if successor.build.is_none() {
                add(place, successor, Basis::Declares);
            }
        }
        for (place, claimant) in self.without_own_inventory(scan.claimants_of(object)) {
            let basis = match self.right(place, claimant, &seen, object).await {
                Right::Lacks | Right::Distant => continue,
                Right::Unknown if self.is_elsewhere(claimant, object) => continue,
                Right::Unknown => Basis::Unreachable,
                _ if claimant
                    .manifest(object)
                    .is_some_and(|it| it.is_unmanaged())
                    && !self.pruner.is(&claimant.name) =>
                {
                    Basis::Inherits
                }
                // It has relabelled it, and leaves Helm's marks as they are.
                _ if self.pruner.kustomization().is_none()
                    && seen.owner.as_ref() == Some(&claimant.name) =>
                {
                    Basis::Inherits
                }
                Right::Coming => Basis::AwaitsRights,
                Right::Has => Basis::Declares,
            };
            add(place, claimant, basis);
        }
        if self.is_superseded(object) {
            return claims;
        }
        for (place, claimant) in Vec::from_iter(scan.obscure()) {
            let Some(basis) = self.suspicion(claimant, object) else {
                continue;
            };
            // The namespace and the kind are exact enough for a mere doubt.
            let key = (place, Container::around(object));
            let known = lock(self.rights())
                .get(&key)
                .copied()
                .filter(|_| basis != Basis::Names);
            let right = match known {
                Some(known) => known,
                None => self.right(place, claimant, &seen, object).await,
            };
            lock(self.rights()).insert(key, right);
            match right {
                Right::Lacks | Right::Distant => {}
                Right::Unknown if self.is_elsewhere(claimant, object) => {}
                _ => add(place, claimant, basis),
            }
        }
        claims
    }

    fn rights(&self) -> &Rights {
        match self.pruner.identity.kube_config {
            Some(_) => &self.remote_rights,
            None => &self.scan.rights,
        }
    }

    /// The pruner's inventory is what is being judged, and claims nothing.
    pub(super) fn without_own_inventory<'s>(
        &self,
        claimants: impl Iterator<Item = (usize, &'s Claimant)>,
    ) -> Vec<(usize, &'s Claimant)> {
        claimants
            .filter(|(_, one)| one.build.is_some() || !self.pruner.is(&one.name))
            .collect()
    }

    /// Whether a claimant may write `object`, which is `target` or lies within it.
    pub(super) async fn right(
        &mut self,
        place: usize,
        claimant: &Claimant,
        target: &Sighting,
        object: &ObjectRef,
    ) -> Right {
        let Some(spec) = claimant.spec() else {
            return Right::Lacks;
        };
        if let Some(right) = self.silent.get(&place) {
            return *right;
        }
        let right = self.ask_right(spec.identity(), target, object).await;
        if matches!(right, Right::Unknown | Right::Distant) {
            self.silent.insert(place, right);
        }
        right
    }

    pub(super) async fn ask_right(
        &self,
        who: Identity<'_>,
        target: &Sighting,
        object: &ObjectRef,
    ) -> Right {
        let target = Target {
            cluster: self.pruner.cluster,
            object: &target.object,
            uid: &target.uid,
        };
        let access = &self.claims.engine.access;
        Box::pin(claims::right(access, Some(self.scan), who, target, object)).await
    }
}
