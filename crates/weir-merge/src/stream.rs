//! A file as a run of documents, and back.

use std::borrow::Cow;
use std::ops::Range;

use weir_yaml::{Document, EventKind, FileId, Location, ParseOptions, Problem, Style};

use crate::text::{LineEnd, count_lines, encode_like, is_comment, line_end};

/// A decoded file.
pub(crate) struct Stream<'b> {
    pub(crate) bytes: &'b [u8],
    /// It is empty or ends with a line break.
    pub(crate) text: Cow<'b, str>,
    pub(crate) line_end: LineEnd,
    ending: Ending,
}

enum Ending {
    LineBreak,
    /// The last line had no line break.
    Open,
    /// Nor had it, and it was in a block scalar, whose value would grow by one. `text` ends with
    /// the scalar `closed`, which strips the break; the file had it as `written`.
    OpenScalar {
        written: String,
        closed: String,
    },
}

/// A document, with the `---` line before it if there is one.
#[derive(Clone)]
pub(crate) struct Piece<'t> {
    pub(crate) separator: Cow<'t, str>,
    pub(crate) body: Cow<'t, str>,
    /// The line on which `body` starts.
    pub(crate) line: u32,
}

impl<'b> Stream<'b> {
    pub(crate) fn decode(
        bytes: &'b [u8],
        options: &ParseOptions,
    ) -> Result<Self, weir_yaml::Error> {
        let mut text = weir_yaml::decode(bytes, FileId::default())?;
        if !text.contains('\n') && text.trim_end().contains('\r') {
            let problem = Problem::Syntax("lines end with CR alone; save the file with LF or CRLF");
            return Err(weir_yaml::Error {
                at: Location {
                    line: 1,
                    ..Location::default()
                },
                problem,
            });
        }
        let line_end = LineEnd::of(&text);
        let mut ending = Ending::LineBreak;
        if !text.is_empty() && !text.ends_with('\n') {
            ending = Ending::Open;
            let line_break = line_end.apply("\n");
            if let Some((indicator, _)) = open_scalar(&text, options) {
                let written = text.to_mut().split_off(indicator);
                let (header, lines) =
                    written.split_at(written.find(char::is_whitespace).unwrap_or(written.len()));
                let closed = format!("{}-{lines}{line_break}", header.replace(['+', '-'], ""));
                *text.to_mut() += &closed;
                ending = Ending::OpenScalar { written, closed };
            } else {
                *text.to_mut() += &line_break;
            }
        }
        Ok(Self {
            bytes,
            text,
            line_end,
            ending,
        })
    }

    pub(crate) fn pieces(
        &self,
        options: &ParseOptions,
    ) -> Result<Vec<Piece<'_>>, weir_yaml::Error> {
        let text = &*self.text;
        let (mut pieces, mut previous_end, mut line) = (Vec::new(), 0, 1);
        for Document {
            span: Range { mut start, end },
            ..
        } in weir_yaml::documents(text, options)?
        {
            // A `---` with no line before it, or a byte order mark, is left in the document.
            let rest = &text[start..end];
            start += rest.len() - rest.trim_start_matches('\u{feff}').len();
            if starts_with_marker(&text[start..end]) {
                start = line_end(text, start);
            }
            let (separator, body) = (&text[previous_end..start], &text[start..end]);
            line += count_lines(separator);
            pieces.push(Piece {
                separator: separator.into(),
                body: body.into(),
                line,
            });
            line += count_lines(body);
            previous_end = end;
        }
        Ok(pieces)
    }

    /// `text`, saved as this file was.
    pub(crate) fn encode(&self, text: &str, options: &ParseOptions) -> Vec<u8> {
        if text == self.text {
            return self.bytes.into();
        }
        let open = text
            .strip_suffix("\r\n")
            .or(text.strip_suffix('\n'))
            .unwrap_or(text);
        let text: Cow<'_, str> = match &self.ending {
            Ending::LineBreak => text.into(),
            Ending::OpenScalar { written, closed } if text.ends_with(closed) => {
                [&text[..text.len() - closed.len()], written]
                    .concat()
                    .into()
            }
            _ if open.ends_with('\n') => text.into(),
            _ => match open_scalar(open, options) {
                Some((_, false)) => text.into(),
                _ => open.into(),
            },
        };
        encode_like(self.bytes, &text)
    }
}

/// Where the `|` or `>` is of a block scalar whose last line ends `text` with no line break, and
/// whether it would strip one.
fn open_scalar(text: &str, options: &ParseOptions) -> Option<(usize, bool)> {
    let last = weir_yaml::documents(text, options).ok()?.pop()?;
    if !last.text.contains(['|', '>']) || last.text.trim_start().starts_with('{') {
        return None;
    }
    let events = last.events(options).ok()?;
    let event = events
        .iter()
        .rev()
        .find(|event| event.kind != EventKind::End)?;
    let open = matches!(&event.kind, EventKind::Scalar(value) if !value.ends_with('\n'));
    if !open
        || !matches!(event.style, Style::Literal | Style::Folded)
        || event.span.end < text.len()
    {
        return None;
    }
    let indicator = event.span.start + text[event.span.start..].find(['|', '>'])?;
    let strips = text[indicator..]
        .split(char::is_whitespace)
        .next()?
        .contains('-');
    Some((indicator, strips))
}

/// Whether the first line is `---`, with at most a comment.
pub(crate) fn starts_with_marker(text: &str) -> bool {
    let rest = text
        .lines()
        .next()
        .and_then(|line| line.strip_prefix("---"));
    rest.is_some_and(|rest| rest.trim().is_empty() || is_comment(rest))
}

/// Joins documents with `---` lines. The first keeps its own only if `marked`, or for its comment.
pub(crate) fn join(pieces: &[Piece<'_>], marked: bool, line_end: LineEnd) -> String {
    let mut text = String::new();
    for (
        index,
        Piece {
            separator, body, ..
        },
    ) in pieces.iter().enumerate()
    {
        let wanted = index > 0 || marked;
        if wanted && !separator.contains("---") {
            text += &line_end.apply("---\n");
        }
        if wanted || separator.contains('#') {
            text += separator;
        }
        text += body;
    }
    text
}
