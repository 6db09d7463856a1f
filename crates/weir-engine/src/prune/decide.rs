//! What may be deleted. It asks no server and reads no clock.

use std::collections::{HashMap, HashSet};
use std::fmt;
use std::time::Duration;

use weir_apply::{Container, Content, Doubt, Guard, Need, ObjectRef};

use super::evidence::{Basis, Breakage, Candidate, Claim, Evidence, Occasion, Remainder, Stake};
use super::hold::{PruneHold, Tie};
use crate::claims::Moment;
use crate::digest::Digester;
use crate::owner_object;

/// The annotation that releases one prune.
pub const APPROVE_PRUNE: &str = "weir.gitops/approve-prune";
const FIRST_RETRY: Duration = Duration::from_secs(2);
const LONGEST_RETRY: Duration = Duration::from_secs(600);

pub(super) struct Decision {
    /// For each candidate that is not to go, why.
    pub(super) guards: HashMap<ObjectRef, Guard>,
    pub(super) unapproved: Option<Unapproved>,
    pub(super) hold: PruneHold,
    /// When to gather evidence again, if a hold rests on something that can change with no event.
    pub(super) retry: Option<Duration>,
}

/// Why a prune waits, and what releases it.
#[derive(Debug)]
pub struct Unapproved {
    danger: String,
    pub(super) digest: String,
}

impl fmt::Display for Unapproved {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { danger, digest } = self;
        write!(
            f,
            "this prune would {danger}: to release it, set the annotation {APPROVE_PRUNE}={digest}"
        )
    }
}

pub(super) fn decide(evidence: &Evidence, before: &PruneHold) -> Decision {
    let mut judge = Judge {
        evidence,
        before,
        decision: Decision {
            guards: HashMap::new(),
            unapproved: None,
            hold: PruneHold::default(),
            retry: None,
        },
    };
    judge.weigh_claims();
    judge.weigh_remediation();
    judge.weigh_contents();
    judge.weigh_approvals();
    judge.remember();
    judge.decision
}

struct Judge<'a> {
    evidence: &'a Evidence,
    before: &'a PruneHold,
    decision: Decision,
}

/// Of several guards on one object, the lowest is told.
fn rank(guard: &Guard) -> u8 {
    match guard {
        Guard::Claimed(_) => 0,
        Guard::LeftTo(_) => 1,
        Guard::MaybeClaimed(_, Doubt::Building) => 3,
        Guard::GoesAfter(_) => 4,
        _ => 2,
    }
}

/// Whether an approval can end it. What is declared is never deleted, and a build ends by itself.
fn yields_to_approval(guard: &Guard) -> bool {
    !matches!(
        guard,
        Guard::Claimed(_)
            | Guard::LeftTo(_)
            | Guard::MaybeClaimed(_, Doubt::Building)
            | Guard::Remediation
    )
}

impl<'a> Judge<'a> {
    fn weigh_claims(&mut self) {
        for Candidate { object, claims, .. } in &self.evidence.candidates {
            let mut guards = Vec::new();
            for claim in claims {
                let Some((guard, tie)) = self.weigh(object, claim) else {
                    continue;
                };
                let key = (object.inventory_id(), claim.owner.clone());
                self.decision.hold.ties.extend(tie.map(|tie| (key, tie)));
                if guard == Guard::MaybeClaimed(claim.owner.clone(), Doubt::Building) {
                    self.decision.hold.waits_since =
                        self.before.waits_since.or(Some(self.evidence.asked));
                }
                guards.push(guard);
            }
            let first = guards.into_iter().min_by_key(rank);
            self.decision
                .guards
                .extend(first.map(|guard| (object.clone(), guard)));
        }
    }

    fn weigh(
        &self,
        object: &ObjectRef,
        Claim { owner, basis }: &Claim,
    ) -> Option<(Guard, Option<Tie>)> {
        let maybe = |doubt| Guard::MaybeClaimed(owner.clone(), doubt);
        let tie = self.before.tie(object, owner);
        Some(match *basis {
            Basis::Inherits => (Guard::LeftTo(owner.clone()), None),
            Basis::Declares | Basis::AwaitsRights => {
                (Guard::Claimed(owner.clone()), Some(Tie::Gaps))
            }
            Basis::Restrains => (Guard::Restrained(owner.clone()), tie),
            Basis::Uses => (Guard::GoesAfter(owner_object(owner).into()), None),
            Basis::Names => (maybe(Doubt::Named), Some(Tie::Gaps)),
            Basis::Unsettled => (maybe(Doubt::Unsettled), None),
            Basis::Unrendered { is_recent } => {
                (is_recent || tie.is_some()).then(|| (maybe(Doubt::Unrendered), Some(Tie::Gaps)))?
            }
            Basis::Unreachable => (maybe(Doubt::Unreachable), tie),
            Basis::Building(checked) => {
                let is_fresh = checked
                    .zip(self.before.waits_since)
                    .is_some_and(|(checked, since)| checked >= since);
                (!is_fresh).then(|| (maybe(Doubt::Building), tie))?
            }
            Basis::Broken(_) if tie == Some(Tie::Breakage) => (maybe(Doubt::Hidden), tie),
            Basis::Broken(breakage) => {
                let may_hide =
                    breakage.has_gaps && (tie.is_some() || self.broke_with_the_drop(breakage));
                may_hide.then(|| (maybe(Doubt::Hidden), Some(Tie::Gaps)))?
            }
        })
    }

    /// Whether the commit that broke a build may be the one that took the objects from the pruner.
    fn broke_with_the_drop(
        &self,
        Breakage {
            onset, was_in_step, ..
        }: Breakage,
    ) -> bool {
        let is_recent = |judged: Moment| match self.evidence.occasion {
            Occasion::Dropped { .. } | Occasion::Remediation => judged.is_before(onset.moment),
            // It may well have run that commit, before its parent did.
            Occasion::Deleted { .. } => {
                judged.snapshot == onset.moment.snapshot || judged.time < onset.moment.time
            }
        };
        match (self.evidence.occasion, self.before.judged) {
            (Occasion::Deleted { has_parent: false }, _) => false,
            (_, Some(judged)) => is_recent(judged) && (onset.is_witnessed || was_in_step),
            (_, None) => was_in_step,
        }
    }

    fn weigh_remediation(&mut self) {
        if !matches!(self.evidence.occasion, Occasion::Remediation) {
            return;
        }
        for Candidate { object, stake, .. } in &self.evidence.candidates {
            let guards = &mut self.decision.guards;
            if stake.is_more() && !matches!(guards.get(object), Some(Guard::LeftTo(_))) {
                guards.insert(object.clone(), Guard::Remediation);
            }
        }
    }

    fn weigh_contents(&mut self) {
        let guards = &mut self.decision.guards;
        let mut held = HashMap::<_, Vec<_>>::new();
        for Candidate { object, .. } in &self.evidence.candidates {
            let need = match guards.get(object) {
                None | Some(Guard::LeftTo(_)) => continue,
                Some(Guard::GoesAfter(_)) => Need::Leaving,
                Some(_) => Need::Held,
            };
            for container in Container::around(object) {
                let content = Content {
                    object: object.clone(),
                    need: need.clone(),
                };
                held.entry(container).or_default().push(content);
            }
        }
        for Candidate { object, stake, .. } in &self.evidence.candidates {
            let Stake::Container(container, found) = stake else {
                continue;
            };
            let siblings = held.get(container).into_iter().flatten();
            let contents = found.iter().flatten().chain(siblings).cloned();
            let (leaving, needed): (Vec<_>, Vec<_>) =
                contents.partition(|content| content.need == Need::Leaving);
            let (needed, mut named) = (needed.into_iter(), HashSet::new());
            let needed = Vec::from_iter(
                needed.filter(|content| named.insert(content.object.inventory_id())),
            );
            let guard = match (found, leaving.into_iter().next()) {
                _ if !needed.is_empty() => Guard::Contains(needed),
                (Err(cause), _) => Guard::Unlisted(cause.clone()),
                (_, Some(first)) => Guard::GoesAfter(first.object.into()),
                (_, None) => continue,
            };
            guards.entry(object.clone()).or_insert(guard);
        }
    }

    /// The prune as a whole is approved first, and only then what is held besides. So nobody has to
    /// approve a doubtful delete to get a wanted one.
    fn weigh_approvals(&mut self) {
        let (candidates, guards) = (&self.evidence.candidates, &self.decision.guards);
        let mut free = Vec::from_iter(
            candidates
                .iter()
                .filter(|one| !guards.contains_key(&one.object)),
        );
        let is_doubted = |one: &&Candidate| guards.get(&one.object).is_some_and(yields_to_approval);
        let doubted = Vec::from_iter(candidates.iter().filter(is_doubted));
        free.sort_by_cached_key(|one| one.object.inventory_id());

        if let Some((danger, endangered)) = self.danger(free)
            && let Some(digest) = self.lacks_approval(&endangered, None)
        {
            let guarded = endangered
                .iter()
                .map(|one| (one.object.clone(), Guard::Unapproved));
            self.decision.guards.extend(guarded);
            self.decision.unapproved = Some(Unapproved { danger, digest });
            return;
        }
        if doubted.is_empty() {
            return;
        }
        match self.lacks_approval(&doubted, Some("held")) {
            Some(digest) => {
                let danger = "delete what may be needed".to_owned();
                self.decision.unapproved = Some(Unapproved { danger, digest });
            }
            None => doubted
                .iter()
                .for_each(|one| drop(self.decision.guards.remove(&one.object))),
        }
    }

    /// What makes the prune more likely a mistake than a wish, and which objects wait for that.
    fn danger(&self, mut free: Vec<&'a Candidate>) -> Option<(String, Vec<&'a Candidate>)> {
        let (build, is_guarded) = match self.evidence.occasion {
            Occasion::Dropped {
                build, is_guarded, ..
            } => (build, is_guarded),
            _ => (Remainder::Something, false),
        };
        if build == Remainder::NothingByAccident && !free.is_empty() {
            let danger = "empty the inventory, since the folder has no manifests (`resources: []` would say that it is meant)";
            return Some((danger.to_owned(), free));
        }
        free.retain(|one| match is_guarded {
            true => !matches!(one.stake, Stake::Fields),
            false => one.is_left_over && one.stake.is_more(),
        });
        let danger = match free.iter().find(|one| one.stake.is_more()) {
            Some(one) => format!("delete {}", one.object),
            None if build == Remainder::Nothing && !free.is_empty() => {
                "empty the inventory".to_owned()
            }
            None => return None,
        };
        Some((danger, free))
    }

    /// The digest that would approve of deleting just these, unless that is approved. With the
    /// UIDs, an approval that was left in place does not cover these names a second time.
    fn lacks_approval(&mut self, doomed: &[&Candidate], tier: Option<&str>) -> Option<String> {
        let mut members = Vec::from_iter(
            doomed
                .iter()
                .map(|one| (one.object.inventory_id(), &one.uid)),
        );
        members.sort();
        let mut digest = Digester::default();
        for (id, uid) in members {
            digest.add(id).add(uid);
        }
        if let Some(tier) = tier {
            digest.add(tier);
        }
        let digest = hex::encode(&digest.finish()[..8]);

        let Some(approval) = &self.evidence.approval else {
            return Some(digest);
        };
        let is_rest_of_it = self
            .before
            .approved
            .as_ref()
            .is_some_and(|(earlier, uids)| {
                earlier == approval && doomed.iter().all(|one| uids.contains(&one.uid))
            });
        if *approval != digest && !is_rest_of_it {
            return Some(digest);
        }
        let uids = doomed.iter().map(|one| one.uid.clone()).collect();
        self.decision.hold.approved = Some((approval.clone(), uids));
        None
    }

    fn remember(&mut self) {
        let (evidence, before) = (self.evidence, self.before);
        let Decision {
            guards,
            hold,
            retry,
            ..
        } = &mut self.decision;
        hold.judged = before.judged;
        if !evidence.is_complete {
            // An object that could not be read is still held for the same reasons.
            for (key, tie) in &before.ties {
                hold.ties.entry(key.clone()).or_insert(*tie);
            }
            hold.reported.clone_from(&before.reported);
        } else if let (Occasion::Dropped { moment, .. }, None) =
            (evidence.occasion, hold.waits_since)
        {
            hold.judged = moment;
        }

        let may_heal = |one: &Candidate| match guards.get(&one.object) {
            Some(Guard::Unlisted(_) | Guard::MaybeClaimed(..)) => true,
            Some(Guard::Claimed(_)) => one
                .claims
                .iter()
                .any(|claim| claim.basis == Basis::AwaitsRights),
            _ => false,
        };
        if evidence.candidates.iter().any(may_heal) {
            hold.retries = before.retries.saturating_add(1);
            let pause = FIRST_RETRY.saturating_mul(2u32.saturating_pow(before.retries));
            *retry = Some(pause.min(LONGEST_RETRY));
        }
    }
}
