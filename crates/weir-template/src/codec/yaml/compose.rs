//! Any YAML, from the events of the full parser.

use std::collections::HashMap;

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use weir_yaml::{Document, Error, Event, EventKind, ParseOptions, Problem, Style};

use super::{ReadOptions, scalar};
use crate::meter::{self, DEEPEST_VALUE};
use crate::value::{Map, Value};

/// Stands for a limit of the run.
pub(super) const TOO_LARGE: Problem = Problem::Syntax("the document is too large");
const MOST_ALIASED_NODES: usize = 400_000;

pub(super) fn read(text: &str, options: ReadOptions) -> Result<Value, Error> {
    let start = || {
        Ok(Composer {
            options,
            open: Vec::new(),
            anchors: HashMap::new(),
            nodes: 0,
            aliased_nodes: 0,
            root: Value::Nil,
        })
    };
    let step = |state: &mut Result<Composer, Error>, event: Event| {
        let at = event.at;
        if let Ok(Err(problem)) = state.as_mut().map(|composer| composer.step(event)) {
            *state = Err(Error { at, problem });
        }
    };
    Ok(Document::whole(text)
        .fold(&ParseOptions::default(), start, step)??
        .root)
}

enum Collection {
    List(Vec<Value>),
    /// With the key that waits for its value.
    Map(Map, Option<Key>),
}

enum Key {
    Merge,
    Name(crate::value::Text),
}

struct Open {
    collection: Collection,
    anchor: Option<String>,
    nodes_before: usize,
}

struct Composer {
    options: ReadOptions,
    open: Vec<Open>,
    /// Each value, and how many nodes it has.
    anchors: HashMap<String, (Value, usize)>,
    nodes: usize,
    aliased_nodes: usize,
    root: Value,
}

impl Composer {
    fn step(&mut self, event: Event) -> Result<(), Problem> {
        let too_large = |_| TOO_LARGE;
        let pending = match self.open.last() {
            Some(Open {
                collection: Collection::List(items),
                ..
            }) => size_of_val(&**items),
            _ => 0,
        };
        meter::visit(0, pending).map_err(too_large)?;
        let (mut nodes_before, mut anchor, mut is_merge) = (self.nodes, event.anchor, false);
        self.nodes += 1;
        let value = match event.kind {
            EventKind::ListStart | EventKind::MapStart => {
                let collection = match event.kind {
                    EventKind::ListStart => Collection::List(Vec::new()),
                    _ => Collection::Map(Map::default(), None),
                };
                self.open.push(Open {
                    collection,
                    anchor,
                    nodes_before,
                });
                return Ok(());
            }
            EventKind::End => {
                let Some(open) = self.open.pop() else {
                    return Ok(());
                };
                (nodes_before, anchor) = (open.nodes_before, open.anchor);
                match open.collection {
                    Collection::List(items) => Value::list(items),
                    Collection::Map(map, _) => map.into(),
                }
            }
            EventKind::Alias(name) => {
                let (value, nodes) = self.anchors.get(&name).ok_or(Problem::UnknownAnchor)?;
                (self.nodes, self.aliased_nodes) = (self.nodes + nodes, self.aliased_nodes + nodes);
                if self.aliased_nodes > MOST_ALIASED_NODES {
                    return Err(Problem::TooManyAliases(MOST_ALIASED_NODES));
                }
                value
                    .copy_at(self.open.len())
                    .map_err(|_| Problem::TooDeep(DEEPEST_VALUE))?
            }
            EventKind::Scalar(text) => {
                let tag = event
                    .tag
                    .as_deref()
                    .map(|tag| tag.trim_start_matches("tag:yaml.org,2002:"));
                let is_plain = event.style == Style::Plain && tag.is_none();
                is_merge = text == "<<" && (is_plain || tag == Some("merge"));
                self.nodes += text.len() / 64;
                scalar(&text, if is_plain { Some("") } else { tag })?
            }
        };
        if let Some(name) = anchor {
            self.anchors
                .insert(name, (value.clone(), self.nodes - nodes_before));
        }
        self.place(value, is_merge)
    }

    fn place(&mut self, value: Value, is_merge: bool) -> Result<(), Problem> {
        let data = |value| scalar::as_data(value, self.options);
        match self.open.last_mut().map(|open| &mut open.collection) {
            None => self.root = data(value)?,
            Some(Collection::List(items)) => items.push(data(value)?),
            Some(Collection::Map(map, key)) => match key.take() {
                None if is_merge => *key = Some(Key::Merge),
                None if value.is_nil() => return Err(Problem::NonStringKey("null".into())),
                None => {
                    *key = Some(Key::Name(
                        scalar::as_key(&value).ok_or(Problem::ComplexKey)?,
                    ))
                }
                Some(Key::Name(name)) => map.insert(name, data(value)?),
                // A merge overrides the keys before it, and its earlier sources its later ones.
                Some(Key::Merge) => {
                    let sources = match &value {
                        Value::List(sources) => &sources[..],
                        _ => std::slice::from_ref(&value),
                    };
                    for source in sources.iter().rev() {
                        let Value::Map(source) = source else {
                            return Err(Problem::Merge);
                        };
                        source
                            .snapshot()
                            .into_iter()
                            .for_each(|(key, value)| map.insert(key, value));
                    }
                }
            },
        }
        Ok(())
    }
}

/// An empty `tag` leaves the type to the text.
fn scalar(text: &str, tag: Option<&str>) -> Result<Value, Problem> {
    match (tag, tag.and_then(|_| scalar::resolve(text))) {
        (Some(""), Some(value))
        | (Some("null"), Some(value @ Value::Nil))
        | (Some("bool"), Some(value @ Value::Bool(_)))
        | (Some("int"), Some(value @ Value::Int(..)))
        | (Some("float"), Some(value @ (Value::Int(..) | Value::Float(_)))) => Ok(value),
        (Some("null" | "bool" | "int" | "float"), _) => Err(Problem::Type("what its tag says")),
        (Some("binary"), _) => match BASE64_STANDARD.decode(text.replace(['\n', '\r'], "")) {
            Ok(bytes) => Ok(String::from_iter(crate::go::strings::chars(&bytes)).into()),
            Err(_) => Err(Problem::Type("base64")),
        },
        _ => Ok(text.into()),
    }
}
