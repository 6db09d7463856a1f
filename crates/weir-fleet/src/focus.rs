//! Which members of a fleet a folder of the repository bears on.

use std::collections::HashSet;
use std::sync::Arc;

use weir_build::{Place, Read};

use crate::built::{Built, Declared};
use crate::outcome::Outcome;
use crate::paths::is_within;
use crate::source::Follows;
use crate::walk::{Fleet, Member};

impl Fleet<'_> {
    /// Those that `folder` declares or holds the path of, their children, and those that read from it.
    pub fn members_for(&self, folder: &str) -> impl Iterator<Item = &Member> {
        let mut parents = HashSet::<*const Built>::new();
        self.members.iter().filter(move |member| {
            let is_declared = |declaration: &Declared| {
                parents.contains(&std::ptr::from_ref(declaration.built()))
                    || lies_in(declaration.place().as_ref(), folder)
            };
            let is_inside = member.folder().is_some_and(|own| is_within(&own, folder))
                || member.declaration.as_ref().is_some_and(is_declared);
            parents.extend(
                member
                    .outcome
                    .built()
                    .filter(|_| is_inside)
                    .map(Arc::as_ptr),
            );
            is_inside || member.reads_from(folder)
        })
    }
}

fn lies_in(place: Option<&Place>, folder: &str) -> bool {
    place.is_some_and(|place| is_within(&place.file, folder))
}

impl Member {
    /// Its `spec.path`, unless that is the root of what seems to be another repository.
    fn folder(&self) -> Option<String> {
        let is_here = !matches!(self.follows, Some(Follows::Other(_)));
        let path = self.kustomization.as_ref().filter(|_| is_here)?.path();
        (self.follows.is_some() || !path.is_empty()).then_some(path)
    }

    /// Whether a merge here may change its files. A source that seems to be elsewhere may be this
    /// repository by another URL, or be made from it.
    pub fn may_follow_checkout(&self) -> bool {
        matches!(self.follows, None | Some(Follows::Checkout))
    }

    /// The folder whose changes may reach it.
    pub fn followed_folder(&self) -> Option<String> {
        self.folder().filter(|_| self.may_follow_checkout())
    }

    fn reads_from(&self, folder: &str) -> bool {
        let encloses = || self.folder().is_some_and(|own| is_within(folder, &own));
        match &self.outcome {
            Outcome::Built(built) => built.build.reads.iter().any(|read| {
                matches!(read, Read::File(path) if is_within(&built.context.source.origin(path), folder))
            }),
            Outcome::Failed(errors, _) => {
                let mut places = errors.iter().flat_map(|it| it.place.iter().chain(&it.chain));
                encloses() || places.any(|place| lies_in(Some(place), folder))
            }
            Outcome::Skipped(_) => encloses(),
        }
    }
}
