//! Edits a local document until it holds the merged data.
//!
//! What already holds the right data is copied. What does not is taken from the updated document's
//! text if that holds it, and printed afresh only if neither does.

mod block;
mod flow;
mod slots;

use foldhash::{HashMap, HashSet};
use weir_yaml::{Document, Node, ParseOptions, Style};

use crate::data::Equality;
use crate::guide::Guide;
use crate::syntax::{Form, Member, Syntax, Value};
use crate::text::LineEnd;

/// The three versions of a document. Where there was no original, that one is empty.
#[derive(Clone, Copy)]
pub(crate) struct Documents<'a> {
    pub(crate) original: &'a Syntax<'a>,
    pub(crate) updated: &'a Syntax<'a>,
    pub(crate) local: &'a Syntax<'a>,
}

impl<'a> Documents<'a> {
    fn arrived_comments(self) -> HashSet<&'a str> {
        let mut counts: HashMap<&str, [usize; 3]> = HashMap::default();
        for (side, syntax) in [self.original, self.updated, self.local]
            .into_iter()
            .enumerate()
        {
            syntax
                .all_comments()
                .for_each(|comment| counts.entry(comment).or_default()[side] += 1);
        }
        counts.retain(|_, [original, updated, local]| original < updated && updated <= local);
        counts.into_keys().collect()
    }
}

/// The local text with `wanted` as its data, or `None` if what was written does not read back as that.
pub(crate) fn rewrite(
    documents: Documents<'_>,
    wanted: &Node,
    guide: Guide<'_>,
    equality: Equality,
    parsing: &ParseOptions,
) -> Option<String> {
    [false, true].into_iter().find_map(|cautious| {
        let mut writer = Writer {
            documents,
            equality,
            cautious,
            line_end: LineEnd::of(documents.local.text),
            upstream_comments: [documents.original, documents.updated]
                .iter()
                .any(|syntax| syntax.all_comments().next().is_some()),
            original_comments: documents.original.all_comments().collect(),
            arrived: documents.arrived_comments(),
            anchors: HashMap::default(),
            after_block_scalar: false,
            out: String::with_capacity(documents.local.text.len()),
        };
        writer.document(wanted, guide)?;
        let known = documents
            .updated
            .data()
            .filter(|_| writer.out == documents.updated.text);
        if known.is_some_and(|data| equality.same(data, wanted)) {
            return Some(writer.out);
        }
        let parsed = Document::whole(&writer.out).parse(parsing).ok()?;
        // JSON, and text that is printed afresh, have to quote `on`.
        let equality = Equality {
            old_booleans: false,
            ..equality
        };
        (parsed.unread.is_none() && equality.same(&parsed.root, wanted)).then_some(writer.out)
    })
}

/// One member of the result, and its counterparts in the texts.
#[derive(Clone, Copy)]
struct Target<'a> {
    key: Option<&'a Node>,
    wanted: &'a Node,
    guide: Guide<'a>,
    original: Option<&'a Member>,
    updated: Option<&'a Member>,
}

struct Writer<'a> {
    documents: Documents<'a>,
    equality: Equality,
    /// Set for a second attempt. It gives up what can change the meaning of other text: `<<`,
    /// upstream's own layout, and the indentation of comments after a block scalar.
    cautious: bool,
    line_end: LineEnd,
    /// Whether either release has a comment. Generated manifests have none, and skip their merge.
    upstream_comments: bool,
    original_comments: HashSet<&'a str>,
    /// Upstream's new comments that the local text has already, perhaps in another place.
    arrived: HashSet<&'a str>,
    /// What each anchor written so far stands for.
    anchors: HashMap<&'a str, Node>,
    after_block_scalar: bool,
    out: String,
}

impl<'a> Writer<'a> {
    fn copy(&mut self, start: usize, end: usize) {
        self.out += self.documents.local.slice(start, end);
    }

    /// Writes text that is not from the local document.
    fn insert(&mut self, text: &str) {
        self.out += &self.line_end.apply(text);
    }

    fn define(&mut self, value: &'a Value, data: &Node) {
        if let Some(name) = &value.anchor {
            self.anchors.insert(name, data.clone());
        }
    }

    /// Whether the text of `value`, written next, would read as `wanted`. If so its anchors are defined.
    fn adopt(&mut self, value: &'a Value, wanted: &Node) -> bool {
        if let Form::Alias(name) = &value.form {
            return self
                .anchors
                .get(&**name)
                .is_some_and(|data| self.equality.same(data, wanted));
        }
        if !self.equality.same(&value.node, wanted) {
            return false;
        }
        let mut defined = HashMap::default();
        let resolves = !(self.documents.local.has_anchors || self.documents.updated.has_anchors)
            || self.resolves(value, &mut defined);
        if resolves {
            self.anchors.extend(defined);
        }
        resolves
    }

    /// Whether every alias in `value` would still stand for what it did in its own document.
    fn resolves(&self, value: &'a Value, defined: &mut HashMap<&'a str, Node>) -> bool {
        if let Form::Alias(name) = &value.form {
            let data = defined.get(&**name).or(self.anchors.get(&**name));
            return data.is_some_and(|data| self.equality.same(data, &value.node));
        }
        let resolves = value
            .members()
            .iter()
            .all(|member| self.resolves(&member.value, defined));
        defined.extend(
            value
                .anchor
                .as_deref()
                .map(|name| (name, value.node.clone())),
        );
        resolves
    }

    /// A new scalar on one line, in the local one's quotes and with its anchor.
    fn scalar(&mut self, local: &'a Value, target: Target<'a>, in_flow: bool) -> Option<String> {
        let style = |member: Option<&Member>| match member?.value.form {
            Form::Scalar(style) => Some(style),
            _ => None,
        };
        let Form::Scalar(local_style) = local.form else {
            return None;
        };
        let (theirs, wanted) = (target.updated.map(|member| &member.value), target.wanted);
        let written = theirs
            .filter(|theirs| {
                theirs.anchor.is_none()
                    && style(target.updated).is_some()
                    && self.equality.same(&theirs.node, wanted)
            })
            .map(|theirs| {
                self.documents
                    .updated
                    .slice(theirs.span.start, theirs.span.end)
            })
            .filter(|text| !text.contains('\n') && !text.starts_with(['|', '>']));
        let string = wanted
            .as_str()
            .filter(|text| (!text.contains('\n') || in_flow) && !wanted.lacks_quotes());
        let printed = || {
            weir_yaml::print(wanted, weir_yaml::KeyOrder::Kept)
                .trim_end()
                .to_owned()
        };
        let unquoted_locally = style(target.original) == style(target.updated)
            && style(target.updated) != Some(Style::Plain);
        let text = match (local_style, string, written) {
            _ if self.documents.local.is_json() && !self.documents.updated.is_json() => {
                flow::json(wanted)
            }
            (_, _, Some(text)) if style(target.updated) == Some(local_style) => text.to_owned(),
            (Style::SingleQuoted, Some(text), _) if !text.contains(char::is_control) => {
                format!("'{}'", text.replace('\'', "''"))
            }
            (Style::SingleQuoted | Style::DoubleQuoted, Some(_), _) => flow::json(wanted),
            (_, Some(_), Some(text)) if unquoted_locally => Some(printed())
                .filter(|own| !own.contains('\n'))
                .unwrap_or(text.into()),
            (_, _, Some(text)) => text.to_owned(),
            _ if in_flow => flow::json(wanted),
            _ if theirs.is_some_and(|theirs| self.equality.same(&theirs.node, wanted)) => {
                return None;
            }
            _ => printed(),
        };
        if text.is_empty() || text.contains('\n') || (in_flow && flow::needs_quotes(&text)) {
            return None;
        }
        self.define(local, wanted);
        Some(match &local.anchor {
            Some(name) => format!("&{name} {text}"),
            None => text,
        })
    }
}
