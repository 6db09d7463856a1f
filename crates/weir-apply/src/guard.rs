//! The named reasons for which an object is not deleted or written.

use std::fmt;

use crate::{ObjectRef, Owner, OwnerKind};

/// How many of a container's contents a message names.
const MOST_NAMED: usize = 3;

/// What stands between an object and a delete, or a write.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Guard {
    /// The build holds it under another name, as one object can be served by two groups.
    StillWanted,
    /// It is marked `reconcile: disabled` or `ssa: ignore`.
    Unmanaged,
    /// It has the mark by which this kind of owner leaves an object in place.
    NoPrune(OwnerKind),
    /// Its labels name another owner, or none.
    Foreign(Option<Owner>),
    /// weir itself depends on it.
    Protected,
    /// Pruning is off.
    PruneOff,
    /// It is left to this owner, which has no need to relabel it.
    LeftTo(Owner),
    /// Another object took its name, or a release adopted it, while it was being deleted. The next run judges again.
    Replaced,
    /// Another owner declares it.
    Claimed(Owner),
    /// This owner may declare it.
    MaybeClaimed(Owner, Doubt),
    /// This parent declares a spec that would not prune it, or not unasked.
    Restrained(Owner),
    /// It is the Namespace or CRD of these objects, which are needed.
    Contains(Vec<Content>),
    /// This object is on its way out, and lies in it or needs it until then.
    GoesAfter(Box<ObjectRef>),
    /// It is a Namespace or CRD, and for this reason it is not known what it holds.
    Unlisted(String),
    /// The whole prune needs an approval.
    Unapproved,
    /// It holds data, and would only go because an action has failed.
    Remediation,
    /// It was there before the failed action that took it over.
    Adopted,
}

/// Why it is not known whether an owner declares an object.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Doubt {
    /// Its build fails, and its files name the object.
    Named,
    /// Its build began to fail when the object was dropped, and part of it is out of sight.
    Hidden,
    /// Its build has not ended.
    Building,
    /// Its source or its cluster does not answer.
    Unreachable,
    /// It has labelled the object, and is not Ready.
    Unsettled,
    /// Its chart cannot be had or rendered, and that is news.
    Unrendered,
}

/// An object that a Namespace or CRD would take along.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Content {
    /// The object.
    pub object: ObjectRef,
    /// Why it must not go that way.
    pub need: Need,
}

/// Why an object must not go with its Namespace or CRD.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Need {
    /// This owner declares it.
    Declared(Owner),
    /// It has this mark.
    Marked(&'static str),
    /// It is part of this Helm release.
    Release(String),
    /// It is a Kustomization or a HelmRelease.
    Owns,
    /// Its own deletion is held.
    Held,
    /// Its owner is about to decide on it.
    Leaving,
}

impl fmt::Display for Guard {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::StillWanted => f.write_str("the build holds it under another API group"),
            Self::Unmanaged => f.write_str("it is marked reconcile: disabled or ssa: ignore"),
            Self::NoPrune(OwnerKind::Kustomization) => f.write_str("it is marked prune: disabled"),
            Self::NoPrune(OwnerKind::HelmRelease) => {
                f.write_str("it is marked helm.sh/resource-policy: keep")
            }
            Self::Foreign(Some(owner)) => write!(f, "its labels name {}", owner.titled()),
            Self::Foreign(None) => f.write_str("it has no owner labels"),
            Self::Protected => f.write_str("weir itself needs it"),
            Self::PruneOff => f.write_str("pruning is off"),
            Self::LeftTo(owner) => write!(f, "it is left to {}", owner.titled()),
            Self::Replaced => f.write_str("it has just been replaced or adopted"),
            Self::Claimed(owner) => write!(f, "{} declares it", owner.titled()),
            Self::MaybeClaimed(owner, doubt) => {
                write!(f, "{} may declare it, {doubt}", owner.titled())
            }
            Self::Restrained(parent) => write!(
                f,
                "Kustomization '{parent}' is about to turn this prune off or to guard it"
            ),
            Self::Contains(contents) => {
                for (index, Content { object, need }) in contents.iter().enumerate() {
                    match index {
                        0 => write!(f, "it would take {object} along, {need}")?,
                        MOST_NAMED => return f.write_str(", and more"),
                        _ => write!(f, ", and {object}, {need}")?,
                    }
                }
                Ok(())
            }
            Self::GoesAfter(object) => {
                write!(f, "it waits until {object} has gone")
            }
            Self::Unlisted(cause) => write!(f, "what it would take along is unknown: {cause}"),
            Self::Unapproved => f.write_str("the prune needs an approval"),
            Self::Adopted => f.write_str("the release only adopted it"),
            Self::Remediation => f.write_str("it may hold data, which no remediation deletes"),
        }
    }
}

impl fmt::Display for Doubt {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Named => "since its files name it and its build is broken",
            Self::Hidden => "since its build broke when this was dropped",
            Self::Building => "and is still being built",
            Self::Unsettled => "since it has labelled it and is not Ready",
            Self::Unrendered => "since its chart cannot be rendered yet",
            Self::Unreachable => "and its source or cluster does not answer",
        })
    }
}

impl fmt::Display for Need {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Declared(owner) => write!(f, "which {} declares", owner.titled()),
            Self::Marked(mark) => write!(f, "which is marked {mark}"),
            Self::Release(name) => write!(f, "which is part of the Helm release '{name}'"),
            Self::Owns => f.write_str("which owns other objects"),
            Self::Held => f.write_str("which is held"),
            Self::Leaving => f.write_str("which its owner has yet to remove"),
        }
    }
}
