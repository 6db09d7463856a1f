//! Finds the item of a list that has the same key as another.

use foldhash::HashMap;
use weir_yaml::{Kind, Node, Str};

/// One value for each name in a key; `None` where the item leaves it to a default.
pub(crate) type Key = Vec<Option<Str>>;

/// The key of `item`, unless it has no part of it. With no `names`, an item is its own key.
pub(crate) fn key_of(item: &Node, names: &[Str]) -> Option<Key> {
    let text = |node: &Node| match node.kind() {
        Kind::Scalar => node.text().clone(),
        _ => node.to_json().to_string().into(),
    };
    if names.is_empty() {
        return Some(vec![Some(text(item))]);
    }
    let given = |name: &Str| item.get(name).filter(|value| !value.is_null()).map(text);
    names.iter().find_map(given)?;
    // Port 53 with no protocol is not the UDP one.
    let default = |name: &Str| (name == "protocol").then(|| "TCP".into());
    Some(
        names
            .iter()
            .map(|name| given(name).or_else(|| default(name)))
            .collect(),
    )
}

/// Keys agree if they differ in no part that both have.
pub(crate) fn agree(a: &Key, b: &Key) -> bool {
    a.iter()
        .zip(b)
        .all(|(a, b)| a == b || a.is_none() || b.is_none())
}

/// The places of a list's items, by key.
#[derive(Default)]
pub(super) struct Index {
    exact: HashMap<Key, usize>,
    /// The keys that lack a part, which only a scan can match.
    partial: Vec<(Key, usize)>,
}

impl Index {
    pub(super) fn add(&mut self, key: Key, place: usize) {
        if key.contains(&None) {
            self.partial.push((key.clone(), place));
        }
        self.exact.entry(key).or_insert(place);
    }

    pub(super) fn find(&self, key: &Key) -> Option<usize> {
        self.exact.get(key).copied().or_else(|| {
            let agreeing = |(other, place): (&Key, &usize)| agree(key, other).then_some(*place);
            match key.contains(&None) {
                true => self.exact.iter().filter_map(agreeing).min(),
                false => self
                    .partial
                    .iter()
                    .find_map(|(other, place)| agreeing((other, place))),
            }
        })
    }
}
