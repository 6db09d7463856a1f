//! Where folded members are kept, and how they come back.

use std::hash::BuildHasher;

use foldhash::{HashMap, HashSet, fast::RandomState};
use weir_yaml::{Entry, Node, Str};

use super::sieve::Sieve;
use crate::extensions::UNSELECTABLE;
use crate::pointer;

/// The hash of a member's key, with the flags below in its lowest bits.
pub(super) type Tag = u32;
/// A merge may change the member, even if the patch does not name it.
pub(super) const UNTIDY: Tag = 1;
/// So may a JSON patch.
pub(super) const UNNORMAL: Tag = 2;
/// It has its list's second merge key, which changes how the whole list merges.
pub(super) const SECOND_KEY: Tag = 4;
/// It has a list of containers, at any depth.
pub(super) const HAS_CONTAINERS: Tag = 8;
const FLAGS: Tag = 15;

/// What tells the members of a collection apart.
#[derive(Debug, Clone, PartialEq)]
pub(super) enum Key {
    /// The keys of a mapping.
    Name,
    /// These fields of each item, of which the first is hashed. With none, an item is its own key.
    Fields(Vec<Str>),
    /// Only their places.
    Place,
}

/// An item of a list, which has no name, or an entry of a mapping.
#[derive(Debug, Clone)]
pub(super) struct Member {
    pub(super) name: Option<Node>,
    pub(super) value: Node,
}

/// A folded member. It is small, so that a run is quick to search, split and join.
#[derive(Debug, Clone)]
pub(super) struct Stored {
    pub(super) tag: Tag,
    pub(super) sieve: Sieve,
    pub(super) member: Box<Member>,
}

/// Neighbours in a collection. It is never empty.
#[derive(Debug, Clone)]
pub(super) struct Run {
    pub(super) members: Vec<Stored>,
    /// Those that any member has.
    pub(super) flags: Tag,
    pub(super) key: Key,
}

pub(super) enum Part {
    Shown(Member),
    Folded(Run),
}

/// The members that are folded out of one object. See [`Folds::prepare_merge`].
#[derive(Debug, Clone, Default)]
pub struct Folds {
    /// By the text of their stand-ins.
    runs: HashMap<Str, Run>,
    /// How many members have each hash, so that looking for an absent key takes no search.
    counts: HashMap<Tag, usize>,
    hasher: RandomState,
    stand_ins_made: u32,
    nodes: usize,
    /// The `apiVersion` and `kind` by whose schema the members were judged.
    pub(super) judged_as: [Str; 2],
}

impl Stored {
    pub(super) fn hash(&self) -> Tag {
        self.tag & !FLAGS
    }
}

impl Run {
    fn new(members: Vec<Stored>, key: Key) -> Self {
        let flags = members.iter().fold(0, |all, stored| all | stored.tag) & FLAGS;
        Self {
            members,
            flags,
            key,
        }
    }

    /// The places of the members that pass `test`.
    pub(super) fn places(&self, test: impl Fn(&Stored) -> bool) -> Vec<usize> {
        let mut places = Vec::new();
        for (place, stored) in self.members.iter().enumerate() {
            if test(stored) {
                places.push(place);
            }
        }
        places
    }

    pub(super) fn all_places(&self) -> Vec<usize> {
        (0..self.members.len()).collect()
    }
}

impl Folds {
    /// The [size](Node::size) of all that is folded away.
    pub fn nodes(&self) -> usize {
        self.nodes
    }

    /// Makes `object` whole again, and forgets what was folded out of the parts that it has lost.
    pub fn unfold(&mut self, object: &mut Node) {
        if !self.runs.is_empty() {
            self.unfold_part(object);
            (self.runs, self.counts, self.nodes) = Default::default();
        }
    }

    /// Puts back all that was folded out of `node`, at any depth.
    pub(crate) fn unfold_part(&mut self, node: &mut Node) {
        if self.runs.is_empty() {
            return;
        }
        self.show(node, Run::all_places);
        for item in node.items_mut().into_iter().flatten() {
            self.unfold_part(item);
        }
        for entry in node.entries_mut().into_iter().flatten() {
            self.unfold_part(&mut entry.value);
        }
    }

    /// Puts back the entry `name` of a mapping.
    pub(crate) fn show_entry(&mut self, map: &mut Node, name: &str) {
        if !self.runs.is_empty() {
            self.show_keys(map, [self.hash(name)]);
        }
    }

    /// Puts back the item that `step` of a JSON pointer names, and gives its place among what is
    /// shown. With `room`, the step may also name so many places past the end.
    pub(crate) fn show_item(&mut self, list: &mut Node, step: &str, room: usize) -> Option<usize> {
        let (place, within) = self.locate(list, step, room)?;
        if let Some(run) = (list.items().get(place)).and_then(|item| self.runs.remove(label(item)))
        {
            let parts = self.split(run, vec![within]).into_iter();
            let members: Vec<_> = parts.map(|part| self.member(part).value).collect();
            list.items_mut()?.splice(place..=place, members);
        }
        Some(place + usize::from(within > 0))
    }

    /// The same item's place among what is shown now, and its place in the run there, if any.
    pub(super) fn locate(&self, list: &Node, step: &str, room: usize) -> Option<(usize, usize)> {
        if self.runs.is_empty() {
            return Some((pointer::index(step, list.items().len() + room)?, 0));
        }
        let length = |item| self.run_of(item).map_or(1, |run| run.members.len());
        let lengths: Vec<_> = list.items().iter().map(length).collect();
        let mut rest = pointer::index(step, lengths.iter().sum::<usize>() + room)?;
        for (place, length) in lengths.iter().enumerate() {
            if rest < *length {
                return Some((place, rest));
            }
            rest -= length;
        }
        Some((lengths.len(), 0))
    }

    /// Whether a folded member of any collection has a key with this hash.
    pub(super) fn may_hold(&self, hash: Tag) -> bool {
        self.counts.contains_key(&hash)
    }

    pub(super) fn hash(&self, key: &str) -> Tag {
        self.hasher.hash_one(key) as Tag & !FLAGS
    }

    /// The run that `value` stands in for, if it is a stand-in.
    pub(super) fn run_of(&self, value: &Node) -> Option<&Run> {
        let label = label(value);
        self.runs.get(label.starts_with('~').then_some(label)?)
    }

    pub(super) fn runs_in(&self, collection: &Node) -> impl Iterator<Item = &Run> {
        values(collection).filter_map(|value| self.run_of(value))
    }

    pub(super) fn show_keys(
        &mut self,
        collection: &mut Node,
        hashes: impl IntoIterator<Item = Tag>,
    ) {
        let hashes = hashes.into_iter();
        let hashes: HashSet<_> = hashes.filter(|hash| self.may_hold(*hash)).collect();
        if hashes.is_empty() {
            return;
        }
        // It spares most members the look-up.
        let bit = |hash: Tag| 1_u128 << (hash >> 25);
        let bits = hashes.iter().fold(0, |bits, hash| bits | bit(*hash));
        self.show(collection, |run| {
            run.places(|stored| bits & bit(stored.tag) != 0 && hashes.contains(&stored.hash()))
        });
    }

    /// Puts back the members at the places that `choose` gives, in order, for each run of `collection`.
    pub(super) fn show(&mut self, collection: &mut Node, choose: impl Fn(&Run) -> Vec<usize>) {
        let chosen: Vec<_> = self.runs_in(collection).map(choose).collect();
        if chosen.iter().all(Vec::is_empty) {
            return;
        }
        let (mut chosen, mut parts) = (chosen.into_iter(), Vec::new());
        for part in self.open(collection) {
            match part {
                Part::Folded(run) => {
                    parts.extend(self.split(run, chosen.next().unwrap_or_default()))
                }
                shown => parts.push(shown),
            }
        }
        self.close(collection, parts);
    }

    fn split(&mut self, mut run: Run, places: Vec<usize>) -> Vec<Part> {
        if places.is_empty() {
            return vec![Part::Folded(run)];
        }
        let folded = |members: Vec<_>| {
            (!members.is_empty()).then(|| Part::Folded(Run::new(members, run.key.clone())))
        };
        let mut parts = Vec::new();
        for place in places.into_iter().rev() {
            parts.extend(folded(run.members.split_off(place + 1)));
            if let Some(stored) = run.members.pop() {
                self.nodes -= stored.member.value.size().nodes;
                match self.counts.get_mut(&stored.hash()) {
                    Some(count @ 2..) => *count -= 1,
                    _ => drop(self.counts.remove(&stored.hash())),
                }
                parts.push(Part::Shown(*stored.member));
            }
        }
        parts.extend(folded(run.members));
        parts.reverse();
        parts
    }

    /// Folds away each member of `collection` for which `tags` has one, and joins neighbouring runs.
    pub(super) fn fold(&mut self, collection: &mut Node, key: &Key, tags: Vec<Option<Tag>>) {
        let mut parts = Vec::new();
        for (part, tag) in self.open(collection).into_iter().zip(tags) {
            let part = match (part, tag) {
                (Part::Shown(member), Some(tag)) => {
                    self.nodes += member.value.size().nodes;
                    *self.counts.entry(tag & !FLAGS).or_default() += 1;
                    let sieve = match member.name {
                        Some(_) => Sieve::default(),
                        None => Sieve::of(&member.value),
                    };
                    let member = Box::new(member);
                    Part::Folded(Run::new(vec![Stored { tag, sieve, member }], key.clone()))
                }
                (part, _) => part,
            };
            match (parts.last_mut(), part) {
                (Some(Part::Folded(earlier)), Part::Folded(mut run)) => {
                    earlier.members.append(&mut run.members);
                    earlier.flags |= run.flags;
                }
                (_, part) => parts.push(part),
            }
        }
        self.close(collection, parts);
    }

    /// Empties `collection`.
    fn open(&mut self, collection: &mut Node) -> Vec<Part> {
        let items = collection
            .items_mut()
            .map(std::mem::take)
            .into_iter()
            .flatten();
        let entries = collection
            .entries_mut()
            .map(std::mem::take)
            .into_iter()
            .flatten();
        let members = (items.map(|value| (None, value)))
            .chain(entries.map(|entry| (Some(entry.key), entry.value)));
        let part = |(name, value)| match self.runs.remove(label(&value)) {
            Some(run) => Part::Folded(run),
            None => Part::Shown(Member { name, value }),
        };
        members.map(part).collect()
    }

    fn close(&mut self, collection: &mut Node, parts: Vec<Part>) {
        let members = parts.into_iter().map(|part| self.member(part));
        if let Some(items) = collection.items_mut() {
            items.extend(members.map(|member| member.value));
        } else if let Some(entries) = collection.entries_mut() {
            entries.extend(
                members.filter_map(|Member { name, value }| Some(Entry { key: name?, value })),
            );
        }
    }

    /// For a run, a stand-in: a member like any other, whose key no patch can know or select.
    fn member(&mut self, part: Part) -> Member {
        let run = match part {
            Part::Shown(member) => return member,
            Part::Folded(run) => run,
        };
        self.stand_ins_made += 1;
        let secret = self.hasher.hash_one("stand-in") >> 8;
        let label =
            Node::string(format!("~{:08x}{secret:x}", self.stand_ins_made)).located(UNSELECTABLE);
        let value = match &run.key {
            Key::Fields(names) if !names.is_empty() => {
                let names = names
                    .iter()
                    .take(if run.flags & SECOND_KEY == 0 { 1 } else { 2 });
                Node::map(
                    names
                        .map(|name| Entry::new(name.clone(), label.clone()))
                        .collect(),
                )
            }
            _ => label.clone(),
        };
        let name = (run.key == Key::Name).then(|| label.clone());
        self.runs.insert(label.text().clone(), run);
        Member { name, value }
    }
}

/// The text by which a stand-in is known. A mapping that starts with a stand-in is not one itself.
fn label(value: &Node) -> &Str {
    match value.entries().first() {
        Some(first) if first.key.text() != first.value.text() => first.value.text(),
        _ => value.text(),
    }
}

/// The items of a list, or the values of a mapping.
pub(super) fn values(collection: &Node) -> impl Iterator<Item = &Node> {
    let entries = collection.entries().iter();
    (collection.items().iter()).chain(entries.map(|entry| &entry.value))
}
