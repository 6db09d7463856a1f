//! All that a decision to delete rests on, as plain values.

use tokio::time::Instant;
use weir_api::kinds;
use weir_apply::{Container, Content, ObjectRef, Owner};

use crate::claims::{Moment, Onset};

#[derive(Clone, Debug)]
pub(super) struct Evidence {
    pub(super) occasion: Occasion,
    /// The objects that their own labels and marks do not protect.
    pub(super) candidates: Vec<Candidate>,
    /// Whether every object that left the build could be read.
    pub(super) is_complete: bool,
    /// The value of `weir.gitops/approve-prune`.
    pub(super) approval: Option<String>,
    /// When the scan was asked for.
    pub(super) asked: Instant,
}

/// Why objects are to go.
#[derive(Clone, Copy, Debug)]
pub(super) enum Occasion {
    /// They left the build.
    Dropped {
        /// What the run set out from.
        moment: Option<Moment>,
        build: Remainder,
        /// Whether the prune guard is on.
        is_guarded: bool,
    },
    /// The owner is deleted. If it has a parent, a commit may be the cause.
    Deleted { has_parent: bool },
    /// A release's action has failed, and is being undone.
    Remediation,
}

/// What is left in a build.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Remainder {
    Something,
    Nothing,
    /// Nothing, and no kustomization says so.
    NothingByAccident,
}

#[derive(Clone, Debug)]
pub(super) struct Candidate {
    pub(super) object: ObjectRef,
    pub(super) uid: String,
    pub(super) stake: Stake,
    /// Whether it is from a release under another name, or from one that failed.
    pub(super) is_left_over: bool,
    /// Only from those that may write the object, or cannot be asked.
    pub(super) claims: Vec<Claim>,
}

/// What is lost with an object.
#[derive(Clone, Debug)]
pub(super) enum Stake {
    /// The fields that a patch-only manifest added.
    Fields,
    Itself,
    /// A volume's data, or the objects of a Kustomization or a release.
    More,
    /// With what in it is needed, or why that is not known.
    Container(Container, Result<Vec<Content>, String>),
}

impl Stake {
    /// Whether more is lost than a manifest can bring back.
    pub(super) fn is_more(&self) -> bool {
        matches!(self, Self::More | Self::Container(..))
    }
}

#[derive(Clone, Debug)]
pub(super) struct Claim {
    pub(super) owner: Owner,
    pub(super) basis: Basis,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Basis {
    /// It needs no help to own the object, or asks that nobody does.
    Inherits,
    Declares,
    /// It declares the object, and the same commit gives its account the right to.
    AwaitsRights,
    /// Its build is broken, and its files name the object.
    Names,
    /// Its build is broken, and its files do not.
    Broken(Breakage),
    /// With the time at which its last build was found to be right.
    Building(Option<Instant>),
    Unreachable,
    /// It is a HelmRelease whose labels the object has, and its last action has not succeeded.
    Unsettled,
    /// It is a HelmRelease with a change that cannot be rendered.
    Unrendered {
        /// Whether that change may be the one that took the object from the pruner.
        is_recent: bool,
    },
    /// It is the pruner's parent, and is about to turn the prune off or to guard it.
    Restrains,
    /// It is on its way out, and needs the object to delete its own.
    Uses,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) struct Breakage {
    pub(super) onset: Onset,
    /// Whether a part of it is out of sight, and it has the pruner's source.
    pub(super) has_gaps: bool,
    /// Whether the statuses show that it was sound, or not yet there, when the pruner last succeeded.
    pub(super) was_in_step: bool,
}

/// Whether deleting it can delete the objects that it manages.
pub(super) fn is_owner(object: &ObjectRef) -> bool {
    kinds::find(&object.group, &object.kind).is_some_and(|kind| kind.cascades)
}
