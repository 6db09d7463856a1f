//! Tells which items of two lists are the same item.

use std::hash::Hash;

use foldhash::{HashMap, HashSet};
use weir_object::{Identity, Schema, Schemas};
use weir_yaml::{Kind, Node, Str};

use crate::data::digest;

/// What is known of one value's structure.
#[derive(Clone, Copy)]
pub(crate) enum Guide<'s> {
    Schema(Option<Schema<'s>>),
    /// A `kind: List`.
    Wrapper(&'s Schemas),
    /// The `items` of one.
    Objects(&'s Schemas),
    /// A `kustomization.yaml`, which has no schema.
    Kustomization,
    /// One of its lists, with the names in an item's key.
    Keyed(&'static [Str]),
}

static BY_NAME: [Str; 1] = [Str::new_inline("name")];

pub(crate) fn is_kustomization(id: &Identity<'_>) -> bool {
    id.group == "kustomize.config.k8s.io" && matches!(id.kind, "Kustomization" | "Component")
}

impl<'s> Guide<'s> {
    pub(crate) fn of(object: &Node, schemas: &'s Schemas) -> Self {
        let id = Identity::of(object);
        if id.kind.ends_with("List") && id.name.is_empty() {
            Self::Wrapper(schemas)
        } else if is_kustomization(&id) {
            Self::Kustomization
        } else {
            Self::Schema(schemas.of(&id))
        }
    }

    pub(crate) fn field(self, name: &str) -> Self {
        match self {
            Self::Schema(Some(schema)) => Self::Schema(schema.field(name)),
            Self::Wrapper(schemas) if name == "items" => Self::Objects(schemas),
            Self::Kustomization => match name {
                "resources" | "bases" | "components" | "crds" => Self::Keyed(&[]),
                "images" | "replicas" | "configMapGenerator" | "secretGenerator" => {
                    Self::Keyed(&BY_NAME)
                }
                _ => Self::Schema(None),
            },
            _ => Self::Schema(None),
        }
    }

    pub(crate) fn item(self, item: &Node) -> Self {
        match self {
            Self::Schema(Some(schema)) => Self::Schema(schema.items()),
            Self::Objects(schemas) => Self::of(item, schemas),
            _ => Self::Schema(None),
        }
    }

    /// A key for each item, as a field path spells it, if the list has keys and no two are alike.
    pub(crate) fn keys(self, items: &[Node]) -> Option<Vec<String>> {
        let by = |names| {
            items
                .iter()
                .map(|item| key(item, names))
                .collect::<Option<_>>()
        };
        let keys: Vec<String> = match self {
            Self::Schema(schema) => by(schema?.merge_keys()?)?,
            Self::Keyed(names) => by(names)?,
            Self::Objects(_) => items
                .iter()
                .map(|item| Identity::of(item).to_string())
                .collect(),
            Self::Wrapper(_) | Self::Kustomization => return None,
        };
        (keys.iter().collect::<HashSet<_>>().len() == keys.len()).then_some(keys)
    }

    /// For each of `items`, its place among `others`. Without keys this is a guess, on which only
    /// comments and layout depend.
    pub(crate) fn pair(self, items: &[Node], others: &[Node]) -> Vec<Option<usize>> {
        let mut pairs = Pairs::new(items.len(), others.len());
        if let Some((ours, theirs)) = self.keys(items).zip(self.keys(others)) {
            pairs.by(|at| Some(&ours[at]), |at| Some(&theirs[at]));
            return pairs.places;
        }
        pairs.by(
            |at| Some(digest(&items[at])),
            |at| Some(digest(&others[at])),
        );
        let name = |item: &Node| item.get("name").map(digest);
        pairs.by(|at| name(&items[at]), |at| name(&others[at]));
        for (at, item) in items.iter().enumerate() {
            let next = at.checked_sub(1).map_or(Some(0), |before| {
                pairs.places[before].map(|place| place + 1)
            });
            let free = next.filter(|next| pairs.taken.get(*next) == Some(&false));
            if let (None, Some(place)) = (pairs.places[at], free)
                && name(item).is_none()
            {
                pairs.join(at, place);
            }
        }
        pairs.places
    }
}

fn key(item: &Node, names: &[Str]) -> Option<String> {
    if names.is_empty() {
        return Some(item.to_json().to_string());
    }
    names.iter().find_map(|name| item.get(name))?;
    let part = |name: &Str| match item.get(name) {
        Some(value) if value.kind() == Kind::Scalar => format!("{name}={}", value.text()),
        Some(value) => format!("{name}={}", value.to_json()),
        // A port is the same port whether or not it spells out the default.
        None if name == "protocol" => format!("{name}=TCP"),
        None => format!("{name}="),
    };
    Some(names.iter().map(part).collect::<Vec<_>>().join(","))
}

/// A matching between two sequences that is built up rule by rule.
pub(crate) struct Pairs {
    /// For each element of the first, its place in the second.
    pub(crate) places: Vec<Option<usize>>,
    /// For each element of the second, whether it is matched.
    pub(crate) taken: Vec<bool>,
}

impl Pairs {
    pub(crate) fn new(first: usize, second: usize) -> Self {
        Self {
            places: vec![None; first],
            taken: vec![false; second],
        }
    }

    fn join(&mut self, at: usize, place: usize) {
        (self.places[at], self.taken[place]) = (Some(place), true);
    }

    /// Undoes the match of an element of the first.
    pub(crate) fn part(&mut self, at: usize) {
        if let Some(place) = self.places[at].take() {
            self.taken[place] = false;
        }
    }

    /// Matches, in order, the free elements that have equal keys.
    pub(crate) fn by<K: Eq + Hash>(
        &mut self,
        first: impl Fn(usize) -> Option<K>,
        second: impl Fn(usize) -> Option<K>,
    ) {
        self.by_groups(first, second, |_, _| true);
    }

    /// Like [`by`](Self::by), for the keys whose numbers of free elements on each side `accept` allows.
    pub(crate) fn by_groups<K: Eq + Hash>(
        &mut self,
        first: impl Fn(usize) -> Option<K>,
        second: impl Fn(usize) -> Option<K>,
        accept: impl Fn(usize, usize) -> bool,
    ) {
        let mut groups: HashMap<K, [Vec<usize>; 2]> = HashMap::default();
        let ours = (0..self.places.len()).filter(|at| self.places[*at].is_none());
        let theirs = (0..self.taken.len()).filter(|at| !self.taken[*at]);
        let keyed = ours
            .map(|at| (0, at, first(at)))
            .chain(theirs.map(|at| (1, at, second(at))));
        for (side, at, key) in keyed {
            if let Some(key) = key {
                groups.entry(key).or_default()[side].push(at);
            }
        }
        for [ours, theirs] in groups.into_values() {
            if accept(ours.len(), theirs.len()) {
                ours.into_iter()
                    .zip(theirs)
                    .for_each(|(at, place)| self.join(at, place));
            }
        }
    }
}
