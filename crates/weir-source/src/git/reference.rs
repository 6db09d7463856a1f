//! Choosing a commit from the refs that a remote offers.

use git2::{Oid, Repository};
use weir_object::semver::{Range, Version};

use super::transport::Advertised;
use crate::error::fault;
use crate::{Error, Result};

const DEFAULT_BRANCH: &str = "master";
const PEELED: &str = "^{}";

/// A GitRepository's `ref`. The first field that is set and not empty wins, in this order.
/// With none, it is the branch `master`.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Reference {
    /// A full commit hash. It must be on `branch`, if that is set. `name` only labels the revision.
    pub commit: Option<String>,
    /// A full name, such as `refs/pull/1/head`.
    pub name: Option<String>,
    /// A tag.
    pub tag: Option<String>,
    /// A range of versions, of which the highest tag is taken.
    pub semver: Option<String>,
    /// A branch.
    pub branch: Option<String>,
}

pub(super) enum Want {
    Commit {
        id: Oid,
        branch: Option<String>,
    },
    Ref(String),
    Highest(Range),
    /// A name as `git fetch` takes it: a tag, a branch, `HEAD` or a full name.
    Short(String),
}

/// An object to fetch: a commit, or an annotated tag.
pub(super) struct Target {
    pub(super) name: Option<String>,
    pub(super) id: Oid,
}

fn set(field: &Option<String>) -> Option<&str> {
    field.as_deref().filter(|value| !value.is_empty())
}

/// `Oid` would also take a short hash, and fill it with zeros.
pub(super) fn full_hash(text: &str) -> Option<Oid> {
    Oid::from_str(text).ok().filter(|_| text.len() == 40)
}

impl Reference {
    pub(super) fn want(&self) -> Result<Want> {
        let branch = |name| format!("refs/heads/{name}");
        Ok(if let Some(commit) = set(&self.commit) {
            let invalid = || {
                fault!(
                    InvalidReference,
                    "commit '{commit}' is not a full hash of 40 hex digits"
                )
            };
            Want::Commit {
                id: full_hash(commit).ok_or_else(invalid)?,
                branch: set(&self.branch).map(branch),
            }
        } else if let Some(name) = set(&self.name) {
            Want::Ref(name.trim_end_matches(PEELED).to_owned())
        } else if let Some(tag) = set(&self.tag) {
            Want::Ref(format!("refs/tags/{tag}"))
        } else if let Some(range) = set(&self.semver) {
            let invalid = |error| fault!(InvalidReference, "semver parse error: {error}");
            Want::Highest(Range::parse(range).map_err(invalid)?)
        } else {
            Want::Ref(branch(set(&self.branch).unwrap_or(DEFAULT_BRANCH)))
        })
    }

    /// Flux's name for the commit `id`, which was found under the full name `found`.
    pub(super) fn revision(&self, found: Option<&str>, id: Oid) -> String {
        let short = found.and_then(|name| name.splitn(3, '/').nth(2));
        match set(&self.name).or(short).or(set(&self.branch)) {
            Some(label) => format!("{label}@sha1:{id}"),
            None => format!("sha1:{id}"),
        }
    }
}

impl Want {
    pub(super) fn is_hash(&self) -> bool {
        matches!(self, Self::Commit { .. })
    }

    /// A commit that must be on a branch, and that branch.
    pub(super) fn on_branch<'a>(&self, refs: &'a [Advertised]) -> Option<(Oid, &'a Advertised)> {
        let Self::Commit { id, branch } = self else {
            return None;
        };
        let branch = branch.as_ref()?;
        Some((*id, refs.iter().find(|offered| offered.name == *branch)?))
    }

    /// Whether a fetch may need to know of this ref.
    pub(super) fn concerns(&self, offered: &Advertised) -> bool {
        match self {
            Self::Commit { id, .. } => offered.id == *id || is_branch_or_tag(&offered.name),
            Self::Ref(name) => offered.name == *name,
            Self::Highest(_) => offered.name.starts_with("refs/tags/"),
            Self::Short(name) => offered.name.ends_with(name),
        }
    }

    /// One target, or the tags that share the highest version. Commit time settles those.
    pub(super) fn select(&self, refs: &[Advertised]) -> Result<Vec<Target>> {
        if refs.is_empty() {
            return Err(fault!(EmptyRepository, "git repository is empty"));
        }
        let find = |name: &str| refs.iter().find(|offered| offered.name == name);
        let found = match self {
            Self::Commit {
                branch: Some(branch),
                ..
            } if find(branch).is_none() => {
                return Err(Self::Ref(branch.clone()).not_found());
            }
            Self::Commit { id, .. } => {
                return Ok(vec![Target {
                    name: None,
                    id: *id,
                }]);
            }
            Self::Ref(name) => Vec::from_iter(find(name)),
            Self::Short(name) => Vec::from_iter(spellings(name).find_map(|name| find(&name))),
            Self::Highest(range) => highest(range, refs),
        };
        if found.is_empty() {
            return Err(self.not_found());
        }
        let target = |offered: &Advertised| Target {
            name: Some(offered.name.clone()),
            id: offered.id,
        };
        Ok(found.into_iter().map(target).collect())
    }

    pub(super) fn select_local(&self, repository: &Repository) -> Result<Target> {
        let id = match self {
            Self::Commit { id, .. } => repository.find_object(*id, None).ok().map(|_| *id),
            Self::Short(name) => {
                spellings(name).find_map(|name| repository.refname_to_id(&name).ok())
            }
            Self::Ref(_) | Self::Highest(_) => None,
        };
        let id = id.ok_or_else(|| self.not_found())?;
        Ok(Target { name: None, id })
    }

    pub(super) fn not_found(&self) -> Error {
        match self {
            Self::Commit { id, .. } => fault!(NotFound, "couldn't find commit '{id}'"),
            Self::Ref(name) | Self::Short(name) => {
                fault!(NotFound, "couldn't find remote ref '{name}'")
            }
            Self::Highest(range) => fault!(NotFound, "no match found for semver: {range}"),
        }
    }
}

/// The order in which Git tries a short name.
fn spellings(name: &str) -> impl Iterator<Item = String> {
    let prefixes = ["", "refs/", "refs/tags/", "refs/heads/", "refs/remotes/"];
    prefixes
        .into_iter()
        .map(move |prefix| format!("{prefix}{name}"))
}

fn highest<'a>(range: &Range, refs: &'a [Advertised]) -> Vec<&'a Advertised> {
    let version = |offered: &'a Advertised| {
        let version = Version::from_tag(offered.name.strip_prefix("refs/tags/")?)?;
        range.contains(&version).then_some((version, offered))
    };
    let matching: Vec<_> = refs.iter().filter_map(version).collect();
    let top = matching.iter().map(|(version, _)| version).max();
    let tied = matching.iter().filter(|(version, _)| Some(version) == top);
    tied.map(|(_, offered)| *offered).collect()
}

fn is_branch_or_tag(name: &str) -> bool {
    name.starts_with("refs/heads/") || name.starts_with("refs/tags/")
}

pub(super) fn branches_and_tags(refs: &[Advertised]) -> Vec<Oid> {
    let refs = refs.iter().filter(|its| !its.name.ends_with(PEELED));
    let refs = refs.filter(|its| is_branch_or_tag(&its.name));
    refs.map(|its| its.id).collect()
}

impl Target {
    /// The id of a ref that leads to it. Any server hands that out.
    pub(super) fn offered_as(&self, refs: &[Advertised]) -> Option<Oid> {
        let pointing = refs.iter().find(|offered| offered.id == self.id)?;
        let name = pointing.name.trim_end_matches(PEELED);
        Some(refs.iter().find(|offered| offered.name == name)?.id)
    }
}
