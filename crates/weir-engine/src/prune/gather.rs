//! Collects the evidence for a prune: who claims each object, or may.

use std::collections::{BTreeSet, HashMap};

use futures::FutureExt;
use futures::future::BoxFuture;
use serde::Deserialize;
use serde_json::Value;
use tokio::time::Instant;
use weir_api::Kustomization;
use weir_apply::{Action, Cluster, Container, Guard, ObjectRef, Owner, PrunePlan, Sighting};

use super::decide::APPROVAL;
use super::equipment;
use super::evidence::{Basis, Breakage, Candidate, Claim, Evidence, Occasion, Remainder, Stake};
use super::hold::{PruneHold, Tie};
use crate::claims::{Claimant, Right, Rights, Sight, Target};
use crate::{
    Claims, KustomizationRef, Rollout, Survey, drop_nulls, is_kustomization, kustomization_object,
    lock,
};

/// A hold ends only when the first objects have gone or moved too, so watching those will do.
const MOST_WATCHED: usize = 16;
/// A parent makes the new Kustomization first, and may then wait for a fetch or a build.
const LONGEST_RENAME_SECONDS: i64 = 600;

/// Where news of a hold can come from.
#[derive(Default)]
pub(super) struct Leads {
    by_object: Vec<Lead>,
    pub(super) has_successor: bool,
}

pub(super) struct Lead {
    pub(super) itself: Sighting,
    /// The places in the survey of those who have a say.
    pub(super) claimants: Vec<usize>,
    /// The Kustomizations that have objects in it.
    pub(super) owners: Vec<Owner>,
    /// The live object in it that it waits for, and the identity that could see that.
    pub(super) content: Option<(Cluster, Sighting)>,
}

pub(super) struct Gatherer<'a> {
    pub(super) claims: &'a Claims,
    pub(super) pruner: KustomizationRef<'a>,
    pub(super) rollout: &'a Rollout,
    pub(super) plan: &'a PrunePlan,
    pub(super) survey: &'a Survey,
    hold: &'a PruneHold,
    /// The claimant that will have the name under which the objects are labelled.
    successor: Option<(usize, &'a Claimant)>,
    /// Those that gave no answer about one object are not asked about each of the others.
    silent: HashMap<usize, Right>,
    /// As in the survey, for the cluster of a kubeconfig.
    remote_rights: Rights,
}

impl Claims {
    pub(super) async fn gather(
        &self,
        pruner: KustomizationRef<'_>,
        rollout: &Rollout,
        plan: &PrunePlan,
        survey: &Survey,
        hold: &PruneHold,
        asked: Instant,
    ) -> (Evidence, Leads) {
        let successor = survey
            .named(&pruner.label())
            .filter(|_| pruner.is_deleted());
        let restraint =
            restraint(pruner, survey).filter(|_| pruner.spec.prune && !pruner.spec.suspend);
        let mut gatherer = Gatherer {
            claims: self,
            pruner,
            rollout,
            plan,
            survey,
            hold,
            successor,
            silent: HashMap::new(),
            remote_rights: Rights::default(),
        };
        let users = equipment::users(pruner, plan, survey);
        let (mut candidates, mut leads) = (Vec::new(), Leads::default());
        leads.has_successor = successor.is_some() && pruner.stands_in_for().is_none();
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
                claims,
            });
            leads.by_object.push(lead);
        }
        let evidence = Evidence {
            occasion: gatherer.occasion(),
            candidates,
            is_complete: plan.errors().is_empty(),
            approval: pruner
                .annotation(APPROVAL)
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
    survey: &'s Survey,
) -> Option<(usize, &'s Claimant)> {
    let (place, parent) = survey.named(&pruner.parent().filter(|_| !pruner.is_deleted())?)?;
    let manifest = parent
        .manifest(&kustomization_object(&pruner.owner()))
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
    fn occasion(&self) -> Occasion {
        if self.pruner.is_deleted() {
            let has_parent =
                self.pruner.parent().is_some() || self.pruner.stands_in_for().is_some();
            return Occasion::Deleted { has_parent };
        }
        Occasion::Dropped {
            moment: self.claims.last_run(&self.pruner.owner()),
            build: match self.rollout.changes() {
                _ if self.rollout.build().is_accidentally_empty() => Remainder::NothingByAccident,
                [] => Remainder::Nothing,
                _ => Remainder::Something,
            },
            is_guarded: self.claims.engine.settings.prune_guard
                || self.pruner.asks_for_prune_guard(),
        }
    }

    async fn stake(&mut self, live: &Value, lead: &mut Lead) -> Stake {
        if let Some(container) = Container::of(live) {
            let contents = Box::pin(self.contents(&container, live, lead)).await;
            return Stake::Container(container, contents);
        }
        let object = &lead.itself.object;
        let is_more = match (object.group.as_str(), object.kind.as_str()) {
            ("", "PersistentVolume" | "PersistentVolumeClaim") => true,
            // One that weir cannot read may well have objects.
            _ if is_kustomization(object) => Kustomization::deserialize(live)
                .map_or(true, |child| {
                    KustomizationRef::from(&child).deletes_its_objects()
                }),
            _ => false,
        };
        if is_more { Stake::More } else { Stake::Itself }
    }

    /// Its own claim counts too: the source may have moved on, or a build may edit its spec.
    async fn claims_on(&mut self, lead: &mut Lead) -> Vec<Claim> {
        let (survey, seen) = (self.survey, lead.itself.clone());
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
            let live = survey
                .live(&successor.name)
                .filter(|spec| !spec.is_deleted());
            if live.is_some_and(|spec| spec.has_recorded(&object.inventory_id())) {
                add(place, successor, Basis::Inherits);
                return claims;
            }
            // It would have its inventory stand for it, had it one.
            if successor.build.is_none() {
                add(place, successor, Basis::Declares);
            }
        }
        for (place, claimant) in self.without_own_inventory(survey.claimants_of(object)) {
            let basis = match self.right(place, claimant, &seen, object).await {
                Right::Lacks | Right::Distant => continue,
                // It has had an object of this name all along, on a cluster at another address.
                Right::Unknown if self.is_elsewhere(claimant, object) => continue,
                Right::Unknown => Basis::Unreachable,
                _ if claimant
                    .manifest(object)
                    .is_some_and(|it| it.is_unmanaged())
                    && !self.pruner.is(&claimant.name) =>
                {
                    Basis::Inherits
                }
                Right::Coming => Basis::AwaitsRights,
                Right::Has => Basis::Declares,
            };
            add(place, claimant, basis);
        }
        for (place, claimant) in Vec::from_iter(survey.obscure()) {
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
        match self.pruner.spec.kube_config {
            Some(_) => &self.remote_rights,
            None => &self.survey.rights,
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

    /// Why a claimant that is not in clear sight may declare the object, if it may.
    fn suspicion(&self, claimant: &Claimant, object: &ObjectRef) -> Option<Basis> {
        // Its own folder is what the approval of an empty build is about.
        let is_own = self.pruner.is(&claimant.name) && self.rollout.build().is_accidentally_empty();
        let spec = claimant.spec().filter(|_| !is_own)?;
        let is_named =
            |mentions: &weir_build::Mentions| mentions.include(&object.namespace, &object.name);
        let confined_to =
            crate::engine::set(&spec.spec.target_namespace).filter(|_| claimant.build.is_none());
        let is_in_reach =
            object.namespace.is_empty() || confined_to.is_none_or(|only| only == object.namespace);
        match &claimant.sight {
            Sight::Broken { mentions, .. } if is_named(mentions) => Some(Basis::Names),
            Sight::Broken {
                has_gaps, onset, ..
            } => {
                let tie = self.hold.tie(object, &claimant.name);
                let is_related = tie.is_some()
                    || spec.source() == self.pruner.source()
                    || self.is_renamed_to(&claimant.name);
                let has_gaps = *has_gaps && is_in_reach && is_related;
                (has_gaps || tie == Some(Tie::Breakage)).then(|| {
                    let was_in_step = self.was_in_step(&claimant.name);
                    Basis::Broken(Breakage {
                        onset: *onset,
                        has_gaps,
                        was_in_step,
                    })
                })
            }
            Sight::Building { mentions, checked } => (is_named(mentions)
                || (mentions.has_gaps() && is_in_reach))
                .then_some(Basis::Building(*checked)),
            Sight::Unreachable => is_in_reach.then_some(Basis::Unreachable),
            Sight::Sourceless => self
                .is_renamed_to(&claimant.name)
                .then_some(Basis::Unreachable),
            Sight::Clear => None,
        }
    }

    fn was_in_step(&self, name: &Owner) -> bool {
        let (own, Some(other)) = (self.pruner.status, self.survey.live(name)) else {
            return true;
        };
        match &other.status.last_applied_revision {
            Some(revision) => own.last_applied_revision.as_ref() == Some(revision),
            None => {
                let last_run = own.history.first().map(|entry| &entry.last_reconciled);
                self.is_renamed_to(name) || other.metadata.creation_timestamp.as_ref() >= last_run
            }
        }
    }

    /// Whether the pruner's parent made that one about when it deleted the pruner, and it has never applied.
    fn is_renamed_to(&self, name: &Owner) -> bool {
        let (pruner, Some(other)) = (self.pruner, self.survey.live(name)) else {
            return false;
        };
        let times = pruner
            .metadata
            .deletion_timestamp
            .as_ref()
            .zip(other.metadata.creation_timestamp.as_ref());
        times.is_some_and(|(deleted, made)| {
            deleted.0.as_second() - made.0.as_second() <= LONGEST_RENAME_SECONDS
        }) && other.status.last_applied_revision.is_none()
            && other.parent().is_some()
            && other.parent() == pruner.parent()
    }

    fn is_elsewhere(&self, claimant: &Claimant, object: &ObjectRef) -> bool {
        let own = &self.pruner.spec.kube_config;
        self.survey.live(&claimant.name).is_some_and(|other| {
            let is_same_secret =
                other.spec.kube_config == *own && other.namespace() == self.pruner.namespace();
            let is_settled = other.has_recorded(&object.inventory_id()) || claimant.build.is_none();
            other.spec.kube_config.is_some() && !is_same_secret && is_settled
        })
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
        let target = Target {
            cluster: self.rollout.cluster(),
            object: &target.object,
            uid: &target.uid,
        };
        let right = Box::pin(self.claims.right(Some(self.survey), spec, target, object)).await;
        if matches!(right, Right::Unknown | Right::Distant) {
            self.silent.insert(place, right);
        }
        right
    }
}

impl Leads {
    /// One future for each thing whose change may end one of these holds.
    pub(super) fn news(
        &self,
        claims: &Claims,
        survey: &Survey,
        cluster: &Cluster,
        guards: &HashMap<ObjectRef, Guard>,
    ) -> Vec<BoxFuture<'static, ()>> {
        let is_held = |lead: &&Lead| {
            guards
                .get(&lead.itself.object)
                .is_some_and(|guard| !matches!(guard, Guard::LeftTo(_)))
        };
        let held = || self.by_object.iter().filter(is_held);
        let claimants = BTreeSet::from_iter(held().flat_map(|lead| &lead.claimants));
        let owners = BTreeSet::from_iter(held().flat_map(|lead| &lead.owners));
        let objects = held()
            .take(MOST_WATCHED)
            .map(|lead| (cluster.clone(), lead.itself.clone()));
        let contents = held().filter_map(|lead| lead.content.clone());
        let watch = |(cluster, seen): (Cluster, Sighting)| {
            async move { cluster.until_unlike(&seen).await }.boxed()
        };

        let mut news = Vec::from_iter(objects.chain(contents).map(watch));
        news.extend(
            claimants
                .into_iter()
                .flat_map(|place| claims.news_of(survey, *place)),
        );
        news.extend(
            owners
                .into_iter()
                .map(|name| claims.news_of_member(survey, name)),
        );
        news
    }
}
