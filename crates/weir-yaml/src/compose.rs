//! Builds a tree from events, without recursion.

use std::collections::{HashMap, HashSet};

use base64::Engine;

use crate::event::{Event, EventKind, Sink};
use crate::{Entry, Error, Kind, Location, Node, Problem, Size, Str, Style, Tag, json, resolve};

/// Bounds on one document.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub struct Limits {
    /// Levels of nesting, with aliases expanded.
    pub depth: usize,
    /// Nodes that aliases may add, as [`Size`] counts them.
    pub alias_nodes: usize,
}

impl Default for Limits {
    fn default() -> Self {
        Self {
            depth: 256,
            alias_nodes: 1_000_000,
        }
    }
}

/// Which of the two readers in kustomize to follow.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub enum Dialect {
    /// The one for objects and merge patches: `yes` is a string and `2024-01-02` a date.
    #[default]
    Manifest,
    /// The one for `kustomization.yaml` and JSON patches, which kubectl and Flux also use: `yes`
    /// is true, a date is a string, every key becomes a string and the last of two equal keys wins.
    Kubectl,
}

/// How to parse a text.
#[derive(Debug, Clone, Copy, Default)]
pub struct ParseOptions {
    /// The file, and the line of it on which the text starts (0 counts as 1).
    pub start: Location,
    /// The rules for scalars and keys.
    pub dialect: Dialect,
    /// The bounds.
    pub limits: Limits,
}

struct Open {
    start: Event,
    first_child: usize,
    nodes_before: usize,
    /// The levels in its deepest child so far.
    depth: usize,
}

pub(crate) struct Composer<'a> {
    options: &'a ParseOptions,
    open: Vec<Open>,
    /// The children of all open collections, so that each is allocated once, at its final size.
    children: Vec<Node>,
    anchors: HashMap<String, (Node, Size)>,
    nodes: usize,
    aliased_nodes: usize,
}

impl<'a> Composer<'a> {
    pub(crate) fn new(options: &'a ParseOptions) -> Self {
        Self {
            options,
            open: Vec::new(),
            children: Vec::new(),
            anchors: HashMap::new(),
            nodes: 0,
            aliased_nodes: 0,
        }
    }

    pub(crate) fn finish(mut self) -> Node {
        self.children
            .pop()
            .unwrap_or_else(|| Node::scalar("", Tag::Null).located(self.options.start))
    }

    /// How many nodes wait for the collections around them.
    pub(crate) fn height(&self) -> usize {
        self.children.len()
    }

    pub(crate) fn push(&mut self, node: Node) {
        self.children.push(node);
    }

    /// Takes the nodes from `first_child` on into a collection.
    pub(crate) fn collection(
        &mut self,
        kind: Kind,
        first_child: usize,
        style: Style,
        at: Location,
    ) -> Result<Node, Error> {
        let mut node = match kind {
            Kind::Map => self.mapping(first_child)?,
            _ => Node::list(self.children.drain(first_child..).collect()),
        };
        (node.at, node.style) = (at, self.kept_style(style));
        Ok(node)
    }

    pub(crate) fn latest(&self) -> Option<&Node> {
        self.children.last()
    }

    fn alias(&mut self, name: &str) -> Result<(Node, Size), Problem> {
        let limits = self.options.limits;
        let (node, size) = self.anchors.get(name).ok_or(Problem::UnknownAnchor)?;
        self.nodes += size.nodes;
        self.aliased_nodes += size.nodes;
        if self.aliased_nodes > limits.alias_nodes {
            Err(Problem::TooManyAliases(limits.alias_nodes))
        } else if self.open.len() + size.depth > limits.depth {
            Err(Problem::TooDeep(limits.depth))
        } else {
            Ok((node.clone(), *size))
        }
    }

    pub(crate) fn scalar(
        &self,
        text: &str,
        tag: Option<&str>,
        style: Style,
        at: Location,
    ) -> Result<Node, Problem> {
        let kubectl = self.options.dialect == Dialect::Kubectl;
        let written = tag.filter(|tag| *tag != "!");
        let mut node = match written.map(|tag| tag.trim_start_matches("tag:yaml.org,2002:")) {
            None if style != Style::Plain => Node::string(text),
            None => match (
                resolve::plain_tag(text),
                kubectl.then(|| resolve::old_boolean(text)),
            ) {
                (_, Some(Some(flag))) => Node::scalar(flag.to_string(), Tag::Bool),
                (Tag::Timestamp, Some(_)) => Node::string(text),
                (Tag::Null, Some(_)) => Node::null(),
                // Untyped is what sets the merge key apart from the string "<<".
                _ if text == "<<" => Node::scalar(text, Tag::Untyped),
                (tag, _) => Node::scalar(text, tag),
            },
            Some("null") => Node::scalar(text, Tag::Null),
            Some("bool") => Node::scalar(text, Tag::Bool),
            Some("int") => Node::scalar(text, Tag::Int),
            Some("float") => Node::scalar(text, Tag::Float),
            Some("timestamp") => Node::scalar(text, Tag::Timestamp),
            Some("merge") => Node::scalar(text, Tag::Untyped),
            Some("binary") => {
                let bytes = base64::prelude::BASE64_STANDARD.decode(text.replace(['\n', '\r'], ""));
                Node::string(String::from_utf8_lossy(
                    &bytes.map_err(|_| Problem::Type("base64"))?,
                ))
            }
            Some(_) => Node::string(text),
        };
        if node.tag == Tag::Str {
            node.style = self.kept_style(style);
        }
        Ok(node.located(at))
    }

    /// Brackets and folding can change a manifest's values later; kubectl's reader is done with them.
    fn kept_style(&self, style: Style) -> Style {
        match (self.options.dialect, style) {
            (Dialect::Kubectl, Style::Flow) => Style::Plain,
            (Dialect::Kubectl, Style::Folded) => Style::Literal,
            _ => style,
        }
    }

    fn mapping(&mut self, first_child: usize) -> Result<Node, Error> {
        let mut children = self.children.drain(first_child..);
        let mut entries = Vec::with_capacity(children.len() / 2);
        let mut merged = None;
        while let (Some(key), Some(value)) = (children.next(), children.next()) {
            if key.kind() != Kind::Scalar {
                return Err(Problem::ComplexKey.at(key.at));
            } else if key.tag != Tag::Untyped {
                entries.push(Entry { key, value });
            } else if merged.replace(value).is_some() {
                return Err(Problem::Merge.at(key.at));
            }
        }
        if self.options.dialect == Dialect::Kubectl {
            entries = with_json_keys(entries);
        }
        if let Some(sources) = merged {
            merge_into(&mut entries, &sources)?;
        }
        Ok(Node::map(entries))
    }
}

impl Sink for Composer<'_> {
    fn accept(&mut self, event: Event) -> Result<(), Error> {
        let placed = |problem: Problem| problem.at(event.at);
        let ((node, size), anchor) = match &event.kind {
            EventKind::ListStart | EventKind::MapStart => {
                let (first_child, nodes_before) = (self.children.len(), self.nodes);
                self.open.push(Open {
                    start: event,
                    first_child,
                    nodes_before,
                    depth: 0,
                });
                self.nodes += 1;
                return Ok(());
            }
            EventKind::Alias(name) => (self.alias(name).map_err(placed)?, None),
            EventKind::Scalar(text) => {
                let node = self
                    .scalar(text, event.tag.as_deref(), event.style, event.at)
                    .map_err(placed)?;
                let size = Size {
                    nodes: 1 + text.len() / 64,
                    depth: 0,
                };
                self.nodes += size.nodes;
                ((node, size), event.anchor)
            }
            EventKind::End => {
                let Some(open) = self.open.pop() else {
                    return Ok(());
                };
                let kind = match open.start.kind {
                    EventKind::MapStart => Kind::Map,
                    _ => Kind::List,
                };
                let node =
                    self.collection(kind, open.first_child, open.start.style, open.start.at)?;
                let size = Size {
                    nodes: self.nodes - open.nodes_before,
                    depth: open.depth + 1,
                };
                ((node, size), open.start.anchor)
            }
        };
        if let Some(parent) = self.open.last_mut() {
            parent.depth = parent.depth.max(size.depth);
        }
        if let Some(name) = anchor {
            self.anchors.insert(name, (node.clone(), size));
        }
        self.children.push(node);
        Ok(())
    }
}

fn with_json_keys(entries: Vec<Entry>) -> Vec<Entry> {
    let mut positions = HashMap::new();
    let mut unique: Vec<Entry> = Vec::with_capacity(entries.len());
    for mut entry in entries {
        if let Ok(Some((spelling, _))) = json::canonical(&entry.key) {
            entry.key = Node::string(spelling).located(entry.key.at);
        }
        let position = *positions
            .entry(entry.key.text().clone())
            .or_insert(unique.len());
        match unique.get_mut(position) {
            Some(earlier) => *earlier = entry,
            None => unique.push(entry),
        }
    }
    unique
}

/// Adds what `<<` brings. A mapping's own keys win, and then earlier sources.
fn merge_into(entries: &mut Vec<Entry>, sources: &Node) -> Result<(), Error> {
    let mut present: HashSet<Str> = entries
        .iter()
        .map(|entry| entry.key.text().clone())
        .collect();
    let sources = if sources.kind() == Kind::List {
        sources.items()
    } else {
        std::slice::from_ref(sources)
    };
    for source in sources {
        if source.kind() != Kind::Map {
            return Err(Problem::Merge.at(source.at));
        }
        let absent = source
            .entries()
            .iter()
            .filter(|entry| present.insert(entry.key.text().clone()));
        entries.extend(absent.cloned());
    }
    Ok(())
}
