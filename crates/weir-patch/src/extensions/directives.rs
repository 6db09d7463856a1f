//! `$patch: append | prepend | merge`, with `$key`, as a list's first item.

use weir_object::Schema;
use weir_yaml::{Entry, Kind, Node, Str};

use super::Joined;
use super::keys::{Index, key_of};
use crate::strategic::{DIRECTIVE, Directive, Merger};
use crate::{Error, Problem};

const KEY: &str = "$key";

const IN_REPLACED_LIST: &str = "this directive is inside a list that the patch replaces whole; start that list with `- {$patch: merge, $key: name}`";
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
const NOT_A_MERGE: &str = "`$patch` works only in a strategic merge patch";
const DELETES_BY_NO_KEY: &str = "this list has no known merge key to find the item by; start it with `- {$patch: merge, $key: name}`";
const MISSPELT: &str =
    "this looks like a list directive; write it as `$patch: append`, `prepend` or `merge`";

/// The field of a Kyverno rule that holds a patch of its own, directives and all.
const EMBEDDED_PATCH: &str = "patchStrategicMerge";

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Mode {
    Append,
    Prepend,
    Merge,
}

/// How a patch's list joins the object's.
pub(super) struct Joining {
    pub(super) mode: Mode,
    pub(super) key: Option<Vec<Str>>,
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

/// Whether `item` is a directive but for a slip, such as `$patch:append` or `$Patch: append`.
fn is_misspelt(item: &Node) -> bool {
    let is_mode = |text: &str| matches!(text.trim(), "append" | "prepend" | "merge");
    let keyed = item.get(KEY).is_some();
    let slipped = |entry: &Entry| {
        let key = entry.key.text();
        key != DIRECTIVE
            && key != KEY
            && (keyed || key.eq_ignore_ascii_case(DIRECTIVE))
            && is_mode(entry.value.text())
    };
    let unspaced = |node: &Node| node.text().strip_prefix("$patch:").is_some_and(is_mode);
    unspaced(item)
        || (item.entries().len() <= 2
            && item
                .entries()
                .iter()
                .any(|entry| slipped(entry) || unspaced(&entry.key)))
}

/// Whether `item` is `$patch: wanted` alone, which speaks of its whole list.
fn is_marker(item: &Node, wanted: &str) -> bool {
    item.entries().len() == 1 && word(item) == Some(wanted)
}

/// Whether the `list` of a patch asks to replace or delete the object's.
pub(crate) fn discards_list(list: &Node) -> bool {
    let mut items = list.items().iter();
    items.any(|item| is_marker(item, "replace") || is_marker(item, "delete"))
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
                None if is_misspelt(item) => return misuse(MISSPELT),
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

/// What `list` puts in the place of a list that has no merge key. kustomize would copy its
/// directives into the object.
pub(super) fn replacement(list: &Node) -> Joined {
    if list.items().iter().any(|item| is_marker(item, "delete")) {
        return Ok(None);
    }
    if let Some(item) = list
        .items()
        .iter()
        .find(|item| word(item) == Some("delete"))
    {
        return Err(Problem::Misuse(DELETES_BY_NO_KEY).at(item.at));
    }
    let mut list = list.clone();
    spend_replace(&mut list)?;
    Ok(Some(list))
}

/// Takes `$patch: replace` out of what is replaced anyway, and fails at any other directive.
fn spend_replace(node: &mut Node) -> Result<(), Error> {
    // Looking first keeps the text of a plain patch shared.
    if find_directive(node).is_none() {
        return Ok(());
    }
    match word(node) {
        Some("replace") if !has_key(node) => drop(node.remove(DIRECTIVE)),
        Some(_) => return Err(Problem::Misuse(IN_REPLACED_LIST).at(node.at)),
        None => {}
    }
    if let Some(items) = node.items_mut() {
        items.retain(|item| !is_marker(item, "replace"));
        return items.iter_mut().try_for_each(spend_replace);
    }
    let entries = node.entries_mut().into_iter().flatten();
    entries
        .filter(|entry| entry.key.text() != EMBEDDED_PATCH)
        .try_for_each(|entry| spend_replace(&mut entry.value))
}

pub(super) fn find_directive(node: &Node) -> Option<&Node> {
    if word(node).is_some() {
        return Some(node);
    }
    let entries = node.entries().iter();
    let values = entries
        .filter(|entry| entry.key.text() != EMBEDDED_PATCH)
        .map(|entry| &entry.value);
    node.items().iter().chain(values).find_map(find_directive)
}

/// Fails at a `$patch` in `data`, which no strategic merge is going to read.
pub fn refuse_directives(data: &Node) -> Result<(), Error> {
    find_directive(data).map_or(Ok(()), |found| {
        Err(Problem::Misuse(NOT_A_MERGE).at(found.at))
    })
}

/// Fails at a `$patch` in an operation of a JSON patch, unless it edits an embedded patch.
pub(crate) fn check_operation(operation: &Node) -> Result<(), Error> {
    let path = operation
        .get("path")
        .and_then(Node::as_str)
        .unwrap_or_default();
    match path.split('/').any(|step| step == EMBEDDED_PATCH) {
        true => Ok(()),
        false => refuse_directives(operation),
    }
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
