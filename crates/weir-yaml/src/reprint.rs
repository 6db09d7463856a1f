//! Prints an edited document as kustomize prints one that it keeps in a string: indented anew,
//! with its key order, quotes, brackets, anchors and comments.

use std::collections::VecDeque;

use crate::comments::{self, Comment};
use crate::compose::Composer;
use crate::quote::{self, Margins, Output};
use crate::resolve::plain_tag;
use crate::{Document, Entry, Error, Event, EventKind, Kind, Node, ParseOptions, Style, Tag};

/// Parses the first document of `source` for [`reprint`]. An alias is the scalar `*name` and `<<`
/// is a key like any other. Each node's `twin` is the number of its event, from 1.
pub fn parse_as_written(source: &str, options: &ParseOptions) -> Result<Node, Error> {
    let scalars = Composer::new(options);
    let mut open: Vec<(Event, u32, usize)> = Vec::new();
    let mut done: Vec<Node> = Vec::new();
    for (event, number) in Document::whole(source)
        .events(options)?
        .into_iter()
        .zip(1..)
    {
        let (mut node, number) = match &event.kind {
            EventKind::ListStart | EventKind::MapStart => {
                open.push((event, number, done.len()));
                continue;
            }
            EventKind::Alias(name) => {
                let alias = Node::scalar(format!("*{name}"), Tag::Untyped);
                (alias.located(event.at), number)
            }
            EventKind::Scalar(text) => {
                let scalar = scalars.scalar(text, event.tag.as_deref(), event.style, event.at);
                (scalar.map_err(|problem| problem.at(event.at))?, number)
            }
            EventKind::End => {
                let Some((start, number, first_child)) = open.pop() else {
                    continue;
                };
                let mut children = done.drain(first_child..);
                let mut node = if start.kind == EventKind::ListStart {
                    Node::list(children.collect())
                } else {
                    let entry = || {
                        let (key, value) = (children.next()?, children.next()?);
                        Some(Entry { key, value })
                    };
                    Node::map(std::iter::from_fn(entry).collect())
                };
                (node.at, node.style) = (start.at, start.style);
                (node, number)
            }
        };
        node.twin = number;
        done.push(node);
    }
    Ok(done.pop().unwrap_or_else(Node::null))
}

/// Prints `edited`, which [`parse_as_written`] made of `source` and `options`. The nodes that an
/// edit brought in must have a `twin` of 0.
pub fn reprint(edited: &Node, source: &str, options: &ParseOptions) -> Result<String, Error> {
    let events = Document::whole(source).events(options)?;
    let mut printer = Printer {
        out: Output::new(),
        source,
        comments: comments::find(source, &events, options.start.line.max(1)),
        events: &events,
        printed: 0,
        foot_indent: None,
    };
    printer.comments_before(edited.at.line, 0);
    printer.node(edited, 0);
    if printer
        .comments
        .front()
        .is_some_and(|comment| !comment.touches_content)
    {
        printer.foot_indent = Some(0);
    }
    printer.start_line(0);
    printer.comments_before(u32::MAX, 0);
    Ok(printer.out.text)
}

struct Printer<'a> {
    out: Output,
    source: &'a str,
    comments: VecDeque<Comment<'a>>,
    events: &'a [Event],
    /// The number of the last scalar or alias of the source that was printed.
    printed: u32,
    /// The indent of the comment that has just closed a collection. A blank line sets it apart
    /// from a next line that is indented alike.
    foot_indent: Option<usize>,
}

impl<'a> Printer<'a> {
    fn event(&self, node: &Node) -> Option<&'a Event> {
        self.events.get((node.twin as usize).checked_sub(1)?)
    }

    fn start_line(&mut self, indent: usize) {
        if self.foot_indent.take() == Some(indent) {
            self.out.text.push('\n');
        }
        self.out.start_line(indent);
    }

    fn comments_before(&mut self, line: u32, indent: usize) {
        while let Some(comment) = self.comments.pop_front_if(|comment| comment.line < line) {
            self.out.push(comment.text);
            // A blank line is lost between a node and the comment that heads it.
            let heads_node = self.printed > 0
                && !comment.touches_content
                && self.comments.front().is_none_or(|next| next.line >= line);
            if comment.blank_line_follows && !heads_node {
                self.out.text.push('\n');
            }
            self.out.start_line(indent);
        }
    }

    /// Prints the comments that end `collection`: those indented as its children are, or more.
    fn comments_below(&mut self, collection: &Node, indent: usize) {
        let keys = collection.entries().iter().map(|entry| &entry.key);
        let mut children = collection.items().iter().chain(keys);
        let Some(child) = children.find_map(|child| self.event(child)) else {
            return;
        };
        let before = self.source[..child.span.start].rsplit('\n').next();
        let before = before.unwrap_or_default();
        let column = match collection.kind() {
            Kind::List => before.rfind('-').unwrap_or(before.len()),
            _ => before.len(),
        };
        let (printed, mut is_set_apart) = (self.printed, false);
        while let Some(comment) = self.comments.pop_front_if(|comment| {
            comment.after_event <= printed
                && comment.column >= column
                && comment.column > comment.next_column
        }) {
            if std::mem::replace(&mut is_set_apart, comment.blank_line_follows) {
                self.out.text.push('\n');
            }
            self.out.start_line(indent);
            self.out.push(comment.text);
            self.foot_indent = Some(indent);
        }
    }

    /// The anchor and the tag of `node`, where the tag is not one of YAML's own.
    fn properties(&self, node: &Node) -> Option<String> {
        let event = self.event(node)?;
        let anchor = event.anchor.iter().map(|name| format!("&{name}"));
        let tag = event
            .tag
            .iter()
            .filter(|tag| tag.len() > 1 && tag.starts_with('!'));
        let words: Vec<String> = anchor.chain(tag.cloned()).collect();
        (!words.is_empty()).then(|| words.join(" "))
    }

    fn comment_after(&mut self, node: &Node) {
        if let Some(comment) = self
            .comments
            .pop_front_if(|comment| node.twin != 0 && comment.line == node.at.line)
        {
            self.out.push(" ");
            self.out.push(comment.text);
        }
    }

    fn node(&mut self, node: &Node, indent: usize) {
        if is_inline(node) {
            self.inline(node, indent, false);
            if !node.text().contains('\n') {
                self.comment_after(node);
            }
            return;
        }
        for (index, item) in node.items().iter().enumerate() {
            self.start_child(index, item, indent);
            self.out.push("- ");
            if let Some(properties) = self.properties(item).filter(|_| !is_inline(item)) {
                self.out.push(&properties);
                self.out.start_line(indent + 2);
            }
            self.node(item, indent + 2);
        }
        for (index, entry) in node.entries().iter().enumerate() {
            self.start_child(index, &entry.key, indent);
            self.inline(&entry.key, indent, false);
            let value = &entry.value;
            let blank = value.is_null() && value.text().is_empty();
            self.out.push(if is_inline(value) && !blank {
                ": "
            } else {
                ":"
            });
            let inner = if value.kind() == Kind::List {
                indent
            } else {
                indent + 2
            };
            if !is_inline(value) {
                if let Some(properties) = self.properties(value) {
                    self.out.push(&format!(" {properties}"));
                }
                self.comment_after(&entry.key);
                self.out.start_line(inner);
            }
            self.node(value, inner);
        }
        self.comments_below(node, indent);
    }

    fn start_child(&mut self, index: usize, child: &Node, indent: usize) {
        if index > 0 {
            self.start_line(indent);
        }
        // A node that an edit brought in has no line in the source.
        if child.twin != 0 {
            self.comments_before(child.at.line, indent);
        }
    }

    fn inline(&mut self, node: &Node, indent: usize, in_flow: bool) {
        self.printed = self.printed.max(node.twin);
        if let Some(properties) = self.properties(node) {
            self.out.push(&format!("{properties} "));
        }
        let (open, close) = match node.kind() {
            Kind::Scalar => return self.scalar(node, indent, in_flow),
            Kind::List => ("[", "]"),
            Kind::Map => ("{", "}"),
        };
        self.out.push(open);
        let items = node.items().iter().map(|item| (None, item));
        let entries = node
            .entries()
            .iter()
            .map(|entry| (Some(&entry.key), &entry.value));
        for (index, (key, value)) in items.chain(entries).enumerate() {
            self.out.push(if index > 0 { ", " } else { "" });
            if let Some(key) = key {
                self.inline(key, indent, true);
                self.out.push(": ");
            }
            self.inline(value, indent, true);
        }
        self.out.push(close);
    }

    fn scalar(&mut self, node: &Node, indent: usize, in_flow: bool) {
        let text = node.text().as_str();
        let event = self.event(node);
        match event.map(|event| &event.kind) {
            Some(EventKind::Alias(name)) if text.strip_prefix('*') == Some(name) => {
                return self.out.push(text);
            }
            Some(_) if text == "<<" && node.tag == Tag::Untyped => self.out.push("!!merge "),
            _ => {}
        }
        let has_own_tag = event
            .and_then(|event| event.tag.as_ref())
            .is_some_and(|tag| tag.starts_with('!'));
        let reads_as = if has_own_tag {
            node.tag
        } else {
            plain_tag(text)
        };
        if node.tag != reads_as && !matches!(node.tag, Tag::Str | Tag::Untyped) {
            self.out.push(&format!("!!{:?} ", node.tag).to_lowercase());
        }
        let one_line = quote::fits_line(text);
        let block = matches!(node.style, Style::Literal | Style::Folded) || text.contains('\n');
        let style = match node.style {
            Style::SingleQuoted if one_line => Style::SingleQuoted,
            Style::SingleQuoted | Style::DoubleQuoted => Style::DoubleQuoted,
            Style::Folded if !in_flow && quote::fits_block(text) => Style::Folded,
            _ if block && !in_flow && quote::fits_block(text) => Style::Literal,
            _ if block || !one_line || node.tag == Tag::Str && reads_as != Tag::Str => {
                Style::DoubleQuoted
            }
            _ if quote::looks_like_syntax(text.as_bytes()) => Style::SingleQuoted,
            _ if in_flow
                && (text.is_empty() || text.contains([',', '?', ':', '[', ']', '{', '}'])) =>
            {
                Style::SingleQuoted
            }
            _ => Style::Plain,
        };
        self.out.scalar(
            text,
            style,
            Margins {
                indent: indent.max(2),
                width: usize::MAX,
            },
        );
    }
}

fn is_inline(node: &Node) -> bool {
    node.kind() == Kind::Scalar || node.style == Style::Flow || node.is_void()
}
