//! Lists that merge by key.
//!
//! With one key, the patch's items come first and the object's others follow. With several in
//! use, new items come first and the object's keep their order. Items that lack a key get
//! kustomize's results too, odd as they are, since repositories have come to rely on them.

use foldhash::{HashMap, HashSet};
use weir_yaml::{Kind, Node, Str};

use crate::strategic::{DIRECTIVE, Directive};
use crate::{Error, Problem};

/// Merges a set of scalars, such as finalizers.
pub(crate) fn union(existing: &[Node], changes: Vec<Node>) -> Vec<Node> {
    let mut seen = HashSet::default();
    let items = changes
        .into_iter()
        .chain(existing.iter().cloned())
        .filter(|item| !item.is_null());
    items
        .filter(|item| item.kind() != Kind::Scalar || seen.insert(item.text().clone()))
        .collect()
}

/// Merges `changes` into `existing`, or into nothing, with `merge_item` for each pair.
pub(crate) fn merge(
    existing: Option<&[Node]>,
    changes: Vec<Node>,
    keys: &[Str],
    merge_item: impl Fn(Option<&Node>, Option<&Node>) -> Result<Option<Node>, Error>,
) -> Result<Vec<Node>, Error> {
    let all = || changes.iter().chain(existing.unwrap_or_default());
    if let Some(item) = all().find(|item| item.kind() != Kind::Map && !item.is_null()) {
        return Err(Problem::KeylessItem(keys[0].clone()).at(item.at));
    }
    let mut in_use: Vec<Str> = keys
        .iter()
        .filter(|key| all().any(|item| !key_text(item, key).is_empty()))
        .cloned()
        .collect();
    if in_use.is_empty() {
        in_use = keys.to_vec();
    }
    let keys = &in_use[..];
    let (ids, visits) = identities(all(), keys);
    let (mut own, changes) = match existing {
        Some(items) => (Items::new(keys, items.to_vec()), Items::new(keys, changes)),
        None => (Items::new(keys, changes), Items::new(keys, Vec::new())),
    };

    let mut result = Items::new(keys, Vec::new());
    let mut visited = vec![false; ids.len()];
    for index in visits {
        let id = &ids[index];
        let (found, change) = (own.find(id), changes.find(id).map(|(_, item)| item));
        if std::mem::replace(&mut visited[index], true) {
            // The first visit has spent a `$patch: delete`, so the second adds what is left of it.
            if let Some(change) = change
                && Directive::of(change)? == Some(Directive::Delete)
            {
                let mut rest = change.clone();
                rest.remove(DIRECTIVE);
                merge_item(None, Some(&rest))?
                    .into_iter()
                    .for_each(|item| result.put(id, item));
            }
            continue;
        }
        let (slot, item) = (found.map(|(slot, _)| slot), found.map(|(_, item)| item));
        let merged = if existing.is_some() {
            merge_item(item, change)
        } else {
            merge_item(None, item)
        }?;
        let Some(merged) = merged.filter(|merged| !merged.is_void()) else {
            own.remove(id);
            // An item that leaves out a key that others have is not removed, but its directive is spent.
            if let Some(survivor) = slot.and_then(|slot| own.slots[slot].as_mut()) {
                survivor.remove(DIRECTIVE);
            }
            continue;
        };
        // kustomize works out the replacement of one item, and then keeps the original.
        let replaces = change.map(Directive::of).transpose()?.flatten() == Some(Directive::Replace);
        if let Some(slot) = slot.filter(|_| !replaces) {
            own.slots[slot] = Some(merged.clone());
        }
        result.put(id, merged);
    }

    for item in own
        .slots
        .into_iter()
        .flatten()
        .filter(|item| !item.is_void())
    {
        let id: Vec<Str> = keys
            .iter()
            .filter_map(|key| Some(item.get(key)?.text().clone()))
            .collect();
        if id.is_empty() {
            result = Items::new(keys, vec![item]);
        } else if keys.len() > 1 {
            result.remove(&id);
            result.push(item);
        } else {
            result.put(&id, item);
        }
    }
    Ok(result.slots.into_iter().flatten().collect())
}

fn key_text(item: &Node, key: &str) -> Str {
    item.get(key)
        .filter(|value| !value.is_null())
        .map(|value| value.text().clone())
        .unwrap_or_default()
}

/// The distinct key values of `items`. An item that leaves out a later key, such as a port's
/// protocol, takes it from the first that agrees on the rest. With them comes the order in which
/// kustomize visits them, which is once for each way that one is written.
fn identities<'a>(
    items: impl Iterator<Item = &'a Node>,
    keys: &[Str],
) -> (Vec<Vec<Str>>, Vec<usize>) {
    let (mut spellings, mut visits) = (HashSet::default(), Vec::new());
    let mut ids: Vec<Vec<Str>> = Vec::new();
    let mut by_first: HashMap<Str, Vec<usize>> = HashMap::default();
    for item in items {
        let id: Vec<Str> = keys.iter().map(|key| key_text(item, key)).collect();
        if !spellings.insert(id.clone()) {
            continue;
        }
        let peers = by_first.entry(id[0].clone()).or_default();
        let agrees = |known: &[Str]| {
            known
                .iter()
                .zip(&id)
                .all(|(a, b)| a == b || a.is_empty() || b.is_empty())
        };
        if let Some(&known) = peers.iter().find(|&&peer| agrees(&ids[peer])) {
            visits.push(known);
            let blanks = ids[known]
                .iter_mut()
                .zip(id)
                .filter(|(value, _)| value.is_empty());
            blanks.for_each(|(blank, value)| *blank = value);
        } else {
            visits.push(ids.len());
            peers.push(ids.len());
            ids.push(id);
        }
    }
    (ids, visits)
}

/// A list indexed by its first key. A removed item leaves an empty slot.
struct Items<'a> {
    keys: &'a [Str],
    slots: Vec<Option<Node>>,
    by_first: HashMap<Str, Vec<usize>>,
}

impl<'a> Items<'a> {
    fn new(keys: &'a [Str], items: Vec<Node>) -> Self {
        let mut list = Self {
            keys,
            slots: Vec::with_capacity(items.len()),
            by_first: HashMap::default(),
        };
        items.into_iter().for_each(|item| list.push(item));
        list
    }

    fn push(&mut self, item: Node) {
        self.by_first
            .entry(key_text(&item, &self.keys[0]))
            .or_default()
            .push(self.slots.len());
        self.slots.push(Some(item));
    }

    /// The items that may have `id`. A blank first value narrows nothing.
    fn near(&self, id: &[Str]) -> impl Iterator<Item = (usize, &Node)> {
        let (every, indexed) = match id[0].as_str() {
            "" => (self.slots.len(), None),
            first => (0, self.by_first.get(first)),
        };
        let slots = (0..every).chain(indexed.into_iter().flatten().copied());
        slots.filter_map(|slot| Some((slot, self.slots[slot].as_ref()?)))
    }

    /// The first item with the values that `id` gives. An `id` of blanks needs blank values.
    fn find(&self, id: &[Str]) -> Option<(usize, &Node)> {
        let all_blank = id.iter().all(|value| value.is_empty());
        self.near(id).find(|(_, item)| {
            let mut given = self
                .keys
                .iter()
                .zip(id)
                .filter(|(_, value)| all_blank || !value.is_empty());
            given.all(|(key, value)| item.get(key).is_some_and(|found| found.text() == value))
        })
    }

    /// The slots of the items that have every key of `id`, where a blank stands for any value.
    fn covered(&self, id: &[Str]) -> Vec<usize> {
        let fits = |item: &Node, key: &Str, value: &Str| {
            item.get(key)
                .is_some_and(|found| value.is_empty() || found.text() == value)
        };
        let items = self.near(id).filter(|(_, item)| {
            self.keys
                .iter()
                .zip(id)
                .all(|(key, value)| fits(item, key, value))
        });
        items.map(|(slot, _)| slot).collect()
    }

    fn remove(&mut self, id: &[Str]) {
        for slot in self.covered(id) {
            self.slots[slot] = None;
        }
    }

    /// Puts `item` in place of those that `id` covers, or else last.
    fn put(&mut self, id: &[Str], item: Node) {
        let covered = self.covered(id);
        if covered.is_empty() {
            return self.push(item);
        }
        for slot in covered {
            self.slots[slot] = Some(item.clone());
        }
    }
}
