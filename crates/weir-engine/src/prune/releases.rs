//! The evidence from HelmReleases that have not labelled an object, and want it or may.

use weir_api::FluxStatus;
use weir_apply::{Container, Content, Need, ObjectRef, Sighting};

use super::evidence::{Basis, Claim, Occasion};
use super::gather::Gatherer;
use super::leads::Lead;
use crate::claims::{Intent, ReleaseClaimant, Right};
use crate::lock;

impl Gatherer<'_> {
    pub(super) async fn claims_of_releases(&self, lead: &mut Lead) -> Vec<Claim> {
        let (releases, seen) = (&self.scan.releases, &lead.itself);
        let sure = releases.claimants_of(&seen.object);
        let sure = sure.filter_map(|one| Some((one, self.basis(one, seen)?)));
        let unsure = releases
            .unknown_in(&seen.object.namespace)
            .filter(|_| !self.is_superseded(&seen.object));
        let unsure = unsure.filter_map(|one| Some((one, self.doubt(one, &seen.object)?)));
        let mut claims = Vec::new();
        for (claimant, basis) in Vec::from_iter(sure.chain(unsure)) {
            let basis = match self.right_of(claimant, seen, &seen.object).await {
                Right::Lacks | Right::Distant => continue,
                Right::Unknown if self.is_release_elsewhere(claimant, &seen.object, &basis) => {
                    continue;
                }
                Right::Unknown => Basis::Unreachable,
                Right::Coming if basis == Basis::Declares => Basis::AwaitsRights,
                Right::Coming | Right::Has => basis,
            };
            let owner = claimant.name.clone();
            lead.owners.extend(claimant.declarer.clone());
            lead.owners.push(owner.clone());
            claims.push(Claim { owner, basis });
        }
        claims
    }

    /// One object for each release that is about to have any in `container`.
    pub(super) async fn rendered_in(&self, container: &Container, lead: &mut Lead) -> Vec<Content> {
        let mut contents = Vec::new();
        for claimant in Vec::from_iter(self.scan.releases.claimants_in(container)) {
            if let Some(object) = claimant.rendered().iter().find(|it| container.holds(it))
                && self
                    .right_of(claimant, &lead.itself, object)
                    .await
                    .is_possible()
            {
                lead.owners.push(claimant.name.clone());
                contents.push(Content {
                    object: object.clone(),
                    need: Need::Declared(claimant.name.clone()),
                });
            }
        }
        contents
    }

    fn basis(&self, claimant: &ReleaseClaimant, seen: &Sighting) -> Option<Basis> {
        let live = self.scan.releases.live(&claimant.name);
        let has_it = live.is_some_and(|it| it.has_recorded(&seen.object));
        let is_at_rest = live.is_some_and(|it| it.is_settled() || it.spec.suspend);
        match claimant.intent {
            // What a remediation undoes is just what its spec asks for.
            Intent::Rendered(_) if self.pruner.is(&claimant.name) => {
                (!matches!(self.pruner.occasion, Occasion::Remediation)).then_some(Basis::Declares)
            }
            // The pruner's inventory is what is being judged.
            _ if self.pruner.is(&claimant.name) => None,
            // What the labels lead to is read afresh.
            _ if has_it && seen.helm_release.as_ref() == Some(&claimant.name) => None,
            // With the marks of any release on it, that one can delete it in its turn.
            _ if has_it && (is_at_rest || seen.helm_release.is_some()) => Some(Basis::Inherits),
            _ => Some(Basis::Declares),
        }
    }

    fn doubt(&self, claimant: &ReleaseClaimant, object: &ObjectRef) -> Option<Basis> {
        let spec = claimant
            .spec()
            .filter(|_| !self.pruner.is(&claimant.name))?;
        let maker = claimant.declarer.clone().or_else(|| spec.parent());
        let maker = maker.and_then(|name| self.scan.named(&name)?.1.spec());
        let ready = match claimant.declarer {
            Some(_) => maker.and_then(|maker| maker.status.ready()),
            None => (spec.status.ready())
                .filter(|it| it.observed_generation == spec.metadata.generation),
        };
        let is_related = maker.is_some_and(|maker| self.shares_source_with(maker));
        let is_on_its_way = matches!(claimant.intent, Intent::Unknown { is_pending: true })
            && ready.is_none_or(|ready| ready.status != "False");
        let is_recent = is_on_its_way || (is_related && self.is_recent(ready));
        (is_recent || self.hold.tie(object, &claimant.name).is_some())
            .then_some(Basis::Unrendered { is_recent })
    }

    async fn right_of(
        &self,
        claimant: &ReleaseClaimant,
        target: &Sighting,
        object: &ObjectRef,
    ) -> Right {
        let Some(spec) = claimant.spec() else {
            return Right::Lacks;
        };
        if let Some(right) = lock(&self.silent_releases).get(&claimant.name) {
            return *right;
        }
        let right = self.ask_right(spec.identity(), target, object).await;
        if matches!(right, Right::Unknown | Right::Distant) {
            lock(&self.silent_releases).insert(claimant.name.clone(), right);
        }
        right
    }

    /// Whether one that does not answer is under another kubeconfig, and is not about to take the object.
    fn is_release_elsewhere(
        &self,
        claimant: &ReleaseClaimant,
        object: &ObjectRef,
        basis: &Basis,
    ) -> bool {
        self.scan
            .releases
            .live(&claimant.name)
            .is_some_and(|other| {
                other
                    .identity()
                    .has_other_kubeconfig_than(self.pruner.identity)
                    && (other.has_recorded(object) || *basis != Basis::Declares)
            })
    }
}
