//! Finds the renamed object that a reference means, in time that does not grow with the build.

use std::sync::OnceLock;

use foldhash::{HashMap, HashSet};
use weir_yaml::Str;

use crate::fault::Cause;
use crate::fields::Kinds;
use crate::resource::{Past, Resource};
use crate::types::{NO_NAMESPACE, Types, or_default};

/// An object that holds references.
pub(super) struct Referrer<'a> {
    pub(super) past: &'a Past,
    /// Its effective namespace.
    pub(super) namespace: &'a str,
    /// The other namespaces in which a RoleBinding names service accounts.
    pub(super) guests: HashSet<&'a str>,
}

/// A reference to resolve.
pub(super) struct Question<'a> {
    pub(super) name: &'a str,
    /// The namespace, where the reference gives one.
    pub(super) namespace: Option<&'a str>,
    /// Whether the answer's namespace will be written too.
    pub(super) sets_namespace: bool,
    pub(super) kinds: &'a Kinds,
    /// What a `roleRef` says of the kind.
    pub(super) role: Option<&'a Kinds>,
}

#[derive(Clone, Copy)]
struct Candidate<'a> {
    resource: &'a Resource,
    /// Its effective namespaces, now and at first.
    namespace: &'a str,
    first_namespace: &'a str,
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Within<'a> {
    Anywhere,
    Now(&'a str),
    AtFirst(&'a str),
}

/// The objects that once had one kind and name.
#[derive(Default)]
struct Namesakes<'a> {
    all: Vec<Candidate<'a>>,
    /// The same, sorted by their prefixes and by their suffixes, outermost first.
    sorted: OnceLock<[Vec<Candidate<'a>>; 2]>,
}

pub(super) struct Referents<'a> {
    /// Positions in `groups`, by former kind and name.
    by_former_name: HashMap<(&'a str, &'a str, Within<'a>), usize>,
    groups: Vec<Namesakes<'a>>,
    /// Each first namespace of any object, alone and with that object's present one.
    moves: HashSet<(&'a str, Option<&'a str>)>,
}

fn affixes(past: &Past) -> [&[Str]; 2] {
    [&past.prefixes, &past.suffixes]
}

/// Whether the outer ends of two lists agree. Unless `strict`, an empty list agrees with any.
fn agree(a: &[Str], b: &[Str], strict: bool) -> bool {
    (!strict || a.is_empty() == b.is_empty())
        && a.iter().rev().zip(b.iter().rev()).all(|(a, b)| a == b)
}

impl<'a> Referents<'a> {
    /// Indexes the objects of `kinds`, where an empty kind stands for all.
    pub(super) fn new(resources: &[&'a Resource], kinds: &HashSet<&str>, types: &Types) -> Self {
        let mut referents = Self {
            by_former_name: HashMap::default(),
            groups: Vec::new(),
            moves: HashSet::default(),
        };
        for &resource in resources {
            let (namespace, first_namespace) = (
                types.effective(resource.id()).namespace,
                resource.original_id(types).namespace,
            );
            referents
                .moves
                .extend([(first_namespace, None), (first_namespace, Some(namespace))]);
            let names = &resource.past.names;
            let mut former_kinds: Vec<&str> = names
                .iter()
                .map(|former| former.kind.as_str())
                .chain([""])
                .collect();
            former_kinds.dedup();
            for kind in former_kinds.into_iter().filter(|kind| kinds.contains(kind)) {
                for (former, within) in names.iter().flat_map(|former| {
                    [
                        Within::Anywhere,
                        Within::Now(namespace),
                        Within::AtFirst(first_namespace),
                    ]
                    .map(|within| (former, within))
                }) {
                    let group = *referents
                        .by_former_name
                        .entry((kind, &former.name, within))
                        .or_insert(referents.groups.len());
                    if group == referents.groups.len() {
                        referents.groups.push(Namesakes::default());
                    }
                    let all = &mut referents.groups[group].all;
                    if all
                        .last()
                        .is_none_or(|last| !std::ptr::eq(last.resource, resource))
                    {
                        all.push(Candidate {
                            resource,
                            namespace,
                            first_namespace,
                        });
                    }
                }
            }
        }
        referents
    }

    /// The object that is meant, if a renamed one is.
    pub(super) fn find(
        &self,
        referrer: &Referrer<'_>,
        question: &Question<'_>,
    ) -> Result<Option<&'a Resource>, Cause> {
        let sees_all = referrer.namespace == NO_NAMESPACE;
        let visible = || {
            [referrer.namespace, NO_NAMESPACE].into_iter().chain(
                referrer
                    .guests
                    .iter()
                    .copied()
                    .filter(|guest| *guest != referrer.namespace),
            )
        };
        // A namespace in a reference is a first one, unless nothing in sight started there.
        let wanted = question.namespace.map(|namespace| {
            let was_first = if sees_all {
                self.moves.contains(&(namespace, None))
            } else {
                visible().any(|now| self.moves.contains(&(namespace, Some(now))))
            };
            if was_first {
                Within::AtFirst(namespace)
            } else {
                Within::Now(namespace)
            }
        });
        let places: Vec<Within<'_>> = match wanted {
            Some(place @ Within::Now(_)) => vec![place],
            _ if sees_all => vec![wanted.unwrap_or(Within::Anywhere)],
            _ => visible().map(Within::Now).collect(),
        };
        let lookup =
            |place: &Within<'_>| self.namesakes(&question.kinds.kind, question.name, *place);
        let groups: Vec<&Namesakes<'a>> = places.iter().filter_map(lookup).collect();

        let eligible = |candidate: &&Candidate<'a>| {
            let id = candidate.resource.id();
            let was_of = |kinds: &Kinds| {
                candidate
                    .resource
                    .former_ids()
                    .any(|former| kinds.include(&former))
            };
            let is_guest = id.kind == "ServiceAccount"
                && !id.namespace.is_empty()
                && referrer.guests.contains(or_default(id.namespace));
            (sees_all
                || [referrer.namespace, NO_NAMESPACE].contains(&candidate.namespace)
                || is_guest)
                && !matches!(wanted, Some(Within::AtFirst(first)) if first != candidate.first_namespace)
                && was_of(question.kinds)
                && question.role.is_none_or(was_of)
        };
        let related = |strict: bool| {
            let near = groups
                .iter()
                .flat_map(move |group| group.near(referrer.past, strict))
                .flatten();
            near.filter(eligible).filter(move |candidate| {
                affixes(&candidate.resource.past)
                    .into_iter()
                    .zip(affixes(referrer.past))
                    .all(|(a, b)| agree(a, b, strict))
            })
        };
        if let Some(settled) =
            none_or_one(groups.iter().flat_map(|group| &group.all).filter(eligible))
                .or_else(|| none_or_one(related(false)))
        {
            return Ok(settled);
        }
        let mut closest = related(true).map(|candidate| candidate.resource);
        let Some(first) = closest.next() else {
            return Ok(None);
        };
        let written = |resource: &'a Resource| {
            (
                resource.id().name,
                question.sets_namespace.then(|| resource.id().namespace),
            )
        };
        match closest.find(|other| written(other) != written(first)) {
            Some(second) => Err(Cause::Ambiguous {
                what: "the reference",
                first: first.id().to_string(),
                second: second.id().to_string(),
            }),
            None => Ok(Some(first)),
        }
    }

    fn namesakes<'b>(
        &'b self,
        kind: &str,
        name: &str,
        place: Within<'_>,
    ) -> Option<&'b Namesakes<'a>> {
        self.by_former_name
            .get(&(kind, name, place))
            .map(|group| &self.groups[*group])
    }
}

/// The outcome, if there are not several candidates.
fn none_or_one<'a: 'b, 'b>(
    mut candidates: impl Iterator<Item = &'b Candidate<'a>>,
) -> Option<Option<&'a Resource>> {
    let first = candidates.next();
    candidates
        .next()
        .is_none()
        .then(|| first.map(|candidate| candidate.resource))
}

impl<'a> Namesakes<'a> {
    /// Runs of candidates that include all whose affixes [`agree`] with those of `past`. A base that
    /// a thousand overlays rename leaves a thousand namesakes, and each has referrers of its own.
    fn near(&self, past: &Past, strict: bool) -> Vec<&[Candidate<'a>]> {
        let outward = |candidate: &Candidate<'a>, side: usize| {
            affixes(&candidate.resource.past)[side].iter().rev()
        };
        let sorted = self.sorted.get_or_init(|| {
            [0, 1].map(|side| {
                let mut sorted = self.all.clone();
                sorted.sort_by(|a, b| outward(a, side).cmp(outward(b, side)));
                sorted
            })
        });
        let runs = [0, 1].map(|side| {
            let own = affixes(past)[side];
            // Those whose list is an outer end of ours, and then those that go on from all of it.
            let lengths = usize::from(strict && !own.is_empty())..=own.len();
            let runs = lengths.map(|length| {
                let compared = if length == own.len() && (length > 0 || !strict) {
                    length
                } else {
                    usize::MAX
                };
                let order = |candidate: &Candidate<'a>| {
                    outward(candidate, side)
                        .take(compared)
                        .cmp(own.iter().rev().take(length))
                };
                let list = &sorted[side];
                &list[list.partition_point(|candidate| order(candidate).is_lt())
                    ..list.partition_point(|candidate| order(candidate).is_le())]
            });
            runs.collect::<Vec<_>>()
        });
        runs.into_iter()
            .min_by_key(|runs| runs.iter().map(|run| run.len()).sum::<usize>())
            .unwrap_or_default()
    }
}
