//! Folds a graph until a person can read it: first what is healthy, and then what is alike.

use std::collections::{BTreeMap, BTreeSet};

use crate::graph::Graph;
use crate::id::Id;
use crate::standing::Standing;

const MOST_GROUPS: usize = 32;
const MOST_EDGES: usize = 96;
/// The root causes that are never folded.
const MOST_CAUSES: usize = 8;
/// The members that one step of unfolding takes out of a group.
const UNFOLDED: usize = 12;

/// A graph whose nodes are groups of resources.
#[derive(Debug, PartialEq)]
pub struct Folded<'a> {
    /// The members of each have one kind and one standing. Most have one member, and none is empty.
    pub groups: Vec<Vec<&'a Id>>,
    /// There is at most one from a group to another.
    pub edges: Vec<Edge>,
}

/// It leads from what is needed to what needs it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Edge {
    /// An index of [`Folded::groups`].
    pub from: usize,
    /// Another.
    pub to: usize,
    /// The most pressing link between their members.
    pub link: Link,
}

/// How one resource needs another. The most pressing comes last.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Link {
    /// It is made from it.
    Source,
    /// It names it in `dependsOn`.
    Dependency,
    /// It waits on it now.
    Wait,
}

/// How much is folded. Each folds what the one before does.
#[derive(Clone, Copy, PartialEq, PartialOrd)]
enum Degree {
    Nothing,
    /// What is ready and leads to no trouble, by its first source.
    Healthy,
    /// What waits, by its cause, and the rest by kind and standing, but for what is or leads to a cause.
    Alike,
    /// All but the first causes.
    Most,
}

impl Graph {
    /// What `id` needs, and how.
    pub fn links<'a>(&'a self, id: &Id) -> impl Iterator<Item = (&'a Id, Link)> + use<'a> {
        self.resources.get(id).into_iter().flat_map(|it| {
            let all = |ids: &'a [Id], link| ids.iter().map(move |id| (id, link));
            all(it.source.as_slice(), Link::Source)
                .chain(all(&it.depends_on, Link::Dependency))
                .chain(all(&it.waits_on, Link::Wait))
        })
    }

    /// These, and all that they need, however indirectly.
    pub fn upstream<'a>(&'a self, ids: impl IntoIterator<Item = &'a Id>) -> BTreeSet<&'a Id> {
        closure(ids, |id| self.links(id).map(|(from, _)| from).collect())
    }

    /// This, and all that need it, however indirectly.
    pub fn downstream<'a>(&'a self, id: &'a Id) -> BTreeSet<&'a Id> {
        let mut users = BTreeMap::<_, Vec<_>>::new();
        for user in self.resources.keys() {
            (self.links(user)).for_each(|(from, _)| users.entry(from).or_default().push(user));
        }
        closure([id], |id| users.get(id).cloned().unwrap_or_default())
    }
}

fn closure<'a>(
    start: impl IntoIterator<Item = &'a Id>,
    next: impl Fn(&'a Id) -> Vec<&'a Id>,
) -> BTreeSet<&'a Id> {
    let (mut found, mut pending) = (BTreeSet::new(), Vec::from_iter(start));
    while let Some(id) = pending.pop() {
        if found.insert(id) {
            pending.extend(next(id));
        }
    }
    found
}

impl<'a> Folded<'a> {
    /// Folds `shown`, which are resources of `graph`, as little as will do. `focus` stays apart.
    /// For each of `opened`, in turn, a few members leave the group that has it.
    pub fn new(
        graph: &'a Graph,
        shown: &BTreeSet<&'a Id>,
        focus: Option<&Id>,
        opened: &[Id],
    ) -> Self {
        let fits = |groups: &Vec<Vec<&Id>>| {
            groups.len() <= MOST_GROUPS && edges(graph, groups).len() <= MOST_EDGES
        };
        let fold = |degree| groups(graph, shown, focus, degree);
        let gentle = [Degree::Nothing, Degree::Healthy, Degree::Alike];
        let found = gentle.into_iter().map(fold).find(fits);
        let mut groups = found.unwrap_or_else(|| fold(Degree::Most));
        for id in opened {
            if let Some(index) = groups.iter().position(|group| group.contains(&id)) {
                let mut rest = groups.remove(index);
                let taken = Vec::from_iter(rest.drain(..UNFOLDED.min(rest.len())));
                let parts = taken.into_iter().map(|id| vec![id]).chain([rest]);
                groups.splice(index..index, parts.filter(|part| !part.is_empty()));
            }
        }
        Self {
            edges: edges(graph, &groups),
            groups,
        }
    }
}

fn groups<'a>(
    graph: &'a Graph,
    shown: &BTreeSet<&'a Id>,
    focus: Option<&Id>,
    degree: Degree,
) -> Vec<Vec<&'a Id>> {
    let standing = |id: &Id| graph.resources[id].standing();
    let causes = graph.causes.iter().filter(|it| shown.contains(&it.id));
    let causes = Vec::from_iter(causes.take(MOST_CAUSES));
    let mut held_up = BTreeMap::new();
    for cause in causes.iter().rev().filter(|_| degree == Degree::Alike) {
        held_up.extend(cause.waiting.iter().map(|id| (id, &cause.id)));
    }
    let causes = causes.into_iter().map(|cause| &cause.id);
    let apart = match degree {
        Degree::Nothing => shown.clone(),
        Degree::Healthy => {
            graph.upstream((shown.iter().copied()).filter(|id| standing(id) != Standing::Ready))
        }
        Degree::Alike => graph.upstream(causes),
        Degree::Most => causes.collect(),
    };
    let first_source = |id: &'a Id| {
        let line = std::iter::successors(Some(id), |id| graph.resources[*id].source.as_ref());
        // A release has a chart, and that a source. Only a mistake makes the line longer.
        line.take(3).last()
    };
    let mut groups = BTreeMap::<_, Vec<_>>::new();
    for &id in shown {
        let bond = match degree {
            _ if apart.contains(id) || Some(id) == focus => Some(id),
            Degree::Healthy => first_source(id),
            _ => held_up.get(id).copied(),
        };
        let key = (standing(id), &id.kind, bond, bond == Some(id));
        groups.entry(key).or_default().push(id);
    }
    groups.into_values().collect()
}

fn edges(graph: &Graph, groups: &[Vec<&Id>]) -> Vec<Edge> {
    let members = groups.iter().enumerate();
    let members = members.flat_map(|(index, group)| group.iter().map(move |id| (*id, index)));
    let (places, mut links) = (BTreeMap::from_iter(members), BTreeMap::new());
    for (id, &to) in &places {
        let own = &graph.resources[*id];
        // The way through a dependency says as much, with one line less across the picture.
        let is_implied = (own.depends_on.iter())
            .any(|it| places.contains_key(it) && graph.resources[it].source == own.source);
        for (needed, link) in graph
            .links(id)
            .filter(|it| it.1 != Link::Source || !is_implied)
        {
            if let Some(&from) = places.get(needed).filter(|from| **from != to) {
                let known = links.entry((from, to)).or_insert(link);
                *known = link.max(*known);
            }
        }
    }
    let edge = |((from, to), link)| Edge { from, to, link };
    links.into_iter().map(edge).collect()
}
