//! `$patch: append | prepend | merge`, with `$key`, as a list's first item.

use weir_object::Schema;
use weir_yaml::{Kind, Location, Node, Str};

use super::Joined;
use super::keys::{Index, key_of};
use crate::strategic::{DIRECTIVE, Directive, Merger};
use crate::{Error, Problem};

const KEY: &str = "$key";

pub(super) const IN_REPLACED_LIST: &str = "this directive is inside a list that the patch replaces whole; start that list with `- {$patch: merge, $key: name}`";
const NOT_FIRST: &str =
    "a list directive must be the list's first item, with no field but `$patch` and `$key`";
const UNKNOWN: &str =
    "in a list, `$patch` must be `append`, `prepend`, `merge`, `replace` or `delete`";
const STRAY_KEY: &str = "`$key` goes with `$patch: append`, `prepend` or `merge`";
const BAD_KEY: &str = "`$key` must be a field's name, or a list of them";
const NO_KEY: &str =
    "this list has no known merge key; name one, as in `- {$patch: merge, $key: name}`";
const ONLY_ADDS: &str =
    "`append` and `prepend` only add items; use `$patch: merge` to delete or replace one";
const NOT_A_MERGE: &str = "a list directive works only in a strategic merge patch";

#[derive(Clone, Copy, PartialEq, Eq)]
enum Mode {
    Append,
    Prepend,
    Merge,
}

/// How a patch's list joins the object's.
pub(super) struct Joining {
    mode: Mode,
    key: Option<Vec<Str>>,
    /// Whether the list's first item is the directive.
    written: bool,
}

fn word(item: &Node) -> Option<&str> {
    item.get(DIRECTIVE).map(|value| value.text().as_str())
}

/// Whether `item` has a `$key` that is meant as one, and is not some chart's data.
fn has_key(item: &Node) -> bool {
    item.get(KEY).is_some() && (item.entries().len() == 1 || word(item).is_some())
}

impl Joining {
    pub(super) const BY_SCHEMA: Self = Self {
        mode: Mode::Merge,
        key: None,
        written: false,
    };

    /// The directive of `list`. Where kustomize knows the key, a bare `merge` is its own.
    pub(super) fn of(list: &Node, known_to_kustomize: bool) -> Result<Option<Self>, Error> {
        let mut joining = None;
        for (index, item) in list.items().iter().enumerate() {
            let misuse = |rule| Err(Problem::Misuse(rule).at(item.at));
            let is_bare = item.entries().len() == 1 + usize::from(has_key(item));
            let mode = match word(item) {
                Some("append") => Mode::Append,
                Some("prepend") => Mode::Prepend,
                Some("merge") if has_key(item) || (is_bare && !known_to_kustomize) => Mode::Merge,
                None | Some("replace" | "delete") if has_key(item) => return misuse(STRAY_KEY),
                None | Some("merge" | "replace" | "delete") => continue,
                Some(_) => return misuse(UNKNOWN),
            };
            if index > 0 || !is_bare {
                return misuse(NOT_FIRST);
            }
            joining = Some(Self {
                mode,
                key: item.get(KEY).map(key_names).transpose()?,
                written: true,
            });
        }
        Ok(joining)
    }
}

fn key_names(key: &Node) -> Result<Vec<Str>, Error> {
    let names = if key.kind() == Kind::List {
        key.items()
    } else {
        std::slice::from_ref(key)
    };
    let name = |node: &Node| node.as_str().filter(|name| !name.is_empty()).map(Str::from);
    let names: Option<Vec<_>> = names.iter().map(name).collect();
    names
        .filter(|names| !names.is_empty())
        .ok_or_else(|| Problem::Misuse(BAD_KEY).at(key.at))
}

/// Looks through what is copied as it is. It fails at one of weir's directives, and collects
/// kustomize's, which kustomize itself copies.
pub(super) fn search(node: &Node, inert: &mut Vec<Location>) -> Result<(), Location> {
    match word(node) {
        Some("replace" | "delete") if !has_key(node) => inert.push(node.at),
        Some(_) => return Err(node.at),
        None => {}
    }
    let values = node.entries().iter().map(|entry| &entry.value);
    node.items()
        .iter()
        .chain(values)
        .try_for_each(|child| search(child, inert))
}

/// Fails at a list directive in `data`, which no strategic merge is going to read.
pub fn refuse_directives(data: &Node) -> Result<(), Error> {
    if matches!(word(data), Some("append" | "prepend")) || (word(data).is_some() && has_key(data)) {
        return Err(Problem::Misuse(NOT_A_MERGE).at(data.at));
    }
    let values = data.entries().iter().map(|entry| &entry.value);
    data.items()
        .iter()
        .chain(values)
        .try_for_each(refuse_directives)
}

/// Fails if a mapping that is not a list's first item has a list directive.
pub(super) fn check_mapping(patch: &Node) -> Result<(), Error> {
    match word(patch) {
        Some(word) if matches!(word, "append" | "prepend") || has_key(patch) => {
            Err(Problem::Misuse(NOT_FIRST).at(patch.at))
        }
        _ => Ok(()),
    }
}

impl<'a> Merger<'a> {
    pub(super) fn join(
        &self,
        object: Option<&Node>,
        patch: &Node,
        joining: &Joining,
        schema: Option<Schema<'a>>,
    ) -> Joined {
        let names = joining
            .key
            .as_deref()
            .or(schema.and_then(Schema::merge_keys));
        if joining.mode == Mode::Merge && names.is_none() {
            return Err(Problem::Misuse(NO_KEY).at(patch.at));
        }
        let mut items: Vec<_> = object
            .map_or(&[][..], Node::items)
            .iter()
            .cloned()
            .map(Some)
            .collect();
        let (existing, item_schema) = (items.len(), schema.and_then(Schema::items));
        let mut index = Index::default();
        for (place, item) in items.iter().flatten().enumerate() {
            if let Some(key) = names.and_then(|names| key_of(item, names)) {
                index.add(key, place);
            }
        }
        for change in &patch.items()[usize::from(joining.written)..] {
            if joining.mode != Mode::Merge && Directive::of(change)?.is_some() {
                return Err(Problem::Misuse(ONLY_ADDS).at(change.at));
            }
            let keyed = |names: &[Str]| {
                key_of(change, names)
                    .ok_or_else(|| Problem::MissingKey(names.join("`, `")).at(change.at))
            };
            let key = names.map(keyed).transpose()?;
            let added = || match change.is_null() {
                true => Ok(Some(change.clone())),
                false => self
                    .without_anchors()
                    .merge(None, Some(change), item_schema),
            };
            match key.as_ref().and_then(|key| index.find(key)) {
                Some(_) if joining.mode != Mode::Merge => {}
                Some(place) if items[place].is_none() => items[place] = added()?,
                Some(place) => {
                    items[place] = self.merge(items[place].as_ref(), Some(change), item_schema)?
                }
                None => {
                    key.into_iter().for_each(|key| index.add(key, items.len()));
                    items.push(added()?);
                }
            }
        }
        if joining.mode == Mode::Prepend {
            items.rotate_left(existing);
        }
        Ok(Some(
            Node::list(items.into_iter().flatten().collect()).written_like(object.unwrap_or(patch)),
        ))
    }
}
