use std::collections::HashMap;
use std::sync::Arc;

use crate::resolve;

/// An immutable string that is cheap to clone.
pub type Str = smol_str::SmolStr;

/// A file, numbered by whoever parses it, so that a parsed tree holds no path.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct FileId(pub u32);

/// Where a node was written.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Location {
    /// The file.
    pub file: FileId,
    /// The line, from 1; 0 for a node that no text made.
    pub line: u32,
}

/// The three shapes of a node.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Kind {
    /// Text, a number, a boolean or null.
    Scalar,
    /// A sequence.
    List,
    /// A mapping.
    Map,
}

impl std::fmt::Display for Kind {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str(match self {
            Self::Scalar => "a single value",
            Self::List => "a list",
            Self::Map => "a mapping",
        })
    }
}

/// How a node was written.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Style {
    /// A bare scalar, or an indented collection.
    Plain,
    /// `'text'`
    SingleQuoted,
    /// `"text"`
    DoubleQuoted,
    /// `|`
    Literal,
    /// `>`
    Folded,
    /// `[a, b]` or `{a: b}`
    Flow,
}

/// The type of a scalar. It outlives a change of text, as it does in kustomize.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Tag {
    /// Whatever the text reads as; also the tag of every collection.
    Untyped,
    /// A string.
    Str,
    /// `null`, `~` or nothing.
    Null,
    /// `true` or `false`.
    Bool,
    /// An integer in any base.
    Int,
    /// Any other number.
    Float,
    /// A date, with or without a time.
    Timestamp,
}

#[derive(Debug, Clone)]
enum Content {
    Scalar(Str),
    List(Arc<Vec<Node>>),
    Map(Arc<Vec<Entry>>),
}

/// One key of a mapping, and its value.
#[derive(Debug, Clone)]
pub struct Entry {
    /// The key, always a scalar.
    pub key: Node,
    /// The value.
    pub value: Node,
}

/// A YAML value. Scalars keep their text, and mappings their order.
///
/// Nodes are equal when they hold the same data, whatever their style, place and key order.
#[derive(Debug, Clone)]
pub struct Node {
    content: Content,
    /// Where the node, or the instruction that last changed it, was written.
    pub at: Location,
    /// How it was written. A quoted or block scalar is a string whatever its tag.
    pub style: Style,
    /// Its type.
    pub tag: Tag,
    /// A mark by which the owner of a tree can tie scalars together; 0 for none. It is no part of
    /// the data.
    pub twin: u32,
}

/// What a tree costs once every shared subtree is written out.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub struct Size {
    /// Its nodes. A long scalar counts as one for each 64 bytes.
    pub nodes: usize,
    /// Its levels of collections.
    pub depth: usize,
}

impl Node {
    fn new(content: Content, tag: Tag) -> Self {
        Self {
            content,
            at: Location::default(),
            style: Style::Plain,
            tag,
            twin: 0,
        }
    }

    /// A scalar of the given type.
    pub fn scalar(text: impl Into<Str>, tag: Tag) -> Self {
        Self::new(Content::Scalar(text.into()), tag)
    }

    /// A string.
    pub fn string(text: impl Into<Str>) -> Self {
        Self::scalar(text, Tag::Str)
    }

    /// `null`.
    pub fn null() -> Self {
        Self::scalar("null", Tag::Null)
    }

    /// A list.
    pub fn list(items: Vec<Node>) -> Self {
        Self::new(Content::List(Arc::new(items)), Tag::Untyped)
    }

    /// A mapping.
    pub fn map(entries: Vec<Entry>) -> Self {
        Self::new(Content::Map(Arc::new(entries)), Tag::Untyped)
    }

    /// An empty mapping, an empty list, or an untyped scalar with no text.
    pub fn empty(kind: Kind) -> Self {
        match kind {
            Kind::Scalar => Self::scalar("", Tag::Untyped),
            Kind::List => Self::list(Vec::new()),
            Kind::Map => Self::map(Vec::new()),
        }
    }

    /// This node, placed at `at`.
    #[must_use]
    pub fn located(self, at: Location) -> Self {
        Self { at, ..self }
    }

    /// This node, with the place, style and mark of `other`.
    #[must_use]
    pub fn written_like(self, other: &Node) -> Self {
        Self {
            at: other.at,
            style: other.style,
            twin: other.twin,
            ..self
        }
    }

    /// Its shape.
    pub fn kind(&self) -> Kind {
        match self.content {
            Content::Scalar(_) => Kind::Scalar,
            Content::List(_) => Kind::List,
            Content::Map(_) => Kind::Map,
        }
    }

    /// Whether it is null.
    pub fn is_null(&self) -> bool {
        self.tag == Tag::Null
    }

    /// Whether it is null, `{}` or `[]`.
    pub fn is_void(&self) -> bool {
        match &self.content {
            Content::Scalar(_) => self.is_null(),
            Content::List(items) => items.is_empty(),
            Content::Map(entries) => entries.is_empty(),
        }
    }

    /// A scalar's text as written, whatever its type; empty for a collection.
    #[inline]
    pub fn text(&self) -> &Str {
        static NONE: Str = Str::new_inline("");
        match &self.content {
            Content::Scalar(text) => text,
            _ => &NONE,
        }
    }

    /// Makes this a scalar with `text`, keeping its tag and style.
    pub fn set_text(&mut self, text: impl Into<Str>) {
        self.content = Content::Scalar(text.into());
    }

    /// The text, if this is a string.
    pub fn as_str(&self) -> Option<&str> {
        (self.kind() == Kind::Scalar && resolve::effective_tag(self) == Tag::Str)
            .then(|| self.text().as_str())
    }

    /// Whether it is text without quotes that a YAML 1.1 reader would take for something else.
    pub fn lacks_quotes(&self) -> bool {
        self.style == Style::Plain
            && matches!(self.tag, Tag::Str | Tag::Untyped)
            && !self.text().is_empty()
            && resolve::is_ambiguous(self.text())
    }

    /// A list's items; none for any other node.
    pub fn items(&self) -> &[Node] {
        match &self.content {
            Content::List(items) => items,
            _ => &[],
        }
    }

    /// The items, if this is a list. A shared list is copied first.
    pub fn items_mut(&mut self) -> Option<&mut Vec<Node>> {
        match &mut self.content {
            Content::List(items) => Some(Arc::make_mut(items)),
            _ => None,
        }
    }

    /// A mapping's entries; none for any other node.
    pub fn entries(&self) -> &[Entry] {
        match &self.content {
            Content::Map(entries) => entries,
            _ => &[],
        }
    }

    /// The entries, if this is a mapping. A shared mapping is copied first.
    pub fn entries_mut(&mut self) -> Option<&mut Vec<Entry>> {
        match &mut self.content {
            Content::Map(entries) => Some(Arc::make_mut(entries)),
            _ => None,
        }
    }

    #[inline]
    fn position(&self, key: &str) -> Option<usize> {
        self.entries()
            .iter()
            .position(|entry| entry.key.text() == key)
    }

    /// The value of `key`, if this is a mapping that has it.
    #[inline]
    pub fn get(&self, key: &str) -> Option<&Node> {
        self.position(key).map(|index| &self.entries()[index].value)
    }

    /// Like [`get`](Self::get), for editing.
    pub fn get_mut(&mut self, key: &str) -> Option<&mut Node> {
        let index = self.position(key)?;
        Some(&mut self.entries_mut()?[index].value)
    }

    /// The value at the end of a chain of keys.
    pub fn lookup(&self, path: &[&str]) -> Option<&Node> {
        path.iter().try_fold(self, |node, key| node.get(key))
    }

    /// The value of `key`, added last by `create` if it is absent; `None` unless this is a mapping.
    pub fn get_or_insert(&mut self, key: &str, create: impl FnOnce() -> Node) -> Option<&mut Node> {
        let found = self.position(key);
        let entries = self.entries_mut()?;
        let index = found.unwrap_or_else(|| {
            entries.push(Entry::new(key, create()));
            entries.len() - 1
        });
        Some(&mut entries[index].value)
    }

    /// Sets `key` in a mapping. Any other node is left as it is.
    pub fn insert(&mut self, key: &str, value: Node) {
        match (self.position(key), self.entries_mut()) {
            (Some(index), Some(entries)) => entries[index].value = value,
            (None, Some(entries)) => entries.push(Entry::new(key, value)),
            (_, None) => {}
        }
    }

    /// Takes `key` out of a mapping.
    pub fn remove(&mut self, key: &str) -> Option<Node> {
        let index = self.position(key)?;
        Some(self.entries_mut()?.remove(index).value)
    }

    /// Whether one is an unedited clone of the other. It takes no walk, unlike `==`.
    pub fn is_clone_of(&self, other: &Node) -> bool {
        match (&self.content, &other.content) {
            (Content::Scalar(a), Content::Scalar(b)) => {
                a == b && (self.tag, self.style, self.at) == (other.tag, other.style, other.at)
            }
            (Content::List(a), Content::List(b)) => Arc::ptr_eq(a, b),
            (Content::Map(a), Content::Map(b)) => Arc::ptr_eq(a, b),
            _ => false,
        }
    }

    /// Measures the tree.
    pub fn size(&self) -> Size {
        let mut size = Size {
            nodes: 1 + self.text().len() / 64,
            depth: usize::from(self.kind() != Kind::Scalar),
        };
        let fields = self
            .entries()
            .iter()
            .flat_map(|entry| [&entry.key, &entry.value]);
        for child in self.items().iter().chain(fields).map(Node::size) {
            size.nodes += child.nodes;
            size.depth = size.depth.max(child.depth + 1);
        }
        size
    }

    /// Rebuilds a collection with the children that `change` replaces, or gives `None` if it
    /// replaces none, so that an untouched subtree stays shared.
    pub fn map_children<E>(
        &self,
        mut change: impl FnMut(&Node) -> Result<Option<Node>, E>,
    ) -> Result<Option<Node>, E> {
        let mut copy: Option<Node> = None;
        let values = self.entries().iter().map(|entry| &entry.value);
        for (index, child) in self.items().iter().chain(values).enumerate() {
            let Some(changed) = change(child)? else {
                continue;
            };
            match &mut copy.get_or_insert_with(|| self.clone()).content {
                Content::List(items) => Arc::make_mut(items)[index] = changed,
                Content::Map(entries) => Arc::make_mut(entries)[index].value = changed,
                Content::Scalar(_) => {}
            }
        }
        Ok(copy)
    }
}

impl Entry {
    /// An entry whose key is a string, placed where its value is.
    pub fn new(key: impl Into<Str>, value: Node) -> Self {
        Self {
            key: Node::string(key).located(value.at),
            value,
        }
    }
}

impl PartialEq for Node {
    fn eq(&self, other: &Self) -> bool {
        self.is_clone_of(other)
            || match (&self.content, &other.content) {
                (Content::Scalar(_), Content::Scalar(_)) => self.to_json() == other.to_json(),
                (Content::List(a), Content::List(b)) => a == b,
                (Content::Map(a), Content::Map(b)) if a.len() == b.len() => {
                    let theirs: HashMap<_, _> =
                        b.iter().map(|e| (e.key.text(), &e.value)).collect();
                    a.iter()
                        .all(|e| theirs.get(e.key.text()) == Some(&&e.value))
                }
                _ => false,
            }
    }
}
