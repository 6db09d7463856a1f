//! One document as a tree that knows where each part of it lies in the text.

use std::iter::Peekable;
use std::ops::Range;

use foldhash::HashMap;
use weir_yaml::{Document, Event, EventKind, Kind, Node, ParseOptions, Problem, Str, Style, Tag};

use crate::report::Flaw;
use crate::text::{is_comment, line_end, line_start, slice};

/// A flaw, and its line within the document.
pub(crate) type Flawed = (u32, Flaw);

#[derive(Default)]
pub(crate) struct Syntax<'t> {
    /// It is empty or ends with a line break.
    pub(crate) text: &'t str,
    /// The document's value, as a member with no key. A document of comments alone has none.
    pub(crate) root: Option<Member>,
    comments: Vec<Range<usize>>,
    pub(crate) has_anchors: bool,
    /// The comment after `metadata:`.
    pub(crate) metadata_note: &'t str,
    /// Whether `root` has lost its members, and has only its data.
    pub(crate) is_bare: bool,
}

/// An entry of a mapping or an item of a list.
pub(crate) struct Member {
    pub(crate) key: Option<Node>,
    /// Where the comments and blank lines above it start. Between brackets it is `start`.
    pub(crate) gap: usize,
    /// Where its key or dash starts.
    pub(crate) start: usize,
    /// Where its key or dash ends.
    pub(crate) key_end: usize,
    pub(crate) in_flow: bool,
    pub(crate) value: Value,
}

pub(crate) struct Value {
    /// Its data, with aliases expanded.
    pub(crate) node: Node,
    /// From its anchor or tag to its last character.
    pub(crate) span: Range<usize>,
    pub(crate) anchor: Option<Box<str>>,
    pub(crate) form: Form,
}

pub(crate) enum Form {
    Scalar(Style),
    Alias(Box<str>),
    /// An indented collection, which is never empty.
    Block(Vec<Member>),
    /// A collection between brackets, and the offset past the opening one.
    Flow(Vec<Member>, usize),
}

impl Member {
    pub(crate) fn name(&self) -> Option<&Str> {
        self.key.as_ref().map(Node::text)
    }

    /// Whether its key is `<<`.
    pub(crate) fn inherits(&self) -> bool {
        self.key.as_ref().is_some_and(|key| key.tag == Tag::Untyped)
    }
}

impl Value {
    pub(crate) fn members(&self) -> &[Member] {
        match &self.form {
            Form::Block(members) | Form::Flow(members, _) => members,
            Form::Scalar(_) | Form::Alias(_) => &[],
        }
    }

    pub(crate) fn is_block_scalar(&self) -> bool {
        matches!(self.form, Form::Scalar(Style::Literal | Style::Folded))
    }

    pub(crate) fn ends_in_block_scalar(&self) -> bool {
        match &self.form {
            Form::Block(members) => members
                .last()
                .is_some_and(|last| last.value.ends_in_block_scalar()),
            _ => self.is_block_scalar(),
        }
    }
}

impl<'t> Syntax<'t> {
    pub(crate) fn parse(text: &'t str, options: &ParseOptions) -> Result<Self, Flawed> {
        let trace = Document::whole(text).trace(options);
        let trace = trace.map_err(|error| (error.at.line, error.problem.into()))?;
        if let Some(at) = trace.unread {
            return Err((at.line, Flaw::Unread));
        }
        let mut reader = Reader {
            text,
            steps: trace.steps.into_iter().peekable(),
            members: Vec::new(),
            scanned: 0,
            comments: Vec::new(),
            has_anchors: false,
        };
        let value = reader.value()?.filter(|value| !value.span.is_empty());
        reader.scan_comments(text.len()..text.len());
        let mut root = value.map(|value| Member {
            key: None,
            gap: 0,
            start: 0,
            key_end: 0,
            in_flow: false,
            value,
        });
        root.iter_mut().for_each(|root| claim_first_gap(text, root));
        let mut syntax = Self {
            text,
            root,
            comments: reader.comments,
            has_anchors: reader.has_anchors,
            ..Self::default()
        };
        syntax.metadata_note = syntax.note_after("metadata").unwrap_or_default();
        Ok(syntax)
    }

    fn note_after(&self, key: &str) -> Option<&'t str> {
        let mut members = self.root.as_ref()?.value.members().iter();
        let note =
            self.note(members.find(|member| member.name().is_some_and(|name| name == key))?)?;
        Some(self.slice(note.start, note.end))
    }

    /// Frees the layout, which is most of the memory and is of use only for an edit.
    pub(crate) fn bare(mut self) -> Self {
        if let Some(root) = &mut self.root {
            root.value.form = Form::Scalar(Style::Plain);
        }
        Self {
            is_bare: true,
            ..self
        }
    }

    pub(crate) fn data(&self) -> Option<&Node> {
        self.root.as_ref().map(|root| &root.value.node)
    }

    /// Whether it opens as JSON does, with brackets and then a quoted key.
    pub(crate) fn is_json(&self) -> bool {
        let inside = self
            .text
            .trim_start_matches(['{', '[', ' ', '\t', '\r', '\n']);
        self.text.trim_start().starts_with(['{', '[']) && inside.starts_with(['"', '}', ']'])
    }

    pub(crate) fn slice(&self, start: usize, end: usize) -> &'t str {
        slice(self.text, start, end)
    }

    /// The offset past the last line of a member of an indented collection.
    pub(crate) fn end(&self, member: &Member) -> usize {
        line_end(self.text, member.value.span.end)
    }

    pub(crate) fn column(&self, member: &Member) -> usize {
        member.start - line_start(self.text, member.start)
    }

    /// The whole lines of comments and blanks above a member.
    pub(crate) fn gap(&self, member: &Member) -> &'t str {
        self.slice(member.gap, line_start(self.text, member.start))
    }

    /// Where a member's end-of-line comment is or would go, with the spaces before it. A collection
    /// that starts on its dash's line has no place for one.
    pub(crate) fn note(&self, member: &Member) -> Option<Range<usize>> {
        let from = match &member.value.form {
            Form::Block(members) => {
                let first = members.first()?.start;
                let below = member.key_end > 0 && line_end(self.text, member.key_end) <= first;
                below.then_some(member.key_end)?
            }
            _ if member.value.is_block_scalar() => member.value.span.start,
            _ => member.value.span.end,
        };
        let line = self
            .slice(from, line_end(self.text, from))
            .trim_end_matches(['\r', '\n']);
        let code = &line[..line.find('#').unwrap_or(line.len())];
        Some(from + code.trim_end().len()..from + line.len())
    }

    /// The comments that start in a range.
    pub(crate) fn comments(&self, within: Range<usize>) -> impl Iterator<Item = &'t str> {
        let first = self
            .comments
            .partition_point(|comment| comment.start < within.start);
        let inside = self.comments[first..]
            .iter()
            .take_while(move |comment| comment.start < within.end);
        inside.map(|comment| self.slice(comment.start, comment.end))
    }

    pub(crate) fn all_comments(&self) -> impl Iterator<Item = &'t str> {
        self.comments(0..self.text.len())
    }
}

struct Reader<'t> {
    text: &'t str,
    steps: Peekable<std::vec::IntoIter<(Event, Option<Node>)>>,
    /// The members of all open collections, so that each is allocated once, at its final size.
    members: Vec<Member>,
    /// Comments have been looked for up to here.
    scanned: usize,
    comments: Vec<Range<usize>>,
    has_anchors: bool,
}

impl Reader<'_> {
    /// Records the comments before `token`. Outside a scalar, every `#` starts one.
    fn scan_comments(&mut self, token: Range<usize>) {
        while let Some(found) = slice(self.text, self.scanned, token.start).find('#') {
            let start = self.scanned + found;
            self.scanned = line_end(self.text, start);
            let length = slice(self.text, start, self.scanned).trim_end().len();
            self.comments.push(start..start + length);
        }
        self.scanned = self.scanned.max(token.end);
    }

    fn value(&mut self) -> Result<Option<Value>, Flawed> {
        let Some((event, node)) = self
            .steps
            .next_if(|(event, _)| event.kind != EventKind::End)
        else {
            return Ok(None);
        };
        self.has_anchors |= event.anchor.is_some();
        let anchor = event.anchor.as_deref().map(Box::from);
        let Some(node) = node else {
            return self.collection(&event, anchor);
        };
        let mut span = event.span;
        if matches!(event.style, Style::Literal | Style::Folded) {
            let header_end = line_end(self.text, span.start);
            self.scan_comments(header_end..span.end);
            span.end = block_scalar_end(self.text, &span, node.text());
        } else {
            self.scan_comments(span.clone());
        }
        let form = match event.kind {
            EventKind::Alias(name) => Form::Alias(name.into()),
            _ => Form::Scalar(event.style),
        };
        Ok(Some(Value {
            node,
            span,
            anchor,
            form,
        }))
    }

    fn collection(
        &mut self,
        opening: &Event,
        anchor: Option<Box<str>>,
    ) -> Result<Option<Value>, Flawed> {
        let (text, flow) = (self.text, opening.style == Style::Flow);
        let first_own = self.members.len();
        while let Some(first) = self.value()? {
            let (gap, start) = match self.members[first_own..].last() {
                _ if flow => (first.span.start, first.span.start),
                Some(previous) => {
                    let gap = line_end(text, previous.value.span.end);
                    (gap, next_token(text, gap))
                }
                None => (first_member(text, opening), first_member(text, opening)),
            };
            let (key, key_end, value) = match opening.kind {
                EventKind::MapStart => (Some(first.node), first.span.end, self.value()?),
                _ => (None, start + usize::from(!flow), Some(first)),
            };
            let Some(value) = value else { break };
            let mut member = Member {
                key,
                gap,
                start,
                key_end,
                in_flow: flow,
                value,
            };
            claim_first_gap(text, &mut member);
            self.members.push(member);
        }
        let members: Vec<_> = self.members.drain(first_own..).collect();
        let Some((closing, Some(node))) = self.steps.next() else {
            return Ok(None);
        };
        if node.kind() == Kind::Map {
            refuse_repeated_keys(&members)?;
        }
        let last = members
            .last()
            .map_or(opening.span.end, |last| last.value.span.end);
        let (end, form) = match (flow, closing.span.is_empty()) {
            (false, _) => (last, Form::Block(members)),
            (true, false) => (closing.span.end, Form::Flow(members, opening.span.end)),
            // The pair in `[a: b]` has no brackets to edit between, so it is replaced whole.
            (true, true) => (last, Form::Scalar(Style::Flow)),
        };
        Ok(Some(Value {
            node,
            span: opening.span.start..end,
            anchor,
            form,
        }))
    }
}

/// The start event of a list that is not indented under its key includes the first dash.
fn first_member(text: &str, opening: &Event) -> usize {
    let end = opening.span.end;
    let past_dash = opening.kind == EventKind::ListStart && text.as_bytes().get(end) != Some(&b'-');
    end.saturating_sub(usize::from(past_dash))
}

fn next_token(text: &str, mut at: usize) -> usize {
    loop {
        let rest = slice(text, at, text.len()).trim_start_matches([' ', '\t', '\r', '\n']);
        at = text.len() - rest.len();
        if !rest.starts_with('#') {
            return at;
        }
        at = line_end(text, at);
    }
}

/// Gives the comments between a key and its indented collection to the first member of that.
fn claim_first_gap(text: &str, parent: &mut Member) {
    let Form::Block(members) = &mut parent.value.form else {
        return;
    };
    let Some(first) = members.first_mut() else {
        return;
    };
    let mut gap = line_start(text, first.start);
    if gap < parent.key_end {
        return;
    }
    while gap > parent.key_end {
        let above = line_start(text, gap - 1);
        let line = slice(text, above, gap);
        if !is_comment(line) && !line.trim().is_empty() {
            break;
        }
        gap = above;
    }
    first.gap = gap;
}

/// The end of the last line of a block scalar. Blank lines after it count only if its value has them.
fn block_scalar_end(text: &str, span: &Range<usize>, value: &str) -> usize {
    let written = slice(text, span.start, span.end);
    let mut end = line_end(
        text,
        span.start + written.trim_end_matches([' ', '\r', '\n']).len(),
    );
    let trailing = &value[value.trim_end_matches([' ', '\n']).len()..];
    let lines = trailing.matches('\n').count() + usize::from(trailing.ends_with(' '));
    for _ in usize::from(trailing.len() < value.len())..lines {
        end = line_end(text, end);
    }
    end.saturating_sub(1)
}

fn refuse_repeated_keys(members: &[Member]) -> Result<(), Flawed> {
    let keys = || members.iter().filter_map(|member| member.key.as_ref());
    let mut seen = HashMap::default();
    for (index, key) in keys().enumerate() {
        // Most mappings are so small that a scan beats hashing.
        let earlier = match members.len() {
            ..24 => keys().take(index).find(|other| other.text() == key.text()),
            _ => seen.insert(key.text(), key),
        };
        if let Some(first) = earlier {
            let problem = Problem::DuplicateKey {
                key: key.text().clone(),
                first: first.at.line,
            };
            return Err((key.at.line, problem.into()));
        }
    }
    Ok(())
}
