//! The comments of a document, which the parser skips.

use std::collections::VecDeque;

use crate::{Event, EventKind};

pub(crate) struct Comment<'a> {
    pub(crate) text: &'a str,
    pub(crate) line: u32,
    pub(crate) column: usize,
    /// The number, from 1, of the last scalar or alias before it.
    pub(crate) after_event: u32,
    /// The indentation of the next line that holds data; 0 at the end.
    pub(crate) next_column: usize,
    /// Whether no blank line lies between it and a complete value above.
    pub(crate) touches_content: bool,
    pub(crate) blank_line_follows: bool,
}

/// The comments in the first document of `source`, which has these `events`.
pub(crate) fn find<'a>(
    source: &'a str,
    events: &[Event],
    first_line: u32,
) -> VecDeque<Comment<'a>> {
    let mut scalars = events
        .iter()
        .zip(1..)
        .filter(|(event, _)| matches!(event.kind, EventKind::Scalar(_) | EventKind::Alias(_)))
        .peekable();
    let mut found: VecDeque<Comment<'a>> = VecDeque::new();
    let mut lines = source.split_inclusive('\n').zip(first_line..).peekable();
    let (mut offset, mut after_event, mut settled, mut touches_content) = (0, 0, 0, true);
    while let Some((text, line)) = lines.next() {
        if text.starts_with("---") && events.first().is_some_and(|first| first.at.line < line) {
            break;
        }
        let start = text
            .match_indices('#')
            .map(|(column, _)| column)
            .find(|column| {
                while let Some((_, number)) =
                    scalars.next_if(|(scalar, _)| scalar.span.end <= offset + column)
                {
                    after_event = number;
                }
                scalars
                    .peek()
                    .is_none_or(|(scalar, _)| scalar.span.start > offset + column)
            });
        let indentation = text.len() - text.trim_start().len();
        if indentation == text.len() {
            touches_content = false;
        } else if start != Some(indentation) {
            for comment in found.range_mut(settled..) {
                comment.next_column = indentation;
            }
            (settled, touches_content) = (found.len(), !text.trim_end().ends_with(':'));
        }
        if let Some(column) = start {
            found.push_back(Comment {
                text: text[column..].trim_end_matches(['\r', '\n']),
                line,
                column,
                after_event,
                next_column: 0,
                touches_content,
                blank_line_follows: lines.peek().is_some_and(|(next, _)| next.trim().is_empty()),
            });
        }
        offset += text.len();
    }
    found
}
