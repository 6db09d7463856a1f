//! Comparing and ordering data.

use std::hash::{DefaultHasher, Hash, Hasher};

use foldhash::{HashMap, HashSet};
use weir_yaml::{Kind, Node, Str};

use crate::options::Options;

/// Whether two nodes hold the same data.
#[derive(Clone, Copy)]
pub(crate) struct Equality {
    pub(crate) preserve_nulls: bool,
    /// Whether `on` differs from `"on"`, as it does for kubectl and Helm.
    pub(crate) old_booleans: bool,
}

impl Equality {
    pub(crate) fn new(options: &Options) -> Self {
        Self {
            preserve_nulls: options.preserve_nulls,
            old_booleans: true,
        }
    }

    pub(crate) fn same(self, a: &Node, b: &Node) -> bool {
        match (a.kind(), b.kind()) {
            (Kind::Scalar, Kind::Scalar) if a.is_null() && b.is_null() => {
                !self.preserve_nulls || a.text().is_empty() == b.text().is_empty()
            }
            (Kind::Scalar, Kind::Scalar) => {
                let read_alike = !self.old_booleans
                    || a.style == b.style
                    || a.lacks_quotes() == b.lacks_quotes();
                read_alike && ((a.tag == b.tag && a.text() == b.text()) || a == b)
            }
            _ if a.is_clone_of(b) => true,
            (Kind::List, Kind::List) => {
                let (a, b) = (a.items(), b.items());
                a.len() == b.len() && a.iter().zip(b).all(|(a, b)| self.same(a, b))
            }
            (Kind::Map, Kind::Map) if a.entries().len() == b.entries().len() => {
                let mut by_key = None;
                a.entries().iter().zip(b.entries()).all(|(ours, theirs)| {
                    if ours.key.text() == theirs.key.text() {
                        return self.same(&ours.value, &theirs.value);
                    }
                    let theirs = by_key.get_or_insert_with(|| fields(b)).get(ours.key.text());
                    theirs.is_some_and(|theirs| self.same(&ours.value, theirs))
                })
            }
            _ => false,
        }
    }

    pub(crate) fn same_or_both_absent(self, a: Option<&Node>, b: Option<&Node>) -> bool {
        match (a, b) {
            (Some(a), Some(b)) => self.same(a, b),
            _ => a.is_none() && b.is_none(),
        }
    }
}

pub(crate) fn fields(map: &Node) -> HashMap<&Str, &Node> {
    map.entries()
        .iter()
        .map(|entry| (entry.key.text(), &entry.value))
        .collect()
}

/// A hash that ignores style and the order of keys.
pub(crate) fn digest(node: &Node) -> u64 {
    let mut hasher = DefaultHasher::new();
    node.text().hash(&mut hasher);
    node.items()
        .iter()
        .for_each(|item| hasher.write_u64(digest(item)));
    let entries = node
        .entries()
        .iter()
        .map(|entry| digest(&entry.key).rotate_left(1) ^ digest(&entry.value));
    hasher.write_u64(entries.fold(0, u64::wrapping_add));
    hasher.finish()
}

/// `base`, with each element that only `other` has put before the one that follows it there.
pub(crate) fn weave<T: Copy + Eq + Hash>(base: &[T], other: impl IntoIterator<Item = T>) -> Vec<T> {
    let known: HashSet<T> = base.iter().copied().collect();
    let (mut before, mut pending) = (HashMap::default(), Vec::new());
    for element in other {
        if !known.contains(&element) {
            pending.push(element);
        } else if !pending.is_empty() {
            before.insert(element, std::mem::take(&mut pending));
        }
    }
    let mut woven = Vec::with_capacity(base.len());
    for element in base {
        woven.extend(before.remove(element).unwrap_or_default());
        woven.push(*element);
    }
    woven.extend(pending);
    woven
}
