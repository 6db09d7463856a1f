//! A strategic merge patch as a CEL expression, for an API server to evaluate.
//!
//! CEL has no absent value and no `let`. So a value that may be absent is a list of one item or
//! none, here called a *maybe*, and `[value].map(name, body)[0]` gives a value a name.

use std::cell::Cell;
use std::fmt::Write;

use weir_object::{Identity, Schema, Schemas};
use weir_yaml::{Kind, Node, Str};

use super::Notes;
use super::anchors::{self, Selection};
use super::directives::{self, Joining, Mode, discards_list};
use super::keys::{Index, key_of};
use crate::strategic::{DIRECTIVE, Directive, Merger};
use crate::{Error, Problem};

const SEVERAL_KEYS: &str = "a policy cannot order this list as kustomize would, since it merges by several keys; start it with `- $patch: append`, or `- {$patch: merge, $key: [...]}`";
const REPLACES_AN_ITEM: &str =
    "`$patch: replace` on an item of this list does nothing; put it on one of the item's fields";
const REPEATED_KEY: &str = "an earlier item of this list has the same key";
const NOT_A_SCALAR: &str = "a policy finds an item only by a key that is text or a number";
const CHANGES_AGAIN: &str = "a second admission would change this list again, since an item that it adds is one that it selects; give that item its final form";
const ON_THE_WHOLE: &str = "a policy can neither delete nor replace a whole object";
const OF_KYVERNO: &str = "a policy cannot patch Kyverno's own objects";

/// An expression for `object` with `patch` merged into it, as a map from each top-level field
/// that the patch names to a maybe of its new value. Merging twice gives the same as once.
pub fn to_cel(patch: &Node, schemas: &Schemas, object: &str) -> Result<String, Error> {
    let misuse = |rule| Err(Problem::Misuse(rule).at(patch.at));
    if Directive::of(patch)?.is_some_and(|it| it != Directive::Merge) {
        return misuse(ON_THE_WHOLE);
    } else if anchors::is_kyverno(patch) {
        return misuse(OF_KYVERNO);
    }
    let compiler = Compiler {
        merger: Merger {
            schemas,
            notes: &Notes::new(usize::MAX),
            anchors: true,
        },
        names: Cell::new(0),
    };
    let schema = schemas.of(&Identity::of(patch));
    // These say which objects are meant.
    let mut patch = patch.clone();
    let _ = ["apiVersion", "kind"].map(|field| patch.remove(field));
    if let Some(metadata) = patch.get_mut("metadata") {
        let _ = ["name", "namespace"].map(|field| metadata.remove(field));
    }
    if patch.get("metadata").is_some_and(Node::is_void) {
        patch.remove("metadata");
    }
    let fields = compiler.fields(object, &patch, schema)?;
    Ok(braced(
        fields
            .iter()
            .map(|(key, maybe)| format!("{key}: dyn({maybe})")),
    ))
}

/// `text` as a string literal, which holds nothing that CEL would evaluate.
pub fn cel_string(text: &str) -> String {
    let mut literal = String::from('"');
    for character in text.chars() {
        // Writing to a string cannot fail.
        let _ = match character {
            '"' | '\\' => write!(literal, "\\{character}"),
            ' '..='~' => write!(literal, "{character}"),
            _ => write!(literal, "\\U{:08x}", u32::from(character)),
        };
    }
    literal + "\""
}

struct Compiler<'a> {
    merger: Merger<'a>,
    names: Cell<usize>,
}

impl<'a> Compiler<'a> {
    fn name(&self) -> String {
        format!("v{}", self.names.replace(self.names.get() + 1))
    }

    fn bind(
        &self,
        value: &str,
        body: impl FnOnce(&str) -> Result<String, Error>,
    ) -> Result<String, Error> {
        let name = self.name();
        Ok(format!(
            "[dyn({value})].map({name}, dyn({}))[0]",
            body(&name)?
        ))
    }

    /// What `patch` makes of an absent value.
    fn created(&self, patch: &Node, schema: Option<Schema<'a>>) -> Result<String, Error> {
        Ok(list_of(&self.merger.merge(None, Some(patch), schema)?))
    }

    /// What an item becomes that a list gains.
    fn added(&self, item: &Node, schema: Option<Schema<'a>>) -> Result<Option<Node>, Error> {
        self.merger
            .without_anchors()
            .merge(None, Some(item), schema)
    }

    /// Each key of `patch` as a literal, with a maybe of its value after the merge into `map`.
    fn fields(
        &self,
        map: &str,
        patch: &Node,
        schema: Option<Schema<'a>>,
    ) -> Result<Vec<(String, String)>, Error> {
        directives::check_mapping(patch)?;
        anchors::with_defaults(None, patch)?;
        let mut fields: Vec<(String, String)> = Vec::new();
        for entry in patch
            .entries()
            .iter()
            .filter(|it| it.key.text() != DIRECTIVE)
        {
            let default = anchors::anchored(&entry.key, "+(");
            let name = default.unwrap_or(entry.key.text());
            let (key, schema) = (cel_string(name), schema.and_then(|it| it.field(name)));
            let (old, created) = (format!("{map}[{key}]"), self.created(&entry.value, schema)?);
            let merged = match default {
                Some(_) => Some(format!("[{old}]")),
                None => self.merged(&old, &entry.value, schema)?,
            };
            let maybe =
                merged.map(|it| format!("({} ? dyn({it}) : dyn({created}))", has(map, &key)));
            if fields.iter().all(|(earlier, _)| *earlier != key) {
                fields.push((key, maybe.unwrap_or(created)));
            }
        }
        Ok(fields)
    }

    /// A maybe of `patch` merged into `old`, which is present. There is none if `old` does not matter.
    fn merged(
        &self,
        old: &str,
        patch: &Node,
        schema: Option<Schema<'a>>,
    ) -> Result<Option<String>, Error> {
        let value = match patch.kind() {
            Kind::Map if matches!(Directive::of(patch)?, None | Some(Directive::Merge)) => {
                Some(self.bind(old, |map| self.map(map, patch, schema))?)
            }
            Kind::List if !discards_list(patch) => self.list(old, patch, schema)?,
            _ => None,
        };
        Ok(value.map(|it| format!("[{it}]")))
    }

    fn map(&self, map: &str, patch: &Node, schema: Option<Schema<'a>>) -> Result<String, Error> {
        let fields = self.fields(map, patch, schema)?;
        let keys = Vec::from_iter(fields.iter().map(|(key, _)| &**key)).join(", ");
        let mut parts = format!("[dyn({map}.transformMap(k, v, !(k in [{keys}]), v))]");
        for (key, maybe) in &fields {
            parts += &format!(" + {maybe}.map(v, dyn({{{key}: v}}))");
        }
        Ok(format!("({parts}).transformMapEntry(i, part, part)"))
    }

    /// There is none if the patch replaces the list.
    fn list(
        &self,
        old: &str,
        patch: &Node,
        schema: Option<Schema<'a>>,
    ) -> Result<Option<String>, Error> {
        let (keys, item_schema) = (
            schema.and_then(Schema::merge_keys),
            schema.and_then(Schema::items),
        );
        let (selecting, others): (Vec<_>, Vec<_>) =
            patch.items().iter().cloned().partition(anchors::selects);
        let (others, mut list) = (Node::list(others).written_like(patch), old.to_owned());
        for item in &selecting {
            let (selection, name) = (Selection::new(item)?, self.name());
            let matches = |(field, glob)| {
                let (key, pattern) = (cel_string(field), cel_string(&glob_pattern(glob)));
                match glob {
                    "*" => has(&name, &key),
                    _ => format!(
                        "{} && string({name}[{key}]).matches({pattern})",
                        has(&name, &key)
                    ),
                }
            };
            let (matches, changed) = (
                all(selection.globs().map(matches)),
                self.item(&name, &selection.change, item_schema)?,
            );
            list = present(&format!(
                "{list}.map({name}, {matches} ? dyn({changed}) : dyn([{name}]))"
            ));
        }
        if !selecting.is_empty() {
            let once = self.merger.merge(None, Some(patch), schema)?;
            if self.merger.merge(once.as_ref(), Some(patch), schema)? != once {
                return Err(Problem::Misuse(CHANGES_AGAIN).at(patch.at));
            } else if others.items().is_empty() {
                return Ok(Some(list));
            }
        }
        Ok(Some(match (Joining::of(&others, keys.is_some())?, keys) {
            (Some(joining), _) => {
                let (keys, changes) = (joining.key.as_deref().or(keys), &others.items()[1..]);
                match joining.mode {
                    Mode::Merge => {
                        self.merge_in_place(list, changes, keys.unwrap_or_default(), item_schema)?
                    }
                    mode => self.bind(&list, |list| {
                        self.extend(list, changes, (mode, keys), item_schema)
                    })?,
                }
            }
            (None, Some(keys @ ([] | [_]))) => {
                let changes = Directive::of_list(&others)?.1;
                self.bind(&list, |list| {
                    self.merge_to_front(list, &changes, keys, item_schema)
                })?
            }
            (None, Some(_)) => return Err(Problem::Misuse(SEVERAL_KEYS).at(patch.at)),
            (None, None) => return Ok(None),
        }))
    }

    /// A maybe of `change` merged into the item `old`.
    fn item(&self, old: &str, change: &Node, schema: Option<Schema<'a>>) -> Result<String, Error> {
        match self.merged(old, change, schema)? {
            Some(merged) => Ok(merged),
            None => Ok(list_of(&self.added(change, schema)?)),
        }
    }

    /// `append` and `prepend`. Items with no key are added unless all of them are there.
    fn extend(
        &self,
        list: &str,
        changes: &[Node],
        (mode, keys): (Mode, Option<&[Str]>),
        schema: Option<Schema<'a>>,
    ) -> Result<String, Error> {
        let (mut gains, mut seen) = (Vec::new(), Index::default());
        let mut items = Vec::new();
        for change in changes {
            let item = self.added(change, schema)?;
            match keys.and_then(|keys| Some((keys, key_of(change, keys)?))) {
                Some((_, key)) if seen.find(&key).is_some() => {}
                Some((keys, key)) => {
                    seen.add(key, 0);
                    let is_there = has_key("e", change, keys)?;
                    gains.push(format!(
                        "({list}.exists(e, {is_there}) ? [] : {})",
                        list_of(&item)
                    ));
                }
                None => items.extend(item),
            }
        }
        let are_there = all(items
            .iter()
            .map(|item| format!("{list}.exists(e, {})", holds("e", item))));
        gains.extend(
            (!items.is_empty()).then(|| format!("({are_there} ? [] : {})", list_of(&items))),
        );
        gains.insert(
            if mode == Mode::Append { 0 } else { gains.len() },
            list.to_owned(),
        );
        Ok(gains.join(" + "))
    }

    /// `merge` with a `$key`: each change goes into the first item of its key, or else last.
    fn merge_in_place(
        &self,
        mut list: String,
        changes: &[Node],
        keys: &[Str],
        schema: Option<Schema<'a>>,
    ) -> Result<String, Error> {
        ensure_distinct(changes, keys)?;
        for change in changes {
            list = self.bind(&list, |list| {
                let places = format!("{list}.transformList(i, e, {}, i)", has_key("e", change, keys)?);
                self.bind(&places, |places| {
                    let name = self.name();
                    let (added, merged) = (list_of(&self.added(change, schema)?), self.item(&name, change, schema)?);
                    let changed = format!("{list}.transformList(i, {name}, i == {places}[0] ? dyn({merged}) : dyn([{name}]))");
                    Ok(format!("size({places}) == 0 ? dyn({list} + {added}) : dyn({})", present(&changed)))
                })
            })?;
        }
        Ok(list)
    }

    /// kustomize's own merge by one key, in which the patch's items come first.
    fn merge_to_front(
        &self,
        list: &str,
        changes: &[Node],
        keys: &[Str],
        schema: Option<Schema<'a>>,
    ) -> Result<String, Error> {
        ensure_distinct(changes, keys)?;
        let (mut parts, mut untouched) = (Vec::new(), Vec::new());
        for change in changes {
            if Directive::of(change)? == Some(Directive::Replace) {
                return Err(Problem::Misuse(REPLACES_AN_ITEM).at(change.at));
            }
            let (is_it, added) = (
                has_key("e", change, keys)?,
                list_of(&self.added(change, schema)?),
            );
            parts.push(self.bind(&format!("{list}.filter(e, {is_it})"), |found| {
                let merged = self.item(&format!("{found}[0]"), change, schema)?;
                Ok(format!("size({found}) == 0 ? dyn({added}) : dyn({merged})"))
            })?);
            untouched.push(format!("!({is_it})"));
        }
        parts.push(format!("{list}.filter(e, {})", all(untouched.into_iter())));
        Ok(parts.join(" + "))
    }
}

fn ensure_distinct(changes: &[Node], keys: &[Str]) -> Result<(), Error> {
    let mut seen = Index::default();
    for change in changes {
        let key = key_of(change, keys)
            .ok_or_else(|| Problem::MissingKey(keys.join("`, `")).at(change.at))?;
        if seen.find(&key).is_some() {
            return Err(Problem::Misuse(REPEATED_KEY).at(change.at));
        }
        seen.add(key, 0);
    }
    Ok(())
}

fn has(map: &str, key: &str) -> String {
    format!("{key} in {map} && {map}[{key}] != null")
}

fn all(conditions: impl Iterator<Item = String>) -> String {
    let all = Vec::from_iter(conditions);
    match all.is_empty() {
        true => "true".to_owned(),
        false => all.join(" && "),
    }
}

/// The values in a list of maybes.
fn present(maybes: &str) -> String {
    format!("{maybes}.map(m, size(m) > 0, m[0])")
}

/// Whether `item` has the key of `change`, by the rules of [`key_of`] and [`Index`].
fn has_key(item: &str, change: &Node, keys: &[Str]) -> Result<String, Error> {
    if keys.is_empty() {
        return Ok(format!("{item} == {}", literal(change)));
    }
    let (mut agreements, mut presences) = (Vec::new(), Vec::new());
    for (name, wanted) in keys.iter().zip(key_of(change, keys).unwrap_or_default()) {
        if let Some(part) = change.get(name).filter(|it| it.kind() != Kind::Scalar) {
            return Err(Problem::Misuse(NOT_A_SCALAR).at(part.at));
        }
        let (key, otherwise) = (
            cel_string(name),
            name != "protocol" || wanted.as_deref() == Some("TCP"),
        );
        let is_given = has(item, &key);
        agreements.extend(wanted.map(|it| {
            format!(
                "({is_given} ? string({item}[{key}]) == {} : {otherwise})",
                cel_string(&it)
            )
        }));
        presences.push(is_given);
    }
    Ok(format!(
        "({}) && {}",
        presences.join(" || "),
        all(agreements.into_iter())
    ))
}

/// Whether `value` has all that `part` has. The server may have added defaults.
fn holds(value: &str, part: &Node) -> String {
    if part.kind() != Kind::Map {
        return format!("{value} == {}", literal(part));
    }
    all(part.entries().iter().map(|entry| {
        let key = cel_string(entry.key.text());
        format!(
            "{key} in {value} && {}",
            holds(&format!("{value}[{key}]"), &entry.value)
        )
    }))
}

fn glob_pattern(glob: &str) -> String {
    let piece = |character: char| match character {
        '*' => ".*".to_owned(),
        '?' => ".".to_owned(),
        _ if character.is_ascii_punctuation() => format!("\\{character}"),
        _ => character.to_string(),
    };
    format!("(?s)^{}$", glob.chars().map(piece).collect::<String>())
}

fn braced(entries: impl Iterator<Item = String>) -> String {
    format!("{{{}}}", Vec::from_iter(entries).join(", "))
}

/// The server wants all items of a literal to have one type, which `dyn` is.
fn list_of<'n>(items: impl IntoIterator<Item = &'n Node>) -> String {
    format!(
        "[{}]",
        Vec::from_iter(items.into_iter().map(literal)).join(", ")
    )
}

fn literal(node: &Node) -> String {
    let entry =
        |it: &weir_yaml::Entry| format!("{}: {}", cel_string(it.key.text()), literal(&it.value));
    let value = match (node.kind(), node.to_json()) {
        (Kind::Map, _) => braced(node.entries().iter().map(entry)),
        (Kind::List, _) => list_of(node.items()),
        (Kind::Scalar, value) => value.as_str().map_or_else(|| value.to_string(), cel_string),
    };
    format!("dyn({value})")
}
