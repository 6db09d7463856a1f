//! Kyverno's anchors: `(field): glob` selects a list's items, and `+(field)` sets a default.

use foldhash::HashSet;
use weir_object::{Identity, Schema};
use weir_yaml::{Entry, FileId, Kind, Location, Node, Str};
use wildmatch::WildMatch;

use super::Joined;
use crate::strategic::{Directive, Merger};
use crate::{Error, Problem};

const NOT_A_GLOB: &str = "the value of `(field)` must be a glob, such as \"*\"";
const MIXED: &str = "this list has no known merge key, so an item that selects nothing needs a first item such as `- $patch: append`";
const REPLACES: &str =
    "an item that selects others cannot replace them; put `$patch: replace` on one of its fields";
const TWICE: &str = "a field is set both with and without `+( )`";
const NAMES_NO_ITEM: &str = "this item has neither its list's key nor a selector; add one such as `(name): \"*\"`, as `(field)` and `+(field)` are the only anchors";
const NOT_A_MERGE: &str =
    "`(field)` and `+(field)` work only in a strategic merge patch; name each item and field";

/// No glob matches a value with this place, which no text can have.
pub(crate) const UNSELECTABLE: Location = Location {
    file: FileId(0),
    line: u32::MAX,
};

/// The field that `key` names between `opening` and a closing bracket. An expression is no field.
pub(super) fn anchored<'k>(key: &'k Node, opening: &str) -> Option<&'k str> {
    let field = key.text().strip_prefix(opening)?.strip_suffix(')')?;
    (!field.is_empty() && !field.contains(['(', ')', ' '])).then_some(field)
}

/// Where the keys of `map` that are anchors with this opening are.
pub(super) fn keys(map: &Node, opening: &str) -> impl Iterator<Item = Location> {
    let keys = map.entries().iter().map(|entry| &entry.key);
    keys.filter(|key| anchored(key, opening).is_some())
        .map(|key| key.at)
}

pub(crate) fn selects(item: &Node) -> bool {
    item.entries()
        .iter()
        .any(|entry| anchored(&entry.key, "(").is_some())
}

pub(super) fn selects_somewhere(patch: &Node) -> bool {
    patch.items().iter().any(selects)
        || patch
            .entries()
            .iter()
            .any(|entry| selects_somewhere(&entry.value))
}

/// Whether anchors are this object's own data.
pub(crate) fn is_kyverno(object: &Node) -> bool {
    let group = Identity::of(object).group;
    group == "kyverno.io" || group.ends_with(".kyverno.io")
}

/// The first anchor in `node` that `accept` takes.
fn find<'n>(node: &'n Node, accept: &impl Fn(&Node) -> bool) -> Option<&'n Node> {
    let is_anchor = |key| anchored(key, "(").or(anchored(key, "+(")).is_some() && accept(key);
    let in_entry = |entry: &'n Entry| match is_anchor(&entry.key) {
        true => Some(&entry.key),
        false => find(&entry.value, accept),
    };
    let in_items = || node.items().iter().find_map(|item| find(item, accept));
    node.entries().iter().find_map(in_entry).or_else(in_items)
}

fn collect(node: &Node, places: &mut HashSet<Location>) {
    places.extend(keys(node, "(").chain(keys(node, "+(")));
    let values = node.entries().iter().map(|entry| &entry.value);
    (node.items().iter().chain(values)).for_each(|child| collect(child, places));
}

/// Fails at an anchor in `object`, which no strategic merge is going to read, unless it is Kyverno's own.
pub fn refuse_anchors(object: &Node) -> Result<(), Error> {
    match find(object, &|_| true) {
        Some(key) if !is_kyverno(object) => Err(Problem::Misuse(NOT_A_MERGE).at(key.at)),
        _ => Ok(()),
    }
}

/// Where `patch` has an anchor that was copied into `merged`.
pub(crate) fn left_as_data(patch: &Node, merged: &Node) -> Option<Location> {
    let mut written = HashSet::default();
    collect(patch, &mut written);
    if written.is_empty() || is_kyverno(merged) {
        return None;
    }
    find(merged, &|key| written.contains(&key.at)).map(|key| key.at)
}

/// Fails at an item that has anchors, Kyverno's others too, but neither selects nor has one of
/// `keys`. By kustomize's rules it would empty the list.
pub(super) fn check_items(list: &Node, keys: &[Str]) -> Result<(), Error> {
    let is_anchor = |entry: &Entry| {
        ["+(", "=(", "<(", "^(", "X("]
            .iter()
            .any(|opening| anchored(&entry.key, opening).is_some())
    };
    let is_lost = |item: &&Node| {
        item.entries().iter().any(is_anchor)
            && !selects(item)
            && keys.iter().all(|key| item.get(key).is_none())
    };
    match list.items().iter().find(is_lost) {
        Some(item) if !keys.is_empty() => Err(Problem::Misuse(NAMES_NO_ITEM).at(item.at)),
        _ => Ok(()),
    }
}

/// An item of a patch that stands for the items it matches.
pub(crate) struct Selection<'p> {
    /// Each field, with its glob as written and as compiled.
    conditions: Vec<(&'p str, &'p str, WildMatch)>,
    pub(super) change: Node,
}

impl<'p> Selection<'p> {
    pub(crate) fn new(item: &'p Node) -> Result<Self, Error> {
        let (mut conditions, mut change) = (Vec::new(), Vec::new());
        for entry in item.entries() {
            match anchored(&entry.key, "(") {
                Some(_) if entry.value.kind() != Kind::Scalar || entry.value.is_null() => {
                    return Err(Problem::Misuse(NOT_A_GLOB).at(entry.key.at));
                }
                Some(field) => conditions.push((
                    field,
                    &**entry.value.text(),
                    WildMatch::new(entry.value.text()),
                )),
                None => change.push(entry.clone()),
            }
        }
        if Directive::of(item)? == Some(Directive::Replace) {
            return Err(Problem::Misuse(REPLACES).at(item.at));
        }
        Ok(Self {
            conditions,
            change: Node::map(change).written_like(item),
        })
    }

    pub(crate) fn globs(&self) -> impl Iterator<Item = (&'p str, &'p str)> {
        self.conditions
            .iter()
            .map(|(field, glob, _)| (*field, *glob))
    }

    /// Whether it may set or remove `field` in the items that it matches.
    pub(crate) fn changes(&self, field: &str) -> bool {
        let mut keys = self.change.entries().iter().map(|entry| &entry.key);
        keys.any(|key| anchored(key, "+(").unwrap_or(key.text()) == field)
    }

    pub(crate) fn matches(&self, item: &Node) -> bool {
        self.conditions.iter().all(|(field, _, glob)| {
            item.get(field).is_some_and(|value| {
                !value.is_null() && value.at != UNSELECTABLE && glob.matches(value.text())
            })
        })
    }
}

impl<'a> Merger<'a> {
    /// Applies the items of `patch` that select, and then the others, which `can_join` the list or not.
    pub(super) fn select(
        &self,
        object: Option<&Node>,
        patch: &Node,
        schema: Option<Schema<'a>>,
        can_join: bool,
    ) -> Joined {
        let (selecting, others): (Vec<Node>, Vec<Node>) =
            patch.items().iter().cloned().partition(selects);
        let mut items = object.map_or(&[][..], Node::items).to_vec();
        for item in &selecting {
            let selection = Selection::new(item)?;
            let size = selection.change.size().nodes;
            let apply = |item: Node| match selection.matches(&item) {
                true => {
                    self.notes.spend(size, selection.change.at)?;
                    self.merge(
                        Some(&item),
                        Some(&selection.change),
                        schema.and_then(Schema::items),
                    )
                }
                false => Ok(Some(item)),
            };
            items = items
                .into_iter()
                .map(apply)
                .filter_map(Result::transpose)
                .collect::<Result<_, _>>()?;
        }
        let selected = object.map(|object| Node::list(items).written_like(object));
        match others.first() {
            None => Ok(selected),
            Some(other) if !can_join => Err(Problem::Misuse(MIXED).at(other.at)),
            Some(_) => self.list(
                selected.as_ref(),
                Some(&Node::list(others).written_like(patch)),
                schema,
            ),
        }
    }
}

/// `patch` with each `+(field)` turned into `field` or left out, if it has any.
pub(super) fn with_defaults(object: Option<&Node>, patch: &Node) -> Result<Option<Node>, Error> {
    if patch
        .entries()
        .iter()
        .all(|entry| anchored(&entry.key, "+(").is_none())
    {
        return Ok(None);
    }
    let mut entries = Vec::new();
    for entry in patch.entries() {
        match anchored(&entry.key, "+(") {
            None => entries.push(entry.clone()),
            Some(field) if patch.get(field).is_some() => {
                return Err(Problem::Misuse(TWICE).at(entry.key.at));
            }
            Some(field)
                if object
                    .and_then(|object| object.get(field))
                    .is_some_and(|own| !own.is_null()) => {}
            Some(field) => entries.push(Entry {
                key: Node::string(field).located(entry.key.at),
                value: entry.value.clone(),
            }),
        }
    }
    Ok(Some(Node::map(entries).written_like(patch)))
}
