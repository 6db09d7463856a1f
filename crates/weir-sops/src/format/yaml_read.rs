//! YAML with its comments. They lie in the gaps between the parser's events.

use std::collections::VecDeque;
use std::ops::Range;

use weir_yaml::{Document, Event, EventKind, Node, ParseOptions, Style};

use super::Documents;
use crate::tree::{Item, Value};
use crate::{Error, Problem};

struct Comment<'a> {
    offset: usize,
    column: usize,
    /// Whether a value stands before it on its line.
    trailing: bool,
    text: &'a str,
}

struct Reader<'a> {
    text: &'a str,
    events: VecDeque<Event>,
    comments: VecDeque<Comment<'a>>,
}

pub(super) fn read(text: &str) -> Result<Documents, Error> {
    let mut documents = Vec::new();
    let options = ParseOptions::default();
    for document in weir_yaml::documents(text, &options)? {
        let events = document.events(&options)?;
        let mut reader = Reader {
            text,
            comments: comments(text, &document, &events),
            events: events.into(),
        };
        let line = reader.events.front().map_or(0, |event| event.at.line);
        match reader.value()? {
            Value::Map(items) => documents.push(items),
            Value::Null => {}
            _ => return Err(Problem::Syntax("a document is not a mapping".into()).on_line(line)),
        }
    }
    Ok(documents)
}

fn column(text: &str, offset: usize) -> usize {
    let before = text.get(..offset).and_then(|text| text.rsplit('\n').next());
    before.map_or(0, str::len)
}

/// A scalar's text, in which `#` starts no comment. The first line of a block is not part of it.
fn content(text: &str, scalar: &Event) -> Range<usize> {
    let block = matches!(scalar.style, Style::Literal | Style::Folded);
    let header = text.get(scalar.span.clone()).filter(|_| block);
    scalar.span.start + header.and_then(|text| text.find('\n')).unwrap_or(0)..scalar.span.end
}

fn comments<'a>(text: &'a str, document: &Document, events: &[Event]) -> VecDeque<Comment<'a>> {
    let scalars = events
        .iter()
        .filter(|event| matches!(event.kind, EventKind::Scalar(_)));
    let end = document.span.end..document.span.end;
    let (mut found, mut offset) = (VecDeque::new(), document.span.start);
    for span in scalars.map(|event| content(text, event)).chain([end]) {
        for line in text
            .get(offset..span.start)
            .unwrap_or_default()
            .split_inclusive('\n')
        {
            if let Some((before, comment)) = line.split_once('#') {
                let at = offset + before.len();
                let column = column(text, at);
                found.push_back(Comment {
                    offset: at,
                    column,
                    trailing: text[at - column..at].contains(|c| !matches!(c, ' ' | '-')),
                    text: comment.trim_end_matches(['\r', '\n']),
                });
            }
            offset += line.len();
        }
        offset = offset.max(span.end);
    }
    found
}

impl Reader<'_> {
    fn value(&mut self) -> Result<Value, Error> {
        let Some(event) = self.events.pop_front() else {
            return Ok(Value::Null);
        };
        match &event.kind {
            EventKind::MapStart => self.collection(&event, true).map(Value::Map),
            EventKind::ListStart => self.collection(&event, false).map(Value::List),
            EventKind::Scalar(text) => Ok(scalar(text, &event)),
            _ => Err(Problem::Syntax("an encrypted file cannot have an alias".into()).at(event.at)),
        }
    }

    fn collection(&mut self, start: &Event, keyed: bool) -> Result<Vec<Item>, Error> {
        let mut items = Vec::new();
        while let Some(next) = self
            .events
            .front()
            .filter(|next| next.kind != EventKind::End)
        {
            let (offset, at) = (next.span.start, next.at);
            self.take_comments(&mut items, |comment| comment.offset < offset);
            let key = match keyed
                .then(|| self.events.pop_front())
                .flatten()
                .map(|key| key.kind)
            {
                None => String::new(),
                Some(EventKind::Scalar(key)) => key,
                Some(_) => return Err(Problem::Syntax("a key is not a string".into()).at(at)),
            };
            let value = self.value()?;
            let following = self
                .events
                .front()
                .map_or(usize::MAX, |next| next.span.start);
            let remark = self
                .comments
                .pop_front_if(|comment| comment.trailing && comment.offset < following);
            items.extend(remark.map(|comment| Item::Remark(comment.text.into())));
            items.push(Item::new(key, value, at.line));
        }
        let end = self
            .events
            .pop_front()
            .map_or(usize::MAX, |end| end.span.start);
        if start.style == Style::Flow {
            // sops loses the comments that are all that a collection holds.
            self.take_comments(&mut Vec::new(), |comment| comment.offset < end);
        } else {
            self.take_closing_comments(&mut items, start.span.start, end);
        }
        Ok(items)
    }

    /// A collection keeps the comments that are indented as far as it is. sops also gives it the
    /// run right after its last value, unless that is in line with what follows.
    fn take_closing_comments(&mut self, items: &mut Vec<Item>, start: usize, end: usize) {
        let Some(first) = self.comments.front().filter(|comment| comment.offset < end) else {
            return;
        };
        let own = column(self.text, start);
        let after_value = match items.last().and_then(Item::entry).map(|entry| &entry.value) {
            Some(Value::Map(inner) | Value::List(inner)) => inner.is_empty(),
            _ => true,
        };
        let adopted =
            (after_value && first.column > column(self.text, end)).then_some(first.column);
        self.take_comments(items, |comment| {
            comment.offset < end && Some(comment.column) == adopted
        });
        self.take_comments(items, |comment| {
            comment.offset < end && comment.column >= own
        });
    }

    fn take_comments(&mut self, items: &mut Vec<Item>, wanted: impl Fn(&Comment) -> bool) {
        while let Some(comment) = self.comments.pop_front_if(|comment| wanted(comment)) {
            items.push(Item::Comment(comment.text.into()));
        }
    }
}

fn scalar(text: &str, event: &Event) -> Value {
    let typed = event.style == Style::Plain && event.tag.is_none() && !text.starts_with("ENC[");
    let parsed = typed.then(|| weir_yaml::parse_first(text, &ParseOptions::default()).ok());
    let same = |node: &Node| node.text() == text || text.is_empty();
    parsed
        .flatten()
        .filter(same)
        .map_or_else(|| Value::text(text), |node| Value::from_node(&node))
}
