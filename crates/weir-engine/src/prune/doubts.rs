//! What a Kustomization whose claims are not known may have to do with an object.

use k8s_openapi::apimachinery::pkg::apis::meta::v1::Condition;
use weir_api::FluxStatus;
use weir_apply::{ObjectRef, Owner};

use super::evidence::{Basis, Breakage, Occasion, Remainder};
use super::gather::Gatherer;
use super::hold::Tie;
use crate::KustomizationRef;
use crate::claims::{Claimant, Sight};
use crate::outline::canonical;

/// A parent makes the new owner first, and may then wait for a fetch or a build.
pub(super) const LONGEST_RENAME_SECONDS: i64 = 600;

impl Gatherer<'_> {
    /// Why a claimant that is not in clear sight may declare the object, if it may.
    pub(super) fn suspicion(&self, claimant: &Claimant, object: &ObjectRef) -> Option<Basis> {
        // Its own folder is what the approval of an empty build is about.
        let is_own = self.pruner.is(&claimant.name)
            && matches!(
                self.pruner.occasion,
                Occasion::Dropped {
                    build: Remainder::NothingByAccident,
                    ..
                }
            );
        let spec = claimant.spec().filter(|_| !is_own)?;
        let is_named =
            |mentions: &weir_build::Mentions| mentions.include(&object.namespace, &object.name);
        let confined_to =
            crate::resource::set(&spec.spec.target_namespace).filter(|_| claimant.build.is_none());
        let is_in_reach =
            object.namespace.is_empty() || confined_to.is_none_or(|only| only == object.namespace);
        match &claimant.sight {
            Sight::Broken { mentions, .. } if is_named(mentions) => Some(Basis::Names),
            Sight::Broken {
                has_gaps, onset, ..
            } => {
                let tie = self.hold.tie(object, &claimant.name);
                let is_related = tie.is_some()
                    || self.shares_source_with(spec)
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

    /// Whether it is an earlier result of a generator that the pruner still has. That has not moved.
    pub(super) fn is_superseded(&self, object: &ObjectRef) -> bool {
        let stem = |object: &ObjectRef| {
            let name = canonical(&object.name);
            let is_generated =
                name != object.name && ["ConfigMap", "Secret"].contains(&&*object.kind);
            is_generated.then(|| ObjectRef {
                name,
                ..object.clone()
            })
        };
        let kept = || {
            self.pruner
                .kept
                .iter()
                .filter_map(|change| stem(&change.object))
                .collect()
        };
        stem(object).is_some_and(|stem| self.generated.get_or_init(kept).contains(&stem))
    }

    /// Whether the commits that it follows are those that reach the pruner.
    pub(super) fn shares_source_with(&self, other: KustomizationRef<'_>) -> bool {
        let parent = || self.scan.live(self.pruner.parent.as_ref()?);
        let own = self.pruner.kustomization().or_else(parent);
        own.is_some_and(|own| own.source() == other.source())
    }

    /// Whether one with this Ready has not failed, or has only since the pruner's change.
    pub(super) fn is_recent(&self, ready: Option<&Condition>) -> bool {
        let failure = ready.filter(|ready| ready.status == "False");
        failure.is_none_or(|it| Some(it.last_transition_time.0) >= self.pruner.since)
    }

    fn was_in_step(&self, name: &Owner) -> bool {
        let Some(other) = self.scan.live(name) else {
            return true;
        };
        let Some(own) = self.pruner.kustomization().map(|it| it.status) else {
            return self.is_recent(other.status.ready());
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
        let (pruner, Some(other)) = (self.pruner, self.scan.live(name)) else {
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
            && other.parent() == pruner.parent
    }

    /// Whether a claimant that does not answer has had an object of this name all along, under
    /// another kubeconfig.
    pub(super) fn is_elsewhere(&self, claimant: &Claimant, object: &ObjectRef) -> bool {
        let own = self.pruner.identity;
        self.scan.live(&claimant.name).is_some_and(|other| {
            let is_settled = other.has_recorded(&object.inventory_id()) || claimant.build.is_none();
            other.identity().has_other_kubeconfig_than(own) && is_settled
        })
    }
}
