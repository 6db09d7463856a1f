//! The strategic merge walk.
//!
//! It visits the whole object and not only what the patch names, because kustomize's does: any
//! patch drops the object's fields that have no value, and folds repeated items of keyed lists.

use foldhash::HashMap;
use weir_object::{Identity, Schema, Schemas};
use weir_yaml::{Entry, Kind, Limits, Node, Style};

use crate::extensions::{Notes, Remark, left_as_data};
use crate::{Error, Problem, keyed};

pub(crate) const DIRECTIVE: &str = "$patch";

/// `object` with `patch` merged into it, or `None` if the patch deletes it. What is worth a
/// warning is added to `remarks`, and what selectors add counts against the limit on aliases.
pub fn strategic_merge(
    object: &Node,
    patch: &Node,
    schemas: &Schemas,
    limits: Limits,
    remarks: &mut Vec<Remark>,
) -> Result<Option<Node>, Error> {
    let notes = Notes::new(limits.alias_nodes);
    let merged = Merger {
        schemas,
        notes: &notes,
        anchors: true,
    }
    .merge(Some(object), Some(patch), None);
    remarks.append(&mut notes.remarks.into_inner());
    if let Ok(Some(merged)) = &merged {
        remarks.extend(left_as_data(patch, merged).map(Remark::AnchorAsData));
    }
    merged
}

/// What a merge leaves of a value that the patch does not name, unless it fails there.
pub(crate) fn tidied(node: &Node, schema: Option<Schema<'_>>, schemas: &Schemas) -> Option<Node> {
    let merger = Merger {
        schemas,
        notes: &Notes::new(0),
        anchors: true,
    };
    merger.merge(Some(node), None, schema).ok()?
}

/// Text such as `yes`, or a `5` that a replacement made, is a string for good once a merge passes.
pub(crate) fn quoted_if_ambiguous(scalar: &Node) -> Node {
    let mut scalar = scalar.clone();
    if scalar.lacks_quotes() {
        scalar.style = Style::DoubleQuoted;
    }
    scalar
}

/// What `$patch` asks for.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Directive {
    Merge,
    Replace,
    Delete,
}

impl Directive {
    /// The directive in a mapping, if it has one.
    pub(crate) fn of(map: &Node) -> Result<Option<Self>, Error> {
        let Some(value) = map.get(DIRECTIVE) else {
            return Ok(None);
        };
        match value.text().as_str() {
            "merge" => Ok(Some(Self::Merge)),
            "replace" => Ok(Some(Self::Replace)),
            "delete" => Ok(Some(Self::Delete)),
            _ => Err(Problem::Directive.at(value.at)),
        }
    }

    /// A list's directive, which is an item with no other field, and the items without it.
    pub(crate) fn of_list(list: &Node) -> Result<(Self, Vec<Node>), Error> {
        let first = list
            .items()
            .iter()
            .find(|item| item.get(DIRECTIVE).is_some());
        let Some(marker) = first.filter(|item| item.entries().len() == 1) else {
            return Ok((Self::Merge, list.items().to_vec()));
        };
        let others = list
            .items()
            .iter()
            .filter(|item| item.get(DIRECTIVE) != marker.get(DIRECTIVE));
        Ok((
            Self::of(marker)?.unwrap_or(Self::Merge),
            others.cloned().collect(),
        ))
    }
}

pub(crate) struct Merger<'a> {
    pub(crate) schemas: &'a Schemas,
    pub(crate) notes: &'a Notes,
    /// Whether `(field)` and `+(field)` are anchors here, and not data.
    pub(crate) anchors: bool,
}

impl<'a> Merger<'a> {
    /// Merges one value. `None` stands for an absent one, on either side and in the result.
    pub(crate) fn merge(
        &self,
        object: Option<&Node>,
        patch: Option<&Node>,
        schema: Option<Schema<'a>>,
    ) -> Result<Option<Node>, Error> {
        let present = object.filter(|node| !node.is_null());
        let kind = match (present, patch) {
            (_, Some(patch)) if patch.is_null() => return Ok(None),
            // A null that is spelt out stays; a key with nothing after it goes.
            (None, None) => return Ok(object.filter(|null| !null.text().is_empty()).cloned()),
            (Some(object), Some(patch)) if object.kind() != patch.kind() => {
                return Err(Problem::Shape {
                    patch: patch.kind(),
                    object: object.kind(),
                }
                .at(patch.at));
            }
            (Some(node), _) | (_, Some(node)) => node.kind(),
        };
        let mut merged = match kind {
            Kind::Scalar => patch.or(object).map(quoted_if_ambiguous),
            Kind::List => self.list(present, patch, schema)?,
            Kind::Map => self.extended_map(
                present,
                patch,
                schema.or_else(|| self.own_schema(present, patch)),
            )?,
        };
        if let (Some(merged), Some(object), Some(patch)) = (&mut merged, object, patch) {
            // A value takes the quotes of the one that it replaces, so 5 over "3" is "5".
            let was_empty = object.kind() != Kind::Scalar && object.is_void();
            merged.style = if was_empty { patch.style } else { object.style };
            merged.twin = object.twin;
        }
        Ok(merged)
    }

    /// An object has its kind's schema even where it is embedded in another.
    fn own_schema(&self, object: Option<&Node>, patch: Option<&Node>) -> Option<Schema<'a>> {
        let mut typed = [object, patch]
            .into_iter()
            .flatten()
            .filter(|node| node.get("kind").is_some());
        typed.find_map(|node| self.schemas.of(&Identity::of(node)))
    }

    pub(crate) fn map(
        &self,
        object: Option<&Node>,
        patch: Option<&Node>,
        schema: Option<Schema<'a>>,
    ) -> Result<Option<Node>, Error> {
        let object = match patch.map(Directive::of).transpose()?.flatten() {
            Some(Directive::Delete) => return Ok(None),
            Some(Directive::Replace) => None,
            Some(Directive::Merge) | None => object,
        };
        let changes = patch
            .map_or(&[][..], Node::entries)
            .iter()
            .filter(|entry| entry.key.text() != DIRECTIVE);
        let mut pending: HashMap<&str, &Node> = HashMap::default();
        pending.extend(
            changes
                .clone()
                .rev()
                .map(|entry| (entry.key.text().as_str(), &entry.value)),
        );
        let field = |key: &Node, value: Option<&Node>, change: Option<&Node>| {
            let merged = self.merge(
                value,
                change,
                schema.and_then(|schema| schema.field(key.text())),
            )?;
            Ok::<_, Error>(merged.map(|value| Entry {
                key: key.clone(),
                value,
            }))
        };

        let own = object.map_or(&[][..], Node::entries);
        // Nothing is copied until an entry differs, so that untouched subtrees stay shared.
        let mut entries: Option<Vec<Entry>> = None;
        for (index, entry) in own.iter().enumerate() {
            let change = if pending.is_empty() {
                None
            } else {
                pending.remove(entry.key.text().as_str())
            };
            if entries.is_none()
                && change.is_none()
                && entry.value.kind() == Kind::Scalar
                && !entry.value.is_null()
                && !entry.value.lacks_quotes()
            {
                continue;
            }
            let merged = field(&entry.key, Some(&entry.value), change)?;
            if entries.is_some()
                || !merged
                    .as_ref()
                    .is_some_and(|new| new.value.is_clone_of(&entry.value))
            {
                entries
                    .get_or_insert_with(|| own[..index].to_vec())
                    .extend(merged);
            }
        }
        for change in changes {
            // A repeated key counts once against an existing mapping, and is kept in a new one.
            if object.is_none() || pending.remove(change.key.text().as_str()).is_some() {
                entries.get_or_insert_with(|| own.to_vec()).extend(field(
                    &change.key,
                    None,
                    Some(&change.value),
                )?);
            }
        }
        Ok(match (entries, object) {
            (None, Some(unchanged)) => Some(unchanged.clone()),
            (entries, _) => object
                .or(patch)
                .map(|model| Node::map(entries.unwrap_or_default()).written_like(model)),
        })
    }

    pub(crate) fn list(
        &self,
        object: Option<&Node>,
        patch: Option<&Node>,
        schema: Option<Schema<'a>>,
    ) -> Result<Option<Node>, Error> {
        if let Some(joined) = self.extended_list(object, patch, schema) {
            return joined;
        }
        let Some(keys) = schema.and_then(Schema::merge_keys) else {
            return Ok(patch.or(object).cloned());
        };
        let (directive, changes) =
            patch.map_or(Ok((Directive::Merge, Vec::new())), Directive::of_list)?;
        let existing = match directive {
            Directive::Delete => return Ok(None),
            Directive::Replace => None,
            Directive::Merge => object.map(Node::items),
        };
        let items = if keys.is_empty() {
            keyed::union(existing.unwrap_or_default(), changes)
        } else {
            let item_schema = schema.and_then(Schema::items);
            keyed::merge(existing, changes, keys, |item, change| match item {
                Some(_) => self.merge(item, change, item_schema),
                None => self.without_anchors().merge(None, change, item_schema),
            })?
        };
        Ok(object
            .or(patch)
            .map(|model| Node::list(items).written_like(model)))
    }
}
