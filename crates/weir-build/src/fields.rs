//! A field that a pass edits, named by the kinds that have it and its path in them.

use std::sync::Arc;

use serde::Deserialize;
use weir_object::Identity;
use weir_yaml::{Kind, Location, Node, Str, Style};

use crate::fault::{Cause, Result, require, require_kind};
use crate::meter::{MAP_BYTES, Meter};
use crate::settings::settings;

/// The kinds whose group, version and name agree with the parts that are not empty.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub(crate) struct Kinds {
    pub(crate) group: Str,
    pub(crate) version: Str,
    pub(crate) kind: Str,
}

impl Kinds {
    pub(crate) fn new(group: &str, version: &str, kind: &str) -> Self {
        Self {
            group: group.into(),
            version: version.into(),
            kind: kind.into(),
        }
    }

    pub(crate) fn include(&self, id: &Identity<'_>) -> bool {
        let fits = |wanted: &Str, found: &str| wanted.is_empty() || wanted == found;
        fits(&self.kind, id.kind) && fits(&self.group, id.group) && fits(&self.version, id.version)
    }

    pub(crate) fn as_identity(&self) -> Identity<'_> {
        Identity {
            group: &self.group,
            version: &self.version,
            kind: &self.kind,
            ..Default::default()
        }
    }
}

#[derive(Debug, Clone, Deserialize)]
#[serde(from = "WrittenField")]
pub(crate) struct FieldSpec {
    pub(crate) kinds: Kinds,
    /// Keys between slashes. Lists are passed through, and `key[]` says that one is expected.
    pub(crate) path: Str,
    steps: Arc<[Str]>,
    pub(crate) create: bool,
}

settings! {
    struct WrittenField {
        group: String,
        version: String,
        kind: String,
        path: String,
        create: bool,
    }
}

impl From<WrittenField> for FieldSpec {
    fn from(field: WrittenField) -> Self {
        Self::new(
            Kinds::new(&field.group, &field.version, &field.kind),
            &field.path,
            field.create,
        )
    }
}

/// The parts of `path` between each `separator` that has no backslash before it.
pub(crate) fn split_escaped(path: &str, separator: char) -> Vec<String> {
    let mut parts: Vec<String> = Vec::new();
    for part in path
        .strip_prefix(separator)
        .unwrap_or(path)
        .split(separator)
    {
        match parts.last_mut().filter(|last| last.ends_with('\\')) {
            Some(last) => {
                last.pop();
                last.push(separator);
                last.push_str(part);
            }
            None => parts.push(part.to_owned()),
        }
    }
    parts
}

type Edit<'a> = &'a mut dyn FnMut(&mut Node) -> Result<()>;

impl FieldSpec {
    pub(crate) fn new(kinds: Kinds, path: &str, create: bool) -> Self {
        let steps = split_escaped(path, '/')
            .into_iter()
            .map(Str::from)
            .collect();
        Self {
            kinds,
            path: path.into(),
            steps,
            create,
        }
    }

    /// The field at `path` in every kind, created where it is absent.
    pub(crate) fn everywhere(path: &str) -> Self {
        Self::new(Kinds::default(), path, true)
    }

    pub(crate) fn keys(&self) -> impl Iterator<Item = &str> {
        (self.steps.iter()).map(|step| step.strip_suffix("[]").unwrap_or(step))
    }

    /// Edits the field wherever `object` has it, if the object is of its kinds. With `leaf`, and
    /// if the spec allows it, an absent field is first made, as an empty node at that location.
    pub(crate) fn edit(
        &self,
        object: &mut Node,
        leaf: Option<(Kind, Location)>,
        meter: &Meter,
        edit: Edit<'_>,
    ) -> Result<()> {
        if self.kinds.include(&Identity::of(object)) {
            self.edit_in_any_kind(object, leaf, meter, edit)
        } else {
            Ok(())
        }
    }

    pub(crate) fn edit_in_any_kind(
        &self,
        object: &mut Node,
        leaf: Option<(Kind, Location)>,
        meter: &Meter,
        edit: Edit<'_>,
    ) -> Result<()> {
        let leaf = leaf.filter(|_| self.create);
        let deepest = weir_yaml::Limits::default().depth;
        require(
            leaf.is_none() || self.steps.len() < deepest,
            object.at,
            "the path of a field to create is too long",
        )?;
        walk(object, &self.steps, leaf, meter, edit).map_err(|fault| {
            let path = &self.path;
            match fault.cause {
                Cause::Shape { expected, found } => Cause::Field(format!(
                    "expected {expected} on the path `{path}`, found {found}"
                ))
                .at(fault.at),
                _ => fault,
            }
        })
    }
}

fn walk(
    node: &mut Node,
    steps: &[Str],
    leaf: Option<(Kind, Location)>,
    meter: &Meter,
    edit: Edit<'_>,
) -> Result<()> {
    let Some((step, rest)) = steps.split_first() else {
        return meter.edit(node, edit);
    };
    if let Some(items) = node.items_mut() {
        return items
            .iter_mut()
            .try_for_each(|item| walk(item, steps, leaf, meter, edit));
    }
    require_kind(node, Kind::Map)?;
    let list_key = step.strip_suffix("[]");
    let key = list_key.unwrap_or(step);
    require(
        !key.is_empty(),
        node.at,
        "a configured field path has an empty step",
    )?;
    let selects_items = matches!(key, "*" | "-")
        || key.parse::<i64>().is_ok()
        || key.starts_with('[') && key.ends_with(']');
    require(
        !selects_items,
        node.at,
        "a configured field path that leads here has a `*`, an index or a `[…]`; it may only name keys, and passes through every item of a list",
    )?;
    let fresh =
        |(kind, at)| Node::empty(if rest.is_empty() { kind } else { Kind::Map }).located(at);
    let child = match leaf.filter(|_| list_key.is_none()) {
        Some(leaf) if node.get(key).is_none() => {
            meter.spend(MAP_BYTES + 3 * key.len(), leaf.1)?;
            node.get_or_insert(key, || fresh(leaf))
        }
        _ => node.get_mut(key),
    };
    let Some(child) = child else { return Ok(()) };
    match (list_key, leaf) {
        (Some(_), _) if child.is_null() => *child = Node::empty(Kind::List).located(child.at),
        (None, Some(leaf)) if child.is_null() => *child = fresh(leaf),
        _ => {}
    }
    walk(child, rest, leaf, meter, edit)
}

/// Makes a scalar the string `text`, by the instruction at `at`.
pub(crate) fn set_string(node: &mut Node, text: impl Into<Str>, at: Location) -> Result<()> {
    require_kind(node, Kind::Scalar)?;
    *node = Node::string(text).written_like(node).located(at);
    Ok(())
}

/// A string for a new field. It is quoted if it needs it, which a patch's value will inherit.
pub(crate) fn new_string(text: impl Into<Str>) -> Node {
    let mut node = Node::string(text);
    if node.lacks_quotes() {
        node.style = Style::DoubleQuoted;
    }
    node
}

/// Sets a mapping's `key` to the string `text`. An equal string stays, and so keeps its line.
pub(crate) fn set_field(map: &mut Node, key: &str, text: &str, at: Location) {
    let old = map.get(key);
    if old.and_then(Node::as_str) != Some(text) {
        let new = match old.filter(|old| old.kind() == Kind::Scalar) {
            Some(old) => Node::string(text).written_like(old),
            None => new_string(text),
        };
        map.insert(key, new.located(at));
    }
}

/// The mapping under `key`, put in place of anything else; `None` unless `parent` is a mapping.
pub(crate) fn child_map<'a>(parent: &'a mut Node, key: &str, at: Location) -> Option<&'a mut Node> {
    let child = parent.get_or_insert(key, Node::null)?;
    if child.kind() != Kind::Map {
        *child = Node::empty(Kind::Map).located(at);
    }
    Some(child)
}

/// [`FieldSpec::edit`] for each of `fields`.
pub(crate) fn edit_all(
    fields: &[FieldSpec],
    object: &mut Node,
    leaf: Option<(Kind, Location)>,
    meter: &Meter,
    edit: Edit<'_>,
) -> Result<()> {
    let id = Identity::of(object);
    let own: Vec<_> = fields
        .iter()
        .filter(|field| field.kinds.include(&id))
        .collect();
    own.iter()
        .try_for_each(|field| field.edit_in_any_kind(object, leaf, meter, edit))
}
