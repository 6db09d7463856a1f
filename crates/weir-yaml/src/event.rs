//! The events of one document, from libyaml-safer behind its [guard](crate::guard).

use std::io::{BufReader, Read};
use std::ops::Range;

use libyaml_safer::{Encoding, EventData, MappingStyle, Parser, ScalarStyle, SequenceStyle};

use crate::guard::Guarded;
use crate::{Document, Error, Location, ParseOptions, Problem, Style};

/// The parser panics if a block scalar or an escape meets the end of the input, so text that
/// lacks a final line break gets this one, which a scalar keeps distinct from `\n`.
const FINAL_BREAK: &str = "\u{2028}";

/// One step of a document, in the order of its text.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Event {
    /// What it is.
    pub kind: EventKind,
    /// Its bytes in the text that was split, from its anchor or tag if it has one.
    ///
    /// The start and end of an indented collection cover no text of their own, and the end lies at
    /// the next token, past any comments. A block scalar includes the blank lines that follow it.
    pub span: Range<usize>,
    /// Where it starts.
    pub at: Location,
    /// How the node is written.
    pub style: Style,
    /// The anchor that the node defines.
    pub anchor: Option<String>,
    /// The node's tag, if it has one in the text, with `!!` spelt `tag:yaml.org,2002:`.
    pub tag: Option<String>,
}

/// What an [`Event`] stands for.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum EventKind {
    /// A scalar with this value.
    Scalar(String),
    /// An alias of this anchor.
    Alias(String),
    /// The start of a list.
    ListStart,
    /// The start of a mapping, whose keys and values alternate.
    MapStart,
    /// The end of the innermost collection.
    End,
}

/// Takes in the events of one document.
pub(crate) trait Sink {
    fn accept(&mut self, event: Event) -> Result<(), Error>;
}

/// A state, and the step that takes an event into it.
impl<S, F: Fn(&mut S, Event)> Sink for (S, F) {
    fn accept(&mut self, event: Event) -> Result<(), Error> {
        (self.1)(&mut self.0, event);
        Ok(())
    }
}

/// Feeds `document` to a new sink. Also tells where unread text follows it, if any does.
pub(crate) fn read<S: Sink>(
    document: &Document<'_>,
    options: &ParseOptions,
    new_sink: impl Fn() -> S,
) -> Result<(S, Option<Location>), Error> {
    let text = document.text.trim_start_matches('\u{feff}');
    let attempt = |guarded: Guarded<'_>| {
        let offset = document.span.end - text.len();
        let reader = Reader {
            guarded,
            offset,
            start: document.start(options),
        };
        let mut sink = new_sink();
        let unread = reader.feed(&mut sink, options.limits.depth)?;
        Ok((sink, unread))
    };
    attempt(Guarded::new(text)).or_else(|error: Error| match error.problem {
        Problem::Syntax(_) | Problem::Unfinished { .. } | Problem::Tab => {
            Guarded::lenient(text).map_or(Err(error), attempt)
        }
        _ => Err(error),
    })
}

struct Reader<'a> {
    guarded: Guarded<'a>,
    offset: usize,
    start: Location,
}

impl Reader<'_> {
    fn feed(&self, sink: &mut impl Sink, max_depth: usize) -> Result<Option<Location>, Error> {
        let text = &*self.guarded.text;
        let ending = if text.ends_with('\n') || text.ends_with(FINAL_BREAK) {
            ""
        } else {
            FINAL_BREAK
        };
        let mut parser = Parser::new();
        parser.set_encoding(Encoding::Utf8);
        // The parser widens all that it is handed to four bytes a character.
        parser.set_input(BufReader::with_capacity(
            2048,
            text.as_bytes().chain(ending.as_bytes()),
        ));
        let (mut depth, mut flow_depth) = (0, 0);
        loop {
            let raw = parser.parse().map_err(|error| self.syntax_error(&error))?;
            if matches!(
                raw.data,
                EventData::DocumentEnd { .. } | EventData::StreamEnd
            ) {
                return Ok(self.unread(parser));
            }
            if let EventData::Scalar { value, style, .. } = &raw.data
                && *style == ScalarStyle::Plain
                && self.guarded.was_tag(value)
            {
                let at = self.location(raw.start_mark.line);
                return Err(Problem::Syntax("a tag cannot touch a comma").at(at));
            }
            let Some(event) = self.convert(raw) else {
                continue;
            };
            match &event.kind {
                EventKind::ListStart | EventKind::MapStart if depth == max_depth => {
                    return Err(Problem::TooDeep(max_depth).at(event.at));
                }
                EventKind::ListStart | EventKind::MapStart => {
                    depth += 1;
                    flow_depth += usize::from(event.style == Style::Flow);
                }
                EventKind::End => (depth, flow_depth) = (depth - 1, flow_depth.saturating_sub(1)),
                EventKind::Scalar(value) if flow_depth > 0 && event.style == Style::Plain => {
                    check_flow_scalar(value, &event)?;
                }
                _ => {}
            }
            sink.accept(event)?;
        }
    }

    fn convert(&self, raw: libyaml_safer::Event) -> Option<Event> {
        let collection = |flow| if flow { Style::Flow } else { Style::Plain };
        let (kind, style, anchor, tag) = match raw.data {
            EventData::Scalar {
                anchor,
                tag,
                mut value,
                style,
                ..
            } => {
                let style = match style {
                    ScalarStyle::SingleQuoted => Style::SingleQuoted,
                    ScalarStyle::DoubleQuoted => Style::DoubleQuoted,
                    ScalarStyle::Literal => Style::Literal,
                    ScalarStyle::Folded => Style::Folded,
                    _ => Style::Plain,
                };
                if raw.end_mark.index as usize > self.guarded.text.len()
                    && value.ends_with(FINAL_BREAK)
                {
                    value.pop();
                }
                (
                    EventKind::Scalar(self.guarded.restore(value, style)),
                    style,
                    anchor,
                    tag,
                )
            }
            EventData::SequenceStart {
                anchor, tag, style, ..
            } => (
                EventKind::ListStart,
                collection(style == SequenceStyle::Flow),
                anchor,
                tag,
            ),
            EventData::MappingStart {
                anchor, tag, style, ..
            } => (
                EventKind::MapStart,
                collection(style == MappingStyle::Flow),
                anchor,
                tag,
            ),
            EventData::Alias { anchor } => (EventKind::Alias(anchor), Style::Plain, None, None),
            EventData::SequenceEnd | EventData::MappingEnd => {
                (EventKind::End, Style::Plain, None, None)
            }
            _ => return None,
        };
        let offset = |index: u64| self.offset + self.guarded.original_offset(index as usize);
        let span = offset(raw.start_mark.index)..offset(raw.end_mark.index);
        Some(Event {
            kind,
            span,
            at: self.location(raw.start_mark.line),
            style,
            anchor,
            tag,
        })
    }

    /// Where more than empty documents follow the first, which is the only one that is read.
    fn unread(&self, mut parser: Parser<impl std::io::BufRead>) -> Option<Location> {
        loop {
            match parser.parse() {
                Err(error) => return Some(self.syntax_error(&error).at),
                Ok(event) => match event.data {
                    EventData::StreamEnd => return None,
                    EventData::DocumentStart { .. } | EventData::DocumentEnd { .. } => {}
                    EventData::Scalar { value, .. } if value.is_empty() => {}
                    _ => return Some(self.location(event.start_mark.line)),
                },
            }
        }
    }

    fn location(&self, lines_in: u64) -> Location {
        Location {
            line: self.start.line.saturating_add(lines_in as u32),
            ..self.start
        }
    }

    fn syntax_error(&self, error: &libyaml_safer::Error) -> Error {
        let text = &*self.guarded.text;
        let problem = error.problem();
        let Some(mark) = error.problem_mark() else {
            let forbidden = |c: char| {
                c.is_control() && !"\t\n\r\u{85}".contains(c) || "\u{fffe}\u{ffff}".contains(c)
            };
            let before = &text[..text.find(forbidden).unwrap_or(0)];
            return Problem::Syntax(problem).at(self.location(before.matches('\n').count() as u64));
        };
        let at = self.location(mark.line);
        match text.as_bytes().get(mark.index as usize) {
            Some(b'\t') => return Problem::Tab.at(at),
            Some(b'`' | b'@' | b'%') if problem.ends_with("any token") => {
                return Problem::Syntax(
                    "text that starts with a backtick, `@` or `%` needs quotes",
                )
                .at(at);
            }
            _ => {}
        }
        // Text copied from a web page has these, and the parser trips over them a line later.
        let mut nearby = text
            .lines()
            .zip(0..=mark.line)
            .skip(mark.line.saturating_sub(1) as usize);
        if let Some((_, line)) =
            nearby.find(|(line, _)| line.contains(":\u{a0}") || line.starts_with('\u{a0}'))
        {
            return Problem::Syntax("a no-break space stands where a space is needed")
                .at(self.location(line));
        }
        match (error.context(), error.context_mark()) {
            // The fault is in what was left open, not where the parser gave up on it.
            (_, Some(start)) if mark.index as usize >= text.len() || problem.ends_with("':'") => {
                Problem::Syntax(problem).at(self.location(
                    start
                        .line
                        .min(text.lines().count().saturating_sub(1) as u64),
                ))
            }
            (Some(context), Some(start)) if start.line != mark.line => Problem::Unfinished {
                problem,
                context,
                line: self.location(start.line).line,
            }
            .at(at),
            _ => Problem::Syntax(problem).at(at),
        }
    }
}

/// Refuses what kustomize's parser refuses, or reads otherwise, between brackets.
fn check_flow_scalar(value: &str, event: &Event) -> Result<(), Error> {
    if value.contains('?') {
        Err(Problem::Syntax("a value with `?` needs quotes between brackets").at(event.at))
    } else if value.is_empty() && event.tag.is_some() {
        Err(Problem::Syntax("a tag between brackets needs a value").at(event.at))
    } else {
        Ok(())
    }
}
