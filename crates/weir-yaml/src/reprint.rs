//! Prints an edited document as kustomize prints one that it keeps in a string: indented anew,
//! with its key order, quotes, brackets and comments.

use std::collections::VecDeque;

use crate::quote::{self, Margins, Output};
use crate::resolve::plain_tag;
use crate::{Document, Error, EventKind, FileId, Kind, Node, ParseOptions, Style, Tag};

/// Prints `edited`, which was parsed from `source` with `options`. Aliases come out expanded.
pub fn reprint(edited: &Node, source: &str, options: &ParseOptions) -> Result<String, Error> {
    let mut printer = Printer {
        out: Output::new(),
        comments: comments(source, options)?,
        file: options.start.file,
    };
    printer.comments_before(edited.at.line, 0);
    printer.node(edited, 0);
    printer.out.start_line(0);
    printer.comments_before(u32::MAX, 0);
    Ok(printer.out.text)
}

struct Comment<'a> {
    text: &'a str,
    line: u32,
    blank_line_follows: bool,
}

fn comments<'a>(source: &'a str, options: &ParseOptions) -> Result<VecDeque<Comment<'a>>, Error> {
    let events = Document::whole(source).events(options)?;
    let mut scalars = events
        .iter()
        .filter(|event| matches!(event.kind, EventKind::Scalar(_)))
        .peekable();
    let mut found = VecDeque::new();
    let mut lines = source
        .split_inclusive('\n')
        .zip(options.start.line.max(1)..)
        .peekable();
    let mut offset = 0;
    while let Some((text, line)) = lines.next() {
        let start = text
            .match_indices('#')
            .map(|(column, _)| column)
            .find(|column| {
                while scalars
                    .next_if(|scalar| scalar.span.end <= offset + column)
                    .is_some()
                {}
                scalars
                    .peek()
                    .is_none_or(|scalar| scalar.span.start > offset + column)
            });
        if let Some(start) = start {
            let blank_line_follows = lines.peek().is_some_and(|(next, _)| next.trim().is_empty());
            found.push_back(Comment {
                text: text[start..].trim_end_matches(['\r', '\n']),
                line,
                blank_line_follows,
            });
        }
        offset += text.len();
    }
    Ok(found)
}

struct Printer<'a> {
    out: Output,
    comments: VecDeque<Comment<'a>>,
    file: FileId,
}

impl Printer<'_> {
    fn comments_before(&mut self, line: u32, indent: usize) {
        while let Some(comment) = self.comments.pop_front_if(|comment| comment.line < line) {
            self.out.push(comment.text);
            if comment.blank_line_follows {
                self.out.text.push('\n');
            }
            self.out.start_line(indent);
        }
    }

    fn comment_after(&mut self, node: &Node) {
        if let Some(comment) = self
            .comments
            .pop_front_if(|comment| (self.file, comment.line) == (node.at.file, node.at.line))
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
                self.comment_after(&entry.key);
                self.out.start_line(inner);
            }
            self.node(value, inner);
        }
    }

    fn start_child(&mut self, index: usize, child: &Node, indent: usize) {
        if index > 0 {
            self.out.start_line(indent);
        }
        // A node that an edit brought in has no line in the source.
        if child.at.file == self.file {
            self.comments_before(child.at.line, indent);
        }
    }

    fn inline(&mut self, node: &Node, indent: usize, in_flow: bool) {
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
                self.scalar(key, indent, true);
                self.out.push(": ");
            }
            self.inline(value, indent, true);
        }
        self.out.push(close);
    }

    fn scalar(&mut self, node: &Node, indent: usize, in_flow: bool) {
        let text = node.text().as_str();
        let reads_as = plain_tag(text);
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
