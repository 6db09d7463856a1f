//! One strategic merge patch that does what several do in turn.
//!
//! A merge walks the whole object, so many small patches of a growing one cost their square.

use foldhash::HashMap;
use weir_object::Schema;
use weir_yaml::{Entry, Kind, Node, Str};

/// The sum of `patches`, if they are plain: they only set fields, and items of lists that have one
/// merge key or that all give alike, with no null, directive or anchor.
pub fn combine(patches: &[&Node], schema: Option<Schema<'_>>) -> Option<Node> {
    let (first, last) = (*patches.first()?, *patches.last()?);
    // A value takes the quotes of the one that it replaces.
    let form = |node: &Node| {
        let spelling = (node.kind() == Kind::Scalar).then_some((node.style, node.tag));
        (node.kind(), spelling)
    };
    if (patches.iter()).any(|patch| patch.is_void() || form(patch) != form(first)) {
        return None;
    }
    let is_scalar = |node: &Node| node.kind() == Kind::Scalar;
    let sum = match (first.kind(), schema.and_then(Schema::merge_keys)) {
        (Kind::Scalar, _) => return Some(last.clone()),
        (Kind::Map, _) => map(patches, schema)?,
        (Kind::List, Some([key])) => keyed_list(patches, key, schema.and_then(Schema::items))?,
        (Kind::List, Some(_)) if patches.iter().all(|patch| *patch == first) => {
            restated_list(patches, schema.and_then(Schema::items))?
        }
        (Kind::List, None) if patches.iter().flat_map(|it| it.items()).all(is_scalar) => {
            last.clone()
        }
        (Kind::List, _) => return None,
    };
    Some(sum.written_like(first))
}

fn map(patches: &[&Node], schema: Option<Schema<'_>>) -> Option<Node> {
    let entries = patches.iter().map(|patch| patch.entries());
    let groups = group(entries, |entry| {
        Some(entry.key.text()).filter(|key| !key.starts_with(['$', '(', '+']))
    })?;
    let sum = |entries: Vec<&Entry>| {
        let key = entries.first()?.key.clone();
        let values: Vec<_> = entries.iter().map(|entry| &entry.value).collect();
        let value = combine(&values, schema.and_then(|schema| schema.field(key.text())))?;
        Some(Entry { key, value })
    };
    groups
        .into_iter()
        .map(sum)
        .collect::<Option<_>>()
        .map(Node::map)
}

/// Each patch puts its items first, so those of the last one lead.
fn keyed_list(patches: &[&Node], key: &str, schema: Option<Schema<'_>>) -> Option<Node> {
    let items = patches.iter().rev().map(|patch| patch.items());
    let groups = group(items, |item| {
        item.get(key).map(Node::text).filter(|id| !id.is_empty())
    })?;
    let sum = |mut items: Vec<&Node>| {
        items.reverse();
        combine(&items, schema)
    };
    groups
        .into_iter()
        .map(sum)
        .collect::<Option<_>>()
        .map(Node::list)
}

/// A list that every patch gives alike, whatever its keys.
fn restated_list(patches: &[&Node], schema: Option<Schema<'_>>) -> Option<Node> {
    let sum = |place| {
        let items = patches.iter().map(|patch| patch.items().get(place));
        combine(&items.collect::<Option<Vec<_>>>()?, schema)
    };
    let places = 0..patches.first()?.items().len();
    places.map(sum).collect::<Option<_>>().map(Node::list)
}

/// The elements that share each key, in the order in which the keys first come. There are none if
/// an element has no key, or one list has a key twice.
fn group<'a, T>(
    lists: impl Iterator<Item = &'a [T]>,
    key: impl Fn(&'a T) -> Option<&'a Str>,
) -> Option<Vec<Vec<&'a T>>> {
    let (mut groups, mut places) = (Vec::<Vec<_>>::new(), HashMap::default());
    for (turn, list) in lists.enumerate() {
        for element in list {
            let (place, latest) = places.entry(key(element)?).or_insert((groups.len(), None));
            if latest.replace(turn) == Some(turn) {
                return None;
            }
            match groups.get_mut(*place) {
                Some(group) => group.push(element),
                None => groups.push(vec![element]),
            }
        }
    }
    Some(groups)
}
